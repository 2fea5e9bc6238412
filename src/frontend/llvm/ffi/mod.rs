//! Safe handles over LLVM's C API. All of the crate's `unsafe` is in this folder.
//!
//! Every handle borrows the [`Module`] that owns it, and nothing in a module is deleted while it is
//! borrowed. The C API casts without checking, so a getter that suits only one kind of value
//! asserts that kind first.
#![allow(unsafe_code)]

mod attributes;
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

pub use inkwell::llvm_sys::{
    LLVMLinkage as Linkage, LLVMOpcode as Opcode, LLVMTypeKind as TypeKind,
    LLVMValueKind as ValueKind,
};
pub use target::{TargetMachine, normalize_triple};

/// The place of a function's own attributes. Its result's is 0, and its parameters count from 1.
pub const FUNCTION_INDEX: u32 = LLVMAttributeFunctionIndex;

/// A module in a context of its own.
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

/// Takes over a string that LLVM allocated.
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

unsafe fn bytes<'m>(start: *const c_char, length: usize) -> &'m [u8] {
    if length == 0 {
        &[]
    } else {
        unsafe { std::slice::from_raw_parts(start.cast(), length) }
    }
}

fn handle<'m>(raw: LLVMValueRef) -> Option<Value<'m>> {
    (!raw.is_null()).then_some(Value(raw, PhantomData))
}

pub fn version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("{major}.{minor}.{patch}")
}

/// The host's processor, and its features as `+has,-lacks`.
pub fn host_cpu() -> (String, String) {
    unsafe {
        (
            take_message(LLVMGetHostCPUName()),
            take_message(LLVMGetHostCPUFeatures()),
        )
    }
}

/// 0 for a name that LLVM does not know.
pub fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

pub fn attribute_kind_count() -> u32 {
    unsafe { LLVMGetLastEnumAttributeKind() - 1 }
}

/// Gives LLVM options as `opt` takes them. Only the first call in a process counts, and reading a module makes one.
pub fn set_options(more: &[CString]) {
    static OPTIONS: Once = Once::new();
    OPTIONS.call_once(|| {
        // That upgrade aborts the process on an invalid module that has debug information.
        let always = [c"rungs", c"-disable-auto-upgrade-debug-info"];
        let all: Vec<*const c_char> = always
            .into_iter()
            .chain(more.iter().map(|own| &**own))
            .map(CStr::as_ptr)
            .collect();
        unsafe { LLVMParseCommandLineOptions(all.len() as i32, all.as_ptr(), null()) }
    });
}
