//! One forked process, which takes tasks and gives replies as lines of JSON.

use super::Work;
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
    /// The caller must have no other thread. Forking, and not starting anew, spares loading LLVM and Z3 again.
    pub fn start<W: Work>(work: &W) -> io::Result<Worker> {
        let (channel, far_end) = UnixStream::pair()?;
        let fork::Fork::Parent(pid) = fork::fork()? else {
            drop(channel);
            _ = std::panic::catch_unwind(AssertUnwindSafe(|| serve(work, far_end)));
            // Nothing of the supervisor's, such as its buffered output or its scratch folder, may be finished here.
            signal_hook::low_level::exit(1);
        };
        let pid = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidData)?;
        // A group of its own keeps Ctrl-C from it, and lets one signal stop the programs that it has started.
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
        self.received
            .ends_with(b"\n")
            .then(|| Ok(serde_json::from_slice(&std::mem::take(&mut self.received))?))
            .transpose()
    }

    /// With the programs that it has started.
    pub fn resident_bytes(&self) -> u64 {
        fn pages(pid: &str) -> u64 {
            let read = |name: &str| {
                std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default()
            };
            let own = read("statm")
                .split(' ')
                .nth(1)
                .and_then(|pages| pages.parse().ok())
                .unwrap_or(0);
            own + read(&format!("task/{pid}/children"))
                .split_ascii_whitespace()
                .map(pages)
                .sum::<u64>()
        }
        pages(&self.pid.as_raw_nonzero().to_string()) * rustix::param::page_size() as u64
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = process::kill_process_group(self.pid, Signal::KILL);
        _ = process::kill_process(self.pid, Signal::KILL);
        _ = process::waitpid(Some(self.pid), WaitOptions::empty());
    }
}

fn serve<W: Work>(work: &W, channel: UnixStream) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let nowhere = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdout(&nowhere)?;
    rustix::stdio::dup2_stderr(&nowhere)?;
    let last_words = channel.try_clone()?;
    std::panic::set_hook(Box::new(move |panic| {
        _ = send(
            &last_words,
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
                let (own, headings) = work.open(unit);
                opened = Some(own);
                Reply::Opened(headings)
            }
        };
        send(&channel, &reply)?;
    }
    Ok(())
}
