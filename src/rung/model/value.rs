//! Run-time values. A value is a *set*: everything that a use of one SSA value may read.
//!
//! Most sets have one member. `undef` has many, and so may a value computed from it: `and i8 undef,
//! 1` is `{0, 1}`. Each use reads anew, so the operands of an instruction vary independently.

use crate::ir::{AddressSpace, Pointer, Type};
use dashu_int::UBig;
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use std::{ops::Range, sync::Arc};

/// The bits of one scalar, or `None` for poison.
pub type Lane = Option<UBig>;

/// One member of a set, with a lane for each scalar of its type.
pub type Tuple = SmallVec<[Lane; 1]>;

/// What the interpreter knows of an SSA value.
#[derive(Clone, Debug)]
pub struct Value {
    pub set: Set,
    /// False when `set` is only a sample of what a use may read.
    pub is_complete: bool,
}

impl Value {
    /// A value whose set lists everything that a use may read.
    pub fn complete(set: Set) -> Value {
        Value {
            set,
            is_complete: true,
        }
    }

    /// Poison allows any value, so a set that is poison is complete even if it was sampled.
    pub fn complete_if(is_complete: bool, set: Set) -> Value {
        Value {
            is_complete: is_complete || set.is_poison(),
            set,
        }
    }

    pub fn scalar(lane: Lane) -> Value {
        Value::complete(Set::lane(lane))
    }

    pub fn pointer(pointer: Pointer, space: AddressSpace) -> Value {
        Value::scalar(Some(pointer.lane(space)))
    }

    pub fn poison(lanes: usize) -> Value {
        Value::complete(Set::One(smallvec![None; lanes]))
    }

    /// The result of an instruction of type `void`.
    pub fn void() -> Value {
        Value::complete(Set::One(Tuple::new()))
    }

    /// A value whose lanes vary independently.
    pub fn of_lanes(lanes: Vec<Value>) -> Value {
        Value {
            is_complete: lanes.iter().all(|lane| lane.is_complete),
            set: Set::of_lanes(lanes.into_iter().map(|lane| lane.set).collect()),
        }
    }

    pub fn lane(&self, at: usize) -> Value {
        self.lanes_at(at..at + 1)
    }

    pub fn lanes_at(&self, lanes: Range<usize>) -> Value {
        Value {
            set: self.set.lanes_at(lanes),
            is_complete: self.is_complete,
        }
    }
}

/// A set that is never empty. Its members are sorted and distinct, and a scalar that may be poison
/// is just poison.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Set {
    One(Tuple),
    /// Several scalars that each fit a machine word.
    Words(Arc<[u64]>),
    Tuples(Arc<[Tuple]>),
    /// The Cartesian product of sets that have one lane each.
    Lanes(Arc<[Set]>),
}

impl Set {
    pub fn lane(lane: Lane) -> Set {
        Set::One(smallvec![lane])
    }

    /// `words` must be sorted, distinct and not empty.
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
        match members.iter().map(word).collect() {
            Some(words) => Set::Words(words),
            None => Set::Tuples(members.into()),
        }
    }

    /// The Cartesian product of `lanes`.
    pub fn of_lanes(mut lanes: Vec<Set>) -> Set {
        match lanes.len() {
            1 => lanes.swap_remove(0),
            _ if lanes.iter().all(|lane| lane.len() == 1) => {
                Set::One(lanes.iter().flat_map(|lane| lane.member(0)).collect())
            }
            _ => Set::Lanes(lanes.into()),
        }
    }

    /// Whether the lanes are known to vary independently.
    pub fn is_independent(&self) -> bool {
        !matches!(self, Set::Tuples(members) if members[0].len() > 1)
    }

    pub fn lane_count(&self) -> usize {
        self.member(0).len()
    }

    /// The projection onto one lane.
    pub fn lane_at(&self, at: usize) -> Set {
        self.lanes_at(at..at + 1)
    }

    /// The projection onto a range of lanes.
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

    pub fn with_poison_at(&self, lanes: Range<usize>) -> Set {
        if let Set::Lanes(sets) = self {
            let mut sets = sets.to_vec();
            sets[lanes].fill(Set::lane(None));
            return Set::of_lanes(sets);
        }
        let cleared = |mut member: Tuple| {
            member[lanes.clone()].fill(None);
            member
        };
        Set::of(self.members().map(cleared).collect())
    }

    /// The number of members. It saturates, and [`Self::member`] cannot reach those beyond.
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
                // `at` is a mixed-radix number with a digit for each lane.
                let next_lane = |set: &Set| {
                    let digit = at % set.len();
                    at /= set.len();
                    set.member(digit)
                };
                sets.iter().flat_map(next_lane).collect()
            }
        }
    }

    pub fn members(&self) -> impl Iterator<Item = Tuple> {
        (0..self.len()).map(|at| self.member(at))
    }

    /// The first lane of the first member, which is all there is to a well-defined scalar.
    pub fn first_lane(&self) -> Lane {
        self.member(0).swap_remove(0)
    }

    /// The lanes of a value that is neither poison nor undef.
    pub fn defined(&self) -> Option<impl Iterator<Item = &UBig>> {
        match self {
            Set::One(only) if only.iter().all(Option::is_some) => Some(only.iter().flatten()),
            _ => None,
        }
    }

    /// Every pointer in any lane of any member. The set has the type `ty`.
    pub fn pointers(&self, ty: &Type) -> Vec<Pointer> {
        let mut pointers = Vec::new();
        for (at, scalar) in ty.scalars().into_iter().enumerate() {
            let Some(space) = scalar.space() else {
                continue;
            };
            for member in self.lane_at(at).members() {
                if let Some(bits) = &member[0] {
                    pointers.push(Pointer::of(bits, space));
                }
            }
        }
        pointers
    }

    /// Whether some lane of some member is poison.
    pub fn has_poison(&self) -> bool {
        match self {
            Set::Words(_) => false,
            Set::Lanes(sets) => sets.iter().any(Set::has_poison),
            _ => self.members().any(|member| member.contains(&None)),
        }
    }

    /// Whether some member is poison in every lane, and so allows anything.
    pub fn is_poison(&self) -> bool {
        let is_poison = |member: &Tuple| !member.is_empty() && member.iter().all(Option::is_none);
        match self {
            Set::One(only) => is_poison(only),
            Set::Words(_) | Set::Lanes(_) => false,
            Set::Tuples(members) => is_poison(&members[0]),
        }
    }

    /// Whether `wanted` refines some member.
    pub fn allows_member(&self, wanted: &Tuple) -> bool {
        let allows = |member: &Tuple| {
            member
                .iter()
                .zip(wanted)
                .all(|(lane, wanted)| lane.is_none() || lane == wanted)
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

    /// Whether every member of `wanted` refines some member of this set.
    pub fn allows(&self, wanted: &Set) -> bool {
        let count = wanted.lane_count();
        match (self, wanted) {
            _ if self == wanted || self.is_poison() => true,
            (Set::One(_) | Set::Lanes(_), _) if count > 1 && wanted.len() > 1 => {
                (0..count).all(|at| self.lane_at(at).allows(&wanted.lane_at(at)))
            }
            (Set::Tuples(members), Set::Lanes(lanes)) if self.has_poison() => {
                allow_product(members.iter().collect(), lanes, 0)
            }
            _ => wanted.members().all(|member| self.allows_member(&member)),
        }
    }
}

/// Whether `members`, which all allow the lanes chosen before `at`, allow every combination of
/// `lanes[at..]`. The product may be too large to list, so this recurses only once for all the
/// values of a lane that leave the same members.
fn allow_product(members: Vec<&Tuple>, lanes: &[Set], at: usize) -> bool {
    let mut visited = FxHashSet::default();
    let mut is_allowed = |wanted: Tuple| {
        let remaining: Vec<&Tuple> = members
            .iter()
            .copied()
            .filter(|member| member[at].is_none() || member[at] == wanted[0])
            .collect();
        !visited.insert(remaining.clone()) || allow_product(remaining, lanes, at + 1)
    };
    !members.is_empty()
        && lanes
            .get(at)
            .is_none_or(|set| set.members().all(&mut is_allowed))
}

/// Whether `bits` is in the half-open range from `start` to `end`, which may wrap around.
pub fn is_in_range<N: PartialOrd>(start: &N, end: &N, bits: &N) -> bool {
    if start <= end {
        start <= bits && bits < end
    } else {
        start <= bits || bits < end
    }
}
