//! `rungs infer` and `rungs generalize`. Each count of cases is worked out beside it.

use crate::support::*;
use serde_json::{Value, json};

/// The answer, whose pair must be proved by itself.
fn ask(command: &str, text: &str) -> Value {
    let desk = Desk::new().with("p.ll", text);
    let ran = desk.run(&format!(
        "rungs {command} p.ll --timeout 120 --format json --output out.ll"
    ));
    assert_eq!(
        (
            ran.status,
            desk.run("rungs check out.ll --deny vacuous").status
        ),
        (0, 0),
        "{}{}",
        ran.out,
        ran.err
    );
    ran.json()["answer"].take()
}

/// Each as its changes in short, such as `drop nsw %r`.
fn choices(found: &Value) -> Vec<String> {
    let words = |change: &Value| {
        ["action", "what", "on"]
            .iter()
            .filter_map(|key| change[key].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let choice = |changes: &Value| {
        changes
            .as_array()
            .unwrap()
            .iter()
            .map(words)
            .collect::<Vec<_>>()
            .join(", ")
    };
    assert_eq!(found["complete"], true, "{found}");
    found["choices"]
        .as_array()
        .unwrap()
        .iter()
        .map(choice)
        .collect()
}

#[test]
fn a_proof_names_the_flags_that_it_needs_and_those_that_the_target_may_add() {
    // x * 4 / 2 is x * 2 if x * 4 fits, and x * 2 is then below 128.
    let text = pair(
        "i8(i8 %x)",
        "%m = mul nuw nsw i8 %x, 4; %r = udiv exact i8 %m, 2; ret i8 %r",
        "%r = shl i8 %x, 1; ret i8 %r",
    );
    let answer = ask("infer flags", &text);
    assert_eq!(choices(&answer["needs"]), ["keep nuw %m"]);
    assert_eq!(choices(&answer["strongest"]), ["add nuw %r, add nsw %r"]);
    assert_eq!(answer["needless"].as_array().unwrap().len(), 2);
}

#[test]
fn every_least_need_and_every_greatest_target_is_given() {
    let either = pair(
        "i1(i8 range(i8 0, 100) %x)",
        "%s = add nsw i8 %x, 1; %r = icmp sgt i8 %s, %x; ret i1 %r",
        "ret i1 true",
    );
    assert_eq!(
        choices(&ask("infer flags", &either)["needs"]),
        ["keep range %x", "keep nsw %s"]
    );
    // Either side of the `or` may be poison and frozen, so long as the other is then true.
    let text = pair(
        "i1(i8 noundef %x)",
        "ret i1 true",
        "%a = add i8 %x, 1; %b = or i8 %a, 1; %c = icmp ne i8 %b, 0; %f = freeze i1 %c; %d = add i8 %x, 1; %e = or i8 %d, 1; \
         %g = icmp ne i8 %e, 0; %h = freeze i1 %g; %r = or i1 %f, %h; ret i1 %r",
    );
    let strongest = choices(&ask("infer flags", &text)["strongest"]);
    let has_both = |choice: &String| choice.contains("nsw %a") && choice.contains("nsw %d");
    assert!(
        strongest.len() > 1 && !strongest.iter().any(has_both),
        "{strongest:?}"
    );
    assert!(
        ["nsw %a", "nsw %d"]
            .iter()
            .all(|flag| strongest.iter().any(|choice| choice.contains(flag)))
    );
}

#[test]
fn repairs_are_the_smallest_and_dropping_comes_first() {
    let text = pair(
        "i8(i8 %x)",
        "%a = add nsw i8 %x, 1; %r = add i8 %a, 1; ret i8 %r",
        "%a = add nsw i8 %x, 1; %r = add nuw nsw i8 %a, 1; ret i8 %r",
    );
    assert_eq!(
        choices(&ask("infer flags", &text))[0],
        "drop nuw %r, drop nsw %r"
    );
    let twice = pair(
        "i8(i8 %x)",
        "%r = shl i8 %x, 1; ret i8 %r",
        "%r = add i8 %x, %x; ret i8 %r",
    );
    assert_eq!(
        choices(&ask("infer flags", &twice))[..2],
        ["freeze %x", "add noundef %x"]
    );
    let wrong = Desk::new()
        .with("p.ll", pair("i8(i8 %x)", "ret i8 1", "ret i8 2"))
        .run("rungs infer flags p.ll --format json");
    assert_eq!(
        (wrong.status, &wrong.json()["obstacle"]["kind"]),
        (1, &json!("no-repair"))
    );
}

fn shifts(ty: &str) -> String {
    pair(
        "T(T %x, T %C1, T %C2)",
        "%a = shl T %x, %C1; %r = shl T %a, %C2; ret T %r",
        "%s = add T %C1, %C2; %r = shl T %x, %s; ret T %r",
    )
    .replace('T', ty)
}

#[test]
fn the_weakest_precondition_is_found_and_its_lines_can_be_pasted() {
    let found = ask("infer precondition", &shifts("i8"));
    assert_eq!(
        (&found["condition"], &found["weakest"]),
        (&json!("(%C1 + %C2) u< width"), &json!(true))
    );
    // Of the 64 pairs of amounts below 8, 8 + 7 + ... + 1 have a sum below 8.
    let counts = json!({"width": 8, "narrowed": false, "exhaustive": true, "cases": 65536, "vacuous": 65536 - 64, "valid": 36, "admitted": 36});
    assert_eq!(found["coverage"], json!([counts]));
    assert!(
        found["other_widths"]
            .as_array()
            .unwrap()
            .contains(&json!({"width": 32, "verdict": "proved"}))
    );
    let lines: String = found["assume"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| format!("{}\n", line.as_str().unwrap()))
        .collect();
    let pasted = shifts("i8").replacen("{\n", &format!("{{\n{lines}"), 1);
    assert_eq!(
        Desk::new()
            .with("p.ll", pasted)
            .run("rungs check p.ll --rungs all --deny vacuous --timeout 120")
            .status,
        0
    );
}

#[test]
fn a_wide_pair_gets_its_condition_and_no_claim_to_the_weakest() {
    let found = ask("infer precondition", &shifts("i32"));
    assert_eq!(
        (&found["condition"], &found["weakest"]),
        (&json!("(%C1 + %C2) u< width"), &Value::Null)
    );
}

#[test]
fn a_condition_that_is_not_the_weakest_says_what_it_leaves_out() {
    // The two agree on the 128 negative numbers, and on those of the others that are primes: 31
    // below 128.
    let primes = (2..128).filter(|number| (2..*number).all(|factor| number % factor != 0));
    let cases: String = primes
        .map(|number| format!("i8 {number}, label %yes "))
        .collect();
    let target = format!(
        "%n = icmp slt i8 %C, 0; switch i8 %C, label %no [{cases}]; yes:; ret i1 true; no:; ret i1 %n"
    );
    let found = ask(
        "infer precondition",
        &pair("i1(i8 %C)", "ret i1 true", &target),
    );
    assert_eq!(
        (&found["weakest"], &found["coverage"][0]["valid"]),
        (&json!(false), &json!(128 + 31))
    );
    assert!(
        (128..159).contains(&found["coverage"][0]["admitted"].as_u64().unwrap()),
        "{found}"
    );
}

#[test]
fn any_argument_may_be_named_and_undef_is_ruled_out_where_it_must_be() {
    let text = pair(
        "i8(i8 %x, i8 %k)",
        "%r = mul i8 %x, %k; ret i8 %r",
        "%r = add i8 %x, %x; ret i8 %r",
    );
    let found = ask("infer precondition --constant k", &text);
    assert_eq!(
        (&found["coverage"][0]["admitted"], &found["noundef"]),
        (&json!(1), &json!(["%x"]))
    );
    let ran = Desk::new()
        .with("p.ll", text)
        .run("rungs infer precondition p.ll --constant z");
    assert!(
        ran.status == 2
            && ran
                .err
                .contains("p.ll: @src has no scalar integer argument %z")
    );
    // Halving rounds alike for the 128 natural numbers and the 64 even negative ones.
    let halved = ask(
        "infer precondition",
        &fixture_text("battery/sdiv2_to_ashr.ll"),
    );
    assert_eq!(
        (&halved["weakest"], &halved["coverage"][0]["admitted"]),
        (&json!(true), &json!(128 + 64))
    );
}

#[test]
fn constants_become_symbols_and_the_target_s_become_expressions() {
    let product = ask(
        "generalize",
        &pair(
            "i8(i8 %x)",
            "%r = urem i8 %x, 16; ret i8 %r",
            "%r = and i8 %x, 15; ret i8 %r",
        ),
    );
    assert_eq!(
        (&product["symbols"][1]["expression"], &product["condition"]),
        (&json!("%C1 - 1"), &json!("isPowerOf2(%C1)"))
    );
    let sums = pair(
        "i32(i32 %x)",
        "%a = add i32 %x, 3; %r = sub i32 %a, 1000; ret i32 %r",
        "%r = add i32 %x, -997; ret i32 %r",
    );
    let sum = ask("generalize", &sums);
    assert_eq!(
        (&sum["symbols"][2]["expression"], &sum["condition"]),
        (&json!("%C1 - %C2"), &json!("true"))
    );
    let refuted = run("rungs generalize fixtures/battery/sdiv2_to_ashr.ll --format json");
    assert_eq!(
        (refuted.status, &refuted.json()["obstacle"]["kind"]),
        (1, &json!("refuted"))
    );
}

#[test]
fn a_bad_file_loses_no_other_answer() {
    let ran = Desk::new()
        .with("bad.ll", "\ndefine oops")
        .run("rungs infer flags bad.ll fixtures/battery/double_plus.ll --format json");
    assert_eq!(
        (ran.status, ran.verdicts()),
        (2, vec!["error".into(), "proved".into()])
    );
    assert!(ran.err.contains("bad.ll:2:"), "{}", ran.err);
}

#[test]
fn markdown_keeps_a_user_s_text_in_code() {
    let text = pair("i8(i8 %\"```<b>\")", "ret i8 0", "ret i8 %\"```<b>\"");
    for command in ["check", "infer flags", "check --widths 4,8"] {
        let out = Desk::new()
            .with("`a|b`.ll", &text)
            .run(&format!("rungs {command} --format markdown ./*.ll"))
            .out;
        let prose: String = out.split("\n````").step_by(2).collect();
        let outside_spans: String = prose
            .split("````")
            .step_by(2)
            .flat_map(|line| line.split("``").step_by(2))
            .collect();
        assert!(out.contains("**refuted**") && out.contains("<b>"), "{out}");
        assert!(
            !outside_spans.contains("<b>") && !outside_spans.contains("a|b"),
            "{out}"
        );
    }
}

#[test]
fn an_answer_is_of_the_user_s_modules_and_not_of_their_printed_form() {
    let module = |number: u8| {
        format!(
            "@g = constant i8 {number}\ndefine i8 @f(i8 %x) {{\n %v = load i8, ptr @g\n %r = add i8 %x, %v\n ret i8 %r\n}}"
        )
    };
    let desk = Desk::new()
        .with("old.ll", module(1))
        .with("new.ll", module(2));
    for command in ["flags", "precondition"] {
        let ran = desk.run(&format!(
            "rungs infer {command} old.ll new.ll --format json --timeout 20"
        ));
        assert_eq!(
            (ran.status, &ran.named("f")["answer"]),
            (1, &Value::Null),
            "{}",
            ran.out
        );
    }
}

#[test]
fn a_table_at_a_narrower_width_does_not_make_a_condition_the_weakest() {
    let text = pair(
        "i1(i1 %C1, i32 %C2)",
        "ret i1 true",
        "%p = udiv i32 %C2, 99; %q = icmp eq i32 %p, 100; %r = or i1 %C1, %q; ret i1 %r",
    );
    // It is right for 9900 whatever %C1 is, and no `i8` shows that.
    assert_ne!(ask("infer precondition", &text)["weakest"], true);
}

#[test]
fn each_of_two_modules_keeps_its_callee() {
    // x + 1 is not x + 2, whatever flags the callers have.
    let module = |step: u8| {
        format!(
            "define i8 @h(i8 %x) {{\n %r = add i8 %x, {step}\n ret i8 %r\n}}\n\
             define i8 @f(i8 %x) {{\n %r = call i8 @h(i8 %x)\n ret i8 %r\n}}\n"
        )
    };
    let desk = Desk::new()
        .with("old.ll", module(1))
        .with("new.ll", module(2));
    let found = desk
        .run("rungs infer flags --format json --func f old.ll new.ll")
        .json();
    assert_eq!(found["verdict"], "refuted", "{found}");
}

const USE: &str = "declare void @use(i8)\n";

fn sides(changes: &Value) -> Vec<&str> {
    let changes = changes.as_array().unwrap().iter();
    changes.map(|it| it["side"].as_str().unwrap()).collect()
}

#[test]
fn a_shared_instruction_loses_a_flag_in_both_functions() {
    let sub = "%s = sub nsw i8 %x, %y; call void @use(i8 %s)";
    let rewrite = |ty: &str, source: &str, target: &str| {
        let signature = format!("{ty}(i8 %x, i8 %y)");
        let text = pair(
            &signature,
            &format!("{sub}; {source}"),
            &format!("{sub}; {target}"),
        );
        ask("infer flags", &(USE.to_string() + &text))
    };
    // (x - y) + y is x even if it wraps.
    let answer = rewrite("i8", "%r = add i8 %s, %y; ret i8 %r", "ret i8 %x");
    assert_eq!(choices(&answer["needs"]), [""]);
    assert_eq!(sides(&answer["needless"]), ["both"]);
    assert_eq!(choices(&answer["strongest"]), [""]);
    // -128 - 1 wraps to a positive number.
    let answer = rewrite(
        "i1",
        "%r = icmp sgt i8 %s, 0; ret i1 %r",
        "%r = icmp sgt i8 %x, %y; ret i1 %r",
    );
    assert_eq!(choices(&answer["needs"]), ["keep nsw %s"]);
    assert_eq!(sides(&answer["needs"]["choices"][0]), ["both"]);
}

#[test]
fn a_repair_of_a_shared_instruction_is_made_in_both_functions() {
    let sub = "%s = sub i8 %x, %y; call void @use(i8 %s)";
    let text = pair(
        "i1(i8 noundef %x, i8 noundef %y)",
        &format!("{sub}; %r = icmp sgt i8 %s, 0; ret i1 %r"),
        &format!("{sub}; %r = icmp sgt i8 %x, %y; ret i1 %r"),
    );
    let answer = ask("infer flags", &(USE.to_string() + &text));
    assert_eq!(choices(&answer), ["add nsw %s"]);
    assert_eq!(sides(&answer["choices"][0]), ["both"]);
    // 127 + 1 is -128 unless it is poison, and the `select` hides that poison.
    let add = "%a = add nsw i8 %x, 1";
    let text = pair(
        "i8(i8 noundef %x)",
        &format!("{add}; %c = icmp eq i8 %x, 127; %r = select i1 %c, i8 -128, i8 %a; ret i8 %r"),
        &format!("{add}; ret i8 %a"),
    );
    let answer = ask("infer flags", &text);
    assert_eq!(choices(&answer)[0], "drop nsw %a");
    assert_eq!(sides(&answer["choices"][0]), ["both"]);
}

#[test]
fn a_condition_does_not_restate_the_rewrite() {
    let both = "isNonNegative(%x) && isNonNegative(%y)";
    for (from, to, condition) in [
        ("sdiv", "udiv", both),
        ("udiv", "sdiv", both),
        ("srem", "urem", both),
        ("ashr", "lshr", "isNonNegative(%x) || %y == 0"),
    ] {
        for rest in ["ret i6 %r", "%n = xor i6 %r, 5; ret i6 %n"] {
            let body = |op: &str| format!("%r = {op} i6 %x, %y; {rest}");
            let text = pair("i6(i6 %x, i6 %y)", &body(from), &body(to));
            assert_eq!(
                ask("infer precondition", &text)["condition"],
                condition,
                "{text}"
            );
        }
    }
    // A remainder that the rewrite does not compute restates nothing.
    let text = pair(
        "i6(i6 %x, i6 %y)",
        "%q = udiv i6 %x, %y; %r = mul i6 %q, %y; ret i6 %r",
        "ret i6 %x",
    );
    assert_eq!(
        ask("infer precondition", &text)["condition"],
        "(%x u% %y) == 0"
    );
}

#[test]
fn floats_get_conditions_on_their_classes() {
    // A half has 2 zeros, and 2 * 1024 values with the greatest exponent.
    let finite = 65536 - 2 * 1024;
    for (source, result, condition, valid) in [
        ("fadd T %x, 0.0", "%x", "!isNegZero(%x)", 65535),
        ("fsub T %x, %x", "0.0", "isFinite(%x)", finite),
        (
            "fdiv T %x, %x",
            "1.0",
            "isFinite(%x) && !isZero(%x)",
            finite - 2,
        ),
        ("call T @llvm.fabs(T %x)", "%x", "!signbit(%x)", 32768),
    ] {
        let text = pair(
            "T(T %x)",
            &format!("%r = {source}; ret T %r"),
            &format!("ret T {result}"),
        );
        let [half, double] =
            ["half", "double"].map(|ty| ask("infer precondition", &text.replace('T', ty)));
        assert_eq!(
            (&half["weakest"], &half["coverage"][0]["admitted"]),
            (&json!(true), &json!(valid))
        );
        let mut tests = Vec::from_iter(double["condition"].as_str().unwrap().split(" && "));
        tests.sort_by_key(|test| test.starts_with('!'));
        assert_eq!(
            (tests.join(" && "), &double["weakest"]),
            (condition.into(), &Value::Null)
        );
    }
}

#[test]
fn floats_are_compared_with_each_other_and_with_constants() {
    for (comparison, condition) in [
        ("olt float %x, %y", "%x < %y"),
        ("ule float %x, 2.5", "!(%x > 2.5)"),
    ] {
        let source = format!("%c = fcmp {comparison}; %r = select i1 %c, i8 1, i8 2; ret i8 %r");
        let text = pair("i8(float %x, float %y)", &source, "ret i8 1");
        assert_eq!(ask("infer precondition", &text)["condition"], condition);
    }
}

#[test]
fn a_pair_with_another_use_gets_the_weakest_condition() {
    let shift = "%x = call i8 @gen(); %a = shl i8 %x, %C1; call void @use(i8 %a)";
    let text = pair(
        "void(i8 %C1, i8 %C2)",
        &format!("{shift}; %r = shl i8 %a, %C2; call void @use(i8 %r); ret void"),
        &format!(
            "{shift}; %s = add i8 %C1, %C2; %r = shl i8 %x, %s; call void @use(i8 %r); ret void"
        ),
    );
    let found = ask(
        "infer precondition",
        &format!("{USE}declare i8 @gen()\n{text}"),
    );
    assert_eq!(found["condition"], "(%C1 + %C2) u< width");
    assert_eq!(
        (&found["weakest"], &found["coverage"][0]["valid"]),
        (&json!(true), &json!(36))
    );
}

#[test]
fn a_splat_becomes_a_symbol() {
    let shift = "%a = shl <4 x i8> %x, splat (i8 3); call void @use(<4 x i8> %a)";
    let text = pair(
        "<4 x i8>(<4 x i8> %x)",
        &format!("{shift}; %r = shl <4 x i8> %a, <i8 2, i8 2, i8 poison, i8 2>; ret <4 x i8> %r"),
        &format!("{shift}; %r = shl <4 x i8> %x, <i8 5, i8 5, i8 5, i8 5>; ret <4 x i8> %r"),
    );
    let found = ask(
        "generalize",
        &format!("declare void @use(<4 x i8>)\n{text}"),
    );
    assert_eq!(found["symbols"][2]["expression"], "%C1 + %C2");
    assert_eq!(found["condition"], "(%C1 + %C2) u< width");
    let mixed = pair(
        "<2 x i8>(<2 x i8> %x)",
        "%r = mul <2 x i8> %x, <i8 2, i8 4>; ret <2 x i8> %r",
        "%r = shl <2 x i8> %x, <i8 1, i8 2>; ret <2 x i8> %r",
    );
    let ran = Desk::new()
        .with("p.ll", mixed)
        .run("rungs generalize p.ll --format json");
    assert_eq!(ran.json()["obstacle"]["kind"], "no-constant");
}
