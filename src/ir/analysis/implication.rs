//! The order on attributes and metadata: when does one set of them imply another?
//!
//! Whatever the target states and the source does not imply is a *claim*, which must be proved. So
//! an answer of `true` here must be sound, while `false` only leaves more to prove.
//!
//! - [`Implies::implies`] is the order itself.
//! - `beyond` gives the part of one set that another does not state.
//! - `consequences` gives what follows from a set without being written in it.
//!
//! A field that is not compared would count as implied. So the weaker side is taken apart by a
//! pattern without `..`, and a new field does not compile until it has a place in the order.

use crate::ir::{
    Aliasing, Attributes, Block, CallAttributes, CallSite, Definition, FnAttributes, Global,
    MemoryOp, PointerAttributes, TypeTag, Usage,
};

pub trait Implies {
    /// Whether `weaker` states nothing that `self` does not. If so, the target may have `weaker`
    /// where the source has `self`.
    fn implies(&self, weaker: &Self) -> bool;
}

impl Implies for Attributes {
    fn implies(&self, weaker: &Attributes) -> bool {
        self.implies_usage_of(weaker) && self.implies_value_of(weaker)
    }
}

impl Attributes {
    /// The half of [`Implies::implies`] that is about what the value is: `noundef`, `range`,
    /// `nofpclass`, `nonnull`, `align` and the two kinds of `dereferenceable`.
    fn implies_value_of(&self, weaker: &Attributes) -> bool {
        // The fields that are ignored here belong to `implies_usage_of`.
        let Attributes {
            noundef,
            range,
            nofpclass,
            pointer: weaker_pointer,
            returned: _,
            abi: _,
        } = weaker;
        let PointerAttributes {
            nonnull,
            align,
            dereferenceable,
            dereferenceable_or_null,
            writable: _,
            usage: _,
            initializes: _,
            pointee: _,
            allocator: _,
        } = weaker_pointer;
        let pointer = &self.pointer;
        (self.noundef || !noundef)
            && (range.is_none() || self.range == *range)
            && self.nofpclass & nofpclass == *nofpclass
            && (pointer.nonnull || !nonnull)
            && pointer.align.max(1) >= *align
            && pointer.dereferenceable >= *dereferenceable
            && pointer.dereferenceable_unless_null() >= *dereferenceable_or_null
    }

    /// The half of [`Implies::implies`] that is about how the value is passed and used.
    pub fn implies_usage_of(&self, weaker: &Attributes) -> bool {
        let Attributes {
            returned,
            pointer: weaker_pointer,
            // `is_passed_like` compares this.
            abi: _,
            // These belong to `implies_value_of`.
            noundef: _,
            range: _,
            nofpclass: _,
        } = weaker;
        let PointerAttributes {
            usage,
            writable,
            initializes,
            // `is_passed_like` compares this.
            pointee: _,
            // `allocalign` and `allocptr` are no part of this order.
            allocator: _,
            // These belong to `implies_value_of`.
            nonnull: _,
            align: _,
            dereferenceable: _,
            dereferenceable_or_null: _,
        } = weaker_pointer;
        let pointer = &self.pointer;
        self.is_passed_like(weaker)
            && pointer.usage.contains(*usage)
            && (self.returned || !returned)
            && (pointer.writable || !writable)
            && (initializes.is_empty() || pointer.initializes == *initializes)
    }

    /// Whether the ABI attributes are equal, and with `byval` or `sret` the alignment too.
    pub fn is_passed_like(&self, second: &Attributes) -> bool {
        self.abi_key() == second.abi_key()
            && (self.pointer.pointee.is_none() || self.pointer.align == second.pointer.align)
    }
}

/// Whether `writable` in `stronger` implies that in `weaker`. Each list describes one value, as
/// [`attributes_at`](crate::ir::Function::attributes_at) gives it. The attribute applies to the bytes that are `dereferenceable`, and
/// a call and its callee may each state one of the two attributes.
pub fn implies_writable(stronger: &[&Attributes], weaker: &[&Attributes]) -> bool {
    Attributes::writable_bytes(stronger) >= Attributes::writable_bytes(weaker)
}

impl Attributes {
    /// How many bytes `all` together make `writable`, or `None` if none has that attribute.
    pub fn writable_bytes(all: &[&Attributes]) -> Option<u64> {
        let pointers = all.iter().map(|attributes| &attributes.pointer);
        if pointers.clone().any(|pointer| pointer.writable) {
            pointers.map(|pointer| pointer.dereferenceable).max()
        } else {
            None
        }
    }
}

impl Usage {
    /// What follows for a parameter with this usage, in a function with `fn_attributes`. `noalias`
    /// and `dead_on_*` constrain only memory that is written.
    pub fn consequences(self, fn_attributes: FnAttributes) -> Usage {
        let mut implied = Usage::empty();
        if fn_attributes.contains(FnAttributes::WRITES_NOTHING)
            || self.contains(Usage::NO_READ | Usage::NO_WRITE)
        {
            implied |= Usage::NOALIAS;
        }
        if self.contains(Usage::NO_WRITE) {
            implied |= Usage::DEAD_ON_RETURN | Usage::DEAD_ON_UNWIND;
        }
        if fn_attributes.contains(FnAttributes::NOUNWIND) {
            implied |= Usage::DEAD_ON_UNWIND;
        }
        implied
    }
}

impl Implies for FnAttributes {
    /// `nobuiltin` must be equal, since it decides whether a call means a library function.
    /// `convergent` is left to the caller: see [`FnAttributes::restrictions_dropped_by`].
    fn implies(&self, weaker: &FnAttributes) -> bool {
        weaker.beyond(*self).is_empty() && !(*self ^ *weaker).contains(FnAttributes::NOBUILTIN)
    }
}

impl FnAttributes {
    /// The attributes that `known` lacks. To add a [restriction](Self::RESTRICTIONS) claims
    /// nothing.
    pub fn beyond(self, known: FnAttributes) -> FnAttributes {
        self - known - FnAttributes::RESTRICTIONS
    }

    /// The [restrictions](Self::RESTRICTIONS) that this has and `target` lacks. Each is a claim.
    pub fn restrictions_dropped_by(self, target: FnAttributes) -> FnAttributes {
        (self - target) & FnAttributes::RESTRICTIONS
    }

    /// What follows, in one step, from these attributes on a definition whose body is also shown to
    /// satisfy `proved`.
    pub fn consequences(self, proved: FnAttributes) -> FnAttributes {
        let mut implied = FnAttributes::empty();
        if (self | proved).contains(FnAttributes::WRITES_NOTHING) {
            implied |= FnAttributes::NOFREE;
            if self.contains(FnAttributes::MUSTPROGRESS) {
                implied |= FnAttributes::WILLRETURN;
            }
        }
        if self.contains(FnAttributes::WILLRETURN) {
            implied |= FnAttributes::MUSTPROGRESS;
        }
        implied
    }

    /// What follows, in one step, from these attributes on a call.
    pub fn consequences_for_call(self) -> FnAttributes {
        let mut implied = self.consequences(FnAttributes::empty());
        if self.contains(FnAttributes::MEMORY) && !self.contains(FnAttributes::CONVERGENT) {
            implied |= FnAttributes::NOSYNC;
        }
        if self.contains(FnAttributes::SPECULATABLE) {
            implied |= FnAttributes::WILLRETURN | FnAttributes::NOUNWIND;
        }
        implied
    }
}

impl Implies for CallAttributes {
    /// [`FnAttributes::CHECKED_AT_CALL`] may be added, since the rungs check those at the call. No
    /// restriction may be dropped.
    fn implies(&self, weaker: &CallAttributes) -> bool {
        let mut added = weaker.beyond(self);
        added.fn_attributes -= FnAttributes::CHECKED_AT_CALL;
        let CallAttributes {
            fn_attributes,
            usages,
            initializes,
            returns,
            is_fresh,
            // `beyond` leaves this out, and it is compared below.
            aliasing: _,
        } = added;
        fn_attributes.is_empty()
            && usages.iter().all(Usage::is_empty)
            && initializes.is_empty()
            && returns.is_none()
            && !is_fresh
            && weaker.usages.len() <= self.usages.len()
            && self.aliasing().implies(weaker.aliasing())
            && self
                .fn_attributes
                .restrictions_dropped_by(weaker.fn_attributes)
                .is_empty()
    }
}

impl CallAttributes {
    /// The attributes that `known` lacks, without alias metadata.
    pub fn beyond(&self, known: &CallAttributes) -> CallAttributes {
        let usages = self.usages.iter().zip(&known.usages);
        let initializes = self.initializes.iter().cloned();
        CallAttributes {
            fn_attributes: self.fn_attributes.beyond(known.fn_attributes),
            usages: usages.map(|(usage, known)| *usage - *known).collect(),
            initializes: initializes
                .filter(|range| !known.initializes.contains(range))
                .collect(),
            returns: self.returns.filter(|at| known.returns != Some(*at)),
            is_fresh: self.is_fresh && !known.is_fresh,
            aliasing: None,
        }
    }

    /// The attributes that both have.
    pub fn common(&self, second: &CallAttributes) -> CallAttributes {
        let usages = self.usages.iter().zip(&second.usages);
        let initializes = self.initializes.iter().cloned();
        CallAttributes {
            fn_attributes: self.fn_attributes & second.fn_attributes,
            usages: usages.map(|(first, second)| *first & *second).collect(),
            initializes: initializes
                .filter(|range| second.initializes.contains(range))
                .collect(),
            returns: self.returns.filter(|at| second.returns == Some(*at)),
            is_fresh: self.is_fresh && second.is_fresh,
            aliasing: if self.aliasing == second.aliasing {
                self.aliasing.clone()
            } else {
                None
            },
        }
    }
}

impl Implies for TypeTag {
    /// A more general tag may alias all that this one may.
    fn implies(&self, general: &TypeTag) -> bool {
        if self.is_opaque() || general.is_opaque() {
            return self == general;
        }
        let is_on_the_path = if general.is_scalar() {
            self.ancestors.contains(&general.ancestors[0])
        } else {
            self.ancestors[0] == general.ancestors[0] && self.path.contains(&general.path[0])
        };
        is_on_the_path && (self.is_constant || !general.is_constant)
    }
}

impl Implies for Aliasing {
    /// Access groups are ignored, since they state nothing without a loop that lists them.
    fn implies(&self, weaker: &Aliasing) -> bool {
        let Aliasing {
            fields,
            is_invariant,
            has_invariant_group,
            groups: _,
            // `implies_tag_of` and `implies_scopes_of` compare these.
            tag: _,
            scopes: _,
            noalias: _,
        } = weaker;
        self.implies_tag_of(weaker)
            && self.implies_scopes_of(weaker)
            && (fields.is_none() || self.fields == *fields)
            && (self.is_invariant || !is_invariant)
            && (self.has_invariant_group || !has_invariant_group)
    }
}

impl Aliasing {
    /// The part of [`Implies::implies`] that is about `!tbaa`.
    pub fn implies_tag_of(&self, weaker: &Aliasing) -> bool {
        weaker
            .tag
            .as_ref()
            .is_none_or(|general| self.tag.as_ref().is_some_and(|tag| tag.implies(general)))
    }

    /// The part of [`Implies::implies`] that is about `!alias.scope` and `!noalias`. An access
    /// states less if it is in more scopes of a domain, or in none, and if its `!noalias` lists
    /// fewer.
    pub fn implies_scopes_of(&self, weaker: &Aliasing) -> bool {
        let is_wider = |domain: u64| {
            let mut in_domain = self
                .scopes
                .iter()
                .filter(|scope| scope.domain == domain)
                .peekable();
            in_domain.peek().is_some() && in_domain.all(|scope| weaker.scopes.contains(scope))
        };
        weaker.scopes.iter().all(|scope| is_wider(scope.domain))
            && weaker
                .noalias
                .iter()
                .all(|scope| self.noalias.contains(scope))
    }
}

impl Implies for Definition {
    /// Compares the alignment, the flags, the alias metadata and the call site of two instructions
    /// of one kind.
    ///
    /// The caller must compare what needs the function around them: the attributes of the
    /// arguments, the value attributes of the result, the [`CallAttributes`], and the access
    /// groups. The flags of `getelementptr` and of `icmp` on pointers are not compared either.
    fn implies(&self, weaker: &Definition) -> bool {
        use MemoryOp::{Alloca, Load, Marker, Store};
        let op_implies = match (self.memory_op(), weaker.memory_op()) {
            // An `alloca` provides its alignment, while an access requires it.
            (
                Some(Alloca { align, .. }),
                Some(Alloca {
                    align: provided, ..
                }),
            ) => align <= provided,
            (Some(Load(access) | Store(access)), Some(Load(required) | Store(required))) => {
                access.align >= required.align
            }
            // A scope that is declared less often separates more accesses.
            (Some(Marker), _) => self.aliasing().scopes == weaker.aliasing().scopes,
            _ => true,
        };
        let bare = CallSite::default();
        let site = self.site().unwrap_or(&bare);
        let CallSite {
            fn_attributes,
            is_tail,
            ranges,
            result,
            metadata,
            callees,
            // This is compared through `Definition::aliasing`.
            aliasing: _,
            // The caller compares these.
            arguments: _,
            // A branch probability and the description of an allocator are no part of this order.
            probability: _,
            allocator: _,
        } = weaker.site().unwrap_or(&bare);
        op_implies
            && self.aliasing().implies(weaker.aliasing())
            && self.flags().includes(weaker.flags())
            && site.fn_attributes.contains(*fn_attributes)
            && (site.is_tail || !is_tail)
            && (ranges.is_empty() || site.ranges == *ranges)
            && site.result.implies_usage_of(result)
            && site.metadata == *metadata
            && (callees.is_empty() || site.callees == *callees)
    }
}

impl Implies for Block {
    /// Compares the `!llvm.loop` metadata of the terminators.
    fn implies(&self, weaker: &Block) -> bool {
        let Block {
            must_progress,
            parallel_groups,
            body: _,
            terminator: _,
        } = weaker;
        let is_listed = |group: &u32| self.parallel_groups.contains(group);
        (self.must_progress || !must_progress) && parallel_groups.iter().all(is_listed)
    }
}

impl Implies for Global {
    /// Code that relies on the alignment, size, address and thread-locality of `weaker` can use
    /// this variable instead.
    fn implies(&self, weaker: &Global) -> bool {
        self.align >= weaker.align
            && self.is_thread_local == weaker.is_thread_local
            && (self.is_sized || !weaker.is_sized)
            && (weaker.may_be_null || !self.may_be_null)
            && (weaker.may_be_merged || !self.may_be_merged)
            && (!self.text.contains(" inrange(") || self.in_ranges().eq(weaker.in_ranges()))
    }
}
