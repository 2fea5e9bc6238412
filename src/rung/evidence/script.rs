//! A script: one run of a function with memory and calls, written down by the model so that
//! compiled code can repeat it.
//!
//! A script sets up memory, plays the part of each callee, and lists the calls, bytes and result
//! that compiled code is expected to produce.

use crate::ir::machine::Prototype;
use dashu_int::UBig;
use std::{collections::BTreeMap, ops::Range};

/// An address, as the model had it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The number of the object, if it is one whose address compiled code chooses: a global, or an
    /// allocation that the function makes. `address` must then be relocated. Every other object is
    /// mapped at the address that it had in the model.
    pub relocated_object: Option<u32>,
    pub address: u64,
}

/// The value of one lane of an argument or a result.
#[derive(Clone, Debug, PartialEq)]
pub enum LaneValue {
    /// An integer or a float: its width, and its bits.
    Bits(u32, UBig),
    /// The first pointer that compiled code gives into a relocated object reveals where that is.
    Pointer(Place),
    /// Poison or undef of this width, for which compiled code may have any bits.
    Any(u32),
}

/// One step of a script.
#[derive(Clone, Debug)]
pub enum ScriptStep {
    /// Map memory at these addresses.
    Map(Range<u64>),
    /// Find out where the function's globals are. Each is given with its address in the model.
    Globals(Vec<LaneValue>),
    /// Write a byte, as initial memory or on behalf of a callee.
    Put(Place, u8),
    /// Expect memory to hold a byte, at the call or the return that precedes this step.
    Holds(Place, u8),
    /// Call the function with these arguments.
    Enter(Vec<LaneValue>),
    /// Expect a call of this callee with these arguments. The steps up to the next `Answer` are
    /// performed inside that call. For machine code it has the prototype, and a script may end inside it.
    Calls(String, Vec<LaneValue>, Option<Box<Prototype>>),
    /// Return from the callee with this result.
    Answer(Vec<LaneValue>),
    /// Expect the function to return this result.
    Returns(Vec<LaneValue>),
}

pub type Script = Vec<ScriptStep>;

/// What can be observed at one call, or at the function's return.
struct Observation<'s> {
    /// Empty for the return.
    callee: &'s str,
    /// The arguments of the call, or the function's result.
    lanes: &'s [LaneValue],
    /// The bytes that were put since the previous observation, overridden by those expected here.
    bytes: BTreeMap<Place, u8>,
}

impl Observation<'_> {
    /// The bytes that both know, and that differ.
    fn differing_bytes(&self, other: &Observation<'_>) -> BTreeMap<Place, u8> {
        let mut bytes = self.bytes.clone();
        bytes.retain(|place, byte| other.bytes.get(place).is_some_and(|known| known != byte));
        bytes
    }

    fn differs_from(&self, other: &Observation<'_>) -> bool {
        let lanes_differ = |lanes: (&LaneValue, &LaneValue)| match lanes {
            (LaneValue::Any(_), _) | (_, LaneValue::Any(_)) => false,
            (left, right) => left != right,
        };
        self.callee != other.callee
            || self.lanes.iter().zip(other.lanes).any(lanes_differ)
            || !self.differing_bytes(other).is_empty()
    }
}

fn observations(script: &Script) -> Vec<Observation<'_>> {
    let mut observations: Vec<Observation<'_>> = Vec::new();
    let mut put = BTreeMap::new();
    for step in script {
        match step {
            ScriptStep::Calls(callee, lanes, _) => {
                let bytes = std::mem::take(&mut put);
                observations.push(Observation {
                    callee,
                    lanes,
                    bytes,
                });
            }
            ScriptStep::Returns(lanes) => {
                let bytes = std::mem::take(&mut put);
                observations.push(Observation {
                    callee: "",
                    lanes,
                    bytes,
                });
            }
            ScriptStep::Put(place, byte) => _ = put.insert(*place, *byte),
            ScriptStep::Holds(place, byte) => {
                if let Some(last) = observations.last_mut() {
                    last.bytes.insert(*place, *byte);
                }
            }
            ScriptStep::Map(_)
            | ScriptStep::Globals(_)
            | ScriptStep::Enter(_)
            | ScriptStep::Answer(_) => {}
        }
    }
    observations
}

/// Whether two scripts differ in a callee, in a lane that both define, or in a byte that both know.
pub fn differ(source: &Script, target: &Script) -> bool {
    let mut pairs = observations(source).into_iter().zip(observations(target));
    pairs.any(|(src, tgt)| src.differs_from(&tgt))
}

/// For each call and then the return, the bytes of `source` that `target` is known to have
/// otherwise.
pub fn differing_bytes(source: &Script, target: &Script) -> Vec<BTreeMap<Place, u8>> {
    let pairs = observations(source).into_iter().zip(observations(target));
    pairs.map(|(src, tgt)| src.differing_bytes(&tgt)).collect()
}
