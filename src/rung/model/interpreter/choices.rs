//! Nondeterministic choices, and the limits on how many of them are tried.

use crate::rung::model::value::{Set, Value};
use dashu_int::UBig;
use smallvec::smallvec;
use std::sync::{Arc, OnceLock};

/// Limits on the work for one input. A result that hits a limit is marked as incomplete.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// `undef` and `freeze` take every value up to this width, and only a few values above it.
    pub width: u32,
    /// The most combinations of operands for one instruction on the column-wise fast path.
    pub combinations: usize,
    /// The most combinations of operands for one instruction that are tried one by one.
    pub tuples: usize,
    /// The most runs. Each sequence of fixed choices takes one.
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
    /// Tries the solver's hints in place of every value, with room for all their combinations.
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

/// The values to try for `undef`, or for `freeze` of poison: all of them if the type is narrow,
/// otherwise the `hinted` ones, otherwise four boundary values.
pub fn arbitrary(width: u32, effort: Effort, hinted: Vec<UBig>) -> Value {
    static EVERY: [OnceLock<Arc<[u64]>>; WIDEST_ENUMERATED as usize + 1] =
        [const { OnceLock::new() }; _];
    if width <= effort.width {
        let every = EVERY[width as usize].get_or_init(|| (0..1 << width).collect());
        return Value::complete(Set::Words(every.clone()));
    }
    let mut values = hinted;
    if values.is_empty() {
        values.extend([
            UBig::ZERO,
            UBig::ONE,
            (UBig::ONE << width as usize) - UBig::ONE,
            UBig::ONE << (width as usize - 1),
        ]);
    }
    Value {
        set: Set::of(
            values
                .into_iter()
                .map(|bits| smallvec![Some(bits)])
                .collect(),
        ),
        is_complete: false,
    }
}

/// Answers each fixed choice of a run. Over successive runs it goes depth first through every
/// sequence of answers.
#[derive(Clone, Debug, Default)]
pub struct Oracle {
    choices: Vec<Choice>,
    asked: usize,
}

#[derive(Clone, Copy, Debug)]
struct Choice {
    answer: usize,
    options: usize,
}

impl Oracle {
    /// A number below `options`.
    pub fn choose(&mut self, options: usize) -> usize {
        if options == 1 {
            return 0;
        }
        if self.asked == self.choices.len() {
            self.choices.push(Choice { answer: 0, options });
        }
        self.asked += 1;
        self.choices[self.asked - 1].answer
    }

    /// How many choices the run has made so far.
    pub fn asked(&self) -> usize {
        self.asked
    }

    /// An oracle that repeats the answers of the last run.
    pub fn rewound(&self) -> Oracle {
        Oracle {
            choices: self.choices.clone(),
            asked: 0,
        }
    }

    /// How many sequences of answers there are, if every run asks what the last one did.
    pub fn sequences(&self) -> usize {
        self.choices
            .iter()
            .fold(1, |product, choice| product.saturating_mul(choice.options))
    }

    /// Moves to the next sequence of answers. Returns false if there is none.
    pub fn advance(&mut self) -> bool {
        self.asked = 0;
        while let Some(Choice { answer, options }) = self.choices.pop() {
            if answer + 1 < options {
                self.choices.push(Choice {
                    answer: answer + 1,
                    options,
                });
                return true;
            }
        }
        false
    }
}
