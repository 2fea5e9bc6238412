//! What an induction claims of a pair's loops. A plan is only a guess: the encoder checks each part that it relies on.

use crate::ir::{Access, BlockId, LoopId, Loops, Side, ValueId};
use crate::rung::smt::encode::memory::Secret;
use index_vec::IndexVec;
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Plan<'l> {
    pub loops: &'l [Loops; 2],
    /// Each comes after its parent, and those of one source loop are in the order in which they may be run.
    pub invariants: Vec<RelationalInvariant>,
    /// For each loop that has no summary, how many iterations are followed. It must then have ended.
    pub unrolled: [IndexVec<LoopId, u32>; 2],
}

/// A loop of the source, with the target's loop that keeps step with it if there is one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RelationalInvariant {
    pub source: LoopId,
    pub target: Option<LoopId>,
    pub parent: Option<usize>,
    pub alignment: LoopAlignment,
    /// The source may go on with its loop when the target's has ended.
    pub is_followed: bool,
    /// The target's loop ends at the start of a step, and not at its end.
    pub is_tested_first: bool,
    /// The values that change from one step to the next, each after those that its rule mentions.
    pub carried: [Vec<Carried>; 2],
    pub facts: Vec<Fact>,
    pub promoted: Vec<Promotion>,
    /// For a loop of the source alone, what its steps have written, if that is known.
    pub sweep: Option<Sweep>,
    /// The width of the count of steps.
    pub count_bits: u32,
    /// What may escape in a step.
    pub escapes: BTreeSet<Secret>,
}

/// How the source's iterations line up with the target's, which start at its header.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoopAlignment {
    /// The block at which a step of the source starts.
    pub start: BlockId,
    /// How many times it passes that block before the first step, and in each step.
    pub peeled: u32,
    pub stride: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Carried {
    pub id: ValueId,
    pub rule: Rule,
    /// For the target: it is poison only if it was at the start, and a free value never is.
    pub is_clean: bool,
}

/// What a carried value is at the start of a step. The target's real value must refine that, and that the source's.
#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    Free,
    /// Any set of values, as these lanes of the input are. It is for a value that may depend on undef.
    Varying(std::ops::Range<usize>),
    /// A pointer to the block that it pointed to at the start.
    Based,
    /// Its start, plus this sum for each step. A carried value in the sum is itself counted, by a plain sum.
    Counted(Sum),
    Loaded(Place),
    /// What its arm from the latch gives, with each phi in the place of that phi's own arm.
    Foreseen,
    /// A value of the target.
    Like(ValueId, Cast),
    /// What its own instruction gives.
    Recomputed,
}

/// Multiples of values, or of one.
pub type Sum = Vec<(i128, Option<ValueId>)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cast {
    /// The same or truncated, or extended with zeros.
    Plain,
    SignExtended,
    /// Truncated, and poison if that changes it.
    Narrowed {
        is_signed: bool,
    },
}

/// Where the target has a value of some type, by a pointer that comes before the loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub pointer: ValueId,
    pub access: Access,
}

/// A place that the source's loop writes, and the target only afterwards.
#[derive(Clone, Debug, PartialEq)]
pub struct Promotion {
    pub place: Place,
    /// A value of the target that has the type.
    pub value: ValueId,
    /// That value is carried, and is what the source has there.
    pub is_carried: bool,
    /// It starts as what was there, so that it tells only what a load of the whole place gives.
    pub is_loaded: bool,
}

/// The steps so far have filled the bytes from a pointer's start on, so many in each.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    /// The one store of the loop.
    pub store: ValueId,
    /// The load that it copies. Without one, it stores the same byte throughout.
    pub load: Option<ValueId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// A value of one side: a carried one, or one that comes before the loop. For a pointer it is the address.
    Now(Side, ValueId),
    Start(Side, ValueId),
    Number(i128),
    /// How many steps have been made.
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Differs,
    Below { is_signed: bool },
    AtMost { is_signed: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// A condition of the source has this value.
    Holds(ValueId, bool),
    Ordered(Quantity, Order, Quantity),
    /// It is the extension of so many of its low bits.
    Fits(Quantity, u32, bool),
    /// A fact that holds after the first step.
    Later(Box<Fact>),
    /// The count is at most the first less the second.
    CountWithin(Quantity, Quantity),
    /// A place still holds what the target loaded before the loop.
    Kept(Place, ValueId),
    /// What the sweep has covered may be accessed.
    Swept,
    /// Each step lessens the first less the second, as a signed number or not. This one is never assumed.
    Shrinks(Quantity, Quantity, bool),
}

impl RelationalInvariant {
    pub fn loop_of(&self, side: Side) -> Option<LoopId> {
        [Some(self.source), self.target][side]
    }

    pub fn rule(&self, side: Side, id: ValueId) -> Option<&Rule> {
        self.carried[side]
            .iter()
            .find(|own| own.id == id)
            .map(|own| &own.rule)
    }
}

impl Plan<'_> {
    /// The summaries of a loop that is met within `parent`.
    pub fn invariants_of(&self, side: Side, own: LoopId, parent: Option<usize>) -> Vec<usize> {
        let is_its = |at: &usize| {
            let invariant = &self.invariants[*at];
            invariant.loop_of(side) == Some(own) && invariant.parent == parent
        };
        (0..self.invariants.len()).filter(is_its).collect()
    }

    pub fn alignment(&self, side: Side, at: usize) -> LoopAlignment {
        match self.invariants[at].target.filter(|_| side == Side::Target) {
            Some(own) => LoopAlignment {
                start: self.loops[Side::Target].all[own].header,
                peeled: 0,
                stride: 1,
            },
            None => self.invariants[at].alignment,
        }
    }
}
