//! Reads everything that a module holds except the bodies of its functions: its symbols and their
//! uses, its constructors, its assembly and its linker options.

use super::ffi::{self, Opcode, ValueKind};
use super::globals::Reader;
use super::text::{define_structs, global_name, typed_constant, unquoted_name};
use super::types::Layout;
use super::{MAX_CONSTANT_BYTES, initialisers};
use crate::ir::{Cell, Contents, Linkage, Structor, Symbol, SymbolKind, Symbols, Uses, quoted};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::collections::BTreeSet;
use std::hash::BuildHasher;

/// How many characters of an initialiser a message shows.
const MAX_SHOWN_CHARACTERS: usize = 200;

pub fn read<'m>(module: &'m ffi::Module, reader: &Reader<'m>) -> Symbols {
    let mut symbols = Symbols {
        assembly: module.assembly(),
        linker_options: linker_options(module),
        triple: module.triple(),
        layout: module.layout(),
        ..Symbols::default()
    };
    // Any word of the module's assembly may refer to a symbol.
    let mut retained = words_of_assembly(&symbols.assembly);
    for global in module.globals() {
        let entries = || {
            global
                .initialiser()
                .into_iter()
                .flat_map(ffi::Value::members)
        };
        match global.name() {
            b"llvm.global_ctors" => symbols.constructors = entries().filter_map(structor).collect(),
            b"llvm.global_dtors" => symbols.destructors = entries().filter_map(structor).collect(),
            b"llvm.used" | b"llvm.compiler.used" => {
                retained.extend(entries().filter_map(base_global));
            }
            // Intrinsics, and arrays that only tools read.
            reserved if reserved.starts_with(b"llvm.") => {}
            _ => {
                let symbol = read_symbol(reader, global);
                if symbol.kind == SymbolKind::Function
                    && !symbol.uses.are_calls
                    && !reader.is_exact(global)
                    && let Ok(lowered) = reader.global(global)
                {
                    symbols.indirect_callees.push(lowered.global.clone());
                }
                symbols.by_name.insert(global_name(global), symbol);
            }
        }
    }
    // `mentions` is the inverse of `users`.
    let mut mentions = Vec::new();
    for (name, symbol) in &mut symbols.by_name {
        symbol.is_retained = retained.contains(name);
        for user in &symbol.uses.users {
            mentions.push((user.clone(), name.clone()));
        }
    }
    for (user, mentioned) in mentions {
        if let Some(symbol) = symbols.by_name.get_mut(&user) {
            symbol.mentions.push(mentioned);
        }
    }
    symbols
}

fn linker_options(module: &ffi::Module) -> Vec<String> {
    [c"llvm.linker.options", c"llvm.dependent-libraries"]
        .into_iter()
        .flat_map(|name| module.named_metadata(name))
        .flat_map(ffi::Value::node_operands)
        .map(|option| quoted(option.node_string()))
        .collect()
}

/// `assembly` is escaped, so its newlines and tabs are `\0A` and `\09`.
fn words_of_assembly(assembly: &str) -> FxHashSet<String> {
    let spaced = assembly.replace("\\0A", " ").replace("\\09", " ");
    spaced
        .split(|character: char| !character.is_ascii_alphanumeric() && !"_.".contains(character))
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// The name of the global that a constant is, or that a constant expression is applied to.
fn base_global(constant: ffi::Value<'_>) -> Option<String> {
    match constant.kind() {
        ValueKind::LLVMConstantExprValueKind => base_global(*constant.operands().first()?),
        _ => constant.is_global().then(|| global_name(constant)),
    }
}

/// Reads an entry of `llvm.global_ctors` or `llvm.global_dtors`.
fn structor(entry: ffi::Value<'_>) -> Option<Structor> {
    let members = entry.members();
    Some(Structor {
        priority: members.first()?.as_u64()?,
        function: base_global(*members.get(1)?)?,
        key: members.get(2).copied().and_then(base_global),
    })
}

/// Leaves `is_retained` and `mentions` to be filled in, since they depend on other symbols.
fn read_symbol<'m>(reader: &Reader<'m>, global: ffi::Value<'m>) -> Symbol {
    let (kind, value) = match global.kind() {
        ValueKind::LLVMFunctionValueKind => (SymbolKind::Function, None),
        ValueKind::LLVMGlobalVariableValueKind => (SymbolKind::Variable, global.operands().pop()),
        ValueKind::LLVMGlobalAliasValueKind => (SymbolKind::Alias, global.operands().pop()),
        _ => (SymbolKind::IFunc, global.operands().pop()),
    };
    let linkage = linkage(global);
    let mut properties = global.linker_properties();
    properties.push(("address space", global.ty().address_space().to_string()));
    if linkage == Linkage::External {
        let preemption = if reader.is_interposable(global) {
            "dso_preemptable"
        } else {
            "dso_local"
        };
        properties.push(("preemption", preemption.into()));
    }
    Symbol {
        name: match global.name() {
            [] => global_name(global),
            name => unquoted_name(name),
        },
        kind,
        linkage,
        is_defined: !global.is_declaration(),
        is_constant: kind == SymbolKind::Variable && global.is_constant(),
        has_unnamed_address: global.has_unnamed_address(),
        is_retained: false,
        comdat: global.comdat(),
        align: match kind {
            SymbolKind::Variable => reader.variable_alignment(global),
            SymbolKind::Function => global.align(),
            SymbolKind::Alias | SymbolKind::IFunc => 0,
        },
        properties,
        contents: value.map_or(Contents::None, |value| contents(&reader.layout, value)),
        contents_text: value.map(abbreviated).unwrap_or_default(),
        mentions: Vec::new(),
        uses: uses(global),
    }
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

/// A constant as runs of bytes or, if it is too large or cannot be laid out, as text.
fn contents<'m>(layout: &Layout<'m>, constant: ffi::Value<'m>) -> Contents {
    let size = layout.module.stride(constant.ty()).unwrap_or(0);
    match constant.kind() {
        ValueKind::LLVMConstantAggregateZeroValueKind => {
            return Contents::Bytes(vec![(Cell::Data(0), size)]);
        }
        ValueKind::LLVMUndefValueValueKind => return Contents::Bytes(vec![(Cell::Undef, size)]),
        _ => {}
    }
    // Bytes would lose an `inrange`.
    if size <= MAX_CONSTANT_BYTES && !constant.text().contains(" inrange(") {
        let mut cells = vec![Cell::Undef; size as usize];
        if initialisers::lay_out(layout, constant, &mut cells, &mut Vec::new()).is_ok() {
            let runs = cells.chunk_by(|cell, next| cell == next);
            return Contents::Bytes(runs.map(|run| (run[0].clone(), run.len() as u64)).collect());
        }
    }
    let mut structs = BTreeSet::new();
    define_structs(constant.ty(), &mut structs);
    Contents::Text(String::from_iter(structs) + &typed_constant(constant))
}

/// The text of a constant for a message. A long one is cut short and given a hash, so that a
/// baseline can tell apart two values that start alike.
fn abbreviated(constant: ffi::Value<'_>) -> String {
    let text = typed_constant(constant);
    match text.char_indices().nth(MAX_SHOWN_CHARACTERS) {
        Some((end, _)) => format!(
            "{} ... ({:016x})",
            &text[..end],
            FxBuildHasher.hash_one(&text)
        ),
        None => text,
    }
}

fn uses(global: ffi::Value<'_>) -> Uses {
    let mut worklist = global.users();
    let count = worklist.len();
    let mut users = IndexSet::new();
    let mut seen_constants = FxHashSet::default();
    while let Some(user) = worklist.pop() {
        if user.kind() == ValueKind::LLVMInstructionValueKind {
            users.insert(user.parent_function());
        } else if user.is_global() {
            users.insert(user);
        } else if seen_constants.insert(user) {
            worklist.extend(user.users());
        }
    }
    Uses {
        count,
        users: users.into_iter().map(global_name).collect(),
        are_calls: global.kind() == ValueKind::LLVMFunctionValueKind && is_only_called(global),
        ignore_address: is_address_unobserved(global),
    }
}

fn is_call(user: ffi::Value<'_>) -> bool {
    matches!(
        user.operation(),
        Some(Opcode::LLVMCall | Opcode::LLVMInvoke)
    )
}

/// Whether each use of a function is a direct call with the function's type and convention.
pub fn is_only_called(function: ffi::Value<'_>) -> bool {
    function.users().into_iter().all(|user| {
        is_call(user)
            && user.callee() == function
            && user.called_type() == function.held_type()
            && user.call_convention() == function.convention()
            && user
                .operands()
                .into_iter()
                .filter(|operand| *operand == function)
                .count()
                == 1
    })
}

/// Whether the pointers that are derived from a global are only accessed or called, so that nothing
/// depends on its address.
fn is_address_unobserved(global: ffi::Value<'_>) -> bool {
    let mut worklist = vec![global];
    let mut seen = FxHashSet::default();
    while let Some(pointer) = worklist.pop() {
        for user in pointer.users() {
            let is_harmless = match user.operation() {
                Some(Opcode::LLVMLoad) => true,
                Some(Opcode::LLVMStore) => user.operands()[0] != pointer,
                Some(Opcode::LLVMGetElementPtr | Opcode::LLVMSelect | Opcode::LLVMPHI) => {
                    if seen.insert(user) {
                        worklist.push(user);
                    }
                    true
                }
                Some(Opcode::LLVMCall)
                    if user
                        .callee()
                        .name()
                        .starts_with(b"llvm.threadlocal.address") =>
                {
                    worklist.extend(seen.insert(user).then_some(user));
                    true
                }
                Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => {
                    user.callee().name().starts_with(b"llvm.mem")
                        || !user.arguments().contains(&pointer)
                }
                _ => false,
            };
            if !is_harmless {
                return false;
            }
        }
    }
    true
}
