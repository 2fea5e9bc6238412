//! The answers of `rungs infer` and `rungs generalize`, as text.

use super::{STRONG, WARNING, counterexample, inert, notes, style, title};
use crate::proof::verdict::Verdict;
use crate::tools::infer::answer::{
    Action, Answer, Change, Choices, Coverage, Inference, Precondition, Sides, Symbol,
};

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines
        .into_iter()
        .map(|line| format!("    {}\n", inert(&line)))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("  {STRONG}{title}{STRONG:#}\n{lines}")
    }
}

fn flag_text(change: &Change) -> String {
    let sides = if change.side == Sides::Both {
        " (in both functions)"
    } else {
        ""
    };
    format!(
        "{} on {}{sides}",
        change.what.as_deref().unwrap_or_default(),
        change.on
    )
}

fn repair(change: &Change) -> String {
    let what = change.what.as_deref().unwrap_or_default();
    let on = &change.on;
    let side = match change.side {
        Sides::Source => "the source",
        Sides::Target => "the target",
        Sides::Both => "both functions",
    };
    match (change.action, change.side) {
        (Action::Freeze, _) => format!("freeze {on} in the target"),
        (Action::Drop, _) => format!("drop {what} from {on} in {side}"),
        (_, Sides::Both) if what == "noundef" => format!("make {on} {what}"),
        _ => format!("require {what} on {on} in {side}"),
    }
}

/// A section with a line for each alternative. `empty` stands for the one that changes nothing.
fn choices(title: &str, all: &Choices, empty: &str, words: fn(&Change) -> String) -> String {
    let mut lines = Vec::new();
    for changes in &all.choices {
        let text = if changes.is_empty() {
            empty.into()
        } else {
            changes.iter().map(words).collect::<Vec<_>>().join(", ")
        };
        lines.push(if lines.is_empty() {
            text
        } else {
            format!("or {text}")
        });
    }
    if !all.complete {
        lines.push("(not every choice was decided, so there may be others)".into());
    }
    section(title, lines)
}

fn coverage(coverage: &Coverage) -> String {
    let Coverage {
        width,
        exhaustive,
        vacuous,
        valid,
        admitted,
        ..
    } = *coverage;
    let place = if exhaustive { "at" } else { "in a sample at" };
    let ty = coverage.float.clone().unwrap_or(format!("i{width}"));
    let cases = format!("{valid} valid cases {place} {ty}");
    let vacuous_cases = if exhaustive && vacuous > 0 {
        format!("; in {vacuous} more the source is always poison or undefined")
    } else {
        String::new()
    };
    // Rounded down, so that only all of them is 100%.
    let share = (admitted * 1000 / valid.max(1)) as f64 / 10.0;
    if (admitted, valid) == (1, 1) {
        format!("it admits the one valid case {place} {ty}{vacuous_cases}")
    } else if admitted == valid {
        format!("it admits all {cases}{vacuous_cases}")
    } else {
        format!("it admits {admitted} of the {cases}, or {share}%{vacuous_cases}")
    }
}

fn precondition(precondition: &Precondition) -> String {
    let has_condition = precondition.condition != "true";
    let mut lines = Vec::new();
    if has_condition {
        lines.push(precondition.condition.clone());
    }
    for name in &precondition.noundef {
        let and = if lines.is_empty() { "" } else { "and " };
        lines.push(format!("{and}{name} is neither undef nor poison"));
    }
    let title = match precondition.weakest {
        Some(true) if !precondition.noundef.is_empty() => {
            "proved under a precondition that is the weakest for plain values"
        }
        Some(true) => "proved under the weakest precondition",
        Some(false) => "proved under a precondition that is not the weakest",
        None => "proved under a precondition that may be the weakest",
    };
    let mut text = if lines.is_empty() {
        format!("  {STRONG}it needs no precondition{STRONG:#}\n")
    } else {
        section(title, lines)
    };
    if has_condition {
        for counted in &precondition.coverage {
            text += &format!("  {}\n", coverage(counted));
        }
    }
    let phrases = [
        (Verdict::Proved, "it is also proved at"),
        (Verdict::Refuted, "it is not enough at"),
        (Verdict::Unknown, "it is undecided at"),
    ];
    for (verdict, phrase) in phrases {
        let checks = precondition
            .other_widths
            .iter()
            .filter(|check| check.verdict.holds() == verdict.holds());
        let widths: Vec<_> = checks.map(|check| format!("i{}", check.width)).collect();
        if !widths.is_empty() {
            text += &format!("  {phrase} {}\n", widths.join(", "));
        }
    }
    text
}

fn symbol(symbol: &Symbol) -> String {
    format!(
        "{} in the {} is {}",
        symbol.constant,
        if symbol.side == Sides::Source {
            "source"
        } else {
            "target"
        },
        symbol.expression
    )
}

fn answer(answer: &Answer) -> String {
    match answer {
        Answer::Flags {
            needs,
            needless,
            strongest,
        } => {
            let needless = needless
                .iter()
                .map(flag_text)
                .collect::<Vec<String>>()
                .join(", ");
            let title = "of the source's flags and attributes, the proof needs";
            let mut text = choices(title, needs, "none", flag_text);
            if !needless.is_empty() {
                text += &section("it does not need", [needless]);
            }
            let title = "the most that the target may add is";
            text + &choices(title, strongest, "nothing", flag_text)
        }
        Answer::Repairs(repairs) => choices("proved if you", repairs, "", repair),
        Answer::Precondition(found) => {
            precondition(found)
                + &section("to paste at the start of the source", found.assume.clone())
        }
        Answer::General {
            symbols,
            precondition: found,
        } => section("in general", symbols.iter().map(symbol)) + &precondition(found),
    }
}

/// The verdict on the pair as it was given, without the answer put into it.
pub fn verdict(inference: &Inference) -> String {
    let verdict = inference.report.verdict;
    if inference.answer.is_some() && verdict == Verdict::Refuted {
        format!("{verdict} as written")
    } else {
        verdict.to_string()
    }
}

pub fn body(inference: &Inference) -> String {
    let mut report = inference.report.clone();
    if let Some(proof) = &inference.proof {
        report.assumptions.clone_from(&proof.assumptions);
    }
    let mut text = String::new();
    if let Some(found) = &report.counterexample {
        text += &format!("  {}\n", counterexample::sentence(found));
    }
    if let Some(found) = &inference.answer {
        text += &answer(found);
    }
    text += &notes(&report);
    if let Some(why) = &inference.obstacle {
        text += &format!(
            "  {WARNING}no answer{WARNING:#}: {}\n",
            inert(&why.to_string())
        );
    }
    text
}

/// The pair itself is printed only if it was generalised, or if the rungs disagree on it.
pub fn text(inference: &Inference) -> String {
    let report = &inference.report;
    let style = style(report.verdict);
    let is_shown = matches!(inference.answer, Some(Answer::General { .. }))
        || report.verdict == Verdict::Conflict;
    let pair = match inference.pair() {
        Some(pair) if is_shown => format!("\n{}", inert(pair)),
        _ => String::new(),
    };
    format!(
        "{style}{}{style:#}  {}\n{}{pair}",
        verdict(inference),
        title(report),
        body(inference)
    )
}
