//! `rungs reduce`.

use super::settings::{Prepared, Settings};
use super::terminal::{Terminal, save};
use super::{Failure, status_of};
use crate::batch::{self, Ended, Limits, files::Files};
use crate::reduce::{Reduced, Reduction, Smaller};
use crate::report;
use clap::Args;
use std::{ops::ControlFlow, path::PathBuf};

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
        let Prepared { options, limits, .. } = &self.settings.prepare(&[])?;
        let work = Reduction { files: Files::new(&[self.pair], self.func.as_slice(), options.clone()) };
        let (terminal, mut reduced): (Terminal, Option<(Reduced, u64)>) = (Terminal::default(), None);
        let ended: Ended = batch::supervise(&work, Limits { time: None, ..*limits }, |done, progress| {
            reduced = Some((done, progress.expected));
            Ok(ControlFlow::Break(()))
        })?;
        let (report, Smaller { listing, instructions: [before, after] }) = match (reduced, self.func) {
            _ if matches!(ended, Ended::Signalled(_)) => return Ok(status_of(ended, [])),
            (None, name) => return Err(Failure::NoSuchFunction(name.unwrap_or_default())),
            (Some((_, pairs @ 2..)), _) => return Err(Failure::SeveralPairs(pairs)),
            (Some((Reduced { report, smaller: Some(smaller) }, _)), _) => (report, smaller),
            (Some((Reduced { report, .. }, _)), _) => {
                terminal.note(&report::error(report.reason.as_deref().unwrap_or("the pair cannot be written back")));
                return Ok(report.verdict.exit_status().max(2));
            }
        };
        let kind: String = report.counterexample.map_or(String::new(), |found| format!(" {}", found.kind));
        let text: String =
            format!("; reduced from {before} instructions to {after}\n; expect: {}{kind}\n{listing}", report.verdict);
        self.output.map_or_else(|| Ok(terminal.out(&text)?), |path| save(&path, &text)).map(|()| 0)
    }
}
