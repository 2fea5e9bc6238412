//! `returned`: LangRef, "Parameter Attributes" (LangRef.html#parameter-attributes).
//!
//! The function always returns this argument. In a definition, returning anything else is encoded
//! as undefined behaviour, unless one of the two values is poison. At a call, the result is the
//! argument itself.

use crate::ir::{Callee, Type};
use crate::rung::smt::values::{Value, Values};
use crate::solver::terms::Terms;

/// Records undefined behaviour if the function has a `returned` parameter and `result` differs from
/// it.
pub fn check_result(terms: &mut Terms, values: &mut Values<'_>, result: &Value) {
    let function = values.function;
    let Some(parameter) = function
        .parameters
        .iter()
        .find(|parameter| parameter.attributes.returned)
    else {
        return;
    };
    let argument = values.get(terms, parameter.value);
    let result = values.choices.representative(terms, result);
    let argument = values.choices.representative(terms, &argument);
    if function.values[parameter.value].ty != function.result {
        return;
    }
    for (result_lane, argument_lane) in result.lanes.iter().zip(&argument.lanes) {
        let differs = result_lane.differs_without_poison(terms, *argument_lane);
        values.undefined_if(terms, differs);
    }
}

/// The argument that a call of `callee` returns, if it has a `returned` parameter whose lanes are
/// as wide as those of the result type `ty`.
pub fn result_of_call<'v>(
    terms: &Terms,
    callee: &Callee,
    arguments: &'v [Value],
    ty: &Type,
) -> Option<&'v Value> {
    let argument = &arguments[callee.facts.returns?];
    let widths = argument.lanes.iter().map(|lane| terms.width(lane.bits));
    widths.eq(ty.lanes()).then_some(argument)
}
