//! Changes one of the given values that a step of a run depends on, to something that the run itself suggests.

use super::{Trial, Tried};
use crate::ir::{
    BlockId, Definition, FIRST_LOCAL, Function, MemoryOp, Pointer, Scalar, Terminator, Type,
    ValueId,
};
use crate::rung::model::interpreter::{Event, Place};
use crate::rung::model::memory::{Draw, tame_pointer, usual_start};
use crate::rung::model::sample::random;
use dashu_int::UBig;
use fastrand::Rng;
use indexmap::IndexSet;

const MOST_STEPS_BACK: usize = 32;

/// A value that a trial sets.
enum Knob<'t> {
    Argument(ValueId, UBig),
    Drawn(&'t Draw),
}

/// What a step depends on, nearest first.
#[derive(Default)]
struct Slice<'t> {
    knobs: Vec<Knob<'t>>,
    /// The values that were met on the way, with their types.
    seen: Vec<(&'t Type, UBig)>,
}

fn bits(event: &Event) -> Option<UBig> {
    event.value.as_ref()?.set.member(0).first()?.clone()
}

fn latest(events: &[Event], id: ValueId) -> Option<usize> {
    events.iter().rposition(|own| own.place == Place::Value(id))
}

/// The store whose value a load that follows these events gives.
fn last_store(function: &Function, events: &[Event], pointer: ValueId) -> Option<usize> {
    let address = |before: usize, id: ValueId| {
        latest(&events[..before], id)
            .map(|at| bits(&events[at]))
            .ok_or(id)
    };
    let wanted = address(events.len(), pointer);
    (events.len().saturating_sub(8 * MOST_STEPS_BACK)..events.len()).rfind(|at| {
        let Place::Value(id) = events[*at].place else {
            return false;
        };
        let definition = &function.values[id].definition;
        matches!(definition.memory_op(), Some(MemoryOp::Store(_)))
            && address(*at, definition.operands()[1]) == wanted
    })
}

fn slice<'t>(function: &'t Function, events: &'t [Event], start: usize) -> Slice<'t> {
    let (mut found, mut steps, mut next) = (Slice::default(), IndexSet::from([start]), 0);
    while let Some(at) = steps
        .get_index(next)
        .copied()
        .filter(|_| next < MOST_STEPS_BACK)
    {
        next += 1;
        let (event, before) = (&events[at], &events[..at]);
        found.knobs.extend(event.draws.iter().map(Knob::Drawn));
        let operands = match event.place {
            Place::Entry => Vec::new(),
            Place::Terminator(block) => function.blocks[block]
                .terminator
                .operand()
                .into_iter()
                .collect(),
            Place::Value(id) => match &function.values[id].definition {
                Definition::Argument => {
                    found
                        .knobs
                        .push(Knob::Argument(id, bits(event).unwrap_or_default()));
                    Vec::new()
                }
                Definition::Phi(arms, _) => {
                    let from = super::path(before).last().map(|(_, own)| own);
                    arms.iter()
                        .filter(|(own, _)| Some(*own) == from)
                        .map(|(_, own)| *own)
                        .collect()
                }
                // What these give hardly depends on their operands, unless those are what went wrong.
                Definition::Call(_) if at != start => Vec::new(),
                own if matches!(own.memory_op(), Some(MemoryOp::Load(_))) && at != start => {
                    steps.extend(last_store(function, before, own.operands()[0]));
                    Vec::new()
                }
                own => own.operands(),
            },
        };
        for id in operands {
            let (value, earlier) = (&function.values[id], latest(before, id));
            let own = match &value.definition {
                Definition::Constant(lanes) => lanes.first().and_then(|own| own.int().cloned()),
                _ => earlier.and_then(|at| bits(&events[at])),
            };
            found.seen.extend(own.map(|own| (value.ty.element(), own)));
            steps.extend(earlier);
        }
    }
    found
}

/// Mostly one of the first.
fn near<'t, T>(all: &'t [T], rng: &mut Rng) -> Option<&'t T> {
    let reach = rng.usize(..=all.len());
    all.get(rng.usize(..=reach.saturating_sub(1)))
}

fn low_word(ty: &Type, bits: &UBig) -> u64 {
    ty.space().map_or_else(
        || bits.as_words().first().copied().unwrap_or(0),
        |own| Pointer::of(bits, own).address,
    )
}

fn another(ty: &Type, old: &UBig, seen: &[(&Type, UBig)], rng: &mut Rng) -> UBig {
    let mut word = || near(seen, rng).map_or(0, |(ty, own)| low_word(ty, own));
    let (hint, gap) = (word(), word().wrapping_sub(word()));
    let slip: u64 = [0, 0, 1, u64::MAX][rng.usize(..4)];
    if let Some(space) = ty.space() {
        let peers: Vec<&UBig> = seen
            .iter()
            .filter(|(own, _)| *own == ty)
            .map(|(_, own)| own)
            .collect();
        let (old, peer) = (
            Pointer::of(old, space),
            Pointer::of(rng.choice(peers).unwrap_or(old), space),
        );
        let moved = |own: Pointer, by: u64| Pointer {
            tag: 0,
            address: own.address.wrapping_add(by) & u64::MAX >> (u64::BITS - space.bits),
            ..own
        };
        let new = match rng.u8(..8) {
            0 => Pointer::default(),
            1 => moved(peer, 0),
            2 | 3 => moved(
                peer,
                (rng.i64(-3..4) << [0, 3, 4, 6][rng.usize(..4)]) as u64,
            ),
            4 => moved(old, gap.wrapping_add(slip)),
            5 => {
                let offset = (hint as i64).unsigned_abs() % 256 * u64::from(rng.bool());
                moved(
                    Pointer {
                        address: usual_start(old.object, space),
                        ..old
                    },
                    offset,
                )
            }
            _ => tame_pointer(space, rng),
        };
        return new.lane(space);
    }
    let own = low_word(ty, old);
    let new = match rng.u8(..16) {
        0..=3 => hint.wrapping_add(slip).into(),
        4..=6 => own.wrapping_add(gap).wrapping_add(slip).into(),
        7 => (own ^ hint).into(),
        8 => (own | hint << rng.u32(..ty.width().min(64))).into(),
        9 => old ^ UBig::ONE << rng.usize(..ty.width() as usize),
        10 => hint.wrapping_neg().wrapping_add(slip).into(),
        11 => random(ty.width(), rng),
        12 => UBig::ZERO,
        _ => (rng.u64(..8) << (3 * rng.u32(..2))).into(),
    };
    new % (UBig::ONE << ty.width() as usize)
}

/// A trial like `parent` that may differ at the step `at`, and go to the block `to` there.
pub fn nudged(
    function: &Function,
    parent: &Tried,
    at: usize,
    to: Option<BlockId>,
    rng: &mut Rng,
) -> Option<Trial> {
    let (mut trial, Slice { knobs, mut seen }) =
        (parent.trial.clone(), slice(function, &parent.events, at));
    if let Place::Terminator(block) = parent.events[at].place
        && let Terminator::Switch { value, cases, .. } = &function.blocks[block].terminator
    {
        let wanted: Vec<&UBig> = cases
            .iter()
            .filter(|(_, own)| Some(*own) == to)
            .map(|(own, _)| own)
            .collect();
        seen.splice(
            ..0,
            rng.choice(wanted)
                .map(|own| (&function.values[*value].ty, own.clone())),
        );
    }
    let any = if knobs.is_empty() {
        parent.events[..at]
            .iter()
            .flat_map(|own| &own.draws)
            .map(Knob::Drawn)
            .collect()
    } else {
        knobs
    };
    for _ in 0..1 + rng.u8(..4) / 3 {
        match near(&any, rng)? {
            Knob::Drawn(Draw { key, ty, value }) => {
                _ = trial.forced.insert(*key, another(ty, value, &seen, rng))
            }
            Knob::Argument(id, old) => {
                let (_, lanes) = function
                    .parameter_lanes()
                    .find(|(own, _)| own.value == *id)?;
                let lane = rng.choice(lanes)?;
                let is_local = |(ty, own): &(&Type, UBig)| {
                    ty.space()
                        .is_some_and(|space| Pointer::of(own, space).object >= FIRST_LOCAL)
                };
                let known: Vec<(&Type, UBig)> =
                    seen.iter().filter(|own| !is_local(own)).cloned().collect();
                trial.input[lane] =
                    Scalar::Int(another(function.input_scalars()[lane], old, &known, rng));
            }
        }
    }
    Some(trial)
}
