//! Small, sound analyses of one function. Each says that a fact holds on every run, or says nothing.

mod effects;
mod initializes;
mod nonnull;
mod origins;
mod parallel;
mod ranges;

pub use effects::Effects;
pub use initializes::initializes;
pub use nonnull::NonNull;
pub use parallel::has_independent_iterations;
pub use ranges::Interval;

use super::{
    Attributes, BlockOrder, Definition, Flag, Form, Function, MemoryOp, Mode, Op, Promises, Terminator, ValueId,
};

impl Function {
    /// The value of each `ret`.
    pub fn returned_values(&self) -> impl Iterator<Item = ValueId> {
        self.blocks.iter().filter_map(|block| match block.terminator {
            Terminator::Return(value) => value,
            _ => None,
        })
    }

    /// Whether an instruction has no effect, and is defined whatever its operands are.
    pub fn is_total(&self, id: ValueId) -> bool {
        let definition = &self.values[id].definition;
        let places = (0..definition.operands().len()).map(Some).chain([None]);
        let is_total = match definition {
            Definition::Compute(compute) => {
                use Form::*;
                let is_plain = matches!(
                    compute.op.form(),
                    Binary | Compare | Cast | Select | Call(_) | CallWithSwitch | CallThreeWay
                );
                (is_plain || compute.op.is_float())
                    && !matches!(compute.op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
                    && compute.mode == Mode::Lanes
            }
            Definition::Memory(instruction) => {
                matches!(instruction.op, MemoryOp::Offset { .. } | MemoryOp::Compare(..))
            }
            Definition::Call(call) => {
                self.claims(id, call).promises.contains(Promises::SPECULATABLE | Promises::WRITES_NOTHING)
            }
            _ => matches!(
                definition,
                Definition::Freeze(_) | Definition::Phi(..) | Definition::Extract { .. } | Definition::Insert { .. }
            ),
        };
        is_total
            && definition.site().is_none_or(|site| site.promises.is_empty())
            && !Attributes::definedness(places.flat_map(|at| self.attributes_at(id, at))).noundef
    }

    /// Whether it keeps `speculatable`: it returns on every input, and does nothing else.
    pub fn is_speculatable(&self) -> bool {
        let header = self.parameters.iter().map(|parameter| &parameter.attributes).chain([&self.result_attributes]);
        self.instructions().all(|id| self.is_total(id))
            && self.blocks.iter().all(|block| matches!(block.terminator, Terminator::Return(_) | Terminator::Jump(_)))
            && !BlockOrder::of(self).has_cycle()
            && !self.promises.contains(Promises::NORETURN)
            && !header.clone().any(|attributes| attributes.returned)
            && !Attributes::definedness(header).noundef
    }

    /// Whether two runs on the same arguments and memory may differ, apart from what its callees do.
    pub fn makes_choices(&self) -> bool {
        let chooses = |id: ValueId| match &self.values[id].definition {
            Definition::Freeze(_) => true,
            Definition::Compute(compute) => {
                let gives_nan = compute.op.is_arithmetic() && compute.op.form() != Form::FloatCompare;
                let is_exact_cast = matches!(compute.op, Op::SIToFP | Op::UIToFP | Op::FPToSI | Op::FPToUI);
                gives_nan && !is_exact_cast || compute.op.form() == Form::CallWithScale || compute.flags.has(Flag::Nsz)
            }
            // Where a new object lies is a choice, and so is what it holds.
            definition => {
                matches!(definition.memory_op(), Some(MemoryOp::Alloca { .. })) || definition.flags().has(Flag::Nsz)
            }
        };
        self.instructions().any(chooses) || self.constants().iter().any(|(_, lane)| *lane == super::Scalar::Undef)
    }
}
