//! What the target claims about a call, beside what the source says of the same callee. The modules
//! of the attributes each look at these, to see whether the callee may violate a claim.

use super::usage_of_tag;
use crate::ir::{Call, CallAttributes, CallForm, FnAttributes, Pair, Pointer, Usage, ValueId};
use crate::rung::model::interpreter::history::PointerArgument;
use crate::rung::model::memory::SharedEnvironment;

pub struct CallClaims<'c> {
    /// The attributes of the call and of its callee's declaration in the target.
    pub claimed: CallAttributes,
    /// What the source says of the callee.
    pub facts: &'c CallAttributes,
    /// The function attributes that the target claims and the source does not. Those of the target
    /// itself count too, since a `nofree` function can only make `nofree` calls.
    pub added: FnAttributes,
    /// The callee is a function that neither module defines and LLVM does not know, so it may do
    /// anything that `facts` allow.
    pub is_callee_arbitrary: bool,
}

impl<'c> CallClaims<'c> {
    /// `id` and `call` are in the target.
    pub fn new(pair: &Pair, id: ValueId, call: &'c Call) -> CallClaims<'c> {
        let callee = call.linked();
        let facts = &callee.facts;
        let claimed = pair.target.call_attributes(id, call);
        let mut inherited =
            pair.target.fn_attributes - FnAttributes::SPECULATABLE - FnAttributes::NOCALLBACK;
        // An unknown callee is not taken to recurse into a local function, or under `nocallback`.
        if pair.target.is_local || facts.fn_attributes.contains(FnAttributes::NOCALLBACK) {
            inherited -= FnAttributes::NORECURSE;
        }
        CallClaims {
            added: (claimed.fn_attributes | inherited)
                - facts.fn_attributes
                - pair.source.fn_attributes,
            claimed,
            facts,
            is_callee_arbitrary: !callee.is_known_to_llvm
                && !callee.has_body
                && matches!(call.form, CallForm::Function { .. }),
        }
    }

    /// Whether the callee may write the default location of `memory(...)`.
    pub fn may_write_other_memory(&self) -> bool {
        !self
            .facts
            .fn_attributes
            .contains(FnAttributes::WRITES_NO_OTHER)
    }

    /// Whether the callee is `memory(readwrite)`.
    pub fn may_access_anything(&self) -> bool {
        !self.facts.fn_attributes.intersects(FnAttributes::MEMORY)
    }
}

/// The claims about one pointer that is passed to the callee.
pub struct ArgumentClaims<'c> {
    pub call: &'c CallClaims<'c>,
    pub index: usize,
    pub pointer: Pointer,
    /// The parameter attributes that the target claims and the source does not.
    pub added: Usage,
    /// The source's attributes on the parameter that the pointer is based on.
    pub source_usage: Usage,
    /// The pointer is into an object of the caller, and not a local or a global.
    pub is_callers_object: bool,
    /// The callee may write through the pointer, and the object is writable.
    pub may_be_written: bool,
}

impl<'c> ArgumentClaims<'c> {
    pub fn new(
        env: &SharedEnvironment<'_>,
        call: &'c CallClaims<'c>,
        argument: PointerArgument,
        added: Usage,
    ) -> ArgumentClaims<'c> {
        let PointerArgument { index, pointer } = argument;
        let is_readonly = call.facts.usages[index].contains(Usage::NO_WRITE);
        ArgumentClaims {
            call,
            index,
            pointer,
            added,
            source_usage: usage_of_tag(&env.pair.source, pointer.tag),
            is_callers_object: !env.is_local_or_global(pointer.object),
            may_be_written: !is_readonly && env.is_writable(pointer.object),
        }
    }
}
