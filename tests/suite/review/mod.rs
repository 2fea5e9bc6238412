//! `rungs review`: a test's `CHECK` lines are the target, and a patch selects the functions.

mod check_lines;
mod patches;

use crate::support::{Desk, Ran};
use serde_json::Value;

const RUN: &str = "; RUN: opt -S -passes=instcombine < %s | FileCheck %s\n";

/// `x - y` as a function of a test, with `|` between its lines. Each gets the prefix `CHECK`.
fn function(name: &str, lines: &str) -> String {
    let lines: String = lines
        .split('|')
        .map(|line| format!("; CHECK{}\n", line.trim()))
        .collect();
    format!(
        "define i8 @{name}(i8 %x, i8 noundef %y.0) {{\n{lines};\n  %minus = sub i8 0, %y.0\n  \
         %r = add i8 %x, %minus\n  ret i8 %r\n}}\n\n"
    )
    .replace("@NAME", &format!("@{name}"))
}

fn subtracting(name: &str, operation: &str) -> String {
    let lines = format!(
        "-LABEL: @NAME( | -NEXT: [[R:%.*]] = {operation} i8 [[X:%.*]], [[Y_0:%.*]] | -NEXT: ret i8 [[R]]"
    );
    function(name, &lines)
}

fn review(test: &str) -> Ran {
    Desk::new()
        .with("t.ll", test)
        .run("rungs review t.ll --format json")
}

fn results(ran: &Ran) -> Vec<String> {
    let result = |line: Value| {
        format!(
            "{} {}",
            line["name"].as_str().unwrap(),
            line["category"].as_str().unwrap()
        )
    };
    ran.lines().into_iter().map(result).collect()
}
