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
use crate::tools::builds::record::{Listings, Location, RootCause};
use crate::tools::builds::{Category, Record, build_digest, digest, root_cause};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone)]
pub struct Checker {
    pub options: Options,
    cache: Option<Cache>,
}

/// What one check finds, in the form that is cached. The root cause is a part of it because it
/// cannot be found again from the JSON of a report.
#[derive(Serialize, Deserialize)]
struct Answer {
    #[serde(flatten)]
    report: Report,
    root_cause: Option<RootCause>,
    /// The locations of the root cause in the source and the target, which its JSON leaves out.
    locations: [Option<Location>; 2],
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

impl Checker {
    pub fn new(options: &Options, cache: Option<PathBuf>) -> Checker {
        Checker {
            options: Options {
                threads: 1,
                vacuity: Vacuity::Fails,
                lockstep_first: true,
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
        fn bodies(pair: &Pair) -> [Vec<&Function>; 2] {
            [
                pair.source_module.with_callees(&pair.source),
                pair.target_module.with_callees(&pair.target),
            ]
        }
        let callers = case.callers().map(|callers| {
            let bodies = Vec::from_iter(callers.pairs.iter().map(bodies));
            (bodies, &callers.changed_locals, callers.may_rely_on_callers)
        });
        Some(digest(&(
            self.digest(),
            bodies(case.pair()?),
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
        let stored = cache.store(key, &answer);
        if let Err(error) = stored
            && answer.report.verdict != Verdict::Error
        {
            answer.report.warnings.push(error.to_string());
        }
        answer
    }

    pub fn check(&self, case: &Case) -> Record {
        let answer = self.answer(case);
        let mut record = Record::from(answer.report);
        let (Some(found), Some(pair)) = (&record.report.counterexample, case.pair()) else {
            return record;
        };
        if passes_different_allocas(found) {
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
fn passes_different_allocas(found: &Counterexample) -> bool {
    /// A counterexample holds an argument only as text. `ptr &%a+4` points into the alloca `%a`.
    fn alloca_of(argument: &str) -> Option<&str> {
        argument.strip_prefix("ptr &%")?.split('+').next()
    }
    let calls_only_by = |side: MadeBy| {
        let calls = found.scene.iter().flat_map(|scene| &scene.calls);
        calls.filter(move |call| call.made_by == side)
    };
    let differ = |src: &Call, tgt: &Call| {
        let mut arguments = src
            .invocation
            .arguments
            .iter()
            .zip(&tgt.invocation.arguments);
        src.invocation.callee == tgt.invocation.callee
            && arguments.any(|(src, tgt)| {
                alloca_of(src)
                    .zip(alloca_of(tgt))
                    .is_some_and(|(src, tgt)| src != tgt)
            })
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
