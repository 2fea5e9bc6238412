//! Values that are constant on a path: the stride behind the vectoriser's test that it is 1, and the
//! number of steps behind the exit of a loop with a fixed count.

use super::{Role, Simulator, Value};
use crate::solver::words::{Kind, Path, Substitution, Word};

/// How many of the facts about one variable are searched for its value.
const MAX_SCANNED: usize = 40;

impl Simulator<'_> {
    /// For a condition `times * word + constant == 0`, those three.
    fn as_equation(&self, condition: Word) -> Option<(Word, i128, i128)> {
        let node = &self.words[condition];
        let sum = (node.kind == Kind::IsZero).then(|| self.words.summands(node.operands[0]))?;
        let [(word, times)] = sum.summands[..] else {
            return None;
        };
        Some((word, times, sum.constant))
    }

    /// Notes each word that is 1 on the target's new `path`, because of its last condition.
    pub(super) fn note_unit_strides(&mut self, path: Path) {
        let mut ones = Substitution::default();
        let mut is_versioned = false;
        let mut waiting = vec![self.facts.paths.condition(path)];
        while let Some(condition) = waiting.pop() {
            waiting.extend(self.words.conjuncts(condition).into_iter().flatten());
            if let Some((word, 1, -1)) = self.as_equation(condition) {
                ones.insert(word, self.words.constant(self.words.width(word), 1));
                is_versioned = true;
            }
        }
        self.branching
            .versions
            .extend(is_versioned.then_some((path, ones)));
    }

    /// In a loop, puts 1 in the place of each word of `operands` that is 1 on the current path.
    pub(super) fn apply_unit_strides(&mut self, operands: &mut [Value]) {
        if self.open_steps.is_empty() && !matches!(self.role, Role::Exploring | Role::LookingAhead)
        {
            return;
        }
        for (path, ones) in &mut self.branching.versions {
            if self.facts.paths.is_within(self.state.path, *path) {
                for lane in operands.iter_mut().flatten() {
                    if self.values.undef.leaves(lane.reads).is_empty() {
                        lane.bits = ones.apply(&mut self.words, lane.bits);
                    }
                }
            }
        }
    }

    /// A guess at what `word` is on the current path, from the equations that hold there.
    pub(super) fn likely_value(&mut self, word: Word) -> Word {
        let mut constants = Substitution::default();
        for unknown in self.words.unknowns(word).unwrap_or_default() {
            let facts = self.facts.on_unknown(unknown, true).take(MAX_SCANNED);
            let mut equations = facts
                .filter(|(_, it)| self.facts.paths.is_within(self.state.path, it.path))
                .filter_map(|(_, it)| self.as_equation(it.condition));
            let found = equations.find(|(it, times, constant)| {
                *it == unknown && constant.checked_rem(*times) == Some(0)
            });
            drop(equations);
            if let Some((_, times, constant)) = found {
                let value = self
                    .words
                    .constant(self.words.width(unknown), (constant / times).wrapping_neg());
                constants.insert(unknown, value);
            }
        }
        constants.apply(&mut self.words, word)
    }
}
