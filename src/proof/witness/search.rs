//! Looks for a witness that rules out a given assignment, and as many like it as possible.

use super::{Instantiator, Witness};
use crate::runtime::budget::Budget;
use crate::solver::decide::Sampler;
use crate::solver::terms::language::named_constant;
use crate::solver::terms::{Assignment, Operator, Program, Term, fold};
use indexmap::IndexSet;
use std::time::Instant;

const POINTS_WANTED: usize = 32;
const POINTS_TRIED: usize = 256;
const MOST_CANDIDATES: usize = 32;
const PLANS: u64 = 12;
/// The steps that one search may take.
const EFFORT: u64 = 20_000;

/// The goal and the candidate terms, ready to be evaluated at each point.
struct Trial {
    goal: Term,
    variables: Vec<Term>,
    /// For each point, the goal with that point loaded, and the values of the candidates there.
    points: Vec<(Program, Program)>,
}

impl Trial {
    /// How many points the witness rules out. The first counts for more than all the others.
    fn score(&mut self, witness: &Witness, to_beat: usize, budget: &Budget) -> usize {
        let (count, mut score) = (self.points.len(), 2 * self.points.len() - 1);
        for (at, (goal, proposals)) in self.points.iter_mut().enumerate() {
            self.variables
                .iter()
                .zip(witness)
                .for_each(|(variable, term)| goal.set(*variable, proposals.value(*term).clone()));
            if goal.run().holds(self.goal) {
                score -= if at == 0 { count } else { 1 };
            }
            if budget.spend(goal.cost()).is_err() || score <= to_beat {
                return 0;
            }
        }
        score
    }
}

impl Instantiator<'_, '_, '_> {
    /// Changes the `free` choices of `start`, a few at a time, for as long as that rules out more points.
    pub(super) fn search(
        &mut self,
        start: &Witness,
        free: &[bool],
        group: usize,
        point: &Assignment,
        whole_budget: &Budget,
    ) -> Option<Witness> {
        let (began, budget) = (Instant::now(), whole_budget.counted(EFFORT));
        let proposals: Vec<Vec<Term>> = (0..start.len())
            .map(|at| {
                if free[at] {
                    self.proposals(at)
                } else {
                    Vec::new()
                }
            })
            .collect();
        let plans: u64 = if self.problem.inputs.are_partly_undef {
            0
        } else {
            PLANS
        };
        let plans: IndexSet<Witness> = (0..plans)
            .map(|seed| self.inverted(start, free, seed))
            .collect();
        let mentioned: Vec<Term> = proposals
            .iter()
            .chain(&plans)
            .chain([start])
            .flatten()
            .copied()
            .collect();
        let mut trial = self.trial(&mentioned, group, point, &budget);
        let (mut best, mut score): (Witness, usize) =
            (start.clone(), trial.score(start, 0, &budget));
        let (source, perfect) = (&self.problem.source, 2 * trial.points.len() - 1);
        let alike = |at: usize, other: usize| source[other].origin == source[at].origin;
        while score < perfect {
            // The best move of all is taken: the first that helps often leads into a dead end.
            let from = best.clone();
            for (at, proposal) in proposals
                .iter()
                .enumerate()
                .flat_map(|(at, own)| own.iter().map(move |term| (at, *term)))
            {
                let together =
                    |other: usize| alike(at, other) && proposals[other].contains(&proposal);
                let moves: [&dyn Fn(usize) -> bool; 2] = [&together, &|other| other == at];
                for moved in moves.into_iter().skip(usize::from((0..at).any(together))) {
                    let witness: Witness = (0..from.len())
                        .map(|other| if moved(other) { proposal } else { from[other] })
                        .collect();
                    let own: usize = if witness == from || score == perfect {
                        0
                    } else {
                        trial.score(&witness, score, &budget)
                    };
                    if own > score {
                        (best, score) = (witness, own);
                    }
                }
            }
            if best == from {
                break;
            }
        }
        // Copies make the simplest query, so a plan must do better than they to be taken.
        for plan in plans {
            let own = trial.score(&plan, score, whole_budget);
            if own > score {
                (best, score) = (plan, own);
            }
        }
        self.solver.stats.record("witness search", began);
        (score >= trial.points.len()).then_some(best)
    }

    fn proposals(&mut self, at: usize) -> Vec<Term> {
        let (problem, terms) = (&self.problem, &mut self.solver.terms);
        let (choice, width) = (problem.source[at], terms.width(problem.source[at].variable));
        let kin = problem
            .target
            .iter()
            .filter(|other| other.origin == choice.origin)
            .map(|other| problem.term_for(other));
        let mut found: IndexSet<Term> = kin.take(MOST_CANDIDATES / 2).collect();
        found.insert(problem.inputs.representative(terms, choice.origin));
        if problem.inputs.are_partly_undef {
            return found.into_iter().collect();
        }
        // Only a source that has floats comes with guesses.
        let sign =
            (!self.guesses.is_empty()).then(|| terms.constant(width, fold::power(width - 1)));
        let copies: Vec<Term> = found
            .iter()
            .take(if sign.is_some() { 4 } else { 0 })
            .copied()
            .collect();
        found.extend(
            copies
                .into_iter()
                .filter_map(|copy| Some(terms.binary(Operator::Xor, copy, sign?))),
        );
        let constants = ["zero", "ones", "one", "smin", "smax"]
            .into_iter()
            .filter_map(|name| named_constant(name, width));
        found.extend(constants.map(|bits| terms.constant(width, bits)));
        let others = problem
            .suggestions
            .iter()
            .copied()
            .chain(problem.inputs.lanes.iter().map(|lane| lane.bits));
        found.extend(
            others
                .filter(|term| terms.width(*term) == width)
                .take(MOST_CANDIDATES),
        );
        found
            .into_iter()
            .filter(|term| !self.early[at] || !self.mentions_reads(*term))
            .take(MOST_CANDIDATES)
            .collect()
    }

    /// `point`, and others near and far that the group's instances do not yet rule out.
    fn trial(
        &self,
        proposals: &[Term],
        group: usize,
        point: &Assignment,
        budget: &Budget,
    ) -> Trial {
        let (terms, goal, group) = (&self.solver.terms, self.problem.goal, &self.groups[group]);
        let (mut open, mut points) = (
            Program::new(terms, &[group.query]),
            Sampler::new(terms, goal, &self.solver.likely_flags),
        );
        let cost = open.cost();
        let varied = (0..POINTS_TRIED)
            .take_while(|_| budget.spend(cost).is_ok() && budget.left() > EFFORT / 2);
        let still_open = varied
            .map(|at| points.vary(point.clone(), if at % 2 == 0 { 1.0 } else { 0.3 }))
            .filter(|point| {
                open.load(point);
                group.reads.iter().for_each(|(read, copy)| {
                    open.set(*copy, point.get(read).cloned().unwrap_or_default())
                });
                open.run().holds(group.query)
            });
        let programs = (Program::new(terms, &[goal]), Program::new(terms, proposals));
        let loaded = |point: Assignment| {
            let (mut goal, mut proposals) = programs.clone();
            goal.load(&point);
            proposals.load(&point).run();
            (goal, proposals)
        };
        let points = [point.clone()]
            .into_iter()
            .chain(still_open)
            .take(POINTS_WANTED)
            .map(loaded)
            .collect();
        Trial {
            goal,
            variables: self
                .problem
                .source
                .iter()
                .map(|choice| choice.variable)
                .collect(),
            points,
        }
    }
}
