//! Makes the first plan of an attempt, and changes it where one of its claims has failed.

use super::guess::{self, Shapes};
use super::{Attempt, pairing, traces};
use crate::ir::Side;
use crate::ir::ValueId;
use crate::rung::smt::encode::plan::{Carried, Fact, Quantity, Rule, Summary};
use crate::rung::smt::encode::{Claim, Encoded, Failure, InputLane, Subject};
use std::time::Instant;

/// How many ways to line up the iterations of one loop are tried.
const MOST_PACES: usize = 8;

impl Attempt<'_, '_, '_> {
    pub(super) fn guess_paces(&mut self) {
        let others = |summary: &Summary| {
            let Shapes { source, target } = self.shapes(summary);
            let all = pairing::paces(source, target, summary.is_followed).into_iter();
            all.filter(|own| *own != summary.pace)
                .take(MOST_PACES)
                .collect()
        };
        self.paces = self.plan.summaries.iter().map(others).collect();
    }

    /// Gives every summary its first rules and facts.
    pub(super) fn guess(&mut self) -> Result<(), Failure> {
        for at in 0..self.plan.summaries.len() {
            self.shapes(&self.plan.summaries[at])
                .first_rules(&mut self.plan.summaries[at]);
        }
        let (sides, start) = (self.encode(false)?, Instant::now());
        let gathered = sides.each_ref().map(Encoded::gathered);
        let traces = traces::traces(
            &mut self.decider.terms,
            self.smt.pair.functions(),
            &self.plan,
            &self.inputs,
            gathered,
        );
        self.decider.stats.record("traces", start);
        self.limits.clear();
        for at in 0..self.plan.summaries.len() {
            let (mut summary, shapes) = (
                self.plan.summaries[at].clone(),
                self.shapes(&self.plan.summaries[at]),
            );
            let live = traces::live(shapes.source, &summary);
            let all = summary.carried[Side::Source].iter().map(|own| {
                traces::rivals(
                    shapes,
                    (at, &summary),
                    (own.id, live.contains(&own.id)),
                    &traces,
                )
            });
            let mut all: Vec<(usize, (usize, Vec<Rule>))> = all.enumerate().collect();
            // A value of the target goes first to the one that is most like it, and a likeness by chance then counts for nothing.
            all.sort_by_key(|(_, (score, _))| std::cmp::Reverse(*score));
            let mut taken = Vec::new();
            for (place, (score, mut rivals)) in all {
                let Carried { id, rule, .. } = &mut summary.carried[Side::Source][place];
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
                &self.decider.terms,
                &self.smt.pair.target,
                gathered[Side::Target].passages.get(&at),
            ));
            let is_matched = |id: ValueId| {
                summary.carried[Side::Source]
                    .iter()
                    .any(|own| matches!(own.rule, Rule::Like(other, _) if other == id))
            };
            let unmatched: Vec<bool> = summary.carried[Side::Target]
                .iter()
                .map(|own| matches!(own.rule, Rule::Free | Rule::Based) && !is_matched(own.id))
                .collect();
            for (own, _) in summary.carried[Side::Target]
                .iter_mut()
                .zip(unmatched)
                .filter(|(_, is_unmatched)| *is_unmatched)
            {
                own.rule = shapes
                    .target
                    .and_then(|target| guess::counted(target, own.id, 1))
                    .unwrap_or(own.rule.clone());
            }
            self.plan.summaries[at] = summary;
            self.renew_facts(at);
        }
        Ok(())
    }

    fn renew_facts(&mut self, at: usize) {
        let (shapes, summary) = (
            self.shapes(&self.plan.summaries[at]),
            &mut self.plan.summaries[at],
        );
        self.unsettled.insert(at);
        shapes.size_count(summary);
        summary.facts = shapes.facts(summary, self.is_thorough);
        let is_free = |own: &&Fact| matches!(own.quantities()[0], Quantity::Now(side, id) if summary.rule(side, id) == Some(&Rule::Free));
        let limits: Vec<Fact> = self.limits[at]
            .iter()
            .filter(is_free)
            .filter(|own| !summary.facts.contains(own))
            .cloned()
            .collect();
        summary.facts.extend(limits);
    }

    pub(super) fn weaken(&mut self, broken: &[(usize, Claim)]) {
        for (at, summary) in self.plan.summaries.iter_mut().enumerate() {
            let facts = std::mem::take(&mut summary.facts).into_iter().enumerate();
            summary.facts = facts
                .filter(|(own, _)| !broken.contains(&(at, Claim::Fact(*own))))
                .map(|(_, own)| own)
                .collect();
            summary.carried[Side::Target]
                .iter_mut()
                .for_each(|own| own.is_clean &= !broken.contains(&(at, Claim::Clean(own.id))));
        }
        for (at, claim) in broken {
            let Claim::Steady(id) = claim else { continue };
            let first = self.inputs.lanes.len();
            for width in self.smt.pair.target.values[*id].ty.lanes() {
                let [bits, poison, undef] =
                    [("", width), (".poison", 1), (".undef", 1)].map(|(what, width)| {
                        self.decider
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
        let (varies, summary) = (
            matches!(rule, Rule::Varying(_)),
            &mut self.plan.summaries[at],
        );
        summary.promoted.retain(|own| !(varies && own.value == id));
        for own in &mut summary.carried[side] {
            if own.id == id {
                own.rule = rule.clone();
            } else if matches!(&own.rule, Rule::Counted(sum) if sum.iter().any(|(_, other)| *other == Some(id)))
            {
                own.rule = Rule::Free;
            }
        }
        let types = self.smt.pair.functions().map(|function| &function.values);
        for own in summary.carried[Side::Source].iter_mut().filter(|_| varies) {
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
            Subject::Summary(at, ..) => Some(at),
            Subject::Ends(side, own) => self
                .plan
                .summaries
                .iter()
                .position(|summary| summary.loop_of(side) == Some(own)),
            Subject::Behaviour | Subject::Claim(..) => None,
        };
        let Some(at) = at else { return Ok(false) };
        let (shapes, summary) = (
            self.shapes(&self.plan.summaries[at]),
            &mut self.plan.summaries[at],
        );
        match subject {
            Subject::Summary(.., Claim::Rule(Side::Target, id))
                if summary.rule(Side::Target, id) != Some(&Rule::Free) =>
            {
                let loose = shapes
                    .target
                    .map(|own| guess::loose(own, id))
                    .filter(|own| Some(own) != summary.rule(Side::Target, id));
                self.set_rule(at, Side::Target, id, loose.unwrap_or(Rule::Free));
            }
            Subject::Summary(.., Claim::Rule(Side::Source, id)) => {
                let is_steady = |rule: &Rule| !matches!(rule, Rule::Like(other, _) if matches!(summary.rule(Side::Target, *other), Some(Rule::Varying(_))));
                let rivals = self.rivals.entry((at, id)).or_default();
                let Some(next) =
                    std::iter::from_fn(|| (!rivals.is_empty()).then(|| rivals.remove(0)))
                        .find(is_steady)
                else {
                    return Ok(false);
                };
                self.set_rule(at, Side::Source, id, next);
            }
            Subject::Summary(.., Claim::Memory) if summary.sweep.is_some() => {
                summary.sweep = None;
                self.renew_facts(at);
            }
            Subject::Summary(.., Claim::Memory) if summary.promoted.pop().is_some() => {}
            Subject::Summary(.., Claim::Together) | Subject::Ends(..)
                if !self.paces[at].is_empty() =>
            {
                let (pace, own) = (self.paces[at].remove(0), (summary.source, summary.parent));
                summary.pace = pace;
                self.plan
                    .summaries
                    .iter_mut()
                    .filter(|other| (other.source, other.parent) == own)
                    .for_each(|own| own.pace.start = pace.start);
                self.guess()?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
