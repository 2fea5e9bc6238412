//! Finds the attributes of a body that the analyses cannot prove, and describes them.

use crate::ir::analysis::{Effects, initializes};
use crate::ir::{Attributes, CallAttributes, FnAttributes, Function, Type};

/// The part of `claims` that the analyses do not prove of `body`, whose effects are `effects`.
pub fn unproved(body: &Function, effects: &Effects, claims: &CallAttributes) -> CallAttributes {
    let mut fn_attributes = claims.fn_attributes.beyond(effects.fn_attributes);
    if fn_attributes.contains(FnAttributes::SPECULATABLE) && body.is_speculatable() {
        fn_attributes -= FnAttributes::SPECULATABLE;
    }
    if fn_attributes.contains(FnAttributes::NODIVERGENCESOURCE) && body.depends_only_on_arguments()
    {
        fn_attributes -= FnAttributes::NODIVERGENCESOURCE;
    }
    if fn_attributes.contains(FnAttributes::NOCREATEUNDEFORPOISON) && body.creates_no_poison() {
        fn_attributes -= FnAttributes::NOCREATEUNDEFORPOISON;
    }
    let usages = claims
        .usages
        .iter()
        .zip(&effects.usages)
        .map(|(claimed, proved)| *claimed - *proved - proved.consequences(effects.fn_attributes));
    let uninitialised = claims
        .initializes
        .iter()
        .filter(|(at, range)| !initializes(body, *at, std::slice::from_ref(range)));
    let may_not_return = |at: &usize| {
        body.returned_values()
            .any(|id| id != body.parameters[*at].value)
    };
    CallAttributes {
        fn_attributes,
        usages: usages.collect(),
        initializes: uninitialised.cloned().collect(),
        returns: claims.returns.filter(may_not_return),
        is_fresh: claims.is_fresh && !effects.returns_fresh,
        aliasing: None,
    }
}

/// Lists attributes of `body` for a message, or gives `None` if there are none.
pub fn describe(body: &Function, claims: &CallAttributes) -> Option<String> {
    let mut words = Vec::new();
    if claims.fn_attributes.intersects(FnAttributes::MEMORY) {
        words.push("`memory`".into());
    }
    words.extend(
        (claims.fn_attributes - FnAttributes::MEMORY)
            .text()
            .split_whitespace()
            .map(|name| format!("`{name}`")),
    );
    for (at, parameter) in body.parameters.iter().enumerate() {
        let mut attributes = Attributes {
            returned: claims.returns == Some(at),
            ..Attributes::default()
        };
        attributes.pointer.usage = claims.usages[at];
        attributes.pointer.initializes = claims
            .initializes
            .iter()
            .filter(|(of, _)| *of == at)
            .map(|(_, range)| range.clone())
            .collect();
        if attributes != Attributes::default() {
            words.push(format!(
                "`{}{}`",
                attributes.text(&Type::Void),
                body.operand_text(parameter.value)
            ));
        }
    }
    if claims.is_fresh {
        words.push("`noalias` on its result".into());
    }
    (!words.is_empty()).then(|| words.join(", "))
}
