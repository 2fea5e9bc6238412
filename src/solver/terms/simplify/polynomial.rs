//! Polynomials modulo `2^width`, which are the normal form of arithmetic.

use crate::solver::terms::{Term, fold};
use dashu_int::UBig;
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;

/// A term whose polynomial exceeds these limits is treated as an atom.
const MAX_MONOMIALS: usize = 24;
const MAX_DEGREE: usize = 12;

/// A product of sorted atoms, which are terms that are not expanded further.
type Monomial = SmallVec<[Term; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial {
    width: u32,
    /// The coefficient of each monomial. None is zero.
    monomials: BTreeMap<Monomial, UBig>,
}

impl Polynomial {
    fn new(width: u32, summands: impl IntoIterator<Item = (Monomial, UBig)>) -> Polynomial {
        let mut monomials: BTreeMap<Monomial, UBig> = BTreeMap::new();
        for (monomial, coefficient) in summands {
            let sum = monomials.entry(monomial).or_default();
            *sum = fold::truncated(&*sum + coefficient, width);
        }
        monomials.retain(|_, coefficient| !coefficient.is_zero());
        Polynomial { width, monomials }
    }

    pub fn constant(width: u32, bits: UBig) -> Polynomial {
        Polynomial::new(width, [(Monomial::new(), bits)])
    }

    pub fn minus_one(width: u32) -> Polynomial {
        Polynomial::constant(width, fold::ones(width))
    }

    pub fn atom(width: u32, term: Term) -> Polynomial {
        Polynomial::new(width, [(smallvec![term], UBig::ONE)])
    }

    pub fn plus(&self, rhs: &Polynomial) -> Polynomial {
        let summands = self.monomials.clone().into_iter();
        Polynomial::new(self.width, summands.chain(rhs.monomials.clone()))
    }

    pub fn minus(&self, rhs: &Polynomial) -> Polynomial {
        self.plus(&rhs.negated())
    }

    pub fn negated(&self) -> Polynomial {
        self.times(&Polynomial::minus_one(self.width))
    }

    pub fn times(&self, rhs: &Polynomial) -> Polynomial {
        let products = self.monomials.iter().flat_map(|(left, a)| {
            rhs.monomials.iter().map(move |(right, b)| {
                let mut atoms: Monomial = left.iter().chain(right).copied().collect();
                atoms.sort_unstable();
                (atoms, a * b)
            })
        });
        Polynomial::new(self.width, products)
    }

    pub fn is_small(&self) -> bool {
        self.monomials.len() <= MAX_MONOMIALS
            && self.monomials.keys().all(|atoms| atoms.len() <= MAX_DEGREE)
    }

    pub fn as_constant(&self) -> Option<UBig> {
        let is_constant = self.monomials.keys().all(Monomial::is_empty);
        is_constant.then(|| self.monomials.values().sum())
    }

    /// The atom `x`, if this is just `1 * x`.
    pub fn as_atom(&self) -> Option<Term> {
        let (atoms, coefficient) = self.monomials.first_key_value()?;
        (self.monomials.len() == 1 && atoms.len() == 1 && coefficient.is_one()).then(|| atoms[0])
    }
}
