//! Says which instructions are total or make a choice, and which functions are speculatable or deterministic.

use super::BlockOrder;
use crate::ir::{
    Attributes, Compute, Definition, Flag, Flags, FnAttributes, Form, Function, MemoryOp, Mode, Op,
    Scalar, Terminator, ValueId,
};

/// The forms of the ordinary integer operations, of which only division can be undefined.
fn is_ordinary(form: Form) -> bool {
    use Form::*;
    matches!(
        form,
        Binary | Compare | Cast | Select | Call(_) | CallWithSwitch | CallThreeWay
    )
}

impl Compute {
    /// Whether the result may be nondeterministic: in the bits of a NaN, in the sign of a zero
    /// under `nsz`, or in the rounding of a fixed-point intrinsic. All float arithmetic counts but
    /// `fcmp`.
    pub fn may_choose(&self) -> bool {
        let form = self.op.form();
        self.op.is_arithmetic() && form != Form::FloatCompare
            || form == Form::CallWithScale
            || self.flags.has(Flag::Nsz)
    }
}

impl Function {
    /// Whether an instruction has no side effect, and is defined whatever its variable operands
    /// are. Unlike a pure one, it may be nondeterministic.
    pub fn is_total(&self, id: ValueId) -> bool {
        let definition = &self.values[id].definition;
        let is_total = match definition {
            Definition::Compute(compute) => {
                let may_divide_badly = match compute.op {
                    Op::UDiv | Op::URem => {
                        matches!(self.literal(compute.operands[1]), None | Some(0))
                    }
                    Op::SDiv | Op::SRem => matches!(
                        self.signed_literal(compute.operands[1]),
                        None | Some(-1 | 0)
                    ),
                    _ => false,
                };
                (is_ordinary(compute.op.form()) || compute.op.is_float())
                    && !may_divide_badly
                    && compute.mode == Mode::Lanes
            }
            Definition::Memory(instruction) => {
                matches!(instruction.op, MemoryOp::Gep { .. } | MemoryOp::Compare(..))
            }
            Definition::Call(call) => self
                .call_attributes(id, call)
                .fn_attributes
                .contains(FnAttributes::SPECULATABLE | FnAttributes::WRITES_NOTHING),
            Definition::Freeze(_)
            | Definition::Phi(..)
            | Definition::Extract { .. }
            | Definition::Insert { .. } => true,
            _ => false,
        };
        let positions = (0..definition.operands().len()).map(Some).chain([None]);
        is_total
            && definition
                .site()
                .is_none_or(|site| site.fn_attributes.is_empty())
            && !Attributes::definedness(positions.flat_map(|at| self.attributes_at(id, at))).noundef
    }

    /// Whether it satisfies `speculatable`: it returns on every input, and has no side effect.
    pub fn is_speculatable(&self) -> bool {
        use Terminator::{Jump, Return};
        self.instructions().all(|id| self.is_total(id))
            && self
                .blocks
                .iter()
                .all(|block| matches!(block.terminator, Return(_) | Jump(_)))
            && !BlockOrder::of(self).has_cycle()
            && !self.fn_attributes.contains(FnAttributes::NORETURN)
            && !self
                .header_attributes()
                .any(|attributes| attributes.returned)
            && !Attributes::definedness(self.header_attributes()).noundef
    }

    /// Whether it satisfies `nodivergencesource`: its result is a function of its arguments alone.
    pub fn depends_only_on_arguments(&self) -> bool {
        let uses_environment = |id: ValueId| {
            matches!(
                self.values[id].definition,
                Definition::Call(_) | Definition::Memory(_)
            )
        };
        !self.makes_choices() && !self.instructions().any(uses_environment)
    }

    /// Whether it satisfies `nocreateundeforpoison`: it returns undef or poison only if it is given
    /// one.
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

        self.preamble.is_empty()
            && self.instructions().all(is_safe)
            && self
                .constants()
                .iter()
                .all(|(_, lane)| lane.int().is_some())
            && self.header_attributes().all(|attributes| {
                Attributes {
                    noundef: false,
                    ..attributes.clone()
                }
                .constrains_nothing()
            })
    }

    /// Whether two runs on the same arguments and memory may differ, apart from what its callees
    /// do.
    pub fn makes_choices(&self) -> bool {
        let chooses = |id: ValueId| match &self.values[id].definition {
            Definition::Freeze(_) => true,
            Definition::Compute(compute) => match compute.op {
                // These neither make a NaN nor pass one on.
                Op::SIToFP | Op::UIToFP | Op::FPToSI | Op::FPToUI => compute.flags.has(Flag::Nsz),
                _ => compute.may_choose(),
            },
            // The address and the contents of a new object are both choices.
            definition => definition.is_alloca() || definition.flags().has(Flag::Nsz),
        };
        self.instructions().any(chooses)
            || self
                .constants()
                .iter()
                .any(|(_, lane)| *lane == Scalar::Undef)
    }
}
