//! The work of `rungs opt`: checks each pass of a pipeline on each function that it changes.

use super::compilers::opt_flags::{Help, Invocation};
use super::compilers::optimiser::{Optimiser, is_module};
use super::compilers::run_lines::{self, Run, Unhonoured};
use super::sharded_run::{Job, OpenedModule, Subject};
use super::triage::{masked, reproduce};
use super::trusted::chain::{self, Chain};
use super::trusted::changes;
use super::trusted::whole_module::with_whole_module;
use super::{BuildError, Checker, Record, digest};
use crate::frontend::input::{self, Case, InputError, Module};
use crate::proof;
use crate::proof::verdict::{Report, Verdict};
use rustc_hash::FxHashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;

/// The time for all the passes on one function, as a multiple of the time for one check.
pub const CHECKS_FOR_ALL_PASSES: u32 = 40;

/// Parts of the warnings that LLVM gives for a target, a processor or a flag's value that it does
/// not know. It then goes on without them.
const IGNORED_OPTION_WARNINGS: [&str; 4] = [
    "no target for",
    "failed to create target machine",
    "is not a recognized",
    ": for the -",
];

/// One file with one command to run on it.
struct Unit {
    name: String,
    path: PathBuf,
    /// Kept only for a stream, which cannot be read a second time.
    content: Option<Vec<u8>>,
    run: Result<Run, BuildError>,
}

pub struct Opt {
    units: Vec<Unit>,
    /// `None` for the built-in LLVM.
    program: Option<PathBuf>,
    /// The pipeline comes from `--passes`, and not from a `RUN:` line.
    is_pipeline_given: bool,
    help: OnceLock<Help>,
}

/// A module, with the pipeline that is run on it.
pub struct Pipeline {
    /// `None` if no part of the command can be run.
    optimiser: Option<Optimiser>,
    /// The module as the first pass sees it.
    listing: String,
    /// What the optimiser makes of the whole module, unless it fails.
    result: Option<String>,
    /// The functions that the module starts with.
    functions: FxHashSet<String>,
    /// The parts of the command that rungs does not carry out. If there is any, nothing passes.
    unhonoured: Vec<Unhonoured>,
}

/// The content of a file or of standard input, as clean text or as bitcode.
fn read(path: &Path) -> Result<Vec<u8>, InputError> {
    let file = path.display().to_string();
    let bytes = if path == "-" {
        input::read_limited(&file, std::io::stdin())?
    } else {
        input::read_file(path)?
    };
    Ok(input::text_of(&file, &bytes)?.map_or(bytes, String::into_bytes))
}

/// A unit for `pipeline` or, without one, for each `RUN:` line of the file.
fn units_of(
    path: &Path,
    content: Result<Vec<u8>, InputError>,
    pipeline: Option<&str>,
) -> Vec<Unit> {
    let file = path.display().to_string();
    let mut runs = match (&content, pipeline) {
        (Err(error), _) => vec![Err(error.clone().into())],
        (_, Some(pipeline)) => vec![Ok(Run {
            pipeline: Some(pipeline.into()),
            ..Run::default()
        })],
        (Ok(test), None) => {
            let runs = run_lines::read(&String::from_utf8_lossy(test));
            runs.into_iter().map(Ok).collect()
        }
    };
    if runs.is_empty() {
        runs.push(Err(BuildError::NoPasses { file: file.clone() }));
    }
    let content = if path.is_file() { None } else { content.ok() };
    let has_several = runs.len() > 1;
    let unit = |run: Result<Run, BuildError>| Unit {
        name: match &run {
            Ok(run) if has_several => format!("{file} ({})", run.label),
            _ => file.clone(),
        },
        path: path.into(),
        content: content.clone(),
        run,
    };
    runs.into_iter().map(unit).collect()
}

impl Opt {
    /// Without a pipeline, each file is an LLVM test whose `RUN:` lines name the pipelines.
    pub fn new(paths: &[PathBuf], pipeline: Option<&str>, program: Option<PathBuf>) -> Opt {
        let mut units = Vec::new();
        for path in paths {
            let files = if path.is_dir() {
                input::files_under(path)
            } else {
                vec![(path.clone(), None)]
            };
            for (file, error) in files {
                let content = error.map_or_else(|| read(&file), Err);
                units.extend(units_of(&file, content, pipeline));
            }
        }
        Opt {
            units,
            program,
            is_pipeline_given: pipeline.is_some(),
            help: OnceLock::new(),
        }
    }

    fn optimiser(&self, pipeline: &str, flags: &[String]) -> Optimiser {
        Optimiser::Opt {
            program: self.program.clone(),
            pipeline: pipeline.into(),
            flags: flags.into(),
        }
    }

    /// An optimiser that prints no help is taken to have no flags.
    fn help(&self) -> &Help {
        self.help.get_or_init(|| {
            let output = self
                .optimiser("verify", &[])
                .run(&["-help-hidden".into()], &[], "");
            let printed = output.map(|output| output.stdout).unwrap_or_default();
            Help::parse(&String::from_utf8_lossy(&printed))
        })
    }

    /// Returns the module as the first pass sees it, and any warning that an option was ignored.
    fn load(
        &self,
        content: &[u8],
        flags: &[String],
        file: &str,
    ) -> Result<(String, Option<String>), BuildError> {
        let output = self.optimiser("verify", flags).run(&[], content, file)?;
        let listing = String::from_utf8_lossy(&output.stdout).into_owned();
        if !is_module(&listing) {
            return Err(BuildError::NoListing { file: file.into() });
        }
        let is_warning = |line: &&str| {
            IGNORED_OPTION_WARNINGS
                .iter()
                .any(|part| line.contains(part))
        };
        Ok((
            listing,
            output.stderr.lines().find(is_warning).map(String::from),
        ))
    }

    /// Leaves out what the optimiser rejects, since the rest may still show a miscompilation.
    fn prepare(&self, run: &Run, content: &[u8], file: &str) -> Result<Pipeline, BuildError> {
        let Invocation {
            pipeline,
            mut flags,
            mut unhonoured,
        } = if self.is_pipeline_given {
            Invocation {
                pipeline: run.pipeline.clone(),
                flags: Vec::new(),
                unhonoured: Vec::new(),
            }
        } else {
            Invocation::of(run, || self.help())
        };
        let rejected = |arguments: &str, message: String| Unhonoured::Rejected {
            arguments: arguments.into(),
            message,
        };
        let listing = match self.load(content, &flags, file) {
            Ok((listing, None)) => listing,
            Ok((listing, Some(warning))) if flags.is_empty() => {
                unhonoured.push(rejected("target triple", warning));
                listing
            }
            Err(error) if flags.is_empty() => return Err(error),
            Ok((_, Some(message))) | Err(BuildError::Program { message, .. }) => {
                unhonoured.push(rejected(&flags.join(" "), message));
                flags.clear();
                let (listing, _) = self.load(content, &flags, file)?;
                listing
            }
            Err(error) => return Err(error),
        };
        // Loading has added these features to each function. Adding them again would change it.
        flags.retain(|flag| !flag.starts_with("-mattr=") && flag != "-mcpu=native");
        let mut optimiser = None;
        if let Some(pipeline) = pipeline {
            // A misspelt pipeline fails even on an empty module. The `target` lines stay in it,
            // since some passes exist only for one target.
            let lines = listing.split_inclusive('\n');
            let empty_module: String = lines.filter(|line| line.starts_with("target ")).collect();
            let candidate = self.optimiser(&pipeline, &flags);
            match candidate.listing(empty_module.as_bytes(), file) {
                Ok(_) => optimiser = Some(candidate),
                Err(BuildError::Program { message, .. }) if !self.is_pipeline_given => {
                    unhonoured.push(rejected(&pipeline, message));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Pipeline {
            optimiser,
            listing,
            result: None,
            functions: FxHashSet::default(),
            unhonoured,
        })
    }
}

impl Subject for Opt {
    type State = Pipeline;

    fn modules(&self) -> Vec<String> {
        self.units.iter().map(|unit| unit.name.clone()).collect()
    }

    fn open(&self, module: usize) -> Result<OpenedModule<Pipeline>, BuildError> {
        let unit = &self.units[module];
        let run = unit.run.as_ref().map_err(BuildError::clone)?;
        let file = unit.path.display().to_string();
        let content = unit.content.clone().map_or_else(|| read(&unit.path), Ok)?;
        let parsed = Module::parse(&file, &content)?;
        let mut state = self.prepare(run, &content, &file)?;

        let mut cases = input::match_by_name(&parsed, &parsed).unwrap_or_default();
        cases.retain(Case::has_two_functions);
        state.functions = cases.iter().map(|case| case.name.clone()).collect();
        if let Some(optimiser) = &state.optimiser {
            match optimiser.listing(state.listing.as_bytes(), &file) {
                Ok(result) => {
                    cases = with_whole_module(cases, &state.listing, &result, &file)?;
                    state.result = Some(result);
                }
                // The failure is one more result. Each function is still followed separately.
                Err(error) => cases.push(Case::unmade(&file, error.to_string())),
            }
        }
        if cases.is_empty() && !state.unhonoured.is_empty() {
            // There is no function to report this on, so the module itself gets a result.
            cases.push(Case::invalid(
                &file,
                InputError::Empty { file: file.clone() },
            ));
            state.optimiser = None;
        }
        let job = |case: Case| Job {
            case: Case {
                file: unit.name.clone(),
                target_file: None,
                ..case
            },
            fault: None,
        };
        Ok(OpenedModule {
            // A rebuilt optimiser keeps its path, so its result is a part of the digest too.
            digest: digest(&(
                &state.listing,
                &state.optimiser,
                &state.unhonoured,
                &state.result,
            )),
            state,
            jobs: cases.into_iter().map(job).collect(),
        })
    }

    fn check(&self, state: &Pipeline, job: &Job, checker: &Checker) -> Result<Record, BuildError> {
        let case = &job.case;
        let causes: Vec<_> = state.unhonoured.iter().map(Unhonoured::to_string).collect();
        let reason = format!("not honoured: {}", causes.join("; "));
        let unsupported = || {
            let report = proof::unchecked(case, Verdict::Unsupported, reason.clone());
            Record::from(Report {
                identical: false,
                ..report
            })
        };
        let Some(optimiser) = &state.optimiser else {
            return Ok(unsupported());
        };
        let mut record = if state.functions.contains(&case.name) {
            state.check_function(optimiser, case, checker)?
        } else {
            checker.check(case)
        };
        if causes.is_empty() {
            return Ok(record);
        }
        if matches!(
            record.report.verdict,
            Verdict::Refuted | Verdict::Conflict | Verdict::Error
        ) {
            record.report.warnings.push(reason);
            return Ok(record);
        }
        // This replaces an undecided verdict too, or `--allow timeout` would let it pass.
        Ok(unsupported())
    }
}

impl Pipeline {
    /// Checks the chain of passes that change one function.
    fn check_function(
        &self,
        optimiser: &Optimiser,
        case: &Case,
        checker: &Checker,
    ) -> Result<Record, BuildError> {
        let result = self.result.as_deref();
        let changes =
            match changes::follow(optimiser, &self.listing, result, case.name(), &case.file) {
                Err(error @ BuildError::Unfindable { .. }) => {
                    return Ok(
                        proof::unchecked(case, Verdict::Unsupported, error.to_string()).into(),
                    );
                }
                changes => changes?,
            };
        let before_any_pass = if matches!(case.subject, input::Subject::Discarded(_)) {
            checker.check(case).report
        } else {
            let report = proof::unchecked(case, Verdict::Unknown, String::new());
            proof::conclude(
                proof::by_empty_chain(),
                Report {
                    identical: true,
                    ..report
                },
                None,
            )
        };
        let start = Instant::now();
        let time = checker
            .options
            .timeout
            .saturating_mul(CHECKS_FOR_ALL_PASSES);
        let is_out_of_time =
            |_: &Record| checker.options.budget.is_none() && start.elapsed() > time;
        let has_result = |name: &str| self.functions.contains(name);
        let Chain {
            mut record,
            first_refuted,
        } = chain::check_all(
            before_any_pass.into(),
            &changes,
            &has_result,
            checker,
            is_out_of_time,
        )?;
        record.report.rests_on.clone_from(&case.rests_on);
        if let Some(change) = first_refuted {
            let versions = change.versions(case.name(), &case.file)?;
            let pair = versions.case(case.name()).and_then(Case::pair);
            record.reproduction = pair.map(|pair| {
                reproduce::reproduction(optimiser, change, pair, &record.report, checker)
            });
        }
        Ok(masked::with_masked_findings(record, checker))
    }
}
