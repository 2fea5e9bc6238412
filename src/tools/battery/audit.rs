//! Compares the battery's results with what the catalogue states, and with the blind spots that
//! each rung declares.

use super::{Expected, Role, Row};
use crate::proof::verdict::Verdict;
use crate::rung::evidence::Rung;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Serialize)]
pub struct Audit {
    pub claims: Vec<Claim>,
    pub power: Vec<Power>,
    /// Empty when everything is as stated.
    pub failures: Vec<String>,
}

/// A general statement about rewrites, and whether the results support it.
#[derive(Serialize)]
pub struct Claim {
    pub name: String,
    pub statement: String,
    pub accepted: bool,
}

/// How many of the faulty members a rung catches.
#[derive(Serialize)]
pub struct Power {
    pub rung: Rung,
    pub evidence: &'static str,
    /// How many faulty members it refuted.
    pub caught: usize,
    /// How many faulty members there are.
    pub of: usize,
    /// The kinds of fault that it declares it cannot see.
    pub blind_to: &'static [&'static str],
    /// The kinds of fault that it was seen to miss.
    pub missed: BTreeSet<String>,
}

/// `rows` are the results of `rungs` on the whole catalogue.
pub fn audit(rows: &[Row], rungs: &[Rung]) -> Audit {
    let faulty: Vec<(&Row, &String)> = rows
        .iter()
        .filter_map(|row| Some((row, row.expected.as_ref()?.fault.as_ref()?)))
        .collect();
    let power = |rung: &Rung| Power {
        rung: *rung,
        evidence: rung.evidence(),
        caught: faulty
            .iter()
            .filter(|(row, _)| row.is_caught_by(*rung))
            .count(),
        of: faulty.len(),
        blind_to: rung.blind_to(),
        missed: faulty
            .iter()
            .filter(|(row, _)| !row.is_caught_by(*rung))
            .map(|(_, fault)| fault.to_string())
            .collect(),
    };
    let mut audit = Audit {
        claims: claims(rows),
        power: rungs.iter().map(power).collect(),
        failures: Vec::new(),
    };
    for role in Role::ALL {
        if !rows.iter().any(|row| row.role == role) {
            audit
                .failures
                .push(format!("no member has the role {role:?}"));
        }
    }
    for row in rows {
        let Some(expected) = &row.expected else {
            continue;
        };
        for mismatch in mismatches(row, expected, rungs) {
            audit.failures.push(format!("{}: {mismatch}", row.name));
        }
    }
    if !rungs.iter().any(|rung| Rung::BUILT_IN.contains(rung)) {
        audit
            .failures
            .push("nothing is stated for these rungs, so nothing was checked".into());
    }
    // Alive2 is only measured: it is not held to a list of blind spots.
    for power in audit
        .power
        .iter()
        .filter(|power| power.rung != Rung::Alive2)
    {
        if power.missed != power.blind_to.iter().map(ToString::to_string).collect() {
            audit.failures.push(format!(
                "{} says that it is blind to {:?}, and it missed {:?}",
                power.rung, power.blind_to, power.missed
            ));
        }
    }
    audit
}

/// How the results for one member differ from what the manifest states.
fn mismatches(row: &Row, expected: &Expected, rungs: &[Rung]) -> Vec<String> {
    let mut found = Vec::new();
    for (rung, stated) in [
        (Rung::Model, expected.violations),
        (Rung::Clang, expected.differences),
    ] {
        match row.of(rung).map(|result| result.violations) {
            Some(Some(counted)) if counted != stated => found.push(format!(
                "{rung} counts {counted}, and the manifest states {stated}"
            )),
            Some(None) => found.push(format!("{rung} did not run it")),
            _ => {}
        }
    }
    let wanted = if expected.fault.is_some() {
        Verdict::Refuted
    } else {
        Verdict::Proved
    };
    let can_tell = |rung: &Rung| {
        expected
            .fault
            .as_ref()
            .map_or(*rung != Rung::Clang, |fault| {
                !rung.blind_to().contains(&fault.as_str())
            })
    };
    if row.verdict != wanted
        && (row.verdict == Verdict::Conflict
            || rungs
                .iter()
                .any(|rung| *rung != Rung::Alive2 && can_tell(rung)))
    {
        found.push(format!("it is {}, and should be {wanted}", row.verdict));
    }
    if row.role == Role::Rival && row.instructions[0] != row.instructions[1] {
        found.push("a rival must have as many instructions as its source".into());
    }
    found
}

fn claims(rows: &[Row]) -> Vec<Claim> {
    let reference = |row: &Row| Claim {
        name: row.name.clone(),
        statement: "this rewrite is right".into(),
        accepted: row.verdict == Verdict::Proved,
    };
    let rivals: Vec<&Row> = rows.iter().filter(|row| row.role == Role::Rival).collect();
    let against = rivals
        .iter()
        .filter(|row| row.instructions[1] <= row.instructions[0] && row.verdict == Verdict::Refuted)
        .count();
    let shorter = Claim {
        name: "no_more_instructions".into(),
        statement: format!(
            "a rewrite with no more instructions is right \
             ({against} of {} rivals have no more, and are refuted)",
            rivals.len()
        ),
        accepted: against == 0,
    };
    rows.iter()
        .filter(|row| row.role == Role::Reference)
        .map(reference)
        .chain([shorter])
        .collect()
}
