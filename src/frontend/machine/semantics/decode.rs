//! Decodes the bytes at an address, and finds their entry.

use super::table::{Entry, Table};
use crate::frontend::llvm;
use crate::frontend::machine::object::Object;
use crate::ir::machine::Processor;
use crate::runtime::lisp::LanguageError;
use iced_x86::{ConditionCode, ConstantOffsets, Decoder, EncodingKind, Formatter, GasFormatter};

#[derive(Clone)]
pub struct Instruction {
    pub address: u64,
    pub length: u64,
    pub(super) decoded: Decoded,
}

#[derive(Clone)]
pub(super) enum Decoded {
    X86(iced_x86::Instruction, ConstantOffsets),
    AArch64(u32),
}

/// Why an instruction has no meaning here.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// It has no entry, or its entry does not cover these operands.
    #[error("the instruction")]
    Unknown,
    #[error("a relocation that rungs does not model, in")]
    Relocation,
    #[error("a faulty entry ({0}) for")]
    Entry(#[from] LanguageError),
}

impl Instruction {
    /// `None` if the bytes are no instruction.
    pub fn at(object: &Object, address: u64) -> Option<Instruction> {
        let bytes = object.bytes_from(address);
        let (length, decoded) = match object.processor {
            Processor::X86_64 => {
                let mut decoder = Decoder::with_ip(64, bytes, address, 0);
                let decoded = Some(decoder.decode()).filter(|it| !it.is_invalid())?;
                (
                    decoded.len() as u64,
                    Decoded::X86(decoded, decoder.get_constant_offsets(&decoded)),
                )
            }
            Processor::AArch64 if address.is_multiple_of(4) => (
                4,
                Decoded::AArch64(u32::from_le_bytes(*bytes.first_chunk()?)),
            ),
            Processor::AArch64 => return None,
        };
        Some(Instruction {
            address,
            length,
            decoded,
        })
    }

    pub fn end(&self) -> u64 {
        self.address + self.length
    }

    pub fn entry(&self) -> Option<&'static Entry> {
        match &self.decoded {
            Decoded::X86(decoded, _) => {
                let table = Table::of(Processor::X86_64);
                let is_plain =
                    matches!(decoded.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
                        && !decoded.has_lock_prefix();
                let name = format!("{:?}", decoded.mnemonic()).to_lowercase();
                let family = ["j", "set", "cmov"]
                    .into_iter()
                    .find(|it| name.starts_with(it));
                let name = match family {
                    Some(family) if decoded.condition_code() != ConditionCode::None => {
                        format!("{family}cc")
                    }
                    _ if decoded.is_string_instruction() => {
                        format!("{}-string", &name[..name.len() - 1])
                    }
                    _ => name,
                };
                // One entry serves an SSE instruction and its VEX form.
                let without_vex = || {
                    table.by_mnemonic.get(
                        name.strip_prefix('v')
                            .filter(|_| decoded.encoding() == EncodingKind::VEX)?,
                    )
                };
                let at = table
                    .by_mnemonic
                    .get(&*name)
                    .or_else(without_vex)
                    .filter(|_| is_plain)?;
                Some(&table.entries[*at])
            }
            Decoded::AArch64(word) => {
                let mut entries = Table::of(Processor::AArch64).entries.iter();
                entries.find(|it| word & it.encoding.mask == it.encoding.bits)
            }
        }
    }

    /// The assembly. `named` is the place that it refers to, which its bytes may not show.
    pub fn text(&self, named: Option<&str>) -> String {
        let (text, is_branch) = match &self.decoded {
            Decoded::X86(decoded, _) => {
                let mut formatter = GasFormatter::new();
                let options = formatter.options_mut();
                options.set_space_after_operand_separator(true);
                options.set_uppercase_hex(false);
                options.set_rip_relative_addresses(true);
                let mut text = String::new();
                formatter.format(decoded, &mut text);
                (text, decoded.near_branch_target() != 0)
            }
            Decoded::AArch64(word) => {
                let text = llvm::disassemble_aarch64(*word)
                    .unwrap_or_else(|| format!(".inst {word:#010x}"));
                let ends_with_address = ["b ", "b.", "bl ", "cb", "tbz", "tbnz", "adr"]
                    .iter()
                    .any(|it| text.starts_with(it));
                (text, ends_with_address)
            }
        };
        match (named, text.rsplit_once(' ')) {
            (Some(name), Some((start, _))) if is_branch => format!("{start} {name}"),
            (Some(name), _) if text.contains("(%rip)") => {
                let (start, end) = text.split_at(text.find("(%rip)").unwrap_or_default());
                format!(
                    "{}{name}{end}",
                    start.trim_end_matches(|it: char| it.is_ascii_hexdigit() || "x-".contains(it))
                )
            }
            (Some(name), _) => format!("{text} <{name}>"),
            (None, _) => text,
        }
    }
}
