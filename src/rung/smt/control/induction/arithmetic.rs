//! The arithmetic on terms that the relations and facts of loop invariants need.

use super::plan::{Fact, Quantity, RelationalInvariant};
use crate::ir::{PROVENANCE_BITS, Type};
use crate::rung::smt::bitvector::resized;
use crate::solver::terms::{Operator, Term, Terms};
use dashu_int::IBig;
use dashu_int::ops::RemEuclid;

/// `value` in two's complement, truncated to `width` bits.
pub fn signed_constant(terms: &mut Terms, width: u32, value: i128) -> Term {
    terms.constant(
        width,
        IBig::from(value).rem_euclid(IBig::ONE << width as usize),
    )
}

/// `term` truncated or extended to `width` bits.
pub fn converted(terms: &mut Terms, term: Term, width: u32, is_signed: bool) -> Term {
    if is_signed && width > terms.width(term) {
        terms.extend(Operator::SignExtend, width, term)
    } else {
        resized(terms, term, width)
    }
}

/// `0 + 1 + ... + (count - 1)` in `width` bits. It is `count * (count - 1) / 2`, computed with one
/// extra bit so that the division is exact.
pub fn triangular_number(terms: &mut Terms, count: Term, width: u32) -> Term {
    let count = resized(terms, count, width + 1);
    let one = terms.constant(width + 1, 1u8);
    let previous = terms.binary(Operator::Sub, count, one);
    let twice = terms.binary(Operator::Mul, count, previous);
    terms.extract(1, width, twice)
}

/// The condition that `term` is unchanged by truncating it to `bits` bits and extending it again.
pub fn fits(terms: &mut Terms, term: Term, bits: u32, is_signed: bool) -> Term {
    let low = resized(terms, term, bits);
    let restored = converted(terms, low, terms.width(term), is_signed);
    terms.equal(restored, term)
}

/// The number in a lane of type `ty`: the integer itself, or the address of a pointer.
pub fn numeric_part(terms: &mut Terms, ty: &Type, bits: Term) -> Term {
    ty.space()
        .map_or(bits, |space| terms.field(bits, 0, space.bits))
}

/// The lane of type `ty` that holds `number`. A pointer takes its provenance from `original`.
pub fn with_numeric_part(terms: &mut Terms, ty: &Type, original: Term, number: Term) -> Term {
    let Some(space) = ty.space() else {
        return number;
    };
    let provenance = terms.field(original, space.bits, PROVENANCE_BITS);
    terms.binary(Operator::Concat, provenance, number)
}

/// Rewrites `term`, the value of `quantity`, as an extension of as few low bits as the invariant's
/// `Fits` facts allow. The result is equal wherever those facts hold, and the simplifier can see
/// its high bits.
pub fn narrowed(
    terms: &mut Terms,
    invariant: &RelationalInvariant,
    quantity: Quantity,
    term: Term,
) -> Term {
    let fewest_bits = |signed: bool| {
        let bits = |fact: &Fact| match *fact {
            Fact::Fits(subject, bits, is_signed) if subject == quantity && is_signed == signed => {
                Some(bits)
            }
            _ => None,
        };
        invariant.facts.iter().filter_map(bits).min()
    };
    let (bits, is_signed) = match (fewest_bits(true), fewest_bits(false)) {
        (Some(signed), Some(unsigned)) => (unsigned.min(signed - 1).max(1), false),
        (Some(signed), None) => (signed, true),
        (None, unsigned) => (unsigned.unwrap_or(u32::MAX), false),
    };
    let width = terms.width(term);
    let low = resized(terms, term, bits.min(width));
    converted(terms, low, width, is_signed)
}
