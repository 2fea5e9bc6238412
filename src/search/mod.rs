//! Runs the rungs on a pair, and reconciles what they say.

pub mod artifacts;
mod callees;
mod callers;
mod climb;
mod compiled;
mod confirm;
mod definition_attributes;
mod environments;
#[cfg(test)]
mod float_tests;
pub mod induction;
mod lanewise;
mod linked;
pub mod loops;
mod options;
mod reconcile;
mod scripted;
mod shrink;
mod small_pairs;
pub mod symbolic;
#[cfg(test)]
pub mod tests;
mod undef_reads;

pub use linked::Linked;
pub use options::{Options, Planted};

use crate::frontend::input::{Case, Subject, SymbolChange, Unmade};
use crate::frontend::link::{self, Follow};
use crate::ir::{MAX_LANES, Pair, quoted};
use crate::proof;
use crate::proof::verdict::{self, Direction, Directions, Limit, Report, Verdict};
use crate::rung::clang::Compiled;
use crate::rung::evidence::{Counterexample, Validity};
use crate::runtime::budget::Budget;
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
    let report = match (&case.subject, options.programs()) {
        (Subject::Pair(pair), Ok(programs)) => check_pair(case, pair, options, &programs, budget),
        (Subject::Pair(_), Err(absent)) => unchecked(case, Verdict::Error, absent.to_string()),
        (Subject::Invalid(error), _) => unchecked(case, Verdict::Error, error.to_string()),
        (Subject::Unmade(kind, why), _) => {
            let verdict = match kind {
                Unmade::Error => Verdict::Error,
                Unmade::Unsupported => Verdict::Unsupported,
                Unmade::Missing => Verdict::Missing,
            };
            unchecked(case, verdict, why.clone())
        }
        (
            Subject::Unsupported {
                function,
                construct,
            },
            _,
        ) => unchecked(
            case,
            Verdict::Unsupported,
            format!("@{} has {construct}", quoted(function)),
        ),
        (Subject::OnlyIn { file }, _) => {
            unchecked(case, Verdict::Missing, format!("only {file} defines it"))
        }
        (Subject::Symbol(SymbolChange::Broken { old, new }), _) => {
            refuted(case, Counterexample::of_symbol(old.clone(), new.clone()))
        }
        (Subject::Symbol(SymbolChange::Unclear(why)), _) => {
            unchecked(case, Verdict::Unknown, String::new())
                .undecided(Limit::Surroundings, why.clone())
        }
        (
            Subject::Symbol(SymbolChange::Same | SymbolChange::Refined) | Subject::Discarded(_),
            _,
        ) => {
            let report = unchecked(case, Verdict::Unknown, String::new());
            let why = if let Subject::Discarded(why) = &case.subject {
                Some(why.clone())
            } else {
                None
            };
            let concluded =
                proof::by_symbols(case).map(|proof| proof::conclude(proof, report.clone(), None));
            Report {
                reason: why,
                ..concluded.unwrap_or(report)
            }
        }
        (Subject::SignatureChanged { old, new }, _) => unchecked(
            case,
            Verdict::Missing,
            format!("its signature changed from `{old}` to `{new}`"),
        ),
    };
    Report {
        millis: start.elapsed().as_millis() as u64,
        ..report
    }
}

/// Compiles the module that these cases share ahead of their checks, whose time it then does not take. Returns false
/// if the `clang` rung was asked for and declines it.
pub fn precompile(cases: &[Case], options: &Options) -> bool {
    let (program, pair) = (
        options.programs().ok().and_then(|own| own.clang),
        cases.iter().find_map(Case::pair),
    );
    program.zip(pair).is_none_or(|(program, pair)| {
        Compiled::new(
            &program,
            &options.build_cache,
            pair,
            &Budget::of_time(LONGEST_COMPILATION),
        )
        .is_ok()
    })
}

/// How the pair stands for each value of the arguments at these places, by [`Model::tabulate`](crate::rung::model::Model).
pub fn tabulate(
    pair: &Pair,
    parameters: &[usize],
    options: &Options,
    budget: &Budget,
) -> Option<Vec<Validity>> {
    let linked = Linked::of(pair);
    let is_plain = proof::against_refutation(&linked.pair).is_none()
        && environments::of(pair, 2).each.len() == 1;
    let lanes: Vec<usize> = pair
        .source
        .parameter_lanes()
        .map(|(_, lanes)| lanes.start)
        .collect();
    let lanes: Vec<usize> = parameters.iter().map(|at| lanes[*at]).collect();
    is_plain.then(|| linked.model(options).tabulate(&lanes, budget))?
}

/// The pass of two identical functions in the same surroundings, with no rung run.
pub fn by_identity(case: &Case) -> Option<Report> {
    let report = proof::conclude(
        proof::by_identity(case.pair()?)?,
        unchecked(case, Verdict::Unknown, String::new()),
        None,
    );
    (report.verdict == Verdict::Proved).then_some(report)
}

fn refuted(case: &Case, found: Counterexample) -> Report {
    Report {
        reason: None,
        counterexample: Some(found),
        ..unchecked(case, Verdict::Refuted, String::new())
    }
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
        derivation: None,
        rests_on: case.rests_on.clone(),
        iterations: None,
        invariants: Vec::new(),
        vacuous: false,
        identical: case.is_identical(),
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

fn check_one_way(
    case: &Case,
    pair: &Pair,
    options: &Options,
    programs: &Programs,
    budget: &Budget,
) -> Report {
    if let Some(found) = definition_attributes::other_float_abi(pair) {
        return refuted(case, found);
    } else if let Some(found) =
        definition_attributes::false_speculatable(pair, options, budget.slice(budget.left() / 4))
    {
        let Report {
            counterexample,
            rungs,
            decided_by,
            ..
        } = found;
        let blank = unchecked(case, Verdict::Refuted, String::new());
        return Report {
            reason: None,
            counterexample,
            rungs,
            decided_by,
            ..blank
        };
    }
    let mut states = environments::of(pair, options.vscale);
    if options.trust_identity && pair.source.is_identical_to(&pair.target) {
        states.each.truncate(1);
        states.gap = None;
    }
    let climb = |linked: &Linked, budget: Budget| {
        Climb::new(linked, options, budget)
            .run(programs)
            .reconcile(unchecked(case, Verdict::Unknown, String::new()))
    };
    let Some(report) = states.check_each(|pair| callees::check(pair, budget, climb)) else {
        let reason = format!("at the least vscale a vector is past the limit of {MAX_LANES} lanes");
        return unchecked(case, Verdict::Unsupported, reason);
    };
    let is_accepted = matches!(report.verdict, Verdict::Proved | Verdict::Bounded);
    if !is_accepted || pair.source.callees_have_results || !link::has_changed_callee(pair) {
        return report;
    }
    // That rests on the result for a changed callee, which whoever asked for this one pair may not look at. One callee
    // may have many callers, so each looks only briefly for a difference that comes from it.
    let brief = budget.slice(budget.left() / 4);
    environments::of(pair, options.vscale)
        .check_each(|pair| climb(&Linked::new(pair, Follow::Binding), brief.clone()))
        .filter(|followed| matches!(followed.verdict, Verdict::Refuted | Verdict::Conflict))
        .unwrap_or(report)
}

fn check_pair(
    case: &Case,
    pair: &Pair,
    options: &Options,
    programs: &Programs,
    budget: Budget,
) -> Report {
    let one_way =
        |pair: &Pair, budget: Budget| check_one_way(case, pair, options, programs, &budget);
    if !options.both_ways {
        let report = one_way(pair, budget.clone());
        return match case.callers() {
            Some(callers) if report.verdict == Verdict::Refuted => {
                callers::judge(callers, report, options, &budget)
            }
            _ => report,
        };
    }
    let forward = one_way(pair, budget.slice(budget.left() / 2));
    let backward = one_way(&pair.reversed(), budget);
    let weight = |report: &Report| {
        (
            verdict::precedence(report.verdict.exit_status()),
            report.verdict.uncertainty(),
            report.vacuous,
        )
    };
    let shown = if weight(&backward) > weight(&forward) {
        Direction::Backward
    } else {
        Direction::Forward
    };
    let directions = Some(Directions {
        forward: forward.verdict,
        backward: backward.verdict,
        shown,
    });
    let both = proof::by_split(&[&forward, &backward]);
    let (mut report, other) = if shown == Direction::Forward {
        (forward, backward)
    } else {
        (backward, forward)
    };
    if let Some(both) = both {
        report = Report {
            vacuous: report.vacuous,
            ..proof::conclude(both, report, None)
        };
    }
    let has_assumptions = matches!(report.verdict, Verdict::Proved | Verdict::Bounded);
    let assumptions = if has_assumptions {
        other.assumptions
    } else {
        Vec::new()
    };
    report.vacuous |= other.vacuous;
    report.known_findings = report.known_findings.max(other.known_findings);
    for (own, others) in [
        (&mut report.findings, other.findings),
        (&mut report.warnings, other.warnings),
        (&mut report.assumptions, assumptions),
    ] {
        let new: Vec<String> = others
            .into_iter()
            .filter(|line| !own.contains(line))
            .collect();
        own.extend(new);
    }
    Report {
        directions,
        ..report
    }
}
