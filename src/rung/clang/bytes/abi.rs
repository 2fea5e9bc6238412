//! Passes arguments and results to real code, and checks what the ABI requires of it.

use super::player::{End, Player, RETURN_ADDRESS};
use crate::ir::machine::{Home, Passing, Processor, Register, Slot};
use crate::rung::clang::Departure;
use std::collections::BTreeMap;

/// The stack pointer before the call. Enough lies above it for any arguments.
pub const STACK_POINTER: u64 = 0x5FF0_0000;

/// How much of the stack around that is filled with junk, and how much is mapped below it.
const FILLED: u64 = 1 << 12;
const STACK_SIZE: u64 = 1 << 23;

fn mask(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

fn extended(bits: u128, slot: &Slot) -> (u128, u32) {
    let width = slot.width();
    match slot.extension {
        Some(it) if it.is_signed && bits >> (width - 1) & 1 == 1 => {
            ((bits | !mask(width)) & mask(it.width), it.width)
        }
        Some(it) => (bits & mask(width), it.width),
        None => (bits & mask(width), width),
    }
}

fn require(holds: bool, how_broken: &'static str) -> Result<(), End> {
    if holds {
        Ok(())
    } else {
        Err(Departure::BreaksAbi(how_broken).into())
    }
}

impl Player<'_> {
    fn stack_pointer(&self) -> u64 {
        self.monitor.registers.get(self.processor.stack_pointer()) as u64
    }

    /// The stack pointer as it was before the call at which the code has stopped.
    pub fn stack_of_call(&self) -> u64 {
        self.stack_pointer()
            .wrapping_add_signed(self.processor.pushed_by_call())
    }

    /// Puts lanes in their homes, with junk in the bits that the ABI leaves unspecified.
    pub fn put(&mut self, slots: &[Slot], lanes: &[u128]) -> Result<(), End> {
        for slot in slots {
            let parts = slot.pieces.iter().rev();
            let bits = parts.fold(0, |high: u128, it| {
                high.unbounded_shl(it.width) | lanes[it.lane] >> it.low & mask(it.width)
            });
            let (bits, width) = extended(bits, slot);
            let held = bits | self.junk.u128(..) & !mask(width);
            match slot.home {
                Home::Register(register) => self.monitor.registers.set(register, held),
                Home::Stack(offset) => self
                    .monitor
                    .write(STACK_POINTER + offset, &held.to_le_bytes()[..8])?,
            }
        }
        Ok(())
    }

    /// The lanes that the code passes or returns.
    pub fn take(&mut self, slots: &[Slot]) -> Result<Vec<u128>, End> {
        let mut lanes = BTreeMap::<usize, u128>::new();
        for slot in slots {
            let mut held = match slot.home {
                Home::Register(register) => self.monitor.registers.get(register),
                Home::Stack(offset) => self
                    .word_at(self.stack_of_call().wrapping_add(offset))?
                    .into(),
            };
            let (wanted, width) = extended(held, slot);
            require(
                held & mask(width) == wanted,
                "does not extend a narrow integer",
            )?;
            for piece in &slot.pieces {
                *lanes.entry(piece.lane).or_default() |= (held & mask(piece.width)) << piece.low;
                held = held.unbounded_shr(piece.width);
            }
        }
        Ok(lanes.into_values().collect())
    }

    fn word_at(&mut self, address: u64) -> Result<u64, End> {
        Ok(u64::from_le_bytes(self.read(address, 8)?.as_chunks().0[0]))
    }

    fn spared_by(&self, callee: &str) -> &[Register] {
        self.image
            .spared
            .get(callee.trim_start_matches('@'))
            .map_or(&[], Vec::as_slice)
    }

    /// Fills the registers that `callee` may change with junk, or without one all of them.
    pub fn clobber(&mut self, callee: Option<&str>) {
        let spared = callee.map_or(Vec::new(), |it| self.spared_by(it).to_vec());
        for (register, _) in self
            .processor
            .registers()
            .filter(|(it, _)| *it != self.processor.stack_pointer() && !spared.contains(it))
        {
            let kept = if callee.is_some() && self.processor.is_callee_saved(register) {
                mask(64)
            } else {
                0
            };
            let bits = self.monitor.registers.get(register) & kept | self.junk.u128(..) & !kept;
            self.monitor.registers.set(register, bits);
        }
    }

    pub fn enter(&mut self, passing: &Passing, lanes: &[u128]) -> Result<(), End> {
        let above = STACK_POINTER + passing.stack_bytes;
        self.monitor
            .map(STACK_POINTER - STACK_SIZE..above + FILLED)?;
        let mut junk = vec![0; FILLED as usize];
        self.junk.fill(&mut junk);
        self.monitor.write(STACK_POINTER - FILLED, &junk)?;
        self.monitor.write(above, &junk)?;
        self.callers_frame = (above, junk);
        self.clobber(None);
        self.put(&passing.arguments, lanes)?;
        let stack_pointer = STACK_POINTER.wrapping_add_signed(-self.processor.pushed_by_call());
        self.monitor
            .registers
            .set(self.processor.stack_pointer(), stack_pointer.into());
        match self.processor {
            Processor::X86_64 => self
                .monitor
                .write(stack_pointer, &RETURN_ADDRESS.to_le_bytes())?,
            Processor::AArch64 => self
                .monitor
                .registers
                .set(Processor::LINK_REGISTER, RETURN_ADDRESS.into()),
        }
        self.monitor.registers.counter = self.image.entry;
        self.on_entry = self.monitor.registers.clone();
        Ok(())
    }

    pub fn check_call(
        &self,
        callee: &str,
        passing: &Passing,
        is_variadic: bool,
    ) -> Result<(), End> {
        let vectors = passing
            .arguments
            .iter()
            .filter(|it| matches!(it.home, Home::Register(Register::Vector(_))));
        let is_counted =
            (vectors.count()..=8).contains(&usize::from(self.monitor.registers.general[0] as u8));
        require(
            is_counted || !is_variadic || self.processor != Processor::X86_64,
            "gives a variadic callee a wrong %al",
        )?;
        // The lifter has made sure that a callee which it knows so well needs no alignment.
        require(
            self.stack_of_call().is_multiple_of(16) || !self.spared_by(callee).is_empty(),
            "calls with a misaligned stack",
        )
    }

    /// Pops the return address of the call at which the code has stopped, and goes there.
    pub fn leave_callee(&mut self) -> Result<(), End> {
        self.monitor.registers.counter = match self.processor {
            Processor::X86_64 => self.word_at(self.stack_pointer())?,
            Processor::AArch64 => self.monitor.registers.get(Processor::LINK_REGISTER) as u64,
        };
        let stack = self.stack_of_call();
        self.monitor
            .registers
            .set(self.processor.stack_pointer(), stack.into());
        Ok(())
    }

    /// `arguments` are the lanes that the function was given.
    pub fn check_return(&mut self, passing: &Passing, arguments: &[u128]) -> Result<(), End> {
        let registers = &self.monitor.registers;
        let mut saved = self
            .processor
            .registers()
            .filter(|(it, _)| self.processor.is_callee_saved(*it));
        require(
            self.stack_pointer() == STACK_POINTER,
            "does not restore the stack pointer",
        )?;
        require(
            saved.all(|(it, _)| registers.get(it) as u64 == self.on_entry.get(it) as u64),
            "changes a callee-saved register",
        )?;
        require(
            passing
                .returned_lane
                .is_none_or(|it| arguments[it] == registers.general[0].into()),
            "does not return the address of its result",
        )?;
        let found = self.read(self.callers_frame.0, FILLED)?;
        require(
            found == self.callers_frame.1,
            "writes to its caller's frame",
        )
    }
}
