//! Whether a value of the target refines one of the source, given that the results of all steps do.

use super::excerpt::Excerpt;
use super::{Prover, are_given, skeleton};
use crate::ir::{
    Attributes, BlockId, Definition, Form, Function, Loops, MemoryOp, Mode, OffsetFlags, Op, Pair,
    Stride, ValueId,
};
use crate::proof::verdict::{Derivation, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

/// Whether an instruction is never undefined, makes no choice, and depends on nothing but its operands.
pub fn is_pure(function: &Function, id: ValueId) -> bool {
    let definition = &function.values[id].definition;
    let demands = |site: &crate::ir::CallSite| {
        !site.fn_attributes.is_empty()
            || site
                .arguments
                .iter()
                .chain([&site.result])
                .any(|own| own.noundef || own.returned)
    };
    match definition {
        Definition::Compute(own) => {
            use Form::*;
            matches!(
                own.op.form(),
                Binary | Compare | Cast | Select | Call(_) | CallWithSwitch | CallThreeWay
            ) && !matches!(own.op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
                && (own.mode, own.flags.rewrite_flags()) == (Mode::Lanes, Default::default())
                && !function.values[id]
                    .ty
                    .has_part(&|part| part.format().is_some())
                && !definition.site().is_some_and(demands)
        }
        Definition::Memory(own) => {
            matches!(own.op, MemoryOp::Offset { .. } | MemoryOp::Compare(..))
        }
        _ => false,
    }
}

/// The text of a constant `inttoptr` of a number. That of any other constant may mean two things in two modules.
pub fn fixed_address(function: &Function, id: ValueId) -> Option<&str> {
    let is_fixed = function.values[id].definition.memory_op() == Some(&MemoryOp::FromInteger)
        && function.preamble.contains(&id);
    (is_fixed
        && function
            .literal(function.values[id].definition.operands()[0])
            .is_some())
    .then(|| &*function.names[id])
}

/// The arguments, steps and globals from which a pointer is computed. Any other value has none.
fn bases(function: &Function, id: ValueId) -> Vec<ValueId> {
    let (mut waiting, mut seen, mut found) = (
        vec![id],
        FxHashSet::<ValueId>::default(),
        Vec::<ValueId>::new(),
    );
    while let Some(id) = waiting.pop() {
        let value = &function.values[id];
        let is_pointer = value.ty.has_part(&|part| part.space().is_some());
        if is_pointer && !matches!(value.definition, Definition::Constant(_)) && seen.insert(id) {
            if is_pure(function, id) {
                waiting.extend(value.definition.operands())
            } else {
                found.push(id)
            }
        }
    }
    found
}

pub struct Values<'a, 'p> {
    pub(super) source: &'a Function,
    pub(super) target: &'a Function,
    pub(super) flow: Loops,
    /// For each argument and each step of the target, the source's.
    pub(super) anchors: FxHashMap<ValueId, ValueId>,
    /// For a pure value of the target, one of the source that it refines wherever that is defined.
    pub(super) partners: FxHashMap<ValueId, ValueId>,
    settled: FxHashMap<[ValueId; 2], bool>,
    prover: Prover<'p>,
    /// The proof of each small pair.
    pub(super) proved: Vec<Derivation>,
}

impl<'a, 'p> Values<'a, 'p> {
    pub fn new(
        pair: &'a Pair,
        anchors: FxHashMap<ValueId, ValueId>,
        prover: Prover<'p>,
    ) -> Option<Values<'a, 'p>> {
        Some(Values {
            source: &pair.source,
            target: &pair.target,
            flow: Loops::of(&pair.source)?,
            anchors,
            partners: FxHashMap::default(),
            settled: FxHashMap::default(),
            prover,
            proved: Vec::new(),
        })
    }

    fn proves(&mut self, small: Option<[Function; 2]>) -> bool {
        let Some([source, target]) = small else {
            return false;
        };
        let module = std::sync::Arc::<crate::ir::Module>::default();
        let pair = Pair {
            source: source.into(),
            target: target.into(),
            source_module: module.clone(),
            target_module: module,
        };
        let report = (self.prover)(pair).filter(|report| report.verdict == Verdict::Proved);
        report
            .and_then(|report| report.derivation)
            .map(|derivation| self.proved.push(derivation))
            .is_some()
    }

    /// What an offset of the source promises, with what follows from that.
    fn offset_flags(&self, id: ValueId) -> Option<OffsetFlags> {
        let definition = &self.source.values[id].definition;
        let MemoryOp::Offset { flags, strides, .. } = definition.memory_op()? else {
            return None;
        };
        let index_bits = self.source.values[id].ty.element().space()?.index_bits;
        let is_forward = |(stride, index): (&Stride, &ValueId)| {
            let is_natural =
                |own: u64| u128::from(own) >> (self.source.width(*index).min(index_bits) - 1) == 0;
            let (Stride::Field(size) | Stride::Element(size)) = *stride;
            u128::from(size) >> (index_bits - 1) == 0
                && self.source.literal(*index).is_some_and(is_natural)
        };
        let never_wraps = flags.contains(OffsetFlags::NUSW)
            && strides
                .iter()
                .zip(&definition.operands()[1..])
                .all(is_forward);
        Some(
            *flags
                | if never_wraps {
                    OffsetFlags::NUW
                } else {
                    OffsetFlags::empty()
                },
        )
    }

    /// Whether the target's instruction is the source's, with no new promise, on operands that refine.
    fn is_same(&mut self, [own, other]: [ValueId; 2], block: BlockId) -> bool {
        let (ours, theirs) = (
            &self.source.values[own].definition,
            &self.target.values[other].definition,
        );
        let promises_no_more = match (ours.memory_op(), theirs.memory_op()) {
            (_, Some(MemoryOp::Offset { flags, .. })) => self
                .offset_flags(own)
                .is_some_and(|own| own.contains(*flags)),
            (Some(MemoryOp::Compare(_, own)), Some(MemoryOp::Compare(_, other))) => {
                own.includes(*other)
            }
            _ => ours.flags().includes(theirs.flags()) && ours.site() == theirs.site(),
        };
        // The operands come first, so that a small pair can share them.
        skeleton(ours) == skeleton(theirs)
            && ours
                .operands()
                .into_iter()
                .zip(theirs.operands())
                .all(|both| self.refines(both.into(), block))
            && promises_no_more
    }

    /// Whether the two are one argument, step, global or constant.
    pub fn is_plainly(&self, [own, other]: [ValueId; 2]) -> bool {
        let (source, target) = (self.source, self.target);
        let (ours, theirs) = (&source.values[own], &target.values[other]);
        match (source.global_at(own), target.global_at(other)) {
            _ if ours.ty != theirs.ty => false,
            (Some(own), Some(other)) => own.name == other.name,
            _ => {
                self.anchors.get(&other) == Some(&own)
                    || matches!(ours.definition, Definition::Constant(_)) && ours == theirs
                    || fixed_address(source, own)
                        .is_some_and(|own| Some(own) == fixed_address(target, other))
            }
        }
    }

    /// Whether a pointer of the target is made only of what the source's is. Another may refine it, as when it is
    /// poison, and yet break a promise where it is used.
    fn has_no_new_base(&self, [own, other]: [ValueId; 2]) -> bool {
        let known = bases(self.source, own);
        bases(self.target, other)
            .into_iter()
            .all(|base| known.iter().any(|own| self.is_plainly([*own, base])))
    }

    /// `block` is where the source uses its value.
    pub fn refines(&mut self, [own, other]: [ValueId; 2], block: BlockId) -> bool {
        let (source, target) = (self.source, self.target);
        let (ours, theirs) = (&source.values[own], &target.values[other]);
        let [is_computed, is_other_computed] = [is_pure(source, own), is_pure(target, other)];
        if ours.ty != theirs.ty {
            return false;
        } else if !is_computed && !is_other_computed {
            return self.is_plainly([own, other]);
        } else if let Some(known) = self.settled.get(&[own, other]) {
            return *known;
        }
        // What is known where a value is computed holds at each of its uses.
        let place = if is_computed {
            self.flow.home[own].unwrap_or(BlockId::ENTRY)
        } else {
            block
        };
        let holds = stacker::maybe_grow(1 << 16, 1 << 20, || {
            is_computed && is_other_computed && self.is_same([own, other], place)
        }) || self.has_no_new_base([own, other])
            && self.proves(Excerpt::of_values(self, [own, other], place));
        if is_computed {
            self.settled.insert([own, other], holds);
            self.partners
                .extend((holds && is_other_computed).then_some((other, own)));
        }
        holds
    }

    /// Whether a value of the source that has the attributes `given` in `block` also has `taken` there.
    pub fn keeps(
        &mut self,
        id: ValueId,
        given: &[&Attributes],
        taken: &[&Attributes],
        block: BlockId,
    ) -> bool {
        self.keeps_through_phis(id, given, taken, block, &mut FxHashSet::default())
    }

    fn keeps_through_phis(
        &mut self,
        id: ValueId,
        given: &[&Attributes],
        taken: &[&Attributes],
        block: BlockId,
        seen: &mut FxHashSet<ValueId>,
    ) -> bool {
        // A small pair knows nothing of what is alive at the time, and has room for one range.
        let is_beyond = |own: &&Attributes| own.pointer.dereferenceable_unless_null() > 0;
        let ranges: FxHashSet<&crate::ir::Range> =
            taken.iter().flat_map(|own| &own.range).collect();
        if are_given(given, taken) {
            return true;
        } else if taken.iter().any(is_beyond) || ranges.len() > 1 {
            return false;
        }
        self.proves(Excerpt::of_attributes(self, id, given, taken, block))
            || matches!(&self.source.values[id].definition, Definition::Phi(arms, flags) if *flags == Default::default()
                && (!seen.insert(id) || arms.iter().all(|(from, own)| self.keeps_through_phis(*own, given, taken, *from, seen))))
    }
}
