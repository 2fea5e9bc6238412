//! Plants a fault in one instruction, for `rungs diff --inject`.

use super::code::Code;
use super::lift::Scratch;
use super::object::{Object, Place};
use super::semantics::{Flow, Instruction};
use crate::ir::machine::Processor;
use fastrand::Rng;
use std::sync::Arc;

const MAX_ATTEMPTS: usize = 400;

pub struct PlantedFault {
    pub code: Arc<Code>,
    /// The faulty instruction's place, such as `main+0x1c`.
    pub place: String,
    pub description: String,
}

/// The instructions of a function that do something.
fn instructions_of(object: &Object, name: &str) -> Vec<Instruction> {
    let range = object
        .function(name)
        .and_then(|it| it.addresses())
        .unwrap_or_default();
    let all = std::iter::successors(Instruction::at(object, range.start), |it| {
        Instruction::at(object, it.end())
    });
    let mut all = Vec::from_iter(all.take_while(|it| it.end() <= range.end));
    all.retain(|it| {
        it.entry()
            .is_some_and(|entry| !matches!(&*entry.name, "nop" | "bti"))
    });
    all
}

impl Code {
    /// Flips one bit of an instruction of `function`, or now and then drops the instruction. It must stay
    /// an instruction that is lifted, with the same length and the same targets.
    pub fn with_fault(&self, function: &str, rng: &mut Rng) -> Option<PlantedFault> {
        let instructions = instructions_of(&self.object, function);
        let mut object = self.object.clone();
        let mut scratch = Scratch::default();
        for _ in 0..MAX_ATTEMPTS {
            let old = rng.choice(&instructions)?;
            let Ok((flow, target)) = scratch.flow(&self.object, old) else {
                continue;
            };
            let named = scratch.named;
            let section = object
                .sections
                .iter_mut()
                .find(|it| it.addresses().contains(&old.address))?;
            let range =
                (old.address - section.address) as usize..(old.end() - section.address) as usize;
            let original = section.bytes[range.clone()].to_vec();
            let bytes = &mut section.bytes[range.clone()];
            let is_dropped = rng.u8(..16) == 0 && flow == Flow::Next && named.is_none();
            match object.processor {
                Processor::X86_64 if is_dropped => bytes.fill(0x90),
                Processor::AArch64 if is_dropped => {
                    bytes.copy_from_slice(&0xD503_201F_u32.to_le_bytes())
                }
                _ => bytes[rng.usize(..original.len())] ^= 1 << rng.u8(..8),
            }
            let name = named.map(|it| object.place_text(it));
            let text = |instruction: &Instruction| instruction.text(name.as_deref());
            let mut is_alike = |new: &Instruction| {
                let keeps_flow = |(its_flow, its_target)| {
                    std::mem::discriminant(&its_flow) == std::mem::discriminant(&flow)
                        && its_target == target
                };
                new.length == old.length
                    && scratch.flow(&object, new).is_ok_and(keeps_flow)
                    && scratch.named == named
                    && text(new) != text(old)
            };
            // The linker overwrites a relocated field, so a fault there would be none.
            let has_relocation = object.processor == Processor::X86_64
                && object
                    .relocations_in(old.address..old.end())
                    .any(|(at, _)| {
                        object.bytes_from(at).get(..4) != self.object.bytes_from(at).get(..4)
                    });
            if let Some(new) = Instruction::at(&object, old.address)
                .filter(|new| !has_relocation && (is_dropped || is_alike(new)))
            {
                let place = object.place_text(Place::internal(old.address));
                let description = format!("`{}` for `{}` at {place}", text(&new), text(old));
                return Some(PlantedFault {
                    code: Code::of(object),
                    place,
                    description,
                });
            }
            object
                .sections
                .iter_mut()
                .find(|it| it.addresses().contains(&old.address))?
                .bytes[range]
                .copy_from_slice(&original);
        }
        None
    }
}
