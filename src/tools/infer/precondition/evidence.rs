//! Gathers evidence on which cases are valid, as a table or a sample, and learns the best condition
//! from it.

use super::cover::Aim;
use super::learn::{Learned, Learner};
use super::restatement;
use super::sample::Sample;
use super::table::Table;
use crate::proof::Options;
use crate::rung::evidence::{Undef, Validity};
use crate::runtime::budget::Share;
use crate::tools::infer::answer::{Coverage, Obstacle};
use crate::tools::infer::formula::{Condition, Point, Points, Vocabulary};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::simplified::simplified;
use crate::tools::infer::variables::names_of;

const SAMPLED_POINTS: usize = 600;
/// The greatest cost at which the weakest condition is preferred to facts about the operands. It
/// allows `isNonNegative(%x) || (%x & 1) == 0`.
const MOST_COST_BESIDE_FACTS: u32 = 18;
// How much of the remaining budget each step may use.
const TABLE_SHARE: Share = Share::new(1, 2);
const NARROW_TABLE_SHARE: Share = Share::new(1, 3);
const SAMPLE_SHARE: Share = Share::new(1, 4);
const FACTS_SHARE: Share = Share::new(1, 2);
const WEAKEST_SHARE: Share = Share::new(1, 2);

/// Returns the condition, and how many of the valid cases it admits. No argument is undef here: the
/// caller deals with that.
pub fn learn(
    inquiry: &Inquiry,
    variables: &[usize],
    required: Option<&Point>,
) -> Result<(Condition, Vec<Coverage>), Obstacle> {
    let mut functions = inquiry.functions();
    let names = names_of(&inquiry.pair.source, variables);
    for function in &mut functions {
        for at in variables {
            function.parameters[*at].attributes.noundef = true;
        }
    }
    let options = Options {
        undef: Undef::None,
        rungs: Vec::new(),
        ..inquiry.options.clone()
    };
    let mut inquiry = inquiry.variant(&functions).ok_or(Obstacle::NoCondition)?;
    inquiry.options = options;
    let simple = simplified(&inquiry);
    let mut vocabulary = Vocabulary::new(&inquiry.pair, variables);
    vocabulary.banned = restatement::expressions(&simple.pair, variables, &vocabulary);
    let (table, sample) = match Table::at_given_widths(&simple.share(TABLE_SHARE), variables) {
        Some(table) => (Some(table), Sample::default()),
        None => (
            Table::narrow(&simple.share(NARROW_TABLE_SHARE), variables),
            Sample::new(
                &simple.share(SAMPLE_SHARE),
                variables,
                &vocabulary,
                SAMPLED_POINTS,
            ),
        ),
    };
    let is_ever_valid = table
        .iter()
        .any(|table| table.validities.contains(&Validity::Valid));
    if !is_ever_valid
        && required.is_none()
        && sample.examples.iter().all(|example| !example.is_valid)
    {
        let was_thorough = sample.is_finished || table.is_some_and(|table| !table.is_narrowed);
        return Err(if was_thorough {
            Obstacle::NeverValid(names.join(", "))
        } else {
            Obstacle::NoCondition
        });
    }
    let mut attempts = vec![(Aim::Weakest, table.as_ref()), (Aim::Wide, table.as_ref())];
    if table.is_some() && !sample.examples.is_empty() {
        // The pair may mean something else at a narrower width, so try last with the sample alone.
        attempts.push((Aim::Wide, None));
    }
    let admits_required = |condition: &Condition| {
        required.is_none_or(|point| {
            let points = Points::of(variables.len(), [point].into_iter());
            condition.evaluate(&points).admitted.has(0)
        })
    };
    let mut obstacle = Obstacle::NoCondition;
    let mut attempt = |aim: Aim, table: Option<&Table>, most_cost: u32| {
        let inquiry = &inquiry.share(match aim {
            Aim::Facts => FACTS_SHARE,
            Aim::Weakest => WEAKEST_SHARE,
            Aim::Wide => Share::ALL,
        });
        let learner = Learner {
            inquiry,
            variables,
            vocabulary: &vocabulary,
            table,
            sample: &sample,
            required,
            most_cost,
        };
        match learner.learn(aim)? {
            Learned::Proved(condition) if admits_required(&condition) => {
                let coverage = coverage(&condition, table, &sample, &vocabulary);
                return Some((condition, coverage));
            }
            Learned::Unproved(condition) if matches!(obstacle, Obstacle::NoCondition) => {
                obstacle = Obstacle::Unproved(condition.text(&names))
            }
            _ => {}
        }
        None
    };
    // Where a condition could restate the rewrite, a long one that is exact does just that in other
    // words. Facts about the operands are then of more use, if they admit most cases.
    if required.is_none()
        && !vocabulary.banned.is_empty()
        && let Some((facts, coverage)) = attempt(Aim::Facts, table.as_ref(), u32::MAX)
        && coverage
            .first()
            .is_some_and(|counts| 2 * counts.admitted >= counts.valid)
    {
        let weakest = attempt(Aim::Weakest, table.as_ref(), MOST_COST_BESIDE_FACTS);
        return Ok(weakest.unwrap_or((facts, coverage)));
    }
    let found = attempts
        .into_iter()
        .find_map(|(aim, table)| attempt(aim, table, u32::MAX));
    found.ok_or(obstacle)
}

/// The counts of the table, and then those of the sample.
fn coverage(
    condition: &Condition,
    table: Option<&Table>,
    sample: &Sample,
    vocabulary: &Vocabulary,
) -> Vec<Coverage> {
    let of_table = table.map(|table| table.coverage(condition));
    let mut all = Vec::from_iter(of_table.into_iter().chain(sample.coverage(condition)));
    for counts in &mut all {
        let mut formats = (0..vocabulary.widths.len()).filter_map(|at| vocabulary.format(at));
        let widest = formats.find(|format| format.width() == counts.width);
        counts.float = widest.map(|format| format.name().into());
    }
    all
}
