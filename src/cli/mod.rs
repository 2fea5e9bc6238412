//! The command line: one module for each subcommand, and what they share.
//!
//! | File | Job |
//! |---|---|
//! | `check`, `alive_tv`, `reduce`, `infer` | The commands on pairs of functions |
//! | `diff`, `opt`, `review`, `llc`, `stored` | The commands on builds and tests. `stored` has `merge` and `report` |
//! | `hunt` | `fuzz --from` |
//! | `serve` | Starts the server of the page |
//! | `backends`, `battery`, `fuzz` | The commands about rungs itself |
//! | `settings` | The flags that several commands share |
//! | `sharded_run` | The long run of `diff` and `opt`, which can be split and resumed |
//! | `result_sink` | Applies buckets and the baseline to records, and writes the reports |
//! | `bug_report` | Writes the files of a bug report |
//! | `repeat` | The command that repeats a run, for Markdown |
//! | `unmatched` | The names given to `--func` that match nothing |
//! | `terminal`, `log` | The output streams with the progress bar, and the debug log |

mod alive_tv;
mod backends;
mod battery;
mod bug_report;
mod check;
mod diff;
mod fuzz;
mod hunt;
mod infer;
mod llc;
mod log;
mod opt;
mod reduce;
mod repeat;
mod result_sink;
mod review;
mod serve;
mod settings;
mod sharded_run;
mod stored;
mod terminal;
mod unmatched;

use crate::frontend::input::{InputError, Module};
use crate::proof::verdict::{self, Verdict};
use crate::report;
use crate::rung::process::MissingProgram;
use crate::runtime::workers::Ended;
use crate::tools::battery::BatteryError;
use crate::tools::builds::compilers::opt_flags::BadFlag;
use crate::tools::builds::compilers::optimiser;
use crate::tools::builds::compilers::program::BadCommand;
use crate::tools::builds::stored::merge::Mismatch;
use crate::tools::builds::stored::reader::StoreError;
use crate::tools::builds::triage::buckets::BadRules;
use crate::tools::check::NotOnePair;
use crate::tools::infer::Question;
use crate::tools::reduce::ReduceError;
use clap::{CommandFactory, Parser};
use std::{ffi::OsString, io, path::PathBuf};
use terminal::Terminal;

const EXIT_STATUSES: &str =
    "Exit status: 0 proved, 1 refuted, 2 error, 3 undecided, 4 two rungs disagree.";
const BUILD_STATUSES: &str = "Exit status: 0 all Identical or Equivalent, 1 any Different, \
    2 error, 3 undecided, 4 two rungs disagree.";
const INFERENCE_STATUSES: &str = "Exit status: 0 answered, 1 refuted and not answered, \
    2 error, 3 undecided, 4 two rungs disagree.";
const LOG_HELP: &str = "For a debug log on standard error, set RUNGS_LOG to a level such as \
    `debug`, or to a filter such as `rungs::search=debug`.";

/// Proves that one LLVM IR function may replace another, or shows an input on which it may not
#[derive(Parser)]
#[command(name = "rungs", version, after_help = format!("{EXIT_STATUSES}\n\n{LOG_HELP}"))]
enum Command {
    /// Check that each target refines its source
    #[command(after_help = EXIT_STATUSES)]
    Check(check::Check),
    /// Find the flags that a rewrite needs or may have, or the condition under which it holds
    #[command(subcommand, after_help = INFERENCE_STATUSES)]
    Infer(infer::Infer),
    /// Turn the constants of a proved pair into symbols, and find the condition on them
    #[command(after_help = INFERENCE_STATUSES)]
    Generalize(infer::Pairs),
    /// Stand in for Alive2's alive-tv in a script, as rungs also does under that name
    #[command(name = alive_tv::NAME, disable_help_flag = true)]
    AliveTv {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Compare two builds of a program, function by function
    #[command(after_help = BUILD_STATUSES)]
    Diff(diff::Diff),
    /// Check each pass of a pipeline on each function that it changes
    #[command(after_help = BUILD_STATUSES)]
    Opt(opt::Opt),
    /// Check LLVM's tests, or a patch to them, against their CHECK lines, with no build of LLVM
    #[command(after_help = BUILD_STATUSES)]
    Review(review::Review),
    /// Check the machine code that llc makes of each function
    #[command(after_help = BUILD_STATUSES)]
    Llc(llc::Llc),
    /// Serve a page on which to paste a pair or a test, and to share it as a link
    Serve(serve::Serve),
    /// Join the results of the shards of a run
    #[command(after_help = BUILD_STATUSES)]
    Merge(stored::Merge),
    /// Make one HTML page of the results of one or more runs
    Report(stored::Report),
    #[command(name = optimiser::BUILT_IN, hide = true)]
    RunPasses(opt::RunPasses),
    /// Measure what each rung can catch, on a catalogue of faults or on faults planted in your
    /// rewrite
    Battery(battery::Battery),
    /// Check generated pairs on every rung, in search of a disagreement between them; or, with
    /// --from, look for miscompilations in mutants of your functions
    Fuzz(fuzz::Fuzz),
    /// Make a pair smaller, keeping its verdict and the kind of its counterexample
    Reduce(reduce::Reduce),
    /// Print the functions of a file as rungs reads them
    Show {
        /// A .ll or .bc file
        file: PathBuf,
    },
    /// List the rungs: their versions, what each establishes, and what it is blind to
    Backends(backends::Backends),
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// An error that ends a command, or fails it as a whole.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    MissingProgram(#[from] MissingProgram),
    #[error("{}: cannot be written: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    NotOnePair(NotOnePair),
    #[error(transparent)]
    Unreduced(#[from] ReduceError),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Battery(BatteryError),
    #[error(
        "give two modules, or two folders or archives, with a reference of the same kind; \
         or give sources, with --old and --new"
    )]
    NotTwoBuilds,
    #[error("--output takes one pair; choose it with --func")]
    SeveralOutputs,
    #[error("--with cannot mix arrays or branches with other features; make two runs")]
    MixedFeatures,
    #[error("cannot listen on {address}: {cause}; choose another with --listen or --port")]
    CannotListen {
        address: std::net::SocketAddr,
        cause: io::Error,
    },
    #[error("a pass needs a file, and the built-in LLVM opens none; give --opt")]
    PassNeedsFile,
    #[error("--format markdown needs --from; give text or json")]
    NoMarkdown,
    #[error("--count can be at most {0} with --from; go on with another --seed")]
    TooManyMutants(u64),
    #[error("there was no function to check")]
    NothingChecked,
    #[error("{}: a report would be written over this input", .0.display())]
    Overwrites(PathBuf),
    #[error("no function named `{0}` was found to check")]
    NoSuchFunction(String),
    #[error(transparent)]
    Command(#[from] BadCommand),
    #[error(transparent)]
    Flag(#[from] BadFlag),
    #[error(transparent)]
    Build(#[from] crate::tools::builds::BuildError),
    #[error(transparent)]
    Passes(#[from] crate::frontend::llvm::Rejected),
    #[error(transparent)]
    Rules(#[from] BadRules),
    #[error(transparent)]
    Results(#[from] StoreError),
    #[error(transparent)]
    Shards(#[from] Mismatch),
    #[error(transparent)]
    Log(#[from] log::LogError),
    #[error(transparent)]
    System(#[from] io::Error),
}

impl Failure {
    /// Tells the user, and returns the exit status.
    fn report(self, terminal: &Terminal) -> u8 {
        if matches!(&self, Failure::System(cause) if cause.kind() == io::ErrorKind::BrokenPipe) {
            return status_of(Ended::Signalled(signal_hook::consts::SIGPIPE as u8), []);
        }
        terminal.note(&report::error(&self.to_string()));
        match self {
            Failure::Unreduced(ReduceError::NotOnePair(NotOnePair::Unusable {
                verdict, ..
            }))
            | Failure::Battery(BatteryError::NotOnePair(NotOnePair::Unusable {
                verdict, ..
            })) => verdict.exit_status(),
            _ => Verdict::Error.exit_status(),
        }
    }
}

/// The exit status with the highest precedence or, after a signal, the one that a shell would
/// report.
fn status_of(ended: Ended, statuses: impl IntoIterator<Item = u8>) -> u8 {
    match ended {
        Ended::Signalled(number) => 128 + number,
        _ => statuses
            .into_iter()
            .max_by_key(|status| verdict::precedence(*status))
            .unwrap_or(0),
    }
}

impl Command {
    fn run(self) -> Result<u8, Failure> {
        // The standard error of `run-passes` is parsed as IR dumps. `alive-tv` starts the log
        // itself.
        if !matches!(self, Command::RunPasses(_) | Command::AliveTv { .. }) {
            log::start()?;
        }
        match self {
            Command::Infer(infer) => infer.run(),
            Command::Generalize(pairs) => pairs.run(Question::Generalization),
            Command::AliveTv { arguments } => Ok(alive_tv::main(arguments)),
            Command::Check(check) => check.run(),
            Command::Diff(diff) => diff.run(),
            Command::Opt(opt) => opt.run(),
            Command::Review(review) => review.run(),
            Command::Serve(serve) => serve.run(),
            Command::Llc(llc) => llc.run(),
            Command::Merge(merge) => merge.run(),
            Command::Report(report) => report.run(),
            Command::RunPasses(passes) => passes.run(),
            Command::Battery(battery) => battery.run(),
            Command::Fuzz(fuzz) => fuzz.run(),
            Command::Reduce(reduce) => reduce.run(),
            Command::Show { file } => {
                Terminal::default().out(&Module::read(file)?.listing())?;
                Ok(0)
            }
            Command::Backends(backends) => backends.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Command::command(), "rungs", &mut script);
                Terminal::default().out(&String::from_utf8_lossy(&script))?;
                Ok(0)
            }
        }
    }
}

/// Runs the command that the process was started with, and ends the process.
pub fn main() -> ! {
    let status = run_command();
    _ = io::Write::flush(&mut io::stdout());
    // This skips the destructors of LLVM's thousands of options, which only free memory.
    signal_hook::low_level::exit(status.into())
}

fn run_command() -> u8 {
    let mut arguments = std::env::args_os();
    let program = PathBuf::from(arguments.next().unwrap_or_default());
    if program.file_name() == Some(alive_tv::NAME.as_ref()) {
        return alive_tv::main(arguments);
    }
    let status = Command::parse_from(llc::with_two_dashes(std::env::args_os().collect())).run();
    status.unwrap_or_else(|failure| failure.report(&Terminal::default()))
}
