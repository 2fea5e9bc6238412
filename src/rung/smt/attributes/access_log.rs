//! The reads and writes that a function has made so far. Attributes such as `initializes` and
//! `noalias` are judged against them.

use crate::ir::TAG_BITS;
use crate::rung::smt::memory::{AbstractionLevel, Memory, MemoryAccess, Pointer, overlap};
use crate::solver::terms::{Operator, TRUE, Term, Terms};

/// An access, and the path condition under which it is made.
pub struct LoggedAccess {
    pub when: Term,
    pub access: MemoryAccess,
}

impl LoggedAccess {
    /// The condition that the access is made and includes `byte`.
    fn covers(&self, terms: &mut Terms, byte: Pointer) -> Term {
        let MemoryAccess {
            pointer, length, ..
        } = self.access;
        let one = terms.constant(byte.space.bits, 1u8);
        let same_object = terms.equal(pointer.object, byte.object);
        let overlaps = overlap(
            terms,
            same_object,
            [(byte.address, one), (pointer.address, length)],
        );
        terms.all(&[self.when, overlaps])
    }
}

/// Writes to unknown addresses, by a callee. They are logged because they may initialise a byte, for `initializes` or `writeonly`.
pub struct UnknownWrites {
    pub when: Term,
    /// If set, the writes go through this argument of a call, and so stay within its object.
    pub through: Option<Pointer>,
    /// The name of the call that makes the writes.
    pub event: Term,
}

/// Which writes [`AccessLog::has_written`] counts when it decides whether a byte has been written.
#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    /// Only those that certainly happen, at known addresses.
    Certain,
    /// Also those of callees and of skipped loop iterations. Which bytes a callee writes is an
    /// uninterpreted predicate that both functions share.
    Possible,
}

#[derive(Default)]
pub struct AccessLog {
    pub accesses: Vec<LoggedAccess>,
    pub unknown_writes: Vec<UnknownWrites>,
}

impl AccessLog {
    /// The condition that `byte` has been written. If `tag` is given, only writes through pointers
    /// with that tag count.
    pub fn has_written(
        &self,
        memory: &mut Memory<'_, '_>,
        byte: Pointer,
        tag: Option<u32>,
        counted: Writes,
    ) -> Term {
        // In the model, a callee writes every byte that it can. The `FixedAddresses` abstraction
        // level does the same, so that its counterexamples replay.
        let callees_write_all = memory.options().abstraction == AbstractionLevel::FixedAddresses;
        let terms = &mut *memory.terms;
        let has_tag = |terms: &mut Terms, pointer: Pointer| {
            tag.map_or(TRUE, |tag| pointer.has_tag(terms, tag))
        };
        let mut cases = Vec::new();
        for write in self.accesses.iter().filter(|logged| logged.access.writes) {
            let conditions = [
                has_tag(terms, write.access.pointer),
                write.covers(terms, byte),
            ];
            cases.push(terms.all(&conditions));
        }
        if counted == Writes::Certain {
            return terms.any(&cases);
        }
        for writes in &self.unknown_writes {
            let mut conditions = vec![writes.when];
            if let Some(through) = writes.through {
                conditions.extend([
                    has_tag(terms, through),
                    terms.equal(through.object, byte.object),
                ]);
            }
            if !callees_write_all {
                let predicate = terms.named_function("writes", byte.space.bits.into());
                let tag = terms.constant(TAG_BITS, tag.unwrap_or(0));
                let provenance = terms.binary(Operator::Concat, tag, byte.object);
                conditions.push(terms.make(
                    predicate,
                    1,
                    &[writes.event, provenance, byte.address],
                ));
            }
            cases.push(terms.all(&conditions));
        }
        terms.any(&cases)
    }

    /// The condition that the function has accessed `byte` through a pointer that does not have
    /// `tag`. With `only_writes`, reads do not count.
    pub fn has_accessed_without_tag(
        &self,
        terms: &mut Terms,
        byte: Pointer,
        tag: u32,
        only_writes: bool,
    ) -> Term {
        let mut cases = Vec::new();
        for logged in self
            .accesses
            .iter()
            .filter(|logged| logged.access.writes || !only_writes)
        {
            let has_tag = logged.access.pointer.has_tag(terms, tag);
            let conditions = [terms.not(has_tag), logged.covers(terms, byte)];
            cases.push(terms.all(&conditions));
        }
        terms.any(&cases)
    }
}
