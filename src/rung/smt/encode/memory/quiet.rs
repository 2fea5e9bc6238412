//! Calls that write nothing, which may be moved, merged and dropped.

use super::blocks::truth;
use super::pointers::Pointer;
use crate::ir::{ApproximationKind, Call, FnAttributes, OBJECT_BITS, Side, TAG_BITS, ValueId};
use crate::rung::evidence::{Environment, Part, Topic};
use crate::rung::smt::encode::Encoder;
use crate::rung::smt::encode::values::{Lane, Value};
use crate::solver::terms::{Assignment, Program, TRUE, Term, Terms};
use dashu_int::UBig;

use super::seen::{Probe, View};

/// A call that writes nothing.
#[derive(Clone)]
pub struct Quiet {
    callee: u32,
    side: Side,
    /// In an induction, the summaries that it is made in.
    within: Vec<usize>,
    when: Term,
    arguments: Vec<Lane>,
    previous: Option<Term>,
    catches: String,
    pub(super) view: View,
    answers: Vec<(Part, Term)>,
}

/// The arguments of such a call, with their reads of undef still to be made.
#[derive(Clone)]
pub struct Asked {
    pub callee: u32,
    pub when: Term,
    pub lanes: Vec<Lane>,
    pub reads_undef: bool,
}

/// Each different answer to the same arguments has a number, in the order in which the model runs the calls.
pub fn tell_quiet_answers(
    terms: &Terms,
    calls: &[Quiet],
    point: &Assignment,
    world: &mut Environment,
) {
    let lanes = calls
        .iter()
        .flat_map(|own| &own.arguments)
        .map(|own| own.bits);
    let roots: Vec<Term> = calls
        .iter()
        .flat_map(|own| own.answers.iter().map(|(_, term)| *term).chain([own.when]))
        .chain(lanes)
        .collect();
    let mut program = Program::new(terms, &roots);
    let run = program.load(point).run();
    type Answers = indexmap::IndexSet<Vec<(Part, UBig)>>;
    let mut told: indexmap::IndexMap<(u32, Vec<UBig>), Answers> = Default::default();
    for call in Side::BOTH.into_iter().flat_map(|side| {
        calls
            .iter()
            .filter(move |own| own.side == side && run.holds(own.when))
    }) {
        let answers = call
            .answers
            .iter()
            .map(|(part, term)| (*part, run.value(*term).clone()))
            .collect();
        told.entry((
            call.callee,
            call.arguments
                .iter()
                .map(|own| run.value(own.bits).clone())
                .collect(),
        ))
        .or_default()
        .insert(answers);
    }
    for ((callee, arguments), answers) in told {
        for (variant, (part, bits)) in answers
            .into_iter()
            .enumerate()
            .flat_map(|(at, own)| own.into_iter().map(move |each| (at, each)))
        {
            let about = [callee.into(), variant.into()]
                .into_iter()
                .chain(arguments.clone())
                .collect();
            world.answers.insert((Topic::Answer(part), about), bits);
        }
    }
}

impl Encoder<'_> {
    /// It gives what an earlier call gave, unless an argument differs or the solver can point to a byte that does. A
    /// call of the source may also give what one of the target gave that refines it.
    pub(super) fn quiet_call(
        &mut self,
        id: ValueId,
        call: &Call,
        operands: &[Value],
        pointers: &[(usize, Pointer)],
        view: View,
    ) -> Vec<(Part, Term)> {
        let (function, callee, when) = (self.function, call.linked(), self.reached);
        let is_claimed =
            self.world().side == Side::Target && !callee.facts.include(&function.claims(id, call));
        self.doubt(ApproximationKind::CalleeAttribute, truth(is_claimed));
        let (terms, world) = self.parts();
        let may_misuse_stack = world.side == Side::Target && call.site.is_tail;
        let lanes = operands[..call.compared().len()]
            .iter()
            .flat_map(|own| own.lanes.iter().copied())
            .collect();
        let reads_undef = operands.iter().any(|own| !own.reads.is_empty());
        world.effects.quiet.push(Asked {
            callee: callee.number,
            when,
            lanes,
            reads_undef,
        });
        if may_misuse_stack {
            let reaches_stack = world.reaches_stack(terms, call, pointers, view.reach.others);
            self.doubt(ApproximationKind::Tail, reaches_stack);
        }
        let catches = if callee.facts.fn_attributes.contains(FnAttributes::NOUNWIND) {
            String::new()
        } else {
            function.catches(id)
        };
        let arguments: Vec<Lane> = operands[..call.compared().len()]
            .iter()
            .flat_map(|own| self.choices.fixed(self.terms, own).lanes)
            .collect();
        let parts = self.parts_of(id, callee);
        let fresh = |(part, width): (Part, u32)| {
            (
                part,
                self.terms
                    .variable(format!("{}.{part:?}", callee.name), width),
            )
        };
        let mut answers: Vec<(Part, Term)> = parts.into_iter().map(fresh).collect();
        let (side, reads_hidden) = (
            self.world().side,
            !callee
                .facts
                .fn_attributes
                .contains(FnAttributes::READS_NO_HIDDEN),
        );
        let previous = self.world().state.last.filter(|_| reads_hidden);
        let reads = !view.reach.is_empty();
        let within = self.choices.within.clone();
        let earlier: Vec<Quiet> = self
            .world()
            .outside
            .quiet
            .iter()
            .filter(|own| own.callee == callee.number && own.catches == catches)
            .cloned()
            .collect();
        // The target's come last in this order, and so count first.
        for other in earlier
            .iter()
            .filter(|own| own.side == side)
            .rev()
            .chain(earlier.iter().filter(|own| own.side != side).rev())
        {
            // One answer before a loop cannot be that of each step's call.
            let may_copy = other.side != side && within.starts_with(&other.within);
            let none = self.terms.constant(u32::BITS, 0u8);
            let mut differences = vec![
                self.terms
                    .distinct(previous.unwrap_or(none), other.previous.unwrap_or(none)),
            ];
            for (own, theirs) in arguments.iter().zip(&other.arguments) {
                let (is_demanded, differs) = (
                    self.terms.not(own.poison),
                    self.terms.distinct(own.bits, theirs.bits),
                );
                let wrong = self.terms.any(&[theirs.poison, differs]);
                differences.push(self.terms.all(&[is_demanded, wrong]));
                differences
                    .extend((!may_copy).then(|| self.terms.distinct(own.poison, theirs.poison)));
            }
            if reads && other.view.memory != view.memory && !differences.contains(&TRUE) {
                differences.push(self.memory_differs(&view, other, may_copy));
            }
            let differs = self.terms.any(&differences);
            answers
                .iter_mut()
                .zip(&other.answers)
                .for_each(|((_, own), (_, theirs))| *own = self.terms.ite(differs, *own, *theirs));
        }
        self.world().effects.is_approximate = true;
        self.world().outside.quiet.push(Quiet {
            callee: callee.number,
            side,
            within,
            when,
            arguments,
            previous,
            catches,
            view,
            answers: answers.clone(),
        });
        answers
    }

    /// A byte that reads undef is taken to differ.
    fn memory_differs(&mut self, view: &View, other: &Quiet, may_copy: bool) -> Term {
        let (terms, world) = self.parts();
        let place = Probe {
            block: terms.variable("differing.block".into(), OBJECT_BITS),
            address: terms.variable("differing".into(), world.outside.address_bits),
            owner: terms.constant(TAG_BITS, 0u8),
        };
        let [own, theirs] = [view, &other.view].map(|view| world.outside.seen(terms, view, place));
        let mut ways = vec![
            own.is_broken_by(terms, &theirs),
            truth(!view.reads.is_empty() || !other.view.reads.is_empty()),
        ];
        ways.extend((!may_copy).then(|| theirs.is_broken_by(terms, &own)));
        terms.any(&ways)
    }
}
