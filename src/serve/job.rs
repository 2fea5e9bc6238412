//! What the page may ask for. Each question is a fixed command, and no text of a request is a path.

use super::refusal::Refusal;
use crate::frontend::{filecheck, input};
use crate::proof::verdict::Report;
use crate::report::page::Card;
use crate::tools::builds::compilers::run_lines;
use crate::tools::builds::review::patch;
use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::sync::LazyLock;

/// For a text that has no `RUN:` line, as in `alive-tv`.
const DEFAULT_PASSES: &str = "default<O2>";

/// The longest pipeline or list of widths, in bytes.
const LONGEST_OPTION: usize = 4096;

/// Matches every text that defines a function of a pair. The server does not parse a request
/// itself, since LLVM may crash on it.
static PAIR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\bdefine\s[^@]*@"?(src|tgt)"#).expect("it is valid"));

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Question {
    /// Whatever the text has: its pairs and its `CHECK` lines, or else what passes make of it.
    #[default]
    Check,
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

/// One run of rungs, with the job's text as its standard input.
pub struct Task {
    pub arguments: Vec<String>,
    /// Reads the JSON that it prints.
    pub cards: fn(&str) -> Vec<Card>,
}

/// The lines that parse. The last of a command that was stopped may be cut short.
fn parsed<T: DeserializeOwned>(printed: &str) -> Vec<T> {
    printed
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

fn pair_cards(printed: &str) -> Vec<Card> {
    parsed(printed).iter().map(Card::of_pair).collect()
}

fn record_cards(printed: &str) -> Vec<Card> {
    parsed(printed).iter().map(Card::of_record).collect()
}

fn inference_cards(printed: &str) -> Vec<Card> {
    parsed(printed).iter().map(Card::of_inference).collect()
}

fn width_cards(printed: &str) -> Vec<Card> {
    let reports: Vec<Report> = parsed(printed);
    reports
        .chunk_by(|first, second| first.name == second.name)
        .map(Card::of_widths)
        .collect()
}

impl Job {
    pub fn read(body: &[u8]) -> Result<Job, Refusal> {
        let job: Job =
            serde_json::from_slice(body).map_err(|error| Refusal::Malformed(error.to_string()))?;
        if patch::is_patch(job.text.as_bytes()) {
            return Err(Refusal::Patch);
        }
        for (name, option) in [("passes", &job.passes), ("widths", &job.widths)] {
            if option.contains('\0') || option.len() > LONGEST_OPTION {
                return Err(Refusal::BadOption(name, LONGEST_OPTION));
            }
        }
        Ok(job)
    }

    pub fn tasks(&self) -> Vec<Task> {
        let task = |command: &str, option: Option<String>, cards| {
            let words = command
                .split(' ')
                .chain(["-"])
                .chain(self.no_undef.then_some("--undef=none"));
            Task {
                arguments: words.map(String::from).chain(option).collect(),
                cards,
            }
        };
        let text = input::plain_text(self.text.as_bytes());
        let review = || task("review", None, record_cards);
        let opt = || {
            let passes = match self.passes.trim() {
                "" => run_lines::read(&text).is_empty().then_some(DEFAULT_PASSES),
                given => Some(given),
            };
            task(
                "opt",
                passes.map(|passes| format!("--passes={passes}")),
                record_cards,
            )
        };
        vec![match self.question {
            Question::Check => {
                let code: Vec<&str> = text
                    .lines()
                    .filter(|line| !line.trim_start().starts_with(';'))
                    .collect();
                let has_pair = PAIR.is_match(&code.join("\n"));
                let mut tasks = Vec::from_iter(has_pair.then(|| task("check", None, pair_cards)));
                tasks.extend((!filecheck::prefixes_in(&text).is_empty()).then(review));
                if !tasks.is_empty() {
                    return tasks;
                }
                opt()
            }
            Question::Review => review(),
            Question::Opt => opt(),
            Question::Flags => task("infer flags", None, inference_cards),
            Question::Precondition => task("infer precondition", None, inference_cards),
            Question::Generalize => task("generalize", None, inference_cards),
            Question::Widths => task(
                "check",
                Some(format!("--widths={}", self.widths)),
                width_cards,
            ),
        }]
    }
}
