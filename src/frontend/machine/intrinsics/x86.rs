//! The intrinsics of SSE to AVX2 and of BMI, as instructions in their VEX form with registers for
//! operands.

use super::{Encoded, Output, Signature, bits_in};
use crate::ir::machine::{Processor, Register};
use iced_x86::{Decoder, Instruction, OpKind};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// The intrinsics, without their extension and a width such as `.256`, that are not named as their
/// instruction.
const RENAMED: &str = "pmadd.wd=pmaddwd pmadd.ub.sw=pmaddubsw pmul.hr.sw=pmulhrsw pmulh.w=pmulhw \
    pmulhu.w=pmulhuw \
    pslli.w=psllw pslli.d=pslld pslli.q=psllq psrli.w=psrlw psrli.d=psrld psrli.q=psrlq psrai.w=psraw psrai.d=psrad \
    vpermilvar.ps=permilps vpermilvar.pd=permilpd movmsk.ps=movmskps movmsk.pd=movmskpd \
    cvttss2si64=cvttss2si cvttsd2si64=cvttsd2si cvtss2si64=cvtss2si cvtsd2si64=cvtsd2si";

// The flags, as `instructions/common.lisp` numbers them.
const CARRY: u8 = 0;
const ZERO: u8 = 1;
const PARITY: u8 = 4;

/// The bytes of an instruction, and what they decode to.
type Form = (Vec<u8>, Instruction);
/// Flags, each with the value that it must have.
type Condition = &'static [(u8, bool)];

/// Each instruction of three or four bytes of VEX prefix and opcode whose operands are distinct
/// registers, by its mnemonic. The last byte is an immediate, if it takes one.
static FORMS: LazyLock<FxHashMap<String, Vec<Form>>> = LazyLock::new(|| {
    let mut forms = FxHashMap::<_, Vec<_>>::default();
    for map in 1..=3 {
        // The bits are W, L and the implied prefix. The operands are the registers 1, 0, 2 and 3.
        for bits in 0..16u8 {
            for opcode in 0..=u8::MAX {
                let bytes = vec![
                    0xC4,
                    0xE0 | map,
                    bits >> 3 << 7 | 0x78 | bits & 7,
                    opcode,
                    0b11_001_010,
                    0x30,
                ];
                let decoded = Decoder::new(64, &bytes, 0).decode();
                if !decoded.is_invalid() {
                    let mnemonic = format!("{:?}", decoded.mnemonic()).to_lowercase();
                    forms.entry(mnemonic).or_default().push((bytes, decoded));
                }
            }
        }
    }
    forms
});

/// The instruction and the test of the flags, for an intrinsic that gives the outcome of a
/// comparison.
fn comparison(name: &str) -> Option<(String, Output)> {
    let tests: [(&str, Condition, bool); 9] = [
        ("neq", &[(ZERO, true), (PARITY, false)], true),
        ("eq", &[(ZERO, true), (PARITY, false)], false),
        ("lt", &[(CARRY, true), (PARITY, false)], false),
        ("gt", &[(CARRY, false), (ZERO, false)], false),
        ("ge", &[(CARRY, false)], false),
        // The operands are swapped.
        ("le", &[(CARRY, false)], false),
        ("nzc", &[(CARRY, false), (ZERO, false)], false),
        ("z", &[(ZERO, true)], false),
        ("c", &[(CARRY, true)], false),
    ];
    let (head, format) = name.split_once('.').unwrap_or((name, ""));
    tests.into_iter().find_map(|(ending, wanted, is_negated)| {
        let stem = head
            .strip_suffix(ending)
            .filter(|it| ["comi", "ucomi", "ptest", "vtest"].contains(it))?;
        Some((
            format!("{stem}{format}"),
            Output::Flags { wanted, is_negated },
        ))
    })
}

/// `name` is what follows `llvm.x86.`.
pub fn encode(name: &str, signature: &Signature<'_>) -> Option<Encoded> {
    let (extension, name) = name.split_once('.')?;
    if ![
        "sse", "sse2", "sse3", "ssse3", "sse41", "avx", "avx2", "bmi",
    ]
    .contains(&extension)
    {
        return None;
    }
    // SSSE3 also has forms on the registers of MMX.
    if signature
        .arguments
        .iter()
        .any(|ty| ty.is_vector() && bits_in(ty) < 128)
    {
        return None;
    }
    let name = [".128", ".256", ".32", ".64"]
        .iter()
        .fold(name, |name, width| name.trim_end_matches(width));
    let renamed = RENAMED
        .split_ascii_whitespace()
        .find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
    let (mnemonic, flags) = match comparison(name) {
        Some((mnemonic, flags)) => (mnemonic, Some(flags)),
        None => (renamed.unwrap_or(name).replace('.', ""), None),
    };
    let has_immediate = ["cmp", "round", "insertps"]
        .iter()
        .any(|it| mnemonic.starts_with(it));
    let types = &signature.arguments[..signature
        .arguments
        .len()
        .checked_sub(has_immediate.into())?];
    let is_wide = types
        .iter()
        .chain([&signature.result])
        .any(|ty| bits_in(ty) == 256);
    let result_count = usize::from(flags.is_none());
    let fits = |(_, form): &&Form| {
        let registers = registers_of(form);
        let general = registers.iter().find(|it| it.is_gpr());
        registers.len() == types.len() + result_count
            && registers.iter().any(|it| it.is_ymm()) == is_wide
            && general.is_none_or(|it| it.size() as u32 * 8 == bits_in(signature.result))
            && (registers.len() < form.op_count() as usize) == has_immediate
    };
    let (bytes, form) = FORMS
        .get(&format!("v{mnemonic}"))
        .or(FORMS.get(&mnemonic))?
        .iter()
        .find(fits)?;
    let mut bytes = bytes[..form.len()].to_vec();
    if has_immediate {
        *bytes.last_mut()? = (*signature.literals.last()?)? as u8;
    }
    let number = |it: iced_x86::Register| it.full_register().number() as u8;
    let register = |it: iced_x86::Register| {
        if it.is_gpr() {
            Register::General(number(it))
        } else {
            Register::Vector(number(it))
        }
    };
    let registers = Vec::from_iter(registers_of(form).into_iter().map(register));
    let mut arguments = Vec::from_iter(registers[result_count..].iter().copied().map(Some));
    // The intrinsics of `vpermd` and `vpermps` take the table first.
    if ["permd", "permps"].contains(&name) || name.contains("comile.") {
        arguments.swap(0, 1);
    }
    arguments.resize(signature.arguments.len(), None);
    Some(Encoded {
        processor: Processor::X86_64,
        bytes,
        arguments,
        result: flags.unwrap_or(Output::Register(registers[0])),
    })
}

fn registers_of(form: &Instruction) -> Vec<iced_x86::Register> {
    (0..form.op_count())
        .filter(|at| form.op_kind(*at) == OpKind::Register)
        .map(|at| form.op_register(at))
        .collect()
}
