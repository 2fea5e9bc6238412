//! Puts an invariant, or the reason that a walk has failed, in words for the report.

use super::COUNT_NAME;
use super::progress::Progress;
use crate::ir::{Pair, Side};
use crate::proof::simulation::SteppedLoop;
use crate::proof::{SimulationFailure, verdict};
use crate::rung::smt::simulation::{Invariant, Location, Simulator, Slot, Stop, UnprovedPart};
use crate::solver::words::{Kind, Word};

/// A word is written down to this many operators.
const DEPTH: u32 = 5;

fn text(simulator: &Simulator<'_>, word: Word) -> String {
    let words = &simulator.words;
    // All arithmetic wraps, so the low bits of the count read best as the count itself.
    let low_bits_of_count = |part: Word| {
        let whole = (words[part].kind == Kind::Slice(0) && words.width(part) > 1)
            .then(|| words[part].operands[0])?;
        Some(words.text(whole, 0, &|_| None)).filter(|name| name == COUNT_NAME)
    };
    let text = words.text(word, DEPTH, &low_bits_of_count);
    let is_bracketed = text.starts_with('(') && text.ends_with(')');
    if is_bracketed {
        text[1..text.len() - 1].into()
    } else {
        text
    }
}

fn slot_name(pair: &Pair, slot: Slot) -> String {
    let function = pair.functions()[slot.side];
    let prime = if slot.side == Side::Target { "'" } else { "" };
    let lane = if function.values[slot.id].ty.lane_count() > 1 {
        format!("[{}]", slot.lane)
    } else {
        String::new()
    };
    format!("%{}{prime}{lane}", function.names[slot.id])
}

fn definition(simulator: &Simulator<'_>, invariant: &Invariant, slot: Slot) -> Option<String> {
    let (name, value) = (
        slot_name(simulator.pair, slot),
        text(simulator, invariant.definitions.get(&slot)?.bits),
    );
    (name != value).then(|| format!("{name} = {value}"))
}

fn content(simulator: &Simulator<'_>, location: Location, bits: Word) -> String {
    format!(
        "*({}) = {}",
        text(simulator, location.address),
        text(simulator, bits)
    )
}

pub fn invariant(
    simulator: &Simulator<'_>,
    cuts: &[SteppedLoop],
    peeled: u32,
    invariant: &Invariant,
) -> verdict::Invariant {
    let label = |side: Side| {
        Some(format!(
            "%{}",
            simulator.pair.functions()[side].labels[cuts.get(side as usize)?.position.block]
        ))
    };
    let mut relations = Vec::from_iter(
        invariant
            .definitions
            .keys()
            .filter_map(|slot| definition(simulator, invariant, *slot)),
    );
    relations.extend(
        invariant
            .contents
            .iter()
            .map(|(location, lane)| content(simulator, *location, lane.bits)),
    );
    relations.extend(invariant.facts.iter().map(|it| text(simulator, *it)));
    verdict::Invariant {
        source_block: label(Side::Source).unwrap_or_default(),
        target_block: label(Side::Target),
        peeled_iterations: peeled,
        iterations_per_step: cuts[0].stride,
        relations,
    }
}

/// What could not be proved, as a clause.
pub fn violation(
    simulator: &Simulator<'_>,
    invariant: &Invariant,
    violation: &UnprovedPart,
) -> String {
    let relation = match violation {
        UnprovedPart::Definition(slot, _) | UnprovedPart::Varies(slot) => {
            definition(simulator, invariant, *slot)
        }
        UnprovedPart::Fact(at) => Some(text(simulator, invariant.facts[*at])),
        UnprovedPart::Content(at) => Some(content(
            simulator,
            invariant.contents[*at].0,
            invariant.contents[*at].1.bits,
        )),
        _ => None,
    };
    relation.map_or(violation.obligation().clause().into(), |it| {
        format!("`{it}` holds at each step")
    })
}

pub fn failure(pair: &Pair, stop: &Stop, progress: &Progress) -> SimulationFailure {
    match *stop {
        Stop::Unsupported(construct) => SimulationFailure::Unsupported(construct),
        Stop::AtEvent | Stop::InvalidGuess => SimulationFailure::NoInvariant,
        Stop::Exhausted => SimulationFailure::Exhausted,
        Stop::Unproved { obligation, at } => {
            let edge = match (progress.last_block, at) {
                (None, _) => "on entry".into(),
                (Some(block), None) => format!("at the target's %{}", pair.target.labels[block]),
                (Some(block), Some((side, id))) => format!(
                    "at `{}` in the target's %{}",
                    pair.functions()[side].instruction_text(id),
                    pair.target.labels[block]
                ),
            };
            let clause = progress
                .relation
                .clone()
                .unwrap_or(obligation.clause().into());
            SimulationFailure::Unproved { edge, clause }
        }
    }
}
