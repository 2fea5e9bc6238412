//! Recognises a loop that only fills or copies an array.

use super::exploration::Exploration;
use crate::rung::smt::simulation::{
    Access, AccessKind, Extent, Lane, Location, Simulator, Sweep, Swept,
};

/// The first element that `access` touches, and whether the later ones lie below it. `None` unless each
/// iteration moves it by its own size.
fn array_of(
    simulator: &mut Simulator<'_>,
    exploration: &Exploration,
    access: &Access,
) -> Option<(Extent, bool)> {
    let size = i128::from(simulator.constant_size(access.location)?);
    let words = &mut simulator.words;
    let address = access.location.address;
    let first = exploration
        .substitution(|it| it.entry.bits)
        .apply(words, address);
    let second = exploration
        .substitution(|it| words.add(it.entry.bits, it.step.unwrap_or(it.at_head.bits)))
        .apply(words, address);
    let distance = words.subtract(second, first);
    let speed = simulator.samples.small_value(&simulator.words, distance);
    let is_fixed = [first, access.location.provenance]
        .iter()
        .all(|it| simulator.words.predates(*it, exploration.start));
    let location = Location {
        address: first,
        ..access.location
    };
    (is_fixed && speed.abs() == size).then(|| (simulator.extent_at(access, location), speed < 0))
}

pub fn guess(simulator: &mut Simulator<'_>, exploration: &Exploration) -> Option<Sweep> {
    let mut writes = exploration
        .accesses
        .iter()
        .filter(|it| it.kind == AccessKind::Write);
    let (Some(write), None, false) = (writes.next(), writes.next(), exploration.effects.has_events)
    else {
        return None;
    };
    let (first, is_descending) = array_of(simulator, exploration, write)?;
    let stored = simulator.last_stored(exploration.back.as_ref()?, &first)?;
    let content = if simulator.words.predates(stored.bits, exploration.start) {
        let bits = simulator.words.slice(stored.bits, 0, 8);
        Swept::Fill(Lane { bits, ..stored })
    } else {
        let loads_it =
            |access: &&Access| access.loaded.is_some_and(|(_, it)| it.bits == stored.bits);
        let load = exploration.accesses.iter().find(loads_it)?;
        Swept::Copy(
            array_of(simulator, exploration, load)
                .filter(|(_, it)| *it == is_descending)?
                .0,
        )
    };
    let sweep = Sweep {
        first,
        is_descending,
        content,
    };
    simulator.element_size(&sweep).map(|_| sweep)
}
