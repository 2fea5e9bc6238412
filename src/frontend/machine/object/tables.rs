//! The sections, symbols and relocations of a file, and lookups by address.

use super::relocations::{Relocation, Slot, Via};
use crate::ir::machine::{Processor, Prototype};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone)]
pub struct Object {
    /// The name that messages give it.
    pub file: String,
    pub processor: Processor,
    /// It is a shared library, whose addresses are real.
    pub is_linked: bool,
    /// The sections that are loaded, in order of address.
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    pub by_name: FxHashMap<String, usize>,
    /// The functions and variables that it defines. Of several at one address, the most visible.
    pub by_address: BTreeMap<u64, usize>,
    pub relocations: BTreeMap<u64, Relocation>,
    /// The source line of the code from each address on, such as `zlib.c:12`.
    pub lines: BTreeMap<u64, Option<String>>,
    /// What DWARF says of each function. `None` if it is there and cannot be called by that prototype.
    pub declared: FxHashMap<String, Option<Declared>>,
    /// The functions and variables for which DWARF shows a `volatile` type.
    pub with_volatile: FxHashSet<String>,
    /// The code that has a table of exception handlers.
    pub with_handlers: Vec<Range<u64>>,
}

/// What a caller knows of a function.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub prototype: Prototype,
    pub is_noreturn: bool,
}

#[derive(Clone)]
pub struct Section {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub align: u64,
    /// Empty if the section is all zeros, as `.bss` is.
    pub bytes: Vec<u8>,
    pub is_code: bool,
    /// Nothing writes to it once it is loaded.
    pub is_constant: bool,
    pub is_thread_local: bool,
    /// The linker may merge its entries, which have this size. If they are strings, a character does.
    pub entry_size: Option<u64>,
    pub has_strings: bool,
}

#[derive(Clone)]
pub struct Symbol {
    /// Empty for the symbol of a section.
    pub name: String,
    /// `None` if another file must define it.
    pub address: Option<u64>,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    /// `default`, `hidden` or `protected`.
    pub visibility: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Variable,
    ThreadLocal,
    /// An `ifunc`, or a symbol whose value is a number.
    Special,
    /// A section, a label, or anything that is not defined here.
    Untyped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Local,
    Weak,
    Global,
}

/// An address that is known once the program is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub base: Base,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Base {
    /// An address in this file. It says which object is meant, which base plus offset may lie outside of.
    Internal(u64),
    /// A symbol that other files can see, and that one of them may define.
    Symbol(usize),
    Slot(Slot, usize),
}

impl Place {
    pub fn internal(address: u64) -> Place {
        Place {
            base: Base::Internal(address),
            offset: 0,
        }
    }

    pub fn plus(self, offset: i64) -> Place {
        Place {
            offset: self.offset.wrapping_add(offset),
            ..self
        }
    }
}

impl Section {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.size
    }
}

impl Symbol {
    pub fn addresses(&self) -> Option<Range<u64>> {
        self.address
            .map(|start| start..start.saturating_add(self.size))
    }

    pub fn is_local(&self) -> bool {
        self.binding == Binding::Local
    }
}

impl Object {
    /// A linked file that holds nothing but these bytes of code.
    pub fn of_code(processor: Processor, address: u64, align: u64, bytes: Vec<u8>) -> Object {
        let section = Section {
            name: ".text".into(),
            address,
            size: bytes.len() as u64,
            align,
            bytes,
            is_code: true,
            is_constant: true,
            is_thread_local: false,
            entry_size: None,
            has_strings: false,
        };
        Object {
            is_linked: true,
            sections: vec![section],
            ..Object::empty("", processor)
        }
    }

    pub fn empty(file: &str, processor: Processor) -> Object {
        Object {
            file: file.into(),
            processor,
            is_linked: false,
            sections: Vec::new(),
            symbols: Vec::new(),
            by_name: FxHashMap::default(),
            by_address: BTreeMap::new(),
            relocations: BTreeMap::new(),
            lines: BTreeMap::new(),
            declared: FxHashMap::default(),
            with_volatile: FxHashSet::default(),
            with_handlers: Vec::new(),
        }
    }

    pub fn section_at(&self, address: u64) -> Option<&Section> {
        let after = self.sections.partition_point(|it| it.address <= address);
        self.sections[..after]
            .last()
            .filter(|it| it.addresses().contains(&address))
    }

    /// The bytes from `address` to the end of its section.
    pub fn bytes_from(&self, address: u64) -> &[u8] {
        let rest = self
            .section_at(address)
            .and_then(|it| it.bytes.get((address - it.address) as usize..));
        rest.unwrap_or_default()
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.by_name.get(name).map(|at| &self.symbols[*at])
    }

    pub fn definition(&self, name: &str) -> Option<&Symbol> {
        self.symbol(name)
            .filter(|it| it.address.is_some() || it.kind == SymbolKind::Special)
    }

    pub fn function(&self, name: &str) -> Option<&Symbol> {
        self.definition(name)
            .filter(|it| it.kind == SymbolKind::Function)
    }

    /// The named functions and variables that it defines, and its exported symbols of any other kind.
    pub fn definitions(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| {
            self.definition(&symbol.name)
                .is_some_and(|it| std::ptr::eq(it, *symbol))
                && (symbol.kind != SymbolKind::Untyped || !symbol.is_local())
        })
    }

    /// The function or variable that holds `address`.
    pub fn symbol_around(&self, address: u64) -> Option<&Symbol> {
        let (_, at) = self.by_address.range(..=address).next_back()?;
        Some(&self.symbols[*at])
            .filter(|it| it.addresses().is_some_and(|range| range.contains(&address)))
    }

    /// Where `place` lies in this file, unless another file replaces its symbol.
    pub fn address_of(&self, place: Place) -> Option<u64> {
        let base = match place.base {
            Base::Internal(address) => address,
            Base::Symbol(at) => self.symbols[at].address?,
            Base::Slot(..) => return None,
        };
        let address = base.wrapping_add_signed(place.offset);
        // No offset leads from one section of an object to another.
        let is_near = self.is_linked
            || self.section_near(base).map(|it| it.address)
                == self.section_near(address).map(|it| it.address);
        is_near.then_some(address)
    }

    /// The section that holds `address`, or else the nearest. An index can start just outside its array.
    pub fn section_near(&self, address: u64) -> Option<&Section> {
        let after = self.sections.partition_point(|it| it.address <= address);
        let near = &self.sections[after.saturating_sub(1)..self.sections.len().min(after + 1)];
        let distance = |it: &&Section| {
            it.address
                .saturating_sub(address)
                .max(address.saturating_sub(it.address + it.size.max(1) - 1))
        };
        near.iter().min_by_key(distance)
    }

    /// The function that starts at `place`, or the external symbol that it is.
    pub fn function_at(&self, place: Place) -> Option<&Symbol> {
        if let (Base::Symbol(at), 0) = (place.base, place.offset) {
            return Some(&self.symbols[at]);
        }
        let symbol = &self.symbols[*self.by_address.get(&self.address_of(place)?)?];
        (symbol.kind == SymbolKind::Function).then_some(symbol)
    }

    pub fn place_of_symbol(&self, at: usize, offset: i64) -> Place {
        let symbol = &self.symbols[at];
        match symbol.address {
            Some(start) if symbol.name.is_empty() => {
                Place::internal(start.wrapping_add_signed(offset))
            }
            Some(start) if symbol.is_local() => Place::internal(start).plus(offset),
            _ => Place {
                base: Base::Symbol(at),
                offset,
            },
        }
    }

    /// What a relocation refers to, with `bias` added to its addend.
    pub fn place_of(&self, relocation: &Relocation, bias: i64) -> Place {
        let offset = relocation.addend.wrapping_add(bias);
        match (relocation.symbol, relocation.via) {
            (None, _) => Place::internal(offset as u64),
            (Some(at), Via::Slot(slot)) => Place {
                base: Base::Slot(slot, at),
                offset,
            },
            (Some(at), _) => self.place_of_symbol(at, offset),
        }
    }

    /// Whether each thread has its own copy of what lies at `place`.
    pub fn is_thread_local(&self, place: Place) -> bool {
        match place.base {
            Base::Internal(address) => self
                .section_near(address)
                .is_some_and(|it| it.is_thread_local),
            Base::Symbol(at) | Base::Slot(_, at) => {
                self.symbols[at].kind == SymbolKind::ThreadLocal
            }
        }
    }

    /// The relocations that change any of these bytes.
    pub fn relocations_in(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &Relocation)> {
        let near = self
            .relocations
            .range(range.start.saturating_sub(7)..range.end.max(range.start));
        near.filter(move |(at, it)| *at + it.form.size() > range.start)
            .map(|(at, it)| (*at, it))
    }

    pub fn has_handlers_in(&self, code: &Range<u64>) -> bool {
        self.with_handlers
            .iter()
            .any(|it| it.start < code.end && code.start < it.end)
    }

    /// Whether `place` names a weak symbol by its address, and so would miss another file's definition.
    pub fn bypasses(&self, place: Place, symbol: &Symbol) -> bool {
        matches!(place.base, Base::Internal(_))
            && symbol.binding == Binding::Weak
            && !self.is_linked
    }

    pub fn line_at(&self, address: u64) -> Option<&String> {
        self.lines.range(..=address).next_back()?.1.as_ref()
    }

    /// Such as `main+0x1c`, `.rodata+0x8` or `errno@got`.
    pub fn place_text(&self, place: Place) -> String {
        let (name, offset) = match place.base {
            Base::Symbol(at) => (self.symbols[at].name.clone(), place.offset),
            Base::Slot(_, at) => (format!("{}@got", self.symbols[at].name), place.offset),
            Base::Internal(base) => {
                let address = base.wrapping_add_signed(place.offset);
                let symbol = self
                    .symbol_around(address)
                    .and_then(|it| Some((&*it.name, it.address?)));
                let section = self.section_near(base).map(|it| (&*it.name, it.address));
                let (name, start) = symbol.or(section).unwrap_or_default();
                (name.into(), address.wrapping_sub(start) as i64)
            }
        };
        match offset {
            0 => name,
            ..0 => format!("{name}-{:#x}", offset.unsigned_abs()),
            _ => format!("{name}+{offset:#x}"),
        }
    }
}
