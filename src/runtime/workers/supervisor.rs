//! Keeps workers busy, and replaces those that crash or pass a limit.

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

/// How often the limits are looked at.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub workers: usize,
    /// For one job.
    pub time: Option<Duration>,
    /// For one worker, in bytes.
    pub memory: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ended {
    Finished,
    /// The caller had seen enough.
    Stopped,
    Signalled(u8),
}

#[derive(Clone, Copy)]
pub struct Progress {
    /// How many results there will be, as far as is known.
    pub expected: u64,
}

struct Post {
    worker: Worker,
    has_open: Option<usize>,
    busy: Option<(Task, Instant)>,
}

struct Supervisor<'w, W: Work> {
    work: &'w W,
    limits: Limits,
    posts: Vec<Post>,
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
        posts: Vec::new(),
        schedule: Schedule::new(work.units()),
    };
    let mut last_look = Instant::now();
    while !supervisor.schedule.is_finished() {
        supervisor.assign()?;
        supervisor.collect();
        if last_look.elapsed() >= TICK {
            supervisor.enforce_limits();
            last_look = Instant::now();
        }
        while let Some(done) = supervisor.schedule.next_done() {
            if take(
                done,
                Progress {
                    expected: supervisor.schedule.expected,
                },
            )?
            .is_break()
            {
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
        // Workers that have something open go first, so that no other opens it in vain.
        self.posts
            .sort_by_key(|post| std::cmp::Reverse(post.busy.is_none().then_some(post.has_open)));
        for at in 0..self.limits.workers {
            if !self.schedule.has_tasks() {
                break;
            }
            if at == self.posts.len() {
                self.posts.push(Post {
                    worker: Worker::start(self.work)?,
                    has_open: None,
                    busy: None,
                });
            }
            let others_busy = self.posts.iter().filter(|post| post.busy.is_some()).count();
            let post = &mut self.posts[at];
            let Some(mut task) = post
                .busy
                .is_none()
                .then(|| self.schedule.next_task(post.has_open))
                .flatten()
            else {
                continue;
            };
            if let (Task::Run { threads, .. }, false) = (&mut task, self.schedule.has_tasks()) {
                *threads = self.limits.workers - others_busy;
            }
            // If the worker has died, that is seen when its reply is awaited.
            _ = post.worker.give(task);
            post.busy = Some((task, Instant::now()));
        }
        Ok(())
    }

    fn collect(&mut self) {
        let mut channels: Vec<PollFd<'_>> = self
            .posts
            .iter()
            .map(|post| PollFd::new(&post.worker.channel, PollFlags::IN))
            .collect();
        _ = poll(&mut channels, Timespec::try_from(TICK).ok().as_ref());
        let ready: Vec<usize> = (0..channels.len())
            .filter(|at| !channels[*at].revents().is_empty())
            .collect();
        for at in ready.into_iter().rev() {
            let post = &mut self.posts[at];
            match (post.worker.receive::<W>(), post.busy) {
                (Ok(None), _) => {}
                (Ok(Some(Reply::Opened(headings))), Some((Task::Open { unit }, _))) => {
                    (post.has_open, post.busy) = (Some(unit), None);
                    self.schedule.open(unit, headings, None);
                }
                (Ok(Some(Reply::Done(done))), Some((Task::Run { unit, job, .. }, _))) => {
                    post.busy = None;
                    self.schedule.finish(unit, job, done);
                }
                (Ok(Some(Reply::Panicked(message))), _) => self.dismiss(at, Loss::Crash(message)),
                _ => self.dismiss(at, Loss::Crash("its process died".into())),
            }
        }
    }

    fn enforce_limits(&mut self) {
        for at in (0..self.posts.len()).rev() {
            let Post {
                worker,
                busy: Some((task, since)),
                ..
            } = &self.posts[at]
            else {
                continue;
            };
            let allowed = if matches!(task, Task::Open { .. }) {
                Some(W::LONGEST_OPENING)
            } else {
                self.limits.time
            };
            // While the supervisor waited for a slow reader of its output, the reply may have come in good time.
            let has_replied = || {
                poll(
                    &mut [PollFd::new(&worker.channel, PollFlags::IN)],
                    Some(&Timespec::default()),
                ) == Ok(1)
            };
            if allowed.is_some_and(|allowed| since.elapsed() > allowed) && !has_replied() {
                self.dismiss(at, Loss::Time);
            } else if worker.resident_bytes() > self.limits.memory && !has_replied() {
                self.dismiss(at, Loss::Memory);
            }
        }
    }

    fn dismiss(&mut self, at: usize, loss: Loss) {
        let Post { has_open, busy, .. } = self.posts.remove(at);
        has_open
            .into_iter()
            .for_each(|unit| self.schedule.orphan(unit));
        let Some((task, since)) = busy else { return };
        let millis = since.elapsed().as_millis() as u64;
        let (unit, job) = match task {
            Task::Run { unit, job, .. } => (unit, Some(job)),
            // Losing a job with each failure keeps a unit that will not open again from being tried for ever.
            Task::Open { unit } if self.schedule.is_open(unit) => {
                (unit, self.schedule.give_out(unit))
            }
            Task::Open { unit } => {
                return self.schedule.open(
                    unit,
                    Vec::new(),
                    Some(self.work.lost(unit, None, loss, millis)),
                );
            }
        };
        self.schedule.orphan(unit);
        if let Some(job) = job {
            self.schedule.finish(
                unit,
                job,
                self.work
                    .lost(unit, self.schedule.heading(unit, job), loss, millis),
            );
        }
    }
}
