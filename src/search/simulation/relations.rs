//! Guesses which loop-carried values are equal, or are a function of the opposite loop's.
//!
//! The *trace* of a word is its value on samples at the first few steps. Two words with the same
//! trace are likely to be equal at every step.

use super::Detail;
use super::exploration::{Carried, Exploration};
use crate::rung::smt::simulation::{AccessKind, Extent, Lane, Location, Simulator};
use crate::solver::words::{Effort, Kind, Sign, Substitution, Word};
use rustc_hash::FxHashSet;

const TRACE_LENGTH: usize = 3;
/// What each step after the first adds to the score of a lane that agrees there. All else adds less.
const AGREEING_STEP: u32 = 10;
const SAME_TRACE: u32 = (TRACE_LENGTH as u32 - 1) * AGREEING_STEP;
/// How many relations are kept for one lane.
const MAX_RELATIONS: usize = 3;
/// How many words of an iteration are compared with a lane that equals no other.
const MAX_POOL: usize = 400;

/// What a carried lane is at the head.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    /// It starts at these bits, and changes by the same in each iteration.
    Affine(Word),
    /// What the iteration before has computed from the induction variables alone.
    Delayed,
    /// Each iteration adds an induction variable to it.
    Quadratic,
    /// A lane over the variables of the opposite loop.
    Equals(Lane),
    /// What the source's memory holds, at a location over the source's variables.
    Loaded(Extent),
    /// Nothing is known.
    Free,
}

/// The values of a loop's variables at the first steps.
struct Tracer(Vec<Substitution>);

impl Tracer {
    fn new(simulator: &mut Simulator<'_>, exploration: &Exploration, stride: u32) -> Tracer {
        let mut state = exploration.substitution(|it| it.entry.bits);
        let mut steps = Vec::new();
        for iteration in 0..=stride * (TRACE_LENGTH as u32 - 1) {
            let next =
                exploration.substitution(|it| state.apply(&mut simulator.words, it.next.bits));
            steps.extend((iteration % stride == 0).then(|| state.clone()));
            state = next;
        }
        Tracer(steps)
    }

    fn trace(&mut self, simulator: &mut Simulator<'_>, word: Word) -> Vec<u64> {
        let sample = |step: &mut Substitution| {
            let value = step.apply(&mut simulator.words, word);
            simulator.samples.fingerprint(&simulator.words, value).small
        };
        self.0.iter_mut().map(sample).collect()
    }
}

/// Whether `word` mentions a variable of the loop, and no new variable but those that `allows` accepts.
pub fn is_function_of(
    simulator: &Simulator<'_>,
    word: Word,
    start: u32,
    allows: impl Fn(Word) -> bool,
) -> bool {
    let is_new = |part: Word| !simulator.words.predates(part, start);
    let parts = simulator.words.reachable(&[word], is_new);
    parts.into_iter().all(|it| {
        !is_new(it) || !matches!(simulator.words[it].kind, Kind::Variable(_)) || allows(it)
    })
}

fn variables<'c>(carried: impl Iterator<Item = &'c Carried>) -> FxHashSet<Word> {
    carried
        .flat_map(|it| [it.at_head.bits, it.at_head.poison, it.at_head.provenance])
        .collect()
}

/// `lane` at `width` bits, in each way that makes sense.
fn resized(simulator: &mut Simulator<'_>, lane: Lane, width: u32) -> Vec<Lane> {
    let mut variants = Vec::from_iter(Sign::BOTH.map(|sign| Lane {
        bits: simulator.words.extend(sign, width, lane.bits),
        ..lane
    }));
    variants.dedup();
    variants.reverse();
    variants
}

struct Matcher<'m, 's> {
    simulator: &'m mut Simulator<'s>,
    explorations: [&'m Exploration; 2],
    tracers: [Tracer; 2],
}

impl Matcher<'_, '_> {
    /// Whether `word`, over the variables of the loop on this `side`, starts as `wanted` does.
    fn starts_as(&mut self, side: usize, word: Word, wanted: &Carried, may_prove: bool) -> bool {
        let first = self.tracers[side].0[0].apply(&mut self.simulator.words, word);
        let is_equal = self.simulator.words.equal(first, wanted.entry.bits);
        is_equal == Word::TRUE
            || is_equal != Word::FALSE
                && (self.simulator.look_alike([first, wanted.entry.bits])
                    || may_prove && self.simulator.proves(is_equal, Effort::Quick))
    }

    /// The lanes of `pool`, which are over the variables of the loop on this `side`, that `wanted` may
    /// equal. Each comes with a score, which is above [`AGREEING_STEP`] if more than the start agrees.
    fn rank(
        &mut self,
        side: usize,
        pool: &[Lane],
        wanted: &Carried,
        may_prove: bool,
    ) -> Vec<(u32, Lane)> {
        let trace = self.tracers[1 - side].trace(self.simulator, wanted.at_head.bits);
        let width = self.simulator.words.width(wanted.at_head.bits);
        let is_pointer =
            |simulator: &Simulator<'_>, lane: Lane| lane.provenance != simulator.no_object();
        let starts_anywhere = |lane: Lane, simulator: &Simulator<'_>| {
            lane.poison == Word::TRUE || simulator.may_be_undef(lane)
        };
        let mut ranked = Vec::new();
        for &lane in pool {
            let is_same_width = self.simulator.words.width(lane.bits) == width;
            let origin = self.explorations[side]
                .carried
                .iter()
                .find(|it| it.at_head.bits == lane.bits);
            if !is_same_width && (origin.is_none() || is_pointer(self.simulator, lane))
                || !self.simulator.pair.is_machine_code()
                    && is_pointer(self.simulator, lane)
                        != is_pointer(self.simulator, wanted.at_head)
            {
                continue;
            }
            for variant in resized(self.simulator, lane, width) {
                let its_trace = self.tracers[side].trace(self.simulator, variant.bits);
                let agreeing = (1..TRACE_LENGTH)
                    .filter(|at| trace[*at] == its_trace[*at])
                    .count() as u32;
                let is_open = starts_anywhere(wanted.entry, self.simulator)
                    || origin.is_some_and(|it| starts_anywhere(it.entry, self.simulator));
                let starts_alike =
                    self.starts_as(side, variant.bits, wanted, may_prove && is_same_width);
                if starts_alike || is_open && (agreeing > 0 || is_same_width && origin.is_some()) {
                    let names = self.simulator.pair.functions();
                    let is_namesake = origin.is_some_and(|it| {
                        it.slot.lane == wanted.slot.lane
                            && names[side].names[it.slot.id]
                                == names[1 - side].names[wanted.slot.id]
                    });
                    ranked.push((
                        AGREEING_STEP * agreeing
                            + 4 * u32::from(starts_alike)
                            + 2 * u32::from(is_same_width)
                            + u32::from(is_namesake),
                        variant,
                    ));
                }
            }
        }
        ranked.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        ranked
    }

    /// The loads of the source whose location holds `wanted` on entry, so many `iterations` ahead.
    fn loads_of(&mut self, wanted: &Carried, iterations: usize) -> Vec<Relation> {
        let source = self.explorations[0];
        let known = variables(source.carried.iter());
        let mut found = Vec::new();
        for access in source
            .accesses
            .iter()
            .filter(|it| it.kind >= AccessKind::Read)
        {
            // Each lane of a vector stands for one iteration.
            let words = &mut self.simulator.words;
            let mut advance = source.substitution(|it| match it.step {
                Some(step) => words.sum(
                    words.width(step),
                    0,
                    &[(it.at_head.bits, 1), (step, iterations as i128)],
                ),
                None => it.at_head.bits,
            });
            let location = Location {
                address: advance.apply(words, access.location.address),
                ..access.location
            };
            let is_known = |word: Word| {
                is_function_of(self.simulator, word, source.start, |it| known.contains(&it))
            };
            let has_size = self.simulator.constant_size(location).is_some_and(|it| {
                8 * it == u64::from(self.simulator.words.width(wanted.at_head.bits))
            });
            if !has_size
                || !is_known(location.address)
                || !self
                    .simulator
                    .words
                    .predates(location.provenance, source.start)
            {
                continue;
            }
            let address = self.tracers[0].0[0].apply(&mut self.simulator.words, location.address);
            let first = self.simulator.extent_at(
                access,
                Location {
                    address,
                    ..location
                },
            );
            let content = self.simulator.content_at(&source.entry, &first);
            let relation = Relation::Loaded(Extent {
                location: Some(location),
                ..first
            });
            if self.simulator.look_alike([content.bits, wanted.entry.bits])
                && !found.contains(&relation)
            {
                found.insert(
                    if content.bits == wanted.entry.bits {
                        0
                    } else {
                        found.len()
                    },
                    relation,
                );
            }
        }
        found
    }

    /// The start of an induction variable of the target, in the source's words if one has it.
    fn shared_start(&mut self, wanted: &Carried) -> Word {
        let start = wanted.entry.bits;
        let width = self.simulator.words.width(start);
        let inductions = self.explorations[0]
            .carried
            .iter()
            .filter(|it| it.step.is_some());
        let candidates = Vec::from_iter(
            inductions
                .flat_map(|it| resized(self.simulator, it.entry, width))
                .map(|it| it.bits),
        );
        if self.simulator.words[start].operands.is_empty() || candidates.contains(&start) {
            return start;
        }
        let is_equal = |candidate: &Word| {
            let goal = self.simulator.words.equal(*candidate, start);
            self.simulator.proves(goal, Effort::Cases)
        };
        candidates
            .into_iter()
            .take(6)
            .find(is_equal)
            .unwrap_or(start)
    }

    /// The lanes that an iteration computes from the variables of `usable` alone.
    fn pool(&self, side: usize, usable: &FxHashSet<Word>) -> Vec<Lane> {
        let exploration = self.explorations[side];
        let mut seen = FxHashSet::default();
        let is_usable = |lane: &Lane| {
            let is_over = |word: Word| {
                is_function_of(self.simulator, word, exploration.start, |it| {
                    usable.contains(&it)
                })
            };
            !self.simulator.words.predates(lane.bits, exploration.start)
                && seen.insert(lane.bits)
                && is_over(lane.bits)
                && is_over(lane.poison)
                && is_over(lane.provenance)
        };
        exploration
            .results
            .iter()
            .rev()
            .chain(&exploration.computed)
            .copied()
            .filter(is_usable)
            .take(MAX_POOL)
            .collect()
    }
}

/// For each carried lane of each loop, the relations to try in turn. The last is [`Relation::Free`].
pub fn guess(
    simulator: &mut Simulator<'_>,
    explorations: &[Exploration],
    strides: &[u32],
    detail: Detail,
) -> Vec<Vec<Vec<Relation>>> {
    let affine = |it: &Carried| Vec::from_iter(it.step.map(|_| Relation::Affine(it.entry.bits)));
    let mut relations = Vec::from_iter(
        explorations
            .iter()
            .map(|it| Vec::from_iter(it.carried.iter().map(affine))),
    );
    if detail == Detail::Thorough {
        let source = &explorations[0];
        let inductions = variables(source.carried.iter().filter(|it| it.step.is_some()));
        for (it, guesses) in source.carried.iter().zip(&mut relations[0]) {
            let is_delayed = it.step.is_none()
                && is_function_of(simulator, it.next.bits, source.start, |word| {
                    inductions.contains(&word)
                });
            guesses.extend(is_delayed.then_some(Relation::Delayed));
        }
    }
    if let [alone] = explorations {
        let inductions = variables(alone.carried.iter().filter(|it| it.step.is_some()));
        for (it, guesses) in alone.carried.iter().zip(&mut relations[0]) {
            let added = simulator.words.subtract(it.next.bits, it.at_head.bits);
            let is_quadratic = it.step.is_none()
                && is_function_of(simulator, added, alone.start, |word| {
                    inductions.contains(&word)
                });
            guesses.extend(is_quadratic.then_some(Relation::Quadratic));
        }
    }
    if let [source, target] = explorations {
        let tracers = [0, 1].map(|side| Tracer::new(simulator, &explorations[side], strides[side]));
        let mut matcher = Matcher {
            simulator,
            explorations: [source, target],
            tracers,
        };
        let used = relate_target(&mut matcher, &mut relations[1]);
        // The source's other values may be functions of the target's that are left, as a sum is.
        let is_left = |(_, guesses): &(&Carried, &Vec<Relation>)| {
            !matches!(guesses.first(), Some(Relation::Equals(_)))
        };
        let left = variables(
            target
                .carried
                .iter()
                .zip(&relations[1])
                .filter(is_left)
                .map(|(it, _)| it),
        );
        let mut pool = None;
        for (wanted, guesses) in source
            .carried
            .iter()
            .zip(&mut relations[0])
            .filter(|(it, _)| it.step.is_none() && !used.contains(&it.at_head.bits))
        {
            let pool = pool.get_or_insert_with(|| matcher.pool(1, &left));
            let mut ranked = matcher.rank(1, pool, wanted, false);
            ranked.retain(|(score, lane)| *score > SAME_TRACE || target.results.contains(lane));
            guesses.extend(
                ranked
                    .into_iter()
                    .take(MAX_RELATIONS)
                    .map(|(_, lane)| Relation::Equals(lane)),
            );
        }
    }
    relations
        .iter_mut()
        .flatten()
        .for_each(|guesses| guesses.push(Relation::Free));
    relations
}

/// Whether `wanted` seems to be one of the scalars into which the unroller has split a reduction: the
/// target has more accumulators than the source, and combines this one with another after its loop.
fn is_partial_result(matcher: &Matcher<'_, '_>, wanted: &Carried) -> bool {
    let [source, target] = matcher.explorations.map(|exploration| {
        let accumulators = exploration.carried.iter().filter(|it| it.step.is_none());
        Vec::from_iter(accumulators.map(|it| it.at_head.bits))
    });
    let words = &matcher.simulator.words;
    let combines_it = |result: &Lane| {
        words.mentions(result.bits, wanted.at_head.bits)
            && target
                .iter()
                .filter(|it| words.mentions(result.bits, **it))
                .count()
                > source.len()
    };
    matcher.explorations[1].results.iter().any(combines_it)
}

/// Returns the variables of the source that the first relation of some lane of the target uses.
fn relate_target(
    matcher: &mut Matcher<'_, '_>,
    relations: &mut [Vec<Relation>],
) -> FxHashSet<Word> {
    let [source, target] = matcher.explorations;
    matcher.simulator.resume(
        target.entry.side,
        crate::rung::smt::simulation::Role::Exploring,
        &target.entry.state,
    );
    let own = Vec::from_iter(source.carried.iter().map(|it| it.at_head));
    let is_vector = |exploration: &Exploration, it: &Carried| {
        exploration
            .entry
            .value(it.slot.id)
            .is_some_and(|lanes| lanes.len() > 1)
    };
    let has_source_vectors = source.carried.iter().any(|it| is_vector(source, it));
    let mut pool = None;
    let mut used = FxHashSet::default();
    for (wanted, guesses) in target.carried.iter().zip(relations) {
        if wanted.step.is_some() {
            *guesses = vec![Relation::Affine(matcher.shared_start(wanted))];
        }
        let is_new_vector = is_vector(target, wanted) && !has_source_vectors;
        let mut ranked = matcher.rank(0, &own, wanted, !is_new_vector && wanted.step.is_none());
        // Of two that are as likely, the one that no other lane has taken is likelier.
        ranked.sort_by_key(|(score, lane)| {
            std::cmp::Reverse(2 * score + u32::from(!used.contains(&lane.bits)))
        });
        let is_of_induction = |lane: &Lane| {
            source.carried.iter().any(|it| {
                it.step.is_some() && matcher.simulator.words.mentions(lane.bits, it.at_head.bits)
            })
        };
        ranked.retain(|(score, lane)| {
            !is_new_vector && (*score > SAME_TRACE || !is_of_induction(lane))
        });
        if wanted.step.is_some() {
            // What looks invariant in one function may come from memory in the other.
            let exact = ranked
                .iter()
                .find(|(score, lane)| *score > SAME_TRACE && !is_of_induction(lane));
            let has_counterpart = source
                .carried
                .iter()
                .any(|it| (it.entry.bits, it.step) == (wanted.entry.bits, wanted.step));
            let exact = exact
                .filter(|_| !has_counterpart)
                .map(|(_, lane)| Relation::Equals(*lane));
            // With a step that is not constant, no fact shows that a narrow counter does not wrap.
            let is_widened = |(score, lane): &&(u32, Lane)| {
                *score > SAME_TRACE
                    && matches!(matcher.simulator.words[lane.bits].kind, Kind::Extend(_))
            };
            let has_variable_step = wanted
                .step
                .is_some_and(|it| matcher.simulator.words.value(it).is_none());
            let widened = ranked
                .iter()
                .find(is_widened)
                .filter(|_| has_variable_step && !has_counterpart);
            let exact = exact.or(widened.map(|(_, lane)| Relation::Equals(*lane)));
            // A counter may be kept in memory too.
            let is_written = |relation: &Relation| matches!(relation, Relation::Loaded(extent) if source.effects.frame.iter().any(|it| it.location == extent.location));
            guesses.splice(
                0..0,
                exact.or_else(|| {
                    matcher
                        .loads_of(wanted, 0)
                        .into_iter()
                        .find(is_written)
                        .filter(|_| !has_counterpart)
                }),
            );
        } else if ranked.first().is_some_and(|(score, _)| *score > SAME_TRACE) {
            guesses.extend(
                ranked
                    .iter()
                    .take(MAX_RELATIONS)
                    .map(|(_, lane)| Relation::Equals(*lane)),
            );
        } else if !is_new_vector && !is_partial_result(matcher, wanted) {
            let pool =
                pool.get_or_insert_with(|| matcher.pool(0, &variables(source.carried.iter())));
            let computed = matcher
                .rank(0, pool, wanted, false)
                .into_iter()
                .filter(|(score, _)| *score > SAME_TRACE);
            let equals = |(_, lane): (u32, Lane)| Relation::Equals(lane);
            let (likely, unlikely): (Vec<_>, _) = ranked.into_iter().partition(|(score, _)| {
                *score > AGREEING_STEP || matcher.simulator.words.value(wanted.entry.bits).is_some()
            });
            guesses.extend(computed.take(1).chain(likely).map(equals));
            guesses.extend(matcher.loads_of(wanted, 0));
            guesses.extend(unlikely.into_iter().map(equals));
            guesses.truncate(MAX_RELATIONS);
        } else if matcher
            .simulator
            .words
            .is_application_of("load", wanted.entry.bits)
        {
            guesses.extend(
                matcher
                    .loads_of(wanted, wanted.slot.lane)
                    .into_iter()
                    .take(1),
            );
        }
        if let Some(Relation::Equals(lane)) = guesses.first() {
            used.extend(
                source
                    .carried
                    .iter()
                    .map(|it| it.at_head.bits)
                    .filter(|it| matcher.simulator.words.mentions(lane.bits, *it)),
            );
        }
    }
    used
}
