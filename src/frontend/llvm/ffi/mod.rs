//! Safe handles over LLVM's C API. All of the crate's `unsafe` is in this folder.
//!
//! Every handle borrows the [`Module`] that owns it, and nothing in a module is deleted while it is
//! borrowed. The C API casts without checking, so a getter that suits only one kind of value
//! asserts that kind first.
#![allow(unsafe_code)]

mod attributes;
mod disassembler;
mod module;
mod target;
mod types;
mod values;

use inkwell::llvm_sys::{
    LLVMAttributeFunctionIndex, core::*, prelude::*, support::LLVMParseCommandLineOptions,
    target_machine::*,
};
use std::{
    ffi::{CStr, CString, c_char},
    marker::PhantomData,
    ptr::null,
    sync::Once,
};

pub use disassembler::disassemble_aarch64;
pub use inkwell::llvm_sys::{
    LLVMLinkage as Linkage, LLVMOpcode as Opcode, LLVMTypeKind as TypeKind,
    LLVMValueKind as ValueKind,
};
pub use target::{TargetMachine, normalize_triple};

/// The index of function attributes. The result has index 0, and parameters count from 1.
pub const FUNCTION_INDEX: u32 = LLVMAttributeFunctionIndex;

/// A module, together with the context that holds only it.
pub struct Module {
    context: LLVMContextRef,
    raw: LLVMModuleRef,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'m>(LLVMValueRef, PhantomData<&'m Module>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type<'m>(LLVMTypeRef, PhantomData<&'m Module>);

#[derive(Clone, Copy)]
pub struct Attribute<'m>(LLVMAttributeRef, PhantomData<&'m Module>);

/// Copies a string that LLVM allocated, and frees it.
unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

/// Borrows a string of LLVM's. `start` may be null if `length` is 0.
unsafe fn bytes<'m>(start: *const c_char, length: usize) -> &'m [u8] {
    if length == 0 {
        &[]
    } else {
        unsafe { std::slice::from_raw_parts(start.cast(), length) }
    }
}

/// Wraps a value, unless it is null.
fn handle<'m>(raw: LLVMValueRef) -> Option<Value<'m>> {
    (!raw.is_null()).then_some(Value(raw, PhantomData))
}

pub fn version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("{major}.{minor}.{patch}")
}

pub fn host_cpu() -> String {
    unsafe { take_message(LLVMGetHostCPUName()) }
}

/// The features that the host has and lacks, as in `+sse2,-avx512f`.
pub fn host_features() -> String {
    unsafe { take_message(LLVMGetHostCPUFeatures()) }
}

/// The number of an attribute kind, or 0 for a name that LLVM does not know.
pub fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

pub fn attribute_kind_count() -> u32 {
    unsafe { LLVMGetLastEnumAttributeKind() - 1 }
}

/// Sets LLVM's command-line options. Only the first call in a process has any effect, and
/// [`Module::parse`] makes one.
pub fn set_options(more: &[CString]) {
    static OPTIONS: Once = Once::new();
    OPTIONS.call_once(|| {
        // Upgrading debug information aborts the process if the module is invalid.
        let always = [c"rungs", c"-disable-auto-upgrade-debug-info"];
        let all: Vec<*const c_char> = always
            .into_iter()
            .chain(more.iter().map(CString::as_c_str))
            .map(CStr::as_ptr)
            .collect();
        unsafe { LLVMParseCommandLineOptions(all.len() as i32, all.as_ptr(), null()) }
    });
}
