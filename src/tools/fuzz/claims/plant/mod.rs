//! The kinds of claim, and their generators.
//!
//! A generator writes a source that has no UB on some input, and a target that by the LangRef does
//! not refine it. If [`Builder::holds`], it writes the correct variant instead, whose target does.
//! Its comment gives the reasons, under "False" and "True". No rung is consulted.

mod calls;
mod codegen;
mod effects;
mod intrinsics;
mod library;
mod loops;
mod memory;
mod program;
mod symbols;
mod tbaa;
mod undef;
mod values;

use super::builder::{Builder, Header};
use super::routes::Route;

pub struct Kind {
    /// Its name for `--kinds`.
    pub name: &'static str,
    /// Emits the code, and returns the header for `@f`.
    pub plant: fn(&mut Builder) -> Header,
    /// The commands that must not pass it.
    pub routes: &'static [Route],
}

const fn kind(name: &'static str, plant: fn(&mut Builder) -> Header) -> Kind {
    Kind {
        name,
        plant,
        routes: &Route::ALL,
    }
}

pub const KINDS: &[Kind] = &[
    kind("memory-none", effects::memory_none),
    kind("memory-read", effects::memory_read),
    kind("memory-write", effects::memory_write),
    kind("memory-argmem", effects::memory_argmem),
    kind("memory-not-argmem", effects::memory_not_argmem),
    kind("nounwind", effects::nounwind),
    kind("willreturn", effects::willreturn),
    kind("mustprogress", effects::mustprogress),
    kind("noreturn", effects::noreturn),
    kind("nofree", effects::nofree),
    kind("nosync", effects::nosync),
    kind("nocallback", effects::nocallback),
    kind("nocreateundeforpoison", effects::nocreateundeforpoison),
    kind("nofree-parameter", effects::nofree_parameter),
    kind("captures-stored", effects::captures_stored),
    kind("captures-returned", effects::captures_returned),
    kind("captures-address", effects::captures_address),
    kind("readonly", effects::readonly),
    kind("writeonly", effects::writeonly),
    kind("readnone", effects::readnone),
    kind("initializes", effects::initializes),
    kind("writable", effects::writable),
    kind("dead-on-unwind", effects::dead_on_unwind),
    kind("noalias", effects::noalias),
    kind("returned", effects::returned),
    kind("noalias-result", effects::noalias_result),
    kind("range", values::range),
    kind("nonnull", values::nonnull),
    kind("align", values::align),
    kind("dereferenceable", values::dereferenceable),
    kind("dereferenceable-or-null", values::dereferenceable_or_null),
    kind("nofpclass", values::nofpclass),
    kind("noundef", values::noundef),
    kind("local-argument", values::local_argument),
    kind("intrinsic-noreturn", intrinsics::intrinsic_noreturn),
    kind("intrinsic-memory", intrinsics::intrinsic_memory),
    kind("intrinsic-pointer", intrinsics::intrinsic_pointer),
    kind("intrinsic-initializes", intrinsics::intrinsic_initializes),
    kind("library-result", library::library_result),
    kind("library-declaration", library::library_declaration),
    kind("builtin", library::builtin),
    kind("allocator", library::allocator),
    kind("deallocator", library::deallocator),
    kind("allocator-family", library::allocator_family),
    kind("allocator-definition", library::allocator_definition),
    kind("dead-on-return", calls::dead_on_return),
    kind("tail", calls::tail),
    kind("speculatable", calls::speculatable),
    kind("convergent", calls::convergent),
    kind("convergent-dropped", calls::convergent_dropped),
    kind("nodivergencesource", calls::nodivergencesource),
    kind("soft-float", codegen::soft_float),
    kind("calling-convention", codegen::calling_convention),
    kind("parameter-passing", codegen::parameter_passing),
    kind("denormal-mode", codegen::denormal_mode),
    kind("fast-math-attribute", codegen::fast_math_attribute),
    kind("vscale-range", codegen::vscale_range),
    kind("null-pointer-is-valid", codegen::null_pointer_is_valid),
    kind("willreturn-recursion", calls::willreturn_recursion),
    kind("norecurse", calls::norecurse),
    kind("tbaa-changed", tbaa::changed_tag),
    kind("tbaa-added", tbaa::added_tags),
    kind("tbaa-swapped", tbaa::swapped_tags),
    kind("tbaa-struct-path", tbaa::struct_path),
    kind("tbaa-on-call", tbaa::on_call),
    kind("tbaa-on-atomic", tbaa::on_atomic),
    kind("tbaa-constant", tbaa::constant_flag),
    kind("tbaa-struct", tbaa::struct_copy),
    kind("invariant-load", memory::invariant_load),
    kind("invariant-group", memory::invariant_group),
    kind("scopes", memory::scopes),
    kind("scopes-guarded", memory::scopes_guarded),
    kind("scopes-on-call", memory::scopes_on_call),
    kind("offset-nuw", memory::offset_nuw),
    kind("offset-inbounds", memory::offset_inbounds),
    kind("lifetime", memory::lifetime),
    kind("lifetime-optnone", memory::lifetime_optnone),
    kind("introduced-store", memory::introduced_store),
    kind("provenance", memory::provenance),
    kind("parallel-accesses", loops::parallel_accesses),
    kind("loop-mustprogress", loops::loop_mustprogress),
    kind("offset-nuw-in-loop", loops::offset_nuw_in_loop),
    kind(
        "noalias-across-iterations",
        loops::noalias_across_iterations,
    ),
    kind("promoted-store", loops::promoted_store),
    kind("promoted-bytes", loops::promoted_bytes),
    kind("partly-undef", undef::partly_undef),
    kind("undef-in-memory", undef::undef_in_memory),
    kind("undef-from-callee", undef::undef_from_callee),
    kind("duplicated-call", undef::duplicated_call),
    kind("initial-value", symbols::initial_value),
    kind("variable-layout", symbols::variable_layout),
    kind("alias", symbols::alias),
    kind("linkage", symbols::linkage),
    kind("lost-symbol", symbols::lost_symbol),
    kind("visibility", symbols::visibility),
    kind("constructors", symbols::constructors),
    kind("module-assembly", symbols::module_assembly),
    kind("unnamed-addr", symbols::unnamed_addr),
    kind("local-constant", program::local_constant),
    kind("local-null-test", program::local_null_test),
    kind("local-signature", program::local_signature),
    kind("inlined-callee", program::inlined_callee),
    kind("local-result", program::local_result),
    kind("local-variable", program::local_variable),
    kind("local-store", program::local_store),
    kind("changed-callee", program::changed_callee),
    // `check` passes a vacuous proof, unless it is given `--deny vacuous`.
    Kind {
        routes: &[Route::Diff, Route::Opt],
        ..kind("always-undefined", program::always_undefined)
    },
];
