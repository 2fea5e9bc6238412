//! The value of a term whose unknowns are given, by SMT-LIB's definitions.

use super::{Layout, Operator, Term, Terms, exact};
use dashu_int::{UBig, ops::BitTest};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::{hash::BuildHasher, rc::Rc};

/// Values for unknowns; one that is left out is zero. An application of an unknown function may have a value too,
/// which counts unless an earlier application had the same operands.
pub type Assignment = FxHashMap<Term, UBig>;

pub fn truncated(mut bits: UBig, width: u32) -> UBig {
    bits.clear_high_bits(width as usize);
    bits
}

pub fn power(exponent: u32) -> UBig {
    UBig::ONE << exponent as usize
}

pub fn ones(width: u32) -> UBig {
    power(width) - UBig::ONE
}

pub fn negated(bits: &UBig, width: u32) -> UBig {
    truncated(power(width) - bits, width)
}

/// `inner` is the width of the first operand.
pub fn apply(operator: Operator, width: u32, inner: u32, operands: &[&UBig]) -> UBig {
    use Operator::*;
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let negative = |bits: &UBig| bits.bit(inner as usize - 1);
    let magnitude = |bits: &UBig| {
        if negative(bits) {
            negated(bits, inner)
        } else {
            bits.clone()
        }
    };
    let signed_as = |negative: bool, bits: UBig| {
        if negative {
            negated(&bits, width)
        } else {
            bits
        }
    };
    let quotient = |a: &UBig, b: &UBig| if b.is_zero() { ones(width) } else { a / b };
    let remainder = |a: &UBig, b: &UBig| if b.is_zero() { a.clone() } else { a % b };
    let amount = || usize::try_from(b).unwrap_or(usize::MAX).min(width as usize);
    let bits = match operator {
        Not => a ^ ones(width),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Add => a + b,
        Sub => a + negated(b, width),
        Mul => a * b,
        UDiv => quotient(a, b),
        URem => remainder(a, b),
        SDiv => signed_as(
            negative(a) != negative(b),
            quotient(&magnitude(a), &magnitude(b)),
        ),
        SRem => signed_as(negative(a), remainder(&magnitude(a), &magnitude(b))),
        Shl => a << amount(),
        AShr if negative(a) => (a ^ ones(width)) >> amount() ^ ones(width),
        LShr | AShr => a >> amount(),
        Concat => a << (width - inner) as usize | b,
        Extract(low) => a >> low as usize,
        SignExtend if negative(a) => a | (ones(width) ^ ones(inner)),
        ZeroExtend | SignExtend => a.clone(),
        Equal => (a == b).into(),
        ULess => (a < b).into(),
        SLess => ((!negative(a), a) < (!negative(b), b)).into(),
        UMulOverflows => ((a * b).bit_len() > inner as usize).into(),
        SMulOverflows => (magnitude(a) * magnitude(b)
            >= power(inner - 1) + u8::from(negative(a) != negative(b)))
        .into(),
        Ite => operands[if a.is_one() { 1 } else { 2 }].clone(),
        Float(operator, precision) => {
            exact::apply(operator, Layout { width, precision }, inner, operands)
        }
        Apply(function) => {
            let mut rng = fastrand::Rng::with_seed(FxBuildHasher.hash_one((function, operands)));
            // As a float these are a zero, a NaN, and most often an ordinary number.
            match rng.u8(..8) {
                0 if width > 1 => UBig::ZERO,
                1 if width > 1 => ones(width),
                _ => UBig::from_words(
                    &(0..width.div_ceil(64))
                        .map(|_| rng.u64(..))
                        .collect::<Vec<u64>>(),
                ),
            }
        }
        Constant(_) | Variable(_) => unreachable!("a leaf is given its value"),
    };
    truncated(bits, width)
}

struct Instruction {
    operator: Operator,
    width: u32,
    inner: u32,
    operands: SmallVec<[usize; 3]>,
    slot: usize,
}

/// Some terms laid out to be evaluated many times.
#[derive(Clone)]
pub struct Program {
    instructions: Rc<[Instruction]>,
    slots: Rc<FxHashMap<Term, usize>>,
    unknowns: Rc<[Term]>,
    values: Vec<UBig>,
    floats: usize,
    /// The values that the assignment has for applications, by their slots.
    wished: FxHashMap<usize, UBig>,
}

impl Program {
    pub fn new(terms: &Terms, roots: &[Term]) -> Program {
        let order = terms.cone(roots);
        let slots: FxHashMap<Term, usize> = order.iter().copied().zip(0..).collect();
        let values: Vec<UBig> = order
            .iter()
            .map(|term| terms.value(*term).cloned().unwrap_or_default())
            .collect();
        let (unknowns, mut computed): (Vec<Term>, Vec<Term>) = order
            .into_iter()
            .partition(|term| terms[*term].operator.is_unknown());
        computed.retain(|term| terms.value(*term).is_none());
        let instruction = |term: Term| Instruction {
            operator: terms[term].operator,
            width: terms.width(term),
            inner: terms.width(terms[term].operands[0]),
            operands: terms[term]
                .operands
                .iter()
                .map(|operand| slots[operand])
                .collect(),
            slot: slots[&term],
        };
        let floats = computed
            .iter()
            .filter(|term| terms[**term].operator.is_abstract())
            .count();
        let instructions = computed.into_iter().map(instruction).collect();
        Program {
            instructions,
            slots: slots.into(),
            unknowns: unknowns.into(),
            values,
            floats,
            wished: FxHashMap::default(),
        }
    }

    /// About how many steps of a budget one run takes.
    pub fn cost(&self) -> u64 {
        1 + (self.instructions.len() + 16 * self.floats) as u64 / 32
    }

    /// Sets an unknown for the next run, if the program has it.
    pub fn set(&mut self, unknown: Term, bits: UBig) {
        if let Some(slot) = self.slots.get(&unknown) {
            self.values[*slot] = bits;
        }
    }

    pub fn load(&mut self, assignment: &Assignment) -> &mut Program {
        for unknown in self.unknowns.iter() {
            self.values[self.slots[unknown]] = assignment.get(unknown).cloned().unwrap_or_default();
        }
        if self.floats > 0 {
            self.wished = assignment
                .iter()
                .filter_map(|(term, bits)| Some((*self.slots.get(term)?, bits.clone())))
                .collect();
        }
        self
    }

    pub fn run(&mut self) -> &Program {
        let mut applied: FxHashMap<(Operator, u32, [UBig; 3]), UBig> = FxHashMap::default();
        for Instruction {
            operator,
            width,
            inner,
            operands,
            slot,
        } in self.instructions.iter()
        {
            let value = |at: usize| &self.values[operands[at.min(operands.len() - 1)]];
            let computed = || {
                apply(
                    *operator,
                    *width,
                    *inner,
                    &[value(0), value(1), value(2)][..operands.len()],
                )
            };
            self.values[*slot] = match operator {
                Operator::Apply(_) => {
                    let own =
                        applied.entry((*operator, *width, [0, 1, 2].map(|at| value(at).clone())));
                    own.or_insert_with(|| self.wished.get(slot).cloned().unwrap_or_else(computed))
                        .clone()
                }
                _ => computed(),
            };
        }
        self
    }

    pub fn value(&self, term: Term) -> &UBig {
        &self.values[self.slots[&term]]
    }

    pub fn holds(&self, condition: Term) -> bool {
        self.value(condition).is_one()
    }
}

impl Terms {
    pub fn holds(&self, condition: Term, assignment: &Assignment) -> bool {
        Program::new(self, &[condition])
            .load(assignment)
            .run()
            .holds(condition)
    }
}
