//! Takes out of a module what two builds of one program differ in for no reason that a caller could see.

use super::ffi::{self, FUNCTION_INDEX, Opcode, TypeKind, ValueKind};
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
    for (number, function) in module.definitions().filter(|own| own.name().is_empty()).enumerate().collect::<Vec<_>>() {
        function.rename(&format!("unnamed.{number}"));
    }
    module.promote_allocas(|name| before.contains_key(name));
    for function in module.definitions().filter(|own| own.is_local() && is_only_called(*own)) {
        // No caller minds which convention it has.
        function.users().into_iter().for_each(|call| call.set_call_convention(0));
        function.set_convention(0);
        bound_constant_arguments(function);
    }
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

/// Whether each use of a function is a call of it, of the right type and convention.
fn is_only_called(function: ffi::Value<'_>) -> bool {
    let calls_it = |user: &ffi::Value<'_>| {
        is_call(*user)
            && user.callee() == function
            && user.called_type() == function.held_type()
            && user.call_convention() == function.convention()
            && user.operands().iter().filter(|own| **own == function).count() == 1
    };
    function.users().iter().all(calls_it)
}

/// Gives a `range` to each parameter for which every call has a constant, as a pass may rely on that.
fn bound_constant_arguments(function: ffi::Value<'_>) {
    for (parameter, index) in function.parameters().into_iter().zip(1..) {
        let has_range: bool = function.attributes(index).iter().any(|own| own.kind() == ffi::attribute_kind("range"));
        let width: u32 =
            if parameter.ty().kind() == TypeKind::LLVMIntegerTypeKind { parameter.ty().width() } else { 0 };
        let Some(spare) = u64::BITS.checked_sub(width).filter(|_| width > 0 && !has_range) else { continue };
        let signed = |call: ffi::Value<'_>| {
            let own: ffi::Value<'_> = call.operands()[index as usize - 1];
            (own.kind() == ValueKind::LLVMConstantIntValueKind).then(|| (own.low_word() << spare) as i64 >> spare)
        };
        let all: Vec<i64> = function.users().into_iter().map(signed).collect::<Option<_>>().unwrap_or_default();
        let Some((least, most)) = all.iter().min().zip(all.iter().max()) else { continue };
        let bounds: [u64; 2] = [*least, most.wrapping_add(1)].map(|own| own as u64 & u64::MAX >> spare);
        if bounds[0] != bounds[1] {
            function.add_range(index, width, bounds);
        }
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
