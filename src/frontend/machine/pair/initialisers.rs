//! Says whether the bytes of an object file hold what a module of IR gives a variable.

use super::signatures::linker_name;
use crate::frontend::input::Module;
use crate::frontend::machine::object::{Base, Element, Object, Place, SymbolKind};
use crate::ir::{Cell, Contents, Linkage};

/// How many constants without a symbol may point to one another in a row.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy)]
pub struct Initialisers<'i> {
    pub module: &'i Module,
    pub object: &'i Object,
}

impl Initialisers<'_> {
    /// Whether the initialiser of the global `@symbol` lies at `address`. `None` if that cannot be told.
    pub fn lies_at(self, symbol: &str, address: u64) -> Option<bool> {
        self.lies_within(symbol, address, &mut Vec::new())
    }

    /// Whether the address of the constant `@symbol` matters, and its bytes also lie elsewhere than at
    /// `address`. Each function finds it by those bytes, so two might find different copies.
    pub fn may_be_duplicated(self, symbol: &str, address: u64) -> bool {
        let is_significant = self
            .module
            .symbols
            .definition(symbol)
            .is_some_and(|it| !it.has_unnamed_address);
        let sections = self
            .object
            .sections
            .iter()
            .filter(|it| it.is_constant && !it.is_code && it.name != ".eh_frame");
        let mut others = sections
            .flat_map(|it| it.addresses())
            .filter(|it| *it != address);
        is_significant && others.any(|it| self.lies_at(symbol, it) == Some(true))
    }

    /// `open` has the constants that are being compared, which a cycle takes to be equal.
    fn lies_within(
        self,
        symbol: &str,
        address: u64,
        open: &mut Vec<(String, u64)>,
    ) -> Option<bool> {
        let Contents::Bytes(runs) = &self.module.symbols.definition(symbol)?.contents else {
            return None;
        };
        if open
            .iter()
            .any(|(its_symbol, its_address)| (&**its_symbol, *its_address) == (symbol, address))
        {
            return Some(true);
        }
        let end = address.checked_add(runs.iter().map(|(_, count)| count).sum())?;
        if end > address
            && self.object.section_at(address).is_none_or(|it| {
                end > it.addresses().end || !self.object.is_kept_whole(address..end)
            })
        {
            return Some(false);
        }
        open.push((symbol.into(), address));
        let mut at = address;
        for (cell, count) in runs {
            let holds = match cell {
                _ if open.len() > MAX_DEPTH => return None,
                Cell::Undef
                | Cell::Poison
                | Cell::Address {
                    significance: 1.., ..
                } => true,
                Cell::Data(byte) => self
                    .object
                    .contents(at..at + count)
                    .is_some_and(|elements| {
                        elements.iter().all(|element| match element {
                            Element::Bytes(bytes) => bytes.iter().all(|it| it == byte),
                            Element::Zeros(_) => *byte == 0,
                            Element::Pointer(_) | Element::Relocated(..) => false,
                        })
                    }),
                Cell::Address { global, offset, .. } => {
                    match self.object.contents(at..end.min(at + 8)).as_deref() {
                        Some([Element::Pointer(place)]) => {
                            self.starts_at(global, place.plus(offset.wrapping_neg() as i64), open)?
                        }
                        _ => false,
                    }
                }
            };
            if !holds {
                open.pop();
                return Some(false);
            }
            at += count;
        }
        open.pop();
        Some(true)
    }

    /// Whether `place` is the address of `@symbol`.
    fn starts_at(self, symbol: &str, place: Place, open: &mut Vec<(String, u64)>) -> Option<bool> {
        let object = self.object;
        let name = linker_name(self.module, symbol);
        let in_module = self.module.symbols.by_name.get(symbol)?;
        if in_module.linkage == Linkage::Local
            && in_module.is_constant
            && object
                .definition(name)
                .is_none_or(|it| it.kind == SymbolKind::Untyped)
        {
            let Some(address) = object.constant_at(place, in_module.size()?) else {
                return Some(false);
            };
            return Some(
                object.alignment_at(address) >= in_module.align
                    && self.lies_within(symbol, address, open)?,
            );
        }
        let at = *object.by_name.get(name)?;
        let is_same_address = object.symbols[at]
            .address
            .is_some_and(|it| Some(it) == object.address_of(place));
        Some(
            place
                == Place {
                    base: Base::Symbol(at),
                    offset: 0,
                }
                || is_same_address,
        )
    }
}
