//! `rungs reduce`: makes a pair smaller.

use super::settings::{Prepared, Settings};
use super::terminal::{Terminal, save};
use super::{Failure, status_of};
use crate::runtime::workers;
use crate::tools::check::Files;
use crate::tools::reduce::Reduction;
use clap::Args;
use std::{ops::ControlFlow, path::PathBuf};

/// The time limit for a reduction, as a multiple of the time for one check.
const MOST_CHECKS: u32 = 300;

#[derive(Args)]
pub struct Reduce {
    /// A file that defines @src and @tgt, or - for standard input
    #[arg(value_name = "PAIR.ll")]
    pair: PathBuf,
    /// The pair to take, if the file has several
    #[arg(long, value_name = "NAME")]
    func: Option<String>,
    /// Write the smaller pair here, and not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl Reduce {
    pub fn run(self) -> Result<u8, Failure> {
        let Prepared {
            options, limits, ..
        } = &self.settings.prepare(&[])?;
        let work = Reduction {
            files: Files::new(&[self.pair], self.func.as_slice(), options.clone()),
        };
        let limits = limits.with_time_for(MOST_CHECKS);
        let mut reduced = None;
        let ended = workers::supervise(&work, limits, |done, _| {
            reduced = Some(done);
            Ok(ControlFlow::Continue(()))
        })?;
        match (reduced.transpose()?, self.output) {
            (Some(text), Some(path)) => save(&path, &text)?,
            (text, _) => Terminal::default().out(&text.unwrap_or_default())?,
        }
        Ok(status_of(ended, []))
    }
}
