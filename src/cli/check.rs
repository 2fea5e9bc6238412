//! `rungs check`: checks pairs of functions, and writes the files that were asked for.

use super::repeat::RepeatCommand;
use super::settings::{Allowed, ResultFormat, Settings, positive};
use super::terminal::{Terminal, file_stem, save};
use super::unmatched::UnmatchedNames;
use super::{Failure, status_of};
use crate::frontend::llvm::MAX_WIDTH;
use crate::proof::Options;
use crate::proof::verdict::{Report, Verdict};
use crate::report::{self, Summary, markdown};
use crate::runtime::workers::{self, Ended};
use crate::tools::check::{Checked, Files, NotOnePair, Wanted};
use clap::{Args, ValueEnum};
use std::ops::{ControlFlow, RangeInclusive};
use std::{collections::BTreeSet, path::PathBuf};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Denied {
    Vacuous,
}

#[derive(Args)]
pub struct Check {
    /// Files that define @src and @tgt, folders of them, or - for standard input; or an old and a
    /// new module
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// Check only the pair with this function; may be repeated
    #[arg(long, value_name = "NAME")]
    func: Vec<String>,
    /// Also check that the source refines the target
    #[arg(long)]
    both_ways: bool,
    /// Check the same rewrite at each of these widths, such as 1..64 or 8,16,32
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = widths)]
    #[arg(conflicts_with_all = ["both_ways", "stats"])]
    widths: Vec<RangeInclusive<u32>>,
    /// Show this many different counterexamples, if there are so many
    #[arg(long, default_value = "1", value_name = "N", value_parser = positive::<usize>())]
    counterexamples: usize,
    /// Say where each pair's time went, and which step decided it
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
struct Output {
    /// Text for people, one line of JSON for each pair, or Markdown for a pull request
    #[arg(long, default_value = "text")]
    format: ResultFormat,
    /// Let these verdicts exit with 0
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    allow: Vec<Allowed>,
    /// Let a vacuous proof exit with 3
    #[arg(long, value_name = "WHAT")]
    deny: Vec<Denied>,
    /// Write each conflict between rungs into this folder, as a fixture
    #[arg(long, value_name = "DIR")]
    pin: Option<PathBuf>,
    /// Write a program, in LLVM IR, that shows the first counterexample that compiled code can show
    #[arg(long, value_name = "FILE")]
    emit_repro: Option<PathBuf>,
    /// Write the solver's queries into this folder, as SMT-LIB
    #[arg(long, value_name = "DIR")]
    emit_smt: Option<PathBuf>,
}

/// Parses one width, or a range that includes both its ends.
fn widths(text: &str) -> Result<RangeInclusive<u32>, String> {
    let width = |text: &str| {
        text.trim()
            .trim_start_matches(['=', 'i'])
            .parse()
            .ok()
            .filter(|width| (1..=MAX_WIDTH).contains(width))
    };
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let range = width(first)
        .zip(width(last))
        .map(|(first, last)| first..=last)
        .filter(|range| !range.is_empty());
    range.ok_or(format!(
        "give widths from 1 to {MAX_WIDTH}, such as 1..64 or 8,16,32"
    ))
}

impl Check {
    pub fn run(self) -> Result<u8, Failure> {
        let Check {
            paths,
            mut output,
            func,
            both_ways,
            widths,
            counterexamples,
            stats,
            settings,
        } = self;
        let prepared = settings.prepare(&[])?;
        let mut files = Files::new(
            &paths,
            &func,
            Options {
                both_ways,
                counterexamples,
                stats,
                ..prepared.options.clone()
            },
        );
        files.wanted = Wanted {
            pin: output.pin.is_some(),
            repro: output.emit_repro.is_some(),
            queries: output.emit_smt.is_some(),
            listing: output.format == ResultFormat::Markdown,
        };
        files.widths = Vec::from_iter(widths.into_iter().flatten().collect::<BTreeSet<u32>>());
        // Writing the queries takes a second check.
        let limits = prepared
            .limits
            .with_time_for(if files.wanted.queries { 2 } else { 1 });
        let mut terminal = Terminal::default();
        let mut summary = Summary::default();
        let mut statuses = Vec::new();
        let mut unmatched = UnmatchedNames::new(&func);
        // Under `--widths`, the results for the current pair so far.
        let mut table = Vec::new();
        let ended = workers::supervise(&files, limits, |checked, progress| {
            let report = &checked.report;
            summary.add(report);
            unmatched.see([&report.name, &report.target_name]);
            if report.at_width.is_none() || output.format == ResultFormat::Json {
                output.show(&terminal, &checked, progress.expected > 1)?;
            }
            if report.at_width.is_none() {
                statuses.push(output.status(report));
            } else {
                table.push(report.clone());
            }
            if table.len() == files.widths.len() {
                statuses.extend(output.close_table(&terminal, std::mem::take(&mut table))?);
            }
            if let Err(failure) = output.save_files(&terminal, &checked, summary.total()) {
                statuses.push(failure.report(&terminal));
            }
            terminal.advance(summary.total(), progress.expected);
            Ok(ControlFlow::Continue(()))
        })?;
        terminal.clear();
        output.close_table(&terminal, table)?;
        if ended == Ended::Finished {
            for name in unmatched.names() {
                statuses
                    .push(Failure::NotOnePair(NotOnePair::NoSuchFunction(name)).report(&terminal));
            }
            if let Some(path) = &output.emit_repro {
                let why = "there is no counterexample that compiled code can show";
                terminal.note(&format!("note: {} was not written: {why}", path.display()));
            }
        }
        let closing = if ended == Ended::Finished {
            summary.to_string()
        } else {
            format!("interrupted; {summary}")
        };
        match output.format {
            _ if summary.total() < 2 && ended == Ended::Finished => {}
            ResultFormat::Text | ResultFormat::Markdown => terminal.out(&format!("{closing}\n"))?,
            ResultFormat::Json => terminal.note(&closing),
        }
        if output.format == ResultFormat::Markdown {
            terminal.out(&RepeatCommand::default().footer())?;
        }
        Ok(status_of(ended, statuses))
    }
}

impl Output {
    fn status(&self, report: &Report) -> u8 {
        let verdicts = report
            .directions
            .map_or([report.verdict; 2], |both| [both.forward, both.backward]);
        let passes = |verdict: &Verdict| {
            *verdict == Verdict::Proved
                || self
                    .allow
                    .iter()
                    .any(|allowed| allowed.verdict() == *verdict)
        };
        let status = if verdicts.iter().all(passes) {
            0
        } else {
            report.verdict.exit_status()
        };
        if status == 0 && report.vacuous && self.deny.contains(&Denied::Vacuous) {
            Verdict::Unknown.exit_status()
        } else {
            status
        }
    }

    fn show(
        &self,
        terminal: &Terminal,
        checked: &Checked,
        is_one_of_many: bool,
    ) -> std::io::Result<()> {
        let Checked {
            report, listing, ..
        } = checked;
        terminal.error_of(report);
        let gap = if is_one_of_many { "\n" } else { "" };
        match self.format {
            ResultFormat::Json => terminal.json(report),
            _ if report.verdict == Verdict::Error => Ok(()),
            ResultFormat::Text => terminal.out(&(report::text(report) + gap)),
            ResultFormat::Markdown => {
                terminal.out(&(markdown::report(report, listing.as_deref()) + gap))
            }
        }
    }

    /// Prints the table of one pair at several widths, and returns their exit statuses. A width at
    /// which the pair has no form does not count, unless that is so at every width.
    fn close_table(&self, terminal: &Terminal, mut rows: Vec<Report>) -> std::io::Result<Vec<u8>> {
        let table = if self.format == ResultFormat::Markdown {
            markdown::widths
        } else {
            report::widths::text
        };
        if !rows.is_empty() && self.format != ResultFormat::Json {
            terminal.out(&(table(&rows) + "\n"))?;
        }
        if rows.iter().any(|row| row.verdict != Verdict::Missing) {
            rows.retain(|row| row.verdict != Verdict::Missing);
        }
        Ok(rows.iter().map(|row| self.status(row)).collect())
    }

    /// `number` counts the pairs from 1.
    fn save_files(
        &mut self,
        terminal: &Terminal,
        checked: &Checked,
        number: u64,
    ) -> Result<(), Failure> {
        if let (Some(folder), Some(file)) = (&self.pin, &checked.pin) {
            save(&folder.join(&file.name), &file.text)?;
            terminal.note(&format!(
                "note: pinned as {}",
                folder.join(&file.name).display()
            ));
        }
        if let Some(folder) = &self.emit_smt {
            if checked.report.verdict == Verdict::Proved && !checked.queries.prove {
                terminal.note(&format!(
                    "note: the queries for {} do not make up its proof",
                    report::title(&checked.report)
                ));
            }
            let name = file_stem(&checked.report.name);
            let heading = format!("; {}\n", report::title(&checked.report).replace('\n', " "));
            for file in &checked.queries.files {
                let path = folder.join(format!("{number}-{name}-{}", file.name));
                save(&path, &(heading.clone() + &file.text))?;
            }
        }
        // Only the first program is written, so writing it uses up the path.
        match &checked.repro {
            Some(Ok(program)) => {
                if let Some(path) = self.emit_repro.take() {
                    save(&path, program)?;
                    terminal.note(&format!(
                        "note: wrote {}; its second line says how to compile it",
                        path.display()
                    ));
                }
            }
            Some(Err(why)) if self.emit_repro.is_some() => {
                terminal.note(&format!("note: compiled code cannot show this: {why}"))
            }
            _ => {}
        }
        Ok(())
    }
}
