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
        ("solve-by-windows", solve(&text)),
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
