//! The values that the reads of one SSA value may give. Each use reads anew, so operands vary independently.

use super::arms::{Lane, Tuple};
use dashu_int::UBig;
use smallvec::smallvec;
use std::sync::Arc;

/// Members are sorted and distinct, so equal sets compare equal. An integer that may be poison is poison.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Set {
    One(Tuple),
    /// Several integers that each fit a word.
    Words(Arc<[u64]>),
    Tuples(Arc<[Tuple]>),
}

impl Set {
    pub fn lane(lane: Lane) -> Set {
        Set::One(smallvec![lane])
    }

    /// `words` is sorted, distinct and not empty.
    pub fn of_sorted_words(words: Vec<u64>) -> Set {
        if let [only] = words[..] { Set::lane(Some(only.into())) } else { Set::Words(words.into()) }
    }

    pub fn of(mut members: Vec<Tuple>) -> Set {
        members.sort_unstable();
        members.dedup();
        if members.len() == 1 || members[0][..] == [None] {
            return Set::One(members.swap_remove(0));
        }
        let word = |member: &Tuple| match &member[..] {
            [Some(bits)] => u64::try_from(bits).ok(),
            _ => None,
        };
        members.iter().map(word).collect::<Option<Arc<[u64]>>>().map_or_else(|| Set::Tuples(members.into()), Set::Words)
    }

    pub fn len(&self) -> usize {
        match self {
            Set::One(_) => 1,
            Set::Words(words) => words.len(),
            Set::Tuples(members) => members.len(),
        }
    }

    pub fn member(&self, at: usize) -> Tuple {
        match self {
            Set::One(only) => only.clone(),
            Set::Words(words) => smallvec![Some(words[at].into())],
            Set::Tuples(members) => members[at].clone(),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = Tuple> {
        (0..self.len()).map(|at| self.member(at))
    }

    pub fn map(&self, change: impl Fn(Tuple) -> Tuple) -> Set {
        match self {
            Set::One(only) => Set::One(change(only.clone())),
            _ => Set::of(self.members().map(change).collect()),
        }
    }

    /// The lanes of a value that is neither poison nor undef.
    pub fn defined(&self) -> Option<impl Iterator<Item = &UBig>> {
        match self {
            Set::One(only) if only.iter().all(Option::is_some) => Some(only.iter().flatten()),
            _ => None,
        }
    }

    pub fn has_poison(&self) -> bool {
        !matches!(self, Set::Words(_)) && self.members().any(|member| member.contains(&None))
    }

    /// Whether some member is wholly poison, and so allows anything.
    pub fn is_poison(&self) -> bool {
        let poison = |member: &Tuple| !member.is_empty() && member.iter().all(Option::is_none);
        match self {
            Set::One(only) => poison(only),
            Set::Words(_) => false,
            Set::Tuples(members) => poison(&members[0]),
        }
    }

    pub fn allows_member(&self, wanted: &Tuple) -> bool {
        let allows = |own: &Tuple| own.iter().zip(wanted).all(|(own, wanted)| own.is_none() || own == wanted);
        match self {
            Set::One(only) => allows(only),
            Set::Words(words) => wanted[0]
                .as_ref()
                .and_then(|bits| u64::try_from(bits).ok())
                .is_some_and(|word| words.binary_search(&word).is_ok()),
            Set::Tuples(members) => members.binary_search(wanted).is_ok() || members.iter().any(allows),
        }
    }

    /// Whether `other` refines this.
    pub fn allows(&self, other: &Set) -> bool {
        self == other || self.is_poison() || other.members().all(|member| self.allows_member(&member))
    }
}

/// The ways to take one index below each size: all of them if there are at most `most`, else a spread of that many.
pub struct Combinations<'a> {
    sizes: &'a [usize],
    indices: Vec<usize>,
    left: usize,
    started: bool,
    random: Option<fastrand::Rng>,
}

impl<'a> Combinations<'a> {
    pub fn new(sizes: &'a [usize], most: usize) -> Combinations<'a> {
        let all: usize = sizes.iter().fold(1, |product, size| product.saturating_mul(*size));
        let random = (all > most).then(|| fastrand::Rng::with_seed(1));
        Combinations { sizes, indices: vec![0; sizes.len()], left: all.min(most), started: false, random }
    }

    pub fn are_all(&self) -> bool {
        self.random.is_none()
    }

    pub fn advance(&mut self) -> Option<&[usize]> {
        self.left = self.left.checked_sub(1)?;
        if std::mem::replace(&mut self.started, true) {
            for (index, size) in self.indices.iter_mut().zip(self.sizes).rev() {
                match &mut self.random {
                    Some(random) => *index = random.usize(..*size),
                    None if *index + 1 == *size => *index = 0,
                    None => {
                        *index += 1;
                        break;
                    }
                }
            }
        }
        Some(&self.indices)
    }
}
