//! One pair at several widths, as a table.

use super::{STRONG, counterexample, headline, inert, notes, style};
use crate::proof::verdict::{Report, VACUOUS, Verdict};
use indexmap::IndexSet;

/// Consecutive widths that have the same result.
pub struct Row {
    pub widths: String,
    pub verdict: Verdict,
    pub remark: String,
}

fn width(report: &Report) -> u32 {
    report.at_width.as_ref().map_or(0, |at| at.width)
}

pub fn rows(all: &[Report]) -> Vec<Row> {
    let is_alike = |report: &Report, next: &Report| {
        width(report) + 1 == width(next)
            && (report.verdict, report.vacuous, &report.reason)
                == (next.verdict, next.vacuous, &next.reason)
    };
    let row = |run: &[Report]| {
        let first = &run[0];
        let last = &run[run.len() - 1];
        let at = if run.len() > 1 {
            format!("at i{}, ", width(first))
        } else {
            String::new()
        };
        let remark = match &first.counterexample {
            Some(found) => at + &counterexample::sentence(found),
            None if first.vacuous => "vacuously: the source is always undefined or poison".into(),
            None => first.reason.clone().unwrap_or_default(),
        };
        let end = if run.len() > 1 {
            format!(" to i{}", width(last))
        } else {
            String::new()
        };
        Row {
            widths: format!("i{}{end}", width(first)),
            verdict: first.verdict,
            remark,
        }
    };
    all.chunk_by(is_alike).map(row).collect()
}

pub fn footnotes(all: &[Report]) -> String {
    let constants = all[0]
        .at_width
        .iter()
        .flat_map(|at| &at.constants)
        .map(|constant| format!("  {constant}\n"));
    let qualifications = |report: &Report| {
        let warnings: Vec<String> = report
            .warnings
            .iter()
            .filter(|line| *line != VACUOUS)
            .cloned()
            .collect();
        notes(&Report {
            reason: None,
            identical: false,
            directions: None,
            warnings,
            ..report.clone()
        })
    };
    let qualifications: String = all.iter().map(qualifications).collect();
    let lines: IndexSet<&str> = qualifications.split_inclusive('\n').collect();
    constants
        .chain(lines.into_iter().map(String::from))
        .collect::<String>()
        + "  no other width was checked\n"
}

/// The table, followed by the first counterexample.
pub fn text(all: &[Report]) -> String {
    let rows = rows(all);
    let widest = rows.iter().map(|row| row.widths.len()).max().unwrap_or(0);
    let line = |row: &Row| {
        let Row {
            widths,
            verdict,
            remark,
        } = row;
        let style = style(*verdict);
        let gap = if remark.is_empty() {
            0
        } else {
            9usize.saturating_sub(verdict.to_string().len()).max(2)
        };
        format!(
            "  {widths:widest$}  {style}{verdict}{style:#}{:gap$}{}\n",
            "",
            inert(remark)
        )
    };
    let shown = all
        .iter()
        .find(|report| report.counterexample.is_some())
        .map(|report| format!("\n{}", super::text(report)));
    let table: String = rows.iter().map(line).collect();
    format!(
        "{STRONG}{}{STRONG:#}\n{table}{}{}",
        headline(&all[0]),
        footnotes(all),
        shown.unwrap_or_default()
    )
    .trim_end()
    .to_string()
        + "\n"
}
