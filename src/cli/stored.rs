//! `rungs merge` and `rungs report`, which work on stored results.

use super::Failure;
use super::result_sink::{Outputs, ResultSink, TriageFlags, create, start_reports, unwritable};
use super::terminal::Terminal;
use crate::proof::verdict::Verdict;
use crate::report;
use crate::report::builds::html::Page;
use crate::tools::builds::stored::merge::{Coverage, Merged};
use crate::tools::builds::stored::reader::{ResultReader, Span};
use clap::Args;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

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
    triage: TriageFlags,
}

impl Merge {
    pub fn run(self) -> Result<u8, Failure> {
        self.outputs.start_reports(self.files.iter())?;
        let merged = Merged::of(&self.files)?;
        let mismatches = merged.coverage.mismatches();
        let mut sink = ResultSink::new(self.outputs, true)?;
        for record in merged.records() {
            let mut record = record?;
            // A complete set of shards becomes one run. Otherwise each record keeps the fields that
            // show the gap to the next reader.
            if mismatches.is_empty() {
                record.shard = None;
                record.run_size = None;
                record.modules_digest = None;
            }
            sink.add(&mut record, 0)?;
        }
        if mismatches.is_empty() {
            sink.mark_complete();
        }
        for mismatch in mismatches {
            sink.error(mismatch.into());
        }
        if sink.is_empty() {
            sink.error(Failure::NothingChecked);
        }
        sink.close("")?;
        sink.write_reports("all shards", || merged.records())?;
        Ok(sink.status)
    }
}

/// A file of results, with any reasons why it is not a whole run.
struct StoredRun {
    reader: ResultReader,
    spans: Vec<Span>,
    errors: Vec<String>,
}

impl StoredRun {
    fn read(path: &Path) -> Result<StoredRun, Failure> {
        let reader = ResultReader::open(path)?;
        let mut spans = Vec::new();
        // A file may hold several runs one after another, and each must be whole.
        let mut runs = BTreeMap::<String, Coverage>::new();
        reader.for_each(|record, span| {
            spans.push(span);
            runs.entry(record.run.clone()).or_default().add(record);
        })?;
        let mut errors: Vec<_> = runs
            .values()
            .flat_map(Coverage::mismatches)
            .map(|gap| gap.to_string())
            .collect();
        if spans.is_empty() {
            errors.push("it holds no results".into());
        }
        Ok(StoredRun {
            reader,
            spans,
            errors,
        })
    }
}

impl Report {
    pub fn run(self) -> Result<u8, Failure> {
        let inputs: Vec<_> = self.files.iter().chain(self.triage.files()).collect();
        start_reports(Some(&self.html), None, &inputs)?;
        let runs = self
            .files
            .iter()
            .map(|path| StoredRun::read(path))
            .collect::<Result<Vec<_>, _>>()?;
        let triage = self.triage.prepare(true)?;
        let failed = unwritable(&self.html);
        let mut page = Page::start(create(&self.html)?).map_err(&failed)?;
        let mut status = 0;
        for (run, path) in runs.iter().zip(&self.files) {
            let name = path.display().to_string();
            for error in &run.errors {
                Terminal::default().note(&report::error(&format!("{name}: {error}")));
                status = Verdict::Error.exit_status();
            }
            page.begin_run(&name, &run.errors).map_err(&failed)?;
            for span in &run.spans {
                triage
                    .add_to_page(&mut page, run.reader.record(*span)?)
                    .map_err(&failed)?;
            }
        }
        page.finish().map_err(&failed)?;
        Ok(status)
    }
}
