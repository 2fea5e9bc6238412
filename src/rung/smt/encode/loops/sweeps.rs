//! A loop that fills or copies one element in each step, whose memory is then that of `memset` or `memcpy`.

use super::plan::Sweep;
use super::steps::Scene;
use super::{Claim, Passage, Stage, Subject, Values};
use crate::ir::{Access, Definition, Side, ValueId};
use crate::rung::smt::encode::memory::Stretch;
use crate::rung::smt::encode::values::Value;
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{Operator, Term};

impl Encoder<'_> {
    /// A value of the source's loop that is computed from the carried ones alone, as it is when they are these.
    fn made_of(
        &mut self,
        scene: Scene<'_>,
        carried: &Values,
        id: ValueId,
    ) -> Result<Value, Failure> {
        if let Some(known) = carried.get(&id) {
            return Ok(known.clone());
        } else if !self.plan().0.loops[Side::Source].defines(scene.invariant.source, id) {
            return self.speculated(scene.invariant, id);
        }
        let operands = self.function.values[id]
            .definition
            .operands()
            .into_iter()
            .map(|own| self.made_of(scene, carried, own));
        let operands = operands.collect::<Result<_, _>>()?;
        self.computed_from(id, operands)
    }

    /// What so many steps of a sweep cover.
    pub(super) fn stretch(&mut self, scene: Scene<'_>, count: Term) -> Result<Stretch, Failure> {
        self.stretch_from(
            scene,
            &scene.entries[Side::Source].expect("it is there").start,
            count,
        )
    }

    pub(super) fn stretch_from(
        &mut self,
        scene: Scene<'_>,
        carried: &Values,
        count: Term,
    ) -> Result<Stretch, Failure> {
        let (function, Sweep { store, load }) = (
            self.function,
            scene
                .invariant
                .sweep
                .as_ref()
                .expect("only a sweep has a stretch"),
        );
        let Definition::Memory(own) = &function.values[*store].definition else {
            unreachable!("it is a store")
        };
        let size = Access::default()
            .pieces(&function.values[own.operands[0]].ty)
            .1;
        let origin = load.map_or(own.operands[0], |own| {
            function.values[own].definition.operands()[0]
        });
        let [to, from] = [own.operands[1], origin].map(|id| self.made_of(scene, carried, id));
        let space = function.values[own.operands[1]]
            .ty
            .space()
            .expect("it is a pointer");
        Ok(Stretch {
            to: to?.lanes[0],
            from: from?.lanes[0],
            is_copy: load.is_some(),
            space,
            count,
            size,
        })
    }

    /// If an instruction is the store of a sweep, puts one more element in the place of what it has written.
    pub(in crate::rung::smt::encode) fn extend_sweep(
        &mut self,
        id: ValueId,
    ) -> Result<(), Failure> {
        let (Some(at), (plan, Side::Source)) = (self.choices.within.last().copied(), self.plan())
        else {
            return Ok(());
        };
        let invariant = &plan.invariants[at];
        if invariant.sweep.as_ref().is_none_or(|own| own.store != id) {
            return Ok(());
        }
        let Passage {
            entry, head, fixed, ..
        } = self.induction().own.passages[&at].clone();
        let so_far = self.stretch(
            Scene::new(at, invariant, Side::Source, (&entry, &fixed), None),
            head.count,
        )?;
        let (breaks, reached) = (self.breaks_pattern(&so_far), self.reached);
        self.owe(
            Subject::RelationalInvariant(at, Stage::Step, Claim::Memory),
            &[reached, breaks],
            None,
        );
        let one = self.terms.constant(invariant.count_bits, 1u8);
        let count = self.terms.binary(Operator::Add, head.count, one);
        self.rewind_memory(&entry.world);
        self.sweep(&Stretch { count, ..so_far });
        Ok(())
    }
}
