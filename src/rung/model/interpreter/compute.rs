//! Applies a scalar operation to values: lane by lane, under a mask, or as a reduction.

use super::{Halt, Interpreter, Value};
use crate::ir::{Compute, Flags, Mode, Op, Reason, ValueId};
use crate::rung::model::scalar::{self, Effect, Shape, may_be_undefined};
use crate::rung::model::value::{Lane, Set, Tuple};
use crate::rung::model::{columns, explain};
use dashu_int::UBig;
use smallvec::{SmallVec, smallvec};

/// Below this many combinations, filling columns costs more than it saves.
const WORTH_A_COLUMN: usize = 16;

/// An operation on floats takes about as long as this many on integers.
const FLOAT_WORK: usize = 12;

/// The operands of a vector instruction in one lane.
type LaneOperands = SmallVec<[Value; 3]>;

/// One use of a scalar operation within an instruction.
#[derive(Clone, Copy)]
struct Application {
    id: ValueId,
    shape: Shape,
    /// The lane that it computes, or the step of a reduction.
    position: usize,
    /// How many lanes its result has. `llvm.sadd.with.overflow` has two, for example.
    results: usize,
}

/// Whether a condition may have this value. Poison may have either.
fn may_be(condition: &Value, truth: bool) -> bool {
    condition.set.allows_member(&smallvec![Some(truth.into())])
}

fn boolean(truth: bool) -> Value {
    Value::scalar(Some(truth.into()))
}

impl Interpreter<'_> {
    pub(super) fn compute(
        &mut self,
        id: ValueId,
        compute: &Compute,
        operands: &[Value],
    ) -> Result<Value, Halt> {
        let function = self.function;
        let application = Application {
            id,
            shape: Shape::of(function, id, compute),
            position: 0,
            results: function.values[id].ty.lane_count(),
        };
        let operand_type = |at: usize| &function.values[compute.operands[at]].ty;
        let is_vector = |at: usize| operand_type(at).is_vector();
        let mut value = if compute.op == Op::Select && !is_vector(0) {
            let chosen = self.select(
                &operands[0],
                &operands[1],
                &operands[2],
                application.results,
            );
            self.apply_flags(id, compute.flags, chosen)?
        } else if !(0..operands.len()).any(is_vector) {
            self.scalar(application, &SmallVec::<[&Value; 3]>::from_iter(operands))?
        } else {
            // A scalar operand is read once for all lanes, and so ties them together. The start
            // value of a reduction is used only once, and does not.
            let is_start = |at: usize| compute.mode.reduces() && at == 0;
            let ties_lanes = |at: usize| {
                if is_vector(at) {
                    !operands[at].set.is_independent()
                } else {
                    !is_start(at)
                }
            };
            let lane_count = (0..operands.len())
                .map(|at| operand_type(at).lane_count())
                .max()
                .unwrap_or(1);
            self.split_members(operands, ties_lanes, |this, operands| {
                let in_lane = |lane: usize| -> LaneOperands {
                    (0..operands.len())
                        .map(|at| operands[at].lane(if is_vector(at) { lane } else { 0 }))
                        .collect()
                };
                this.over_lanes(
                    application,
                    compute.mode,
                    (0..lane_count).map(in_lane).collect(),
                )
            })?
        };
        // Flags such as `reassoc` allow more than the exact result, and nothing says how much more.
        if compute.allows_rewrites() && !value.set.is_poison() && self.has_rounded.is_none() {
            value.is_complete = false;
            self.note_approximated();
        }
        Ok(value)
    }

    fn over_lanes(
        &mut self,
        vector: Application,
        mode: Mode,
        mut lanes: Vec<LaneOperands>,
    ) -> Result<Value, Halt> {
        let masks = self.take_masks(vector.shape.op, mode, &mut lanes)?;
        if mode.reduces() {
            return self.reduce(vector, lanes, &masks);
        }
        let mut results = Vec::new();
        for (position, (operands, mask)) in lanes.iter().zip(&masks).enumerate() {
            let lane = Application {
                position,
                results: vector.results / lanes.len(),
                ..vector
            };
            let may_be_on = may_be(mask, true);
            let may_be_off = may_be(mask, false);
            let mut result = match (&operands[..], lane.shape.op) {
                // Past its pivot, `llvm.vp.merge` takes the false operand.
                ([condition, _, otherwise], _) if mode == Mode::Merged && !may_be_on => {
                    let chosen = self.select(condition, otherwise, otherwise, 1);
                    self.apply_flags_to_lane(lane, &chosen)?
                }
                _ if !may_be_on => Value::poison(lane.results),
                ([condition, then, otherwise], Op::Select) => {
                    let chosen = self.select(condition, then, otherwise, 1);
                    self.apply_flags_to_lane(lane, &chosen)?
                }
                _ => self.scalar(lane, &SmallVec::<[&Value; 3]>::from_iter(operands))?,
            };
            if may_be_off && (may_be_on || mode != Mode::Merged) {
                result = Value::poison(lane.results);
            }
            result.is_complete &= mask.is_complete;
            results.push(result);
        }
        if vector.results == lanes.len() {
            return Ok(Value::of_lanes(results));
        }
        // The result is a struct of two vectors, whose lanes at each position vary together.
        self.combine(&Vec::from_iter(&results), |_, pairs| {
            Ok((0..2)
                .flat_map(|half| pairs.iter().map(move |pair| pair[half].clone()))
                .collect())
        })
    }

    /// Removes the mask and the vector length of an `llvm.vp.*` intrinsic from the operands of each
    /// lane, and gives for each lane whether it is enabled.
    fn take_masks(
        &mut self,
        op: Op,
        mode: Mode,
        lanes: &mut [LaneOperands],
    ) -> Result<Vec<Value>, Halt> {
        let count = lanes.len();
        let mut masks = Vec::new();
        for (at, operands) in lanes.iter_mut().enumerate() {
            let length = if matches!(mode, Mode::Lanes | Mode::Reduced) {
                None
            } else {
                operands.pop()
            };
            let Some(length) = length else {
                masks.push(boolean(true));
                continue;
            };
            let mask = if op == Op::Select {
                None
            } else {
                operands.pop()
            };
            let mask = mask.unwrap_or_else(|| boolean(true));
            self.is_complete &= length.is_complete && mask.is_complete;
            let length = length.set.first_lane();
            if mode != Mode::Merged
                && length
                    .as_ref()
                    .is_none_or(|length| *length > UBig::from(count))
            {
                return Err(self.undefined_on(Reason::Rule("length-too-great"), &[&length]));
            }
            masks.push(match length {
                Some(length) if length > UBig::from(at) || mask.set.is_poison() => mask,
                Some(_) => boolean(false),
                None => Value::poison(1),
            });
        }
        Ok(masks)
    }

    /// Folds the enabled lanes from left to right, beginning with the start value if there is one.
    fn reduce(
        &mut self,
        reduction: Application,
        lanes: Vec<LaneOperands>,
        masks: &[Value],
    ) -> Result<Value, Halt> {
        let has_start = lanes[0].len() == 2;
        let mut total = lanes[0][0].clone();
        for at in usize::from(!has_start)..lanes.len() {
            let step = Application {
                position: at + 1,
                ..reduction
            };
            let element = &lanes[at][lanes[at].len() - 1];
            let next = if may_be(&masks[at], true) {
                self.scalar(step, &[&total, element])?
            } else {
                total.clone()
            };
            total = self.select(&masks[at], &next, &total, 1);
        }
        self.apply_flags_to_lane(reduction, &total)
    }

    /// Applies the fast-math flags of a `phi` or a `select` to the value that it passes on.
    pub(super) fn apply_flags(
        &mut self,
        id: ValueId,
        flags: Flags,
        value: Value,
    ) -> Result<Value, Halt> {
        if flags == Flags::NONE {
            return Ok(value);
        }
        let lane_count = self.function.values[id].ty.lane_count();
        let shape = Shape::of(
            self.function,
            id,
            &Compute::new(Op::BitCast, flags, vec![id]),
        );
        let ties_lanes = |_| !value.set.is_independent();
        self.split_members(
            std::slice::from_ref(&value),
            ties_lanes,
            |this, operands| {
                let mut lanes = Vec::with_capacity(lane_count);
                for position in 0..lane_count {
                    let application = Application {
                        id,
                        shape,
                        position,
                        results: 1,
                    };
                    lanes.push(this.apply_flags_to_lane(application, &operands[0].lane(position))?);
                }
                Ok(Value::of_lanes(lanes))
            },
        )
    }

    /// A `bitcast` to the same type changes nothing, and so leaves only what the flags do.
    fn apply_flags_to_lane(
        &mut self,
        mut application: Application,
        lane: &Value,
    ) -> Result<Value, Halt> {
        if application.shape.flags == Flags::NONE {
            return Ok(lane.clone());
        }
        application.shape.op = Op::BitCast;
        application.results = 1;
        self.scalar(application, &[lane])
    }

    /// Applies the operation to operands that have one lane each.
    fn scalar(&mut self, application: Application, operands: &[&Value]) -> Result<Value, Halt> {
        let shape = application.shape;
        let is_complete = operands.iter().all(|operand| operand.is_complete);
        let combinations = operands.iter().fold(1usize, |product, operand| {
            product.saturating_mul(operand.set.len())
        });
        if self.has_rounded == Some(false)
            && shape.op.is_arithmetic()
            && shape.result_format.is_some()
            && !self.is_dead[application.id]
        {
            let bits: Option<Vec<UBig>> = operands.iter().map(|it| it.set.first_lane()).collect();
            let is_exact = combinations == 1
                && bits.is_some_and(|bits| {
                    scalar::float::rounds_nothing(shape, &Vec::from_iter(&bits))
                });
            self.has_rounded = Some(!is_exact);
        }
        // A member that was never tried might have caused undefined behaviour.
        self.is_complete &= is_complete || !may_be_undefined(shape.op);
        if self.planted.is_none()
            && (WORTH_A_COLUMN..=self.effort.combinations).contains(&combinations)
        {
            let sets: Vec<&Set> = operands.iter().map(|operand| &operand.set).collect();
            // The kernels cannot tell a trace why a result is poison.
            if let Some(set) = columns::apply_to_sets(shape, &sets, self.budget)?
                && (self.trace.is_none() || !set.is_poison())
            {
                return Ok(Value::complete_if(is_complete, set));
            }
        }
        let apply = self.planted.unwrap_or(scalar::apply);
        let value = self.combine(operands, |this, members| {
            let operands: SmallVec<[&Lane; 3]> = members.iter().map(|member| &member[0]).collect();
            if shape.op.is_float() {
                this.work(FLOAT_WORK)?;
            }
            this.resolve(application, &operands, apply(shape, &operands))
        })?;
        self.is_complete &=
            value.is_complete && combinations <= self.effort.tuples || !may_be_undefined(shape.op);
        Ok(value)
    }

    /// Turns an effect into a result, or ends the run.
    fn resolve(
        &mut self,
        application: Application,
        operands: &[&Lane],
        effect: Effect,
    ) -> Result<Tuple, Halt> {
        match effect {
            Effect::Gives(result) => Ok(result),
            Effect::Undefined(cause) => Err(self.undefined_on(Reason::Rule(cause), operands)),
            Effect::Poison(cause) => {
                if let Some(cause) = cause {
                    self.blame(Reason::Rule(cause), operands);
                }
                Ok(smallvec![None; application.results])
            }
            Effect::Unknown => {
                self.note_approximated();
                Err(Halt::CUT)
            }
            Effect::AnyOf(_) | Effect::Unspecified(_) => {
                // The choice is made once for each value of the operands.
                let key = (
                    application.position,
                    operands.iter().map(|lane| (*lane).clone()).collect(),
                );
                if let Some(result) = self.chosen.get(&key) {
                    return Ok(result.clone());
                }
                let result = self.choose(application, operands, effect)?;
                self.chosen.insert(key, result.clone());
                Ok(result)
            }
        }
    }

    /// Makes the fixed choices that `effect` leaves open. A hinted option is tried first.
    fn choose(
        &mut self,
        application: Application,
        operands: &[&Lane],
        mut effect: Effect,
    ) -> Result<Tuple, Halt> {
        let Application {
            id,
            shape,
            position,
            results,
        } = application;
        let first_lane = position * results;
        if let Effect::AnyOf(mut options) = effect {
            let hint = self.hints.chosen(id, first_lane);
            let is_hinted = |option: &Effect| match option {
                Effect::Gives(lanes) | Effect::Unspecified(lanes) => lanes[0].as_ref() == hint,
                _ => false,
            };
            let first = options.iter().position(is_hinted).unwrap_or(0);
            if self.trace.is_some() {
                self.record_choice(explain::choice_name(&shape, &options));
            }
            let chosen = (first + self.oracle.choose(options.len())) % options.len();
            effect = options.swap_remove(chosen);
        }
        let Effect::Unspecified(mut lanes) = effect else {
            return self.resolve(application, operands, effect);
        };
        let width = if results == 1 {
            shape.result_width
        } else {
            shape.exponent_width
        };
        self.record_choice(explain::ANY_VALUE);
        lanes[results - 1] = self.pick_any(id, first_lane + results - 1, width);
        Ok(lanes)
    }

    /// The union of the operands that the condition may select, which is much smaller than the
    /// product of their members.
    fn select(&self, condition: &Value, then: &Value, otherwise: &Value, lanes: usize) -> Value {
        let value = match (may_be(condition, true), may_be(condition, false)) {
            _ if condition.set.is_poison() => Value::poison(lanes),
            (true, true) if then.set != otherwise.set => {
                self.union(&[then.clone(), otherwise.clone()])
            }
            (true, true) => Value {
                set: then.set.clone(),
                is_complete: then.is_complete && otherwise.is_complete,
            },
            (true, false) => then.clone(),
            (false, _) => otherwise.clone(),
        };
        Value::complete_if(value.is_complete && condition.is_complete, value.set)
    }
}
