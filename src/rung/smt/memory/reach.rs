//! Which memory code outside the function can get at: what has escaped, and what one callee may
//! access.

use super::pointer::Pointer;
use crate::ir::{OBJECT_BITS, TAG_BITS};
use crate::rung::smt::bitvector::equals_constant;
use crate::rung::smt::inputs::EXTERNAL_OBJECT_BITS;
use crate::solver::terms::{Operator, Term, Terms};
use std::collections::BTreeMap;

/// Provenance that callees do not know until the function lets it escape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Escapable {
    /// The object with this number, which the function allocates.
    Object(u32),
    /// The tag of a parameter, and so the pointers that are based on that parameter.
    Tag(u32),
}

#[derive(Clone, Copy)]
pub struct Escape {
    /// The condition under which the object or the tag has escaped.
    pub(super) condition: Term,
    /// For a tag, the object that its parameter points into. A pointer with that tag cannot point
    /// into any other.
    pub(super) parameter_object: Option<Term>,
}

/// The local objects and the parameter tags that may have escaped.
pub type Escaped = BTreeMap<Escapable, Escape>;

/// A set of objects that a callee or a loop may read, or may write.
#[derive(Clone, Default, PartialEq)]
pub struct Reach {
    /// Whether the set includes every object that the function did not allocate, and every local
    /// object that has escaped.
    pub escaped_memory: bool,
    /// Whether the set includes the object that holds `errno`.
    pub errno: bool,
    /// Pointers whose objects are in the set, such as the arguments of a call.
    pub arguments: Vec<Pointer>,
}

impl Reach {
    pub fn is_empty(&self) -> bool {
        !self.escaped_memory && !self.errno && self.arguments.is_empty()
    }

    pub fn union(mut self, mut added: Reach) -> Reach {
        added
            .arguments
            .retain(|pointer| !self.arguments.contains(pointer));
        self.arguments.extend(added.arguments);
        self.escaped_memory |= added.escaped_memory;
        self.errno |= added.errno;
        self
    }

    /// The condition that a callee with this reach may have a pointer with the tag `owner`: it is
    /// passed one, or the tag has escaped. Only then may it access a byte that belongs to the
    /// `noalias` parameter with that tag. An `owner` of 0 gives true, since the byte is hidden from
    /// no callee.
    pub fn may_use(&self, terms: &mut Terms, escaped: &Escaped, owner: Term) -> Term {
        let mut cases = vec![equals_constant(terms, owner, 0)];
        for argument in &self.arguments {
            cases.push(terms.equal(argument.tag, owner));
        }
        for (escapable, escape) in escaped {
            if let Escapable::Tag(tag) = *escapable {
                let is_owner = equals_constant(terms, owner, tag.into());
                cases.push(terms.all(&[escape.condition, is_owner]));
            }
        }
        terms.any(&cases)
    }
}

/// Maps arbitrary `bits` to the number of an object that existed before the function was called, by
/// keeping only the low `EXTERNAL_OBJECT_BITS`. Local objects have higher numbers.
pub(super) fn external_object(terms: &mut Terms, bits: Term) -> Term {
    let low = terms.extract(0, EXTERNAL_OBJECT_BITS, bits);
    terms.extend(Operator::ZeroExtend, OBJECT_BITS, low)
}

/// Maps the arbitrary bits `raw` to a provenance that code outside the function can produce. The
/// result names a local object or a parameter's tag only if that has escaped.
pub(super) fn external_provenance(terms: &mut Terms, raw: Term, escaped: &Escaped) -> Term {
    let mut object = external_object(terms, raw);
    let mut tag = terms.constant(TAG_BITS, 0u8);
    for (escapable, escape) in escaped {
        let (low_bit, width, number) = match *escapable {
            Escapable::Object(number) => (0, OBJECT_BITS, number),
            Escapable::Tag(number) => (OBJECT_BITS, TAG_BITS, number),
        };
        let requested = terms.extract(low_bit, width, raw);
        let number = terms.constant(width, number);
        let mut conditions = vec![escape.condition, terms.equal(requested, number)];
        if let Some(parameter_object) = escape.parameter_object {
            conditions.push(terms.equal(parameter_object, object));
        }
        let is_chosen = terms.all(&conditions);
        match escapable {
            Escapable::Object(_) => object = terms.ite(is_chosen, number, object),
            Escapable::Tag(_) => tag = terms.ite(is_chosen, number, tag),
        }
    }
    terms.binary(Operator::Concat, tag, object)
}
