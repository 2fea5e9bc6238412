//! Writes a stand-alone program, in IR, that calls both functions on one input and prints what they
//! return.

use super::{host, wrappers};
use crate::ir::{Pair, Scalar, Type};

/// The program's format strings. Each is the global `@NAME.text`.
const FORMATS: [(&str, &str); 5] = [
    ("src", "source:"),
    ("tgt", "target:"),
    ("decimal", " %lld"),
    // The highest word of a lane that is shown in hexadecimal, and each of its lower words.
    ("top", " 0x%llx"),
    ("rest", "%016llx"),
];

/// `input` must hold no poison or undef. If the source traps it is called last, so that the
/// target's result is still printed.
pub fn program(pair: &Pair, input: &[Scalar], source_traps: bool) -> String {
    let function = &pair.source;
    let arguments: Vec<String> = function
        .argument_texts(input, &|value| value.to_string())
        .map(|(name, value)| format!("{name} = {value}"))
        .collect();
    let link_flags: String = host::link_flags(pair.functions())
        .iter()
        .map(|flag| format!(" {flag}"))
        .collect();
    let mut text = format!(
        "; @tgt does not refine @src for: {}\n",
        arguments.join(", ")
    );
    text +=
        &format!("; To see it: clang-22 -w -x ir THIS_FILE{link_flags} -o repro && ./repro\n\n");
    text += &pair.listing();

    let words: Vec<String> = wrappers::input_words(function, input)
        .iter()
        .map(|word| format!("i64 {}", *word as i64))
        .collect();
    text += &format!(
        "\n@input = constant [{} x i64] [{}]\n",
        words.len(),
        words.join(", ")
    );
    for (name, format) in FORMATS {
        let size = format.len() + 1;
        text += &format!("@{name}.text = constant [{size} x i8] c\"{format}\\00\"\n");
    }
    text += "\ndeclare i32 @printf(ptr, ...)\n";
    text += "declare i32 @putchar(i32)\n";
    text += "declare i32 @fflush(ptr)\n\n";
    text += &wrappers::wrapper("call.src", "src", &pair.source);
    text += "\n";
    text += &wrappers::wrapper("call.tgt", "tgt", &pair.target);

    let result_words = wrappers::total_words(&function.result.lanes());
    text += &format!("\ndefine i32 @main() {{\n  %result = alloca i64, i32 {result_words}\n");
    let order = if source_traps {
        ["tgt", "src"]
    } else {
        ["src", "tgt"]
    };
    for name in order {
        text += &call_and_print(name, &function.result);
    }
    text + "  ret i32 0\n}\n"
}

/// Instructions that call `@src` or `@tgt`, and print its result on one line. An integer of at most
/// 64 bits is printed in decimal, and any other lane in hexadecimal.
fn call_and_print(name: &str, result: &Type) -> String {
    let mut text = format!(
        "  call i32 (ptr, ...) @printf(ptr @{name}.text)\n  \
           call i32 @fflush(ptr null)\n  \
           call void @call.{name}(ptr @input, ptr %result)\n"
    );
    let mut start = 0;
    for (width, ty) in result.lanes().into_iter().zip(result.scalars()) {
        let is_integer = ty.format().is_none();
        let end = start + wrappers::words(width);
        // Shifting left and back by this much sign-extends an integer. An `i1` stays 0 or 1.
        let shift = if is_integer && (2..64).contains(&width) {
            64 - width
        } else {
            0
        };
        for index in (start..end).rev() {
            let format = if is_integer && width <= 64 {
                "decimal"
            } else if index + 1 == end {
                "top"
            } else {
                "rest"
            };
            let value = format!("%{name}{index}");
            text += &format!(
                "  {value}.at = getelementptr i64, ptr %result, i64 {index}\n  \
                   {value}.word = load i64, ptr {value}.at\n  \
                   {value}.high = shl i64 {value}.word, {shift}\n  \
                   {value} = ashr i64 {value}.high, {shift}\n  \
                   call i32 (ptr, ...) @printf(ptr @{format}.text, i64 {value})\n"
            );
        }
        start = end;
    }
    text + "  call i32 @putchar(i32 10)\n"
}
