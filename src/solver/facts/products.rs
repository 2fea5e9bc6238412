//! What is known of a product of two unknowns, which is otherwise left opaque.

use super::{Context, implication};
use crate::solver::terms::{Operator, TRUE, Term, Terms};

/// Up to this width a product is no trouble for a diagram.
const NARROW: u32 = 6;

pub fn is_product(terms: &Terms, term: Term) -> bool {
    let operands = &terms[term].operands;
    matches!(
        terms[term].operator,
        Operator::Mul | Operator::UMulOverflows | Operator::SMulOverflows
    ) && terms.width(operands[0]) > NARROW
        && operands.iter().all(|own| terms.value(*own).is_none())
}

fn fits(terms: &mut Terms, term: Term, bits: u32, extension: Operator) -> Term {
    let low = terms.extract(0, bits, term);
    let back = terms.extend(extension, terms.width(term), low);
    terms.equal(back, term)
}

/// Each lemma as its premises and its conclusion.
pub fn lemmas(terms: &mut Terms, [a, b]: [Term; 2]) -> Vec<(Vec<Term>, Term)> {
    let width = terms.width(a);
    let [product, unsigned, signed] = [
        Operator::Mul,
        Operator::UMulOverflows,
        Operator::SMulOverflows,
    ]
    .map(|own| terms.binary(own, a, b));
    let (zero, [is_unsigned, is_signed]) = (
        terms.constant(width, 0u8),
        [unsigned, signed].map(|own| terms.not(own)),
    );
    let [a_natural, b_natural, natural] =
        [a, b, product].map(|own| fits(terms, own, width - 1, Operator::ZeroExtend));
    let [a_small, b_small] = [a, b].map(|own| fits(terms, own, width / 2, Operator::SignExtend));
    let [a_low, b_low] = [a, b].map(|own| fits(terms, own, width / 2, Operator::ZeroExtend));
    let [a_zero, b_zero, is_zero] = [a, b, product].map(|own| terms.equal(own, zero));
    vec![
        (vec![a_small, b_small], is_signed),
        (vec![a_low, b_low], is_unsigned),
        (
            vec![a_natural, b_natural, is_signed],
            terms.all(&[natural, is_unsigned]),
        ),
        (vec![terms.any(&[a_zero, b_zero])], is_zero),
    ]
}

impl Context {
    /// Assumes the lemmas of each product under these terms.
    pub fn assume_product_lemmas(&mut self, terms: &mut Terms, roots: &[Term]) {
        let products = terms
            .cone(roots)
            .into_iter()
            .filter(|own| is_product(terms, *own));
        let factors: std::collections::BTreeSet<[Term; 2]> = products
            .map(|own| [terms[own].operands[0], terms[own].operands[1]])
            .collect();
        for (premises, conclusion) in factors
            .into_iter()
            .flat_map(|own| lemmas(terms, own))
            .collect::<Vec<_>>()
        {
            let holds = terms.all(&premises);
            let lemma = implication(terms, holds, conclusion);
            self.assume_invariant(terms, TRUE, lemma);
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
            let factors = ["a", "b"].map(|name| terms.variable(name.into(), width));
            for (premises, conclusion) in lemmas(&mut terms, factors) {
                let given = terms.all(&premises);
                let (mut program, mut applied) = (Program::new(&terms, &[given, conclusion]), 0);
                for both in 0u32..1 << (2 * width) {
                    let point: Assignment = factors
                        .into_iter()
                        .zip([both >> width, both % (1 << width)].map(Into::into))
                        .collect();
                    let run = program.load(&point).run();
                    assert!(!run.holds(given) || run.holds(conclusion), "{point:?}");
                    applied += u32::from(run.holds(given));
                }
                assert!(applied > 0);
            }
        }
    }
}
