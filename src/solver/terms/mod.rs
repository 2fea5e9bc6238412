//! Hash-consed bit-vector terms, which are simplified as they are built.
//!
//! There is one sort: a Boolean is a one-bit term, and a float is its bits. Equal expressions are
//! the same [`Term`], so comparing two terms is comparing two numbers.

mod build;
pub mod floats;
pub mod fold;
pub mod language;
mod program;
mod replace;
mod simplify;

pub use floats::{FloatLayout, FloatOperator};
pub use fold::exact;
pub use program::{Assignment, Program};
pub use replace::Replaced;

use dashu_int::UBig;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use simplify::{KnownBits, Simplifier};
use smallvec::SmallVec;

/// An index into [`Terms`]. A term is always greater than its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

pub const FALSE: Term = Term(0);
pub const TRUE: Term = Term(1);

/// The bit-vector operators mean what they do in SMT-LIB, where division by zero and oversized
/// shifts are defined. Poison and undefined behaviour are not a matter for terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// Holds an index into the table of constants. See [`Terms::value`].
    Constant(u32),
    /// Holds an index into the table of names. See [`Terms::name`].
    Variable(u32),
    /// An application of an uninterpreted function. A proof covers every function that it might be.
    /// Evaluation uses a hash of the operands, unless the [`Assignment`] gives a value.
    Apply(Unknown),
    /// Holds the precision of the result.
    Float(FloatOperator, u32),
    Not,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
    UDiv,
    URem,
    SDiv,
    SRem,
    Shl,
    LShr,
    AShr,
    /// The first operand gives the high bits.
    Concat,
    /// Holds the position of the lowest bit that is extracted.
    Extract(u32),
    ZeroExtend,
    SignExtend,
    Equal,
    ULess,
    SLess,
    UMulOverflows,
    SMulOverflows,
    Ite,
}

/// An uninterpreted function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    /// One that [`Terms::named_function`] has numbered.
    Named(u32),
    /// What one nondeterministic operation of the target chooses, as a function of its operands.
    Choice(u32),
}

/// The definition of a term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub operator: Operator,
    pub width: u32,
    pub operands: SmallVec<[Term; 3]>,
}

/// The store of all terms. Index it with a [`Term`] to get its [`Node`].
pub struct Terms {
    nodes: IndexSet<Node, FxBuildHasher>,
    /// This vector and the next two have an entry for each term.
    known_bits: Vec<KnownBits>,
    mentions_choice: Vec<bool>,
    needs_abstraction: Vec<bool>,
    function_names: IndexSet<(Box<str>, i64), FxBuildHasher>,
    constants: IndexSet<UBig, FxBuildHasher>,
    variable_names: Vec<String>,
    /// The results of [`Self::field`].
    fields: FxHashMap<(Term, u32, u32), Term>,
    simplifier: Simplifier,
    /// If false, terms are built as they are asked for, except that an `ite` with a constant
    /// condition or with equal arms is still folded.
    pub simplifying: bool,
}

/// Runs one level of a recursion over terms, and grows the stack first if little of it is left.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}

impl Operator {
    /// Whether the first two operands can be swapped.
    pub fn is_commutative(self) -> bool {
        use Operator::*;
        match self {
            And | Or | Xor | Add | Mul | Equal | UMulOverflows | SMulOverflows => true,
            Float(operator, _) => operator.is_commutative(),
            _ => false,
        }
    }

    /// Whether this is a float operator or an uninterpreted function, which a method for pure
    /// bit-vectors has to abstract.
    pub fn is_abstract(self) -> bool {
        matches!(self, Operator::Apply(_) | Operator::Float(..))
    }

    pub fn is_variable(self) -> bool {
        matches!(self, Operator::Variable(_))
    }
}

impl Term {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl std::ops::Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term.index()]
    }
}

impl Terms {
    pub fn new(simplifying: bool) -> Terms {
        let mut terms = Terms {
            nodes: IndexSet::default(),
            known_bits: Vec::new(),
            mentions_choice: Vec::new(),
            needs_abstraction: Vec::new(),
            function_names: IndexSet::default(),
            constants: IndexSet::default(),
            variable_names: Vec::new(),
            fields: FxHashMap::default(),
            simplifier: Simplifier::default(),
            simplifying,
        };
        let booleans = [terms.constant(1, 0u8), terms.constant(1, 1u8)];
        assert_eq!(booleans, [FALSE, TRUE]);
        terms
    }

    /// How many terms have been built.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub fn width(&self, term: Term) -> u32 {
        self[term].width
    }

    /// The value of `term`, if it is a constant.
    pub fn value(&self, term: Term) -> Option<&UBig> {
        match self[term].operator {
            Operator::Constant(index) => Some(&self.constants[index as usize]),
            _ => None,
        }
    }

    /// The name of `term`, if it is a variable.
    pub fn name(&self, term: Term) -> Option<&str> {
        match self[term].operator {
            Operator::Variable(index) => Some(&self.variable_names[index as usize]),
            _ => None,
        }
    }

    /// Whether `term` joins conditions, and is no atom.
    pub fn is_connective(&self, term: Term) -> bool {
        use Operator::{And, Ite, Not, Or, Xor};
        self.width(term) == 1 && matches!(self[term].operator, Not | And | Or | Xor | Ite)
    }

    /// Whether `term` contains a variable that [`Self::choice`] created.
    pub fn mentions_choice(&self, term: Term) -> bool {
        self.mentions_choice[term.index()]
    }

    /// Whether `term` contains a float operator or an uninterpreted function.
    pub fn needs_abstraction(&self, term: Term) -> bool {
        self.needs_abstraction[term.index()]
    }

    /// The constant that has the low `width` bits of `bits`.
    pub fn constant(&mut self, width: u32, bits: impl Into<UBig>) -> Term {
        let bits = fold::truncated(bits.into(), width);
        let (index, _) = self.constants.insert_full(bits);
        self.intern(Node {
            operator: Operator::Constant(index as u32),
            width,
            operands: SmallVec::new(),
        })
    }

    /// Creates a variable, which is distinct from every earlier one even if the name is the same.
    pub fn variable(&mut self, name: String, width: u32) -> Term {
        let index = self.variable_names.len() as u32;
        self.variable_names.push(name);
        self.intern(Node {
            operator: Operator::Variable(index),
            width,
            operands: SmallVec::new(),
        })
    }

    /// Creates a variable for a nondeterministic choice, such as the result of `freeze`. Terms that
    /// contain one are marked, so that [`Self::replace_choices`] can skip all the rest.
    pub fn choice(&mut self, name: String, width: u32) -> Term {
        let variable = self.variable(name, width);
        self.mentions_choice[variable.index()] = true;
        variable
    }

    /// An uninterpreted function. The same name and number always give the same function.
    pub fn named_function(&mut self, name: &str, number: i64) -> Operator {
        let (index, _) = self.function_names.insert_full((name.into(), number));
        Operator::Apply(Unknown::Named(index as u32))
    }

    /// Builds an operation whose result has `width` bits. The result may be any equal term.
    pub fn make(&mut self, operator: Operator, width: u32, operands: &[Term]) -> Term {
        match (operator, operands) {
            (Operator::Ite, [TRUE, taken, _] | [FALSE, _, taken]) => return *taken,
            (Operator::Ite, [_, then, otherwise]) if then == otherwise => return *then,
            _ => {}
        }
        let node = Node {
            operator,
            width,
            operands: operands.into(),
        };
        if self.simplifying && !matches!(operator, Operator::Apply(_)) {
            self.simplify_node(node)
        } else {
            self.intern(node)
        }
    }

    /// Finds or adds exactly this node.
    fn intern(&mut self, node: Node) -> Term {
        let (index, is_new) = self.nodes.insert_full(node);
        if is_new {
            let node = &self.nodes[index];
            let operands = || node.operands.iter().copied();
            let is_abstract = node.operator.is_abstract()
                || operands().any(|operand| self.needs_abstraction(operand));
            let has_choice = operands().any(|operand| self.mentions_choice(operand));
            self.known_bits.push(self.compute_known_bits(node));
            self.needs_abstraction.push(is_abstract);
            self.mentions_choice.push(has_choice);
        }
        Term(index as u32)
    }

    /// The terms reached from `roots`, visiting the operands of only those that `enters` accepts.
    /// They are sorted, so each comes after its operands.
    pub fn reachable(&self, roots: &[Term], enters: impl Fn(Term) -> bool) -> Vec<Term> {
        let mut seen = FxHashSet::default();
        let mut stack = roots.to_vec();
        while let Some(term) = stack.pop() {
            if seen.insert(term) && enters(term) {
                stack.extend(&self[term].operands);
            }
        }
        let mut reached: Vec<Term> = seen.into_iter().collect();
        reached.sort_unstable();
        reached
    }

    /// `roots` and all their subterms, sorted.
    pub fn cone(&self, roots: &[Term]) -> Vec<Term> {
        self.reachable(roots, |_| true)
    }

    /// The variables in `roots`, sorted.
    pub fn variables(&self, roots: &[Term]) -> Vec<Term> {
        let mut variables = self.cone(roots);
        variables.retain(|term| self[*term].operator.is_variable());
        variables
    }
}
