//! The choices that a run may make, and how many of them are tried.

use super::sets::Set;
use dashu_int::UBig;
use smallvec::smallvec;
use std::sync::{Arc, OnceLock};

/// How far to go on one input. Where a limit is hit, the result says that it is partial.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// Undef and `freeze` take every value up to this width, and a few past it.
    pub width: u32,
    /// The most combinations of operands for one instruction: by column, and one by one.
    pub combinations: usize,
    pub tuples: usize,
    /// The most runs, one for each sequence of fixed choices.
    pub runs: usize,
    /// The most instructions in a run, beyond one pass through the function.
    pub instructions: usize,
}

impl Effort {
    pub const QUICK: Effort = Effort {
        width: 2,
        combinations: 64,
        tuples: 64,
        runs: 16,
        instructions: 2000,
    };
    pub const REPLAY: Effort = Effort {
        width: 8,
        combinations: 1 << 16,
        tuples: 1 << 11,
        runs: 1 << 10,
        instructions: 1 << 20,
    };
    /// Leaves room for the combinations of hinted values.
    pub const HINTED: Effort = Effort {
        width: 1,
        combinations: 1 << 18,
        tuples: 1 << 18,
        runs: 1 << 12,
        instructions: 1 << 20,
    };
    pub const THOROUGH: Effort = Effort {
        width: WIDEST_ENUMERATED,
        combinations: 1 << 32,
        tuples: 1 << 20,
        runs: 1 << 17,
        instructions: 1 << 20,
    };
}

const WIDEST_ENUMERATED: u32 = 16;

/// The values to try for undef or for `freeze` of poison, given those hinted, and whether they are all that there are.
pub fn arbitrary(width: u32, effort: Effort, mut values: Vec<UBig>) -> (Set, bool) {
    static EVERY: [OnceLock<Arc<[u64]>>; WIDEST_ENUMERATED as usize + 1] =
        [const { OnceLock::new() }; _];
    if width <= effort.width {
        return (
            Set::Words(
                EVERY[width as usize]
                    .get_or_init(|| (0..1 << width).collect())
                    .clone(),
            ),
            true,
        );
    }
    if values.is_empty() {
        values.extend([
            UBig::ZERO,
            UBig::ONE,
            (UBig::ONE << width as usize) - UBig::ONE,
            UBig::ONE << (width as usize - 1),
        ]);
    }
    (
        Set::of(
            values
                .into_iter()
                .map(|bits| smallvec![Some(bits)])
                .collect(),
        ),
        false,
    )
}

/// Answers each fixed choice of a run, and walks depth first through all sequences of answers.
#[derive(Clone, Debug, Default)]
pub struct Oracle {
    /// The answer given to each choice, and how many there were to give.
    answers: Vec<(usize, usize)>,
    asked: usize,
}

impl Oracle {
    pub fn choose(&mut self, options: usize) -> usize {
        if options == 1 {
            return 0;
        }
        if self.asked == self.answers.len() {
            self.answers.push((0, options));
        }
        self.asked += 1;
        self.answers[self.asked - 1].0
    }

    /// How many choices the run has made.
    pub fn asked(&self) -> usize {
        self.asked
    }

    /// An oracle that gives the last run's answers again.
    pub fn again(&self) -> Oracle {
        Oracle {
            answers: self.answers.clone(),
            asked: 0,
        }
    }

    /// How many sequences of answers there are, if all runs ask what the last did.
    pub fn sequences(&self) -> usize {
        self.answers
            .iter()
            .fold(1, |product, (_, options)| product.saturating_mul(*options))
    }

    /// Moves to the next sequence, if there is one.
    pub fn advance(&mut self) -> bool {
        self.asked = 0;
        while let Some((answer, options)) = self.answers.pop() {
            if answer + 1 < options {
                self.answers.push((answer + 1, options));
                return true;
            }
        }
        false
    }
}
