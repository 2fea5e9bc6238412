//! The invariant of a loop, or of two loops that run together, and the arbitrary step that it starts.
//!
//! An invariant has *parameters*, each with a [`Meaning`] that gives its value at any visit of the
//! head. It defines the loop-carried values of both functions as words over those, and states facts
//! about them. A step replaces the parameters by new variables.
//!
//! A definition stands for the source's value if it refines it, and for the target's if it is refined
//! by it. So the functions that go on from the head are no further apart than the real ones.

use super::memory::{
    Change, Content, Extent, Havoc, Location, ObjectSet, Pointees, Sweep, members,
};
use super::{Arrival, Checkpoint, Lane, Obligation, Role, Simulator, State, Stop};
use crate::ir::{Side, ValueId};
use crate::solver::words::{Effort, Kind, Linear, NAME_WIDTH, Path, Sign, Substitution, Word};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

/// One lane of a value that is live at the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub side: Side,
    pub id: ValueId,
    pub lane: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// How many steps have run, modulo its width.
    Count,
    /// Whether any has.
    IsLater,
    Bits(Slot),
    /// The bits of a lane that may depend on undef. It may occur only as the whole of a definition.
    VaryingBits(Slot),
    Poison(Slot),
    /// The provenance of a lane, which names one of these objects.
    Provenance(Slot, Pointees),
}

/// A store that the source has made, and the target has put off.
#[derive(Clone, Copy, Debug)]
pub struct Overlay {
    /// It has a location.
    pub extent: Extent,
    /// `None` if nothing is known of what the source has stored.
    pub content: Option<Content>,
}

#[derive(Clone, Debug, Default)]
pub struct Invariant {
    /// The first two mean [`Meaning::Count`] and [`Meaning::IsLater`].
    pub parameters: Vec<(Word, Meaning)>,
    /// A lane without a definition stays as it is on entry.
    pub definitions: IndexMap<Slot, Lane>,
    pub facts: Vec<Word>,
    /// What a load of each location gives.
    pub contents: Vec<(Location, Lane)>,
    /// After the first step, the source's memory is the target's with these stores.
    pub overlays: Vec<Overlay>,
    /// All that a loop of the source alone writes, in the region of memory that it sweeps.
    pub sweep: Option<Sweep>,
    /// Where the loops may write. The memories agree there, but for the objects in `unrelated`.
    pub frame: Vec<Extent>,
    /// The stack objects that may be written, and whose contents are not related.
    pub unrelated: ObjectSet,
    /// What may have escaped, and what may hold undef, beyond that on entry.
    pub escaped: ObjectSet,
    pub uninitialised: ObjectSet,
    pub has_events: bool,
    pub changes_epoch: bool,
    /// Words of which one falls with each step, as an unsigned number.
    pub rankings: Vec<Word>,
}

/// A part of an invariant that was not proved.
#[derive(Clone, Debug, PartialEq)]
pub enum Violation {
    /// The definition of a lane. The obligation says whether its bits, poison or provenance failed.
    Definition(Slot, Obligation),
    /// The lane that a parameter means may depend on undef, or may point to these objects.
    Varies(Slot),
    Pointees(Slot, Pointees),
    /// By their positions.
    Fact(usize),
    Content(usize),
    Frame(Extent),
    /// The memories, in a region that is private to these objects, or else in the shared one.
    Memory(ObjectSet),
    Effects {
        escaped: ObjectSet,
        uninitialised: ObjectSet,
        has_events: bool,
        changes_epoch: bool,
    },
    Other(Obligation),
}

impl Violation {
    pub fn obligation(&self) -> Obligation {
        match self {
            Violation::Definition(..)
            | Violation::Varies(_)
            | Violation::Pointees(..)
            | Violation::Content(_) => Obligation::Relation,
            Violation::Fact(_) => Obligation::Fact,
            Violation::Frame(_) => Obligation::Frame,
            Violation::Memory(_) => Obligation::Memory,
            Violation::Effects { .. } => Obligation::Effects,
            Violation::Other(obligation) => *obligation,
        }
    }
}

/// What is known of a step while it runs.
#[derive(Clone)]
pub struct OpenStep {
    pub number: u32,
    pub parameters: Vec<Word>,
    /// How many variables, and how many facts, there were before it.
    pub variables: u32,
    pub facts: usize,
}

/// The start of a step.
pub struct Head {
    /// The source's arrival, and the target's unless the source runs alone.
    pub arrivals: Vec<Arrival>,
    pub invariant: Invariant,
    /// The variable for each parameter.
    pub variables: Vec<Word>,
    entries: Vec<Arrival>,
    start: Checkpoint,
}

fn lane_at(arrivals: &[Arrival], slot: Slot) -> Option<Lane> {
    arrivals
        .iter()
        .find(|it| it.side == slot.side)?
        .value(slot.id)?
        .get(slot.lane)
        .copied()
}

/// The parameters of an invariant, with a word for each.
struct Binding {
    substitution: Substitution,
    /// For a [`Meaning::VaryingBits`], the lane that it stands for.
    varying: Vec<(Word, Lane)>,
    is_later: Word,
}

impl Simulator<'_> {
    fn bound_lane(&mut self, binding: &mut Binding, lane: Lane) -> Lane {
        let [bits, poison, provenance] = [lane.bits, lane.poison, lane.provenance]
            .map(|it| binding.substitution.apply(&mut self.words, it));
        let varying = binding
            .varying
            .iter()
            .find(|(parameter, _)| *parameter == lane.bits);
        Lane {
            bits,
            poison,
            provenance,
            reads: varying.map_or(self.plain(bits).reads, |(_, it)| it.reads),
        }
    }

    fn bound_location(&mut self, binding: &mut Binding, location: Location) -> Location {
        let mut apply = |word: Word| binding.substitution.apply(&mut self.words, word);
        Location {
            provenance: apply(location.provenance),
            address: apply(location.address),
            size: location.size.map(apply),
        }
    }

    /// Applies the overlays to the current memory, if any step has run. One without a content has
    /// that of `source`, or at the head an unknown one.
    fn apply_overlays(
        &mut self,
        invariant: &Invariant,
        binding: &mut Binding,
        source: Option<&State>,
    ) {
        let before = self.state.memory.clone();
        for overlay in &invariant.overlays {
            let mut bound = |extent: Extent| Extent {
                location: extent.location.map(|it| self.bound_location(binding, it)),
                ..extent
            };
            let extent = bound(overlay.extent);
            let content = match overlay.content {
                Some(Content::Copied { version, from }) => Content::Copied {
                    version,
                    from: bound(from),
                },
                Some(Content::Scalar(lane)) => Content::Scalar(self.bound_lane(binding, lane)),
                Some(Content::Repeated(lane)) => Content::Repeated(self.bound_lane(binding, lane)),
                Some(Content::Undef) => Content::Undef,
                None => {
                    let region = self.memory.objects.region_of(extent.pointees);
                    let version =
                        source.map_or_else(|| self.unknown_version(region), |it| it.memory[region]);
                    Content::Copied {
                        version,
                        from: extent,
                    }
                }
            };
            self.change(
                self.memory.objects.region_of(extent.pointees),
                Change::Write(extent, content),
            );
        }
        for (version, before) in self.state.memory.iter_mut().zip(before) {
            *version = self
                .memory
                .log
                .merge(&mut self.words, binding.is_later, *version, before);
        }
    }

    fn unknown_version(&mut self, region: usize) -> super::Version {
        let havoc = Havoc {
            name: self.words.variable("unknown", NAME_WIDTH),
            extents: [Pointees::ALL.into()].into(),
            compared: Pointees::NONE,
        };
        self.memory.log.change(
            &mut self.words,
            self.state.memory[region],
            Change::Havoc(havoc),
        )
    }

    /// Whether nothing but a whole definition depends on undef, and the frame is the same in each
    /// step and has the overlays in it.
    fn is_well_formed(&mut self, invariant: &Invariant) -> bool {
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
        for overlay in &invariant.overlays {
            steady.extend(overlay.extent.location.iter().flat_map(words_of));
            match overlay.content.as_ref().unwrap_or(&Content::Undef) {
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
            [(_, Meaning::Count), (_, Meaning::IsLater), ..]
        ) && invariant
            .parameters
            .iter()
            .all(|(it, _)| matches!(self.words[*it].kind, Kind::Variable(_)))
            && FxHashSet::from_iter(invariant.parameters.iter().map(|(it, _)| it)).len()
                == invariant.parameters.len()
            && !parts(&steady).iter().any(|it| varying.contains(it))
            && !parts(&frame).iter().any(is_parameter)
            && invariant.unrelated & !self.memory.objects.stack == 0
            && invariant.overlays.iter().all(|overlay| {
                overlay.extent.location.is_some()
                    && invariant
                        .frame
                        .iter()
                        .any(|it| self.extent_includes(it, &overlay.extent))
            })
    }

    /// The regions in which the memories are related, each with its part of the frame.
    fn related_regions(&self, invariant: &Invariant) -> IndexMap<usize, (Vec<Extent>, Pointees)> {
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
    fn violations(
        &mut self,
        invariant: &Invariant,
        arrivals: &[Arrival],
        entries: &[Arrival],
        previous: Option<&[Word]>,
    ) -> Result<(Vec<Violation>, Binding), Stop> {
        let mut violations = Vec::new();
        let mut binding = Binding {
            substitution: Substitution::default(),
            varying: Vec::new(),
            is_later: Word::of(previous.is_some()),
        };
        for (at, &(parameter, meaning)) in invariant.parameters.iter().enumerate() {
            let lane = |slot: Slot| {
                lane_at(arrivals, slot).ok_or(Stop::Unsupported(
                    "an invariant about a value that is not live",
                ))
            };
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
                            .then_some(Violation::Pointees(slot, pointees)),
                    );
                    lane(slot)?.provenance
                }
            };
            if self.words.width(image) != self.words.width(parameter) {
                return Err(Stop::Unsupported(
                    "an invariant with a parameter of the wrong width",
                ));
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
            violations.extend((!self.proves(goal, Effort::Cases)).then_some(Violation::Fact(at)));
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
            violations.extend((!holds).then_some(Violation::Content(at)));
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
            .require_refinement(first, second)
            .and_then(|()| self.require_refinement(second, first));
        self.effort_limit = limit;
        Ok(Self::failed_obligation(result)?.is_none())
    }

    fn definition_violation(
        &mut self,
        slot: Slot,
        actual: Lane,
        defined: Lane,
        is_defined: bool,
    ) -> Result<Option<Violation>, Stop> {
        if (actual.bits, actual.poison, actual.provenance)
            == (defined.bits, defined.poison, defined.provenance)
            && (!is_defined || self.leaves(actual) == self.leaves(defined))
        {
            return Ok(None);
        } else if self.words.width(actual.bits) != self.words.width(defined.bits) {
            return Ok(Some(Violation::Definition(slot, Obligation::Bits)));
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
            return Ok(Some(Violation::Varies(slot)));
        }
        let result = match slot.side {
            Side::Source => self.require_refinement(actual, defined),
            Side::Target => self.require_refinement(defined, actual),
        };
        Ok(Self::failed_obligation(result)?.map(|it| Violation::Definition(slot, it)))
    }

    /// Compares the memories of two arrivals, wherever the loops may write.
    fn memory_violations(
        &mut self,
        invariant: &Invariant,
        binding: &mut Binding,
        arrivals: &[Arrival],
    ) -> Result<Vec<Violation>, Stop> {
        let mut violations = Vec::new();
        let source = &arrivals[0].state;
        self.apply_overlays(invariant, binding, Some(source));
        for (region, (_, pointees)) in self.related_regions(invariant) {
            let result = self.require_same_memory(
                [source.memory[region], self.state.memory[region]],
                &pointees.into(),
                invariant.unrelated,
            );
            if Self::failed_obligation(result)?.is_some() {
                violations.push(Violation::Memory(
                    pointees.tracked & self.memory.objects.private,
                ));
            }
        }
        Ok(violations)
    }

    /// Puts the prover on the last of `arrivals`, which is the target's if there is one.
    fn resume_at(&mut self, role: Role, arrivals: &[Arrival]) {
        let last = &arrivals[arrivals.len() - 1];
        self.resume(
            last.side,
            if last.side == Side::Target {
                Role::Following
            } else {
                role
            },
            &last.state,
        );
    }

    /// Requires that the source, the first of `arrivals`, is there whenever the target is, after the
    /// same events. Then moves it to the target's path.
    fn align_arrivals(&mut self, arrivals: &mut [Arrival]) -> Result<(), Stop> {
        let [source, target] = arrivals else {
            return Ok(());
        };
        let arrives =
            self.facts
                .paths
                .condition_given(&mut self.words, target.state.path, source.state.path);
        self.require(Obligation::Arrival, arrives)?;
        let follows_same = self
            .words
            .equal(source.state.last_event, target.state.last_event);
        self.require(Obligation::EventOrder, follows_same)?;
        self.facts.remember(
            &mut self.words,
            target.state.path,
            Word::TRUE,
            source.state.history,
        );
        source.state.path = target.state.path;
        Ok(())
    }

    /// Checks `invariant` on entry, and starts an arbitrary step. `entries` are the source's arrival
    /// and maybe the target's. `role` is that of the source.
    pub fn open_step(
        &mut self,
        role: Role,
        mut entries: Vec<Arrival>,
        invariant: Invariant,
    ) -> Result<Result<Head, Vec<Violation>>, Stop> {
        let may_sweep = entries.len() == 1 && !invariant.has_events && !invariant.changes_epoch;
        if !self.is_well_formed(&invariant)
            || invariant
                .sweep
                .is_some_and(|it| !may_sweep || self.element_size(&it).is_none())
        {
            return Err(Stop::Unsupported("an invariant that is not well formed"));
        }
        self.resume_at(role, &entries);
        self.align_arrivals(&mut entries)?;
        let (mut violations, mut binding) =
            self.violations(&invariant, &entries, &entries, None)?;
        violations.retain(|it| !self.drops(it.obligation()));
        if violations.is_empty() && entries.len() == 2 {
            violations = self.memory_violations(&invariant, &mut binding, &entries)?;
            for region in self.related_regions(&invariant).into_keys().chain([0]) {
                self.adopt_memory(&entries[0].state, region);
            }
            entries[1].state = self.state.clone();
        }
        if !violations.is_empty() {
            return Ok(Err(violations));
        }
        self.restate_path_in_integers();
        self.variables_before_loops
            .get_or_insert(self.words.variable_count());
        let start = self.checkpoint();
        let mut step = OpenStep {
            number: self.words.variable_count(),
            parameters: Vec::new(),
            variables: self.words.variable_count(),
            facts: start.facts,
        };
        let mut binding = self.bind_to_variables(&invariant, &mut step.parameters);
        let variables = step.parameters.clone();
        self.open_steps.push(step);
        let mut arrivals = self.head_arrivals(role, &invariant, &mut binding, &entries);
        self.resume_at(role, &arrivals);
        if let Some(sweep) = &invariant.sweep {
            self.sweep(sweep, &entries[0].state, variables[0])?;
            arrivals[0].state = self.state.clone();
        }
        for fact in &invariant.facts {
            let fact = binding.substitution.apply(&mut self.words, *fact);
            self.assume_principal(fact);
        }
        Ok(Ok(Head {
            arrivals,
            invariant,
            variables,
            entries,
            start,
        }))
    }

    /// Where the last few conditions of the path compare sums that are proved not to wrap, adds them as
    /// comparisons of the summands. A test for overlap is of that kind.
    fn restate_path_in_integers(&mut self) {
        let paths = &self.facts.paths;
        let ancestors = std::iter::successors(Some(self.state.path), |it| Some(paths.parent(*it)));
        let conditions = Vec::from_iter(
            ancestors
                .take(8)
                .map(|it| paths.condition(it))
                .filter(|_| self.settings.hints.tests_overlap),
        );
        for condition in conditions {
            let mut restated = Substitution::default();
            for atom in self.words.reachable(&[condition], |it| {
                matches!(self.words[it].kind, Kind::And | Kind::Not)
            }) {
                if self.words[atom].kind == Kind::AtMostZero
                    && self.words[atom].operands.len() > 1
                    && let Some(exact) = self.without_wraps(atom)
                {
                    restated.insert(atom, exact);
                }
            }
            let restated = restated.apply(&mut self.words, condition);
            if restated != condition {
                self.assume_principal(restated);
            }
        }
    }

    fn without_wraps(&mut self, inequality: Word) -> Option<Word> {
        let sum = self.words.linear_parts(inequality);
        let mut total = Linear::constant(sum.constant);
        for (reading, times) in sum.summands {
            let (sign, word) = self.words.read_as_integer(reading);
            let exact = self.words.congruent_integer(word, sign)?;
            let fits = self.words.fits(&exact, sign, self.words.width(word))?;
            self.proves(fits, Effort::Full).then_some(())?;
            self.assume_principal(fits);
            total = total.plus(times, &exact)?;
        }
        Some(self.words.at_most_zero(total))
    }

    /// Takes it that every run of a step comes to `arrival`, and moves that to the step's `path`.
    pub fn assume_arrival(&mut self, role: Role, arrival: &mut Arrival, path: Path) {
        let arrives = self
            .facts
            .paths
            .condition_given(&mut self.words, path, arrival.state.path);
        arrival.state.path = path;
        self.resume(arrival.side, role, &arrival.state);
        self.assume_principal(arrives);
    }

    fn bind_to_variables(&mut self, invariant: &Invariant, variables: &mut Vec<Word>) -> Binding {
        let mut binding = Binding {
            substitution: Substitution::default(),
            varying: Vec::new(),
            is_later: Word::TRUE,
        };
        for &(parameter, meaning) in &invariant.parameters {
            let variable = self.words.variable(
                self.words.text(parameter, 0, &|_| None),
                self.words.width(parameter),
            );
            match meaning {
                Meaning::IsLater => binding.is_later = variable,
                Meaning::Provenance(_, pointees) => self.declare_pointees(variable, pointees),
                Meaning::VaryingBits(_) => {
                    let flag = self.words.variable("is undef", 1);
                    binding.varying.push((
                        parameter,
                        Lane {
                            reads: self.new_leaf(variable, flag, false),
                            ..self.plain(variable)
                        },
                    ));
                }
                _ => {}
            }
            binding.substitution.insert(parameter, variable);
            variables.push(variable);
        }
        binding
    }

    fn head_arrivals(
        &mut self,
        role: Role,
        invariant: &Invariant,
        binding: &mut Binding,
        entries: &[Arrival],
    ) -> Vec<Arrival> {
        let name = self.words.variable("earlier steps", NAME_WIDTH);
        let mut arrivals = entries.to_vec();
        for arrival in &mut arrivals {
            let side = arrival.side;
            self.resume(
                side,
                if side == Side::Source {
                    role
                } else {
                    Role::Following
                },
                &arrival.state,
            );
            for (id, value) in &mut arrival.values {
                for (at, lane) in value.iter_mut().enumerate() {
                    if let Some(definition) = invariant.definitions.get(&Slot {
                        side,
                        id: *id,
                        lane: at,
                    }) {
                        *lane = self.bound_lane(binding, *definition);
                    }
                    self.share(lane);
                }
            }
            for (region, (extents, pointees)) in self.related_regions(invariant) {
                let compared = if entries.len() == 2 && invariant.unrelated & pointees.tracked == 0
                {
                    pointees
                } else {
                    Pointees::NONE
                };
                self.change(
                    region,
                    Change::Havoc(Havoc {
                        name,
                        extents: extents.into(),
                        compared,
                    }),
                );
            }
            for index in members(invariant.unrelated) {
                let own = Havoc {
                    name: self.words.variable("earlier steps", NAME_WIDTH),
                    extents: [Pointees::only(1 << index).into()].into(),
                    compared: Pointees::NONE,
                };
                self.change(self.memory.objects.locals[index].region, Change::Havoc(own));
            }
            if side == Side::Source {
                self.apply_overlays(invariant, binding, None);
            }
            if side == Side::Source
                || invariant.overlays.is_empty()
                    && arrival.state.memory == entries[0].state.memory
                    && invariant.unrelated == 0
            {
                for &(location, lane) in &invariant.contents {
                    let (location, lane) = (
                        self.bound_location(binding, location),
                        self.bound_lane(binding, lane),
                    );
                    let pointees = self.pointees(location.provenance);
                    self.change(
                        self.memory.objects.region_of(pointees),
                        Change::Known(location, lane),
                    );
                }
            }
            let all = entries.iter().map(|it| &it.state);
            self.state.escaped = all
                .clone()
                .fold(invariant.escaped, |set, it| set | it.escaped);
            self.state.uninitialised =
                all.fold(invariant.uninitialised, |set, it| set | it.uninitialised);
            self.state.last_event = if invariant.has_events {
                name
            } else {
                entries[0].state.last_event
            };
            self.state.history = entries[0].state.history;
            if invariant.changes_epoch {
                self.state.epoch = name;
            }
            arrival.state = self.state.clone();
        }
        arrivals
    }

    /// The parts of the invariant that `next`, the arrivals at the end of the step, do not keep. With
    /// `must_end`, one of its rankings must fall.
    pub fn check_step(
        &mut self,
        role: Role,
        head: &Head,
        mut next: Vec<Arrival>,
        must_end: bool,
    ) -> Result<Vec<Violation>, Stop> {
        let invariant = &head.invariant;
        self.resume_at(role, &next);
        self.align_arrivals(&mut next)?;
        let mut violations = self.effect_violations(head, &next);
        let (of_values, mut binding) =
            self.violations(invariant, &next, &head.entries, Some(&head.variables))?;
        violations.extend(of_values);
        violations.retain(|it| !self.drops(it.obligation()));
        if violations.is_empty() && next.len() == 2 {
            violations = self.memory_violations(invariant, &mut binding, &next)?;
        } else if violations.is_empty() {
            let is_swept = invariant.sweep.is_none_or(|it| {
                self.drops(Obligation::Memory)
                    || self.has_swept_next(&it, &head.entries[0].state, head.variables[0])
            });
            violations.extend(
                (!is_swept || !invariant.overlays.is_empty()).then_some(Violation::Memory(0)),
            );
        }
        if violations.is_empty() && must_end && !self.drops(Obligation::Termination) {
            let mut at_head = Substitution::default();
            invariant
                .parameters
                .iter()
                .zip(&head.variables)
                .for_each(|((parameter, _), variable)| at_head.insert(*parameter, *variable));
            let falls = |ranking: &Word| {
                let (before, after) = (
                    at_head.apply(&mut self.words, *ranking),
                    binding.substitution.apply(&mut self.words, *ranking),
                );
                let goal = self.words.less(Sign::Unsigned, after, before);
                self.proves(goal, Effort::Bits)
            };
            violations.extend(
                (!invariant.rankings.iter().any(falls))
                    .then_some(Violation::Other(Obligation::Termination)),
            );
        }
        self.budget.spend(1)?;
        Ok(violations)
    }

    fn effect_violations(&mut self, head: &Head, next: &[Arrival]) -> Vec<Violation> {
        let invariant = &head.invariant;
        let mut violations = Vec::new();
        for &(_, extent) in &self.memory.written[head.start.memory.written..] {
            let is_listed = extent.pointees.is_within(invariant.unrelated)
                || invariant
                    .frame
                    .iter()
                    .any(|it| self.extent_includes(it, &extent));
            violations.extend((!is_listed).then_some(Violation::Frame(extent)));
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
                violations.push(Violation::Effects {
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
                        .then_some(Violation::Other(Obligation::Lifetime)),
                );
            }
        }
        violations
    }

    /// Ends the innermost step. From here on it is the last one, so `repeating` is not taken. If that
    /// gives the number of steps, the values of `leaving` are rewritten without it.
    pub fn close_step<'r>(
        &mut self,
        role: Role,
        head: &Head,
        repeating: Option<&Arrival>,
        leaving: impl Iterator<Item = &'r mut Arrival>,
    ) -> Result<(), Stop> {
        self.open_steps.pop();
        let mut leaving = Vec::from_iter(leaving);
        if let Some(sweep) = &head.invariant.sweep {
            let (entry, count) = (&head.entries[0].state, head.variables[0]);
            for arrival in &mut leaving {
                self.resume(Side::Source, role, &arrival.state);
                if self.has_swept_next(sweep, entry, count) {
                    let count = self.words.offset(count, 1);
                    self.sweep(sweep, entry, count)?;
                    arrival.state = self.state.clone();
                }
            }
        }
        self.leave_last_step(role, head, repeating, leaving);
        Ok(())
    }

    fn leave_last_step(
        &mut self,
        role: Role,
        head: &Head,
        repeating: Option<&Arrival>,
        leaving: Vec<&mut Arrival>,
    ) {
        self.resume_at(role, &head.arrivals);
        let Some(arrival) = repeating else { return };
        let repeats =
            self.facts
                .paths
                .condition_given(&mut self.words, self.state.path, arrival.state.path);
        let ends = self.words.not(repeats);
        self.assume_principal(ends);
        let zero = (self.words[ends].kind == Kind::IsZero).then(|| self.words[ends].operands[0]);
        let path = self.state.path;
        if arrival.state.history != self.state.history {
            return;
        }
        for arrival in leaving {
            if arrival.state.path == path || !self.facts.paths.is_within(arrival.state.path, path) {
                continue;
            }
            let last = self.facts.paths.condition(arrival.state.path);
            let mut simplified = if last == ends { Word::TRUE } else { last };
            if let Some(zero) = zero {
                for lane in arrival.values.iter_mut().flat_map(|(_, value)| value) {
                    lane.bits = self.without_count(lane.bits, head.variables[0], zero);
                }
                let (atom, holds) = self.words.literal(simplified);
                if self.words[atom].kind == Kind::IsZero {
                    let left =
                        self.without_count(self.words[atom].operands[0], head.variables[0], zero);
                    let is_zero = self.words.is_zero(left);
                    simplified = if holds {
                        is_zero
                    } else {
                        self.words.not(is_zero)
                    };
                }
            }
            if simplified != last {
                let parent = self.facts.paths.parent(arrival.state.path);
                arrival.state.path = self.facts.child(&mut self.words, parent, simplified);
                self.on_path(arrival.state.path, |this| this.assume(last));
            }
        }
    }

    /// `word` less the multiple of `zero` that takes `count` out of it, if there is one.
    fn without_count(&mut self, word: Word, count: Word, zero: Word) -> Word {
        let width = self.words.width(word);
        if !(2..=self.words.width(zero)).contains(&width) {
            return word;
        }
        let [zero, count] = [zero, count].map(|it| self.words.extend(Sign::Unsigned, width, it));
        match [word, zero].map(|it| self.words.summands(it).coefficient(count)) {
            [wanted, offered] if wanted.checked_rem(offered) == Some(0) => {
                self.words
                    .sum(width, 0, &[(word, 1), (zero, -(wanted / offered))])
            }
            _ => word,
        }
    }
}
