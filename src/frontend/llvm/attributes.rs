//! Attributes of functions, calls, arguments and results. Each is read, listed as inert, or refused.

use super::constructs::{self, Kind, Treatment};
use super::types::{self, Layout};
use super::{Unsupported, ffi};
use crate::ir::{Attributes, Denormals, FnAttributes, Pointee, Range, Usage};
use std::{collections::BTreeSet, sync::Arc};

/// The attributes of a whole function or call.
#[derive(Default)]
pub struct Overall {
    pub fn_attributes: FnAttributes,
    pub inert: Vec<String>,
    allocator: BTreeSet<String>,
    pub is_null_valid: bool,
    pub vscale_range: Option<(u32, Option<u32>)>,
    pub denormals: Option<Denormals>,
    pub single_denormals: Option<Denormals>,
    /// An attribute that changes what floats do, in a way that rungs does not model.
    pub against_floats: Option<String>,
    pub unmodelled_attributes: Vec<String>,
}

pub fn describes_allocator(key: &str) -> bool {
    ["alloc-family", "alloc-variant-zeroed"].contains(&key)
}

impl Overall {
    /// All that describes an allocator, here and on these parameters.
    pub fn allocator_with(&self, parameters: &[Attributes]) -> BTreeSet<String> {
        let mut all = self.allocator.clone();
        for (at, parameter) in parameters.iter().enumerate() {
            all.extend(
                parameter
                    .pointer
                    .allocator
                    .iter()
                    .map(|name| format!("{name} on parameter {at}")),
            );
        }
        all
    }

    /// LLVM describes a trap as a write to inaccessible memory.
    pub fn forbids_trap(&self) -> bool {
        self.fn_attributes.contains(FnAttributes::WRITES_NO_HIDDEN)
    }
}

pub fn overall(attributes: Vec<ffi::Attribute<'_>>) -> Result<Overall, Unsupported> {
    let mut found = Overall::default();
    for attribute in attributes {
        if let Some((key, value)) = attribute.as_string() {
            let denormals = || {
                Denormals::parse(&value)
                    .ok_or_else(|| Unsupported::Attribute(format!("\"{key}\"=\"{value}\"")))
            };
            match (&*key, constructs::treatment(Kind::StringAttribute, &key)) {
                ("denormal-fp-math", _) => found.denormals = Some(denormals()?),
                ("denormal-fp-math-f32", _) => found.single_denormals = Some(denormals()?),
                _ if describes_allocator(&key) => {
                    _ = found.allocator.insert(format!("\"{key}\"=\"{value}\""))
                }
                (_, Treatment::SetAside) if value != "false" => found
                    .unmodelled_attributes
                    .push(format!("\"{key}\"=\"true\"")),
                (_, Treatment::Unsupported) if !key.starts_with("no-builtin-") => {
                    return Err(Unsupported::Attribute(format!("\"{key}\"")));
                }
                _ => {}
            }
            found.fn_attributes.set(
                FnAttributes::NOBUILTIN,
                key.starts_with("no-builtin")
                    || found.fn_attributes.contains(FnAttributes::NOBUILTIN),
            );
            found.inert.push(format!("{key}={value}"));
            continue;
        }
        match constructs::attribute(attribute.kind()) {
            (name, _)
                if let Some((own, _)) =
                    FnAttributes::NAMED.iter().find(|(_, own)| *own == name) =>
            {
                found.fn_attributes |= *own
            }
            ("memory", _) => {
                found.fn_attributes |= FnAttributes::from_bits_truncate(!attribute.number() as u32)
                    & FnAttributes::MEMORY
            }
            ("null_pointer_is_valid", _) => found.is_null_valid = true,
            (name @ ("allockind" | "allocsize"), _) => {
                found
                    .allocator
                    .insert(format!("{name}({:#x})", attribute.number()));
            }
            ("vscale_range", _) => {
                let (least, most): (u32, u32) =
                    ((attribute.number() >> 32) as u32, attribute.number() as u32);
                found.vscale_range = Some((least, (most != 0).then_some(most)));
            }
            (name, treatment @ (Treatment::NoMeaning | Treatment::OnlyWithoutFloats)) => {
                found.against_floats = found
                    .against_floats
                    .or((treatment != Treatment::NoMeaning).then(|| name.into()));
                found.inert.push(format!("{name}({})", attribute.number()));
            }
            (name, _) => return Err(Unsupported::Attribute(name.into())),
        }
    }
    Ok(found)
}

/// The attributes of the result and then of each argument, given with their types. `line` gives the line of the
/// listing that they stand on.
pub fn of_values<'l, 'm>(
    values: impl IntoIterator<Item = (Vec<ffi::Attribute<'m>>, ffi::Type<'m>)>,
    layout: &Layout<'_>,
    line: impl Fn() -> &'l str,
) -> Result<Vec<Attributes>, Unsupported> {
    let (mut all, unread): (Vec<Attributes>, _) =
        (Vec::new(), || Unsupported::Unread(line().into()));
    for (attributes, ty) in values {
        let mut found = Attributes::default();
        for attribute in attributes.iter().copied() {
            if let Some((key, _)) = attribute.as_string() {
                return Err(Unsupported::Attribute(format!("\"{key}\"")));
            }
            let pointer = &mut found.pointer;
            match constructs::attribute(attribute.kind()) {
                ("noundef", _) => found.noundef = true,
                ("returned", _) => found.returned = true,
                ("nofpclass", _) => found.nofpclass = attribute.number() as u16,
                ("range", _) => {
                    found.range = Some(range(attribute, ty, line()).ok_or_else(unread)?)
                }
                ("nonnull", _) => pointer.nonnull = true,
                ("writable", _) => pointer.writable = true,
                ("align", _) => pointer.align = attribute.number(),
                ("dereferenceable", _) => pointer.dereferenceable = attribute.number(),
                ("dereferenceable_or_null", _) => {
                    pointer.dereferenceable_or_null = attribute.number()
                }
                ("captures", _) => {
                    pointer.usage |=
                        Usage::from_bits_truncate(!attribute.number() as u16) & Usage::CAPTURES_NONE
                }
                ("initializes", _) => {
                    let earlier: usize = all
                        .iter()
                        .filter(|own| !own.pointer.initializes.is_empty())
                        .count();
                    pointer.initializes = initialised(line(), earlier).ok_or_else(unread)?;
                }
                (name @ ("byval" | "sret"), _) if let Some(ty) = attribute.ty() => {
                    let (is_copied, size) = (name == "byval", layout.stride(ty)?);
                    let slot: Arc<str> = slot(name, ty, &attributes, layout).into();
                    pointer.pointee = Some(Pointee {
                        is_copied,
                        ty: types::written(ty).into(),
                        size,
                        slot,
                    });
                }
                (name, _)
                    if let Some((own, _)) = Usage::NAMED.iter().find(|(_, own)| *own == name) =>
                {
                    pointer.usage |= *own
                }
                ("immarg", _) => {}
                (name @ ("allocalign" | "allocptr"), _) => pointer.allocator.push(name),
                (name, Treatment::MustMatch) => found.abi.push(name),
                (name, _) => return Err(Unsupported::Attribute(name.into())),
            }
        }
        all.push(found);
    }
    Ok(all)
}

/// How a `byval` or an `sret` among `attributes` is passed. A copy's alignment counts, and where none is stated the
/// code generator takes one from the type.
fn slot(
    name: &str,
    ty: ffi::Type<'_>,
    attributes: &[ffi::Attribute<'_>],
    layout: &Layout<'_>,
) -> String {
    let size = layout
        .stride(ty)
        .map_or(String::new(), |size| format!("({size} bytes)"));
    match (
        name,
        attributes
            .iter()
            .find(|own| own.kind() == ffi::attribute_kind("align")),
    ) {
        ("byval", Some(align)) => format!("byval{size} align {}", align.number()),
        ("byval", None) => format!("byval({})", layout.structural_text(ty)),
        _ => format!("{name}{size}"),
    }
}

/// There is no getter for these ranges.
fn initialised(line: &str, earlier: usize) -> Option<Vec<std::ops::Range<i64>>> {
    let ranges = line
        .split(" initializes((")
        .nth(earlier + 1)?
        .split_once("))")?
        .0;
    ranges
        .split("), (")
        .map(|own| {
            own.split_once(", ")
                .and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?))
        })
        .collect()
}

/// Tries each `range(...)` on the line, and takes the one that LLVM confirms to be this attribute.
fn range(attribute: ffi::Attribute<'_>, ty: ffi::Type<'_>, line: &str) -> Option<Range> {
    let ty = ty.vector().map_or(ty, |(_, element)| element);
    line.split(&format!("range({} ", ty.text()))
        .skip(1)
        .find_map(|rest| {
            let (start, end) = rest.split_once(')')?.0.split_once(", ")?;
            let (start, end) = (
                types::parse_bits(ty.width(), start)?,
                types::parse_bits(ty.width(), end)?,
            );
            attribute
                .is_range(ty, start.as_words(), end.as_words())
                .then_some(Range { start, end })
        })
}

/// What a caller depends on: types, calling convention and the attributes that change the ABI.
pub fn signature(function: ffi::Value<'_>, layout: &Layout<'_>) -> String {
    let described = |index: usize, ty: ffi::Type<'_>| -> String {
        let attributes = function.attributes(index as u32);
        let abi = attributes.iter().filter_map(|own| {
            let (name, treatment) = constructs::attribute(own.kind());
            let text = || {
                own.ty()
                    .map_or(name.into(), |ty| slot(name, ty, &attributes, layout))
            };
            (treatment == Treatment::MustMatch).then(|| format!(" {}", text()))
        });
        layout.structural_text(ty) + &abi.collect::<String>()
    };
    let mut parameters: Vec<String> = function
        .parameters()
        .iter()
        .enumerate()
        .map(|(at, parameter)| described(at + 1, parameter.ty()))
        .collect();
    parameters.extend(function.is_variadic().then(|| "...".to_string()));
    let convention = crate::ir::convention_text(function.convention());
    format!(
        "{convention}{} ({})",
        described(0, function.result_type()),
        parameters.join(", ")
    )
}
