//! What `rungs diff` and `rungs opt` share: a long run that can be split and resumed.

use super::result_sink::{Ledger, Outputs};
use super::settings::{Prepared, Settings};
use super::terminal::Terminal;
use super::unseen::Unseen;
use super::{Failure, status_of};
use crate::runtime::workers::{self, Ended, Limits};
use crate::tools::builds::journal::Journal;
use crate::tools::builds::sharded_run::{Found, Shard, Subject, Survey};
use crate::tools::builds::{Checker, Record, digest};
use clap::Args;
use std::{hash::Hash, ops::ControlFlow, path::PathBuf, time::Duration};

#[derive(Args)]
pub struct LongRun {
    /// Only this function, by its symbol or its demangled name, and what its result rests on; may be repeated
    #[arg(long, value_name = "NAME")]
    func: Vec<String>,
    /// Only the Kth of N parts of the functions, for `rungs merge` to join
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Append each result to this file as a line of JSON. The same command then resumes where it stopped
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep the result of each check in this folder, and use those that are there
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    settings: Settings,
}

pub struct Task<S, K> {
    pub subject: S,
    /// What the report calls the run.
    pub title: String,
    /// The command's own arguments, which a run that is resumed must share.
    pub arguments: K,
    pub paths: Vec<PathBuf>,
    pub patience: Patience,
}

/// The time that one function may take.
pub struct Patience {
    pub checks: u32,
    pub besides: Duration,
}

impl LongRun {
    /// Comes before all that can fail, so that no report of an earlier run is left to stand for this one.
    pub fn start_reports<'p>(
        &'p self,
        inputs: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<(), Failure> {
        self.outputs.start_reports(inputs.chain(&self.output))
    }

    /// `save` is shown each record, for any files of its own.
    pub fn run<S: Subject>(
        self,
        Task {
            subject,
            title,
            arguments,
            paths,
            patience: Patience { checks, besides },
        }: Task<S, impl Hash>,
        save: impl Fn(&Record, &Terminal) -> Result<(), Failure>,
    ) -> Result<u8, Failure> {
        let Prepared {
            options, limits, ..
        } = &self.settings.prepare(&[])?;
        let checker = Checker::new(options, self.cache);
        let mut unseen = Unseen::new(&self.func);
        let functions: Vec<String> = unseen.names().collect();
        let run = format!(
            "{:016x}",
            digest(&(arguments, &paths, &functions, checker.digest())) as u64
        );
        let mut ledger = Ledger::new(self.outputs, false)?;
        let mut journal = Journal::open(self.output.as_deref(), &run, self.shard)?;
        if journal.has_stale_results {
            ledger.terminal.note(
                "note: --output has results of another build of rungs, so those are checked again",
            );
        }
        let (modules, known) = (subject.modules(), journal.earlier.keys().copied().collect());
        let survey = Survey {
            subject,
            modules,
            checker,
            functions,
            shard: self.shard,
            run,
            known,
        };
        let limits = Limits {
            time: limits
                .time
                .map(|own| own.saturating_mul(checks).saturating_add(besides)),
            ..*limits
        };
        let mut failure = None;
        let mut take = |found: Found, expected: u64| -> Result<(), Failure> {
            let (mut record, is_fresh) = match found {
                Found::Fresh(record) => (*record, true),
                Found::Known(digest) => (journal.recall(digest)?, false),
            };
            unseen.see([&record.report.name, record.name_for_people()]);
            let sorting = |own: &Record| {
                (
                    own.category,
                    own.bucket.clone(),
                    own.accepted,
                    own.in_baseline,
                )
            };
            let stored = sorting(&record);
            // What ended an earlier start need not end this one.
            let was_last = record.run_size.take().is_some();
            ledger.enter(&mut record, expected)?;
            if is_fresh || was_last || sorting(&record) != stored {
                journal.append(&record)?;
            } else {
                journal.adopt(record.digest());
            }
            if let Err(failure) = save(&record, &ledger.terminal) {
                ledger.error(failure);
            }
            Ok(())
        };
        let ended = workers::supervise(&survey, limits, |found, progress| {
            failure = take(found, progress.expected).err();
            Ok(if failure.is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        failure.map_or(Ok(()), Err)?;
        if ended != Ended::Finished {
            return Ok(ledger
                .close("interrupted; ")
                .map(|()| status_of(ended, []))?);
        }
        journal.finish()?;
        ledger.mark_complete();
        // A shard may rightly be without a function, or without any.
        let mut lacks: Vec<Failure> = unseen.names().map(Failure::NoSuchFunction).collect();
        lacks.extend((lacks.is_empty() && ledger.is_empty()).then_some(Failure::NothingChecked));
        for lack in lacks
            .into_iter()
            .filter(|_| self.shard.is_none_or(|own| own.of == 1))
        {
            ledger.error(lack);
        }
        ledger.close("")?;
        ledger.write_reports(&title, || journal.records())?;
        Ok(ledger.status)
    }
}
