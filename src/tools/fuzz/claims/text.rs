//! One text for both versions of a module, with marks around the places where they differ.

const OPEN: char = '\u{1}';
const MIDDLE: char = '\u{2}';
const CLOSE: char = '\u{3}';

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Old,
    New,
}

/// Text that reads `old` in the source and `new` in the target. Neither may itself contain marks.
pub fn changed(old: impl AsRef<str>, new: impl AsRef<str>) -> String {
    let old = old.as_ref();
    let new = new.as_ref();
    assert!(
        !old.contains(OPEN) && !new.contains(OPEN),
        "marks do not nest"
    );
    format!("{OPEN}{old}{MIDDLE}{new}{CLOSE}")
}

pub fn added(new: impl AsRef<str>) -> String {
    changed("", new)
}

pub fn removed(old: impl AsRef<str>) -> String {
    changed(old, "")
}

pub fn is_changed(text: &str) -> bool {
    text.contains(OPEN)
}

/// Whether either version uses the value `name`, such as `%x`.
pub fn mentions(text: &str, name: &str) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"%.".contains(letter))
        .any(|word| word == name)
}

/// Extracts one version of the text, and lays it out as IR usually is.
pub fn version(text: &str, version: Version) -> String {
    laid_out(&without_marks(text, version))
}

fn without_marks(text: &str, version: Version) -> String {
    let mut plain = String::new();
    let mut only_in = None;
    for letter in text.chars() {
        match letter {
            OPEN => only_in = Some(Version::Old),
            MIDDLE => only_in = Some(Version::New),
            CLOSE => only_in = None,
            _ if only_in.is_none_or(|only_in| only_in == version) => plain.push(letter),
            _ => {}
        }
    }
    plain
}

/// Normalises spaces, indents instructions, labels each entry block and moves every `alloca` there.
fn laid_out(plain: &str) -> String {
    let mut lines = Vec::new();
    // Inside a function, the line for the next `alloca`. Only one in the entry block is static.
    let mut entry = None;
    for line in plain.lines() {
        let line = line
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace(" ,", ",")
            .replace("( ", "(");
        match &mut entry {
            _ if line.is_empty() => {}
            None => {
                if line.starts_with("define ") {
                    entry = Some(lines.len() + 2);
                    lines.extend([line, "entry:".into()]);
                } else {
                    lines.push(line);
                }
            }
            Some(_) if line == "}" => {
                entry = None;
                lines.push(line);
            }
            Some(_) if line.ends_with(':') => lines.push(line),
            Some(at) if line.contains(" = alloca ") => {
                lines.insert(*at, format!("  {line}"));
                *at += 1;
            }
            Some(_) => lines.push(format!("  {line}")),
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}
