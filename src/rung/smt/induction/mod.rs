//! Proves refinement for every trip count. It guesses a plan, and mends it until all that it claims is proved.
//!
//! Nothing but the last encoding counts: a proof is one in which every obligation is kept under the same facts.

mod debts;
mod guess;
mod pairing;
mod shapes;
mod traces;
mod wording;

use super::decide::{Decider, Method};
use super::encode::plan::{Carried, Fact, Pace, Plan, Quantity, Rule, SOURCE, Summary, TARGET};
use super::encode::{Claim, Encoded, Failure, Inducting, InputLane, Inputs, Obligation, Outside, Scope, Setting};
use super::encode::{Grain, Stage, Subject, Unknowns};
use super::terms::{FALSE, Term};
use super::{Proof, Smt};
use crate::budget::Budget;
use crate::ir::{Function, Loops, MemoryOp, Objects, Usage, ValueId};
use crate::verdict::Undef;
use debts::{Debts, Effort};
use guess::Shapes;
use pairing::Pairing;
use rustc_hash::FxHashMap;
use shapes::Shape;
use std::{collections::BTreeSet, time::Instant};

/// How many ways to line up the iterations of one loop are tried.
const MOST_PACES: usize = 8;

/// Why there is no proof.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Setback {
    #[error("a cycle can be entered at two blocks")]
    Irreducible,
    #[error("a loop allocates memory")]
    Allocates,
    #[error("only the target has `noalias` on a parameter")]
    NewNoalias,
    #[error("it could not be shown that {0}")]
    Unproved(String),
    #[error(transparent)]
    Failed(#[from] Failure),
}

struct Search<'a, 'd, 's> {
    smt: &'a Smt<'a>,
    decider: &'d mut Decider<'s>,
    budget: &'a Budget,
    objects: &'a Objects,
    plan: Plan<'a>,
    inputs: Inputs,
    unknowns: Unknowns,
    earlier: Option<Outside>,
    /// Facts are given up only after the solver has tried them, and there are more of them.
    is_thorough: bool,
    /// What is left to try: for each summary, and for each of its source's values.
    paces: Vec<Vec<Pace>>,
    rivals: FxHashMap<(usize, ValueId), Vec<Rule>>,
    /// For each summary, the facts that the terms of the target's values suggest.
    limits: Vec<Vec<Fact>>,
    /// The summaries that have changed since their facts were last tried.
    unsettled: BTreeSet<usize>,
}

/// What became of a round.
enum Progress {
    Proved(Box<[Encoded; 2]>),
    Weakened,
    Stuck(Subject),
}

impl Smt<'_> {
    /// With a decider that records, the proof is then posed anew as whole queries.
    pub(super) fn induct(&self, decider: &mut Decider<'_>, budget: &Budget) -> Result<Proof, Setback> {
        let functions: [&Function; 2] = self.pair.functions();
        let [Some(own), Some(other)] = functions.map(Loops::of) else { return Err(Setback::Irreducible) };
        let loops: [Loops; 2] = [own, other];
        for (function, loops) in functions.into_iter().zip(&loops) {
            let mut makers = function
                .memory_instructions()
                .filter(|(_, own)| matches!(own.op, MemoryOp::Alloca { .. } | MemoryOp::Allocate { .. }));
            if makers.any(|(id, _)| loops.home[id].is_some_and(|block| loops.innermost[block].is_some())) {
                return Err(Setback::Allocates);
            }
        }
        let mut usages = functions[0]
            .parameters
            .iter()
            .zip(&functions[1].parameters)
            .map(|(own, other)| other.attributes.pointer.usage - own.attributes.pointer.usage);
        if usages.any(|new| new.contains(Usage::NOALIAS)) {
            return Err(Setback::NewNoalias);
        }
        let (objects, recorded) = (Objects::with_private_pairs(self.pair), decider.recorded.take());
        let was_simplifying: bool = std::mem::replace(&mut decider.terms.simplifying, decider.shortcuts);
        let whole: Inputs = Inputs::symbolic(&mut decider.terms, functions[0]);
        let mut search = Search {
            smt: self,
            inputs: if self.undef == Undef::Whole { whole } else { whole.without_undef() },
            decider,
            budget,
            objects: &objects,
            plan: Pairing::new(functions, &loops, false).plan(),
            unknowns: Unknowns::default(),
            earlier: None,
            is_thorough: false,
            paces: Vec::new(),
            limits: Vec::new(),
            unsettled: BTreeSet::new(),
            rivals: FxHashMap::default(),
        };
        let proof: Result<Proof, Setback> = search.run();
        (search.decider.terms.simplifying, search.decider.recorded) = (was_simplifying, recorded);
        if proof.is_ok() && search.decider.recorded.is_some() {
            search.record()?;
        }
        proof
    }
}

impl<'a> Search<'a, '_, '_> {
    fn shapes(&self, summary: &Summary) -> Shapes<'a> {
        let (functions, loops): ([&Function; 2], &'a [Loops; 2]) = (self.smt.pair.functions(), self.plan.loops);
        let shape = |side: usize, id| Shape { function: functions[side], loops: &loops[side], id };
        Shapes { source: shape(SOURCE, summary.source), target: summary.target.map(|id| shape(TARGET, id)) }
    }

    fn run(&mut self) -> Result<Proof, Setback> {
        let (functions, first): ([&Function; 2], Plan<'a>) = (self.smt.pair.functions(), self.plan.clone());
        let other: Plan<'a> = Pairing::new(functions, self.plan.loops, true).plan();
        let mut attempts: Vec<(Plan<'a>, bool)> = vec![(first.clone(), false), (first.clone(), true)];
        attempts.extend((other.summaries != first.summaries).then_some((other, false)));
        let mut setback: Option<Setback> = None;
        for (plan, is_thorough) in attempts {
            (self.plan, self.is_thorough) = (plan, is_thorough);
            match self.attempt(&mut setback) {
                Ok(Some(proof)) => return Ok(proof),
                Ok(None) => {}
                Err(failure) => return Err(setback.unwrap_or(failure.into())),
            }
        }
        Err(setback.unwrap_or(Failure::Exhausted.into()))
    }

    /// Leaves the first claim that could not be kept or mended in `setback`.
    fn attempt(&mut self, setback: &mut Option<Setback>) -> Result<Option<Proof>, Failure> {
        let others = |summary: &Summary| {
            let Shapes { source, target } = self.shapes(summary);
            let all = pairing::paces(source, target, summary.is_followed).into_iter();
            all.filter(|own| *own != summary.pace).take(MOST_PACES).collect()
        };
        self.paces = self.plan.summaries.iter().map(others).collect();
        self.guess()?;
        let mut has_twins: bool = false;
        loop {
            match self.round(has_twins)? {
                Progress::Proved(sides) if has_twins => return Ok(Some(self.proof(&sides))),
                Progress::Proved(_) => has_twins = true,
                Progress::Weakened => {}
                Progress::Stuck(subject) => {
                    let text: String = wording::claim(self.smt.pair, &self.plan, subject);
                    if !matches!(subject, Subject::Summary(.., Claim::Rule(..))) {
                        setback.get_or_insert(Setback::Unproved(text));
                    }
                    if !self.mend(subject)? {
                        return Ok(None);
                    }
                    has_twins = false;
                }
            }
        }
    }

    fn encode(&mut self, has_twins: bool) -> Result<[Encoded; 2], Failure> {
        // Only an exact world knows that a wide load reads the bytes that a copy moves.
        let copies: bool =
            self.plan.summaries.iter().any(|own| own.sweep.as_ref().is_some_and(|own| own.load.is_some()));
        let grain: Grain = if copies { Grain::Exact } else { Grain::Coarse };
        loop {
            let (start, [source, target]) = (Instant::now(), self.smt.pair.functions());
            let setting = Setting {
                scope: Some(Scope { pair: self.smt.pair, objects: self.objects, grain }),
                inducting: Some(Inducting {
                    plan: &self.plan,
                    unknowns: &self.unknowns,
                    earlier: self.earlier.as_ref(),
                    has_twins,
                }),
                ..self.smt.setting(&self.inputs, self.budget)
            };
            let target: Encoded = setting.target(&mut self.decider.terms, target)?;
            let source: Encoded = setting.source(&mut self.decider.terms, source, Some(&target))?;
            self.decider.stats.record("encoding", start);
            self.earlier = source.world.as_ref().map(|own| own.1.clone());
            self.decider.has_blocks = self.earlier.as_ref().is_some_and(|own| !own.has_no_blocks());
            let escapes: Vec<_> = [&source, &target].iter().flat_map(|own| own.gathered().escapes.clone()).collect();
            if escapes.is_empty() {
                return Ok([source, target]);
            }
            escapes.into_iter().for_each(|(at, secret)| _ = self.plan.summaries[at].escapes.insert(secret));
        }
    }

    /// Gives every summary its first rules and facts.
    fn guess(&mut self) -> Result<(), Failure> {
        for at in 0..self.plan.summaries.len() {
            self.shapes(&self.plan.summaries[at]).first_rules(&mut self.plan.summaries[at]);
        }
        let (sides, start): ([Encoded; 2], Instant) = (self.encode(false)?, Instant::now());
        let gathered = sides.each_ref().map(Encoded::gathered);
        let traces = traces::traces(&mut self.decider.terms, self.smt.pair.functions(), &self.plan, gathered);
        self.decider.stats.record("traces", start);
        self.limits.clear();
        for at in 0..self.plan.summaries.len() {
            let (mut summary, shapes) = (self.plan.summaries[at].clone(), self.shapes(&self.plan.summaries[at]));
            let all = summary.carried[SOURCE].iter().map(|own| traces::rivals(shapes, (at, &summary), own.id, &traces));
            let mut all: Vec<(usize, (usize, Vec<Rule>))> = all.enumerate().collect();
            // A value of the target goes first to the one that is most like it, and a likeness by chance then counts for nothing.
            all.sort_by_key(|(_, (score, _))| std::cmp::Reverse(*score));
            let mut taken: Vec<ValueId> = Vec::new();
            for (place, (score, mut rivals)) in all {
                let Carried { id, rule, .. } = &mut summary.carried[SOURCE][place];
                let is_taken = |own: &Rule| matches!(own, Rule::Like(other, _) if taken.contains(other));
                let may_share: bool = *rule != Rule::Recomputed && score >= traces::SURE;
                rivals.retain(|own| may_share || !is_taken(own));
                rivals.sort_by_key(|own| (matches!(own, Rule::Free | Rule::Based), is_taken(own)));
                *rule = rivals.remove(0);
                taken.extend(if let Rule::Like(other, _) = rule { Some(*other) } else { None });
                self.rivals.insert((at, *id), rivals);
            }
            self.limits.push(traces::limits(
                &self.decider.terms,
                &self.smt.pair.target,
                gathered[TARGET].passages.get(&at),
            ));
            let is_matched = |id: ValueId| {
                summary.carried[SOURCE].iter().any(|own| matches!(own.rule, Rule::Like(other, _) if other == id))
            };
            let unmatched: Vec<bool> = summary.carried[TARGET]
                .iter()
                .map(|own| matches!(own.rule, Rule::Free | Rule::Based) && !is_matched(own.id))
                .collect();
            for (own, _) in summary.carried[TARGET].iter_mut().zip(unmatched).filter(|(_, is_unmatched)| *is_unmatched)
            {
                own.rule =
                    shapes.target.and_then(|target| guess::counted(target, own.id, 1)).unwrap_or(own.rule.clone());
            }
            self.plan.summaries[at] = summary;
            self.renew_facts(at);
        }
        Ok(())
    }

    fn renew_facts(&mut self, at: usize) {
        let (shapes, summary) = (self.shapes(&self.plan.summaries[at]), &mut self.plan.summaries[at]);
        self.unsettled.insert(at);
        shapes.size_count(summary);
        summary.facts = shapes.facts(summary, self.is_thorough);
        let is_free = |own: &&Fact| matches!(own.quantities()[0], Quantity::Now(side, id) if summary.rule(side, id) == Some(&Rule::Free));
        let limits: Vec<Fact> =
            self.limits[at].iter().filter(is_free).filter(|own| !summary.facts.contains(own)).cloned().collect();
        summary.facts.extend(limits);
    }

    /// Without twins, it proves only what the plan can do without.
    fn round(&mut self, has_twins: bool) -> Result<Progress, Failure> {
        let (sides, inputs): ([Encoded; 2], Inputs) = (self.encode(has_twins)?, self.inputs.clone());
        let mut debts =
            Debts::new(&mut self.decider.terms, &self.smt.pair.source, &self.plan, &inputs, sides.each_ref());
        let is_optional = |own: &Obligation| {
            matches!(own.subject, Subject::Summary(.., Claim::Fact(_) | Claim::Clean(_) | Claim::Steady(_)))
        };
        let (optional, mut needed): (Vec<Obligation>, Vec<Obligation>) =
            debts.obligations.clone().into_iter().partition(is_optional);
        let mut broken: Vec<(usize, Claim)> = Vec::new();
        for own in &optional {
            let Subject::Summary(at, _, claim) = own.subject else { continue };
            if !has_twins && !self.unsettled.contains(&at) {
                continue;
            } else if let (Claim::Steady(id), Some(target)) = (claim, self.shapes(&self.plan.summaries[at]).target)
                && target.may_start_undef(id)
            {
                broken.extend((!broken.contains(&(at, claim))).then_some((at, claim)));
            }
            let is_vital: bool = matches!(claim, Claim::Steady(_))
                || matches!(claim, Claim::Fact(fact) if self.plan.summaries[at].facts[fact] == Fact::Swept);
            let is_vague = |own: &Quantity| matches!(own, Quantity::Number(_) | Quantity::Start(..));
            let is_guess: bool = matches!(claim, Claim::Fact(fact) if self.plan.summaries[at].facts[fact].quantities().iter().any(is_vague));
            let effort: Effort = if self.is_thorough || has_twins || is_vital || !self.decider.shortcuts {
                Effort::Brief
            } else if is_guess {
                Effort::Diagrams
            } else {
                Effort::Arithmetic
            };
            if !broken.contains(&(at, claim)) && !debts.settle(self.decider, own, effort, self.budget)? {
                broken.push((at, claim));
            }
        }
        self.unsettled = broken.iter().map(|(at, _)| *at).collect();
        if !broken.is_empty() {
            self.weaken(&broken);
            return Ok(Progress::Weakened);
        }
        let lacks_end = |own: &Summary| {
            self.shapes(own).must_end() && !own.facts.iter().any(|own| matches!(own, Fact::Shrinks(..)))
        };
        let goes_round = |at: usize| sides[SOURCE].gathered().passages.get(&at).is_some_and(|own| own.again.is_some());
        if let Some(at) =
            (0..self.plan.summaries.len()).find(|at| goes_round(*at) && lacks_end(&self.plan.summaries[*at]))
        {
            return Ok(Progress::Stuck(Subject::Summary(at, Stage::Step, Claim::Ends)));
        }
        needed.sort_by_key(|own| match own.subject {
            Subject::Summary(.., Claim::Rule(TARGET, _)) => 0,
            Subject::Summary(.., Claim::Memory) | Subject::Behaviour => 2,
            _ => 1,
        });
        for own in needed.iter().filter(|_| has_twins) {
            if !debts.settle(self.decider, own, Effort::Whole, self.budget)? {
                return Ok(Progress::Stuck(own.subject));
            }
        }
        Ok(Progress::Proved(sides.into()))
    }

    fn weaken(&mut self, broken: &[(usize, Claim)]) {
        for (at, summary) in self.plan.summaries.iter_mut().enumerate() {
            let facts = std::mem::take(&mut summary.facts).into_iter().enumerate();
            summary.facts =
                facts.filter(|(own, _)| !broken.contains(&(at, Claim::Fact(*own)))).map(|(_, own)| own).collect();
            summary.carried[TARGET]
                .iter_mut()
                .for_each(|own| own.is_clean &= !broken.contains(&(at, Claim::Clean(own.id))));
        }
        for (at, claim) in broken {
            let Claim::Steady(id) = claim else { continue };
            let first: usize = self.inputs.lanes.len();
            for width in self.smt.pair.target.values[*id].ty.lanes() {
                let [bits, poison, undef]: [Term; 3] = [("", width), (".poison", 1), (".undef", 1)]
                    .map(|(what, width)| self.decider.terms.variable(format!("loop{at}.{id}{what}"), width));
                self.inputs.lanes.push(InputLane { bits, poison, undef });
            }
            self.inputs.are_partly_undef = true;
            self.set_rule(*at, TARGET, *id, Rule::Varying(first..self.inputs.lanes.len()));
        }
    }

    /// Also gives up what rested on the rule that it replaces.
    fn set_rule(&mut self, at: usize, side: usize, id: ValueId, rule: Rule) {
        let (varies, summary): (bool, &mut Summary) = (matches!(rule, Rule::Varying(_)), &mut self.plan.summaries[at]);
        summary.promoted.retain(|own| !(varies && own.value == id));
        for own in &mut summary.carried[side] {
            if own.id == id {
                own.rule = rule.clone();
            } else if matches!(&own.rule, Rule::Counted(sum) if sum.iter().any(|(_, other)| *other == Some(id))) {
                own.rule = Rule::Free;
            }
        }
        let types = self.smt.pair.functions().map(|function| &function.values);
        for own in summary.carried[SOURCE].iter_mut().filter(|_| varies) {
            if matches!(own.rule, Rule::Like(other, _) if other == id && types[SOURCE][own.id].ty != types[TARGET][id].ty)
            {
                own.rule = Rule::Free;
            }
        }
        self.renew_facts(at);
    }

    /// Returns false if nothing is left to try.
    fn mend(&mut self, subject: Subject) -> Result<bool, Failure> {
        let at: Option<usize> = match subject {
            Subject::Summary(at, ..) => Some(at),
            Subject::Ends(side, own) => {
                self.plan.summaries.iter().position(|summary| summary.loop_of(side) == Some(own))
            }
            Subject::Behaviour => None,
        };
        let Some(at) = at else { return Ok(false) };
        let (shapes, summary) = (self.shapes(&self.plan.summaries[at]), &mut self.plan.summaries[at]);
        match subject {
            Subject::Summary(.., Claim::Rule(TARGET, id)) if summary.rule(TARGET, id) != Some(&Rule::Free) => {
                let loose: Option<Rule> =
                    shapes.target.map(|own| guess::loose(own, id)).filter(|own| Some(own) != summary.rule(TARGET, id));
                self.set_rule(at, TARGET, id, loose.unwrap_or(Rule::Free));
            }
            Subject::Summary(.., Claim::Rule(SOURCE, id)) => {
                let is_steady = |rule: &Rule| !matches!(rule, Rule::Like(other, _) if matches!(summary.rule(TARGET, *other), Some(Rule::Varying(_))));
                let rivals: &mut Vec<Rule> = self.rivals.entry((at, id)).or_default();
                let Some(next) = std::iter::from_fn(|| (!rivals.is_empty()).then(|| rivals.remove(0))).find(is_steady)
                else {
                    return Ok(false);
                };
                self.set_rule(at, SOURCE, id, next);
            }
            Subject::Summary(.., Claim::Memory) if summary.sweep.is_some() => {
                summary.sweep = None;
                self.renew_facts(at);
            }
            Subject::Summary(.., Claim::Memory) if summary.promoted.pop().is_some() => {}
            Subject::Summary(.., Claim::Together) | Subject::Ends(..) if !self.paces[at].is_empty() => {
                let (pace, own): (Pace, _) = (self.paces[at].remove(0), (summary.source, summary.parent));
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

    fn proof(&self, sides: &[Encoded; 2]) -> Proof {
        let is_met = |(at, _): &(usize, &Summary)| sides[SOURCE].gathered().passages.contains_key(at);
        let met = self.plan.summaries.iter().enumerate().filter(is_met);
        Proof {
            method: if met.clone().next().is_some() {
                Method::Induction
            } else {
                self.decider.hardest.max(Method::Diagram)
            },
            invariants: met.map(|(_, own)| wording::invariant(self.smt.pair, &self.plan, own)).collect(),
            assumptions: wording::assumptions(
                self.smt.pair,
                &self.plan,
                self.objects,
                sides.each_ref().map(Encoded::gathered),
            ),
        }
    }

    /// Poses the base case, the step and the rest, in a fresh encoding.
    fn record(&mut self) -> Result<(), Setback> {
        let (sides, inputs): ([Encoded; 2], Inputs) = (self.encode(false)?, self.inputs.clone());
        let mut debts =
            Debts::new(&mut self.decider.terms, &self.smt.pair.source, &self.plan, &inputs, sides.each_ref());
        let purpose = |own: &Obligation| match own.subject {
            Subject::Summary(_, Stage::Base, _) => "base",
            Subject::Summary(_, Stage::Step, _) | Subject::Ends(..) => "step",
            Subject::Behaviour => "refinement",
        };
        let reads_undef: bool = sides[SOURCE].choices.iter().any(|own| !own.is_fixed);
        for name in ["base", "step", "refinement"] {
            let all: Vec<Obligation> = debts.obligations.iter().filter(|own| purpose(own) == name).copied().collect();
            for part in all.chunks(if reads_undef { 1 } else { all.len().max(1) }) {
                let way: Term = self.decider.terms.any(&part.iter().map(|own| own.way).collect::<Vec<Term>>());
                if way != FALSE && !debts.pose(self.decider, &Obligation { way, ..part[0] }, name, self.budget) {
                    return Err(Failure::Exhausted.into());
                }
            }
        }
        Ok(())
    }
}
