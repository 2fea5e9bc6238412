//! Lowers alias metadata: `!tbaa`, `!tbaa.struct`, alias scopes and access groups.
//!
//! Node numbers such as `!7` differ between modules. So a type or a scope gets a key that is a hash
//! of its contents or its name, and that can be compared across modules.

use super::Lowering;
use crate::frontend::llvm::{ffi, text};
use crate::ir::{Aliasing, Field, Scope, TypeNode, TypeTag, group_text};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::iter::successors;
use std::sync::Arc;

/// The verifier does not check the tags in `!tbaa.struct`, so their types may form a cycle.
const MAX_TYPE_DEPTH: usize = 1 << 10;

/// The metadata nodes that one function has mentioned so far.
#[derive(Default)]
pub struct SeenNodes<'m> {
    type_keys: FxHashMap<ffi::Value<'m>, u64>,
    tags: FxHashMap<ffi::Value<'m>, TypeTag>,
    /// For each name, the scopes and domains that have it.
    scopes_by_name: FxHashMap<&'m [u8], IndexSet<ffi::Value<'m>>>,
    /// An access group's number is its index here.
    groups: IndexSet<ffi::Value<'m>>,
}

fn hash(content: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(content)
}

/// One step along a `!tbaa` access path: the member of the type `ty` that contains `offset`, and
/// the offset within that member. The only member of a scalar type is its parent.
fn member_at<'m>((ty, offset): &(ffi::Value<'m>, u64)) -> Option<(ffi::Value<'m>, u64)> {
    let operands = ty.node_operands();
    let members = operands.get(1..)?.chunks(2).map(|member| {
        let start = member.get(1).and_then(|start| start.as_u64());
        (member[0], start.unwrap_or(0))
    });
    let (member, start) = members
        .rev()
        .find(|(member, start)| start <= offset && member.is_node())?;
    Some((member, offset - start))
}

impl<'m> Lowering<'m, '_> {
    /// All the alias metadata of an instruction, or `None` if it has none.
    pub fn aliasing(&mut self, instruction: ffi::Value<'m>) -> Option<Arc<Aliasing>> {
        if !instruction.has_metadata() {
            return None;
        }
        let node = |kind| instruction.metadata(kind);
        let aliasing = Aliasing {
            tag: node("tbaa").map(|node| self.type_tag(node)),
            fields: node("tbaa.struct").map(|node| self.struct_fields(node)),
            scopes: self.scopes(node("alias.scope")),
            noalias: self.scopes(node("noalias")),
            is_invariant: node("invariant.load").is_some(),
            has_invariant_group: node("invariant.group").is_some(),
            groups: node("llvm.access.group").map_or(Vec::new(), |node| self.access_groups(node)),
        };
        aliasing.shared()
    }

    /// A hash of a `!tbaa` node and of all that it refers to. Adds the lines that define those
    /// nodes to the function's context.
    fn type_key(&mut self, node: ffi::Value<'m>) -> u64 {
        if let Some(key) = self.metadata.type_keys.get(&node) {
            return *key;
        }
        // A provisional key ends the recursion on a cycle. A root may refer to itself, for one.
        self.metadata.type_keys.insert(node, 0);
        let mut parts = Vec::new();
        for operand in node.node_operands() {
            parts.push(match operand.as_u64() {
                Some(bits) => format!("i64 {bits}"),
                None if operand == node => "!\"\"".into(),
                None if operand.is_node() => {
                    format!("!{}", TypeTag::node_number(self.type_key(operand)))
                }
                None => format!("!\"{}\"", text::escaped(operand.node_string())),
            });
        }
        let key = hash(&parts);
        let line = format!(
            "!{} = !{{{}}}\n",
            TypeTag::node_number(key),
            parts.join(", ")
        );
        self.function.context.insert(line);
        self.metadata.type_keys.insert(node, key);
        key
    }

    fn type_node(&mut self, node: ffi::Value<'m>) -> TypeNode {
        let operands = node.node_operands();
        let name = hash(operands.first().map(|name| name.node_string()));
        let offsets = Vec::from_iter(operands.iter().map(|operand| operand.as_u64()));
        TypeNode {
            key: self.type_key(node),
            name,
            layout: hash((name, offsets)),
        }
    }

    /// Lowers an access tag. One in a format that rungs does not read gets only its key.
    fn type_tag(&mut self, node: ffi::Value<'m>) -> TypeTag {
        if let Some(known) = self.metadata.tags.get(&node) {
            return known.clone();
        }
        let mut tag = TypeTag {
            key: self.type_key(node),
            ancestors: Vec::new(),
            path: Vec::new(),
            is_constant: false,
        };
        if let [base, access, offset, rest @ ..] = &node.node_operands()[..] {
            let walk = |start| Vec::from_iter(successors(start, member_at).take(MAX_TYPE_DEPTH));
            let path = walk(offset.as_u64().map(|offset| (*base, offset)));
            let ancestors = walk(Some((*access, 0)));
            // A type whose first operand is a node is in the newer format, which has sizes, or is
            // an anonymous root, which cannot be recognised in another module.
            let is_named = |(ty, _): &(ffi::Value<'m>, u64)| {
                ty.node_operands()
                    .first()
                    .is_some_and(|name| !name.is_node())
            };
            if (1..MAX_TYPE_DEPTH).contains(&path.len())
                && path.iter().chain(&ancestors).all(is_named)
            {
                for (ty, offset) in path {
                    tag.path.push((self.type_node(ty), offset));
                }
                for (ty, _) in ancestors {
                    tag.ancestors.push(self.type_node(ty));
                }
                let flag = rest.first().and_then(|flag| flag.as_u64());
                tag.is_constant = flag.is_some_and(|flag| flag != 0);
            }
        }
        if tag.is_scalar() && !tag.is_constant {
            tag = TypeTag::scalar(&tag.ancestors);
        }
        self.metadata.tags.insert(node, tag.clone());
        tag
    }

    /// Lowers `!tbaa.struct`, which is a list of triples: offset, size and tag.
    fn struct_fields(&mut self, node: ffi::Value<'m>) -> Vec<Field> {
        let field = |triple: &[ffi::Value<'m>]| {
            Some(Field {
                offset: triple[0].as_u64()?,
                size: triple[1].as_u64()?,
                tag: self.type_tag(triple[2]),
            })
        };
        node.node_operands()
            .chunks_exact(3)
            .filter_map(field)
            .collect()
    }

    /// A hash of the name of a scope or a domain, which is its last string operand. Distinct nodes
    /// may have the same name, or none, so they are also numbered in order of appearance.
    fn scope_key(&mut self, node: ffi::Value<'m>) -> u64 {
        let mut strings = node
            .node_operands()
            .into_iter()
            .map(ffi::Value::node_string);
        let name = strings.rfind(|name| !name.is_empty()).unwrap_or_default();
        let same_name = self.metadata.scopes_by_name.entry(name).or_default();
        let (number, _) = same_name.insert_full(node);
        hash((name, number))
    }

    /// Lowers a list of alias scopes.
    pub fn scopes(&mut self, list: Option<ffi::Value<'m>>) -> Vec<Scope> {
        let scope = |node: ffi::Value<'m>| {
            Some(Scope {
                domain: self.scope_key(*node.node_operands().get(1)?),
                key: self.scope_key(node),
            })
        };
        let nodes = list.into_iter().flat_map(ffi::Value::node_operands);
        nodes.filter_map(scope).collect()
    }

    /// Numbers the access groups of a node. An empty node is a group, and any other lists groups.
    pub fn access_groups(&mut self, node: ffi::Value<'m>) -> Vec<u32> {
        let mut groups = node.node_operands();
        if groups.is_empty() {
            groups.push(node);
        }
        let mut numbers = Vec::new();
        for group in groups {
            let (index, _) = self.metadata.groups.insert_full(group);
            let line = format!("{} = distinct !{{}}\n", group_text(index as u32));
            self.function.context.insert(line);
            numbers.push(index as u32);
        }
        numbers
    }
}
