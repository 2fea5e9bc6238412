//! Gathers evidence on which cases are valid, as a table or a sample, and learns the best condition
//! from it.

use super::cover::Aim;
use super::learn::{Learned, Learner};
use super::sample::Sample;
use super::table::Table;
use crate::proof::Options;
use crate::rung::evidence::{Undef, Validity};
use crate::runtime::budget::Share;
use crate::tools::infer::answer::{Coverage, Obstacle};
use crate::tools::infer::formula::{Condition, Point, Points, Vocabulary};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::variables::{names_of, widths_of};

const SAMPLED_POINTS: usize = 600;
// How much of the remaining budget each step may use.
const TABLE_SHARE: Share = Share::new(1, 2);
const NARROW_TABLE_SHARE: Share = Share::new(1, 3);
const SAMPLE_SHARE: Share = Share::new(1, 4);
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
    let vocabulary = Vocabulary::new(
        widths_of(&functions[0], variables),
        inquiry.pair.functions(),
    );
    let (table, sample) = match Table::at_given_widths(&inquiry.share(TABLE_SHARE), variables) {
        Some(table) => (Some(table), Sample::default()),
        None => (
            Table::narrow(&inquiry.share(NARROW_TABLE_SHARE), variables),
            Sample::new(&inquiry.share(SAMPLE_SHARE), variables, SAMPLED_POINTS),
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
    for (aim, table) in attempts {
        let inquiry = &if aim == Aim::Weakest {
            inquiry.share(WEAKEST_SHARE)
        } else {
            inquiry.clone()
        };
        let learner = Learner {
            inquiry,
            variables,
            vocabulary: &vocabulary,
            table,
            sample: &sample,
            required,
        };
        match learner.learn(aim) {
            Some(Learned::Proved(condition)) if admits_required(&condition) => {
                let of_table = table.map(|table| table.coverage(&condition));
                let coverage = of_table
                    .into_iter()
                    .chain(sample.coverage(&condition))
                    .collect();
                return Ok((condition, coverage));
            }
            Some(Learned::Unproved(condition)) if matches!(obstacle, Obstacle::NoCondition) => {
                obstacle = Obstacle::Unproved(condition.text(&names))
            }
            _ => {}
        }
    }
    Err(obstacle)
}
