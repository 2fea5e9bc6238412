//! The floating-point formats and denormal modes. A float is represented by its bits.

/// `half`, `bfloat`, `float`, `double`, `fp128` or `x86_fp80`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Format {
    Half,
    BFloat,
    Single,
    Double,
    Quad,
    /// Unlike the others, it stores the integer bit of its significand. An encoding in which that
    /// bit contradicts the exponent reads as it does on the x87: a pseudo-denormal as a number, and
    /// any other as a NaN.
    X87,
}

/// How an operation rounds. Only a constrained intrinsic can be other than the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    #[default]
    NearestEven,
    NearestAway,
    Up,
    Down,
    TowardZero,
}

/// How a subnormal is treated: one half of the value of `"denormal-fp-math"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Flushing {
    #[default]
    Ieee,
    PreserveSign,
    PositiveZero,
    /// Any of the three modes above, as the caller has set it at run time.
    Dynamic,
}

/// The value of `"denormal-fp-math"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Denormals {
    pub output: Flushing,
    pub input: Flushing,
}

impl Format {
    pub const ALL: [Format; 6] = [
        Format::Half,
        Format::BFloat,
        Format::Single,
        Format::Double,
        Format::Quad,
        Format::X87,
    ];

    pub fn width(self) -> u32 {
        [16, 16, 32, 64, 128, 80][self as usize]
    }

    /// The number of bits in the significand, including the implicit one.
    pub fn precision(self) -> u32 {
        [11, 8, 24, 53, 113, 64][self as usize]
    }

    /// The mask of the sign bit.
    pub fn sign(self) -> u128 {
        1 << (self.width() - 1)
    }

    /// The mask of the bit above the fraction. The quiet bit of a NaN is half of it.
    pub fn unit(self) -> u128 {
        1 << (self.precision() - 1)
    }

    /// The bits of positive infinity.
    pub fn infinity(self) -> u128 {
        self.sign() - self.unit()
    }

    /// The bits of 1.0.
    pub fn one(self) -> u128 {
        self.sign() / 2 - self.unit()
    }

    pub fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double", "fp128", "x86_fp80"][self as usize]
    }

    /// The suffix in the name of an intrinsic, as in `llvm.fabs.f32`.
    pub fn suffix(self) -> &'static str {
        ["f16", "bf16", "f32", "f64", "f128", "f80"][self as usize]
    }
}

impl Flushing {
    pub const ALL: [Flushing; 4] = [
        Flushing::Ieee,
        Flushing::PreserveSign,
        Flushing::PositiveZero,
        Flushing::Dynamic,
    ];

    pub fn name(self) -> &'static str {
        ["ieee", "preserve-sign", "positive-zero", "dynamic"][self as usize]
    }
}

impl Denormals {
    /// Reads `output,input`, or one mode that stands for both.
    pub fn parse(text: &str) -> Option<Denormals> {
        let named = |name: &str| Flushing::ALL.into_iter().find(|mode| mode.name() == name);
        let (output, input) = text.split_once(',').unwrap_or((text, text));
        Some(Denormals {
            output: named(output)?,
            input: named(input)?,
        })
    }
}
