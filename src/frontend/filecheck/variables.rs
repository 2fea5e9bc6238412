//! Writes the lines of a block as IR, with a name or a number in the place of each variable.
//!
//! An attribute group or a metadata node gets a number that the input does not use. A value or a
//! block gets a placeholder, since what it stands for shows only in the whole function.

use super::IncompleteChecks;
use super::directives::{Block, Line};
use super::input::Input;
use super::pattern::{Piece, pieces};
use crate::frontend::pattern::pattern;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

/// Stands for a pattern that can match more than one text. No IR has this character.
pub const WILDCARD: char = '\u{1}';

/// The first number for attribute groups and metadata. No input within the size limit reaches it.
const FIRST_NUMBER: usize = 100_000_000;

pattern!(
    /// The name that a local has until it is resolved, with its index as the first group.
    pub PLACEHOLDER, r"\$variable\.(\d+)"
);
pattern!(STRING_OR_NUMBER, r#""[^"]*"|([#!])(\d+)\b"#);

/// A variable that stands for a value, a block or a named type.
pub struct Local {
    pub variable: String,
    /// What its definition lets it match.
    pub regex: String,
    pub line: usize,
}

/// A block with its variables replaced.
#[derive(Default)]
pub struct Written {
    pub lines: Vec<String>,
    /// By the index in their placeholders.
    pub locals: Vec<Local>,
    /// The first use of a variable that has no value.
    pub undefined: Option<IncompleteChecks>,
}

pub struct Variables<'i> {
    input: &'i Input<'i>,
    /// The text of each variable that lasts from one block to the next.
    global: FxHashMap<String, String>,
    /// The same for those of the current block.
    local: FxHashMap<String, String>,
    /// A number in the lines is that of the passes' output, and says nothing of the input's.
    renumbered: FxHashMap<String, usize>,
    next_number: usize,
}

/// The variable that `update_test_checks.py` makes of a name. `unnamed` precedes a number.
pub fn variable_for(name: &str, unnamed: &str) -> String {
    let name = name.trim_matches('"');
    let name = match name.strip_prefix('.') {
        Some(rest) => format!("DOT{rest}"),
        None if name.bytes().all(|byte| byte.is_ascii_digit()) => format!("{unnamed}{name}"),
        None => name.into(),
    };
    name.replace(['.', '-'], "_").to_uppercase()
}

/// Whether the regular expression of a variable matches a name, with or without its sigil.
pub fn can_match(regex: &str, sigil: char, name: &str) -> bool {
    let regex = regex.strip_prefix(sigil).unwrap_or(regex);
    regex == ".*" || Regex::new(&format!("^(?:{regex})$")).is_ok_and(|regex| regex.is_match(name))
}

impl<'i> Variables<'i> {
    pub fn new(defines: &[(String, String)], input: &'i Input<'i>) -> Variables<'i> {
        Variables {
            input,
            global: defines.iter().cloned().collect(),
            local: FxHashMap::default(),
            renumbered: FxHashMap::default(),
            next_number: FIRST_NUMBER,
        }
    }

    pub fn write(&mut self, block: &Block) -> Written {
        self.local.clear();
        let mut written = Written::default();
        for line in &block.lines {
            let text = self.write_line(line, &mut written);
            written.lines.push(text);
        }
        written
    }

    fn write_line(&mut self, line: &Line, written: &mut Written) -> String {
        if PLACEHOLDER.is_match(&line.text) {
            return WILDCARD.into();
        }
        let pieces = if line.is_literal {
            vec![Piece::Text(line.text.clone())]
        } else {
            pieces(&line.text)
        };
        let mut text = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(literal) => text += &self.renumber(&literal),
                Piece::Wildcard => text.push(WILDCARD),
                Piece::Use(name) => match self.local.get(name).or(self.global.get(name)) {
                    Some(value) => text += value,
                    None => {
                        written
                            .undefined
                            .get_or_insert(IncompleteChecks::Undefined(line.number, name.into()));
                        text.push(WILDCARD);
                    }
                },
                Piece::Definition { name, regex } => {
                    let value = self.define(name, regex, &text, line, written);
                    text += &value;
                }
            }
        }
        text
    }

    fn fresh_number(&mut self) -> usize {
        self.next_number += 1;
        self.next_number
    }

    fn renumber(&mut self, text: &str) -> String {
        let renumbered = |found: &Captures<'_>| {
            let Some(sigil) = found.get(1) else {
                return found[0].to_string();
            };
            let fresh = self.fresh_number();
            format!(
                "{}{}",
                sigil.as_str(),
                self.renumbered.entry(found[0].into()).or_insert(fresh)
            )
        };
        STRING_OR_NUMBER.replace_all(text, renumbered).into()
    }

    /// The text of a new variable. Its sigil, in `regex` or at the end of `before`, says what it
    /// is.
    fn define(
        &mut self,
        name: &str,
        regex: &str,
        before: &str,
        line: &Line,
        written: &mut Written,
    ) -> String {
        const SIGILS: [char; 4] = ['%', '#', '!', '@'];
        let inner_sigil = regex
            .matches(SIGILS)
            .next()
            .filter(|sigil| regex.starts_with(sigil));
        let outer_sigil = before
            .matches(SIGILS)
            .next_back()
            .filter(|sigil| before.ends_with(sigil));
        let mut value = inner_sigil.unwrap_or_default().to_string();
        let sigil = inner_sigil.or(outer_sigil);
        let is_local = sigil == Some("%") || line.is_block_label();
        match sigil {
            _ if is_local => {
                value += &format!("$variable.{}", written.locals.len());
                value.extend(regex.ends_with(':').then_some(':'));
                written.locals.push(Local {
                    variable: name.into(),
                    regex: regex.into(),
                    line: line.number,
                });
            }
            Some(sigil @ ("#" | "!")) => {
                // Older generators write `!1` in a function, and `[[META1:![0-9]+]]` where it is
                // defined.
                let literal = format!("{sigil}{}", name.trim_start_matches(char::is_alphabetic));
                let number = self.renumbered.get(&literal).copied();
                value += &number.unwrap_or_else(|| self.fresh_number()).to_string();
            }
            Some("@") => value += &self.global_named(name, regex),
            _ => value.push(WILDCARD),
        }
        let scope = if is_local {
            &mut self.local
        } else {
            &mut self.global
        };
        scope.insert(name.into(), value.clone());
        value
    }

    /// The input's global for which the variable is named, or else a new one.
    fn global_named(&self, variable: &str, regex: &str) -> String {
        let names = self
            .input
            .names()
            .filter(|name| variable_for(name, "GLOB") == variable);
        match Vec::from_iter(names)[..] {
            [] => variable.to_lowercase(),
            [only] if can_match(regex, '@', only) => only.into(),
            _ => WILDCARD.into(),
        }
    }
}
