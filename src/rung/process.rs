//! Finds external programs, such as clang and `alive-tv`, and runs them with a time limit.

use super::evidence::Rung;
use crate::runtime::processes;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// A rung cannot run because its program is not installed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the {rung} rung is absent: there is no program `{wanted}`; {remedy}")]
pub struct MissingProgram {
    pub rung: Rung,
    pub wanted: String,
    /// What the user can do about it.
    pub remedy: &'static str,
}

/// Why a program gave no [`Output`]. An exit status other than 0 is not such an error.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RunError {
    #[error("it ran out of time")]
    TimedOut,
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

/// Finds the program that the user named in `setting`, or else the first of `names` on the PATH.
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

/// Runs a command with `input` as its standard input, and kills it and its children after `limit`.
/// All three streams are temporary files, so that a full pipe cannot block it.
pub fn run(command: &mut Command, input: &[u8], limit: Duration) -> Result<Output, RunError> {
    let mut stdin = tempfile::tempfile()?;
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut child = command
        .stdin(Stdio::from(stdin))
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        .spawn()?;
    let status = wait(&mut child, limit)?;
    Ok(Output {
        status,
        stdout: contents(stdout)?,
        stderr: String::from_utf8_lossy(&contents(stderr)?).into_owned(),
    })
}

/// A thread keeps the time. A handler for SIGCHLD would be shared with the workers that are forked
/// later, and one of them could take another's signal.
fn wait(child: &mut Child, limit: Duration) -> Result<ExitStatus, RunError> {
    let pid = Pid::from_child(child);
    let (is_running, has_ended) = mpsc::channel::<()>();
    let watchdog = std::thread::Builder::new().spawn(move || {
        let is_late = has_ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
        if is_late {
            processes::kill_tree(pid);
        }
        is_late
    })?;
    // The child is not reaped yet, so no other process can get its number while the thread runs.
    let ended = retry_on_intr(|| {
        waitid(
            WaitId::Pid(pid),
            WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
        )
    });
    drop(is_running);
    let is_late = watchdog.join().unwrap_or(true);
    ended.map_err(io::Error::from)?;
    let status = child.wait()?;
    if is_late {
        Err(RunError::TimedOut)
    } else {
        Ok(status)
    }
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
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
