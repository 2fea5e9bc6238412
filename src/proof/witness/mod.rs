//! Gets rid of the source's choices by finding witnesses for them.
//!
//! A counterexample is an input and fixed choices of the target such that, for all fixed choices of the source,
//! some reads of the target make the goal hold for all reads of the source. Putting terms in place of the source's
//! choices can only make the goal easier to satisfy, so an instance that is unsatisfiable is a proof. An assignment
//! that satisfies one is either a counterexample, or shows which witness to try next.

mod guess;
mod invert;
mod search;

use crate::rung::smt::encode::{Choice, Failure, Inputs};
use crate::runtime::budget::{Budget, STEPS_PER_MILLISECOND};
use crate::solver::decide::{DiagramSize, Solver};
use crate::solver::terms::{Assignment, FALSE, Program, TRUE, Term, Terms, fold};
use crate::solver::{Answer, Quantifier};
use rustc_hash::{FxHashMap, FxHashSet};

/// After this many instances, and each time that their number doubles, the quantified query gets a turn.
const PATIENCE: usize = 8;
/// After this many, an approximate goal is taken to be satisfiable.
const MOST_APPROXIMATE_ROUNDS: usize = 12;

/// Each argument that is tried as an excuse costs a pass over the goal.
const MOST_EXCUSED: usize = 16;

pub struct Problem<'a> {
    pub purpose: &'a str,
    pub goal: Term,
    pub inputs: &'a Inputs,
    pub source: Vec<Choice>,
    pub target: Vec<Choice>,
    /// Choices of the target that the goal has another term for. `roots` still mention them.
    pub aliases: FxHashMap<Term, Term>,
    /// What each function does, for comparing their shapes.
    pub roots: [Vec<Term>; 2],
    /// Terms of the source, each with a value that would make the goal fail.
    pub aims: Vec<(Term, Term)>,
    /// The target's result, and then its other values.
    pub suggestions: Vec<Term>,
    /// A counterexample may be a false one, so that it is not worth a long search.
    pub is_approximate: bool,
}

/// Assignments that share the input and the target's fixed choices, and differ in its reads.
pub type Refutation = Vec<Assignment>;

/// A term for each of the source's choices.
type Witness = Vec<Term>;

/// The instances that share their witnesses for the source's early choices.
struct Group {
    last: Witness,
    /// The target may read differently against each group.
    reads: FxHashMap<Term, Term>,
    query: Term,
}

struct Instantiator<'a, 'd, 's> {
    problem: Problem<'a>,
    solver: &'d mut Solver<'s>,
    /// The target's reads.
    reads: Vec<Term>,
    /// For each choice of the source, whether it is made before those reads, and so must not mention them.
    early: Vec<bool>,
    groups: Vec<Group>,
    /// The source's choices that come with a guess, whether or not the goal mentions them.
    guesses: Vec<Choice>,
}

impl Problem<'_> {
    fn term_for(&self, choice: &Choice) -> Term {
        *self
            .aliases
            .get(&choice.variable)
            .unwrap_or(&choice.variable)
    }

    /// The quantifiers of the whole question.
    pub fn prefix(&self) -> Vec<(Quantifier, Vec<Term>)> {
        let those = |choices: &[Choice], fixed: bool| -> Vec<Term> {
            choices
                .iter()
                .filter(|choice| choice.is_fixed == fixed)
                .map(|choice| choice.variable)
                .collect()
        };
        let (early, reads, late) = (
            those(&self.source, true),
            those(&self.target, false),
            those(&self.source, false),
        );
        if early.is_empty() || reads.is_empty() {
            return vec![(Quantifier::ForAll, [early, late].concat())];
        }
        vec![
            (Quantifier::ForAll, early),
            (Quantifier::Exists, reads),
            (Quantifier::ForAll, late),
        ]
    }

    /// The goal, on the inputs that are left: an argument is undef, and the source cannot simply read a NaN from it
    /// and be poison. What else has to be proved again is far harder with the choices that floats make.
    fn with_some_undef(&self, terms: &mut Terms) -> Term {
        let (mut goal, mentioned) = (self.goal, terms.unknowns(&[self.goal]));
        let reads = self
            .source
            .iter()
            .filter(|choice| !choice.is_fixed)
            .map(|choice| choice.variable);
        let nans: FxHashMap<Term, Term> = reads
            .map(|read| {
                (
                    read,
                    terms.constant(terms.width(read), fold::ones(terms.width(read))),
                )
            })
            .collect();
        let mut flags: Vec<Term> = self
            .inputs
            .lanes
            .iter()
            .map(|lane| lane.undef)
            .filter(|flag| mentioned.binary_search(flag).is_ok())
            .collect();
        for flag in flags.iter_mut().take(MOST_EXCUSED) {
            if terms.replace(
                goal,
                nans.clone().into_iter().chain([(*flag, TRUE)]).collect(),
            ) == FALSE
            {
                goal = terms.replace(
                    goal,
                    [(std::mem::replace(flag, FALSE), FALSE)]
                        .into_iter()
                        .collect(),
                );
            }
        }
        let some = terms.any(&flags);
        terms.all(&[some, goal])
    }

    pub fn solve(
        mut self,
        solver: &mut Solver<'_>,
        budget: &Budget,
    ) -> Result<Option<Refutation>, Failure> {
        if self.inputs.is_proved_without_undef
            && self.source.iter().any(|choice| choice.guess.is_some())
        {
            self.goal = self.with_some_undef(&mut solver.terms);
        }
        let terms = &solver.terms;
        let mentioned: FxHashSet<Term> = terms
            .reachable(&[self.goal], |term| terms.mentions_choice(term))
            .into_iter()
            .collect();
        let guesses: Vec<Choice> = self
            .source
            .iter()
            .filter(|choice| choice.guess.is_some())
            .copied()
            .collect();
        self.source
            .retain(|choice| mentioned.contains(&choice.variable));
        self.target.retain(|choice| {
            mentioned.contains(&choice.variable) || self.aliases.contains_key(&choice.variable)
        });
        let reads: Vec<Term> = self
            .target
            .iter()
            .filter(|choice| !choice.is_fixed)
            .map(|choice| choice.variable)
            .collect();
        let early: Vec<bool> = self
            .source
            .iter()
            .map(|choice| choice.is_fixed && !reads.is_empty())
            .collect();
        Instantiator {
            problem: self,
            solver,
            reads,
            early,
            groups: Vec::new(),
            guesses,
        }
        .solve(budget)
    }
}

impl Instantiator<'_, '_, '_> {
    fn solve(&mut self, budget: &Budget) -> Result<Option<Refutation>, Failure> {
        let first = self.first_guess();
        let mut newest = self.add(first);
        let (goal, prefix) = (self.problem.goal, self.problem.prefix());
        let may_quantify = !self.problem.is_approximate
            && !self.problem.inputs.are_partly_undef
            && !self.problem.source.is_empty();
        // Values that a quantified query found to be a counterexample. The instances then only supply the reads.
        let mut pinned = Assignment::default();
        for round in 1usize.. {
            budget.spend(1)?;
            let query = self.query(&pinned);
            // The right witness needs none of the others, which with floats can be far harder to rule out.
            if query != newest
                && pinned.is_empty()
                && self.solver.terms.needs_abstraction(newest)
                && self.solver.solve_cheaply(newest, budget).is_unsat()
            {
                self.solver
                    .record(self.problem.purpose, newest, &[], &Answer::Unsat);
                return Ok(None);
            }
            let cheap = self.solver.solve_cheaply(query, budget);
            if may_quantify && pinned.is_empty() && !cheap.is_unsat() {
                let settled = match round {
                    1 => self.solver.solve_quantified_by_diagram(
                        goal,
                        &prefix,
                        DiagramSize::Small,
                        budget,
                    ),
                    _ if round < PATIENCE || !round.is_power_of_two() => Answer::INCONCLUSIVE,
                    _ => {
                        let mut answer = Answer::INCONCLUSIVE;
                        if round == PATIENCE {
                            answer = self.solver.solve_quantified_by_diagram(
                                goal,
                                &prefix,
                                DiagramSize::Large,
                                budget,
                            );
                        }
                        answer.or_else(|| {
                            let turn = (round * round) as u64 * 2 * STEPS_PER_MILLISECOND;
                            self.solver
                                .solve_quantified(goal, &prefix, &budget.slice(turn))
                        })
                    }
                };
                if !settled.is_unknown() {
                    self.solver
                        .record(self.problem.purpose, goal, &prefix, &settled);
                }
                match settled {
                    Answer::Unsat => return Ok(None),
                    Answer::Sat(point) if prefix.len() == 1 => return Ok(Some(vec![point])),
                    Answer::Sat(point) => pinned = self.outermost(&point),
                    Answer::Unknown(_) => {}
                }
                if !pinned.is_empty() {
                    continue;
                }
            }
            let answer = cheap.or_else(|| self.solver.solve_fully(query, budget));
            self.solver
                .record(self.problem.purpose, query, &[], &answer);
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
            let points: Refutation = self
                .groups
                .iter()
                .map(|group| group.seen_from(&point))
                .collect();
            let gives_up = self.problem.is_approximate && round >= MOST_APPROXIMATE_ROUNDS;
            match if gives_up {
                None
            } else {
                self.explain(&points, budget)?
            } {
                Some(witness) => newest = self.add(witness),
                None => return Ok(Some(points)),
            }
        }
        Err(Failure::Exhausted)
    }

    /// The values of the input and of the target's fixed choices.
    fn outermost(&self, point: &Assignment) -> Assignment {
        let is_bound = |term: &Term| {
            self.reads.contains(term)
                || self
                    .problem
                    .source
                    .iter()
                    .any(|choice| choice.variable == *term)
        };
        let unknowns = self
            .solver
            .terms
            .unknowns(&[self.problem.goal])
            .into_iter()
            .filter(|term| !is_bound(term));
        unknowns
            .map(|term| (term, point.get(&term).cloned().unwrap_or_default()))
            .collect()
    }

    fn query(&mut self, pinned: &Assignment) -> Term {
        let terms = &mut self.solver.terms;
        let mut parts: Vec<Term> = self.groups.iter().map(|group| group.query).collect();
        for (unknown, bits) in pinned {
            let value = terms.constant(terms.width(*unknown), bits.clone());
            parts.push(terms.equal(*unknown, value));
        }
        terms.all(&parts)
    }

    fn group_of(&self, witness: &Witness) -> Option<usize> {
        let agrees = |group: &Group| {
            self.early
                .iter()
                .enumerate()
                .all(|(at, early)| !early || group.last[at] == witness[at])
        };
        self.groups.iter().position(agrees)
    }

    /// Returns the instance.
    fn add(&mut self, witness: Witness) -> Term {
        assert!(
            witness
                .iter()
                .zip(&self.early)
                .all(|(term, early)| !early || !self.mentions_reads(*term))
        );
        let at = self.group_of(&witness).unwrap_or_else(|| {
            let terms = &mut self.solver.terms;
            let copies = self.reads.iter().filter(|_| !self.groups.is_empty());
            let reads = copies
                .map(|read| (*read, terms.choice("tgt.read".into(), terms.width(*read))))
                .collect();
            self.groups.push(Group {
                last: Witness::new(),
                reads,
                query: TRUE,
            });
            self.groups.len() - 1
        });
        let (terms, group) = (&mut self.solver.terms, &mut self.groups[at]);
        let mut instance = [self.problem.goal];
        let choices = self.problem.source.iter().map(|choice| choice.variable);
        terms.replace_choices(
            &mut instance,
            choices.zip(witness.iter().copied()).collect(),
        );
        terms.replace_choices(&mut instance, group.reads.clone());
        (group.query, group.last) = (terms.all(&[group.query, instance[0]]), witness);
        instance[0]
    }

    fn mentions_reads(&self, term: Term) -> bool {
        let terms = &self.solver.terms;
        terms
            .reachable(&[term], |term| terms.mentions_choice(term))
            .iter()
            .any(|term| self.reads.contains(term))
    }

    /// A witness that rules out one of `points`, or `None` if together they are a counterexample.
    fn explain(
        &mut self,
        points: &[Assignment],
        budget: &Budget,
    ) -> Result<Option<Witness>, Failure> {
        let late: Vec<bool> = self.early.iter().map(|early| !early).collect();
        for (group, point) in points
            .iter()
            .enumerate()
            .rev()
            .filter(|_| late.contains(&true))
        {
            let start = self.groups[group].last.clone();
            if let Some(witness) = self.search(&start, &late, group, point, budget) {
                return Ok(Some(witness));
            }
            if self.problem.inputs.are_partly_undef {
                return Ok(None);
            }
            if let Some(constants) =
                self.choices_that_explain(&start, &late, std::slice::from_ref(point), budget)?
            {
                return Ok(Some(
                    self.search(&constants, &late, group, point, budget)
                        .unwrap_or(constants),
                ));
            }
        }
        let (every, last) = (vec![true; late.len()], self.groups.len() - 1);
        let start = self.groups[last].last.clone();
        let constants = self
            .early
            .contains(&true)
            .then(|| self.choices_that_explain(&start, &every, points, budget));
        Ok(constants.transpose()?.flatten().map(|constants| {
            let general = [&start, &constants]
                .into_iter()
                .find_map(|from| self.search(from, &every, last, &points[last], budget));
            general
                .filter(|witness| self.group_of(witness).is_none())
                .unwrap_or(constants)
        }))
    }

    /// Constants for the `free` choices under which the goal fails at every point. Late ones may differ by point.
    fn choices_that_explain(
        &mut self,
        witness: &Witness,
        free: &[bool],
        points: &[Assignment],
        budget: &Budget,
    ) -> Result<Option<Witness>, Failure> {
        let terms = &mut self.solver.terms;
        let variables: Vec<Term> = self
            .problem
            .source
            .iter()
            .map(|choice| choice.variable)
            .collect();
        let mut failures = Vec::new();
        for (number, point) in points.iter().enumerate().rev() {
            let mut values = point.clone();
            let mut program = Program::new(terms, witness);
            program.load(point).run();
            values.extend(
                variables
                    .iter()
                    .zip(witness)
                    .map(|(variable, term)| (*variable, program.value(*term).clone())),
            );
            let mut map: FxHashMap<Term, Term> = FxHashMap::default();
            for unknown in terms.unknowns(&[self.problem.goal]) {
                let replacement = match variables
                    .iter()
                    .position(|variable| *variable == unknown)
                    .filter(|at| free[*at])
                {
                    Some(at) if self.early[at] || number + 1 == points.len() => continue,
                    Some(_) => terms.variable("src.read".into(), terms.width(unknown)),
                    None => terms.constant(
                        terms.width(unknown),
                        values.remove(&unknown).unwrap_or_default(),
                    ),
                };
                map.insert(unknown, replacement);
            }
            let at_point = terms.replace(self.problem.goal, map);
            failures.push(terms.not(at_point));
        }
        let query = terms.all(&failures);
        let mut found = match self.solver.solve(query, budget) {
            Answer::Sat(point) => point,
            Answer::Unsat => return Ok(None),
            Answer::Unknown(reason) => return Err(reason.into()),
        };
        let terms = &mut self.solver.terms;
        let mut constant = |variable: &Term| {
            terms.constant(
                terms.width(*variable),
                found.remove(variable).unwrap_or_default(),
            )
        };
        Ok(Some(
            (0..variables.len())
                .map(|at| {
                    if free[at] {
                        constant(&variables[at])
                    } else {
                        witness[at]
                    }
                })
                .collect(),
        ))
    }
}

impl Group {
    /// The assignment with this group's reads in the place of the target's own.
    fn seen_from(&self, point: &Assignment) -> Assignment {
        let mut seen = point.clone();
        seen.extend(
            self.reads
                .iter()
                .map(|(read, copy)| (*read, point.get(copy).cloned().unwrap_or_default())),
        );
        seen
    }
}
