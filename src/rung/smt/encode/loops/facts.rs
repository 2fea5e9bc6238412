//! The facts of a summary as terms, and what it says of memory.

use super::Visit;
use super::plan::{Fact, Order, Promotion, Quantity};
use super::rules::{converted, fits, magnitude, number};
use super::steps::Scene;
use crate::ir::{Access, Side, Type, ValueId};
use crate::rung::smt::encode::memory::{Located, resized};
use crate::rung::smt::encode::values::Lane;
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms};

impl Fact {
    pub fn quantities(&self) -> Vec<Quantity> {
        match self {
            Fact::Holds(id, _) => vec![Quantity::Now(Side::Source, *id)],
            Fact::Ordered(own, _, other)
            | Fact::CountWithin(own, other)
            | Fact::Shrinks(own, other, _) => {
                vec![*own, *other]
            }
            Fact::Fits(own, ..) => vec![*own],
            Fact::Kept(place, id) => vec![
                Quantity::Now(Side::Target, place.pointer),
                Quantity::Now(Side::Target, *id),
            ],
            Fact::Later(own) => own.quantities(),
            Fact::Swept => Vec::new(),
        }
    }

    pub(super) fn mentions(&self, side: Side) -> Vec<ValueId> {
        let id = |own: Quantity| {
            if let Quantity::Now(its, id) = own {
                (its == side).then_some(id)
            } else {
                None
            }
        };
        self.quantities().into_iter().filter_map(id).collect()
    }
}

fn ordered(terms: &mut Terms, own: Term, order: Order, other: Term) -> Term {
    let less = |is_signed: bool| {
        if is_signed {
            Operator::SLess
        } else {
            Operator::ULess
        }
    };
    match order {
        Order::Differs => terms.distinct(own, other),
        Order::Below { is_signed } => terms.binary(less(is_signed), own, other),
        Order::AtMost { is_signed } => {
            let exceeds = terms.binary(less(is_signed), other, own);
            terms.not(exceeds)
        }
    }
}

impl<'a> Encoder<'a> {
    /// A number is as wide as it is told to be.
    fn quantity(&mut self, scene: Scene<'_>, quantity: Quantity, width: u32) -> Lane {
        let (side, id, value) = match quantity {
            Quantity::Number(own) => {
                return Lane {
                    bits: number(self.terms, width, own),
                    poison: FALSE,
                };
            }
            Quantity::Count => {
                return Lane {
                    bits: scene.now[Side::Source].expect("it is there").count,
                    poison: FALSE,
                };
            }
            Quantity::Now(side, id) => (side, id, scene.value(side, id)),
            Quantity::Start(side, id) => (
                side,
                id,
                &scene.entries[side].expect("it is there").start[&id],
            ),
        };
        let lane = if side == Side::Source {
            self.choices.piloted(self.terms, value).lanes[0]
        } else {
            value.lanes[0]
        };
        let (ty, changes) = (
            &self.pair().functions()[side].values[id].ty,
            scene.invariant.rule(side, id).is_some(),
        );
        Lane {
            bits: magnitude(self.terms, ty, lane.bits),
            poison: if changes { lane.poison } else { FALSE },
        }
    }

    /// The two at one width, and the condition that either is poison.
    fn quantities(
        &mut self,
        scene: Scene<'_>,
        both: [Quantity; 2],
        is_signed: bool,
    ) -> ([Term; 2], Term) {
        let width = both.iter().fold(1, |widest, own| {
            let bits = self.quantity(scene, *own, 1).bits;
            widest.max(self.terms.width(bits))
        });
        let [own, other] = both.map(|own| self.quantity(scene, own, width));
        let poison = self.terms.any(&[own.poison, other.poison]);
        (
            [own, other].map(|lane| converted(self.terms, lane.bits, width, is_signed)),
            poison,
        )
    }

    fn difference(&mut self, scene: Scene<'_>, both: [Quantity; 2]) -> Term {
        let ([own, other], _) = self.quantities(scene, both, true);
        self.terms.binary(Operator::Sub, own, other)
    }

    /// A fact says nothing of a carried value that is poison. `heads` are there at the end of a step.
    pub(super) fn fact(
        &mut self,
        scene: Scene<'_>,
        fact: &Fact,
        heads: Option<[Option<&Visit>; 2]>,
    ) -> Result<Term, Failure> {
        let (holds, is_void) = match fact {
            Fact::Holds(id, truth) => {
                let Lane { bits, poison } =
                    self.quantity(scene, Quantity::Now(Side::Source, *id), 1);
                let conditions = [
                    self.terms.not(poison),
                    if *truth { bits } else { self.terms.not(bits) },
                ];
                (self.terms.all(&conditions), FALSE)
            }
            Fact::Ordered(own, order, other) => {
                let is_signed = !matches!(
                    order,
                    Order::Below { is_signed: false } | Order::AtMost { is_signed: false }
                );
                let ([own, other], poison) = self.quantities(scene, [*own, *other], is_signed);
                (ordered(self.terms, own, *order, other), poison)
            }
            Fact::Fits(own, bits, is_signed) => {
                let own = match own {
                    Quantity::Now(side, id) => {
                        scene.now[*side].expect("it is there").whole[id].lanes[0]
                    }
                    other => self.quantity(scene, *other, *bits),
                };
                (fits(self.terms, own.bits, *bits, *is_signed), own.poison)
            }
            Fact::CountWithin(own, other) => {
                let (most, count) = (
                    self.difference(scene, [*own, *other]),
                    self.quantity(scene, Quantity::Count, 1),
                );
                let most = resized(self.terms, most, scene.invariant.count_bits);
                (
                    ordered(
                        self.terms,
                        count.bits,
                        Order::AtMost { is_signed: false },
                        most,
                    ),
                    FALSE,
                )
            }
            Fact::Kept(place, id) => {
                let (pointer, kept) = (
                    scene.value(Side::Target, place.pointer).lanes[0],
                    scene.value(Side::Target, *id).lanes[0],
                );
                let (ty, world) = (
                    &self.pair().target.values[*id].ty,
                    &scene.now[Side::Source].expect("it is there").world,
                );
                let found = self.peek(world, (pointer, place.pointer), ty, &place.access);
                let is_lost = self.choices.piloted(self.terms, &found).lanes[0]
                    .is_broken_by(self.terms, kept);
                (self.terms.not(is_lost), FALSE)
            }
            Fact::Later(own) => {
                let first = Fact::Ordered(
                    Quantity::Count,
                    Order::AtMost { is_signed: false },
                    Quantity::Number(0),
                );
                (
                    self.fact(scene, own, heads)?,
                    self.fact(scene, &first, heads)?,
                )
            }
            Fact::Swept => {
                let now = scene.now[Side::Source].expect("it is there");
                let (stretch, next) = (
                    self.stretch(scene, now.count)?,
                    self.stretch_from(scene, &now.taken, now.count)?,
                );
                (self.may_be_swept(&stretch, &next), FALSE)
            }
            Fact::Shrinks(own, other, is_signed) => {
                let Some(now) = heads else { return Ok(TRUE) };
                let [before, after] =
                    [Scene { now, ..scene }, scene].map(|at| self.difference(at, [*own, *other]));
                let (_, poison) = self.quantities(scene, [*own, *other], true);
                let conditions = [
                    ordered(
                        self.terms,
                        after,
                        Order::Below {
                            is_signed: *is_signed,
                        },
                        before,
                    ),
                    self.terms.not(poison),
                ];
                (self.terms.all(&conditions), FALSE)
            }
        };
        Ok(self.terms.any(&[is_void, holds]))
    }

    /// After what the loop may have written, puts in place what the summary knows.
    pub(super) fn arrange_memory(&mut self, scene: Scene<'_>, count: Term) -> Result<(), Failure> {
        let side = self.plan().1;
        let is_plain = self.induction().target.is_some_and(|own| !own.stores_undef);
        if let Some(theirs) = scene.now[Side::Target].filter(|_| is_plain) {
            self.adopt(&theirs.world);
        }
        for own in &scene.invariant.promoted {
            let (place, ty) = self.promoted(scene, own);
            if side == Side::Source && own.is_carried && !own.is_loaded {
                self.put(
                    place,
                    ty,
                    scene.value(Side::Target, own.value),
                    &own.place.access,
                )?;
                continue;
            }
            self.forget(scene.at, place, ty, &own.place.access);
            if side == Side::Source && own.is_carried {
                self.put_whole(place, ty, scene.value(Side::Target, own.value).lanes[0]);
            }
        }
        if let Some(sweep) = &scene.invariant.sweep {
            let stretch = self.stretch(scene, count)?;
            self.sweep(&stretch);
            let access = |id: ValueId| Access {
                aliasing: self.function.values[id]
                    .definition
                    .aliasing()
                    .clone()
                    .shared(),
                ..Access::aligned(1)
            };
            let accesses: Vec<Access> = [sweep.store]
                .into_iter()
                .chain(sweep.load)
                .map(access)
                .collect();
            self.count_as_accessed(&stretch, &accesses);
        }
        Ok(())
    }

    /// The ways in which the source's memory is not as a step takes it to be.
    pub(super) fn memory_breaches(&mut self, scene: Scene<'_>) -> Result<Vec<Term>, Failure> {
        let [Some(now), Some(theirs)] = scene.now else {
            return Ok(Vec::new());
        };
        let (mark, mut ways, mut spared) = (self.mark(), Vec::new(), Vec::new());
        self.set_world_state(theirs.world.clone());
        for own in &scene.invariant.promoted {
            let (place, ty) = self.promoted(scene, own);
            if own.is_carried && !own.is_loaded {
                self.put(
                    place,
                    ty,
                    scene.value(Side::Target, own.value),
                    &own.place.access,
                )?;
            } else {
                let found = self.peek(&now.world, place, ty, &own.place.access);
                let kept = own
                    .is_carried
                    .then(|| scene.value(Side::Target, own.value).lanes[0]);
                ways.extend(kept.map(|kept| found.lanes[0].is_broken_by(self.terms, kept)));
                spared.push((place, ty));
            }
        }
        let unknowns = self.induction().setting.unknowns;
        ways.extend(self.memory_differences(&now.world, &spared, unknowns));
        self.go_back(mark);
        Ok(ways)
    }

    fn promoted(&mut self, scene: Scene<'_>, own: &Promotion) -> (Located, &'a Type) {
        (
            (
                scene.value(Side::Target, own.place.pointer).lanes[0],
                own.place.pointer,
            ),
            &self.pair().target.values[own.value].ty,
        )
    }
}
