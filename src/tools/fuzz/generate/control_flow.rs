//! Generates branches and short counted loops, and the phis that they need.

use super::Generator;
use crate::ir::{BlockId, Definition, Flags, Op, Terminator, Type};

impl Generator<'_> {
    /// The type for a phi.
    fn carried_type(&mut self) -> Type {
        let recent = self.recent(|ty| ty.is_vector() || ty.format().is_some());
        recent.map_or(Type::Int(self.width), |id| {
            self.function.values[id].ty.clone()
        })
    }

    /// Appends a `br` or a `switch` whose arms meet in a `phi`. An arm may instead trap or be
    /// unreachable.
    pub(super) fn diamond(&mut self) {
        let is_switch = self.one_in(3);
        let value = if is_switch {
            self.integer()
        } else {
            self.condition()
        };
        let ty = self.carried_type();
        let head = self.block;
        let before = self.available.len();
        let arms: Vec<BlockId> = (0..2 + usize::from(is_switch))
            .map(|_| self.new_block())
            .collect();
        let join = self.new_block();
        let case = self.bits(self.function.width(value));
        self.function.blocks[head].terminator = match arms[..] {
            [default, first, second] => Terminator::Switch {
                value,
                default,
                cases: vec![(case.into(), first), ((case ^ 1).into(), second)],
            },
            _ => Terminator::Branch {
                condition: value,
                then: arms[0],
                otherwise: arms[1],
            },
        };
        let mut incoming = Vec::new();
        for arm in arms {
            self.block = arm;
            self.instructions(1);
            match self.rng.u8(..10) {
                0 if !incoming.is_empty() => {}
                1 if !incoming.is_empty() => _ = self.add(Type::Void, Definition::Trap),
                _ => {
                    incoming.push((arm, self.operand(&ty)));
                    self.function.blocks[arm].terminator = Terminator::Jump(join);
                }
            }
            self.available.truncate(before);
        }
        self.block = join;
        let flags = self.flags(Op::Select, &ty);
        self.add(ty, Definition::Phi(incoming, flags));
    }

    /// Appends a loop that counts down from a value of `bits` bits, so that it ends within the
    /// default bound on unrolling.
    pub(super) fn counted_loop(&mut self, bits: u32) {
        let value = self.integer();
        let ty = self.carried_type();
        let counter = Type::Int(bits);
        let count = self.cast(Op::ZExt, value, bits);
        let start = self.operand(&ty);
        let entry = self.block;
        let head = self.new_block();
        let body = self.new_block();
        let exit = self.new_block();
        self.function.blocks[entry].terminator = Terminator::Jump(head);
        self.block = head;
        // These become phis below, once their values from the latch exist.
        let left = self.add(counter.clone(), Definition::Argument);
        let carried = self.add(ty.clone(), Definition::Argument);
        let [zero, one] = [0, 1].map(|bits| self.function.add_constant(&counter, bits.into()));
        let (op, then, otherwise) = if self.rng.bool() {
            (Op::Eq, exit, body)
        } else {
            (Op::Ne, body, exit)
        };
        let condition = self.function.append(head, Type::Int(1), op, &[left, zero]);
        let before = self.available.len();
        self.function.blocks[head].terminator = Terminator::Branch {
            condition,
            then,
            otherwise,
        };
        self.block = body;
        if bits > 1 && self.one_in(4) {
            self.counted_loop(bits - 1);
        }
        self.instruction();
        let latch = self.block;
        let next = self.operand(&ty);
        let fewer = self.function.append(latch, counter, Op::Sub, &[left, one]);
        self.function.values[left].definition =
            Definition::Phi(vec![(entry, count), (latch, fewer)], Flags::NONE);
        self.function.values[carried].definition =
            Definition::Phi(vec![(entry, start), (latch, next)], Flags::NONE);
        self.function.blocks[latch].terminator = Terminator::Jump(head);
        self.block = exit;
        self.available.truncate(before);
    }
}
