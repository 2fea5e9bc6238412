//! Finds the `FileCheck` commands of a test that read what `opt` makes of it.

use crate::frontend::filecheck::{self, Selection};
use crate::tools::builds::compilers::run_lines::{self, Run, Unhonoured, split_flag};

/// The flags of `opt` that change the input before any pass sees it.
const TARGET_FLAGS: [&str; 4] = ["data-layout", "mattr", "mcpu", "mtriple"];

/// Programs whose output is not IR.
const BACK_ENDS: [&str; 2] = ["llc", "lli"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckCommand {
    pub selection: Selection,
    /// The `opt` command that it reads from, with only its target flags.
    pub opt: Run,
}

/// Each flag with its value, which is attached or is the next word if `takes_value` says so.
fn flags(words: &[String], takes_value: fn(&str) -> bool) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        match split_flag(word) {
            Some((name, None)) if takes_value(name) => {
                found.push((name, words.next().map_or("", String::as_str)))
            }
            Some((name, value)) => found.push((name, value.unwrap_or_default())),
            None => found.push(("", word)),
        }
    }
    found
}

fn selection(words: &[String]) -> Selection {
    let mut selection = Selection::default();
    for (name, value) in flags(words, |name| {
        name.starts_with("check-prefix") || name == "D"
    }) {
        if name == "check-prefix" || name == "check-prefixes" {
            selection.prefixes.extend(
                value
                    .split(',')
                    .filter(|it| !it.is_empty())
                    .map(String::from),
            );
        } else if let Some(variable) = name.strip_prefix('D') {
            let (variable, value) = value
                .split_once('=')
                .filter(|_| variable.is_empty())
                .unwrap_or((variable, value));
            selection.defines.push((variable.into(), value.into()));
        }
    }
    if selection.prefixes.is_empty() {
        selection.prefixes.push("CHECK".into());
    }
    selection
}

/// No pass is run, so all that matters of a command is what its input is.
fn with_target_flags_only(run: Run) -> Run {
    let mut unhonoured = run.unhonoured;
    unhonoured.retain(|cause| *cause != Unhonoured::SeveralPipelines);
    let mut arguments = Vec::new();
    for (name, value) in flags(&run.arguments, |name| TARGET_FLAGS.contains(&name)) {
        if TARGET_FLAGS.contains(&name) {
            arguments.push(format!("-{name}={value}"));
        } else if name.is_empty() && value.starts_with('%') {
            unhonoured.push(Unhonoured::Substitution(value.into()));
        }
    }
    Run {
        label: arguments.join(" "),
        pipeline: Some("verify".into()),
        arguments,
        unhonoured,
    }
}

/// The distinct commands, in order. A test without `RUN:` lines gets one for each prefix.
pub fn read(test: &str) -> Vec<CheckCommand> {
    let lines = run_lines::run_lines(test);
    if lines.is_empty() {
        let command = |prefix: String| CheckCommand {
            selection: Selection {
                prefixes: vec![prefix],
                defines: Vec::new(),
            },
            opt: with_target_flags_only(Run::default()),
        };
        return filecheck::prefixes_in(test)
            .into_iter()
            .map(command)
            .collect();
    }
    let mut found = Vec::new();
    // It lasts beyond its line, since `opt` may write a file that the next line checks.
    let mut producer: Option<Run> = None;
    for (command, reads_pipe) in lines.iter().flat_map(|line| run_lines::commands(line)) {
        let words = shlex::split(command).unwrap_or_default();
        match words.first().map(String::as_str) {
            Some("FileCheck") => {
                let checked = producer.clone().map(|opt| CheckCommand {
                    selection: selection(&words[1..]),
                    opt,
                });
                found.extend(checked.filter(|command| !found.contains(command)));
            }
            Some(program) if BACK_ENDS.contains(&program) => producer = None,
            _ if command.contains("-disable-output") => producer = None,
            // A second `opt` in a pipe goes on from the same input.
            _ if reads_pipe && producer.is_some() => {}
            _ => {
                let run = Run::of_command(command, reads_pipe).map(with_target_flags_only);
                let starts_pipe = !reads_pipe && command.contains("%s");
                producer = run.or(producer.filter(|_| !starts_pipe));
            }
        }
    }
    found
}
