//! Makes the first plan of an attempt, and changes it where one of its claims has failed.

use super::guess::{self, Shapes};
use super::{Attempt, pairing, traces};
use crate::ir::Side;
use crate::ir::ValueId;
use crate::rung::smt::encode::plan::{Carried, Fact, Quantity, RelationalInvariant, Rule};
use crate::rung::smt::encode::{Claim, EncodedFunction, Failure, InputLane, Subject};
use std::time::Instant;

/// How many ways to line up the iterations of one loop are tried.
const MOST_PACES: usize = 8;

impl Attempt<'_, '_, '_> {
    pub(super) fn guess_alignments(&mut self) {
        let others = |invariant: &RelationalInvariant| {
            let Shapes { source, target } = self.shapes(invariant);
            let all = pairing::alignments(source, target, invariant.is_followed).into_iter();
            all.filter(|own| *own != invariant.alignment)
                .take(MOST_PACES)
                .collect()
        };
        self.alignments = self.plan.invariants.iter().map(others).collect();
    }

    /// Gives every summary its first rules and facts.
    pub(super) fn guess(&mut self) -> Result<(), Failure> {
        for at in 0..self.plan.invariants.len() {
            self.shapes(&self.plan.invariants[at])
                .first_rules(&mut self.plan.invariants[at]);
        }
        let (sides, start) = (self.encode(false)?, Instant::now());
        let gathered = sides.each_ref().map(EncodedFunction::gathered);
        let traces = traces::traces(
            &mut self.solver.terms,
            self.smt.pair.functions(),
            &self.plan,
            &self.inputs,
            gathered,
        );
        self.solver.stats.record("traces", start);
        self.limits.clear();
        for at in 0..self.plan.invariants.len() {
            let (mut invariant, shapes) = (
                self.plan.invariants[at].clone(),
                self.shapes(&self.plan.invariants[at]),
            );
            let live = traces::live(shapes.source, &invariant);
            let all = invariant.carried[Side::Source].iter().map(|own| {
                traces::rivals(
                    shapes,
                    (at, &invariant),
                    (own.id, live.contains(&own.id)),
                    &traces,
                )
            });
            let mut all: Vec<(usize, (usize, Vec<Rule>))> = all.enumerate().collect();
            // A value of the target goes first to the one that is most like it, and a likeness by chance then counts for nothing.
            all.sort_by_key(|(_, (score, _))| std::cmp::Reverse(*score));
            let mut taken = Vec::new();
            for (place, (score, mut rivals)) in all {
                let Carried { id, rule, .. } = &mut invariant.carried[Side::Source][place];
                let is_taken =
                    |own: &Rule| matches!(own, Rule::Like(other, _) if taken.contains(other));
                let may_share = *rule != Rule::Recomputed && score >= traces::SURE;
                rivals.retain(|own| may_share || !is_taken(own));
                rivals.sort_by_key(|own| (matches!(own, Rule::Free | Rule::Based), is_taken(own)));
                *rule = rivals.remove(0);
                taken.extend(if let Rule::Like(other, _) = rule {
                    Some(*other)
                } else {
                    None
                });
                self.rivals.insert((at, *id), rivals);
            }
            self.limits.push(traces::limits(
                &self.solver.terms,
                &self.smt.pair.target,
                gathered[Side::Target].passages.get(&at),
            ));
            let is_matched = |id: ValueId| {
                invariant.carried[Side::Source]
                    .iter()
                    .any(|own| matches!(own.rule, Rule::Like(other, _) if other == id))
            };
            let unmatched: Vec<bool> = invariant.carried[Side::Target]
                .iter()
                .map(|own| matches!(own.rule, Rule::Free | Rule::Based) && !is_matched(own.id))
                .collect();
            for (own, _) in invariant.carried[Side::Target]
                .iter_mut()
                .zip(unmatched)
                .filter(|(_, is_unmatched)| *is_unmatched)
            {
                own.rule = shapes
                    .target
                    .and_then(|target| guess::counted(target, own.id, 1))
                    .unwrap_or(own.rule.clone());
            }
            self.plan.invariants[at] = invariant;
            self.renew_facts(at);
        }
        Ok(())
    }

    fn renew_facts(&mut self, at: usize) {
        let (shapes, invariant) = (
            self.shapes(&self.plan.invariants[at]),
            &mut self.plan.invariants[at],
        );
        self.unsettled.insert(at);
        shapes.size_count(invariant);
        invariant.facts = shapes.facts(invariant, self.is_thorough);
        let is_free = |own: &&Fact| matches!(own.quantities()[0], Quantity::Now(side, id) if invariant.rule(side, id) == Some(&Rule::Free));
        let limits: Vec<Fact> = self.limits[at]
            .iter()
            .filter(is_free)
            .filter(|own| !invariant.facts.contains(own))
            .cloned()
            .collect();
        invariant.facts.extend(limits);
    }

    pub(super) fn weaken(&mut self, broken: &[(usize, Claim)]) {
        for (at, invariant) in self.plan.invariants.iter_mut().enumerate() {
            let facts = std::mem::take(&mut invariant.facts).into_iter().enumerate();
            invariant.facts = facts
                .filter(|(own, _)| !broken.contains(&(at, Claim::Fact(*own))))
                .map(|(_, own)| own)
                .collect();
            invariant.carried[Side::Target]
                .iter_mut()
                .for_each(|own| own.is_clean &= !broken.contains(&(at, Claim::Clean(own.id))));
        }
        for (at, claim) in broken {
            let Claim::Steady(id) = claim else { continue };
            let first = self.inputs.lanes.len();
            for width in self.smt.pair.target.values[*id].ty.lanes() {
                let [bits, poison, undef] =
                    [("", width), (".poison", 1), (".undef", 1)].map(|(what, width)| {
                        self.solver
                            .terms
                            .variable(format!("loop{at}.{id}{what}"), width)
                    });
                self.inputs.lanes.push(InputLane {
                    bits,
                    poison,
                    undef,
                });
            }
            self.inputs.are_partly_undef = true;
            self.set_rule(
                *at,
                Side::Target,
                *id,
                Rule::Varying(first..self.inputs.lanes.len()),
            );
        }
    }

    /// Also gives up what rested on the rule that it replaces.
    fn set_rule(&mut self, at: usize, side: Side, id: ValueId, rule: Rule) {
        let (varies, invariant) = (
            matches!(rule, Rule::Varying(_)),
            &mut self.plan.invariants[at],
        );
        invariant
            .promoted
            .retain(|own| !(varies && own.value == id));
        for own in &mut invariant.carried[side] {
            if own.id == id {
                own.rule = rule.clone();
            } else if matches!(&own.rule, Rule::Counted(sum) if sum.iter().any(|(_, other)| *other == Some(id)))
            {
                own.rule = Rule::Free;
            }
        }
        let types = self.smt.pair.functions().map(|function| &function.values);
        for own in invariant.carried[Side::Source]
            .iter_mut()
            .filter(|_| varies)
        {
            if matches!(own.rule, Rule::Like(other, _) if other == id && types[Side::Source][own.id].ty != types[Side::Target][id].ty)
            {
                own.rule = Rule::Free;
            }
        }
        self.renew_facts(at);
    }

    /// Returns false if nothing is left to try.
    pub(super) fn mend(&mut self, subject: Subject) -> Result<bool, Failure> {
        let at = match subject {
            Subject::RelationalInvariant(at, ..) => Some(at),
            Subject::Ends(side, own) => self
                .plan
                .invariants
                .iter()
                .position(|invariant| invariant.loop_of(side) == Some(own)),
            Subject::Behaviour | Subject::Claim(..) => None,
        };
        let Some(at) = at else { return Ok(false) };
        let (shapes, invariant) = (
            self.shapes(&self.plan.invariants[at]),
            &mut self.plan.invariants[at],
        );
        match subject {
            Subject::RelationalInvariant(.., Claim::Rule(Side::Target, id))
                if invariant.rule(Side::Target, id) != Some(&Rule::Free) =>
            {
                let loose = shapes
                    .target
                    .map(|own| guess::loose(own, id))
                    .filter(|own| Some(own) != invariant.rule(Side::Target, id));
                self.set_rule(at, Side::Target, id, loose.unwrap_or(Rule::Free));
            }
            Subject::RelationalInvariant(.., Claim::Rule(Side::Source, id)) => {
                let is_steady = |rule: &Rule| !matches!(rule, Rule::Like(other, _) if matches!(invariant.rule(Side::Target, *other), Some(Rule::Varying(_))));
                let rivals = self.rivals.entry((at, id)).or_default();
                let Some(next) =
                    std::iter::from_fn(|| (!rivals.is_empty()).then(|| rivals.remove(0)))
                        .find(is_steady)
                else {
                    return Ok(false);
                };
                self.set_rule(at, Side::Source, id, next);
            }
            Subject::RelationalInvariant(.., Claim::Memory) if invariant.sweep.is_some() => {
                invariant.sweep = None;
                self.renew_facts(at);
            }
            Subject::RelationalInvariant(.., Claim::Memory)
                if invariant.promoted.pop().is_some() => {}
            Subject::RelationalInvariant(.., Claim::Together) | Subject::Ends(..)
                if !self.alignments[at].is_empty() =>
            {
                let (alignment, own) = (
                    self.alignments[at].remove(0),
                    (invariant.source, invariant.parent),
                );
                invariant.alignment = alignment;
                self.plan
                    .invariants
                    .iter_mut()
                    .filter(|other| (other.source, other.parent) == own)
                    .for_each(|own| own.alignment.start = alignment.start);
                self.guess()?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
