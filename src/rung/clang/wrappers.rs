//! IR that calls a function with its arguments in memory, so that one C driver can call any.

use crate::ir::{Function, Type, quoted};
use std::fmt::Write;

const FEW_BITS: u32 = 16;

/// A lane takes this many words of 64 bits, the lowest first.
pub fn words(width: u32) -> usize {
    width.div_ceil(64) as usize
}

pub fn symbol(number: usize) -> String {
    format!("rungs.call.{number}")
}

/// The indices that lead to each lane of a type, each after a comma, and its width.
fn paths(ty: &Type) -> Vec<(String, u32)> {
    if let Type::Int(width) = ty {
        return vec![(String::new(), *width)];
    }
    let members = ty.members().into_iter().enumerate();
    members
        .flat_map(|(at, member)| paths(member).into_iter().map(move |(path, width)| (format!(", {at}{path}"), width)))
        .collect()
}

fn cast(name: &str, from: usize, to: usize) -> &str {
    if from == to { "bitcast" } else { name }
}

/// Defines `void @SYMBOL(ptr input, ptr result)`, which calls the function that is named `callee`.
pub fn wrapper(symbol: &str, callee: &str, function: &Function) -> String {
    // Optimising a wrapper that runs so few times would take longer than all its runs.
    let effort: &str = if function.input_lanes().iter().sum::<u32>() <= FEW_BITS { " noinline optnone" } else { "" };
    let mut text: String = format!("define void @{symbol}(ptr %input, ptr %result){effort} {{\n");
    let (mut word, mut arguments): (usize, Vec<String>) = (0, Vec::new());
    let abi = |own: &[&str]| own.iter().map(|attribute| format!("{attribute} ")).collect::<String>();
    for parameter in &function.parameters {
        let (ty, mut value): (&Type, String) = (&function.values[parameter.value].ty, "poison".into());
        for (path, width) in paths(ty) {
            let stored: usize = 64 * words(width);
            _ = writeln!(text, "  %at{word} = getelementptr i64, ptr %input, i64 {word}");
            _ = writeln!(text, "  %word{word} = load i{stored}, ptr %at{word}, align 8");
            _ = writeln!(
                text,
                "  %lane{word} = {} i{stored} %word{word} to i{width}",
                cast("trunc", stored, width as usize)
            );
            if !path.is_empty() {
                _ = writeln!(text, "  %whole{word} = insertvalue {ty} {value}, i{width} %lane{word}{path}");
            }
            value = format!("%{}{word}", if path.is_empty() { "lane" } else { "whole" });
            word += words(width);
        }
        arguments.push(format!("{ty} {}{value}", abi(&parameter.attributes.abi)));
    }
    let (ty, convention) = (&function.result, function.convention_text());
    let (assigned, returned) = (if *ty == Type::Void { "" } else { "%value = " }, abi(&function.result_attributes.abi));
    _ = writeln!(
        text,
        "  {assigned}call {convention}{returned}{ty} @{}({}) noinline nobuiltin",
        quoted(callee),
        arguments.join(", ")
    );
    word = 0;
    for (path, width) in paths(ty) {
        let stored: usize = 64 * words(width);
        let lane: String = if path.is_empty() {
            format!("bitcast {ty} %value to {ty}")
        } else {
            format!("extractvalue {ty} %value{path}")
        };
        _ = writeln!(text, "  %part{word} = {lane}");
        _ = writeln!(
            text,
            "  %wide{word} = {} i{width} %part{word} to i{stored}",
            cast("zext", width as usize, stored)
        );
        _ = writeln!(text, "  %to{word} = getelementptr i64, ptr %result, i64 {word}");
        _ = writeln!(text, "  store i{stored} %wide{word}, ptr %to{word}, align 8");
        word += words(width);
    }
    text + "  ret void\n}\n"
}
