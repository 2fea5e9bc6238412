//! Runs both functions of a pair symbolically, a block at a time, for the simulation rule.
//!
//! The source runs ahead. What it does is recorded, and that it has no undefined behaviour becomes
//! facts. The target follows. Each thing that it does must be justified at once, by a small
//! verification condition: an [`Obligation`]. Where it computes a value, a path condition or a
//! memory that is proved equal to one of the source, it takes over the source's word. So the
//! obligations that follow stay small, and most are between identical words.
//!
//! Unlike the encoding of a whole function, this one is relational. It does not say when an access
//! or a call violates an attribute. It shows that the source makes the same access or call, with the
//! same attributes or stronger ones. It therefore proves, and never refutes.
//!
//! `search/simulation` chooses the order of the blocks, and `proof/rules/simulation` sees to it that
//! every run of the target is covered. Start reading at [`Simulator::run_block`].
//!
//! | File | Job |
//! |---|---|
//! | `blocks` | Runs a block, and joins the arrivals at one |
//! | `state` | What a function has besides its SSA values |
//! | `obligations` | Assumes or proves a condition at the current instruction |
//! | `branching` | Splits and joins path conditions |
//! | `switches` | `switch`, and what a back end makes of one |
//! | `versioning` | Values that a run-time test makes constant |
//! | `values` | Instructions that only compute; undef and other choices |
//! | `attributes` | Attributes that say what a value is |
//! | `memory` | Objects, accesses, and the comparison of two memories |
//! | `calls`, `call_slots` | What a callee can reach, and when two calls are the same |
//! | `events` | Matches the calls, allocations and exits of the two functions |
//! | `invariant` | Opens and closes a step of a loop |
//! | `exploration` | What the search may ask, besides running a block |
//!
//! Samples and nearness only pick which equality to try. Nothing is taken over without a proof.

mod attributes;
mod blocks;
mod branching;
mod call_slots;
mod calls;
mod events;
mod exploration;
mod invariant;
mod memory;
mod obligations;
mod state;
mod switches;
mod table;
mod values;
mod versioning;

pub use blocks::{Arrival, Liveness};
pub use invariant::{Head, Invariant, Meaning, Slot, SunkStore, UnprovedPart};
pub use memory::{
    Access, AccessKind, Content, Extent, Location, MAX_SCALAR_BYTES, ObjectSet, Pointees, Sweep,
    Swept, Tags, Version,
};
pub use obligations::{Obligation, Prover, Stop};
pub use state::State;
pub use values::{Lane, Value};

use super::values::encodings::Encodings;
use crate::ir::{Function, Objects, Pair, Side, ValueId};
use crate::runtime::budget::Budget;
use crate::solver::words::{Effort, Facts, Samples, Word, Words};
use index_vec::{IndexVec, index_vec};
use invariant::OpenStep;
use rustc_hash::FxHashMap;

/// A reduction has a summand for each lane and each iteration of a step.
const MAX_REDUCTION_OPERANDS: usize = 400;

/// What the pair may be given, and how the source makes its choices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// No query takes more effort than this.
    pub effort: Effort,
    pub allows_poison_arguments: bool,
    pub allows_undef_arguments: bool,
    pub hints: Hints,
    /// An obligation to take for granted, so that a test can show that it is needed.
    pub dropped: Option<Obligation>,
}

/// Choices that are sound either way, and that the search makes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hints {
    /// Whether two float operations of the source with the same operands may give different NaNs.
    /// The target needs that if it repeats one, and cannot have it if it has merged two.
    pub repeats_choices: bool,
    /// Whether the source reads undef once where an instruction uses it twice, as in `add %x, %x`.
    pub merges_reads: bool,
    /// Whether a load looks into many merges of memory, as is needed if the target has made it on each arm.
    pub reads_far: bool,
    /// Whether the target tests pointers for overlap, which makes it worth asking the solver whether
    /// accesses through unrelated pointers are apart.
    pub tests_overlap: bool,
    /// Whether to ask of each branch if it goes only one way. Two functions with the same branches do
    /// not need that.
    pub prunes_branches: bool,
}

/// What a run is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The source's run.
    Leading,
    /// A run of the source into its future, for the facts and the accesses there. It stops at the
    /// first event.
    LookingAhead,
    /// The target's run.
    Following,
    /// A run of either function that the search watches, and that is then rolled back.
    Exploring,
}

pub struct Simulator<'a> {
    pub pair: &'a Pair,
    objects: &'a Objects,
    encodings: &'a Encodings,
    prover: &'a mut dyn Prover,
    pub budget: Budget,
    settings: Settings,
    /// A lower limit than that of the settings, for the work at hand.
    pub effort_limit: Effort,

    pub words: Words,
    facts: Facts,
    pub samples: Samples,

    side: Side,
    role: Role,
    /// The instruction that is running, or `None` at a terminator.
    current: Option<ValueId>,
    state: State,
    /// The values of the block that is running, and those that need no block.
    tables: [IndexVec<ValueId, Option<Value>>; 2],
    /// The loops whose step is running, outermost first.
    open_steps: Vec<OpenStep>,
    /// How many variables there were when the first step was opened.
    variables_before_loops: Option<u32>,
    /// The arguments, which both functions share.
    arguments: Vec<Value>,
    /// For a variable of an open step, one for its value in another iteration.
    in_other_iteration: FxHashMap<Word, Word>,

    branching: branching::Branching,
    /// For machine code, each `switch` of the source by the path that leads to it.
    switches: table::Table<crate::solver::words::Path, std::rc::Rc<switches::Switch>>,
    values: values::Values,
    memory: memory::Memory,
    events: events::Events,
}

/// What [`Simulator::roll_back`] returns to.
#[derive(Clone)]
pub struct Checkpoint {
    facts: usize,
    switches: usize,
    open_steps: Vec<OpenStep>,
    values: values::Checkpoint,
    memory: memory::Checkpoint,
    events: events::Checkpoint,
}

impl<'a> Simulator<'a> {
    pub fn new(
        pair: &'a Pair,
        objects: &'a Objects,
        encodings: &'a Encodings,
        prover: &'a mut dyn Prover,
        settings: Settings,
        budget: Budget,
    ) -> Result<Simulator<'a>, Stop> {
        let mut words = Words::default();

        if pair.has_cycle() || pair.functions().iter().any(|it| it.widest_value() > 1) {
            words.max_operands = MAX_REDUCTION_OPERANDS;
        }
        let mut memory = memory::Memory::new(pair, objects, &mut words)?;
        Ok(Simulator {
            pair,
            objects,
            encodings,
            prover,
            budget,
            settings,
            effort_limit: Effort::Full,
            state: State::on_entry(&mut words, &mut memory),
            words,
            facts: Facts::default(),
            samples: Samples::default(),
            side: Side::Source,
            role: Role::Leading,
            current: None,
            tables: pair.functions().map(|it| index_vec![None; it.values.len()]),
            open_steps: Vec::new(),
            variables_before_loops: None,
            arguments: Vec::new(),
            in_other_iteration: FxHashMap::default(),
            branching: Default::default(),
            switches: Default::default(),
            values: Default::default(),
            memory,
            events: Default::default(),
        })
    }

    fn function(&self) -> &'a Function {
        self.pair.functions()[self.side]
    }

    fn is_following(&self) -> bool {
        self.role == Role::Following
    }

    /// Makes `state` of the function on this `side` the place where things run and are proved.
    pub fn resume(&mut self, side: Side, role: Role, state: &State) {
        (self.side, self.role, self.current) = (side, role, None);
        self.state.clone_from(state);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            facts: self.facts.checkpoint(),
            switches: self.switches.len(),
            open_steps: self.open_steps.clone(),
            values: self.values.checkpoint(),
            memory: self.memory.checkpoint(),
            events: self.events.checkpoint(),
        }
    }

    /// Forgets all that was assumed or recorded since `checkpoint`.
    pub fn roll_back(&mut self, checkpoint: &Checkpoint) {
        self.facts.roll_back(checkpoint.facts);
        self.switches.truncate(checkpoint.switches);
        self.open_steps.clone_from(&checkpoint.open_steps);
        self.values.roll_back(&checkpoint.values);
        self.memory.roll_back(&checkpoint.memory);
        self.events.roll_back(&checkpoint.events);
    }
}
