//! Builds as projects really have them: Cargo, launchers, LTO, and databases that were made for
//! gcc.

use crate::support::{Desk, run};
use serde_json::json;

const HALF: &str = "int half(int x) { return x / 2; }\n";
const LEVELS: &str = "--old 'clang-22 -O1' --new 'clang-22 -O2'";

fn database(entries: &[(&str, &str)]) -> String {
    let entry = |(file, flags): &(&str, &str)| json!({ "directory": ".", "file": file, "command": format!("ccache gcc {flags} -c {file}") });
    json!(Vec::from_iter(entries.iter().map(entry))).to_string()
}

#[test]
fn a_cargo_project_is_compiled_with_its_dependencies() {
    let manifest = |name: &str, rest: &str| {
        format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{rest}")
    };
    let desk = Desk::new()
        .with(
            "p/Cargo.toml",
            manifest("p", "[dependencies]\nstep = { path = \"../step\" }\n"),
        )
        .with(
            "p/src/lib.rs",
            "pub fn next(x: u8) -> u8 { x.wrapping_add(step::STEP + cfg!(more) as u8) }\n",
        )
        .with("step/Cargo.toml", manifest("step", ""))
        .with("step/src/lib.rs", "pub const STEP: u8 = 3;\n");
    for (flags, category) in [("", "identical"), ("--cfg more", "different")] {
        let ran = desk.run(&format!("rungs diff p --old 'rustc -Copt-level=2' --new 'rustc -Copt-level=3 {flags}' --format json"));
        let line = ran.json();
        assert_eq!(
            [&line["module"], &line["demangled"], &line["category"]],
            ["src/lib.rs", "p::next", category],
            "{}",
            ran.err
        );
        assert!(
            line["compilers"]["old"]
                .as_str()
                .unwrap()
                .starts_with("rustc 1.")
        );
    }
    // A second worker builds the crate again.
    let many: String = (0..200)
        .map(|at| format!("pub fn f{at}(x: u8) -> u8 {{ x ^ {at} }}\n"))
        .collect();
    let desk = desk.with("p/src/lib.rs", many);
    let ran = desk.run("rungs diff p --old rustc --new 'rustc -O' --jobs 2");
    assert_eq!(ran.status, 0, "{}", ran.err);
    assert!(!desk.path("p/target").exists());
    assert!(
        desk.run(&format!("rungs diff p {LEVELS}"))
            .err
            .contains("needs rustc")
    );
}

#[test]
fn a_launcher_may_precede_the_compiler_and_each_report_names_the_versions() {
    let desk = Desk::new().with("a.c", HALF).with_program(
        "older",
        "[ $1 = --version ] && echo clang version 3.1 || exec clang-22 \"$@\"",
    );
    let ran = desk.run("CCACHE_DIR=$PWD/cache rungs diff a.c --old 'env ./older -O1' --new 'nice -n 5 ccache clang-22 -O2' --html r.html --junit r.xml");
    assert_eq!(ran.status, 0, "{}", ran.err);
    for report in [
        ran.out,
        desk.run("cat r.html").out,
        desk.run("cat r.xml").out,
    ] {
        assert!(
            report.contains("clang version 3.1") && report.contains("clang version 22."),
            "{report}"
        );
    }
}

#[test]
fn folders_and_archives_of_lto_bitcode_are_modules() {
    let desk = Desk::new()
        .with("a.c", HALF)
        .with("b.c", HALF.replace("/ 2", ">> 1"));
    let made = desk.run(
        "mkdir old new wrong && clang-22 -O1 -flto -c a.c -o old/a.o && clang-22 -O2 -flto=thin -c a.c -o new/a.o && \
         clang-22 -O2 -flto -c b.c -o wrong/a.o && for it in old new wrong; do llvm-ar-22 rc $it.a $it/a.o; done",
    );
    assert_eq!(made.status, 0, "{}", made.err);
    let twice = "llvm-ar-22 q two.a old/a.o new/a.o && rungs opt -p gvn two.a -o r.jsonl && rungs merge r.jsonl";
    let ran = desk.run(twice);
    assert!(
        ran.status == 0 && ran.err.contains("2 checked"),
        "{}",
        ran.err
    );
    for (command, status) in [
        ("diff old new", 0),
        ("diff old.a new.a", 0),
        ("diff old wrong", 1),
        ("diff old.a wrong.a", 1),
        ("opt -p gvn old new.a", 0),
        ("llc old.a", 0),
    ] {
        let ran = desk.run(&format!("rungs {command}"));
        assert!(
            ran.status == status && ran.out.contains("half") && ran.out.contains("compiler: "),
            "{command}: {}{}",
            ran.out,
            ran.err
        );
    }
}

#[test]
fn assembly_and_a_flag_of_gcc_cost_a_warning_and_files_can_be_left_out() {
    let entries = [
        ("a.c", "-fconserve-stack -mindirect-branch=thunk -DN=2"),
        ("start.S", ""),
        ("vendor/broken.c", ""),
    ];
    let desk = Desk::new()
        .with("compile_commands.json", database(&entries))
        .with("a.c", HALF.replace('2', "N"))
        .with("start.S", "ret\n")
        .with("vendor/broken.c", "int f(void) {\n  return absent;\n}\n");
    let ran = desk.run(&format!("rungs diff . {LEVELS} --exclude vendor"));
    assert_eq!(ran.status, 0, "{}", ran.err);
    assert!(
        ran.out
            .contains("without `-fconserve-stack -mindirect-branch=thunk`"),
        "{}",
        ran.out
    );
    assert!(
        ran.err.contains("start.S is assembly") && ran.err.contains("leaves out 1 of 2"),
        "{}",
        ran.err
    );

    let ran = desk.run(&format!("rungs diff . {LEVELS}"));
    assert!(ran.status == 2 && ran.out.contains("half"));
    assert!(
        ran.err.contains("broken.c:2:10: error: use of undeclared")
            && ran.err.contains("return absent;"),
        "{}",
        ran.err
    );
    // A flag that the user gives is not the build's to drop.
    assert_eq!(
        desk.run("rungs diff a.c --old 'clang-22 -DN=2 -fconserve-stack' --new 'clang-22 -DN=2'")
            .status,
        2
    );
    assert_eq!(
        desk.run(&format!("rungs diff . {LEVELS} --exclude '*.c'"))
            .status,
        2
    );
}

#[test]
fn a_hung_compiler_is_stopped_with_its_children_and_costs_one_file() {
    let script = "case \"$*\" in *slow.c*) sleep 1000 & echo $! > pid; wait;; \
                  *a.c*) grep -qs '^State:.[RS]' /proc/$(cat pid)/status && exit 1;; esac; exec clang-22 \"$@\"";
    let desk = Desk::new()
        .with("a.c", HALF)
        .with("slow.c", HALF)
        .with_program("hangs", script);
    let ran = desk.run("rungs diff slow.c a.c --old ./hangs --new clang-22 --compile-timeout 3 --jobs 1 --format json");
    assert_eq!(ran.verdicts(), ["error", "proved"], "{}", ran.err);
    assert!(
        ran.err
            .contains("slow.c: `hangs` was stopped after 3s; --compile-timeout"),
        "{}",
        ran.err
    );
}

#[test]
fn gcc_without_machine_is_told_to_add_it() {
    for gcc in ["gcc", "ccache cc"] {
        let ran = run(&format!(
            "rungs diff examples/clamp.c --old '{gcc} -O2' --new clang-22"
        ));
        assert!(
            ran.status == 2 && ran.err.contains("add --machine"),
            "{}",
            ran.err
        );
    }
}

#[test]
fn newer_ir_is_named_as_that() {
    let from = |release: u32| {
        format!(
            "declare void @f() unheard_of\n!llvm.ident = !{{!0}}\n!0 = !{{!\"clang version {release}.0.0\"}}"
        )
    };
    let cases = [
        (
            "attributes #0 = { nounwind denormal_fpenv(preservesign) }".to_string(),
            true,
        ),
        ("declare void @f(<4 x b8>)".into(), true),
        ("@g = global float f0x3F800000".into(), true),
        (from(23), true),
        (from(22), false),
        ("@b8 = global i8 %b8 ; b8".into(), false),
    ];
    for (text, is_newer) in cases {
        let ran = Desk::new().with("t.ll", &text).run("rungs check t.ll");
        assert_eq!(
            (ran.status, ran.err.contains("newer than LLVM 22")),
            (2, is_newer),
            "{text}: {}",
            ran.err
        );
    }
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    let pair = crate::support::pair("i8(i8 %x)", "ret i8 %x", "ret i8 %x");
    let chain = |count: usize, link: &str| {
        let line = |at: usize| {
            link.replace("THIS", &at.to_string())
                .replace("LAST", &(at - 1).to_string())
        };
        (1..count).map(line).collect::<Vec<_>>().join("\n")
    };
    for (depth, status) in [(512, 0), (513, 2), (50_000, 2)] {
        let nested =
            |open: &str, core: &str, close: &str| open.repeat(depth) + core + &close.repeat(depth);
        let texts = [
            format!("@g = external global {}", nested("[1 x ", "i8", "]")),
            format!(
                "@g = global ptr {}",
                nested("getelementptr (i8, ptr ", "@g", ", i64 1)")
            ),
            format!("!named = !{{!0}}\n!0 = {}", nested("!{", "", "}")),
            format!(
                "%t0 = type {{ i8 }}\n{}",
                chain(depth, "%tTHIS = type { %tLAST }")
            ),
            format!("!0 = !{{}}\n{}", chain(depth, "!THIS = !{!LAST}")),
        ];
        for text in texts {
            let ran = Desk::new()
                .with("t.ll", format!("{pair}{text}\n"))
                .run("rungs check t.ll");
            let is_refused =
                ran.err.contains("t.ll:") && ran.err.contains("the limit of 512 levels");
            assert_eq!(
                (ran.status, is_refused),
                (status, status == 2),
                "{:.60}: {}",
                text,
                ran.err
            );
        }
    }
}
