//! Lowers global variables and function declarations to [`ir::Global`], once for each module.

use super::attributes::{self, FunctionLevel};
use super::ffi::{self, FUNCTION_INDEX, Linkage, ValueKind};
use super::listing::Listing;
use super::text::{define_structs, global_name, type_name, typed_constant};
use super::types::Layout;
use super::{MAX_CONSTANT_BYTES, Unsupported, initialisers};
use crate::ir::{self, Body, Cell, Declaration, Global};
use rustc_hash::FxHashMap;
use std::{cell::RefCell, collections::BTreeSet, rc::Rc, sync::Arc};

/// The state that is shared while the functions and symbols of one module are lowered.
pub struct Reader<'m> {
    pub layout: Layout<'m>,
    pub listing: Listing<'m>,
    globals: RefCell<FxHashMap<ffi::Value<'m>, Result<Rc<LoweredGlobal<'m>>, Unsupported>>>,
}

pub struct LoweredGlobal<'m> {
    pub global: Arc<Global>,
    /// For a constant, the globals whose addresses its initialiser holds.
    pub mentions: Vec<ffi::Value<'m>>,
    /// The definitions of the structs that [`Global::text`] names.
    pub struct_definitions: BTreeSet<String>,
}

impl<'m> Reader<'m> {
    pub fn of(module: &'m ffi::Module) -> Reader<'m> {
        Reader {
            layout: Layout::of(module),
            listing: Listing::of(module),
            globals: RefCell::default(),
        }
    }

    /// Lowers a global, or returns the cached result.
    pub fn global(&self, value: ffi::Value<'m>) -> Result<Rc<LoweredGlobal<'m>>, Unsupported> {
        let lower = || match value.kind() {
            ValueKind::LLVMFunctionValueKind => self.function(value).map(Rc::new),
            ValueKind::LLVMGlobalVariableValueKind => self.variable(value).map(Rc::new),
            _ => Err(Unsupported::Other(
                "an ifunc, or an alias that the linker may replace",
            )),
        };
        self.globals
            .borrow_mut()
            .entry(value)
            .or_insert_with(lower)
            .clone()
    }

    /// Whether the linker may pick another definition, which need not be equivalent.
    pub fn is_interposable(&self, global: ffi::Value<'m>) -> bool {
        use Linkage::*;
        let is_weak = matches!(
            global.linkage(),
            LLVMLinkOnceAnyLinkage | LLVMWeakAnyLinkage | LLVMCommonLinkage | LLVMAppendingLinkage
        );
        let interposition = self.layout.module.flag("SemanticInterposition");
        is_weak || interposition.is_some_and(|flag| flag != 0) && !is_dso_local(global)
    }

    /// Whether this very definition is the one that the linked program uses.
    pub fn is_exact(&self, global: ffi::Value<'m>) -> bool {
        use Linkage::*;
        !global.is_declaration()
            && matches!(
                global.linkage(),
                LLVMExternalLinkage | LLVMInternalLinkage | LLVMPrivateLinkage
            )
            && !self.is_interposable(global)
    }

    /// A variable's alignment. Without `align`, an exact definition has LLVM's preferred alignment,
    /// and any other variable has only the ABI alignment of its type.
    pub fn variable_alignment(&self, variable: ffi::Value<'m>) -> u64 {
        let module = self.layout.module;
        match variable.align() {
            0 if self.is_exact(variable) => module.preferred_alignment(variable).unwrap_or(1),
            0 => module.alignment(variable.held_type()).unwrap_or(1),
            stated => stated,
        }
    }

    /// What a caller knows about a function, whether it is defined or only declared.
    pub fn declaration(&self, function: ffi::Value<'m>) -> Result<Declaration, Unsupported> {
        let header = || self.listing.header(&global_name(function));
        let mut values = attributes::of_header(function);
        values.retain(|(_, ty)| ty.kind() != ffi::TypeKind::LLVMMetadataTypeKind);
        let mut parameters = attributes::read_values(values, &self.layout, header)?;
        let result = parameters.remove(0);
        // Most string attributes concern only the callee's body.
        let mut relevant = function.attributes(FUNCTION_INDEX);
        relevant.retain(|attribute| {
            let string = attribute.as_string();
            string.is_none_or(|(key, _)| attributes::describes_allocator(&key))
        });
        let level = FunctionLevel::read(relevant)?;
        Ok(Declaration {
            signature: self.layout.structural_text(function.held_type()),
            ty: self
                .layout
                .function_type(function.held_type())
                .map(Arc::new),
            convention: function.convention(),
            allocator: level.allocator_with(&parameters),
            result,
            parameters,
            fn_attributes: level.fn_attributes,
            is_conditional: false,
            body: match function.linkage() {
                _ if self.is_exact(function) => Body::Exact,
                _ if function.is_declaration() => Body::Absent,
                _ if self.is_interposable(function) => Body::Replaceable,
                Linkage::LLVMAvailableExternallyLinkage => Body::Copied,
                _ => Body::Equivalent,
            },
        })
    }

    /// The properties that functions and variables have in common, with defaults for the rest.
    fn common(&self, value: ffi::Value<'m>) -> Result<LoweredGlobal<'m>, Unsupported> {
        let space = self.layout.lower(value.ty())?.space();
        let global = Global {
            name: global_name(value),
            space: space.ok_or_else(|| Unsupported::Type(value.ty().text()))?,
            align: value.align().max(1),
            size: 1,
            is_sized: false,
            is_exact: false,
            is_constant: true,
            contents: None,
            relative_entries: Vec::new(),
            may_be_null: value.linkage() == Linkage::LLVMExternalWeakLinkage,
            may_be_merged: value.has_unnamed_address(),
            is_thread_local: false,
            is_local: value.is_local(),
            declaration: None,
            text: String::new(),
        };
        let mut struct_definitions = BTreeSet::new();
        define_structs(value.held_type(), &mut struct_definitions);
        Ok(LoweredGlobal {
            global: global.into(),
            mentions: Vec::new(),
            struct_definitions,
        })
    }

    /// A function with an unsupported attribute gets no `declaration`. It cannot be called, but its
    /// address can still be taken.
    fn function(&self, function: ffi::Value<'m>) -> Result<LoweredGlobal<'m>, Unsupported> {
        let mut lowered = self.common(function)?;
        let global = Arc::make_mut(&mut lowered.global);
        global.declaration = self.declaration(function).ok();
        global.align = self.layout.function_pointer_align(global.align);
        global.text = self.declaration_text(function, global);
        for (attributes, _) in attributes::of_header(function).into_iter().skip(1) {
            for pointee in attributes.into_iter().filter_map(ffi::Attribute::ty) {
                define_structs(pointee, &mut lowered.struct_definitions);
            }
        }
        Ok(lowered)
    }

    /// A `declare` line that has only the attributes which `global` models.
    fn declaration_text(&self, function: ffi::Value<'m>, global: &Global) -> String {
        let declaration = global.declaration.clone().unwrap_or_default();
        let attributes_text =
            |ty, attributes: Option<&ir::Attributes>| match (attributes, self.layout.lower(ty)) {
                (Some(attributes), Ok(ty)) => attributes.text(&ty),
                _ => String::new(),
            };
        let mut types = function.held_type().parts();
        let result = types.remove(0);
        let mut parameters = Vec::new();
        for (index, ty) in types.into_iter().enumerate() {
            let attributes = attributes_text(ty, declaration.parameters.get(index));
            parameters.push(
                format!("{} {attributes}", type_name(ty))
                    .trim_end()
                    .to_string(),
            );
        }
        if function.is_variadic() {
            parameters.push("...".into());
        }
        let linkage = if global.may_be_null {
            "extern_weak "
        } else {
            ""
        };
        format!(
            "declare {linkage}{}{}{} @{}({}){}",
            ir::convention_text(declaration.convention),
            attributes_text(result, Some(&declaration.result)),
            type_name(result),
            global.name,
            parameters.join(", "),
            declaration.fn_attributes.text()
        )
    }

    fn variable(&self, variable: ffi::Value<'m>) -> Result<LoweredGlobal<'m>, Unsupported> {
        let mut lowered = self.common(variable)?;
        // The C API has no getter for a single kind of a global's metadata.
        if variable.is_declaration() && variable.text().contains("!absolute_symbol") {
            return Err(Unsupported::Other("an absolute symbol"));
        }
        let ty = variable.held_type();
        let global = Arc::make_mut(&mut lowered.global);
        global.is_sized = !variable.is_declaration() && !self.is_interposable(variable);
        global.is_exact = self.is_exact(variable);
        global.is_constant = variable.is_constant();
        global.size = self.layout.module.stride(ty).unwrap_or(0);
        global.may_be_merged &= global.is_constant;
        global.is_thread_local = variable.is_thread_local();
        global.align = self.variable_alignment(variable);

        // Only a constant that cannot be interposed is known to hold its initialiser.
        let typed_value = match variable.initialiser() {
            Some(initialiser)
                if global.is_constant
                    && global.is_sized
                    && let Some(entries) = initialisers::relative_entries(
                        &self.layout,
                        variable,
                        &mut lowered.mentions,
                    ) =>
            {
                global.relative_entries = entries;
                typed_constant(initialiser)
            }
            Some(initialiser) if global.is_constant && global.is_sized => {
                if global.size > MAX_CONSTANT_BYTES {
                    return Err(Unsupported::TooLarge(global.name.clone()));
                }
                let mut cells = vec![Cell::Undef; global.size as usize];
                initialisers::lay_out(
                    &self.layout,
                    initialiser,
                    &mut cells,
                    &mut lowered.mentions,
                )?;
                global.contents = Some(cells);
                typed_constant(initialiser)
            }
            _ if global.is_sized => type_name(ty) + " zeroinitializer",
            _ => type_name(ty),
        };
        global.text = variable_text(global, &typed_value);
        Ok(lowered)
    }
}

/// The line for a variable, with only the properties that `global` models.
fn variable_text(global: &Global, typed_value: &str) -> String {
    let mut text = format!("@{} = ", global.name);
    if global.may_be_null {
        text += "extern_weak ";
    } else if !global.is_sized {
        text += "external ";
    }
    if global.is_thread_local {
        text += "thread_local ";
    }
    if global.may_be_merged {
        text += "unnamed_addr ";
    }
    if global.space.number != 0 {
        text += &format!("addrspace({}) ", global.space.number);
    }
    let kind = if global.is_constant {
        "constant"
    } else {
        "global"
    };
    format!("{text}{kind} {typed_value}, align {}", global.align)
}

/// The C API has no getter for `dso_local`, so this reads the global's header. LLVM does not print
/// the word where the visibility or the linkage implies it.
fn is_dso_local(global: ffi::Value<'_>) -> bool {
    const IMPLY_IT: [&str; 5] = ["dso_local", "hidden", "protected", "internal", "private"];
    let text = global.text();
    let header = text.lines().find(|line| line.starts_with(['@', 'd']));
    let mut words = header.unwrap_or_default().split(' ').take(5);
    words.any(|word| IMPLY_IT.contains(&word))
}
