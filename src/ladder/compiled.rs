//! Holds what compiled code did against what the model says that it must do.

use super::climb::Climb;
use crate::ir::{Function, Scalar, quoted};
use crate::rung::clang::{self, Declined, Ending, LEVELS, Row};
use crate::rung::model::{self, Judgement, Obligation};
use crate::verdict::{Input, Outcome, Rung, RungReport};
use indexmap::IndexSet;
use std::path::Path;

/// Up to this many bits of input, every result is held against the model. Past it, a sample is.
const TABLED_BITS: u32 = 16;
const SAMPLED_INPUTS: usize = 4096;

pub struct Compiled {
    pub report: RungReport,
    pub findings: Vec<String>,
}

fn meets(ending: &Ending, obligation: &Obligation) -> bool {
    match (ending, obligation) {
        (Ending::Returned(lanes), Obligation::Return(wanted)) => lanes == wanted,
        (ending, obligation) => (ending, obligation) == (&Ending::Trapped, &Obligation::Trap),
    }
}

fn ending_text(function: &Function, ending: &Ending) -> String {
    match ending {
        Ending::Returned(lanes) if lanes.is_empty() => "returns".into(),
        Ending::Returned(lanes) => {
            format!(
                "returns {}",
                function.result.constant_text(&lanes.iter().cloned().map(Scalar::Int).collect::<Vec<Scalar>>())
            )
        }
        Ending::Trapped => "traps".into(),
        Ending::Hung => "hangs".into(),
    }
}

impl Climb<'_> {
    pub fn run_compiled(&mut self, program: &Path) {
        self.compiled = Some(self.compile_and_run(program).unwrap_or_else(|declined| Compiled {
            report: RungReport::new(Rung::Clang, Outcome::Declined, format!("declined: {declined}")),
            findings: Vec::new(),
        }));
    }

    fn compile_and_run(&mut self, program: &Path) -> Result<Compiled, Declined> {
        let code = clang::Compiled::new(program, &self.options.workshop, self.pair, &self.budget)?;
        let widths: Vec<u32> = self.pair.source.input_lanes();
        let domain: Option<u64> =
            Some(widths.iter().sum::<u32>()).filter(|bits| *bits <= TABLED_BITS).map(|bits| 1 << bits);
        let sweep =
            domain.is_none().then(|| code.sweep(&LEVELS, &self.budget.slice(self.budget.left() / 5 * 4))).flatten();
        let inputs: Vec<Input> = match domain {
            Some(size) => (0..size).map(|number| clang::numbered_input(&widths, number)).collect(),
            None => {
                let known = self
                    .counterexamples
                    .iter()
                    .map(|known| known.input.clone())
                    .filter(|input| input.iter().all(|lane| lane.int().is_some()));
                let swept = sweep.iter().flat_map(|sweep| sweep.examples.clone());
                known
                    .chain(swept)
                    .chain(model::plain_inputs(self.pair).take(SAMPLED_INPUTS))
                    .collect::<IndexSet<Input>>()
                    .into_iter()
                    .collect()
            }
        };
        let rows: Vec<Row> = code.table(&inputs, &self.budget)?;
        let differing: Vec<&Input> =
            inputs.iter().zip(&rows).filter(|(_, row)| row.differs()).map(|(input, _)| input).collect();
        let budget = self.budget.slice(self.budget.left() / 4);
        let violating: Option<&Input> = self.model.judging(&budget, |judge| {
            differing
                .iter()
                .copied()
                .take_while(|_| budget.left() > 0)
                .find(|input| matches!(judge(input), Judgement::Violated(_)))
        });
        violating.into_iter().for_each(|input| self.confirm(Rung::Clang, input.clone().into()));
        let findings: Vec<String> =
            (0..2).filter_map(|side| self.hold_to_model(side, &inputs[..rows.len()], &rows)).collect();
        let (exhaustive, run, differences): (bool, u64, u64) = match &sweep {
            Some(sweep) => (true, sweep.inputs, sweep.differences),
            None => (domain == Some(rows.len() as u64), rows.len() as u64, differing.len() as u64),
        };
        let of_run: String = RungReport::inputs_text(run, exhaustive);
        let (outcome, detail): (Outcome, String) = match (differences, violating) {
            (0, _) if exhaustive => (Outcome::Agreed, format!("no difference on {run} of {of_run} (blind to poison)")),
            (0, _) => (Outcome::Agreed, format!("no difference on {of_run} (blind to poison)")),
            (_, Some(_)) => (Outcome::Refuted, format!("the outputs differ on {differences} of {of_run}")),
            (_, None) => (
                Outcome::Differed,
                format!(
                    "the outputs differ on {differences} of {of_run}, on none of which the model found a violation"
                ),
            ),
        };
        Ok(Compiled {
            report: RungReport::new(Rung::Clang, outcome, detail).counting(exhaustive, run, differences),
            findings,
        })
    }

    /// A departure at -O0 is a conflict. A known one, or one at -O2 alone, is LLVM's, and is returned as a finding.
    fn hold_to_model(&mut self, side: usize, inputs: &[Input], rows: &[Row]) -> Option<String> {
        let function: &Function = self.pair.functions()[side];
        let obligations: Vec<Option<Obligation>> =
            self.model.obligations(function, inputs, &self.budget.slice(self.budget.left() / 2));
        let [plain, optimised] = [0, 1].map(|level| {
            let departs = |at: &usize| {
                obligations[*at].as_ref().is_some_and(|obligation| !meets(&rows[*at].0[level][side], obligation))
            };
            let at: usize = (0..obligations.len()).find(departs)?;
            let wanted: Ending = if let Some(Obligation::Return(lanes)) = &obligations[at] {
                Ending::Returned(lanes.clone())
            } else {
                Ending::Trapped
            };
            let [done, wanted] = [&rows[at].0[level][side], &wanted].map(|ending| ending_text(function, ending));
            let (name, input) = (quoted(&function.name), self.describe(&inputs[at]));
            Some(format!(
                "@{name} compiled at -{} {done} for {input}, and the model says that it {wanted}",
                LEVELS[level]
            ))
        });
        if let (Some(departure), Some(cause)) = (&plain, clang::known_departure(function)) {
            return Some(format!("LLVM miscompiles it, since {cause}: {departure}"));
        }
        let finding = optimised
            .filter(|_| plain.is_none())
            .map(|departure| format!("LLVM miscompiles it: {departure}, as it does at -O0"));
        self.conflicts.extend(plain);
        finding
    }
}
