//! Looks a little way past the start of a step, for what the source is about to do.
//!
//! A target may load before a step what the source loads in it. That is no new undefined behaviour.

use crate::ir::{BlockId, Definition, Function, Loop, MemoryOp, Terminator, Type, ValueId};
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Term};
use index_vec::IndexVec;
use rustc_hash::FxHashSet;

const MOST_INSTRUCTIONS: usize = 96;

/// Whether an instruction makes no choice, and gives the same whenever its operands are the same.
pub fn is_pure(function: &Function, id: ValueId) -> bool {
    let definition = &function.values[id].definition;
    let has_float = |own: ValueId| {
        function.values[own]
            .ty
            .has_part(&|part| matches!(part, Type::Float(_)))
    };
    let is_plain = match definition {
        Definition::Compute(own) => own.op.form() != crate::ir::Form::CallWithScale,
        Definition::Memory(own) => {
            matches!(own.op, MemoryOp::Offset { .. } | MemoryOp::Compare(..))
        }
        other => matches!(
            other,
            Definition::Extract { .. } | Definition::Insert { .. }
        ),
    };
    is_plain && !definition.operands().into_iter().chain([id]).any(has_float)
}

struct Look<'l> {
    within: &'l Loop,
    /// The values that were not worth computing.
    skipped: FxHashSet<ValueId>,
    room: usize,
}

impl Encoder<'_> {
    /// Leaves nothing behind but conditions for undefined behaviour, and values that are set anew before their use.
    pub(super) fn look_ahead(&mut self, within: &Loop, block: BlockId) -> Result<(), Failure> {
        let mark = self.mark();
        let result = self.look(
            &mut Look {
                within,
                skipped: FxHashSet::default(),
                room: MOST_INSTRUCTIONS,
            },
            block,
        );
        self.go_back(mark);
        result
    }

    fn look(&mut self, look: &mut Look<'_>, block: BlockId) -> Result<(), Failure> {
        let (function, Some(room)) = (self.function, look.room.checked_sub(1)) else {
            return Ok(());
        };
        look.room = room;
        for id in &function.blocks[block].body {
            let definition = &function.values[*id].definition;
            let is_known = definition
                .operands()
                .iter()
                .all(|own| !look.skipped.contains(own));
            look.room = look.room.saturating_sub(1);
            match (definition, definition.memory_op()) {
                _ if look.room == 0 => return Ok(()),
                (Definition::Phi(..), _) => continue,
                (_, Some(MemoryOp::Load(_) | MemoryOp::Store(_) | MemoryOp::LifetimeStart))
                    if is_known => {}
                _ if is_known && is_pure(function, *id) => {}
                (Definition::Compute(_) | Definition::Vector(_) | Definition::Freeze(_), _)
                | (_, Some(MemoryOp::Load(_) | MemoryOp::Offset { .. } | MemoryOp::Compare(..))) => {
                    look.skipped.insert(*id);
                    continue;
                }
                _ => return Ok(()),
            }
            look.skipped.remove(id);
            let value = self.instruction(*id)?;
            self.assign(*id, value);
        }
        let terminator = &function.blocks[block].terminator;
        let is_known = terminator
            .operand()
            .is_none_or(|own| !look.skipped.contains(&own));
        if !is_known
            || !matches!(
                terminator,
                Terminator::Jump(_) | Terminator::Branch { .. } | Terminator::Switch { .. }
            )
        {
            return Ok(());
        }
        let (position, nexts): (&IndexVec<BlockId, usize>, Vec<(BlockId, Term)>) = (
            &self.plan().0.loops[0].order.position,
            self.terminator(block)?,
        );
        for (next, taken) in nexts {
            let mark = self.mark();
            self.reached = self.terms.all(&[self.reached, taken]);
            if self.reached != FALSE
                && position[next] > position[block]
                && look.within.blocks.contains(&next)
            {
                for (phi, arm) in function.phis(block, next) {
                    if look.skipped.contains(&arm) {
                        look.skipped.insert(phi);
                    } else {
                        (self.values[phi], _) = (Some(self.value(arm)), look.skipped.remove(&phi));
                    }
                }
                self.look(look, next)?;
            }
            self.go_back(mark);
        }
        Ok(())
    }
}
