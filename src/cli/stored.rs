//! `rungs merge` and `rungs report`, which work on stored results.

use super::Failure;
use super::ledger::{Ledger, Outputs, Sorter, Sorting, create, unwritable};
use crate::release::Record;
use crate::release::journal::{Shelf, Span};
use crate::release::record::Identity;
use crate::release::survey::Shard;
use crate::report::release::html::Page;
use clap::Args;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Args)]
#[command(mut_arg("format", |format| format.default_value("json")))]
pub struct Merge {
    /// The results of each shard, as lines of JSON
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(Args)]
pub struct Report {
    /// The results of each run, as lines of JSON, the oldest first
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The page to write
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
    #[command(flatten)]
    sorting: Sorting,
}

#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("the files are not of one run: their options, or their numbers of shards, differ")]
    Runs,
    #[error("the shards were not given the same `{0}`")]
    Inputs(String),
    #[error("no file has the results of shard {0}")]
    Absent(Shard),
}

impl Merge {
    pub fn run(self) -> Result<u8, Failure> {
        let shelves: Vec<Shelf> = self.files.iter().map(|own| Shelf::open(own)).collect::<Result<_, _>>()?;
        let mut places: BTreeMap<Identity, (usize, Span)> = BTreeMap::new();
        let (mut runs, mut shards): (BTreeSet<String>, BTreeSet<Shard>) = Default::default();
        let (mut inputs, mut uneven): (BTreeMap<String, String>, Option<String>) = Default::default();
        let mut empty: usize = 0;
        for (at, shelf) in shelves.iter().enumerate() {
            let mut is_empty: bool = true;
            shelf.each(|record, span| {
                is_empty = false;
                places.entry(record.identity()).or_insert((at, span));
                shards.extend(record.shard.and_then(|own| own.parse::<Shard>().ok()));
                if !record.report.name.is_empty()
                    && *inputs.entry(record.module.clone()).or_insert(record.input.clone()) != record.input
                {
                    uneven = Some(if record.module.is_empty() { record.report.file } else { record.module });
                }
                runs.insert(record.run);
            })?;
            empty += usize::from(is_empty);
        }
        let mut ledger = Ledger::new(self.outputs, true)?;
        let of: u32 = shards.first().map_or(0, |own| own.of);
        if runs.len() > 1 || shards.iter().any(|own| own.of != of) {
            return Err(Mismatch::Runs.into());
        }
        let records = || places.values().map(|(at, span)| shelves[*at].record(*span));
        records().try_for_each(|own| Ok::<(), Failure>(ledger.enter(&mut own?, 0)?))?;
        // A shard may have had no function, and its file then does not say which it is.
        let absent = (1..=of).map(|number| Shard { number, of }).filter(|own| !shards.contains(own)).nth(empty);
        for mismatch in absent.map(Mismatch::Absent).into_iter().chain(uneven.map(Mismatch::Inputs)) {
            ledger.fail(Failure::from(mismatch).report(&ledger.terminal));
        }
        ledger.close("")?;
        ledger.write_reports("all shards", records)?;
        Ok(ledger.status)
    }
}

impl Report {
    pub fn run(self) -> Result<u8, Failure> {
        let shelves: Vec<Shelf> = self.files.iter().map(|own| Shelf::open(own)).collect::<Result<_, _>>()?;
        let mut spans: Vec<Vec<Span>> = vec![Vec::new(); shelves.len()];
        shelves.iter().zip(&mut spans).try_for_each(|(shelf, own)| shelf.each(|_: Record, span| own.push(span)))?;
        let (sorter, failed): (Sorter, _) = (self.sorting.prepare(true)?, unwritable(&self.html));
        let mut page = Page::start(create(&self.html)?).map_err(&failed)?;
        for ((shelf, spans), path) in shelves.iter().zip(spans).zip(&self.files) {
            page.begin_run(&path.display().to_string()).map_err(&failed)?;
            spans.into_iter().try_for_each(|own| sorter.add_to_page(&mut page, shelf.record(own)?).map_err(&failed))?;
        }
        page.finish().map(|()| 0).map_err(&failed)
    }
}
