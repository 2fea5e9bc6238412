//! The invariant of a loop, or of two loops that run together, and the arbitrary step that it starts.
//!
//! An invariant has *parameters*, each with a [`Meaning`] that gives its value at any visit of the
//! head. It defines the loop-carried values of both functions as words over those, and states facts
//! about them. A step replaces the parameters by new variables.
//!
//! A value of the source must be refined by its definition, and a definition by the target's value.
//! Refinement is transitive, so a proof about the definitions holds of the real values.

mod binding;
mod restating;
mod steps;
mod violations;

use super::memory::{Content, Extent, Location, ObjectSet, Pointees, Sweep};
use super::{Arrival, Checkpoint, Lane, Obligation};
use crate::ir::{Side, ValueId};
use crate::solver::words::{Substitution, Word};
use indexmap::IndexMap;

/// One lane of a value that is live at the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub side: Side,
    pub id: ValueId,
    pub lane: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// How many steps have run, in 64 bits.
    Count,
    /// Whether any has.
    IsLater,
    Bits(Slot),
    /// The bits of a lane that may depend on undef. It may occur only as the whole of a definition.
    VaryingBits(Slot),
    Poison(Slot),
    /// The provenance of a lane, which names one of these objects.
    Provenance(Slot, Pointees),
}

/// A store that the source has made, and the target has put off.
#[derive(Clone, Copy, Debug)]
pub struct SunkStore {
    /// Its `location` is never `None`.
    pub extent: Extent,
    /// `None` if nothing is known of what the source has stored.
    pub content: Option<Content>,
}

#[derive(Clone, Debug, Default)]
pub struct Invariant {
    /// The first two mean [`Meaning::Count`] and [`Meaning::IsLater`].
    pub parameters: Vec<(Word, Meaning)>,
    /// A lane without a definition stays as it is on entry.
    pub definitions: IndexMap<Slot, Lane>,
    pub facts: Vec<Word>,
    /// What a load of each location gives.
    pub contents: Vec<(Location, Lane)>,
    /// After the first step, the source's memory is the target's with these stores.
    pub sunk_stores: Vec<SunkStore>,
    /// All that a loop of the source alone writes, in the region of memory that it sweeps.
    pub sweep: Option<Sweep>,
    /// Where the loops may write. The memories agree there, but for the objects in `unrelated`.
    pub frame: Vec<Extent>,
    /// The stack objects that may be written, and whose contents are not related.
    pub unrelated: ObjectSet,
    /// What may have escaped, and what may hold undef, beyond that on entry.
    pub escaped: ObjectSet,
    pub uninitialised: ObjectSet,
    pub has_events: bool,
    pub changes_epoch: bool,
    /// Words of which one falls with each step, as an unsigned number.
    pub rankings: Vec<Word>,
}

/// A part of an invariant that was not proved.
#[derive(Clone, Debug, PartialEq)]
pub enum UnprovedPart {
    /// The definition of a lane. The obligation says whether its bits, poison or provenance failed.
    Definition(Slot, Obligation),
    /// The lane that a parameter means may depend on undef, or may point to these objects.
    Varies(Slot),
    Pointees(Slot, Pointees),
    /// An index into [`Invariant::facts`].
    Fact(usize),
    /// An index into [`Invariant::contents`].
    Content(usize),
    Frame(Extent),
    /// The memories, in a region that is private to these objects, or else in the shared one.
    Memory(ObjectSet),
    Effects {
        escaped: ObjectSet,
        uninitialised: ObjectSet,
        has_events: bool,
        changes_epoch: bool,
    },
    Other(Obligation),
}

impl UnprovedPart {
    pub fn obligation(&self) -> Obligation {
        match self {
            UnprovedPart::Definition(..)
            | UnprovedPart::Varies(_)
            | UnprovedPart::Pointees(..)
            | UnprovedPart::Content(_) => Obligation::Relation,
            UnprovedPart::Fact(_) => Obligation::Fact,
            UnprovedPart::Frame(_) => Obligation::Frame,
            UnprovedPart::Memory(_) => Obligation::Memory,
            UnprovedPart::Effects { .. } => Obligation::Effects,
            UnprovedPart::Other(obligation) => *obligation,
        }
    }
}

/// What is known of a step while it runs.
#[derive(Clone)]
pub struct OpenStep {
    pub number: u32,
    pub parameters: Vec<Word>,
    /// How many variables, and how many facts, there were before it.
    pub variables: u32,
    pub facts: usize,
}

/// The start of a step.
pub struct Head {
    /// The source's arrival, and the target's unless the source runs alone.
    pub arrivals: Vec<Arrival>,
    pub invariant: Invariant,
    /// The variable for each parameter.
    pub variables: Vec<Word>,
    entries: Vec<Arrival>,
    start: Checkpoint,
}

fn lane_at(arrivals: &[Arrival], slot: Slot) -> Option<Lane> {
    arrivals
        .iter()
        .find(|it| it.side == slot.side)?
        .value(slot.id)?
        .get(slot.lane)
        .copied()
}

/// The parameters of an invariant, with a word for each.
struct Binding {
    substitution: Substitution,
    /// For a [`Meaning::VaryingBits`], the lane that it stands for.
    varying: Vec<(Word, Lane)>,
    is_later: Word,
}
