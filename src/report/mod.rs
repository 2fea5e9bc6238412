//! Formats finished results for people. The text carries colour codes, which the output stream
//! removes where they are not wanted.
//!
//! | File | Job |
//! |---|---|
//! | `counterexample`, `scene` | The two runs side by side, and their memory and calls |
//! | `totals`, `widths` | The closing count of verdicts, and one pair at several widths |
//! | `markdown`, `alive_tv` | Results for a pull request, and in the phrases of `alive-tv` |
//! | `page` | Results as the page of `rungs serve` shows them |
//! | `builds/` | The results of `diff`, `opt` and `merge`, as text, HTML and JUnit XML |
//! | `inference`, `battery` | The answers of `infer` and `generalize`, and the battery's table |

pub mod alive_tv;
pub mod battery;
pub mod builds;
mod counterexample;
pub mod inference;
pub mod markdown;
pub mod page;
mod scene;
mod totals;
pub mod widths;

pub use totals::Summary;

use crate::frontend::llvm;
use crate::ir::quoted;
use crate::proof::verdict::{CheckDirection, Invariant, Report, Rule, Verdict};
use crate::rung::evidence::{Outcome, RungReport};
use crate::solver::backend::BACKEND;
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

/// Replaces the control characters in a user's text, so that a terminal does not act on them.
pub fn inert(text: &str) -> String {
    text.replace(
        |character: char| character.is_control() && !matches!(character, '\n' | '\t'),
        "\u{fffd}",
    )
}

/// The versions on which a verdict depends.
pub fn versions() -> String {
    format!(
        "rungs {}, with LLVM {} and {} {}",
        env!("CARGO_PKG_VERSION"),
        llvm::version(),
        BACKEND.name(),
        BACKEND.version()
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

/// The files and the functions of a pair.
pub fn headline(report: &Report) -> String {
    let source = quoted(&report.name);
    let target = quoted(&report.target_name);
    let arrow = if report.directions.is_some() {
        "<->"
    } else {
        "->"
    };
    match &report.target_file {
        Some(target_file) => inert(&format!("{} {arrow} {target_file}  @{source}", report.file)),
        None => inert(&format!("{}  @{source} {arrow} @{target}", report.file)),
    }
}

/// The headline, with the width if the pair was rewritten to one under `--widths`.
pub fn title(report: &Report) -> String {
    headline(report)
        + &report
            .at_width
            .as_ref()
            .map_or(String::new(), |at| format!("  at i{}", at.width))
}

fn invariant(invariant: &Invariant) -> String {
    let Invariant {
        source_block: source,
        target_block: target,
        peeled_iterations: peeled,
        iterations_per_step: stride,
        relations,
    } = invariant;
    let place = target
        .as_ref()
        .map_or(format!("{source}, in the source alone"), |target| {
            format!("{source} and {target}'")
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
        .map(|relation| format!("    {}\n", inert(relation)))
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

/// Names the results that must also pass for this pass to hold.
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

/// The lines that qualify the verdict: its reason, assumptions, warnings and the like.
fn notes(report: &Report) -> String {
    let mut text = String::new();
    if let Some(both) = report.directions {
        let swapped = if both.shown == CheckDirection::Backward {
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
    let mut note = |line: &str| _ = writeln!(text, "  {line}");
    if let Some(reason) = &report.reason {
        note(&inert(reason));
    }
    if report.identical {
        note(&format!("the two {things} are identical"));
    }
    if let Some(premises) = rests_on(report) {
        note(&inert(&premises));
    }
    for assumption in &report.assumptions {
        note(&format!("assuming that {assumption}"));
    }
    for warning in &report.warnings {
        note(&format!("{WARNING}warning{WARNING:#}: {}", inert(warning)));
    }
    for finding in &report.findings {
        note(&format!("{WARNING}finding{WARNING:#}: {}", inert(finding)));
    }
    text
}

/// Whether to quote what a rung establishes. Of one that has not decided, that would say too much.
pub fn has_decided(report: &Report, rung: &RungReport) -> bool {
    matches!(rung.outcome, Outcome::Proved | Outcome::Refuted)
        && match report.decided_by {
            Some(deciding) => deciding == rung.name,
            None => report.verdict == Verdict::Conflict,
        }
}

/// The invariants or the counterexamples, and what each rung saw.
fn evidence(report: &Report) -> String {
    let mut text: String = report.invariants.iter().map(invariant).collect();
    let shown = if report.counterexamples.is_empty() {
        report.counterexample.as_slice()
    } else {
        &report.counterexamples
    };
    for found in shown {
        text += &counterexample::text(found);
    }
    for rung in &report.rungs {
        _ = writeln!(text, "  {:7} {}", rung.name, inert(&rung.detail));
        if has_decided(report, rung) {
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
