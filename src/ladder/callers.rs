//! Judges a local function on what its callers can pass and can see, once it is refuted on its own.

use super::Options;
use crate::budget::Budget;
use crate::input::{Callers, Case};
use crate::link;
use crate::proof;
use crate::verdict::{Limit, Report, Verdict};

/// `alone` is the refutation. It stands if a caller shows a difference too.
pub fn judge(callers: &Callers, alone: Report, options: &Options, budget: &Budget) -> Report {
    let names = callers.through.iter().map(String::as_str).collect();
    let mut reports: Vec<Option<Report>> = Vec::new();
    for (at, pair) in callers.pairs.iter().enumerate() {
        let share = budget.slice(budget.left() / (callers.pairs.len() - at) as u64);
        let report =
            link::with_bodies_of(pair, &names).map(|pair| super::check_within(&Case::of_pair(pair), options, share));
        match report {
            Some(report) if report.verdict == Verdict::Refuted => return alone,
            Some(report) if report.verdict == Verdict::Conflict => {
                let reason = report.reason.map(|reason| format!("in its caller @{}: {reason}", pair.source.name));
                return Report { verdict: Verdict::Conflict, reason, counterexample: None, ..alone };
            }
            report => reports.push(report),
        }
    }
    let all: Option<Vec<&Report>> = reports.iter().map(Option::as_ref).collect();
    if let Some(proof) = all.and_then(|all| proof::by_callers(&all)) {
        return proof::conclude(proof, Report { rungs: Vec::new(), decided_by: None, ..alone }, None);
    }
    // Real callers seldom pass null, and a compiler that sees them all knows when they do not.
    let needs_null =
        alone.counterexample.iter().flat_map(|found| found.inputs()).any(|(_, value)| value.ends_with(" null"));
    let is_unseen = |report: &Option<Report>| {
        report.as_ref().is_some_and(|report| report.verdict.doubt() <= Verdict::Bounded.doubt())
    };
    if callers.may_narrow || needs_null || reports.iter().all(is_unseen) {
        alone.undecided(Limit::Callers, Limit::Callers.to_string())
    } else {
        alone
    }
}
