//! The plan for a proof by induction: which loops are paired, how their iterations line up, and an
//! invariant for each pair.
//!
//! A plan is an untrusted guess. Each part of it that the encoder relies on either gets a
//! verification condition, or is checked syntactically by `proof/rules/induction/well_formed.rs`.

use crate::ir::{Access, BlockId, LoopId, Loops, Side, ValueId};
use crate::rung::smt::memory::Escapable;
use index_vec::IndexVec;
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Plan<'l> {
    pub loops: &'l [Loops; 2],
    /// An invariant comes after that of its enclosing loop. If one loop of the source has several,
    /// as with a vector body and a scalar remainder, they are in order of execution.
    pub invariants: Vec<RelationalInvariant>,
    /// For each loop that has no invariant, the number of iterations to unroll. The proof must show
    /// that the loop has ended by then.
    pub unrolled: [IndexVec<LoopId, u32>; 2],
}

/// What holds at the start of each step of a loop of the source, and of the target's loop that runs
/// in lockstep with it, if there is one. A step is one iteration of the target's loop and the
/// matching iterations of the source's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RelationalInvariant {
    pub source: LoopId,
    pub target: Option<LoopId>,
    /// The index in the plan of the enclosing loop's invariant.
    pub parent: Option<usize>,
    pub alignment: LoopAlignment,
    /// Whether the source's loop may keep running after the target's has ended, as when the target
    /// has a remainder loop.
    pub has_remainder: bool,
    /// Whether the target's loop tests its exit condition at the start of an iteration, and not at
    /// the end. Its last visit to the header then does no work, so with `has_remainder` the source
    /// must make no step for it. See `split_off_early_exit`.
    pub is_tested_first: bool,
    /// For each function, the values that change from one step to the next. Each comes after the
    /// values that its relation refers to.
    pub carried: [Vec<Carried>; 2],
    pub facts: Vec<Fact>,
    pub promoted: Vec<Promotion>,
    /// Set if only the source has the loop, and it acts like a `memset` or a `memcpy`.
    pub sweep: Option<Sweep>,
    /// The width of the variable that counts the steps so far.
    pub count_bits: u32,
    /// The local objects and parameter tags that may escape during a step. They count as escaped
    /// from the start of the step, since an earlier step may have let them.
    pub escapes: BTreeSet<Escapable>,
}

/// How the iterations of the source's loop line up with those of the target's, whose steps are
/// single iterations that start at its header.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoopAlignment {
    /// The block of the source at which a step starts. It need not be the header if the target's
    /// loop is rotated.
    pub start: BlockId,
    /// How many times the source passes through `start` before the first step.
    pub peeled: u32,
    /// How many times the source passes through `start` in each step. It is 4, for example, if the
    /// target's loop is unrolled 4 times.
    pub stride: u32,
}

/// A loop-carried value, and what the invariant says of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Carried {
    pub id: ValueId,
    /// The relation that the value satisfies at the start of each step.
    pub rule: Relation,
    /// For a value of the target, whether the loop never makes it poison: it is poison
    /// only if it was on entry to the loop, and under [`Relation::Free`] never.
    pub is_never_new_poison: bool,
}

/// Says what a loop-carried value is assumed to be at the start of a step. The target's real value
/// must refine the assumed value, and the assumed value must refine the source's real value.
#[derive(Clone, Debug, PartialEq)]
pub enum Relation {
    /// Any single value.
    Free,
    /// A value that may depend on undef. It is represented by these extra lanes of the inputs, each
    /// of which stands for an arbitrary set of values.
    Varying(std::ops::Range<usize>),
    /// A pointer with any address, and with the provenance that it had on entry to the loop.
    SameProvenance,
    /// An induction variable: its value on entry, plus this sum for each step so far. The sum may
    /// include another induction variable whose increment is loop-invariant.
    Affine(Sum),
    /// The value that memory holds at this place.
    Loaded(Place),
    /// A phi of the target that the previous iteration computed in advance, from the next values of
    /// other phis. If its incoming value from the latch is `a[%i.next]`, it equals `a[%i]`.
    Pipelined,
    /// A value of the source that equals this value of the target, after a cast.
    EqualsTarget(ValueId, Cast),
    /// A pure instruction of the source, such as `%j = add %i, 1`. It equals that instruction
    /// applied to the assumed values of its operands.
    Recomputed,
}

/// A linear combination: each entry is a coefficient and a value, or just a constant if the value
/// is `None`.
pub type Sum = Vec<(i128, Option<ValueId>)>;

/// How a value of the target is converted to the type of a value of the source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cast {
    /// No change, `trunc` or `zext`, as the two widths require.
    Plain,
    SignExtended,
    /// `trunc nsw` if `is_signed`, and otherwise `trunc nuw`: the result is poison if the value
    /// does not fit.
    Narrowed {
        is_signed: bool,
    },
}

/// A location in memory, given by a pointer that the target computes before the loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub pointer: ValueId,
    pub access: Access,
}

/// A location that the source writes inside its loop and the target only after it, as when LICM
/// promotes it to a register. The two memories may differ there during the loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Promotion {
    pub place: Place,
    /// A value of the target whose type is that of the location.
    pub value: ValueId,
    /// Whether `value` is loop-carried and equals what the source's memory holds at the location.
    pub is_carried: bool,
    /// Whether `value` starts as a load of the location. The invariant then says only that a load
    /// of the whole location gives `value`, and not that its bytes are those that a store of
    /// `value` would write.
    pub is_loaded: bool,
}

/// Describes a loop that stores to consecutive array elements, one in each step, and so acts like a
/// `memset` or a `memcpy`.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    /// The only store in the loop.
    pub store: ValueId,
    /// For a copy, the load whose result is stored. For a fill it is `None`, and the same byte is
    /// stored throughout.
    pub load: Option<ValueId>,
}

/// A number that a fact in a loop invariant speaks of. A pointer stands for its address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// The current value of a loop-carried value, or a value that is computed before the loop.
    Now(Side, ValueId),
    /// What a loop-carried value was on entry to the loop.
    Start(Side, ValueId),
    Number(i128),
    /// The number of steps so far.
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Differs,
    Below { is_signed: bool },
    AtMost { is_signed: bool },
}

/// One conjunct of a loop invariant.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// This `i1` value of the source is not poison, and has the given truth value.
    Holds(ValueId, bool),
    /// The first quantity is in this order to the second, or one of them is a loop-carried value
    /// that is poison.
    Ordered(Quantity, Order, Quantity),
    /// The quantity fits in this many bits: as a signed number if the flag is true, and otherwise
    /// as an unsigned one.
    Fits(Quantity, u32, bool),
    /// The inner fact holds once at least one step has been made. For example, `%i <= %n` may be
    /// false on entry, before the first exit test.
    Later(Box<Fact>),
    /// The number of steps so far is at most the first quantity minus the second.
    CountWithin(Quantity, Quantity),
    /// The source's memory at this place still holds the given value, which the target loaded
    /// before the loop.
    StillHolds(Place, ValueId),
    /// The elements that the invariant's [`Sweep`] has covered so far may all be accessed, and the
    /// next element follows them.
    Swept,
    /// The first quantity minus the second decreases in each step, as a signed number if the flag
    /// is true. This shows termination, and is checked but never assumed.
    Decreases(Quantity, Quantity, bool),
}

impl Fact {
    pub fn quantities(&self) -> Vec<Quantity> {
        match self {
            Fact::Holds(id, _) => vec![Quantity::Now(Side::Source, *id)],
            Fact::Ordered(left, _, right)
            | Fact::CountWithin(left, right)
            | Fact::Decreases(left, right, _) => vec![*left, *right],
            Fact::Fits(quantity, ..) => vec![*quantity],
            Fact::StillHolds(place, id) => vec![
                Quantity::Now(Side::Target, place.pointer),
                Quantity::Now(Side::Target, *id),
            ],
            Fact::Later(fact) => fact.quantities(),
            Fact::Swept => Vec::new(),
        }
    }
}

impl RelationalInvariant {
    pub fn loop_of(&self, side: Side) -> Option<LoopId> {
        [Some(self.source), self.target][side]
    }

    /// The relation for a value, or `None` if it is not loop-carried.
    pub fn rule(&self, side: Side, id: ValueId) -> Option<&Relation> {
        self.carried[side]
            .iter()
            .find(|carried| carried.id == id)
            .map(|carried| &carried.rule)
    }
}

impl Plan<'_> {
    /// The indices of the invariants for a loop, when it is reached within a step of the invariant
    /// `parent`.
    pub fn invariants_of(&self, side: Side, loop_id: LoopId, parent: Option<usize>) -> Vec<usize> {
        let applies = |index: &usize| {
            let invariant = &self.invariants[*index];
            invariant.loop_of(side) == Some(loop_id) && invariant.parent == parent
        };
        (0..self.invariants.len()).filter(applies).collect()
    }

    /// Where the steps of the invariant at `index` start in one function, and how many iterations
    /// each has.
    pub fn alignment(&self, side: Side, index: usize) -> LoopAlignment {
        match (side, self.invariants[index].target) {
            (Side::Target, Some(loop_id)) => LoopAlignment {
                start: self.loops[Side::Target].all[loop_id].header,
                peeled: 0,
                stride: 1,
            },
            _ => self.invariants[index].alignment,
        }
    }
}
