//! Reads and prints the S-expressions in which the built-in semantics are written.

use std::fmt;

/// An atom or a list.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// An integer.
    Number(i64),
    /// Any other atom.
    Name(Box<str>),
    /// In parentheses.
    List(Vec<Expression>),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LanguageError {
    #[error("{0}")]
    Syntax(String),
    #[error("`{0}` is not defined")]
    Undefined(String),
    #[error("`{0}` is malformed")]
    Malformed(Expression),
    #[error("the widths do not fit in `{0}`")]
    Widths(Expression),
}

/// Reads all the top-level expressions of a file. Every process reads the built-in files, and a
/// general S-expression crate takes longer over that than a small check does.
pub fn parse(text: &str) -> Result<Vec<Expression>, LanguageError> {
    let unbalanced = || LanguageError::Syntax("the parentheses do not match".into());
    // The items of all open lists, and where each of those lists starts among them.
    let mut items = Vec::new();
    let mut starts = Vec::new();
    let mut at = 0;
    while let Some(byte) = text.as_bytes().get(at) {
        let rest = &text[at..];
        let mut length = 1;
        match byte {
            b'(' => starts.push(items.len()),
            b')' => {
                let start = starts.pop().ok_or_else(unbalanced)?;
                let list = items.drain(start..).collect();
                items.push(Expression::List(list));
            }
            b';' => length = rest.find('\n').unwrap_or(rest.len()),
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                let ends =
                    |byte: u8| matches!(byte, b'(' | b')' | b';') || byte.is_ascii_whitespace();
                length = rest.bytes().position(ends).unwrap_or(rest.len());
                items.push(atom(&rest[..length])?);
            }
        }
        at += length;
    }
    if starts.is_empty() {
        Ok(items)
    } else {
        Err(unbalanced())
    }
}

fn atom(word: &str) -> Result<Expression, LanguageError> {
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return Ok(Expression::Name(word.into()));
    }
    word.parse()
        .map(Expression::Number)
        .map_err(|_| LanguageError::Syntax(format!("unexpected {word}")))
}

impl Expression {
    /// Splits `(head arguments...)`, where the head is a name.
    pub fn call(&self) -> Option<(&str, &[Expression])> {
        match self.items() {
            [Expression::Name(head), arguments @ ..] => Some((head, arguments)),
            _ => None,
        }
    }

    /// The items of a list. A number or a name has none.
    pub fn items(&self) -> &[Expression] {
        match self {
            Expression::List(items) => items,
            _ => &[],
        }
    }

    /// The error that says that this has no meaning where it stands.
    pub fn malformed(&self) -> LanguageError {
        LanguageError::Malformed(self.clone())
    }

    /// Fails with a complaint about this expression's widths, unless they `fit`.
    pub fn check_widths(&self, fit: bool) -> Result<(), LanguageError> {
        if fit {
            Ok(())
        } else {
            Err(LanguageError::Widths(self.clone()))
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Expression::Number(number) => write!(out, "{number}"),
            Expression::Name(name) => write!(out, "{name}"),
            Expression::List(items) => {
                let items: Vec<String> = items.iter().map(ToString::to_string).collect();
                write!(out, "({})", items.join(" "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_numbers_and_comments_are_read() {
        let forms = parse("(- a.b -1;)\n(2)()) x ; end").unwrap();
        let printed = Vec::from_iter(forms.iter().map(ToString::to_string));
        assert_eq!(printed, ["(- a.b -1 (2) ())", "x"]);
        assert_eq!(forms[0].items()[2], Expression::Number(-1));
    }

    #[test]
    fn malformed_text_is_refused() {
        for text in ["(a", "a)", "1.5", "9223372036854775808"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
