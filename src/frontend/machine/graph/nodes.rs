//! The nodes of the graph, and queries on them.

use crate::frontend::machine::object::Place;
use crate::ir::Op;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// The offset in the frame that stands for a realigned stack pointer. Its true distance from the rest of
/// the frame is not known, so it is far from every other offset.
pub const REALIGNED: i64 = -1 << 32;

/// A node is greater than its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Of at most 128 bits.
    Constant(u128),
    Address(Place),
    /// The two halves of an address on AArch64. Their sum is the place of the second, if the first places
    /// are equal: those are rounded down to what is sure to lie in one page.
    Page(Place),
    Low12(Place, Place),
    /// What `adrp` gives in a library, where no relocation says what for.
    LinkedPage(u64),
    /// So many bytes from the stack pointer as it was before the call, which is a multiple of 16.
    Frame(i64),
    ThreadPointer,
    /// The start of this module's thread-local variables.
    ModuleBlock,
    /// The function in a descriptor of the thread-local symbol with this number.
    Resolver(usize),
    /// Bits that the ABI or the processor leaves unspecified. Each has its own number, as do the next three.
    Junk(u32),
    /// A scalar of the arguments.
    Input(u32),
    Phi(u32),
    /// The result of a load or a call.
    Result(u32),
    /// Of the comparisons only `Eq`, `Ult` and `Slt` occur. The width of a float says which format it has.
    Operation(Op),
    /// With the outcomes for which it is true: 1 for equal, 2 for greater, 4 for less, 8 for unordered.
    FloatCompare(u8),
    /// With its lowest bit.
    Slice(u32),
    /// The first operand has the lowest bits.
    Concat,
    SignExtend,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Data {
    kind: Kind,
    width: u32,
    operands: SmallVec<[Node; 3]>,
}

#[derive(Default)]
pub struct Graph {
    nodes: IndexSet<Data, FxBuildHasher>,
    /// The result of each [`Graph::slice`] so far.
    pub(super) slices: FxHashMap<(Node, u32, u32), Node>,
    /// The offset in the frame that has been rounded down, and to which alignment.
    pub realignment: Option<(i64, u64)>,
}

pub fn mask(width: u32) -> u128 {
    u128::MAX.checked_shr(128 - width).unwrap_or(0)
}

impl Graph {
    pub fn len(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Makes a node as it is given, without simplifying.
    pub fn node(&mut self, kind: Kind, width: u32, operands: &[Node]) -> Node {
        let data = Data {
            kind,
            width,
            operands: operands.into(),
        };
        Node(self.nodes.insert_full(data).0 as u32)
    }

    pub fn leaf(&mut self, kind: Kind) -> Node {
        self.node(kind, 64, &[])
    }

    /// A leaf that equals no other.
    pub fn fresh(&mut self, kind: fn(u32) -> Kind, width: u32) -> Node {
        self.node(kind(self.len()), width, &[])
    }

    pub fn junk(&mut self, width: u32) -> Node {
        self.fresh(Kind::Junk, width)
    }

    /// `bits` is cut down to `width`, or extended with zeros.
    pub fn constant(&mut self, width: u32, bits: u128) -> Node {
        if width > 128 {
            let halves = [self.constant(128, bits), self.constant(width - 128, 0)];
            return self.node(Kind::Concat, width, &halves);
        }
        self.node(Kind::Constant(bits & mask(width)), width, &[])
    }

    pub fn truth(&mut self, holds: bool) -> Node {
        self.constant(1, holds.into())
    }

    pub fn kind(&self, node: Node) -> Kind {
        self.nodes[node.0 as usize].kind
    }

    pub fn width(&self, node: Node) -> u32 {
        self.nodes[node.0 as usize].width
    }

    pub fn operands(&self, node: Node) -> SmallVec<[Node; 3]> {
        self.nodes[node.0 as usize].operands.clone()
    }

    pub fn value(&self, node: Node) -> Option<u128> {
        match self.kind(node) {
            Kind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn signed_value(&self, node: Node) -> Option<i128> {
        let bits = self.value(node)?;
        let spare = 128 - self.width(node);
        Some((bits << spare) as i128 >> spare)
    }

    pub fn place(&self, node: Node) -> Option<Place> {
        match self.kind(node) {
            Kind::Address(place) => Some(place),
            _ => None,
        }
    }

    pub fn frame_offset(&self, node: Node) -> Option<i64> {
        match self.kind(node) {
            Kind::Frame(offset) => Some(offset),
            _ => None,
        }
    }

    /// The operands of `node`, if it applies `op` to `N` of them.
    pub fn matching<const N: usize>(&self, op: Op, node: Node) -> Option<[Node; N]> {
        let data = &self.nodes[node.0 as usize];
        data.operands[..]
            .try_into()
            .ok()
            .filter(|_| data.kind == Kind::Operation(op))
    }

    /// The first operand and the constant second one, if `node` applies `op` to such.
    pub fn with_constant(&self, op: Op, node: Node) -> Option<(Node, u128)> {
        let [first, second] = self.matching(op, node)?;
        Some((first, self.value(second)?))
    }

    /// The operands of a concatenation, or else `node` alone.
    pub fn pieces(&self, node: Node) -> SmallVec<[Node; 3]> {
        match self.kind(node) {
            Kind::Concat => self.operands(node),
            _ => [node][..].into(),
        }
    }

    /// Whether `node` is junk, or a part of some.
    pub fn is_junk(&self, node: Node) -> bool {
        match self.kind(node) {
            Kind::Junk(_) => true,
            Kind::Slice(_) | Kind::Concat => self.operands(node).iter().all(|it| self.is_junk(*it)),
            _ => false,
        }
    }

    /// A bound on `node` as an unsigned number of at most 128 bits.
    pub fn greatest(&self, node: Node) -> u128 {
        let all = mask(self.width(node).min(128));
        match (self.kind(node), &self.operands(node)[..]) {
            (Kind::Constant(bits), _) => bits,
            (Kind::Concat, [low, high]) if self.value(*high) == Some(0) => self.greatest(*low),
            (Kind::Operation(Op::And | Op::UMin), [_, second]) => {
                self.value(*second).unwrap_or(all)
            }
            (Kind::Operation(Op::LShr), [_, amount]) => all >> self.value(*amount).unwrap_or(0),
            _ => all,
        }
    }

    /// The leaves that `root` is computed from.
    pub fn leaves(&self, root: Node) -> Vec<Node> {
        let (mut waiting, mut seen, mut leaves) = (vec![root], FxHashSet::default(), Vec::new());
        while let Some(node) = waiting.pop() {
            let operands = self.operands(node);
            leaves.extend(operands.is_empty().then_some(node));
            waiting.extend(operands.into_iter().filter(|it| seen.insert(*it)));
        }
        leaves
    }
}
