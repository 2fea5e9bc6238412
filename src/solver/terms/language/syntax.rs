//! Reads and prints the S-expressions of the language.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Number(i64),
    Name(Box<str>),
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

/// Reads all the top-level expressions of a file.
pub fn parse(text: &str) -> Result<Vec<Expression>, LanguageError> {
    lexpr::Parser::from_str(text)
        .map(|value| convert(&value.map_err(|error| LanguageError::Syntax(error.to_string()))?))
        .collect()
}

fn convert(value: &lexpr::Value) -> Result<Expression, LanguageError> {
    if let Some(number) = value.as_i64() {
        Ok(Expression::Number(number))
    } else if let Some(name) = value.as_symbol() {
        Ok(Expression::Name(name.into()))
    } else if let Some(items) = value.list_iter() {
        let items: Result<_, _> = items.map(convert).collect();
        items.map(Expression::List)
    } else {
        Err(LanguageError::Syntax(format!("unexpected {value}")))
    }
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

    pub fn malformed(&self) -> LanguageError {
        LanguageError::Malformed(self.clone())
    }

    /// Fails with a complaint about this expression's widths, unless they `fit`.
    pub(super) fn check_widths(&self, fit: bool) -> Result<(), LanguageError> {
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
