//! Proves that a value of the target refines one of the source, given that the results of all steps
//! do.

use super::matching::{Matching, is_movable, skeleton};
use super::{Prover, excerpt};
use crate::ir::analysis::implies_values;
use crate::ir::{
    Attributes, BlockId, Definition, Flags, Function, MemoryOp, Module, OffsetFlags, Pair, Range,
    Stride, ValueId,
};
use crate::proof::verdict::{Derivation, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

pub struct Values<'a, 'p> {
    pub matching: Matching<'a>,
    /// The proof of each small pair so far.
    pub premises: Vec<Derivation>,
    /// The answers of [`Self::refines`] that do not depend on the place of the use.
    cache: FxHashMap<[ValueId; 2], bool>,
    prover: Prover<'p>,
}

impl<'a, 'p> Values<'a, 'p> {
    pub fn new(matching: Matching<'a>, prover: Prover<'p>) -> Values<'a, 'p> {
        Values {
            matching,
            premises: Vec::new(),
            cache: FxHashMap::default(),
            prover,
        }
    }

    /// Whether the target's value refines the source's, where the source uses it in `block`.
    pub fn refines(&mut self, ids @ [src, tgt]: [ValueId; 2], block: BlockId) -> bool {
        let Matching { source, target, .. } = self.matching;
        if source.values[src].ty != target.values[tgt].ty {
            return false;
        }
        let src_is_movable = is_movable(source, src);
        let tgt_is_movable = is_movable(target, tgt);
        if !src_is_movable && !tgt_is_movable {
            return self.matching.are_same_leaf(ids);
        }
        if let Some(known) = self.cache.get(&ids) {
            return *known;
        }
        // What holds where a value is computed holds at each of its uses, so one proof serves all.
        let block = if src_is_movable {
            self.matching.loops.home[src].unwrap_or(BlockId::ENTRY)
        } else {
            block
        };
        let both_are_movable = src_is_movable && tgt_is_movable;
        let holds = both_are_movable
            && stacker::maybe_grow(1 << 16, 1 << 20, || self.is_same_operation(ids, block))
            || self.has_no_new_base(ids)
                && excerpt::of_values(&self.matching, ids, block)
                    .is_some_and(|small| self.proves(small));
        if src_is_movable {
            self.cache.insert(ids, holds);
        }
        if holds && both_are_movable {
            self.matching.partners.insert(tgt, src);
        }
        holds
    }

    /// Whether the target's instruction is the source's, with no added flag or attribute, on
    /// operands that refine the source's.
    fn is_same_operation(&mut self, [src_id, tgt_id]: [ValueId; 2], block: BlockId) -> bool {
        let Matching { source, target, .. } = self.matching;
        let src = &source.values[src_id].definition;
        let tgt = &target.values[tgt_id].definition;
        let claims_nothing = match (src.memory_op(), tgt.memory_op()) {
            (_, Some(MemoryOp::Gep { flags, .. })) => {
                offset_flags(source, src_id).is_some_and(|stated| stated.contains(*flags))
            }
            (Some(MemoryOp::Compare(_, stated)), Some(MemoryOp::Compare(_, claimed))) => {
                stated.includes(*claimed)
            }
            _ => src.flags().includes(tgt.flags()) && src.site() == tgt.site(),
        };
        // The operands are matched even if a flag is added, so that the small pair that is then
        // needed can share them.
        let mut operands = src.operands().into_iter().zip(tgt.operands());
        skeleton(src) == skeleton(tgt)
            && operands.all(|both| self.refines(both.into(), block))
            && claims_nothing
    }

    /// Whether the target's pointer is based only on what the source's is. A pointer with another
    /// base may refine the source's, for example if that is poison, and yet violate an attribute of
    /// that base where it is used.
    fn has_no_new_base(&self, [src, tgt]: [ValueId; 2]) -> bool {
        let src_bases = bases(self.matching.source, src);
        bases(self.matching.target, tgt)
            .into_iter()
            .all(|tgt_base| {
                src_bases
                    .iter()
                    .any(|src_base| self.matching.are_same_leaf([*src_base, tgt_base]))
            })
    }

    /// Whether a value of the source that has the attributes `known` in `block` also satisfies
    /// `claimed` there.
    pub fn satisfies(
        &mut self,
        id: ValueId,
        known: &[&Attributes],
        claimed: &[&Attributes],
        block: BlockId,
    ) -> bool {
        if implies_values(known, claimed) {
            return true;
        }
        // A small pair does not know which objects are alive, and its result can have only one
        // range.
        let needs_memory = claimed
            .iter()
            .any(|attributes| attributes.pointer.dereferenceable_unless_null() > 0);
        let ranges: FxHashSet<&Range> = claimed
            .iter()
            .flat_map(|attributes| &attributes.range)
            .collect();
        !needs_memory
            && ranges.len() <= 1
            && self.proves_attributes(id, known, claimed, block, &mut FxHashSet::default())
    }

    /// Tries a small pair, and then each arm of a phi. A phi in `entered` is assumed to satisfy the
    /// attributes, by induction on the length of the run.
    fn proves_attributes(
        &mut self,
        id: ValueId,
        known: &[&Attributes],
        claimed: &[&Attributes],
        block: BlockId,
        entered: &mut FxHashSet<ValueId>,
    ) -> bool {
        let small = excerpt::of_attributes(&self.matching, id, known, claimed, block);
        if self.proves(small) {
            return true;
        }
        let source = self.matching.source;
        let Definition::Phi(arms, Flags::NONE) = &source.values[id].definition else {
            return false;
        };
        !entered.insert(id)
            || arms
                .iter()
                .all(|(from, arm)| self.proves_attributes(*arm, known, claimed, *from, entered))
    }

    /// Asks the prover about a small pair, and keeps its proof.
    fn proves(&mut self, [source, target]: [Function; 2]) -> bool {
        let module = Arc::<Module>::default();
        let pair = Pair {
            source: source.into(),
            target: target.into(),
            source_module: module.clone(),
            target_module: module,
        };
        let proved = (self.prover)(pair).filter(|report| report.verdict == Verdict::Proved);
        let Some(derivation) = proved.and_then(|report| report.derivation) else {
            return false;
        };
        self.premises.push(derivation);
        true
    }
}

/// The flags of a `getelementptr`. `nuw` is added if it follows from `nusw`, because every offset
/// is a constant that is not negative.
fn offset_flags(function: &Function, id: ValueId) -> Option<OffsetFlags> {
    let value = &function.values[id];
    let MemoryOp::Gep { flags, strides, .. } = value.definition.memory_op()? else {
        return None;
    };
    let index_bits = value.ty.space()?.index_bits;
    let is_non_negative = |number: u64, bits: u32| u128::from(number) >> (bits - 1) == 0;
    let is_forward = |(stride, index): (&Stride, &ValueId)| {
        let (Stride::Field(size) | Stride::Element(size)) = *stride;
        let bits = function.width(*index).min(index_bits);
        is_non_negative(size, index_bits)
            && function
                .literal(*index)
                .is_some_and(|number| is_non_negative(number, bits))
    };
    let operands = value.definition.operands();
    if flags.contains(OffsetFlags::NUSW) && strides.iter().zip(&operands[1..]).all(is_forward) {
        Some(*flags | OffsetFlags::NUW)
    } else {
        Some(*flags)
    }
}

/// The arguments, steps and globals from which a pointer is computed. A value that holds no pointer
/// has none.
fn bases(function: &Function, id: ValueId) -> Vec<ValueId> {
    let mut waiting = vec![id];
    let mut seen = FxHashSet::default();
    let mut found = Vec::new();
    while let Some(id) = waiting.pop() {
        let value = &function.values[id];
        let is_pointer = value.ty.has_pointer();
        if is_pointer && !matches!(value.definition, Definition::Constant(_)) && seen.insert(id) {
            if is_movable(function, id) {
                waiting.extend(value.definition.operands())
            } else {
                found.push(id)
            }
        }
    }
    found
}
