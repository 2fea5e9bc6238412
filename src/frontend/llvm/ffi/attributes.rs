//! Getters for attributes and their arguments.

use super::{Attribute, Type, attribute_kind, bytes};
use inkwell::llvm_sys::core::*;
use std::{ffi::c_char, marker::PhantomData};

impl<'m> Attribute<'m> {
    /// The key and the value, if this is a `"key"="value"` attribute.
    pub fn as_string(self) -> Option<(String, String)> {
        let mut key_length = 0;
        let mut value_length = 0;
        let text = |start: *const c_char, length: u32| {
            String::from_utf8_lossy(unsafe { bytes(start, length as usize) }).into_owned()
        };
        unsafe {
            (LLVMIsStringAttribute(self.0) != 0).then(|| {
                (
                    text(
                        LLVMGetStringAttributeKind(self.0, &mut key_length),
                        key_length,
                    ),
                    text(
                        LLVMGetStringAttributeValue(self.0, &mut value_length),
                        value_length,
                    ),
                )
            })
        }
    }

    /// The number of its kind, or 0 for a string attribute.
    pub fn kind(self) -> u32 {
        unsafe {
            if LLVMIsStringAttribute(self.0) != 0 {
                0
            } else {
                LLVMGetEnumAttributeKind(self.0)
            }
        }
    }

    /// Its integer argument, such as the 8 of `align 8`, or 0 if it has none.
    pub fn number(self) -> u64 {
        unsafe {
            if LLVMIsEnumAttribute(self.0) != 0 {
                LLVMGetEnumAttributeValue(self.0)
            } else {
                0
            }
        }
    }

    /// Its type argument, such as the `T` of `byval(T)`.
    pub fn ty(self) -> Option<Type<'m>> {
        unsafe {
            (LLVMIsTypeAttribute(self.0) != 0)
                .then(|| Type(LLVMGetTypeAttributeValue(self.0), PhantomData))
        }
    }

    /// Whether this is `range(ty start, end)`. The bounds have no getter, but LLVM uniques
    /// attributes, so this builds that one and compares the pointers.
    pub fn is_range(self, ty: Type<'m>, start: &[u64], end: &[u64]) -> bool {
        let words = |given: &[u64]| -> Vec<u64> {
            (0..ty.width().div_ceil(64) as usize)
                .map(|at| given.get(at).copied().unwrap_or(0))
                .collect()
        };
        let start = words(start);
        let end = words(end);
        let kind = attribute_kind("range");
        let built = unsafe {
            LLVMCreateConstantRangeAttribute(
                LLVMGetTypeContext(ty.0),
                kind,
                ty.width(),
                start.as_ptr(),
                end.as_ptr(),
            )
        };
        self.0 == built
    }
}
