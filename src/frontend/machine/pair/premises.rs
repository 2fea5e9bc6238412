//! What each result rests on.

use crate::frontend::input::{Case, Subject};
use rustc_hash::FxHashSet;

/// Of the names that each case mentions, keeps those that have a result which can fail.
pub fn keep_listed(cases: &mut [Case]) {
    let may_fail =
        |case: &&Case| !case.is_identical() && !matches!(case.subject, Subject::Discarded(_));
    let has_premises = |case: &&Case| !case.rests_on.is_empty();
    let listed: FxHashSet<String> = cases
        .iter()
        .filter(|it| may_fail(it) || has_premises(it))
        .map(|it| it.name.clone())
        .collect();
    for case in cases {
        let with_symbols = case
            .rests_on
            .iter()
            .chain([&case.name])
            .flat_map(|it| [it.clone(), format!("{it} (symbol)")]);
        case.rests_on = with_symbols
            .filter(|it| listed.contains(it) && *it != case.name)
            .collect();
    }
}
