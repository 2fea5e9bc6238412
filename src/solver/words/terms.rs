//! Converts between words and terms.

use super::{Fold, Kind, Sign, Word, Words};
use crate::solver::terms::{Operator, Term, Terms, Unknown, with_stack};
use dashu_int::UBig;
use rustc_hash::{FxHashMap, FxHashSet};

impl Words {
    /// Applies an operator of terms, other than a constant or a variable.
    pub fn operation(&mut self, operator: Operator, width: u32, operands: &[Word]) -> Word {
        use Operator::*;
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        match operator {
            Not => self.not(a),
            And => self.fold(Fold::And, operands),
            Or => self.fold(Fold::Or, operands),
            Xor => self.fold(Fold::Xor, operands),
            Add => self.add(a, b),
            Sub => self.subtract(a, b),
            Mul => self.multiply(a, b),
            UDiv | URem | SDiv | SRem => self.divide(operator, a, b),
            Shl | LShr | AShr => self.shift(operator, a, b),
            Concat => self.concatenate(&[b, a]),
            Extract(low) => self.slice(a, low, width),
            ZeroExtend => self.extend(Sign::Unsigned, width, a),
            SignExtend => self.extend(Sign::Signed, width, a),
            Equal => self.equal(a, b),
            ULess => self.less(Sign::Unsigned, a, b),
            SLess => self.less(Sign::Signed, a, b),
            UMulOverflows => self.product_overflows(Sign::Unsigned, a, b),
            SMulOverflows => self.product_overflows(Sign::Signed, a, b),
            Ite => self.ite(a, operands[1], b),
            Apply(Unknown::Named(number) | Unknown::Choice(number)) => {
                self.apply(&format!("unknown{number}"), width, operands)
            }
            Constant(_) | Variable(_) | Float(..) => self.opaque(operator, width, operands),
        }
    }

    /// Adds to `images` the word for each term of `order`, in which operands come first. `images`
    /// must have the variables already. Returns `None` if a term is too wide.
    pub fn import(
        &mut self,
        terms: &Terms,
        order: &[Term],
        images: &mut FxHashMap<Term, Word>,
    ) -> Option<()> {
        for &term in order {
            let node = &terms[term];
            if node.width > super::MAX_WIDTH {
                return None;
            }
            let word = match terms.value(term) {
                Some(bits) => self.constant(node.width, u128::try_from(bits).ok()? as i128),
                None if node.operator.is_variable() => continue,
                None => {
                    let operands = Vec::from_iter(node.operands.iter().map(|part| images[part]));
                    self.operation(node.operator, node.width, &operands)
                }
            };
            images.insert(term, word);
        }
        Some(())
    }
}

/// Turns words into terms.
#[derive(Default)]
pub struct Lowering {
    images: FxHashMap<Word, Term>,
    /// If set, any other word becomes a variable. That can make a goal satisfiable, but not the
    /// reverse.
    expanded: Option<FxHashSet<Word>>,
}

impl Lowering {
    /// Keeps only the definitions of the words in `expanded`.
    pub fn abstracting(expanded: FxHashSet<Word>) -> Lowering {
        Lowering {
            images: FxHashMap::default(),
            expanded: Some(expanded),
        }
    }

    pub fn lower(&mut self, words: &Words, terms: &mut Terms, word: Word) -> Term {
        if let Some(term) = self.images.get(&word) {
            return *term;
        }
        let term = with_stack(|| self.define(words, terms, word));
        self.images.insert(word, term);
        term
    }

    fn define(&mut self, words: &Words, terms: &mut Terms, word: Word) -> Term {
        let node = &words[word];
        let width = node.width;
        if let Some(bits) = words.value(word) {
            return terms.constant(width, bits);
        } else if let Kind::Variable(number) = node.kind {
            return terms.variable(words.variable_names[number as usize].clone(), width);
        } else if self
            .expanded
            .as_ref()
            .is_some_and(|set| !set.contains(&word))
        {
            let variable = terms.variable(format!("word{}", word.index()), width);
            let possible_bits = terms.constant(width, words.possible_bits(word));
            return terms.binary(Operator::And, variable, possible_bits);
        }
        let parts = words.parts(word);
        let parts = Vec::from_iter(parts.iter().map(|part| self.lower(words, terms, *part)));
        let chain = |terms: &mut Terms, join: &dyn Fn(&mut Terms, Term, Term) -> Term| {
            let rest = parts[1..].iter();
            rest.fold(parts[0], |total, next| join(terms, total, *next))
        };
        match node.kind {
            Kind::Sum => {
                let [plus, minus] = halves(terms, width, &parts, &node.numbers);
                terms.binary(Operator::Sub, plus, minus)
            }
            Kind::Product => chain(terms, &|terms, a, b| terms.binary(Operator::Mul, a, b)),
            Kind::Fold(fold) => chain(terms, &|terms, a, b| folded(terms, fold, a, b)),
            Kind::Not => terms.not(parts[0]),
            Kind::And => terms.all(&parts),
            Kind::Ite => terms.ite(parts[0], parts[1], parts[2]),
            Kind::Extend(sign) => terms.extend(extension(sign), width, parts[0]),
            Kind::Slice(low) => terms.extract(low, width, parts[0]),
            Kind::IsZero => {
                let zero = terms.constant(terms.width(parts[0]), 0u8);
                terms.equal(parts[0], zero)
            }
            Kind::AtMostZero => inequality(words, terms, word, parts),
            Kind::Opaque(operator) => terms.make(operator, width, &parts),
            Kind::Apply(index) => {
                applied(terms, &words.function_names[index as usize], width, parts)
            }
            Kind::Constant | Kind::Variable(_) | Kind::Integer(_) => {
                unreachable!("these are lowered above, or with their inequality")
            }
        }
    }
}

/// An uninterpreted function of terms takes at most three operands, so all are joined into one.
fn applied(terms: &mut Terms, name: &str, width: u32, parts: Vec<Term>) -> Term {
    let joined = parts[1..].iter().fold(parts[0], |high, low| {
        terms.binary(Operator::Concat, high, *low)
    });
    let shape = i64::from(terms.width(joined)) << u8::BITS | i64::from(width);
    let function = terms.named_function(name, shape);
    terms.make(function, width, &[joined])
}

fn extension(sign: Sign) -> Operator {
    match sign {
        Sign::Unsigned => Operator::ZeroExtend,
        Sign::Signed => Operator::SignExtend,
    }
}

fn folded(terms: &mut Terms, fold: Fold, left: Term, right: Term) -> Term {
    let (sign, if_less, otherwise) = match fold {
        Fold::And => return terms.binary(Operator::And, left, right),
        Fold::Or => return terms.binary(Operator::Or, left, right),
        Fold::Xor => return terms.binary(Operator::Xor, left, right),
        Fold::Max(sign) => (sign, right, left),
        Fold::Min(sign) => (sign, left, right),
    };
    let is_less = match sign {
        Sign::Unsigned => terms.binary(Operator::ULess, left, right),
        Sign::Signed => terms.binary(Operator::SLess, left, right),
    };
    terms.ite(is_less, if_less, otherwise)
}

/// The summands with positive and with negative coefficients, added up apart. A small negative
/// factor would otherwise be a large constant, which makes a large circuit.
fn halves(terms: &mut Terms, width: u32, parts: &[Term], numbers: &[i128]) -> [Term; 2] {
    let mut sums = [None; 2];
    for (at, &number) in numbers.iter().enumerate() {
        let size = number.unsigned_abs();
        let factor = terms.constant(width, UBig::from(size));
        let summand = match parts.get(at) {
            None if size == 0 => continue,
            None => factor,
            Some(&part) if size == 1 => part,
            Some(&part) if size.is_power_of_two() => {
                let amount = terms.constant(width, size.ilog2());
                terms.binary(Operator::Shl, part, amount)
            }
            Some(&part) => terms.binary(Operator::Mul, part, factor),
        };
        let sum = &mut sums[usize::from(number < 0)];
        *sum = Some(sum.map_or(summand, |sum| terms.binary(Operator::Add, sum, summand)));
    }
    sums.map(|sum| sum.unwrap_or_else(|| terms.constant(width, 0u8)))
}

/// Compares the two halves of an inequality at a width at which neither wraps.
fn inequality(words: &Words, terms: &mut Terms, word: Word, mut parts: Vec<Term>) -> Term {
    let node = &words[word];
    let mut bound = UBig::from(node.numbers[parts.len()].unsigned_abs());
    for (part, number) in parts.iter().zip(&node.numbers) {
        bound += UBig::from(number.unsigned_abs()) << terms.width(*part) as usize;
    }
    let width = dashu_int::ops::BitTest::bit_len(&bound) as u32 + 1;
    for (part, reading) in parts.iter_mut().zip(&node.operands) {
        let (sign, _) = words.read_as_integer(*reading);
        *part = terms.extend(extension(sign), width, *part);
    }
    let [plus, minus] = halves(terms, width, &parts, &node.numbers);
    let exceeds = terms.binary(Operator::SLess, minus, plus);
    terms.not(exceeds)
}
