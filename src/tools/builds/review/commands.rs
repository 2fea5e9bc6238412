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

impl CheckCommand {
    /// Its prefixes and its target flags.
    pub fn label(&self) -> String {
        format!("{} {}", self.selection.prefixes.join(","), self.opt.label)
            .trim()
            .into()
    }
}

/// Parts of the names of the passes and pipelines that infer attributes.
const ATTRIBUTE_PASSES: [&str; 3] = ["attr", "default<", "lto"];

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
        } else if ["disable-builtin", "disable-simplify-libcalls"].contains(&name) {
            unhonoured.push(Unhonoured::HidesLibrary(name.into()));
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
                ..Selection::default()
            },
            opt: with_target_flags_only(Run::default()),
        };
        return filecheck::prefixes_in(test)
            .into_iter()
            .map(command)
            .collect();
    }
    let mut found = Vec::new();
    // It lasts beyond its line, since `opt` may write a file that a later line checks.
    let mut last_opt: Option<Run> = None;
    let mut infers_attributes = false;
    // What the current pipe carries does not come from `opt`, or is not IR.
    let mut is_other_output = false;
    for (command, reads_pipe) in lines.iter().flat_map(|line| run_lines::commands(line)) {
        let words = shlex::split(command).unwrap_or_default();
        let program = words.first().map_or("", String::as_str);
        is_other_output &= reads_pipe;
        if program
            .rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("FileCheck"))
        {
            let checked = last_opt
                .clone()
                .filter(|_| !is_other_output)
                .map(|opt| CheckCommand {
                    selection: Selection {
                        infers_attributes,
                        ..selection(&words[1..])
                    },
                    opt,
                });
            found.extend(checked.filter(|command| !found.contains(command)));
        } else if BACK_ENDS.contains(&program) || command.contains("-disable-output") {
            is_other_output = true;
        } else if let Some(run) = Run::of_command(command, reads_pipe) {
            if program.starts_with('%') {
                // The substitution may hide a whole command, FileCheck and all.
                let selection = Selection {
                    prefixes: vec![program.into()],
                    ..Selection::default()
                };
                found.push(CheckCommand {
                    selection,
                    opt: with_target_flags_only(run.clone()),
                });
            }
            // A second `opt` in a pipe goes on from the same input.
            let goes_on = reads_pipe && last_opt.is_some() && !is_other_output;
            let passes = run.label.replace("mattr", "");
            infers_attributes = goes_on && infers_attributes
                || ATTRIBUTE_PASSES.iter().any(|name| passes.contains(name));
            if !goes_on {
                last_opt = Some(with_target_flags_only(run));
            }
            is_other_output = false;
        } else if !reads_pipe && command.contains("%s") {
            is_other_output = true;
        }
    }
    found
}
