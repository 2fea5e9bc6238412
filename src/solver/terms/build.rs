//! Constructors for the common operators, which work out the width of the result.

use super::{FALSE, Operator, TRUE, Term, Terms, with_stack};
use rustc_hash::FxHashSet;

impl Terms {
    /// Builds an arithmetic, bitwise or comparison operator, or `Concat`.
    pub fn binary(&mut self, operator: Operator, left: Term, right: Term) -> Term {
        use Operator::*;
        let width = match operator {
            Equal | ULess | SLess | UMulOverflows | SMulOverflows => 1,
            Concat => self.width(left) + self.width(right),
            _ => self.width(left),
        };
        self.make(operator, width, &[left, right])
    }

    pub fn not(&mut self, term: Term) -> Term {
        self.make(Operator::Not, self.width(term), &[term])
    }

    /// The conjunction of `conditions`. Constants are folded even when not simplifying, because
    /// most of them come from the encoder and not from the program.
    pub fn all(&mut self, conditions: &[Term]) -> Term {
        self.connect(Operator::And, TRUE, FALSE, conditions)
    }

    /// Like [`Self::all`], but not simplified. Simplifying could return an equivalent term that was
    /// built earlier and is harder to decide.
    pub fn conjunction(&mut self, facts: &[Term]) -> Term {
        let was_simplifying = std::mem::replace(&mut self.simplifying, false);
        let conjunction = self.all(facts);
        self.simplifying = was_simplifying;
        conjunction
    }

    /// The disjunction of `conditions`, with constants folded as by [`Self::all`].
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
        conditions
            .iter()
            .copied()
            .filter(|condition| *condition != neutral)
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
        let width = self.width(then);
        self.make(Operator::Ite, width, &[condition, then, otherwise])
    }

    /// The `width` bits of `term` that start at bit `low`.
    pub fn extract(&mut self, low: u32, width: u32, term: Term) -> Term {
        if width == self.width(term) {
            term
        } else {
            self.make(Operator::Extract(low), width, &[term])
        }
    }

    /// Like [`Self::extract`], but pushed into the arms of `ite` and the parts of `Concat`. A field
    /// that is constant in each arm, such as the provenance of a pointer, thus stays visibly so.
    pub fn field(&mut self, term: Term, low: u32, width: u32) -> Term {
        if let Some(field) = self.fields.get(&(term, low, width)) {
            return *field;
        }
        let field = match (self[term].operator, &self[term].operands[..]) {
            _ if width == self.width(term) => term,
            _ if let Some(bits) = self.value(term) => self.constant(width, bits >> low as usize),
            (Operator::Ite, &[condition, then, otherwise]) => {
                let then = with_stack(|| self.field(then, low, width));
                let otherwise = with_stack(|| self.field(otherwise, low, width));
                self.ite(condition, then, otherwise)
            }
            (Operator::Concat, &[_, low_part]) if low + width <= self.width(low_part) => {
                self.field(low_part, low, width)
            }
            (Operator::Concat, &[high_part, low_part]) if low >= self.width(low_part) => {
                self.field(high_part, low - self.width(low_part), width)
            }
            _ => self.extract(low, width, term),
        };
        self.fields.insert((term, low, width), field);
        field
    }

    /// Widens `term` to `width` bits. `operator` is `ZeroExtend` or `SignExtend`.
    pub fn extend(&mut self, operator: Operator, width: u32, term: Term) -> Term {
        if width == self.width(term) {
            term
        } else {
            self.make(operator, width, &[term])
        }
    }

    /// Conditions that all hold exactly when `condition` has the value `truth`. For `a & !(b | c)`
    /// and true, they are `a`, `!b` and `!c`.
    pub fn conjuncts(&mut self, condition: Term, truth: bool) -> Vec<Term> {
        let mut seen = FxHashSet::default();
        let mut stack = vec![(condition, truth)];
        let mut found = Vec::new();
        while let Some((term, truth)) = stack.pop() {
            if !seen.insert((term, truth)) {
                continue;
            }
            match (self[term].operator, truth) {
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
