//! The induction rule: proves refinement for every trip count, from a plan that the search
//! proposes.
//!
//! A [`Plan`] pairs and aligns the loops, and gives each pair a relational invariant. The encoder
//! replaces each loop by one arbitrary step from a state that satisfies the invariant, and emits an
//! obligation for each part of the plan that it relies on. The pair is proved once every obligation
//! of one and the same encoding is discharged, which [`PlanCheck`] keeps track of.

mod discharge;
mod plan_check;
mod termination;
mod well_formed;

pub use discharge::Effort;
pub use plan_check::{Conclusion, PlanCheck};
pub use termination::{has_events, needs_termination_proof};

use crate::ir::{Function, Loops, MemoryOp, Objects, Pair, Side, Usage, ValueId};
use crate::proof::options::Options;
use crate::proof::smt::{
    InductionFailure, ProofMethod, SmtAnswer, SmtChecker, SmtProof, SmtSession,
};
use crate::proof::verdict::Invariant;
use crate::rung::evidence::Undef;
use crate::rung::smt::conditions::InductionConditions;
use crate::rung::smt::plan::{Plan, Relation};
use crate::rung::smt::{
    AbstractionLevel, Failure, InductionOptions, InductiveEncoding, InputLane, Inputs,
    MemoryOptions, SymbolicEnvironment, Unknowns,
};
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::decide::Solver;
use crate::solver::terms::Terms;
use std::time::Instant;

/// What the search may do while it looks for a plan.
pub struct Induction<'r, 'a> {
    smt: SmtChecker<'a>,
    solver: &'r mut Solver<'a>,
    loops: &'r [Loops; 2],
    objects: &'r Objects,
    unknowns: &'r Unknowns,
    arguments: Inputs,

    // `start_attempt` resets these four.
    budget: Budget,
    /// The arguments, followed by the lanes that `varying_rule` has added.
    inputs: Inputs,
    /// The rules that `varying_rule` has handed out, each with its invariant and its value.
    varying_rules: Vec<(usize, ValueId, Relation)>,
    /// The unknowns for memory and callees in the last encoding, which the next one reuses.
    environment: Option<SymbolicEnvironment>,

    /// Set by [`PlanCheck::conclude`] alone.
    proved: Option<(Plan<'r>, ProofMethod)>,
}

impl SmtSession<'_> {
    /// Lets `find_plan` propose plans, and returns whether one of them was proved. The result of
    /// `find_plan` only supplies text for the report: the invariants, or why there is no proof.
    pub fn prove_by_induction(
        &mut self,
        budget: &Budget,
        find_plan: impl FnOnce(&mut Induction<'_, '_>) -> Result<Vec<Invariant>, InductionFailure>,
    ) -> bool {
        let _span = tracing::debug_span!("induction", allowance = budget.left()).entered();
        match self.run_induction(budget, find_plan) {
            Ok(proof) => {
                tracing::debug!("proved");
                self.answer = SmtAnswer::Proved(proof);
                true
            }
            Err(failure) => {
                tracing::debug!(%failure, "gave up");
                self.induction_failure = Some(failure);
                false
            }
        }
    }

    fn run_induction(
        &mut self,
        budget: &Budget,
        find_plan: impl FnOnce(&mut Induction<'_, '_>) -> Result<Vec<Invariant>, InductionFailure>,
    ) -> Result<SmtProof, InductionFailure> {
        let loops = loops_if_supported(self.smt.pair)?;
        let objects = Objects::with_private_pairs(self.smt.pair);
        // Queries about plans that fail are not worth recording, and need simplified terms.
        let solver = &mut self.solver;
        let recorded = solver.recorded.take();
        let was_simplifying = std::mem::replace(&mut solver.terms.simplifying, solver.shortcuts);
        let mut arguments = self.smt.symbolic_inputs(&mut solver.terms);
        if self.smt.options.undef != Undef::Whole {
            arguments = arguments.without_undef();
        }
        let mut induction = Induction {
            smt: self.smt,
            solver,
            loops: &loops,
            objects: &objects,
            unknowns: &Unknowns::default(),
            budget: budget.clone(),
            inputs: arguments.clone(),
            arguments,
            varying_rules: Vec::new(),
            environment: None,
            proved: None,
        };
        let invariants = find_plan(&mut induction);
        induction.solver.terms.simplifying = was_simplifying;
        induction.solver.recorded = recorded;

        let invariants = invariants?;
        let Some((mut plan, method)) = induction.proved.take() else {
            return Err(Failure::Exhausted.into());
        };
        if induction.solver.recorded.is_some() {
            induction.record_queries(&mut plan)?;
        }
        Ok(SmtProof {
            method,
            invariants,
            may_spread_undef: true,
        })
    }
}

/// The loops of both functions, unless the pair has something that the rule does not cover.
fn loops_if_supported(pair: &Pair) -> Result<[Loops; 2], InductionFailure> {
    let [Some(src_loops), Some(tgt_loops)] = pair.functions().map(Loops::of) else {
        return Err(InductionFailure::Irreducible);
    };
    if allocates_in_loop(&pair.source, &src_loops) || allocates_in_loop(&pair.target, &tgt_loops) {
        return Err(InductionFailure::Allocates);
    }
    for (src, tgt) in pair.source.parameters.iter().zip(&pair.target.parameters) {
        let added = tgt.attributes.pointer.usage - src.attributes.pointer.usage;
        if added.contains(Usage::NOALIAS) {
            return Err(InductionFailure::NewNoalias);
        }
    }
    Ok([src_loops, tgt_loops])
}

fn allocates_in_loop(function: &Function, loops: &Loops) -> bool {
    function.memory_instructions().any(|(id, instruction)| {
        matches!(
            instruction.op,
            MemoryOp::Alloca { .. } | MemoryOp::Allocate { .. }
        ) && loops.home[id].is_some_and(|block| loops.innermost[block].is_some())
    })
}

impl<'r, 'a> Induction<'r, 'a> {
    pub fn pair(&self) -> &'a Pair {
        self.smt.pair
    }

    pub fn options(&self) -> &'a Options {
        self.smt.options
    }

    pub fn loops(&self) -> &'r [Loops; 2] {
        self.loops
    }

    pub fn stats(&mut self) -> &mut Stats {
        self.solver.stats
    }

    pub fn terms_and_inputs(&mut self) -> (&mut Terms, &Inputs) {
        (&mut self.solver.terms, &self.inputs)
    }

    /// Forgets the earlier plans, and spends `budget` from here on.
    pub fn start_attempt(&mut self, budget: &Budget) {
        self.budget = budget.clone();
        self.inputs = self.arguments.clone();
        self.varying_rules.clear();
        self.environment = None;
    }

    /// The rule that lets the target's value `id`, in the invariant numbered `invariant`, be any
    /// set of values. Fresh input lanes stand for it, and all inputs then count as partly undef.
    pub fn varying_rule(&mut self, invariant: usize, id: ValueId) -> Relation {
        let first_lane = self.inputs.lanes.len();
        let terms = &mut self.solver.terms;
        for width in self.smt.pair.target.values[id].ty.lanes() {
            self.inputs.lanes.push(InputLane {
                bits: terms.variable(format!("loop{invariant}.{id}"), width),
                poison: terms.variable(format!("loop{invariant}.{id}.poison"), 1),
                undef: terms.variable(format!("loop{invariant}.{id}.undef"), 1),
            });
        }
        self.inputs.are_partly_undef = true;
        let rule = Relation::Varying(first_lane..self.inputs.lanes.len());
        self.varying_rules.push((invariant, id, rule.clone()));
        rule
    }

    /// Encodes both functions under `plan`. `reuses_target_terms` replaces terms of the source by
    /// terms of the target that are proved equal, which takes time but makes obligations easier.
    ///
    /// An encoding is void if an object escapes in a step and the invariant does not list it. This
    /// adds such objects to `plan`, and encodes again.
    pub fn encode(
        &mut self,
        plan: &mut Plan<'r>,
        reuses_target_terms: bool,
    ) -> Result<[InductiveEncoding; 2], Failure> {
        // The loop structure is a fact about the pair, so the plan's word is not taken for it.
        plan.loops = self.loops;
        loop {
            let start = Instant::now();
            let encoding_options = self.smt.encoding_options(&self.inputs, &self.budget);
            let memory_options = MemoryOptions {
                pair: self.smt.pair,
                objects: self.objects,
                abstraction: AbstractionLevel::Coarse,
            };
            let induction_options = InductionOptions {
                plan,
                unknowns: self.unknowns,
                earlier: self.environment.as_ref(),
                reuses_target_terms,
            };
            let terms = &mut self.solver.terms;
            let mut encode = |side, target: Option<&InductiveEncoding>| {
                encoding_options.encode_for_induction(
                    terms,
                    memory_options,
                    induction_options,
                    side,
                    target,
                )
            };
            let target = encode(Side::Target, None)?;
            let source = encode(Side::Source, Some(&target))?;
            self.solver.stats.record("encoding", start);
            self.solver.has_objects = source.function.has_memory_objects();
            self.environment = Some(source.environment().clone());

            let encoded = [source, target];
            let escapes = Side::BOTH
                .map(|side| encoded[side].loops.escapes.clone())
                .concat();
            if escapes.is_empty() {
                return Ok(encoded);
            }
            for (invariant, object) in escapes {
                plan.invariants[invariant].escapes.insert(object);
            }
        }
    }

    fn conditions(
        &mut self,
        plan: &Plan<'_>,
        encoded: &[InductiveEncoding; 2],
    ) -> InductionConditions {
        let terms = &mut self.solver.terms;
        InductionConditions::new(terms, &self.smt.pair.source, plan, &self.inputs, encoded)
    }
}
