//! A pair, with the time that is left to ask the ladder about it and about its variants.

use super::answer::{Inference, Proof};
use crate::frontend::input::{Case, Subject};
use crate::ir::{Function, Pair};
use crate::proof::verdict::{Report, Verdict};
use crate::rung::evidence::Rung;
use crate::runtime::budget::Budget;
use crate::search::{self, Options};
use std::{cell::OnceCell, rc::Rc};

/// What it costs to print a variant and read it back.
const STEPS_TO_REWRITE: u64 = 300;

#[derive(Clone)]
pub struct Inquiry {
    case: Case,
    pub pair: Pair,
    pub options: Options,
    pub budget: Budget,
    /// Whether its text, printed and read back, is the same pair. If not, variants keep the user's modules.
    is_printable: bool,
    /// The first variant on which the rungs disagreed.
    conflict: Rc<OnceCell<Inference>>,
}

/// Printing loses metadata and linkage, and makes one module of two.
fn survives_printing(case: &Case, pair: &Pair) -> bool {
    let all = |pair: &Pair| -> Vec<Function> {
        let both = [
            pair.source_module.with_callees(&pair.source),
            pair.target_module.with_callees(&pair.target),
        ];
        both.into_iter()
            .flatten()
            .map(|function| Function {
                inert: Vec::new(),
                ..function.clone()
            })
            .collect()
    };
    if !pair.has_memory_or_calls() {
        return pair.functions().iter().all(|function| {
            function.approximations.is_empty() && !function.platform.has_extra_nans
        });
    }
    case.rewritten(&pair.functions().map(Function::clone))
        .as_ref()
        .and_then(Case::pair)
        .is_some_and(|read| {
            let (before, after) = (all(pair), all(read));
            before.len() == after.len()
                && before
                    .iter()
                    .zip(&after)
                    .all(|(old, new)| old.is_identical_to(new))
        })
}

impl Inquiry {
    pub fn new(case: &Case, options: &Options) -> Option<Inquiry> {
        let (pair, budget) = (case.pair()?.clone(), options.new_budget());
        let is_printable = survives_printing(case, &pair);
        Some(Inquiry {
            case: case.clone(),
            pair,
            options: options.clone(),
            budget,
            is_printable,
            conflict: Rc::default(),
        })
    }

    pub fn functions(&self) -> [Function; 2] {
        self.pair.functions().map(Function::clone)
    }

    /// A variant, if LLVM takes it for valid.
    pub fn about(&self, functions: &[Function; 2]) -> Option<Inquiry> {
        _ = self.budget.spend(STEPS_TO_REWRITE);
        let (mut case, mut options) = (self.case.rewritten(functions)?, self.options.clone());
        if !self.is_printable {
            let [source, target] = functions.clone().map(Into::into);
            case.subject = Subject::Pair(Pair {
                source,
                target,
                ..self.pair.clone()
            });
            // Other programs are given text, which is not the variant's.
            options
                .rungs
                .retain(|rung| matches!(rung, Rung::Model | Rung::Smt));
        }
        Some(Inquiry {
            pair: case.pair()?.clone(),
            case,
            options,
            ..self.clone()
        })
    }

    /// With one part in so many of what is left.
    pub fn share(&self, parts: u64) -> Inquiry {
        Inquiry {
            budget: self.budget.slice(self.budget.left() / parts),
            ..self.clone()
        }
    }

    /// With all but a little of what is left.
    pub fn most(&self) -> Inquiry {
        Inquiry {
            budget: self.budget.slice(self.budget.left() / 6 * 5),
            ..self.clone()
        }
    }

    pub fn check(&self) -> Report {
        let report = search::check_within(&self.case, &self.options, self.budget.clone());
        if report.verdict == Verdict::Conflict {
            self.conflict.get_or_init(|| Inference {
                proof: Some(self.proof(&report)),
                ..report.clone().into()
            });
        }
        report
    }

    /// `report` is its check's.
    pub fn proof(&self, report: &Report) -> Proof {
        let pair = self
            .is_printable
            .then(|| self.pair.source_module.text.clone());
        Proof {
            pair,
            assumptions: report.assumptions.clone(),
        }
    }

    pub fn conflict(&self) -> Option<Inference> {
        self.conflict.get().cloned()
    }
}
