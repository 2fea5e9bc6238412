//! Says where and why LLVM refused a text, and what to write instead.

use crate::frontend::llvm::Rejected;
use regex::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// The release of LLVM whose IR rungs reads.
const LLVM_RELEASE: u32 = 22;

/// Syntax that came after that release: an attribute, the byte types, and float literals.
static NEWER_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?:^|[\s(\[<{,])(denormal_fpenv|b\d+|f0x[[:xdigit:]]+|[+-](?:inf|qnan|s?nan)|[+-]?0x[[:xdigit:]]+\.[[:xdigit:]]*p[+-]?\d+)(?:$|[\s()\]>},])";
    Regex::new(pattern).expect("it is valid")
});

/// The release that `!llvm.ident` names, or that LLVM's error gives as the producer of bitcode.
static PRODUCER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:!"[^"]*clang version |Producer: 'LLVM ?)(\d+)\."#).expect("it is valid")
});

/// The error message, without the file name that it follows.
pub fn explain(rejected: &Rejected, text: &str) -> String {
    match rejected {
        Rejected::ByParser(_) if text.contains('\0') => {
            ": error: this is neither LLVM IR nor bitcode".into()
        }
        Rejected::ByParser(message) => {
            let help = newer_release(message, text)
                .or_else(|| hint(message, text))
                .map_or(String::new(), |hint| format!("\nhelp: {hint}"));
            format!("{}{help}", message.trim_end())
        }
        Rejected::ByVerifier { message, function } => locate(message, function.as_deref(), text),
        Rejected::Pipeline(message) => locate(message, None, text),
    }
}

/// LLVM's error in one line and without its position, for a text that the user has not seen.
pub fn summary(rejected: &Rejected) -> String {
    let message = rejected.to_string();
    let mut lines = message.lines().map(str::trim);
    let first = lines.next().unwrap_or_default();
    let headline = first
        .split_once("error: ")
        .map_or(first, |(_, headline)| headline);
    let place = lines
        .next()
        .map_or(String::new(), |line| format!(", in `{line}`"));
    let newer = newer_release(&message, "").map_or(String::new(), |why| format!("; {why}"));
    format!("{headline}{place}{newer}")
}

/// Says that the input is too new, if the line that LLVM points at or the input's producer shows
/// it.
fn newer_release(message: &str, text: &str) -> Option<String> {
    let line = message.lines().nth(1).unwrap_or_default();
    let code: String = line.split('"').step_by(2).collect();
    let code = code.split(';').next().unwrap_or_default();
    let evidence = match NEWER_SYNTAX.captures(code) {
        Some(found) => format!("it has `{}`", &found[1]),
        None => {
            let producer = PRODUCER
                .captures(message)
                .or_else(|| PRODUCER.captures(text))?;
            let release = producer[1]
                .parse::<u32>()
                .ok()
                .filter(|it| *it > LLVM_RELEASE)?;
            format!("it comes from LLVM {release}")
        }
    };
    Some(format!(
        "this IR is newer than LLVM {LLVM_RELEASE}, which rungs reads: {evidence}"
    ))
}

/// Advice for the mistakes that are common in IR pasted from a review or a bug report.
fn hint(message: &str, text: &str) -> Option<String> {
    let headline = message.lines().next()?;
    let quoted = headline.split('\'').nth(1).unwrap_or_default();
    let says = |words: &str| headline.contains(words);
    let is_diff = |line: &str| {
        ["@@ ", "diff --git ", "+++ "]
            .iter()
            .any(|mark| line.starts_with(mark))
            || line.strip_prefix(['+', '-']).is_some_and(|rest| {
                ["%", "define ", "ret ", "br ", "call "]
                    .iter()
                    .any(|word| rest.trim_start().starts_with(word))
            })
    };
    Some(if text.lines().any(|line| line.trim() == "=>") {
        "this is Alive2's `=>` listing, not IR: write the two sides as LLVM functions named \
         @src and @tgt"
            .into()
    } else if text.lines().any(is_diff) {
        "this is a diff: write the old function as @src and the new one as @tgt, without the \
         leading `+` and `-`"
            .into()
    } else if says("redefinition of function") {
        format!(
            "there is a second @{quoted}: give each pair a different suffix, as in @src2 and @tgt2"
        )
    } else if says("floating point constant invalid for type") {
        "a decimal constant must be exact in its type: write it in hexadecimal, as in \
         `float 0x3FB99999A0000000` for 0.1"
            .into()
    } else if says("use of undefined value '@") {
        format!(
            "{quoted} is not declared: add its `declare` line, or its definition if it is a \
             variable"
        )
    } else if says("use of undefined metadata") {
        format!(
            "{quoted} is not defined: paste its `{quoted} = ...` line too, or delete the \
             references to it"
        )
    } else if says("use of undefined type")
        || says("unsized type")
        || says("must be sized")
        || names_undefined_struct(message, text)
    {
        "a struct is not defined: paste its `%name = type { ... }` line too".into()
    } else if headline.contains("expected top-level entity")
        && message.lines().nth(1)?.trim_start().starts_with('>')
    {
        "this is a quotation: take the leading `>` off each line".into()
    } else {
        return None;
    })
}

/// Whether the line that LLVM points at names a struct that the text does not define.
fn names_undefined_struct(message: &str, text: &str) -> bool {
    let words = message
        .lines()
        .nth(1)
        .unwrap_or_default()
        .split([' ', ',', '(', ')']);
    words
        .filter(|word| {
            ["%struct.", "%class.", "%union."]
                .iter()
                .any(|kind| word.starts_with(kind))
        })
        .any(|name| !text.contains(&format!("{name} = type")))
}

/// Adds a position to a message of the verifier, which prints the instructions at fault but not
/// where they are. The position is that of the last of them that can be found in the text.
fn locate(message: &str, function: Option<&str>, text: &str) -> String {
    // Search from the start of the broken function, since a source and its target share many lines.
    let defines = |line: &str| {
        function.is_some_and(|name| {
            line.trim_start().starts_with("define") && line.contains(&format!("@{name}("))
        })
    };
    let start = text.lines().position(defines).unwrap_or(0);
    let mut lines = message.lines();
    let headline = lines.next().unwrap_or_default();
    let culprits: Vec<&str> = lines
        .take_while(|line| line.starts_with(' ') || line.contains(['%', '@']))
        .map(str::trim)
        .collect();
    let words = |line: &str| -> Vec<String> {
        line.split(';')
            .next()
            .unwrap_or_default()
            .split([' ', '\t', ','])
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect()
    };
    let find = |matches: &dyn Fn(&str) -> bool| {
        text.lines()
            .enumerate()
            .skip(start)
            .find(|(_, line)| matches(line))
    };
    let place = culprits
        .iter()
        .rev()
        .find_map(|culprit| find(&|line| words(line) == words(culprit)))
        .or_else(|| {
            // LLVM may print an instruction differently from the text, but it keeps the name.
            culprits
                .iter()
                .rev()
                .find_map(|culprit| match words(culprit).as_slice() {
                    [name, equals, opcode, ..] if equals == "=" => find(&|line| {
                        words(line).starts_with(&[name.clone(), equals.clone(), opcode.clone()])
                    }),
                    [.., name] if name.starts_with('@') => {
                        find(&|line| line.contains(&format!("{name}(")))
                    }
                    _ => None,
                })
        });
    match place {
        Some((number, line)) => {
            let indent = &line[..line.len() - line.trim_start().len()];
            format!(
                ":{}:{}: error: {headline}\n{line}\n{indent}^",
                number + 1,
                indent.len() + 1
            )
        }
        None => format!(
            ": error: {}",
            [&[headline], culprits.as_slice()].concat().join("\n  ")
        ),
    }
}

/// A warning for each attribute group, such as `#0`, that is used but not defined. LLVM drops those
/// silently.
pub fn undefined_attribute_groups(text: &str) -> Vec<String> {
    let mut defined: BTreeSet<u32> = BTreeSet::new();
    let mut used = Vec::new();
    for (number, line) in text
        .lines()
        .enumerate()
        .filter(|(_, line)| line.contains('#'))
    {
        let without_strings: String = line.split('"').step_by(2).collect();
        let code = without_strings.split(';').next().unwrap_or_default();
        let groups = code.split('#').skip(1).filter_map(|rest| {
            rest.split(|next: char| !next.is_ascii_digit())
                .next()?
                .parse::<u32>()
                .ok()
        });
        match code.trim_start() {
            code if code.starts_with("attributes") => defined.extend(groups),
            // LLVM resets the attributes of an intrinsic's declaration anyway.
            code if code.starts_with("declare") && code.contains("@llvm.") => {}
            _ => used.extend(groups.map(|group| (number + 1, group))),
        }
    }
    let mut warnings = Vec::new();
    for (line, group) in used {
        // Inserting the group makes its first use the only one that is reported.
        if defined.insert(group) {
            warnings.push(format!(
                "line {line}: attribute group #{group} is not defined, so LLVM dropped it"
            ));
        }
    }
    warnings
}
