//! Opens an arbitrary step of a loop, checks its end, and closes it as the last one.

use super::{Binding, Head, Invariant, OpenStep, Slot, UnprovedPart};
use crate::ir::Side;
use crate::rung::smt::simulation::memory::{Change, Havoc, Pointees, members};
use crate::rung::smt::simulation::{Arrival, Obligation, Role, Simulator, Stop};
use crate::solver::words::{Effort, NAME_WIDTH, Path, Sign, Substitution, Word};

impl Simulator<'_> {
    /// Checks `invariant` on entry, and starts an arbitrary step. `entries` are the source's arrival
    /// and maybe the target's. `role` is that of the source.
    pub fn open_step(
        &mut self,
        role: Role,
        mut entries: Vec<Arrival>,
        invariant: Invariant,
    ) -> Result<Result<Head, Vec<UnprovedPart>>, Stop> {
        let may_sweep = entries.len() == 1 && !invariant.has_events && !invariant.changes_epoch;
        if !self.is_well_formed(&invariant)
            || invariant
                .sweep
                .is_some_and(|it| !may_sweep || self.element_size(&it).is_none())
        {
            return Err(Stop::InvalidGuess);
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
            self.sweep(sweep, &entries[0].state.memory, variables[0])?;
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

    /// Puts the prover on the last of `arrivals`, which is the target's if there is one.
    pub(super) fn resume_at(&mut self, role: Role, arrivals: &[Arrival]) {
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
        let arrives = self.condition_given(target.state.path, source.state.path);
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
                self.apply_sunk_stores(invariant, binding, None);
            }
            if side == Side::Source
                || invariant.sunk_stores.is_empty()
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

    /// Takes it that every run of a step comes to `arrival`, and moves that to the step's `path`.
    pub fn assume_arrival(&mut self, role: Role, arrival: &mut Arrival, path: Path) {
        let arrives = self.condition_given(path, arrival.state.path);
        arrival.state.path = path;
        self.resume(arrival.side, role, &arrival.state);
        self.assume_principal(arrives);
    }

    /// The parts of the invariant that `next`, the arrivals at the end of the step, do not keep. With
    /// `must_end`, one of its rankings must fall.
    pub fn check_step(
        &mut self,
        role: Role,
        head: &Head,
        mut next: Vec<Arrival>,
        must_end: bool,
    ) -> Result<Vec<UnprovedPart>, Stop> {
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
                    || self.has_swept_next(&it, &head.entries[0].state.memory, head.variables[0])
            });
            violations.extend(
                (!is_swept || !invariant.sunk_stores.is_empty()).then_some(UnprovedPart::Memory(0)),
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
                    .then_some(UnprovedPart::Other(Obligation::Termination)),
            );
        }
        self.budget.spend(1)?;
        Ok(violations)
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
            let (entry, count) = (&head.entries[0].state.memory, head.variables[0]);
            for arrival in &mut leaving {
                self.resume(Side::Source, role, &arrival.state);
                if self.has_swept_next(sweep, entry, count) {
                    let count = self.words.offset(count, 1);
                    self.sweep(sweep, entry, count)?;
                    arrival.state = self.state.clone();
                }
            }
        }
        self.share_memory_at_exits(&mut leaving);
        self.leave_last_step(role, head, repeating, leaving);
        Ok(())
    }

    /// Where both functions leave a loop on one path, lets the target take over the source's memory if
    /// that is proved equal. Their loads after the loop are then the same words.
    fn share_memory_at_exits(&mut self, leaving: &mut [&mut Arrival]) {
        let of_source = leaving.iter().filter(|it| it.side == Side::Source);
        let of_source = Vec::from_iter(of_source.map(|it| it.state.clone()));
        for arrival in leaving.iter_mut().filter(|it| it.side == Side::Target) {
            if let Some(source) = of_source
                .iter()
                .find(|it| self.paths().is_within(arrival.state.path, it.path))
            {
                self.resume(Side::Target, Role::Following, &arrival.state);
                self.adopt_memory(source, 0);
                arrival.state = self.state.clone();
            }
        }
    }
}
