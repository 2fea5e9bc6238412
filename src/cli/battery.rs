//! `rungs battery`.

use super::settings::{Format, Prepared, Settings};
use super::terminal::Terminal;
use super::{Failure, status_of};
use crate::proof::verdict::{self, Verdict};
use crate::report;
use crate::rung::evidence::Rung;
use crate::runtime::workers::{self, Ended, Limits};
use crate::tools::battery::{self, Audit, Row};
use crate::tools::check::Files;
use clap::Args;
use std::{ops::ControlFlow, path::PathBuf};

#[derive(Args)]
pub struct Battery {
    /// A rewrite of your own to plant faults in, in place of the catalogue
    #[arg(value_name = "PAIR.ll")]
    pair: Option<PathBuf>,
    /// The pair to take, if the file has several
    #[arg(long, value_name = "NAME", requires = "pair")]
    func: Option<String>,
    /// A table for people, or one JSON object
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    settings: Settings,
}

#[derive(serde::Serialize)]
struct Measured<'a> {
    schema: u32,
    members: &'a [Row],
    #[serde(flatten)]
    audit: Option<&'a Audit>,
}

impl Battery {
    pub fn run(self) -> Result<u8, Failure> {
        let Prepared {
            options, limits, ..
        } = &self.settings.prepare(&Rung::LADDER)?;
        let own = self
            .pair
            .map(|path| Files::new(&[path], self.func.as_slice(), options.clone()));
        let (work, rungs) = (
            battery::Battery {
                own,
                options: options.clone(),
            },
            &options.rungs,
        );
        let (mut terminal, mut rows, mut statuses) = (Terminal::default(), Vec::new(), vec![0]);
        let limits = Limits {
            time: limits
                .time
                .map(|time| time.saturating_mul(rungs.len() as u32)),
            ..*limits
        };
        let ended = workers::supervise(&work, limits, |row, progress| {
            row.map_or_else(
                |flaw| statuses.push(Failure::Battery(flaw).report(&terminal)),
                |row| rows.push(row),
            );
            terminal.advance(rows.len() as u64, progress.expected);
            Ok(ControlFlow::Continue(()))
        })?;
        terminal.clear();
        let audit =
            (work.own.is_none() && ended == Ended::Finished).then(|| battery::audit(&rows, rungs));
        match self.format {
            _ if rows.is_empty() => {}
            Format::Json => terminal.json(&Measured {
                schema: verdict::SCHEMA,
                members: &rows,
                audit: audit.as_ref(),
            })?,
            Format::Text => terminal.out(
                &(report::battery::table(&rows, rungs)
                    + &audit.as_ref().map_or(String::new(), report::battery::audit)),
            )?,
        }
        statuses.extend(audit.map_or(
            rows.first().map(|given| given.verdict.exit_status()),
            |audit| Some((!audit.failures.is_empty()).into()),
        ));
        statuses.extend(
            rows.iter()
                .filter(|row| row.verdict == Verdict::Conflict)
                .map(|row| row.verdict.exit_status()),
        );
        Ok(status_of(ended, statuses))
    }
}
