//! One check of one function against another version, through the cache.

use super::promises::Stripped;
use super::record::Listings;
use super::{Record, cause, digest};
use crate::input::{Case, Versions};
use crate::ir::Pair;
use crate::ladder::{self, Options};
use crate::verdict::picture::{Call, MadeBy};
use crate::verdict::{Counterexample, Limit, Report, Verdict};
use std::path::PathBuf;

#[derive(Clone)]
pub struct Checker {
    pub options: Options,
    pub cache: Option<PathBuf>,
}

impl Checker {
    /// With a share of the time or the steps.
    pub fn with_share(&self, times: u32, over: u32) -> Checker {
        let budget = self.options.budget.map(|steps| steps.saturating_mul(times.into()) / u64::from(over));
        let timeout = self.options.timeout.saturating_mul(times) / over;
        Checker { options: Options { budget, timeout, ..self.options.clone() }, cache: self.cache.clone() }
    }

    /// All that a verdict depends on, but for the functions.
    pub fn digest(&self) -> u128 {
        let Options { rungs, undef, timeout, budget, unroll, vscale, simplify, clang, alive_tv, .. } = &self.options;
        let settings: String = format!("{rungs:?} {undef:?} {clang:?} {alive_tv:?}");
        digest(&(super::build_digest(), settings, timeout, budget, unroll, vscale, simplify))
    }

    fn place_in_cache(&self, pair: &Pair) -> Option<PathBuf> {
        let folder: &PathBuf = self.cache.as_ref()?;
        let bodies = (pair.source_module.with_callees(&pair.source), pair.target_module.with_callees(&pair.target));
        let name: String = format!("{:032x}.json", digest(&(self.digest(), bodies)));
        Some(folder.join(&name[..2]).join(name))
    }

    /// Some of what a target promises is hard to prove and seldom wrong. So that is tried apart and briefly, and is
    /// assumed if that does not settle it.
    fn decide(&self, case: &Case) -> Report {
        let Some(pair) = case.pair() else { return ladder::check(case, &self.options) };
        let plain: Stripped = Stripped::of_header(pair);
        let in_lockstep =
            |own: Stripped| Some((ladder::check_in_lockstep(&case.retargeted(own.target), &self.options)?, own.lost));
        let (report, lost): (Report, Vec<String>) = in_lockstep(plain.clone())
            .or_else(|| in_lockstep(plain.clone().of_offsets()?))
            .unwrap_or_else(|| (ladder::check(&case.retargeted(plain.target), &self.options), plain.lost));
        let mut report = Report { identical: false, ..report };
        if !lost.is_empty() && matches!(report.verdict, Verdict::Proved | Verdict::Bounded) {
            let whole: Report = ladder::check(case, &self.with_share(1, 10).options);
            if whole.verdict.doubt() == 0 || whole.verdict == Verdict::Conflict {
                return whole;
            }
            report.assumptions.push(format!("the target keeps these new promises: {}", lost.join(", ")));
        }
        report
    }

    fn report(&self, case: &Case) -> Report {
        if let Some(report) = ladder::by_identity(case) {
            return report;
        }
        let Some(place) = case.pair().and_then(|pair| self.place_in_cache(pair)) else { return self.decide(case) };
        if let Some(known) = std::fs::read(&place).ok().and_then(|own| serde_json::from_slice::<Report>(&own).ok()) {
            return Report { file: case.file.clone(), target_file: case.target_file.clone(), ..known };
        }
        let mut report: Report = self.decide(case);
        let keep = |report: &Report| -> std::io::Result<()> {
            let folder = place.parent().ok_or(std::io::ErrorKind::InvalidInput)?;
            std::fs::create_dir_all(folder)?;
            let file = tempfile::NamedTempFile::new_in(folder)?;
            std::fs::write(&file, serde_json::to_vec(report)?)?;
            Ok(file.persist(&place).map(drop)?)
        };
        if let (false, Err(cause)) = (report.verdict == Verdict::Error, keep(&report)) {
            report.warnings.push(format!("{} cannot be written: {cause}", place.display()));
        }
        report
    }

    /// `case` is one of `versions`, perhaps with another target.
    pub fn check(&self, versions: &Versions, case: &Case) -> Record {
        let mut record: Record = self.report(case).into();
        if matches!(record.report.verdict, Verdict::Proved | Verdict::Bounded) {
            record.report.assumptions.extend(versions.assumptions(case));
        }
        if let (Some(found), Some(pair)) = (&record.report.counterexample, case.pair()) {
            record.root_cause = cause::find(found, pair);
            record.listings = Some(Listings { source: pair.source.listing(), target: pair.target.listing() });
            if passes_other_locals(found) {
                let reason: &str = "the two pass a callee different variables, which rungs may have paired wrongly";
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
    let made_by = |side: MadeBy| found.scene.iter().flat_map(|own| &own.calls).filter(move |own| own.made_by == side);
    let are_confused = |source: &Call, target: &Call| {
        let mut arguments = source.invocation.arguments.iter().zip(&target.invocation.arguments);
        source.invocation.callee == target.invocation.callee
            && arguments.any(|(source, target)| is_local(source) && is_local(target) && block(source) != block(target))
    };
    made_by(MadeBy::Source).any(|source| made_by(MadeBy::Target).any(|target| are_confused(source, target)))
}

/// Of two answers that are both needed, the one that stands for both. It has the assumptions of each.
pub fn weaker(first: Record, second: Record) -> Record {
    let weight = |own: &Record| {
        let verdict: Verdict = own.report.verdict;
        (crate::verdict::precedence(verdict.exit_status()), verdict.doubt(), !own.report.identical)
    };
    let (mut record, other) = if weight(&second) > weight(&first) { (second, first) } else { (first, second) };
    if matches!(record.report.verdict, Verdict::Proved | Verdict::Bounded) {
        let mut all: indexmap::IndexSet<String> = record.report.assumptions.into_iter().collect();
        all.extend(other.report.assumptions);
        record.report.assumptions = all.into_iter().collect();
    }
    record
}

pub fn is_out_of_time(report: &Report) -> bool {
    matches!(report.limit, Some(Limit::Time | Limit::Steps))
}
