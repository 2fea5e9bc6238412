//! The functions of C's library and Rust's allocator. One is known by its name and its type, unless it is `nobuiltin`.

use super::{comparisons, inline, output};
use crate::frontend::llvm;
use crate::ir::{
    Body, Call, CallAttributes, CallSite, Compute, Definition, Family, Flag, Flags, Form, Format,
    Function, MemoryInstruction,
};
use crate::ir::{Direction, FnAttributes, MemoryOp, Op, Space, Type, Usage, ValueId};
use rustc_hash::FxHashMap;
use std::sync::Arc;

const BODIES: &str = include_str!("library.ll");
/// What the names of the calls within those bodies start with.
const OWN: &str = "the library's";

/// The default calling convention, and Arm's three forms of it.
const C_CONVENTIONS: [u32; 4] = [0, 66, 67, 68];

/// How many times a function that calls itself is followed, if no constant suggests more; and at the most.
const LEAST_DEPTH: u64 = 3;
const MOST_DEPTH: u64 = 64;

/// Those that never set `errno`, and then those that are the same as an intrinsic where a call promises not to.
const EXACT: &str = "fabs floor ceil trunc round roundeven rint nearbyint copysign fmin fmax";
const WITHOUT_ERRNO: &str =
    "sqrt fma sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow";

/// The other functions that LLVM may fold or remove. Each also stands for its forms with `f` or `l` after it.
const FOLDED: &str = "acosh asinh atanh cbrt cabs erf expm1 fdim fmod frexp hypot ilogb ldexp lgamma llrint llround log1p logb \
    lrint lround modf nan nextafter nexttoward remainder remquo scalbn scalbln sincos sincospi sinpi cospi tgamma fminimum_num \
    fmaximum_num isascii isdigit atoi atol atoll atof ffsl ffsll fls flsl flsll htonl htons ntohl ntohs bcopy bzero printf \
    fprintf sprintf snprintf vsprintf vsnprintf iprintf fiprintf siprintf puts fputs putchar fputc fwrite malloc calloc \
    realloc reallocf reallocarray free valloc pvalloc aligned_alloc memalign posix_memalign exit";
const ON_STRINGS: &str = "memccpy memrchr memset_pattern4 memset_pattern8 memset_pattern16 stpcpy stpncpy strcasecmp strcat \
    strcoll strcpy strcspn strdup strlcat strlcpy strncasecmp strncat strncpy strndup strpbrk strrchr strspn strstr strtod \
    strtof strtok strtol strtold strtoll strtoul strtoull strxfrm wcslen";
/// Those of which LLVM knows only their attributes, and by what other call to replace them.
const ONLY_REPLACED: &str =
    "printf fprintf puts fputs putchar fputc fwrite exit llvm.va_start.p0 llvm.va_end.p0";
/// The allocators of C++, Rust and OpenMP, a runtime's own helpers, and a name that is given to the linker as it is.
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

fn is_in(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|own| own == name)
}

/// Whether LLVM may know what a function of this name does.
pub fn is_folded(name: &str) -> bool {
    let stems = [name, name.strip_suffix(['f', 'l']).unwrap_or(name)];
    FOLDED_PREFIXES.iter().any(|own| name.starts_with(own))
        || FOLDED_SUFFIXES.iter().any(|own| name.ends_with(own))
        || is_in(ON_STRINGS, name)
        || name.contains(OWN)
        || stems.iter().any(|stem| {
            [EXACT, WITHOUT_ERRNO, FOLDED]
                .iter()
                .any(|names| is_in(names, stem))
        })
        || section(name).is_some()
}

pub fn is_only_replaced(name: &str) -> bool {
    is_in(ONLY_REPLACED, name)
}

/// The text of the body for a name.
fn section(name: &str) -> Option<&'static str> {
    BODIES
        .split("\n;; ")
        .skip(1)
        .filter_map(|own| own.split_once('\n'))
        .find(|(names, _)| is_in(names, name))
        .map(|(_, text)| text)
}

pub struct Library {
    depth: u64,
    /// The target looks at more than the sign of a comparison's result.
    sees_magnitude: bool,
    bodies: FxHashMap<String, Option<Arc<Function>>>,
}

/// The name by which a call may be known.
pub fn builtin_name<'f>(function: &'f Function, call: &Call) -> Option<&'f str> {
    let (global, own) = function.called(call)?;
    let fn_attributes = call.fn_attributes | own.fn_attributes;
    let is_own = global
        .name
        .trim_matches('"')
        .strip_prefix(OWN)
        .and_then(|rest| rest.strip_prefix('.'));
    let is_plain = own.body == Body::MissingProgram
        && C_CONVENTIONS.contains(&own.convention)
        && !(fn_attributes | function.fn_attributes).contains(FnAttributes::NOBUILTIN);
    is_own.or((is_plain && !fn_attributes.contains(FnAttributes::NORETURN)).then_some(&global.name))
}

impl Library {
    /// Both functions go equally deep, so that the calls that are left can match.
    pub fn for_functions(functions: &[Function; 2]) -> Library {
        let mut depth = LEAST_DEPTH;
        for function in functions {
            let calls = function
                .calls()
                .filter(|(_, call)| builtin_name(function, call).and_then(section).is_some());
            let mut waiting: Vec<ValueId> = calls
                .flat_map(|(_, call)| call.arguments().to_vec())
                .collect();
            let counts = waiting
                .iter()
                .filter(|id| function.width(**id) > 8)
                .filter_map(|id| function.literal(*id));
            depth = counts
                .filter(|count| *count < MOST_DEPTH)
                .map(|count| count + 1)
                .fold(depth, u64::max);
            let mut seen: rustc_hash::FxHashSet<ValueId> = Default::default();
            while let Some(id) = waiting.pop() {
                let constant = function.global_at(id).filter(|own| own.contents.is_some());
                depth = depth.max(constant.map_or(0, |own| own.size.min(MOST_DEPTH) + 1));
                waiting.extend(
                    function.values[id]
                        .definition
                        .operands()
                        .into_iter()
                        .filter(|own| seen.insert(*own)),
                );
            }
        }
        let target = &functions[1];
        let sees_magnitude = target.calls().any(|(id, call)| {
            builtin_name(target, call).is_some_and(|name| name.ends_with("cmp"))
                && comparisons::idle_choices(target, id, call).is_empty()
        });
        Library {
            depth,
            sees_magnitude,
            bodies: FxHashMap::default(),
        }
    }

    pub fn resolve(&mut self, function: &mut Function, direction: Direction) {
        // The bodies' own calls could not be told from the user's.
        if function.globals.iter().any(|own| own.name.contains(OWN)) {
            return;
        }
        let mut waiting: Vec<(ValueId, u64)> = function.calls().map(|(id, _)| (id, 0)).collect();
        while let Some((id, depth)) = waiting.pop() {
            let Definition::Call(call) = function.values[id].definition.clone() else {
                continue;
            };
            let Some(name) = builtin_name(function, &call).map(String::from) else {
                continue;
            };
            let is_invoke = function.unwinds_to(id).is_some();
            if let Some(new) = (!is_invoke)
                .then(|| {
                    arithmetic(function, id, &call, &name)
                        .or_else(|| allocation(function, id, &call, &name))
                })
                .flatten()
            {
                function.originals.insert(id, function.instruction_text(id));
                function.values[id].definition = new;
            } else if let Some(body) = self.body(function, id, &call, &name).filter(|_| !is_invoke)
            {
                // The helpers that do not call themselves are followed at any depth.
                let deeper = |inner: &Call, function: &Function| {
                    u64::from(builtin_name(function, inner) == Some(&name))
                };
                if depth < self.depth || body.calls().all(|(_, inner)| deeper(inner, &body) == 0) {
                    let first = function.values.len();
                    for inner in inline::inline(function, id, &body, direction) {
                        let Definition::Call(call) = &function.values[inner].definition else {
                            continue;
                        };
                        waiting.push((inner, depth + deeper(call, function)));
                    }
                    let outermost = function.library_calls.get(&id).copied().unwrap_or(id);
                    function.library_calls.extend(
                        function
                            .values
                            .indices()
                            .skip(first)
                            .map(|own| (own, outermost)),
                    );
                }
            } else {
                output::resolve(function, id, &call, &name);
            }
        }
    }

    fn body(
        &mut self,
        function: &Function,
        id: ValueId,
        call: &Call,
        name: &str,
    ) -> Option<Arc<Function>> {
        let name = if name == ".magnitude" && self.sees_magnitude {
            ".wide"
        } else {
            name
        };
        let (text, result) = (section(name)?, &function.values[id].ty);
        let types: Vec<&Type> = call
            .arguments()
            .iter()
            .map(|own| &function.values[*own].ty)
            .collect();
        let size = types
            .iter()
            .find_map(|own| own.space())
            .unwrap_or(Space::DEFAULT)
            .index_bits;
        let layout = function
            .context
            .iter()
            .find(|own| own.starts_with("target"))
            .map_or("", String::as_str);
        let idle = if name.ends_with("cmp") {
            comparisons::idle_choices(function, id, call)
        } else {
            &[]
        };
        let text = idle
            .iter()
            .fold(text.to_string(), |text, helper| {
                text.replace(helper, "..itself")
            })
            .replace("$size", &format!("i{size}"))
            .replace("$largest", &(u64::MAX >> (65 - size)).to_string())
            .replace("$self", OWN)
            .replace(
                "$reads",
                "nounwind willreturn nosync nocallback memory(argmem: read)",
            );
        let read = |text: &String| {
            llvm::read_text(&format!("{layout}{}{text}\n", declarations(text)))
                .ok()?
                .module
                .functions
                .first()
                .cloned()
        };
        let body = self.bodies.entry(text).or_insert_with_key(read).clone()?;
        let fits = body.result == *result
            && body
                .parameters
                .iter()
                .map(|own| &body.values[own.value].ty)
                .eq(types);
        (fits && !is_belied(function, id, call, name)).then(|| {
            Function {
                name: name.trim_start_matches('.').into(),
                ..Function::clone(&body)
            }
            .into()
        })
    }
}

/// Whether a call promises what is not true of the function of that name.
fn is_belied(function: &Function, id: ValueId, call: &Call, name: &str) -> bool {
    let (claims, writes) = (
        function.claims(id, call),
        name.ends_with("cpy") || is_in("memmove memset", name),
    );
    let pointers = call
        .arguments()
        .iter()
        .zip(&claims.usages)
        .filter(|(own, _)| function.values[**own].ty.space().is_some());
    let forbidden = |at: usize| {
        let returned = if at == 0 && function.values[id].ty.space().is_some() {
            Usage::RETURNS_NO_PROVENANCE | Usage::RETURNS_NO_ADDRESS
        } else {
            Usage::empty()
        };
        let overlap = if name == "memmove" {
            Usage::NOALIAS
        } else {
            Usage::empty()
        };
        returned
            | overlap
            | Usage::DEAD_ON_RETURN
            | if at == 0 && writes {
                Usage::NO_WRITE
            } else {
                Usage::NO_READ
            }
    };
    pointers
        .enumerate()
        .any(|(at, (_, own))| own.intersects(forbidden(at)))
        || claims
            .returns
            .is_some_and(|at| at > 0 || !is_in("memcpy memmove memset strcpy", name))
        || claims.is_fresh
        || claims.fn_attributes.contains(FnAttributes::SPECULATABLE)
        || !claims.initializes.is_empty()
        || call.site.is_tail && is_given_local(function, call)
}

/// Whether an argument is plainly an `alloca`.
fn is_given_local(function: &Function, call: &Call) -> bool {
    let base = |id: &ValueId| {
        matches!(
            function.values[*id].definition.memory_op(),
            Some(MemoryOp::Offset { .. })
        )
        .then(|| function.values[*id].definition.operands()[0])
    };
    let mut bases = call
        .arguments()
        .iter()
        .flat_map(|id| std::iter::successors(Some(*id), base).take(function.values.len()));
    bases.any(|id| {
        matches!(
            function.values[id].definition.memory_op(),
            Some(MemoryOp::Alloca { .. })
        )
    })
}

/// A declaration for each of the library's own functions that a body calls, from the call of it.
fn declarations(body: &str) -> String {
    let declaration = |line: &str| {
        let (before, rest) = line.split_once(&format!(" @\"{OWN}"))?;
        let (name, arguments) = rest.split_once('(')?;
        let types: Vec<&str> = arguments
            .split(", ")
            .filter_map(|own| own.split([' ', ')']).next())
            .collect();
        Some(format!(
            "declare {} @\"{OWN}{name}({})\n",
            before.rsplit(' ').next()?,
            types.join(", ")
        ))
    };
    body.lines().filter_map(declaration).collect()
}

/// The attributes of a call with those of its declaration, if no two of them need to be kept apart.
fn merged_site(function: &Function, call: &Call) -> Option<Box<CallSite>> {
    let (mut site, declared) = (call.site.clone(), function.called(call)?.1);
    site.is_tail = false;
    for (own, other) in site
        .arguments
        .iter_mut()
        .chain([&mut site.result])
        .zip(declared.parameters.iter().chain([&declared.result]))
    {
        (other.range.is_none() || own.range.is_none() || own.range == other.range).then_some(())?;
        (own.noundef, own.nofpclass) = (
            own.noundef || other.noundef,
            own.nofpclass | other.nofpclass,
        );
        (own.range, own.pointer.nonnull) = (
            own.range.take().or(other.range.clone()),
            own.pointer.nonnull || other.pointer.nonnull,
        );
        own.pointer.align = own.pointer.align.max(other.pointer.align);
        own.pointer.dereferenceable = own
            .pointer
            .dereferenceable
            .max(other.pointer.dereferenceable);
        own.pointer.dereferenceable_or_null = own
            .pointer
            .dereferenceable_or_null
            .max(other.pointer.dereferenceable_or_null);
        (!own.returned && !other.returned).then_some(())?;
    }
    Some(site)
}

fn arithmetic(function: &Function, id: ValueId, call: &Call, name: &str) -> Option<Definition> {
    let ty = &function.values[id].ty;
    let stem = match ty {
        Type::Float(Format::Single) => name.strip_suffix('f')?,
        Type::Float(Format::Double) => name,
        Type::Float(Format::Quad) => name.strip_suffix('l')?,
        _ => return None,
    };
    let is_read_only = function
        .claims(id, call)
        .fn_attributes
        .contains(FnAttributes::WRITES_NOTHING);
    (is_in(EXACT, stem) || is_read_only && is_in(WITHOUT_ERRNO, stem)).then_some(())?;
    // C leaves it open which zero these two give.
    let (op, added) = match stem {
        "fmin" => (Op::MinNum, Some(Flag::Nsz)),
        "fmax" => (Op::MaxNum, Some(Flag::Nsz)),
        _ => (Op::named(&format!("llvm.{stem}"))?, None),
    };
    let operands = call.arguments().to_vec();
    let fits = op.form() == Form::FloatCall(operands.len())
        && operands.iter().all(|own| function.values[*own].ty == *ty);
    let flags: Flags = call.flags.iter().chain(added).collect();
    fits.then_some(Definition::Compute(Compute {
        site: Some(merged_site(function, call)?),
        ..Compute::new(op, flags, operands)
    }))
}

fn allocation(function: &mut Function, id: ValueId, call: &Call, name: &str) -> Option<Definition> {
    /// LLVM takes nothing for granted of what `malloc` gives.
    const C_ALIGN: u64 = 1;
    let mut site = merged_site(function, call)?;
    let types = call
        .arguments()
        .iter()
        .chain([&id])
        .map(|own| &function.values[*own].ty);
    let space = types
        .clone()
        .find_map(Type::space)
        .filter(|own| own.number == 0)?;
    let letter = |ty: &Type| match ty {
        Type::Void => 'v',
        Type::Pointer(own) if *own == space => 'p',
        Type::Int(width) if *width == space.index_bits => 's',
        _ => '?',
    };
    let shape: String = types.map(letter).collect();
    // rustc mangles the names of its allocator's functions.
    let name: &str = name
        .rfind("__rust_")
        .filter(|_| name.starts_with("_R"))
        .map_or(name, |at| &name[at..]);
    let allocate = |family: Family, is_zeroed: bool| MemoryOp::Allocate { family, is_zeroed };
    site.aliasing.is_none().then_some(())?;
    let (op, places): (MemoryOp, &[Result<usize, u64>]) = match (name, &*shape) {
        ("malloc", "sp") => (allocate(Family::C, false), &[Err(1), Ok(0), Err(C_ALIGN)]),
        ("calloc", "ssp") => (allocate(Family::C, true), &[Ok(0), Ok(1), Err(C_ALIGN)]),
        ("aligned_alloc", "ssp") => (allocate(Family::C, false), &[Err(1), Ok(1), Ok(0)]),
        ("realloc", "psp") => (
            allocate(Family::C, false),
            &[Err(1), Ok(1), Err(C_ALIGN), Ok(0)],
        ),
        ("free", "pv") => (MemoryOp::Free(Family::C), &[Ok(0)]),
        ("__rust_alloc", "ssp") => (allocate(Family::Rust, false), &[Err(1), Ok(0), Ok(1)]),
        ("__rust_alloc_zeroed", "ssp") => (allocate(Family::Rust, true), &[Err(1), Ok(0), Ok(1)]),
        ("__rust_realloc", "psssp") => (
            allocate(Family::Rust, false),
            &[Err(1), Ok(3), Ok(2), Ok(0), Ok(1)],
        ),
        ("__rust_dealloc", "pssv") => (MemoryOp::Free(Family::Rust), &[Ok(0), Ok(1), Ok(2)]),
        _ => return None,
    };
    let CallAttributes {
        fn_attributes,
        usages,
        initializes,
        ..
    } = function.claims(id, call);
    let belied = Usage::NO_READ | Usage::NO_WRITE | Usage::NOFREE | Usage::DEAD_ON_RETURN;
    (initializes.is_empty() && (!shape.starts_with('p') || !usages[0].intersects(belied)))
        .then_some(())?;
    let frees = places.len() > 3 || matches!(op, MemoryOp::Free(_));
    (!(fn_attributes.intersects(FnAttributes::WRITES_NO_HIDDEN | FnAttributes::SPECULATABLE)
        || frees && fn_attributes.contains(FnAttributes::NOFREE)))
    .then_some(())?;
    site.arguments = places
        .iter()
        .map(|own| own.map(|at| site.arguments[at].clone()).unwrap_or_default())
        .collect();
    let operand = |place: &Result<usize, u64>| {
        place.map_or_else(
            |number| function.add_constant(&Type::Int(space.index_bits), number.into()),
            |at| call.operands[at],
        )
    };
    Some(Definition::Memory(MemoryInstruction {
        op,
        operands: places.iter().map(operand).collect(),
        site: Some(site),
    }))
}
