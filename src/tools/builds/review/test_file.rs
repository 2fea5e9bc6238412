//! Makes a case of each function of one test, with its `CHECK` lines as the target.

use super::commands::{self, CheckCommand};
use crate::frontend::filecheck::{self, Expected, Unspelled};
use crate::frontend::input::items::{items, name_of};
use crate::frontend::input::{self, Case, Module, Subject, Unmade, Versions};
use crate::ir::quoted;
use crate::tools::builds::compilers::opt_flags::Invocation;
use crate::tools::builds::compilers::optimiser::{Loaded, OptProgram};
use crate::tools::builds::compilers::run_lines::Unhonoured;
use crate::tools::builds::trusted::check_lines::{Omissions, Texts};
use crate::tools::builds::trusted::{checker, dumps};
use crate::tools::builds::{BuildError, Checker, Record, digest};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// A function or a symbol, under one set of lines.
pub struct Entry {
    /// Its name has the prefix of its lines, unless that is `CHECK`. Its target's name has not.
    pub case: Case,
    omissions: Omissions,
    /// Its lines only repeat a function that rungs cannot lower.
    is_repeated: bool,
    /// Of the input and the lines as they are written, so that `RUN:` lines which share them share
    /// one result.
    text_digest: u128,
    /// Also of all else that the verdict depends on. A patch that leaves this alone leaves the
    /// function alone.
    pub digest: u128,
}

impl Entry {
    pub fn check(&self, checker: &Checker) -> Record {
        self.omissions.check(&self.case, self.is_repeated, checker)
    }
}

/// The entries of a test, by the names of their cases.
pub type Entries = IndexMap<String, Entry>;

/// The test's input as the passes of one command see it.
struct Input {
    listing: String,
    module: Module,
}

fn undecided(case: &Case, verdict: Unmade, reason: String) -> Case {
    Case {
        subject: Subject::Unmade(verdict, reason),
        rests_on: Vec::new(),
        callers: None,
        ..case.clone()
    }
}

/// The inner error says why rungs cannot tell what the command's input is.
fn load(
    file: &str,
    test: &str,
    command: &CheckCommand,
    program: &OptProgram,
) -> Result<Result<Input, Unhonoured>, BuildError> {
    let Invocation {
        flags, unhonoured, ..
    } = Invocation::of(&command.opt, || program.help());
    if let Some(cause) = unhonoured.into_iter().next() {
        return Ok(Err(cause));
    }
    let Loaded { listing, warning } = program.load(test.as_bytes(), &flags, file)?;
    // An unknown processor changes no meaning, but only a known target implies its data layout.
    if let Some(message) = warning.filter(|_| !listing.contains("\ntarget datalayout")) {
        return Ok(Err(Unhonoured::Rejected {
            arguments: "target triple".into(),
            message,
        }));
    }
    let module = Module::parse_comparable(file, listing.as_bytes())?;
    Ok(Ok(Input { listing, module }))
}

/// The local functions that a case's target calls, and whose own lines are absent or unread.
fn unknown_callees(case: &Case, input: &Input, expected: &Expected) -> Vec<String> {
    let globals = case
        .pair()
        .into_iter()
        .flat_map(|pair| &pair.target.globals);
    let is_read = |name: &str| {
        expected
            .readings
            .get(name)
            .is_some_and(|it| it.outcome.is_ok())
    };
    let callees = globals
        .filter(|global| global.declaration.is_some())
        .map(|global| &global.name);
    callees
        .filter(|name| input.module.has_discardable(name) && !is_read(name))
        .cloned()
        .collect()
}

/// The cases of one command, under their plain names, each with the prefix of its lines.
fn cases_of(file: &str, input: &Input, expected: &Expected) -> Vec<(Entry, Option<String>)> {
    let versions = Versions::new(&input.module, &expected.module);
    let originals: FxHashMap<&str, &str> = items(&input.listing)
        .filter_map(|item| Some((name_of(item)?, item)))
        .collect();
    let target: Vec<&str> = input
        .listing
        .lines()
        .filter(|line| line.starts_with("target "))
        .collect();
    let mut cases: IndexMap<String, Case> = versions
        .cases()
        .map(|case| (case.name.clone(), case.clone()))
        .collect();
    let mut wanted: FxHashSet<String> = FxHashSet::default();
    for case in cases.values_mut() {
        let symbol = quoted(&case.name);
        let is_defined = originals
            .get(&*symbol)
            .is_some_and(|item| item.starts_with("define "));
        let is_used =
            input.module.has_users_of(&case.name) || input.module.has_discardable(&case.name);
        if is_defined && !is_used && !expected.readings.contains_key(&symbol) {
            *case = undecided(case, Unmade::Missing, "it has no CHECK lines".into());
        }
        let has_lines = expected.readings.contains_key(&symbol);
        let is_settled = case.is_identical() || matches!(case.subject, Subject::Discarded(_));
        if has_lines || !is_settled && (!is_defined || !is_used) {
            wanted.insert(case.name.clone());
        }
    }
    for (symbol, reading) in &expected.readings {
        if let Err(why) = &reading.outcome {
            let known = cases.keys().find(|name| quoted(name) == *symbol);
            let name = known
                .cloned()
                .unwrap_or_else(|| symbol.trim_matches('"').into());
            let reason = format!("its CHECK lines do not spell out all of it: {why}");
            cases.insert(
                name.clone(),
                Case::new(
                    file,
                    &name,
                    &name,
                    Subject::Unmade(Unmade::Unsupported, reason),
                ),
            );
            wanted.insert(name);
        }
    }
    let listed = input::with_premises(cases.values(), |case| wanted.contains(&case.name));
    let text_digest = |case: &Case| {
        let symbol = quoted(&case.name);
        let lines = expected.readings.get(&symbol).map(|reading| &reading.lines);
        let original = originals
            .get(&*symbol)
            .map(|item| dumps::without_numbers(item));
        let change =
            matches!(case.subject, Subject::Symbol(_)).then(|| format!("{:?}", case.subject));
        digest(&(&case.name, lines, original, change, &target))
    };
    let texts = Texts::new(input.listing.clone(), expected.text.clone());
    let entry = |case: &Case| {
        let reading = expected.readings.get(&quoted(&case.name));
        let unspelled: Option<&Vec<Unspelled>> = reading.and_then(|it| it.outcome.as_ref().ok());
        let premises = input::with_premises(cases.values(), |other| other.name == case.name);
        let text_digest = digest(&Vec::from_iter(
            premises
                .iter()
                .filter_map(|name| cases.get(name))
                .map(text_digest),
        ));
        let entry = Entry {
            case: Case {
                target_file: None,
                ..case.clone()
            },
            is_repeated: texts.repeat_unsupported(case),
            omissions: Omissions {
                unspelled: unspelled.cloned().unwrap_or_default(),
                callees: unknown_callees(case, input, expected),
            },
            text_digest,
            digest: digest(&(text_digest, case.pair().map(checker::with_callees))),
        };
        (entry, reading.map(|reading| reading.prefix.clone()))
    };
    cases
        .values()
        .filter(|case| listed.contains(&case.name))
        .map(entry)
        .collect()
}

/// Adds the entries of one command that no earlier one has, under names that tell them apart.
fn merge(entries: &mut Entries, found: Vec<(Entry, Option<String>)>, command: &CheckCommand) {
    let mut known: FxHashMap<u128, String> = entries
        .values()
        .map(|it| (it.text_digest, it.case.name.clone()))
        .collect();
    let mut names = FxHashMap::default();
    let first_new = entries.len();
    for (mut entry, prefix) in found {
        let plain = entry.case.name.clone();
        let name = known.entry(entry.text_digest).or_insert_with(|| {
            let prefix = prefix.unwrap_or_else(|| command.selection.prefixes.join(","));
            let mut name = if prefix == "CHECK" {
                plain.clone()
            } else {
                format!("{plain} ({prefix})")
            };
            if entries.contains_key(&name) {
                let prefixes = command.selection.prefixes.join(",");
                name = format!(
                    "{plain} ({})",
                    format!("{prefixes} {}", command.opt.label).trim()
                );
            }
            while entries.contains_key(&name) {
                name.push('\'');
            }
            entry.case.name.clone_from(&name);
            entries.insert(name.clone(), entry);
            name
        });
        names.insert(plain, name.clone());
    }
    for entry in entries.values_mut().skip(first_new) {
        for premise in &mut entry.case.rests_on {
            *premise = names.get(premise).unwrap_or(premise).clone();
        }
    }
}

/// One result for a whole file or command that cannot be reviewed.
fn add_unsupported(entries: &mut Entries, file: &str, test: &str, name: String, reason: String) {
    let case = Case::new(
        file,
        &name,
        &name,
        Subject::Unmade(Unmade::Unsupported, reason),
    );
    let digest = digest(&(&name, test));
    entries.insert(
        name,
        Entry {
            case,
            omissions: Omissions::default(),
            is_repeated: false,
            text_digest: digest,
            digest,
        },
    );
}

pub fn read(file: &str, content: &[u8], program: &OptProgram) -> Result<Entries, BuildError> {
    let test = input::text_of(file, content)?.unwrap_or_default();
    let commands = commands::read(&test);
    let mut entries = Entries::new();
    // This names the test and its line, if the input is invalid.
    if commands
        .iter()
        .any(|command| command.opt.unhonoured.is_empty())
    {
        Module::verify(file, &test)?;
    }
    for command in &commands {
        match load(file, &test, command, program)? {
            Ok(input) => {
                let expected = filecheck::read(file, &test, &command.selection, &input.listing)?;
                merge(&mut entries, cases_of(file, &input, &expected), command);
            }
            Err(cause) => {
                let name = format!("({})", command.selection.prefixes.join(","));
                add_unsupported(
                    &mut entries,
                    file,
                    &test,
                    name,
                    format!("not honoured: {cause}"),
                );
            }
        }
    }
    if entries.is_empty() {
        let reason = match commands[..] {
            [] => "no `RUN:` line has FileCheck read the IR that opt makes",
            _ => "no function has CHECK lines",
        };
        add_unsupported(&mut entries, file, &test, String::new(), reason.into());
    }
    Ok(entries)
}
