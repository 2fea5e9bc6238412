//! Runs the command of a job, within the limits on time, memory and requests at once.

use super::job::{Job, Task};
use super::refusal::Refusal;
use crate::proof::verdict::Verdict;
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
use tokio::time::{Instant, timeout};

/// The time that a command has to print what it has, once it is told to stop.
const TERM_GRACE: Duration = Duration::from_secs(2);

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

/// Why the results of a task are not all that it should have.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("The check was stopped at this server's limit of {0:?}, so results are missing.")]
    Stopped(Duration),
    #[error("The check was killed, so results are missing.")]
    Killed,
    #[error("The results are too large to show in full.")]
    TooLarge,
    /// An error of usage has no line of JSON, and this is its message.
    #[error("There is no result: {0}")]
    NoResult(String),
}

/// The body of a response.
#[derive(Default, Serialize)]
pub struct Answer {
    /// What gives these results on the command line.
    commands: Vec<String>,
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
    fn command(&self, task: &Task, folder: &Path) -> io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(&task.arguments)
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

        let start = Instant::now();
        let mut answer = Answer::default();
        for task in job.tasks() {
            let (cards, problem) = self
                .run_task(&task, &job.text, time.saturating_sub(start.elapsed()))
                .await?;
            let words = ["rungs"]
                .into_iter()
                .chain(task.arguments.iter().map(String::as_str));
            answer
                .commands
                .push(shlex::try_join(words).unwrap_or_default());
            answer.cards.extend(cards);
            answer.problem = answer
                .problem
                .or(problem.map(|problem| problem.to_string()));
        }
        Ok(answer)
    }

    async fn run_task(
        &self,
        task: &Task,
        text: &str,
        time: Duration,
    ) -> io::Result<(Vec<Card>, Option<Problem>)> {
        let folder = tempfile::TempDir::with_prefix("rungs-")?;
        let [mut stdin, stdout, stderr] = [
            tempfile::tempfile()?,
            tempfile::tempfile()?,
            tempfile::tempfile()?,
        ];
        stdin.write_all(text.as_bytes())?;
        stdin.rewind()?;
        let mut command = self.command(task, folder.path())?;
        command
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let mut running = Running(command.spawn()?);
        let status = timeout(time, running.0.wait()).await.ok().transpose()?;
        if let Some(pid) = running.pid() {
            _ = kill_process(pid, Signal::TERM);
            _ = timeout(TERM_GRACE, running.0.wait()).await;
        }
        drop(running);

        let (printed, is_whole) = contents(stdout)?;
        let cards = (task.cards)(&printed);
        let is_verdict = |code: i32| code <= Verdict::Conflict.exit_status().into();
        let problem = match status {
            None => Some(Problem::Stopped(self.limits.request_time)),
            Some(status) if !status.code().is_some_and(is_verdict) => Some(Problem::Killed),
            _ if !is_whole => Some(Problem::TooLarge),
            _ if cards.is_empty() => Some(Problem::NoResult(
                contents(stderr)?
                    .0
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .into(),
            )),
            _ => None,
        };
        Ok((cards, problem))
    }
}
