//! Recognises the findings that an earlier run has already made.

use super::buckets;
use crate::rung::evidence::Kind;
use crate::tools::builds::stored::reader::{ResultReader, StoreError};
use crate::tools::builds::{Category, Record, digest};
use rustc_hash::FxHashMap;
use std::path::Path;

#[derive(Default)]
pub struct Baseline {
    /// How many times the earlier run made each finding, by its [`key`].
    counts: FxHashMap<u128, usize>,
}

/// Identifies a finding in a function from one run to the next. An undecided function stays known
/// even if the reason changes. An error is never known, and a pass need not be.
fn key(function: &Record, finding: &Record) -> Option<u128> {
    let what = match (finding.category, &finding.report.counterexample) {
        (Category::Error, _) => return None,
        (category, _) if category.passes() => return None,
        (_, Some(found)) if found.kind == Kind::Symbol => digest(&(&found.source, &found.target)),
        (Category::Different, _) => digest(&buckets::signature(finding)),
        // What a known difference may mask counts as known only while neither function changes.
        _ => digest(&finding.listings),
    };
    Some(digest(&(function.identity(), what)))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline, StoreError> {
        let mut counts = FxHashMap::default();
        ResultReader::open(path)?.for_each(|record, _| {
            for finding in record.findings() {
                if let Some(key) = key(&record, finding) {
                    *counts.entry(key).or_default() += 1;
                }
                // An undecided finding about the same two functions is known too.
                if finding.listings.is_some() {
                    let key = digest(&(record.identity(), digest(&finding.listings)));
                    *counts.entry(key).or_default() += 1;
                }
            }
        })?;
        Ok(Baseline { counts })
    }

    /// Marks each finding of a record that is in the baseline. If the record has two differences
    /// with one key, the second is marked only if the baseline has two as well.
    pub fn mark(&self, record: &mut Record) {
        let mut differences: FxHashMap<u128, usize> = FxHashMap::default();
        let is_known = |finding: &Record| {
            let Some(key) = key(record, finding) else {
                return false;
            };
            let so_far = differences.entry(key).or_default();
            *so_far += usize::from(finding.category == Category::Different);
            self.counts.get(&key).is_some_and(|known| known >= so_far)
        };
        let marks: Vec<_> = record.findings().map(is_known).collect();
        record.in_baseline = marks[0];
        for (finding, is_known) in record.further.iter_mut().zip(&marks[1..]) {
            finding.in_baseline = *is_known;
        }
    }
}
