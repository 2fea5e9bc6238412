//! Takes out of a module what two builds of one program differ in for no reason that a caller could see.

use super::ffi::{self, FUNCTION_INDEX, Opcode};
use rustc_hash::FxHashMap;
use std::hash::BuildHasher;

/// Which functions have their variables moved from the stack to registers.
#[derive(Clone, Copy, PartialEq)]
pub enum Promotion {
    None,
    Unoptimised,
    All,
}

/// Returns the names of the functions that promotion has changed.
pub fn make(module: &mut ffi::Module, promotion: Promotion) -> Vec<Vec<u8>> {
    let is_wanted = |function: &ffi::Value<'_>| match promotion {
        Promotion::Unoptimised => {
            function.attributes(FUNCTION_INDEX).iter().any(|own| own.kind() == ffi::attribute_kind("optnone"))
        }
        other => other == Promotion::All,
    };
    let length = |function: ffi::Value<'_>| function.blocks().iter().map(|own| own.instructions().len()).sum::<usize>();
    let before: FxHashMap<Vec<u8>, usize> =
        module.definitions().filter(is_wanted).map(|own| (own.name().to_vec(), length(own))).collect();
    module.promote_allocas(|name| before.contains_key(name));
    module.definitions().filter(|own| own.is_local()).for_each(use_the_c_convention);
    for variable in module.variables().filter(|own| own.is_local()) {
        let Some(initialiser) = variable.initialiser() else { continue };
        if is_only_read(variable) {
            variable.make_constant();
        } else if !variable.is_constant() {
            continue;
        }
        // Strings are numbered as they come, and one more or less shifts all the rest.
        if variable.name().starts_with(b".str") {
            variable.rename(&format!(".str.{:016x}", rustc_hash::FxBuildHasher.hash_one(initialiser.text())));
        }
    }
    let is_changed = |own: &ffi::Value<'_>| before.get(own.name()).is_some_and(|before| *before != length(*own));
    module.definitions().filter(is_changed).map(|own| own.name().to_vec()).collect()
}

fn is_call(user: ffi::Value<'_>) -> bool {
    matches!(user.operation(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke))
}

/// A function that is only ever called, and rightly, may have any convention.
fn use_the_c_convention(function: ffi::Value<'_>) {
    let calls_it = |user: &ffi::Value<'_>| {
        is_call(*user)
            && user.callee() == function
            && user.call_convention() == function.convention()
            && user.operands().iter().filter(|own| **own == function).count() == 1
    };
    if function.users().iter().all(calls_it) {
        function.users().into_iter().for_each(|call| call.set_call_convention(0));
        function.set_convention(0);
    }
}

fn is_only_read(pointer: ffi::Value<'_>) -> bool {
    pointer.users().into_iter().all(|user| match user.operation() {
        Some(Opcode::LLVMLoad) => !user.is_volatile() && !user.is_atomic(),
        // Only a block that is never reached can hold an offset from itself, and no global leads there.
        Some(Opcode::LLVMGetElementPtr) => is_only_read(user),
        Some(Opcode::LLVMCall) => user.callee().name().starts_with(b"llvm.memcpy.") && user.operands()[0] != pointer,
        _ => false,
    })
}
