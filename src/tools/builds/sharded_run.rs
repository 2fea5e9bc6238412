//! Puts the functions of many modules to workers: those of one shard, and only those that have no result yet.

use super::record::{Fault, demangled};
use super::{Checker, Flaw, Record, build_digest};
use crate::frontend::input::{self, Case, InputError};
use crate::proof::verdict::{Report, Verdict};
use crate::runtime::workers::{Loss, Work};
use crate::search;
use crate::tools::check::lost_report;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// The `K`th of `N` parts, from 1.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    pub number: u32,
    pub of: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("give K/N with K from 1 to N, such as 2/8")]
pub struct BadShard;

impl std::str::FromStr for Shard {
    type Err = BadShard;

    fn from_str(text: &str) -> Result<Shard, BadShard> {
        let shard = text.split_once('/').and_then(|(own, of)| {
            Some(Shard {
                number: own.parse().ok()?,
                of: of.parse().ok()?,
            })
        });
        shard
            .filter(|own| (1..=own.of).contains(&own.number))
            .ok_or(BadShard)
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}/{}", self.number, self.of)
    }
}

/// A function to judge, perhaps with a fault planted in it.
pub struct Job {
    pub case: Case,
    pub fault: Option<u64>,
}

pub struct Opening<State> {
    pub state: State,
    /// Of all that has been read.
    pub digest: u128,
    pub jobs: Vec<Job>,
}

/// What is being validated.
pub trait Subject {
    type State;

    /// The name of each module.
    fn modules(&self) -> Vec<String>;
    fn open(&self, module: usize) -> Result<Opening<Self::State>, Flaw>;
    fn judge(&self, state: &Self::State, job: &Job, checker: &Checker) -> Result<Record, Flaw>;
}

pub struct Survey<S> {
    pub subject: S,
    pub modules: Vec<String>,
    pub checker: Checker,
    /// If there are any, only these functions are judged, and what their results rest on.
    pub functions: Vec<String>,
    pub shard: Option<Shard>,
    /// A digest of the options.
    pub run: String,
    /// The digests of the records that an earlier start of this run has left.
    pub known: FxHashSet<u128>,
}

#[derive(Serialize, Deserialize)]
pub enum Found {
    Fresh(Box<Record>),
    /// The run has this job's record from an earlier start.
    Known(u128),
}

/// Stands for a job's record until there is one.
type Heading = Box<Record>;

fn error_report(file: &str, flaw: &Flaw) -> Report {
    let case = Case::invalid(file, InputError::Empty { file: file.into() });
    search::unchecked(&case, Verdict::Error, flaw.to_string())
}

impl<S: Subject> Survey<S> {
    fn heading(&self, module: usize, report: Report, fault: Option<u64>, content: u128) -> Heading {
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
            input: format!("{content:032x}"),
            build: build_digest(),
            ..report.into()
        })
    }

    fn is_wanted(&self, case: &Case) -> bool {
        let is_named =
            |name: &String| *name == case.name || demangled(&case.name).as_ref() == Some(name);
        self.functions.is_empty() || self.functions.iter().any(is_named)
    }

    fn is_in_shard(&self, heading: &Record) -> bool {
        // Text, and not a hash of Rust's making, so that every release and every machine agree.
        let key = format!("{}\n{}", heading.module, heading.report.name);
        let is_ours = |shard: Shard| {
            xxhash_rust::xxh3::xxh3_64(key.as_bytes()) % u64::from(shard.of)
                == u64::from(shard.number - 1)
        };
        self.shard.is_none_or(is_ours)
    }
}

fn under(heading: &Record, record: Record) -> Found {
    let Record {
        module,
        module_size,
        shard,
        run,
        input,
        build,
        demangled,
        fault,
        report,
        ..
    } = heading.clone();
    let report = Report {
        file: report.file,
        target_file: report.target_file,
        ..record.report
    };
    Found::Fresh(Box::new(Record {
        module,
        module_size,
        shard,
        run,
        input,
        build,
        demangled,
        fault: record.fault.or(fault),
        report,
        ..record
    }))
}

impl<S: Subject> Work for Survey<S> {
    type Opened = (Option<S::State>, Vec<(Option<Job>, Heading)>);
    type Heading = Heading;
    type Done = Found;

    /// Three compilers may have to run.
    const LONGEST_OPENING: Duration = super::compiler::LONGEST_COMPILATION.saturating_mul(4);

    fn units(&self) -> usize {
        self.modules.len()
    }

    fn open(&self, module: usize) -> (Self::Opened, Vec<Heading>) {
        let opened = match self.subject.open(module) {
            Ok(Opening {
                state,
                digest,
                jobs,
            }) => {
                let wanted = input::with_premises(jobs.iter().map(|job| &job.case), |case| {
                    self.is_wanted(case)
                });
                let headed = |job: Job| {
                    let heading = self.heading(
                        module,
                        search::unchecked(&job.case, Verdict::Unknown, String::new()),
                        job.fault,
                        digest,
                    );
                    wanted
                        .contains(&job.case.name)
                        .then_some((Some(job), heading))
                };
                let mut jobs: Vec<(Option<Job>, Heading)> =
                    jobs.into_iter().filter_map(headed).collect();
                let module_size = jobs.len();
                jobs.retain(|(_, heading)| self.is_in_shard(heading));
                jobs.iter_mut()
                    .for_each(|(_, heading)| heading.module_size = module_size);
                (Some(state), jobs)
            }
            Err(flaw) => (
                None,
                vec![(
                    None,
                    self.heading(module, error_report(&self.modules[module], &flaw), None, 0),
                )],
            ),
        };
        let headings: Vec<Heading> = opened.1.iter().map(|(_, own)| own.clone()).collect();
        (opened, headings)
    }

    fn run(&self, (state, jobs): &Self::Opened, job: usize, _threads: usize) -> Found {
        let (state, job, heading) = match (state, &jobs[job]) {
            (_, (_, heading)) if self.known.contains(&heading.digest()) => {
                return Found::Known(heading.digest());
            }
            (Some(state), (Some(job), heading)) => (state, job, heading),
            (_, (_, heading)) => return Found::Fresh(heading.clone()),
        };
        let start = Instant::now();
        let failed =
            |flaw: Flaw| search::unchecked(&job.case, Verdict::Error, flaw.to_string()).into();
        let mut record = self
            .subject
            .judge(state, job, &self.checker)
            .unwrap_or_else(failed);
        record.report.millis = start.elapsed().as_millis() as u64;
        under(heading, record)
    }

    fn lost(&self, module: usize, heading: Option<&Heading>, loss: Loss, millis: u64) -> Found {
        let Some(heading) = heading else {
            let flaw = Flaw::Lost {
                file: self.modules[module].clone(),
                cause: loss.to_string(),
            };
            return Found::Fresh(self.heading(
                module,
                error_report(&self.modules[module], &flaw),
                None,
                0,
            ));
        };
        if self.known.contains(&heading.digest()) {
            return Found::Known(heading.digest());
        }
        under(heading, lost_report(&heading.report, loss, millis).into())
    }
}
