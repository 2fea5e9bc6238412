//! Counts the outcomes for each kind of claim and each route, and says whether the run decided
//! enough to count.

use super::routes::Route;
use super::{Kind, Outcome, Planted};
use indexmap::IndexMap;
use serde::Serialize;
use std::fmt;

/// The percentage of false claims that must be refuted, and of true ones that must pass, on each
/// route.
const LEAST_DECIDED: u64 = 20;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub refuted: u64,
    pub undecided: u64,
    pub passed: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Row {
    pub false_claims: Counts,
    pub true_claims: Counts,
}

#[derive(Default, Serialize)]
pub struct Totals {
    pub cases: u64,
    pub false_passes: u64,
    pub false_alarms: u64,
    pub conflicts: u64,
    pub errors: u64,
    /// These also count as undecided.
    pub unsupported: u64,
    /// Whether the run counts: every kind had a false claim, and every route decided enough.
    pub counts: bool,
    pub all: Row,
    pub routes: IndexMap<&'static str, Row>,
    pub kinds: IndexMap<&'static str, Row>,
}

impl Counts {
    fn total(self) -> u64 {
        self.refuted + self.undecided + self.passed
    }
}

fn percentage(part: u64, counts: Counts) -> u64 {
    100 * part / counts.total().max(1)
}

impl Row {
    fn add(&mut self, holds: bool, outcome: &Outcome) {
        let counts = if holds {
            &mut self.true_claims
        } else {
            &mut self.false_claims
        };
        match outcome {
            Outcome::Refuted => counts.refuted += 1,
            Outcome::Passed => counts.passed += 1,
            Outcome::Undecided | Outcome::Unsupported => counts.undecided += 1,
            Outcome::Conflict(_) | Outcome::Error(_) => {}
        }
    }

    fn decides_enough(&self) -> bool {
        percentage(self.false_claims.refuted, self.false_claims) >= LEAST_DECIDED
            && percentage(self.true_claims.passed, self.true_claims) >= LEAST_DECIDED
    }
}

impl Totals {
    pub fn new(kinds: &[&'static Kind]) -> Totals {
        let is_taken = |route: &Route| kinds.iter().any(|kind| kind.routes.contains(route));
        Totals {
            routes: Route::ALL
                .into_iter()
                .filter(is_taken)
                .map(|route| (route.name(), Row::default()))
                .collect(),
            kinds: kinds
                .iter()
                .map(|kind| (kind.name, Row::default()))
                .collect(),
            ..Totals::default()
        }
    }

    pub fn add(&mut self, case: &Planted, outcome: &Outcome) {
        self.cases += 1;
        for row in [
            &mut self.all,
            &mut self.routes[case.route.name()],
            &mut self.kinds[case.kind.name],
        ] {
            row.add(case.holds, outcome);
        }
        match outcome {
            Outcome::Passed if !case.holds => self.false_passes += 1,
            Outcome::Refuted if case.holds => self.false_alarms += 1,
            Outcome::Conflict(_) => self.conflicts += 1,
            Outcome::Error(_) => self.errors += 1,
            Outcome::Unsupported => self.unsupported += 1,
            _ => {}
        }
        self.counts = self.shortfall().is_none();
    }

    /// Why the run does not count, if it does not.
    fn shortfall(&self) -> Option<String> {
        if let Some((kind, _)) = self
            .kinds
            .iter()
            .find(|(_, row)| row.false_claims.total() == 0)
        {
            return Some(format!("no false claim of the kind {kind} was checked"));
        }
        let (route, _) = self.routes.iter().find(|(_, row)| !row.decides_enough())?;
        Some(format!(
            "{route} must refute {LEAST_DECIDED}% of the false claims, \
             and pass as many of the true ones"
        ))
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Totals {
            cases,
            false_passes,
            false_alarms,
            conflicts,
            errors,
            unsupported,
            ..
        } = self;
        writeln!(
            out,
            "{cases} cases, {false_passes} false passes, {false_alarms} false alarms, \
             {conflicts} conflicts, {errors} errors, {unsupported} unsupported"
        )?;
        writeln!(out, "{:26}{:>30}{:>30}", "", "false claims", "true claims")?;
        writeln!(
            out,
            "{:26}{}",
            "",
            "   refuted undecided    passed".repeat(2)
        )?;
        for (name, row) in self
            .kinds
            .iter()
            .chain(&self.routes)
            .chain([(&"all", &self.all)])
        {
            write!(out, "{name:26}")?;
            for Counts {
                refuted,
                undecided,
                passed,
            } in [row.false_claims, row.true_claims]
            {
                write!(out, "{refuted:10}{undecided:10}{passed:10}")?;
            }
            writeln!(out)?;
        }
        match self.shortfall() {
            Some(reason) => writeln!(out, "this run does not count: {reason}"),
            None => writeln!(out, "this run counts"),
        }
    }
}
