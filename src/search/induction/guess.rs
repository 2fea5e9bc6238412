//! The first rules of a summary, and the facts that are worth trying.

use super::shapes::{Shape, Test, access, constant};
use crate::ir::{
    Access, BlockId, Definition, FnAttributes, Function, MemoryOp, Op, Side, Terminator, Type,
    ValueId,
};
use crate::rung::smt::encode::is_pure;
use crate::rung::smt::encode::plan::{
    Carried, Cast, Fact, Order, Place, Promotion, Quantity, RelationalInvariant, Rule, Sum, Sweep,
};
use indexmap::IndexSet;

/// A summary's loops.
#[derive(Clone, Copy)]
pub struct Shapes<'a> {
    pub source: Shape<'a>,
    pub target: Option<Shape<'a>>,
}

fn has_whole_bytes(ty: &Type) -> bool {
    ty.is_scalar() && (ty.space().is_some() || ty.width().is_multiple_of(8))
}

fn place(shape: Shape<'_>, id: ValueId, pointer: ValueId) -> Option<Place> {
    let (MemoryOp::Load(access) | MemoryOp::Store(access)) = shape.definition(id).memory_op()?
    else {
        return None;
    };
    shape.is_fixed(pointer).then(|| Place {
        pointer,
        access: access.clone(),
    })
}

/// Where a phi is kept, if each iteration ends by loading it from there or by storing it there.
fn home(shape: Shape<'_>, phi: ValueId) -> Option<Place> {
    let mut values = shape.through_phis(shape.arms(phi, true));
    let places = |value: ValueId| {
        let stores = shape
            .accesses(true)
            .filter(move |own| own.2 == value)
            .map(|(id, pointer, _)| (id, pointer));
        stores
            .chain(access(shape.function, value, false).map(|(pointer, _)| (value, pointer)))
            .filter_map(|(id, own)| place(shape, id, own))
    };
    let all: Vec<Place> = values.iter().flat_map(|own| places(*own)).collect();
    let is_there =
        |value: ValueId, own: &Place| places(value).any(|other| other.pointer == own.pointer);
    values = shape.arms(phi, true).into_iter().collect();
    let holds_all = |own: &Place| {
        let (mut seen, mut next): (IndexSet<ValueId>, usize) = (values.clone(), 0);
        while let Some(id) = seen.get_index(next).copied() {
            match shape.definition(id) {
                _ if id == phi || is_there(id, own) => {}
                Definition::Phi(..) => seen.extend(shape.loops.live_operands(shape.function, id)),
                _ => return false,
            }
            next += 1;
        }
        true
    };
    all.into_iter()
        .find(holds_all)
        .filter(|_| has_whole_bytes(&shape.function.values[phi].ty))
}

/// Whether a phi holds what the last iteration has worked out, or loaded, from the next values of the `others`.
fn is_foreseen(shape: Shape<'_>, phi: ValueId, others: &[ValueId]) -> bool {
    let ([arm], first) = (&shape.arms(phi, true)[..], shape.arms(phi, false)) else {
        return false;
    };
    let is_next = |id: ValueId| others.iter().any(|own| shape.arms(*own, true) == [id]);
    let made = match access(shape.function, *arm, false) {
        Some((pointer, _)) if has_whole_bytes(&shape.function.values[phi].ty) => pointer,
        _ => *arm,
    };
    let is_loaded = |id: &ValueId| {
        shape
            .definition(*id)
            .memory_op()
            .is_some_and(|own| matches!(own, MemoryOp::Load(_)))
    };
    (made == *arm || shape.through_phis(first).iter().any(is_loaded))
        && !shape.is_fixed(made)
        && shape.is_made_of(made, &is_next)
}

/// The rule of a phi that advances by the same in each step, or by a phi that does.
pub fn counted(shape: Shape<'_>, phi: ValueId, stride: u32) -> Option<Rule> {
    let step = shape
        .phis()
        .any(|own| own == phi)
        .then(|| shape.step(phi))??;
    let is_plain =
        |id: &ValueId| shape.is_fixed(*id) || stride == 1 && shape.constant_step(*id).is_some();
    let times =
        |(factor, id): (i128, Option<ValueId>)| Some((factor.checked_mul(stride.into())?, id));
    step.iter()
        .filter_map(|(_, id)| id.as_ref())
        .all(is_plain)
        .then(|| step.into_iter().map(times).collect::<Option<Sum>>())?
        .map(Rule::Counted)
}

/// The rule to fall back on.
pub fn loose(shape: Shape<'_>, id: ValueId) -> Rule {
    let mut seen: IndexSet<ValueId> = shape.arms(id, true).into_iter().collect();
    for next in 0.. {
        let Some(own) = seen.get_index(next).copied() else {
            break;
        };
        match shape.definition(own) {
            _ if own == id => {}
            Definition::Phi(arms, _) if shape.defines(own) => {
                seen.extend(arms.iter().map(|(_, arm)| *arm))
            }
            Definition::Memory(own) if matches!(own.op, MemoryOp::Offset { .. }) => {
                _ = seen.insert(own.operands[0])
            }
            Definition::Compute(own) if own.op == Op::Select => seen.extend(&own.operands[1..]),
            _ => return Rule::Free,
        }
    }
    let is_pointer = matches!(shape.function.values[id].ty, Type::Pointer(_));
    if is_pointer && shape.phis().any(|own| own == id) {
        Rule::Based
    } else {
        Rule::Free
    }
}

fn promotions(source: Shape<'_>, target: Shape<'_>) -> Vec<Promotion> {
    let fixed_stores = |shape: Shape<'_>| {
        shape
            .accesses(true)
            .filter(|own| shape.is_fixed(own.1))
            .count()
    };
    let mut found: Vec<Promotion> = Vec::new();
    for id in target
        .function
        .instructions()
        .filter(|_| fixed_stores(source) > fixed_stores(target))
    {
        let Some((pointer, value)) =
            access(target.function, id, true).filter(|_| !target.defines(id))
        else {
            continue;
        };
        let is_new: bool = found
            .iter()
            .map(|own| own.place.pointer)
            .chain(target.accesses(true).map(|own| own.1))
            .all(|own| own != pointer);
        let (origins, ty) = (
            target.through_phis(vec![value]),
            &target.function.values[value].ty,
        );
        let is_stored = |(_, pointer, value): (ValueId, ValueId, ValueId)| {
            source.is_fixed(pointer) && source.function.values[value].ty == *ty
        };
        if is_new
            && has_whole_bytes(ty)
            && origins.iter().any(|own| target.defines(*own))
            && source.accesses(true).any(is_stored)
        {
            let is_it = |phi: &ValueId| {
                origins.contains(phi)
                    || target
                        .arms(*phi, true)
                        .iter()
                        .any(|own| origins.contains(own))
            };
            let phi = target.phis().find(is_it);
            let firsts =
                target.through_phis(phi.map(|own| target.arms(own, false)).unwrap_or_default());
            let is_loaded = firsts
                .iter()
                .any(|own| access(target.function, *own, false).is_some());
            found.extend(place(target, id, pointer).map(|place| Promotion {
                place,
                value: phi.unwrap_or(value),
                is_carried: phi.is_some(),
                is_loaded,
            }));
        }
    }
    found
}

/// A loop whose one effect is a store in each iteration, to the next element, of a fixed value or of the next of others.
fn sweep(shape: Shape<'_>) -> Option<Sweep> {
    let is_plain = |id: &ValueId| {
        shape
            .definition(*id)
            .memory_op()
            .is_none_or(|op| matches!(op, MemoryOp::Load(_)) || is_pure(shape.function, *id))
    };
    let [store] = shape
        .instructions()
        .filter(|id| !is_plain(id))
        .collect::<Vec<ValueId>>()[..]
    else {
        return None;
    };
    let (to, value) = access(shape.function, store, true)?;
    let (ty, from) = (
        &shape.function.values[value].ty,
        access(shape.function, value, false).map(|own| own.0),
    );
    let size: i128 = Access::default().pieces(ty).1.into();
    let advances = |id: ValueId, pointer: ValueId| {
        let step =
            |(factor, id): (i128, Option<ValueId>)| match id.filter(|own| !shape.is_fixed(*own)) {
                Some(phi) => shape
                    .constant_step(phi)?
                    .checked_mul(factor)
                    .filter(|own| i64::try_from(*own).is_ok()),
                None => Some(0),
            };
        let home = shape.loops.home[id]?;
        let is_certain = |latch: &BlockId| {
            *latch == home || shape.loops.dominators(*latch).any(|own| own == home)
        };
        let is_each = shape.loops.innermost[home] == Some(shape.id)
            && shape.own().latches.iter().all(is_certain);
        let is_known = shape.is_made_of(pointer, &|own| shape.phis().any(|phi| phi == own));
        (is_each && is_known && shape.function.values[pointer].ty == shape.function.values[to].ty)
            .then_some(())?;
        (shape
            .linear(pointer)?
            .into_iter()
            .map(step)
            .sum::<Option<i128>>()?
            == size)
            .then_some(())
    };
    advances(store, to).filter(|_| has_whole_bytes(ty))?;
    match shape.is_fixed(value) {
        true => Some(Sweep { store, load: None }),
        false => advances(value, from?).map(|()| Sweep {
            store,
            load: Some(value),
        }),
    }
}

impl<'a> Shapes<'a> {
    /// The rules that need nothing but the code. The source's other values are left free.
    pub fn first_rules(self, invariant: &mut RelationalInvariant) {
        let (source, start) = (self.source, invariant.alignment.start);
        let mut blocks: Vec<BlockId> = source
            .loops
            .dominators(start)
            .filter(|own| source.own().blocks.contains(own))
            .collect();
        blocks.reverse();
        let values = blocks
            .into_iter()
            .flat_map(|own| source.function.blocks[own].body.iter().copied())
            .chain(source.phis_of(start));
        let carried = |id: ValueId| {
            let is_made = is_pure(source.function, id);
            let rule = is_made
                .then_some(Rule::Recomputed)
                .or_else(|| counted(source, id, 1).filter(|_| self.target.is_none()));
            Carried {
                id,
                rule: rule.unwrap_or_else(|| {
                    if self.target.is_none() {
                        loose(source, id)
                    } else {
                        Rule::Free
                    }
                }),
                is_clean: false,
            }
        };
        invariant.carried = [
            values
                .filter(|id| source.function.values[*id].ty != Type::Void)
                .map(carried)
                .collect(),
            Vec::new(),
        ];
        (invariant.facts, invariant.sweep, invariant.promoted) = (Vec::new(), None, Vec::new());
        match self.target {
            None => invariant.sweep = sweep(source),
            Some(target) => {
                invariant.promoted = promotions(source, target);
                for id in target.phis() {
                    let steady =
                        counted(target, id, 1).filter(|_| target.constant_step(id).is_some());
                    let rule = home(target, id)
                        .map(Rule::Loaded)
                        .or(steady)
                        .unwrap_or_else(|| loose(target, id));
                    invariant.carried[Side::Target].push(Carried {
                        id,
                        is_clean: !matches!(rule, Rule::Loaded(_)),
                        rule,
                    });
                }
            }
        }
        let mut foreseen = Vec::new();
        for at in (0..invariant.carried[Side::Target].len()).rev() {
            let (own, all) = (
                &invariant.carried[Side::Target][at],
                &invariant.carried[Side::Target],
            );
            let others: Vec<ValueId> = all
                .iter()
                .map(|own| own.id)
                .filter(|id| *id != own.id)
                .collect();
            if matches!(own.rule, Rule::Free | Rule::Based)
                && self
                    .target
                    .is_some_and(|target| is_foreseen(target, own.id, &others))
            {
                foreseen.insert(
                    0,
                    Carried {
                        rule: Rule::Foreseen,
                        is_clean: false,
                        ..invariant.carried[Side::Target].remove(at)
                    },
                );
            }
        }
        // One that was found earlier may rest on one that was found later.
        invariant.carried[Side::Target].extend(foreseen);
        self.size_count(invariant);
    }

    fn sides(self) -> impl Iterator<Item = (Side, Shape<'a>)> {
        [(Side::Source, self.source)]
            .into_iter()
            .chain(self.target.map(|own| (Side::Target, own)))
    }

    pub fn size_count(self, invariant: &mut RelationalInvariant) {
        invariant.count_bits = 1;
        for (side, shape) in self.sides() {
            for Carried { id, rule, .. } in &invariant.carried[side] {
                let Rule::Counted(sum) = rule else { continue };
                let is_quadratic = sum
                    .iter()
                    .any(|(_, own)| own.is_some_and(|own| !shape.is_fixed(own)));
                invariant.count_bits = invariant
                    .count_bits
                    .max(bits(shape.function, *id) + u32::from(is_quadratic));
            }
        }
    }

    /// Whether the target would be undefined, or done, where the source goes on for ever.
    pub fn must_end(self) -> bool {
        let is_excused =
            self.source
                .loops
                .must_progress(self.source.function, self.source.id, true);
        let Some(target) = self.target else {
            return !is_excused;
        };
        let will_return = |shape: Shape<'_>| {
            shape
                .function
                .fn_attributes
                .contains(FnAttributes::WILLRETURN)
        };
        target
            .loops
            .must_progress(target.function, target.id, false)
            && !is_excused
            || will_return(target) && !will_return(self.source) && self.source.has_events()
    }

    /// With `is_thorough`, those too that are costly and seldom needed.
    pub fn facts(self, invariant: &RelationalInvariant, is_thorough: bool) -> Vec<Fact> {
        let mut facts = Vec::from_iter(invariant.sweep.as_ref().map(|_| Fact::Swept));
        let (source, start) = (self.source, invariant.alignment.start);
        let way: Vec<BlockId> = [start]
            .into_iter()
            .chain(source.loops.dominators(start))
            .collect();
        for pair in way
            .windows(2)
            .filter(|pair| source.own().blocks.contains(&pair[1]))
        {
            if let Terminator::Branch {
                condition, then, ..
            } = source.function.blocks[pair[1]].terminator
            {
                let is_known = invariant.rule(Side::Source, condition).is_some()
                    && source.loops.predecessors[pair[0]].len() == 1;
                facts.extend(is_known.then_some(Fact::Holds(condition, then == pair[0])));
            }
        }
        for (side, shape) in self.sides() {
            let tests = shape.tests();
            for Carried { id, rule, .. } in &invariant.carried[side] {
                let ty = &shape.function.values[*id].ty;
                match rule {
                    Rule::Like(other, cast)
                        if *cast != Cast::SignExtended
                            && self
                                .target
                                .is_some_and(|own| own.function.width(*other) > ty.width()) =>
                    {
                        let counts =
                            matches!(invariant.rule(Side::Target, *other), Some(Rule::Counted(_)));
                        facts.extend(
                            [0, 1]
                                .map(|spare| {
                                    Fact::Fits(Quantity::Count, (ty.width() - spare).max(1), false)
                                })
                                .into_iter()
                                .filter(|_| counts),
                        );
                        facts.extend([true, false].map(|is_signed| {
                            Fact::Fits(Quantity::Now(Side::Target, *other), ty.width(), is_signed)
                        }));
                    }
                    _ => {}
                }
                let is_own = !matches!(rule, Rule::Like(..) | Rule::Recomputed)
                    && shape.phis().any(|own| own == *id);
                let varies = |own: ValueId| {
                    matches!(invariant.rule(Side::Target, own), Some(Rule::Varying(_)))
                };
                let varies = if let Rule::Like(other, _) = rule {
                    varies(*other)
                } else {
                    side == Side::Target && varies(*id)
                };
                if ty.is_scalar() && ty.format().is_none() && !varies && *rule != Rule::Recomputed {
                    let bounds: Vec<&Test> = tests.iter().filter(|own| own.phi == *id).collect();
                    let is_needed =
                        is_own || is_thorough || start == source.own().header && !bounds.is_empty();
                    for own in ranges(shape, (side, *id), &bounds, invariant.count_bits)
                        .into_iter()
                        .filter(|_| is_needed)
                    {
                        // A loop that is tested first may start past its bound.
                        let is_bound = matches!(
                            own,
                            Fact::Ordered(
                                Quantity::Now(..),
                                Order::AtMost { .. },
                                Quantity::Now(..)
                            )
                        );
                        let is_counted =
                            matches!(rule, Rule::Counted(_)) && shape.exits(shape.own().header);
                        facts.extend(
                            (is_bound && is_counted && (self.target.is_none() || is_thorough))
                                .then(|| Fact::Later(own.clone().into())),
                        );
                        facts.push(own);
                    }
                    facts.extend(
                        measures((side, *id), &bounds)
                            .into_iter()
                            .filter(|_| self.must_end()),
                    );
                }
            }
        }
        facts.extend(
            self.target
                .filter(|_| is_thorough)
                .into_iter()
                .flat_map(hoisted),
        );
        let mut distinct = Vec::new();
        facts
            .into_iter()
            .for_each(|own| distinct.extend((!distinct.contains(&own)).then_some(own)));
        distinct
    }
}

pub fn bits(function: &Function, id: ValueId) -> u32 {
    function.values[id]
        .ty
        .space()
        .map_or(function.width(id), |own| own.bits)
}

fn ranges(
    shape: Shape<'_>,
    (side, id): (Side, ValueId),
    tests: &[&Test],
    count_bits: u32,
) -> Vec<Fact> {
    let (now, start, zero) = (
        Quantity::Now(side, id),
        Quantity::Start(side, id),
        Quantity::Number(0),
    );
    let (step, is_pointer) = (
        shape.step(id).as_ref().and_then(constant),
        shape.function.values[id].ty.space().is_some(),
    );
    let directions = [true, false]
        .into_iter()
        .filter(|rises| step.is_none_or(|own| (own > 0) == *rises));
    let signs = [true, false]
        .into_iter()
        .filter(|is_signed| !(is_pointer && *is_signed));
    let mut facts = vec![match is_pointer || shape.function.width(id) == 1 {
        true => Fact::Ordered(now, Order::Differs, zero),
        false => Fact::Ordered(zero, Order::AtMost { is_signed: true }, now),
    }];
    for (rises, is_signed) in directions.flat_map(|own| signs.clone().map(move |sign| (own, sign)))
    {
        let ordered = |low: Quantity, order: Order, high: Quantity| {
            if rises {
                Fact::Ordered(low, order, high)
            } else {
                Fact::Ordered(high, order, low)
            }
        };
        facts.push(ordered(start, Order::AtMost { is_signed }, now));
        for Test { bound, op, .. } in tests {
            let bound = Quantity::Now(side, *bound);
            if matches!(op, Op::Eq | Op::Ne)
                || matches!(op, Op::Slt | Op::Sle | Op::Sgt | Op::Sge) == is_signed
            {
                facts.extend(
                    [Order::Below { is_signed }, Order::AtMost { is_signed }]
                        .map(|order| ordered(now, order, bound)),
                );
            }
            facts.extend(matches!(op, Op::Eq | Op::Ne).then_some(Fact::Ordered(
                now,
                Order::Differs,
                bound,
            )));
            let is_narrow = bits(shape.function, id) < count_bits;
            if step.is_some_and(|own| own.abs() == 1)
                && (is_narrow
                    || matches!(op, Op::Eq | Op::Ne) && shape.constant_start(id) != Some(0))
            {
                facts.push(if rises {
                    Fact::CountWithin(bound, start)
                } else {
                    Fact::CountWithin(start, bound)
                });
            }
        }
    }
    let width = bits(shape.function, id);
    facts.extend((step.is_some() && width < count_bits).then_some(Fact::Fits(
        Quantity::Count,
        width,
        false,
    )));
    facts
}

fn measures((side, id): (Side, ValueId), tests: &[&Test]) -> Vec<Fact> {
    let now = Quantity::Now(side, id);
    let mut facts = Vec::new();
    for (high, low) in [(now, Quantity::Number(0)), (Quantity::Number(-1), now)] {
        facts.extend([false, true].map(|is_signed| Fact::Shrinks(high, low, is_signed)));
    }
    for bound in tests.iter().map(|own| Quantity::Now(side, own.bound)) {
        facts.extend([
            Fact::Shrinks(bound, now, false),
            Fact::Shrinks(now, bound, false),
        ]);
    }
    facts
}

/// The loads before a loop whose values it uses.
fn hoisted(target: Shape<'_>) -> Vec<Fact> {
    let used: IndexSet<ValueId> = target
        .instructions()
        .flat_map(|id| target.definition(id).operands())
        .collect();
    let kept = |id: ValueId| {
        let (pointer, _) = access(target.function, id, false)
            .filter(|_| target.loops.comes_before(target.id, id))?;
        Some(Fact::Kept(place(target, id, pointer)?, id))
            .filter(|_| has_whole_bytes(&target.function.values[id].ty))
    };
    used.into_iter().filter_map(kept).collect()
}
