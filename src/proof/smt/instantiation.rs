//! Solves a quantified [`Problem`] by counterexample-guided instantiation.
//!
//! The source's nondeterministic choices are universally quantified. A *witness* gives a term for
//! each of them, and an *instance* is the goal with a witness substituted. An instance is easier to
//! satisfy than the problem, so an unsatisfiable instance is a proof. An assignment that satisfies
//! all instances so far is either a counterexample, or shows which witness to try next.
//!
//! Witnesses come from an untrusted [`WitnessGuesser`]. `QuantifiedGoal::admits` checks them.

use crate::rung::smt::conditions::{Problem, Solution, with_witnesses};
use crate::rung::smt::{Choice, Failure};
use crate::runtime::budget::{Budget, MILLISECOND};
use crate::solver::decide::{DiagramSize, Solver};
use crate::solver::terms::{Assignment, Operator, Program, TRUE, Term, Terms};
use crate::solver::{Answer, Prefix};
use rustc_hash::FxHashMap;
use std::time::Instant;

/// After this many rounds, and each time that their number doubles, the solver is given the
/// quantified problem itself.
const ROUNDS_BEFORE_QUANTIFIERS: usize = 8;
/// After this many rounds, an approximate problem is taken to be satisfiable.
const MAX_APPROXIMATE_ROUNDS: usize = 12;

/// A term for each choice in [`Problem::source`].
pub type Witness = Vec<Term>;

pub trait WitnessGuesser {
    /// The witness to try first. Its terms for choices that have a [`Choice::guess`] are ignored.
    fn first_witness(&self, terms: &mut Terms, goal: &QuantifiedGoal<'_>) -> Witness;

    /// A witness under which the goal is false at `request.point`, if one is found.
    fn next_witness(
        &self,
        terms: &mut Terms,
        request: &WitnessRequest<'_>,
        budget: &Budget,
    ) -> Option<Witness>;
}

/// A problem, cut down to the choices that its goal mentions.
pub struct QuantifiedGoal<'a> {
    pub problem: Problem<'a>,
    /// For each choice of the source, whether it is *early*: quantified outside the target's reads,
    /// so that its witness must not mention them. The other choices are *late*.
    pub is_early: Vec<bool>,
    /// The source's choices that the encoder has a guess for, even if the goal lacks them.
    pub guessed_choices: Vec<Choice>,
    tgt_reads: Vec<Term>,
}

pub struct WitnessRequest<'r> {
    pub goal: &'r QuantifiedGoal<'r>,
    /// The witness to start from.
    pub start: &'r Witness,
    /// For each choice of the source, whether its term may differ from that in `start`.
    pub is_free: &'r [bool],
    pub group: &'r InstanceGroup,
    /// An assignment that satisfies the instances in `group`.
    pub point: &'r Assignment,
    /// See [`Solver::likely_flags`].
    pub likely_flags: &'r FxHashMap<Term, bool>,
}

/// The instances whose witnesses agree on the source's early choices.
pub struct InstanceGroup {
    /// The conjunction of the instances.
    pub query: Term,
    /// The target may read undef differently against each group. So every group but the first has a
    /// copy of each read.
    pub read_copies: FxHashMap<Term, Term>,
    latest_witness: Witness,
}

impl InstanceGroup {
    /// `point`, with each read of the target set to the value of this group's copy of it.
    fn project(&self, point: &Assignment) -> Assignment {
        let mut projected = point.clone();
        let value_of = |copy: &Term| point.get(copy).cloned().unwrap_or_default();
        projected.extend(
            self.read_copies
                .iter()
                .map(|(read, copy)| (*read, value_of(copy))),
        );
        projected
    }
}

impl<'a> QuantifiedGoal<'a> {
    fn new(terms: &mut Terms, mut problem: Problem<'a>) -> QuantifiedGoal<'a> {
        let mut guessed_choices = problem.source.clone();
        guessed_choices.retain(|choice| choice.guess.is_some());
        let inputs = problem.inputs;
        if inputs.is_proved_without_undef && !guessed_choices.is_empty() {
            problem.restrict_to_undef_inputs(terms);
        }
        let mentioned = terms.reachable(&[problem.goal], |term| terms.mentions_choice(term));
        let is_mentioned = |choice: &Choice| mentioned.binary_search(&choice.variable).is_ok();
        problem.source.retain(is_mentioned);
        problem.target.retain(|choice| {
            is_mentioned(choice) || problem.aliases.contains_key(&choice.variable)
        });
        let tgt_reads: Vec<Term> = problem
            .target
            .iter()
            .filter(|choice| !choice.is_fixed)
            .map(|choice| choice.variable)
            .collect();
        let is_early = |choice: &Choice| choice.is_fixed && !tgt_reads.is_empty();
        QuantifiedGoal {
            is_early: problem.source.iter().map(is_early).collect(),
            problem,
            guessed_choices,
            tgt_reads,
        }
    }

    /// The variables of the source's choices, in the order of a witness.
    pub fn variables(&self) -> Vec<Term> {
        let choices = self.problem.source.iter();
        choices.map(|choice| choice.variable).collect()
    }

    /// Whether `term` may stand for the source's choice number `index` in the order of quantifiers.
    pub fn is_in_scope(&self, terms: &Terms, index: usize, term: Term) -> bool {
        if !self.is_early[index] {
            return true;
        }
        let mentioned = terms.reachable(&[term], |term| terms.mentions_choice(term));
        !mentioned.iter().any(|term| self.tgt_reads.contains(term))
    }

    /// Whether it is sound to substitute `term` for the source's choice number `index`.
    fn admits(&self, terms: &mut Terms, index: usize, term: Term) -> bool {
        terms.width(term) == terms.width(self.problem.source[index].variable)
            && self.is_in_scope(terms, index, term)
    }

    /// Whether a guessed `witness` is sound in each term in which it differs from `start`.
    fn admits_changes(&self, terms: &mut Terms, start: &Witness, witness: &Witness) -> bool {
        let mut changed = (0..start.len()).filter(|index| witness[*index] != start[*index]);
        witness.len() == start.len()
            && changed.all(|index| self.admits(terms, index, witness[index]))
    }
}

/// A solution of `problem`, or `None` if it is proved to have none.
pub(super) fn solve(
    problem: Problem<'_>,
    solver: &mut Solver<'_>,
    guesser: &dyn WitnessGuesser,
    budget: &Budget,
) -> Result<Option<Solution>, Failure> {
    let mut instantiator = Instantiator {
        goal: QuantifiedGoal::new(&mut solver.terms, problem),
        solver,
        guesser,
        budget,
        groups: Vec::new(),
    };
    instantiator.solve()
}

/// The constant that `point` gives to each application of an uninterpreted function, unless that
/// depends on a choice. Those functions are the environment, which a witness cannot change.
fn fixed_applications(terms: &mut Terms, point: &Assignment) -> FxHashMap<Term, Term> {
    let mut applications = Vec::from_iter(point.keys().copied());
    applications.retain(|term| {
        matches!(terms[*term].operator, Operator::Apply(_)) && !terms.mentions_choice(*term)
    });
    applications.sort_unstable();
    let mut program = Program::new(terms, &applications);
    program.load(point).run();
    let mut constants = FxHashMap::default();
    for term in applications {
        // Evaluation overrides the value of one that has the same operands as another.
        if *program.value(term) != point[&term] {
            return FxHashMap::default();
        }
        constants.insert(
            term,
            terms.constant(terms.width(term), point[&term].clone()),
        );
    }
    constants
}

struct Instantiator<'a, 's> {
    goal: QuantifiedGoal<'a>,
    solver: &'a mut Solver<'s>,
    guesser: &'a dyn WitnessGuesser,
    budget: &'a Budget,
    groups: Vec<InstanceGroup>,
}

impl Instantiator<'_, '_> {
    fn solve(&mut self) -> Result<Option<Solution>, Failure> {
        let first = self.first_witness();
        let mut newest = self.add_instance(first);
        let problem = &self.goal.problem;
        let Problem {
            purpose,
            is_approximate,
            ..
        } = *problem;
        let prefix = problem.prefix();
        let may_quantify = !is_approximate && !problem.source.is_empty();
        // The outermost values of a counterexample that a quantified query has found. The instances
        // then only have to supply the target's reads.
        let mut pinned = Assignment::default();
        for round in 1usize.. {
            self.budget.spend(1)?;
            let query = self.query(&pinned);
            // The right witness needs none of the others, whose float terms can be far harder.
            if query != newest
                && pinned.is_empty()
                && self.solver.terms.needs_abstraction(newest)
                && self.solver.solve_cheaply(newest, self.budget).is_unsat()
            {
                self.solver.record(purpose, newest, &[], &Answer::Unsat);
                return Ok(None);
            }
            let cheap = self.solver.solve_cheaply(query, self.budget);
            if may_quantify && pinned.is_empty() && !cheap.is_unsat() {
                match self.solve_quantified(round, &prefix) {
                    Answer::Unsat => return Ok(None),
                    Answer::Sat(point) if prefix.len() == 1 => return Ok(Some(vec![point])),
                    Answer::Sat(point) => pinned = self.outermost_values(&point),
                    Answer::Unknown(_) => {}
                }
                if !pinned.is_empty() {
                    continue;
                }
            }
            let answer = cheap.or_else(|| self.solver.solve_fully(query, self.budget));
            self.solver.record(purpose, query, &[], &answer);
            let point = match answer {
                Answer::Sat(point) => point,
                Answer::Unknown(reason) => return Err(reason.into()),
                Answer::Unsat => {
                    assert!(
                        pinned.is_empty(),
                        "a quantified query and its instances disagree"
                    );
                    return Ok(None);
                }
            };
            let points: Solution = self
                .groups
                .iter()
                .map(|group| group.project(&point))
                .collect();
            if is_approximate && round >= MAX_APPROXIMATE_ROUNDS {
                return Ok(Some(points));
            }
            match self.next_witness(&points)? {
                Some(witness) => newest = self.add_instance(witness),
                None => return Ok(Some(points)),
            }
        }
        Err(Failure::Exhausted)
    }

    /// Gives the quantified problem itself a turn, if one is due in this round.
    fn solve_quantified(&mut self, round: usize, prefix: &Prefix) -> Answer {
        let Problem { goal, purpose, .. } = self.goal.problem;
        let mut by_diagram = |size: DiagramSize| {
            self.solver
                .solve_quantified_by_diagram(goal, prefix, size, self.budget)
        };
        let mut answer = match round {
            1 => by_diagram(DiagramSize::Small),
            ROUNDS_BEFORE_QUANTIFIERS => by_diagram(DiagramSize::Large),
            _ => Answer::INCONCLUSIVE,
        };
        if answer.is_unknown() && round >= ROUNDS_BEFORE_QUANTIFIERS && round.is_power_of_two() {
            let steps = (round * round) as u64 * 2 * MILLISECOND;
            answer = self
                .solver
                .solve_quantified(goal, prefix, &self.budget.slice(steps));
        }
        if !answer.is_unknown() {
            self.solver.record(purpose, goal, prefix, &answer);
        }
        answer
    }

    /// The guesser's first witness, except where the encoder has a guess. The encoder's guess for a
    /// choice may mention earlier choices, whose witnesses are substituted into it.
    fn first_witness(&mut self) -> Witness {
        let terms = &mut self.solver.terms;
        let guess = self.guesser.first_witness(terms, &self.goal);
        let mut witnesses = FxHashMap::default();
        for (index, choice) in self.goal.problem.source.iter().enumerate() {
            let term = match guess.get(index) {
                Some(term) if self.goal.admits(terms, index, *term) => *term,
                _ => self
                    .goal
                    .problem
                    .inputs
                    .representative(terms, choice.origin),
            };
            witnesses.insert(choice.variable, term);
        }
        for choice in &self.goal.guessed_choices {
            let term = with_witnesses(terms, choice.guess.unwrap_or(choice.variable), &witnesses);
            witnesses.insert(choice.variable, term);
        }
        let variables = self.goal.variables().into_iter();
        variables.map(|variable| witnesses[&variable]).collect()
    }

    /// The values that `point` gives to the input and to the target's fixed choices.
    fn outermost_values(&self, point: &Assignment) -> Assignment {
        let bound = [&self.goal.tgt_reads[..], &self.goal.variables()].concat();
        let unknowns = self.solver.terms.variables(&[self.goal.problem.goal]);
        unknowns
            .into_iter()
            .filter(|unknown| !bound.contains(unknown))
            .map(|unknown| (unknown, point.get(&unknown).cloned().unwrap_or_default()))
            .collect()
    }

    /// The conjunction of all instances so far and of the `pinned` values.
    fn query(&mut self, pinned: &Assignment) -> Term {
        let terms = &mut self.solver.terms;
        let mut conjuncts: Vec<Term> = self.groups.iter().map(|group| group.query).collect();
        for (unknown, bits) in pinned {
            let value = terms.constant(terms.width(*unknown), bits.clone());
            conjuncts.push(terms.equal(*unknown, value));
        }
        terms.all(&conjuncts)
    }

    /// The group that has the same terms for the early choices as `witness`.
    fn group_of(&self, witness: &Witness) -> Option<usize> {
        self.groups.iter().position(|group| {
            let mut early = (0..witness.len()).filter(|index| self.goal.is_early[*index]);
            early.all(|index| group.latest_witness[index] == witness[index])
        })
    }

    fn add_group(&mut self) -> usize {
        let terms = &mut self.solver.terms;
        let mut read_copies = FxHashMap::default();
        if !self.groups.is_empty() {
            for read in &self.goal.tgt_reads {
                read_copies.insert(*read, terms.choice("tgt.read".into(), terms.width(*read)));
            }
        }
        self.groups.push(InstanceGroup {
            query: TRUE,
            read_copies,
            latest_witness: Witness::new(),
        });
        self.groups.len() - 1
    }

    /// Adds the instance for `witness` to its group, and returns the instance.
    fn add_instance(&mut self, witness: Witness) -> Term {
        for (index, term) in witness.iter().enumerate() {
            assert!(self.goal.is_in_scope(&self.solver.terms, index, *term));
        }
        let group = self.group_of(&witness).unwrap_or_else(|| self.add_group());
        let group = &mut self.groups[group];
        let terms = &mut self.solver.terms;
        let mut instance = [self.goal.problem.goal];
        let variables = self.goal.variables().into_iter();
        terms.replace_choices(
            &mut instance,
            variables.zip(witness.iter().copied()).collect(),
        );
        terms.replace_choices(&mut instance, group.read_copies.clone());
        group.query = terms.all(&[group.query, instance[0]]);
        group.latest_witness = witness;
        instance[0]
    }

    /// A witness that rules out one of `points`, which has one assignment for each group. `None` if
    /// together they are a counterexample.
    fn next_witness(&mut self, points: &[Assignment]) -> Result<Option<Witness>, Failure> {
        let is_late: Vec<bool> = self.goal.is_early.iter().map(|early| !early).collect();
        // First change only late choices, which adds to an existing group.
        if is_late.contains(&true) {
            for (group, point) in points.iter().enumerate().rev() {
                let start = self.groups[group].latest_witness.clone();
                if let Some(witness) = self.guess(&start, &is_late, group, point) {
                    return Ok(Some(witness));
                }

                let point_alone = std::slice::from_ref(point);
                if let Some(constants) = self.constant_witness(&start, &is_late, point_alone)? {
                    let general = self.guess(&constants, &is_late, group, point);
                    return Ok(Some(general.unwrap_or(constants)));
                }
            }
        }
        if !self.goal.is_early.contains(&true) {
            return Ok(None);
        }
        // Then change early choices too, which starts a new group.
        let all = vec![true; is_late.len()];
        let last = self.groups.len() - 1;
        let start = self.groups[last].latest_witness.clone();
        let Some(constants) = self.constant_witness(&start, &all, points)? else {
            return Ok(None);
        };
        let general = [&start, &constants]
            .into_iter()
            .find_map(|from| self.guess(from, &all, last, &points[last]))
            .filter(|witness| self.group_of(witness).is_none());
        Ok(Some(general.unwrap_or(constants)))
    }

    /// Asks the guesser for a witness, and returns it if it is sound.
    fn guess(
        &mut self,
        start: &Witness,
        is_free: &[bool],
        group: usize,
        point: &Assignment,
    ) -> Option<Witness> {
        let began = Instant::now();
        let request = WitnessRequest {
            goal: &self.goal,
            start,
            is_free,
            group: &self.groups[group],
            point,
            likely_flags: &self.solver.likely_flags,
        };
        let terms = &mut self.solver.terms;
        let witness = self.guesser.next_witness(terms, &request, self.budget);
        self.solver.stats.record("witness search", began);
        witness.filter(|witness| self.goal.admits_changes(terms, start, witness))
    }

    /// Solves for values of the free choices under which the goal is false at every point, and puts
    /// them into `start` as constants. A late choice may have another value at each point, and its
    /// value at the last point is used.
    fn constant_witness(
        &mut self,
        start: &Witness,
        is_free: &[bool],
        points: &[Assignment],
    ) -> Result<Option<Witness>, Failure> {
        let terms = &mut self.solver.terms;
        let goal = self.goal.problem.goal;
        let variables = self.goal.variables();
        let mut conjuncts = Vec::new();
        for (number, point) in points.iter().enumerate().rev() {
            let is_last_point = number + 1 == points.len();
            let mut program = Program::new(terms, start);
            program.load(point).run();
            let mut values = point.clone();
            for (variable, term) in variables.iter().zip(start) {
                values.insert(*variable, program.value(*term).clone());
            }
            let mut replacements = fixed_applications(terms, point);
            for unknown in terms.variables(&[goal]) {
                let width = terms.width(unknown);
                let index = variables.iter().position(|variable| *variable == unknown);
                let replacement = match index.filter(|index| is_free[*index]) {
                    Some(index) if self.goal.is_early[index] || is_last_point => continue,
                    Some(_) => terms.variable("src.read".into(), width),
                    None => terms.constant(width, values.remove(&unknown).unwrap_or_default()),
                };
                replacements.insert(unknown, replacement);
            }
            let goal_at_point = terms.replace(goal, replacements);
            conjuncts.push(terms.not(goal_at_point));
        }
        let query = terms.all(&conjuncts);
        let mut values = match self.solver.solve(query, self.budget) {
            Answer::Sat(values) => values,
            Answer::Unsat => return Ok(None),
            Answer::Unknown(reason) => return Err(reason.into()),
        };
        let terms = &mut self.solver.terms;
        let mut witness = start.clone();
        for (index, variable) in variables.iter().enumerate() {
            if is_free[index] {
                let bits = values.remove(variable).unwrap_or_default();
                witness[index] = terms.constant(terms.width(*variable), bits);
            }
        }
        Ok(Some(witness))
    }
}
