//! `rungs infer` and `rungs generalize`.

use super::repeat::RepeatCommand;
use super::settings::{Prepared, ResultFormat, Settings};
use super::terminal::{Terminal, save};
use super::unmatched::UnmatchedNames;
use super::{Failure, INFERENCE_STATUSES, status_of};
use crate::proof::verdict::Verdict;
use crate::report::{self, markdown};
use crate::runtime::workers::{self, Ended};
use crate::tools::check::{Files, NotOnePair};
use crate::tools::infer::answer::Inference;
use crate::tools::infer::{Inferences, Question};
use clap::{Args, Subcommand};
use std::{ops::ControlFlow, path::PathBuf};

#[derive(Subcommand)]
pub enum Infer {
    /// The flags that a proof needs and that the target may add, or the smallest repairs of a
    /// refuted pair
    #[command(after_help = INFERENCE_STATUSES)]
    Flags(Pairs),
    /// A short condition on the arguments under which the pair is proved
    #[command(after_help = INFERENCE_STATUSES)]
    Precondition {
        /// An argument that stands for a constant; may be repeated [default: %C, %C1 and so on, or
        /// else all]
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        constant: Vec<String>,
        #[command(flatten)]
        pairs: Pairs,
    },
}

#[derive(Args)]
#[command(mut_arg("timeout", |timeout| {
    timeout.default_value("30").help("The time for all the checks of one pair")
}))]
pub struct Pairs {
    /// Files that define @src and @tgt, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only the pair with this function; may be repeated
    #[arg(long, value_name = "NAME")]
    func: Vec<String>,
    /// Text for people, one line of JSON for each pair, or Markdown for a pull request
    #[arg(long, default_value = "text")]
    format: ResultFormat,
    /// Write the pair here, with the answer or the first of several put into it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl Infer {
    pub fn run(self) -> Result<u8, Failure> {
        match self {
            Infer::Flags(pairs) => pairs.run(Question::Flags),
            Infer::Precondition { constant, pairs } => pairs.run(Question::Precondition(constant)),
        }
    }
}

fn show(
    terminal: &Terminal,
    format: ResultFormat,
    inference: &Inference,
    gap: &str,
) -> std::io::Result<()> {
    terminal.error_of(&inference.report);
    match format {
        ResultFormat::Json => terminal.json(inference),
        _ if inference.report.verdict == Verdict::Error => Ok(()),
        ResultFormat::Text => {
            terminal.out(&(gap.to_string() + &report::inference::text(inference)))
        }
        ResultFormat::Markdown => {
            terminal.out(&(gap.to_string() + &markdown::inference(inference)))
        }
    }
}

impl Pairs {
    pub fn run(self, question: Question) -> Result<u8, Failure> {
        let Prepared {
            options, limits, ..
        } = &self.settings.prepare(&[])?;
        let mut files = Files::new(&self.paths, &self.func, options.clone());
        files.takes_premises = false;
        let work = Inferences { files, question };
        let mut terminal = Terminal::default();
        let mut unmatched = UnmatchedNames::new(&self.func);
        let mut statuses = Vec::new();
        let mut pair = None;
        let ended = workers::supervise(&work, *limits, |inference, progress| {
            let gap = if statuses.is_empty() { "" } else { "\n" };
            show(&terminal, self.format, &inference, gap)?;
            unmatched.see([&inference.report.name, &inference.report.target_name]);
            statuses.push(inference.exit_status());
            terminal.advance(statuses.len() as u64, progress.expected);
            pair = inference
                .answer
                .as_ref()
                .and(inference.pair())
                .map(String::from);
            Ok(if self.output.is_some() && progress.expected > 1 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        terminal.clear();
        if self.format == ResultFormat::Markdown {
            terminal.out(&RepeatCommand::default().footer())?;
        }
        match (self.output, pair) {
            (Some(_), _) if ended == Ended::Stopped => return Err(Failure::SeveralOutputs),
            (Some(path), Some(text)) => save(&path, &text)?,
            (Some(path), None) => terminal.note(&format!(
                "note: {} was not written: there is no answer, \
                 or its text would lose a part of the input",
                path.display()
            )),
            (None, _) => {}
        }
        if ended == Ended::Finished {
            for name in unmatched.names() {
                statuses
                    .push(Failure::NotOnePair(NotOnePair::NoSuchFunction(name)).report(&terminal));
            }
        }
        Ok(status_of(ended, statuses))
    }
}
