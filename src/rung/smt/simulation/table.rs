//! A multimap that can be rolled back.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::Hash;

pub struct Table<K, V> {
    entries: Vec<(K, V)>,
    positions: FxHashMap<K, SmallVec<[u32; 2]>>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Table {
            entries: Vec::new(),
            positions: FxHashMap::default(),
        }
    }
}

impl<K: Clone + Eq + Hash, V> Table<K, V> {
    pub fn insert(&mut self, key: K, value: V) {
        let positions = self.positions.entry(key.clone()).or_default();
        positions.push(self.entries.len() as u32);
        self.entries.push((key, value));
    }

    /// The values under `key`, the latest first.
    pub fn get<'t>(&'t self, key: &K) -> impl DoubleEndedIterator<Item = &'t V> + use<'t, K, V> {
        let positions = self.positions.get(key).into_iter().flatten().rev();
        positions.map(|at| &self.entries[*at as usize].1)
    }

    pub fn contains(&self, key: &K) -> bool {
        self.get(key).next().is_some()
    }

    /// The values that were inserted after the first `count`.
    pub fn since(&self, count: usize) -> impl DoubleEndedIterator<Item = &V> {
        self.entries[count..].iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn truncate(&mut self, len: usize) {
        for (key, _) in self.entries.drain(len..) {
            self.positions.entry(key).or_default().pop();
        }
    }
}
