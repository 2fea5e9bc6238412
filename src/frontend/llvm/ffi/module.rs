//! Reads, verifies and transforms a module, and queries its data layout.

use super::{Module, TargetMachine, Type, Value, bytes, handle, set_options, take_message};
use inkwell::llvm_sys::{
    LLVMDiagnosticSeverity, LLVMValueKind, analysis::*, core::*,
    debuginfo::LLVMStripModuleDebugInfo, error::*, ir_reader::LLVMParseIRInContext2, prelude::*,
    target::*, transforms::pass_builder::*,
};
use std::ffi::{CStr, CString, c_void};
use std::{iter::successors, ptr::null_mut};

/// Without a handler, LLVM prints its diagnostics and exits on an error.
extern "C" fn ignore_diagnostic(_: LLVMDiagnosticInfoRef, _: *mut c_void) {}

/// Keeps the first error in the `Option<String>` that `first` points to.
extern "C" fn keep_error(diagnostic: LLVMDiagnosticInfoRef, first: *mut c_void) {
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            let message = take_message(LLVMGetDiagInfoDescription(diagnostic));
            (*first.cast::<Option<String>>()).get_or_insert(message);
        }
    }
}

impl Module {
    /// Reads text or bitcode. For text, LLVM's error message starts with `:line:column:`.
    pub fn parse(input: &[u8]) -> Result<Module, String> {
        set_options(&[]);
        unsafe {
            let mut module = Module {
                context: LLVMContextCreate(),
                raw: null_mut(),
            };
            LLVMContextSetDiagnosticHandler(module.context, Some(ignore_diagnostic), null_mut());
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                input.as_ptr().cast(),
                input.len(),
                c"input".as_ptr(),
            );
            let mut message = null_mut();
            let failed =
                LLVMParseIRInContext2(module.context, buffer, &mut module.raw, &mut message) != 0;
            LLVMDisposeMemoryBuffer(buffer);
            if failed {
                Err(take_message(message)
                    .trim_start_matches("input")
                    .to_string())
            } else {
                Ok(module)
            }
        }
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        unsafe {
            let broken = LLVMVerifyModule(
                self.raw,
                LLVMVerifierFailureAction::LLVMReturnStatusAction,
                &mut message,
            );
            let message = take_message(message);
            if broken == 0 { Ok(()) } else { Err(message) }
        }
    }

    /// The name of the first function that the verifier refuses, which its message does not give.
    pub fn first_broken_function(&self) -> Option<&[u8]> {
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        self.definitions()
            .find(|function| unsafe { LLVMVerifyFunction(function.0, action) } != 0)
            .map(Value::name)
    }

    pub fn strip_debug_information(&mut self) {
        unsafe { LLVMStripModuleDebugInfo(self.raw) };
    }

    /// Runs a pipeline written as for `opt -passes=`.
    pub fn run_passes(&mut self, pipeline: &str) -> Result<(), String> {
        self.run_passes_for(pipeline, None, None)
    }

    /// Runs a pipeline with a target's cost model, and with alias analyses that are written as for
    /// `opt -aa-pipeline=`.
    pub fn run_passes_for(
        &mut self,
        pipeline: &str,
        machine: Option<&TargetMachine>,
        aa_pipeline: Option<&CStr>,
    ) -> Result<(), String> {
        let pipeline = CString::new(pipeline).map_err(|error| error.to_string())?;
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            if let Some(aa_pipeline) = aa_pipeline {
                LLVMPassBuilderOptionsSetAAPipeline(options, aa_pipeline.as_ptr());
            }
            let machine = machine.map_or(null_mut(), |machine| machine.0);
            // A pass that fails, as for want of its profile, says so only by a diagnostic.
            let mut diagnosed: Option<String> = None;
            LLVMContextSetDiagnosticHandler(
                self.context,
                Some(keep_error),
                (&raw mut diagnosed).cast(),
            );
            let error = LLVMRunPasses(self.raw, pipeline.as_ptr(), machine, options);
            LLVMContextSetDiagnosticHandler(self.context, Some(ignore_diagnostic), null_mut());
            LLVMDisposePassBuilderOptions(options);
            if error.is_null() {
                return diagnosed.map_or(Ok(()), Err);
            }
            let message = LLVMGetErrorMessage(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            LLVMDisposeErrorMessage(message);
            Err(text)
        }
    }

    pub fn is_big_endian(&self) -> bool {
        unsafe {
            LLVMByteOrder(LLVMGetModuleDataLayout(self.raw)) == LLVMByteOrdering::LLVMBigEndian
        }
    }

    pub fn layout(&self) -> String {
        unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(self.raw)) }
            .to_string_lossy()
            .into_owned()
    }

    /// The alloc size of a type in bytes, or `None` if it has no fixed size.
    pub fn stride(&self, ty: Type<'_>) -> Option<u64> {
        ty.has_fixed_size()
            .then(|| unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.raw), ty.0) })
    }

    /// The ABI alignment of a type, or `None` if it has no fixed size.
    pub fn alignment(&self, ty: Type<'_>) -> Option<u64> {
        ty.has_fixed_size().then(|| {
            unsafe { LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(self.raw), ty.0) }.into()
        })
    }

    pub fn field_offset(&self, ty: Type<'_>, field: usize) -> Option<u64> {
        let exists = ty.has_fixed_size() && field < ty.fields()?.len();
        exists.then(|| unsafe {
            LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.raw), ty.0, field as u32)
        })
    }

    /// The alignment that the code generator gives a variable without `align`.
    pub fn preferred_alignment(&self, variable: Value<'_>) -> Option<u64> {
        let is_sized = variable.kind() == LLVMValueKind::LLVMGlobalVariableValueKind
            && variable.held_type().has_fixed_size();
        is_sized.then(|| {
            unsafe { LLVMPreferredAlignmentOfGlobal(LLVMGetModuleDataLayout(self.raw), variable.0) }
                .into()
        })
    }

    /// The value of a module flag, if it is set to an integer.
    pub fn flag(&self, name: &str) -> Option<u64> {
        let flag = unsafe { LLVMGetModuleFlag(self.raw, name.as_ptr().cast(), name.len()) };
        if flag.is_null() {
            return None;
        }
        let node = handle(unsafe { LLVMMetadataAsValue(LLVMGetModuleContext(self.raw), flag) })?;
        node.node_operands()
            .pop()
            .filter(|operand| operand.kind() == LLVMValueKind::LLVMConstantIntValueKind)
            .map(Value::low_word)
    }

    pub fn triple(&self) -> String {
        unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) }
            .to_string_lossy()
            .into_owned()
    }

    /// The module as LLVM prints it.
    pub fn listing(&self) -> String {
        unsafe { take_message(LLVMPrintModuleToString(self.raw)) }
    }

    /// The functions, whether defined or declared, in the order of the listing.
    pub(super) fn functions(&self) -> impl Iterator<Item = Value<'_>> {
        let first = handle(unsafe { LLVMGetFirstFunction(self.raw) });
        successors(first, |function| {
            handle(unsafe { LLVMGetNextFunction(function.0) })
        })
    }

    /// The functions that have a body, in the order of the listing.
    pub fn definitions(&self) -> impl Iterator<Item = Value<'_>> {
        self.functions()
            .filter(|function| !function.is_declaration())
    }

    pub fn variables(&self) -> impl Iterator<Item = Value<'_>> {
        let first = handle(unsafe { LLVMGetFirstGlobal(self.raw) });
        successors(first, |variable| {
            handle(unsafe { LLVMGetNextGlobal(variable.0) })
        })
    }

    /// Variables, functions, aliases and ifuncs.
    pub fn globals(&self) -> impl Iterator<Item = Value<'_>> {
        type Next = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;
        let lists: [(LLVMValueRef, Next); 4] = unsafe {
            [
                (LLVMGetFirstGlobal(self.raw), LLVMGetNextGlobal),
                (LLVMGetFirstFunction(self.raw), LLVMGetNextFunction),
                (LLVMGetFirstGlobalAlias(self.raw), LLVMGetNextGlobalAlias),
                (LLVMGetFirstGlobalIFunc(self.raw), LLVMGetNextGlobalIFunc),
            ]
        };
        lists.into_iter().flat_map(|(first, next)| {
            successors(handle(first), move |global| {
                handle(unsafe { next(global.0) })
            })
        })
    }

    /// The nodes of `!name`.
    pub fn named_metadata(&self, name: &CStr) -> Vec<Value<'_>> {
        let count = unsafe { LLVMGetNamedMetadataNumOperands(self.raw, name.as_ptr()) };
        let mut nodes = vec![std::ptr::null_mut(); count as usize];
        unsafe { LLVMGetNamedMetadataOperands(self.raw, name.as_ptr(), nodes.as_mut_ptr()) };
        nodes.into_iter().filter_map(handle).collect()
    }

    /// The `module asm` text, quoted and escaped as a name is.
    pub fn assembly(&self) -> String {
        let mut length = 0;
        crate::ir::quoted(unsafe { bytes(LLVMGetModuleInlineAsm(self.raw, &mut length), length) })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // The context owns its modules.
        unsafe { LLVMContextDispose(self.context) }
    }
}
