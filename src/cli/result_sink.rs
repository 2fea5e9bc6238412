//! What becomes of the records of a build: buckets, the baseline, output, reports and the exit status.

use super::Failure;
use super::settings::{Allowed, Format};
use super::terminal::Terminal;
use crate::proof::verdict::{self, Verdict};
use crate::report;
use crate::report::builds::Totals;
use crate::report::builds::html::Page;
use crate::report::builds::junit::{Suite, Validity};
use crate::tools::builds::baseline::Baseline;
use crate::tools::builds::buckets::Rules;
use crate::tools::builds::result_reader::Damage;
use crate::tools::builds::{Category, Record};
use clap::Args;
use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

#[derive(Args)]
#[command(next_help_heading = "Sorting differences")]
pub struct Sorting {
    /// A TOML file of rules that put differences into buckets
    #[arg(long, value_name = "FILE")]
    buckets: Option<PathBuf>,
    /// Accept the differences in these buckets
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    accept: Vec<String>,
    /// The results of an earlier run; only what is not in them fails
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Outputs {
    /// Text for people, or one line of JSON for each function
    #[arg(long, default_value = "text")]
    format: Format,
    /// Let these verdicts exit with 0
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    allow: Vec<Allowed>,
    /// Write a report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    sorting: Sorting,
}

pub struct Sorter {
    /// Without rules of its own, a command that reads stored records keeps their buckets.
    keeps_buckets: bool,
    rules: Rules,
    baseline: Baseline,
}

pub struct Ledger {
    outputs: Outputs,
    sorter: Sorter,
    totals: Totals,
    standings: Vec<Validity>,
    /// What went wrong with the run as a whole, which the reports must show too.
    errors: Vec<String>,
    /// A line of JSON waits for the next, since the last one has to say that the run got to its end.
    unprinted: Option<Record>,
    pub terminal: Terminal,
    pub status: u8,
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Failure {
    |cause| Failure::Unwritable {
        path: path.into(),
        cause,
    }
}

pub fn create(path: &Path) -> Result<BufWriter<File>, Failure> {
    File::create(path)
        .map(BufWriter::new)
        .map_err(unwritable(path))
}

/// Sees that a report can be written, before a long run and without harm to any of `inputs`. Returns whether it is a
/// regular file, as opposed to a pipe or a terminal, which keeps nothing from an earlier run.
fn reserve(path: &Path, inputs: &[&PathBuf]) -> Result<bool, Failure> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| File::options().append(true).create(true).open(path))
        .map_err(unwritable(path))?;
    if inputs
        .iter()
        .any(|input| input.canonicalize().ok() == path.canonicalize().ok())
    {
        return Err(Failure::Overwrites(path.into()));
    }
    Ok(path.is_file())
}

/// Replaces any earlier reports by ones that fail. This comes first, since a run that is killed can tidy up nothing.
pub fn start_reports(
    html: Option<&Path>,
    junit: Option<&Path>,
    inputs: &[&PathBuf],
) -> Result<(), Failure> {
    let errors = [
        "rungs has not finished: it is still running, was interrupted, or stopped at an error"
            .to_string(),
    ];
    let start_page = |path: &Path| {
        if reserve(path, inputs)? {
            let mut page = Page::start(create(path)?).map_err(unwritable(path))?;
            page.begin_run("no results", &errors)
                .and_then(|()| page.finish())
                .map_err(unwritable(path))?;
        }
        Ok(())
    };
    let start_suite = |path: &Path| {
        if reserve(path, inputs)? {
            Suite::start(create(path)?, &[], &errors)
                .and_then(Suite::finish)
                .map_err(unwritable(path))?;
        }
        Ok(())
    };
    // One that cannot be written must not leave the second stale.
    html.map_or(Ok(()), start_page)
        .and(junit.map_or(Ok(()), start_suite))
}

impl Outputs {
    pub fn start_reports<'p>(
        &'p self,
        inputs: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<(), Failure> {
        let inputs: Vec<_> = inputs.chain(self.sorting.files()).collect();
        start_reports(self.html.as_deref(), self.junit.as_deref(), &inputs)
    }
}

impl Sorting {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.buckets.iter().chain(&self.baseline)
    }

    pub fn prepare(&self, reads_stored: bool) -> Result<Sorter, Failure> {
        Ok(Sorter {
            keeps_buckets: reads_stored && self.buckets.is_none() && self.accept.is_empty(),
            rules: Rules::new(self.buckets.as_deref(), &self.accept)?,
            baseline: self
                .baseline
                .as_deref()
                .map(Baseline::read)
                .transpose()?
                .unwrap_or_default(),
        })
    }
}

impl Sorter {
    pub fn sort(&self, record: &mut Record) {
        if !self.keeps_buckets {
            self.rules.assign(record);
        }
        self.baseline.mark(record);
        // The worst finding that is not excused stands for the function.
        let weight = |finding: &Record| {
            (
                !finding.is_excused(),
                verdict::precedence(finding.report.verdict.exit_status()),
            )
        };
        let worst = record
            .further
            .iter()
            .map(weight)
            .zip(0..)
            .min_by_key(|(weight, at)| (Reverse(*weight), *at));
        if let Some((_, at)) = worst.filter(|(worst, _)| *worst > weight(record)) {
            record.lead_with(at);
        }
    }

    pub fn add_to_page(
        &self,
        page: &mut Page<BufWriter<File>>,
        mut record: Record,
    ) -> io::Result<()> {
        self.sort(&mut record);
        page.add(
            &record,
            self.rules
                .description(record.bucket.as_deref().unwrap_or_default()),
        )
    }
}

impl Ledger {
    pub fn new(outputs: Outputs, reads_stored: bool) -> Result<Ledger, Failure> {
        let sorter = outputs.sorting.prepare(reads_stored)?;
        Ok(Ledger {
            outputs,
            sorter,
            totals: Totals::default(),
            standings: Vec::new(),
            errors: Vec::new(),
            unprinted: None,
            terminal: Terminal::default(),
            status: 0,
        })
    }

    fn status_of(&self, record: &Record) -> u8 {
        let verdict = record.report.verdict;
        match &record.fault {
            _ if verdict == Verdict::Conflict => verdict.exit_status(),
            // A planted fault is meant to be caught. What fails is one that is real and is passed.
            Some(fault) if record.category != Category::Error => {
                u8::from(fault.observable == Some(true))
            }
            // `--allow` may pass the finding that stands for the function, and not another.
            _ if record.is_excused()
                || self
                    .outputs
                    .allow
                    .iter()
                    .any(|own| own.verdict() == verdict) =>
            {
                let further = record.further.iter().map(|finding| self.status_of(finding));
                further
                    .max_by_key(|status| verdict::precedence(*status))
                    .unwrap_or(0)
            }
            _ => verdict.exit_status(),
        }
    }

    /// Fails the run as a whole.
    pub fn error(&mut self, failure: Failure) {
        self.errors.push(failure.to_string());
        self.fail(failure.report(&self.terminal));
    }

    fn fail(&mut self, status: u8) {
        self.status = std::cmp::max_by_key(self.status, status, |own| verdict::precedence(*own));
    }

    /// `expected` is how many records there will be, as far as is known.
    pub fn enter(&mut self, record: &mut Record, expected: u64) -> io::Result<()> {
        self.sorter.sort(record);
        self.totals.add(record);
        self.standings
            .push(Validity::of(record, self.status_of(record)));
        self.fail(self.status_of(record));
        let error = record
            .report
            .reason
            .as_ref()
            .filter(|_| record.report.verdict == Verdict::Error);
        error.inspect(|own| self.terminal.note(&report::error(own)));
        match self.outputs.format {
            Format::Json => {
                if let Some(previous) = self.unprinted.replace(record.clone()) {
                    self.terminal.json(&previous)?;
                }
            }
            Format::Text if error.is_some() && record.report.name.is_empty() => {}
            Format::Text => self.terminal.out(&report::builds::text(record))?,
        }
        self.terminal.advance(self.totals.total(), expected);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.standings.is_empty()
    }

    /// Says that every record of the run has been entered.
    pub fn mark_complete(&mut self) {
        if let Some(last) = &mut self.unprinted {
            last.run_size = Some(self.standings.len());
        }
    }

    pub fn close(&mut self, prefix: &str) -> io::Result<()> {
        if let Some(last) = self.unprinted.take() {
            self.terminal.json(&last)?;
        }
        self.terminal.clear();
        match self.outputs.format {
            Format::Text => self.terminal.out(&format!(
                "{}{prefix}{}\n",
                self.totals.assumptions(),
                self.totals
            ))?,
            Format::Json => self.terminal.note(&format!("{prefix}{}", self.totals)),
        }
        Ok(())
    }

    /// `records` gives again all that was entered, in order.
    pub fn write_reports<I>(&self, run: &str, records: impl Fn() -> I) -> Result<(), Failure>
    where
        I: Iterator<Item = Result<Record, Damage>>,
    {
        if let Some(path) = &self.outputs.html {
            let mut page = Page::start(create(path)?).map_err(unwritable(path))?;
            page.begin_run(run, &self.errors)
                .map_err(unwritable(path))?;
            records().try_for_each(|own| {
                self.sorter
                    .add_to_page(&mut page, own?)
                    .map_err(unwritable(path))
            })?;
            page.finish().map_err(unwritable(path))?;
        }
        if let Some(path) = &self.outputs.junit {
            let mut suite = Suite::start(create(path)?, &self.standings, &self.errors)
                .map_err(unwritable(path))?;
            for (record, standing) in records().zip(&self.standings) {
                let mut record = record?;
                self.sorter.sort(&mut record);
                suite.add(&record, *standing).map_err(unwritable(path))?;
            }
            suite.finish().map_err(unwritable(path))?;
        }
        Ok(())
    }
}
