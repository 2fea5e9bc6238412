//! The operations that rungs treats as calls of an unknown function with fixed attributes.

use super::{FnAttributes, Usage};

/// The first two are instructions whose result the LangRef leaves to the target. Linking adds the
/// others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    VaArg,
    AddrSpaceCast,
    /// Whether a later pass can find that the operand is a constant.
    IsConstant,
    /// A math function reports a domain error, or with the operand `false` a range error.
    SetErrno,
    /// The rounding mode, numbered as by `llvm.get.rounding`.
    RoundingMode,
    /// Raises the floating-point exceptions of a mask.
    RaiseExceptions,
}

impl Builtin {
    pub fn name(self) -> &'static str {
        match self {
            Builtin::VaArg => "va_arg",
            Builtin::AddrSpaceCast => "addrspacecast",
            Builtin::IsConstant => "llvm.is.constant",
            Builtin::SetErrno => "set_errno",
            Builtin::RoundingMode => "llvm.get.rounding",
            Builtin::RaiseExceptions => "feraiseexcept",
        }
    }

    pub fn fn_attributes(self) -> FnAttributes {
        type Is = FnAttributes;
        let pure = Is::MEMORY
            | Is::NOUNWIND
            | Is::WILLRETURN
            | Is::NOSYNC
            | Is::NOFREE
            | Is::NOCALLBACK
            | Is::NORECURSE;
        match self {
            Builtin::VaArg => pure - Is::READS_NO_ARGUMENT - Is::WRITES_NO_ARGUMENT,
            Builtin::AddrSpaceCast | Builtin::IsConstant => pure | Is::SPECULATABLE,
            Builtin::SetErrno => pure - Is::WRITES_NO_ERRNO,
            Builtin::RoundingMode => (pure - Is::READS_NO_INACCESSIBLE) | Is::SPECULATABLE,
            Builtin::RaiseExceptions => {
                pure - Is::READS_NO_INACCESSIBLE - Is::WRITES_NO_INACCESSIBLE
            }
        }
    }

    /// What it does with an operand that is a pointer.
    pub fn usage(self) -> Usage {
        if self == Builtin::AddrSpaceCast {
            Usage::KEEPS_NOTHING
        } else {
            Usage::CAPTURES_NONE
        }
    }

    /// Whether LLVM knows more of it than its attributes.
    pub fn is_known_to_llvm(self) -> bool {
        matches!(self, Builtin::AddrSpaceCast | Builtin::SetErrno)
    }
}
