//! One forked process, which takes tasks and gives replies as lines of JSON.

use super::Work;
use crate::runtime::processes;
use rustix::process::{self, Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::panic::AssertUnwindSafe;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Task {
    Open {
        unit: usize,
    },
    Run {
        unit: usize,
        job: usize,
        threads: usize,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Reply<Heading, Done> {
    Opened(Vec<Heading>),
    Done(Done),
    Panicked(String),
}

pub struct Worker {
    pid: Pid,
    pub channel: UnixStream,
    received: Vec<u8>,
}

fn send(mut channel: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    channel.write_all(&[serde_json::to_vec(message)?, b"\n".to_vec()].concat())
}

impl Worker {
    /// Forks a worker, which saves loading LLVM and Z3 again. The caller must have no second
    /// thread.
    pub fn start<W: Work>(work: &W) -> io::Result<Worker> {
        let (channel, far_end) = UnixStream::pair()?;
        let fork::Fork::Parent(pid) = fork::fork()? else {
            drop(channel);
            _ = std::panic::catch_unwind(AssertUnwindSafe(|| serve(work, far_end)));
            // Exit without running destructors, which would flush the supervisor's buffered output
            // or remove its scratch folder.
            signal_hook::low_level::exit(1);
        };
        let pid = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidData)?;
        // A separate process group shields the worker from Ctrl-C, and lets one signal stop it with
        // all the programs that it has started.
        _ = process::setpgid(Some(pid), Some(pid));
        Ok(Worker {
            pid,
            channel,
            received: Vec::new(),
        })
    }

    pub fn give(&self, task: Task) -> io::Result<()> {
        send(&self.channel, &task)
    }

    /// Reads what has arrived. An error means that the worker has died.
    pub fn receive<W: Work>(&mut self) -> io::Result<Option<Reply<W::Heading, W::Done>>> {
        let mut buffer: [u8; 1 << 15] = [0; _];
        match self.channel.read(&mut buffer)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => self.received.extend(&buffer[..count]),
        }
        if !self.received.ends_with(b"\n") {
            return Ok(None);
        }
        let line = std::mem::take(&mut self.received);
        Ok(Some(serde_json::from_slice(&line)?))
    }

    /// The memory that it uses, with that of the programs that it has started.
    pub fn resident_bytes(&self) -> u64 {
        processes::resident_bytes(self.pid)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = process::kill_process_group(self.pid, Signal::KILL);
        _ = process::kill_process(self.pid, Signal::KILL);
        _ = process::waitpid(Some(self.pid), WaitOptions::empty());
    }
}

/// The worker's main loop. Whatever LLVM or Z3 prints is discarded. The debug log is not, since it
/// writes to a duplicate of standard error.
fn serve<W: Work>(work: &W, channel: UnixStream) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let nowhere = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdout(&nowhere)?;
    rustix::stdio::dup2_stderr(&nowhere)?;
    let panic_channel = channel.try_clone()?;
    std::panic::set_hook(Box::new(move |panic| {
        _ = send(
            &panic_channel,
            &Reply::<(), ()>::Panicked(panic.to_string().replace('\n', " ")),
        )
    }));
    let mut opened = None;
    for line in BufReader::new(&channel).lines() {
        let reply = match (serde_json::from_str(&line?)?, &opened) {
            (Task::Run { job, threads, .. }, Some(opened)) => {
                Reply::Done(work.run(opened, job, threads))
            }
            (Task::Open { unit } | Task::Run { unit, .. }, _) => {
                drop(opened.take());
                let (unit_state, headings) = work.open(unit);
                opened = Some(unit_state);
                Reply::Opened(headings)
            }
        };
        send(&channel, &reply)?;
    }
    Ok(())
}
