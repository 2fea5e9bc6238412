//! Drops or replaces the parts of a guess that a step has not kept.

use super::{Guess, LaneGuess, Poison};
use crate::ir::Side;
use crate::rung::smt::simulation::{Obligation, Simulator, Slot, UnprovedPart};
use crate::search::simulation::relations::Relation;

impl Guess<'_> {
    fn lane_mut(&mut self, slot: Slot) -> Option<&mut LaneGuess> {
        self.lanes
            .get_mut(slot.side as usize)?
            .iter_mut()
            .find(|it| it.carried.slot == slot)
    }

    /// The lanes of the source that the first relation of `slot` mentions.
    fn related_lanes(&mut self, simulator: &Simulator<'_>, slot: Slot) -> Vec<Slot> {
        let Some(Relation::Equals(lane)) = self.lane_mut(slot).map(|it| it.relations[0]) else {
            return Vec::new();
        };
        let opposite = self.lanes[slot.side.opposite() as usize]
            .iter()
            .map(|it| &it.carried);
        opposite
            .filter(|it| simulator.words.mentions(lane.bits, it.at_head.bits))
            .map(|it| it.slot)
            .collect()
    }

    /// Stops supposing that the target has put off any store. Returns whether the guess did.
    pub fn drop_sunk_stores(&mut self) -> bool {
        !std::mem::take(&mut self.sunk).is_empty()
    }

    /// Weakens the guess so that `violation` may go away. Returns whether anything has changed.
    pub fn weaken(&mut self, simulator: &mut Simulator<'_>, violation: &UnprovedPart) -> bool {
        match *violation {
            UnprovedPart::Fact(at) => self.failed_facts.insert(self.fact_keys[at]),
            UnprovedPart::Content(at) => match self.content_origins[at] {
                (_, Some(slot)) => self.weaken_lane(simulator, slot, Obligation::Bits),
                (location, None) => {
                    self.hoisted.retain(|(it, _)| *it != location);
                    true
                }
            },
            UnprovedPart::Definition(slot, obligation) => {
                self.weaken_lane(simulator, slot, obligation)
            }
            // A lane that is known to vary is likelier to be paired with another that does.
            UnprovedPart::Varies(slot)
                if self.lane_mut(slot).is_some_and(|it| {
                    it.carried.may_be_undef
                        && matches!(
                            it.relations[..],
                            [Relation::Equals(_), Relation::Equals(_), ..]
                        )
                }) =>
            {
                self.weaken_lane(simulator, slot, Obligation::Bits)
            }
            UnprovedPart::Varies(slot) => {
                let mut has_changed = false;
                for slot in self
                    .related_lanes(simulator, slot)
                    .into_iter()
                    .chain([slot])
                {
                    has_changed |= self
                        .lane_mut(slot)
                        .is_some_and(|it| !std::mem::replace(&mut it.carried.may_be_undef, true));
                }
                has_changed || self.weaken_lane(simulator, slot, Obligation::Bits)
            }
            UnprovedPart::Pointees(slot, pointees) => self
                .lane_mut(slot)
                .map(|it| it.carried.allow_pointees(simulator, pointees))
                .is_some(),
            UnprovedPart::Frame(extent) => {
                let (before, unpaired) = (self.effects.frame.len(), simulator.unpaired_objects());
                self.unrelated |= if extent.pointees.is_within(unpaired) {
                    extent.pointees.tracked
                } else {
                    0
                };
                self.effects
                    .add_extent(simulator, extent, self.explorations[0].start);
                self.effects.frame.len() > before
            }
            UnprovedPart::Memory(0) => self.sweep.take().is_some() || self.drop_sunk_stores(),
            UnprovedPart::Memory(private) => {
                let is_new = private & !self.unrelated != 0;
                self.unrelated |= private;
                self.sunk.retain(|it| !it.pointees.is_within(private));
                is_new
            }
            UnprovedPart::Effects {
                escaped,
                uninitialised,
                has_events,
                changes_epoch,
            } => {
                self.effects.escaped |= escaped;
                self.effects.uninitialised |= uninitialised;
                self.effects.has_events |= has_events;
                self.effects.changes_epoch |= changes_epoch;
                true
            }
            UnprovedPart::Other(_) => false,
        }
    }

    fn weaken_lane(
        &mut self,
        simulator: &mut Simulator<'_>,
        slot: Slot,
        obligation: Obligation,
    ) -> bool {
        let related = self.related_lanes(simulator, slot);
        if obligation == Obligation::NotPoison && slot.side == Side::Target {
            let mut has_changed = false;
            for slot in &related {
                has_changed |= self
                    .lane_mut(*slot)
                    .is_some_and(|it| !std::mem::replace(&mut it.carried.may_be_poison, true));
            }
            if has_changed {
                return true;
            }
        }
        let Some(it) = self.lane_mut(slot) else {
            return false;
        };
        let is_related = !related.is_empty();
        match obligation {
            Obligation::NotPoison if it.poison != Poison::Independent => {
                let is_induction =
                    slot.side == Side::Target && matches!(it.relations[0], Relation::Affine(_));
                it.poison = if is_induction && it.poison == Poison::Related {
                    Poison::AnyOfSource
                } else {
                    Poison::Independent
                };
                it.carried.may_be_poison = true;
            }
            Obligation::Provenance if it.carried.pointees.is_none() && !is_related => {
                let pointees = simulator.pointees(it.carried.next.provenance);
                it.carried.allow_pointees(simulator, pointees);
            }
            _ if it.relations.len() > 1 => {
                it.relations.remove(0);
                it.poison = Poison::Related;
            }
            _ => return false,
        }
        true
    }
}
