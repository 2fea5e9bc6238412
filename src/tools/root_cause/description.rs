//! A root cause as a record holds it.

use crate::ir::{BlockId, ValueId};
use serde::{Deserialize, Serialize};

/// An instruction of a function.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredLocation", into = "StoredLocation")]
pub enum Location {
    Instruction(ValueId),
    Terminator(BlockId),
}

/// A [`Location`] as the cache holds it.
#[derive(Serialize, Deserialize)]
enum StoredLocation {
    Instruction(usize),
    Terminator(usize),
}

impl From<Location> for StoredLocation {
    fn from(location: Location) -> StoredLocation {
        match location {
            Location::Instruction(id) => StoredLocation::Instruction(id.index()),
            Location::Terminator(block) => StoredLocation::Terminator(block.index()),
        }
    }
}

impl From<StoredLocation> for Location {
    fn from(location: StoredLocation) -> Location {
        match location {
            StoredLocation::Instruction(id) => Location::Instruction(id.into()),
            StoredLocation::Terminator(block) => Location::Terminator(block.into()),
        }
    }
}

/// The step of one run at which the two runs diverge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    /// Its index in the counterexample's run.
    pub step: usize,
    pub instruction: String,
    pub value: String,
    /// Such as `zlib.c:12`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    /// `None` for an instruction of an inlined callee, and in a record that was read from JSON.
    #[serde(skip)]
    pub location: Option<Location>,
}

/// The kind of instruction at which two runs diverge.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Site {
    Instruction,
    Store,
    Branch,
    Call,
    Return,
    Attribute,
}

/// Where the two runs of a counterexample diverge. `target` is `None` if the target lacks a store
/// or a call of the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RootCause {
    pub site: Site,
    /// The opcode, with the predicate of a comparison, or the callee of a call: `icmp slt`, `@f`.
    pub operation: String,
    /// The flag or the rule that makes the target poison or undefined there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    pub source: Option<Place>,
    pub target: Option<Place>,
}

impl RootCause {
    /// Its locations in the source and in the target.
    pub fn locations(&self) -> [Option<Location>; 2] {
        [&self.source, &self.target].map(|place| place.as_ref()?.location)
    }

    pub fn set_locations(&mut self, locations: [Option<Location>; 2]) {
        for (place, location) in [&mut self.source, &mut self.target]
            .into_iter()
            .zip(locations)
        {
            if let Some(place) = place {
                place.location = location;
            }
        }
    }
}
