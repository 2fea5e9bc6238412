//! Makes the users of an alias use its aliasee, where the linker cannot make the two differ. The
//! alias stays a symbol of the module.

use super::ffi::{self, ValueKind};
use super::globals::Reader;

pub fn resolve(module: &ffi::Module) {
    let reader = Reader::of(module);
    let is_alias = |global: &ffi::Value<'_>| global.kind() == ValueKind::LLVMGlobalAliasValueKind;
    for alias in module.globals().filter(is_alias) {
        let aliasee = alias.operands()[0];
        // An alias keeps its own definition if the linker replaces the aliasee's name.
        let is_fixed = !reader.is_interposable(alias)
            && base_of(aliasee).is_some_and(|base| !reader.is_interposable(base));
        if is_fixed && !is_retained(alias) {
            alias.replace_uses(aliasee);
        }
    }
}

fn base_of(constant: ffi::Value<'_>) -> Option<ffi::Value<'_>> {
    match constant.kind() {
        ValueKind::LLVMConstantExprValueKind => base_of(*constant.operands().first()?),
        _ => constant.is_global().then_some(constant),
    }
}

/// Whether `llvm.used` or `llvm.compiler.used` lists it, and so means its name.
fn is_retained(alias: ffi::Value<'_>) -> bool {
    let arrays = alias
        .users()
        .into_iter()
        .filter(|user| user.kind() == ValueKind::LLVMConstantArrayValueKind);
    arrays
        .flat_map(ffi::Value::users)
        .any(|holder| holder.name().starts_with(b"llvm."))
}
