//! Compares the initialisers of two symbols, byte by byte.
//!
//! The name of a local constant has no meaning. So where both initialisers point to one, the
//! comparison follows the pointers and compares the two constants.

use super::change::all;
use super::properties::{alignment, linking, unnamed_address};
use crate::frontend::input::SymbolChange::{self, Broken, Refined, Same, Unclear};
use crate::ir::{Cell, Contents, Linkage, Symbol, SymbolKind, Symbols};
use rustc_hash::FxHashMap;

/// Compares what two symbols hold. Each is given with its module, the old one first.
pub fn compare([old, new]: [&Symbols; 2], symbols: [&Symbol; 2]) -> SymbolChange {
    let paired = FxHashMap::default();
    Walk { old, new, paired }.contents(symbols)
}

struct Walk<'m> {
    old: &'m Symbols,
    new: &'m Symbols,
    /// Maps each local constant of the old module that has been reached to its counterpart.
    paired: FxHashMap<&'m str, &'m str>,
}

impl<'m> Walk<'m> {
    fn contents(&mut self, [old, new]: [&'m Symbol; 2]) -> SymbolChange {
        let broken = || Broken {
            old: format!("@{} = {}", old.name, old.contents_text),
            new: format!("@{} = {}", new.name, new.contents_text),
        };
        match (&old.contents, &new.contents) {
            (Contents::None, Contents::None) => Same,
            (Contents::Bytes(_), Contents::Bytes(_)) if old.size() != new.size() => broken(),
            (Contents::Bytes(before), Contents::Bytes(after)) => {
                let cells = zip_runs(before, after).into_iter();
                all(cells.map(|(before, after)| self.cells(before, after).unwrap_or_else(broken)))
            }
            (before, after) if before == after => {
                let mentions = old.mentions.iter();
                all(mentions.map(|name| self.pointees(name, name).unwrap_or_else(broken)))
            }
            _ => broken().downgraded("rungs cannot lay one of them out in bytes"),
        }
    }

    /// Compares two bytes at the same offset. Returns `None` if they clearly differ.
    fn cells(&mut self, old: &'m Cell, new: &'m Cell) -> Option<SymbolChange> {
        match (old, new) {
            (
                Cell::Address {
                    global,
                    offset,
                    significance,
                },
                Cell::Address {
                    global: new_global,
                    offset: new_offset,
                    significance: new_significance,
                },
            ) if (offset, significance) == (new_offset, new_significance) => {
                self.pointees(global, new_global)
            }
            _ if old == new => Some(Same),
            (Cell::Poison, _) | (Cell::Undef, Cell::Data(_) | Cell::Address { .. }) => {
                Some(Refined)
            }
            _ => None,
        }
    }

    /// Compares the globals that two pointers point to. Returns `None` if they are clearly
    /// different objects.
    fn pointees(&mut self, old_name: &'m str, new_name: &'m str) -> Option<SymbolChange> {
        let has_local_linkage = |symbol: &&Symbol| symbol.linkage == Linkage::Local;
        let old = self.old.definition(old_name).filter(has_local_linkage);
        let new = self.new.definition(new_name).filter(has_local_linkage);
        let is_immutable = |symbol: &&Symbol| {
            symbol.is_constant || matches!(symbol.kind, SymbolKind::Alias | SymbolKind::IFunc)
        };
        let unclear = || {
            Unclear(format!(
                "@{new_name} stands where @{old_name} did, and rungs cannot tell whether it does \
                 the same"
            ))
        };
        let (old, new) = match (old.filter(is_immutable), new.filter(is_immutable)) {
            (Some(old), Some(new)) => (old, new),
            // Any symbol but a local constant, alias or ifunc is compared in a separate case.
            (None, _) if old_name == new_name => return Some(Same),
            _ => return (old.is_some() || new.is_some()).then(unclear),
        };
        if let Some(counterpart) = self.paired.get(old_name) {
            return Some(if *counterpart == new_name {
                Same
            } else {
                unclear()
            });
        }
        self.paired.insert(old_name, new_name);
        // Two pointers to one constant must not become pointers to two, nor the reverse.
        let is_used_once = old.uses.count == 1 && new.uses.count == 1;
        let identity = if old_name == new_name || old.has_unnamed_address || is_used_once {
            Same
        } else {
            unclear()
        };
        let symbols = [old, new];
        let contents = stacker::maybe_grow(1 << 16, 1 << 20, || self.contents(symbols));
        Some(all([
            contents,
            linking(symbols),
            alignment(symbols),
            unnamed_address(symbols),
            identity,
        ]))
    }
}

/// Zips two run-length encoded byte strings. Gives one pair for each range of offsets in which
/// neither string changes.
fn zip_runs<'c>(old: &'c [(Cell, u64)], new: &'c [(Cell, u64)]) -> Vec<(&'c Cell, &'c Cell)> {
    let mut pairs = Vec::new();
    let mut new_runs = new.iter();
    let mut new_cell = &Cell::Undef;
    let mut new_left = 0;
    for (old_cell, length) in old {
        let mut old_left = *length;
        while old_left > 0 {
            while new_left == 0 {
                let Some((cell, length)) = new_runs.next() else {
                    return pairs;
                };
                new_cell = cell;
                new_left = *length;
            }
            let taken = old_left.min(new_left);
            old_left -= taken;
            new_left -= taken;
            pairs.push((old_cell, new_cell));
        }
    }
    pairs
}
