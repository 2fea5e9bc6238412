//! One check of one function against another version, through the cache.

use super::record::Listings;
use super::{Category, Record, cause, digest};
use crate::frontend::input::Case;
use crate::ir::{Function, Pair};
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::proof::{self, Proof, Vacuity};
use crate::rung::evidence::picture::{Call, MadeBy};
use crate::rung::evidence::{Counterexample, Undef};
use crate::search::{self, Options};
use indexmap::IndexSet;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Checker {
    pub options: Options,
    cache: Option<PathBuf>,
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
            cache,
        }
    }

    pub fn without_undef(&self) -> Checker {
        Checker {
            options: Options {
                undef: Undef::None,
                ..self.options.clone()
            },
            cache: self.cache.clone(),
        }
    }

    /// With a share of the time or the steps.
    pub fn with_share(&self, times: u32, over: u32) -> Checker {
        let budget = self
            .options
            .budget
            .map(|steps| steps.saturating_mul(times.into()) / u64::from(over));
        let timeout = self.options.timeout.saturating_mul(times) / over;
        Checker {
            options: Options {
                budget,
                timeout,
                ..self.options.clone()
            },
            cache: self.cache.clone(),
        }
    }

    /// All that a verdict depends on, but for the functions.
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
            super::build_digest(),
            settings,
            timeout,
            budget,
            unroll,
            vscale,
            simplify,
        ))
    }

    fn place_in_cache(&self, case: &Case) -> Option<PathBuf> {
        fn bodies(pair: &Pair) -> [Vec<&Function>; 2] {
            [
                pair.source_module.with_callees(&pair.source),
                pair.target_module.with_callees(&pair.target),
            ]
        }
        let folder = self.cache.as_ref()?;
        let callers = case.callers().map(|callers| {
            (
                Vec::from_iter(callers.pairs.iter().map(bodies)),
                &callers.changed_locals,
                callers.may_narrow,
            )
        });
        let name = format!(
            "{:032x}.json",
            digest(&(
                self.digest(),
                bodies(case.pair()?),
                callers,
                case.is_rewritten
            ))
        );
        Some(folder.join(&name[..2]).join(name))
    }

    fn report(&self, case: &Case) -> Report {
        if let Some(report) = search::by_identity(case) {
            return report;
        }
        let Some(place) = self.place_in_cache(case) else {
            return search::check(case, &self.options);
        };
        if let Some(known) = std::fs::read(&place)
            .ok()
            .and_then(|own| serde_json::from_slice::<Report>(&own).ok())
        {
            let Case {
                file,
                target_file,
                rests_on,
                ..
            } = case.clone();
            return Report {
                file,
                target_file,
                rests_on,
                ..known
            };
        }
        let mut report = search::check(case, &self.options);
        let keep = |report: &Report| -> std::io::Result<()> {
            let folder = place.parent().ok_or(std::io::ErrorKind::InvalidInput)?;
            std::fs::create_dir_all(folder)?;
            let file = tempfile::NamedTempFile::new_in(folder)?;
            std::fs::write(&file, serde_json::to_vec(report)?)?;
            Ok(file.persist(&place).map(drop)?)
        };
        if let (false, Err(cause)) = (report.verdict == Verdict::Error, keep(&report)) {
            report
                .warnings
                .push(format!("{} cannot be written: {cause}", place.display()));
        }
        report
    }

    pub fn check(&self, case: &Case) -> Record {
        let mut record: Record = self.report(case).into();
        if let (Some(found), Some(pair)) = (&record.report.counterexample, case.pair()) {
            record.root_cause = cause::find(found, pair);
            record.listings = Some(Listings {
                source: pair.source.listing(),
                target: pair.target.listing(),
            });
            record.refuted = Some(case.clone().into());
            if passes_other_locals(found) {
                let reason = "the two pass a callee different variables, which rungs may have paired wrongly";
                return record.undecided(Limit::World, reason.into());
            }
        }
        record
    }
}

/// Inlining leaves many nameless variables that are alike, and which stands for which is only a guess.
fn passes_other_locals(found: &Counterexample) -> bool {
    let is_local = |argument: &str| argument.starts_with("ptr &%");
    let block = |argument: &str| argument.split('+').next().map(String::from);
    let made_by = |side: MadeBy| {
        found
            .scene
            .iter()
            .flat_map(|own| &own.calls)
            .filter(move |own| own.made_by == side)
    };
    let are_confused = |source: &Call, target: &Call| {
        let mut arguments = source
            .invocation
            .arguments
            .iter()
            .zip(&target.invocation.arguments);
        source.invocation.callee == target.invocation.callee
            && arguments.any(|(source, target)| {
                is_local(source) && is_local(target) && block(source) != block(target)
            })
    };
    made_by(MadeBy::Source)
        .any(|source| made_by(MadeBy::Target).any(|target| are_confused(source, target)))
}

/// Of two answers that are both needed, the one that stands for both. `rule` joins them if both are proofs.
pub fn weaker(first: Record, second: Record, rule: fn(&[&Report]) -> Option<Proof>) -> Record {
    let weight = |record: &Record| {
        let verdict = record.report.verdict;
        let is_compared = record.category != Category::Discarded;
        (
            crate::proof::verdict::precedence(verdict.exit_status()),
            verdict.uncertainty(),
            !record.report.identical,
            is_compared,
        )
    };
    let joined = rule(&[&first.report, &second.report]);
    let (mut record, mut rest) = if weight(&second) > weight(&first) {
        (second, first)
    } else {
        (first, second)
    };
    let union = |first: &[String], second: &[String]| {
        Vec::from_iter(
            IndexSet::<&String>::from_iter(first.iter().chain(second))
                .into_iter()
                .cloned(),
        )
    };
    record.report.rests_on = union(&record.report.rests_on, &rest.report.rests_on);
    if let Some(joined) = joined {
        record.report = proof::conclude(joined, record.report, None);
        record.category = Category::of(&record.report);
    } else if record.category == Category::Bounded {
        record.report.assumptions = union(&record.report.assumptions, &rest.report.assumptions);
    } else if record.category == Category::Different && !rest.category.passes() {
        let behind = std::mem::take(&mut rest.further);
        record.further.extend([rest].into_iter().chain(behind));
    }
    record
}

pub fn is_out_of_time(report: &Report) -> bool {
    matches!(report.limit, Some(Limit::Time | Limit::Steps))
}
