//! Says for each value of some arguments whether the pair holds for all values of the others.

use super::Model;
use super::enumerate::{MOST_BITS, Runner, violations};
use super::judge::Judgement;
use super::kernels::{ROWS, ones};
use crate::ir::Scalar;
use crate::rung::evidence::{Hints, Input, Validity};
use crate::runtime::budget::Budget;
use std::array::from_fn;

/// The most bits in the number of an entry.
const MOST_ENTRY_BITS: u32 = 24;
/// The table is filled in so many parts, each of which foretells the cost of the rest.
const PARTS: u64 = 64;

/// Where each lane's bits lie in the number of an input. The entry's number is above `free_bits`.
struct Layout {
    /// The start and the width, or `None` for a lane that is poison.
    fields: Vec<Option<(u32, u32)>>,
    free_bits: u32,
}

impl Layout {
    fn new(widths: &[u32], fixed: &[usize], plain: &[usize]) -> Layout {
        let (mut fields, mut next): (Vec<Option<(u32, u32)>>, u32) = (vec![None; widths.len()], 0);
        for lane in plain.iter().chain(fixed) {
            fields[*lane] = Some((next, widths[*lane]));
            next += widths[*lane];
        }
        Layout {
            fields,
            free_bits: plain.iter().map(|lane| widths[*lane]).sum(),
        }
    }

    /// Takes the columns of an entry out of order, since its small inputs are often all right.
    fn scrambled(&self, number: u64) -> u64 {
        let turning: u64 = ((1 << self.free_bits) - 1) & !(ROWS as u64 - 1);
        number & !turning
            | (number & turning)
                .wrapping_mul(0x9E37_79B9)
                .wrapping_add(0xD6E8_FE00)
                & turning
    }

    fn input(&self, number: u64) -> Input {
        let lane = |(start, width): (u32, u32)| Scalar::from(number >> start & ones(width));
        self.fields
            .iter()
            .map(|own| own.map_or(Scalar::Poison, lane))
            .collect()
    }
}

impl Runner<'_> {
    fn standing(&mut self, input: &Input) -> Option<Validity> {
        match self.judge.judge(input).ok()? {
            Judgement::Violated(_) => Some(Validity::Invalid),
            Judgement::Holds if self.judge.source.allow_any_result() => Some(Validity::Vacuous),
            Judgement::Holds => Some(Validity::Valid),
            Judgement::Suspect(_) | Judgement::Open => None,
        }
    }

    /// Of the inputs from `first` on, of which only `rows` count.
    fn standings(&mut self, layout: &Layout, first: u64, rows: usize) -> Option<[Validity; ROWS]> {
        let (mut found, mut irregular) = ([Validity::Vacuous; ROWS], [true; ROWS]);
        if let Some([source, target]) = &mut self.columns {
            for (column, field) in self.input.iter_mut().zip(&layout.fields) {
                let (start, kept) = field.map_or((0, 0), |(start, width)| (start, ones(width)));
                column.poison = [field.is_none(); ROWS];
                column.bits = from_fn(|row| (first + row as u64) >> start & kept);
            }
            source.run(&self.input);
            target.run(&self.input);
            let mut demands: [bool; ROWS] =
                from_fn(|row| source.trapped[row] | source.result().is_empty());
            source
                .result()
                .iter()
                .for_each(|lane| demands = from_fn(|row| demands[row] | !lane.poison[row]));
            let [(_, ub), (_, ending), (_, poison), (_, value)] = violations(source, target);
            found = from_fn(|row| {
                match (
                    source.undefined[row],
                    ub[row] | ending[row] | poison[row] | value[row],
                ) {
                    (false, true) => Validity::Invalid,
                    (false, false) if demands[row] => Validity::Valid,
                    _ => Validity::Vacuous,
                }
            });
            irregular = from_fn(|row| source.irregular[row] | target.irregular[row]);
        }
        if irregular.contains(&true) {
            for row in (0..rows).filter(|row| irregular[*row]) {
                found[row] = self.standing(&layout.input(first + row as u64))?;
            }
        }
        Some(found)
    }

    /// `entries` are those from the number `start` on.
    fn fill(&mut self, layout: &Layout, start: u64, entries: &mut [Validity]) -> Option<()> {
        let free = layout.free_bits;
        let (mut number, end) = (start << free, (start + entries.len() as u64) << free);
        let mut columns: u64 = 0;
        while number < end {
            let at = ((number >> free) - start) as usize;
            if entries[at] == Validity::Invalid {
                number = ((number >> free) + 1) << free;
                continue;
            }
            let rows = ROWS.min((end - number) as usize);
            let found = self.standings(layout, layout.scrambled(number), rows)?;
            for (entry, own) in entries[at..]
                .iter_mut()
                .zip(found[..rows].chunks(1 << free))
            {
                *entry = own.iter().copied().fold(*entry, Validity::max);
            }
            (number, columns) = (number + rows as u64, columns + 1);
            if columns.is_multiple_of(64) {
                self.judge.budget.spend(64 * self.steps_per_column).ok()?;
            }
        }
        Some(())
    }
}

impl Model<'_> {
    /// An entry for each value of the `fixed` lanes, of which the first has the lowest bits of its number. The other
    /// lanes take every value and poison, but not undef. It gives up as soon as the budget is seen to be too small.
    pub fn tabulate(&self, fixed: &[usize], budget: &Budget) -> Option<Vec<Validity>> {
        let (widths, specials) = (self.pair.source.input_lanes(), self.special_values());
        let bits: u32 = fixed.iter().map(|lane| widths[*lane]).sum();
        if bits > MOST_ENTRY_BITS
            || widths.iter().sum::<u32>() > MOST_BITS
            || self.objects.is_some()
        {
            return None;
        }
        let mut choices = vec![Vec::new()];
        for lane in (0..widths.len()).filter(|lane| !fixed.contains(lane)) {
            let plain: Vec<Vec<usize>> = choices
                .iter()
                .map(|own| [own, &[lane][..]].concat())
                .collect();
            choices = if specials[lane].contains(&Scalar::Poison) {
                [plain, choices].concat()
            } else {
                plain
            };
            (choices.len() <= ROWS).then_some(())?;
        }
        let layouts: Vec<Layout> = choices
            .iter()
            .map(|plain| Layout::new(&widths, fixed, plain))
            .collect();
        let (hints, at_start) = (Hints::default(), budget.left());
        let (mut runner, mut table) = (
            self.runner(&hints, budget),
            vec![Validity::Vacuous; 1 << bits],
        );
        let parts = PARTS.min(1 << bits);
        let length = table.len() / parts as usize;
        for done in 1..=parts {
            // Small values are often the costly ones, so the parts are taken out of order.
            let start = (done * 37 % parts) as usize * length;
            layouts.iter().try_for_each(|own| {
                runner.fill(own, start as u64, &mut table[start..start + length])
            })?;
            let foretold = (at_start - budget.left()) / done * (parts - done);
            (done < 3 || foretold <= budget.left()).then_some(())?;
        }
        Some(table)
    }
}
