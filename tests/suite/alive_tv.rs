//! rungs under the name `alive-tv`.

use crate::support::*;

const CORRECT: &str = "Transformation seems to be correct!";
const INCORRECT: &str = "Transformation doesn't verify!";
const FUNCTIONS: &str = "define i8 @f(i8 %x) {\n %r = add i8 %x, 0\n ret i8 %r\n}\ndefine i8 @g(i8 %x) {\n ret i8 %x\n}\n";

/// The exit status, and the lines that are neither blank nor a part of the evidence.
fn lines(text: &str, arguments: &str) -> (i32, Vec<String>) {
    let ran = Desk::new().with("p.ll", text).run(&format!(
        "ln -s $(which rungs) alive-tv; ./alive-tv {arguments}"
    ));
    let is_told = |line: &&str| {
        line.ends_with(['!', 's', ':']) && !line.contains('%') || line.starts_with("ERROR")
    };
    (
        ran.status,
        ran.out
            .lines()
            .filter(is_told)
            .map(|line| line.trim().into())
            .collect(),
    )
}

fn first(text: &str, flags: &str) -> String {
    let (status, mut lines) = lines(text, &format!("-quiet {flags} p.ll"));
    assert_eq!(status, 0);
    lines.remove(0)
}

fn summary(counts: [u32; 4]) -> Vec<String> {
    let words = [
        "correct transformations",
        "incorrect transformations",
        "failed-to-prove transformations",
        "Alive2 errors",
    ];
    ["Summary:".into()]
        .into_iter()
        .chain(
            counts
                .iter()
                .zip(words)
                .map(|(count, words)| format!("{count} {words}")),
        )
        .collect()
}

#[test]
fn a_refutation_has_its_lines_and_exits_with_0() {
    let (status, lines) = lines(&fixture_text("battery/sdiv2_to_ashr.ll"), "p.ll");
    assert_eq!(
        (status, &lines[..3]),
        (
            0,
            &[INCORRECT, "ERROR: Value mismatch", "Example:"].map(String::from)[..]
        )
    );
    assert!(
        run("rungs alive-tv --smt-to 5000 -smt-max-mem=1024 fixtures/battery/double_plus.ll")
            .out
            .contains(CORRECT)
    );
}

#[test]
fn undef_and_poison_are_turned_off_apart() {
    let by_undef = pair(
        "i64(i64 %x)",
        "%r = shl i64 %x, 1; ret i64 %r",
        "%r = add i64 %x, %x; ret i64 %r",
    );
    let by_poison = pair("i64(i64 %x)", "ret i64 0", "%r = and i64 %x, 0; ret i64 %r");
    let flags = [
        "",
        "--disable-undef-input",
        "--disable-poison-input",
        "--disable-poison-input=false",
    ];
    assert_eq!(
        flags.map(|flag| first(&by_undef, flag)),
        [INCORRECT, CORRECT, INCORRECT, INCORRECT]
    );
    assert_eq!(
        flags.map(|flag| first(&by_poison, flag)),
        [INCORRECT, INCORRECT, CORRECT, INCORRECT]
    );
}

#[test]
fn only_a_proof_is_called_correct() {
    let bounded = first(
        &fixture_text("loops/two-entries.bounded.ll"),
        "--src-unroll=2 --tgt-unroll 2 --smt-to=3000",
    );
    assert!(
        bounded.starts_with("ERROR: Bounded") || bounded == "ERROR: Timeout",
        "{bounded}"
    );
    // That no two numbers of 64 bits have this product is past any solver.
    let product = "%a = zext i64 %x to i128; %b = zext i64 %y to i128; %p = mul i128 %a, %b; \
        %r = icmp eq i128 %p, 170141183460469231731687303715884105727; ret i1 %r";
    assert_eq!(
        first(
            &pair("i1(i64 %x, i64 %y)", product, "ret i1 false"),
            "-smt-to=50"
        ),
        "ERROR: Timeout"
    );
    let undefined = pair("i8(i8 %x)", "%r = udiv i8 %x, 0; ret i8 %r", "ret i8 0");
    assert_eq!(
        first(&undefined, "--fail-src-ub"),
        "ERROR: Source function is always UB"
    );
    assert_eq!(
        first(
            &pair("i8(i8 %x)", "ret i8 poison", "ret i8 0"),
            "--fail-src-ub"
        ),
        CORRECT
    );
}

#[test]
fn both_directions_are_reported() {
    let sum = |flag: &str| format!("%r = add {flag} i8 %x, 1; ret i8 %r");
    let second = |source: &str| {
        lines(
            &pair("i8(i8 %x)", &sum(source), &sum("")),
            "--quiet --bidirectional --always-verify p.ll",
        )
        .1
        .remove(1)
    };
    assert_eq!(
        [second(""), second("nsw")],
        [
            "These functions seem to be equivalent!",
            "Reverse transformation doesn't verify!"
        ]
    );
}

#[test]
fn each_form_of_file_gives_its_summary() {
    let counts = |arguments: &str| {
        let (status, lines) = lines(FUNCTIONS, arguments);
        (status, lines[lines.len() - 5..].to_vec())
    };
    assert_eq!(counts("p.ll"), (0, summary([2, 0, 0, 0])));
    assert_eq!(
        counts("--passes=instsimplify --func=f p.ll"),
        (0, summary([1, 0, 0, 0]))
    );
    assert_eq!(
        counts("p.ll <(sed 's/%x, 0/%x, 1/' p.ll)"),
        (0, summary([1, 1, 0, 0]))
    );
    assert_eq!(
        counts(
            "p.ll <(sed 's/add i8 %x, 0/fptoui ppc_fp128 undef to i8/; s/g(i8 %x/&, i8 %y/' p.ll)"
        ),
        (1, summary([0, 0, 1, 1]))
    );
    assert_eq!(
        lines(FUNCTIONS, "--quiet --src-fn=f --tgt-fn=g p.ll"),
        (0, vec![CORRECT.into()])
    );
}

#[test]
fn a_name_that_is_misspelt_gets_a_warning() {
    let desk = Desk::new().with(
        "p.ll",
        pair("i8(i8 %x)", "ret i8 0", "ret i8 1").replace("@tgt", "@tgtt"),
    );
    let warnings = desk.run("rungs alive-tv p.ll --func=src,nosuch").err;
    assert!(
        ["@src has no partner", "has no pair", "@nosuch"]
            .iter()
            .all(|warning| warnings.contains(warning)),
        "{warnings}"
    );
}

#[test]
fn what_it_cannot_honour_is_refused_by_name() {
    let desk = Desk::new().with("p.ll", FUNCTIONS).with("bad.ll", "oops");
    for (arguments, status, named) in [
        ("-tgt-is-asm p.ll", 1, "tgt-is-asm"),
        ("absent.ll", 1, "absent.ll"),
        ("bad.ll", 255, "bad.ll:1:"),
        ("--passes=nosuch p.ll", 255, "nosuch"),
    ] {
        let ran = desk.run(&format!("rungs alive-tv {arguments}"));
        assert!(
            ran.status == status && ran.out.is_empty() && ran.err.contains(named),
            "{arguments}: {}",
            ran.err
        );
    }
}
