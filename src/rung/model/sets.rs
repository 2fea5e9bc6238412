//! The values that the reads of one SSA value may give. Each use reads anew, so operands vary independently.

use super::arms::{Lane, Tuple};
use dashu_int::UBig;
use smallvec::smallvec;
use std::{ops::Range, sync::Arc};

/// Members are sorted and distinct. A scalar that may be poison is poison.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Set {
    One(Tuple),
    /// Several integers that each fit a word.
    Words(Arc<[u64]>),
    Tuples(Arc<[Tuple]>),
    /// Each combination of the members of several sets, of one lane each.
    Lanes(Arc<[Set]>),
}

impl Set {
    pub fn lane(lane: Lane) -> Set {
        Set::One(smallvec![lane])
    }

    /// `words` is sorted, distinct and not empty.
    pub fn of_sorted_words(words: Vec<u64>) -> Set {
        if let [only] = words[..] {
            Set::lane(Some(only.into()))
        } else {
            Set::Words(words.into())
        }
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
        members
            .iter()
            .map(word)
            .collect::<Option<Arc<[u64]>>>()
            .map_or_else(|| Set::Tuples(members.into()), Set::Words)
    }

    pub fn of_lanes(mut lanes: Vec<Set>) -> Set {
        match lanes.len() {
            1 => lanes.swap_remove(0),
            _ if lanes.iter().all(|lane| lane.len() == 1) => {
                Set::One(lanes.iter().flat_map(|lane| lane.member(0)).collect())
            }
            _ => Set::Lanes(lanes.into()),
        }
    }

    /// Whether each lane is known to vary on its own.
    pub fn is_independent(&self) -> bool {
        !matches!(self, Set::Tuples(members) if members[0].len() > 1)
    }

    /// What reads may give in these lanes.
    pub fn lanes_at(&self, lanes: Range<usize>) -> Set {
        match self {
            Set::One(only) => Set::One(only[lanes].into()),
            Set::Lanes(sets) => Set::of_lanes(sets[lanes].to_vec()),
            Set::Words(_) if lanes.len() == 1 => self.clone(),
            _ => Set::of(
                self.members()
                    .map(|member| member[lanes.clone()].into())
                    .collect(),
            ),
        }
    }

    /// With poison in these lanes.
    pub fn without(&self, lanes: Range<usize>) -> Set {
        if let Set::Lanes(sets) = self {
            let lane = |at: usize| {
                if lanes.contains(&at) {
                    Set::lane(None)
                } else {
                    sets[at].clone()
                }
            };
            return Set::of_lanes((0..sets.len()).map(lane).collect());
        }
        let cleared = |mut member: Tuple| {
            member[lanes.clone()].fill(None);
            member
        };
        Set::of(self.members().map(cleared).collect())
    }

    /// It saturates, and the members past that are out of reach.
    pub fn len(&self) -> usize {
        match self {
            Set::One(_) => 1,
            Set::Words(words) => words.len(),
            Set::Tuples(members) => members.len(),
            Set::Lanes(sets) => sets
                .iter()
                .fold(1, |product, set| product.saturating_mul(set.len())),
        }
    }

    pub fn member(&self, mut at: usize) -> Tuple {
        match self {
            Set::One(only) => only.clone(),
            Set::Words(words) => smallvec![Some(words[at].into())],
            Set::Tuples(members) => members[at].clone(),
            Set::Lanes(sets) => {
                let digit = |set: &Set| {
                    let own = at % set.len();
                    at /= set.len();
                    set.member(own)
                };
                sets.iter().flat_map(digit).collect()
            }
        }
    }

    pub fn members(&self) -> impl Iterator<Item = Tuple> {
        (0..self.len()).map(|at| self.member(at))
    }

    /// The lanes of a value that is neither poison nor undef.
    pub fn defined(&self) -> Option<impl Iterator<Item = &UBig>> {
        match self {
            Set::One(only) if only.iter().all(Option::is_some) => Some(only.iter().flatten()),
            _ => None,
        }
    }

    pub fn has_poison(&self) -> bool {
        match self {
            Set::Words(_) => false,
            Set::Lanes(sets) => sets.iter().any(Set::has_poison),
            _ => self.members().any(|member| member.contains(&None)),
        }
    }

    /// Whether some member is wholly poison, and so allows anything.
    pub fn is_poison(&self) -> bool {
        let poison = |member: &Tuple| !member.is_empty() && member.iter().all(Option::is_none);
        match self {
            Set::One(only) => poison(only),
            Set::Words(_) | Set::Lanes(_) => false,
            Set::Tuples(members) => poison(&members[0]),
        }
    }

    pub fn allows_member(&self, wanted: &Tuple) -> bool {
        let allows = |own: &Tuple| {
            own.iter()
                .zip(wanted)
                .all(|(own, wanted)| own.is_none() || own == wanted)
        };
        match self {
            Set::One(only) => allows(only),
            Set::Words(words) => wanted[0]
                .as_ref()
                .and_then(|bits| u64::try_from(bits).ok())
                .is_some_and(|word| words.binary_search(&word).is_ok()),
            Set::Tuples(members) => {
                members.binary_search(wanted).is_ok() || members.iter().any(allows)
            }
            Set::Lanes(sets) => sets
                .iter()
                .zip(wanted)
                .all(|(set, lane)| set.allows_member(&smallvec![lane.clone()])),
        }
    }

    /// Whether `other` refines this.
    pub fn allows(&self, other: &Set) -> bool {
        let count = other.member(0).len();
        match (self, other) {
            _ if self == other || self.is_poison() => true,
            (Set::One(_) | Set::Lanes(_), _) if count > 1 && other.len() > 1 => {
                (0..count).all(|at| {
                    self.lanes_at(at..at + 1)
                        .allows(&other.lanes_at(at..at + 1))
                })
            }
            (Set::Tuples(members), Set::Lanes(lanes)) if self.has_poison() => {
                cover(members.iter().collect(), lanes, 0)
            }
            _ => other.members().all(|member| self.allows_member(&member)),
        }
    }
}

/// Whether `members`, which allow the lanes before `at`, allow each combination of the rest. There may be too many
/// of those to try, but values that the same members allow need not each be followed.
fn cover(members: Vec<&Tuple>, lanes: &[Set], at: usize) -> bool {
    let mut followed: rustc_hash::FxHashSet<Vec<&Tuple>> = Default::default();
    let mut is_covered = |wanted: Tuple| {
        let left: Vec<&Tuple> = members
            .iter()
            .copied()
            .filter(|own| own[at].is_none() || own[at] == wanted[0])
            .collect();
        !followed.insert(left.clone()) || cover(left, lanes, at + 1)
    };
    !members.is_empty()
        && lanes
            .get(at)
            .is_none_or(|set| set.members().all(&mut is_covered))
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
        let all: usize = sizes
            .iter()
            .fold(1, |product, size| product.saturating_mul(*size));
        let random = (all > most).then(|| fastrand::Rng::with_seed(1));
        Combinations {
            sizes,
            indices: vec![0; sizes.len()],
            left: all.min(most),
            started: false,
            random,
        }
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
