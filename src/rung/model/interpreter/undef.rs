//! `undef`, which is a set of values, and `freeze`, which picks one member for the whole run.

use super::choices::{self, Effort};
use super::{Interpreter, Value};
use crate::ir::{Scalar, ValueId};
use crate::rung::evidence::Hints;
use crate::rung::model::value::{Lane, Set, Tuple};

/// The value of an argument or a constant. Its undef lanes vary independently.
pub fn value_of(widths: &[u32], lanes: &[Scalar], effort: Effort, hints: &Hints) -> Value {
    let lane = |(width, scalar): (&u32, &Scalar)| {
        if *scalar != Scalar::Undef {
            return Value::scalar(scalar.int().cloned());
        }
        let hinted = hints
            .undef
            .iter()
            .filter(|(hint_width, _)| hint_width == width)
            .map(|(_, bits)| bits.clone());
        choices::arbitrary(*width, effort, hinted.collect())
    };
    Value::of_lanes(widths.iter().zip(lanes).map(lane).collect())
}

impl Interpreter<'_> {
    /// `undef`, with lanes of these widths.
    pub(super) fn undef(&self, widths: &[u32]) -> Value {
        value_of(
            widths,
            &vec![Scalar::Undef; widths.len()],
            self.effort,
            self.hints,
        )
    }

    pub(super) fn freeze(&mut self, id: ValueId, operand: Value) -> Value {
        self.is_complete &= operand.is_complete;
        let mut member = match &operand.set {
            Set::Lanes(lanes) => lanes
                .iter()
                .enumerate()
                .flat_map(|(at, lane)| self.pick(id, at, lane))
                .collect(),
            set => self.pick(id, 0, set),
        };
        if member.contains(&None) {
            for (at, width) in self.function.values[id].ty.lanes().into_iter().enumerate() {
                if member[at].is_none() {
                    member[at] = self.pick_any(id, at, width);
                }
            }
        }
        Value::complete(Set::One(member))
    }

    /// A fixed choice of any value, for one lane of the instruction `id`.
    pub(super) fn pick_any(&mut self, id: ValueId, lane: usize, width: u32) -> Lane {
        let hinted = Vec::from_iter(self.hints.chosen(id, lane).cloned());
        let options = choices::arbitrary(width, self.effort, hinted);
        self.is_complete &= options.is_complete;
        self.pick(id, lane, &options.set).swap_remove(0)
    }

    /// A fixed choice of a member, for the lanes of the instruction `id` from `first_lane` on. A
    /// hinted member is tried first, so that the limit on runs cannot lose it.
    fn pick(&mut self, id: ValueId, first_lane: usize, set: &Set) -> Tuple {
        let is_hinted = |member: Tuple| {
            let mut lanes = member.iter().zip(first_lane..);
            lanes.all(|(lane, at)| lane.is_none() || lane.as_ref() == self.hints.chosen(id, at))
        };
        let first = if self.hints.chosen.is_empty() {
            0
        } else {
            set.members().position(is_hinted).unwrap_or(0)
        };
        set.member((first + self.oracle.choose(set.len())) % set.len())
    }
}
