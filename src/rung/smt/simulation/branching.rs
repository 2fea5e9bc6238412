//! Splits and joins path conditions. The target takes over a path of the source wherever its own is
//! equivalent, since the source's facts and accesses are filed under those.

use super::{Role, Simulator, Stop};
use crate::solver::words::{Effort, Path, Paths, Substitution, Word};
use rustc_hash::FxHashSet;

/// How many of the source's paths are considered for one of the target.
const MAX_CANDIDATES: usize = 24;
/// How many of those are put to the solver.
const MAX_ATTEMPTS: usize = 3;

/// How deep a conjunction is taken apart, in search of a path for it.
const MAX_CONJUNCTS: u32 = 6;

#[derive(Default)]
pub struct Branching {
    /// The paths that only the target has taken.
    of_target: FxHashSet<Path>,
    /// Which way the last branch that was decided went. The next iteration's is likely to go so too.
    was_taken: bool,
    /// The paths on which the target has a version of a loop for strides of 1, and those strides.
    pub versions: Vec<(Path, Substitution)>,
}

impl Simulator<'_> {
    pub fn paths(&self) -> &Paths {
        &self.facts.paths
    }

    /// The path on which `parent` and `condition` hold.
    pub fn child_path(&mut self, parent: Path, condition: Word) -> Path {
        self.facts.child(&mut self.words, parent, condition)
    }

    /// The condition that a run on the path `context` is on `path` too.
    pub fn condition_given(&mut self, context: Path, path: Path) -> Word {
        self.facts
            .paths
            .condition_given(&mut self.words, context, path)
    }

    /// The path on which the current one goes on under `condition`, or `None` if it plainly cannot.
    pub fn narrow(&mut self, condition: Word) -> Option<Path> {
        let path = self.state.path;
        if let Some(holds) = self.look_up(condition) {
            return holds.then_some(path);
        } else if let Some(existing) = self.facts.paths.existing_child(path, condition) {
            return Some(existing);
        } else if let Some(existing) = self.existing_descendant(path, condition, MAX_CONJUNCTS) {
            self.facts
                .remember(&mut self.words, existing, Word::TRUE, condition);
            return Some(existing);
        } else if !self.is_following() {
            return Some(self.facts.child(&mut self.words, path, condition));
        }
        for [first, second] in self
            .words
            .conjuncts(condition)
            .into_iter()
            .flat_map(|[a, b]| [[a, b], [b, a]])
        {
            if let Some(existing) = self.facts.paths.existing_child(path, first) {
                return self.on_path(existing, |this| this.narrow(second));
            }
        }
        Some(self.equivalent_path(condition).unwrap_or_else(|| {
            let child = self.facts.child(&mut self.words, path, condition);
            self.branching.of_target.insert(child);
            self.note_unit_strides(child);
            child
        }))
    }

    /// The path that has already been taken from `path` by the conjuncts of `condition`, one by one.
    fn existing_descendant(&self, path: Path, condition: Word, depth: u32) -> Option<Path> {
        let [older, newer] = self.words.conjuncts(condition).filter(|_| depth > 0)?;
        let step = |path: Path, part: Word| {
            self.facts
                .paths
                .existing_child(path, part)
                .or_else(|| self.existing_descendant(path, part, depth - 1))
        };
        [[older, newer], [newer, older]]
            .into_iter()
            .find_map(|[first, second]| step(step(path, first)?, second))
    }

    /// A path of the source that is proved equivalent to the current path with `condition`.
    fn equivalent_path(&mut self, condition: Word) -> Option<Path> {
        let paths = &mut self.facts.paths;
        let ancestors = std::iter::successors(Some(self.state.path), |it| Some(paths.parent(*it)));
        let shared = ancestors
            .take(4)
            .find(|it| !self.branching.of_target.contains(it))?;
        let taken = paths.condition_below(&mut self.words, shared, self.state.path);
        let wanted = self.words.and(taken, condition);
        let mut candidates = vec![shared];
        let mut next = 0;
        while next < candidates.len().min(MAX_CANDIDATES) {
            let children = paths
                .children(candidates[next])
                .iter()
                .rev()
                .take(MAX_CANDIDATES / 2);
            candidates.extend(children.filter(|it| !self.branching.of_target.contains(it)));
            next += 1;
        }
        let unknowns = self.words.unknowns(wanted);
        let mut attempts = 0;
        for &candidate in candidates.iter().skip(1).take(2 * MAX_CANDIDATES) {
            let offered = self
                .facts
                .paths
                .condition_below(&mut self.words, shared, candidate);
            let is_related = match (&unknowns, self.words.unknowns(offered)) {
                (Some(ours), Some(its)) => its.iter().any(|it| ours.contains(it)),
                _ => true,
            };
            let is_related = is_related || self.words.has_choice(offered);
            if !is_related || !self.look_alike([wanted, offered]) {
                continue;
            }
            let effort = self.effort_for_equality([wanted, offered]);
            let are_equivalent = |this: &mut Self| {
                this.proves_given(wanted, offered, effort)
                    && this.proves_given(offered, wanted, effort)
            };
            if self.on_path(shared, are_equivalent) {
                self.on_path(candidate, |this| this.assume(wanted));
                return Some(candidate);
            }
            attempts += 1;
            if attempts == MAX_ATTEMPTS {
                break;
            }
        }
        None
    }

    /// The paths on which `condition` holds and fails. One that is proved infeasible is `None`.
    pub(super) fn branch(&mut self, condition: Word, effort: Effort) -> [Option<Path>; 2] {
        let conditions = [condition, self.words.not(condition)];
        let likelier = usize::from(!self.branching.was_taken);
        let is_new = self
            .facts
            .paths
            .existing_child(self.state.path, condition)
            .is_none();
        let is_worth_it = self.role != Role::Exploring
            && (is_new && self.settings.hints.prunes_branches || effort > Effort::Quick);
        if is_worth_it && self.look_up(condition).is_none() {
            // A proof leaves a lemma, which `narrow` finds.
            if let Some(at) = [likelier, 1 - likelier]
                .into_iter()
                .find(|at| self.proves(conditions[*at], effort))
            {
                self.branching.was_taken = at == 0;
            }
        }
        conditions.map(|it| self.narrow(it))
    }

    /// Whether the current path is proved infeasible. If so, that is noted at the branch into it.
    pub fn rule_out_path(&mut self, effort: Effort) -> bool {
        let is_unreachable = self.is_unreachable(effort);
        if is_unreachable {
            self.assume(Word::FALSE);
        }
        is_unreachable
    }

    /// Takes two paths that exclude each other. Returns their disjunction, and a condition that is
    /// true on the first and false on the second.
    pub(super) fn join_paths(&mut self, first: Path, second: Path) -> (Path, Word) {
        let paths = &mut self.facts.paths;
        let common = paths.common_ancestor(first, second);
        let [left, right] =
            [first, second].map(|it| paths.condition_below(&mut self.words, common, it));
        let depth = paths.depth(common) + 1;
        let forks = [first, second].map(|it| paths.condition(paths.ancestor_at(it, depth)));
        let selector = if first == common {
            self.words.not(right)
        } else if second != common && self.words.not(forks[0]) == forks[1] {
            forks[0]
        } else {
            left
        };
        let either = self.words.or(left, right);
        let joined = self.on_path(common, |this| {
            if this.facts.paths.existing_child(common, either).is_none() {
                this.proves(either, Effort::Logic);
            }
            this.narrow(either)
        });
        // If the facts rule out both paths, either will do.
        (joined.unwrap_or(first), selector)
    }

    /// Runs `work` only where `condition` holds, as if it were in a block of its own. Gives `None`
    /// if that is nowhere.
    pub(super) fn only_if<T>(
        &mut self,
        condition: Word,
        work: impl FnOnce(&mut Self) -> Result<T, Stop>,
    ) -> Result<Option<T>, Stop> {
        let before = self.state.clone();
        let Some(path) = self.narrow(condition) else {
            return Ok(None);
        };
        self.state.path = path;
        let result = work(self)?;
        if path != before.path {
            let after = self.state.clone();
            self.state = self.either_state(before.path, condition, &after, &before);
        }
        Ok(Some(result))
    }
}
