//! The arguments of a pair as terms. The source and the target are encoded on the same ones.

use super::bitvector::boolean;
use crate::ir::{FIRST_LOCAL, Function, OBJECT_BITS, Scalar, TAG_BITS, Type};
use crate::solver::terms::{FALSE, Operator, Term, Terms};

/// How many bits it takes to number the memory objects that exist before the function is called.
/// Objects that the function allocates have higher numbers.
pub const EXTERNAL_OBJECT_BITS: u32 = FIRST_LOCAL.ilog2();

/// One scalar of the arguments. It is poison if `poison` holds, otherwise undef if `undef` holds,
/// and otherwise `bits`.
#[derive(Clone, Copy, Debug)]
pub struct InputLane {
    pub bits: Term,
    pub poison: Term,
    pub undef: Term,
}

#[derive(Clone, Debug)]
pub struct Inputs {
    pub lanes: Vec<InputLane>,
    /// Whether refinement is already proved wherever no argument is undef.
    /// `Problem::restrict_to_undef_inputs` may then leave those inputs out of a query.
    pub is_proved_without_undef: bool,
}

/// Fresh bits for one lane of an argument. A pointer has tag 0 and refers to an object that existed
/// before the call.
fn symbolic_bits(terms: &mut Terms, name: &str, ty: &Type) -> Term {
    let Type::Pointer(space) = ty else {
        return terms.variable(name.into(), ty.width());
    };
    let object = terms.variable(format!("{name}.block"), EXTERNAL_OBJECT_BITS);
    let object = terms.extend(Operator::ZeroExtend, OBJECT_BITS, object);
    let address = terms.variable(name.into(), space.bits);
    let tag = terms.constant(TAG_BITS, 0u8);
    let provenance = terms.binary(Operator::Concat, tag, object);
    terms.binary(Operator::Concat, provenance, address)
}

impl Inputs {
    fn new(lanes: Vec<InputLane>) -> Inputs {
        Inputs {
            lanes,

            is_proved_without_undef: false,
        }
    }

    /// Arbitrary arguments. A `noundef` parameter of `source` is never undef or poison, since the
    /// source would then have undefined behaviour, which any target refines.
    pub fn symbolic(terms: &mut Terms, source: &Function) -> Inputs {
        let types = source.input_scalars();
        let mut lanes = Vec::new();
        for (parameter, lane_range) in source.parameter_lanes() {
            let name = &source.names[parameter.value];
            for ty in &types[lane_range] {
                let [poison, undef] = ["poison", "undef"].map(|flag| {
                    if parameter.attributes.noundef {
                        FALSE
                    } else {
                        terms.variable(format!("{name}.{flag}"), 1)
                    }
                });
                let bits = symbolic_bits(terms, name, ty);
                lanes.push(InputLane {
                    bits,
                    poison,
                    undef,
                });
            }
        }
        Inputs::new(lanes)
    }

    /// The concrete arguments `input`, as terms.
    pub fn given(terms: &mut Terms, source: &Function, input: &[Scalar]) -> Inputs {
        let lane = |(ty, scalar): (&Type, &Scalar)| InputLane {
            // The bits of an undef lane are a variable, which stands for any one value that a use
            // of the lane may see.
            bits: match scalar {
                Scalar::Undef => symbolic_bits(terms, "undef", ty),
                _ => terms.constant(ty.width(), scalar.int().cloned().unwrap_or_default()),
            },
            poison: boolean(*scalar == Scalar::Poison),
            undef: boolean(*scalar == Scalar::Undef),
        };
        let types = source.input_scalars().into_iter();
        Inputs::new(types.zip(input).map(lane).collect())
    }

    pub fn without_poison(&self) -> Inputs {
        self.map_lanes(|lane| InputLane {
            poison: FALSE,
            ..lane
        })
    }

    pub fn without_undef(&self) -> Inputs {
        self.map_lanes(|lane| InputLane {
            undef: FALSE,
            ..lane
        })
    }

    fn map_lanes(&self, change: impl Fn(InputLane) -> InputLane) -> Inputs {
        Inputs {
            lanes: self.lanes.iter().copied().map(change).collect(),
            ..*self
        }
    }
}
