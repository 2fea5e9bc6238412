//! `rungs battery`: measures which faults each rung catches.

use super::settings::{Format, Prepared, Settings};
use super::terminal::Terminal;
use super::{Failure, status_of};
use crate::proof::verdict::{self, Verdict};
use crate::report;
use crate::rung::evidence::Rung;
use crate::runtime::workers::{self, Ended};
use crate::tools::battery::{self, Audit, Row};
use crate::tools::check::Files;
use clap::Args;
use std::{ops::ControlFlow, path::PathBuf};

#[derive(Args)]
pub struct Battery {
    /// A rewrite to plant faults in, in place of the catalogue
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
        } = &self.settings.prepare(&Rung::BUILT_IN)?;
        let user_pair = self
            .pair
            .map(|path| Files::new(&[path], self.func.as_slice(), options.clone()));
        let runs_catalogue = user_pair.is_none();
        let work = battery::Battery {
            pair: user_pair,
            options: options.clone(),
        };
        let rungs = &options.rungs;
        let mut terminal = Terminal::default();
        let mut rows = Vec::new();
        let mut statuses = Vec::new();
        let limits = limits.with_time_for(rungs.len() as u32);
        let ended = workers::supervise(&work, limits, |row, progress| {
            match row {
                Ok(row) => rows.push(row),
                Err(error) => statuses.push(Failure::Battery(error).report(&terminal)),
            }
            terminal.advance(rows.len() as u64, progress.expected);
            Ok(ControlFlow::Continue(()))
        })?;
        terminal.clear();
        let audit =
            (runs_catalogue && ended == Ended::Finished).then(|| battery::audit(&rows, rungs));
        match self.format {
            _ if rows.is_empty() => {}
            Format::Json => terminal.json(&Measured {
                schema: verdict::SCHEMA,
                members: &rows,
                audit: audit.as_ref(),
            })?,
            Format::Text => {
                let summary = audit.as_ref().map_or(String::new(), report::battery::audit);
                terminal.out(&(report::battery::table(&rows, rungs) + &summary))?;
            }
        }
        if let Some(audit) = &audit {
            statuses.push(u8::from(!audit.failures.is_empty()));
        } else if let Some(rewrite) = rows.first() {
            statuses.push(rewrite.verdict.exit_status());
        }
        if rows.iter().any(|row| row.verdict == Verdict::Conflict) {
            statuses.push(Verdict::Conflict.exit_status());
        }
        Ok(status_of(ended, statuses))
    }
}
