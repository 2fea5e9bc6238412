//! `rungs alive-tv`, which takes the place of Alive2's tool. rungs also behaves like this when its
//! executable is named `alive-tv`.

use super::settings::GRACE;
use super::terminal::Terminal;
use super::unmatched::UnmatchedNames;
use super::{Failure, status_of};
use crate::frontend::input;
use crate::proof::Options;
use crate::report::{self, alive_tv::Log};
use crate::rung::evidence::Undef;
use crate::runtime::workers::{self, Ended, Limits};
use crate::tools::alive_tv::Run;
use clap::{ArgAction, Parser, builder::BoolishValueParser};
use indexmap::IndexSet;
use std::{ffi::OsString, ops::ControlFlow, path::PathBuf, time::Duration};

pub const NAME: &str = "alive-tv";

/// The exit statuses of `alive-tv`. A refuted pair is no failure there.
const FAILED: u8 = 1;
const INVALID_INPUT: u8 = 255;

/// The memory that a worker uses before it checks anything, in MiB.
const BASE_MEMORY: u64 = 128;

#[derive(Parser)]
#[command(name = NAME, version, args_override_self = true, mut_args = with_optional_value)]
#[command(
    about = "rungs, with the flags, the verdict lines and the exit status of Alive2's alive-tv"
)]
struct AliveTv {
    /// A file of pairs, or of functions to optimise and check
    #[arg(value_name = "FILE")]
    first: PathBuf,
    /// A file of targets, which are matched with the first file's functions by name
    #[arg(value_name = "TARGETS")]
    second: Option<PathBuf>,
    /// Assume that no argument is undef
    #[arg(long)]
    disable_undef_input: bool,
    /// Assume that no argument is poison
    #[arg(long)]
    disable_poison_input: bool,
    /// The time for one pair, and not for one query; 0 sets no limit
    #[arg(long, default_value = "10000", value_name = "MS")]
    smt_to: u64,
    /// The memory for one pair, beside what rungs itself takes
    #[arg(long, default_value = "4096", value_name = "MB")]
    smt_max_mem: u64,
    /// Of functions that are matched by name, only this one; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    func: Vec<String>,
    /// What the name of a source starts with
    #[arg(long, default_value = "src", value_name = "NAME")]
    src_fn: String,
    /// What the name of a target starts with
    #[arg(long, default_value = "tgt", value_name = "NAME")]
    tgt_fn: String,
    /// Follow the loops of both functions at least this far
    #[arg(long, default_value = "0", value_name = "N")]
    src_unroll: u32,
    /// The same as --src-unroll
    #[arg(long, default_value = "0", value_name = "N")]
    tgt_unroll: u32,
    /// The pipeline for a file that has no pair
    #[arg(long, default_value = "O2", value_name = "PIPELINE")]
    passes: String,
    /// Also check that the source refines the target
    #[arg(long)]
    bidirectional: bool,
    /// Check functions even if they are identical
    #[arg(long)]
    always_verify: bool,
    /// Do not call a pair correct if its source is always undefined
    #[arg(long)]
    fail_src_ub: bool,
    /// Print neither the functions nor counterexamples
    #[arg(long)]
    quiet: bool,
}

/// LLVM's switches may have a value, as in `--quiet=false`.
fn with_optional_value(flag: clap::Arg) -> clap::Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let valued = flag
        .action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .value_name("BOOL");
    valued
        .default_missing_value("true")
        .default_value("false")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
        .hide_default_value(true)
}

/// LLVM's long flags may have one dash.
fn with_two_dashes(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(flag) if flag.len() > 2 && flag.starts_with('-') && !flag.starts_with("--") => {
            format!("-{flag}").into()
        }
        _ => argument,
    }
}

impl AliveTv {
    fn run(self) -> Result<u8, Failure> {
        super::log::start()?;

        let read = |path: &PathBuf| Ok((path.display().to_string(), input::read_file(path)?));
        let defaults = Options::default();
        let options = Options {
            undef: if self.disable_undef_input {
                Undef::None
            } else {
                Undef::Whole
            },
            poison: !self.disable_poison_input,
            timeout: if self.smt_to == 0 {
                Duration::MAX
            } else {
                Duration::from_millis(self.smt_to)
            },
            unroll: defaults.unroll.max(self.src_unroll).max(self.tgt_unroll),
            trust_identity: !self.always_verify,
            ..defaults
        };
        // One check beyond the pair itself finds out whether the source is always undefined.
        let checks = 2 + u32::from(self.bidirectional);
        let time = Some(options.timeout.saturating_mul(checks).saturating_add(GRACE));
        let memory = self
            .smt_max_mem
            .saturating_add(BASE_MEMORY)
            .saturating_mul(1 << 20);
        let limits = Limits {
            workers: options.threads,
            time,
            memory,
        };
        let mut unmatched = UnmatchedNames::new(&self.func);
        let work = Run {
            files: [&self.first]
                .into_iter()
                .chain(&self.second)
                .map(read)
                .collect::<Result<_, Failure>>()?,
            stems: [self.src_fn, self.tgt_fn],
            functions: self.func,
            passes: self.passes,
            is_bidirectional: self.bidirectional,
            options,
        };
        let terminal = Terminal::default();
        let mut log = Log::new(self.quiet, self.fail_src_ub);
        let mut is_alone = false;
        let mut is_fatal = false;
        let mut warnings = IndexSet::new();
        let ended = workers::supervise(&work, limits, |transformation, _| {
            is_alone = transformation.is_alone;
            is_fatal = transformation.is_fatal();
            unmatched.see([
                &transformation.report.name,
                &transformation.report.target_name,
            ]);
            warnings.extend(transformation.report.warnings.iter().cloned());
            match &transformation.report.reason {
                Some(message) if is_fatal => terminal.note(&report::error(message)),
                _ => terminal.out(&log.enter(&transformation))?,
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if !is_fatal {
            for name in unmatched.names() {
                warnings.insert(format!("no function named @{name} was checked"));
            }
        }
        for warning in &warnings {
            terminal.note(&format!("warning: {}", report::inert(warning)));
        }
        if !is_alone && !is_fatal && ended == Ended::Finished {
            terminal.out(&log.to_string())?;
        }
        Ok(match ended {
            Ended::Finished if is_fatal => INVALID_INPUT,
            Ended::Finished if log.errors > 0 => FAILED,
            _ => status_of(ended, []),
        })
    }
}

pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = arguments.into_iter().map(with_two_dashes);
    match AliveTv::try_parse_from([NAME.into()].into_iter().chain(arguments)) {
        Ok(command) => command
            .run()
            .unwrap_or_else(|failure| failure.report(&Terminal::default()).min(FAILED)),
        Err(error) => {
            _ = error.print();
            if error.use_stderr() { FAILED } else { 0 }
        }
    }
}
