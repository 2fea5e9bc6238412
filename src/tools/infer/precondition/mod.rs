//! A short condition on some arguments, under which a pair is proved.

mod cover;
mod evidence;
mod learn;
mod sample;
mod table;

pub use table::{Table, fields};

use super::answer::{Coverage, Obstacle, OtherWidth, Precondition, Proof};
use super::formula::{Condition, Lowering, Point};
use super::inquiry::Inquiry;
use super::minimal::{self, Set, Wanted};
use super::variables::{integers, names_of, widths_of};
use crate::ir::Function;
use crate::runtime::budget::STEPS_PER_MILLISECOND;
use crate::tools::widths::Family;
use std::collections::BTreeMap;

/// Each with the most milliseconds for it. The commonest gets the most.
const OTHER_WIDTHS: [(u32, u64); 4] = [(8, 1000), (16, 1000), (32, 10_000), (64, 1000)];

#[derive(Clone)]
pub struct Example {
    point: Point,
    is_valid: bool,
}

pub struct ProvedCondition {
    /// The pair without it.
    plain: Inquiry,
    variables: Vec<usize>,
    pub condition: Condition,
    noundef: Vec<usize>,
    pub answer: Precondition,
    proof: Proof,
}

/// With the lines that it adds to the source.
fn assumed(
    mut functions: [Function; 2],
    variables: &[usize],
    condition: &Condition,
    noundef: &[usize],
) -> ([Function; 2], Vec<String>) {
    let mut lowering = Lowering::new(&mut functions[0], variables, "pre");
    lowering.assume(condition);
    noundef.iter().for_each(|at| lowering.assume_defined(*at));
    let lines = lowering.lines();
    (functions, lines)
}

/// The condition admits the `required` case, if there is one.
pub fn infer(
    inquiry: &Inquiry,
    variables: &[usize],
    required: Option<&Point>,
) -> Result<ProvedCondition, Obstacle> {
    let source = &inquiry.pair.source;
    let (condition, coverage) = evidence::learn(&inquiry.most(), variables, required)?;
    let text = condition.text(&names_of(source, variables));

    let open: Vec<usize> = integers(source)
        .filter(|at| !source.parameters[*at].attributes.noundef)
        .collect();
    let places = |set: &Set| set.iter().map(|at| open[*at]).collect::<Vec<usize>>();
    let mut tried: BTreeMap<Set, (Vec<String>, Proof)> = BTreeMap::new();
    let fewest = minimal::find(open.len(), Wanted::Smallest, &inquiry.budget, |set| {
        let (functions, lines) = assumed(inquiry.functions(), variables, &condition, &places(set));
        let variant = inquiry.about(&functions)?.share(2);
        let report = variant.check();
        tried.insert(set.clone(), (lines, variant.proof(&report)));
        report.verdict.holds().filter(|_| !report.vacuous)
    });
    let (set, (assume, proof)) = fewest
        .sets
        .first()
        .and_then(|set| tried.remove_entry(set))
        .ok_or(Obstacle::Unproved(text.clone()))?;

    let tells = |counts: &&Coverage| {
        !counts.narrowed && (counts.exhaustive || counts.admitted < counts.valid)
    };
    let known = coverage
        .iter()
        .find(tells)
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
    /// Tries it at the usual widths, in the time that `whole` has left.
    pub fn confirm(mut self, whole: &Inquiry) -> (Precondition, Proof) {
        let given = widths_of(&self.plain.pair.source, &self.variables);
        if let Ok(family) = Family::of(&self.plain.pair) {
            let check = |(width, millis): (u32, u64)| {
                let resized = family
                    .at(width)
                    .ok()
                    .filter(|[source, _]| widths_of(source, &self.variables) != given)?;
                let mut variant = self
                    .plain
                    .about(&assumed(resized, &self.variables, &self.condition, &self.noundef).0)?;
                variant.budget = whole
                    .budget
                    .slice((millis * STEPS_PER_MILLISECOND).min(whole.budget.left() / 4 * 3));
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
