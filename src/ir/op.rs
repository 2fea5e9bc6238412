//! The scalar operations and their flags: names and shapes, not meanings.

/// How an operation is written and typed. `W` is the width of its first operand.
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
}

macro_rules! operations {
    ($($variant:ident $name:literal $form:expr, [$($flag:ident)*];)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $($variant),* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$variant),*];

            /// As written in IR, with a dot before a predicate. `encodings/` uses the same names.
            pub fn name(self) -> &'static str {
                match self { $(Op::$variant => $name),* }
            }

            pub fn form(self) -> Form {
                use Form::*;
                match self { $(Op::$variant => $form),* }
            }

            /// The flags that it may carry.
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
}

impl Op {
    pub fn named(name: &str) -> Option<Op> {
        Op::ALL.iter().copied().find(|op| op.name() == name)
    }

    pub fn is_intrinsic(self) -> bool {
        !matches!(self.form(), Form::Binary | Form::Compare | Form::Cast | Form::Select)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    Nuw,
    Nsw,
    Exact,
    Disjoint,
    Nneg,
    SameSign,
}

impl Flag {
    /// In the order that LLVM prints them.
    pub const ALL: [Flag; 6] = [Flag::Nuw, Flag::Nsw, Flag::Exact, Flag::Disjoint, Flag::Nneg, Flag::SameSign];

    pub fn name(self) -> &'static str {
        match self {
            Flag::Nuw => "nuw",
            Flag::Nsw => "nsw",
            Flag::Exact => "exact",
            Flag::Disjoint => "disjoint",
            Flag::Nneg => "nneg",
            Flag::SameSign => "samesign",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(u16);

impl Flags {
    pub const NONE: Flags = Flags(0);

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
        Flags(flags.into_iter().fold(0, |bits, flag| bits | 1 << flag as u16))
    }
}
