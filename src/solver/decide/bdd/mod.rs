//! Decides a goal by its decision diagram. A term that is too costly is left opaque, which can only hide a proof.

mod circuits;
mod diagram;
mod order;

use crate::runtime::budget::Budget;
use crate::solver::terms::{Assignment, Node, Operator, Program, Term, Terms, fold};
use crate::solver::{Prefix, Quantifier};
use circuits::{Bits, variety};
use dashu_int::{UBig, ops::BitTest};
use diagram::{Diagrams, Edge, NEVER, Rank};
use order::{Layout, WIDEST};
use rustc_hash::{FxHashMap, FxHashSet};

/// About how many operations on nodes make one step of a budget.
const WORK_PER_STEP: u64 = 20;
/// Operations recurse once for each variable, so this bounds the stack.
const MOST_VARIABLES: usize = 6000;
/// A rank is a level and, below this many, a number within the level.
const LEVEL: Rank = 1 << 14;

/// How much to spend, in operations on nodes.
#[derive(Clone, Copy, Debug)]
pub struct WorkLimits {
    pub per_term: u64,
    pub total: u64,
    /// A product or quotient whose factors or divisor have more different bits than this is left opaque untried.
    pub factor_bits: usize,
}

pub enum DiagramResult {
    Unsat,
    /// Satisfies the goal if nothing was left opaque.
    Candidate(Assignment),
    TooLarge,
}

struct Blaster<'t> {
    terms: &'t Terms,
    layout: Layout,
    diagrams: Diagrams,
    bits: FxHashMap<Term, Bits>,
    /// The term and the bit that each variable stands for.
    variables: FxHashMap<Rank, (Term, usize)>,
    /// Equal operands give equal results, however opaque.
    opaque: FxHashMap<(Operator, Vec<Bits>, usize), Bits>,
    /// The terms that have variables of their own.
    opaque_terms: Vec<Term>,
}

pub fn decide(
    terms: &Terms,
    goal: Term,
    prefix: &Prefix,
    limits: WorkLimits,
    budget: &Budget,
) -> DiagramResult {
    let (mut blaster, limits) = (Blaster::new(terms, &[goal]), limits.within(budget));
    let root = blaster
        .blast(goal, limits, prefix.is_empty())
        .and_then(|root| blaster.quantify(root, prefix));
    _ = budget.spend(blaster.diagrams.work_done / WORK_PER_STEP);
    blaster.verdict(root)
}

/// Decides a goal under some facts, of which it takes in only those that a candidate breaks, the nearest first.
pub fn decide_under(
    terms: &Terms,
    goal: Term,
    facts: &[Term],
    limits: WorkLimits,
    budget: &Budget,
) -> DiagramResult {
    let (mut blaster, limits) = (
        Blaster::new(terms, &[facts, &[goal]].concat()),
        limits.within(budget),
    );
    let mut program = Program::new(terms, facts);
    let mut waiting: Vec<(Term, Vec<Term>)> = facts
        .iter()
        .map(|own| (*own, terms.unknowns(&[*own])))
        .collect();
    let mut root = blaster.blast(goal, limits, true);
    while let (DiagramResult::Candidate(point), Some(so_far)) = (blaster.verdict(root), root) {
        blaster.diagrams.work_done += program.cost() * WORK_PER_STEP;
        let run = program.load(&point).run();
        let distance = |(fact, unknowns): &(Term, Vec<Term>)| {
            let new = unknowns
                .iter()
                .filter(|own| !blaster.bits.contains_key(own));
            let is_linked = unknowns.is_empty() || new.clone().count() < unknowns.len();
            (is_linked && !run.holds(*fact)).then(|| {
                (
                    new.map(|own| terms.width(*own).min(8)).sum::<u32>(),
                    unknowns.len(),
                )
            })
        };
        let nearest = waiting
            .iter()
            .enumerate()
            .filter_map(|(at, own)| Some((distance(own)?, at)))
            .min();
        let Some((_, at)) = nearest else { break };
        root = blaster
            .blast(waiting.remove(at).0, limits, true)
            .and_then(|fact| blaster.diagrams.and(so_far, fact));
    }
    _ = budget.spend(blaster.diagrams.work_done / WORK_PER_STEP);
    blaster.verdict(root)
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
        WorkLimits {
            total: self
                .total
                .min(budget.left().saturating_mul(WORK_PER_STEP / 4)),
            ..self
        }
    }
}

/// A float operator has no circuit, but on few variables it can be computed for all their values.
fn tabulated(
    diagrams: &mut Diagrams,
    node: &Node,
    operands: &[&[Edge]],
    limits: WorkLimits,
) -> Option<Bits> {
    let (inputs, inner): (Bits, usize) = (operands.concat(), operands[0].len());
    let each = |inputs: &[Edge]| -> Bits {
        let number = |bits: &[Edge]| {
            UBig::from_words(
                &bits
                    .chunks(64)
                    .map(|word| {
                        word.iter()
                            .rfold(0, |high, bit| high << 1 | u64::from(*bit))
                    })
                    .collect::<Vec<u64>>(),
            )
        };
        let values: Vec<UBig> = inputs.chunks(inner).map(number).collect();
        let result = fold::apply(
            node.operator,
            node.width,
            inner as u32,
            &values.iter().collect::<Vec<&UBig>>(),
        );
        (0..node.width as usize)
            .map(|at| result.bit(at).into())
            .collect()
    };
    diagrams
        .have_few_variables(&inputs, 2 * limits.factor_bits)
        .then(|| diagrams.tabulate(inputs, &each, &mut FxHashMap::default()))?
}

impl<'t> Blaster<'t> {
    fn new(terms: &'t Terms, roots: &[Term]) -> Blaster<'t> {
        Blaster {
            terms,
            layout: Layout::of(terms, &terms.cone(roots)),
            diagrams: Diagrams::new(),
            bits: Default::default(),
            variables: Default::default(),
            opaque: Default::default(),
            opaque_terms: Vec::new(),
        }
    }

    fn verdict(&self, root: Option<Edge>) -> DiagramResult {
        let Some(root) = root.filter(|own| *own != NEVER) else {
            return root.map_or(DiagramResult::TooLarge, |_| DiagramResult::Unsat);
        };
        let (terms, mut assignment) = (self.terms, Assignment::default());
        for (term, bit) in self
            .diagrams
            .example(root)
            .iter()
            .map(|rank| self.variables[rank])
        {
            assignment.entry(term).or_default().set_bit(bit);
        }
        let applications = self
            .opaque_terms
            .iter()
            .filter(|term| matches!(terms[**term].operator, Operator::Apply(_)));
        applications.for_each(|term| _ = assignment.entry(*term).or_default());
        assignment.retain(|term, _| {
            matches!(
                terms[*term].operator,
                Operator::Variable(_) | Operator::Apply(_)
            )
        });
        DiagramResult::Candidate(assignment)
    }

    fn blast(&mut self, goal: Term, limits: WorkLimits, may_be_opaque: bool) -> Option<Edge> {
        use Operator::*;
        let terms = self.terms;
        let mut order = terms.reachable(&[goal], |own| !self.bits.contains_key(&own));
        order.retain(|own| !self.bits.contains_key(own));
        for term in order {
            let (node, width) = (&terms[term], terms.width(term) as usize);
            self.diagrams.work_done += width as u64 / 8;
            (node.width <= WIDEST && self.diagrams.work_done < limits.total).then_some(())?;
            if node.operator.is_unknown() || node.operands.is_empty() {
                let constant =
                    |bits: &UBig| (0..width).map(|at| bits.bit(at).into()).collect::<Bits>();
                let bits: Bits = terms
                    .value(term)
                    .map(constant)
                    .or_else(|| self.fresh(term))?;
                self.bits.insert(term, bits);
                continue;
            }
            // Bits that nothing looks at are left clear. Low bits of these operations depend on low bits alone.
            let seen = if matches!(node.operator, Add | Sub | Mul | And | Or | Xor) {
                self.layout.seen[&term] as usize
            } else {
                usize::MAX
            };
            let operands: Vec<&[Edge]> = node
                .operands
                .iter()
                .map(|operand| &self.bits[operand][..seen.min(terms.width(*operand) as usize)])
                .collect();
            let multiplies = matches!(
                node.operator,
                Mul | UDiv | URem | SDiv | SRem | UMulOverflows | SMulOverflows
            );
            let is_hopeless = node.operator.is_abstract()
                || multiplies
                    && operands[usize::from(!node.operator.is_commutative())..]
                        .iter()
                        .all(|bits| variety(bits) > limits.factor_bits);
            self.diagrams.work_limit = limits.total.min(self.diagrams.work_done + limits.per_term);
            let exact: Option<Bits> = match node.operator {
                Float(..) => tabulated(&mut self.diagrams, node, &operands, limits),
                _ => (!is_hopeless)
                    .then(|| self.diagrams.circuit(node.operator, width, &operands))
                    .flatten(),
            };
            let mut bits: Bits = match exact {
                Some(bits) => bits,
                None if !may_be_opaque => return None,
                None => {
                    let mut key: (Operator, Vec<Bits>, usize) = (
                        node.operator,
                        operands.iter().map(|bits| bits.to_vec()).collect(),
                        width,
                    );
                    key.1[..if node.operator.is_commutative() { 2 } else { 0 }].sort();
                    let bits = self
                        .opaque
                        .get(&key)
                        .cloned()
                        .or_else(|| self.fresh(term))?;
                    self.opaque.insert(key, bits.clone());
                    bits
                }
            };
            bits.resize(width, NEVER);
            self.bits.insert(term, bits);
        }
        self.diagrams.work_limit = limits.total;
        Some(self.bits[&goal][0])
    }

    fn fresh(&mut self, term: Term) -> Option<Bits> {
        self.opaque_terms.push(term);
        let (width, number) = (self.terms.width(term), self.variables.len());
        let bit = |at: u32| {
            let rank = self.layout.level(term, width, at) * LEVEL + number as Rank;
            self.variables.insert(rank, (term, at as usize));
            self.diagrams.variable(rank)
        };
        (number + width as usize <= MOST_VARIABLES).then(|| (0..width).map(bit).collect())
    }

    fn quantify(&mut self, mut root: Edge, prefix: &Prefix) -> Option<Edge> {
        for (quantifier, bound) in prefix.iter().rev().filter(|(_, bound)| !bound.is_empty()) {
            let ranks: FxHashSet<Rank> = self
                .variables
                .iter()
                .filter(|(_, (term, _))| bound.contains(term))
                .map(|(rank, _)| *rank)
                .collect();
            let negated: Edge = (*quantifier == Quantifier::ForAll).into();
            root = self.diagrams.exists(
                root ^ negated,
                &|rank| ranks.contains(&rank),
                &mut FxHashMap::default(),
            )? ^ negated;
        }
        Some(root)
    }
}
