//! The attribute groups and metadata nodes that lines mention by number. Only some tests define
//! them.

use super::directives::{Block, Shape};
use super::input::group_definition;
use super::syntax::pattern;
use super::variables::{WILDCARD, Written};
use crate::frontend::llvm::constructs::{self, Kind, Treatment};
use indexmap::IndexSet;
use regex::Captures;
use rustc_hash::FxHashMap;

pattern!(ATTACHMENT, r#""[^"]*"|,? !([A-Za-z_][\w.]*) (!\d+|!?\x01)"#);
pattern!(NODE, r#""[^"]*"|(!\d+)"#);

/// The kinds of metadata whose node is always empty.
const EMPTY: [&str; 4] = ["invariant.group", "invariant.load", "nonnull", "noundef"];

/// The kinds that every vectoriser and unroller attaches for its own use.
const LOOP_HINTS: [&str; 2] = ["llvm.loop", "llvm.access.group"];

/// Something that the lines mention, and whose content they do not give. It is left out of the
/// module.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unspelled {
    /// The lines claim something of this kind, and a proof without it says nothing of that.
    #[error("its `!{0}`")]
    Metadata(String),
    /// The lines claim no attribute by that, just as they claim none where they have no signature.
    #[error("the attributes that it gains")]
    FunctionAttributes,
    /// The same. But without them a call may do more, so a counterexample says nothing.
    #[error("the attributes of a call on line {0}")]
    CallAttributes(usize),
}

struct Definition<'w> {
    /// As IR.
    line: &'w str,
    /// As the test has it.
    written: &'w str,
}

/// The definitions that the lines spell out, by `#0` or `!0`.
pub struct Definitions<'w>(FxHashMap<&'w str, Definition<'w>>);

/// Collects what one function or global needs of the definitions.
pub struct Needs<'d> {
    definitions: &'d Definitions<'d>,
    /// The definitions to add to the module.
    pub lines: IndexSet<String>,
    /// The same as the test has them.
    pub written: Vec<String>,
    pub unspelled: Vec<Unspelled>,
}

impl<'w> Definitions<'w> {
    pub fn new(blocks: impl Iterator<Item = (&'w Block, &'w Written)>) -> Definitions<'w> {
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
        Definitions(blocks.filter_map(definition).collect())
    }

    pub fn start(&self) -> Needs<'_> {
        Needs {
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

impl<'d> Needs<'d> {
    fn take(&mut self, definition: &Definition<'_>) {
        if self.lines.insert(definition.line.into()) {
            self.written.push(definition.written.into());
        }
    }

    /// The attributes in a group such as `#0`, if the lines define it.
    pub fn group(&mut self, key: &str) -> Option<&'d str> {
        let definition = self.definitions.0.get(key)?;
        let (_, list) = group_definition(definition.line)?;
        self.take(definition);
        Some(list)
    }

    /// Takes the nodes in `text` and all that they reach, if the lines define every one.
    pub fn take_nodes(&mut self, text: &str) -> bool {
        let definitions = &self.definitions.0;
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

    /// The line without the metadata that has no meaning, or whose nodes the lines do not define.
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
            if !LOOP_HINTS.contains(&kind) {
                self.lacks(Unspelled::Metadata(kind.into()));
            }
            String::new()
        };
        ATTACHMENT.replace_all(line, attachment).into()
    }
}
