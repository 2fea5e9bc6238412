//! Says which variable or constant an address belongs to, and what that holds.

use super::{Base, Form, Object, Place, Relocation, Section, Symbol, SymbolKind, Via};
use std::ops::Range;

/// A variable, a constant or a function.
#[derive(Clone)]
pub enum Datum<'o> {
    Named(&'o Symbol),
    /// Bytes without a symbol. Nothing says where one such object ends and the next starts, so these are
    /// all that a pointer into it might rightly reach.
    Anonymous(Range<u64>),
}

/// A part of the contents of some bytes.
pub enum Element<'o> {
    Bytes(&'o [u8]),
    Zeros(u64),
    Pointer(Place),
    /// Any other relocation, and its address.
    Relocated(u64, &'o Relocation),
}

impl Datum<'_> {
    /// `None` if another file defines it.
    pub fn addresses(&self) -> Option<Range<u64>> {
        match self {
            Datum::Named(symbol) => symbol.addresses(),
            Datum::Anonymous(range) => Some(range.clone()),
        }
    }
}

impl Object {
    /// What `place` most likely points into, and at which offset. Any answer gives the right address.
    pub fn datum_at(&self, place: Place) -> Option<(Datum<'_>, i64)> {
        let anchor = match place.base {
            Base::Symbol(at) => return Some((Datum::Named(&self.symbols[at]), place.offset)),
            Base::Slot(..) => return None,
            Base::Internal(anchor) => anchor,
        };
        let section = self.section_near(anchor).filter(|it| it.size > 0)?;
        let address = anchor.wrapping_add_signed(place.offset);
        let anchor = anchor.clamp(section.address, section.addresses().end - 1);
        // A compiler reaches the variables of one section from a single anchor.
        let named = self
            .symbol_around(address)
            .filter(|_| !section.is_constant && section.addresses().contains(&address));
        let datum = match named.or_else(|| self.symbol_around(anchor)) {
            Some(symbol) => Datum::Named(symbol),
            None => Datum::Anonymous(self.anonymous_extent(section, anchor)),
        };
        let offset = address.wrapping_sub(datum.addresses()?.start) as i64;
        Some((datum, offset))
    }

    fn anonymous_extent(&self, section: &Section, address: u64) -> Range<u64> {
        if let Some(unit) = section.entry_size {
            let entry = |at: u64| self.bytes_from(at).get(..unit as usize);
            let start = address - (address - section.address) % unit;
            let mut end = start;
            while section.has_strings
                && entry(end).is_some_and(|it| it.iter().any(|byte| *byte != 0))
            {
                end += unit;
            }
            return start..section.addresses().end.min(end + unit);
        }
        let previous = self.by_address.range(section.address..=address).next_back();
        let previous = previous.and_then(|(_, at)| self.symbols[*at].addresses());
        let next = self
            .by_address
            .range(address + 1..section.addresses().end)
            .next();
        let mut extent = previous.map_or(section.address, |it| it.end.min(address))
            ..next.map_or(section.addresses().end, |(at, _)| *at);
        // The entries of jump tables are no part of any other object, nor of another function's tables.
        let own = self
            .relocations
            .get(&address)
            .and_then(|it| self.function_entered_by(it));
        for (at, relocation) in self.relocations_in(extent.clone()) {
            let function = self.function_entered_by(relocation);
            if function.is_none() || function == own {
                continue;
            } else if at < address {
                extent.start = address.min(at + relocation.form.size());
            } else {
                extent.end = at.max(address + 1);
                break;
            }
        }
        extent
    }

    /// For an entry of a jump table, the address of the function whose label it is near.
    fn function_entered_by(&self, relocation: &Relocation) -> Option<u64> {
        let place = self.place_of(relocation, 0);
        let address = self
            .address_of(place)
            .filter(|_| matches!(place.base, Base::Internal(_)))?;
        let section = self.section_near(address).filter(|it| it.is_code)?;
        let (start, _) = self
            .by_address
            .range(section.address..=address.max(section.address))
            .next_back()?;
        // A relative entry is off by its distance from the start of its table, so all of them count as one.
        match relocation.form {
            Form::Relative(_) => Some(section.address),
            _ => (*start != address).then_some(*start),
        }
    }

    /// The contents of some bytes of one section. `None` if a relocation lies across an end.
    pub fn contents(&self, range: Range<u64>) -> Option<Vec<Element<'_>>> {
        let plain = |part: Range<u64>| match self
            .bytes_from(part.start)
            .get(..(part.end - part.start) as usize)
        {
            Some(bytes) => Element::Bytes(bytes),
            None => Element::Zeros(part.end - part.start),
        };
        let (mut elements, mut done) = (Vec::new(), range.start);
        for (address, relocation) in self.relocations_in(range.clone()) {
            let end = address + relocation.form.size();
            if address < done || end > range.end {
                return None;
            }
            elements.extend((done < address).then(|| plain(done..address)));
            elements.push(match (relocation.form, relocation.via) {
                (Form::Absolute(8), Via::Address) => Element::Pointer(self.place_of(relocation, 0)),
                _ => Element::Relocated(address, relocation),
            });
            done = end;
        }
        elements.extend((done < range.end).then(|| plain(done..range.end)));
        Some(elements)
    }

    /// The address of `size` bytes at `place` that never change, and that no other file can replace.
    pub fn constant_at(&self, place: Place, size: u64) -> Option<u64> {
        let is_replaceable = matches!(place.base, Base::Symbol(at) if self.symbols[at].binding == super::Binding::Weak);
        let address = self.address_of(place).filter(|_| !is_replaceable)?;
        let section = self
            .section_at(address)
            .filter(|it| it.is_constant && !it.is_thread_local)?;
        (size <= section.addresses().end - address).then_some(address)
    }

    /// Whether the linker keeps these bytes together. It may move each entry of a mergeable section.
    pub fn is_kept_whole(&self, range: Range<u64>) -> bool {
        let mergeable = self
            .section_at(range.start)
            .filter(|it| it.entry_size.is_some());
        mergeable.is_none_or(|it| range.end <= self.anonymous_extent(it, range.start).end)
    }

    /// The other variables that share a byte with `variable`.
    pub fn overlapping<'o>(&'o self, variable: &'o Symbol) -> impl Iterator<Item = &'o Symbol> {
        let range = variable.addresses().unwrap_or_default();
        self.symbols.iter().filter(move |it| {
            it.kind == variable.kind
                && it.name != variable.name
                && it
                    .addresses()
                    .is_some_and(|it| it.start.max(range.start) < it.end.min(range.end))
        })
    }

    /// The greatest power of two that divides `address` wherever the linker puts its section.
    pub fn alignment_at(&self, address: u64) -> u64 {
        let Some(section) = self.section_near(address) else {
            return 1;
        };
        1 << (section.align | address.wrapping_sub(section.address)).trailing_zeros()
    }

    pub fn is_constant(&self, datum: &Datum<'_>) -> bool {
        let is_function =
            matches!(datum, Datum::Named(symbol) if symbol.kind == SymbolKind::Function);
        let section = datum.addresses().and_then(|it| self.section_near(it.start));
        !is_function && section.is_some_and(|it| it.is_constant && !it.is_thread_local)
    }
}
