//! One round of a hunt: breeds the mutants of a function, and opens them as `opt` or `llc` would.

use super::breeding::{Breeder, Brood, Compile, Compiled, FailingModule};
use super::{BackEnd, Passes};
use crate::frontend::input::items::{items, name_of};
use crate::frontend::input::{self, Case};
use crate::frontend::llvm;
use crate::frontend::pattern::pattern;
use crate::ir::quoted;
use crate::proof::{self, verdict::Verdict};
use crate::tools::builds::compilers::llc::GLOBAL_ISEL_FALLBACK;
use crate::tools::builds::compilers::{llc_lines, run_lines};
use crate::tools::builds::diff::{self, Diff};
use crate::tools::builds::opt::{Opt, Pipeline};
use crate::tools::builds::origin::Origin;
use crate::tools::builds::record::Reproduction;
use crate::tools::builds::sharded_run::{Job, OpenedModule, Subject};
use crate::tools::builds::{BuildError, Checker, Record, digest, units};
use fastrand::Rng;

/// The name of the result for a mutant on which the compiler fails.
const FAILED: &str = "mutant.failed";

pattern!(
    /// What ties a module to one target.
    TARGET,
    r#"(?m)^target .*|"(target-cpu|target-features|tune-cpu)"="[^"]*""#
);
pattern!(
    /// What differs between the messages for one crash: the rest from the first name or address on,
    /// and numbers.
    CRASH_DETAILS,
    r"[:,]? *(%|\b0x|\bt\d|\S*mutant\.).*|\d+"
);

/// A file, as one round starts from it.
pub struct RoundInput<'s> {
    pub file: &'s str,
    pub content: &'s [u8],
    /// The content as text, for its `RUN:` lines.
    pub test: &'s str,
    /// The functions that may be mutated. If there are none, all may.
    pub functions: &'s [String],
    /// The most mutants to check.
    pub count: usize,
    pub rng: Rng,
}

enum Opened {
    Passes(Box<(Opt, Pipeline)>),
    BackEnd(Diff, diff::Opened),
}

#[derive(Default)]
pub struct Round {
    /// `None` if the compiler changes no mutant.
    opened: Option<Opened>,
    /// The result for a mutant on which the compiler fails.
    failed: Option<Record>,
}

/// A module that is held in memory, as the only one of a run.
fn only_module(name: &str, text: impl Into<Vec<u8>>) -> Vec<(String, Origin)> {
    vec![(name.into(), Origin::Held(name.into(), text.into().into()))]
}

fn failure_record(case: &Case, failure: FailingModule, command: Vec<String>) -> Record {
    let cause = match &failure.error {
        BuildError::Hung { .. } => "the compiler hangs".into(),
        BuildError::Program { message, .. } => {
            format!(
                "the compiler fails: {}",
                CRASH_DETAILS.replace_all(message, "")
            )
        }
        BuildError::Input(_) => "the compiler makes invalid IR".into(),
        error => error.to_string(),
    };
    Record {
        reproduction: Some(Reproduction {
            command,
            input: Some(failure.module),
            cause,
            ..Reproduction::default()
        }),
        ..proof::unchecked(case, Verdict::Error, failure.error.to_string()).into()
    }
}

impl RoundInput<'_> {
    /// `open` opens a module of mutants. `command` is the one that `compile` stands for.
    fn round(
        &mut self,
        module: &[u8],
        (compile, command): (Compile<'_>, Vec<String>),
        open: impl FnOnce(String) -> Result<OpenedModule<Opened>, BuildError>,
    ) -> Result<OpenedModule<Round>, BuildError> {
        // Instructions that are only numbered could not change places.
        let named = llvm::optimise(module, "instnamer").map(|it| it.module.text.clone());
        let listing = named.unwrap_or_default();
        let file = self.file.to_string();
        let is_wanted = |item: &&str| {
            let is_named = |name: &String| name_of(item) == Some(&quoted(name));
            item.starts_with("define ")
                && (self.functions.is_empty() || self.functions.iter().any(is_named))
        };
        let function = self
            .rng
            .choice(Vec::from_iter(items(&listing).filter(is_wanted)));
        let function = function.ok_or(BuildError::NoFunction { file: file.clone() })?;
        let breeder = Breeder::new(&listing, function, compile).ok_or(BuildError::Uncopyable {
            file,
            function: name_of(function).unwrap_or_default().into(),
        })?;
        let Brood { module, failure } = breeder.breed(self.count, &mut self.rng);
        let failed = failure
            .as_ref()
            .map(|it| (&it.module, it.error.to_string()));
        let mut round = OpenedModule::<Round> {
            digest: digest(&failed),
            ..OpenedModule::default()
        };
        if let Some(module) = module {
            let opened = open(module)?;
            round.jobs = opened.jobs;
            round.state.opened = Some(opened.state);
            round.digest ^= opened.digest;
            round.compilers = opened.compilers;
        }
        if let Some(failure) = failure {
            let case = Case {
                name: FAILED.into(),
                ..Case::unmade(self.file, String::new())
            };
            round.state.failed = Some(failure_record(&case, failure, command));
            round.jobs.push(Job { case, fault: None });
        }
        Ok(round)
    }

    pub fn through_opt(mut self, passes: &Passes) -> Result<OpenedModule<Round>, BuildError> {
        let (file, test) = (self.file, self.test);
        let opt_of = |text: Vec<u8>| {
            let module = only_module(file, text);
            Opt::new(
                module,
                passes.pipeline.as_deref(),
                passes.program.clone(),
                passes.flags.clone(),
            )
        };
        let original = opt_of(self.content.into());
        let command = self.rng.usize(..original.modules().len());
        let (optimiser, listing) = original.optimiser_of(command)?;
        let compile = |module: &str| {
            let result = optimiser.listing(module.as_bytes(), file)?;
            input::Module::verify(&format!("{file} after the passes"), &result)?;
            Ok(Compiled::Ir(result))
        };
        self.round(
            listing.as_bytes(),
            (&compile, optimiser.words()),
            |mut module| {
                module.extend(
                    run_lines::run_lines(test)
                        .iter()
                        .map(|line| format!("; RUN:{line}\n")),
                );
                let opt = opt_of(module.into());
                Ok(opt
                    .open(command)?
                    .map(|state| Opened::Passes((opt, state).into())))
            },
        )
    }

    pub fn through_llc(mut self, back_end: &BackEnd) -> Result<OpenedModule<Round>, BuildError> {
        let file = self.file;
        let mut llc = back_end.llc.clone();
        if let Some(words) = self
            .rng
            .choice(llc_lines::read(self.test))
            .filter(|_| llc.flags.is_empty())
        {
            let flags =
                llc_lines::flags(&words, || back_end.help.get_or_init(|| back_end.llc.help()));
            llc.flags = flags.map_err(|cause| BuildError::Unhonoured {
                file: file.into(),
                cause,
            })?;
        }
        let has_flag = |wanted: &str| {
            let mut flags = llc
                .flags
                .iter()
                .filter_map(|flag| run_lines::split_flag(flag));
            flags.any(|(name, _)| name == wanted)
        };
        let mut module = input::Module::parse(file, self.content)?.text().to_string();
        if has_flag("mtriple") {
            module = TARGET
                .replace_all(&module, |found: &regex::Captures<'_>| {
                    // A group of attributes may not be empty.
                    if found.get(1).is_some() {
                        "\"any-target\""
                    } else {
                        ""
                    }
                })
                .into();
        }
        if has_flag("global-isel") {
            // This overrides a test's own choice, since a mutant that falls back is then dropped.
            llc.flags.push(GLOBAL_ISEL_FALLBACK.into());
        }
        let compile = |module: &str| {
            let unselected = llc.compile_and_list_fallbacks(file, module)?;
            Ok(Compiled::Code { unselected })
        };
        self.round(module.as_bytes(), (&compile, llc.words()), |module| {
            let diff = Diff {
                units: units::through_llc(only_module(file, module), &llc),
                injection: None,
                goes_by_passes: false,
                headers: Default::default(),
                clang: back_end.clang.clone(),
            };
            Ok(diff.open(0)?.map(|state| Opened::BackEnd(diff, state)))
        })
    }
}

impl Round {
    pub fn check(&self, job: &Job, checker: &Checker) -> Result<Record, BuildError> {
        match (&self.failed, &self.opened) {
            (Some(failed), _) if job.case.name == FAILED => Ok(failed.clone()),
            (_, Some(Opened::Passes(opened))) => opened.0.check(&opened.1, job, checker),
            (_, Some(Opened::BackEnd(diff, state))) => diff.check(state, job, checker),
            (_, None) => unreachable!("a round without mutants has no other job"),
        }
    }
}
