//! The condition under which a target fails to refine a source, and the lead that a solution to it gives.

use super::decide::Decider;
use super::encode::{Encoded, Failure, Inputs, Setting};
use super::terms::{FALSE, Program, TRUE, Term, Terms};
use super::witness::{Problem, Refutation};
use crate::budget::Budget;
use crate::ir::{Function, Pair, Scalar};
use crate::verdict::{Behaviour, Hints, Input, Lead};
use rustc_hash::FxHashMap;
use std::time::Instant;

/// Two functions encoded over the same inputs.
pub struct Comparison<'a> {
    inputs: &'a Inputs,
    source: Encoded,
    target: Encoded,
}

/// What a run that goes past the loop bound counts as.
#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    /// No counterexample: an input refutes only if no run of the source on it is cut.
    Excused,
    /// An obstacle to a proof.
    Fails,
}

impl Encoded {
    fn roots(&self) -> Vec<Term> {
        self.result
            .iter()
            .flat_map(|lane| [lane.bits, lane.poison])
            .chain([self.undefined, self.traps, self.cut])
            .collect()
    }

    /// The ways in which a source can allow a target's result: by giving it, or by being poison or undefined.
    fn aims(&self, results: impl IntoIterator<Item = Term>) -> Vec<(Term, Term)> {
        let excuses = self.result.iter().map(|lane| lane.poison).chain([self.undefined]).map(|excuse| (excuse, TRUE));
        self.result.iter().map(|lane| lane.bits).zip(results).chain(excuses).collect()
    }

    /// Takes the first read of each argument to be the argument's own value, which is unused when it is undef.
    ///
    /// A target that reads each argument once then gives the very query that was proved without undef. This moves
    /// those reads outside the source's fixed choices, so it is sound only when the source has none.
    fn identify_first_reads(&mut self, terms: &mut Terms, inputs: &Inputs) -> FxHashMap<Term, Term> {
        let arguments =
            self.first_reads.iter().filter(|(origin, _)| matches!(origin, super::encode::Origin::Argument(_)));
        let map: FxHashMap<Term, Term> =
            arguments.map(|(origin, read)| (*read, inputs.pilot(terms, *origin))).collect();
        let results = self.result.iter_mut().flat_map(|lane| [&mut lane.bits, &mut lane.poison]);
        let places: Vec<&mut Term> = results
            .chain([&mut self.undefined, &mut self.traps, &mut self.cut])
            .chain(self.computed.iter_mut().map(|(_, bits)| bits))
            .collect();
        let mut roots: Vec<Term> = places.iter().map(|place| **place).collect();
        terms.replace_choices(&mut roots, map.clone());
        places.into_iter().zip(roots).for_each(|(place, root)| *place = root);
        map
    }
}

impl<'a> Comparison<'a> {
    pub fn new(
        decider: &mut Decider<'_>,
        setting: Setting<'a>,
        [source, target]: [&Function; 2],
    ) -> Result<Comparison<'a>, Failure> {
        let start = Instant::now();
        let target: Encoded = setting.target(&mut decider.terms, target)?;
        let source: Encoded = setting.source(&mut decider.terms, source, &target.roundings)?;
        decider.stats.record("encoding", start);
        Ok(Comparison { inputs: setting.inputs, source, target })
    }

    pub fn may_be_cut(&self) -> bool {
        self.source.cut != FALSE || self.target.cut != FALSE
    }

    pub fn is_approximate(&self) -> bool {
        !self.source.roundings.is_empty() || !self.target.roundings.is_empty()
    }

    /// Looks for an input that satisfies `assumed` and breaks refinement.
    pub fn refute(
        &self,
        decider: &mut Decider<'_>,
        assumed: Term,
        cut: Cut,
        budget: &Budget,
    ) -> Result<Option<Lead>, Failure> {
        let terms: &mut Terms = &mut decider.terms;
        let (source, mut target): (&Encoded, Encoded) = (&self.source, self.target.clone());
        let roots: [Vec<Term>; 2] = [source.roots(), target.roots()];
        let has_fixed_choice: bool = source.choices.iter().any(|choice| choice.is_fixed);
        let aliases =
            if has_fixed_choice { FxHashMap::default() } else { target.identify_first_reads(terms, self.inputs) };
        let goal: Term = violation(terms, source, &target, cut);
        let problem = Problem {
            purpose: if cut == Cut::Excused { "refinement" } else { "loop-bound" },
            goal: terms.all(&[assumed, goal]),
            inputs: self.inputs,
            source: source.choices.clone(),
            target: target.choices.clone(),
            aliases,
            aims: source.aims(target.result.iter().map(|lane| lane.bits)),
            roots,
            suggestions: target
                .result
                .iter()
                .map(|lane| lane.bits)
                .chain(target.computed.iter().rev().map(|(_, bits)| *bits))
                .collect(),
            is_approximate: self.is_approximate(),
        };
        Ok(problem.solve(decider, budget)?.map(|refutation| self.lead(&mut decider.terms, &target, &refutation)))
    }

    fn lead(&self, terms: &mut Terms, target: &Encoded, refutation: &Refutation) -> Lead {
        let mut chosen: Vec<Term> = target.choices.iter().map(|choice| choice.variable).collect();
        chosen.extend(target.choices.iter().map(|choice| self.inputs.pilot(terms, choice.origin)));
        let inputs = self.inputs.lanes.iter().flat_map(|lane| [lane.bits, lane.poison, lane.undef]);
        let frozen = target.frozen.iter().map(|(_, bits)| *bits);
        let mut program = Program::new(
            terms,
            &inputs.chain(frozen).chain(chosen.clone()).chain(target.roots()).collect::<Vec<Term>>(),
        );
        let (mut hints, mut results, mut ending) = (Hints::default(), Vec::new(), None);
        for point in refutation {
            let run: &Program = program.load(point).run();
            hints.undef.extend(chosen.iter().map(|term| (terms.width(*term), run.value(*term).clone())));
            let scalar = |bits: Term, poison: Term| {
                if run.holds(poison) { Scalar::Poison } else { Scalar::Int(run.value(bits).clone()) }
            };
            results.push(target.result.iter().map(|lane| scalar(lane.bits, lane.poison)).collect());
            let endings = [(target.undefined, Behaviour::Undefined), (target.traps, Behaviour::Traps)];
            ending = ending
                .or(endings.into_iter().find(|(condition, _)| run.holds(*condition)).map(|(_, behaviour)| behaviour));
        }
        hints.frozen = target.frozen.iter().map(|(id, bits)| (*id, program.value(*bits).clone())).collect();
        hints.behaviour = (!self.is_approximate()).then(|| ending.unwrap_or(Behaviour::Returns(results)));
        let input =
            self.inputs.lanes.iter().map(|lane| match (program.holds(lane.poison), program.holds(lane.undef)) {
                (true, _) => Scalar::Poison,
                (_, true) => Scalar::Undef,
                _ => Scalar::Int(program.value(lane.bits).clone()),
            });
        Lead { input: input.collect(), hints }
    }
}

fn violation(terms: &mut Terms, source: &Encoded, target: &Encoded, cut: Cut) -> Term {
    let mut wrong_lanes: Vec<Term> = Vec::new();
    for (own, other) in source.result.iter().zip(&target.result) {
        let (demanded, differs) = (terms.not(own.poison), terms.distinct(own.bits, other.bits));
        let wrong: Term = terms.any(&[other.poison, differs]);
        wrong_lanes.push(terms.all(&[demanded, wrong]));
    }
    let [defined, source_ends, target_ends, returns] =
        [source.undefined, source.cut, target.cut, source.traps].map(|term| terms.not(term));
    let wrong_lane: Term = terms.any(&wrong_lanes);
    let ways: [Term; 2] = [terms.distinct(source.traps, target.traps), terms.all(&[returns, wrong_lane])];
    let ends_wrongly: Term = terms.any(&ways);
    if cut == Cut::Fails {
        let fails: Term = terms.any(&[source.cut, target.cut, target.undefined, ends_wrongly]);
        return terms.all(&[defined, fails]);
    }
    let ends_wrongly: Term = terms.all(&[target_ends, ends_wrongly]);
    let fails: Term = terms.any(&[target.undefined, ends_wrongly]);
    terms.all(&[defined, source_ends, fails])
}

/// Whether on every input some run of `source` is undefined or wholly poison, or is cut if that is excused.
pub fn is_vacuous(
    decider: &mut Decider<'_>,
    setting: Setting<'_>,
    source: &Function,
    cut: Cut,
) -> Result<bool, Failure> {
    let terms: &mut Terms = &mut decider.terms;
    let source: Encoded = setting.source(terms, source, &[])?;
    let mut excuses: Vec<Term> = source.result.iter().map(|lane| lane.poison).collect();
    excuses.extend([source.traps, source.cut].map(|condition| terms.not(condition)));
    let poison: Term = if source.result.is_empty() { FALSE } else { terms.all(&excuses) };
    let excused: Term = terms.any(&[source.undefined, poison, if cut == Cut::Excused { source.cut } else { FALSE }]);
    let problem = Problem {
        purpose: "vacuity",
        goal: terms.not(excused),
        inputs: setting.inputs,
        roots: [source.roots(), Vec::new()],
        aims: source.aims([]),
        source: source.choices,
        target: Vec::new(),
        aliases: Default::default(),
        suggestions: Vec::new(),
        is_approximate: false,
    };
    Ok(problem.solve(decider, setting.budget)?.is_none())
}

/// The condition that the input differs from each of `excluded`, in a lane that is used.
pub fn other_than(terms: &mut Terms, inputs: &Inputs, pair: &Pair, excluded: &[Input]) -> Term {
    let unused: Vec<usize> = if excluded.is_empty() { Vec::new() } else { pair.unused_lanes().collect() };
    let mut conditions: Vec<Term> = Vec::new();
    for input in excluded {
        let mut differences: Vec<Term> = Vec::new();
        let lanes = inputs.lanes.iter().zip(Inputs::given(terms, &pair.source, input).lanes).enumerate();
        for (_, (lane, given)) in lanes.filter(|(at, _)| !unused.contains(at)) {
            differences.push(terms.distinct(lane.poison, given.poison));
            differences.extend((given.poison == FALSE).then(|| terms.distinct(lane.undef, given.undef)));
            differences
                .extend((given.poison == FALSE && given.undef == FALSE).then(|| terms.distinct(lane.bits, given.bits)));
        }
        conditions.push(terms.any(&differences));
    }
    terms.all(&conditions)
}
