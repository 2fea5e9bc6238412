//! `rungs merge` and `rungs report`, which work on stored results.

use super::Failure;
use super::ledger::{Ledger, Outputs, Sorter, Sorting, create, reserve, unwritable};
use crate::release::Record;
use crate::release::merge::Merged;
use crate::release::shelf::{Shelf, Span};
use crate::report::release::html::Page;
use clap::Args;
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

impl Merge {
    pub fn run(self) -> Result<u8, Failure> {
        let merged = Merged::of(&self.files)?;
        let (mut ledger, mismatches) = (Ledger::new(self.outputs, true, &self.files)?, merged.mismatches());
        merged.records().try_for_each(|own| Ok::<(), Failure>(ledger.enter(&mut own?, 0)?))?;
        for failure in
            mismatches.into_iter().map(Failure::from).chain(ledger.is_empty().then_some(Failure::NothingChecked))
        {
            ledger.fail(failure.report(&ledger.terminal));
        }
        ledger.close("")?;
        ledger.write_reports("all shards", || merged.records())?;
        Ok(ledger.status)
    }
}

impl Report {
    pub fn run(self) -> Result<u8, Failure> {
        let shelves: Vec<Shelf> = self.files.iter().map(|own| Shelf::open(own)).collect::<Result<_, _>>()?;
        let mut spans: Vec<Vec<Span>> = vec![Vec::new(); shelves.len()];
        shelves.iter().zip(&mut spans).try_for_each(|(shelf, own)| shelf.each(|_: Record, span| own.push(span)))?;
        let (sorter, failed): (Sorter, _) = (self.sorting.prepare(true)?, unwritable(&self.html));
        reserve(&self.html, self.files.iter().chain(self.sorting.files()))?;
        let mut page = Page::start(create(&self.html)?).map_err(&failed)?;
        for ((shelf, spans), path) in shelves.iter().zip(spans).zip(&self.files) {
            page.begin_run(&path.display().to_string()).map_err(&failed)?;
            spans.into_iter().try_for_each(|own| sorter.add_to_page(&mut page, shelf.record(own)?).map_err(&failed))?;
        }
        page.finish().map(|()| 0).map_err(&failed)
    }
}
