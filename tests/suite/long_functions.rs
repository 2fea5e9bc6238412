//! Long functions with a local change, which are proved by simulation. A wrong change must never be.

use crate::support::*;
use rungs::{Rung, Verdict};

/// Mixes `%h` and the result of `middle` forty times over. Each round reads its value twice, so no
/// encoding of the whole could follow undef.
fn function(name: &str, middle: &str) -> String {
    let rounds = |from: &str, tag: &str| -> String {
        let round = |at: usize| {
            let last = if at == 0 {
                from.to_string()
            } else {
                format!("%{tag}{}", at - 1)
            };
            format!(
                "%{tag}{at}.high = lshr i32 {last}, 5\n%{tag}{at}.mixed = xor i32 {last}, %{tag}{at}.high\n%{tag}{at} = add i32 %{tag}{at}.mixed, %y\n"
            )
        };
        (0..20).map(round).collect()
    };
    format!(
        "define i32 @{name}(i32 %x, i32 %y) {{\n{}{}\n{}ret i32 %b19\n}}\n",
        rounds("%x", "a"),
        middle.replace("%h", "%a19").replace("; ", "\n"),
        rounds("%r", "b")
    )
}

fn verdict(source: &str, target: &str) -> Verdict {
    let mut options = options(&[Rung::Smt]);
    options.budget = Some(1_000_000);
    rungs::check(
        &only_case(
            "long.ll",
            &(function("src", source) + &function("tgt", target)),
        ),
        &options,
    )
    .verdict
}

#[test]
fn a_right_local_change_is_proved() {
    let changes = [
        ("%r = mul nsw i32 %h, 8", "%r = shl nsw i32 %h, 3"),
        ("%r = add i32 %h, %h", "%r = shl i32 %h, 1"),
        (
            "%s = add i32 %h, 1; %t = add i32 %s, 2; %r = xor i32 %s, %t",
            "%s = add i32 %h, 1; %t = add i32 %h, 3; %r = xor i32 %s, %t",
        ),
        (
            "%f = freeze i32 %h; %r = mul i32 %f, 2",
            "%f = freeze i32 %h; %r = add i32 %f, %f",
        ),
        (
            "%unused = udiv i32 1, %h; %r = xor i32 %h, 1",
            "%r = xor i32 %h, 1",
        ),
    ];
    for (source, target) in changes {
        assert_eq!(verdict(source, target), Verdict::Proved, "{target}");
    }
}

#[test]
fn a_division_may_not_be_hoisted_above_its_guard() {
    let guarded = |before: &str, after: &str| {
        format!(
            "%d = freeze i32 %h; {before}; %zero = icmp eq i32 %d, 0; br i1 %zero, label %skip, label %go; skip:; ret i32 0; go:; {after}; %r = or i32 %q, 0"
        )
    };
    let division = "%q = udiv i32 77, %d";
    assert!(matches!(
        verdict(&guarded("", division), &guarded(division, "")),
        Verdict::Refuted | Verdict::Unknown
    ));
    assert_eq!(
        verdict(
            &guarded("", division),
            &guarded("", "%p = udiv i32 77, %d; %q = add i32 %p, 0")
        ),
        Verdict::Proved
    );
}

#[test]
fn a_lane_is_not_taken_for_another_that_reads_other_values() {
    let lanes = |last: &str| {
        let text = format!(
            "%m = mul i32 %h, 506952113; %n = mul i32 %y, 506952113; %c = icmp eq i32 %m, 305419897; %d = icmp eq i32 %n, 305419897
            %c0 = and i1 %c, false; %d0 = and i1 %d, false; %p = or i1 %c, %d0; %q = or i1 %d, %c0
            %v0 = insertelement <3 x i1> poison, i1 %p, i32 0; %v1 = insertelement <3 x i1> %v0, i1 %p, i32 1
            %v = insertelement <3 x i1> %v1, i1 {last}, i32 2; ret <3 x i1> %v"
        );
        let padding: String = (0..64)
            .map(|at| format!("%unused{at} = add i32 %z, {at}\n"))
            .collect();
        format!(
            "(i32 %h, i32 %y, i32 %z) {{\n{padding}{}\n}}\n",
            text.replace("; ", "\n")
        )
    };
    let text = format!(
        "define <3 x i1> @src{}define <3 x i1> @tgt{}",
        lanes("%p"),
        lanes("%q")
    );
    assert_eq!(
        rungs::check(&only_case("long.ll", &text), &options(&[Rung::Smt])).verdict,
        Verdict::Refuted
    );
}

#[test]
fn a_wrong_local_change_is_not() {
    let changes = [
        ("%r = mul i32 %h, 2", "%r = add i32 %h, %h"),
        ("%r = add i32 %h, 1", "%r = add nsw i32 %h, 1"),
        (
            "%r = xor i32 %h, 1",
            "%unused = udiv i32 1, %h; %r = xor i32 %h, 1",
        ),
        (
            "%f = freeze i32 %h; %r = sub i32 %f, %f",
            "%f = freeze i32 %h; %g = freeze i32 %h; %r = sub i32 %f, %g",
        ),
        (
            "%r = xor i32 %h, 1",
            "%rare = icmp eq i32 %h, 77777; %r = select i1 %rare, i32 0, i32 %h",
        ),
        // Right if %m were any undef, but it is 0 or 1.
        (
            "%m = and i32 %h, 1; %r = or i32 %m, 0",
            "%m = and i32 %h, 1; %d = sub i32 %m, %m; %r = add i32 %m, %d",
        ),
    ];
    for (source, target) in changes {
        assert!(
            matches!(verdict(source, target), Verdict::Refuted | Verdict::Unknown),
            "{target}"
        );
    }
}
