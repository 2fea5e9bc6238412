//! The bits of a term that are the same under every assignment.

use super::{Node, Operator, Term, Terms};

/// Nothing is known of a term wider than this.
const WIDEST: u32 = u128::BITS;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Known {
    pub zeros: u128,
    pub ones: u128,
}

fn low_bits(count: u32) -> u128 {
    u128::MAX
        .checked_shr(WIDEST - count.min(WIDEST))
        .unwrap_or(0)
}

impl Known {
    fn exactly(bits: u128, width: u32) -> Known {
        Known {
            zeros: !bits & low_bits(width),
            ones: bits,
        }
    }

    fn truth(holds: bool, fails: bool) -> Known {
        Known {
            zeros: fails.into(),
            ones: holds.into(),
        }
    }

    fn at_most(greatest: u128) -> Known {
        Known {
            zeros: !low_bits(WIDEST - greatest.leading_zeros()),
            ones: 0,
        }
    }

    pub fn value(self, width: u32) -> Option<u128> {
        (width <= WIDEST && self.zeros | self.ones == low_bits(width)).then_some(self.ones)
    }

    fn greatest(self, width: u32) -> u128 {
        !self.zeros & low_bits(width)
    }

    fn inverted(self) -> Known {
        Known {
            zeros: self.ones,
            ones: self.zeros,
        }
    }

    fn map(self, change: impl Fn(u128) -> u128) -> Known {
        Known {
            zeros: change(self.zeros),
            ones: change(self.ones),
        }
    }

    /// Turns signed order into unsigned order.
    fn with_sign_flipped(self, width: u32) -> Known {
        let swapped = (self.zeros ^ self.ones) & 1 << (width - 1);
        self.map(|bits| bits ^ swapped)
    }

    /// A bit of a sum is known where both operands' are, and the least and the greatest sum carry alike into it.
    fn sum(self, other: Known, carry: u128) -> Known {
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & !(least ^ greatest);
        Known {
            zeros: !least & known,
            ones: least & known,
        }
    }
}

impl Terms {
    /// The least and the greatest that a term can be as an unsigned number, if it is narrow enough to tell.
    pub fn bounds(&self, term: Term) -> Option<(u128, u128)> {
        let (known, width) = (self.known[term.index()], self.width(term));
        (width <= WIDEST).then(|| (known.ones, known.greatest(width)))
    }

    pub(super) fn known_bits(&self, node: &Node) -> Known {
        use Operator::*;
        let width = node.width;
        if width > WIDEST
            || node
                .operands
                .iter()
                .any(|operand| self.width(*operand) > WIDEST)
        {
            return Known::default();
        }
        let (Some(first), Some(last)) = (node.operands.first(), node.operands.last()) else {
            let Constant(at) = node.operator else {
                return Known::default();
            };
            return Known::exactly(
                (&self.constants[at as usize])
                    .try_into()
                    .unwrap_or_default(),
                width,
            );
        };
        let (a, b, inner) = (
            self.known[first.index()],
            self.known[last.index()],
            self.width(*first),
        );
        let less = |a: Known, b: Known| {
            Known::truth(a.greatest(inner) < b.ones, a.ones >= b.greatest(inner))
        };
        let sign_spread =
            |bits: u128| ((bits << (WIDEST - inner)) as i128 >> (WIDEST - inner)) as u128;
        let least_shift = b.ones.min(u128::from(width) - 1) as u32;
        let exact_shift = b.value(width).is_some_and(|amount| amount < width.into());
        let product = || {
            a.greatest(inner)
                .checked_mul(b.greatest(inner))
                .filter(|most| *most <= low_bits(inner))
        };
        let known = match node.operator {
            Not => a.inverted(),
            And => Known {
                zeros: a.zeros | b.zeros,
                ones: a.ones & b.ones,
            },
            Or => Known {
                zeros: a.zeros & b.zeros,
                ones: a.ones | b.ones,
            },
            Xor => Known {
                zeros: a.zeros & b.zeros | a.ones & b.ones,
                ones: a.zeros & b.ones | a.ones & b.zeros,
            },
            Add => a.sum(b, 0),
            Sub => a.sum(b.inverted(), 1),
            Mul => {
                let high = product().map_or(0, |most| Known::at_most(most).zeros);
                Known {
                    zeros: high | low_bits(a.zeros.trailing_ones() + b.zeros.trailing_ones()),
                    ones: a.ones & b.ones & 1,
                }
            }
            UDiv if b.ones > 0 => Known::at_most(a.greatest(width) / b.ones),
            URem if b.ones > 0 => Known::at_most(a.greatest(width).min(b.greatest(width) - 1)),
            URem => Known::at_most(a.greatest(width)),
            Shl | LShr if b.ones >= width.into() => Known::exactly(0, width),
            Shl if exact_shift => Known {
                zeros: a.zeros << least_shift | low_bits(least_shift),
                ones: a.ones << least_shift,
            },
            Shl => Known {
                zeros: low_bits(a.zeros.trailing_ones() + least_shift),
                ones: 0,
            },
            LShr if exact_shift => Known {
                zeros: !(a.greatest(width) >> least_shift),
                ones: a.ones >> least_shift,
            },
            LShr => Known::at_most(a.greatest(width) >> least_shift),
            AShr if exact_shift => a.map(|bits| (sign_spread(bits) as i128 >> least_shift) as u128),
            AShr => a.map(|bits| bits & 1 << (width - 1)),
            Concat => Known {
                zeros: a.zeros << (width - inner) | b.zeros,
                ones: a.ones << (width - inner) | b.ones,
            },
            Extract(low) => a.map(|bits| bits >> low),
            ZeroExtend => Known {
                zeros: a.zeros | !low_bits(inner),
                ones: a.ones,
            },
            SignExtend => a.map(sign_spread),
            Equal => Known::truth(false, a.zeros & b.ones | a.ones & b.zeros != 0),
            ULess => less(a, b),
            SLess => less(a.with_sign_flipped(inner), b.with_sign_flipped(inner)),
            UMulOverflows => Known::truth(false, product().is_some()),
            SMulOverflows => Known::truth(
                false,
                product().is_some_and(|most| most <= low_bits(inner - 1)),
            ),
            Ite => {
                let then = self.known[node.operands[1].index()];
                Known {
                    zeros: then.zeros & b.zeros,
                    ones: then.ones & b.ones,
                }
            }
            _ => Known::default(),
        };
        known.map(|bits| bits & low_bits(width))
    }
}
