//! What a fuzzing run covered, and whether that is enough for the absence of conflicts to mean
//! something.

use super::Tried;
use crate::proof::verdict::Verdict;
use serde::Serialize;
use std::fmt;

#[derive(Default, Serialize)]
pub struct Totals {
    pub pairs: u64,
    /// Pairs that `smt` and `model` each decided.
    pub decided_twice: u64,
    /// Pairs that the model ran to their end. Only a run of `programs` counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_to_end: Option<u64>,
    /// Functions that were lifted. Only a run of `back_ends` counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifted: Option<u64>,
    pub compiled: u64,
    pub refuted: u64,
    /// Proved pairs whose functions are not identical.
    pub proved: u64,
    pub conflicts: u64,
    pub lost: u64,
    /// Whether the run counts: at least 90% of its pairs were decided twice, 20% refuted and 20%
    /// proved. `run_to_end`, if it is counted, takes the place of the first.
    pub counts: bool,
}

impl Totals {
    pub fn add(&mut self, tried: &Tried) {
        self.pairs += 1;
        self.decided_twice += u64::from(tried.decided_twice);
        if let Some(count) = &mut self.run_to_end {
            *count += u64::from(tried.run_to_end);
        }
        self.compiled += u64::from(tried.compiled);
        if let Some(count) = &mut self.lifted {
            *count += u64::from(tried.verdict.is_some_and(|it| it != Verdict::Unsupported));
        }
        match tried.verdict {
            Some(Verdict::Refuted) => self.refuted += 1,
            Some(Verdict::Proved) => self.proved += u64::from(!tried.identical),
            Some(Verdict::Conflict) => self.conflicts += 1,
            Some(_) => {}
            None => self.lost += 1,
        }
        self.counts = 10 * self.run_to_end.unwrap_or(self.decided_twice) >= 9 * self.pairs
            && 5 * self.refuted.min(self.proved) >= self.pairs;
        if self.lifted.is_some() {
            self.counts = 2 * self.proved.min(self.compiled) >= self.pairs;
        }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{} pairs, {} conflicts, {} lost",
            self.pairs, self.conflicts, self.lost
        )?;
        let (first, last) = match self.run_to_end {
            Some(count) => (
                (count, "run to the end by the model (90% needed)"),
                (self.decided_twice, "decided by both smt and model"),
            ),
            None => (
                (
                    self.decided_twice,
                    "decided by both smt and model (90% needed)",
                ),
                (self.compiled, "run by clang"),
            ),
        };
        let shares = match self.lifted {
            Some(lifted) => [
                (lifted, "lifted"),
                (self.refuted, "refuted"),
                (self.proved, "proved (50% needed)"),
                (self.compiled, "run as real bytes (50% needed)"),
            ],
            None => [
                first,
                (self.refuted, "refuted (20% needed)"),
                (self.proved, "proved and not identical (20% needed)"),
                last,
            ],
        };
        for (count, what) in shares {
            writeln!(
                out,
                "  {:5.1}% {what}",
                100.0 * count as f64 / self.pairs.max(1) as f64
            )?;
        }
        if self.counts {
            writeln!(out, "this run counts")
        } else {
            writeln!(out, "this run does not count: a share is too low")
        }
    }
}
