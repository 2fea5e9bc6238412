//! What the commands on builds and tests share: a long run that can be split and resumed.

use super::result_sink::{Outputs, ResultSink};
use super::settings::{Format, Prepared, ResultFormat, Settings, seconds};
use super::unmatched::UnmatchedNames;
use super::{Failure, status_of};
use crate::report;
use crate::runtime::workers::{self, Ended};
use crate::tools::builds::compilers::exclusions::Pattern;
use crate::tools::builds::shard::Shard;
use crate::tools::builds::sharded_run::{Found, ShardedRun, Subject};
use crate::tools::builds::stored::journal::Journal;
use crate::tools::builds::{Checker, Record, digest};
use clap::Args;
use std::{hash::Hash, ops::ControlFlow, path::PathBuf, time::Duration};

#[derive(Args)]
pub struct LongRun {
    /// Only this function, by its symbol or its demangled name, and what its result rests on; may
    /// be repeated
    #[arg(long, value_name = "NAME")]
    func: Vec<String>,
    /// Only the Kth of N parts of the functions, for `rungs merge` to join
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Append each result to this file as a line of JSON. The same command then resumes where it
    /// stopped
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep the result of each check in this folder, and use those that are there
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Leave out the files and folders that match this glob, such as 'third_party';
    /// may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<Pattern>,
    /// Stop any program that rungs runs, such as a compiler, if it takes longer than this on one
    /// file
    #[arg(long, default_value = "900", value_name = "SECONDS", value_parser = seconds)]
    pub compile_timeout: Duration,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    settings: Settings,
}

pub struct Task<S, K> {
    pub subject: S,
    /// What the report calls the run.
    pub title: String,
    /// The arguments particular to the command. A run can be resumed only with the same ones.
    pub arguments: K,
    pub paths: Vec<PathBuf>,
    pub time_limit: TimeLimit,
}

/// The time that one function may take: that of so many checks, and some extra.
pub struct TimeLimit {
    pub checks: u32,
    pub extra: Duration,
}

/// Gives a worker's answer to the sink, and then to the journal.
fn receive(
    found: Found,
    expected: u64,
    journal: &mut Journal,
    sink: &mut ResultSink,
) -> Result<Record, Failure> {
    let (mut record, is_fresh) = match found {
        Found::Fresh(record) => (*record, true),
        Found::Known(digest) => (journal.recall(digest)?, false),
    };
    let triage_of = |record: &Record| {
        (
            record.category,
            record.bucket.clone(),
            record.accepted,
            record.in_baseline,
        )
    };
    let stored_triage = triage_of(&record);
    // The last record of an earlier start need not be the last of this one.
    let was_last = record.run_size.take().is_some();
    record.modules_digest = None;
    sink.add(&mut record, expected)?;
    if is_fresh || was_last || triage_of(&record) != stored_triage {
        journal.append(&record)?;
    } else {
        journal.adopt(record.digest());
    }
    Ok(record)
}

impl LongRun {
    /// Call this before anything that can fail, so that no report of an earlier run is left to be
    /// taken for this one.
    pub fn start_reports<'p>(
        &'p self,
        inputs: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<(), Failure> {
        self.outputs.start_reports(inputs.chain(&self.output))
    }

    /// In the command that repeats the run, `lasting` stands for `argument`.
    pub fn repeat_with(&mut self, argument: &str, lasting: &str) {
        self.outputs.repeat.replace(argument, lasting);
    }

    /// Text then has only the errors, the first difference of each bucket, and the totals.
    pub fn show_one_result_per_bucket(&mut self) {
        self.outputs.is_brief = true;
    }

    /// What is left of these flags for a run that has no result for each function.
    pub fn without_results(self) -> Result<(Settings, Format), Failure> {
        match self.outputs.format {
            ResultFormat::Text => Ok((self.settings, Format::Text)),
            ResultFormat::Json => Ok((self.settings, Format::Json)),
            ResultFormat::Markdown => Err(Failure::NoMarkdown),
        }
    }

    /// The names after `--func`, for a command that gives them another meaning.
    pub fn take_functions(&mut self) -> Vec<String> {
        let names = UnmatchedNames::new(&std::mem::take(&mut self.func));
        names.names().collect()
    }

    pub fn clang(&self) -> Option<PathBuf> {
        self.settings.clang()
    }

    pub fn saving_pairs_in(mut self, folder: PathBuf) -> LongRun {
        self.outputs.pairs = Some(folder);
        self
    }

    /// Returns the exit status.
    pub fn run<S: Subject>(self, task: Task<S, impl Hash>) -> Result<u8, Failure> {
        let Task {
            mut subject,
            title,
            arguments,
            paths,
            time_limit,
        } = task;
        let Prepared {
            options, limits, ..
        } = &self.settings.prepare(&[])?;
        let checker = Checker::new(options, self.cache);
        let mut unmatched = UnmatchedNames::new(&self.func);
        let functions: Vec<String> = unmatched.names().collect();
        let patterns: Vec<&String> = self.exclude.iter().map(|pattern| &pattern.text).collect();
        let run = format!(
            "{:016x}",
            digest(&(arguments, &paths, &functions, &patterns, checker.digest())) as u64
        );
        let mut sink = ResultSink::new(self.outputs, false)?;
        let mut journal = Journal::open(self.output.as_deref(), &run, self.shard)?;
        if journal.has_stale_results {
            sink.terminal.note(
                "note: --output has results of another build of rungs, so those are checked again",
            );
        }
        for pattern in &self.exclude {
            let count = subject.input_count();
            subject.exclude(|path| pattern.matches(path));
            let left_out = count - subject.input_count();
            sink.terminal.note(&report::inert(&format!(
                "note: --exclude {} leaves out {left_out} of {count} modules",
                pattern.text
            )));
        }
        if let Some(note) = subject.note() {
            sink.terminal.note(&format!("note: {note}"));
        }
        let work = ShardedRun {
            compile_timeout: self.compile_timeout,
            modules: subject.modules(),
            subject,
            checker,
            functions,
            shard: self.shard,
            run,
            known: journal.earlier.keys().copied().collect(),
        };
        let mut limits = limits.with_time_for(time_limit.checks);
        limits.time = limits
            .time
            .map(|time| time.saturating_add(time_limit.extra));
        let mut failure = None;
        let mut take = |found: Found, expected: u64| -> Result<(), Failure> {
            let record = receive(found, expected, &mut journal, &mut sink)?;
            unmatched.see([&record.report.name, record.display_name()]);
            unmatched.see([record.report.target_name.as_str(); 2]);
            Ok(())
        };
        let ended = workers::supervise(&work, limits, |found, progress| {
            failure = take(found, progress.expected).err();
            Ok(if failure.is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        if let Some(failure) = failure {
            return Err(failure);
        }
        if ended != Ended::Finished {
            sink.close("interrupted; ")?;
            return Ok(status_of(ended, []));
        }
        journal.finish(&work.modules)?;
        sink.mark_complete();
        // One of several shards may rightly lack a named function, or have none at all.
        if self.shard.is_none_or(|shard| shard.of == 1) {
            let missing: Vec<_> = unmatched.names().collect();
            if missing.is_empty() && sink.is_empty() {
                sink.error(Failure::NothingChecked);
            }
            for name in missing {
                sink.error(Failure::NoSuchFunction(name));
            }
        }
        sink.close("")?;
        sink.write_reports(&title, || journal.records())?;
        Ok(sink.status)
    }
}
