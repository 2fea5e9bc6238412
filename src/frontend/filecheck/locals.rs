//! Names the values, blocks and types that the variables of a function stand for.
//!
//! A line such as `[[R:%.*]] = add ...` defines its variable. Any other variable is first seen as
//! an operand, and only its name says what it is: `update_test_checks.py` writes `[[X_Y:%.*]]` for
//! `%x.y`. A variable that fits no name, or several, leaves the function unread.

use super::IncompleteChecks;
use super::syntax::{self, LABEL, LOCAL};
use super::variables::{Local, PLACEHOLDER, can_match, variable_for};
use crate::frontend::pattern::pattern;
use indexmap::IndexSet;
use regex::Captures;
use rustc_hash::FxHashSet;

pattern!(RESULT, r#"^%("[^"]*"|[-\w.$]+) = "#);
pattern!(
    BLOCK_OPERAND,
    r"label %\$variable\.(\d+)|, %\$variable\.(\d+) ?\]"
);

/// A function whose variables are placeholders.
pub struct Function<'f> {
    /// The text between the parentheses of its signature.
    pub parameters: &'f str,
    pub body: &'f [String],
    pub locals: &'f [Local],
    /// The function as the input has it, or nothing if it is new.
    pub original: &'f str,
    pub types: &'f [&'f str],
}

pub struct Names {
    /// By the index of a placeholder.
    names: Vec<String>,
    /// The label that the first block used, if it has none and a `phi` names it.
    pub entry: Option<String>,
}

fn index_of(name: &str) -> Option<usize> {
    PLACEHOLDER.captures(name)?[1].parse().ok()
}

fn is_named_for(variable: &str, name: &str) -> bool {
    // `--prefix-filecheck-ir-name` sets `%tmp1` apart from `%1`.
    let expected = variable_for(name, "TMP");
    variable == expected || name.starts_with("tmp") && variable.ends_with(&expected)
}

impl Function<'_> {
    fn parameter_names(&self) -> Vec<&str> {
        let parameters = syntax::split_outer(self.parameters, ',').into_iter();
        let named =
            parameters.filter_map(|parameter| match syntax::split_outer(parameter, ' ')[..] {
                [_, .., last] => last.strip_prefix('%'),
                _ => None,
            });
        named.collect()
    }

    /// The first group of `pattern`, in each line of the body that it matches.
    fn defined_by(&self, pattern: &regex::Regex) -> Vec<&str> {
        let found = self
            .body
            .iter()
            .filter_map(|line| pattern.captures(line)?.get(1));
        found.map(|name| name.as_str()).collect()
    }

    fn block_operands(&self) -> FxHashSet<usize> {
        let operands = self
            .body
            .iter()
            .flat_map(|line| BLOCK_OPERAND.captures_iter(line));
        operands.filter_map(|found| index_of(&found[0])).collect()
    }

    pub fn names(&self) -> Result<Names, IncompleteChecks> {
        let values = [self.parameter_names(), self.defined_by(&RESULT)].concat();
        let labels = self.defined_by(&LABEL);
        let defined: FxHashSet<usize> = values
            .iter()
            .chain(&labels)
            .filter_map(|name| index_of(name))
            .collect();
        let block_operands = self.block_operands();
        let mut namer = Namer::new(self);
        let mut entry = None;
        let mut names = Vec::new();
        for (
            index,
            Local {
                variable,
                regex,
                line,
            },
        ) in self.locals.iter().enumerate()
        {
            if defined.contains(&index) {
                names.push(namer.fresh(variable));
                continue;
            }
            let is_block = block_operands.contains(&index);
            let named = |names: &[&str]| -> Vec<String> {
                let names = names.iter().filter(|name| index_of(name).is_none());
                names
                    .filter(|name| is_named_for(variable, name) && can_match(regex, '%', name))
                    .map(|name| name.to_string())
                    .collect()
            };
            let candidates = if is_block {
                named(&labels)
            } else {
                [named(&values), named(self.types)].concat()
            };
            let lacks_label = self.body.first().is_some_and(|line| !LABEL.is_match(line));
            names.push(match &candidates[..] {
                [only] => only.clone(),
                // A first block without a name has no line. LLVM rejects a branch to it.
                [] if is_block && lacks_label && entry.is_none() => {
                    entry.insert(namer.fresh(variable)).clone()
                }
                _ => return Err(IncompleteChecks::Unresolved(*line, variable.clone())),
            });
        }
        Ok(Names { names, entry })
    }
}

/// Gives each variable that a line defines a name of its own.
struct Namer<'f> {
    /// The names in the input's function, which a reader would recognise.
    original: IndexSet<&'f str>,
    taken: FxHashSet<String>,
}

impl<'f> Namer<'f> {
    fn new(function: &Function<'f>) -> Namer<'f> {
        let names_in = |text: &'f str| {
            let labels = text.lines().filter_map(|line| LABEL.captures(line)?.get(1));
            let locals = LOCAL.captures_iter(text).filter_map(|found| found.get(1));
            labels.chain(locals).map(|name| name.as_str())
        };
        let lines = function
            .body
            .iter()
            .map(String::as_str)
            .chain([function.parameters]);
        Namer {
            original: names_in(function.original)
                .filter(|name| name.parse::<u32>().is_err())
                .collect(),
            taken: lines.flat_map(names_in).map(String::from).collect(),
        }
    }

    fn fresh(&mut self, variable: &str) -> String {
        let original = self
            .original
            .iter()
            .find(|name| !name.starts_with('"') && variable_for(name, "TMP") == variable);
        let mut name = original.map_or_else(|| variable.to_lowercase(), |name| name.to_string());
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

impl Names {
    pub fn apply(&self, text: &str) -> String {
        let name = |found: &Captures<'_>| {
            index_of(&found[0])
                .and_then(|at| self.names.get(at))
                .cloned()
                .unwrap_or_default()
        };
        PLACEHOLDER.replace_all(text, name).into()
    }
}
