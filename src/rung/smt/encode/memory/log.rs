//! Memory as a log of changes, and whether a block is alive after them.

use super::Secret;
use super::blocks::{Property, is_number, truth};
use super::outside::{AbstractionLevel, Outside};
use super::pointers::{Escaped, Pointer};
use super::reading::{Chunk, Query};
use crate::ir::{Access, ERRNO_OBJECT};
use crate::rung::evidence::Topic;
use crate::solver::terms::{FALSE, TRUE, Term, Terms, deeper};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The memory after some changes. 0 is that on entry.
pub type Version = usize;

pub enum Change {
    /// The earlier version where the condition holds, and else this one.
    Merge(Term, Version),
    /// With the provenance that is compared, which a null pointer does not have.
    Store {
        to: Pointer,
        chunk: Chunk,
        shown: Term,
        access: Access,
    },
    /// A load of just these bytes gives this, and nothing is said of each byte on its own.
    Whole {
        to: Pointer,
        chunk: Chunk,
        /// If it does not, the bytes keep the provenance that they had.
        has_provenance: bool,
    },
    /// Of so many bytes, or of the whole block.
    Fill {
        to: Pointer,
        length: Option<Term>,
        byte: Chunk,
    },
    Copy {
        to: Pointer,
        from: Pointer,
        length: Term,
        /// As in a [`Query`], for what it reads.
        exclusive: u64,
    },
    Life {
        block: Term,
        is_alive: bool,
    },
    Call(Rc<Havoc>),
    /// What any number of a loop's steps may have written.
    Loop(Vec<Scribble>),
}

/// Which blocks a callee may read, or which it may write.
#[derive(Clone, Default, PartialEq)]
pub struct Reach {
    /// Those from outside, and the locals that have escaped.
    pub others: bool,
    pub errno: bool,
    pub arguments: Vec<Pointer>,
}

impl Reach {
    pub fn is_empty(&self) -> bool {
        !self.others && !self.errno && self.arguments.is_empty()
    }

    pub fn with(mut self, other: Reach) -> Reach {
        let new: Vec<Pointer> = other
            .arguments
            .into_iter()
            .filter(|own| !self.arguments.contains(own))
            .collect();
        self.arguments.extend(new);
        Reach {
            others: self.others || other.others,
            errno: self.errno || other.errno,
            ..self
        }
    }

    /// The condition that a callee may use a byte that belongs to the `noalias` parameter with this tag: it has that
    /// parameter, or the tag is 0.
    pub fn may_use(&self, terms: &mut Terms, escaped: &Escaped, owner: Term) -> Term {
        let mut ways = vec![is_number(terms, owner, 0)];
        ways.extend(self.arguments.iter().map(|own| terms.equal(own.tag, owner)));
        for (secret, (condition, _)) in escaped {
            if let Secret::Tag(tag) = secret {
                let is_it = is_number(terms, owner, (*tag).into());
                ways.push(terms.all(&[*condition, is_it]));
            }
        }
        terms.any(&ways)
    }
}

/// What an event may change.
pub struct Havoc {
    pub event: Term,
    pub writes: Reach,
    /// The blocks that it may not free, if it may free any.
    pub spares: Option<Vec<Term>>,
    /// What it may write without being given it. A pointer that it keeps is no more writable than as it was passed.
    pub escaped_before: Escaped,
    /// What the pointers that it writes may point to.
    pub escaped_after: Escaped,
}

/// One write of a loop. If it has a size, it is to just so many bytes at its one pointer.
pub struct Scribble {
    pub havoc: Havoc,
    pub access: Access,
    pub size: Option<u64>,
    pub may_write_undef: bool,
}

#[derive(Clone, Default)]
pub struct Log {
    /// For each version but the first, the one before it and the change.
    changes: Vec<(Version, Rc<Change>)>,
    pub chunks: FxHashMap<(Version, Query), Chunk>,
    lives: FxHashMap<(Version, Term), Term>,
}

impl Log {
    pub fn after(&mut self, earlier: Version, change: Change) -> Version {
        self.changes.push((earlier, change.into()));
        self.changes.len()
    }

    pub fn merged(&mut self, condition: Term, then: Version, otherwise: Version) -> Version {
        match condition {
            _ if then == otherwise => then,
            TRUE => then,
            FALSE => otherwise,
            _ => self.after(then, Change::Merge(condition, otherwise)),
        }
    }

    pub fn change(&self, version: Version) -> Option<(Version, Rc<Change>)> {
        self.changes.get(version.checked_sub(1)?).cloned()
    }
}

impl Outside {
    /// Whether a block is within a callee's reach.
    pub(super) fn reaches(
        &mut self,
        terms: &mut Terms,
        reach: &Reach,
        escaped: &Escaped,
        block: Term,
    ) -> Term {
        self.by_block(
            terms,
            block,
            &mut Default::default(),
            &mut |this, terms, block, number| {
                let otherwise = match number {
                    Some(number) if this.global(number).is_some_and(|own| own.is_constant) => {
                        return FALSE;
                    }
                    Some(number) if this.locals.contains_key(&number) => escaped
                        .get(&Secret::Block(number))
                        .filter(|_| reach.others)
                        .map_or(FALSE, |(condition, _)| *condition),
                    _ if reach.errno && !reach.others => {
                        is_number(terms, block, ERRNO_OBJECT.into())
                    }
                    _ => truth(reach.others),
                };
                let ways: Vec<Term> = reach
                    .arguments
                    .iter()
                    .map(|own| terms.equal(own.block, block))
                    .chain([otherwise])
                    .collect();
                terms.any(&ways)
            },
        )
    }

    pub(super) fn is_alive(&mut self, terms: &mut Terms, version: Version, block: Term) -> Term {
        self.by_block(
            terms,
            block,
            &mut Default::default(),
            &mut |this, terms, block, number| {
                if number.is_some_and(|own| this.global(own).is_some()) {
                    TRUE
                } else {
                    this.lives_in(terms, version, block, number)
                }
            },
        )
    }

    fn lives_in(
        &mut self,
        terms: &mut Terms,
        version: Version,
        block: Term,
        number: Option<u32>,
    ) -> Term {
        if let Some(known) = self.log.lives.get(&(version, block)) {
            return *known;
        }
        let local = number.and_then(|own| self.locals.get(&own)).copied();
        let Some((earlier, change)) = self.log.change(version) else {
            return if local.is_some() {
                FALSE
            } else {
                self.function(terms, Topic::Alive, &[block], 1)
            };
        };
        let before = |this: &mut Outside, terms: &mut Terms, version: Version| {
            deeper(|| this.lives_in(terms, version, block, number))
        };
        let result = match &*change {
            Change::Merge(condition, other) => {
                let (then, otherwise) = (before(self, terms, earlier), before(self, terms, *other));
                terms.ite(*condition, then, otherwise)
            }
            Change::Life {
                block: changed,
                is_alive,
            } => match terms.equal(*changed, block) {
                TRUE => truth(*is_alive),
                is_it => {
                    let otherwise = before(self, terms, earlier);
                    terms.ite(is_it, truth(*is_alive), otherwise)
                }
            },
            Change::Call(havoc)
                if let Some(spared) = havoc
                    .spares
                    .as_ref()
                    .filter(|_| local.is_none_or(|own| own.is_heap)) =>
            {
                let is_spared: Vec<Term> =
                    spared.iter().map(|own| terms.equal(*own, block)).collect();
                let (is_spared, is_reached) = (
                    terms.any(&is_spared),
                    self.reaches(terms, &havoc.writes, &havoc.escaped_before, block),
                );
                let is_exposed = terms.not(is_spared);
                let is_exposed = terms.all(&[is_exposed, is_reached]);
                if self.abstraction == AbstractionLevel::Coarse {
                    let after =
                        self.coarse_function(terms, "alive after", &[havoc.event, block], 1);
                    let otherwise = if is_exposed == TRUE {
                        after
                    } else {
                        before(self, terms, earlier)
                    };
                    terms.ite(is_exposed, after, otherwise)
                } else {
                    let allocator = self.property(terms, Property::Allocator, block);
                    let is_static = is_number(terms, allocator, 0);
                    let causes = [
                        is_exposed,
                        terms.not(is_static),
                        self.function(terms, Topic::Freed, &[havoc.event, block], 1),
                    ];
                    let is_freed = terms.all(&causes);
                    let stays = [terms.not(is_freed), before(self, terms, earlier)];
                    terms.all(&stays)
                }
            }
            _ => before(self, terms, earlier),
        };
        self.log.lives.insert((version, block), result);
        result
    }
}
