//! Attributes and metadata, with one module for each attribute or family.
//!
//! An attribute is encoded in one or more of three manners:
//!
//! 1. **Exactly.** A violation is undefined behaviour or poison, in both functions.
//! 2. **As a claim.** If the encoding cannot show a violation, the source's attribute is ignored.
//!    If only the target has the attribute, a proof is blocked wherever the target might violate
//!    it.
//! 3. **By comparison.** If both functions have the attribute and a callee or the caller might
//!    violate it, the target may give them that opportunity only where the source does. See
//!    `possible_violations` and `access_claims`.
//!
//! | Module | Attributes | Hooked in at |
//! |---|---|---|
//! | `noundef` | `noundef`, `range`, `nofpclass` | `apply` |
//! | `dereferenceable` | `dereferenceable`, `align`, `nonnull` | `apply`, entry, `free`, call |
//! | `byval` | `byval` | entry, access |
//! | `writable` | `writable` | `apply`, entry |
//! | `returned` | `returned` | `ret`, call |
//! | `captures` | `captures` | use, escape, call |
//! | `noalias` | `noalias` | access, call, `ret`, exit |
//! | `readonly` | `readonly`, `writeonly`, `readnone` | access, load, copy, call |
//! | `memory_effects` | `memory(...)` | access, load, copy, allocation, call |
//! | `initializes` | `initializes` | entry, load, copy, call, exit |
//! | `nofree` | `nofree` | `free`, call |
//! | `dead_on_exit` | `dead_on_return`, `dead_on_unwind` | entry, exit |
//! | `termination` | `nounwind`, `willreturn`, `noreturn` | `ret`, `resume`, trap, call |
//! | `inherited` | `nosync`, `norecurse` and the like | call |
//! | `tail` | `tail` | call, memory intrinsic |
//! | `tbaa` | `!tbaa`, `!tbaa.struct` | access, copy, fill |
//! | `scopes` | `!alias.scope`, `!noalias` | access, exit |
//! | `invariant_load` | `!invariant.load` | access |
//! | `parallel_accesses` | `llvm.loop.parallel_accesses` | exit |
//! | `introduced_stores` | none: the right to store to shared memory | access |
//!
//! To add an attribute, first follow "Adding an attribute" in `ir/mod.rs`. Then write a module here
//! that names its LangRef section, says what it means, and says how it is encoded. Call that module
//! from `memory_hooks` (accesses, uses, escapes), `call_hooks` (calls) or `function_hooks` (entry,
//! `ret`, exit, and `apply` for attributes of a value), and add a row above. If a callee could
//! violate a new parameter attribute, also add its flag to the `Usage` masks in `call_hooks.rs`, in
//! `may_violate_claim` and `pass_arguments`. They list the flags by name, and miss any other.

mod access_claims;
mod access_log;
mod byval;
mod call_hooks;
mod captures;
mod dead_on_exit;
mod dereferenceable;
mod function_hooks;
mod inherited;
mod initializes;
mod introduced_stores;
mod invariant_load;
mod memory_effects;
mod memory_hooks;
mod noalias;
pub mod nofree;
pub mod noundef;
mod overlaps;
mod parallel_accesses;
mod possible_violations;
mod readonly;
pub mod returned;
mod scopes;
pub mod tail;
mod tbaa;
pub mod termination;
mod writable;

pub use function_hooks::{Observers, apply, apply_without_memory};
pub use noalias::Owner;
pub use possible_violations::PossibleViolation;

use super::memory::Pointer;
use crate::ir::{FnAttributes, Function, PointerAttributes, Usage};
use crate::solver::terms::{Term, Terms};
use access_claims::ClaimedAccess;
use access_log::AccessLog;

/// A pointer parameter of the function that is being encoded.
#[derive(Clone, Copy)]
struct Parameter<'a> {
    /// The tag of the pointers that are based on this parameter, or 0 if no attribute needs one.
    tag: u32,
    pointer: Pointer,
    attributes: &'a PointerAttributes,
    /// The attributes of the same parameter in the source. While the source is encoded, they equal
    /// `attributes`.
    src_attributes: &'a PointerAttributes,
}

impl Parameter<'_> {
    fn has(&self, usage: Usage) -> bool {
        self.attributes.usage.contains(usage)
    }

    /// The attributes, such as `readonly` and `captures`, that the target has on this parameter and
    /// the source lacks.
    fn added_usage(&self) -> Usage {
        self.attributes.usage - self.src_attributes.usage
    }
}

/// A pointer that a call passes to its callee.
#[derive(Clone, Copy)]
pub struct PassedPointer {
    /// The index of the argument that contains it.
    pub argument: usize,
    pub pointer: Pointer,
}

/// The state that is needed to check the attributes of the function that is being encoded.
pub struct Checks<'a> {
    parameters: Vec<Parameter<'a>>,
    /// The function attributes that the target has and the source lacks, other than `nobuiltin` and
    /// `convergent`, which claim nothing. It is empty while the source is encoded.
    added_fn_attributes: FnAttributes,
    /// Whether an alias scope is declared inside a loop, so that it separates only the accesses of
    /// one iteration. The source's scopes are then ignored.
    renews_scopes: bool,
    /// Whether some call has `!alias.scope` or `!noalias` metadata. A callee's accesses are not
    /// encoded, so the target's scopes must then be justified by the source's.
    has_scoped_call: bool,
    /// Whether some callee may write memory. `noalias::claim` then makes the source justify the
    /// target's reads through a `noalias` parameter.
    has_writing_call: bool,
    log: AccessLog,
    callee_uses: Vec<noalias::CalleeUse>,
    facts: AttributeFacts,
}

/// What the attributes of one function leave to be compared with the other function, once both are
/// encoded.
#[derive(Clone, Default)]
pub struct AttributeFacts {
    /// The situations in which an attribute may be violated unseen. The target may get into one
    /// only where the source does.
    pub possible_violations: Vec<PossibleViolation>,
    /// The `noalias` parameter through which the function writes the probed byte. The source's
    /// hides that byte from callees that lack the parameter. The target's is not used.
    pub owner: Option<Owner>,
    /// The function's loads and stores. `unjustified_claims` requires each claim of a target
    /// access, such as its `!tbaa` tag, to be made by a source access of the same byte.
    accesses: Vec<ClaimedAccess>,
    /// A bit mask of the tags of the `noalias` parameters, by which `unjustified_claims` tells
    /// whether two accesses go through the same one.
    noalias_tags: u64,
}

impl<'a> Checks<'a> {
    pub fn new(function: &Function, source: &Function) -> Checks<'a> {
        Checks {
            parameters: Vec::new(),
            added_fn_attributes: function.fn_attributes
                - source.fn_attributes
                - FnAttributes::RESTRICTIONS,
            renews_scopes: function.renews_scopes(),
            has_scoped_call: scopes::first_scoped_call(function).is_some(),
            has_writing_call: function.calls().any(|(_, call)| {
                !call
                    .linked()
                    .facts
                    .fn_attributes
                    .contains(FnAttributes::WRITES_NOTHING)
            }),
            log: AccessLog::default(),
            callee_uses: Vec::new(),
            facts: AttributeFacts::default(),
        }
    }

    pub fn finish(self) -> AttributeFacts {
        self.facts
    }

    /// The condition that `pointer` is based on a parameter that satisfies `predicate`.
    fn is_based_on(
        &self,
        terms: &mut Terms,
        pointer: Pointer,
        predicate: impl Fn(&Parameter<'a>) -> bool,
    ) -> Term {
        let cases: Vec<Term> = self
            .parameters
            .iter()
            .filter(|parameter| parameter.tag != 0 && predicate(parameter))
            .map(|parameter| pointer.has_tag(terms, parameter.tag))
            .collect();
        terms.any(&cases)
    }
}
