//! Hash-consed bitvector terms that simplify as they are built. A truth value is a term of one bit.

mod build;
pub mod exact;
mod float_rules;
pub mod floats;
pub mod fold;
mod known;
pub mod language;
mod normal;
mod rules;

pub use floats::{FloatOperator, Layout};
pub use fold::{Assignment, Program};

use dashu_int::UBig;
use indexmap::IndexSet;
use known::Known;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Rules build terms, which fire rules. Past this depth a term is left as it is.
const DEEPEST_REWRITE: u32 = 48;

/// A term is numbered after its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

pub const FALSE: Term = Term(0);
pub const TRUE: Term = Term(1);

/// Each has the meaning that SMT-LIB gives it, division by zero included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Constant(u32),
    Variable(u32),
    /// An unknown function. A proof holds for all that it might be, and evaluation takes it to be a hash unless told otherwise.
    Apply(Unknown),
    /// With the precision of its result.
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
    Concat,
    /// From this bit upward.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    /// One that an encoding names, by its place among those.
    Named(u32),
    /// What one operation of a target chooses for each value of its operands.
    Choice(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub operator: Operator,
    pub width: u32,
    pub operands: SmallVec<[Term; 3]>,
}

pub struct Replaced {
    pub root: Term,
    /// The new form of each application of an unknown function.
    pub applications: FxHashMap<Term, Term>,
}

impl Replaced {
    /// Composes this replacement with `next`, which was applied to its result.
    pub fn followed_by(self, next: &Replaced) -> Replaced {
        let applications = self.applications.into_iter();
        Replaced {
            root: next.root,
            applications: applications
                .filter_map(|(old, new)| Some((old, *next.applications.get(&new)?)))
                .collect(),
        }
    }
}

pub struct Terms {
    nodes: IndexSet<Node, FxBuildHasher>,
    known: Vec<Known>,
    /// Whether each term mentions a variable that stands for a choice.
    chosen: Vec<bool>,
    /// Whether it has a float operator or an unknown function in it.
    abstracted: Vec<bool>,
    functions: IndexSet<(Box<str>, i64), FxBuildHasher>,
    constants: IndexSet<UBig, FxBuildHasher>,
    names: Vec<String>,
    simplified: FxHashMap<Node, Term>,
    fields: FxHashMap<(Term, u32, u32), Term>,
    forms: normal::Forms,
    depth: u32,
    /// When false, terms are kept as they were asked for, but for a choice that is no choice.
    pub simplifying: bool,
    #[cfg(test)]
    fired: Vec<&'static str>,
}

/// Gives a deep recursion over terms the stack that it needs.
pub fn deeper<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}

impl Operator {
    /// In its first two operands.
    pub fn is_commutative(self) -> bool {
        use Operator::*;
        matches!(
            self,
            And | Or | Xor | Add | Mul | Equal | UMulOverflows | SMulOverflows
        ) || matches!(
            self,
            Float(
                FloatOperator::Add | FloatOperator::Mul | FloatOperator::Fma,
                _
            )
        )
    }

    /// Whether the methods for bitvectors can take it only as an unknown function.
    pub fn is_abstract(self) -> bool {
        matches!(self, Operator::Apply(_) | Operator::Float(..))
    }

    /// Whether a solver is free to give it any value.
    pub fn is_unknown(self) -> bool {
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
            known: Vec::new(),
            chosen: Vec::new(),
            abstracted: Vec::new(),
            functions: IndexSet::default(),
            constants: IndexSet::default(),
            names: Vec::new(),
            simplified: FxHashMap::default(),
            fields: FxHashMap::default(),
            forms: normal::Forms::default(),
            depth: 0,
            simplifying,
            #[cfg(test)]
            fired: Vec::new(),
        };
        assert_eq!(
            [terms.constant(1, 0u8), terms.constant(1, 1u8)],
            [FALSE, TRUE]
        );
        terms
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub fn width(&self, term: Term) -> u32 {
        self[term].width
    }

    pub fn value(&self, term: Term) -> Option<&UBig> {
        match self[term].operator {
            Operator::Constant(at) => Some(&self.constants[at as usize]),
            _ => None,
        }
    }

    pub fn name(&self, term: Term) -> Option<&str> {
        match self[term].operator {
            Operator::Variable(at) => Some(&self.names[at as usize]),
            _ => None,
        }
    }

    /// Keeps the low `width` bits.
    pub fn constant(&mut self, width: u32, bits: impl Into<UBig>) -> Term {
        let (at, _) = self
            .constants
            .insert_full(fold::truncated(bits.into(), width));
        self.intern(Node {
            operator: Operator::Constant(at as u32),
            width,
            operands: SmallVec::new(),
        })
    }

    /// A new variable, whatever its name: two are never merged.
    pub fn variable(&mut self, name: String, width: u32) -> Term {
        self.names.push(name);
        self.intern(Node {
            operator: Operator::Variable(self.names.len() as u32 - 1),
            width,
            operands: SmallVec::new(),
        })
    }

    /// A variable that [`Self::replace_choices`] may replace.
    pub fn choice(&mut self, name: String, width: u32) -> Term {
        let variable = self.variable(name, width);
        self.chosen[variable.index()] = true;
        variable
    }

    pub fn mentions_choice(&self, term: Term) -> bool {
        self.chosen[term.index()]
    }

    pub fn needs_abstraction(&self, term: Term) -> bool {
        self.abstracted[term.index()]
    }

    /// The same name and number give the same function.
    pub fn named_function(&mut self, name: &str, number: i64) -> Operator {
        Operator::Apply(Unknown::Named(
            self.functions.insert_full((name.into(), number)).0 as u32,
        ))
    }

    fn note_fired(&mut self, _rule: &'static str) {
        #[cfg(test)]
        self.fired.push(_rule);
    }

    fn intern(&mut self, node: Node) -> Term {
        let (at, is_new) = self.nodes.insert_full(node);
        if is_new {
            let Node {
                operator, operands, ..
            } = &self.nodes[at];
            self.abstracted.push(
                operator.is_abstract()
                    || operands
                        .iter()
                        .any(|operand| self.needs_abstraction(*operand)),
            );
            self.known.push(self.known_bits(&self.nodes[at]));
            self.chosen.push(
                self.nodes[at]
                    .operands
                    .iter()
                    .any(|operand| self.mentions_choice(*operand)),
            );
        }
        Term(at as u32)
    }

    pub fn make(&mut self, operator: Operator, width: u32, operands: &[Term]) -> Term {
        match (operator, operands) {
            (Operator::Ite, [TRUE, taken, _] | [FALSE, _, taken]) => return *taken,
            (Operator::Ite, [_, then, otherwise]) if then == otherwise => return *then,
            _ => {}
        }
        let mut node = Node {
            operator,
            width,
            operands: operands.into(),
        };
        if !self.simplifying || matches!(operator, Operator::Apply(_)) {
            return self.intern(node);
        }
        if operator.is_commutative() {
            node.operands[..2].sort_by_key(|operand| (self.value(*operand).is_some(), *operand));
        }
        let values = node
            .operands
            .iter()
            .map(|operand| self.value(*operand))
            .collect::<Option<SmallVec<[&UBig; 3]>>>();
        if let Some(bits) =
            values.map(|values| fold::apply(operator, width, self.width(node.operands[0]), &values))
        {
            return self.constant(width, bits);
        }
        if let Some(term) = self.simplified.get(&node) {
            return *term;
        }
        self.depth += 1;
        let term = match self.known_bits(&node).value(width) {
            Some(bits) => self.constant(width, bits),
            None if self.depth > DEEPEST_REWRITE => self.intern(node.clone()),
            None if operator.is_abstract() => self
                .float_rewritten(&node)
                .unwrap_or_else(|| self.intern(node.clone())),
            None => rules::rewrite(self, &node).unwrap_or_else(|| self.normalised(node.clone())),
        };
        self.depth -= 1;
        self.simplified.insert(node, term);
        term
    }

    /// The terms under `roots` into which `enters` lets the walk go, each after its operands.
    pub fn reachable(&self, roots: &[Term], enters: impl Fn(Term) -> bool) -> Vec<Term> {
        let mut seen = FxHashSet::default();
        let mut stack = roots.to_vec();
        while let Some(term) = stack.pop() {
            if seen.insert(term) && enters(term) {
                stack.extend(&self[term].operands);
            }
        }
        let mut order: Vec<Term> = seen.into_iter().collect();
        order.sort_unstable();
        order
    }

    pub fn cone(&self, roots: &[Term]) -> Vec<Term> {
        self.reachable(roots, |_| true)
    }

    pub fn unknowns(&self, roots: &[Term]) -> Vec<Term> {
        self.cone(roots)
            .into_iter()
            .filter(|term| self[*term].operator.is_unknown())
            .collect()
    }

    /// Builds the terms of `order` anew. `map` gives the replacements, and is left holding the new form of each term.
    fn rebuild(
        &mut self,
        order: Vec<Term>,
        map: &mut FxHashMap<Term, Term>,
        even_if_unchanged: bool,
    ) {
        for term in order {
            let Node {
                operator,
                width,
                operands,
            } = self[term].clone();
            let new: SmallVec<[Term; 3]> = operands
                .iter()
                .map(|operand| *map.get(operand).unwrap_or(operand))
                .collect();
            if (new != operands || even_if_unchanged && !new.is_empty()) && !map.contains_key(&term)
            {
                map.insert(term, self.make(operator, width, &new));
            }
        }
    }

    /// Replaces terms, all at once.
    pub fn replace(&mut self, root: Term, map: FxHashMap<Term, Term>) -> Term {
        self.replace_in(&[root], map)[0]
    }

    pub fn replace_in(&mut self, roots: &[Term], mut map: FxHashMap<Term, Term>) -> Vec<Term> {
        self.rebuild(
            self.reachable(roots, |term| !map.contains_key(&term)),
            &mut map,
            false,
        );
        roots
            .iter()
            .map(|root| *map.get(root).unwrap_or(root))
            .collect()
    }

    /// The same for choice variables alone, which is quicker. Returns the new form of each term that changed.
    pub fn replace_choices(
        &mut self,
        roots: &mut [Term],
        mut map: FxHashMap<Term, Term>,
    ) -> FxHashMap<Term, Term> {
        let mut order = self.reachable(roots, |term| self.mentions_choice(term));
        order.retain(|term| self.mentions_choice(*term));
        self.rebuild(order, &mut map, false);
        roots
            .iter_mut()
            .for_each(|root| *root = *map.get(root).unwrap_or(root));
        map
    }

    /// Builds `root` anew, with what `each` gives for a node whose operator is abstract and whose operands are new.
    pub fn replace_abstract(
        &mut self,
        root: Term,
        mut each: impl FnMut(&mut Terms, &Node) -> Option<Term>,
    ) -> Replaced {
        let mut map: FxHashMap<Term, Term> = FxHashMap::default();
        for term in self.reachable(&[root], |term| self.needs_abstraction(term)) {
            if self.needs_abstraction(term) {
                let mut node = self[term].clone();
                node.operands
                    .iter_mut()
                    .for_each(|operand| *operand = *map.get(operand).unwrap_or(operand));
                let given = node
                    .operator
                    .is_abstract()
                    .then(|| each(self, &node))
                    .flatten();
                map.insert(
                    term,
                    given.unwrap_or_else(|| self.make(node.operator, node.width, &node.operands)),
                );
            }
        }
        let root = *map.get(&root).unwrap_or(&root);
        Replaced {
            root,
            applications: map
                .into_iter()
                .filter(|(old, _)| matches!(self[*old].operator, Operator::Apply(_)))
                .collect(),
        }
    }

    /// What `root` would be, had it been built while simplifying.
    pub fn simplify(&mut self, root: Term) -> Term {
        let was = std::mem::replace(&mut self.simplifying, true);
        let mut map: FxHashMap<Term, Term> = FxHashMap::default();
        self.rebuild(self.reachable(&[root], |_| true), &mut map, true);
        self.simplifying = was;
        *map.get(&root).unwrap_or(&root)
    }
}

#[cfg(test)]
mod float_tests;
#[cfg(test)]
mod tests;
