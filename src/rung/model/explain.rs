//! Puts a traced run into words.

use super::arms::{Effect, Lane, Shape};
use super::floats::Number;
use super::interpreter::{Cause, Ending, Event, Place, Value};
use super::sets::Set;
use crate::ir::{
    BlockId, Definition, Flag, Form, Format, Function, MemoryOp, Op, Pointer, Scalar, Terminator,
    Type, ValueId,
};
use crate::ir::{joined_in_runs, signed_text};
use crate::rung::evidence::Step;

/// A long run shows this many steps at its start, and as many at its end.
const SHOWN_AT_EACH_END: usize = 100;
const SHOWN_MEMBERS: usize = 4;

/// Says where a pointer points.
type Namer<'n> = &'n dyn Fn(Pointer) -> String;

pub const ANY_VALUE: &str = "the result may be any value";

/// What a run was free to choose among these `options`.
pub fn choice_name(shape: &Shape, options: &[Effect]) -> &'static str {
    const NANS: u16 = 0b11;
    let is_nan = |effect: &Effect| match (effect, shape.result_format) {
        (Effect::Gives(lanes) | Effect::Unspecified(lanes), Some(format)) => lanes[0]
            .iter()
            .any(|bits| Number::new(format, bits).class() & NANS != 0),
        _ => false,
    };
    match shape.op {
        _ if options.iter().all(is_nan) => {
            "a NaN may have either sign, and an operand's payload or none"
        }
        Op::MinNum | Op::MaxNum if options.iter().any(is_nan) => {
            "a signalling NaN may give a NaN, or be ignored"
        }
        Op::FMulAdd if !shape.flags.has(Flag::Nsz) => "the product may be rounded or not",
        _ if shape.flags.has(Flag::Nsz) => "under nsz a zero may have either sign",
        _ if shape.is_float() => "a subnormal may be flushed or not",
        _ => "it may be rounded up or down",
    }
}

pub fn set_text(ty: &Type, set: &Set, whole: bool, pointer: Namer<'_>) -> String {
    let text = |lanes: &[Lane]| {
        ty.value_text_with(
            &lanes
                .iter()
                .map(|lane| lane.clone().map_or(Scalar::Poison, Scalar::Int))
                .collect::<Vec<Scalar>>(),
            pointer,
        )
    };
    if let (Set::Lanes(lanes), Type::Vector { element, .. }) = (set, ty) {
        let lane = |own: &Set| match set_text(element, own, whole || own.len() == 1, pointer) {
            several if several.starts_with("any of") => format!("({several})"),
            one => one,
        };
        return format!("<{}>", joined_in_runs(lanes.iter().map(lane).collect()));
    }
    let shown: Vec<String> = set
        .members()
        .take(SHOWN_MEMBERS)
        .map(|member| text(&member))
        .collect();
    match (set.len(), ty) {
        (1, _) if whole || ty.format().is_some() => shown.concat(),
        (count, _) if ty.is_scalar() && 1usize.checked_shl(ty.width()) == Some(count) => {
            "undef".into()
        }
        (count, _) if whole && count <= SHOWN_MEMBERS => format!("any of {}", shown.join(", ")),
        (count, _) if whole => format!("any of {}, ... ({count} values)", shown.join(", ")),
        _ => format!("any of {}, ...", shown.join(", ")),
    }
}

pub fn ending_text(
    function: &Function,
    ending: &Ending,
    whole: bool,
    pointer: Namer<'_>,
) -> String {
    match ending {
        Ending::Returns(_) if function.result == Type::Void => "void".into(),
        Ending::Returns(set) => format!(
            "{} {}",
            function.result,
            set_text(&function.result, set, whole, pointer)
        ),
        Ending::Unwinds(_) => "unwinds".into(),
        Ending::Stops => "never returns".into(),
        Ending::Traps => "trap".into(),
        Ending::Undefined => "UB".into(),
        Ending::Cut => "still running".into(),
    }
}

/// Whether a value only holds another to the attributes of a callee whose body has been put in.
fn is_passed_on(function: &Function, id: ValueId) -> bool {
    matches!(
        function.values[id].definition.memory_op(),
        Some(MemoryOp::Same | MemoryOp::TailCall { .. })
    ) && !function.originals.contains_key(&id)
}

/// Whether a step only joins a callee's body to its caller. The linker puts what follows a call in a block that it
/// calls `.rest`, and the body right after that.
fn is_glue(function: &Function, place: Place) -> bool {
    let is_rest = |block: BlockId| function.labels[block].ends_with(".rest");
    match place {
        Place::Terminator(block) => {
            matches!(function.blocks[block].terminator, Terminator::Jump(to) if is_rest(to) || to > 0 && is_rest(to - 1))
        }
        Place::Value(id) => match &function.values[id].definition {
            Definition::Memory(check) if matches!(check.op, MemoryOp::Violation(_)) => true,
            Definition::Phi(..) => {
                function.names[id].ends_with(".result")
                    && function
                        .blocks
                        .iter_enumerated()
                        .any(|(at, own)| own.body.first() == Some(&id) && is_rest(at))
            }
            Definition::Memory(own) if own.op == MemoryOp::LifetimeEnd => own.site.is_none(),
            _ => is_passed_on(function, id),
        },
        Place::Entry => false,
    }
}

/// A run in the user's own instructions: a library call is one step, with what went wrong or was chosen inside it.
pub fn as_written(function: &Function, events: &[Event]) -> Vec<Event> {
    let (mut written, mut open) = (Vec::new(), None);
    for event in events {
        let id = if let Place::Value(id) = event.place {
            Some(id)
        } else {
            None
        };
        if let Some(call) = id.and_then(|id| function.library_calls.get(&id)) {
            open.get_or_insert(Event {
                place: Place::Value(*call),
                value: None,
                cause: None,
                choice: None,
                draws: Vec::new(),
            });
        }
        let Some(call) = &mut open else {
            written.extend(
                (event.cause.is_some() || !is_glue(function, event.place)).then(|| event.clone()),
            );
            continue;
        };
        // Undefined behaviour ends the run, and outweighs any poison before it.
        if event.cause.is_some() && (call.cause.is_none() || event.value.is_none()) {
            call.cause = event.cause.clone().map(|own| match own.name {
                "an assumed bundle does not hold" => Cause {
                    name: "not all of the bytes can be read",
                    ..own
                },
                _ => own,
            });
        }
        if id.is_some_and(|id| matches!(function.values[id].definition, Definition::Freeze(_))) {
            call.choice = Some("C leaves the exact value open");
        }
        if event.place == call.place {
            let is_zero = event
                .value
                .iter()
                .flat_map(|own| own.set.defined())
                .flatten()
                .any(|own| own.is_zero());
            (call.value, call.choice) = (event.value.clone(), call.choice.filter(|_| !is_zero));
            written.extend(open.take());
        }
    }
    written.extend(open);
    written
}

/// Arguments appear only where an attribute was broken.
pub fn steps(
    function: &Function,
    events: &[Event],
    ending: &Ending,
    pointer: Namer<'_>,
) -> Vec<Step> {
    let is_argument = |event: &Event| matches!(event.place, Place::Value(id) if function.values[id].definition == Definition::Argument);
    let events: Vec<&Event> = events
        .iter()
        .filter(|event| event.cause.is_some() || !is_argument(event))
        .collect();
    let skipped = events.len().saturating_sub(2 * SHOWN_AT_EACH_END);
    let (start, end) = events.split_at(events.len().min(SHOWN_AT_EACH_END));
    let gap = (skipped > 0).then(|| Step {
        instruction: format!("... {skipped} more steps"),
        value: String::new(),
        cause: None,
        choice: None,
    });
    let described = |event: &&Event| step(function, event, pointer);
    let mut steps: Vec<Step> = start
        .iter()
        .map(described)
        .chain(gap)
        .chain(end[skipped..].iter().map(described))
        .collect();
    if let (Some(last), Ending::Traps | Ending::Undefined | Ending::Unwinds(_) | Ending::Stops) =
        (steps.last_mut(), ending)
    {
        last.value = ending_text(function, ending, true, pointer);
    }
    steps
}

fn step(function: &Function, event: &Event, pointer: Namer<'_>) -> Step {
    let (instruction, ty) = match event.place {
        Place::Value(id) if is_passed_on(function, id) => {
            let passed = function.operand_text(function.values[id].definition.operands()[0]);
            (
                format!("{} = {passed}", function.operand_text(id)),
                &function.values[id].ty,
            )
        }
        Place::Value(id) => (function.instruction_text(id), &function.values[id].ty),
        Place::Terminator(block) => (function.terminator_text(block), &function.result),
        Place::Entry => ("(entry)".into(), &function.result),
    };
    let value = match &event.value {
        Some(Value { set, whole }) if *ty != Type::Void => set_text(ty, set, *whole, pointer),
        _ => String::new(),
    };
    Step {
        instruction,
        value,
        cause: event
            .cause
            .as_ref()
            .map(|cause| cause_text(function, event.place, ty.element(), cause)),
        choice: event.choice.map(String::from),
    }
}

/// For a flag or an attribute that rules out classes of float.
fn class_text(cause: &Cause, format: Option<Format>) -> Option<String> {
    let (classes, what) = match cause.name {
        "nnan" => (0b11, "a NaN"),
        "ninf" => (0b10_0000_0100, "infinite"),
        "nofpclass" => (u16::MAX, "ruled out"),
        _ => return None,
    };
    let mut operands = cause
        .operands
        .iter()
        .flatten()
        .zip(format.into_iter().cycle());
    let culprit = operands.find(|(bits, format)| Number::new(*format, bits).class() & classes != 0);
    Some(format!(
        "{}: {} is {what}",
        cause.name,
        culprit.map_or("the result".into(), |(bits, format)| format
            .value_text(bits))
    ))
}

fn cause_text(function: &Function, place: Place, ty: &Type, cause: &Cause) -> String {
    if cause.name.contains(' ') {
        return cause.name.into();
    }
    let compute = match place {
        Place::Value(id) => match &function.values[id].definition {
            Definition::Compute(compute) => Some(compute),
            _ => None,
        },
        Place::Terminator(_) | Place::Entry => None,
    };
    let (op, width): (Option<Op>, u32) = (
        compute.map(|own| own.op),
        compute.map_or(ty.width(), |own| function.width(own.operands[0])),
    );
    let unsigned = matches!(
        cause.name,
        "nuw" | "shift-too-far" | "range" | "length-too-great"
    ) || matches!(op, Some(Op::UDiv | Op::LShr));
    let format = compute
        .map_or(ty, |own| &function.values[own.operands[0]].ty)
        .format();
    let operand = |at: usize| match cause.operands.get(at) {
        Some(Some(bits)) if let Some(format) = format.filter(|_| !unsigned) => {
            format.value_text(bits)
        }
        Some(Some(bits)) if unsigned || width == 0 || ty.space().is_some() => bits.to_string(),
        Some(Some(bits)) => signed_text(width, bits),
        _ => "poison".into(),
    };
    if let Some(text) = class_text(cause, format.or(ty.format())) {
        return text;
    }
    let (a, b) = (operand(0), operand(1));
    let sign = match op {
        Some(Op::Add) => "+",
        Some(Op::Sub) => "-",
        Some(Op::Mul | Op::SMulFix | Op::UMulFix) => "*",
        Some(Op::Shl) => "<<",
        Some(Op::LShr | Op::AShr) => ">>",
        _ => "/",
    };
    let why = match cause.name {
        "nuw" | "nsw" if op.map(Op::form) == Some(Form::Cast) => {
            format!("{a} does not fit in {ty}")
        }
        "nuw" | "nsw" | "overflow" => format!("{a} {sign} {b} overflows {ty}"),
        "exact" => format!("{a} {sign} {b} leaves a remainder"),
        "disjoint" => format!("{a} and {b} share a bit"),
        "nneg" => format!("{a} is negative"),
        "samesign" => format!("{a} and {b} differ in sign"),
        "shift-too-far" => format!("{b} is not below the width, {width}"),
        "range" => format!("{a}, read as unsigned, is outside it"),
        "is-int-min" => format!("the operand is {a}"),
        "out-of-range" => format!("{a} does not fit in {ty}"),
        "length-too-great" => format!("the length, {a}, may be more than the number of lanes"),
        "vscale_range" => format!("vscale is {}", function.platform.vscale),
        "is-zero" => "the operand is 0".into(),
        "noundef-is-poison" => return "noundef: the value is poison".into(),
        "noundef-is-undef" => return "noundef: two reads of the value may differ".into(),
        "branch-on-undef" => "two reads of the condition may differ".into(),
        "noreturn" => "the function returns".into(),
        "willreturn" => "the function does not return".into(),
        other => return other.into(),
    };
    format!("{}: {why}", cause.name)
}
