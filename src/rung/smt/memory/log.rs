//! The log of changes that represents memory, and the queries that read from it.

use super::pointer::Pointer;
use super::reach::{Escaped, Reach};
use crate::ir::{Access, PROVENANCE_BITS};
use crate::solver::terms::{FALSE, TRUE, Term, Terms, fold};
use std::rc::Rc;

/// Identifies the contents of memory after some changes, as a position in the log.
pub type Version = usize;

/// The memory on entry to the function.
pub const INITIAL: Version = 0;

/// Consecutive bytes of memory, taken as one integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chunk {
    pub data: Term,
    /// Whether any of the bytes is poison.
    pub poison: Term,
    /// A mask as wide as `data`, with ones in the bytes that are undef.
    pub undef: Term,
    /// The provenance that all of the bytes have, or 0 if they differ in it.
    pub provenance: Term,
}

impl Chunk {
    /// Bytes that have no provenance and are not undef.
    pub fn integer(terms: &mut Terms, data: Term, poison: Term) -> Chunk {
        Chunk {
            data,
            poison,
            undef: terms.constant(terms.width(data), 0u8),
            provenance: terms.constant(PROVENANCE_BITS, 0u8),
        }
    }

    pub fn undef(terms: &mut Terms, width: u32) -> Chunk {
        let zero = terms.constant(width, 0u8);
        Chunk {
            undef: terms.constant(width, fold::ones(width)),
            ..Chunk::integer(terms, zero, FALSE)
        }
    }

    pub fn with_provenance(self, provenance: Term) -> Chunk {
        Chunk { provenance, ..self }
    }

    pub fn either(terms: &mut Terms, condition: Term, then: Chunk, otherwise: Chunk) -> Chunk {
        Chunk {
            data: terms.ite(condition, then.data, otherwise.data),
            poison: terms.ite(condition, then.poison, otherwise.poison),
            undef: terms.ite(condition, then.undef, otherwise.undef),
            provenance: terms.ite(condition, then.provenance, otherwise.provenance),
        }
    }
}

/// How one version of memory differs from the version before it.
pub enum Change {
    /// A join of two paths. Memory is the previous version where `condition` holds, and the version
    /// `otherwise` elsewhere.
    Merge {
        condition: Term,
        otherwise: Version,
    },
    Store {
        to: Pointer,
        chunk: Chunk,
        /// The provenance to use when the two functions' memories are compared. It is that of
        /// `chunk`, except that a stored null pointer that cannot be accessed has none, so that all
        /// such nulls compare equal.
        compared_provenance: Term,
        access: Access,
    },
    /// Sets `length` bytes to `byte`, or the whole object if `length` is `None`.
    Fill {
        to: Pointer,
        length: Option<Term>,
        byte: Chunk,
    },
    Copy {
        to: Pointer,
        from: Pointer,
        length: Term,
        /// A bit mask of the tags of the function's `noalias` parameters, for reading from `from`.
        noalias_tags: u64,
    },
    /// The lifetime of an object starts or ends.
    Lifetime {
        object: Term,
        is_alive: bool,
    },
    Call(Rc<Havoc>),
}

/// The unknown effect of a call on memory: it may overwrite some objects with arbitrary
/// bytes, and free them.
pub struct Havoc {
    /// The name of the call. The bytes that it writes are an unknown function of the
    /// name, so calls with the same name write the same bytes in both functions.
    pub event: Term,
    pub writes: Reach,
    /// `None` if the call frees nothing. Otherwise it may free the heap objects in
    /// `writes`, except for those listed, which `dereferenceable` parameters point to.
    pub frees_all_but: Option<Vec<Term>>,
    /// What had escaped before the call, and may be written without being passed. A pointer that
    /// this very call captures is not included, since a `readonly` argument stays read-only.
    pub escaped_before: Escaped,
    /// What has escaped once the arguments are passed. A pointer that the callee stores may have
    /// any of these provenances.
    pub escaped_after: Escaped,
}

/// A request for the contents of `size` bytes of memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query {
    pub from: Pointer,
    pub size: u64,
    pub access: Access,
    /// A bit mask of the tags of the `noalias` parameters. A read through one of them may ignore
    /// writes through other pointers, and the reverse.
    pub noalias_tags: u64,
    pub purpose: Purpose,
}

/// Why memory is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// The function itself loads the bytes.
    Load,
    /// The two functions' memories are compared at this byte. `owner` is the tag of the `noalias`
    /// parameter through which the source writes it, or 0. A callee that lacks that parameter
    /// cannot have written the byte.
    Probe { owner: Term },
    /// The probed byte was written by a copy, and the query reads the byte that it was copied from.
    /// As for `Probe`, a stored pointer gives its `compared_provenance`. But the byte is another
    /// one, so the probe's owner does not apply.
    CopiedToProbe,
}

impl Query {
    /// A query for the single byte at `offset` within this one.
    pub fn byte(&self, terms: &mut Terms, offset: u64) -> Query {
        Query {
            from: self.from.plus(terms, offset),
            size: 1,
            access: Access {
                align: 1,
                ..self.access.clone()
            },
            ..*self
        }
    }
}

#[derive(Clone, Default)]
pub struct Log {
    /// Entry `n` defines version `n + 1`, as a change to an earlier version.
    changes: Vec<(Version, Rc<Change>)>,
}

impl Log {
    /// Returns the version that results from applying `change` to `earlier`.
    pub fn append(&mut self, earlier: Version, change: Change) -> Version {
        self.changes.push((earlier, change.into()));
        self.changes.len()
    }

    /// The version that is `then` where `condition` holds, and `otherwise` elsewhere.
    pub fn merge(&mut self, condition: Term, then: Version, otherwise: Version) -> Version {
        match condition {
            _ if then == otherwise => then,
            TRUE => then,
            FALSE => otherwise,
            _ => self.append(
                then,
                Change::Merge {
                    condition,
                    otherwise,
                },
            ),
        }
    }

    /// The version before `version` and the change between the two, or `None` for the initial
    /// memory.
    pub fn last_change(&self, version: Version) -> Option<(Version, Rc<Change>)> {
        self.changes.get(version.checked_sub(1)?).cloned()
    }
}
