//! LLVM's own listing of a module, and the check that `ir` prints back the same.
//!
//! A flag that the reader lost would fool the model and the encoder alike. So a function is handed
//! on only if each of its lines equals LLVM's, once what has no meaning is taken off.

use super::constructs::{self, Kind, Treatment};
use super::{Unsupported, ffi};
use crate::ir::{self, Function, MemoryOp, Terminator};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;

pub struct Listing<'m> {
    module: &'m ffi::Module,
    printed: OnceCell<Printed>,
}

struct Printed {
    text: String,
    /// For each definition, its header and then one line for each instruction.
    definitions: Vec<Vec<String>>,
    /// The first line of each function, by its name as it follows `@`.
    headers: FxHashMap<String, String>,
    /// `!3` to `!{i8 0, i8 2}`.
    nodes: FxHashMap<String, String>,
}

impl<'m> Listing<'m> {
    pub fn of(module: &'m ffi::Module) -> Listing<'m> {
        Listing {
            module,
            printed: OnceCell::new(),
        }
    }

    fn printed(&self) -> &Printed {
        self.printed.get_or_init(|| split(self.module.listing()))
    }

    pub fn text(&self) -> &str {
        &self.printed().text
    }

    pub fn line(&self, definition: usize, line: usize) -> &str {
        self.printed()
            .definitions
            .get(definition)
            .and_then(|lines| lines.get(line))
            .map_or("", String::as_str)
    }

    pub fn header(&self, name: &str) -> &str {
        self.printed().headers.get(name).map_or("", String::as_str)
    }

    pub fn check(&self, definition: usize, function: &Function) -> Result<(), Unsupported> {
        check_header(self.line(definition, 0), function)?;
        let mut lines = (1..).map(|line| self.line(definition, line));
        for (id, block) in function.blocks.iter_enumerated() {
            let mut ours: Vec<(String, Vec<(&str, String)>)> = block
                .body
                .iter()
                .map(|own| {
                    (
                        function.instruction_text(*own),
                        function.metadata_texts(*own),
                    )
                })
                .collect();
            match (&block.terminator, ours.last_mut()) {
                (Terminator::Invoke { .. }, Some((call, _))) => {
                    *call += &format!(" {}", function.terminator_text(id))
                }
                _ => ours.push((function.terminator_text(id), Vec::new())),
            }
            for (at, ((text, nodes), line)) in ours.into_iter().zip(&mut lines).enumerate() {
                if block.body.get(at).is_none_or(|own| {
                    function.values[*own].definition.memory_op() != Some(&MemoryOp::Marker)
                }) {
                    self.check_line(line, &text, nodes)?;
                }
            }
        }
        match lines.next() {
            Some("") | None => Ok(()),
            Some(extra) => Err(Unsupported::Unread(extra.into())),
        }
    }

    fn check_line(
        &self,
        line: &str,
        ours: &str,
        mut our_nodes: Vec<(&str, String)>,
    ) -> Result<(), Unsupported> {
        /// These are graphs of nodes, which were read through the API.
        const GRAPHS: [&str; 7] = [
            "tbaa",
            "tbaa.struct",
            "alias.scope",
            "noalias",
            "invariant.load",
            "llvm.access.group",
            "llvm.loop",
        ];
        let (theirs, attachments) = without_metadata(line);
        for (kind, node) in attachments {
            check_metadata(kind)?;
            if constructs::treatment(Kind::Metadata, kind) == Treatment::Modelled
                && !GRAPHS.contains(&kind)
            {
                let at = our_nodes.iter().position(|(own, text)| {
                    *own == kind && self.printed().nodes.get(node) == Some(text)
                });
                our_nodes.remove(at.ok_or_else(|| Unsupported::Unread(line.into()))?);
            }
        }
        let (theirs, ours) = (without_groups(theirs), without_groups(ours));
        let same = theirs == ours
            || theirs == ours.replacen("tail call ", "musttail call ", 1)
            || ["tail call ", "notail call "]
                .iter()
                .any(|marked| theirs == ours.replacen("call ", marked, 1));
        if same && our_nodes.is_empty() {
            Ok(())
        } else {
            Err(Unsupported::Unread(line.into()))
        }
    }
}

/// A line, and each kind of metadata on it with its node.
pub fn without_metadata(mut line: &str) -> (&str, Vec<(&str, &str)>) {
    let mut attachments = Vec::new();
    while let Some((rest, own)) = line
        .rsplit_once(", !")
        .and_then(|(rest, last)| Some((rest, attachment(last)?)))
    {
        attachments.push(own);
        line = rest;
    }
    (line, attachments)
}

/// A call's attribute group is read through the API.
pub fn without_groups(line: &str) -> String {
    let is_group = |word: &&str| {
        word.strip_prefix('#')
            .is_some_and(|number| number.parse::<u32>().is_ok())
    };
    line.split(' ')
        .filter(|word| !is_group(word))
        .collect::<Vec<&str>>()
        .join(" ")
}

/// The kind and the node of `dbg !12`.
fn attachment(text: &str) -> Option<(&str, &str)> {
    text.split_once(' ').filter(|(_, node)| {
        node.strip_prefix('!')
            .is_some_and(|number| number.parse::<u32>().is_ok())
    })
}

fn check_metadata(kind: &str) -> Result<(), Unsupported> {
    match constructs::treatment(Kind::Metadata, kind) {
        Treatment::Unsupported => Err(Unsupported::Metadata(kind.into())),
        _ => Ok(()),
    }
}

/// Before the signature stand only linkage and the like, and the calling convention, which was read.
fn check_header(line: &str, function: &Function) -> Result<(), Unsupported> {
    let unread = || Unsupported::Unread(line.into());
    let (before, after) = line
        .split_once(&format!(
            " {}",
            function.signature_text(&ir::quoted(&function.name))
        ))
        .ok_or_else(unread)?;
    let is_attribute =
        |word: &str| ffi::attribute_kind(word.split('(').next().unwrap_or(word)) != 0;
    if before.split(' ').any(is_attribute) {
        return Err(unread());
    }
    // Every other piece is between quotes: the name of a section or the like.
    for word in after
        .split('"')
        .step_by(2)
        .flat_map(str::split_ascii_whitespace)
    {
        match word {
            "gc" => return Err(Unsupported::Other("a garbage collector")),
            "prefix" | "prologue" => return Err(Unsupported::Other("prefix or prologue data")),
            _ => word
                .strip_prefix('!')
                .filter(|kind| kind.parse::<u32>().is_err())
                .map_or(Ok(()), check_metadata)?,
        }
    }
    Ok(())
}

fn split(text: String) -> Printed {
    let mut definitions: Vec<Vec<String>> = Vec::new();
    let [mut nodes, mut headers]: [FxHashMap<String, String>; 2] = Default::default();
    for line in text.lines() {
        if line.starts_with("define ") || line.starts_with("declare ") {
            let name: &str = line.split_once(" @").map_or("", |(_, rest)| rest);
            let end: Option<usize> = name
                .strip_prefix('"')
                .map_or(name.find('('), |rest| rest.find('"').map(|at| at + 2));
            headers.insert(name[..end.unwrap_or(0)].into(), line.into());
        }
        if line.starts_with("define ") {
            definitions.push(vec![line.into()]);
        } else if let (true, Some((number, node))) = (line.starts_with('!'), line.split_once(" = "))
        {
            nodes.insert(number.into(), node.into());
        } else if let (Some(lines), Some(body)) = (definitions.last_mut(), line.strip_prefix("  "))
        {
            match lines.last_mut() {
                _ if body.trim_start().starts_with("#dbg_") => {}
                // The cases of a switch, the clauses of a landing pad, or where an `invoke` goes.
                Some(last) if body.starts_with([' ', ']']) => {
                    *last += &format!(" {}", body.trim_start())
                }
                _ => lines.push(body.into()),
            }
        }
    }
    Printed {
        text,
        definitions,
        headers,
        nodes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Definition, Flags};

    const TEXT: &str =
        "define noundef i8 @f(i8 range(i8 1, 5) %x) {\n %y = add nsw i8 %x, 1\n ret i8 %y\n}";

    fn check_after(change: impl Fn(&mut Function)) -> Result<(), Unsupported> {
        let module = ffi::Module::parse(TEXT.as_bytes()).unwrap();
        let mut function = (*crate::frontend::llvm::read_text(TEXT)
            .unwrap()
            .module
            .functions[0])
            .clone();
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
