//! The validity of a random sample of cases, for variables that are too wide for a table.

use super::Example;
use crate::ir::{Definition, Function, Scalar};
use crate::proof::verdict::Verdict;
use crate::rung::evidence::Validity;
use crate::runtime::budget::MILLISECOND;
use crate::tools::infer::answer::Coverage;
use crate::tools::infer::formula::{Condition, Point, Points, ones};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::variables::widths_of;
use fastrand::Rng;
use indexmap::IndexSet;

const STEPS_FOR_A_POINT: u64 = 40 * MILLISECOND;

#[derive(Default)]
pub struct Sample {
    pub examples: Vec<Example>,
    /// How many sampled cases were vacuous. They are not among the examples.
    vacuous: u64,
    /// Whether the budget lasted for the whole sample.
    pub is_finished: bool,
}

/// Draws a value for a variable. Conditions mostly depend on the limits of a type, on runs of bits,
/// and on how one constant relates to another, so it is often derived from a `known` value.
fn value(width: u32, known: &[u64], rng: &mut Rng) -> u64 {
    let bit = rng.u32(..width);
    let related = rng.choice(known).copied().unwrap_or(0);
    let plain: u64 = match rng.u8(..12) {
        0 => rng.u64(..4),
        1..=3 => bit.into(),
        4 | 5 => 1 << bit,
        6 => 1 << (width - 1),
        7 | 8 => related,
        9 => 1 << (related % u64::from(width)),
        10 => related.wrapping_mul(rng.u64(2..8)),
        _ => rng.u64(..) >> (64 - width + bit * u32::from(rng.bool())),
    };
    [
        plain,
        plain,
        plain,
        plain,
        plain.wrapping_sub(1),
        plain.wrapping_add(1),
        plain.wrapping_neg(),
        !plain,
    ][rng.usize(..8)]
        & ones(width)
}

/// Checks the pair with the point's values in place of the variables. `None` if it is undecided.
fn validity(inquiry: &Inquiry, variables: &[usize], point: &Point) -> Option<Validity> {
    let mut functions = inquiry.functions();
    for function in &mut functions {
        for (at, bits) in variables.iter().zip(&point.values).rev() {
            let id = function.parameters.remove(*at).value;
            function.values[id].definition = Definition::Constant(vec![Scalar::from(*bits)]);
        }
    }
    let mut fixed = inquiry.variant(&functions)?;
    fixed.budget = inquiry.budget.slice(STEPS_FOR_A_POINT);
    let report = fixed.check();
    match report.verdict {
        Verdict::Proved => Some(if report.vacuous {
            Validity::Vacuous
        } else {
            Validity::Valid
        }),
        Verdict::Refuted => Some(Validity::Invalid),
        _ => None,
    }
}

impl Sample {
    /// Checks up to `count` points, for as long as the budget lasts.
    pub fn new(inquiry: &Inquiry, variables: &[usize], count: usize) -> Sample {
        let widths = widths_of(&inquiry.pair.source, variables);
        let mut rng = Rng::with_seed(1);
        let constants = inquiry
            .pair
            .functions()
            .into_iter()
            .flat_map(Function::constants);
        let numbers: Vec<u64> = constants
            .filter_map(|(_, scalar)| scalar.int()?.try_into().ok())
            .collect();
        let mut draw = || {
            let mut known = Vec::from_iter(rng.choice(&numbers).copied());
            let first = rng.usize(..widths.len());
            let count = widths.len();
            for turn in 0..count {
                known.push(value(widths[(first + turn) % count], &known, &mut rng));
            }
            let mut values: Vec<u64> = known.split_off(known.len() - count);
            values.rotate_right(first);
            Point {
                values,
                widths: widths.clone(),
            }
        };
        let points: IndexSet<Point> = (0..count).map(|_| draw()).collect();
        let mut sample = Sample::default();
        for point in points.into_iter().take_while(|_| inquiry.budget.left() > 0) {
            match validity(inquiry, variables, &point) {
                Some(Validity::Vacuous) => sample.vacuous += 1,
                Some(known) => sample.examples.push(Example {
                    point,
                    is_valid: known == Validity::Valid,
                }),
                None => {}
            }
        }
        Sample {
            is_finished: inquiry.budget.left() > 0,
            ..sample
        }
    }

    /// The examples of this validity that the condition gets wrong.
    pub fn misclassified(
        &self,
        condition: &Condition,
        validity: Validity,
    ) -> impl Iterator<Item = Example> {
        let is_wrong = |example: &&Example| {
            let evaluation = condition.evaluate(&Points::of(
                example.point.values.len(),
                [&example.point].into_iter(),
            ));
            if example.is_valid {
                !evaluation.admitted.has(0)
            } else {
                evaluation.possibly_true.has(0)
            }
        };
        self.examples
            .iter()
            .filter(move |example| example.is_valid == (validity == Validity::Valid))
            .filter(is_wrong)
            .cloned()
    }

    pub fn coverage(&self, condition: &Condition) -> Option<Coverage> {
        let valid = self
            .examples
            .iter()
            .filter(|example| example.is_valid)
            .count() as u64;
        Some(Coverage {
            width: *self.examples.first()?.point.widths.iter().max()?,
            narrowed: false,
            exhaustive: false,
            cases: self.examples.len() as u64 + self.vacuous,
            vacuous: self.vacuous,
            valid,
            admitted: valid - self.misclassified(condition, Validity::Valid).count() as u64,
        })
    }
}
