//! Decides whether a function means the same when it is compiled for the host, and which libraries
//! it must be linked with there.

use super::stubs::is_library;
use crate::ir::{
    AddressSpace, Attributes, Body, Call, CallForm, Format, Function, Global, MemoryOp, Module,
    Pair, Type, VectorOp,
};

/// The end of the data layout of x86-64.
const X86_64_LAYOUT: &str = "-i64:64-i128:128-f80:128-n8:16:32:64-S128";

/// Something that a pair needs, and that compiled code on the host does not have.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, thiserror::Error)]
pub enum UnmetNeed {
    #[error("compiled code has no scalable vectors here")]
    ScalableVectors,
    #[error("compiled code has another byte order here")]
    ByteOrder,
    #[error("compiled code does not flush denormals here")]
    Denormals,
    #[error("compiled code has another data layout here")]
    Layout,
    #[error(
        "compiled code is given only plain globals, and callees that are named, take fixed \
         arguments and have effects"
    )]
    Callee,
    #[error("it uses @{0}, which has a body or a name that the program needs")]
    Global(String),
}

/// The first thing that a pair needs and the host lacks. clang would not always complain: it
/// silently replaces the module's byte order with the host's, for example.
pub fn foreign_platform(pair: &Pair) -> Option<UnmetNeed> {
    unmet_need(&pair.source, &pair.source_module)
        .or_else(|| unmet_need(&pair.target, &pair.target_module))
}

/// The first thing that one function needs and the host lacks.
pub fn unmet_need(function: &Function, module: &Module) -> Option<UnmetNeed> {
    let platform = &function.platform;
    if function.has_memory_or_calls()
        && let Some(need) = unmet_environment_need(function, module, &[])
    {
        Some(need)
    } else if function.uses_vscale() {
        Some(UnmetNeed::ScalableVectors)
    } else if platform.big_endian != cfg!(target_endian = "big")
        && function.has_vector_op(VectorOp::Reshape)
    {
        Some(UnmetNeed::ByteOrder)
    } else if platform.may_flush() && function.has_floats() {
        Some(UnmetNeed::Denormals)
    } else {
        None
    }
}

/// Checks the memory accesses, globals and calls of a function, and of each function with a body
/// that it mentions. `callers` are the functions that led here, so that recursion is refused.
fn unmet_environment_need(
    function: &Function,
    module: &Module,
    callers: &[&str],
) -> Option<UnmetNeed> {
    if depends_on_foreign_layout(function) {
        return Some(UnmetNeed::Layout);
    }
    let is_available = |global: &Global| match &global.declaration {
        Some(declaration) if declaration.body != Body::Absent => {
            let callers = [callers, &[&function.name]].concat();
            module.body_of(global).is_some_and(|body| {
                !callers.contains(&&*body.name)
                    && unmet_environment_need(body, module, &callers).is_none()
            })
        }
        _ => {
            (!global.name.starts_with("llvm.") || is_library(&global.name))
                && !global.may_be_null
                && !global.is_thread_local
        }
    };
    let is_supported = !function.is_variadic
        && function
            .parameters
            .iter()
            .all(|parameter| has_no_pointee(&parameter.attributes))
        && function.globals.iter().all(|global| is_available(global))
        && function
            .calls()
            .all(|(_, call)| can_be_stubbed(function, call));
    if is_supported {
        None
    } else {
        Some(UnmetNeed::Callee)
    }
}

/// Whether a call is direct and not variadic, and has no `byval` or `sret` argument.
fn can_be_stubbed(function: &Function, call: &Call) -> bool {
    let CallForm::Function { signature, .. } = &call.form else {
        return false;
    };
    !signature.ends_with("...)")
        && function.called(call).is_some_and(|(_, declaration)| {
            let mut attributes = declaration.parameters.iter().chain(&call.site.arguments);
            attributes.all(has_no_pointee)
        })
}

/// Whether a parameter or an argument is neither `byval` nor `sret`.
fn has_no_pointee(attributes: &Attributes) -> bool {
    attributes.pointer.pointee.is_none()
}

/// Whether a function's memory may be laid out differently under the host's data layout.
fn depends_on_foreign_layout(function: &Function) -> bool {
    let is_unusual_pointer = |ty: &Type| {
        ty.space()
            .is_some_and(|space| space != AddressSpace::DEFAULT)
    };
    if function.platform.big_endian
        || function
            .values
            .iter()
            .any(|value| value.ty.has_part(&is_unusual_pointer))
    {
        return true;
    }
    if cfg!(target_arch = "x86_64")
        && function
            .context
            .iter()
            .any(|line| line.contains(X86_64_LAYOUT))
    {
        return false;
    }
    let depends_on_layout = |op: &MemoryOp| match op {
        MemoryOp::Alloca { element, .. } | MemoryOp::Gep { element, .. } => {
            !is_layout_independent(element)
        }
        MemoryOp::Load(access) | MemoryOp::Store(access) => !access.offsets.is_empty(),
        _ => false,
    };
    function
        .memory_instructions()
        .any(|(_, instruction)| depends_on_layout(&instruction.op))
        || function
            .globals
            .iter()
            .any(|global| global.declaration.is_none() && !is_layout_independent(&global.text))
}

/// Whether the types in a text are laid out alike by every data layout with default pointers. That
/// is taken to hold if it has no struct, no vector and no scalar of more than 64 bits.
fn is_layout_independent(text: &str) -> bool {
    let is_wide = |word: &str| {
        let width = word
            .strip_prefix('i')
            .and_then(|digits| digits.parse::<u32>().ok());
        width.is_some_and(|width| width > 64) || word.contains("fp")
    };
    !text.contains(['{', '%', '<']) && !text.split([' ', ']']).any(is_wide)
}

/// The flags without which clang cannot compile the x86 intrinsics of these functions. There are
/// none if the processor could not run the code.
pub fn extension_flags(functions: &[&Function]) -> &'static [&'static str] {
    let mut globals = functions.iter().flat_map(|function| &function.globals);
    #[cfg(target_arch = "x86_64")]
    let has_extensions = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    let has_extensions = false;
    if has_extensions && globals.any(|global| global.name.starts_with("llvm.x86.")) {
        &["-mavx2", "-mbmi", "-mbmi2"]
    } else {
        &[]
    }
}

/// The linker flags for the floating-point routines that these functions may call.
pub fn link_flags<'f>(
    functions: impl IntoIterator<Item = &'f Function>,
) -> &'static [&'static str] {
    let with_floats = Vec::from_iter(
        functions
            .into_iter()
            .filter(|function| function.has_floats()),
    );
    let is_bfloat = |ty: &Type| *ty == Type::Float(Format::BFloat);
    let mut values = with_floats.iter().flat_map(|function| &function.values);
    if values.any(|value| value.ty.has_part(&is_bfloat)) {
        // An older libgcc cannot convert to `bfloat`, so compiler-rt is needed. libgcc still goes
        // first, since compiler-rt misrounds some `fp128` quotients.
        &["-lm", "-lgcc", "--rtlib=compiler-rt"]
    } else if with_floats.is_empty() {
        &[]
    } else {
        &["-lm"]
    }
}
