//! How to lay two arrays over each other so that a test for overlap is at its limit.
//!
//! The distances come from the accesses of a run in which the arrays were apart. So they are right
//! for any element size, stride, direction or offset.

use crate::ir::ValueId;
use crate::rung::model::memory::{ObjectId, is_local};
use crate::rung::model::run::AccessRecord;
use indexmap::{IndexMap, IndexSet};

/// The most streams that are paired with each other.
const MOST_STREAMS: usize = 12;

/// Moves the pointers into one object to another, by adding `shift` to their addresses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Overlap {
    pub from: ObjectId,
    pub to: ObjectId,
    pub shift: u64,
}

/// The accesses of one instruction to one object, in order. It is never empty.
struct Stream<'r>(Vec<&'r AccessRecord>);

impl Stream<'_> {
    fn object(&self) -> ObjectId {
        self.0[0].pointer.object
    }

    fn at(&self, position: Position) -> &AccessRecord {
        let by_address = |access: &&&AccessRecord| access.pointer.address;
        let found = match position {
            Position::Iteration(number) => self.0.get(number as usize).or(self.0.last()),
            Position::Lowest => self.0.iter().min_by_key(by_address),
            Position::Highest => self.0.iter().max_by_key(by_address),
        };
        found.unwrap_or(&self.0[0])
    }
}

#[derive(Clone, Copy)]
enum Position {
    Iteration(u64),
    Lowest,
    Highest,
}

/// The accesses of a written stream and of another that should coincide, the most telling first.
fn meetings(steps: &[u64]) -> Vec<(Position, Position)> {
    use Position::*;
    // A test that is too short lets the greatest harmful distance through. That is less than the
    // step if the target orders the accesses of its interleaved parts as the source does.
    let widest = steps.last().copied().unwrap_or(1);
    let distances = [widest - 1, 1, widest / 2, widest / 4]
        .into_iter()
        .zip([0, 0, 1, 1])
        .map(|(distance, less)| distance.saturating_sub(less))
        .chain(steps.iter().map(|step| step - 1))
        .filter(|distance| *distance > 0);
    let distances = IndexSet::<u64>::from_iter(distances);
    // A test of the two whole ranges is at its limit when only their ends meet.
    let mut meetings = vec![(Lowest, Highest), (Highest, Lowest)];
    meetings.extend(distances.iter().map(|d| (Iteration(0), Iteration(*d))));
    meetings.extend(distances.iter().map(|d| (Iteration(*d), Iteration(0))));
    meetings.push((Iteration(0), Iteration(0)));
    meetings
}

/// The overlaps that make a store of the run hit another of its accesses. `can_move` says whether
/// the pointers into an object can be chosen.
pub fn overlaps(
    accesses: &[AccessRecord],
    steps: &[u64],
    can_move: impl Fn(ObjectId) -> bool,
) -> Vec<Overlap> {
    let mut streams: IndexMap<(ValueId, ObjectId), Stream<'_>> = IndexMap::new();
    for access in accesses {
        if !is_local(access.pointer.object) {
            let key = (access.instruction, access.pointer.object);
            let stream = streams.entry(key).or_insert(Stream(Vec::new()));
            stream.0.push(access);
        }
    }
    streams.sort_by(|_, first, _, second| second.0.len().cmp(&first.0.len()));
    streams.truncate(MOST_STREAMS);

    let mut found = IndexSet::new();
    for (in_written, in_second) in meetings(steps) {
        for written in streams.values().filter(|stream| stream.0[0].writes) {
            for second in streams.values() {
                if second.object() == written.object() {
                    continue;
                }
                let [store, access] = [written.at(in_written), second.at(in_second)];
                if can_move(second.object()) {
                    found.insert(onto(access, store));
                } else if can_move(written.object()) {
                    found.insert(onto(store, access));
                }
            }
        }
    }
    found.into_iter().collect()
}

/// The overlap after which `moved` includes the first byte of `fixed`, and is still aligned.
fn onto(moved: &AccessRecord, fixed: &AccessRecord) -> Overlap {
    let address = fixed.pointer.address - fixed.pointer.address % moved.access.align.max(1);
    Overlap {
        from: moved.pointer.object,
        to: fixed.pointer.object,
        shift: address.wrapping_sub(moved.pointer.address),
    }
}
