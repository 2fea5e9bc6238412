//! Finds the bits of a term that are the same under every assignment, like LLVM's `KnownBits`.

use crate::solver::terms::{Node, Operator, Term, Terms};

/// Nothing is known about a term that is wider than this, or has a wider operand.
const MAX_WIDTH: u32 = u128::BITS;

/// Masks of the bits that are known to be zero, and known to be one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KnownBits {
    zeros: u128,
    ones: u128,
}

/// A mask of the low `count` bits.
fn low_bits(count: u32) -> u128 {
    let unused = MAX_WIDTH - count.min(MAX_WIDTH);
    u128::MAX.checked_shr(unused).unwrap_or(0)
}

impl KnownBits {
    fn exactly(bits: u128, width: u32) -> KnownBits {
        KnownBits {
            zeros: !bits & low_bits(width),
            ones: bits,
        }
    }

    /// For a condition that may be known to be false, and is never known to be true.
    fn false_if(is_false: bool) -> KnownBits {
        KnownBits {
            zeros: is_false.into(),
            ones: 0,
        }
    }

    /// For an unsigned number that is at most `greatest`.
    fn at_most(greatest: u128) -> KnownBits {
        KnownBits {
            zeros: !low_bits(MAX_WIDTH - greatest.leading_zeros()),
            ones: 0,
        }
    }

    /// The value, if every bit is known.
    pub(super) fn value(self, width: u32) -> Option<u128> {
        (width <= MAX_WIDTH && self.zeros | self.ones == low_bits(width)).then_some(self.ones)
    }

    fn least(self) -> u128 {
        self.ones
    }

    fn greatest(self, width: u32) -> u128 {
        !self.zeros & low_bits(width)
    }

    fn inverted(self) -> KnownBits {
        KnownBits {
            zeros: self.ones,
            ones: self.zeros,
        }
    }

    /// Moves or masks the bits of both masks alike.
    fn map(self, change: impl Fn(u128) -> u128) -> KnownBits {
        KnownBits {
            zeros: change(self.zeros),
            ones: change(self.ones),
        }
    }

    /// Flipping the sign bit turns a signed comparison into an unsigned one.
    fn with_sign_flipped(self, width: u32) -> KnownBits {
        let known_sign = (self.zeros ^ self.ones) & 1 << (width - 1);
        self.map(|bits| bits ^ known_sign)
    }

    /// Copies what is known of the sign bit into all the bits above it.
    fn sign_extended(self, width: u32) -> KnownBits {
        let unused = MAX_WIDTH - width;
        self.map(|bits| ((bits << unused) as i128 >> unused) as u128)
    }

    fn less(self, rhs: KnownBits, width: u32) -> KnownBits {
        KnownBits {
            zeros: (self.least() >= rhs.greatest(width)).into(),
            ones: (self.greatest(width) < rhs.least()).into(),
        }
    }

    /// A bit of a sum is known if that bit of both operands is, and the carry into it is the same
    /// in the least and the greatest possible sum.
    fn sum(self, rhs: KnownBits, carry: u128) -> KnownBits {
        let least = self.ones.wrapping_add(rhs.ones).wrapping_add(carry);
        let greatest = (!self.zeros).wrapping_add(!rhs.zeros).wrapping_add(carry);
        let known = (self.zeros | self.ones) & (rhs.zeros | rhs.ones) & !(least ^ greatest);
        KnownBits {
            zeros: !least & known,
            ones: least & known,
        }
    }

    /// The greatest possible unsigned product, unless it might not fit in `width` bits.
    fn greatest_product(self, rhs: KnownBits, width: u32) -> Option<u128> {
        let product = self.greatest(width).checked_mul(rhs.greatest(width))?;
        (product <= low_bits(width)).then_some(product)
    }

    fn product(self, rhs: KnownBits, width: u32) -> KnownBits {
        let high_zeros = match self.greatest_product(rhs, width) {
            Some(greatest) => KnownBits::at_most(greatest).zeros,
            None => 0,
        };
        KnownBits {
            zeros: high_zeros | low_bits(self.zeros.trailing_ones() + rhs.zeros.trailing_ones()),
            ones: self.ones & rhs.ones & 1,
        }
    }

    /// Applies `Shl`, `LShr` or `AShr`.
    fn shifted(self, operator: Operator, amount: KnownBits, width: u32) -> KnownBits {
        use Operator::*;
        let least = amount.least().min(u128::from(width) - 1) as u32;
        let is_exact = amount.value(width).is_some_and(|bits| bits < width.into());
        match operator {
            Shl | LShr if amount.least() >= width.into() => KnownBits::exactly(0, width),
            Shl if is_exact => KnownBits {
                zeros: self.zeros << least | low_bits(least),
                ones: self.ones << least,
            },
            Shl => KnownBits {
                zeros: low_bits(self.zeros.trailing_ones() + least),
                ones: 0,
            },
            LShr if is_exact => KnownBits {
                zeros: !(self.greatest(width) >> least),
                ones: self.ones >> least,
            },
            LShr => KnownBits::at_most(self.greatest(width) >> least),
            _ if is_exact => {
                let extended = self.sign_extended(width);
                extended.map(|bits| (bits as i128 >> least) as u128)
            }
            _ => self.map(|bits| bits & 1 << (width - 1)),
        }
    }
}

impl Terms {
    /// Inclusive bounds on the unsigned value of a term. Returns `None` above 128 bits.
    pub fn bounds(&self, term: Term) -> Option<(u128, u128)> {
        let known = self.known_bits[term.index()];
        let width = self.width(term);
        (width <= MAX_WIDTH).then(|| (known.least(), known.greatest(width)))
    }

    pub(in crate::solver::terms) fn compute_known_bits(&self, node: &Node) -> KnownBits {
        use Operator::*;
        let width = node.width;
        let is_too_wide = |operand: &Term| self.width(*operand) > MAX_WIDTH;
        if width > MAX_WIDTH || node.operands.iter().any(is_too_wide) {
            return KnownBits::default();
        }
        if let Constant(index) = node.operator {
            let bits = u128::try_from(&self.constants[index as usize]).unwrap_or_default();
            return KnownBits::exactly(bits, width);
        }
        let (Some(first), Some(last)) = (node.operands.first(), node.operands.last()) else {
            return KnownBits::default();
        };
        let a = self.known_bits[first.index()];
        let b = self.known_bits[last.index()];
        let a_width = self.width(*first);
        // The arms may leave garbage above `width`, which is masked off at the end.
        let known = match node.operator {
            Not => a.inverted(),
            And => KnownBits {
                zeros: a.zeros | b.zeros,
                ones: a.ones & b.ones,
            },
            Or => KnownBits {
                zeros: a.zeros & b.zeros,
                ones: a.ones | b.ones,
            },
            Xor => KnownBits {
                zeros: a.zeros & b.zeros | a.ones & b.ones,
                ones: a.zeros & b.ones | a.ones & b.zeros,
            },
            Add => a.sum(b, 0),
            Sub => a.sum(b.inverted(), 1),
            Mul => a.product(b, a_width),
            UDiv if b.least() > 0 => KnownBits::at_most(a.greatest(width) / b.least()),
            URem if b.least() > 0 => {
                KnownBits::at_most(a.greatest(width).min(b.greatest(width) - 1))
            }
            URem => KnownBits::at_most(a.greatest(width)),
            Shl | LShr | AShr => a.shifted(node.operator, b, width),
            Concat => KnownBits {
                zeros: a.zeros << (width - a_width) | b.zeros,
                ones: a.ones << (width - a_width) | b.ones,
            },
            Extract(low) => a.map(|bits| bits >> low),
            ZeroExtend => KnownBits {
                zeros: a.zeros | !low_bits(a_width),
                ones: a.ones,
            },
            SignExtend => a.sign_extended(a_width),
            Equal => KnownBits::false_if((a.zeros & b.ones | a.ones & b.zeros) != 0),
            ULess => a.less(b, a_width),
            SLess => {
                let [a, b] = [a, b].map(|known| known.with_sign_flipped(a_width));
                a.less(b, a_width)
            }
            UMulOverflows => KnownBits::false_if(a.greatest_product(b, a_width).is_some()),
            SMulOverflows => {
                let fits = |greatest| greatest <= low_bits(a_width - 1);
                KnownBits::false_if(a.greatest_product(b, a_width).is_some_and(fits))
            }
            Ite => {
                let then = self.known_bits[node.operands[1].index()];
                KnownBits {
                    zeros: then.zeros & b.zeros,
                    ones: then.ones & b.ones,
                }
            }
            _ => KnownBits::default(),
        };
        known.map(|bits| bits & low_bits(width))
    }
}
