//! Decides a goal by bit-blasting it into a binary decision diagram.
//!
//! A term whose diagram would be too costly is left *opaque*: its bits become fresh variables. That
//! only adds solutions, so `Unsat` is still a proof, but a solution has to be checked.

mod circuits;
mod diagram;
mod order;

use crate::runtime::budget::{Budget, Share};
use crate::solver::terms::{Assignment, Node, Operator, Term, Terms, fold};
use crate::solver::{Prefix, Quantifier};
use circuits::{Bits, distinct_bits};
use dashu_int::{UBig, ops::BitTest};
use diagram::{Diagrams, Edge, NEVER, Rank};
use order::{MAX_WIDTH, VariableOrder};
use rustc_hash::{FxHashMap, FxHashSet};

/// About how many operations on diagram nodes make one step of a budget.
const WORK_PER_STEP: u64 = 20;
/// One diagram may take this fraction of the remaining budget, which leaves time for other methods.
const DIAGRAM_SHARE: Share = Share::new(1, 4);
/// Operations on diagrams recurse once for each variable, so this bounds the depth of the stack.
const MAX_VARIABLES: usize = 6000;
/// The rank of a variable is `level * RANKS_PER_LEVEL + n`, where `n` orders it within its level.
const RANKS_PER_LEVEL: u32 = 1 << 14;

/// How many operations on nodes a diagram may take.
#[derive(Clone, Copy, Debug)]
pub struct WorkLimits {
    /// A term that takes more is left opaque.
    pub per_term: u64,
    pub total: u64,
    /// A product is left opaque without trying if both factors have more distinct non-constant bits
    /// than this, and a quotient or remainder if its divisor has.
    pub factor_bits: usize,
}

impl WorkLimits {
    pub const SMALL: WorkLimits = WorkLimits {
        per_term: 12_000,
        total: 40_000,
        factor_bits: 6,
    };
    pub const LARGE: WorkLimits = WorkLimits {
        per_term: 300_000,
        total: 500_000,
        factor_bits: 9,
    };

    fn within(self, budget: &Budget) -> WorkLimits {
        let work_per_step = DIAGRAM_SHARE.of_amount(WORK_PER_STEP);
        let allowed_work = budget.left().saturating_mul(work_per_step);
        WorkLimits {
            total: self.total.min(allowed_work),
            ..self
        }
    }
}

pub enum DiagramResult {
    Unsat,
    /// An assignment that satisfies the goal, provided that no term was left opaque.
    Candidate(Assignment),
    TooLarge,
}

/// Decides `goal` under `prefix`. If there are quantifiers, no term is left opaque: a fresh
/// variable would not depend on the bound variables as the term does.
pub fn decide(
    terms: &Terms,
    goal: Term,
    prefix: &Prefix,
    limits: WorkLimits,
    budget: &Budget,
) -> DiagramResult {
    let mut blaster = Blaster::new(terms, &[goal], limits, budget);
    blaster.allows_opaque = prefix.is_empty();
    let root = blaster
        .blast(goal)
        .and_then(|root| blaster.quantify(root, prefix));
    _ = budget.spend(blaster.diagrams.work_done / WORK_PER_STEP);
    blaster.result(root)
}

struct Blaster<'t> {
    terms: &'t Terms,
    limits: WorkLimits,
    allows_opaque: bool,
    order: VariableOrder,
    diagrams: Diagrams,
    /// The bits of each term that has been blasted.
    bits: FxHashMap<Term, Bits>,
    /// The term, and the bit of it, that each variable of the diagram stands for.
    variables: FxHashMap<Rank, (Term, usize)>,
    /// The bits of each opaque term, by its operator, operands and width. Equal operands thus still
    /// give equal results.
    opaque: FxHashMap<(Operator, Vec<Bits>, usize), Bits>,
    /// The terms whose bits are variables of the diagram.
    free_terms: Vec<Term>,
}

impl<'t> Blaster<'t> {
    fn new(terms: &'t Terms, roots: &[Term], limits: WorkLimits, budget: &Budget) -> Blaster<'t> {
        Blaster {
            terms,
            order: VariableOrder::of(terms, &terms.cone(roots)),
            limits: limits.within(budget),
            allows_opaque: true,
            diagrams: Diagrams::new(),
            bits: FxHashMap::default(),
            variables: FxHashMap::default(),
            opaque: FxHashMap::default(),
            free_terms: Vec::new(),
        }
    }

    /// Reads the result from the diagram of the goal, which is `None` if it was too large.
    fn result(&self, root: Option<Edge>) -> DiagramResult {
        let root = match root {
            None => return DiagramResult::TooLarge,
            Some(NEVER) => return DiagramResult::Unsat,
            Some(root) => root,
        };
        let mut assignment = Assignment::default();
        for rank in self.diagrams.satisfying_variables(root) {
            let (term, bit) = self.variables[&rank];
            assignment.entry(term).or_default().set_bit(bit);
        }
        // An application that an assignment leaves out evaluates to a hash, so a zero is spelt out.
        for term in &self.free_terms {
            if matches!(self.terms[*term].operator, Operator::Apply(_)) {
                assignment.entry(*term).or_default();
            }
        }
        assignment.retain(|term, _| {
            let operator = self.terms[*term].operator;
            matches!(operator, Operator::Variable(_) | Operator::Apply(_))
        });
        DiagramResult::Candidate(assignment)
    }

    /// Returns the diagram of a one-bit term, or `None` if a limit is reached.
    fn blast(&mut self, goal: Term) -> Option<Edge> {
        let terms = self.terms;
        let mut new_terms = terms.reachable(&[goal], |term| !self.bits.contains_key(&term));
        new_terms.retain(|term| !self.bits.contains_key(term));
        for term in new_terms {
            let width = terms.width(term);
            self.diagrams.work_done += u64::from(width) / 8;
            if width > MAX_WIDTH || self.diagrams.work_done >= self.limits.total {
                return None;
            }
            let bits = match terms.value(term) {
                Some(value) => constant_bits(value, width),
                None if terms[term].operands.is_empty() => self.fresh_bits(term)?,
                None => self.blast_operation(term)?,
            };
            self.bits.insert(term, bits);
        }
        self.diagrams.work_limit = self.limits.total;
        Some(self.bits[&goal][0])
    }

    /// Returns the bits of a term whose operands have been blasted.
    fn blast_operation(&mut self, term: Term) -> Option<Bits> {
        use Operator::*;
        let node = &self.terms[term];
        let width = node.width as usize;
        // The low bits of these operators depend only on the low bits of their operands, so high
        // bits that the goal ignores are not computed, and are left zero.
        let demanded = match node.operator {
            Add | Sub | Mul | And | Or | Xor => self.order.demanded_bits(term) as usize,
            _ => usize::MAX,
        };
        let operands: Vec<&[Edge]> = node
            .operands
            .iter()
            .map(|operand| &self.bits[operand])
            .map(|bits| &bits[..demanded.min(bits.len())])
            .collect();
        let limits = self.limits;
        let is_wide = |bits: &&[Edge]| distinct_bits(bits) > limits.factor_bits;
        self.diagrams.work_limit = limits.total.min(self.diagrams.work_done + limits.per_term);
        let exact = match node.operator {
            Float(..) => tabulate_float(&mut self.diagrams, node, &operands, limits),
            Apply(_) => None,
            Mul | UMulOverflows | SMulOverflows if operands.iter().all(is_wide) => None,
            UDiv | URem | SDiv | SRem if is_wide(&operands[1]) => None,
            operator => self.diagrams.circuit(operator, width, &operands),
        };
        let mut bits = match exact {
            Some(bits) => bits,
            None if self.allows_opaque => {
                let operands = operands.iter().map(|bits| bits.to_vec()).collect();
                self.opaque_bits(term, operands)?
            }
            None => return None,
        };
        bits.resize(width, NEVER);
        Some(bits)
    }

    fn opaque_bits(&mut self, term: Term, mut operands: Vec<Bits>) -> Option<Bits> {
        let node = &self.terms[term];
        if node.operator.is_commutative() {
            operands[..2].sort();
        }
        let key = (node.operator, operands, node.width as usize);
        if let Some(bits) = self.opaque.get(&key) {
            return Some(bits.clone());
        }
        let bits = self.fresh_bits(term)?;
        self.opaque.insert(key, bits.clone());
        Some(bits)
    }

    /// Creates a variable of the diagram for each bit of `term`.
    fn fresh_bits(&mut self, term: Term) -> Option<Bits> {
        self.free_terms.push(term);
        let width = self.terms.width(term);
        let earlier = self.variables.len();
        if earlier + width as usize > MAX_VARIABLES {
            return None;
        }
        let mut bits = Bits::with_capacity(width as usize);
        for bit in 0..width {
            let level = self.order.level(term, width, bit);
            let rank = Rank(level * RANKS_PER_LEVEL + earlier as u32);
            self.variables.insert(rank, (term, bit as usize));
            bits.push(self.diagrams.variable(rank));
        }
        Some(bits)
    }

    /// Eliminates the quantifiers of `prefix`, innermost first.
    fn quantify(&mut self, mut root: Edge, prefix: &Prefix) -> Option<Edge> {
        for (quantifier, bound) in prefix.iter().rev().filter(|(_, bound)| !bound.is_empty()) {
            let ranks: FxHashSet<Rank> = self
                .variables
                .iter()
                .filter(|(_, (term, _))| bound.contains(term))
                .map(|(rank, _)| *rank)
                .collect();
            let is_bound = |rank| ranks.contains(&rank);
            // "For all x, f" is "there is no x with not f".
            let negation = Edge::from(*quantifier == Quantifier::ForAll);
            let memo = &mut FxHashMap::default();
            root = self.diagrams.exists(root ^ negation, &is_bound, memo)? ^ negation;
        }
        Some(root)
    }
}

fn constant_bits(value: &UBig, width: u32) -> Bits {
    let bits = (0..width as usize).map(|bit| Edge::from(value.bit(bit)));
    bits.collect()
}

/// The number whose bits are these constant edges.
fn constant_value(bits: &[Edge]) -> UBig {
    let word = |bits: &[Edge]| {
        bits.iter()
            .rfold(0, |high, bit| high << 1 | u64::from(*bit))
    };
    let words: Vec<u64> = bits.chunks(64).map(word).collect();
    UBig::from_words(&words)
}

/// A float operator has no circuit. If its operands depend on few variables, it can still be
/// evaluated for every value of those.
fn tabulate_float(
    diagrams: &mut Diagrams,
    node: &Node,
    operands: &[&[Edge]],
    limits: WorkLimits,
) -> Option<Bits> {
    let inputs = operands.concat();
    if !diagrams.have_few_variables(&inputs, 2 * limits.factor_bits) {
        return None;
    }
    let operand_width = operands[0].len();
    let evaluate = |inputs: &[Edge]| {
        let values: Vec<UBig> = inputs.chunks(operand_width).map(constant_value).collect();
        let values: Vec<&UBig> = values.iter().collect();
        let result = fold::apply(node.operator, node.width, operand_width as u32, &values);
        constant_bits(&result, node.width)
    };
    diagrams.tabulate(inputs, &evaluate, &mut FxHashMap::default())
}
