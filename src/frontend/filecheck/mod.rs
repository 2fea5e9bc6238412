//! Reads the `CHECK` lines that `update_test_checks.py` writes as the module that they describe.
//!
//! That module is the test's input, with each function or global that has lines replaced by them.
//! A part that the lines leave out, such as the signature after `CHECK-LABEL: @f(`, stays as the
//! input has it. Lines that could match more than one body are not read.
//!
//! | File | Job |
//! |---|---|
//! | `directives` | Finds the lines of some prefixes, and groups them by the symbol that they are about |
//! | `pattern`, `variables` | Split a line into text, variables and wildcards, and write it as IR |
//! | `locals` | Names the values and blocks that a function's variables stand for |
//! | `header`, `body` | A function's signature, and its instructions |
//! | `numbered` | The attribute groups and metadata that the lines define, or only mention |
//! | `input`, `syntax` | The test's input, and the little of IR's grammar that is needed here |

mod body;
mod directives;
mod header;
mod input;
mod locals;
mod numbered;
mod pattern;
mod syntax;
mod variables;

pub use directives::prefixes_in;
pub use numbered::Unspelled;

use super::input::items::{GLOBAL, globals_in, items, name_of};
use super::input::{InputError, Module, summary, too_deep};
use super::llvm;
use directives::{Block, Shape};
use indexmap::IndexMap;
use input::Input;
use numbered::Definitions;
use rustc_hash::FxHashSet;
use std::cell::LazyCell;
use variables::{Variables, Written};

/// What one `FileCheck` command is told to look for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub prefixes: Vec<String>,
    /// The variables of `-DNAME=VALUE`.
    pub defines: Vec<(String, String)>,
    /// The command runs a pass that infers attributes, so an attribute group that the lines only
    /// mention need not be the input's.
    pub infers_attributes: bool,
}

/// Why some lines do not spell out a whole function or global. Each has its line in the test.
#[derive(Clone, Debug, thiserror::Error)]
pub enum IncompleteChecks {
    #[error(
        "line {0} may skip instructions, since it is not a -NEXT line; update_test_checks.py \
         writes whole functions"
    )]
    Gap(usize),
    #[error("line {0} has a pattern that matches more than one text")]
    Wildcard(usize),
    #[error("line {0} uses the variable {1}, which no earlier line of the function defines")]
    Undefined(usize, String),
    #[error("nothing says which value or block the variable {1} of line {0} stands for")]
    Unresolved(usize, String),
    #[error("line {0} gives only a part of a signature that the input does not have")]
    PartialSignature(usize),
    #[error("no instruction follows line {0}")]
    NoBody(usize),
    #[error("line {0} starts a second set of lines for it")]
    Repeated(usize),
    #[error("the attributes on line {0} are not those of its attribute group")]
    Contradiction(usize),
    #[error("no line defines the attribute group of line {0}")]
    UndefinedGroup(usize),
    #[error("LLVM rejects the lines from {0} on: {1}")]
    Invalid(usize, String),
}

/// What the lines say about one function or global.
pub struct SymbolChecks {
    pub prefix: String,
    /// The lines as they are written, with those of the attribute groups and metadata they reach.
    pub lines: Vec<String>,
    /// If it is read, what the lines mention and do not spell out.
    pub outcome: Result<Vec<Unspelled>, IncompleteChecks>,
}

pub struct Expected {
    pub text: String,
    pub module: Module,
    /// By the name that is printed after `@`.
    pub symbols: IndexMap<String, SymbolChecks>,
    /// The lines that are about no symbol and say something that the input does not, each with its
    /// number.
    pub strays: Vec<(usize, String)>,
}

/// The IR for one symbol.
struct Replacement {
    name: String,
    first_line: usize,
    text: String,
    /// The attribute groups and metadata nodes that it needs, each a line.
    definitions: Vec<String>,
}

/// The module that `test` expects. `listing` is the test's input as LLVM prints it.
pub fn read(
    file: &str,
    test: &str,
    selection: &Selection,
    listing: &str,
) -> Result<Expected, InputError> {
    let input = Input::new(listing);
    let mut variables = Variables::new(&selection.defines, &input);
    let blocks = directives::blocks(test, &selection.prefixes);
    let written: Vec<_> = blocks.iter().map(|block| variables.write(block)).collect();
    let definitions = Definitions::new(blocks.iter().zip(&written), selection.infers_attributes);

    let mut symbols: IndexMap<String, SymbolChecks> = IndexMap::new();
    let mut replacements: Vec<Replacement> = Vec::new();
    let mut strays = Vec::new();
    for (block, written) in blocks.iter().zip(&written) {
        let name = symbol_of(block, &written.lines[0], &input);
        let understood = match block.shape {
            Shape::Function if name.is_some() => block.lines.len(),
            Shape::Function => 0,
            Shape::Other => usize::from(body::repeats_input(written, &input)),
            _ => 1,
        };
        strays.extend(
            block.lines[understood..]
                .iter()
                .map(|line| (line.number, line.text.clone())),
        );
        let Some(name) = name else {
            continue;
        };
        let first_line = block.lines[0].number;
        let mut used = definitions.start();
        let text = match block.shape {
            _ if symbols.contains_key(&name) => Err(IncompleteChecks::Repeated(first_line)),
            Shape::Global => body::global(block, written, &input, &mut used),
            _ => body::function(block, written, input.function(&name), &input, &mut used),
        };
        replacements.retain(|earlier| earlier.name != name);
        let own_lines = block
            .attributes
            .iter()
            .chain(&block.lines)
            .map(|line| line.text.clone());
        let checks = SymbolChecks {
            prefix: block.prefix().into(),
            lines: own_lines.chain(used.written).collect(),
            outcome: text
                .as_ref()
                .map(|_| used.unspelled)
                .map_err(IncompleteChecks::clone),
        };
        if let Ok(text) = text {
            let definitions = used.lines.into_iter().collect();
            replacements.push(Replacement {
                name: name.clone(),
                first_line,
                text,
                definitions,
            });
        }
        symbols.insert(name, checks);
    }

    // The others may need a symbol that the passes have added.
    replacements.sort_by_key(|replacement| input.has(&replacement.name));
    let mut builder = ModuleBuilder {
        listing,
        input: &input,
        accepted: Vec::new(),
        symbols,
    };
    builder.add(&replacements);
    let text = without_dead_functions(builder.text(), &builder.symbols);
    strays.extend(unowned_groups(&blocks, &written, &text));
    Ok(Expected {
        module: Module::parse_comparable(file, text.as_bytes())?,
        text,
        symbols: builder.symbols,
        strays,
    })
}

/// The lines that define an attribute group which no other line mentions, and which nothing in
/// `module` has. They claim it of some function, and do not say of which.
fn unowned_groups(blocks: &[Block], written: &[Written], module: &str) -> Vec<(usize, String)> {
    let is_definition = |line: &str| line.starts_with("attributes ");
    let lines = written
        .iter()
        .flat_map(|block| &block.lines)
        .filter(|line| !is_definition(line));
    let mentioned: FxHashSet<&str> = lines
        .filter_map(|line| Some(syntax::group_in(line)?.as_str()))
        .collect();
    // Printing adds the groups of the intrinsics that the lines call.
    let printed = LazyCell::new(|| llvm::nameless_listing(module).unwrap_or_default());
    let is_owned = |line: &str| {
        let list = line.split_once(" = ").map(|(_, list)| list);
        syntax::group_in(line).is_some_and(|group| mentioned.contains(group.as_str()))
            || printed
                .lines()
                .any(|known| is_definition(known) && list.is_some_and(|list| known.ends_with(list)))
    };
    let unowned = blocks
        .iter()
        .zip(written)
        .filter(|(_, it)| is_definition(&it.lines[0]) && !is_owned(&it.lines[0]));
    unowned
        .map(|(block, _)| (block.lines[0].number, block.lines[0].text.clone()))
        .collect()
}

/// `None` for lines that are about no symbol, or that only declare an intrinsic.
fn symbol_of(block: &Block, first_line: &str, input: &Input<'_>) -> Option<String> {
    let name = match (block.shape, GLOBAL.captures(first_line)) {
        (Shape::Numbered | Shape::Other, _) => return None,
        (_, Some(found)) => found.get(1)?.as_str(),
        // A label written by hand may lack the `@`.
        (_, None) => {
            Some(first_line.trim_end_matches(['(', ':'])).filter(|name| input.has(name))?
        }
    };
    (block.shape != Shape::Declaration || !name.starts_with("llvm.")).then(|| name.into())
}

/// Puts replacements into the input, and keeps those that LLVM accepts.
struct ModuleBuilder<'a> {
    listing: &'a str,
    input: &'a Input<'a>,
    accepted: Vec<&'a Replacement>,
    symbols: IndexMap<String, SymbolChecks>,
}

impl<'a> ModuleBuilder<'a> {
    /// Bisects, so that invalid lines cost only their own function.
    fn add(&mut self, replacements: &'a [Replacement]) {
        let count = self.accepted.len();
        self.accepted.extend(replacements);
        let text = self.text();
        let error = match too_deep(&text) {
            Some(_) => "they nest too deeply".into(),
            None => match llvm::verify(&text) {
                Ok(()) => return,
                Err(rejected) => summary(&rejected),
            },
        };
        self.accepted.truncate(count);
        match replacements {
            [] => {}
            [only] => {
                self.symbols[&only.name].outcome =
                    Err(IncompleteChecks::Invalid(only.first_line, error))
            }
            _ => {
                let (first, second) = replacements.split_at(replacements.len() / 2);
                self.add(first);
                self.add(second);
            }
        }
    }

    fn text(&self) -> String {
        let mut unplaced: IndexMap<&str, &str> = self
            .accepted
            .iter()
            .map(|it| (&*it.name, &*it.text))
            .collect();
        let mut text = String::new();
        for item in items(self.listing) {
            text += name_of(item)
                .and_then(|name| unplaced.shift_remove(name))
                .unwrap_or(item);
        }
        text.extend(unplaced.values().copied());
        let mut declared: FxHashSet<&str> = unplaced.into_keys().collect();
        let mut defined = FxHashSet::default();
        for replacement in &self.accepted {
            for (callee, declaration) in
                replacement.text.lines().filter_map(syntax::declaration_for)
            {
                // LLVM declares an intrinsic by itself.
                if !self.input.has(callee)
                    && !callee.starts_with("llvm.")
                    && declared.insert(callee)
                {
                    text += &declaration;
                }
            }
            let definitions = replacement
                .definitions
                .iter()
                .filter(|line| defined.insert(*line));
            text.extend(definitions.map(|line| format!("{line}\n")));
        }
        text
    }
}

/// A local function that has no lines and no users left is one that the passes have deleted.
fn without_dead_functions(mut text: String, symbols: &IndexMap<String, SymbolChecks>) -> String {
    loop {
        let used: FxHashSet<&str> = items(&text)
            .flat_map(|item| globals_in(item).filter(move |name| Some(*name) != name_of(item)))
            .collect();
        let is_dead = |item: &str| {
            syntax::is_local_function(item)
                && name_of(item)
                    .is_some_and(|name| !used.contains(name) && !symbols.contains_key(name))
        };
        let kept: String = items(&text).filter(|item| !is_dead(item)).collect();
        if kept.len() == text.len() {
            return text;
        }
        text = kept;
    }
}
