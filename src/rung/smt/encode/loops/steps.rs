//! The start and the end of a step: what is assumed at the one, and owed at both.

use super::plan::{Fact, Quantity, RelationalInvariant, Rule};
use super::{Claim, Passage, Stage, Subject, Values, Visit};
use crate::ir::{Definition, Side, ValueId};
use crate::rung::smt::encode::values::Value;
use crate::rung::smt::encode::walk::Arrival;
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Operator, TRUE, Term};

/// All that the rules and the facts of a summary are evaluated on, at one of its visits.
#[derive(Clone, Copy)]
pub(super) struct Scene<'s> {
    pub at: usize,
    pub invariant: &'s RelationalInvariant,
    /// For each side that has been encoded so far: its first visit, and the values that come before its loop.
    pub entries: [Option<&'s Visit>; 2],
    pub fixed: [Option<&'s Values>; 2],
    pub now: [Option<&'s Visit>; 2],
}

impl Encoder<'_> {
    fn visit(&mut self, at: usize, arrival: &Arrival, count: Term) -> Result<Visit, Failure> {
        let (plan, side) = self.plan();
        self.restore(arrival.clone());
        let real: Values = plan.invariants[at].carried[side]
            .iter()
            .map(|own| (own.id, self.value(own.id)))
            .collect();
        let start: Values = real
            .iter()
            .map(|(id, own)| (*id, self.choices.piloted(self.terms, own)))
            .collect();
        if side == Side::Source {
            let own = &plan.loops[Side::Source].all[plan.invariants[at].source];
            self.look_ahead(own, plan.invariants[at].alignment.start)?;
            self.restore(arrival.clone());
        }
        Ok(Visit {
            when: self.reached,
            real,
            start,
            whole: Values::default(),
            taken: Values::new(),
            count,
            before: None,
            world: arrival.world.clone(),
        })
    }

    /// Returns control at the start of an arbitrary step.
    pub(super) fn begin_step(
        &mut self,
        at: usize,
        arrival: Arrival,
    ) -> Result<Option<Arrival>, Failure> {
        let (plan, side) = self.plan();
        let (invariant, theirs) = (
            &plan.invariants[at],
            self.induction()
                .target
                .and_then(|own| own.passages.get(&at)),
        );
        let is_alone = side == Side::Source && invariant.target.is_some() && theirs.is_none();
        // The exception in flight is no part of a step's state.
        let body = &self.function.blocks[plan.alignment(side, at).start].body;
        let lands = body.iter().any(|id| {
            matches!(
                self.function.values[*id].definition,
                Definition::Landing { .. }
            )
        });
        if is_alone || lands || self.induction().own.passages.contains_key(&at) {
            self.owe(
                Subject::RelationalInvariant(at, Stage::Base, Claim::Together),
                &[arrival.condition],
                None,
            );
            return Ok(None);
        }
        let zero = self.terms.constant(invariant.count_bits, 0u8);
        let mut entry = self.visit(at, &arrival, zero)?;
        let fixed = self.fixed_values(invariant)?;
        let frame = self.frame(
            &plan.loops[side],
            invariant.loop_of(side).expect("it is this side's"),
        );
        let first = entry.clone();
        let scene = Scene::new(at, invariant, side, (&first, &fixed), theirs);
        self.settle(
            Scene {
                now: [None, theirs.map(|own| &own.entry)],
                ..scene
            },
            &mut entry,
            None,
        )?;

        let gate = self.unknown(at, "gate", 1);
        self.twins
            .iter_mut()
            .for_each(|twins| twins.meet(self.terms, gate));
        let shut = self.terms.not(gate);
        self.stop(invariant, &[entry.when, shut]);
        self.reached = self
            .terms
            .all(&[theirs.map_or(entry.when, |own| own.entry.when), gate]);
        let when = self.reached;
        if side == Side::Source {
            let both = self
                .terms
                .all(&[entry.when, theirs.map_or(TRUE, |own| own.entry.when)]);
            self.induction
                .as_mut()
                .expect("it is one")
                .own
                .context
                .define(self.terms, gate, both);
        }
        let count = self.unknown(at, "count", invariant.count_bits);
        let count = self.narrowed(invariant, Quantity::Count, count);
        let (scene, stashed): (Scene<'_>, usize) = (
            Scene {
                now: [None, theirs.map(|own| &own.head)],
                ..scene
            },
            self.release_stashed(0),
        );
        self.churn(
            at,
            invariant.target.is_some(),
            frame.filter(|_| invariant.sweep.is_none()),
            &invariant.escapes,
        );
        self.arrange_memory(scene, count)?;
        let mut head = Visit {
            when,
            count,
            world: self.world_state(),
            real: Values::new(),
            ..first.clone()
        };
        self.take(scene, &mut head, true)?;
        for fact in invariant
            .facts
            .iter()
            .filter(|own| side == Side::Source && !matches!(own, Fact::Shrinks(..)))
        {
            let holds = self.fact(
                Scene {
                    now: [Some(&head), scene.now[Side::Target]],
                    ..scene
                },
                fact,
                None,
            )?;
            self.assume_in_step(gate, holds);
        }
        let state = arrival
            .state
            .into_iter()
            .map(|(id, value)| (id, head.taken.get(&id).cloned().unwrap_or(value)));
        let state: Vec<(ValueId, Value)> = state.collect();
        let own = invariant.loop_of(side).expect("it is this side's");
        if !state
            .iter()
            .all(|(id, _)| head.taken.contains_key(id) || !plan.loops[side].defines(own, *id))
        {
            return Err(Failure::Approximation);
        }
        self.induction().own.passages.insert(
            at,
            Passage {
                gate,
                entry,
                head,
                again: None,
                fixed,
                stashed,
            },
        );
        Ok(Some(Arrival {
            condition: when,
            state,
            world: self.world_state(),
        }))
    }

    pub(super) fn end_step(&mut self, at: usize, arrival: Arrival) -> Result<(), Failure> {
        let (plan, side) = self.plan();
        let (invariant, own) = (
            &plan.invariants[at],
            self.induction().own.passages[&at].clone(),
        );
        let theirs = self
            .induction()
            .target
            .and_then(|own| own.passages.get(&at));
        if theirs.is_some_and(|own| own.again.is_none()) {
            self.owe(
                Subject::RelationalInvariant(at, Stage::Step, Claim::Together),
                &[arrival.condition],
                None,
            );
            return Ok(());
        }
        let one = self.terms.constant(invariant.count_bits, 1u8);
        let count = self.terms.binary(Operator::Add, own.head.count, one);
        let mut again = Visit {
            before: Some(own.head.count),
            ..self.visit(at, &arrival, count)?
        };
        let scene = Scene::new(at, invariant, side, (&own.entry, &own.fixed), theirs);
        let heads = [Some(&own.head), theirs.map(|own| &own.head)];
        self.settle(
            Scene {
                now: [None, theirs.and_then(|own| own.again.as_ref())],
                ..scene
            },
            &mut again,
            Some(heads),
        )?;
        self.release_stashed(own.stashed);
        let escapes = self
            .world_state()
            .escaped_since(&own.head.world)
            .into_iter()
            .map(|secret| (at, secret));
        self.induction().own.escapes.extend(escapes);
        let revived = self.lives_differ(&own.head.world);
        self.owe(
            Subject::RelationalInvariant(at, Stage::Step, Claim::Memory),
            &[again.when, revived],
            None,
        );
        self.stop(invariant, &[again.when]);
        self.induction().own.passages.insert(
            at,
            Passage {
                again: Some(again),
                ..own
            },
        );
        Ok(())
    }

    fn stop(&mut self, invariant: &RelationalInvariant, conditions: &[Term]) {
        let condition = self.terms.all(conditions);
        if invariant.target.is_some() {
            &mut self.cut
        } else {
            &mut self.induction().own.pauses
        }
        .push(condition);
    }

    /// Owes all that a step assumes, of a real arrival. `heads` are there if it ends a step.
    fn settle(
        &mut self,
        scene: Scene<'_>,
        own: &mut Visit,
        heads: Option<[Option<&Visit>; 2]>,
    ) -> Result<(), Failure> {
        let (side, theirs) = (self.plan().1, scene.now[Side::Target]);
        let about = |claim: Claim| {
            Subject::RelationalInvariant(
                scene.at,
                heads.map_or(Stage::Base, |_| Stage::Step),
                claim,
            )
        };
        let when = self
            .terms
            .all(&[own.when, theirs.map_or(TRUE, |own| own.when)]);
        if let Some(other) = theirs {
            for (comes, other) in [(own.when, other.when), (other.when, own.when)] {
                let stays_away = self.terms.not(other);
                self.owe(about(Claim::Together), &[comes, stays_away], None);
            }
            let parted = own.world.follows_another_call(self.terms, &other.world);
            self.owe(about(Claim::Together), &[when, parted], None);
        }
        self.take(scene, own, false)?;
        for carried in &scene.invariant.carried[side] {
            for (claim, wrong, wanted) in self.breaches(carried, own) {
                self.owe(about(claim), &[when, wrong], wanted);
            }
        }
        let scene = Scene {
            now: [Some(own), theirs],
            ..scene
        };
        for (at, fact) in scene
            .invariant
            .facts
            .iter()
            .enumerate()
            .filter(|_| side == Side::Source)
        {
            let holds = self.fact(scene, fact, heads)?;
            let fails = self.terms.not(holds);
            self.owe(about(Claim::Fact(at)), &[when, fails], None);
        }
        for way in if side == Side::Source {
            self.memory_breaches(scene)?
        } else {
            Vec::new()
        } {
            self.owe(about(Claim::Memory), &[when, way], None);
        }
        Ok(())
    }

    fn assume_in_step(&mut self, gate: Term, holds: Term) {
        self.induction
            .as_mut()
            .expect("it is one")
            .own
            .context
            .assume_invariant(self.terms, gate, holds);
        self.induction().facts.push((gate, holds));
    }

    /// The target must not come to a step that the source never does.
    pub(super) fn note_missed_steps(&mut self) {
        let (plan, target) = (self.plan().0, self.induction().target);
        for (at, theirs) in
            (0..plan.invariants.len()).filter_map(|at| Some((at, target?.passages.get(&at)?)))
        {
            let own = self
                .induction()
                .own
                .passages
                .get(&at)
                .map(|own| own.again.is_some());
            let (stage, missed) = match own {
                None => (Stage::Base, Some(&theirs.entry)),
                Some(has_again) => (Stage::Step, theirs.again.as_ref().filter(|_| !has_again)),
            };
            self.owe(
                Subject::RelationalInvariant(at, stage, Claim::Together),
                &[missed.map_or(FALSE, |own| own.when)],
                None,
            );
            if own.is_none() {
                self.assume_in_step(theirs.gate, FALSE);
            }
        }
    }

    /// The values that a summary mentions and that come before this side's loop.
    fn fixed_values(&mut self, invariant: &RelationalInvariant) -> Result<Values, Failure> {
        let side = self.plan().1;
        let mut ids: Vec<ValueId> = invariant
            .facts
            .iter()
            .flat_map(|own| own.mentions(side))
            .collect();
        for carried in &invariant.carried[side] {
            match &carried.rule {
                Rule::Counted(sum) => ids.extend(sum.iter().filter_map(|(_, id)| *id)),
                Rule::Loaded(place) => ids.push(place.pointer),
                _ => {}
            }
        }
        ids.extend(
            invariant
                .promoted
                .iter()
                .map(|own| own.place.pointer)
                .filter(|_| side == Side::Target),
        );
        ids.retain(|id| invariant.rule(side, *id).is_none());
        ids.into_iter()
            .map(|id| Ok((id, self.speculated(invariant, id)?)))
            .collect()
    }
}

impl<'s> Scene<'s> {
    pub fn new(
        at: usize,
        invariant: &'s RelationalInvariant,
        side: Side,
        (entry, fixed): (&'s Visit, &'s Values),
        theirs: Option<&'s Passage>,
    ) -> Scene<'s> {
        let (mut entries, mut values) = (
            [None, theirs.map(|own| &own.entry)],
            [None, theirs.map(|own| &own.fixed)],
        );
        (entries[side], values[side]) = (Some(entry), Some(fixed));
        Scene {
            at,
            invariant,
            entries,
            fixed: values,
            now: [None; 2],
        }
    }

    /// A carried value as it is taken now, or one that comes before the loop.
    pub fn value(&self, side: Side, id: ValueId) -> &'s Value {
        let carried = self.now[side].and_then(|own| own.taken.get(&id));
        carried
            .or_else(|| self.fixed[side]?.get(&id))
            .expect("a summary mentions only such values")
    }
}
