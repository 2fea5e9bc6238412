//! Plays the functions of the C library that the model runs itself, and that no script therefore lists.

use super::player::{End, HEAP, Player};
use crate::ir::machine::{Processor, Register};
use crate::rung::clang::{Declined, Departure};

const HEAP_SIZE: u64 = 1 << 26;

impl Player<'_> {
    /// Runs the callee `name`, at which the code has stopped.
    pub fn run_library_function(&mut self, name: &str) -> Result<(), End> {
        let numbers = if self.processor == Processor::X86_64 {
            [7, 6, 2]
        } else {
            [0, 1, 2]
        };
        let [first, second, third] = numbers.map(|at: usize| self.monitor.registers.general[at]);
        let result = match name {
            "memcpy" | "memmove" => {
                let bytes = self.read(second, third)?;
                self.write(first, &bytes).map(|()| first)?
            }
            "memset" if self.monitor.has_data_at(first, third) => self
                .write(first, &vec![second as u8; third as usize])
                .map(|()| first)?,
            "memset" => return Err(Departure::Traps.into()),
            "strlen" => {
                let mut length = 0;
                while self.read(first.wrapping_add(length), 1)? != [0] {
                    length += 1;
                }
                length
            }
            "malloc" => self.allocate(first)?,
            "calloc" => self.allocate(first.saturating_mul(second))?,
            "free" => 0,
            _ => return Err(Declined::Unscripted(format!("@{name}")).into()),
        };
        self.leave_callee()?;
        self.clobber(Some(name));
        self.monitor
            .registers
            .set(Register::General(0), result.into());
        Ok(())
    }

    fn allocate(&mut self, size: u64) -> Result<u64, End> {
        let start = self.next_free;
        if size >= (HEAP + HEAP_SIZE).saturating_sub(start) {
            return Err(Declined::Unscripted("@malloc".into()).into());
        }
        self.next_free = (start + size + 1).next_multiple_of(16);
        self.monitor.map(start..self.next_free)?;
        Ok(start)
    }
}
