//! Turns the facts of a loop invariant into terms.

use super::Induction;
use super::arithmetic::{converted, fits, numeric_part, signed_constant};
use super::bindings::Bindings;
use super::plan::{Fact, Order, Quantity};
use super::results::LoopState;
use crate::ir::Side;
use crate::rung::smt::bitvector::resized;
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::Lane;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

const UNSIGNED_AT_MOST: Order = Order::AtMost { is_signed: false };

fn is_ordered(terms: &mut Terms, left: Term, order: Order, right: Term) -> Term {
    let less = |is_signed: bool| {
        if is_signed {
            Operator::SLess
        } else {
            Operator::ULess
        }
    };
    match order {
        Order::Differs => terms.distinct(left, right),
        Order::Below { is_signed } => terms.binary(less(is_signed), left, right),
        Order::AtMost { is_signed } => {
            let exceeds = terms.binary(less(is_signed), right, left);
            terms.not(exceeds)
        }
    }
}

impl Induction<'_, '_> {
    /// The term for a quantity. A constant is given `width` bits, and anything else keeps its
    /// width. Only a loop-carried value can be poison here. For a value from before the loop, a
    /// fact speaks of its bits alone.
    fn quantity(&mut self, bindings: Bindings<'_>, quantity: Quantity, width: u32) -> Lane {
        let (side, id, value) = match quantity {
            Quantity::Number(number) => {
                return Lane::defined(signed_constant(self.terms, width, number));
            }
            Quantity::Count => return Lane::defined(bindings.now(Side::Source).count),
            Quantity::Now(side, id) => (side, id, bindings.value(side, id)),
            Quantity::Start(side, id) => (side, id, &bindings.entry(side).representatives[&id]),
        };
        let lane = if side == Side::Source {
            self.representative(value).lanes[0]
        } else {
            value.lanes[0]
        };
        let ty = &self.function_of(side).values[id].ty;
        let is_carried = bindings.invariant.rule(side, id).is_some();
        Lane {
            bits: numeric_part(self.terms, ty, lane.bits),
            poison: if is_carried { lane.poison } else { FALSE },
        }
    }

    /// Returns two quantities extended to the wider of their widths, and the condition that either
    /// is poison.
    fn at_common_width(
        &mut self,
        bindings: Bindings<'_>,
        quantities: [Quantity; 2],
        is_signed: bool,
    ) -> ([Term; 2], Term) {
        let mut width = 1;
        for quantity in quantities {
            let bits = self.quantity(bindings, quantity, 1).bits;
            width = width.max(self.terms.width(bits));
        }
        let lanes = quantities.map(|quantity| self.quantity(bindings, quantity, width));
        let poison = self.terms.any(&lanes.map(|lane| lane.poison));
        (
            lanes.map(|lane| converted(self.terms, lane.bits, width, is_signed)),
            poison,
        )
    }

    fn difference(&mut self, bindings: Bindings<'_>, quantities: [Quantity; 2]) -> Term {
        let ([left, right], _) = self.at_common_width(bindings, quantities, true);
        self.terms.binary(Operator::Sub, left, right)
    }

    /// The condition that `fact` holds. `Ordered` and `Fits` hold trivially of a loop-carried value
    /// that is poison. At the end of a step, `step_start` has both functions' states at its start.
    pub(super) fn fact_holds(
        &mut self,
        bindings: Bindings<'_>,
        fact: &Fact,
        step_start: Option<[Option<&LoopState>; 2]>,
    ) -> Result<Term, Failure> {
        Ok(match *fact {
            Fact::Holds(id, expected) => {
                let lane = self.quantity(bindings, Quantity::Now(Side::Source, id), 1);
                let is_not_poison = self.terms.not(lane.poison);
                let is_as_expected = if expected {
                    lane.bits
                } else {
                    self.terms.not(lane.bits)
                };
                self.terms.all(&[is_not_poison, is_as_expected])
            }
            Fact::Ordered(left, order, right) => {
                let is_signed = match order {
                    Order::Below { is_signed } | Order::AtMost { is_signed } => is_signed,
                    Order::Differs => true,
                };
                let ([left, right], poison) =
                    self.at_common_width(bindings, [left, right], is_signed);
                let holds = is_ordered(self.terms, left, order, right);
                self.terms.any(&[poison, holds])
            }
            Fact::Fits(quantity, bits, is_signed) => {
                let lane = match quantity {
                    Quantity::Now(side, id) => bindings.now(side).unnarrowed[&id].lanes[0],
                    _ => self.quantity(bindings, quantity, bits),
                };
                let holds = fits(self.terms, lane.bits, bits, is_signed);
                self.terms.any(&[lane.poison, holds])
            }
            Fact::CountWithin(left, right) => {
                let limit = self.difference(bindings, [left, right]);
                let limit = resized(self.terms, limit, bindings.invariant.count_bits);
                is_ordered(
                    self.terms,
                    bindings.now(Side::Source).count,
                    UNSIGNED_AT_MOST,
                    limit,
                )
            }
            Fact::StillHolds(ref place, id) => {
                let location =
                    bindings.location(place, &self.function_of(Side::Target).values[id].ty);
                let loaded_earlier = bindings.value(Side::Target, id).lanes[0];
                let in_memory = self
                    .memory()
                    .peek(&bindings.now(Side::Source).state, location);
                let has_changed = in_memory.lanes[0].is_not_refined_by(self.terms, loaded_earlier);
                self.terms.not(has_changed)
            }
            Fact::Later(ref fact) => {
                let holds = self.fact_holds(bindings, fact, step_start)?;
                let no_steps_yet =
                    Fact::Ordered(Quantity::Count, UNSIGNED_AT_MOST, Quantity::Number(0));
                let is_first_step = self.fact_holds(bindings, &no_steps_yet, step_start)?;
                self.terms.any(&[is_first_step, holds])
            }
            Fact::Swept => {
                let now = bindings.now(Side::Source);
                let done = self.swept_so_far(bindings, now.count)?;
                let next = self.swept_from(bindings, &now.assumed, now.count)?;
                self.memory().is_valid_sweep(&done, &next)
            }
            Fact::Decreases(left, right, is_signed) => {
                let Some([src_start, tgt_start]) = step_start else {
                    return Ok(TRUE);
                };
                let before = self.difference(bindings.at(src_start, tgt_start), [left, right]);
                let after = self.difference(bindings, [left, right]);
                let (_, poison) = self.at_common_width(bindings, [left, right], true);
                let conditions = [
                    is_ordered(self.terms, after, Order::Below { is_signed }, before),
                    self.terms.not(poison),
                ];
                self.terms.all(&conditions)
            }
        })
    }
}
