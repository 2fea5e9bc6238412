//! Improves a witness by hill climbing.
//!
//! A *witness* gives a term for each nondeterministic choice of the source. The solver has found an
//! input on which the witnesses so far do not make the source match the target. This looks for a
//! witness that does match there, and on as many similar inputs as possible.

use super::inversion::invert;
use crate::proof::instantiation::{QuantifiedGoal, Witness, WitnessRequest};
use crate::runtime::budget::Budget;
use crate::solver::decide::Sampler;
use crate::solver::terms::language::named_constant;
use crate::solver::terms::{Assignment, Operator, Program, Term, Terms, fold};
use indexmap::IndexSet;

/// A witness is scored on up to this many inputs, on all of which the earlier witnesses fail.
const TEST_POINTS: usize = 32;
/// Up to this many random inputs are drawn to find the [`TEST_POINTS`].
const SAMPLED_POINTS: usize = 256;
/// The most terms that are tried for one choice of the source.
const MAX_PROPOSALS: usize = 32;
/// How many witnesses are built by running the source backwards, each with another random seed.
const INVERSIONS: u64 = 12;
/// The budget steps for one hill climb. At most half of them go to drawing test inputs.
const SEARCH_STEPS: u64 = 20_000;

/// Returns a variant of `request.start` under which the source matches the target at
/// `request.point`, or `None` if none is found.
pub fn improve(
    terms: &mut Terms,
    request: &WitnessRequest<'_>,
    whole_budget: &Budget,
) -> Option<Witness> {
    let WitnessRequest { goal, start, .. } = *request;
    let budget = whole_budget.counted(SEARCH_STEPS);
    let mut proposals = vec![Vec::new(); start.len()];
    for index in (0..start.len()).filter(|index| request.is_free[*index]) {
        proposals[index] = proposals_for(terms, goal, index);
    }
    let inversions: IndexSet<Witness> = (0..INVERSIONS)
        .map(|seed| invert(terms, request, seed))
        .collect();
    let all_terms = proposals.iter().chain(&inversions).chain([start]).flatten();
    let mut scorer = Scorer::new(terms, request, &Vec::from_iter(all_terms.copied()), &budget);

    let mut best = Scored {
        score: scorer.score(start, 0, &budget),
        witness: start.clone(),
    };
    while best.score < scorer.perfect_score() {
        // Move to the best of all the witnesses that differ from the current one by one proposed
        // term. Taking the first that scores higher often leads into a dead end.
        let current = best.witness.clone();
        for_each_neighbour(goal, &current, &proposals, |neighbour| {
            if neighbour != current && best.score < scorer.perfect_score() {
                best.consider(neighbour, &mut scorer, &budget);
            }
        });
        if best.witness == current {
            break;
        }
    }
    // The witnesses from running the source backwards come last, and must score strictly higher to
    // be taken. Their terms are more complex than the proposals, and make harder queries.
    for witness in inversions {
        best.consider(witness, &mut scorer, whole_budget);
    }
    (best.score >= scorer.first_point_weight()).then_some(best.witness)
}

/// Calls `visit` on each witness that differs from `current` by one term of `proposals`. The term
/// is given to one choice, and also to all choices of the same origin (the same argument, say).
fn for_each_neighbour(
    goal: &QuantifiedGoal<'_>,
    current: &Witness,
    proposals: &[Vec<Term>],
    mut visit: impl FnMut(Witness),
) {
    let choices = &goal.problem.source;
    for (index, terms) in proposals.iter().enumerate() {
        for &term in terms {
            let is_sibling = |sibling: usize| {
                choices[sibling].origin == choices[index].origin
                    && proposals[sibling].contains(&term)
            };
            // Siblings are choices of the same origin that are offered the same term. Giving it to
            // all of them yields the same witness from each, so that is tried only from the first.
            if !(0..index).any(is_sibling) {
                let mut all_changed = current.clone();
                for sibling in (index..current.len()).filter(|sibling| is_sibling(*sibling)) {
                    all_changed[sibling] = term;
                }
                visit(all_changed);
            }
            let mut one_changed = current.clone();
            one_changed[index] = term;
            visit(one_changed);
        }
    }
}

/// Terms to try for the source's choice number `index`, the likeliest first: the target's choices
/// of the same origin, then boundary constants, then values of the target, then the arguments.
fn proposals_for(terms: &mut Terms, goal: &QuantifiedGoal<'_>, index: usize) -> Vec<Term> {
    let problem = &goal.problem;
    let choice = problem.source[index];
    let width = terms.width(choice.variable);
    let mut proposals: IndexSet<Term> = problem
        .target
        .iter()
        .filter(|tgt_choice| tgt_choice.origin == choice.origin)
        .map(|tgt_choice| problem.term_for(tgt_choice))
        .take(MAX_PROPOSALS / 2)
        .collect();
    proposals.insert(problem.inputs.representative(terms, choice.origin));
    // A choice with a guess usually belongs to a float operation of the source. If there is one,
    // also propose the first few terms with their sign bit flipped.
    if !goal.guessed_choices.is_empty() {
        let sign = terms.constant(width, fold::power(width - 1));
        for copy in Vec::from_iter(proposals.iter().take(4).copied()) {
            proposals.insert(terms.binary(Operator::Xor, copy, sign));
        }
    }
    for name in ["zero", "ones", "one", "smin", "smax"] {
        if let Some(bits) = named_constant(name, width) {
            proposals.insert(terms.constant(width, bits));
        }
    }
    let arguments = problem.inputs.lanes.iter().map(|lane| lane.bits);
    let values = problem.suggestions.iter().copied().chain(arguments);
    proposals.extend(
        values
            .filter(|term| terms.width(*term) == width)
            .take(MAX_PROPOSALS),
    );
    proposals
        .into_iter()
        .filter(|term| goal.is_in_scope(terms, index, *term))
        .take(MAX_PROPOSALS)
        .collect()
}

struct Scored {
    witness: Witness,
    score: usize,
}

impl Scored {
    /// Replaces this witness by `witness` if that one scores higher.
    fn consider(&mut self, witness: Witness, scorer: &mut Scorer, budget: &Budget) {
        let score = scorer.score(&witness, self.score, budget);
        if score > self.score {
            *self = Scored { witness, score };
        }
    }
}

/// Scores witnesses by evaluating the goal on a fixed set of inputs, without calling the solver.
struct Scorer {
    /// The term that is true when the target does something that the source does not.
    goal: Term,
    /// The variables for the source's choices, which a witness gives values to.
    variables: Vec<Term>,
    points: Vec<TestPoint>,
}

/// One test input on which witnesses are scored, loaded into two evaluators.
struct TestPoint {
    /// Evaluates the goal, once the source's choices are set.
    goal: Program,
    /// Holds the value on this input of every term that a witness may contain, so that scoring a
    /// witness only has to look up the values for the source's choices.
    witness_terms: Program,
}

impl Scorer {
    /// The first test input is `request.point`. The rest are random variations of it on which the
    /// witnesses so far fail too. `witness_terms` must include every term of every scored witness.
    fn new(
        terms: &Terms,
        request: &WitnessRequest<'_>,
        witness_terms: &[Term],
        budget: &Budget,
    ) -> Scorer {
        let goal = request.goal.problem.goal;
        let group = request.group;
        let mut earlier_witnesses_fail = Program::new(terms, &[group.query]);
        let mut sampler = Sampler::new(terms, goal, request.likely_flags);
        let cost = earlier_witnesses_fail.cost();
        let mut points = vec![request.point.clone()];
        for draw in 0..SAMPLED_POINTS {
            if points.len() == TEST_POINTS
                || budget.spend(cost).is_err()
                || budget.left() <= SEARCH_STEPS / 2
            {
                break;
            }
            // Alternate between a wholly new input and one that redraws about 30% of the variables.
            let point = sampler.vary(request.point.clone(), if draw % 2 == 0 { 1.0 } else { 0.3 });
            earlier_witnesses_fail.load(&point);
            for (read, copy) in &group.read_copies {
                earlier_witnesses_fail.set(*copy, point.get(read).cloned().unwrap_or_default());
            }
            if earlier_witnesses_fail.run().holds(group.query) {
                points.push(point);
            }
        }
        let goal_program = Program::new(terms, &[goal]);
        let witness_program = Program::new(terms, witness_terms);
        let load = |point: &Assignment| {
            let mut loaded = TestPoint {
                goal: goal_program.clone(),
                witness_terms: witness_program.clone(),
            };
            loaded.goal.load(point);
            loaded.witness_terms.load(point).run();
            loaded
        };
        Scorer {
            goal,
            variables: request.goal.variables(),
            points: points.iter().map(load).collect(),
        }
    }

    /// The first test input is the solver's, which the new witness has to handle. So it is worth
    /// more than all the other inputs together, which are worth 1 each.
    fn first_point_weight(&self) -> usize {
        self.points.len()
    }

    fn perfect_score(&self) -> usize {
        self.first_point_weight() + self.points.len() - 1
    }

    /// The total weight of the test inputs on which `witness` makes the source match the target.
    /// Returns 0 as soon as the total cannot exceed `to_beat`, or the budget ends.
    fn score(&mut self, witness: &Witness, to_beat: usize, budget: &Budget) -> usize {
        let first_weight = self.first_point_weight();
        let mut score = self.perfect_score();
        for (index, point) in self.points.iter_mut().enumerate() {
            for (variable, term) in self.variables.iter().zip(witness) {
                point
                    .goal
                    .set(*variable, point.witness_terms.value(*term).clone());
            }
            if point.goal.run().holds(self.goal) {
                score -= if index == 0 { first_weight } else { 1 };
            }
            if budget.spend(point.goal.cost()).is_err() || score <= to_beat {
                return 0;
            }
        }
        score
    }
}
