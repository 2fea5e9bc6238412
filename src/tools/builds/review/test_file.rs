//! Reads one test for each of its `FileCheck` commands, and names the results apart.

use super::commands::{self, CheckCommand};
use crate::frontend::filecheck;
use crate::frontend::input::{self, Module};
use crate::tools::builds::BuildError;
use crate::tools::builds::compilers::opt_flags::Invocation;
use crate::tools::builds::compilers::optimiser::{Loaded, OptProgram};
use crate::tools::builds::compilers::run_lines::Unhonoured;
use crate::tools::builds::trusted::check_lines::{Command, Entry};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// The entries of a test, by the names of their cases. Such a name has the prefix of its lines,
/// unless that is `CHECK`. The name of the case's target has none.
pub type Entries = IndexMap<String, Entry>;

fn entries_of(
    file: &str,
    test: &str,
    command: &CheckCommand,
    program: &OptProgram,
) -> Result<Vec<Entry>, BuildError> {
    let unhonoured = |cause: &Unhonoured| {
        Ok(vec![Entry::unsupported(
            file,
            "(every function)",
            format!("not honoured: {cause}"),
            &format!("{command:?}{test}"),
        )])
    };
    let invocation = Invocation::of(&command.opt, || program.help());
    if let Some(cause) = invocation.unhonoured.first() {
        return unhonoured(cause);
    }
    // The optimiser's own error would not name the test.
    Module::verify(file, test)?;
    let Loaded { listing, warning } = program.load(test.as_bytes(), &invocation.flags, file)?;
    // An unknown processor changes no meaning, but only a known target implies its data layout.
    if let Some(message) = warning.filter(|_| !listing.contains("\ntarget datalayout")) {
        return unhonoured(&Unhonoured::Rejected {
            arguments: "target triple".into(),
            message,
        });
    }
    let command = Command {
        file,
        selection: &command.selection,
        listing: &listing,
        input: &Module::parse_comparable(file, listing.as_bytes())?,
        expected: &filecheck::read(file, test, &command.selection, &listing)?,
    };
    Ok(command.entries())
}

/// The first of ever longer names that no entry has.
fn free_name(entry: &Entry, command: &CheckCommand, entries: &Entries) -> String {
    let plain = &entry.case.name;
    let prefixes = command.selection.prefixes.join(",");
    let short = match entry.prefix.as_ref().unwrap_or(&prefixes) {
        prefix if prefix == "CHECK" || prefix.is_empty() => plain.clone(),
        prefix => format!("{plain} ({prefix})"),
    };
    let long = command.label();
    let numbered = (2..).map(|number| format!("{plain} ({long} #{number})"));
    let mut names = [short, format!("{plain} ({long})")]
        .into_iter()
        .chain(numbered);
    names
        .find(|name| !entries.contains_key(name))
        .unwrap_or_default()
}

/// Adds the entries of one command that no earlier one has.
fn merge(entries: &mut Entries, found: Vec<Entry>, command: &CheckCommand) {
    let mut known: FxHashMap<u128, String> = entries
        .values()
        .map(|it| (it.text_digest, it.case.name.clone()))
        .collect();
    let mut names = FxHashMap::default();
    let first_new = entries.len();
    for mut entry in found {
        let plain = entry.case.name.clone();
        let name = known.entry(entry.text_digest).or_insert_with(|| {
            let name = free_name(&entry, command, entries);
            entry.case.name.clone_from(&name);
            entries.insert(name.clone(), entry);
            name
        });
        entries[&*name].commands.push(command.label());
        names.insert(plain, name.clone());
    }
    for entry in entries.values_mut().skip(first_new) {
        for premise in &mut entry.case.rests_on {
            *premise = names.get(premise).unwrap_or(premise).clone();
        }
    }
}

pub fn read(file: &str, content: &[u8], program: &OptProgram) -> Result<Entries, BuildError> {
    let test = input::text_of(file, content)?.unwrap_or_default();
    let commands = commands::read(&test);
    let mut entries = Entries::new();
    for command in &commands {
        merge(
            &mut entries,
            entries_of(file, &test, command, program)?,
            command,
        );
    }
    if entries.is_empty() {
        let reason = "it has no CHECK lines for IR that opt makes; `rungs opt` runs a test's \
                      passes, and `rungs check` takes @src and @tgt";
        merge(
            &mut entries,
            vec![Entry::unsupported(file, "", reason.into(), &test)],
            &CheckCommand::default(),
        );
    }
    Ok(entries)
}
