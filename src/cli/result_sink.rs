//! Takes the records of `diff`, `opt`, `review` and `merge`: applies buckets and the baseline,
//! prints them, writes the reports, and works out the exit status.

use super::repeat::RepeatCommand;
use super::settings::{Allowed, ResultFormat};
use super::terminal::Terminal;
use super::{Failure, bug_report};
use crate::proof::verdict::{self, Verdict};
use crate::report;
use crate::report::builds::Totals;
use crate::report::builds::html::Page;
use crate::report::builds::junit::{CaseResult, Suite};
use crate::report::builds::markdown::Comment;
use crate::tools::builds::stored::reader::StoreError;
use crate::tools::builds::triage::baseline::Baseline;
use crate::tools::builds::triage::buckets::Rules;
use crate::tools::builds::{Category, Record};
use clap::Args;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

#[derive(Args)]
#[command(next_help_heading = "Sorting differences")]
pub struct TriageFlags {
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
    /// Text for people, one line of JSON for each function, or Markdown for a pull request
    #[arg(long, default_value = "text")]
    pub format: ResultFormat,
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
    triage: TriageFlags,
    #[arg(skip)]
    pub repeat: RepeatCommand,
    /// Only the first result of each bucket, and the first with each error, is shown and saved.
    #[arg(skip)]
    pub is_brief: bool,
    /// The folder for bug reports.
    #[arg(skip)]
    pub pairs: Option<PathBuf>,
}

/// The bucket rules and the baseline, read and ready to apply.
pub struct Triage {
    /// A command that reads stored records keeps their buckets, unless it is given rules.
    keeps_buckets: bool,
    rules: Rules,
    baseline: Baseline,
}

/// Where the records of a run go, one by one.
pub struct ResultSink {
    outputs: Outputs,
    triage: Triage,
    totals: Totals,
    /// Markdown is printed at the end, since it starts with the totals.
    comment: Comment,
    /// How each record so far counts in the JUnit report.
    results: Vec<CaseResult>,
    /// What went wrong with the run as a whole, which the reports must show too.
    errors: Vec<String>,
    /// A record is printed as JSON only when the next one comes, since the last has to say that the
    /// run finished.
    unprinted: Option<Record>,
    /// The buckets and the errors that a brief run has shown.
    shown: FxHashSet<String>,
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

/// Checks, before a long run, that a report can be written and is none of `inputs`. Returns whether
/// it is a regular file. A pipe or a terminal keeps nothing from an earlier run.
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

/// Replaces any earlier reports by ones that show a failure. This is done first, since a run that
/// is killed could not do it afterwards.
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
            Suite::start(create(path)?, &[], &errors, &[])
                .and_then(Suite::finish)
                .map_err(unwritable(path))?;
        }
        Ok(())
    };
    // Both are tried, so that a failure to write the first does not leave the second stale.
    html.map_or(Ok(()), start_page)
        .and(junit.map_or(Ok(()), start_suite))
}

impl Outputs {
    pub fn start_reports<'p>(
        &'p self,
        inputs: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<(), Failure> {
        let inputs: Vec<_> = inputs.chain(self.triage.files()).collect();
        start_reports(self.html.as_deref(), self.junit.as_deref(), &inputs)
    }
}

impl TriageFlags {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.buckets.iter().chain(&self.baseline)
    }

    pub fn prepare(&self, reads_stored: bool) -> Result<Triage, Failure> {
        Ok(Triage {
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

impl Triage {
    pub fn apply(&self, record: &mut Record) {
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
        let further = record.further.iter().map(weight).enumerate();
        if let Some((at, worst)) = further.min_by_key(|(_, weight)| Reverse(*weight))
            && worst > weight(record)
        {
            record.promote(at);
        }
    }

    pub fn add_to_page(
        &self,
        page: &mut Page<BufWriter<File>>,
        mut record: Record,
    ) -> io::Result<()> {
        self.apply(&mut record);
        page.add(
            &record,
            self.rules
                .description(record.bucket.as_deref().unwrap_or_default()),
        )
    }
}

impl ResultSink {
    pub fn new(outputs: Outputs, reads_stored: bool) -> Result<ResultSink, Failure> {
        let triage = outputs.triage.prepare(reads_stored)?;
        Ok(ResultSink {
            outputs,
            triage,
            totals: Totals::default(),
            comment: Comment::default(),
            results: Vec::new(),
            errors: Vec::new(),
            unprinted: None,
            shown: FxHashSet::default(),
            terminal: Terminal::default(),
            status: 0,
        })
    }

    /// The exit status for this record alone.
    fn status_of(&self, record: &Record) -> u8 {
        let verdict = record.report.verdict;
        let is_allowed = self
            .outputs
            .allow
            .iter()
            .any(|allowed| allowed.verdict() == verdict);
        match &record.fault {
            _ if verdict == Verdict::Conflict => verdict.exit_status(),
            // A planted fault is meant to be caught. The run fails only for one that is observable
            // and passes.
            Some(fault) if record.category != Category::Error => {
                u8::from(fault.observable == Some(true))
            }
            // Excusing the main finding does not excuse the further ones.
            _ if record.is_excused() || is_allowed => {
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
        self.status =
            std::cmp::max_by_key(self.status, status, |status| verdict::precedence(*status));
    }

    /// `expected` is how many records there will be, as far as is known.
    pub fn add(&mut self, record: &mut Record, expected: u64) -> io::Result<()> {
        self.triage.apply(record);
        let topic = match record.report.verdict {
            Verdict::Error => record.bucket.as_ref().or(record.report.reason.as_ref()),
            Verdict::Conflict => record.report.reason.as_ref(),
            _ => record.bucket.as_ref(),
        };
        let is_shown =
            !self.outputs.is_brief || topic.is_some_and(|it| self.shown.insert(it.clone()));
        self.totals.add(record);
        let status = self.status_of(record);
        self.results.push(CaseResult::of(record, status));
        self.fail(status);
        let mut saved = String::new();
        if is_shown {
            self.terminal.error_of(&record.report);
            let folder = self.outputs.pairs.as_ref();
            match folder.map(|folder| bug_report::save_in(folder, record, &self.terminal)) {
                Some(Ok(lines)) => saved = lines,
                Some(Err(failure)) => self.error(failure),
                None => {}
            }
        }
        let is_error = record.report.verdict == Verdict::Error && record.report.reason.is_some();
        match self.outputs.format {
            ResultFormat::Json => {
                if let Some(previous) = self.unprinted.replace(record.clone()) {
                    self.terminal.json(&previous)?;
                }
            }
            ResultFormat::Markdown => self.comment.add(record),
            ResultFormat::Text if !is_shown => {}
            ResultFormat::Text if is_error && record.report.name.is_empty() => {}
            ResultFormat::Text => self
                .terminal
                .out(&(report::builds::text(record) + &saved))?,
        }
        self.terminal.advance(self.totals.total(), expected);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.results.is_empty()
    }

    /// Notes that every record of the run has been added.
    pub fn mark_complete(&mut self) {
        if let Some(last) = &mut self.unprinted {
            last.run_size = Some(self.results.len());
        }
    }

    /// Prints the totals, after `prefix`.
    pub fn close(&mut self, prefix: &str) -> io::Result<()> {
        if let Some(last) = self.unprinted.take() {
            self.terminal.json(&last)?;
        }
        self.terminal.clear();
        match self.outputs.format {
            ResultFormat::Text => self.terminal.out(&format!(
                "{}{prefix}{}\n",
                self.totals.preamble(),
                self.totals
            ))?,
            ResultFormat::Markdown => {
                let comment = self.comment.text(prefix, &self.totals, &self.errors);
                self.terminal
                    .out(&(comment + &self.outputs.repeat.footer()))?
            }
            ResultFormat::Json => self.terminal.note(&format!("{prefix}{}", self.totals)),
        }
        Ok(())
    }

    /// `records` must give again all the records that were added, in order.
    pub fn write_reports<I>(&self, run: &str, records: impl Fn() -> I) -> Result<(), Failure>
    where
        I: Iterator<Item = Result<Record, StoreError>>,
    {
        if let Some(path) = &self.outputs.html {
            let mut page = Page::start(create(path)?).map_err(unwritable(path))?;
            page.begin_run(run, &self.errors)
                .map_err(unwritable(path))?;
            for record in records() {
                self.triage
                    .add_to_page(&mut page, record?)
                    .map_err(unwritable(path))?;
            }
            page.finish().map_err(unwritable(path))?;
        }
        if let Some(path) = &self.outputs.junit {
            let mut suite = Suite::start(
                create(path)?,
                &self.results,
                &self.errors,
                &Vec::from_iter(&self.totals.compilers),
            )
            .map_err(unwritable(path))?;
            for (record, result) in records().zip(&self.results) {
                let mut record = record?;
                self.triage.apply(&mut record);
                suite.add(&record, *result).map_err(unwritable(path))?;
            }
            suite.finish().map_err(unwritable(path))?;
        }
        Ok(())
    }
}
