//! What an earlier run has found, as far as that decides whether a result is new.

use super::result_reader::{Damage, Shelf};
use super::{Category, Record, buckets, digest};
use crate::rung::evidence::Kind;
use rustc_hash::FxHashMap;
use std::path::Path;

/// How many times each finding was made, in one function.
#[derive(Default)]
pub struct Baseline(FxHashMap<u128, usize>);

/// A function that was undecided is no news if it is undecided in another way. An error always is.
fn key(function: &Record, finding: &Record) -> Option<u128> {
    let what = match (finding.category, &finding.report.counterexample) {
        (Category::Error, _) => return None,
        (category, _) if category.passes() => return None,
        (_, Some(found)) if found.kind == Kind::Symbol => digest(&(&found.source, &found.target)),
        (Category::Different, _) => digest(&buckets::signature(finding)),
        // What a known difference may hide is itself known only while neither function changes.
        _ => digest(&finding.listings),
    };
    Some(digest(&(function.identity(), what)))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline, Damage> {
        let mut baseline = Baseline::default();
        Shelf::open(path)?.each(|record, _| {
            let findings = || [&record].into_iter().chain(&record.further);
            let listings = findings().filter_map(|finding| finding.listings.as_ref());
            let unchanged =
                listings.map(|listings| digest(&(record.identity(), digest(&Some(listings)))));
            for found in findings()
                .filter_map(|finding| key(&record, finding))
                .chain(unchanged)
            {
                *baseline.0.entry(found).or_default() += 1;
            }
        })?;
        Ok(baseline)
    }

    /// Marks each finding of a record that the baseline has. Two differences of one kind need two there.
    pub fn mark(&self, record: &mut Record) {
        let mut seen: FxHashMap<u128, usize> = FxHashMap::default();
        let mut is_known = |finding: &Record| {
            let Some(found) = key(record, finding) else {
                return false;
            };
            let earlier = seen.entry(found).or_default();
            *earlier += usize::from(finding.category == Category::Different);
            self.0.get(&found).is_some_and(|known| known >= earlier)
        };
        let marks: Vec<bool> = [&*record]
            .into_iter()
            .chain(&record.further)
            .map(&mut is_known)
            .collect();
        record.in_baseline = marks[0];
        record
            .further
            .iter_mut()
            .zip(&marks[1..])
            .for_each(|(finding, is_known)| finding.in_baseline = *is_known);
    }
}
