//! Read-only calls. They write nothing, so the target may move, merge or remove them. Two such
//! calls give the same outputs if the callee cannot tell them apart. One output says whether the
//! call is undefined, so the target cannot add a call unless the callee is `speculatable`.

use super::Calls;
use super::outcome::Outputs;
use crate::ir::analysis::Implies;
use crate::ir::{ApproximationKind, Call, Catches, FnAttributes, Side, ValueId};
use crate::rung::evidence::{CalleePart, Environment, Topic};
use crate::rung::smt::attributes::{PassedPointer, tail};
use crate::rung::smt::bitvector::boolean;
use crate::rung::smt::memory::{Memory, View};
use crate::rung::smt::values::{Lane, Value};
use crate::solver::terms::{Assignment, Program, TRUE, Term, Terms};
use dashu_int::UBig;
use indexmap::{IndexMap, IndexSet};

/// A call that writes no memory, with everything that its outputs may depend on. `may_differ`
/// compares two of them to decide whether they share outputs.
#[derive(Clone)]
pub struct ReadOnlyCall {
    callee: u32,
    side: Side,
    when: Term,
    /// The lanes of the arguments, with each read of undef replaced by a fixed choice.
    arguments: Vec<Lane>,
    /// `arguments` again, with a second, independent choice for each read of undef. A callee can
    /// tell `undef` from any one value, as by `xor %v, %v`, so `may_differ` lets two calls share
    /// outputs only if their arguments agree on both reads.
    reread_arguments: Vec<Lane>,
    /// If the callee reads inaccessible memory, the name of the last event, which may have changed
    /// that memory. Calls that follow different events do not share outputs.
    previous_event: Option<Term>,
    /// For an `invoke` that may unwind, the clauses of its `landingpad`. Calls with
    /// different clauses never share outputs.
    catches: Catches,
    view: View,
    outputs: Outputs,
}

impl ReadOnlyCall {
    pub fn reads_memory(&self) -> bool {
        !self.view.reach.is_empty()
    }
}

/// The arguments of a read-only call before their reads of undef are replaced by fixed choices. The
/// callee may read an undef argument many times, so `compare_undef_arguments` in `violations.rs`
/// compares these too.
#[derive(Clone)]
pub struct ReadOnlyArguments {
    pub callee: u32,
    pub when: Term,
    pub lanes: Vec<Lane>,
    pub reads_undef: bool,
}

/// Adds to `environment` what each read-only call gives in the solver's `solution`. Calls with the
/// same arguments may give different outputs if memory differs. Those are numbered in the order in
/// which the model meets them: the source's calls, then the target's.
pub fn add_read_only_outputs(
    terms: &Terms,
    calls: &[ReadOnlyCall],
    solution: &Assignment,
    environment: &mut Environment,
) {
    let mut roots = Vec::new();
    for call in calls {
        roots.extend(call.outputs.iter().map(|(_, term)| *term));
        roots.push(call.when);
    }
    roots.extend(
        calls
            .iter()
            .flat_map(|call| &call.arguments)
            .map(|lane| lane.bits),
    );
    let mut program = Program::new(terms, &roots);
    let run = program.load(solution).run();

    type ConcreteOutputs = Vec<(CalleePart, UBig)>;
    let mut by_arguments: IndexMap<(u32, Vec<UBig>), IndexSet<ConcreteOutputs>> = IndexMap::new();
    for side in Side::BOTH {
        for call in calls
            .iter()
            .filter(|call| call.side == side && run.holds(call.when))
        {
            let arguments = call
                .arguments
                .iter()
                .map(|lane| run.value(lane.bits).clone())
                .collect();
            let outputs = call
                .outputs
                .iter()
                .map(|(part, term)| (*part, run.value(*term).clone()))
                .collect();
            by_arguments
                .entry((call.callee, arguments))
                .or_default()
                .insert(outputs);
        }
    }
    for ((callee, arguments), variants) in by_arguments {
        for (variant, outputs) in variants.into_iter().enumerate() {
            let about = [callee.into(), variant.into()]
                .into_iter()
                .chain(arguments.clone());
            for (part, bits) in outputs {
                environment
                    .answers
                    .insert((Topic::Answer(part), about.clone().collect()), bits);
            }
        }
    }
}

/// A condition that the solver can satisfy if `call` may give other outputs than `earlier`: an
/// argument differs, an event has come between, or some byte that the callee can read differs.
fn may_differ(memory: &mut Memory<'_, '_>, call: &ReadOnlyCall, earlier: &ReadOnlyCall) -> Term {
    // The source is encoded second, so if the sides differ, `call` is the source's and `earlier`
    // the target's. The source may take the outputs of a call with more defined inputs, since those
    // refine its outputs.
    let allows_refinement = earlier.side != call.side;
    let terms = &mut *memory.terms;
    let no_event = terms.constant(u32::BITS, 0u8);
    let mut differences = vec![terms.distinct(
        call.previous_event.unwrap_or(no_event),
        earlier.previous_event.unwrap_or(no_event),
    )];
    for (lane, earlier_lane) in call.arguments.iter().zip(&earlier.arguments) {
        differences.push(lane.is_not_refined_by(terms, *earlier_lane));
        if !allows_refinement {
            differences.push(terms.distinct(lane.poison, earlier_lane.poison));
        }
    }
    if call.reread_arguments != call.arguments || earlier.reread_arguments != earlier.arguments {
        for (lane, earlier_lane) in call.reread_arguments.iter().zip(&earlier.reread_arguments) {
            differences.push(lane.is_not_refined_by(terms, *earlier_lane));
        }
    }
    if call.reads_memory()
        && earlier.view.version != call.view.version
        && !differences.contains(&TRUE)
    {
        differences.push(memory.may_differ(&call.view, &earlier.view, allows_refinement));
    }
    memory.terms.any(&differences)
}

impl Calls<'_, '_> {
    /// Returns the outputs of a read-only call. They are those of an earlier call of the same
    /// callee, in either function, that the callee cannot tell from this one. If there is none,
    /// they are new variables.
    pub(super) fn read_only_call(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
        pointers: &[PassedPointer],
        view: View,
    ) -> Outputs {
        let function = self.memory.values.function;
        let callee = call.linked();
        let side = self.memory.values.side;
        let when = self.memory.values.reached;
        let adds_attributes =
            side == Side::Target && !callee.facts.implies(&function.call_attributes(id, call));
        self.memory
            .block_proof_if(ApproximationKind::CalleeAttribute, boolean(adds_attributes));
        let compared = &operands[..call.compared().len()];
        self.state.read_only_arguments.push(ReadOnlyArguments {
            callee: callee.number,
            when,
            lanes: compared
                .iter()
                .flat_map(|value| value.lanes.iter().copied())
                .collect(),
            reads_undef: operands.iter().any(|value| !value.reads.is_empty()),
        });
        tail::on_read_only_call(&mut self.memory, call, pointers, view.reach.escaped_memory);

        let mut read_arguments = || {
            let choices = &mut self.memory.values.choices;
            let values = compared
                .iter()
                .map(|value| choices.fix_reads(self.memory.terms, value));
            Vec::from_iter(values.flat_map(|value| value.lanes))
        };
        let arguments = read_arguments();
        let reread_arguments = read_arguments();
        let mut outputs = Outputs::new();
        for (part, width) in self.output_widths(id, callee) {
            let name = format!("{}.{part:?}", callee.name);
            outputs.push((part, self.memory.terms.variable(name, width)));
        }
        let may_unwind = !callee.facts.fn_attributes.contains(FnAttributes::NOUNWIND);
        let reads_inaccessible = !callee
            .facts
            .fn_attributes
            .contains(FnAttributes::READS_NO_INACCESSIBLE);
        let mut this_call = ReadOnlyCall {
            callee: callee.number,
            side,

            when,
            arguments,
            reread_arguments,
            previous_event: if reads_inaccessible {
                self.memory.path().last_event
            } else {
                None
            },
            catches: if may_unwind {
                function.catches(id)
            } else {
                Catches::default()
            },
            view,
            outputs,
        };

        // Each `ite` wraps the ones before it, so calls that are visited later take precedence: the
        // other function's over this function's, and older calls over newer ones.
        for earlier_side in [side, side.opposite()] {
            for earlier in self.state.read_only_calls.iter().rev() {
                if earlier.side != earlier_side
                    || earlier.callee != this_call.callee
                    || earlier.catches != this_call.catches
                {
                    continue;
                }
                let differs = may_differ(&mut self.memory, &this_call, earlier);
                for ((_, output), (_, earlier_output)) in
                    this_call.outputs.iter_mut().zip(&earlier.outputs)
                {
                    *output = self.memory.terms.ite(differs, *output, *earlier_output);
                }
            }
        }
        self.memory.note_inexact(true);
        let outputs = this_call.outputs.clone();
        self.state.read_only_calls.push(this_call);
        outputs
    }
}
