//! A counterexample as a diagnostic: what goes wrong, and the two runs side by side.

use super::{FAINT, STRONG, WRONG, picture};
use crate::rung::evidence::{Counterexample, Kind, Step};

/// Runs that would be wider than this side by side are shown one above the other.
const WIDEST: usize = 132;
const GUTTER: usize = 5;

/// The type of a scalar or a vector is plain from the functions.
fn bare(value: &str) -> &str {
    let is_vector = value.starts_with('<') && !value.starts_with("<{");
    let split = if is_vector {
        value.split_once("> ")
    } else if value.starts_with("ptr addrspace(") {
        value.split_once(") ")
    } else {
        value
            .split_once(' ')
            .filter(|_| value.starts_with(char::is_alphabetic))
    };
    split.map_or(value, |(_, bare)| bare)
}

pub fn sentence(found: &Counterexample) -> String {
    let what = match found.kind {
        Kind::Value => "the target returns another value than the source",
        Kind::Poison => "the target is poison where the source is not",
        Kind::Undef => "the target is less defined than the source",
        Kind::Ub => "the target has undefined behaviour where the source has none",
        Kind::Termination => "one function returns and the other does not",
        Kind::Memory => "the target leaves other contents in memory than the source",
        Kind::Call => "the target does not make the calls that the source does",
        Kind::Symbol => {
            return format!(
                "the source has {}, and the target has {}",
                found.source, found.target
            );
        }
    };
    let what = found
        .lane
        .map_or(what.into(), |lane| format!("{what}, in lane {lane}"));
    let used = found
        .inputs()
        .filter(|(name, _)| !found.unused.iter().any(|unused| unused == name));
    let used: Vec<String> = used
        .map(|(name, value)| format!("{name} = {}", bare(value)))
        .chain(found.settings.clone())
        .collect();
    let inputs = match (&used[..], &found.scene) {
        ([], None) => ", on every input".into(),
        // It may turn on memory, or on what a callee does.
        ([], Some(_)) => String::new(),
        (used, _) => format!(", for {}", used.join(", ")),
    };
    let failures = match found
        .scene
        .as_ref()
        .map_or(&[][..], |own| &own.failed_allocations)
    {
        [] => String::new(),
        [only] => format!(", when the allocation of {only} fails"),
        several => format!(", when the allocations of {} fail", several.join(", ")),
    };
    match &found.unused[..] {
        [] => format!("{what}{inputs}{failures}"),
        [only] => format!("{what}{inputs}{failures} ({only} does not matter)"),
        several => format!(
            "{what}{inputs}{failures} ({} do not matter)",
            several.join(", ")
        ),
    }
}

/// Each line with its width, which colours do not count towards.
fn column(title: &str, run: &[Step]) -> Vec<(String, usize)> {
    let widest = |text: fn(&Step) -> &String| {
        run.iter()
            .map(|step| text(step).len())
            .filter(|width| *width < WIDEST / 2)
            .max()
            .unwrap_or(0)
    };
    let (instructions, values) = (widest(|step| &step.instruction), widest(|step| &step.value));
    let line = |step: &Step| {
        let plain = format!(
            "{:instructions$}    {:values$}",
            step.instruction, step.value
        );
        match (&step.cause, &step.choice) {
            (None, Some(choice)) => (
                format!("{plain}   {FAINT}<- {choice}{FAINT:#}"),
                plain.len() + "   <- ".len() + choice.len(),
            ),
            (Some(cause), _) => (
                format!("{plain}   {WRONG}<- {cause}{WRONG:#}"),
                plain.len() + "   <- ".len() + cause.len(),
            ),
            _ => (plain.trim_end().into(), plain.trim_end().len()),
        }
    };
    [(format!("{STRONG}{title}{STRONG:#}"), title.len())]
        .into_iter()
        .chain(run.iter().map(line))
        .collect()
}

pub fn text(found: &Counterexample) -> String {
    if found.kind == Kind::Symbol {
        return format!("  {}\n\n", super::inert(&sentence(found)));
    }
    let (left, right) = (
        column("source", &found.source_run),
        column("target", &found.target_run),
    );
    let [left_width, right_width] =
        [&left, &right].map(|lines| lines.iter().map(|(_, width)| *width).max().unwrap_or(0));
    let blank: (String, usize) = (String::new(), 0);
    let lines: Vec<String> = if left_width + GUTTER + right_width <= WIDEST {
        let row = |at: usize| {
            let ((own, width), (other, _)) = (
                left.get(at).unwrap_or(&blank),
                right.get(at).unwrap_or(&blank),
            );
            format!("{own}{:1$}{other}", "", left_width + GUTTER - width)
        };
        (0..left.len().max(right.len())).map(row).collect()
    } else {
        [left, vec![blank], right]
            .concat()
            .into_iter()
            .map(|(line, _)| line)
            .collect()
    };
    let runs: String = lines
        .iter()
        .map(|line| format!("  {line}").trim_end().to_string() + "\n")
        .collect();
    format!("  {}\n{}{runs}\n", sentence(found), scene(found))
}

/// Where the runs part in memory or calls, and what those are.
pub fn scene(found: &Counterexample) -> String {
    let parting: String = found
        .scene
        .iter()
        .filter_map(picture::parting)
        .map(|own| format!("  {WRONG}{own}{WRONG:#}\n"))
        .collect();
    format!(
        "{parting}\n{}",
        found
            .scene
            .iter()
            .map(picture::sections)
            .collect::<String>()
    )
}
