//! Finds the parameters and the kinds of object that each pointer may be based on.

use crate::ir::{Definition, Function, MemoryOp, Scalar, Usage, ValueId};
use index_vec::{IndexVec, index_vec};

/// A set of parameters and of kinds of object. It is empty for a value that holds no pointer, and
/// for null where no object may lie there.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Origins(u128);

/// Parameters past this number count as [`Origins::UNKNOWN`].
pub const TRACKED_PARAMETERS: usize = 120;

impl Origins {
    pub const STACK: Origins = Origins(1 << 120);
    /// The result of an allocator, or of a call with a `noalias` result.
    pub const FRESH: Origins = Origins(1 << 121);
    pub const CONSTANT: Origins = Origins(1 << 122);
    pub const GLOBAL: Origins = Origins(1 << 123);
    /// Any object that has escaped.
    pub const UNKNOWN: Origins = Origins(1 << 124);

    pub fn parameter(at: usize) -> Origins {
        if at < TRACKED_PARAMETERS {
            Origins(1 << at)
        } else {
            Origins::UNKNOWN
        }
    }

    /// The union.
    pub fn with(self, second: Origins) -> Origins {
        Origins(self.0 | second.0)
    }

    /// Whether the two sets intersect.
    pub fn may_be(self, second: Origins) -> bool {
        self.0 & second.0 != 0
    }

    /// The positions of the parameters in the set.
    pub fn parameters(self) -> impl Iterator<Item = usize> {
        let bits = self.0 % (1 << TRACKED_PARAMETERS);
        (0..(u128::BITS - bits.leading_zeros()) as usize).filter(move |at| bits >> at & 1 == 1)
    }

    /// Whether it is exactly one parameter, or exactly [`Origins::GLOBAL`].
    pub fn is_exact(self) -> bool {
        self == Origins::GLOBAL || self.0.is_power_of_two() && self.parameters().next().is_some()
    }

    /// The origins of each value.
    pub fn of(function: &Function) -> IndexVec<ValueId, Origins> {
        let mut origins = index_vec![Origins::default(); function.values.len()];
        for (at, parameter) in function.parameters.iter().enumerate() {
            if function.values[parameter.value].ty.has_pointer() {
                // `argmem` does not cover the pointers inside a vector or a struct.
                let is_pointer = function.values[parameter.value].ty.is_scalar();
                let besides = if is_pointer {
                    Origins::default()
                } else {
                    Origins::UNKNOWN
                };
                origins[parameter.value] = Origins::parameter(at).with(besides);
            }
        }
        for (id, value) in function
            .values
            .iter_enumerated()
            .filter(|(_, value)| value.ty.has_pointer())
        {
            let null_is_valid = value.ty.has_part(&|part| {
                part.space()
                    .is_some_and(|space| function.platform.has_valid_null(space))
            });
            if let Definition::Constant(lanes) = &value.definition
                && (null_is_valid || lanes.contains(&Scalar::Undef))
            {
                origins[id] = Origins::UNKNOWN;
            }
        }
        let pointers = function
            .preamble
            .iter()
            .copied()
            .chain(function.instructions());
        let pointers: Vec<ValueId> = pointers
            .filter(|id| function.values[*id].ty.has_pointer())
            .collect();
        loop {
            let mut has_grown = false;
            for id in &pointers {
                let found = of_instruction(function, *id, &origins);
                has_grown |= found != origins[*id];
                origins[*id] = found;
            }
            if !has_grown {
                return origins;
            }
        }
    }
}

fn of_instruction(
    function: &Function,
    id: ValueId,
    origins: &IndexVec<ValueId, Origins>,
) -> Origins {
    let definition = &function.values[id].definition;
    let of_operands = || {
        definition
            .operands()
            .into_iter()
            .fold(Origins::default(), |all, id| all.with(origins[id]))
    };
    match (definition, definition.memory_op()) {
        (_, Some(MemoryOp::Global(at))) if function.globals[*at].is_constant => Origins::CONSTANT,
        (_, Some(MemoryOp::Global(_))) => Origins::GLOBAL,
        (_, Some(MemoryOp::Alloca { .. })) => Origins::STACK,
        (_, Some(MemoryOp::Allocate { .. })) => Origins::FRESH,
        (_, Some(MemoryOp::Load(_) | MemoryOp::FromInteger)) | (Definition::Landing { .. }, _) => {
            Origins::UNKNOWN
        }
        (_, Some(MemoryOp::MaskedLoad)) => Origins::UNKNOWN.with(origins[definition.operands()[2]]),
        // `freeze` turns poison into an arbitrary pointer.
        (Definition::Freeze(_), _) => of_operands().with(Origins::UNKNOWN),
        (Definition::Call(call), _) => {
            let attributes = function.call_attributes(id, call);
            let mut result = if attributes.is_fresh {
                Origins::FRESH
            } else {
                Origins::UNKNOWN
            };
            for (at, argument) in call.arguments().iter().enumerate() {
                if attributes.returns == Some(at)
                    || !attributes.usages[at].contains(Usage::RETURNS_NO_PROVENANCE)
                {
                    result = result.with(origins[*argument]);
                }
            }
            result
        }
        _ => of_operands(),
    }
}
