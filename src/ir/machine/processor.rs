//! The two processors, their registers, and which of those a callee must preserve.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    X86_64,
    AArch64,
}

/// A register, by its number in an instruction's encoding. The stack pointer is a general one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Register {
    General(u8),
    Vector(u8),
}

impl Processor {
    /// AArch64's `x30`.
    pub const LINK_REGISTER: Register = Register::General(30);

    /// `None` for any platform but Linux's and the BSDs' 64-bit ELF.
    pub fn of_triple(triple: &str) -> Option<Processor> {
        let foreign = [
            "apple", "darwin", "windows", "mingw", "cygwin", "uefi", "x32", "ilp32",
        ];
        match triple.split('-').next()? {
            _ if foreign.iter().any(|word| triple.contains(word)) => None,
            "x86_64" | "amd64" => Some(Processor::X86_64),
            "aarch64" | "arm64" => Some(Processor::AArch64),
            _ => None,
        }
    }

    /// Its name in a triple.
    pub fn architecture(self) -> &'static str {
        match self {
            Processor::X86_64 => "x86_64",
            Processor::AArch64 => "aarch64",
        }
    }

    pub fn triple(self) -> String {
        format!("{}-unknown-linux-gnu", self.architecture())
    }

    pub fn stack_pointer(self) -> Register {
        match self {
            Processor::X86_64 => Register::General(4),
            Processor::AArch64 => Register::General(31),
        }
    }

    /// Each register, with its width in bits.
    pub fn registers(self) -> impl Iterator<Item = (Register, u32)> {
        let (count, vector_bits) = match self {
            Processor::X86_64 => (16, 256),
            Processor::AArch64 => (32, 128),
        };
        let general = (0..count).map(|number| (Register::General(number), 64));
        general.chain((0..count).map(move |number| (Register::Vector(number), vector_bits)))
    }

    /// Whether a callee must preserve the low 64 bits of a register.
    pub fn is_callee_saved(self, register: Register) -> bool {
        match self {
            Processor::X86_64 => matches!(register, Register::General(3 | 5 | 12..=15)),
            Processor::AArch64 => {
                matches!(
                    register,
                    Register::General(19..=29) | Register::Vector(8..=15)
                )
            }
        }
    }

    /// The bytes of return address that a call pushes.
    pub fn pushed_by_call(self) -> i64 {
        match self {
            Processor::X86_64 => 8,
            Processor::AArch64 => 0,
        }
    }

    /// The bytes below the stack pointer that no signal handler overwrites.
    pub fn red_zone(self) -> i64 {
        match self {
            Processor::X86_64 => 128,
            Processor::AArch64 => 0,
        }
    }

    /// The name of the low `width` bits of a register.
    pub fn register_name(self, register: Register, width: u32) -> String {
        const STEMS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
        match (self, register) {
            (Processor::X86_64, Register::General(number @ ..8)) => {
                let stem = STEMS[usize::from(number)];
                match width {
                    ..=8 => format!("{}l", stem.trim_end_matches('x')),
                    9..=16 => stem.into(),
                    17..=32 => format!("e{stem}"),
                    _ => format!("r{stem}"),
                }
            }
            (Processor::X86_64, Register::General(number)) => match width {
                ..=8 => format!("r{number}b"),
                9..=16 => format!("r{number}w"),
                17..=32 => format!("r{number}d"),
                _ => format!("r{number}"),
            },
            (Processor::X86_64, Register::Vector(number)) => format!("xmm{number}"),
            (Processor::AArch64, Register::General(31)) => "sp".into(),
            (Processor::AArch64, Register::General(number)) if width <= 32 => format!("w{number}"),
            (Processor::AArch64, Register::General(number)) => format!("x{number}"),
            (Processor::AArch64, Register::Vector(number)) => format!("v{number}"),
        }
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Processor::X86_64 => "x86-64",
            Processor::AArch64 => "AArch64",
        })
    }
}
