//! The intrinsics of NEON, as instructions of AArch64. Those of Arm that mean the same are among
//! them.

use super::{Encoded, Output, Signature, bits_in};
use crate::frontend::machine::semantics::Table;
use crate::ir::machine::{Processor, Register};

/// The entries for which `llvm.aarch64.neon.` has a signed and an unsigned intrinsic, with `s` or
/// `u` before the name.
const BY_SIGN: &str = "hadd qadd rhadd hsub qsub max min abd maxp minp mull addlp qxtn";

/// Other intrinsics, each with its entry and the field `U`.
const NAMED: [(&str, &str, u32); 23] = [
    ("aarch64.neon.sshl", "shl-register", 0),
    ("aarch64.neon.ushl", "shl-register", 1),
    ("aarch64.neon.sqdmulh", "sqdmulh", 0),
    ("aarch64.neon.sqrdmulh", "sqdmulh", 1),
    ("aarch64.neon.addp", "addp", 0),
    ("aarch64.neon.abs", "abs", 0),
    ("aarch64.neon.cls", "clz-lanes", 0),
    ("aarch64.neon.sqxtun", "xtn", 1),
    ("aarch64.neon.addhn", "addhn", 0),
    ("aarch64.neon.raddhn", "addhn", 1),
    ("aarch64.neon.subhn", "subhn", 0),
    ("aarch64.neon.rsubhn", "subhn", 1),
    ("aarch64.neon.fmax", "fmax-lanes", 0),
    ("aarch64.neon.fmin", "fmin-lanes", 0),
    ("aarch64.neon.fmaxnm", "fmaxnm-lanes", 0),
    ("aarch64.neon.fminnm", "fminnm-lanes", 0),
    ("aarch64.neon.fabd", "fabd", 1),
    ("aarch64.neon.faddp", "faddp", 1),
    ("arm.neon.vmulls", "mull", 0),
    ("arm.neon.vmullu", "mull", 1),
    ("arm.neon.vabds", "abd", 0),
    ("arm.neon.vabdu", "abd", 1),
    ("arm.neon.vpadd", "addp", 0),
];

/// The first source is `v1`, and the registers of a table follow it.
const RESULT: u8 = 0;
const SECOND_SOURCE: u8 = 8;

/// `name` is what follows `llvm.`.
pub fn encode(name: &str, signature: &Signature<'_>) -> Option<Encoded> {
    let types = &signature.arguments;
    if !types
        .iter()
        .chain([&signature.result])
        .all(|ty| ty.is_vector() && [64, 128].contains(&bits_in(ty)))
    {
        return None;
    }
    let short = name.strip_prefix("aarch64.neon.").unwrap_or_default();
    let (mut fields, mut registers) = (
        vec![
            ("Rd", RESULT.into()),
            ("Rn", 1),
            ("Rm", SECOND_SOURCE.into()),
        ],
        Vec::new(),
    );
    let entry = if short.starts_with("tbl") || short.starts_with("tbx") || name == "arm.neon.vtbl1"
    {
        // Arm's table has 8 bytes, and the zeros above them are what an index past it gives.
        let keeps = short.starts_with("tbx");
        let length = (types.len() - 1 - usize::from(keeps)) as u8;
        fields.extend([
            ("keeps", keeps.into()),
            ("len", u32::from(length) - 1),
            ("Q", (bits_in(signature.result) == 128).into()),
        ]);
        registers.extend(
            keeps
                .then_some(RESULT)
                .into_iter()
                .chain(1..=length)
                .chain([SECOND_SOURCE]),
        );
        "tbl"
    } else {
        let by_sign = BY_SIGN.split(' ').find_map(|entry| {
            let is_unsigned = ["s", "u"]
                .iter()
                .position(|sign| short.strip_suffix(entry) == Some(sign))?;
            Some((name, entry, is_unsigned as u32))
        });
        let (_, entry, is_unsigned) = by_sign.or(NAMED.into_iter().find(|it| it.0 == name))?;
        let first = *types.first()?;
        let narrow = if first.width() < signature.result.width() {
            first
        } else {
            signature.result
        };
        let is_float = first.format().is_some();
        if is_float != entry.starts_with('f') || is_float && narrow.width() < 32 {
            return None;
        }
        let size = narrow.width().ilog2().checked_sub(3)?;
        let is_scalar = narrow.lane_count() == 1;
        fields.extend([
            ("U", is_unsigned),
            ("size", size),
            ("sz", size & 1),
            ("scalar", is_scalar.into()),
            ("Q", (is_scalar || bits_in(narrow) == 128).into()),
        ]);
        registers.extend([1, SECOND_SOURCE].into_iter().take(types.len()));
        entry
    };
    let encoding = &Table::of(Processor::AArch64)
        .entries
        .iter()
        .find(|it| *it.name == *entry)?
        .encoding;
    let mut word = 0;
    for (name, low, width) in &encoding.fields {
        let value = fields
            .iter()
            .find(|(given, _)| *given == &**name)
            .map(|(_, value)| *value);
        // An entry that fixes a field otherwise is another instruction.
        let mask = ((1 << width) - 1) << low;
        if value
            .is_some_and(|value: u32| (value << low ^ encoding.bits) & encoding.mask & mask != 0)
        {
            return None;
        }
        word |= value.unwrap_or(0) << low;
    }
    Some(Encoded {
        processor: Processor::AArch64,
        bytes: (word | encoding.bits).to_le_bytes().into(),
        arguments: registers
            .into_iter()
            .map(|it| Some(Register::Vector(it)))
            .collect(),
        result: Output::Register(Register::Vector(RESULT)),
    })
}
