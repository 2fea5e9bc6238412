//! Turns a traced run into the [`Step`]s of a counterexample: each instruction, with its result and
//! what went wrong there.

use super::interpreter::{Cause, Ending, Place, TraceStep, Value};
use super::scalar::float::Number;
use super::scalar::{Effect, Lane, Shape};
use super::trace::Omission;
use super::value::Set;
use crate::ir::{
    Definition, Flag, Form, Format, Function, MemoryOp, Op, Pointer, Reason, Scalar, Terminator,
    Type, ValueId,
};
use crate::ir::{joined_in_runs, signed_text};
use crate::rung::evidence::Step;
use std::sync::Arc;

/// A long run shows this many steps at its start, and as many at its end.
const SHOWN_AT_EACH_END: usize = 100;
const SHOWN_MEMBERS: usize = 4;

/// Says where a pointer points.
type Namer<'n> = &'n dyn Fn(Pointer) -> String;

pub const ANY_VALUE: &str = "the result may be any value";

/// Describes the choice that an operation makes among these `options`.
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

/// Whether a set can be shown as its only member.
fn is_single(ty: &Type, set: &Set, is_complete: bool) -> bool {
    set.len() == 1 && (is_complete || ty.format().is_some())
}

fn is_every_value(ty: &Type, set: &Set) -> bool {
    ty.is_scalar() && 1usize.checked_shl(ty.width()) == Some(set.len())
}

/// The values that a result may have. `is_complete` says that the set has all of them, and is no
/// sample.
pub fn set_text(ty: &Type, set: &Set, is_complete: bool, pointer: Namer<'_>) -> String {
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
        let lane_text = |lane: &Set| {
            let is_complete = is_complete || lane.len() == 1;
            let text = set_text(element, lane, is_complete, pointer);
            if is_single(element, lane, is_complete) || is_every_value(element, lane) {
                text
            } else {
                format!("({text})")
            }
        };
        return format!(
            "<{}>",
            joined_in_runs(lanes.iter().map(lane_text).collect())
        );
    }
    let shown: Vec<String> = set
        .members()
        .take(SHOWN_MEMBERS)
        .map(|member| text(&member))
        .collect();
    match set.len() {
        _ if is_single(ty, set, is_complete) => shown.concat(),
        _ if is_every_value(ty, set) => "undef".into(),
        count if is_complete && count <= SHOWN_MEMBERS => format!("any of {}", shown.join(", ")),
        count if is_complete => format!("any of {}, ... ({count} values)", shown.join(", ")),
        _ => format!("any of {}, ...", shown.join(", ")),
    }
}

pub fn ending_text(
    function: &Function,
    ending: &Ending,
    is_complete: bool,
    pointer: Namer<'_>,
) -> String {
    match ending {
        Ending::Returns(_) if function.result == Type::Void => "void".into(),
        Ending::Returns(set) => format!(
            "{} {}",
            function.result,
            set_text(&function.result, set, is_complete, pointer)
        ),
        Ending::Unwinds(_) => "unwinds".into(),
        Ending::Stops => "never returns".into(),
        Ending::Traps => "trap".into(),
        Ending::Undefined => "UB".into(),
        Ending::Cut => "still running".into(),
    }
}

/// Whether linking has added this value only to apply the attributes of an inlined callee.
fn is_passed_on(function: &Function, id: ValueId) -> bool {
    matches!(
        function.values[id].definition.memory_op(),
        Some(MemoryOp::Identity | MemoryOp::TailCall { .. })
    ) && !function.originals.contains_key(&id)
}

/// Whether a step is none of the user's, and only serves those that are.
fn is_glue(function: &Function, place: Place) -> bool {
    let glue = &function.inlining_glue;
    match place {
        Place::Terminator(block) if glue.added_terminators.contains(&block) => true,
        Place::Terminator(block) => match function.blocks[block].terminator {
            Terminator::Jump(to) => glue.jump_targets.contains(&to),
            _ => false,
        },
        Place::Value(id) if glue.helpers.contains(&id) => true,
        Place::Value(id) => match &function.values[id].definition {
            Definition::Memory(check) if matches!(check.op, MemoryOp::Violation(_)) => true,
            Definition::Phi(..) => glue.result_phis.contains(&id),
            Definition::Memory(memory) if memory.op == MemoryOp::LifetimeEnd => {
                memory.site.is_none()
            }
            _ => is_passed_on(function, id),
        },
        Place::Entry => false,
    }
}

/// Makes one step of `call` and the `parts` that spell out its meaning. It carries anything that
/// went wrong or was chosen among them.
fn merged(function: &Function, call: ValueId, parts: &[TraceStep]) -> TraceStep {
    let mut step = TraceStep {
        place: Place::Value(call),
        value: None,
        cause: None,
        choice: None,
        draws: Vec::new(),
        ..parts[parts.len() - 1]
    };
    // What follows a call that stays, such as `llvm.objectsize`, computes the result that is used.
    let stays = matches!(function.values[call].definition, Definition::Call(_));
    let mut has_run = false;
    for part in parts {
        // Undefined behaviour ends the run, and outweighs any poison before it.
        if part.cause.is_some() && (step.cause.is_none() || part.value.is_none()) {
            step.cause = part.cause.clone().map(|cause| match cause.reason {
                Reason::FALSE_BUNDLE => Cause {
                    reason: Reason::Sentence("not all of the bytes can be read"),
                    ..cause
                },
                _ => cause,
            });
        }
        let Some(value) = part.value_id().map(|id| &function.values[id]) else {
            continue;
        };
        if part.place == step.place {
            let mut lanes = part.value.iter().flat_map(|it| it.set.defined()).flatten();
            let is_zero = lanes.any(|bits| bits.is_zero());
            step.choice = part.choice.or(step.choice.filter(|_| !is_zero));
            step.value.clone_from(&part.value);
            has_run = true;
        } else if has_run && stays && value.ty == function.values[call].ty {
            step.value.clone_from(&part.value);
        } else if !has_run && matches!(value.definition, Definition::Freeze(_)) {
            step.choice = Some("C leaves the exact value open");
        }
    }
    step
}

/// The run in terms of the instructions that the user wrote. The body of a library function or of
/// an intrinsic becomes one step.
pub fn as_written(function: &Function, trace: &[TraceStep]) -> Vec<TraceStep> {
    let whole = |step: &TraceStep| function.expanded_from.get(&step.value_id()?).copied();
    let mut written = Vec::new();
    let mut rest = trace;
    while let [first, later @ ..] = rest {
        // Parts may come before the instruction that they belong to, or after it.
        let follows = later.first().and_then(whole);
        let call = whole(first).or(follows.filter(|call| first.place == Place::Value(*call)));
        let Some(call) = call else {
            // The last step says how the run ends.
            if first.cause.is_some() || later.is_empty() || !is_glue(function, first.place) {
                written.push(first.clone());
            }
            rest = later;
            continue;
        };
        let belongs = |step: &&TraceStep| match whole(step) {
            Some(other) => other == call,
            None => step.place == Place::Value(call) || is_glue(function, step.place),
        };
        let mut count = rest.iter().take_while(belongs).count();
        // What follows the call's own step, and is not a part of it, serves the next instruction.
        let is_part = |step: &TraceStep| whole(step).is_some() || step.place == Place::Value(call);
        if rest[..count]
            .iter()
            .any(|step| step.place == Place::Value(call))
        {
            count = 1 + rest[..count].iter().rposition(is_part).unwrap_or(0);
        }
        written.push(merged(function, call, &rest[..count]));
        rest = &rest[count..];
    }
    written
}

enum Line<'t> {
    Shown(&'t TraceStep),
    Omitted(&'t Omission),
}

impl Line<'_> {
    fn step_count(&self) -> usize {
        match self {
            Line::Shown(_) => 1,
            Line::Omitted(omission) => omission.steps.len(),
        }
    }
}

fn omission_text(function: &Function, omission: &Omission) -> String {
    let header = &function.labels[omission.header];
    match omission.iterations {
        0 => format!("... {} more steps", omission.steps.len()),
        1 => format!("... 1 more iteration of %{header}"),
        count => format!("... {count} more iterations of %{header}"),
    }
}

/// The steps of a run. An argument is a step only if it breaks an attribute.
pub fn steps(
    function: &Arc<Function>,
    trace: &[TraceStep],
    omissions: &[Omission],
    ending: &Ending,
    pointer: Namer<'_>,
) -> Vec<Step> {
    let is_argument = |traced: &TraceStep| match traced.place {
        Place::Value(id) => function.values[id].definition == Definition::Argument,
        _ => false,
    };
    let mut lines = Vec::new();
    let mut omissions = omissions.iter().peekable();
    let mut at = 0;
    while let Some(traced) = trace.get(at) {
        if let Some(omission) = omissions.next_if(|omission| omission.steps.start == at) {
            lines.push(Line::Omitted(omission));
            at = omission.steps.end;
            continue;
        }
        if traced.cause.is_some() || !is_argument(traced) {
            lines.push(Line::Shown(traced));
        }
        at += 1;
    }
    let skipped = lines.len().saturating_sub(2 * SHOWN_AT_EACH_END);
    let (start, end) = lines.split_at(lines.len().min(SHOWN_AT_EACH_END));
    let written = function.as_written();
    let described = |line: &Line<'_>| match line {
        Line::Shown(traced) => step(function, &written, traced, pointer),
        Line::Omitted(omission) => Step::new(&omission_text(&written, omission)),
    };
    let mut steps: Vec<_> = start.iter().map(described).collect();
    if skipped > 0 {
        let count: usize = end[..skipped].iter().map(Line::step_count).sum();
        steps.push(Step::new(&format!("... {count} more steps")));
    }
    steps.extend(end[skipped..].iter().map(described));
    if let Some(last) = steps.last_mut()
        && !matches!(ending, Ending::Returns(_) | Ending::Cut)
    {
        last.value = ending_text(function, ending, true, pointer);
        last.instruction.is_ub = matches!(ending, Ending::Undefined);
    }
    steps
}

/// `written` is [`Function::as_written`] of `function`.
fn step(
    function: &Arc<Function>,
    written: &Function,
    traced: &TraceStep,
    pointer: Namer<'_>,
) -> Step {
    let (text, ty) = match traced.place {
        Place::Value(id) if is_passed_on(function, id) => {
            let passed = written.operand_text(function.values[id].definition.operands()[0]);
            (
                format!("{} = {passed}", function.operand_text(id)),
                &function.values[id].ty,
            )
        }
        Place::Value(id) => (written.instruction_text(id), &function.values[id].ty),
        Place::Terminator(block) => (written.terminator_text(block), &function.result),
        Place::Entry => ("(entry)".into(), &function.result),
    };
    let mut step = Step::new(&text);
    step.instruction.function = Some(function.clone());
    match traced.place {
        Place::Value(id) => step.instruction.value = Some(id),
        Place::Terminator(block) => step.instruction.block = Some(block),
        Place::Entry => {}
    }
    if let Some(Value { set, is_complete }) = &traced.value
        && *ty != Type::Void
    {
        step.value = set_text(ty, set, *is_complete, pointer);
    }
    if let Some(cause) = &traced.cause {
        step.instruction.rule = Some(rule_name(cause));
        step.cause = Some(cause_text(function, traced.place, ty.element(), cause));
    }
    step.choice = traced.choice.map(String::from);
    step
}

/// The name by which root causes and buckets know a cause.
fn rule_name(cause: &Cause) -> &'static str {
    match cause.reason.rule() {
        "noundef-is-poison" | "noundef-is-undef" => "noundef",
        rule => rule,
    }
}

/// Explains a flag or an attribute that rules out classes of floats.
fn class_text(cause: &Cause, format: Option<Format>) -> Option<String> {
    let rule = cause.reason.rule();
    let (classes, what) = match rule {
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
    let culprit = culprit.map_or("the result".into(), |(bits, format)| {
        format.value_text(bits)
    });
    Some(format!("{rule}: {culprit} is {what}"))
}

/// Explains a cause with the values that broke it: `nsw: 127 + 1 overflows i8`. A reason that is
/// already in words is left as it is.
fn cause_text(function: &Function, place: Place, ty: &Type, cause: &Cause) -> String {
    let Reason::Rule(rule) = cause.reason else {
        return cause.reason.to_string();
    };
    let compute = match place {
        Place::Value(id) => match &function.values[id].definition {
            Definition::Compute(compute) => Some(compute),
            _ => None,
        },
        Place::Terminator(_) | Place::Entry => None,
    };
    let op = compute.map(|compute| compute.op);
    let width = compute.map_or(ty.width(), |compute| function.width(compute.operands[0]));
    let unsigned = matches!(rule, "nuw" | "shift-too-far" | "range" | "length-too-great")
        || matches!(op, Some(Op::UDiv | Op::LShr));
    let format = compute
        .map_or(ty, |compute| &function.values[compute.operands[0]].ty)
        .format();
    let operand = |at: usize| match cause.operands.get(at) {
        Some(Some(bits)) if !unsigned && let Some(format) = format => format.value_text(bits),
        Some(Some(bits)) if unsigned || width == 0 || ty.space().is_some() => bits.to_string(),
        Some(Some(bits)) => signed_text(width, bits),
        _ => "poison".into(),
    };
    if let Some(text) = class_text(cause, format.or(ty.format())) {
        return text;
    }
    let a = operand(0);
    let b = operand(1);
    let sign = match op {
        Some(Op::Add) => "+",
        Some(Op::Sub) => "-",
        Some(Op::Mul | Op::SMulFix | Op::UMulFix) => "*",
        Some(Op::Shl) => "<<",
        Some(Op::LShr | Op::AShr) => ">>",
        _ => "/",
    };
    let why = match rule {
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
        name => return name.into(),
    };
    format!("{rule}: {why}")
}
