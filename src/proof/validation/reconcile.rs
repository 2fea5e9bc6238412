//! Reconciles what each rung said into one verdict. A disagreement is a conflict, never a vote.

use super::Validation;
use crate::ir::{Direction, Pair, Side};
use crate::proof::conclude::{CrossCheck, conclude};
use crate::proof::obstacles::{
    Obstacle, against_proof, against_refutation, likeliest_approximation,
};
use crate::proof::options::Options;
use crate::proof::smt::{Bound, SmtAnswer};
use crate::proof::verdict::{Limit, Report, Rule, Verdict};
use crate::proof::{Proof, assumptions, rules};
use crate::rung::evidence::{Outcome, Rung, RungReport};
use crate::rung::model::ModelResult;
use crate::rung::smt::Failure;

fn within(iterations: u32) -> String {
    let plural = if iterations == 1 { "" } else { "s" };
    format!("within {iterations} iteration{plural} of each loop")
}

/// The reason for the verdict `bounded`.
fn bound_text(bound: &Bound) -> String {
    let within = within(bound.iterations);
    let mut text = format!("no counterexample {within}, and longer runs exist");
    for (side, name) in [(Side::Source, "source"), (Side::Target, "target")] {
        let labels = &bound.unreached[side];
        if !labels.is_empty() {
            text += &format!("; the {name} never reached {}", labels.join(", "));
        }
    }
    text
}

/// The reason for the verdict `unknown`, if the bound leaves a loop out.
fn uncovered_text(bound: &Bound, pair: &Pair) -> String {
    let mut loops = Vec::new();
    for (side, name) in [(Side::Source, "source"), (Side::Target, "target")] {
        let labels = &pair.functions()[side].labels;
        let headers = bound.uncovered.iter().filter(|(of, _)| *of == side);
        let headers = Vec::from_iter(headers.map(|(_, header)| format!("%{}", labels[*header])));
        if !headers.is_empty() {
            loops.push(format!("{} in the {name}", headers.join(", ")));
        }
    }
    format!(
        "no run {} was found to cover the loop at {}",
        within(bound.iterations),
        loops.join(", or at ")
    )
}

/// The rung that a proof is credited to.
fn rung_of(proof: &Proof) -> Rung {
    match proof.rule {
        Rule::Enumeration => Rung::Model,
        Rule::Identity | Rule::Solver | Rule::FastMath | Rule::Placement => Rung::Smt,
        // A `Validation` never holds a proof by one of these.
        Rule::Lockstep
        | Rule::Split
        | Rule::Chain
        | Rule::Reference
        | Rule::Callers
        | Rule::Discarded
        | Rule::Symbol => Rung::Smt,
    }
}

impl Validation<'_> {
    /// Fills in a report that so far only names the pair.
    pub(super) fn reconcile(mut self, mut report: Report) -> Report {
        // Inlined callees may differ even though their callers are identical.
        report.identical &= self.pair.source.is_identical_to(&self.pair.target);
        let (proof, premise) = self.accepted.take().unzip();
        let proof = proof.or_else(|| {
            rules::by_rungs(
                self.pair,
                self.options,
                self.smt_answer(),
                self.model_result(),
            )
        });
        if let Some(proof) = &proof {
            self.note_contradiction(proof);
        }
        let mut report = self.with_verdict(report, proof);
        self.stats.decided_by = report.decided_by.map(|rung| self.deciding_step(rung));
        self.add_findings(&mut report);

        let of_premise =
            premise.and_then(|premise| premise.rungs.into_iter().find(|it| it.name == Rung::Smt));
        let smt_report = of_premise.or(self.smt_answer().map(|answer| self.smt_report(answer)));
        let model_report = self.model_report();
        let clang_report = self.clang_result.map(|result| result.report);
        let rung_reports = [clang_report, model_report, smt_report, self.alive2_report];
        report.rungs = rung_reports.into_iter().flatten().collect();
        if report.verdict == Verdict::Refuted {
            self.counterexamples
                .iter_mut()
                .for_each(crate::rung::model::show_assembly);
            report.counterexample = self.counterexamples.first().cloned();
            if self.options.counterexamples > 1 {
                report.counterexamples = self.counterexamples;
            }
        }
        report.stats = self.options.stats.then_some(self.stats);
        report
    }

    /// Records a conflict if there is a counterexample despite `proof`.
    fn note_contradiction(&mut self, proof: &Proof) {
        // Only the model tries undef in memory, so what it finds there contradicts nothing.
        let contradiction = self
            .counterexamples
            .iter()
            .find(|counterexample| counterexample.environment.undef.is_none());
        if let Some(counterexample) = contradiction
            && self.conflicts.is_empty()
        {
            self.conflicts.push(format!(
                "{} proves it, and yet {} is a counterexample",
                rung_of(proof),
                self.describe(&counterexample.input)
            ));
        }
    }

    fn with_verdict(&mut self, report: Report, proof: Option<Proof>) -> Report {
        if !self.conflicts.is_empty() {
            return Report {
                verdict: Verdict::Conflict,
                reason: Some(self.conflicts.join("; ")),
                ..report
            };
        }
        if let Some(why) = self
            .unconfirmed
            .take()
            .filter(|_| self.refuted_by.is_none())
        {
            return report.undecided(Limit::Lifting, format!("{}: {why}", Limit::Lifting));
        }
        if self.refuted_by.is_some() {
            return match against_refutation(self.pair) {
                Some(obstacle) => report.undecided(obstacle.limit, obstacle.reason()),
                None => Report {
                    verdict: Verdict::Refuted,
                    decided_by: self.refuted_by,
                    reason: None,
                    ..report
                },
            };
        }
        // A violation that a rung is sure of blocks a pass, even if no time was left to replay it.
        if !self.has_certain_violation() {
            if let Some(proof) = proof {
                return self.with_proof(report, proof);
            }
            if let Some(SmtAnswer::Bounded(bound)) = &self.smt_answer
                && against_proof(self.pair).is_none()
            {
                if !bound.uncovered.is_empty() {
                    let text = self.with_simulation_failure(uncovered_text(bound, self.pair));
                    return report
                        .undecided(Limit::Unrolling, format!("{text}; {}", Limit::Unrolling));
                }
                let assumptions = assumptions::of_rungs(self.pair, self.options);
                return Report {
                    verdict: Verdict::Bounded,
                    decided_by: Some(Rung::Smt),
                    reason: Some(self.with_simulation_failure(bound_text(bound))),
                    iterations: Some(bound.iterations),
                    assumptions: assumptions.iter().map(ToString::to_string).collect(),
                    ..report
                };
            }
        }
        if let (Some(failure), None, false) = (
            &self.simulation_failure,
            against_proof(self.pair),
            self.smt.can_encode_whole(),
        ) {
            let limit = match failure {
                crate::proof::SimulationFailure::Exhausted => self.limit_of(&Failure::Exhausted),
                _ => Limit::Simulation,
            };
            return report.undecided(limit, format!("{limit}; the simulation failed: {failure}"));
        }
        let obstacle = against_proof(self.pair).unwrap_or_else(|| self.why_undecided());
        report.undecided(
            obstacle.limit,
            self.with_simulation_failure(obstacle.reason()),
        )
    }

    /// Adds to `reason` where the simulation has failed, unless that was only a brief attempt.
    fn with_simulation_failure(&self, reason: String) -> String {
        let is_long = self.pair.source.instruction_count() >= Options::LONG_FUNCTION;
        match &self.simulation_failure {
            Some(failure) if is_long || self.pair.has_cycle() => {
                format!("{reason}; the simulation failed: {failure}")
            }
            _ => reason,
        }
    }

    fn with_proof(&mut self, mut report: Report, proof: Proof) -> Report {
        if self.may_spread_undef {
            return report.undecided(Limit::UndefInMemory, Limit::UndefInMemory.to_string());
        }
        report.decided_by = Some(rung_of(&proof));
        if let Some(SmtAnswer::Proved(smt_proof)) = &self.smt_answer {
            report.invariants.clone_from(&smt_proof.invariants);
        }
        let cross_check = CrossCheck {
            model: &self.model,
            smt: &self.smt,
            model_result: self.model_result.as_ref(),
            budget: &self.budget,
            stats: &mut self.stats,
        };
        conclude(proof, report, Some(cross_check))
    }

    fn limit_of(&self, failure: &Failure) -> Limit {
        match failure {
            Failure::Exhausted if self.budget.is_counted() => Limit::Steps,
            Failure::Exhausted => Limit::Time,
            Failure::OutOfMemory => Limit::Memory,
            Failure::TooManyReads => Limit::UndefReads,
            Failure::Approximation => Limit::Approximation,
            Failure::Encoding(_) => Limit::Crash,
        }
    }

    /// Why the rungs gave neither a proof nor a counterexample.
    fn why_undecided(&self) -> Obstacle {
        match &self.smt_answer {
            Some(SmtAnswer::Refuted(candidate))
                if let Some(approximation) = &candidate.hints.approximation =>
            {
                approximation.into()
            }
            Some(SmtAnswer::Unknown(Failure::Approximation)) => {
                likeliest_approximation(self.pair, self.first_approximated)
            }
            Some(SmtAnswer::Unknown(failure)) => self.limit_of(failure).into(),
            Some(SmtAnswer::Refuted(candidate)) if candidate.hints.behaviour.is_none() => {
                likeliest_approximation(self.pair, self.first_approximated)
            }
            _ if self.budget.left() == 0 => self.limit_of(&Failure::Exhausted).into(),
            Some(_) if self.has_memory_or_calls() => {
                likeliest_approximation(self.pair, self.first_approximated)
            }
            Some(_) => Limit::Replay.into(),
            None => Limit::Evidence.into(),
        }
    }

    /// The step of `--stats` with which `rung` decided the pair.
    fn deciding_step(&self, rung: Rung) -> String {
        match (rung, &self.smt_answer, &self.model_result) {
            (Rung::Smt, Some(SmtAnswer::Proved(proof)), _) => proof.method.name().into(),
            (Rung::Model, _, Some(result)) if result.exhaustive => "enumeration".into(),
            (Rung::Model, _, Some(_)) => "sample".into(),
            _ => rung.to_string(),
        }
    }

    /// Adds what seems wrong with Alive2 or with clang.
    fn add_findings(&self, report: &mut Report) {
        if let Some(opinion) = &self.alive2_report
            && matches!(
                (report.verdict, opinion.outcome),
                (Verdict::Proved | Verdict::Bounded, Outcome::Refuted)
                    | (Verdict::Refuted, Outcome::Proved | Outcome::Bounded)
            )
        {
            let finding = format!("Alive2 dissents: {}", opinion.detail);
            report.findings.push(finding);
        }
        // Code that may break a claim which the model does not check may be compiled to anything.
        if let Some(result) = &self.clang_result
            && self.pair.approximation(Direction::BlocksProof).is_none()
        {
            for miscompilation in &result.miscompilations {
                report.findings.push(miscompilation.text.clone());
                report.known_findings += usize::from(miscompilation.is_known);
            }
        }
    }

    fn model_report(&self) -> Option<RungReport> {
        let of_runs = self
            .model_result()
            .map(|result| result.report(self.counterexamples.first()));
        let (outcome, detail) = match (&of_runs, self.counterexamples.first()) {
            (Some(report), _) if report.outcome == Outcome::Refuted || report.exhaustive => {
                return of_runs;
            }
            (_, Some(counterexample)) if counterexample.source_enumerated => {
                (Outcome::Refuted, "replayed the counterexample")
            }
            (_, Some(_)) => (
                Outcome::Refuted,
                "replayed the target; the source has too many choices to enumerate",
            ),
            (None, None) if !self.conflicts.is_empty() => (
                Outcome::Agreed,
                "replayed what another rung found, and disagrees",
            ),
            (_, None) => return of_runs,
        };
        Some(RungReport::new(Rung::Model, outcome, detail))
    }

    fn smt_report(&self, answer: &SmtAnswer) -> RungReport {
        let (outcome, detail) = match (answer, self.counterexamples.first()) {
            (SmtAnswer::Proved(proof), _) if !self.conflicts.is_empty() => (
                Outcome::Proved,
                format!("finds no violation (by {})", proof.method.name()),
            ),
            (SmtAnswer::Proved(_), Some(_)) => (
                Outcome::Agreed,
                "finds no violation without undef in memory".into(),
            ),
            (SmtAnswer::Proved(proof), None) => (
                Outcome::Proved,
                format!(
                    "refinement holds for all inputs (by {})",
                    proof.method.name()
                ),
            ),
            (SmtAnswer::Bounded(bound), _) => (
                Outcome::Bounded,
                format!("no violation {}", within(bound.iterations)),
            ),
            (SmtAnswer::Unknown(failure @ Failure::Encoding(_)), _) => {
                (Outcome::Unknown, failure.to_string())
            }
            (SmtAnswer::Unknown(_), _) if self.model_result().is_some_and(ModelResult::proves) => {
                (Outcome::Unknown, "had not finished".into())
            }
            (SmtAnswer::Unknown(Failure::Exhausted), Some(_)) => {
                (Outcome::Unknown, "had not finished".into())
            }
            (SmtAnswer::Unknown(failure), _) => {
                (Outcome::Unknown, self.limit_of(failure).to_string())
            }
            (SmtAnswer::Refuted(candidate), None) if candidate.hints.behaviour.is_none() => (
                Outcome::Unknown,
                "its only counterexample rests on an approximation".into(),
            ),
            (SmtAnswer::Refuted(candidate), None) => (
                Outcome::Refuted,
                format!("finds a violation for {}", self.describe(&candidate.input)),
            ),
            (SmtAnswer::Refuted(_), Some(counterexample)) => {
                let detail = if !counterexample.source_enumerated {
                    "counterexample found, and no choice of the source explains it"
                } else if self.options.rungs.is_empty() && self.refuted_by == Some(Rung::Model) {
                    "confirms the model's counterexample"
                } else {
                    "counterexample found, and confirmed by the model"
                };
                (Outcome::Refuted, detail.into())
            }
        };
        RungReport {
            exhaustive: outcome == Outcome::Proved,
            ..RungReport::new(Rung::Smt, outcome, detail)
        }
    }
}
