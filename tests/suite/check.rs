//! `rungs check`: verdicts, exit statuses, JSON and text.

use crate::support::*;
use serde_json::json;

const PROVED: &str = "fixtures/instructions/add.proved.ll";
const REFUTED: &str = "fixtures/battery/sdiv2_to_ashr.ll";
const BOUNDED: &str = "fixtures/loops/two-entries.bounded.ll";
const VACUOUS: &str = "fixtures/traps/always-poison.proved.ll";

fn counts(line: &serde_json::Value) -> Vec<serde_json::Value> {
    line["rungs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rung| {
            json!([
                rung["name"],
                rung["outcome"],
                rung["exhaustive"],
                rung["inputs"],
                rung["violations"]
            ])
        })
        .collect()
}

#[test]
fn halving_by_a_shift_fails_on_the_odd_negative_numbers() {
    let ran = run(&format!("rungs check --rungs all --format json {REFUTED}"));
    let line = ran.json();
    assert_eq!(
        (ran.status, &line["schema"], &line["file"], &line["name"]),
        (1, &json!(1), &json!(REFUTED), &json!("src"))
    );
    assert_eq!(
        counts(&line)[..2],
        [
            json!(["clang", "refuted", true, 65536, 16384]),
            json!(["model", "refuted", true, 65536, 16384])
        ]
    );
    let found = &line["counterexample"];
    assert_eq!(
        json!([
            found["kind"],
            found["inputs"],
            found["source"],
            found["target"]
        ]),
        json!(["value", {"%x": "i8 -1", "%y": "i8 0"}, "i8 0", "i8 -1"])
    );
}

#[test]
fn a_shift_for_a_product_is_proved_and_its_nsw_is_seen_by_all_but_clang() {
    let text = fixture_text("battery/double_plus.ll");
    let desk = Desk::new()
        .with("right.ll", &text)
        .with("nsw.ll", text.replace("shl", "shl nsw"));
    let lines = desk
        .run("rungs check --rungs all --format json right.ll nsw.ll")
        .lines();
    let agreed = json!(["clang", "agreed", true, 65536, 0]);
    assert_eq!(
        counts(&lines[0]),
        [
            agreed.clone(),
            json!(["model", "proved", true, 65536, 0]),
            json!(["smt", "proved", true, null, null])
        ]
    );
    assert_eq!(
        counts(&lines[1])[..2],
        [agreed, json!(["model", "refuted", true, 65536, 32768])]
    );
    assert_eq!(
        desk.run("rungs check --rungs clang --format json right.ll nsw.ll")
            .verdicts(),
        ["unknown", "unknown"]
    );
}

#[test]
fn the_exit_status_is_the_first_of_the_precedence_that_occurs() {
    let cases = [
        (PROVED.to_string(), 0),
        (format!("{PROVED} {BOUNDED}"), 3),
        (format!("{PROVED} {BOUNDED} --allow bounded"), 0),
        (format!("{BOUNDED} --allow unknown,unsupported,missing"), 3),
        (format!("{BOUNDED} absent.ll"), 2),
        (format!("{BOUNDED} absent.ll {REFUTED}"), 1),
        (VACUOUS.to_string(), 0),
        (format!("{VACUOUS} --deny vacuous --allow unknown"), 3),
        (format!("{PROVED} --deny vacuous"), 0),
    ];
    for (arguments, status) in cases {
        assert_eq!(
            run(&format!("rungs check --budget 200000 {arguments}")).status,
            status,
            "{arguments}"
        );
    }
}

#[test]
fn a_proof_lists_what_it_assumed() {
    let assumed = |arguments: &str| {
        run(&format!("rungs check --format json {arguments}")).json()["assumptions"].clone()
    };
    assert_eq!(assumed(PROVED), json!([]));
    assert_eq!(
        assumed("fixtures/battery/double_plus.ll"),
        json!(["no argument is partly undef"])
    );
    assert_eq!(
        assumed("--undef none fixtures/traps/undef-read-twice.refuted.ll"),
        json!(["no argument is undef"])
    );
}

#[test]
fn a_proof_is_vacuous_even_if_the_poison_comes_after_the_loop_bound() {
    let text = fixture_text("traps/cut-path.proved.ll")
        .replace("ret i8 %sum", "ret i8 poison")
        .replace("%n = and i8 %x, 31\n  br", "%n = or i8 %x, 16\n  br");
    // Counted, since only a moment goes to this question, however long the timeout is.
    let mut options = options(&[]);
    options.budget = Some(20_000_000);
    assert_eq!(
        stated(&rungs::check(&only_case("late.ll", &text), &options)),
        "proved vacuous"
    );
}

#[test]
fn both_ways_fails_on_a_dropped_flag() {
    let line =
        run("rungs check --both-ways --format json fixtures/flags/or.disjoint.proved.ll").json();
    assert_eq!(
        (&line["verdict"], &line["directions"]),
        (
            &json!("refuted"),
            &json!({"forward": "proved", "backward": "refuted", "shown": "backward"})
        )
    );
    assert_eq!(run(&format!("rungs check --both-ways {PROVED}")).status, 0);
}

#[test]
fn counterexamples_differ_in_an_argument_that_matters() {
    let inputs = |arguments: &str| {
        let line = run(&format!("rungs check --format json {arguments}")).json();
        line["counterexamples"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["inputs"]["%x"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        inputs(&format!("--counterexamples 3 {REFUTED}")),
        ["i8 -1", "i8 -3", "i8 -5"]
    );
    assert_eq!(
        inputs("--counterexamples 5 fixtures/flags/add.nsw.refuted.ll"),
        ["i8 127"]
    );
}

#[test]
fn two_modules_are_matched_by_name() {
    let function = |name: &str, ty: &str, value: i32| {
        format!("define {ty} @{name}() {{\n ret {ty} {value}\n}}\n")
    };
    let old = [
        function("same", "i8", 1),
        function("changed", "i8", 1),
        function("gone", "i8", 1),
        function("wider", "i8", 1),
    ]
    .concat();
    let new = [
        function("added", "i8", 1),
        function("wider", "i16", 1),
        function("changed", "i8", 2),
        function("same", "i8", 1),
    ]
    .concat();
    let desk = Desk::new().with("old.ll", old).with("new.ll", new);
    let ran = desk.run("rungs check --format json old.ll new.ll");
    assert_eq!(
        ran.verdicts(),
        ["proved", "refuted", "missing", "missing", "missing"]
    );
    assert_eq!(ran.lines()[0]["identical"], true);
    assert_eq!(
        desk.run("rungs check --rungs all --format json --func @changed old.ll new.ll")
            .json()["rungs"][0]["violations"],
        1
    );
}

#[test]
fn a_caller_is_no_better_than_the_callee_that_changed() {
    let module = |linkage: &str, callee: &str| {
        format!(
            "define {linkage} i8 @h(i8 %x) {{\n %r = {callee}\n ret i8 %r\n}}\n\
             define i8 @g(i8 %x) {{\n %r = call i8 @h(i8 %x)\n ret i8 %r\n}}\n\
             define i8 @f(i8 %x) {{\n %r = call i8 @g(i8 %x)\n ret i8 %r\n}}\n"
        )
    };
    let check = |linkage: &str, callee: &str| {
        let desk = Desk::new()
            .with("old.ll", module(linkage, "mul i8 %x, 2"))
            .with("new.ll", module(linkage, callee));
        let ran = desk.run("rungs check --format json --func f old.ll new.ll");
        assert_eq!(ran.named("f")["rests_on"], serde_json::json!(["g"]));
        (
            ran.named("f")["verdict"].as_str().unwrap().to_owned(),
            ran.status,
        )
    };
    assert_eq!(check("", "shl i8 %x, 2"), ("refuted".into(), 1));
    assert_eq!(check("", "shl i8 %x, 1"), ("proved".into(), 0));
    // The linker may put another body in its place, so only the result for the callee shows the
    // fault.
    assert_eq!(check("weak", "shl i8 %x, 2"), ("proved".into(), 1));
}

#[test]
fn a_call_through_a_table_rests_on_its_callee() {
    let module = |result: u8| {
        format!(
            "@table = constant ptr @g\ndefine i8 @g() {{\n ret i8 {result}\n}}\n\
             define i8 @f() {{\n %callee = load ptr, ptr @table\n %r = call i8 %callee()\n ret i8 %r\n}}\n"
        )
    };
    let desk = Desk::new()
        .with("old.ll", module(1))
        .with("new.ll", module(2));
    for command in ["check", "diff"] {
        let ran = desk.run(&format!(
            "rungs {command} --format json --func f old.ll new.ll"
        ));
        assert_eq!(
            (ran.status, &ran.named("g")["verdict"]),
            (1, &"refuted".into()),
            "{}",
            ran.out
        );
    }
}

#[test]
fn a_callee_s_attributes_do_not_hide_that_it_changed() {
    let module = |stored: u8| {
        format!(
            "define void @h(ptr captures(none) %p) memory(argmem: write) {{\n store i8 {stored}, ptr %p\n ret void\n}}\n\
             define void @f(ptr %p) {{\n call void @h(ptr %p)\n ret void\n}}\n"
        )
    };
    let desk = Desk::new()
        .with("old.ll", module(1))
        .with("new.ll", module(2));
    let report = desk
        .run("rungs check --format json --func f old.ll new.ll")
        .named("f");
    assert_eq!(report["verdict"], "refuted", "{report}");
    assert_eq!(report["identical"], false);
}

#[test]
fn what_is_not_modelled_is_named() {
    let cases = [
        ("i8 %x", "", "%f = uitofp i8 %x to ppc_fp128", "ppc_fp128"),
        (
            "i8 %x",
            "strictfp",
            "%f = uitofp i8 %x to float",
            "strictfp",
        ),
        (
            "i8 %x",
            "\"denormal-fp-math\"=\"preserve-sign\"",
            "%f = uitofp i8 %x to float",
            "denormal-fp-math",
        ),
        (
            "i8 %x",
            "",
            "%f = fdiv float 1.0, 3.0, !fpmath !{float 2.5}",
            "!fpmath",
        ),
        ("i8 %x", "", "%v = freeze <5000 x i8> poison", "4096 lanes"),
        (
            "i8 %x",
            "",
            "%r = alloca <vscale x 2 x i8>",
            "no fixed size",
        ),
        (
            "i8 %x",
            "",
            "%r = phi i8\n br label %next\nnext:",
            "entry block",
        ),
        ("i8 %x", "returns_twice", "", "returns_twice"),
        ("i8 %x", "", "indirectbr ptr null, []\nnext:", "indirectbr"),
        (
            "i8 %x",
            "",
            "%r = call i8 @other(i8 %x) [\"deopt\"(i8 %x)]",
            "operand bundle",
        ),
        ("i8 %x", "", "%r = add i8 %x, 1, !invented !{}", "!invented"),
    ];
    for (parameter, attributes, body, name) in cases {
        let text = format!(
            "declare i8 @other(i8)\ndefine i8 @src(i8 %x) {{\n ret i8 %x\n}}\ndefine i8 @tgt({parameter}) {attributes} {{\n {body}\n ret i8 %x\n}}"
        );
        let report = rungs::check(&only_case("pair.ll", &text), &options(&[]));
        assert!(
            report.verdict == rungs::Verdict::Unsupported
                && report.reason.as_ref().unwrap().contains(name),
            "{report:?}"
        );
    }
}

#[test]
fn counterexamples_read_as_diagnostics() {
    let names = [
        "flags/shl.nsw",
        "instructions/sdiv.overflow",
        "traps/undef-read-twice",
        "traps/two-freezes",
        "instructions/llvm.trap",
        "loops/phis-swap",
        "flags/nnan",
        "vectors/shuffle-reads-anew",
        "vectors/scalable.longer",
    ];
    let ran = run(&format!(
        "cd fixtures && rungs check {}",
        names.map(|name| format!("{name}.refuted.ll")).join(" ")
    ));
    assert_eq!(ran.status, 1);
    insta::assert_snapshot!(ran.out);
}

#[test]
fn colour_is_for_terminals() {
    let on_terminal = |prefix: &str| {
        run(&format!(
            "{prefix} TERM=xterm script -qec 'rungs check {PROVED}' /dev/null"
        ))
        .out
    };
    assert!(on_terminal("").contains("\x1b[32m"));
    for plain in [
        on_terminal("NO_COLOR=1"),
        run(&format!("rungs check {PROVED}")).out,
    ] {
        assert!(
            plain.starts_with("proved") && !plain.contains('\x1b'),
            "{plain:?}"
        );
    }
}

#[test]
fn completions_are_a_script_for_the_shell() {
    assert!(
        run("source <(rungs completions bash) && complete -p rungs")
            .out
            .contains("_rungs")
    );
}

#[test]
fn only_a_rung_that_has_decided_is_said_to_decide_for_all_inputs() {
    let says_so = |fixture: &str| {
        let command = format!("rungs check --budget 1000000 fixtures/{fixture}");
        crate::support::run(&command)
            .out
            .contains("encodings, for all inputs")
    };
    assert!(says_so("loops/rotated.proved.ll"));
    assert!(!says_so("loops/two-entries.bounded.ll"));
    assert!(!says_so("library/fputs.unknown.ll"));
}
