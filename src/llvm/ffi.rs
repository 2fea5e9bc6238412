//! Safe handles over LLVM's C API. All of the crate's `unsafe` is in this file.
//!
//! Every handle borrows the [`Module`] that owns it, and nothing in a module is deleted while it is
//! borrowed. The C API casts without checking, so a getter that suits only one kind of value
//! asserts that kind first.
#![allow(unsafe_code)]

use inkwell::llvm_sys::{
    LLVMAtomicOrdering, LLVMAttributeFunctionIndex, LLVMIntPredicate, LLVMOpcode, LLVMRealPredicate, LLVMTailCallKind,
    LLVMTypeKind, LLVMUnnamedAddr, LLVMValueKind, analysis::*, core::*, debuginfo::LLVMStripModuleDebugInfo, error::*,
    ir_reader::LLVMParseIRInContext2, prelude::*, support::LLVMParseCommandLineOptions, target::*, target_machine::*,
    transforms::pass_builder::*,
};
use rustc_hash::FxHashSet;
use std::{
    ffi::{CStr, CString, c_char, c_void},
    iter::successors,
    marker::PhantomData,
    ptr::{null, null_mut},
    sync::Once,
};

pub use inkwell::llvm_sys::{
    LLVMLinkage as Linkage, LLVMOpcode as Opcode, LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind,
};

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
        let text: String = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

unsafe fn bytes<'m>(start: *const c_char, length: usize) -> &'m [u8] {
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), length) } }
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
    unsafe { (take_message(LLVMGetHostCPUName()), take_message(LLVMGetHostCPUFeatures())) }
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
        let always: [&CStr; 2] = [c"rungs", c"-disable-auto-upgrade-debug-info"];
        let all: Vec<*const c_char> =
            always.into_iter().chain(more.iter().map(|own| &**own)).map(CStr::as_ptr).collect();
        unsafe { LLVMParseCommandLineOptions(all.len() as i32, all.as_ptr(), null()) }
    });
}

/// Without a handler, LLVM prints its diagnostics and exits on an error.
extern "C" fn ignore_diagnostic(_: LLVMDiagnosticInfoRef, _: *mut c_void) {}

impl Module {
    /// Reads text or bitcode. The error is LLVM's own, and starts with `:line:column:` for text.
    pub fn parse(input: &[u8]) -> Result<Module, String> {
        set_options(&[]);
        unsafe {
            let mut module = Module { context: LLVMContextCreate(), raw: null_mut() };
            LLVMContextSetDiagnosticHandler(module.context, Some(ignore_diagnostic), null_mut());
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(input.as_ptr().cast(), input.len(), c"input".as_ptr());
            let mut message: *mut c_char = null_mut();
            let failed: bool = LLVMParseIRInContext2(module.context, buffer, &mut module.raw, &mut message) != 0;
            LLVMDisposeMemoryBuffer(buffer);
            if failed { Err(take_message(message).trim_start_matches("input").to_string()) } else { Ok(module) }
        }
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut message: *mut c_char = null_mut();
        unsafe {
            let broken = LLVMVerifyModule(self.raw, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message);
            let message: String = take_message(message);
            if broken == 0 { Ok(()) } else { Err(message) }
        }
    }

    /// The name of the first function that the verifier refuses, which its message does not give.
    pub fn first_broken_function(&self) -> Option<&[u8]> {
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        self.definitions().find(|function| unsafe { LLVMVerifyFunction(function.0, action) } != 0).map(Value::name)
    }

    pub fn strip_debug_information(&mut self) {
        unsafe { LLVMStripModuleDebugInfo(self.raw) };
    }

    /// Runs a pipeline written as for `opt -passes=`.
    pub fn run_passes(&mut self, pipeline: &str) -> Result<(), String> {
        let pipeline: CString = CString::new(pipeline).map_err(|error| error.to_string())?;
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(self.raw, pipeline.as_ptr(), null_mut(), options);
            LLVMDisposePassBuilderOptions(options);
            if error.is_null() {
                return Ok(());
            }
            let message: *mut c_char = LLVMGetErrorMessage(error);
            let text: String = CStr::from_ptr(message).to_string_lossy().into_owned();
            LLVMDisposeErrorMessage(message);
            Err(text)
        }
    }

    pub fn is_big_endian(&self) -> bool {
        unsafe { LLVMByteOrder(LLVMGetModuleDataLayout(self.raw)) == LLVMByteOrdering::LLVMBigEndian }
    }

    pub fn layout(&self) -> String {
        unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(self.raw)) }.to_string_lossy().into_owned()
    }

    /// The distance between two of a type in an array, or `None` if it has no fixed size.
    pub fn stride(&self, ty: Type<'_>) -> Option<u64> {
        ty.has_fixed_size().then(|| unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.raw), ty.0) })
    }

    pub fn alignment(&self, ty: Type<'_>) -> Option<u64> {
        ty.has_fixed_size().then(|| unsafe { LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(self.raw), ty.0) }.into())
    }

    pub fn field_offset(&self, ty: Type<'_>, field: usize) -> Option<u64> {
        let exists: bool = ty.has_fixed_size() && field < ty.structure().2?.len();
        exists.then(|| unsafe { LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.raw), ty.0, field as u32) })
    }

    /// A module flag that is a number.
    pub fn flag(&self, name: &str) -> Option<u64> {
        let flag = unsafe { LLVMGetModuleFlag(self.raw, name.as_ptr().cast(), name.len()) };
        (!flag.is_null()).then_some(())?;
        let node: Value<'_> = handle(unsafe { LLVMMetadataAsValue(LLVMGetModuleContext(self.raw), flag) })?;
        node.node_operands()
            .pop()
            .filter(|own| own.kind() == LLVMValueKind::LLVMConstantIntValueKind)
            .map(Value::low_word)
    }

    pub fn triple(&self) -> String {
        unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) }.to_string_lossy().into_owned()
    }

    pub fn listing(&self) -> String {
        unsafe { take_message(LLVMPrintModuleToString(self.raw)) }
    }

    /// The functions that have a body, in the order of the listing.
    pub fn definitions(&self) -> impl Iterator<Item = Value<'_>> {
        successors(handle(unsafe { LLVMGetFirstFunction(self.raw) }), |at| handle(unsafe { LLVMGetNextFunction(at.0) }))
            .filter(|function| unsafe { LLVMIsDeclaration(function.0) } == 0)
    }

    pub fn variables(&self) -> impl Iterator<Item = Value<'_>> {
        successors(handle(unsafe { LLVMGetFirstGlobal(self.raw) }), |at| handle(unsafe { LLVMGetNextGlobal(at.0) }))
    }

    /// Runs `mem2reg` on the functions with these names, whether they are `optnone` or not.
    pub fn promote_allocas(&mut self, is_wanted: impl Fn(&[u8]) -> bool) {
        for function in self.definitions().filter(|own| is_wanted(own.name())) {
            let instructions = || function.blocks().into_iter().flat_map(Value::instructions);
            let variable = |own: Value<'_>| match own.opcode() {
                LLVMOpcode::LLVMAlloca => own.0,
                LLVMOpcode::LLVMCall if own.callee().name().starts_with(b"llvm.lifetime.start") => own.operands()[0].0,
                _ => null_mut(),
            };
            let births: Vec<[LLVMValueRef; 2]> = instructions().map(|own| [own.0, variable(own)]).collect();
            unsafe {
                // The pass would take an undef for whatever suits it, and so hide a lost store. So each variable starts
                // with a value that it cannot see through, which becomes undef afterwards.
                let (builder, mut markers, mut stores) =
                    (LLVMCreateBuilderInContext(self.context), Vec::new(), FxHashSet::default());
                for [birth, slot] in births.into_iter().filter(|[_, slot]| !LLVMIsAAllocaInst(*slot).is_null()) {
                    LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(birth));
                    markers.push(LLVMBuildLoad2(builder, LLVMGetAllocatedType(slot), function.0, c"".as_ptr()));
                    stores.insert(LLVMBuildStore(builder, markers[markers.len() - 1], slot));
                }
                LLVMDisposeBuilder(builder);
                LLVMRemoveEnumAttributeAtIndex(function.0, FUNCTION_INDEX, attribute_kind("optnone"));
                let options = LLVMCreatePassBuilderOptions();
                LLVMConsumeError(LLVMRunPassesOnFunction(function.0, c"mem2reg".as_ptr(), null_mut(), options));
                LLVMDisposePassBuilderOptions(options);
                let is_left = |own: &Value<'_>| own.opcode() == LLVMOpcode::LLVMStore && stores.contains(&own.0);
                let left: Vec<Value<'_>> = instructions().filter(is_left).collect();
                left.into_iter().for_each(|own| LLVMInstructionEraseFromParent(own.0));
                for marker in markers {
                    LLVMReplaceAllUsesWith(marker, LLVMGetUndef(LLVMTypeOf(marker)));
                    LLVMInstructionEraseFromParent(marker);
                }
            }
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // The context owns its modules.
        unsafe { LLVMContextDispose(self.context) }
    }
}

/// Defines a check like LLVM's own, for a value that may be of several kinds.
macro_rules! kinds {
    ($($name:ident: $($is_a:ident)|*;)*) => {$(
        unsafe fn $name(raw: LLVMValueRef) -> LLVMValueRef {
            if $(!unsafe { $is_a(raw) }.is_null())||* { raw } else { null_mut() }
        }
    )*};
}

kinds! {
    is_call: LLVMIsACallInst | LLVMIsAInvokeInst;
    is_access: LLVMIsALoadInst | LLVMIsAStoreInst;
    is_aligned: is_access | LLVMIsAAllocaInst | LLVMIsAGlobalVariable | LLVMIsAFunction;
    is_gep: LLVMIsAGetElementPtrInst | is_constant_gep;
}

unsafe fn is_constant_gep(raw: LLVMValueRef) -> LLVMValueRef {
    let is_it =
        unsafe { !LLVMIsAConstantExpr(raw).is_null() && LLVMGetConstOpcode(raw) == LLVMOpcode::LLVMGetElementPtr };
    if is_it { raw } else { null_mut() }
}

/// Defines getters that check the kind of value before they call LLVM.
macro_rules! getters {
    ($($is_a:ident { $(fn $name:ident($value:ident $(, $argument:ident: $kind:ty)*) -> $result:ty $body:block)* })*) => {
        impl<'m> Value<'m> {
            $($(pub fn $name(self $(, $argument: $kind)*) -> $result {
                let $value: LLVMValueRef = self.0;
                assert!(!unsafe { $is_a($value) }.is_null(), stringify!($is_a));
                unsafe { $body }
            })*)*
        }
    };
}

getters! {
    LLVMIsAFunction {
        fn personality(raw) -> Option<Value<'m>> { (LLVMHasPersonalityFn(raw) != 0).then(|| Value(LLVMGetPersonalityFn(raw), PhantomData)) }
        fn result_type(raw) -> Type<'m> { Type(LLVMGetReturnType(LLVMGlobalGetValueType(raw)), PhantomData) }
        fn is_variadic(raw) -> bool { LLVMIsFunctionVarArg(LLVMGlobalGetValueType(raw)) != 0 }
        fn convention(raw) -> u32 { LLVMGetFunctionCallConv(raw) }
        // For an integer parameter of at most 64 bits, which counts from 1.
        fn add_range(raw, index: u32, width: u32, bounds: [u64; 2]) -> () {
            assert!(width <= u64::BITS && bounds[0] != bounds[1]);
            let range = LLVMCreateConstantRangeAttribute(LLVMGetValueContext(raw), attribute_kind("range"), width, &bounds[0], &bounds[1]);
            LLVMAddAttributeAtIndex(raw, index, range)
        }
        fn set_convention(raw, convention: u32) -> () { LLVMSetFunctionCallConv(raw, convention) }
        fn is_intrinsic(raw) -> bool { LLVMGetIntrinsicID(raw) != 0 }
        fn parameters(raw) -> Vec<Value<'m>> { (0..LLVMCountParams(raw)).filter_map(|at| handle(LLVMGetParam(raw, at))).collect() }
        fn blocks(raw) -> Vec<Value<'m>> {
            let mut blocks: Vec<LLVMBasicBlockRef> = vec![null_mut(); LLVMCountBasicBlocks(raw) as usize];
            LLVMGetBasicBlocks(raw, blocks.as_mut_ptr());
            blocks.into_iter().filter_map(|block| handle(LLVMBasicBlockAsValue(block))).collect()
        }
        fn attributes(raw, index: u32) -> Vec<Attribute<'m>> {
            let mut found: Vec<LLVMAttributeRef> = vec![null_mut(); LLVMGetAttributeCountAtIndex(raw, index) as usize];
            LLVMGetAttributesAtIndex(raw, index, found.as_mut_ptr());
            found.into_iter().map(|attribute| Attribute(attribute, PhantomData)).collect()
        }
    }
    LLVMIsABasicBlock {
        fn instructions(raw) -> Vec<Value<'m>> {
            let first = handle(LLVMGetFirstInstruction(LLVMValueAsBasicBlock(raw)));
            successors(first, |at| handle(LLVMGetNextInstruction(at.0))).collect()
        }
    }
    LLVMIsAInstruction {
        fn opcode(raw) -> LLVMOpcode { LLVMGetInstructionOpcode(raw) }
        fn successors(raw) -> Vec<Value<'m>> {
            (0..LLVMGetNumSuccessors(raw)).filter_map(|at| handle(LLVMBasicBlockAsValue(LLVMGetSuccessor(raw, at)))).collect()
        }
        // These five read bits that opcodes share: ask only for a flag that the opcode has.
        fn has_nuw(raw) -> bool { LLVMGetNUW(raw) != 0 }
        fn has_nsw(raw) -> bool { LLVMGetNSW(raw) != 0 }
        fn has_exact(raw) -> bool { LLVMGetExact(raw) != 0 }
        fn has_disjoint(raw) -> bool { LLVMGetIsDisjoint(raw) != 0 }
        fn has_nneg(raw) -> bool { LLVMGetNNeg(raw) != 0 }
        fn fast_math_bits(raw) -> u32 { if LLVMCanValueUseFastMathFlags(raw) != 0 { LLVMGetFastMathFlags(raw) } else { 0 } }
        fn indices(raw) -> Vec<u32> { std::slice::from_raw_parts(LLVMGetIndices(raw), LLVMGetNumIndices(raw) as usize).to_vec() }
        fn source_line(raw) -> Option<String> {
            let (line, mut length): (u32, u32) = (LLVMGetDebugLocLine(raw), 0);
            (line != 0).then(|| format!("{}:{line}", String::from_utf8_lossy(bytes(LLVMGetDebugLocFilename(raw, &mut length), length as usize))))
        }
        fn metadata(raw, kind: &str) -> Option<Value<'m>> {
            let kind: u32 = LLVMGetMDKindIDInContext(LLVMGetValueContext(raw), kind.as_ptr().cast(), kind.len() as u32);
            handle(LLVMGetMetadata(raw, kind))
        }
    }
    LLVMIsAUser {
        fn operands(raw) -> Vec<Value<'m>> { (0..LLVMGetNumOperands(raw)).filter_map(|at| handle(LLVMGetOperand(raw, at as u32))).collect() }
    }
    is_gep {
        fn indexed_type(raw) -> Type<'m> { Type(LLVMGetGEPSourceElementType(raw), PhantomData) }
        fn offset_flags(raw) -> u32 { LLVMGEPGetNoWrapFlags(raw) }
    }
    is_access {
        fn is_volatile(raw) -> bool { LLVMGetVolatile(raw) != 0 }
        fn is_atomic(raw) -> bool { LLVMGetOrdering(raw) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic }
    }
    is_aligned {
        fn align(raw) -> u64 { LLVMGetAlignment(raw).into() }
    }
    LLVMIsAAllocaInst {
        fn allocated_type(raw) -> Type<'m> { Type(LLVMGetAllocatedType(raw), PhantomData) }
    }
    LLVMIsALandingPadInst {
        fn is_cleanup(raw) -> bool { LLVMIsCleanup(raw) != 0 }
    }
    LLVMIsAGlobalValue {
        fn held_type(raw) -> Type<'m> { Type(LLVMGlobalGetValueType(raw), PhantomData) }
        fn linkage(raw) -> Linkage { LLVMGetLinkage(raw) }
        fn is_local(raw) -> bool { matches!(LLVMGetLinkage(raw), Linkage::LLVMInternalLinkage | Linkage::LLVMPrivateLinkage) }
        fn rename(raw, name: &str) -> () { LLVMSetValueName2(raw, name.as_ptr().cast(), name.len()) }
        fn is_declaration(raw) -> bool { LLVMIsDeclaration(raw) != 0 }
        fn has_unnamed_address(raw) -> bool { LLVMGetUnnamedAddress(raw) == LLVMUnnamedAddr::LLVMGlobalUnnamedAddr }
    }
    LLVMIsAGlobalVariable {
        fn initialiser(raw) -> Option<Value<'m>> { handle(LLVMGetInitializer(raw)).filter(|_| LLVMIsExternallyInitialized(raw) == 0) }
        fn is_constant(raw) -> bool { LLVMIsGlobalConstant(raw) != 0 }
        fn make_constant(raw) -> () { LLVMSetGlobalConstant(raw, 1) }
        fn is_thread_local(raw) -> bool { LLVMIsThreadLocal(raw) != 0 }
    }
    LLVMIsAICmpInst {
        fn has_samesign(raw) -> bool { LLVMGetICmpSameSign(raw) != 0 }
        fn predicate(raw) -> LLVMIntPredicate { LLVMGetICmpPredicate(raw) }
    }
    LLVMIsAFCmpInst {
        fn float_predicate(raw) -> LLVMRealPredicate { LLVMGetFCmpPredicate(raw) }
    }
    LLVMIsAShuffleVectorInst {
        fn mask(raw) -> Vec<Option<u32>> {
            (0..LLVMGetNumMaskElements(raw)).map(|at| LLVMGetMaskValue(raw, at).try_into().ok()).collect()
        }
    }
    LLVMIsAConstantFP {
        // There is no getter for the exact bits, but a cast of a constant is folded.
        fn as_integer(raw, width: u32) -> Value<'m> {
            Value(LLVMConstBitCast(raw, LLVMIntTypeInContext(LLVMGetValueContext(raw), width)), PhantomData)
        }
    }
    LLVMIsAConstantExpr {
        fn constant_opcode(raw) -> LLVMOpcode { LLVMGetConstOpcode(raw) }
        // What LLVM prints as `splat (...)` of a scalable vector is a shuffle of an `insertelement`.
        fn splatted(raw) -> Option<Value<'m>> {
            let is = |value: LLVMValueRef, opcode: LLVMOpcode| {
                !LLVMIsAConstantExpr(value).is_null() && LLVMGetConstOpcode(value) == opcode
            };
            (is(raw, LLVMOpcode::LLVMShuffleVector) && is(LLVMGetOperand(raw, 0), LLVMOpcode::LLVMInsertElement))
                .then(|| Value(LLVMGetOperand(LLVMGetOperand(raw, 0), 1), PhantomData))
        }
    }
    LLVMIsAPHINode {
        fn incoming_block(raw, at: usize) -> Value<'m> {
            assert!(at < LLVMCountIncoming(raw) as usize);
            Value(LLVMBasicBlockAsValue(LLVMGetIncomingBlock(raw, at as u32)), PhantomData)
        }
    }
    LLVMIsASwitchInst {
        fn case_values(raw) -> Vec<Value<'m>> { (1..LLVMGetNumSuccessors(raw)).filter_map(|at| handle(LLVMGetSwitchCaseValue(raw, at))).collect() }
    }
    is_call {
        fn called_type(raw) -> Type<'m> { Type(LLVMGetCalledFunctionType(raw), PhantomData) }
        fn argument_count(raw) -> usize { LLVMGetNumArgOperands(raw) as usize }
        fn is_tail(raw) -> bool {
            use LLVMTailCallKind::*;
            !LLVMIsACallInst(raw).is_null() && matches!(LLVMGetTailCallKind(raw), LLVMTailCallKindTail | LLVMTailCallKindMustTail)
        }
        // Each with its tag and the number of its operands.
        fn bundles(raw) -> Vec<(String, usize)> {
            let read = |at: u32| {
                let (bundle, mut length) = (LLVMGetOperandBundleAtIndex(raw, at), 0);
                let tag: String = String::from_utf8_lossy(bytes(LLVMGetOperandBundleTag(bundle, &mut length), length)).into();
                let count: usize = LLVMGetNumOperandBundleArgs(bundle) as usize;
                LLVMDisposeOperandBundle(bundle);
                (tag, count)
            };
            (0..LLVMGetNumOperandBundles(raw)).map(read).collect()
        }
        fn callee(raw) -> Value<'m> { Value(LLVMGetCalledValue(raw), PhantomData) }
        fn call_convention(raw) -> u32 { LLVMGetInstructionCallConv(raw) }
        fn set_call_convention(raw, convention: u32) -> () { LLVMSetInstructionCallConv(raw, convention) }
        fn call_attributes(raw, index: u32) -> Vec<Attribute<'m>> {
            let mut found: Vec<LLVMAttributeRef> = vec![null_mut(); LLVMGetCallSiteAttributeCount(raw, index) as usize];
            LLVMGetCallSiteAttributes(raw, index, found.as_mut_ptr());
            found.into_iter().map(|attribute| Attribute(attribute, PhantomData)).collect()
        }
    }
    LLVMIsAConstantInt {
        fn low_word(raw) -> u64 { LLVMConstIntGetZExtValue(raw) }
    }
    LLVMIsAConstant {
        fn members(raw) -> Vec<Value<'m>> { (0..).map_while(|at| handle(LLVMGetAggregateElement(raw, at))).collect() }
    }
}

impl<'m> Value<'m> {
    pub fn kind(self) -> LLVMValueKind {
        unsafe { LLVMGetValueKind(self.0) }
    }

    pub fn ty(self) -> Type<'m> {
        Type(unsafe { LLVMTypeOf(self.0) }, PhantomData)
    }

    pub fn name(self) -> &'m [u8] {
        let mut length: usize = 0;
        unsafe { bytes(LLVMGetValueName2(self.0, &mut length), length) }
    }

    pub fn text(self) -> String {
        unsafe { take_message(LLVMPrintValueToString(self.0)) }
    }

    /// One for each use.
    pub fn users(self) -> Vec<Value<'m>> {
        let present = |own: LLVMUseRef| (!own.is_null()).then_some(own);
        let uses =
            successors(present(unsafe { LLVMGetFirstUse(self.0) }), |at| present(unsafe { LLVMGetNextUse(*at) }));
        uses.filter_map(|own| handle(unsafe { LLVMGetUser(own) })).collect()
    }

    /// Of an instruction or a constant expression.
    pub fn operation(self) -> Option<LLVMOpcode> {
        match self.kind() {
            ValueKind::LLVMInstructionValueKind => Some(self.opcode()),
            ValueKind::LLVMConstantExprValueKind => Some(self.constant_opcode()),
            _ => None,
        }
    }

    /// The operands of a metadata node; none for anything else.
    pub fn node_operands(self) -> Vec<Value<'m>> {
        unsafe {
            if LLVMIsAMDNode(self.0).is_null() {
                return Vec::new();
            }
            let mut operands: Vec<LLVMValueRef> = vec![null_mut(); LLVMGetMDNodeNumOperands(self.0) as usize];
            LLVMGetMDNodeOperands(self.0, operands.as_mut_ptr());
            operands.into_iter().filter_map(handle).collect()
        }
    }

    /// The text of a metadata string; empty for anything else.
    pub fn node_string(self) -> &'m [u8] {
        let mut length: u32 = 0;
        unsafe { bytes(LLVMGetMDString(self.0, &mut length), length as usize) }
    }
}

impl<'m> Type<'m> {
    pub fn kind(self) -> LLVMTypeKind {
        unsafe { LLVMGetTypeKind(self.0) }
    }

    pub fn text(self) -> String {
        unsafe { take_message(LLVMPrintTypeToString(self.0)) }
    }

    pub fn width(self) -> u32 {
        assert!(self.kind() == TypeKind::LLVMIntegerTypeKind);
        unsafe { LLVMGetIntTypeWidth(self.0) }
    }

    pub fn address_space(self) -> u32 {
        assert!(self.kind() == TypeKind::LLVMPointerTypeKind);
        unsafe { LLVMGetPointerAddressSpace(self.0) }
    }

    /// The types that it is made of. For a function's, those of its result and its parameters.
    pub fn parts(self) -> Vec<Type<'m>> {
        let mut parts: Vec<LLVMTypeRef> = vec![null_mut(); unsafe { LLVMGetNumContainedTypes(self.0) } as usize];
        unsafe { LLVMGetSubtypes(self.0, parts.as_mut_ptr()) };
        parts.into_iter().map(|part| Type(part, PhantomData)).collect()
    }

    pub fn takes_more(self) -> bool {
        self.kind() == TypeKind::LLVMFunctionTypeKind && unsafe { LLVMIsFunctionVarArg(self.0) } != 0
    }

    /// LLVM aborts if it is asked for the size of anything else. A struct holds a scalable vector only directly.
    fn has_fixed_size(self) -> bool {
        let is_scalable =
            |ty: &Type<'_>| matches!(ty.kind(), TypeKind::LLVMScalableVectorTypeKind | TypeKind::LLVMTargetExtTypeKind);
        (unsafe { LLVMTypeIsSized(self.0) } != 0)
            && !successors(Some(self), |ty| ty.parts().first().copied()).any(|ty| is_scalable(&ty))
    }

    /// The least length and the element, if it is a vector.
    pub fn vector(self) -> Option<(u32, Type<'m>)> {
        matches!(self.kind(), TypeKind::LLVMVectorTypeKind | TypeKind::LLVMScalableVectorTypeKind)
            .then(|| unsafe { (LLVMGetVectorSize(self.0), Type(LLVMGetElementType(self.0), PhantomData)) })
    }

    /// The length and the element of an array.
    pub fn array(self) -> (u64, Type<'m>) {
        assert!(self.kind() == TypeKind::LLVMArrayTypeKind);
        unsafe { (LLVMGetArrayLength2(self.0), Type(LLVMGetElementType(self.0), PhantomData)) }
    }

    /// A struct's name if it has one, whether it is packed, and its fields unless it is opaque.
    pub fn structure(self) -> (Option<&'m [u8]>, bool, Option<Vec<Type<'m>>>) {
        assert!(self.kind() == TypeKind::LLVMStructTypeKind);
        unsafe {
            let name: *const c_char = LLVMGetStructName(self.0);
            let field = |at: u32| Type(LLVMStructGetTypeAtIndex(self.0, at), PhantomData);
            let fields = (LLVMIsOpaqueStruct(self.0) == 0)
                .then(|| (0..LLVMCountStructElementTypes(self.0)).map(field).collect());
            ((!name.is_null()).then(|| CStr::from_ptr(name).to_bytes()), LLVMIsPackedStruct(self.0) != 0, fields)
        }
    }
}

impl<'m> Attribute<'m> {
    /// The key and the value, if this is a `"key"="value"` attribute.
    pub fn as_string(self) -> Option<(String, String)> {
        let (mut key, mut value): (u32, u32) = (0, 0);
        let text = |start: *const c_char, length: u32| {
            String::from_utf8_lossy(unsafe { bytes(start, length as usize) }).into_owned()
        };
        unsafe {
            (LLVMIsStringAttribute(self.0) != 0).then(|| {
                (
                    text(LLVMGetStringAttributeKind(self.0, &mut key), key),
                    text(LLVMGetStringAttributeValue(self.0, &mut value), value),
                )
            })
        }
    }

    /// 0 for a string attribute.
    pub fn kind(self) -> u32 {
        unsafe { if LLVMIsStringAttribute(self.0) != 0 { 0 } else { LLVMGetEnumAttributeKind(self.0) } }
    }

    /// The number that it carries, or 0.
    pub fn number(self) -> u64 {
        unsafe { if LLVMIsEnumAttribute(self.0) != 0 { LLVMGetEnumAttributeValue(self.0) } else { 0 } }
    }

    pub fn ty(self) -> Option<Type<'m>> {
        unsafe { (LLVMIsTypeAttribute(self.0) != 0).then(|| Type(LLVMGetTypeAttributeValue(self.0), PhantomData)) }
    }

    /// Whether this is `range(ty start, end)`. There is no getter, but LLVM keeps each attribute once.
    pub fn is_range(self, ty: Type<'m>, start: &[u64], end: &[u64]) -> bool {
        let words = |given: &[u64]| -> Vec<u64> {
            (0..ty.width().div_ceil(64) as usize).map(|at| given.get(at).copied().unwrap_or(0)).collect()
        };
        let (start, end) = (words(start), words(end));
        let kind: u32 = attribute_kind("range");
        self.0
            == unsafe {
                LLVMCreateConstantRangeAttribute(
                    LLVMGetTypeContext(ty.0),
                    kind,
                    ty.width(),
                    start.as_ptr(),
                    end.as_ptr(),
                )
            }
    }
}
