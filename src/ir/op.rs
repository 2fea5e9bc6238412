//! The table of scalar operations, and their flags. Their meanings are in `encodings/` and in the
//! model.

use super::Type;

/// The syntax and type of an operation. `iW` is the type of the first operand, `iV` is another
/// integer type, and `F` and `G` are floating-point types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `add iW %a, %b`
    Binary,
    /// `icmp eq iW %a, %b`
    Compare,
    /// `zext iW %a to iV`
    Cast,
    /// `select i1 %c, T %a, T %b`
    Select,
    /// `iW @f(iW, ...)`, with this many operands
    Call(usize),
    /// `iW @f(iW, i1 immarg)`
    CallWithSwitch,
    /// `iW @f(iW, iW, i32 immarg)`
    CallWithScale,
    /// `{iW, i1} @f(iW, iW)`
    CallWithOverflow,
    /// `iV @f(iW, iW)`
    CallThreeWay,
    /// `void @f(i1)`
    CallVoid,
    /// `fadd F %a, %b`
    FloatBinary,
    /// `fneg F %a`
    FloatUnary,
    /// `fcmp oeq F %a, %b`
    FloatCompare,
    /// `fpext F %a to G`
    FloatCast,
    /// `fptosi F %a to iV`
    CastToInteger,
    /// `sitofp iW %a to F`
    CastToFloat,
    /// `F @f(F, ...)`, with this many operands
    FloatCall(usize),
    /// `F @f(F, iV)`
    CallWithExponent,
    /// `{F, iV} @f(F)`
    CallForExponent,
    /// `iV @f(F)`
    CallToInteger,
    /// `i1 @f(F, i32 immarg)`
    CallWithClasses,
}

macro_rules! operations {
    ($($variant:ident $name:literal $form:expr, [$($flag:ident)*];)*) => {
        /// A scalar instruction or intrinsic.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $($variant),* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$variant),*];

            /// The name in IR, with a dot before a predicate: `icmp.eq`. `encodings/` uses it too.
            pub fn name(self) -> &'static str {
                match self { $(Op::$variant => $name),* }
            }

            pub fn form(self) -> Form {
                use Form::*;
                match self { $(Op::$variant => $form),* }
            }

            /// The flags that it may carry, apart from fast-math flags.
            pub fn flags(self) -> &'static [Flag] {
                match self { $(Op::$variant => &[$(Flag::$flag),*]),* }
            }
        }
    };
}

operations! {
    Add "add" Binary, [Nuw Nsw];
    Sub "sub" Binary, [Nuw Nsw];
    Mul "mul" Binary, [Nuw Nsw];
    UDiv "udiv" Binary, [Exact];
    SDiv "sdiv" Binary, [Exact];
    URem "urem" Binary, [];
    SRem "srem" Binary, [];
    Shl "shl" Binary, [Nuw Nsw];
    LShr "lshr" Binary, [Exact];
    AShr "ashr" Binary, [Exact];
    And "and" Binary, [];
    Or "or" Binary, [Disjoint];
    Xor "xor" Binary, [];
    Trunc "trunc" Cast, [Nuw Nsw];
    ZExt "zext" Cast, [Nneg];
    SExt "sext" Cast, [];
    BitCast "bitcast" Cast, [];
    Eq "icmp.eq" Compare, [SameSign];
    Ne "icmp.ne" Compare, [SameSign];
    Ugt "icmp.ugt" Compare, [SameSign];
    Uge "icmp.uge" Compare, [SameSign];
    Ult "icmp.ult" Compare, [SameSign];
    Ule "icmp.ule" Compare, [SameSign];
    Sgt "icmp.sgt" Compare, [SameSign];
    Sge "icmp.sge" Compare, [SameSign];
    Slt "icmp.slt" Compare, [SameSign];
    Sle "icmp.sle" Compare, [SameSign];
    Select "select" Select, [];
    Abs "llvm.abs" CallWithSwitch, [];
    SMax "llvm.smax" Call(2), [];
    SMin "llvm.smin" Call(2), [];
    UMax "llvm.umax" Call(2), [];
    UMin "llvm.umin" Call(2), [];
    SCmp "llvm.scmp" CallThreeWay, [];
    UCmp "llvm.ucmp" CallThreeWay, [];
    BitReverse "llvm.bitreverse" Call(1), [];
    ByteSwap "llvm.bswap" Call(1), [];
    CountOnes "llvm.ctpop" Call(1), [];
    LeadingZeros "llvm.ctlz" CallWithSwitch, [];
    TrailingZeros "llvm.cttz" CallWithSwitch, [];
    FunnelLeft "llvm.fshl" Call(3), [];
    FunnelRight "llvm.fshr" Call(3), [];
    CarrylessMul "llvm.clmul" Call(2), [];
    SAddOverflow "llvm.sadd.with.overflow" CallWithOverflow, [];
    UAddOverflow "llvm.uadd.with.overflow" CallWithOverflow, [];
    SSubOverflow "llvm.ssub.with.overflow" CallWithOverflow, [];
    USubOverflow "llvm.usub.with.overflow" CallWithOverflow, [];
    SMulOverflow "llvm.smul.with.overflow" CallWithOverflow, [];
    UMulOverflow "llvm.umul.with.overflow" CallWithOverflow, [];
    SAddSat "llvm.sadd.sat" Call(2), [];
    UAddSat "llvm.uadd.sat" Call(2), [];
    SSubSat "llvm.ssub.sat" Call(2), [];
    USubSat "llvm.usub.sat" Call(2), [];
    SShlSat "llvm.sshl.sat" Call(2), [];
    UShlSat "llvm.ushl.sat" Call(2), [];
    SMulFix "llvm.smul.fix" CallWithScale, [];
    UMulFix "llvm.umul.fix" CallWithScale, [];
    SMulFixSat "llvm.smul.fix.sat" CallWithScale, [];
    UMulFixSat "llvm.umul.fix.sat" CallWithScale, [];
    SDivFix "llvm.sdiv.fix" CallWithScale, [];
    UDivFix "llvm.udiv.fix" CallWithScale, [];
    SDivFixSat "llvm.sdiv.fix.sat" CallWithScale, [];
    UDivFixSat "llvm.udiv.fix.sat" CallWithScale, [];
    Expect "llvm.expect" Call(2), [];
    ExpectWithProbability "llvm.expect.with.probability" Call(2), [];
    Assume "llvm.assume" CallVoid, [];
    FAdd "fadd" FloatBinary, [];
    FSub "fsub" FloatBinary, [];
    FMul "fmul" FloatBinary, [];
    FDiv "fdiv" FloatBinary, [];
    FRem "frem" FloatBinary, [];
    FNeg "fneg" FloatUnary, [];
    FFalse "fcmp.false" FloatCompare, [];
    FOeq "fcmp.oeq" FloatCompare, [];
    FOgt "fcmp.ogt" FloatCompare, [];
    FOge "fcmp.oge" FloatCompare, [];
    FOlt "fcmp.olt" FloatCompare, [];
    FOle "fcmp.ole" FloatCompare, [];
    FOne "fcmp.one" FloatCompare, [];
    FOrd "fcmp.ord" FloatCompare, [];
    FUeq "fcmp.ueq" FloatCompare, [];
    FUgt "fcmp.ugt" FloatCompare, [];
    FUge "fcmp.uge" FloatCompare, [];
    FUlt "fcmp.ult" FloatCompare, [];
    FUle "fcmp.ule" FloatCompare, [];
    FUne "fcmp.une" FloatCompare, [];
    FUno "fcmp.uno" FloatCompare, [];
    FTrue "fcmp.true" FloatCompare, [];
    FPTrunc "fptrunc" FloatCast, [];
    FPExt "fpext" FloatCast, [];
    FPToUI "fptoui" CastToInteger, [];
    FPToSI "fptosi" CastToInteger, [];
    UIToFP "uitofp" CastToFloat, [Nneg];
    SIToFP "sitofp" CastToFloat, [];
    FPToUISat "llvm.fptoui.sat" CallToInteger, [];
    FPToSISat "llvm.fptosi.sat" CallToInteger, [];
    LRound "llvm.lround" CallToInteger, [];
    LLRound "llvm.llround" CallToInteger, [];
    LRint "llvm.lrint" CallToInteger, [];
    LLRint "llvm.llrint" CallToInteger, [];
    FAbs "llvm.fabs" FloatCall(1), [];
    Sqrt "llvm.sqrt" FloatCall(1), [];
    Canonicalize "llvm.canonicalize" FloatCall(1), [];
    Floor "llvm.floor" FloatCall(1), [];
    Ceil "llvm.ceil" FloatCall(1), [];
    FTrunc "llvm.trunc" FloatCall(1), [];
    Round "llvm.round" FloatCall(1), [];
    RoundEven "llvm.roundeven" FloatCall(1), [];
    Rint "llvm.rint" FloatCall(1), [];
    NearbyInt "llvm.nearbyint" FloatCall(1), [];
    CopySign "llvm.copysign" FloatCall(2), [];
    MinNum "llvm.minnum" FloatCall(2), [];
    MaxNum "llvm.maxnum" FloatCall(2), [];
    Minimum "llvm.minimum" FloatCall(2), [];
    Maximum "llvm.maximum" FloatCall(2), [];
    MinimumNum "llvm.minimumnum" FloatCall(2), [];
    MaximumNum "llvm.maximumnum" FloatCall(2), [];
    Fma "llvm.fma" FloatCall(3), [];
    FMulAdd "llvm.fmuladd" FloatCall(3), [];
    Sin "llvm.sin" FloatCall(1), [];
    Cos "llvm.cos" FloatCall(1), [];
    Tan "llvm.tan" FloatCall(1), [];
    ASin "llvm.asin" FloatCall(1), [];
    ACos "llvm.acos" FloatCall(1), [];
    ATan "llvm.atan" FloatCall(1), [];
    SinH "llvm.sinh" FloatCall(1), [];
    CosH "llvm.cosh" FloatCall(1), [];
    TanH "llvm.tanh" FloatCall(1), [];
    Exp "llvm.exp" FloatCall(1), [];
    Exp2 "llvm.exp2" FloatCall(1), [];
    Exp10 "llvm.exp10" FloatCall(1), [];
    Log "llvm.log" FloatCall(1), [];
    Log2 "llvm.log2" FloatCall(1), [];
    Log10 "llvm.log10" FloatCall(1), [];
    ATan2 "llvm.atan2" FloatCall(2), [];
    Pow "llvm.pow" FloatCall(2), [];
    PowI "llvm.powi" CallWithExponent, [];
    LdExp "llvm.ldexp" CallWithExponent, [];
    FrExp "llvm.frexp" CallForExponent, [];
    IsClass "llvm.is.fpclass" CallWithClasses, [];
}

impl Op {
    pub fn named(name: &str) -> Option<Op> {
        Op::ALL.iter().copied().find(|op| op.name() == name)
    }

    pub fn is_intrinsic(self) -> bool {
        self.name().starts_with("llvm.")
    }

    /// The opcode and the predicate of a comparison, such as `("icmp", "eq")`.
    pub fn predicate(self) -> Option<(&'static str, &'static str)> {
        if self.is_intrinsic() {
            None
        } else {
            self.name().split_once('.')
        }
    }

    /// Whether it always takes or returns a float. `select` and `bitcast` do not.
    pub fn is_float(self) -> bool {
        use Form::*;
        matches!(
            self.form(),
            FloatBinary | FloatUnary | FloatCompare | FloatCast | CastToInteger | CastToFloat
        ) || matches!(
            self.form(),
            FloatCall(_) | CallWithExponent | CallForExponent | CallToInteger | CallWithClasses
        )
    }

    /// Whether it treats a float as a number, and not as a pattern of bits.
    pub fn is_arithmetic(self) -> bool {
        self.is_float() && !self.keeps_bits()
    }

    /// Whether it only copies a float's bits, changes its sign or tests its class.
    pub fn keeps_bits(self) -> bool {
        matches!(
            self,
            Op::FNeg | Op::FAbs | Op::CopySign | Op::IsClass | Op::Select | Op::BitCast
        )
    }

    /// Whether the LangRef leaves the exact result open, as for `llvm.sin`.
    pub fn is_uninterpreted(self) -> bool {
        use Op::*;
        matches!(
            self,
            Sin | Cos | Tan | ASin | ACos | ATan | ATan2 | SinH | CosH | TanH
        ) || matches!(self, Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Pow | PowI)
    }

    /// The flags that it may carry, including fast-math flags, if its result has type `result`.
    pub fn flags_for(self, result: &Type) -> impl Iterator<Item = Flag> + use<> {
        let is_fast = match self.form() {
            Form::Cast | Form::CastToFloat => false,
            form => form == Form::FloatCompare || result.takes_fast_math(),
        };
        let fast_math = if is_fast { Flags::FAST } else { Flags::NONE };
        self.flags().iter().copied().chain(fast_math.iter())
    }
}

impl Form {
    pub fn is_cast(self) -> bool {
        matches!(
            self,
            Form::Cast | Form::FloatCast | Form::CastToInteger | Form::CastToFloat
        )
    }

    /// Whether LLVM requires the last operand to be a literal.
    pub fn ends_with_literal(self) -> bool {
        matches!(
            self,
            Form::CallWithSwitch | Form::CallWithScale | Form::CallWithClasses
        )
    }
}

/// A poison-generating flag or a fast-math flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    Nuw,
    Nsw,
    Exact,
    Disjoint,
    Nneg,
    SameSign,
    Reassoc,
    Nnan,
    Ninf,
    Nsz,
    Arcp,
    Contract,
    Afn,
}

impl Flag {
    /// In the order that LLVM prints them.
    pub const ALL: [Flag; 13] = {
        use Flag::*;
        [
            Nuw, Nsw, Exact, Disjoint, Nneg, SameSign, Reassoc, Nnan, Ninf, Nsz, Arcp, Contract,
            Afn,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Flag::Nuw => "nuw",
            Flag::Nsw => "nsw",
            Flag::Exact => "exact",
            Flag::Disjoint => "disjoint",
            Flag::Nneg => "nneg",
            Flag::SameSign => "samesign",
            Flag::Reassoc => "reassoc",
            Flag::Nnan => "nnan",
            Flag::Ninf => "ninf",
            Flag::Nsz => "nsz",
            Flag::Arcp => "arcp",
            Flag::Contract => "contract",
            Flag::Afn => "afn",
        }
    }
}

/// A set of [`Flag`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const FAST: Flags = Flags(0x7F << Flag::Reassoc as u16);

    /// The fast-math flags in the set that allow rewrites, and so have no exact meaning.
    pub fn rewrite_flags(self) -> Flags {
        self.iter()
            .filter(|flag| {
                matches!(
                    flag,
                    Flag::Reassoc | Flag::Arcp | Flag::Contract | Flag::Afn
                )
            })
            .collect()
    }

    pub fn includes(self, subset: Flags) -> bool {
        self.0 & subset.0 == subset.0
    }

    pub fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u16 != 0
    }

    pub fn toggled(self, flag: Flag) -> Flags {
        Flags(self.0 ^ 1 << flag as u16)
    }

    pub fn iter(self) -> impl Iterator<Item = Flag> {
        Flag::ALL.into_iter().filter(move |flag| self.has(*flag))
    }
}

impl FromIterator<Flag> for Flags {
    fn from_iter<I: IntoIterator<Item = Flag>>(flags: I) -> Flags {
        Flags(
            flags
                .into_iter()
                .fold(0, |bits, flag| bits | 1 << flag as u16),
        )
    }
}
