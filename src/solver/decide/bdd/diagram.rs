//! Binary decision diagrams: the normal form of a function of bits. Every operation can run out of work.

use rustc_hash::{FxHashMap, FxHashSet};

/// A node's number, doubled, plus one if the function is negated. Equal functions are equal edges.
pub type Edge = u32;
/// A variable's place in the order. The least is nearest the root.
pub type Rank = u32;

pub const NEVER: Edge = 0;
pub const ALWAYS: Edge = 1;

/// Results that are looked up again are mostly recent, and a larger cache would leave the processor's.
const LARGEST_CACHE: usize = 1 << 16;

/// `low` is never negated.
#[derive(Clone, Copy, PartialEq)]
struct Node {
    rank: Rank,
    low: Edge,
    high: Edge,
}

pub struct Diagrams {
    nodes: Vec<Node>,
    /// The numbers of the nodes, by hash, with linear probing. Zero is a free slot.
    unique: Vec<u32>,
    /// Recent results of `ite`, each of which overwrites the last with its hash.
    recent: Vec<([Edge; 3], Edge)>,
    pub work_done: u64,
    /// An operation gives `None` once `work_done` reaches this.
    pub work_limit: u64,
}

fn hash([first, second, third]: [u32; 3]) -> usize {
    let mixed: u64 =
        (u64::from(first) << 32 | u64::from(second)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    ((mixed ^ u64::from(third) << 20).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32) as usize
}

impl Diagrams {
    pub fn new() -> Diagrams {
        let leaf = Node {
            rank: Rank::MAX,
            low: NEVER,
            high: NEVER,
        };
        Diagrams {
            nodes: vec![leaf],
            unique: vec![0; 1 << 11],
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

    /// Where the node is in `unique`, or would go.
    fn slot(&self, node: Node) -> usize {
        let is_its_place =
            |at: &usize| self.unique[*at] == 0 || self.nodes[self.unique[*at] as usize] == node;
        self.probes(node).find(is_its_place).unwrap_or_default()
    }

    fn probes(&self, node: Node) -> impl Iterator<Item = usize> {
        (hash([node.rank, node.low, node.high])..).map(|at| at & (self.unique.len() - 1))
    }

    #[cold]
    fn grow(&mut self) {
        self.unique = vec![0; 4 * self.unique.len()];
        for number in 1..self.nodes.len() {
            // No two are equal, so none is looked at on the way to a free slot.
            let slot = self
                .probes(self.nodes[number])
                .find(|at| self.unique[*at] == 0);
            self.unique[slot.unwrap_or_default()] = number as u32;
        }
        self.recent = self
            .recent
            .repeat((LARGEST_CACHE / self.recent.len()).min(4));
    }

    fn rank(&self, edge: Edge) -> Rank {
        self.nodes[edge as usize >> 1].rank
    }

    /// The function when the variable of `rank` is false, and when it is true.
    fn cofactors(&self, edge: Edge, rank: Rank) -> (Edge, Edge) {
        let node = self.nodes[edge as usize >> 1];
        if node.rank == rank {
            (node.low ^ edge & 1, node.high ^ edge & 1)
        } else {
            (edge, edge)
        }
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
        then = if then >> 1 == test >> 1 {
            then & 1 ^ ALWAYS
        } else {
            then
        };
        otherwise = if otherwise >> 1 == test >> 1 {
            otherwise & 1
        } else {
            otherwise
        };
        if then == otherwise {
            return Some(then);
        }
        if then <= ALWAYS && otherwise <= ALWAYS {
            return Some(test ^ otherwise);
        }
        let negated = then & 1;
        let key = [test, then ^ negated, otherwise ^ negated];
        let hash = hash(key);
        let (seen, result) = self.recent[hash & (self.recent.len() - 1)];
        if seen == key {
            return Some(result ^ negated);
        }
        self.work()?;
        let rank = self
            .rank(test)
            .min(self.rank(then))
            .min(self.rank(otherwise));
        let (test, then, otherwise) = (
            self.cofactors(key[0], rank),
            self.cofactors(key[1], rank),
            self.cofactors(key[2], rank),
        );
        let (low, high) = (
            self.ite(test.0, then.0, otherwise.0)?,
            self.ite(test.1, then.1, otherwise.1)?,
        );
        let result = self.node(rank, low, high);
        let slot = hash & (self.recent.len() - 1);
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
        if let Some(result) = done
            .get(&edge)
            .copied()
            .or((edge <= ALWAYS).then_some(edge))
        {
            return Some(result);
        }
        self.work()?;
        let rank = self.rank(edge);
        let (low, high) = self.cofactors(edge, rank);
        let low = self.exists(low, bound, done)?;
        let high = if low == ALWAYS && bound(rank) {
            low
        } else {
            self.exists(high, bound, done)?
        };
        let result = if bound(rank) {
            self.or(low, high)?
        } else {
            self.node(rank, low, high)
        };
        done.insert(edge, result);
        Some(result)
    }

    /// Whether the functions depend on at most `most` variables between them.
    pub fn have_few_variables(&self, edges: &[Edge], most: usize) -> bool {
        let (mut waiting, mut seen, mut ranks): (Vec<Edge>, FxHashSet<Edge>, FxHashSet<Rank>) =
            (edges.into(), Default::default(), Default::default());
        while let Some(edge) = waiting.pop().filter(|_| ranks.len() <= most) {
            if edge > ALWAYS && seen.insert(edge >> 1) {
                let node = self.nodes[edge as usize >> 1];
                ranks.insert(node.rank);
                waiting.extend([node.low, node.high]);
            }
        }
        ranks.len() <= most
    }

    /// The bits of any function of `inputs`, found by calling `each` for every way in which they can be constants.
    pub fn tabulate(
        &mut self,
        inputs: Vec<Edge>,
        each: &impl Fn(&[Edge]) -> Vec<Edge>,
        done: &mut FxHashMap<Vec<Edge>, Vec<Edge>>,
    ) -> Option<Vec<Edge>> {
        if let Some(outputs) = done.get(&inputs) {
            return Some(outputs.clone());
        }
        self.work_done += inputs.len() as u64 / 4;
        self.work()?;
        let outputs = match inputs
            .iter()
            .map(|edge| self.rank(*edge))
            .min()
            .filter(|rank| *rank != Rank::MAX)
        {
            None => each(&inputs),
            Some(rank) => {
                let (low, high): (Vec<Edge>, Vec<Edge>) = inputs
                    .iter()
                    .map(|edge| self.cofactors(*edge, rank))
                    .unzip();
                let (low, high) = (
                    self.tabulate(low, each, done)?,
                    self.tabulate(high, each, done)?,
                );
                low.into_iter()
                    .zip(high)
                    .map(|(low, high)| self.node(rank, low, high))
                    .collect()
            }
        };
        done.insert(inputs, outputs.clone());
        Some(outputs)
    }

    /// The variables to set, with all others false, to make `edge` true. It must not be [`NEVER`].
    pub fn example(&self, mut edge: Edge) -> Vec<Rank> {
        let mut set = Vec::new();
        while edge > ALWAYS {
            let rank = self.rank(edge);
            let (low, high) = self.cofactors(edge, rank);
            set.extend((low == NEVER).then_some(rank));
            edge = if low == NEVER { high } else { low };
        }
        set
    }
}
