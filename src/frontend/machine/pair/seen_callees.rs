//! A callee that stays a call may do anything in a counterexample. But if the reference defines it, the
//! optimiser knew better.

use super::call_shapes::base_of;
use crate::ir::{Call, Function, Module};

/// A callee whose body may explain a difference: some calls of it were inlined, it ignores a parameter, or
/// it is lent a local object that it may be known not to keep.
pub fn seen_callee(module: &Module, [source, target]: [&Function; 2]) -> Option<String> {
    let count = |function: &Function, name: &str| {
        let called = function
            .calls()
            .filter_map(|(_, call)| function.called(call));
        called.filter(|(callee, _)| callee.name == name).count()
    };
    let lends_local = |call: &Call| {
        call.arguments()
            .iter()
            .any(|it| source.values[base_of(source, *it).0].definition.is_alloca())
    };
    let ignores_parameter = |body: &Function| {
        let uses = body.use_counts();
        body.parameters.iter().any(|it| uses[it.value] == 0)
    };
    let in_source = source.calls().find_map(|(_, call)| {
        let (callee, _) = source.called(call)?;
        let body = module.body_of(callee)?;
        (lends_local(call)
            || ignores_parameter(body)
            || count(source, &callee.name) != count(target, &callee.name))
        .then_some(callee)
    });
    in_source.map(|it| it.name.clone())
}
