//! Proves a local change to a long function without encoding the two functions against each other.
//!
//! Each value of the target is given a twin in the source that it refines. Every instruction keeps refinement, so one
//! that the source also has, on twins, has a twin. For any other, a small window around it is cut out and proved.
//! A failure here refutes nothing.

use super::refinement::Comparison;
use crate::ir::{
    Block, BlockId, BlockOrder, Definition, Flag, Form, Function, Parameter, Terminator, Type,
    ValueId,
};
use crate::rung::evidence::Undef;
use crate::rung::smt::encode::{InputLane, Inputs};
use crate::rung::smt::violations::Cut;
use crate::runtime::budget::Budget;
use crate::search::symbolic::Smt;
use crate::solver::decide::{Sampler, Solver};
use crate::solver::terms::{Assignment, FALSE, Program, TRUE, Term, Terms};
use index_vec::IndexVec;
use index_vec::index_vec;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

const LARGEST_WINDOW: usize = 48;
/// How far a window may reach into the instructions that both functions have.
const DEEPEST_CONTEXT: u32 = 3;
const MOST_CANDIDATES: usize = 3;
const SIMULATED_POINTS: usize = 12;

type Key<'f> = (&'f Type, Definition);

struct Matcher<'a> {
    smt: &'a Smt<'a>,
    source: &'a Function,
    target: &'a Function,
    /// For each value of the source, the first that is the same computation.
    first_alike: IndexVec<ValueId, ValueId>,
    may_be_undef: IndexVec<ValueId, bool>,
    twins: IndexVec<ValueId, Option<ValueId>>,
    has_twin: FxHashSet<ValueId>,
    /// The target's instructions that have no twin and lie in no proved window, and so might be undefined.
    unaccounted: FxHashSet<ValueId>,
}

/// Whether two of this instruction, on the same operands, must give the same.
fn is_pure(definition: &Definition) -> bool {
    match definition {
        Definition::Compute(compute) => {
            let may_choose = compute.op.is_arithmetic() && compute.op.form() != Form::FloatCompare;
            !may_choose && !compute.flags.has(Flag::Nsz) && compute.op.form() != Form::CallWithScale
        }
        other => matches!(
            other,
            Definition::Vector(_) | Definition::Extract { .. } | Definition::Insert { .. }
        ),
    }
}

fn key(
    function: &Function,
    id: ValueId,
    renamed: impl Fn(ValueId) -> Option<ValueId>,
) -> Option<Key<'_>> {
    let mut definition = function.values[id].definition.clone();
    for operand in definition.operands_mut() {
        *operand = renamed(*operand)?;
    }
    Some((&function.values[id].ty, definition))
}

/// Whether the functions differ in nothing but the bodies of their blocks, and neither loops nor traps.
fn have_same_frame(source: &Function, target: &Function) -> bool {
    let frame = |function: &Function| {
        let without_operand = |block: &Block| {
            let mut terminator = block.terminator.clone();
            terminator
                .operand_mut()
                .into_iter()
                .for_each(|operand| *operand = ValueId::PLACEHOLDER);
            terminator
        };
        let parameters: Vec<_> = function
            .parameters
            .iter()
            .map(|parameter| parameter.attributes.clone())
            .collect();
        (
            parameters,
            function.result_attributes.clone(),
            (
                function.fn_attributes & crate::ir::FnAttributes::OF_ENDING,
                function.platform,
            ),
            function
                .blocks
                .iter()
                .map(without_operand)
                .collect::<Vec<Terminator>>(),
        )
    };
    let traps = |function: &&Function| {
        function
            .values
            .iter()
            .any(|value| value.definition == Definition::Trap)
    };
    frame(source) == frame(target)
        && !BlockOrder::of(source).has_cycle()
        && ![source, target].iter().any(traps)
}

impl Smt<'_> {
    pub fn proves_by_windows(&self, solver: &mut Solver<'_>, budget: &Budget) -> bool {
        let [source, target] = self.pair.functions();
        let Some(signatures) = have_same_frame(source, target)
            .then(|| self.signatures(budget))
            .flatten()
        else {
            return false;
        };
        let mut matcher = Matcher::new(self);
        let blocks = BlockOrder::of(source).blocks;
        blocks
            .into_iter()
            .all(|block| matcher.block(block, &signatures, solver, budget))
    }

    /// For each value of each function, a hash of what it is on some inputs. Twins are sought among equal hashes.
    fn signatures(&self, budget: &Budget) -> Option<[IndexVec<ValueId, u64>; 2]> {
        let mut terms = Terms::new(false);
        let inputs = Inputs::symbolic(&mut terms, &self.pair.source).without_undef();
        let [source, target] = self.pair.functions().map(|function| {
            self.setting(&inputs, budget)
                .target(&mut terms, function)
                .map(|own| own.computed)
        });
        let computed = [source.ok()?, target.ok()?];
        let mut program = Program::new(
            &terms,
            &computed
                .iter()
                .flatten()
                .map(|(_, term)| *term)
                .collect::<Vec<Term>>(),
        );
        let mut points = Sampler::over(&terms, inputs.lanes.iter().map(|lane| lane.bits).collect());
        let mut signatures = self
            .pair
            .functions()
            .map(|function| index_vec![0; function.values.len()]);
        for _ in 0..SIMULATED_POINTS {
            budget.spend(program.cost()).ok()?;
            let run = program.load(&points.vary(Assignment::default(), 1.0)).run();
            for (own, computed) in signatures.iter_mut().zip(&computed) {
                computed.iter().for_each(|(id, term)| {
                    own[*id] = FxBuildHasher.hash_one((own[*id], run.value(*term)))
                });
            }
        }
        Some(signatures)
    }
}

impl<'a> Matcher<'a> {
    fn new(smt: &'a Smt<'a>) -> Matcher<'a> {
        let [source, target] = smt.pair.functions();
        let (mut twins, mut may_be_undef) = (
            index_vec![None; target.values.len()],
            index_vec![false; source.values.len()],
        );
        for (own, other) in source.parameters.iter().zip(&target.parameters) {
            twins[other.value] = Some(own.value);
            may_be_undef[own.value] = smt.undef == Undef::Whole && !own.attributes.noundef;
        }
        let mut constants: FxHashMap<(&Type, &Definition), ValueId> = FxHashMap::default();
        for (id, value) in source.values.iter_enumerated() {
            if let Definition::Constant(lanes) = &value.definition {
                constants.insert((&value.ty, &value.definition), id);
                may_be_undef[id] = lanes.contains(&crate::ir::Scalar::Undef);
            }
        }
        for (twin, value) in twins.iter_mut().zip(&target.values) {
            *twin = twin.or(constants.get(&(&value.ty, &value.definition)).copied());
        }
        let (first_alike, has_twin) = (
            source.values.indices().collect(),
            twins.iter().flatten().copied().collect(),
        );
        Matcher {
            smt,
            source,
            target,
            first_alike,
            may_be_undef,
            twins,
            has_twin,
            unaccounted: FxHashSet::default(),
        }
    }

    /// Returns whether the two blocks end on twins, and the target's is defined if the source's is.
    fn block(
        &mut self,
        block: BlockId,
        signatures: &[IndexVec<ValueId, u64>; 2],
        solver: &mut Solver<'_>,
        budget: &Budget,
    ) -> bool {
        let (own, other) = (&self.source.blocks[block], &self.target.blocks[block]);
        let mut by_key: FxHashMap<Key<'_>, Vec<ValueId>> = FxHashMap::default();
        let mut by_signature: FxHashMap<u64, Vec<ValueId>> = FxHashMap::default();
        for id in &own.body {
            let definition = &self.source.values[*id].definition;
            self.may_be_undef[*id] = !matches!(definition, Definition::Freeze(_))
                && definition
                    .operands()
                    .iter()
                    .any(|operand| self.may_be_undef[*operand]);
            let Some(key) = key(self.source, *id, |operand| Some(self.first_alike[operand])) else {
                continue;
            };
            match by_key.entry(key).or_default() {
                alike if is_pure(definition) && !alike.is_empty() => {
                    self.first_alike[*id] = alike[0]
                }
                alike => {
                    alike.insert(0, *id);
                    by_signature
                        .entry(signatures[0][*id])
                        .or_default()
                        .push(*id);
                }
            }
        }
        let mut latest = ValueId::new(0);
        for id in &other.body {
            // One choice of the source cannot stand for two of the target.
            let take = |alike: &mut Vec<ValueId>| {
                if is_pure(&self.target.values[*id].definition) {
                    alike.first().copied()
                } else {
                    alike.pop()
                }
            };
            let exact: Option<ValueId> = key(self.target, *id, |operand| self.twins[operand])
                .and_then(|key| by_key.get_mut(&key))
                .and_then(take);
            self.unaccounted.extend(exact.is_none().then_some(*id));
            self.twins[*id] = exact.or_else(|| {
                let alike: &[ValueId] = by_signature
                    .get(&signatures[1][*id])
                    .map_or(&[], Vec::as_slice);
                let (before, after) = alike.split_at(alike.partition_point(|own| *own <= latest));
                let operands: Vec<ValueId> = self.target.values[*id]
                    .definition
                    .operands()
                    .iter()
                    .filter_map(|operand| self.twins[*operand])
                    .collect();
                let mut candidates = after
                    .iter()
                    .take(MOST_CANDIDATES)
                    .chain(before.last())
                    .chain(&operands)
                    .copied();
                candidates.find(|twin| {
                    signatures[0][*twin] == signatures[1][*id]
                        && self.proves(*twin, *id, solver, budget)
                })
            });
            self.has_twin.extend(self.twins[*id]);
            latest = latest.max(self.twins[*id].unwrap_or(latest));
            if self.unaccounted.len() > 2 * LARGEST_WINDOW {
                return false;
            }
        }
        let ends = own.terminator.operand().zip(other.terminator.operand());
        let ends_on_twins = ends.is_none_or(|(own, other)| {
            self.twins[other] == Some(self.first_alike[own])
                || self.proves(self.first_alike[own], other, solver, budget)
        });
        // A window in a later block assumes that block to be reached, so it cannot vouch for an instruction here.
        ends_on_twins && self.unaccounted.is_empty()
    }

    /// Whether `id` of the target refines `twin`, and the instructions that only the target has on the way are defined.
    fn proves(
        &mut self,
        twin: ValueId,
        id: ValueId,
        solver: &mut Solver<'_>,
        budget: &Budget,
    ) -> bool {
        for context in (0..=DEEPEST_CONTEXT)
            .take_while(|_| self.source.values[twin].ty == self.target.values[id].ty)
        {
            let Some(window) = Window::cut(self, twin, id, context) else {
                return false;
            };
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
            let inputs = Inputs {
                lanes: window.leaves.iter().map(lane).collect(),
                are_partly_undef: true,
                is_proved_without_undef: false,
            };
            let budget = budget.slice(budget.left() / 4);
            let setting = self.smt.setting(&inputs, &budget);
            let comparison = Comparison::new(solver, setting, window.functions.each_ref());
            if matches!(
                comparison.and_then(|own| own.refute(solver, TRUE, Cut::Fails, &budget)),
                Ok(None)
            ) {
                window
                    .covered
                    .iter()
                    .for_each(|id| _ = self.unaccounted.remove(id));
                return true;
            }
        }
        false
    }
}

/// Two small functions of the same leaves, which are scalar values of the source.
struct Window {
    functions: [Function; 2],
    leaves: Vec<ValueId>,
    /// The target's own instructions in it.
    covered: Vec<ValueId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Part {
    Source(ValueId),
    Target(ValueId),
}

impl Window {
    /// A value of the target that has a twin is replaced by it, which can only make the target less defined.
    fn cut(matcher: &Matcher<'_>, twin: ValueId, id: ValueId, context: u32) -> Option<Window> {
        let value = |part: Part| match part {
            Part::Source(id) => &matcher.source.values[id],
            Part::Target(id) => &matcher.target.values[id],
        };
        let operand = |part: Part, id: ValueId| match part {
            Part::Source(_) => Part::Source(matcher.first_alike[id]),
            Part::Target(_) => matcher.twins[id].map_or(Part::Target(id), Part::Source),
        };
        let roots = [Part::Source(twin), operand(Part::Target(id), id)];
        let mut inside = FxHashSet::default();
        let mut waiting: std::collections::VecDeque<(Part, u32)> =
            roots.map(|root| (root, context)).into();
        while let Some((part, context)) = waiting.pop_front() {
            let is_shared = matches!(part, Part::Source(id) if matcher.has_twin.contains(&id));
            let (definition, is_scalar) = (&value(part).definition, value(part).ty.is_scalar());
            let opens = is_pure(definition)
                && (!is_shared || context > 0 || !is_scalar)
                && inside.len() < LARGEST_WINDOW;
            if (opens || matches!(definition, Definition::Constant(_))) && inside.insert(part) {
                waiting.extend(
                    definition
                        .operands()
                        .into_iter()
                        .map(|id| (operand(part, id), context.saturating_sub(is_shared.into()))),
                );
            }
        }
        let mut leaves = Vec::new();
        let used = inside.iter().flat_map(|part| {
            value(*part)
                .definition
                .operands()
                .into_iter()
                .map(|id| operand(*part, id))
        });
        for part in used.chain(roots).filter(|part| !inside.contains(part)) {
            let (Part::Source(id), true) = (part, value(part).ty.is_scalar()) else {
                return None;
            };
            leaves.push(id);
        }
        leaves.sort_unstable();
        leaves.dedup();
        let functions = roots.map(|root| {
            let mut function = Function {
                result: value(root).ty.clone(),
                blocks: index_vec![Block::default()],
                platform: matcher.source.platform,
                ..Function::default()
            };
            let mut ids: FxHashMap<Part, ValueId> = FxHashMap::default();
            for leaf in leaves.iter().map(|leaf| Part::Source(*leaf)) {
                ids.insert(
                    leaf,
                    function.add_value(String::new(), value(leaf).ty.clone(), Definition::Argument),
                );
                function.parameters.push(Parameter {
                    value: ids[&leaf],
                    attributes: Default::default(),
                });
            }
            let mut stack = vec![root];
            while let Some(part) = stack.pop() {
                if ids.contains_key(&part) {
                    continue;
                }
                let mut definition = value(part).definition.clone();
                if let Some(missing) = definition
                    .operands()
                    .into_iter()
                    .map(|id| operand(part, id))
                    .find(|own| !ids.contains_key(own))
                {
                    stack.extend([part, missing]);
                    continue;
                }
                definition
                    .operands_mut()
                    .into_iter()
                    .for_each(|id| *id = ids[&operand(part, *id)]);
                let is_instruction = is_pure(&definition);
                ids.insert(
                    part,
                    function.add_value(String::new(), value(part).ty.clone(), definition),
                );
                function.blocks[BlockId::ENTRY]
                    .body
                    .extend(is_instruction.then_some(ids[&part]));
            }
            function.blocks[BlockId::ENTRY].terminator =
                Terminator::Return((function.result != Type::Void).then_some(ids[&root]));
            function
        });
        let covered = inside
            .into_iter()
            .filter_map(|part| {
                if let Part::Target(id) = part {
                    Some(id)
                } else {
                    None
                }
            })
            .collect();
        Some(Window {
            functions,
            leaves,
            covered,
        })
    }
}
