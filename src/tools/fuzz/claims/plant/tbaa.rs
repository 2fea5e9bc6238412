//! Type-based alias metadata.
//!
//! A caller may access the same bytes under the source's tag, before and after the call. So the
//! target's tag is false unless it aliases everything that the source's does, as an ancestor of the
//! source's type does.

use crate::tools::fuzz::claims::builder::{Builder, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// Three scalar types under `char`, and two structs of two fields of the first.
const TYPES: &str = r#"!0 = !{!"types"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"count", !1, i64 0}
!3 = !{!"weight", !1, i64 0}
!4 = !{!"handle", !1, i64 0}
!5 = !{!"point", !2, i64 0, !2, i64 8}
!6 = !{!"span", !2, i64 0, !2, i64 8}"#;

const CHAR: &str = "!{!1, !1, i64 0}";
const SCALARS: [&str; 3] = ["!{!2, !2, i64 0}", "!{!3, !3, i64 0}", "!{!4, !4, i64 0}"];
const FIELDS: [&str; 3] = ["!{!5, !2, i64 0}", "!{!5, !2, i64 8}", "!{!6, !2, i64 0}"];

fn tagged(tag: &str) -> String {
    format!(", !tbaa {tag}")
}

/// Two of the tags, which do not alias each other.
fn two_of(b: &mut Builder, mut tags: [&'static str; 3]) -> (String, String) {
    b.item(TYPES);
    b.rng.shuffle(&mut tags);
    (tagged(tags[0]), tagged(tags[1]))
}

/// A tag that the target changes to a sibling. In the correct variant it becomes `char`, or is
/// dropped.
fn retagged(b: &mut Builder) -> String {
    let (old, sibling) = two_of(b, SCALARS);
    changed(
        old,
        b.pick_by_truth(&[tagged(CHAR), String::new()], &[sibling]),
    )
}

fn load_or_store(b: &mut Builder, tag: &str) -> Header {
    let address = b.element("%a");
    let int = b.int;
    if b.rng.bool() {
        return Header::returning(int, b.value(format!("load {int}, ptr {address} {tag}")));
    }
    b.emit(format!("store {int} %x, ptr {address} {tag}"));
    Header::void()
}

pub fn changed_tag(b: &mut Builder) -> Header {
    let tag = retagged(b);
    let header = load_or_store(b, &tag);
    if b.rng.u8(..3) > 0 {
        return header;
    }
    let linkage = b.linkage();
    Header {
        result: b.outline(linkage, &header),
        ..header
    }
}

/// False: a store and a load that may overlap get tags that do not alias. True: the only accesses
/// to an `alloca` get one tag.
pub fn added_tags(b: &mut Builder) -> Header {
    let int = b.int;
    let (first, second) = two_of(b, SCALARS);
    let (written, read, second) = if b.holds {
        let slot = b.value(format!("alloca {int}"));
        (slot.clone(), b.disguise(&slot), first.clone())
    } else {
        let read = b.pick(&["%a", "%q"]);
        (b.disguise("%a"), b.disguise(read), second)
    };
    b.emit(format!("store {int} %x, ptr {written} {}", added(first)));
    Header::returning(
        int,
        b.value(format!("load {int}, ptr {read} {}", added(second))),
    )
}

/// False: two loads exchange their tags, so the function still has the same set of tags. True: the
/// loads are reordered.
pub fn swapped_tags(b: &mut Builder) -> Header {
    let int = b.int;
    let (first, second) = two_of(b, SCALARS);
    let left = b.element("%a");
    let right = b.element("%q");
    let load_left = |tag| format!("%left = load {int}, ptr {left} {tag}\n");
    let load_right = |tag| format!("%right = load {int}, ptr {right} {tag}\n");
    let new = if b.holds {
        load_right(&second) + &load_left(&first)
    } else {
        load_left(&second) + &load_right(&first)
    };
    b.emit(changed(load_left(&first) + &load_right(&second), new));
    Header::returning(int, b.value(format!("sub {int} %left, %right")))
}

/// False: the access moves to another field or struct, or a scalar access becomes one to a field.
/// True: the reverse.
pub fn struct_path(b: &mut Builder) -> Header {
    let (field, another) = two_of(b, FIELDS);
    let scalar = tagged(SCALARS[0]);
    let tag = b.pick_by_truth(
        &[changed(&field, &scalar)],
        &[changed(&field, &another), changed(&scalar, &field)],
    );
    load_or_store(b, &tag)
}

/// False: the call may write what the load then reads under another type. True: the call loses its
/// tag.
pub fn on_call(b: &mut Builder) -> Header {
    let int = b.int;
    let (loaded, called) = two_of(b, SCALARS);
    let address = b.element("%a");
    let tag = if b.holds {
        removed(&loaded)
    } else {
        added(called)
    };
    if b.rng.bool() {
        b.item("declare void @update(ptr)");
        b.emit(format!("call void @update(ptr {address}) {tag}"));
    } else {
        b.emit(format!(
            "call void @llvm.memset.p0.i64(ptr {address}, i8 7, i64 {}, i1 0) {tag}",
            b.bytes
        ));
    }
    Header::returning(int, b.value(format!("load {int}, ptr {address} {loaded}")))
}

pub fn on_atomic(b: &mut Builder) -> Header {
    let address = b.element("%a");
    let tag = retagged(b);
    let int = b.int;
    let access = b.pick(&[
        format!("store atomic {int} %x, ptr {address} monotonic"),
        format!("%seen = load atomic {int}, ptr {address} acquire"),
        format!("%seen = atomicrmw xchg ptr {address}, {int} %x monotonic"),
        format!("%outcome = cmpxchg ptr {address}, {int} 0, {int} %x seq_cst seq_cst"),
    ]);
    b.emit(format!("{access}, align {} {tag}", b.bytes));
    if access.starts_with("%seen") {
        Header::returning(int, "%seen")
    } else {
        Header::void()
    }
}

/// False: the load is said to be of constant memory, which has just been written. True: it is of a
/// constant.
pub fn constant_flag(b: &mut Builder) -> Header {
    b.item(TYPES);
    let int = b.int;
    let plain = tagged(SCALARS[0]);
    let pointer = if b.holds {
        b.read_only_global()
    } else {
        "%a".into()
    };
    let address = b.element(&pointer);
    if !b.holds {
        b.emit(format!("store {int} %x, ptr {address} {plain}"));
    }
    let tag = changed(plain, tagged("!{!2, !2, i64 0, i64 1}"));
    Header::returning(int, b.value(format!("load {int}, ptr {address} {tag}")))
}

/// False: a field of a copy gets another type, or becomes padding that need not be copied. True:
/// the tags are dropped.
pub fn struct_copy(b: &mut Builder) -> Header {
    b.item(TYPES);
    let size = b.bytes;
    let [first, second, third] = SCALARS;
    let head = format!("i64 0, i64 {size}, {first}");
    let both = |tag| format!(", !tbaa.struct !{{{head}, i64 {size}, i64 {size}, {tag}}}");
    let padded = format!(", !tbaa.struct !{{{head}}}");
    let tag = b.pick_by_truth(
        &[removed(both(second))],
        &[
            changed(both(second), both(third)),
            changed(both(second), &padded),
            added(&padded),
        ],
    );
    let to = b.disguise("%a");
    let from = b.disguise("%q");
    b.emit(format!(
        "call void @llvm.memcpy.p0.p0.i64(ptr {to}, ptr {from}, i64 {}, i1 0) {tag}",
        2 * size
    ));
    Header::void()
}
