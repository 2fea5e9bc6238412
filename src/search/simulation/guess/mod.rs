//! A guess at an invariant, which is weakened until it holds.

mod weakening;

use super::COUNT_NAME;
use super::exploration::{Carried, Exploration, LoopEffects};
use super::facts::Counted;
use super::relations::{self, Relation, is_function_of};
use super::{Detail, sweeps};
use crate::rung::smt::simulation::{
    AccessKind, Content, Extent, Invariant, Lane, Location, MAX_SCALAR_BYTES, Meaning, ObjectSet,
    Simulator, Slot, SunkStore, Sweep,
};
use crate::solver::words::{Sign, Substitution, Word};
use rustc_hash::FxHashSet;

/// Guesses at when a lane is poison, in the order in which they are tried.
#[derive(Clone, Copy, PartialEq)]
enum Poison {
    /// That of the lanes that it is related to.
    Related,
    /// That of any lane of the source.
    AnyOfSource,
    /// A parameter of its own, of which nothing is known.
    Independent,
}

struct LaneGuess {
    carried: Carried,
    /// The relations that have not failed yet.
    relations: Vec<Relation>,
    poison: Poison,
}

/// What identifies a fact from one guess for two loops to the next: its side, its number there, and its
/// form.
pub type FactKey = [usize; 3];

pub struct Guess<'e> {
    explorations: &'e [Exploration],
    strides: Vec<u32>,
    pub detail: Detail,
    count: Word,
    is_later: Word,
    lanes: Vec<Vec<LaneGuess>>,
    effects: LoopEffects,
    unrelated: ObjectSet,
    pub failed_facts: FxHashSet<FactKey>,
    /// The locations that only the source loads in the loop, with what they hold on entry.
    hoisted: Vec<(Location, Lane)>,
    /// The stores that only the source makes in the loop.
    sunk: Vec<Extent>,
    sweep: Option<Sweep>,
    /// What the facts and the contents of the last invariant came from.
    fact_keys: Vec<FactKey>,
    content_origins: Vec<(Location, Option<Slot>)>,
}

impl<'e> Guess<'e> {
    pub fn new(
        simulator: &mut Simulator<'_>,
        explorations: &'e [Exploration],
        strides: &[u32],
        detail: Detail,
    ) -> Guess<'e> {
        let relations = relations::guess(simulator, explorations, strides, detail);
        let lanes = explorations
            .iter()
            .zip(relations)
            .map(|(exploration, relations)| {
                let lane = |(carried, relations): (&Carried, _)| LaneGuess {
                    carried: carried.clone(),
                    relations,
                    poison: Poison::Related,
                };
                exploration
                    .carried
                    .iter()
                    .zip(relations)
                    .map(lane)
                    .collect()
            });
        let mut guess = Guess {
            explorations,
            strides: strides.to_vec(),
            detail,
            sweep: match explorations {
                [alone] => sweeps::guess(simulator, alone),
                _ => None,
            },
            count: simulator.words.variable(COUNT_NAME, u64::BITS),
            is_later: simulator.words.variable("is later", 1),
            lanes: lanes.collect(),
            effects: explorations[explorations.len() - 1].effects.clone(),
            unrelated: 0,
            failed_facts: FxHashSet::default(),
            hoisted: Vec::new(),
            sunk: Vec::new(),
            fact_keys: Vec::new(),
            content_origins: Vec::new(),
        };
        guess.find_moved_accesses(simulator);
        guess
    }

    /// Whether a lane of the target is related to the source, or starts where one of the source does.
    pub fn has_relation(&self) -> bool {
        let starts = Vec::from_iter(
            self.lanes[0]
                .iter()
                .map(|it| Relation::Affine(it.carried.entry.bits)),
        );
        self.lanes[1..].iter().flatten().any(|it| {
            matches!(it.relations[0], Relation::Equals(_)) || starts.contains(&it.relations[0])
        })
    }

    fn find_moved_accesses(&mut self, simulator: &mut Simulator<'_>) {
        let unpaired = simulator.unpaired_objects();
        let written = self
            .explorations
            .iter()
            .flat_map(|it| &it.accesses)
            .filter(|it| it.kind == AccessKind::Write);
        let written = Vec::from_iter(
            written
                .map(|it| simulator.pointees(it.location.provenance))
                .chain(self.effects.frame.iter().map(|it| it.pointees)),
        );
        self.unrelated = written
            .iter()
            .filter(|it| it.is_within(unpaired))
            .fold(0, |set, it| set | it.tracked);
        let [source, target] = self.explorations else {
            return;
        };
        for access in &source.accesses {
            let location = access.location;
            let is_fixed = [location.provenance, location.address]
                .iter()
                .all(|it| simulator.words.predates(*it, source.start));
            let has = |exploration: &Exploration, kind: AccessKind| {
                exploration.accesses.iter().any(|it| {
                    it.kind == kind
                        && it.location.provenance == location.provenance
                        && simulator.words.predates(it.location.address, source.start)
                        && it.location.address == location.address
                })
            };
            let is_moved = is_fixed
                && !has(target, access.kind)
                && simulator
                    .constant_size(location)
                    .is_some_and(|it| it <= MAX_SCALAR_BYTES);
            let is_only_read = !has(source, AccessKind::Write);
            let extent = simulator.extent_at(access, location);
            if !is_moved || extent.pointees.is_within(self.unrelated) {
                continue;
            } else if access.kind == AccessKind::Write
                && self.sunk.iter().all(|it| it.location != extent.location)
            {
                self.sunk.push(extent);
            } else if let Some((_, loaded)) = access
                .loaded
                .filter(|_| is_only_read && self.hoisted.iter().all(|(it, _)| *it != location))
                && !simulator.words.predates(loaded.bits, source.start)
            {
                let mut content = simulator.content_at(&source.entry, &extent);
                if simulator.words.width(content.bits) < simulator.words.width(location.address) {
                    content.provenance = simulator.no_object();
                }
                self.hoisted.push((location, content));
            }
        }
    }

    fn counted(&self, side: usize) -> Counted<'e> {
        let start = |it: &LaneGuess| match it.relations[0] {
            Relation::Affine(start) => Some(start),
            _ => None,
        };
        Counted {
            exploration: &self.explorations[side],
            stride: self.strides[side],
            count: self.count,
            starts: self.lanes[side].iter().map(start).collect(),
        }
    }

    /// The lane over its own variables, each of which becomes a parameter if it is used.
    fn head_lane(&self, simulator: &mut Simulator<'_>, side: usize, index: usize) -> Lane {
        let LaneGuess {
            carried, poison, ..
        } = &self.lanes[side][index];
        let bits = self
            .counted(side)
            .induction(&mut simulator.words, index, 0)
            .unwrap_or(carried.at_head.bits);
        let is_induction = bits != carried.at_head.bits;
        let bits = match self.lanes[side][index].relations[0] {
            Relation::Delayed => {
                let words = &mut simulator.words;
                let last = self
                    .counted(side)
                    .shifted(words, -1)
                    .apply(words, carried.next.bits);
                let is_first = words.is_zero(self.count);
                words.ite(is_first, carried.entry.bits, last)
            }
            Relation::Quadratic => self
                .counted(side)
                .quadratic(&mut simulator.words, index)
                .unwrap_or(bits),
            _ => bits,
        };
        let of_source = self.lanes[0]
            .iter()
            .map(|it| &it.carried)
            .filter(|it| it.may_be_poison);
        let poison = match (side, poison) {
            _ if !carried.may_be_poison && *poison == Poison::Related => Word::FALSE,
            (1, Poison::Related) if is_induction => {
                let is_counterpart = |it: &Carried| {
                    it.may_be_poison && it.step.is_some() && it.entry.bits == carried.entry.bits
                };
                match self.lanes[0]
                    .iter()
                    .position(|it| is_counterpart(&it.carried))
                {
                    Some(counterpart) => self.head_lane(simulator, 0, counterpart).poison,
                    None => carried.entry.poison,
                }
            }
            (1, Poison::AnyOfSource) => simulator.words.any(&Vec::from_iter(
                of_source
                    .filter(|it| it.step.is_some())
                    .map(|it| it.at_head.poison),
            )),
            _ if carried.next.poison == carried.at_head.poison && *poison == Poison::Related => {
                carried.entry.poison
            }
            _ => carried.at_head.poison,
        };
        Lane {
            bits,
            poison,
            ..carried.at_head
        }
    }

    /// The definitions, and a substitution of them for the variables of both loops.
    fn definitions(
        &self,
        simulator: &mut Simulator<'_>,
        invariant: &mut Invariant,
    ) -> Substitution {
        let mut substitution = Substitution::default();
        let mut related = Vec::new();
        let insert = |substitution: &mut Substitution, side: usize, index: usize, lane: Lane| {
            let now = self.lanes[side][index].carried.at_head;
            let explored = self.explorations[side].carried[index].at_head;
            substitution.insert(now.bits, lane.bits);
            substitution.insert(now.poison, lane.poison);
            if self.explorations[side].carried[index].pointees.is_some() {
                substitution.insert(explored.provenance, lane.provenance);
            }
        };
        for (side, lanes) in self.lanes.iter().enumerate() {
            for (index, it) in lanes.iter().enumerate() {
                let mut lane = self.head_lane(simulator, side, index);
                let is_unchanged = it.carried.next
                    == Lane {
                        poison: it.carried.next.poison,
                        ..it.carried.at_head
                    }
                    && it.carried.may_be_undef;
                match it.relations[0] {
                    Relation::Equals(other) => related.push((side, index, lane, other)),
                    _ if is_unchanged && it.poison == Poison::Related => lane = it.carried.entry,
                    _ => _ = invariant.definitions.insert(it.carried.slot, lane),
                }
                if !matches!(it.relations[0], Relation::Equals(_)) {
                    insert(&mut substitution, side, index, lane);
                }
            }
        }
        let mut first = substitution.clone();
        for (side, index, at_head, other) in related {
            let it = &self.lanes[side][index];
            let counterpart = self.lanes[1 - side]
                .iter()
                .find(|counterpart| counterpart.carried.at_head.bits == other.bits);
            let other = Lane {
                provenance: counterpart.map_or(other.provenance, |counterpart| {
                    counterpart.carried.at_head.provenance
                }),
                ..other
            };
            let [bits, poison, provenance] = [other.bits, other.poison, other.provenance]
                .map(|word| first.apply(&mut simulator.words, word));
            let lane = Lane {
                bits,
                poison: if it.poison == Poison::Independent {
                    at_head.poison
                } else {
                    poison
                },
                provenance,
                ..at_head
            };
            invariant.definitions.insert(it.carried.slot, lane);
            insert(&mut substitution, side, index, lane);
        }
        substitution
    }

    pub fn invariant(&mut self, simulator: &mut Simulator<'_>) -> Invariant {
        self.drop_unsteady_relations(simulator);
        let LoopEffects {
            frame,
            escaped,
            uninitialised,
            has_events,
            changes_epoch,
        } = self.effects.clone();
        let mut invariant = Invariant {
            frame,
            escaped,
            uninitialised,
            has_events,
            changes_epoch,
            unrelated: self.unrelated,
            sweep: self.sweep,
            ..Invariant::default()
        };
        let mut substitution = self.definitions(simulator, &mut invariant);
        let varying = Vec::from_iter(
            self.lanes
                .iter()
                .flatten()
                .filter(|it| it.carried.may_be_undef)
                .map(|it| it.carried.at_head.bits),
        );
        let is_steady = |simulator: &Simulator<'_>, word: Word| {
            !varying.iter().any(|it| simulator.words.mentions(word, *it))
        };

        let zero = simulator.words.constant(u64::BITS, 0);
        let is_negative = simulator.words.less(Sign::Signed, self.count, zero);
        let is_counted = self.detail > Detail::Relations
            && self.lanes.iter().flatten().any(|it| {
                matches!(it.relations[0], Relation::Affine(_))
                    && it.carried.next.bits != it.carried.at_head.bits
            });
        let mut facts =
            Vec::from_iter(is_counted.then(|| ([usize::MAX; 3], simulator.words.not(is_negative))));
        for side in 0..self.lanes.len() {
            let counted = self.counted(side);
            for (at, forms) in counted
                .facts(simulator, self.detail)
                .into_iter()
                .enumerate()
            {
                let mut forms = forms
                    .into_iter()
                    .enumerate()
                    .map(|(form, fact)| ([side, at, form], fact));
                facts.extend(forms.find(|(key, _)| !self.failed_facts.contains(key)));
            }
            invariant.rankings.extend(
                counted
                    .rankings(&mut simulator.words)
                    .into_iter()
                    .map(|it| substitution.apply(&mut simulator.words, it)),
            );
        }
        invariant.rankings.retain(|it| is_steady(simulator, *it));
        self.fact_keys.clear();
        let mut seen = FxHashSet::from_iter([Word::TRUE]);
        for (key, fact) in facts {
            let fact = substitution.apply(&mut simulator.words, fact);
            if seen.insert(fact) && !self.failed_facts.contains(&key) && is_steady(simulator, fact)
            {
                invariant.facts.push(fact);
                self.fact_keys.push(key);
            }
        }

        invariant.contents = self.hoisted.clone();
        self.content_origins = self.hoisted.iter().map(|(it, _)| (*it, None)).collect();
        invariant.sunk_stores = self
            .sunk
            .iter()
            .map(|extent| SunkStore {
                extent: *extent,
                content: None,
            })
            .collect();
        for it in self.lanes.iter().flatten() {
            let (
                Relation::Loaded(Extent {
                    location: Some(location),
                    ..
                }),
                Some(&lane),
            ) = (it.relations[0], invariant.definitions.get(&it.carried.slot))
            else {
                continue;
            };
            let location = Location {
                address: substitution.apply(&mut simulator.words, location.address),
                ..location
            };
            if is_steady(simulator, location.address) {
                invariant.contents.push((location, lane));
                self.content_origins.push((location, Some(it.carried.slot)));
                let sunk_store = invariant
                    .sunk_stores
                    .iter_mut()
                    .find(|it| it.extent.location == Some(location));
                sunk_store
                    .into_iter()
                    .for_each(|it| it.content = Some(Content::Scalar(lane)));
            }
        }
        self.add_parameters(simulator, &mut invariant);
        invariant
    }

    fn add_parameters(&self, simulator: &Simulator<'_>, invariant: &mut Invariant) {
        invariant.parameters = vec![
            (self.count, Meaning::Count),
            (self.is_later, Meaning::IsLater),
        ];
        for Carried {
            slot,
            at_head,
            pointees,
            may_be_undef,
            ..
        } in self.lanes.iter().flatten().map(|it| &it.carried)
        {
            invariant.parameters.push((
                at_head.bits,
                if *may_be_undef {
                    Meaning::VaryingBits(*slot)
                } else {
                    Meaning::Bits(*slot)
                },
            ));
            invariant
                .parameters
                .push((at_head.poison, Meaning::Poison(*slot)));
            invariant
                .parameters
                .extend(pointees.map(|it| (at_head.provenance, Meaning::Provenance(*slot, it))));
        }
        let parameters = FxHashSet::from_iter(invariant.parameters.iter().map(|(it, _)| *it));
        invariant.rankings.retain(|it| {
            is_function_of(simulator, *it, self.explorations[0].start, |word| {
                parameters.contains(&word)
            })
        });
    }

    /// Drops each relation to a lane that may be undef, but for plain equality.
    fn drop_unsteady_relations(&mut self, simulator: &Simulator<'_>) {
        let varying = Vec::from_iter(
            self.lanes
                .iter()
                .flatten()
                .filter(|it| it.carried.may_be_undef)
                .map(|it| it.carried.at_head.bits),
        );
        for it in self.lanes.iter_mut().flatten() {
            it.relations.retain(|relation| match relation {
                Relation::Affine(_) | Relation::Delayed | Relation::Quadratic => {
                    !it.carried.may_be_undef
                }
                Relation::Equals(lane) => varying
                    .iter()
                    .all(|word| lane.bits == *word || !simulator.words.mentions(lane.bits, *word)),
                _ => true,
            });
        }
    }
}
