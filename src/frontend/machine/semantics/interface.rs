//! What an instruction acts on, and where control goes after it.

use crate::frontend::machine::graph::{Graph, Node};
use crate::ir::Reason;
use crate::ir::machine::Register;

/// The number of a bit of the machine's state. Registers, flags and the frame are numbered in one range.
pub type Position = i64;

/// Carry, zero, sign, less and parity. "Less" is sign xor overflow, which after a subtraction is one
/// comparison. It is kept in the place of overflow.
pub const FLAGS: u8 = 5;

pub fn position_of(register: Register) -> Position {
    match register {
        Register::General(number) => 64 * Position::from(number),
        Register::Vector(number) => 4096 + 256 * Position::from(number),
    }
}

pub fn flag_position(flag: u8) -> Position {
    2048 + Position::from(flag)
}

/// What follows an instruction. A call has already saved its return address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Next,
    Jump(Node),
    Branch { condition: Node, to: Node },
    Call(Node),
    Return(Node),
    Trap,
}

/// `memcpy`, `memmove` and `memset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transfer {
    Copy,
    Move,
    Fill,
}

pub trait Machine {
    fn graph(&mut self) -> &mut Graph;
    fn read(&mut self, at: Position, width: u32) -> Node;
    fn write(&mut self, at: Position, value: Node);
    /// It faults unless the address is a multiple of `align`.
    fn load(&mut self, address: Node, width: u32, align: u64) -> Node;
    fn store(&mut self, address: Node, value: Node, align: u64);
    /// The operands are the destination, the source or the byte, and the length.
    fn transfer(&mut self, transfer: Transfer, operands: [Node; 3]);
    /// The instruction faults unless the condition holds.
    fn check(&mut self, holds: Node, reason: Reason);
    /// Only for the listing: the register that the instruction writes.
    fn note_result(&mut self, _register: Register, _value: Node) {}
}
