//! A counterexample as a diagnostic: what goes wrong, and the two runs side by side.

use super::{FAINT, STRONG, WRONG, scene};
use crate::rung::evidence::{Counterexample, Kind, Step};

/// Runs that would be wider than this side by side are shown one above the other.
const WIDEST: usize = 132;
const GUTTER: usize = 5;

/// Drops the type from a scalar or a vector such as `i8 -1`, since the functions already show it.
fn without_type(value: &str) -> &str {
    let is_vector = value.starts_with('<') && !value.starts_with("<{");
    let split = if is_vector {
        value.split_once("> ")
    } else if value.starts_with("ptr addrspace(") {
        value.split_once(") ")
    } else if value.starts_with(char::is_alphabetic) {
        value.split_once(' ')
    } else {
        None
    };
    split.map_or(value, |(_, without_type)| without_type)
}

/// Says in one sentence what goes wrong, and for which arguments.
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
        .map(|(name, value)| format!("{name} = {}", without_type(value)))
        .chain(found.settings.clone())
        .collect();
    let inputs = match (&used[..], &found.scene) {
        ([], None) => ", on every input".into(),
        // The failure may depend on memory, or on what a callee does.
        ([], Some(_)) => String::new(),
        (used, _) => format!(", for {}", used.join(", ")),
    };
    let failures = match found
        .scene
        .as_ref()
        .map_or(&[][..], |scene| &scene.failed_allocations)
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

#[derive(Clone, Default)]
struct Line {
    text: String,
    /// Its width on the screen, which does not count colour codes.
    width: usize,
}

/// The lines for one run.
fn column(title: &str, run: &[Step]) -> Vec<Line> {
    let widest = |text: fn(&Step) -> &String| {
        let widths = run.iter().map(|step| text(step).len());
        widths
            .filter(|width| *width < WIDEST / 2)
            .max()
            .unwrap_or(0)
    };
    let instruction_width = widest(|step| &step.instruction.text);
    let value_width = widest(|step| &step.value);
    let line = |step: &Step| {
        let plain = format!(
            "{:instruction_width$}    {:value_width$}",
            step.instruction.text, step.value
        );
        let (style, remark) = match (&step.cause, &step.choice) {
            (Some(cause), _) => (WRONG, cause),
            (None, Some(choice)) => (FAINT, choice),
            (None, None) => {
                let text = plain.trim_end();
                return Line {
                    text: text.into(),
                    width: text.len(),
                };
            }
        };
        Line {
            text: format!("{plain}   {style}<- {remark}{style:#}"),
            width: plain.len() + "   <- ".len() + remark.len(),
        }
    };
    let title = Line {
        text: format!("{STRONG}{title}{STRONG:#}"),
        width: title.len(),
    };
    [title].into_iter().chain(run.iter().map(line)).collect()
}

pub fn text(found: &Counterexample) -> String {
    if found.kind == Kind::Symbol {
        return format!("  {}\n\n", super::inert(&sentence(found)));
    }
    let left = column("source", &found.source_run);
    let right = column("target", &found.target_run);
    let [left_width, right_width] =
        [&left, &right].map(|lines| lines.iter().map(|line| line.width).max().unwrap_or(0));
    let blank = Line::default();
    let lines: Vec<String> = if left_width + GUTTER + right_width <= WIDEST {
        let row = |at: usize| {
            let src = left.get(at).unwrap_or(&blank);
            let tgt = right.get(at).unwrap_or(&blank);
            let padding = " ".repeat(left_width + GUTTER - src.width);
            format!("{}{padding}{}", src.text, tgt.text)
        };
        (0..left.len().max(right.len())).map(row).collect()
    } else {
        [left, vec![blank], right]
            .concat()
            .into_iter()
            .map(|line| line.text)
            .collect()
    };
    let runs: String = lines
        .iter()
        .map(|line| format!("  {line}").trim_end().to_string() + "\n")
        .collect();
    format!("  {}\n{}{runs}\n", sentence(found), scene(found))
}

/// Where the runs diverge in memory or calls, and then the memory and the calls themselves.
pub fn scene(found: &Counterexample) -> String {
    let Some(scene) = &found.scene else {
        return "\n".into();
    };
    let divergence = scene::divergence(scene).map(|text| format!("  {WRONG}{text}{WRONG:#}\n"));
    format!(
        "{}\n{}",
        divergence.unwrap_or_default(),
        scene::sections(scene)
    )
}
