//! Reads an ELF file, or the members of an archive.

use super::relocations::{self, Relocation};
use super::{Binding, Object, Section, Symbol, SymbolKind, dwarf, exceptions};
use crate::ir::machine::Processor;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, ElfSymbol64, SectionHeader};
use object::{Architecture, LittleEndian, Object as _, ObjectKind, ObjectSection, ObjectSymbol};
use object::{RelocationFlags, RelocationTarget, SectionIndex, SymbolIndex, SymbolSection, elf};
use rustc_hash::FxHashMap;

type File<'d> = ElfFile64<'d, LittleEndian>;

/// The made-up addresses leave this much room between sections, and are this well aligned.
const SECTION_GAP: u64 = 1 << 12;
/// No address is greater, so that sums of them cannot overflow.
const MAX_ADDRESS: u64 = 1 << 40;

/// Why a file is no machine code that rungs can read.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ObjectError {
    #[error("{0}; rungs reads 64-bit little-endian ELF for x86-64 and AArch64")]
    Foreign(String),
    #[error("a damaged object file: {0}")]
    Damaged(String),
    #[error(
        "an executable at a fixed address, in which no address can be told from a number; give its object files, or link it with -pie"
    )]
    FixedAddress,
    #[error("a library with packed relocations; link it with -z nopack-relative-relocs")]
    PackedRelocations,
    #[error("a thin archive, which holds only names; give the object files themselves")]
    Thin,
    #[error("an object for link-time optimisation, which holds no machine code")]
    LinkTimeOnly,
}

impl From<object::Error> for ObjectError {
    fn from(error: object::Error) -> ObjectError {
        ObjectError::Damaged(error.to_string())
    }
}

fn damaged(what: &str) -> ObjectError {
    ObjectError::Damaged(what.into())
}

/// The name and the bytes of each member.
pub fn members_of_archive(bytes: &[u8]) -> Result<Vec<(String, &[u8])>, ObjectError> {
    let archive = ArchiveFile::parse(bytes)?;
    if archive.is_thin() {
        return Err(ObjectError::Thin);
    }
    let mut members = Vec::new();
    for member in archive.members() {
        let member = member?;
        members.push((
            String::from_utf8_lossy(member.name()).into(),
            member.data(bytes)?,
        ));
    }
    Ok(members)
}

/// The compilers that an ELF file names in its `.comment` section.
pub fn producer_of(bytes: &[u8]) -> Option<String> {
    let file = File::parse(bytes).ok()?;
    let comment = String::from_utf8_lossy(file.section_by_name(".comment")?.data().ok()?);
    let names: Vec<&str> = comment
        .split('\0')
        .filter(|name| !name.is_empty())
        .collect();
    (!names.is_empty()).then(|| names.join("; "))
}

fn parse(bytes: &[u8]) -> Result<(File<'_>, Processor), ObjectError> {
    let foreign = |what: &str| Err(ObjectError::Foreign(what.into()));
    match bytes {
        [0x7F, b'E', b'L', b'F', 1, ..] => return foreign("a 32-bit ELF file"),
        [0x7F, b'E', b'L', b'F', _, 2, ..] => return foreign("a big-endian ELF file"),
        [0x7F, b'E', b'L', b'F', ..] => {}
        [0xCE | 0xCF, 0xFA, 0xED, 0xFE, ..] => return foreign("a Mach-O file"),
        [b'M', b'Z', ..] | [0x64, 0x86 | 0xAA, ..] => return foreign("a COFF or PE file"),
        _ => return foreign("not an ELF file"),
    }
    let file = File::parse(bytes)?;
    let processor = match file.architecture() {
        Architecture::X86_64 => Processor::X86_64,
        Architecture::Aarch64 => Processor::AArch64,
        another => return foreign(&format!("an ELF file for {another:?}")),
    };
    match file.kind() {
        ObjectKind::Executable => Err(ObjectError::FixedAddress),
        ObjectKind::Relocatable | ObjectKind::Dynamic if file.sections().next().is_some() => {
            Ok((file, processor))
        }
        _ => Err(damaged("it is no object or library with sections")),
    }
}

pub fn read(name: &str, bytes: &[u8]) -> Result<Object, ObjectError> {
    let (file, processor) = parse(bytes)?;
    let mut reader = Reader {
        object: Object {
            is_linked: file.kind() == ObjectKind::Dynamic,
            ..Object::empty(name, processor)
        },
        file: &file,
        addresses: FxHashMap::default(),
        positions: Default::default(),
        next_free: SECTION_GAP,
    };
    reader.read_sections()?;
    reader.read_symbols()?;
    reader.read_relocations()?;
    if reader.object.symbol("__gnu_lto_slim").is_some() {
        return Err(ObjectError::LinkTimeOnly);
    }
    let debug_sections = reader.debug_sections()?;
    let mut object = reader.object;
    dwarf::read(&mut object, &debug_sections);
    object.with_handlers = exceptions::code_with_handlers(&object);
    Ok(object)
}

struct Reader<'f, 'd> {
    object: Object,
    file: &'f File<'d>,
    /// The address of each loaded section, and the value that a symbol at its start has in the file.
    addresses: FxHashMap<SectionIndex, (u64, u64)>,
    /// Where each entry of `.symtab` and of `.dynsym` is among the object's symbols.
    positions: [FxHashMap<SymbolIndex, usize>; 2],
    next_free: u64,
}

impl Reader<'_, '_> {
    fn reserve(&mut self, size: u64, align: u64) -> Result<u64, ObjectError> {
        if size > MAX_ADDRESS || align > MAX_ADDRESS || self.next_free > MAX_ADDRESS {
            return Err(damaged("a section is too large"));
        }
        let address = self.next_free.next_multiple_of(align.max(SECTION_GAP));
        self.next_free = address + size + SECTION_GAP;
        Ok(address)
    }

    fn read_sections(&mut self) -> Result<(), ObjectError> {
        let is_linked = self.object.is_linked;
        let flags_of = |section: &object::read::elf::ElfSection64<'_, '_, LittleEndian>| {
            section.elf_section_header().sh_flags(LittleEndian)
        };
        let loaded = Vec::from_iter(
            self.file
                .sections()
                .filter(|it| flags_of(it).contains(elf::SHF_ALLOC)),
        );
        let ends = loaded
            .iter()
            .map(|it| it.address().saturating_add(it.size()));
        self.next_free = ends
            .max()
            .filter(|_| is_linked)
            .unwrap_or(0)
            .saturating_add(SECTION_GAP);
        self.reserve(0, 1)?;
        let thread_local = loaded
            .iter()
            .filter(|it| flags_of(it).contains(elf::SHF_TLS));
        let thread_block = thread_local.map(ObjectSection::address).min().unwrap_or(0);
        for section in &loaded {
            let (name, flags, header) = (
                section.name()?,
                flags_of(section),
                section.elf_section_header(),
            );
            let is_thread_local = flags.contains(elf::SHF_TLS);
            if header.sh_type(LittleEndian) == elf::SHT_RELR {
                return Err(ObjectError::PackedRelocations);
            }
            // `.tbss` has the addresses of the sections that follow it.
            let address = match is_linked && !(is_thread_local && section.data()?.is_empty()) {
                true => section.address(),
                false => self.reserve(section.size(), section.align())?,
            };
            let first_value = match (is_linked, is_thread_local) {
                (false, _) => 0,
                (true, false) => section.address(),
                (true, true) => section.address() - thread_block,
            };
            self.addresses
                .insert(section.index(), (address, first_value));
            let is_written_by_loader =
                name.starts_with(".data.rel.ro") || is_linked && name.starts_with(".got");
            self.object.sections.push(Section {
                name: name.into(),
                address,
                size: section.size(),
                align: section.align().max(1),
                bytes: section.data()?.into(),
                is_code: flags.contains(elf::SHF_EXECINSTR),
                is_constant: !flags.contains(elf::SHF_WRITE) || is_written_by_loader,
                is_thread_local,
                entry_size: Some(header.sh_entsize(LittleEndian))
                    .filter(|size| flags.contains(elf::SHF_MERGE) && (1..=64).contains(size)),
                has_strings: flags.contains(elf::SHF_STRINGS),
            });
        }
        self.object.sections.retain(|it| it.size > 0 || !is_linked);
        self.object.sections.sort_by_key(|it| it.address);
        if self
            .object
            .sections
            .windows(2)
            .any(|pair| pair[0].addresses().end > pair[1].address)
        {
            return Err(damaged("two sections overlap"));
        }
        Ok(())
    }

    fn read_symbols(&mut self) -> Result<(), ObjectError> {
        for (table, entries) in [self.file.symbols(), self.file.dynamic_symbols()]
            .into_iter()
            .enumerate()
        {
            for entry in entries.filter(|it| it.kind() != object::SymbolKind::File) {
                let symbol = self.symbol(&entry)?;
                let position = self.add_symbol(symbol);
                self.positions[table].insert(entry.index(), position);
            }
        }
        let object = &mut self.object;
        let mut defined = Vec::from_iter((0..object.symbols.len()).filter(|at| {
            let symbol = &object.symbols[*at];
            symbol.address.is_some()
                && !matches!(symbol.kind, SymbolKind::Untyped | SymbolKind::Special)
        }));
        defined.sort_by_key(|at| {
            let symbol = &object.symbols[*at];
            (
                symbol.size > 0,
                symbol.binding,
                std::cmp::Reverse(&symbol.name),
            )
        });
        object.by_address = defined
            .iter()
            .filter_map(|at| Some((object.symbols[*at].address?, *at)))
            .collect();
        // Assembly that is written by hand may lack `.size`.
        for at in defined {
            let Symbol {
                address: Some(start),
                size: 0,
                kind,
                ..
            } = object.symbols[at]
            else {
                continue;
            };
            let section_end = object
                .section_at(start)
                .map_or(start, |it| it.addresses().end);
            let next = object
                .by_address
                .range(start + 1..)
                .next()
                .map_or(section_end, |(next, _)| *next);
            if object.symbols[at].name == "__dso_handle" {
                // The start-up files give this pointer no size.
                object.symbols[at].size = (section_end - start).min(8);
            } else if kind == SymbolKind::Function || !object.symbols[at].is_local() {
                object.symbols[at].size = next.min(section_end) - start;
            }
        }
        Ok(())
    }

    fn symbol(&mut self, entry: &ElfSymbol64<'_, '_, LittleEndian>) -> Result<Symbol, ObjectError> {
        let raw = entry.elf_symbol();
        let address = match entry.section() {
            SymbolSection::Section(index) => {
                self.addresses.get(&index).map(|(start, first_value)| {
                    start.wrapping_add(entry.address().wrapping_sub(*first_value))
                })
            }
            SymbolSection::Common => {
                Some(self.add_common(entry.size(), raw.st_value.get(LittleEndian))?)
            }
            _ => None,
        };
        let section = address.and_then(|it| self.object.section_at(it));
        let fits = |start: u64| {
            entry.size() == 0
                || section.is_some_and(|it| entry.size() <= it.addresses().end - start)
        };
        if address.is_some_and(|it| it > 4 * MAX_ADDRESS || !fits(it)) {
            return Err(damaged("a symbol lies outside its section"));
        }
        let name = String::from_utf8_lossy(entry.name_bytes()?);
        let is_label = entry.is_local() && name.starts_with(".L");
        let kind = match raw.st_type() {
            elf::STT_GNU_IFUNC => SymbolKind::Special,
            _ if entry.section() == SymbolSection::Absolute && entry.is_global() => {
                SymbolKind::Special
            }
            elf::STT_TLS => SymbolKind::ThreadLocal,
            elf::STT_SECTION => SymbolKind::Untyped,
            _ if address.is_none() || is_label => SymbolKind::Untyped,
            elf::STT_FUNC if section.is_some_and(|it| !it.is_code) => SymbolKind::Special,
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_NOTYPE if entry.is_local() || section.is_none() => SymbolKind::Untyped,
            elf::STT_NOTYPE if section.is_some_and(|it| it.is_code) => SymbolKind::Function,
            _ => SymbolKind::Variable,
        };
        // A linker appends the version that it has bound an undefined symbol to.
        let name = name
            .split('@')
            .next()
            .filter(|_| address.is_none())
            .unwrap_or(&name);
        Ok(Symbol {
            name: if raw.st_type() == elf::STT_SECTION {
                String::new()
            } else {
                name.into()
            },
            address,
            size: entry.size(),
            kind,
            binding: match () {
                _ if entry.is_weak() || entry.is_common() => Binding::Weak,
                _ if entry.is_local() => Binding::Local,
                _ => Binding::Global,
            },
            visibility: match raw.st_visibility() {
                elf::STV_DEFAULT => "default",
                elf::STV_PROTECTED => "protected",
                // Neither processor's ABI gives `internal` a meaning beyond that of `hidden`.
                _ => "hidden",
            },
        })
    }

    /// Gives a common symbol a section of its own.
    fn add_common(&mut self, size: u64, align: u64) -> Result<u64, ObjectError> {
        let address = self.reserve(size, align)?;
        self.object.sections.push(Section {
            name: ".bss".into(),
            address,
            size,
            align: align.max(1),
            bytes: Vec::new(),
            is_code: false,
            is_constant: false,
            is_thread_local: false,
            entry_size: None,
            has_strings: false,
        });
        Ok(address)
    }

    /// A library lists an exported symbol twice, and may have several local ones of one name. The
    /// later ones become `name#2` and so on.
    fn add_symbol(&mut self, mut symbol: Symbol) -> usize {
        let Object {
            symbols, by_name, ..
        } = &mut self.object;
        let stem = symbol.name.clone();
        for number in 2.. {
            let Some(&known) = by_name.get(&symbol.name) else {
                break;
            };
            if symbols[known].address == symbol.address {
                return known;
            }
            symbol.name = format!("{stem}#{number}");
            if symbols[known].is_local()
                && !symbol.is_local()
                && !by_name.contains_key(&symbol.name)
            {
                std::mem::swap(&mut symbols[known].name, &mut symbol.name);
                by_name.remove(&symbol.name);
                by_name.insert(symbols[known].name.clone(), known);
                break;
            }
        }
        if !stem.is_empty() && !stem.starts_with('$') {
            by_name.insert(symbol.name.clone(), symbols.len());
        }
        symbols.push(symbol);
        symbols.len() - 1
    }

    fn relocation(&self, raw: &object::Relocation) -> Result<Relocation, ObjectError> {
        let (RelocationFlags::Elf { r_type }, false) = (raw.flags(), raw.has_implicit_addend())
        else {
            return Err(damaged("a relocation has no addend"));
        };
        let (form, via) = relocations::classify(self.object.processor, r_type);
        let symbol = match raw.target() {
            RelocationTarget::Symbol(index) => {
                let position = self.positions[usize::from(self.object.is_linked)].get(&index);
                Some(*position.ok_or_else(|| damaged("a relocation names no symbol"))?)
            }
            _ => None,
        };
        // Without a symbol, only a library's own addresses mean anything.
        let is_known = symbol.is_some()
            || self.object.is_linked && !via.is_thread_local()
            || form == super::Form::Marker;
        let form = if is_known {
            form
        } else {
            super::Form::Unknown(r_type.0)
        };
        Ok(Relocation {
            form,
            via,
            symbol,
            addend: raw.addend(),
        })
    }

    fn read_relocations(&mut self) -> Result<(), ObjectError> {
        let mut all = Vec::new();
        if self.object.is_linked {
            all.extend(self.file.dynamic_relocations().into_iter().flatten());
        } else {
            for section in self.file.sections() {
                // The iterator would stop at a damaged table without a word.
                section
                    .elf_section_header()
                    .rela(LittleEndian, self.file.data())?;
                let Some((start, _)) = self.addresses.get(&section.index()) else {
                    continue;
                };
                for (offset, raw) in section.relocations() {
                    if offset >= section.size() {
                        return Err(damaged("a relocation lies outside its section"));
                    }
                    all.push((start + offset, raw));
                }
            }
        }
        for (address, raw) in all {
            let relocation = self.relocation(&raw)?;
            if address > 4 * MAX_ADDRESS {
                return Err(damaged("a relocation lies outside the file"));
            } else if relocation.form != super::Form::Marker
                && self
                    .object
                    .relocations
                    .insert(address, relocation)
                    .is_some()
            {
                return Err(damaged("two relocations have one address"));
            }
        }
        Ok(())
    }

    /// The DWARF sections, relocated to the object's addresses. A compressed one is left out.
    fn debug_sections(&self) -> Result<FxHashMap<String, Vec<u8>>, ObjectError> {
        let mut found = FxHashMap::default();
        for section in self.file.sections() {
            let (name, Ok(bytes)) = (section.name()?, section.uncompressed_data()) else {
                continue;
            };
            if !name.starts_with(".debug_") {
                continue;
            }
            let mut bytes = bytes.into_owned();
            for (offset, raw) in section.relocations().filter(|_| !self.object.is_linked) {
                let (RelocationTarget::Symbol(index), relocation) =
                    (raw.target(), self.relocation(&raw)?)
                else {
                    continue;
                };
                let loaded = relocation
                    .symbol
                    .and_then(|at| self.object.symbols[at].address);
                let value = loaded.unwrap_or(self.file.symbol_by_index(index)?.address());
                if let Some(field) = bytes.get_mut(offset as usize..) {
                    relocation
                        .form
                        .apply(field, 0, value.wrapping_add_signed(relocation.addend));
                }
            }
            found.insert(name.into(), bytes);
        }
        Ok(found)
    }
}
