//! The terms for the choices that an operation makes: NaN bits, signs of zero, roundings.
//!
//! Such a choice is fixed for each value of the operands. If they read no undef it is a variable. Otherwise the
//! target's is an unknown function of them, and the source's is one of a few functions that are likely to match it.
//! The source may choose any function, so that keeps proofs and not counterexamples.

use super::encodings::{Liberty, Operation};
use super::floats::{DEVIATION, NAN, ZERO};
use super::likeness::{Fitness, Float, Samples};
use super::values::{Choice, Choices, Origin, Reads};
use crate::ir::{Flags, Op};
use crate::solver::terms::{FALSE, FloatOperator, Operator, TRUE, Term, Terms, Unknown, fold};
use rustc_hash::{FxHashMap, FxHashSet};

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
pub struct Decision {
    pub name: Box<str>,
    pub op: Op,
    rewrite_flags: Flags,
    pub operands: Vec<Float>,
    pub result: Option<Float>,
    /// A variable, or the application of an unknown function.
    choice: Term,
    /// The summaries that it is made in. A choice of the source that is made less often cannot copy it.
    within: Vec<usize>,
}

/// A choice of the target, by its place among them, as a term for one of the source.
struct Replica {
    term: Term,
    of: usize,
    fitness: Fitness,
}

/// The same, by the variable that says whether the source takes it.
pub struct Claim {
    selector: Term,
    /// Claims for the same choice of the source have the same number.
    by: usize,
    of: usize,
    fitness: Fitness,
}

pub struct Liberties<'a> {
    pub aim: Aim,
    pub made: Vec<Decision>,
    /// For a source, the target's choices, and what tells which of them are like its own.
    pub to_copy: Option<(&'a [Decision], Samples)>,
    /// Whether a counterexample may be a false one.
    pub is_approximate: bool,
    pub claims: Vec<Claim>,
}

/// The operation that is making a choice.
pub struct Occasion<'a> {
    pub operation: &'a Operation,
    pub operands: &'a [Term],
    pub varies: bool,
    /// The reads of its operands, to which it may add.
    pub reads: &'a mut Reads,
}

fn signed(terms: &mut Terms, bits: Term, flips: Term) -> Term {
    let width = terms.width(bits);
    let mask = terms.constant(width, fold::power(width - 1));
    let flipped = terms.binary(Operator::Xor, bits, mask);
    terms.ite(flips, flipped, bits)
}

/// The sign and the leading bits of the fraction, in their places in another layout: all that a wish for a NaN says.
pub fn as_nan_choice(terms: &mut Terms, float: Float, like: Float) -> Term {
    let (Some(from), Some(to)) = (
        float.layout,
        like.layout.filter(|_| like.layout != float.layout),
    ) else {
        return float.bits;
    };
    let (sign, kept): (Term, u32) = (
        terms.extract(from.width - 1, 1, float.bits),
        from.precision.min(to.precision) - 1,
    );
    let (exponent, digits) = (
        terms.constant(to.exponent_bits(), fold::ones(to.exponent_bits())),
        terms.extract(from.precision - 1 - kept, kept, float.bits),
    );
    let padding = (kept < to.precision - 1).then(|| terms.constant(to.precision - 1 - kept, 0u8));
    [exponent, digits]
        .into_iter()
        .chain(padding)
        .fold(sign, |high, low| terms.binary(Operator::Concat, high, low))
}

/// A wish in the layout of `natural`. One that is narrower than it, and agrees with it as far as it goes, asks for it.
fn nan_like(terms: &mut Terms, wish: Float, natural: Float) -> Term {
    let moved = as_nan_choice(terms, wish, natural);
    let Some((from, to)) = wish
        .layout
        .zip(natural.layout)
        .filter(|(from, to)| from.precision < to.precision)
    else {
        return moved;
    };
    let quiet_bit = terms.constant(to.width, fold::power(to.precision - 2));
    let (sign, size) = (
        terms.extract(to.width - 1, 1, moved),
        terms.extract(0, to.width - 1, natural.bits),
    );
    let (whole, quiet) = (
        terms.binary(Operator::Concat, sign, size),
        terms.binary(Operator::And, moved, quiet_bit),
    );
    let whole = terms.binary(Operator::Or, whole, quiet);
    let [own, other] = [moved, whole]
        .map(|bits| terms.extract(to.precision - from.precision, from.precision - 1, bits));
    let agrees = terms.equal(own, other);
    terms.ite(agrees, whole, moved)
}

/// The same number in the layout of `like`, and for a NaN the same payload.
fn converted(terms: &mut Terms, float: Float, like: Float) -> Term {
    let (Some(from), Some(to)) = (
        float.layout,
        like.layout.filter(|_| like.layout != float.layout),
    ) else {
        return float.bits;
    };
    let (number, nan) = (
        terms.convert(float.bits, from, to),
        as_nan_choice(terms, float, like),
    );
    terms.float(FloatOperator::WithNaN, to, &[number, nan])
}

impl Liberties<'_> {
    pub fn choose(
        &mut self,
        terms: &mut Terms,
        choices: &mut Choices<'_>,
        occasion: &mut Occasion<'_>,
        liberty: Liberty<'_>,
    ) -> Term {
        let (width, deviates) = (terms.width(liberty.natural), liberty.name == DEVIATION);
        let float = |(at, bits): (usize, &Term)| Float {
            bits: *bits,
            layout: occasion.operation.layout_at(at),
        };
        let mut own = Decision {
            name: liberty.name.into(),
            op: occasion.operation.op,
            rewrite_flags: occasion.operation.flags.rewrite_flags(),
            operands: occasion.operands.iter().enumerate().map(float).collect(),
            result: liberty.result.map(|bits| Float {
                bits,
                layout: occasion.operation.result_layout,
            }),
            choice: liberty.natural,
            within: choices.within.clone(),
        };
        let is_source = self.to_copy.is_some();
        self.is_approximate |= if self.aim == Aim::Proof {
            occasion.varies || deviates
        } else {
            deviates && is_source
        };
        match (self.aim, is_source) {
            (Aim::Counterexample, _) if deviates => liberty.natural,
            (Aim::Counterexample, true) if occasion.varies => {
                choices.another_read(terms, Origin::Liberty(width), occasion.reads)
            }
            (_, true) => self.of_source(terms, choices, &own, occasion.varies),
            (_, false) => {
                let function = Operator::Apply(Unknown::Choice(self.made.len() as u32));
                own.choice = match own.result {
                    Some(result) if deviates => deviation(terms, function, result),
                    _ if occasion.varies && self.aim == Aim::Proof => {
                        terms.make(function, width, occasion.operands)
                    }
                    _ => choices.fresh(terms, Origin::Liberty(width), true),
                };
                self.made.push(own);
                self.made[self.made.len() - 1].choice
            }
        }
    }

    /// `own` has the natural choice.
    fn of_source(
        &mut self,
        terms: &mut Terms,
        choices: &mut Choices<'_>,
        own: &Decision,
        varies: bool,
    ) -> Term {
        let (width, copies) = (terms.width(own.choice), self.copies(terms, own));
        let deviates = &*own.name == DEVIATION;
        if !varies && !deviates {
            return choices.guessed(
                terms,
                Origin::Liberty(width),
                copies.first().map_or(own.choice, |copy| copy.term),
            );
        }
        let mut chosen = own.choice;
        let mut or_else = |terms: &mut Terms, chosen: &mut Term, other: Term| {
            let takes_other = choices.guessed(terms, Origin::Selector, FALSE);
            *chosen = terms.ite(takes_other, other, *chosen);
            takes_other
        };
        // Where the target has dropped the operation, its zero is most likely an operand's.
        if let Some(operand) = own
            .operands
            .iter()
            .find(|float| &*own.name == ZERO && terms.value(float.bits).is_none())
        {
            let sign = terms.extract(terms.width(operand.bits) - 1, 1, operand.bits);
            or_else(terms, &mut chosen, sign);
        }
        let by = self.claims.len();
        for Replica { term, of, fitness } in copies.into_iter().rev() {
            self.claims.push(Claim {
                selector: or_else(terms, &mut chosen, term),
                by,
                of,
                fitness,
            });
        }
        if deviates {
            return chosen;
        }
        let zero = terms.constant(width, 0u8);
        let (constant, is_constant) = (
            choices.guessed(terms, Origin::Liberty(width), zero),
            choices.guessed(terms, Origin::Selector, FALSE),
        );
        let (chosen, flips) = (
            terms.ite(is_constant, constant, chosen),
            choices.guessed(terms, Origin::Selector, FALSE),
        );
        signed(terms, chosen, flips)
    }

    /// The target's likeliest choices, each as a function of the operands or the result of `own`.
    fn copies(&mut self, terms: &mut Terms, own: &Decision) -> Vec<Replica> {
        let Some((made, samples)) = &mut self.to_copy else {
            return Vec::new();
        };
        let likest = samples.likest(terms, own, made).into_iter();
        likest
            .filter(|(of, _)| own.within.starts_with(&made[*of].within))
            .filter_map(|(of, fitness)| {
                Some(Replica {
                    term: copy(terms, samples, own, &made[of])?,
                    of,
                    fitness,
                })
            })
            .take(MOST_COUNTERPARTS)
            .collect()
    }

    /// A choice that is copied twice along a chain is mostly spoilt, so at first only its fittest copies are taken.
    pub fn favour_fittest(&self, choices: &mut [Choice]) {
        let mut claims: Vec<&Claim> = self.claims.iter().collect();
        claims.sort_by_key(|claim| std::cmp::Reverse(claim.fitness));
        let (mut best, mut served): (FxHashMap<usize, Fitness>, FxHashSet<usize>) =
            Default::default();
        let mut is_favoured = |claim: &Claim| {
            !served.contains(&claim.by)
                && *best.entry(claim.of).or_insert(claim.fitness) == claim.fitness
                && served.insert(claim.by)
        };
        let favoured: FxHashSet<Term> = claims
            .into_iter()
            .filter(|claim| is_favoured(claim))
            .map(|claim| claim.selector)
            .collect();
        choices
            .iter_mut()
            .filter(|choice| favoured.contains(&choice.variable))
            .for_each(|choice| choice.guess = Some(TRUE));
    }
}

/// The choice of `other`, as one that `own` can make.
fn copy(
    terms: &mut Terms,
    samples: &mut Samples,
    own: &Decision,
    other: &Decision,
) -> Option<Term> {
    let is_as_wide = terms.width(other.choice) == terms.width(own.choice);
    let Some((result, its_result)) = own
        .result
        .zip(other.result)
        .filter(|_| [NAN, ZERO, DEVIATION].contains(&&*own.name))
    else {
        return is_as_wide.then(|| applied_to_own(terms, samples, own, other))?;
    };
    let likeness = samples.compare(terms, result, its_result);
    let choice = match &*own.name {
        DEVIATION => {
            let matches = is_as_wide
                && own.rewrite_flags.includes(other.rewrite_flags)
                && likeness.points > 0;
            return matches.then(|| deviation(terms, terms[other.choice].operator, result));
        }
        NAN => {
            let wish = Float {
                bits: applied_to_own(terms, samples, own, other)?,
                ..its_result
            };
            nan_like(
                terms,
                wish,
                Float {
                    bits: own.choice,
                    ..result
                },
            )
        }
        _ => applied_to_own(terms, samples, own, other)?,
    };
    Some(signed(
        terms,
        choice,
        if likeness.is_opposed { TRUE } else { FALSE },
    ))
}

/// A source that mirrors this has the same size of result, and so has matched the operation.
fn deviation(terms: &mut Terms, function: Operator, result: Float) -> Term {
    let width = terms.width(result.bits);
    let size = terms.extract(0, width - 1, result.bits);
    terms.make(function, width, &[size])
}

/// The choice that `other` would make if its operands were those of `own` that are most like them.
fn applied_to_own(
    terms: &mut Terms,
    samples: &mut Samples,
    own: &Decision,
    other: &Decision,
) -> Option<Term> {
    let function @ Operator::Apply(_) = terms[other.choice].operator else {
        return Some(other.choice);
    };
    let mut operands = Vec::new();
    for (at, wanted) in other.operands.iter().enumerate() {
        let candidates =
            own.operands.iter().enumerate().map(|(place, float)| {
                (samples.compare(terms, *float, *wanted), place == at, *float)
            });
        operands.push(
            match candidates
                .max_by_key(|(likeness, same_place, _)| (likeness.points, *same_place))?
            {
                // What involves no choice is fixed, and any function may mention it.
                _ if !terms.mentions_choice(wanted.bits) => wanted.bits,
                (likeness, _, float) if likeness.points > 0 => {
                    let bits = converted(terms, float, *wanted);
                    signed(terms, bits, if likeness.is_opposed { TRUE } else { FALSE })
                }
                _ => return None,
            },
        );
    }
    Some(terms.make(function, terms.width(other.choice), &operands))
}
