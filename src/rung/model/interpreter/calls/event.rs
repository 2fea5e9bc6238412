//! A call that may write: it is recorded for comparison with the other function, and havocs memory.

use super::Invocation;
use crate::ir::{Access, AccessKind, CallForm, FnAttributes};
use crate::rung::evidence::{COUNT_BITS, CalleePart, Topic};
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::memory::{EventId, Havoc, Reach};
use crate::rung::model::run::CallEvent;

impl Interpreter<'_> {
    pub(super) fn run_event(
        &mut self,
        invocation: &Invocation<'_>,
        reads: Reach,
        writes: Reach,
    ) -> Result<EventId, Halt> {
        let Invocation {
            id,
            call,
            operands,
            pointers,
        } = *invocation;
        let function = self.function;
        let callee = call.linked();
        let event = self.next_event(callee.number)?;
        let violates_tail = self.check_tail_call(call, pointers, &reads, &writes);

        if matches!(call.form, CallForm::Access { .. }) {
            self.history
                .event_pointers
                .extend(pointers.last().map(|it| it.pointer));
        }
        if let CallForm::Access {
            kind: AccessKind::VolatileLoad,
            ..
        } = call.form
            && let Some(from) = pointers.last()
        {
            let size = Access::default().size_of(&function.values[id].ty);
            self.history.volatile_loads.push((id, from.pointer, size));
        }
        if !callee
            .facts
            .fn_attributes
            .contains(FnAttributes::WRITES_NO_INACCESSIBLE)
        {
            self.history.effects.inaccessible_writes += 1;
        }
        let types = call
            .compared()
            .iter()
            .map(|operand| function.values[*operand].ty.clone());
        let sets = operands.iter().map(|operand| operand.set.clone());
        let initialised = self.initialised_by_callee(call, pointers, &writes);
        let must_write = !initialised.is_empty();
        let record = CallEvent {
            id: event,
            callee: callee.clone(),
            arguments: types.zip(sets).collect(),
            memory: self.heap().memory().clone(),
            excluded: &reads.excluded | &writes.excluded,
            reads,
            initialised,
            violates_tail,
            is_access: matches!(call.form, CallForm::Access { .. }),
            catches: function.catches(id),
            outcome: None,
        };
        self.history.effects.events.push(record);

        // A callee that can write memory without reading it may also leave it as it is, and then
        // the old contents show through.
        let writes_nothing = callee.writes_without_reading()
            && self
                .env()
                .happens(Topic::Answer(CalleePart::Abstains), &[event], Some(3));
        if writes_nothing && must_write {
            self.approximate();
        }
        if !writes_nothing {
            let havoc = Havoc {
                event,
                reach: writes,
                escaped_after: self.heap().escaped().clone(),
                frees_all_but: self.objects_safe_from_callee(callee),
            };
            self.heap_mut().havoc(havoc);
        }
        // This pays for the copy of memory that the event keeps.
        let memory = self.heap().memory();
        let copied = memory.changed_objects().len() + memory.havocs().len();
        self.work(copied)?;
        if call.is_volatile_store()
            && let Some(to) = pointers.last()
        {
            let stored = call.operands[0];
            self.store_unchecked(
                to.pointer,
                stored,
                &operands[0],
                &function.values[stored].ty,
                &Access::aligned(1),
            )?;
        }
        Ok(event)
    }

    /// Cuts the run if the callee has been called too often to number its calls.
    fn next_event(&mut self, callee: u32) -> Result<EventId, Halt> {
        let count = self.history.call_counts.entry(callee).or_default();
        let event = u64::from(callee) << COUNT_BITS | *count;
        *count += 1;
        if *count >> COUNT_BITS == 0 {
            Ok(event)
        } else {
            Err(Halt::CUT)
        }
    }
}
