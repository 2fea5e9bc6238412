//! What a loop invariant says of memory: the target's refines the source's, except at promoted
//! locations and in the range of a sweep.

use super::Induction;
use super::bindings::Bindings;
use super::plan::Promotion;
use crate::ir::{Access, Side, ValueId};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::memory::Location;
use crate::solver::terms::Term;

impl<'a> Induction<'_, 'a> {
    fn promoted_location<'l>(
        &self,
        bindings: Bindings<'_>,
        promotion: &'l Promotion,
    ) -> Location<'l>
    where
        'a: 'l,
    {
        bindings.location(
            &promotion.place,
            &self.function_of(Side::Target).values[promotion.value].ty,
        )
    }

    /// Sets up memory at the start of an arbitrary step, after `count` steps. What the loop may
    /// write has already been havocked, and this adds what the invariant knows. The source takes
    /// over the target's memory where it can, so that their loads are the same terms.
    pub(super) fn assume_memory(
        &mut self,
        bindings: Bindings<'_>,
        count: Term,
    ) -> Result<(), Failure> {
        let is_source = self.is_source();
        if let Some(tgt) = bindings.current[Side::Target]
            && self.target.is_some_and(|target| !target.stores_undef)
        {
            self.memory().adopt_target_memory(&tgt.state);
        }
        for promotion in &bindings.invariant.promoted {
            let location = self.promoted_location(bindings, promotion);
            let register = (is_source && promotion.is_carried)
                .then(|| bindings.value(Side::Target, promotion.value));
            let mut calls = self.calls();
            match register {
                Some(value) if !promotion.is_loaded => {
                    calls.memory.poke(calls.checks, location, value)?
                }
                Some(value) => {
                    calls.memory.havoc_location(bindings.index, location);
                    calls.memory.assume_load(location, value.lanes[0]);
                }
                None => calls.memory.havoc_location(bindings.index, location),
            }
        }
        if let Some(sweep) = &bindings.invariant.sweep {
            let range = self.swept_so_far(bindings, count)?;
            let function = self.values.function;
            let metadata_of = |id: ValueId| Access {
                aliasing: function.values[id].definition.aliasing().clone().shared(),
                ..Access::aligned(1)
            };
            let metadata = [sweep.store]
                .into_iter()
                .chain(sweep.load)
                .map(metadata_of)
                .collect();
            let mut calls = self.calls();
            calls.memory.apply_sweep(calls.checks, &range);
            calls.memory.report_sweep(calls.checks, &range, metadata);
        }
        Ok(())
    }

    /// The conditions under which the source's real memory is not refined by the memory that a step
    /// assumes for it: the target's, with the promoted values written back. There are none for a
    /// loop that the target lacks.
    pub(super) fn memory_violations(
        &mut self,
        bindings: Bindings<'_>,
    ) -> Result<Vec<Term>, Failure> {
        let [Some(src), Some(tgt)] = bindings.current else {
            return Ok(Vec::new());
        };
        self.speculatively(|this| {
            *this.memory().path_mut() = tgt.state.clone();
            let mut violations = Vec::new();
            let mut exempt = Vec::new();
            for promotion in &bindings.invariant.promoted {
                let location = this.promoted_location(bindings, promotion);
                let register = promotion
                    .is_carried
                    .then(|| bindings.value(Side::Target, promotion.value));
                let mut calls = this.calls();
                if let Some(value) = register
                    && !promotion.is_loaded
                {
                    calls.memory.poke(calls.checks, location, value)?;
                    continue;
                }
                let in_source = calls.memory.peek(&src.state, location);
                if let Some(value) = register {
                    violations
                        .push(in_source.lanes[0].is_not_refined_by(this.terms, value.lanes[0]));
                }
                exempt.push(location);
            }
            let unknowns = this.unknowns;
            violations.extend(
                this.memory()
                    .refinement_violations(&src.state, &exempt, unknowns),
            );
            Ok(violations)
        })
    }
}
