//! The attribute groups and metadata nodes that lines mention by number. Only some tests define
//! them.

use super::directives::{Block, Shape};
use super::input::group_definition;
use super::variables::{WILDCARD, Written};
use crate::frontend::llvm::constructs::{self, Kind, Treatment};
use crate::frontend::pattern::pattern;
use indexmap::IndexSet;
use regex::Captures;
use rustc_hash::FxHashMap;

pattern!(ATTACHMENT, r#""[^"]*"|,? !([A-Za-z_][\w.]*) (!\d+|!?\x01)"#);
pattern!(NODE, r#""[^"]*"|(!\d+)"#);

/// The kinds of metadata whose node is always empty.
const EMPTY: [&str; 4] = ["invariant.group", "invariant.load", "nonnull", "noundef"];

/// The most that an `!llvm.loop` can claim, since `parallel_accesses` needs metadata on the
/// accesses too. `{0}` is the node itself.
const STRONGEST_LOOP: &str = r#"{0} = distinct !{{0}, !{!"llvm.loop.mustprogress"}}"#;

/// A claim that the lines mention, and whose content they do not give.
#[derive(Clone, Debug, Hash, PartialEq, thiserror::Error)]
pub enum Unspelled {
    /// It is left out, so a proof says nothing about it.
    #[error("its `!{0}`")]
    Metadata(String),
    /// The same.
    #[error("its attributes")]
    FunctionAttributes,
    /// The same. Without them a call may do more, so a counterexample says nothing either.
    #[error("the attributes of a call on line {0}")]
    CallAttributes(usize),
    /// The loop is taken to claim all that it can, so a proof holds whatever it claims.
    #[error("its `!llvm.loop`")]
    LoopMetadata,
}

struct Definition<'w> {
    /// As IR.
    line: &'w str,
    /// As the test has it.
    written: &'w str,
}

/// The definitions that the lines spell out, by `#0` or `!0`.
pub struct Definitions<'w> {
    by_key: FxHashMap<&'w str, Definition<'w>>,
    keeps_input_groups: bool,
}

/// Collects what one function or global needs of the definitions.
pub struct UsedDefinitions<'d> {
    definitions: &'d Definitions<'d>,
    /// The definitions to add to the module.
    pub lines: IndexSet<String>,
    /// The same as the test has them.
    pub written: Vec<String>,
    pub unspelled: Vec<Unspelled>,
}

impl<'w> Definitions<'w> {
    pub fn new(
        blocks: impl Iterator<Item = (&'w Block, &'w Written)> + Clone,
        infers_attributes: bool,
    ) -> Definitions<'w> {
        let definition = |(block, written): (&'w Block, &'w Written)| {
            let line = &written.lines[0];
            let (key, _) = line.trim_start_matches("attributes ").split_once(" = ")?;
            let is_spelled = block.shape == Shape::Numbered && !line.contains(WILDCARD);
            is_spelled.then_some((
                key,
                Definition {
                    line,
                    written: &block.lines[0].text,
                },
            ))
        };
        let lists_groups = blocks
            .clone()
            .any(|(_, written)| written.lines[0].starts_with("attributes "));
        Definitions {
            by_key: blocks.filter_map(definition).collect(),
            keeps_input_groups: !infers_attributes && !lists_groups,
        }
    }

    pub fn start(&self) -> UsedDefinitions<'_> {
        UsedDefinitions {
            definitions: self,
            lines: IndexSet::new(),
            written: Vec::new(),
            unspelled: Vec::new(),
        }
    }
}

fn nodes_in(line: &str) -> impl Iterator<Item = &str> {
    NODE.captures_iter(line)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

impl<'d> UsedDefinitions<'d> {
    fn take(&mut self, definition: &Definition<'_>) {
        if self.lines.insert(definition.line.into()) {
            self.written.push(definition.written.into());
        }
    }

    /// Whether a group that the lines do not define stands for the one that the input has in its
    /// place. It does not if they define others, or if a pass may well have changed it.
    pub fn keeps_input_groups(&self) -> bool {
        self.definitions.keeps_input_groups
    }

    /// The attributes in a group such as `#0`, if the lines define it.
    pub fn group(&mut self, key: &str) -> Option<&'d str> {
        let definition = self.definitions.by_key.get(key)?;
        let (_, list) = group_definition(definition.line)?;
        self.take(definition);
        Some(list)
    }

    /// Takes the nodes in `text` and all that they reach, if the lines define every one.
    pub fn take_nodes(&mut self, text: &str) -> bool {
        let definitions = &self.definitions.by_key;
        let mut reached: IndexSet<&str> = nodes_in(text).collect();
        let mut found = Vec::new();
        while let Some(node) = reached.get_index(found.len()) {
            let Some(definition) = definitions.get(node) else {
                return false;
            };
            reached.extend(nodes_in(definition.line));
            found.push(definition);
        }
        found
            .into_iter()
            .for_each(|definition| self.take(definition));
        !text.contains(WILDCARD)
    }

    pub fn lacks(&mut self, claim: Unspelled) {
        if !self.unspelled.contains(&claim) {
            self.unspelled.push(claim);
        }
    }

    /// The line with only the metadata that has a meaning, and whose content is known.
    pub fn with_known_metadata(&mut self, line: &str) -> String {
        let attachment = |found: &Captures<'_>| {
            let Some(kind) = found.get(1).map(|kind| kind.as_str()) else {
                return found[0].to_string();
            };
            if constructs::names(Kind::Metadata).any(|known| known == (kind, Treatment::NoMeaning))
            {
                return String::new();
            }
            if self.take_nodes(&found[2]) {
                return found[0].into();
            }
            if EMPTY.contains(&kind) {
                return found[0].replace(&found[2], "!{}");
            }
            if kind == "llvm.loop" && !found[2].contains(WILDCARD) {
                // A number of its own, since the lines may define a part of the node.
                let node = format!("{}0", &found[2]);
                self.lines.insert(STRONGEST_LOOP.replace("{0}", &node));
                self.lacks(Unspelled::LoopMetadata);
                return found[0].replace(&found[2], &node);
            }
            self.lacks(Unspelled::Metadata(kind.into()));
            String::new()
        };
        ATTACHMENT.replace_all(line, attachment).into()
    }
}
