//! Compares what belongs to no single symbol: constructors, destructors, module assembly, linker
//! options and the target triple.

use super::change::compare;
use super::{Comparison, MAY_BE_EVALUATED, TARGET_TRIPLE};
use crate::frontend::input::{Module, SymbolChange};
use crate::ir::{
    BlockId, Definition, Function, Linkage, MemoryOp, Structor, SymbolKind, Symbols, ValueId,
};

impl Comparison<'_> {
    /// Each comparison with the name of its case. A list that is empty in both modules has no case,
    /// and neither has an unchanged target triple.
    pub fn whole_module(&self) -> Vec<(&'static str, SymbolChange)> {
        let both = [&*self.old.symbols, &*self.new.symbols];
        let mut changes = Vec::new();

        let constructors = both.map(|module| &module.constructors[..]);
        let destructors = both.map(|module| &module.destructors[..]);
        for (name, lists) in [
            ("llvm.global_ctors", constructors),
            ("llvm.global_dtors", destructors),
        ] {
            if lists.iter().any(|list| !list.is_empty()) {
                changes.push((name, self.structors(lists)));
            }
        }

        let assembly = both.map(assembly_lines);
        if assembly.iter().any(|lines| !lines.is_empty()) {
            let change = compare(assembly, false, |lines| format!("`{}`", lines.join("; ")));
            changes.push(("module asm", change));
        }

        let options = both.map(|module| &module.linker_options);
        if options.iter().any(|options| !options.is_empty()) {
            let change = compare(options, false, |options| format!("`{}`", options.join(" ")));
            changes.push(("llvm.linker.options", change));
        }

        // A trailing part that either triple leaves out matches anything.
        let [old_triple, new_triple] = both.map(|module| abi_parts(&module.triple));
        if old_triple
            .iter()
            .zip(&new_triple)
            .any(|(old, new)| old != new)
        {
            let change = compare([old_triple, new_triple], false, |parts| {
                format!("the platform `{}`", parts.join("-"))
            });
            let reason = "rungs compares their functions as if they ran on one";
            changes.push((TARGET_TRIPLE, change.downgraded(reason)));
        }
        changes
    }

    /// Compares two `llvm.global_ctors` or two `llvm.global_dtors`.
    fn structors(&self, [old, new]: [&[Structor]; 2]) -> SymbolChange {
        let old = in_priority_order(self.old, old);
        let new = in_priority_order(self.new, new);
        let dropped: Vec<&Structor> = self
            .old
            .symbols
            .constructors_not_in(&self.new.symbols)
            .filter(|entry| old.contains(entry))
            .collect();
        let may_be_evaluated =
            !dropped.is_empty() && !dropped.iter().any(|entry| self.is_effect_lost(entry));
        let describe = |entries: Vec<&Structor>| {
            if entries.is_empty() {
                return "no entry".into();
            }
            let texts = entries
                .iter()
                .map(|entry| format!("@{} at priority {}", entry.function, entry.priority));
            texts.collect::<Vec<_>>().join(", ")
        };
        compare([old, new], false, describe).downgraded_if(may_be_evaluated, MAY_BE_EVALUATED)
    }

    /// Whether a dropped constructor has an effect, while every variable that it can reach keeps
    /// its initialiser. Then no pass has evaluated it at compile time.
    fn is_effect_lost(&self, constructor: &Structor) -> bool {
        let old = &self.old.symbols;
        let keeps_initialiser = |name: &&str| match old.definition(name) {
            Some(before) if before.kind == SymbolKind::Variable => {
                let after = self.new.symbols.definition(name);
                after.is_some_and(|after| after.contents == before.contents)
            }
            _ => true,
        };
        let has_effect = self
            .old
            .ir
            .function(&constructor.function)
            .is_none_or(|function| {
                let entry = &function.blocks[BlockId::ENTRY];
                entry.body.iter().any(|id| is_effect(old, function, *id))
            });
        has_effect
            && old
                .reachable_from(&constructor.function)
                .iter()
                .all(keeps_initialiser)
    }
}

/// Whether an instruction calls a function that `module` does not define, or stores anything but a
/// literal 0 to a global.
fn is_effect(module: &Symbols, function: &Function, id: ValueId) -> bool {
    match &function.values[id].definition {
        Definition::Call(call) => function
            .called(call)
            .is_some_and(|(callee, _)| module.definition(&callee.name).is_none()),
        Definition::Memory(store) if matches!(store.op, MemoryOp::Store(_)) => {
            function.literal(store.operands[0]) != Some(0)
                && function.global_at(store.operands[1]).is_some()
        }
        _ => false,
    }
}

/// Sorts constructors or destructors by priority, and leaves out those that are local and empty.
fn in_priority_order<'e>(module: &Module, entries: &'e [Structor]) -> Vec<&'e Structor> {
    let does_nothing = |name: &str| {
        let symbol = module.symbols.definition(name);
        let is_empty = |body: &Function| body.instruction_count() == 1 && body.is_speculatable();
        symbol.is_some_and(|symbol| symbol.linkage == Linkage::Local)
            && module.ir.function(name).is_some_and(is_empty)
    };
    let mut entries = Vec::from_iter(
        entries
            .iter()
            .filter(|entry| !does_nothing(&entry.function)),
    );
    entries.sort_by_key(|entry| entry.priority);
    entries
}

fn assembly_lines(module: &Symbols) -> Vec<&str> {
    let lines = module.assembly.lines().map(str::trim);
    lines.filter(|line| !line.is_empty()).collect()
}

/// The parts of a triple without its vendor and its version numbers, which change no calling
/// convention. `x86_64-apple-macosx14.0` gives `x86_64` and `macosx`.
fn abi_parts(triple: &str) -> Vec<&str> {
    let is_version = |character: char| character.is_ascii_digit() || character == '.';
    let mut parts = triple.split('-');
    let architecture = parts.next();
    let system = parts.skip(1).map(|part| part.trim_end_matches(is_version));
    architecture
        .into_iter()
        .chain(system)
        .filter(|part| !["", "unknown"].contains(part))
        .collect()
}
