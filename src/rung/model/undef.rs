//! Worlds with undef in memory or in a callee's result. `smt` leaves those out, so only the model can refute there.

use super::choices::Effort;
use super::judge::Judgement;
use super::{Model, Tally};
use crate::budget::{Budget, Exhausted, STEPS_PER_MILLISECOND};
use crate::ir::{Definition, Function, MemoryOp, ValueId};
use crate::verdict::{Hints, Lead, Part, Question, Topic, Undef, World};
use dashu_int::UBig;

/// How many inputs are tried, and how many places for the undef in each.
const INPUTS: usize = 24;
const PLACES: usize = 6;

/// How many uses there are of values that come from memory or from a callee, and how many of those repeat a read.
fn reads(function: &Function) -> (usize, usize) {
    let (uses, mut is_read) = (function.use_counts(), vec![false; function.values.len()]);
    let mut origins = 0;
    for id in function.instructions() {
        let (definition, ty) = (&function.values[id].definition, &function.values[id].ty);
        let is_origin =
            matches!(definition, Definition::Call(_)) || matches!(definition.memory_op(), Some(MemoryOp::Load(_)));
        let is_defined = matches!(definition, Definition::Freeze(_))
            || function.attributes_at(id, None).iter().any(|given| given.noundef);
        is_read[id] = !is_defined
            && ty.space().is_none()
            && (is_origin || definition.operands().into_iter().any(|operand| is_read[operand]));
        origins += usize::from(is_origin && is_read[id] && uses[id] > 0);
    }
    let repeats = |id: ValueId| if is_read[id] { uses[id].saturating_sub(1) } else { 0 };
    (origins, function.instructions().map(repeats).sum())
}

/// The low byte of each value that a run has loaded or been given comes first.
fn places(world: &World) -> Vec<Question> {
    let is_first = |(topic, about): &&Question| {
        let before = || [&about[..2], &[&about[2] - UBig::ONE]].concat().into();
        *topic != Topic::Byte || about[2].is_zero() || !world.answers.contains_key(&(Topic::Byte, before()))
    };
    let values = world.answers.keys().filter(|(topic, _)| matches!(topic, Topic::Byte | Topic::Answer(Part::Lane(0))));
    let (first, mut others): (Vec<&Question>, Vec<&Question>) = values.partition(is_first);
    fastrand::Rng::with_seed(world.seed).shuffle(&mut others);
    first.into_iter().chain(others).take(PLACES).cloned().collect()
}

impl Model<'_> {
    /// Whether the target makes more reads of such a value than the source. Only then is undef worse than poison.
    pub fn may_spread_undef(&self) -> bool {
        let [(loads, repeats), (more_loads, more_repeats)] = self.pair.functions().map(reads);
        self.objects.is_some() && self.undef != Undef::None && loads > 0 && more_loads + more_repeats > loads + repeats
    }

    /// Looks for a violation that needs such an undef, first where `aim` leads. `None` if there is no reason to.
    pub fn sample_undef(&self, aim: Option<Lead>, budget: &Budget) -> Option<Tally> {
        let [(loads, _), (_, repeats)] = self.pair.functions().map(reads);
        let milliseconds = match self.may_spread_undef() {
            true if aim.is_some() => 400,
            true => 40,
            // One value may be read more often, and another less.
            false if self.objects.is_some() && self.undef != Undef::None && loads > 0 && repeats > 0 => 4,
            false => return None,
        };
        let budget = budget.counted((milliseconds * STEPS_PER_MILLISECOND).min(budget.left() / 2));
        let (hints, mut tally) = (Hints::default(), Tally::default());
        let (mut plain, mut thorough) =
            (self.judge(Effort::QUICK, &hints, &budget), self.judge(Effort::REPLAY, &hints, &budget));
        let mut search = || -> Result<Option<Lead>, Exhausted> {
            let sampled = super::plain_inputs(self.pair).take(INPUTS).zip(0..);
            let sampled = sampled.map(|(input, seed)| (input, World { seed, ..World::default() }));
            for (input, world) in aim.clone().map(|lead| (lead.input, lead.world)).into_iter().chain(sampled) {
                plain.enter(world);
                plain.judge(&input)?;
                let world = plain.world();
                for place in places(&world).into_iter().filter(|_| !plain.source.is_undefined()) {
                    thorough.enter(World { undef: Some(place), ..world.clone() });
                    if let Judgement::Violated(_) = thorough.judge(&input)? {
                        return Ok(Some(Lead { world: thorough.world(), ..input.into() }));
                    }
                }
            }
            Ok(None)
        };
        tally.leads.extend(search().ok().flatten());
        Some(tally)
    }
}
