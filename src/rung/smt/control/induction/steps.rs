//! The start and the end of a loop's arbitrary step. The invariant is checked on entry to the loop,
//! assumed at the start of the step, and checked again at its end.

use super::Induction;
use super::arithmetic::narrowed;
use super::bindings::Bindings;
use super::plan::{Fact, Quantity, Relation, RelationalInvariant};
use super::results::{InvariantPart, LoopState, LoopStates, Stage, Subject, ValueMap};
use crate::ir::{BlockId, Definition, Function, Side};
use crate::rung::smt::control::{Arrival, Traversal};
use crate::rung::smt::failure::Failure;
use crate::solver::terms::{FALSE, Operator, TRUE, Term};

fn has_landing_pad(function: &Function, block: BlockId) -> bool {
    function.blocks[block]
        .body
        .iter()
        .any(|id| matches!(function.values[*id].definition, Definition::Landing { .. }))
}

impl Induction<'_, '_> {
    /// Enters `arrival` and records the real state there, after `count` steps of the invariant at
    /// `index`. For the source it also looks ahead, so that the proof may assume that the coming
    /// instructions are defined.
    fn real_state(
        &mut self,
        index: usize,
        arrival: &Arrival,
        count: Term,
    ) -> Result<LoopState, Failure> {
        let invariant = &self.plan.invariants[index];
        self.walker().enter(arrival.clone());
        let real: ValueMap = invariant.carried[self.side()]
            .iter()
            .map(|carried| (carried.id, self.value(carried.id)))
            .collect();
        let representatives = real
            .iter()
            .map(|(id, value)| (*id, self.representative(value)))
            .collect();
        if self.is_source() {
            self.look_ahead(
                &self.loops().all[invariant.source],
                invariant.alignment.start,
            )?;
            self.walker().enter(arrival.clone());
        }
        Ok(LoopState {
            when: self.values.reached,
            real,
            representatives,
            unnarrowed: ValueMap::new(),
            assumed: ValueMap::new(),
            count,
            previous_count: None,
            state: arrival.state.clone(),
        })
    }

    /// Checks the invariant at `index` on entry to its loop, and returns the arbitrary state at the
    /// start of a step. If the plan cannot handle this arrival, requires it to be unreachable and
    /// returns `None`.
    pub(super) fn begin_step(
        &mut self,
        index: usize,
        arrival: Arrival,
    ) -> Result<Option<Arrival>, Failure> {
        let side = self.side();
        let loops = self.loops();
        let invariant = &self.plan.invariants[index];
        let target = self.target_states(index);
        let target_never_arrives =
            self.is_source() && invariant.target.is_some() && target.is_none();
        // An invariant cannot describe an exception in flight, so a step cannot start at a landing
        // pad.
        let starts_at_pad =
            has_landing_pad(self.values.function, self.plan.alignment(side, index).start);
        if target_never_arrives
            || starts_at_pad
            || self.results.states_by_invariant.contains_key(&index)
        {
            self.must_refute(
                Subject::RelationalInvariant(index, Stage::Base, InvariantPart::Lockstep),
                &[arrival.condition],
            );
            return Ok(None);
        }

        // Check the base case.
        let loop_id = invariant.loop_of(side).expect("this function has the loop");
        let zero = self.terms.constant(invariant.count_bits, 0u8);
        let mut entry = self.real_state(index, &arrival, zero)?;
        let unchanging = self.unchanging_values(invariant)?;
        let mut loop_effects = self.memory().loop_effects(loops, loop_id);
        let initial = entry.clone();
        let bindings = Bindings::new(index, invariant, side, &initial, &unchanging, target);
        let tgt_entry = target.map(|loop_states| &loop_states.entry);
        self.check_invariant(bindings.at(None, tgt_entry), &mut entry, None)?;

        // Jump ahead to the start of an arbitrary step: pass the gate, make the step count a
        // variable, and havoc what the loop may write.
        let gate = self.pass_gate(index, &entry, tgt_entry);
        let when = self.values.reached;
        let count = self.loop_variable(index, "count", invariant.count_bits);
        let count = narrowed(self.terms, invariant, Quantity::Count, count);
        if invariant.sweep.is_some() {
            // A sweep's store is the loop's only write, as `well_formed.rs` checks, and
            // `assume_memory` applies it exactly. So nothing needs to be havocked.
            loop_effects = None;
        }
        let mut calls = self.calls();
        let privately_stored = calls.memory.escape_privately_stored(calls.checks, 0);
        calls.checks.note_skipped_iterations(&calls.memory);
        calls.memory.havoc_loop(
            index,
            invariant.target.is_some(),
            loop_effects,
            &invariant.escapes,
        );

        // Assume the invariant.
        let tgt_head = target.map(|loop_states| &loop_states.head);
        let bindings = bindings.at(None, tgt_head);
        self.assume_memory(bindings, count)?;
        let mut head = LoopState {
            when,
            count,
            state: self.path_state(),
            real: ValueMap::new(),
            ..initial.clone()
        };
        self.apply_relations(bindings, &mut head, true)?;
        for fact in &invariant.facts {
            if self.is_source() && !matches!(fact, Fact::Decreases(..)) {
                let holds = self.fact_holds(bindings.at(Some(&head), tgt_head), fact, None)?;
                self.assume_in_step(index, gate, holds);
            }
        }

        let mut values = arrival.values;
        for (id, value) in &mut values {
            match head.assumed.get(id) {
                Some(assumed) => *value = assumed.clone(),
                // The loop changes this value, but the invariant has no relation for it.
                None if loops.defines(loop_id, *id) => return Err(Failure::Approximation),
                None => {}
            }
        }
        self.results.states_by_invariant.insert(
            index,
            LoopStates {
                gate,
                entry,
                head,
                back_edge: None,
                unchanging,
                privately_stored,
            },
        );
        Ok(Some(Arrival {
            condition: when,
            values,
            state: self.path_state(),
        }))
    }

    /// Returns the gate, the variable that guards the arbitrary step of the invariant at `index`.
    /// Runs on which it is false stop here, and the path condition continues with those on which it
    /// is true.
    fn pass_gate(
        &mut self,
        index: usize,
        entry: &LoopState,
        tgt_entry: Option<&LoopState>,
    ) -> Term {
        let gate = self.loop_variable(index, "gate", 1);
        if let Some(equivalences) = &mut self.values.equivalences {
            equivalences.reach_gate(self.terms, gate);
        }
        let is_closed = self.terms.not(gate);
        self.stop_following(index, &[entry.when, is_closed]);
        // The source takes over the target's path condition, so that the two share terms in the
        // step. The base case checks that both reach the loop on the same inputs.
        self.values.reached = self.terms.all(&[tgt_entry.unwrap_or(entry).when, gate]);
        if self.is_source() {
            let both_arrive = self
                .terms
                .all(&[entry.when, tgt_entry.map_or(TRUE, |state| state.when)]);
            self.values
                .induction
                .context
                .define_gate(self.terms, gate, both_arrive);
        }
        gate
    }

    /// Checks the invariant at `index` at the end of its arbitrary step. The run is not followed
    /// further.
    pub(super) fn end_step(&mut self, index: usize, arrival: Arrival) -> Result<(), Failure> {
        let invariant = &self.plan.invariants[index];
        let subject = |part| Subject::RelationalInvariant(index, Stage::Step, part);
        let mut loop_states = self.results.states_by_invariant[&index].clone();
        let target = self.target_states(index);
        if target.is_some_and(|loop_states| loop_states.back_edge.is_none()) {
            self.must_refute(subject(InvariantPart::Lockstep), &[arrival.condition]);
            return Ok(());
        }
        let one = self.terms.constant(invariant.count_bits, 1u8);
        let count = self
            .terms
            .binary(Operator::Add, loop_states.head.count, one);
        let mut back_edge = self.real_state(index, &arrival, count)?;
        back_edge.previous_count = Some(loop_states.head.count);
        let bindings = Bindings::new(
            index,
            invariant,
            self.side(),
            &loop_states.entry,
            &loop_states.unchanging,
            target,
        );
        let tgt_again = target.and_then(|loop_states| loop_states.back_edge.as_ref());
        let step_start = [
            Some(&loop_states.head),
            target.map(|loop_states| &loop_states.head),
        ];
        self.check_invariant(
            bindings.at(None, tgt_again),
            &mut back_edge,
            Some(step_start),
        )?;

        let mut calls = self.calls();
        calls
            .memory
            .escape_privately_stored(calls.checks, loop_states.privately_stored);
        let escapes = calls.memory.path().escaped_since(&loop_states.head.state);
        let liveness_differs = calls.memory.stack_liveness_differs(&loop_states.head.state);
        self.results
            .escapes
            .extend(escapes.into_iter().map(|escapable| (index, escapable)));
        self.must_refute(
            subject(InvariantPart::Memory),
            &[back_edge.when, liveness_differs],
        );
        self.stop_following(index, &[back_edge.when]);
        loop_states.back_edge = Some(back_edge);
        self.results.states_by_invariant.insert(index, loop_states);
        Ok(())
    }

    /// Records that the encoding does not follow runs that satisfy all `conditions` any further in
    /// the loop of the invariant at `index`. If both functions have the loop, the run is cut.
    /// Otherwise the target's run goes on, and `pauses` keeps the two from being compared.
    fn stop_following(&mut self, index: usize, conditions: &[Term]) {
        let condition = self.terms.all(conditions);
        if self.plan.invariants[index].target.is_some() {
            self.flow.cut.push(condition);
        } else {
            self.results.pauses.push(condition);
        }
    }

    /// Adds verification conditions that the real `state` satisfies everything that the start
    /// of a step assumes. At the end of a step, `step_start` has both functions' states at its
    /// start. On entry to the loop it is `None`.
    fn check_invariant(
        &mut self,
        bindings: Bindings<'_>,
        state: &mut LoopState,
        step_start: Option<[Option<&LoopState>; 2]>,
    ) -> Result<(), Failure> {
        let stage = if step_start.is_some() {
            Stage::Step
        } else {
            Stage::Base
        };
        let subject = |part| Subject::RelationalInvariant(bindings.index, stage, part);
        let tgt_state = bindings.current[Side::Target];
        let when = self
            .terms
            .all(&[state.when, tgt_state.map_or(TRUE, |tgt| tgt.when)]);
        if let Some(tgt) = tgt_state {
            for (one_arrives, partner_arrives) in [(state.when, tgt.when), (tgt.when, state.when)] {
                let partner_is_absent = self.terms.not(partner_arrives);
                self.must_refute(
                    subject(InvariantPart::Lockstep),
                    &[one_arrives, partner_is_absent],
                );
            }
            let calls_differ = state.state.last_event_differs(self.terms, &tgt.state);
            self.must_refute(subject(InvariantPart::Lockstep), &[when, calls_differ]);
        }
        self.apply_relations(bindings, state, false)?;
        for carried in &bindings.invariant.carried[self.side()] {
            for violation in self.relation_violations(carried, state) {
                self.must_refute_with_witness(
                    subject(violation.part),
                    &[when, violation.condition],
                    violation.witness_hint,
                );
            }
        }

        // Facts and memory relate the two functions, so they are checked with the source, which is
        // encoded second.
        if !self.is_source() {
            return Ok(());
        }
        let bindings = bindings.at(Some(state), tgt_state);
        for (number, fact) in bindings.invariant.facts.iter().enumerate() {
            let holds = self.fact_holds(bindings, fact, step_start)?;
            let fails = self.terms.not(holds);
            self.must_refute(subject(InvariantPart::Fact(number)), &[when, fails]);
        }
        for violation in self.memory_violations(bindings)? {
            self.must_refute(subject(InvariantPart::Memory), &[when, violation]);
        }
        Ok(())
    }

    /// Lets the proof assume `holds` wherever `gate`, the variable that guards the step of the
    /// invariant at `index`, is true.
    fn assume_in_step(&mut self, index: usize, gate: Term, holds: Term) {
        self.values
            .induction
            .context
            .assume_invariant(self.terms, gate, holds);
        if self.reuses_target_terms {
            self.values.induction.step_facts.push((index, holds));
        }
    }

    /// Requires that the target never enters a loop, or completes a step, that the source's
    /// encoding did not reach at all. It does nothing after the target is encoded, since the source
    /// is encoded second.
    pub(super) fn check_no_step_is_missed(&mut self) {
        for index in 0..self.plan.invariants.len() {
            let Some(tgt) = self.target_states(index) else {
                continue;
            };
            let (stage, missed) = match self.results.states_by_invariant.get(&index) {
                None => (Stage::Base, Some(&tgt.entry)),
                Some(src) if src.back_edge.is_none() => (Stage::Step, tgt.back_edge.as_ref()),
                Some(_) => (Stage::Step, None),
            };
            self.must_refute(
                Subject::RelationalInvariant(index, stage, InvariantPart::Lockstep),
                &[missed.map_or(FALSE, |state| state.when)],
            );
            if stage == Stage::Base {
                self.assume_in_step(index, tgt.gate, FALSE);
            }
        }
    }

    /// The values of this function that `invariant` refers to and that are not loop-carried.
    fn unchanging_values(&mut self, invariant: &RelationalInvariant) -> Result<ValueMap, Failure> {
        let side = self.side();
        let mut ids = Vec::new();
        for quantity in invariant.facts.iter().flat_map(Fact::quantities) {
            if let Quantity::Now(its_side, id) = quantity
                && its_side == side
            {
                ids.push(id);
            }
        }
        for carried in &invariant.carried[side] {
            match &carried.rule {
                Relation::Affine(sum) => ids.extend(sum.iter().filter_map(|(_, id)| *id)),
                Relation::Loaded(place) => ids.push(place.pointer),
                _ => {}
            }
        }
        if side == Side::Target {
            ids.extend(
                invariant
                    .promoted
                    .iter()
                    .map(|promotion| promotion.place.pointer),
            );
        }
        ids.retain(|id| invariant.rule(side, *id).is_none());
        ids.into_iter()
            .map(|id| Ok((id, self.unchanging_value(invariant, id)?)))
            .collect()
    }
}
