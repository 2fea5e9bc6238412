//! A short condition on some arguments, under which a pair is proved.

mod cover;
mod learn;
mod sample;
mod table;

pub use table::{Table, widths_of};

use super::answer::{Coverage, Inference, Obstacle, OtherWidth, Precondition};
use super::formula::{Condition, Lowering, Point, Points, Vocabulary};
use super::inquiry::Inquiry;
use super::minimal::{self, Set, Wanted};
use crate::budget::STEPS_PER_MILLISECOND;
use crate::ir::{Function, Pair, Type};
use crate::ladder::Options;
use crate::verdict::{Standing, Undef};
use crate::widths::Family;
use cover::Aim;
use learn::{Lesson, Teacher};
use sample::Sample;

pub const MOST_VARIABLES: usize = 4;
const SAMPLED_POINTS: usize = 600;
/// Each with the most milliseconds for it. The commonest gets the most.
const OTHER_WIDTHS: [(u32, u64); 4] = [(8, 1000), (16, 1000), (32, 10_000), (64, 1000)];

#[derive(Clone)]
pub struct Example {
    point: Point,
    is_valid: bool,
}

/// A condition that the ladder has proved.
pub struct Found {
    /// The pair without it.
    plain: Inquiry,
    variables: Vec<usize>,
    pub condition: Condition,
    noundef: Vec<usize>,
    pub answer: Precondition,
    listing: String,
}

fn is_integer(function: &Function, at: usize) -> bool {
    matches!(function.values[function.parameters[at].value].ty, Type::Int(..=64))
}

/// `C`, `C1` and so on.
fn is_constant(function: &Function, at: usize) -> bool {
    let name: &str = &function.names[function.parameters[at].value];
    is_integer(function, at) && name.strip_prefix('C').is_some_and(|rest| rest.bytes().all(|own| own.is_ascii_digit()))
}

/// The places of the arguments that are named, or else of those named like constants, or else of all the integers in use.
pub fn variables(pair: &Pair, names: &[String]) -> Result<Vec<usize>, Obstacle> {
    let (source, unused): (&Function, _) = (&pair.source, pair.unused_parameters());
    let used = |at: &usize| unused.iter().all(|(own, _)| *own != source.parameters[*at].value);
    let integers = || (0..source.parameters.len()).filter(|at| is_integer(source, *at));
    let place = |name: &String| {
        let name: &str = name.trim_start_matches('%');
        integers()
            .find(|at| source.names[source.parameters[*at].value] == name)
            .ok_or(Obstacle::NoSuchArgument(name.into()))
    };
    let named: Set = names.iter().map(place).collect::<Result<Set, Obstacle>>()?;
    let choices: [Vec<usize>; 3] = [
        Vec::from_iter(named),
        integers().filter(|at| is_constant(source, *at)).collect(),
        integers().filter(used).collect(),
    ];
    let chosen: Vec<usize> = choices.into_iter().find(|own| !own.is_empty()).ok_or(Obstacle::NoVariable)?;
    if chosen.len() > MOST_VARIABLES { Err(Obstacle::TooManyVariables(MOST_VARIABLES)) } else { Ok(chosen) }
}

pub fn names_of(function: &Function, places: &[usize]) -> Vec<String> {
    places.iter().map(|at| function.operand_text(function.parameters[*at].value)).collect()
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
    let lines: Vec<String> = lowering.lines();
    (functions, lines)
}

/// The condition, and how many of the valid cases it admits. Undef is left for later.
fn learn(
    inquiry: &Inquiry,
    variables: &[usize],
    required: Option<&Point>,
) -> Result<(Condition, Vec<Coverage>), Obstacle> {
    let (mut functions, names): ([Function; 2], Vec<String>) =
        (inquiry.functions(), names_of(&inquiry.pair.source, variables));
    functions.iter_mut().for_each(|own| variables.iter().for_each(|at| own.parameters[*at].attributes.noundef = true));
    let options = Options { undef: Undef::None, rungs: Vec::new(), ..inquiry.options.clone() };
    let mut inquiry: Inquiry = inquiry.about(&functions).ok_or(Obstacle::NoCondition)?;
    inquiry.options = options;
    let vocabulary = Vocabulary::new(widths_of(&functions[0], variables), inquiry.pair.functions());
    let (table, sample): (Option<Table>, Sample) = match Table::own(&inquiry.share(2), variables) {
        Some(table) => (Some(table), Sample::default()),
        None => {
            (Table::narrow(&inquiry.share(3), variables), Sample::new(&inquiry.share(4), variables, SAMPLED_POINTS))
        }
    };
    let is_ever_valid: bool = table.iter().any(|own| own.standings.contains(&Standing::Valid));
    if !is_ever_valid && required.is_none() && sample.examples.iter().all(|own| !own.is_valid) {
        return Err(Obstacle::NeverValid(names.join(", ")));
    }
    // At a narrower width the pair may mean something else, and the sample alone then has the last word.
    let tables: Vec<Option<&Table>> =
        [table.as_ref()].into_iter().chain((table.is_some() && !sample.examples.is_empty()).then_some(None)).collect();
    let mut obstacle = Obstacle::NoCondition;
    for (aim, table) in [(Aim::Weakest, tables[0])].into_iter().chain(tables.iter().map(|own| (Aim::Wide, *own))) {
        let inquiry: &Inquiry = &if aim == Aim::Weakest { inquiry.share(2) } else { inquiry.clone() };
        let admits = |own: &Condition| {
            required.is_none_or(|point| own.rule(&Points::of(variables.len(), [point].into_iter())).admitted.has(0))
        };
        match (Teacher { inquiry, variables, vocabulary: &vocabulary, table, sample: &sample, required }).teach(aim) {
            Some(Lesson::Proved(own)) if admits(&own) => {
                let coverage: Vec<Coverage> =
                    table.map(|table| table.coverage(&own)).into_iter().chain(sample.coverage(&own)).collect();
                return Ok((own, coverage));
            }
            Some(Lesson::Unproved(own)) if matches!(obstacle, Obstacle::NoCondition) => {
                obstacle = Obstacle::Unproved(own.text(&names))
            }
            _ => {}
        }
    }
    Err(obstacle)
}

/// The condition admits the `required` case, if there is one.
pub fn infer(inquiry: &Inquiry, variables: &[usize], required: Option<&Point>) -> Result<Found, Obstacle> {
    let source: &Function = &inquiry.pair.source;
    let (condition, coverage): (Condition, Vec<Coverage>) = learn(&inquiry.most(), variables, required)?;
    let text: String = condition.text(&names_of(source, variables));

    let open: Vec<usize> = (0..source.parameters.len())
        .filter(|at| is_integer(source, *at) && !source.parameters[*at].attributes.noundef)
        .collect();
    let places = |set: &Set| set.iter().map(|at| open[*at]).collect::<Vec<usize>>();
    let mut proofs: std::collections::BTreeMap<Set, (Vec<String>, Vec<String>, String)> = Default::default();
    let fewest = minimal::find(open.len(), Wanted::Smallest, &inquiry.budget, |set| {
        let (functions, lines) = assumed(inquiry.functions(), variables, &condition, &places(set));
        let variant: Inquiry = inquiry.about(&functions)?.share(2);
        let report = variant.check();
        proofs.insert(set.clone(), (lines, report.assumptions, variant.listing()));
        (report.verdict.doubt() == 0).then_some(report.counterexample.is_none())
    });
    let (set, (assume, assumptions, listing)) =
        fewest.sets.first().and_then(|own| proofs.remove_entry(own)).ok_or(Obstacle::Unproved(text.clone()))?;

    let own_width: u32 = widths_of(source, variables)[0];
    let known: Option<bool> = coverage
        .iter()
        .filter(|own| own.width == own_width)
        .find_map(|own| (own.exhaustive || own.admitted < own.valid).then_some(own.admitted == own.valid));
    let answer = Precondition {
        condition: text,
        variables: names_of(source, variables),
        noundef: names_of(source, &places(&set)),
        assume,
        weakest: known.or(condition.groups.is_empty().then_some(true)),
        coverage,
        other_widths: Vec::new(),
        assumptions,
    };
    Ok(Found { plain: inquiry.clone(), variables: variables.into(), condition, noundef: places(&set), answer, listing })
}

impl Found {
    /// Tries it at the usual widths in the time that `whole` has left, and returns the pair with it.
    pub fn confirm(mut self, whole: &Inquiry, inference: &mut Inference) -> String {
        for family in Family::of(&self.plain.pair).iter() {
            let check = |(width, millis): (u32, u64)| {
                let (functions, _) = assumed(family.at(width).ok()?, &self.variables, &self.condition, &self.noundef);
                let mut variant: Inquiry = self.plain.about(&functions)?;
                variant.budget = whole.budget.slice((millis * STEPS_PER_MILLISECOND).min(whole.budget.left() / 4 * 3));
                let report = variant.check();
                (!report.vacuous).then_some(OtherWidth { width, verdict: report.verdict })
            };
            self.answer.other_widths =
                OTHER_WIDTHS.into_iter().filter(|(own, _)| *own != family.main).filter_map(check).collect();
        }
        inference.precondition = Some(self.answer);
        self.listing
    }
}
