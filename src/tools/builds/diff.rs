//! The work of `rungs diff`: each function of an old build against its namesake in a new one.

use super::checker::{is_out_of_time, weaker};
use super::origins::{Origin, Unit};
use super::passes::{self, Optimiser};
use super::record::Blame;
use super::sharded_run::{Job, Opening, Subject};
use super::{Category, Checker, Flaw, Record, digest, faults};
use crate::frontend::input::{self, Case, Module, Versions};
use crate::ir::Pair;
use crate::proof;
use crate::proof::verdict::{Direction, Directions, Limit, Report, Verdict};
use crate::search;
use std::cell::OnceCell;

pub use faults::Injection;

pub struct Diff {
    pub units: Vec<Unit>,
    pub injection: Option<Injection>,
    pub goes_by_passes: bool,
}

/// One build of a module.
struct Side {
    origin: Origin,
    module: Module,
    /// Its functions as targets for the reference's.
    of_reference: OnceCell<Versions>,
    /// What its compiler's passes start from.
    front_end: OnceCell<Result<String, Flaw>>,
}

pub struct Builds {
    old: Side,
    new: Side,
    reference: Option<Result<Module, Flaw>>,
    backward: OnceCell<Versions>,
}

impl Side {
    /// Shows that `target` refines its namesake in `source` by way of each pass that its compiler runs.
    ///
    /// Both ends are checked too, so nothing rests on how the steps between them were made.
    fn by_passes(&self, source: &Module, target: &Case, checker: &Checker) -> Option<Record> {
        let Origin::Compiled {
            compiler,
            source: file,
            ..
        } = &self.origin
        else {
            return None;
        };
        let compile = || {
            compiler
                .compile(file, false)
                .map(|own| String::from_utf8_lossy(&own).into())
        };
        let listing = self.front_end.get_or_init(compile).as_ref().ok()?;
        let optimiser = Optimiser::Compiler(compiler.clone());
        let changes = optimiser
            .changes(listing, target.name(), &self.origin.label())
            .ok()?;
        // The source has its variables in registers, as the steps do from the first SROA on.
        let changes = &changes[changes
            .iter()
            .position(|own| own.pass.starts_with("SROA"))?..];
        let read = |text: &str| self.origin.parse(text.as_bytes()).ok();
        // No result of the run is about these modules, so all that a link rests on is checked with it.
        let link = |source: &Module, next: &Module| {
            passes::check_link(
                &Versions::new(source, next),
                target.name(),
                &|_| false,
                checker,
            )
            .filter(|link| link.category.passes())
        };
        let (first, last) = (
            link(source, &read(&changes[0].after)?)?,
            link(&read(&changes.last()?.after)?, &self.module)?,
        );
        let ends = weaker(first, last, proof::by_chain);
        let (mut record, _) = passes::check_all(ends, &changes[1..], &|_| false, checker, |own| {
            !own.category.passes()
        })
        .ok()?;
        record.report.identical = false;
        // One step's counterexample need not be one for the whole, so only a proof counts.
        record.category.passes().then(|| Record {
            category: Category::of(&record.report),
            ..record
        })
    }
}

impl Builds {
    /// A caller is proved with what the old header promises of this function, which the reference need not promise.
    fn keeps_old_attributes(&self, case: &Case, checker: &Checker) -> bool {
        let Some(pair) = case
            .pair()
            .filter(|_| self.new.module.has_users_of(case.name()))
        else {
            return true;
        };
        input::with_attributes_of(&pair.target, &pair.source).is_none_or(|promising| {
            let pair = Pair {
                source: pair.target.clone(),
                source_module: pair.target_module.clone(),
                ..pair.clone()
            };
            checker
                .check(&Case::of_pair(pair).retargeted(promising))
                .category
                .passes()
        })
    }
}

impl Diff {
    /// Whether a side's function refines its namesake in an unoptimised module.
    fn against_unoptimised(
        &self,
        source: &Module,
        side: &Side,
        whole: Record,
        case: &Case,
        checker: &Checker,
    ) -> Record {
        let is_worth_it = self.goes_by_passes
            && self.injection.is_none()
            && (is_out_of_time(&whole.report) || whole.category == Category::Bounded);
        is_worth_it
            .then(|| side.by_passes(source, case, checker))
            .flatten()
            .unwrap_or(whole)
    }

    /// `None` if the reference has no such function.
    fn against_reference(
        &self,
        builds: &Builds,
        side: &Side,
        case: &Case,
        checker: &Checker,
    ) -> Option<Record> {
        let reference = builds.reference.as_ref()?.as_ref().ok()?;
        let versions = side
            .of_reference
            .get_or_init(|| Versions::new(reference, &side.module));
        let mut own = versions
            .case(case.name())
            .filter(|own| own.pair().is_some())?
            .clone();
        if let (true, Some(pair)) = (
            self.injection.is_some() && std::ptr::eq(side, &builds.new),
            case.pair(),
        ) {
            own = own.retargeted((*pair.target).clone());
        }
        let mut record = checker.check(&own);
        // The reference is told the build's attributes of each callee, and the run's results are not about those.
        if record.category.passes() && !own.rests_on.is_empty() {
            record = passes::with_premises(record, versions, &|_| false, checker);
        }
        Some(self.against_unoptimised(reference, side, record, &own, checker))
    }

    /// Blames a difference, clears it, or settles what the two sides alone left open.
    fn by_reference(
        &self,
        builds: &Builds,
        case: &Case,
        mut direct: Record,
        checker: &Checker,
    ) -> Record {
        let Some(new) = self.against_reference(builds, &builds.new, case, checker) else {
            direct.report.warnings.extend(builds.reference.iter().map(
                |reference| match reference {
                    Ok(_) => "the reference has no such function that rungs can read".into(),
                    Err(flaw) => format!("the reference is of no use: {flaw}"),
                },
            ));
            return direct;
        };
        let differs = direct.category == Category::Different;
        let is_open =
            |own: &Record| own.report.verdict.uncertainty() > Verdict::Bounded.uncertainty();
        if !differs && is_open(&new) {
            return direct;
        }
        let Some(old) = self.against_reference(builds, &builds.old, case, checker) else {
            return direct;
        };
        let blame = match [&old, &new].map(|own| own.report.verdict) {
            [Verdict::Refuted, Verdict::Refuted] => Some(Blame::Both),
            [Verdict::Refuted, _] => Some(Blame::Old),
            [_, Verdict::Refuted] => Some(Blame::New),
            [Verdict::Proved, Verdict::Proved] => Some(Blame::Neither),
            _ => None,
        };
        let [old, new] = [old, new].map(|side| Record { blame, ..side });
        let mut record = weaker(new, old, proof::by_reference);
        record.report.rests_on.clone_from(&case.rests_on);
        record.report.identical = false;
        record.category = Category::of(&record.report);
        match (record.report.verdict, differs) {
            (Verdict::Unknown, true) => {
                let why = record.report.reason.clone().unwrap_or_default();
                let limit = record.report.limit.unwrap_or(Limit::Time);
                record.undecided(
                    limit,
                    format!(
                        "the two differ, and the reference neither blames nor clears them: {why}"
                    ),
                )
            }
            (Verdict::Unknown, false) => direct,
            (Verdict::Proved, _) if !builds.keeps_old_attributes(case, checker) => {
                let why = "both refine the reference, but its callers rely on attributes that only the old one is shown to keep";
                record.undecided(Limit::Callers, why.into())
            }
            _ => record,
        }
    }

    /// A build keeps a copy of each inline function that it has not inlined everywhere, so one may be new.
    fn new_copy(&self, builds: &Builds, case: &Case, checker: &Checker) -> Option<Record> {
        let is_new = matches!(case.subject, input::Subject::OnlyIn { .. })
            && builds.new.module.has_discardable(case.name());
        let mut record =
            is_new.then(|| self.against_reference(builds, &builds.new, case, checker))??;
        if let Some(proof) = proof::by_reference(&[&record.report]) {
            record.report = Report {
                identical: false,
                ..proof::conclude(proof, record.report, None)
            };
        }
        let blame = (record.category == Category::Different).then_some(Blame::New);
        Some(Record {
            category: Category::of(&record.report),
            blame,
            ..record
        })
    }

    fn compare(&self, builds: &Builds, case: &Case, checker: &Checker) -> Record {
        if case.pair().is_none() {
            return self
                .new_copy(builds, case, checker)
                .unwrap_or_else(|| checker.check(case));
        }
        let mut record = checker.check(case);
        if builds.old.origin.is_unoptimised() {
            record =
                self.against_unoptimised(&builds.old.module, &builds.new, record, case, checker);
        }
        let forward = record.report.verdict;
        // The reference is further from each side than they are from each other, so it helps with time only by passes.
        let is_worth_it = !is_out_of_time(&record.report) || self.goes_by_passes;
        if forward == Verdict::Refuted || forward == Verdict::Unknown && is_worth_it {
            record = self.by_reference(builds, case, record, checker);
        }
        let backward = || {
            let versions = builds
                .backward
                .get_or_init(|| Versions::new(&builds.new.module, &builds.old.module));
            versions.case(case.name()).map_or(Verdict::Missing, |own| {
                checker.with_share(1, 10).check(own).report.verdict
            })
        };
        record.report.directions = match record.category {
            _ if self.injection.is_some() => None,
            Category::Identical => Some(Verdict::Proved),
            Category::Equivalent => Some(backward()),
            _ => None,
        }
        .map(|backward| Directions {
            forward,
            backward,
            shown: Direction::Forward,
        });
        record
    }
}

impl Subject for Diff {
    type State = Builds;

    fn modules(&self) -> Vec<String> {
        self.units.iter().map(|own| own.name.clone()).collect()
    }

    fn open(&self, module: usize) -> Result<Opening<Builds>, Flaw> {
        let (unit, mut digests) = (&self.units[module], Vec::new());
        let mut read = |origin: &Origin| {
            let content = origin.content()?;
            digests.push(digest(&content));
            origin.parse(&content)
        };
        let mut side = |origin: &Origin| -> Result<Side, Flaw> {
            Ok(Side {
                origin: origin.clone(),
                module: read(origin)?,
                of_reference: OnceCell::new(),
                front_end: OnceCell::new(),
            })
        };
        let (old, new) = (side(&unit.old)?, side(&unit.new)?);
        let [reference, front_end] =
            [&unit.reference, &unit.front_end].map(|origin| origin.as_ref().map(&mut read));
        let stated = reference
            .as_ref()
            .or(front_end.as_ref())
            .and_then(|module| module.as_ref().ok());
        let forward = Versions::with_front_end(&old.module, &new.module, stated);
        let jobs = match self.injection {
            Some(injection) => injection.jobs(&forward, module, self.units.len()),
            None => forward
                .cases()
                .map(|own| Job {
                    case: own.clone(),
                    fault: None,
                })
                .collect(),
        };
        Ok(Opening {
            state: Builds {
                old,
                new,
                reference,
                backward: OnceCell::new(),
            },
            digest: digest(&digests),
            jobs,
        })
    }

    fn judge(&self, builds: &Builds, job: &Job, checker: &Checker) -> Result<Record, Flaw> {
        let compare = |case: &Case| self.compare(builds, case, checker);
        Ok(match self.injection.zip(job.fault) {
            Some((injection, number)) => injection
                .try_fault(&job.case, number, &checker.options, compare)
                .unwrap_or_else(|| {
                    search::unchecked(
                        &job.case,
                        Verdict::Unsupported,
                        "no fault can be planted in it".into(),
                    )
                    .into()
                }),
            None => checker.look_further(compare(&job.case)),
        })
    }
}
