//! Fills in the first invariants of an induction plan, and changes them when an obligation fails.

use super::alignment::alignments;
use super::ranking::{self, Ranking};
use super::traces::{self, Traces};
use super::{Attempt, facts, is_about_alignment, relations};
use crate::ir::{Side, ValueId};
use crate::proof::induction::{Induction, needs_termination_proof};
use crate::rung::smt::plan::{Quantity, Relation};
use crate::rung::smt::{Failure, InvariantPart, Subject};
use std::cmp::Reverse;
use std::time::Instant;

/// How many further alignments of a pair of loops are tried after the first one fails.
const MAX_UNTRIED_ALIGNMENTS: usize = 8;

/// If `relation` says that a source value equals a value of the target, returns that target value.
fn equated_value(relation: &Relation) -> Option<ValueId> {
    match relation {
        Relation::EqualsTarget(tgt_value, _) => Some(*tgt_value),
        _ => None,
    }
}

impl<'r> Attempt<'r> {
    pub(super) fn guess_alignments(&mut self) {
        for (index, invariant) in self.plan.invariants.iter().enumerate() {
            let mut untried = alignments(self.loop_pair(index), invariant.has_remainder);
            untried.retain(|alignment| *alignment != invariant.alignment);
            untried.truncate(MAX_UNTRIED_ALIGNMENTS);
            self.untried_alignments.push(untried);
        }
    }

    /// Replaces the relations and the facts of every invariant by a first guess for the current
    /// loop alignments. The guess comes from the code, and from running a few steps on random
    /// values.
    pub(super) fn guess_invariants(
        &mut self,
        induction: &mut Induction<'r, '_>,
    ) -> Result<(), Failure> {
        let indices = 0..self.plan.invariants.len();
        for index in indices.clone() {
            relations::set_initial_relations(
                self.loop_pair(index),
                &mut self.plan.invariants[index],
            );
        }
        let encoded = induction.encode(&mut self.plan, false)?;
        let start = Instant::now();
        let loop_results = encoded.each_ref().map(|encoding| &encoding.loops);
        let (terms, inputs) = induction.terms_and_inputs();
        let traces = traces::record(terms, self.pair, &self.plan, inputs, loop_results);
        let upper_bounds = |index| match loop_results[Side::Target].states_by_invariant.get(&index)
        {
            Some(loop_states) => facts::upper_bounds(terms, &self.pair.target, loop_states),
            None => Vec::new(),
        };
        self.upper_bounds = indices.clone().map(upper_bounds).collect();
        induction.stats().record("traces", start);
        for index in indices {
            self.choose_source_relations(index, &traces);
            self.count_unmatched_target_phis(index);
            self.reset_facts(index);
        }
        Ok(())
    }

    /// For each loop-carried value of the source, puts the likeliest relation for it into the
    /// invariant, usually "equals this phi of the target". Its other candidates go to
    /// `untried_relations`.
    fn choose_source_relations(&mut self, index: usize, traces: &Traces) {
        let loop_pair = self.loop_pair(index);
        let invariant = &mut self.plan.invariants[index];
        let rankings = ranking::rank_relations(loop_pair, index, invariant, traces);
        // Source values are matched with target phis in order of how well they agreed on the random
        // inputs. A value that agreed with a phi only by chance then finds that phi already taken.
        let mut by_score: Vec<_> = invariant.carried[Side::Source]
            .iter_mut()
            .zip(rankings)
            .collect();
        by_score.sort_by_key(|(_, ranking)| Reverse(ranking.best_score));
        let mut taken = Vec::new();
        for (
            carried,
            Ranking {
                best_score,
                mut relations,
            },
        ) in by_score
        {
            let is_taken =
                |relation: &Relation| equated_value(relation).is_some_and(|id| taken.contains(&id));
            let may_share =
                carried.rule != Relation::Recomputed && best_score >= ranking::ALMOST_ALWAYS;
            relations.retain(|relation| may_share || !is_taken(relation));
            relations.sort_by_key(|relation| {
                (
                    matches!(relation, Relation::Free | Relation::SameProvenance),
                    is_taken(relation),
                )
            });
            carried.rule = relations.remove(0);
            taken.extend(equated_value(&carried.rule));
            self.untried_relations
                .insert((index, carried.id), relations);
        }
    }

    /// A target phi that no source value is equated with would be unconstrained. If it is an
    /// induction variable, this gives it the relation `start + n * increment` instead.
    fn count_unmatched_target_phis(&mut self, index: usize) {
        let Some(target) = self.loop_pair(index).target else {
            return;
        };
        let [src_values, tgt_phis] = &mut self.plan.invariants[index].carried;
        for phi in tgt_phis {
            let mut matched = src_values
                .iter()
                .filter_map(|value| equated_value(&value.rule));
            if matches!(phi.rule, Relation::Free | Relation::SameProvenance)
                && !matched.any(|id| id == phi.id)
                && let Some(relation) = relations::affine(target, phi.id, 1)
            {
                phi.rule = relation;
            }
        }
    }

    /// Replaces the facts of an invariant by all candidates that suit its current relations. Facts
    /// that were dropped earlier come back, since they may hold under the new relations.
    fn reset_facts(&mut self, index: usize) {
        let loop_pair = self.loop_pair(index);
        let invariant = &mut self.plan.invariants[index];
        let must_terminate = needs_termination_proof(self.pair, self.plan.loops, invariant);
        invariant.count_bits = relations::step_count_width(loop_pair, invariant);
        invariant.facts = facts::candidates(loop_pair, invariant, self.is_thorough, must_terminate);
        for bound in &self.upper_bounds[index] {
            if let Quantity::Now(side, id) = bound.quantities()[0]
                && invariant.rule(side, id) == Some(&Relation::Free)
                && !invariant.facts.contains(bound)
            {
                invariant.facts.push(bound.clone());
            }
        }
        self.changed.insert(index);
    }

    /// Removes from the loop invariants the parts that `failed` to be inductive. Each comes with
    /// the index of its invariant.
    pub(super) fn weaken(
        &mut self,
        induction: &mut Induction<'r, '_>,
        failed: &[(usize, InvariantPart)],
    ) {
        tracing::debug!(?failed, "dropping parts of invariants");
        for (index, invariant) in self.plan.invariants.iter_mut().enumerate() {
            let has_failed = |part: InvariantPart| failed.contains(&(index, part));
            invariant.facts = std::mem::take(&mut invariant.facts)
                .into_iter()
                .enumerate()
                .filter(|(position, _)| !has_failed(InvariantPart::Fact(*position)))
                .map(|(_, fact)| fact)
                .collect();
            for phi in &mut invariant.carried[Side::Target] {
                phi.is_never_new_poison &= !has_failed(InvariantPart::NotPoison(phi.id));
            }
        }
        // `InvariantPart::NotUndef` says that a target phi does not depend on undef. Without it,
        // each use of the phi may see another value, so it must be modelled as an arbitrary set of
        // values.
        for &(index, part) in failed {
            if let InvariantPart::NotUndef(phi) = part {
                let relation = induction.varying_rule(index, phi);
                self.set_relation(index, Side::Target, phi, relation);
            }
        }
    }

    /// Changes what the loop invariant at `index` says about the value `id` of `side` to
    /// `relation`. An induction variable whose increment mentions `id` becomes `Relation::Free`,
    /// which says nothing.
    fn set_relation(&mut self, index: usize, side: Side, id: ValueId, relation: Relation) {
        tracing::debug!(invariant = index, ?side, %id, rule = ?relation, "repair: another rule");
        let invariant = &mut self.plan.invariants[index];
        for carried in &mut invariant.carried[side] {
            if carried.id == id {
                carried.rule = relation.clone();
            } else if let Relation::Affine(increment) = &carried.rule
                && increment.iter().any(|(_, addend)| *addend == Some(id))
            {
                carried.rule = Relation::Free;
            }
        }
        // `Relation::Varying` means that the target phi may be undef. Drop the guesses that it
        // holds the contents of a memory location, or that a source value is a cast of it.
        if matches!(relation, Relation::Varying(_)) {
            invariant.promoted.retain(|promotion| promotion.value != id);
            for carried in &mut invariant.carried[Side::Source] {
                if equated_value(&carried.rule) == Some(id)
                    && self.pair.source.values[carried.id].ty != self.pair.target.values[id].ty
                {
                    carried.rule = Relation::Free;
                }
            }
        }
        self.reset_facts(index);
    }

    /// The proof obligation `subject` has failed. This replaces the guess behind it, such as a loop
    /// alignment or an equality between two phis, by the next candidate. Returns false if none is
    /// left.
    pub(super) fn repair(
        &mut self,
        induction: &mut Induction<'r, '_>,
        subject: Subject,
    ) -> Result<bool, Failure> {
        let index = match subject {
            Subject::RelationalInvariant(index, ..) => Some(index),
            Subject::Ends(side, id) => {
                let mut invariants = self.plan.invariants.iter();
                invariants.position(|invariant| invariant.loop_of(side) == Some(id))
            }
            Subject::Behaviour | Subject::Claim(..) => None,
        };
        let Some(index) = index else {
            return Ok(false);
        };
        if is_about_alignment(subject) {
            return self.try_next_alignment(induction, index);
        }
        Ok(match subject {
            Subject::RelationalInvariant(.., InvariantPart::Relation(Side::Target, id)) => {
                self.weaken_target_relation(index, id)
            }
            Subject::RelationalInvariant(.., InvariantPart::Relation(Side::Source, id)) => {
                self.try_next_source_relation(index, id)
            }
            Subject::RelationalInvariant(.., InvariantPart::Memory) => {
                self.drop_memory_guess(index)
            }
            _ => false,
        })
    }

    /// Weakens the relation of the target's `phi`, which was not inductive: to "points into the
    /// same object as on entry" if that suits it, and otherwise to `Relation::Free`, which says
    /// nothing. Returns false if it is `Free` already.
    fn weaken_target_relation(&mut self, index: usize, phi: ValueId) -> bool {
        let current = self.plan.invariants[index].rule(Side::Target, phi);
        if current == Some(&Relation::Free) {
            return false;
        }
        let target = self.loop_pair(index).target;
        let weaker = target
            .map(|target| relations::fallback(target, phi))
            .filter(|relation| Some(relation) != current);
        self.set_relation(index, Side::Target, phi, weaker.unwrap_or(Relation::Free));
        true
    }

    /// Gives the source's value `id` its next untried relation, skipping any that equates it with a
    /// target value that may be undef. Returns false if no relation is left.
    fn try_next_source_relation(&mut self, index: usize, id: ValueId) -> bool {
        let invariant = &self.plan.invariants[index];
        let untried = self.untried_relations.entry((index, id)).or_default();
        while !untried.is_empty() {
            let relation = untried.remove(0);
            let tgt_relation =
                equated_value(&relation).and_then(|phi| invariant.rule(Side::Target, phi));
            if !matches!(tgt_relation, Some(Relation::Varying(_))) {
                self.set_relation(index, Side::Source, id, relation);
                return true;
            }
        }
        false
    }

    /// Drops one guess about how the two memories differ: that the source's loop acts as a `memset`
    /// or `memcpy`, or else that the target keeps a location in a register. False if none is left.
    fn drop_memory_guess(&mut self, index: usize) -> bool {
        tracing::debug!(invariant = index, "repair: one guess about memory fewer");
        let invariant = &mut self.plan.invariants[index];
        if invariant.sweep.take().is_some() {
            self.reset_facts(index);
            return true;
        }
        invariant.promoted.pop().is_some()
    }

    /// Switches to the next candidate for how the iterations of a pair of loops line up, and then
    /// guesses all invariants afresh. Returns false if no alignment is left.
    fn try_next_alignment(
        &mut self,
        induction: &mut Induction<'r, '_>,
        index: usize,
    ) -> Result<bool, Failure> {
        if self.untried_alignments[index].is_empty() {
            return Ok(false);
        }
        let alignment = self.untried_alignments[index].remove(0);
        tracing::debug!(invariant = index, ?alignment, "repair: another alignment");
        let realigned = &mut self.plan.invariants[index];
        realigned.alignment = alignment;
        // A source loop may be paired with several target loops, such as a vector loop and its
        // remainder. All those invariants must be stated at the same block of the source.
        let src_loop = (realigned.source, realigned.parent);
        for invariant in &mut self.plan.invariants {
            if (invariant.source, invariant.parent) == src_loop {
                invariant.alignment.start = alignment.start;
            }
        }
        self.guess_invariants(induction)?;
        Ok(true)
    }
}
