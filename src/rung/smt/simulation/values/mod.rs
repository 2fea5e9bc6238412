//! SSA values as words, and the instructions that only compute.

mod choices;
mod compiled_floats;
mod extension;
mod refinement;
mod scalars;
mod undef;
mod vectors;

pub use undef::Reads;

use super::obligations::Validity;
use super::table::Table;
use super::{Simulator, Stop};
use crate::ir::{Definition, Scalar, Side, Type, ValueId};
use crate::solver::words::{MAX_WIDTH, Sign, Word};
use smallvec::SmallVec;

/// One scalar of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    /// The bits, which for a pointer are its address. They mean nothing where `poison` holds.
    pub bits: Word,
    pub poison: Word,
    /// The name of the object that a pointer may access, together with the parameter that it is based
    /// on. Null, and anything but a pointer, has the name of no object.
    pub provenance: Word,
    pub reads: Reads,
}

pub type Value = SmallVec<[Lane; 1]>;

#[derive(Default)]
pub struct Values {
    templates: scalars::Templates,
    /// The operands of each result that is poison if it wraps with this sign.
    non_wrapping: Table<(Word, Word, Sign), (Validity, extension::Operation)>,
    /// What each lane has been extended to, by the sign and the width.
    extended: Table<(Word, Word, Sign, u32), (Validity, Word)>,
    choices: choices::Choices,
    pub(super) undef: undef::Undef,
    shared: refinement::SourceWords,
}

#[derive(Clone)]
pub struct Checkpoint {
    non_wrapping: usize,
    extended: usize,
    choices: [usize; 3],
}

impl Values {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            non_wrapping: self.non_wrapping.len(),
            extended: self.extended.len(),
            choices: self.choices.checkpoint(),
        }
    }

    pub fn roll_back(&mut self, checkpoint: &Checkpoint) {
        self.non_wrapping.truncate(checkpoint.non_wrapping);
        self.extended.truncate(checkpoint.extended);
        self.choices.roll_back(checkpoint.choices);
    }
}

/// The width of a lane's bits, which for a pointer leaves out the provenance.
pub fn bits_of(ty: &Type) -> Result<u32, Stop> {
    match ty.space().map_or(ty.width(), |space| space.bits) {
        width @ ..=MAX_WIDTH => Ok(width),
        _ => Err(Stop::Unsupported("an integer of more than 128 bits")),
    }
}

impl Simulator<'_> {
    /// A lane that is no pointer, and is neither poison nor undef.
    pub fn plain(&self, bits: Word) -> Lane {
        Lane {
            bits,
            poison: Word::FALSE,
            provenance: self.memory.no_object,
            reads: Reads::NONE,
        }
    }

    /// The condition that a value from memory or from a callee is poison. Machine code finds some bits there,
    /// and the source on those bits refines the source on poison.
    pub(super) fn poison_from_outside(&mut self, name: &str, operands: &[Word]) -> Word {
        match self.pair.is_machine_code() {
            true => Word::FALSE,
            false => self.words.apply(name, 1, operands),
        }
    }

    pub(super) fn poison_lane(&mut self, width: u32) -> Lane {
        let zero = self.words.constant(width, 0);
        Lane {
            poison: Word::TRUE,
            ..self.plain(zero)
        }
    }

    /// A constant, or the latest value of an argument or an instruction.
    pub fn value(&mut self, id: ValueId) -> Result<Value, Stop> {
        if let Some(value) = &self.tables[self.side][id] {
            return Ok(value.clone());
        }
        let ir_value = &self.function().values[id];
        let Definition::Constant(scalars) = &ir_value.definition else {
            return Err(Stop::Unsupported(
                "a value that is used before it is defined",
            ));
        };
        let mut value = Value::new();
        for (ty, scalar) in ir_value.ty.scalars().into_iter().zip(scalars) {
            let width = bits_of(ty)?;
            value.push(match scalar {
                Scalar::Int(bits) => {
                    let bits = self
                        .words
                        .constant(width, u128::try_from(bits).unwrap_or_default() as i128);
                    self.plain(bits)
                }
                Scalar::Poison => self.poison_lane(width),
                Scalar::Undef => self.undef_constant(width),
            });
        }
        // Each use of `undef` is a choice of its own.
        if !scalars.contains(&Scalar::Undef) {
            self.tables[self.side][id] = Some(value.clone());
        }
        Ok(value)
    }

    /// `then` where `selector` holds, and `otherwise` elsewhere.
    pub fn either_lane(&mut self, selector: Word, mut then: Lane, mut otherwise: Lane) -> Lane {
        if then == otherwise {
            return then;
        }
        self.fill_in(&mut then, otherwise);
        self.fill_in(&mut otherwise, then);
        Lane {
            bits: self.words.ite(selector, then.bits, otherwise.bits),
            poison: self.words.ite(selector, then.poison, otherwise.poison),
            provenance: self
                .words
                .ite(selector, then.provenance, otherwise.provenance),
            reads: self.values.undef.union(then.reads, otherwise.reads),
        }
    }

    /// LLVM replaces a phi of `poison` or `undef` and `%x` by `%x`. So the parts of such an arm that
    /// mean nothing are made those of the opposite arm.
    fn fill_in(&mut self, arm: &mut Lane, opposite: Lane) {
        if arm.poison == Word::TRUE {
            arm.bits = opposite.bits;
        } else if self.is_undef_constant(arm.bits) {
            if !self.words.mentions(opposite.bits, arm.bits) {
                self.samples.copy(arm.bits, opposite.bits);
            }
        } else {
            return;
        }
        if !self.may_be_restricted(opposite.provenance) {
            arm.provenance = opposite.provenance;
        }
    }

    /// Runs an instruction other than a phi, a landing pad or a trap.
    pub(super) fn instruction(&mut self, id: ValueId) -> Result<Value, Stop> {
        let ids = self.function().values[id].definition.operands();
        let operands: Result<Vec<Value>, Stop> = ids.into_iter().map(|it| self.value(it)).collect();
        self.evaluate(id, operands?)
    }

    /// Runs the instruction `id` on these operands.
    pub fn evaluate(&mut self, id: ValueId, mut operands: Vec<Value>) -> Result<Value, Stop> {
        let function = self.function();
        let definition = &function.values[id].definition;
        self.current = Some(id);
        self.apply_unit_strides(&mut operands);
        self.apply_argument_attributes(id, &mut operands)?;
        let result = match definition {
            Definition::Compute(compute) => self.compute(id, compute, &operands)?,
            Definition::Vector(instruction) => self.vector(id, instruction, &operands)?,
            Definition::Memory(instruction) => {
                self.memory_instruction(id, instruction, &operands)?
            }
            Definition::Call(call) => self.call(id, call, &operands)?,
            Definition::Freeze(_) => operands[0].iter().map(|lane| self.freeze(*lane)).collect(),
            Definition::Extract { aggregate, path } => {
                operands[0][function.values[*aggregate].ty.lanes_at(path)].into()
            }
            Definition::Insert { path, .. } => {
                let mut whole = operands[0].clone();
                whole[function.values[id].ty.lanes_at(path)].copy_from_slice(&operands[1]);
                whole
            }
            _ => return Err(Stop::Unsupported("a phi where an instruction is expected")),
        };
        if self.events.has_ended {
            return Ok(result);
        } else if self.side == Side::Source && self.ties_lanes(id, &operands, &result) {
            return Err(Stop::Unsupported(
                "one read of undef that decides several lanes",
            ));
        }
        self.apply_result_attributes(id, result)
    }
}
