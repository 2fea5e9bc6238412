//! The functions that the entries are written with.

use super::decode::{Decoded, Refusal};
use super::interface::{Flow, Transfer, flag_position, position_of};
use super::interpreter::{Interpreter, Outcome, Value, misused};
use crate::frontend::machine::graph::{Kind, Node};
use crate::frontend::machine::object::Place;
use crate::ir::machine::Register;
use crate::ir::{Op, Reason};
use Value::{Bits, Function, Nothing, Number};
use smallvec::SmallVec;

/// An operation by its name in LLVM, without `llvm.`.
fn operation(name: &str) -> Option<Op> {
    match name {
        "eq" => Some(Op::Eq),
        "ult" => Some(Op::Ult),
        "slt" => Some(Op::Slt),
        "ftrunc" => Some(Op::FTrunc),
        _ => Op::ALL
            .iter()
            .copied()
            .find(|op| op.name().trim_start_matches("llvm.") == name),
    }
}

fn on_numbers(name: &str, values: &[Value]) -> Option<i128> {
    let [Number(first), rest @ ..] = values else {
        return None;
    };
    let combine: fn(i128, i128) -> Option<i128> = match name {
        "!" => return Some((*first == 0).into()),
        "log2" => return first.checked_ilog2().map(i128::from),
        "+" => i128::checked_add,
        "-" => i128::checked_sub,
        "*" => i128::checked_mul,
        "/" => i128::checked_div,
        "%" => i128::checked_rem_euclid,
        "<<" => |a, b| a.checked_shl(b.try_into().ok()?),
        ">>" => |a, b| a.checked_shr(b.try_into().ok()?),
        "&" => |a, b| Some(a & b),
        "|" => |a, b| Some(a | b),
        "^" => |a, b| Some(a ^ b),
        "=" => |a, b| Some((a == b).into()),
        "!=" => |a, b| Some((a != b).into()),
        "<" => |a, b| Some((a < b).into()),
        "<=" => |a, b| Some((a <= b).into()),
        "min" => |a, b| Some(a.min(b)),
        _ => return None,
    };
    rest.iter().try_fold(*first, |total, next| match next {
        Number(next) => combine(total, *next),
        _ => None,
    })
}

impl Interpreter<'_> {
    pub fn builtin(&mut self, name: &'static str, values: &[Value]) -> Outcome {
        if let Some(number) = on_numbers(name, values) {
            return Ok(Number(number));
        } else if name == "require" {
            return match values.iter().any(|it| matches!(it, Number(0))) {
                true => Err(Refusal::Unknown),
                false => Ok(Nothing),
            };
        } else if let Some(value) = self
            .on_bits(name, values)
            .or_else(|| self.on_state(name, values))
        {
            return Ok(value);
        }
        let of_processor = match &self.instruction.decoded {
            Decoded::X86(decoded, offsets) => self.x86_builtin(decoded, offsets, name, values)?,
            Decoded::AArch64(_) => self.aarch64_builtin(name, values)?,
        };
        let of_llvm = || {
            let (op, operands) = (operation(name)?, self.of_one_width(values)?);
            Some(Bits(self.machine.graph().apply(op, &operands)))
        };
        of_processor.or_else(of_llvm).ok_or_else(|| misused(name))
    }

    pub fn bits(&mut self, value: Value, width: u32) -> Option<Node> {
        let graph = self.machine.graph();
        match value {
            Number(number) => Some(graph.constant(width, number as u128)),
            Bits(node) => Some(node).filter(|it| graph.width(*it) == width),
            _ => None,
        }
    }

    /// Gives each number the width of the bits beside it, which must all have one width.
    fn of_one_width(&mut self, values: &[Value]) -> Option<SmallVec<[Node; 3]>> {
        let sized = values.iter().find_map(|it| {
            if let Bits(node) = it {
                Some(*node)
            } else {
                None
            }
        })?;
        let width = Some(self.machine.graph().width(sized)).filter(|it| *it <= 128)?;
        values.iter().map(|it| self.bits(*it, width)).collect()
    }

    fn on_bits(&mut self, name: &str, values: &[Value]) -> Option<Value> {
        let graph = self.machine.graph();
        let width_of = |number: &i128| {
            u32::try_from(*number)
                .ok()
                .filter(|it| (1..=512).contains(it))
        };
        Some(Bits(match (name, values) {
            ("width", [Bits(node)]) => return Some(Number(graph.width(*node).into())),
            ("same?", [Bits(first), Bits(second)]) => {
                return Some(Number((first == second).into()));
            }
            ("constant?", [Bits(node)]) => {
                return Some(Number(graph.value(*node).is_some().into()));
            }
            ("number", [Bits(node)]) => return Some(Number(graph.value(*node)? as i128)),
            ("bits", [Number(width), Number(bits)]) => {
                graph.constant(width_of(width)?, *bits as u128)
            }
            ("junk", [Number(width)]) => graph.junk(width_of(width)?),
            ("slice", [Bits(node), Number(low @ 0..), Number(width)])
                if low + width <= graph.width(*node).into() =>
            {
                graph.slice(*node, *low as u32, width_of(width)?)
            }
            ("zext" | "sext", [Bits(node), Number(width)]) => {
                graph.extend(*node, width_of(width)?, name == "sext")
            }
            ("concat", [_, ..]) => {
                let parts = values.iter().map(|it| {
                    if let Bits(node) = it {
                        Some(*node)
                    } else {
                        None
                    }
                });
                graph.concat(&parts.collect::<Option<Vec<Node>>>()?)
            }
            ("not", [Bits(node)]) if graph.width(*node) <= 128 => graph.not(*node),
            ("convert", [Function(op), Bits(node), Number(width)]) => {
                graph.node(Kind::Operation(operation(op)?), width_of(width)?, &[*node])
            }
            ("ite", [condition, arms @ ..]) if arms.len() == 2 => {
                let (condition, arms) = (self.bits(*condition, 1)?, self.of_one_width(arms)?);
                self.machine.graph().select(condition, arms[0], arms[1])
            }
            ("fcmp", [Number(outcomes), operands @ ..]) if operands.len() == 2 => {
                let operands = self.of_one_width(operands)?;
                self.machine
                    .graph()
                    .compare_floats(*outcomes as u8, operands[0], operands[1])
            }
            ("next", []) => graph.leaf(Kind::Address(Place::internal(self.instruction.end()))),
            ("thread-pointer", []) => graph.leaf(Kind::ThreadPointer),
            _ => return None,
        }))
    }

    fn on_state(&mut self, name: &str, values: &[Value]) -> Option<Value> {
        let general = |number: &i128| Register::General(*number as u8);
        let vector = |number: &i128| Register::Vector(*number as u8);
        match (name, values) {
            ("general", [Number(number)]) => {
                return Some(Bits(self.machine.read(position_of(general(number)), 64)));
            }
            ("vector", [Number(number)]) => {
                return Some(Bits(self.machine.read(position_of(vector(number)), 128)));
            }
            ("flag", [Number(flag)]) => {
                return Some(Bits(self.machine.read(flag_position(*flag as u8), 1)));
            }
            ("load", [Bits(address), Number(width)]) => {
                return Some(Bits(self.machine.load(*address, *width as u32, 1)));
            }
            ("set-general", [Number(number), Bits(value)]) => {
                self.set_extended(general(number), *value, 64)
            }
            ("set-vector", [Number(number), Bits(value)]) => {
                self.set_extended(vector(number), *value, 128)
            }
            ("clear-upper", [Number(number)]) => {
                let zero = self.machine.graph().constant(128, 0);
                self.machine.write(position_of(vector(number)) + 128, zero);
            }
            ("set-flag", [Number(flag), value]) => {
                let value = self.bits(*value, 1)?;
                self.machine.write(flag_position(*flag as u8), value);
            }
            ("store", [Bits(address), Bits(value)]) => self.machine.store(*address, *value, 1),
            ("copy", [Bits(to), Bits(from), Bits(length)]) => {
                self.machine.transfer(Transfer::Copy, [*to, *from, *length])
            }
            ("fill", [Bits(to), Bits(byte), Bits(length)]) => {
                self.machine.transfer(Transfer::Fill, [*to, *byte, *length])
            }
            ("divide-error-unless", [Bits(holds)]) => {
                let reason = Reason::Explained(
                    "divide-error",
                    "the divisor is 0, or the quotient does not fit",
                );
                self.machine.check(*holds, reason);
            }
            ("jump", [Bits(to)]) => self.flow = Flow::Jump(*to),
            ("branch", [Bits(condition), Bits(to)]) => {
                self.flow = Flow::Branch {
                    condition: *condition,
                    to: *to,
                }
            }
            ("call", [Bits(to)]) => self.flow = Flow::Call(*to),
            ("return", [Bits(to)]) => self.flow = Flow::Return(*to),
            ("trap", []) => self.flow = Flow::Trap,
            _ => return None,
        }
        Some(Nothing)
    }

    /// Writes the low `width` bits of a register: `value`, and zeros above it.
    pub fn set_extended(&mut self, register: Register, value: Node, width: u32) {
        self.machine.note_result(register, value);
        let extended = self.machine.graph().extend(value, width, false);
        for low in (0..width).step_by(128) {
            let half = self.machine.graph().slice(extended, low, width.min(128));
            self.machine
                .write(position_of(register) + i64::from(low), half);
        }
    }
}
