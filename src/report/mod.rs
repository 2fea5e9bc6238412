//! Text for people, from finished results. It carries colours, which the stream takes out where they are not wanted.

pub mod alive_tv;
pub mod battery;
pub mod builds;
mod counterexample;
pub mod inference;
pub mod markdown;
mod picture;
mod summary;
pub mod widths;

pub use summary::Summary;

use crate::ir::quoted;
use crate::proof::verdict::{Direction, Invariant, Report, Rule, Verdict};
use anstyle::{AnsiColor, Style};
use std::fmt::Write;

const FAINT: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const WRONG: Style = AnsiColor::Red.on_default().bold();

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Proved => AnsiColor::Green.on_default().bold(),
        Verdict::Refuted | Verdict::Error => WRONG,
        Verdict::Conflict => AnsiColor::Magenta.on_default().bold(),
        _ => WARNING,
    }
}

/// A user's text, with nothing left in it that a terminal would act on.
pub fn inert(text: &str) -> String {
    text.replace(
        |character: char| character.is_control() && !matches!(character, '\n' | '\t'),
        "\u{fffd}",
    )
}

/// The message for a report whose verdict is `error`.
pub fn error(message: &str) -> String {
    // LLVM's diagnostics say `error` themselves, after the place.
    let has_label = message
        .lines()
        .next()
        .is_some_and(|line| line.contains(": error: "));
    if has_label {
        inert(message)
    } else {
        format!("{WRONG}error{WRONG:#}: {}", inert(message))
    }
}

pub fn headline(report: &Report) -> String {
    let (source, target) = (quoted(&report.name), quoted(&report.target_name));
    let arrow = if report.directions.is_some() {
        "<->"
    } else {
        "->"
    };
    match &report.target_file {
        Some(other) => inert(&format!("{} {arrow} {other}  @{source}", report.file)),
        None => inert(&format!("{}  @{source} {arrow} @{target}", report.file)),
    }
}

/// With the width, if the pair was made at another than its own.
pub fn title(report: &Report) -> String {
    headline(report)
        + &report
            .at_width
            .as_ref()
            .map_or(String::new(), |own| format!("  at i{}", own.width))
}

fn invariant(own: &Invariant) -> String {
    let Invariant {
        source_block: source,
        target_block: target,
        peeled_iterations: peeled,
        iterations_per_step: stride,
        relations,
    } = own;
    let place = target
        .as_ref()
        .map_or(format!("{source}, in the source alone"), |own| {
            format!("{source} and {own}'")
        });
    let steps = if *stride > 1 {
        format!("n steps of {stride} iterations")
    } else {
        "n iterations".into()
    };
    let first = if *peeled > 0 {
        format!("{peeled} peeled and ")
    } else {
        String::new()
    };
    let lines: String = relations
        .iter()
        .map(|own| format!("    {}\n", inert(own)))
        .collect();
    format!(
        "  {STRONG}invariant{STRONG:#} at {}, after {first}{steps}\n{lines}",
        inert(&place)
    )
}

fn first_line(report: &Report) -> String {
    let style = style(report.verdict);
    format!("{style}{}{style:#}  {}\n", report.verdict, title(report))
}

pub fn text(report: &Report) -> String {
    first_line(report) + &notes(report) + &evidence(report)
}

/// The other results that a pass holds only together with.
pub fn rests_on(report: &Report) -> Option<String> {
    const MOST_NAMED: usize = 6;
    let mut names: Vec<String> = report
        .rests_on
        .iter()
        .map(|name| format!("@{}", quoted(name)))
        .collect();
    if names.len() > MOST_NAMED + 1 {
        let more = names.drain(MOST_NAMED..).count();
        names.push(format!("{more} more"));
    }
    let is_pass = matches!(report.verdict, Verdict::Proved | Verdict::Bounded);
    (is_pass && !names.is_empty()).then(|| format!("rests on {}", names.join(", ")))
}

/// What qualifies the verdict.
fn notes(report: &Report) -> String {
    let mut text = String::new();
    if let Some(both) = report.directions {
        let swapped = if both.shown == Direction::Backward {
            "; below, source and target have changed places"
        } else {
            ""
        };
        _ = writeln!(
            text,
            "  forward {}, backward {}{swapped}",
            both.forward, both.backward
        );
    }
    let is_symbol = report
        .derivation
        .as_ref()
        .is_some_and(|proof| proof.rule == Rule::Symbol);
    let things = if is_symbol { "symbols" } else { "functions" };
    let notes = report.reason.iter().map(|reason| inert(reason));
    let notes = notes.chain(
        report
            .identical
            .then(|| format!("the two {things} are identical")),
    );
    let notes = notes.chain(rests_on(report).map(|names| inert(&names)));
    let notes = notes.chain(
        report
            .assumptions
            .iter()
            .map(|assumption| format!("assuming that {assumption}")),
    );
    let notes = notes.chain(
        report
            .warnings
            .iter()
            .map(|warning| format!("{WARNING}warning{WARNING:#}: {}", inert(warning))),
    );
    let notes = notes.chain(
        report
            .findings
            .iter()
            .map(|finding| format!("{WARNING}finding{WARNING:#}: {}", inert(finding))),
    );
    notes.for_each(|note| _ = writeln!(text, "  {note}"));
    text
}

/// The invariants or the counterexamples, and what each rung saw.
fn evidence(report: &Report) -> String {
    let mut text: String = report.invariants.iter().map(invariant).collect();
    let shown = if report.counterexamples.is_empty() {
        report.counterexample.as_slice()
    } else {
        &report.counterexamples
    };
    shown
        .iter()
        .for_each(|found| text += &counterexample::text(found));
    for rung in &report.rungs {
        _ = writeln!(text, "  {:7} {}", rung.name, inert(&rung.detail));
        if report
            .decided_by
            .is_none_or(|deciding| deciding == rung.name)
        {
            _ = writeln!(text, "          {FAINT}{}{FAINT:#}", rung.evidence);
        }
    }
    if let Some(stats) = &report.stats {
        _ = writeln!(
            text,
            "  stats   {} ms, decided by {}",
            report.millis,
            stats.decided_by.as_deref().unwrap_or("nothing")
        );
        for timing in &stats.steps {
            _ = writeln!(
                text,
                "          {:>10.3} ms {:>5} x  {}",
                timing.micros as f64 / 1000.0,
                timing.runs,
                timing.step
            );
        }
    }
    text
}
