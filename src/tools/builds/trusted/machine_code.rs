//! Compares a function of machine code with its IR or with other machine code: directly, and else through
//! the reference.

use super::checker::Checker;
use super::reference::blamed_or_cleared;
use crate::frontend::input::Case;
use crate::frontend::machine::{AgainstCode, AgainstIr, Code};
use crate::proof;
use crate::proof::verdict::{Limit, Verdict};
use crate::tools::builds::{BuildError, Category, Record};
use std::collections::BTreeSet;
use std::sync::Arc;

/// How many callees are checked against the reference for one function.
const MAX_CALLEES: u32 = 6;
/// How many callers are searched for the difference of a local function.
const MAX_CALLERS: usize = 3;

#[derive(Clone)]
pub enum MachineBuilds {
    AgainstIr(AgainstIr),
    /// With the old and the new build against the reference.
    AgainstCode(AgainstCode, Option<Result<[AgainstIr; 2], BuildError>>),
}

impl MachineBuilds {
    pub fn cases(&self) -> Vec<Case> {
        match self {
            MachineBuilds::AgainstIr(builds) => builds.cases(),
            MachineBuilds::AgainstCode(builds, _) => builds.cases(),
        }
    }

    pub fn function_case(&self, name: &str) -> Option<Case> {
        match self {
            MachineBuilds::AgainstIr(builds) => builds.function_case(name),
            MachineBuilds::AgainstCode(builds, _) => Some(builds.function_case(name)),
        }
    }

    /// The new function against what says most about its undefined behaviour.
    pub fn strictest_case(&self, name: &str) -> Option<Case> {
        match self {
            MachineBuilds::AgainstCode(_, Some(Ok([_, new]))) => new.function_case(name),
            _ => self.function_case(name),
        }
    }

    pub fn with_new_code(&self, code: &Arc<Code>) -> MachineBuilds {
        match self {
            MachineBuilds::AgainstIr(builds) => {
                MachineBuilds::AgainstIr(builds.with_code(code.clone()))
            }
            MachineBuilds::AgainstCode(builds, reference) => {
                let reference = reference
                    .clone()
                    .map(|it| it.map(|[old, new]| [old, new.with_code(code.clone())]));
                MachineBuilds::AgainstCode(builds.with_code(code.clone()), reference)
            }
        }
    }

    pub fn compare(&self, case: &Case, checker: &Checker) -> Record {
        let record = self.compare_alone(case, checker);
        let callers = match self {
            MachineBuilds::AgainstCode(builds, _)
                if record.category == Category::Different && case.has_two_functions() =>
            {
                builds.callers_with_inlined(case.name())
            }
            _ => None,
        };
        // A compiler that sees every call of a function may rely on the arguments that they pass.
        let shows_difference =
            |caller: &Case| checker.scaled(1, 2).check(caller).category == Category::Different;
        match callers {
            Some(callers) if !callers.iter().take(MAX_CALLERS).any(shows_difference) => Record {
                blame: None,
                ..record
            }
            .undecided(Limit::Callers, Limit::Callers.to_string()),
            _ => record,
        }
    }

    fn compare_alone(&self, case: &Case, checker: &Checker) -> Record {
        let MachineBuilds::AgainstCode(builds, Some(reference)) = self else {
            return checker.check(case);
        };
        // Two builds that are not alike are seldom proved directly.
        let mut direct = checker.scaled(1, 2).check(case);
        if direct.category.passes()
            && reference
                .as_ref()
                .is_ok_and(|[old, _]| old.has_special_access(case.name()))
            && case.resolved().pair().is_some()
        {
            let reason = "the reference has a volatile or an atomic access, which machine code does not show";
            return direct.undecided(Limit::Claim, reason.into());
        }
        if !case.has_two_functions()
            || !matches!(
                direct.report.verdict,
                Verdict::Refuted | Verdict::Unknown | Verdict::Unsupported
            )
        {
            return direct;
        }
        let sides = match reference {
            Ok(sides)
                if sides
                    .iter()
                    .all(|it| it.function_case(case.name()).is_some()) =>
            {
                sides
            }
            unusable => {
                direct.report.warnings.push(match unusable {
                    Ok(_) => "the reference has no such function".into(),
                    Err(error) => format!("the reference is of no use: {error}"),
                });
                return direct;
            }
        };
        let mut against = AgainstReference {
            builds,
            sides,
            checker,
            called: Default::default(),
            checked: Default::default(),
        };
        let Some(new) = against.check(1, case.name()) else {
            return direct;
        };
        let is_proved = new.category.passes();
        let record = blamed_or_cleared(direct, new, || against.check(0, case.name()));
        if is_proved && record.category.passes() {
            against.with_callees(record)
        } else {
            record
        }
    }
}

/// The checks of one function of each build against the reference, and of the callees that those rest on.
struct AgainstReference<'a> {
    builds: &'a AgainstCode,
    sides: &'a [AgainstIr; 2],
    checker: &'a Checker,
    /// For each build, the functions that a check has taken to be as in the reference, and those checked.
    called: [BTreeSet<String>; 2],
    checked: [BTreeSet<String>; 2],
}

impl AgainstReference<'_> {
    fn check(&mut self, side: usize, name: &str) -> Option<Record> {
        let case = self.sides[side]
            .function_case(name)?
            .resolved()
            .into_owned();
        self.checked[side].insert(name.into());
        self.called[side].extend(
            case.pair()
                .into_iter()
                .flat_map(|it| self.sides[side].functions_used_by(&it.target)),
        );
        Some(self.checker.check(&case))
    }

    /// A callee that both builds call has a result of its own, which compares them. One that a build has
    /// inlined was proved as the reference's, so the opposite build's must refine that too.
    fn with_callees(mut self, mut record: Record) -> Record {
        for count in 0.. {
            let is_shared = |name: &String| {
                self.builds.has_result(name) && self.called.iter().all(|it| it.contains(name))
            };
            let mut open = (0..2).flat_map(|side| {
                self.called[side]
                    .difference(&self.checked[side])
                    .map(move |name| (side, name))
            });
            let Some((side, name)) = open
                .find(|(_, name)| !is_shared(name))
                .map(|(side, name)| (side, name.clone()))
            else {
                break;
            };
            match (count < MAX_CALLEES)
                .then(|| self.check(side, &name))
                .flatten()
            {
                Some(callee)
                    if let Some(joined) =
                        proof::by_reference(&[&record.report, &callee.report]) =>
                {
                    record.report = proof::conclude(joined, record.report, None)
                }
                _ => {
                    let reason = format!(
                        "both refine the reference if the {} build's {name} does, which is not proved",
                        ["old", "new"][side]
                    );
                    return Record {
                        blame: None,
                        ..record
                    }
                    .undecided(Limit::Callers, reason);
                }
            }
        }
        Record {
            category: Category::of(&record.report),
            ..record
        }
    }
}
