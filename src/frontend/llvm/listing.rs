//! LLVM's listing of a module, and the check that a lowered function prints back the same.
//!
//! A flag that lowering lost would mislead the model and the `smt` rung alike. So a function is
//! accepted only if each of its lines equals LLVM's, apart from what has no meaning or is known to
//! be read through the C API.

use super::constructs::{self, Kind, Treatment};
use super::{Unsupported, ffi};
use crate::ir::{self, BlockId, Function, MemoryOp, Terminator};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;

/// Metadata that is a graph of nodes. It is read through the C API and not compared as text.
const GRAPH_METADATA: [&str; 7] = [
    "tbaa",
    "tbaa.struct",
    "alias.scope",
    "noalias",
    "invariant.load",
    "llvm.access.group",
    "llvm.loop",
];

/// A module's listing, which is printed when it is first needed.
pub struct Listing<'m> {
    module: &'m ffi::Module,
    printed: OnceCell<Printed>,
}

#[derive(Default)]
struct Printed {
    text: String,
    /// For each definition, its header and then one line for each instruction.
    definitions: Vec<Vec<String>>,
    /// The first line of each function, by its name as it is printed after `@`.
    headers: FxHashMap<String, String>,
    /// Each metadata node by its number: `!3` maps to `!{i8 0, i8 2}`, say.
    nodes: FxHashMap<String, String>,
}

/// An instruction as `ir` prints it.
struct LoweredLine<'f> {
    text: String,
    /// Each kind of metadata on it, with the text of the node.
    metadata: Vec<(&'f str, String)>,
    /// Whether it is a [`MemoryOp::Marker`]. That stands for several intrinsics, so its text is not
    /// compared.
    is_marker: bool,
}

impl<'m> Listing<'m> {
    pub fn of(module: &'m ffi::Module) -> Listing<'m> {
        Listing {
            module,
            printed: OnceCell::new(),
        }
    }

    fn printed(&self) -> &Printed {
        self.printed
            .get_or_init(|| Printed::parse(self.module.listing()))
    }

    pub fn text(&self) -> &str {
        &self.printed().text
    }

    /// A line of the module's `definition`th function. Line 0 is its header, and past its last
    /// instruction the result is empty.
    pub fn line(&self, definition: usize, line: usize) -> &str {
        let lines = self.printed().definitions.get(definition);
        lines
            .and_then(|lines| lines.get(line))
            .map_or("", String::as_str)
    }

    /// The `define` or `declare` line of a function.
    pub fn header(&self, symbol: &str) -> &str {
        self.printed()
            .headers
            .get(symbol)
            .map_or("", String::as_str)
    }

    /// Checks that `function` prints as the module's `definition`th function does.
    pub fn check(&self, definition: usize, function: &Function) -> Result<(), Unsupported> {
        check_header(self.line(definition, 0), function)?;
        let mut llvm_lines = (1..).map(|line| self.line(definition, line));
        for block in function.blocks.indices() {
            let lowered_lines = lowered_lines(function, block);
            for (lowered, llvm_line) in lowered_lines.into_iter().zip(&mut llvm_lines) {
                if !lowered.is_marker {
                    self.check_line(llvm_line, lowered)?;
                }
            }
        }
        match llvm_lines.next() {
            Some("") | None => Ok(()),
            Some(extra) => Err(Unsupported::Unread(extra.into())),
        }
    }

    fn check_line(&self, llvm_line: &str, lowered: LoweredLine<'_>) -> Result<(), Unsupported> {
        let unread = || Unsupported::Unread(llvm_line.into());
        let (llvm_text, attachments) = split_metadata(llvm_line);
        let mut unmatched = lowered.metadata;
        for (kind, number) in attachments {
            check_metadata(kind)?;
            if constructs::treatment(Kind::Metadata, kind) == Treatment::Modelled
                && !GRAPH_METADATA.contains(&kind)
            {
                let node = self.printed().nodes.get(number);
                let position = unmatched
                    .iter()
                    .position(|(name, text)| *name == kind && node == Some(text));
                unmatched.remove(position.ok_or_else(unread)?);
            }
        }
        let llvm_text = without_attribute_groups(llvm_text);
        let text = without_attribute_groups(&lowered.text);
        // `ir` prints `musttail` as `tail`, drops `notail`, and keeps `tail` only where it matters.
        let is_same = llvm_text == text
            || llvm_text == text.replacen("tail call ", "musttail call ", 1)
            || llvm_text == text.replacen("call ", "tail call ", 1)
            || llvm_text == text.replacen("call ", "notail call ", 1);
        if is_same && unmatched.is_empty() {
            Ok(())
        } else {
            Err(unread())
        }
    }
}

fn lowered_lines(function: &Function, block: BlockId) -> Vec<LoweredLine<'_>> {
    let body = function.blocks[block].body.iter();
    let mut lines = Vec::from_iter(body.map(|&id| LoweredLine {
        text: function.instruction_text(id),
        metadata: function.metadata_texts(id),
        is_marker: function.values[id].definition.memory_op() == Some(&MemoryOp::Marker),
    }));
    let terminator = function.terminator_text(block);
    match (&function.blocks[block].terminator, lines.last_mut()) {
        // `ir` splits an `invoke` into a call and a terminator.
        (Terminator::Invoke { .. }, Some(call)) => call.text += &format!(" {terminator}"),
        _ => lines.push(LoweredLine {
            text: terminator,
            metadata: Vec::new(),
            is_marker: false,
        }),
    }
    lines
}

/// Splits a line into its instruction and its metadata attachments, such as `("dbg", "!12")`.
pub fn split_metadata(mut line: &str) -> (&str, Vec<(&str, &str)>) {
    let mut attachments = Vec::new();
    while let Some((rest, last)) = line.rsplit_once(", !")
        && let Some((kind, node)) = last.split_once(' ')
        && is_numbered('!', node)
    {
        attachments.push((kind, node));
        line = rest;
    }
    (line, attachments)
}

/// Drops references such as `#0` from a line. The attributes in them are read through the C API.
pub fn without_attribute_groups(line: &str) -> String {
    let words = line.split(' ').filter(|word| !is_numbered('#', word));
    words.collect::<Vec<_>>().join(" ")
}

/// Whether a word is `sigil` followed by a number.
fn is_numbered(sigil: char, word: &str) -> bool {
    let digits = word.strip_prefix(sigil);
    digits.is_some_and(|digits| digits.parse::<u32>().is_ok())
}

fn check_metadata(kind: &str) -> Result<(), Unsupported> {
    match constructs::treatment(Kind::Metadata, kind) {
        Treatment::Unsupported => Err(Unsupported::Metadata(kind.into())),
        _ => Ok(()),
    }
}

/// Checks that a `define` line holds the signature as `ir` prints it, and nothing unread besides.
fn check_header(line: &str, function: &Function) -> Result<(), Unsupported> {
    let unread = || Unsupported::Unread(line.into());
    let signature = function.signature_text(&ir::quoted(&function.name));
    let (before, after) = line
        .split_once(&format!(" {signature}"))
        .ok_or_else(unread)?;
    // Only the linkage and the like, and the calling convention, may precede the signature. An
    // attribute there is one of the result that lowering has lost.
    let is_attribute =
        |word: &str| ffi::attribute_kind(word.split('(').next().unwrap_or(word)) != 0;
    if before.split(' ').any(is_attribute) {
        return Err(unread());
    }
    // Skip what is between quotes, such as the name of a section.
    let unquoted = after.split('"').step_by(2);
    for word in unquoted.flat_map(str::split_ascii_whitespace) {
        match (word, word.strip_prefix('!')) {
            ("gc", _) => return Err(Unsupported::Other("a garbage collector")),
            ("prefix" | "prologue", _) => {
                return Err(Unsupported::Other("prefix or prologue data"));
            }
            (_, Some(kind)) if !is_numbered('!', word) => check_metadata(kind)?,
            _ => {}
        }
    }
    Ok(())
}

impl Printed {
    fn parse(text: String) -> Printed {
        let mut printed = Printed::default();
        for line in text.lines() {
            if line.starts_with("define ") || line.starts_with("declare ") {
                printed
                    .headers
                    .insert(symbol_in_header(line).into(), line.into());
            }
            if line.starts_with("define ") {
                printed.definitions.push(vec![line.into()]);
            } else if line.starts_with('!')
                && let Some((number, node)) = line.split_once(" = ")
            {
                printed.nodes.insert(number.into(), node.into());
            } else if let Some(lines) = printed.definitions.last_mut()
                && let Some(body) = line.strip_prefix("  ")
            {
                match lines.last_mut() {
                    _ if body.trim_start().starts_with("#dbg_") => {}
                    // A `switch`, a `landingpad` and an `invoke` continue on indented lines.
                    Some(last) if body.starts_with([' ', ']']) => {
                        *last += &format!(" {}", body.trim_start());
                    }
                    _ => lines.push(body.into()),
                }
            }
        }
        Printed { text, ..printed }
    }
}

/// The name after `@` in a `define` or `declare` line, with its quotes.
fn symbol_in_header(line: &str) -> &str {
    let (_, rest) = line.split_once(" @").unwrap_or_default();
    let end = match rest.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map(|length| length + 2),
        None => rest.find('('),
    };
    &rest[..end.unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Definition, Flags};

    const TEXT: &str =
        "define noundef i8 @f(i8 range(i8 1, 5) %x) {\n %y = add nsw i8 %x, 1\n ret i8 %y\n}";

    fn check_after(change: impl Fn(&mut Function)) -> Result<(), Unsupported> {
        let module = ffi::Module::parse(TEXT.as_bytes()).unwrap();
        let parsed = crate::frontend::llvm::read_text(TEXT).unwrap();
        let mut function = Function::clone(&parsed.module.functions[0]);
        change(&mut function);
        Listing::of(&module).check(0, &function)
    }

    #[test]
    fn whatever_the_reader_loses_is_noticed() {
        assert_eq!(check_after(|_| {}), Ok(()));
        let lose_flag = |function: &mut Function| match &mut function.values[1].definition {
            Definition::Compute(compute) => compute.flags = Flags::NONE,
            _ => unreachable!(),
        };
        assert_eq!(
            check_after(lose_flag),
            Err(Unsupported::Unread("%y = add nsw i8 %x, 1".into()))
        );
        assert!(check_after(|function| function.result_attributes.noundef = false).is_err());
        assert!(check_after(|function| function.parameters[0].attributes.range = None).is_err());
        assert!(check_after(|function| function.blocks[ir::BlockId::ENTRY].body.clear()).is_err());
    }
}
