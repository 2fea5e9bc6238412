//! Turns a proof into a pass, unless an unchecked claim blocks it, the model contradicts it, or it
//! is vacuous.

use super::Proof;
use super::obstacles::against_proof;
use super::options::Vacuity;
use super::smt::SmtChecker;
use super::verdict::{Derivation, Limit, Report, Rule, VACUOUS, Verdict};
use crate::rung::model::{Model, ModelResult};
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::runtime::stats::Stats;
use indexmap::IndexSet;

/// If the model has not run a proved pair yet, it runs up to this many inputs within these steps.
const SAMPLED_INPUTS: usize = 128;
const SAMPLING_STEPS: u64 = 2 * MILLISECOND;
/// The most that the solver spends on deciding whether a proof is vacuous.
const VACUITY_STEPS: u64 = 1000 * MILLISECOND;

const MAYBE_VACUOUS: &str =
    "the proof may be vacuous: no input was found on which the source is defined and not poison";

/// Whether a proof by `rule` is refused unless it comes with a [`CrossCheck`].
fn needs_cross_check(rule: Rule) -> bool {
    match rule {
        // These run or encode a pair.
        Rule::Solver | Rule::Enumeration | Rule::Lockstep | Rule::FastMath | Rule::Placement => {
            true
        }
        // These only join premises, each of which has been concluded already.
        Rule::Split | Rule::Chain | Rule::Reference | Rule::Callers => false,
        // These do not depend on what any instruction means.
        Rule::Identity | Rule::Discarded | Rule::Symbol => false,
    }
}

/// What is needed to test a proof against the model, and for vacuity.
pub struct CrossCheck<'c, 'p> {
    pub(super) model: &'c Model<'p>,
    pub(super) smt: &'c SmtChecker<'p>,
    /// What the model has seen of the pair so far.
    pub(super) model_result: Option<&'c ModelResult>,
    pub(super) budget: &'c Budget,
    pub(super) stats: &'c mut Stats,
}

impl CrossCheck<'_, '_> {
    /// Whether the source is undefined or poison on every input. `None` if that is undecided.
    fn is_vacuous(&mut self, model_result: &ModelResult) -> Option<bool> {
        let policy = self.smt.options.vacuity;
        if model_result.saw_defined_run {
            return Some(false);
        }
        if model_result.proves() && !model_result.may_have_defined_run {
            return Some(true);
        }
        if policy == Vacuity::Fails {
            let steps = self.smt.search.shares().defined_run.of(self.budget);
            if self.model.finds_defined_run(&self.budget.counted(steps)) {
                return Some(false);
            }
        }
        let budget = self.budget.slice(VACUITY_STEPS);
        self.smt.is_vacuous(&budget, self.stats)
    }

    /// Tests a proof by `rule`, and adds any warning to `report`. The error says why the proof must
    /// not pass.
    fn run(&mut self, rule: Rule, report: &mut Report) -> Result<(), (Limit, String)> {
        let model_result = self.model_result.cloned().unwrap_or_else(|| {
            let budget = self.budget.counted(SAMPLING_STEPS);
            self.model.sample(SAMPLED_INPUTS, 1, &budget)
        });
        if !model_result.candidates.is_empty() {
            return Err((Limit::Replay, Limit::Replay.to_string()));
        }
        let vacuity_fails = self.smt.options.vacuity == Vacuity::Fails;

        if vacuity_fails && rule == Rule::Identity {
            return Ok(());
        }
        let is_vacuous = self.is_vacuous(&model_result);
        report.vacuous = is_vacuous == Some(true);
        match is_vacuous {
            Some(false) => {}
            Some(true) if vacuity_fails => return Err((Limit::Vacuous, VACUOUS.into())),
            Some(true) => report.warnings.push(VACUOUS.into()),

            None if vacuity_fails => return Err((Limit::Vacuous, MAYBE_VACUOUS.into())),
            None => report.warnings.push(MAYBE_VACUOUS.into()),
        }
        Ok(())
    }
}

/// Gives `report` its verdict. A rule that runs or encodes a pair needs a `cross_check`. A rule
/// that joins premises does not, since each premise has had one.
pub fn conclude(
    proof: Proof,
    mut report: Report,
    cross_check: Option<CrossCheck<'_, '_>>,
) -> Report {
    let Proof {
        rule,
        pair,
        premises,
        mut assumptions,
        is_vacuous,
        _seal,
    } = proof;
    if let Some(obstacle) = pair.as_ref().and_then(against_proof) {
        return report.undecided(obstacle.limit, obstacle.reason());
    }
    report.vacuous = is_vacuous;
    let outcome = match cross_check {
        Some(mut cross_check) => cross_check.run(rule, &mut report),
        None if needs_cross_check(rule) => Err((Limit::Evidence, Limit::Evidence.to_string())),
        None => Ok(()),
    };
    if let Err((limit, reason)) = outcome {
        return report.undecided(limit, reason);
    }
    assumptions.extend(premises.iter().flat_map(|premise| &premise.assumptions));
    let premises: IndexSet<Derivation> = premises.into_iter().collect();
    Report {
        verdict: Verdict::Proved,
        reason: None,
        limit: None,
        counterexample: None,
        counterexamples: Vec::new(),
        assumptions: assumptions.iter().map(ToString::to_string).collect(),
        derivation: Some(Derivation {
            rule,
            assumptions,
            premises: premises.into_iter().collect(),
        }),
        ..report
    }
}
