//! The work of `rungs diff`: checks each function of a new build against its namesake in an old
//! one.

use super::compilers::origins::{Origin, Unit};
use super::faults::Injection;
use super::sharded_run::{Job, OpenedModule, Subject};
use super::triage::masked;
use super::trusted::reference::{Build, Builds, Comparison};
use super::{BuildError, Checker, Record, digest};
use crate::frontend::input::{Case, Versions};
use crate::proof;
use crate::proof::verdict::Verdict;

pub struct Diff {
    pub units: Vec<Unit>,
    pub injection: Option<Injection>,
    /// Whether to go pass by pass where a function is too far changed to be proved whole.
    pub goes_by_passes: bool,
}

impl Subject for Diff {
    type State = Builds;

    fn modules(&self) -> Vec<String> {
        self.units.iter().map(|unit| unit.name.clone()).collect()
    }

    fn open(&self, module: usize) -> Result<OpenedModule<Builds>, BuildError> {
        let unit = &self.units[module];
        let mut digests = Vec::new();
        let mut read = |origin: &Origin| {
            let content = origin.content()?;
            digests.push(digest(&content));
            origin.parse(&content)
        };
        let old = Build::new(unit.old.clone(), read(&unit.old)?);
        let new = Build::new(unit.new.clone(), read(&unit.new)?);
        let reference = unit.reference.as_ref().map(&mut read);
        let front_end = unit.front_end.as_ref().map(&mut read);
        let unoptimised = reference.as_ref().or(front_end.as_ref());
        let unoptimised = unoptimised.and_then(|module| module.as_ref().ok());
        let forward = Versions::with_front_end(&old.module, &new.module, unoptimised);
        let jobs = match self.injection {
            Some(injection) => injection.jobs(&forward, module, self.units.len()),
            None => forward
                .cases()
                .map(|case| Job {
                    case: case.clone(),
                    fault: None,
                })
                .collect(),
        };
        Ok(OpenedModule {
            state: Builds::new(old, new, reference),
            digest: digest(&digests),
            jobs,
        })
    }

    fn check(&self, builds: &Builds, job: &Job, checker: &Checker) -> Result<Record, BuildError> {
        let compare = |case: &Case| {
            let comparison = Comparison {
                builds,
                case,
                checker,
                goes_by_passes: self.goes_by_passes,
                has_planted_fault: self.injection.is_some(),
            };
            comparison.run()
        };
        let (Some(injection), Some(number)) = (self.injection, job.fault) else {
            return Ok(masked::with_masked_findings(compare(&job.case), checker));
        };
        let record = injection.try_fault(&job.case, number, &checker.options, compare);
        Ok(record.unwrap_or_else(|| {
            let reason = "no fault can be planted in it";
            proof::unchecked(&job.case, Verdict::Unsupported, reason.into()).into()
        }))
    }
}
