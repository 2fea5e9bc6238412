//! The window rule: proves a local change to a long function without encoding the whole pair.
//!
//! Each value of the target is matched with a value of the source that it refines. Every
//! instruction is monotone with respect to refinement, so an instruction that the source also has,
//! on matched operands, is matched for free. For any other, a small *window* of instructions around
//! it is cut out and proved. A failure here refutes nothing.

mod window;

use crate::ir::analysis::{Purity, is_pure};
use crate::ir::{
    Block, BlockId, BlockOrder, Definition, FnAttributes, Function, Scalar, Side, Terminator, Type,
    ValueId,
};
use crate::proof::smt::{ProofMethod, SmtAnswer, SmtChecker, SmtSession, encode_pair};
use crate::rung::evidence::Undef;
use crate::rung::smt::violations::Cut;
use crate::rung::smt::{InputLane, Inputs};
use crate::runtime::budget::Budget;
use crate::solver::decide::{Sampler, Solver};
use crate::solver::terms::{Assignment, FALSE, Program, TRUE, Term, Terms};
use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::time::Instant;
use window::Window;

/// The most instructions in a window.
const MAX_WINDOW_SIZE: usize = 48;
/// How many levels deep a window may reach into the instructions that both functions have.
const MAX_CONTEXT_DEPTH: u32 = 3;
/// How many source values after the latest match are tried as the match of a target value.
const MAX_LATER_CANDIDATES: usize = 3;
/// On how many inputs the values are evaluated for their signatures.
const SIGNATURE_POINTS: usize = 12;

/// For each value of each function, a hash of what it evaluates to on a few inputs.
type Signatures = [IndexVec<ValueId, u64>; 2];
/// An instruction's type and definition, with its operands as values of the source.
type Key<'f> = (&'f Type, Definition);

impl SmtSession<'_> {
    /// Returns whether the window rule proves the pair. It needs a pair without loops, memory or
    /// calls, whose functions have the same blocks.
    pub fn prove_by_windows(&mut self, budget: &Budget) -> bool {
        let start = Instant::now();
        let allowance = budget.left();
        let is_proved = self.smt.options.simplify
            && self.smt.objects.is_none()
            && match_all_blocks(self.smt, &mut self.solver, budget);
        self.solver
            .stats
            .record(&ProofMethod::Windows.name(), start);
        tracing::debug!(allowance, is_proved, "tried windows");
        if is_proved {
            self.answer = SmtAnswer::proved_by(ProofMethod::Windows);
        }
        is_proved
    }
}

fn match_all_blocks(smt: SmtChecker<'_>, solver: &mut Solver<'_>, budget: &Budget) -> bool {
    let [source, target] = smt.pair.functions();
    if !differ_only_in_instructions(source, target) {
        return false;
    }
    let Some(signatures) = signatures(&smt, budget) else {
        return false;
    };
    let mut matcher = Matcher::new(smt, signatures, budget);
    let mut blocks = BlockOrder::of(source).blocks.into_iter();
    blocks.all(|block| matcher.match_block(solver, block))
}

/// Whether two copies of this instruction, on the same operands, must give the same result.
fn is_deterministic(function: &Function, id: ValueId) -> bool {
    is_pure(function, id, Purity::Deterministic)
}

/// `None` if `to_source` has no source value for some operand.
fn key(
    function: &Function,
    id: ValueId,
    to_source: impl Fn(ValueId) -> Option<ValueId>,
) -> Option<Key<'_>> {
    let mut definition = function.values[id].definition.clone();
    for operand in definition.operands_mut() {
        *operand = to_source(*operand)?;
    }
    Some((&function.values[id].ty, definition))
}

/// Whether the functions have the same attributes and control flow, and neither loops nor traps.
fn differ_only_in_instructions(source: &Function, target: &Function) -> bool {
    let without_operand = |block: &Block| {
        let mut terminator = block.terminator.clone();
        if let Some(operand) = terminator.operand_mut() {
            *operand = ValueId::PLACEHOLDER;
        }
        terminator
    };
    let frame = |function: &Function| {
        let parameters = function.parameters.iter();
        let terminators: Vec<Terminator> = function.blocks.iter().map(without_operand).collect();
        (
            Vec::from_iter(parameters.map(|parameter| parameter.attributes.clone())),
            function.result_attributes.clone(),
            function.fn_attributes & FnAttributes::TERMINATION,
            function.platform,
            terminators,
        )
    };
    let traps = |function: &Function| {
        let mut values = function.values.iter();
        values.any(|value| value.definition == Definition::Trap)
    };
    frame(source) == frame(target)
        && !BlockOrder::of(source).has_cycle()
        && !traps(source)
        && !traps(target)
}

/// Only values with equal signatures are tried as matches.
fn signatures(smt: &SmtChecker<'_>, budget: &Budget) -> Option<Signatures> {
    let functions = smt.pair.functions();
    let mut terms = Terms::new(false);
    let inputs = Inputs::symbolic(&mut terms, &smt.pair.source).without_undef();
    let encoding_options = smt.encoding_options(&inputs, budget);
    let [source, target] = functions.map(|function| encoding_options.target(&mut terms, function));
    let computed = [source.ok()?.computed, target.ok()?.computed];
    let roots: Vec<Term> = computed.iter().flatten().map(|(_, term)| *term).collect();
    let mut program = Program::new(&terms, &roots);
    let mut sampler = Sampler::over(&terms, inputs.lanes.iter().map(|lane| lane.bits).collect());
    let mut signatures = functions.map(|function| index_vec![0; function.values.len()]);
    for _ in 0..SIGNATURE_POINTS {
        budget.spend(program.cost()).ok()?;
        let run = program
            .load(&sampler.vary(Assignment::default(), 1.0))
            .run();
        for side in Side::BOTH {
            for (id, term) in &computed[side] {
                let signature = &mut signatures[side][*id];
                *signature = FxBuildHasher.hash_one((*signature, run.value(*term)));
            }
        }
    }
    Some(signatures)
}

struct Matcher<'a> {
    smt: SmtChecker<'a>,
    source: &'a Function,
    target: &'a Function,
    signatures: Signatures,
    budget: &'a Budget,
    /// For each value of the source, the first in its block that is the same computation.
    canonical: IndexVec<ValueId, ValueId>,
    /// For each value of the source, whether it may depend on undef.
    may_be_undef: IndexVec<ValueId, bool>,
    /// For each value of the target, a value of the source that it refines.
    matches: IndexVec<ValueId, Option<ValueId>>,
    /// The values of the source that occur in `matches`.
    matched: FxHashSet<ValueId>,
    /// The target's instructions that the source lacks and that lie in no proved window. They might
    /// have undefined behaviour.
    unproved: FxHashSet<ValueId>,
}

/// The instructions of one block of the source.
#[derive(Default)]
struct BlockIndex<'f> {
    /// Each list has the latest instruction first.
    by_key: FxHashMap<Key<'f>, Vec<ValueId>>,
    by_signature: FxHashMap<u64, Vec<ValueId>>,
}

impl<'a> Matcher<'a> {
    /// Matches the parameters and the constants.
    fn new(smt: SmtChecker<'a>, signatures: Signatures, budget: &'a Budget) -> Matcher<'a> {
        let [source, target] = smt.pair.functions();
        let mut matches = index_vec![None; target.values.len()];
        let mut may_be_undef = index_vec![false; source.values.len()];
        for (src, tgt) in source.parameters.iter().zip(&target.parameters) {
            matches[tgt.value] = Some(src.value);
            may_be_undef[src.value] = smt.options.undef == Undef::Whole && !src.attributes.noundef;
        }
        let mut constants: FxHashMap<(&Type, &Definition), ValueId> = FxHashMap::default();
        for (id, value) in source.values.iter_enumerated() {
            if let Definition::Constant(lanes) = &value.definition {
                constants.insert((&value.ty, &value.definition), id);
                may_be_undef[id] = lanes.contains(&Scalar::Undef);
            }
        }
        for (id, value) in target.values.iter_enumerated() {
            if let Some(constant) = constants.get(&(&value.ty, &value.definition)) {
                matches[id] = Some(*constant);
            }
        }
        Matcher {
            smt,
            source,
            target,
            signatures,
            budget,
            canonical: source.values.indices().collect(),
            may_be_undef,
            matched: matches.iter().flatten().copied().collect(),
            matches,
            unproved: FxHashSet::default(),
        }
    }

    /// Fills in `canonical` and `may_be_undef` for a block of the source, and indexes it.
    fn index_source_block(&mut self, block: BlockId) -> BlockIndex<'a> {
        let source = self.source;
        let mut index = BlockIndex::default();
        for &id in &source.blocks[block].body {
            let definition = &source.values[id].definition;
            let mut operands = definition.operands().into_iter();
            self.may_be_undef[id] = !matches!(definition, Definition::Freeze(_))
                && operands.any(|operand| self.may_be_undef[operand]);
            let Some(key) = key(source, id, |operand| Some(self.canonical[operand])) else {
                continue;
            };
            let copies = index.by_key.entry(key).or_default();
            if is_deterministic(source, id) && !copies.is_empty() {
                self.canonical[id] = copies[0];
            } else {
                copies.insert(0, id);
                let signature = self.signatures[Side::Source][id];
                index.by_signature.entry(signature).or_default().push(id);
            }
        }
        index
    }

    /// Returns whether the operand of the target's terminator refines that of the source's, and the
    /// target's block is defined whenever the source's is.
    fn match_block(&mut self, solver: &mut Solver<'_>, block: BlockId) -> bool {
        let mut index = self.index_source_block(block);
        let src_block = &self.source.blocks[block];
        let tgt_block = &self.target.blocks[block];
        let mut latest_match = ValueId::new(0);
        for &id in &tgt_block.body {
            let mut found = self.same_instruction(&mut index, id);
            if found.is_none() {
                self.unproved.insert(id);
                let mut candidates = self.candidates(&index, id, latest_match).into_iter();
                found = candidates.find(|src_id| self.refines(solver, *src_id, id));
            }
            self.matches[id] = found;
            if let Some(src_id) = found {
                self.matched.insert(src_id);
                latest_match = latest_match.max(src_id);
            }
            if self.unproved.len() > 2 * MAX_WINDOW_SIZE {
                return false;
            }
        }
        if let Some(src_operand) = src_block.terminator.operand()
            && let Some(tgt_operand) = tgt_block.terminator.operand()
        {
            let src_operand = self.canonical[src_operand];
            if self.matches[tgt_operand] != Some(src_operand)
                && !self.refines(solver, src_operand, tgt_operand)
            {
                return false;
            }
        }
        // A window in a later block assumes that its block is reached, so it cannot show that an
        // instruction of this block is defined.
        self.unproved.is_empty()
    }

    /// The source's instruction that is the target's `id` on matched operands.
    fn same_instruction(&self, index: &mut BlockIndex<'a>, id: ValueId) -> Option<ValueId> {
        let key = key(self.target, id, |operand| self.matches[operand])?;
        let copies = index.by_key.get_mut(&key)?;
        if is_deterministic(self.target, id) {
            copies.first().copied()
        } else {
            // One choice of the source, such as a `freeze`, cannot stand for two of the target.
            copies.pop()
        }
    }

    /// The source values that the target's `id` may refine: those with its signature that lie near
    /// `latest_match`, or that match one of its operands.
    fn candidates(
        &self,
        index: &BlockIndex<'_>,
        id: ValueId,
        latest_match: ValueId,
    ) -> Vec<ValueId> {
        let signature = self.signatures[Side::Target][id];
        let alike = index
            .by_signature
            .get(&signature)
            .map_or(&[][..], Vec::as_slice);
        let (earlier, later) = alike.split_at(alike.partition_point(|id| *id <= latest_match));
        let operands = self.target.values[id].definition.operands().into_iter();
        later
            .iter()
            .take(MAX_LATER_CANDIDATES)
            .chain(earlier.last())
            .copied()
            .chain(operands.filter_map(|operand| self.matches[operand]))
            .filter(|src_id| self.signatures[Side::Source][*src_id] == signature)
            .collect()
    }

    /// Whether `tgt_id` refines `src_id`, and the unmatched instructions that compute it are
    /// defined. Tries windows with more and more context.
    fn refines(&mut self, solver: &mut Solver<'_>, src_id: ValueId, tgt_id: ValueId) -> bool {
        if self.source.values[src_id].ty != self.target.values[tgt_id].ty {
            return false;
        }
        for context_depth in 0..=MAX_CONTEXT_DEPTH {
            let Some(window) = Window::cut(self, src_id, tgt_id, context_depth) else {
                return false;
            };
            if self.is_proved(solver, &window) {
                for id in &window.tgt_instructions {
                    self.unproved.remove(id);
                }
                return true;
            }
        }
        false
    }

    fn is_proved(&self, solver: &mut Solver<'_>, window: &Window) -> bool {
        let terms = &mut solver.terms;
        let lane = |leaf: &ValueId| InputLane {
            bits: terms.variable("leaf".into(), self.source.width(*leaf)),
            poison: terms.variable("leaf.poison".into(), 1),
            undef: if self.may_be_undef[*leaf] {
                TRUE
            } else {
                FALSE
            },
        };
        // A leaf is an instruction of the source, which may be any set of values.
        let inputs = Inputs {
            lanes: window.leaves.iter().map(lane).collect(),
            are_partly_undef: true,
            is_proved_without_undef: false,
        };
        let budget = self.budget.share(self.smt.search.shares().window);
        let encoding_options = self.smt.encoding_options(&inputs, &budget);
        let Ok(comparison) = encode_pair(solver, encoding_options, window.functions.each_ref())
        else {
            return false;
        };
        let violation =
            self.smt
                .find_violation(solver, &comparison, TRUE, Cut::IsViolation, &budget);
        matches!(violation, Ok(None))
    }
}
