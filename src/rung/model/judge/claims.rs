//! Checks each access of the target against the source's accesses to the same bytes. A new store,
//! or stronger metadata, may leave both runs equal and still be wrong for some caller or thread.

use super::difference::Difference;
use crate::ir::Pointer;
use crate::rung::model::interpreter::attributes::unjustified_claim;
use crate::rung::model::memory::{SharedEnvironment, is_local};
use crate::rung::model::run::{AccessRecord, Effects};

/// Runs with more accesses than this are not checked.
const MOST_ACCESSES: usize = 1024;
/// The most bytes that are checked of one access.
const MOST_BYTES: u64 = 1024;

/// Whether the access claims anything new about memory that a caller or another thread may use.
fn needs_justification(env: &SharedEnvironment<'_>, src: &Effects, tgt: &AccessRecord) -> bool {
    let object = tgt.pointer.object;
    let is_identical = |src: &AccessRecord| {
        (src.pointer, src.size, &src.access, src.writes)
            == (tgt.pointer, tgt.size, &tgt.access, tgt.writes)
    };
    (tgt.writes || tgt.access.aliasing.is_some())
        && !src.accesses.iter().any(is_identical)
        && !is_local(object)
        && !src.unshared.contains(&object)
        && !env
            .objects
            .global(object)
            .is_some_and(|global| global.is_thread_local)
        && env.is_writable(object)
}

pub fn first_unjustified(
    env: &SharedEnvironment<'_>,
    src: &Effects,
    tgt: &Effects,
) -> Option<Difference> {
    if src.accesses.len().max(tgt.accesses.len()) > MOST_ACCESSES {
        return None;
    }
    for (index, record) in tgt.accesses.iter().enumerate() {
        if !needs_justification(env, src, record) {
            continue;
        }
        let bytes = record.addresses();
        let overlaps = |src: &&AccessRecord| {
            src.addresses().start < bytes.end && bytes.start < src.addresses().end
        };
        let overlapping = Vec::from_iter(src.accesses.iter().filter(overlaps));
        for offset in 0..record.size.min(MOST_BYTES) {
            let place = Pointer {
                address: record.pointer.address + offset,
                ..record.pointer
            };
            let covering = overlapping.iter().copied().filter(|src| src.covers(place));
            let covering = Vec::from_iter(covering);
            if let Some(cause) = unjustified_claim(env.pair, &covering, record) {
                let instruction = record.instruction;
                let earlier = tgt.accesses[..index]
                    .iter()
                    .filter(|earlier| earlier.instruction == instruction)
                    .count();
                return Some(Difference::Claim {
                    instruction,
                    earlier,
                    place,
                    cause,
                });
            }
        }
    }
    None
}
