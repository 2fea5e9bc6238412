//! The memory model, as terms. This file is its whole interface: the files below it are private.
//!
//! # Terms
//!
//! - An **object** is one allocation: a global, an `alloca`, a heap allocation, or memory that the
//!   caller owns. It has a number, and a start and an end address. Object 0 is no object.
//! - A **local** object is one that the function allocates. Any other is **external**. A local is
//!   **private** if its address provably stays within the function.
//! - A **tag** says which pointer parameter a pointer is based on. It is 0 if there is none, or if
//!   no attribute depends on it.
//! - A pointer's **provenance** is its tag and the object that it may access.
//! - A **pointer** is a provenance and an address.
//! - A **byte** is eight bits and a provenance, or is undef, or is poison.
//! - Memory is a **log of changes**, such as stores, copies and calls, and a **version** is a
//!   position in the log. A load is a term that reads back through the log, down to the unknown
//!   contents on entry.
//! - A local object or a tag has **escaped** once code outside the function may know a pointer with
//!   it. A callee can access a local only if it has escaped or is passed as an argument.
//! - The **environment** is what neither function controls: where objects lie, what memory holds on
//!   entry, and what callees do. Both functions use the same variables for it.
//! - The **abstraction level** ([`AbstractionLevel`]) says how exactly the environment is encoded.
//! - The **probe** is one arbitrary byte, which the solver picks. The target's memory refines the
//!   source's if it does so at the probe. Its **owner** is the `noalias` parameter, if any, through
//!   which the source writes it. The byte is **hidden** from a callee that has no pointer based on
//!   its owner.
//!
//! # Operations
//!
//! [`MemoryState`] holds the state, and the operations are methods of the borrowed view [`Memory`].
//!
//! | Purpose | Operations |
//! |---|---|
//! | Instructions | `instruction`, `store`, `defined_pointer`, `copy_argument` |
//! | Undefined behaviour | `undefined_if`, `undefined_unless` |
//! | Objects | `property`, `locals`, `is_null`, `is_invalid_null`, `is_dereferenceable` |
//! | Parameters | `add_parameter`, `noalias_tags`, `mark_noalias`, `mark_never_freed` |
//! | Control flow | `path`, `path_mut`, `merge`, `begin_conditional`, `end_conditional` |
//! | Escapes | `escape`, `escape_lane`, `escaped`, `possible_pointers`, `pointers_in` |
//! | Calls | `call_count`, `next_event`, `call_output`, `pointer_from_callee`, `havoc_by_call` |
//! | Comparison | `view`, `probe`, `probed_pointer`, `observe`, `may_differ` |
//! | Approximations | `block_proof_if`, `defer_guard`, `note_inexact`, `note_coarse` |
//!
//! [`SharedMemory`] is the part of the state that the target hands on to the source. Afterwards it
//! gives the constraints on addresses for a query, and the environment of a counterexample.
//!
//! Memory does not interpret attributes. An operation that an attribute may restrict takes
//! [`Hooks`] and calls them at the right moment.

mod access;
mod addresses;
mod allocation;
mod escapes;
mod hooks;

mod instructions;
mod intrinsics;
mod lifetimes;
mod log;
mod observation;
mod path_state;
mod pointer;
mod reach;
mod shared;

pub use hooks::{EscapeRoute, Hooks, MemoryAccess};

pub use lifetimes::Lifetimes;
pub use path_state::{CallCount, PathState};
pub use pointer::{Pointer, PointerLane, noalias_tag_of, overlap, tags_in};
pub use reach::{Escapable, Escaped, Reach};
pub use shared::{AbstractionLevel, LocalObject, ObservedByte, Property, SharedMemory, View};

use super::approximation::{ApproximationGuard, Approximations};
use super::bitvector::{add_constant, at_most, equals_constant, resized};

use super::values::{Lane, Reads, Values};
use crate::ir::{AddressSpace, ApproximationKind, Callee, Objects, Pair, Side, ValueId};
use crate::rung::evidence::{COUNT_BITS, CalleePart, Topic};
use crate::solver::terms::{FALSE, TRUE, Term, Terms, fold};
use log::{Change, Havoc};
use std::collections::BTreeMap;
use std::rc::Rc;

/// What is needed to encode a pair that accesses memory or makes calls.
#[derive(Clone, Copy)]
pub struct MemoryOptions<'a> {
    pub pair: &'a Pair,
    pub objects: &'a Objects,
    pub abstraction: AbstractionLevel,
}

/// The memory of the function that is being encoded.
pub struct MemoryState<'a> {
    options: MemoryOptions<'a>,
    shared: SharedMemory,
    path: PathState,
    /// The tag and the value of each pointer parameter.
    parameters: Vec<(u32, Pointer)>,
    /// A bit mask of the tags of the `noalias` parameters.
    noalias_tags: u64,
    /// The objects that no callee frees, because the source marks a parameter that points to them
    /// `dereferenceable`.
    never_freed: Vec<Term>,
    /// The reads of undef in all values stored so far. No two stored values share one. A load
    /// starts from this set, since it may return any of those values.
    stored_reads: Reads,
    /// The pointers that have been stored in private objects, each with the path condition of the
    /// store. They have not escaped yet, but do if, for example, `copy` moves private bytes to an
    /// object that is not private.
    privately_stored: Vec<(PointerLane, Term)>,
    /// How many objects each allocating instruction has created so far. In an unrolled loop, each
    /// iteration gets another object.
    allocation_counts: BTreeMap<ValueId, u32>,
    lifetimes: Lifetimes,
    approximations: Approximations,
}

impl<'a> MemoryState<'a> {
    pub fn new(options: MemoryOptions<'a>, shared: SharedMemory) -> Self {
        MemoryState {
            options,

            shared,
            path: PathState::default(),
            parameters: Vec::new(),
            noalias_tags: 0,
            never_freed: Vec::new(),
            stored_reads: Reads::new(),
            privately_stored: Vec::new(),
            allocation_counts: BTreeMap::new(),
            lifetimes: Lifetimes::default(),

            approximations: Approximations::default(),
        }
    }

    pub fn finish(self) -> (SharedMemory, Lifetimes, Approximations) {
        (self.shared, self.lifetimes, self.approximations)
    }
}

/// The memory operations, with the parts of the encoder that they need.
pub struct Memory<'m, 'a> {
    pub terms: &'m mut Terms,
    pub values: &'m mut Values<'a>,
    state: &'m mut MemoryState<'a>,
}

/// The state before an operation that happens only under a condition, such as one lane of a masked
/// store. [`Memory::end_conditional`] restores it where the condition is false.
pub struct Conditional {
    condition: Term,
    reached: Term,
    before: PathState,
}

impl<'m, 'a> Memory<'m, 'a> {
    pub fn new(
        terms: &'m mut Terms,
        values: &'m mut Values<'a>,
        state: &'m mut MemoryState<'a>,
    ) -> Self {
        Memory {
            terms,
            values,
            state,
        }
    }

    pub fn options(&self) -> MemoryOptions<'a> {
        self.state.options
    }

    pub fn is_source(&self) -> bool {
        self.values.side == Side::Source
    }

    pub fn pointer(&mut self, lane: Lane, space: AddressSpace) -> Pointer {
        Pointer::from_bits(self.terms, lane.bits, space)
    }

    fn space_of(&self, id: ValueId) -> AddressSpace {
        self.values.function.values[id]
            .ty
            .space()
            .expect("the verifier requires a pointer here")
    }

    pub fn undefined_if(&mut self, condition: Term) {
        self.values.undefined_if(self.terms, condition);
    }

    pub fn undefined_unless(&mut self, condition: Term) {
        let fails = self.terms.not(condition);
        self.undefined_if(fails);
    }

    /// The local objects so far, by their numbers. The target is encoded first, so for the target
    /// these are only its objects, and for the source they are those of both functions.
    pub fn locals(&self) -> &BTreeMap<u32, LocalObject> {
        &self.state.shared.locals
    }

    pub fn property(&mut self, property: Property, object: Term) -> Term {
        self.state.shared.property(self.terms, property, object)
    }

    fn is_alive(&mut self, object: Term) -> Term {
        self.state
            .shared
            .is_alive(self.terms, self.state.path.version, object)
    }

    pub fn is_null(&mut self, pointer: Pointer) -> Term {
        self.state.shared.is_null(self.terms, pointer)
    }

    /// The condition that `pointer` is null in an address space where null cannot be accessed. Its
    /// provenance is then irrelevant.
    pub fn is_invalid_null(&mut self, pointer: Pointer) -> Term {
        if self.state.shared.has_valid_null(pointer.space) {
            FALSE
        } else {
            self.is_null(pointer)
        }
    }

    /// The condition that `length` bytes can be loaded through `pointer`: they are within its
    /// object, and the object is alive or is an `alloca`. A load from a dead `alloca` gives poison
    /// and is not undefined behaviour.
    pub fn is_dereferenceable(&mut self, pointer: Pointer, length: Term) -> Term {
        let width = self.terms.width(length);
        let narrow_length = resized(self.terms, length, pointer.space.bits);
        let max_length = self
            .terms
            .constant(width, fold::ones(width.min(pointer.space.bits)));
        let fits = at_most(self.terms, length, max_length);
        let is_on_stack = self.property(Property::IsOnStack, pointer.object);
        let is_alive = if is_on_stack == TRUE {
            TRUE
        } else {
            self.is_alive(pointer.object)
        };
        let is_in_bounds = self
            .state
            .shared
            .is_in_bounds(self.terms, pointer, narrow_length);
        let is_readable = self.terms.any(&[is_on_stack, is_alive]);
        self.terms.all(&[fits, is_in_bounds, is_readable])
    }

    /// Registers a pointer parameter. Counterexamples will prefer an argument that has an object
    /// exactly when it is not null, and that does not point to a function.
    pub fn add_parameter(&mut self, tag: u32, pointer: Pointer) {
        let terms = &mut *self.terms;
        let shared = &mut self.state.shared;
        let has_no_object = equals_constant(terms, pointer.object, 0);
        let is_null = equals_constant(terms, pointer.address, 0);
        let mut functions = Vec::new();
        for number in shared.global_objects() {
            if shared
                .global(number)
                .is_some_and(|global| global.declaration.is_some())
            {
                functions.push(equals_constant(terms, pointer.object, number.into()));
            }
        }
        let is_function = terms.any(&functions);
        shared
            .preferences
            .extend([terms.equal(has_no_object, is_null), terms.not(is_function)]);
        self.state.parameters.push((tag, pointer));
    }

    /// Marks the parameter with this tag as `noalias`, so that loads through it skip stores through
    /// other pointers, and the reverse.
    pub fn mark_noalias(&mut self, tag: u32) {
        self.state.noalias_tags += 1 << tag;
    }

    /// A bit mask of the tags of the `noalias` parameters.
    pub fn noalias_tags(&self) -> u64 {
        self.state.noalias_tags
    }

    /// Declares that no callee frees `object`.
    pub fn mark_never_freed(&mut self, object: Term) {
        self.state.never_freed.push(object);
    }

    pub fn path(&self) -> &PathState {
        &self.state.path
    }

    pub fn path_mut(&mut self) -> &mut PathState {
        &mut self.state.path
    }

    /// Joins two paths: `state` becomes `earlier` where `condition` holds, and stays as it is
    /// elsewhere.
    pub fn merge(&mut self, state: &mut PathState, condition: Term, earlier: &PathState) {
        state.merge(self.terms, &mut self.state.shared, condition, earlier);
    }

    /// Starts operations that happen only where `condition` holds, as if they were in a separate
    /// basic block. [`Memory::end_conditional`] ends them.
    pub fn begin_conditional(&mut self, condition: Term) -> Conditional {
        let reached = self.values.reached;
        self.values.reached = self.terms.all(&[reached, condition]);
        Conditional {
            condition,
            reached,
            before: self.state.path.clone(),
        }
    }

    pub fn end_conditional(&mut self, conditional: Conditional) {
        let is_skipped = self.terms.not(conditional.condition);
        if is_skipped != FALSE {
            let MemoryState { path, shared, .. } = &mut *self.state;
            path.merge(self.terms, shared, is_skipped, &conditional.before);
        }
        self.values.reached = conditional.reached;
    }

    /// Encodes the operations of `work` so that they take effect only where `condition` holds.
    fn only_if<T>(&mut self, condition: Term, work: impl FnOnce(&mut Self) -> T) -> T {
        let conditional = self.begin_conditional(condition);
        let result = work(self);
        self.end_conditional(conditional);
        result
    }

    fn log_change(&mut self, change: Change) {
        let MemoryState { path, shared, .. } = &mut *self.state;
        path.version = shared.log.append(path.version, change);
    }

    /// How many times `callee` has been called on the current path.
    pub fn call_count(&mut self, callee: &Callee) -> CallCount {
        self.state.path.call_count(self.terms, callee.number)
    }

    /// The name that the next call of `callee` will have: the callee's number in the high bits, and
    /// the number of earlier calls of it in the low bits.
    pub fn next_event(&mut self, callee: &Callee) -> Term {
        let count = self.call_count(callee);
        add_constant(self.terms, count.term, (callee.number << COUNT_BITS).into())
    }

    /// The variable for one output of the call with the name `event`, such as a lane of its result
    /// or whether it unwinds. Both functions get the same variable.
    pub fn call_output(&mut self, event: u32, part: CalleePart, width: u32) -> Term {
        self.state
            .shared
            .variable(self.terms, Topic::Answer(part), &[event], width, 0)
    }

    /// The width of the pointer that an exception carries, including its provenance.
    pub fn exception_bits(&self) -> u32 {
        self.state.shared.exception_bits
    }

    /// Lets the call named `event` overwrite the objects in `writes` with unknown bytes and, if
    /// `may_free`, free them. `escaped_before` is what had escaped before its arguments were
    /// passed.
    pub fn havoc_by_call(
        &mut self,
        event: Term,
        writes: Reach,
        may_free: bool,
        escaped_before: Escaped,
    ) {
        let havoc = Havoc {
            event,
            writes,
            frees_all_but: may_free.then(|| self.state.never_freed.clone()),
            escaped_before,
            escaped_after: self.escaped(),
        };
        self.log_change(Change::Call(Rc::new(havoc)));
    }

    /// Notes that the encoding leaves out a constraint because the abstraction level is `Coarse`,
    /// so that a finer level may decide more.
    pub fn note_coarse(&mut self) {
        self.state.shared.is_coarse = true;
    }

    /// Makes a proof fail if the current instruction can be reached with `condition` true, even
    /// though the target may be correct there.
    pub fn block_proof_if(&mut self, kind: ApproximationKind, condition: Term) {
        let condition = self.terms.all(&[self.values.reached, condition]);
        self.add_guard(kind, condition);
    }

    fn add_guard(&mut self, kind: ApproximationKind, condition: Term) {
        if condition != FALSE {
            self.state.approximations.guards.push(ApproximationGuard {
                kind,
                side: self.values.side,
                at: self.values.current,
                condition,
            });
        }
    }

    /// Adds a condition about the target's instruction `at` that a proof must show to be false. It
    /// is expected to be false, and goes to the solver last.
    pub fn defer_guard(&mut self, kind: ApproximationKind, at: Option<ValueId>, condition: Term) {
        self.state
            .approximations
            .deferred_guards
            .push(ApproximationGuard {
                kind,
                side: Side::Target,
                at,
                condition,
            });
    }

    /// If `is_inexact`, notes that the solver may find a counterexample that the model, which is
    /// more exact, rejects.
    pub fn note_inexact(&mut self, is_inexact: bool) {
        self.state.approximations.may_be_spurious |= is_inexact;
    }
}
