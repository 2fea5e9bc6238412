//! From what each rung said to one verdict. A disagreement is never settled by a vote.

use super::climb::Climb;
use super::symbolic::{Answer, Bound, Proof};
use crate::ir::Direction;
use crate::proof::verdict::{Limit, Report, Rule, Verdict};
use crate::proof::{self, Obstacle, Trial};
use crate::rung::evidence::{Candidate, Hints, Outcome, Rung, RungReport};
use crate::rung::model::Tally;
use crate::rung::smt::Failure;

fn within(iterations: u32) -> String {
    match iterations {
        0 => "in the runs that go round no loop".into(),
        1 => "within 1 iteration of each loop".into(),
        _ => format!("within {iterations} iterations of each loop"),
    }
}

fn bound_text(
    Bound {
        iterations,
        unreached,
        induction_failure,
        ..
    }: &Bound,
) -> String {
    let mut text = format!(
        "no counterexample {}, and longer runs exist",
        within(*iterations)
    );
    for (side, labels) in ["source", "target"]
        .iter()
        .zip(unreached)
        .filter(|(_, own)| !own.is_empty())
    {
        text += &format!("; the {side} never reached {}", labels.join(", "));
    }
    text + &induction_failure
        .as_ref()
        .map_or(String::new(), |own| format!("; induction failed: {own}"))
}

fn lockstep_report(small_pairs: usize) -> RungReport {
    let detail = format!(
        "the two take the same steps, and {small_pairs} differences in their operands are proved"
    );
    RungReport {
        exhaustive: true,
        ..RungReport::new(Rung::Smt, Outcome::Proved, detail)
    }
}

impl Climb<'_> {
    /// The verdict, where no rung contradicts another and none has a counterexample.
    fn without_counterexample(
        &mut self,
        mut report: Report,
        proof: Option<proof::Proof>,
    ) -> Report {
        // A violation that a rung is sure of stands in the way of a proof, even if no time was left to replay it.
        let has_lead = self
            .tally
            .as_ref()
            .is_some_and(|tally| !tally.candidates.is_empty())
            || matches!(&self.answer, Some(Answer::Refuted(candidate)) if candidate.hints.behaviour.is_some());
        match (proof.filter(|_| !has_lead), &self.answer) {
            (Some(_), _) if self.may_spread_undef => {
                report.undecided(Limit::UndefInMemory, Limit::UndefInMemory.to_string())
            }
            (Some(proof), answer) => {
                report.decided_by = Some(if proof.rule() == Rule::Enumeration {
                    Rung::Model
                } else {
                    Rung::Smt
                });
                if let Some(Answer::Proved(found)) = answer {
                    report.invariants.clone_from(&found.invariants);
                }
                let Climb {
                    model,
                    smt,
                    tally,
                    budget,
                    stats,
                    options,
                    ..
                } = self;
                let trial = Trial {
                    model,
                    smt,
                    tally: tally.as_ref(),
                    vacuity: options.vacuity,
                    budget,
                    stats,
                };
                proof::conclude(proof, report, Some(trial))
            }
            (None, Some(Answer::Bounded(bound)))
                if !has_lead && proof::against_proof(self.pair).is_none() =>
            {
                Report {
                    verdict: Verdict::Bounded,
                    decided_by: Some(Rung::Smt),
                    reason: Some(bound_text(bound)),
                    iterations: Some(bound.iterations),
                    assumptions: proof::assumptions_of_rungs(&self.smt)
                        .iter()
                        .map(ToString::to_string)
                        .collect(),
                    ..report
                }
            }
            _ => {
                let obstacle = self.obstacle();
                report.undecided(obstacle.limit, obstacle.reason())
            }
        }
    }

    /// Fills in a report that so far only names the pair.
    pub fn reconcile(mut self, mut report: Report) -> Report {
        // Callees that were followed into may differ where their callers do not.
        report.identical &= self.pair.source.is_identical_to(&self.pair.target);
        let (in_lockstep, small_pairs) = self.lockstep.take().unzip();
        let proof = in_lockstep
            .or_else(|| proof::by_rungs(&self.smt, self.answer.as_ref(), self.tally.as_ref()));
        // Only the model tries undef in memory, so what it finds there contradicts nothing.
        let contradiction = self
            .counterexamples
            .iter()
            .find(|found| found.environment.undef.is_none());
        if let (Some(proof), Some(found), []) = (&proof, contradiction, &self.conflicts[..]) {
            let prover = if proof.rule() == Rule::Enumeration {
                Rung::Model
            } else {
                Rung::Smt
            };
            self.conflicts.push(format!(
                "{prover} proves it, and yet {} is a counterexample",
                self.describe(&found.input)
            ));
        }
        let mut report = match self
            .refuted_by
            .map(|_| proof::against_refutation(self.pair))
        {
            _ if !self.conflicts.is_empty() => Report {
                verdict: Verdict::Conflict,
                reason: Some(self.conflicts.join("; ")),
                ..report
            },
            Some(Some(obstacle)) => report.undecided(obstacle.limit, obstacle.reason()),
            Some(None) => Report {
                verdict: Verdict::Refuted,
                decided_by: self.refuted_by,
                reason: None,
                ..report
            },
            None => self.without_counterexample(report, proof),
        };
        self.stats.decided_by = match (report.decided_by, &self.answer, &self.tally) {
            (Some(Rung::Smt), ..) if small_pairs.is_some() => Some("lockstep".into()),
            (Some(Rung::Smt), Some(Answer::Proved(Proof { method, .. })), _) => {
                Some(method.name().into())
            }
            (Some(Rung::Model), _, Some(tally)) => Some(
                if tally.exhaustive {
                    "enumeration"
                } else {
                    "sample"
                }
                .into(),
            ),
            (rung, ..) => rung.map(|rung| rung.to_string()),
        };
        let smt = small_pairs
            .map(lockstep_report)
            .or_else(|| Some(self.smt_report(self.answer.as_ref()?)));
        let model = self.model_report();
        report.findings.extend(self.dissent(report.verdict));
        // Code that may break a claim which the model does not check may be compiled to anything.
        let is_understood = self.pair.approximation(Direction::BlocksProof).is_none();
        let findings = || {
            self.compiled
                .iter()
                .filter(|_| is_understood)
                .flat_map(|compiled| &compiled.findings)
        };
        report
            .findings
            .extend(findings().map(|own| own.text.clone()));
        report.known_findings = findings().filter(|own| own.is_known).count();
        report.rungs = [
            self.compiled.map(|compiled| compiled.report),
            model,
            smt,
            self.opinion,
        ]
        .into_iter()
        .flatten()
        .collect();
        if report.verdict == Verdict::Refuted {
            report.counterexample = self.counterexamples.first().cloned();
            report.counterexamples = if self.options.counterexamples > 1 {
                self.counterexamples
            } else {
                Vec::new()
            };
        }
        Report {
            stats: self.options.stats.then_some(self.stats),
            ..report
        }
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

    fn obstacle(&self) -> Obstacle {
        proof::against_proof(self.pair).unwrap_or_else(|| match &self.answer {
            Some(Answer::Refuted(Candidate {
                hints:
                    Hints {
                        approximation: Some(found),
                        ..
                    },
                ..
            })) => found.into(),
            Some(Answer::Unknown(Failure::Approximation)) => proof::approximation(self.pair),
            Some(Answer::Unknown(failure)) => self.limit_of(failure).into(),
            Some(Answer::Refuted(candidate)) if candidate.hints.behaviour.is_none() => {
                proof::approximation(self.pair)
            }
            _ if self.budget.left() == 0 => self.limit_of(&Failure::Exhausted).into(),
            Some(_) if self.model.objects.is_some() => proof::approximation(self.pair),
            Some(_) => Limit::Replay.into(),
            None => Limit::Evidence.into(),
        })
    }

    fn model_report(&self) -> Option<RungReport> {
        let own = self.tally.as_ref().map(Tally::report);
        match (own, self.counterexamples.first()) {
            (Some(own), _) if own.outcome == Outcome::Refuted || own.exhaustive => Some(own),
            (_, Some(found)) if found.source_enumerated => Some(RungReport::new(
                Rung::Model,
                Outcome::Refuted,
                "replayed the counterexample",
            )),
            (_, Some(_)) => Some(RungReport::new(
                Rung::Model,
                Outcome::Refuted,
                "replayed the target; the source has too many choices to enumerate",
            )),
            (None, None) if !self.conflicts.is_empty() => Some(RungReport::new(
                Rung::Model,
                Outcome::Agreed,
                "replayed what another rung found, and disagrees",
            )),
            (own, None) => own,
        }
    }

    fn smt_report(&self, answer: &Answer) -> RungReport {
        let (outcome, detail) = match (answer, self.counterexamples.first()) {
            (Answer::Proved(Proof { method, .. }), _) if !self.conflicts.is_empty() => (
                Outcome::Proved,
                format!("finds no violation (by {})", method.name()),
            ),
            (Answer::Proved(_), Some(_)) => (
                Outcome::Agreed,
                "finds no violation without undef in memory".into(),
            ),
            (Answer::Proved(Proof { method, .. }), _) => (
                Outcome::Proved,
                format!("refinement holds for all inputs (by {})", method.name()),
            ),
            (Answer::Bounded(Bound { iterations, .. }), _) => (
                Outcome::Bounded,
                format!("no violation {}", within(*iterations)),
            ),
            (Answer::Unknown(failure @ Failure::Encoding(_)), _) => {
                (Outcome::Unknown, failure.to_string())
            }
            (Answer::Unknown(_), _) if self.tally.as_ref().is_some_and(Tally::proves) => {
                (Outcome::Unknown, "had not finished".into())
            }
            (Answer::Unknown(failure), _) => (Outcome::Unknown, self.limit_of(failure).to_string()),
            (Answer::Refuted(candidate), None) if candidate.hints.behaviour.is_none() => (
                Outcome::Unknown,
                "its only counterexample rests on an approximation".into(),
            ),
            (Answer::Refuted(candidate), None) => (
                Outcome::Refuted,
                format!("finds a violation for {}", self.describe(&candidate.input)),
            ),
            (_, Some(found)) if !found.source_enumerated => (
                Outcome::Refuted,
                "counterexample found, and no choice of the source explains it".into(),
            ),
            (_, Some(_))
                if self.options.rungs.is_empty() && self.refuted_by == Some(Rung::Model) =>
            {
                (
                    Outcome::Refuted,
                    "confirms the model's counterexample".into(),
                )
            }
            (_, Some(_)) => (
                Outcome::Refuted,
                "counterexample found, and confirmed by the model".into(),
            ),
        };
        RungReport {
            exhaustive: outcome == Outcome::Proved,
            ..RungReport::new(Rung::Smt, outcome, detail)
        }
    }

    fn dissent(&self, verdict: Verdict) -> Option<String> {
        let opinion = self.opinion.as_ref()?;
        matches!(
            (verdict, opinion.outcome),
            (Verdict::Proved | Verdict::Bounded, Outcome::Refuted)
                | (Verdict::Refuted, Outcome::Proved | Outcome::Bounded)
        )
        .then(|| format!("Alive2 dissents: {}", opinion.detail))
    }
}
