//! Encodes instructions ahead of where execution is: speculatively, or only for their undefined
//! behaviour.
//!
//! The target may load before a step what the source loads during it, as after hoisting. Such a
//! load adds no undefined behaviour, but the proof can see that only if the source's coming
//! accesses are encoded too.

use super::Induction;
use super::plan::RelationalInvariant;
use crate::ir::analysis::{Purity, is_pure};
use crate::ir::{BlockId, Definition, Loop, MemoryOp, Side, Terminator, ValueId};
use crate::rung::smt::control::Traversal;
use crate::rung::smt::failure::Failure;
use crate::rung::smt::values::Value;
use crate::solver::terms::FALSE;
use rustc_hash::FxHashSet;

/// The most instructions and blocks that [`Induction::look_ahead`] encodes ahead of execution, to
/// learn the undefined behaviour that the source is about to have.
const MAX_INSTRUCTIONS: usize = 96;

/// Whether an instruction writes no memory and calls nothing. When the source's coming instructions
/// are encoded in advance, such a one may be left out without ending the walk.
fn can_be_skipped(definition: &Definition) -> bool {
    match definition {
        Definition::Compute(_) | Definition::Vector(_) | Definition::Freeze(_) => true,
        _ => matches!(
            definition.memory_op(),
            Some(MemoryOp::Load(_) | MemoryOp::Gep { .. } | MemoryOp::Compare(..))
        ),
    }
}

struct Lookahead<'l> {
    within: &'l Loop,
    /// The values that were not encoded, because they are not pure or depend on one that was
    /// skipped.
    skipped: FxHashSet<ValueId>,
    /// How many more instructions and blocks may be visited.
    remaining: usize,
}

impl Induction<'_, '_> {
    /// What the pure instruction `id` would give for these operands. It is not executed, so it adds
    /// no undefined behaviour.
    pub(super) fn evaluate_pure(
        &mut self,
        id: ValueId,
        operands: Vec<Value>,
    ) -> Result<Value, Failure> {
        let function = self.values.function;
        if !is_pure(function, id, Purity::FloatFree) {
            return Err(Failure::Approximation);
        }
        let mut saved = Vec::new();
        for (operand, value) in function.values[id]
            .definition
            .operands()
            .into_iter()
            .zip(operands)
        {
            saved.push((operand, self.values.table[operand].replace(value)));
        }
        let reached = std::mem::replace(&mut self.values.reached, FALSE);
        let result = self.walker().instruction(id);
        self.values.reached = reached;
        for (operand, value) in saved.into_iter().rev() {
            self.values.table[operand] = value;
        }
        result
    }

    /// A value that does not change during the invariant's loop, with each read of undef replaced
    /// by its representative value. If it is not computed before the loop, it is evaluated from its
    /// operands.
    pub(super) fn unchanging_value(
        &mut self,
        invariant: &RelationalInvariant,
        id: ValueId,
    ) -> Result<Value, Failure> {
        let is_computed = invariant
            .loop_of(self.side())
            .is_some_and(|loop_id| self.loops().comes_before(loop_id, id));
        let value = if is_computed {
            self.value(id)
        } else {
            let mut operands = Vec::new();
            for operand in self.values.function.values[id].definition.operands() {
                operands.push(self.unchanging_value(invariant, operand)?);
            }
            self.evaluate_pure(id, operands)?
        };
        Ok(self.representative(&value))
    }

    /// Records the undefined behaviour of the instructions that the source is about to run in its
    /// loop, from `block` on. Their accesses can also justify claims of the target. The path
    /// condition and memory are restored, and the values are encoded again before they are used.
    pub(super) fn look_ahead(&mut self, within: &Loop, block: BlockId) -> Result<(), Failure> {
        let mut lookahead = Lookahead {
            within,
            skipped: FxHashSet::default(),
            remaining: MAX_INSTRUCTIONS,
        };
        self.speculatively(|this| this.look_into(&mut lookahead, block))
    }

    /// Encodes what it can of `block` and of its successors in the same iteration. It stops at any
    /// instruction that might not be followed by the next, such as a call.
    fn look_into(&mut self, lookahead: &mut Lookahead<'_>, block: BlockId) -> Result<(), Failure> {
        let function = self.values.function;
        if lookahead.remaining == 0 {
            return Ok(());
        }
        lookahead.remaining -= 1;
        for &id in &function.blocks[block].body {
            let definition = &function.values[id].definition;
            let has_operands = definition
                .operands()
                .iter()
                .all(|operand| !lookahead.skipped.contains(operand));
            lookahead.remaining = lookahead.remaining.saturating_sub(1);
            match (definition, definition.memory_op()) {
                _ if lookahead.remaining == 0 => return Ok(()),
                (Definition::Phi(..), _) => continue,
                (_, Some(MemoryOp::Load(_) | MemoryOp::Store(_) | MemoryOp::LifetimeStart))
                    if has_operands => {}
                _ if has_operands && is_pure(function, id, Purity::FloatFree) => {}
                _ if can_be_skipped(definition) => {
                    lookahead.skipped.insert(id);
                    continue;
                }
                _ => return Ok(()),
            }
            lookahead.skipped.remove(&id);
            self.walker().define(id)?;
        }

        let terminator = &function.blocks[block].terminator;
        let is_branch = matches!(
            terminator,
            Terminator::Jump(_) | Terminator::Branch { .. } | Terminator::Switch { .. }
        );
        if !is_branch
            || terminator
                .operand()
                .is_some_and(|operand| lookahead.skipped.contains(&operand))
        {
            return Ok(());
        }
        let position = &self.plan.loops[Side::Source].order.position;
        for (next, is_taken) in self.walker().terminator(block)? {
            self.speculatively(|this| {
                this.values.reached = this.terms.all(&[this.values.reached, is_taken]);
                let is_same_iteration =
                    position[next] > position[block] && lookahead.within.blocks.contains(&next);
                if this.values.reached == FALSE || !is_same_iteration {
                    return Ok(());
                }
                for (phi, incoming) in function.phis(block, next) {
                    if lookahead.skipped.contains(&incoming) {
                        lookahead.skipped.insert(phi);
                    } else {
                        this.values.table[phi] = Some(this.value(incoming));
                        lookahead.skipped.remove(&phi);
                    }
                }
                this.look_into(lookahead, next)
            })?;
        }
        Ok(())
    }
}
