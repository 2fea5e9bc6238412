//! Keeps workers busy, and replaces those that crash or exceed a limit.

use super::queue::Schedule;
use super::worker::{Reply, Task, Worker};
use super::{Loss, Work};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How often the limits are checked.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub workers: usize,
    /// For one job.
    pub time: Option<Duration>,
    /// For one worker, in bytes.
    pub memory: u64,
}

impl Limits {
    /// The same limits, for a job that consists of this many checks.
    pub fn with_time_for(self, checks: u32) -> Limits {
        Limits {
            time: self.time.map(|time| time.saturating_mul(checks)),
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ended {
    Finished,
    /// The caller asked to stop.
    Stopped,
    Signalled(u8),
}

#[derive(Clone, Copy)]
pub struct Progress {
    /// How many results there will be, as far as is known.
    pub expected: u64,
}

/// A worker, and what it is doing.
struct Slot {
    worker: Worker,
    /// The unit that it has open.
    has_open: Option<usize>,
    /// Its task, and when that was given.
    busy: Option<(Task, Instant)>,
}

struct Supervisor<'w, W: Work> {
    work: &'w W,
    limits: Limits,
    slots: Vec<Slot>,
    schedule: Schedule<W::Heading, W::Done>,
}

/// Hands each result to `take`, in order. The calling process must have no other thread.
pub fn supervise<W: Work>(
    work: &W,
    limits: Limits,
    mut take: impl FnMut(W::Done, Progress) -> io::Result<ControlFlow<()>>,
) -> io::Result<Ended> {
    let signal: Arc<AtomicUsize> = Arc::default();
    for number in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_usize(number, signal.clone(), number as usize)?;
    }
    let mut supervisor = Supervisor {
        work,
        limits,
        slots: Vec::new(),
        schedule: Schedule::new(work.units()),
    };
    let mut last_check = Instant::now();
    while !supervisor.schedule.is_finished() {
        supervisor.assign()?;
        supervisor.collect();
        if last_check.elapsed() >= TICK {
            supervisor.enforce_limits();
            last_check = Instant::now();
        }
        while let Some(done) = supervisor.schedule.next_done() {
            let progress = Progress {
                expected: supervisor.schedule.expected,
            };
            if take(done, progress)?.is_break() {
                return Ok(Ended::Stopped);
            }
        }
        if let number @ 1.. = signal.load(Relaxed) {
            return Ok(Ended::Signalled(number as u8));
        }
    }
    Ok(Ended::Finished)
}

impl<W: Work> Supervisor<'_, W> {
    fn assign(&mut self) -> io::Result<()> {
        // Idle workers that have a unit open go first, so that no second one opens it in vain.
        self.slots
            .sort_by_key(|slot| std::cmp::Reverse(slot.busy.is_none().then_some(slot.has_open)));
        for at in 0..self.limits.workers {
            if !self.schedule.has_tasks() {
                break;
            }
            if at == self.slots.len() {
                self.slots.push(Slot {
                    worker: Worker::start(self.work)?,
                    has_open: None,
                    busy: None,
                });
            }
            let busy_workers = self.slots.iter().filter(|slot| slot.busy.is_some()).count();
            let slot = &mut self.slots[at];
            if slot.busy.is_some() {
                continue;
            }
            let Some(mut task) = self.schedule.next_task(slot.has_open) else {
                continue;
            };
            // The last job may use all the cores that are idle.
            if let Task::Run { threads, .. } = &mut task
                && !self.schedule.has_tasks()
            {
                *threads = self.limits.workers - busy_workers;
            }
            // If the worker has died, that is seen when its reply is awaited.
            _ = slot.worker.give(task);
            slot.busy = Some((task, Instant::now()));
        }
        Ok(())
    }

    /// Waits up to one tick for replies, and takes those that have come.
    fn collect(&mut self) {
        let mut channels: Vec<PollFd<'_>> = self
            .slots
            .iter()
            .map(|slot| PollFd::new(&slot.worker.channel, PollFlags::IN))
            .collect();
        _ = poll(&mut channels, Timespec::try_from(TICK).ok().as_ref());
        let ready: Vec<usize> = (0..channels.len())
            .filter(|at| !channels[*at].revents().is_empty())
            .collect();
        for at in ready.into_iter().rev() {
            let slot = &mut self.slots[at];
            match (slot.worker.receive::<W>(), slot.busy) {
                (Ok(None), _) => {}
                (Ok(Some(Reply::Opened(headings))), Some((Task::Open { unit }, _))) => {
                    slot.has_open = Some(unit);
                    slot.busy = None;
                    self.schedule.open(unit, headings, None);
                }
                (Ok(Some(Reply::Done(done))), Some((Task::Run { unit, job, .. }, _))) => {
                    slot.busy = None;
                    self.schedule.finish(unit, job, done);
                }
                (Ok(Some(Reply::Panicked(message))), _) => {
                    self.remove_worker(at, Loss::Crash(message))
                }
                _ => self.remove_worker(at, Loss::Crash("its process died".into())),
            }
        }
    }

    fn enforce_limits(&mut self) {
        for at in (0..self.slots.len()).rev() {
            let Slot {
                worker,
                busy: Some((task, since)),
                ..
            } = &self.slots[at]
            else {
                continue;
            };
            let allowed = if matches!(task, Task::Open { .. }) {
                Some(self.work.longest_opening())
            } else {
                self.limits.time
            };
            // The supervisor may have been blocked by a slow reader of its output, while the reply
            // came in time.
            let has_replied = || {
                poll(
                    &mut [PollFd::new(&worker.channel, PollFlags::IN)],
                    Some(&Timespec::default()),
                ) == Ok(1)
            };
            if allowed.is_some_and(|allowed| since.elapsed() > allowed) && !has_replied() {
                self.remove_worker(at, Loss::Time);
            } else if worker.resident_bytes() > self.limits.memory && !has_replied() {
                self.remove_worker(at, Loss::Memory);
            }
        }
    }

    /// Kills a worker, and reports its task as lost.
    fn remove_worker(&mut self, at: usize, loss: Loss) {
        let Slot { has_open, busy, .. } = self.slots.remove(at);
        if let Some(unit) = has_open {
            self.schedule.orphan(unit);
        }
        let Some((task, since)) = busy else { return };
        let millis = since.elapsed().as_millis() as u64;
        let (unit, job) = match task {
            Task::Run { unit, job, .. } => (unit, Some(job)),
            // Each failure to reopen a unit costs one of its jobs, so that it is not retried
            // forever.
            Task::Open { unit } if self.schedule.is_open(unit) => {
                (unit, self.schedule.assign_job(unit))
            }
            Task::Open { unit } => {
                let failure = self.work.lost(unit, None, loss, millis);
                self.schedule.open(unit, Vec::new(), Some(failure));
                return;
            }
        };
        self.schedule.orphan(unit);
        if let Some(job) = job {
            let heading = self.schedule.heading(unit, job);
            let done = self.work.lost(unit, heading, loss, millis);
            self.schedule.finish(unit, job, done);
        }
    }
}
