//! The work of `rungs diff`: checks each function of a new build against its namesake in an old
//! one.

use super::compilers::{origin::Origin, units::Unit};
use super::faults::{self, Injection};
use super::machine_diff::MachineDiff;
use super::record::Compilers;
use super::sharded_run::{Job, OpenedModule, Subject};
use super::triage::masked;
use super::trusted::reference::{Build, Builds, Comparison};
use super::{BuildError, Checker, Record, digest};
use crate::frontend::input::{self, Case, Module, Versions};
use crate::proof;
use crate::proof::verdict::Verdict;
use crate::tools::machine_files::{File, header::Headers};
use std::path::{Path, PathBuf};

pub struct Diff {
    pub units: Vec<Unit>,
    pub injection: Option<Injection>,
    /// Whether to go pass by pass where a function is too far changed to be proved whole.
    pub goes_by_passes: bool,
    pub headers: Headers,
    /// The value of `--clang`.
    pub clang: Option<PathBuf>,
}

pub enum Opened {
    Ir(Box<Builds>),
    MachineCode(Box<MachineDiff>),
}

impl Subject for Diff {
    type State = Opened;

    fn modules(&self) -> Vec<String> {
        self.units.iter().map(|unit| unit.name.clone()).collect()
    }

    fn exclude(&mut self, mut is_excluded: impl FnMut(&Path) -> bool) {
        self.units.retain(|unit| !is_excluded(&unit.path));
    }

    /// A flag of the build that a compiler does not know is left out, with one warning.
    fn open(&self, module: usize) -> Result<OpenedModule<Opened>, BuildError> {
        let mut unit = self.units[module].clone();
        let mut left_out = Vec::new();
        let mut opened = loop {
            match self.open_unit(&unit, module) {
                Ok(opened) => break opened,
                Err(error) => {
                    let (rest, flags) = unit.without_unknown_flags(&error).ok_or(error)?;
                    unit = rest;
                    left_out.extend(flags);
                }
            }
        };
        if let Some(first) = opened.jobs.first_mut()
            && !left_out.is_empty()
        {
            first.case.warnings.push(format!(
                "the file is compiled without `{}`, which a compiler does not know",
                left_out.join(" ")
            ));
        }
        Ok(opened)
    }

    fn check(&self, opened: &Opened, job: &Job, checker: &Checker) -> Result<Record, BuildError> {
        let record = match opened {
            Opened::Ir(builds) => self.check_ir(builds, job, checker),
            Opened::MachineCode(state) => state.check(job, self.injection, checker),
        };
        Ok(record.unwrap_or_else(|| {
            let reason = "no fault can be planted in it";
            proof::unchecked(&job.case, Verdict::Unsupported, reason.into()).into()
        }))
    }
}

impl Diff {
    fn open_unit(&self, unit: &Unit, module: usize) -> Result<OpenedModule<Opened>, BuildError> {
        let contents = [unit.old.content()?, unit.new.content()?];
        let mut digests = Vec::from(contents.each_ref().map(digest));
        let mut read = |origin: &Origin| {
            let content = origin.content()?;
            digests.push(digest(&content));
            origin.parse(&content)
        };
        let reference = unit.reference.as_ref().map(&mut read);
        let origins = [&unit.old, &unit.new];
        let names = origins.map(Origin::label);
        let files = [0, 1].map(|at| File {
            name: &names[at],
            kind: origins[at].kind(&contents[at]),
            bytes: &contents[at],
        });
        let compilers = |[old, new]: [Option<&Module>; 2]| Compilers {
            old: unit.old.producer(&contents[0], old),
            new: unit.new.producer(&contents[1], new),
        };
        if files.iter().any(|it| it.is_machine_code()) {
            let state =
                MachineDiff::open(unit, files, reference, &self.headers, self.clang.as_deref())?;
            digests.extend(
                self.headers
                    .paths
                    .iter()
                    .map(|it| digest(&input::read_file(it).ok())),
            );
            let cases = state.builds.cases();
            let can_be_faulty = |case: &&Case| matches!(case.subject, input::Subject::Deferred(_));
            let jobs = self.jobs(cases.iter(), can_be_faulty, module);
            let compilers = compilers([None, None]);
            return Ok(OpenedModule {
                state: Opened::MachineCode(state.into()),
                digest: digest(&(digests, &compilers)),
                compilers,
                jobs,
            });
        }
        let old = Build::new(unit.old.clone(), unit.old.parse(&contents[0])?);
        let new = Build::new(unit.new.clone(), unit.new.parse(&contents[1])?);
        let front_end = unit.front_end.as_ref().map(&mut read);
        let unoptimised = reference.as_ref().or(front_end.as_ref());
        let unoptimised = unoptimised.and_then(|module| module.as_ref().ok());
        let forward = Versions::with_front_end(&old.module, &new.module, unoptimised);
        let jobs = self.jobs(forward.cases(), faults::can_be_mutated, module);
        let compilers = compilers([Some(&old.module), Some(&new.module)]);
        Ok(OpenedModule {
            state: Opened::Ir(Builds::new(old, new, reference).into()),
            digest: digest(&(digests, &compilers)),
            compilers,
            jobs,
        })
    }

    fn jobs<'c>(
        &self,
        cases: impl Iterator<Item = &'c Case>,
        can_be_faulty: fn(&&Case) -> bool,
        module: usize,
    ) -> Vec<Job> {
        match self.injection {
            Some(injection) => injection.jobs(
                &Vec::from_iter(cases.filter(can_be_faulty)),
                module,
                self.units.len(),
            ),
            None => cases
                .map(|case| Job {
                    case: case.clone(),
                    fault: None,
                })
                .collect(),
        }
    }

    /// `None` if no fault can be planted in the function.
    fn check_ir(&self, builds: &Builds, job: &Job, checker: &Checker) -> Option<Record> {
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
            return Some(masked::with_masked_findings(compare(&job.case), checker));
        };
        injection.try_fault(&job.case, number, &checker.options, compare)
    }
}
