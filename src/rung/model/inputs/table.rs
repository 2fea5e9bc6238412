//! Says, for each value of some arguments, whether the pair holds for all values of the rest.
//! `rungs infer` looks for preconditions in such a table.

use super::runner::{MOST_BITS, Runner};
use crate::ir::Scalar;
use crate::rung::evidence::{Hints, Input, Validity};
use crate::rung::model::Model;
use crate::rung::model::columns::kernels::{Mask, ROWS, ones};
use crate::rung::model::columns::violations;
use crate::rung::model::judge::Judgement;
use crate::runtime::budget::Budget;
use std::array::from_fn;

/// The most bits in the index of an entry.
const MOST_ENTRY_BITS: u32 = 24;
/// The table is filled in this many parts. The cost so far predicts the cost of the rest.
const PARTS: u64 = 64;

/// The bits of one lane in the number of an input.
#[derive(Clone, Copy)]
struct Field {
    start: u32,
    width: u32,
}

impl Field {
    fn extract(self, number: u64) -> u64 {
        number >> self.start & ones(self.width)
    }
}

/// Numbers the inputs that have poison in the same lanes. The low `free_bits` of a number are the
/// lanes that vary within an entry, and the bits above are the index of the entry.
struct Numbering {
    /// `None` for a lane that is poison.
    fields: Vec<Option<Field>>,
    free_bits: u32,
}

impl Numbering {
    fn new(widths: &[u32], fixed: &[usize], free: &[usize]) -> Numbering {
        let mut fields = vec![None; widths.len()];
        let mut start = 0;
        for lane in free.iter().chain(fixed) {
            let width = widths[*lane];
            fields[*lane] = Some(Field { start, width });
            start += width;
        }
        Numbering {
            fields,
            free_bits: free.iter().map(|lane| widths[*lane]).sum(),
        }
    }

    /// Permutes the columns within an entry. One violation settles the entry, and small inputs
    /// often have none.
    fn scrambled(&self, number: u64) -> u64 {
        let column_bits = ((1 << self.free_bits) - 1) & !(ROWS as u64 - 1);
        let permuted = (number & column_bits)
            .wrapping_mul(0x9E37_79B9)
            .wrapping_add(0xD6E8_FE00);
        number & !column_bits | permuted & column_bits
    }

    fn input(&self, number: u64) -> Input {
        let lane = |field: &Option<Field>| {
            field.map_or(Scalar::Poison, |field| field.extract(number).into())
        };
        self.fields.iter().map(lane).collect()
    }
}

/// These give `None` if an input cannot be decided, or if the budget runs out.
impl Runner<'_> {
    fn validity(&mut self, input: &Input) -> Option<Validity> {
        match self.judge.judge(input).ok()? {
            Judgement::Violated(_) => Some(Validity::Invalid),
            Judgement::Holds if self.judge.source.allow_any_result() => Some(Validity::Vacuous),
            Judgement::Holds => Some(Validity::Valid),
            Judgement::Suspect(_) | Judgement::Open => None,
        }
    }

    /// The validity of each input from the number `first` on. Only the first `rows` are meaningful.
    fn column_validity(
        &mut self,
        numbering: &Numbering,
        first: u64,
        rows: usize,
    ) -> Option<[Validity; ROWS]> {
        let mut found = [Validity::Vacuous; ROWS];
        let mut needs_interpreter = [true; ROWS];
        if let Some([source, target]) = &mut self.columns {
            for (column, field) in self.input.iter_mut().zip(&numbering.fields) {
                column.poison = [field.is_none(); ROWS];
                column.bits = match field {
                    Some(field) => from_fn(|row| field.extract(first + row as u64)),
                    None => [0; ROWS],
                };
            }
            source.run(&self.input);
            target.run(&self.input);
            // The rows on which the source does something other than return poison.
            let mut constrains: Mask =
                from_fn(|row| source.trapped[row] | source.result().is_empty());
            for lane in source.result() {
                constrains = from_fn(|row| constrains[row] | !lane.poison[row]);
            }
            let [(_, ub), (_, ending), (_, poison), (_, value)] = violations(source, target);
            found = from_fn(|row| {
                let is_violated = ub[row] | ending[row] | poison[row] | value[row];
                match (source.undefined[row], is_violated) {
                    (false, true) => Validity::Invalid,
                    (false, false) if constrains[row] => Validity::Valid,
                    _ => Validity::Vacuous,
                }
            });
            needs_interpreter =
                from_fn(|row| source.needs_interpreter[row] | target.needs_interpreter[row]);
        }
        if needs_interpreter.contains(&true) {
            for row in (0..rows).filter(|row| needs_interpreter[*row]) {
                found[row] = self.validity(&numbering.input(first + row as u64))?;
            }
        }
        Some(found)
    }

    /// Updates `entries`, of which the first has the index `start`, with the inputs of `numbering`.
    fn fill(&mut self, numbering: &Numbering, start: u64, entries: &mut [Validity]) -> Option<()> {
        let free = numbering.free_bits;
        let end = (start + entries.len() as u64) << free;
        let mut number = start << free;
        let mut columns = 0u64;
        while number < end {
            let at = ((number >> free) - start) as usize;
            if entries[at] == Validity::Invalid {
                number = ((number >> free) + 1) << free;
                continue;
            }
            let rows = ROWS.min((end - number) as usize);
            let found = self.column_validity(numbering, numbering.scrambled(number), rows)?;
            for (entry, inputs) in entries[at..]
                .iter_mut()
                .zip(found[..rows].chunks(1 << free))
            {
                *entry = inputs.iter().copied().fold(*entry, Validity::max);
            }
            number += rows as u64;
            columns += 1;
            if columns.is_multiple_of(64) {
                self.judge.budget.spend(64 * self.steps_per_column).ok()?;
            }
        }
        Some(())
    }
}

impl Model<'_> {
    /// A table with an entry for each value of the `fixed` lanes, the first of which has the lowest
    /// bits of the index. The remaining lanes take every value and poison, but not undef. It gives
    /// up as soon as the budget looks too small.
    pub fn tabulate(&self, fixed: &[usize], budget: &Budget) -> Option<Vec<Validity>> {
        let widths = self.pair.source.input_lanes();
        let bits: u32 = fixed.iter().map(|lane| widths[*lane]).sum();
        if bits > MOST_ENTRY_BITS
            || widths.iter().sum::<u32>() > MOST_BITS
            || self.objects.is_some()
        {
            return None;
        }
        let numberings = self.numberings(&widths, fixed)?;
        let hints = Hints::default();
        let at_start = budget.left();
        let mut runner = Runner::new(self, &hints, budget);
        let mut table = vec![Validity::Vacuous; 1 << bits];
        let parts = PARTS.min(1 << bits);
        let length = table.len() / parts as usize;
        for done in 1..=parts {
            // Small values are often the costly ones, so the parts are taken out of order.
            let start = (done * 37 % parts) as usize * length;
            for numbering in &numberings {
                runner.fill(numbering, start as u64, &mut table[start..start + length])?;
            }
            let predicted = (at_start - budget.left()) / done * (parts - done);
            if done >= 3 && predicted > budget.left() {
                return None;
            }
        }
        Some(table)
    }

    /// One for each set of lanes that may be poison together. `None` if there are too many.
    fn numberings(&self, widths: &[u32], fixed: &[usize]) -> Option<Vec<Numbering>> {
        let specials = self.special_values();
        let mut free_sets = vec![Vec::new()];
        for lane in (0..widths.len()).filter(|lane| !fixed.contains(lane)) {
            let mut extended =
                Vec::from_iter(free_sets.iter().map(|free| [free, &[lane][..]].concat()));
            if specials[lane].contains(&Scalar::Poison) {
                extended.append(&mut free_sets);
            }
            if extended.len() > ROWS {
                return None;
            }
            free_sets = extended;
        }
        Some(
            free_sets
                .iter()
                .map(|free| Numbering::new(widths, fixed, free))
                .collect(),
        )
    }
}
