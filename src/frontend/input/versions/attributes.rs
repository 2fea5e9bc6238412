//! Adds one set of attributes to another. In each function, `known` grows by `added`.

use crate::ir::{Attributes, Declaration, FnAttributes, Function, Usage};

/// Attributes that must not be assumed of a recursive call. A function that only calls itself would
/// be proved `willreturn` by assuming that of the call.
const NOT_INDUCTIVE: FnAttributes = FnAttributes::WILLRETURN
    .union(FnAttributes::MUSTPROGRESS)
    .union(FnAttributes::NORECURSE)
    .union(FnAttributes::SPECULATABLE);

/// Adds the attributes that describe the value itself, such as `nonnull` and `range`. On a
/// parameter, they are obligations of the caller.
pub fn add_value_attributes(known: &mut Attributes, added: &Attributes) {
    known.noundef |= added.noundef;
    known.nofpclass |= added.nofpclass;
    known.range = added.range.clone().or(known.range.take());
    let known = &mut known.pointer;
    let added = &added.pointer;
    known.nonnull |= added.nonnull;
    known.dereferenceable = known.dereferenceable.max(added.dereferenceable);
    known.dereferenceable_or_null = known
        .dereferenceable_or_null
        .max(added.dereferenceable_or_null);
    // With `byval` or `sret`, `align` may be a part of the ABI.
    if known.pointee.is_none() {
        known.align = known.align.max(added.align);
    }
}

/// Adds the attributes that say how the callee uses a value, such as `readonly` and `returned`,
/// except for those in `excluded`.
fn add_usage(known: &mut Attributes, added: &Attributes, excluded: Usage) {
    known.returned |= added.returned;
    known.pointer.usage |= added.pointer.usage - excluded;
    if !added.pointer.initializes.is_empty() {
        known.pointer.initializes = added.pointer.initializes.clone();
    }
}

/// Adds the value attributes, the usage attributes and `writable`.
pub fn add_all(known: &mut Attributes, added: &Attributes) {
    add_value_attributes(known, added);
    add_usage(known, added, Usage::empty());
    known.pointer.writable |= added.pointer.writable;
}

/// `function` with every attribute by which `donor` guarantees something to its callers. Returns
/// `None` if that adds nothing.
pub fn with_attributes_of(function: &Function, donor: &Function) -> Option<Function> {
    let mut merged = function.clone();
    merged.fn_attributes |= donor.fn_attributes - FnAttributes::RESTRICTIONS;
    add_all(&mut merged.result_attributes, &donor.result_attributes);
    for (known, added) in merged.parameters.iter_mut().zip(&donor.parameters) {
        add_usage(
            &mut known.attributes,
            &added.attributes,
            Usage::BINDING_CALLER,
        );
    }
    (merged.declaration() != function.declaration()).then_some(merged)
}

/// Which attributes [`merge_declarations`] adds.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    All,
    /// All but `nonnull`, `range` and the like on parameters. The proof of a local function assumes
    /// those, so its callers must be shown to satisfy them. If the source had them too, a call that
    /// passes null would be undefined in the source, and nothing would check them.
    WithoutValueAttributes,
    /// Only those that may be assumed of a recursive call.
    Inductive,
}

pub fn merge_declarations(known: &Declaration, added: &Declaration, extent: Extent) -> Declaration {
    let mut excluded = FnAttributes::RESTRICTIONS;
    if extent == Extent::Inductive {
        excluded |= NOT_INDUCTIVE;
    }
    let mut merged = known.clone();
    merged.fn_attributes |= added.fn_attributes - excluded;
    add_all(&mut merged.result, &added.result);
    for (known, added) in merged.parameters.iter_mut().zip(&added.parameters) {
        match extent {
            Extent::All => add_all(known, added),
            Extent::WithoutValueAttributes => add_usage(known, added, Usage::empty()),
            Extent::Inductive => add_usage(known, added, Usage::BINDING_CALLER),
        }
    }
    merged
}

/// Adds all attributes, and also those that describe an allocator, such as `allocsize`.
pub fn merge_with_allocator(known: &Declaration, added: &Declaration) -> Declaration {
    let mut merged = merge_declarations(known, added, Extent::All);
    merged.allocator.extend(added.allocator.iter().cloned());
    for (known, added) in merged.parameters.iter_mut().zip(&added.parameters) {
        if known.pointer.allocator.is_empty() {
            known.pointer.allocator.extend(&added.pointer.allocator);
        }
    }
    merged
}
