//! Names the reason why an instruction gives poison or has undefined behaviour.

use std::fmt;

/// Why an instruction gives poison or has undefined behaviour. Its words reach the JSON output, and
/// stored results and bucket rules hold its [`rule`](Self::rule), so a rule must not be reworded.
/// In these words, a "block" is a memory object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// A flag or a clause of an encoding, such as `nsw`. A counterexample explains it from the
    /// operands.
    Rule(&'static str),
    /// A rule and how it is broken, shown as `nounwind: the callee unwinds`.
    Explained(&'static str, &'static str),
    /// A sentence that is also the name of its rule, such as `the callee is null`.
    Sentence(&'static str),
}

impl Reason {
    /// An operand bundle of `llvm.assume` is false.
    pub const FALSE_BUNDLE: Reason = Reason::Sentence("an assumed bundle does not hold");

    pub fn rule(self) -> &'static str {
        let (Reason::Rule(rule) | Reason::Explained(rule, _) | Reason::Sentence(rule)) = self;
        rule
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reason::Explained(rule, how) => write!(out, "{rule}: {how}"),
            Reason::Rule(text) | Reason::Sentence(text) => out.write_str(text),
        }
    }
}
