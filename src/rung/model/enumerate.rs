//! Judges every input of a small domain, on several threads.

use super::choices::Effort;
use super::columns::Columns;
use super::judge::Judge;
use super::kernels::{Column, Mask, ROWS, ones};
use super::{Model, Tally};
use crate::ir::{Function, Scalar};
use crate::rung::evidence::{Hints, Input, Kind};
use crate::runtime::budget::{Budget, Exhausted};
use std::array::from_fn;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most bits of input that are ever enumerated.
pub const MOST_BITS: u32 = 36;
/// About how many instructions on a whole column make one step of a budget.
const COLUMN_INSTRUCTIONS_PER_STEP: u64 = 8;
/// Less work than this, in steps, is not worth a thread.
const WORTH_A_THREAD: u64 = 500;

/// The inputs in which the same lanes are poison and undef. Each has a number, cut up among the other lanes.
struct Slab<'a> {
    widths: &'a [u32],
    /// `None` for a lane that takes every plain value.
    fixed: Vec<Option<Scalar>>,
}

impl Slab<'_> {
    /// For each lane, where its bits start in an input's number.
    fn shifts(&self) -> impl Iterator<Item = u32> {
        self.widths
            .iter()
            .zip(&self.fixed)
            .scan(0, |next: &mut u32, (width, fixed)| {
                Some(std::mem::replace(
                    next,
                    *next + if fixed.is_none() { *width } else { 0 },
                ))
            })
    }

    fn size(&self) -> u64 {
        1 << self
            .widths
            .iter()
            .zip(&self.fixed)
            .filter(|(_, fixed)| fixed.is_none())
            .map(|(width, _)| width)
            .sum::<u32>()
    }

    fn input(&self, number: u64) -> Input {
        let lanes = self.widths.iter().zip(&self.fixed).zip(self.shifts());
        lanes
            .map(|((width, fixed), shift)| {
                fixed
                    .clone()
                    .unwrap_or_else(|| (number >> shift & ones(*width)).into())
            })
            .collect()
    }

    fn fill(&self, first: u64, columns: &mut [Column]) {
        for (lane, shift) in self.shifts().enumerate() {
            let kept = ones(self.widths[lane]);
            columns[lane].poison = [self.fixed[lane].is_some(); ROWS];
            columns[lane]
                .bits
                .iter_mut()
                .zip(first..)
                .for_each(|(bits, number)| *bits = number >> shift & kept);
        }
    }
}

/// What one thread needs.
pub(super) struct Runner<'a> {
    pub judge: Judge<'a>,
    pub columns: Option<[Columns<'a>; 2]>,
    pub input: Vec<Column>,
    pub steps_per_column: u64,
}

/// Each helping thread makes a runner of its own.
struct Runners<'a, 'n> {
    own: Runner<'a>,
    threads: usize,
    new: &'n (dyn Fn() -> Runner<'a> + Sync),
}

impl Model<'_> {
    /// The tally of the whole domain. It gives up as soon as the budget is seen to be too small.
    ///
    /// Poison and undef arguments come last, and only while fewer than `wanted` violations are known.
    pub fn enumerate(&self, wanted: usize, threads: usize, budget: &Budget) -> Option<Tally> {
        let widths = self.pair.source.input_lanes();
        if widths.iter().sum::<u32>() > MOST_BITS || self.objects.is_some() {
            return None;
        }
        let hints = Hints::default();
        let threads: usize = if budget.is_counted() {
            1
        } else {
            threads.max(1)
        };
        let new = || self.runner(&hints, budget);
        let mut runners = Runners {
            own: new(),
            threads,
            new: &new,
        };
        let mut slab = Slab {
            widths: &widths,
            fixed: vec![None; widths.len()],
        };
        let mut tally = sweep(&slab, &mut runners, wanted, budget).ok()?;
        tally.exhaustive = true;
        let specials = self.special_values();
        let mut digits: Vec<usize> = vec![0; widths.len()];
        while let Some(lane) = (0..digits.len()).find(|lane| digits[*lane] < specials[*lane].len())
        {
            digits[..lane].fill(0);
            digits[lane] += 1;
            slab.fixed = digits
                .iter()
                .zip(&specials)
                .map(|(digit, own)| digit.checked_sub(1).map(|at| own[at].clone()))
                .collect();
            match (tally.candidates.len() < wanted)
                .then(|| sweep(&slab, &mut runners, wanted, budget))
            {
                Some(Ok(more)) => tally.absorb(more, wanted),
                _ => return Some(tally),
            }
        }
        tally.covers_domain = true;
        Some(tally)
    }

    pub(super) fn runner<'a>(&'a self, hints: &'a Hints, budget: &'a Budget) -> Runner<'a> {
        let [source, target] = self.pair.functions().map(|function| {
            self.planted
                .is_none()
                .then(|| Columns::new(function))
                .flatten()
        });
        // Floats have no kernels, and go row by row.
        let cost = |function: &Function| {
            function.instruction_count() * function.widest_value().max(1)
                + function.operations().filter(|op| op.is_float()).count() * ROWS
        };
        let instructions: usize = self.pair.functions().map(cost).iter().sum();
        Runner {
            judge: self.judge(Effort::THOROUGH, hints, budget),
            columns: source.zip(target).map(<[Columns<'a>; 2]>::from),
            input: vec![Column::filled(0, false); self.pair.source.input_lanes().len()],
            steps_per_column: 1 + instructions as u64 / COLUMN_INSTRUCTIONS_PER_STEP,
        }
    }
}

/// Runs the slab in rounds that grow, each of which foretells the cost of the rest.
fn sweep(
    slab: &Slab<'_>,
    runners: &mut Runners<'_, '_>,
    wanted: usize,
    budget: &Budget,
) -> Result<Tally, Exhausted> {
    let by_column = runners.own.columns.is_some() && !slab.fixed.contains(&Some(Scalar::Undef));
    let (size, unit): (u64, u64) = (slab.size(), if by_column { ROWS as u64 } else { 1 });
    let (at_start, mut done, mut tally): (u64, u64, Tally) = (budget.left(), 0, Tally::default());
    while done < size {
        let spent = at_start - budget.left();
        let foretold =
            |inputs: u64| u128::from(spent) * u128::from(inputs) / u128::from(done.max(1));
        if spent > at_start / 64 && foretold(size - done) > u128::from(budget.left()) * 3 / 2 {
            return Err(Exhausted);
        }
        let end = size.min(done + (3 * done).clamp(unit, 1 << 26));
        let threads: usize = if foretold(end - done) < WORTH_A_THREAD.into() {
            1
        } else {
            runners.threads
        };
        let share: u64 = ((end - done) / (16 * unit)).max(1) * unit;
        let next = AtomicU64::new(done);
        let work = |runner: &mut Runner<'_>| -> Result<Vec<(u64, Tally)>, Exhausted> {
            let starts = std::iter::repeat_with(|| next.fetch_add(share, Relaxed))
                .take_while(|start| *start < end);
            starts
                .map(|start| {
                    Ok((
                        start,
                        runner.run(slab, start..end.min(start + share), by_column, wanted)?,
                    ))
                })
                .collect()
        };
        let new = runners.new;
        let parts: Vec<_> = std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads)
                .map(|_| scope.spawn(|| work(&mut new())))
                .collect();
            let joined = helpers.into_iter().map(|helper| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            [work(&mut runners.own)]
                .into_iter()
                .chain(joined)
                .collect::<Result<_, Exhausted>>()
        })?;
        let mut parts: Vec<(u64, Tally)> = parts.into_iter().flatten().collect();
        parts.sort_by_key(|(start, _)| *start);
        parts
            .into_iter()
            .for_each(|(_, part)| tally.absorb(part, wanted));
        done = end;
    }
    Ok(tally)
}

impl Runner<'_> {
    fn run(
        &mut self,
        slab: &Slab<'_>,
        numbers: std::ops::Range<u64>,
        by_column: bool,
        wanted: usize,
    ) -> Result<Tally, Exhausted> {
        let mut tally = Tally::default();
        let (true, Some([source, target])) = (by_column, &mut self.columns) else {
            numbers
                .into_iter()
                .try_for_each(|number| tally.judge(&mut self.judge, slab.input(number), wanted))?;
            return Ok(tally);
        };
        let plain = slab.fixed.iter().all(Option::is_none);
        for first in numbers.clone().step_by(ROWS) {
            if (first / ROWS as u64).is_multiple_of(16) {
                self.judge.budget.spend(16 * self.steps_per_column)?;
            }
            slab.fill(first, &mut self.input);
            source.run(&self.input);
            target.run(&self.input);
            let rows = ROWS.min((numbers.end - first) as usize);
            let irregular: Mask = from_fn(|row| source.irregular[row] | target.irregular[row]);
            let regular: Mask = from_fn(|row| (row < rows) & !irregular[row]);
            tally.inputs += if plain { count(&regular) } else { 0 };
            let mut open: Mask = from_fn(|row| regular[row] & !source.undefined[row]);
            if !tally.saw_defined_run {
                let defined = |row: usize| {
                    source.result().is_empty()
                        || source.result().iter().any(|lane| !lane.poison[row])
                };
                tally.saw_defined_run =
                    (0..ROWS).any(|row| open[row] && (source.trapped[row] || defined(row)));
            }
            for (kind, broken) in violations(source, target) {
                let hits: Mask = from_fn(|row| open[row] & broken[row]);
                if count(&hits) > 0 {
                    open = from_fn(|row| open[row] & !broken[row]);
                    tally.count(kind, plain, count(&hits));
                    let room = wanted.saturating_sub(tally.candidates.len());
                    tally.candidates.extend(
                        (first..)
                            .zip(hits)
                            .filter(|(_, hit)| *hit)
                            .take(room)
                            .map(|(number, _)| slab.input(number).into()),
                    );
                }
            }
            if count(&irregular) > 0 {
                let mut numbers = (first..)
                    .zip(&irregular[..rows])
                    .filter(|(_, irregular)| **irregular);
                numbers.try_for_each(|(number, _)| {
                    tally.judge(&mut self.judge, slab.input(number), wanted)
                })?;
            }
        }
        Ok(tally)
    }
}

fn count(mask: &Mask) -> u64 {
    mask.iter().map(|set| u16::from(*set)).sum::<u16>().into()
}

/// The rows on which the target fails in each way, if the source is defined. The first that applies counts.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn violations(source: &Columns<'_>, target: &Columns<'_>) -> [(Kind, Mask); 4] {
    let (mut poison, mut value) = ([false; ROWS], [false; ROWS]);
    for (own, other) in source.result().iter().zip(target.result()) {
        for row in 0..ROWS {
            let demanded = !own.poison[row] & !source.trapped[row];
            poison[row] |= demanded & other.poison[row];
            value[row] |= demanded & (own.bits[row] != other.bits[row]);
        }
    }
    let termination: Mask = from_fn(|row| source.trapped[row] != target.trapped[row]);
    [
        (Kind::Ub, target.undefined),
        (Kind::Termination, termination),
        (Kind::Poison, poison),
        (Kind::Value, value),
    ]
}
