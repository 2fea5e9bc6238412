//! Makes the cases of a test from its input and from the module that its `CHECK` lines expect.
//!
//! Every function that has lines gets a case, and so does every other symbol that differs or that
//! a case rests on. `omissions` takes back a verdict that rests on what the lines leave out.

mod omissions;

use super::{chain, checker, dumps};
use crate::frontend::filecheck::{Expected, Selection};
use crate::frontend::input::items::{globals_in, items_by_name};
use crate::frontend::input::{self, Case, Module, Subject, Unmade, Versions};
use crate::frontend::llvm;
use crate::ir::{quoted, transitive_closure};
use crate::tools::builds::{Checker, Record, digest};
use indexmap::IndexMap;
use omissions::Omissions;
use rustc_hash::FxHashSet;
use std::cell::LazyCell;

/// A function or a symbol, under one set of lines.
pub struct Entry {
    pub case: Case,
    /// The prefix of its lines, if it has any.
    pub prefix: Option<String>,
    /// The `RUN:` lines that share it, each by its prefixes and its target flags.
    pub commands: Vec<String>,
    /// Of the input and the lines of all that it names. Two `RUN:` lines for which this is the same
    /// differ at most in the processor, and share one result.
    pub text_digest: u128,
    /// Also of all else that the verdict depends on. A patch that leaves this alone leaves the
    /// function alone.
    pub digest: u128,
    omissions: Omissions,
    /// rungs cannot lower the function, but its lines only repeat it and all that it names.
    is_repeated: bool,
}

/// One `FileCheck` command of a test.
pub struct Command<'c> {
    pub file: &'c str,
    pub selection: &'c Selection,
    /// The input, as the passes of this command see it.
    pub listing: &'c str,
    pub input: &'c Module,
    pub expected: &'c Expected,
}

/// The text of each function and global of a module, by the name that is printed after `@`.
type Items<'t> = IndexMap<&'t str, &'t str>;

impl Entry {
    /// Stands for lines that cannot be reviewed. `text` is all that a patch could change about
    /// them.
    pub fn unsupported(file: &str, name: &str, reason: String, text: &str) -> Entry {
        let digest = digest(&(name, text));
        Entry {
            case: Case::new(
                file,
                name,
                name,
                Subject::Unmade(Unmade::Unsupported, reason),
            ),
            prefix: None,
            commands: Vec::new(),
            text_digest: digest,
            digest,
            omissions: Omissions::default(),
            is_repeated: false,
        }
    }

    pub fn check(&self, checker: &Checker) -> Record {
        let record = if self.is_repeated {
            chain::unchanged(&self.case).into()
        } else {
            checker.check(&self.case)
        };
        self.omissions.applied_to(record)
    }
}

impl Command<'_> {
    /// A helper of other functions needs no lines, and neither does one that a pass may delete.
    fn needs_lines(&self, name: &str) -> bool {
        !self.input.has_other_users_of(name) && !self.input.has_discardable(name)
    }

    /// The cases that get a result, by name.
    fn cases(&self, originals: &Items<'_>) -> IndexMap<String, Case> {
        let mut cases = IndexMap::new();
        let mut wanted = FxHashSet::default();
        let mut unread: IndexMap<_, _> = self
            .expected
            .symbols
            .iter()
            .filter_map(|(symbol, checks)| Some((symbol, checks.outcome.as_ref().err()?)))
            .collect();
        let undecided = |name: &str, verdict, reason| {
            Case::new(self.file, name, name, Subject::Unmade(verdict, reason))
        };
        let unsupported = |name: &str, why| {
            undecided(
                name,
                Unmade::Unsupported,
                format!("its CHECK lines do not spell out all of it: {why}"),
            )
        };
        for case in Versions::new(self.input, &self.expected.module).cases() {
            let symbol = quoted(&case.name);
            let is_function = originals
                .get(&*symbol)
                .is_some_and(|item| item.starts_with("define "));
            let is_changed = !case.is_identical() && !matches!(case.subject, Subject::Discarded(_));
            let (case, is_wanted) = match unread.shift_remove(&symbol) {
                Some(why) => (unsupported(&case.name, why), true),
                None if self.expected.symbols.contains_key(&symbol) => (case.clone(), true),
                None if is_function && self.needs_lines(&case.name) => (
                    undecided(&case.name, Unmade::Missing, "it has no CHECK lines".into()),
                    true,
                ),
                None => (case.clone(), is_changed && !is_function),
            };
            wanted.extend(is_wanted.then(|| case.name.clone()));
            cases.insert(
                case.name.clone(),
                Case {
                    target_file: None,
                    ..case
                },
            );
        }
        // Neither module has a case for these.
        for (symbol, why) in unread {
            wanted.insert(symbol.clone());
            cases.insert(symbol.clone(), unsupported(symbol, why));
        }
        let listed = input::with_premises(cases.values(), |case| wanted.contains(&case.name));
        cases.retain(|name, _| listed.contains(name));
        cases
    }

    /// `premises` are the names of a case and of those that it rests on.
    fn text_digest<'n>(
        &self,
        premises: impl Iterator<Item = &'n String>,
        modules: [&Items<'_>; 2],
    ) -> u128 {
        // The case of a linkage or of a declaration is named `f (symbol)` or `f (declaration)`.
        let names = Vec::from_iter(premises.flat_map(|name| {
            [
                name.as_str(),
                name.rsplit_once(" (").map_or(name, |(symbol, _)| symbol),
            ]
        }));
        let symbols = Vec::from_iter(names.iter().map(quoted));
        let named_by = |symbol: &str| -> Vec<&str> {
            let texts = modules.iter().filter_map(|items| items.get(symbol));
            texts.flat_map(|text| globals_in(text)).collect()
        };
        let text_of = |symbol: &str| {
            let lines = self
                .expected
                .symbols
                .get(symbol)
                .map(|checks| (&checks.lines, checks.outcome.as_ref().ok()));
            (
                symbol.to_string(),
                lines,
                modules[0]
                    .get(symbol)
                    .map(|item| dumps::without_numbers(item)),
            )
        };
        let reached = transitive_closure(symbols.iter().map(String::as_str), named_by);
        let texts = Vec::from_iter(reached.into_iter().map(text_of));
        let platform = Vec::from_iter(
            self.listing
                .lines()
                .take_while(|line| !line.starts_with("define "))
                .filter(|line| line.starts_with("target ")),
        );
        digest(&(
            names,
            texts,
            platform,
            &self.selection.defines,
            self.selection.infers_attributes,
        ))
    }

    /// Each has its plain name.
    pub fn entries(&self) -> Vec<Entry> {
        let texts = [self.listing, &self.expected.text];
        let [originals, targets] = texts.map(items_by_name);
        let nameless =
            LazyCell::new(|| texts.map(|text| llvm::nameless_listing(text).unwrap_or_default()));
        let is_repeated = |name: &str| {
            let functions = dumps::defined_functions(&nameless[0]);
            let [before, after] = nameless
                .each_ref()
                .map(|text| dumps::fingerprint(text, &quoted(name), &functions));
            before.is_some() && before == after
        };
        let cases = self.cases(&originals);
        let entry = |case: &Case| {
            let premises = input::with_premises(cases.values(), |other| other.name == case.name);
            let text_digest = self.text_digest(premises.iter(), [&originals, &targets]);
            Entry {
                case: case.clone(),
                commands: Vec::new(),
                prefix: self
                    .expected
                    .symbols
                    .get(&quoted(&case.name))
                    .map(|it| it.prefix.clone()),
                text_digest,
                digest: digest(&(text_digest, case.pair().map(checker::with_callees))),
                omissions: Omissions::of(case, self.input, self.expected),
                is_repeated: matches!(case.subject, Subject::Unsupported { .. })
                    && is_repeated(&case.name),
            }
        };
        let mut entries: Vec<Entry> = cases.values().map(entry).collect();
        if let Some((number, text)) = self.expected.strays.first() {
            let reason = format!(
                "line {number} is no part of a whole function or global, and the input does not \
                 have it: `{text}`"
            );
            let all: String = self
                .expected
                .strays
                .iter()
                .map(|(_, text)| format!("{text}\n"))
                .collect();
            entries.push(Entry::unsupported(self.file, "(other lines)", reason, &all));
        }
        entries
    }
}
