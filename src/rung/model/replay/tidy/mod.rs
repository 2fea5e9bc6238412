//! Proposes variants of a counterexample whose memory is easier to read: a pointer gets an ordinary
//! buffer in place of a global that does not matter, and what lies far apart moves together. A
//! pointer or an index cannot be shrunk alone, since the bytes that it leads to must move with it.
//!
//! These are guesses, and each must be judged again.

mod pointers;

use crate::ir::{
    AddressSpace, Cell, FIRST_LOCAL, MemoryOp, Objects, Pointer, Scalar, Stride, Type,
};
use crate::rung::evidence::{Candidate, Counterexample, Environment, Question, Topic};
use crate::rung::model::memory::{ENTRY, ObjectId};
use crate::rung::model::{Model, random};
use crate::runtime::budget::Budget;
use dashu_int::UBig;
use indexmap::IndexSet;
use pointers::{PointerSite, number};
use smallvec::smallvec;
use std::ops::Range;

/// Addresses are near if they are at most so far apart, and an object of this size is small.
const NEAR: u64 = 256;
/// The magnitudes that a large index is replaced by.
const SMALL_INDICES: [i64; 5] = [0, 1, 4, 16, 64];
/// A pointer that moves keeps its alignment up to this.
const KEPT_ALIGNMENT: u64 = 64;
/// What it costs to copy an environment.
const STEPS_FOR_A_MOVE: u64 = 50;

enum Move {
    /// Gives pointers into one object a new object, with the same bytes around them.
    ToNewObject {
        pointers: Vec<PointerSite>,
        keeps_addresses: bool,
        is_writable: bool,
    },
    /// Gives a pointer another address in its object.
    ToAddress(PointerSite, u64),
    /// Replaces an integer argument, and moves some bytes of an object by `distance`.
    Index {
        lane: usize,
        value: UBig,
        object: ObjectId,
        bytes: Range<u64>,
        distance: u64,
    },
}

fn about(topic: Topic, object: ObjectId) -> Question {
    (topic, smallvec![object.into()])
}

/// The addresses of the bytes of an object that the environment has answers for.
fn known_bytes(environment: &Environment, object: ObjectId) -> impl Iterator<Item = u64> {
    let questions = environment.answers.keys();
    questions
        .filter(move |(topic, about)| *topic == Topic::Byte && about[1] == object.into())
        .map(|(_, about)| number(&about[2]))
}

/// Copies the answers for the `bytes` of one object to another, or to the same, `distance` further.
fn copy_bytes(
    environment: &mut Environment,
    [from, to]: [ObjectId; 2],
    bytes: Range<u64>,
    distance: u64,
) {
    let mut copies = Vec::new();
    for ((topic, about), answer) in &environment.answers {
        if *topic == Topic::Byte && about[1] == from.into() && bytes.contains(&number(&about[2])) {
            let address = number(&about[2]).wrapping_add(distance);
            let about = smallvec![about[0].clone(), to.into(), address.into()];
            copies.push(((Topic::Byte, about), answer.clone()));
        }
    }
    environment.answers.extend(copies);
}

/// For a pointer that is far outside its object, an address that is just outside it.
fn just_outside(environment: &Environment, pointer: Pointer, space: AddressSpace) -> Option<u64> {
    let bound = |topic: Topic| {
        environment
            .answers
            .get(&about(topic, pointer.object))
            .map(number)
    };
    let (start, end) = (
        bound(Topic::Start(space.number))?,
        bound(Topic::End(space.number))?,
    );
    let address = pointer.address;
    if start.saturating_sub(address) > NEAR {
        Some(start - 1 - (start - 1 - address) % KEPT_ALIGNMENT)
    } else if address.saturating_sub(end) > NEAR {
        Some(end + 1 + (address - end - 1) % KEPT_ALIGNMENT)
    } else {
        None
    }
}

/// A candidate, with the pointers in it that lead to objects of the caller.
struct Tidier<'a> {
    model: &'a Model<'a>,
    objects: &'a Objects,
    candidate: &'a Candidate,
    pointers: Vec<PointerSite>,
}

impl<'a> Tidier<'a> {
    fn new(model: &'a Model<'a>, candidate: &'a Candidate) -> Option<Tidier<'a>> {
        let pointers = pointers::of(model, candidate)?;
        Some(Tidier {
            model,
            objects: model.objects?,
            candidate,
            pointers,
        })
    }

    fn pointers_into(&self, object: ObjectId) -> impl Iterator<Item = &PointerSite> {
        self.pointers
            .iter()
            .filter(move |site| site.pointer.object == object)
    }

    fn answer(&self, topic: Topic, object: ObjectId) -> Option<u64> {
        self.candidate
            .environment
            .answers
            .get(&about(topic, object))
            .map(number)
    }

    fn pointer_moves(&self, site: &PointerSite) -> Vec<Move> {
        let Pointer {
            object, address, ..
        } = site.pointer;
        let to_new = |pointers: &[PointerSite], keeps_addresses: bool, is_writable: bool| {
            Move::ToNewObject {
                pointers: pointers.to_vec(),
                keeps_addresses,
                is_writable,
            }
        };
        let all = Vec::from_iter(self.pointers_into(object).cloned());
        let alone = std::slice::from_ref(site);
        let mut moves = Vec::new();
        if let Some(global) = self.objects.global(object) {
            moves.extend([to_new(alone, false, true), to_new(&all, false, true)]);
            // The global itself goes to its default address, which must not be this one.
            let start = self.answer(Topic::Start(site.space.number), object);
            if start.is_some_and(|start| start != random::default_start(object, site.space)) {
                moves.push(to_new(&all, true, true));
            }
            if global.is_constant {
                moves.push(to_new(&all, false, false));
            }
        } else if let Some(near) =
            just_outside(&self.candidate.environment, site.pointer, site.space)
        {
            moves.push(Move::ToAddress(site.clone(), near));
        } else if let Some(least) = all.iter().map(|it| it.pointer.address).min()
            && address - least > NEAR
        {
            let near = least + KEPT_ALIGNMENT + (address - least) % KEPT_ALIGNMENT;
            moves.extend([
                to_new(alone, false, true),
                Move::ToAddress(site.clone(), near),
            ]);
        }
        moves
    }

    /// The ranges of an object that have known bytes, and no long gap.
    fn byte_ranges(&self, object: ObjectId) -> Vec<Range<u64>> {
        let mut addresses = Vec::from_iter(known_bytes(&self.candidate.environment, object));
        addresses.sort_unstable();
        let runs = addresses.chunk_by(|a, b| b - a <= NEAR);
        runs.map(|run| run[0]..run[run.len() - 1].saturating_add(1))
            .collect()
    }

    /// For each large integer argument, the small values that would bring a stretch of bytes near a
    /// pointer into its object, if the argument is its index.
    fn index_moves(&self) -> Vec<Move> {
        let mut strides = IndexSet::from([1]);
        for function in self.model.pair.functions() {
            for (_, instruction) in function.memory_instructions() {
                if let MemoryOp::Gep {
                    strides: of_gep, ..
                } = &instruction.op
                {
                    strides.extend(of_gep.iter().filter_map(|stride| match stride {
                        Stride::Element(size) => Some(*size),
                        Stride::Field(_) => None,
                    }));
                }
            }
        }
        strides.extend([2, 4, 8]);
        let mut bases = Vec::from_iter(
            self.pointers
                .iter()
                .map(|it| (it.pointer.object, it.pointer.address)),
        );
        for object in self.objects.global_objects() {
            bases.extend(
                self.answer(Topic::Start(0), object)
                    .map(|start| (object, start)),
            );
        }
        let mut moves = Vec::new();
        for (lane, ty) in self
            .model
            .pair
            .source
            .input_scalars()
            .into_iter()
            .enumerate()
        {
            let (&Type::Int(width @ 8..=64), Some(bits)) = (ty, self.candidate.input[lane].int())
            else {
                continue;
            };
            let spare = u64::BITS - width;
            let signed = (number(bits) << spare) as i64 >> spare;
            if signed.unsigned_abs() <= NEAR / 4 {
                continue;
            }
            let readings = IndexSet::from([signed, number(bits) as i64]);
            for &(object, base) in &bases {
                let byte_ranges = self.byte_ranges(object);
                for small in SMALL_INDICES {
                    let mut found = IndexSet::new();
                    for (old, stride) in readings
                        .iter()
                        .flat_map(|old| strides.iter().map(move |it| (old, *it)))
                    {
                        let new = small * old.signum();
                        let distance = (new.wrapping_sub(*old) as u64).wrapping_mul(stride);
                        let reach = NEAR.saturating_add(stride.saturating_mul(small as u64));
                        let comes_near = |bytes: &&Range<u64>| {
                            bytes.start.wrapping_add(distance).abs_diff(base) <= reach
                        };
                        found.extend(
                            byte_ranges
                                .iter()
                                .filter(comes_near)
                                .map(|it| (new, it.clone(), distance)),
                        );
                        // An access that reads nothing needs only room.
                        found.insert((new, 0..0, 0));
                    }
                    moves.extend(found.into_iter().map(|(new, bytes, distance)| Move::Index {
                        lane,
                        value: random::wrapped(new.into(), width),
                        object,
                        bytes,
                        distance,
                    }));
                }
            }
        }
        moves
    }

    /// A number that no global has, and that the candidate does not mention.
    fn new_object(&self) -> Option<ObjectId> {
        let questions = self.candidate.environment.answers.keys();
        let mentioned: IndexSet<&UBig> = questions.flat_map(|(_, about)| about).collect();
        (self.objects.global_objects().end..FIRST_LOCAL / 2)
            .rev()
            .find(|object| {
                !mentioned.contains(&UBig::from(*object))
                    && self.pointers_into(*object).next().is_none()
            })
    }

    fn move_to_new_object(
        &self,
        candidate: &mut Candidate,
        pointers: &[PointerSite],
        keeps_addresses: bool,
        is_writable: bool,
    ) -> Option<()> {
        let PointerSite { pointer, space, .. } = *pointers.first()?;
        let (old, new) = (pointer.object, self.new_object()?);
        let [start, end] = [Topic::Start(space.number), Topic::End(space.number)];
        let old_start = self
            .answer(start, old)
            .unwrap_or(random::default_start(old, space));
        let global = self.objects.global(old);
        let old_end = self
            .answer(end, old)
            .or(global.and_then(|it| old_start.checked_add(it.size)));
        let room = random::default_size(space) / 4;
        let address = if keeps_addresses {
            pointer.address
        } else {
            random::default_start(new, space) + room + pointer.address % KEPT_ALIGNMENT.min(room)
        };
        let distance = address.wrapping_sub(pointer.address);
        let environment = &mut candidate.environment;
        copy_bytes(environment, [old, new], 0..u64::MAX, distance);
        let answers = &mut environment.answers;
        for (cell, offset) in global.iter().flat_map(|it| &it.contents).flatten().zip(0..) {
            if let Cell::Data(bits) = cell {
                let address = old_start.wrapping_add(distance).wrapping_add(offset);
                let about = smallvec![ENTRY.into(), new.into(), address.into()];
                answers.insert((Topic::Byte, about), (*bits).into());
            }
        }
        // An access that was out of bounds must stay so.
        let before = pointer.address.saturating_sub(old_start).min(room);
        let after = old_end.map_or(room, |end| end.saturating_sub(pointer.address).min(room));
        answers.insert(about(start, new), (address - before).into());
        answers.insert(about(end, new), address.saturating_add(after).into());
        answers.insert(about(Topic::Writable, new), is_writable.into());
        answers.insert(about(Topic::Alive, new), UBig::ONE);
        if keeps_addresses {
            answers.remove(&about(start, old));
            answers.remove(&about(end, old));
        }
        for site in pointers {
            let address = site.pointer.address.wrapping_add(distance);
            site.set(
                candidate,
                Pointer {
                    object: new,
                    address,
                    ..site.pointer
                },
            );
        }
        Some(())
    }

    /// Gives an object room on both sides of the pointers into it.
    fn widen(&self, environment: &mut Environment, object: ObjectId) {
        for PointerSite { pointer, space, .. } in self.pointers_into(object) {
            let answers = &mut environment.answers;
            if let Some(start) = answers.get_mut(&about(Topic::Start(space.number), object)) {
                *start = number(start)
                    .min(pointer.address.saturating_sub(NEAR))
                    .into();
            }
            if let Some(end) = answers.get_mut(&about(Topic::End(space.number), object)) {
                *end = number(end).max(pointer.address.saturating_add(NEAR)).into();
            }
        }
    }

    fn variants(&self, change: Move) -> Vec<Candidate> {
        let mut candidate = Candidate {
            environment: self.candidate.environment.clone(),
            ..self.candidate.input.clone().into()
        };
        match change {
            Move::ToNewObject {
                pointers,
                keeps_addresses,
                is_writable,
            } => {
                let moved = self.move_to_new_object(
                    &mut candidate,
                    &pointers,
                    keeps_addresses,
                    is_writable,
                );
                Vec::from_iter(moved.map(|()| candidate))
            }
            Move::ToAddress(site, address) => {
                let Pointer {
                    object,
                    address: old,
                    ..
                } = site.pointer;
                let bytes = old..old.saturating_add(KEPT_ALIGNMENT);
                copy_bytes(
                    &mut candidate.environment,
                    [object; 2],
                    bytes,
                    address.wrapping_sub(old),
                );
                site.set(
                    &mut candidate,
                    Pointer {
                        address,
                        ..site.pointer
                    },
                );
                vec![candidate]
            }
            Move::Index {
                lane,
                value,
                object,
                bytes,
                distance,
            } => {
                candidate.input[lane] = Scalar::Int(value);
                copy_bytes(&mut candidate.environment, [object; 2], bytes, distance);
                let mut wider = candidate.clone();
                self.widen(&mut wider.environment, object);
                vec![candidate, wider]
            }
        }
    }
}

impl Model<'_> {
    /// Whether it shows a large object, or an argument that points into a global or far outside its
    /// object.
    pub fn is_untidy(&self, found: &Counterexample) -> bool {
        let (Some(objects), Some(scene)) = (self.objects, &found.scene) else {
            return false;
        };
        let mut lanes = self
            .pair
            .source
            .input_scalars()
            .into_iter()
            .zip(&found.input);
        scene.memory.iter().any(|object| object.size > Some(NEAR))
            || lanes.any(|(ty, lane)| {
                ty.space().zip(lane.int()).is_some_and(|(space, bits)| {
                    let pointer = Pointer::of(bits, space);
                    objects.global(pointer.object).is_some()
                        || just_outside(&found.environment, pointer, space).is_some()
                })
            })
    }

    /// The first result that `accept` gives for a tidier variant of the candidate.
    pub fn find_tidier(
        &self,
        candidate: &Candidate,
        budget: &Budget,
        accept: impl FnMut(Candidate) -> Option<Candidate>,
    ) -> Option<Candidate> {
        let tidier = Tidier::new(self, candidate)?;
        let of_pointers = tidier
            .pointers
            .iter()
            .flat_map(|site| tidier.pointer_moves(site));
        let moves = of_pointers.chain(tidier.index_moves());
        let moves = moves.take_while(|_| budget.spend(STEPS_FOR_A_MOVE).is_ok());
        moves
            .flat_map(|change| tidier.variants(change))
            .find_map(accept)
    }
}
