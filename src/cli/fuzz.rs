//! `rungs fuzz`.

use super::settings::{Format, Prepared, Settings, positive, seconds};
use super::terminal::{Terminal, save};
use super::{Failure, status_of};
use crate::batch::{self, Ended, Limits};
use crate::fuzz::{Campaign, Totals, generate::Feature};
use crate::verdict::{self, Rung, Verdict};
use clap::{Args, ValueEnum};
use indexmap::IndexSet;
use std::time::{Duration, Instant};
use std::{ops::ControlFlow, path::PathBuf};

/// A pair that is being reduced is checked many times over.
const CHECKS_PER_PAIR: u32 = 300;

#[derive(Clone, Copy, ValueEnum)]
enum FeatureName {
    Vectors,
    Floats,
    Memory,
    Calls,
    Loops,
}

#[derive(Args)]
#[command(mut_arg("timeout", |timeout| timeout.default_value("0.3")))]
pub struct Fuzz {
    /// The same seed gives the same pairs
    #[arg(long, default_value = "0")]
    seed: u64,
    /// How many pairs to check
    #[arg(long, default_value = "1000", value_name = "N", value_parser = positive::<u64>())]
    count: u64,
    /// Go on for this long, in place of a count
    #[arg(long, conflicts_with = "count", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Make only sources that have at least one of these
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    with: Vec<FeatureName>,
    /// Where reduced conflicts are written
    #[arg(long, default_value = "fixtures/conflicts", value_name = "DIR")]
    pin: PathBuf,
    /// Text for people, or one JSON object
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    settings: Settings,
}

#[derive(serde::Serialize)]
struct Finished<'a> {
    schema: u32,
    seed: u64,
    #[serde(flatten)]
    totals: &'a Totals,
    findings: &'a IndexSet<String>,
}

impl Fuzz {
    pub fn run(self) -> Result<u8, Failure> {
        let Prepared { options, limits, .. } = &self.settings.prepare(&Rung::LADDER)?;
        let campaign = Campaign {
            seed: self.seed,
            count: self.seconds.map_or(self.count, |_| u32::MAX.into()),
            features: self
                .with
                .iter()
                .map(|name| match name {
                    FeatureName::Vectors => Feature::Vectors,
                    FeatureName::Floats => Feature::Floats,
                    FeatureName::Memory => Feature::Memory,
                    FeatureName::Calls => Feature::Calls,
                    FeatureName::Loops => Feature::Loops,
                })
                .collect(),
            options: options.clone(),
        };
        let limits = Limits { time: limits.time.map(|time| time.saturating_mul(CHECKS_PER_PAIR)), ..*limits };
        let (mut terminal, mut totals, mut findings) =
            (Terminal::default(), Totals::default(), IndexSet::<String>::new());
        let (start, mut statuses): (Instant, Vec<u8>) = (Instant::now(), vec![0]);
        let ended: Ended = batch::supervise(&campaign, limits, |tried, _| {
            totals.add(&tried);
            if let Some(loss) = &tried.loss {
                terminal.note(loss);
                statuses.push(Verdict::Unknown.exit_status());
            }
            if let Some(file) = &tried.conflict {
                let path: PathBuf = self.pin.join(&file.name);
                terminal.note(&format!("conflict on pair {}, pinned as {}", tried.number, path.display()));
                statuses.extend(save(&path, &file.text).err().map(|failure| failure.report(&terminal)));
            }
            if let Some(finding) =
                tried.finding.filter(|finding| findings.insert(finding.clone()) && self.format == Format::Text)
            {
                terminal.out(&format!("finding on pair {}\n{finding}\n", tried.number))?;
            }
            match self.seconds {
                Some(time) => terminal.advance(start.elapsed().as_secs(), time.as_secs()),
                None => terminal.advance(totals.pairs, self.count),
            }
            Ok(if self.seconds.is_some_and(|time| start.elapsed() > time) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        terminal.clear();
        match self.format {
            Format::Json => terminal.json(&Finished {
                schema: verdict::SCHEMA,
                seed: self.seed,
                totals: &totals,
                findings: &findings,
            })?,
            Format::Text => terminal.out(&format!("seed {}: {} findings, {totals}", self.seed, findings.len()))?,
        }
        statuses.extend((totals.conflicts > 0).then(|| Verdict::Conflict.exit_status()));
        Ok(status_of(ended, statuses))
    }
}
