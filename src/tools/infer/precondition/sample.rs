//! How a pair stands for some values of its variables, where they are too wide for a table.

use super::Example;
use crate::ir::{Definition, Function, Scalar};
use crate::proof::verdict::Verdict;
use crate::rung::evidence::Validity;
use crate::runtime::budget::STEPS_PER_MILLISECOND;
use crate::tools::infer::answer::Coverage;
use crate::tools::infer::formula::{Condition, Point, Points, ones};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::variables::widths_of;
use fastrand::Rng;
use indexmap::IndexSet;

const STEPS_FOR_A_POINT: u64 = 40 * STEPS_PER_MILLISECOND;

#[derive(Default)]
pub struct Sample {
    pub examples: Vec<Example>,
    vacuous: u64,
    pub is_finished: bool,
}

/// Conditions mostly turn on the edges of a type, on runs of bits, and on how one constant stands to another.
fn value(width: u32, known: &[u64], rng: &mut Rng) -> u64 {
    let (bit, other): (u32, u64) = (rng.u32(..width), rng.choice(known).copied().unwrap_or(0));
    let plain: u64 = match rng.u8(..12) {
        0 => rng.u64(..4),
        1..=3 => bit.into(),
        4 | 5 => 1 << bit,
        6 => 1 << (width - 1),
        7 | 8 => other,
        9 => 1 << (other % u64::from(width)),
        10 => other.wrapping_mul(rng.u64(2..8)),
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

fn standing(inquiry: &Inquiry, variables: &[usize], point: &Point) -> Option<Validity> {
    let mut functions = inquiry.functions();
    for function in &mut functions {
        for (at, bits) in variables.iter().zip(&point.values).rev() {
            let id = function.parameters.remove(*at).value;
            function.values[id].definition = Definition::Constant(vec![Scalar::from(*bits)]);
        }
    }
    let mut fixed = inquiry.about(&functions)?;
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
    /// Asks the ladder about so many points, or as many as there is time for.
    pub fn new(inquiry: &Inquiry, variables: &[usize], count: usize) -> Sample {
        let (widths, mut rng) = (
            widths_of(&inquiry.pair.source, variables),
            Rng::with_seed(1),
        );
        let constants = inquiry
            .pair
            .functions()
            .into_iter()
            .flat_map(Function::constants);
        let numbers: Vec<u64> = constants
            .filter_map(|(_, own)| own.int()?.try_into().ok())
            .collect();
        let mut draw = || {
            let mut known = Vec::from_iter(rng.choice(&numbers).copied());
            let (first, count) = (rng.usize(..widths.len()), widths.len());
            (0..count).for_each(|turn| {
                known.push(value(widths[(first + turn) % count], &known, &mut rng))
            });
            let mut values: Vec<u64> = known.split_off(known.len() - count);
            values.rotate_right(first);
            Point {
                values,
                widths: widths.clone(),
            }
        };
        let (points, mut sample): (IndexSet<Point>, Sample) =
            ((0..count).map(|_| draw()).collect(), Sample::default());
        for point in points.into_iter().take_while(|_| inquiry.budget.left() > 0) {
            match standing(inquiry, variables, &point) {
                Some(Validity::Vacuous) => sample.vacuous += 1,
                known => sample.examples.extend(known.map(|own| Example {
                    point,
                    is_valid: own == Validity::Valid,
                })),
            }
        }
        Sample {
            is_finished: inquiry.budget.left() > 0,
            ..sample
        }
    }

    pub fn misjudged(
        &self,
        condition: &Condition,
        standing: Validity,
    ) -> impl Iterator<Item = Example> {
        let is_wrong = |own: &&Example| {
            let ruling = condition.rule(&Points::of(
                own.point.values.len(),
                [&own.point].into_iter(),
            ));
            if own.is_valid {
                !ruling.admitted.has(0)
            } else {
                ruling.arguable.has(0)
            }
        };
        self.examples
            .iter()
            .filter(move |own| own.is_valid == (standing == Validity::Valid))
            .filter(is_wrong)
            .cloned()
    }

    pub fn coverage(&self, condition: &Condition) -> Option<Coverage> {
        let valid = self.examples.iter().filter(|own| own.is_valid).count() as u64;
        Some(Coverage {
            width: *self.examples.first()?.point.widths.iter().max()?,
            narrowed: false,
            exhaustive: false,
            cases: self.examples.len() as u64 + self.vacuous,
            vacuous: self.vacuous,
            valid,
            admitted: valid - self.misjudged(condition, Validity::Valid).count() as u64,
        })
    }
}
