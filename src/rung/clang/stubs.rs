//! Writes a module that defines what the user's module only declares. A variable is filled with
//! zeros, and a callee becomes a stub that asks the driver what to do.

use super::wrappers::{self, HOOK};
use crate::ir::{Attributes, Body, Function, Global, Type};
use std::{collections::BTreeMap, hash::BuildHasher};

/// The functions of the C library that compiled code may really call.
const LIBRARY: &str = "malloc calloc realloc aligned_alloc free strlen strnlen wcslen memcmp bcmp \
    strcmp strncmp strchr memchr memcpy mempcpy memmove memset strcpy stpcpy abs labs llabs ffs \
    toascii strcat strncat strncpy stpncpy strrchr memrchr memccpy strspn strcspn strpbrk strstr \
    bcopy bzero ffsl ffsll";

/// The starts of the names of the intrinsics that have a meaning by linking, and that clang
/// compiles for x86-64. On `llvm.experimental.vector.extract.last.active` clang 22 hangs.
const INTRINSICS: [&str; 7] = [
    "llvm.x86.",
    "llvm.masked.",
    "llvm.experimental.vector.compress",
    "llvm.experimental.cttz",
    "llvm.stacksave",
    "llvm.stackrestore",
    "llvm.load.relative",
];

/// Whether compiled code runs the C library's function or the intrinsic of this name, and not a
/// stub.
pub fn is_library(name: &str) -> bool {
    LIBRARY
        .split_ascii_whitespace()
        .any(|listed| listed == name)
        || cfg!(target_arch = "x86_64") && INTRINSICS.iter().any(|start| name.starts_with(start))
}

/// The number by which the stub of a callee identifies itself to the driver.
pub fn callee_number(name: &str) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(name)
}

/// A module that defines each global which `functions` mention and their module does not define.
pub fn module(functions: &[&Function]) -> String {
    let types = Function::type_definitions(functions.iter().copied());
    let definitions: String = definitions(functions).into_values().collect();
    format!("{types}@{HOOK} = global ptr null\n{definitions}")
}

/// Those definitions, by name.
pub fn definitions<'f>(functions: &[&'f Function]) -> BTreeMap<&'f str, String> {
    let mut definitions: BTreeMap<&str, String> = BTreeMap::new();
    for global in functions.iter().flat_map(|function| &function.globals) {
        if needs_definition(global) {
            definitions.insert(&global.name, placeholder(global));
        }
    }
    // A function that is called gets a stub in place of its placeholder.
    for function in functions {
        for (id, call) in function.calls() {
            let Some((callee, declaration)) = function.called(call) else {
                continue;
            };
            let Some(definition) = definitions.get_mut(&*callee.name) else {
                continue;
            };
            let types = call
                .arguments()
                .iter()
                .map(|argument| &function.values[*argument].ty);
            let parameters: Vec<(&Type, &Attributes)> =
                types.zip(&declaration.parameters).collect();
            *definition = wrappers::stub(
                &callee.name,
                callee_number(&callee.name),
                declaration,
                &function.values[id].ty,
                &parameters,
            );
        }
    }
    definitions
}

fn needs_definition(global: &Global) -> bool {
    let declaration = global.declaration.as_ref();
    let has_body = declaration.is_some_and(|declaration| declaration.body != Body::Absent);
    !global.is_sized && !has_body && !is_library(&global.name)
}

/// A definition that gives a global an address and, if it is a variable, room for its contents.
fn placeholder(global: &Global) -> String {
    let Global {
        name, size, align, ..
    } = global;
    if global.text.starts_with("declare") {
        format!("define void @{name}() {{\n  unreachable\n}}\n")
    } else {
        format!("@{name} = global [{size} x i8] zeroinitializer, align {align}\n")
    }
}
