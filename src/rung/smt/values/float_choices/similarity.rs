//! Finds the float operations of the target that resemble one of the source, by evaluating both on
//! a few sample inputs.
//!
//! The result only guides which of the target's choices the source tries to copy. No proof relies
//! on it.

use super::FloatChoice;
use crate::ir::Function;
use crate::rung::smt::inputs::Inputs;
use crate::solver::terms::exact::Magnitude;
use crate::solver::terms::{FloatLayout, Operator, Term, Terms, Unknown, fold};
use dashu_int::UBig;
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The number of sample inputs on which float operations are evaluated, to see which are alike.
const POINTS: usize = 6;
/// Roughly how many of the target's choices are compared in full with one choice of the source.
const MAX_COMPARED: usize = 32;

/// An operand or a result of a float operation. `layout` is its format, or `None` if it is an
/// integer.
#[derive(Clone, Copy, Debug)]
pub struct Float {
    pub bits: Term,
    pub layout: Option<FloatLayout>,
}

/// How well two values agree on the sample inputs.
pub struct Agreement {
    /// The number of sample inputs on which the two values have the same magnitude.
    pub points: usize,
    /// Whether the signs differ on most of the inputs on which the magnitudes agree.
    pub has_opposite_sign: bool,
}

/// A score for how much two float operations resemble each other. Scores are compared field by
/// field, so agreement of the results matters most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Similarity {
    results: usize,
    operands: usize,
    is_same_op: bool,
    is_same_layout: bool,
}

/// The values of terms on the sample inputs.
pub struct Samples {
    values: FxHashMap<Term, [UBig; POINTS]>,
    /// Maps a sample input and a magnitude to the indices of the target's choices whose operation
    /// has an operand or a result of that magnitude on that input. [`Samples::most_similar`] looks
    /// there, so as not to compare a choice of the source with all of them.
    by_magnitude: FxHashMap<(usize, Magnitude), Vec<usize>>,
}

impl Samples {
    /// Draws the sample inputs. Float arguments get small finite values, on which different
    /// computations tend to differ. Variables that are not arguments are zero.
    pub fn new(
        terms: &Terms,
        function: &Function,
        inputs: &Inputs,
        tgt_choices: &[FloatChoice],
    ) -> Samples {
        let mut samples = Samples {
            values: FxHashMap::default(),
            by_magnitude: FxHashMap::default(),
        };
        if tgt_choices.is_empty() {
            return samples;
        }
        let mut rng = Rng::with_seed(1);
        for (lane, ty) in inputs.lanes.iter().zip(function.input_scalars()) {
            if terms.value(lane.bits).is_some() {
                continue;
            }
            let value = |point: usize| match ty.format() {
                Some(format) => FloatLayout::from(format).encode(&(
                    rng.bool(),
                    Magnitude::Finite((rng.u32(..128) | 1).into(), rng.i64(-8..0)),
                )),
                None if ty.width() == 1 && point < 2 => point.into(),
                None => fold::truncated(rng.u32(..128).into(), ty.width()),
            };
            samples.values.insert(lane.bits, std::array::from_fn(value));
        }
        for (index, choice) in tgt_choices.iter().enumerate() {
            for key in samples.keys(terms, choice) {
                samples.by_magnitude.entry(key).or_default().push(index);
            }
        }
        samples
    }

    /// The sign and the magnitude of `float` on each sample input.
    fn evaluate(&mut self, terms: &Terms, float: Float) -> [(bool, Magnitude); POINTS] {
        let mut missing = terms.reachable(&[float.bits], |term| !self.values.contains_key(&term));
        missing.retain(|term| !self.values.contains_key(term));
        for term in missing {
            let node = &terms[term];
            let value = |point: usize| match (node.operator, node.operands.first()) {
                (Operator::Apply(Unknown::Choice(_)), _) | (_, None) => {
                    terms.value(term).cloned().unwrap_or_default()
                }
                (operator, Some(first)) => {
                    let operands: Vec<&UBig> = node
                        .operands
                        .iter()
                        .map(|operand| &self.values[operand][point])
                        .collect();
                    fold::apply(operator, node.width, terms.width(*first), &operands)
                }
            };
            self.values.insert(term, std::array::from_fn(value));
        }
        let decode = |bits: &UBig| match float.layout {
            Some(layout) => layout.decode(bits),
            // An integer gets an even significand and its width as the exponent, so that it matches
            // no float and no integer of another width.
            None => (
                false,
                Magnitude::Finite(bits << 1, terms.width(float.bits).into()),
            ),
        };
        self.values[&float.bits].each_ref().map(decode)
    }

    /// The keys of `choice` in `by_magnitude`. Constant operands say little about an operation, so
    /// they are left out unless its result is not known.
    fn keys(&mut self, terms: &Terms, choice: &FloatChoice) -> Vec<(usize, Magnitude)> {
        let is_telling =
            |operand: &&Float| choice.result.is_none() || terms.value(operand.bits).is_none();
        let mut keys = Vec::new();
        for float in choice
            .result
            .iter()
            .chain(choice.operands.iter().filter(is_telling))
        {
            let magnitudes = self.evaluate(terms, *float).map(|(_, magnitude)| magnitude);
            keys.extend(magnitudes.into_iter().enumerate());
        }
        keys
    }

    pub fn compare(&mut self, terms: &Terms, src: Float, tgt: Float) -> Agreement {
        let src_values = self.evaluate(terms, src);
        let tgt_values = self.evaluate(terms, tgt);
        let mut points = 0;
        let mut opposite_signs = 0;
        for ((src_sign, src_magnitude), (tgt_sign, tgt_magnitude)) in
            src_values.iter().zip(&tgt_values)
        {
            if src_magnitude == tgt_magnitude {
                points += 1;
                opposite_signs += usize::from(src_sign != tgt_sign);
            }
        }
        Agreement {
            points,
            has_opposite_sign: 2 * opposite_signs > points,
        }
    }

    /// The indices of the target's choices that are of the same kind as `src` and share a sample
    /// value with it, most similar first.
    pub fn most_similar(
        &mut self,
        terms: &Terms,
        src: &FloatChoice,
        tgt_choices: &[FloatChoice],
    ) -> Vec<(usize, Similarity)> {
        if tgt_choices.is_empty() {
            return Vec::new();
        }
        let keys = self.keys(terms, src);
        let mut buckets: Vec<&Vec<usize>> = keys
            .iter()
            .filter_map(|key| self.by_magnitude.get(key))
            .collect();
        buckets.sort_by_key(|bucket| bucket.len());
        let indices: BTreeSet<usize> = buckets
            .into_iter()
            .flatten()
            .copied()
            .filter(|index| tgt_choices[*index].name == src.name)
            .take(MAX_COMPARED * POINTS)
            .collect();
        let mut ranked: Vec<(usize, Similarity)> = indices
            .into_iter()
            .map(|index| (index, self.similarity(terms, src, &tgt_choices[index])))
            .collect();
        ranked.sort_by_key(|(_, similarity)| std::cmp::Reverse(*similarity));
        ranked
    }

    fn similarity(&mut self, terms: &Terms, src: &FloatChoice, tgt: &FloatChoice) -> Similarity {
        let results = match (src.result, tgt.result) {
            (Some(src), Some(tgt)) => self.compare(terms, src, tgt).points,
            _ => 0,
        };
        let best_match = |tgt_operand: &Float| {
            src.operands
                .iter()
                .map(|src_operand| self.compare(terms, *src_operand, *tgt_operand).points)
                .max()
        };
        let operands: usize = tgt.operands.iter().filter_map(best_match).sum();
        Similarity {
            results,
            operands: operands * POINTS / tgt.operands.len(),
            is_same_op: src.op == tgt.op,
            is_same_layout: src.result.map(|float| float.layout)
                == tgt.result.map(|float| float.layout),
        }
    }
}
