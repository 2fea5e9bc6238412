//! Follows one function through a pipeline, and checks each pass that changes it.

use super::checker::weaker;
use super::compiler::{Compiler, output_of};
use super::dumps::{self, Dump};
use super::record::Steps;
use super::{Category, Checker, Flaw, Record};
use crate::frontend::input::{self, Callers, Case, Module, Versions};
use crate::ir::{Function, MemoryOp, quoted};
use crate::proof;
use crate::proof::verdict::Limit;
use std::{path::PathBuf, process::Command, time::Duration};

/// An optimiser prints the whole module around each pass. So one that is larger than this is cut down for each
/// function, with so many bytes of its callees.
const LARGEST_WHOLE: usize = 100_000;
const ROOM_FOR_CALLEES: usize = 40_000;
pub const LONGEST_PIPELINE: Duration = Duration::from_secs(120);

/// The passes that change a local function by what they see in its callers.
const KNOWING_CALLERS: [&str; 5] = [
    "IPSCCP",
    "GlobalOpt",
    "DeadArgumentElimination",
    "ArgumentPromotion",
    "Attributor",
];

const LAST_PASS: &str = "the last pass";
/// Stands for a pass, in the link from what becomes of a function in a module that is cut down to what really does.
const WHOLE_MODULE: &str = "the run on the whole module";

/// The hidden command by which rungs stands in for `opt`.
pub const BUILT_IN: &str = "run-passes";

#[derive(Clone, Debug, Hash)]
pub enum Optimiser {
    /// The built-in LLVM if there is no program.
    Opt {
        program: Option<PathBuf>,
        pipeline: String,
        flags: Vec<String>,
    },
    Compiler(Compiler),
}

/// Whether a function of this name has a result of its own in the run.
pub type HasResult<'h> = &'h dyn Fn(&str) -> bool;

/// A module before and after a pass that has changed the function, or what the function relies on.
pub struct Change {
    pub pass: String,
    /// The function's own text is the same.
    pub is_indirect: bool,
    pub before: String,
    pub after: String,
}

impl Optimiser {
    pub(super) fn command(&self, options: &[String]) -> Command {
        let opt = |program: &Option<PathBuf>, pipeline: &str, flags: &[String]| {
            let mut command = Command::new(
                program
                    .clone()
                    .or_else(|| std::env::current_exe().ok())
                    .unwrap_or_default(),
            );
            match program {
                Some(_) => command.arg("-S").arg(format!("-passes={pipeline}")),
                None => command.args([BUILT_IN, "--", pipeline]),
            };
            command.args(flags).args(options);
            command
        };
        match self {
            Optimiser::Opt {
                program,
                pipeline,
                flags,
            } => opt(program, pipeline, flags),
            Optimiser::Compiler(compiler) => match compiler.as_optimiser() {
                Some(mut command) => {
                    command.args(options.iter().flat_map(|own| ["-mllvm", own]));
                    command
                }
                None => opt(&None, "default<O2>", &[]),
            },
        }
    }

    /// The module that it makes of `input`.
    pub fn listing(&self, input: &[u8], file: &str) -> Result<String, Flaw> {
        let printed = output_of(&mut self.command(&[]), input, file, LONGEST_PIPELINE)?.stdout;
        let listing: String = String::from_utf8_lossy(&printed).into();
        if listing.contains("; ModuleID") {
            Ok(listing)
        } else {
            Err(Flaw::NoListing { file: file.into() })
        }
    }

    /// `module` is a listing. A function that is deleted has no further changes.
    pub fn changes(&self, module: &str, function: &str, file: &str) -> Result<Vec<Change>, Flaw> {
        self.changes_up_to(module, None, function, file)
    }

    /// The same, where `result` is what the optimiser makes of the whole module, and so where the changes must lead.
    pub fn changes_up_to(
        &self,
        module: &str,
        result: Option<&str>,
        function: &str,
        file: &str,
    ) -> Result<Vec<Change>, Flaw> {
        let (name, is_cut_down) = (quoted(function), module.len() > LARGEST_WHOLE);
        let input = if is_cut_down {
            dumps::cut_down(module, &name, ROOM_FOR_CALLEES)
        } else {
            module.into()
        };
        let mut options: Vec<String> = [
            "-print-before-all",
            "-print-after-all",
            "-print-module-scope",
        ]
        .map(String::from)
        .into();
        // The filter is a list with commas, and no argument can hold NUL.
        options.extend(
            (!function.contains([',', '\0'])).then(|| format!("-filter-print-funcs={function}")),
        );
        let output = output_of(
            &mut self.command(&options),
            input.as_bytes(),
            file,
            LONGEST_PIPELINE,
        )?;
        let (last, mut changes) = (String::from_utf8_lossy(&output.stdout), Vec::new());
        let originals = dumps::defined_functions(&input);
        let fingerprint = |text: &str| dumps::fingerprint(text, &name, &originals);
        let mut before = (
            &*input,
            fingerprint(&input).ok_or_else(|| Flaw::Unfindable {
                file: file.into(),
                function: name.clone(),
            })?,
        );
        let mut all = dumps::split(&output.stderr);
        // The filter cuts LLVM's own output down to the function, which is then no module.
        all.extend(last.contains("; ModuleID").then(|| Dump {
            pass: LAST_PASS.into(),
            text: &last,
        }));
        let printed = all.last().map_or(&*input, |dump| dump.text);
        let is_deleted = all
            .iter()
            .any(|dump| dumps::bare_definition(dump.text, &name).is_none());
        if !is_deleted
            && dumps::bare_definition(&last, &name)
                .is_some_and(|text| Some(text) != dumps::bare_definition(printed, &name))
        {
            return Err(Flaw::NoListing { file: file.into() });
        }
        let is_kept = |result: &&str| dumps::bare_definition(result, &name).is_some();
        let end = match result {
            Some(result) if is_cut_down => Some(result).filter(is_kept).map(|text| Dump {
                pass: WHOLE_MODULE.into(),
                text,
            }),
            Some(text) => Some(Dump {
                pass: LAST_PASS.into(),
                text,
            }),
            None if !is_deleted && !is_kept(&&*last) => {
                return Err(Flaw::NoListing { file: file.into() });
            }
            None => None,
        };
        for Dump { pass, text } in all.into_iter().chain(end) {
            let after = if text == before.0 {
                Some(before.1)
            } else {
                fingerprint(text)
            };
            if after != Some(before.1)
                && (after.is_some() || !dumps::is_discardable(before.0, &name))
            {
                let is_indirect = pass == WHOLE_MODULE
                    || after.is_some_and(|after| after.function == before.1.function);
                changes.push(Change {
                    pass,
                    is_indirect,
                    before: before.0.into(),
                    after: text.into(),
                });
            }
            let Some(after) = after else { break };
            before = (text, after);
        }
        Ok(changes)
    }
}

/// Checks a function, and all that its result rests on and that has no result of its own.
pub fn check_link(
    versions: &Versions,
    function: &str,
    has_result: HasResult<'_>,
    checker: &Checker,
) -> Option<Record> {
    Some(with_premises(
        checker.check(versions.case(function)?),
        versions,
        has_result,
        checker,
    ))
}

/// Joins to a function's record a check of all that it rests on and that has no result of its own.
pub fn with_premises(
    mut record: Record,
    versions: &Versions,
    has_result: HasResult<'_>,
    checker: &Checker,
) -> Record {
    let (name, target_name) = (
        record.report.name.clone(),
        record.report.target_name.clone(),
    );
    let needed = input::with_premises(versions.cases(), |found| found.name == name);
    let is_open = |premise: &&Case| !premise.is_identical() && !has_result(&premise.name);
    for premise in needed
        .iter()
        .skip(1)
        .filter_map(|name| versions.case(name))
        .filter(is_open)
    {
        let mut found = checker.check(premise);
        if !found.category.passes() {
            found.report.warnings.push(format!(
                "this is about @{}, which the function relies on",
                quoted(&premise.name)
            ));
        }
        (found.report.name, found.report.target_name) = (name.clone(), target_name.clone());
        record = weaker(record, found, proof::by_chain);
    }
    record
        .report
        .rests_on
        .retain(|premise| has_result(premise) && *premise != name);
    record
}

impl Change {
    pub fn versions(&self, function: &str, file: &str) -> Result<Versions, Flaw> {
        let read = |when: &str, text: &str| {
            Module::parse_comparable(&format!("{file} {when} {}", self.pass), text.as_bytes())
        };
        let (before, after) = (read("before", &self.before)?, read("after", &self.after)?);
        let has_allocas = |own: &Function| {
            own.memory_instructions()
                .any(|(_, own)| matches!(own.op, MemoryOp::Alloca { .. }))
        };
        let plain = Versions::new(&before, &after);
        // An induction needs a loop's counters in registers.
        Ok(match plain.case(function).and_then(Case::pair) {
            Some(pair) if pair.has_cycle() && has_allocas(&pair.source) => {
                Versions::new(&before.promoted(), &after.promoted())
            }
            _ => plain,
        })
    }

    fn check(
        &self,
        function: &str,
        file: &str,
        has_result: HasResult<'_>,
        checker: &Checker,
    ) -> Result<Record, Flaw> {
        let versions = self.versions(function, file)?;
        let unfindable = || Flaw::Unfindable {
            file: file.into(),
            function: quoted(function),
        };
        let mut case = versions.case(function).ok_or_else(unfindable)?.clone();
        if KNOWING_CALLERS
            .iter()
            .any(|name| self.pass.starts_with(name))
        {
            case.callers = case.callers.map(|callers| {
                Callers {
                    may_narrow: true,
                    ..(*callers).clone()
                }
                .into()
            });
        }
        if self.pass != WHOLE_MODULE {
            return Ok(Record {
                pass: Some(self.pass.clone()),
                ..with_premises(checker.check(&case), &versions, has_result, checker)
            });
        }
        // The two modules differ in much else, and each function and symbol of the real one has a result.
        let mut record = Record {
            pass: Some(self.pass.clone()),
            ..checker.check(&case)
        };
        record.report.rests_on.clear();
        if record.category.passes() {
            return Ok(record);
        }
        let reason = "its module is too large to follow whole, and the passes make something else of it in a part";
        Ok(record.undecided(Limit::Surroundings, reason.into()))
    }
}

/// What `start` and all the changes come to, and the index of the first change that is refuted. It goes on until
/// `is_over` says so of the result so far, which is then no proof.
pub fn check_all(
    start: Record,
    changes: &[Change],
    has_result: HasResult<'_>,
    checker: &Checker,
    mut is_over: impl FnMut(&Record) -> bool,
) -> Result<(Record, Option<usize>), Flaw> {
    let (file, function) = (start.report.file.clone(), start.report.name.clone());
    let (mut record, mut guilty, mut steps) = (start, None, Steps::default());
    steps.changing = changes.iter().filter(|change| !change.is_indirect).count();
    for (at, change) in changes.iter().enumerate() {
        if is_over(&record) {
            let unseen = Record {
                pass: Some(change.pass.clone()),
                further: Vec::new(),
                ..record.clone()
            };
            record = weaker(
                record,
                unseen.undecided(Limit::Time, Limit::Time.to_string()),
                proof::by_chain,
            );
            break;
        }
        let step = change.check(&function, &file, has_result, checker)?;
        steps.changing += usize::from(change.is_indirect && !step.category.passes());
        steps.proved += usize::from(!change.is_indirect && step.category.passes());
        guilty = guilty.or((step.category == Category::Different).then_some(at));
        record = weaker(record, step, proof::by_chain);
    }
    let pass = record.pass.take().filter(|_| !record.category.passes());
    Ok((
        Record {
            steps: Some(steps),
            pass,
            ..record
        },
        guilty,
    ))
}
