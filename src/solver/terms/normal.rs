//! Normal forms, used as keys: two terms with the same polynomial, truth table or difference become one term.
//!
//! A term keeps the shape in which it was first written, so a normal form never makes a query larger.

use super::{Node, Operator, Term, Terms, fold};
use dashu_int::UBig;
use dashu_int::ops::{BitTest, PowerOfTwo};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::{collections::BTreeMap, rc::Rc};

const MOST_MONOMIALS: usize = 24;
const HIGHEST_DEGREE: usize = 12;
/// The column of each of up to six atoms in a truth table of 64 rows.
const ATOM_COLUMNS: [u64; 6] = [
    0xAAAAAAAAAAAAAAAA,
    0xCCCCCCCCCCCCCCCC,
    0xF0F0F0F0F0F0F0F0,
    0xFF00FF00FF00FF00,
    0xFFFF0000FFFF0000,
    0xFFFFFFFF00000000,
];

type Monomial = SmallVec<[Term; 4]>;

/// A sum of products of atoms, modulo two to the width. No coefficient is zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Polynomial {
    width: u32,
    monomials: BTreeMap<Monomial, UBig>,
}

/// A bitwise function of sorted atoms, on each of which it depends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Table {
    atoms: SmallVec<[Term; 6]>,
    rows: u64,
}

#[derive(Default)]
pub struct Forms {
    polynomials: FxHashMap<Term, Rc<Polynomial>>,
    by_polynomial: FxHashMap<Rc<Polynomial>, Term>,
    tables: FxHashMap<Term, Table>,
    by_table: FxHashMap<Table, Term>,
    /// Equalities, by the difference of their sides.
    by_difference: FxHashMap<Polynomial, Term>,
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

    fn constant(width: u32, bits: UBig) -> Polynomial {
        Polynomial::new(width, [(Monomial::new(), bits)])
    }

    fn plus(&self, other: &Polynomial) -> Polynomial {
        Polynomial::new(
            self.width,
            self.monomials
                .clone()
                .into_iter()
                .chain(other.monomials.clone()),
        )
    }

    fn negated(&self) -> Polynomial {
        self.times(&Polynomial::constant(self.width, fold::ones(self.width)))
    }

    fn times(&self, other: &Polynomial) -> Polynomial {
        let product = |(left, a): (&Monomial, &UBig), (right, b): (&Monomial, &UBig)| {
            let mut atoms: Monomial = left.iter().chain(right).copied().collect();
            atoms.sort_unstable();
            (atoms, a * b)
        };
        let products = self.monomials.iter().flat_map(|left| {
            other
                .monomials
                .iter()
                .map(move |right| product(left, right))
        });
        Polynomial::new(self.width, products)
    }

    fn is_small(&self) -> bool {
        self.monomials.len() <= MOST_MONOMIALS
            && self
                .monomials
                .keys()
                .all(|atoms| atoms.len() <= HIGHEST_DEGREE)
    }

    fn as_constant(&self) -> Option<UBig> {
        self.monomials
            .keys()
            .all(Monomial::is_empty)
            .then(|| self.monomials.values().sum())
    }

    fn as_atom(&self) -> Option<Term> {
        let (atoms, coefficient) = self.monomials.first_key_value()?;
        (self.monomials.len() == 1 && atoms.len() == 1 && coefficient.is_one()).then(|| atoms[0])
    }
}

impl Table {
    /// The rows of this function when its atoms have these columns.
    fn over(&self, column: impl Fn(Term) -> u64) -> u64 {
        fn expand(rows: u64, columns: &[u64]) -> u64 {
            let Some((last, rest)) = columns.split_last() else {
                return (rows & 1).wrapping_neg();
            };
            expand(rows >> (1 << rest.len()), rest) & last | expand(rows, rest) & !last
        }
        expand(
            self.rows,
            &self
                .atoms
                .iter()
                .map(|atom| column(*atom))
                .collect::<SmallVec<[u64; 6]>>(),
        )
    }

    fn over_atoms(&self, atoms: &[Term]) -> u64 {
        self.over(|atom| atoms.binary_search(&atom).map_or(0, |at| ATOM_COLUMNS[at]))
    }

    fn without_idle_atoms(self) -> Table {
        let matters = |at: &usize| (self.rows ^ self.rows >> (1 << at)) & !ATOM_COLUMNS[*at] != 0;
        let atoms: SmallVec<[Term; 6]> = (0..self.atoms.len())
            .filter(matters)
            .map(|at| self.atoms[at])
            .collect();
        if atoms.len() == self.atoms.len() {
            self
        } else {
            Table {
                rows: self.over_atoms(&atoms),
                atoms,
            }
        }
    }
}

impl Terms {
    /// The term that stands for `node` and for all that share a normal form with it.
    pub(super) fn normalised(&mut self, node: Node) -> Term {
        if node.operator == Operator::Equal {
            return self.equality(node);
        }
        let polynomial = self.polynomial_of_node(&node).filter(Polynomial::is_small);
        let table = self.table_of_node(&node);
        let by_table = table
            .as_ref()
            .and_then(|table| match (&table.atoms[..], table.rows) {
                ([], rows) => Some(self.constant(node.width, fold::ones(node.width) * (rows & 1))),
                ([atom], rows) if rows == ATOM_COLUMNS[0] => Some(*atom),
                _ => self.forms.by_table.get(table).copied(),
            });
        let found = by_table.or_else(|| {
            let polynomial = polynomial.as_ref()?;
            let constant = polynomial
                .as_constant()
                .map(|bits| self.constant(node.width, bits));
            constant
                .or(polynomial.as_atom())
                .or_else(|| self.forms.by_polynomial.get(polynomial).copied())
        });
        let term = found.unwrap_or_else(|| self.intern(node));
        if let Some(polynomial) = polynomial.filter(|_| found.is_none()).map(Rc::new) {
            self.forms.by_polynomial.insert(polynomial.clone(), term);
            self.forms.polynomials.insert(term, polynomial);
        }
        if let Some(table) = table.filter(|_| found.is_none()) {
            self.forms.by_table.insert(table.clone(), term);
            self.forms.tables.insert(term, table);
        }
        term
    }

    fn equality(&mut self, node: Node) -> Term {
        let difference = self
            .polynomial(node.operands[0])
            .plus(&self.polynomial(node.operands[1]).negated());
        if let Some(bits) = difference.as_constant() {
            return self.constant(1, bits.is_zero());
        }
        let key = difference.negated().min(difference);
        let term = self
            .forms
            .by_difference
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.intern(node));
        self.forms.by_difference.insert(key, term);
        term
    }

    fn polynomial(&self, term: Term) -> Rc<Polynomial> {
        self.forms
            .polynomials
            .get(&term)
            .cloned()
            .unwrap_or_else(|| {
                let summand = self
                    .value(term)
                    .map_or((smallvec![term], UBig::ONE), |bits| {
                        (Monomial::new(), bits.clone())
                    });
                Polynomial::new(self.width(term), [summand]).into()
            })
    }

    fn polynomial_of_node(&mut self, node: &Node) -> Option<Polynomial> {
        use Operator::*;
        let (width, first, last) = (
            node.width,
            node.operands[0],
            node.operands[node.operands.len() - 1],
        );
        let low_mask = self
            .value(last)
            .filter(|bits| (*bits + 1u8).is_power_of_two())
            .map(UBig::bit_len);
        // At one bit, truth tables do better.
        if width == 1
            || !matches!(
                (node.operator, low_mask),
                (Add | Sub | Mul | Not | Shl | URem | SRem, _) | (And, Some(_))
            )
        {
            return None;
        }
        let (a, b) = (self.polynomial(first), self.polynomial(last));
        Some(match node.operator {
            Add => a.plus(&b),
            Sub => a.plus(&b.negated()),
            Mul => a.times(&b),
            Not => a
                .negated()
                .plus(&Polynomial::constant(width, fold::ones(width))),
            And => {
                let (bits, unit) = (
                    self.constant(width, low_mask?),
                    fold::power(low_mask? as u32),
                );
                let high = self.binary(LShr, first, bits);
                a.plus(
                    &self
                        .polynomial(high)
                        .times(&Polynomial::constant(width, unit))
                        .negated(),
                )
            }
            Shl if self.value(first).is_some_and(UBig::is_one) => return None,
            Shl => {
                let one = self.constant(width, 1u8);
                let factor = self.binary(Shl, one, last);
                a.times(&self.polynomial(factor))
            }
            _ => {
                let quotient =
                    self.binary(if node.operator == URem { UDiv } else { SDiv }, first, last);
                a.plus(&b.times(&self.polynomial(quotient)).negated())
            }
        })
    }

    fn table_of_node(&self, node: &Node) -> Option<Table> {
        use Operator::*;
        if !(matches!(node.operator, Not | And | Or | Xor)
            || node.operator == Ite && node.width == 1)
        {
            return None;
        }
        let alone = |term: &Term| match self.value(*term) {
            Some(bits) if bits.is_zero() => Table {
                atoms: SmallVec::new(),
                rows: 0,
            },
            Some(bits) if bits.count_ones() == node.width as usize => Table {
                atoms: SmallVec::new(),
                rows: u64::MAX,
            },
            _ => Table {
                atoms: smallvec![*term],
                rows: ATOM_COLUMNS[0],
            },
        };
        let combined = |parts: SmallVec<[Table; 3]>| {
            let mut atoms: SmallVec<[Term; 6]> = parts
                .iter()
                .flat_map(|part| part.atoms.iter().copied())
                .collect();
            atoms.sort_unstable();
            atoms.dedup();
            (atoms.len() <= ATOM_COLUMNS.len()).then_some(())?;
            let column = |at: usize| parts[at].over_atoms(&atoms);
            let rows = match node.operator {
                Not => !column(0),
                And => column(0) & column(1),
                Or => column(0) | column(1),
                Xor => column(0) ^ column(1),
                _ => column(0) & column(1) | !column(0) & column(2),
            };
            Some(Table { atoms, rows }.without_idle_atoms())
        };
        let expanded = |term: &Term| {
            self.forms
                .tables
                .get(term)
                .cloned()
                .unwrap_or_else(|| alone(term))
        };
        combined(node.operands.iter().map(expanded).collect())
            .or_else(|| combined(node.operands.iter().map(alone).collect()))
    }
}
