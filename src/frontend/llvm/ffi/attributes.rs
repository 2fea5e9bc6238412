//! Attributes, and what they carry.

use super::{Attribute, Type, attribute_kind, bytes};
use inkwell::llvm_sys::core::*;
use std::{ffi::c_char, marker::PhantomData};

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
        unsafe {
            if LLVMIsStringAttribute(self.0) != 0 {
                0
            } else {
                LLVMGetEnumAttributeKind(self.0)
            }
        }
    }

    /// The number that it carries, or 0.
    pub fn number(self) -> u64 {
        unsafe {
            if LLVMIsEnumAttribute(self.0) != 0 {
                LLVMGetEnumAttributeValue(self.0)
            } else {
                0
            }
        }
    }

    pub fn ty(self) -> Option<Type<'m>> {
        unsafe {
            (LLVMIsTypeAttribute(self.0) != 0)
                .then(|| Type(LLVMGetTypeAttributeValue(self.0), PhantomData))
        }
    }

    /// Whether this is `range(ty start, end)`. There is no getter, but LLVM keeps each attribute once.
    pub fn is_range(self, ty: Type<'m>, start: &[u64], end: &[u64]) -> bool {
        let words = |given: &[u64]| -> Vec<u64> {
            (0..ty.width().div_ceil(64) as usize)
                .map(|at| given.get(at).copied().unwrap_or(0))
                .collect()
        };
        let (start, end) = (words(start), words(end));
        let kind = attribute_kind("range");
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
