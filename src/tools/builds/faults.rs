//! Plants seeded faults in the new build, to measure how many a comparison catches.

use super::record::Fault;
use super::sharded_run::Job;
use super::{Category, Record};
use crate::frontend::input::{self, Case, Versions};
use crate::ir::{Definition, Function, MemoryOp, Terminator, ValueId};
use crate::proof::verdict::Verdict;
use crate::rung::evidence::{Outcome, Rung};
use crate::search::{self, Options};
use crate::tools::mutate::{self, Mutation};
use crate::tools::reduce;
use fastrand::Rng;

#[derive(Clone, Copy, Debug, Hash)]
pub struct Injection {
    pub count: u64,
    pub seed: u64,
}

/// The faults that have one instruction to their name, by family.
fn families(function: &Function) -> Vec<Vec<(ValueId, Mutation)>> {
    let placed = |own: Mutation| match own {
        Mutation::Opcode(id, _)
        | Mutation::Flag(id, _)
        | Mutation::Constant(id, _)
        | Mutation::SwapOperands(id) => Some((id, own)),
        _ => None,
    };
    let is_store = |id: &ValueId| {
        matches!(
            function.values[*id].definition.memory_op(),
            Some(MemoryOp::Store(_))
        )
    };
    let mut all: Vec<Vec<(ValueId, Mutation)>> = vec![
        mutate::lesions(function)
            .into_iter()
            .filter_map(placed)
            .collect(),
        mutate::opcode_swaps(function)
            .into_iter()
            .filter_map(placed)
            .collect(),
        function
            .instructions()
            .filter(is_store)
            .map(|id| (id, Mutation::Remove(id)))
            .collect(),
    ];
    all.retain(|own| !own.is_empty());
    all
}

/// The text of an instruction, and of the first that uses it.
fn with_first_user(function: &Function, id: ValueId) -> Vec<String> {
    let users = function.blocks.iter_enumerated().flat_map(|(at, block)| {
        let uses =
            |own: &&ValueId| Definition::operands(&function.values[**own].definition).contains(&id);
        let last = (Terminator::operand(&block.terminator) == Some(id))
            .then(|| function.terminator_text(at));
        block
            .body
            .iter()
            .filter(uses)
            .map(|own| function.instruction_text(*own))
            .chain(last)
            .collect::<Vec<String>>()
    });
    [function.instruction_text(id)]
        .into_iter()
        .chain(users.take(1))
        .collect()
}

/// Whether a run of the model, or of compiled code where clang is at hand, tells the two apart, on arguments that
/// `source` is judged on.
fn is_observable(
    source: &Function,
    [original, faulty]: [&Function; 2],
    options: &Options,
) -> Option<bool> {
    let mut original = original.clone();
    for (parameter, judged) in original.parameters.iter_mut().zip(&source.parameters) {
        input::add_value_attributes(&mut parameter.attributes, &judged.attributes);
    }
    let case = reduce::case_of("fault", &original, faulty)?;
    let with = |rungs: &[Rung]| Options {
        rungs: rungs.into(),
        ..options.clone()
    };
    let both = with(&[Rung::Clang, Rung::Model]);
    let report = search::check(
        &case,
        &if both.programs().is_ok() {
            both
        } else {
            with(&[Rung::Model])
        },
    );
    Some(
        report.verdict == Verdict::Refuted
            || report
                .rungs
                .iter()
                .any(|own| own.outcome == Outcome::Refuted),
    )
}

impl Injection {
    fn rng(self, number: u64, purpose: u64) -> Rng {
        Rng::with_seed(super::digest(&(self.seed, number, purpose)) as u64)
    }

    /// Each module gets an equal share of the faults, and each of its functions an equal chance.
    pub fn jobs(self, versions: &Versions, module: usize, modules: usize) -> Vec<Job> {
        let hosts: Vec<&Case> = versions
            .cases()
            .filter(|own| {
                own.pair()
                    .is_some_and(|pair| !families(&pair.target).is_empty())
            })
            .collect();
        let job = |number: u64| {
            Some(Job {
                case: (*self.rng(number, 0).choice(&hosts)?).clone(),
                fault: Some(number),
            })
        };
        (module as u64..self.count)
            .step_by(modules)
            .filter_map(job)
            .collect()
    }

    pub fn try_fault(
        self,
        case: &Case,
        number: u64,
        options: &Options,
        compare: impl Fn(&Case) -> Record,
    ) -> Option<Record> {
        let (original, mut rng) = (&case.pair()?.target, self.rng(number, 1));
        let family = rng.choice(families(original))?;
        let (id, mutation) = rng.choice(family)?;
        let faulty = mutation.apply(original);
        let record = compare(&case.retargeted(faulty.clone()));
        let located = (record.category == Category::Different).then(|| {
            let Some(cause) = &record.root_cause else {
                return false;
            };
            match (&mutation, &cause.source, &cause.target) {
                // The old build's text for a store that is lost may have other names.
                (Mutation::Remove(_), Some(lost), None) => {
                    lost.instruction == original.instruction_text(id)
                        || lost.line.is_some() && lost.line.as_ref() == original.lines.get(&id)
                }
                (_, _, place) => place
                    .as_ref()
                    .is_some_and(|own| with_first_user(&faulty, id).contains(&own.instruction)),
            }
        });
        let observable = record
            .category
            .passes()
            .then(|| is_observable(&case.pair()?.source, [original, &faulty], options))
            .flatten();
        Some(Record {
            fault: Some(Fault {
                number,
                description: mutation.describe(original),
                located,
                observable,
            }),
            ..record
        })
    }
}
