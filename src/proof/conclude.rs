//! Turns a proof into a pass, unless something stands in its way, the model contradicts it, or it means nothing.

use super::verdict::{Derivation, Limit, Report, Rule, VACUOUS, Verdict};
use super::{Proof, against_proof};
use crate::rung::model::{Model, Tally};
use crate::runtime::budget::{Budget, STEPS_PER_MILLISECOND as MILLISECOND};
use crate::runtime::stats::Stats;
use crate::search::symbolic::Smt;
use indexmap::IndexSet;

/// The model's challenge to a proof of a pair that it has not run yet: so many inputs, or so many steps.
const CHALLENGE: (usize, u64) = (128, 2 * MILLISECOND);
/// The most that the model and then the solver spend on telling whether a proof is vacuous.
const SEARCH_FOR_DEFINED_RUN: u64 = 300 * MILLISECOND;
const VACUITY: u64 = 1000 * MILLISECOND;

const MAYBE_VACUOUS: &str =
    "the proof may be vacuous: no input was found on which the source is defined and not poison";

/// What becomes of a proof whose source may be undefined on every input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vacuity {
    /// It passes, with a warning: a user who writes such a pair is told what they wrote.
    Warns,
    /// It does not pass: a function of a build is meant to run, so its old version is miscompiled.
    Fails,
    /// The pair is a piece of a larger one, which is tested itself.
    Ignored,
}

/// The rungs that hold a proof's pair, and what the model has seen of it.
pub struct Trial<'t, 'p> {
    pub model: &'t Model<'p>,
    pub smt: &'t Smt<'p>,
    pub tally: Option<&'t Tally>,
    pub vacuity: Vacuity,
    pub budget: &'t Budget,
    pub stats: &'t mut Stats,
}

impl Trial<'_, '_> {
    /// `None` if that cannot be told.
    fn is_vacuous(&mut self, tally: &Tally) -> Option<bool> {
        if tally.saw_defined_run || self.vacuity == Vacuity::Ignored {
            return Some(false);
        } else if tally.proves() && !tally.may_have_defined_run {
            return Some(true);
        }
        let search = || {
            self.model.finds_defined_run(
                &self
                    .budget
                    .counted(SEARCH_FOR_DEFINED_RUN.min(self.budget.left() / 2)),
            )
        };
        if self.vacuity == Vacuity::Fails && search() {
            return Some(false);
        }
        self.smt.is_vacuous(&self.budget.slice(VACUITY), self.stats)
    }

    /// Has the model challenge a proof by `rule`, and tests it for vacuity. Gives the reason if it must not pass.
    fn judge(&mut self, rule: Rule, report: &mut Report) -> Result<(), (Limit, String)> {
        let sampled = self.tally.is_none().then(|| {
            self.model
                .sample(CHALLENGE.0, 1, &self.budget.counted(CHALLENGE.1))
        });
        let tally = self.tally.cloned().or(sampled).unwrap_or_default();
        if !tally.candidates.is_empty() {
            return Err((Limit::Replay, Limit::Replay.to_string()));
        }
        let fails = self.vacuity == Vacuity::Fails;
        if fails && rule == Rule::Identity {
            return Ok(());
        }
        let is_vacuous = self.is_vacuous(&tally);
        report.vacuous = is_vacuous == Some(true);
        match is_vacuous {
            Some(false) => {}
            Some(true) if fails => return Err((Limit::Vacuous, VACUOUS.into())),
            Some(true) => report.warnings.push(VACUOUS.into()),
            // The target takes the source's very steps, so no undefined behaviour of the source can hide a change.
            None if fails && rule == Rule::Lockstep => {}
            None if fails => return Err((Limit::Vacuous, MAYBE_VACUOUS.into())),
            None => report.warnings.push(MAYBE_VACUOUS.into()),
        }
        Ok(())
    }
}

/// Gives `report` its verdict. A rule that runs or encodes a pair needs a trial; the premises of any other had theirs.
pub fn conclude(proof: Proof, mut report: Report, trial: Option<Trial<'_, '_>>) -> Report {
    let Proof {
        rule,
        pair,
        premises,
        mut assumptions,
        is_vacuous,
    } = proof;
    if let Some(obstacle) = pair.as_ref().and_then(against_proof) {
        return report.undecided(obstacle.limit, obstacle.reason());
    }
    report.vacuous = is_vacuous;
    let outcome = match trial {
        Some(mut trial) => trial.judge(rule, &mut report),
        None if matches!(rule, Rule::Solver | Rule::Enumeration | Rule::Lockstep) => {
            Err((Limit::Evidence, Limit::Evidence.to_string()))
        }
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
