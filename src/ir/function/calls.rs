//! Finds the calls of a function, their callees, and the attributes of their operands.

use super::Function;
use crate::ir::{
    Attributes, BlockId, Call, CallForm, Declaration, Definition, Global, Terminator, ValueId,
};

impl Function {
    /// The attributes of this function's header, as a caller would see them.
    pub fn declaration(&self) -> Declaration {
        Declaration {
            parameters: self
                .parameters
                .iter()
                .map(|parameter| parameter.attributes.clone())
                .collect(),
            result: self.result_attributes.clone(),
            fn_attributes: self.fn_attributes,
            ..Declaration::default()
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = (ValueId, &Call)> {
        self.instructions()
            .filter_map(|id| match &self.values[id].definition {
                Definition::Call(call) => Some((id, call)),
                _ => None,
            })
    }

    /// The call that is the value `id`. Panics if it is another kind of value.
    pub fn call_at(&self, id: ValueId) -> &Call {
        let Definition::Call(call) = &self.values[id].definition else {
            unreachable!("the value is a call")
        };
        call
    }

    /// The callee of a direct call, provided that the call has the callee's type, calling
    /// convention and ABI attributes.
    pub fn called(&self, call: &Call) -> Option<(&Global, &Declaration)> {
        let CallForm::Function {
            signature,
            convention,
            ..
        } = &call.form
        else {
            return None;
        };
        let global = self.global_at(*call.operands.last()?)?;
        let declaration = global.declaration.as_ref()?;
        let mut passed = call
            .site
            .arguments
            .iter()
            .zip(&declaration.parameters)
            .chain([(&call.site.result, &declaration.result)]);
        let fits = (signature, convention) == (&declaration.signature, &declaration.convention)
            && passed.all(|(at_site, declared)| at_site.abi_key() == declared.abi_key());
        fits.then_some((global, declaration))
    }

    /// Whether a direct call names a global that is not a function of the call's type and ABI.
    pub fn mismatches_callee(&self, call: &Call) -> bool {
        let is_direct = call
            .operands
            .last()
            .is_some_and(|callee| self.global_at(*callee).is_some());
        matches!(call.form, CallForm::Function { .. }) && is_direct && self.called(call).is_none()
    }

    /// Whether the callee may be null: the call is indirect, or of an `extern_weak` function.
    pub fn may_call_null(&self, call: &Call) -> bool {
        matches!(call.form, CallForm::Function { .. })
            && self
                .called(call)
                .is_none_or(|(callee, _)| callee.may_be_null)
    }

    /// The attributes of an instruction's argument, or of its result if `argument` is `None`. Those
    /// of the call site come first, and then those of the callee's declaration.
    pub fn attributes_at(&self, id: ValueId, argument: Option<usize>) -> Vec<&Attributes> {
        let definition = &self.values[id].definition;
        let declared = if let Definition::Call(call) = definition {
            self.called(call)
        } else {
            None
        };
        let at_site = definition
            .site()
            .and_then(|site| argument.map_or(Some(&site.result), |at| site.arguments.get(at)));
        let at_callee = declared.and_then(|(_, declaration)| {
            argument.map_or(Some(&declaration.result), |at| {
                declaration.parameters.get(at)
            })
        });
        at_site.into_iter().chain(at_callee).collect()
    }

    /// The block of the landing pad, if the call is an `invoke`.
    pub fn unwinds_to(&self, call: ValueId) -> Option<BlockId> {
        self.personality?;
        self.blocks.iter().find_map(|block| match block.terminator {
            Terminator::Invoke { unwind, .. } if block.body.last() == Some(&call) => Some(unwind),
            _ => None,
        })
    }
}
