//! A pair, with the time that is left to ask the ladder about it and about its variants.

use super::answer::Inference;
use crate::budget::Budget;
use crate::input::Case;
use crate::ir::{Function, Pair};
use crate::ladder::{self, Options};
use crate::verdict::{Report, Verdict};
use std::{cell::OnceCell, rc::Rc};

/// What it costs to print a variant and read it back.
const STEPS_TO_REWRITE: u64 = 300;

#[derive(Clone)]
pub struct Inquiry {
    case: Case,
    pub pair: Pair,
    pub options: Options,
    pub budget: Budget,
    /// The first variant on which the rungs disagreed.
    conflict: Rc<OnceCell<Inference>>,
}

impl Inquiry {
    pub fn new(case: &Case, options: &Options) -> Option<Inquiry> {
        let (pair, budget) = (case.pair()?.clone(), options.new_budget());
        Some(Inquiry { case: case.clone(), pair, options: options.clone(), budget, conflict: Rc::default() })
    }

    pub fn functions(&self) -> [Function; 2] {
        self.pair.functions().map(Function::clone)
    }

    /// A variant, as LLVM reads it back, if it is valid.
    pub fn about(&self, functions: &[Function; 2]) -> Option<Inquiry> {
        _ = self.budget.spend(STEPS_TO_REWRITE);
        let case: Case = self.case.rewritten(functions)?;
        Some(Inquiry { pair: case.pair()?.clone(), case, ..self.clone() })
    }

    /// With one part in so many of what is left.
    pub fn share(&self, parts: u64) -> Inquiry {
        Inquiry { budget: self.budget.slice(self.budget.left() / parts), ..self.clone() }
    }

    /// With all but a little of what is left.
    pub fn most(&self) -> Inquiry {
        Inquiry { budget: self.budget.slice(self.budget.left() / 6 * 5), ..self.clone() }
    }

    pub fn check(&self) -> Report {
        let report: Report = ladder::check_within(&self.case, &self.options, self.budget.clone());
        if report.verdict == Verdict::Conflict {
            self.conflict.get_or_init(|| Inference { pair: Some(self.listing()), ..report.clone().into() });
        }
        report
    }

    /// `None` if it is neither proved nor refuted.
    pub fn holds(&self) -> Option<bool> {
        let verdict: Verdict = self.check().verdict;
        (verdict.doubt() == 0).then_some(verdict == Verdict::Proved)
    }

    pub fn listing(&self) -> String {
        self.pair.source_module.text.clone()
    }

    pub fn conflict(&self) -> Option<Inference> {
        self.conflict.get().cloned()
    }
}
