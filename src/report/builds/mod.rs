//! The results for a whole build: as text, as a page, and for CI.

pub mod html;
pub mod junit;
mod totals;

pub use totals::Totals;

use super::{FAINT, STRONG, counterexample, inert, style};
use crate::proof::verdict::{Directions, Verdict};
use crate::tools::builds::record::{Blame, Fault, Place, RootCause};
use crate::tools::builds::{Category, Record};

fn directions(both: Directions) -> &'static str {
    match (both.forward, both.backward) {
        (Verdict::Proved, Verdict::Proved) => "each refines the other",
        (Verdict::Proved, Verdict::Refuted) => "new refines old, and old does not refine new",
        (Verdict::Proved, _) => "new refines old; the other way is undecided",
        (_, Verdict::Proved) => "old refines new",
        _ => "neither is shown to refine the other",
    }
}

fn fault(own: &Fault) -> String {
    let fate = match (own.located, own.observable) {
        (Some(true), _) => ", which is the root cause",
        (Some(false), _) => ", which is not the root cause",
        (_, Some(true)) => ", which a run tells from the original",
        (_, Some(false)) => ", which no run tells from the original",
        _ => "",
    };
    format!("fault {}: {}{fate}", own.number, own.description)
}

pub fn root_cause(cause: &RootCause) -> String {
    let place = |own: &Place| {
        let value = if own.value.is_empty() {
            String::new()
        } else {
            format!(", which gives {}", own.value)
        };
        let line = own
            .line
            .as_ref()
            .map_or(String::new(), |line| format!(" ({line})"));
        format!("`{}`{line}{value}", own.instruction)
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

/// The other differences that have been found in a function.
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

/// What there is to say of a function in one line, beside its category.
pub fn remark(record: &Record) -> String {
    let blame = record.blame.map(|own| match own {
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
    let parts = [
        record.fault.as_ref().map(fault),
        blame.map(String::from),
        record
            .report
            .directions
            .filter(|_| record.category == Category::Equivalent)
            .map(|own| directions(own).into()),
        record.pass.as_ref().map(|own| format!("{own} {verb}")),
        record
            .steps
            .as_ref()
            .filter(|own| own.changing > 0)
            .map(|own| format!("{} of {} changing passes proved", own.proved, own.changing)),
        record.report.reason.clone(),
        super::rests_on(&record.report),
        further(record),
    ];
    let warnings = record
        .report
        .warnings
        .iter()
        .map(|own| format!("warning: {own}"));
    parts
        .into_iter()
        .flatten()
        .chain(warnings)
        .collect::<Vec<String>>()
        .join("; ")
}

/// The function's name, after its module's if that has one.
pub fn whereabouts(record: &Record) -> String {
    let module = if record.module.is_empty() { "" } else { "  " };
    format!("{}{module}{}", record.module, record.name_for_people())
}

pub fn text(record: &Record) -> String {
    let (style, remark) = (style(record.report.verdict), inert(&remark(record)));
    let mut text = format!(
        "{style}{:11}{style:#}  {}",
        record.category,
        inert(&whereabouts(record))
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
    let lines = [
        (!remark.is_empty()).then_some(remark),
        record
            .root_cause
            .as_ref()
            .map(|own| format!("{STRONG}root cause{STRONG:#}: {}", inert(&root_cause(own)))),
        record
            .bucket
            .as_ref()
            .map(|own| format!("{STRONG}bucket{STRONG:#}: {}{accepted}", inert(own))),
    ];
    text += "\n";
    text.extend(lines.into_iter().flatten().map(|own| format!("  {own}\n")));
    if record.in_baseline || record.accepted || record.fault.is_some() {
        text
    } else {
        text + &counterexample::text(found)
    }
}
