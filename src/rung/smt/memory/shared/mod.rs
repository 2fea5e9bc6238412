//! The part of the memory model that the source and the target share: the objects, the log of
//! changes, and the variables for the environment.
//!
//! The target is encoded first. The source continues from a copy of the target's [`SharedMemory`],
//! so that both get the same term for the same address, initial byte or effect of a call.

mod constants;
mod layout;
mod liveness;
mod objects;
mod probe;
mod reading;

pub use objects::{ALLOCATOR_BITS, LocalObject, Property};
pub use probe::{ObservedByte, Probe, View};

use super::MemoryOptions;
use super::log::{Chunk, Log, Query, Version};
use crate::ir::{
    AddressSpace, Cell, ERRNO_OBJECT, FnAttributes, Function, Global, PROVENANCE_BITS, Type,
};
use crate::rung::evidence::{Environment, Question, Topic};
use crate::solver::terms::{Assignment, Operator, Program, Term, Terms};
use dashu_int::UBig;
use indexmap::IndexMap;
use objects::Extent;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// How exactly the encoding describes the possible layouts of memory and behaviours of callees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AbstractionLevel {
    /// An over-approximation that suffices for most proofs. Objects may overlap, loads of different
    /// sizes from unknown memory are unrelated, and a call is numbered as on the path with the most
    /// calls before it.
    Coarse,
    /// An under-approximation that suffices for most counterexamples. Each object is small, and
    /// starts at an address that is computed from its number.
    FixedAddresses,
    /// Like `Exact`, but limited to what the model can replay: an object that the function did not
    /// allocate never takes the addresses of a dead one.
    Replayable,
    Exact,
}

#[derive(Clone)]
pub struct SharedMemory {
    pub(super) abstraction: AbstractionLevel,
    /// Whether the `Coarse` abstraction level has left out anything that a finer level would
    /// encode.
    pub is_coarse: bool,
    globals: Arc<[Arc<Global>]>,
    is_null_valid: bool,
    is_big_endian: bool,
    /// Whether either function or one of its callees may free memory. An object's addresses may
    /// then be reused during a run.
    may_free: bool,
    /// The width of the widest address in either function.
    pub(super) address_bits: u32,
    /// The width of the pointer that an exception carries, including its provenance.
    pub(super) exception_bits: u32,
    pub(super) log: Log,
    /// The objects that the functions allocate, by their numbers. If both allocate one, the
    /// source's entry replaces the target's.
    pub(super) locals: BTreeMap<u32, LocalObject>,
    extents: IndexMap<(Term, AddressSpace), Extent, FxBuildHasher>,
    property_cache: FxHashMap<(Property, Term), Term>,
    read_cache: FxHashMap<(Version, Query), Chunk>,
    liveness_cache: FxHashMap<(Version, Term), Term>,
    /// Maps the number of a global and a name in its initialiser, as in `@table = constant ptr @f`,
    /// to the number of the global with that name.
    referenced_globals: FxHashMap<(u32, Arc<str>), u32>,
    /// The byte at which the two functions' memories are compared, once it is needed.
    pub(super) probe: Option<Probe>,
    /// Constraints that keep a counterexample simple, such as a bound on the length of a `memcpy`.
    /// They apply only at the `FixedAddresses` and `Replayable` abstraction levels.
    pub(super) preferences: Vec<Term>,
    /// The variables of the environment, by what they stand for. Both functions look them up here,
    /// and a counterexample's environment is read from them.
    variables: IndexMap<Question, Term, FxBuildHasher>,
    /// What each uninterpreted function of the environment stands for, so that
    /// `concrete_environment` can turn its values in a solution into answers for the model.
    topics: FxHashMap<Operator, Topic>,
}

fn may_free(function: &Function) -> bool {
    function
        .memory_instructions()
        .any(|(_, instruction)| instruction.frees())
        || function.calls().any(|(_, call)| {
            !call
                .linked()
                .facts
                .fn_attributes
                .contains(FnAttributes::NOFREE)
        })
}

impl SharedMemory {
    pub fn new(options: MemoryOptions<'_>) -> SharedMemory {
        let objects = options.objects;
        let functions = options.pair.functions();
        let spaces = functions
            .iter()
            .flat_map(|function| &function.values)
            .flat_map(|value| value.ty.first_class_parts())
            .filter_map(Type::space);
        let address_bits = spaces.clone().map(|space| space.bits).max();
        let default_space = spaces.clone().find(|space| space.number == 0);
        let mut referenced_globals = FxHashMap::default();
        for (holder, definition) in objects.global_objects().zip(&objects.globals) {
            for cell in definition.contents.iter().flatten() {
                if let Cell::Address {
                    global,
                    significance: 0,
                    ..
                } = cell
                    && let Some(object) = objects.object_named(holder, global)
                {
                    referenced_globals.insert((holder, global.clone()), object);
                }
            }
        }
        let platform = &options.pair.source.platform;
        SharedMemory {
            abstraction: options.abstraction,
            is_coarse: false,
            globals: objects.globals.clone().into(),
            is_null_valid: platform.is_null_valid,
            is_big_endian: platform.big_endian,
            may_free: functions.into_iter().any(may_free),
            address_bits: address_bits.unwrap_or(AddressSpace::DEFAULT.bits),
            exception_bits: default_space.unwrap_or(AddressSpace::DEFAULT).bits + PROVENANCE_BITS,
            log: Log::default(),
            locals: BTreeMap::new(),
            extents: IndexMap::default(),
            property_cache: FxHashMap::default(),
            read_cache: FxHashMap::default(),
            liveness_cache: FxHashMap::default(),
            referenced_globals,
            probe: None,
            preferences: Vec::new(),
            variables: Default::default(),
            topics: FxHashMap::default(),
        }
    }

    /// Whether no object has been given an address, as when the functions only pass integers to
    /// their callees.
    pub fn has_no_objects(&self) -> bool {
        self.extents.is_empty()
    }

    /// The global that the object with this number is, if it is one.
    pub(super) fn global(&self, object: u32) -> Option<&Arc<Global>> {
        self.globals
            .get(object.checked_sub(ERRNO_OBJECT + 1)? as usize)
    }

    pub(super) fn global_objects(&self) -> Range<u32> {
        ERRNO_OBJECT + 1..ERRNO_OBJECT + 1 + self.globals.len() as u32
    }

    pub(super) fn has_valid_null(&self, space: AddressSpace) -> bool {
        self.is_null_valid || space.number != 0
    }

    /// The address space in which memories are compared. Its addresses are as wide as the widest in
    /// either function.
    pub(super) fn widest_space(&self) -> AddressSpace {
        AddressSpace {
            bits: self.address_bits,
            ..AddressSpace::DEFAULT
        }
    }

    /// The variable for an unknown of the environment that is identified by constants, such as the
    /// start address of object 5. Its lowest `zero_bits` bits are zero, which encodes alignment.
    pub(super) fn variable(
        &mut self,
        terms: &mut Terms,
        topic: Topic,
        about: &[u32],
        width: u32,
        zero_bits: u32,
    ) -> Term {
        let question = (topic, about.iter().copied().map(UBig::from).collect());
        *self.variables.entry(question).or_insert_with(|| {
            let zero_bits = zero_bits.min(width - 1);
            let high = terms.variable(format!("{topic:?}{about:?}"), width - zero_bits);
            if zero_bits == 0 {
                return high;
            }
            let low = terms.constant(zero_bits, 0u8);
            terms.binary(Operator::Concat, high, low)
        })
    }

    /// An unknown of the environment that depends on terms, such as the initial byte at an address.
    /// It is an application of an uninterpreted function.
    pub(super) fn function(
        &mut self,
        terms: &mut Terms,
        topic: Topic,
        about: &[Term],
        width: u32,
    ) -> Term {
        let operator = terms.named_function(&format!("{topic:?}"), 0);
        self.topics.insert(operator, topic);
        terms.make(operator, width, about)
    }

    /// An uninterpreted function that exists only at the `Coarse` abstraction level. Its values are
    /// left out of a counterexample's environment.
    fn coarse_function(
        &mut self,
        terms: &mut Terms,
        name: &str,
        about: &[Term],
        width: u32,
    ) -> Term {
        self.is_coarse |= !self.has_no_objects();
        let operator = terms.named_function(name, width.into());
        terms.make(operator, width, about)
    }

    /// Turns the solver's `solution` to `goal` into a concrete environment, in which the model can
    /// replay the counterexample.
    pub fn concrete_environment(
        &self,
        terms: &Terms,
        goal: Term,
        solution: &Assignment,
    ) -> Environment {
        let is_application = |term: &Term| self.topics.contains_key(&terms[*term].operator);
        let mut assigned: Vec<Term> = solution.keys().copied().filter(is_application).collect();
        assigned.sort_unstable();
        let in_goal = terms
            .cone(&[goal])
            .iter()
            .copied()
            .filter(is_application)
            .collect();
        let mut environment = Environment::default();
        for applications in [assigned, in_goal] {
            let mut program = Program::new(terms, &applications);
            let run = program.load(solution).run();
            for term in applications {
                let topic = self.topics[&terms[term].operator];
                let about = terms[term]
                    .operands
                    .iter()
                    .map(|operand| run.value(*operand).clone())
                    .collect();
                environment
                    .answers
                    .entry((topic, about))
                    .or_insert_with(|| run.value(term).clone());
            }
        }
        let variables: Vec<Term> = self.variables.values().copied().collect();
        let mut program = Program::new(terms, &variables);
        let run = program.load(solution).run();
        for (question, term) in &self.variables {
            environment
                .answers
                .insert(question.clone(), run.value(*term).clone());
        }
        environment
    }
}
