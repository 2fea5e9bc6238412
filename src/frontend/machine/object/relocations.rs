//! What each type of relocation asks the linker for. The x86-64 psABI lists its types in section 4.4, and
//! "ELF for the Arm 64-bit Architecture" in section 5.7.

use crate::ir::machine::Processor;
use object::elf::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub form: Form,
    pub via: Via,
    /// `None` if the addend is an address in the file.
    pub symbol: Option<usize>,
    pub addend: i64,
}

/// How a value is put into the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// With the number of bytes.
    Absolute(u8),
    /// Less the relocation's own address.
    Relative(u8),
    /// AArch64's offset in instructions, in a field of so many bits.
    Branch(u8),
    /// For `adr`.
    Near,
    /// For `adrp`.
    Page,
    /// The offset in a page, shifted right by so many bits.
    Low12(u8),
    High12,
    /// It only tells the linker what it may rewrite.
    Marker,
    /// With the number of its type.
    Unknown(u32),
}

/// Which value that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Via {
    Address,
    /// The symbol's distance from the thread pointer.
    ThreadOffset,
    /// Its distance from the thread-local block of its module.
    ModuleOffset,
    /// The address of a slot that the linker makes for the symbol.
    Slot(Slot),
}

/// What a slot of the global offset table holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Slot {
    Address,
    ThreadOffset,
    /// An argument for `__tls_get_addr`: the symbol, or the start of its module's block.
    ThreadIndex,
    ModuleIndex,
    /// AArch64's descriptor, which starts with a function that gives the thread offset.
    Descriptor,
}

impl Via {
    pub fn is_thread_local(self) -> bool {
        !matches!(self, Via::Address | Via::Slot(Slot::Address))
    }
}

pub fn classify(processor: Processor, ty: RelocationType) -> (Form, Via) {
    use Form::*;
    let direct = |form: Form| (form, Via::Address);
    let slot = |form: Form, slot: Slot| (form, Via::Slot(slot));
    match processor {
        Processor::X86_64 => match ty {
            R_X86_64_NONE => direct(Marker),
            R_X86_64_64 | R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT | R_X86_64_RELATIVE => {
                direct(Absolute(8))
            }
            R_X86_64_32 | R_X86_64_32S => direct(Absolute(4)),
            R_X86_64_PC32 | R_X86_64_PLT32 => direct(Relative(4)),
            R_X86_64_PC64 => direct(Relative(8)),
            R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX => {
                slot(Relative(4), Slot::Address)
            }
            R_X86_64_TPOFF32 => (Absolute(4), Via::ThreadOffset),
            R_X86_64_DTPOFF32 => (Absolute(4), Via::ModuleOffset),
            R_X86_64_TPOFF64 => (Absolute(8), Via::ThreadOffset),
            R_X86_64_GOTTPOFF => slot(Relative(4), Slot::ThreadOffset),
            R_X86_64_TLSGD => slot(Relative(4), Slot::ThreadIndex),
            R_X86_64_TLSLD => slot(Relative(4), Slot::ModuleIndex),
            _ => direct(Unknown(ty.0)),
        },
        Processor::AArch64 => match ty {
            R_AARCH64_NONE | R_AARCH64_TLSDESC_CALL => direct(Marker),
            R_AARCH64_ABS64 | R_AARCH64_GLOB_DAT | R_AARCH64_JUMP_SLOT | R_AARCH64_RELATIVE => {
                direct(Absolute(8))
            }
            R_AARCH64_ABS32 => direct(Absolute(4)),
            R_AARCH64_PREL32 => direct(Relative(4)),
            R_AARCH64_PREL64 => direct(Relative(8)),
            R_AARCH64_CALL26 | R_AARCH64_JUMP26 => direct(Branch(26)),
            R_AARCH64_CONDBR19 | R_AARCH64_LD_PREL_LO19 => direct(Branch(19)),
            R_AARCH64_TSTBR14 => direct(Branch(14)),
            R_AARCH64_ADR_PREL_LO21 => direct(Near),
            R_AARCH64_ADR_PREL_PG_HI21 => direct(Page),
            R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => direct(Low12(0)),
            R_AARCH64_LDST16_ABS_LO12_NC => direct(Low12(1)),
            R_AARCH64_LDST32_ABS_LO12_NC => direct(Low12(2)),
            R_AARCH64_LDST64_ABS_LO12_NC => direct(Low12(3)),
            R_AARCH64_LDST128_ABS_LO12_NC => direct(Low12(4)),
            R_AARCH64_ADR_GOT_PAGE => slot(Page, Slot::Address),
            R_AARCH64_LD64_GOT_LO12_NC => slot(Low12(3), Slot::Address),
            R_AARCH64_TLSLE_ADD_TPREL_HI12 => (High12, Via::ThreadOffset),
            R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => (Low12(0), Via::ThreadOffset),
            R_AARCH64_TLS_TPREL => (Absolute(8), Via::ThreadOffset),
            R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => slot(Page, Slot::ThreadOffset),
            R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => slot(Low12(3), Slot::ThreadOffset),
            R_AARCH64_TLSDESC_ADR_PAGE21 => slot(Page, Slot::Descriptor),
            R_AARCH64_TLSDESC_LD64_LO12 => slot(Low12(3), Slot::Descriptor),
            R_AARCH64_TLSDESC_ADD_LO12 => slot(Low12(0), Slot::Descriptor),
            _ => direct(Unknown(ty.0)),
        },
    }
}

impl Form {
    /// How many bytes it changes. Of an unknown type, that is the most that any does.
    pub fn size(self) -> u64 {
        match self {
            Form::Absolute(size) | Form::Relative(size) => size.into(),
            Form::Unknown(_) => 8,
            _ => 4,
        }
    }

    /// Puts `value` into `bytes`, which lie at `address`. `None` if they are too few, or the form is unknown.
    pub fn apply(self, bytes: &mut [u8], address: u64, value: u64) -> Option<()> {
        let distance = value.wrapping_sub(address);
        let field = |bits: u64, low: u32, width: u32| {
            (
                (bits & ((1 << width) - 1)) << low,
                ((1 << width) - 1) << low,
            )
        };
        let split = |bits: u64| {
            (
                field(bits, 29, 2).0 | field(bits >> 2, 5, 19).0,
                3 << 29 | field(0, 5, 19).1,
            )
        };
        let (bits, mask): (u64, u64) = match self {
            Form::Absolute(_) => (value, u64::MAX),
            Form::Relative(_) => (distance, u64::MAX),
            Form::Branch(26) => field(distance >> 2, 0, 26),
            Form::Branch(width) => field(distance >> 2, 5, width.into()),
            Form::Near => split(distance),
            Form::Page => split((value >> 12).wrapping_sub(address >> 12)),
            Form::Low12(shift) => field((value & 0xFFF) >> shift, 10, 12),
            Form::High12 => field(value >> 12, 10, 12),
            Form::Marker => (0, 0),
            Form::Unknown(_) => return None,
        };
        for (at, byte) in bytes
            .get_mut(..self.size() as usize)?
            .iter_mut()
            .enumerate()
        {
            *byte = *byte & !(mask >> (8 * at)) as u8 | (bits >> (8 * at)) as u8;
        }
        Some(())
    }
}
