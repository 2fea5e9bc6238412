//! A normal form for expressions over positive real variables: a sum of products of powers. Equal
//! forms are equal functions. An operation gives `None` where it has no such form, as a division by
//! a sum has not.
//!
//! The logarithm of a constant, and so an irrational coefficient, is taken to the precision of a
//! `double`.

use super::expression::Leaf;
use dashu_int::ops::{Abs, BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use std::collections::BTreeMap;

const MAX_TERMS: usize = 256;
const MAX_EXPONENT: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Factor {
    Variable(Leaf),
    /// The logarithm of a factor that is positive.
    Log(Box<Factor>),
    Exp(Product),
    Sin(Real),
    Cos(Real),
}

/// Each factor with its exponent, which is not 0.
type Product = BTreeMap<Factor, RBig>;

/// Each product with its coefficient, which is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Real(BTreeMap<Product, RBig>);

fn add_to<K: Ord + Clone>(map: &mut BTreeMap<K, RBig>, key: &K, amount: &RBig) {
    let total = map.remove(key).unwrap_or_default() + amount;
    if !total.is_zero() {
        map.insert(key.clone(), total);
    }
}

fn through_double(number: &RBig, function: impl Fn(f64) -> f64) -> Option<RBig> {
    let argument = number.to_f64().value();
    let result = function(argument);
    (argument != 0.0 && (result.is_normal() || argument == 1.0))
        .then(|| RBig::try_from(result).ok())?
}

impl Real {
    pub fn constant(number: RBig) -> Real {
        Real::term(Product::new(), number)
    }

    pub fn variable(leaf: Leaf) -> Real {
        Real::factor(Factor::Variable(leaf))
    }

    fn factor(factor: Factor) -> Real {
        Real::term([(factor, RBig::ONE)].into(), RBig::ONE)
    }

    fn term(product: Product, coefficient: RBig) -> Real {
        Real(BTreeMap::from_iter(
            (!coefficient.is_zero()).then_some((product, coefficient)),
        ))
    }

    fn only_term(&self) -> Option<(&Product, &RBig)> {
        self.0.first_key_value().filter(|_| self.0.len() == 1)
    }

    pub fn as_constant(&self) -> Option<RBig> {
        match self.only_term() {
            Some((product, coefficient)) => product.is_empty().then(|| coefficient.clone()),
            None => self.0.is_empty().then_some(RBig::ZERO),
        }
    }

    pub fn negated(&self) -> Real {
        Real(
            self.0
                .iter()
                .map(|(product, coefficient)| (product.clone(), -coefficient))
                .collect(),
        )
    }

    pub fn plus(&self, addend: &Real) -> Real {
        let mut sum = self.clone();
        for (product, coefficient) in &addend.0 {
            add_to(&mut sum.0, product, coefficient);
        }
        sum
    }

    pub fn times(&self, multiplier: &Real) -> Option<Real> {
        let mut sum = Real::default();
        for (left, left_coefficient) in &self.0 {
            for (right, right_coefficient) in &multiplier.0 {
                let mut product = left.clone();
                right
                    .iter()
                    .for_each(|(factor, exponent)| add_to(&mut product, factor, exponent));
                add_to(
                    &mut sum.0,
                    &product,
                    &(left_coefficient * right_coefficient),
                );
            }
        }
        (sum.0.len() <= MAX_TERMS).then_some(sum)
    }

    /// The only term, if each of its factors is positive, as is its coefficient.
    fn positive_term(&self) -> Option<(&Product, &RBig)> {
        let is_positive = |factor: &Factor| matches!(factor, Factor::Variable(_) | Factor::Exp(_));
        self.only_term().filter(|(product, coefficient)| {
            **coefficient > RBig::ZERO && product.keys().all(is_positive)
        })
    }

    /// With a negative exponent it must not be 0.
    pub fn power(&self, exponent: &RBig) -> Option<Real> {
        let count = usize::try_from(exponent.numerator().unsigned_abs())
            .ok()
            .filter(|it| *it <= MAX_EXPONENT && exponent.is_int());
        let (product, coefficient) = match (count, self.only_term()) {
            (Some(count), Some((product, coefficient))) => {
                let power = (0..count).fold(RBig::ONE, |power, _| power * coefficient);
                (
                    product,
                    if *exponent < RBig::ZERO {
                        RBig::ONE / power
                    } else {
                        power
                    },
                )
            }
            (Some(count), None) if *exponent > RBig::ZERO => {
                return (0..count)
                    .try_fold(Real::constant(RBig::ONE), |power, _| power.times(self));
            }
            _ => {
                let (product, coefficient) = self.positive_term()?;
                (
                    product,
                    through_double(coefficient, |it| it.powf(exponent.to_f64().value()))?,
                )
            }
        };
        let powers = product
            .iter()
            .map(|(factor, its)| (factor.clone(), its * exponent));
        Some(Real::term(
            powers.filter(|(_, it)| !it.is_zero()).collect(),
            coefficient,
        ))
    }

    pub fn log(&self) -> Option<Real> {
        let (product, coefficient) = self.positive_term()?;
        let mut sum = Real::constant(through_double(coefficient, f64::ln)?);
        for (factor, exponent) in product {
            let logarithm = match factor {
                Factor::Exp(argument) => argument.clone(),
                _ => [(Factor::Log(factor.clone().into()), RBig::ONE)].into(),
            };
            add_to(&mut sum.0, &logarithm, exponent);
        }
        Some(sum)
    }

    pub fn exp(&self) -> Option<Real> {
        let (mut product, mut coefficient) = (Product::new(), RBig::ONE);
        for (term, multiple) in &self.0 {
            match Vec::from_iter(term)[..] {
                [] => coefficient = through_double(multiple, f64::exp)?,
                [(Factor::Log(factor), exponent)] if exponent.is_one() => {
                    add_to(&mut product, factor, multiple)
                }
                _ => add_to(&mut product, &Factor::Exp(term.clone()), multiple),
            }
        }
        Some(Real::term(product, coefficient))
    }

    pub fn sin(&self) -> Real {
        Real::factor(Factor::Sin(self.clone()))
    }

    pub fn cos(&self) -> Real {
        Real::factor(Factor::Cos(self.clone()))
    }
}

/// How far a constant that a rewrite has folded may be from its exact value.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub precision: u32,
    /// How many times it may have been rounded to that precision.
    pub roundings: usize,
}

impl Tolerance {
    fn is_near(self, exact: &RBig, folded: &RBig) -> bool {
        let bound = RBig::from_parts(
            IBig::from(self.roundings),
            UBig::ONE << self.precision as usize,
        );
        (exact - folded).abs() <= exact.clone().abs() * bound
    }

    /// A constant that the format can hold has no reason to be rounded.
    pub fn allows_constant(self, exact: &RBig, folded: &RBig) -> bool {
        let digits = exact.numerator().unsigned_abs();
        let length = digits.bit_len() - digits.trailing_zeros().unwrap_or(0);
        let is_held = exact.denominator().count_ones() == 1 && length <= self.precision as usize;
        exact == folded || !is_held && self.is_near(exact, folded)
    }

    /// Whether `new` is `old` but for the rounding of its constants.
    pub fn allows(self, old: &Real, new: &Real) -> bool {
        let is_same_power =
            |((old, exact), (new, folded)): ((&Factor, &RBig), (&Factor, &RBig))| {
                old == new
                    && (exact == folded
                        || matches!(old, Factor::Exp(_)) && self.is_near(exact, folded))
            };
        let is_same_term =
            |((old, exact), (new, folded)): ((&Product, &RBig), (&Product, &RBig))| {
                old.len() == new.len()
                    && old.iter().zip(new).all(is_same_power)
                    && self.allows_constant(exact, folded)
            };
        old.0.len() == new.0.len() && old.0.iter().zip(&new.0).all(is_same_term)
    }
}
