//! Getters for values: functions, blocks, instructions, constants and metadata.

use super::{Attribute, Linkage, Type, Value, ValueKind, bytes, handle, take_message};
use inkwell::llvm_sys::{
    LLVMAtomicOrdering, LLVMIntPredicate, LLVMOpcode, LLVMRealPredicate, LLVMTailCallKind,
    LLVMUnnamedAddr, LLVMValueKind, comdat::*, core::*, prelude::*,
};
use std::ffi::{CStr, CString};
use std::{iter::successors, marker::PhantomData, ptr::null_mut};

/// Defines a check in the style of `LLVMIsA*`, which accepts any of several kinds of value.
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
    is_update: LLVMIsAAtomicRMWInst | LLVMIsAAtomicCmpXchgInst;
    is_aligned: is_access | is_update | LLVMIsAAllocaInst | LLVMIsAGlobalVariable | LLVMIsAFunction;
    is_local_value: LLVMIsAArgument | LLVMIsABasicBlock | LLVMIsAInstruction;
    is_gep: LLVMIsAGetElementPtrInst | is_constant_gep;
}

unsafe fn is_constant_gep(raw: LLVMValueRef) -> LLVMValueRef {
    let is_gep = unsafe {
        !LLVMIsAConstantExpr(raw).is_null()
            && LLVMGetConstOpcode(raw) == LLVMOpcode::LLVMGetElementPtr
    };
    if is_gep { raw } else { null_mut() }
}

/// Defines methods of [`Value`], in groups. Each method asserts its group's check, such as
/// `LLVMIsAFunction`, and then runs its body as unsafe code on the raw value.
macro_rules! getters {
    ($($is_a:ident {$(
        $(#[$doc:meta])*
        fn $name:ident($value:ident $(, $argument:ident: $kind:ty)*) -> $result:ty $body:block
    )*})*) => {
        impl<'m> Value<'m> {
            $($($(#[$doc])* pub fn $name(self $(, $argument: $kind)*) -> $result {
                let $value = self.0;
                assert!(!unsafe { $is_a($value) }.is_null(), stringify!($is_a));
                unsafe { $body }
            })*)*
        }
    };
}

getters! {
    LLVMIsAFunction {
        fn personality(raw) -> Option<Value<'m>> {
            (LLVMHasPersonalityFn(raw) != 0).then(|| Value(LLVMGetPersonalityFn(raw), PhantomData))
        }
        fn result_type(raw) -> Type<'m> {
            Type(LLVMGetReturnType(LLVMGlobalGetValueType(raw)), PhantomData)
        }
        fn is_variadic(raw) -> bool { LLVMIsFunctionVarArg(LLVMGlobalGetValueType(raw)) != 0 }
        fn convention(raw) -> u32 { LLVMGetFunctionCallConv(raw) }
        fn set_convention(raw, convention: u32) -> () { LLVMSetFunctionCallConv(raw, convention) }
        fn is_intrinsic(raw) -> bool { LLVMGetIntrinsicID(raw) != 0 }
        fn parameters(raw) -> Vec<Value<'m>> {
            (0..LLVMCountParams(raw)).filter_map(|at| handle(LLVMGetParam(raw, at))).collect()
        }
        fn blocks(raw) -> Vec<Value<'m>> {
            let mut blocks = vec![null_mut(); LLVMCountBasicBlocks(raw) as usize];
            LLVMGetBasicBlocks(raw, blocks.as_mut_ptr());
            blocks.into_iter().filter_map(|block| handle(LLVMBasicBlockAsValue(block))).collect()
        }
        fn attributes(raw, index: u32) -> Vec<Attribute<'m>> {
            let mut found = vec![null_mut(); LLVMGetAttributeCountAtIndex(raw, index) as usize];
            LLVMGetAttributesAtIndex(raw, index, found.as_mut_ptr());
            found.into_iter().map(|attribute| Attribute(attribute, PhantomData)).collect()
        }
    }
    is_local_value {
        fn forget_name(raw) -> () { LLVMSetValueName2(raw, c"".as_ptr(), 0) }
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
            let successor = |at| handle(LLVMBasicBlockAsValue(LLVMGetSuccessor(raw, at)));
            (0..LLVMGetNumSuccessors(raw)).filter_map(successor).collect()
        }
        // These five read bits that opcodes share, so ask only for a flag that the opcode can have.
        fn has_nuw(raw) -> bool { LLVMGetNUW(raw) != 0 }
        fn has_nsw(raw) -> bool { LLVMGetNSW(raw) != 0 }
        fn has_exact(raw) -> bool { LLVMGetExact(raw) != 0 }
        fn has_disjoint(raw) -> bool { LLVMGetIsDisjoint(raw) != 0 }
        fn has_nneg(raw) -> bool { LLVMGetNNeg(raw) != 0 }
        fn fast_math_bits(raw) -> u32 {
            if LLVMCanValueUseFastMathFlags(raw) != 0 { LLVMGetFastMathFlags(raw) } else { 0 }
        }
        /// The indices of an `extractvalue` or an `insertvalue`.
        fn indices(raw) -> Vec<u32> {
            let count = LLVMGetNumIndices(raw) as usize;
            std::slice::from_raw_parts(LLVMGetIndices(raw), count).to_vec()
        }
        /// The debug location, as `file:line`.
        fn source_line(raw) -> Option<String> {
            let line = LLVMGetDebugLocLine(raw);
            (line != 0).then(|| {
                let mut length = 0;
                let file = bytes(LLVMGetDebugLocFilename(raw, &mut length), length as usize);
                format!("{}:{line}", String::from_utf8_lossy(file))
            })
        }
        fn source_column(raw) -> u32 { LLVMGetDebugLocColumn(raw) }
        fn parent_function(raw) -> Value<'m> {
            Value(LLVMGetBasicBlockParent(LLVMGetInstructionParent(raw)), PhantomData)
        }
        fn has_metadata(raw) -> bool { LLVMHasMetadata(raw) != 0 }
        fn metadata(raw, kind: &str) -> Option<Value<'m>> {
            let context = LLVMGetValueContext(raw);
            let kind = LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32);
            handle(LLVMGetMetadata(raw, kind))
        }
    }
    LLVMIsAUser {
        fn operands(raw) -> Vec<Value<'m>> {
            let operand = |at| handle(LLVMGetOperand(raw, at as u32));
            (0..LLVMGetNumOperands(raw)).filter_map(operand).collect()
        }
    }
    is_gep {
        fn indexed_type(raw) -> Type<'m> { Type(LLVMGetGEPSourceElementType(raw), PhantomData) }
        fn offset_flags(raw) -> u32 { LLVMGEPGetNoWrapFlags(raw) }
    }
    is_access {
        fn is_volatile(raw) -> bool { LLVMGetVolatile(raw) != 0 }
        fn is_atomic(raw) -> bool {
            LLVMGetOrdering(raw) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
        }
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
        /// A function's type, or the type of a variable's contents.
        fn held_type(raw) -> Type<'m> { Type(LLVMGlobalGetValueType(raw), PhantomData) }
        fn linkage(raw) -> Linkage { LLVMGetLinkage(raw) }
        fn is_local(raw) -> bool {
            use Linkage::*;
            matches!(LLVMGetLinkage(raw), LLVMInternalLinkage | LLVMPrivateLinkage)
        }
        fn rename(raw, name: &str) -> () {
            LLVMSetValueName2(raw, name.as_ptr().cast(), name.len())
        }
        fn replace_uses(raw, with: Value<'m>) -> () { LLVMReplaceAllUsesWith(raw, with.0) }
        fn is_declaration(raw) -> bool { LLVMIsDeclaration(raw) != 0 }
        fn unnamed_address(raw) -> LLVMUnnamedAddr { LLVMGetUnnamedAddress(raw) }
    }
    LLVMIsAGlobalVariable {
        /// Returns `None` for a declaration, and for an `externally_initialized` variable.
        fn initialiser(raw) -> Option<Value<'m>> {
            if LLVMIsExternallyInitialized(raw) != 0 {
                return None;
            }
            handle(LLVMGetInitializer(raw))
        }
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
        /// A poison lane is `None`.
        fn mask(raw) -> Vec<Option<u32>> {
            let lane = |at| LLVMGetMaskValue(raw, at).try_into().ok();
            (0..LLVMGetNumMaskElements(raw)).map(lane).collect()
        }
    }
    LLVMIsAConstantFP {
        /// An integer constant with the same bits. They have no getter, but LLVM folds the cast.
        fn as_integer(raw, width: u32) -> Value<'m> {
            let ty = LLVMIntTypeInContext(LLVMGetValueContext(raw), width);
            Value(LLVMConstBitCast(raw, ty), PhantomData)
        }
    }
    LLVMIsAConstantExpr {
        fn constant_opcode(raw) -> LLVMOpcode { LLVMGetConstOpcode(raw) }
        /// The `x` of a scalable `splat (x)`, which LLVM stores as a shuffle of an `insertelement`.
        fn splatted(raw) -> Option<Value<'m>> {
            let is = |value: LLVMValueRef, opcode: LLVMOpcode| {
                !LLVMIsAConstantExpr(value).is_null() && LLVMGetConstOpcode(value) == opcode
            };
            let is_splat = is(raw, LLVMOpcode::LLVMShuffleVector)
                && is(LLVMGetOperand(raw, 0), LLVMOpcode::LLVMInsertElement);
            is_splat.then(|| Value(LLVMGetOperand(LLVMGetOperand(raw, 0), 1), PhantomData))
        }
    }
    LLVMIsAPHINode {
        fn incoming_block(raw, at: usize) -> Value<'m> {
            assert!(at < LLVMCountIncoming(raw) as usize);
            Value(LLVMBasicBlockAsValue(LLVMGetIncomingBlock(raw, at as u32)), PhantomData)
        }
    }
    LLVMIsASwitchInst {
        fn case_values(raw) -> Vec<Value<'m>> {
            let case = |at| handle(LLVMGetSwitchCaseValue(raw, at));
            (1..LLVMGetNumSuccessors(raw)).filter_map(case).collect()
        }
    }
    is_call {
        fn called_type(raw) -> Type<'m> { Type(LLVMGetCalledFunctionType(raw), PhantomData) }
        fn arguments(raw) -> Vec<Value<'m>> {
            let argument = |at| handle(LLVMGetOperand(raw, at));
            (0..LLVMGetNumArgOperands(raw)).filter_map(argument).collect()
        }
        /// Whether it is marked `tail` or `musttail`.
        fn is_tail(raw) -> bool {
            use LLVMTailCallKind::*;
            !LLVMIsACallInst(raw).is_null()
                && matches!(
                    LLVMGetTailCallKind(raw),
                    LLVMTailCallKindTail | LLVMTailCallKindMustTail
                )
        }
        /// The tag and the number of operands of each operand bundle.
        fn bundles(raw) -> Vec<(String, usize)> {
            let read = |at: u32| {
                let bundle = LLVMGetOperandBundleAtIndex(raw, at);
                let mut length = 0;
                let tag = bytes(LLVMGetOperandBundleTag(bundle, &mut length), length);
                let tag = String::from_utf8_lossy(tag).into_owned();
                let count = LLVMGetNumOperandBundleArgs(bundle) as usize;
                LLVMDisposeOperandBundle(bundle);
                (tag, count)
            };
            (0..LLVMGetNumOperandBundles(raw)).map(read).collect()
        }
        fn callee(raw) -> Value<'m> { Value(LLVMGetCalledValue(raw), PhantomData) }
        fn call_convention(raw) -> u32 { LLVMGetInstructionCallConv(raw) }
        fn set_call_convention(raw, convention: u32) -> () {
            LLVMSetInstructionCallConv(raw, convention)
        }
        fn call_attributes(raw, index: u32) -> Vec<Attribute<'m>> {
            let mut found = vec![null_mut(); LLVMGetCallSiteAttributeCount(raw, index) as usize];
            LLVMGetCallSiteAttributes(raw, index, found.as_mut_ptr());
            found.into_iter().map(|attribute| Attribute(attribute, PhantomData)).collect()
        }
    }
    LLVMIsAConstantInt {
        fn low_word(raw) -> u64 { LLVMConstIntGetZExtValue(raw) }
    }
    LLVMIsAConstant {
        /// The elements of an aggregate or a vector.
        fn members(raw) -> Vec<Value<'m>> {
            (0..).map_while(|at| handle(LLVMGetAggregateElement(raw, at))).collect()
        }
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
        let mut length = 0;
        unsafe { bytes(LLVMGetValueName2(self.0, &mut length), length) }
    }

    pub fn text(self) -> String {
        unsafe { take_message(LLVMPrintValueToString(self.0)) }
    }

    pub fn is_global(self) -> bool {
        !unsafe { LLVMIsAGlobalValue(self.0) }.is_null()
    }

    /// The zero-extended value, if this is an integer constant of at most 64 bits.
    pub fn as_u64(self) -> Option<u64> {
        let is_integer = self.kind() == ValueKind::LLVMConstantIntValueKind;
        (is_integer && self.ty().width() <= u64::BITS).then(|| self.low_word())
    }

    /// Whether it is a metadata node, as opposed to a metadata string or any other value.
    pub fn is_node(self) -> bool {
        self.kind() == ValueKind::LLVMMetadataAsValueValueKind
            && !unsafe { LLVMIsAMDNode(self.0) }.is_null()
    }

    /// The properties of a global that the linker and the loader see, besides its linkage. Each is
    /// a name for messages, and a value.
    pub fn linker_properties(self) -> Vec<(&'static str, String)> {
        assert!(self.is_global());
        let word = |constant: &dyn std::fmt::Debug, suffix: &str| {
            format!("{constant:?}")
                .trim_start_matches("LLVM")
                .trim_end_matches(suffix)
                .to_lowercase()
        };
        unsafe {
            let mut found = vec![
                ("visibility", word(&LLVMGetVisibility(self.0), "Visibility")),
                (
                    "DLL storage class",
                    word(&LLVMGetDLLStorageClass(self.0), "StorageClass"),
                ),
            ];
            if !LLVMIsAGlobalVariable(self.0).is_null() {
                found.push((
                    "thread-local mode",
                    word(&LLVMGetThreadLocalMode(self.0), "TLSModel"),
                ));
                found.push((
                    "`externally_initialized`",
                    (LLVMIsExternallyInitialized(self.0) != 0).to_string(),
                ));
            }
            if !LLVMIsAGlobalObject(self.0).is_null() {
                let section = LLVMGetSection(self.0);
                let section = if section.is_null() || *section == 0 {
                    "none".into()
                } else {
                    crate::ir::quoted(CStr::from_ptr(section).to_bytes())
                };
                found.push(("section", section));
                let comdat = LLVMGetComdat(self.0);
                let selection = if comdat.is_null() {
                    "none".into()
                } else {
                    word(&LLVMGetComdatSelectionKind(comdat), "ComdatSelectionKind")
                };
                found.push(("comdat selection", selection));
            }
            found
        }
    }

    /// Whether a global is `unnamed_addr`. `local_unnamed_addr` counts too if no other module can
    /// name the global, or if this module compares its address with that of a global.
    pub fn has_unnamed_address(self) -> bool {
        match self.unnamed_address() {
            LLVMUnnamedAddr::LLVMNoUnnamedAddr => false,
            LLVMUnnamedAddr::LLVMLocalUnnamedAddr => {
                let compares_symbols = |user: Value<'m>| {
                    user.operation() == Some(LLVMOpcode::LLVMICmp)
                        && user.operands().into_iter().all(Value::is_global)
                };
                self.is_local() || self.users().into_iter().any(compares_symbols)
            }
            LLVMUnnamedAddr::LLVMGlobalUnnamedAddr => true,
        }
    }

    /// The name of a global's comdat, as it is printed after `$`.
    pub fn comdat(self) -> Option<String> {
        if unsafe { LLVMIsAGlobalObject(self.0).is_null() || LLVMGetComdat(self.0).is_null() } {
            return None;
        }
        // The name has no getter, and printing a function to find it is slow. So first try the
        // global's name, which most comdats have.
        let is_named_alike = CString::new(self.name()).is_ok_and(|name| unsafe {
            LLVMGetOrInsertComdat(LLVMGetGlobalParent(self.0), name.as_ptr())
                == LLVMGetComdat(self.0)
        });
        if is_named_alike {
            return Some(crate::ir::quoted(self.name()));
        }
        let text = self.text();
        let header = text.lines().find(|line| line.starts_with(['@', 'd']))?;
        Some(header.rsplit_once(" comdat($")?.1.split(')').next()?.into())
    }

    /// The user of each use, so one that uses the value twice is listed twice.
    pub fn users(self) -> Vec<Value<'m>> {
        let non_null = |raw: LLVMUseRef| (!raw.is_null()).then_some(raw);
        let first = non_null(unsafe { LLVMGetFirstUse(self.0) });
        let uses = successors(first, |raw| non_null(unsafe { LLVMGetNextUse(*raw) }));
        uses.filter_map(|raw| handle(unsafe { LLVMGetUser(raw) }))
            .collect()
    }

    /// The opcode of an instruction or a constant expression.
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
            let mut operands = vec![null_mut(); LLVMGetMDNodeNumOperands(self.0) as usize];
            LLVMGetMDNodeOperands(self.0, operands.as_mut_ptr());
            operands.into_iter().filter_map(handle).collect()
        }
    }

    /// The text of a metadata string; empty for anything else.
    pub fn node_string(self) -> &'m [u8] {
        let mut length = 0;
        unsafe { bytes(LLVMGetMDString(self.0, &mut length), length as usize) }
    }
}
