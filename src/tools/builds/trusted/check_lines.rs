//! The verdict on a function's `CHECK` lines, given what they leave out.

use super::dumps;
use crate::frontend::filecheck::Unspelled;
use crate::frontend::input::{Case, Subject};
use crate::frontend::llvm;
use crate::ir::quoted;
use crate::proof::verdict::{Limit, Verdict};
use crate::tools::builds::{Checker, Record};
use std::cell::OnceCell;

/// The texts of a test's input and of the module that its lines expect.
pub struct Texts {
    both: [String; 2],
    /// As LLVM prints them without the names of values and blocks.
    nameless: OnceCell<[String; 2]>,
}

/// What a function's lines rely on and do not show.
#[derive(Default)]
pub struct Omissions {
    /// The target is checked without these.
    pub unspelled: Vec<Unspelled>,
    /// The local callees that are checked as the input has them. A pass may have changed one
    /// together with its calls.
    pub callees: Vec<String>,
}

impl Texts {
    pub fn new(input: String, expected: String) -> Texts {
        Texts {
            both: [input, expected],
            nameless: OnceCell::new(),
        }
    }

    /// Whether the lines only repeat a function that rungs cannot lower, and all that it names.
    pub fn repeat_unsupported(&self, case: &Case) -> bool {
        if !matches!(case.subject, Subject::Unsupported { .. }) {
            return false;
        }
        let nameless = |text: &String| llvm::nameless_listing(text).unwrap_or_default();
        let both = self
            .nameless
            .get_or_init(|| self.both.each_ref().map(nameless));
        let originals = dumps::defined_functions(&both[0]);
        let [before, after] = both
            .each_ref()
            .map(|text| dumps::fingerprint(text, &quoted(&case.name), &originals));
        before.is_some() && before == after
    }
}

impl Omissions {
    /// `is_repeated` is what [`Texts::repeat_unsupported`] says of the case.
    pub fn check(&self, case: &Case, is_repeated: bool, checker: &Checker) -> Record {
        let mut record = if is_repeated {
            super::chain::unchanged(case).into()
        } else {
            checker.check(case)
        };
        let sentence = |part: &Unspelled| format!("the CHECK lines do not spell out {part}");
        let first = |is_kind: fn(&&Unspelled) -> bool| {
            let part = self.unspelled.iter().find(is_kind)?;
            Some(sentence(part) + "; regenerate them with --check-globals")
        };
        let obstacle = match record.report.verdict {
            Verdict::Proved | Verdict::Bounded => first(|part| matches!(part, Unspelled::Metadata(_))),
            Verdict::Refuted => first(|part| matches!(part, Unspelled::CallAttributes(_))).or_else(|| {
                let callee = self.callees.first()?;
                Some(format!("it differs unless @{callee} has changed too, and no CHECK lines spell that out"))
            }),
            _ => None,
        };
        match obstacle {
            Some(reason) => {
                record = record.undecided(Limit::Claim, reason);
                record.report.identical = false;
            }
            None => record
                .report
                .warnings
                .extend(self.unspelled.iter().map(sentence)),
        }
        record
    }
}
