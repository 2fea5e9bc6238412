//! The work of `rungs check`: the files that a user names, and the pairs in them.

use super::widths;
use crate::frontend::input::{self, Case, InputError, Module, Subject};
use crate::ir::Pair;
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::runtime::workers::{Loss, Work};
use crate::search::artifacts::{self, File, Invisible, Queries};
use crate::search::{self, Options};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

enum Content {
    Path(PathBuf),
    /// Of a stream, which cannot be read a second time.
    Bytes(Vec<u8>),
    Refused(InputError),
}

struct Source {
    name: String,
    content: Content,
}

/// Which files to make beside a report.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    pub pin: bool,
    pub repro: bool,
    pub queries: bool,
    pub listing: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Checked {
    pub report: Report,
    pub pin: Option<File>,
    pub repro: Option<Result<String, Invisible>>,
    pub queries: Queries,
    pub listing: Option<String>,
}

/// Why a command that takes one pair has none.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum NotOnePair {
    #[error("no pair has a function named @{0}; --func takes a name such as src2")]
    NoSuchFunction(String),
    #[error("there are {0} pairs, and this takes one; choose it with --func")]
    Several(usize),
    #[error("{message}")]
    Unusable { verdict: Verdict, message: String },
}

pub struct Files {
    /// One source each, or two that may be an old module and a new one.
    units: Vec<Vec<Source>>,
    /// If there are any, only these source functions are checked.
    pub functions: Vec<String>,
    /// Whether all that their results rest on is checked too.
    pub takes_premises: bool,
    /// If there are any, each pair is checked at each of these.
    pub widths: Vec<u32>,
    pub options: Options,
    pub wanted: Wanted,
}

impl Source {
    fn at(path: &Path) -> Source {
        let name = if path == "-" {
            "<stdin>".into()
        } else {
            path.display().to_string()
        };
        let streamed = match path.metadata() {
            _ if path == "-" => input::read_limited(&name, std::io::stdin()),
            Ok(metadata) if !metadata.is_file() => std::fs::File::open(path)
                .map_err(|cause| input::unreadable(&name, &cause))
                .and_then(|file| input::read_limited(&name, file)),
            _ => {
                return Source {
                    name,
                    content: Content::Path(path.into()),
                };
            }
        };
        Source {
            name,
            content: streamed.map_or_else(Content::Refused, Content::Bytes),
        }
    }

    fn under(folder: &Path) -> Vec<Source> {
        let source = |(path, error): (PathBuf, Option<InputError>)| match error {
            Some(error) => Source {
                name: path.display().to_string(),
                content: Content::Refused(error),
            },
            None => Source::at(&path),
        };
        input::files_under(folder).into_iter().map(source).collect()
    }

    fn read(&self) -> Result<Module, InputError> {
        match &self.content {
            Content::Path(path) => Module::read(path),
            Content::Bytes(bytes) => Module::parse(&self.name, bytes),
            Content::Refused(error) => Err(error.clone()),
        }
    }
}

impl Files {
    /// `-` is standard input, and a folder stands for the IR under it.
    pub fn new(paths: &[PathBuf], functions: &[String], options: Options) -> Files {
        let units = match paths {
            [old, new] if !old.is_dir() && !new.is_dir() => {
                vec![vec![Source::at(old), Source::at(new)]]
            }
            _ => paths
                .iter()
                .flat_map(|path| {
                    if path.is_dir() {
                        Source::under(path)
                    } else {
                        vec![Source::at(path)]
                    }
                })
                .map(|own| vec![own])
                .collect(),
        };
        let functions: Vec<String> = functions
            .iter()
            .map(|name| name.trim_start_matches('@').into())
            .collect();
        Files {
            units,
            functions,
            takes_premises: true,
            widths: Vec::new(),
            options,
            wanted: Wanted::default(),
        }
    }

    pub fn only_pair(&self) -> Result<(Case, Pair), NotOnePair> {
        let mut cases: Vec<Case> = (0..self.units.len())
            .flat_map(|unit| self.cases(unit))
            .collect();
        cases.retain(|case| match &self.functions[..] {
            [] => !matches!(case.subject, Subject::Symbol(_) | Subject::Discarded(_)),
            _ => self.is_named(case),
        });
        match &cases[..] {
            [] => Err(NotOnePair::NoSuchFunction(self.functions.concat())),
            [case] => case
                .pair()
                .map(|pair| (case.clone(), pair.clone()))
                .ok_or_else(|| {
                    let Report {
                        verdict,
                        reason,
                        file,
                        ..
                    } = search::check(case, &self.options);
                    let place = if verdict == Verdict::Error {
                        String::new()
                    } else {
                        format!("{file}: {verdict}: ")
                    };
                    NotOnePair::Unusable {
                        verdict,
                        message: place + &reason.unwrap_or_default(),
                    }
                }),
            cases => Err(NotOnePair::Several(cases.len())),
        }
    }

    /// A file that is in error may hold any function.
    fn is_named(&self, case: &Case) -> bool {
        case.name.is_empty() || self.functions.iter().any(|name| case.is_named(name))
    }

    fn cases(&self, unit: usize) -> Vec<Case> {
        let sources = &self.units[unit];
        let modules: Vec<Result<Module, InputError>> = sources.iter().map(Source::read).collect();
        let or_invalid = |source: &Source, cases: Result<Vec<Case>, InputError>| {
            cases.unwrap_or_else(|error| vec![Case::invalid(&source.name, error)])
        };
        let by_name = modules.len() == 2 && !modules.iter().flatten().any(Module::has_pair);
        let mut cases = match &modules[..] {
            [Ok(old), Ok(new)] if by_name => {
                or_invalid(&sources[0], input::match_by_name(old, new))
            }
            _ => {
                // Beside a module that is in error, the other is not at fault for having no pair.
                let own = sources
                    .iter()
                    .zip(modules)
                    .filter(|(_, module)| !by_name || module.is_err());
                own.flat_map(|(source, module)| {
                    or_invalid(source, module.and_then(|module| module.cases()))
                })
                .collect()
            }
        };
        if !self.functions.is_empty() {
            let wanted = input::with_premises(cases.iter(), |case| self.is_named(case));
            cases.retain(|case| {
                if self.takes_premises {
                    wanted.contains(&case.name)
                } else {
                    self.is_named(case)
                }
            });
        }
        if self.widths.is_empty() {
            cases
        } else {
            cases
                .into_iter()
                .flat_map(|own| widths::cases(own, &self.widths, &self.options))
                .collect()
        }
    }
}

impl From<Report> for Checked {
    fn from(report: Report) -> Checked {
        Checked {
            report,
            pin: None,
            repro: None,
            queries: Queries::default(),
            listing: None,
        }
    }
}

/// The report on a pair whose worker is gone. `heading` comes from [`search::unchecked`].
pub fn lost_report(heading: &Report, loss: Loss, millis: u64) -> Report {
    let (limit, reason) = match loss {
        Loss::Time => (Limit::Time, Limit::Time.to_string()),
        Loss::Memory => (Limit::Memory, Limit::Memory.to_string()),
        Loss::Crash(cause) => (Limit::Crash, format!("{}: {cause}", Limit::Crash)),
    };
    Report {
        verdict: Verdict::Unknown,
        limit: Some(limit),
        reason: Some(reason),
        millis,
        ..heading.clone()
    }
}

/// The report on a file whose worker is gone before it has found the pairs.
pub fn unread_report(file: &str, loss: &Loss) -> Report {
    let error = InputError::Unreadable {
        file: file.into(),
        cause: format!("LLVM's reader did not finish: {loss}"),
    };
    search::unchecked(
        &Case::invalid(file, error.clone()),
        Verdict::Error,
        error.to_string(),
    )
}

impl Work for Files {
    type Opened = Vec<Case>;
    type Heading = Report;
    type Done = Checked;

    fn units(&self) -> usize {
        self.units.len()
    }

    fn open(&self, unit: usize) -> (Vec<Case>, Vec<Report>) {
        let cases = self.cases(unit);
        let headings: Vec<Report> = cases
            .iter()
            .map(|case| search::unchecked(case, Verdict::Unknown, String::new()))
            .collect();
        (cases, headings)
    }

    fn run(&self, cases: &Vec<Case>, job: usize, threads: usize) -> Checked {
        let options = Options {
            threads,
            ..self.options.clone()
        };
        let report = search::check(&cases[job], &options);
        let Some(pair) = cases[job].pair() else {
            return report.into();
        };
        Checked {
            pin: (self.wanted.pin && report.verdict == Verdict::Conflict)
                .then(|| artifacts::pin(pair, &report, &options)),
            repro: self
                .wanted
                .repro
                .then(|| artifacts::repro(pair, &report, &options))
                .flatten(),
            queries: if self.wanted.queries {
                artifacts::queries(pair, &options)
            } else {
                Queries::default()
            },
            listing: self.wanted.listing.then(|| pair.listing()),
            report,
        }
    }

    fn lost(&self, unit: usize, heading: Option<&Report>, loss: Loss, millis: u64) -> Checked {
        let file: Vec<&str> = self.units[unit]
            .iter()
            .map(|source| source.name.as_str())
            .collect();
        heading
            .map_or_else(
                || unread_report(&file.join(" or "), &loss),
                |own| lost_report(own, loss.clone(), millis),
            )
            .into()
    }
}
