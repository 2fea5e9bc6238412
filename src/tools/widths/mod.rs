//! Writes the same rewrite at different integer widths.

mod callees;
mod counts;
mod family;
mod printing;
mod reading;

pub use callees::is_known;
pub use family::Family;
pub use printing::survives_printing;

use crate::frontend::input::{AtWidth, Case, Subject, Unmade};
use crate::proof::Options;
use crate::proof::verdict::{Report, Verdict};
use crate::runtime::budget::MILLISECOND;
use crate::search;
use family::ResizeError;

/// The budget for checking one combination of readings of the constants.
const STEPS_TO_FIT: u64 = 100 * MILLISECOND;

/// Returns a case for each width. A case that has no pair, or whose pair cannot be resized, stays a
/// single case.
pub fn cases(case: Case, widths: &[u32], options: &Options) -> Vec<Case> {
    let unmade = |kind: Unmade, why: ResizeError| Case {
        subject: Subject::Unmade(kind, why.to_string()),
        ..case.clone()
    };
    let mut family = match case.pair().map(|pair| Family::of(&case, pair)) {
        Some(Ok(family)) => family,
        Some(Err(error)) => return vec![unmade(Unmade::Unsupported, error)],
        None => return vec![case],
    };
    // This counts steps and not time, since every worker must arrive at the same readings.
    let options = Options {
        budget: Some(STEPS_TO_FIT),
        threads: 1,
        rungs: Vec::new(),
        ..options.clone()
    };
    let may_hold = |case: &Case| {
        let Report {
            verdict, vacuous, ..
        } = search::check(case, &options);
        verdict != Verdict::Refuted && !vacuous
    };
    if family.is_ambiguous() && may_hold(&case) {
        family.fit(|functions| {
            case.rewritten(functions)
                .is_some_and(|wider| may_hold(&wider))
        });
    }
    let at = |width: &u32| {
        let resized = family
            .at(*width)
            .and_then(|functions| case.rewritten(&functions).ok_or(ResizeError::Invalid));
        let at_width = Some(AtWidth {
            width: *width,
            constants: family.constants(),
        });
        Case {
            at_width,
            ..resized.unwrap_or_else(|why| unmade(Unmade::Missing, why))
        }
    };
    widths.iter().map(at).collect()
}
