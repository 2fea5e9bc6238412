//! Small helpers that build and inspect bit-vector terms.

use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

pub fn boolean(holds: bool) -> Term {
    if holds { TRUE } else { FALSE }
}

/// The value of `term`, if it is a constant that fits in 64 bits.
pub fn as_u64(terms: &Terms, term: Term) -> Option<u64> {
    terms.value(term)?.try_into().ok()
}

/// The unsigned comparison `term <= limit`.
pub fn at_most(terms: &mut Terms, term: Term, limit: Term) -> Term {
    let exceeds = terms.binary(Operator::ULess, limit, term);
    terms.not(exceeds)
}

pub fn equals_constant(terms: &mut Terms, term: Term, number: u64) -> Term {
    let constant = terms.constant(terms.width(term), number);
    terms.equal(term, constant)
}

pub fn add_constant(terms: &mut Terms, term: Term, number: u64) -> Term {
    let constant = terms.constant(terms.width(term), number);
    if number == 0 {
        term
    } else {
        terms.binary(Operator::Add, term, constant)
    }
}

/// `term` truncated or zero-extended to `width` bits.
pub fn resized(terms: &mut Terms, term: Term, width: u32) -> Term {
    if width < terms.width(term) {
        terms.extract(0, width, term)
    } else {
        terms.extend(Operator::ZeroExtend, width, term)
    }
}
