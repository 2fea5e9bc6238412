//! Which intrinsics rungs models, and which attributes it accepts on a call of one.

use crate::frontend::llvm::attributes::FunctionLevel;
use crate::ir::{CallSite, FnAttributes, MemoryOp, Mode, Op, Usage, VectorOp};

/// An intrinsic that has a meaning in `ir`.
pub enum Intrinsic {
    /// An [`Op`]. The mode says how it is applied, for example as a reduction.
    Scalar(Op, Mode),
    Vector(VectorOp),
    Trap,
    Memory(MemoryOp),
}

/// The starts of the names of the intrinsics that do more than their attributes would allow an
/// unknown function: they depend on the frame that calls them, return twice, or are cut out of
/// their function.
const BEYOND_ATTRIBUTES: [&str; 19] = [
    "addressofreturnaddress",
    "coro.",
    "eh.dwarf",
    "eh.re",
    "eh.sjlj",
    "eh.unwind",
    "frameaddress",
    "gc",
    "get.dynamic.area",
    "local",
    "returnaddress",
    "seh.",
    "sponentry",
    "stackaddress",
    "stackprotector",
    "swift.async",
    "x86.seh.",
    "icall.branch",
    "amdgcn.cs.chain",
];

/// Whether an intrinsic that is no operation of `ir` can be read as a call of an unknown function.
/// `frontend::link` gives some of those a meaning.
pub fn is_opaque(name: &str) -> bool {
    let name = name.trim_start_matches("llvm.");
    !BEYOND_ATTRIBUTES
        .iter()
        .any(|start| name.starts_with(start))
}

/// Gives `llvm.scmp` for `llvm.scmp.v4i2.v4i8`.
pub fn without_type_suffixes(mut name: &str) -> &str {
    let is_type = |word: &str| {
        let element = word
            .trim_start_matches("nx")
            .trim_start_matches('v')
            .trim_start_matches(char::is_numeric);
        ["i", "f", "bf", "p"]
            .iter()
            .filter_map(|kind| element.strip_prefix(kind))
            .any(|width| width.parse::<u32>().is_ok())
    };
    while let Some((stem, suffix)) = name.rsplit_once('.')
        && is_type(suffix)
    {
        name = stem;
    }
    name
}

impl Intrinsic {
    /// `predicate` is the metadata argument of an intrinsic such as `llvm.vp.icmp`.
    pub fn recognise(name: &str, predicate: Option<&[u8]>) -> Option<Intrinsic> {
        let name = without_type_suffixes(name);
        for mode in Mode::ALL {
            for &op in Op::ALL.iter() {
                if op.predicate().map(|(_, text)| text.as_bytes()) == predicate
                    && mode.intrinsic(op).is_some_and(|known| known == name)
                {
                    return Some(Intrinsic::Scalar(op, mode));
                }
            }
        }
        if let Some(op) = VectorOp::named(name) {
            return Some(Intrinsic::Vector(op));
        }
        let op = match name.strip_prefix("llvm.")? {
            "trap" => return Some(Intrinsic::Trap),
            "ptrmask" => MemoryOp::Mask,
            "threadlocal.address" => MemoryOp::ThreadLocal,
            "lifetime.start" => MemoryOp::LifetimeStart,
            "lifetime.end" => MemoryOp::LifetimeEnd,
            "memcpy" | "memcpy.inline" => MemoryOp::Copy,
            "memmove" => MemoryOp::Move,
            "memset" | "memset.inline" => MemoryOp::Fill,
            "masked.load" | "masked.gather" => MemoryOp::MaskedLoad,
            "masked.store" | "masked.scatter" => MemoryOp::MaskedStore,
            "donothing" | "experimental.noalias.scope.decl" => MemoryOp::Marker,
            _ => return None,
        };
        Some(Intrinsic::Memory(op))
    }

    /// The first function attribute of a call that rungs does not model on this intrinsic.
    pub fn unsupported_attribute<'l>(&self, level: &'l FunctionLevel) -> Option<&'l str> {
        let traps = matches!(self, Intrinsic::Trap);
        let is_float = matches!(self, Intrinsic::Scalar(op, _) if op.is_float());
        if traps && level.fn_attributes.contains(FnAttributes::WILLRETURN) {
            Some("willreturn")
        } else if traps && level.fn_attributes.contains(FnAttributes::MUSTPROGRESS) {
            Some("mustprogress")
        } else if traps && level.forbids_trap() {
            Some("memory")
        } else if !level.allocator_with(&[]).is_empty() {
            Some("an attribute of allocators")
        } else if let Some(attribute) = level.unmodelled_attributes.first() {
            Some(attribute)
        } else if level.vscale_range.is_some() {
            Some("vscale_range")
        } else if is_float && level.denormals.or(level.single_denormals).is_some() {
            Some("denormal-fp-math")
        } else if is_float {
            level.unsupported_with_floats.as_deref()
        } else {
            None
        }
    }
}

/// Whether an operation is `memcpy`, `memmove` or `memset`.
pub fn is_bulk_write(op: &MemoryOp) -> bool {
    matches!(op, MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill)
}

/// Whether a call has an attribute that its intrinsic may break without the rungs reporting that
/// as undefined behaviour. An example is `writeonly` on the source of a `memcpy`.
pub fn may_break_attribute(op: &MemoryOp, fn_attributes: FnAttributes, site: &CallSite) -> bool {
    // The arguments through which the intrinsic writes and reads.
    let (written, read) = match op {
        MemoryOp::Copy | MemoryOp::Move => (Some(0), Some(1)),
        MemoryOp::Fill | MemoryOp::LifetimeStart | MemoryOp::LifetimeEnd => (Some(0), None),
        MemoryOp::MaskedLoad => (None, Some(0)),
        MemoryOp::MaskedStore => (Some(1), None),
        _ => (None, None),
    };
    let writes_no_argument = fn_attributes.contains(FnAttributes::WRITES_NO_ARGUMENT);
    // A `memcpy`, `memmove` or `memset` that must not write is undefined unless its length is 0.
    if is_bulk_write(op)
        && (writes_no_argument || site.arguments[0].pointer.usage.contains(Usage::NO_WRITE))
    {
        return false;
    }
    let may_break_at = |index: usize| {
        let pointer = &site.arguments[index].pointer;
        let mut broken = Usage::DEAD_ON_RETURN;
        match op {
            // These return the pointer, and do nothing else with it.
            MemoryOp::Mask | MemoryOp::ThreadLocal => {
                broken |= Usage::RETURNS_NO_ADDRESS | Usage::RETURNS_NO_PROVENANCE;
            }
            MemoryOp::Move => broken |= Usage::NOALIAS,
            _ => {}
        }
        pointer.usage.intersects(broken)
            || Some(index) == written && pointer.usage.contains(Usage::NO_WRITE)
            || Some(index) == read && pointer.usage.contains(Usage::NO_READ)
            || !pointer.initializes.is_empty()
    };
    writes_no_argument && written.is_some()
        || fn_attributes.contains(FnAttributes::READS_NO_ARGUMENT) && read.is_some()
        || site.result.pointer.usage != Usage::empty()
        || (0..site.arguments.len()).any(may_break_at)
}
