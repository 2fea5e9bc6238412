//! What an earlier run has found, as far as that decides whether a result is new.

use super::shelf::{Damage, Shelf};
use super::{Category, Record, buckets, digest};
use std::path::Path;

#[derive(Default)]
pub struct Baseline(rustc_hash::FxHashSet<u128>);

/// A function that was undecided is no news if it is undecided in another way. An error always is.
fn finding(record: &Record) -> Option<u128> {
    let cause: Option<String> = (record.category == Category::Different).then(|| buckets::signature(record));
    (!record.category.passes() && record.category != Category::Error).then(|| digest(&(record.identity(), cause)))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline, Damage> {
        let mut baseline = Baseline::default();
        Shelf::open(path)?.each(|record, _| baseline.0.extend(finding(&record)))?;
        Ok(baseline)
    }

    pub fn has(&self, record: &Record) -> bool {
        finding(record).is_some_and(|own| self.0.contains(&own))
    }
}
