//! What was inferred about a pair.

use super::{STRONG, WARNING, counterexample, first_line, inert, notes};
use crate::infer::answer::{Action, Change, Choices, Coverage, Inference, Precondition, Side, Symbol};
use crate::verdict::Verdict;

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|own| format!("    {}\n", inert(&own))).collect();
    if lines.is_empty() { lines } else { format!("  {STRONG}{title}{STRONG:#}\n{lines}") }
}

fn promise(own: &Change) -> String {
    format!("{} on {}", own.what.as_deref().unwrap_or_default(), own.on)
}

fn repair(own: &Change) -> String {
    let (what, on): (&str, &str) = (own.what.as_deref().unwrap_or_default(), &own.on);
    let side: &str = if own.side == Side::Source { "source" } else { "target" };
    match (own.action, own.side) {
        (Action::Freeze, _) => format!("freeze {on} in the target"),
        (Action::Drop, _) => format!("drop {what} from {on} in the {side}"),
        (_, Side::Both) => format!("make {on} {what}"),
        _ => format!("require {what} on {on} in the {side}"),
    }
}

/// A line for each, or `empty` for the choice of nothing.
fn choices(title: &str, all: &Option<Choices>, empty: &str, words: fn(&Change) -> String) -> String {
    let line = |(own, at): (&Vec<Change>, usize)| {
        let text: String =
            if own.is_empty() { empty.into() } else { own.iter().map(words).collect::<Vec<String>>().join(", ") };
        if at == 0 { text } else { format!("or {text}") }
    };
    let doubt =
        all.iter().filter(|own| !own.complete).map(|_| "(not every choice was decided, so there may be others)".into());
    section(title, all.iter().flat_map(|own| own.choices.iter().zip(0..).map(line)).chain(doubt))
}

fn coverage(own: &Coverage) -> String {
    let Coverage { width, exhaustive, vacuous, valid, admitted, .. } = *own;
    let cases: String = format!("{valid} valid cases {} i{width}", if exhaustive { "at" } else { "in a sample at" });
    let aside: String = if exhaustive && vacuous > 0 {
        format!("; in {vacuous} more the source is always poison or undefined")
    } else {
        String::new()
    };
    // Rounded down, so that only all of them is 100%.
    let share: f64 = (admitted * 1000 / valid.max(1)) as f64 / 10.0;
    if admitted == valid {
        format!("it admits all {cases}{aside}")
    } else {
        format!("it admits {admitted} of the {cases}, or {share}%{aside}")
    }
}

fn precondition(own: &Precondition) -> String {
    let defined = own.noundef.iter().map(|name| format!("and {name} is neither undef nor poison"));
    let title: &str = match own.weakest {
        Some(true) => "proved under the weakest precondition",
        Some(false) => "proved under a precondition that is not the weakest",
        None => "proved under a precondition that may be the weakest",
    };
    let widths = |verdict: Verdict, words: &str| {
        let is_so = |own: Verdict| own == verdict || own.doubt() > 0 && verdict.doubt() > 0;
        let all: Vec<String> =
            own.other_widths.iter().filter(|own| is_so(own.verdict)).map(|own| format!("i{}", own.width)).collect();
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
        .map(coverage)
        .chain(others.into_iter().filter_map(|(verdict, words)| widths(verdict, words)));
    let remarks = remarks.chain(own.assumptions.iter().map(|own| format!("assuming that {own}")));
    section(title, [own.condition.clone()].into_iter().chain(defined))
        + &remarks.map(|own| format!("  {own}\n")).collect::<String>()
}

pub fn body(own: &Inference) -> String {
    let symbol = |own: &Symbol| {
        format!(
            "{} in the {} is {}",
            own.constant,
            if own.side == Side::Source { "source" } else { "target" },
            own.expression
        )
    };
    let needless: String = own.needless.iter().map(promise).collect::<Vec<String>>().join(", ");
    let lines = own.precondition.iter().filter(|_| own.symbols.is_empty()).flat_map(|own| own.assume.clone());
    let parts: [String; 10] = [
        if own.precondition.is_some() {
            notes(&crate::verdict::Report { assumptions: Vec::new(), ..own.report.clone() })
        } else {
            notes(&own.report)
        },
        own.report.counterexample.iter().map(|found| format!("  {}\n", counterexample::sentence(found))).collect(),
        choices("of the source's flags and attributes, the proof needs", &own.needs, "none", promise),
        section("it does not need", (!needless.is_empty()).then_some(needless)),
        choices("the most that the target may add is", &own.strongest, "nothing", promise),
        choices("proved if you", &own.repairs, "", repair),
        section("in general", own.symbols.iter().map(symbol)),
        own.precondition.iter().map(precondition).collect(),
        section("to paste at the start of the source", lines),
        own.obstacle
            .iter()
            .map(|own| format!("  {WARNING}no answer{WARNING:#}: {}\n", inert(&own.to_string())))
            .collect(),
    ];
    parts.concat()
}

/// A general pair is shown, as is one on which the rungs disagree.
pub fn text(own: &Inference) -> String {
    let is_shown: bool = !own.symbols.is_empty() || own.report.verdict == Verdict::Conflict;
    let pair = own.pair.iter().filter(|_| is_shown).map(|own| format!("\n{}", inert(own)));
    first_line(&own.report) + &body(own) + &pair.collect::<String>()
}
