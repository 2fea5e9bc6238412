//! Alias scopes: LangRef, "'noalias' and 'alias.scope' Metadata".
//!
//! Scopes that the source has on the same accesses need no proof. The vectoriser adds others, behind
//! a test for overlap. They hold between any two iterations, so an access in a loop is kept as one
//! of *another* iteration: with new variables for those of the loop, and the facts about them.

use super::{Access, AccessKind, Location, Tags};
use crate::ir::{Aliasing, Function, Pair, Scope, ValueId};
use crate::rung::smt::simulation::{Obligation, Simulator, Stop};
use crate::solver::words::{Effort, Kind, Path, Substitution, Word};
use rustc_hash::FxHashSet;

/// An access of the target that has scopes.
#[derive(Clone, Copy)]
pub struct ScopedAccess {
    location: Location,
    writes: bool,
    tags: Tags,
    /// The source implies its scopes.
    is_inherited: bool,
    /// A condition that holds if it is made.
    is_made: Word,
}

pub struct Scoped {
    /// Whether the target has a scope that the source lacks.
    pub are_new: bool,
    pub are_in_target: bool,
    are_on_call: bool,
    pub accesses: Vec<ScopedAccess>,
    /// The accesses of the current block, with those that touch joined into one.
    pub pending: Vec<(Path, ScopedAccess)>,
}

impl Scoped {
    pub fn new(pair: &Pair) -> Scoped {
        let scopes = |function: &Function| -> FxHashSet<Scope> {
            let all = function
                .aliasing()
                .flat_map(|(_, it)| it.scopes.iter().chain(&it.noalias));
            all.copied().collect()
        };
        let [in_source, in_target] = pair.functions().map(scopes);
        let mut calls = pair.target.calls();
        Scoped {
            are_new: !in_target.is_subset(&in_source),
            are_in_target: !in_target.is_empty(),
            are_on_call: calls
                .any(|(id, _)| pair.target.values[id].definition.aliasing().has_scopes()),
            accesses: Vec::new(),
            pending: Vec::new(),
        }
    }
}

impl Simulator<'_> {
    /// A scope that the source declares anew in a loop separates only the accesses up to its next
    /// declaration. So the target must declare it in the same places, with the same accesses between.
    pub(super) fn declare_scopes(&mut self, id: ValueId) -> Result<(), Stop> {
        let aliasing: &Aliasing = self.function().values[id].definition.aliasing();
        if aliasing.has_scopes() && self.memory.renews_target_scopes() {
            let scopes = self.memory.tags.intern(aliasing);
            self.declaration_event(scopes)?;
        }
        Ok(())
    }

    /// Checks the scopes of an access of the target, which `covering` cover in the source.
    pub(super) fn check_scopes(
        &mut self,
        access: &Access,
        covering: &[Access],
    ) -> Result<(), Stop> {
        let tags = &self.memory.tags;
        let aliasing = tags.get(access.tags).clone();
        if !aliasing.has_scopes() {
            return Ok(());
        }
        let is_inherited = !covering.is_empty()
            && covering
                .iter()
                .all(|it| tags.get(it.tags).implies_scopes_of(&aliasing));
        let scoped = &self.memory.scoped;
        self.require_true(
            Obligation::Scopes,
            is_inherited || scoped.are_new && !scoped.are_on_call,
        )?;
        if !scoped.are_new {
            return Ok(());
        }
        let writes = access.kind == AccessKind::Write;
        let new = ScopedAccess {
            location: access.location,
            writes,
            tags: access.tags,
            is_inherited,
            is_made: Word::TRUE,
        };
        let mut pending = std::mem::take(&mut self.memory.scoped.pending);
        let kind = (self.state.path, writes, new.tags, is_inherited);
        let mut alike = pending
            .iter_mut()
            .filter(|(path, it)| (*path, it.writes, it.tags, it.is_inherited) == kind);
        match alike.find_map(|(_, it)| Some((self.hull(it.location, new.location)?, it))) {
            Some((hull, known)) => known.location = hull,
            None => pending.push((self.state.path, new)),
        }
        self.memory.scoped.pending = pending;
        Ok(())
    }

    /// The two locations as one, if they touch.
    fn hull(&mut self, first: Location, second: Location) -> Option<Location> {
        let [size, its_size] =
            [self.constant_size(first)?, self.constant_size(second)?].map(i128::from);
        let offset = self
            .distance(first.address, second.address)
            .filter(|it| (-its_size..=size).contains(it))?;
        let (start, end) = (offset.min(0), size.max(offset + its_size));
        let size = Some(
            self.words
                .constant(self.words.width(first.address), end - start),
        );
        (first.provenance == second.provenance).then_some(Location {
            address: self.words.offset(first.address, start),
            size,
            ..first
        })
    }

    /// Checks the accesses that [`Self::check_scopes`] has put off. That must be done before the next
    /// event, and before the end of the block.
    pub(in crate::rung::smt::simulation) fn check_pending_scopes(&mut self) -> Result<(), Stop> {
        let pending = std::mem::take(&mut self.memory.scoped.pending);
        pending.into_iter().try_for_each(|(path, access)| {
            self.on_path(path, |this| this.check_against_earlier(access))
        })
    }

    fn check_against_earlier(&mut self, access: ScopedAccess) -> Result<(), Stop> {
        let (location, is_made) = self.in_another_iteration(access.location);
        self.memory.scoped.accesses.push(ScopedAccess {
            location,
            is_made,
            ..access
        });
        for other in self.memory.scoped.accesses.clone() {
            let may_conflict =
                (access.writes || other.writes) && !(access.is_inherited && other.is_inherited);
            let [ours, its] =
                [access.location, other.location].map(|it| self.pointees(it.provenance));
            let tags = &self.memory.tags;
            if may_conflict
                && self.widened(ours).overlaps(self.widened(its))
                && tags
                    .get(other.tags)
                    .is_apart_by_scope(tags.get(access.tags))
            {
                let are_disjoint = self.proves_disjoint(
                    other.is_made,
                    [access.location, other.location],
                    Effort::Full,
                );
                self.require_true(Obligation::Scopes, are_disjoint)?;
            }
        }
        Ok(())
    }

    /// `location` in an arbitrary iteration of the open loops, and what is known of that iteration.
    fn in_another_iteration(&mut self, location: Location) -> (Location, Word) {
        let mut known = Vec::new();
        let Some(outermost) = self.open_steps.first().cloned() else {
            return (
                location,
                self.facts
                    .paths
                    .condition_below(&mut self.words, Path::ROOT, self.state.path),
            );
        };
        let parameters = Vec::from_iter(
            self.open_steps
                .iter()
                .flat_map(|it| it.parameters.iter().copied()),
        );
        let is_about_parameters = |this: &Self, word: Word| {
            let is_new = |part: Word| !this.words.predates(part, outermost.variables);
            let parts = this.words.reachable(&[word], is_new);
            is_new(word)
                && parts.into_iter().all(|it| {
                    !matches!(this.words[it].kind, Kind::Variable(_))
                        || !is_new(it)
                        || parameters.contains(&it)
                })
        };
        for fact in self.facts.assumed_since(outermost.facts) {
            if fact.is_principal
                && self.facts.applies(self.scope(), fact.path, fact.premise)
                && is_about_parameters(self, fact.condition)
            {
                known.push(fact.condition);
            }
        }
        known.push(
            self.facts
                .paths
                .condition_below(&mut self.words, Path::ROOT, self.state.path),
        );
        let mut renaming = Substitution::default();
        for word in self.words.reachable(
            &[&known[..], &[location.address], location.size.as_slice()].concat(),
            |it| !self.words.predates(it, outermost.variables),
        ) {
            if matches!(self.words[word].kind, Kind::Variable(_))
                && !self.words.predates(word, outermost.variables)
            {
                let renamed = *self
                    .in_other_iteration
                    .entry(word)
                    .or_insert_with(|| self.words.variable("earlier", self.words.width(word)));
                renaming.insert(word, renamed);
            }
        }
        let known = self.words.all(&known);
        let mut rename = |word: Word| renaming.apply(&mut self.words, word);
        (
            Location {
                address: rename(location.address),
                size: location.size.map(&mut rename),
                ..location
            },
            rename(known),
        )
    }
}
