//! Results to paste into a pull request. A user's text only ever stands in code, where Markdown does not act on it.

use super::{evidence, inert, inference, notes, title, widths};
use crate::proof::verdict::Report;
use crate::tools::infer::answer::Inference;

/// More backticks than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(
        text.split(|own| own != '`')
            .map(|run| run.len() + 1)
            .max()
            .unwrap_or(0)
            .max(least),
    )
}

fn plain(text: &str) -> String {
    inert(&anstream::adapter::strip_str(text).to_string())
}

fn span(text: &str) -> String {
    let text = plain(text).replace('\n', " ");
    let (fence, pad) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    if text.is_empty() {
        text
    } else {
        format!("{fence}{pad}{text}{pad}{fence}")
    }
}

fn block(language: &str, text: &str) -> String {
    let text = plain(text);
    let fence = fence(&text, 3);
    if text.is_empty() {
        text
    } else {
        format!("\n{fence}{language}\n{}\n{fence}\n", text.trim_end())
    }
}

/// Lines that were indented under a headline.
fn body(text: &str) -> String {
    block(
        "text",
        &plain(text)
            .lines()
            .map(|own| own.strip_prefix("  ").unwrap_or(own).to_string() + "\n")
            .collect::<String>(),
    )
}

fn heading(report: &Report) -> String {
    let vacuous = if report.vacuous { ", vacuously" } else { "" };
    format!("**{}{vacuous}** {}\n", report.verdict, span(&title(report)))
}

pub fn report(own: &Report, listing: Option<&str>) -> String {
    heading(own)
        + &block("llvm", listing.unwrap_or_default())
        + &body(&(notes(own) + &evidence(own)))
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
    let row = |own: &widths::Row| {
        format!(
            "| {} | {} | {} |\n",
            own.widths,
            own.verdict,
            span(&own.remark).replace('|', "\\|")
        )
    };
    let shown = all.iter().find(|own| own.counterexample.is_some());
    format!(
        "{}\n\n| Width | Verdict | |\n|---|---|---|\n{}{}{}",
        span(&super::headline(&all[0])),
        widths::rows(all).iter().map(row).collect::<String>(),
        body(&widths::footnotes(all)),
        shown.map_or(String::new(), |own| format!("\n{}", report(own, None)))
    )
}
