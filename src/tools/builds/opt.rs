//! The work of `rungs opt`: checks each pass of a pipeline on each function that it changes.

use super::compilers::opt_flags::{self, Invocation};
use super::compilers::optimiser::{Loaded, OptProgram, Optimiser};
use super::compilers::run_lines::{self, Run, Unhonoured};
use super::origin::Origin;
use super::record::Compilers;
use super::sharded_run::{Job, OpenedModule, Subject};
use super::triage::{masked, reproduce};
use super::trusted::chain::{self, Chain};
use super::trusted::changes;
use super::trusted::loading::{self, Loading};
use super::trusted::whole_module::with_whole_module;
use super::{BuildError, Checker, Record, digest};
use crate::frontend::input::{self, Case, InputError, Module};
use crate::proof;
use crate::proof::verdict::{Limit, Report, Verdict};
use rustc_hash::FxHashSet;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

/// The time for all the passes on one function, as a multiple of the time for one check.
pub const CHECKS_FOR_ALL_PASSES: u32 = 40;

/// One file with one command to run on it.
struct Unit {
    name: String,
    file: String,
    origin: Origin,
    run: Result<Run, BuildError>,
}

pub struct Opt {
    units: Vec<Unit>,
    program: Rc<OptProgram>,
    /// The pipeline comes from `--passes`, and not from a `RUN:` line.
    is_pipeline_given: bool,
    /// The flags from the command line, which follow those of a `RUN:` line.
    extra_flags: Vec<String>,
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

/// A unit for `pipeline` or, without one, for each `RUN:` line of the file.
fn units_of(file: String, origin: Origin, pipeline: Option<&str>) -> Vec<Unit> {
    let mut runs = match pipeline {
        Some(pipeline) => vec![Ok(Run {
            pipeline: Some(pipeline.into()),
            ..Run::default()
        })],
        None => match origin.clean_content() {
            Ok(test) => run_lines::read(&String::from_utf8_lossy(&test))
                .into_iter()
                .map(Ok)
                .collect(),
            Err(error) => vec![Err(error)],
        },
    };
    if runs.is_empty() {
        runs.push(Err(BuildError::NoPasses { file: file.clone() }));
    }
    let has_several = runs.len() > 1;
    let unit = |run: Result<Run, BuildError>| Unit {
        name: match &run {
            Ok(run) if has_several => format!("{file} ({})", run.label),
            _ => file.clone(),
        },
        file: file.clone(),
        origin: origin.clone(),
        run,
    };
    runs.into_iter().map(unit).collect()
}

/// A module's text, if it is not bitcode that rungs cannot read.
fn text_of(file: &str, content: &[u8]) -> Option<String> {
    let of_bitcode = || Some(Module::parse(file, content).ok()?.text().to_string());
    input::text_of(file, content).ok()?.or_else(of_bitcode)
}

impl Opt {
    /// Without a pipeline, each file is an LLVM test whose `RUN:` lines name the pipelines.
    pub fn new(
        modules: Vec<(String, Origin)>,
        pipeline: Option<&str>,
        program: impl Into<Rc<OptProgram>>,
        extra_flags: Vec<String>,
    ) -> Opt {
        let units = modules
            .into_iter()
            .flat_map(|(file, origin)| units_of(file, origin, pipeline));
        Opt {
            units: units.collect(),
            program: program.into(),
            is_pipeline_given: pipeline.is_some(),
            extra_flags,
        }
    }

    /// The optimiser for one of the [`Subject::modules`], and that module as the first pass sees
    /// it. All of its command must be honoured.
    pub fn optimiser_of(&self, module: usize) -> Result<(Optimiser, String), BuildError> {
        let Unit {
            file, origin, run, ..
        } = &self.units[module];
        let content = origin.clean_content()?;
        Module::parse(file, &content)?;
        let pipeline = self.prepare(run.as_ref().map_err(BuildError::clone)?, &content, file)?;
        match (pipeline.unhonoured.into_iter().next(), pipeline.optimiser) {
            (None, Some(optimiser)) => Ok((optimiser, pipeline.listing)),
            (cause, _) => Err(BuildError::Unhonoured {
                file: file.clone(),
                cause: cause.unwrap_or(Unhonoured::NoPipeline),
            }),
        }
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
            Invocation::of(run, || self.program.help())
        };
        opt_flags::override_with(&mut flags, &self.extra_flags);
        let rejected = |arguments: &str, message: String| Unhonoured::Rejected {
            arguments: arguments.into(),
            message,
        };
        let listing = match self.program.load(content, &flags, file) {
            Ok(Loaded {
                listing,
                warning: None,
            }) => listing,
            Ok(Loaded {
                listing,
                warning: Some(warning),
            }) if flags.is_empty() => {
                unhonoured.push(rejected("target triple", warning));
                listing
            }
            Err(error) if flags.is_empty() => return Err(error),
            Ok(Loaded {
                warning: Some(message),
                ..
            })
            | Err(BuildError::Program { message, .. }) => {
                unhonoured.push(rejected(&flags.join(" "), message));
                flags.clear();
                self.program.load(content, &flags, file)?.listing
            }
            Err(error) => return Err(error),
        };
        let loading = match self.program.is_external() {
            true => loading::check(text_of(file, content).as_deref(), &listing, &flags),
            false => Loading::Faithful,
        };
        if matches!(loading, Loading::Unchecked) {
            unhonoured.push(Unhonoured::UncheckedReading);
        }
        let listing = if let Loading::Misread(original) = loading {
            original
        } else {
            // Loading has added these features to each function. Adding them again would change it.
            flags.retain(|flag| !flag.starts_with("-mattr=") && flag != "-mcpu=native");
            listing
        };
        let mut optimiser = None;
        if let Some(pipeline) = pipeline {
            // A misspelt pipeline fails even on an empty module. The `target` lines stay in it,
            // since some passes exist only for one target.
            let lines = listing.split_inclusive('\n');
            let empty_module: String = lines.filter(|line| line.starts_with("target ")).collect();
            let candidate = self.program.running(&pipeline, &flags);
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

    fn exclude(&mut self, mut is_excluded: impl FnMut(&Path) -> bool) {
        self.units.retain(|unit| !is_excluded(unit.file.as_ref()));
    }

    fn open(&self, module: usize) -> Result<OpenedModule<Pipeline>, BuildError> {
        let unit = &self.units[module];
        let run = unit.run.as_ref().map_err(BuildError::clone)?;
        let file = unit.file.clone();
        let content = unit.origin.clean_content()?;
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
            compilers: Compilers {
                old: None,
                new: Some(self.program.version().into()),
            },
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
        let mut changes =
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
            chain::unchanged(case)
        };
        let start = Instant::now();
        let time = checker
            .options
            .timeout
            .saturating_mul(CHECKS_FOR_ALL_PASSES);
        let is_out_of_time =
            |_: &Record| checker.options.budget.is_none() && start.elapsed() > time;
        let has_result = |name: &str| self.functions.contains(name);
        let mut bridged: Option<String> = None;
        loop {
            let start = before_any_pass.clone().into();
            let Chain {
                mut record,
                first_refuted,
            } = chain::check_all(start, &changes, &has_result, checker, is_out_of_time)?;
            record.report.rests_on.clone_from(&case.rests_on);
            if let Some(change) = first_refuted {
                let versions = change.versions(case.name(), &case.file)?;
                let pair = versions.case(case.name()).and_then(Case::pair);
                record.reproduction = pair.and_then(|pair| {
                    let found = (pair, &record.report);
                    reproduce::reproduction(optimiser, &self.listing, change, found, checker)
                });
                // A pass that goes wrong alone has a bug, whatever the passes before it hide.
                if record
                    .reproduction
                    .as_ref()
                    .is_some_and(|it| it.input.is_some())
                    && !is_out_of_time(&record)
                    && !reproduce::recurs_afresh(optimiser, change, case.name(), checker)
                    && let Some(fewer) =
                        chain::bridging(&changes, change, case, &has_result, checker)
                {
                    bridged.get_or_insert_with(|| change.pass.clone());
                    changes = fewer;
                    continue;
                }
            }
            // The proof of a caller may rest on a version of the function that has been skipped.
            if let Some(pass) = bridged.filter(|_| record.category.passes()) {
                let reason = format!(
                    "{pass} is wrong for the IR that it was given, but right together with the \
                     passes before it, whose analyses it may have used"
                );
                record = record.undecided(Limit::Surroundings, reason);
                (record.pass, record.steps) = (Some(pass), None);
            }
            return Ok(masked::with_masked_findings(record, checker));
        }
    }
}
