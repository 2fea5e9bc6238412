//! The same rewrite at other widths.

mod counts;
mod family;
mod reading;

pub use family::Family;

use crate::frontend::input::AtWidth;
use crate::frontend::input::{Case, Subject, Unmade};
use crate::proof::verdict::{Report, Verdict};
use crate::runtime::budget::STEPS_PER_MILLISECOND;
use crate::search::{self, Options};
use family::Misfit;

/// For each check of a way to read the constants.
const STEPS_TO_FIT: u64 = 100 * STEPS_PER_MILLISECOND;

/// A case for each width. One that has no pair, or none at any other width, stays a single case.
pub fn cases(case: Case, widths: &[u32], options: &Options) -> Vec<Case> {
    let unmade = |kind: Unmade, why: Misfit| Case {
        subject: Subject::Unmade(kind, why.to_string()),
        ..case.clone()
    };
    let mut family = match case.pair().map(Family::of) {
        Some(Ok(family)) => family,
        Some(Err(misfit)) => return vec![unmade(Unmade::Unsupported, misfit)],
        None => return vec![case],
    };
    // Steps are counted, since each worker must come to the same readings.
    let options = Options {
        budget: Some(STEPS_TO_FIT),
        threads: 1,
        rungs: Vec::new(),
        ..options.clone()
    };
    let may_hold = |own: &Case| {
        let Report {
            verdict, vacuous, ..
        } = search::check(own, &options);
        verdict != Verdict::Refuted && !vacuous
    };
    if family.is_ambiguous() && may_hold(&case) {
        family.fit(|own| case.rewritten(own).is_some_and(|own| may_hold(&own)));
    }
    let at = |width: &u32| {
        let own = family
            .at(*width)
            .and_then(|own| case.rewritten(&own).ok_or(Misfit::Invalid));
        let at_width = Some(AtWidth {
            width: *width,
            constants: family.constants(),
        });
        Case {
            at_width,
            ..own.unwrap_or_else(|why| unmade(Unmade::Missing, why))
        }
    };
    widths.iter().map(at).collect()
}
