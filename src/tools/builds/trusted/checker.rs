//! Checks one function against another version of it, through the cache, and joins such results.

use crate::frontend::input::Case;
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::{self, Limit, Report, Verdict};
use crate::proof::{self, Proof, Vacuity};
use crate::rung::evidence::scene::{Call, MadeBy};
use crate::rung::evidence::{Counterexample, Undef};
use crate::runtime::cache::Cache;
use crate::search;
use crate::tools::builds::record::Listings;
use crate::tools::builds::{Category, Record, build_digest, digest};
use crate::tools::root_cause;
use crate::tools::root_cause::{Location, RootCause};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone)]
pub struct Checker {
    pub options: Options,
    cache: Option<Cache>,
}

/// What one check finds, in the form that is cached. The fields beside the report are stored
/// because they cannot be found again from its JSON.
#[derive(Serialize, Deserialize)]
struct Answer {
    #[serde(flatten)]
    report: Report,
    root_cause: Option<RootCause>,
    /// The locations of the root cause in the source and the target, which its JSON leaves out.
    locations: [Option<Location>; 2],
    /// What [`passes_different_allocas`] says of the counterexample.
    passes_different_allocas: bool,
}

impl Answer {
    fn new(report: Report, case: &Case) -> Answer {
        let root_cause = match (&report.counterexample, case.pair()) {
            (Some(found), Some(pair)) => root_cause::find(found, pair),
            _ => None,
        };
        let locations = root_cause
            .as_ref()
            .map(RootCause::locations)
            .unwrap_or_default();
        Answer {
            passes_different_allocas: report
                .counterexample
                .as_ref()
                .is_some_and(passes_different_allocas),
            report,
            root_cause,
            locations,
        }
    }

    /// Restores what the cache does not keep, and what its key does not cover.
    fn restored(mut self, case: &Case) -> Answer {
        self.report.file.clone_from(&case.file);
        self.report.target_file.clone_from(&case.target_file);
        self.report.rests_on.clone_from(&case.rests_on);
        if let Some(cause) = &mut self.root_cause {
            cause.set_locations(self.locations);
        }
        self
    }
}

/// Each function of a pair with its callees, which is all that a check of the pair reads.
pub fn with_callees(pair: &Pair) -> [Vec<&Function>; 2] {
    [
        pair.source_module.with_callees(&pair.source),
        pair.target_module.with_callees(&pair.target),
    ]
}

impl Checker {
    pub fn new(options: &Options, cache: Option<PathBuf>) -> Checker {
        Checker {
            options: Options {
                threads: 1,
                vacuity: Vacuity::Fails,

                ..options.clone()
            },
            cache: cache.map(Cache::new),
        }
    }

    pub fn without_undef(&self) -> Checker {
        let mut checker = self.clone();
        checker.options.undef = Undef::None;
        checker
    }

    /// The same checker, with its timeout and its budget multiplied by a fraction.
    pub fn scaled(&self, numerator: u32, denominator: u32) -> Checker {
        let mut checker = self.clone();
        let options = &mut checker.options;
        options.timeout = options.timeout.saturating_mul(numerator) / denominator;
        if let Some(steps) = &mut options.budget {
            *steps = steps.saturating_mul(numerator.into()) / u64::from(denominator);
        }
        checker
    }

    /// A digest of everything that a verdict depends on, except the functions.
    pub fn digest(&self) -> u128 {
        let Options {
            rungs,
            undef,
            timeout,
            budget,
            unroll,
            vscale,
            simplify,
            clang,
            alive_tv,
            ..
        } = &self.options;
        let settings = format!("{rungs:?} {undef:?} {clang:?} {alive_tv:?}");
        digest(&(
            build_digest(),
            settings,
            timeout,
            budget,
            unroll,
            vscale,
            simplify,
        ))
    }

    /// Covers the options, both functions, their callees, and the callers that the check may use.
    fn cache_key(&self, case: &Case) -> Option<u128> {
        let callers = case.callers().map(|callers| {
            let bodies = Vec::from_iter(callers.pairs.iter().map(with_callees));
            (bodies, &callers.changed_locals, callers.may_rely_on_callers)
        });
        Some(digest(&(
            self.digest(),
            with_callees(case.pair()?),
            callers,
            case.is_rewritten,
        )))
    }

    fn answer(&self, case: &Case) -> Answer {
        if let Some(report) = proof::check_identity(case) {
            return Answer::new(report, case);
        }
        let check = || Answer::new(search::check(case, &self.options), case);
        let Some(cache) = &self.cache else {
            return check();
        };
        let Some(key) = self.cache_key(case) else {
            return check();
        };
        if let Some(cached) = cache.load::<Answer>(key) {
            return cached.restored(case);
        }
        let mut answer = check();
        // An error may have a cause that the key does not cover, such as a program that has failed.
        if answer.report.verdict != Verdict::Error
            && let Err(error) = cache.store(key, &answer)
        {
            answer.report.warnings.push(error.to_string());
        }
        answer
    }

    pub fn check(&self, case: &Case) -> Record {
        let case = &*case.resolved();
        let answer = self.answer(case);
        let mut record = Record::from(answer.report);
        let (Some(_), Some(pair)) = (&record.report.counterexample, case.pair()) else {
            return record;
        };
        if answer.passes_different_allocas {
            let reason =
                "the two pass a callee different variables, which rungs may have paired wrongly";
            return record.undecided(Limit::World, reason.into());
        }
        record.root_cause = answer.root_cause;
        if let Some(cause) = &mut record.root_cause {
            root_cause::add_lines(cause, pair);
        }
        record.listings = Some(Listings {
            source: pair.source.listing(),
            target: pair.target.listing(),
        });
        record.refuted = Some(case.clone().into());
        record
    }
}

/// Whether the two runs give one callee pointers into different allocas. Inlining leaves many
/// unnamed allocas that look alike, and their pairing is only a guess, so this refutes nothing.
///
/// `found` must come from a check in this process, and not from JSON.
fn passes_different_allocas(found: &Counterexample) -> bool {
    let calls_only_by = |side: MadeBy| {
        let calls = found.scene.iter().flat_map(|scene| &scene.calls);
        calls.filter(move |call| call.made_by == side)
    };
    let differ = |src: &Call, tgt: &Call| {
        let mut locals = src.invocation.locals.iter().zip(&tgt.invocation.locals);
        src.invocation.callee == tgt.invocation.callee
            && locals.any(|both| matches!(both, (Some(src), Some(tgt)) if src != tgt))
    };
    calls_only_by(MadeBy::Source)
        .any(|src| calls_only_by(MadeBy::Target).any(|tgt| differ(src, tgt)))
}

fn union(first: &[String], second: &[String]) -> Vec<String> {
    let all: IndexSet<_> = first.iter().chain(second).collect();
    all.into_iter().cloned().collect()
}

/// Joins two results that must both hold. The weaker one stands for both, and `rule` combines
/// them if both are proofs.
pub fn weaker(first: Record, second: Record, rule: fn(&[&Report]) -> Option<Proof>) -> Record {
    let weakness = |record: &Record| {
        let verdict = record.report.verdict;
        (
            verdict::precedence(verdict.exit_status()),
            verdict.uncertainty(),
            !record.report.identical,
            record.category != Category::Discarded,
        )
    };
    let joined = rule(&[&first.report, &second.report]);
    let (mut record, mut stronger) = if weakness(&second) > weakness(&first) {
        (second, first)
    } else {
        (first, second)
    };
    record.report.rests_on = union(&record.report.rests_on, &stronger.report.rests_on);
    if let Some(joined) = joined {
        record.report = proof::conclude(joined, record.report, None);
        record.category = Category::of(&record.report);
    } else if record.category == Category::Bounded {
        record.report.assumptions = union(&record.report.assumptions, &stronger.report.assumptions);
    } else if record.category == Category::Different && !stronger.category.passes() {
        // The difference may be accepted later, and must not then hide the second result.
        let further = std::mem::take(&mut stronger.further);
        record.further.push(stronger);
        record.further.extend(further);
    }
    record
}
