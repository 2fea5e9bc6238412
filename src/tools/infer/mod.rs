//! `rungs infer` and `rungs generalize`: when a rewrite is right, and how general it is. Each
//! answer is only guessed here, and is shown once the checker has proved it.
//!
//! `flags`, `precondition` and `generalize` each answer one [`Question`]. They check variants of
//! the pair through `inquiry`, and write conditions and expressions with `formula`.
//! `sharing` finds the instructions that both functions have, and `simplified` makes the smaller
//! pair on which cases are tabulated.

pub mod answer;
mod flags;
mod formula;
mod generalize;
mod inquiry;
mod minimal;
mod precondition;
mod sharing;
mod simplified;
mod variables;

use super::check::Files;
use crate::frontend::input::Case;
use crate::proof::verdict::{Report, Verdict};
use crate::proof::{self, Options};
use crate::runtime::budget::Share;
use crate::runtime::workers::{Loss, Work};
use crate::search;
use answer::{Answer, Inference, Obstacle, Proof};
use inquiry::Inquiry;

/// For the check of the pair as given.
const FIRST_CHECK_SHARE: Share = Share::new(1, 3);

pub enum Question {
    Flags,
    /// Holds the names given by `--constant`, if any.
    Precondition(Vec<String>),
    Generalization,
}

/// The work of `rungs infer` and `rungs generalize`.
pub struct Inferences {
    pub files: Files,
    pub question: Question,
}

impl Question {
    /// Answers for a pair that is proved or refuted. `named` are the indices of the parameters that
    /// the user has named.
    fn answer(
        &self,
        inquiry: &Inquiry,
        report: &Report,
        named: Vec<usize>,
    ) -> Result<(Answer, Proof), Obstacle> {
        match (self, report.verdict == Verdict::Proved) {
            _ if report.vacuous => Err(Obstacle::Vacuous),
            (Question::Flags, true) => Ok(flags::of_proof(inquiry, report)),
            (Question::Flags, false) => flags::repair(inquiry),
            (Question::Precondition(_), _) => {
                let found =
                    precondition::infer(inquiry, &variables::chosen(&inquiry.pair, named)?, None)?;
                let (precondition, proof) = found.try_other_widths(inquiry);
                Ok((Answer::Precondition(precondition), proof))
            }
            (Question::Generalization, true) => generalize::infer(inquiry),
            (Question::Generalization, false) => Err(Obstacle::Refuted),
        }
    }
}

impl Work for Inferences {
    type Opened = Vec<Case>;
    type Heading = Report;
    type Done = Inference;

    fn units(&self) -> usize {
        self.files.units()
    }

    fn open(&self, unit: usize) -> (Vec<Case>, Vec<Report>) {
        self.files.open(unit)
    }

    fn run(&self, cases: &Vec<Case>, job: usize, threads: usize) -> Inference {
        let start = std::time::Instant::now();
        let options = Options {
            threads,
            ..self.files.options.clone()
        };
        let Some(inquiry) = Inquiry::new(&cases[job], &options) else {
            return search::check(&cases[job], &options).into();
        };
        let names: &[String] = if let Question::Precondition(names) = &self.question {
            names
        } else {
            &[]
        };
        let named = match variables::named(&inquiry.pair.source, names) {
            Ok(named) => named,
            Err(error) => {
                return proof::unchecked(
                    &cases[job],
                    Verdict::Error,
                    format!("{}: {error}", cases[job].file),
                )
                .into();
            }
        };
        let mut inference: Inference = inquiry.share(FIRST_CHECK_SHARE).check().into();
        if inference.report.verdict.holds().is_some() {
            match self.question.answer(&inquiry, &inference.report, named) {
                Ok((answer, proof)) => {
                    inference.answer = Some(answer);
                    inference.proof = Some(proof);
                }
                Err(obstacle) => inference.obstacle = Some(obstacle),
            }
        }
        let mut inference = inquiry.conflict().unwrap_or(inference);
        inference.report.millis = start.elapsed().as_millis() as u64;
        inference
    }

    fn lost(&self, unit: usize, heading: Option<&Report>, loss: Loss, millis: u64) -> Inference {
        self.files.lost(unit, heading, loss, millis).report.into()
    }
}
