//! Prints the metadata of instructions and loops.

use super::joined;
use crate::ir::{Aliasing, Block, Field, Function, MemoryOp, Scalar, Scope, TypeTag, ValueId};

// A listing numbers its other metadata from 0, and never reaches these numbers.
const FIRST_TYPE_NODE: u64 = 1_000_000_000;
const FIRST_GROUP_NODE: u32 = 900_000_000;

/// The reference to an access group in a listing.
pub fn group_text(group: u32) -> String {
    format!("!{}", FIRST_GROUP_NODE + group)
}

pub(super) fn scope_list_text(scopes: &[Scope]) -> String {
    let text = |scope: &Scope| {
        format!(
            "!{{!\"scope.{:x}\", !{{!\"domain.{:x}\"}}}}",
            scope.key, scope.domain
        )
    };
    format!("!{{{}}}", joined(scopes.iter().map(text)))
}

impl TypeTag {
    /// The number that a listing gives to the `!tbaa` node with this key.
    pub fn node_number(key: u64) -> u64 {
        FIRST_TYPE_NODE + key % FIRST_TYPE_NODE
    }

    fn text(&self) -> String {
        if self.is_scalar() && !self.is_constant {
            let ty = TypeTag::node_number(self.ancestors[0].key);
            format!("!{{!{ty}, !{ty}, i64 0}}")
        } else {
            format!("!{}", TypeTag::node_number(self.key))
        }
    }
}

impl Aliasing {
    /// Each attachment, as its kind and its node.
    pub(super) fn texts(&self) -> Vec<(&'static str, String)> {
        let mut texts = Vec::new();
        if let Some(tag) = &self.tag {
            texts.push(("tbaa", tag.text()));
        }
        if let Some(fields) = &self.fields {
            let text = |Field { offset, size, tag }: &Field| {
                format!("i64 {offset}, i64 {size}, {}", tag.text())
            };
            texts.push((
                "tbaa.struct",
                format!("!{{{}}}", joined(fields.iter().map(text))),
            ));
        }
        for (kind, scopes) in [("alias.scope", &self.scopes), ("noalias", &self.noalias)] {
            if !scopes.is_empty() {
                texts.push((kind, scope_list_text(scopes)));
            }
        }
        if self.is_invariant {
            texts.push(("invariant.load", "!{}".into()));
        }
        if self.has_invariant_group {
            texts.push(("invariant.group", "!{}".into()));
        }
        if !self.groups.is_empty() {
            let groups = joined(self.groups.iter().copied().map(group_text));
            texts.push(("llvm.access.group", format!("!{{{groups}}}")));
        }
        texts
    }
}

impl Block {
    /// The properties in the terminator's `!llvm.loop`, or an empty string.
    pub(super) fn loop_properties_text(&self) -> String {
        let mut properties = Vec::new();
        if self.must_progress {
            properties.push("!{!\"llvm.loop.mustprogress\"}".into());
        }
        if !self.parallel_groups.is_empty() {
            let groups = joined(self.parallel_groups.iter().copied().map(group_text));
            properties.push(format!("!{{!\"llvm.loop.parallel_accesses\", {groups}}}"));
        }
        joined(properties)
    }
}

impl Function {
    /// The metadata that constrains an instruction's result, such as `!range` and `!nonnull`. Each
    /// attachment is given as its kind and its node.
    pub fn metadata_texts(&self, id: ValueId) -> Vec<(&'static str, String)> {
        let value = &self.values[id];
        let mut texts = Vec::new();
        let Some(site) = value.definition.site() else {
            return texts;
        };
        if !site.ranges.is_empty() {
            let ty = value.ty.element();
            let bounds = site
                .ranges
                .iter()
                .flat_map(|range| [&range.start, &range.end]);
            let bounds = bounds
                .map(|bits| format!("{ty} {}", ty.constant_text(&[Scalar::Int(bits.clone())])));
            texts.push(("range", format!("!{{{}}}", joined(bounds))));
        }
        if !site.callees.is_empty() {
            let callees = site.callees.iter().map(|name| format!("ptr @{name}"));
            texts.push(("callees", format!("!{{{}}}", joined(callees))));
        }
        // The rest of a load's metadata is stored as attributes of its result.
        if let Some(MemoryOp::Load(_)) = value.definition.memory_op() {
            let pointer = &site.result.pointer;
            for (kind, is_set) in [
                ("noundef", site.result.noundef),
                ("nonnull", pointer.nonnull),
            ] {
                if is_set {
                    texts.push((kind, "!{}".into()));
                }
            }
            for (kind, number) in [
                ("align", pointer.align),
                ("dereferenceable", pointer.dereferenceable),
                ("dereferenceable_or_null", pointer.dereferenceable_or_null),
            ] {
                if number != 0 {
                    texts.push((kind, format!("!{{i64 {number}}}")));
                }
            }
        }
        texts
    }
}
