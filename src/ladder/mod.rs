//! Runs the rungs on a pair, and reconciles what they say.

mod climb;
mod compiled;
mod confirm;
mod environments;
pub mod evidence;
#[cfg(test)]
mod float_tests;
mod inexact;
mod lanewise;
mod linked;
mod lockstep;
mod options;
mod reconcile;
mod scripted;
mod shrink;
#[cfg(test)]
pub mod tests;

pub use linked::Linked;
pub use lockstep::check_in_lockstep;
pub use options::{Options, Planted};

use crate::budget::Budget;
use crate::input::{Case, Subject};
use crate::ir::{MAX_LANES, Pair, quoted};
use crate::link::{self, Follow};
use crate::rung::clang::Compiled;
use crate::verdict::{self, Direction, Directions, Limit, Report, Standing, Verdict};
use climb::Climb;
use options::Programs;
use std::time::{Duration, Instant};

const LONGEST_COMPILATION: Duration = Duration::from_secs(20);

/// Decides whether the target of a case refines its source.
pub fn check(case: &Case, options: &Options) -> Report {
    check_within(case, options, options.new_budget())
}

/// The same, on a part of some larger budget.
pub fn check_within(case: &Case, options: &Options, budget: Budget) -> Report {
    let start = Instant::now();
    let report: Report = match (&case.subject, options.programs()) {
        (Subject::Pair(pair), Ok(programs)) => check_pair(case, pair, options, &programs, budget),
        (Subject::Pair(_), Err(absent)) => unchecked(case, Verdict::Error, absent.to_string()),
        (Subject::Invalid(error), _) => unchecked(case, Verdict::Error, error.to_string()),
        (Subject::Unmade(verdict, why), _) => unchecked(case, *verdict, why.clone()),
        (Subject::Unsupported { function, construct }, _) => {
            unchecked(case, Verdict::Unsupported, format!("@{} has {construct}", quoted(function)))
        }
        (Subject::OnlyIn { file }, _) => unchecked(case, Verdict::Missing, format!("only {file} defines it")),
        (Subject::SignatureChanged { old, new }, _) => {
            unchecked(case, Verdict::Missing, format!("its signature changed from `{old}` to `{new}`"))
        }
    };
    Report { millis: start.elapsed().as_millis() as u64, ..report }
}

/// Compiles the module that these cases share ahead of their checks, whose time it then does not take. Returns false
/// if the `clang` rung was asked for and declines it.
pub fn precompile(cases: &[Case], options: &Options) -> bool {
    let (program, pair) = (options.programs().ok().and_then(|own| own.clang), cases.iter().find_map(Case::pair));
    program.zip(pair).is_none_or(|(program, pair)| {
        Compiled::new(&program, &options.workshop, pair, &Budget::of_time(LONGEST_COMPILATION)).is_ok()
    })
}

/// How the pair stands for each value of the arguments at these places, by [`Model::tabulate`](crate::rung::model::Model).
pub fn tabulate(pair: &Pair, parameters: &[usize], options: &Options, budget: &Budget) -> Option<Vec<Standing>> {
    let is_plain: bool = inexact::against_refutation(pair).is_none() && environments::of(pair, 2).each.len() == 1;
    let lanes: Vec<usize> = pair.source.parameter_lanes().map(|(_, lanes)| lanes.start).collect();
    let lanes: Vec<usize> = parameters.iter().map(|at| lanes[*at]).collect();
    is_plain.then(|| Linked::of(pair).model(options).tabulate(&lanes, budget))?
}

/// The proof of two identical functions in the same surroundings, which takes their callees on trust.
pub fn by_identity(case: &Case) -> Option<Report> {
    let (pair, report): (&Pair, Report) = (case.pair()?, unchecked(case, Verdict::Proved, String::new()));
    (report.identical && inexact::against_proof(pair).is_none()).then(|| Report {
        reason: None,
        assumptions: Vec::from_iter(inexact::about_callees(pair)),
        ..report
    })
}

/// The report on a case that no rung has seen.
pub fn unchecked(case: &Case, verdict: Verdict, reason: String) -> Report {
    Report {
        schema: verdict::SCHEMA,
        file: case.file.clone(),
        name: case.name.clone(),
        target_file: case.target_file.clone(),
        target_name: case.target_name.clone(),
        verdict,
        reason: Some(reason),
        limit: None,
        decided_by: None,
        millis: 0,
        assumptions: Vec::new(),
        iterations: None,
        invariants: Vec::new(),
        vacuous: false,
        identical: case.pair().is_some_and(|pair| pair.source.is_identical_to(&pair.target)),
        rungs: Vec::new(),
        counterexample: None,
        counterexamples: Vec::new(),
        warnings: case.warnings.clone(),
        findings: Vec::new(),
        known_findings: 0,
        directions: None,
        stats: None,
        at_width: case.at_width.clone(),
    }
}

fn check_one_way(case: &Case, pair: &Pair, options: &Options, programs: &Programs, budget: &Budget) -> Report {
    let mut states: environments::States = environments::of(pair, options.vscale);
    if options.trust_identity && pair.source.is_identical_to(&pair.target) {
        states.each.truncate(1);
        states.gap = None;
    }
    let climb = |linked: &Linked, budget: Budget| {
        Climb::new(linked, options, budget).run(programs).conclude(unchecked(case, Verdict::Unknown, String::new()))
    };
    // A callee that both functions call is first taken to be unknown, which is quicker and is enough for most proofs.
    let check = |pair: &Pair| match Linked::of(pair) {
        linked if link::has_more_to_follow(&linked.pair) => Some(climb(&linked, budget.slice(budget.left() / 2)))
            .filter(|report| report.verdict != Verdict::Unknown)
            .unwrap_or_else(|| climb(&Linked::new(pair, Follow::Shared), budget.clone())),
        linked => climb(&linked, budget.clone()),
    };
    let Some(report) = states.conclude(check) else {
        let reason: String = format!("at the least vscale a vector is past the limit of {MAX_LANES} lanes");
        return unchecked(case, Verdict::Unsupported, reason);
    };
    let is_accepted: bool = matches!(report.verdict, Verdict::Proved | Verdict::Bounded);
    if !is_accepted || pair.source.trusts_callees || !link::has_changed_callee(pair) {
        return report;
    }
    // That took a changed callee to do the same in both. One callee may have many callers, so each looks only briefly.
    let brief: Budget = budget.slice(budget.left() / 4);
    // `Limit::SetAside` is a counterexample which an assumption may excuse.
    let has_seen_violation = |own: &Report| own.limit == Some(Limit::SetAside);
    environments::of(pair, options.vscale)
        .conclude(|pair| climb(&Linked::new(pair, Follow::Binding), brief.clone()))
        .filter(|own| {
            matches!(own.verdict, Verdict::Proved | Verdict::Refuted | Verdict::Conflict) || has_seen_violation(own)
        })
        .unwrap_or(report)
}

fn check_pair(case: &Case, pair: &Pair, options: &Options, programs: &Programs, budget: Budget) -> Report {
    let one_way = |pair: &Pair, budget: Budget| check_one_way(case, pair, options, programs, &budget);
    if !options.both_ways {
        return one_way(pair, budget);
    }
    let forward: Report = one_way(pair, budget.slice(budget.left() / 2));
    let backward: Report = one_way(&pair.reversed(), budget);
    let weight =
        |report: &Report| (verdict::precedence(report.verdict.exit_status()), report.verdict.doubt(), report.vacuous);
    let shown: Direction = if weight(&backward) > weight(&forward) { Direction::Backward } else { Direction::Forward };
    let directions = Some(Directions { forward: forward.verdict, backward: backward.verdict, shown });
    let (mut report, other) = if shown == Direction::Forward { (forward, backward) } else { (backward, forward) };
    let has_assumptions: bool = matches!(report.verdict, Verdict::Proved | Verdict::Bounded);
    let assumptions: Vec<String> = if has_assumptions { other.assumptions } else { Vec::new() };
    report.vacuous |= other.vacuous;
    report.known_findings = report.known_findings.max(other.known_findings);
    for (own, others) in [
        (&mut report.findings, other.findings),
        (&mut report.warnings, other.warnings),
        (&mut report.assumptions, assumptions),
    ] {
        let new: Vec<String> = others.into_iter().filter(|line| !own.contains(line)).collect();
        own.extend(new);
    }
    Report { directions, ..report }
}
