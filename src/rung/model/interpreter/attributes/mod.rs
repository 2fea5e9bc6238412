//! What attributes and metadata mean. Each has a module, and this file has the *hooks* through
//! which the interpreter reaches them.
//!
//! The two functions play different parts. An attribute of the source is an assumption: a run that
//! violates it allows anything. An attribute that only the target has is a *claim*: a run that
//! violates it is a counterexample. Where the model cannot tell whether an attribute holds, it
//! marks the run as approximate.
//!
//! | Module | Hooks | Also called from |
//! |---|---|---|
//! | `values`: `noundef`, `range`, `nofpclass` | value | |
//! | `dereferenceable`, with `align` and `nonnull` | value | |
//! | `writable` | value, end, comparison | |
//! | `byval` | | `pointers` |
//! | `noalias` | conflict, claim, exit, end | `calls` |
//! | `captures` | claim, call, exit, end | `pointers`, `calls` |
//! | `readonly`, with `writeonly` and `readnone` | access, read, free, claim, call | |
//! | `memory` | access, read, free, claim, call | |
//! | `initializes` | read, claim, call, exit | |
//! | `nofree` | free, claim | `calls` |
//! | `dead_on_exit`: `dead_on_return`, `dead_on_unwind` | exit, end | |
//! | `returned` | claim, exit | `calls` |
//! | `termination`: `nounwind`, `willreturn`... | exit | `calls`, `nontermination` |
//! | `callee_behaviour`: `nosync`, `norecurse`... | claim | |
//! | `tail` | | `calls`, `intrinsics` |
//! | `tbaa` | conflict, claim, comparison | |
//! | `scopes` | conflict, claim | |
//! | `invariant_load` | conflict, end, comparison | |
//! | `parallel_accesses` | conflict | the loop over blocks |
//!
//! | Hook | Function | When |
//! |---|---|---|
//! | value | `apply_attributes` | An argument or a result is passed |
//! | access | `check_permission` | Before a read or a write |
//! | read | `reads_poison` | A byte is read |
//! | free | `check_permission_to_free` | Before an object is freed |
//! | conflict | `check_conflict` | Two accesses overlap, and one writes |
//! | claim | `check_claims_about_callee` | The target makes a call |
//! | call | `callee_may_violate_attributes` | Either function makes a call |
//! | exit | `check_return`, `check_unwind` | The function returns or unwinds |
//! | end | `finish_attributes` | A run has ended in any manner |
//! | comparison | [`unjustified_claim`] | Two runs are compared |
//!
//! The column-wise fast path has a second copy of `values`, and of `noreturn` and `willreturn`.
//!
//! # Adding an attribute
//!
//! 1. Give it a field or a flag in `ir`, and have the front end read it and `ir` print it.
//! 2. Add a module here that cites its LangRef section, and says what it means and how it is
//!    checked.
//! 3. Call that from each hook at which it can be violated, and list it above. Within a hook the
//!    first cause wins, so the order decides what a counterexample says. Start the cause with the
//!    attribute's name. Causes are stored and matched, and must not be reworded later.
//! 4. If it applies to a function without memory, teach `columns` to check it or to refuse it.
//! 5. Encode it in the `smt` rung too, and add a proved and a refuted fixture.

mod byval;
mod callee_behaviour;
mod captures;
mod claims;
mod dead_on_exit;
mod dereferenceable;
mod initializes;
mod invariant_load;
mod memory;
mod noalias;
mod nofree;
mod parallel_accesses;
mod readonly;
mod returned;
mod scopes;
mod tail;
mod tbaa;
pub(super) mod termination;
mod values;
mod writable;

pub use writable::INTRODUCED_STORE;

use super::history::PointerArgument;
use super::{Ending, Halt, Interpreter, Value};
use crate::ir::analysis::Implies;
use crate::ir::{
    AddressSpace, Attributes, Call, CallForm, FnAttributes, Function, Pair, Pointer,
    PointerAttributes, Reason, Type, Usage, ValueId,
};
use crate::rung::model::run::AccessRecord;
use claims::{ArgumentClaims, CallClaims};

/// Metadata says that two accesses do not overlap, and they do.
struct Conflict {
    cause: Reason,
    /// False if the metadata may not apply to these two executions of the accesses.
    is_certain: bool,
}

/// The attributes of the parameter of `function` that has this tag. Tag 0 has none.
fn usage_of_tag(function: &Function, tag: u32) -> Usage {
    let parameter = tag
        .checked_sub(1)
        .and_then(|index| function.parameters.get(index as usize));
    parameter.map_or(Usage::empty(), |parameter| {
        parameter.attributes.pointer.usage
    })
}

/// What an access of the target claims about a byte of the caller's memory, that none of the
/// source's accesses to that byte justifies.
pub fn unjustified_claim(pair: &Pair, src: &[&AccessRecord], tgt: &AccessRecord) -> Option<Reason> {
    if let Some(cause) = writable::introduced_store(src, tgt) {
        return Some(cause);
    }
    // An unoptimised source has no metadata to justify the target's.
    if src.is_empty() || pair.source.is_unoptimised() {
        return None;
    }
    invariant_load::unjustified(src, tgt).or_else(|| tbaa::unjustified(pair, src, tgt))
}

impl Interpreter<'_> {
    /// The attributes of the parameter that a pointer is based on.
    fn usage_of(&self, pointer: Pointer) -> Usage {
        usage_of_tag(self.function, pointer.tag)
    }

    /// Applies the attributes of a parameter, an argument or a result to its value.
    pub(super) fn apply_attributes(
        &mut self,
        value: Value,
        ty: &Type,
        attributes: &Attributes,
    ) -> Result<Value, Halt> {
        let mut value = self.apply_ranges(value, attributes.range.as_slice());
        if attributes.nofpclass != 0 {
            value = self.apply_nofpclass(value, ty, attributes.nofpclass);
        }
        if attributes.pointer != PointerAttributes::default()
            && let Some(space) = ty.space()
        {
            value = self.apply_pointer_attributes(value, space, &attributes.pointer)?;
        }
        if attributes.noundef {
            self.apply_noundef(&value)?;
        }
        Ok(value)
    }

    /// Checks that the attributes allow an access through `pointer`.
    pub(super) fn check_permission(&mut self, pointer: Pointer, writes: bool) -> Result<(), Halt> {
        self.check_readnone(pointer)?;
        if writes {
            self.check_readonly(pointer)?;
            self.check_memory_allows_write(pointer)?;
        }
        Ok(())
    }

    pub(super) fn check_permission_to_free(&mut self, pointer: Pointer) -> Result<(), Halt> {
        if self.is_function_nofree()
            || self.memory_forbids_free(pointer)
            || self.is_parameter_nofree(pointer)
        {
            self.approximate();
        }
        // Freeing counts as a write, even if the object is empty or read-only.
        self.check_readonly(pointer)
    }

    /// Whether an attribute makes a read of this byte poison, because it has not been written yet.
    pub(super) fn reads_poison(&mut self, byte: Pointer) -> bool {
        let may_not_read = self.is_writeonly(byte) || self.memory_forbids(byte, false);
        let is_poison = may_not_read && self.history.writes_to(byte).next().is_none()
            || self.is_uninitialised(byte);
        if is_poison {
            // A callee may have made the write.
            if !self.heap().memory().havocs().is_empty() {
                self.approximate();
            }
            self.blame(
                Reason::Sentence("it is read before it is written, which an attribute rules out"),
                &[],
            );
        }
        is_poison
    }

    /// Checks a `new` access that overlaps an `earlier` one, where at least one of them writes.
    /// `index` is the position of `earlier` among the run's accesses.
    pub(super) fn check_conflict(
        &mut self,
        index: usize,
        earlier: &AccessRecord,
        new: &AccessRecord,
    ) -> Result<(), Halt> {
        self.check_noalias_parameters(earlier.pointer, new.pointer)?;
        let conflict = scopes::conflict(self.function, earlier, new)
            .or_else(|| tbaa::conflict(earlier, new))
            .or_else(|| self.loop_carried_conflict(index, earlier, new))
            .or_else(|| invariant_load::conflict(earlier, new));
        match conflict {
            Some(Conflict {
                cause,
                is_certain: true,
            }) if self.is_target() => return Err(self.undefined(cause)),
            // The `smt` rung assumes only some of the source's metadata, so the model must not take
            // a conflict in the source for undefined behaviour.
            Some(_) => self.approximate(),
            None => {}
        }
        Ok(())
    }

    /// Checks what the target claims about a call. It is undefined behaviour if the callee would
    /// violate a claim by doing what the source's attributes allow it to do.
    pub(super) fn check_claims_about_callee(
        &mut self,
        id: ValueId,
        call: &Call,
        pointers: &[PointerArgument],
    ) -> Result<(), Halt> {
        if self.is_source() || call.linked().has_mixed_attributes {
            return Ok(());
        }
        let pair = self.env().pair;
        let mut claims = CallClaims::new(pair, id, call);
        let mut cause = tbaa::violated_by_callee(pair, call, &claims, pointers);
        if callee_behaviour::synchronises_at_most_privately(&claims, pointers) {
            claims.added -= FnAttributes::NOSYNC;
            self.approximate();
        }
        if claims.is_callee_arbitrary {
            cause = cause
                .or_else(|| memory::violated_by_callee(&claims))
                .or_else(|| nofree::violated_by_callee(&claims))
                .or_else(|| callee_behaviour::violated_by_callee(&claims))
                .or_else(|| returned::violated_by_callee(&claims))
                .or_else(|| noalias::violated_by_callee(&claims))
                .or_else(|| scopes::violated_by_callee(pair, &claims, &self.history.accesses))
                .or_else(|| {
                    pointers
                        .iter()
                        .find_map(|argument| self.violated_through_argument(&claims, *argument))
                });
        }
        match cause {
            Some(cause) => Err(self.undefined(cause)),
            None => Ok(()),
        }
    }

    fn violated_through_argument(
        &mut self,
        call: &CallClaims<'_>,
        argument: PointerArgument,
    ) -> Option<Reason> {
        let pointer = argument.pointer;
        // What the target says of its parameter, it also says of a callee that it passes that to.
        let inherited = self.usage_of(pointer)
            & (captures::KEPT | Usage::NO_READ | Usage::NO_WRITE | Usage::NOFREE);
        let claimed =
            call.claimed.usages[argument.index] | inherited | self.usage_implied_by_memory(pointer);
        let added = claimed - call.facts.usages[argument.index];
        if added.is_empty() && call.claimed.initializes.is_empty() {
            return None;
        }
        let env = self.env();
        let claims = ArgumentClaims::new(env, call, argument, added);
        let cause = readonly::violated_through_argument(env, &claims)
            .or_else(|| captures::violated_through_argument(&claims))
            .or_else(|| nofree::violated_through_argument(&env.pair.source, &claims))
            .or_else(|| noalias::violated_through_argument(&claims))
            .or_else(|| initializes::violated_through_argument(&claims))?;
        // The callee needs a valid pointer. This test comes last, because it gives the object its
        // addresses and may make the run approximate.
        let is_valid = self
            .fault(pointer, AddressSpace::DEFAULT, 1, false)
            .is_none();
        is_valid.then_some(cause)
    }

    /// The modelled callee reads, writes and captures all that its facts allow. This says whether
    /// that may be more than the attributes of the call, or of this function, allow.
    pub(super) fn callee_may_violate_attributes(
        &self,
        id: ValueId,
        call: &Call,
        pointers: &[PointerArgument],
    ) -> bool {
        let facts = &call.linked().facts;
        // A read-only call does not write the bytes that it is said to initialise.
        if !facts.initializes.is_empty() && call.linked().is_read_only() {
            return true;
        }
        // `|=` does not short-circuit, so the environment is asked the same whatever is found.
        let mut may_violate = self.callee_exceeds_memory(facts);
        if !matches!(call.form, CallForm::Access { .. }) {
            may_violate |= !facts.implies(&self.function.call_attributes(id, call));
            // It pays no heed to the `!tbaa` and the scopes of the call.
            may_violate |= call.site.aliasing.is_some();
        }
        may_violate |= self.callee_may_write_escaped_readonly(facts);
        for &PointerArgument { index, pointer } in pointers {
            let allowed = facts.usages[index];
            let required =
                self.usage_of(pointer) & (Usage::CAPTURES_NONE | Usage::NO_READ | Usage::NO_WRITE);
            may_violate |= !allowed.contains(required);
            // No callee can both return an argument and not capture it.
            may_violate |=
                facts.returns == Some(index) && allowed.intersects(Usage::RETURNS_NO_PROVENANCE);
            may_violate |= self.has_unmodelled_capture(pointer, allowed);
            may_violate |= call.is_volatile_store()
                && (self.is_readonly(pointer) || self.memory_forbids(pointer, true));
            may_violate |= self
                .initialising_tags(pointer)
                .any(|tag| !self.has_initialised(tag));
            may_violate |= self.argument_exceeds_memory(pointer, allowed);
        }
        may_violate
    }

    /// Checks a `ret`, and gives the result that the caller gets.
    pub(super) fn check_return(&mut self, result: Value) -> Result<Value, Halt> {
        let function = self.function;
        self.check_function_may_return()?;
        self.check_returned_parameter(&result.set)?;
        let result =
            self.apply_attributes(result, &function.result, &function.result_attributes)?;
        self.is_complete &= result.is_complete;
        if self.heap.is_some() {
            for pointer in result.set.pointers(&function.result) {
                self.check_capture_by_return(pointer)?;
                self.check_noalias_result(pointer)?;
                self.history.effects.returned.insert(pointer.object);
            }
            self.fill_uninitialised_bytes();
            self.check_capture_in_memory()?;
            self.poison_dead_memory(Usage::DEAD_ON_RETURN)?;
        }
        Ok(result)
    }

    /// Checks that the function may unwind to its caller.
    pub(super) fn check_unwind(&mut self) -> Result<(), Halt> {
        self.check_function_may_unwind()?;
        self.check_capture_in_memory()?;
        self.poison_dead_memory(dead_on_exit::ON_UNWIND)
    }

    /// Adds to the effects of a finished run what can only be told from all of it.
    pub(super) fn finish_attributes(&mut self, ending: &Ending) {
        self.approximate_if_provenance_escaped();
        self.approximate_if_noalias_may_be_violated();
        self.approximate_if_invariant_memory_changed();
        self.record_dead_objects(ending);
        self.record_unshared_objects();
    }
}
