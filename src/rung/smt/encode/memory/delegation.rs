//! What a function's promises ask of its callees, and what the callees' promises do for it.

use super::blocks::truth;
use super::escapes::Route;
use super::fn_attributes::Based;
use super::history::{Stray, Touch};
use super::pointers::Pointer;
use super::{Secret, Surroundings};
use crate::ir::{Access, ApproximationKind, Call, Callee, FnAttributes, Usage};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::encode::values::Value;
use crate::solver::terms::{Term, Terms};
use std::ops::Range;

/// What a call promises of an argument. A volatile store writes by itself, and not as a callee does.
fn usage_at(call: &Call, at: usize) -> Usage {
    call.linked().facts.usages[at]
        - if call.is_volatile_store() {
            Usage::NO_WRITE
        } else {
            Usage::empty()
        }
}

impl Surroundings<'_> {
    /// Whether a callee may break a promise that only the target makes, without the use of its arguments.
    fn may_break_new_promise(&self, callee: &Callee) -> bool {
        let facts = callee.facts.fn_attributes;
        let of_arguments = FnAttributes::READS_NO_ARGUMENT | FnAttributes::WRITES_NO_ARGUMENT;
        let mut kept = facts
            | of_arguments
            | FnAttributes::NORETURN
            | FnAttributes::WILLRETURN
            | FnAttributes::NOUNWIND;
        kept.set(
            FnAttributes::NORECURSE,
            facts.intersects(FnAttributes::NORECURSE | FnAttributes::NOCALLBACK),
        );
        let is_exposed = |own: &Based| {
            let is_restricted = own
                .new_usage
                .intersects(Usage::NO_READ | Usage::NO_WRITE | Usage::NOFREE)
                || self.new_promises.intersects(of_arguments)
                || own.initializes_anew;
            own.new_usage.contains(Usage::NOALIAS)
                || is_restricted && self.state.escaped.contains_key(&Secret::Tag(own.tag))
        };
        let reaches_others =
            !facts.contains(FnAttributes::READS_NO_OTHER | FnAttributes::WRITES_NO_OTHER);
        let may_be_freed = !(facts | self.scope.pair.source.fn_attributes)
            .contains(FnAttributes::NOFREE)
            && !callee.is_read_only()
            && self
                .parameters
                .iter()
                .any(|own| own.is_dereferenceable_anew);
        !kept.contains(self.new_promises)
            || reaches_others && self.parameters.iter().any(is_exposed)
            || may_be_freed
    }

    /// The conditions under which it may do so through one argument.
    fn doubts_of_argument(
        &mut self,
        terms: &mut Terms,
        call: &Call,
        (at, pointer): (usize, Pointer),
    ) -> Vec<Term> {
        let is_claimed = self.new_promises.intersects(FnAttributes::MEMORY);
        let new = if is_claimed {
            self.scope.pair.target.fn_attributes
        } else {
            FnAttributes::empty()
        };
        let (ranges, mut approximation_guards) = (
            call.linked().facts.initialised_through(at),
            Vec::<Term>::new(),
        );
        let is_covered = |wanted: &Range<i64>| {
            ranges
                .clone()
                .any(|own| own.start <= wanted.start && wanted.end <= own.end)
        };
        for (writes, forbids) in [(false, Usage::NO_READ), (true, Usage::NO_WRITE)] {
            if usage_at(call, at).contains(forbids) {
                continue;
            }
            approximation_guards.extend([
                self.is_forbidden(terms, pointer, new, writes),
                truth(
                    self.parameters
                        .iter()
                        .any(|own| own.new_usage.contains(Usage::NOALIAS)),
                ),
                // Even a write may be volatile, which `initializes` forbids.
                self.is_based(terms, pointer, |own| {
                    own.initializes_anew
                        && !(own.pointer.address == pointer.address
                            && own.initializes.iter().all(is_covered))
                }),
            ]);
        }
        approximation_guards
    }
}

impl Encoder<'_> {
    /// Counts what a callee promises to initialise towards the target's new promise, once the call has returned.
    pub(super) fn count_initialised(&mut self, callee: &Callee, pointers: &[(usize, Pointer)]) {
        let (when, (terms, world)) = (self.reached, self.parts());
        for (at, pointer) in pointers {
            // Undef may choose among several pointers for one argument.
            let is_certain = pointers.iter().filter(|(other, _)| other == at).count() == 1;
            let counts = is_certain && world.may_be_initialised_anew(terms, *pointer);
            for range in callee.facts.initialised_through(*at).filter(|_| counts) {
                let length = terms.constant(pointer.space.bits, range.end.abs_diff(range.start));
                let pointer = pointer.plus(terms, range.start as u64);
                world.accesses.push(Touch {
                    when,
                    pointer,
                    length,
                    access: Access::default(),
                    writes: true,
                });
            }
        }
    }

    /// Holds a call to what only the target promises, and notes what it may write and keep.
    pub(super) fn delegate(
        &mut self,
        call: &Call,
        operands: &[Value],
        pointers: &[(usize, Pointer)],
    ) {
        let (callee, when, (terms, world)) = (call.linked(), self.reached, self.parts());
        let event = Some(world.next_event(terms, callee));
        let mut approximation_guards = vec![truth(world.may_break_new_promise(callee))];
        for &(at, pointer) in pointers {
            approximation_guards.extend(world.doubts_of_argument(terms, call, (at, pointer)));
            let may_write = !world.may_be_initialised_anew(terms, pointer)
                && !usage_at(call, at).contains(Usage::NO_WRITE);
            world.strays.extend(may_write.then_some(Stray {
                when,
                through: Some(pointer),
                event,
            }));
        }
        let roams = !callee
            .facts
            .fn_attributes
            .contains(FnAttributes::WRITES_NO_OTHER);
        world.strays.extend(roams.then_some(Stray {
            when,
            through: None,
            event,
        }));
        approximation_guards
            .into_iter()
            .for_each(|doubt| self.doubt(ApproximationKind::Attribute, doubt));
        for &(at, pointer) in pointers {
            let usage = usage_at(call, at);
            let kept = usage.may_be_kept();
            self.reveal(
                pointer,
                kept | ((Usage::NO_READ | Usage::NO_WRITE | Usage::NOFREE) - usage),
            );
        }
        let function = self.function;
        for (at, (argument, value)) in call.arguments().iter().zip(operands).enumerate() {
            let has_pointer = pointers.iter().any(|(own, _)| *own == at);
            if has_pointer
                && usage_at(call, at)
                    .may_be_kept()
                    .intersects(Usage::KEEPS_NO_PROVENANCE)
            {
                let lanes = value
                    .lanes
                    .iter()
                    .zip(function.values[*argument].ty.scalars());
                lanes.for_each(|(lane, ty)| self.escape_lane(*lane, ty, Route::Passed));
            }
        }
    }
}
