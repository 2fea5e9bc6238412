//! Prints results with the phrases that scripts look for in the output of `alive-tv`. Only a proof
//! is ever called correct.

use super::{counterexample, inert};
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::rung::evidence::Kind;
use crate::tools::alive_tv::Transformation;
use std::fmt;

#[derive(Default)]
pub struct Log {
    is_quiet: bool,
    fails_undefined_source: bool,
    correct: u64,
    incorrect: u64,
    unproved: u64,
    pub errors: u64,
}

/// A reason may quote the user's text. That is indented, so that it cannot pass for a verdict line.
fn reason(report: &Report) -> String {
    inert(report.reason.as_deref().unwrap_or_default()).replace('\n', "\n  ")
}

fn undecided(report: &Report) -> String {
    let line = match (report.verdict, report.limit) {
        (Verdict::Bounded, _) => "Bounded: this is not a proof",
        (Verdict::Missing | Verdict::Error, _) => "Signature mismatch between src and tgt",
        (Verdict::Unsupported, _) => "Unsupported construct",
        (Verdict::Conflict, _) => "Two rungs disagree, which is a bug in rungs",
        (_, Some(Limit::Time)) => return "ERROR: Timeout\n".into(),
        (_, Some(Limit::Memory)) => return "ERROR: Out of memory; skipping function.\n".into(),
        _ => "Couldn't prove the correctness of the transformation",
    };
    format!("ERROR: {line}\n  {}\n", reason(report))
}

impl Log {
    pub fn new(is_quiet: bool, fails_undefined_source: bool) -> Log {
        Log {
            is_quiet,
            fails_undefined_source,
            ..Log::default()
        }
    }

    fn refutation(&self, line: &str, report: &Report) -> String {
        let found = match &report.counterexample {
            Some(found) if !self.is_quiet => found,
            _ => return format!("{line}\n"),
        };
        let error = match found.kind {
            Kind::Value => "Value mismatch",
            Kind::Poison => "Target is more poisonous than source",
            Kind::Undef => "Target's return value is more undefined",
            Kind::Ub | Kind::Call => "Source is more defined than target",
            Kind::Termination => "Source and target don't have the same return domain",
            Kind::Memory => "Mismatch in memory",
            Kind::Symbol => "Mismatch in a symbol",
        };
        format!(
            "{line}\n\nERROR: {error}\n\nExample:\n{}",
            counterexample::text(found).trim_end()
        ) + "\n"
    }

    fn proof(&self, transformation: &Transformation) -> String {
        let warning = if transformation.source_is_always_undefined {
            "WARNING: Source function is always UB.\n\n"
        } else {
            ""
        };
        let mut notes = String::new();
        if !self.is_quiet {
            for assumption in &transformation.report.assumptions {
                notes += &format!("  assuming that {}\n", inert(assumption));
            }
        }
        let reverse = transformation
            .reverse
            .as_ref()
            .map_or(String::new(), |report| match report.verdict {
                Verdict::Proved => "\nThese functions seem to be equivalent!\n".into(),
                Verdict::Refuted => {
                    self.refutation("\nReverse transformation doesn't verify!", report)
                }
                _ => format!(
                    "\nFailed to verify the reverse transformation\n\n{}",
                    undecided(report)
                ),
            });
        format!("{warning}Transformation seems to be correct!\n{notes}{reverse}")
    }

    /// Counts a result, and returns the lines to print for it.
    pub fn enter(&mut self, transformation: &Transformation) -> String {
        let is_conflict = transformation
            .reverse
            .iter()
            .any(|reverse| reverse.verdict == Verdict::Conflict);
        self.errors += u64::from(is_conflict);
        let (verdict, count) = match transformation.report.verdict {
            Verdict::Proved
                if transformation.source_is_always_undefined && self.fails_undefined_source =>
            {
                (
                    "ERROR: Source function is always UB\n".into(),
                    &mut self.unproved,
                )
            }
            Verdict::Proved => (self.proof(transformation), &mut self.correct),
            Verdict::Refuted => (
                self.refutation("Transformation doesn't verify!", &transformation.report),
                &mut self.incorrect,
            ),
            Verdict::Unsupported | Verdict::Conflict => {
                (undecided(&transformation.report), &mut self.errors)
            }
            _ => (undecided(&transformation.report), &mut self.unproved),
        };
        *count += 1;
        let mut listings = String::new();
        if !self.is_quiet
            && let Some([source, target]) = &transformation.listings
        {
            listings = format!("\n{:-<40}\n{}=>\n{}", "", inert(source), inert(target));
        }
        format!("{listings}{verdict}\n")
    }
}

impl fmt::Display for Log {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Log {
            correct,
            incorrect,
            unproved,
            errors,
            ..
        } = self;
        writeln!(
            out,
            "Summary:\n  {correct} correct transformations\n  {incorrect} incorrect transformations"
        )?;
        writeln!(
            out,
            "  {unproved} failed-to-prove transformations\n  {errors} Alive2 errors"
        )
    }
}
