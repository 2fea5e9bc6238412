//! Rebuilds words with some of their parts replaced.

use super::{Kind, Linear, Word, Words};
use crate::solver::terms::with_stack;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Replaces variables by words, and remembers what it has rebuilt.
#[derive(Clone, Default)]
pub struct Substitution {
    images: FxHashMap<Word, Word>,
    /// The least variable that is replaced. Lesser words cannot contain it.
    least: Option<Word>,
}

impl Substitution {
    /// Must be called before any word with `variable` in it is rebuilt.
    pub fn insert(&mut self, variable: Word, image: Word) {
        self.images.insert(variable, image);
        self.least = Some(self.least.map_or(variable, |least| least.min(variable)));
    }

    pub fn apply(&mut self, words: &mut Words, word: Word) -> Word {
        if self.least.is_none_or(|least| word < least) {
            return word;
        } else if let Some(image) = self.images.get(&word) {
            return *image;
        }
        let image = with_stack(|| words.map_operands(word, |words, part| self.apply(words, part)));
        self.images.insert(word, image);
        image
    }
}

impl Words {
    /// Rebuilds `word` from the images of its operands. For an inequality, those are the words that
    /// it reads as integers.
    pub fn map_operands(
        &mut self,
        word: Word,
        mut image_of: impl FnMut(&mut Words, Word) -> Word,
    ) -> Word {
        let old = self.parts(word);
        let new: SmallVec<[Word; 3]> = old.iter().map(|part| image_of(self, *part)).collect();
        if new == old {
            return word;
        }
        let width = self.width(word);
        match self[word].kind {
            Kind::Constant | Kind::Variable(_) | Kind::Integer(_) => word,
            Kind::Sum => {
                let sum = self.linear_parts(word);
                let coefficients = sum.summands.iter().map(|(_, times)| *times);
                let parts = Vec::from_iter(new.into_iter().zip(coefficients));
                self.sum(width, sum.constant, &parts)
            }
            Kind::Product => new[1..]
                .iter()
                .fold(new[0], |product, factor| self.multiply(product, *factor)),
            Kind::Fold(fold) => self.fold(fold, &new),
            Kind::Not => self.not(new[0]),
            Kind::And => self.and(new[0], new[1]),
            Kind::Ite => self.ite(new[0], new[1], new[2]),
            Kind::Extend(sign) => self.extend(sign, width, new[0]),
            Kind::Slice(low) => self.slice(new[0], low, width),
            Kind::IsZero => self.is_zero(new[0]),
            Kind::AtMostZero => self.inequality_over(word, &new),
            Kind::Opaque(operator) => self.operation(operator, width, &new),
            kind @ Kind::Apply(_) => self.node(kind, width, &new),
        }
    }

    /// The operands of `word`, looking through each [`Kind::Integer`].
    pub fn parts(&self, word: Word) -> SmallVec<[Word; 3]> {
        let part = |operand: &Word| match self[*operand].kind {
            Kind::Integer(_) => self[*operand].operands[0],
            _ => *operand,
        };
        self[word].operands.iter().map(part).collect()
    }

    /// The inequality `old` with `new` in place of the words that it compares.
    fn inequality_over(&mut self, old: Word, new: &[Word]) -> Word {
        let old = self.linear_parts(old);
        let mut simplified = Some(Linear::constant(old.constant));
        let mut plain = Linear::constant(old.constant);
        for (&(reading, times), &word) in old.summands.iter().zip(new) {
            let (sign, _) = self.read_as_integer(reading);
            let integer = self.integer(word, sign);
            simplified = simplified.and_then(|total| total.plus(times, &integer));
            let reading = self.node(Kind::Integer(sign), 0, &[word]);
            plain.summands.push((reading, times));
        }
        match simplified {
            Some(integer) => self.at_most_zero(integer),
            None => {
                plain.summands.sort_unstable();
                self.linear_node(Kind::AtMostZero, 1, &plain)
            }
        }
    }
}
