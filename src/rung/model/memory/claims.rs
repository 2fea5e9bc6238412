//! The attributes of the target that a callee from outside may break, and those that a function breaks as it ends.

use super::aliasing::is_unjustified;
use super::heap::Byte;
use crate::ir::{
    Call, CallAttributes, CallForm, FIRST_LOCAL, FnAttributes, Pointer, Space, Usage, ValueId,
};
use crate::rung::model::interpreter::{Halt, Interpreter};

const KEPT: Usage = Usage::KEEPS_NO_ADDRESS.union(Usage::KEEPS_NO_PROVENANCE);

impl Interpreter<'_> {
    /// An attribute of the target that a callee breaks by doing what the source allows it. Only a callee that neither
    /// module defines is free to.
    pub(super) fn broken_by_callee(
        &mut self,
        id: ValueId,
        call: &Call,
        given: &[(usize, Pointer)],
    ) -> Option<&'static str> {
        let (callee, heap) = (call.linked(), self.heap.as_ref()?);
        (heap.side == 1 && !callee.has_mixed_attributes).then_some(())?;
        let (claims, facts) = (self.function.claims(id, call), &callee.facts);
        let is_free = !callee.is_known_to_llvm
            && !callee.has_body
            && matches!(call.form, CallForm::Function { .. });
        let has_other_type = claims.aliasing().tag.as_ref().is_some_and(|tag| {
            is_unjustified(
                heap.outside.pair,
                std::iter::once(facts.aliasing().tag.as_ref()),
                tag,
            )
        });
        let is_shared = |(_, pointer): &(usize, Pointer)| pointer.object < FIRST_LOCAL;
        let reaches_memory = given.iter().any(is_shared)
            || is_free && !facts.fn_attributes.contains(FnAttributes::WRITES_NO_OTHER);
        if has_other_type
            && reaches_memory
            && (is_free || matches!(call.form, CallForm::Access { .. }))
        {
            return Some(
                "tbaa: the source lets this access memory of a type that the tag rules out",
            );
        }
        is_free.then_some(())?;
        self.broken_promise(&claims, facts).or_else(|| {
            given
                .iter()
                .find_map(|(at, pointer)| self.broken_usage(&claims, facts, *at, *pointer))
        })
    }

    fn broken_promise(
        &self,
        claims: &CallAttributes,
        facts: &CallAttributes,
    ) -> Option<&'static str> {
        let heap = self.heap.as_ref()?;
        let mut header =
            self.function.fn_attributes - FnAttributes::SPECULATABLE - FnAttributes::NOCALLBACK;
        if self.function.is_local || facts.fn_attributes.contains(FnAttributes::NOCALLBACK) {
            header -= FnAttributes::NORECURSE;
        }
        let new = (claims.fn_attributes | header)
            - facts.fn_attributes
            - heap.outside.pair.source.fn_attributes;
        let (writes_others, is_unlimited) = (
            !facts.fn_attributes.contains(FnAttributes::WRITES_NO_OTHER),
            !facts.fn_attributes.intersects(FnAttributes::MEMORY),
        );
        let is_out_of_scope = |touch: &super::heap::Touch| {
            touch.pointer.object < FIRST_LOCAL
                && claims.aliasing().is_apart_by_scope(touch.access.aliasing())
        };
        let breaches = [
            (
                new.intersects(
                    FnAttributes::WRITES_NO_OTHER
                        | FnAttributes::WRITES_NO_HIDDEN
                        | FnAttributes::WRITES_NO_ERRNO,
                ),
                "memory: the callee writes where this rules it out",
            ),
            (
                new.intersects(
                    FnAttributes::READS_NO_OTHER
                        | FnAttributes::READS_NO_HIDDEN
                        | FnAttributes::READS_NO_ERRNO,
                ),
                "memory: the callee reads where this rules it out",
            ),
            (
                new.contains(FnAttributes::NOFREE) && writes_others,
                "nofree: the callee frees memory",
            ),
            (
                new.contains(FnAttributes::NOSYNC),
                "nosync: the callee synchronises with other threads",
            ),
            (
                new.contains(FnAttributes::NORECURSE) && is_unlimited,
                "norecurse: the callee recurses",
            ),
            (
                new.contains(FnAttributes::NOCALLBACK) && is_unlimited,
                "nocallback: the callee calls back into this module",
            ),
            (
                new.contains(FnAttributes::SPECULATABLE),
                "speculatable: the callee is undefined on some arguments",
            ),
            (
                claims.returns.is_some() && facts.returns.is_none(),
                "returned: the callee returns another value",
            ),
            (
                claims.is_fresh && !facts.is_fresh && is_unlimited,
                "noalias: the callee returns a pointer that others hold too",
            ),
            (
                is_unlimited
                    && facts.aliasing.is_none()
                    && heap.outside.pair.is_of_one_module()
                    && heap.touches.iter().any(is_out_of_scope),
                "noalias: the callee writes what its scopes keep it apart from",
            ),
        ];
        breaches
            .into_iter()
            .find(|(applies, _)| *applies)
            .map(|(_, cause)| cause)
    }

    fn broken_usage(
        &mut self,
        claims: &CallAttributes,
        facts: &CallAttributes,
        at: usize,
        pointer: Pointer,
    ) -> Option<&'static str> {
        let mut claimed = claims.usages[at]
            | self.usage_of(pointer) & (KEPT | Usage::NO_READ | Usage::NO_WRITE | Usage::NOFREE);
        for (writes, usage) in [(false, Usage::NO_READ), (true, Usage::NO_WRITE)] {
            claimed |= if self.is_forbidden(pointer, writes) {
                usage
            } else {
                Usage::empty()
            };
        }
        let (new, allows) = (claimed - facts.usages[at], |usage: Usage| {
            !facts.usages[at].contains(usage)
        });
        if new.is_empty() && claims.initializes.is_empty() {
            return None;
        }
        let source = &self.heap().outside.pair.source;
        let of_source = pointer.tag.checked_sub(1).map_or(Usage::empty(), |at| {
            source.parameters[at as usize].attributes.pointer.usage
        });
        let may_free = !source.fn_attributes.contains(FnAttributes::NOFREE)
            && !of_source.contains(Usage::NOFREE);
        let is_outside = pointer.object < FIRST_LOCAL
            && self.heap().outside.objects.global(pointer.object).is_none();
        let is_writable =
            allows(Usage::NO_WRITE) && self.heap().outside.is_writable(pointer.object);
        let writes_others = !facts.fn_attributes.contains(FnAttributes::WRITES_NO_OTHER);
        let initialises = claims
            .initializes
            .iter()
            .any(|claim| claim.0 == at && !facts.initializes.contains(claim));
        let breaches = [
            (
                new.contains(Usage::NO_WRITE) && is_writable,
                "readonly: the callee writes through the argument",
            ),
            (
                new.contains(Usage::NO_READ) && self.heap().outside.is_writable(pointer.object),
                "writeonly: the callee reads through the argument",
            ),
            (
                new.intersects(KEPT) && writes_others,
                "captures: the callee keeps the argument",
            ),
            (
                new.contains(Usage::NOFREE) && is_writable && is_outside && may_free,
                "nofree: the callee frees the argument",
            ),
            (
                new.contains(Usage::NOALIAS)
                    && is_writable
                    && is_outside
                    && writes_others
                    && !of_source.contains(Usage::NOALIAS),
                "noalias: the callee also writes these bytes through another pointer",
            ),
            (
                initialises
                    && allows(Usage::NO_READ)
                    && facts.initialised_through(at).next().is_none(),
                "initializes: the callee reads these bytes before it writes them",
            ),
        ];
        let (_, cause) = breaches.into_iter().find(|(applies, _)| *applies)?;
        // Last, since to try the pointer places its block, and may put the run in doubt.
        self.fault(pointer, Space::DEFAULT, 1, false)
            .is_none()
            .then_some(cause)
    }

    /// Whether a result points to an object that a caller can reach without it.
    pub(super) fn is_known_to_caller(&mut self, block: u32) -> bool {
        let heap = self.heap();
        let is_given = heap
            .parameters
            .iter()
            .any(|(_, pointer)| pointer.object == block)
            || heap.loaded.contains(&block);
        let is_from_outside = || {
            heap.function()
                .calls()
                .all(|(_, call)| !call.linked().has_body && !call.linked().facts.is_fresh)
        };
        (1..FIRST_LOCAL).contains(&block)
            && heap
                .outside
                .objects
                .global(block)
                .map_or_else(|| is_given || is_from_outside(), |global| !global.is_local)
    }

    /// Holds what a run leaves in memory to the attributes of its parameters. `dead` is the one for this ending.
    pub(super) fn leave_memory(&mut self, dead: Usage) -> Result<(), Halt> {
        let heap = self.heap();
        let visible = heap
            .memory
            .blocks
            .iter()
            .filter(|(number, _)| **number < FIRST_LOCAL);
        let pointers = visible
            .flat_map(|(_, block)| block.written.values())
            .filter_map(|byte| match byte {
                Byte::Data(bits @ 1.., provenance) => {
                    Some(Pointer::with_provenance(*provenance, (*bits).into()))
                }
                _ => None,
            });
        for pointer in pointers
            .filter(|pointer| pointer.tag != 0)
            .collect::<Vec<_>>()
        {
            if self.usage_of(pointer).intersects(KEPT) && self.heap().side == 1 {
                return Err(self.undefined("captures: the parameter is left in memory", &[]));
            } else if self.usage_of(pointer).intersects(KEPT) {
                self.doubt();
            }
        }
        // The caller reads nothing of the source's dead blocks.
        for touch in self.heap().touches.clone() {
            if self.heap().side == 1 && touch.writes && self.usage_of(touch.pointer).contains(dead)
            {
                let is_unwinding = dead == Usage::DEAD_ON_UNWIND;
                self.blame(
                    if is_unwinding {
                        "dead_on_unwind: what was written there is now poison"
                    } else {
                        "dead_on_return: what was written there is now poison"
                    },
                    &[],
                );
                self.write(
                    touch.pointer,
                    vec![Byte::Poison; touch.size.min(1 << 12) as usize],
                )?;
            }
        }
        Ok(())
    }
}
