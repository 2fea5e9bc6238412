//! Decides which task a free worker gets, and puts the results back in order.

use super::worker::Task;
use std::collections::{BTreeMap, BTreeSet};

struct Unit<Heading, Done> {
    headings: Vec<Heading>,
    /// How many of its jobs have been given to a worker.
    assigned: usize,
    /// How many of its results have been delivered to the caller.
    delivered: usize,
    done: BTreeMap<usize, Done>,
    /// The result for the unit if it could not be opened.
    failure: Option<Done>,
}

pub struct Schedule<Heading, Done> {
    total: usize,
    /// How many units a worker has been told to open.
    begun: usize,
    /// The first unit with a result that has not been delivered.
    first: usize,
    opened: BTreeMap<usize, Unit<Heading, Done>>,
    /// The opened units that have unassigned jobs.
    unfinished: BTreeSet<usize>,
    /// The units that have lost a worker, and may have to be opened again.
    orphans: BTreeSet<usize>,
    /// The number of known jobs, counting one for each unit that is not open yet.
    pub expected: u64,
}

impl<Heading, Done> Schedule<Heading, Done> {
    pub fn new(total: usize) -> Self {
        Schedule {
            total,
            begun: 0,
            first: 0,
            opened: BTreeMap::new(),
            unfinished: BTreeSet::new(),
            orphans: BTreeSet::new(),
            expected: total as u64,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.first == self.total
    }

    pub fn has_tasks(&self) -> bool {
        self.begun < self.total || !self.unfinished.is_empty()
    }

    /// A worker stays with the unit that it has open. After that it takes an orphaned unit, then a
    /// new one, and last it helps with another worker's.
    pub fn next_task(&mut self, has_open: Option<usize>) -> Option<Task> {
        if let Some(unit) = has_open.filter(|unit| self.unfinished.contains(unit)) {
            return Some(Task::Run {
                unit,
                job: self.assign_job(unit)?,
                threads: 1,
            });
        }
        // Results are delivered in order, so every later one waits for an orphaned unit.
        while let Some(unit) = self.orphans.pop_first() {
            if self.unfinished.contains(&unit) {
                return Some(Task::Open { unit });
            }
        }
        if self.begun < self.total {
            self.begun += 1;
            return Some(Task::Open {
                unit: self.begun - 1,
            });
        }
        self.unfinished
            .first()
            .map(|unit| Task::Open { unit: *unit })
    }

    pub fn orphan(&mut self, unit: usize) {
        self.orphans.insert(unit);
    }

    /// Takes the next unassigned job of a unit.
    pub fn assign_job(&mut self, unit: usize) -> Option<usize> {
        let opened = self
            .opened
            .get_mut(&unit)
            .filter(|opened| opened.assigned < opened.headings.len())?;
        opened.assigned += 1;
        if opened.assigned == opened.headings.len() {
            self.unfinished.remove(&unit);
        }
        Some(opened.assigned - 1)
    }

    pub fn is_open(&self, unit: usize) -> bool {
        unit < self.first || self.opened.contains_key(&unit)
    }

    /// Only the first opening of a unit counts.
    pub fn open(&mut self, unit: usize, headings: Vec<Heading>, failure: Option<Done>) {
        if !self.is_open(unit) {
            self.expected = self.expected + headings.len().max(1) as u64 - 1;
            if !headings.is_empty() {
                self.unfinished.insert(unit);
            }
            self.opened.insert(
                unit,
                Unit {
                    headings,
                    assigned: 0,
                    delivered: 0,
                    done: BTreeMap::new(),
                    failure,
                },
            );
        }
    }

    pub fn heading(&self, unit: usize, job: usize) -> Option<&Heading> {
        self.opened.get(&unit)?.headings.get(job)
    }

    pub fn finish(&mut self, unit: usize, job: usize, done: Done) {
        if let Some(opened) = self.opened.get_mut(&unit) {
            opened.done.insert(job, done);
        }
    }

    /// The next result in order, if it is there.
    pub fn next_done(&mut self) -> Option<Done> {
        loop {
            let opened = self.opened.get_mut(&self.first)?;
            if opened.delivered < opened.headings.len() {
                let done = opened.done.remove(&opened.delivered)?;
                opened.delivered += 1;
                return Some(done);
            }
            if let Some(failure) = opened.failure.take() {
                return Some(failure);
            }
            self.opened.remove(&self.first);
            self.first += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_whose_worker_is_gone_comes_before_a_new_one() {
        let mut schedule: Schedule<(), ()> = Schedule::new(1000);
        assert!(matches!(
            schedule.next_task(None),
            Some(Task::Open { unit: 0 })
        ));
        schedule.open(0, vec![(), ()], None);
        assert!(matches!(
            schedule.next_task(Some(0)),
            Some(Task::Run {
                unit: 0,
                job: 0,
                ..
            })
        ));
        schedule.orphan(0);
        assert!(matches!(
            schedule.next_task(None),
            Some(Task::Open { unit: 0 })
        ));
        assert!(matches!(
            schedule.next_task(None),
            Some(Task::Open { unit: 1 })
        ));
    }
}
