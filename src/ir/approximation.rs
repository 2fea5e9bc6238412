//! Records where a check is not exact, and which verdict that rules out.

/// A construct that a check could not model exactly.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Approximation {
    pub kind: ApproximationKind,
    pub direction: Direction,
    /// The instruction or the attribute at which it arises.
    pub place: String,
}

/// The verdict that an approximation rules out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Direction {
    /// A claim of the target is not checked, so there is no proof.
    BlocksProof,
    /// A fact that the source states is not used, so a counterexample may be spurious.
    BlocksRefutation,
}

/// What is approximated. [`Self::subject`] describes each variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ApproximationKind {
    Attribute,
    CalleeAttribute,
    AllocatorAttribute,
    FloatAttribute,
    TypeTag,
    Scope,
    InvariantLoad,
    InvariantGroup,
    InRange,
    StackRestore,
    VectorLength,
    RelativeTable,
    IsConstant,
    ParallelLoop,
    Convergence,
    IntroducedStore,
    Noalias,
    Tail,
    Lifetime,
    Provenance,
    /// Only one of the modules has a local symbol, or they give it different sizes.
    LocalSymbol,
    /// The values of a global variable with local linkage, whose address is passed around.
    LocalVariable,
    /// The source calls a function whose body the target's compiler may have seen.
    UnseenCallee,
}

impl ApproximationKind {
    /// A noun phrase for messages.
    pub fn subject(self) -> &'static str {
        match self {
            ApproximationKind::Attribute => "an attribute",
            ApproximationKind::CalleeAttribute => "an attribute of a callee",
            ApproximationKind::AllocatorAttribute => "an attribute that describes an allocator",
            ApproximationKind::FloatAttribute => "a function attribute about floats",
            ApproximationKind::TypeTag => "the `!tbaa` metadata",
            ApproximationKind::Scope => "the `!alias.scope` and `!noalias` metadata",
            ApproximationKind::InvariantLoad => "the claim that the memory never changes",
            ApproximationKind::InvariantGroup => "`!invariant.group`",
            ApproximationKind::InRange => "`inrange`",
            ApproximationKind::StackRestore => "which objects `llvm.stackrestore` frees",
            ApproximationKind::VectorLength => "the length of this `vp` intrinsic",
            ApproximationKind::RelativeTable => "which entry of a relative table it reads",
            ApproximationKind::IsConstant => "which values LLVM can find to be constant",
            ApproximationKind::ParallelLoop => "`llvm.loop.parallel_accesses`",
            ApproximationKind::Convergence => {
                "the set of threads that make a `convergent` call together"
            }
            ApproximationKind::IntroducedStore => {
                "the right to store to memory that other threads can reach"
            }
            ApproximationKind::Noalias => "`noalias` on a parameter",
            ApproximationKind::Tail => "the `tail` marker",
            ApproximationKind::Lifetime => "the size or the lifetime of an allocation",
            ApproximationKind::Provenance => "the provenance that `ptrtoint` exposes",
            ApproximationKind::LocalSymbol => "a local symbol that the two modules do not share",
            ApproximationKind::LocalVariable => "the values that this local variable can have",
            ApproximationKind::UnseenCallee => {
                "the body of a callee that an optimising build may inline"
            }
        }
    }
}
