//! Results as data for the page of `rungs serve`, which puts every string into a text node.

use super::markdown::plain;
use super::{builds, counterexample, has_decided, inference, invariant, notes, widths};
use crate::proof::verdict::{Report, Verdict};
use crate::rung::evidence::{Outcome, Rung, Step};
use crate::tools::builds::Record;
use crate::tools::infer::answer::Inference;
use serde::Serialize;

/// One result.
#[derive(Serialize)]
pub struct Card {
    verdict: Verdict,
    /// The verdict in the words of its command, such as `Equivalent` or `refuted as written`.
    label: String,
    title: String,
    /// The names of the source and the target, if the pasted text has both.
    functions: Option<[String; 2]>,
    /// Whatever else the command would print, as lines.
    text: String,
    /// For `--widths`: the widths, their verdict and a remark.
    rows: Vec<(String, Verdict, String)>,
    counterexample: Option<Runs>,
    rungs: Vec<Evidence>,
    /// The pair with an inferred answer put into it.
    pair: Option<String>,
}

#[derive(Serialize)]
struct Runs {
    sentence: String,
    /// The memory and the calls.
    scene: String,
    source: Vec<Step>,
    target: Vec<Step>,
}

#[derive(Serialize)]
struct Evidence {
    name: Rung,
    outcome: Outcome,
    detail: String,
    establishes: Option<String>,
}

/// Text for the terminal, without its colours and its margin.
fn unindented(text: &str) -> String {
    let text = plain(text);
    let lines = text
        .lines()
        .map(|line| line.strip_prefix("  ").unwrap_or(line));
    lines
        .collect::<Vec<_>>()
        .join("\n")
        .trim_matches('\n')
        .into()
}

impl Card {
    pub fn of_pair(report: &Report) -> Card {
        let invariants: String = report.invariants.iter().map(invariant).collect();
        let evidence = report.rungs.iter().map(|rung| Evidence {
            name: rung.name,
            outcome: rung.outcome,
            detail: rung.detail.clone(),
            establishes: has_decided(report, rung).then(|| rung.evidence.clone()),
        });
        let has_names = !report.name.is_empty();
        Card {
            verdict: report.verdict,
            label: report.verdict.to_string() + if report.vacuous { ", vacuously" } else { "" },
            title: if has_names {
                format!("@{} → @{}", report.name, report.target_name)
            } else {
                String::new()
            },
            functions: has_names.then(|| [report.name.clone(), report.target_name.clone()]),
            text: unindented(&(notes(report) + &invariants)),
            rows: Vec::new(),
            counterexample: report.counterexample.as_ref().map(|found| Runs {
                sentence: counterexample::sentence(found),
                scene: unindented(&counterexample::scene(found)),
                source: found.source_run.clone(),
                target: found.target_run.clone(),
            }),
            rungs: evidence.collect(),
            pair: None,
        }
    }

    /// A function of a test.
    pub fn of_record(record: &Record) -> Card {
        let report = &record.report;
        let mut lines = builds::explanation(record);
        lines.extend(
            report
                .assumptions
                .iter()
                .map(|it| format!("assuming that {it}")),
        );
        // A test with several `RUN:` lines is several modules, each named for its command.
        let command = record.module.trim_start_matches("<stdin>");
        Card {
            label: record.category.to_string(),
            title: format!("{}{command}", record.display_name()),
            functions: None,
            text: unindented(&lines.join("\n")),
            ..Card::of_pair(report)
        }
    }

    pub fn of_inference(found: &Inference) -> Card {
        Card {
            label: inference::verdict(found),
            text: unindented(&inference::body(found)),
            counterexample: None,
            rungs: Vec::new(),
            pair: found.answer.as_ref().and(found.pair()).map(String::from),
            ..Card::of_pair(&found.report)
        }
    }

    /// One pair at several widths. It has the worst verdict, and the first counterexample.
    pub fn of_widths(all: &[Report]) -> Card {
        let weight = |report: &&Report| {
            (
                report.verdict != Verdict::Missing,
                crate::proof::verdict::precedence(report.verdict.exit_status()),
            )
        };
        let worst = all.iter().rev().max_by_key(weight).unwrap_or(&all[0]);
        if worst.at_width.is_none() {
            return Card::of_pair(worst);
        }
        let rows = widths::rows(all)
            .into_iter()
            .map(|row| (row.widths, row.verdict, row.remark));
        Card {
            // The runs are those of another width than the pasted text has.
            functions: None,
            text: unindented(&widths::footnotes(all)),
            rows: rows.collect(),
            rungs: Vec::new(),
            ..Card::of_pair(worst)
        }
    }
}
