//! The metadata that says which memory accesses cannot overlap: `!tbaa`, scopes, `!invariant.load` and access groups.

use super::{Access, Definition, Function, MemoryInstruction, MemoryOp, ValueId};
use std::sync::Arc;

/// All such metadata of one instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Aliasing {
    pub tag: Option<TypeTag>,
    /// `!tbaa.struct`. The bytes of a copy that lie in no field are padding.
    pub fields: Option<Vec<Field>>,
    /// `!alias.scope`, or the scopes that `llvm.experimental.noalias.scope.decl` starts.
    pub scopes: Vec<Scope>,
    pub noalias: Vec<Scope>,
    /// `!invariant.load`.
    pub is_invariant: bool,
    /// `!llvm.access.group`, numbered as the function first mentions them.
    pub groups: Vec<u32>,
}

/// A node of the `!tbaa` type graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeNode {
    /// A hash of the node and of all that it refers to, which is the same in any module.
    pub key: u64,
    /// A hash of its name alone, which two front ends may give to types that they describe differently.
    pub name: u64,
    /// A hash of its name and the offsets of its members, which tells nameless structs apart.
    pub layout: u64,
}

/// A `!tbaa` access tag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeTag {
    /// A hash of the tag's own node.
    pub key: u64,
    /// The access type, and then its ancestors. Empty for a tag in a format that is not read.
    pub ancestors: Vec<TypeNode>,
    /// The base type with the offset in it, and then the same for each member on the way to the root.
    pub path: Vec<(TypeNode, u64)>,
    /// The tag says that the memory never changes.
    pub is_constant: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub offset: u64,
    pub size: u64,
    pub tag: TypeTag,
}

/// An alias scope. It is known by its name, and among namesakes by the order in which the function mentions them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope {
    pub domain: u64,
    pub key: u64,
}

impl TypeTag {
    /// The tag of an access to a plain scalar of the first of these types.
    pub fn scalar(ancestors: &[TypeNode]) -> TypeTag {
        let path = ancestors.iter().map(|ty| (*ty, 0)).collect();
        TypeTag {
            key: ancestors[0].key,
            ancestors: ancestors.into(),
            path,
            is_constant: false,
        }
    }

    pub fn is_opaque(&self) -> bool {
        self.ancestors.is_empty()
    }

    pub fn is_scalar(&self) -> bool {
        !self.is_opaque() && self.path[0].0 == self.ancestors[0]
    }

    /// Whether the two tags say that their accesses never overlap, by the LangRef's rule for struct paths.
    pub fn is_apart_from(&self, other: &TypeTag) -> bool {
        let Some(common) = self
            .ancestors
            .iter()
            .find(|ty| other.ancestors.contains(ty))
        else {
            return false;
        };
        let may_hold = |outer: &TypeTag, inner: &TypeTag| {
            if outer.is_scalar() && outer.ancestors[0] == *common {
                return Some(true);
            }
            let (ty, offset) = outer.path.iter().find(|(ty, _)| *ty == inner.path[0].0)?;
            Some(*offset == inner.path[0].1 || *ty == outer.ancestors[0] || inner.is_scalar())
        };
        !may_hold(self, other)
            .or_else(|| may_hold(other, self))
            .unwrap_or(false)
    }

    /// Whether the access types alone are apart, going by their names, which two front ends share.
    pub fn has_other_type_than(&self, other: &TypeTag) -> bool {
        let descends = |low: &TypeTag, high: &TypeTag| {
            low.ancestors
                .iter()
                .any(|ty| ty.name == high.ancestors[0].name)
        };
        let root = |tag: &TypeTag| tag.ancestors.last().map(|ty| ty.name);
        !self.is_opaque()
            && root(self) == root(other)
            && !descends(self, other)
            && !descends(other, self)
    }

    /// Whether `general` is this tag, or one that is apart from nothing that this one may alias.
    pub fn implies(&self, general: &TypeTag) -> bool {
        if self.is_opaque() || general.is_opaque() {
            return self == general;
        }
        let is_on_the_path = if general.is_scalar() {
            self.ancestors.contains(&general.ancestors[0])
        } else {
            self.ancestors[0] == general.ancestors[0] && self.path.contains(&general.path[0])
        };
        is_on_the_path && (self.is_constant || !general.is_constant)
    }

    /// The number of its node in a listing.
    pub fn node_number(key: u64) -> u64 {
        FIRST_TYPE_NODE + key % FIRST_TYPE_NODE
    }
}

/// A listing numbers its other metadata from 0, so these never meet it.
const FIRST_TYPE_NODE: u64 = 1_000_000_000;
const FIRST_GROUP_NODE: u32 = 900_000_000;

/// How a listing refers to an access group.
pub fn group_text(group: u32) -> String {
    format!("!{}", FIRST_GROUP_NODE + group)
}

/// Whether an access in `scopes` is apart from one that lists `noalias`: in some domain, it has scopes and all are listed.
fn is_excluded(scopes: &[Scope], noalias: &[Scope]) -> bool {
    let is_listed = |domain: u64| {
        scopes
            .iter()
            .all(|scope| scope.domain != domain || noalias.contains(scope))
    };
    scopes.iter().any(|scope| is_listed(scope.domain))
}

pub(super) fn scope_list_text(scopes: &[Scope]) -> String {
    let text = |scope: &Scope| {
        format!(
            "!{{!\"scope.{:x}\", !{{!\"domain.{:x}\"}}}}",
            scope.key, scope.domain
        )
    };
    format!("!{{{}}}", super::print::joined(scopes.iter().map(text)))
}

impl Aliasing {
    pub const NONE: &Aliasing = &Aliasing {
        tag: None,
        fields: None,
        scopes: Vec::new(),
        noalias: Vec::new(),
        is_invariant: false,
        groups: Vec::new(),
    };

    /// As an instruction holds it.
    pub fn shared(self) -> Option<Arc<Aliasing>> {
        (self != *Aliasing::NONE).then(|| self.into())
    }

    pub fn has_scopes(&self) -> bool {
        !self.scopes.is_empty() || !self.noalias.is_empty()
    }

    pub fn has_types(&self) -> bool {
        self.tag.is_some() || self.fields.is_some()
    }

    pub fn is_apart_by_type(&self, other: &Aliasing) -> bool {
        self.tag
            .as_ref()
            .zip(other.tag.as_ref())
            .is_some_and(|(first, second)| first.is_apart_from(second))
    }

    pub fn is_apart_by_scope(&self, other: &Aliasing) -> bool {
        is_excluded(&self.scopes, &other.noalias) || is_excluded(&other.scopes, &self.noalias)
    }

    pub fn implies_tag_of(&self, other: &Aliasing) -> bool {
        other
            .tag
            .as_ref()
            .is_none_or(|general| self.tag.as_ref().is_some_and(|tag| tag.implies(general)))
    }

    /// An access that is in more scopes of a domain, or in none, is apart from fewer others.
    pub fn implies_scopes_of(&self, other: &Aliasing) -> bool {
        let is_wider = |domain: u64| {
            let mut in_domain = self
                .scopes
                .iter()
                .filter(|scope| scope.domain == domain)
                .peekable();
            in_domain.peek().is_some() && in_domain.all(|scope| other.scopes.contains(scope))
        };
        other.scopes.iter().all(|scope| is_wider(scope.domain))
            && other
                .noalias
                .iter()
                .all(|scope| self.noalias.contains(scope))
    }

    /// Whether `other` states nothing that this does not. Access groups state nothing without their loop.
    pub fn implies(&self, other: &Aliasing) -> bool {
        self.implies_tag_of(other)
            && self.implies_scopes_of(other)
            && (other.fields.is_none() || self.fields == other.fields)
            && (self.is_invariant || !other.is_invariant)
    }

    /// For a part of a copy: `!tbaa.struct` gives it no field.
    pub fn is_padding(&self) -> bool {
        self.fields.as_ref().is_some_and(Vec::is_empty)
    }

    /// What it says of a copy as a whole.
    pub fn without_fields(&self) -> Option<Arc<Aliasing>> {
        Aliasing {
            fields: None,
            ..self.clone()
        }
        .shared()
    }

    /// Each field of a copy of `length` bytes, and each stretch of its padding, as an access of its own.
    pub fn parts(&self, length: u64) -> Vec<(std::ops::Range<u64>, Access)> {
        let access = |aliasing: Aliasing| Access {
            aliasing: aliasing.shared(),
            ..Access::aligned(1)
        };
        let fields = self
            .fields
            .iter()
            .flatten()
            .filter(|field| field.offset < length)
            .map(|field| {
                let bytes = field.offset..field.offset.saturating_add(field.size).min(length);
                (
                    bytes,
                    access(Aliasing {
                        tag: Some(field.tag.clone()),
                        ..Aliasing::default()
                    }),
                )
            });
        let padding = access(Aliasing {
            fields: Some(Vec::new()),
            ..Aliasing::default()
        });
        fields
            .chain(
                self.padding(length)
                    .into_iter()
                    .map(|bytes| (bytes, padding.clone())),
            )
            .filter(|(bytes, _)| !bytes.is_empty())
            .collect()
    }

    fn padding(&self, length: u64) -> Vec<std::ops::Range<u64>> {
        let Some(fields) = &self.fields else {
            return Vec::new();
        };
        let mut ranges: Vec<_> = fields
            .iter()
            .map(|field| field.offset..field.offset.saturating_add(field.size))
            .collect();
        ranges.sort_by_key(|range| range.start);
        let (mut gaps, mut covered) = (Vec::new(), 0);
        for range in ranges.into_iter().chain(std::iter::once(length..length)) {
            if covered < range.start.min(length) {
                gaps.push(covered..range.start.min(length));
            }
            covered = covered.max(range.end);
        }
        gaps
    }

    /// Each kind of metadata with its node.
    pub(super) fn texts(&self) -> Vec<(&'static str, String)> {
        let tag_text = |tag: &TypeTag| {
            if tag.is_scalar() && !tag.is_constant {
                let ty = TypeTag::node_number(tag.ancestors[0].key);
                format!("!{{!{ty}, !{ty}, i64 0}}")
            } else {
                format!("!{}", TypeTag::node_number(tag.key))
            }
        };
        let field_text = |field: &Field| {
            format!(
                "i64 {}, i64 {}, {}",
                field.offset,
                field.size,
                tag_text(&field.tag)
            )
        };
        let list = |items: Vec<String>| format!("!{{{}}}", items.join(", "));
        let texts = [
            ("tbaa", self.tag.as_ref().map(tag_text)),
            (
                "tbaa.struct",
                self.fields
                    .as_ref()
                    .map(|fields| list(fields.iter().map(field_text).collect())),
            ),
            (
                "alias.scope",
                (!self.scopes.is_empty()).then(|| scope_list_text(&self.scopes)),
            ),
            (
                "noalias",
                (!self.noalias.is_empty()).then(|| scope_list_text(&self.noalias)),
            ),
            ("invariant.load", self.is_invariant.then(|| "!{}".into())),
            (
                "llvm.access.group",
                (!self.groups.is_empty())
                    .then(|| list(self.groups.iter().copied().map(group_text).collect())),
            ),
        ];
        texts
            .into_iter()
            .filter_map(|(kind, node)| Some((kind, node?)))
            .collect()
    }
}

impl Definition {
    pub fn aliasing(&self) -> &Aliasing {
        let held = match self.memory_op() {
            Some(MemoryOp::Load(access) | MemoryOp::Store(access)) => access.aliasing.as_deref(),
            _ => self.site().and_then(|site| site.aliasing.as_deref()),
        };
        held.unwrap_or(Aliasing::NONE)
    }

    /// Does nothing to an instruction that cannot hold any.
    pub fn set_aliasing(&mut self, aliasing: Aliasing) {
        if let Definition::Memory(MemoryInstruction {
            op: MemoryOp::Load(access) | MemoryOp::Store(access),
            ..
        }) = self
        {
            access.aliasing = aliasing.shared();
        } else if let Some(site) = self.site_mut() {
            site.aliasing = aliasing.shared();
        }
    }

    /// Whether it reads or writes memory, or calls something that may.
    pub fn accesses_memory(&self) -> bool {
        use MemoryOp::*;
        matches!(self, Definition::Call(_))
            || matches!(
                self.memory_op(),
                Some(Load(_) | Store(_) | Copy | Move | Fill | MaskedLoad | MaskedStore)
            )
    }
}

impl Function {
    /// The accesses and calls that have alias metadata.
    pub fn aliasing(&self) -> impl Iterator<Item = (ValueId, &Aliasing)> {
        let accesses = self
            .instructions()
            .filter(|id| self.values[*id].definition.accesses_memory());
        accesses
            .map(|id| (id, self.values[id].definition.aliasing()))
            .filter(|(_, found)| *found != Aliasing::NONE)
    }

    /// Whether a scope starts anew within a cycle, so that it keeps apart only the accesses of one iteration.
    pub fn renews_scopes(&self) -> bool {
        let declares = |id: &ValueId| {
            let definition = &self.values[*id].definition;
            definition.memory_op() == Some(&MemoryOp::Marker) && definition.aliasing().has_scopes()
        };
        self.instructions()
            .filter(declares)
            .any(|id| self.may_repeat(id))
    }

    /// The accesses in a group that some loop lists in `llvm.loop.parallel_accesses`.
    pub fn parallel_accesses(&self) -> impl Iterator<Item = ValueId> {
        let is_listed = |group: &u32| {
            self.blocks
                .iter()
                .any(|block| block.parallel_groups.contains(group))
        };
        self.aliasing()
            .filter(move |(_, aliasing)| aliasing.groups.iter().any(is_listed))
            .map(|(id, _)| id)
    }
}
