//! `rungs diff --inject`: plants seeded faults in the new build, to measure how many are caught.

use super::record::{Blame, Fault};
use super::sharded_run::Job;
use super::trusted::machine_code::MachineBuilds;
use super::{Category, Checker, Record, digest};
use crate::frontend::input::{self, Case};
use crate::frontend::machine::Code;
use crate::ir::{Function, MemoryOp, ValueId};
use crate::proof::Options;
use crate::proof::verdict::Verdict;
use crate::rung::evidence::{Outcome, Rung};
use crate::search;
use crate::tools::mutate::{self, Mutation};
use crate::tools::reduce;
use crate::tools::root_cause::Location;
use fastrand::Rng;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Injection {
    pub count: u64,
    pub seed: u64,
}

/// The faults that change exactly one instruction, each with that instruction. They are grouped
/// into lesions, swapped opcodes and lost stores, and an empty group is left out.
fn families(function: &Function) -> Vec<Vec<(ValueId, Mutation)>> {
    let with_instruction = |mutation: Mutation| match mutation {
        Mutation::Opcode(id, _)
        | Mutation::Flag(id, _)
        | Mutation::Constant(id, _)
        | Mutation::SwapOperands(id) => Some((id, mutation)),
        _ => None,
    };
    let is_store = |id: &ValueId| {
        matches!(
            function.values[*id].definition.memory_op(),
            Some(MemoryOp::Store(_))
        )
    };
    let lesions = mutate::lesions(function)
        .into_iter()
        .filter_map(with_instruction);
    let swaps = mutate::opcode_swaps(function)
        .into_iter()
        .filter_map(with_instruction);
    let stores = function.instructions().filter(is_store);
    let lost_stores = stores.map(|id| (id, Mutation::Remove(id)));
    let mut families: Vec<Vec<_>> = vec![lesions.collect(), swaps.collect(), lost_stores.collect()];
    families.retain(|family| !family.is_empty());
    families
}

pub fn can_be_mutated(case: &&Case) -> bool {
    case.pair()
        .is_some_and(|pair| !families(&pair.target).is_empty())
}

fn first_user(function: &Function, id: ValueId) -> Option<Location> {
    for (at, block) in function.blocks.iter_enumerated() {
        let is_user = |user: &&ValueId| function.values[**user].definition.operands().contains(&id);
        if let Some(user) = block.body.iter().find(is_user) {
            return Some(Location::Instruction(*user));
        }
        if block.terminator.operand() == Some(id) {
            return Some(Location::Terminator(at));
        }
    }
    None
}

/// A fault in one instruction of a function of the new build.
struct Planted<'f> {
    original: &'f Function,
    faulty: Function,
    id: ValueId,
    mutation: Mutation,
}

impl Planted<'_> {
    /// Whether the root cause of a difference is the faulty instruction or its first user.
    fn is_root_cause_of(&self, record: &Record) -> bool {
        let Some(cause) = &record.root_cause else {
            return false;
        };
        match (&self.mutation, &cause.source, &cause.target) {
            // The lost store is seen in the source, which is another build and has other ids. It is
            // recognised by its text or, where the names differ too, by its line.
            (Mutation::Remove(_), Some(lost), None) => {
                lost.instruction == self.original.instruction_text(self.id)
                    || lost.line.is_some()
                        && lost.line.as_ref() == self.original.lines.get(&self.id)
            }
            // If only the old build is blamed, the counterexample is not about the faulty function.
            _ if record.blame == Some(Blame::Old) => false,
            (_, _, place) => {
                place
                    .as_ref()
                    .and_then(|place| place.location)
                    .is_some_and(|location| {
                        location == Location::Instruction(self.id)
                            || Some(location) == first_user(&self.faulty, self.id)
                    })
            }
        }
    }

    /// Whether some run tells the faulty function from the original, on arguments that satisfy the
    /// attributes of `source`. It is run in the model and, if clang is present, as compiled code.
    fn is_observable(&self, source: &Function, options: &Options) -> Option<bool> {
        let mut original = self.original.clone();
        for (parameter, src) in original.parameters.iter_mut().zip(&source.parameters) {
            input::add_value_attributes(&mut parameter.attributes, &src.attributes);
        }
        let case = reduce::case_of("fault", &original, &self.faulty)?;
        let mut options = Options {
            rungs: vec![Rung::Clang, Rung::Model],
            ..options.clone()
        };
        if options.programs().is_err() {
            options.rungs = vec![Rung::Model];
        }
        let report = search::check(&case, &options);
        let is_refuted_by_a_rung = report
            .rungs
            .iter()
            .any(|rung| rung.outcome == Outcome::Refuted);
        Some(report.verdict == Verdict::Refuted || is_refuted_by_a_rung)
    }
}

impl Injection {
    /// `stream` is 0 for the choice of a function, and 1 for the choice of a fault in it.
    fn rng(self, number: u64, stream: u64) -> Rng {
        Rng::with_seed(digest(&(self.seed, number, stream)) as u64)
    }

    /// Each module gets an equal share of the faults, and each of its functions an equal chance.
    pub fn jobs(self, cases: &[&Case], module: usize, modules: usize) -> Vec<Job> {
        let job = |number: u64| {
            let case = *self.rng(number, 0).choice(cases)?;
            Some(Job {
                case: case.clone(),
                fault: Some(number),
            })
        };
        (module as u64..self.count)
            .step_by(modules)
            .filter_map(job)
            .collect()
    }

    /// Plants the fault with this number in the machine code of `function`, and checks it.
    pub(super) fn try_machine_fault(
        self,
        builds: &MachineBuilds,
        code: &Code,
        function: &str,
        number: u64,
        checker: &Checker,
    ) -> Option<Record> {
        let planted = code.with_fault(function, &mut self.rng(number, 1))?;
        let builds = builds.with_new_code(&planted.code);
        let mut record = builds.compare(&builds.function_case(function)?, checker);
        let mut fault = Fault {
            number,
            description: planted.description,
            located: None,
            observable: None,
        };
        if record.category == Category::Different {
            let place = record.root_cause.as_ref().and_then(|it| it.target.as_ref());
            fault.located = Some(
                place.is_some_and(|it| it.instruction.starts_with(&format!("{}:", planted.place))),
            );
        } else if record.category.passes() {
            // The real bytes are run, so this does not depend on the lifter.
            let options = Options {
                rungs: vec![Rung::Clang, Rung::Model],
                ..checker.options.clone()
            };
            let verdict = search::check(&builds.strictest_case(function)?, &options).verdict;
            fault.observable = (verdict != Verdict::Error)
                .then_some(matches!(verdict, Verdict::Refuted | Verdict::Conflict));
        }
        record.fault = Some(fault);
        Some(record)
    }

    /// Plants the fault with this number in the target of `case`, and has `compare` check it.
    pub fn try_fault(
        self,
        case: &Case,
        number: u64,
        options: &Options,
        compare: impl Fn(&Case) -> Record,
    ) -> Option<Record> {
        let pair = case.pair()?;
        let original = &*pair.target;
        let mut rng = self.rng(number, 1);
        let family = rng.choice(families(original))?;
        let (id, mutation) = rng.choice(family)?;
        let planted = Planted {
            original,
            faulty: mutation.apply(original),
            id,
            mutation,
        };

        let mut record = compare(&case.retargeted(planted.faulty.clone()));
        let mut fault = Fault {
            number,
            description: planted.mutation.describe(original),
            located: None,
            observable: None,
        };
        if record.category == Category::Different {
            fault.located = Some(planted.is_root_cause_of(&record));
        } else if record.category.passes() {
            fault.observable = planted.is_observable(&pair.source, options);
        }
        record.fault = Some(fault);
        Some(record)
    }
}
