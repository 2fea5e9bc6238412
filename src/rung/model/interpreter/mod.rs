//! Runs one function on one input, with one sequence of fixed choices.
//!
//! This file has the state and the loop over blocks. Its children each add methods to
//! [`Interpreter`]:
//!
//! | Module | Job |
//! |---|---|
//! | `instructions` | Dispatches each instruction and terminator |
//! | `compute`, `vectors` | Arithmetic, and the instructions that move lanes |
//! | `combine` | Lifts an operation from members to sets |
//! | `choices`, `undef` | Nondeterminism: the oracle, `undef` and `freeze` |
//! | `pointers` | `getelementptr`, `icmp` and casts of pointers |
//! | `access`, `bytes` | Loads and stores, and how values are laid out in bytes |
//! | `allocation`, `intrinsics` | `alloca`, `malloc`, `free`; `memcpy`, masked accesses, bundles |
//! | `calls` | Calls of unknown functions |
//! | `attributes` | What each attribute and each kind of metadata means |
//! | `history`, `access_index` | What a run remembers of its accesses and calls |
//! | `liveness`, `nontermination` | Instructions that cannot matter; runs that never end |
//!
//! Two marks keep a limited model from giving a wrong verdict. A run is *incomplete*
//! ([`Interpreter::is_complete`]) if it tried only a sample of some set, so that it may have missed
//! a behaviour. It is *approximate* ([`Interpreter::approximate`]) if it rests on a guess about
//! memory or a callee, so that what it did may not be possible at all.

mod access;
mod access_index;
mod allocation;
pub mod attributes;
mod bytes;
mod calls;
mod choices;
mod combine;
mod compute;
mod history;
mod instructions;
mod intrinsics;
mod liveness;
mod nontermination;
mod pointers;
mod undef;
mod vectors;

pub use super::run::Ending;
pub use super::trace::{Cause, Place, TraceStep};
pub use super::value::Value;
pub use choices::{Effort, Oracle};
pub use history::History;

use super::memory::{Heap, SharedEnvironment};
use super::run::{Effects, Run};
use super::scalar::ScalarSemantics;
use super::value::{Lane, Set, Tuple};
use crate::ir::{BlockId, Definition, Function, Loops, Reason, Scalar, Side, ValueId};
use crate::rung::evidence::Hints;
use crate::runtime::budget::{Budget, Exhausted};
use index_vec::IndexVec;
use nontermination::CycleDetector;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::{cell::OnceCell, convert::Infallible, rc::Rc};

/// How many scalar operations make one step of a budget.
const OPERATIONS_PER_STEP: usize = 8;

const HAS_HEAP: &str = "a function with a pointer or a call has a heap";

/// Why an instruction does not give a value.
enum Halt {
    Ended(Ending),
    /// An `invoke` goes on at its landing pad, with this exception.
    Lands(Set),
    Exhausted,
}

impl Halt {
    const CUT: Halt = Halt::Ended(Ending::Cut);
}

impl From<Exhausted> for Halt {
    fn from(_: Exhausted) -> Halt {
        Halt::Exhausted
    }
}

pub struct Interpreter<'a> {
    function: &'a Function,
    effort: Effort,
    hints: &'a Hints,
    /// Replaces the scalar semantics in a test, which also turns the fast path off.
    planted: Option<ScalarSemantics>,
    budget: &'a Budget,
    /// The values that can affect the path of a run, and not only its result.
    control_values: Vec<ValueId>,
    /// The values that cannot affect how a run ends.
    pub is_dead: IndexVec<ValueId, bool>,
    /// Found when first needed.
    loops: OnceCell<Option<Loops>>,
    has_parallel_loop: bool,
    /// A run is cut after this many instructions.
    longest_run: usize,
    /// The most instructions that a run has executed since this was last set to 0.
    pub longest_so_far: usize,
    /// Operations that have not been charged to the budget yet.
    unspent: usize,

    values: IndexVec<ValueId, Value>,
    /// The instruction that is being run.
    current: ValueId,
    /// The results that it has chosen so far, by the lane and the operands of each choice.
    chosen: FxHashMap<(usize, Tuple), Tuple>,
    pub oracle: Oracle,
    /// False when the last run depended on a sample, and so may have missed a behaviour.
    pub is_complete: bool,
    /// The first instruction of any run that was approximate, or whose result is not known.
    pub first_approximated: Option<ValueId>,
    /// If set, flags such as `reassoc` are ignored, and this says whether any run has rounded a
    /// float since.
    pub has_rounded: Option<bool>,
    /// `None` for a pair without memory or calls.
    pub heap: Option<Heap<'a>>,
    pub history: History,

    /// Set this to `Some` to record the steps of the following runs.
    pub trace: Option<Vec<TraceStep>>,
    /// The cause and the choice for the next step of the trace.
    cause: Option<Cause>,
    choice: Option<&'static str>,
}

impl<'a> Interpreter<'a> {
    pub fn new(
        function: &'a Function,
        effort: Effort,
        hints: &'a Hints,
        planted: Option<ScalarSemantics>,
        budget: &'a Budget,
    ) -> Self {
        let initial = |value: &crate::ir::Value| match &value.definition {
            Definition::Constant(lanes) => undef::value_of(&value.ty.lanes(), lanes, effort, hints),
            _ => Value::poison(value.ty.lane_count()),
        };
        Interpreter {
            function,
            effort,
            hints,
            planted,
            budget,
            control_values: liveness::control_values(function),
            is_dead: liveness::dead_values(function),
            loops: OnceCell::new(),
            has_parallel_loop: function
                .blocks
                .iter()
                .any(|block| !block.parallel_groups.is_empty()),
            longest_run: effort.instructions + function.instruction_count(),
            longest_so_far: 0,
            unspent: 0,
            values: function.values.iter().map(initial).collect(),
            current: ValueId::PLACEHOLDER,
            chosen: FxHashMap::default(),
            oracle: Oracle::default(),
            is_complete: true,
            first_approximated: None,
            has_rounded: None,
            heap: None,
            history: History::default(),
            trace: None,
            cause: None,
            choice: None,
        }
    }

    /// Replaces [`Effort::instructions`].
    pub fn limit_runs(&mut self, instructions: usize) {
        self.longest_run = instructions + self.function.instruction_count();
    }

    /// Runs the function once, with the fixed choices that [`Self::oracle`] gives.
    pub fn run(&mut self, input: &[Scalar]) -> Result<Run, Exhausted> {
        self.is_complete = true;
        self.cause = None;
        if let Some(heap) = &mut self.heap {
            heap.reset();
            self.history = History::default();
        }
        let Err(Halt::Ended(ending)) = self.execute(input) else {
            return Err(Exhausted);
        };
        self.work(OPERATIONS_PER_STEP)?;
        let effects = self
            .heap
            .is_some()
            .then(|| self.take_effects(&ending).into());
        Ok(Run { ending, effects })
    }

    /// Every run ends with a [`Halt`], even one that returns.
    fn execute(&mut self, input: &[Scalar]) -> Result<Infallible, Halt> {
        let function = self.function;
        if !function.platform.allows_vscale(function.platform.vscale) {
            let halt = self.undefined(Reason::Rule("vscale_range"));
            self.record(Place::Entry, None);
            return Err(halt);
        }
        self.bind_arguments(input)?;
        for id in &function.preamble {
            self.values[*id] = self.instruction(*id)?;
        }
        let one_pass = function.instruction_count();
        let mut detector = CycleDetector::default();
        let mut from = BlockId::ENTRY;
        let mut block = BlockId::ENTRY;
        let mut length = 0;
        loop {
            if length > one_pass {
                self.detect_cycle(&mut detector, from, block, length)?;
            }
            if self.has_parallel_loop {
                self.track_iterations(from, block);
            }
            let block_length = function.blocks[block].body.len() + 1;
            length += block_length;
            if length > self.longest_run {
                return Err(Halt::CUT);
            }
            self.longest_so_far = self.longest_so_far.max(length);
            self.work(block_length)?;
            let next = self.run_block(from, block)?;
            from = block;
            block = next;
        }
    }

    fn bind_arguments(&mut self, input: &[Scalar]) -> Result<(), Halt> {
        let function = self.function;
        for (index, (parameter, lanes)) in function.parameter_lanes().enumerate() {
            let ty = &function.values[parameter.value].ty;
            let argument = match &input[lanes] {
                [Scalar::Int(bits)] => Value::scalar(Some(bits.clone())),
                lanes => undef::value_of(&ty.lanes(), lanes, self.effort, self.hints),
            };
            let value = self
                .receive_pointers(index, argument)
                .and_then(|argument| self.apply_attributes(argument, ty, &parameter.attributes));
            self.assign(parameter.value, value)?;
        }
        Ok(())
    }

    /// Runs `block`, which was entered from `from`, and gives the next block.
    fn run_block(&mut self, from: BlockId, block: BlockId) -> Result<BlockId, Halt> {
        let function = self.function;
        let body = &function.blocks[block].body;
        // All phis read before any is written.
        let incoming = body.iter().map_while(|id| {
            let Definition::Phi(incoming, _) = &function.values[*id].definition else {
                return None;
            };
            let (_, value) = incoming
                .iter()
                .find(|(predecessor, _)| *predecessor == from)?;
            Some(self.values[*value].clone())
        });
        let mut incoming = incoming.collect::<SmallVec<[Value; 4]>>().into_iter();
        let mut landing_pad = None;
        for &id in body {
            if !self.chosen.is_empty() {
                self.chosen.clear();
            }
            // The choices of a dead instruction are not worth another run, and it does not matter
            // if its value is incomplete or unknown.
            let mut saved = None;
            if self.is_dead[id] {
                saved = Some((self.is_complete, std::mem::take(&mut self.oracle)));
            }
            let value = match incoming.next() {
                Some(value) => self.apply_flags(id, function.values[id].definition.flags(), value),
                None => self.instruction(id),
            };
            if let Some(saved) = saved {
                (self.is_complete, self.oracle) = saved;
            }
            match value {
                Err(Halt::Ended(Ending::Cut)) if self.is_dead[id] => {}
                Err(Halt::Lands(exception)) => {
                    self.record(Place::Value(id), None);
                    self.history.exception = Some(exception);
                    landing_pad = function.unwinds_to(id);
                }
                value => self.assign(id, value)?,
            }
        }
        let next = match landing_pad {
            Some(pad) => Ok(pad),
            None => self.terminator(block),
        };
        let returned = match &next {
            Err(Halt::Ended(Ending::Returns(set))) => Some(Value {
                set: set.clone(),
                is_complete: self.is_complete,
            }),
            _ => None,
        };
        self.record(Place::Terminator(block), returned.as_ref());
        next
    }

    fn assign(&mut self, id: ValueId, value: Result<Value, Halt>) -> Result<(), Halt> {
        self.record(Place::Value(id), value.as_ref().ok());
        self.values[id] = value?;
        Ok(())
    }

    /// Charges the budget for this many scalar operations, in batches.
    fn work(&mut self, operations: usize) -> Result<(), Exhausted> {
        self.unspent += operations;
        if self.unspent < 16 * OPERATIONS_PER_STEP {
            return Ok(());
        }
        self.budget
            .spend((std::mem::take(&mut self.unspent) / OPERATIONS_PER_STEP) as u64)
    }

    /// Adds a step to the trace, if there is one.
    fn record(&mut self, place: Place, value: Option<&Value>) {
        if let Some(trace) = &mut self.trace {
            let draws = self.heap.as_ref().map(|heap| heap.env().take_draws());
            trace.push(TraceStep {
                place,
                value: value.cloned(),
                cause: self.cause.take(),
                choice: self.choice.take(),
                draws: draws.unwrap_or_default(),
                accesses: self.history.accesses.len(),
                events: self.history.effects.events.len(),
            });
        }
    }

    /// Says why the current step makes poison. Only the first cause is kept.
    fn blame(&mut self, reason: Reason, operands: &[&Lane]) {
        if self.trace.is_some() && self.cause.is_none() {
            let operands = operands.iter().map(|lane| (*lane).clone()).collect();
            self.cause = Some(Cause { reason, operands });
        }
    }

    /// Says what the current step was free to choose. Only the first choice is kept.
    fn record_choice(&mut self, description: &'static str) {
        if self.trace.is_some() && self.choice.is_none() {
            self.choice = Some(description);
        }
    }

    /// Ends the run with undefined behaviour.
    fn undefined(&mut self, cause: Reason) -> Halt {
        self.undefined_on(cause, &[])
    }

    /// The cause of undefined behaviour replaces any cause of poison in the same step.
    fn undefined_on(&mut self, cause: Reason, operands: &[&Lane]) -> Halt {
        self.cause = None;
        self.blame(cause, operands);
        Halt::Ended(Ending::Undefined)
    }

    /// It is undefined behaviour if the value may be poison, or if two reads of it may differ.
    fn require_defined(
        &mut self,
        value: &Value,
        on_poison: Reason,
        on_undef: Reason,
    ) -> Result<(), Halt> {
        if value.set.defined().is_none() {
            let cause = if value.set.has_poison() {
                on_poison
            } else {
                on_undef
            };
            return Err(self.undefined(cause));
        }
        self.is_complete &= value.is_complete;
        Ok(())
    }

    fn heap(&self) -> &Heap<'a> {
        self.heap.as_ref().expect(HAS_HEAP)
    }

    fn heap_mut(&mut self) -> &mut Heap<'a> {
        self.heap.as_mut().expect(HAS_HEAP)
    }

    fn env(&self) -> &Rc<SharedEnvironment<'a>> {
        self.heap().env()
    }

    fn is_source(&self) -> bool {
        self.heap().side() == Side::Source
    }

    fn is_target(&self) -> bool {
        !self.is_source()
    }

    /// Marks the run as resting on a guess, so that it is part of no counterexample and no proof.
    fn approximate(&mut self) {
        self.history.effects.is_approximate = true;
        self.note_approximated();
    }

    fn note_approximated(&mut self) {
        if self.current != ValueId::PLACEHOLDER && !self.is_dead[self.current] {
            self.first_approximated.get_or_insert(self.current);
        }
    }

    /// For a point at which the function has more behaviours than the model tries. Any one of them
    /// is a true run of the target, but another run of the source might allow what this one does
    /// not.
    fn approximate_if_source(&mut self) {
        if self.is_source() {
            self.approximate();
        }
    }

    /// What the run that has just ended did with memory and calls.
    fn take_effects(&mut self, ending: &Ending) -> Effects {
        let heap = self.heap.as_mut().expect(HAS_HEAP);
        let visible = heap.exit(&self.history.effects.returned);
        self.finish_attributes(ending);
        Effects {
            final_memory: self.heap().memory().clone(),
            visible,
            accesses: self.history.accesses.clone(),
            ..std::mem::take(&mut self.history.effects)
        }
    }
}
