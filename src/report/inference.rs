//! What was inferred about a pair.

use super::{STRONG, WARNING, counterexample, inert, notes, style, title};
use crate::proof::verdict::{Report, Verdict};
use crate::tools::infer::answer::{
    Action, Answer, Change, Choices, Coverage, Inference, Precondition, Side, Symbol,
};

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines
        .into_iter()
        .map(|own| format!("    {}\n", inert(&own)))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("  {STRONG}{title}{STRONG:#}\n{lines}")
    }
}

fn promise(own: &Change) -> String {
    let sides = if own.side == Side::Both {
        " (in both functions)"
    } else {
        ""
    };
    format!(
        "{} on {}{sides}",
        own.what.as_deref().unwrap_or_default(),
        own.on
    )
}

fn repair(own: &Change) -> String {
    let (what, on) = (own.what.as_deref().unwrap_or_default(), &own.on);
    let side = if own.side == Side::Source {
        "source"
    } else {
        "target"
    };
    match (own.action, own.side) {
        (Action::Freeze, _) => format!("freeze {on} in the target"),
        (Action::Drop, _) => format!("drop {what} from {on} in the {side}"),
        (_, Side::Both) => format!("make {on} {what}"),
        _ => format!("require {what} on {on} in the {side}"),
    }
}

/// A line for each, or `empty` for the choice of nothing.
fn choices(title: &str, all: &Choices, empty: &str, words: fn(&Change) -> String) -> String {
    let line = |(own, at): (&Vec<Change>, usize)| {
        let text = if own.is_empty() {
            empty.into()
        } else {
            own.iter().map(words).collect::<Vec<String>>().join(", ")
        };
        if at == 0 { text } else { format!("or {text}") }
    };
    let doubt =
        (!all.complete).then(|| "(not every choice was decided, so there may be others)".into());
    section(title, all.choices.iter().zip(0..).map(line).chain(doubt))
}

fn coverage(own: &Coverage) -> String {
    let Coverage {
        width,
        exhaustive,
        vacuous,
        valid,
        admitted,
        ..
    } = *own;
    let cases = format!(
        "{valid} valid cases {} i{width}",
        if exhaustive { "at" } else { "in a sample at" }
    );
    let aside = if exhaustive && vacuous > 0 {
        format!("; in {vacuous} more the source is always poison or undefined")
    } else {
        String::new()
    };
    // Rounded down, so that only all of them is 100%.
    let share: f64 = (admitted * 1000 / valid.max(1)) as f64 / 10.0;
    if (admitted, valid) == (1, 1) {
        format!(
            "it admits the{}{aside}",
            cases.replacen("1 valid cases", " one valid case", 1)
        )
    } else if admitted == valid {
        format!("it admits all {cases}{aside}")
    } else {
        format!("it admits {admitted} of the {cases}, or {share}%{aside}")
    }
}

fn precondition(own: &Precondition) -> String {
    let defined = own
        .noundef
        .iter()
        .map(|name| format!("{name} is neither undef nor poison"));
    let parts = (own.condition != "true")
        .then(|| own.condition.clone())
        .into_iter()
        .chain(defined);
    let lines: Vec<String> = parts
        .zip(0..)
        .map(|(part, at)| if at == 0 { part } else { format!("and {part}") })
        .collect();
    let title = match own.weakest {
        Some(true) if !own.noundef.is_empty() => {
            "proved under a precondition that is the weakest for plain values"
        }
        Some(true) => "proved under the weakest precondition",
        Some(false) => "proved under a precondition that is not the weakest",
        None => "proved under a precondition that may be the weakest",
    };
    let widths = |verdict: Verdict, words: &str| {
        let is_so =
            |own: Verdict| own == verdict || own.uncertainty() > 0 && verdict.uncertainty() > 0;
        let all: Vec<String> = own
            .other_widths
            .iter()
            .filter(|own| is_so(own.verdict))
            .map(|own| format!("i{}", own.width))
            .collect();
        (!all.is_empty()).then(|| format!("{words} {}", all.join(", ")))
    };
    let others = [
        (Verdict::Proved, "it is also proved at"),
        (Verdict::Refuted, "it is not enough at"),
        (Verdict::Unknown, "it is undecided at"),
    ];
    let remarks = own
        .coverage
        .iter()
        .filter(|_| own.condition != "true")
        .map(coverage)
        .chain(
            others
                .into_iter()
                .filter_map(|(verdict, words)| widths(verdict, words)),
        );
    let heading = if lines.is_empty() {
        format!("  {STRONG}it needs no precondition{STRONG:#}\n")
    } else {
        section(title, lines)
    };
    heading + &remarks.map(|own| format!("  {own}\n")).collect::<String>()
}

fn symbol(symbol: &Symbol) -> String {
    format!(
        "{} in the {} is {}",
        symbol.constant,
        if symbol.side == Side::Source {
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
                .map(promise)
                .collect::<Vec<String>>()
                .join(", ");
            choices(
                "of the source's flags and attributes, the proof needs",
                needs,
                "none",
                promise,
            ) + &section(
                "it does not need",
                (!needless.is_empty()).then_some(needless),
            ) + &choices(
                "the most that the target may add is",
                strongest,
                "nothing",
                promise,
            )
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

/// The verdict, which is not that of the answer.
pub fn verdict(Inference { report, answer, .. }: &Inference) -> String {
    format!(
        "{}{}",
        report.verdict,
        if answer.is_some() && report.verdict == Verdict::Refuted {
            " as written"
        } else {
            ""
        }
    )
}

pub fn body(
    Inference {
        report,
        answer: found,
        proof,
        obstacle,
    }: &Inference,
) -> String {
    let assumptions = proof
        .as_ref()
        .map_or(&report.assumptions, |proof| &proof.assumptions)
        .clone();
    let parts = [
        report
            .counterexample
            .iter()
            .map(|found| format!("  {}\n", counterexample::sentence(found)))
            .collect(),
        found.iter().map(answer).collect(),
        notes(&Report {
            assumptions,
            ..report.clone()
        }),
        obstacle
            .iter()
            .map(|why| {
                format!(
                    "  {WARNING}no answer{WARNING:#}: {}\n",
                    inert(&why.to_string())
                )
            })
            .collect(),
    ];
    parts.concat()
}

/// A general pair is shown, as is one on which the rungs disagree.
pub fn text(inference: &Inference) -> String {
    let (report, style) = (&inference.report, style(inference.report.verdict));
    let is_shown = matches!(inference.answer, Some(Answer::General { .. }))
        || report.verdict == Verdict::Conflict;
    let pair = inference
        .pair()
        .filter(|_| is_shown)
        .map_or(String::new(), |pair| format!("\n{}", inert(pair)));
    format!(
        "{style}{}{style:#}  {}\n{}{pair}",
        verdict(inference),
        title(report),
        body(inference)
    )
}
