//! Combines the attributes of a call site with those of its callee.

use crate::ir::{
    Attributes, Call, CallAttributes, CallForm, CallSite, Declaration, FnAttributes, Function,
    Type, Usage, ValueId,
};
use std::borrow::Cow;

impl CallAttributes {
    /// The attributes of a call and of its callee's declaration, with those that follow from them.
    pub fn of(
        declared: Option<&Declaration>,
        mut fn_attributes: FnAttributes,
        site: &CallSite,
        is_void: bool,
    ) -> CallAttributes {
        if let Some(callee) = declared {
            // On a direct call, `convergent` has an effect only if the callee has it.
            fn_attributes = (fn_attributes - FnAttributes::CONVERGENT) | callee.fn_attributes;
        }
        fn_attributes |= fn_attributes.consequences_for_call();
        let attributes_of = |at: usize| {
            let at_callee = declared.and_then(|callee| callee.parameters.get(at));
            [&site.arguments[at]].into_iter().chain(at_callee)
        };
        let positions = 0..site.arguments.len();
        // As in LLVM, `returned` on the call site takes precedence.
        let returns = site
            .arguments
            .iter()
            .position(|argument| argument.returned)
            .or_else(|| {
                positions
                    .clone()
                    .find(|at| attributes_of(*at).any(|argument| argument.returned))
            });
        let mut results = [&site.result]
            .into_iter()
            .chain(declared.map(|callee| &callee.result));
        CallAttributes {
            fn_attributes,
            usages: positions
                .clone()
                .map(|at| usage_of_argument(attributes_of(at), fn_attributes, is_void))
                .collect(),
            initializes: positions
                .flat_map(|at| {
                    attributes_of(at).flat_map(move |argument| initialised(at, argument))
                })
                .collect(),
            returns,
            is_fresh: results.any(|result| result.pointer.usage.contains(Usage::NOALIAS)),
            aliasing: site.aliasing.clone(),
        }
    }

    /// The attributes that are written on the header of `function`, and on `call` if one is given.
    /// Unlike [`Self::of`], this adds nothing that only follows from them.
    pub fn written(function: &Function, call: Option<&Call>) -> CallAttributes {
        let attributes_of = |at: usize| {
            let at_site = call.map(|call| &call.site.arguments[at]);
            at_site
                .into_iter()
                .chain([&function.parameters[at].attributes])
        };
        let positions = 0..function.parameters.len();
        let mut results = call
            .map(|call| &call.site.result)
            .into_iter()
            .chain([&function.result_attributes]);
        CallAttributes {
            fn_attributes: function.fn_attributes
                | call.map_or(FnAttributes::empty(), |call| call.fn_attributes),
            usages: positions
                .clone()
                .map(|at| {
                    attributes_of(at)
                        .map(|argument| argument.pointer.usage)
                        .collect()
                })
                .collect(),
            initializes: positions
                .clone()
                .flat_map(|at| {
                    attributes_of(at).flat_map(move |argument| initialised(at, argument))
                })
                .collect(),
            returns: positions
                .clone()
                .find(|at| attributes_of(*at).any(|argument| argument.returned)),
            is_fresh: results.any(|result| result.pointer.usage.contains(Usage::NOALIAS)),
            aliasing: None,
        }
    }
}

/// The ranges of `initializes` on argument `at`, as [`CallAttributes::initializes`] lists them.
fn initialised(
    at: usize,
    argument: &Attributes,
) -> impl Iterator<Item = (usize, std::ops::Range<i64>)> {
    argument
        .pointer
        .initializes
        .iter()
        .map(move |range| (at, range.clone()))
}

/// What a callee may do with the caller's pointer, given the argument's attributes and the call's.
fn usage_of_argument<'a>(
    written: impl Iterator<Item = &'a Attributes> + Clone,
    fn_attributes: FnAttributes,
    is_void: bool,
) -> Usage {
    if written.clone().any(Attributes::is_byval) {
        // `byval` reads the original. The other attributes describe only the callee's copy.
        return Usage::CAPTURES_NONE | Usage::NO_WRITE | Usage::NOFREE;
    }
    let mut usage: Usage = written.map(|argument| argument.pointer.usage).collect();
    let leaves_no_trace =
        FnAttributes::WRITES_NOTHING | FnAttributes::NOUNWIND | FnAttributes::WILLRETURN;
    if is_void && fn_attributes.contains(leaves_no_trace) {
        usage |= Usage::CAPTURES_NONE;
    }
    if fn_attributes.contains(FnAttributes::WRITES_NO_ARGUMENT) {
        usage |= Usage::NO_WRITE;
    }
    if fn_attributes.contains(FnAttributes::READS_NO_ARGUMENT) {
        usage |= Usage::NO_READ;
    }
    if fn_attributes.contains(FnAttributes::NOFREE) {
        usage |= Usage::NOFREE;
    }
    usage
}

impl Function {
    /// All the attributes of the call `id`, as [`CallAttributes::of`] combines them.
    pub fn call_attributes(&self, id: ValueId, call: &Call) -> CallAttributes {
        let declared = self.called(call).map(|(_, declaration)| declaration);
        let mut fn_attributes = call.fn_attributes;
        let mut site = Cow::Borrowed(&*call.site);
        if let CallForm::Builtin(opcode) = call.form {
            fn_attributes |= opcode.fn_attributes();
            for argument in &mut site.to_mut().arguments {
                argument.pointer.usage |= opcode.usage();
            }
        }
        // A call with the wrong type may be undefined, so it cannot be speculated.
        if self.mismatches_callee(call) {
            fn_attributes -= FnAttributes::SPECULATABLE;
        }
        CallAttributes::of(
            declared,
            fn_attributes,
            &site,
            self.values[id].ty == Type::Void,
        )
    }

    pub fn convergent_calls(&self) -> impl Iterator<Item = (ValueId, &Call)> {
        self.calls().filter(|(id, call)| {
            self.call_attributes(*id, call)
                .fn_attributes
                .contains(FnAttributes::CONVERGENT)
        })
    }
}
