//! One pair at several widths, as a table.

use super::{STRONG, counterexample, headline, inert, notes, style};
use crate::proof::verdict::{Report, Verdict};
use indexmap::IndexSet;

/// Widths that follow one another, and have one answer.
pub struct Row {
    pub widths: String,
    pub verdict: Verdict,
    pub remark: String,
}

fn width(report: &Report) -> u32 {
    report.at_width.as_ref().map_or(0, |own| own.width)
}

pub fn rows(all: &[Report]) -> Vec<Row> {
    let is_alike = |own: &Report, next: &Report| {
        width(own) + 1 == width(next)
            && (own.verdict, own.vacuous, &own.reason) == (next.verdict, next.vacuous, &next.reason)
    };
    let row = |run: &[Report]| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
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
        .flat_map(|own| &own.constants)
        .map(|own| format!("  {own}\n"));
    let qualifications = |own: &Report| {
        let warnings: Vec<String> = own
            .warnings
            .iter()
            .filter(|line| *line != crate::proof::verdict::VACUOUS)
            .cloned()
            .collect();
        notes(&Report {
            reason: None,
            identical: false,
            directions: None,
            warnings,
            ..own.clone()
        })
    };
    let qualifications: String = all.iter().map(qualifications).collect();
    let lines: IndexSet<&str> = qualifications.split_inclusive('\n').collect();
    constants
        .chain(lines.into_iter().map(String::from))
        .collect::<String>()
        + "  no other width was checked\n"
}

/// The first counterexample follows the table.
pub fn text(all: &[Report]) -> String {
    let rows = rows(all);
    let widest = rows.iter().map(|own| own.widths.len()).max().unwrap_or(0);
    let line = |Row {
                    widths,
                    verdict,
                    remark,
                }: &Row| {
        let (style, gap) = (
            style(*verdict),
            if remark.is_empty() {
                0
            } else {
                9usize.saturating_sub(verdict.to_string().len()).max(2)
            },
        );
        format!(
            "  {widths:widest$}  {style}{verdict}{style:#}{:gap$}{}\n",
            "",
            inert(remark)
        )
    };
    let shown = all
        .iter()
        .find(|own| own.counterexample.is_some())
        .map(|own| format!("\n{}", super::text(own)));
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
