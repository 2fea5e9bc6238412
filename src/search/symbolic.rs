//! Decides refinement for all inputs, by posing the `smt` rung's verification conditions.

use super::induction;
use crate::ir::{Objects, Pair, Scalar};
use crate::proof::refinement;
use crate::proof::refinement::Comparison;
use crate::proof::verdict::Invariant;
use crate::rung::evidence::{Candidate, Input, Undef};
use crate::rung::smt::encode::{AbstractionLevel, Aim, Inputs, Scope, Setting};
use crate::rung::smt::violations::Cut;
use crate::rung::smt::{Encodings, Failure};
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::decide::Solver;
use crate::solver::decide::{Method, Recorded};
use crate::solver::terms::{FALSE, TRUE, Term};
use std::time::Instant;

/// From this many instructions on, most of a function is likely to be unchanged.
pub const LONG: usize = 64;

#[derive(Clone, Copy)]
pub struct Smt<'p> {
    pub pair: &'p Pair,
    /// The blocks of a pair that touches the world.
    pub objects: Option<&'p Objects>,
    pub encodings: &'p Encodings,
    pub undef: Undef,
    /// Whether an argument may be poison.
    pub poison: bool,
    /// An argument stands for a value within a function, and so may be any set of values.
    pub may_be_partly_undef: bool,
    pub unroll: u32,
    /// When false, terms are not simplified and Z3 answers every query.
    pub simplify: bool,
    /// Whether two identical functions are proved without encoding them.
    pub trust_identity: bool,
    /// From how many instructions on windows are tried first.
    pub windows_from: usize,
    /// Whether induction comes before any unrolling, and whether loops are followed past `unroll` while time is left.
    pub inducts_first: bool,
    pub deepens: bool,
    pub threads: usize,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Proved(Proof),
    Bounded(Bound),
    /// A lead without a hinted behaviour rests on an approximation, and may be false.
    Refuted(Candidate),
    Unknown(Failure),
}

#[derive(Clone, Debug)]
pub struct Proof {
    pub method: Method,
    pub invariants: Vec<Invariant>,
}

/// How far the loops were followed.
#[derive(Clone, Debug)]
pub struct Bound {
    pub iterations: u32,
    /// The labels of the source's blocks and of the target's that control cannot reach so soon.
    pub unreached: [Vec<String>; 2],
    /// Constants alone say that a function goes on for longer.
    pub is_certain: bool,
    /// Why induction gave no proof.
    pub induction_failure: Option<induction::InductionFailure>,
}

impl Answer {
    fn by(method: Method) -> Answer {
        Answer::Proved(Proof {
            method,
            invariants: Vec::new(),
        })
    }
}

impl Smt<'_> {
    pub fn setting<'a>(&'a self, inputs: &'a Inputs, budget: &'a Budget) -> Setting<'a> {
        let scope = self.objects.map(|objects| Scope {
            pair: self.pair,
            objects,
            abstraction: AbstractionLevel::Coarse,
        });
        Setting {
            encodings: self.encodings,
            inputs,
            unroll: self.unroll,
            aim: Aim::Proof,
            budget,
            scope,
            inducting: None,
        }
    }

    /// Decides refinement on all inputs but those `excluded`.
    pub fn prove(&self, excluded: &[Input], budget: &Budget, stats: &mut Stats) -> Answer {
        if self.trust_identity && self.pair.source.is_identical_to(&self.pair.target) {
            return Answer::by(Method::Identical);
        }
        let mut solver = Solver::new(self.simplify, self.threads, stats);
        if self.pair.has_cycle() {
            return self.prove_loops(&mut solver, excluded, budget);
        } else if self.objects.is_some() {
            return self
                .prove_whole(&mut solver, excluded, budget)
                .unwrap_or_else(Answer::Unknown);
        }
        let by_windows = |solver: &mut Solver<'_>| {
            let start = Instant::now();
            let proved =
                self.simplify && self.proves_by_windows(solver, &budget.slice(budget.left() / 2));
            solver.stats.record(Method::Windows.name(), start);
            proved
        };
        let is_long = self.pair.source.instruction_count() >= self.windows_from;
        if is_long && by_windows(&mut solver) {
            return Answer::by(Method::Windows);
        }
        match self.prove_whole(&mut solver, excluded, budget) {
            Err(Failure::TooManyReads) if !is_long && by_windows(&mut solver) => {
                Answer::by(Method::Windows)
            }
            answer => answer.unwrap_or_else(Answer::Unknown),
        }
    }

    /// Undef arguments included, whether they count or not.
    pub fn inputs(&self, solver: &mut Solver<'_>) -> Inputs {
        let all = Inputs {
            are_partly_undef: self.may_be_partly_undef,
            ..Inputs::symbolic(&mut solver.terms, &self.pair.source)
        };
        if self.poison {
            all
        } else {
            all.without_poison()
        }
    }

    pub fn prove_whole(
        &self,
        solver: &mut Solver<'_>,
        excluded: &[Input],
        budget: &Budget,
    ) -> Result<Answer, Failure> {
        let functions = self.pair.functions();
        let whole = self.inputs(solver);
        let reads_undef =
            self.undef == Undef::Whole && whole.lanes.iter().any(|lane| lane.undef != FALSE);
        solver.likely_flags.extend(
            whole
                .lanes
                .iter()
                .flat_map(|lane| [(lane.poison, false), (lane.undef, true)]),
        );
        // Most counterexamples need no undef, and most of the proof without it carries over.
        let (first, second) = (
            Inputs {
                are_partly_undef: false,
                ..whole.without_undef()
            },
            Inputs {
                is_proved_without_undef: true,
                ..whole
            },
        );
        let stages: Vec<Inputs> = [first]
            .into_iter()
            .chain(reads_undef.then_some(second))
            .collect();
        let mut comparisons = Vec::new();
        for inputs in &stages {
            let comparison = Comparison::new(solver, self.setting(inputs, budget), functions)?;
            let assumed = refinement::other_than(&mut solver.terms, inputs, self.pair, excluded);
            if let Some(candidate) = self.refute(solver, &comparison, assumed, budget)? {
                return Ok(Answer::Refuted(candidate));
            }
            comparisons.push((comparison, assumed));
        }
        for (comparison, assumed) in comparisons
            .iter()
            .filter(|(comparison, _)| comparison.may_be_cut())
        {
            // With memory, to be sure that a longer run exists is not worth the time.
            let slice = budget.slice(if self.objects.is_some() {
                budget.left() / 8
            } else {
                u64::MAX
            });
            let answer = comparison.refute(solver, *assumed, Cut::Fails, &slice);
            if self.objects.is_some() && answer.is_err() || answer?.is_some() {
                return Ok(Answer::Bounded(comparison.bound(self.pair, self.unroll)));
            }
        }
        Ok(Answer::by(solver.hardest))
    }

    /// Where approximations that suit a proof give none, those that suit a counterexample may give a sure one.
    fn refute(
        &self,
        solver: &mut Solver<'_>,
        comparison: &Comparison<'_>,
        assumed: Term,
        budget: &Budget,
    ) -> Result<Option<Candidate>, Failure> {
        let mut answer = comparison.refute(solver, assumed, Cut::Excused, budget);
        let in_grain = |abstraction: AbstractionLevel, aim: Aim| {
            let setting = self.setting(comparison.inputs, budget);
            Setting {
                aim,
                scope: setting.scope.map(|own| Scope { abstraction, ..own }),
                ..setting
            }
        };
        let mut refute_in = |abstraction: AbstractionLevel, share: u64| {
            let finer = Comparison::new(
                solver,
                in_grain(abstraction, Aim::Proof),
                self.pair.functions(),
            )?;
            finer.refute(
                solver,
                assumed,
                Cut::Excused,
                &budget.slice(budget.left() / share),
            )
        };
        if comparison.is_coarse() && matches!(answer, Ok(Some(_)) | Err(Failure::Approximation)) {
            answer = match refute_in(AbstractionLevel::Tidy, 2) {
                Ok(Some(candidate)) => Ok(Some(candidate)),
                // Only the exact world can prove. The last query merely looks for a better lead.
                _ => match refute_in(AbstractionLevel::Exact, 1) {
                    Ok(Some(candidate)) => Ok(refute_in(AbstractionLevel::Replayable, 2)
                        .ok()
                        .flatten()
                        .or(Some(candidate))),
                    other => other,
                },
            };
        } else if self.objects.is_some() && matches!(answer, Ok(Some(_))) {
            // Its pointers may have no block, of which the model is not sure.
            answer = refute_in(AbstractionLevel::Replayable, 4)
                .ok()
                .flatten()
                .map_or(answer, |candidate| Ok(Some(candidate)));
        }
        if !comparison.is_approximate()
            || !matches!(answer, Ok(Some(_)) | Err(Failure::Approximation))
        {
            return answer;
        }
        let generous = Comparison::new(
            solver,
            in_grain(AbstractionLevel::Tidy, Aim::Counterexample),
            self.pair.functions(),
        )?;
        let sure = (!generous.is_approximate()).then(|| {
            generous.refute(
                solver,
                assumed,
                Cut::Excused,
                &budget.slice(budget.left() / 2),
            )
        });
        sure.filter(|own| matches!(own, Ok(Some(_))))
            .unwrap_or(answer)
    }

    /// Decides refinement on one input.
    pub fn judge(&self, input: &[Scalar], budget: &Budget, stats: &mut Stats) -> Answer {
        let mut solver = Solver::new(self.simplify, 1, stats);
        let inputs = Inputs::given(&mut solver.terms, &self.pair.source, input);
        let mut judge = || -> Result<Answer, Failure> {
            let comparison = Comparison::new(
                &mut solver,
                self.setting(&inputs, budget),
                self.pair.functions(),
            )?;
            Ok(match self.refute(&mut solver, &comparison, TRUE, budget)? {
                Some(candidate) => Answer::Refuted(candidate),
                None if comparison.may_be_cut() => {
                    Answer::Bounded(comparison.bound(self.pair, self.unroll))
                }
                None => Answer::by(solver.hardest),
            })
        };
        judge().unwrap_or_else(Answer::Unknown)
    }

    /// `None` if the budget ends, or if the answer lies past the loop bound.
    pub fn is_vacuous(&self, budget: &Budget, stats: &mut Stats) -> Option<bool> {
        let mut solver = Solver::new(self.simplify, 1, stats);
        let inputs = Inputs::symbolic(&mut solver.terms, &self.pair.source).without_undef();
        let mut ask = |cut: Cut| {
            refinement::is_vacuous(
                &mut solver,
                self.setting(&inputs, budget),
                &self.pair.source,
                cut,
            )
            .ok()
        };
        if ask(Cut::Excused)? {
            ask(Cut::Fails)?.then_some(true)
        } else {
            Some(false)
        }
    }

    /// How many terms the two functions take, undef included.
    pub fn term_count(&self, budget: &Budget) -> Result<usize, Failure> {
        let mut stats = Stats::default();
        let mut solver = Solver::new(self.simplify, 1, &mut stats);
        let inputs = Inputs::symbolic(&mut solver.terms, &self.pair.source);
        Comparison::new(
            &mut solver,
            self.setting(&inputs, budget),
            self.pair.functions(),
        )?;
        Ok(solver.terms.count())
    }

    /// The queries of a check, as the encodings give them, so that another solver need trust no simplification.
    /// Also says whether they make up a proof.
    pub fn queries(&self, budget: &Budget) -> (Vec<Recorded>, bool) {
        let mut stats = Stats::default();
        let mut solver = Solver::new(self.simplify, self.threads, &mut stats);
        (solver.terms.simplifying, solver.recorded) = (false, Some(Vec::new()));
        let first = budget.slice(budget.left() / if self.pair.has_cycle() { 3 } else { 1 });
        let mut proved = matches!(
            self.prove_whole(&mut solver, &[], &first),
            Ok(Answer::Proved(_))
        );
        if self.pair.has_cycle() && !proved {
            let unrolled = solver.recorded.replace(Vec::new());
            proved = self.induct(&mut solver, budget).is_ok();
            solver.recorded = solver.recorded.filter(|_| proved).or(unrolled);
        }
        (solver.recorded.unwrap_or_default(), proved)
    }
}
