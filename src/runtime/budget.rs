//! How much work may still be done: by the clock, or by a count of steps that repeats exactly.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A step is about a microsecond of work, so one number can mean either.
pub const MILLISECOND: u64 = 1000;

/// The least time that an external program gets when the budget is a count of steps.
const LEAST_EXTERNAL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exhausted;

/// A fraction of what is left of a budget, with an optional cap in steps.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    numerator: u64,
    denominator: u64,
    cap: u64,
}

impl Share {
    pub const ALL: Share = Share::new(1, 1);

    pub const fn new(numerator: u64, denominator: u64) -> Share {
        Share {
            numerator,
            denominator,
            cap: u64::MAX,
        }
    }

    pub const fn at_most(self, cap: u64) -> Share {
        Share { cap, ..self }
    }

    /// In steps.
    pub fn of(self, budget: &Budget) -> u64 {
        self.of_amount(budget.left())
    }

    /// It divides first, so that an unlimited budget does not overflow.
    pub fn of_amount(self, amount: u64) -> u64 {
        (amount / self.denominator * self.numerator).min(self.cap)
    }
}

/// A deadline, a count of steps, or both. Clones and slices draw on the same time and count.
#[derive(Clone, Debug)]
pub struct Budget {
    deadline: Option<Instant>,
    counter: Option<Counter>,
}

#[derive(Clone, Debug)]
struct Counter {
    spent: Arc<AtomicU64>,
    /// The value of `spent` at which this budget is exhausted.
    end: u64,
}

impl Budget {
    pub fn of_time(time: Duration) -> Budget {
        Budget {
            deadline: Instant::now().checked_add(time),
            counter: None,
        }
    }

    pub fn of_steps(steps: u64) -> Budget {
        Budget {
            deadline: None,
            counter: Some(Counter {
                spent: Arc::default(),
                end: steps,
            }),
        }
    }

    /// Whether steps are counted. Work must then depend neither on the clock nor on a race between
    /// threads.
    pub fn is_counted(&self) -> bool {
        self.counter.is_some()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline
            .map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// How long to wait for an external program. Its work cannot be counted, so a budget without a
    /// deadline allows it ten seconds, plus ten microseconds for each step that is left.
    pub fn external_timeout(&self) -> Duration {
        self.time_left().unwrap_or_else(|| {
            LEAST_EXTERNAL_TIMEOUT
                .saturating_add(Duration::from_micros(self.left().saturating_mul(10)))
        })
    }

    pub fn steps_left(&self) -> Option<u64> {
        self.counter
            .as_ref()
            .map(|counter| counter.end.saturating_sub(counter.spent.load(Relaxed)))
    }

    /// The steps that are left, where a microsecond before the deadline counts as one step.
    pub fn left(&self) -> u64 {
        let by_clock = self
            .time_left()
            .map(|time| u64::try_from(time.as_micros()).unwrap_or(u64::MAX));
        by_clock
            .into_iter()
            .chain(self.steps_left())
            .min()
            .unwrap_or(u64::MAX)
    }

    pub fn spend(&self, steps: u64) -> Result<(), Exhausted> {
        if let Some(counter) = &self.counter {
            counter.spent.fetch_add(steps, Relaxed);
        }
        if self.left() == 0 {
            Err(Exhausted)
        } else {
            Ok(())
        }
    }

    /// At most `steps` of this budget. The slice counts steps if this budget does, and otherwise
    /// has a deadline.
    pub fn slice(&self, steps: u64) -> Budget {
        if self.is_counted() {
            return self.counted(steps);
        }
        Budget::of_time(Duration::from_micros(steps.min(self.left())))
    }

    /// A slice whose size is `share` of what is left.
    pub fn share(&self, share: Share) -> Budget {
        self.slice(share.of(self))
    }

    /// At most `steps` of this budget, counted even if it only has a deadline. This is for work
    /// whose result should not vary with the machine's speed.
    pub fn counted(&self, steps: u64) -> Budget {
        let counter = match &self.counter {
            Some(Counter { spent, end }) => Counter {
                spent: spent.clone(),
                end: spent.load(Relaxed).saturating_add(steps).min(*end),
            },
            None => Counter {
                spent: Arc::default(),
                end: steps,
            },
        };
        Budget {
            deadline: self.deadline,
            counter: Some(counter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_draws_on_the_whole_and_ends_first() {
        let whole = Budget::of_steps(100);
        let slice = whole.slice(30);
        assert_eq!(slice.spend(29), Ok(()));
        assert_eq!(slice.spend(1), Err(Exhausted));
        assert_eq!(whole.left(), 70);
        assert_eq!(whole.slice(1000).left(), 70);
    }

    #[test]
    fn a_count_under_a_clock_still_ends_with_the_clock() {
        assert_eq!(
            Budget::of_time(Duration::ZERO).counted(100).spend(1),
            Err(Exhausted)
        );
    }
}
