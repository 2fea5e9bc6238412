//! How rungs treats each construct of LLVM 22. What this table does not name is unsupported.

use super::ffi;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Opcode,
    Flag,
    Type,
    Attribute,
    StringAttribute,
    Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// It has a meaning in `ir`.
    Modelled,
    /// It changes how a value is passed, so the two functions must agree on it.
    MustMatch,
    /// It says nothing about what a function does.
    NoMeaning,
    /// It has no meaning in a function without float arithmetic, and is unsupported in any other.
    OnlyWithoutFloats,
    /// Rungs gives it no exact meaning, so a target that adds it is never proved. An attribute that
    /// relaxes float arithmetic stands for a fast-math flag on each operation, unless its value is
    /// `"false"`.
    Approximated,
    Unsupported,
}

use {Kind::*, Treatment::*};

/// Each row gives one treatment to a list of names, which are separated by white space.
pub const TABLE: &[(Kind, Treatment, &str)] = &[
    (
        Opcode,
        Modelled,
        "ret br switch unreachable add sub mul udiv sdiv urem srem shl lshr ashr and or xor trunc \
         zext sext bitcast icmp phi call select extractvalue insertvalue freeze extractelement \
         insertelement shufflevector fneg fadd fsub fmul fdiv frem fcmp fptoui fptosi uitofp \
         sitofp fptrunc fpext alloca load store getelementptr ptrtoint ptrtoaddr inttoptr fence \
         atomiccmpxchg atomicrmw invoke resume landingpad addrspacecast vaarg",
    ),
    (
        Opcode,
        Unsupported,
        "indirectbr callbr cleanupret catchret catchpad cleanuppad \
         catchswitch userop1 userop2",
    ),
    (
        Flag,
        Modelled,
        "nuw nsw exact disjoint nneg samesign nnan ninf nsz arcp contract afn reassoc fast \
         inbounds nusw volatile tail musttail",
    ),
    (Flag, NoMeaning, "notail"),
    (
        Type,
        Modelled,
        "void integer half bfloat float double fp128 x86_fp80 vector scalablevector struct array \
         label \
         function pointer",
    ),
    (
        Type,
        Unsupported,
        "ppc_fp128 metadata token x86_amx targetext",
    ),
    (
        Attribute,
        Modelled,
        "noundef range nofpclass noreturn willreturn mustprogress vscale_range memory nobuiltin \
         nocallback nofree norecurse nosync nounwind speculatable null_pointer_is_valid align \
         captures dead_on_return dead_on_unwind dereferenceable dereferenceable_or_null \
         initializes noalias nonnull readnone readonly returned writable writeonly allockind \
         allocsize allocalign allocptr builtin convergent nodivergencesource \
         nocreateundeforpoison",
    ),
    (Attribute, OnlyWithoutFloats, "strictfp"),
    (
        Attribute,
        MustMatch,
        "signext zeroext noext inreg byval sret nest swiftself swiftasync",
    ),
    (
        Attribute,
        NoMeaning,
        "alignstack alwaysinline cold disable_sanitizer_instrumentation fn_ret_thunk_extern hot \
         hybrid_patchable immarg inlinehint jumptable minsize nocf_check noduplicate \
         noimplicitfloat noinline nomerge nonlazybind noprofile noredzone nosanitize_bounds \
         nosanitize_coverage optdebug optforfuzzing optnone optsize safestack sanitize_address \
         sanitize_alloc_token sanitize_hwaddress sanitize_memory sanitize_memtag \
         sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking \
         sanitize_thread sanitize_type shadowcallstack skipprofile speculative_load_hardening ssp \
         sspreq sspstrong uwtable",
    ),
    (
        Attribute,
        Unsupported,
        "byref coro_elide_safe coro_only_destroy_when_complete elementtype inalloca naked \
         preallocated presplitcoroutine returns_twice swifterror",
    ),
    (
        StringAttribute,
        NoMeaning,
        "target-cpu tune-cpu frame-pointer min-legal-vector-width prefer-vector-width probe-stack \
         stack-protector-buffer-size disable-tail-calls no-jump-tables no-builtins \
         no-inline-line-tables use-sample-profile profile-sample-accurate no-trapping-math \
         correctly-rounded-divide-sqrt-fp-math instcombine-no-verify-fixpoint",
    ),
    (
        StringAttribute,
        Modelled,
        "denormal-fp-math denormal-fp-math-f32 alloc-family alloc-variant-zeroed",
    ),
    // These must match only as far as they decide which registers pass floats and vectors.
    (StringAttribute, MustMatch, "use-soft-float target-features"),
    (
        StringAttribute,
        Approximated,
        "less-precise-fpmad no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math \
         unsafe-fp-math approx-func-fp-math",
    ),
    (
        Metadata,
        Modelled,
        "range llvm.loop tbaa nonnull noundef align dereferenceable dereferenceable_or_null \
         alias.scope noalias invariant.load tbaa.struct llvm.access.group callees",
    ),
    (Metadata, Approximated, "invariant.group"),
    (
        Metadata,
        NoMeaning,
        "dbg DIAssignID prof unpredictable irr_loop annotation nosanitize srcloc section_prefix \
         nontemporal heapallocsite type vcall_visibility",
    ),
];

/// Every name of this kind in the table, with its treatment.
pub fn names(kind: Kind) -> impl Iterator<Item = (&'static str, Treatment)> {
    let rows = TABLE.iter().filter(move |(row_kind, ..)| *row_kind == kind);
    rows.flat_map(|(_, treatment, names)| {
        names
            .split_ascii_whitespace()
            .map(|name| (name, *treatment))
    })
}

pub fn treatment(kind: Kind, name: &str) -> Treatment {
    names(kind)
        .find(|(listed, _)| *listed == name)
        .map_or(Unsupported, |(_, treatment)| treatment)
}

/// The name and treatment of a numbered attribute kind. The C API only maps names to numbers.
pub fn attribute(kind: u32) -> (&'static str, Treatment) {
    static BY_KIND: LazyLock<FxHashMap<u32, (&str, Treatment)>> = LazyLock::new(|| {
        names(Attribute)
            .map(|(name, treatment)| (ffi::attribute_kind(name), (name, treatment)))
            .collect()
    });
    BY_KIND
        .get(&kind)
        .copied()
        .unwrap_or(("(unknown to rungs)", Unsupported))
}

/// The kinds of attribute that LLVM has and the table does not name.
pub fn unclassified_attribute_kinds() -> Vec<u32> {
    (1..=ffi::attribute_kind_count())
        .filter(|kind| names(Attribute).all(|(name, _)| ffi::attribute_kind(name) != *kind))
        .collect()
}

/// The table's name for a constant of the C API: `add` for `LLVMAdd`, `half` for
/// `LLVMHalfTypeKind`.
pub fn api_name(constant: impl std::fmt::Debug) -> String {
    format!("{constant:?}")
        .trim_start_matches("LLVM")
        .trim_end_matches("TypeKind")
        .to_lowercase()
}
