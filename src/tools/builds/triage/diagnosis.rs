//! Says briefly what is wrong in a reduced pair, so that the findings of one bug get one name.
//!
//! The mutants that hit one bug differ in types, constants and surroundings, and in whether the
//! wrong value ends in a result, a store or a call. Reduction strips most of that, and the name
//! leaves out the rest.

use crate::ir::{Function, Pair};
use crate::rung::evidence::Counterexample;
use crate::tools::root_cause::{self, Location, Operation, Site};
use std::collections::BTreeSet;
use std::fmt;

/// Instructions that mostly carry a value to or from the one that is miscompiled.
const PLUMBING: &str = "alloca load store getelementptr phi zext sext trunc bitcast icmp select \
    extractvalue insertvalue extractelement insertelement shufflevector call";

pub enum Diagnosis {
    /// The target breaks a flag, an attribute or another rule.
    BrokenRule {
        rule: String,
        /// With the values: `nsw: 127 + 1 overflows i8`.
        how: String,
        /// The operation that breaks it, if the two functions part at one.
        at: Option<Operation>,
    },
    /// The target computes something else in place of these.
    Rewritten(BTreeSet<Operation>),
    /// The target has these, which the source lacks, in place of plumbing.
    Introduced(BTreeSet<Operation>),
}

/// The operations that the compiler has rewritten: those that it has removed or, failing that,
/// brought in, or else all. Plumbing counts only if there is nothing else.
fn rewritten(pair: &Pair) -> Diagnosis {
    let operations_of = |function: &Function| {
        let instructions = function
            .instructions()
            .filter(|_| !function.is_machine_code());
        Vec::from_iter(instructions.map(|id| Operation::of(function, id)))
    };
    let [source, target] = pair.functions().map(operations_of);
    let count = |all: &[Operation], one: &Operation| all.iter().filter(|it| *it == one).count();
    let removed = source
        .iter()
        .filter(|it| count(&target, it) < count(&source, it));
    let new = target.iter().filter(|it| !source.contains(it));
    let candidates: [BTreeSet<&Operation>; 3] =
        [removed.collect(), new.collect(), source.iter().collect()];
    let is_plumbing = |operation: &Operation| match operation {
        Operation::Instruction(name) => PLUMBING.split(' ').any(|word| word == name),
        _ => false,
    };
    let essential = candidates.clone().map(|mut operations| {
        operations.retain(|it| !is_plumbing(it));
        operations
    });
    let first = essential
        .into_iter()
        .chain(candidates)
        .find(|it| !it.is_empty());
    let operations = BTreeSet::from_iter(first.into_iter().flatten().cloned());
    if operations.iter().any(|it| !source.contains(it)) {
        Diagnosis::Introduced(operations)
    } else {
        Diagnosis::Rewritten(operations)
    }
}

fn broken_rule(pair: &Pair, found: &Counterexample) -> Option<Diagnosis> {
    let cause = root_cause::find(found, pair)?;
    let (rule, place) = (cause.rule?, cause.target?);
    let at = match place.location {
        Some(Location::Instruction(id))
            if cause.site != Site::Attribute && !pair.is_machine_code() =>
        {
            Some(Operation::of(&pair.target, id))
        }
        _ => None,
    };
    let how = found.target_run.get(place.step)?.cause.clone();
    Some(Diagnosis::BrokenRule {
        how: how.unwrap_or(rule.clone()),
        rule,
        at,
    })
}

impl Diagnosis {
    /// `found` refutes `pair`.
    pub fn of(pair: &Pair, found: &Counterexample) -> Diagnosis {
        broken_rule(pair, found).unwrap_or_else(|| rewritten(pair))
    }
}

/// Such as `nsw at add`, `noundef` or `mul, sub`.
impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |operations: &BTreeSet<Operation>| {
            Vec::from_iter(operations.iter().map(Operation::to_string)).join(", ")
        };
        match self {
            Diagnosis::BrokenRule {
                rule, at: Some(at), ..
            } => write!(out, "{rule} at {at}"),
            Diagnosis::BrokenRule { rule, .. } => out.write_str(rule),
            Diagnosis::Rewritten(operations) if operations.is_empty() => {
                out.write_str("control flow")
            }
            Diagnosis::Rewritten(operations) => out.write_str(&list(operations)),
            Diagnosis::Introduced(operations) => write!(out, "new {}", list(operations)),
        }
    }
}
