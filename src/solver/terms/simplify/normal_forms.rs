//! Merges terms that have the same polynomial or the same truth table, and equalities whose sides
//! have the same difference.
//!
//! A normal form is only a key. The term keeps the shape in which it was first built, so
//! normalising never makes a goal larger.

use super::polynomial::Polynomial;
use super::truth_table::TruthTable;
use crate::solver::terms::{Node, Operator, Term, Terms, fold};
use dashu_int::UBig;
use dashu_int::ops::{BitTest, PowerOfTwo};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

#[derive(Default)]
pub struct NormalForms {
    polynomials: FxHashMap<Term, Rc<Polynomial>>,
    by_polynomial: FxHashMap<Rc<Polynomial>, Term>,
    tables: FxHashMap<Term, TruthTable>,
    by_table: FxHashMap<TruthTable, Term>,
    /// Each equality `a = b`, by the lesser of `a - b` and `b - a`.
    by_difference: FxHashMap<Polynomial, Term>,
}

impl Terms {
    /// Returns the term that shares a normal form with `node`, or else adds `node` as a new term.
    pub(super) fn normalise(&mut self, node: Node) -> Term {
        if node.operator == Operator::Equal {
            return self.normalise_equality(node);
        }
        let polynomial = self.polynomial_of_node(&node).filter(Polynomial::is_small);
        let table = self.table_of_node(&node);
        if let Some(table) = &table
            && let Some(term) = self.find_by_table(table, node.width)
        {
            return term;
        }
        if let Some(polynomial) = &polynomial
            && let Some(term) = self.find_by_polynomial(polynomial, node.width)
        {
            return term;
        }
        let term = self.intern(node);
        let forms = &mut self.simplifier.normal_forms;
        if let Some(polynomial) = polynomial.map(Rc::new) {
            forms.by_polynomial.insert(polynomial.clone(), term);
            forms.polynomials.insert(term, polynomial);
        }
        if let Some(table) = table {
            forms.by_table.insert(table.clone(), term);
            forms.tables.insert(term, table);
        }
        term
    }

    fn forms(&self) -> &NormalForms {
        &self.simplifier.normal_forms
    }

    fn find_by_table(&mut self, table: &TruthTable, width: u32) -> Option<Term> {
        match table.as_constant() {
            Some(true) => Some(self.constant(width, fold::ones(width))),
            Some(false) => Some(self.constant(width, 0u8)),
            None => table
                .as_atom()
                .or_else(|| self.forms().by_table.get(table).copied()),
        }
    }

    fn find_by_polynomial(&mut self, polynomial: &Polynomial, width: u32) -> Option<Term> {
        match polynomial.as_constant() {
            Some(bits) => Some(self.constant(width, bits)),
            None => polynomial
                .as_atom()
                .or_else(|| self.forms().by_polynomial.get(polynomial).copied()),
        }
    }

    fn normalise_equality(&mut self, node: Node) -> Term {
        let left = self.polynomial(node.operands[0]);
        let difference = left.minus(&self.polynomial(node.operands[1]));
        if let Some(bits) = difference.as_constant() {
            return self.constant(1, bits.is_zero());
        }
        let key = difference.negated().min(difference);
        if let Some(term) = self.forms().by_difference.get(&key) {
            return *term;
        }
        let term = self.intern(node);
        self.simplifier.normal_forms.by_difference.insert(key, term);
        term
    }

    fn polynomial(&self, term: Term) -> Rc<Polynomial> {
        if let Some(polynomial) = self.forms().polynomials.get(&term) {
            return polynomial.clone();
        }
        Rc::new(match self.value(term) {
            Some(bits) => Polynomial::constant(self.width(term), bits.clone()),
            None => Polynomial::atom(self.width(term), term),
        })
    }

    fn polynomial_of_node(&mut self, node: &Node) -> Option<Polynomial> {
        use Operator::*;
        let width = node.width;
        let first = node.operands[0];
        let last = node.operands[node.operands.len() - 1];
        // This is `n` if the last operand is `2^n - 1`.
        let mask_bits = self
            .value(last)
            .filter(|bits| (*bits + 1u8).is_power_of_two())
            .map(UBig::bit_len);
        let is_arithmetic = match node.operator {
            Add | Sub | Mul | Not | Shl | URem | SRem => true,
            And => mask_bits.is_some(),
            _ => false,
        };
        // One-bit terms are better served by truth tables.
        if width == 1 || !is_arithmetic {
            return None;
        }
        let a = self.polynomial(first);
        let b = self.polynomial(last);
        Some(match node.operator {
            Add => a.plus(&b),
            Sub => a.minus(&b),
            Mul => a.times(&b),
            Not => a.negated().plus(&Polynomial::minus_one(width)),
            // `a & (2^n - 1)` is `a - (a >> n) * 2^n`.
            And => {
                let amount = self.constant(width, mask_bits?);
                let high = self.binary(LShr, first, amount);
                let unit = Polynomial::constant(width, fold::power(mask_bits? as u32));
                a.minus(&self.polynomial(high).times(&unit))
            }
            // `a << b` is `a * (1 << b)`, in which `1 << b` is an atom.
            Shl if self.value(first).is_some_and(UBig::is_one) => return None,
            Shl => {
                let one = self.constant(width, 1u8);
                let factor = self.binary(Shl, one, last);
                a.times(&self.polynomial(factor))
            }
            // `a % b` is `a - b * (a / b)`.
            _ => {
                let division = if node.operator == URem { UDiv } else { SDiv };
                let quotient = self.binary(division, first, last);
                a.minus(&b.times(&self.polynomial(quotient)))
            }
        })
    }

    fn table_of_node(&self, node: &Node) -> Option<TruthTable> {
        match node.operator {
            Operator::Not | Operator::And | Operator::Or | Operator::Xor => {}
            Operator::Ite if node.width == 1 => {}
            _ => return None,
        }
        let unexpanded = |operand: &Term| match self.value(*operand) {
            Some(bits) if bits.is_zero() => TruthTable::constant(false),
            Some(bits) if bits.count_ones() == node.width as usize => TruthTable::constant(true),
            _ => TruthTable::atom(*operand),
        };
        let expanded = |operand: &Term| match self.forms().tables.get(operand) {
            Some(table) => table.clone(),
            None => unexpanded(operand),
        };
        let apply = |tables: SmallVec<[TruthTable; 3]>| TruthTable::apply(node.operator, &tables);
        // If the operands have too many atoms between them, they become the atoms.
        apply(node.operands.iter().map(expanded).collect())
            .or_else(|| apply(node.operands.iter().map(unexpanded).collect()))
    }
}
