//! The work of `rungs opt`: each pass of a pipeline, on each function that it changes.

use super::compiler::output_of;
use super::opt_flags::{Help, Invocation};
use super::passes::{self, LONGEST_PIPELINE, Optimiser};
use super::record::Reproduction;
use super::reproduce::Culprit;
use super::run_lines::{self, Run, Unhonoured};
use super::sharded_run::{Job, Opening, Subject};
use super::whole_module::with_whole_module;
use super::{Checker, Flaw, Record, digest};
use crate::frontend::input::{self, Case, InputError, Module};
use crate::proof;
use crate::proof::verdict::{Report, Verdict};
use crate::search;
use rustc_hash::FxHashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;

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
    /// The pipeline is the user's, and not that of a `RUN:` line.
    is_pipeline_given: bool,
    help: OnceLock<Help>,
}

pub struct Pipeline {
    /// `None` if no part of the command can be run.
    optimiser: Option<Optimiser>,
    listing: String,
    /// What the optimiser makes of the whole module, unless it fails.
    result: Option<String>,
    /// The functions that the module starts with.
    functions: FxHashSet<String>,
    /// What of the command is not honoured. No function passes if there is any.
    unhonoured: Vec<Unhonoured>,
}

fn read(path: &Path) -> Result<Vec<u8>, InputError> {
    let file = path.display().to_string();
    let bytes = if path == "-" {
        input::read_limited(&file, std::io::stdin())?
    } else {
        input::read_file(path)?
    };
    Ok(input::text_of(&file, &bytes)?.map_or(bytes, String::into_bytes))
}

impl Opt {
    /// Without a pipeline, each file is a test that names its own.
    pub fn new(paths: &[PathBuf], pipeline: Option<&str>, program: Option<PathBuf>) -> Opt {
        let files = paths.iter().flat_map(|own| {
            if own.is_dir() {
                input::files_under(own)
            } else {
                vec![(own.clone(), None)]
            }
        });
        let units = |(path, error): (PathBuf, Option<InputError>)| {
            let (file, content) = (
                path.display().to_string(),
                error.map_or_else(|| read(&path), Err),
            );
            let mut runs = match (&content, pipeline) {
                (Err(error), _) => vec![Err(error.clone().into())],
                (_, Some(pipeline)) => vec![Ok(Run {
                    pipeline: Some(pipeline.into()),
                    ..Run::default()
                })],
                (Ok(test), None) => run_lines::read(&String::from_utf8_lossy(test))
                    .into_iter()
                    .map(Ok)
                    .collect(),
            };
            runs.extend(
                runs.is_empty()
                    .then(|| Err(Flaw::NoPasses { file: file.clone() })),
            );
            let (content, has_several) = (content.ok().filter(|_| !path.is_file()), runs.len() > 1);
            let unit = move |run: Result<Run, Flaw>| {
                let name = run
                    .as_ref()
                    .ok()
                    .filter(|_| has_several)
                    .map_or(file.clone(), |run| format!("{file} ({})", run.label));
                Unit {
                    name,
                    path: path.clone(),
                    content: content.clone(),
                    run,
                }
            };
            runs.into_iter().map(unit)
        };
        let units = files.flat_map(units).collect();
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

    /// An optimiser that gives no help is taken to have no flags.
    fn help(&self) -> &Help {
        self.help.get_or_init(|| {
            let mut command = self
                .optimiser("verify", &[])
                .command(&["-help-hidden".into()]);
            let printed =
                output_of(&mut command, &[], "", LONGEST_PIPELINE).map(|output| output.stdout);
            Help::parse(&String::from_utf8_lossy(&printed.unwrap_or_default()))
        })
    }

    /// The module as the first pass sees it, and any warning. LLVM only warns of a target, a processor or a value
    /// that it does not know, and goes on without.
    fn load(
        &self,
        content: &[u8],
        flags: &[String],
        file: &str,
    ) -> Result<(String, Option<String>), Flaw> {
        let output = output_of(
            &mut self.optimiser("verify", flags).command(&[]),
            content,
            file,
            LONGEST_PIPELINE,
        )?;
        let listing = String::from_utf8_lossy(&output.stdout).into_owned();
        if !listing.contains("; ModuleID") {
            return Err(Flaw::NoListing { file: file.into() });
        }
        let marks = [
            "no target for",
            "failed to create target machine",
            "is not a recognized",
            ": for the -",
        ];
        let warning = output
            .stderr
            .lines()
            .find(|line| marks.iter().any(|mark| line.contains(mark)));
        Ok((listing, warning.map(String::from)))
    }

    /// What the optimiser does not take is left out, since the rest may still show a miscompilation.
    fn prepare(&self, run: &Run, content: &[u8], file: &str) -> Result<Pipeline, Flaw> {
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
            Err(flaw) if flags.is_empty() => return Err(flaw),
            Ok((_, Some(message))) | Err(Flaw::Program { message, .. }) => {
                unhonoured.push(rejected(&flags.join(" "), message));
                flags.clear();
                self.load(content, &flags, file)?.0
            }
            Err(flaw) => return Err(flaw),
        };
        // Each function of the listing has these features already, and would be changed by getting them again.
        flags.retain(|flag| !flag.starts_with("-mattr=") && flag != "-mcpu=native");
        let mut optimiser = None;
        if let Some(pipeline) = pipeline {
            // A pipeline that is misspelt is told on an empty module. A target has passes of its own.
            let target: String = listing
                .split_inclusive('\n')
                .filter(|line| line.starts_with("target "))
                .collect();
            let candidate = self.optimiser(&pipeline, &flags);
            match candidate.listing(target.as_bytes(), file) {
                Ok(_) => optimiser = Some(candidate),
                Err(Flaw::Program { message, .. }) if !self.is_pipeline_given => {
                    unhonoured.push(rejected(&pipeline, message));
                }
                Err(flaw) => return Err(flaw),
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
        self.units.iter().map(|own| own.name.clone()).collect()
    }

    fn open(&self, module: usize) -> Result<Opening<Pipeline>, Flaw> {
        let Unit {
            path,
            content,
            run,
            name,
        } = &self.units[module];
        let run = run.as_ref().map_err(Flaw::clone)?;
        let (file, content) = (
            path.display().to_string(),
            content.clone().map_or_else(|| read(path), Ok)?,
        );
        let parsed = Module::parse(&file, &content)?;
        let mut state = self.prepare(run, &content, &file)?;
        let case = |case: Case| Job {
            case: Case {
                file: name.clone(),
                target_file: None,
                ..case
            },
            fault: None,
        };
        // An optimiser that is built anew keeps its path, so its result is a part of the digest too.
        let result = state
            .optimiser
            .as_ref()
            .map(|optimiser| optimiser.listing(state.listing.as_bytes(), &file))
            .transpose();
        let mut cases = input::match_by_name(&parsed, &parsed).unwrap_or_default();
        cases.retain(Case::has_two_functions);
        state.functions = cases.iter().map(|case| case.name.clone()).collect();
        // A pipeline that fails does so for the functions that it fails on.
        state.result = result.clone().ok().flatten();
        match result {
            Ok(None) => {}
            Ok(Some(result)) => cases = with_whole_module(cases, [&state.listing, &result], &file)?,
            Err(flaw) => cases.push(Case::unmade(&file, flaw.to_string())),
        }
        if cases.is_empty() && !state.unhonoured.is_empty() {
            // With no function to report it on, the module has a result of its own.
            cases.push(Case::invalid(
                &file,
                InputError::Empty { file: file.clone() },
            ));
            state.optimiser = None;
        }
        let jobs = cases.into_iter().map(case).collect();
        let Pipeline {
            optimiser,
            listing,
            result,
            unhonoured,
            ..
        } = &state;
        Ok(Opening {
            digest: digest(&(listing, optimiser, unhonoured, result)),
            state,
            jobs,
        })
    }

    fn judge(
        &self,
        state: &Pipeline,
        Job { case, .. }: &Job,
        checker: &Checker,
    ) -> Result<Record, Flaw> {
        let causes: Vec<_> = state.unhonoured.iter().map(Unhonoured::to_string).collect();
        let reason = format!("not honoured: {}", causes.join("; "));
        let undecided = || {
            Record::from(Report {
                identical: false,
                ..crate::search::unchecked(case, Verdict::Unsupported, reason.clone())
            })
        };
        let Some(optimiser) = &state.optimiser else {
            return Ok(undecided());
        };
        let is_function = state.functions.contains(&case.name);
        let mut record = if is_function {
            state.check(optimiser, case, checker)?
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
        // Also for a verdict that is undecided already, or `--allow timeout` would pass it.
        Ok(undecided())
    }
}

impl Pipeline {
    fn check(&self, optimiser: &Optimiser, case: &Case, checker: &Checker) -> Result<Record, Flaw> {
        let changes = match optimiser.changes_up_to(
            &self.listing,
            self.result.as_deref(),
            case.name(),
            &case.file,
        ) {
            Err(flaw @ Flaw::Unfindable { .. }) => {
                return Ok(search::unchecked(case, Verdict::Unsupported, flaw.to_string()).into());
            }
            changes => changes?,
        };
        let unchanged = Report {
            identical: true,
            ..crate::search::unchecked(case, Verdict::Unknown, String::new())
        };
        let unchanged = match case.subject {
            input::Subject::Discarded(_) => checker.check(case).report,
            _ => proof::conclude(proof::of_no_steps(), unchanged, None),
        };
        let (start, time) = (
            Instant::now(),
            checker
                .options
                .timeout
                .saturating_mul(CHECKS_FOR_ALL_PASSES),
        );
        let is_over = |_: &Record| checker.options.budget.is_none() && start.elapsed() > time;
        let has_result = |name: &str| self.functions.contains(name);
        let (mut record, guilty) =
            passes::check_all(unchanged.into(), &changes, &has_result, checker, is_over)?;
        record.report.rests_on.clone_from(&case.rests_on);
        if let Some(change) = guilty.map(|at| &changes[at]) {
            let versions = change.versions(case.name(), &case.file)?;
            record.reproduction =
                versions
                    .case(case.name())
                    .and_then(Case::pair)
                    .map(|pair| Reproduction {
                        before: change.before.trim_start().into(),
                        reduced: Culprit {
                            optimiser,
                            pass: &change.pass,
                            checker,
                        }
                        .reduced(pair, &record.report),
                    });
        }
        Ok(checker.look_further(record))
    }
}
