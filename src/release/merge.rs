//! Joins the shards of a run, and sees whether they make up a whole one.

use super::Record;
use super::record::Identity;
use super::shelf::{Damage, Shelf, Span};
use super::survey::Shard;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("the files are not of one run: their options, or their numbers of shards, differ")]
    Runs,
    #[error("the files are not of one run: different builds of rungs wrote them")]
    Builds,
    #[error("the shards were not given the same {0}")]
    Inputs(String),
    #[error("no file has the results of shard {0}")]
    Absent(Shard),
    #[error("{module} has {size} functions, and the files have results for {found}; a shard is absent or unfinished")]
    Incomplete { module: String, size: usize, found: usize },
}

#[derive(Default)]
struct Module {
    file: String,
    inputs: BTreeSet<String>,
    size: usize,
    found: usize,
}

#[derive(Default)]
pub struct Merged {
    shelves: Vec<Shelf>,
    places: BTreeMap<Identity, (usize, Span)>,
    modules: BTreeMap<String, Module>,
    runs: BTreeSet<(String, Option<u32>)>,
    builds: BTreeSet<String>,
    shards: BTreeSet<Shard>,
    /// A shard may have had no function, and its file is then a blank line. A file of no bytes is no shard's.
    empty_files: usize,
}

impl Merged {
    pub fn of(paths: &[PathBuf]) -> Result<Merged, Damage> {
        let mut merged = Merged::default();
        for path in paths {
            let (shelf, mut is_empty): (Shelf, bool) = (Shelf::open(path)?, true);
            shelf.each(|record, span| {
                is_empty = false;
                merged.add(record, span);
            })?;
            merged.empty_files += usize::from(is_empty && path.metadata().is_ok_and(|own| own.len() > 0));
            merged.shelves.push(shelf);
        }
        Ok(merged)
    }

    fn add(&mut self, record: Record, span: Span) {
        let is_new: bool = self.places.insert(record.identity(), (self.shelves.len(), span)).is_none();
        self.shards.extend(record.shard);
        self.builds.insert(record.build);
        self.runs.insert((record.run, record.shard.map(|own| own.of)));
        if !record.report.name.is_empty() {
            let module: &mut Module = self.modules.entry(record.module).or_default();
            (module.file, module.size, module.found) =
                (record.report.file, record.module_size, module.found + usize::from(is_new));
            module.inputs.insert(record.input);
        }
    }

    /// The first of each kind.
    pub fn mismatches(&self) -> Vec<Mismatch> {
        if self.builds.len() > 1 {
            return vec![Mismatch::Builds];
        }
        if self.runs.len() > 1 {
            return vec![Mismatch::Runs];
        }
        let of: u32 = self.shards.first().map_or(0, |own| own.of);
        let absent =
            (1..=of).map(|number| Shard { number, of }).filter(|own| !self.shards.contains(own)).nth(self.empty_files);
        let uneven =
            self.modules.values().find(|own| own.inputs.len() > 1).map(|own| Mismatch::Inputs(own.file.clone()));
        let short = self.modules.values().find(|own| own.found < own.size);
        let short =
            short.map(|own| Mismatch::Incomplete { module: own.file.clone(), size: own.size, found: own.found });
        absent.map(Mismatch::Absent).or(short).into_iter().chain(uneven).collect()
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record, Damage>> {
        self.places.values().map(|(at, span)| self.shelves[*at].record(*span))
    }
}
