//! Calls of unknown functions, and the exits of the function itself.
//!
//! A call that is not read-only is an *event*, and so is a volatile or atomic access: it is
//! observable, so the target must make the same events as the source, in the same order. An event
//! is named by its callee and by how many calls of that callee came before it. What the callee does
//! is an unknown that depends on this name alone, which is sound once the two functions' events are
//! shown to match. A *read-only call* is not observable, and may be moved, merged or removed.

mod call;
mod environment;
mod events;
mod exits;
mod outcome;
mod read_only;

pub use environment::SymbolicEnvironment;
pub use events::Event;
pub use exits::Effects;
pub use read_only::ReadOnlyArguments;

use super::attributes::Checks;
use super::memory::{Memory, MemoryOptions, MemoryState, PathState, SharedMemory};

use super::values::{Lane, Values};
use crate::ir::Side;
use crate::solver::terms::{Term, Terms};
use exits::Exit;
use read_only::ReadOnlyCall;

/// The calls and the exits that have been encoded so far.
#[derive(Default)]
struct CallState {
    events: Vec<Event>,
    /// The read-only calls so far, whose outputs a later equal call takes. The target is encoded
    /// first, so its list has only its calls, and the source's has those of both functions.
    read_only_calls: Vec<ReadOnlyCall>,
    read_only_arguments: Vec<ReadOnlyArguments>,
    /// The path conditions under which the function unwinds.
    unwinds: Vec<Term>,
    /// The path conditions under which a callee neither returns nor unwinds.
    divergences: Vec<Term>,
    /// The exception with which the function unwinds, if it may.
    exception: Vec<Lane>,
    /// The edge from an `invoke` to its landing pad, kept from when the call is encoded until the
    /// block's terminator takes it with `take_unwind_edge`.
    unwind_edge: Option<UnwindEdge>,
    exits: Vec<Exit>,
}

/// The condition under which an `invoke` goes to its landing pad, and the state with which it
/// arrives.
pub struct UnwindEdge {
    pub condition: Term,
    pub state: PathState,
}

/// The state for memory, attributes and calls. A pair with no pointers and no calls has none.
pub struct EffectState<'a> {
    pub memory: MemoryState<'a>,
    pub checks: Checks<'a>,
    calls: CallState,
}

/// The operations for calls and exits, with the parts of the encoder that they need.
pub struct Calls<'c, 'a> {
    pub memory: Memory<'c, 'a>,
    pub checks: &'c mut Checks<'a>,
    state: &'c mut CallState,
}

impl<'a> EffectState<'a> {
    /// When the source is encoded, `target` is the environment that encoding the target produced,
    /// and the source continues from it. Without one, a new environment is made.
    pub fn new(
        memory_options: MemoryOptions<'a>,
        side: Side,
        target: Option<&SymbolicEnvironment>,
    ) -> EffectState<'a> {
        let mut calls = CallState::default();
        let shared = match target {
            Some(target) => {
                calls.read_only_calls = target.read_only_calls.clone();
                target.memory.clone()
            }
            None => SharedMemory::new(memory_options),
        };
        EffectState {
            memory: MemoryState::new(memory_options, shared),
            checks: Checks::new(
                memory_options.pair.functions()[side],
                &memory_options.pair.source,
            ),
            calls,
        }
    }

    pub fn borrow<'c>(
        &'c mut self,
        terms: &'c mut Terms,
        values: &'c mut Values<'a>,
    ) -> Calls<'c, 'a> {
        Calls {
            memory: Memory::new(terms, values, &mut self.memory),
            checks: &mut self.checks,
            state: &mut self.calls,
        }
    }
}

impl Calls<'_, '_> {
    /// Takes the edge to the landing pad, if the current block ends in an `invoke` that may unwind.
    pub fn take_unwind_edge(&mut self) -> Option<UnwindEdge> {
        self.state.unwind_edge.take()
    }
}
