//! Target machines, from which passes learn what is legal and what is cheap.

use super::{Attribute, FUNCTION_INDEX, Module, take_message};
use inkwell::llvm_sys::{core::*, target::*, target_machine::*};
use std::ffi::{CString, c_char};
use std::{ptr::null_mut, sync::Once};

pub struct TargetMachine(pub(super) LLVMTargetMachineRef);

/// Registers only two targets. LLVM is linked statically, so each one makes the binary larger and
/// slower to load.
pub(super) fn register_targets() {
    static TARGETS: Once = Once::new();
    TARGETS.call_once(|| unsafe {
        LLVMInitializeX86TargetInfo();
        LLVMInitializeX86Target();
        LLVMInitializeX86TargetMC();
        LLVMInitializeAArch64TargetInfo();
        LLVMInitializeAArch64Target();
        LLVMInitializeAArch64TargetMC();
    });
}

pub fn normalize_triple(triple: &str) -> String {
    let Ok(text) = CString::new(triple) else {
        return triple.into();
    };
    unsafe { take_message(LLVMNormalizeTargetTriple(text.as_ptr())) }
}

impl TargetMachine {
    /// Creates a machine as `opt` does. Returns `None` if there is no target for the triple.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Option<TargetMachine> {
        register_targets();
        let triple = CString::new(triple).ok()?;
        let cpu = CString::new(cpu).ok()?;
        let features = CString::new(features).ok()?;
        let mut target = null_mut();
        let mut message = null_mut();
        unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) != 0 {
                take_message(message);
                return None;
            }
            let raw = LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelNone,
                LLVMRelocMode::LLVMRelocDefault,
                LLVMCodeModel::LLVMCodeModelDefault,
            );
            if raw.is_null() {
                None
            } else {
                Some(TargetMachine(raw))
            }
        }
    }

    pub fn data_layout(&self) -> String {
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.0);
            let text = take_message(LLVMCopyStringRepOfTargetData(layout));
            LLVMDisposeTargetData(layout);
            text
        }
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        unsafe { LLVMDisposeTargetMachine(self.0) }
    }
}

impl Module {
    /// Applies `-mcpu` and `-mattr` as `opt` does. A function that names a processor keeps it, and
    /// the features are appended to those that it has.
    pub fn set_subtarget(&mut self, cpu: &str, features: &str) {
        for function in self.functions() {
            let attributes: Vec<_> = function
                .attributes(FUNCTION_INDEX)
                .into_iter()
                .filter_map(Attribute::as_string)
                .collect();
            let get = |wanted: &str| {
                attributes
                    .iter()
                    .find(|(key, _)| key == wanted)
                    .map(|(_, value)| value)
            };
            let set = |key: &str, value: &str| unsafe {
                let start = |text: &str| text.as_ptr().cast::<c_char>();
                let attribute = LLVMCreateStringAttribute(
                    self.context,
                    start(key),
                    key.len() as u32,
                    start(value),
                    value.len() as u32,
                );
                LLVMAddAttributeAtIndex(function.0, FUNCTION_INDEX, attribute);
            };
            if !cpu.is_empty() && get("target-cpu").is_none() {
                set("target-cpu", cpu);
            }
            match get("target-features") {
                _ if features.is_empty() => {}
                Some(earlier) if !earlier.is_empty() => {
                    set("target-features", &format!("{earlier},{features}"))
                }
                _ => set("target-features", features),
            }
        }
    }
}
