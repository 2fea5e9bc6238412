//! The work of `rungs opt`: each pass of a pipeline, on each function that it changes.

use super::passes::{self, Change, Optimiser};
use super::record::Reproduction;
use super::reproduce::Culprit;
use super::run_lines::{self, Run};
use super::survey::{Job, Opening, Subject};
use super::{Checker, Flaw, Record, digest};
use crate::input::{self, Case, InputError, Module};
use crate::ladder;
use crate::verdict::{Report, Verdict};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// In multiples of the time for one check: for all the steps of a function, and for a reduction.
pub const CHECKS_FOR_ALL_PASSES: u32 = 40;
pub const CHECKS_PER_REDUCTION: u32 = 10;

struct Unit {
    name: String,
    path: PathBuf,
    /// As clean text, or as bitcode; only for a stream, which cannot be read a second time.
    content: Option<Vec<u8>>,
    run: Result<Run, Flaw>,
}

pub struct Opt {
    units: Vec<Unit>,
    program: Option<PathBuf>,
}

pub struct Pipeline {
    optimiser: Optimiser,
    listing: String,
    warning: Option<String>,
}

fn read(path: &Path) -> Result<Vec<u8>, InputError> {
    let file: String = path.display().to_string();
    let bytes: Vec<u8> =
        if path == "-" { input::read_limited(&file, std::io::stdin())? } else { input::read_file(path)? };
    Ok(input::text_of(&file, &bytes)?.map_or(bytes, String::into_bytes))
}

impl Opt {
    /// Without a pipeline, each file is a test that names its own.
    pub fn new(paths: &[PathBuf], pipeline: Option<&str>, program: Option<PathBuf>) -> Opt {
        let files =
            paths.iter().flat_map(|own| if own.is_dir() { input::files_under(own) } else { vec![(own.clone(), None)] });
        let units = |(path, error): (PathBuf, Option<InputError>)| {
            let (file, content) = (path.display().to_string(), error.map_or_else(|| read(&path), Err));
            let mut runs: Vec<Result<Run, Flaw>> = match (&content, pipeline) {
                (Err(error), _) => vec![Err(error.clone().into())],
                (_, Some(pipeline)) => vec![Ok(Run { pipeline: pipeline.into(), left_out: Vec::new() })],
                (Ok(test), None) => run_lines::read(&String::from_utf8_lossy(test)).into_iter().map(Ok).collect(),
            };
            runs.extend(runs.is_empty().then(|| Err(Flaw::NoPasses { file: file.clone() })));
            let (content, has_several) = (content.ok().filter(|_| !path.is_file()), runs.len() > 1);
            let unit = move |run: Result<Run, Flaw>| {
                let name: String = run
                    .as_ref()
                    .ok()
                    .filter(|_| has_several)
                    .map_or(file.clone(), |own| format!("{file} ({})", own.pipeline));
                Unit { name, path: path.clone(), content: content.clone(), run }
            };
            runs.into_iter().map(unit)
        };
        Opt { units: files.flat_map(units).collect(), program }
    }
}

impl Subject for Opt {
    type State = Pipeline;

    fn modules(&self) -> Vec<String> {
        self.units.iter().map(|own| own.name.clone()).collect()
    }

    fn open(&self, module: usize) -> Result<Opening<Pipeline>, Flaw> {
        let Unit { path, content, run, name } = &self.units[module];
        let Run { pipeline, left_out } = run.as_ref().map_err(Flaw::clone)?;
        let (file, content) = (path.display().to_string(), content.clone().map_or_else(|| read(path), Ok)?);
        let own: Module = Module::parse(&file, &content)?;
        let listing: String =
            Optimiser::Opt { program: self.program.clone(), pipeline: "verify".into() }.listing(&content, &file)?;
        let optimiser = Optimiser::Opt { program: self.program.clone(), pipeline: pipeline.clone() };
        // A pipeline that is misspelt is one error, and not one for each function.
        optimiser.listing(&[], &file)?;
        let case = |case: Case| Job { case: Case { file: name.clone(), target_file: None, ..case }, fault: None };
        let jobs: Vec<Job> = input::match_by_name(&own, &own).unwrap_or_default().into_iter().map(case).collect();
        let warning =
            (!left_out.is_empty()).then(|| format!("of its `RUN:` line, {} was not passed on", left_out.join(" ")));
        // An optimiser that is built anew keeps its path.
        let result: Option<String> = optimiser.listing(listing.as_bytes(), &file).ok();
        Ok(Opening {
            digest: digest(&(&listing, &optimiser, result)),
            state: Pipeline { optimiser, listing, warning },
            jobs,
        })
    }

    fn judge(&self, state: &Pipeline, Job { case, .. }: &Job, checker: &Checker) -> Result<Record, Flaw> {
        let changes: Vec<Change> = match state.optimiser.changes(&state.listing, case.name(), &case.file) {
            Err(flaw @ Flaw::Unfindable { .. }) => {
                return Ok(ladder::unchecked(case, Verdict::Unsupported, flaw.to_string()).into());
            }
            changes => changes?,
        };
        let unchanged =
            Report { reason: None, identical: true, ..ladder::unchecked(case, Verdict::Proved, String::new()) };
        let (start, time): (Instant, Duration) =
            (Instant::now(), checker.options.timeout.saturating_mul(CHECKS_FOR_ALL_PASSES));
        let is_over = |_: &Record| checker.options.budget.is_none() && start.elapsed() > time;
        let (mut record, guilty) = passes::check_all(unchanged.into(), &changes, checker, is_over)?;
        record.report.warnings.extend(state.warning.clone());
        if let Some(change) = guilty.map(|at| &changes[at]) {
            let versions: input::Versions = change.versions(case.name(), &case.file)?;
            record.reproduction = versions.case(case.name()).and_then(Case::pair).map(|pair| Reproduction {
                before: change.before.trim_start().into(),
                reduced: Culprit { optimiser: &state.optimiser, pass: &change.pass, checker }
                    .reduced(pair, &record.report),
            });
        }
        Ok(record)
    }
}
