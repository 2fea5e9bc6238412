//! Refutes a system of linear constraints on bounded integers: by propagating bounds, by
//! Fourier-Motzkin elimination with rounding, and by trying each value of the variables that have
//! only a few.
//!
//! A row that would overflow is dropped. That can lose a refutation, but never invent one.

use super::Reasons;
use super::cases::Conflict;
use crate::runtime::budget::Budget;
use crate::solver::words::Linear;
use rustc_hash::FxHashMap;

pub type Variable = u32;

/// Elimination gives up when it has this many rows.
const MAX_ROWS: usize = 400;
/// Bounds can creep up by one for ever, so propagation stops after this many rounds.
const MAX_ROUNDS: usize = 10;
/// A variable is split on only if its bounds are at most this far apart.
const MAX_SPLIT_RANGE: i128 = 4;
/// The bit of [`Reasons`] for the outermost split here.
const FIRST_SPLIT_BIT: u32 = 64;

/// Says that `sum` is at most 0, or with `is_equality` that it is 0.
#[derive(Clone)]
pub struct Row {
    pub sum: Linear<Variable>,
    pub is_equality: bool,
    pub reasons: Reasons,
}

#[derive(Clone, Copy)]
struct Bound {
    value: i128,
    reasons: Reasons,
}

#[derive(Clone, Default)]
pub struct System {
    /// The lower and the upper bound of each variable.
    bounds: Vec<[Bound; 2]>,
    pub rows: Vec<Row>,
}

impl Row {
    fn at_most_zero(sum: Linear<Variable>, reasons: Reasons) -> Row {
        Row {
            sum,
            is_equality: false,
            reasons,
        }
    }
}

impl System {
    pub fn variable_count(&self) -> usize {
        self.bounds.len()
    }

    pub fn variable(&mut self, (least, greatest): (i128, i128)) -> Variable {
        self.bounds
            .push([least, greatest].map(|value| Bound { value, reasons: 0 }));
        self.bounds.len() as Variable - 1
    }

    /// Adds a row that rests on no split.
    pub fn define(&mut self, sum: Linear<Variable>, is_equality: bool) {
        self.rows.push(Row {
            sum,
            is_equality,
            reasons: 0,
        });
    }

    fn range_of(&self, variable: Variable) -> (i128, i128) {
        let [low, high] = self.bounds[variable as usize];
        (low.value, high.value)
    }

    pub fn range(&self, sum: &Linear<Variable>) -> Option<(i128, i128)> {
        sum.range(|variable| self.range_of(variable))
    }

    /// Fails if the system has no solution. It makes at most `splits` splits, first on the
    /// variables that are nearest to `goal`.
    pub fn refute(
        self,
        goal: &[Variable],
        mut splits: u32,
        budget: &Budget,
    ) -> Result<(), Conflict> {
        let order = self.by_distance_from(goal);
        self.search(&order, 0, &mut splits, budget)
    }

    fn by_distance_from(&self, goal: &[Variable]) -> Vec<Variable> {
        let mut order = indexmap::IndexSet::<Variable, rustc_hash::FxBuildHasher>::default();
        order.extend(goal);
        for only_equalities in [true, true, false, true, false, false] {
            let known = order.len();
            for row in self
                .rows
                .iter()
                .filter(|row| row.is_equality || !only_equalities)
            {
                let variables = row.sum.summands.iter().map(|(variable, _)| *variable);
                if variables
                    .clone()
                    .any(|it| order.get_index_of(&it).is_some_and(|at| at < known))
                {
                    order.extend(variables);
                }
            }
        }
        order.into_iter().collect()
    }

    fn search(
        mut self,
        order: &[Variable],
        depth: u32,
        splits: &mut u32,
        budget: &Budget,
    ) -> Result<(), Conflict> {
        self.propagate_bounds()?;
        self.simplify()?;
        if budget.spend(1 + self.rows.len() as u64).is_err() {
            return Ok(());
        }
        self.clone().eliminate(budget)?;
        let is_open = |variable: &&Variable| {
            let (least, greatest) = self.range_of(**variable);
            (1..=MAX_SPLIT_RANGE).contains(&greatest.saturating_sub(least))
                && self
                    .rows
                    .iter()
                    .any(|row| row.sum.coefficient(**variable) != 0)
        };
        let Some(&variable) = order
            .iter()
            .find(is_open)
            .filter(|_| depth < FIRST_SPLIT_BIT)
        else {
            return Ok(());
        };
        let bit = 1 << (FIRST_SPLIT_BIT + depth);
        let [low, high] = self.bounds[variable as usize];
        let mut values = Vec::from_iter(low.value..=high.value);
        // Most variables here count wraps. With none the system is likeliest to have a solution,
        // and finding one ends the search.
        values.sort_by_key(|value| value.abs());
        let mut reasons = low.reasons | high.reasons;
        for value in values {
            let Some(left) = splits.checked_sub(1) else {
                return Ok(());
            };
            *splits = left;
            let mut case = self.clone();
            case.bounds[variable as usize] = [Bound {
                value,
                reasons: bit,
            }; 2];
            match case.search(order, depth + 1, splits, budget) {
                Ok(()) => return Ok(()),
                Err(Conflict(found)) if found & bit == 0 => return Err(Conflict(found)),
                Err(Conflict(found)) => reasons |= found & !bit,
            }
        }
        Err(Conflict(reasons))
    }

    pub fn propagate_bounds(&mut self) -> Result<(), Conflict> {
        let rows = std::mem::take(&mut self.rows);
        for _ in 0..MAX_ROUNDS {
            let mut has_changed = false;
            for row in &rows {
                has_changed |= self.tighten_bounds(row, 1)?;
                if row.is_equality {
                    has_changed |= self.tighten_bounds(row, -1)?;
                }
            }
            if !has_changed {
                break;
            }
        }
        self.rows = rows;
        Ok(())
    }

    /// Tightens bounds by `direction * row.sum <= 0`, and returns whether any has changed.
    fn tighten_bounds(&mut self, row: &Row, direction: i128) -> Result<bool, Conflict> {
        let mut least = row.sum.constant * direction;
        let mut reasons = row.reasons;
        for &(variable, times) in &row.sum.summands {
            let times = times * direction;
            let bound = self.bounds[variable as usize][usize::from(times < 0)];
            match bound
                .value
                .checked_mul(times)
                .and_then(|it| least.checked_add(it))
            {
                Some(total) if total != i128::MIN => least = total,
                _ => return Ok(false),
            }
            reasons |= bound.reasons;
        }
        if least > 0 {
            return Err(Conflict(reasons));
        }
        let mut has_changed = false;
        for &(variable, times) in &row.sum.summands {
            let bounds = &mut self.bounds[variable as usize];
            let span = bounds[1].value.saturating_sub(bounds[0].value);
            if span.saturating_mul(times.abs()) <= -least {
                continue;
            }
            let slack = -least / times.abs();
            has_changed = true;
            if times * direction > 0 {
                let value = bounds[0].value + slack;
                bounds[1] = Bound { value, reasons };
            } else {
                let value = bounds[1].value - slack;
                bounds[0] = Bound { value, reasons };
            }
        }
        Ok(has_changed)
    }

    /// Puts in the variables that have one value, and drops the rows that say nothing.
    fn simplify(&mut self) -> Result<(), Conflict> {
        for mut row in std::mem::take(&mut self.rows) {
            let mut constant = Some(row.sum.constant);
            row.sum.summands.retain(|(variable, times)| {
                let [low, high] = self.bounds[*variable as usize];
                if low.value == high.value {
                    constant =
                        constant.and_then(|it| it.checked_add(low.value.checked_mul(*times)?));
                    row.reasons |= low.reasons | high.reasons;
                }
                low.value != high.value
            });
            if let Some(constant) = constant.filter(|it| *it != i128::MIN) {
                row.sum.constant = constant;
                self.add(row)?;
            }
        }
        Ok(())
    }

    /// Adds `row` in its lowest terms, unless the bounds imply it.
    fn add(&mut self, mut row: Row) -> Result<(), Conflict> {
        let divisor = row.sum.divisor();
        let is_false = match (row.is_equality, divisor) {
            (true, 0) => row.sum.constant != 0,
            (true, _) => row.sum.constant % divisor != 0,
            (false, 0) => row.sum.constant > 0,
            (false, _) => false,
        };
        if is_false {
            return Err(Conflict(row.reasons));
        }
        row.sum = row.sum.tightened();
        let is_implied =
            !row.is_equality && self.range(&row.sum).is_some_and(|(_, most)| most <= 0);
        if divisor != 0 && !is_implied {
            self.rows.push(row);
        }
        Ok(())
    }

    /// The bounds of `variable`, as rows.
    fn bound_rows(&self, variable: Variable) -> [Row; 2] {
        let [low, high] = self.bounds[variable as usize];
        [(-1, low), (1, high)].map(|(times, bound)| {
            let mut sum = Linear::constant(-times * bound.value);
            sum.summands.push((variable, times));
            Row::at_most_zero(sum, bound.reasons)
        })
    }

    /// Solves each equality for a variable whose coefficient is 1 or -1, which loses nothing.
    fn eliminate_equalities(&mut self) -> Result<(), Conflict> {
        while let Some(at) = self.rows.iter().rposition(|row| row.is_equality) {
            let equality = self.rows.swap_remove(at);
            let mut summands = equality.sum.summands.iter().rev();
            let Some(&(variable, unit)) = summands.find(|(_, times)| times.abs() == 1) else {
                for sum in [1, -1].into_iter().filter_map(|it| equality.sum.times(it)) {
                    self.add(Row::at_most_zero(sum, equality.reasons))?;
                }
                continue;
            };
            let has_it = |row: &mut Row| row.sum.coefficient(variable) != 0;
            let mut affected = Vec::from_iter(self.rows.extract_if(.., has_it));
            affected.extend(self.bound_rows(variable));
            for row in affected {
                let factor = -unit * row.sum.coefficient(variable);
                if let Some(sum) = row.sum.plus(factor, &equality.sum) {
                    let reasons = row.reasons | equality.reasons;
                    self.add(Row {
                        sum,
                        reasons,
                        ..row
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Of the rows that differ only in their constant, keeps the strongest.
    fn drop_weaker_rows(&mut self) {
        self.rows.sort_unstable_by(|left, right| {
            let by_summands = left.sum.summands.cmp(&right.sum.summands);
            by_summands.then(right.sum.constant.cmp(&left.sum.constant))
        });
        self.rows
            .dedup_by(|later, kept| later.sum.summands == kept.sum.summands);
    }

    /// The variable whose elimination is exact over the integers, if any is, and adds fewest rows.
    fn cheapest_variable(&self) -> Option<Variable> {
        // For each direction, the number of rows and the greatest coefficient.
        let mut uses: FxHashMap<Variable, [(usize, i128); 2]> = FxHashMap::default();
        for &(variable, times) in self.rows.iter().flat_map(|row| &row.sum.summands) {
            let (count, greatest) = &mut uses.entry(variable).or_default()[usize::from(times > 0)];
            *count += 1;
            *greatest = times.abs().max(*greatest);
        }
        let cost = |(variable, [below, above]): &(Variable, [(usize, i128); 2])| {
            (below.1.min(above.1).max(1), below.0 * above.0, *variable)
        };
        uses.into_iter()
            .min_by_key(cost)
            .map(|(variable, _)| variable)
    }

    fn eliminate(mut self, budget: &Budget) -> Result<(), Conflict> {
        self.eliminate_equalities()?;
        self.drop_weaker_rows();
        self.propagate_bounds()?;
        self.simplify()?;
        while let Some(variable) = self.cheapest_variable() {
            let has_it = |row: &mut Row| row.sum.coefficient(variable) != 0;
            let mut affected = Vec::from_iter(self.rows.extract_if(.., has_it));
            affected.extend(self.bound_rows(variable));
            let (lower, upper): (Vec<Row>, Vec<Row>) = affected
                .into_iter()
                .partition(|row| row.sum.coefficient(variable) < 0);
            let work = lower.len() * upper.len() + self.rows.len();
            if work > MAX_ROWS || budget.spend(1 + work as u64 / 8).is_err() {
                return Ok(());
            }
            for low in &lower {
                for high in &upper {
                    let [down, up] = [low, high].map(|row| row.sum.coefficient(variable).abs());
                    let common = crate::solver::words::gcd(down as u128, up as u128) as i128;
                    let scaled = low.sum.times(up / common);
                    if let Some(sum) = scaled.and_then(|it| it.plus(down / common, &high.sum)) {
                        self.add(Row::at_most_zero(sum, low.reasons | high.reasons))?;
                    }
                }
            }
            self.drop_weaker_rows();
        }
        Ok(())
    }
}
