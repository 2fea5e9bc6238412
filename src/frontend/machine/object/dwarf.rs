//! Reads prototypes and source lines from DWARF, and lowers C's types as clang does.
//!
//! A function gets no prototype unless every one of its types is sure to be lowered rightly.

#![allow(
    non_upper_case_globals,
    reason = "the constants have the names that DWARF gives them"
)]

use super::{Declared, Object};
use crate::ir::machine::{Passed, Processor, Prototype};
use crate::ir::{AddressSpace, Format, Pointee, Type};
use gimli::{AttributeValue, EndianSlice, LittleEndian, UnitOffset, constants::*};
use rustc_hash::FxHashMap;

type Bytes<'d> = EndianSlice<'d, LittleEndian>;
type Unit<'u, 'd> = gimli::UnitRef<'u, Bytes<'d>>;
type Entry<'d> = gimli::DebuggingInformationEntry<Bytes<'d>>;

/// How many typedefs, qualifiers or declarations are looked through.
const MAX_DEPTH: usize = 64;

/// Damaged DWARF gives no prototypes, which the results then say.
pub fn read(object: &mut Object, sections: &FxHashMap<String, Vec<u8>>) {
    let section = |id: gimli::SectionId| {
        let bytes = sections.get(id.name()).map_or(&[][..], Vec::as_slice);
        Ok::<_, gimli::Error>(EndianSlice::new(bytes, LittleEndian))
    };
    let outcome = gimli::Dwarf::load(section).and_then(|dwarf| {
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            read_lines(object, unit.unit_ref(&dwarf))?;
            read_functions(object, unit.unit_ref(&dwarf))?;
        }
        Ok(())
    });
    if outcome.is_err() {
        object.declared.clear();
    }
}

fn read_lines(object: &mut Object, unit: Unit<'_, '_>) -> gimli::Result<()> {
    let Some(program) = unit.line_program.clone() else {
        return Ok(());
    };
    let mut rows = program.rows();
    while let Some((header, row)) = rows.next_row()? {
        if let (Some(file), Some(line), false) = (row.file(header), row.line(), row.end_sequence())
        {
            let path = unit.attr_string(file.path_name())?.to_string_lossy();
            let name = path.rsplit('/').next().unwrap_or_default();
            object
                .lines
                .insert(row.address(), Some(format!("{name}:{line}")));
        } else {
            object.lines.entry(row.address()).or_default();
        }
    }
    Ok(())
}

/// The name of the symbol, from an entry and its declarations.
fn name_of<'d>(unit: Unit<'_, 'd>, chain: &[Entry<'d>]) -> gimli::Result<Option<String>> {
    let mut names = [DW_AT_linkage_name, DW_AT_name]
        .into_iter()
        .flat_map(|it| chain.iter().filter_map(move |entry| entry.attr_value(it)));
    names
        .next()
        .map(|it| Ok(unit.attr_string(it)?.to_string_lossy().into_owned()))
        .transpose()
}

/// Whether a variable is `volatile`, or points to or is an array of something that is.
fn is_volatile<'d>(unit: Unit<'_, 'd>, variable: &Entry<'d>) -> bool {
    let next = |entry: &Entry<'d>| match entry
        .attr_value(DW_AT_type)
        .or(entry.attr_value(DW_AT_abstract_origin))?
    {
        AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
        _ => None,
    };
    std::iter::successors(Some(variable.clone()), next)
        .take(MAX_DEPTH)
        .any(|it| it.tag() == DW_TAG_volatile_type)
}

fn read_functions(object: &mut Object, unit: Unit<'_, '_>) -> gimli::Result<()> {
    let mut functions: Vec<Entry<'_>> = Vec::new();
    let mut reader = TypeReader {
        unit,
        processor: object.processor,
        has_types: false,
        is_c: false,
    };
    let mut entries = unit.entries();
    // The last function that is no part of another, by its depth and its position.
    let mut enclosing = None;
    let mut with_volatile = Vec::new();
    while let Some(entry) = entries.next_dfs()? {
        enclosing = enclosing.filter(|(depth, _)| *depth < entry.depth());
        match (entry.tag(), enclosing) {
            (DW_TAG_subprogram, None) => enclosing = Some((entry.depth(), functions.len())),
            (DW_TAG_variable | DW_TAG_formal_parameter, _) if is_volatile(unit, entry) => {
                with_volatile.push(enclosing.map_or(entry, |(_, at)| &functions[at]).clone());
            }
            _ => {}
        }
        match (entry.tag(), entry.attr_value(DW_AT_language)) {
            (DW_TAG_subprogram, _) => functions.push(entry.clone()),
            (DW_TAG_base_type | DW_TAG_pointer_type, _) => reader.has_types = true,
            (_, Some(AttributeValue::Language(language))) => {
                reader.is_c = [
                    DW_LANG_C,
                    DW_LANG_C89,
                    DW_LANG_C99,
                    DW_LANG_C11,
                    DW_LANG_C17,
                ]
                .contains(&language);
                // Rust has an ABI of its own.
                if !reader.is_c
                    && !language
                        .static_string()
                        .is_some_and(|it| it.contains("C_plus_plus"))
                {
                    return Ok(());
                }
            }
            _ => {}
        }
    }
    for entry in with_volatile {
        object
            .with_volatile
            .extend(name_of(unit, &reader.with_declarations(entry))?);
    }
    for function in functions {
        let chain = reader.with_declarations(function);
        let Some(name) = name_of(unit, &chain)? else {
            continue;
        };
        // LLVM says so of a local function whose parameters it has changed.
        let is_changed = |it: &Entry<'_>| matches!(it.attr_value(DW_AT_calling_convention), Some(AttributeValue::CallingConvention(convention)) if convention != DW_CC_normal);
        let declared = match reader.declared(&chain) {
            _ if chain.iter().any(is_changed) => None,
            None => continue,
            declared => declared,
        };
        let known = object.declared.entry(name).or_insert(declared.clone());
        match (known.as_mut(), declared) {
            (Some(known), Some(new)) if known.prototype == new.prototype => {
                known.is_noreturn &= new.is_noreturn
            }
            _ => *known = None,
        }
    }
    Ok(())
}

struct TypeReader<'u, 'd> {
    unit: Unit<'u, 'd>,
    processor: Processor,
    /// Line tables alone also name functions, and leave out their types.
    has_types: bool,
    is_c: bool,
}

fn number(entry: &Entry<'_>, name: DwAt) -> Option<u64> {
    entry.attr_value(name)?.udata_value()
}

impl<'d> TypeReader<'_, 'd> {
    fn referred(&self, entry: &Entry<'d>, name: DwAt) -> Option<Entry<'d>> {
        match entry.attr_value(name)? {
            AttributeValue::UnitRef(offset) => self.unit.entry(offset).ok(),
            _ => None,
        }
    }

    fn children(&self, parent: UnitOffset) -> Option<Vec<Entry<'d>>> {
        let mut tree = self.unit.entries_tree(Some(parent)).ok()?;
        let mut children = tree.root().ok()?.children();
        let mut found = Vec::new();
        while let Some(child) = children.next().ok()? {
            found.push(child.entry().clone());
        }
        Some(found)
    }

    /// An entry, and then those that it completes.
    fn with_declarations(&self, entry: Entry<'d>) -> Vec<Entry<'d>> {
        let earlier = |it: &Entry<'d>| {
            self.referred(it, DW_AT_abstract_origin)
                .or_else(|| self.referred(it, DW_AT_specification))
        };
        std::iter::successors(Some(entry), earlier)
            .take(MAX_DEPTH)
            .collect()
    }

    fn declared(&self, chain: &[Entry<'d>]) -> Option<Declared> {
        let with = |name: DwAt| chain.iter().find(|it| it.attr_value(name).is_some());
        // A constructor's entry for its code lists a parameter that its declaration may lack.
        let listing = chain
            .iter()
            .find(|it| it.attr_value(DW_AT_abstract_origin).is_none())?;
        let children = self.children(listing.offset())?;
        if children
            .iter()
            .any(|it| it.tag() == DW_TAG_GNU_formal_parameter_pack)
        {
            return None;
        }
        let parameters = Vec::from_iter(
            children
                .iter()
                .filter(|it| it.tag() == DW_TAG_formal_parameter),
        );
        let is_variadic = children
            .iter()
            .any(|it| it.tag() == DW_TAG_unspecified_parameters);
        let is_plain_definition =
            parameters.is_empty() && !is_variadic && with(DW_AT_declaration).is_none();
        if with(DW_AT_prototyped).is_none()
            && !(self.has_types && (!self.is_c || is_plain_definition))
        {
            return None;
        }
        let mut prototype = Prototype {
            lowered_for: Some(self.processor),
            ..Prototype::default()
        };
        if let Some(typed) = with(DW_AT_type) {
            let ty = self.underlying(typed)?;
            match number(&ty, DW_AT_byte_size) {
                Some(size @ 17..) if self.is_c && self.integer_fields(&ty).is_some() => {
                    let mut hidden = Passed::plain(Type::Pointer(AddressSpace::DEFAULT));
                    hidden.attributes.pointer.pointee = Some(Pointee {
                        is_byval: false,
                        ty: format!("[{size} x i8]").into(),
                        size,
                        slot: format!("sret({size} bytes)").into(),
                    });
                    prototype.arguments.push(hidden);
                }
                _ => prototype.result = self.passed(&ty)?,
            }
        }
        for parameter in parameters {
            let passed = self.passed(&self.underlying(parameter)?)?;
            // A struct that does not fit the registers that are left goes to the stack whole.
            if !passed.ty.is_scalar() && prototype.lanes().len() > 4 {
                return None;
            }
            prototype.arguments.push(passed);
        }
        prototype.fixed = is_variadic.then_some(prototype.arguments.len());
        Some(Declared {
            prototype,
            is_noreturn: with(DW_AT_noreturn).is_some(),
        })
    }

    /// The type of `entry`, without typedefs, qualifiers and enumerations.
    fn underlying(&self, entry: &Entry<'d>) -> Option<Entry<'d>> {
        let transparent = [
            DW_TAG_typedef,
            DW_TAG_const_type,
            DW_TAG_volatile_type,
            DW_TAG_restrict_type,
            DW_TAG_enumeration_type,
        ];
        let types = std::iter::successors(self.referred(entry, DW_AT_type), |it| {
            self.referred(it, DW_AT_type)
        });
        types
            .take(MAX_DEPTH)
            .find(|it| !transparent.contains(&it.tag()))
    }

    fn passed(&self, ty: &Entry<'d>) -> Option<Passed> {
        if ty.tag() == DW_TAG_structure_type && self.is_c {
            let size = number(ty, DW_AT_byte_size)
                .filter(|size| self.integer_fields(ty) == Some(*size))?;
            return match size {
                4 | 8 => Some(Passed::plain(Type::Int(8 * size as u32))),
                12 | 16 => Some(Passed::plain(Type::tuple(&[
                    Type::Int(64),
                    Type::Int(8 * size as u32 - 64),
                ]))),
                _ => None,
            };
        }
        let (ty, is_signed) = self.scalar(ty)?;
        let mut passed = Passed::plain(ty);
        if matches!(passed.ty, Type::Int(..32)) && self.processor == Processor::X86_64 {
            passed
                .attributes
                .abi
                .push(if is_signed { "signext" } else { "zeroext" });
        }
        Some(passed)
    }

    /// The type, and whether it is signed.
    fn scalar(&self, ty: &Entry<'d>) -> Option<(Type, bool)> {
        if [
            DW_TAG_pointer_type,
            DW_TAG_reference_type,
            DW_TAG_rvalue_reference_type,
        ]
        .contains(&ty.tag())
        {
            return Some((Type::Pointer(AddressSpace::DEFAULT), false));
        }
        let AttributeValue::Encoding(encoding) = ty.attr_value(DW_AT_encoding)? else {
            return None;
        };
        let is_bit_precise = ty.attr_value(DW_AT_bit_size).is_some();
        Some(
            match (
                encoding,
                number(ty, DW_AT_byte_size).filter(|_| !is_bit_precise)?,
            ) {
                (DW_ATE_boolean, 1) => (Type::Int(1), false),
                (DW_ATE_float, 4) => (Type::Float(Format::Single), false),
                (DW_ATE_float, 8) => (Type::Float(Format::Double), false),
                (DW_ATE_signed | DW_ATE_signed_char, size @ (1 | 2 | 4 | 8 | 16)) => {
                    (Type::Int(8 * size as u32), true)
                }
                (
                    DW_ATE_unsigned | DW_ATE_unsigned_char | DW_ATE_UTF,
                    size @ (1 | 2 | 4 | 8 | 16),
                ) => (Type::Int(8 * size as u32), false),
                _ => return None,
            },
        )
    }

    /// If `ty` is a struct of aligned integers and pointers alone, the sum of their sizes.
    fn integer_fields(&self, ty: &Entry<'d>) -> Option<u64> {
        let members = self
            .children(ty.offset())
            .filter(|_| ty.tag() == DW_TAG_structure_type)?;
        let size_of = |member: &Entry<'d>| {
            let size = match self.scalar(&self.underlying(member)?)?.0 {
                Type::Int(width @ 8..=64) => u64::from(width / 8),
                Type::Pointer(_) => 8,
                _ => return None,
            };
            let is_plain = member.attr_value(DW_AT_bit_size).is_none()
                && member.attr_value(DW_AT_alignment).is_none();
            (is_plain && number(member, DW_AT_data_member_location)? % size == 0).then_some(size)
        };
        members.iter().map(size_of).sum()
    }
}
