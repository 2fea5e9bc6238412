//! Which task goes to a free worker, and which results may be handed on so that they stay in order.

use super::worker::Task;
use std::collections::{BTreeMap, BTreeSet};

struct Unit<Heading, Done> {
    headings: Vec<Heading>,
    /// How many of its jobs have been given out, and how many handed on.
    given: usize,
    handed_on: usize,
    done: BTreeMap<usize, Done>,
    /// Stands for the unit if it could not be opened.
    failure: Option<Done>,
}

pub struct Schedule<Heading, Done> {
    total: usize,
    /// How many units a worker has been told to open.
    begun: usize,
    /// The first unit that has not been wholly handed on.
    first: usize,
    opened: BTreeMap<usize, Unit<Heading, Done>>,
    /// The opened units that have jobs to give out.
    unfinished: BTreeSet<usize>,
    /// Those of them whose worker is gone.
    orphans: BTreeSet<usize>,
    /// The jobs known, counting one for each unit that is not open yet.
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

    /// A worker keeps to the unit that it has open, then opens a new one, and then helps with another's.
    pub fn next_task(&mut self, has_open: Option<usize>) -> Option<Task> {
        if let Some(unit) = has_open.filter(|unit| self.unfinished.contains(unit)) {
            return Some(Task::Run {
                unit,
                job: self.give_out(unit)?,
                threads: 1,
            });
        }
        // Every later result waits for these.
        if let Some(unit) = std::iter::from_fn(|| self.orphans.pop_first())
            .find(|own| self.unfinished.contains(own))
        {
            return Some(Task::Open { unit });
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

    pub fn give_out(&mut self, unit: usize) -> Option<usize> {
        let own = self
            .opened
            .get_mut(&unit)
            .filter(|own| own.given < own.headings.len())?;
        own.given += 1;
        if own.given == own.headings.len() {
            self.unfinished.remove(&unit);
        }
        Some(own.given - 1)
    }

    pub fn is_open(&self, unit: usize) -> bool {
        unit < self.first || self.opened.contains_key(&unit)
    }

    /// Only the first opening of a unit counts.
    pub fn open(&mut self, unit: usize, headings: Vec<Heading>, failure: Option<Done>) {
        if !self.is_open(unit) {
            self.expected = self.expected + headings.len().max(1) as u64 - 1;
            self.unfinished
                .extend((!headings.is_empty()).then_some(unit));
            self.opened.insert(
                unit,
                Unit {
                    headings,
                    given: 0,
                    handed_on: 0,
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
        self.opened
            .entry(unit)
            .and_modify(|own| _ = own.done.insert(job, done));
    }

    /// The next result in order, if it is there.
    pub fn next_done(&mut self) -> Option<Done> {
        loop {
            let own = self.opened.get_mut(&self.first)?;
            if own.handed_on < own.headings.len() {
                return own
                    .done
                    .remove(&own.handed_on)
                    .inspect(|_| own.handed_on += 1);
            }
            if let Some(failure) = own.failure.take() {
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
