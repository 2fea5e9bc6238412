//! Joins the shards of a run, and sees whether they make up a whole one.

use super::record::Identity;
use super::result_reader::{Damage, Shelf, Span, system};
use super::sharded_run::Shard;
use super::{Record, digest};
use rustc_hash::FxHashSet;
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
    MissingProgram(Shard),
    #[error(
        "{module} has {size} functions, and the files have results for {found}; a shard is absent or unfinished"
    )]
    Incomplete {
        module: String,
        size: usize,
        found: usize,
    },
    #[error("the run of shard {0} did not finish, or lines of its results are lost")]
    ShardCutShort(Shard),
    #[error("the run did not finish, or lines of its results are lost")]
    CutShort,
}

#[derive(Default)]
struct Module {
    file: String,
    inputs: BTreeSet<String>,
    size: usize,
    /// The digest of each identity.
    found: FxHashSet<u128>,
}

/// The lines of one shard, or of a run without shards.
#[derive(Default)]
struct Part {
    lines: usize,
    run_size: Option<usize>,
}

/// Whether some records make up a whole run.
#[derive(Default)]
pub struct Coverage {
    modules: BTreeMap<String, Module>,
    parts: BTreeMap<Option<Shard>, Part>,
    runs: BTreeSet<(String, Option<u32>)>,
    builds: BTreeSet<String>,
    /// A shard may have had no function, and its file is then a blank line. A file of no bytes is no shard's.
    blank_files: BTreeSet<PathBuf>,
}

impl Coverage {
    pub fn add(&mut self, record: Record) {
        let identity = digest(&record.identity());
        let part = self.parts.entry(record.shard).or_default();
        part.lines += 1;
        part.run_size = part.run_size.max(record.run_size);
        self.builds.insert(record.build);
        self.runs
            .insert((record.run, record.shard.map(|shard| shard.of)));
        if !record.report.name.is_empty() {
            let module = self.modules.entry(record.module).or_default();
            module.file = record.report.file;
            module.size = record.module_size;
            module.found.insert(identity);
            module.inputs.insert(record.input);
        }
    }

    /// The first sign that results are absent.
    fn gap(&self) -> Option<Mismatch> {
        let of = self
            .parts
            .keys()
            .flatten()
            .next()
            .map_or(0, |shard| shard.of);
        let shards = (1..=of).map(|number| Shard { number, of });
        if let Some(shard) = shards
            .filter(|shard| !self.parts.contains_key(&Some(*shard)))
            .nth(self.blank_files.len())
        {
            return Some(Mismatch::MissingProgram(shard));
        }
        if let Some(Module {
            file, size, found, ..
        }) = self
            .modules
            .values()
            .find(|module| module.found.len() < module.size)
        {
            return Some(Mismatch::Incomplete {
                module: file.clone(),
                size: *size,
                found: found.len(),
            });
        }
        // Only a build that names itself is known to write `run_size`.
        let needs_size = !self.builds.contains("");
        let is_short = |part: &Part| part.run_size.map_or(needs_size, |size| part.lines < size);
        let (shard, _) = self.parts.iter().find(|(_, part)| is_short(part))?;
        Some(shard.map_or(Mismatch::CutShort, Mismatch::ShardCutShort))
    }

    /// The first of each kind.
    pub fn mismatches(&self) -> Vec<Mismatch> {
        if self.builds.len() > 1 {
            return vec![Mismatch::Builds];
        }
        if self.runs.len() > 1 {
            return vec![Mismatch::Runs];
        }
        let mut mismatches = Vec::from_iter(self.gap());
        if let Some(module) = self.modules.values().find(|module| module.inputs.len() > 1) {
            mismatches.push(Mismatch::Inputs(module.file.clone()));
        }
        mismatches
    }
}

#[derive(Default)]
pub struct Merged {
    shelves: Vec<Shelf>,
    places: BTreeMap<Identity, (usize, Span)>,
    pub coverage: Coverage,
}

impl Merged {
    pub fn of(paths: &[PathBuf]) -> Result<Merged, Damage> {
        let mut merged = Merged::default();
        for path in paths {
            let (shelf, mut is_empty) = (Shelf::open(path)?, true);
            shelf.each(|record, span| {
                is_empty = false;
                merged
                    .places
                    .insert(record.identity(), (merged.shelves.len(), span));
                merged.coverage.add(record);
            })?;
            if is_empty && path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
                // A file that is named twice still stands for one shard.
                merged
                    .coverage
                    .blank_files
                    .insert(path.canonicalize().map_err(system(path))?);
            }
            merged.shelves.push(shelf);
        }
        Ok(merged)
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record, Damage>> {
        self.places
            .values()
            .map(|(at, span)| self.shelves[*at].record(*span))
    }
}
