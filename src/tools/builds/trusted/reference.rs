//! Compares a function of two builds: directly, and else through the reference.
//!
//! Two correct builds need not refine each other, since each infers different flags and attributes.
//! The reference is the unoptimised module. A build that does not refine it is to blame for a
//! difference, and if both refine it, the difference is cleared.

use super::checker::{Checker, weaker};
use super::{chain, changes};
use crate::frontend::input::{self, Case, Module, Versions};
use crate::ir::Pair;
use crate::proof;
use crate::proof::verdict::{CheckDirection, Directions, Limit, Report, Verdict};
use crate::tools::builds::compilers::optimiser::Optimiser;
use crate::tools::builds::compilers::origin::Origin;
use crate::tools::builds::record::Blame;
use crate::tools::builds::{BuildError, Category, Record};
use std::cell::OnceCell;

/// One build of a module.
pub struct Build {
    origin: Origin,
    pub module: Module,
    /// Its functions as targets, with the reference's as their sources.
    against_reference: OnceCell<Versions>,
    /// The module that its compiler's passes start from.
    front_end: OnceCell<Result<String, BuildError>>,
}

/// All the versions of one module.
pub struct Builds {
    old: Build,
    new: Build,
    reference: Option<Result<Module, BuildError>>,
    /// The old build's functions as targets, with the new build's as their sources.
    backward: OnceCell<Versions>,
}

/// The comparison of one function of two builds.
pub struct Comparison<'c> {
    pub builds: &'c Builds,
    /// The old function as the source, and the new one as the target.
    pub case: &'c Case,
    pub checker: &'c Checker,
    /// Whether to go pass by pass where a function is too far changed to be proved whole.
    pub goes_by_passes: bool,
    /// The target of `case` has a planted fault, and so is not the function in the new module.
    pub has_planted_fault: bool,
}

fn is_out_of_time(report: &Report) -> bool {
    matches!(report.limit, Some(Limit::Time | Limit::Steps))
}

impl Build {
    pub fn new(origin: Origin, module: Module) -> Build {
        Build {
            origin,
            module,
            against_reference: OnceCell::new(),
            front_end: OnceCell::new(),
        }
    }

    /// Tries to prove that this build's `function` refines the one in `source`, through each pass
    /// that its compiler runs.
    ///
    /// The chain is tied to `source` and to this build by a checked link at each end, so it does
    /// not matter how the modules between them were made.
    fn prove_by_passes(
        &self,
        source: &Module,
        function: &str,
        checker: &Checker,
    ) -> Option<Record> {
        let Origin::Compiled {
            compiler,
            source: file,
            ..
        } = &self.origin
        else {
            return None;
        };
        let front_end = self.front_end.get_or_init(|| {
            let module = compiler.compile(file, false)?;
            Ok(String::from_utf8_lossy(&module).into())
        });
        let optimiser = Optimiser::Compiler(compiler.clone());
        let label = self.origin.label();
        let changes =
            changes::follow(&optimiser, front_end.as_ref().ok()?, None, function, &label).ok()?;
        // `source` has its variables in registers, as the pipeline does from the first SROA on.
        let first_sroa = changes
            .iter()
            .position(|change| change.pass.starts_with("SROA"))?;
        let changes = &changes[first_sroa..];

        // The run has no result about these modules, so each link is checked with its premises.
        let has_result = &|_: &str| false;
        let prove_link = |before: &Module, after: &Module| {
            let versions = Versions::new(before, after);
            let link = checker.check(versions.case(function)?);
            let link = chain::with_premises(link, &versions, has_result, checker);
            link.category.passes().then_some(link)
        };
        let read = |text: &str| self.origin.parse(text.as_bytes()).ok();
        let first = prove_link(source, &read(&changes[0].after)?)?;
        let last = prove_link(&read(&changes.last()?.after)?, &self.module)?;
        let ends = weaker(first, last, proof::by_chain);
        let has_failed = |record: &Record| !record.category.passes();
        let chain = chain::check_all(ends, &changes[1..], has_result, checker, has_failed).ok()?;
        let mut record = chain.record;
        // A counterexample to one link need not be one to the whole, so only a proof counts.
        if !record.category.passes() {
            return None;
        }
        record.report.identical = false;
        record.category = Category::of(&record.report);
        Some(record)
    }
}

impl Builds {
    pub fn new(old: Build, new: Build, reference: Option<Result<Module, BuildError>>) -> Builds {
        Builds {
            old,
            new,
            reference,
            backward: OnceCell::new(),
        }
    }
}

impl Comparison<'_> {
    pub fn run(&self) -> Record {
        let Comparison {
            builds,
            case,
            checker,
            ..
        } = self;
        if case.pair().is_none() {
            return self
                .check_new_inline_function()
                .unwrap_or_else(|| checker.check(case));
        }
        let mut record = checker.check(case);
        if builds.old.origin.is_unoptimised() {
            record = self.retry_by_passes(record, &builds.old.module, &builds.new);
        }
        let forward = record.report.verdict;
        if matches!(forward, Verdict::Refuted | Verdict::Unknown) {
            record = self.consult_reference(record);
        }
        let backward = match record.category {
            _ if self.has_planted_fault => None,
            Category::Identical => Some(Verdict::Proved),
            Category::Equivalent => Some(self.check_backward()),
            _ => None,
        };
        record.report.directions = backward.map(|backward| Directions {
            forward,
            backward,
            shown: CheckDirection::Forward,
        });
        record
    }

    /// Whether the old function also refines the new one. This is only for the reader.
    fn check_backward(&self) -> Verdict {
        let Builds {
            old, new, backward, ..
        } = self.builds;
        let versions = backward.get_or_init(|| Versions::new(&new.module, &old.module));
        match versions.case(self.case.name()) {
            Some(case) => self.checker.scaled(1, 10).check(case).report.verdict,
            None => Verdict::Missing,
        }
    }

    /// `whole` is the result of checking the function of `build` against an unoptimised module in
    /// one piece. If that ran out of time or is only bounded, a proof pass by pass may replace it.
    fn retry_by_passes(&self, whole: Record, unoptimised: &Module, build: &Build) -> Record {
        if self.goes_by_passes
            && !self.has_planted_fault
            && (is_out_of_time(&whole.report) || whole.category == Category::Bounded)
            && let Some(proved) = build.prove_by_passes(unoptimised, self.case.name(), self.checker)
        {
            return proved;
        }
        whole
    }

    /// Checks that a build's function refines the reference's. `None` if there is no such pair.
    fn check_against_reference(&self, build: &Build) -> Option<Record> {
        let reference = self.builds.reference.as_ref()?.as_ref().ok()?;
        let versions = build
            .against_reference
            .get_or_init(|| Versions::new(reference, &build.module));
        let mut case = versions
            .case(self.case.name())
            .filter(|case| case.pair().is_some())?
            .clone();
        if self.has_planted_fault
            && std::ptr::eq(build, &self.builds.new)
            && let Some(faulty) = self.case.pair()
        {
            case = case.retargeted((*faulty.target).clone());
        }
        let mut record = self.checker.check(&case);
        // The reference is given the build's attributes for each callee. No result of the run is
        // about the reference's callees, so they are checked here.
        if record.category.passes() && !case.rests_on.is_empty() {
            record = chain::with_premises(record, versions, &|_| false, self.checker);
        }
        Some(self.retry_by_passes(record, reference, build))
    }

    /// Blames or clears a difference, or decides what the `direct` comparison left undecided.
    fn consult_reference(&self, mut direct: Record) -> Record {
        let Some(new) = self.check_against_reference(&self.builds.new) else {
            if let Some(reference) = &self.builds.reference {
                direct.report.warnings.push(match reference {
                    Ok(_) => "the reference has no such function that rungs can read".into(),
                    Err(error) => format!("the reference is of no use: {error}"),
                });
            }
            return direct;
        };
        let record = blamed_or_cleared(direct, new, || {
            self.check_against_reference(&self.builds.old)
        });
        if record.blame != Some(Blame::Neither)
            || !record.category.passes()
            || self.keeps_old_attributes()
        {
            return record;
        }
        let reason = "both refine the reference, but its callers rely on attributes that \
 only the old one is shown to keep";
        record.undecided(Limit::Callers, reason.into())
    }

    /// Whether the new function satisfies the attributes of the old one. Its callers are proved
    /// assuming those, and refining the reference does not imply them.
    fn keeps_old_attributes(&self) -> bool {
        let Some(pair) = self.case.pair() else {
            return true;
        };
        if !self.builds.new.module.has_users_of(self.case.name()) {
            return true;
        }
        let Some(with_old_attributes) = input::with_attributes_of(&pair.target, &pair.source)
        else {
            return true;
        };
        let new_against_itself = Pair {
            source: pair.target.clone(),
            source_module: pair.target_module.clone(),
            ..pair.clone()
        };
        let case = Case::of_pair(new_against_itself).retargeted(with_old_attributes);
        self.checker.check(&case).category.passes()
    }

    /// A build keeps a copy of each inline function that it has not inlined everywhere, so the new
    /// build may have one that the old lacks. Such a copy is checked against the reference alone.
    fn check_new_inline_function(&self) -> Option<Record> {
        let is_new = matches!(self.case.subject, input::Subject::OnlyIn { .. })
            && self.builds.new.module.has_discardable(self.case.name());
        if !is_new {
            return None;
        }
        let mut record = self.check_against_reference(&self.builds.new)?;
        if let Some(proof) = proof::by_reference(&[&record.report]) {
            record.report = proof::conclude(proof, record.report, None);
            record.report.identical = false;
        }
        record.blame = (record.category == Category::Different).then_some(Blame::New);
        record.category = Category::of(&record.report);
        Some(record)
    }
}

/// Joins the `direct` comparison of two builds with that of each against the reference. `check_old` is called
/// only if that can change the result.
pub fn blamed_or_cleared(
    direct: Record,
    new: Record,
    check_old: impl FnOnce() -> Option<Record>,
) -> Record {
    let differs = direct.category == Category::Different;
    if !differs && new.report.verdict.uncertainty() > Verdict::Bounded.uncertainty() {
        return direct;
    }
    let Some(old) = check_old() else {
        return direct;
    };
    let blame = match (old.report.verdict, new.report.verdict) {
        (Verdict::Refuted, Verdict::Refuted) => Some(Blame::Both),
        (Verdict::Refuted, _) => Some(Blame::Old),
        (_, Verdict::Refuted) => Some(Blame::New),
        (Verdict::Proved, Verdict::Proved) => Some(Blame::Neither),
        _ => None,
    };
    let mut record = weaker(
        Record { blame, ..new },
        Record { blame, ..old },
        proof::by_reference,
    );
    record.report.rests_on.clone_from(&direct.report.rests_on);
    record.report.identical = false;
    record.category = Category::of(&record.report);
    match record.report.verdict {
        Verdict::Unknown if differs => {
            let why = record.report.reason.as_deref().unwrap_or_default();
            let reason =
                format!("the two differ, and the reference neither blames nor clears them: {why}");
            let limit = record.report.limit.unwrap_or(Limit::Time);
            record.undecided(limit, reason)
        }
        Verdict::Unknown => direct,
        _ => record,
    }
}
