//! When a rewrite is right, and how general it is. Each answer is guessed here, and proved by the ladder.

pub mod answer;
mod flags;
mod formula;
mod generalize;
mod inquiry;
mod minimal;
mod precondition;

use crate::batch::files::Files;
use crate::batch::{Loss, Work};
use crate::input::Case;
use crate::ladder::Options;
use crate::verdict::{Report, Verdict};
use answer::{Inference, Obstacle};
use inquiry::Inquiry;

pub enum Question {
    Flags,
    /// On the arguments of these names, if there are any.
    Precondition(Vec<String>),
    Generalization,
}

/// The work of `rungs infer` and `rungs generalize`.
pub struct Inferences {
    pub files: Files,
    pub question: Question,
}

impl Question {
    fn answer(&self, inquiry: &Inquiry, inference: &mut Inference) -> Result<(), Obstacle> {
        let listing: String = match (self, inference.report.verdict) {
            (Question::Flags, Verdict::Proved) => flags::of_proof(inquiry, inference),
            (Question::Flags, Verdict::Refuted) => flags::repair(inquiry, inference)?,
            (Question::Precondition(names), Verdict::Proved | Verdict::Refuted) => {
                let found = precondition::infer(inquiry, &precondition::variables(&inquiry.pair, names)?, None)?;
                found.confirm(inquiry, inference)
            }
            (Question::Generalization, Verdict::Proved) => generalize::infer(inquiry, inference)?,
            (Question::Generalization, Verdict::Refuted) => return Err(Obstacle::Refuted),
            _ => return Ok(()),
        };
        inference.pair = Some(listing);
        Ok(())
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
        let (start, options) = (std::time::Instant::now(), Options { threads, ..self.files.options.clone() });
        let Some(inquiry) = Inquiry::new(&cases[job], &options) else {
            return crate::ladder::check(&cases[job], &options).into();
        };
        let mut inference: Inference = inquiry.share(3).check().into();
        inference.obstacle = self.question.answer(&inquiry, &mut inference).err();
        let mut inference: Inference = inquiry.conflict().unwrap_or(inference);
        inference.report.millis = start.elapsed().as_millis() as u64;
        inference
    }

    fn lost(&self, unit: usize, heading: Option<&Report>, loss: Loss, millis: u64) -> Inference {
        self.files.lost(unit, heading, loss, millis).report.into()
    }
}
