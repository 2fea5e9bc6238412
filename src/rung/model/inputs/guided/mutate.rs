//! Makes a new trial from an old one. It takes the backward slice of one step, and changes an
//! argument or an environment's value in that slice to something that the slice suggests.

use super::{Goal, Trial, Tried};
use crate::ir::{
    AddressSpace, Definition, Function, MemoryOp, Pointer, Scalar, Terminator, Type, ValueId,
};
use crate::rung::model::memory::{Draw, is_local};
use crate::rung::model::random::{default_start, distinct_pointer, uniform_bits, wrapped};
use crate::rung::model::trace::{Place, TraceStep, path};
use dashu_int::UBig;
use fastrand::Rng;
use indexmap::IndexSet;

/// The most steps in a slice.
const MOST_STEPS: usize = 32;
/// How many steps back from a load its store is looked for.
const STORE_WINDOW: usize = 8 * MOST_STEPS;

/// A value that a trial controls.
enum Variable<'t> {
    /// With its current value.
    Argument(ValueId, UBig),
    Drawn(&'t Draw),
}

/// A scalar that occurs in a slice.
#[derive(Clone)]
struct Operand<'t> {
    ty: &'t Type,
    bits: UBig,
}

/// What a step depends on, nearest first.
#[derive(Default)]
struct Slice<'t> {
    variables: Vec<Variable<'t>>,
    operands: Vec<Operand<'t>>,
}

pub fn first_lane(step: &TraceStep) -> Option<UBig> {
    step.value.as_ref()?.set.member(0).first()?.clone()
}

/// The index of the last step that defines `id`.
pub fn latest(steps: &[TraceStep], id: ValueId) -> Option<usize> {
    steps
        .iter()
        .rposition(|step| step.place == Place::Value(id))
}

/// The store whose value a load through `pointer` would give after these steps.
pub fn last_store(function: &Function, steps: &[TraceStep], pointer: ValueId) -> Option<usize> {
    // A constant address is not in the trace, and is compared by its id.
    let address = |before: usize, id: ValueId| {
        latest(&steps[..before], id)
            .map(|at| first_lane(&steps[at]))
            .ok_or(id)
    };
    let wanted = address(steps.len(), pointer);
    (steps.len().saturating_sub(STORE_WINDOW)..steps.len()).rfind(|at| {
        let Some(id) = steps[*at].value_id() else {
            return false;
        };
        let definition = &function.values[id].definition;
        matches!(definition.memory_op(), Some(MemoryOp::Store(_)))
            && address(*at, definition.operands()[1]) == wanted
    })
}

/// The backward slice of the step at `start`, breadth first.
fn slice<'t>(function: &'t Function, steps: &'t [TraceStep], start: usize) -> Slice<'t> {
    let mut slice = Slice::default();
    let mut queue = IndexSet::from([start]);
    for next in 0..MOST_STEPS {
        let Some(&at) = queue.get_index(next) else {
            break;
        };
        let step = &steps[at];
        let before = &steps[..at];
        slice
            .variables
            .extend(step.draws.iter().map(Variable::Drawn));
        let operands = match step.place {
            Place::Entry => continue,
            Place::Terminator(block) => Vec::from_iter(function.blocks[block].terminator.operand()),
            Place::Value(id) => match &function.values[id].definition {
                Definition::Argument => {
                    let bits = first_lane(step).unwrap_or_default();
                    slice.variables.push(Variable::Argument(id, bits));
                    continue;
                }
                Definition::Phi(incoming, _) => {
                    let from = path(before).next_back().map(|(_, block)| block);
                    let taken = incoming.iter().filter(|(block, _)| Some(*block) == from);
                    taken.map(|(_, value)| *value).collect()
                }
                // The result of a call or a load hardly depends on its operands. They matter only
                // if this is the step to be changed.
                Definition::Call(_) if at != start => continue,
                load if matches!(load.memory_op(), Some(MemoryOp::Load(_))) && at != start => {
                    queue.extend(last_store(function, before, load.operands()[0]));
                    continue;
                }
                definition => definition.operands(),
            },
        };
        for id in operands {
            let value = &function.values[id];
            let defined_at = latest(before, id);
            let bits = match &value.definition {
                Definition::Constant(lanes) => lanes.first().and_then(|lane| lane.int().cloned()),
                _ => defined_at.and_then(|at| first_lane(&steps[at])),
            };
            if let Some(bits) = bits {
                slice.operands.push(Operand {
                    ty: value.ty.element(),
                    bits,
                });
            }
            queue.extend(defined_at);
        }
    }
    slice
}

/// A random element, more likely an early one.
fn pick_early<'t, T>(all: &'t [T], rng: &mut Rng) -> Option<&'t T> {
    let limit = rng.usize(..=all.len());
    all.get(rng.usize(..=limit.saturating_sub(1)))
}

/// The address of a pointer, or the low 64 bits of any other scalar.
fn low_word(ty: &Type, bits: &UBig) -> u64 {
    match ty.space() {
        Some(space) => Pointer::of(bits, space).address,
        None => bits.as_words().first().copied().unwrap_or(0),
    }
}

/// Numbers from a slice that may flip a comparison in it.
struct Suggestion {
    /// One of its operands.
    operand: u64,
    /// The difference of two.
    gap: u64,
    /// 0, 1 or -1.
    off_by: u64,
}

impl Suggestion {
    fn draw(operands: &[Operand<'_>], rng: &mut Rng) -> Suggestion {
        let mut word =
            || pick_early(operands, rng).map_or(0, |operand| low_word(operand.ty, &operand.bits));
        let operand = word();
        let gap = word().wrapping_sub(word());
        Suggestion {
            operand,
            gap,
            off_by: [0, 0, 1, u64::MAX][rng.usize(..4)],
        }
    }
}

fn new_value(ty: &Type, old: &UBig, operands: &[Operand<'_>], rng: &mut Rng) -> UBig {
    let suggestion = Suggestion::draw(operands, rng);
    let Some(space) = ty.space() else {
        return new_number(ty, old, suggestion, rng);
    };
    let pointers = operands.iter().filter(|operand| operand.ty == ty);
    let nearby = rng
        .choice(Vec::from_iter(pointers))
        .map_or(old, |operand| &operand.bits);
    new_pointer(
        space,
        Pointer::of(old, space),
        Pointer::of(nearby, space),
        suggestion,
        rng,
    )
    .lane(space)
}

/// `nearby` is another pointer in the slice.
fn new_pointer(
    space: AddressSpace,
    old: Pointer,
    nearby: Pointer,
    suggestion: Suggestion,
    rng: &mut Rng,
) -> Pointer {
    let moved = |pointer: Pointer, offset: u64| Pointer {
        object: pointer.object,
        tag: 0,
        address: pointer.address.wrapping_add(offset) & u64::MAX >> (u64::BITS - space.bits),
    };
    match rng.u8(..8) {
        0 => Pointer::default(),
        1 => moved(nearby, 0),
        2 | 3 => {
            let offset = rng.i64(-3..4) << [0, 3, 4, 6][rng.usize(..4)];
            moved(nearby, offset as u64)
        }
        4 => moved(old, suggestion.gap.wrapping_add(suggestion.off_by)),
        5 => {
            let offset = (suggestion.operand as i64).unsigned_abs() % 256 * u64::from(rng.bool());
            let address = default_start(old.object, space);
            moved(Pointer { address, ..old }, offset)
        }
        _ => distinct_pointer(space, rng),
    }
}

fn new_number(ty: &Type, old: &UBig, suggestion: Suggestion, rng: &mut Rng) -> UBig {
    let Suggestion {
        operand,
        gap,
        off_by,
    } = suggestion;
    let word = low_word(ty, old);
    let new = match rng.u8(..19) {
        0..=3 => operand.wrapping_add(off_by).into(),
        4..=6 => word.wrapping_add(gap).wrapping_add(off_by).into(),
        7 => (word ^ operand).into(),
        8 => (word | operand << rng.u32(..ty.width().min(64))).into(),
        9 => old ^ UBig::ONE << rng.usize(..ty.width() as usize),
        10 => operand.wrapping_neg().wrapping_add(off_by).into(),
        11 => uniform_bits(ty.width(), rng),
        12 => UBig::ZERO,
        // Near a limit of this type or of a narrower one.
        13..=15 => {
            let width = [ty.width(), ty.width(), 32, 8][rng.usize(..4)].min(ty.width());
            let limit = UBig::ONE << (width - rng.u32(..2)) as usize;
            limit + wrapped(rng.i128(-2..2), ty.width())
        }
        _ => (rng.u64(..8) << (3 * rng.u32(..2))).into(),
    };
    new % (UBig::ONE << ty.width() as usize)
}

/// A trial like `parent`, with one or two values changed in the hope of reaching `goal`.
pub fn mutated(function: &Function, parent: &Tried, goal: Goal, rng: &mut Rng) -> Option<Trial> {
    let Slice {
        mut variables,
        mut operands,
    } = slice(function, &parent.steps, goal.step);
    // For a switch, the best suggestion is a case that goes to the wanted block.
    if let Place::Terminator(block) = parent.steps[goal.step].place
        && let Terminator::Switch { value, cases, .. } = &function.blocks[block].terminator
    {
        let wanted = cases.iter().filter(|(_, to)| Some(*to) == goal.successor);
        if let Some((case, _)) = rng.choice(Vec::from_iter(wanted)) {
            operands.insert(
                0,
                Operand {
                    ty: &function.values[*value].ty,
                    bits: case.clone(),
                },
            );
        }
    }
    if variables.is_empty() {
        let draws = parent.steps[..goal.step]
            .iter()
            .flat_map(|step| &step.draws);
        variables.extend(draws.map(Variable::Drawn));
    }
    let mut trial = parent.trial.clone();
    let changes = 1 + rng.u8(..4) / 3;
    for _ in 0..changes {
        match pick_early(&variables, rng)? {
            Variable::Drawn(Draw { key, ty, value }) => {
                trial
                    .forced
                    .insert(*key, new_value(ty, value, &operands, rng));
            }
            Variable::Argument(id, old) => {
                let (_, lanes) = function
                    .parameter_lanes()
                    .find(|(parameter, _)| parameter.value == *id)?;
                let lane = rng.choice(lanes)?;
                // An argument cannot point to a local object.
                let mut usable = operands.clone();
                usable.retain(|Operand { ty, bits }| {
                    !ty.space()
                        .is_some_and(|space| is_local(Pointer::of(bits, space).object))
                });
                let ty = function.input_scalars()[lane];
                trial.input[lane] = Scalar::Int(new_value(ty, old, &usable, rng));
            }
        }
    }
    Some(trial)
}

/// A trial like `parent`, in which a call soon after the step `first` does not return. What the run
/// did until then is compared at that call, whatever would have gone wrong later.
pub fn ended_early(parent: &Tried, first: usize, rng: &mut Rng) -> Option<Trial> {
    // The draws of a call that are single bits say whether it unwinds and whether it stops.
    let draws = parent.steps[first..].iter().flat_map(|step| &step.draws);
    let flags = Vec::from_iter(draws.filter(|draw| draw.ty == Type::Int(1)));
    let mut trial = parent.trial.clone();
    trial.forced.insert(pick_early(&flags, rng)?.key, UBig::ONE);
    Some(trial)
}
