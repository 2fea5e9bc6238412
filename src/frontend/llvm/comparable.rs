//! Takes out of a module what two builds of one program differ in for no reason that a caller could see. Each step
//! keeps the module's meaning exactly, since a target goes through them too.

use super::ffi::{self, Opcode};
use super::symbols::is_only_called;
use std::hash::BuildHasher;

pub fn make(module: &mut ffi::Module) {
    let unnamed: Vec<_> = module
        .definitions()
        .filter(|function| function.name().is_empty())
        .collect();
    for (number, function) in unnamed.into_iter().enumerate() {
        function.rename(&format!("unnamed.{number}"));
    }
    for function in module
        .definitions()
        .filter(|function| function.is_local() && is_only_called(*function))
    {
        // No caller minds which convention it has.
        function
            .users()
            .into_iter()
            .for_each(|call| call.set_call_convention(0));
        function.set_convention(0);
    }
    for variable in module.variables().filter(|variable| variable.is_local()) {
        let Some(initialiser) = variable.initialiser() else {
            continue;
        };
        if is_only_read(variable) {
            variable.make_constant();
        } else if !variable.is_constant() {
            continue;
        }
        // Strings are numbered as they come, and one more or less shifts all the rest.
        if variable.name().starts_with(b".str") {
            variable.rename(&format!(
                ".str.{:016x}",
                rustc_hash::FxBuildHasher.hash_one(initialiser.text())
            ));
        }
    }
}

fn is_only_read(pointer: ffi::Value<'_>) -> bool {
    pointer
        .users()
        .into_iter()
        .all(|user| match user.operation() {
            Some(Opcode::LLVMLoad) => !user.is_volatile() && !user.is_atomic(),
            // Only a block that is never reached can hold an offset from itself, and no global leads there.
            Some(Opcode::LLVMGetElementPtr) => is_only_read(user),
            Some(Opcode::LLVMCall) => {
                user.callee().name().starts_with(b"llvm.memcpy.") && user.operands()[0] != pointer
            }
            _ => false,
        })
}
