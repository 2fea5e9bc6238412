//! Prints a bit-vector goal over the integers, where a solver handles products and quotients far
//! better than as circuits.
//!
//! Arithmetic is translated exactly. A bitwise operation on two non-constants, or a shift by a
//! non-constant, is only constrained in part. So the script may be satisfiable when the goal is
//! not, but an unsatisfiable script proves the goal unsatisfiable.

mod builder;
mod number;

use super::symbol;
use crate::solver::terms::{Operator, TRUE, Term, Terms};
use builder::Builder;
use dashu_int::{IBig, ops::BitTest};
use number::{Number, Range, power};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// Beyond these limits a script would be too large to be useful.
const MAX_WIDTH: u32 = 512;
const MAX_TERMS: usize = 2000;

/// Returns the declarations and the assertion for `goal`, or `None` if it is too large or has a
/// multi-bit result of a float operator or an uninterpreted function.
///
/// Each variable keeps its symbol, and its value is congruent to that of the bit-vector.
pub fn script(terms: &Terms, goal: Term) -> Option<String> {
    use Operator::*;
    let cone = needed_terms(terms, goal);
    // A one-bit term with no translation is just left unconstrained.
    let is_translatable = |term: &Term| match terms.width(*term) {
        1 => true,
        width => width <= MAX_WIDTH && !terms[*term].operator.is_abstract(),
    };
    if cone.len() > MAX_TERMS || !cone.iter().all(is_translatable) {
        return None;
    }
    let count = |operators: &[Operator]| {
        let is_counted = |term: &&Term| operators.contains(&terms[**term].operator);
        cone.iter().filter(is_counted).count()
    };
    let mut translator = Translator {
        terms,
        builder: Builder::default(),
        numbers: FxHashMap::default(),
        values: FxHashMap::default(),
        shift_factors: FxHashMap::default(),
        prefers_signed: count(&[SDiv, SRem, SMulOverflows, SignExtend, AShr])
            > count(&[UDiv, URem, UMulOverflows]),
    };
    for term in cone {
        translator.define(term);
    }
    Some(translator.builder.finish(&symbol(terms, goal)))
}

/// The cone of `goal`, without the shifts that only a [`LosslessShift`] uses.
fn needed_terms(terms: &Terms, goal: Term) -> BTreeSet<Term> {
    let mut cone = BTreeSet::new();
    let mut pending = vec![goal];
    while let Some(term) = pending.pop() {
        if cone.insert(term) {
            match LosslessShift::of(terms, term) {
                Some(shift) => pending.extend([shift.value, shift.amount]),
                None => pending.extend(&terms[term].operands),
            }
        }
    }
    cone
}

/// The test `((value << amount) >> amount) == value`, by which the encodings check `nuw` and `nsw`
/// on `shl`. Over the integers it just says that `value * 2^amount` is in range.
struct LosslessShift {
    value: Term,
    amount: Term,
    signed: bool,
}

impl LosslessShift {
    fn of(terms: &Terms, term: Term) -> Option<LosslessShift> {
        use Operator::*;
        let (Equal, &[left, right]) = (terms[term].operator, &terms[term].operands[..]) else {
            return None;
        };
        // A term is numbered after its operands, so the shifted side is the greater.
        let value = left.min(right);
        let restored = &terms[left.max(right)];
        let (LShr | AShr, &[shifted, amount]) = (restored.operator, &restored.operands[..]) else {
            return None;
        };
        if terms[shifted].operator != Shl || terms[shifted].operands[..] != [value, amount] {
            return None;
        }
        Some(LosslessShift {
            value,
            amount,
            signed: restored.operator == AShr,
        })
    }
}

struct Translator<'t> {
    terms: &'t Terms,
    builder: Builder,
    /// For each multi-bit term, a number that is congruent to it modulo `2^width`. It is wrapped
    /// into range only when an operator reads it.
    numbers: FxHashMap<Term, Number>,
    /// The results of [`Self::value`].
    values: FxHashMap<(Term, bool), Number>,
    /// The results of [`Self::shift_factor`].
    shift_factors: FxHashMap<Term, Number>,
    /// Whether variables are signed. They are if the goal's operators mostly are.
    prefers_signed: bool,
}

impl Translator<'_> {
    /// Translates a term whose operands have been translated.
    fn define(&mut self, term: Term) {
        if self.terms.width(term) > 1 {
            let number = self.number(term);
            self.numbers.insert(term, self.builder.named(number));
            return;
        }
        let name = symbol(self.terms, term);
        match self.condition(term) {
            Some(condition) => self.builder.bind(&name, &condition),
            None => self.builder.declare_bool(&name),
        }
    }

    /// The exact value of a term, read as signed or as unsigned.
    fn value(&mut self, term: Term, signed: bool) -> Number {
        let width = self.terms.width(term);
        if width == 1 {
            let if_set = Number::constant(if signed { -1 } else { 1 });
            return Number::ite(&symbol(self.terms, term), &if_set, &Number::constant(0));
        }
        let range = Range { width, signed };
        let wrap = || self.builder.wrapped(self.numbers[&term].clone(), range);
        let value = self.values.entry((term, signed)).or_insert_with(wrap);
        value.clone()
    }

    /// Whether to read these operands as signed, where either reading would do. The preferred
    /// reading is used unless only the opposite one avoids wrapping.
    fn reads_as_signed(&self, operands: &[Term]) -> bool {
        let needs_no_wrapping = |signed: bool| {
            operands.iter().all(|operand| {
                let width = self.terms.width(*operand);
                let fits = |number| Range { width, signed }.surely_contains(number);
                self.terms.value(*operand).is_some() || self.numbers.get(operand).is_none_or(fits)
            })
        };
        let preferred = self.prefers_signed;
        if !needs_no_wrapping(preferred) && needs_no_wrapping(!preferred) {
            !preferred
        } else {
            preferred
        }
    }

    /// Stands for `2^min(amount, width)`. For a non-constant amount it is a variable, of which the
    /// script only says that it is `2^width` for an oversized amount, and otherwise at most half
    /// of that.
    fn shift_factor(&mut self, amount: Term) -> Number {
        let width = self.terms.width(amount);
        if let Some(bits) = self.terms.value(amount) {
            return Number::constant(power(u32::try_from(bits).unwrap_or(width).min(width)));
        }
        if let Some(factor) = self.shift_factors.get(&amount) {
            return factor.clone();
        }
        let is_in_range = format!("(< {} {width})", self.value(amount, false).text);
        let factor = self.builder.fresh(IBig::ONE, power(width));
        let is_small = format!("(<= {} {})", factor.text, power(width - 1));
        let is_maximal = format!("(= {} {})", factor.text, power(width));
        self.builder.assert(format!("(= {is_in_range} {is_small})"));
        self.builder
            .assert(format!("(or {is_in_range} {is_maximal})"));
        self.shift_factors.insert(amount, factor.clone());
        factor
    }

    /// The unsigned value of `left & right`. It is exact only if `right` is a constant.
    fn bitwise_and(&mut self, left: Term, right: Term) -> Number {
        let width = self.terms.width(left);
        let a = self.value(left, false);
        let Some(mask) = self.terms.value(right) else {
            // `a & b` is at most each operand, and `a + b - (a & b)` is `a | b`, which fits.
            let b = self.value(right, false);
            let greatest = (&a.greatest).min(&b.greatest).clone();
            let result = self.builder.fresh(IBig::ZERO, greatest);
            self.builder.assert(format!(
                "(and (<= {0} {1}) (<= {0} {2}) (< {3} {4}))",
                result.text,
                a.text,
                b.text,
                a.plus(&b).minus(&result).text,
                power(width)
            ));
            return result;
        };
        // Where a run of ones in the mask starts, add the part of `a` from that bit upward. Where
        // it ends, subtract the part from there upward.
        let mut sum = Number::constant(0);
        let mut is_in_run = false;
        for bit in 0..width {
            if mask.bit(bit as usize) == is_in_run {
                continue;
            }
            is_in_run = !is_in_run;
            let shifted = self.builder.shifted_right(&a, bit);
            let upper_part = shifted.times(&Number::constant(power(bit)));
            sum = if is_in_run {
                sum.plus(&upper_part)
            } else {
                sum.minus(&upper_part)
            };
        }
        sum.bounded(IBig::ZERO, a.greatest.min(mask.clone().into()))
    }

    /// A number that is congruent to a multi-bit term.
    fn number(&mut self, term: Term) -> Number {
        use Operator::*;
        let node = &self.terms[term];
        let width = node.width;
        if let Some(bits) = self.terms.value(term) {
            return Number::constant(bits.clone());
        }
        let (Some(&left), Some(&right)) = (node.operands.first(), node.operands.last()) else {
            let signed = self.prefers_signed;
            let range = Range { width, signed };
            let name = symbol(self.terms, term);
            return self.builder.declare(name, range.least(), range.greatest());
        };
        let signed = match node.operator {
            SDiv | SRem | AShr | SignExtend => true,
            UDiv | URem | LShr | ZeroExtend | Concat | And | Or | Xor => false,
            Shl => self.reads_as_signed(&[left]),
            _ => self.reads_as_signed(&node.operands),
        };
        let a = self.value(left, signed);
        match node.operator {
            Not if signed => Number::constant(-1).minus(&a),
            Not => Number::constant(power(width) - 1).minus(&a),
            // A constant is always read as signed, so that adding -1 is a subtraction.
            Add => a.plus(&self.value(right, signed || self.terms.value(right).is_some())),
            Sub => a.minus(&self.value(right, signed)),
            Mul => a.times(&self.value(right, signed)),
            Shl => a.times(&self.shift_factor(right)),
            LShr | AShr => {
                let factor = self.shift_factor(right);
                self.builder.divide(&a, &factor).quotient
            }
            UDiv | URem | SDiv | SRem => {
                let b = self.value(right, signed);
                self.division(node.operator, width, a, b)
            }
            And => self.bitwise_and(left, right),
            // `a | b` is `a + b - (a & b)`, and `a ^ b` is `a + b - 2 * (a & b)`.
            Or | Xor => {
                let multiple = Number::constant(if node.operator == Or { 1 } else { 2 });
                let overlap = self.bitwise_and(left, right).times(&multiple);
                let result = a.plus(&self.value(right, false)).minus(&overlap);
                result.bounded(IBig::ZERO, power(width) - 1)
            }
            Concat => {
                let high = a.times(&Number::constant(power(self.terms.width(right))));
                high.plus(&self.value(right, false))
            }
            Extract(low) => self.builder.shifted_right(&a, low),
            ZeroExtend | SignExtend => a,
            Ite => {
                let then = self.value(node.operands[1], signed);
                let otherwise = self.value(right, signed);
                Number::ite(&symbol(self.terms, left), &then, &otherwise)
            }
            operator => unreachable!("{operator:?} has no translation to a number"),
        }
    }

    /// A quotient or a remainder, with SMT-LIB's results for a divisor of zero.
    fn division(&mut self, operator: Operator, width: u32, a: Number, b: Number) -> Number {
        let division = self.builder.divide_truncating(&a, &b);
        let (result, by_zero) = match operator {
            Operator::UDiv => (division.quotient, Number::constant(power(width) - 1)),
            Operator::SDiv => (
                division.quotient,
                Number::ite(
                    &a.is_negative(),
                    &Number::constant(1),
                    &Number::constant(-1),
                ),
            ),
            _ => (division.remainder, a),
        };
        if b.least > IBig::ZERO || b.greatest < IBig::ZERO {
            result
        } else {
            Number::ite(&format!("(= {} 0)", b.text), &by_zero, &result)
        }
    }

    /// The definition of a one-bit term. Returns `None` to leave it unconstrained.
    fn condition(&mut self, term: Term) -> Option<String> {
        use Operator::*;
        let terms = self.terms;
        let node = &terms[term];
        let (Some(&left), Some(&right)) = (node.operands.first(), node.operands.last()) else {
            return terms.value(term).map(|_| (term == TRUE).to_string());
        };
        let width = terms.width(left);
        if let Some(shift) = LosslessShift::of(terms, term) {
            let signed = shift.signed;
            let value = self.value(shift.value, signed);
            let shifted = value.times(&self.shift_factor(shift.amount));
            return Some(Range { width, signed }.contains(&shifted));
        }
        let connect = |connective: &str| {
            let names = node.operands.iter().map(|operand| symbol(terms, *operand));
            format!("({connective} {})", Vec::from_iter(names).join(" "))
        };
        Some(match node.operator {
            Not => connect("not"),
            And => connect("and"),
            Or => connect("or"),
            Xor | Add | Sub => connect("xor"),
            Ite => connect("ite"),
            ULess => self.comparison("<", [left, right], false),
            SLess => self.comparison("<", [left, right], true),
            Equal => self.comparison("=", [left, right], self.reads_as_signed(&node.operands)),
            UMulOverflows | SMulOverflows => {
                let signed = node.operator == SMulOverflows;
                let product = self.value(left, signed).times(&self.value(right, signed));
                format!("(not {})", Range { width, signed }.contains(&product))
            }
            Extract(low) if low + 1 == width => self.value(left, true).is_negative(),
            Extract(low) => {
                let value = self.value(left, false);
                let shifted = self.builder.shifted_right(&value, low);
                let bit = self
                    .builder
                    .divide(&shifted, &Number::constant(2))
                    .remainder;
                format!("(= {} 1)", bit.text)
            }
            _ => return None,
        })
    }

    fn comparison(&mut self, relation: &str, operands: [Term; 2], signed: bool) -> String {
        let [left, right] = operands.map(|operand| self.value(operand, signed).text);
        format!("({relation} {left} {right})")
    }
}
