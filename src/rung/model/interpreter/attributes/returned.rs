//! `returned`. See the LangRef, "Parameter Attributes" (`LangRef.html#paramattrs`).
//!
//! The function always returns that argument. A callee that has it in the source does just that. A
//! function that has it and returns a different value has undefined behaviour.

use super::claims::CallClaims;
use crate::ir::{Call, Reason, Type};
use crate::rung::model::interpreter::{Halt, Interpreter};
use crate::rung::model::value::Set;

pub(super) fn violated_by_callee(call: &CallClaims<'_>) -> Option<Reason> {
    let is_violated = call.claimed.returns.is_some() && call.facts.returns.is_none();
    is_violated.then_some(Reason::Explained(
        "returned",
        "the callee returns another value",
    ))
}

impl Interpreter<'_> {
    /// The position of the argument that a call gives as its result, which has the type `ty`.
    pub(in crate::rung::model::interpreter) fn returned_argument(
        &self,
        call: &Call,
        ty: &Type,
    ) -> Option<usize> {
        let index = call.linked().facts.returns?;
        let argument_type = &self.function.values[call.operands[index]].ty;
        (argument_type.lanes() == ty.lanes()).then_some(index)
    }

    /// Only a sure difference counts: neither value is undef, and neither lane is poison.
    pub(super) fn check_returned_parameter(&mut self, result: &Set) -> Result<(), Halt> {
        let function = self.function;
        let returned = function.parameters.iter().find(|parameter| {
            parameter.attributes.returned && function.values[parameter.value].ty == function.result
        });
        let Some(parameter) = returned else {
            return Ok(());
        };
        let argument = &self.values[parameter.value].set;
        let mut lanes = argument.member(0).into_iter().zip(result.member(0));
        let differs = lanes.any(|(given, got)| given.is_some() && got.is_some() && given != got);
        if differs && argument.len() == 1 && result.len() == 1 {
            return Err(self.undefined(Reason::Explained(
                "returned",
                "the function returns another value",
            )));
        }
        Ok(())
    }
}
