//! The terms for the choices that an operation makes: NaN bits, signs of zero, roundings.
//!
//! Such a choice is fixed for each value of the operands. If they read no undef it is a variable. Otherwise the
//! target's is an unknown function of them, and the source's is one of a few functions that are likely to match it.
//! The source may choose any function, so that keeps proofs and not counterexamples.

use super::encodings::{Liberty, Operation};
use super::floats::{DEPARTURE, NAN, ZERO};
use super::likeness::{Float, Samples};
use super::values::{Choices, Origin, Reads};
use crate::ir::Flags;
use crate::rung::smt::terms::{FALSE, FloatOperator, Operator, TRUE, Term, Terms, Unknown, fold};

/// The most choices of the target that one of the source may be a copy of.
const MOST_COUNTERPARTS: usize = 3;

/// Which way to err where the terms cannot be exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    /// The source gets no behaviour that it lacks, and the target loses none.
    Proof,
    /// The other way round, as far as that is possible.
    Counterexample,
}

/// A choice that the target made.
#[derive(Clone, Debug)]
pub struct Made {
    pub name: Box<str>,
    licences: Flags,
    pub operands: Vec<Float>,
    pub result: Option<Float>,
    /// A variable, or the application of an unknown function.
    choice: Term,
}

pub struct Liberties<'a> {
    pub aim: Aim,
    pub made: Vec<Made>,
    /// For a source, the target's choices, and what tells which of them are like its own.
    pub model: Option<(&'a [Made], Samples)>,
    /// Whether a counterexample may be a false one.
    pub is_approximate: bool,
}

/// The operation that is making a choice.
pub struct Asker<'a> {
    pub operation: &'a Operation,
    pub operands: &'a [Term],
    pub varies: bool,
    /// The reads of its operands, to which it may add.
    pub reads: &'a mut Reads,
}

fn signed(terms: &mut Terms, bits: Term, flips: Term) -> Term {
    let width: u32 = terms.width(bits);
    let mask: Term = terms.constant(width, fold::power(width - 1));
    let flipped: Term = terms.binary(Operator::Xor, bits, mask);
    terms.ite(flips, flipped, bits)
}

/// The sign and the leading bits of the fraction, in their places in another layout: all that a wish for a NaN says.
pub fn as_wish(terms: &mut Terms, float: Float, like: Float) -> Term {
    let (Some(from), Some(to)) = (float.layout, like.layout.filter(|_| like.layout != float.layout)) else {
        return float.bits;
    };
    let (sign, kept): (Term, u32) =
        (terms.extract(from.width - 1, 1, float.bits), from.precision.min(to.precision) - 1);
    let (exponent, digits) = (
        terms.constant(to.exponent_bits(), fold::ones(to.exponent_bits())),
        terms.extract(from.precision - 1 - kept, kept, float.bits),
    );
    let padding: Option<Term> = (kept < to.precision - 1).then(|| terms.constant(to.precision - 1 - kept, 0u8));
    [exponent, digits].into_iter().chain(padding).fold(sign, |high, low| terms.binary(Operator::Concat, high, low))
}

/// The same number in the layout of `like`, and for a NaN the same payload.
fn converted(terms: &mut Terms, float: Float, like: Float) -> Term {
    let (Some(from), Some(to)) = (float.layout, like.layout.filter(|_| like.layout != float.layout)) else {
        return float.bits;
    };
    let (number, nan) = (terms.convert(float.bits, from, to), as_wish(terms, float, like));
    terms.float(FloatOperator::WithNaN, to, &[number, nan])
}

impl Liberties<'_> {
    pub fn choose(
        &mut self,
        terms: &mut Terms,
        choices: &mut Choices<'_>,
        asker: &mut Asker<'_>,
        liberty: Liberty<'_>,
    ) -> Term {
        let (width, departs): (u32, bool) = (terms.width(liberty.natural), liberty.name == DEPARTURE);
        let float = |(at, bits): (usize, &Term)| Float { bits: *bits, layout: asker.operation.layout_at(at) };
        let mut own = Made {
            name: liberty.name.into(),
            licences: asker.operation.flags.licences(),
            operands: asker.operands.iter().enumerate().map(float).collect(),
            result: liberty.result.map(|bits| Float { bits, layout: asker.operation.result_layout }),
            choice: liberty.natural,
        };
        let is_source: bool = self.model.is_some();
        self.is_approximate |= if self.aim == Aim::Proof { asker.varies || departs } else { departs && is_source };
        match (self.aim, is_source) {
            (Aim::Counterexample, _) if departs => liberty.natural,
            (Aim::Counterexample, true) if asker.varies => {
                choices.another_read(terms, Origin::Liberty(width), asker.reads)
            }
            (_, true) => self.of_source(terms, choices, &own, asker.varies),
            (_, false) => {
                let function = Operator::Apply(Unknown::Choice(self.made.len() as u32));
                own.choice = match own.result {
                    Some(result) if departs => departure(terms, function, result),
                    _ if asker.varies => terms.make(function, width, asker.operands),
                    _ => choices.fresh(terms, Origin::Liberty(width), true),
                };
                self.made.push(own);
                self.made[self.made.len() - 1].choice
            }
        }
    }

    /// `own` has the natural choice.
    fn of_source(&mut self, terms: &mut Terms, choices: &mut Choices<'_>, own: &Made, varies: bool) -> Term {
        let (width, mut options): (u32, Vec<Term>) = (terms.width(own.choice), self.copies(terms, own));
        if &*own.name == DEPARTURE {
            return one_of(terms, choices, options, own.choice);
        }
        if !varies {
            return choices.guessed(terms, Origin::Liberty(width), options.first().copied().unwrap_or(own.choice));
        }
        // Where the target has dropped the operation, its zero is most likely an operand's.
        let operands =
            own.operands.iter().filter(|float| &*own.name == ZERO && terms.value(float.bits).is_none()).take(1);
        let signs: Vec<Term> = operands.map(|float| float.bits).collect();
        options.push(own.choice);
        options.extend(signs.into_iter().map(|bits| terms.extract(terms.width(bits) - 1, 1, bits)));
        let zero: Term = terms.constant(width, 0u8);
        let (constant, flips) =
            (choices.guessed(terms, Origin::Liberty(width), zero), choices.guessed(terms, Origin::Liberty(1), FALSE));
        let chosen: Term = one_of(terms, choices, options, constant);
        signed(terms, chosen, flips)
    }

    /// The target's likeliest choices, each as a function of the operands or the result of `own`.
    fn copies(&mut self, terms: &mut Terms, own: &Made) -> Vec<Term> {
        let Some((made, samples)) = &mut self.model else { return Vec::new() };
        let mut copies: Vec<Term> = Vec::new();
        for other in samples.likest(terms, own, made) {
            let is_alike: bool = terms.width(other.choice) == terms.width(own.choice) || &*own.name == NAN;
            let copy: Option<Term> = match (terms[other.choice].operator, own.result.zip(other.result)) {
                _ if !is_alike => None,
                (function, Some((result, _))) if &*own.name == DEPARTURE => {
                    own.licences.includes(other.licences).then(|| departure(terms, function, result))
                }
                (_, results) => applied_to_own(terms, samples, own, other).map(|choice| {
                    let Some((result, its_result)) = results.filter(|_| [NAN, ZERO].contains(&&*own.name)) else {
                        return choice;
                    };
                    let choice: Term = if &*own.name == NAN {
                        as_wish(terms, Float { bits: choice, ..its_result }, result)
                    } else {
                        choice
                    };
                    let flips: bool = samples.compare(terms, result, its_result).is_opposed;
                    signed(terms, choice, if flips { TRUE } else { FALSE })
                }),
            };
            copies.extend(copy);
            if copies.len() == MOST_COUNTERPARTS {
                break;
            }
        }
        copies
    }
}

/// A source that mirrors this has the same size of result, and so has matched the operation.
fn departure(terms: &mut Terms, function: Operator, result: Float) -> Term {
    let width: u32 = terms.width(result.bits);
    let size: Term = terms.extract(0, width - 1, result.bits);
    terms.make(function, width, &[size])
}

/// The choice that `other` would make if its operands were those of `own` that are most like them.
fn applied_to_own(terms: &mut Terms, samples: &mut Samples, own: &Made, other: &Made) -> Option<Term> {
    let function @ Operator::Apply(_) = terms[other.choice].operator else { return Some(other.choice) };
    let mut operands: Vec<Term> = Vec::new();
    for (at, wanted) in other.operands.iter().enumerate() {
        let candidates = own
            .operands
            .iter()
            .enumerate()
            .map(|(place, float)| (samples.compare(terms, *float, *wanted), place == at, *float));
        operands.push(match candidates.max_by_key(|(likeness, same_place, _)| (likeness.points, *same_place))? {
            // What involves no choice is fixed, and any function may mention it.
            _ if !terms.mentions_choice(wanted.bits) => wanted.bits,
            (likeness, _, float) if likeness.points > 0 => {
                let bits: Term = converted(terms, float, *wanted);
                signed(terms, bits, if likeness.is_opposed { TRUE } else { FALSE })
            }
            _ => return None,
        });
    }
    Some(terms.make(function, terms.width(other.choice), &operands))
}

/// A fixed choice among `options` and `last`. The first is tried first.
fn one_of(terms: &mut Terms, choices: &mut Choices<'_>, options: Vec<Term>, last: Term) -> Term {
    options.into_iter().rev().fold(last, |others, option| {
        let takes_it: Term = choices.guessed(terms, Origin::Selector, TRUE);
        terms.ite(takes_it, option, others)
    })
}
