//! Judges a local function on what its callers can pass and can see, once it is refuted on its own.

use super::Options;
use crate::frontend::input::{Callers, Case};
use crate::frontend::link;
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::proof::{self, Proof};
use crate::runtime::budget::Budget;
use rustc_hash::FxHashSet;

/// The report on each caller with these functions inlined into it, up to the first that shows a difference.
fn check_with_bodies(
    callers: &Callers,
    names: &FxHashSet<&str>,
    options: &Options,
    budget: &Budget,
) -> Vec<Option<Report>> {
    let mut reports = Vec::new();
    for (at, pair) in callers.pairs.iter().enumerate() {
        let share = budget.slice(budget.left() / (callers.pairs.len() - at) as u64);
        let check = |pair| super::check_within(&Case::of_pair(pair), options, share);
        reports.push(link::with_bodies_of(pair, names).map(check));
        if reports[at].as_ref().is_some_and(shows_difference) {
            break;
        }
    }
    reports
}

fn shows_difference(report: &Report) -> bool {
    matches!(report.verdict, Verdict::Refuted | Verdict::Conflict)
}

fn proof_of(reports: &[Option<Report>]) -> Option<Proof> {
    proof::by_callers(
        &reports
            .iter()
            .map(Option::as_ref)
            .collect::<Option<Vec<&Report>>>()?,
    )
}

/// `alone` is the refutation. It stands if a caller shows a difference too.
pub fn judge(callers: &Callers, alone: Report, options: &Options, budget: &Budget) -> Report {
    let mut names: FxHashSet<&str> = callers.through.iter().map(String::as_str).collect();
    let mut reports = check_with_bodies(callers, &names, options, budget);
    let is_hidden_alone = proof_of(&reports).is_some();
    // Two functions could each hide the other's difference, as long as each is taken to refine.
    names.extend(callers.changed_locals.iter().map(String::as_str));
    if is_hidden_alone && names.len() > callers.through.len() {
        reports = check_with_bodies(callers, &names, options, budget);
    }
    if let Some(proof) = proof_of(&reports) {
        return proof::conclude(
            proof,
            Report {
                rungs: Vec::new(),
                decided_by: None,
                ..alone
            },
            None,
        );
    }
    match reports.last() {
        Some(Some(caller)) if caller.verdict == Verdict::Conflict => {
            let reason = caller
                .reason
                .as_ref()
                .map(|reason| format!("in its caller @{}: {reason}", caller.name));
            return Report {
                verdict: Verdict::Conflict,
                reason,
                counterexample: None,
                ..alone
            };
        }
        Some(Some(caller)) if caller.verdict == Verdict::Refuted => return alone,
        _ => {}
    }
    // Real callers seldom pass null, and a compiler that sees them all knows when they do not.
    let needs_null = alone
        .counterexample
        .iter()
        .flat_map(|found| found.inputs())
        .any(|(_, value)| value.ends_with(" null"));
    let is_unseen = |report: &Option<Report>| {
        report
            .as_ref()
            .is_some_and(|report| report.verdict.uncertainty() <= Verdict::Bounded.uncertainty())
    };
    if callers.may_narrow || is_hidden_alone || needs_null || reports.iter().all(is_unseen) {
        alone.undecided(Limit::Callers, Limit::Callers.to_string())
    } else {
        alone
    }
}
