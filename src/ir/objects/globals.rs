//! Matches the globals of the target with those of the source.

use super::{FIRST_GLOBAL, Objects};
use crate::ir::{Cell, Function, Global, Pair, Side};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

impl Objects {
    /// Two globals are one object if they have the same name and are [alike](Global::is_like). An
    /// `unnamed_addr` constant may also have been renamed.
    ///
    /// With `refines_constants`, the source may also have undef or poison where the target has data,
    /// and the object has the target's contents. That can only prove.
    pub(super) fn number_globals(&mut self, pair: &Pair, refines_constants: bool) {
        let are_alike = |src: &Global, tgt: &Global| {
            src.is_like(tgt) || refines_constants && is_refined(src, tgt)
        };
        let [source, target] = pair.functions();
        let changed = changed_tables(source, target, are_alike);
        self.globals = source.globals.clone();
        self.global_numbers[Side::Source] = (FIRST_GLOBAL..).take(self.globals.len()).collect();
        for tgt in &target.globals {
            let is_alike =
                |global: &Global| are_alike(global, tgt) && !changed.contains(&*global.name);
            let is_renamed = |(src, object): (&Arc<Global>, &u32)| {
                let keeps_name = |global: &Arc<Global>| global.name == src.name && is_alike(global);
                src.may_be_merged
                    && tgt.may_be_merged
                    && holds_only_data(src)
                    && is_alike(src)
                    && src.align <= tgt.align
                    && !self.global_numbers[Side::Target].contains(object)
                    && !target.globals.iter().any(keeps_name)
            };
            let namesake = source
                .globals
                .iter()
                .position(|src| src.name == tgt.name && is_alike(src));
            let mut numbered = source
                .globals
                .iter()
                .zip(&self.global_numbers[Side::Source]);
            let at = namesake
                .or_else(|| numbered.position(is_renamed))
                .unwrap_or_else(|| {
                    self.globals.push(tgt.clone());
                    self.globals.len() - 1
                });
            // A pass may raise the alignment of a global that its module defines.
            if tgt.is_exact && tgt.align > self.globals[at].align {
                Arc::make_mut(&mut self.globals[at]).align = tgt.align;
            }
            if self.globals[at].contents != tgt.contents {
                Arc::make_mut(&mut self.globals[at])
                    .contents
                    .clone_from(&tgt.contents);
            }
            self.global_numbers[Side::Target].push(FIRST_GLOBAL + at as u32);
        }
    }
}

/// Whether two constants differ only where `src` has undef or poison, and `tgt` has data.
fn is_refined(src: &Global, tgt: &Global) -> bool {
    let (Some(old), Some(new)) = (&src.contents, &tgt.contents) else {
        return false;
    };
    let refines = |cells: (&Cell, &Cell)| {
        cells.0 == cells.1 || matches!(cells, (Cell::Undef | Cell::Poison, Cell::Data(_)))
    };
    (src.space, old.len()) == (tgt.space, new.len()) && old.iter().zip(new).all(refines)
}

/// Whether it is a constant with no address, undef or poison in it.
fn holds_only_data(global: &Global) -> bool {
    let is_data = |cell: &Cell| matches!(cell, Cell::Data(_));
    global
        .contents
        .as_ref()
        .is_some_and(|cells| cells.iter().all(is_data))
}

/// The source's constants that point, directly or through other constants, to a global that differs
/// between the modules. Their bytes look the same in both, but mean different things.
fn changed_tables<'f>(
    source: &'f Function,
    target: &Function,
    are_alike: impl Fn(&Global, &Global) -> bool,
) -> FxHashSet<&'f str> {
    let in_target: FxHashMap<&str, &Global> = target
        .globals
        .iter()
        .map(|tgt| (&*tgt.name, &**tgt))
        .collect();
    let differing: FxHashSet<&str> = source
        .globals
        .iter()
        .filter(|src| {
            in_target
                .get(&*src.name)
                .is_some_and(|tgt| !are_alike(src, tgt))
        })
        .map(|src| &*src.name)
        .collect();
    let mut changed = FxHashSet::default();
    if differing.is_empty() {
        return changed;
    }
    loop {
        let points_to_change = |cell: &Cell| match cell {
            Cell::Address { global, .. } => {
                differing.contains(&**global) || changed.contains(&**global)
            }
            _ => false,
        };
        let next = source.globals.iter().find(|table| {
            !changed.contains(&*table.name) && table.contents.iter().flatten().any(points_to_change)
        });
        let Some(table) = next else {
            return changed;
        };
        changed.insert(&*table.name);
    }
}
