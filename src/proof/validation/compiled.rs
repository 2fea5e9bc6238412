//! Runs the `clang` rung on a pair without memory or calls: compares the compiled source with the
//! compiled target, and each of them with the model.

use super::Validation;
use crate::ir::{Function, Scalar, Side, quoted};
use crate::rung::clang::{self, Declined, Ending, LEVELS, Row};
use crate::rung::evidence::{Environment, Input, Outcome, Rung, RungReport};
use crate::rung::model::{self, Judgement, Obligation};
use crate::runtime::budget::Budget;
use dashu_int::ops::BitTest;
use indexmap::IndexSet;
use std::path::Path;

/// Up to this many bits of input, every result is compared with the model. Past it, a sample is.
const EXHAUSTIVE_BITS: u32 = 16;
const SAMPLED_INPUTS: usize = 4096;

/// The steps for telling whether a run met a known LLVM bug, however little the pair has left.
const KNOWN_BUG_STEPS: u64 = 20_000;

/// Compiled code that does what the model forbids.
pub struct Miscompilation {
    pub text: String,
    /// It is one of the LLVM bugs that the `clang` rung lists.
    pub is_known: bool,
}

impl Miscompilation {
    /// One that appears at -O2 only.
    pub fn by_optimiser(description: &str) -> Miscompilation {
        Miscompilation {
            text: format!("LLVM miscompiles it: {description}, as it does at -O0"),
            is_known: false,
        }
    }
}

pub struct ClangResult {
    pub report: RungReport,
    pub miscompilations: Vec<Miscompilation>,
}

fn meets(ending: &Ending, obligation: &Obligation) -> bool {
    match obligation {
        Obligation::Return(allowed) => {
            matches!(ending, Ending::Returned(lanes) if allowed.contains(lanes))
        }
        Obligation::Trap => *ending == Ending::Trapped,
    }
}

fn ending_text(function: &Function, ending: &Ending) -> String {
    let lanes = match ending {
        Ending::Trapped => return "traps".into(),
        Ending::Hung => return "hangs".into(),
        Ending::Returned(lanes) if lanes.is_empty() => return "returns".into(),
        Ending::Returned(lanes) => lanes,
    };
    let mut with_widths = lanes.iter().zip(function.result.lanes());
    if with_widths.any(|(bits, width)| bits.bit_len() > width as usize) {
        return "returns a lane with more bits than its type has".into();
    }
    let scalars = Vec::from_iter(lanes.iter().cloned().map(Scalar::Int));
    format!("returns {}", function.result.value_text(&scalars))
}

/// The report on compiled outputs that differ on `differences` of `runs` inputs.
fn clang_report(runs: u64, exhaustive: bool, differences: u64, is_refuted: bool) -> RungReport {
    let inputs = RungReport::inputs_text(runs, exhaustive);
    let (outcome, detail) = if differences == 0 && exhaustive {
        let detail = format!("no difference on {runs} of {inputs} (blind to poison)");
        (Outcome::Agreed, detail)
    } else if differences == 0 {
        let detail = format!("no difference on {inputs} (blind to poison)");
        (Outcome::Agreed, detail)
    } else if is_refuted {
        let detail = format!("the outputs differ on {differences} of {inputs}");
        (Outcome::Refuted, detail)
    } else {
        let detail = format!(
            "the outputs differ on {differences} of {inputs}, \
             on none of which the model found a violation"
        );
        (Outcome::Differed, detail)
    };
    RungReport::new(Rung::Clang, outcome, detail).counting(exhaustive, runs, differences)
}

impl Validation<'_> {
    pub(super) fn run_clang(&mut self, program: &Path) {
        let cache = &self.options.build_cache;
        let code = clang::Compiled::new(program, cache, self.original, &self.budget);
        let result = code.and_then(|code| {
            if self.has_memory_or_calls() {
                self.run_scripted(&code)
            } else {
                self.run_on_inputs(&code)
            }
        });
        self.clang_result = Some(result.unwrap_or_else(|declined| {
            let detail = format!("declined: {declined}");
            ClangResult {
                report: RungReport::new(Rung::Clang, Outcome::Declined, detail),
                miscompilations: Vec::new(),
            }
        }));
    }

    fn run_on_inputs(&mut self, code: &clang::Compiled<'_>) -> Result<ClangResult, Declined> {
        let shares = self.smt.search.shares();
        let widths = self.pair.source.input_lanes();
        let bits: u32 = widths.iter().sum();
        let is_small = bits <= EXHAUSTIVE_BITS;
        let mut sweep = None;
        let inputs: Vec<Input> = if is_small {
            let numbered = |number| clang::numbered_input(&widths, number);
            (0..1 << bits).map(numbered).collect()
        } else {
            sweep = code.sweep(&LEVELS, &self.budget.share(shares.compiled_sweep));
            let known = self
                .counterexamples
                .iter()
                .map(|counterexample| counterexample.input.clone())
                .filter(|input| input.iter().all(|lane| lane.int().is_some()));
            let swept = sweep.iter().flat_map(|sweep| sweep.examples.clone());
            let sampled = model::plain_inputs(self.pair).take(SAMPLED_INPUTS);
            let distinct: IndexSet<Input> = known.chain(swept).chain(sampled).collect();
            distinct.into_iter().collect()
        };
        let rows = code.table(&inputs, &self.budget)?;
        let differing: Vec<&Input> = inputs
            .iter()
            .zip(&rows)
            .filter(|(_, row)| row.differs())
            .map(|(input, _)| input)
            .collect();

        let budget = self.budget.share(shares.compiled_differences);
        let environment = Environment::default();
        let violating = self.model.judging(&budget, |judge| {
            differing
                .iter()
                .copied()
                .take_while(|_| budget.left() > 0)
                .find(|input| matches!(judge(input, &environment), Judgement::Violated(_)))
        });
        if let Some(input) = violating {
            self.confirm(Rung::Clang, input.clone().into());
        }
        let miscompilations = Side::BOTH
            .into_iter()
            .filter_map(|side| self.compare_with_model(side, &inputs[..rows.len()], &rows))
            .collect();

        let is_refuted = violating.is_some();
        let report = match sweep {
            Some(sweep) => clang_report(sweep.inputs, true, sweep.differences, is_refuted),
            None => {
                let exhaustive = is_small && rows.len() == inputs.len();
                let differences = differing.len() as u64;
                clang_report(rows.len() as u64, exhaustive, differences, is_refuted)
            }
        };
        Ok(ClangResult {
            report,
            miscompilations,
        })
    }

    /// Compares one compiled function with the model. A mismatch at -O0 is a conflict between
    /// rungs. A known LLVM bug, or a mismatch at -O2 only, is returned as a miscompilation.
    fn compare_with_model(
        &mut self,
        side: Side,
        inputs: &[Input],
        rows: &[Row],
    ) -> Option<Miscompilation> {
        let function = self.pair.functions()[side];
        let share = self.smt.search.shares().compiled_expectations;
        let obligations = self
            .model
            .obligations(function, inputs, &self.budget.share(share));
        let mut known_bug = None;
        let mut first_new_mismatch = |level: usize| {
            for ((input, row), obligation) in inputs.iter().zip(rows).zip(&obligations) {
                let ending = &row.0[level][side];
                let Some(obligation) = obligation.as_ref().filter(|wanted| !meets(ending, wanted))
                else {
                    continue;
                };
                let mismatch = || self.mismatch_text(function, input, level, ending, obligation);
                let budget = Budget::of_steps(KNOWN_BUG_STEPS);
                let run = self.model.executed(function, input, &budget);
                let cause = run
                    .iter()
                    .find_map(|executed| clang::known_miscompilation(function, executed));
                let Some(cause) = cause else {
                    return Some(mismatch());
                };
                known_bug.get_or_insert_with(|| Miscompilation {
                    text: format!("LLVM miscompiles it, since {cause}: {}", mismatch()),
                    is_known: true,
                });
            }
            None
        };
        let unoptimised = first_new_mismatch(0);
        let optimised = first_new_mismatch(1);
        match (unoptimised, optimised) {
            (Some(mismatch), _) => self.conflicts.push(mismatch),
            (None, Some(mismatch)) => return Some(Miscompilation::by_optimiser(&mismatch)),
            (None, None) => {}
        }
        known_bug
    }

    fn mismatch_text(
        &self,
        function: &Function,
        input: &Input,
        level: usize,
        ending: &Ending,
        obligation: &Obligation,
    ) -> String {
        let allowed = match obligation {
            Obligation::Return(results) => results
                .iter()
                .map(|lanes| ending_text(function, &Ending::Returned(lanes.clone())))
                .collect(),
            Obligation::Trap => vec![ending_text(function, &Ending::Trapped)],
        };
        format!(
            "@{} compiled at -{} {} for {}, and the model says that it {}",
            quoted(&function.name),
            LEVELS[level],
            ending_text(function, ending),
            self.describe(input),
            allowed.join(" or ")
        )
    }
}
