//! Alias metadata, from LLVM's form to `ir`.

use super::ffi::{self, ValueKind};
use super::lower::Lowering;
use crate::ir::{Aliasing, Field, Scope, TypeNode, TypeTag, group_text};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// The metadata nodes that one function has mentioned so far.
#[derive(Default)]
pub struct Nodes<'m> {
    type_keys: FxHashMap<ffi::Value<'m>, u64>,
    tags: FxHashMap<ffi::Value<'m>, TypeTag>,
    /// Scopes and domains, by their names.
    namesakes: FxHashMap<&'m [u8], IndexSet<ffi::Value<'m>>>,
    groups: IndexSet<ffi::Value<'m>>,
}

fn hash(content: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(content)
}

fn number(operand: &ffi::Value<'_>) -> Option<u64> {
    (operand.kind() == ValueKind::LLVMConstantIntValueKind && operand.ty().width() <= u64::BITS)
        .then(|| operand.low_word())
}

/// The member of a type node that holds an offset, with the offset in it. A scalar's one member is its parent.
fn member<'m>((ty, offset): &(ffi::Value<'m>, u64)) -> Option<(ffi::Value<'m>, u64)> {
    let operands = ty.node_operands();
    let fields = operands
        .get(1..)?
        .chunks(2)
        .map(|field| (field[0], field.get(1).and_then(number).unwrap_or(0)));
    let (field, start) = fields
        .rev()
        .find(|(field, start)| start <= offset && field.is_node())?;
    Some((field, offset - start))
}

impl<'m> Lowering<'m, '_> {
    /// A hash of a `!tbaa` node and of all that it refers to. The function gets the lines that define them.
    fn type_key(&mut self, node: ffi::Value<'m>) -> u64 {
        if let Some(key) = self.nodes.type_keys.get(&node) {
            return *key;
        }
        // A root may refer to itself.
        self.nodes.type_keys.insert(node, 0);
        let mut parts = Vec::new();
        for operand in node.node_operands() {
            parts.push(match number(&operand) {
                Some(bits) => format!("i64 {bits}"),
                None if operand == node => "!\"\"".into(),
                None if operand.is_node() => {
                    format!("!{}", TypeTag::node_number(self.type_key(operand)))
                }
                None => format!(
                    "!\"{}\"",
                    crate::ir::quoted(operand.node_string()).trim_matches('"')
                ),
            });
        }
        let key = hash(&parts);
        self.function.context.insert(format!(
            "!{} = !{{{}}}\n",
            TypeTag::node_number(key),
            parts.join(", ")
        ));
        self.nodes.type_keys.insert(node, key);
        key
    }

    fn type_node(&mut self, node: ffi::Value<'m>) -> TypeNode {
        let operands = node.node_operands();
        let name = hash(operands.first().map(|name| name.node_string()));
        TypeNode {
            key: self.type_key(node),
            name,
            layout: hash((name, Vec::from_iter(operands.iter().map(number)))),
        }
    }

    fn type_tag(&mut self, node: ffi::Value<'m>) -> TypeTag {
        if let Some(known) = self.nodes.tags.get(&node) {
            return known.clone();
        }
        let mut tag = TypeTag {
            key: self.type_key(node),
            ancestors: Vec::new(),
            path: Vec::new(),
            is_constant: false,
        };
        if let [base, access, offset, rest @ ..] = &node.node_operands()[..] {
            // The verifier does not look at the tags in `!tbaa.struct`, which may thus have cycles.
            const DEEPEST: usize = 1 << 10;
            let path: Vec<_> = std::iter::successors(number(offset).map(|at| (*base, at)), member)
                .take(DEEPEST)
                .collect();
            let ancestors: Vec<_> = std::iter::successors(Some((*access, 0)), member)
                .take(DEEPEST)
                .collect();
            // A node that starts with a node is in the format with sizes, or is a root that has no name to know it by.
            let is_named = |(ty, _): &(ffi::Value<'m>, u64)| {
                ty.node_operands()
                    .first()
                    .is_some_and(|name| !name.is_node())
            };
            if (1..DEEPEST).contains(&path.len()) && path.iter().chain(&ancestors).all(is_named) {
                tag.path = path
                    .into_iter()
                    .map(|(ty, at)| (self.type_node(ty), at))
                    .collect();
                tag.ancestors = ancestors
                    .into_iter()
                    .map(|(ty, _)| self.type_node(ty))
                    .collect();
                tag.is_constant = rest.first().and_then(number).is_some_and(|flag| flag != 0);
            }
        }
        if tag.is_scalar() && !tag.is_constant {
            tag = TypeTag::scalar(&tag.ancestors);
        }
        self.nodes.tags.insert(node, tag.clone());
        tag
    }

    fn fields(&mut self, node: ffi::Value<'m>) -> Vec<Field> {
        let operands = node.node_operands();
        let field = |parts: &[ffi::Value<'m>]| {
            Some(Field {
                offset: number(&parts[0])?,
                size: number(&parts[1])?,
                tag: self.type_tag(parts[2]),
            })
        };
        operands.chunks_exact(3).filter_map(field).collect()
    }

    /// A scope or a domain is a node of its own unless its first operand is a string. Its name comes last.
    fn scope_key(&mut self, node: ffi::Value<'m>) -> u64 {
        let name = node
            .node_operands()
            .iter()
            .map(|operand| operand.node_string())
            .rfind(|name| !name.is_empty());
        let name = name.unwrap_or_default();
        hash((
            name,
            self.nodes
                .namesakes
                .entry(name)
                .or_default()
                .insert_full(node)
                .0,
        ))
    }

    pub fn scopes(&mut self, list: Option<ffi::Value<'m>>) -> Vec<Scope> {
        let scope = |node: ffi::Value<'m>| {
            Some(Scope {
                domain: self.scope_key(*node.node_operands().get(1)?),
                key: self.scope_key(node),
            })
        };
        list.map_or(Vec::new(), ffi::Value::node_operands)
            .into_iter()
            .filter_map(scope)
            .collect()
    }

    /// An access group is an empty node, and any other is a list of them.
    pub fn groups(&mut self, node: ffi::Value<'m>) -> Vec<u32> {
        let listed = node.node_operands();
        let mut groups = Vec::new();
        for group in if listed.is_empty() {
            vec![node]
        } else {
            listed
        } {
            let number = self.nodes.groups.insert_full(group).0 as u32;
            self.function
                .context
                .insert(format!("{} = distinct !{{}}\n", group_text(number)));
            groups.push(number);
        }
        groups
    }

    pub fn aliasing(&mut self, instruction: ffi::Value<'m>) -> Option<std::sync::Arc<Aliasing>> {
        if !instruction.has_metadata() {
            return None;
        }
        let aliasing = Aliasing {
            tag: instruction.metadata("tbaa").map(|node| self.type_tag(node)),
            fields: instruction
                .metadata("tbaa.struct")
                .map(|node| self.fields(node)),
            scopes: self.scopes(instruction.metadata("alias.scope")),
            noalias: self.scopes(instruction.metadata("noalias")),
            is_invariant: instruction.metadata("invariant.load").is_some(),
            groups: instruction
                .metadata("llvm.access.group")
                .map_or(Vec::new(), |node| self.groups(node)),
        };
        aliasing.shared()
    }
}
