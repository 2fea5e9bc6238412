//! Decides the verification conditions of a pair with the solver.

mod answer;
pub mod instantiation;
mod refinement;

pub use answer::{Bound, ProofMethod, SimulationFailure, SmtAnswer, SmtProof};
pub use refinement::encode_pair;

use super::Search;
use super::options::Options;
use super::oracle::SolverOracle;
use crate::ir::{Objects, Pair, Scalar};
use crate::rung::evidence::Input;
use crate::rung::smt::conditions;
use crate::rung::smt::simulation::Obligation;
use crate::rung::smt::violations::Cut;
use crate::rung::smt::{AbstractionLevel, Aim, EncodingOptions, Inputs, MemoryOptions};
use crate::rung::smt::{Encodings, Failure};
use crate::runtime::budget::Budget;
use crate::runtime::stats::Stats;
use crate::solver::decide::{RecordedQuery, Solver};
use crate::solver::terms::{TRUE, Terms};

/// A linked pair, with what it takes to encode and solve it.
#[derive(Clone, Copy)]
pub struct SmtChecker<'p> {
    pub(super) pair: &'p Pair,
    /// The memory objects, if the pair has memory accesses or calls.
    pub(super) objects: Option<&'p Objects>,
    pub(super) encodings: &'p Encodings,
    pub(super) options: &'p Options,
    pub(super) search: &'p dyn Search,
    pub(super) dropped_obligation: Option<Obligation>,
}

/// One run of the `smt` rung on a pair. The search calls the proof rules, which are its methods in
/// `rules/`. They share one solver, and record their answer here.
pub struct SmtSession<'a> {
    pub(super) smt: SmtChecker<'a>,
    pub(super) solver: Solver<'a>,
    /// Inputs that are known counterexamples, and are not to be found again.
    pub(super) excluded: &'a [Input],
    pub(super) answer: SmtAnswer,

    pub(super) simulation_failure: Option<SimulationFailure>,
}

impl<'a> SmtSession<'a> {
    fn new(smt: SmtChecker<'a>, excluded: &'a [Input], stats: &'a mut Stats) -> SmtSession<'a> {
        SmtSession {
            smt,
            solver: Solver::new(smt.options.simplify, smt.options.threads, stats),
            excluded,
            answer: SmtAnswer::Unknown(Failure::Exhausted),

            simulation_failure: None,
        }
    }

    /// A session that keeps its queries just as the encodings give them, so that another solver can
    /// check them without trusting any simplification.
    pub(super) fn recording(smt: SmtChecker<'a>, stats: &'a mut Stats) -> SmtSession<'a> {
        let mut session = SmtSession::new(smt, &[], stats);
        session.solver.terms.simplifying = false;
        session.solver.recorded = Some(Vec::new());
        session
    }

    /// Removes and returns the queries that have been recorded so far.
    pub(super) fn take_recorded(&mut self) -> Vec<RecordedQuery> {
        let recorded = self.solver.recorded.as_mut();
        recorded.map(std::mem::take).unwrap_or_default()
    }

    pub fn pair(&self) -> &'a Pair {
        self.smt.pair
    }

    pub fn options(&self) -> &'a Options {
        self.smt.options
    }

    pub fn has_memory_or_calls(&self) -> bool {
        self.smt.objects.is_some()
    }

    /// Whether the unrolling rule covers the pair.
    pub fn can_unroll(&self) -> bool {
        self.smt.can_encode_whole()
    }

    /// The best answer so far.
    pub fn answer(&self) -> &SmtAnswer {
        &self.answer
    }
}

impl SmtChecker<'_> {
    /// The encoding of a whole function gives each pointer a provenance, which machine code does not have.
    pub(super) fn can_encode_whole(&self) -> bool {
        !self.pair.is_machine_code() || self.objects.is_none()
    }

    /// How the pair is encoded unless a rule says otherwise.
    pub(super) fn encoding_options<'a>(
        &'a self,
        inputs: &'a Inputs,
        budget: &'a Budget,
    ) -> EncodingOptions<'a> {
        let memory_options = self.objects.map(|objects| MemoryOptions {
            pair: self.pair,
            objects,
            abstraction: AbstractionLevel::Coarse,
        });
        EncodingOptions {
            encodings: self.encodings,
            inputs,
            unroll: self.options.unroll,
            aim: Aim::Proof,
            budget,
            equivalences_share: self.search.shares().equivalences,
            memory_options,
            oracle: &SolverOracle,
        }
    }

    /// Variables for the arguments. They have flags for undef even under `--undef none`.
    pub(super) fn symbolic_inputs(&self, terms: &mut Terms) -> Inputs {
        let inputs = Inputs::symbolic(terms, &self.pair.source);
        if self.options.poison {
            inputs
        } else {
            inputs.without_poison()
        }
    }

    /// Decides refinement on all inputs but those `excluded`.
    pub(super) fn prove(
        &self,
        excluded: &[Input],
        budget: &Budget,
        stats: &mut Stats,
    ) -> SmtAnswer {
        self.prove_or_explain(excluded, budget, stats).0
    }

    /// The same, with the reason why the simulation rule has failed, if it has.
    pub(super) fn prove_or_explain(
        &self,
        excluded: &[Input],
        budget: &Budget,
        stats: &mut Stats,
    ) -> (SmtAnswer, Option<SimulationFailure>) {
        if self.options.trust_identity && self.pair.source.is_identical_to(&self.pair.target) {
            return (SmtAnswer::proved_by(ProofMethod::Identical), None);
        }
        let mut session = SmtSession::new(*self, excluded, stats);
        self.search.run_smt_rules(&mut session, budget);
        (session.answer, session.simulation_failure)
    }

    /// Decides refinement on one input.
    pub(super) fn decide_input(
        &self,
        input: &[Scalar],
        budget: &Budget,
        stats: &mut Stats,
    ) -> SmtAnswer {
        if !self.can_encode_whole() {
            return SmtAnswer::Unknown(Failure::Exhausted);
        }
        let solver = &mut Solver::new(self.options.simplify, 1, stats);
        let inputs = Inputs::given(&mut solver.terms, &self.pair.source, input);
        let encoding_options = self.encoding_options(&inputs, budget);
        let comparison = match encode_pair(solver, encoding_options, self.pair.functions()) {
            Ok(comparison) => comparison,
            Err(failure) => return SmtAnswer::Unknown(failure),
        };
        match self.find_counterexample(solver, encoding_options, &comparison, TRUE) {
            Ok(Some(candidate)) => SmtAnswer::Refuted(candidate),
            Ok(None) if comparison.may_exceed_bound() => {
                SmtAnswer::Bounded(Bound::of(&comparison, encoding_options.unroll))
            }
            Ok(None) => SmtAnswer::proved_by(ProofMethod::Solver(solver.hardest)),
            Err(failure) => SmtAnswer::Unknown(failure),
        }
    }

    /// Whether the source may be undefined or poison on every input. `None` if the budget ends, or
    /// if the answer lies past the unroll bound.
    pub(super) fn is_vacuous(&self, budget: &Budget, stats: &mut Stats) -> Option<bool> {
        if self.pair.source.is_machine_code() && !self.can_encode_whole() {
            return None;
        }
        let solver = &mut Solver::new(self.options.simplify, 1, stats);
        let inputs = Inputs::symbolic(&mut solver.terms, &self.pair.source).without_undef();
        let mut has_defined_run = |cut: Cut| {
            let encoding_options = self.encoding_options(&inputs, budget);
            let source = encoding_options
                .source(&mut solver.terms, &self.pair.source, None)
                .ok()?;
            let problem = conditions::defined_run(&mut solver.terms, &inputs, &source, cut);
            solver.has_objects = source.has_memory_objects();
            let solution = self.solve(solver, problem, budget).ok()?;
            Some(solution.is_some())
        };
        if has_defined_run(Cut::Ignored)? {
            Some(false)
        } else if has_defined_run(Cut::IsViolation)? {
            None
        } else {
            Some(true)
        }
    }

    /// How many terms it takes to encode the two functions, with undef arguments.
    pub fn term_count(&self, budget: &Budget) -> Result<usize, Failure> {
        let mut terms = Terms::new(self.options.simplify);
        let inputs = Inputs::symbolic(&mut terms, &self.pair.source);
        let encoding_options = self.encoding_options(&inputs, budget);
        conditions::Comparison::new(&mut terms, encoding_options, self.pair.functions())?;
        Ok(terms.count())
    }
}
