//! Finds the instruction at which the two runs of a counterexample diverge.
//!
//! Two versions of a function need not execute the same instructions. So a step is *suspect* only
//! if the opposite run has no step that applies the same operation to the same values, and none
//! that computes the same result differently. The root cause is the first suspect step with an
//! observable effect or, if its operands come from suspect steps, the earliest of those.
//!
//! This is a heuristic. It names buckets and guides the reader, and no verdict depends on it.

mod actions;
mod description;
mod operation;

pub use description::{Location, Place, RootCause, Site};
pub use operation::Operation;

use crate::ir::{Function, Pair, Side, ValueId};
use crate::rung::evidence::scene::Divergence;
use crate::rung::evidence::{Counterexample, Kind};
use actions::Action;
use std::cmp::Reverse;

/// The least [`similarity`] at which one step is taken to stand in the place of another.
const PLAUSIBLE: u8 = 2;
/// The least [`similarity`] at which that is taken to be certain.
const CERTAIN: u8 = 3;

/// Scores how likely it is that two steps of opposite runs stand in each other's place.
fn similarity(first: &Action<'_>, second: &Action<'_>) -> u8 {
    let share_an_operand = first
        .operands
        .iter()
        .any(|operand| second.operands.contains(operand));
    u8::from(first.site == second.site && first.site != Site::Instruction) * 2
        + u8::from(first.name.is_some() && first.name == second.name) * 2
        + u8::from(first.operation == second.operation)
        + u8::from(share_an_operand)
        + u8::from(share_an_operand && first.operands == second.operands)
}

/// Matches each step of `run` with an equal step of `opposite`, and marks those that have none.
fn mark_unmatched(run: &mut [Action<'_>], opposite: &[Action<'_>]) {
    let mut free: Vec<_> = opposite.iter().collect();
    let mut matched = 0;
    for action in run.iter_mut().filter(|action| !action.is_trivial) {
        match free
            .iter()
            .position(|candidate| action.does_the_same_as(candidate))
        {
            Some(at) => {
                free.remove(at);
                matched += 1;
            }
            None => action.unmatched_after = Some(matched),
        }
    }
}

/// The unmatched step of the opposite run that most likely stands in the place of `action`.
fn counterpart(action: &Action<'_>, opposite: &[Action<'_>]) -> Option<usize> {
    let position = action.unmatched_after?;
    let ranked = opposite.iter().enumerate().filter_map(|(at, candidate)| {
        let distance = candidate.unmatched_after?.abs_diff(position);
        Some((Reverse(similarity(action, candidate)), distance, at))
    });
    let (Reverse(score), _, at) = ranked.min()?;
    (score >= PLAUSIBLE).then_some(at)
}

fn is_suspect(action: &Action<'_>, opposite: &[Action<'_>]) -> bool {
    if action.unmatched_after.is_none() {
        return false;
    }
    if action.site != Site::Instruction {
        return true;
    }
    let gives_same_value = |candidate: &Action<'_>| candidate.step.value == action.step.value;
    // Values such as 0 and `true` occur in most runs by chance. So if the step has a clear
    // counterpart, only that one counts.
    match counterpart(action, opposite) {
        Some(at) if similarity(action, &opposite[at]) >= CERTAIN => {
            !gives_same_value(&opposite[at])
        }
        _ => !opposite.iter().any(gives_same_value),
    }
}

/// Follows suspect operands back from the step at `start`, to the earliest suspect step.
fn earliest_suspect(run: &[Action<'_>], opposite: &[Action<'_>], start: usize) -> usize {
    let mut at = start;
    loop {
        let inputs = run[at].inputs.iter().copied();
        match inputs
            .filter(|input| is_suspect(&run[*input], opposite))
            .min()
        {
            Some(input) => at = input,
            None => return at,
        }
    }
}

/// The first suspect step whose effect can be observed.
fn first_effect(run: &[Action<'_>], opposite: &[Action<'_>]) -> Option<usize> {
    let differs = |input: &usize| {
        is_suspect(&run[*input], opposite) && counterpart(&run[*input], opposite).is_some()
    };
    run.iter().position(|action| match action.site {
        Site::Instruction => action.step.instruction.is_ub && is_suspect(action, opposite),
        // Each version has branches that the opposite one lacks, so being unmatched is not enough.
        Site::Branch => action.step.instruction.is_ub || action.inputs.iter().any(differs),
        _ => is_suspect(action, opposite),
    })
}

/// Whether the target's last step is undefined because of one of its flags or attributes, on a
/// path that the source takes too. What the target has stored before then does not matter.
fn ends_by_breaking_a_rule(source: &[Action<'_>], target: &[Action<'_>]) -> bool {
    let last = target.len() - 1;
    let takes_another_path = target[..last]
        .iter()
        .any(|action| action.site == Site::Branch && action.unmatched_after.is_some());
    target[earliest_suspect(target, source, last)]
        .step
        .cause
        .is_some()
        && !takes_another_path
}

/// The instruction whose aliasing metadata is false, if that is what refutes the pair. Both runs
/// then take equal steps, but the model names the access.
fn false_claim(found: &Counterexample) -> Option<ValueId> {
    match found.scene.as_ref()?.parting.as_ref()? {
        Divergence::Claim { id, .. } => *id,
        _ => None,
    }
}

/// The step to blame in each run. A store or a call that the target lacks has none in the target.
fn diverging_steps(
    found: &Counterexample,
    pair: &Pair,
    source: &[Action<'_>],
    target: &[Action<'_>],
) -> Option<[Option<usize>; 2]> {
    let last = target.len().checked_sub(1)?;
    let claim = false_claim(found);
    let mut blamed = target
        .iter()
        .position(|action| claim.is_some() && action.step.instruction.value == claim);
    if blamed.is_none() && found.kind == Kind::Ub && ends_by_breaking_a_rule(source, target) {
        blamed = Some(last);
    }
    // Machine code has stores that its source lacks, such as those to its frame.
    if pair.is_machine_code() && found.kind == Kind::Value {
        blamed = Some(last);
    }
    let effect = blamed.or_else(|| first_effect(target, source));

    if blamed.is_none()
        && let Some(lost) = first_effect(source, target)
        && matches!(source[lost].site, Site::Store | Site::Call)
        && effect.is_none_or(|effect| {
            source[lost].unmatched_after <= target[effect].unmatched_after
                && counterpart(&target[effect], source) != Some(lost)
        })
    {
        return Some([Some(lost), None]);
    }
    let at = match effect {
        Some(effect) if claim.is_some() => effect,
        _ => earliest_suspect(target, source, effect.unwrap_or(last)),
    };
    Some([counterpart(&target[at], source), Some(at)])
}

fn place(run: &[Action<'_>], step: usize) -> Place {
    Place {
        step,
        instruction: run[step].step.instruction.text.clone(),
        value: run[step].step.value.clone(),
        line: None,
        location: run[step].location,
    }
}

/// The root cause, without source lines, which [`add_lines`] supplies.
///
/// `found` must come from a check in this process, since its JSON form keeps only the text of each
/// step.
pub fn find(found: &Counterexample, pair: &Pair) -> Option<RootCause> {
    if !pair.is_machine_code() {
        return in_runs(found, pair);
    }
    let mut lifted = found.clone();
    for (run, kept) in [&mut lifted.source_run, &mut lifted.target_run]
        .into_iter()
        .zip(&found.lifted_runs)
    {
        if let Some(kept) = kept {
            run.clone_from(&kept.steps);
        }
    }
    let mut cause = in_runs(&lifted, pair)?;
    let places = [
        (&mut cause.source, &found.source_run),
        (&mut cause.target, &found.target_run),
    ];
    for ((place, shown), kept) in places.into_iter().zip(&found.lifted_runs) {
        if let Some((place, kept)) = place.as_mut().zip(kept.as_ref()) {
            place.step = kept.positions[place.step];
            let step = shown.get(place.step)?;
            place.instruction = step.instruction.text.split("  (").next()?.into();
            place.value.clone_from(&step.value);
        }
    }
    Some(cause)
}

/// Marks the machine instruction at which the runs part, since no line of the source is like it.
pub fn mark(found: &mut Counterexample, pair: &Pair) {
    let place = find(found, pair).and_then(|it| it.target);
    if let Some(step) = place.and_then(|it| found.target_run.get_mut(it.step)) {
        step.cause.get_or_insert("the two runs part here".into());
    }
}

fn in_runs(found: &Counterexample, pair: &Pair) -> Option<RootCause> {
    let mut source = actions::of_run(found, pair, Side::Source);
    let mut target = actions::of_run(found, pair, Side::Target);
    mark_unmatched(&mut source, &target);
    mark_unmatched(&mut target, &source);
    let [in_source, in_target] = diverging_steps(found, pair, &source, &target)?;
    let action = match in_target {
        Some(at) => &target[at],
        None => &source[in_source?],
    };
    Some(RootCause {
        site: action.site,
        operation: action.operation.clone(),
        rule: in_target
            .and_then(|at| found.rule_broken_by_target(at))
            .map(String::from),
        source: in_source.map(|at| place(&source, at)),
        target: in_target.map(|at| place(&target, at)),
    })
}

fn line_of(function: &Function, location: Location) -> Option<&String> {
    match location {
        Location::Instruction(id) => function.lines.get(&id),
        Location::Terminator(block) => function.terminator_lines.get(&block),
    }
}

/// Adds the source lines. They are no part of the cache's key, so a cached root cause lacks them.
pub fn add_lines(cause: &mut RootCause, pair: &Pair) {
    for (place, function) in [
        (&mut cause.source, &pair.source),
        (&mut cause.target, &pair.target),
    ] {
        if let Some(place) = place {
            place.line = place
                .location
                .and_then(|location| line_of(function, location))
                .cloned();
        }
    }
}
