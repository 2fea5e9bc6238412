//! A stand-alone program that calls both functions on one input and prints what they return.

use super::{input_words, wrappers};
use crate::ir::{Pair, Scalar};
use std::fmt::Write;

/// `input` is made of plain values. A function that traps goes last, so that the other's result is seen.
pub fn program(pair: &Pair, input: &[Scalar], source_traps: bool) -> String {
    let function = &pair.source;
    let arguments: Vec<String> = function
        .argument_texts(input, &|own| own.to_string())
        .map(|(name, value)| format!("{name} = {value}"))
        .collect();
    let mut text = format!(
        "; @tgt does not refine @src for: {}\n",
        arguments.join(", ")
    );
    let libraries: String = super::libraries_for(pair.functions())
        .iter()
        .map(|flag| format!(" {flag}"))
        .collect();
    _ = writeln!(
        text,
        "; To see it: clang-22 -w -x ir THIS_FILE{libraries} -o repro && ./repro\n"
    );
    text += &pair.listing();
    let words: Vec<String> = input_words(function, input)
        .iter()
        .map(|word| format!("i64 {}", *word as i64))
        .collect();
    _ = writeln!(
        text,
        "\n@input = constant [{} x i64] [{}]",
        words.len(),
        words.join(", ")
    );
    for (name, content) in [
        ("src", "source:"),
        ("tgt", "target:"),
        ("decimal", " %lld"),
        ("top", " 0x%llx"),
        ("rest", "%016llx"),
    ] {
        _ = writeln!(
            text,
            "@{name}.text = constant [{} x i8] c\"{content}\\00\"",
            content.len() + 1
        );
    }
    text +=
        "\ndeclare i32 @printf(ptr, ...)\ndeclare i32 @putchar(i32)\ndeclare i32 @fflush(ptr)\n\n";
    text += &(wrappers::wrapper("call.src", "src", &pair.source)
        + "\n"
        + &wrappers::wrapper("call.tgt", "tgt", &pair.target));
    let lanes = function.result.lanes();
    _ = writeln!(
        text,
        "\ndefine i32 @main() {{\n  %result = alloca i64, i32 {}",
        lanes
            .iter()
            .map(|width| wrappers::words(*width))
            .sum::<usize>()
    );
    for side in if source_traps {
        ["tgt", "src"]
    } else {
        ["src", "tgt"]
    } {
        _ = writeln!(
            text,
            "  call i32 (ptr, ...) @printf(ptr @{side}.text)\n  call i32 @fflush(ptr null)"
        );
        _ = writeln!(text, "  call void @call.{side}(ptr @input, ptr %result)");
        let mut first: usize = 0;
        for (width, ty) in lanes.iter().zip(function.result.scalars()) {
            let is_number = ty.format().is_none();
            let count = wrappers::words(*width);
            for at in (first..first + count).rev() {
                let format = if count == 1 && is_number {
                    "decimal"
                } else if at + 1 == first + count {
                    "top"
                } else {
                    "rest"
                };
                let (name, spare): (String, u32) = (
                    format!("%{side}{at}"),
                    if is_number && (2..64).contains(width) {
                        64 - width
                    } else {
                        0
                    },
                );
                _ = writeln!(
                    text,
                    "  {name}.at = getelementptr i64, ptr %result, i64 {at}\n  {name}.word = load i64, ptr {name}.at"
                );
                _ = writeln!(
                    text,
                    "  {name}.high = shl i64 {name}.word, {spare}\n  {name} = ashr i64 {name}.high, {spare}"
                );
                _ = writeln!(
                    text,
                    "  call i32 (ptr, ...) @printf(ptr @{format}.text, i64 {name})"
                );
            }
            first += count;
        }
        text += "  call i32 @putchar(i32 10)\n";
    }
    text + "  ret i32 0\n}\n"
}
