//! Digests of code and data that do not depend on where anything lies. Equal digests mean the same
//! instructions or bytes, which refer to the same things.

use crate::frontend::machine::lift::Scratch;
use crate::frontend::machine::object::{
    Base, Datum, Element, Form, Object, Place, Relocation, Symbol, SymbolKind,
};
use crate::frontend::machine::semantics::{Flow, Instruction, relative_fields};
use crate::ir::machine::Processor;
use std::hash::Hash;
use std::ops::Range;
use xxhash_rust::xxh3::Xxh3;

/// How deep things without results of their own may refer to one another.
const MAX_DEPTH: usize = 24;
/// The most instructions and elements that one digest takes in.
const MAX_WORK: usize = 1 << 21;

/// Its methods give `None` where it cannot be told what something refers to.
pub struct Fingerprint<'f> {
    object: &'f Object,
    /// Whether a symbol has a result of its own, and so counts by its name alone.
    has_result: &'f dyn Fn(&Symbol) -> bool,
    /// The starts of what is being digested. A reference to one of them counts by its position here.
    open: Vec<u64>,
    hasher: Xxh3,
    work: usize,
}

impl<'f> Fingerprint<'f> {
    /// The digest of the code or the contents at `range`.
    pub fn of(
        object: &'f Object,
        range: Range<u64>,
        has_result: &'f dyn Fn(&Symbol) -> bool,
    ) -> Option<u128> {
        let mut fingerprint = Fingerprint {
            object,
            has_result,
            open: Vec::new(),
            hasher: Xxh3::new(),
            work: 0,
        };
        fingerprint.range(range)?;
        Some(fingerprint.hasher.digest128())
    }

    fn add(&mut self, part: impl Hash) {
        self.work += 1;
        part.hash(&mut self.hasher);
    }

    fn range(&mut self, range: Range<u64>) -> Option<()> {
        if let Some(position) = self.open.iter().position(|it| *it == range.start) {
            self.add(("open", position));
            return Some(());
        } else if self.open.len() > MAX_DEPTH || self.work > MAX_WORK {
            return None;
        }
        self.open.push(range.start);
        self.add(range.end - range.start);
        match self
            .object
            .section_at(range.start)
            .is_some_and(|it| it.is_code)
        {
            true => self.code(range)?,
            false => self.data(range)?,
        }
        self.open.pop().map(drop)
    }

    fn data(&mut self, range: Range<u64>) -> Option<()> {
        for element in self.object.contents(range.clone())? {
            match element {
                Element::Bytes(bytes) if bytes.iter().any(|it| *it != 0) => self.add(bytes),
                Element::Bytes(bytes) => self.add(("zeros", bytes.len() as u64)),
                Element::Zeros(count) => self.add(("zeros", count)),
                Element::Pointer(place) => self.place(place)?,
                // An entry of a jump table counts from the start of its table, which lies in this range.
                Element::Relocated(_, relocation)
                    if !self.open.is_empty() && self.is_into_code(relocation) =>
                {
                    let address = self
                        .object
                        .address_of(self.object.place_of(relocation, 0))?;
                    let section = self.object.section_near(address)?.addresses();
                    let position = self.open.iter().rposition(|it| section.contains(it))?;
                    self.add((
                        relocation.form,
                        position,
                        address.wrapping_sub(self.open[position]),
                    ));
                }
                Element::Relocated(_, relocation) => self.relocation(relocation, 0)?,
            }
        }
        Some(())
    }

    fn is_into_code(&self, relocation: &Relocation) -> bool {
        let place = self.object.place_of(relocation, 0);
        matches!(place.base, Base::Internal(address) if self.object.section_near(address).is_some_and(|it| it.is_code))
    }

    fn code(&mut self, range: Range<u64>) -> Option<()> {
        let object = self.object;
        if object.has_handlers_in(&range) || !stays_within(object, &range) {
            return None;
        }
        let mut address = range.start;
        while address < range.end {
            let instruction = Instruction::at(object, address)?;
            let mut bytes = object.bytes_from(address)[..instruction.length as usize].to_vec();
            let relocations = Vec::from_iter(object.relocations_in(address..instruction.end()));
            for (at, relocation) in &relocations {
                let is_relative = matches!(relocation.form, Form::Relative(_));
                // An indexed access from an absolute address may start outside its table.
                if relocation.form == Form::Absolute(4)
                    && matches!(
                        object.datum_at(object.place_of(relocation, 0)),
                        Some((Datum::Anonymous(_), _))
                    )
                {
                    self.neighbours(object.place_of(relocation, 0))?;
                }
                // A load may go on past the end of a string, which is all that its digest covers.
                let section = object
                    .address_of(object.place_of(relocation, 0))
                    .and_then(|it| object.section_near(it));
                if is_relative
                    && section.is_some_and(|it| it.has_strings)
                    && instruction.entry().is_none_or(|it| &*it.name != "lea")
                {
                    return None;
                }
                self.add(at.wrapping_sub(address));
                self.relocation(
                    relocation,
                    if is_relative {
                        (instruction.end() - at) as i64
                    } else {
                        0
                    },
                )?;
            }
            let field = match object.processor {
                Processor::X86_64 => relative_fields(&instruction)
                    .filter(|(field, _)| {
                        relocations
                            .iter()
                            .all(|(at, _)| *at != address + field.start as u64)
                    })
                    .map(|(field, to)| {
                        bytes[field].fill(0);
                        to
                    }),
                Processor::AArch64 if relocations.is_empty() => {
                    without_distance(&mut bytes, address)?
                }
                Processor::AArch64 => None,
            };
            if let Some(to) = field {
                self.place(Place::internal(to))?;
            }
            self.add(bytes);
            address = instruction.end();
        }
        Some(())
    }

    /// Takes in what follows the anonymous constant at `place`.
    fn neighbours(&mut self, place: Place) -> Option<()> {
        let end = self.object.datum_at(place)?.0.addresses()?.end;
        let is_merged = self.object.section_at(end - 1)?.entry_size.is_some();
        match self.object.section_at(end) {
            Some(_) if !is_merged => self.place(Place::internal(end)),
            _ => Some(()),
        }
    }

    fn relocation(&mut self, relocation: &Relocation, bias: i64) -> Option<()> {
        self.add((relocation.form, relocation.via));
        self.place(self.object.place_of(relocation, bias))
    }

    fn place(&mut self, place: Place) -> Option<()> {
        let object = self.object;
        if let Base::Slot(_, at) = place.base {
            self.add(place.offset);
            return self.place(object.place_of_symbol(at, 0));
        }
        let address = object.address_of(place);
        let section = address
            .and_then(|it| object.section_near(it))
            .filter(|_| object.is_linked);
        // In a library, a slot of the global offset table or a stub counts by where it leads.
        match (section.map(|it| &*it.name), address) {
            (Some(".got" | ".got.plt"), Some(slot)) => return self.data(slot..slot + 8),
            (Some(".plt" | ".plt.got" | ".plt.sec"), Some(stub)) => {
                return self.data(slot_of_stub(object, stub).map(|it| it..it + 8)?);
            }
            _ => {}
        }
        let (datum, offset) = object.datum_at(place)?;
        let range = datum.addresses();
        let is_open = range
            .as_ref()
            .is_some_and(|it| self.open.contains(&it.start));
        self.add(offset);
        match datum {
            Datum::Named(symbol)
                if range.is_none()
                    || (self.has_result)(symbol)
                        && !(is_open && matches!(place.base, Base::Internal(_))) =>
            {
                self.add((
                    &symbol.name,
                    range.is_none().then_some(symbol.binding as u8),
                    object.bypasses(place, symbol),
                ));
                Some(())
            }
            Datum::Named(symbol) if symbol.kind == SymbolKind::Function || is_open => {
                self.range(range?)
            }
            _ if object.is_constant(&datum)
                && !object.section_near(range.clone()?.start)?.is_code =>
            {
                self.add(object.alignment_at(range.clone()?.start).min(16));
                self.range(range?)
            }
            _ => None,
        }
    }
}

/// Whether control cannot run on from the end of `code` into instructions that follow it.
fn stays_within(object: &Object, code: &Range<u64>) -> bool {
    let without_padding = |range: Range<u64>| {
        let all = std::iter::successors(Instruction::at(object, range.start), move |it| {
            Instruction::at(object, it.end())
        });
        all.take_while(move |it| it.address < range.end)
            .filter(|it| {
                it.entry()
                    .is_none_or(|it| !["nop", "int3"].contains(&&*it.name))
            })
    };
    let Some(last) = without_padding(code.clone()).last() else {
        return false;
    };
    match Scratch::default().flow(object, &last) {
        Ok((Flow::Return(_) | Flow::Jump(_) | Flow::Trap, _)) => true,
        // A compiler ends a function so if the callee never returns.
        Ok((Flow::Call(_), _)) => {
            let end = object
                .section_at(code.start)
                .map_or(code.end, |it| it.addresses().end);
            let next = object
                .by_address
                .range(code.end..)
                .next()
                .map_or(end, |(it, _)| end.min(*it));
            without_padding(code.end..next).next().is_none()
        }
        _ => false,
    }
}

/// Clears the distance in an instruction of AArch64, and gives the address that it leads to. `adrp` names
/// only a page, and so not what it is for.
fn without_distance(bytes: &mut [u8], address: u64) -> Option<Option<u64>> {
    let word = u32::from_le_bytes(*bytes.first_chunk()?);
    let field =
        |low: u32, width: u32| i64::from((word << (32 - low - width)) as i32 >> (32 - width));
    let (form, distance) = match word {
        _ if word & 0x9F00_0000 == 0x9000_0000 => return None,
        _ if word & 0x9F00_0000 == 0x1000_0000 => {
            (Form::Near, 4 * field(5, 19) + i64::from(word >> 29 & 3))
        }
        _ if word & 0x7C00_0000 == 0x1400_0000 => (Form::Branch(26), 4 * field(0, 26)),
        _ if word & 0x7E00_0000 == 0x3600_0000 => (Form::Branch(14), 4 * field(5, 14)),
        _ if word & 0x7E00_0000 == 0x3400_0000
            || word >> 24 == 0x54
            || word & 0x3B00_0000 == 0x1800_0000 =>
        {
            (Form::Branch(19), 4 * field(5, 19))
        }
        _ => return Some(None),
    };
    form.apply(bytes, 0, 0)?;
    Some(Some(address.wrapping_add_signed(distance)))
}

/// The slot that a stub of the procedure linkage table jumps through.
fn slot_of_stub(object: &Object, stub: u64) -> Option<u64> {
    let bytes = object.bytes_from(stub);
    match object.processor {
        Processor::X86_64 => {
            let start = stub
                + if bytes.starts_with(&[0xF3, 0x0F, 0x1E, 0xFA]) {
                    4
                } else {
                    0
                };
            let jump = Instruction::at(object, start)
                .filter(|it| it.entry().is_some_and(|it| &*it.name == "jmp"))?;
            relative_fields(&jump)
                .map(|(_, slot)| slot)
                .filter(|it| object.relocations.contains_key(it))
        }
        Processor::AArch64 => {
            // adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; br x17
            let words = Vec::from_iter(
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .take(4)
                    .map(|it| u32::from_le_bytes(*it)),
            );
            let &[page, load, _, 0xD61F_0220] = &words[..] else {
                return None;
            };
            let pages = i64::from((page << 8) as i32 >> 13) * 4 + i64::from(page >> 29 & 3);
            let is_usual = page & 0x9F00_001F == 0x9000_0010 && load & 0xFFC0_03FF == 0xF940_0211;
            is_usual.then(|| {
                (stub & !0xFFF).wrapping_add_signed(pages << 12) + 8 * u64::from(load >> 10 & 0xFFF)
            })
        }
    }
}
