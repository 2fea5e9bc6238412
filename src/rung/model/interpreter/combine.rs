//! Lifts operations on single members to sets, by trying combinations of the operands' members.

use super::{Halt, Interpreter, Value};
use crate::rung::model::value::{Set, Tuple};
use smallvec::SmallVec;

/// The most lanes, over all its members, of a value whose lanes vary together.
const MOST_LANES: usize = 1 << 20;

impl Interpreter<'_> {
    /// The set of what `apply` gives on every combination of one member from each operand.
    pub(super) fn combine(
        &mut self,
        operands: &[&Value],
        mut apply: impl FnMut(&mut Self, &[Tuple]) -> Result<Tuple, Halt>,
    ) -> Result<Value, Halt> {
        let is_complete = operands.iter().all(|operand| operand.is_complete);
        let mut members: SmallVec<[Tuple; 3]> = operands
            .iter()
            .map(|operand| operand.set.member(0))
            .collect();
        if operands.iter().all(|operand| operand.set.len() == 1) {
            return Ok(Value::complete_if(
                is_complete,
                Set::One(apply(self, &members)?),
            ));
        }
        let sizes: Vec<usize> = operands.iter().map(|operand| operand.set.len()).collect();
        let lanes: usize = members.iter().map(SmallVec::len).sum();
        let most = self.effort.tuples.min(4 * MOST_LANES / lanes);
        let mut combinations = Combinations::new(&sizes, most);
        let mut results = Vec::new();
        while let Some(indices) = combinations.advance() {
            members = operands
                .iter()
                .zip(indices)
                .map(|(operand, at)| operand.set.member(*at))
                .collect();
            results.push(apply(self, &members)?);
            self.work(lanes.max(2))?;
        }
        Ok(Value::complete_if(
            is_complete && combinations.is_exhaustive(),
            Set::of(results),
        ))
    }

    /// The union of what `apply` gives when each operand whose index `is_split` is replaced by one
    /// member at a time. The remaining operands stay sets.
    pub(super) fn split_members(
        &mut self,
        operands: &[Value],
        is_split: impl Fn(usize) -> bool,
        mut apply: impl FnMut(&mut Self, &[Value]) -> Result<Value, Halt>,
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
            return apply(self, operands);
        }
        let mut combinations = Combinations::new(&sizes, self.effort.tuples);
        // A member that is left out might have caused undefined behaviour.
        self.is_complete &= combinations.is_exhaustive();
        let mut results = Vec::new();
        while let Some(indices) = combinations.advance() {
            let narrow = |(at, operand): (usize, &Value)| match sizes[at] {
                1 => operand.clone(),
                _ => Value {
                    set: Set::One(operand.set.member(indices[at])),
                    is_complete: operand.is_complete,
                },
            };
            let narrowed: Vec<Value> = operands.iter().enumerate().map(narrow).collect();
            results.push(apply(self, &narrowed)?);
            self.work(results[0].set.lane_count())?;
        }
        Ok(self.union(&results))
    }

    /// A union of values with several lanes may be too large, and then keeps a share of each.
    pub(super) fn union(&self, values: &[Value]) -> Value {
        let lanes = values[0].set.lane_count().max(1);
        let share = if lanes == 1 {
            usize::MAX
        } else {
            (self.effort.tuples.min(MOST_LANES / lanes) / values.len()).max(1)
        };
        let members = values
            .iter()
            .flat_map(|value| value.set.members().take(share));
        let is_complete = values
            .iter()
            .all(|value| value.is_complete && value.set.len() <= share);
        Value::complete_if(is_complete, Set::of(members.collect()))
    }
}

/// Lists of indices with one below each size: all of them if there are at most `most`, and
/// otherwise a repeatable random sample of that many.
struct Combinations<'a> {
    sizes: &'a [usize],
    indices: Vec<usize>,
    left: usize,
    started: bool,
    random: Option<fastrand::Rng>,
}

impl<'a> Combinations<'a> {
    fn new(sizes: &'a [usize], most: usize) -> Combinations<'a> {
        let all = sizes
            .iter()
            .fold(1usize, |product, size| product.saturating_mul(*size));
        Combinations {
            sizes,
            indices: vec![0; sizes.len()],
            left: all.min(most),
            started: false,
            random: (all > most).then(|| fastrand::Rng::with_seed(1)),
        }
    }

    fn is_exhaustive(&self) -> bool {
        self.random.is_none()
    }

    fn advance(&mut self) -> Option<&[usize]> {
        self.left = self.left.checked_sub(1)?;
        if self.started {
            for (index, size) in self.indices.iter_mut().zip(self.sizes).rev() {
                match &mut self.random {
                    Some(random) => *index = random.usize(..*size),
                    None if *index + 1 == *size => *index = 0,
                    None => {
                        *index += 1;
                        break;
                    }
                }
            }
        }
        self.started = true;
        Some(&self.indices)
    }
}
