//! Lemmas about a product of two non-constant terms. Such a product is left opaque in a diagram, so
//! nothing else is known about it there.

use super::{Context, implication};
use crate::solver::terms::{Operator, TRUE, Term, Terms};
use std::collections::BTreeSet;

/// Up to this width, a diagram can compute a product exactly.
const NARROW_PRODUCT: u32 = 6;

/// Whether `term` is a wide product of two non-constant terms, or the overflow test for one.
pub fn is_product(terms: &Terms, term: Term) -> bool {
    use Operator::*;
    let operands = &terms[term].operands;
    matches!(terms[term].operator, Mul | UMulOverflows | SMulOverflows)
        && terms.width(operands[0]) > NARROW_PRODUCT
        && operands.iter().all(|factor| terms.value(*factor).is_none())
}

struct Lemma {
    premises: Vec<Term>,
    conclusion: Term,
}

/// The condition that `term` is the extension of its low `bits` bits.
fn fits(terms: &mut Terms, term: Term, bits: u32, extension: Operator) -> Term {
    let low = terms.extract(0, bits, term);
    let extended = terms.extend(extension, terms.width(term), low);
    terms.equal(extended, term)
}

fn lemmas(terms: &mut Terms, [a, b]: [Term; 2]) -> [Lemma; 4] {
    use Operator::*;
    let width = terms.width(a);
    let product = terms.binary(Mul, a, b);
    let unsigned_overflow = terms.binary(UMulOverflows, a, b);
    let signed_overflow = terms.binary(SMulOverflows, a, b);
    let zero = terms.constant(width, 0u8);
    let nuw = terms.not(unsigned_overflow);
    let nsw = terms.not(signed_overflow);
    let [a_nneg, b_nneg, product_nneg] =
        [a, b, product].map(|term| fits(terms, term, width - 1, ZeroExtend));
    let fit_signed_half = [a, b].map(|factor| fits(terms, factor, width / 2, SignExtend));
    let fit_unsigned_half = [a, b].map(|factor| fits(terms, factor, width / 2, ZeroExtend));
    let [a_zero, b_zero, product_zero] = [a, b, product].map(|term| terms.equal(term, zero));
    let lemma = |premises: &[Term], conclusion| Lemma {
        premises: premises.to_vec(),
        conclusion,
    };
    [
        lemma(&fit_signed_half, nsw),
        lemma(&fit_unsigned_half, nuw),
        lemma(&[a_nneg, b_nneg, nsw], terms.all(&[product_nneg, nuw])),
        lemma(&[terms.any(&[a_zero, b_zero])], product_zero),
    ]
}

impl Context {
    /// Assumes the lemmas for each product under `roots`.
    pub fn assume_product_lemmas(&mut self, terms: &mut Terms, roots: &[Term]) {
        let factor_pairs: BTreeSet<[Term; 2]> = terms
            .cone(roots)
            .into_iter()
            .filter(|term| is_product(terms, *term))
            .map(|product| [terms[product].operands[0], terms[product].operands[1]])
            .collect();
        let lemmas: Vec<Lemma> = factor_pairs
            .into_iter()
            .flat_map(|factors| lemmas(terms, factors))
            .collect();
        for lemma in lemmas {
            let premise = terms.all(&lemma.premises);
            let fact = implication(terms, premise, lemma.conclusion);
            self.assume_invariant(terms, TRUE, fact);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::terms::{Assignment, Program};

    #[test]
    fn each_lemma_holds_of_all_numbers_of_an_even_and_an_odd_width() {
        for width in [6, 7] {
            let mut terms = Terms::new(false);
            let [a, b] = ["a", "b"].map(|name| terms.variable(name.into(), width));
            for lemma in lemmas(&mut terms, [a, b]) {
                let premise = terms.all(&lemma.premises);
                let mut program = Program::new(&terms, &[premise, lemma.conclusion]);
                let mut has_applied = false;
                for both in 0u32..1 << (2 * width) {
                    let point = Assignment::from_iter([
                        (a, (both >> width).into()),
                        (b, (both % (1 << width)).into()),
                    ]);
                    let run = program.load(&point).run();
                    if run.holds(premise) {
                        assert!(run.holds(lemma.conclusion), "{point:?}");
                        has_applied = true;
                    }
                }
                assert!(has_applied);
            }
        }
    }
}
