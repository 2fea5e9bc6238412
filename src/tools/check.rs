//! `rungs check`: reads the files that a user names, and checks the pairs in them.

use super::artifacts::{self, File, Invisible, Queries};
use super::{machine_files, widths};
use crate::frontend::input::{self, Case, InputError, Module, Subject};
use crate::frontend::machine::{AgainstCode, AgainstIr, FileKind};
use crate::ir::Pair;
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::proof::{self, Options};
use crate::runtime::workers::{Loss, Work};
use crate::search;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

enum Content {
    /// A regular file, which a worker reads when it needs it.
    Path(PathBuf),
    /// The bytes of a stream, which cannot be read a second time.
    Bytes(Vec<u8>),
    /// Why it cannot be read.
    Refused(InputError),
}

struct InputFile {
    name: String,
    content: Content,
}

/// What to produce for each pair, besides its report.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    /// A fixture, if the verdict is `conflict`.
    pub pin: bool,
    /// A program that shows the counterexample.
    pub repro: bool,
    /// The SMT queries.
    pub queries: bool,
    /// The text of the pair.
    pub listing: bool,
}

/// The report on one pair, and whatever else was [`Wanted`].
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

/// The work of `rungs check`.
pub struct Files {
    /// Each unit is one file, or two that may be an old module and a new one.
    units: Vec<Vec<InputFile>>,
    /// If not empty, only these functions are checked.
    pub functions: Vec<String>,
    /// Whether to check also the callees and symbols that the results for `functions` rest on.
    pub takes_premises: bool,
    /// If not empty, each pair is checked at each of these integer widths.
    pub widths: Vec<u32>,
    pub options: Options,
    pub wanted: Wanted,
}

impl InputFile {
    fn at(path: &Path) -> InputFile {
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
                return InputFile {
                    name,
                    content: Content::Path(path.into()),
                };
            }
        };
        InputFile {
            name,
            content: streamed.map_or_else(Content::Refused, Content::Bytes),
        }
    }

    fn under(folder: &Path) -> Vec<InputFile> {
        let file = |(path, error): (PathBuf, Option<InputError>)| match error {
            Some(error) => InputFile {
                name: path.display().to_string(),
                content: Content::Refused(error),
            },
            None => InputFile::at(&path),
        };
        input::files_under(folder).into_iter().map(file).collect()
    }

    fn bytes(&self) -> Result<Vec<u8>, InputError> {
        match &self.content {
            Content::Path(path) => input::read_file(path),
            Content::Bytes(bytes) => Ok(bytes.clone()),
            Content::Refused(error) => Err(error.clone()),
        }
    }
}

/// The cases of a source and of a target that is machine code. An error comes with its file.
fn machine_cases<'f>(
    [source, target]: [machine_files::File<'f>; 2],
    clang: Option<&Path>,
) -> Result<Vec<Case>, Box<(&'f str, InputError)>> {
    let in_source = |error| Box::new((source.name, error));
    let code = |likely| {
        target
            .code(likely, clang)
            .map_err(|error| Box::new((target.name, error)))
    };
    let cases = if source.is_machine_code() {
        let old = source.code(None, clang).map_err(in_source)?;
        let new = code(Some(old.processor()))?;
        AgainstCode::new([old, new], Vec::new()).cases()
    } else {
        let module = Module::parse(source.name, source.bytes).map_err(in_source)?;
        AgainstIr::new(&module, code(module.processor())?, false)
            .map_err(in_source)?
            .cases()
    };
    if cases.is_empty() {
        Err(in_source(InputError::NoPair {
            file: source.name.into(),
        }))
    } else {
        Ok(cases)
    }
}

impl Files {
    /// `-` is standard input, and a folder stands for the IR under it.
    pub fn new(paths: &[PathBuf], functions: &[String], options: Options) -> Files {
        let units = match paths {
            [old, new] if !old.is_dir() && !new.is_dir() => {
                vec![vec![InputFile::at(old), InputFile::at(new)]]
            }
            _ => paths
                .iter()
                .flat_map(|path| {
                    if path.is_dir() {
                        InputFile::under(path)
                    } else {
                        vec![InputFile::at(path)]
                    }
                })
                .map(|file| vec![file])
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

    /// The single pair, for a command that takes exactly one.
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
            [case] => match case.pair() {
                Some(pair) => Ok((case.clone(), pair.clone())),
                None => Err(self.unusable(case)),
            },
            cases => Err(NotOnePair::Several(cases.len())),
        }
    }

    /// Says why a case has no pair.
    fn unusable(&self, case: &Case) -> NotOnePair {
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
    }

    /// Whether `--func` selects the case. A file that could not be read may hold any function, so
    /// its nameless case is always selected.
    fn is_named(&self, case: &Case) -> bool {
        case.name.is_empty() || self.functions.iter().any(|name| case.is_named(name))
    }

    fn all_cases(&self, files: &[InputFile]) -> Vec<Case> {
        let contents = Vec::from_iter(files.iter().map(InputFile::bytes));
        let read = Vec::from_iter(files.iter().zip(&contents).map(
            |(InputFile { name, .. }, bytes)| {
                bytes.as_ref().map(|bytes| machine_files::File {
                    name,
                    kind: FileKind::of(Path::new(name), bytes),
                    bytes,
                })
            },
        ));
        if let [Ok(source), Ok(target)] = read[..]
            && (source.is_machine_code() || target.is_machine_code())
        {
            return machine_cases([source, target], self.options.clang.as_deref())
                .unwrap_or_else(|invalid| vec![Case::invalid(invalid.0, invalid.1)]);
        }
        let parse = |file: Result<machine_files::File<'_>, &InputError>| match file
            .map_err(InputError::clone)?
        {
            file if file.is_machine_code() => Err(machine_files::invalid(
                file.name,
                "it is machine code; give two files, of which the first has its IR or other machine code",
            )),
            file => Module::parse(file.name, file.bytes),
        };
        let modules = Vec::from_iter(read.into_iter().map(parse));
        let or_invalid = |file: &InputFile, cases: Result<Vec<Case>, InputError>| {
            cases.unwrap_or_else(|error| vec![Case::invalid(&file.name, error)])
        };
        let by_name = modules.len() == 2 && !modules.iter().flatten().any(Module::has_pair);
        match &modules[..] {
            [Ok(old), Ok(new)] if by_name => or_invalid(&files[0], input::match_by_name(old, new)),
            _ => {
                // If one of two modules has an error, do not also report that its partner has no
                // pair.
                let reported = files
                    .iter()
                    .zip(modules)
                    .filter(|(_, module)| !by_name || module.is_err());
                reported
                    .flat_map(|(file, module)| {
                        or_invalid(file, module.and_then(|module| module.cases()))
                    })
                    .collect()
            }
        }
    }

    fn cases(&self, unit: usize) -> Vec<Case> {
        let mut cases = self.all_cases(&self.units[unit]);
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
                .flat_map(|case| widths::cases(case, &self.widths, &self.options))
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

/// The report on a pair whose worker died or was killed. `heading` comes from
/// [`crate::proof::unchecked`].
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

/// The report on a file whose worker died or was killed before it had found the pairs.
pub fn unread_report(file: &str, loss: &Loss) -> Report {
    let error = InputError::Unreadable {
        file: file.into(),
        cause: format!("LLVM's reader did not finish: {loss}"),
    };
    proof::unchecked(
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
            .map(|case| proof::unchecked(case, Verdict::Unknown, String::new()))
            .collect();
        (cases, headings)
    }

    fn run(&self, cases: &Vec<Case>, job: usize, threads: usize) -> Checked {
        let options = Options {
            threads,
            ..self.options.clone()
        };
        let case = cases[job].resolved();
        let mut report = search::check(&case, &options);
        let Some(pair) = case.pair() else {
            return report.into();
        };
        if let Some(found) = report
            .counterexample
            .as_mut()
            .filter(|_| pair.is_machine_code())
        {
            super::root_cause::mark(found, pair);
        }
        Checked {
            pin: (self.wanted.pin && report.verdict == Verdict::Conflict)
                .then(|| artifacts::conflict_fixture(pair, &report, &options)),
            repro: if self.wanted.repro {
                artifacts::repro(pair, &report, &options)
            } else {
                None
            },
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
        if let Some(heading) = heading {
            return lost_report(heading, loss, millis).into();
        }
        let names: Vec<&str> = self.units[unit]
            .iter()
            .map(|file| file.name.as_str())
            .collect();
        unread_report(&names.join(" or "), &loss).into()
    }
}
