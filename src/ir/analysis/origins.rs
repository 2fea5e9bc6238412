//! What each pointer of a function may be based on.

use crate::ir::{Definition, Function, MemoryOp, Scalar, Usage, ValueId};
use index_vec::IndexVec;
use index_vec::index_vec;

/// A set of parameters and of other kinds of object. It is empty for an invalid null, and for a value without a pointer.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Origins(u128);

/// A later parameter counts as [`Origins::UNKNOWN`].
pub const TRACKED_PARAMETERS: usize = 120;

impl Origins {
    pub const STACK: Origins = Origins(1 << 120);
    /// The result of an allocator, or of a call with a `noalias` result.
    pub const FRESH: Origins = Origins(1 << 121);
    pub const CONSTANT: Origins = Origins(1 << 122);
    pub const GLOBAL: Origins = Origins(1 << 123);
    /// Anything that has escaped.
    pub const UNKNOWN: Origins = Origins(1 << 124);

    pub fn parameter(at: usize) -> Origins {
        if at < TRACKED_PARAMETERS {
            Origins(1 << at)
        } else {
            Origins::UNKNOWN
        }
    }

    pub fn with(self, other: Origins) -> Origins {
        Origins(self.0 | other.0)
    }

    pub fn may_be(self, other: Origins) -> bool {
        self.0 & other.0 != 0
    }

    pub fn parameters(self) -> impl Iterator<Item = usize> {
        let bits = self.0 % (1 << TRACKED_PARAMETERS);
        (0..(u128::BITS - bits.leading_zeros()) as usize).filter(move |at| bits >> at & 1 == 1)
    }

    /// Whether it is one parameter, or some global variable, and nothing else.
    pub fn is_exact(self) -> bool {
        self == Origins::GLOBAL || self.0.is_power_of_two() && self.parameters().next().is_some()
    }

    /// For each value.
    pub fn of(function: &Function) -> IndexVec<ValueId, Origins> {
        let mut origins = index_vec![Origins::default(); function.values.len()];
        for (at, parameter) in function.parameters.iter().enumerate() {
            if has_pointer(function, parameter.value) {
                // `argmem` covers what a pointer argument points to, and not the pointers in a vector or a struct.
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
            .filter(|(id, _)| has_pointer(function, *id))
        {
            let null_is_valid = value.ty.has_part(&|part| {
                part.space()
                    .is_some_and(|space| function.platform.has_valid_null(space))
            });
            if matches!(&value.definition, Definition::Constant(lanes) if null_is_valid || lanes.contains(&Scalar::Undef))
            {
                origins[id] = Origins::UNKNOWN;
            }
        }
        let pointers = function
            .preamble
            .iter()
            .copied()
            .chain(function.instructions());
        let pointers: Vec<ValueId> = pointers.filter(|id| has_pointer(function, *id)).collect();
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

pub fn has_pointer(function: &Function, id: ValueId) -> bool {
    function.values[id]
        .ty
        .has_part(&|part| part.space().is_some())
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
        // Of poison it makes any pointer.
        (Definition::Freeze(_), _) => of_operands().with(Origins::UNKNOWN),
        (Definition::Call(call), _) => {
            let claims = function.claims(id, call);
            let returned = call.arguments().iter().zip(&claims.usages).enumerate();
            returned
                .filter(|(at, (_, usage))| {
                    claims.returns == Some(*at) || !usage.contains(Usage::RETURNS_NO_PROVENANCE)
                })
                .fold(
                    if claims.is_fresh {
                        Origins::FRESH
                    } else {
                        Origins::UNKNOWN
                    },
                    |all, (_, (argument, _))| all.with(origins[*argument]),
                )
        }
        _ => of_operands(),
    }
}
