//! Inputs on which a generated function is defined and runs to its end: trip counts around the
//! target's steps, arrays that overlap at small distances, and elements that make tests go both
//! ways.
//!
//! They are chosen here, and not by the model's own sampling, so that they test that too.

use super::writer::LOCAL_LENGTH;
use crate::ir::{AddressSpace, FIRST_LOCAL, Objects, Op, Pair, Pointer, Scalar, Type};
use crate::rung::evidence::{Candidate, Environment, Topic};
use dashu_int::UBig;
use fastrand::Rng;

/// Runs are kept short, so a loop whose step is greater than this is not reached.
const GREATEST_STEP: u64 = 64;
/// The caller's objects are numbered from here, which is after any global.
const FIRST_ARRAY: u32 = FIRST_LOCAL - 4;

/// How the elements of one input are drawn.
#[derive(Clone, Copy)]
enum Elements {
    /// Any bits, which tells lanes apart.
    Wide,
    /// Small numbers, whose sums do not overflow.
    Small,
    /// Near the constants of the generators, so that tests for equality go both ways.
    Tiny,
    /// One value but for a few elements, so that a search ends late or never.
    Mostly(u64),
}

pub struct Inputs<'p> {
    pair: &'p Pair,
    objects: Option<&'p Objects>,
    /// The target's small constants, among which are its steps and its least trip counts.
    steps: Vec<u64>,
    greatest_count: u64,
    rng: Rng,
}

impl<'p> Inputs<'p> {
    pub fn new(pair: &'p Pair, objects: Option<&'p Objects>) -> Inputs<'p> {
        let mut steps = vec![2, 4];
        for (_, compute) in pair.target.computes() {
            if matches!(compute.op, Op::Add | Op::Ult | Op::Eq) {
                let constants = compute.operands.iter();
                let constants = constants.filter_map(|id| pair.target.signed_literal(*id));
                steps.extend(constants.map(i64::unsigned_abs));
            }
        }
        steps.retain(|step| (2..=GREATEST_STEP).contains(step));
        let has_local = (pair.source.values.iter()).any(|value| value.definition.is_alloca());
        Inputs {
            pair,
            objects,
            steps,
            greatest_count: if has_local {
                LOCAL_LENGTH / 2 - 1
            } else {
                2 * GREATEST_STEP
            },
            rng: Rng::with_seed(0),
        }
    }

    fn step(&mut self) -> u64 {
        self.steps[self.rng.usize(..self.steps.len())]
    }

    fn trip_count(&mut self) -> u64 {
        if !self.pair.has_cycle() {
            return self.rng.u64(..7);
        }
        let step = self.step();
        let count = match self.rng.u8(..8) {
            0 => self.rng.u64(..4),
            1 | 2 => step - 1 + self.rng.u64(..3),
            3 | 4 => step + self.rng.u64(..step),
            _ => 2 * step + self.rng.u64(..=step),
        };
        count.min(self.greatest_count)
    }

    /// The type of the elements, which is that of the result unless the pair has been reduced.
    fn element_type(&self) -> &'p Type {
        let result = &self.pair.source.result;
        if result.is_scalar() && result.width().is_multiple_of(8) && result.width() <= 64 {
            result
        } else {
            &Type::Int(32)
        }
    }

    fn element(&mut self, ty: &Type, elements: Elements) -> u64 {
        let rng = &mut self.rng;
        let number = match elements {
            Elements::Wide => rng.u64(..),
            Elements::Small => rng.u64(1..12),
            Elements::Mostly(usual) if rng.u8(..8) > 0 => usual,
            Elements::Tiny | Elements::Mostly(_) => rng.i64(-1..4) as u64,
        };
        match (ty.format(), elements) {
            // Sums of these round, so that their order matters.
            (Some(_), Elements::Wide) => (number as i32 as f32 / 1e6).to_bits().into(),
            (Some(_), _) => (number as i64 as f32).to_bits().into(),
            (None, _) => number & (u64::MAX >> (64 - ty.width().min(64))),
        }
    }

    /// For each parameter that is a pointer, its object and its index in that, in elements.
    fn arrays(&mut self, count: u64) -> Vec<(u32, u64)> {
        let source = &self.pair.source;
        let overlaps = self.rng.u8(..3) > 0;
        let mut arrays = Vec::<(u32, u64)>::new();
        // The objects that a further pointer may share. To share that of a `noalias` parameter is
        // mostly undefined.
        let mut shared = Vec::from_iter(self.objects.into_iter().flat_map(Objects::global_objects));
        shared.retain(|object| self.variable_size(*object).is_some());
        let pointers = source.parameters.iter();
        for parameter in pointers.filter(|it| source.values[it.value].ty.space().is_some()) {
            let may_share = overlaps && (!parameter.is_noalias() || self.rng.u8(..8) == 0);
            let object = match self.rng.choice(&shared) {
                Some(object) if may_share => *object,
                _ => FIRST_ARRAY + arrays.len() as u32,
            };
            // One pointer of an object mostly stays at its start, and so the others' indices are
            // distances: within a step, or about the length of an array.
            let step = self.step();
            let index = match self.rng.u8(..8) {
                0..=3 => 0,
                4 => step - 1,
                5 | 6 => self.rng.u64(1..=step + 4),
                _ => (count + self.rng.u64(..4)).saturating_sub(1),
            };
            arrays.push((object, index));
            if may_share {
                shared.push(object);
            }
        }
        arrays
    }

    /// The size of a global that the pair may write.
    fn variable_size(&self, object: u32) -> Option<u64> {
        let global = self.objects?.global(object)?;
        (!global.is_constant && global.declaration.is_none()).then_some(global.size)
    }

    fn fill(&mut self, environment: &mut Environment, object: u32, length: u64, all: Elements) {
        let ty = self.element_type();
        let size = u64::from(ty.width() / 8);
        let poisoned = (self.rng.u8(..16) == 0).then(|| self.rng.u64(..=length));
        for index in 0..length {
            let bits = self.element(ty, all);
            let poison = u64::from(poisoned == Some(index)) << 8;
            for at in 0..size {
                let about = [0, object.into(), start(object) + index * size + at];
                let byte = bits >> (8 * at) & 0xff | poison;
                answer(environment, Topic::Byte, &about, byte);
            }
        }
    }

    fn environment(&mut self, arrays: &[(u32, u64)], count: u64, all: Elements) -> Environment {
        let size = u64::from(self.element_type().width() / 8);
        let mut environment = Environment {
            seed: self.rng.u64(..),
            ..Environment::default()
        };
        // An array that ends with the source's last access catches a target that goes past it.
        let is_tight = self.rng.u8(..4) == 0;
        let mut objects = Vec::from_iter(arrays.iter().map(|(object, _)| *object));
        objects.extend(self.objects.into_iter().flat_map(Objects::global_objects));
        objects.sort_unstable();
        objects.dedup();
        for object in objects {
            let indices = arrays.iter().filter(|array| array.0 == object);
            let last = indices.map(|array| array.1).max().unwrap_or(0);
            let about = [object.into()];
            if object >= FIRST_ARRAY {
                let length = if is_tight {
                    count + self.rng.u64(..2)
                } else {
                    5 * count + 32
                };
                let end = start(object) + (last + length) * size;
                answer(&mut environment, Topic::End(0), &about, end);
                answer(&mut environment, Topic::Writable, &about, 1);
                answer(&mut environment, Topic::Alive, &about, 1);
            } else if self.variable_size(object).is_none() {
                continue;
            }
            answer(&mut environment, Topic::Start(0), &about, start(object));
            // The model invents the elements that a strided access reads past these.
            self.fill(&mut environment, object, last + count + 5, all);
        }
        environment
    }
}

fn start(object: u32) -> u64 {
    u64::from(object) << 32
}

fn answer(environment: &mut Environment, topic: Topic, about: &[u64], value: u64) {
    let about = about.iter().copied().map(UBig::from).collect();
    environment.answers.insert((topic, about), value.into());
}

impl Iterator for Inputs<'_> {
    type Item = Candidate;

    fn next(&mut self) -> Option<Candidate> {
        let source = &self.pair.source;
        let size = u64::from(self.element_type().width() / 8);
        let count = self.trip_count();
        let elements = match self.rng.u8(..8) {
            0..=2 => Elements::Wide,
            3 | 4 => Elements::Small,
            5 => Elements::Tiny,
            _ => Elements::Mostly(self.rng.u64(..4)),
        };
        let arrays = self.arrays(count);
        let mut pointers = arrays.iter().map(|&(object, index)| Pointer {
            object,
            tag: 0,
            address: start(object) + index * size,
        });
        let mut input = Vec::new();
        for parameter in &source.parameters {
            let ty = &source.values[parameter.value].ty;
            let bits = match &*source.names[parameter.value] {
                _ if ty.space().is_some() => pointers.next()?.lane(AddressSpace::DEFAULT),
                "n" => count.into(),
                "m" => [0u8, 1, 2, 2, 3, 3, 4][self.rng.usize(..7)].into(),
                _ => self.element(ty, elements).into(),
            };
            input.push(if !parameter.attributes.noundef && self.rng.u8(..8) == 0 {
                Scalar::Poison
            } else {
                Scalar::Int(bits % (UBig::ONE << ty.width() as usize))
            });
        }
        Some(Candidate {
            environment: self.environment(&arrays, count, elements),
            ..input.into()
        })
    }
}
