//! What the calling convention needs to know of a function, a declaration or a call.

use super::machine::{Passed, Prototype};
use super::{Call, CallForm, Declaration, Function, ValueId};

impl Prototype {
    pub fn of_function(function: &Function) -> Prototype {
        let parameters = function.parameters.iter();
        Prototype {
            result: Passed::new(&function.result, &function.result_attributes),
            arguments: parameters
                .map(|it| Passed::new(&function.values[it.value].ty, &it.attributes))
                .collect(),
            fixed: function.is_variadic.then_some(function.parameters.len()),
            convention: function.convention,
            lowered_for: None,
        }
    }

    /// `None` if it has a type that rungs does not model.
    pub fn of_declaration(declaration: &Declaration) -> Option<Prototype> {
        let ty = declaration.ty.as_ref()?;
        let parameters = ty.parameters.iter().zip(&declaration.parameters);
        Some(Prototype {
            result: Passed::new(&ty.result, &declaration.result),
            arguments: parameters
                .map(|(ty, attributes)| Passed::new(ty, attributes))
                .collect(),
            fixed: ty.is_variadic.then_some(ty.parameters.len()),
            convention: declaration.convention,
            lowered_for: None,
        })
    }

    /// `None` for inline assembly, and for an atomic or volatile access.
    pub fn of_call(function: &Function, id: ValueId, call: &Call) -> Option<Prototype> {
        let CallForm::Function {
            convention, fixed, ..
        } = call.form
        else {
            return None;
        };
        let passed = |value: ValueId, position: Option<usize>| {
            let all = function.attributes_at(id, position);
            let stated = all
                .iter()
                .find(|it| it.abi_key() != (&[], None))
                .unwrap_or(&all[0]);
            Passed::new(&function.values[value].ty, stated)
        };
        let arguments = call.arguments().iter().enumerate();
        Some(Prototype {
            result: passed(id, None),
            arguments: arguments
                .map(|(at, value)| passed(*value, Some(at)))
                .collect(),
            fixed,
            convention,
            lowered_for: None,
        })
    }
}
