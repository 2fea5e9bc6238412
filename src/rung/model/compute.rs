//! Applies a scalar operation to values, which are sets: to each combination of their members, lane by lane.

use super::arms::{self, Effect, Lane, Shape, Tuple};
use super::interpreter::{Ending, Halt, Interpreter, Value};
use super::sets::{Combinations, Set};
use super::{cross, explain};
use crate::ir::{Compute, Denormals, Flags, Form, Function, Mode, Op, Type, ValueId};
use dashu_int::UBig;
use smallvec::{SmallVec, smallvec};

/// Below this many combinations, filling columns costs more than it saves.
const WORTH_A_COLUMN: usize = 16;
/// The most lanes, over all its members, of a value whose lanes vary together.
const MOST_LANES: usize = 1 << 20;

/// An operation on floats takes about as long as this many on integers.
const FLOAT_WORK: usize = 12;

/// One use of a scalar operation within an instruction.
#[derive(Clone, Copy)]
struct Application {
    id: ValueId,
    shape: Shape,
    /// The lane that it gives, or the step of a reduction.
    place: usize,
    /// How many lanes its result has.
    results: usize,
}

pub fn shape(function: &Function, id: ValueId, compute: &Compute) -> Shape {
    let (result, operand) = (&function.values[id].ty, |at: usize| {
        &function.values[compute.operands[at]].ty
    });
    let first = if compute.op == Op::Select {
        result
    } else {
        operand(0)
    };
    let denormals = |ty: &Type| {
        ty.format()
            .map(|format| function.platform.denormals(format))
            .unwrap_or_default()
    };
    Shape {
        op: compute.op,
        flags: compute.flags,
        width: first.width(),
        result_width: result.width(),
        format: first.format(),
        result_format: result.format(),
        exponent_width: match compute.op.form() {
            Form::CallWithExponent => operand(1).width(),
            Form::CallForExponent => result.members()[1].width(),
            _ => 0,
        },
        denormals: Denormals {
            input: denormals(first).input,
            output: denormals(result).output,
        },
    }
}

impl Value {
    pub fn poison(lanes: usize) -> Value {
        Value {
            set: Set::One(smallvec![None; lanes]),
            whole: true,
        }
    }

    pub fn lane(&self, at: usize) -> Value {
        Value {
            set: self.set.lanes_at(at..at + 1),
            whole: self.whole,
        }
    }

    /// A value whose lanes vary each on its own.
    pub fn of_lanes(lanes: Vec<Value>) -> Value {
        Value {
            whole: lanes.iter().all(|lane| lane.whole),
            set: Set::of_lanes(lanes.into_iter().map(|lane| lane.set).collect()),
        }
    }

    /// Whether a condition may be true, and whether it may be false. Poison may be either.
    fn truths(&self) -> (bool, bool) {
        let may_be = |truth: bool| self.set.allows_member(&smallvec![Some(truth.into())]);
        (may_be(true), may_be(false))
    }
}

impl Interpreter<'_> {
    pub(super) fn compute(
        &mut self,
        id: ValueId,
        compute: &Compute,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let function = self.function;
        let ty = &function.values[id].ty;
        let use_of = Application {
            id,
            shape: shape(function, id, compute),
            place: 0,
            results: ty.lane_count(),
        };
        let is_vector = |at: usize| function.values[compute.operands[at]].ty.is_vector();
        let value = if compute.op == Op::Select && !is_vector(0) {
            let chosen = self.select(&operands[0], [&operands[1], &operands[2]], ty.lane_count());
            self.flagged(id, compute.flags, chosen)?
        } else if !(0..operands.len()).any(is_vector) {
            self.scalar(use_of, &operands.iter().collect::<SmallVec<[&Value; 3]>>())?
        } else {
            // A scalar is read once for all the lanes, and so ties them together. The start of a reduction does not.
            let is_start = |at: usize| compute.mode.reduces() && at == 0;
            let ties = |at: usize| {
                if is_vector(at) {
                    !operands[at].set.is_independent()
                } else {
                    !is_start(at)
                }
            };
            let lanes = compute
                .operands
                .iter()
                .map(|own| function.values[*own].ty.lane_count())
                .max()
                .unwrap_or(1);
            self.by_members(operands, ties, |this, operands| {
                let lane = |at: usize| -> SmallVec<[Value; 3]> {
                    (0..operands.len())
                        .map(|own| operands[own].lane(if is_vector(own) { at } else { 0 }))
                        .collect()
                };
                this.over_lanes(use_of, compute.mode, (0..lanes).map(lane).collect())
            })?
        };
        // Flags that allow a rewrite allow more than the exact result, and nothing says how much more.
        Ok(Value {
            whole: value.whole && (!compute.allows_rewrites() || value.set.is_poison()),
            ..value
        })
    }

    /// `lanes` has each operand's value in each lane.
    fn over_lanes(
        &mut self,
        use_of: Application,
        mode: Mode,
        mut lanes: Vec<SmallVec<[Value; 3]>>,
    ) -> Result<Value, Halt> {
        let masks = self.take_masks(use_of.shape.op, mode, &mut lanes)?;
        if mode.reduces() {
            return self.reduce(use_of, lanes, &masks);
        }
        let (count, mut results) = (lanes.len(), Vec::new());
        for (place, (operands, mask)) in lanes.iter().zip(&masks).enumerate() {
            let own = Application {
                place,
                results: use_of.results / count,
                ..use_of
            };
            let (may_be_on, may_be_off) = mask.truths();
            let result = match (&operands[..], own.shape.op) {
                ([condition, _, otherwise], _) if mode == Mode::Merged && !may_be_on => {
                    let chosen = self.select(condition, [otherwise, otherwise], 1);
                    self.passed(own, &chosen)?
                }
                _ if !may_be_on => Value::poison(own.results),
                ([condition, then, otherwise], Op::Select) => {
                    let chosen = self.select(condition, [then, otherwise], 1);
                    self.passed(own, &chosen)?
                }
                _ => self.scalar(own, &operands.iter().collect::<SmallVec<[&Value; 3]>>())?,
            };
            let is_poison = may_be_off && (may_be_on || mode != Mode::Merged);
            let result = if is_poison {
                Value::poison(own.results)
            } else {
                result
            };
            results.push(Value {
                whole: result.whole && mask.whole,
                ..result
            });
        }
        if use_of.results == count {
            return Ok(Value::of_lanes(results));
        }
        // Two vectors, in which the lanes at each position vary together.
        self.combine(&results.iter().collect::<Vec<&Value>>(), |_, pairs| {
            Ok((0..2)
                .flat_map(|half| pairs.iter().map(move |pair| pair[half].clone()))
                .collect())
        })
    }

    /// Takes the mask and the length off each lane's operands, and gives whether the lane is enabled.
    fn take_masks(
        &mut self,
        op: Op,
        mode: Mode,
        lanes: &mut [SmallVec<[Value; 3]>],
    ) -> Result<Vec<Value>, Halt> {
        let (count, truth) = (lanes.len(), |holds: bool| Value {
            set: Set::lane(Some(holds.into())),
            whole: true,
        });
        let mut masks = Vec::new();
        for (at, operands) in lanes.iter_mut().enumerate() {
            let Some(length) = (!matches!(mode, Mode::Lanes | Mode::Reduced))
                .then(|| operands.pop())
                .flatten()
            else {
                masks.push(truth(true));
                continue;
            };
            let mask = (op != Op::Select)
                .then(|| operands.pop())
                .flatten()
                .unwrap_or_else(|| truth(true));
            self.whole &= length.whole && mask.whole;
            masks.push(match length.set.member(0).swap_remove(0) {
                length
                    if mode != Mode::Merged
                        && length.as_ref().is_none_or(|own| *own > UBig::from(count)) =>
                {
                    return Err(self.undefined("length-too-great", &[&length]));
                }
                Some(length) if length > UBig::from(at) || mask.set.is_poison() => mask,
                Some(_) => truth(false),
                None => Value::poison(1),
            });
        }
        Ok(masks)
    }

    fn reduce(
        &mut self,
        use_of: Application,
        lanes: Vec<SmallVec<[Value; 3]>>,
        masks: &[Value],
    ) -> Result<Value, Halt> {
        let (mut total, has_start) = (lanes[0][0].clone(), lanes[0].len() == 2);
        for (place, (operands, mask)) in lanes
            .iter()
            .zip(masks)
            .enumerate()
            .skip(usize::from(!has_start))
        {
            let own = Application {
                place: place + 1,
                ..use_of
            };
            let next = if mask.truths().0 {
                self.scalar(own, &[&total, &operands[operands.len() - 1]])?
            } else {
                total.clone()
            };
            total = self.select(mask, [&next, &total], 1);
        }
        self.passed(use_of, &total)
    }

    /// What the flags of `use_of` make of a lane that is passed on as it is.
    fn passed(&mut self, use_of: Application, lane: &Value) -> Result<Value, Halt> {
        let shape = Shape {
            op: Op::BitCast,
            ..use_of.shape
        };
        if shape.flags == Flags::NONE {
            Ok(lane.clone())
        } else {
            self.scalar(
                Application {
                    shape,
                    results: 1,
                    ..use_of
                },
                &[lane],
            )
        }
    }

    /// The same for the whole of a `phi` or a `select`.
    pub(super) fn flagged(
        &mut self,
        id: ValueId,
        flags: Flags,
        value: Value,
    ) -> Result<Value, Halt> {
        if flags == Flags::NONE {
            return Ok(value);
        }
        let ty = &self.function.values[id].ty;
        let shape = shape(
            self.function,
            id,
            &Compute::new(Op::BitCast, flags, vec![id]),
        );
        self.by_members(
            std::slice::from_ref(&value),
            |_| !value.set.is_independent(),
            |this, own| {
                let lane = |place: usize| {
                    this.passed(
                        Application {
                            id,
                            shape,
                            place,
                            results: 1,
                        },
                        &own[0].lane(place),
                    )
                };
                (0..ty.lane_count())
                    .map(lane)
                    .collect::<Result<_, _>>()
                    .map(Value::of_lanes)
            },
        )
    }

    fn scalar(&mut self, use_of: Application, operands: &[&Value]) -> Result<Value, Halt> {
        let shape = use_of.shape;
        let whole: bool = operands.iter().all(|operand| operand.whole);
        let combinations: usize = operands.iter().fold(1, |product, operand| {
            product.saturating_mul(operand.set.len())
        });
        self.whole &= whole || !arms::may_be_undefined(shape.op);
        if self.planted.is_none()
            && (WORTH_A_COLUMN..=self.effort.combinations).contains(&combinations)
        {
            let sets: Vec<&Set> = operands.iter().map(|operand| &operand.set).collect();
            // Only the arms can say why a result is poison.
            if let Some(set) = cross::words(shape, &sets, self.budget)?
                .filter(|set| self.trace.is_none() || !set.is_poison())
            {
                return Ok(Value {
                    whole: whole || set.is_poison(),
                    set,
                });
            }
        }
        let apply = self.planted.unwrap_or(arms::apply);
        let value = self.combine(operands, |this, members| {
            let operands: SmallVec<[&Lane; 3]> = members.iter().map(|member| &member[0]).collect();
            if shape.op.is_float() {
                this.work(FLOAT_WORK)?;
            }
            this.settle(use_of, &operands, apply(shape, &operands))
        })?;
        self.whole &=
            value.whole && combinations <= self.effort.tuples || !arms::may_be_undefined(shape.op);
        Ok(value)
    }

    fn settle(
        &mut self,
        use_of: Application,
        operands: &[&Lane],
        effect: Effect,
    ) -> Result<Tuple, Halt> {
        match effect {
            Effect::Gives(result) => Ok(result),
            Effect::Undefined(name) => Err(self.undefined(name, operands)),
            Effect::Poison(cause) => {
                cause
                    .into_iter()
                    .for_each(|name| self.blame(name, operands));
                Ok(smallvec![None; use_of.results])
            }
            Effect::Unknown => Err(Halt::Ended(Ending::Cut)),
            open => {
                // A choice is made once for each value of the operands.
                let key = (
                    use_of.place,
                    operands.iter().map(|lane| (*lane).clone()).collect(),
                );
                let result = self
                    .chosen
                    .get(&key)
                    .cloned()
                    .map_or_else(|| self.choose(use_of, operands, open), Ok)?;
                self.chosen.insert(key, result.clone());
                Ok(result)
            }
        }
    }

    fn choose(
        &mut self,
        use_of: Application,
        operands: &[&Lane],
        mut effect: Effect,
    ) -> Result<Tuple, Halt> {
        let Application {
            id, place, results, ..
        } = use_of;
        if let Effect::AnyOf(mut options) = effect {
            let hint = self.hints.chosen(id, place * results);
            let is_hinted = |own: &Effect| matches!(own, Effect::Gives(lanes) | Effect::Unspecified(lanes) if lanes[0].as_ref() == hint);
            let first = options.iter().position(is_hinted).unwrap_or(0);
            if self.trace.is_some() {
                self.note_choice(explain::choice_name(&use_of.shape, &options));
            }
            effect =
                options.swap_remove((first + self.oracle.choose(options.len())) % options.len());
        }
        let Effect::Unspecified(mut lanes) = effect else {
            return self.settle(use_of, operands, effect);
        };
        let width = if results == 1 {
            use_of.shape.result_width
        } else {
            use_of.shape.exponent_width
        };
        self.note_choice(explain::ANY_VALUE);
        lanes[results - 1] = self.any_value((id, place * results + results - 1), width);
        Ok(lanes)
    }

    /// Applies `each` to every combination of one member from each operand.
    pub(super) fn combine(
        &mut self,
        operands: &[&Value],
        mut each: impl FnMut(&mut Self, &[Tuple]) -> Result<Tuple, Halt>,
    ) -> Result<Value, Halt> {
        let mut whole = operands.iter().all(|operand| operand.whole);
        let mut members: SmallVec<[Tuple; 3]> = operands
            .iter()
            .map(|operand| operand.set.member(0))
            .collect();
        let set = if operands.iter().all(|operand| operand.set.len() == 1) {
            Set::One(each(self, &members)?)
        } else {
            let sizes: Vec<usize> = operands.iter().map(|operand| operand.set.len()).collect();
            let lanes: usize = members.iter().map(SmallVec::len).sum();
            let mut combinations =
                Combinations::new(&sizes, self.effort.tuples.min(4 * MOST_LANES / lanes));
            whole &= combinations.are_all();
            let mut results = Vec::new();
            while let Some(indices) = combinations.advance() {
                members = operands
                    .iter()
                    .zip(indices)
                    .map(|(operand, at)| operand.set.member(*at))
                    .collect();
                results.push(each(self, &members)?);
                self.work(lanes.max(2))?;
            }
            Set::of(results)
        };
        Ok(Value {
            whole: whole || set.is_poison(),
            set,
        })
    }

    /// The union of what `each` gives, with one member at a time in the place of each operand that `is_split`.
    pub(super) fn by_members(
        &mut self,
        operands: &[Value],
        is_split: impl Fn(usize) -> bool,
        mut each: impl FnMut(&mut Self, &[Value]) -> Result<Value, Halt>,
    ) -> Result<Value, Halt> {
        let sizes: Vec<usize> = (0..operands.len())
            .map(|at| {
                if is_split(at) {
                    operands[at].set.len()
                } else {
                    1
                }
            })
            .collect();
        if sizes.iter().all(|size| *size == 1) {
            return each(self, operands);
        }
        let (mut combinations, mut results) =
            (Combinations::new(&sizes, self.effort.tuples), Vec::new());
        // A member that is left out might be undefined.
        self.whole &= combinations.are_all();
        while let Some(indices) = combinations.advance() {
            let member = |(at, own): (usize, &Value)| match sizes[at] {
                1 => own.clone(),
                _ => Value {
                    set: Set::One(own.set.member(indices[at])),
                    whole: own.whole,
                },
            };
            results.push(each(
                self,
                &operands
                    .iter()
                    .enumerate()
                    .map(member)
                    .collect::<Vec<Value>>(),
            )?);
            self.work(results[0].set.member(0).len())?;
        }
        Ok(self.union(&results))
    }

    fn union(&self, values: &[Value]) -> Value {
        let lanes: usize = values[0].set.member(0).len().max(1);
        let share = if lanes == 1 {
            usize::MAX
        } else {
            (self.effort.tuples.min(MOST_LANES / lanes) / values.len()).max(1)
        };
        let set = Set::of(
            values
                .iter()
                .flat_map(|own| own.set.members().take(share))
                .collect(),
        );
        Value {
            whole: values.iter().all(|own| own.whole && own.set.len() <= share) || set.is_poison(),
            set,
        }
    }

    /// The union of the arms that the condition may take, which spares the product of their members.
    fn select(&self, condition: &Value, [then, otherwise]: [&Value; 2], lanes: usize) -> Value {
        let value = match condition.truths() {
            _ if condition.set.is_poison() => Value::poison(lanes),
            (true, true) if then.set != otherwise.set => {
                self.union(&[then.clone(), otherwise.clone()])
            }
            (true, true) => Value {
                whole: then.whole && otherwise.whole,
                ..then.clone()
            },
            (is_true, _) => if is_true { then } else { otherwise }.clone(),
        };
        Value {
            whole: value.whole && condition.whole || value.set.is_poison(),
            ..value
        }
    }
}
