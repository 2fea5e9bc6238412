//! Types, and what they are made of.

use super::{Type, TypeKind, take_message};
use inkwell::llvm_sys::{LLVMTypeKind, core::*};
use std::ffi::CStr;
use std::{iter::successors, marker::PhantomData, ptr::null_mut};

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
        let mut parts = vec![null_mut(); unsafe { LLVMGetNumContainedTypes(self.0) } as usize];
        unsafe { LLVMGetSubtypes(self.0, parts.as_mut_ptr()) };
        parts
            .into_iter()
            .map(|part| Type(part, PhantomData))
            .collect()
    }

    pub fn takes_more(self) -> bool {
        self.kind() == TypeKind::LLVMFunctionTypeKind
            && unsafe { LLVMIsFunctionVarArg(self.0) } != 0
    }

    /// LLVM aborts if it is asked for the size of anything else. A struct holds a scalable vector only directly.
    pub(super) fn has_fixed_size(self) -> bool {
        let is_scalable = |ty: &Type<'_>| {
            matches!(
                ty.kind(),
                TypeKind::LLVMScalableVectorTypeKind | TypeKind::LLVMTargetExtTypeKind
            )
        };
        (unsafe { LLVMTypeIsSized(self.0) } != 0)
            && !successors(Some(self), |ty| ty.parts().first().copied()).any(|ty| is_scalable(&ty))
    }

    /// The least length and the element, if it is a vector.
    pub fn vector(self) -> Option<(u32, Type<'m>)> {
        matches!(
            self.kind(),
            TypeKind::LLVMVectorTypeKind | TypeKind::LLVMScalableVectorTypeKind
        )
        .then(|| unsafe {
            (
                LLVMGetVectorSize(self.0),
                Type(LLVMGetElementType(self.0), PhantomData),
            )
        })
    }

    /// The length and the element of an array.
    pub fn array(self) -> (u64, Type<'m>) {
        assert!(self.kind() == TypeKind::LLVMArrayTypeKind);
        unsafe {
            (
                LLVMGetArrayLength2(self.0),
                Type(LLVMGetElementType(self.0), PhantomData),
            )
        }
    }

    /// A struct's name if it has one, whether it is packed, and its fields unless it is opaque.
    pub fn structure(self) -> (Option<&'m [u8]>, bool, Option<Vec<Type<'m>>>) {
        assert!(self.kind() == TypeKind::LLVMStructTypeKind);
        unsafe {
            let name = LLVMGetStructName(self.0);
            let field = |at: u32| Type(LLVMStructGetTypeAtIndex(self.0, at), PhantomData);
            let fields = (LLVMIsOpaqueStruct(self.0) == 0).then(|| {
                (0..LLVMCountStructElementTypes(self.0))
                    .map(field)
                    .collect()
            });
            (
                (!name.is_null()).then(|| CStr::from_ptr(name).to_bytes()),
                LLVMIsPackedStruct(self.0) != 0,
                fields,
            )
        }
    }
}
