//! The validity of a random sample of cases, for variables that are too wide for a table.

use super::{Example, float_values};
use crate::ir::{Definition, Function, Scalar};
use crate::proof::verdict::Verdict;
use crate::rung::evidence::Validity;
use crate::runtime::budget::MILLISECOND;
use crate::tools::infer::answer::Coverage;
use crate::tools::infer::formula::{Condition, Float, Point, Points, Vocabulary, ones};
use crate::tools::infer::inquiry::Inquiry;
use fastrand::Rng;
use indexmap::IndexSet;

const STEPS_FOR_A_POINT: u64 = 40 * MILLISECOND;
/// For 1 to 4 floats, how many principal values of each are tried in every combination.
const PRINCIPAL_VALUES: [usize; 4] = [16, 16, 8, 4];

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
            let bits = match function.values[id].ty.format() {
                Some(format) => Float {
                    format,
                    packed: *bits,
                }
                .bits(),
                None => u128::from(*bits),
            };
            function.values[id].definition = Definition::Constant(vec![Scalar::Int(bits.into())]);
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

/// Sets the floats of the first points to each combination of their principal values, since a
/// condition often singles out one combination of classes.
fn combine_classes(points: &mut Vec<Point>, vocabulary: &Vocabulary) {
    let floats = (0..vocabulary.widths.len()).filter_map(|at| Some((at, vocabulary.format(at)?)));
    let floats = Vec::from_iter(floats.map(|(at, format)| (at, float_values::principal(format))));
    let Some(each) = floats.len().checked_sub(1).map(|at| PRINCIPAL_VALUES[at]) else {
        return;
    };
    let count = each.pow(floats.len() as u32);
    let mut combinations = Vec::from_iter(points.iter().cycle().take(count).cloned());
    for (mut number, point) in combinations.iter_mut().enumerate() {
        for (at, values) in &floats {
            point.values[*at] = values[number % each].packed;
            number /= each;
        }
    }
    // The first examples, and those that a short budget reaches, must be of all kinds.
    Rng::with_seed(1).shuffle(&mut combinations);
    points.splice(..0, combinations);
}

impl Sample {
    /// Checks up to `count` points, for as long as the budget lasts.
    pub fn new(
        inquiry: &Inquiry,
        variables: &[usize],
        vocabulary: &Vocabulary,
        count: usize,
    ) -> Sample {
        let widths = &vocabulary.widths;
        let mut rng = Rng::with_seed(1);
        let constants = inquiry
            .pair
            .functions()
            .into_iter()
            .flat_map(Function::constants);
        let numbers: Vec<u64> = constants
            .filter(|(ty, _)| ty.format().is_none())
            .filter_map(|(_, scalar)| scalar.int()?.try_into().ok())
            .collect();
        let mut draw = || {
            let mut known = Vec::from_iter(rng.choice(&numbers).copied());
            let first = rng.usize(..widths.len());
            let count = widths.len();
            let mut values = vec![0; count];
            let mut floats: Vec<Float> = Vec::new();
            for at in (first..first + count).map(|turn| turn % count) {
                if let Some(format) = vocabulary.format(at) {
                    let mut related = floats.clone();
                    related.retain(|it| it.format == format);
                    related.extend(rng.choice(Vec::from_iter(vocabulary.float_constants(format))));
                    let float = float_values::draw(format, &related, &mut rng);
                    values[at] = float.packed;
                    floats.push(float);
                } else {
                    values[at] = value(widths[at], &known, &mut rng);
                    known.push(values[at]);
                }
            }
            Point {
                values,
                widths: widths.clone(),
            }
        };
        let mut points = Vec::from_iter((0..count).map(|_| draw()));
        combine_classes(&mut points, vocabulary);
        let points = IndexSet::<Point>::from_iter(points);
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
            float: None,
            narrowed: false,
            exhaustive: false,
            cases: self.examples.len() as u64 + self.vacuous,
            vacuous: self.vacuous,
            valid,
            admitted: valid - self.misclassified(condition, Validity::Valid).count() as u64,
        })
    }
}
