//! The rule for callers: a local function that is refuted in isolation is still correct if every
//! caller is proved with the function inlined.

use super::CheckSubproblem;
use super::split::Platforms;
use crate::frontend::input::Callers;
use crate::frontend::link;
use crate::ir::{Pair, Pointer, Scalar, Type};
use crate::proof::Proof;
use crate::proof::conclude::conclude;
use crate::proof::options::Options;
use crate::proof::verdict::{Limit, Report, Rule, Verdict};
use crate::runtime::budget::Budget;
use rustc_hash::FxHashSet;

/// Checks each caller with the functions `names` inlined, and stops at the first that is refuted or
/// in conflict. A report is `None` if a call could not be inlined.
fn check_callers(
    callers: &Callers,
    names: &FxHashSet<&str>,
    options: &Options,
    budget: &Budget,
    check: CheckSubproblem<'_>,
) -> Vec<Option<Report>> {
    let mut reports = Vec::new();
    for caller in &callers.pairs {
        let remaining_callers = (callers.pairs.len() - reports.len()) as u64;
        let even_share = budget.slice(budget.left() / remaining_callers);
        let report =
            link::with_bodies_of(caller, names).map(|inlined| check(inlined, options, even_share));
        let verdict = report.as_ref().map(|report| report.verdict);
        reports.push(report);
        if matches!(verdict, Some(Verdict::Refuted | Verdict::Conflict)) {
            break;
        }
    }
    reports
}

fn by_callers(reports: &[Option<Report>]) -> Option<Proof> {
    let premises: Option<Vec<&Report>> = reports.iter().map(Option::as_ref).collect();
    Proof::from_premises(Rule::Callers, &premises?)
}

/// Whether `input` gives null to a parameter of pointer type.
fn passes_null(pair: &Pair, input: &[Scalar], options: &Options) -> bool {
    // The position of a lane depends on `vscale`, so find the variant that `input` is for.
    let platforms = Platforms::of(pair, options.vscale);
    let mut sources = platforms
        .variants
        .iter()
        .map(|variant| &variant.pair.source);
    let Some(source) = sources.find(|source| source.input_scalars().len() == input.len()) else {
        return false;
    };
    source.parameter_lanes().any(|(parameter, lanes)| {
        match (&source.values[parameter.value].ty, &input[lanes]) {
            (Type::Pointer(space), [Scalar::Int(bits)]) => Pointer::of(bits, *space).address == 0,
            _ => false,
        }
    })
}

/// Reconsiders the `refutation` of the local function `pair` in the light of its callers. It stands
/// if a caller shows a difference too.
pub fn reconsider(
    pair: &Pair,
    callers: &Callers,
    refutation: Report,
    options: &Options,
    budget: &Budget,
    check: CheckSubproblem<'_>,
) -> Report {
    let mut names: FxHashSet<&str> = callers.inlined.iter().map(String::as_str).collect();
    let mut reports = check_callers(callers, &names, options, budget, check);
    let holds_if_other_locals_refine = by_callers(&reports).is_some();
    // Two local functions could each hide the other's difference, if the check of each assumes
    // that the other refines. So the proof must also hold with every changed local inlined.
    names.extend(callers.changed_locals.iter().map(String::as_str));
    if holds_if_other_locals_refine && names.len() > callers.inlined.len() {
        reports = check_callers(callers, &names, options, budget, check);
    }
    if let Some(proof) = by_callers(&reports) {
        let report = Report {
            rungs: Vec::new(),
            decided_by: None,
            ..refutation
        };
        return conclude(proof, report, None);
    }
    match reports.last() {
        Some(Some(caller)) if caller.verdict == Verdict::Conflict => {
            let in_caller = |reason| format!("in its caller @{}: {reason}", caller.name);
            return Report {
                verdict: Verdict::Conflict,
                reason: caller.reason.as_ref().map(in_caller),
                counterexample: None,
                ..refutation
            };
        }
        Some(Some(caller)) if caller.verdict == Verdict::Refuted => return refutation,
        _ => {}
    }
    // Real callers seldom pass null, and a compiler that sees them all knows when they do not.
    let counterexample = refutation.counterexample.as_ref();
    let needs_null = counterexample.is_some_and(|found| passes_null(pair, &found.input, options));
    let is_proved_or_bounded = |report: &Option<Report>| {
        report
            .as_ref()
            .is_some_and(|report| matches!(report.verdict, Verdict::Proved | Verdict::Bounded))
    };
    if callers.may_rely_on_callers
        || holds_if_other_locals_refine
        || needs_null
        || reports.iter().all(is_proved_or_bounded)
    {
        refutation.undecided(Limit::Callers, Limit::Callers.to_string())
    } else {
        refutation
    }
}
