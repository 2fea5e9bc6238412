//! Reduced ordered binary decision diagrams with complemented edges.
//!
//! An operation that returns an `Option` gives `None` once the work limit is reached.

use rustc_hash::{FxHashMap, FxHashSet};

/// A Boolean function: twice the index of a node, plus one if the node's function is negated. So
/// `edge ^ 1` is the negation of `edge`. Equal functions are equal edges.
pub type Edge = u32;
/// A variable, named by its place in the order. The least rank is nearest to the root.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank(pub u32);

impl Rank {
    /// The leaf comes after every variable.
    const LEAF: Rank = Rank(u32::MAX);
}

pub const NEVER: Edge = 0;
pub const ALWAYS: Edge = 1;

/// The results that are reused are mostly recent, and a larger table would not fit in the
/// processor's cache.
const MAX_CACHE_SIZE: usize = 1 << 16;

/// The function `if rank { high } else { low }`. To keep it canonical, `low` is never negated.
#[derive(Clone, Copy, PartialEq)]
struct Node {
    rank: Rank,
    low: Edge,
    high: Edge,
}

/// A store of diagrams that share their nodes.
pub struct Diagrams {
    /// Node 0 is the only leaf.
    nodes: Vec<Node>,
    /// A hash table of indices into `nodes`, with linear probing. Zero marks a free slot.
    unique: Vec<u32>,
    /// A direct-mapped cache from the arguments of [`Self::ite`] to its result.
    cache: Vec<([Edge; 3], Edge)>,
    pub work_done: u64,
    pub work_limit: u64,
}

fn hash([first, second, third]: [u32; 3]) -> usize {
    let pair = u64::from(first) << 32 | u64::from(second);
    let mixed = pair.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    ((mixed ^ u64::from(third) << 20).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as usize
}

impl Diagrams {
    pub fn new() -> Diagrams {
        let leaf = Node {
            rank: Rank::LEAF,
            low: NEVER,
            high: NEVER,
        };
        Diagrams {
            nodes: vec![leaf],
            unique: vec![0; 1 << 11],
            cache: vec![Default::default(); 1 << 10],
            work_done: 0,
            work_limit: 0,
        }
    }

    pub fn variable(&mut self, rank: Rank) -> Edge {
        self.node(rank, NEVER, ALWAYS)
    }

    /// Finds or creates the node for `if rank { high } else { low }`.
    fn node(&mut self, rank: Rank, low: Edge, high: Edge) -> Edge {
        if low == high {
            return low;
        }
        let negated = low & 1;
        let node = Node {
            rank,
            low: low ^ negated,
            high: high ^ negated,
        };
        let slot = self.slot(node);
        if self.unique[slot] == 0 {
            self.unique[slot] = self.nodes.len() as u32;
            self.nodes.push(node);
        }
        let edge = self.unique[slot] << 1;
        if 2 * self.nodes.len() > self.unique.len() {
            self.grow();
        }
        edge ^ negated
    }

    /// The slot of `unique` that holds `node`, or else the free slot where it belongs.
    fn slot(&self, node: Node) -> usize {
        let fits = |slot: &usize| {
            self.unique[*slot] == 0 || self.nodes[self.unique[*slot] as usize] == node
        };
        self.probes(node).find(fits).unwrap_or_default()
    }

    /// The endless sequence of slots to try for `node`.
    fn probes(&self, node: Node) -> impl Iterator<Item = usize> {
        (hash([node.rank.0, node.low, node.high])..).map(|slot| slot & (self.unique.len() - 1))
    }

    #[cold]
    fn grow(&mut self) {
        self.unique = vec![0; 4 * self.unique.len()];
        for index in 1..self.nodes.len() {
            // The nodes are all distinct, so there is no need to compare them while probing.
            let slot = self
                .probes(self.nodes[index])
                .find(|slot| self.unique[*slot] == 0);
            self.unique[slot.unwrap_or_default()] = index as u32;
        }
        // Repeating the cache keeps each entry findable under the longer mask.
        let factor = (MAX_CACHE_SIZE / self.cache.len()).min(4);
        self.cache = self.cache.repeat(factor);
    }

    fn rank(&self, edge: Edge) -> Rank {
        self.nodes[edge as usize >> 1].rank
    }

    /// The function when the variable `rank` is false, and when it is true. That variable must not
    /// be below the top of `edge`.
    fn cofactors(&self, edge: Edge, rank: Rank) -> (Edge, Edge) {
        let node = self.nodes[edge as usize >> 1];
        if node.rank == rank {
            (node.low ^ (edge & 1), node.high ^ (edge & 1))
        } else {
            (edge, edge)
        }
    }

    /// Counts one unit of work, and fails at the limit.
    fn count_work(&mut self) -> Option<()> {
        self.work_done += 1;
        (self.work_done < self.work_limit).then_some(())
    }

    /// The function `if test { then } else { otherwise }`.
    pub fn ite(&mut self, mut test: Edge, mut then: Edge, mut otherwise: Edge) -> Option<Edge> {
        if test & 1 == 1 {
            test ^= 1;
            std::mem::swap(&mut then, &mut otherwise);
        }
        if test == NEVER {
            return Some(otherwise);
        }
        // An arm that is the test, or its negation, is a constant wherever it is taken.
        if then >> 1 == test >> 1 {
            then = (then & 1) ^ ALWAYS;
        }
        if otherwise >> 1 == test >> 1 {
            otherwise &= 1;
        }
        if then == otherwise {
            return Some(then);
        }
        if then <= ALWAYS && otherwise <= ALWAYS {
            return Some(test ^ otherwise);
        }

        // A function and its negation share one entry of the cache.
        let negated = then & 1;
        let key = [test, then ^ negated, otherwise ^ negated];
        let hash = hash(key);
        let (cached_key, result) = self.cache[hash & (self.cache.len() - 1)];
        if cached_key == key {
            return Some(result ^ negated);
        }
        self.count_work()?;
        let rank = self.rank(test).min(self.rank(then));
        let rank = rank.min(self.rank(otherwise));
        let (test_low, test_high) = self.cofactors(key[0], rank);
        let (then_low, then_high) = self.cofactors(key[1], rank);
        let (otherwise_low, otherwise_high) = self.cofactors(key[2], rank);
        let low = self.ite(test_low, then_low, otherwise_low)?;
        let high = self.ite(test_high, then_high, otherwise_high)?;
        let result = self.node(rank, low, high);
        // The cache may have grown since the lookup.
        let slot = hash & (self.cache.len() - 1);
        self.cache[slot] = (key, result);
        Some(result ^ negated)
    }

    pub fn and(&mut self, left: Edge, right: Edge) -> Option<Edge> {
        self.ite(left.min(right), left.max(right), NEVER)
    }

    pub fn or(&mut self, left: Edge, right: Edge) -> Option<Edge> {
        Some(self.and(left ^ 1, right ^ 1)? ^ 1)
    }

    pub fn xor(&mut self, left: Edge, right: Edge) -> Option<Edge> {
        self.ite(left.min(right), left.max(right) ^ 1, left.max(right))
    }

    /// Existentially quantifies the variables that `is_bound` accepts. `memo` must not be reused
    /// with a different set of variables.
    pub fn exists(
        &mut self,
        edge: Edge,
        is_bound: &impl Fn(Rank) -> bool,
        memo: &mut FxHashMap<Edge, Edge>,
    ) -> Option<Edge> {
        if edge <= ALWAYS {
            return Some(edge);
        }
        if let Some(result) = memo.get(&edge) {
            return Some(*result);
        }
        self.count_work()?;
        let rank = self.rank(edge);
        let (low, high) = self.cofactors(edge, rank);
        let low = self.exists(low, is_bound, memo)?;
        let result = if !is_bound(rank) {
            let high = self.exists(high, is_bound, memo)?;
            self.node(rank, low, high)
        } else if low == ALWAYS {
            ALWAYS
        } else {
            let high = self.exists(high, is_bound, memo)?;
            self.or(low, high)?
        };
        memo.insert(edge, result);
        Some(result)
    }

    /// Whether these functions together depend on at most `limit` variables.
    pub fn have_few_variables(&self, edges: &[Edge], limit: usize) -> bool {
        let mut pending = edges.to_vec();
        let mut seen = FxHashSet::default();
        let mut ranks = FxHashSet::default();
        while let Some(edge) = pending.pop() {
            if edge > ALWAYS && seen.insert(edge >> 1) {
                let node = self.nodes[edge as usize >> 1];
                ranks.insert(node.rank);
                if ranks.len() > limit {
                    return false;
                }
                pending.extend([node.low, node.high]);
            }
        }
        true
    }

    /// Builds the output bits of an arbitrary function of `inputs`, by calling `evaluate` on each
    /// vector of constants that the inputs can be.
    pub fn tabulate(
        &mut self,
        inputs: Vec<Edge>,
        evaluate: &impl Fn(&[Edge]) -> Vec<Edge>,
        memo: &mut FxHashMap<Vec<Edge>, Vec<Edge>>,
    ) -> Option<Vec<Edge>> {
        if let Some(outputs) = memo.get(&inputs) {
            return Some(outputs.clone());
        }
        self.work_done += inputs.len() as u64 / 4;
        self.count_work()?;
        let outputs = match inputs.iter().map(|edge| self.rank(*edge)).min() {
            None | Some(Rank::LEAF) => evaluate(&inputs),
            Some(rank) => {
                let cofactors = inputs.iter().map(|edge| self.cofactors(*edge, rank));
                let (low_inputs, high_inputs) = cofactors.unzip();
                let low_outputs = self.tabulate(low_inputs, evaluate, memo)?;
                let high_outputs = self.tabulate(high_inputs, evaluate, memo)?;
                std::iter::zip(low_outputs, high_outputs)
                    .map(|(low, high)| self.node(rank, low, high))
                    .collect()
            }
        };
        memo.insert(inputs, outputs.clone());
        Some(outputs)
    }

    /// Returns variables that make `edge` true when they are set and all the rest are clear. `edge`
    /// must not be [`NEVER`].
    pub fn satisfying_variables(&self, mut edge: Edge) -> Vec<Rank> {
        let mut set = Vec::new();
        while edge > ALWAYS {
            let rank = self.rank(edge);
            let (low, high) = self.cofactors(edge, rank);
            if low == NEVER {
                set.push(rank);
                edge = high;
            } else {
                edge = low;
            }
        }
        set
    }
}
