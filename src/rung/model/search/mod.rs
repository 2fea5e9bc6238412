//! Looks for a violation that lies deep in a function, where a random input never gets and the solver takes too long.
//!
//! A *trial* is an input and a world that is tame but for some forced values. The best trial is kept for each edge of
//! the source. A new one changes a value that an old one's branch, or its undefined step, depends on. Trials that come
//! near a block that the target lacks are preferred.

mod nudge;

use super::choices::Effort;
use super::interpreter::{Ending, Event, Place};
use super::judge::{Judge, Judgement};
use super::memory::{Forced, tame_pointer};
use super::{Model, Tally, plain_inputs};
use crate::ir::{Block, BlockId, BlockOrder, Definition, Function, Pair, Scalar, ValueId};
use crate::rung::evidence::{Candidate, Environment, Hints, Input};
use crate::runtime::budget::{Budget, Exhausted};
use fastrand::Rng;
use index_vec::IndexVec;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::{cmp::Reverse, collections::VecDeque, hash::BuildHasher, rc::Rc};

/// One trial in so many starts afresh.
const FRESH_ONCE_IN: usize = 24;
/// The search ends after so many trials for each instruction have found nothing new.
const PATIENCE: usize = 12;
const EFFORT: Effort = Effort {
    instructions: 400,
    runs: 4,
    ..Effort::QUICK
};
const FAR: u32 = 1000;

#[derive(Clone)]
struct Trial {
    input: Input,
    seed: u64,
    forced: Forced,
}

/// How a run of the source went, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    TooLong(Reverse<usize>),
    /// After so many different steps.
    Undefined(usize, Reverse<usize>),
    Doubtful(Reverse<usize>),
    Sound(Reverse<usize>),
}

struct Tried {
    trial: Trial,
    events: Vec<Event>,
    health: Health,
    /// The least distance of a block that it has run.
    distance: u32,
}

/// A block, the next one if there is one, and the logarithm of how often a run went that way.
type Edge = (BlockId, Option<BlockId>, u32);

struct Search<'a> {
    source: &'a Function,
    /// For each block, how many edges lead from it to one that the target lacks.
    distances: IndexVec<BlockId, u32>,
    best: IndexMap<Edge, Rc<Tried>, FxBuildHasher>,
    rng: Rng,
}

/// What a block does, as far as that can be told without its neighbours.
fn gist(function: &Function, block: &Block) -> u64 {
    let operand = |id: ValueId| match &function.values[id].definition {
        Definition::Constant(lanes) => (Some(lanes.clone()), None),
        _ => (None, block.body.iter().position(|own| *own == id)),
    };
    let instruction = |id: &ValueId| {
        let mut own = function.values[*id].definition.clone();
        let operands: Vec<_> = own.operands().into_iter().map(operand).collect();
        own.operands_mut()
            .into_iter()
            .for_each(|operand| *operand = ValueId::PLACEHOLDER);
        (
            Some(own).filter(|own| !matches!(own, Definition::Phi(..))),
            operands,
        )
    };
    FxBuildHasher.hash_one(block.body.iter().map(instruction).collect::<Vec<_>>())
}

fn distances(pair: &Pair) -> IndexVec<BlockId, u32> {
    let [ours, theirs] = pair.functions().map(|own| {
        own.blocks
            .iter()
            .map(|block| gist(own, block))
            .collect::<Vec<u64>>()
    });
    let mut surplus: FxHashMap<u64, i32> = FxHashMap::default();
    ours.iter()
        .for_each(|own| *surplus.entry(*own).or_default() += 1);
    theirs
        .iter()
        .for_each(|own| *surplus.entry(*own).or_default() -= 1);
    let mut all: IndexVec<BlockId, u32> = ours
        .iter()
        .map(|own| if surplus[own] > 0 { 0 } else { FAR })
        .collect();
    let predecessors = BlockOrder::of(&pair.source).predecessors(&pair.source);
    let mut waiting: VecDeque<BlockId> = all.indices().filter(|own| all[*own] == 0).collect();
    while let Some(block) = waiting.pop_front() {
        for from in &predecessors[block] {
            if all[*from] == FAR {
                all[*from] = all[block] + 1;
                waiting.push_back(*from);
            }
        }
    }
    all
}

impl Search<'_> {
    /// Also says whether the trial is a violation.
    fn run(&self, judge: &mut Judge<'_>, trial: Trial) -> Result<(Tried, bool), Exhausted> {
        judge.enter(Environment {
            seed: trial.seed,
            ..Environment::default()
        });
        judge
            .outside
            .iter()
            .for_each(|own| own.steer(trial.forced.clone()));
        judge.interpreters[0].trace = Some(Vec::new());
        let judgement = judge.judge(&trial.input)?;
        let events = judge.interpreters[0].trace.take().unwrap_or_default();
        judge.budget.spend(events.len() as u64 / 4)?;
        let is_doubtful = judge
            .source
            .seen
            .keys()
            .flat_map(|own| &own.effects)
            .any(|own| own.is_doubtful);
        let health = match judge.source.endings().last() {
            Some(Ending::Undefined) => {
                let id = |own: &Event| {
                    if let Place::Value(id) = own.place {
                        Some(id)
                    } else {
                        None
                    }
                };
                Health::Undefined(
                    events.iter().map(id).collect::<FxHashSet<_>>().len(),
                    Reverse(events.len()),
                )
            }
            _ if judge.source.was_cut() => Health::TooLong(Reverse(events.len())),
            _ if is_doubtful || !judge.source.whole => Health::Doubtful(Reverse(events.len())),
            _ => Health::Sound(Reverse(events.len())),
        };
        let distance = path(&events)
            .map(|(_, own)| self.distances[own])
            .min()
            .unwrap_or(FAR);
        Ok((
            Tried {
                trial,
                events,
                health,
                distance,
            },
            matches!(judgement, Judgement::Violated(_)),
        ))
    }

    /// Whether it goes a new way, or is the first to go some way with its kind of health.
    fn keep(&mut self, tried: Tried) -> bool {
        let blocks: Vec<BlockId> = path(&tried.events).map(|(_, own)| own).collect();
        let mut counts: IndexMap<(BlockId, Option<BlockId>), u32, FxBuildHasher> =
            IndexMap::default();
        let nexts = blocks.iter().skip(1).copied().map(Some).chain([None]);
        blocks
            .iter()
            .copied()
            .zip(nexts)
            .for_each(|own| *counts.entry(own).or_default() += 1);
        let edges = counts
            .into_iter()
            .map(|((from, to), count)| (from, to, count.ilog2().min(2)));
        let (tried, mut is_news): (Rc<Tried>, bool) = (tried.into(), false);
        for edge in edges.chain([(BlockId::ENTRY, None, u32::MAX)]) {
            let old = self.best.get(&edge).map(|own| own.health);
            // One that is as good takes its place, so that the search drifts.
            if old.is_none_or(|old| old <= tried.health) {
                is_news |= old.is_none_or(|old| {
                    std::mem::discriminant(&old) != std::mem::discriminant(&tried.health)
                });
                self.best.insert(edge, tried.clone());
            }
        }
        is_news
    }

    fn parent(&mut self) -> Option<Rc<Tried>> {
        let rivals: usize = [1, 3, 12][self.rng.usize(..3)];
        let drawn = (0..rivals).filter_map(|_| self.rng.choice(self.best.as_slice().values()));
        drawn.min_by_key(|own| own.distance).cloned()
    }

    fn is_explored(&self, from: BlockId, to: BlockId) -> bool {
        let is_sound = |own: &Rc<Tried>| matches!(own.health, Health::Sound(_));
        (0..=2).any(|times| {
            self.best
                .get(&(from, Some(to), times))
                .is_some_and(is_sound)
        })
    }

    /// The step of a run that a new trial should change, and for a branch where it should go.
    fn aim(&mut self, tried: &Tried) -> Option<(usize, Option<BlockId>)> {
        let last = tried.events.len().checked_sub(1)?;
        if matches!(tried.health, Health::Undefined(..)) && self.rng.u8(..3) > 0 {
            // What has made a value poison is more often the thing to change than what has used it.
            let causes: Vec<usize> = (0..last)
                .filter(|at| tried.events[*at].cause.is_some())
                .collect();
            return Some((
                self.rng
                    .choice(causes)
                    .filter(|_| self.rng.u8(..4) > 0)
                    .unwrap_or(last),
                None,
            ));
        }
        let steps: Vec<(usize, BlockId)> = path(&tried.events).collect();
        let (mut aims, mut start): (Vec<(u32, usize, Option<BlockId>)>, usize) = (Vec::new(), 0);
        for (number, (at, block)) in steps.iter().copied().enumerate() {
            let taken = steps.get(number + 1).map(|(_, own)| *own);
            for to in self.source.blocks[block]
                .terminator
                .successors()
                .into_iter()
                .filter(|own| Some(*own) != taken)
            {
                let lure: u32 = if self.distances[to] < tried.distance {
                    64
                } else {
                    4
                };
                aims.push((
                    if self.is_explored(block, to) { 1 } else { lure },
                    at,
                    Some(to),
                ));
            }
            let weight: u32 = if self.distances[block] == 0 { 8 } else { 1 };
            aims.push((weight, self.rng.usize(start..=at), None));
            start = at + 1;
        }
        let mut lot = self
            .rng
            .u32(..aims.iter().map(|own| own.0).sum::<u32>().max(1));
        let is_drawn = |(weight, ..): &(u32, usize, Option<BlockId>)| match lot.checked_sub(*weight)
        {
            Some(rest) => (lot = rest, false).1,
            None => true,
        };
        aims.into_iter().find(is_drawn).map(|(_, at, to)| (at, to))
    }

    fn fresh(&mut self, mut input: Input) -> Trial {
        for (lane, ty) in input.iter_mut().zip(self.source.input_scalars()) {
            if let Some(space) = ty.space() {
                *lane = Scalar::Int(tame_pointer(space, &mut self.rng).lane(space));
            } else if ty.format().is_none() && ty.width() >= 8 && self.rng.u8(..4) > 0 {
                *lane = self.rng.u64(1..5).into();
            }
        }
        Trial {
            input,
            seed: self.rng.u64(..),
            forced: Forced::default(),
        }
    }

    fn offspring(&mut self) -> Option<Trial> {
        let parent = self.parent()?;
        let (at, to) = self.aim(&parent)?;
        nudge::nudged(self.source, &parent, at, to, &mut self.rng)
    }
}

/// The blocks of a run, each with the place of its terminator among the events.
fn path(events: &[Event]) -> impl Iterator<Item = (usize, BlockId)> {
    let ends = |(at, own): (usize, &Event)| {
        if let Place::Terminator(block) = own.place {
            Some((at, block))
        } else {
            None
        }
    };
    events.iter().enumerate().filter_map(ends)
}

impl Model<'_> {
    /// Ends at the first violation. No input is counted, since many come more than once.
    pub fn search(&self, seed: u64, budget: &Budget) -> Tally {
        self.search_until(seed, budget, |_| false)
    }

    /// Whether it finds an input on which the source runs to its end, and is defined.
    pub fn finds_defined_run(&self, budget: &Budget) -> bool {
        self.search_until(0, budget, |tally| tally.saw_defined_run)
            .saw_defined_run
    }

    fn search_until(
        &self,
        seed: u64,
        budget: &Budget,
        is_enough: impl Fn(&Tally) -> bool,
    ) -> Tally {
        let (hints, source) = (Hints::default(), &self.pair.source);
        let mut judge = self.judge(EFFORT, &hints, budget);
        let rng = Rng::with_seed(seed);
        let mut search = Search {
            source,
            distances: distances(self.pair),
            best: IndexMap::default(),
            rng,
        };
        let (mut inputs, mut stale) = (plain_inputs(self.pair), 0);
        let mut tally = Tally::default();
        while stale < PATIENCE * source.instruction_count() && !is_enough(&tally) {
            let offspring = (stale % FRESH_ONCE_IN > 0)
                .then(|| search.offspring())
                .flatten();
            let trial =
                offspring.unwrap_or_else(|| search.fresh(inputs.next().unwrap_or_default()));
            match search.run(&mut judge, trial) {
                Ok((tried, true)) => {
                    let candidate = Candidate {
                        environment: judge.environment(),
                        ..tried.trial.input.into()
                    };
                    return Tally {
                        candidates: vec![candidate],
                        saw_defined_run: true,
                        ..Tally::default()
                    };
                }
                Ok((tried, false)) => {
                    let has_ended = matches!(tried.health, Health::Sound(_) | Health::Doubtful(_));
                    tally.saw_defined_run |=
                        has_ended && (judge.outside.is_some() || !judge.source.allow_any_result());
                    stale = if search.keep(tried) { 1 } else { stale + 1 };
                }
                Err(Exhausted) => break,
            }
        }
        tally
    }
}
