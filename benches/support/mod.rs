//! The work that the benchmarks measure.
#![allow(dead_code, reason = "each benchmark uses a part")]

use rungs::{Case, Module, Options, Rung, Verdict, internals};
use std::time::Duration;

pub const BATTERY_PAIR: &str = include_str!("../../fixtures/battery/double_plus.ll");

pub fn case(text: &str) -> Case {
    Module::parse("bench.ll", text)
        .and_then(|module| module.cases())
        .expect("a valid pair")
        .remove(0)
}

pub fn options(rungs: &[Rung], threads: usize) -> Options {
    let mut options = Options::default();
    (options.rungs, options.threads, options.timeout) =
        (rungs.into(), threads, Duration::from_secs(3600));
    options
}

/// Two functions of this many instructions, which differ in one near the middle. Most values are
/// used twice.
pub fn long_pair(instructions: usize) -> String {
    let function = |name: &str, middle: &str| {
        let line = |at: usize| {
            let (last, before) = (at - 1, at - 2);
            match at % 4 {
                _ if at == instructions / 2 => {
                    format!("  %v{at} = {}\n", middle.replace('?', &format!("%v{last}")))
                }
                0 => format!("  %v{at} = lshr i32 %v{last}, {}\n", 1 + at % 13),
                1 => format!("  %v{at} = xor i32 %v{last}, %v{before}\n"),
                2 => format!("  %v{at} = mul i32 %v{last}, {}\n", 2 * at + 1),
                _ => format!("  %v{at} = add i32 %v{last}, %v1\n"),
            }
        };
        let body: String = (2..instructions + 2).map(line).collect();
        format!(
            "define i32 @{name}(i32 %v0, i32 %v1) {{\n{body}  ret i32 %v{}\n}}\n",
            instructions + 1
        )
    };
    function("src", "udiv i32 ?, 8") + &function("tgt", "lshr i32 ?, 3")
}

/// Two functions of about this many instructions, with loads, stores and calls throughout. In each
/// part, the target has a `select` for one branch, has merged the tails of another, and computes
/// differently.
pub fn changed_pair(instructions: usize) -> String {
    const SOURCE: &str = "
  %at# = getelementptr inbounds i32, ptr %p, i64 #
  %x# = load i32, ptr %at#
  %low# = icmp slt i32 %x#, %v#
  br i1 %low#, label %scale#, label %test#
scale#:
  %scaled# = mul i32 %x#, 8
  br label %test#
test#:
  %y# = phi i32 [ %scaled#, %scale# ], [ %v#, %part# ]
  %kind# = call i32 @kind(i32 %y#)
  %some# = icmp ne i32 %kind#, 0
  br i1 %some#, label %one#, label %other#
one#:
  store i32 %y#, ptr %at#
  call void @note(i32 1)
  br label %join#
other#:
  store i32 %x#, ptr %q
  call void @note(i32 2)
  br label %join#
join#:
  %z# = load i32, ptr %q
  %v+ = xor i32 %z#, %y#
  br label %part+
part+:";
    const TARGET: &str = "
  %at# = getelementptr inbounds nuw i32, ptr %p, i64 #
  %x# = load i32, ptr %at#
  %high# = icmp sge i32 %x#, %v#
  %scaled# = shl i32 %x#, 3
  %y# = select i1 %high#, i32 %v#, i32 %scaled#
  %kind# = call i32 @kind(i32 %y#)
  %none# = icmp eq i32 %kind#, 0
  br i1 %none#, label %other#, label %one#
one#:
  store i32 %y#, ptr %at#
  br label %join#
other#:
  store i32 %x#, ptr %q
  br label %join#
join#:
  %which# = phi i32 [ 1, %one# ], [ 2, %other# ]
  call void @note(i32 %which#)
  %z# = load i32, ptr %q
  %v+ = xor i32 %y#, %z#
  br label %part+
part+:";
    let parts = instructions / 20;
    let function = |name: &str, part: &str| {
        let numbered = |at: usize| {
            part.replace('#', &at.to_string())
                .replace('+', &(at + 1).to_string())
        };
        let body: String = (0..parts).map(numbered).collect();
        format!(
            "define i32 @{name}(ptr noundef %p, ptr noundef %q, i32 noundef %v0) {{\npart0:{body}\n  ret i32 %v{parts}\n}}\n"
        )
    };
    let declarations = "declare i32 @kind(i32)\ndeclare void @note(i32)\n";
    declarations.to_string() + &function("src", SOURCE) + &function("tgt", TARGET)
}

pub type Kernel = Box<dyn Fn()>;

/// Each is set up here, and repeats its work exactly when called.
pub fn kernels() -> Vec<(&'static str, Kernel)> {
    let (text, battery) = (long_pair(1000), case(BATTERY_PAIR));
    let short = case(&long_pair(12));
    let mut counted = options(&[], 1);
    counted.budget = Some(u64::MAX / 2);
    let solve = |text: &str| -> Kernel {
        let (case, options) = (case(text), counted.clone());
        Box::new(move || assert_eq!(rungs::check(&case, &options).verdict, Verdict::Proved))
    };
    let [encoding, enumerating] = [counted.clone(), counted.clone()];
    vec![
        (
            "solve-by-terms",
            solve(include_str!("../pairs/difference-of-squares.ll")),
        ),
        (
            "solve-by-diagram",
            solve(include_str!("../pairs/average.ll")),
        ),
        ("solve-by-simulation", solve(&text)),
        ("solve-by-z3", solve(include_str!("../pairs/udiv-by-7.ll"))),
        (
            "run-passes",
            Box::new(|| assert!(internals::run_passes(BATTERY_PAIR, "instcombine"))),
        ),
        ("read", Box::new(move || drop(case(&text)))),
        (
            "encode",
            Box::new(move || assert!(internals::encode(&short, &encoding).is_some())),
        ),
        (
            "enumerate",
            Box::new(move || assert_eq!(internals::enumerate(&battery, &enumerating), Some(65536))),
        ),
    ]
}
