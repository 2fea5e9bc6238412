//! The part of `rungs diff` and `rungs llc` for a module whose new build is machine code.

use super::compilers::llc::Llc;
use super::compilers::{origin::Origin, units::Unit};
use super::faults::Injection;
use super::sharded_run::Job;
use super::triage::{masked, reproduce_llc};
use super::trusted::machine_code::MachineBuilds;
use super::{BuildError, Category, Checker, Record};
use crate::frontend::input::Module;
use crate::frontend::machine::{AgainstCode, AgainstIr, Code, Signatures};
use crate::ir::machine::Processor;
use crate::tools::machine_files::{File, header::Headers};
use std::path::Path;
use std::sync::Arc;

pub struct MachineDiff {
    pub builds: MachineBuilds,
    pub new_code: Arc<Code>,
    /// The back end that has made the new build, and the module that it was given, if a failure
    /// is to be reduced.
    llc: Option<(Llc, String)>,
}

impl MachineDiff {
    /// `clang` is the value of `--clang`.
    pub fn open(
        unit: &Unit,
        [old, new]: [File<'_>; 2],
        reference: Option<Result<Module, BuildError>>,
        headers: &Headers,
        clang: Option<&Path>,
    ) -> Result<MachineDiff, BuildError> {
        let is_absent = |origin: &Origin| matches!(origin, Origin::Absent(_));
        let new_code = |likely: Option<Processor>| match likely {
            Some(processor) if is_absent(&unit.new) => Ok(Code::absent(new.name, processor)),
            _ => new.code(likely, clang),
        };
        if !old.is_machine_code() && !is_absent(&unit.old) {
            let module = Module::parse(old.name, old.bytes)?;
            let new_code = new_code(module.processor())?;
            let llc = match &unit.new {
                Origin::Lowered(llc, _) => Some((llc.clone(), module.text().into())),
                _ => None,
            };
            return Ok(MachineDiff {
                builds: MachineBuilds::AgainstIr(AgainstIr::new(&module, new_code.clone(), false)?),
                new_code,
                llc,
            });
        }
        let unoptimised = reference.as_ref().and_then(|it| it.as_ref().ok());
        let old_code = (!is_absent(&unit.old))
            .then(|| old.code(unoptimised.and_then(Module::processor), clang))
            .transpose()?;
        let new_code = new_code(old_code.as_ref().map(|it| it.processor()))?;
        let sides = [
            old_code.unwrap_or_else(|| Code::absent(old.name, new_code.processor())),
            new_code.clone(),
        ];
        let given = unoptimised
            .map(Signatures::of)
            .into_iter()
            .chain(headers.signatures([&sides[0], &sides[1]], clang)?)
            .collect();
        let against_reference = reference.map(|module| {
            let against_old = AgainstIr::new(&module?, sides[0].clone(), true)?;
            let against_new = against_old.with_code(new_code.clone());
            Ok([against_old, against_new])
        });
        Ok(MachineDiff {
            builds: MachineBuilds::AgainstCode(AgainstCode::new(sides, given), against_reference),
            new_code,
            llc: None,
        })
    }

    /// `None` if no fault can be planted in the function.
    pub fn check(
        &self,
        job: &Job,
        injection: Option<Injection>,
        checker: &Checker,
    ) -> Option<Record> {
        if let Some((injection, number)) = injection.zip(job.fault) {
            return injection.try_machine_fault(
                &self.builds,
                &self.new_code,
                job.case.name(),
                number,
                checker,
            );
        }
        let mut record = self.builds.compare(&job.case, checker);
        if let (Some((llc, module)), Category::Different, Some(refuted)) =
            (&self.llc, record.category, &record.refuted)
        {
            record.reproduction = refuted.pair().and_then(|pair| {
                reproduce_llc::reproduction(llc, module, (pair, &record.report), checker)
            });
        }
        Some(masked::with_masked_findings(record, checker))
    }
}
