//! Rewrites a float choice of the target as a choice that an operation of the source can make, even
//! if the two operations differ in format or in sign.

use super::FloatChoice;
use super::similarity::{Float, Samples};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::values::floats::{DEVIATION, NAN, ZERO};
use crate::solver::terms::{FloatLayout, FloatOperator, Operator, Term, Terms, fold};

/// `bits`, with the top bit flipped where `condition` holds.
pub(super) fn negated_if(terms: &mut Terms, bits: Term, condition: Term) -> Term {
    let width = terms.width(bits);
    let sign_bit = terms.constant(width, fold::power(width - 1));
    let flipped = terms.binary(Operator::Xor, bits, sign_bit);
    terms.ite(condition, flipped, bits)
}

/// The formats of the two values, if both are floats and the formats differ.
fn differing_layouts(from: Float, to: Float) -> Option<(FloatLayout, FloatLayout)> {
    from.layout.zip(to.layout).filter(|(from, to)| from != to)
}

/// Converts `float` to a choice of NaN in the format of `like`. It keeps the sign and the leading
/// bits of the fraction, since those are all that such a choice determines.
pub fn as_nan_choice(terms: &mut Terms, float: Float, like: Float) -> Term {
    let Some((from, to)) = differing_layouts(float, like) else {
        return float.bits;
    };
    let kept_bits = from.precision.min(to.precision) - 1;
    let sign = terms.extract(from.width - 1, 1, float.bits);
    let exponent = terms.constant(to.exponent_bits(), fold::ones(to.exponent_bits()));
    let fraction = terms.extract(from.precision - 1 - kept_bits, kept_bits, float.bits);
    let padding_bits = to.precision - 1 - kept_bits;
    let padding = (padding_bits > 0).then(|| terms.constant(padding_bits, 0u8));
    [exponent, fraction]
        .into_iter()
        .chain(padding)
        .fold(sign, |high, low| terms.binary(Operator::Concat, high, low))
}

/// Converts the target's choice of NaN, `chosen`, to the format of `natural`, the NaN that the
/// source's operation propagates by default. If `chosen` is narrower and matches the leading bits
/// of the payload of `natural`, the result takes that whole payload.
fn nan_choice_like(terms: &mut Terms, chosen: Float, natural: Float) -> Term {
    let converted = as_nan_choice(terms, chosen, natural);
    let Some((from, to)) = chosen
        .layout
        .zip(natural.layout)
        .filter(|(from, to)| from.precision < to.precision)
    else {
        return converted;
    };
    let quiet_mask = terms.constant(to.width, fold::power(to.precision - 2));
    let sign = terms.extract(to.width - 1, 1, converted);
    let magnitude = terms.extract(0, to.width - 1, natural.bits);
    let propagated = terms.binary(Operator::Concat, sign, magnitude);
    let quiet_bit = terms.binary(Operator::And, converted, quiet_mask);
    let propagated = terms.binary(Operator::Or, propagated, quiet_bit);
    let [chosen_fraction, propagated_fraction] = [converted, propagated]
        .map(|bits| terms.extract(to.precision - from.precision, from.precision - 1, bits));
    let agrees = terms.equal(chosen_fraction, propagated_fraction);
    terms.ite(agrees, propagated, converted)
}

/// Converts `float` to the format of `like`. A NaN keeps its sign and the leading bits of its
/// payload.
fn converted(terms: &mut Terms, float: Float, like: Float) -> Term {
    let Some((from, to)) = differing_layouts(float, like) else {
        return float.bits;
    };
    let number = terms.convert(float.bits, from, to);
    let nan = as_nan_choice(terms, float, like);
    terms.float(FloatOperator::WithNaN, to, &[number, nan])
}

/// The target's choice `tgt`, as a term that the source's operation `src` can choose. Returns
/// `None` if the two operations are too different.
pub(super) fn copy(
    terms: &mut Terms,
    samples: &mut Samples,
    src: &FloatChoice,
    tgt: &FloatChoice,
) -> Option<Term> {
    let same_width = terms.width(tgt.term) == terms.width(src.term);
    let follows_result = [NAN, ZERO, DEVIATION].contains(&&*src.name);
    let (true, Some(src_result), Some(tgt_result)) = (follows_result, src.result, tgt.result)
    else {
        if !same_width {
            return None;
        }
        return applied_to_source_operands(terms, samples, src, tgt);
    };
    let agreement = samples.compare(terms, src_result, tgt_result);
    let choice = match &*src.name {
        DEVIATION => {
            let matches =
                same_width && src.rewrite_flags.includes(tgt.rewrite_flags) && agreement.points > 0;
            return matches.then(|| deviation(terms, terms[tgt.term].operator, src_result));
        }
        NAN => {
            let chosen = Float {
                bits: applied_to_source_operands(terms, samples, src, tgt)?,
                ..tgt_result
            };
            let natural = Float {
                bits: src.term,
                ..src_result
            };
            nan_choice_like(terms, chosen, natural)
        }
        _ => applied_to_source_operands(terms, samples, src, tgt)?,
    };
    Some(negated_if(
        terms,
        choice,
        boolean(agreement.has_opposite_sign),
    ))
}

/// The bits in which a fast-math result deviates from the exact `result`, as an uninterpreted
/// `function` of the exact result's magnitude. A source operation that uses the target's function
/// deviates in the same bits whenever its exact result has the same magnitude.
pub(super) fn deviation(terms: &mut Terms, function: Operator, result: Float) -> Term {
    let width = terms.width(result.bits);
    let magnitude = terms.extract(0, width - 1, result.bits);
    terms.make(function, width, &[magnitude])
}

/// The choice that the target's operation `tgt` would make if each of its operands were replaced by
/// the most similar operand of the source's operation `src`.
fn applied_to_source_operands(
    terms: &mut Terms,
    samples: &mut Samples,
    src: &FloatChoice,
    tgt: &FloatChoice,
) -> Option<Term> {
    let function @ Operator::Apply(_) = terms[tgt.term].operator else {
        return Some(tgt.term);
    };
    let mut operands = Vec::new();
    for (tgt_index, tgt_operand) in tgt.operands.iter().enumerate() {
        let candidates = src
            .operands
            .iter()
            .enumerate()
            .map(|(src_index, src_operand)| {
                (
                    samples.compare(terms, *src_operand, *tgt_operand),
                    src_index == tgt_index,
                    *src_operand,
                )
            });
        let (agreement, _, src_operand) =
            candidates.max_by_key(|(agreement, same_index, _)| (agreement.points, *same_index))?;
        if !terms.mentions_choice(tgt_operand.bits) {
            // This operand of the target depends on no choice, so the source's choice may use it
            // unchanged.
            operands.push(tgt_operand.bits);
        } else if agreement.points > 0 {
            let bits = converted(terms, src_operand, *tgt_operand);
            operands.push(negated_if(
                terms,
                bits,
                boolean(agreement.has_opposite_sign),
            ));
        } else {
            return None;
        }
    }
    Some(terms.make(function, terms.width(tgt.term), &operands))
}
