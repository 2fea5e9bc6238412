//! Normalises a module, so that two builds of one program do not differ in what no caller can see.
//!
//! The target is normalised too, so each step must preserve the module's meaning exactly. A step
//! that only refined the module could hide a fault.

use super::ffi::{self, Opcode};
use super::symbols::is_only_called;
use std::hash::BuildHasher;

pub fn normalise(module: &mut ffi::Module) {
    name_unnamed_functions(module);
    reset_local_calling_conventions(module);
    normalise_local_constants(module);
}

fn name_unnamed_functions(module: &ffi::Module) {
    let unnamed: Vec<_> = module
        .definitions()
        .filter(|function| function.name().is_empty())
        .collect();
    for (number, function) in unnamed.into_iter().enumerate() {
        function.rename(&format!("unnamed.{number}"));
    }
}

/// The convention of a function is unobservable if all its calls are known and agree with it.
fn reset_local_calling_conventions(module: &ffi::Module) {
    for function in module.definitions() {
        if function.is_local() && is_only_called(function) {
            for call in function.users() {
                call.set_call_convention(0);
            }
            function.set_convention(0);
        }
    }
}

/// Marks the local variables that are only read as `constant`, and names strings by their contents.
fn normalise_local_constants(module: &ffi::Module) {
    for variable in module.variables().filter(|variable| variable.is_local()) {
        let Some(initialiser) = variable.initialiser() else {
            continue;
        };
        if is_only_read(variable) {
            variable.make_constant();
        }
        // clang numbers strings in order, so one more or one fewer would rename all the rest.
        if variable.is_constant() && variable.name().starts_with(b".str") {
            let hash = rustc_hash::FxBuildHasher.hash_one(initialiser.text());
            variable.rename(&format!(".str.{hash:016x}"));
        }
    }
}

fn is_only_read(pointer: ffi::Value<'_>) -> bool {
    pointer
        .users()
        .into_iter()
        .all(|user| match user.operation() {
            Some(Opcode::LLVMLoad) => !user.is_volatile() && !user.is_atomic(),
            // Unreachable code may hold a cycle of `getelementptr`s, but no global is the base of
            // one, so this recursion ends.
            Some(Opcode::LLVMGetElementPtr) => is_only_read(user),
            Some(Opcode::LLVMCall) => {
                user.callee().name().starts_with(b"llvm.memcpy.") && user.operands()[0] != pointer
            }
            _ => false,
        })
}
