//! The names of the library functions that rungs or LLVM knows. Each list is separated by spaces.

use crate::ir::{Body, Call, FnAttributes, Function};

const BODIES: &str = include_str!("library.ll");

/// The prefix of the names by which the bodies in `library.ll` call each other.
pub const INTERNAL_PREFIX: &str = "the library's";

/// The default calling convention, and Arm's three variants of it.
const C_CONVENTIONS: [u32; 4] = [0, 66, 67, 68];

/// The math functions that never set `errno`, and so are always the same as an intrinsic.
pub const EXACT: &str = "fabs floor ceil trunc round roundeven rint nearbyint copysign fmin fmax";

/// The math functions that are the same as an operation of `ir`, but that may set `errno`.
pub const WITH_ERRNO: &str = "fmod ldexp sqrt fma sin cos tan asin acos atan atan2 sinh cosh tanh \
    exp exp2 exp10 log log2 log10 pow";

/// Further functions that LLVM may fold or remove. Each also stands for its forms with the suffix
/// `f` or `l`.
const FOLDED: &str = "acosh asinh atanh cbrt cabs erf expm1 fdim fmod frexp hypot ilogb ldexp \
    lgamma llrint llround log1p logb lrint lround modf nan nextafter nexttoward remainder remquo \
    scalbn scalbln sincos sincospi sinpi cospi tgamma fminimum_num fmaximum_num isascii isdigit \
    atoi atol atoll atof ffsl ffsll fls flsl flsll htonl htons ntohl ntohs bcopy bzero printf \
    fprintf sprintf snprintf vsprintf vsnprintf iprintf fiprintf siprintf puts fputs putchar fputc \
    fwrite malloc calloc realloc reallocf reallocarray free valloc pvalloc aligned_alloc memalign \
    posix_memalign exit";

/// Functions on strings that LLVM may fold, and that have no suffixed forms.
const ON_STRINGS: &str = "memccpy memrchr memset_pattern4 memset_pattern8 memset_pattern16 stpcpy \
    stpncpy strcasecmp strcat strcoll strcpy strcspn strdup strlcat strlcpy strncasecmp strncat \
    strncpy strndup strpbrk strrchr strspn strstr strtod strtof strtok strtol strtold strtoll \
    strtoul strtoull strxfrm wcslen";

/// The functions of which LLVM knows only the attributes, and which other call may replace them.
const ONLY_REPLACED: &str =
    "printf fprintf puts fputs putchar fputc fwrite exit llvm.va_start.p0 llvm.va_end.p0";

/// The allocators of C++, Rust and OpenMP, the helpers of runtimes, and the `\01` prefix of a name
/// that goes to the linker unmangled.
const FOLDED_PREFIXES: [&str; 12] = [
    "_Zn",
    "_Zd",
    "\"??",
    "__rust",
    "__kmpc",
    "__cxa",
    "__sin",
    "__cos",
    "__exp10",
    "__strdup",
    "__strndup",
    "\"\\01",
];

const FOLDED_SUFFIXES: [&str; 3] = ["_chk", "_finite", "_unlocked"];

/// The functions whose meaning is never deferred: LLVM rewrites them in most programs, or makes
/// calls of them.
const NEVER_DEFERRED: &str = "strlen wcslen strnlen memcmp bcmp strcmp strncmp strchr memchr \
    memcpy mempcpy memmove memset \
    strcpy stpcpy abs labs llabs ffs toascii malloc calloc aligned_alloc realloc free";

/// Whether a function may have a meaning that linking can defer.
pub fn is_deferrable(name: &str) -> bool {
    is_folded(name)
        && !is_in(NEVER_DEFERRED, name)
        && !name.contains("__rust_")
        && !name.contains(INTERNAL_PREFIX)
        && !name.starts_with("__cxa")
}

pub fn is_in(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| listed == name)
}

/// Whether LLVM may know what a function of this name does.
pub fn is_folded(name: &str) -> bool {
    let stems = [name, name.strip_suffix(['f', 'l']).unwrap_or(name)];
    FOLDED_PREFIXES.iter().any(|affix| name.starts_with(affix))
        || FOLDED_SUFFIXES.iter().any(|affix| name.ends_with(affix))
        || is_in(ON_STRINGS, name)
        || name.contains(INTERNAL_PREFIX)
        || stems.iter().any(|stem| {
            [EXACT, WITH_ERRNO, FOLDED]
                .iter()
                .any(|names| is_in(names, stem))
        })
        || body_text(name).is_some()
}

/// Whether LLVM at most replaces a call of this function by another, as `printf` by `puts`.
pub fn is_only_replaced(name: &str) -> bool {
    is_in(ONLY_REPLACED, name)
}

/// The section of `library.ll` that defines a function.
pub fn body_text(name: &str) -> Option<&'static str> {
    BODIES
        .split("\n;; ")
        .skip(1)
        .filter_map(|section| section.split_once('\n'))
        .find(|(names, _)| is_in(names, name))
        .map(|(_, text)| text)
}

/// The name of the callee, if the call may be treated as one of a library function: the callee is
/// only declared, has C's calling convention, and is not `noreturn`, nor `nobuiltin` without
/// `builtin`. A call inside one of the bodies always qualifies.
pub fn builtin_name<'f>(function: &'f Function, call: &Call) -> Option<&'f str> {
    let (global, declaration) = function.called(call)?;
    let internal = global
        .name
        .trim_matches('"')
        .strip_prefix(INTERNAL_PREFIX)
        .and_then(|rest| rest.strip_prefix('.'));
    if internal.is_some() {
        return internal;
    }
    let fn_attributes = call.fn_attributes | declaration.fn_attributes;
    let is_builtin = declaration.body == Body::Absent
        && C_CONVENTIONS.contains(&declaration.convention)
        && !(call.fn_attributes | function.fn_attributes).contains(FnAttributes::NOBUILTIN)
        && (call.fn_attributes.contains(FnAttributes::BUILTIN)
            || !fn_attributes.contains(FnAttributes::NOBUILTIN))
        && !fn_attributes.contains(FnAttributes::NORETURN);
    is_builtin.then_some(&global.name)
}

/// A callee, with its `@`, by the name that the user knows it by. A call that is left in one of the
/// bodies has [`INTERNAL_PREFIX`].
pub fn written_callee(callee: &str) -> String {
    let internal = callee
        .strip_prefix("@\"")
        .and_then(|name| name.strip_prefix(INTERNAL_PREFIX));
    match internal.map(|name| name.trim_matches(['.', '"'])) {
        Some("overflow") => "@__chk_fail".into(),
        Some(name) => format!("@{name}"),
        None => callee.into(),
    }
}
