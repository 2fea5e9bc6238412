//! The start and the end of an object: `alloca`, lifetime markers, and the heap.
//!
//! A stack object that both functions have has one address, which the target chooses. An allocation
//! that may run many times, or whose size varies, is an event that both must make.

use super::ObjectSet;
use super::bounds::Bounds;
use super::{Access, AccessKind, Content, Extent, Location, Tags};
use crate::ir::{Definition, Family, Function, MemoryOp, Side, ValueId};
use crate::rung::smt::simulation::{Lane, Obligation, Simulator, Stop, Value};
use crate::solver::words::{Sign, Word};
use rustc_hash::{FxHashMap, FxHashSet};

/// Which stack objects are alive when the lifetime of each starts.
#[derive(Default)]
pub struct Overlaps {
    /// Those that may be, in the source.
    possible: FxHashMap<usize, ObjectSet>,
    /// Those that always are, in the target.
    certain: FxHashMap<usize, ObjectSet>,
}

pub fn members(set: ObjectSet) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|it| *it != 0)
        .map(|it| it.trailing_zeros() as usize)
}

/// Whether a pointer that is computed from `alloca` is an operand of a phi.
fn reaches_phi(function: &Function, alloca: ValueId) -> bool {
    let (mut waiting, mut seen) = (vec![alloca], FxHashSet::default());
    while let Some(pointer) = waiting.pop() {
        for (id, user) in function.values.iter_enumerated() {
            if user.ty.has_pointer() && user.definition.operands().contains(&pointer) {
                match (&user.definition, user.definition.memory_op()) {
                    (Definition::Phi(..), _) => return true,
                    (_, Some(MemoryOp::Load(_))) => {}
                    _ => waiting.extend(seen.insert(id).then_some(id)),
                }
            }
        }
    }
    false
}

impl Simulator<'_> {
    /// Gives every byte of the object of `provenance` this content, or poison.
    fn reset_object(&mut self, provenance: Word, content: Option<Content>) {
        let address = self.words.constant(self.memory.objects.pointer_bits, 0);
        let content = content.unwrap_or_else(|| Content::Repeated(self.poison_lane(8)));
        let location = Some(Location {
            provenance,
            address,
            size: None,
        });
        let pointees = self.pointees(provenance);
        self.write(
            Extent {
                location,
                ..pointees.into()
            },
            content,
        );
    }

    /// The pointer to a stack object of a constant size, which is allocated once.
    pub(in crate::rung::smt::simulation) fn local_pointer(
        &mut self,
        index: usize,
        size: u64,
    ) -> Lane {
        let local = &self.memory.objects.locals[index];
        let (provenance, start) = (local.provenance, local.address);
        let size = self
            .words
            .constant(self.memory.objects.pointer_bits, size.into());
        self.define_bounds(provenance, Bounds { start, size });
        Lane {
            provenance,
            ..self.plain(start)
        }
    }

    /// Starts or ends the lifetime of the stack object at `index`.
    fn set_lifetime(&mut self, index: usize, provenance: Word, is_alive: bool) {
        if is_alive {
            self.note_overlaps(index);
        }
        self.reset_object(provenance, is_alive.then_some(Content::Undef));
        let mut alive = self.state.alive.to_vec();
        alive[index] = Word::of(is_alive);
        self.state.alive = alive.into();
    }

    pub(super) fn alloca(
        &mut self,
        id: ValueId,
        element_size: u64,
        align: u64,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        let index = self.memory.objects.local_of[&(self.side, id)];
        let function = self.function();
        let count = function.literal(function.values[id].definition.operands()[0]);
        let starts_dead = self.objects.locals[self.side][&id].starts_dead;
        let is_in_entry = function.blocks[crate::ir::BlockId::ENTRY]
            .body
            .contains(&id);
        // An inlined callee's object is dead before the next is allocated. The source may give both one
        // address. In the target that shows only if the address is observed, or an old pointer is kept.
        let may_be_reused = self.state.alive[index] == Word::FALSE
            && (self.side == Side::Source
                || self.memory.objects.private >> index & 1 == 1 && !reaches_phi(function, id))
            && self.memory.objects.locals[index].is_marked[self.side];
        let pointer = match count.and_then(|it| it.checked_mul(element_size)) {
            Some(size) if is_in_entry || may_be_reused || !function.may_repeat(id) => {
                self.local_pointer(index, size)
            }
            _ if self.memory.objects.locals[index].is_marked != [false; 2]
                || !self.memory.objects.locals[index].is_paired =>
            {
                return Err(Stop::Unsupported(
                    "a dynamic `alloca` with lifetime markers, or in only one function",
                ));
            }
            _ => {
                let count = self.require_defined(operands[0][0])?;
                let pointer = self.alloca_event(index, element_size, align, count)?;
                let is_aligned = self.is_aligned(pointer.bits, align);
                self.assume(is_aligned);
                Lane {
                    provenance: pointer.provenance,
                    ..self.plain(pointer.bits)
                }
            }
        };
        self.set_lifetime(index, pointer.provenance, !starts_dead);
        Ok([pointer].into())
    }

    pub(super) fn lifetime_marker(&mut self, pointer: Lane, starts: bool) -> Result<(), Stop> {
        let Some(index) = self
            .memory
            .objects
            .locals
            .iter()
            .position(|it| it.provenance == pointer.provenance)
        else {
            return match pointer.poison {
                Word::TRUE => Ok(()),
                _ => Err(Stop::Unsupported(
                    "a lifetime marker on anything but an `alloca`",
                )),
            };
        };
        self.set_lifetime(index, pointer.provenance, starts);
        Ok(())
    }

    /// Notes which objects are alive when the lifetime of the one at `index` starts.
    fn note_overlaps(&mut self, index: usize) {
        let set_where = |holds: &dyn Fn(Word) -> bool| {
            self.state
                .alive
                .iter()
                .enumerate()
                .filter(|(_, it)| holds(**it))
                .map(|(at, _)| 1 << at)
                .sum::<ObjectSet>()
        };
        let (possible, certain) = (
            set_where(&|it| it != Word::FALSE),
            set_where(&|it| it == Word::TRUE),
        );
        if self.side == Side::Source {
            *self.memory.overlaps.possible.entry(index).or_default() |= possible;
        } else if self.is_following() {
            *self.memory.overlaps.certain.entry(index).or_insert(certain) &= certain;
        }
    }

    pub(super) fn require_alive(&mut self, objects: ObjectSet) -> Result<(), Stop> {
        // An object that has escaped is written through an unknown pointer only if the source does
        // so too, and `justify` compares the lifetimes there.
        let stack = objects & self.memory.objects.stack;
        for index in members(if stack == objects {
            stack
        } else {
            stack & !self.state.escaped
        }) {
            self.require(Obligation::Lifetime, self.state.alive[index])?;
        }
        Ok(())
    }

    /// Requires that each of these stack `objects` is alive wherever `in_source` says that the source's is.
    pub(in crate::rung::smt::simulation) fn require_alive_as_in(
        &mut self,
        in_source: &[Word],
        objects: ObjectSet,
    ) -> Result<(), Stop> {
        for index in members(objects & self.memory.objects.stack) {
            if self.memory.objects.locals[index].is_paired {
                self.require_given(
                    Obligation::Lifetime,
                    in_source[index],
                    self.state.alive[index],
                )?;
            }
        }
        Ok(())
    }

    /// A dead object may share its address with another, so the target must not look at it.
    pub(super) fn observe_addresses(&mut self, operands: &[Value]) -> Result<(), Stop> {
        if !self.is_following() {
            return Ok(());
        }
        let observed = self.pointees_of_all(operands.iter().flatten());
        let locals = &self.memory.objects.locals;
        let known = if observed.is_within(observed.tracked) {
            observed.tracked
        } else {
            observed.tracked & !self.state.escaped
        };
        let marked = members(known & self.memory.objects.stack)
            .filter(|at| locals[*at].is_paired && locals[*at].is_marked[Side::Target]);
        let marked = marked.map(|at| 1 << at).sum();
        self.require_alive(marked)
    }

    /// Two objects that are alive at once in the source have different addresses there. So one must
    /// be alive in the target whenever the other starts.
    pub(super) fn check_overlapping_lifetimes(&mut self) -> Result<(), Stop> {
        let (objects, overlaps) = (&self.memory.objects, &self.memory.overlaps);
        let may_be_shared = |at: &usize| {
            objects.locals[*at].is_paired && objects.locals[*at].is_marked[Side::Target]
        };
        let has = |sets: &FxHashMap<usize, ObjectSet>, a: usize, b: usize| {
            sets.get(&a).is_some_and(|set| set >> b & 1 == 1)
        };
        let candidates =
            Vec::from_iter(members(objects.stack & !objects.private).filter(may_be_shared));
        let is_kept = |a: usize, b: usize| {
            let is_unmarked = [a, b]
                .iter()
                .any(|it| !objects.locals[*it].is_marked[Side::Source]);
            let overlaps_in_source =
                is_unmarked || has(&overlaps.possible, a, b) || has(&overlaps.possible, b, a);
            let never_starts = [a, b].iter().any(|it| !overlaps.certain.contains_key(it));
            !overlaps_in_source
                || never_starts
                || has(&overlaps.certain, a, b)
                || has(&overlaps.certain, b, a)
        };
        let mut pairs = candidates.iter().flat_map(|a| {
            candidates
                .iter()
                .filter(move |b| a < *b)
                .map(move |b| (*a, *b))
        });
        self.require_true(Obligation::Lifetime, pairs.all(|(a, b)| is_kept(a, b)))
    }

    /// `malloc` and its like. The operands are the count, the size of an element and the alignment,
    /// and for a reallocation the old object.
    pub(super) fn allocate(
        &mut self,
        id: ValueId,
        family: Family,
        is_zeroed: bool,
        operands: &[Value],
    ) -> Result<Value, Stop> {
        let operands: Result<Vec<Value>, Stop> = operands
            .iter()
            .map(|it| Ok([self.require_defined(it[0])?].into()))
            .collect();
        let mut operands = operands?;
        // To reallocate null is to allocate.
        if operands.len() == 4 && self.words.value(operands[3][0].bits) == Some(0) {
            operands.pop();
        }
        let width = self.memory.objects.pointer_bits;
        let new = self.memory.objects.allocated_by(self.side, id);
        let old = operands.get(3).map(|it| self.pointees_of_all(it));
        let result = self.allocation_event(family, is_zeroed, &operands, new, old)?;
        let pointer = Lane {
            provenance: result.provenance,
            ..self.plain(result.bits)
        };
        if operands.len() == 3 {
            let zero = self.words.constant(8, 0);
            self.reset_object(
                pointer.provenance,
                Some(if is_zeroed {
                    Content::Repeated(self.plain(zero))
                } else {
                    Content::Undef
                }),
            );
        } else {
            self.state.uninitialised |= new.as_set();
        }
        let [count, size] = [0, 1].map(|at| {
            self.words
                .extend(Sign::Unsigned, width, operands[at][0].bits)
        });
        let size = self.words.multiply(count, size);
        let bounds = self.bounds(pointer.provenance);
        let mut facts = vec![
            self.words.equal(bounds.start, pointer.bits),
            self.words.equal(bounds.size, size),
        ];
        if let Some(align) = self
            .words
            .value(operands[2][0].bits)
            .filter(|it| it.is_power_of_two())
        {
            facts.push(self.is_aligned(pointer.bits, align as u64));
        }
        let (has_failed, has_succeeded) =
            (self.words.is_zero(pointer.bits), self.words.all(&facts));
        let fact = self.words.or(has_failed, has_succeeded);
        self.assume(fact);
        if !self.is_following() {
            let whole = Location {
                provenance: pointer.provenance,
                address: pointer.bits,
                size: Some(size),
            };
            let exists = self.words.not(has_failed);
            self.in_case(exists, |this| {
                this.access(&Access::new(
                    whole,
                    AccessKind::Dereferenceable,
                    1,
                    Tags::NONE,
                ))
                .map(drop)
            })?;
        }
        Ok([pointer].into())
    }

    pub(super) fn free(&mut self, family: Family, operands: &[Value]) -> Result<(), Stop> {
        let pointer = self.require_defined(operands[0][0])?;
        let is_null = self.words.is_zero(pointer.bits);
        let frees = self.words.not(is_null);
        self.only_if(frees, |this| {
            this.free_event(family, operands)?;
            this.reset_object(pointer.provenance, None);
            Ok(())
        })?;
        Ok(())
    }
}
