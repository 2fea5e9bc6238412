//! The closing lines for a build.

use crate::report::inert;
use crate::tools::builds::{Category, Record};
use std::{collections::BTreeMap, fmt};

#[derive(Default)]
struct Faults {
    planted: u64,
    caught: u64,
    located: u64,
    passed: u64,
    observable: u64,
    untried: u64,
}

#[derive(Default)]
pub struct Totals {
    categories: BTreeMap<Category, u64>,
    /// By name, and by whether it is accepted.
    buckets: BTreeMap<(String, bool), u64>,
    /// How many results make each.
    assumptions: BTreeMap<String, u64>,
    faults: Faults,
    known: u64,
}

impl Totals {
    pub fn add(&mut self, record: &Record) {
        *self.categories.entry(record.category).or_default() += 1;
        record.bucket.iter().for_each(|own| {
            *self
                .buckets
                .entry((own.clone(), record.accepted))
                .or_default() += 1
        });
        record
            .report
            .assumptions
            .iter()
            .for_each(|text| *self.assumptions.entry(text.clone()).or_default() += 1);
        self.known += u64::from(record.in_baseline);
        if let Some(fault) = &record.fault {
            self.faults.planted += 1;
            self.faults.caught += u64::from(record.category == Category::Different);
            self.faults.located += u64::from(fault.located == Some(true));
            self.faults.passed += u64::from(record.category.passes());
            self.faults.observable += u64::from(fault.observable == Some(true));
            self.faults.untried +=
                u64::from(record.category.passes() && fault.observable.is_none());
        }
    }

    /// A line for each assumption, since most are made by many results.
    pub fn assumptions(&self) -> String {
        let line = |(text, count): (&String, &u64)| {
            format!(
                "assuming that {} ({count} result{})\n",
                inert(text),
                if *count == 1 { "" } else { "s" }
            )
        };
        self.assumptions.iter().map(line).collect()
    }

    pub fn total(&self) -> u64 {
        self.categories.values().sum()
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts: Vec<String> = self
            .categories
            .iter()
            .map(|(own, count)| format!("{count} {own}"))
            .collect();
        write!(
            out,
            "{} checked{}{}",
            self.total(),
            if counts.is_empty() { "" } else { ": " },
            counts.join(", ")
        )?;
        if self.known > 0 {
            write!(out, "; {} in the baseline", self.known)?;
        }
        let Faults {
            planted,
            caught,
            located,
            passed,
            observable,
            untried,
        } = self.faults;
        if planted > 0 {
            write!(
                out,
                "\n{planted} faults planted: {caught} caught, {passed} passed, {} undecided",
                planted - caught - passed
            )?;
            write!(
                out,
                "\n  of those caught, {located} are the root cause, or their first user is"
            )?;
            write!(
                out,
                "\n  of those passed, a run tells {observable} from the original"
            )?;
            return if untried > 0 {
                write!(out, ", and {untried} could not be run")
            } else {
                Ok(())
            };
        }
        let mut buckets: Vec<(&(String, bool), &u64)> = self.buckets.iter().collect();
        buckets.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        buckets
            .into_iter()
            .try_for_each(|((name, is_accepted), count)| {
                write!(
                    out,
                    "\n{count:6}  {}{}",
                    inert(name),
                    if *is_accepted { " (accepted)" } else { "" }
                )
            })
    }
}
