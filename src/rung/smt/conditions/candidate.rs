//! Reads a candidate counterexample from a solution of a goal.

use super::goals::Goals;
use super::problem::Solution;
use super::question::Question;
use crate::ir::{Approximation, Scalar};
use crate::rung::evidence::{Behaviour, Candidate, Environment, Hints};
use crate::rung::smt::{InputLane, Lane, Origin};
use crate::solver::terms::{Program, Term, Terms};

impl Goals<'_> {
    /// The candidate for a `solution` of `goal`. Its hints say what the target does on that input
    /// only if it is certainly a counterexample. The model may then trust that no run of the source
    /// allows that behaviour.
    pub fn candidate(
        &self,
        terms: &mut Terms,
        goal: Term,
        solution: &Solution,
        is_approximate: bool,
    ) -> Candidate {
        let Question { source, target, .. } = &self.question;
        let inputs = self.question.comparison.inputs;
        let undef_values = self.undef_values(terms);
        let roots: Vec<Term> = inputs
            .lanes
            .iter()
            .flat_map(|lane| [lane.bits, lane.poison, lane.undef])
            .chain(target.chosen.iter().map(|(_, bits)| *bits))
            .chain(undef_values.iter().copied())
            .chain(target.roots(&target.all_lanes()))
            .collect();
        let mut program = Program::new(terms, &roots);

        let mut hints = Hints::default();
        let mut results = Vec::new();
        let mut ending = None;
        for point in solution {
            let run = program.load(point).run();
            for term in &undef_values {
                hints
                    .undef
                    .push((terms.width(*term), run.value(*term).clone()));
            }
            let scalar = |lane: &Lane| {
                if run.holds(lane.poison) {
                    Scalar::Poison
                } else {
                    Scalar::Int(run.value(lane.bits).clone())
                }
            };
            results.push(target.result.iter().map(scalar).collect());
            if run.holds(target.undefined) {
                ending.get_or_insert(Behaviour::Undefined);
            } else if run.holds(target.traps) {
                ending.get_or_insert(Behaviour::Traps);
            }
        }
        hints.chosen = target
            .chosen
            .iter()
            .map(|(lane, bits)| (*lane, program.value(*bits).clone()))
            .collect();
        // The target's behaviour is predicted only for a certain counterexample.
        if self.question.is_exact && !is_approximate {
            hints.behaviour = Some(match source.environment() {
                Some(_) => Behaviour::Differs,
                None => ending.unwrap_or(Behaviour::Returns(results)),
            });
        }
        let environment = match (source.environment(), solution.last()) {
            (Some(unknowns), Some(point)) => unknowns.concrete_environment(terms, goal, point),
            _ => Environment::default(),
        };
        hints.approximation = self.approximation_at(terms, solution);
        let argument = |lane: &InputLane| {
            if program.holds(lane.poison) {
                Scalar::Poison
            } else if program.holds(lane.undef) {
                Scalar::Undef
            } else {
                Scalar::Int(program.value(lane.bits).clone())
            }
        };
        Candidate {
            input: inputs.lanes.iter().map(argument).collect(),
            environment,
            hints,
        }
    }

    /// The terms whose values the model should try when the target reads undef.
    fn undef_values(&self, terms: &mut Terms) -> Vec<Term> {
        let inputs = self.question.comparison.inputs;
        let choices = self.question.target.choices.iter();
        let reads = choices
            .filter(|choice| !matches!(choice.origin, Origin::Operation(_) | Origin::Probe(_)));
        let mut values: Vec<Term> = reads.clone().map(|read| read.variable).collect();
        values.extend(reads.map(|read| inputs.representative(terms, read.origin)));
        values
    }

    /// The first approximation that `solution` depends on.
    fn approximation_at(&self, terms: &Terms, solution: &Solution) -> Option<Approximation> {
        let guards = &self.question.approximation_guards;
        let conditions = Vec::from_iter(guards.iter().map(|guard| guard.condition));
        let mut program = Program::new(terms, &conditions);
        let run = program.load(solution.last()?).run();
        let guard = guards.iter().find(|guard| run.holds(guard.condition))?;
        Some(guard.approximation(self.question.comparison.functions))
    }
}
