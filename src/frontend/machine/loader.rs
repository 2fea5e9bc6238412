//! Links a lifted function and the data of its file at fixed addresses, for a run of the real bytes.

use super::code::Code;
use super::object::{Form, Object, Place, Relocation, Slot, SymbolKind, Via};
use crate::ir::machine::{Image, Loader, Processor, Segment};
use crate::ir::quoted;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Low enough for an address of 32 bits.
const BASE: u64 = 1 << 28;
const MAX_SIZE: u64 = 1 << 26;
/// The room for each symbol that another file defines.
const EXTERNAL_SIZE: u64 = 1 << 17;
const MAX_EXTERNALS: usize = 4096;
/// Thread-local variables lie with the rest, so that their offsets are from this address.
const THREAD_POINTER: u64 = BASE - (1 << 12);

#[derive(Debug)]
pub struct FunctionLoader {
    pub code: Arc<Code>,
    pub entry: u64,
    /// The bytes of the instructions that were lifted.
    pub instructions: Vec<Range<u64>>,
    /// The globals of the lifted function that have no symbol of their name, each with its start.
    pub unnamed: Vec<(String, Place)>,
}

struct Linker<'l> {
    object: &'l Object,
    image: Image,
    /// The first address that is not used.
    next: u64,
    externals: BTreeMap<usize, u64>,
    /// The global offset table, and its address.
    table: Vec<u8>,
    table_start: u64,
    slots: BTreeMap<(Slot, usize), u64>,
}

impl Loader for FunctionLoader {
    fn load(&self) -> Result<Image, String> {
        let object = &self.code.object;
        let size = object.sections.last().map_or(0, |it| it.addresses().end);
        if size > MAX_SIZE
            || object
                .symbols
                .iter()
                .filter(|it| it.address.is_none())
                .count()
                > MAX_EXTERNALS
        {
            return Err("its file is too large to load".into());
        }
        let table_start = (BASE + size).next_multiple_of(EXTERNAL_SIZE);
        let functions = object
            .definitions()
            .filter(|it| it.kind == SymbolKind::Function);
        let mut linker = Linker {
            object,
            image: Image {
                entry: BASE + self.entry,
                thread_pointer: THREAD_POINTER,
                spared: functions
                    .map(|it| {
                        (
                            quoted(&it.name),
                            self.code.summaries.spared_by(object, &it.name),
                        )
                    })
                    .collect(),
                ..Image::default()
            },
            next: table_start + EXTERNAL_SIZE,
            externals: BTreeMap::new(),
            table: Vec::new(),
            table_start,
            slots: BTreeMap::new(),
        };
        linker.name_symbols();
        for section in object.sections.iter().filter(|it| it.size > 0) {
            // Every byte of code that was not lifted becomes an illegal instruction.
            let (mut bytes, kept) = match (section.is_code, object.processor) {
                (false, _) => (section.bytes.clone(), vec![section.addresses()]),
                (true, processor) => {
                    let illegal = if processor == Processor::X86_64 {
                        0x06
                    } else {
                        0
                    };
                    let own = self
                        .instructions
                        .iter()
                        .filter(|it| section.addresses().contains(&it.start));
                    (vec![illegal; section.bytes.len()], own.cloned().collect())
                }
            };
            for range in kept.into_iter().filter(|_| !section.bytes.is_empty()) {
                let within = |address: u64| (address - section.address) as usize;
                bytes[within(range.start)..within(range.end)]
                    .copy_from_slice(&section.bytes[within(range.start)..within(range.end)]);
                for (at, relocation) in object.relocations.range(range) {
                    let value = linker.value_of(relocation);
                    let is_applied = value
                        .and_then(|it| {
                            relocation
                                .form
                                .apply(&mut bytes[within(*at)..], BASE + at, it)
                        })
                        .is_some();
                    if !is_applied && section.is_code {
                        return Err(
                            "it finds a thread-local variable through the dynamic linker".into(),
                        );
                    }
                }
            }
            linker.image.segments.push(Segment {
                address: BASE + section.address,
                size: section.size,
                bytes,
                is_code: section.is_code,
            });
        }
        for (name, place) in &self.unnamed {
            linker.image.globals.extend(
                object
                    .address_of(*place)
                    .map(|it| (name.clone(), BASE + it)),
            );
        }
        Ok(linker.finish())
    }
}

impl Linker<'_> {
    fn name_symbols(&mut self) {
        for (at, symbol) in self
            .object
            .symbols
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.name.is_empty())
        {
            let address = match symbol.address {
                Some(address) => BASE + address,
                None => {
                    self.next += EXTERNAL_SIZE;
                    *self
                        .externals
                        .entry(at)
                        .or_insert(self.next - EXTERNAL_SIZE)
                }
            };
            self.image.globals.insert(quoted(&symbol.name), address);
            let is_preferred = symbol.address.is_none_or(|it| {
                symbol.kind == SymbolKind::Function && self.object.by_address.get(&it) == Some(&at)
            });
            self.image
                .callees
                .extend(is_preferred.then(|| (address, quoted(&symbol.name))));
        }
    }

    fn value_of(&mut self, relocation: &Relocation) -> Option<u64> {
        let address = match relocation.symbol {
            Some(at) => self.object.symbols[at]
                .address
                .map(|it| BASE + it)
                .or(self.externals.get(&at).copied())?,
            None => BASE,
        };
        let offset = address.wrapping_sub(THREAD_POINTER);
        let value = match relocation.via {
            Via::Address => address,
            Via::ThreadOffset => offset,
            Via::Slot(slot @ (Slot::Address | Slot::ThreadOffset)) => *self
                .slots
                .entry((slot, relocation.symbol?))
                .or_insert_with(|| {
                    self.table.extend(
                        if slot == Slot::Address {
                            address
                        } else {
                            offset
                        }
                        .to_le_bytes(),
                    );
                    self.table_start + self.table.len() as u64 - 8
                }),
            Via::ModuleOffset | Via::Slot(_) => return None,
        };
        (!matches!(relocation.form, Form::Unknown(_)))
            .then_some(value.wrapping_add_signed(relocation.addend))
    }

    fn finish(mut self) -> Image {
        let data = |address: u64, size: u64, bytes: Vec<u8>| Segment {
            address,
            size,
            bytes,
            is_code: false,
        };
        self.image.segments.push(data(
            self.table_start,
            self.next - self.table_start,
            self.table,
        ));
        // On x86-64 the thread pointer points to itself.
        self.image.segments.push(data(
            THREAD_POINTER,
            64,
            THREAD_POINTER.to_le_bytes().into(),
        ));
        self.image
    }
}
