//! IR for what a module only declares: its globals, and callees that ask the driver what to do.

use super::{Foreign, wrappers};
use crate::ir::{
    Attributes, Body, CallForm, Definition, Function, Global, MemoryOp, Module, Space, Type,
    convention_text,
};
use std::{collections::BTreeMap, hash::BuildHasher};

/// The functions of the C library that compiled code is let call. Any other that a file declares gets a stub.
const LIBRARY: &str = "malloc calloc realloc aligned_alloc free strlen strnlen wcslen memcmp bcmp strcmp strncmp strchr memchr \
    memcpy mempcpy memmove memset strcpy stpcpy abs labs llabs ffs toascii";
/// What x86-64's layout ends with.
const HOST_LAYOUT: &str = "-i64:64-i128:128-f80:128-n8:16:32:64-S128";

pub fn is_library(name: &str) -> bool {
    LIBRARY.split_ascii_whitespace().any(|own| own == name)
}

/// What a stub tells the driver that it is.
pub fn number(name: &str) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(name)
}

pub fn table_symbol(wrapper: &str) -> String {
    format!("{wrapper}.globals")
}

/// Whether a type is laid out alike by any layout with plain pointers: it holds no struct, vector or wide scalar.
fn is_plain(text: &str) -> bool {
    let is_wide = |word: &str| {
        word.strip_prefix('i')
            .and_then(|own| own.parse::<u32>().ok())
            .is_some_and(|width| width > 64)
    };
    !text.contains(['{', '%', '<'])
        && !text
            .split([' ', ']'])
            .any(|word| is_wide(word) || word.contains("fp"))
}

fn has_foreign_layout(function: &Function) -> bool {
    let is_hosts = cfg!(target_arch = "x86_64")
        && function.context.iter().any(|own| own.contains(HOST_LAYOUT));
    let matters = |op: &MemoryOp| match op {
        MemoryOp::Alloca { element, .. } | MemoryOp::Offset { element, .. } => !is_plain(element),
        MemoryOp::Load(access) | MemoryOp::Store(access) => !access.offsets.is_empty(),
        _ => false,
    };
    let is_laid_out =
        |own: &std::sync::Arc<Global>| own.declaration.is_none() && !is_plain(&own.text);
    function.platform.big_endian
        || function.values.iter().any(|own| {
            own.ty
                .has_part(&|part| part.space().is_some_and(|own| own != Space::DEFAULT))
        })
        || !is_hosts
            && (function
                .memory_instructions()
                .any(|(_, own)| matters(&own.op))
                || function.globals.iter().any(is_laid_out))
}

/// What a function that touches the world needs, and compiled code is not given. `within` are its callers.
pub fn foreign_to(function: &Function, module: &Module, within: &[&str]) -> Option<Foreign> {
    let is_passed_plainly = |own: &Attributes| own.pointer.pointee.is_none();
    let is_known = |own: &std::sync::Arc<Global>| match &own.declaration {
        Some(declaration) if declaration.body != Body::MissingProgram => {
            let body = module.body_of(own);
            let within = [within, &[&function.name]].concat();
            body.is_some_and(|body| {
                !within.contains(&&*body.name) && foreign_to(body, module, &within).is_none()
            })
        }
        _ => !own.name.starts_with("llvm.") && !own.may_be_null && !own.is_thread_local,
    };
    let is_scripted = |(_, call): (_, &crate::ir::Call)| {
        let is_fixed = matches!(&call.form, CallForm::Function { signature, .. } if !signature.ends_with("...)"));
        is_fixed
            && function.called(call).is_some_and(|(_, own)| {
                own.parameters
                    .iter()
                    .chain(&call.site.arguments)
                    .all(is_passed_plainly)
            })
    };
    if has_foreign_layout(function) {
        return Some(Foreign::Layout);
    }
    let is_plain = !function.is_variadic
        && function
            .parameters
            .iter()
            .all(|own| is_passed_plainly(&own.attributes));
    (!(is_plain && function.globals.iter().all(is_known) && function.calls().all(is_scripted)))
        .then_some(Foreign::Callee)
}

/// Defines `void @SYMBOL(ptr, ptr table)`, which writes the address of each of a function's globals.
pub fn table(symbol: &str, function: &Function) -> String {
    let line = |(at, own): (usize, &std::sync::Arc<Global>)| {
        format!(
            "  %at{at} = getelementptr ptr, ptr %table, i64 {at}\n  store ptr @{}, ptr %at{at}\n",
            own.name
        )
    };
    format!(
        "define void @{symbol}(ptr %unused, ptr %table) {{\n{}  ret void\n}}\n",
        function
            .globals
            .iter()
            .enumerate()
            .map(line)
            .collect::<String>()
    )
}

/// A module that defines what these functions mention and their own module does not define.
pub fn module<'f>(functions: impl Iterator<Item = &'f Function> + Clone) -> String {
    let mut definitions: BTreeMap<&str, String> = BTreeMap::new();
    for global in functions
        .clone()
        .flat_map(|own| &own.globals)
        .filter(|own| !is_library(&own.name))
    {
        let name = &global.name;
        match &global.declaration {
            _ if global.is_sized => {}
            Some(own) if own.body != Body::MissingProgram => {}
            _ if global.text.starts_with("declare") => {
                _ = definitions.insert(
                    name,
                    format!("define void @{name}() {{\n  unreachable\n}}\n"),
                )
            }
            _ => {
                _ = definitions.insert(
                    name,
                    format!(
                        "@{name} = global [{} x i8] zeroinitializer, align {}\n",
                        global.size, global.align
                    ),
                )
            }
        }
    }
    for (function, id) in functions
        .clone()
        .flat_map(|function| function.calls().map(move |(id, _)| (function, id)))
    {
        let Definition::Call(call) = &function.values[id].definition else {
            continue;
        };
        if let Some((global, own)) = function
            .called(call)
            .filter(|(global, _)| definitions.contains_key(&*global.name))
        {
            let types: Vec<(&Type, &Attributes)> = call
                .arguments()
                .iter()
                .map(|own| &function.values[*own].ty)
                .zip(&own.parameters)
                .collect();
            let head = format!(
                "{}{}",
                convention_text(own.convention),
                wrappers::abi_text(&own.result)
            );
            definitions.insert(
                &global.name,
                wrappers::stub(
                    &head,
                    &global.name,
                    number(&global.name),
                    &function.values[id].ty,
                    &types,
                ),
            );
        }
    }
    let types = Function::type_definitions(functions);
    format!(
        "{types}@rungs.hook = global ptr null\n{}",
        definitions.into_values().collect::<String>()
    )
}
