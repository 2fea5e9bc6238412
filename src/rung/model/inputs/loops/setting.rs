//! A *setting*: an input with valid, separate arrays, and the means to choose how often a loop of
//! the source iterates on it and how the arrays overlap.

use super::overlap::Overlap;
use super::shape;
use crate::ir::{Function, Loops, Pointer, Scalar, Type, ValueId};
use crate::rung::model::inputs::trial::Trial;
use crate::rung::model::memory::ObjectId;
use crate::rung::model::random::{self, Contents};
use crate::rung::model::trace::TraceStep;
use dashu_int::UBig;
use fastrand::Rng;

/// Where a trial holds a value.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Lane(usize),
    /// The key of a draw of the environment.
    Drawn(u64),
}

/// An argument, or a value in memory that is the same in every iteration.
#[derive(Clone)]
struct Variable {
    slot: Slot,
    ty: Type,
    value: UBig,
    /// A loop's exit depends on it.
    is_bound: bool,
    is_noalias: bool,
}

impl Variable {
    fn pointer(&self) -> Option<Pointer> {
        Some(Pointer::of(&self.value, self.ty.space()?))
    }

    fn assign(&self, trial: &mut Trial, value: UBig) {
        match self.slot {
            Slot::Lane(lane) => trial.input[lane] = Scalar::Int(value),
            Slot::Drawn(key) => {
                trial.forced.insert(key, value);
            }
        }
    }
}

/// A variable that may decide how often a loop iterates.
#[derive(Clone, Copy)]
pub struct Bound {
    variable: usize,
    /// For the end of a range of pointers, its start. The bound's value is then in bytes.
    start: Option<Pointer>,
}

impl Bound {
    /// A value at which a loop probably makes a few whole iterations.
    pub fn short(self) -> u64 {
        if self.start.is_some() { 48 } else { 4 }
    }
}

#[derive(Clone)]
pub struct Setting {
    base: Trial,
    variables: Vec<Variable>,
}

impl Setting {
    /// Each pointer gets an object to itself, and is no more aligned than the source needs.
    pub fn new(source: &Function, loops: &Loops, rng: &mut Rng) -> Setting {
        let bounds = shape::exit_inputs(source, loops);
        let types = source.input_scalars();
        let alignment = shape::alignment(source);
        let mut variables = Vec::new();
        for (parameter, lanes) in source.parameter_lanes() {
            for lane in lanes {
                let ty = types[lane];
                let value = match ty.space() {
                    Some(space) => random::array_pointer(lane, alignment, space).lane(space),
                    None => small_bound(ty, rng),
                };
                variables.push(Variable {
                    slot: Slot::Lane(lane),
                    ty: ty.clone(),
                    value,
                    is_bound: bounds.contains(&parameter.value) && ty.format().is_none(),
                    is_noalias: parameter.is_noalias(),
                });
            }
        }
        let input = variables.iter().map(|variable| variable.value.clone());
        Setting {
            base: Trial {
                input: input.map(Scalar::Int).collect(),
                seed: rng.u64(..),
                contents: Contents {
                    alignment: Some(alignment),
                    ..Contents::default()
                },
                forced: Default::default(),
                instructions: 0,
            },
            variables,
        }
    }

    /// Adds the pointers and the bounds that a traced run has loaded. Returns whether any is new.
    pub fn add_loaded(
        &mut self,
        source: &Function,
        loops: &Loops,
        steps: &[TraceStep],
        rng: &mut Rng,
    ) -> bool {
        let bounds = shape::exit_inputs(source, loops);
        let is_invariant = |id: &ValueId| shape::is_invariant_input(source, loops, *id);
        let known = self.variables.len();
        for step in steps {
            let (Some(id), [draw]) = (step.value_id().filter(is_invariant), &step.draws[..]) else {
                continue;
            };
            let slot = Slot::Drawn(draw.key);
            let is_pointer = draw.ty.space().is_some();
            let is_bound = bounds.contains(&id) && draw.ty.format().is_none();
            let is_new = self.variables.iter().all(|known| known.slot != slot);
            if is_new && (is_pointer || is_bound) {
                let value = if is_pointer {
                    draw.value.clone()
                } else {
                    small_bound(&draw.ty, rng)
                };
                self.variables.push(Variable {
                    slot,
                    ty: draw.ty.clone(),
                    value,
                    is_bound,
                    is_noalias: false,
                });
            }
        }
        self.variables.len() > known
    }

    /// Each integer that an exit depends on, and each such pointer after the first.
    pub fn bounds(&self) -> Vec<Bound> {
        let mut bounds = Vec::new();
        let mut start = None;
        for (at, variable) in self.variables.iter().enumerate() {
            match variable.pointer() {
                _ if !variable.is_bound => {}
                Some(pointer) if start.is_none() => start = Some(pointer),
                pointer => bounds.push(Bound {
                    variable: at,
                    start: pointer.and(start),
                }),
            }
        }
        bounds
    }

    pub fn can_move(&self, object: ObjectId) -> bool {
        self.variables.iter().any(|variable| {
            !variable.is_noalias && variable.pointer().is_some_and(|to| to.object == object)
        })
    }

    pub fn is_noalias(&self, object: ObjectId) -> bool {
        self.variables.iter().any(|variable| {
            variable.is_noalias && variable.pointer().is_some_and(|to| to.object == object)
        })
    }

    /// The trial in which a bound has the given value. The arguments that are neither pointers nor
    /// bounds are drawn like the contents of memory.
    pub fn trial(
        &self,
        bound: Option<(Bound, u64)>,
        contents: Contents,
        overlap: Option<Overlap>,
        pool: &dyn Fn(&Type) -> Vec<UBig>,
    ) -> Trial {
        let mut trial = Trial {
            contents: Contents {
                alignment: self.base.contents.alignment,
                ..contents
            },
            ..self.base.clone()
        };
        for (at, variable) in self.variables.iter().enumerate() {
            let ty = &variable.ty;
            let chosen = bound.filter(|(bound, _)| bound.variable == at);
            let value = match (ty.space().zip(variable.pointer()), chosen) {
                (Some((space, mut pointer)), _) => {
                    if let Some((bound, bytes)) = chosen {
                        pointer = bound.start.unwrap_or(pointer);
                        pointer.address = pointer.address.wrapping_add(bytes);
                    }
                    if let Some(overlap) = overlap.filter(|moves| moves.from == pointer.object) {
                        pointer.object = overlap.to;
                        pointer.address = pointer.address.wrapping_add(overlap.shift);
                    }
                    pointer.address &= u64::MAX >> (u64::BITS - space.bits);
                    pointer.lane(space)
                }
                (None, Some((_, count))) => random::wrapped(count.into(), ty.width()),
                (None, None) if variable.is_bound => variable.value.clone(),
                (None, None) => contents.value(ty, &pool(ty), &Rng::with_seed(at as u64)),
            };
            variable.assign(&mut trial, value);
        }
        trial
    }
}

/// A value for the bounds that are not being varied, such as that of an outer loop.
fn small_bound(ty: &Type, rng: &mut Rng) -> UBig {
    random::wrapped(rng.i128(1..=2), ty.width())
}
