//! Metadata that says which memory accesses cannot overlap: `!tbaa`, alias scopes,
//! `!invariant.load` and access groups.

use std::{ops::Range, sync::Arc};

/// The alias metadata of one instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Aliasing {
    /// `!tbaa`.
    pub tag: Option<TypeTag>,
    /// `!tbaa.struct`. The bytes of a copy that lie in no field are padding.
    pub fields: Option<Vec<Field>>,
    /// `!alias.scope`, or the scopes that `llvm.experimental.noalias.scope.decl` starts.
    pub scopes: Vec<Scope>,
    /// `!noalias`.
    pub noalias: Vec<Scope>,
    /// `!invariant.load`.
    pub is_invariant: bool,
    /// `!invariant.group`, which no rung reads.
    pub has_invariant_group: bool,
    /// `!llvm.access.group`. Groups are numbered in the order that the function mentions them.
    pub groups: Vec<u32>,
}

/// A node of the `!tbaa` type graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeNode {
    /// A hash of the node and of all that it refers to, which is the same in any module.
    pub key: u64,
    /// A hash of the name alone. Two front ends may give one name to types that they describe
    /// differently.
    pub name: u64,
    /// A hash of the name and the offsets of the members, which tells unnamed structs apart.
    pub layout: u64,
}

/// A `!tbaa` access tag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeTag {
    /// A hash of the tag's metadata node.
    pub key: u64,
    /// The access type, followed by its ancestors. Empty if rungs cannot read the tag's format.
    pub ancestors: Vec<TypeNode>,
    /// The struct path: the base type with the offset of the access in it, followed by the member
    /// that holds the access with the offset in that, and so on up to the root.
    pub path: Vec<(TypeNode, u64)>,
    /// The tag says that the memory never changes.
    pub is_constant: bool,
}

/// An entry of `!tbaa.struct`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub offset: u64,
    pub size: u64,
    pub tag: TypeTag,
}

/// An alias scope. Scopes are identified by name, and those of one name by the order in which the
/// function mentions them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope {
    pub domain: u64,
    pub key: u64,
}

impl TypeTag {
    /// The tag of an access to a scalar of type `ancestors[0]`, outside any struct.
    pub fn scalar(ancestors: &[TypeNode]) -> TypeTag {
        let path = ancestors.iter().map(|ty| (*ty, 0)).collect();
        TypeTag {
            key: ancestors[0].key,
            ancestors: ancestors.into(),
            path,
            is_constant: false,
        }
    }

    /// Whether the tag is in a format that rungs cannot read.
    pub fn is_opaque(&self) -> bool {
        self.ancestors.is_empty()
    }

    /// Whether the base type is the access type, so that there is no struct path.
    pub fn is_scalar(&self) -> bool {
        !self.is_opaque() && self.path[0].0 == self.ancestors[0]
    }

    /// Whether the tags say that their accesses never overlap, by the LangRef's rule for struct
    /// paths.
    pub fn is_apart_from(&self, second: &TypeTag) -> bool {
        let Some(common) = self
            .ancestors
            .iter()
            .find(|ty| second.ancestors.contains(ty))
        else {
            return false;
        };
        let may_contain = |outer: &TypeTag, inner: &TypeTag| {
            if outer.is_scalar() && outer.ancestors[0] == *common {
                return Some(true);
            }
            let (ty, offset) = outer.path.iter().find(|(ty, _)| *ty == inner.path[0].0)?;
            Some(*offset == inner.path[0].1 || *ty == outer.ancestors[0] || inner.is_scalar())
        };
        !may_contain(self, second)
            .or_else(|| may_contain(second, self))
            .unwrap_or(false)
    }

    /// Whether the access types are unrelated, ignoring struct paths. Types are compared by name,
    /// so the tags may come from different front ends.
    pub fn has_other_type_than(&self, second: &TypeTag) -> bool {
        let descends = |low: &TypeTag, high: &TypeTag| {
            low.ancestors
                .iter()
                .any(|ty| ty.name == high.ancestors[0].name)
        };
        let root = |tag: &TypeTag| tag.ancestors.last().map(|ty| ty.name);
        !self.is_opaque()
            && root(self) == root(second)
            && !descends(self, second)
            && !descends(second, self)
    }
}

/// Whether, in some domain, an access has `scopes` and `noalias` lists all of them. That is the
/// LangRef's condition for two accesses not to alias.
fn is_excluded(scopes: &[Scope], noalias: &[Scope]) -> bool {
    let is_listed = |domain: u64| {
        scopes
            .iter()
            .all(|scope| scope.domain != domain || noalias.contains(scope))
    };
    scopes.iter().any(|scope| is_listed(scope.domain))
}

impl Aliasing {
    pub const NONE: &Aliasing = &Aliasing {
        tag: None,
        fields: None,
        scopes: Vec::new(),
        noalias: Vec::new(),
        is_invariant: false,
        has_invariant_group: false,
        groups: Vec::new(),
    };

    /// The form in which an instruction stores it: `None` if there is no metadata.
    pub fn shared(self) -> Option<Arc<Aliasing>> {
        (self != *Aliasing::NONE).then(|| self.into())
    }

    pub fn has_scopes(&self) -> bool {
        !self.scopes.is_empty() || !self.noalias.is_empty()
    }

    pub fn has_types(&self) -> bool {
        self.tag.is_some() || self.fields.is_some()
    }

    /// Whether `!tbaa` says that the two accesses never overlap.
    pub fn is_apart_by_type(&self, second: &Aliasing) -> bool {
        match (&self.tag, &second.tag) {
            (Some(first), Some(second)) => first.is_apart_from(second),
            _ => false,
        }
    }

    /// Whether `!alias.scope` and `!noalias` say that the two accesses never overlap.
    pub fn is_apart_by_scope(&self, second: &Aliasing) -> bool {
        is_excluded(&self.scopes, &second.noalias) || is_excluded(&second.scopes, &self.noalias)
    }

    /// Whether this marks a [part](Self::parts) of a copy that `!tbaa.struct` leaves out.
    pub fn is_padding(&self) -> bool {
        self.fields.as_ref().is_some_and(Vec::is_empty)
    }

    /// The metadata that applies to a copy as a whole, which is all but `!tbaa.struct`.
    pub fn without_fields(&self) -> Option<Arc<Aliasing>> {
        Aliasing {
            fields: None,
            ..self.clone()
        }
        .shared()
    }

    /// The bytes of a copy of `length` bytes that lie in no field of `!tbaa.struct`.
    pub(super) fn padding(&self, length: u64) -> Vec<Range<u64>> {
        let Some(fields) = &self.fields else {
            return Vec::new();
        };
        let mut ranges: Vec<_> = fields.iter().map(Field::bytes).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.push(length..length);
        let mut gaps = Vec::new();
        let mut covered = 0;
        for range in ranges {
            if covered < range.start.min(length) {
                gaps.push(covered..range.start.min(length));
            }
            covered = covered.max(range.end);
        }
        gaps
    }
}

impl Field {
    pub(super) fn bytes(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.size)
    }
}
