//! A small pair for a bug report. Only the source is reduced, so the target is always what the pass makes of it.

use super::Checker;
use super::opt::CHECKS_PER_REDUCTION;
use super::passes::Optimiser;
use crate::frontend::llvm;
use crate::ir::{Function, Pair};
use crate::proof::verdict::Report;
use crate::rung::evidence::Kind;
use crate::search::{self, Options, artifacts};
use crate::tools::reduce;

const NAME: &str = "src";

pub struct Culprit<'c> {
    pub optimiser: &'c Optimiser,
    pub pass: &'c str,
    pub checker: &'c Checker,
}

fn kind(report: &Report) -> Option<Kind> {
    report.counterexample.as_ref().map(|found| found.kind)
}

/// If it is valid. An older `opt` wants its intrinsics declared, and without the attributes of a newer one.
fn module_of(function: &Function) -> Option<String> {
    let text = Function::module_text(&[(NAME, function)]);
    let parsed = llvm::optimise(&text, "verify").ok()?;
    let declarations = parsed
        .module
        .text
        .lines()
        .filter(|own| own.starts_with("declare ") && own.contains(" @llvm."));
    Some(
        text + &declarations
            .filter_map(|own| Some(format!("{})\n", own.rsplit_once(')')?.0)))
            .collect::<String>(),
    )
}

impl Culprit<'_> {
    /// The function before and after the pass, if the pipeline still goes wrong there in the same way.
    fn repeated(&self, source: &Function, wanted: Option<Kind>, options: &Options) -> Option<Pair> {
        let changes = self
            .optimiser
            .changes(&module_of(source)?, NAME, NAME)
            .ok()?;
        changes
            .iter()
            .filter(|own| own.pass == self.pass)
            .find_map(|own| {
                let case = own.versions(NAME, NAME).ok()?.case(NAME)?.clone();
                case.pair()
                    .filter(|_| kind(&search::check(&case, options)) == wanted)
                    .cloned()
            })
    }

    /// As a fixture. A pair that does not go wrong without the rest of its module stays as it is.
    pub fn reduced(&self, pair: &Pair, report: &Report) -> String {
        let budget = self
            .checker
            .with_share(CHECKS_PER_REDUCTION, 1)
            .options
            .new_budget();
        let (brief, mut smallest) = (self.checker.with_share(1, 10).options, pair.clone());
        let mut keeps = |functions: &[Function]| {
            let is_in_time = budget.spend(brief.budget.unwrap_or(0) / 10).is_ok();
            let found = is_in_time
                .then(|| self.repeated(&functions[0], kind(report), &brief))
                .flatten();
            found.map(|own| smallest = own).is_some()
        };
        let first = vec![(*pair.source).clone()];
        if keeps(&first) {
            reduce::minimise(first, keeps);
        }
        let expected = kind(report).map_or(String::new(), |own| format!("refuted {own}"));
        format!(
            "; {} goes wrong.\n{}{}",
            self.pass,
            artifacts::directives(&expected, &self.checker.options),
            smallest.listing()
        )
    }
}
