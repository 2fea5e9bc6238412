//! Judges every input of a small domain, on several threads.

use super::runner::{MOST_BITS, Runner};
use crate::ir::Scalar;
use crate::rung::evidence::{Hints, Input};
use crate::rung::model::Model;
use crate::rung::model::columns::kernels::{Column, Mask, ROWS, ones};
use crate::rung::model::columns::violations;
use crate::rung::model::model_result::ModelResult;
use crate::runtime::budget::{Budget, Exhausted};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{array::from_fn, ops::Range};

/// Less work than this, in steps, is not worth a thread.
const WORTH_A_THREAD: u64 = 500;

/// The inputs that have poison and undef in the same lanes. Each has a number, whose bits are those
/// of the remaining lanes, with the first lane lowest.
struct Subdomain<'a> {
    widths: &'a [u32],
    /// Poison or undef, or `None` for a lane that takes every plain value.
    fixed: Vec<Option<Scalar>>,
}

impl Subdomain<'_> {
    /// For each lane, how many bits of an input's number it takes.
    fn free_widths(&self) -> impl Iterator<Item = u32> {
        let lanes = self.widths.iter().zip(&self.fixed);
        lanes.map(|(width, fixed)| if fixed.is_none() { *width } else { 0 })
    }

    /// For each lane, where its bits start in an input's number.
    fn shifts(&self) -> impl Iterator<Item = u32> {
        let mut next = 0;
        self.free_widths().map(move |width| {
            next += width;
            next - width
        })
    }

    fn size(&self) -> u64 {
        1 << self.free_widths().sum::<u32>()
    }

    fn input(&self, number: u64) -> Input {
        let lane = |(lane, shift): (usize, u32)| match &self.fixed[lane] {
            Some(special) => special.clone(),
            None => (number >> shift & ones(self.widths[lane])).into(),
        };
        self.shifts().enumerate().map(lane).collect()
    }

    /// Fills `columns` with the inputs from the number `first` on. No lane may be undef.
    fn fill(&self, first: u64, columns: &mut [Column]) {
        for (lane, shift) in self.shifts().enumerate() {
            let kept = ones(self.widths[lane]);
            columns[lane].poison = [self.fixed[lane].is_some(); ROWS];
            for (bits, number) in columns[lane].bits.iter_mut().zip(first..) {
                *bits = number >> shift & kept;
            }
        }
    }
}

struct Enumeration<'a, 'n> {
    /// The runner of the calling thread.
    main: Runner<'a>,
    /// Makes a runner for each further thread.
    new_runner: &'n (dyn Fn() -> Runner<'a> + Sync),
    threads: usize,
    wanted: usize,
    budget: &'a Budget,
}

impl Model<'_> {
    /// The result of the entire domain. It gives up as soon as the budget looks too small.
    ///
    /// Inputs with poison and undef come last, and are tried only while fewer than `wanted`
    /// violations are known.
    pub fn enumerate(&self, wanted: usize, threads: usize, budget: &Budget) -> Option<ModelResult> {
        let widths = self.pair.source.input_lanes();
        if widths.iter().sum::<u32>() > MOST_BITS || self.objects.is_some() {
            return None;
        }
        let hints = Hints::default();
        let new_runner = || Runner::new(self, &hints, budget);
        let mut enumeration = Enumeration {
            main: new_runner(),
            new_runner: &new_runner,
            // A run under `--budget` must repeat exactly.
            threads: if budget.is_counted() {
                1
            } else {
                threads.max(1)
            },
            wanted,
            budget,
        };
        let mut subdomain = Subdomain {
            widths: &widths,
            fixed: vec![None; widths.len()],
        };
        let mut result = enumeration.sweep(&subdomain).ok()?;
        result.exhaustive = true;
        // A counter with a digit for each lane: 0 for plain, or else one of its special values.
        let specials = self.special_values();
        let mut digits = vec![0; widths.len()];
        while let Some(lane) = (0..digits.len()).find(|lane| digits[*lane] < specials[*lane].len())
        {
            if result.candidates.len() >= wanted {
                return Some(result);
            }
            digits[..lane].fill(0);
            subdomain.fixed[..lane].fill(None);
            subdomain.fixed[lane] = Some(specials[lane][digits[lane]].clone());
            digits[lane] += 1;
            match enumeration.sweep(&subdomain) {
                Ok(part) => result.merge(part, wanted),
                Err(Exhausted) => return Some(result),
            }
        }
        result.covers_domain = true;
        Some(result)
    }
}

impl Enumeration<'_, '_> {
    /// Runs a subdomain in rounds that grow. The cost so far predicts the cost of the rest.
    fn sweep(&mut self, subdomain: &Subdomain<'_>) -> Result<ModelResult, Exhausted> {
        let by_column =
            self.main.columns.is_some() && !subdomain.fixed.contains(&Some(Scalar::Undef));
        let unit = if by_column { ROWS as u64 } else { 1 };
        let size = subdomain.size();
        let at_start = self.budget.left();
        let mut result = ModelResult::default();
        let mut done = 0;
        while done < size {
            let spent = at_start - self.budget.left();
            let predicted =
                |inputs: u64| u128::from(spent) * u128::from(inputs) / u128::from(done.max(1));
            if spent > at_start / 64
                && predicted(size - done) > u128::from(self.budget.left()) * 3 / 2
            {
                return Err(Exhausted);
            }
            let end = size.min(done + (3 * done).clamp(unit, 1 << 26));
            let threads = if predicted(end - done) < WORTH_A_THREAD.into() {
                1
            } else {
                self.threads
            };
            let chunk = ((end - done) / (16 * unit)).max(1) * unit;
            let wanted = self.wanted;
            let parts = self.in_parallel(threads, done..end, chunk, |runner, numbers| {
                runner.result(subdomain, numbers, by_column, wanted)
            })?;
            for part in parts {
                result.merge(part, wanted);
            }
            done = end;
        }
        Ok(result)
    }

    /// Has the threads take `chunk` of the `numbers` at a time, and gives the tallies in order.
    fn in_parallel(
        &mut self,
        threads: usize,
        numbers: Range<u64>,
        chunk: u64,
        run: impl Fn(&mut Runner<'_>, Range<u64>) -> Result<ModelResult, Exhausted> + Sync,
    ) -> Result<Vec<ModelResult>, Exhausted> {
        let next = AtomicU64::new(numbers.start);
        let work = |runner: &mut Runner<'_>| {
            let mut parts = Vec::new();
            loop {
                let start = next.fetch_add(chunk, Relaxed);
                if start >= numbers.end {
                    return Ok(parts);
                }
                parts.push((start, run(runner, start..numbers.end.min(start + chunk))?));
            }
        };
        let new_runner = self.new_runner;
        let mut parts = std::thread::scope(|scope| {
            let spawned =
                Vec::from_iter((1..threads).map(|_| scope.spawn(|| work(&mut new_runner()))));
            let mut parts = work(&mut self.main)?;
            for thread in spawned {
                parts.extend(
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(parts)
        })?;
        parts.sort_by_key(|(start, _)| *start);
        Ok(parts.into_iter().map(|(_, part)| part).collect())
    }
}

impl Runner<'_> {
    /// Judges the inputs with these `numbers`.
    fn result(
        &mut self,
        subdomain: &Subdomain<'_>,
        numbers: Range<u64>,
        by_column: bool,
        wanted: usize,
    ) -> Result<ModelResult, Exhausted> {
        let mut result = ModelResult::default();
        let (true, Some([source, target])) = (by_column, &mut self.columns) else {
            for number in numbers {
                result.add(&mut self.judge, subdomain.input(number), wanted)?;
            }
            return Ok(result);
        };
        let is_plain = subdomain.fixed.iter().all(Option::is_none);
        for first in numbers.clone().step_by(ROWS) {
            if (first / ROWS as u64).is_multiple_of(16) {
                self.judge.budget.spend(16 * self.steps_per_column)?;
            }
            subdomain.fill(first, &mut self.input);
            source.run(&self.input);
            target.run(&self.input);
            let rows = ROWS.min((numbers.end - first) as usize);
            let needs_interpreter: Mask =
                from_fn(|row| source.needs_interpreter[row] | target.needs_interpreter[row]);
            let decided: Mask = from_fn(|row| (row < rows) & !needs_interpreter[row]);
            if is_plain {
                result.inputs += count(&decided);
            }
            // The rows on which the source is defined, less those already counted as violations.
            let mut remaining: Mask = from_fn(|row| decided[row] & !source.undefined[row]);
            if !result.saw_defined_run {
                let has_value = |row: usize| {
                    source.result().is_empty()
                        || source.result().iter().any(|lane| !lane.poison[row])
                };
                result.saw_defined_run =
                    (0..ROWS).any(|row| remaining[row] && (source.trapped[row] || has_value(row)));
            }
            for (kind, violated) in violations(source, target) {
                let hits: Mask = from_fn(|row| remaining[row] & violated[row]);
                if count(&hits) == 0 {
                    continue;
                }
                remaining = from_fn(|row| remaining[row] & !violated[row]);
                if is_plain {
                    result.count_violations(kind, count(&hits));
                }
                let room = wanted.saturating_sub(result.candidates.len());
                for row in (0..ROWS).filter(|row| hits[*row]).take(room) {
                    result
                        .candidates
                        .push(subdomain.input(first + row as u64).into());
                }
            }
            if count(&needs_interpreter) > 0 {
                for row in (0..rows).filter(|row| needs_interpreter[*row]) {
                    result.add(&mut self.judge, subdomain.input(first + row as u64), wanted)?;
                }
            }
        }
        Ok(result)
    }
}

/// The sum is narrow so that it vectorises well.
fn count(rows: &Mask) -> u64 {
    rows.iter().map(|set| u16::from(*set)).sum::<u16>().into()
}
