//! Evaluates a few steps of each encoded loop on random inputs, and records the carried values. A
//! source value and a target value with the same trace are probably equal.

use crate::ir::{Function, Pair, Side, Type, ValueId};
use crate::rung::smt::plan::{Carried, Plan, Relation, RelationalInvariant};
use crate::rung::smt::{Inputs, LoopResults, LoopState};
use crate::solver::terms::{Assignment, Program, Term, Terms, fold};
use dashu_int::UBig;
use rustc_hash::FxHashMap;

/// How many random inputs the loops are evaluated on.
const INPUTS: usize = 6;
/// How many steps of an outermost loop are evaluated on each input.
const STEPS: usize = 3;

/// Identifies a value that is carried around a loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TraceKey {
    /// The index of the loop's invariant in the plan.
    pub invariant: usize,
    pub side: Side,
    pub value: ValueId,
}

/// For each carried value, its lanes at the start of every step that was evaluated.
pub type Traces = FxHashMap<TraceKey, Vec<Vec<UBig>>>;

/// The effect of entering a loop, or of one step of it: a simultaneous assignment to the variables
/// that stand for the step count and the loop-carried values.
struct Transition {
    /// Each variable, with the term for its new value.
    updates: Vec<(Term, Term)>,
    /// Evaluates the terms for the new values.
    program: Program,
}

impl Transition {
    fn new(terms: &Terms, updates: Vec<(Term, Term)>) -> Transition {
        let new_values = Vec::from_iter(updates.iter().map(|(_, value)| *value));
        Transition {
            program: Program::new(terms, &new_values),
            updates,
        }
    }

    fn apply(&mut self, state: &mut Assignment) {
        let run = self.program.load(state).run();
        for (variable, value) in &self.updates {
            state.insert(*variable, run.value(*value).clone());
        }
    }
}

/// Evaluates a source loop and its target loop together, one step at a time.
struct Simulator {
    enter: Transition,
    step: Transition,
    /// The terms for the lanes of each carried value.
    observed: Vec<(TraceKey, Vec<Term>)>,
    /// Evaluates the terms in `observed`.
    observer: Program,
    /// The indices of the simulators for the loops that are nested directly in this one.
    inner: Vec<usize>,
}

/// The address in `bits` if `ty` is a pointer, and otherwise all of `bits`.
fn numeric_part(terms: &mut Terms, ty: &Type, bits: Term) -> Term {
    match ty.space() {
        Some(space) => terms.field(bits, 0, space.bits),
        None => bits,
    }
}

/// Pairs each variable in `head`, the symbolic state at the start of an arbitrary step, with its
/// value in `arrival`. Those variables are the step count and the values that no relation
/// determines.
fn updates(
    terms: &mut Terms,
    function: &Function,
    carried: &[Carried],
    head: &LoopState,
    arrival: &LoopState,
) -> Vec<(Term, Term)> {
    let mut updates = vec![(head.count, arrival.count)];
    for Carried {
        id, rule: relation, ..
    } in carried
    {
        if !matches!(relation, Relation::Free | Relation::SameProvenance) {
            continue;
        }
        let lanes = head.assumed[id].lanes.iter().zip(&arrival.real[id].lanes);
        for ((at_head, arriving), ty) in lanes.zip(function.values[*id].ty.scalars()) {
            let variable = numeric_part(terms, ty, at_head.bits);
            let value = numeric_part(terms, ty, arriving.bits);
            if terms[variable].operator.is_variable() {
                updates.push((variable, value));
            }
        }
    }
    updates
}

impl Simulator {
    fn new(
        terms: &mut Terms,
        pair: &Pair,
        index: usize,
        invariant: &RelationalInvariant,
        loop_results: [&LoopResults; 2],
    ) -> Simulator {
        let mut on_entry = Vec::new();
        let mut on_step = Vec::new();
        let mut observed = Vec::new();
        for side in Side::BOTH {
            let Some(loop_states) = loop_results[side].states_by_invariant.get(&index) else {
                continue;
            };
            let function = pair.functions()[side];
            let carried = &invariant.carried[side];
            let head = &loop_states.head;
            on_entry.extend(updates(terms, function, carried, head, &loop_states.entry));
            if let Some(after_step) = &loop_states.back_edge {
                on_step.extend(updates(terms, function, carried, head, after_step));
            }
            for carried in carried {
                let key = TraceKey {
                    invariant: index,
                    side,
                    value: carried.id,
                };
                let lanes = head.assumed[&carried.id]
                    .lanes
                    .iter()
                    .zip(function.values[carried.id].ty.scalars());
                let lanes = lanes.map(|(lane, ty)| numeric_part(terms, ty, lane.bits));
                observed.push((key, Vec::from_iter(lanes)));
            }
        }
        let roots = Vec::from_iter(observed.iter().flat_map(|(_, lanes)| lanes).copied());
        Simulator {
            enter: Transition::new(terms, on_entry),
            step: Transition::new(terms, on_step),
            observer: Program::new(terms, &roots),
            observed,
            inner: Vec::new(),
        }
    }

    fn observe(&mut self, state: &Assignment, traces: &mut Traces) {
        let run = self.observer.load(state).run();
        for (key, lanes) in &self.observed {
            let values = lanes.iter().map(|lane| run.value(*lane).clone());
            traces.entry(*key).or_default().push(values.collect());
        }
    }
}

/// Enters the loop of `simulators[index]` from `state`, and records `steps` steps of it, each with
/// the steps of its inner loops. Exit tests are ignored.
fn simulate(
    simulators: &mut [Simulator],
    index: usize,
    steps: usize,
    state: &mut Assignment,
    traces: &mut Traces,
) {
    simulators[index].enter.apply(state);
    for step in 0..steps {
        if step > 0 {
            simulators[index].step.apply(state);
        }
        simulators[index].observe(state, traces);
        // After the first step, inner loops get one step fewer, which keeps a deep nest cheap.
        let inner_steps = if step == 0 { steps } else { steps - 1 };
        for inner in simulators[index].inner.clone() {
            simulate(simulators, inner, inner_steps, state, traces);
        }
    }
}

/// Records the traces of all loops in `plan`. `loop_results` comes from encoding the pair under
/// `plan`.
pub fn record(
    terms: &mut Terms,
    pair: &Pair,
    plan: &Plan<'_>,
    inputs: &Inputs,
    loop_results: [&LoopResults; 2],
) -> Traces {
    let mut simulators: Vec<Simulator> = plan
        .invariants
        .iter()
        .enumerate()
        .map(|(index, invariant)| Simulator::new(terms, pair, index, invariant, loop_results))
        .collect();
    let mut in_source_order: Vec<usize> = (0..simulators.len()).collect();
    in_source_order.sort_by_key(|index| plan.invariants[*index].source);
    let mut outermost = Vec::new();
    for index in in_source_order {
        match plan.invariants[index].parent {
            Some(parent) => simulators[parent].inner.push(index),
            None => outermost.push(index),
        }
    }

    let new_values: Vec<Term> = simulators
        .iter()
        .flat_map(|simulator| {
            simulator
                .enter
                .updates
                .iter()
                .chain(&simulator.step.updates)
        })
        .map(|(_, value)| *value)
        .collect();
    let unknowns = terms.variables(&new_values);
    let arguments: Vec<Term> = inputs.lanes.iter().map(|lane| lane.bits).collect();
    // A gate is the flag that lets control enter a loop's arbitrary step, so every gate is set.
    let gates: Vec<Term> = loop_results
        .iter()
        .flat_map(|loops| loops.states_by_invariant.values())
        .map(|loop_states| loop_states.gate)
        .collect();
    let mut traces = Traces::default();
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..INPUTS {
        let value_bits = [5, 10, 16][number % 3];
        let mut random_value = |unknown: &Term| match terms.width(*unknown) {
            1 if gates.contains(unknown) => UBig::ONE,
            1 if arguments.contains(unknown) => UBig::from(rng.bool()),
            // Other one-bit unknowns flag poison, undef, or a call that does not return. Clear
            // them.
            1 => UBig::ZERO,
            width => fold::truncated(rng.u64(1..1 << value_bits).into(), width),
        };
        let mut state: Assignment = unknowns
            .iter()
            .map(|unknown| (*unknown, random_value(unknown)))
            .collect();
        for &index in &outermost {
            simulate(&mut simulators, index, STEPS, &mut state, &mut traces);
        }
    }
    traces
}
