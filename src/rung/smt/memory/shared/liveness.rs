//! Whether an object is alive in a version of memory, and whether a callee can access it.

use super::objects::Property;
use super::{AbstractionLevel, SharedMemory};
use crate::ir::ERRNO_OBJECT;
use crate::rung::evidence::Topic;
use crate::rung::smt::bitvector::{boolean, equals_constant};
use crate::rung::smt::memory::log::{Change, Havoc, Version};
use crate::rung::smt::memory::reach::{Escapable, Escaped, Reach};
use crate::solver::terms::{FALSE, TRUE, Term, Terms, with_stack};

impl SharedMemory {
    /// The condition that `object` is among the objects in `reach`. A constant global never is,
    /// since no call changes it and it is the same in both functions.
    pub(super) fn is_reached(
        &mut self,
        terms: &mut Terms,
        reach: &Reach,
        escaped: &Escaped,
        object: Term,
    ) -> Term {
        self.for_each_object(terms, object, &mut |this, terms, object, number| {
            let without_argument = match number {
                Some(number) if this.global(number).is_some_and(|global| global.is_constant) => {
                    return FALSE;
                }
                Some(number) if this.locals.contains_key(&number) => {
                    match escaped.get(&Escapable::Object(number)) {
                        Some(escape) if reach.escaped_memory => escape.condition,
                        _ => FALSE,
                    }
                }
                _ if reach.errno && !reach.escaped_memory => {
                    equals_constant(terms, object, ERRNO_OBJECT.into())
                }
                _ => boolean(reach.escaped_memory),
            };
            let mut cases: Vec<Term> = reach
                .arguments
                .iter()
                .map(|argument| terms.equal(argument.object, object))
                .collect();
            cases.push(without_argument);
            terms.any(&cases)
        })
    }

    pub fn is_alive(&mut self, terms: &mut Terms, version: Version, object: Term) -> Term {
        self.for_each_object(terms, object, &mut |this, terms, object, number| {
            if number.is_some_and(|number| this.global(number).is_some()) {
                TRUE
            } else {
                this.is_alive_in_log(terms, version, object, number)
            }
        })
    }

    /// Searches the log backwards for whether an object that is not a global is alive. `number` is
    /// the value of `object`, if that is a constant.
    fn is_alive_in_log(
        &mut self,
        terms: &mut Terms,
        version: Version,
        object: Term,
        number: Option<u32>,
    ) -> Term {
        if let Some(known) = self.liveness_cache.get(&(version, object)) {
            return *known;
        }
        let local = number.and_then(|number| self.locals.get(&number)).copied();
        let Some((earlier, change)) = self.log.last_change(version) else {
            return if local.is_some() {
                FALSE
            } else {
                self.function(terms, Topic::Alive, &[object], 1)
            };
        };
        let alive_in = |this: &mut SharedMemory, terms: &mut Terms, version: Version| {
            with_stack(|| this.is_alive_in_log(terms, version, object, number))
        };
        let is_on_stack = local.is_some_and(|local| !local.is_heap);
        let result = match &*change {
            Change::Merge {
                condition,
                otherwise,
            } => {
                let then = alive_in(self, terms, earlier);
                let otherwise = alive_in(self, terms, *otherwise);
                terms.ite(*condition, then, otherwise)
            }
            Change::Lifetime {
                object: changed,
                is_alive,
            } => match terms.equal(*changed, object) {
                TRUE => boolean(*is_alive),
                is_changed => {
                    let before = alive_in(self, terms, earlier);
                    terms.ite(is_changed, boolean(*is_alive), before)
                }
            },
            Change::Call(havoc) if havoc.frees_all_but.is_some() && !is_on_stack => {
                let may_be_freed = self.may_be_freed_by(terms, havoc, object);
                if self.abstraction == AbstractionLevel::Coarse {
                    let after =
                        self.coarse_function(terms, "alive after", &[havoc.event, object], 1);
                    let before = if may_be_freed == TRUE {
                        after
                    } else {
                        alive_in(self, terms, earlier)
                    };
                    terms.ite(may_be_freed, after, before)
                } else {
                    let allocator = self.property(terms, Property::Allocator, object);
                    let has_no_allocator = equals_constant(terms, allocator, 0);
                    let conditions = [
                        may_be_freed,
                        terms.not(has_no_allocator),
                        self.function(terms, Topic::Freed, &[havoc.event, object], 1),
                    ];
                    let is_freed = terms.all(&conditions);
                    let conditions = [terms.not(is_freed), alive_in(self, terms, earlier)];
                    terms.all(&conditions)
                }
            }
            _ => alive_in(self, terms, earlier),
        };
        self.liveness_cache.insert((version, object), result);
        result
    }

    /// The condition that a call that may free memory is able to free `object`.
    fn may_be_freed_by(&mut self, terms: &mut Terms, havoc: &Havoc, object: Term) -> Term {
        let exemptions: Vec<Term> = havoc
            .frees_all_but
            .iter()
            .flatten()
            .map(|exempt| terms.equal(*exempt, object))
            .collect();
        let is_exempt = terms.any(&exemptions);
        let is_reached = self.is_reached(terms, &havoc.writes, &havoc.escaped_before, object);
        let is_not_exempt = terms.not(is_exempt);
        terms.all(&[is_not_exempt, is_reached])
    }
}
