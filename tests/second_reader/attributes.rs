//! The attributes that `llvm-ir` reads, as LLVM writes them.

use llvm_ir::function::{FunctionAttribute, MemoryEffect, ParameterAttribute};

/// Those of a parameter, an argument or a result, each before a space.
pub fn of_value(attributes: &[ParameterAttribute]) -> String {
    use ParameterAttribute::*;
    let texts = attributes.iter().filter_map(|attribute| match attribute {
        NoAlias | NoUndef | NonNull | Returned => Some(format!("{attribute:?} ").to_lowercase()),
        SignExt => Some("signext ".into()),
        ByVal(ty) => Some(format!("byval({ty}) ")),
        SRet(ty) => Some(format!("sret({ty}) ")),
        Alignment(bytes) => Some(format!("align {bytes} ")),
        Dereferenceable(bytes) => Some(format!("dereferenceable({bytes}) ")),
        DereferenceableOrNull(bytes) => Some(format!("dereferenceable_or_null({bytes}) ")),
        _ => None,
    });
    texts.collect()
}

/// Those of a function or a call, each after a space.
pub fn of_function(attributes: &[FunctionAttribute]) -> String {
    use FunctionAttribute::*;
    let texts = attributes.iter().filter_map(|attribute| match attribute {
        NoBuiltin | NoFree | NoRecurse | NoReturn | NoSync | NoUnwind | WillReturn => {
            Some(format!(" {attribute:?}").to_lowercase())
        }
        NullPointerIsValid => Some(" null_pointer_is_valid".into()),
        Memory {
            default,
            argmem,
            inaccessible_mem,
        } => Some(memory(default, argmem, inaccessible_mem)),
        _ => None,
    });
    texts.collect()
}

fn memory(default: &MemoryEffect, arguments: &MemoryEffect, inaccessible: &MemoryEffect) -> String {
    let mut parts: Vec<String> = [("argmem", arguments), ("inaccessiblemem", inaccessible)]
        .iter()
        .filter(|(_, effect)| *effect != default)
        .map(|(place, effect)| format!("{place}: {effect:?}"))
        .collect();
    parts.insert(0, format!("{default:?}"));
    format!(" memory({})", parts.join(", ")).to_lowercase()
}
