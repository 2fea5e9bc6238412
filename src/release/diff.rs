//! The work of `rungs diff`: each function of an old build against its namesake in a new one.

use super::builds::{Origin, Unit};
use super::checker::{is_out_of_time, weaker};
use super::passes::{self, Change, Optimiser};
use super::record::Blame;
use super::survey::{Job, Opening, Subject};
use super::{Category, Checker, Flaw, Record, digest, faults};
use crate::input::{Case, Module, Versions};
use crate::ladder;
use crate::llvm::Promotion;
use crate::verdict::{Direction, Directions, Limit, Verdict};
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
    forward: Versions,
    backward: OnceCell<Versions>,
}

impl Side {
    /// Shows that `target` refines its namesake in `source` by way of each pass that its compiler runs.
    ///
    /// Both ends are checked too, so nothing rests on how the steps between them were made.
    fn by_passes(&self, source: &Module, target: &Case, checker: &Checker) -> Option<Record> {
        let Origin::Compiled { compiler, source: file, .. } = &self.origin else { return None };
        let compile = || compiler.compile(file, false).map(|own| String::from_utf8_lossy(&own).into());
        let listing: &String = self.front_end.get_or_init(compile).as_ref().ok()?;
        let changes: Vec<Change> =
            Optimiser::Compiler(compiler.clone()).changes(listing, target.name(), &self.origin.label()).ok()?;
        // The source has its variables in registers, as the steps do from the first SROA on.
        let changes: &[Change] = &changes[changes.iter().position(|own| own.pass.starts_with("SROA"))?..];
        let read = |text: &str| self.origin.parse(text.as_bytes(), Promotion::None).ok();
        let link = |source: &Module, other: &Module| {
            let versions = Versions::new(source, other);
            Some(checker.check(&versions, versions.case(target.name())?)).filter(|own| own.category.passes())
        };
        let ends: Record =
            weaker(link(&read(&changes.last()?.after)?, &self.module)?, link(source, &read(&changes[0].after)?)?);
        let (mut record, _) = passes::check_all(ends, &changes[1..], checker, |own| !own.category.passes()).ok()?;
        record.report.identical = false;
        // One step's counterexample need not be one for the whole, so only a proof counts.
        record.category.passes().then(|| Record { category: Category::Equivalent, ..record })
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
        let is_worth_it: bool = self.goes_by_passes
            && self.injection.is_none()
            && (is_out_of_time(&whole.report) || whole.category == Category::Bounded);
        is_worth_it.then(|| side.by_passes(source, case, checker)).flatten().unwrap_or(whole)
    }

    /// `None` if the reference has no such function.
    fn against_reference(&self, builds: &Builds, side: &Side, case: &Case, checker: &Checker) -> Option<Record> {
        let reference: &Module = builds.reference.as_ref()?.as_ref().ok()?;
        let versions: &Versions = side.of_reference.get_or_init(|| Versions::new(reference, &side.module));
        let mut own: Case = versions.case(case.name()).filter(|own| own.pair().is_some())?.clone();
        if let (true, Some(pair)) = (std::ptr::eq(side, &builds.new), case.pair()) {
            own = own.retargeted((*pair.target).clone());
        }
        Some(self.against_unoptimised(reference, side, checker.check(versions, &own), &own, checker))
    }

    /// Blames a difference, clears it, or settles what the two sides alone left open.
    fn by_reference(&self, builds: &Builds, case: &Case, mut direct: Record, checker: &Checker) -> Record {
        let Some(new) = self.against_reference(builds, &builds.new, case, checker) else {
            direct.report.warnings.extend(builds.reference.iter().map(|reference| match reference {
                Ok(_) => "the reference has no such function that rungs can read".into(),
                Err(flaw) => format!("the reference is of no use: {flaw}"),
            }));
            return direct;
        };
        let differs: bool = direct.category == Category::Different;
        let is_open = |own: &Record| own.report.verdict.doubt() > Verdict::Bounded.doubt();
        if !differs && is_open(&new) {
            return direct;
        }
        let Some(old) = self.against_reference(builds, &builds.old, case, checker) else { return direct };
        let blame: Option<Blame> = match [&old, &new].map(|own| own.report.verdict) {
            [Verdict::Refuted, Verdict::Refuted] => Some(Blame::Both),
            [Verdict::Refuted, _] => Some(Blame::Old),
            [_, Verdict::Refuted] => Some(Blame::New),
            [Verdict::Proved, Verdict::Proved] => Some(Blame::Neither),
            _ => None,
        };
        let mut record = Record { blame, ..weaker(new, old) };
        record.report.identical = false;
        record.category = Category::of(&record.report);
        match (record.report.verdict, differs) {
            (Verdict::Unknown, true) => {
                let why: String = record.report.reason.clone().unwrap_or_default();
                let limit: Limit = record.report.limit.unwrap_or(Limit::Time);
                record.undecided(
                    limit,
                    format!("the two differ, and the reference neither blames nor clears them: {why}"),
                )
            }
            (Verdict::Unknown, false) => direct,
            _ => record,
        }
    }

    fn compare(&self, builds: &Builds, case: &Case, checker: &Checker) -> Record {
        let mut record: Record = checker.check(&builds.forward, case);
        if builds.old.origin.is_unoptimised() {
            record = self.against_unoptimised(&builds.old.module, &builds.new, record, case, checker);
        }
        let forward: Verdict = record.report.verdict;
        // The reference is further from each side than they are from each other, so it helps with time only by passes.
        let is_worth_it: bool = !is_out_of_time(&record.report) || self.goes_by_passes;
        // Anything refines an old build that is always undefined, which is itself likely to be a miscompilation.
        if forward == Verdict::Refuted || record.report.vacuous || forward == Verdict::Unknown && is_worth_it {
            record = self.by_reference(builds, case, record, checker);
        }
        let backward = || {
            let versions: &Versions =
                builds.backward.get_or_init(|| Versions::new(&builds.new.module, &builds.old.module));
            versions
                .case(case.name())
                .map_or(Verdict::Missing, |own| checker.with_share(1, 10).check(versions, own).report.verdict)
        };
        record.report.directions = match record.category {
            _ if self.injection.is_some() => None,
            Category::Identical => Some(Verdict::Proved),
            Category::Equivalent => Some(backward()),
            _ => None,
        }
        .map(|backward| Directions { forward, backward, shown: Direction::Forward });
        record
    }
}

impl Subject for Diff {
    type State = Builds;

    fn modules(&self) -> Vec<String> {
        self.units.iter().map(|own| own.name.clone()).collect()
    }

    fn open(&self, module: usize) -> Result<Opening<Builds>, Flaw> {
        let (unit, mut digests): (&Unit, Vec<u128>) = (&self.units[module], Vec::new());
        let mut read = |origin: &Origin, is_unoptimised: bool| {
            let content: Vec<u8> = origin.content()?;
            digests.push(digest(&content));
            origin.parse(&content, if is_unoptimised { Promotion::All } else { Promotion::Unoptimised })
        };
        let mut side = |origin: &Origin| -> Result<Side, Flaw> {
            let module: Module = read(origin, origin.is_unoptimised())?;
            Ok(Side { origin: origin.clone(), module, of_reference: OnceCell::new(), front_end: OnceCell::new() })
        };
        let (old, new): (Side, Side) = (side(&unit.old)?, side(&unit.new)?);
        let reference: Option<Result<Module, Flaw>> = unit.reference.as_ref().map(|own| read(own, true));
        let forward = Versions::new(&old.module, &new.module);
        let jobs: Vec<Job> = match self.injection {
            Some(injection) => injection.jobs(&forward, module, self.units.len()),
            None => forward.cases().map(|own| Job { case: own.clone(), fault: None }).collect(),
        };
        Ok(Opening {
            state: Builds { old, new, reference, forward, backward: OnceCell::new() },
            digest: digest(&digests),
            jobs,
        })
    }

    fn judge(&self, builds: &Builds, job: &Job, checker: &Checker) -> Result<Record, Flaw> {
        let compare = |case: &Case| self.compare(builds, case, checker);
        Ok(match self.injection.zip(job.fault) {
            Some((injection, number)) => {
                injection.try_fault(&job.case, number, &checker.options, compare).unwrap_or_else(|| {
                    ladder::unchecked(&job.case, Verdict::Unsupported, "no fault can be planted in it".into()).into()
                })
            }
            None => compare(&job.case),
        })
    }
}
