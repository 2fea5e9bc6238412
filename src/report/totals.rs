//! The closing line of `rungs check`, which counts the verdicts of many pairs.

use super::style;
use crate::proof::verdict::{Report, Verdict};
use std::{collections::BTreeMap, fmt};

#[derive(Default)]
pub struct Summary {
    verdicts: BTreeMap<Verdict, u64>,
    vacuous: u64,
    findings: usize,
}

impl Summary {
    pub fn add(&mut self, report: &Report) {
        *self.verdicts.entry(report.verdict).or_default() += 1;
        self.vacuous += u64::from(report.vacuous && report.verdict == Verdict::Proved);
        self.findings += report.findings.len();
    }

    pub fn total(&self) -> u64 {
        self.verdicts.values().sum()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} checked", self.total())?;
        for (at, (verdict, count)) in self.verdicts.iter().enumerate() {
            write!(
                out,
                "{0} {1}{count} {verdict}{1:#}",
                if at == 0 { ":" } else { "," },
                style(*verdict)
            )?;
            if *verdict == Verdict::Proved && self.vacuous > 0 {
                write!(out, " ({} vacuously)", self.vacuous)?;
            }
        }
        if self.findings > 0 {
            write!(out, "; findings: {}", self.findings)
        } else {
            Ok(())
        }
    }
}
