//! Checks that each step of the target refines the source's, given that all earlier steps do.

use super::Prover;
use super::matching::{Matching, Step};
use super::values::Values;
use crate::ir::analysis::{Implies, NonNull, implies_values, implies_writable};
use crate::ir::{Attributes, BlockId, Definition, Function, Op, Terminator, ValueId};
use crate::proof::verdict::Derivation;

pub struct Steps<'a, 'p> {
    source: &'a Function,
    target: &'a Function,
    values: Values<'a, 'p>,
    /// The source's pointers that are not null.
    non_null: NonNull<'a>,
}

impl<'a, 'p> Steps<'a, 'p> {
    pub fn new(matching: Matching<'a>, prover: Prover<'p>) -> Option<Steps<'a, 'p>> {
        Some(Steps {
            source: matching.source,
            target: matching.target,
            non_null: NonNull::of(matching.source)?,
            values: Values::new(matching, prover),
        })
    }

    /// The proofs of the small pairs.
    pub fn into_premises(self) -> Vec<Derivation> {
        self.values.premises
    }

    fn definitions(&self, [src, tgt]: [ValueId; 2]) -> [&'a Definition; 2] {
        [
            &self.source.values[src].definition,
            &self.target.values[tgt].definition,
        ]
    }

    pub fn instruction_refines(&mut self, step: &Step) -> bool {
        if !self.claims_nothing(step.ids) {
            return false;
        }
        let [src, tgt] = self.definitions(step.ids);
        if let (Definition::Phi(src_arms, _), Definition::Phi(tgt_arms, _)) = (src, tgt) {
            return self.arms_refine(src_arms, tgt_arms);
        }
        let mut swapped = src
            .operands()
            .into_iter()
            .zip(tgt.operands().into_iter().rev());
        if is_commutative(src)
            && swapped.all(|both| self.values.matching.are_same_leaf(both.into()))
        {
            return true;
        }
        let operands = src.operands().into_iter().zip(tgt.operands());
        operands
            .enumerate()
            .all(|(at, both)| self.operand_refines(step, at, both.into()))
    }

    /// Whether the target's instruction has no attribute, flag or metadata that the source's does
    /// not imply. The attributes of its operands are left to [`Self::operand_refines`].
    fn claims_nothing(&self, ids @ [src_id, tgt_id]: [ValueId; 2]) -> bool {
        let Steps { source, target, .. } = self;
        let [src, tgt] = self.definitions(ids);
        if let (Definition::Call(src_call), Definition::Call(tgt_call)) = (src, tgt) {
            let stated = source.call_attributes(src_id, src_call);
            let claimed = target.call_attributes(tgt_id, tgt_call);
            // No rung runs the call, so even the attributes that a rung would check must be
            // implied.
            if !stated.implies(&claimed) || !stated.fn_attributes.implies(&claimed.fn_attributes) {
                return false;
            }
        }
        let joins_no_group = tgt
            .aliasing()
            .groups
            .iter()
            .all(|group| src.aliasing().groups.contains(group));
        let has_parallel_loop = || {
            target
                .blocks
                .iter()
                .any(|block| !block.parallel_groups.is_empty())
        };
        src.implies(tgt)
            && (joins_no_group || !has_parallel_loop())
            && implies_values(
                &source.attributes_at(src_id, None),
                &target.attributes_at(tgt_id, None),
            )
    }

    fn arms_refine(
        &mut self,
        src_arms: &[(BlockId, ValueId)],
        tgt_arms: &[(BlockId, ValueId)],
    ) -> bool {
        tgt_arms.iter().all(|(tgt_from, tgt)| {
            let Some(&from) = self.values.matching.source_blocks.get(tgt_from) else {
                // The arm comes from an unreachable block.
                return true;
            };
            let src_arm = src_arms.iter().find(|(src_from, _)| *src_from == from);
            src_arm.is_some_and(|(_, src)| self.values.refines([*src, *tgt], from))
        })
    }

    /// Whether operand number `at` of the target's step refines the source's, and satisfies the
    /// attributes that the target gives it.
    fn operand_refines(&mut self, step: &Step, at: usize, operands: [ValueId; 2]) -> bool {
        let [src_step, tgt_step] = step.ids;
        let [src_operand, _] = operands;
        let stated = self.source.attributes_at(src_step, Some(at));
        let claimed = self.target.attributes_at(tgt_step, Some(at));
        let none = Attributes::default();
        let [src_site, tgt_site] = [&stated, &claimed].map(|all| *all.first().unwrap_or(&&none));
        let usage_is_implied = match self.source.values[src_step].definition {
            // `claims_nothing` has compared the usage, together with the callee's.
            Definition::Call(_) => src_site.is_passed_like(tgt_site),
            _ => src_site.implies_usage_of(tgt_site),
        };
        if !(usage_is_implied
            && implies_writable(&stated, &claimed)
            && self.values.refines(operands, step.block))
        {
            return false;
        }
        let mut known: Vec<Attributes> = stated.iter().copied().cloned().collect();
        if !implies_values(&stated, &claimed) && self.non_null.at(src_operand, src_step) {
            for attributes in &mut known {
                attributes.pointer.nonnull = true;
            }
        }
        self.values
            .satisfies(src_operand, &Vec::from_iter(&known), &claimed, step.block)
    }

    pub fn terminator_refines(&mut self, [block, tgt_block]: [BlockId; 2]) -> bool {
        let src = &self.source.blocks[block];
        let tgt = &self.target.blocks[tgt_block];
        if terminator_skeleton(&src.terminator) != terminator_skeleton(&tgt.terminator)
            || !src.implies(tgt)
        {
            return false;
        }
        let (Some(src_operand), Some(tgt_operand)) =
            (src.terminator.operand(), tgt.terminator.operand())
        else {
            return true;
        };
        if !self.values.refines([src_operand, tgt_operand], block) {
            return false;
        }
        if !matches!(src.terminator, Terminator::Return(_)) {
            return true;
        }
        let mut known = self.source.result_attributes.clone();
        let claimed = &self.target.result_attributes;
        known.pointer.nonnull |=
            claimed.pointer.nonnull && self.non_null.at_end(src_operand, block);
        self.values
            .satisfies(src_operand, &[&known], &[claimed], block)
    }
}

/// Whether a step has two operands that may be swapped, and no attributes on them.
fn is_commutative(step: &Definition) -> bool {
    use Op::*;
    let Definition::Compute(compute) = step else {
        return false;
    };
    compute.site.is_none()
        && matches!(
            compute.op,
            FAdd | FMul | FOeq | FOne | FUeq | FUne | FOrd | FUno
        )
}

/// A terminator without its operand and its successors. A `switch` keeps the values of its cases.
fn terminator_skeleton(terminator: &Terminator) -> Terminator {
    let mut skeleton = terminator.clone();
    for block in skeleton.successors_mut() {
        *block = BlockId::ENTRY;
    }
    if let Some(operand) = skeleton.operand_mut() {
        *operand = ValueId::PLACEHOLDER;
    }
    skeleton
}
