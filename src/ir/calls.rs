//! Calls and the other observable events: inline assembly, and atomic and volatile accesses.

use super::{Aliasing, Attributes, Builtin, Flags, FnAttributes, Range, Usage, ValueId};
use std::{collections::BTreeSet, sync::Arc};

/// A `call` or an `invoke`, or an access that is treated as one. An intrinsic that rungs models is
/// not a `Call`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub form: CallForm,
    /// The arguments, followed by the callee if the form is [`CallForm::Function`].
    pub operands: Vec<ValueId>,
    pub site: Box<CallSite>,
    pub fn_attributes: FnAttributes,
    pub flags: Flags,
    /// Set by `frontend::link`.
    pub callee: Option<Arc<Callee>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CallForm {
    /// A direct or indirect call. `written` is the type as the instruction spells it, and
    /// `signature` is the function type with named structs expanded.
    Function {
        written: String,
        signature: String,
        /// For a variadic type, how many parameters come before the `...`.
        fixed: Option<usize>,
        convention: u32,
    },
    /// Inline assembly. `text` is what stands in the place of the callee.
    Assembly { written: String, text: String },
    /// An operation of which only the attributes are known.
    Builtin(Builtin),
    /// An atomic or volatile access, or a fence. `words` holds the text around its operands,
    /// without the alignment. It identifies the event and is printed, and the other fields say what
    /// it means.
    Access {
        words: Vec<String>,
        kind: AccessKind,
        opcode: AccessOpcode,
        qualifiers: AccessQualifiers,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    VolatileLoad,
    VolatileStore,
    /// An access or fence at which another thread may read and write any memory that it can reach.
    Synchronising,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessOpcode {
    Load,
    Store,
    AtomicRmw,
    CmpXchg,
    Fence,
}

impl AccessOpcode {
    pub fn name(self) -> &'static str {
        match self {
            AccessOpcode::Load => "load",
            AccessOpcode::Store => "store",
            AccessOpcode::AtomicRmw => "atomicrmw",
            AccessOpcode::CmpXchg => "cmpxchg",
            AccessOpcode::Fence => "fence",
        }
    }
}

/// The volatility, the ordering and the scope of a [`CallForm::Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccessQualifiers {
    pub is_volatile: bool,
    /// For a `cmpxchg`, the ordering on success.
    pub ordering: Ordering,
    pub failure_ordering: Ordering,
    /// `cmpxchg weak`.
    pub is_weak: bool,
    /// The operation of an `atomicrmw`, as it is written.
    pub update: Option<&'static str>,
    /// It has a `syncscope`, and so may not synchronise with every thread.
    pub has_scope: bool,
}

bitflags::bitflags! {
    /// An atomic ordering, as the guarantees that it gives. A stronger one has more.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Ordering: u8 {
        const UNORDERED = 1;
        const MONOTONIC = 0b11;
        const ACQUIRE = 0b111;
        const RELEASE = 0b1011;
        const ACQ_REL = 0b1111;
        const SEQ_CST = 0b11111;
    }
}

impl Ordering {
    pub const NAMED: [(Ordering, &str); 6] = [
        (Ordering::UNORDERED, "unordered"),
        (Ordering::MONOTONIC, "monotonic"),
        (Ordering::ACQUIRE, "acquire"),
        (Ordering::RELEASE, "release"),
        (Ordering::ACQ_REL, "acq_rel"),
        (Ordering::SEQ_CST, "seq_cst"),
    ];

    /// Empty for an access that is not atomic.
    pub fn name(self) -> &'static str {
        let named = Ordering::NAMED
            .iter()
            .find(|(ordering, _)| *ordering == self);
        named.map_or("", |(_, name)| name)
    }
}

impl AccessQualifiers {
    /// The operations of `atomicrmw`.
    pub const UPDATES: [&str; 21] = [
        "xchg",
        "add",
        "sub",
        "and",
        "nand",
        "or",
        "xor",
        "max",
        "min",
        "umax",
        "umin",
        "fadd",
        "fsub",
        "fmax",
        "fmin",
        "fmaximum",
        "fminimum",
        "uinc_wrap",
        "udec_wrap",
        "usub_cond",
        "usub_sat",
    ];

    /// Whether it has an ordering that is stronger than `monotonic`.
    pub fn is_ordered(self) -> bool {
        !Ordering::MONOTONIC.contains(self.ordering | self.failure_ordering)
    }
}

/// The attributes and metadata on one call of a function or of an intrinsic.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallSite {
    /// The attributes of each argument.
    pub arguments: Vec<Attributes>,
    pub result: Attributes,
    /// `!range` metadata: the result lies in one of these. Empty when there is none.
    pub ranges: Vec<Range>,
    /// The last operand of `llvm.expect.with.probability`, as printed.
    pub probability: Option<String>,
    /// The arguments of an intrinsic that are strings of metadata, each with its position among
    /// all.
    pub metadata: Vec<(usize, String)>,
    /// `!callees`: the names of the functions that an indirect call may call. Empty when there is
    /// none.
    pub callees: Vec<String>,
    /// `tail` or `musttail`, on a call that can access memory.
    pub is_tail: bool,
    pub aliasing: Option<Arc<Aliasing>>,
    /// For an intrinsic, the function attributes on the call that may be false of it.
    pub fn_attributes: FnAttributes,
    /// `allockind`, `allocsize` and the other attributes that describe an allocator.
    pub allocator: BTreeSet<String>,
}

/// What all the calls of one callee have in common, in both functions of a pair.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Callee {
    /// Its position among the pair's callees, counted from 1.
    pub number: u32,
    pub name: String,
    /// The name that the user knows it by, which differs for a part of a library function.
    pub written_name: String,
    /// What the callee is known to do, going by the source.
    pub facts: CallAttributes,
    /// The source's calls of it differ in their attributes, and `facts` has only the common ones.
    pub has_mixed_attributes: bool,
    /// It is called through a pointer, which is the call's last operand.
    pub is_indirect: bool,
    /// LLVM may know more about it than rungs does, so no counterexample may depend on what it
    /// does.
    pub is_known_to_llvm: bool,
    /// Linking has a meaning for it, and has left it out since both functions call it alike.
    pub is_deferred: bool,
    /// One of the modules has a body for it, so it may do less than its attributes allow.
    pub has_body: bool,
    /// Two calls with the same arguments and memory may behave differently, for example because the
    /// callee is nondeterministic or `convergent`.
    pub may_vary: bool,
}

/// The attributes that describe what a callee does, as opposed to the values that it takes and
/// returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallAttributes {
    pub fn_attributes: FnAttributes,
    /// The usage of each argument.
    pub usages: Vec<Usage>,
    /// Each range of an `initializes` attribute, with the position of its argument.
    pub initializes: Vec<(usize, std::ops::Range<i64>)>,
    /// The position of the `returned` argument.
    pub returns: Option<usize>,
    /// The result is `noalias`.
    pub is_fresh: bool,
    pub aliasing: Option<Arc<Aliasing>>,
}

impl Call {
    /// A call without attributes, all of whose operands are arguments.
    pub fn bare(form: CallForm, operands: Vec<ValueId>) -> Call {
        Call {
            form,
            site: CallSite::bare(operands.len()),
            operands,
            fn_attributes: FnAttributes::empty(),
            flags: Flags::NONE,
            callee: None,
        }
    }

    pub fn is_volatile_store(&self) -> bool {
        matches!(
            self.form,
            CallForm::Access {
                kind: AccessKind::VolatileStore,
                ..
            }
        )
    }

    pub fn arguments(&self) -> &[ValueId] {
        &self.operands[..self.site.arguments.len()]
    }

    /// The operands in which two calls of one [`Callee`] can differ: the arguments, and the
    /// function pointer of an indirect call.
    pub fn compared(&self) -> &[ValueId] {
        if self.linked().is_indirect {
            &self.operands
        } else {
            self.arguments()
        }
    }

    /// The callee. Panics if the pair has not been linked.
    pub fn linked(&self) -> &Arc<Callee> {
        self.callee
            .as_ref()
            .expect("a pair is linked before a rung sees it")
    }
}

impl CallSite {
    /// A site with no attributes.
    pub fn bare(operands: usize) -> Box<CallSite> {
        Box::new(CallSite {
            arguments: vec![Attributes::default(); operands],
            ..CallSite::default()
        })
    }
}

impl Callee {
    /// Whether its calls are read-only calls: they write nothing, and their result and termination
    /// depend only on their arguments and on memory.
    pub fn is_read_only(&self) -> bool {
        self.facts
            .fn_attributes
            .contains(FnAttributes::WRITES_NOTHING)
            && !self.may_vary
    }

    /// Whether a call may synchronise with other threads, and so order a store or make it visible
    /// to them.
    pub fn is_barrier(&self) -> bool {
        let fn_attributes = self.facts.fn_attributes;
        !self.is_read_only()
            && !fn_attributes.contains(FnAttributes::NOSYNC)
            && !fn_attributes.contains(FnAttributes::READS_NO_OTHER | FnAttributes::WRITES_NO_OTHER)
    }

    /// Whether it may write memory that it may not read. The contents of that memory after the call
    /// then depend on more than the callee has read, since it may leave bytes unchanged.
    pub fn writes_without_reading(&self) -> bool {
        let is_write_only = |unread: FnAttributes, unwritten: FnAttributes| {
            self.facts.fn_attributes & (unread | unwritten) == unread
        };
        is_write_only(FnAttributes::READS_NO_OTHER, FnAttributes::WRITES_NO_OTHER)
            || is_write_only(FnAttributes::READS_NO_ERRNO, FnAttributes::WRITES_NO_ERRNO)
            || self
                .facts
                .usages
                .iter()
                .any(|usage| *usage & (Usage::NO_READ | Usage::NO_WRITE) == Usage::NO_READ)
    }
}

impl CallAttributes {
    pub fn aliasing(&self) -> &Aliasing {
        self.aliasing.as_deref().unwrap_or(Aliasing::NONE)
    }

    /// The ranges of the caller's memory that the callee initialises through argument `at`. There
    /// are none for `byval`, since the callee writes only its copy.
    pub fn initialised_through(
        &self,
        at: usize,
    ) -> impl Iterator<Item = &std::ops::Range<i64>> + Clone {
        self.initializes
            .iter()
            .filter(move |(argument, _)| {
                *argument == at && !self.usages[at].contains(Usage::NO_WRITE)
            })
            .map(|(_, range)| range)
    }

    /// Whether there is no attribute. Alias metadata does not count.
    pub fn is_empty(&self) -> bool {
        self.fn_attributes.is_empty()
            && self.usages.iter().all(Usage::is_empty)
            && self.initializes.is_empty()
            && self.returns.is_none()
            && !self.is_fresh
    }
}
