//! One run of a function with memory and calls, as the model made it, for compiled code to repeat.

use dashu_int::UBig;
use std::{collections::BTreeMap, ops::Range};

/// A block that compiled code places itself has its number, and an address in it is then where the model had it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub moved_block: Option<u32>,
    pub address: u64,
}

/// One lane, with its width in compiled code.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Bits(u32, UBig),
    /// The first pointer into a moved block says where that block is.
    Pointer(Place),
    /// Poison or undef.
    Any(u32),
}

#[derive(Clone, Debug)]
pub enum Cue {
    /// These addresses are memory.
    Map(Range<u64>),
    /// Where the function's globals are.
    Globals(Vec<Seen>),
    Put(Place, u8),
    Holds(Place, u8),
    /// The function is called with these lanes.
    Enter(Vec<Seen>),
    /// It calls this callee with these, which then does what follows until it answers.
    Calls(String, Vec<Seen>),
    Answer(Vec<Seen>),
    Returns(Vec<Seen>),
}

pub type Script = Vec<Cue>;

/// A call or the return, with its lanes and with the bytes that are then known.
type Scene<'s> = (&'s str, &'s [Seen], BTreeMap<Place, u8>);

fn scenes(script: &Script) -> Vec<Scene<'_>> {
    let (mut scenes, mut given): (Vec<Scene<'_>>, BTreeMap<Place, u8>) = Default::default();
    for cue in script {
        match (cue, scenes.last_mut()) {
            (Cue::Calls(name, lanes), _) => scenes.push((name, lanes, std::mem::take(&mut given))),
            (Cue::Returns(lanes), _) => scenes.push(("", lanes, std::mem::take(&mut given))),
            (Cue::Put(place, byte), _) => _ = given.insert(*place, *byte),
            (Cue::Holds(place, byte), Some((.., bytes))) => _ = bytes.insert(*place, *byte),
            _ => {}
        }
    }
    scenes
}

/// Whether two scripts differ in a call, in a defined lane, or in a byte that both know.
pub fn differ(own: &Script, other: &Script) -> bool {
    let lanes_differ = |(own, other): (&Seen, &Seen)| {
        own != other && ![own, other].iter().any(|own| matches!(own, Seen::Any(_)))
    };
    scenes(own)
        .into_iter()
        .zip(scenes(other))
        .any(|(own, other)| {
            own.0 != other.0
                || own.1.iter().zip(other.1).any(lanes_differ)
                || own
                    .2
                    .iter()
                    .any(|(place, byte)| other.2.get(place).is_some_and(|own| own != byte))
        })
}
