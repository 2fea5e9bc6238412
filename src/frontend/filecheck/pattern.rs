//! Splits a FileCheck pattern into its text, its variables and its wildcards.

#[derive(Debug, PartialEq)]
pub enum Piece<'p> {
    Text(String),
    /// `[[NAME:REGEX]]`
    Definition {
        name: &'p str,
        regex: &'p str,
    },
    /// `[[NAME]]`
    Use(&'p str),
    /// Anything that can match more than one text, such as `{{.*}}` or `[[#N+1]]`.
    Wildcard,
}

/// The one text that a regular expression matches, as in `\[\[` or `[{][{]`, if there is only one.
fn only_match(mut regex: &str) -> Option<String> {
    let mut text = String::new();
    regex = regex.strip_prefix('^').unwrap_or(regex);
    loop {
        let mut rest = regex.chars();
        match (rest.next(), rest.clone().next(), rest.clone().nth(1)) {
            (None, ..) | (Some('$'), None, _) => return Some(text),
            (Some('\\'), Some(escaped), _) if escaped.is_ascii_punctuation() => {
                text.push(escaped);
                rest.next();
            }
            (Some('['), Some(only), Some(']')) if only != '^' => {
                text.push(only);
                rest.nth(1);
            }
            (Some(letter), ..) if !r"\.[]{}()*+?|^$".contains(letter) => text.push(letter),
            _ => return None,
        }
        regex = rest.as_str();
    }
}

/// Where the `]]` is that closes a variable. Its regular expression may have brackets of its own.
fn end_of_variable(text: &str) -> Option<usize> {
    let mut depth: usize = 0;
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => _ = letters.next(),
            '[' => depth += 1,
            ']' if depth == 0 => return text[at..].starts_with("]]").then_some(at),
            ']' => depth -= 1,
            _ => {}
        }
    }
    None
}

fn variable(inner: &str) -> Piece<'_> {
    match inner.split_once(':') {
        _ if inner.starts_with(['#', '@']) => Piece::Wildcard,
        Some((name, regex)) => Piece::Definition { name, regex },
        None => Piece::Use(inner),
    }
}

pub fn pieces(mut pattern: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    loop {
        // In `[[[X]]`, the first bracket is text.
        let is_start = |(at, _): &(usize, char)| {
            let rest = &pattern[*at..];
            rest.starts_with("{{") || rest.starts_with("[[") && !rest.starts_with("[[[")
        };
        let Some((start, bracket)) = pattern.char_indices().find(is_start) else {
            pieces.push(Piece::Text(pattern.into()));
            return pieces;
        };
        pieces.push(Piece::Text(pattern[..start].into()));
        let inner = &pattern[start + 2..];
        let end = if bracket == '{' {
            inner.find("}}")
        } else {
            end_of_variable(inner)
        };
        let Some(end) = end else {
            pieces.push(Piece::Wildcard);
            return pieces;
        };
        pieces.push(match bracket {
            '{' => only_match(&inner[..end]).map_or(Piece::Wildcard, Piece::Text),
            _ => variable(&inner[..end]),
        });
        pattern = &inner[end + 2..];
    }
}

#[cfg(test)]
mod tests {
    use super::Piece::*;
    use super::*;

    #[test]
    fn a_pattern_splits_as_filecheck_documents() {
        let text = |text: &str| Text(text.into());
        let expected = [
            text("["),
            Definition {
                name: "M",
                regex: "![0-9]+",
            },
            text(" "),
            text("[["),
            text(""),
            Use("M"),
            text(""),
            Wildcard,
            text("]"),
        ];
        assert_eq!(pieces(r"[[[M:![0-9]+]] {{\[\[}}[[M]]{{1|2}}]"), expected);
    }
}
