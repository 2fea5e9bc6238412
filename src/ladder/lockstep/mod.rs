//! Proves a pair whose functions take the same steps, however long they are and however they loop.
//!
//! A *step* is an instruction that is not [pure](values::is_pure), or a terminator. If the two functions have the same
//! blocks and the same steps in each, and each operand of a step of the target refines the source's, then the target's
//! run refines the source's step by step. The operands are pure functions of earlier steps, so each that differs is a
//! small pair without loops or memory, for the ladder.

mod excerpt;
mod nonnull;
mod values;

use super::{Linked, Options, inexact, unchecked};
use crate::budget::STEPS_PER_MILLISECOND as MILLISECOND;
use crate::input::Case;
use crate::ir::{Attributes, BlockId, CallSite, Claims, Definition, Function, MemoryOp, Pair, Terminator, ValueId};
use crate::ir::{BlockOrder, Call, Cell, Declaration, Global, Op, Promises};
use crate::verdict::{Outcome, Report, Rung, RungReport, Verdict};
use rustc_hash::FxHashMap;
use values::{Values, is_pure};

/// The model's challenge to the proof: so many inputs, or so many steps.
const CHALLENGE: (usize, u64) = (32, 4 * MILLISECOND);

/// Each block of the source that can be reached, with the target's.
fn matched_blocks([source, target]: [&Function; 2]) -> Option<Vec<[BlockId; 2]>> {
    let (mut found, mut next): (indexmap::IndexMap<BlockId, BlockId>, usize) = ([(0, 0)].into(), 0);
    while let Some((own, other)) = found.get_index(next).map(|(own, other)| (*own, *other)) {
        let [ours, theirs] = [&source.blocks[own], &target.blocks[other]].map(|own| own.terminator.successors());
        (ours.len() == theirs.len()).then_some(())?;
        ours.into_iter().zip(theirs).all(|(own, other)| *found.entry(own).or_insert(other) == other).then_some(())?;
        next += 1;
    }
    let distinct: rustc_hash::FxHashSet<BlockId> = found.values().copied().collect();
    // A marker in a block that is never reached still makes its variable start dead.
    let marks = |(at, block): (BlockId, &crate::ir::Block)| {
        !distinct.contains(&at)
            && block.body.iter().any(|id| target.values[*id].definition.memory_op() == Some(&MemoryOp::LifetimeStart))
    };
    (distinct.len() == found.len() && !target.blocks.iter().enumerate().any(marks))
        .then(|| found.into_iter().map(<[BlockId; 2]>::from).collect())
}

/// An instruction without its operands and without all that it promises.
fn skeleton(definition: &Definition) -> Definition {
    let mut own: Definition = definition.clone();
    own.operands_mut().into_iter().for_each(|operand| *operand = 0);
    own.site_mut().into_iter().for_each(|site| *site = CallSite::default());
    match &mut own {
        Definition::Phi(arms, flags) => (*arms, *flags) = Default::default(),
        Definition::Compute(own) => own.flags = Default::default(),
        Definition::Call(own) => (own.promises, own.flags) = Default::default(),
        Definition::Memory(own) => match &mut own.op {
            MemoryOp::Alloca { element, align, .. } => (*element, *align) = Default::default(),
            MemoryOp::Load(access) | MemoryOp::Store(access) => (access.align, access.tag) = Default::default(),
            MemoryOp::Offset { element, flags, .. } => (*element, *flags) = Default::default(),
            MemoryOp::Compare(_, flags) => *flags = Default::default(),
            _ => {}
        },
        _ => {}
    }
    own
}

/// Whether `other` says no more than `own` of what is done with a value, as opposed to what the value is.
fn has_no_new_usage(own: &Attributes, other: &Attributes) -> bool {
    let (ours, theirs) = (&own.pointer, &other.pointer);
    own.passing() == other.passing()
        && (ours.pointee.is_none() || ours.align == theirs.align)
        && ours.usage.contains(theirs.usage)
        && (own.returned || !other.returned)
        && (ours.writable || !theirs.writable)
        && (theirs.initializes.is_empty() || ours.initializes == theirs.initializes)
}

/// Whether `other` says no more than `own` of what a value is.
fn has_no_new_demand(own: &Attributes, other: &Attributes) -> bool {
    let (ours, theirs) = (&own.pointer, &other.pointer);
    (own.noundef || !other.noundef)
        && (other.range.is_none() || own.range == other.range)
        && own.nofpclass & other.nofpclass == other.nofpclass
        && (ours.nonnull || !theirs.nonnull)
        && ours.align.max(1) >= theirs.align
        && ours.dereferenceable >= theirs.dereferenceable
        && ours.dereferenceable_unless_null() >= theirs.dereferenceable_or_null
}

fn are_given(given: &[&Attributes], taken: &[&Attributes]) -> bool {
    let none = Attributes::default();
    taken.iter().all(|other| given.iter().copied().chain([&none]).any(|own| has_no_new_demand(own, other)))
}

/// The attributes that hold of an instruction's argument, or else of its result: its site's, and its callee's.
fn attributes(function: &Function, id: ValueId, argument: Option<usize>) -> Vec<&Attributes> {
    let definition: &Definition = &function.values[id].definition;
    let declared =
        if let Definition::Call(call) = definition { function.called(call).map(|(_, own)| own) } else { None };
    let at_site = definition.site().and_then(|own| argument.map_or(Some(&own.result), |at| own.arguments.get(at)));
    at_site
        .into_iter()
        .chain(declared.and_then(|own| argument.map_or(Some(&own.result), |at| own.parameters.get(at))))
        .collect()
}

/// A step whose two operands may change places, and have no attributes.
fn is_symmetric(step: &Definition) -> bool {
    use Op::*;
    matches!(step, Definition::Compute(own) if own.site.is_none() && matches!(own.op, FAdd | FMul | FOeq | FOne | FUeq | FUne | FOrd | FUno))
}

struct Lockstep<'a> {
    source: &'a Function,
    target: &'a Function,
    /// For each block of the target, the source's.
    origins: FxHashMap<BlockId, BlockId>,
    values: Values<'a>,
    needs: nonnull::Needs,
}

impl Lockstep<'_> {
    fn has_no_new_promise(&self, [own, other]: [ValueId; 2]) -> bool {
        let (source, target) = (self.source, self.target);
        let (ours, theirs): (&Definition, &Definition) =
            (&source.values[own].definition, &target.values[other].definition);
        let [site, other_site]: [CallSite; 2] = [ours, theirs].map(|own| own.site().cloned().unwrap_or_default());
        let is_aligned: bool = match (ours.memory_op(), theirs.memory_op()) {
            (Some(MemoryOp::Alloca { align: own, .. }), Some(MemoryOp::Alloca { align: other, .. })) => own <= other,
            (
                Some(MemoryOp::Load(own) | MemoryOp::Store(own)),
                Some(MemoryOp::Load(other) | MemoryOp::Store(other)),
            ) => own.align >= other.align,
            _ => true,
        };
        let claims_no_more: bool = match (ours, theirs) {
            (Definition::Call(ours), Definition::Call(theirs)) => {
                let (given, taken): (Claims, Claims) = (source.claims(own, ours), target.claims(other, theirs));
                // Without `nobuiltin` a call has a meaning that it lacks with it.
                given.common(&taken) == taken
                    && (given.promises ^ taken.promises) & Promises::NOBUILTIN == Default::default()
            }
            _ => true,
        };

        is_aligned
            && claims_no_more
            && ours.flags().includes(theirs.flags())
            && (site.is_tail || !other_site.is_tail)
            && (other_site.ranges.is_empty() || site.ranges == other_site.ranges)
            && has_no_new_usage(&site.result, &other_site.result)
            && are_given(&attributes(source, own, None), &attributes(target, other, None))
    }

    fn step(&mut self, [own, other]: [ValueId; 2], block: BlockId) -> Option<()> {
        let (source, target) = (self.source, self.target);
        self.has_no_new_promise([own, other]).then_some(())?;
        let (ours, theirs): (&Definition, &Definition) =
            (&source.values[own].definition, &target.values[other].definition);
        if let (Definition::Phi(ours, _), Definition::Phi(theirs, _)) = (ours, theirs) {
            // An arm from a block that is never reached does not count.
            for (from, other) in
                theirs.iter().filter_map(|(from, own)| Some((*self.origins.get(from)?, *own))).collect::<Vec<_>>()
            {
                self.values.refines([ours.iter().find(|(own, _)| *own == from)?.1, other], from).then_some(())?;
            }
            return Some(());
        }
        if is_symmetric(ours)
            && ours
                .operands()
                .into_iter()
                .zip(theirs.operands().into_iter().rev())
                .all(|both| self.values.is_plainly(both.into()))
        {
            return Some(());
        }
        let place: (BlockId, ValueId) = (block, own);
        for (at, operands) in ours.operands().into_iter().zip(theirs.operands()).enumerate() {
            let (given, taken) = (attributes(source, own, Some(at)), attributes(target, other, Some(at)));
            let [own, other] = [&given, &taken].map(|all| all.first().copied().cloned().unwrap_or_default());
            // A call's usages were compared with its claims.
            let own: Attributes = if matches!(ours, Definition::Call(_)) {
                let mut own: Attributes = own;
                (own.pointer.usage, own.pointer.initializes, own.returned) =
                    (other.pointer.usage, other.pointer.initializes.clone(), other.returned);
                own
            } else {
                own
            };
            (has_no_new_usage(&own, &other) && self.values.refines(operands.into(), block)).then_some(())?;
            let mut given: Vec<Attributes> = given.into_iter().cloned().collect();
            if !are_given(&Vec::from_iter(&given), &taken)
                && self.needs.rule_out_null(source, &self.values.flow, operands.0, place)
            {
                given.iter_mut().for_each(|own| own.pointer.nonnull = true);
            }
            self.values.keeps(operands.0, &Vec::from_iter(&given), &taken, block).then_some(())?;
        }
        Some(())
    }

    fn terminator(&mut self, [own, other]: [BlockId; 2]) -> Option<()> {
        let (ours, theirs) = (&self.source.blocks[own], &self.target.blocks[other]);
        let bare = |own: &Terminator| {
            let mut own: Terminator = own.clone();
            own.successors_mut().into_iter().for_each(|block| *block = 0);
            own.operand_mut().into_iter().for_each(|value| *value = 0);
            own
        };
        (bare(&ours.terminator) == bare(&theirs.terminator) && (ours.must_progress || !theirs.must_progress))
            .then_some(())?;
        let Some(operands) = ours.terminator.operand().zip(theirs.terminator.operand()) else { return Some(()) };
        let results = (&self.source.result_attributes, &self.target.result_attributes);
        let is_kept: bool = self.values.refines(operands.into(), own)
            && (!matches!(ours.terminator, Terminator::Return(_))
                || self.values.keeps(operands.0, &[results.0], &[results.1], own));
        is_kept.then_some(())
    }
}

/// A function without loops ends if its callees do.
fn keeps_ending([source, target]: [&Function; 2]) -> bool {
    let new: Promises = (target.promises - source.promises) & Promises::OF_ENDING;
    let returns = |(id, call): (ValueId, &Call)| {
        source.claims(id, call).promises.contains(Promises::WILLRETURN) && !call.is_volatile_store()
    };
    let traps: bool = source.values.iter().any(|own| own.definition == Definition::Trap);
    new.is_empty()
        || !new.contains(Promises::NORETURN)
            && !traps
            && !BlockOrder::of(source).has_cycle()
            && source.calls().all(returns)
}

fn is_called_alike(globals: [&Global; 2]) -> bool {
    let [own, other] = globals.map(|global| {
        let own: &Declaration = global.declaration.as_ref()?;
        let passing = own.parameters.iter().chain([&own.result]).map(Attributes::passing);
        Some((&own.signature, own.convention, passing.collect::<Vec<_>>()))
    });
    own == other
}

/// One version leaves the padding of a constant undef, and the next fills it.
fn holds_alike(own: &Global, other: &Global) -> bool {
    let refines = |(own, other): (&Cell, &Cell)| own == other || matches!((own, other), (Cell::Undef, Cell::Data(_)));
    let is_filled =
        |(ours, theirs): (&Vec<Cell>, &Vec<Cell>)| ours.len() == theirs.len() && ours.iter().zip(theirs).all(refines);
    own.is_like(other)
        || (own.space, own.size, own.is_constant) == (other.space, other.size, other.is_constant)
            && own.contents.as_ref().zip(other.contents.as_ref()).is_some_and(is_filled)
}

fn has_same_frame([source, target]: [&Function; 2]) -> bool {
    let personality = |own: &Function| own.personality.map(|id| own.operand_text(id));
    let mut parameters =
        source.parameters.iter().zip(&target.parameters).map(|(own, other)| (&own.attributes, &other.attributes));
    let known: FxHashMap<&str, &Global> = source.globals.iter().map(|own| (&*own.name, &**own)).collect();
    let is_same = |other: &Global| {
        let is_like =
            |own: &&Global| holds_alike(own, other) && own.align >= other.align && is_called_alike([own, other]);
        known.get(&*other.name).is_some_and(is_like)
    };
    (source.environment, personality(source)) == (target.environment, personality(target))
        && source.promises.contains(target.promises - Promises::OF_ENDING)
        && !(source.promises ^ target.promises).contains(Promises::NOBUILTIN)
        && keeps_ending([source, target])
        && has_no_new_usage(&source.result_attributes, &target.result_attributes)
        && parameters.all(|(own, other)| has_no_new_usage(own, other) && has_no_new_demand(own, other))
        && target.globals.iter().all(|own| is_same(own))
}

/// How many small pairs the proof took, and what they assumed.
fn prove(case: &Case, pair: &Pair, options: &Options) -> Option<(usize, Vec<String>)> {
    let [source, target] = pair.functions();
    let blocks: Vec<[BlockId; 2]> = matched_blocks([source, target]).filter(|_| has_same_frame([source, target]))?;
    let mut steps: Vec<([ValueId; 2], BlockId)> = Vec::new();
    for [own, other] in &blocks {
        let of = |function: &Function, block: BlockId| {
            function.blocks[block].body.iter().copied().filter(|id| !is_pure(function, *id)).collect()
        };
        let (ours, theirs): (Vec<ValueId>, Vec<ValueId>) = (of(source, *own), of(target, *other));
        let shape = |function: &Function, id: &ValueId| {
            (function.values[*id].ty.clone(), skeleton(&function.values[*id].definition))
        };
        ours.iter().map(|id| shape(source, id)).eq(theirs.iter().map(|id| shape(target, id))).then_some(())?;
        steps.extend(ours.into_iter().zip(theirs).map(|both| (both.into(), *own)));
    }
    let parameters = source.parameters.iter().zip(&target.parameters).map(|(own, other)| (other.value, own.value));
    let anchors = steps.iter().map(|([own, other], _)| (*other, *own)).chain(parameters).collect();
    let values = Values::new(case, pair, anchors, options)?;
    let mut lockstep = Lockstep {
        source,
        target,
        origins: blocks.iter().map(|[own, other]| (*other, *own)).collect(),
        values,
        needs: nonnull::Needs::of(source),
    };
    steps.into_iter().try_for_each(|(both, block)| lockstep.step(both, block))?;
    blocks.into_iter().try_for_each(|both| lockstep.terminator(both))?;
    Some(lockstep.values.into_evidence())
}

/// A proof, or `None`, which says nothing.
pub fn check_in_lockstep(case: &Case, options: &Options) -> Option<Report> {
    let pair: &Pair = case.pair().filter(|own| options.rungs.is_empty() && inexact::against_proof(own).is_none())?;
    let ((count, assumed), linked) = (prove(case, pair, options)?, Linked::of(pair));
    let tally = linked.model(options).sample(CHALLENGE.0, 1, &options.new_budget().counted(CHALLENGE.1));
    let detail: String = format!("the two take the same steps, and {count} differences in their operands are proved");
    let smt = RungReport { exhaustive: true, ..RungReport::new(Rung::Smt, Outcome::Proved, detail) };
    let model = RungReport::new(
        Rung::Model,
        Outcome::Agreed,
        format!("no violation on {}", RungReport::inputs_text(tally.inputs, false)),
    );
    let assumptions: indexmap::IndexSet<String> =
        assumed.into_iter().chain(inexact::assumptions(&linked.pair)).collect();
    tally.leads.is_empty().then(|| Report {
        reason: None,
        decided_by: Some(Rung::Smt),
        assumptions: assumptions.into_iter().collect(),
        rungs: vec![model.counting(false, tally.inputs, 0), smt],
        ..unchecked(case, Verdict::Proved, String::new())
    })
}
