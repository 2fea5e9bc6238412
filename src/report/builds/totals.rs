//! The closing lines for a build, which count its categories, buckets and assumptions.

use crate::report::inert;
use crate::tools::builds::{Category, Record};
use indexmap::IndexSet;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

/// Counts of the faults that `--inject` has planted.
#[derive(Default)]
struct Faults {
    planted: u64,
    caught: u64,
    /// Caught, with the right root cause.
    located: u64,
    passed: u64,
    /// Passed, although a run tells them from the original.
    observable: u64,
    /// Passed, and could not be run.
    untried: u64,
}

#[derive(Default)]
pub struct Totals {
    categories: BTreeMap<Category, u64>,
    /// By name, and by whether it is accepted.
    buckets: BTreeMap<(String, bool), u64>,
    /// How many results make each assumption.
    assumptions: BTreeMap<String, u64>,
    faults: Faults,
    in_baseline: u64,
    /// The differences that were there before a patch too.
    wrong_before: u64,
    /// The lines that name the compilers.
    pub compilers: IndexSet<String>,
}

impl Totals {
    pub fn add(&mut self, record: &Record) {
        *self.categories.entry(record.category).or_default() += 1;
        if let Some(bucket) = &record.bucket {
            *self
                .buckets
                .entry((bucket.clone(), record.accepted))
                .or_default() += 1;
        }
        for assumption in &record.report.assumptions {
            *self.assumptions.entry(assumption.clone()).or_default() += 1;
        }
        self.in_baseline += u64::from(record.in_baseline);
        self.wrong_before += u64::from(
            record.category == Category::Different
                && record.before_patch == Some(Category::Different),
        );
        self.compilers.extend(super::compiler_lines(record));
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

    /// A line for each compiler and each assumption, since most results share them.
    pub fn preamble(&self) -> String {
        let line = |(text, count): (&String, &u64)| {
            format!(
                "assuming that {} ({count} result{})\n",
                inert(text),
                if *count == 1 { "" } else { "s" }
            )
        };
        let compilers = self.compilers.iter().map(|compiler| inert(compiler) + "\n");
        compilers.chain(self.assumptions.iter().map(line)).collect()
    }

    /// The count of each category, in one line.
    pub fn headline(&self) -> String {
        let mut out = String::new();
        let counts: Vec<String> = self
            .categories
            .iter()
            .map(|(category, count)| format!("{count} {category}"))
            .collect();
        _ = write!(
            out,
            "{} checked{}{}",
            self.total(),
            if counts.is_empty() { "" } else { ": " },
            counts.join(", ")
        );
        if self.in_baseline > 0 {
            _ = write!(out, "; {} in the baseline", self.in_baseline);
        }
        if self.wrong_before > 0 {
            _ = write!(out, "; {} wrong before the patch too", self.wrong_before);
        }
        out
    }

    pub fn total(&self) -> u64 {
        self.categories.values().sum()
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.headline())?;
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
        let mut buckets: Vec<_> = self.buckets.iter().collect();
        buckets.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        for ((name, is_accepted), count) in buckets {
            let accepted = if *is_accepted { " (accepted)" } else { "" };
            write!(out, "\n{count:6}  {}{accepted}", inert(name))?;
        }
        Ok(())
    }
}
