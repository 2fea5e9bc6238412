//! Proves a pair whose functions take the same steps, however long they are and however they loop.
//!
//! A *step* is an instruction that is not [pure](values::is_pure), or a terminator. If the two functions have the same
//! blocks and the same steps in each, and each operand of a step of the target refines the source's, then the target's
//! run refines the source's step by step. The operands are pure functions of earlier steps, so each that differs is a
//! small pair without loops or memory, for the solver.

mod excerpt;
mod values;

use super::verdict::{Report, Rule};
use super::{Proof, assumptions};
use crate::ir::analysis::NonNull;
use crate::ir::{
    Attributes, BlockId, CallSite, Definition, Function, MemoryOp, Pair, Terminator, ValueId,
};
use crate::ir::{Cell, FnAttributes, Global, Op};
use rustc_hash::FxHashMap;
use values::{Values, is_pure};

/// Decides a small pair, any of whose arguments may be partly undef. `None` if no time is left.
pub type Prover<'p> = &'p mut dyn FnMut(Pair) -> Option<Report>;

/// Each block of the source that can be reached, with the target's.
fn matched_blocks([source, target]: [&Function; 2]) -> Option<Vec<[BlockId; 2]>> {
    let (mut found, mut next): (indexmap::IndexMap<BlockId, BlockId>, usize) =
        ([(BlockId::ENTRY, BlockId::ENTRY)].into(), 0);
    while let Some((own, other)) = found.get_index(next).map(|(own, other)| (*own, *other)) {
        let [ours, theirs] =
            [&source.blocks[own], &target.blocks[other]].map(|own| own.terminator.successors());
        (ours.len() == theirs.len()).then_some(())?;
        ours.into_iter()
            .zip(theirs)
            .all(|(own, other)| *found.entry(own).or_insert(other) == other)
            .then_some(())?;
        next += 1;
    }
    let distinct: rustc_hash::FxHashSet<BlockId> = found.values().copied().collect();
    // A marker in a block that is never reached still makes its variable start dead.
    let marks = |(at, block): (BlockId, &crate::ir::Block)| {
        !distinct.contains(&at)
            && block.body.iter().any(|id| {
                target.values[*id].definition.memory_op() == Some(&MemoryOp::LifetimeStart)
            })
    };
    (distinct.len() == found.len() && !target.blocks.iter_enumerated().any(marks))
        .then(|| found.into_iter().map(<[BlockId; 2]>::from).collect())
}

/// An instruction without its operands and without all that it promises.
fn skeleton(definition: &Definition) -> Definition {
    let mut own = definition.clone();
    own.operands_mut()
        .into_iter()
        .for_each(|operand| *operand = ValueId::PLACEHOLDER);
    own.site_mut()
        .into_iter()
        .for_each(|site| *site = CallSite::default());
    match &mut own {
        Definition::Phi(arms, flags) => (*arms, *flags) = Default::default(),
        Definition::Compute(own) => own.flags = Default::default(),
        Definition::Call(own) => (own.fn_attributes, own.flags) = Default::default(),
        Definition::Memory(own) => match &mut own.op {
            MemoryOp::Alloca { element, align, .. } => (*element, *align) = Default::default(),
            MemoryOp::Load(access) | MemoryOp::Store(access) => {
                (access.align, access.aliasing) = Default::default()
            }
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
    taken.iter().all(|other| {
        given
            .iter()
            .copied()
            .chain([&none])
            .any(|own| has_no_new_demand(own, other))
    })
}

/// A step whose two operands may change places, and have no attributes.
fn is_symmetric(step: &Definition) -> bool {
    use Op::*;
    matches!(step, Definition::Compute(own) if own.site.is_none() && matches!(own.op, FAdd | FMul | FOeq | FOne | FUeq | FUne | FOrd | FUno))
}

struct Lockstep<'a, 'p> {
    source: &'a Function,
    target: &'a Function,
    /// For each block of the target, the source's.
    origins: FxHashMap<BlockId, BlockId>,
    values: Values<'a, 'p>,
    non_null: NonNull<'a>,
}

impl Lockstep<'_, '_> {
    fn has_no_new_promise(&self, [own, other]: [ValueId; 2]) -> bool {
        let (source, target) = (self.source, self.target);
        let (ours, theirs) = (
            &source.values[own].definition,
            &target.values[other].definition,
        );
        let [site, other_site] = [ours, theirs].map(|own| own.site().cloned().unwrap_or_default());
        let is_aligned = match (ours.memory_op(), theirs.memory_op()) {
            (
                Some(MemoryOp::Alloca { align: own, .. }),
                Some(MemoryOp::Alloca { align: other, .. }),
            ) => own <= other,
            (
                Some(MemoryOp::Load(own) | MemoryOp::Store(own)),
                Some(MemoryOp::Load(other) | MemoryOp::Store(other)),
            ) => own.align >= other.align,
            _ => true,
        };
        let claims_no_more: bool = match (ours, theirs) {
            (Definition::Call(ours), Definition::Call(theirs)) => {
                let (given, taken) = (source.claims(own, ours), target.claims(other, theirs));
                // Without `nobuiltin` a call has a meaning that it lacks with it.
                given.include(&taken)
                    && given
                        .fn_attributes
                        .contains(taken.fn_attributes - FnAttributes::RESTRICTIONS)
                    && (given.fn_attributes ^ taken.fn_attributes) & FnAttributes::NOBUILTIN
                        == Default::default()
            }
            _ => true,
        };
        let (stated, claimed) = (ours.aliasing(), theirs.aliasing());
        // A scope that starts anew less often keeps more accesses apart.
        let keeps_scopes =
            ours.memory_op() != Some(&MemoryOp::Marker) || stated.scopes == claimed.scopes;
        let has_parallel_loop = || {
            target
                .blocks
                .iter()
                .any(|block| !block.parallel_groups.is_empty())
        };
        is_aligned
            && stated.implies(claimed)
            && keeps_scopes
            && (claimed
                .groups
                .iter()
                .all(|group| stated.groups.contains(group))
                || !has_parallel_loop())
            && site.fn_attributes.contains(other_site.fn_attributes)
            && claims_no_more
            && ours.flags().includes(theirs.flags())
            && (site.is_tail || !other_site.is_tail)
            && (other_site.ranges.is_empty() || site.ranges == other_site.ranges)
            && has_no_new_usage(&site.result, &other_site.result)
            && are_given(
                &source.attributes_at(own, None),
                &target.attributes_at(other, None),
            )
    }

    fn step(&mut self, [own, other]: [ValueId; 2], block: BlockId) -> Option<()> {
        let (source, target) = (self.source, self.target);
        self.has_no_new_promise([own, other]).then_some(())?;
        let (ours, theirs) = (
            &source.values[own].definition,
            &target.values[other].definition,
        );
        if let (Definition::Phi(ours, _), Definition::Phi(theirs, _)) = (ours, theirs) {
            // An arm from a block that is never reached does not count.
            for (from, other) in theirs
                .iter()
                .filter_map(|(from, own)| Some((*self.origins.get(from)?, *own)))
                .collect::<Vec<_>>()
            {
                self.values
                    .refines([ours.iter().find(|(own, _)| *own == from)?.1, other], from)
                    .then_some(())?;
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
        let step = own;
        for (at, operands) in ours
            .operands()
            .into_iter()
            .zip(theirs.operands())
            .enumerate()
        {
            let (given, taken) = (
                source.attributes_at(own, Some(at)),
                target.attributes_at(other, Some(at)),
            );
            let [own, other] =
                [&given, &taken].map(|all| all.first().copied().cloned().unwrap_or_default());
            // A call's usages were compared with its claims.
            let own = if matches!(ours, Definition::Call(_)) {
                let mut own = own;
                own.pointer.writable = true;
                (own.pointer.usage, own.pointer.initializes, own.returned) = (
                    other.pointer.usage,
                    other.pointer.initializes.clone(),
                    other.returned,
                );
                own
            } else {
                own
            };
            let writable_bytes = |all: &[&Attributes]| {
                let bytes = all
                    .iter()
                    .map(|attributes| attributes.pointer.dereferenceable)
                    .max();
                bytes.filter(|_| all.iter().any(|attributes| attributes.pointer.writable))
            };
            (writable_bytes(&given) >= writable_bytes(&taken)).then_some(())?;
            (has_no_new_usage(&own, &other) && self.values.refines(operands.into(), block))
                .then_some(())?;
            let mut given: Vec<Attributes> = given.into_iter().cloned().collect();
            if !are_given(&Vec::from_iter(&given), &taken) && self.non_null.at(operands.0, step) {
                given.iter_mut().for_each(|own| own.pointer.nonnull = true);
            }
            self.values
                .keeps(operands.0, &Vec::from_iter(&given), &taken, block)
                .then_some(())?;
        }
        Some(())
    }

    fn terminator(&mut self, [own, other]: [BlockId; 2]) -> Option<()> {
        let (ours, theirs) = (&self.source.blocks[own], &self.target.blocks[other]);
        let bare = |own: &Terminator| {
            let mut own = own.clone();
            own.successors_mut()
                .into_iter()
                .for_each(|block| *block = BlockId::ENTRY);
            own.operand_mut()
                .into_iter()
                .for_each(|value| *value = ValueId::PLACEHOLDER);
            own
        };
        let claims_no_more = (ours.must_progress || !theirs.must_progress)
            && theirs
                .parallel_groups
                .iter()
                .all(|group| ours.parallel_groups.contains(group));
        (bare(&ours.terminator) == bare(&theirs.terminator) && claims_no_more).then_some(())?;
        let Some(operands) = ours.terminator.operand().zip(theirs.terminator.operand()) else {
            return Some(());
        };
        let (mut given, taken) = (
            self.source.result_attributes.clone(),
            &self.target.result_attributes,
        );
        given.pointer.nonnull |= taken.pointer.nonnull && self.non_null.at_end(operands.0, own);
        let is_kept = self.values.refines(operands.into(), own)
            && (!matches!(ours.terminator, Terminator::Return(_))
                || self.values.keeps(operands.0, &[&given], &[taken], own));
        is_kept.then_some(())
    }
}

fn is_called_alike(globals: [&Global; 2]) -> bool {
    let [own, other] = globals.map(|global| {
        let own = global.declaration.as_ref()?;
        let passing = own
            .parameters
            .iter()
            .chain([&own.result])
            .map(Attributes::passing);
        Some((&own.signature, own.convention, passing.collect::<Vec<_>>()))
    });
    own == other
}

/// One version leaves the padding of a constant undef, and the next fills it.
fn holds_alike(own: &Global, other: &Global) -> bool {
    let refines = |(own, other): (&Cell, &Cell)| {
        own == other || matches!((own, other), (Cell::Undef, Cell::Data(_)))
    };
    let is_filled = |(ours, theirs): (&Vec<Cell>, &Vec<Cell>)| {
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(refines)
    };
    own.is_like(other)
        || (own.space, own.size, own.is_constant) == (other.space, other.size, other.is_constant)
            && own
                .contents
                .as_ref()
                .zip(other.contents.as_ref())
                .is_some_and(is_filled)
}

fn has_same_frame([source, target]: [&Function; 2]) -> bool {
    let personality = |own: &Function| own.personality.map(|id| own.operand_text(id));
    let mut parameters = source
        .parameters
        .iter()
        .zip(&target.parameters)
        .map(|(own, other)| (&own.attributes, &other.attributes));
    let known: FxHashMap<&str, &Global> = source
        .globals
        .iter()
        .map(|own| (&*own.name, &**own))
        .collect();
    let is_same = |other: &Global| {
        let is_like = |own: &&Global| {
            holds_alike(own, other) && own.align >= other.align && is_called_alike([own, other])
        };
        known.get(&*other.name).is_some_and(is_like)
    };
    (source.platform, personality(source)) == (target.platform, personality(target))
        && source
            .fn_attributes
            .contains(target.fn_attributes - FnAttributes::RESTRICTIONS)
        && !(source.fn_attributes ^ target.fn_attributes).contains(FnAttributes::NOBUILTIN)
        && has_no_new_usage(&source.result_attributes, &target.result_attributes)
        && parameters
            .all(|(own, other)| has_no_new_usage(own, other) && has_no_new_demand(own, other))
        && target.globals.iter().all(|own| is_same(own))
}

/// A proof with the number of small pairs that it took, or `None`, which says nothing.
pub fn prove(pair: &Pair, prover: Prover<'_>) -> Option<(Proof, usize)> {
    // The target then has no attribute left that an analysis can prove.
    let pair = &crate::frontend::link::prepared(pair);
    let [source, target] = pair.functions();
    let blocks = matched_blocks([source, target]).filter(|_| has_same_frame([source, target]))?;
    let mut steps: Vec<([ValueId; 2], BlockId)> = Vec::new();
    for [own, other] in &blocks {
        let of = |function: &Function, block: BlockId| {
            function.blocks[block]
                .body
                .iter()
                .copied()
                .filter(|id| !is_pure(function, *id))
                .collect()
        };
        let (ours, theirs): (Vec<ValueId>, Vec<ValueId>) = (of(source, *own), of(target, *other));
        let shape = |function: &Function, id: &ValueId| {
            (
                function.values[*id].ty.clone(),
                skeleton(&function.values[*id].definition),
            )
        };
        ours.iter()
            .map(|id| shape(source, id))
            .eq(theirs.iter().map(|id| shape(target, id)))
            .then_some(())?;
        steps.extend(ours.into_iter().zip(theirs).map(|both| (both.into(), *own)));
    }
    let parameters = source
        .parameters
        .iter()
        .zip(&target.parameters)
        .map(|(own, other)| (other.value, own.value));
    let anchors = steps
        .iter()
        .map(|([own, other], _)| (*other, *own))
        .chain(parameters)
        .collect();
    let values = Values::new(pair, anchors, prover)?;
    let mut lockstep = Lockstep {
        source,
        target,
        origins: blocks.iter().map(|[own, other]| (*other, *own)).collect(),
        values,
        non_null: NonNull::of(source)?,
    };
    steps
        .into_iter()
        .try_for_each(|(both, block)| lockstep.step(both, block))?;
    blocks
        .into_iter()
        .try_for_each(|both| lockstep.terminator(both))?;
    let (premises, proof) = (
        lockstep.values.proved,
        Proof::new(Rule::Lockstep, Some(pair), assumptions::given_to(source)),
    );
    let count = premises.len();
    Some((Proof { premises, ..proof }, count))
}
