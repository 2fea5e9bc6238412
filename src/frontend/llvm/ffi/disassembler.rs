//! LLVM's disassembler for AArch64. Its text is for people, and no verdict depends on it.

use inkwell::llvm_sys::{disassembler::*, target::LLVMInitializeAArch64Disassembler};
use std::ffi::{CStr, c_char};
use std::{ptr::null_mut, sync::Once};

thread_local! {
    /// It lives as long as the thread, and is null if LLVM lacks the target.
    static CONTEXT: LLVMDisasmContextRef = unsafe {
        static REGISTERED: Once = Once::new();
        super::target::register_targets();
        REGISTERED.call_once(|| LLVMInitializeAArch64Disassembler());
        let [triple, cpu, features] = [c"aarch64-unknown-linux-gnu", c"", c"+all"].map(CStr::as_ptr);
        LLVMCreateDisasmCPUFeatures(triple, cpu, features, null_mut(), 0, None, None)
    };
}

/// `None` if the word is no instruction.
pub fn disassemble_aarch64(word: u32) -> Option<String> {
    let context = Some(CONTEXT.with(|it| *it)).filter(|it| !it.is_null())?;
    let mut bytes = word.to_le_bytes();
    let mut text: [c_char; 128] = [0; 128];
    let text = unsafe {
        let size = LLVMDisasmInstruction(
            context,
            bytes.as_mut_ptr(),
            4,
            0,
            text.as_mut_ptr(),
            text.len(),
        );
        (size != 0).then(|| CStr::from_ptr(text.as_ptr()).to_string_lossy())?
    };
    Some(Vec::from_iter(text.split_whitespace()).join(" "))
}
