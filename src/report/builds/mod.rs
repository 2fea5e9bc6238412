//! The results of `diff`, `opt`, `review` and `merge`: as text, as Markdown, as an HTML page, and
//! as JUnit XML.

pub mod html;
pub mod junit;
pub mod markdown;
mod totals;

pub use totals::Totals;

use super::{FAINT, STRONG, counterexample, inert, style};
use crate::proof::verdict::{Directions, Verdict};
use crate::tools::builds::record::{Blame, Compilers, Fault};
use crate::tools::builds::{Category, Record};
use crate::tools::root_cause::{Place, RootCause};

fn directions(both: Directions) -> &'static str {
    match (both.forward, both.backward) {
        (Verdict::Proved, Verdict::Proved) => "each refines the other",
        (Verdict::Proved, Verdict::Refuted) => "new refines old, and old does not refine new",
        (Verdict::Proved, _) => "new refines old; the other way is undecided",
        (_, Verdict::Proved) => "old refines new",
        _ => "neither is shown to refine the other",
    }
}

fn fault(fault: &Fault) -> String {
    let fate = match (fault.located, fault.observable) {
        (Some(true), _) => ", which is the root cause",
        (Some(false), _) => ", which is not the root cause",
        (_, Some(true)) => ", which a run tells from the original",
        (_, Some(false)) => ", which no run tells from the original",
        _ => "",
    };
    format!("fault {}: {}{fate}", fault.number, fault.description)
}

pub fn root_cause(cause: &RootCause) -> String {
    let place = |place: &Place| {
        let value = if place.value.is_empty() {
            String::new()
        } else {
            format!(", which gives {}", place.value)
        };
        let line = place
            .line
            .as_ref()
            .map_or(String::new(), |line| format!(" ({line})"));
        format!("`{}`{line}{value}", place.instruction)
    };
    match (&cause.source, &cause.target) {
        (Some(source), Some(target)) => {
            format!(
                "the target has {}, where the source has {}",
                place(target),
                place(source)
            )
        }
        (Some(source), None) => format!("the target lacks {}", place(source)),
        (_, target) => format!(
            "the target has {}",
            target.iter().map(place).collect::<String>()
        ),
    }
}

/// Lists the buckets of the further differences in a function.
fn further(record: &Record) -> Option<String> {
    let text = |finding: &Record| {
        let excuse = if finding.accepted {
            " (accepted)"
        } else if finding.in_baseline {
            " (in the baseline)"
        } else {
            ""
        };
        Some(format!("{}{excuse}", finding.bucket.as_ref()?))
    };
    let texts: Vec<String> = record.further.iter().filter_map(text).collect();
    (!texts.is_empty()).then(|| format!("also differs by {}", texts.join(", ")))
}

/// Each known version, such as `old compiler: clang version 19.1.7`.
fn compiler_lines(record: &Record) -> impl Iterator<Item = String> {
    let Compilers { old, new } = &record.compilers;
    let new_label = if old.is_some() {
        "new compiler"
    } else {
        "compiler"
    };
    [("old compiler", old), (new_label, new)]
        .into_iter()
        .filter_map(|(label, version)| Some(format!("{label}: {}", version.as_ref()?)))
}

/// The remark and the root cause, as plain lines.
pub fn explanation(record: &Record) -> Vec<String> {
    let cause = record
        .root_cause
        .as_ref()
        .map(|cause| format!("root cause: {}", root_cause(cause)));
    [remark(record)]
        .into_iter()
        .chain(cause)
        .filter(|line| !line.is_empty())
        .collect()
}

/// How a function stood before a patch, if it is or was wrong.
fn history(record: &Record) -> Option<String> {
    Some(match (record.before_patch?, record.category) {
        (Category::Different, Category::Different) => "it was wrong before the patch too".into(),
        (Category::Different, now) if now.passes() => {
            "it was wrong before the patch, which fixes it".into()
        }
        (Category::Different, _) => "it was wrong before the patch".into(),
        (before, Category::Different) if before.passes() => "it was right before the patch".into(),
        (before, Category::Different) => format!("it was {before} before the patch"),
        _ => return None,
    })
}

/// Everything that qualifies the category of a function, in one line.
pub fn remark(record: &Record) -> String {
    let blame = record.blame.map(|blame| match blame {
        Blame::Old => "the old build does not refine the reference",
        Blame::New => "the new build does not refine the reference",
        Blame::Both => "neither build refines the reference",
        Blame::Neither => "cleared, since both refine the reference",
    });
    let verb = if record.category == Category::Different {
        "goes wrong"
    } else {
        "is the first pass that is not proved"
    };
    let mut parts = Vec::new();
    parts.extend(record.fault.as_ref().map(fault));
    parts.extend(blame.map(String::from));
    parts.extend(history(record));
    if record.category == Category::Equivalent
        && let Some(both) = record.report.directions
    {
        parts.push(directions(both).into());
    }
    if let Some(pass) = &record.pass {
        parts.push(format!("{pass} {verb}"));
    }
    if let Some(steps) = &record.steps
        && steps.changing > 0
    {
        parts.push(format!(
            "{} of {} changing passes proved",
            steps.proved, steps.changing
        ));
    }
    parts.extend(record.report.reason.clone());
    parts.extend(super::rests_on(&record.report));
    parts.extend(further(record));
    for warning in &record.report.warnings {
        parts.push(format!("warning: {warning}"));
    }
    parts.join("; ")
}

/// The function's name, after its module's if that has one.
pub fn qualified_name(record: &Record) -> String {
    let module = if record.module.is_empty() { "" } else { "  " };
    format!("{}{module}{}", record.module, record.display_name())
}

pub fn text(record: &Record) -> String {
    let style = style(record.report.verdict);
    let remark = inert(&remark(record));
    let mut text = format!(
        "{style}{:11}{style:#}  {}",
        record.category,
        inert(&qualified_name(record))
    );
    if record.in_baseline {
        text += "  (in the baseline)";
    }
    let Some(found) = &record.report.counterexample else {
        return if remark.is_empty() {
            text + "\n"
        } else {
            format!("{text}  {FAINT}{remark}{FAINT:#}\n")
        };
    };
    let accepted = if record.accepted { ", accepted" } else { "" };
    text += "\n";
    if !remark.is_empty() {
        text += &format!("  {remark}\n");
    }
    if let Some(cause) = &record.root_cause {
        text += &format!(
            "  {STRONG}root cause{STRONG:#}: {}\n",
            inert(&root_cause(cause))
        );
    }
    if let Some(bucket) = &record.bucket {
        text += &format!("  {STRONG}bucket{STRONG:#}: {}{accepted}\n", inert(bucket));
    }
    if record.is_excused() || record.fault.is_some() {
        text
    } else {
        text + &counterexample::text(found)
    }
}
