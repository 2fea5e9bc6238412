//! The `alive2` rung: the opinion of an installed `alive-tv`.

use super::evidence::{Outcome, Rung, RungReport, Undef};
use super::process::{self, MissingProgram, RunError};
use crate::ir::{BlockOrder, Pair};
use crate::runtime::budget::Budget;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn locate(setting: Option<&Path>) -> Result<PathBuf, MissingProgram> {
    let remedy = "build it from https://github.com/AliveToolkit/alive2, and put it on the PATH or name it with --alive-tv";
    process::locate(Rung::Alive2, setting, &["alive-tv"], remedy)
}

pub fn ask(program: &Path, pair: &Pair, undef: Undef, unroll: u32, budget: &Budget) -> RungReport {
    let mut command = Command::new(program);
    command.args([
        format!("--src-unroll={unroll}"),
        format!("--tgt-unroll={unroll}"),
    ]);
    command
        .args((undef == Undef::None).then_some("--disable-undef-input"))
        .arg("/dev/stdin");
    let has_loop = pair
        .functions()
        .iter()
        .any(|function| BlockOrder::of(function).has_cycle());
    let (outcome, detail) =
        match process::run(&mut command, pair.listing().as_bytes(), budget.patience()) {
            Ok(output) => opinion(
                &(String::from_utf8_lossy(&output.stdout).into_owned() + &output.stderr),
                has_loop,
            ),
            Err(trouble @ RunError::Late) => (Outcome::Unknown, trouble.to_string()),
            Err(trouble) => (Outcome::Declined, trouble.to_string()),
        };
    RungReport::new(Rung::Alive2, outcome, detail)
}

/// Its exit status says nothing. A line that it echoes from the functions never starts with these words.
fn opinion(output: &str, has_loop: bool) -> (Outcome, String) {
    let after = |start: &str| output.lines().find_map(|line| line.strip_prefix(start));
    match (after("ERROR: "), after("Transformation ")) {
        (Some(error), Some(verdict))
            if verdict.starts_with("doesn't verify") && !error.contains("type check") =>
        {
            (Outcome::Refuted, format!("it says: {error}"))
        }
        (Some(error), _) => (Outcome::Unknown, format!("it says: {error}")),
        (None, Some(verdict)) if verdict.starts_with("seems to be correct") => (
            if has_loop {
                Outcome::Bounded
            } else {
                Outcome::Proved
            },
            "it says that the transformation seems to be correct".into(),
        ),
        _ => (Outcome::Declined, "it gave no verdict".into()),
    }
}
