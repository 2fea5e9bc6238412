//! What the page may ask for. Each job is a fixed command, and no text of a request is a path.

use super::refusal::Refusal;
use crate::frontend::filecheck;
use crate::frontend::input::items::name_of;
use crate::proof::verdict::Report;
use crate::report::page::Card;
use crate::tools::builds::compilers::run_lines;
use crate::tools::builds::review::patch;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// For a text that has neither a pair nor a `RUN:` line, as in `alive-tv`.
const DEFAULT_PASSES: &str = "default<O2>";

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    /// `Pair`, `Review` or `Opt`, by what the text has.
    #[default]
    Check,
    Pair,
    Review,
    Opt,
    Flags,
    Precondition,
    Generalize,
    Widths,
}

/// The body of a request.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub text: String,
    #[serde(default)]
    question: Question,
    /// As for `--widths`.
    #[serde(default)]
    widths: String,
    /// As for `--passes`. If it is empty, the `RUN:` lines name them.
    #[serde(default)]
    passes: String,
    /// As `--undef none`.
    #[serde(default)]
    no_undef: bool,
}

/// The lines that parse. The last of a command that was stopped may be cut short.
fn parsed<T: DeserializeOwned>(printed: &str) -> Vec<T> {
    printed
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

impl Job {
    pub fn read(body: &[u8]) -> Result<Job, Refusal> {
        let mut job: Job =
            serde_json::from_slice(body).map_err(|error| Refusal::Malformed(error.to_string()))?;
        if patch::is_patch(job.text.as_bytes()) {
            return Err(Refusal::Patch);
        }
        if [&job.passes, &job.widths]
            .iter()
            .any(|word| word.contains('\0') || word.len() > 4096)
        {
            return Err(Refusal::Malformed(
                "the passes or the widths are too long, or hold NUL".into(),
            ));
        }
        let has_run_lines = !run_lines::read(&job.text).is_empty();
        if job.question == Question::Check {
            let is_of_pair = |line: &str| {
                name_of(line.trim_start())
                    .is_some_and(|name| name.starts_with("src") || name.starts_with("tgt"))
            };
            let has_pair = job
                .text
                .lines()
                .filter(|line| line.contains("define "))
                .any(is_of_pair);
            job.question = if !filecheck::prefixes_in(&job.text).is_empty() {
                Question::Review
            } else if has_pair {
                Question::Pair
            } else {
                Question::Opt
            };
        }
        if job.passes.trim().is_empty() && !has_run_lines {
            job.passes = DEFAULT_PASSES.into();
        }
        Ok(job)
    }

    /// The arguments of rungs that say what is checked. The text is its standard input.
    pub fn arguments(&self) -> Vec<String> {
        let command = match self.question {
            Question::Check | Question::Pair | Question::Widths => "check",
            Question::Review => "review",
            Question::Opt => "opt",
            Question::Flags => "infer flags",
            Question::Precondition => "infer precondition",
            Question::Generalize => "generalize",
        };
        let mut arguments: Vec<String> =
            command.split(' ').chain(["-"]).map(String::from).collect();
        match (self.question, self.passes.trim()) {
            (Question::Widths, _) => arguments.push(format!("--widths={}", self.widths)),
            (Question::Opt, passes) if !passes.is_empty() => {
                arguments.push(format!("--passes={passes}"))
            }
            _ => {}
        }
        if self.no_undef {
            arguments.push("--undef=none".into());
        }
        arguments
    }

    /// `printed` is the command's JSON.
    pub fn cards(&self, printed: &str) -> Vec<Card> {
        match self.question {
            Question::Check | Question::Pair => parsed(printed).iter().map(Card::of_pair).collect(),
            Question::Review | Question::Opt => {
                parsed(printed).iter().map(Card::of_record).collect()
            }
            Question::Flags | Question::Precondition | Question::Generalize => {
                parsed(printed).iter().map(Card::of_inference).collect()
            }
            Question::Widths => {
                let reports: Vec<Report> = parsed(printed);
                reports
                    .chunk_by(|first, second| first.name == second.name)
                    .map(Card::of_widths)
                    .collect()
            }
        }
    }
}
