//! What a check cannot follow exactly, and which verdict that stands in the way of.

use super::{Function, ValueId, quoted};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Approximation {
    pub kind: ApproximationKind,
    pub direction: Direction,
    /// The instruction or the attribute at which it arises.
    pub place: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Direction {
    /// A claim of the target is not checked, so there is no proof.
    BlocksProof,
    /// A fact of the source is not used, so a counterexample may be a false one.
    BlocksRefutation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ApproximationKind {
    Attribute,
    CalleeAttribute,
    AllocatorAttribute,
    FloatAttribute,
    TypeTag,
    Scope,
    InvariantLoad,
    ParallelLoop,
    Convergence,
    IntroducedStore,
    Noalias,
    Tail,
    /// Undef in memory that a loop writes.
    LoopUndef,
    Lifetime,
    Provenance,
    /// Only one of the modules has a local symbol, or they give it different sizes.
    LocalSymbol,
    /// The values that a local variable can have, where its address is passed around.
    LocalVariable,
    /// The source calls a function whose body the target's compiler may have seen.
    UnseenCallee,
}

impl ApproximationKind {
    /// What is not settled, as the subject of a sentence.
    pub fn subject(self) -> &'static str {
        match self {
            ApproximationKind::Attribute => "an attribute",
            ApproximationKind::CalleeAttribute => "an attribute of a callee",
            ApproximationKind::AllocatorAttribute => "an attribute that describes an allocator",
            ApproximationKind::FloatAttribute => "a function attribute about floats",
            ApproximationKind::TypeTag => "the `!tbaa` metadata",
            ApproximationKind::Scope => "the `!alias.scope` and `!noalias` metadata",
            ApproximationKind::InvariantLoad => "the claim that the memory never changes",
            ApproximationKind::ParallelLoop => "`llvm.loop.parallel_accesses`",
            ApproximationKind::Convergence => {
                "the set of threads that make a `convergent` call together"
            }
            ApproximationKind::IntroducedStore => {
                "the right to store to memory that other threads can reach"
            }
            ApproximationKind::Noalias => "`noalias` on a parameter",
            ApproximationKind::Tail => "the `tail` marker",
            ApproximationKind::LoopUndef => {
                "what an uninitialised byte gives once a loop has written near it"
            }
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

impl Function {
    /// Names an instruction in a message.
    pub fn place_of(&self, id: ValueId) -> String {
        format!(
            "@{} has `{}`",
            quoted(&self.name),
            self.instruction_text(id)
        )
    }

    pub fn approximate(&mut self, kind: ApproximationKind, direction: Direction, place: String) {
        self.approximations.insert(Approximation {
            kind,
            direction,
            place,
        });
    }
}
