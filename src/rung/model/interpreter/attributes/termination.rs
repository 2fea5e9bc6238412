//! `nounwind`, `willreturn`, `noreturn` and `mustprogress`. See the LangRef, "Function Attributes"
//! (`LangRef.html#fnattrs`, `#langref-mustprogress`) and "'llvm.loop.mustprogress' Metadata"
//! (`#langref-llvm-loop-mustprogress`).
//!
//! Each rules out one ending of a function or a call, and makes it undefined behaviour: unwinding,
//! never coming back, returning, or looping for ever without an effect. A modelled callee ends only
//! as the source allows, and the attributes of the call are checked when it does.

use crate::ir::{BlockId, FnAttributes, Function, Loops, Reason};
use crate::rung::model::interpreter::{Ending, Halt, Interpreter};
use std::collections::BTreeSet;

/// Whether it is undefined behaviour to stay in these blocks for ever. `None` if that is unclear,
/// because only some latches have the metadata, or because the function's loops are not known.
pub fn must_leave(
    function: &Function,
    loops: Option<&Loops>,
    blocks: &BTreeSet<BlockId>,
) -> Option<bool> {
    let Some(loops) = loops else {
        if function
            .fn_attributes
            .intersects(FnAttributes::MUSTPROGRESS | FnAttributes::WILLRETURN)
        {
            return Some(true);
        }
        let has_metadata = function.blocks.iter().any(|block| block.must_progress);
        return if has_metadata { None } else { Some(false) };
    };
    let header = blocks
        .iter()
        .min_by_key(|block| loops.order.position[**block])?;
    let endless = loops.innermost[*header]?;
    let by_all_latches = loops.must_progress(function, endless, true);
    let by_any_latch = loops.must_progress(function, endless, false);
    (by_all_latches == by_any_latch).then_some(by_all_latches)
}

impl Interpreter<'_> {
    fn undefined_if(
        &mut self,
        attributes: FnAttributes,
        attribute: FnAttributes,
        cause: Reason,
    ) -> Result<(), Halt> {
        if attributes.contains(attribute) {
            Err(self.undefined(cause))
        } else {
            Ok(())
        }
    }

    pub(super) fn check_function_may_return(&mut self) -> Result<(), Halt> {
        self.undefined_if(
            self.function.fn_attributes,
            FnAttributes::NORETURN,
            Reason::Rule("noreturn"),
        )
    }

    pub(super) fn check_function_may_unwind(&mut self) -> Result<(), Halt> {
        self.undefined_if(
            self.function.fn_attributes,
            FnAttributes::NOUNWIND,
            Reason::Explained("nounwind", "the function unwinds"),
        )
    }

    /// `llvm.trap`, which never returns.
    pub(in crate::rung::model::interpreter) fn trap(&mut self) -> Halt {
        if self
            .function
            .fn_attributes
            .contains(FnAttributes::WILLRETURN)
        {
            self.undefined(Reason::Rule("willreturn"))
        } else {
            Halt::Ended(Ending::Traps)
        }
    }

    pub(in crate::rung::model::interpreter) fn check_callee_may_return(
        &mut self,
        call: FnAttributes,
    ) -> Result<(), Halt> {
        self.undefined_if(
            call,
            FnAttributes::NORETURN,
            Reason::Explained("noreturn", "the callee returns"),
        )
    }

    pub(in crate::rung::model::interpreter) fn check_callee_may_unwind(
        &mut self,
        call: FnAttributes,
    ) -> Result<(), Halt> {
        self.undefined_if(
            call,
            FnAttributes::NOUNWIND,
            Reason::Explained("nounwind", "the callee unwinds"),
        )
    }

    /// If the callee never comes back, neither does this function.
    pub(in crate::rung::model::interpreter) fn check_callee_may_diverge(
        &mut self,
        call: FnAttributes,
    ) -> Result<(), Halt> {
        let attributes = call | self.function.fn_attributes;
        self.undefined_if(
            attributes,
            FnAttributes::WILLRETURN,
            Reason::Explained("willreturn", "the callee does not return"),
        )
    }
}
