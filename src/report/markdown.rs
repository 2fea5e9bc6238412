//! Results to paste into a pull request. A user's text appears only in code spans and code blocks,
//! where Markdown does not interpret it.

use super::{evidence, inert, inference, notes, title, widths};
use crate::proof::verdict::Report;
use crate::tools::infer::answer::Inference;

/// At least `least` backticks, and more than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(
        text.split(|letter| letter != '`')
            .map(|run| run.len() + 1)
            .max()
            .unwrap_or(0)
            .max(least),
    )
}

pub(super) fn plain(text: &str) -> String {
    inert(&anstream::adapter::strip_str(text).to_string())
}

pub(super) fn span(text: &str) -> String {
    let text = plain(text).replace('\n', " ");
    let fence = fence(&text, 1);
    let pad = if text.contains('`') { " " } else { "" };
    if text.is_empty() {
        text
    } else {
        format!("{fence}{pad}{text}{pad}{fence}")
    }
}

pub(super) fn block(language: &str, text: &str) -> String {
    let text = plain(text);
    let fence = fence(&text, 3);
    if text.is_empty() {
        text
    } else {
        format!("\n{fence}{language}\n{}\n{fence}\n", text.trim_end())
    }
}

/// A code block for lines that are indented for the terminal.
pub(super) fn body(text: &str) -> String {
    block(
        "text",
        &plain(text)
            .lines()
            .map(|line| line.strip_prefix("  ").unwrap_or(line).to_string() + "\n")
            .collect::<String>(),
    )
}

/// A code span for a cell of a table, where a bar would end the cell.
pub(super) fn cell(text: &str) -> String {
    span(text).replace('|', "\\|")
}

/// Ends a comment with the versions that have made it, and the command that repeats it.
pub fn footer(command: &str) -> String {
    format!(
        "\nChecked by {}. To repeat it:\n{}",
        super::versions(),
        block("sh", command)
    )
}

fn heading(report: &Report) -> String {
    let vacuous = if report.vacuous { ", vacuously" } else { "" };
    format!("**{}{vacuous}** {}\n", report.verdict, span(&title(report)))
}

pub fn report(report: &Report, listing: Option<&str>) -> String {
    heading(report)
        + &block("llvm", listing.unwrap_or_default())
        + &body(&(notes(report) + &evidence(report)))
}

pub fn inference(found: &Inference) -> String {
    let caption = if found.answer.is_some() {
        "With the answer put into it, this is proved:"
    } else {
        "The rungs disagree on this:"
    };
    let pair = found.pair().map_or(String::new(), |pair| {
        format!("\n{caption}\n{}", block("llvm", pair))
    });
    format!(
        "**{}** {}\n{}{pair}",
        inference::verdict(found),
        span(&title(&found.report)),
        body(&inference::body(found))
    )
}

pub fn widths(all: &[Report]) -> String {
    let row = |row: &widths::Row| {
        format!(
            "| {} | {} | {} |\n",
            row.widths,
            row.verdict,
            cell(&row.remark)
        )
    };
    let shown = all.iter().find(|result| result.counterexample.is_some());
    format!(
        "{}\n\n| Width | Verdict | |\n|---|---|---|\n{}{}{}",
        span(&super::headline(&all[0])),
        widths::rows(all).iter().map(row).collect::<String>(),
        body(&widths::footnotes(all)),
        shown.map_or(String::new(), |result| format!(
            "\n{}",
            report(result, None)
        ))
    )
}
