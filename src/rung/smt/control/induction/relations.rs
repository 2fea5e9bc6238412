//! Turns the relation for each loop-carried value into terms, and checks the real values against
//! them.

use super::Induction;
use super::arithmetic::{
    converted, fits, narrowed, numeric_part, signed_constant, triangular_number, with_numeric_part,
};
use super::bindings::Bindings;
use super::plan::{Carried, Cast, Fact, Quantity, Relation, Sum};
use super::results::{InvariantPart, LoopState};
use crate::ir::{LoopId, MemoryOp, PROVENANCE_BITS, Side, Type, ValueId};
use crate::rung::smt::bitvector::resized;
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::Location;
use crate::rung::smt::values::{Lane, Value};
use crate::solver::terms::{FALSE, Operator, Term};
use std::ops::Range;

/// A condition under which a real loop-carried value is not what its relation says.
pub struct RelationViolation {
    pub part: InvariantPart,
    pub condition: Term,
    /// The bits that the source's value would have to match, as a hint for choosing its reads of
    /// undef.
    pub witness_hint: Option<Term>,
}

impl Induction<'_, '_> {
    /// Sets each loop-carried value, in `state.assumed` and as the current SSA value, to what its
    /// relation gives. A relation may leave something open, such as a pointer's address. That is a
    /// variable if `is_arbitrary`, at the start of the arbitrary step, and otherwise comes from the
    /// value that the function really computes.
    pub(super) fn apply_relations(
        &mut self,
        bindings: Bindings<'_>,
        state: &mut LoopState,
        is_arbitrary: bool,
    ) -> Result<(), Failure> {
        let side = self.side();
        for carried in &bindings.invariant.carried[side] {
            let id = carried.id;
            let mut value = self.value_by_relation(bindings, state, carried, is_arbitrary)?;
            state.unnarrowed.insert(id, value.clone());
            if let [lane] = &mut value.lanes[..]
                && is_arbitrary
                && side == Side::Target
            {
                lane.bits = narrowed(
                    self.terms,
                    bindings.invariant,
                    Quantity::Now(side, id),
                    lane.bits,
                );
            }
            self.values.table[id] = Some(value.clone());
            state.assumed.insert(id, value);
        }
        Ok(())
    }

    fn value_by_relation(
        &mut self,
        bindings: Bindings<'_>,
        state: &LoopState,
        carried: &Carried,
        is_arbitrary: bool,
    ) -> Result<Value, Failure> {
        let Carried {
            id,
            rule: relation,
            is_never_new_poison,
        } = carried;
        let side = self.side();
        let function = self.values.function;
        let ty = &function.values[*id].ty;
        let unconstrained = if is_arbitrary {
            self.arbitrary_value(bindings.index, *id)
        } else {
            state.representatives[id].clone()
        };
        let on_entry = &bindings.entry(side).representatives[id];
        // Builds an integer, or a pointer that keeps the provenance that it had on entry.
        let with_number = |this: &mut Self, number: Term| {
            let keeps_poison = *is_never_new_poison
                || side == Side::Source && *relation != Relation::SameProvenance;
            let poison = if keeps_poison {
                on_entry.lanes[0].poison
            } else {
                unconstrained.lanes[0].poison
            };
            let bits = with_numeric_part(this.terms, ty, on_entry.lanes[0].bits, number);
            Value::without_reads([Lane { bits, poison }])
        };
        Ok(match relation {
            Relation::Free => {
                let lane = |(lane, ty): (&Lane, &Type)| Lane {
                    bits: self.memory().with_valid_provenance(lane.bits, ty),
                    poison: if *is_never_new_poison {
                        FALSE
                    } else {
                        lane.poison
                    },
                };
                Value::without_reads(unconstrained.lanes.iter().zip(ty.scalars()).map(lane))
            }
            Relation::Varying(lanes) if is_arbitrary => self.varying_value(lanes.clone(), ty),
            Relation::Varying(_) => state.real[id].clone(),
            Relation::SameProvenance => {
                let address = numeric_part(self.terms, ty, unconstrained.lanes[0].bits);
                with_number(self, address)
            }
            Relation::Affine(increment) => {
                let start = numeric_part(self.terms, ty, on_entry.lanes[0].bits);
                let width = self.terms.width(start);
                let total = self.total_increment(
                    bindings,
                    increment,
                    state.count,
                    state.previous_count,
                    width,
                );
                let current = self.terms.binary(Operator::Add, start, total);
                with_number(self, current)
            }
            Relation::Loaded(place) => self
                .memory()
                .peek(&state.state, bindings.location(place, ty)),
            Relation::EqualsTarget(tgt_id, cast) => {
                match bindings.invariant.rule(Side::Target, *tgt_id) {
                    Some(Relation::Varying(lanes)) if is_arbitrary => {
                        self.varying_value(lanes.clone(), ty)
                    }
                    _ => self.cast_target_value(bindings, *tgt_id, *cast, ty),
                }
            }
            Relation::Pipelined => {
                let loop_id = bindings
                    .invariant
                    .target
                    .expect("only the target has this relation");
                let tgt_loop = &self.plan.loops[Side::Target].all[loop_id];
                let phis: Vec<_> = function
                    .phis(tgt_loop.latches[0], tgt_loop.header)
                    .collect();
                let (_, incoming) = phis
                    .iter()
                    .find(|(phi, _)| phi == id)
                    .expect("it is a phi of the header");
                self.value_in_previous_iteration(bindings, state, loop_id, &phis, *incoming)?
            }
            Relation::Recomputed => {
                let operands = function.values[*id]
                    .definition
                    .operands()
                    .into_iter()
                    .map(|operand| self.value(operand))
                    .collect();
                self.evaluate_pure(*id, operands)?
            }
        })
    }

    /// Recomputes what the target's value `id` was in the previous iteration. `phis` pairs each phi
    /// of the header with its incoming value from the latch, whose previous value is the phi's
    /// current one.
    fn value_in_previous_iteration(
        &mut self,
        bindings: Bindings<'_>,
        state: &LoopState,
        loop_id: LoopId,
        phis: &[(ValueId, ValueId)],
        id: ValueId,
    ) -> Result<Value, Failure> {
        let from_phi = phis
            .iter()
            .filter(|(_, incoming)| *incoming == id)
            .find_map(|(phi, _)| state.assumed.get(phi));
        if let Some(value) = from_phi {
            return Ok(self.representative(value));
        }
        if self.plan.loops[Side::Target].comes_before(loop_id, id) {
            return self.unchanging_value(bindings.invariant, id);
        }
        let ir_value = &self.values.function.values[id];
        let operand_ids = ir_value.definition.operands();
        let mut operands = Vec::new();
        for operand in &operand_ids {
            operands
                .push(self.value_in_previous_iteration(bindings, state, loop_id, phis, *operand)?);
        }
        let Some(MemoryOp::Load(access)) = ir_value.definition.memory_op() else {
            return self.evaluate_pure(id, operands);
        };
        let location = Location {
            pointer: operands[0].lanes[0],
            pointer_id: operand_ids[0],
            ty: &ir_value.ty,
            access,
        };
        Ok(self.memory().peek(&state.state, location))
    }

    /// Variables for the loop-carried value `id` at the start of an arbitrary step of the invariant
    /// at `index`.
    fn arbitrary_value(&mut self, index: usize, id: ValueId) -> Value {
        let function = self.values.function;
        let name = format!(
            "{}.{id}.{}",
            ["src", "tgt"][self.side()],
            function.names[id]
        );
        let mut value = Value::default();
        for (lane, ty) in function.values[id].ty.scalars().into_iter().enumerate() {
            let width = ty.space().map_or(ty.width(), |space| space.bits);
            let mut bits = self.loop_variable(index, &format!("{name}.{lane}"), width);
            let poison = self.loop_variable(index, &format!("{name}.{lane}.poison"), 1);
            if ty.space().is_some() {
                let provenance =
                    self.loop_variable(index, &format!("{name}.{lane}.block"), PROVENANCE_BITS);
                bits = self.terms.binary(Operator::Concat, provenance, bits);
            }
            value.lanes.push(Lane { bits, poison });
        }
        value
    }

    /// An arbitrary value that may depend on undef, made of these extra lanes of the inputs.
    fn varying_value(&mut self, lanes: Range<usize>, ty: &Type) -> Value {
        let mut value = self.values.choices.argument(self.terms, lanes);
        for (lane, ty) in value.lanes.iter_mut().zip(ty.scalars()) {
            lane.bits = self.memory().with_valid_provenance(lane.bits, ty);
        }
        value
    }

    /// How much an induction variable has grown after `count` steps, in `width` bits, if each step
    /// adds `increment`. At the end of a step, `previous_count` is `count - 1`.
    fn total_increment(
        &mut self,
        bindings: Bindings<'_>,
        increment: &Sum,
        count: Term,
        previous_count: Option<Term>,
        width: u32,
    ) -> Term {
        let side = self.side();
        let mut total = self.terms.constant(width, 0u8);
        for &(coefficient, id) in increment {
            let mut summand = resized(self.terms, count, width);
            if let Some(id) = id {
                let initial = bindings
                    .entry(side)
                    .representatives
                    .get(&id)
                    .unwrap_or_else(|| bindings.value(side, id));
                let initial = converted(self.terms, initial.lanes[0].bits, width, true);
                summand = self.terms.binary(Operator::Mul, summand, initial);
                // If `id` is itself an induction variable, as `%i` is in `sum += i`, its increment
                // is added 0 + 1 + ... + (count - 1) times. At the end of a step, that number is
                // written as its value at the start plus `previous_count`, so that the solver can
                // relate the two.
                if let Some(Relation::Affine(inner_increment)) = bindings.invariant.rule(side, id) {
                    let mut times =
                        triangular_number(self.terms, previous_count.unwrap_or(count), width);
                    if let Some(previous_count) = previous_count {
                        let last = resized(self.terms, previous_count, width);
                        times = self.terms.binary(Operator::Add, times, last);
                    }
                    let growth =
                        self.total_increment(bindings, inner_increment, times, None, width);
                    summand = self.terms.binary(Operator::Add, summand, growth);
                }
            }
            let coefficient = signed_constant(self.terms, width, coefficient);
            let summand = self.terms.binary(Operator::Mul, summand, coefficient);
            total = self.terms.binary(Operator::Add, total, summand);
        }
        total
    }

    /// The target's value `tgt_id`, cast to the source's type `ty` if that is an integer.
    fn cast_target_value(
        &mut self,
        bindings: Bindings<'_>,
        tgt_id: ValueId,
        cast: Cast,
        ty: &Type,
    ) -> Value {
        let value = bindings.value(Side::Target, tgt_id);
        let (&Type::Int(width), &[lane]) = (ty, &value.lanes[..]) else {
            return value.clone();
        };
        let mut loses_bits = FALSE;
        if let Cast::Narrowed { is_signed } = cast {
            let known_to_fit = Fact::Fits(Quantity::Now(Side::Target, tgt_id), width, is_signed);
            if !bindings.invariant.facts.contains(&known_to_fit) {
                let fits = fits(self.terms, lane.bits, width, is_signed);
                loses_bits = self.terms.not(fits);
            }
        }
        Value::without_reads([Lane {
            bits: converted(self.terms, lane.bits, width, cast == Cast::SignExtended),
            poison: self.terms.any(&[lane.poison, loses_bits]),
        }])
    }

    /// The conditions under which the real value of `carried` at `state` violates its relation. The
    /// target's real value must refine what the relation gives, and what the relation gives must
    /// refine the source's real value. There are none for `Recomputed`, which follows from the
    /// operands, or for `Varying`, which allows any value.
    pub(super) fn relation_violations(
        &mut self,
        carried: &Carried,
        state: &LoopState,
    ) -> Vec<RelationViolation> {
        let id = carried.id;
        let side = self.side();
        let mut real = state.real[&id].clone();
        let assumed = &state.assumed[&id];
        let mut violations = Vec::new();
        if matches!(carried.rule, Relation::Recomputed | Relation::Varying(_)) {
            return violations;
        }
        if side == Side::Target && !real.reads.is_empty() {
            let representative = self.representative(&real);
            for (one_read, any_read) in representative.lanes.iter().zip(&real.lanes) {
                violations.push(RelationViolation {
                    part: InvariantPart::NotUndef(id),
                    condition: one_read.is_not_refined_by(self.terms, *any_read),
                    witness_hint: None,
                });
            }
            real = representative;
        }
        let poison_part = if carried.is_never_new_poison {
            InvariantPart::NotPoison(id)
        } else {
            InvariantPart::Relation(side, id)
        };
        for (real, assumed) in real.lanes.iter().zip(&assumed.lanes) {
            let (original, refined) = if side == Side::Target {
                (assumed, real)
            } else {
                (real, assumed)
            };
            let bits_differ = Lane::defined(original.bits)
                .is_not_refined_by(self.terms, Lane::defined(refined.bits));
            let original_is_defined = self.terms.not(original.poison);
            let refined_is_defined = self.terms.not(refined.poison);
            let adds_poison = self.terms.all(&[original_is_defined, refined.poison]);
            let changes_bits =
                self.terms
                    .all(&[original_is_defined, refined_is_defined, bits_differ]);
            for (part, condition) in [
                (poison_part, adds_poison),
                (InvariantPart::Relation(side, id), changes_bits),
            ] {
                violations.push(RelationViolation {
                    part,
                    condition,
                    witness_hint: Some(refined.bits),
                });
            }
        }
        // A proof may choose the source's reads of undef separately for each verification
        // condition. All lanes of one value must use the same reads, so they become a single
        // condition.
        if side == Side::Source && !real.reads.is_empty() {
            let conditions: Vec<Term> = violations
                .iter()
                .map(|violation| violation.condition)
                .collect();
            return vec![RelationViolation {
                part: InvariantPart::Relation(side, id),
                condition: self.terms.any(&conditions),
                witness_hint: assumed.lanes.first().map(|lane| lane.bits),
            }];
        }
        violations
    }
}
