//! Words: bit-vector expressions in a normal form, for reasoning about whole functions.
//!
//! A [`Term`](super::terms::Term) keeps the shape in which it was built, which suits bit-blasting.
//! A [`Word`] does not. Sums, products and bitwise operators are flat and sorted, and comparisons
//! are linear inequalities over the integers. So two functions that compute a value in different
//! orders mostly get the same word for it, and no solver is needed to see that.
//!
//! The constructors are in `arithmetic`, `bits` and `conditions`. `terms` converts to and from
//! terms, which define what each kind of word means.

mod arithmetic;
mod bits;
mod conditions;
mod facts;
mod linear;
mod paths;
mod query;
mod samples;
mod substitution;
mod terms;

mod text;

pub use facts::{FactId, Facts, Scope};
pub use linear::{Linear, gcd};
pub use paths::{Path, Paths};
pub use query::{Effort, Query};
pub use samples::{Fingerprint, Samples};
pub use substitution::Substitution;
pub use terms::Lowering;

use super::terms::Operator;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// The widest word.
pub const MAX_WIDTH: u32 = u128::BITS;
/// The widest word that can be read as an integer, leaving room in an `i128` for sums of them.
pub const MAX_INTEGER_WIDTH: u32 = 96;

/// The width of a word that only names something, such as an object or an event. No arithmetic
/// relates two names.
pub const NAME_WIDTH: u32 = 31;

/// An index into [`Words`]. A word is always greater than its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Word(u32);

impl Word {
    pub const FALSE: Word = Word(0);
    pub const TRUE: Word = Word(1);

    pub fn of(truth: bool) -> Word {
        Word(truth.into())
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Sign {
    Unsigned,
    Signed,
}

impl Sign {
    pub const BOTH: [Sign; 2] = [Sign::Unsigned, Sign::Signed];

    /// The least and the greatest integer of `width` bits, up to [`MAX_INTEGER_WIDTH`].
    pub fn range(self, width: u32) -> (i128, i128) {
        match self {
            Sign::Unsigned => (0, (1 << width) - 1),
            Sign::Signed => (-(1 << (width - 1)), (1 << (width - 1)) - 1),
        }
    }
}

/// An associative and commutative operator other than `+` and `*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    And,
    Or,
    Xor,
    Max(Sign),
    Min(Sign),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant,
    /// Variables are numbered in the order of their creation.
    Variable(u32),
    /// The operands times their coefficients, plus a constant.
    Sum,
    Product,
    Fold(Fold),
    /// The negation of a condition, which is a word of one bit.
    Not,
    /// The conjunction of two conditions.
    And,
    Ite,
    Extend(Sign),
    /// Holds the position of the lowest bit that is taken.
    Slice(u32),
    IsZero,
    /// The operand as an unbounded integer. It has no width, and occurs only in `AtMostZero`.
    Integer(Sign),
    /// Whether the operands times their coefficients, plus a constant, are at most 0.
    AtMostZero,
    /// An operator of terms that has no normal form here, such as a division.
    Opaque(Operator),
    /// An uninterpreted function, by the index of its name.
    Apply(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: Kind,
    pub width: u32,
    pub operands: SmallVec<[Word; 3]>,
    /// A coefficient for each operand and then the constant, if the kind has them. Those of a sum
    /// or a constant are sign-extended from its width.
    pub numbers: SmallVec<[i128; 1]>,
}

/// The store of all words. Index it with a [`Word`] to get its [`Node`].
pub struct Words {
    nodes: IndexSet<Node, FxBuildHasher>,
    /// For each word, a mask of the bits that may be set.
    possible_bits: Vec<u128>,
    /// For each word, one more than the greatest number of a variable in it.
    ages: Vec<u32>,
    variable_names: Vec<String>,
    function_names: IndexSet<String, FxBuildHasher>,
    slices: FxHashMap<(Word, u32, u32), Word>,
    /// A sum or a fold with more operands than this is not merged into a larger one. That keeps the
    /// cost of a long chain linear.
    pub max_operands: usize,
}

/// A mask of the low `width` bits.
pub fn mask(width: u32) -> u128 {
    u128::MAX.checked_shr(MAX_WIDTH - width).unwrap_or(0)
}

/// The low `width` bits of `number`, read as signed.
pub fn sign_extended(number: i128, width: u32) -> i128 {
    number << (MAX_WIDTH - width) >> (MAX_WIDTH - width)
}

impl std::ops::Index<Word> for Words {
    type Output = Node;

    fn index(&self, word: Word) -> &Node {
        &self.nodes[word.index()]
    }
}

impl Default for Words {
    fn default() -> Words {
        let mut words = Words {
            nodes: IndexSet::default(),
            possible_bits: Vec::new(),
            ages: Vec::new(),
            variable_names: Vec::new(),
            function_names: IndexSet::default(),
            slices: FxHashMap::default(),
            max_operands: 32,
        };
        let truths = [words.constant(1, 0), words.constant(1, 1)];
        assert_eq!(truths, [Word::FALSE, Word::TRUE]);
        words
    }
}

impl Words {
    pub fn width(&self, word: Word) -> u32 {
        self[word].width
    }

    /// The constant that has the low `width` bits of `number`.
    pub fn constant(&mut self, width: u32, number: i128) -> Word {
        self.intern(Node {
            kind: Kind::Constant,
            width,
            operands: SmallVec::new(),
            numbers: [sign_extended(number, width)].into(),
        })
    }

    /// The value of a constant, read as signed.
    pub fn signed_value(&self, word: Word) -> Option<i128> {
        let node = &self[word];
        (node.kind == Kind::Constant).then(|| node.numbers[0])
    }

    /// The bits of a constant.
    pub fn value(&self, word: Word) -> Option<u128> {
        Some(self.signed_value(word)? as u128 & mask(self.width(word)))
    }

    /// Creates a variable, which is distinct from every earlier one even if the name is the same.
    pub fn variable(&mut self, name: impl Into<String>, width: u32) -> Word {
        let number = self.variable_count();
        self.variable_names.push(name.into());
        self.node(Kind::Variable(number), width, &[])
    }

    pub fn variable_count(&self) -> u32 {
        self.variable_names.len() as u32
    }

    /// Whether `word` mentions only the first `count` variables that were created.
    pub fn predates(&self, word: Word, count: u32) -> bool {
        self.ages[word.index()] <= count
    }

    /// Whether `variable` occurs in `word`.
    pub fn mentions(&self, word: Word, variable: Word) -> bool {
        let age = self.ages[variable.index()];
        let may_have_it = |part: Word| self.ages[part.index()] >= age;
        may_have_it(word) && self.reachable(&[word], may_have_it).contains(&variable)
    }

    /// Applies an uninterpreted function. The same name always gives the same function.
    pub fn apply(&mut self, name: &str, width: u32, operands: &[Word]) -> Word {
        let index = match self.function_names.get_index_of(name) {
            Some(index) => index,
            None => self.function_names.insert_full(name.into()).0,
        };
        self.node(Kind::Apply(index as u32), width, operands)
    }

    /// Like [`Self::apply`], with a function that no other operands are given to. So equal operands do not
    /// make two such words equal.
    pub fn apply_distinct(&mut self, name: &str, width: u32, operands: &[Word]) -> Word {
        let number = self.apply(name, width, operands).index();
        self.apply(&format!("{name}#{number}"), width, operands)
    }

    pub fn is_application_of(&self, name: &str, word: Word) -> bool {
        matches!(self[word].kind, Kind::Apply(index) if self.function_names[index as usize] == name)
    }

    /// A mask of the bits of `word` that may be set.
    pub fn possible_bits(&self, word: Word) -> u128 {
        self.possible_bits[word.index()]
    }

    /// The words reached from `roots`, visiting the operands of only those that `enters` accepts.
    /// They are sorted, so each comes after its operands.
    pub fn reachable(&self, roots: &[Word], enters: impl Fn(Word) -> bool) -> Vec<Word> {
        let mut seen = FxHashSet::default();
        let mut stack = roots.to_vec();
        while let Some(word) = stack.pop() {
            if seen.insert(word) && enters(word) {
                stack.extend(&self[word].operands);
            }
        }
        let mut reached = Vec::from_iter(seen);
        reached.sort_unstable();
        reached
    }

    /// The word with exactly these parts, which the caller has brought into normal form.
    fn node(&mut self, kind: Kind, width: u32, operands: &[Word]) -> Word {
        self.intern(Node {
            kind,
            width,
            operands: operands.into(),
            numbers: SmallVec::new(),
        })
    }

    fn intern(&mut self, node: Node) -> Word {
        let (index, is_new) = self.nodes.insert_full(node);
        if is_new {
            let node = &self.nodes[index];
            let ages = node.operands.iter().map(|part| self.ages[part.index()]);
            let age = match node.kind {
                Kind::Variable(number) => number + 1,
                _ => ages.max().unwrap_or(0),
            };
            self.possible_bits.push(self.compute_possible_bits(node));
            self.ages.push(age);
        }
        Word(index as u32)
    }
}
