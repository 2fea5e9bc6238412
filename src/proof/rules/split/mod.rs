//! The split rule: a pair is proved if it is proved on each platform that it may run on, or in each
//! of the two directions.

mod lanewise;
mod platforms;

pub use platforms::Platforms;

use crate::ir::Pair;
use crate::proof::Proof;
use crate::proof::conclude::conclude;
use crate::proof::verdict::{self, CheckDirection, Directions, Report, Rule, VACUOUS, Verdict};
use crate::rung::evidence::Outcome;
use platforms::Gap;

impl Platforms {
    /// Checks the variants in turn, up to the first that is neither proved nor bounded, and joins
    /// their reports. `None` if even the least `vscale` gives a vector too many lanes.
    pub(in crate::proof) fn check_each(
        mut self,
        mut check: impl FnMut(&Pair) -> Report,
    ) -> Option<Report> {
        let vscale_of = |index: usize| {
            let variant = self.variants.get(index)?;
            Some(variant.pair.source.platform.vscale)
        };
        let mut passed = Vec::new();
        // The greatest `vscale` that has passed in every denormal mode.
        let mut covered = None;
        for (index, variant) in self.variants.iter().enumerate() {
            let mut report = check(&variant.pair);
            let first = report.counterexample.iter_mut();
            for counterexample in first.chain(&mut report.counterexamples) {
                counterexample.settings = variant.settings.clone();
            }
            match (report.verdict, report.limit) {
                (Verdict::Proved | Verdict::Bounded, _) => {}
                (_, Some(limit)) if covered.is_some() => {
                    self.gap = Some(Gap::Undecided(limit));
                    break;
                }
                _ => return Some(report),
            }
            if vscale_of(index + 1) != vscale_of(index) {
                covered = vscale_of(index);
            }
            passed.push(report);
        }
        // One bounded variant makes the whole bounded. A proof is vacuous only if every variant is.
        let weakest = passed
            .iter()
            .min_by_key(|report| (report.verdict == Verdict::Proved, report.vacuous))?
            .clone();
        if let (Some(gap), Some(covered)) = (self.gap, covered) {
            return Some(bounded_by_vscale(weakest, covered, gap));
        }
        if passed.len() > 1
            && let Some(proof) = Proof::from_premises(Rule::Split, &Vec::from_iter(&passed))
        {
            return Some(conclude(proof, weakest, None));
        }
        Some(weakest)
    }
}

/// Weakens `report` to say that only values of `vscale` up to `covered` were checked.
fn bounded_by_vscale(mut report: Report, covered: u32, gap: Gap) -> Report {
    let mut reasons = Vec::from_iter(report.reason.take());
    reasons.push(format!(
        "no counterexample with vscale up to {covered}, and {gap}"
    ));
    report.warnings.retain(|warning| warning != VACUOUS);
    for rung in &mut report.rungs {
        if rung.outcome == Outcome::Proved {
            rung.outcome = Outcome::Bounded;
            rung.exhaustive = false;
            rung.detail = format!("no violation with vscale up to {covered}");
        }
    }
    Report {
        verdict: Verdict::Bounded,
        vacuous: false,
        derivation: None,
        reason: Some(reasons.join("; ")),
        ..report
    }
}

/// The report on a check in both directions. It describes the direction with the worse verdict.
pub fn join_directions(forward: Report, backward: Report) -> Report {
    let severity = |report: &Report| {
        let verdict = report.verdict;
        let precedence = verdict::precedence(verdict.exit_status());
        (precedence, verdict.uncertainty(), report.vacuous)
    };
    let shown = if severity(&backward) > severity(&forward) {
        CheckDirection::Backward
    } else {
        CheckDirection::Forward
    };
    let directions = Directions {
        forward: forward.verdict,
        backward: backward.verdict,
        shown,
    };
    let proof = Proof::from_premises(Rule::Split, &[&forward, &backward]);
    let (mut report, hidden) = match shown {
        CheckDirection::Forward => (forward, backward),
        CheckDirection::Backward => (backward, forward),
    };
    let is_vacuous = report.vacuous || hidden.vacuous;
    if let Some(proof) = proof {
        report = conclude(proof, report, None);
    }
    report.vacuous = is_vacuous;
    report.directions = Some(directions);
    report.known_findings = report.known_findings.max(hidden.known_findings);
    append_missing(&mut report.findings, hidden.findings);
    append_missing(&mut report.warnings, hidden.warnings);
    if matches!(report.verdict, Verdict::Proved | Verdict::Bounded) {
        append_missing(&mut report.assumptions, hidden.assumptions);
    }
    report
}

fn append_missing(lines: &mut Vec<String>, mut more: Vec<String>) {
    more.retain(|line| !lines.contains(line));
    lines.extend(more);
}
