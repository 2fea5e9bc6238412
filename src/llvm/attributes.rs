//! Attributes of functions, calls, arguments and results. Each is read, listed as inert, or refused.

use super::constructs::{self, Kind, Treatment};
use super::{Unsupported, ffi, types};
use crate::ir::{Attributes, Promises, Range};

/// The attributes of a whole function or call.
#[derive(Default)]
pub struct Overall {
    pub promises: Promises,
    pub inert: Vec<String>,
    /// `memory(...)` forbids the write to inaccessible memory by which LLVM describes a trap.
    pub forbids_trap: bool,
}

pub fn overall(attributes: Vec<ffi::Attribute<'_>>) -> Result<Overall, Unsupported> {
    /// Where the packed form of `memory` keeps `inaccessiblemem: write`.
    const WRITES_INACCESSIBLE: u64 = 0b1000;
    let mut found = Overall::default();
    for attribute in attributes {
        if let Some((key, value)) = attribute.as_string() {
            if constructs::treatment(Kind::StringAttribute, &key) != Treatment::NoMeaning
                && !key.starts_with("no-builtin-")
            {
                return Err(Unsupported::Attribute(format!("\"{key}\"")));
            }
            found.inert.push(format!("{key}={value}"));
            continue;
        }
        match constructs::attribute(attribute.kind()) {
            ("noreturn", _) => found.promises.noreturn = true,
            ("willreturn", _) => found.promises.willreturn = true,
            ("mustprogress", _) => found.promises.mustprogress = true,
            (name, Treatment::NoMeaning) => {
                found.forbids_trap |= name == "memory" && attribute.number() & WRITES_INACCESSIBLE == 0;
                found.inert.push(format!("{name}({})", attribute.number()));
            }
            (name, _) => return Err(Unsupported::Attribute(name.into())),
        }
    }
    Ok(found)
}

/// The attributes of an argument or a result. `line` gives the line of the listing that they stand on.
pub fn of_value<'l>(
    attributes: Vec<ffi::Attribute<'_>>,
    ty: ffi::Type<'_>,
    line: impl Fn() -> &'l str,
) -> Result<Attributes, Unsupported> {
    let mut found = Attributes::default();
    for attribute in attributes {
        if let Some((key, _)) = attribute.as_string() {
            return Err(Unsupported::Attribute(format!("\"{key}\"")));
        }
        match constructs::attribute(attribute.kind()) {
            ("noundef", _) => found.noundef = true,
            ("range", _) => {
                found.range = Some(range(attribute, ty, line()).ok_or_else(|| Unsupported::Unread(line().into()))?)
            }
            (name, Treatment::MustMatch) => found.abi.push(name),
            (name, _) => return Err(Unsupported::Attribute(name.into())),
        }
    }
    Ok(found)
}

/// Tries each `range(...)` on the line, and takes the one that LLVM confirms to be this attribute.
fn range(attribute: ffi::Attribute<'_>, ty: ffi::Type<'_>, line: &str) -> Option<Range> {
    line.split(&format!("range({} ", ty.text())).skip(1).find_map(|rest| {
        let (start, end) = rest.split_once(')')?.0.split_once(", ")?;
        let (start, end) = (types::parse_bits(ty.width(), start)?, types::parse_bits(ty.width(), end)?);
        attribute.is_range(ty, start.as_words(), end.as_words()).then_some(Range { start, end })
    })
}

/// What a caller depends on: types, calling convention and the attributes that change the ABI.
pub fn signature(function: ffi::Value<'_>) -> String {
    let described = |index: usize, ty: ffi::Type<'_>| -> String {
        let own = function.attributes(index as u32).into_iter().map(|each| constructs::attribute(each.kind()));
        let abi = own.filter(|(_, treatment)| *treatment == Treatment::MustMatch).map(|(name, _)| format!(" {name}"));
        types::structural_text(ty) + &abi.collect::<String>()
    };
    let mut parameters: Vec<String> =
        function.parameters().iter().enumerate().map(|(at, parameter)| described(at + 1, parameter.ty())).collect();
    parameters.extend(function.is_variadic().then(|| "...".to_string()));
    let convention: String = match function.convention() {
        0 => String::new(),
        8 => "fastcc ".into(),
        9 => "coldcc ".into(),
        other => format!("cc {other} "),
    };
    format!("{convention}{} ({})", described(0, function.result_type()), parameters.join(", "))
}
