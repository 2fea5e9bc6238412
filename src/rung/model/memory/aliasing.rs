//! Alias metadata and the right to store: what one run shows of them, and what the source's accesses justify.

use super::answers::Outside;
use super::compare::{Effects, Parting};
use super::heap::Touch;
use crate::ir::{BlockId, FIRST_LOCAL, Loops, Pair, Pointer, TypeTag};
use crate::rung::model::interpreter::{Halt, Interpreter};

/// The accesses of a longer run are not held against the source's.
const MOST_COMPARED: usize = 1024;

pub const INTRODUCED_STORE: &str =
    "data race: the source does not store there, and another thread may use it";

impl Interpreter<'_> {
    /// Notes where each iteration of a loop with `llvm.loop.parallel_accesses` starts among the accesses.
    pub(in crate::rung::model) fn note_edge(&mut self, from: BlockId, to: BlockId) {
        let (Some(loops), Some(heap)) = (
            self.loops.get_or_init(|| Loops::of(self.function)),
            &mut self.heap,
        ) else {
            return;
        };
        let Some(entered) = loops.innermost[to].filter(|at| loops.all[*at].header == to) else {
            return;
        };
        let now = heap.touches.len();
        let earlier = heap.iterations.entry(entered).or_default();
        *earlier = if loops.all[entered].blocks.contains(&from) {
            earlier.start..now
        } else {
            now..now
        };
    }

    /// Whether a loop says that it carries no dependence from the access at `place` to a new one.
    fn is_carried(&self, place: usize, earlier: &Touch, new: &Touch) -> bool {
        let (Some(Some(loops)), Some(heap)) = (self.loops.get(), &self.heap) else {
            return false;
        };
        let mut around = loops.home[new.at]
            .into_iter()
            .flat_map(|block| loops.around(block));
        around.any(|within| {
            let is_listed = |touch: &Touch| {
                let lists =
                    |latch: &BlockId| {
                        touch.access.aliasing().groups.iter().any(|group| {
                            self.function.blocks[*latch].parallel_groups.contains(group)
                        })
                    };
                loops.all[within].latches.iter().all(lists)
            };
            heap.iterations
                .get(&within)
                .is_some_and(|places| places.contains(&place))
                && is_listed(earlier)
                && is_listed(new)
        })
    }

    /// Two accesses overlap, and one of them writes. `smt` uses only some of the source's metadata, so the rest is in doubt.
    pub(super) fn check_overlap(
        &mut self,
        place: usize,
        earlier: &Touch,
        new: &Touch,
    ) -> Result<(), Halt> {
        let (before, now) = (earlier.access.aliasing(), new.access.aliasing());
        let (cause, is_sure) = if now.is_apart_by_scope(before) {
            (
                "noalias: an access that this one's scopes keep apart touches the same bytes",
                !self.function.renews_scopes(),
            )
        } else if now.is_apart_by_type(before) {
            ("tbaa: these bytes are also accessed as another type", true)
        } else if self.is_carried(place, earlier, new) {
            (
                "parallel_accesses: an earlier iteration touches the same bytes",
                true,
            )
        } else if now.is_invariant || before.is_invariant {
            (
                "invariant.load: these bytes are also written",
                new.pointer.object < FIRST_LOCAL,
            )
        } else {
            return Ok(());
        };
        if is_sure && self.heap().side == 1 {
            return Err(self.undefined(cause, &[]));
        }
        self.doubt();
        Ok(())
    }
}

/// Whether some caller, with accesses that suit the source's tags for a byte, would clash with the target's tag.
///
/// Of two builds, each may know a tag that the other has lost or never had. There only another type counts.
pub fn is_unjustified<'t>(
    pair: &Pair,
    mut given: impl Iterator<Item = Option<&'t TypeTag>>,
    taken: &TypeTag,
) -> bool {
    if pair.is_of_one_module() {
        taken.ancestors.len() > 1
            && !given.any(|tag| tag.is_some_and(|tag| tag.is_opaque() || tag.implies(taken)))
    } else {
        given.all(|tag| tag.is_some_and(|tag| tag.has_other_type_than(taken)))
    }
}

impl Effects {
    /// What an access of the target claims of a byte, and these accesses of the source do not.
    fn false_claim(&self, pair: &Pair, claimant: &Touch, byte: Pointer) -> Option<&'static str> {
        let touches: Vec<&Touch> = self
            .touches
            .iter()
            .filter(|touch| touch.holds(byte))
            .collect();
        let (claimed, given) = (claimant.access.aliasing(), || {
            touches.iter().map(|touch| touch.access.aliasing())
        });
        if claimant.writes && !touches.iter().any(|touch| touch.writes) {
            return Some(INTRODUCED_STORE);
        } else if touches.is_empty() || pair.source.is_unoptimised() {
            return None;
        }
        let claims = [
            (
                claimed.is_invariant && !given().any(|aliasing| aliasing.is_invariant),
                "invariant.load: the source lets this memory change",
            ),
            (
                claimed.tag.as_ref().is_some_and(|tag| {
                    is_unjustified(pair, given().map(|aliasing| aliasing.tag.as_ref()), tag)
                }),
                "tbaa: the source lets a caller access these bytes as a type that this tag rules out",
            ),
            (
                claimed.is_padding()
                    && claimant.writes
                    && pair.is_of_one_module()
                    && !given().any(|aliasing| aliasing.is_padding()),
                "tbaa.struct: the source copies these bytes, which are no padding",
            ),
        ];
        claims
            .into_iter()
            .find(|(is_false, _)| *is_false)
            .map(|(_, cause)| cause)
    }

    /// The first access of the target's run with a claim that this run of the source shows to be false.
    pub(super) fn first_false_claim(
        &self,
        outside: &Outside<'_>,
        target: &Effects,
    ) -> Option<Parting> {
        let is_judged = |touch: &Touch| {
            let block = touch.pointer.object;
            (touch.writes || touch.access.aliasing.is_some())
                && !self.touches.iter().any(|same| {
                    (same.pointer, same.size, &same.access, same.writes)
                        == (touch.pointer, touch.size, &touch.access, touch.writes)
                })
                && block < FIRST_LOCAL
                && !self.unshared.contains(&block)
                && !outside
                    .objects
                    .global(block)
                    .is_some_and(|global| global.is_thread_local)
                && outside.is_writable(block)
        };
        (self.touches.len().max(target.touches.len()) <= MOST_COMPARED).then_some(())?;
        target
            .touches
            .iter()
            .enumerate()
            .filter(|(_, touch)| is_judged(touch))
            .find_map(|(at, touch)| {
                let mut bytes = (0..touch.size.min(MOST_COMPARED as u64)).map(|offset| Pointer {
                    address: touch.pointer.address + offset,
                    ..touch.pointer
                });
                let (place, cause) = bytes
                    .find_map(|byte| Some((byte, self.false_claim(outside.pair, touch, byte)?)))?;
                let earlier = target.touches[..at]
                    .iter()
                    .filter(|earlier| earlier.at == touch.at)
                    .count();
                Some(Parting::Claim {
                    instruction: touch.at,
                    earlier,
                    place,
                    cause,
                })
            })
    }
}
