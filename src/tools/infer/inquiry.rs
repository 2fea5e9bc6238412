//! An `Inquiry` is a pair, with the budget that is left for checking it and its variants.

use super::answer::{Inference, Proof};
use crate::frontend::input::{Case, Subject};
use crate::ir::{Function, Pair};
use crate::proof::Options;
use crate::proof::verdict::{Report, Verdict};
use crate::rung::evidence::Rung;
use crate::runtime::budget::{Budget, Share};
use crate::search;
use crate::tools::widths::{Family, survives_printing};
use std::{cell::OnceCell, rc::Rc};

/// What it costs to print a variant and read it back.
const STEPS_TO_REWRITE: u64 = 300;

#[derive(Clone)]
pub struct Inquiry {
    case: Case,
    pub pair: Pair,
    pub options: Options,
    pub budget: Budget,
    /// Whether printing the pair and reading it back gives the same pair. If not, variants keep the
    /// user's modules.
    is_printable: bool,
    /// The first variant on which the rungs disagreed.
    conflict: Rc<OnceCell<Inference>>,
}

impl Inquiry {
    pub fn new(case: &Case, options: &Options) -> Option<Inquiry> {
        let pair = case.pair()?.clone();
        let budget = options.new_budget();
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

    /// The pair at every width, if it can be written so.
    pub fn family(&self) -> Option<Family> {
        Family::of(&self.case, &self.pair).ok()
    }

    /// An inquiry into these functions in place of the pair's, on the same budget. `None` if LLVM
    /// rejects them.
    pub fn variant(&self, functions: &[Function; 2]) -> Option<Inquiry> {
        _ = self.budget.spend(STEPS_TO_REWRITE);
        let mut case = self.case.rewritten(functions)?;
        let mut options = self.options.clone();
        if !self.is_printable {
            let [source, target] = functions.clone().map(Into::into);
            case.subject = Subject::Pair(Pair {
                source,
                target,
                ..self.pair.clone()
            });
            // The remaining rungs hand the module's text to a program, and that text is not the
            // variant's.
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

    /// The same inquiry with `share` of the remaining budget.
    pub fn share(&self, share: Share) -> Inquiry {
        Inquiry {
            budget: self.budget.share(share),
            ..self.clone()
        }
    }

    /// Checks the pair, and records the first conflict between rungs.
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

    /// What to show as the proof, given the `report` from checking this pair.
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
