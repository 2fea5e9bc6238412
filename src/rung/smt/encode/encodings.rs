//! Reads `encodings/`, the encoder's only source of scalar semantics, and instantiates its definitions.

use super::Lane;
use crate::ir::{Denormals, Flags, Op};
use crate::solver::terms::language::{self, Expression, Helpers, LanguageError, Meaning, Scope};
use crate::solver::terms::{FALSE, Layout, Term, Terms};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

macro_rules! files {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/encodings/", $name)))),*]
    };
}

pub const FILES: [(&str, &str); 15] = files!(
    "common.lisp" "arithmetic.lisp" "bitwise.lisp" "conversion.lisp" "comparison.lisp"
    "order.lisp" "bits.lisp" "overflow.lisp" "fixed-point.lisp" "hints.lisp"
    "float-classes.lisp" "float-rules.lisp" "float-arithmetic.lisp" "float-order.lisp" "float-conversion.lisp"
);

#[derive(Debug, Default)]
pub struct Encodings {
    helpers: Helpers,
    /// The operands, the result and the clauses of each operation.
    instructions: FxHashMap<Op, Vec<Expression>>,
}

/// A scalar operation with its types.
#[derive(Clone, Debug)]
pub struct Operation {
    pub op: Op,
    pub flags: Flags,
    /// The widths of the result's lanes.
    pub results: Vec<u32>,
    /// Of the first operand and of the result, where they are floats.
    pub layout: Option<Layout>,
    pub result_layout: Option<Layout>,
    /// For the operands' format on the way in, and for the result's on the way out.
    pub denormals: Denormals,
}

/// A choice that the LangRef leaves to a run.
pub struct Liberty<'a> {
    pub name: &'a str,
    /// The choice that leaves most as it is.
    pub natural: Term,
    /// The float that the operation gives but for this choice, if that is known by now.
    pub result: Option<Term>,
}

/// Makes a choice.
pub type Choose<'c> = &'c mut dyn FnMut(&mut Terms, Liberty<'_>) -> Term;

/// An operation applied to operands.
#[derive(Default)]
pub struct Instance<'e> {
    pub values: Vec<Term>,
    /// Whether the operands make the result poison.
    pub propagated: Option<Term>,
    /// The named clauses that make it poison, and those that make the operation undefined.
    pub poison: Vec<(&'e str, Term)>,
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

    /// The top-level forms of the built-in files.
    pub fn forms() -> Result<Vec<Expression>, LanguageError> {
        FILES.iter().try_fold(Vec::new(), |mut forms, (_, text)| {
            forms.extend(language::parse(text)?);
            Ok(forms)
        })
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

    /// Applies a helper.
    pub fn call(
        &self,
        terms: &mut Terms,
        name: &str,
        arguments: &[Meaning],
    ) -> Result<Term, LanguageError> {
        language::call(&self.helpers, terms, name, arguments)
    }

    /// The operation's own definition, without the rules for all floats.
    pub(super) fn definition(
        &self,
        terms: &mut Terms,
        operation: &Operation,
        operands: &[Lane],
        choose: Choose<'_>,
    ) -> Result<Instance<'_>, LanguageError> {
        let (op, flags, results) = (operation.op, operation.flags, &operation.results);
        let Some([parameters, result, clauses @ ..]) =
            self.instructions.get(&op).map(Vec::as_slice)
        else {
            return Err(LanguageError::Undefined(op.name().into()));
        };
        let mut scope = Scope {
            helpers: &self.helpers,
            names: Vec::new(),
        };
        let precisions = [("P", operation.layout), ("Q", operation.result_layout)];
        scope.names.extend(
            precisions
                .into_iter()
                .filter_map(|(name, layout)| Some((name, layout?.into()))),
        );
        let mut fits = parameters.items().len() == operands.len();
        for (parameter, lane) in parameters.items().iter().zip(operands) {
            let Some((name, [width])) = parameter.call() else {
                return Err(parameter.malformed());
            };
            scope
                .names
                .push((name, Meaning::Operand(lane.bits, lane.poison)));
            fits &= scope.unify(width, Meaning::Number(terms.width(lane.bits).into()));
        }
        let widths = if let Expression::List(widths) = result {
            widths
        } else {
            std::slice::from_ref(result)
        };
        fits &= widths
            .iter()
            .zip(results)
            .all(|(own, width)| scope.unify(own, Meaning::Number((*width).into())));
        let mut instance = Instance::default();
        for clause in clauses {
            match clause.call().ok_or_else(|| clause.malformed())? {
                ("let", [Expression::Name(name), value]) => {
                    let meaning = scope.evaluate(terms, value)?;
                    scope.names.push((name, meaning));
                }
                ("choice", [Expression::Name(name), width @ ..]) => {
                    let natural = match width {
                        [width] => scope
                            .number(terms, width)
                            .map(|width| terms.constant(width as u32, 0u8))?,
                        _ => FALSE,
                    };
                    scope.names.push((
                        name,
                        choose(
                            terms,
                            Liberty {
                                name,
                                natural,
                                result: None,
                            },
                        )
                        .into(),
                    ));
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
                    if flags.has(*flag) {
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
        fits &= instance
            .values
            .iter()
            .map(|value| terms.width(*value))
            .eq(results.iter().copied());
        if fits {
            Ok(instance)
        } else {
            Err(LanguageError::Widths(Expression::Name(op.name().into())))
        }
    }
}

impl Instance<'_> {
    /// Without a `propagate` clause, any poison operand makes the result poison.
    pub fn lanes(&self, terms: &mut Terms, operands: &[Lane]) -> Vec<Lane> {
        let mut causes = self.propagated.map_or_else(
            || operands.iter().map(|lane| lane.poison).collect(),
            |own| vec![own],
        );
        causes.extend(self.poison.iter().map(|(_, when)| *when));
        let poison = terms.any(&causes);
        self.values
            .iter()
            .map(|bits| Lane {
                bits: *bits,
                poison,
            })
            .collect()
    }
}
