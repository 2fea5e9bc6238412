//! Binary decision diagrams: the normal form of a function of bits. Every operation can run out of work.

use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// A node's number, doubled, plus one if the function is negated. Equal functions are equal edges.
pub type Edge = u32;
/// A variable's place in the order. The least is nearest the root.
pub type Rank = u32;

pub const NEVER: Edge = 0;
pub const ALWAYS: Edge = 1;

/// `low` is never negated.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    rank: Rank,
    low: Edge,
    high: Edge,
}

pub struct Diagrams {
    nodes: Vec<Node>,
    unique: FxHashMap<Node, Edge>,
    /// Recent results of `ite`, each of which overwrites the last with its hash.
    recent: Vec<([Edge; 3], Edge)>,
    pub work_done: u64,
    /// An operation gives `None` once `work_done` reaches this.
    pub work_limit: u64,
}

impl Diagrams {
    pub fn new() -> Diagrams {
        let leaf = Node { rank: Rank::MAX, low: NEVER, high: NEVER };
        Diagrams {
            nodes: vec![leaf],
            unique: FxHashMap::default(),
            recent: vec![Default::default(); 1 << 10],
            work_done: 0,
            work_limit: 0,
        }
    }

    pub fn variable(&mut self, rank: Rank) -> Edge {
        self.node(rank, NEVER, ALWAYS)
    }

    fn node(&mut self, rank: Rank, low: Edge, high: Edge) -> Edge {
        if low == high {
            return low;
        }
        let negated: Edge = low & 1;
        let node = Node { rank, low: low ^ negated, high: high ^ negated };
        let edge: Edge = *self.unique.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            (self.nodes.len() as Edge - 1) << 1
        });
        if self.nodes.len() > self.recent.len() {
            self.recent = self.recent.repeat(4);
        }
        edge ^ negated
    }

    fn rank(&self, edge: Edge) -> Rank {
        self.nodes[edge as usize >> 1].rank
    }

    /// The function when the variable of `rank` is false, and when it is true.
    fn cofactors(&self, edge: Edge, rank: Rank) -> (Edge, Edge) {
        let node: Node = self.nodes[edge as usize >> 1];
        if node.rank == rank { (node.low ^ edge & 1, node.high ^ edge & 1) } else { (edge, edge) }
    }

    fn work(&mut self) -> Option<()> {
        self.work_done += 1;
        (self.work_done < self.work_limit).then_some(())
    }

    pub fn ite(&mut self, mut test: Edge, mut then: Edge, mut otherwise: Edge) -> Option<Edge> {
        if test & 1 == 1 {
            (test, then, otherwise) = (test ^ 1, otherwise, then);
        }
        if test == NEVER {
            return Some(otherwise);
        }
        then = if then >> 1 == test >> 1 { then & 1 ^ ALWAYS } else { then };
        otherwise = if otherwise >> 1 == test >> 1 { otherwise & 1 } else { otherwise };
        if then == otherwise {
            return Some(then);
        }
        if then <= ALWAYS && otherwise <= ALWAYS {
            return Some(test ^ otherwise);
        }
        let negated: Edge = then & 1;
        let key: [Edge; 3] = [test, then ^ negated, otherwise ^ negated];
        let hash: usize = FxBuildHasher.hash_one((key[0], key[1], key[2])) as usize;
        let (seen, result) = self.recent[hash & (self.recent.len() - 1)];
        if seen == key {
            return Some(result ^ negated);
        }
        self.work()?;
        let rank: Rank = self.rank(test).min(self.rank(then)).min(self.rank(otherwise));
        let [test, then, otherwise] = key.map(|edge| self.cofactors(edge, rank));
        let (low, high): (Edge, Edge) =
            (self.ite(test.0, then.0, otherwise.0)?, self.ite(test.1, then.1, otherwise.1)?);
        let result: Edge = self.node(rank, low, high);
        let slot: usize = hash & (self.recent.len() - 1);
        self.recent[slot] = (key, result);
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

    /// True where some values of the `bound` variables make `edge` true. `done` serves one `bound` only.
    pub fn exists(
        &mut self,
        edge: Edge,
        bound: &impl Fn(Rank) -> bool,
        done: &mut FxHashMap<Edge, Edge>,
    ) -> Option<Edge> {
        if let Some(result) = done.get(&edge).copied().or((edge <= ALWAYS).then_some(edge)) {
            return Some(result);
        }
        self.work()?;
        let rank: Rank = self.rank(edge);
        let (low, high) = self.cofactors(edge, rank);
        let low: Edge = self.exists(low, bound, done)?;
        let high: Edge = if low == ALWAYS && bound(rank) { low } else { self.exists(high, bound, done)? };
        let result: Edge = if bound(rank) { self.or(low, high)? } else { self.node(rank, low, high) };
        done.insert(edge, result);
        Some(result)
    }

    /// The variables to set, with all others false, to make `edge` true. It must not be [`NEVER`].
    pub fn example(&self, mut edge: Edge) -> Vec<Rank> {
        let mut set: Vec<Rank> = Vec::new();
        while edge > ALWAYS {
            let rank: Rank = self.rank(edge);
            let (low, high) = self.cofactors(edge, rank);
            set.extend((low == NEVER).then_some(rank));
            edge = if low == NEVER { high } else { low };
        }
        set
    }
}
