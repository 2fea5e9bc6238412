//! Restates what is known before and after a loop, in forms that arithmetic can use.

use super::Head;
use crate::rung::smt::simulation::{Arrival, Role, Simulator};
use crate::solver::words::{Effort, Kind, Linear, Sign, Substitution, Word};

impl Simulator<'_> {
    /// Where the last few conditions of the path compare sums that are proved not to wrap, adds them as
    /// comparisons of the summands. A test for overlap is of that kind.
    pub(super) fn restate_path_in_integers(&mut self) {
        let paths = &self.facts.paths;
        let ancestors = std::iter::successors(Some(self.state.path), |it| Some(paths.parent(*it)));
        let conditions = Vec::from_iter(
            ancestors
                .take(8)
                .map(|it| paths.condition(it))
                .filter(|_| self.settings.hints.tests_overlap),
        );
        for condition in conditions {
            let mut restated = Substitution::default();
            for atom in self.words.reachable(&[condition], |it| {
                matches!(self.words[it].kind, Kind::And | Kind::Not)
            }) {
                if self.words[atom].kind == Kind::AtMostZero
                    && self.words[atom].operands.len() > 1
                    && let Some(exact) = self.without_wraps(atom)
                {
                    restated.insert(atom, exact);
                }
            }
            let restated = restated.apply(&mut self.words, condition);
            if restated != condition {
                self.assume_principal(restated);
            }
        }
    }

    fn without_wraps(&mut self, inequality: Word) -> Option<Word> {
        let sum = self.words.linear_parts(inequality);
        let mut total = Linear::constant(sum.constant);
        for (reading, times) in sum.summands {
            let (sign, word) = self.words.read_as_integer(reading);
            let exact = self.words.congruent_integer(word, sign)?;
            let fits = self.words.fits(&exact, sign, self.words.width(word))?;
            self.proves(fits, Effort::Full).then_some(())?;
            self.assume_principal(fits);
            total = total.plus(times, &exact)?;
        }
        Some(self.words.at_most_zero(total))
    }

    pub(super) fn leave_last_step(
        &mut self,
        role: Role,
        head: &Head,
        repeating: Option<&Arrival>,
        leaving: Vec<&mut Arrival>,
    ) {
        self.resume_at(role, &head.arrivals);
        let Some(arrival) = repeating else { return };
        let repeats = self.condition_given(self.state.path, arrival.state.path);
        let ends = self.words.not(repeats);
        self.assume_principal(ends);
        let zero = (self.words[ends].kind == Kind::IsZero).then(|| self.words[ends].operands[0]);
        let path = self.state.path;
        if arrival.state.history != self.state.history {
            return;
        }
        for arrival in leaving {
            if arrival.state.path == path || !self.facts.paths.is_within(arrival.state.path, path) {
                continue;
            }
            let last = self.facts.paths.condition(arrival.state.path);
            let mut simplified = if last == ends { Word::TRUE } else { last };
            if let Some(zero) = zero {
                for lane in arrival.values.iter_mut().flat_map(|(_, value)| value) {
                    lane.bits = self.without_count(lane.bits, head.variables[0], zero);
                }
                let (atom, holds) = self.words.literal(simplified);
                if self.words[atom].kind == Kind::IsZero {
                    let left =
                        self.without_count(self.words[atom].operands[0], head.variables[0], zero);
                    let is_zero = self.words.is_zero(left);
                    simplified = if holds {
                        is_zero
                    } else {
                        self.words.not(is_zero)
                    };
                }
            }
            if simplified != last {
                let parent = self.facts.paths.parent(arrival.state.path);
                arrival.state.path = self.child_path(parent, simplified);
                self.on_path(arrival.state.path, |this| this.assume(last));
            }
        }
    }

    /// `word` less the multiple of `zero` that takes `count` out of it, if there is one.
    fn without_count(&mut self, word: Word, count: Word, zero: Word) -> Word {
        let width = self.words.width(word);
        if !(2..=self.words.width(zero)).contains(&width) {
            return word;
        }
        let [zero, count] = [zero, count].map(|it| self.words.extend(Sign::Unsigned, width, it));
        match [word, zero].map(|it| self.words.summands(it).coefficient(count)) {
            [wanted, offered] if wanted.checked_rem(offered) == Some(0) => {
                self.words
                    .sum(width, 0, &[(word, 1), (zero, -(wanted / offered))])
            }
            _ => word,
        }
    }
}
