//! Joins the shards of a run, and checks that they make up a whole one.

use super::reader::{EmptyShard, ResultReader, Span, StoreError, io_error, parse};
use crate::tools::builds::record::Identity;
use crate::tools::builds::shard::Shard;
use crate::tools::builds::{Record, digest};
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
    MissingShard(Shard),
    #[error(
        "{module} has {size} functions, and the files have results for {found}; \
         a shard is absent or unfinished"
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
struct ModuleCoverage {
    file: String,
    inputs: BTreeSet<String>,
    size: usize,
    /// The digest of the [`Identity`] of each of its records.
    found: FxHashSet<u128>,
}

/// The lines of one shard, or of a run without shards.
#[derive(Default)]
struct ShardCoverage {
    lines: usize,
    run_size: Option<usize>,
}

/// Collects what is needed to tell whether some records make up a whole run.
#[derive(Default)]
pub struct Coverage {
    modules: BTreeMap<String, ModuleCoverage>,
    shards: BTreeMap<Option<Shard>, ShardCoverage>,
    /// The digest of the options, with the number of shards.
    runs: BTreeSet<(String, Option<u32>)>,
    builds: BTreeSet<String>,
    module_lists: BTreeSet<String>,
    /// Releases without `modules_digest` stored a shard without results as a blank line, so beside
    /// their records each of these files accounts for one absent shard. A file of no bytes does not.
    blank_files: BTreeSet<PathBuf>,
}

impl Coverage {
    pub fn add(&mut self, record: Record) {
        let identity = digest(&record.identity());
        let coverage = self.shards.entry(record.shard).or_default();
        coverage.lines += 1;
        coverage.run_size = coverage.run_size.max(record.run_size);
        self.builds.insert(record.build);
        self.module_lists.extend(record.modules_digest);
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

    fn add_empty(&mut self, line: EmptyShard) {
        let shard = line.empty_shard;
        let coverage = self.shards.entry(Some(shard)).or_default();
        coverage.run_size.get_or_insert(0);
        self.builds.insert(line.build_digest);
        self.module_lists.insert(line.modules_digest);
        self.runs.insert((line.run_digest, Some(shard.of)));
    }

    /// The first sign that results are absent.
    fn gap(&self) -> Option<Mismatch> {
        let of = self
            .shards
            .keys()
            .flatten()
            .next()
            .map_or(0, |shard| shard.of);
        let all = (1..=of).map(|number| Shard { number, of });
        let mut absent = all.filter(|shard| !self.shards.contains_key(&Some(*shard)));
        let excused = if self.module_lists.is_empty() {
            self.blank_files.len()
        } else {
            0
        };
        if let Some(shard) = absent.nth(excused) {
            return Some(Mismatch::MissingShard(shard));
        }
        let is_incomplete = |module: &&ModuleCoverage| module.found.len() < module.size;
        if let Some(module) = self.modules.values().find(is_incomplete) {
            return Some(Mismatch::Incomplete {
                module: module.file.clone(),
                size: module.size,
                found: module.found.len(),
            });
        }
        // Only a build of rungs that writes `build_digest` is known to write `run_size` too.
        let needs_size = !self.builds.contains("");
        let is_short = |coverage: &ShardCoverage| {
            coverage
                .run_size
                .map_or(needs_size, |size| coverage.lines < size)
        };
        let (shard, _) = self
            .shards
            .iter()
            .find(|(_, coverage)| is_short(coverage))?;
        Some(shard.map_or(Mismatch::CutShort, Mismatch::ShardCutShort))
    }

    /// Why the records are not one whole run. Only the first mismatch of each kind is listed.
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
        } else if self.module_lists.len() > 1 {
            mismatches.push(Mismatch::Inputs("modules".into()));
        }
        mismatches
    }
}

/// The records of several files, sorted by identity. Of two with one identity, the later counts.
#[derive(Default)]
pub struct Merged {
    readers: Vec<ResultReader>,
    /// For each record, the index of its file's reader and its place in that file.
    places: BTreeMap<Identity, (usize, Span)>,
    pub coverage: Coverage,
}

impl Merged {
    pub fn of(paths: &[PathBuf]) -> Result<Merged, StoreError> {
        let mut merged = Merged::default();
        for path in paths {
            let reader = ResultReader::open(path)?;
            let mut is_empty = true;
            reader.for_each(|record, span| {
                is_empty = false;
                merged
                    .places
                    .insert(record.identity(), (merged.readers.len(), span));
                merged.coverage.add(record);
            })?;
            if is_empty {
                let content = std::fs::read(path).map_err(io_error(path))?;
                if let Ok(line) = parse(&content) {
                    merged.coverage.add_empty(line);
                } else if !content.is_empty() {
                    // A file that is named twice still stands for one shard.
                    let file = path.canonicalize().map_err(io_error(path))?;
                    merged.coverage.blank_files.insert(file);
                }
            }
            merged.readers.push(reader);
        }
        Ok(merged)
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record, StoreError>> {
        self.places
            .values()
            .map(|(at, span)| self.readers[*at].record(*span))
    }
}
