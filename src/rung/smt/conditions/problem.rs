//! A goal together with the nondeterministic choices that quantify it.

use crate::rung::smt::{Choice, Inputs};
use crate::solver::Quantifier;
use crate::solver::terms::{Assignment, FALSE, TRUE, Term, Terms, fold};
use rustc_hash::FxHashMap;

/// The most argument lanes for which [`Problem::restrict_to_undef_inputs`] tests whether the source
/// avoids the violation by reading a NaN from undef. Each test is a pass over the goal.
const MAX_NAN_TESTS: usize = 16;

/// Asks for an input and fixed choices of the target such that, for all fixed choices of the
/// source, some reads of the target make `goal` hold for all reads of the source.
pub struct Problem<'a> {
    /// Names the query in the files of `--emit-smt`.
    pub purpose: &'a str,
    pub goal: Term,
    pub inputs: &'a Inputs,
    pub source: Vec<Choice>,
    pub target: Vec<Choice>,
    /// The target's first reads of undef arguments, each with the term that replaces it in `goal`.
    /// `roots` still mention the reads themselves.
    pub aliases: FxHashMap<Term, Term>,
    /// Whether a solution may be a false counterexample, and so is not worth a long search.
    pub is_approximate: bool,

    // The remaining fields only guide the guessing of witnesses.
    /// For each function, the terms for its result and for whether it is undefined, traps or is
    /// cut.
    pub roots: [Vec<Term>; 2],
    pub aims: Vec<Aim>,
    /// Terms that a choice of the source might copy: the target's result, and then its other
    /// values.
    pub suggestions: Vec<Term>,
}

/// A term of the source, and a value for it that would make the goal false, such as the result of
/// the target. A witness is guessed by working backwards from that value to the choices.
#[derive(Clone, Copy)]
pub struct Aim {
    pub term: Term,
    pub value: Term,
}

/// A solution of a [`Problem`]. Its assignments share the input and the target's fixed choices, and
/// differ in the target's reads of undef, which may depend on the source's fixed choices.
pub type Solution = Vec<Assignment>;

impl Problem<'_> {
    /// The term that stands in the goal for a choice of the target.
    pub fn term_for(&self, tgt_choice: &Choice) -> Term {
        let variable = tgt_choice.variable;
        self.aliases.get(&variable).copied().unwrap_or(variable)
    }

    /// The quantifiers in front of the goal, outermost first. Every other variable is free.
    pub fn prefix(&self) -> Vec<(Quantifier, Vec<Term>)> {
        let variables = |choices: &[Choice], is_fixed: bool| -> Vec<Term> {
            choices
                .iter()
                .filter(|choice| choice.is_fixed == is_fixed)
                .map(|choice| choice.variable)
                .collect()
        };
        let src_fixed = variables(&self.source, true);
        let tgt_reads = variables(&self.target, false);
        let src_reads = variables(&self.source, false);
        if src_fixed.is_empty() || tgt_reads.is_empty() {
            return vec![(Quantifier::ForAll, [src_fixed, src_reads].concat())];
        }
        vec![
            (Quantifier::ForAll, src_fixed),
            (Quantifier::Exists, tgt_reads),
            (Quantifier::ForAll, src_reads),
        ]
    }

    /// Restricts the goal to the inputs that a proof without undef leaves open: some argument is
    /// undef, and the source cannot avoid the violation just by reading a NaN from it, as under
    /// `nnan`. The choices of float operations make it costly to prove the other inputs again.
    pub fn restrict_to_undef_inputs(&mut self, terms: &mut Terms) {
        let mentioned = terms.variables(&[self.goal]);
        let reads_as_nans: FxHashMap<Term, Term> = self
            .source
            .iter()
            .filter(|choice| !choice.is_fixed)
            .map(|read| {
                let width = terms.width(read.variable);
                (read.variable, terms.constant(width, fold::ones(width)))
            })
            .collect();
        let mut undef_flags: Vec<Term> = self
            .inputs
            .lanes
            .iter()
            .map(|lane| lane.undef)
            .filter(|flag| mentioned.binary_search(flag).is_ok())
            .collect();
        let mut goal = self.goal;
        for flag in undef_flags.iter_mut().take(MAX_NAN_TESTS) {
            let mut replacements = reads_as_nans.clone();
            replacements.insert(*flag, TRUE);
            if terms.replace(goal, replacements) == FALSE {
                goal = terms.replace(goal, FxHashMap::from_iter([(*flag, FALSE)]));
                *flag = FALSE;
            }
        }
        let some_is_undef = terms.any(&undef_flags);
        self.goal = terms.all(&[some_is_undef, goal]);
    }
}
