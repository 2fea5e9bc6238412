//! A coverage-guided search, for a violation deep in a function where a random input never gets and
//! the solver takes too long.
//!
//! A *trial* is an input, and an environment in guided mode with some forced values. The best trial
//! is kept for each edge of the source. A new trial changes a value that a branch of an old one, or
//! its undefined behaviour, depends on: by inverting the condition (`invert`), or at random
//! (`mutate`). Trials that come near a block that the target lacks are preferred (`distance`), and
//! those that run a changed instruction are varied there.

mod distance;
mod invert;
mod mutate;

use super::sample::plain_inputs;
use super::trial::Trial;
use crate::ir::{BlockId, Function, Pair, Scalar, ValueId};
use crate::rung::evidence::{Hints, Input};
use crate::rung::model::Model;
use crate::rung::model::interpreter::Effort;
use crate::rung::model::judge::{Judge, Runs};
use crate::rung::model::memory::Forced;
use crate::rung::model::model_result::ModelResult;
use crate::rung::model::random::distinct_pointer;
use crate::rung::model::run::Ending;
use crate::rung::model::trace::{TraceStep, path};
use crate::runtime::budget::{Budget, Exhausted};
use fastrand::Rng;
use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::{cmp::Reverse, mem::discriminant, rc::Rc};

/// While nothing new is found, one trial in this many starts from a fresh input.
const FRESH_ONCE_IN: usize = 24;
/// The search ends when this many trials for each instruction have found nothing new.
const PATIENCE: usize = 12;
/// A run through unchanged blocks alone can differ only by an attribute or a branch. So the target
/// is run on only one such trial in this many.
const UNCHANGED_ONCE_IN: usize = 4;
/// How many trials are kept for each changed instruction.
const MOST_HITS: usize = 8;
/// The limit on a run's instructions is raised until it passes this.
const LONGEST_RUN: usize = 4000;
const EFFORT: Effort = Effort {
    instructions: 400,
    runs: 4,
    ..Effort::QUICK
};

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
    /// The distinct blocks that it completed.
    blocks: Vec<BlockId>,
    is_violation: bool,
}

/// A unit of coverage: an edge, and roughly how often a trial took it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Edge {
    from: BlockId,
    /// `None` after the last block.
    to: Option<BlockId>,
    /// The logarithm of the count, up to [`Edge::MOST_LOG_COUNT`]. In the body of a library
    /// function it is the count less one, so that each byte that `memcmp` finds equal is progress.
    log_count: u32,
}

impl Edge {
    const MOST_LOG_COUNT: u32 = 2;
    const MOST_LIBRARY_COUNT: u32 = 16;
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
    is_changed: IndexVec<BlockId, bool>,
    /// Whether each block is changed, and no exact trial has run it.
    is_untested: IndexVec<BlockId, bool>,
    /// From each block to one that the search aims at.
    distances: IndexVec<BlockId, u32>,
    exit_distances: IndexVec<BlockId, u32>,
    changed: FxHashSet<ValueId>,
    best: IndexMap<Edge, Rc<Tried>, FxBuildHasher>,
    /// For each changed instruction, recent trials that ran it, with the step at which they did.
    hits: IndexMap<ValueId, Vec<(Rc<Tried>, usize)>, FxBuildHasher>,
    rng: Rng,
}

/// The edges that a trace covers, in the order in which it first takes them.
fn edges(source: &Function, steps: &[TraceStep]) -> Vec<Edge> {
    let blocks = Vec::from_iter(path(steps).map(|(_, block)| block));
    let mut counts: IndexMap<_, u32, FxBuildHasher> = IndexMap::default();
    for (at, from) in blocks.iter().enumerate() {
        *counts
            .entry((*from, blocks.get(at + 1).copied()))
            .or_default() += 1;
    }
    let edges = counts.into_iter().map(|((from, to), count)| {
        let last = source.blocks[from].body.last();
        let log_count = if last.is_some_and(|id| source.expanded_from.contains_key(id)) {
            count.min(Edge::MOST_LIBRARY_COUNT) - 1
        } else {
            count.ilog2().min(Edge::MOST_LOG_COUNT)
        };
        Edge {
            from,
            to,
            log_count,
        }
    });
    edges.chain([Edge::START]).collect()
}

impl GuidedSearch<'_> {
    fn new(pair: &Pair, seed: u64) -> GuidedSearch<'_> {
        let source = &pair.source;
        let is_changed = distance::changed_blocks(pair);
        GuidedSearch {
            source,
            changed: distance::changed_instructions(pair, &is_changed),
            distances: distance::distances_to(source, is_changed.clone()),
            exit_distances: distance::exit_distances(source),
            is_untested: is_changed.clone(),
            is_changed,
            best: IndexMap::default(),
            hits: IndexMap::default(),
            rng: Rng::with_seed(seed),
        }
    }

    fn run(&mut self, judge: &mut Judge<'_>, trial: Trial) -> Result<Tried, Exhausted> {
        let steps = trial.run_source(judge, true)?;
        let blocks = IndexSet::<_, FxBuildHasher>::from_iter(path(&steps).map(|(_, block)| block));
        // A run that ends in a call has not completed its last block.
        let ends_in_block = steps.last().is_some_and(|step| step.value_id().is_some());
        let may_differ = ends_in_block
            || blocks.iter().any(|block| self.is_changed[*block])
            || self.distances[BlockId::ENTRY] == distance::FAR
            || self.rng.usize(..UNCHANGED_ONCE_IN) == 0;
        let quality = Quality::of(&judge.source, &steps);
        Ok(Tried {
            is_violation: may_differ && trial.is_violation(judge)?,
            trial,
            quality,
            blocks: blocks.into_iter().collect(),
            steps,
        })
    }

    /// The least distance of any block that the trial ran.
    fn distance(&self, tried: &Tried) -> u32 {
        let distances = tried.blocks.iter().map(|block| self.distances[*block]);
        distances.min().unwrap_or(distance::FAR)
    }

    /// Aims at the changed blocks that no exact trial has run yet or, once there are none, at all.
    fn retarget(&mut self, exact: &Tried) {
        if !exact.blocks.iter().any(|block| self.is_untested[*block]) {
            return;
        }
        for block in &exact.blocks {
            self.is_untested[*block] = false;
        }
        let goals = if self.is_untested.contains(&true) {
            &self.is_untested
        } else {
            &self.is_changed
        };
        self.distances = distance::distances_to(self.source, goals.clone());
    }

    /// Keeps the trial for each edge on which it is the best. Gives true if it covers a new edge,
    /// or covers an old one with a better kind of quality.
    fn keep(&mut self, tried: Tried) -> bool {
        let tried = Rc::new(tried);
        let mut is_progress = false;
        for edge in edges(self.source, &tried.steps) {
            let old = self.best.get(&edge).map(|best| best.quality);
            // A trial that is only as good replaces the old one too, so that the search drifts.
            if old.is_none_or(|old| old <= tried.quality) {
                is_progress |=
                    old.is_none_or(|old| discriminant(&old) != discriminant(&tried.quality));
                self.best.insert(edge, tried.clone());
            }
        }
        let is_exact = matches!(tried.quality, Quality::Exact(_));
        if is_exact {
            self.retarget(&tried);
        }
        for (at, step) in tried.steps.iter().enumerate() {
            let Some(id) = step.value_id().filter(|id| self.changed.contains(id)) else {
                continue;
            };
            let hits = self.hits.entry(id).or_default();
            if hits.len() < MOST_HITS {
                hits.push((tried.clone(), at));
            } else if self.rng.u8(..if is_exact { 2 } else { 16 }) == 0 {
                hits[self.rng.usize(..MOST_HITS)] = (tried.clone(), at);
            }
        }
        is_progress
    }

    /// A variant of a trial that ran a changed instruction, and yet showed no difference. The
    /// operands were harmless, or the difference was lost, or the source did not end well.
    fn varied_hit(&mut self) -> Option<Trial> {
        let hits = self.rng.choice(self.hits.as_slice().values())?;
        let (parent, step) = self.rng.choice(hits)?.clone();
        let is_exact = matches!(parent.quality, Quality::Exact(_));
        let goal = match self.rng.u8(..4) {
            0 => return mutate::ended_early(&parent, step, &mut self.rng),
            1 | 2 if is_exact => Goal {
                step,
                successor: None,
            },
            _ => self.pick_goal(&parent, step)?,
        };
        self.aimed_at(&parent, goal)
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
            contents: Default::default(),
            instructions: EFFORT.instructions,
            forced: Forced::default(),
        }
    }

    fn aimed_at(&mut self, parent: &Tried, goal: Goal) -> Option<Trial> {
        let rng = &mut self.rng;
        let instructions = parent.trial.instructions;
        // The run may be long whatever its input is.
        if matches!(parent.quality, Quality::Cut(_))
            && instructions < LONGEST_RUN
            && rng.usize(..instructions / 50) == 0
        {
            return Some(Trial {
                instructions: 4 * instructions,
                ..parent.trial.clone()
            });
        }
        if rng.u8(..4) > 0
            && let Some(trial) = invert::inverted(self.source, parent, goal, rng)
        {
            return Some(trial);
        }
        mutate::mutated(self.source, parent, goal, rng)
    }

    fn mutated_trial(&mut self) -> Option<Trial> {
        if self.rng.bool()
            && let Some(trial) = self.varied_hit()
        {
            return Some(trial);
        }
        let parent = self.pick_parent()?;
        let goal = self.pick_goal(&parent, 0)?;
        self.aimed_at(&parent, goal)
    }

    /// The nearest of a few kept trials that are drawn at random.
    fn pick_parent(&mut self) -> Option<Rc<Tried>> {
        let count = [1, 3, 12][self.rng.usize(..3)];
        let drawn = (0..count).filter_map(|_| self.rng.choice(self.best.as_slice().values()));
        let drawn = Vec::from_iter(drawn.cloned());
        drawn.into_iter().min_by_key(|tried| self.distance(tried))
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

    /// A step that made the run undefined, or else one from `first` on.
    fn pick_goal(&mut self, tried: &Tried, first: usize) -> Option<Goal> {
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
        let mut goals = self.weighted_goals(tried);
        goals.retain(|(_, goal)| goal.step >= first);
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
        let distance = self.distance(tried);
        for (index, &(terminator, block)) in path.iter().enumerate() {
            let taken = path.get(index + 1).map(|(_, next)| *next);
            for to in self.source.blocks[block].terminator.successors() {
                if Some(to) == taken {
                    continue;
                }
                let is_way_out =
                    taken.is_some_and(|taken| self.exit_distances[to] < self.exit_distances[taken]);
                let weight = if is_way_out && matches!(tried.quality, Quality::Cut(_)) {
                    // A run that was cut shows nothing, and an early exit shortens it most.
                    1 + 32 * (path.len() - index) as u32 / path.len() as u32
                } else if self.is_covered(block, to) {
                    1
                } else if self.distances[to] < distance {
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
            let weight = if self.is_changed[block] { 8 } else { 1 };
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
        let mut search = GuidedSearch::new(self.pair, seed);
        let mut inputs = plain_inputs(self.pair);
        let mut result = ModelResult::default();
        let mut since_progress = 0;
        let mut trials = 0;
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
            trials += 1;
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
        tracing::debug!(
            trials,
            edges = search.best.len(),
            untested_blocks = search.is_untested.iter().filter(|it| **it).count(),
            changed_instructions = search.changed.len(),
            "guided search ended"
        );
        result
    }
}
