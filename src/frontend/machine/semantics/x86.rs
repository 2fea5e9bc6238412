//! The operands of x86-64: registers, memory, immediates and the relocations in them.

use super::decode::{Decoded, Refusal};
use super::interface::position_of;
use super::interpreter::{Interpreter, Outcome, Value, misused};
use super::x86_fields::is_vex;
use crate::frontend::machine::graph::{Kind, Node};
use crate::frontend::machine::object::Form;
use crate::ir::Op;
use crate::ir::machine::Register;
use Value::{Bits, Nothing, Number};
use iced_x86::{ConstantOffsets, Instruction, OpKind, Register as Named};

/// Where an instruction's bytes hold a distance from its end, and the address at that distance.
pub fn relative_fields(
    instruction: &super::decode::Instruction,
) -> Option<(std::ops::Range<usize>, u64)> {
    let Decoded::X86(decoded, offsets) = &instruction.decoded else {
        return None;
    };
    let (start, size, target) = match decoded.op0_kind() {
        OpKind::NearBranch64 => (
            offsets.immediate_offset(),
            offsets.immediate_size(),
            decoded.near_branch64(),
        ),
        _ if decoded.is_ip_rel_memory_operand() => (
            offsets.displacement_offset(),
            offsets.displacement_size(),
            decoded.ip_rel_memory_address(),
        ),
        _ => return None,
    };
    Some((start..start + size, target))
}

/// The register, with the lowest bit and the width of the part that is named.
fn register_part(named: Named) -> Outcome<(Register, u32, u32)> {
    let number = named.full_register().number() as u8;
    let low = if (Named::AH..=Named::BH).contains(&named) {
        8
    } else {
        0
    };
    match named {
        _ if named.is_gpr() => Ok((Register::General(number), low, 8 * named.size() as u32)),
        _ if named.is_xmm() || named.is_ymm() => {
            Ok((Register::Vector(number), 0, 8 * named.size() as u32))
        }
        _ => Err(Refusal::Unknown),
    }
}

fn operand_width(decoded: &Instruction, at: u32) -> Outcome<u32> {
    Ok(
        match decoded.try_op_kind(at).map_err(|_| Refusal::Unknown)? {
            OpKind::Register => register_part(decoded.op_register(at))?.2,
            OpKind::Memory | OpKind::MemoryESRDI => 8 * decoded.memory_size().size() as u32,
            OpKind::Immediate8 => 8,
            OpKind::Immediate16 | OpKind::Immediate8to16 => 16,
            OpKind::Immediate32 | OpKind::Immediate8to32 => 32,
            OpKind::Immediate64
            | OpKind::Immediate8to64
            | OpKind::Immediate32to64
            | OpKind::NearBranch64 => 64,
            _ => return Err(Refusal::Unknown),
        },
    )
}

impl Interpreter<'_> {
    pub fn x86_builtin(
        &mut self,
        decoded: &Instruction,
        offsets: &ConstantOffsets,
        name: &str,
        values: &[Value],
    ) -> Outcome<Option<Value>> {
        Ok(Some(match (name, values) {
            ("size", [Number(at)]) => Number(operand_width(decoded, *at as u32)?.into()),
            ("memory?", [Number(at)]) => {
                Number((decoded.op_kind(*at as u32) == OpKind::Memory).into())
            }
            ("whole", [Number(at)]) => {
                Bits(self.register(decoded.op_register(*at as u32).full_register())?)
            }
            ("address", []) => Bits(self.effective_address(decoded, offsets)?),
            ("operand", [Number(at)]) => Bits(self.operand(decoded, offsets, *at as u32)?),
            ("set", [Number(at), Bits(value)]) => {
                self.set_operand(decoded, offsets, *at as u32, *value)?;
                Nothing
            }
            ("align", [Number(bits)]) => {
                self.align = Some(*bits as u64 / 8);
                Nothing
            }
            _ => return Ok(None),
        }))
    }

    /// An operand in memory may fault even where no lane of the result comes from it.
    pub fn touch_memory_operand(
        &mut self,
        decoded: &Instruction,
        offsets: &ConstantOffsets,
    ) -> Outcome<()> {
        let is_only_address = ["lea", "nop", "prefetch"]
            .iter()
            .any(|it| self.entry.name.starts_with(it));
        match (0..decoded.op_count()).find(|at| decoded.op_kind(*at) == OpKind::Memory) {
            Some(at) if self.address.is_none() && !is_only_address => {
                self.operand(decoded, offsets, at).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn register(&mut self, named: Named) -> Outcome<Node> {
        let (register, low, width) = register_part(named)?;
        Ok(self
            .machine
            .read(position_of(register) + i64::from(low), width))
    }

    /// The value that a relocation gives a field, if there is one. It must fill the field.
    fn relocated_field(
        &mut self,
        offset: usize,
        size: usize,
        is_relative: bool,
    ) -> Outcome<Option<Node>> {
        let address = self.instruction.address + offset as u64;
        let Some(position) = self
            .relocations
            .iter()
            .position(|(at, _)| *at == address && size > 0)
        else {
            return Ok(None);
        };
        let (_, relocation) = self.relocations.remove(position);
        let bias = match relocation.form {
            Form::Relative(its_size) if is_relative && usize::from(its_size) == size => {
                self.instruction.end() - address
            }
            Form::Absolute(its_size) if !is_relative && usize::from(its_size) == size => 0,
            _ => return Err(Refusal::Relocation),
        };
        let place = self.relocated_place(&relocation, bias as i64)?;
        let address = self.machine.graph().leaf(Kind::Address(place));
        Ok(Some(self.measured(address, relocation.via)))
    }

    /// The address of the operand in memory, without its segment.
    fn effective_address(
        &mut self,
        decoded: &Instruction,
        offsets: &ConstantOffsets,
    ) -> Outcome<Node> {
        let (base, index) = (decoded.memory_base(), decoded.memory_index());
        if ![base, index]
            .iter()
            .all(|it| *it == Named::None || *it == Named::RIP || it.is_gpr64())
        {
            return Err(Refusal::Unknown);
        }
        let is_relative = base == Named::RIP;
        let relocated = self.relocated_field(
            offsets.displacement_offset(),
            offsets.displacement_size(),
            is_relative,
        )?;
        let mut address = match relocated {
            Some(address) => address,
            None if is_relative => self.unrelocated(decoded.ip_rel_memory_address())?,
            None => self
                .machine
                .graph()
                .constant(64, decoded.memory_displacement64().into()),
        };
        if base.is_gpr() {
            let base = self.register(base)?;
            address = self.machine.graph().apply(Op::Add, &[base, address]);
        }
        if index.is_gpr() {
            let index = self.register(index)?;
            let graph = self.machine.graph();
            let shift = graph.constant(64, decoded.memory_index_scale().ilog2().into());
            let scaled = graph.apply(Op::Shl, &[index, shift]);
            address = graph.apply(Op::Add, &[address, scaled]);
        }
        Ok(address)
    }

    /// The address and the alignment of the operand in memory. Without VEX, 16 bytes must be aligned.
    fn memory_operand(
        &mut self,
        decoded: &Instruction,
        offsets: &ConstantOffsets,
    ) -> Outcome<(Node, u64)> {
        let size = decoded.memory_size().size();
        if !size.is_power_of_two() || decoded.memory_segment() == Named::GS {
            return Err(Refusal::Unknown);
        }
        let align = self.align.unwrap_or(if size == 16 && !is_vex(decoded) {
            16
        } else {
            1
        });
        if let Some(known) = self.address {
            return Ok((known, align));
        }
        let mut address = self.effective_address(decoded, offsets)?;
        if decoded.memory_segment() == Named::FS {
            let graph = self.machine.graph();
            let thread = graph.leaf(Kind::ThreadPointer);
            address = graph.apply(Op::Add, &[thread, address]);
        }
        Ok((*self.address.insert(address), align))
    }

    fn operand(
        &mut self,
        decoded: &Instruction,
        offsets: &ConstantOffsets,
        at: u32,
    ) -> Outcome<Node> {
        let width = operand_width(decoded, at)?;
        let kind = decoded.op_kind(at);
        match (kind, self.loaded) {
            (OpKind::Register, _) => return self.register(decoded.op_register(at)),
            (OpKind::Memory, Some(loaded)) => return Ok(loaded),
            (OpKind::Memory, None) => {
                let (address, align) = self.memory_operand(decoded, offsets)?;
                return Ok(*self.loaded.insert(self.machine.load(address, width, align)));
            }
            _ => {}
        }
        let is_branch = kind == OpKind::NearBranch64;
        match self.relocated_field(
            offsets.immediate_offset(),
            offsets.immediate_size(),
            is_branch,
        )? {
            // The linker refuses an address that does not fit. So `mov $f, %edi` gives all 64 bits.
            Some(address)
                if self.entry.name.as_ref() == "mov" && decoded.op0_register().is_gpr32() =>
            {
                Ok(address)
            }
            Some(address) => Ok(self.machine.graph().slice(address, 0, width)),
            None if is_branch => self.unrelocated(decoded.near_branch64()),
            None => {
                let bits = decoded.try_immediate(at).map_err(|_| Refusal::Unknown)?;
                Ok(self.machine.graph().constant(width, bits.into()))
            }
        }
    }

    /// A narrower value is extended with zeros. So is a register of 32 bits, and any vector under VEX.
    fn set_operand(
        &mut self,
        decoded: &Instruction,
        offsets: &ConstantOffsets,
        at: u32,
        value: Node,
    ) -> Outcome<()> {
        if decoded.op_kind(at) == OpKind::Memory {
            let (address, align) = self.memory_operand(decoded, offsets)?;
            let value = self
                .bits(Bits(value), operand_width(decoded, at)?)
                .ok_or_else(|| misused("set"))?;
            self.machine.store(address, value, align);
            return Ok(());
        }
        let (register, low, width) = register_part(decoded.op_register(at))?;
        match register {
            Register::Vector(_) => {
                self.set_extended(register, value, if is_vex(decoded) { 256 } else { 128 })
            }
            Register::General(_) if width >= 32 => self.set_extended(register, value, 64),
            Register::General(_) => {
                let old = self.machine.read(position_of(register), 64);
                let value = self
                    .bits(Bits(value), width)
                    .ok_or_else(|| misused("set"))?;
                let graph = self.machine.graph();
                let below = (low > 0).then(|| graph.slice(old, 0, low));
                let above = graph.slice(old, low + width, 64 - low - width);
                let new = graph.concat(&Vec::from_iter(below.into_iter().chain([value, above])));
                self.machine.write(position_of(register), new);
                if low == 0 {
                    self.machine.note_result(register, value);
                }
            }
        }
        Ok(())
    }
}
