//! Loads the definitions in `encodings/*.lisp` and applies them to operands. They define the
//! operations on integers and floats. `floats.rs` adds what float operations have in common, and
//! `memory` encodes those on pointers.

use super::value::Lane;
use crate::ir::{Denormals, Flags, Op, Rounding};
use crate::solver::terms::language::{self, Expression, Helpers, LanguageError, Meaning, Scope};
use crate::solver::terms::{FALSE, FloatLayout, Term, Terms};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

macro_rules! files {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/encodings/", $name)))),*]
    };
}

/// The name and the text of each built-in file of definitions.
pub const FILES: [(&str, &str); 16] = files!(
    "common.lisp" "arithmetic.lisp" "bitwise.lisp" "conversion.lisp" "comparison.lisp"
    "order.lisp" "bits.lisp" "overflow.lisp" "fixed-point.lisp" "hints.lisp"
    "float-classes.lisp" "float-rules.lisp" "float-arithmetic.lisp" "float-order.lisp"
    "float-conversion.lisp" "float-functions.lisp"
);

/// The parsed definitions of the scalar operations.
#[derive(Debug, Default)]
pub struct Encodings {
    helpers: Helpers,
    /// For each operation, the rest of its `(instruction NAME ...)` form: the operands, the
    /// result's width, and then the clauses.
    instructions: FxHashMap<Op, Vec<Expression>>,
}

/// A scalar operation with its flags and its types.
#[derive(Clone, Debug)]
pub struct Operation {
    pub op: Op,
    pub flags: Flags,
    /// The width of each scalar of the result. `llvm.sadd.with.overflow`, for example, has two.
    pub results: Vec<u32>,
    /// The float format of the first operand, if it is a float.
    pub layout: Option<FloatLayout>,
    /// The float format of the result, if it is a float.
    pub result_layout: Option<FloatLayout>,
    /// The denormal modes: the input mode of the operands' format, and the output mode of the
    /// result's format.
    pub denormals: Denormals,
    pub rounding: Rounding,
}

/// A nondeterministic choice that an operation needs, such as the payload of a NaN result.
pub struct ChoiceRequest<'a> {
    pub name: &'a str,
    /// The default, which changes the result least: for example to keep the sign of a zero, or to
    /// propagate an operand's NaN.
    pub natural: Term,
    /// The float that the operation gives before this choice is applied, if it has been computed
    /// already.
    pub result: Option<Term>,
}

/// A callback that supplies the term for a nondeterministic choice.
pub type Choose<'c> = &'c mut dyn FnMut(&mut Terms, ChoiceRequest<'_>) -> Term;

/// The terms for an operation on particular operands.
#[derive(Default)]
pub struct Instance<'e> {
    pub values: Vec<Term>,
    /// The condition that poison in the operands reaches the result, if the definition has a
    /// `propagate` clause. Without one, any poison operand makes the result poison.
    pub propagated: Option<Term>,
    /// The conditions under which the operation itself creates poison, each with its name, such as
    /// `nsw`.
    pub poison: Vec<(&'e str, Term)>,
    /// The conditions under which the operation has undefined behaviour, each with its name.
    pub undefined: Vec<(&'e str, Term)>,
}

impl Encodings {
    pub fn built_in() -> &'static Encodings {
        static BUILT_IN: LazyLock<Encodings> = LazyLock::new(|| {
            Encodings::forms()
                .and_then(Encodings::new)
                .expect("the tests read the same files")
        });
        &BUILT_IN
    }

    /// Parses the built-in files into their top-level forms.
    pub fn forms() -> Result<Vec<Expression>, LanguageError> {
        let mut forms = Vec::new();
        for (_, text) in FILES {
            forms.extend(language::parse(text)?);
        }
        Ok(forms)
    }

    pub fn new(forms: Vec<Expression>) -> Result<Encodings, LanguageError> {
        let mut encodings = Encodings::default();
        for form in forms {
            let is_new = match form.call() {
                Some(("instruction", [Expression::Name(name), rest @ ..])) if rest.len() >= 2 => {
                    let op = Op::named(name)
                        .ok_or_else(|| LanguageError::Undefined(name.to_string()))?;
                    encodings.instructions.insert(op, rest.to_vec()).is_none()
                }
                _ => language::define(&mut encodings.helpers, &form),
            };
            if !is_new {
                return Err(form.malformed());
            }
        }
        Ok(encodings)
    }

    /// Calls the helper function `name` that the `.lisp` files define, such as `is-nan`.
    pub fn call(
        &self,
        terms: &mut Terms,
        name: &str,
        arguments: &[Meaning],
    ) -> Result<Term, LanguageError> {
        language::call(&self.helpers, terms, name, arguments)
    }

    /// Applies the operation's `.lisp` definition alone. [`Encodings::instantiate`] adds what all
    /// float operations have in common: NaN payloads, denormals and fast-math flags.
    pub(super) fn apply_definition(
        &self,
        terms: &mut Terms,
        operation: &Operation,
        operands: &[Lane],
        choose: Choose<'_>,
    ) -> Result<Instance<'_>, LanguageError> {
        let op = operation.op;
        let Some([parameters, result, clauses @ ..]) =
            self.instructions.get(&op).map(Vec::as_slice)
        else {
            return Err(LanguageError::Undefined(op.name().into()));
        };
        let mut scope = Scope {
            helpers: &self.helpers,
            names: vec![("R", Meaning::Number(operation.rounding as i64))],
        };
        for (name, layout) in [("P", operation.layout), ("Q", operation.result_layout)] {
            if let Some(layout) = layout {
                scope.names.push((name, layout.into()));
            }
        }

        let mut widths_match = parameters.items().len() == operands.len();
        for (parameter, lane) in parameters.items().iter().zip(operands) {
            let Some((name, [width])) = parameter.call() else {
                return Err(parameter.malformed());
            };
            scope
                .names
                .push((name, Meaning::Operand(lane.bits, lane.poison)));
            widths_match &= scope.unify(width, Meaning::Number(terms.width(lane.bits).into()));
        }
        let declared_widths = if let Expression::List(widths) = result {
            widths
        } else {
            std::slice::from_ref(result)
        };
        widths_match &= declared_widths
            .iter()
            .zip(&operation.results)
            .all(|(declared, width)| scope.unify(declared, Meaning::Number((*width).into())));

        let mut instance = Instance::default();
        for clause in clauses {
            match clause.call().ok_or_else(|| clause.malformed())? {
                ("let", [Expression::Name(name), value]) => {
                    let meaning = scope.evaluate(terms, value)?;
                    scope.names.push((name, meaning));
                }
                ("choice", [Expression::Name(name), width @ ..]) => {
                    let natural = match width {
                        [width] => {
                            let width = scope.number(terms, width)?;
                            terms.constant(width as u32, 0u8)
                        }
                        _ => FALSE,
                    };
                    let request = ChoiceRequest {
                        name,
                        natural,
                        result: None,
                    };
                    scope.names.push((name, choose(terms, request).into()));
                }
                ("value", values) => {
                    instance.values = values
                        .iter()
                        .map(|value| scope.term(terms, value))
                        .collect::<Result<_, _>>()?
                }
                ("propagate", [when]) => instance.propagated = Some(scope.condition(terms, when)?),
                ("poison-if", [Expression::Name(name), when]) => {
                    let flag = op
                        .flags()
                        .iter()
                        .find(|flag| flag.name() == &**name)
                        .ok_or_else(|| clause.malformed())?;
                    if operation.flags.has(*flag) {
                        instance.poison.push((name, scope.condition(terms, when)?));
                    }
                }
                ("poison-when", [Expression::Name(name), when]) => {
                    instance.poison.push((name, scope.condition(terms, when)?))
                }
                ("ub", [Expression::Name(name), when]) => instance
                    .undefined
                    .push((name, scope.condition(terms, when)?)),
                _ => return Err(clause.malformed()),
            }
        }

        let widths = instance.values.iter().map(|value| terms.width(*value));
        if widths_match && widths.eq(operation.results.iter().copied()) {
            Ok(instance)
        } else {
            Err(LanguageError::Widths(Expression::Name(op.name().into())))
        }
    }
}

impl Instance<'_> {
    /// The lanes of the result. They are poison if the operation creates poison or propagates it
    /// from `operands`.
    pub fn lanes(&self, terms: &mut Terms, operands: &[Lane]) -> Vec<Lane> {
        let mut causes = match self.propagated {
            Some(propagated) => vec![propagated],
            None => operands.iter().map(|lane| lane.poison).collect(),
        };
        causes.extend(self.poison.iter().map(|(_, when)| *when));
        let poison = terms.any(&causes);
        self.values
            .iter()
            .map(|&bits| Lane { bits, poison })
            .collect()
    }
}
