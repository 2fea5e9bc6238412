//! Proves a function pass by pass. Refinement is transitive, so a chain of proved links is a proof.

use super::changes::{Change, WHOLE_MODULE};
use super::checker::{Checker, weaker};
use crate::frontend::input::{self, Callers, Case, Versions};
use crate::ir::quoted;
use crate::proof;
use crate::proof::verdict::{Limit, Report, Verdict};
use crate::tools::builds::record::Steps;
use crate::tools::builds::{BuildError, Category, Record};
use std::collections::BTreeSet;

/// The passes that change a local function according to what they see in its callers.
const PASSES_THAT_USE_CALLERS: [&str; 5] = [
    "IPSCCP",
    "GlobalOpt",
    "DeadArgumentElimination",
    "ArgumentPromotion",
    "Attributor",
];

/// Says whether the run gives a separate result to the function of this name. Another result may
/// then rest on that one. Any other premise has to be checked together with what rests on it.
pub type HasResult<'h> = &'h dyn Fn(&str) -> bool;

/// Joins to a function's record a check of each of its premises that has no separate result.
pub fn with_premises(
    mut record: Record,
    versions: &Versions,
    has_result: HasResult<'_>,
    checker: &Checker,
) -> Record {
    let name = record.report.name.clone();
    let target_name = record.report.target_name.clone();
    let needed = input::with_premises(versions.cases(), |case| case.name == name);
    for premise in needed.iter().skip(1).filter_map(|name| versions.case(name)) {
        if premise.is_identical() || has_result(&premise.name) {
            continue;
        }
        let mut checked = checker.check(premise);
        if !checked.category.passes() {
            checked.report.warnings.push(format!(
                "this is about @{}, which the function relies on",
                quoted(&premise.name)
            ));
        }
        checked.report.name.clone_from(&name);
        checked.report.target_name.clone_from(&target_name);
        record = weaker(record, checked, proof::by_chain);
    }
    record
        .report
        .rests_on
        .retain(|premise| has_result(premise) && *premise != name);
    record
}

/// Checks that the function after one change refines the function before it.
fn check_change(
    change: &Change,
    function: &str,
    file: &str,
    has_result: HasResult<'_>,
    checker: &Checker,
) -> Result<Record, BuildError> {
    let versions = change.versions(function, file)?;
    let Some(mut case) = versions.case(function).cloned() else {
        return Err(BuildError::Unfindable {
            file: file.into(),
            function: quoted(function),
        });
    };
    if PASSES_THAT_USE_CALLERS
        .iter()
        .any(|name| change.pass.starts_with(name))
        && let Some(callers) = &mut case.callers
    {
        *callers = Callers {
            may_rely_on_callers: true,
            ..(**callers).clone()
        }
        .into();
    }
    let mut record = checker.check(&case);
    if change.pass == WHOLE_MODULE {
        // The cut-down module differs from the real one in much else. Its premises need no check
        // here, since each function and symbol of the real module has a result.
        record.report.rests_on.clear();
        if !record.category.passes() {
            let reason = "its module is too large to follow whole, and the passes make something \
                else of it in a part";
            record = record.undecided(Limit::Surroundings, reason.into());
        }
    } else {
        record = with_premises(record, &versions, has_result, checker);
    }
    record.pass = Some(change.pass.clone());
    Ok(record)
}

/// The same changes, with `refuted` and some before it joined into one that is proved, if any is.
///
/// LLVM keeps analyses from one pass to the next. So a pass may rightly use a fact that an earlier
/// one has dropped from the IR, and then go wrong only against what it was given. The result
/// is no proof for callers, which take each version of the function to refine the one before.
pub fn bridging(
    changes: &[Change],
    refuted: &Change,
    case: &Case,
    has_result: HasResult<'_>,
    checker: &Checker,
) -> Option<Vec<Change>> {
    let last = changes.iter().position(|it| std::ptr::eq(it, refuted))?;
    let firsts = BTreeSet::from([last.checked_sub(1)?, 0]);
    firsts.into_iter().rev().find_map(|first| {
        let joined = Change {
            before: changes[first].before.clone(),
            is_indirect: changes[first..=last].iter().all(|it| it.is_indirect),
            ..refuted.clone()
        };
        let link = check_change(&joined, case.name(), &case.file, has_result, checker).ok()?;
        link.category
            .passes()
            .then(|| [&changes[..first], &[joined], &changes[last + 1..]].concat())
    })
}

/// The proof for a function whose text, with that of all it names, has not changed.
pub fn unchanged(case: &Case) -> Report {
    let report = proof::unchecked(case, Verdict::Unknown, String::new());
    proof::conclude(
        proof::by_empty_chain(),
        Report {
            identical: true,
            ..report
        },
        None,
    )
}

pub struct Chain<'c> {
    /// The result for all the links together.
    pub record: Record,
    pub first_refuted: Option<&'c Change>,
}

/// Checks each change in turn, and joins the results to `start`.
///
/// Before each change, `should_stop` is shown the result so far. A chain that stops is no proof.
pub fn check_all<'c>(
    start: Record,
    changes: &'c [Change],
    has_result: HasResult<'_>,
    checker: &Checker,
    should_stop: impl Fn(&Record) -> bool,
) -> Result<Chain<'c>, BuildError> {
    let file = start.report.file.clone();
    let function = start.report.name.clone();
    let mut record = start;
    let mut first_refuted = None;
    let mut steps = Steps {
        changing: changes.iter().filter(|change| !change.is_indirect).count(),
        proved: 0,
    };
    for change in changes {
        if should_stop(&record) {
            let unchecked = Record {
                pass: Some(change.pass.clone()),
                further: Vec::new(),
                ..record.clone()
            };
            let unchecked = unchecked.undecided(Limit::Time, Limit::Time.to_string());
            record = weaker(record, unchecked, proof::by_chain);
            break;
        }
        let link = check_change(change, &function, &file, has_result, checker)?;
        // An indirect change is counted only if it is not proved.
        steps.changing += usize::from(change.is_indirect && !link.category.passes());
        steps.proved += usize::from(!change.is_indirect && link.category.passes());
        if link.category == Category::Different {
            first_refuted.get_or_insert(change);
        }
        record = weaker(record, link, proof::by_chain);
    }
    if record.category.passes() {
        record.pass = None;
    }
    record.steps = Some(steps);
    Ok(Chain {
        record,
        first_refuted,
    })
}
