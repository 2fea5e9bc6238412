//! What the rules make of the carried values, and how a real value can break its rule.

use super::plan::{Carried, Cast, Fact, Quantity, RelationalInvariant, Rule, Sum};
use super::steps::Scene;
use super::{Claim, Visit, is_pure};
use crate::ir::{MemoryOp, PROVENANCE_BITS, Side, Type, ValueId};
use crate::rung::smt::encode::memory::resized;
use crate::rung::smt::encode::values::{Lane, Reads, Value};
use crate::rung::smt::encode::{Encoder, Failure};
use crate::solver::terms::{FALSE, Operator, Term, Terms};
use dashu_int::{IBig, ops::RemEuclid};

pub(super) fn number(terms: &mut Terms, width: u32, value: i128) -> Term {
    terms.constant(
        width,
        IBig::from(value).rem_euclid(IBig::ONE << width as usize),
    )
}

pub(super) fn converted(terms: &mut Terms, term: Term, width: u32, is_signed: bool) -> Term {
    if is_signed && width > terms.width(term) {
        terms.extend(Operator::SignExtend, width, term)
    } else {
        resized(terms, term, width)
    }
}

/// The sum of the numbers below a count, which has a bit more than that.
fn triangle(terms: &mut Terms, count: Term, width: u32) -> Term {
    let (wide, one) = (
        resized(terms, count, width + 1),
        terms.constant(width + 1, 1u8),
    );
    let less = terms.binary(Operator::Sub, wide, one);
    let twice = terms.binary(Operator::Mul, wide, less);
    terms.extract(1, width, twice)
}

pub(super) fn fits(terms: &mut Terms, term: Term, bits: u32, is_signed: bool) -> Term {
    let low = resized(terms, term, bits);
    let back = converted(terms, low, terms.width(term), is_signed);
    terms.equal(back, term)
}

/// An integer, or the address of a pointer.
pub(super) fn magnitude(terms: &mut Terms, ty: &Type, bits: Term) -> Term {
    ty.space()
        .map_or(bits, |space| terms.field(bits, 0, space.bits))
}

fn with_magnitude(terms: &mut Terms, ty: &Type, like: Term, magnitude: Term) -> Term {
    let provenance = ty
        .space()
        .map(|space| terms.field(like, space.bits, PROVENANCE_BITS));
    provenance.map_or(magnitude, |high| {
        terms.binary(Operator::Concat, high, magnitude)
    })
}

fn scalar(bits: Term, poison: Term) -> Value {
    Value {
        lanes: [Lane { bits, poison }].into(),
        reads: Reads::new(),
    }
}

impl Encoder<'_> {
    /// Some term for a value that a loop does not change. If it is not yet computed, it is made of its operands.
    pub(super) fn speculated(
        &mut self,
        invariant: &RelationalInvariant,
        id: ValueId,
    ) -> Result<Value, Failure> {
        let (plan, side) = self.plan();
        let value = if invariant
            .loop_of(side)
            .is_some_and(|own| plan.loops[side].comes_before(own, id))
        {
            self.value(id)
        } else {
            let operands = self.function.values[id]
                .definition
                .operands()
                .into_iter()
                .map(|own| self.speculated(invariant, own));
            let operands = operands.collect::<Result<_, _>>()?;
            self.computed_from(id, operands)?
        };
        Ok(self.choices.piloted(self.terms, &value))
    }

    /// Fills in `taken`. What the rules leave open is the real value, or an unknown in an arbitrary step.
    pub(super) fn take(
        &mut self,
        scene: Scene<'_>,
        visit: &mut Visit,
        is_arbitrary: bool,
    ) -> Result<(), Failure> {
        let (function, side) = (self.function, self.plan().1);
        for Carried { id, rule, is_clean } in &scene.invariant.carried[side] {
            let ty = &function.values[*id].ty;
            let open = match is_arbitrary {
                true => self.arbitrary(scene.at, side, *id),
                false => visit.start[id].clone(),
            };
            let start = &scene.entries[side].expect("it is there").start[id];
            let lane = |bits: Term| {
                let keeps_poison = *is_clean || side == Side::Source && *rule != Rule::Based;
                scalar(
                    bits,
                    if keeps_poison {
                        start.lanes[0].poison
                    } else {
                        open.lanes[0].poison
                    },
                )
            };
            let mut value = match rule {
                Rule::Free => {
                    let admit = |(own, ty): (&Lane, &Type)| Lane {
                        bits: self.any_pointer(own.bits, ty),
                        poison: if *is_clean { FALSE } else { own.poison },
                    };
                    Value {
                        lanes: open.lanes.iter().zip(ty.scalars()).map(admit).collect(),
                        reads: Reads::new(),
                    }
                }
                Rule::Varying(lanes) if is_arbitrary => self.varying(lanes.clone(), ty),
                Rule::Varying(_) => visit.real[id].clone(),
                Rule::Based => {
                    let address = magnitude(self.terms, ty, open.lanes[0].bits);
                    lane(with_magnitude(self.terms, ty, start.lanes[0].bits, address))
                }
                Rule::Counted(sum) => {
                    let first = magnitude(self.terms, ty, start.lanes[0].bits);
                    let distance = self.distance(
                        scene,
                        sum,
                        (visit.count, visit.before),
                        self.terms.width(first),
                    );
                    let now = self.terms.binary(Operator::Add, first, distance);
                    lane(with_magnitude(self.terms, ty, start.lanes[0].bits, now))
                }
                Rule::Loaded(place) => {
                    let pointer = scene.value(Side::Target, place.pointer).lanes[0];
                    self.peek(&visit.world, (pointer, place.pointer), ty, &place.access)
                }
                Rule::Like(other, _)
                    if let (true, Some(Rule::Varying(lanes))) =
                        (is_arbitrary, scene.invariant.rule(Side::Target, *other)) =>
                {
                    self.varying(lanes.clone(), ty)
                }
                Rule::Like(other, cast) => self.cast(scene, *other, *cast, ty),
                Rule::Foreseen => {
                    let phis = self.latch_arms(scene.invariant);
                    let arm = phis
                        .iter()
                        .find(|(phi, _)| phi == id)
                        .expect("it is a phi of the header")
                        .1;
                    self.foreseen(scene, visit, &phis, arm)?
                }
                Rule::Recomputed => {
                    let operands = function.values[*id]
                        .definition
                        .operands()
                        .into_iter()
                        .map(|own| self.value(own));
                    let operands: Vec<Value> = operands.collect();
                    self.computed_from(*id, operands)?
                }
            };
            visit.whole.insert(*id, value.clone());
            if let ([lane], true) = (&mut value.lanes[..], is_arbitrary && side == Side::Target) {
                lane.bits = self.narrowed(scene.invariant, Quantity::Now(side, *id), lane.bits);
            }
            self.values[*id] = Some(value.clone());
            visit.taken.insert(*id, value);
        }
        Ok(())
    }

    /// A term that is equal to this one where the facts hold, and whose high bits are plain to see.
    pub(super) fn narrowed(
        &mut self,
        invariant: &RelationalInvariant,
        own: Quantity,
        term: Term,
    ) -> Term {
        let least = |sign: bool| {
            let bits = |fact: &Fact| {
                if let Fact::Fits(its, bits, is_signed) = fact {
                    (*its == own && *is_signed == sign).then_some(*bits)
                } else {
                    None
                }
            };
            invariant.facts.iter().filter_map(bits).min()
        };
        let (bits, is_signed) = match (least(true), least(false)) {
            (Some(signed), Some(unsigned)) => (unsigned.min(signed - 1).max(1), false),
            (Some(signed), None) => (signed, true),
            (None, unsigned) => (unsigned.unwrap_or(u32::MAX), false),
        };
        let low = resized(self.terms, term, bits.min(self.terms.width(term)));
        converted(self.terms, low, self.terms.width(term), is_signed)
    }

    /// Each phi of the target's header, with its arm from a latch.
    fn latch_arms(&mut self, invariant: &RelationalInvariant) -> Vec<(ValueId, ValueId)> {
        let own = &self.plan().0.loops[Side::Target].all
            [invariant.target.expect("only the target foresees")];
        self.function.phis(own.latches[0], own.header).collect()
    }

    fn foreseen(
        &mut self,
        scene: Scene<'_>,
        visit: &Visit,
        phis: &[(ValueId, ValueId)],
        id: ValueId,
    ) -> Result<Value, Failure> {
        let function = self.function;
        if let Some(known) = phis
            .iter()
            .filter(|(_, arm)| *arm == id)
            .find_map(|(phi, _)| visit.taken.get(phi))
        {
            return Ok(self.choices.piloted(self.terms, known));
        } else if scene
            .invariant
            .target
            .is_some_and(|own| self.plan().0.loops[Side::Target].comes_before(own, id))
        {
            return self.speculated(scene.invariant, id);
        }
        let ids = function.values[id].definition.operands();
        let operands: Vec<Value> = ids
            .iter()
            .map(|own| self.foreseen(scene, visit, phis, *own))
            .collect::<Result<_, _>>()?;
        match function.values[id].definition.memory_op() {
            Some(MemoryOp::Load(access)) => Ok(self.peek(
                &visit.world,
                (operands[0].lanes[0], ids[0]),
                &function.values[id].ty,
                access,
            )),
            _ => self.computed_from(id, operands),
        }
    }

    /// What a pure instruction would give for other operands. It is not run, and so cannot be undefined.
    pub(super) fn computed_from(
        &mut self,
        id: ValueId,
        operands: Vec<Value>,
    ) -> Result<Value, Failure> {
        is_pure(self.function, id)
            .then_some(())
            .ok_or(Failure::Approximation)?;
        let ids = self.function.values[id]
            .definition
            .operands()
            .into_iter()
            .zip(operands);
        let saved: Vec<(ValueId, Option<Value>)> = ids
            .map(|(id, own)| (id, self.values[id].replace(own)))
            .collect();
        let reached = std::mem::replace(&mut self.reached, FALSE);
        let value = self.instruction(id);
        self.reached = reached;
        saved
            .into_iter()
            .rev()
            .for_each(|(id, own)| self.values[id] = own);
        value
    }

    fn arbitrary(&mut self, at: usize, side: Side, id: ValueId) -> Value {
        let function = self.pair().functions()[side];
        let name = format!("{}.{id}.{}", ["src", "tgt"][side], function.names[id]);
        let lane = |(ty, place): (&Type, usize)| {
            let mut unknown =
                |what: &str, width: u32| self.unknown(at, &format!("{name}.{place}{what}"), width);
            let (low, poison) = (
                unknown("", ty.space().map_or(ty.width(), |own| own.bits)),
                unknown(".poison", 1),
            );
            let high = ty.space().map(|_| unknown(".block", PROVENANCE_BITS));
            Lane {
                bits: high.map_or(low, |high| self.terms.binary(Operator::Concat, high, low)),
                poison,
            }
        };
        Value {
            lanes: function.values[id]
                .ty
                .scalars()
                .into_iter()
                .zip(0..)
                .map(lane)
                .collect(),
            reads: Reads::new(),
        }
    }

    fn varying(&mut self, lanes: std::ops::Range<usize>, ty: &Type) -> Value {
        let mut value = self.choices.argument(self.terms, lanes);
        value
            .lanes
            .iter_mut()
            .zip(ty.scalars())
            .for_each(|(own, ty)| own.bits = self.any_pointer(own.bits, ty));
        value
    }

    /// What `count` steps add up to.
    fn distance(
        &mut self,
        scene: Scene<'_>,
        sum: &Sum,
        (count, before): (Term, Option<Term>),
        width: u32,
    ) -> Term {
        let (side, mut total) = (self.plan().1, self.terms.constant(width, 0u8));
        for (factor, id) in sum {
            let mut times = resized(self.terms, count, width);
            if let Some(id) = id {
                let own = scene.entries[side]
                    .and_then(|own| own.start.get(id))
                    .unwrap_or_else(|| scene.value(side, *id));
                let own = converted(self.terms, own.lanes[0].bits, width, true);
                times = self.terms.binary(Operator::Mul, times, own);
            }
            if let Some(Rule::Counted(inner)) = id.and_then(|own| scene.invariant.rule(side, own)) {
                let mut triangle = triangle(self.terms, before.unwrap_or(count), width);
                if let Some(last) = before.map(|own| resized(self.terms, own, width)) {
                    triangle = self.terms.binary(Operator::Add, triangle, last);
                }
                let growth = self.distance(scene, inner, (triangle, None), width);
                times = self.terms.binary(Operator::Add, times, growth);
            }
            let factor = number(self.terms, width, *factor);
            let part = self.terms.binary(Operator::Mul, times, factor);
            total = self.terms.binary(Operator::Add, total, part);
        }
        total
    }

    fn cast(&mut self, scene: Scene<'_>, other: ValueId, cast: Cast, ty: &Type) -> Value {
        let (theirs, terms): (&Value, &mut Terms) = (scene.value(Side::Target, other), self.terms);
        let (Type::Int(width), [Lane { bits, poison }]) = (ty, &theirs.lanes[..]) else {
            return theirs.clone();
        };
        let is_changed = match cast {
            Cast::Narrowed { is_signed }
                if !scene.invariant.facts.contains(&Fact::Fits(
                    Quantity::Now(Side::Target, other),
                    *width,
                    is_signed,
                )) =>
            {
                let fits = fits(terms, *bits, *width, is_signed);
                terms.not(fits)
            }
            _ => FALSE,
        };
        scalar(
            converted(terms, *bits, *width, cast == Cast::SignExtended),
            terms.any(&[*poison, is_changed]),
        )
    }

    /// The ways in which a real value is not as it is taken, each with the bits that the source would have to give.
    pub(super) fn breaches(
        &mut self,
        Carried { id, rule, is_clean }: &Carried,
        visit: &Visit,
    ) -> Vec<(Claim, Term, Option<Term>)> {
        let (side, mut real, taken) = (self.plan().1, visit.real[id].clone(), &visit.taken[id]);
        let mut ways = Vec::new();
        if matches!(rule, Rule::Recomputed | Rule::Varying(_)) {
            return ways;
        }
        if side == Side::Target && !real.reads.is_empty() {
            let piloted = self.choices.piloted(self.terms, &real);
            for (own, other) in piloted.lanes.iter().zip(&real.lanes) {
                let wrong = own.is_broken_by(self.terms, *other);
                ways.push((Claim::Steady(*id), wrong, None));
            }
            real = piloted;
        }
        for (real, taken) in real.lanes.iter().zip(&taken.lanes) {
            let [loose, tight] = if side == Side::Target {
                [*taken, *real]
            } else {
                [*real, *taken]
            };
            let changed = Lane {
                poison: FALSE,
                ..loose
            }
            .is_broken_by(
                self.terms,
                Lane {
                    poison: FALSE,
                    ..tight
                },
            );
            let [is_demanded, is_defined] =
                [loose.poison, tight.poison].map(|own| self.terms.not(own));
            let of_poison = if *is_clean {
                Claim::Clean(*id)
            } else {
                Claim::Rule(side, *id)
            };
            ways.push((
                of_poison,
                self.terms.all(&[is_demanded, tight.poison]),
                Some(tight.bits),
            ));
            ways.push((
                Claim::Rule(side, *id),
                self.terms.all(&[is_demanded, is_defined, changed]),
                Some(tight.bits),
            ));
        }
        // The source may read undef anew for each use, but not for each of two ways to fail in one.
        if side == Side::Source && !real.reads.is_empty() {
            let all = self
                .terms
                .any(&ways.iter().map(|(_, way, _)| *way).collect::<Vec<Term>>());
            ways = vec![(
                Claim::Rule(side, *id),
                all,
                taken.lanes.first().map(|own| own.bits),
            )];
        }
        ways
    }
}
