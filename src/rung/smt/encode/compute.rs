//! Applies a scalar operation to the lanes of its operands, in each of the modes.

use super::encodings::Operation;
use super::liberties::Occasion;
use super::values::{Lane, Reads, Value, most};
use super::{Encoder, Failure};
use crate::ir::{Compute, Denormals, Flags, Function, Mode, Op, Type, ValueId};
use crate::solver::terms::{FALSE, Layout, Operator, TRUE, Term, Terms};
use smallvec::SmallVec;

const ENABLED: Lane = Lane {
    bits: TRUE,
    poison: FALSE,
};

/// An instruction on its way through its lanes.
struct Progress {
    id: ValueId,
    operation: Operation,
    reads: Reads,
}

fn operation(function: &Function, id: ValueId, op: Op, flags: Flags, first: ValueId) -> Operation {
    let (ty, first) = (&function.values[id].ty, &function.values[first].ty);
    let results = match ty {
        Type::Struct { fields, .. } if !op.keeps_bits() => fields.iter().map(Type::width).collect(),
        Type::Void => Vec::new(),
        _ => vec![ty.width()],
    };
    let denormals = |ty: &Type| {
        ty.format()
            .map_or(Denormals::default(), |own| function.platform.denormals(own))
    };
    Operation {
        op,
        flags,
        results,
        layout: first.format().map(Layout::from),
        result_layout: ty.format().map(Layout::from),
        denormals: Denormals {
            input: denormals(first).input,
            output: denormals(ty).output,
        },
    }
}

/// `then` if `condition` holds. It is poison if the condition is.
pub fn lane_if(terms: &mut Terms, condition: Lane, then: Lane, otherwise: Lane) -> Lane {
    let poison = terms.ite(condition.bits, then.poison, otherwise.poison);
    Lane {
        bits: terms.ite(condition.bits, then.bits, otherwise.bits),
        poison: terms.any(&[condition.poison, poison]),
    }
}

impl Encoder<'_> {
    /// The operands with their reads kept apart, and all those reads.
    pub(super) fn read_in_turn(
        &mut self,
        operands: &[Value],
        last_two_share: bool,
    ) -> Result<(SmallVec<[Value; 3]>, Reads), Failure> {
        let (mut values, mut reads): (SmallVec<[Value; 3]>, Reads) = Default::default();
        for (at, operand) in operands.iter().enumerate() {
            let earlier = if last_two_share && at == 2 {
                &values[0].reads
            } else {
                &reads
            };
            values.push(self.choices.after(self.terms, operand, earlier)?);
            reads = most(&reads, &values[at].reads);
        }
        Ok((values, reads))
    }

    pub(super) fn compute(
        &mut self,
        id: ValueId,
        compute: &Compute,
        operands: &[Value],
    ) -> Result<Value, Failure> {
        let (function, is_select) = (self.function, compute.op == Op::Select);
        // Only one arm of a `select` is ever seen, so the two may share their reads, unless each lane takes its own.
        let (mut operands, reads) =
            self.read_in_turn(operands, is_select && operands[0].lanes.len() == 1)?;
        let flags = if is_select {
            Flags::NONE
        } else {
            compute.flags
        };
        let mut progress = Progress {
            id,
            operation: operation(function, id, compute.op, flags, compute.operands[0]),
            reads,
        };
        let count = if is_select {
            operands[1].lanes.len()
        } else {
            operands
                .iter()
                .map(|own| own.lanes.len())
                .max()
                .unwrap_or(1)
        };
        let masks = self.take_masks(compute, &mut operands, count);
        if compute.mode.reduces() {
            let lanes = [self.reduce(&mut progress, &operands, &masks)?]
                .into_iter()
                .collect();
            return self.flagged(
                id,
                flags,
                Value {
                    lanes,
                    reads: progress.reads,
                },
            );
        }
        let mut results: [SmallVec<[Lane; 1]>; 2] = Default::default();
        for (at, mask) in masks.into_iter().enumerate() {
            let lanes: SmallVec<[Lane; 3]> = operands
                .iter()
                .map(|own| own.lanes[at.min(own.lanes.len() - 1)])
                .collect();
            if is_select {
                progress.operation.results[0] = self.terms.width(lanes[1].bits);
            }
            for (half, lane) in
                results
                    .iter_mut()
                    .zip(self.scalar(&mut progress, at, &lanes, mask)?)
            {
                let otherwise = if compute.mode == Mode::Merged {
                    lane_if(self.terms, lanes[0], lanes[2], lanes[2])
                } else {
                    Lane {
                        poison: TRUE,
                        ..lane
                    }
                };
                half.push(lane_if(self.terms, mask, lane, otherwise));
            }
        }
        let value = Value {
            lanes: results.into_iter().flatten().collect(),
            reads: progress.reads,
        };
        if is_select {
            self.flagged(id, compute.flags, value)
        } else {
            Ok(value)
        }
    }

    /// Takes the mask and the length off the operands, and gives whether each lane is enabled.
    fn take_masks(
        &mut self,
        compute: &Compute,
        operands: &mut SmallVec<[Value; 3]>,
        count: usize,
    ) -> Vec<Lane> {
        let Some(length) = (!matches!(compute.mode, Mode::Lanes | Mode::Reduced))
            .then(|| operands.pop())
            .flatten()
        else {
            return vec![ENABLED; count];
        };
        let (length, mask) = (
            length.lanes[0],
            (compute.op != Op::Select).then(|| operands.pop()).flatten(),
        );
        let mut exceeds = |at: usize| {
            let at = self.terms.constant(self.terms.width(length.bits), at);
            self.terms.binary(Operator::ULess, at, length.bits)
        };
        let within: Vec<Term> = (0..=count).map(&mut exceeds).collect();
        if compute.mode != Mode::Merged {
            let too_great = self.terms.any(&[length.poison, within[count]]);
            self.undefined_if(too_great);
        }
        let enabled = |at: usize| {
            let own = mask.as_ref().map_or(ENABLED, |mask| mask.lanes[at]);
            Lane {
                bits: self.terms.all(&[within[at], own.bits]),
                poison: self.terms.any(&[length.poison, own.poison]),
            }
        };
        (0..count).map(enabled).collect()
    }

    fn reduce(
        &mut self,
        progress: &mut Progress,
        operands: &[Value],
        masks: &[Lane],
    ) -> Result<Lane, Failure> {
        let mut total = operands[0].lanes[0];
        let lanes = operands[operands.len() - 1]
            .lanes
            .iter()
            .zip(masks)
            .enumerate();
        for (at, (lane, mask)) in lanes.skip(usize::from(operands.len() == 1)) {
            let next = self.scalar(progress, at + 1, &[total, *lane], *mask)?[0];
            total = lane_if(self.terms, *mask, next, total);
        }
        Ok(total)
    }

    /// What fast-math flags make of a value that is passed on as it is.
    pub(super) fn flagged(
        &mut self,
        id: ValueId,
        flags: Flags,
        value: Value,
    ) -> Result<Value, Failure> {
        if flags == Flags::NONE {
            return Ok(value);
        }
        let mut progress = Progress {
            id,
            operation: operation(self.function, id, Op::BitCast, flags, id),
            reads: value.reads,
        };
        let lanes = value
            .lanes
            .iter()
            .enumerate()
            .map(|(at, lane)| Ok(self.scalar(&mut progress, at, &[*lane], ENABLED)?[0]));
        Ok(Value {
            lanes: lanes.collect::<Result<_, Failure>>()?,
            reads: progress.reads,
        })
    }

    /// `place` is the lane, or the step of a reduction. The operation can be undefined only if `mask` may hold.
    fn scalar(
        &mut self,
        progress: &mut Progress,
        place: usize,
        operands: &[Lane],
        mask: Lane,
    ) -> Result<Vec<Lane>, Failure> {
        let Encoder {
            terms,
            choices,
            liberties,
            encodings,
            ..
        } = self;
        let bits: SmallVec<[Term; 3]> = operands.iter().map(|lane| lane.bits).collect();
        let varies =
            !progress.reads.is_empty() && bits.iter().any(|own| terms.mentions_choice(*own));
        let mut occasion = Occasion {
            operation: &progress.operation,
            operands: &bits,
            varies,
            reads: &mut progress.reads,
        };
        let mut chooses = false;
        let instance = encodings.instantiate(
            terms,
            &progress.operation,
            operands,
            &mut |terms, liberty| {
                chooses = true;
                liberties.choose(terms, choices, &mut occasion, liberty)
            },
        )?;
        liberties.is_approximate |= progress.operation.op.is_uninterpreted();
        let mut lanes = instance.lanes(terms, operands);
        let places = (place * lanes.len()..).map(|at| (progress.id, at));
        choices.chosen.extend(
            places
                .zip(lanes.iter().map(|lane| lane.bits))
                .filter(|_| chooses),
        );
        for (_, condition) in &instance.undefined {
            let may_run = self.terms.any(&[mask.bits, mask.poison]);
            let condition = self.terms.all(&[may_run, *condition]);
            self.undefined_if(condition);
        }
        if let ([only], true) = (
            &mut lanes[..],
            self.surroundings.is_some() && self.terms.simplifying,
        ) {
            *only = self.widen(
                (progress.operation.op, progress.operation.flags),
                operands,
                *only,
            );
        }
        self.charge()?;
        Ok(lanes)
    }
}
