//! How much of each object's placement the runs depend on: its size, and its address.

use super::{Executed, SceneBuilder};
use crate::ir::{MemoryOp, Op, Pointer, Reason, Type};
use crate::rung::evidence::{Environment, Question, Topic};
use crate::rung::model::memory::Placement;
use crate::rung::model::value::Set;
use dashu_int::UBig;
use smallvec::smallvec;

/// The start or the end of an object, which may be able to move inwards.
pub struct Bound {
    pub question: Question,
    /// As far as the accesses and the pointers of the runs allow. An attribute, or an instruction
    /// that fails, may need more room.
    pub tightest: u64,
    pub given: u64,
}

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
    /// The starts and the ends in `environment` that leave room which the runs do not seem to use.
    pub fn tighter_bounds(&self, environment: &Environment) -> Vec<Bound> {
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
            for (question, tightest, given) in [
                (start, least_start, range.start),
                (end, least_end.min(range.end), range.end),
            ] {
                if tightest != given {
                    bounds.push(Bound {
                        question,
                        tightest,
                        given,
                    });
                }
            }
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
