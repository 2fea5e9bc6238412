//! Hands the functions of many modules to workers: those that belong to this shard, and that have
//! no result yet from an earlier start of the run.

use super::demangle::demangled;
use super::record::{Compilers, Fault};
use super::shard::Shard;
use super::{BuildError, Checker, Record, build_digest};
use crate::frontend::input::{self, Case, InputError};
use crate::proof;
use crate::proof::verdict::{Report, Verdict};
use crate::runtime::workers::{Loss, Work};
use crate::tools::check::lost_report;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::{Duration, Instant};

const LONGEST_READING: Duration = Duration::from_secs(900);

/// A function to check.
pub struct Job {
    pub case: Case,
    /// The number of the fault to plant in it, under `--inject`.
    pub fault: Option<u64>,
}

#[derive(Default)]
pub struct OpenedModule<State> {
    /// What the checks of its functions share.
    pub state: State,
    /// A digest of everything that has been read for it.
    pub digest: u128,
    pub compilers: Compilers,
    pub jobs: Vec<Job>,
}

impl<State> OpenedModule<State> {
    pub fn map<Other>(self, change: impl FnOnce(State) -> Other) -> OpenedModule<Other> {
        OpenedModule {
            state: change(self.state),
            digest: self.digest,
            compilers: self.compilers,
            jobs: self.jobs,
        }
    }
}

/// What is being validated: two builds, a pipeline, or a test's `CHECK` lines.
pub trait Subject {
    type State;

    /// Whether a shard takes whole modules, since opening one is much of its work.
    const SHARDS_BY_MODULE: bool = false;

    /// The name of each module.
    fn modules(&self) -> Vec<String>;

    /// How many things [`Subject::exclude`] chooses among.
    fn input_count(&self) -> usize {
        self.modules().len()
    }

    /// What the user should know before the run.
    fn note(&self) -> Option<String> {
        None
    }

    /// Drops the modules whose files `is_excluded` picks.
    fn exclude(&mut self, is_excluded: impl FnMut(&Path) -> bool);

    fn open(&self, module: usize) -> Result<OpenedModule<Self::State>, BuildError>;
    fn check(
        &self,
        state: &Self::State,
        job: &Job,
        checker: &Checker,
    ) -> Result<Record, BuildError>;
}

/// A run of `rungs diff` or `rungs opt`, or one shard of it.
pub struct ShardedRun<S> {
    pub subject: S,
    pub modules: Vec<String>,
    pub checker: Checker,
    /// If there are any, only these functions are checked, with what their results rest on.
    pub functions: Vec<String>,
    pub shard: Option<Shard>,
    /// A digest of the options.
    pub run: String,
    /// The digests of the records that an earlier start of this run has left.
    pub known: FxHashSet<u128>,
    /// The limit on one run of a compiler.
    pub compile_timeout: Duration,
}

/// A worker's answer for one job.
#[derive(Serialize, Deserialize)]
pub enum Found {
    Fresh(Box<Record>),
    /// An earlier start of the run has left the record with this digest.
    Known(u128),
}

/// A record that says only which job it is for. It stands for the result until there is one.
type Heading = Box<Record>;

/// A module as a worker holds it.
pub enum Loaded<State> {
    Jobs(State, Vec<(Job, Heading)>),
    /// The module could not be opened, and this is its only result.
    Failed(Box<Record>),
    /// It belongs to another shard.
    Skipped,
}

impl<S: Subject> ShardedRun<S> {
    fn heading(&self, module: usize, report: Report, fault: Option<u64>, input: u128) -> Heading {
        Box::new(Record {
            module: self.modules[module].clone(),
            fault: fault.map(|number| Fault {
                number,
                description: String::new(),
                located: None,
                observable: None,
            }),
            shard: self.shard,
            run: self.run.clone(),
            input: format!("{input:032x}"),
            build: build_digest(),
            ..report.into()
        })
    }

    /// The result for a module that cannot be opened.
    fn failure(&self, module: usize, error: &BuildError) -> Box<Record> {
        let file = &self.modules[module];
        let case = Case::invalid(file, InputError::Empty { file: file.into() });
        let report = proof::unchecked(&case, Verdict::Error, error.to_string());
        self.heading(module, report, None, 0)
    }

    fn is_wanted(&self, case: &Case) -> bool {
        let is_named =
            |name: &String| case.is_named(name) || demangled(&case.name).as_ref() == Some(name);
        self.functions.is_empty() || self.functions.iter().any(is_named)
    }

    /// The answer for a job that an earlier start of the run has done.
    fn recall(&self, heading: &Record) -> Option<Found> {
        let digest = heading.digest();
        self.known.contains(&digest).then_some(Found::Known(digest))
    }
}

/// Completes the result of a check with what its heading says about the job and the run.
fn completed(heading: &Record, record: Record) -> Found {
    let heading = heading.clone();
    Found::Fresh(Box::new(Record {
        module: heading.module,
        module_size: heading.module_size,
        compilers: heading.compilers,
        shard: heading.shard,
        run: heading.run,
        input: heading.input,
        build: heading.build,
        demangled: heading.demangled,
        fault: record.fault.or(heading.fault),
        report: Report {
            file: heading.report.file,
            target_file: heading.report.target_file,
            ..record.report
        },
        ..record
    }))
}

impl<S: Subject> Work for ShardedRun<S> {
    type Opened = Loaded<S::State>;
    type Heading = Heading;
    type Done = Found;

    /// Three compilers may have to run, and then their modules are read.
    fn longest_opening(&self) -> Duration {
        self.compile_timeout
            .saturating_mul(3)
            .saturating_add(LONGEST_READING)
    }

    fn units(&self) -> usize {
        self.modules.len()
    }

    fn open(&self, module: usize) -> (Self::Opened, Vec<Heading>) {
        let is_in_shard = |function: &str| {
            let function = if S::SHARDS_BY_MODULE { "" } else { function };
            self.shard
                .is_none_or(|shard| shard.contains(&self.modules[module], function))
        };
        if S::SHARDS_BY_MODULE && !is_in_shard("") {
            return (Loaded::Skipped, Vec::new());
        }
        let OpenedModule {
            state,
            digest,
            compilers,
            mut jobs,
        } = match self.subject.open(module) {
            Ok(opened) => opened,
            Err(error) => {
                let failure = self.failure(module, &error);
                return (Loaded::Failed(failure.clone()), vec![failure]);
            }
        };
        let cases = jobs.iter().map(|job| &job.case);
        let wanted = input::with_premises(cases, |case| self.is_wanted(case));
        jobs.retain(|job| wanted.contains(&job.case.name));
        let module_size = jobs.len();
        let mut in_shard = Vec::new();
        for job in jobs {
            let report = proof::unchecked(&job.case, Verdict::Unknown, String::new());
            let mut heading = self.heading(module, report, job.fault, digest);
            heading.module_size = module_size;
            heading.compilers = compilers.clone();
            if is_in_shard(&heading.report.name) {
                in_shard.push((job, heading));
            }
        }
        let headings = in_shard
            .iter()
            .map(|(_, heading)| heading.clone())
            .collect();
        (Loaded::Jobs(state, in_shard), headings)
    }

    fn run(&self, opened: &Self::Opened, job: usize, _threads: usize) -> Found {
        let (state, (job, heading)) = match opened {
            Loaded::Jobs(state, jobs) => (state, &jobs[job]),
            Loaded::Skipped => unreachable!("it has no job"),
            Loaded::Failed(failure) => {
                return self
                    .recall(failure)
                    .unwrap_or_else(|| Found::Fresh(failure.clone()));
            }
        };
        if let Some(known) = self.recall(heading) {
            return known;
        }
        let start = Instant::now();
        let mut record = match self.subject.check(state, job, &self.checker) {
            Ok(record) => record,
            Err(error) => proof::unchecked(&job.case, Verdict::Error, error.to_string()).into(),
        };
        record.report.millis = start.elapsed().as_millis() as u64;
        completed(heading, record)
    }

    fn lost(&self, module: usize, heading: Option<&Heading>, loss: Loss, millis: u64) -> Found {
        let Some(heading) = heading else {
            let error = BuildError::Lost {
                file: self.modules[module].clone(),
                cause: loss.to_string(),
            };
            return Found::Fresh(self.failure(module, &error));
        };
        self.recall(heading).unwrap_or_else(|| {
            completed(heading, lost_report(&heading.report, loss, millis).into())
        })
    }
}
