//! `rungs diff` passes two modules only if the new one can stand for the old, in its data and its claims too.

use crate::support::*;

#[test]
fn every_pair_of_modules_gets_its_exit_status() {
    let (old_sides, new_sides): (Vec<_>, Vec<_>) =
        fixtures_under("fixtures/modules").into_iter().partition(|fixture| fixture.path.ends_with(".old.ll"));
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
        let line = format!("rungs diff {old} {} --jobs 1 --budget 5000000 {flags}", new.path);
        let ran = run(&line);
        if ran.status == expected {
            return String::new();
        }
        format!("`{line}` exits with {}, not {expected}:\n{}{}\n", ran.status, ran.out, ran.err)
    });
    assert!(failures.iter().all(String::is_empty), "{}", failures.concat());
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
    let desk = Desk::new().with("old.ll", module("", "0")).with("new.ll", module("nuw", "0"));
    assert_eq!(desk.run("rungs diff old.ll new.ll --format json > known.jsonl").status, 1);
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
    let ran = desk.run("rungs diff --old 'clang-22 -O0' --new 'clang-22 -O2' --timeout 60 span.cpp");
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
    let desk = Desk::new().with("old.ll", module(3)).with("same.ll", module(3)).with("new.ll", module(4));
    assert_eq!(desk.run("rungs check old.ll same.ll").status, 0);
    let ran = desk.run("rungs check old.ll new.ll");
    assert!(matches!(ran.status, 1 | 3), "{}{}", ran.out, ran.err);
}
