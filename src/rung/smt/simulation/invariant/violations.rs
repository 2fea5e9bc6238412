//! Finds the parts of an invariant that do not hold, on entry to a loop or after a step.

use super::{Binding, Head, Invariant, Meaning, Slot, UnprovedPart, lane_at};
use crate::ir::Side;
use crate::rung::smt::simulation::memory::{Content, Extent, Location, Pointees};
use crate::rung::smt::simulation::{Arrival, Lane, Obligation, Simulator, Stop};
use crate::solver::words::{Effort, Kind, Substitution, Word};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

impl Simulator<'_> {
    /// Whether nothing but a whole definition depends on undef, and the frame is the same in each
    /// step and has the sunk stores in it.
    pub(super) fn is_well_formed(&mut self, invariant: &Invariant) -> bool {
        let is_parameter = |word: &Word| invariant.parameters.iter().any(|(it, _)| it == word);
        let varying = invariant
            .parameters
            .iter()
            .filter(|(_, it)| matches!(it, Meaning::VaryingBits(_)));
        let varying = Vec::from_iter(varying.map(|(word, _)| *word));
        let words_of = |location: &Location| {
            [
                location.provenance,
                location.address,
                location.size.unwrap_or(Word::TRUE),
            ]
        };
        let mut lanes = Vec::from_iter(
            invariant
                .definitions
                .values()
                .chain(invariant.contents.iter().map(|(_, it)| it)),
        );
        let mut steady = [&invariant.facts[..], &invariant.rankings].concat();
        steady.extend(invariant.contents.iter().flat_map(|(it, _)| words_of(it)));
        for sunk_store in &invariant.sunk_stores {
            steady.extend(sunk_store.extent.location.iter().flat_map(words_of));
            match sunk_store.content.as_ref().unwrap_or(&Content::Undef) {
                Content::Scalar(lane) | Content::Repeated(lane) => lanes.push(lane),
                Content::Copied { from, .. } => {
                    steady.extend(from.location.iter().flat_map(words_of))
                }
                Content::Undef => {}
            }
        }
        steady.extend(lanes.iter().flat_map(|it| [it.poison, it.provenance]));
        steady.extend(
            lanes
                .iter()
                .map(|it| it.bits)
                .filter(|it| !varying.contains(it)),
        );
        let first = invariant
            .parameters
            .iter()
            .map(|(it, _)| *it)
            .min()
            .unwrap_or(Word::TRUE);
        let parts = |roots: &[Word]| self.words.reachable(roots, |it| it > first);
        let frame = Vec::from_iter(
            invariant
                .frame
                .iter()
                .flat_map(|it| &it.location)
                .flat_map(words_of),
        );
        matches!(
            invariant.parameters[..],
            [(count, Meaning::Count), (_, Meaning::IsLater), ..] if self.words.width(count) == u64::BITS
        ) && invariant
            .parameters
            .iter()
            .all(|(it, _)| matches!(self.words[*it].kind, Kind::Variable(_)))
            && FxHashSet::from_iter(invariant.parameters.iter().map(|(it, _)| it)).len()
                == invariant.parameters.len()
            && !parts(&steady).iter().any(|it| varying.contains(it))
            && !parts(&frame).iter().any(is_parameter)
            && invariant.unrelated & !self.memory.objects.stack == 0
            && invariant.sunk_stores.iter().all(|sunk_store| {
                sunk_store.extent.location.is_some()
                    && invariant
                        .frame
                        .iter()
                        .any(|it| self.extent_includes(it, &sunk_store.extent))
            })
    }

    /// The regions in which the memories are related, each with its part of the frame.
    pub(super) fn related_regions(
        &self,
        invariant: &Invariant,
    ) -> IndexMap<usize, (Vec<Extent>, Pointees)> {
        let mut regions = IndexMap::<usize, (Vec<Extent>, Pointees)>::new();
        for extent in invariant
            .frame
            .iter()
            .filter(|it| !it.pointees.is_within(invariant.unrelated))
        {
            let (extents, pointees) = regions
                .entry(self.memory.objects.region_of(extent.pointees))
                .or_insert((Vec::new(), Pointees::NONE));
            extents.push(*extent);
            *pointees = pointees.union(self.widened(extent.pointees));
        }
        regions
    }

    /// The parts of `invariant` that fail for `arrivals`, which are on the current path. `previous`
    /// is the step that they end, if they are not the `entries` themselves.
    pub(super) fn violations(
        &mut self,
        invariant: &Invariant,
        arrivals: &[Arrival],
        entries: &[Arrival],
        previous: Option<&[Word]>,
    ) -> Result<(Vec<UnprovedPart>, Binding), Stop> {
        let mut violations = Vec::new();
        let mut binding = Binding {
            substitution: Substitution::default(),
            varying: Vec::new(),
            is_later: Word::of(previous.is_some()),
        };
        for (at, &(parameter, meaning)) in invariant.parameters.iter().enumerate() {
            let lane = |slot: Slot| lane_at(arrivals, slot).ok_or(Stop::InvalidGuess);
            let image = match (meaning, previous) {
                (Meaning::Count, Some(variables)) => self.words.offset(variables[at], 1),
                (Meaning::Count, None) => self.words.constant(self.words.width(parameter), 0),
                (Meaning::IsLater, _) => binding.is_later,
                (Meaning::Bits(slot), _) => lane(slot)?.bits,
                (Meaning::VaryingBits(slot), _) => {
                    binding.varying.push((parameter, lane(slot)?));
                    lane(slot)?.bits
                }
                (Meaning::Poison(slot), _) => lane(slot)?.poison,
                (Meaning::Provenance(slot, allowed), _) => {
                    let pointees = self.pointees(lane(slot)?.provenance);
                    violations.extend(
                        (!allowed.includes(pointees))
                            .then_some(UnprovedPart::Pointees(slot, pointees)),
                    );
                    lane(slot)?.provenance
                }
            };
            if self.words.width(image) != self.words.width(parameter) {
                return Err(Stop::InvalidGuess);
            }
            binding.substitution.insert(parameter, image);
        }
        // A definition does not say how often the source has read each loaded value.
        let of_source = arrivals[0].values.iter().flat_map(|(_, value)| value);
        let spread = of_source
            .into_iter()
            .any(|it| self.rereads_loaded(*it))
            .then(|| self.spreads_loaded_undef());
        for (arrival, entry) in arrivals.iter().zip(entries) {
            for ((id, value), (_, on_entry)) in arrival.values.iter().zip(&entry.values) {
                for (lane, (&actual, &on_entry)) in value.iter().zip(on_entry).enumerate() {
                    let slot = Slot {
                        side: arrival.side,
                        id: *id,
                        lane,
                    };
                    let defined = invariant
                        .definitions
                        .get(&slot)
                        .map_or(on_entry, |it| self.bound_lane(&mut binding, *it));
                    violations.extend(self.definition_violation(
                        slot,
                        actual,
                        defined,
                        invariant.definitions.contains_key(&slot),
                    )?);
                }
            }
        }
        self.restore_spread(spread);
        for (at, fact) in invariant.facts.iter().enumerate() {
            let goal = binding.substitution.apply(&mut self.words, *fact);
            violations
                .extend((!self.proves(goal, Effort::Cases)).then_some(UnprovedPart::Fact(at)));
        }
        for (at, &(location, lane)) in invariant.contents.iter().enumerate() {
            let (location, lane) = (
                self.bound_location(&mut binding, location),
                self.bound_lane(&mut binding, lane),
            );
            let extent = self.extent_of(location);
            let mut holds = self
                .constant_size(location)
                .is_some_and(|it| 8 * it == u64::from(self.words.width(lane.bits)));
            if holds {
                let mut actual = self.read(
                    arrivals[0].state.memory[self.memory.objects.region_of(extent.pointees)],
                    &extent,
                );
                // A load of an integer drops the provenance, and any other finds none here.
                if lane.provenance == self.memory.no_object {
                    actual.provenance = lane.provenance;
                }
                holds = self.is_same_lane(actual, lane)?;
            }
            violations.extend((!holds).then_some(UnprovedPart::Content(at)));
        }
        Ok((violations, binding))
    }

    /// `Ok(None)` if `result` is no failure, and its obligation if it is one.
    fn failed_obligation(result: Result<(), Stop>) -> Result<Option<Obligation>, Stop> {
        match result {
            Ok(()) => Ok(None),
            Err(Stop::Unproved { obligation, .. }) => Ok(Some(obligation)),
            Err(stop) => Err(stop),
        }
    }

    fn is_same_lane(&mut self, first: Lane, second: Lane) -> Result<bool, Stop> {
        if self.may_be_undef(first) || self.may_be_undef(second) {
            return Ok(first == second);
        }
        let limit = self.effort_limit;
        self.effort_limit = limit.min(Effort::Cases);
        let result = self
            .require_refined_lane(first, second)
            .and_then(|()| self.require_refined_lane(second, first));
        self.effort_limit = limit;
        Ok(Self::failed_obligation(result)?.is_none())
    }

    fn definition_violation(
        &mut self,
        slot: Slot,
        actual: Lane,
        defined: Lane,
        is_defined: bool,
    ) -> Result<Option<UnprovedPart>, Stop> {
        if (actual.bits, actual.poison, actual.provenance)
            == (defined.bits, defined.poison, defined.provenance)
            && (!is_defined || self.leaves(actual) == self.leaves(defined))
        {
            return Ok(None);
        } else if self.words.width(actual.bits) != self.words.width(defined.bits) {
            return Ok(Some(UnprovedPart::Definition(slot, Obligation::Bits)));
        }
        // Unless it is a varying parameter, a definition is one value, and reads no undef.
        let is_one_value = !is_defined || !self.may_be_undef(defined);
        let must_be_steady = if slot.side == Side::Target {
            actual
        } else {
            Lane {
                reads: actual.reads,
                ..defined
            }
        };
        if is_one_value && self.may_be_undef(actual) && !self.is_steady(must_be_steady) {
            return Ok(Some(UnprovedPart::Varies(slot)));
        }
        let result = match slot.side {
            Side::Source => self.require_refined_lane(actual, defined),
            Side::Target => self.require_refinement(defined, actual),
        };
        Ok(Self::failed_obligation(result)?.map(|it| UnprovedPart::Definition(slot, it)))
    }

    /// Compares the memories of two arrivals, wherever the loops may write.
    pub(super) fn memory_violations(
        &mut self,
        invariant: &Invariant,
        binding: &mut Binding,
        arrivals: &[Arrival],
    ) -> Result<Vec<UnprovedPart>, Stop> {
        let mut violations = Vec::new();
        let source = &arrivals[0].state;
        self.apply_sunk_stores(invariant, binding, Some(source));
        for (region, (_, pointees)) in self.related_regions(invariant) {
            let result = self.require_same_memory(
                [source.memory[region], self.state.memory[region]],
                &pointees.into(),
                invariant.unrelated,
            );
            if Self::failed_obligation(result)?.is_some() {
                violations.push(UnprovedPart::Memory(
                    pointees.tracked & self.memory.objects.private,
                ));
            }
        }
        Ok(violations)
    }

    pub(super) fn effect_violations(&mut self, head: &Head, next: &[Arrival]) -> Vec<UnprovedPart> {
        let invariant = &head.invariant;
        let mut violations = Vec::new();
        for &(_, extent) in &self.memory.written[head.start.memory.written..] {
            let is_listed = extent.pointees.is_within(invariant.unrelated)
                || invariant
                    .frame
                    .iter()
                    .any(|it| self.extent_includes(it, &extent));
            violations.extend((!is_listed).then_some(UnprovedPart::Frame(extent)));
        }
        for (before, after) in head.arrivals.iter().zip(next) {
            let (before, after) = (&before.state, &after.state);
            let [has_events, changes_epoch] = after.changes_since(before);
            let (escaped, uninitialised) = (
                after.escaped & !before.escaped,
                after.uninitialised & !before.uninitialised,
            );
            if escaped | uninitialised != 0
                || has_events && !invariant.has_events
                || changes_epoch && !invariant.changes_epoch
            {
                violations.push(UnprovedPart::Effects {
                    escaped,
                    uninitialised,
                    has_events,
                    changes_epoch,
                });
            }
            for (before, after) in before.alive.iter().zip(after.alive.iter()) {
                let is_same = self.words.equal(*before, *after);
                violations.extend(
                    (!self.proves(is_same, Effort::Cases))
                        .then_some(UnprovedPart::Other(Obligation::Lifetime)),
                );
            }
        }
        violations
    }
}
