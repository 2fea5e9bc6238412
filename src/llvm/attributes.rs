//! Attributes of functions, calls, arguments and results. Each is read, listed as inert, or refused.

use super::constructs::{self, Kind, Treatment};
use super::{Unsupported, ffi, types};
use crate::ir::{Attributes, Denormals, Promises, Range};

/// The attributes of a whole function or call.
#[derive(Default)]
pub struct Overall {
    pub promises: Promises,
    pub inert: Vec<String>,
    /// `memory(...)` forbids the write to inaccessible memory by which LLVM describes a trap.
    pub forbids_trap: bool,
    pub vscale_range: Option<(u32, Option<u32>)>,
    pub denormals: Option<Denormals>,
    pub single_denormals: Option<Denormals>,
    /// An attribute that changes what floats do, in a way that rungs does not model.
    pub against_floats: Option<String>,
    pub set_aside: Vec<String>,
}

pub fn overall(attributes: Vec<ffi::Attribute<'_>>) -> Result<Overall, Unsupported> {
    /// Where the packed form of `memory` keeps `inaccessiblemem: write`.
    const WRITES_INACCESSIBLE: u64 = 0b1000;
    let mut found = Overall::default();
    for attribute in attributes {
        if let Some((key, value)) = attribute.as_string() {
            let denormals =
                || Denormals::parse(&value).ok_or_else(|| Unsupported::Attribute(format!("\"{key}\"=\"{value}\"")));
            match (&*key, constructs::treatment(Kind::StringAttribute, &key)) {
                ("denormal-fp-math", _) => found.denormals = Some(denormals()?),
                ("denormal-fp-math-f32", _) => found.single_denormals = Some(denormals()?),
                (_, Treatment::SetAside) if value != "false" => found.set_aside.push(format!("\"{key}\"=\"true\"")),
                (_, Treatment::Unsupported) if !key.starts_with("no-builtin-") => {
                    return Err(Unsupported::Attribute(format!("\"{key}\"")));
                }
                _ => {}
            }
            found.inert.push(format!("{key}={value}"));
            continue;
        }
        match constructs::attribute(attribute.kind()) {
            ("noreturn", _) => found.promises.noreturn = true,
            ("willreturn", _) => found.promises.willreturn = true,
            ("mustprogress", _) => found.promises.mustprogress = true,
            ("vscale_range", _) => {
                let (least, most): (u32, u32) = ((attribute.number() >> 32) as u32, attribute.number() as u32);
                found.vscale_range = Some((least, (most != 0).then_some(most)));
            }
            (name, treatment @ (Treatment::NoMeaning | Treatment::OnlyWithoutFloats)) => {
                found.against_floats =
                    found.against_floats.or((treatment != Treatment::NoMeaning).then(|| name.into()));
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
            ("nofpclass", _) => found.nofpclass = attribute.number() as u16,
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
    let ty: ffi::Type<'_> = ty.vector().map_or(ty, |(_, element)| element);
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
