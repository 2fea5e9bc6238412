//! The memory operations that a proof by induction needs to set up an arbitrary step of a loop, and
//! to compare the two functions' memories between iterations.

mod loop_writes;
mod lost_undef;
mod sweeps;

pub use lost_undef::RecordedRead;
pub use sweeps::SweptRange;

use super::Memory;
use super::hooks::{EscapeRoute, Hooks};
use super::lifetimes::Lifetimes;
use super::log::{Change, Chunk, Havoc, LoopWrite};
use super::path_state::PathState;
use super::pointer::{Pointer, overlap};
use super::reach::{Escapable, Escape, Escaped, Reach, external_provenance};
use crate::ir::{Access, OBJECT_BITS, PROVENANCE_BITS, Side, TAG_BITS, Type, ValueId};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::inputs::EXTERNAL_OBJECT_BITS;
use crate::rung::smt::unknowns::Unknowns;
use crate::rung::smt::values::{Lane, Value};
use crate::solver::terms::{Operator, TRUE, Term};
use std::collections::BTreeSet;

/// A scalar in memory that a loop invariant speaks of, such as one that the target has promoted to
/// a register.
#[derive(Clone, Copy)]
pub struct Location<'l> {
    pub pointer: Lane,
    /// The IR value of the target that `pointer` encodes. Its type gives the address space.
    pub pointer_id: ValueId,
    /// The type of the scalar, which fills a whole number of bytes.
    pub ty: &'l Type,
    pub access: &'l Access,
}

/// A saved path condition and memory state, to which the encoder can return after encoding
/// something speculatively.
pub struct Checkpoint {
    reached: Term,
    path: PathState,
    privately_stored: usize,
    lifetimes: Lifetimes,
}

impl Memory<'_, '_> {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            reached: self.values.reached,
            path: self.state.path.clone(),
            privately_stored: self.state.privately_stored.len(),
            lifetimes: self.state.lifetimes.clone(),
        }
    }

    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.values.reached = checkpoint.reached;
        self.state.path = checkpoint.path;
        self.state.lifetimes = checkpoint.lifetimes;
        self.state
            .privately_stored
            .truncate(checkpoint.privately_stored);
    }

    /// Lets the pointers that were stored in private objects escape, because another iteration of
    /// the loop may copy them out. The first `skipped` are left out, as an earlier call has handled
    /// them. Returns how many there are in all, to pass as `skipped` next time.
    pub fn escape_privately_stored(&mut self, hooks: &mut dyn Hooks, skipped: usize) -> usize {
        let stored = self.state.privately_stored.clone();
        for &(lane, when) in &stored[skipped..] {
            self.escape(hooks, lane, when, EscapeRoute::Untracked);
        }
        stored.len()
    }

    /// Replaces the contents of memory by those in `state`.
    pub fn use_contents_of(&mut self, state: &PathState) {
        self.state.path.version = state.version;
    }

    /// Lets the source continue with the target's memory, which the invariant says refines the
    /// source's, so that the two functions' loads are the same terms. Does nothing if the source
    /// has a local object that the target lacks.
    pub fn adopt_target_memory(&mut self, tgt: &PathState) {
        if self.options().objects.locals[Side::Source]
            .values()
            .all(|local| local.is_paired)
        {
            self.use_contents_of(tgt);
        }
    }

    /// If `ty` is a pointer, restricts the provenance in the arbitrary `bits` to objects and tags
    /// that exist. Returns other bits unchanged.
    pub fn with_valid_provenance(&mut self, bits: Term, ty: &Type) -> Term {
        let Some(space) = ty.space() else { return bits };
        let always = Escape {
            condition: TRUE,
            parameter_object: None,
        };
        let mut existing = Escaped::new();
        for local in self
            .options()
            .objects
            .locals
            .iter()
            .flat_map(|locals| locals.values())
        {
            if self.locals().contains_key(&local.first_object) {
                existing.insert(Escapable::Object(local.first_object), always);
            }
        }
        for &(tag, _) in &self.state.parameters {
            if tag != 0 {
                existing.insert(Escapable::Tag(tag), always);
            }
        }
        let raw = self.terms.field(bits, space.bits, PROVENANCE_BITS);
        let address = self.terms.field(bits, 0, space.bits);
        let provenance = external_provenance(self.terms, raw, &existing);
        self.terms.binary(Operator::Concat, provenance, address)
    }

    fn pointer_to(&mut self, location: Location<'_>) -> Pointer {
        let ty = &self.options().pair.target.values[location.pointer_id].ty;
        self.pointer(
            location.pointer,
            ty.space().expect("a location has a pointer"),
        )
    }

    /// The value at `location` in the memory of `state`, read without any check or effect. Undef in
    /// memory is replaced by its representative value.
    pub fn peek(&mut self, state: &PathState, location: Location<'_>) -> Value {
        let from = self.pointer_to(location);
        let (_, size) = location.access.pieces(location.ty);
        let query = self.load_query(from, size, location.access.clone());
        let chunk = self.state.shared.read(self.terms, state.version, &query);
        let bits = if location.ty.space().is_some() {
            self.terms
                .binary(Operator::Concat, chunk.provenance, chunk.data)
        } else {
            chunk.data
        };
        let value = Value {
            lanes: [Lane {
                bits,
                poison: chunk.poison,
            }]
            .into(),
            reads: self.state.stored_reads.clone(),
        };
        self.values.choices.representative(self.terms, &value)
    }

    /// Stores `value` at `location`, without checking that the write is allowed.
    pub fn poke(
        &mut self,
        hooks: &mut dyn Hooks,
        location: Location<'_>,
        value: &Value,
    ) -> Result<(), Failure> {
        let to = self.pointer_to(location);
        let value = Value::without_reads(value.lanes.iter().copied());
        self.store(hooks, to, location.ty, &value, location.access)
    }

    /// Makes a load of exactly `location` give `lane`, and says nothing about its single bytes. A
    /// store would say too much: if `lane` is poison it would make every byte poison, whereas one
    /// poison byte is enough for the load to give poison.
    pub fn assume_load(&mut self, location: Location<'_>, lane: Lane) {
        let to = self.pointer_to(location);
        let chunk = match location.ty.space() {
            Some(space) => {
                let address = self.terms.field(lane.bits, 0, space.bits);
                let provenance = self.terms.field(lane.bits, space.bits, PROVENANCE_BITS);
                Chunk::integer(self.terms, address, lane.poison).with_provenance(provenance)
            }
            None => Chunk::integer(self.terms, lane.bits, lane.poison),
        };
        self.log_change(Change::AssumedLoad {
            to,
            chunk,
            has_provenance: location.ty.space().is_some(),
        });
    }

    /// Overwrites `location` with unknown bytes, which are unrelated to the bytes that the other
    /// function has there. `invariant` is the index of the loop's invariant.
    pub fn havoc_location(&mut self, invariant: usize, location: Location<'_>) {
        let to = self.pointer_to(location);
        let name = 2 * invariant + 1 + self.values.side as usize;
        let havoc = Havoc {
            event: self.terms.constant(u32::BITS, name),
            writes: Reach {
                arguments: vec![to],
                ..Reach::default()
            },
            frees_all_but: None,
            escaped_before: self.escaped(),
            escaped_after: self.escaped(),
        };
        let (_, size) = location.access.pieces(location.ty);
        self.log_change(Change::Loop(vec![LoopWrite {
            havoc,
            access: location.access.clone(),
            size: Some(size),
            may_write_undef: false,
        }]));
    }

    /// The condition that some stack object is alive in the current state and was dead in
    /// `earlier`, or the reverse. A proof by induction must show that a step of a loop causes no
    /// such change.
    pub fn stack_liveness_differs(&mut self, earlier: &PathState) -> Term {
        let stack: Vec<u32> = self
            .locals()
            .iter()
            .filter(|(_, local)| !local.is_heap)
            .map(|(number, _)| *number)
            .collect();
        let mut differences = Vec::new();
        for number in stack {
            let object = self.terms.constant(OBJECT_BITS, number);
            let was_alive = self
                .state
                .shared
                .is_alive(self.terms, earlier.version, object);
            let is_alive = self.is_alive(object);
            differences.push(self.terms.distinct(was_alive, is_alive));
        }
        self.terms.any(&differences)
    }

    /// The conditions under which the current memory, taken as the target's, fails to refine the
    /// source's memory in `src` at a byte outside the `exempt` locations. There is one for each
    /// local object that both functions have, and one for all external objects.
    pub fn refinement_violations(
        &mut self,
        src: &PathState,
        exempt: &[Location<'_>],
        unknowns: &Unknowns,
    ) -> Vec<Term> {
        let exempt: Vec<(Pointer, u64)> = exempt
            .iter()
            .map(|location| {
                (
                    self.pointer_to(*location),
                    Access::default().size_of(location.ty),
                )
            })
            .collect();
        let paired_locals: BTreeSet<u32> = self.options().objects.locals[Side::Source]
            .values()
            .filter(|local| local.is_paired && self.locals().contains_key(&local.first_object))
            .map(|local| local.first_object)
            .collect();
        let terms = &mut *self.terms;
        let shared = &mut self.state.shared;
        let space = shared.widest_space();
        let external = unknowns.get(terms, "block".into(), EXTERNAL_OBJECT_BITS);
        let address = unknowns.get(terms, "address".into(), space.bits);
        let mut objects: Vec<Term> = paired_locals
            .into_iter()
            .map(|number| terms.constant(OBJECT_BITS, number))
            .collect();
        objects.push(terms.extend(Operator::ZeroExtend, OBJECT_BITS, external));
        let tgt_version = self.state.path.version;
        if src.version == tgt_version {
            return Vec::new();
        }

        let mut violations = Vec::new();
        for object in objects {
            let untagged = terms.constant(TAG_BITS, 0u8);
            let byte = Pointer {
                tag: untagged,
                object,
                address,
                space,
            };
            let mut exemptions = Vec::new();
            for &(pointer, size) in &exempt {
                let one = terms.constant(space.bits, 1u64);
                let size = terms.constant(space.bits, size);
                let same_object = terms.equal(pointer.object, object);
                exemptions.push(overlap(
                    terms,
                    same_object,
                    [(address, one), (pointer.address, size)],
                ));
            }
            let is_exempt = terms.any(&exemptions);
            let mut src_byte = shared.byte_at(terms, src.version, byte, untagged);
            let tgt_byte = shared.byte_at(terms, tgt_version, byte, untagged);
            // Anything refines poison, so an exempt byte is treated as poison in the source.
            src_byte.poison = terms.any(&[src_byte.poison, is_exempt]);
            violations.push(src_byte.is_not_refined_by(terms, &tgt_byte));
        }
        violations
    }
}
