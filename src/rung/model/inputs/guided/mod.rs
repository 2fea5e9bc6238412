//! A coverage-guided search, for a violation deep in a function where a random input never gets and
//! the solver takes too long.
//!
//! A *trial* is an input, and an environment in guided mode with some forced values. The best trial
//! is kept for each edge of the source. A new trial changes a value that a branch of an old one, or
//! its undefined behaviour, depends on (`mutate`). Trials that come near a block that the target
//! lacks are preferred (`distance`).

mod distance;
mod mutate;

use super::sample::plain_inputs;
use crate::ir::{BlockId, Function, Scalar, Side};
use crate::rung::evidence::{Hints, Input};
use crate::rung::model::Model;
use crate::rung::model::interpreter::Effort;
use crate::rung::model::judge::{Judge, Judgement, Runs};
use crate::rung::model::memory::Forced;
use crate::rung::model::model_result::ModelResult;
use crate::rung::model::random::distinct_pointer;
use crate::rung::model::run::Ending;
use crate::rung::model::trace::{Place, TraceStep};
use crate::runtime::budget::{Budget, Exhausted};
use fastrand::Rng;
use index_vec::IndexVec;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::{cmp::Reverse, mem::discriminant, rc::Rc};

/// While nothing new is found, one trial in this many starts from a fresh input.
const FRESH_ONCE_IN: usize = 24;
/// The search ends when this many trials for each instruction have found nothing new.
const PATIENCE: usize = 12;
const EFFORT: Effort = Effort {
    instructions: 400,
    runs: 4,
    ..Effort::QUICK
};

#[derive(Clone)]
struct Trial {
    input: Input,
    seed: u64,
    forced: Forced,
}

/// How useful a trial's runs of the source are, worst first. Fewer steps are better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Quality {
    Cut(Reverse<usize>),
    /// It is better for reaching more distinct instructions first, which the first number counts.
    Undefined(usize, Reverse<usize>),
    /// Approximate or incomplete.
    Inexact(Reverse<usize>),
    Exact(Reverse<usize>),
}

impl Quality {
    fn of(source: &Runs, steps: &[TraceStep]) -> Quality {
        let length = Reverse(steps.len());
        if source.endings().last() == Some(&Ending::Undefined) {
            let distinct: FxHashSet<_> = steps.iter().map(TraceStep::value_id).collect();
            Quality::Undefined(distinct.len(), length)
        } else if source.was_cut() {
            Quality::Cut(length)
        } else if source.effects().any(|effects| effects.is_approximate) || !source.is_complete {
            Quality::Inexact(length)
        } else {
            Quality::Exact(length)
        }
    }
}

/// A trial that has been run.
struct Tried {
    trial: Trial,
    /// The trace of the source.
    steps: Vec<TraceStep>,
    quality: Quality,
    /// The least distance of any block that it ran.
    distance: u32,
    is_violation: bool,
}

/// A unit of coverage: an edge, and roughly how often a trial took it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Edge {
    from: BlockId,
    /// `None` after the last block.
    to: Option<BlockId>,
    /// The logarithm of the count, up to [`Edge::MOST_LOG_COUNT`].
    log_count: u32,
}

impl Edge {
    const MOST_LOG_COUNT: u32 = 2;
    /// Every trial covers this, even one that ends in its first block.
    const START: Edge = Edge {
        from: BlockId::ENTRY,
        to: None,
        log_count: u32::MAX,
    };
}

/// The step of a trace that a mutation should change.
#[derive(Clone, Copy)]
struct Goal {
    step: usize,
    /// For a branch, the block that it should go to instead.
    successor: Option<BlockId>,
}

struct GuidedSearch<'a> {
    source: &'a Function,
    distances: IndexVec<BlockId, u32>,
    best: IndexMap<Edge, Rc<Tried>, FxBuildHasher>,
    rng: Rng,
}

/// The blocks that a trace completes, each after the index of its terminator among the steps.
fn path(steps: &[TraceStep]) -> impl Iterator<Item = (usize, BlockId)> {
    steps
        .iter()
        .enumerate()
        .filter_map(|(at, step)| match step.place {
            Place::Terminator(block) => Some((at, block)),
            Place::Value(_) | Place::Entry => None,
        })
}

/// The edges that a trace covers, in the order in which it first takes them.
fn edges(steps: &[TraceStep]) -> Vec<Edge> {
    let blocks = Vec::from_iter(path(steps).map(|(_, block)| block));
    let mut counts: IndexMap<_, u32, FxBuildHasher> = IndexMap::default();
    for (at, from) in blocks.iter().enumerate() {
        *counts
            .entry((*from, blocks.get(at + 1).copied()))
            .or_default() += 1;
    }
    let edges = counts.into_iter().map(|((from, to), count)| Edge {
        from,
        to,
        log_count: count.ilog2().min(Edge::MOST_LOG_COUNT),
    });
    edges.chain([Edge::START]).collect()
}

impl GuidedSearch<'_> {
    fn run(&self, judge: &mut Judge<'_>, trial: Trial) -> Result<Tried, Exhausted> {
        judge.set_seed(trial.seed);
        if let Some(env) = &judge.env {
            env.guide(trial.forced.clone());
        }
        judge.interpreters[Side::Source].trace = Some(Vec::new());
        let judgement = judge.judge(&trial.input)?;
        let steps = judge.interpreters[Side::Source]
            .trace
            .take()
            .unwrap_or_default();
        judge.budget.spend(steps.len() as u64 / 4)?;
        let distance = path(&steps).map(|(_, block)| self.distances[block]).min();
        Ok(Tried {
            trial,
            quality: Quality::of(&judge.source, &steps),
            distance: distance.unwrap_or(distance::FAR),
            steps,
            is_violation: matches!(judgement, Judgement::Violated(_)),
        })
    }

    /// Keeps the trial for each edge on which it is the best. Gives true if it covers a new edge,
    /// or covers an old one with a better kind of quality.
    fn keep(&mut self, tried: Tried) -> bool {
        let tried = Rc::new(tried);
        let mut is_progress = false;
        for edge in edges(&tried.steps) {
            let old = self.best.get(&edge).map(|best| best.quality);
            // A trial that is only as good replaces the old one too, so that the search drifts.
            if old.is_none_or(|old| old <= tried.quality) {
                is_progress |=
                    old.is_none_or(|old| discriminant(&old) != discriminant(&tried.quality));
                self.best.insert(edge, tried.clone());
            }
        }
        is_progress
    }

    /// A trial with valid pointers that seldom alias, and mostly with small integers.
    fn fresh_trial(&mut self, mut input: Input) -> Trial {
        for (lane, ty) in input.iter_mut().zip(self.source.input_scalars()) {
            if let Some(space) = ty.space() {
                *lane = Scalar::Int(distinct_pointer(space, &mut self.rng).lane(space));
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

    fn mutated_trial(&mut self) -> Option<Trial> {
        let parent = self.pick_parent()?;
        let goal = self.pick_goal(&parent)?;
        mutate::mutated(self.source, &parent, goal, &mut self.rng)
    }

    /// The nearest of a few kept trials that are drawn at random.
    fn pick_parent(&mut self) -> Option<Rc<Tried>> {
        let count = [1, 3, 12][self.rng.usize(..3)];
        let drawn = (0..count).filter_map(|_| self.rng.choice(self.best.as_slice().values()));
        drawn.min_by_key(|tried| tried.distance).cloned()
    }

    fn is_covered(&self, from: BlockId, to: BlockId) -> bool {
        (0..=Edge::MOST_LOG_COUNT).any(|log_count| {
            let best = self.best.get(&Edge {
                from,
                to: Some(to),
                log_count,
            });
            best.is_some_and(|best| matches!(best.quality, Quality::Exact(_)))
        })
    }

    fn pick_goal(&mut self, tried: &Tried) -> Option<Goal> {
        let last = tried.steps.len().checked_sub(1)?;
        if matches!(tried.quality, Quality::Undefined(..)) && self.rng.u8(..3) > 0 {
            // The step that made poison is more often the one to change than the step that used it.
            let causes = Vec::from_iter((0..last).filter(|at| tried.steps[*at].cause.is_some()));
            let step = match self.rng.choice(causes) {
                Some(cause) if self.rng.u8(..4) > 0 => cause,
                _ => last,
            };
            return Some(Goal {
                step,
                successor: None,
            });
        }
        let goals = self.weighted_goals(tried);
        let total: u32 = goals.iter().map(|(weight, _)| weight).sum();
        let mut drawn = self.rng.u32(..total.max(1));
        for (weight, goal) in goals {
            if drawn < weight {
                return Some(goal);
            }
            drawn -= weight;
        }
        None
    }

    /// For each block of the trace: each branch that it did not take, and one of its steps at
    /// random.
    fn weighted_goals(&mut self, tried: &Tried) -> Vec<(u32, Goal)> {
        let path = Vec::from_iter(path(&tried.steps));
        let mut goals = Vec::new();
        let mut block_start = 0;
        for (index, &(terminator, block)) in path.iter().enumerate() {
            let taken = path.get(index + 1).map(|(_, next)| *next);
            for to in self.source.blocks[block].terminator.successors() {
                if Some(to) == taken {
                    continue;
                }
                let weight = if self.is_covered(block, to) {
                    1
                } else if self.distances[to] < tried.distance {
                    64
                } else {
                    4
                };
                goals.push((
                    weight,
                    Goal {
                        step: terminator,
                        successor: Some(to),
                    },
                ));
            }
            let weight = if self.distances[block] == 0 { 8 } else { 1 };
            let step = self.rng.usize(block_start..=terminator);
            goals.push((
                weight,
                Goal {
                    step,
                    successor: None,
                },
            ));
            block_start = terminator + 1;
        }
        goals
    }
}

impl Model<'_> {
    /// Ends at the first violation. The result counts no inputs, since many come more than once.
    pub fn guided_search(&self, seed: u64, budget: &Budget) -> ModelResult {
        self.search_until(seed, budget, |_| false)
    }

    /// Whether the search finds an input on which the source runs to its end and is defined.
    pub fn finds_defined_run(&self, budget: &Budget) -> bool {
        self.search_until(0, budget, |result| result.saw_defined_run)
            .saw_defined_run
    }

    fn search_until(
        &self,
        seed: u64,
        budget: &Budget,
        is_enough: impl Fn(&ModelResult) -> bool,
    ) -> ModelResult {
        let source = &self.pair.source;
        let hints = Hints::default();
        let mut judge = Judge::new(self, EFFORT, &hints, budget);
        let mut search = GuidedSearch {
            source,
            distances: distance::distances(self.pair),
            best: IndexMap::default(),
            rng: Rng::with_seed(seed),
        };
        let mut inputs = plain_inputs(self.pair);
        let mut result = ModelResult::default();
        let mut since_progress = 0;
        while since_progress < PATIENCE * source.instruction_count() && !is_enough(&result) {
            let mutated = if since_progress % FRESH_ONCE_IN > 0 {
                search.mutated_trial()
            } else {
                None
            };
            let trial =
                mutated.unwrap_or_else(|| search.fresh_trial(inputs.next().unwrap_or_default()));
            let Ok(tried) = search.run(&mut judge, trial) else {
                break;
            };
            if tried.is_violation {
                result.candidates.push(judge.candidate(tried.trial.input));
                result.saw_defined_run = true;
                break;
            }
            let has_ended = matches!(tried.quality, Quality::Exact(_) | Quality::Inexact(_));
            result.saw_defined_run |=
                has_ended && (judge.env.is_some() || !judge.source.allow_any_result());
            since_progress = if search.keep(tried) {
                1
            } else {
                since_progress + 1
            };
        }
        result
    }
}
