//! SMT-LIB integer expressions that carry their bounds, by interval arithmetic.

use dashu_int::{IBig, ops::Abs};

/// An integer expression, with inclusive bounds on its value.
#[derive(Clone)]
pub struct Number {
    pub text: String,
    pub least: IBig,
    pub greatest: IBig,
}

/// The integers that the bit-vectors of one width denote, read as signed or as unsigned.
#[derive(Clone, Copy)]
pub struct Range {
    pub width: u32,
    pub signed: bool,
}

pub fn power(exponent: u32) -> IBig {
    IBig::ONE << exponent as usize
}

pub fn literal(value: &IBig) -> String {
    if *value < IBig::ZERO {
        format!("(- {})", -value)
    } else {
        value.to_string()
    }
}

impl Range {
    pub fn least(self) -> IBig {
        if self.signed {
            -power(self.width - 1)
        } else {
            IBig::ZERO
        }
    }

    pub fn greatest(self) -> IBig {
        self.least() + power(self.width) - 1
    }

    /// The condition that `number` lies in this range.
    pub fn contains(self, number: &Number) -> String {
        let least = literal(&self.least());
        let greatest = literal(&self.greatest());
        format!("(<= {least} {} {greatest})", number.text)
    }

    /// Whether the bounds of `number` show that it lies in this range.
    pub fn surely_contains(self, number: &Number) -> bool {
        self.least() <= number.least && number.greatest <= self.greatest()
    }
}

impl Number {
    pub fn constant(value: impl Into<IBig>) -> Number {
        let value = value.into();
        Number {
            text: literal(&value),
            least: value.clone(),
            greatest: value,
        }
    }

    pub fn is_constant(&self) -> bool {
        self.least == self.greatest
    }

    /// The same expression, with bounds that the caller knows to hold.
    pub fn bounded(self, least: IBig, greatest: IBig) -> Number {
        Number {
            text: self.text,
            least,
            greatest,
        }
    }

    /// The condition that this number is negative.
    pub fn is_negative(&self) -> String {
        format!("(< {} 0)", self.text)
    }

    pub fn plus(&self, rhs: &Number) -> Number {
        Number {
            text: format!("(+ {} {})", self.text, rhs.text),
            least: &self.least + &rhs.least,
            greatest: &self.greatest + &rhs.greatest,
        }
    }

    pub fn minus(&self, rhs: &Number) -> Number {
        Number {
            text: format!("(- {} {})", self.text, rhs.text),
            least: &self.least - &rhs.greatest,
            greatest: &self.greatest - &rhs.least,
        }
    }

    pub fn times(&self, rhs: &Number) -> Number {
        let mut corners = [
            &self.least * &rhs.least,
            &self.least * &rhs.greatest,
            &self.greatest * &rhs.least,
            &self.greatest * &rhs.greatest,
        ];
        corners.sort();
        let [least, _, _, greatest] = corners;
        Number {
            text: format!("(* {} {})", self.text, rhs.text),
            least,
            greatest,
        }
    }

    pub fn ite(condition: &str, then: &Number, otherwise: &Number) -> Number {
        Number {
            text: format!("(ite {condition} {} {})", then.text, otherwise.text),
            least: (&then.least).min(&otherwise.least).clone(),
            greatest: (&then.greatest).max(&otherwise.greatest).clone(),
        }
    }

    pub fn negated_if(&self, condition: &str) -> Number {
        Number::ite(condition, &Number::constant(0).minus(self), self)
    }

    pub fn magnitude(&self) -> Number {
        let greatest = (&self.least).abs().max((&self.greatest).abs());
        if self.least >= IBig::ZERO {
            self.clone()
        } else if self.is_constant() {
            Number::constant(greatest)
        } else {
            let magnitude = self.negated_if(&self.is_negative());
            magnitude.bounded(IBig::ZERO, greatest)
        }
    }
}
