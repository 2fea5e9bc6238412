//! Gathers what can be known of a pair's cases in the time, and has the best condition learnt from that.

use super::cover::Aim;
use super::learn::{Lesson, Teacher};
use super::sample::Sample;
use super::table::Table;
use crate::rung::evidence::{Undef, Validity};
use crate::search::Options;
use crate::tools::infer::answer::{Coverage, Obstacle};
use crate::tools::infer::formula::{Condition, Point, Points, Vocabulary};
use crate::tools::infer::inquiry::Inquiry;
use crate::tools::infer::variables::{names_of, widths_of};

const SAMPLED_POINTS: usize = 600;
/// Each of these may take one part in so many of the time that is left.
const PARTS_FOR_A_TABLE: u64 = 2;
const PARTS_FOR_A_NARROW_TABLE: u64 = 3;
const PARTS_FOR_A_SAMPLE: u64 = 4;
const PARTS_FOR_THE_WEAKEST: u64 = 2;

/// The condition, and how many of the valid cases it admits. Undef is left for later.
pub fn learn(
    inquiry: &Inquiry,
    variables: &[usize],
    required: Option<&Point>,
) -> Result<(Condition, Vec<Coverage>), Obstacle> {
    let (mut functions, names) = (
        inquiry.functions(),
        names_of(&inquiry.pair.source, variables),
    );
    functions.iter_mut().for_each(|own| {
        variables
            .iter()
            .for_each(|at| own.parameters[*at].attributes.noundef = true)
    });
    let options = Options {
        undef: Undef::None,
        rungs: Vec::new(),
        ..inquiry.options.clone()
    };
    let mut inquiry = inquiry.about(&functions).ok_or(Obstacle::NoCondition)?;
    inquiry.options = options;
    let vocabulary = Vocabulary::new(
        widths_of(&functions[0], variables),
        inquiry.pair.functions(),
    );
    let (table, sample) = match Table::own(&inquiry.share(PARTS_FOR_A_TABLE), variables) {
        Some(table) => (Some(table), Sample::default()),
        None => (
            Table::narrow(&inquiry.share(PARTS_FOR_A_NARROW_TABLE), variables),
            Sample::new(
                &inquiry.share(PARTS_FOR_A_SAMPLE),
                variables,
                SAMPLED_POINTS,
            ),
        ),
    };
    let is_ever_valid = table
        .iter()
        .any(|own| own.standings.contains(&Validity::Valid));
    if !is_ever_valid && required.is_none() && sample.examples.iter().all(|own| !own.is_valid) {
        let was_thorough = sample.is_finished || table.is_some_and(|table| !table.is_narrowed);
        return Err(if was_thorough {
            Obstacle::NeverValid(names.join(", "))
        } else {
            Obstacle::NoCondition
        });
    }
    // At a narrower width the pair may mean something else, and the sample alone then has the last word.
    let tables: Vec<Option<&Table>> = [table.as_ref()]
        .into_iter()
        .chain((table.is_some() && !sample.examples.is_empty()).then_some(None))
        .collect();
    let mut obstacle = Obstacle::NoCondition;
    for (aim, table) in [(Aim::Weakest, tables[0])]
        .into_iter()
        .chain(tables.iter().map(|own| (Aim::Wide, *own)))
    {
        let inquiry = &if aim == Aim::Weakest {
            inquiry.share(PARTS_FOR_THE_WEAKEST)
        } else {
            inquiry.clone()
        };
        let admits = |own: &Condition| {
            required.is_none_or(|point| {
                own.rule(&Points::of(variables.len(), [point].into_iter()))
                    .admitted
                    .has(0)
            })
        };
        match (Teacher {
            inquiry,
            variables,
            vocabulary: &vocabulary,
            table,
            sample: &sample,
            required,
        })
        .teach(aim)
        {
            Some(Lesson::Proved(own)) if admits(&own) => {
                let coverage: Vec<Coverage> = table
                    .map(|table| table.coverage(&own))
                    .into_iter()
                    .chain(sample.coverage(&own))
                    .collect();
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
