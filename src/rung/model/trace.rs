//! The steps of a run, which the interpreter records for a replay and for the guided search.

use super::memory::Draw;
use super::value::{Lane, Value};
use crate::ir::{BlockId, Reason, ValueId};
use std::ops::Range;

/// Where a step is in its function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// An argument or an instruction.
    Value(ValueId),
    Terminator(BlockId),
    Entry,
}

/// One step of a traced run.
#[derive(Clone, Debug)]
pub struct TraceStep {
    pub place: Place,
    /// `None` if the step has no result, or does not complete.
    pub value: Option<Value>,
    /// Why it made poison or had undefined behaviour.
    pub cause: Option<Cause>,
    /// What the LangRef left it to choose, in words.
    pub choice: Option<&'static str>,
    /// What the environment invented for it, in guided mode.
    pub draws: Vec<Draw>,
    /// How many accesses and how many events the run has made, with those of this step.
    pub accesses: usize,
    pub events: usize,
}

impl TraceStep {
    /// The argument or instruction, if the step is one.
    pub fn value_id(&self) -> Option<ValueId> {
        match self.place {
            Place::Value(id) => Some(id),
            Place::Terminator(_) | Place::Entry => None,
        }
    }
}

/// The blocks that a trace completes, each after the index of its terminator among the steps.
pub fn path(steps: &[TraceStep]) -> impl DoubleEndedIterator<Item = (usize, BlockId)> {
    steps
        .iter()
        .enumerate()
        .filter_map(|(at, step)| match step.place {
            Place::Terminator(block) => Some((at, block)),
            Place::Value(_) | Place::Entry => None,
        })
}

/// Consecutive iterations of a trace that a counterexample does not show.
pub struct Omission {
    pub steps: Range<usize>,
    pub header: BlockId,
    pub iterations: usize,
}

/// A flag, clause or attribute that was violated, and the operands that violated it.
#[derive(Clone, Debug)]
pub struct Cause {
    pub reason: Reason,
    pub operands: Vec<Lane>,
}
