//! Follows one function through a pipeline, and checks each pass that changes it.

use super::checker::weaker;
use super::compiler::{Compiler, output_of};
use super::dumps::{self, Dump};
use super::record::Steps;
use super::{Category, Checker, Flaw, Record};
use crate::input::{Case, Module, Versions};
use crate::ir::{Function, MemoryOp, quoted};
use crate::llvm::Promotion;
use crate::verdict::Limit;
use std::{path::PathBuf, process::Command, time::Duration};

/// An optimiser prints the whole module around each pass. So one that is larger than this is cut down for each
/// function, with so many bytes of its callees.
const LARGEST_WHOLE: usize = 100_000;
const ROOM_FOR_CALLEES: usize = 40_000;
pub const LONGEST_PIPELINE: Duration = Duration::from_secs(120);

/// The passes that change a local function by what they see in its callers.
const KNOWING_CALLERS: [&str; 5] =
    ["IPSCCP", "GlobalOpt", "DeadArgumentElimination", "ArgumentPromotion", "Attributor"];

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

/// A module before and after a pass that has changed the function.
pub struct Change {
    pub pass: String,
    pub before: String,
    pub after: String,
}

impl Optimiser {
    pub(super) fn command(&self, options: &[String]) -> Command {
        let opt = |program: &Option<PathBuf>, pipeline: &str, flags: &[String]| {
            let mut command =
                Command::new(program.clone().or_else(|| std::env::current_exe().ok()).unwrap_or_default());
            match program {
                Some(_) => command.arg("-S").arg(format!("-passes={pipeline}")),
                None => command.args([BUILT_IN, "--", pipeline]),
            };
            command.args(flags).args(options);
            command
        };
        match self {
            Optimiser::Opt { program, pipeline, flags } => opt(program, pipeline, flags),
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
        let printed: Vec<u8> = output_of(&mut self.command(&[]), input, file, LONGEST_PIPELINE)?.stdout;
        let listing: String = String::from_utf8_lossy(&printed).into();
        if listing.contains("; ModuleID") { Ok(listing) } else { Err(Flaw::NoListing { file: file.into() }) }
    }

    /// `module` is a listing. A function that is deleted has no further changes.
    pub fn changes(&self, module: &str, function: &str, file: &str) -> Result<Vec<Change>, Flaw> {
        let name: String = quoted(function);
        let input: String =
            if module.len() > LARGEST_WHOLE { dumps::cut_down(module, &name, ROOM_FOR_CALLEES) } else { module.into() };
        let mut options: Vec<String> =
            ["-print-before-all", "-print-after-all", "-print-module-scope"].map(String::from).into();
        // The filter is a list with commas, and no argument can hold NUL.
        options.extend((!function.contains([',', '\0'])).then(|| format!("-filter-print-funcs={function}")));
        let output = output_of(&mut self.command(&options), input.as_bytes(), file, LONGEST_PIPELINE)?;
        let (last, mut changes) = (String::from_utf8_lossy(&output.stdout), Vec::new());
        let mut before: (&str, Option<u128>) = (&input, dumps::fingerprint(&input, &name));
        let mut all: Vec<Dump<'_>> = dumps::split(&output.stderr);
        // The filter cuts LLVM's own output down to the function, which is then no module.
        all.extend(last.contains("; ModuleID").then(|| Dump { pass: "the last pass".into(), text: &last }));
        if before.1.is_none() {
            return Err(Flaw::Unfindable { file: file.into(), function: name });
        }
        for Dump { pass, text } in all {
            let after: (&str, Option<u128>) =
                if text == before.0 { before } else { (text, dumps::fingerprint(text, &name)) };
            if after.1 != before.1 && (after.1.is_some() || !dumps::is_discardable(before.0, &name)) {
                changes.push(Change { pass, before: before.0.into(), after: text.into() });
            }
            if after.1.is_none() {
                return Ok(changes);
            }
            before = after;
        }
        if dumps::bare_definition(&last, &name) != dumps::bare_definition(before.0, &name) {
            return Err(Flaw::NoListing { file: file.into() });
        }
        Ok(changes)
    }
}

impl Change {
    pub fn versions(&self, function: &str, file: &str) -> Result<Versions, Flaw> {
        let with = |promotion: Promotion| -> Result<Versions, Flaw> {
            let read = |when: &str, text: &str| {
                Module::parse_comparable(&format!("{file} {when} {}", self.pass), text.as_bytes(), promotion)
            };
            Ok(Versions::new(&read("before", &self.before)?, &read("after", &self.after)?))
        };
        // An induction needs a loop's counters in registers.
        let has_allocas =
            |own: &Function| own.memory_instructions().any(|(_, own)| matches!(own.op, MemoryOp::Alloca { .. }));
        let plain: Versions = with(Promotion::None)?;
        match plain.case(function).and_then(Case::pair) {
            Some(pair) if pair.has_cycle() && has_allocas(&pair.source) => with(Promotion::All),
            _ => Ok(plain),
        }
    }

    fn check(&self, function: &str, file: &str, checker: &Checker) -> Result<Option<Record>, Flaw> {
        let versions: Versions = self.versions(function, file)?;
        let Some(case) = versions.case(function) else { return Ok(None) };
        let record = Record { pass: Some(self.pass.clone()), ..checker.check(&versions, case) };
        let is_local: bool = Case::pair(case).is_some_and(|pair| pair.source.is_local);
        if record.category == Category::Different
            && is_local
            && KNOWING_CALLERS.iter().any(|own| self.pass.starts_with(own))
        {
            let reason: &str = "the two differ, but perhaps only in ways that the function's callers rule out";
            return Ok(Some(record.undecided(Limit::Surroundings, reason.into())));
        }
        Ok(Some(record))
    }
}

/// What `start` and all the changes come to, and the index of a change that is refuted. It goes on until one is, or
/// until `is_over` says so of the result so far; the caller must not then take it for a proof.
pub fn check_all(
    start: Record,
    changes: &[Change],
    checker: &Checker,
    mut is_over: impl FnMut(&Record) -> bool,
) -> Result<(Record, Option<usize>), Flaw> {
    let (file, function) = (start.report.file.clone(), start.report.name.clone());
    let (mut record, mut guilty): (Record, Option<usize>) = (start, None);
    let mut steps = Steps { changing: changes.len(), proved: 0 };
    for (at, change) in changes.iter().enumerate() {
        if is_over(&record) {
            let unseen = Record { pass: Some(change.pass.clone()), ..record.clone() };
            record = weaker(record, unseen.undecided(Limit::Time, Limit::Time.to_string()));
            break;
        }
        let Some(own) = change.check(&function, &file, checker)? else { break };
        steps.proved += usize::from(own.category.passes());
        record = weaker(record, own);
        if record.category == Category::Different {
            guilty = Some(at);
            break;
        }
    }
    let pass: Option<String> = record.pass.take().filter(|_| !record.category.passes());
    Ok((Record { steps: Some(steps), pass, ..record }, guilty))
}
