//! Evaluates words on a few fixed assignments. Words that agree on all of them may be equal, and
//! are worth an attempt at a proof.

use super::{Kind, Sign, Word, Words, mask, sign_extended};
use crate::solver::terms::{Operator, fold, with_stack};
use dashu_int::UBig;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use xxhash_rust::xxh3::xxh3_128;

/// Of the assignments, this many have arbitrary values, and as many again have small positive ones.
const HALF: usize = 8;
type Values = [u128; 2 * HALF];

/// Hashes of a word's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    /// On small positive values. Words that are equal unless something overflows agree here.
    pub small: u64,
    pub arbitrary: u64,
}

#[derive(Default)]
pub struct Samples {
    values: FxHashMap<Word, Box<Values>>,
    /// The variables that take their values from another word.
    aliases: FxHashMap<Word, Word>,
}

fn random(seed: impl std::hash::Hash, sample: usize) -> u128 {
    let bits = xxh3_128(&FxBuildHasher.hash_one((seed, sample)).to_le_bytes());
    match sample.checked_sub(HALF) {
        None => bits,
        // The first few are tiny, so that equalities sometimes hold.
        Some(0..2) => bits % 3,
        Some(_) => 1 + bits % 100,
    }
}

impl Samples {
    /// Gives `variable` the values of `word`, which must not mention it.
    pub fn copy(&mut self, variable: Word, word: Word) {
        self.aliases.entry(variable).or_insert(word);
    }

    pub fn fingerprint(&mut self, words: &Words, word: Word) -> Fingerprint {
        let values = self.values(words, word);
        let hash = |half: &[u128]| FxBuildHasher.hash_one((words.width(word), half));
        Fingerprint {
            arbitrary: hash(&values[..HALF]),
            small: hash(&values[HALF..]),
        }
    }

    /// The value of `word`, read as signed, on one assignment of small positive values.
    pub fn small_value(&mut self, words: &Words, word: Word) -> i128 {
        sign_extended(
            self.values(words, word)[2 * HALF - 1] as i128,
            words.width(word),
        )
    }

    fn values(&mut self, words: &Words, word: Word) -> Values {
        if let Some(values) = self.values.get(&word) {
            return **values;
        }
        let values = with_stack(|| match self.aliases.remove(&word) {
            Some(alias) => self.values(words, alias),
            None => {
                let parts = words.parts(word);
                let parts = Vec::from_iter(parts.iter().map(|part| self.values(words, *part)));
                let mut operands = Vec::new();
                std::array::from_fn(|sample| {
                    operands.clear();
                    operands.extend(parts.iter().map(|values| values[sample]));
                    evaluate(words, word, &operands, sample) & mask(words.width(word))
                })
            }
        });
        self.values.insert(word, Box::new(values));
        values
    }
}

/// The value of `word`, with garbage above its width, given the values of its parts.
fn evaluate(words: &Words, word: Word, parts: &[u128], sample: usize) -> u128 {
    let node = &words[word];
    let read = |bits: u128, sign: Sign, word: Word| match sign {
        Sign::Unsigned => bits as i128,
        Sign::Signed => sign_extended(bits as i128, words.width(word)),
    };
    let total = |part: &dyn Fn(usize) -> i128| {
        let products = (0..parts.len()).map(|at| part(at).wrapping_mul(node.numbers[at]));
        products.fold(node.numbers[parts.len()], i128::wrapping_add)
    };
    match node.kind {
        Kind::Constant | Kind::Sum => total(&|at| parts[at] as i128) as u128,
        // Names are left out, so that two loads of one address look alike in any memory.
        Kind::Variable(_) | Kind::Apply(_) => {
            let values = parts
                .iter()
                .zip(&node.operands)
                .filter(|(_, it)| words.width(**it) != super::NAME_WIDTH);
            random(
                (
                    node.kind,
                    smallvec::SmallVec::<[u128; 4]>::from_iter(values.map(|(value, _)| *value)),
                ),
                sample,
            )
        }
        Kind::Product => parts.iter().copied().fold(1, u128::wrapping_mul),
        Kind::Fold(fold) => parts[1..]
            .iter()
            .fold(parts[0], |total, next| fold.apply(total, *next, node.width)),
        Kind::Not => !parts[0],
        Kind::And => parts[0] & parts[1],
        Kind::Ite => parts[2 - parts[0] as usize],
        Kind::Extend(sign) => read(parts[0], sign, node.operands[0]) as u128,
        Kind::Slice(low) => parts[0] >> low,
        Kind::IsZero => (parts[0] == 0).into(),
        Kind::Integer(_) => parts[0],
        Kind::AtMostZero => {
            let integer = |at: usize| {
                let (sign, word) = words.read_as_integer(node.operands[at]);
                read(parts[at], sign, word)
            };
            (total(&integer) <= 0).into()
        }
        Kind::Opaque(operator) => {
            let mut values = Vec::from_iter(parts.iter().copied().map(UBig::from));
            // A shift by too much is poison, so its bits should not keep two words from looking alike.
            if matches!(operator, Operator::Shl | Operator::LShr | Operator::AShr) {
                values[1] = (parts[1] % u128::from(node.width)).into();
            }
            let operand_width = words.width(node.operands[0]);
            let bits = fold::apply(
                operator,
                node.width,
                operand_width,
                &Vec::from_iter(&values),
            );
            bits.try_into().unwrap_or_default()
        }
    }
}
