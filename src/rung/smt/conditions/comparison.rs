//! Encodes a source and a target over the same inputs.

use crate::ir::{BlockOrder, Function, Side};
use crate::rung::smt::{EncodedFunction, EncodingOptions, Failure, Inputs};
use crate::solver::terms::{FALSE, TRUE, Terms};

/// The encodings of both functions of a pair, with their loops unrolled.
pub struct Comparison<'a> {
    pub inputs: &'a Inputs,
    pub(super) functions: [&'a Function; 2],
    pub(super) source: EncodedFunction,
    pub(super) target: EncodedFunction,
}

impl<'a> Comparison<'a> {
    pub fn new(
        terms: &mut Terms,
        encoding_options: EncodingOptions<'a>,
        functions: [&'a Function; 2],
    ) -> Result<Comparison<'a>, Failure> {
        let target = encoding_options.target(terms, functions[Side::Target])?;
        let source = encoding_options.source(terms, functions[Side::Source], Some(&target))?;
        Ok(Comparison {
            inputs: encoding_options.inputs,
            functions,
            source,
            target,
        })
    }

    pub fn has_memory_objects(&self) -> bool {
        self.source.has_memory_objects()
    }

    /// Whether a run of either function may go on past the unroll bound.
    pub fn may_exceed_bound(&self) -> bool {
        self.source.cut != FALSE || self.target.cut != FALSE
    }

    /// Whether constant folding alone shows that a run goes on past the unroll bound.
    pub fn certainly_exceeds_bound(&self) -> bool {
        self.source.cut == TRUE || self.target.cut == TRUE
    }

    /// The labels of the blocks that control cannot reach within the unroll bound.
    pub fn unreached_blocks(&self, side: Side) -> Vec<String> {
        let function = self.functions[side];
        let visits = &[&self.source, &self.target][side].visits;
        let blocks = BlockOrder::of(function).blocks.into_iter();
        blocks
            .filter(|block| visits[*block].is_empty())
            .map(|block| format!("%{}", function.labels[block]))
            .collect()
    }

    /// Whether some float operation is encoded inexactly, so that a counterexample may be a false
    /// one.
    pub fn is_approximate(&self) -> bool {
        self.source.is_approximate || self.target.is_approximate
    }

    /// Whether the encoding of memory admits impossible states, such as overlapping objects. If a
    /// candidate may be false, the query is then repeated at a finer abstraction level.
    pub fn is_coarse(&self) -> bool {
        let environment = self.source.environment();
        environment.is_some_and(|environment| environment.is_coarse)
    }
}
