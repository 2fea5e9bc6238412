//! The symbols of a module, its constructors and its assembly, from LLVM's form to `ir`.

use super::ffi::{self, Opcode, ValueKind};
use super::globals::{Reader, name, typed_text};
use super::{MAX_CONSTANT_BYTES, types};
use crate::ir::{Cell, Contents, Linkage, Structor, Symbol, SymbolKind, Symbols, Uses, quoted};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::collections::BTreeSet;
use std::hash::BuildHasher;

/// A message shows so many characters of an initial value.
const LONGEST_SHOWN: usize = 200;

pub fn read<'m>(module: &'m ffi::Module, reader: &Reader<'m>) -> Symbols {
    let mut symbols = Symbols {
        assembly: module.assembly(),
        triple: module.triple(),
        layout: module.layout(),
        ..Symbols::default()
    };
    let nodes = [c"llvm.linker.options", c"llvm.dependent-libraries"]
        .map(|name| module.named_metadata(name))
        .concat();
    let options = nodes.into_iter().flat_map(ffi::Value::node_operands);
    symbols.linker_options = options.map(|option| quoted(option.node_string())).collect();
    let words = symbols.assembly.replace("\\0A", " ").replace("\\09", " ");
    let words =
        words.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_.".contains(letter));
    let mut retained: FxHashSet<String> = words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect();
    for global in module.globals() {
        let entries = || global.initialiser().map_or(Vec::new(), ffi::Value::members);
        match global.name() {
            b"llvm.global_ctors" => {
                symbols.constructors = entries().into_iter().filter_map(structor).collect()
            }
            b"llvm.global_dtors" => {
                symbols.destructors = entries().into_iter().filter_map(structor).collect()
            }
            b"llvm.used" | b"llvm.compiler.used" => {
                retained.extend(entries().into_iter().filter_map(named))
            }
            // Intrinsics, and arrays that only tools read.
            reserved if reserved.starts_with(b"llvm.") => {}
            _ => {
                let symbol = reader.symbol(global);
                if symbol.kind == SymbolKind::Function
                    && !symbol.uses.are_calls
                    && !reader.is_exact(global)
                {
                    symbols
                        .indirect_callees
                        .extend(reader.global(global).map(|entry| entry.global.clone()));
                }
                symbols.by_name.insert(name(global), symbol);
            }
        }
    }
    let mut mentions = Vec::new();
    for (name, symbol) in &mut symbols.by_name {
        symbol.is_retained = retained.contains(name);
        mentions.extend(
            symbol
                .uses
                .users
                .iter()
                .map(|user| (user.clone(), name.clone())),
        );
    }
    for (user, mentioned) in mentions {
        if let Some(symbol) = symbols.by_name.get_mut(&user) {
            symbol.mentions.push(mentioned);
        }
    }
    symbols
}

fn named(constant: ffi::Value<'_>) -> Option<String> {
    match constant.kind() {
        ValueKind::LLVMConstantExprValueKind => named(*constant.operands().first()?),
        _ => constant.is_global().then(|| name(constant)),
    }
}

fn structor(entry: ffi::Value<'_>) -> Option<Structor> {
    let members = entry.members();
    let priority = members
        .first()
        .filter(|first| first.kind() == ValueKind::LLVMConstantIntValueKind)?
        .low_word();
    Some(Structor {
        priority,
        function: named(*members.get(1)?)?,
        key: members.get(2).copied().and_then(named),
    })
}

fn linkage(global: ffi::Value<'_>) -> Linkage {
    use ffi::Linkage::*;
    match global.linkage() {
        LLVMInternalLinkage | LLVMPrivateLinkage => Linkage::Local,
        LLVMAvailableExternallyLinkage => Linkage::AvailableExternally,
        LLVMLinkOnceAnyLinkage => Linkage::LinkOnce,
        LLVMLinkOnceODRLinkage => Linkage::LinkOnceOdr,
        LLVMWeakAnyLinkage => Linkage::Weak,
        LLVMWeakODRLinkage => Linkage::WeakOdr,
        LLVMCommonLinkage => Linkage::Common,
        LLVMAppendingLinkage => Linkage::Appending,
        LLVMExternalWeakLinkage => Linkage::ExternWeak,
        _ => Linkage::External,
    }
}

fn is_call(user: ffi::Value<'_>) -> bool {
    matches!(
        user.operation(),
        Some(Opcode::LLVMCall | Opcode::LLVMInvoke)
    )
}

/// Whether each use of a function is a call of it, of the right type and convention.
pub fn is_only_called(function: ffi::Value<'_>) -> bool {
    let calls_it = |user: &ffi::Value<'_>| {
        is_call(*user)
            && user.callee() == function
            && user.called_type() == function.held_type()
            && user.call_convention() == function.convention()
            && user
                .operands()
                .iter()
                .filter(|operand| **operand == function)
                .count()
                == 1
    };
    function.users().iter().all(calls_it)
}

fn ignore_address(global: ffi::Value<'_>) -> bool {
    let (mut waiting, mut seen) = (vec![global], FxHashSet::default());
    while let Some(pointer) = waiting.pop() {
        for user in pointer.users() {
            let is_harmless = match user.operation() {
                Some(Opcode::LLVMLoad) => true,
                Some(Opcode::LLVMStore) => user.operands()[0] != pointer,
                Some(Opcode::LLVMGetElementPtr | Opcode::LLVMSelect | Opcode::LLVMPHI) => {
                    waiting.extend(seen.insert(user).then_some(user));
                    true
                }
                _ if is_call(user) && user.callee().name().starts_with(b"llvm.mem") => true,
                _ => is_call(user) && !user.operands()[..user.argument_count()].contains(&pointer),
            };
            if !is_harmless {
                return false;
            }
        }
    }
    true
}

fn uses(global: ffi::Value<'_>) -> Uses {
    let (mut waiting, mut seen, mut users) =
        (global.users(), FxHashSet::default(), IndexSet::new());
    let count = waiting.len();
    while let Some(user) = waiting.pop() {
        if user.kind() == ValueKind::LLVMInstructionValueKind {
            users.insert(user.parent_function());
        } else if user.is_global() {
            users.insert(user);
        } else if seen.insert(user) {
            waiting.extend(user.users());
        }
    }
    Uses {
        count,
        users: users.into_iter().map(name).collect(),
        are_calls: global.kind() == ValueKind::LLVMFunctionValueKind && is_only_called(global),
        ignore_address: ignore_address(global),
    }
}

impl<'m> Reader<'m> {
    fn symbol(&self, global: ffi::Value<'m>) -> Symbol {
        let (kind, value) = match global.kind() {
            ValueKind::LLVMFunctionValueKind => (SymbolKind::Function, None),
            ValueKind::LLVMGlobalVariableValueKind => {
                (SymbolKind::Variable, global.operands().pop())
            }
            ValueKind::LLVMGlobalAliasValueKind => (SymbolKind::Alias, global.operands().pop()),
            _ => (SymbolKind::IFunc, global.operands().pop()),
        };
        let is_variable = kind == SymbolKind::Variable;
        let mut properties = global.linker_properties();
        properties.push(("address space", global.ty().address_space().to_string()));
        if linkage(global) == Linkage::External {
            properties.push((
                "preemption",
                if self.is_interposable(global) {
                    "dso_preemptable"
                } else {
                    "dso_local"
                }
                .into(),
            ));
        }
        let (contents, contents_text) = value.map_or((Contents::None, String::new()), |value| {
            self.contents(value)
        });
        Symbol {
            name: if global.name().is_empty() {
                name(global)
            } else {
                super::symbol(global.name())
            },
            kind,
            linkage: linkage(global),
            is_defined: !global.is_declaration(),
            is_constant: is_variable && global.is_constant(),
            has_unnamed_address: global.has_unnamed_address(),
            is_retained: false,
            comdat: global.comdat(),
            align: if is_variable {
                self.variable_alignment(global)
            } else if kind == SymbolKind::Function {
                global.align()
            } else {
                0
            },
            properties,
            contents,
            contents_text,
            mentions: Vec::new(),
            uses: uses(global),
        }
    }

    fn contents(&self, constant: ffi::Value<'m>) -> (Contents, String) {
        let size = self.layout.module.stride(constant.ty()).unwrap_or(0);
        let bytes = match constant.kind() {
            ValueKind::LLVMConstantAggregateZeroValueKind => Some(vec![(Cell::Data(0), size)]),
            ValueKind::LLVMUndefValueValueKind => Some(vec![(Cell::Undef, size)]),
            _ if size > MAX_CONSTANT_BYTES => None,
            _ => {
                let mut cells = vec![Cell::Undef; size as usize];
                let is_laid_out = self.lay_out(constant, &mut cells, &mut Vec::new()).is_ok();
                let runs = cells
                    .chunk_by(|cell, next| cell == next)
                    .map(|run| (run[0].clone(), run.len() as u64));
                is_laid_out.then(|| runs.collect())
            }
        };
        let text = typed_text(constant);
        let shown = match text.char_indices().nth(LONGEST_SHOWN) {
            // With a hash of the rest, so that a baseline can tell two values that start alike.
            Some((end, _)) => format!(
                "{} ... ({:016x})",
                &text[..end],
                FxBuildHasher.hash_one(&text)
            ),
            None => text.clone(),
        };
        let as_written = || {
            let mut definitions = BTreeSet::new();
            types::define_structs(constant.ty(), &mut definitions);
            Contents::Text(definitions.into_iter().chain([text]).collect())
        };
        (bytes.map_or_else(as_written, Contents::Bytes), shown)
    }
}
