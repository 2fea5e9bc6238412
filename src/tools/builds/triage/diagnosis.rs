//! Says what is wrong in a reduced pair: briefly, so that findings of one bug get one name, and in
//! the terms of the LangRef.
//!
//! The mutants that hit one bug differ in types, constants and surroundings, and in whether the
//! wrong value ends in a result, a store or a call. Reduction strips most of that, and the name
//! leaves out the rest.

use crate::ir::{Function, Pair};
use crate::rung::evidence::{Counterexample, Kind};
use crate::tools::root_cause::{self, RootCause};
use regex::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// Operations that mostly carry a value to or from the one that is miscompiled.
const PLUMBING: &str = "alloca load store getelementptr phi zext sext trunc bitcast icmp select \
    extractvalue insertvalue extractelement insertelement shufflevector call";

/// The LangRef's section for each rule that is not an instruction's own.
const SECTIONS: [(&str, &str); 8] = [
    (
        "Parameter Attributes",
        "align captures dead_on_return dead_on_unwind dereferenceable initializes noalias nofpclass \
         nonnull noundef range readnone readonly returned writable writeonly",
    ),
    (
        "Function Attributes",
        "memory mustprogress nocallback nofree norecurse noreturn nosync nounwind speculatable \
         vscale_range willreturn",
    ),
    ("Fast-Math Flags", "nnan ninf"),
    ("'br' Instruction", "branch-on-poison branch-on-undef"),
    ("'load' Instruction", "invariant.load"),
    ("'tbaa' Metadata", "tbaa"),
    ("'tbaa.struct' Metadata", "tbaa.struct"),
    (
        "'llvm.loop.parallel_accesses' Metadata",
        "parallel_accesses",
    ),
];

/// The types at the end of an intrinsic's name.
static OVERLOADS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\.((nx)?v\d+)?(i|b?f|p)\d+)+$").expect("it is valid"));

pub struct Diagnosis {
    /// Such as `nsw` or `sub`.
    pub name: String,
    /// The rule that is broken, with the titles of its sections.
    pub langref: String,
}

/// An operation without its predicate, its types, or the name of a user's callee.
fn generic(operation: &str) -> String {
    match operation.strip_prefix('@') {
        Some(name) if name.starts_with("llvm.") => OVERLOADS.replace(name, "").into(),
        Some(_) => "call".into(),
        None if operation.contains("cmp ") => operation[..4].into(),
        None => operation.into(),
    }
}

fn section_of(operation: &str) -> String {
    let kind = if operation.starts_with("llvm.") {
        "Intrinsic"
    } else {
        "Instruction"
    };
    match operation.split_once(' ') {
        Some((_, "volatile")) => "Volatile Memory Accesses".into(),
        Some((opcode, _)) => format!("'{opcode}' {kind}"),
        None => format!("'{operation}' {kind}"),
    }
}

fn operations_of(function: &Function) -> Vec<String> {
    root_cause::operations(function)
        .map(|it| generic(&it))
        .collect()
}

/// The operations that the compiler has rewritten: those that it has removed or, failing that,
/// brought in, or else all. Plumbing counts only if there is nothing else.
fn rewritten(pair: &Pair) -> BTreeSet<String> {
    let source = operations_of(&pair.source);
    let target = if pair.is_machine_code() {
        Vec::new()
    } else {
        operations_of(&pair.target)
    };
    let count = |all: &[String], name: &String| all.iter().filter(|it| *it == name).count();
    let removed = BTreeSet::from_iter(
        source
            .iter()
            .filter(|it| count(&target, it) < count(&source, it)),
    );
    let new = BTreeSet::from_iter(target.iter().filter(|it| !source.contains(it)));
    let candidates = [removed, new, source.iter().collect()];
    let essential = candidates.clone().map(|mut names| {
        names.retain(|name| !PLUMBING.split(' ').any(|word| word == *name));
        names
    });
    let first = essential
        .into_iter()
        .chain(candidates)
        .find(|names| !names.is_empty());
    first.into_iter().flatten().cloned().collect()
}

fn general_rule(kind: Kind) -> &'static str {
    match kind {
        Kind::Poison => "\"Poison Values\": a defined value may not become poison",
        Kind::Undef => "\"Undefined Values\": each use of undef may see another value",
        Kind::Ub => "\"Undefined Behavior\": a pass may not add any",
        Kind::Termination => {
            "\"Function Attributes\": a loop may run for ever, unless it is mustprogress"
        }
        Kind::Memory => {
            "\"Memory Access and Addressing Operations\": memory keeps the last value stored"
        }
        Kind::Call => "\"'call' Instruction\": a call or a volatile access can be observed",
        Kind::Value | Kind::Symbol => "\"Instruction Reference\": the source's result is defined",
    }
}

/// The rule that the target breaks at its root cause, and a sentence on how.
fn broken_rule<'f>(cause: &'f RootCause, found: &'f Counterexample) -> Option<(&'f str, &'f str)> {
    let rule = cause.rule.as_deref()?;
    let step = found.target_run.get(cause.target.as_ref()?.step)?;
    Some((rule, step.cause.as_deref().unwrap_or(rule)))
}

/// `found` refutes `pair`.
pub fn diagnose(pair: &Pair, found: &Counterexample) -> Diagnosis {
    let cause = root_cause::find(found, pair);
    let general = general_rule(found.kind);
    let operation = cause.as_ref().map(|cause| generic(&cause.operation));
    if let Some((rule, how)) = cause.as_ref().and_then(|cause| broken_rule(cause, found)) {
        let listed = SECTIONS
            .iter()
            .find(|(_, rules)| rules.split(' ').any(|it| it == rule));
        let (name, section) = match (listed, operation.filter(|_| !pair.is_machine_code())) {
            (Some((title, _)), _) => (rule.into(), format!("\"{title}\": ")),
            (None, Some(operation)) => (
                format!("{rule} at {operation}"),
                format!("\"{}\": ", section_of(&operation)),
            ),
            (None, None) => (rule.into(), String::new()),
        };
        return Diagnosis {
            name,
            langref: format!("{general}. {section}{how}"),
        };
    }
    let operations = rewritten(pair);
    let sections = Vec::from_iter(
        operations
            .iter()
            .map(|it| format!("\"{}\"", section_of(it))),
    );
    Diagnosis {
        name: Vec::from_iter(operations).join(", "),
        langref: match &sections[..] {
            [] => general.into(),
            _ => format!("{general}. See {}", sections.join(", ")),
        },
    }
}
