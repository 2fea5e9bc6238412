//! `rungs check --widths`.

use crate::support::*;

/// The first letter of each width's verdict, and how the constants were read.
fn by_width(widths: &str, text: &str) -> (String, serde_json::Value) {
    let ran = Desk::new().with("p.ll", text).run(&format!(
        "rungs check p.ll --widths {widths} --format json --timeout 60"
    ));
    (
        ran.verdicts().iter().map(|verdict| &verdict[..1]).collect(),
        ran.lines()[0]["constants"].clone(),
    )
}

#[test]
fn the_sign_bit_and_the_last_bit_move_with_the_width() {
    let text = pair(
        "i8(i8 %x)",
        "%m = and i8 %x, -128; %c = icmp ne i8 %m, 0; %r = select i1 %c, i8 -1, i8 0; ret i8 %r",
        "%r = ashr i8 %x, 7; ret i8 %r",
    );
    let (verdicts, constants) = by_width("1..64,128", &text);
    assert_eq!(
        (verdicts, constants),
        (
            "p".repeat(65),
            serde_json::json!(["i8 -128 is the sign bit", "i8 7 is width - 1"])
        )
    );
}

#[test]
fn a_number_stays_one_where_it_only_happens_to_be_the_width() {
    let text = pair(
        "i8(i8 %x)",
        "%r = urem i8 %x, 8; ret i8 %r",
        "%r = and i8 %x, 7; ret i8 %r",
    );
    assert_eq!(
        by_width("3..6,13", &text),
        ("mpppp".into(), serde_json::json!([]))
    );
    let mask = pair(
        "i8(i8 %x)",
        "%a = shl i8 %x, 3; %r = lshr i8 %a, 3; ret i8 %r",
        "%r = and i8 %x, 31; ret i8 %r",
    );
    assert_eq!(
        by_width("4,9,32", &mask),
        (
            "ppp".into(),
            serde_json::json!(["i8 31 is 2^(width - 3) - 1"])
        )
    );
}

#[test]
fn a_width_at_which_the_rewrite_is_wrong_fails_the_run() {
    // A shift by 1 is too far in one bit.
    let desk = Desk::new().with(
        "p.ll",
        pair(
            "i8(i8 %x)",
            "%r = add i8 %x, %x; ret i8 %r",
            "%r = shl i8 %x, 1; ret i8 %r",
        ),
    );
    let ran = desk.run("rungs check p.ll --widths 1..4,16");
    let rows: Vec<String> = ran
        .out
        .lines()
        .skip(1)
        .take(3)
        .map(|line| line.split("  the").next().unwrap().trim().into())
        .collect();
    assert_eq!(
        (ran.status, rows),
        (
            1,
            ["i1        refuted", "i2 to i4  proved", "i16       proved"]
                .map(String::from)
                .into()
        )
    );
    assert!(
        ran.out.contains("no other width was checked")
            && desk.run("rungs check p.ll --widths 2..4").status == 0
    );
}

#[test]
fn casts_keep_their_order() {
    let narrowed = pair(
        "i32(i32 %x)",
        "%t = trunc i32 %x to i8; %r = zext i8 %t to i32; ret i32 %r",
        "%r = and i32 %x, 255; ret i32 %r",
    );
    assert_eq!(by_width("1..5,64", &narrowed).0, "mppppp");
    let widened = pair(
        "i16(i8 %x)",
        "%z = zext i8 %x to i16; %s = shl i16 %z, 8; %r = ashr i16 %s, 8; ret i16 %r",
        "%r = sext i8 %x to i16; ret i16 %r",
    );
    assert_eq!(by_width("1..4,33", &widened).0, "ppppp");
}

#[test]
fn a_pair_that_has_no_form_at_a_width_is_not_passed() {
    let swap =
        "%a = call i16 @llvm.bswap.i16(i16 %x); %r = call i16 @llvm.bswap.i16(i16 %a); ret i16 %r";
    assert_eq!(
        by_width("8,16,17,32", &pair("i16(i16 %x)", swap, "ret i16 %x")).0,
        "mpmp"
    );
    let desk = Desk::new().with("p.ll", pair("i16(i16 %x)", swap, "ret i16 %x"));
    assert_eq!(
        ["1..16", "1..15"].map(|widths| desk
            .run(&format!("rungs check p.ll --widths {widths}"))
            .status),
        [0, 3]
    );
    let ran = run("rungs check fixtures/memory/memmove.proved.ll --widths 1..8 --format json");
    assert_eq!(
        (ran.status, ran.verdicts()),
        (3, vec!["unsupported".into()])
    );
}

/// `(x << 3) u>> 3` to `x & mask`, where the shift has another use.
fn with_another_use(mask: u8) -> String {
    let shift = "%a = shl i8 %x, 3; call void @use8(i8 %a)";
    "declare void @use8(i8)\n".to_string()
        + &pair(
            "i8(i8 %x)",
            &format!("{shift}; %r = lshr i8 %a, 3; ret i8 %r"),
            &format!("{shift}; %r = and i8 %x, {mask}; ret i8 %r"),
        )
}

#[test]
fn an_unknown_callee_follows_the_width() {
    assert_eq!(by_width("4,9,32", &with_another_use(31)).0, "ppp");
    assert_eq!(by_width("8,9,32", &with_another_use(30)).0, "rrr");
    // What a callee is given is compared at each width: a shift by 1 is too far in one bit.
    let passes = |value: &str| {
        format!(
            "%x = call noundef <2 x i32> @gen(); %r = {value}; call void (i32, ...) @use(i32 %n, <2 x i32> %r); ret void"
        )
    };
    let text = "declare <2 x i32> @gen()\ndeclare void @use(i32, ...)\n".to_string()
        + &pair(
            "void(i32 %n)",
            &passes("add <2 x i32> %x, %x"),
            &passes("shl <2 x i32> %x, splat (i32 1)"),
        );
    assert_eq!(by_width("1..3,64", &text).0, "rppp");
}

#[test]
fn what_a_declaration_states_holds_at_every_width() {
    let text = |end: u8| {
        let call = "%v = call i32 @gen32()";
        format!("declare noundef range(i32 0, {end}) i32 @gen32()\n")
            + &pair(
                "i32()",
                &format!("{call}; %r = urem i32 %v, 5; ret i32 %r"),
                &format!("{call}; ret i32 %v"),
            )
    };
    assert_eq!(by_width("2,4,64", &text(5)).0, "mpp");
    assert_eq!(by_width("2,4,64", &text(6)).0, "mrr");
}

#[test]
fn a_callee_that_has_a_meaning_keeps_a_pair_at_its_width() {
    let calls = |callee: &str| {
        let body = format!("%r = call i32 @{callee}(i32 %x); ret i32 %r");
        pair("i32(i32 %x)", &body, &body)
    };
    for text in [
        "declare i32 @abs(i32)\n".to_string() + &calls("abs"),
        "define i32 @same(i32 %x) {\n ret i32 %x\n}\n".to_string() + &calls("same"),
    ] {
        assert_eq!(by_width("8,16", &text).0, "u", "{text}");
    }
}

#[test]
fn two_declarations_of_a_callee_are_not_merged() {
    // Only the new module says that the callee cannot be given poison.
    let module = |attribute: &str| {
        format!(
            "declare void @use(i8 {attribute})\ndefine void @f(i8 %x) {{\n call void @use(i8 %x)\n ret void\n}}\n"
        )
    };
    let desk = Desk::new()
        .with("old.ll", module(""))
        .with("new.ll", module("noundef"));
    let status = |files: &str| {
        desk.run(&format!("rungs check {files} --widths 4,8"))
            .status
    };
    assert_ne!(status("old.ll new.ll"), 0);
    assert_eq!(status("old.ll old.ll"), 0);
}
