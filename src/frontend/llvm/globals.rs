//! Global variables and declarations, from LLVM's form to `ir`. Each is read once for its module.

use super::ffi::{self, FUNCTION_INDEX, Linkage, Opcode, TypeKind, ValueKind};
use super::listing::Listing;
use super::types::{self, Layout};
use super::{MAX_CONSTANT_BYTES, Unsupported, attributes, pointers};
use crate::ir::{self, Access, Body, Cell, Declaration, Global, Scalar, Stride};
use dashu_int::UBig;
use rustc_hash::FxHashMap;
use std::{cell::RefCell, collections::BTreeSet, rc::Rc, sync::Arc};

/// What all the functions of a module are read with.
pub struct Reader<'m> {
    pub layout: Layout<'m>,
    pub listing: Listing<'m>,
    globals: RefCell<FxHashMap<ffi::Value<'m>, Result<Rc<Entry<'m>>, Unsupported>>>,
}

pub struct Entry<'m> {
    pub global: Arc<Global>,
    /// The globals whose addresses it holds.
    pub mentions: Vec<ffi::Value<'m>>,
    /// The definitions of the structs that its text names.
    pub context: BTreeSet<String>,
}

/// As it follows `@`.
pub fn name(global: ffi::Value<'_>) -> String {
    if global.name().is_empty() {
        global
            .text()
            .split_once('@')
            .map_or("", |(_, rest)| rest)
            .chars()
            .take_while(char::is_ascii_digit)
            .collect()
    } else {
        ir::quoted(global.name())
    }
}

impl<'m> Reader<'m> {
    pub fn of(module: &'m ffi::Module) -> Reader<'m> {
        Reader {
            layout: Layout::of(module),
            listing: Listing::of(module),
            globals: RefCell::default(),
        }
    }

    pub fn global(&self, value: ffi::Value<'m>) -> Result<Rc<Entry<'m>>, Unsupported> {
        let read = || match value.kind() {
            ValueKind::LLVMFunctionValueKind => self.function(value).map(Rc::new),
            ValueKind::LLVMGlobalVariableValueKind => self.variable(value).map(Rc::new),
            _ => Err(Unsupported::Other("an alias or an ifunc")),
        };
        self.globals
            .borrow_mut()
            .entry(value)
            .or_insert_with(read)
            .clone()
    }

    /// Whether the linker may take another definition, that need not be equivalent.
    pub fn is_interposable(&self, global: ffi::Value<'m>) -> bool {
        use Linkage::*;
        // The C API does not give `dso_local`, nor is it printed where visibility or linkage implies it.
        let is_bound = || {
            let text = global.text();
            let header = text
                .lines()
                .filter(|own| own.starts_with(['@', 'd']))
                .take(1);
            let mut words = header.flat_map(|own| own.split(' ').take(5));
            words.any(|own| {
                ["dso_local", "hidden", "protected", "internal", "private"].contains(&own)
            })
        };
        matches!(
            global.linkage(),
            LLVMLinkOnceAnyLinkage | LLVMWeakAnyLinkage | LLVMCommonLinkage | LLVMAppendingLinkage
        ) || self
            .layout
            .module
            .flag("SemanticInterposition")
            .is_some_and(|own| own != 0)
            && !is_bound()
    }

    /// Whether this very definition is the one that the program gets.
    pub fn is_exact(&self, global: ffi::Value<'m>) -> bool {
        use Linkage::*;
        !global.is_declaration()
            && matches!(
                global.linkage(),
                LLVMExternalLinkage | LLVMInternalLinkage | LLVMPrivateLinkage
            )
            && !self.is_interposable(global)
    }

    fn bare(&self, value: ffi::Value<'m>) -> Result<Entry<'m>, Unsupported> {
        let global = Global {
            name: name(value),
            space: self
                .layout
                .lower(value.ty())?
                .space()
                .ok_or_else(|| Unsupported::Type(value.ty().text()))?,
            align: value.align().max(1),
            size: 1,
            is_sized: false,
            is_exact: false,
            is_constant: true,
            contents: None,
            may_be_null: value.linkage() == Linkage::LLVMExternalWeakLinkage,
            may_be_merged: value.has_unnamed_address(),
            is_thread_local: false,
            is_local: value.is_local(),
            declaration: None,
            text: String::new(),
        };
        let mut context: BTreeSet<String> = BTreeSet::new();
        types::define_structs(value.held_type(), &mut context);
        Ok(Entry {
            global: global.into(),
            mentions: Vec::new(),
            context,
        })
    }

    pub fn declaration(&self, function: ffi::Value<'m>) -> Result<Declaration, Unsupported> {
        let types = function.held_type().parts().into_iter().enumerate();
        let values = types.map(|(at, ty)| (function.attributes(at as u32), ty));
        let mut parameters = attributes::of_values(values, &self.layout, || {
            self.listing.header(&name(function))
        })?;
        // Most string attributes are about the callee's own body.
        let own = function.attributes(FUNCTION_INDEX).into_iter();
        let own = own.filter(|attribute| {
            attribute
                .as_string()
                .is_none_or(|(key, _)| attributes::describes_allocator(&key))
        });
        let overall = attributes::overall(own.collect())?;
        let allocator = overall.allocator_with(&parameters[1..]);
        Ok(Declaration {
            signature: self.layout.structural_text(function.held_type()),
            convention: function.convention(),
            result: parameters.remove(0),
            parameters,
            fn_attributes: overall.fn_attributes,
            allocator,
            is_conditional: false,
            body: match function.linkage() {
                _ if self.is_exact(function) => Body::Exact,
                _ if function.is_declaration() => Body::MissingProgram,
                _ if self.is_interposable(function) => Body::Replaceable,
                Linkage::LLVMAvailableExternallyLinkage => Body::Copied,
                _ => Body::Equivalent,
            },
        })
    }

    /// One that cannot be read may still have its address taken.
    fn function(&self, function: ffi::Value<'m>) -> Result<Entry<'m>, Unsupported> {
        let mut entry = self.bare(function)?;
        let (global, parts) = (
            Arc::make_mut(&mut entry.global),
            function.held_type().parts(),
        );
        global.declaration = self.declaration(function).ok();
        global.align = self.layout.function_pointer_align(global.align);
        let own = global.declaration.clone().unwrap_or_default();
        let text = |at: usize, attributes: Option<&ir::Attributes>| {
            attributes
                .zip(self.layout.lower(parts[at]).ok())
                .map_or(String::new(), |(own, ty)| own.text(&ty))
        };
        let parameter = |at: usize| {
            format!(
                "{} {}",
                types::written(parts[at]),
                text(at, own.parameters.get(at - 1))
            )
            .trim_end()
            .into()
        };
        let parameters: Vec<String> = (1..parts.len())
            .map(parameter)
            .chain(function.is_variadic().then(|| "...".into()))
            .collect();
        global.text = format!(
            "declare {}{}{}{} @{}({}){}",
            if global.may_be_null {
                "extern_weak "
            } else {
                ""
            },
            ir::convention_text(own.convention),
            text(0, Some(&own.result)),
            types::written(parts[0]),
            global.name,
            parameters.join(", "),
            own.fn_attributes.text()
        );
        let attributes = (1..parts.len()).flat_map(|at| function.attributes(at as u32));
        attributes
            .filter_map(ffi::Attribute::ty)
            .for_each(|ty| types::define_structs(ty, &mut entry.context));
        Ok(entry)
    }

    /// Without `align`, a definition that the linker cannot replace has the alignment that LLVM prefers for it.
    pub fn variable_alignment(&self, variable: ffi::Value<'m>) -> u64 {
        let module = self.layout.module;
        match variable.align() {
            0 if self.is_exact(variable) => module.preferred_alignment(variable).unwrap_or(1),
            0 => module.alignment(variable.held_type()).unwrap_or(1),
            stated => stated,
        }
    }

    fn variable(&self, variable: ffi::Value<'m>) -> Result<Entry<'m>, Unsupported> {
        let (mut entry, ty) = (self.bare(variable)?, variable.held_type());
        let global = Arc::make_mut(&mut entry.global);
        global.is_sized = !variable.is_declaration() && !self.is_interposable(variable);
        global.is_exact = self.is_exact(variable);
        (global.is_constant, global.size) = (
            variable.is_constant(),
            self.layout.module.stride(ty).unwrap_or(0),
        );
        (global.may_be_merged, global.is_thread_local) = (
            global.may_be_merged && global.is_constant,
            variable.is_thread_local(),
        );
        // The C API has no getter for one kind of a global's metadata.
        if variable.is_declaration() && variable.text().contains("!absolute_symbol") {
            return Err(Unsupported::Other("an absolute symbol"));
        }
        global.align = self.variable_alignment(variable);
        let initialiser = variable
            .initialiser()
            .filter(|_| global.is_constant && global.is_sized);
        if let Some(initialiser) = initialiser {
            if global.size > MAX_CONSTANT_BYTES {
                return Err(Unsupported::TooLarge(global.name.clone()));
            }
            let mut cells = vec![Cell::Undef; global.size as usize];
            self.lay_out(initialiser, &mut cells, &mut entry.mentions)?;
            global.contents = Some(cells);
        }
        let words = [
            (global.may_be_null, "extern_weak ".into()),
            (!global.may_be_null && !global.is_sized, "external ".into()),
            (global.is_thread_local, "thread_local ".into()),
            (global.may_be_merged, "unnamed_addr ".into()),
            (
                global.space.number != 0,
                format!("addrspace({}) ", global.space.number),
            ),
            (
                true,
                if global.is_constant {
                    "constant "
                } else {
                    "global "
                }
                .into(),
            ),
            (
                true,
                initialiser.map_or_else(
                    || {
                        types::written(ty)
                            + if global.is_sized {
                                " zeroinitializer"
                            } else {
                                ""
                            }
                    },
                    typed_text,
                ),
            ),
        ];
        let words: String = words
            .into_iter()
            .filter(|(stands, _)| *stands)
            .map(|(_, word)| word)
            .collect();
        global.text = format!("@{} = {words}, align {}", global.name, global.align);
        Ok(entry)
    }

    /// Writes a constant at the start of `cells`.
    pub fn lay_out(
        &self,
        constant: ffi::Value<'m>,
        cells: &mut [Cell],
        mentions: &mut Vec<ffi::Value<'m>>,
    ) -> Result<(), Unsupported> {
        let (ty, is_big_endian) = (constant.ty(), self.layout.module.is_big_endian());
        let mut put = |offset: u64, size: u64, cell: &dyn Fn(u8) -> Cell| {
            (0..size).for_each(|at| {
                cells[(offset + at) as usize] =
                    cell(if is_big_endian { size - 1 - at } else { at } as u8)
            });
        };
        let bytes_of = |bits: UBig| {
            move |at: u8| {
                Cell::Data(
                    bits.to_le_bytes()
                        .get(usize::from(at))
                        .copied()
                        .unwrap_or(0),
                )
            }
        };
        match (constant.kind(), ty.kind()) {
            (ValueKind::LLVMConstantAggregateZeroValueKind, _) => {
                put(0, self.layout.stride(ty)?, &|_| Cell::Data(0))
            }
            (ValueKind::LLVMUndefValueValueKind, _) => {}
            (ValueKind::LLVMPoisonValueKind, _) => {
                put(0, self.layout.stride(ty)?, &|_| Cell::Poison)
            }
            (_, TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind) => {
                for (member, (_, offset)) in
                    constant.members().into_iter().zip(self.layout.members(ty)?)
                {
                    self.lay_out(member, &mut cells[offset as usize..], mentions)?;
                }
            }
            (_, TypeKind::LLVMPointerTypeKind) => {
                match (self.address(constant)?, self.layout.lower(ty)?.space()) {
                    ((Some(base), offset), Some(space)) => {
                        let global: Arc<str> = name(base).into();
                        mentions.push(base);
                        put(0, (space.bits / 8).into(), &|significance| Cell::Address {
                            global: global.clone(),
                            offset,
                            significance,
                        });
                    }
                    ((_, address), space) => put(
                        0,
                        space.map_or(0, |own| own.bits / 8).into(),
                        &bytes_of(address.into()),
                    ),
                }
            }
            _ => {
                let (ty, lanes) = (self.layout.lower(ty)?, self.layout.constant(constant)?);
                for piece in Access::default().pieces(&ty).0 {
                    match &lanes[piece.lanes.clone()] {
                        [Scalar::Int(bits)] if piece.size() <= u8::MAX.into() => {
                            put(piece.offset, piece.size(), &bytes_of(bits.clone()))
                        }
                        [Scalar::Poison] => put(piece.offset, piece.size(), &|_| Cell::Poison),
                        [Scalar::Undef] => {}
                        _ => return Err(Unsupported::Constant(constant.text())),
                    }
                }
            }
        }
        Ok(())
    }

    /// A constant pointer as a global and an offset, or as a bare address.
    fn address(
        &self,
        pointer: ffi::Value<'m>,
    ) -> Result<(Option<ffi::Value<'m>>, u64), Unsupported> {
        let unsupported = || Unsupported::Constant(pointer.text());
        let signed = |number: ffi::Value<'m>| match number.kind() {
            ValueKind::LLVMConstantIntValueKind if number.ty().width() <= u64::BITS => {
                let spare = u64::BITS - number.ty().width();
                Ok(((number.low_word() << spare) as i64 >> spare) as u64)
            }
            _ => Err(unsupported()),
        };
        match pointer.kind() {
            ValueKind::LLVMConstantPointerNullValueKind => Ok((None, 0)),
            ValueKind::LLVMFunctionValueKind | ValueKind::LLVMGlobalVariableValueKind => {
                Ok((Some(pointer), 0))
            }
            ValueKind::LLVMConstantExprValueKind => {
                match (pointer.constant_opcode(), &pointer.operands()[..]) {
                    (Opcode::LLVMIntToPtr, [number]) => {
                        signed(*number).map(|_| (None, number.low_word()))
                    }
                    (Opcode::LLVMGetElementPtr, [base, indices @ ..]) => {
                        let (global, mut offset) = self.address(*base)?;
                        for (stride, index) in pointers::strides(&self.layout, pointer)?
                            .into_iter()
                            .zip(indices)
                        {
                            offset = offset.wrapping_add(match stride {
                                Stride::Field(place) => place,
                                Stride::Element(size) => signed(*index)?.wrapping_mul(size),
                            });
                        }
                        // Outside its global it may be poison.
                        let size = global
                            .and_then(|own| self.layout.module.stride(own.held_type()))
                            .unwrap_or(0);
                        (pointer.offset_flags() == 0 || offset <= size)
                            .then_some((global, offset))
                            .ok_or_else(unsupported)
                    }
                    _ => Err(unsupported()),
                }
            }
            _ => Err(unsupported()),
        }
    }
}

/// A constant after its type. LLVM prints a global on its own as its definition.
pub fn typed_text(constant: ffi::Value<'_>) -> String {
    match constant.kind() {
        _ if constant.is_global() => {
            format!("{} @{}", constant.ty().text(), name(constant))
        }
        _ => constant.text(),
    }
}
