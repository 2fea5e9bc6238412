//! Undoes what editors and web pages do to IR. Every line keeps its number.

/// Decodes a file, and normalises its white space and its line endings.
pub fn plain_text(bytes: &[u8]) -> String {
    let mut text = decode(bytes);
    if !text.contains('\n') {
        text = text.replace('\r', "\n");
    }
    if text.is_ascii() {
        text
    } else {
        text.lines().map(plain_spaces).collect()
    }
}

/// The same, and extracts the IR if the file is Markdown.
pub fn clean(bytes: &[u8]) -> String {
    let text = plain_text(bytes);
    if text.lines().any(is_fence) {
        without_markdown(&text)
    } else {
        text
    }
}

/// Decodes UTF-8, or UTF-16 with a byte order mark. An invalid byte of UTF-8 becomes LLVM's escape
/// for it, such as `\FF`, so that names and strings keep their bytes.
fn decode(bytes: &[u8]) -> String {
    if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
        return encoding_rs::UTF_8.decode(bytes).0.into_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .utf8_chunks()
    {
        text += chunk.valid();
        for byte in chunk.invalid() {
            // Double a lone backslash, which would otherwise pair up with that of the escape.
            if text.bytes().rev().take_while(|last| *last == b'\\').count() % 2 == 1 {
                text.push('\\');
            }
            text += &format!("\\{byte:02X}");
        }
    }
    text
}

/// Turns Unicode white space into plain spaces and drops zero-width marks, except in strings.
fn plain_spaces(line: &str) -> String {
    let mut in_string = false;
    let plain = line.chars().filter_map(|character| {
        in_string ^= character == '"';
        match character {
            _ if in_string || character.is_ascii() => Some(character),
            '\u{feff}' | '\u{200b}' | '\u{2060}' => None,
            _ if character.is_whitespace() => Some(' '),
            _ => Some(character),
        }
    });
    plain.chain(['\n']).collect()
}

/// Whether the line opens or closes a Markdown code block.
fn is_fence(line: &str) -> bool {
    ["```", "~~~"]
        .iter()
        .any(|fence| line.trim_start().starts_with(fence))
}

/// Splits the text at its fences, keeps the parts that hold IR, and blanks all the rest.
fn without_markdown(text: &str) -> String {
    let is_ir = |line: &&str| {
        let line = line.trim_start();
        let starts = |words: &[&str]| words.iter().any(|word| line.starts_with(word));
        starts(&["attributes #", "target datalayout =", "target triple ="])
            || starts(&["define ", "declare "]) && line.contains('@')
            || starts(&["@", "!", "%"]) && line.split_ascii_whitespace().nth(1) == Some("=")
    };
    let lines: Vec<&str> = text.lines().collect();
    let parts = lines.split(|line| is_fence(line)).map(|part| {
        let keep = part.iter().any(is_ir);
        part.iter()
            .map(|line| format!("{}\n", if keep { line } else { "" }))
            .collect::<String>()
    });
    parts.collect::<Vec<String>>().join("\n")
}
