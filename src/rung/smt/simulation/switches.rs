//! `switch`, and the jump tables and trees of comparisons that a back end makes of one.
//!
//! Wherever machine code branches on the operand of a `switch` of the source alone, it is run on each of the
//! source's edges. Those partition the path, and the operand is a constant on all but one.

use super::obligations::Validity;
use super::{Role, Simulator};
use crate::ir::BlockId;
use crate::solver::words::{Effort, Kind, Path, Sign, Substitution, Word};
use indexmap::IndexMap;
use std::rc::Rc;

/// How far above the target's path the source's `switch` may lie.
const MAX_DEPTH: usize = 400;

/// The edges of a `switch` of the source.
pub struct Switch {
    /// What its operand is an extension of, but for a constant summand.
    core: Word,
    /// The path on which `core` has each value.
    cases: Vec<(Word, Path)>,
    default: Option<Path>,
    /// The facts that have ruled out any other edge hold there.
    validity: Validity,
}

impl Simulator<'_> {
    /// A word that determines `bits`, and what that is where `bits` is the constant `case`.
    fn core_of(&mut self, bits: Word, case: Word) -> (Word, Word) {
        let (base, constant) = self.words.split_constant(bits);
        let case = self.words.offset(case, constant.wrapping_neg());
        match self.words[base].kind {
            Kind::Extend(_) => {
                let narrow = self.words[base].operands[0];
                let case = self.words.slice(case, 0, self.words.width(narrow));
                self.core_of(narrow, case)
            }
            _ => (base, case),
        }
    }

    /// Tests the cases one after another, in order of their values.
    pub(super) fn switch(
        &mut self,
        bits: Word,
        mut cases: Vec<(u128, BlockId)>,
        default: BlockId,
    ) -> Vec<(BlockId, Path)> {
        cases.sort_unstable();
        let (start, mut rest) = (self.state.path, Some(self.state.path));
        let (mut edges, mut known) = (
            Vec::new(),
            Switch {
                core: bits,
                cases: Vec::new(),
                default: None,
                validity: self.here(),
            },
        );
        for (case, next) in cases.into_iter().filter(|(_, next)| *next != default) {
            let Some(path) = rest else { break };
            self.state.path = path;
            let case = self.words.constant(self.words.width(bits), case as i128);
            let matches = self.words.equal(bits, case);
            let differs = self.words.not(matches);
            let taken = self.narrow(matches);
            edges.extend(taken.map(|path| (next, path)));
            let (core, value) = self.core_of(bits, case);
            known.core = core;
            known.cases.extend(taken.map(|path| (value, path)));
            rest = self.narrow(differs);
        }
        edges.extend(rest.map(|path| (default, path)));
        if self.role == Role::Leading && self.pair.is_machine_code() && edges.len() > 1 {
            self.switches.insert(
                start,
                Rc::new(Switch {
                    default: rest,
                    ..known
                }),
            );
        }
        edges
    }

    /// The edges of a terminator of machine code, if `bits` and its path depend only on the operand of a
    /// `switch` of the source.
    pub(super) fn follow_switch(
        &mut self,
        bits: Word,
        cases: &[(u128, BlockId)],
        default: BlockId,
    ) -> Option<Vec<(BlockId, Path)>> {
        if !self.is_following() || self.switches.len() == 0 || self.words.value(bits).is_some() {
            return None;
        }
        let paths = &self.facts.paths;
        let ancestors = std::iter::successors(Some(self.state.path), |it| {
            (*it != Path::ROOT).then(|| paths.parent(*it))
        });
        let (start, switch) = ancestors.take(MAX_DEPTH).find_map(|it| {
            Some((
                it,
                self.switches
                    .get(&it)
                    .find(|it| self.is_valid_here(it.validity))?
                    .clone(),
            ))
        })?;
        let taken = self
            .facts
            .paths
            .condition_below(&mut self.words, start, self.state.path);
        let mut edges = Vec::new();
        for &(value, path) in &switch.cases {
            let mut substitution = Substitution::default();
            substitution.insert(switch.core, value);
            let [is_taken, bits] = [taken, bits].map(|it| substitution.apply(&mut self.words, it));
            let (is_taken, bits) = self.words.value(is_taken).zip(self.words.value(bits))?;
            let next = cases
                .iter()
                .find(|(case, _)| *case == bits)
                .map_or(default, |(_, next)| *next);
            edges.extend((is_taken == 1).then_some((next, path)));
        }
        // On one edge alone, it is a branch like any other.
        if edges.is_empty()
            && switch
                .default
                .is_some_and(|it| self.facts.paths.is_within(self.state.path, it))
        {
            return None;
        }
        for (next, condition) in self.conditions_by_successor(bits, cases, default) {
            let Some(rest) = switch.default else { break };
            let condition = self.words.and(taken, condition);
            let is_excluded = self.words.not(condition);
            self.on_path(rest, |this| {
                if this.proves(condition, Effort::Quick) {
                    edges.push((next, rest));
                } else if !this.proves(is_excluded, Effort::Cases) {
                    edges.push((next, this.child_path(rest, condition)));
                }
            });
        }
        Some(edges)
    }

    /// When each successor is taken. Adjacent cases with one successor make a range.
    fn conditions_by_successor(
        &mut self,
        bits: Word,
        cases: &[(u128, BlockId)],
        default: BlockId,
    ) -> IndexMap<BlockId, Word> {
        let mut cases = cases.to_vec();
        cases.sort_unstable();
        let is_among = |this: &mut Self, run: &[(u128, BlockId)]| {
            let width = this.words.width(bits);
            let offset = this.words.offset(bits, (run[0].0 as i128).wrapping_neg());
            let last = this.words.constant(width, run.len() as i128 - 1);
            let is_past = this.words.less(Sign::Unsigned, last, offset);
            if run.len() == 1 {
                this.words.is_zero(offset)
            } else {
                this.words.not(is_past)
            }
        };
        let listed = Vec::from_iter(
            cases
                .chunk_by(|case, next| case.0 + 1 == next.0)
                .map(|run| is_among(self, run)),
        );
        let is_listed = self.words.any(&listed);
        let mut conditions = IndexMap::from([(default, self.words.not(is_listed))]);
        for run in cases.chunk_by(|case, next| (case.0 + 1, case.1) == *next) {
            let holds = is_among(self, run);
            let known = conditions.entry(run[0].1).or_insert(Word::FALSE);
            *known = self.words.or(*known, holds);
        }
        conditions
    }
}
