//! Says which rule of the LangRef a miscompilation breaks.

use super::diagnosis::Diagnosis;
use crate::rung::evidence::Kind;
use crate::tools::root_cause::Operation;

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

/// The section on an attribute, a kind of metadata or the like. `None` for an instruction's own
/// rule.
fn section_of_rule(rule: &str) -> Option<&'static str> {
    let has_rule = |(_, rules): &&(&str, &str)| rules.split(' ').any(|it| it == rule);
    SECTIONS.iter().find(has_rule).map(|(title, _)| *title)
}

fn section_of(operation: &Operation) -> String {
    match operation {
        Operation::Instruction(name) => format!("the instruction `{name}`"),
        Operation::Intrinsic(name) => format!("the intrinsic `{name}`"),
        Operation::Volatile(_) => "\"Volatile Memory Accesses\"".into(),
    }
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

pub fn citation(kind: Kind, diagnosis: &Diagnosis) -> String {
    let mut text = general_rule(kind).to_string();
    let sections = match diagnosis {
        Diagnosis::BrokenRule { rule, how, at } => {
            text += &format!(". Here {how}");
            let title = section_of_rule(rule).map(|title| format!("\"{title}\""));
            Vec::from_iter(title.or(at.as_ref().map(section_of)))
        }
        Diagnosis::Rewritten(operations) | Diagnosis::Introduced(operations) => {
            operations.iter().map(section_of).collect()
        }
    };
    if !sections.is_empty() {
        text += &format!(". See {}", sections.join(", "));
    }
    text
}
