//! Decides a case: breaks it into the linked pairs that the rungs run, and joins their reports.

use super::conclude::conclude;
use super::linked::Linked;
use super::options::{Options, Programs};
use super::rules::fast_math::{self, Rewriter};
use super::rules::split::{self, Platforms};
use super::rules::{self, callees, callers, definition_attributes, placement};
use super::validation::Validation;
use super::verdict::{self, Limit, Report, Verdict};
use super::{Proof, Setup};
use crate::frontend::input::{Case, Subject, SymbolChange, Unmade};
use crate::frontend::link::{self, Follow};
use crate::ir::{Function, MAX_LANES, Pair, quoted};
use crate::rung::evidence::{Counterexample, Rung, Undef};
use crate::runtime::budget::Budget;
use std::time::Instant;

/// Decides whether the target of a case refines its source.
pub fn check(case: &Case, setup: Setup<'_>, budget: Budget) -> Report {
    let _span = tracing::debug_span!("check", name = %case.name).entered();
    let start = Instant::now();
    let report = check_subject(case, setup, budget);
    tracing::debug!(verdict = %report.verdict, reason = report.reason, "checked");
    Report {
        millis: start.elapsed().as_millis() as u64,
        ..report
    }
}

/// The pass for two identical functions, without running any rung.
pub fn check_identity(case: &Case) -> Option<Report> {
    let proof = rules::by_identity(case.pair()?)?;
    let report = conclude(proof, blank(case), None);
    (report.verdict == Verdict::Proved).then_some(report)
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

/// A report that only names the case.
fn blank(case: &Case) -> Report {
    unchecked(case, Verdict::Unknown, String::new())
}

fn refuted(case: &Case, counterexample: Counterexample) -> Report {
    Report {
        reason: None,
        counterexample: Some(counterexample),
        ..unchecked(case, Verdict::Refuted, String::new())
    }
}

fn check_subject(case: &Case, setup: Setup<'_>, budget: Budget) -> Report {
    let by_symbols = || match rules::by_symbols(case) {
        Some(proof) => conclude(proof, blank(case), None),
        None => blank(case),
    };
    match &case.subject {
        Subject::Pair(pair) if pair.is_machine_code() && setup.options.both_ways => unchecked(
            case,
            Verdict::Error,
            "--both-ways takes IR; for two files of machine code, run again with the files swapped"
                .into(),
        ),
        Subject::Pair(pair) => match setup.options.programs() {
            Ok(programs) => {
                // Code sees some bits in the place of poison or undef, and the source on those bits refines itself on them.
                let on_bits = Options {
                    poison: false,
                    undef: Undef::None,
                    ..setup.options.clone()
                };
                let options = if pair.is_machine_code() {
                    &on_bits
                } else {
                    setup.options
                };
                let checker = PairChecker {
                    case,
                    setup: Setup { options, ..setup },
                    programs,
                };
                checker.check(pair, budget)
            }
            Err(missing) => unchecked(case, Verdict::Error, missing.to_string()),
        },
        Subject::Deferred(_) => check_subject(&case.resolved(), setup, budget),
        Subject::Invalid(error) => unchecked(case, Verdict::Error, error.to_string()),
        Subject::Unmade(kind, reason) => {
            let verdict = match kind {
                Unmade::Error => Verdict::Error,
                Unmade::Unsupported => Verdict::Unsupported,
                Unmade::Missing => Verdict::Missing,
                Unmade::NoSignature => {
                    return blank(case).undecided(Limit::Signature, reason.clone());
                }
            };
            unchecked(case, verdict, reason.clone())
        }
        Subject::Unsupported {
            function,
            construct,
        } => {
            let reason = format!("@{} has {construct}", quoted(function));
            unchecked(case, Verdict::Unsupported, reason)
        }
        Subject::OnlyIn { file } => {
            unchecked(case, Verdict::Missing, format!("only {file} defines it"))
        }
        Subject::SignatureChanged { old, new } => {
            let reason = format!("its signature changed from `{old}` to `{new}`");
            unchecked(case, Verdict::Missing, reason)
        }
        Subject::Symbol(SymbolChange::Broken { old, new }) => {
            refuted(case, Counterexample::of_symbol(old.clone(), new.clone()))
        }
        Subject::Symbol(SymbolChange::Unclear(reason)) => {
            blank(case).undecided(Limit::Surroundings, reason.clone())
        }
        Subject::Symbol(SymbolChange::Same | SymbolChange::Refined) => Report {
            reason: None,
            ..by_symbols()
        },
        Subject::Discarded(reason) => Report {
            reason: Some(reason.clone()),
            ..by_symbols()
        },
    }
}

/// Checks a case that is a pair of functions.
struct PairChecker<'a> {
    case: &'a Case,
    setup: Setup<'a>,
    programs: Programs,
}

impl PairChecker<'_> {
    fn check(&self, pair: &Pair, budget: Budget) -> Report {
        let options = self.setup.options;
        if options.both_ways {
            let share = self.setup.search.shares().forward_direction;
            let forward = self.check_one_direction(pair, &budget.share(share));
            let backward = self.check_one_direction(&pair.reversed(), &budget);
            return split::join_directions(forward, backward);
        }
        let report = self.check_one_direction(pair, &budget);
        match self.case.callers() {
            Some(callers) if report.verdict == Verdict::Refuted => {
                let check_subproblem =
                    &|pair, options: &Options, budget| self.check_subproblem(pair, options, budget);
                callers::reconsider(pair, callers, report, options, &budget, check_subproblem)
            }
            _ => report,
        }
    }

    /// Checks a pair that a rule needs as a premise.
    fn check_subproblem(&self, pair: Pair, options: &Options, budget: Budget) -> Report {
        let setup = Setup {
            options,
            ..self.setup
        };
        check(&Case::of_pair(pair), setup, budget)
    }

    fn check_one_direction(&self, pair: &Pair, budget: &Budget) -> Report {
        if let Some(report) = self.refute_definition_attributes(pair, budget) {
            return report;
        }
        let options = self.setup.options;
        let shares = self.setup.search.shares();
        let mut platforms = Platforms::of(pair, options.vscale);
        if options.trust_identity && pair.source.is_identical_to(&pair.target) {
            platforms.variants.truncate(1);
            platforms.gap = None;
        }
        let validate = |linked: &Linked, budget| self.validate(linked, budget);
        let checked = platforms.check_each(|pair| callees::check(pair, shares, budget, validate));
        let Some(report) = checked else {
            let reason =
                format!("at the least vscale a vector is past the limit of {MAX_LANES} lanes");
            return unchecked(self.case, Verdict::Unsupported, reason);
        };
        let is_accepted = matches!(report.verdict, Verdict::Proved | Verdict::Bounded);
        if !is_accepted || pair.source.callees_have_results || !link::has_changed_callee(pair) {
            return report;
        }
        // The verdict assumes that a changed callee is correct too, and a user who asked about this
        // one pair may never check that callee. So inline it, and look briefly for a difference.
        let budget = budget.share(shares.changed_callee);
        Platforms::of(pair, options.vscale)
            .check_each(|pair| {
                validate(
                    &Linked::new(pair, Follow::ConstrainingCaller),
                    budget.clone(),
                )
            })
            .filter(|inlined| matches!(inlined.verdict, Verdict::Refuted | Verdict::Conflict))
            .unwrap_or(report)
    }

    fn refute_definition_attributes(&self, pair: &Pair, budget: &Budget) -> Option<Report> {
        if let Some(counterexample) = definition_attributes::refute_float_abi(pair) {
            return Some(refuted(self.case, counterexample));
        }
        let refutation = definition_attributes::refute_speculatable(
            pair,
            self.setup.options,
            budget.share(self.setup.search.shares().speculatable),
            &|pair, options, budget| self.check_subproblem(pair, options, budget),
        )?;
        Some(Report {
            rungs: refutation.rungs,
            decided_by: refutation.decided_by,
            ..refuted(self.case, refutation.counterexample?)
        })
    }

    /// Runs the rungs on one linked pair.
    fn validate(&self, linked: &Linked, budget: Budget) -> Report {
        let by_rewrites = self.prove_with_refined_source(linked, &budget);
        let mut validation = Validation::new(linked, self.setup, budget);
        match by_rewrites {
            Some((proof, report)) => validation.accept(proof, report),
            None => self.setup.search.run_rungs(&mut validation),
        }
        validation.finish(&self.programs, blank(self.case))
    }

    /// A proof whose premise has another source, which the source may behave as, with the report on
    /// that premise.
    fn prove_with_refined_source(
        &self,
        linked: &Linked,
        budget: &Budget,
    ) -> Option<(Proof, Report)> {
        let Setup {
            options, search, ..
        } = self.setup;
        if !options.rungs.is_empty() && !options.names(Rung::Smt) {
            return None;
        }
        let share = || budget.share(search.shares().rewritten_source);
        let check_source = |source: Function| {
            let rewritten = linked.with_source(source);
            let mut validation = Validation::new(&rewritten, self.setup, share());
            search.run_rungs(&mut validation);
            // The external rungs are given the pair as it is written.
            validation.finish(
                &Programs {
                    clang: None,
                    alive_tv: None,
                },
                blank(self.case),
            )
        };
        let by_placement = || {
            let report = check_source(placement::placed_source(&linked.pair)?);
            Some((placement::by_placement(&linked.pair, &report)?, report))
        };
        let by_fast_math = || {
            let budget = share();
            let mut rewriter = Rewriter::new(&linked.pair, options.undef != Undef::None, &budget)?;
            search.rewrite_fast_math(&mut rewriter, &budget);
            let report = check_source(rewriter.finish()?);
            Some((fast_math::by_rewrites(&linked.pair, &report)?, report))
        };
        by_placement().or_else(by_fast_math)
    }
}
