//! Holds what compiled code did against what the model says that it must do.

use super::climb::Climb;
use crate::ir::{Function, Scalar, quoted};
use crate::rung::clang::{self, Declined, Ending, LEVELS, Row};
use crate::rung::evidence::{Input, Outcome, Rung, RungReport};
use crate::rung::model::{self, Judgement, Obligation};
use crate::runtime::budget::Budget;
use dashu_int::ops::BitTest;
use indexmap::IndexSet;
use std::path::Path;

/// Up to this many bits of input, every result is held against the model. Past it, a sample is.
const TABLED_BITS: u32 = 16;
const SAMPLED_INPUTS: usize = 4096;

/// What it may take to tell whether one run met a listed departure, however little is left for the pair.
const LOOKUP_STEPS: u64 = 20_000;

/// A miscompilation by clang.
pub struct Finding {
    pub text: String,
    /// It is one of the listed departures.
    pub is_known: bool,
}

pub struct Compiled {
    pub report: RungReport,
    pub findings: Vec<Finding>,
}

fn meets(ending: &Ending, obligation: &Obligation) -> bool {
    match (ending, obligation) {
        (Ending::Returned(lanes), Obligation::Return(wanted)) => wanted.contains(lanes),
        (ending, obligation) => (ending, obligation) == (&Ending::Trapped, &Obligation::Trap),
    }
}

fn ending_text(function: &Function, ending: &Ending) -> String {
    match ending {
        Ending::Returned(lanes) if lanes.is_empty() => "returns".into(),
        Ending::Returned(lanes)
            if lanes
                .iter()
                .zip(function.result.lanes())
                .any(|(own, width)| own.bit_len() > width as usize) =>
        {
            "returns a lane with more bits than its type has".into()
        }
        Ending::Returned(lanes) => {
            format!(
                "returns {}",
                function.result.value_text(
                    &lanes
                        .iter()
                        .cloned()
                        .map(Scalar::Int)
                        .collect::<Vec<Scalar>>()
                )
            )
        }
        Ending::Trapped => "traps".into(),
        Ending::Hung => "hangs".into(),
    }
}

impl Climb<'_> {
    pub fn run_compiled(&mut self, program: &Path) {
        let compiled = if self.model.objects.is_some() {
            self.play_scripts(program)
        } else {
            self.compile_and_run(program)
        };
        self.compiled = Some(compiled.unwrap_or_else(|declined| Compiled {
            report: RungReport::new(
                Rung::Clang,
                Outcome::Declined,
                format!("declined: {declined}"),
            ),
            findings: Vec::new(),
        }));
    }

    fn compile_and_run(&mut self, program: &Path) -> Result<Compiled, Declined> {
        let code = clang::Compiled::new(
            program,
            &self.options.build_cache,
            self.original,
            &self.budget,
        )?;
        let widths = self.pair.source.input_lanes();
        let domain: Option<u64> = Some(widths.iter().sum::<u32>())
            .filter(|bits| *bits <= TABLED_BITS)
            .map(|bits| 1 << bits);
        let sweep = domain
            .is_none()
            .then(|| code.sweep(&LEVELS, &self.budget.slice(self.budget.left() / 5 * 4)))
            .flatten();
        let inputs: Vec<Input> = match domain {
            Some(size) => (0..size)
                .map(|number| clang::numbered_input(&widths, number))
                .collect(),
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
        let rows = code.table(&inputs, &self.budget)?;
        let differing: Vec<&Input> = inputs
            .iter()
            .zip(&rows)
            .filter(|(_, row)| row.differs())
            .map(|(input, _)| input)
            .collect();
        let budget = self.budget.slice(self.budget.left() / 4);
        let violating = self.model.judging(&budget, |judge| {
            differing
                .iter()
                .copied()
                .take_while(|_| budget.left() > 0)
                .find(|input| matches!(judge(input, &Default::default()), Judgement::Violated(_)))
        });
        violating
            .into_iter()
            .for_each(|input| self.confirm(Rung::Clang, input.clone().into()));
        let findings: Vec<Finding> = (0..2)
            .filter_map(|side| self.hold_to_model(side, &inputs[..rows.len()], &rows))
            .collect();
        let (exhaustive, run, differences) = match &sweep {
            Some(sweep) => (true, sweep.inputs, sweep.differences),
            None => (
                domain == Some(rows.len() as u64),
                rows.len() as u64,
                differing.len() as u64,
            ),
        };
        let of_run = RungReport::inputs_text(run, exhaustive);
        let (outcome, detail) = match (differences, violating) {
            (0, _) if exhaustive => (
                Outcome::Agreed,
                format!("no difference on {run} of {of_run} (blind to poison)"),
            ),
            (0, _) => (
                Outcome::Agreed,
                format!("no difference on {of_run} (blind to poison)"),
            ),
            (_, Some(_)) => (
                Outcome::Refuted,
                format!("the outputs differ on {differences} of {of_run}"),
            ),
            (_, None) => (
                Outcome::Differed,
                format!(
                    "the outputs differ on {differences} of {of_run}, on none of which the model found a violation"
                ),
            ),
        };
        Ok(Compiled {
            report: RungReport::new(Rung::Clang, outcome, detail).counting(
                exhaustive,
                run,
                differences,
            ),
            findings,
        })
    }

    /// A departure at -O0 is a conflict. A known one, or one at -O2 alone, is LLVM's, and is returned as a finding.
    fn hold_to_model(&mut self, side: usize, inputs: &[Input], rows: &[Row]) -> Option<Finding> {
        let function = self.pair.functions()[side];
        let obligations =
            self.model
                .obligations(function, inputs, &self.budget.slice(self.budget.left() / 2));
        let mut known = None;
        let [plain, optimised] = [0, 1].map(|level| {
            for (at, obligation) in obligations
                .iter()
                .enumerate()
                .filter_map(|(at, own)| Some((at, own.as_ref()?)))
            {
                if meets(&rows[at].0[level][side], obligation) {
                    continue;
                }
                let departure = || {
                    self.departure_text(
                        function,
                        &inputs[at],
                        level,
                        &rows[at].0[level][side],
                        obligation,
                    )
                };
                let run =
                    self.model
                        .executed(function, &inputs[at], &Budget::of_steps(LOOKUP_STEPS));
                match run
                    .iter()
                    .find_map(|own| clang::known_departure(function, own))
                {
                    Some(cause) => {
                        _ = known.get_or_insert_with(|| {
                            format!("LLVM miscompiles it, since {cause}: {}", departure())
                        })
                    }

                    None => return Some(departure()),
                }
            }
            None
        });
        let finding = optimised
            .filter(|_| plain.is_none())
            .map(|departure| format!("LLVM miscompiles it: {departure}, as it does at -O0"));
        self.conflicts.extend(plain);
        finding
            .map(|text| Finding {
                text,
                is_known: false,
            })
            .or(known.map(|text| Finding {
                text,
                is_known: true,
            }))
    }

    fn departure_text(
        &self,
        function: &Function,
        input: &Input,
        level: usize,
        done: &Ending,
        obligation: &Obligation,
    ) -> String {
        let wanted = match obligation {
            Obligation::Return(results) => results
                .iter()
                .map(|own| ending_text(function, &Ending::Returned(own.clone())))
                .collect(),
            Obligation::Trap => vec![ending_text(function, &Ending::Trapped)],
        };
        let (name, input, done) = (
            quoted(&function.name),
            self.describe(input),
            ending_text(function, done),
        );
        format!(
            "@{name} compiled at -{} {done} for {input}, and the model says that it {}",
            LEVELS[level],
            wanted.join(" or ")
        )
    }
}
