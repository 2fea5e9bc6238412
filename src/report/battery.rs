//! The results of `rungs battery`: a table of which rung catches which fault, and its audit.

use super::inert;
use crate::proof::verdict::Verdict;
use crate::rung::evidence::{Outcome, Rung, RungReport};
use crate::tools::battery::{Audit, Role, Row};
use std::fmt::Write;

fn cell(report: &RungReport) -> String {
    match (report.violations, report.inputs, report.exhaustive) {
        (Some(0), _, _) if report.outcome == Outcome::Refuted => "on poison or undef".into(),
        (Some(count), Some(inputs), true) => format!("{count} of {inputs}"),
        (Some(_), _, false) if report.outcome == Outcome::Refuted => "in a sample".into(),
        (Some(0), _, false) => "0 in a sample".into(),
        _ => report.outcome.to_string(),
    }
}

pub fn table(rows: &[Row], rungs: &[Rung]) -> String {
    let header = ["role".into(), "member".into()]
        .into_iter()
        .chain(rungs.iter().map(Rung::to_string))
        .chain(["score".into(), "caught by".into()]);
    let line = |row: &Row| {
        let catchers: Vec<String> = rungs
            .iter()
            .filter(|rung| row.is_caught_by(**rung))
            .map(Rung::to_string)
            .collect();
        let caught = match (row.verdict, row.role) {
            (Verdict::Refuted, _) => catchers.join(", "),
            (Verdict::Proved, Role::Lesion | Role::Surrogate) => "none: proved harmless".into(),
            (verdict, _) => format!("none: {verdict}"),
        };
        let cells = rungs
            .iter()
            .map(|rung| row.of(*rung).map_or(String::new(), cell));
        // Rounded down, so that only a clean run reads 1.00.
        let score = row.score.map_or(String::new(), |score| {
            format!("{:.2}", (score * 100.0).floor() / 100.0)
        });
        [format!("{:?}", row.role).to_lowercase(), inert(&row.name)]
            .into_iter()
            .chain(cells)
            .chain([score, caught])
            .collect()
    };
    let lines: Vec<Vec<String>> = [header.collect()]
        .into_iter()
        .chain(rows.iter().map(line))
        .collect();
    let widths: Vec<usize> = (0..lines[0].len())
        .map(|at| lines.iter().map(|cells| cells[at].len()).max().unwrap_or(0))
        .collect();
    let padded = |cells: &Vec<String>| {
        cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
    };
    lines
        .iter()
        .map(|cells| padded(cells).trim_end().to_string() + "\n")
        .collect()
}

pub fn audit(audit: &Audit) -> String {
    let mut text: String = "\n".into();
    for claim in &audit.claims {
        let status = if claim.accepted {
            "accepted"
        } else {
            "rejected"
        };
        _ = writeln!(text, "{status}  {}: {}", claim.name, claim.statement);
    }
    text += "\n";
    for power in &audit.power {
        let missed: Vec<&str> = power.missed.iter().map(String::as_str).collect();
        _ = writeln!(
            text,
            "{:7} caught {} of {} faults, and missed: {}",
            power.rung,
            power.caught,
            power.of,
            missed.join(", ")
        );
        _ = writeln!(text, "        {}", power.evidence);
    }
    text += if audit.failures.is_empty() {
        "\nevery figure and every blind spot of these rungs is as stated\n"
    } else {
        "\n"
    };
    for failure in &audit.failures {
        _ = writeln!(text, "FAILED  {failure}");
    }
    text
}
