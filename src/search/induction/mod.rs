//! Proves refinement for every trip count. It guesses a plan, and mends it until all that it claims is proved.
//!
//! Nothing but the last encoding counts: a proof is one in which every obligation is kept under the same facts.

mod conditions;
mod guess;
mod pairing;
mod repair;
mod shapes;
mod traces;
mod wording;

use super::symbolic::{Proof, Smt};
use crate::ir::{Loops, MemoryOp, Objects, Side, Usage, ValueId};
use crate::rung::evidence::Undef;
use crate::rung::smt::encode::plan::{
    Fact, LoopAlignment, Plan, Quantity, RelationalInvariant, Rule,
};
use crate::rung::smt::encode::{AbstractionLevel, Stage, Subject, Unknowns};
use crate::rung::smt::encode::{
    Claim, EncodedFunction, Failure, Inducting, Inputs, Obligation, Outside, Scope, Setting,
};
use crate::runtime::budget::Budget;
use crate::solver::decide::{Method, Solver};
use crate::solver::terms::{FALSE, Term};
use conditions::{Effort, VerificationConditions};
use guess::Shapes;
use pairing::Pairing;
use rustc_hash::FxHashMap;
use shapes::Shape;
use std::{collections::BTreeSet, time::Instant};

/// Why there is no proof.
#[derive(Clone, Debug, thiserror::Error)]
pub enum InductionFailure {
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

/// One way to pair the loops, and all that has been tried for it.
struct Attempt<'a, 'd, 's> {
    smt: &'a Smt<'a>,
    solver: &'d mut Solver<'s>,
    budget: &'a Budget,
    objects: &'a Objects,
    plan: Plan<'a>,
    inputs: Inputs,
    unknowns: &'a Unknowns,
    earlier: Option<Outside>,
    /// Facts are given up only after the solver has tried them, and there are more of them.
    is_thorough: bool,
    /// What is left to try: for each summary, and for each of its source's values.
    alignments: Vec<Vec<LoopAlignment>>,
    rivals: FxHashMap<(usize, ValueId), Vec<Rule>>,
    /// For each summary, the facts that the terms of the target's values suggest.
    limits: Vec<Vec<Fact>>,
    /// The summaries that have changed since their facts were last tried.
    unsettled: BTreeSet<usize>,
}

fn is_optional(own: &Obligation) -> bool {
    matches!(
        own.subject,
        Subject::RelationalInvariant(.., Claim::Fact(_) | Claim::Clean(_) | Claim::Steady(_))
    )
}

impl Smt<'_> {
    /// With a decider that records, the proof is then posed anew as whole queries.
    pub(super) fn induct(
        &self,
        solver: &mut Solver<'_>,
        budget: &Budget,
    ) -> Result<Proof, InductionFailure> {
        let functions = self.pair.functions();
        let [Some(own), Some(other)] = functions.map(Loops::of) else {
            return Err(InductionFailure::Irreducible);
        };
        let loops = [own, other];
        for (function, loops) in functions.into_iter().zip(&loops) {
            let mut makers = function.memory_instructions().filter(|(_, own)| {
                matches!(own.op, MemoryOp::Alloca { .. } | MemoryOp::Allocate { .. })
            });
            if makers
                .any(|(id, _)| loops.home[id].is_some_and(|block| loops.innermost[block].is_some()))
            {
                return Err(InductionFailure::Allocates);
            }
        }
        let mut usages = functions[0]
            .parameters
            .iter()
            .zip(&functions[1].parameters)
            .map(|(own, other)| other.attributes.pointer.usage - own.attributes.pointer.usage);
        if usages.any(|new| new.contains(Usage::NOALIAS)) {
            return Err(InductionFailure::NewNoalias);
        }
        let (objects, recorded) = (
            Objects::with_private_pairs(self.pair),
            solver.recorded.take(),
        );
        let was_simplifying = std::mem::replace(&mut solver.terms.simplifying, solver.shortcuts);
        let whole = self.inputs(solver);
        let (inputs, unknowns) = (
            if self.undef == Undef::Whole {
                whole
            } else {
                whole.without_undef()
            },
            Unknowns::default(),
        );
        let [first, other] =
            [false, true].map(|is_contrary| Pairing::new(functions, &loops, is_contrary).plan());
        let last = (other.invariants != first.invariants).then_some((other, false));
        let mut outcome = Err(Failure::Exhausted.into());
        let long_shots = budget.slice(budget.left() / 4 * 3);
        for (number, (plan, is_thorough)) in [(first.clone(), false), (first, true)]
            .into_iter()
            .chain(last)
            .enumerate()
        {
            let mut attempt = Attempt {
                smt: self,
                solver,
                budget: if number == 0 { budget } else { &long_shots },
                objects: &objects,
                unknowns: &unknowns,
                plan,
                inputs: inputs.clone(),
                earlier: None,
                is_thorough,
                alignments: Vec::new(),
                rivals: FxHashMap::default(),
                limits: Vec::new(),
                unsettled: BTreeSet::new(),
            };
            match attempt.run() {
                Ok(proof) => {
                    (attempt.solver.terms.simplifying, attempt.solver.recorded) =
                        (was_simplifying, recorded);
                    return attempt
                        .solver
                        .recorded
                        .is_some()
                        .then(|| attempt.record())
                        .transpose()
                        .map(|_| proof);
                }
                // A later attempt is only a long shot, and its failure says less.
                Err(induction_failure) if number == 0 => outcome = Err(induction_failure),
                Err(_) => {}
            }
        }
        (solver.terms.simplifying, solver.recorded) = (was_simplifying, recorded);
        outcome
    }
}

impl<'a> Attempt<'a, '_, '_> {
    fn shapes(&self, invariant: &RelationalInvariant) -> Shapes<'a> {
        let (functions, loops) = (self.smt.pair.functions(), self.plan.loops);
        let shape = |side: Side, id| Shape {
            function: functions[side],
            loops: &loops[side],
            id,
        };
        Shapes {
            source: shape(Side::Source, invariant.source),
            target: invariant.target.map(|id| shape(Side::Target, id)),
        }
    }

    fn run(&mut self) -> Result<Proof, InductionFailure> {
        self.guess_alignments();
        self.guess()?;
        let mut first = None;
        loop {
            while self.prune(false)?.is_none() {}
            let Some(sides) = self.prune(true)? else {
                continue;
            };
            let Err(subject) = self.discharge(&sides)? else {
                return Ok(self.proof(&sides));
            };
            let text = wording::claim(self.smt.pair, &self.plan, subject);
            let is_about_pace = matches!(
                subject,
                Subject::RelationalInvariant(.., Claim::Together) | Subject::Ends(..)
            );
            if !self.mend(subject)? {
                return Err(InductionFailure::Unproved(
                    first.filter(|_| is_about_pace).unwrap_or(text),
                ));
            }
            first = first.or(is_about_pace.then_some(text));
        }
    }

    fn encode(&mut self, has_twins: bool) -> Result<[EncodedFunction; 2], Failure> {
        loop {
            let (start, [source, target]) = (Instant::now(), self.smt.pair.functions());
            let setting = Setting {
                scope: Some(Scope {
                    pair: self.smt.pair,
                    objects: self.objects,
                    abstraction: AbstractionLevel::Coarse,
                }),
                inducting: Some(Inducting {
                    plan: &self.plan,
                    unknowns: self.unknowns,
                    earlier: self.earlier.as_ref(),
                    has_twins,
                }),
                ..self.smt.setting(&self.inputs, self.budget)
            };
            let target = setting.target(&mut self.solver.terms, target)?;
            let source = setting.source(&mut self.solver.terms, source, Some(&target))?;
            self.solver.stats.record("encoding", start);
            self.earlier = source.world.as_ref().map(|own| own.1.clone());
            self.solver.has_objects = self
                .earlier
                .as_ref()
                .is_some_and(|own| !own.has_no_objects());
            let escapes: Vec<_> = [&source, &target]
                .iter()
                .flat_map(|own| own.gathered().escapes.clone())
                .collect();
            if escapes.is_empty() {
                return Ok([source, target]);
            }
            escapes
                .into_iter()
                .for_each(|(at, secret)| _ = self.plan.invariants[at].escapes.insert(secret));
        }
    }

    /// Gives up what the plan can do without and cannot keep. Returns the encoding if it keeps all of that.
    fn prune(&mut self, has_twins: bool) -> Result<Option<[EncodedFunction; 2]>, Failure> {
        let (sides, inputs) = (self.encode(has_twins)?, self.inputs.clone());
        let mut conditions = VerificationConditions::new(
            &mut self.solver.terms,
            &self.smt.pair.source,
            &self.plan,
            &inputs,
            sides.each_ref(),
        );
        let optional: Vec<Obligation> = conditions
            .obligations
            .iter()
            .copied()
            .filter(is_optional)
            .collect();
        let mut broken = Vec::new();
        for own in &optional {
            let Subject::RelationalInvariant(at, _, claim) = own.subject else {
                continue;
            };
            if !has_twins && !self.unsettled.contains(&at) {
                continue;
            } else if let (Claim::Steady(id), Some(target)) =
                (claim, self.shapes(&self.plan.invariants[at]).target)
                && target.may_start_undef(id)
            {
                broken.extend((!broken.contains(&(at, claim))).then_some((at, claim)));
            }
            let is_vital = matches!(claim, Claim::Steady(_))
                || matches!(claim, Claim::Fact(fact) if self.plan.invariants[at].facts[fact] == Fact::Swept);
            let is_vague =
                |own: &Quantity| matches!(own, Quantity::Number(_) | Quantity::Start(..));
            let is_guess = matches!(claim, Claim::Fact(fact) if self.plan.invariants[at].facts[fact].quantities().iter().any(is_vague));
            let effort = if self.is_thorough || has_twins || is_vital || !self.solver.shortcuts {
                Effort::Brief
            } else if is_guess {
                Effort::Diagrams
            } else {
                Effort::Arithmetic
            };
            if !broken.contains(&(at, claim))
                && !conditions.settle(self.solver, own, effort, self.budget)?
            {
                broken.push((at, claim));
            }
        }
        self.unsettled = broken.iter().map(|(at, _)| *at).collect();
        self.weaken(&broken);
        Ok(broken.is_empty().then_some(sides))
    }

    /// Proves all the rest of an encoding that has just been pruned with twins, or gives the first that it cannot.
    fn discharge(&mut self, sides: &[EncodedFunction; 2]) -> Result<Result<(), Subject>, Failure> {
        let inputs = self.inputs.clone();
        let mut conditions = VerificationConditions::new(
            &mut self.solver.terms,
            &self.smt.pair.source,
            &self.plan,
            &inputs,
            sides.each_ref(),
        );
        let mut needed: Vec<Obligation> = conditions
            .obligations
            .iter()
            .copied()
            .filter(|own| !is_optional(own))
            .collect();
        let lacks_end = |own: &RelationalInvariant| {
            self.shapes(own).must_end()
                && !own.facts.iter().any(|own| matches!(own, Fact::Shrinks(..)))
        };
        let goes_round = |at: usize| {
            sides[Side::Source]
                .gathered()
                .passages
                .get(&at)
                .is_some_and(|own| own.again.is_some())
        };
        if let Some(at) = (0..self.plan.invariants.len())
            .find(|at| goes_round(*at) && lacks_end(&self.plan.invariants[*at]))
        {
            return Ok(Err(Subject::RelationalInvariant(
                at,
                Stage::Step,
                Claim::Ends,
            )));
        }
        needed.sort_by_key(|own| match own.subject {
            Subject::RelationalInvariant(.., Claim::Rule(Side::Target, _)) => 0,
            Subject::RelationalInvariant(.., Claim::Memory) | Subject::Behaviour => 2,
            Subject::Claim(..) => 3,
            _ => 1,
        });
        for own in &needed {
            if !conditions.settle(self.solver, own, Effort::Whole, self.budget)? {
                return Ok(Err(own.subject));
            }
        }
        Ok(Ok(()))
    }

    fn proof(&self, sides: &[EncodedFunction; 2]) -> Proof {
        let is_met = |(at, _): &(usize, &RelationalInvariant)| {
            sides[Side::Source].gathered().passages.contains_key(at)
        };
        let met = self.plan.invariants.iter().enumerate().filter(is_met);
        Proof {
            method: if met.clone().next().is_some() {
                Method::Induction
            } else {
                self.solver.hardest.max(Method::Diagram)
            },
            invariants: met
                .map(|(_, own)| wording::invariant(self.smt.pair, &self.plan, own))
                .collect(),
        }
    }

    /// Poses the base case, the step and the rest, in a fresh encoding.
    fn record(&mut self) -> Result<(), InductionFailure> {
        let (sides, inputs) = (self.encode(false)?, self.inputs.clone());
        let mut conditions = VerificationConditions::new(
            &mut self.solver.terms,
            &self.smt.pair.source,
            &self.plan,
            &inputs,
            sides.each_ref(),
        );
        let purpose = |own: &Obligation| match own.subject {
            Subject::RelationalInvariant(_, Stage::Base, _) => "base",
            Subject::RelationalInvariant(_, Stage::Step, _) | Subject::Ends(..) => "step",
            Subject::Behaviour | Subject::Claim(..) => "refinement",
        };
        let reads_undef = sides[Side::Source].choices.iter().any(|own| !own.is_fixed);
        for name in ["base", "step", "refinement"] {
            let all: Vec<Obligation> = conditions
                .obligations
                .iter()
                .filter(|own| purpose(own) == name)
                .copied()
                .collect();
            for part in all.chunks(if reads_undef { 1 } else { all.len().max(1) }) {
                let way = self
                    .solver
                    .terms
                    .any(&part.iter().map(|own| own.way).collect::<Vec<Term>>());
                if way != FALSE
                    && !conditions.pose(
                        self.solver,
                        &Obligation { way, ..part[0] },
                        name,
                        self.budget,
                    )
                {
                    return Err(Failure::Exhausted.into());
                }
            }
        }
        Ok(())
    }
}
