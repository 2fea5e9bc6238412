//! The exits of a function: returning, unwinding, and never coming back. Merges them into what the
//! caller observes.

use super::environment::SymbolicEnvironment;
use super::events::Event;
use super::read_only::{ReadOnlyArguments, ReadOnlyCall};
use super::{Calls, EffectState};
use crate::rung::smt::approximation::ApproximationGuard;
use crate::rung::smt::attributes::termination::{Ending, forbids};
use crate::rung::smt::attributes::{AttributeFacts, Observers};
use crate::rung::smt::memory::{
    Escapable, EscapeRoute, Lifetimes, ObservedByte, PathState, PointerLane, Reach,
};
use crate::rung::smt::values::{Lane, Value, Values};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};

/// A point at which a run of the function ends. `merge_exits` joins them all to find the run's last
/// event and the memory that the caller sees.
pub struct Exit {
    when: Term,
    /// Whether the caller gets control back, and so can observe memory.
    reaches_caller: bool,
    state: PathState,
}

/// Everything besides its result that the caller and the callees can observe of a function.
#[derive(Clone)]
pub struct Effects {
    pub events: Vec<Event>,
    pub read_only_arguments: Vec<ReadOnlyArguments>,
    /// The path conditions under which the function unwinds.
    pub unwinds: Vec<Term>,
    /// The path conditions under which a callee neither returns nor unwinds.
    pub divergences: Vec<Term>,
    /// The exception with which the function unwinds. It is empty if the function never does.
    pub exception: Vec<Lane>,
    /// The name of the last event of the run, or 0. It is `None` if the function has no exit. It
    /// must be the same in both functions, so that the target omits no event at the end.
    pub last_event: Option<Term>,
    /// What the caller finds, after the function returns or unwinds, in the byte at which the two
    /// functions' memories are compared.
    pub observed: ObservedByte,
    /// The address of the byte at which the two functions' memories are compared. The target's
    /// claims about its accesses are checked at the same address.
    pub probed_address: Term,
    pub attributes: AttributeFacts,
    pub lifetimes: Lifetimes,
    /// Conditions that block a proof, and that go to the solver together with the violations of
    /// refinement.
    pub guards: Vec<ApproximationGuard>,
    /// Conditions that block a proof but seldom hold, such as those about alias metadata. They go
    /// to the solver last.
    pub deferred_guards: Vec<ApproximationGuard>,
    /// Whether the solver may find a counterexample that the model, which is more exact, rejects.
    pub is_approximate: bool,
}

impl Calls<'_, '_> {
    fn exit(&mut self, reaches_caller: bool) {
        let when = self.memory.values.reached;
        if when != FALSE {
            let mut state = self.memory.path().clone();
            state.exception.clear();
            self.state.exits.push(Exit {
                when,
                reaches_caller,
                state,
            });
        }
    }

    /// Ends the run here without giving control back to the caller, as a trap does.
    pub fn exit_without_returning(&mut self) {
        self.exit(false);
    }

    /// Leaves the function with `exception`. If `is_resumed`, a `resume` throws it, and its pointer
    /// escapes. Otherwise it comes straight from a callee, and is already known to other code.
    pub fn unwind(&mut self, exception: Vec<Lane>, is_resumed: bool) {
        if forbids(self.memory.values.function.fn_attributes, Ending::Unwinds) {
            return self.memory.undefined_if(TRUE);
        }
        let space = self.exception_space(exception[0].bits);
        let lane = PointerLane {
            pointer: self.memory.pointer(exception[0], space),
            poison: exception[0].poison,
        };
        if is_resumed {
            self.memory
                .escape(self.checks, lane, TRUE, EscapeRoute::Untracked);
        }
        let reached = self.memory.values.reached;
        let earlier = if self.state.exception.is_empty() {
            &exception
        } else {
            &self.state.exception
        };
        self.state.exception = exception
            .iter()
            .zip(earlier)
            .map(|(lane, earlier)| Lane::either(self.memory.terms, reached, *lane, *earlier))
            .collect();
        self.state.unwinds.push(reached);
        self.exit(true);
    }

    /// Encodes the effects of a `ret`: any pointers in `result` escape, and the caller observes
    /// memory.
    pub fn return_to_caller(&mut self, result: Option<&Value>) {
        let function = self.memory.values.function;
        let lanes = result.into_iter().flat_map(|value| &value.lanes);
        for (ty, lane) in function.result.scalars().into_iter().zip(lanes) {
            for pointer in self.memory.pointers_in(*lane, ty) {
                self.checks.on_return(&mut self.memory, pointer);
            }
            self.memory
                .escape_lane(self.checks, *lane, ty, EscapeRoute::Returned);
        }
        self.exit(true);
    }

    /// Merges the states at all exits that reach the caller into the current state. Returns the
    /// name of the last event, over all exits.
    fn merge_exits(&mut self) -> Option<Term> {
        let no_event = self.memory.terms.constant(u32::BITS, 0u8);
        let mut last_event = None;
        let mut merged: Option<PathState> = None;
        for Exit {
            when,
            reaches_caller,
            mut state,
        } in std::mem::take(&mut self.state.exits).into_iter().rev()
        {
            let name = state.last_event.take().unwrap_or(no_event);
            last_event =
                Some(last_event.map_or(name, |later| self.memory.terms.ite(when, name, later)));
            if !reaches_caller {
                continue;
            }
            state.call_counts.clear();
            state.last_barrier = None;
            match &mut merged {
                Some(merged) => self.memory.merge(merged, when, &state),
                None => merged = Some(state),
            }
        }
        // The stack is gone once the function ends, so of the local objects the caller can observe
        // only heap allocations that have escaped.
        let mut state = merged.unwrap_or_default();
        state.escaped.retain(|escapable, _| match escapable {
            Escapable::Object(number) => self.memory.locals()[number].is_heap,
            Escapable::Tag(_) => false,
        });
        *self.memory.path_mut() = state;
        last_event
    }

    /// What the caller finds in the byte at which the two functions' memories are compared.
    fn observed_by_caller(&mut self) -> ObservedByte {
        let mut view = self.memory.view(Reach {
            escaped_memory: true,
            errno: true,
            arguments: Vec::new(),
        });
        view.ignores_noalias = true;
        let mut observed = self.memory.observe(&view);
        let unwinds = self.memory.terms.any(&self.state.unwinds);
        let observers = Observers {
            has_events: !self.state.events.is_empty(),
            has_read_only_reader: self
                .state
                .read_only_calls
                .iter()
                .any(ReadOnlyCall::reads_memory),
        };
        self.checks
            .on_exit(&mut self.memory, &mut observed, unwinds, observers);
        observed
    }
}

impl<'a> EffectState<'a> {
    /// Returns the function's effects and the environment so far, once all of its blocks are
    /// encoded.
    pub fn finish(
        mut self,
        terms: &mut Terms,
        values: &mut Values<'a>,
    ) -> (Effects, SymbolicEnvironment) {
        values.reached = TRUE;
        let mut calls = self.borrow(terms, values);
        calls.checks.check_unencoded_metadata(&mut calls.memory);
        let last_event = calls.merge_exits();
        let observed = calls.observed_by_caller();
        let probed_address = calls.memory.probe().address;

        let (shared, lifetimes, approximations) = self.memory.finish();
        let effects = Effects {
            events: self.calls.events,
            read_only_arguments: self.calls.read_only_arguments,
            unwinds: self.calls.unwinds,
            divergences: self.calls.divergences,
            exception: self.calls.exception,
            last_event,
            observed,
            probed_address,
            attributes: self.checks.finish(),
            lifetimes,
            guards: approximations.guards,
            deferred_guards: approximations.deferred_guards,
            is_approximate: approximations.may_be_spurious,
        };
        let environment = SymbolicEnvironment {
            is_coarse: shared.is_coarse,
            memory: shared,
            read_only_calls: self.calls.read_only_calls,
        };
        (effects, environment)
    }
}
