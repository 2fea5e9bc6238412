//! The expressions in which encodings and rules are written: SMT-LIB's operators, at any width.

use super::floats::Direction;
use super::{FALSE, FloatOperator, Layout, Operator, TRUE, Term, Terms, fold};
use dashu_int::{UBig, ops::PowerOfTwo};
use rustc_hash::FxHashMap;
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

/// What a name stands for. Numbers are known when a term is built: widths, positions and counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Number(i64),
    Term(Term),
    /// An operand of an instruction, and whether it is poison.
    Operand(Term, Term),
}

/// The parameters and the body of each `define`.
pub type Helpers = FxHashMap<Box<str>, (Vec<Expression>, Expression)>;

pub struct Scope<'a> {
    pub helpers: &'a Helpers,
    /// The last binding of a name counts.
    pub names: Vec<(&'a str, Meaning)>,
}

pub fn parse(text: &str) -> Result<Vec<Expression>, LanguageError> {
    fn convert(value: &lexpr::Value) -> Result<Expression, LanguageError> {
        match (value.as_i64(), value.as_symbol(), value.list_iter()) {
            (Some(number), ..) => Ok(Expression::Number(number)),
            (_, Some(name), _) => Ok(Expression::Name(name.into())),
            (.., Some(items)) => items
                .map(convert)
                .collect::<Result<_, _>>()
                .map(Expression::List),
            _ => Err(LanguageError::Syntax(format!("unexpected {value}"))),
        }
    }
    let values = lexpr::Parser::from_str(text)
        .map(|value| value.map_err(|error| LanguageError::Syntax(error.to_string())));
    values.map(|value| convert(&value?)).collect()
}

impl Expression {
    /// The head and the rest of a list that starts with a name.
    pub fn call(&self) -> Option<(&str, &[Expression])> {
        match self.items() {
            [Expression::Name(head), rest @ ..] => Some((head, rest)),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Expression] {
        if let Expression::List(items) = self {
            items
        } else {
            &[]
        }
    }

    pub fn malformed(&self) -> LanguageError {
        LanguageError::Malformed(self.clone())
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Expression::Number(number) => write!(out, "{number}"),
            Expression::Name(name) => write!(out, "{name}"),
            Expression::List(items) => {
                write!(
                    out,
                    "({})",
                    items
                        .iter()
                        .map(ToString::to_string)
                        .collect::<Vec<String>>()
                        .join(" ")
                )
            }
        }
    }
}

/// The operators that take two operands of one width, by their names in SMT-LIB.
pub const BINARY: [(&str, Operator); 18] = {
    use Operator::*;
    [
        ("bvand", And),
        ("bvor", Or),
        ("bvxor", Xor),
        ("bvadd", Add),
        ("bvsub", Sub),
        ("bvmul", Mul),
        ("bvudiv", UDiv),
        ("bvurem", URem),
        ("bvsdiv", SDiv),
        ("bvsrem", SRem),
        ("bvshl", Shl),
        ("bvlshr", LShr),
        ("bvashr", AShr),
        ("=", Equal),
        ("bvult", ULess),
        ("bvslt", SLess),
        ("bvumulo", UMulOverflows),
        ("bvsmulo", SMulOverflows),
    ]
};

/// An operator, whether its operands are swapped, and whether its result is negated.
fn binary(name: &str) -> Option<(Operator, bool, bool)> {
    use Operator::*;
    Some(match name {
        "distinct" => (Equal, false, true),
        "bvugt" => (ULess, true, false),
        "bvuge" => (ULess, false, true),
        "bvule" => (ULess, true, true),
        "bvsgt" => (SLess, true, false),
        "bvsge" => (SLess, false, true),
        "bvsle" => (SLess, true, true),
        _ => (BINARY.iter().find(|(own, _)| *own == name)?.1, false, false),
    })
}

/// `zero` and its kin, at a width.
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
    pub fn get(&self, name: &str) -> Option<Meaning> {
        self.names
            .iter()
            .rev()
            .find(|(own, _)| *own == name)
            .map(|(_, meaning)| *meaning)
    }

    /// Binds a name that is new, and otherwise says whether it already has this meaning.
    pub fn unify(&mut self, pattern: &'a Expression, meaning: Meaning) -> bool {
        match pattern {
            Expression::Name(name) => {
                self.get(name)
                    .map(|bound| bound == meaning)
                    .unwrap_or_else(|| {
                        self.names.push((name, meaning));
                        true
                    })
            }
            other => {
                matches!((other, meaning), (Expression::Number(own), Meaning::Number(number)) if *own == number)
            }
        }
    }

    pub fn term(
        &mut self,
        terms: &mut Terms,
        expression: &'a Expression,
    ) -> Result<Term, LanguageError> {
        match self.evaluate(terms, expression)? {
            Meaning::Term(term) | Meaning::Operand(term, _) => Ok(term),
            Meaning::Number(_) => Err(expression.malformed()),
        }
    }

    pub fn condition(
        &mut self,
        terms: &mut Terms,
        expression: &'a Expression,
    ) -> Result<Term, LanguageError> {
        let term = self.term(terms, expression)?;
        if terms.width(term) == 1 {
            Ok(term)
        } else {
            Err(LanguageError::Widths(expression.clone()))
        }
    }

    pub fn number(
        &mut self,
        terms: &mut Terms,
        expression: &'a Expression,
    ) -> Result<i64, LanguageError> {
        match self.evaluate(terms, expression)? {
            Meaning::Number(number) => Ok(number),
            _ => Err(expression.malformed()),
        }
    }

    pub fn evaluate(
        &mut self,
        terms: &mut Terms,
        expression: &'a Expression,
    ) -> Result<Meaning, LanguageError> {
        let name: &str = match expression {
            Expression::Number(number) => return Ok(Meaning::Number(*number)),
            Expression::Name(name) => name,
            Expression::List(_) => {
                let bound: usize = self.names.len();
                let meaning = self.form(terms, expression);
                self.names.truncate(bound);
                return meaning;
            }
        };
        let constant = || match (name, self.get("W")) {
            ("true", _) => Some(TRUE),
            ("false", _) => Some(FALSE),
            (_, Some(Meaning::Number(width))) => {
                Some(terms.constant(width as u32, named_constant(name, width as u32)?))
            }
            _ => None,
        };
        self.get(name)
            .or_else(|| { constant }().map(Meaning::Term))
            .ok_or_else(|| LanguageError::Undefined(name.into()))
    }

    /// The forms that bind names or give numbers.
    fn form(&mut self, terms: &mut Terms, whole: &'a Expression) -> Result<Meaning, LanguageError> {
        let (head, arguments) = whole.call().ok_or_else(|| whole.malformed())?;
        let number = match (head, arguments) {
            ("let", [bindings, body]) => {
                for binding in bindings.items() {
                    let Some((name, [value])) = binding.call() else {
                        return Err(binding.malformed());
                    };
                    let meaning = self.evaluate(terms, value)?;
                    self.names.push((name, meaning));
                }
                return self.evaluate(terms, body);
            }
            ("fold", [range, start, body]) => {
                let (Some((index, [from, to])), Some((name, [start]))) =
                    (range.call(), start.call())
                else {
                    return Err(whole.malformed());
                };
                let mut so_far = self.evaluate(terms, start)?;
                for at in self.number(terms, from)?..self.number(terms, to)? {
                    self.names
                        .extend([(index, Meaning::Number(at)), (name, so_far)]);
                    so_far = self.evaluate(terms, body)?;
                    self.names.truncate(self.names.len() - 2);
                }
                return Ok(so_far);
            }
            ("+" | "-" | "*" | "/" | "min", [first, rest @ ..]) => {
                let mut total = Some(self.number(terms, first)?);
                for next in rest {
                    let next = self.number(terms, next)?;
                    total = total.and_then(|total| match head {
                        "+" => total.checked_add(next),
                        "-" => total.checked_sub(next),
                        "*" => total.checked_mul(next),
                        "/" => total.checked_div(next),
                        _ => Some(total.min(next)),
                    });
                }
                total
            }
            ("power", [exponent]) => u32::try_from(self.number(terms, exponent)?)
                .ok()
                .and_then(|own| 2i64.checked_pow(own)),
            ("bits-for", [count]) => {
                Some((i64::BITS - self.number(terms, count)?.leading_zeros()).into())
            }
            ("width" | "number" | "log2" | "spare-bits", [operand]) => {
                let term = self.term(terms, operand)?;
                match head {
                    "width" => Some(terms.width(term).into()),
                    "number" => terms.value(term).and_then(|bits| bits.try_into().ok()),
                    "log2" => terms
                        .value(term)
                        .filter(|bits| bits.is_power_of_two())
                        .and_then(|bits| Some(bits.trailing_zeros()? as i64)),
                    _ => Some(
                        terms
                            .bounds(term)
                            .map_or(0, |(_, most)| {
                                terms.width(term) + most.leading_zeros() - u128::BITS
                            })
                            .into(),
                    ),
                }
            }
            _ => {
                let Some((parameters, body)) = self
                    .helpers
                    .get(head)
                    .filter(|(own, _)| own.len() == arguments.len())
                else {
                    return self
                        .operation(terms, whole, head, arguments)
                        .map(Meaning::Term);
                };
                let mut inner = Scope {
                    helpers: self.helpers,
                    names: Vec::new(),
                };
                for (parameter, argument) in parameters.iter().zip(arguments) {
                    inner.unify(parameter, self.evaluate(terms, argument)?);
                }
                return inner.evaluate(terms, body);
            }
        };
        number.map(Meaning::Number).ok_or_else(|| whole.malformed())
    }

    fn operation(
        &mut self,
        terms: &mut Terms,
        whole: &Expression,
        head: &str,
        arguments: &'a [Expression],
    ) -> Result<Term, LanguageError> {
        let fits = |holds: bool| {
            if holds {
                Ok(())
            } else {
                Err(LanguageError::Widths(whole.clone()))
            }
        };
        Ok(match (head, arguments) {
            ("poison", [operand]) => match self.evaluate(terms, operand)? {
                Meaning::Operand(_, poison) => poison,
                _ => return Err(whole.malformed()),
            },
            ("bv", [number, width]) => {
                let (number, width) = (self.number(terms, number)?, self.number(terms, width)?);
                fits(width > 0)?;
                let size = fold::truncated(number.unsigned_abs().into(), width as u32);
                terms.constant(
                    width as u32,
                    if number < 0 {
                        fold::negated(&size, width as u32)
                    } else {
                        size
                    },
                )
            }
            ("<" | "<=", [left, right]) => {
                let (left, right) = (self.number(terms, left)?, self.number(terms, right)?);
                if left < right || left == right && head == "<=" {
                    TRUE
                } else {
                    FALSE
                }
            }
            ("extract", [high, low, operand]) => {
                let (high, low, term) = (
                    self.number(terms, high)?,
                    self.number(terms, low)?,
                    self.term(terms, operand)?,
                );
                fits(0 <= low && low <= high && high < terms.width(term).into())?;
                terms.extract(low as u32, (high - low + 1) as u32, term)
            }
            ("zero_extend" | "sign_extend", [by, operand]) => {
                let (by, term) = (self.number(terms, by)?, self.term(terms, operand)?);
                fits(by >= 0)?;
                let operator: Operator = if head == "zero_extend" {
                    Operator::ZeroExtend
                } else {
                    Operator::SignExtend
                };
                terms.extend(operator, terms.width(term) + by as u32, term)
            }
            ("and" | "or", _) => {
                let conditions: Vec<Term> = arguments
                    .iter()
                    .map(|each| self.condition(terms, each))
                    .collect::<Result<_, _>>()?;
                if head == "and" {
                    terms.all(&conditions)
                } else {
                    terms.any(&conditions)
                }
            }
            ("not" | "bvnot", [operand]) => {
                let term = self.term(terms, operand)?;
                terms.not(term)
            }
            ("bvneg", [operand]) => {
                let term = self.term(terms, operand)?;
                let zero = terms.constant(terms.width(term), 0u8);
                terms.binary(Operator::Sub, zero, term)
            }
            ("ite", [condition, then, otherwise]) => {
                let operands = [
                    self.condition(terms, condition)?,
                    self.term(terms, then)?,
                    self.term(terms, otherwise)?,
                ];
                fits(terms.width(operands[1]) == terms.width(operands[2]))?;
                terms.ite(operands[0], operands[1], operands[2])
            }
            ("concat", [high, low]) => {
                let (high, low) = (self.term(terms, high)?, self.term(terms, low)?);
                terms.binary(Operator::Concat, high, low)
            }
            ("unknown", [Expression::Name(name), number, operands @ ..]) => {
                let operands: Vec<Term> = operands
                    .iter()
                    .map(|each| self.term(terms, each))
                    .collect::<Result<_, _>>()?;
                let number = self.number(terms, number)?;
                let function = terms.named_function(name, number);
                terms.make(
                    function,
                    terms.width(*operands.first().ok_or_else(|| whole.malformed())?),
                    &operands,
                )
            }
            _ if head.starts_with("fp.") => self.float_operation(terms, whole, head, arguments)?,
            (_, [left, right]) => {
                let (operator, swapped, negated) =
                    binary(head).ok_or_else(|| LanguageError::Undefined(head.into()))?;
                let (left, right) = (self.term(terms, left)?, self.term(terms, right)?);
                fits(terms.width(left) == terms.width(right))?;
                let term = if swapped {
                    terms.binary(operator, right, left)
                } else {
                    terms.binary(operator, left, right)
                };
                if negated { terms.not(term) } else { term }
            }
            _ => return Err(whole.malformed()),
        })
    }

    fn float_operation(
        &mut self,
        terms: &mut Terms,
        whole: &Expression,
        head: &str,
        arguments: &'a [Expression],
    ) -> Result<Term, LanguageError> {
        use FloatOperator::*;
        let (operator, operands, precision, width) = match (head, arguments) {
            ("fp.convert", [from, _, width, to]) => (
                Convert(self.number(terms, from)? as u32),
                &arguments[1..2],
                to,
                Some(width),
            ),
            ("fp.from_signed", [_, width, to]) => (FromSigned, &arguments[..1], to, Some(width)),
            ("fp.roundToIntegral", [Expression::Name(name), precision, _]) => {
                let direction = Direction::ALL.into_iter().find(|own| own.name() == &**name);
                (
                    Round(direction.ok_or_else(|| whole.malformed())?),
                    &arguments[2..],
                    precision,
                    None,
                )
            }
            ("fp.sqrt", [precision, _]) => (Sqrt, &arguments[1..], precision, None),
            ("fp.add", [precision, _, _]) => (Add, &arguments[1..], precision, None),
            ("fp.mul", [precision, _, _]) => (Mul, &arguments[1..], precision, None),
            ("fp.div", [precision, _, _]) => (Div, &arguments[1..], precision, None),
            ("fp.fmod", [precision, _, _]) => (Rem, &arguments[1..], precision, None),
            ("fp.fma", [precision, _, _, _]) => (Fma, &arguments[1..], precision, None),
            _ => return Err(whole.malformed()),
        };
        let operands: Vec<Term> = operands
            .iter()
            .map(|each| self.term(terms, each))
            .collect::<Result<_, _>>()?;
        let inner = terms.width(operands[0]);
        let width = width.map_or(Ok(inner.into()), |own| self.number(terms, own))? as u32;
        let layout = Layout {
            width,
            precision: self.number(terms, precision)? as u32,
        };
        let fits = (2..width).contains(&layout.precision)
            && operands.iter().all(|own| terms.width(*own) == inner);
        if fits {
            Ok(terms.float(operator, layout, &operands))
        } else {
            Err(LanguageError::Widths(whole.clone()))
        }
    }
}

/// Adds a `define` to `helpers`. Returns false for any other form, or for a name that is taken.
pub fn define(helpers: &mut Helpers, form: &Expression) -> bool {
    let Some(("define", [header, body])) = form.call() else {
        return false;
    };
    header.call().is_some_and(|(name, parameters)| {
        helpers
            .insert(name.into(), (parameters.to_vec(), body.clone()))
            .is_none()
    })
}

/// Applies a helper from Rust.
pub fn call(
    helpers: &Helpers,
    terms: &mut Terms,
    name: &str,
    arguments: &[Meaning],
) -> Result<Term, LanguageError> {
    let (parameters, body) = helpers
        .get(name)
        .ok_or_else(|| LanguageError::Undefined(name.into()))?;
    let mut scope = Scope {
        helpers,
        names: Vec::new(),
    };
    parameters
        .iter()
        .zip(arguments)
        .for_each(|(parameter, argument)| _ = scope.unify(parameter, *argument));
    scope.term(terms, body)
}

impl From<Term> for Meaning {
    fn from(term: Term) -> Meaning {
        Meaning::Term(term)
    }
}

/// A layout stands for its precision.
impl From<Layout> for Meaning {
    fn from(layout: Layout) -> Meaning {
        Meaning::Number(layout.precision.into())
    }
}
