//! Runs the command of a job, within the limits on time, memory and requests at once.

use super::job::Job;
use super::refusal::Refusal;
use crate::report::page::Card;
use crate::runtime::processes;
use rustix::process::{Pid, Signal, kill_process};
use serde::Serialize;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// The time that a command has to print what it has, once it is told to stop.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// The most bytes of a command's output that are read.
const LARGEST_OUTPUT: u64 = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of a request's body, in bytes.
    pub size: usize,
    /// For one pair.
    pub pair_time: Duration,
    /// For a whole command, and again for the wait before it.
    pub request_time: Duration,
    /// For one command's worker, in MiB.
    pub memory: u64,
    /// How many commands run at once.
    pub running: usize,
    /// How many more requests may wait.
    pub waiting: usize,
}

/// The body of a response.
#[derive(Serialize)]
pub struct Answer {
    /// What gives these results on the command line.
    command: String,
    cards: Vec<Card>,
    /// Why the cards are not all that was asked for.
    problem: Option<String>,
}

pub struct Runner {
    pub limits: Limits,
    admitted: Semaphore,
    running: Semaphore,
}

/// Kills the command if its client has gone, which drops the future that waits for it.
struct Running(Child);

impl Running {
    /// `None` once it has ended.
    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.0.id()?.try_into().ok()?)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(pid) = self.pid() {
            processes::kill_tree(pid);
        }
    }
}

fn contents(mut file: File) -> io::Result<(String, bool)> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(LARGEST_OUTPUT).read_to_end(&mut bytes)?;
    Ok((
        String::from_utf8_lossy(&bytes).into(),
        (bytes.len() as u64) < LARGEST_OUTPUT,
    ))
}

impl Runner {
    pub fn new(limits: Limits) -> Runner {
        Runner {
            limits,
            admitted: Semaphore::new(limits.running + limits.waiting),
            running: Semaphore::new(limits.running),
        }
    }

    /// It runs in an empty folder and has no `PATH`, so it finds no file and no compiler.
    fn command(&self, job: &Job, folder: &Path) -> io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(job.arguments())
            .args(["--format=json", "--jobs=1"])
            .arg(format!("--timeout={}", self.limits.pair_time.as_secs_f64()))
            .arg(format!("--memory={}", self.limits.memory))
            .current_dir(folder)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"))
            .env("TMPDIR", folder);
        Ok(command)
    }

    pub async fn run(&self, job: &Job) -> Result<Answer, Refusal> {
        let time = self.limits.request_time;
        let _admitted = self.admitted.try_acquire().map_err(|_| Refusal::Busy)?;
        let _running = timeout(time, self.running.acquire())
            .await
            .map_err(|_| Refusal::Busy)?;

        let folder = tempfile::TempDir::with_prefix("rungs-")?;
        let [mut stdin, stdout, stderr] = [
            tempfile::tempfile()?,
            tempfile::tempfile()?,
            tempfile::tempfile()?,
        ];
        stdin.write_all(job.text.as_bytes())?;
        stdin.rewind()?;
        let mut command = self.command(job, folder.path())?;
        command
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let mut running = Running(command.spawn()?);
        let status = timeout(time, running.0.wait()).await.ok().transpose()?;
        if let Some(pid) = running.pid() {
            _ = kill_process(pid, Signal::TERM);
            _ = timeout(LAST_WORDS, running.0.wait()).await;
        }
        drop(running);

        let (printed, is_whole) = contents(stdout)?;
        let cards = job.cards(&printed);
        let problem = match status.map(|status| status.code()) {
            None => Some(format!(
                "The check was stopped at this server's limit of {time:?}, so results are missing."
            )),
            Some(None | Some(5..)) => Some("The check was killed, so results are missing.".into()),
            _ if !is_whole => Some("The results are too large to show in full.".into()),
            // An error of usage has no line of JSON.
            _ if cards.is_empty() => Some(
                contents(stderr)?
                    .0
                    .lines()
                    .next()
                    .unwrap_or("There is no result.")
                    .into(),
            ),
            _ => None,
        };
        let arguments = job.arguments();
        let words = ["rungs"]
            .into_iter()
            .chain(arguments.iter().map(String::as_str));
        Ok(Answer {
            command: shlex::try_join(words).unwrap_or_default(),
            cards,
            problem,
        })
    }
}
