//! `rungs diff` and `rungs opt`. In `examples`, the new `halve` rounds -1 to -1 where C has 0, and
//! the new `next` has an `nsw` that the reference has and the old one lacks.

use crate::support::*;
use serde_json::{Value, json};

const EXAMPLE: &str = "rungs diff examples/old.ll examples/new.ll";

pub fn fields(ran: &Ran, field: &str) -> Vec<Value> {
    ran.lines()
        .iter()
        .map(|line| line.pointer(field).cloned().unwrap_or_default())
        .collect()
}

fn diff_of(old: &str, new: &str) -> Vec<Value> {
    Desk::new()
        .with("old.ll", old)
        .with("new.ll", new)
        .run("rungs diff --format json old.ll new.ll")
        .lines()
}

#[test]
fn each_function_gets_its_category_and_its_directions() {
    let ran = run(&format!("{EXAMPLE} --format json"));
    assert_eq!(
        (ran.status, fields(&ran, "/category")),
        (
            1,
            ["identical", "equivalent", "different", "different"]
                .map(Value::from)
                .into()
        )
    );
    let lines = ran.lines();
    assert_eq!(
        (&lines[0]["demangled"], &lines[0]["rungs"]),
        (&json!("area(int, int)"), &json!([]))
    );
    assert_eq!(lines[1]["directions"]["backward"], "proved");
    assert_eq!(
        (&lines[2]["root_cause"]["rule"], &lines[2]["bucket"]),
        (&json!("nsw"), &json!("inferred-flag"))
    );
    assert_eq!(
        lines[3]["root_cause"]["target"]["instruction"],
        "%half = ashr i32 %whole, 1"
    );
    let back = run("rungs diff examples/new.ll examples/old.ll --func next --format json");
    assert_eq!(
        (
            back.status,
            &back.json()["category"],
            &back.json()["directions"]["backward"]
        ),
        (0, &json!("equivalent"), &json!("refuted"))
    );
}

#[test]
fn a_reference_blames_a_difference_or_clears_it() {
    for (builds, blamed) in [
        ("examples/old.ll examples/new.ll", "new"),
        ("examples/new.ll examples/old.ll", "old"),
    ] {
        let ran = run(&format!(
            "rungs diff {builds} --reference examples/reference.ll --func halve --format json"
        ));
        assert_eq!(
            (ran.status, ran.json()["blame"].as_str()),
            (1, Some(blamed))
        );
    }
    let cleared = run(&format!(
        "{EXAMPLE} --reference examples/reference.ll --func next --format json"
    ));
    assert_eq!(
        (cleared.status, cleared.json()["blame"].as_str()),
        (0, Some("neither"))
    );
}

#[test]
fn folders_are_matched_by_path_and_a_bad_module_loses_no_other() {
    let desk = Desk::new()
        .with("old/a/m.ll", "define void @f() {\n ret void\n}")
        .with("old/bad.ll", "define oops");
    let desk = desk
        .with("new/bad.ll", "")
        .with("new/only.ll", "define void @g() {\n ret void\n}");
    let ran = desk
        .run("mkdir new/a; llvm-as-22 old/a/m.ll -o new/a/m.bc; rungs diff old new --format json");
    assert_eq!(
        (ran.status, fields(&ran, "/category")),
        (2, ["identical", "error", "missing"].map(Value::from).into())
    );
    assert!(ran.err.contains("old/bad.ll:1:"), "{}", ran.err);
}

#[test]
fn facts_from_other_functions_are_no_difference() {
    let module = |table: &str, convention: &str, string: &str, limit: &str| {
        format!(
            "@table = internal {table} i8 7\n@{string} = private unnamed_addr constant [2 x i8] c\"a\\00\"\ndeclare void @put(ptr)
            define internal {convention} i1 @small(i8 %x) {{\n %r = {limit}\n ret i1 %r\n}}
            define i8 @f() {{\n call void @put(ptr @{string})\n %s = call {convention} i1 @small(i8 3)\n %t = load i8, ptr @table
              %r = select i1 %s, i8 %t, i8 0\n ret i8 %r\n}}"
        )
    };
    let old = module("global", "", ".str.1", "icmp ult i8 %x, 10");
    let new = module("constant", "fastcc", ".str", "or i1 true, true");
    assert!(
        diff_of(&old, &new)
            .iter()
            .all(|line| line["verdict"] == "proved")
    );
    let wrong = diff_of(
        &old,
        &new.replace("i8 7", "i8 8")
            .replace("or i1 true, true", "icmp ult i8 %x, 3"),
    );
    assert!(
        wrong[0]["category"] == "different" && wrong[1]["verdict"] != "proved",
        "{wrong:?}"
    );
}

#[test]
fn functions_that_take_the_same_steps_are_proved_by_their_operands() {
    let function = |test: &str| {
        format!(
            "declare i32 @next(i1)\ndefine void @f() {{\nentry:\n br label %head\nhead:\n %x = phi i32 [ 0, %entry ], [ %y, %body ]
              %natural = icmp sgt i32 %x, -1\n br i1 %natural, label %body, label %exit\nbody:\n %t = {test}
              %y = call i32 @next(i1 %t)\n br label %head\nexit:\n ret void\n}}"
        )
    };
    let with =
        |test: &str| diff_of(&function("icmp slt i32 %x, 123456789"), &function(test)).remove(0);
    let proved = with("icmp samesign ult i32 %x, 123456789");
    assert!(
        proved["category"] == "equivalent"
            && proved["rungs"][1]["detail"]
                .as_str()
                .unwrap()
                .contains("simulation"),
        "{proved}"
    );
    assert_eq!(
        with("icmp samesign ule i32 %x, 123456789")["category"],
        "different"
    );
}

const PROGRAM: &str = "static int twice(int x) { return 2 * x; }
int sign(char *p) {
    return *p < 0;
}
int sum(unsigned *p) { return twice(p[0] + p[1]); }
";

#[test]
fn sources_are_compiled_and_the_root_cause_has_its_line() {
    let database = r#"[{"directory": "src", "file": "a b.c", "command": "cc -DX -O3 -c -o a.o 'a b.c'"}, {"directory": "src", "file": "x.c"}]"#;
    let desk = Desk::new()
        .with("src/a b.c", format!("#ifdef X\n{PROGRAM}#endif\n"))
        .with("compile_commands.json", database);
    let ran = desk.run("rungs diff --old 'clang-22 -O1 -fsigned-char' --new 'clang-22 -O1 -funsigned-char' compile_commands.json --format json");
    assert_eq!(
        (ran.status, fields(&ran, "/category")),
        (
            1,
            ["different", "identical", "error"].map(Value::from).into()
        )
    );
    assert_eq!(
        (
            &ran.lines()[0]["module"],
            &ran.lines()[0]["root_cause"]["target"]["line"]
        ),
        (&json!("src/a b.c"), &json!("a b.c:4"))
    );
    let levels = desk
        .run("rungs diff --old 'clang-22 -O0 -DX' --new 'clang-22 -O2 -DX' src/*.c --format json");
    assert_eq!(
        (levels.status, fields(&levels, "/category")),
        (
            0,
            ["equivalent", "equivalent", "discarded"]
                .map(Value::from)
                .into()
        )
    );
}

#[test]
fn a_define_after_a_linker_flag_reaches_the_compiler() {
    let source = "int sign(char *p) {\n#ifdef X\n    return *p < 0;\n#endif\n    return 0;\n}\n";
    for (flags, status) in [("-Xlinker -O1 -DX", 1), ("-Xlinker -O1 -DY", 0)] {
        let database =
            json!([{"directory": ".", "file": "a.c", "command": format!("cc {flags} -c a.c")}]);
        let desk = Desk::new()
            .with("a.c", source)
            .with("compile_commands.json", database.to_string());
        let ran = desk.run(
            "rungs diff --old 'clang-22 -O1 -fsigned-char' --new 'clang-22 -O1 -funsigned-char' compile_commands.json",
        );
        assert_eq!(ran.status, status, "{flags}: {}{}", ran.out, ran.err);
    }
}

#[test]
fn rust_is_compiled_and_its_names_are_demangled() {
    let desk = Desk::new().with(
        "lib.rs",
        "#[inline(never)] pub fn mean(a: u8, b: u8) -> u8 { (a >> 1).wrapping_add(b >> 1) }",
    );
    let ran =
        desk.run("rungs diff --old 'rustc -Copt-level=1' --new 'rustc -O' lib.rs --format json");
    assert_eq!(
        (ran.status, ran.json()["demangled"].as_str()),
        (0, Some("lib::mean")),
        "{}",
        ran.out
    );
}

#[test]
fn buckets_and_a_baseline_leave_only_what_is_new() {
    let desk = Desk::new().with("bad.toml", "[[bucket]]\nname = 'x'\nmatch.function = '('\n");
    assert_eq!(
        desk.run(&format!("{EXAMPLE} --buckets examples/buckets.toml"))
            .status,
        1
    );
    assert_eq!(
        desk.run(&format!(
            "{EXAMPLE} --buckets examples/buckets.toml --accept inferred-flag"
        ))
        .status,
        0
    );
    assert!(
        desk.run(&format!("{EXAMPLE} --buckets bad.toml"))
            .err
            .contains("bad.toml:3:")
    );
    desk.run(&format!(
        "{EXAMPLE} --format json > all.jsonl; grep -v halve all.jsonl > some.jsonl"
    ));
    assert_eq!(
        ["all", "some"].map(|baseline| desk
            .run(&format!("{EXAMPLE} --baseline {baseline}.jsonl"))
            .status),
        [0, 1]
    );
}

#[test]
fn planted_faults_are_caught_where_they_are() {
    let ran = run(
        "rungs diff examples/new.ll examples/new.ll --inject 30 --budget 1000000 --format json",
    );
    let caught = ran
        .lines()
        .into_iter()
        .filter(|line| line["category"] == "different" && line["fault"]["located"] == true)
        .count();
    assert!(
        ran.status == 0 && ran.lines().len() == 30 && caught >= 24,
        "{}",
        ran.err
    );
}

#[test]
fn the_first_pass_that_goes_wrong_is_named_and_its_pair_is_reduced() {
    let pair = fixture_text("findings/undef-becomes-poison.ll");
    let desk = Desk::new().with(
        "test.ll",
        format!("; RUN: opt < %s -passes='dce,jump-threading,simplifycfg' -S $(touch hit) | FileCheck %s\n{pair}"),
    );
    for opt in ["", "--opt opt-22"] {
        let ran = desk.run(&format!("rungs opt test.ll --func src --format json {opt}"));
        assert_eq!(
            (ran.status, ran.json()["pass"].as_str()),
            (1, Some("JumpThreadingPass"))
        );
    }
    let reduced = desk.run("rungs check --format json rungs-pairs").verdicts();
    assert!(
        !reduced.is_empty()
            && reduced.iter().all(|verdict| verdict == "refuted")
            && !desk.path("hit").exists()
    );
    let again = desk.run(
        "rungs opt rungs-pairs --passes jump-threading --func src --pairs again --format json",
    );
    assert!(
        again.verdicts().iter().all(|verdict| verdict == "refuted") && again.status == 1,
        "{}",
        again.out
    );
    for (arguments, message) in [
        ("--passes nosuch", "nosuch"),
        ("--opt true", "printed no module"),
    ] {
        let ran = desk.run(&format!("rungs opt test.ll {arguments}"));
        assert!(ran.status == 2 && ran.err.contains(message), "{}", ran.err);
    }
}

#[test]
fn a_whole_pipeline_is_proved_on_a_module_that_is_cut_down() {
    let filler: String = (0..800)
        .map(|at| format!("int filler{at}(int x) {{ return x + {at}; }}\n"))
        .collect();
    let desk = Desk::new().with("p.c", PROGRAM.to_string() + &filler);
    let ran = desk.run("clang-22 -O2 -Xclang -disable-llvm-passes -S -emit-llvm p.c; rungs opt -p 'default<O2>' p.ll --func sum --format json");
    assert!(std::fs::metadata(desk.path("p.ll")).unwrap().len() > 100_000);
    assert!(
        ran.status == 0
            && ran.named("sum")["category"] == "equivalent"
            && ran.named("sum")["steps"]["changing"].as_u64() > Some(2),
        "{}",
        ran.out
    );
}
