//! Instantiates the bodies of `library.ll` for a call.

use super::names::{INTERNAL_PREFIX, body_text, is_in, is_only_replaced};
use super::{comparisons, specialised};
use crate::frontend::llvm;
use crate::ir::{
    AddressSpace, Call, Flags, FnAttributes, Function, MemoryOp, Side, Type, Usage, ValueId,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

pub struct Bodies {
    /// The target uses more than the sign of the result of a comparison such as `strcmp`.
    sees_magnitude: bool,
    /// LLVM may have replaced a call that prints by another.
    pub rewrites_output: bool,
    /// The bodies that have been read, by their text. `None` for one that could not be read.
    by_text: FxHashMap<String, Option<Arc<Function>>>,
}

impl Bodies {
    pub fn new(sees_magnitude: bool, rewrites_output: bool) -> Bodies {
        Bodies {
            sees_magnitude,
            rewrites_output,
            by_text: FxHashMap::default(),
        }
    }

    /// The body for a call of `name`, if there is one that fits the call's type and attributes.
    pub fn for_call(
        &mut self,
        function: &Function,
        id: ValueId,
        call: &Call,
        name: &str,
        side: Side,
    ) -> Option<Function> {
        let name = if name == ".magnitude" && self.sees_magnitude {
            ".wide"
        } else {
            name
        };
        let mut text = match body_text(name) {
            Some(text) => text.to_string(),
            None => specialised::body_text(function, id, call, name, self.rewrites_output)?,
        };
        if comparisons::has_unspecified_magnitude(name) {
            for helper in comparisons::unobservable_choices(function, id, call) {
                text = text.replace(helper, "..itself");
            }
        }
        let types: Vec<&Type> = call
            .arguments()
            .iter()
            .map(|argument| &function.values[*argument].ty)
            .collect();
        let first = types.first().copied();
        let space = types.iter().find_map(|ty| ty.space());
        let result = &function.values[id].ty;
        let size_bits = space
            .or(result.space())
            .unwrap_or(AddressSpace::DEFAULT)
            .index_bits;
        let lines = text
            .lines()
            .filter(|line| side == Side::Source || !line.contains("$fact"));
        let text = fill_placeholders(&Vec::from_iter(lines).join("\n"), size_bits)
            .replace("$result", &result.to_string())
            .replace(
                "$first",
                &first.map(ToString::to_string).unwrap_or_default(),
            )
            .replace("$has_poison", &(!function.is_machine_code()).to_string())
            .replace("$plain", unchecked_name(name));
        let body = self
            .by_text
            .entry(text)
            .or_insert_with_key(|text| read(text, function))
            .as_deref()?;
        let parameter_types = body
            .parameters
            .iter()
            .map(|parameter| &body.values[parameter.value].ty);
        let fits = body.result == function.values[id].ty && parameter_types.eq(types);
        if !fits
            || !has_integers_of_c(name, result, first)
            || call.flags != Flags::NONE
            || has_false_attribute(function, id, call, name)
        {
            return None;
        }
        Some(Function {
            name: name.trim_start_matches('.').into(),
            ..body.clone()
        })
    }
}

/// Gives `memcpy` for `__memcpy_chk`.
fn unchecked_name(name: &str) -> &str {
    name.trim_start_matches("__").trim_end_matches("_chk")
}

/// A body that serves `int` and `long` takes its types from the call, which must have one of those.
fn has_integers_of_c(name: &str, result: &Type, first: Option<&Type>) -> bool {
    let is_long = |ty: &Type| matches!(ty, Type::Int(32 | 64));
    if is_in("abs ffs fls", name) {
        first == Some(&Type::Int(32))
    } else if is_in("labs llabs ffsl ffsll flsl flsll", name) {
        first.is_some_and(is_long)
    } else {
        !(name.starts_with("ato") || name.starts_with("strto")) || is_long(result)
    }
}

/// `size_bits` is the width of `size_t`.
fn fill_placeholders(text: &str, size_bits: u32) -> String {
    text.replace("$size", &format!("i{size_bits}"))
        .replace("$largest", &(u64::MAX >> (65 - size_bits)).to_string())
        .replace("$fact ", "")
        .replace("$self", INTERNAL_PREFIX)
        .replace(
            "$reads",
            "nounwind willreturn nosync nocallback memory(argmem: read)",
        )
}

/// Parses a body under the data layout of `caller`.
fn read(text: &str, caller: &Function) -> Option<Arc<Function>> {
    let layout = caller
        .context
        .iter()
        .find(|line| line.starts_with("target"))
        .map_or("", String::as_str);
    let parsed = llvm::read_text(&format!("{layout}{}{text}\n", declarations(text))).ok()?;
    parsed.module.functions.first().cloned()
}

/// Declares each function of `library.ll` that a body calls, with the types of the call.
fn declarations(body: &str) -> String {
    let declaration = |line: &str| {
        let (before, rest) = line.split_once(&format!(" @\"{INTERNAL_PREFIX}"))?;
        let (name, arguments) = rest.split_once('(')?;
        let types: Vec<&str> = arguments
            .split(", ")
            .filter_map(|argument| argument.split([' ', ')']).next())
            .collect();
        Some(format!(
            "declare {} @\"{INTERNAL_PREFIX}{name}({})\n",
            before.rsplit(' ').next()?,
            types.join(", ")
        ))
    };
    BTreeSet::from_iter(body.lines().filter_map(declaration))
        .into_iter()
        .collect()
}

/// Whether the call has an attribute that may be false of the library function `name`. Inlining the
/// body would lose it.
fn has_false_attribute(function: &Function, id: ValueId, call: &Call, name: &str) -> bool {
    let attributes = function.call_attributes(id, call);
    let is_pointer = |value: ValueId| function.values[value].ty.space().is_some();
    let plain = unchecked_name(name);
    let returns_first = is_in("memcpy memmove memset strcpy strncpy strcat strncat", plain);
    let writes_first =
        returns_first || plain.ends_with("cpy") || is_in("bzero sprintf snprintf", plain);
    let has_end_pointer = name.starts_with("strto");
    let allocates = name.ends_with("dup") || name.starts_with("_Zn");
    let has_any = |flags: FnAttributes| attributes.fn_attributes.intersects(flags);
    // A stream has a lock and may have hooks, and `operator new` may run a handler.
    let undisturbed = FnAttributes::NOSYNC | FnAttributes::NOCALLBACK;
    // `at` counts only the pointer arguments.
    let false_usage = |at: usize| {
        let is_written = if at == 0 {
            writes_first
        } else {
            at == 1 && (has_end_pointer || plain == "bcopy")
        };
        let mut usage = Usage::DEAD_ON_RETURN;
        usage |= if is_written {
            Usage::NO_WRITE
        } else {
            Usage::NO_READ
        };
        if plain.ends_with("cat") {
            usage |= Usage::NO_READ;
        }
        if at == 0 && is_pointer(id) && !allocates {
            usage |= Usage::RETURNS_NO_PROVENANCE | Usage::RETURNS_NO_ADDRESS;
        }
        if at == 0 && has_end_pointer && function.literal(call.operands[1]) != Some(0) {
            usage |= Usage::KEEPS_NOTHING;
        }
        if is_in("memmove bcopy strstr", plain) {
            usage |= Usage::NOALIAS;
        }
        usage
    };
    let pointers = call
        .arguments()
        .iter()
        .zip(&attributes.usages)
        .filter(|(argument, _)| is_pointer(**argument));
    pointers
        .enumerate()
        .any(|(at, (_, usage))| usage.intersects(false_usage(at)))
        || attributes
            .returns
            .is_some_and(|at| at > 0 || !returns_first)
        || attributes.is_fresh && !allocates
        || allocates
            && attributes
                .fn_attributes
                .contains(FnAttributes::WRITES_NO_INACCESSIBLE)
        || is_only_replaced(name)
            && (comparisons::has_range(function, call)
                || has_any(FnAttributes::MEMORY | undisturbed))
        || name.starts_with("_Zn") && has_any(FnAttributes::NOFREE | undisturbed)
        || attributes
            .fn_attributes
            .contains(FnAttributes::SPECULATABLE)
        || !attributes.initializes.is_empty()
        || call.site.is_tail && is_passed_alloca(function, call)
}

/// Whether an argument is an `alloca`, or a chain of `getelementptr`s from one.
fn is_passed_alloca(function: &Function, call: &Call) -> bool {
    let base = |id: &ValueId| {
        matches!(
            function.values[*id].definition.memory_op(),
            Some(MemoryOp::Gep { .. })
        )
        .then(|| function.values[*id].definition.operands()[0])
    };
    let mut bases = call
        .arguments()
        .iter()
        .flat_map(|id| std::iter::successors(Some(*id), base).take(function.values.len()));
    bases.any(|id| function.values[id].definition.is_alloca())
}
