//! How much of each object's placement the runs depend on: its size, and its address.

use super::{Executed, SceneBuilder};
use crate::ir::{MemoryOp, Op, Pointer, Reason, Type};
use crate::rung::evidence::{Environment, Question, Topic};
use crate::rung::model::memory::Placement;
use crate::rung::model::value::Set;
use dashu_int::UBig;
use smallvec::smallvec;

/// Sizes to fall back on, since an attribute or an access that fails may need more of an object
/// than was accessed.
const LARGER_SIZES: [u64; 7] = [2, 4, 8, 16, 32, 64, 4096];

/// Whether the rule, when it is broken by a pointer, depends on the bits of the address.
fn depends_on_address(reason: Reason) -> bool {
    reason == Reason::FALSE_BUNDLE || matches!(reason.rule(), "align" | "nuw" | "nusw" | "samesign")
}

fn has_cause_in_address(executed: &Executed<'_>) -> bool {
    let has_site = executed.function.values[executed.id]
        .definition
        .site()
        .is_some();
    let may_use_pointer =
        executed.ty().space().is_some() || executed.memory_op().is_some() || has_site;
    let cause = executed.step.cause.as_ref();
    may_use_pointer && cause.is_some_and(|cause| depends_on_address(cause.reason))
}

impl SceneBuilder<'_> {
    /// The questions in `environment` for the starts and the ends of objects, each with tighter
    /// answers to try in turn.
    pub fn tighter_bounds(&self, environment: &Environment) -> Vec<(Question, Vec<u64>)> {
        let pointers: Vec<Pointer> = self
            .executed()
            .filter_map(|executed| Some(executed.result()?.pointers(executed.ty())))
            .flatten()
            .chain(self.accesses().map(|record| record.pointer))
            .collect();
        let mut bounds = Vec::new();
        for (object, Placement { space, range }) in self.env.placements() {
            let [start, end] = [Topic::Start(space.number), Topic::End(space.number)]
                .map(|topic| (topic, smallvec![object.into()]));
            if object == 0 || range.is_empty() || !environment.answers.contains_key(&end) {
                continue;
            }
            let used = pointers
                .iter()
                .filter(|pointer| pointer.object == object)
                .map(|pointer| pointer.address)
                .filter(|address| (range.start..=range.end).contains(address));
            let least_start = if self.env.is_global(object) {
                range.start
            } else {
                used.clone().min().unwrap_or(range.start).min(range.end - 1)
            };
            // An access to the entire object is left out, since `free` makes one whatever the size.
            let least_end = self
                .accesses()
                .filter(|record| {
                    record.pointer.object == object && record.size < range.end - range.start
                })
                .map(|record| record.pointer.address + record.size)
                .chain(used)
                .fold(least_start + 1, u64::max);
            if least_start > range.start {
                bounds.push((start, vec![least_start]));
            }
            let mut ends = vec![least_end];
            let larger = LARGER_SIZES.map(|size| least_start.saturating_add(size));
            ends.extend(larger.into_iter().filter(|end| *end > least_end));
            ends.retain(|end| *end < range.end);
            bounds.push((end, ends));
        }
        bounds
    }

    /// Whether a reader needs the addresses of the objects to follow the runs. Steps inside the
    /// bodies of library functions are not shown, and do not count.
    pub(super) fn addresses_matter(&self) -> bool {
        let may_coincide = self.distinct_pointers_may_coincide();
        self.executed().any(|executed| {
            let compares = matches!(executed.memory_op(), Some(MemoryOp::Compare(..)));
            !executed.function.expanded_from.contains_key(&executed.id)
                && (self.reads_address(&executed)
                    || has_cause_in_address(&executed)
                    || may_coincide && compares)
        })
    }

    fn reads_address(&self, executed: &Executed<'_>) -> bool {
        let is_address = |bits: &UBig| {
            let mut placements = self.placements.values();
            u64::try_from(bits).is_ok_and(|bits| {
                bits > 0 && placements.any(|placement| placement.range.contains(&bits))
            })
        };
        match executed.memory_op() {
            Some(
                MemoryOp::ToInteger | MemoryOp::ToAddress | MemoryOp::FromInteger | MemoryOp::Mask,
            ) => true,
            Some(MemoryOp::Compare(op, _)) => !matches!(op, Op::Eq | Op::Ne),
            // A pointer may have been read back as a number.
            Some(MemoryOp::Load(_)) if matches!(executed.ty(), Type::Int(32..)) => {
                let lanes = executed.result().and_then(Set::defined);
                lanes.is_some_and(|mut lanes| lanes.any(is_address))
            }
            _ => false,
        }
    }

    /// Whether pointers into different objects may have equal addresses: one object ends where
    /// another starts, or an object without a placement is used at an address of another.
    fn distinct_pointers_may_coincide(&self) -> bool {
        let ranges = || {
            self.placements
                .iter()
                .map(|(id, placement)| (id, &placement.range))
        };
        let are_adjacent = ranges().any(|(id, range)| {
            ranges().any(|(next_id, next)| next_id != id && range.end == next.start)
        });
        let origins: Vec<u64> = self.origins.borrow().values().copied().collect();
        are_adjacent
            || origins.iter().enumerate().any(|(at, origin)| {
                origins[..at].contains(origin)
                    || ranges().any(|(_, range)| (range.start..=range.end).contains(origin))
            })
    }
}
