//! Finds the earlier accesses that may overlap a new one, so that a long loop need not compare each
//! access with all that came before.

use crate::rung::model::memory::ObjectId;
use crate::rung::model::run::AccessRecord;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::RangeInclusive;

/// Memory is indexed in aligned chunks of this many bytes.
const CHUNK: u64 = 16;
/// An access of more bytes is not indexed, and is compared with every other.
const WIDEST: u64 = 16 * CHUNK;

pub type Positions = SmallVec<[usize; 8]>;

/// Holds positions in [`History::accesses`](super::History::accesses).
#[derive(Default)]
pub struct AccessIndex {
    by_chunk: FxHashMap<(ObjectId, u64), Positions>,
    wide: Vec<usize>,
}

fn chunks(access: &AccessRecord) -> RangeInclusive<u64> {
    let bytes = access.addresses();
    bytes.start / CHUNK..=(bytes.end - 1) / CHUNK
}

impl AccessIndex {
    /// Adds the access at `position`, which is not empty. Returns, in order, a superset of the
    /// earlier ones that overlap it.
    pub fn add(&mut self, position: usize, access: &AccessRecord) -> Positions {
        if access.size > WIDEST {
            self.wide.push(position);
            return (0..position).collect();
        }
        let mut nearby = Positions::from_slice(&self.wide);
        for chunk in chunks(access) {
            let key = (access.pointer.object, chunk);
            let in_chunk = self.by_chunk.entry(key).or_default();
            nearby.extend_from_slice(in_chunk);
            in_chunk.push(position);
        }
        nearby.sort_unstable();
        nearby.dedup();
        nearby
    }
}
