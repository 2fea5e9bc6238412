//! Getters for types and their parts.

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

    /// Its contained types. For a function type, they are the result and then the parameters.
    pub fn parts(self) -> Vec<Type<'m>> {
        let mut parts = vec![null_mut(); unsafe { LLVMGetNumContainedTypes(self.0) } as usize];
        unsafe { LLVMGetSubtypes(self.0, parts.as_mut_ptr()) };
        parts
            .into_iter()
            .map(|part| Type(part, PhantomData))
            .collect()
    }

    /// Whether it is the type of a variadic function.
    pub fn is_variadic(self) -> bool {
        self.kind() == TypeKind::LLVMFunctionTypeKind
            && unsafe { LLVMIsFunctionVarArg(self.0) } != 0
    }

    /// LLVM aborts if it is asked for the size of a type for which this is false. Only first parts
    /// are searched, since a sized struct with a scalable vector holds nothing but such vectors.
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

    /// The length and the element type of a vector. A scalable one gives its length at `vscale` 1.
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

    /// The name of a struct, unless it is a literal struct.
    pub fn struct_name(self) -> Option<&'m [u8]> {
        assert!(self.kind() == TypeKind::LLVMStructTypeKind);
        let name = unsafe { LLVMGetStructName(self.0) };
        (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes())
    }

    pub fn is_packed(self) -> bool {
        assert!(self.kind() == TypeKind::LLVMStructTypeKind);
        unsafe { LLVMIsPackedStruct(self.0) != 0 }
    }

    /// The fields of a struct, unless it is opaque.
    pub fn fields(self) -> Option<Vec<Type<'m>>> {
        assert!(self.kind() == TypeKind::LLVMStructTypeKind);
        let is_opaque = unsafe { LLVMIsOpaqueStruct(self.0) != 0 };
        (!is_opaque).then(|| self.parts())
    }
}
