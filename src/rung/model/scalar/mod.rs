//! What each scalar operation does to one set of operands: the model's reading of the LangRef.
//!
//! [`apply`] is the entry point. It deals with undefined behaviour and poison operands, and leaves
//! the arithmetic to `integer` and `float`. The `smt` rung has a separate definition of each
//! operation in `encodings/`, whose clauses have the same names as the causes here.

pub mod float;
mod functions;
mod integer;

pub use super::value::Lane;

use super::value::Tuple;
use crate::ir::{Compute, Denormals, Flags, Form, Format, Function, Op, Rounding, Type, ValueId};
use dashu_int::UBig;
use smallvec::{SmallVec, smallvec};

/// An operation with its flags and types.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub op: Op,
    pub flags: Flags,
    /// The width of the first operand or, for `select`, of the result.
    pub width: u32,
    pub result_width: u32,
    /// The formats of the same two values, if they are floats.
    pub format: Option<Format>,
    pub result_format: Option<Format>,
    /// The width of the integer that `llvm.ldexp` takes or `llvm.frexp` returns.
    pub exponent_width: u32,
    /// The input mode of the operands' format, and the output mode of the result's.
    pub denormals: Denormals,
    pub rounding: Rounding,
}

impl Shape {
    /// The shape of `compute`, which defines the value `id`.
    pub fn of(function: &Function, id: ValueId, compute: &Compute) -> Shape {
        let result = &function.values[id].ty;
        let operand = |at: usize| &function.values[compute.operands[at]].ty;
        let first = if compute.op == Op::Select {
            result
        } else {
            operand(0)
        };
        let denormals = |ty: &Type| {
            ty.format()
                .map(|format| function.platform.denormals(format))
                .unwrap_or_default()
        };
        Shape {
            op: compute.op,
            flags: compute.flags,
            width: first.width(),
            result_width: result.width(),
            format: first.format(),
            result_format: result.format(),
            exponent_width: match compute.op.form() {
                Form::CallWithExponent => operand(1).width(),
                Form::CallForExponent => result.members()[1].width(),
                _ => 0,
            },
            denormals: Denormals {
                input: denormals(first).input,
                output: denormals(result).output,
            },
            rounding: compute.rounding,
        }
    }

    #[cfg(test)]
    pub fn of_integers(op: Op, flags: Flags, width: u32, result_width: u32) -> Shape {
        Shape {
            op,
            flags,
            width,
            result_width,
            format: None,
            result_format: None,
            exponent_width: 0,
            denormals: Denormals::default(),
            rounding: Rounding::default(),
        }
    }

    /// Whether the operation acts on floats or has a fast-math flag.
    pub fn is_float(&self) -> bool {
        self.op.is_float() || self.flags.iter().any(|flag| Flags::FAST.has(flag))
    }
}

/// The outcome of an operation on one set of operands.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Gives(Tuple),
    /// The run chooses one of these.
    AnyOf(Vec<Effect>),
    /// The last lane, which is `None` here, may be any value.
    Unspecified(Tuple),
    /// The LangRef does not say what the result is, so the run cannot go on.
    Unknown,
    /// Every lane of the result is poison. The cause names a flag or a clause, and is `None` if an
    /// operand was poison already.
    Poison(Option<&'static str>),
    Undefined(&'static str),
}

/// The type of [`apply`], for the tests that put a faulty version in its place.
pub type ScalarSemantics = fn(Shape, &[&Lane]) -> Effect;

fn gives(bits: impl Into<UBig>) -> Effect {
    Effect::Gives(smallvec![Some(bits.into())])
}

pub fn apply(shape: Shape, operands: &[&Lane]) -> Effect {
    use Op::*;
    if let Some(cause) = integer::undefined_behaviour(shape, operands) {
        return Effect::Undefined(cause);
    }
    match (shape.op, operands) {
        (Assume, _) => Effect::Gives(Tuple::new()),
        (Expect | ExpectWithProbability, [Some(value), _]) => gives(value.clone()),
        (Select, [Some(condition), then, otherwise]) => {
            let taken: &Lane = if condition.is_one() { then } else { otherwise };
            taken.clone().map_or(Effect::Poison(None), gives)
        }
        _ => {
            let bits: Option<SmallVec<[&UBig; 3]>> =
                operands.iter().map(|lane| lane.as_ref()).collect();
            match bits {
                Some(bits) if shape.is_float() => float::apply(shape, &bits),
                Some(bits) => integer::apply(shape, &bits),
                None => Effect::Poison(None),
            }
        }
    }
}

/// Whether some operands make the operation undefined behaviour.
pub fn may_be_undefined(op: Op) -> bool {
    use Op::*;
    matches!(op, Assume | UDiv | SDiv | URem | SRem)
        || matches!(
            op,
            SMulFix | UMulFix | SDivFix | UDivFix | SDivFixSat | UDivFixSat
        )
}
