//! Finds the lines that FileCheck would read for some prefixes, and groups them by what they check.

use crate::frontend::pattern::pattern;
use indexmap::IndexSet;
use regex::Regex;

pattern!(
    FUNCTION_START,
    r"^\s*;+\s*([A-Za-z][\w-]*?)(?:-LABEL:|:\s*define )"
);
pattern!(
    NUMBERED,
    r"^(attributes |(\[\[\S*\]\]|!\d+) = (distinct )?!)"
);
pattern!(GLOBAL, r"^(@\S*|\[\[\w+:@\S*\]\]) =");
pattern!(
    OTHER,
    r"^(target |source_filename |module asm |\$\S+ = comdat|\S+ = type |\{\{\.\*\}\}$)"
);
pattern!(
    BLOCK_LABEL,
    r#"^(("[^"]*"|[-\w.$]+|\[\[\S*\]\]):|\[\[\w+:\.[*+]:\]\])\s*(;.*)?$"#
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// `CHECK:`, which may match any later line. So may `-DAG` and `-COUNT`.
    Later,
    Label,
    Next,
    Same,
}

#[derive(Clone, Debug)]
pub struct Line {
    /// In the test, from 1.
    pub number: usize,
    pub prefix: String,
    pub kind: Kind,
    pub text: String,
    /// `CHECK{LITERAL}:` has no variables or patterns.
    pub is_literal: bool,
}

/// What a block of lines checks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Function,
    Declaration,
    Global,
    /// An attribute group or a metadata node.
    Numbered,
    /// The rest of a module, which rungs takes from the input.
    Other,
}

#[derive(Debug)]
pub struct Block {
    pub shape: Shape,
    /// The comment `Function Attrs: ...` that LLVM prints above a function.
    pub attributes: Option<Line>,
    /// At least one. The first has been joined with its `-SAME` lines.
    pub lines: Vec<Line>,
}

impl Line {
    pub fn is_block_label(&self) -> bool {
        BLOCK_LABEL.is_match(&self.text)
    }

    /// `None` if the line goes on with the function before it.
    fn starts(&self) -> Option<Shape> {
        let text = &self.text;
        Some(match self.kind {
            Kind::Same => return None,
            _ if self.is_block_label() => return None,
            _ if text.starts_with("define") => Shape::Function,
            _ if text.starts_with("declare") => Shape::Declaration,
            _ if NUMBERED.is_match(text) => Shape::Numbered,
            _ if GLOBAL.is_match(text) => Shape::Global,
            _ if OTHER.is_match(text) => Shape::Other,
            Kind::Label => Shape::Function,
            _ => return None,
        })
    }
}

impl Block {
    /// A line that belongs to no function.
    fn stray(line: Line) -> Block {
        Block {
            shape: Shape::Other,
            attributes: None,
            lines: vec![line],
        }
    }

    /// Several prefixes may share a label, so the last line says best whose the block is.
    pub fn prefix(&self) -> &str {
        &self.lines[self.lines.len() - 1].prefix
    }
}

/// The prefixes of the lines that start a function, for a test that has no `RUN:` line to name
/// them.
pub fn prefixes_in(test: &str) -> IndexSet<String> {
    let labels = test
        .lines()
        .filter_map(|line| FUNCTION_START.captures(line));
    labels.map(|found| found[1].to_string()).collect()
}

/// `-NOT` and `-EMPTY` lines are left out, since they put nothing into a function.
fn lines(test: &str, prefixes: &[String]) -> Vec<Line> {
    let names: Vec<String> = prefixes
        .iter()
        .map(|prefix| regex::escape(prefix))
        .collect();
    let pattern = format!(
        r"(?:^|[^\w-])(COM|RUN|{})(?:-(NEXT|SAME|LABEL|EMPTY|NOT|DAG|COUNT-\d+))?(\{{LITERAL\}})?:(.*)",
        names.join("|")
    );
    // Only prefixes of an absurd size can make the pattern too large. They then find no line.
    let Ok(directive) = Regex::new(&pattern) else {
        return Vec::new();
    };
    let line = |(at, text): (usize, &str)| {
        let found = directive.captures(text)?;
        let kind = match (&found[1], found.get(2).map(|suffix| suffix.as_str())) {
            ("COM" | "RUN", _) | (_, Some("NOT" | "EMPTY")) => return None,
            (_, Some("LABEL")) => Kind::Label,
            (_, Some("NEXT")) => Kind::Next,
            (_, Some("SAME")) => Kind::Same,
            _ => Kind::Later,
        };
        Some(Line {
            number: at + 1,
            prefix: found[1].into(),
            kind,
            text: found[4].trim().replace('\t', " "),
            is_literal: found.get(3).is_some(),
        })
    };
    test.lines().enumerate().filter_map(line).collect()
}

/// The lines of `prefixes`, in the order of the test.
pub fn blocks(test: &str, prefixes: &[String]) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut attributes = None;
    for mut line in lines(test, prefixes) {
        if let Some(list) = line
            .text
            .trim_start_matches([';', ' '])
            .strip_prefix("Function Attrs:")
        {
            line.text = list.trim().into();
            blocks.extend(attributes.replace(line).map(Block::stray));
        } else if let Some(shape) = line.starts() {
            blocks.push(Block {
                shape,
                attributes: attributes.take(),
                lines: vec![line],
            });
        } else if let Some(block) = blocks.last_mut() {
            match &mut block.lines[..] {
                [first] if line.kind == Kind::Same => first.text += &format!(" {}", line.text),
                _ => block.lines.push(line),
            }
        } else {
            blocks.push(Block::stray(line));
        }
    }
    blocks.extend(attributes.map(Block::stray));
    blocks
}
