//! Holds what was measured against what the catalogue and the rungs claim.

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

#[derive(Serialize)]
pub struct Claim {
    pub name: String,
    pub statement: String,
    pub accepted: bool,
}

#[derive(Serialize)]
pub struct Power {
    pub rung: Rung,
    pub evidence: &'static str,
    /// Of the members that are wrong.
    pub caught: usize,
    pub of: usize,
    pub blind_to: &'static [&'static str],
    /// The kinds of fault that it was seen to miss.
    pub missed: BTreeSet<String>,
}

/// `rows` are the whole catalogue, as `rungs` saw it.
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
    let unfilled = Role::ALL
        .into_iter()
        .filter(|role| !rows.iter().any(|row| row.role == *role));
    audit
        .failures
        .extend(unfilled.map(|role| format!("no member has the role {role:?}")));
    for row in rows {
        audit.failures.extend(
            row.expected
                .iter()
                .flat_map(|expected| departures(row, expected, rungs))
                .map(|what| format!("{}: {what}", row.name)),
        );
    }
    if !rungs.iter().any(|rung| Rung::LADDER.contains(rung)) {
        audit
            .failures
            .push("nothing is stated for these rungs, so nothing was checked".into());
    }
    // The outside opinion is measured, and nothing is asked of it.
    for own in audit.power.iter().filter(|own| own.rung != Rung::Alive2) {
        if own.missed != own.blind_to.iter().map(ToString::to_string).collect() {
            audit.failures.push(format!(
                "{} says that it is blind to {:?}, and it missed {:?}",
                own.rung, own.blind_to, own.missed
            ));
        }
    }
    audit
}

fn departures(row: &Row, expected: &Expected, rungs: &[Rung]) -> Vec<String> {
    let mut found = Vec::new();
    for (rung, stated) in [
        (Rung::Model, expected.violations),
        (Rung::Clang, expected.differences),
    ] {
        match row.of(rung).map(|own| own.violations) {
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
            "a rewrite with no more instructions is right ({against} of {} rivals have no more, and are refuted)",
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
