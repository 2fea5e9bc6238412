//! The `alive2` rung: asks an installed `alive-tv` for its opinion, which never changes a verdict.

use super::evidence::{Outcome, Rung, RungReport, Undef};
use super::process::{self, MissingProgram, RunError};
use crate::ir::{BlockOrder, Pair};
use crate::runtime::budget::Budget;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Finds `alive-tv`. `setting` is the value of `--alive-tv`.
pub fn locate(setting: Option<&Path>) -> Result<PathBuf, MissingProgram> {
    let remedy = "build it from https://github.com/AliveToolkit/alive2, and put it on the PATH or \
                  name it with --alive-tv";
    process::locate(Rung::Alive2, setting, &["alive-tv"], remedy)
}

/// Runs `alive-tv` on a pair, with its loops unrolled `unroll` times.
pub fn ask(program: &Path, pair: &Pair, undef: Undef, unroll: u32, budget: &Budget) -> RungReport {
    let mut command = Command::new(program);
    command.arg(format!("--src-unroll={unroll}"));
    command.arg(format!("--tgt-unroll={unroll}"));
    if undef == Undef::None {
        command.arg("--disable-undef-input");
    }
    command.arg("/dev/stdin");
    let has_loop = pair
        .functions()
        .iter()
        .any(|function| BlockOrder::of(function).has_cycle());
    let output = process::run(
        &mut command,
        pair.listing().as_bytes(),
        budget.external_timeout(),
    );
    let (outcome, detail) = match output {
        Ok(output) => {
            let text = String::from_utf8_lossy(&output.stdout).into_owned() + &output.stderr;
            parse_opinion(&text, has_loop)
        }
        Err(error @ RunError::TimedOut) => (Outcome::Unknown, error.to_string()),
        Err(error) => (Outcome::Declined, error.to_string()),
    };
    RungReport::new(Rung::Alive2, outcome, detail)
}

/// Reads the outcome from the output of `alive-tv`, since its exit status does not give it. The
/// output also echoes the functions, but none of their lines starts with the words looked for.
fn parse_opinion(output: &str, has_loop: bool) -> (Outcome, String) {
    let after = |start: &str| output.lines().find_map(|line| line.strip_prefix(start));
    match (after("ERROR: "), after("Transformation ")) {
        (Some(error), Some(verdict))
            if verdict.starts_with("doesn't verify") && !error.contains("type check") =>
        {
            (Outcome::Refuted, format!("it says: {error}"))
        }
        (Some(error), _) => (Outcome::Unknown, format!("it says: {error}")),
        (None, Some(verdict)) if verdict.starts_with("seems to be correct") => {
            let outcome = if has_loop {
                Outcome::Bounded
            } else {
                Outcome::Proved
            };
            let detail = "it says that the transformation seems to be correct";
            (outcome, detail.into())
        }
        _ => (Outcome::Declined, "it gave no verdict".into()),
    }
}
