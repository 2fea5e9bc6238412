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
pub use ranges::{Interval, is_non_negative};

use super::{
    Attributes, BlockOrder, Definition, Flag, Flags, FnAttributes, Form, Function, MemoryOp, Mode,
    Op, Terminator, ValueId,
};

impl Function {
    /// The value of each `ret`.
    pub fn returned_values(&self) -> impl Iterator<Item = ValueId> {
        self.blocks
            .iter()
            .filter_map(|block| match block.terminator {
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
                    && match compute.op {
                        Op::UDiv | Op::URem => self
                            .literal(compute.operands[1])
                            .is_some_and(|divisor| divisor != 0),
                        Op::SDiv | Op::SRem => self
                            .signed_literal(compute.operands[1])
                            .is_some_and(|divisor| !(-1..=0).contains(&divisor)),
                        _ => true,
                    }
                    && compute.mode == Mode::Lanes
            }
            Definition::Memory(instruction) => {
                matches!(
                    instruction.op,
                    MemoryOp::Offset { .. } | MemoryOp::Compare(..)
                )
            }
            Definition::Call(call) => self
                .claims(id, call)
                .fn_attributes
                .contains(FnAttributes::SPECULATABLE | FnAttributes::WRITES_NOTHING),
            _ => matches!(
                definition,
                Definition::Freeze(_)
                    | Definition::Phi(..)
                    | Definition::Extract { .. }
                    | Definition::Insert { .. }
            ),
        };
        is_total
            && definition
                .site()
                .is_none_or(|site| site.fn_attributes.is_empty())
            && !Attributes::definedness(places.flat_map(|at| self.attributes_at(id, at))).noundef
    }

    /// Whether it keeps `speculatable`: it returns on every input, and does nothing else.
    pub fn is_speculatable(&self) -> bool {
        let header = self
            .parameters
            .iter()
            .map(|parameter| &parameter.attributes)
            .chain([&self.result_attributes]);
        self.instructions().all(|id| self.is_total(id))
            && self.blocks.iter().all(|block| {
                matches!(
                    block.terminator,
                    Terminator::Return(_) | Terminator::Jump(_)
                )
            })
            && !BlockOrder::of(self).has_cycle()
            && !self.fn_attributes.contains(FnAttributes::NORETURN)
            && !header.clone().any(|attributes| attributes.returned)
            && !Attributes::definedness(header).noundef
    }

    /// Whether its result is a function of its arguments alone, which is `nodivergencesource`.
    pub fn depends_only_on_arguments(&self) -> bool {
        let is_outside = |id: ValueId| {
            matches!(
                self.values[id].definition,
                Definition::Call(_) | Definition::Memory(_)
            )
        };
        !self.makes_choices() && !self.instructions().any(is_outside)
    }

    /// Whether it gives undef or poison only if it is given one, which is `nocreateundeforpoison`.
    pub fn creates_no_poison(&self) -> bool {
        use Op::*;
        let is_safe = |id: ValueId| match &self.values[id].definition {
            Definition::Compute(compute) => {
                let is_total = matches!(
                    compute.op,
                    Add | Sub | Mul | And | Or | Xor | Select | ZExt | SExt | Trunc
                );
                (is_total || compute.op.form() == Form::Compare)
                    && compute.mode == Mode::Lanes
                    && compute.flags == Flags::NONE
            }
            Definition::Phi(_, flags) => *flags == Flags::NONE,
            definition => matches!(definition, Definition::Freeze(_)),
        };
        let mut header = self
            .parameters
            .iter()
            .map(|parameter| &parameter.attributes)
            .chain([&self.result_attributes]);
        self.preamble.is_empty()
            && self.instructions().all(is_safe)
            && self
                .constants()
                .iter()
                .all(|(_, lane)| lane.int().is_some())
            && header.all(|attributes| {
                Attributes {
                    noundef: false,
                    ..attributes.clone()
                }
                .constrain_nothing()
            })
    }

    /// Whether two runs on the same arguments and memory may differ, apart from what its callees do.
    pub fn makes_choices(&self) -> bool {
        let chooses = |id: ValueId| match &self.values[id].definition {
            Definition::Freeze(_) => true,
            Definition::Compute(compute) => {
                let gives_nan =
                    compute.op.is_arithmetic() && compute.op.form() != Form::FloatCompare;
                let is_exact_cast = matches!(
                    compute.op,
                    Op::SIToFP | Op::UIToFP | Op::FPToSI | Op::FPToUI
                );
                gives_nan && !is_exact_cast
                    || compute.op.form() == Form::CallWithScale
                    || compute.flags.has(Flag::Nsz)
            }
            // Where a new object lies is a choice, and so is what it holds.
            definition => {
                matches!(definition.memory_op(), Some(MemoryOp::Alloca { .. }))
                    || definition.flags().has(Flag::Nsz)
            }
        };
        self.instructions().any(chooses)
            || self
                .constants()
                .iter()
                .any(|(_, lane)| *lane == super::Scalar::Undef)
    }
}
