//! Inputs that reach each loop of an unrolled or vectorised target.
//!
//! Such a target runs its wide loop only if the trip count is large enough and the arrays pass a
//! test for overlap, and its remainder only for some counts. A random input seldom meets any of
//! that. So this sample chooses trip counts around the target's steps (`shape`), gives the source
//! valid arrays of defined values (`setting`), and lays them over each other (`overlap`).

mod overlap;
mod setting;
mod shape;

use super::trial::Trial;
use crate::ir::{Loops, Scalar, Type};
use crate::rung::evidence::{Candidate, Hints};
use crate::rung::model::Model;
use crate::rung::model::interpreter::Effort;
use crate::rung::model::judge::Judge;
use crate::rung::model::model_result::ModelResult;
use crate::rung::model::random::{self, Contents, Distribution};
use crate::rung::model::trace::{TraceStep, path};
use crate::runtime::budget::{Budget, Exhausted, MILLISECOND};
use fastrand::Rng;
use overlap::Overlap;
use setting::{Bound, Setting};

/// The most instructions in a run that only measures a setting.
const PROBE_INSTRUCTIONS: usize = 500;
/// How often a setting is run to find the pointers and bounds that the source loads.
const MOST_PROBES: usize = 3;
const MOST_BOUNDS: usize = 4;
/// How many trials with random trip counts each setting gets, after the planned ones.
const RANDOM_TRIALS: usize = 24;
/// The steps for finding a violation with fewer iterations than the first.
const SHORTENING_STEPS: u64 = 60 * MILLISECOND;

/// A bound, with how the trip count was seen to depend on it.
#[derive(Clone, Copy)]
struct Control {
    bound: Bound,
    /// The trip counts when the bound is [`Bound::short`], and when it is twice that.
    trips: [u64; 2],
}

impl Control {
    fn value_for(self, trips: u64) -> u64 {
        let short = self.bound.short() as i64;
        let [first, second] = self.trips.map(|trips| trips as i64);
        (short + (trips as i64 - first) * short / (second - first)).max(0) as u64
    }
}

/// What to vary in a setting.
#[derive(Clone, Copy)]
struct Variation {
    /// `None` if no input was found that the trip count depends on.
    control: Option<Control>,
    trips: u64,
    contents: Contents,
    /// An index into the overlaps of the same variation with separate arrays.
    overlap: Option<usize>,
}

/// Why the sample ends early.
enum Stop {
    Found(Box<Candidate>),
    Exhausted,
}

impl From<Exhausted> for Stop {
    fn from(_: Exhausted) -> Stop {
        Stop::Exhausted
    }
}

struct LoopSample<'a> {
    model: &'a Model<'a>,
    judge: Judge<'a>,
    source_loops: &'a Loops,
    steps: &'a [u64],
    thresholds: &'a [u64],
    constants: &'a [(&'a Type, Scalar)],
    instructions: usize,
    rng: Rng,
    setting: Setting,
    /// The last variation that was run.
    last: Option<Variation>,
    saw_defined_run: bool,
}

impl LoopSample<'_> {
    fn contents(&mut self, distribution: Distribution) -> Contents {
        Contents {
            distribution,
            salt: self.rng.u64(..),
            alignment: None,
        }
    }

    fn trial(
        &self,
        bound: Option<(Bound, u64)>,
        contents: Contents,
        overlap: Option<Overlap>,
    ) -> Trial {
        let pool = |ty: &Type| random::pool(ty, self.constants);
        Trial {
            instructions: self.instructions,
            ..self.setting.trial(bound, contents, overlap, &pool)
        }
    }

    fn run(&mut self, trial: Trial) -> Result<(), Stop> {
        let judge = &mut self.judge;
        trial.run_source(judge, false)?;
        let source = &judge.source;
        let is_defined = source.is_complete && !source.is_undefined();
        self.saw_defined_run |= is_defined && (judge.env.is_some() || !source.allow_any_result());
        if trial.is_violation(judge)? {
            return Err(Stop::Found(judge.candidate(trial.input).into()));
        }
        Ok(())
    }

    /// The steps of a short run of the source.
    fn probe(&mut self, bound: Option<(Bound, u64)>) -> Result<Vec<TraceStep>, Stop> {
        let contents = Contents {
            distribution: Distribution::Positive,
            ..Contents::default()
        };
        let trial = Trial {
            instructions: PROBE_INSTRUCTIONS,
            ..self.trial(bound, contents, None)
        };
        Ok(trial.run_source(&mut self.judge, true)?)
    }

    /// For each loop of the source, its mean number of iterations each time that it is entered.
    fn trip_counts(&self, steps: &[TraceStep]) -> Vec<u64> {
        let blocks = Vec::from_iter(path(steps).map(|(_, block)| block));
        let mut counts = Vec::new();
        for natural in &self.source_loops.all {
            let is_entry =
                |edge: &&[_]| edge[1] == natural.header && !natural.blocks.contains(&edge[0]);
            let entries = blocks.windows(2).filter(is_entry).count();
            let latches = blocks.iter().filter(|at| natural.latches.contains(at));
            counts.push((latches.count() / entries.max(1)) as u64);
        }
        counts
    }

    /// Starts a new setting, and finds the bounds that control a trip count in it.
    fn prepare(&mut self) -> Result<Vec<Option<Control>>, Stop> {
        let source = &self.model.pair.source;
        let loops = self.source_loops;
        self.setting = Setting::new(source, loops, &mut self.rng);
        for _ in 0..MOST_PROBES {
            let steps = self.probe(None)?;
            if !self
                .setting
                .add_loaded(source, loops, &steps, &mut self.rng)
            {
                break;
            }
        }
        let mut controls = Vec::new();
        for bound in self.setting.bounds().into_iter().take(MOST_BOUNDS) {
            let short = self.probe(Some((bound, bound.short())))?;
            // A loop that has not run so far may load further pointers.
            self.setting
                .add_loaded(source, loops, &short, &mut self.rng);
            let long = self.probe(Some((bound, 2 * bound.short())))?;
            let mut counts = std::iter::zip(self.trip_counts(&short), self.trip_counts(&long));
            let growing = counts.rfind(|(first, second)| first < second);
            if let Some(trips) = growing {
                controls.push(Some(Control {
                    bound,
                    trips: trips.into(),
                }));
            }
        }
        if controls.is_empty() {
            controls.push(None);
        }
        Ok(controls)
    }

    /// Runs the variation with these arrays.
    fn run_with(&mut self, variation: Variation, overlap: Option<Overlap>) -> Result<(), Stop> {
        let control = variation.control;
        let bound = control.map(|control| (control.bound, control.value_for(variation.trips)));
        self.last = Some(variation);
        self.run(self.trial(bound, variation.contents, overlap))
    }

    /// Runs the variation with separate arrays, and returns the overlaps that its accesses suggest.
    fn run_apart(&mut self, variation: Variation) -> Result<Vec<Overlap>, Stop> {
        let apart = Variation {
            overlap: None,
            ..variation
        };
        self.run_with(apart, None)?;
        let Some(run) = self.judge.source.effects().next() else {
            return Ok(Vec::new());
        };
        let can_move = |object| self.setting.can_move(object);
        let mut overlaps = overlap::overlaps(&run.accesses, self.steps, can_move);
        overlaps.retain(|overlap| !self.setting.is_noalias(overlap.to));
        Ok(overlaps)
    }

    fn run_overlaps(&mut self, variation: Variation) -> Result<(), Stop> {
        for (index, overlap) in self.run_apart(variation)?.into_iter().enumerate() {
            let overlapping = Variation {
                overlap: Some(index),
                ..variation
            };
            self.run_with(overlapping, Some(overlap))?;
        }
        Ok(())
    }

    /// The least whole number of the widest steps that probably passes the target's tests.
    fn least_wide_count(&self) -> u64 {
        let widest = self.steps[self.steps.len() - 1];
        let plausible = self.thresholds.iter().filter(|least| **least < 4 * widest);
        let least = plausible.max().copied().unwrap_or(1);
        least.next_multiple_of(widest)
    }

    /// Tries one setting: the counts at which the target changes its path, the overlaps, and then
    /// random counts.
    fn run_setting(&mut self) -> Result<(), Stop> {
        use Distribution::*;
        let controls = self.prepare()?;
        let widest = self.steps[self.steps.len() - 1];
        let least = self.least_wide_count();
        // Each entry has a trip count, the contents, and whether to try the overlaps too. The third
        // count repeats every loop: the widest, an epilogue and the remainder.
        let mut plan = vec![
            (1, Positive, false),
            (least + 1, Signed, false),
            (least.max(2 * widest) + widest - 1, Positive, false),
            (widest - 1, Tiny, false),
            (widest, Positive, true),
            (widest + 1, Extreme, false),
        ];
        if least != widest {
            plan.push((least, Positive, true));
        }
        for edge in self.steps.iter().chain(self.thresholds) {
            plan.extend([edge - 1, *edge, edge + 1].map(|trips| (trips, Signed, false)));
        }
        for index in 0..RANDOM_TRIALS {
            let distribution = [Sparse, Tiny, Signed, Sparse, Extreme, Positive][index % 6];
            let trips = self.rng.u64(widest..=least + 2 * widest + 4);
            plan.push((trips, distribution, index == RANDOM_TRIALS - 1));
        }
        // If the count is fixed then each run is long, and so must show as much as it can.
        if controls[0].is_none() {
            plan[0].2 = true;
        }
        for (trips, distribution, overlaps) in plan {
            for control in &controls {
                let variation = Variation {
                    control: *control,
                    trips,
                    contents: self.contents(distribution),
                    overlap: None,
                };
                if overlaps {
                    self.run_overlaps(variation)?;
                } else {
                    self.run_with(variation, None)?;
                }
            }
            // The setting is of no use, as when a long function fails some test before its loops.
            if !self.saw_defined_run && distribution == Tiny {
                break;
            }
        }
        Ok(())
    }

    /// Runs a variation that has failed with each lower trip count, from 0 up.
    fn run_shorter(&mut self, failed: Variation) -> Result<(), Stop> {
        let is_edge =
            |trips: &u64| *trips < 8 || self.steps.iter().any(|step| *step > 2 && trips % step < 2);
        for trips in Vec::from_iter((0..failed.trips).filter(is_edge)) {
            let variation = Variation { trips, ..failed };
            let overlaps = self.run_apart(variation)?;
            if let Some(overlap) = failed.overlap.and_then(|index| overlaps.get(index)) {
                self.run_with(variation, Some(*overlap))?;
            }
        }
        Ok(())
    }
}

impl Model<'_> {
    /// Tries up to so many `settings`, with runs of up to so many `instructions`, and ends at the
    /// first violation. `reserve` pays for finding one with fewer iterations.
    pub fn sample_loops(
        &self,
        settings: usize,
        instructions: usize,
        budget: &Budget,
        reserve: &Budget,
    ) -> ModelResult {
        let functions = self.pair.functions();
        let [Some(source_loops), Some(target_loops)] = functions.map(Loops::of) else {
            return ModelResult::default();
        };
        let hints = Hints::default();
        let effort = Effort {
            runs: 4,
            ..Effort::QUICK
        };
        let mut rng = Rng::with_seed(settings as u64);
        let mut sample = LoopSample {
            model: self,
            judge: Judge::new(self, effort, &hints, budget),
            source_loops: &source_loops,
            steps: &shape::steps(functions, [&source_loops, &target_loops]),
            thresholds: &shape::thresholds(functions),
            constants: &random::constants(self.pair),
            instructions,
            setting: Setting::new(&self.pair.source, &source_loops, &mut rng),
            rng,
            last: None,
            saw_defined_run: false,
        };
        let outcome = (0..settings).try_for_each(|_| sample.run_setting());
        let mut result = ModelResult {
            saw_defined_run: sample.saw_defined_run,
            ..ModelResult::default()
        };
        let Err(Stop::Found(mut found)) = outcome else {
            return result;
        };
        if let Some(failed) = sample.last.filter(|failed| failed.control.is_some()) {
            let reserve = reserve.counted(SHORTENING_STEPS);
            let mut sample = LoopSample {
                judge: Judge::new(self, effort, &hints, &reserve),
                ..sample
            };
            if let Err(Stop::Found(shorter)) = sample.run_shorter(failed) {
                found = shorter;
            }
        }
        result.candidates.push(*found);
        result.saw_defined_run = true;
        result
    }
}
