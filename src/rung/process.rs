//! Finds and runs the other programs that two rungs need.

use super::evidence::Rung;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use wait_timeout::ChildExt;

/// As good as for ever, and short enough to add to any time.
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Debug, thiserror::Error)]
#[error("the {rung} rung is absent: there is no program `{wanted}`; {remedy}")]
pub struct MissingProgram {
    pub rung: Rung,
    pub wanted: String,
    pub remedy: &'static str,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum RunError {
    #[error("it ran out of time")]
    Late,
    #[error("it could not be run: {0}")]
    System(String),
}

impl From<io::Error> for RunError {
    fn from(error: io::Error) -> RunError {
        RunError::System(error.to_string())
    }
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// The program that the user set, or else the first of `names` on the PATH.
pub fn locate(
    rung: Rung,
    setting: Option<&Path>,
    names: &[&str],
    remedy: &'static str,
) -> Result<PathBuf, MissingProgram> {
    let wanted = setting.map_or_else(|| names.iter().map(Path::new).collect(), |path| vec![path]);
    wanted
        .iter()
        .find_map(|name| which::which(name).ok())
        .ok_or_else(|| MissingProgram {
            rung,
            wanted: wanted[0].display().to_string(),
            remedy,
        })
}

/// Passes everything through unnamed files, so that no pipe can fill.
pub fn run(command: &mut Command, input: &[u8], limit: Duration) -> Result<Output, RunError> {
    let [mut stdin, mut stdout, mut stderr] = [
        tempfile::tempfile()?,
        tempfile::tempfile()?,
        tempfile::tempfile()?,
    ];
    io::Write::write_all(&mut stdin, input)?;
    stdin.rewind()?;
    let mut child = command
        .stdin(Stdio::from(stdin))
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        .spawn()?;
    let Some(status) = child.wait_timeout(limit.min(LONGEST_WAIT))? else {
        child.kill()?;
        child.wait()?;
        return Err(RunError::Late);
    };
    let contents = |file: &mut std::fs::File| -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.rewind()
            .and_then(|()| file.read_to_end(&mut bytes))
            .map(|_| bytes)
    };
    Ok(Output {
        status,
        stdout: contents(&mut stdout)?,
        stderr: String::from_utf8_lossy(&contents(&mut stderr)?).into_owned(),
    })
}

/// The line of `PROGRAM --version` that holds `mark`.
pub fn version(program: &Path, mark: &str) -> String {
    let output = run(
        Command::new(program).arg("--version"),
        &[],
        Duration::from_secs(10),
    );
    let text = output.map_or(String::new(), |output| {
        String::from_utf8_lossy(&output.stdout).into_owned()
    });
    text.lines()
        .find(|line| line.contains(mark))
        .unwrap_or("of unknown version")
        .trim()
        .into()
}
