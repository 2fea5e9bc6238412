//! Applies a scalar operation to the lanes of its operands: lane by lane, under the mask of an
//! `llvm.vp.*` intrinsic, or as a reduction.

use super::Values;
use super::encodings::Operation;
use super::float_choices::ChoiceSite;
use super::value::{Lane, Reads, Value, union_of_reads};
use crate::ir::{
    Compute, Definition, Denormals, Flags, Function, Mode, Op, Rounding, Type, ValueId,
};
use crate::rung::smt::failure::Failure;
use crate::solver::terms::{FALSE, FloatLayout, Operator, TRUE, Term, Terms};
use smallvec::SmallVec;

/// The mask bit of a lane that is always enabled.
const ENABLED: Lane = Lane {
    bits: TRUE,
    poison: FALSE,
};

type Operands = SmallVec<[Value; 3]>;

/// An instruction whose lanes are being encoded one after another.
struct Lanewise {
    id: ValueId,
    operation: Operation,
    /// The reads of undef that the operands and the lanes so far have made.
    reads: Reads,
}

/// The scalar operation that instruction `id` applies to each lane.
pub fn operation_of(
    function: &Function,
    id: ValueId,
    op: Op,
    flags: Flags,
    first_operand: ValueId,
) -> Operation {
    let result_ty = &function.values[id].ty;
    let operand_ty = &function.values[first_operand].ty;
    let results = match result_ty {
        Type::Struct { fields, .. } if !op.keeps_bits() => fields.iter().map(Type::width).collect(),
        Type::Void => Vec::new(),
        _ => vec![result_ty.width()],
    };
    let denormals = |ty: &Type| {
        ty.format().map_or(Denormals::default(), |format| {
            function.platform.denormals(format)
        })
    };
    Operation {
        op,
        flags,
        results,
        layout: operand_ty.format().map(FloatLayout::from),
        result_layout: result_ty.format().map(FloatLayout::from),
        denormals: Denormals {
            input: denormals(operand_ty).input,
            output: denormals(result_ty).output,
        },
        rounding: match &function.values[id].definition {
            Definition::Compute(compute) => compute.rounding,
            _ => Rounding::default(),
        },
    }
}

/// `select condition, then, otherwise` on one lane. The result is poison if the condition or the
/// selected arm is.
pub(super) fn select_lane(terms: &mut Terms, condition: Lane, then: Lane, otherwise: Lane) -> Lane {
    let poison = terms.ite(condition.bits, then.poison, otherwise.poison);
    Lane {
        bits: terms.ite(condition.bits, then.bits, otherwise.bits),
        poison: terms.any(&[condition.poison, poison]),
    }
}

impl Values<'_> {
    /// Renumbers the operands so that their reads of undef are independent, and also returns all
    /// those reads. With `arms_share_reads`, the second and third operands are the arms of a
    /// `select` and may use the same variables.
    pub fn independent_operands(
        &mut self,
        terms: &mut Terms,
        operands: &[Value],
        arms_share_reads: bool,
    ) -> Result<(Operands, Reads), Failure> {
        let mut values = Operands::new();
        let mut reads = Reads::new();
        for (index, operand) in operands.iter().enumerate() {
            let earlier = if arms_share_reads && index == 2 {
                &values[0].reads
            } else {
                &reads
            };
            values.push(self.choices.renumbered_after(terms, operand, earlier)?);
            reads = union_of_reads(&reads, &values[index].reads);
        }
        Ok((values, reads))
    }

    /// Encodes an arithmetic, comparison or conversion instruction, or such an intrinsic, on
    /// scalars or on vectors.
    pub fn compute(
        &mut self,
        terms: &mut Terms,
        id: ValueId,
        compute: &Compute,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let is_select = compute.op == Op::Select;
        // A `select` with a scalar condition yields only one of its arms, so the arms may share
        // their reads of undef. With a vector condition, the result has lanes of both.
        let arms_share_reads = is_select && operands[0].lanes.len() == 1;
        let (mut operands, reads) = self.independent_operands(terms, operands, arms_share_reads)?;
        let flags = if is_select {
            Flags::NONE
        } else {
            compute.flags
        };
        let operation = operation_of(self.function, id, compute.op, flags, compute.operands[0]);
        let mut lanewise = Lanewise {
            id,
            operation,
            reads,
        };
        let count = if is_select {
            operands[1].lanes.len()
        } else {
            operands
                .iter()
                .map(|operand| operand.lanes.len())
                .max()
                .unwrap_or(1)
        };
        let masks = self.take_masks(terms, compute, &mut operands, count);
        if compute.mode.reduces() {
            let total = self.reduce(terms, &mut lanewise, &operands, &masks)?;
            let value = Value {
                lanes: [total].into(),
                reads: lanewise.reads,
            };
            return self.apply_fast_math_flags(terms, id, flags, value);
        }

        // The lanes of each field of the result. Most operations have one field, but one such as
        // `llvm.sadd.with.overflow` returns a struct of two.
        let mut fields: [SmallVec<[Lane; 1]>; 2] = Default::default();
        for (index, mask) in masks.into_iter().enumerate() {
            let lanes: SmallVec<[Lane; 3]> = operands
                .iter()
                .map(|operand| operand.broadcast_lane(index))
                .collect();
            if is_select {
                lanewise.operation.results[0] = terms.width(lanes[1].bits);
            }
            let results = self.apply_to_lane(terms, &mut lanewise, index, &lanes, mask)?;
            for (field, lane) in fields.iter_mut().zip(results) {
                let if_disabled = if compute.mode == Mode::Merged {
                    select_lane(terms, lanes[0], lanes[2], lanes[2])
                } else {
                    Lane {
                        poison: TRUE,
                        ..lane
                    }
                };
                field.push(select_lane(terms, mask, lane, if_disabled));
            }
        }
        let value = Value {
            lanes: fields.into_iter().flatten().collect(),
            reads: lanewise.reads,
        };
        if is_select {
            self.apply_fast_math_flags(terms, id, compute.flags, value)
        } else {
            Ok(value)
        }
    }

    /// Removes the mask and the explicit vector length from the operands of an `llvm.vp.*`
    /// intrinsic, and returns whether each of the `count` lanes is enabled. For any other
    /// instruction, all lanes are enabled.
    fn take_masks(
        &mut self,
        terms: &mut Terms,
        compute: &Compute,
        operands: &mut Operands,
        count: usize,
    ) -> Vec<Lane> {
        let is_predicated = !matches!(compute.mode, Mode::Lanes | Mode::Reduced);
        let length = if is_predicated { operands.pop() } else { None };
        let Some(length) = length.map(|length| length.lanes[0]) else {
            return vec![ENABLED; count];
        };
        let mask = if compute.op == Op::Select {
            None
        } else {
            operands.pop()
        };
        let is_below_length = |index: usize| {
            let index = terms.constant(terms.width(length.bits), index);
            terms.binary(Operator::ULess, index, length.bits)
        };
        let below_length: Vec<Term> = (0..=count).map(is_below_length).collect();
        if compute.mode != Mode::Merged {
            let is_invalid_length = terms.any(&[length.poison, below_length[count]]);
            self.undefined_if(terms, is_invalid_length);
        }
        let is_enabled = |index: usize| {
            let mask_bit = mask.as_ref().map_or(ENABLED, |mask| mask.lanes[index]);
            Lane {
                bits: terms.all(&[below_length[index], mask_bit.bits]),
                poison: terms.any(&[length.poison, mask_bit.poison]),
            }
        };
        (0..count).map(is_enabled).collect()
    }

    /// Folds the enabled lanes of the last operand from left to right. The fold starts from the
    /// start value if the intrinsic has one, and otherwise from the first lane.
    fn reduce(
        &mut self,
        terms: &mut Terms,
        lanewise: &mut Lanewise,
        operands: &[Value],
        masks: &[Lane],
    ) -> Result<Lane, Failure> {
        let mut total = operands[0].lanes[0];
        let lanes = operands[operands.len() - 1]
            .lanes
            .iter()
            .zip(masks)
            .enumerate();
        for (index, (lane, mask)) in lanes.skip(usize::from(operands.len() == 1)) {
            let next = self.apply_to_lane(terms, lanewise, index + 1, &[total, *lane], *mask)?[0];
            total = select_lane(terms, *mask, next, total);
        }
        Ok(total)
    }

    /// Applies fast-math flags to a value that an instruction only passes on, as `phi`, `select`
    /// and `call` do. For example, `nnan` turns a NaN into poison.
    pub fn apply_fast_math_flags(
        &mut self,
        terms: &mut Terms,
        id: ValueId,
        flags: Flags,
        value: Value,
    ) -> Result<Value, Failure> {
        if flags == Flags::NONE {
            return Ok(value);
        }
        let operation = operation_of(self.function, id, Op::BitCast, flags, id);
        let mut lanewise = Lanewise {
            id,
            operation,
            reads: value.reads,
        };
        let mut lanes = SmallVec::new();
        for (index, lane) in value.lanes.iter().enumerate() {
            lanes.push(self.apply_to_lane(terms, &mut lanewise, index, &[*lane], ENABLED)?[0]);
        }
        Ok(Value {
            lanes,
            reads: lanewise.reads,
        })
    }

    /// Applies the operation to one lane of each operand. `index` is the number of the lane, or of
    /// the operation within a reduction. The lane can cause undefined behaviour only if `mask` is
    /// true or poison.
    fn apply_to_lane(
        &mut self,
        terms: &mut Terms,
        lanewise: &mut Lanewise,
        index: usize,
        operands: &[Lane],
        mask: Lane,
    ) -> Result<Vec<Lane>, Failure> {
        let Lanewise {
            id,
            operation,
            reads,
        } = lanewise;
        let encodings = self.config.encodings;
        let mut bits = SmallVec::<[Term; 3]>::new();
        for (at, lane) in operands.iter().enumerate() {
            bits.push(encodings.as_number(terms, operation.layout_at(at), lane.bits)?);
        }
        let depends_on_undef =
            !reads.is_empty() && bits.iter().any(|bits| terms.mentions_choice(*bits));
        let mut site = ChoiceSite {
            operation,
            operands: &bits,
            depends_on_undef,
            reads,
        };
        let mut makes_choice = false;
        let instance =
            encodings.instantiate(terms, operation, operands, &mut |terms, request| {
                makes_choice = true;
                self.float_choices
                    .choose(terms, &mut self.choices, &mut site, request)
            })?;
        self.float_choices.is_approximate |= operation.op.is_uninterpreted();
        let mut lanes = instance.lanes(terms, operands);
        if makes_choice {
            for (position, lane) in (index * lanes.len()..).zip(&lanes) {
                self.choices.chosen.push(((*id, position), lane.bits));
            }
        }
        for (_, condition) in &instance.undefined {
            let may_run = terms.any(&[mask.bits, mask.poison]);
            let condition = terms.all(&[may_run, *condition]);
            self.undefined_if(terms, condition);
        }
        if let [lane] = &mut lanes[..]
            && self.config.has_memory
            && terms.simplifying
        {
            *lane = self
                .widening
                .rewrite(terms, self.reached, operation, operands, *lane);
        }
        self.charge(terms)?;
        Ok(lanes)
    }
}
