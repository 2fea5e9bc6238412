//! Worlds with undef in memory or in a callee's result. `smt` leaves those out, so only the model can refute there.

use super::choices::Effort;
use super::judge::Judgement;
use super::{Model, Tally};
use crate::ir::{BlockId, Definition, Function, MemoryOp, ValueId};
use crate::rung::evidence::{Candidate, Environment, Hints, Part, Question, Topic, Undef};
use crate::runtime::budget::{Budget, Exhausted, STEPS_PER_MILLISECOND};
use dashu_int::UBig;
use index_vec::IndexVec;
use index_vec::index_vec;
use rustc_hash::FxHashSet;

/// How many inputs are tried, and how many places for the undef in each.
const INPUTS: usize = 24;
const PLACES: usize = 6;

/// How many uses there are of values that come from memory or from a callee, and how many of those repeat a read.
fn reads(function: &Function) -> (usize, usize) {
    let (uses, mut is_read) = (
        function.use_counts(),
        index_vec![false; function.values.len()],
    );
    let mut origins = 0;
    for id in function.instructions() {
        let (definition, ty) = (&function.values[id].definition, &function.values[id].ty);
        let is_origin = matches!(definition, Definition::Call(_))
            || matches!(definition.memory_op(), Some(MemoryOp::Load(_)));
        let is_defined = matches!(definition, Definition::Freeze(_))
            || function
                .attributes_at(id, None)
                .iter()
                .any(|given| given.noundef);
        is_read[id] = !is_defined
            && ty.space().is_none()
            && (is_origin
                || definition
                    .operands()
                    .into_iter()
                    .any(|operand| is_read[operand]));
        origins += usize::from(is_origin && is_read[id] && uses[id] > 0);
    }
    let places = use_places(function);
    let repeats = |(home, id): (BlockId, ValueId)| {
        if is_read[id] && uses[id] > 1 && !are_exclusive(function, home, &places[id]) {
            uses[id] - 1
        } else {
            0
        }
    };
    let placed = function
        .blocks
        .iter_enumerated()
        .flat_map(|(at, block)| block.body.iter().map(move |id| (at, *id)));
    (origins, placed.map(repeats).sum())
}

/// The block of a use. That of a phi is on the edge from there to the second block.
type UsePlace = (BlockId, Option<BlockId>);

fn use_places(function: &Function) -> IndexVec<ValueId, Vec<UsePlace>> {
    let mut places = index_vec![Vec::new(); function.values.len()];
    for (at, block) in function.blocks.iter_enumerated() {
        for definition in block.body.iter().map(|id| &function.values[*id].definition) {
            match definition {
                Definition::Phi(incoming, _) => incoming
                    .iter()
                    .for_each(|(from, id)| places[*id].push((*from, Some(at)))),
                _ => definition
                    .operands()
                    .into_iter()
                    .for_each(|id| places[id].push((at, None))),
            }
        }
        block
            .terminator
            .operand()
            .into_iter()
            .for_each(|id| places[id].push((at, None)));
    }
    places
}

/// Whether no run makes two of the uses of a value before `home` defines it anew, as with one in the next iteration and
/// one after the loop.
fn are_exclusive(function: &Function, home: BlockId, places: &[UsePlace]) -> bool {
    places.iter().enumerate().all(|(first, (block, edge))| {
        let mut waiting = edge.map_or_else(
            || function.blocks[*block].terminator.successors(),
            |to| vec![to],
        );
        let mut reached = FxHashSet::default();
        while let Some(next) = waiting.pop() {
            if next != home && reached.insert(next) {
                waiting.extend(function.blocks[next].terminator.successors());
            }
        }
        let follows = |(later, later_edge): &UsePlace| {
            reached.contains(later) || later == block && (edge.is_none() || edge == later_edge)
        };
        places
            .iter()
            .enumerate()
            .all(|(second, place)| second == first || !follows(place))
    })
}

/// The low byte of each value that a run has loaded or been given comes first.
fn places(environment: &Environment) -> Vec<Question> {
    let is_first = |(topic, about): &&Question| {
        let before = || [&about[..2], &[&about[2] - UBig::ONE]].concat().into();
        *topic != Topic::Byte
            || about[2].is_zero()
            || !environment.answers.contains_key(&(Topic::Byte, before()))
    };
    let values = environment
        .answers
        .keys()
        .filter(|(topic, _)| matches!(topic, Topic::Byte | Topic::Answer(Part::Lane(0))));
    let (first, mut others): (Vec<&Question>, Vec<&Question>) = values.partition(is_first);
    fastrand::Rng::with_seed(environment.seed).shuffle(&mut others);
    first
        .into_iter()
        .chain(others)
        .take(PLACES)
        .cloned()
        .collect()
}

impl Model<'_> {
    /// Whether the target makes more reads of such a value than the source. Only then is undef worse than poison.
    pub fn may_spread_undef(&self) -> bool {
        let [(loads, repeats), (more_loads, more_repeats)] = self.pair.functions().map(reads);
        self.objects.is_some()
            && self.undef != Undef::None
            && loads > 0
            && more_loads + more_repeats > loads + repeats
    }

    /// Looks for a violation that needs such an undef, first where `aim` leads. `None` if there is no reason to.
    pub fn sample_undef(&self, aim: Option<Candidate>, budget: &Budget) -> Option<Tally> {
        let [(loads, _), (_, repeats)] = self.pair.functions().map(reads);
        let milliseconds = match self.may_spread_undef() {
            true if aim.is_some() => 400,
            true => 40,
            // One value may be read more often, and another less.
            false
                if self.objects.is_some()
                    && self.undef != Undef::None
                    && loads > 0
                    && repeats > 0 =>
            {
                4
            }
            false => return None,
        };
        let budget = budget.counted((milliseconds * STEPS_PER_MILLISECOND).min(budget.left() / 2));
        let (hints, mut tally) = (Hints::default(), Tally::default());
        let (mut plain, mut thorough) = (
            self.judge(Effort::QUICK, &hints, &budget),
            self.judge(Effort::REPLAY, &hints, &budget),
        );
        let mut search = || -> Result<Option<Candidate>, Exhausted> {
            let sampled = super::plain_inputs(self.pair).take(INPUTS).zip(0..);
            let sampled = sampled.map(|(input, seed)| {
                (
                    input,
                    Environment {
                        seed,
                        ..Environment::default()
                    },
                )
            });
            for (input, environment) in aim
                .clone()
                .map(|candidate| (candidate.input, candidate.environment))
                .into_iter()
                .chain(sampled)
            {
                plain.enter(environment);
                plain.judge(&input)?;
                let environment = plain.environment();
                for place in places(&environment)
                    .into_iter()
                    .filter(|_| !plain.source.is_undefined())
                {
                    thorough.enter(Environment {
                        undef: Some(place),
                        ..environment.clone()
                    });
                    if let Judgement::Violated(_) = thorough.judge(&input)? {
                        return Ok(Some(Candidate {
                            environment: thorough.environment(),
                            ..input.into()
                        }));
                    }
                }
            }
            Ok(None)
        };
        tally.candidates.extend(search().ok().flatten());
        Some(tally)
    }
}
