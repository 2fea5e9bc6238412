//! The conditions on a plan that the encoder relies on without an obligation. They are syntactic,
//! so they are checked here and need no solver.

use super::termination::has_events;
use crate::ir::analysis::{Purity, is_pure};
use crate::ir::{Function, LoopId, Loops, MemoryOp, Pair, Side, ValueId};
use crate::rung::smt::plan::{Carried, Fact, Plan, Relation, RelationalInvariant, Sweep};
use crate::rung::smt::{InvariantPart, Stage, Subject};

/// The first part of `plan` that is malformed. The search can repair it like a failed obligation.
pub fn malformed_part(pair: &Pair, plan: &Plan<'_>) -> Option<Subject> {
    plan.invariants
        .iter()
        .enumerate()
        .find_map(|(index, invariant)| {
            let part = malformed_part_of(pair, plan, invariant)?;
            Some(Subject::RelationalInvariant(index, Stage::Base, part))
        })
}

fn malformed_part_of(
    pair: &Pair,
    plan: &Plan<'_>,
    invariant: &RelationalInvariant,
) -> Option<InvariantPart> {
    let loop_in = |side: Side, id: LoopId| Loop {
        function: pair.functions()[side],
        loops: &plan.loops[side],
        id,
    };
    let source = loop_in(Side::Source, invariant.source);
    // Events are only compared with a partner's, so those of the skipped iterations would vanish.
    if invariant.target.is_none() && has_events(source.function, source.loops, source.id) {
        return Some(InvariantPart::Lockstep);
    }
    // The encoder cuts a loop at one block, whichever of its invariants applies.
    let starts_elsewhere = |sibling: &RelationalInvariant| {
        (sibling.source, sibling.parent) == (invariant.source, invariant.parent)
            && sibling.alignment.start != invariant.alignment.start
    };
    if plan.invariants.iter().any(starts_elsewhere) {
        return Some(InvariantPart::Lockstep);
    }
    if let Some(sweep) = &invariant.sweep
        && !source.is_described_by(invariant, sweep)
    {
        return Some(InvariantPart::Memory);
    }
    for side in Side::BOTH {
        let Some(id) = invariant.loop_of(side) else {
            continue;
        };
        let all = &invariant.carried[side];
        for (index, carried) in all.iter().enumerate() {
            if !loop_in(side, id).admits(side, invariant, carried, &all[..index]) {
                return Some(InvariantPart::Relation(side, carried.id));
            }
        }
    }
    None
}

#[derive(Clone, Copy)]
struct Loop<'a> {
    function: &'a Function,
    loops: &'a Loops,
    id: LoopId,
}

impl Loop<'_> {
    /// Whether the relation of `carried` may be assumed, given the values that are listed earlier.
    fn admits(
        self,
        side: Side,
        invariant: &RelationalInvariant,
        carried: &Carried,
        earlier: &[Carried],
    ) -> bool {
        let value = &self.function.values[carried.id];
        match &carried.rule {
            // This has no obligation. It holds if the instruction has run since its operands last
            // changed, and if those already have their assumed values.
            Relation::Recomputed => {
                let is_ready = |operand: ValueId| {
                    !self.loops.defines(self.id, operand)
                        || earlier.iter().any(|carried| carried.id == operand)
                };
                let mut dominators = self.loops.dominators(invariant.alignment.start);
                side == Side::Source
                    && is_pure(self.function, carried.id, Purity::FloatFree)
                    && dominators.any(|block| self.loops.home[carried.id] == Some(block))
                    && value.definition.operands().into_iter().all(is_ready)
            }
            // `n * (n - 1) / 2` at some width depends on one more bit of `n` than that.
            Relation::Affine(increment) => {
                let is_affine = |id| matches!(invariant.rule(side, id), Some(Relation::Affine(_)));
                let is_quadratic = increment.iter().filter_map(|(_, id)| *id).any(is_affine);
                let width = value
                    .ty
                    .space()
                    .map_or(value.ty.width(), |space| space.bits);
                !is_quadratic || invariant.count_bits > width
            }
            _ => true,
        }
    }

    /// Whether `sweep` covers all that the loop writes. The encoder havocs no memory for such a
    /// loop. That the elements are consecutive is left to [`Fact::Swept`].
    fn is_described_by(self, invariant: &RelationalInvariant, sweep: &Sweep) -> bool {
        let definition = |id: ValueId| &self.function.values[id].definition;
        let is_load = |id: ValueId| matches!(definition(id).memory_op(), Some(MemoryOp::Load(_)));
        let may_write = |id: &ValueId| {
            definition(*id).memory_op().is_some()
                && !is_load(*id)
                && !is_pure(self.function, *id, Purity::FloatFree)
        };
        let instructions = self.loops.instructions(self.function, self.id);
        if invariant.target.is_some()
            || invariant.alignment.stride != 1
            || !invariant.facts.contains(&Fact::Swept)
            || !instructions.filter(may_write).eq([sweep.store])
            || !matches!(
                definition(sweep.store).memory_op(),
                Some(MemoryOp::Store(_))
            )
            || !self.loops.runs_once_per_iteration(self.id, sweep.store)
        {
            return false;
        }
        let stored = definition(sweep.store).operands()[0];
        match sweep.load {
            Some(load) => {
                load == stored && is_load(load) && self.loops.runs_once_per_iteration(self.id, load)
            }
            None => self.is_invariant(stored),
        }
    }

    /// Whether a value is a pure function of values from outside the loop.
    fn is_invariant(self, id: ValueId) -> bool {
        let mut values = indexmap::IndexSet::from([id]);
        let mut next = 0;
        while let Some(&id) = values.get_index(next) {
            next += 1;
            if self.loops.defines(self.id, id) {
                if !is_pure(self.function, id, Purity::FloatFree) {
                    return false;
                }
                values.extend(self.function.values[id].definition.operands());
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Module;
    use crate::ir::BlockId;
    use crate::proof::Linked;
    use crate::rung::smt::plan::LoopAlignment;

    /// The verdict on a plan for the loop of a source with this body, which the target lacks.
    fn is_well_formed(body: &str, change: impl Fn(&Function, &mut RelationalInvariant)) -> bool {
        let text = format!(
            "declare void @event()
            define void @src(ptr %p, i8 %x, i1 %more) {{
              br label %loop
            loop:
              %i = phi i8 [ 0, %0 ], [ %next, %latch ]
              %sum = phi i8 [ 0, %0 ], [ %added, %latch ]
              %added = add i8 %sum, %i
              %next = add i8 %i, 1
              %element = getelementptr i8, ptr %p, i8 %i
              {body}
              br label %latch
            latch:
              br i1 %more, label %loop, label %exit
            exit:
              ret void
            }}
            define void @tgt(ptr %p, i8 %x, i1 %more) {{ ret void }}"
        );
        let cases = Module::parse("pair.ll", &text).unwrap().cases().unwrap();
        let pair = Linked::of(cases[0].pair().unwrap()).pair;
        let loops = pair
            .functions()
            .map(|function| Loops::of(function).unwrap());
        let mut invariant = RelationalInvariant {
            alignment: LoopAlignment {
                start: BlockId::new(1),
                peeled: 0,
                stride: 1,
            },
            count_bits: 8,
            ..RelationalInvariant::default()
        };
        change(&pair.source, &mut invariant);
        let plan = Plan {
            loops: &loops,
            invariants: vec![invariant],
            unrolled: Default::default(),
        };
        malformed_part(&pair, &plan).is_none()
    }

    fn carried(function: &Function, name: &str, rule: Relation) -> Carried {
        let id = function.names.position(|found| found == name).unwrap();
        Carried {
            id,
            rule,
            is_never_new_poison: false,
        }
    }

    #[test]
    fn a_loop_without_a_partner_makes_no_event() {
        assert!(is_well_formed("", |_, _| {}));
        assert!(!is_well_formed("call void @event()", |_, _| {}));
    }

    #[test]
    fn a_sweep_is_the_only_write_and_stores_an_invariant_value() {
        let sweep = |function: &Function, invariant: &mut RelationalInvariant| {
            let store = function.instructions().last().unwrap();
            invariant.sweep = Some(Sweep { store, load: None });
            invariant.facts.push(Fact::Swept);
        };
        let fill = "store i8 %x, ptr %element";
        assert!(is_well_formed(fill, sweep));
        assert!(!is_well_formed("store i8 %i, ptr %element", sweep));
        assert!(!is_well_formed(
            &format!("store i8 1, ptr %p\n{fill}"),
            sweep
        ));
        assert!(!is_well_formed(fill, |function, invariant| {
            sweep(function, invariant);
            invariant.facts.clear();
        }));
    }

    #[test]
    fn a_quadratic_relation_needs_a_wider_count() {
        let with_count = |bits: u32| {
            is_well_formed("", |function, invariant| {
                let i = carried(function, "i", Relation::Affine(vec![(1, None)]));
                let sum = carried(function, "sum", Relation::Affine(vec![(1, Some(i.id))]));
                invariant.carried[Side::Source] = vec![i, sum];
                invariant.count_bits = bits;
            })
        };
        assert!(with_count(9));
        assert!(!with_count(8));
    }

    #[test]
    fn a_recomputed_value_follows_its_operands() {
        let in_order = |is_reversed: bool| {
            is_well_formed("", |function, invariant| {
                let mut values = vec![
                    carried(function, "i", Relation::Free),
                    carried(function, "next", Relation::Recomputed),
                ];
                if is_reversed {
                    values.reverse();
                }
                invariant.carried[Side::Source] = values;
                invariant.alignment.start = BlockId::new(2);
            })
        };
        assert!(in_order(false));
        assert!(!in_order(true));
    }
}
