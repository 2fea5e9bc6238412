//! From what each rung said to one verdict. A disagreement is never settled by a vote.

use super::climb::Climb;
use super::inexact::{self, Obstacle};
use crate::budget::STEPS_PER_MILLISECOND;
use crate::rung::model::Tally;
use crate::rung::smt::{Answer, Bound, Failure, Proof};
use crate::verdict::{Limit, Outcome, Report, Rung, RungReport, Undef, VACUOUS, Verdict};

/// The most that is spent on telling whether a proof is vacuous.
const VACUITY: u64 = 1000 * STEPS_PER_MILLISECOND;

fn within(iterations: u32) -> String {
    match iterations {
        0 => "in the runs that go round no loop".into(),
        1 => "within 1 iteration of each loop".into(),
        _ => format!("within {iterations} iterations of each loop"),
    }
}

fn bound_text(Bound { iterations, unreached, setback, .. }: &Bound) -> String {
    let mut text: String = format!("no counterexample {}, and longer runs exist", within(*iterations));
    for (side, labels) in ["source", "target"].iter().zip(unreached).filter(|(_, own)| !own.is_empty()) {
        text += &format!("; the {side} never reached {}", labels.join(", "));
    }
    text + &setback.as_ref().map_or(String::new(), |own| format!("; induction failed: {own}"))
}

impl Climb<'_> {
    /// Fills in a report that so far only names the pair.
    pub fn conclude(mut self, mut report: Report) -> Report {
        // Callees that were followed into may differ where their callers do not.
        report.identical &= self.pair.source.is_identical_to(&self.pair.target);
        let by_model: bool = self.tally.as_ref().is_some_and(Tally::proves);
        let by_smt: bool = matches!(self.answer, Some(Answer::Proved(_)));
        if let (true, Some(found), []) = (by_model || by_smt, self.counterexamples.first(), &self.conflicts[..]) {
            let prover: Rung = if by_smt { Rung::Smt } else { Rung::Model };
            self.conflicts
                .push(format!("{prover} proves it, and yet {} is a counterexample", self.describe(&found.input)));
        }
        (report.verdict, report.decided_by, report.reason) = match &self.answer {
            _ if !self.conflicts.is_empty() => (Verdict::Conflict, None, Some(self.conflicts.join("; "))),
            _ if self.refuted_by.is_some() && inexact::against_refutation(self.pair).is_some() => {
                (Verdict::Unknown, None, None)
            }
            _ if self.refuted_by.is_some() => (Verdict::Refuted, self.refuted_by, None),
            // A violation that the model saw stands in the way of a proof, even if no time was left to replay it.
            _ if self.tally.as_ref().is_some_and(|tally| !tally.leads.is_empty()) => (Verdict::Unknown, None, None),
            // So does one that smt is sure of, and a licence to rewrite that the source does not give.
            Some(Answer::Refuted(lead)) if lead.hints.behaviour.is_some() => (Verdict::Unknown, None, None),
            _ if inexact::against_proof(self.pair).is_some() => (Verdict::Unknown, None, None),
            _ if by_smt || by_model => (Verdict::Proved, Some(if by_smt { Rung::Smt } else { Rung::Model }), None),
            Some(Answer::Bounded(bound)) => (Verdict::Bounded, Some(Rung::Smt), Some(bound_text(bound))),
            _ => (Verdict::Unknown, None, None),
        };
        match report.verdict {
            Verdict::Unknown => {
                let obstacle: Obstacle = self.obstacle();
                (report.limit, report.reason) = (Some(obstacle.limit), Some(obstacle.reason()));
            }
            Verdict::Proved | Verdict::Bounded => {
                report
                    .assumptions
                    .extend(self.assumption().filter(|_| !report.identical || !self.options.trust_identity));
                report.assumptions.extend(inexact::assumptions(self.pair).into_iter().filter(|_| !report.identical));
                report.assumptions.extend(inexact::about_callees(self.pair));
                if let (Some(Answer::Bounded(bound)), Verdict::Bounded) = (&self.answer, report.verdict) {
                    report.iterations = Some(bound.iterations);
                } else if let Some(Answer::Proved(proof)) = &self.answer {
                    report.assumptions.extend(proof.assumptions.iter().cloned());
                    report.invariants.clone_from(&proof.invariants);
                }
                self.judge_vacuity(&mut report);
            }
            _ => {}
        }
        self.stats.decided_by = match (report.decided_by, &self.answer, &self.tally) {
            (Some(Rung::Smt), Some(Answer::Proved(Proof { method, .. })), _) => Some(method.name().into()),
            (Some(Rung::Model), _, Some(tally)) => Some(if tally.exhaustive { "enumeration" } else { "sample" }.into()),
            (rung, ..) => rung.map(|rung| rung.to_string()),
        };
        let (model, smt) = (self.model_report(), self.answer.as_ref().map(|answer| self.smt_report(answer)));
        report.findings.extend(self.dissent(report.verdict));
        let findings = || self.compiled.iter().flat_map(|compiled| &compiled.findings);
        report.findings.extend(findings().map(|own| own.text.clone()));
        report.known_findings = findings().filter(|own| own.is_known).count();
        report.rungs =
            [self.compiled.map(|compiled| compiled.report), model, smt, self.opinion].into_iter().flatten().collect();
        if report.verdict == Verdict::Refuted {
            report.counterexample = self.counterexamples.first().cloned();
            report.counterexamples = if self.options.counterexamples > 1 { self.counterexamples } else { Vec::new() };
        }
        Report { stats: self.options.stats.then_some(self.stats), ..report }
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
        let by_flags: Option<Obstacle> = if self.refuted_by.is_some() {
            inexact::against_refutation(self.pair)
        } else {
            inexact::against_proof(self.pair)
        };
        by_flags.unwrap_or_else(|| match &self.answer {
            Some(Answer::Unknown(Failure::Approximation)) => inexact::approximation(self.pair),
            Some(Answer::Unknown(failure)) => self.limit_of(failure).into(),
            Some(Answer::Refuted(lead)) if lead.hints.behaviour.is_none() => inexact::approximation(self.pair),
            _ if self.budget.left() == 0 => self.limit_of(&Failure::Exhausted).into(),
            Some(_) if self.model.objects.is_some() => inexact::approximation(self.pair),
            Some(_) => Limit::Replay.into(),
            None => Limit::Evidence.into(),
        })
    }

    fn assumption(&self) -> Option<String> {
        let assumption: &str = match (self.options.undef, self.options.poison) {
            (Undef::Whole, true) => "no argument is partly undef",
            (Undef::Whole, false) => "no argument is poison or partly undef",
            (Undef::None, true) => "no argument is undef",
            (Undef::None, false) => "no argument is poison or undef",
        };
        self.pair.source.parameters.iter().any(|parameter| !parameter.attributes.noundef).then(|| assumption.into())
    }

    fn judge_vacuity(&mut self, report: &mut Report) {
        if report.verdict != Verdict::Proved || self.tally.as_ref().is_some_and(|tally| tally.demanding) {
            return;
        }
        let by_model: Option<bool> =
            self.tally.as_ref().filter(|tally| tally.proves() && !tally.maybe_demanding).map(|_| true);
        let answer: Option<bool> =
            by_model.or_else(|| self.smt.is_vacuous(&self.budget.slice(VACUITY), &mut self.stats));
        report.vacuous = answer == Some(true);
        report.warnings.extend(match answer {
            Some(false) => None,
            Some(true) => Some(VACUOUS.into()),
            None => Some(
                "the proof may be vacuous: no input was found on which the source is defined and not poison".into(),
            ),
        });
    }

    fn model_report(&self) -> Option<RungReport> {
        let own: Option<RungReport> = self.tally.as_ref().map(Tally::report);
        match (own, self.counterexamples.first()) {
            (Some(own), _) if own.outcome == Outcome::Refuted || own.exhaustive => Some(own),
            (_, Some(found)) if found.source_enumerated => {
                Some(RungReport::new(Rung::Model, Outcome::Refuted, "replayed the counterexample"))
            }
            (_, Some(_)) => Some(RungReport::new(
                Rung::Model,
                Outcome::Refuted,
                "replayed the target; the source has too many choices to enumerate",
            )),
            (None, None) if !self.conflicts.is_empty() => {
                Some(RungReport::new(Rung::Model, Outcome::Agreed, "replayed what another rung found, and disagrees"))
            }
            (own, None) => own,
        }
    }

    fn smt_report(&self, answer: &Answer) -> RungReport {
        let (outcome, detail): (Outcome, String) = match (answer, self.counterexamples.first()) {
            (Answer::Proved(Proof { method, .. }), _) if !self.conflicts.is_empty() => {
                (Outcome::Proved, format!("finds no violation (by {})", method.name()))
            }
            (Answer::Proved(Proof { method, .. }), _) => {
                (Outcome::Proved, format!("refinement holds for all inputs (by {})", method.name()))
            }
            (Answer::Bounded(Bound { iterations, .. }), _) => {
                (Outcome::Bounded, format!("no violation {}", within(*iterations)))
            }
            (Answer::Unknown(failure @ Failure::Encoding(_)), _) => (Outcome::Unknown, failure.to_string()),
            (Answer::Unknown(_), _) if self.tally.as_ref().is_some_and(Tally::proves) => {
                (Outcome::Unknown, "had not finished".into())
            }
            (Answer::Unknown(failure), _) => (Outcome::Unknown, self.limit_of(failure).to_string()),
            (Answer::Refuted(lead), None) if lead.hints.behaviour.is_none() => {
                (Outcome::Unknown, "its only counterexample rests on an approximation".into())
            }
            (Answer::Refuted(lead), None) => {
                (Outcome::Refuted, format!("finds a violation for {}", self.describe(&lead.input)))
            }
            (_, Some(found)) if !found.source_enumerated => {
                (Outcome::Refuted, "counterexample found, and no choice of the source explains it".into())
            }
            (_, Some(_)) if self.options.rungs.is_empty() && self.refuted_by == Some(Rung::Model) => {
                (Outcome::Refuted, "confirms the model's counterexample".into())
            }
            (_, Some(_)) => (Outcome::Refuted, "counterexample found, and confirmed by the model".into()),
        };
        RungReport { exhaustive: outcome == Outcome::Proved, ..RungReport::new(Rung::Smt, outcome, detail) }
    }

    fn dissent(&self, verdict: Verdict) -> Option<String> {
        let opinion: &RungReport = self.opinion.as_ref()?;
        matches!(
            (verdict, opinion.outcome),
            (Verdict::Proved | Verdict::Bounded, Outcome::Refuted)
                | (Verdict::Refuted, Outcome::Proved | Outcome::Bounded)
        )
        .then(|| format!("Alive2 dissents: {}", opinion.detail))
    }
}
