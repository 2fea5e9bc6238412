//! Asks which terms of an encoded function depend on its nondeterministic choices.

use super::problem::Aim;
use crate::rung::smt::violations::Violation;
use crate::rung::smt::{EncodedFunction, Inputs, Origin, SymbolicEnvironment};
use crate::solver::terms::{TRUE, Term, Terms};
use rustc_hash::FxHashMap;

impl EncodedFunction {
    /// The unknowns that stand for memory and callees, if the pair has any.
    pub fn environment(&self) -> Option<&SymbolicEnvironment> {
        self.effects.as_deref().map(|(_, environment)| environment)
    }

    pub fn has_memory_objects(&self) -> bool {
        self.environment()
            .is_some_and(|environment| !environment.has_no_objects())
    }

    pub(super) fn all_lanes(&self) -> Vec<usize> {
        (0..self.result.len()).collect()
    }

    /// The terms for the given `lanes` of the result, and for whether the run is undefined, traps
    /// or is cut.
    pub(super) fn roots(&self, lanes: &[usize]) -> Vec<Term> {
        let results = lanes
            .iter()
            .flat_map(|lane| [self.result[*lane].bits, self.result[*lane].poison]);
        results
            .chain([self.undefined, self.traps, self.cut])
            .collect()
    }

    /// The ways in which `self`, the source, could allow the target's result: by returning the
    /// same, by returning poison, or by being undefined. The search for witnesses works backwards
    /// from them.
    pub(super) fn aims(&self, lanes: &[usize], target: Option<&EncodedFunction>) -> Vec<Aim> {
        let mut aims = Vec::new();
        if let Some(target) = target {
            aims.extend(lanes.iter().map(|lane| Aim {
                term: self.result[*lane].bits,
                value: target.result[*lane].bits,
            }));
        }
        let is_poison = lanes.iter().map(|lane| self.result[*lane].poison);
        let conditions = is_poison.chain([self.undefined]);
        aims.extend(conditions.map(|term| Aim { term, value: TRUE }));
        aims
    }

    /// Whether `root` depends on any choice of this function.
    pub(super) fn mentions_any(&self, terms: &Terms, root: Term) -> bool {
        let mentioned = terms.reachable(&[root], |term| terms.mentions_choice(term));
        self.choices
            .iter()
            .any(|choice| mentioned.binary_search(&choice.variable).is_ok())
    }

    /// Replaces this target's first read of each undef argument by the argument's bits, which are
    /// otherwise unused when it is undef. Returns the replacements.
    ///
    /// A target that reads each argument once then gives the very query that was proved without
    /// undef. The replacement moves those reads outside the quantifier for the source's fixed
    /// choices, so it is sound only when the goal mentions none.
    pub(super) fn identify_first_reads(
        &mut self,
        terms: &mut Terms,
        inputs: &Inputs,
        groups: &mut [Vec<Violation>],
    ) -> FxHashMap<Term, Term> {
        let aliases: FxHashMap<Term, Term> = self
            .first_reads
            .iter()
            .filter(|(origin, _)| matches!(origin, Origin::Argument(_)))
            .map(|(origin, read)| (*read, inputs.representative(terms, *origin)))
            .collect();
        let places: Vec<&mut Term> = self
            .result
            .iter_mut()
            .flat_map(|lane| [&mut lane.bits, &mut lane.poison])
            .chain([&mut self.undefined, &mut self.traps, &mut self.cut])
            .chain(self.computed.iter_mut().map(|(_, bits)| bits))
            .chain(self.chosen.iter_mut().map(|(_, bits)| bits))
            .chain(groups.iter_mut().flatten().map(|(condition, _)| condition))
            .collect();
        let mut roots: Vec<Term> = places.iter().map(|place| **place).collect();
        terms.replace_choices(&mut roots, aliases.clone());
        for (place, root) in places.into_iter().zip(roots) {
            *place = root;
        }
        aliases
    }
}

/// Replaces each choice in `term` that has an entry in `witnesses`.
pub fn with_witnesses(terms: &mut Terms, term: Term, witnesses: &FxHashMap<Term, Term>) -> Term {
    let mut roots = [term];
    let mentioned = terms.reachable(&roots, |term| terms.mentions_choice(term));
    let relevant = mentioned
        .into_iter()
        .filter_map(|choice| Some((choice, *witnesses.get(&choice)?)));
    terms.replace_choices(&mut roots, relevant.collect());
    roots[0]
}
