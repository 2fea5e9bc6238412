//! Short names for building terms.

use super::{FALSE, Operator, TRUE, Term, Terms};

impl Terms {
    /// For an operator whose result is as wide as its operands, or is a truth value.
    pub fn binary(&mut self, operator: Operator, left: Term, right: Term) -> Term {
        use Operator::*;
        let width: u32 = match operator {
            Equal | ULess | SLess | UMulOverflows | SMulOverflows => 1,
            Concat => self.width(left) + self.width(right),
            _ => self.width(left),
        };
        self.make(operator, width, &[left, right])
    }

    pub fn not(&mut self, term: Term) -> Term {
        self.make(Operator::Not, self.width(term), &[term])
    }

    /// Truth values that are constant drop out even when nothing else is simplified: most are the encoder's own.
    pub fn all(&mut self, conditions: &[Term]) -> Term {
        self.connect(Operator::And, TRUE, FALSE, conditions)
    }

    /// Like [`Self::all`], but never traded for an equal term that was built earlier, which may be the harder one.
    pub fn conjunction(&mut self, facts: &[Term]) -> Term {
        let was_simplifying = std::mem::replace(&mut self.simplifying, false);
        let conjunction = self.all(facts);
        self.simplifying = was_simplifying;
        conjunction
    }

    pub fn any(&mut self, conditions: &[Term]) -> Term {
        self.connect(Operator::Or, FALSE, TRUE, conditions)
    }

    fn connect(
        &mut self,
        operator: Operator,
        neutral: Term,
        absorbing: Term,
        conditions: &[Term],
    ) -> Term {
        if conditions.contains(&absorbing) {
            return absorbing;
        }
        let others = conditions
            .iter()
            .copied()
            .filter(|condition| *condition != neutral);
        others
            .reduce(|left, right| self.binary(operator, left, right))
            .unwrap_or(neutral)
    }

    pub fn equal(&mut self, left: Term, right: Term) -> Term {
        self.binary(Operator::Equal, left, right)
    }

    pub fn distinct(&mut self, left: Term, right: Term) -> Term {
        let equal = self.equal(left, right);
        self.not(equal)
    }

    pub fn ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        self.make(
            Operator::Ite,
            self.width(then),
            &[condition, then, otherwise],
        )
    }

    pub fn extract(&mut self, low: u32, width: u32, term: Term) -> Term {
        if width == self.width(term) {
            term
        } else {
            self.make(Operator::Extract(low), width, &[term])
        }
    }

    /// Like [`Self::extract`], but from each arm of a choice, so that a part that is known in each stays known.
    pub fn field(&mut self, term: Term, low: u32, width: u32) -> Term {
        if let Some(known) = self.fields.get(&(term, low, width)) {
            return *known;
        }
        let result = match (self[term].operator, &self[term].operands.clone()[..]) {
            _ if width == self.width(term) => term,
            _ if let Some(bits) = self.value(term) => self.constant(width, bits >> low as usize),
            (Operator::Ite, [condition, then, otherwise]) => {
                let [then, otherwise] =
                    [then, otherwise].map(|arm| super::deeper(|| self.field(*arm, low, width)));
                self.ite(*condition, then, otherwise)
            }
            (Operator::Concat, [_, right]) if low + width <= self.width(*right) => {
                self.field(*right, low, width)
            }
            (Operator::Concat, [left, right]) if low >= self.width(*right) => {
                self.field(*left, low - self.width(*right), width)
            }
            _ => self.extract(low, width, term),
        };
        self.fields.insert((term, low, width), result);
        result
    }

    /// `operator` is one of the two extensions.
    pub fn extend(&mut self, operator: Operator, width: u32, term: Term) -> Term {
        if width == self.width(term) {
            term
        } else {
            self.make(operator, width, &[term])
        }
    }

    /// The conditions that must all hold for `condition` to have the value `truth`.
    pub fn conjuncts(&mut self, condition: Term, truth: bool) -> Vec<Term> {
        let mut seen: rustc_hash::FxHashSet<(Term, bool)> = Default::default();
        let (mut stack, mut found) = (vec![(condition, truth)], Vec::new());
        while let Some((term, truth)) = stack.pop() {
            match (self[term].operator, truth) {
                _ if !seen.insert((term, truth)) => {}
                (Operator::Not, _) => stack.push((self[term].operands[0], !truth)),
                (Operator::And, true) | (Operator::Or, false) => {
                    stack.extend(self[term].operands.iter().map(|part| (*part, truth)))
                }
                (_, true) => found.push(term),
                (_, false) => found.push(self.not(term)),
            }
        }
        found
    }
}
