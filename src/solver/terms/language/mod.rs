//! The language of the `.lisp` files, in which encodings, rewrite rules and lemmas are written.
//!
//! It has SMT-LIB's operators, but is generic over widths. Evaluating an expression builds a term.
//! Widths, bit positions and counts are *numbers*, which are computed during that evaluation and
//! never appear in the term.

mod operators;

pub use crate::runtime::lisp::{Expression, LanguageError, parse};
pub use operators::BINARY;

use super::{FALSE, FloatLayout, TRUE, Term, Terms, fold};
use dashu_int::{UBig, ops::PowerOfTwo};
use rustc_hash::FxHashMap;

type Result<T> = std::result::Result<T, LanguageError>;

/// The value of an expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Number(i64),
    Term(Term),
    /// An operand of an instruction: its bits, and the condition that it is poison.
    Operand(Term, Term),
}

impl From<Term> for Meaning {
    fn from(term: Term) -> Meaning {
        Meaning::Term(term)
    }
}

/// A layout is passed as its precision, since the width can be read from a term.
impl From<FloatLayout> for Meaning {
    fn from(layout: FloatLayout) -> Meaning {
        Meaning::Number(layout.precision.into())
    }
}

/// The parameters and body of each `(define (name parameters...) body)`, by name.
pub type Helpers = FxHashMap<Box<str>, (Vec<Expression>, Expression)>;

/// The names that an expression can use.
pub struct Scope<'a> {
    pub helpers: &'a Helpers,
    /// A later binding shadows an earlier one.
    pub names: Vec<(&'a str, Meaning)>,
}

/// Adds a `define` form to `helpers`. Returns false if `form` is anything else, or if the name was
/// already defined.
pub fn define(helpers: &mut Helpers, form: &Expression) -> bool {
    let Some(("define", [header, body])) = form.call() else {
        return false;
    };
    let Some((name, parameters)) = header.call() else {
        return false;
    };
    let definition = (parameters.to_vec(), body.clone());
    helpers.insert(name.into(), definition).is_none()
}

/// Calls a helper from Rust.
pub fn call(
    helpers: &Helpers,
    terms: &mut Terms,
    name: &str,
    arguments: &[Meaning],
) -> Result<Term> {
    let Some((parameters, body)) = helpers.get(name) else {
        return Err(LanguageError::Undefined(name.into()));
    };
    let mut scope = Scope::new(helpers);
    for (parameter, argument) in parameters.iter().zip(arguments) {
        scope.unify(parameter, *argument);
    }
    scope.term(terms, body)
}

/// The value of `zero`, `one`, `ones`, `smin` or `smax` at a width.
pub fn named_constant(name: &str, width: u32) -> Option<UBig> {
    Some(match name {
        "zero" => UBig::ZERO,
        "one" => UBig::ONE,
        "ones" => fold::ones(width),
        "smin" => fold::power(width - 1),
        "smax" => fold::ones(width - 1),
        _ => return None,
    })
}

impl<'a> Scope<'a> {
    pub fn new(helpers: &'a Helpers) -> Scope<'a> {
        let names = Vec::new();
        Scope { helpers, names }
    }

    pub fn get(&self, name: &str) -> Option<Meaning> {
        let (_, meaning) = self.names.iter().rfind(|(bound, _)| *bound == name)?;
        Some(*meaning)
    }

    /// Matches a name or a number against `meaning`. A name that is not yet bound always matches,
    /// and becomes bound.
    pub fn unify(&mut self, pattern: &'a Expression, meaning: Meaning) -> bool {
        match pattern {
            Expression::Name(name) => match self.get(name) {
                Some(bound) => bound == meaning,
                None => {
                    self.names.push((name, meaning));
                    true
                }
            },
            Expression::Number(number) => meaning == Meaning::Number(*number),
            Expression::List(_) => false,
        }
    }

    /// Evaluates an expression that must give a term.
    pub fn term(&mut self, terms: &mut Terms, expression: &'a Expression) -> Result<Term> {
        match self.evaluate(terms, expression)? {
            Meaning::Term(term) | Meaning::Operand(term, _) => Ok(term),
            Meaning::Number(_) => Err(expression.malformed()),
        }
    }

    /// Evaluates an expression that must give a one-bit term.
    pub fn condition(&mut self, terms: &mut Terms, expression: &'a Expression) -> Result<Term> {
        let term = self.term(terms, expression)?;
        expression.check_widths(terms.width(term) == 1)?;
        Ok(term)
    }

    /// Evaluates an expression that must give a number.
    pub fn number(&mut self, terms: &mut Terms, expression: &'a Expression) -> Result<i64> {
        match self.evaluate(terms, expression)? {
            Meaning::Number(number) => Ok(number),
            _ => Err(expression.malformed()),
        }
    }

    pub fn evaluate(&mut self, terms: &mut Terms, expression: &'a Expression) -> Result<Meaning> {
        match expression {
            Expression::Number(number) => Ok(Meaning::Number(*number)),
            Expression::Name(name) => self
                .get(name)
                .or_else(|| self.constant(terms, name).map(Meaning::Term))
                .ok_or_else(|| LanguageError::Undefined(name.to_string())),
            Expression::List(_) => {
                let outer_names = self.names.len();
                let meaning = self.form(terms, expression);
                self.names.truncate(outer_names);
                meaning
            }
        }
    }

    /// `true`, `false`, or a [`named_constant`] at the width that `W` is bound to.
    fn constant(&self, terms: &mut Terms, name: &str) -> Option<Term> {
        match (name, self.get("W")) {
            ("true", _) => Some(TRUE),
            ("false", _) => Some(FALSE),
            (_, Some(Meaning::Number(width))) => {
                Some(terms.constant(width as u32, named_constant(name, width as u32)?))
            }
            _ => None,
        }
    }

    /// Evaluates a list. The caller removes any names that it binds.
    fn form(&mut self, terms: &mut Terms, form: &'a Expression) -> Result<Meaning> {
        let (head, arguments) = form.call().ok_or_else(|| form.malformed())?;
        let number = match (head, arguments) {
            ("let", [bindings, body]) => return self.let_form(terms, bindings, body),
            ("fold", _) if arguments.len() == 3 => return self.fold_form(terms, form),
            ("+" | "-" | "*" | "/" | "min", [first, rest @ ..]) => {
                self.arithmetic(terms, head, first, rest)?
            }
            ("power", [exponent]) => u32::try_from(self.number(terms, exponent)?)
                .ok()
                .and_then(|exponent| 2i64.checked_pow(exponent)),
            ("bits-for", [count]) => {
                Some((i64::BITS - self.number(terms, count)?.leading_zeros()).into())
            }
            ("width" | "number" | "log2" | "spare-bits", [operand]) => {
                let term = self.term(terms, operand)?;
                measure(terms, head, term)
            }
            _ => return self.application(terms, form, head, arguments),
        };
        number.map(Meaning::Number).ok_or_else(|| form.malformed())
    }

    /// `(let ((name value)...) body)`. Each value can use the names before it.
    fn let_form(
        &mut self,
        terms: &mut Terms,
        bindings: &'a Expression,
        body: &'a Expression,
    ) -> Result<Meaning> {
        for binding in bindings.items() {
            let Some((name, [value])) = binding.call() else {
                return Err(binding.malformed());
            };
            let meaning = self.evaluate(terms, value)?;
            self.names.push((name, meaning));
        }
        self.evaluate(terms, body)
    }

    /// `(fold (index from to) (name initial) body)`: for each index in `from..to`, `body` gives the
    /// next value of `name`.
    fn fold_form(&mut self, terms: &mut Terms, form: &'a Expression) -> Result<Meaning> {
        let [_, range, accumulator, body] = form.items() else {
            return Err(form.malformed());
        };
        let (Some((index, [from, to])), Some((name, [initial]))) =
            (range.call(), accumulator.call())
        else {
            return Err(form.malformed());
        };
        let mut value = self.evaluate(terms, initial)?;
        let outer_names = self.names.len();
        for number in self.number(terms, from)?..self.number(terms, to)? {
            self.names.push((index, Meaning::Number(number)));
            self.names.push((name, value));
            value = self.evaluate(terms, body)?;
            self.names.truncate(outer_names);
        }
        Ok(value)
    }

    /// Combines numbers from left to right. Gives `None` on overflow or division by zero.
    fn arithmetic(
        &mut self,
        terms: &mut Terms,
        operator: &str,
        first: &'a Expression,
        rest: &'a [Expression],
    ) -> Result<Option<i64>> {
        let mut total = Some(self.number(terms, first)?);
        for next in rest {
            let next = self.number(terms, next)?;
            total = total.and_then(|total| match operator {
                "+" => total.checked_add(next),
                "-" => total.checked_sub(next),
                "*" => total.checked_mul(next),
                "/" => total.checked_div(next),
                _ => Some(total.min(next)),
            });
        }
        Ok(total)
    }

    /// Applies a helper, or else a built-in operator. A helper's body sees only its parameters.
    fn application(
        &mut self,
        terms: &mut Terms,
        form: &'a Expression,
        head: &str,
        arguments: &'a [Expression],
    ) -> Result<Meaning> {
        match self.helpers.get(head) {
            Some((parameters, body)) if parameters.len() == arguments.len() => {
                let mut callee = Scope::new(self.helpers);
                for (parameter, argument) in parameters.iter().zip(arguments) {
                    callee.unify(parameter, self.evaluate(terms, argument)?);
                }
                callee.evaluate(terms, body)
            }
            _ => Ok(self.operation(terms, form, head, arguments)?.into()),
        }
    }
}

/// A number that describes a term, if the term has it.
fn measure(terms: &Terms, property: &str, term: Term) -> Option<i64> {
    let width = terms.width(term);
    match property {
        "width" => Some(width.into()),
        "number" => terms.value(term)?.try_into().ok(),
        "log2" => {
            let power = terms.value(term).filter(|bits| bits.is_power_of_two())?;
            Some(power.trailing_zeros()? as i64)
        }
        // `spare-bits`: how many high bits are known to be zero.
        _ => Some(match terms.bounds(term) {
            Some((_, greatest)) => (width + greatest.leading_zeros() - u128::BITS).into(),
            None => 0,
        }),
    }
}
