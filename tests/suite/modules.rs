//! `rungs diff` passes two modules only if the new one can stand for the old, in its data and its
//! claims too.

use crate::support::*;

#[test]
fn every_pair_of_modules_gets_its_exit_status() {
    let (old_sides, new_sides): (Vec<_>, Vec<_>) = fixtures_under("fixtures/modules")
        .into_iter()
        .partition(|fixture| fixture.path.ends_with(".old.ll"));
    assert!(!new_sides.is_empty());
    assert_eq!(old_sides.len(), new_sides.len());
    let failures = in_parallel(&new_sides, |new| {
        let expected = match new.expected() {
            "pass" => 0,
            "different" => 1,
            "undecided" => 3,
            word => panic!("{} expects `{word}`", new.path),
        };
        let old = new.path.replace(".new.ll", ".old.ll");
        let flags = new.states("flags").unwrap_or_default();
        let line = format!(
            "rungs diff {old} {} --jobs 1 --budget 5000000 {flags}",
            new.path
        );
        let ran = run(&line);
        if ran.status == expected {
            return String::new();
        }
        format!(
            "`{line}` exits with {}, not {expected}:\n{}{}\n",
            ran.status, ran.out, ran.err
        )
    });
    assert!(
        failures.iter().all(String::is_empty),
        "{}",
        failures.concat()
    );
}

#[test]
fn a_baselined_difference_hides_no_second_one() {
    let module = |flag: &str, marked: &str| {
        format!(
            "define i32 @index(i32 noundef %x, i32 noundef %key, ptr noundef %p) {{
              %rare = icmp eq i32 %key, 48611
              %mark = select i1 %rare, i8 {marked}, i8 0
              store i8 %mark, ptr %p
              %r = shl {flag} i32 %x, 3
              ret i32 %r
            }}"
        )
    };
    let desk = Desk::new()
        .with("old.ll", module("", "0"))
        .with("new.ll", module("nuw", "0"));
    assert_eq!(
        desk.run("rungs diff old.ll new.ll --format json > known.jsonl")
            .status,
        1
    );
    let again = "rungs diff old.ll new.ll --baseline known.jsonl";
    assert_eq!(desk.run(again).status, 0);
    let ran = desk.with("new.ll", module("nuw", "1")).run(again);
    assert_eq!(ran.status, 1, "{}{}", ran.out, ran.err);
}

/// The member is only declared at -O0. At -O2 it is `available_externally`, and is inlined.
#[test]
fn an_inlined_member_of_an_extern_template_is_no_difference() {
    let source = "template <class T> struct Span {
          T *data;
          unsigned long count;
          unsigned long size() const { return count; }
        };
        extern template struct Span<char>;
        unsigned long length(const Span<char> &span) { return span.size(); }";
    let desk = Desk::new().with("span.cpp", source);
    let ran =
        desk.run("rungs diff --old 'clang-22 -O0' --new 'clang-22 -O2' --timeout 60 span.cpp");
    assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
    assert!(ran.out.contains("length"), "{}", ran.out);
}

#[test]
fn check_does_not_pass_two_modules_whose_initial_values_differ() {
    let module = |retries: u8| {
        format!(
            "@retries = global i8 {retries}
            define i8 @get() {{
              %v = load i8, ptr @retries
              ret i8 %v
            }}"
        )
    };
    let desk = Desk::new()
        .with("old.ll", module(3))
        .with("same.ll", module(3))
        .with("new.ll", module(4));
    assert_eq!(desk.run("rungs check old.ll same.ll").status, 0);
    let ran = desk.run("rungs check old.ll new.ll");
    assert!(matches!(ran.status, 1 | 3), "{}{}", ran.out, ran.err);
}

/// Both builds say that `@low` is below 8, and only the new one acts on it.
#[test]
fn a_reference_clears_no_function_by_a_false_attribute_of_its_callee() {
    let module = |range: &str, mask: u8, high: &str| {
        format!(
            "define {range} i8 @low(i8 noundef %x) {{\n %r = and i8 %x, {mask}\n ret i8 %r\n}}
            define i8 @high(i8 noundef %x) {{\n %r = call i8 @low(i8 %x)\n %m = and i8 %x, {mask}
              %from.call = lshr i8 %r, 3\n %inlined = lshr i8 %m, 3\n ret i8 {high}\n}}"
        )
    };
    for (mask, status) in [(7, 0), (15, 1)] {
        let desk = Desk::new()
            .with("reference.ll", module("", mask, "%from.call"))
            .with("old.ll", module("range(i8 0, 8)", mask, "%inlined"))
            .with("new.ll", module("range(i8 0, 8)", mask, "0"));
        let ran = desk.run("rungs diff old.ll new.ll --reference reference.ll");
        assert_eq!(ran.status, status, "{}", ran.out);
    }
}

/// The reference may give any number. The old build chose 0, said so, and its caller was proved
/// with that.
#[test]
fn a_cleared_callee_keeps_the_attributes_that_its_caller_was_proved_with() {
    let module = |range: &str, chosen: &str, result: &str| {
        format!(
            "define {range} i8 @any() {{\n %r = freeze i8 {chosen}\n ret i8 %r\n}}
            define i8 @keep(ptr %p) {{\n %r = call i8 @any()\n store i8 %r, ptr %p\n ret i8 {result}\n}}"
        )
    };
    for (range, chosen, passes) in [("range(i8 0, 2)", "1", true), ("", "2", false)] {
        let desk = Desk::new()
            .with("reference.ll", module("", "poison", "%r"))
            .with("old.ll", module("range(i8 0, 2)", "0", "%r"))
            .with("new.ll", module(range, chosen, "%r"));
        let ran = desk.run("rungs diff old.ll new.ll --reference reference.ll");
        assert_eq!(ran.status == 0, passes, "{}", ran.out);
    }
}

#[test]
fn a_baselined_change_of_a_symbol_hides_no_second_one() {
    let desk = Desk::new()
        .with("old.ll", "@v = global i8 1")
        .with("new.ll", "@v = hidden global i8 1");
    assert_eq!(
        desk.run("rungs diff old.ll new.ll --format json > known.jsonl")
            .status,
        1
    );
    let again = "rungs diff old.ll new.ll --baseline known.jsonl";
    assert_eq!(desk.run(again).status, 0);
    assert_eq!(
        desk.with("new.ll", "@v = hidden global i8 2")
            .run(again)
            .status,
        1
    );
}

#[test]
fn a_pipeline_may_delete_a_local_function_only_if_nothing_needs_it() {
    let unused = Desk::new().with("a.ll", "define internal void @f() {\n ret void\n}");
    let ran = unused.run("rungs opt a.ll --passes globaldce --format json");
    assert_eq!(
        (ran.status, ran.named("f")["category"].as_str()),
        (0, Some("discarded"))
    );
    // An optimiser that leaves a declaration, once it is given a pipeline and a module.
    let optimiser = "#!/bin/sh
        case \"$*\" in *-passes=verify*) exec opt-22 \"$@\" ;; esac
        sed '/^define internal void @f/,/^}/c declare void @f()' | opt-22 \"$@\"";
    let called = "define internal void @f() {\n ret void\n}\ndefine void @g() {\n call void @f()\n ret void\n}";
    let ran = Desk::new()
        .with("a.ll", called)
        .with("opt", optimiser)
        .run("chmod +x opt && rungs opt a.ll --passes no-op-module --opt ./opt --format json");
    assert_eq!(
        (ran.status, ran.named("f (symbol)")["category"].as_str()),
        (3, Some("missing")),
        "{}",
        ran.out
    );
}

#[test]
fn rustc_s_nonnull_on_a_slice_is_no_difference_between_levels() {
    let desk = Desk::new().with(
        "get.rs",
        "#[inline(never)] pub fn get(v: &[u8], i: usize) -> u8 { v[i] }",
    );
    let ran = desk.run(
        "rungs diff --old 'rustc -C opt-level=0' --new 'rustc -C opt-level=3' --timeout 60 get.rs",
    );
    assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
    assert!(ran.out.contains("get::get"), "{}", ran.out);
}
