//! Decides which pointer parameters get a tag, by which the pointers based on them are known.

use crate::ir::{Attributes, FnAttributes, Function, Pair, TAG_BITS, Type, Usage};

impl Function {
    /// Whether some attribute depends on which pointers are based on a parameter with these
    /// attributes.
    fn needs_tag(&self, attributes: &Attributes) -> bool {
        let has = |flag: FnAttributes| self.fn_attributes.contains(flag);
        let singles_out_argmem = has(FnAttributes::READS_NO_ARGUMENT)
            != has(FnAttributes::READS_NO_OTHER)
            || has(FnAttributes::WRITES_NO_ARGUMENT) != has(FnAttributes::WRITES_NO_OTHER);
        singles_out_argmem
            || attributes.pointer.usage != Usage::empty()
            || !attributes.pointer.initializes.is_empty()
    }

    /// Whether a pointer argument needs a tag but cannot have one, because it is inside a vector or
    /// an aggregate, or because the tags have run out.
    pub fn has_untagged_pointer(&self) -> bool {
        self.parameters.iter().zip(1u32..).any(|(parameter, tag)| {
            let ty = &self.values[parameter.value].ty;
            self.needs_tag(&parameter.attributes)
                && ty.has_pointer()
                && (tag >> TAG_BITS > 0 || !ty.is_scalar())
        })
    }
}

/// The tag of each parameter: its position from 1 if either function needs it, and otherwise 0.
pub(super) fn of_parameters(pair: &Pair) -> Vec<u32> {
    let tag = |at: usize| {
        let needs = |function: &Function| function.needs_tag(&function.parameters[at].attributes);
        let is_pointer = matches!(
            pair.source.values[pair.source.parameters[at].value].ty,
            Type::Pointer(_)
        );
        if is_pointer && pair.functions().into_iter().any(needs) {
            at as u32 + 1
        } else {
            0
        }
    };
    (0..pair.source.parameters.len()).map(tag).collect()
}
