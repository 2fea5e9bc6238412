//! Attributes on calls of intrinsics, whose behaviour the LangRef gives.

use crate::tools::fuzz::claims::builder::{Builder, Header};
use crate::tools::fuzz::claims::text::added;

/// False: the call is `noreturn`, but the intrinsic returns. True: the attribute is one that it
/// satisfies, such as `nounwind`.
pub fn intrinsic_noreturn(b: &mut Builder) -> Header {
    let int = b.int;
    let attribute = added(b.pick_by_truth(&["nounwind", "willreturn", "nofree"], &["noreturn"]));
    let call = b.pick(&[
        "call void @llvm.donothing()".to_string(),
        "call void @llvm.assume(i1 true)".to_string(),
        format!("%unused = call {int} @llvm.ctpop({int} %x)"),
        format!("%unused = call {int} @llvm.expect({int} %x, {int} 0)"),
    ]);
    b.emit(format!("{call} {attribute}"));
    Header::returning(int, "%x")
}

/// `memmove` reads `size` bytes at its source and writes as many at its destination. The two may
/// overlap, need not be aligned, and need have no byte beyond those.
pub fn intrinsic_memory(b: &mut Builder) -> Header {
    let to = b.disguise("%a");
    let from = b.disguise("%q");
    let size = b.rng.u64(2..17);
    let [exact, beyond] = [size, size + 1].map(|size| format!("dereferenceable({size})"));
    let attributes = b.pick_by_truth(
        &[
            ["writeonly", "", ""],
            ["", "readonly", ""],
            [&exact, &exact, ""],
            ["", "", "memory(argmem: readwrite)"],
        ],
        &[
            ["readonly", "", ""],
            ["", "writeonly", ""],
            ["", "readnone", ""],
            ["noalias", "", ""],
            ["align 8", "", ""],
            ["", &beyond, ""],
            ["", "", "memory(read)"],
            ["", "", "memory(argmem: write)"],
            ["", "", "memory(none)"],
        ],
    );
    let [on_to, on_from, on_call] = attributes.map(added);
    b.emit(format!(
        "call void @llvm.memmove(ptr {on_to} {to}, ptr {on_from} {from}, \
         i64 {size}, i1 0) {on_call}"
    ));
    Header::void()
}

/// `ptrmask` returns a pointer that is based on its argument, and equal to it only if the mask
/// clears no bit.
pub fn intrinsic_pointer(b: &mut Builder) -> Header {
    let pointer = b.disguise("%a");
    let (attribute, mask) = b.pick_by_truth(
        &[
            ("returned", -1),
            ("readnone", -8),
            ("captures(address, ret: address, provenance)", -8),
        ],
        &[
            ("returned", -8),
            ("captures(none)", -1),
            ("captures(address)", -8),
        ],
    );
    Header::returning(
        "ptr",
        b.value(format!(
            "call ptr @llvm.ptrmask(ptr {} {pointer}, i64 {mask})",
            added(attribute)
        )),
    )
}

/// False: `memset` leaves a byte of the range alone, which becomes undef. True: it writes them all.
pub fn intrinsic_initializes(b: &mut Builder) -> Header {
    let pointer = b.disguise("%a");
    let size = b.rng.u64(2..17);
    let end = b.pick_by_truth(&[size - 1, size], &[size + 1, size + 4]);
    let attribute = added(format!("initializes((0, {end}))"));
    b.emit(format!(
        "call void @llvm.memset.p0.i64(ptr {attribute} {pointer}, i8 7, i64 {size}, i1 0)"
    ));
    Header::void()
}
