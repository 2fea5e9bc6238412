//! The other programs: compiled code, the files that a user can check with them, and the outside
//! opinion.

use crate::support::*;

#[test]
fn a_repro_shows_the_difference_or_says_why_not() {
    let desk = Desk::new();
    let shown = |name: &str| {
        desk.run(&format!("rm -f r.ll; rungs check --emit-repro r.ll fixtures/{name}.refuted.ll >/dev/null; clang-22 -w -O2 r.ll -o r && ./r"))
    };
    assert_eq!(shown("instructions/lshr").out, "source: 1\ntarget: -1\n");
    assert_eq!(
        shown("widths/high-word-of-a-constant").out,
        "source: 0x10000000000000001\ntarget: 0x00000000000000001\n"
    );
    assert_eq!(shown("instructions/llvm.trap").out, "target: 1\nsource:");
    for (name, why) in [
        ("flags/add.nsw", "is poison there"),
        ("traps/undef-read-twice", "poison or undef argument"),
        ("instructions/unreachable", "is undefined there"),
    ] {
        let ran = shown(name);
        assert!(
            ran.err.contains(why) && ran.err.contains("r.ll was not written"),
            "{}",
            ran.err
        );
    }
}

#[test]
fn emitted_queries_have_the_status_that_they_state() {
    let desk = Desk::new();
    let loops = [
        "short", "rotated", "widened", "peeled", "promoted", "deleted",
    ]
    .map(|name| format!("fixtures/loops/{name}.*"));
    desk.run(&format!(
        "rungs check --emit-smt queries fixtures/traps fixtures/flags {}",
        loops.join(" ")
    ));
    let mut statuses = std::collections::BTreeMap::<String, usize>::new();
    for entry in std::fs::read_dir(desk.path("queries")).unwrap() {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        let stated = text
            .split(":status ")
            .nth(1)
            .unwrap()
            .split(')')
            .next()
            .unwrap();
        *statuses.entry(stated.into()).or_default() += 1;
        let solver = z3::Solver::new();
        let mut patience = z3::Params::new();
        patience.set_u32("timeout", 240_000);
        solver.set_params(&patience);
        solver.from_string(text.replace("(check-sat)", ""));
        assert_eq!(
            (
                solver.get_assertions().len(),
                format!("{:?}", solver.check()).to_lowercase().as_str()
            ),
            (1, stated),
            "{text}"
        );
    }
    assert!(
        statuses["sat"] > 50 && statuses["unsat"] > 50,
        "{statuses:?}"
    );
    assert_eq!(
        desk.run("ls queries | grep -E -o 'base|step' | sort -u")
            .out,
        "step\n"
    );
}

#[test]
fn clang_declines_a_file_that_would_run_more_than_the_pair() {
    let start = "define void @start() {\n %file = call i32 @creat(ptr @name, i32 384)\n ret void\n}\ndeclare i32 @creat(ptr, i32)\n@name = constant [4 x i8] c\"hit\\00\"\n";
    let cases = [
        (
            "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]",
            "declined",
        ),
        (
            "@early = global ptr @start, section \".init_array\"",
            "declined",
        ),
        ("module asm \"nop\"", "declined"),
        (
            "define i32 @main() {\n call void @start()\n ret i32 0\n}",
            "agreed",
        ),
    ];
    for (extra, outcome) in cases {
        let desk = Desk::new().with(
            "pair.ll",
            format!(
                "{}{start}{extra}",
                fixture_text("instructions/add.proved.ll")
            ),
        );
        let line = desk
            .run("rungs check --rungs all --format json pair.ll")
            .json();
        assert_eq!(
            (
                line["verdict"].as_str(),
                line["rungs"][0]["outcome"].as_str()
            ),
            (Some("proved"), Some(outcome)),
            "{extra}"
        );
        assert!(!desk.path("hit").exists());
    }
}

/// A compiler that turns each `ashr` into `lshr` at one level.
fn miscompiling_at(level: &str) -> Desk {
    Desk::new().with_program(
        "cc",
        &format!(
            "case \"$*\" in *{level}' -x ir'*) sed s/ashr/lshr/ | clang-22 \"$@\";; *) exec clang-22 \"$@\";; esac"
        ),
    )
}

#[test]
fn a_departure_at_o2_is_a_finding_and_one_at_o0_is_a_conflict() {
    let command = "rungs check --rungs all --clang ./cc --pin pins --format json fixtures/instructions/ashr.proved.ll";
    let ran = miscompiling_at("-O2").run(command);
    assert!(
        ran.status == 0
            && ran.json()["findings"][0]
                .as_str()
                .unwrap()
                .contains("LLVM miscompiles it: @src compiled at -O2 returns 1"),
        "{}",
        ran.out
    );
    let desk = miscompiling_at("-O0");
    let ran = desk.run(command);
    assert_eq!((ran.status, ran.verdicts()), (4, vec!["conflict".into()]));
    assert_eq!(
        desk.run("rungs check --rungs all --clang ./cc pins").status,
        4
    );
    assert_eq!(desk.run("rungs check --rungs all pins").status, 0);
}

#[test]
fn compiled_code_that_hangs_is_stopped() {
    let text = "define i8 @src(i8 %x) {\n ret i8 0\n}\ndefine i8 @tgt(i8 %x) {\n br label %loop\nloop:\n br label %loop\n}";
    let line = Desk::new()
        .with("pair.ll", text)
        .run("rungs check --rungs clang,smt --format json pair.ll")
        .json();
    assert_eq!(
        (
            line["verdict"].as_str(),
            line["rungs"][0]["exhaustive"].as_bool()
        ),
        (Some("unknown"), Some(false))
    );
}

#[test]
fn alive2_dissents_and_changes_no_verdict() {
    let desk = Desk::new().with_program(
        "alive-tv",
        "echo \"Transformation doesn't verify!\"; echo 'ERROR: Value mismatch'",
    );
    let ran = desk.run(
        "RUNGS_ALIVE_TV=./alive-tv rungs check --rungs smt,alive2 --format json fixtures/instructions/add.proved.ll",
    );
    assert_eq!(
        (ran.status, ran.json()["findings"][0].as_str()),
        (0, Some("Alive2 dissents: it says: Value mismatch"))
    );
    let present = |flags: &str| {
        desk.run(&format!("rungs backends --format json {flags}"))
            .lines()
            .iter()
            .map(|line| line["present"] == true)
            .collect::<Vec<_>>()
    };
    assert_eq!(present("--alive-tv ./alive-tv"), [true; 4]);
    assert_eq!(
        present("--alive-tv ./absent --clang ./absent"),
        [false, true, true, false]
    );
}

#[test]
fn the_model_blames_poison_only_if_the_counterexample_has_it() {
    let evidence = |target: &str| {
        let text = pair("i32(i32 %x)", "ret i32 0", target);
        Desk::new()
            .with("p.ll", text)
            .run("rungs check p.ll --timeout 60")
            .out
    };
    let blame = "a poison or undef argument";
    let only_poison = evidence("%r = and i32 %x, 0; ret i32 %r");
    assert!(
        only_poison.contains("%x = poison") && only_poison.contains(blame),
        "{only_poison}"
    );
    // This is wrong for poison, which a sample has, and for 11 * 11, which it lacks.
    let also_plain = evidence(
        "%m = mul i32 %x, %x; %n = mul i32 %m, 3; %c = icmp eq i32 %n, 363; %r = zext i1 %c to i32; ret i32 %r",
    );
    assert!(
        also_plain.contains("%x = 11") && !also_plain.contains(blame),
        "{also_plain}"
    );
}

#[test]
fn a_repro_sets_up_memory_and_plays_callees() {
    let shown = |source: &str, target: &str| {
        let pair = pair("void (ptr noundef %p)", source, target);
        let module = format!("@g = external global i8\ndeclare i8 @next(i8)\n{pair}");
        let desk = Desk::new().with("p.ll", module);
        desk.run("rungs check --emit-repro r.ll p.ll >/dev/null; clang-22 -w -O2 r.ll -o r && ./r")
            .out
    };
    assert_eq!(
        shown(
            "store i16 513, ptr %p\nret void",
            "store i16 769, ptr %p\nret void"
        ),
        "source: memory 02\ntarget: memory 03\n"
    );
    assert_eq!(
        shown(
            "store i8 1, ptr @g\ncall i8 @next(i8 -5)\nret void",
            "store i8 2, ptr @g\ncall i8 @next(i8 -5)\nret void"
        ),
        "source: calls @next -5 memory 01;\ntarget: calls @next -5 memory 02;\n"
    );
}
