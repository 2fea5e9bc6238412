//! The numbers that an entry for x86-64 may read from its instruction.

use iced_x86::{EncodingKind, Instruction, OpKind};

/// A number that an entry may name.
pub fn field(decoded: &Instruction, bytes: &[u8], name: &str) -> Option<i128> {
    let is_prefix = |byte: &&u8| matches!(byte, 0x26 | 0x2E | 0x36 | 0x3E | 0x40..=0x4F | 0x64..=0x67 | 0xF2 | 0xF3);
    let prefixes = &bytes[..bytes.iter().take_while(is_prefix).count()];
    // REX.W overrides it.
    let has_size_prefix = prefixes.contains(&0x66) && !matches!(prefixes.last(), Some(0x48..=0x4F));
    Some(match name {
        "count" => decoded.op_count().into(),
        "vex" => is_vex(decoded).into(),
        "cc" => decoded.condition_code() as i128 - 1,
        "imm" => decoded.immediate8().into(),
        "rep" => (decoded.has_rep_prefix()
            && !decoded.has_segment_prefix()
            && decoded.op0_kind() == OpKind::MemoryESRDI)
            .into(),
        // Intel and AMD differ on what a prefix for 16 bits does to these.
        "is-near" => {
            (!decoded.is_jmp_far_indirect() && !decoded.is_call_far_indirect() && !has_size_prefix)
                .into()
        }

        "pushed" => (-8 * decoded.stack_pointer_increment()).into(),
        _ => return None,
    })
}

pub fn is_vex(decoded: &Instruction) -> bool {
    decoded.encoding() == EncodingKind::VEX
}
