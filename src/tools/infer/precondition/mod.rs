//! `rungs infer precondition`: finds a short condition on some arguments under which a pair is
//! proved.
//!
//! A *case* is a value for each of those arguments. `table` or `sample` says which cases are valid,
//! `cover` guesses a condition that separates them, and `learn` refines the guess until it is
//! proved. `evidence` divides the budget among these, and `restatement` says what a guess may not
//! use.

mod cover;
mod evidence;
mod float_values;
mod learn;
mod restatement;
mod sample;
mod table;

pub use table::{Field, Table, fields};

use super::answer::{Coverage, Obstacle, OtherWidth, Precondition, Proof};
use super::formula::{Condition, Lowering, Point};
use super::inquiry::Inquiry;
use super::minimal::{self, Set, Wanted};
use super::variables::{eligible, names_of, widths_of};
use crate::ir::{Function, Side};
use crate::runtime::budget::{MILLISECOND, Share};
use std::collections::BTreeMap;

/// For learning the condition. The rest is kept for proving it with undef arguments.
const LEARNING_SHARE: Share = Share::new(5, 6);
/// For the check with one set of `noundef` arguments.
const NOUNDEF_CHECK_SHARE: Share = Share::new(1, 2);
/// For the check of the condition at one other width.
const OTHER_WIDTH_SHARE: Share = Share::new(3, 4);

/// The widths at which a condition is tried too, each with its time limit in milliseconds. The most
/// common width gets the most time.
const OTHER_WIDTHS: [(u32, u64); 4] = [(8, 1000), (16, 1000), (32, 10_000), (64, 1000)];

#[derive(Clone)]
pub struct Example {
    point: Point,
    is_valid: bool,
}

pub struct ProvedCondition {
    /// The pair without the condition.
    plain: Inquiry,
    variables: Vec<usize>,
    pub condition: Condition,
    /// The parameters that must also be neither undef nor poison.
    noundef: Vec<usize>,
    pub answer: Precondition,
    proof: Proof,
}

/// Makes the source assume the condition and `noundef`. Also returns the lines that this adds.
fn assumed(
    mut functions: [Function; 2],
    variables: &[usize],
    condition: &Condition,
    noundef: &[usize],
) -> ([Function; 2], Vec<String>) {
    let mut lowering = Lowering::new(&mut functions[Side::Source], variables, "pre");
    lowering.assume(condition);
    for at in noundef {
        lowering.assume_defined(*at);
    }
    let lines = lowering.lines();
    (functions, lines)
}

/// Finds and proves a condition on `variables`. It admits the `required` case, if there is one.
pub fn infer(
    inquiry: &Inquiry,
    variables: &[usize],
    required: Option<&Point>,
) -> Result<ProvedCondition, Obstacle> {
    let source = &inquiry.pair.source;
    let (condition, coverage) =
        evidence::learn(&inquiry.share(LEARNING_SHARE), variables, required)?;
    let text = condition.text(&names_of(source, variables));

    // The condition was learnt without undef. Find the fewest arguments that must not be undef.
    let may_be_undef: Vec<usize> = eligible(source)
        .filter(|at| !source.parameters[*at].attributes.noundef)
        .collect();
    let places = |set: &Set| {
        set.iter()
            .map(|at| may_be_undef[*at])
            .collect::<Vec<usize>>()
    };
    let mut tried: BTreeMap<Set, (Vec<String>, Proof)> = BTreeMap::new();
    let fewest = minimal::find(
        may_be_undef.len(),
        Wanted::Smallest,
        &inquiry.budget,
        |set| {
            let (functions, lines) =
                assumed(inquiry.functions(), variables, &condition, &places(set));
            let variant = inquiry.variant(&functions)?.share(NOUNDEF_CHECK_SHARE);
            let report = variant.check();
            tried.insert(set.clone(), (lines, variant.proof(&report)));
            if report.vacuous {
                None
            } else {
                report.verdict.holds()
            }
        },
    );
    let (set, (assume, proof)) = fewest
        .sets
        .first()
        .and_then(|set| tried.remove_entry(set))
        .ok_or(Obstacle::Unproved(text.clone()))?;

    let is_conclusive = |counts: &&Coverage| {
        !counts.narrowed && (counts.exhaustive || counts.admitted < counts.valid)
    };
    let known = coverage
        .iter()
        .find(is_conclusive)
        .map(|counts| counts.admitted == counts.valid);
    let answer = Precondition {
        condition: text,
        variables: names_of(source, variables),
        noundef: names_of(source, &places(&set)),
        assume,
        weakest: known.or(condition.groups.is_empty().then_some(true)),
        coverage,
        other_widths: Vec::new(),
    };
    Ok(ProvedCondition {
        plain: inquiry.clone(),
        variables: variables.into(),
        condition,
        noundef: places(&set),
        answer,
        proof,
    })
}

impl ProvedCondition {
    /// Checks the condition at the common widths, within the budget that `whole` has left.
    pub fn try_other_widths(mut self, whole: &Inquiry) -> (Precondition, Proof) {
        let given = widths_of(&self.plain.pair.source, &self.variables);
        if let Some(family) = self.plain.family() {
            let check = |(width, millis): (u32, u64)| {
                let resized = family
                    .at(width)
                    .ok()
                    .filter(|[source, _]| widths_of(source, &self.variables) != given)?;
                let (functions, _) =
                    assumed(resized, &self.variables, &self.condition, &self.noundef);
                let mut variant = self.plain.variant(&functions)?;
                variant.budget = whole
                    .budget
                    .share(OTHER_WIDTH_SHARE.at_most(millis * MILLISECOND));
                let report = variant.check();
                (!report.vacuous).then_some(OtherWidth {
                    width,
                    verdict: report.verdict,
                })
            };
            self.answer.other_widths = OTHER_WIDTHS.into_iter().filter_map(check).collect();
        }
        (self.answer, self.proof)
    }
}
