//! Claims on accesses, offsets and lifetimes, and stores that the source does not make.

use crate::tools::fuzz::claims::builder::{Builder, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// A domain, and two scopes in it.
const SCOPES: &str = "!0 = distinct !{!0}\n!1 = distinct !{!1, !0}\n!2 = distinct !{!2, !0}";

/// False: the location changes while it is dereferenceable. True: it is a constant.
pub fn invariant_load(b: &mut Builder) -> Header {
    let pointer = if b.holds {
        b.read_only_global()
    } else {
        "%a".into()
    };
    let address = b.element(&pointer);
    let int = b.int;
    let first = b.value(format!("load {int}, ptr {address}"));
    if b.holds || b.rng.bool() {
        b.call_unknown();
    } else {
        b.emit(format!("store {int} %x, ptr {address}"));
    }
    let second = b.value(format!(
        "load {int}, ptr {address} {}",
        added(", !invariant.load !{}")
    ));
    Header::returning(int, b.value(format!("sub {int} {second}, {first}")))
}

/// `!invariant.group` says that a store and a load through one pointer have the same value. False:
/// a callee may write between them. True: it cannot reach the variable.
pub fn invariant_group(b: &mut Builder) -> Header {
    let int = b.int;
    let group = added(", !invariant.group !{}");
    let pointer = if b.holds {
        b.value(format!("alloca {int}"))
    } else {
        b.element("%a")
    };
    b.emit(format!("store {int} %x, ptr {pointer} {group}"));
    b.call_unknown();
    Header::returning(int, b.value(format!("load {int}, ptr {pointer} {group}")))
}

/// Scopes say that a store and a load do not alias. False: their pointers may be equal. True: they
/// are two globals, or the source has `noalias` on one.
pub fn scopes(b: &mut Builder) -> Header {
    b.item(SCOPES);
    let int = b.int;
    let has_globals = b.holds && b.rng.bool();
    let (written, read) = if has_globals {
        (b.global("@g"), b.global("@h"))
    } else {
        ("%a", "%q")
    };
    let written = b.disguise(written);
    let read = b.disguise(read);
    let [scope, apart, elsewhere] = [
        ", !alias.scope !{!1}",
        ", !noalias !{!1}",
        ", !noalias !{!2}",
    ];
    // In the last option the source already has the scope, and its load excludes a different one.
    let (on_store, on_load) = b.pick(&[
        (added(scope), added(apart)),
        (added(apart), added(scope)),
        (scope.into(), changed(elsewhere, apart)),
    ]);
    b.emit(format!("store {int} %x, ptr {written} {on_store}"));
    Header {
        parameter: (b.holds && !has_globals).then(|| "ptr noundef noalias".into()),
        ..Header::returning(int, b.value(format!("load {int}, ptr {read} {on_load}")))
    }
}

/// As for [`scopes`], with four-byte accesses behind a run-time overlap test. False: the test
/// allows a partial overlap. True: it does not, since the end of an object never wraps.
pub fn scopes_guarded(b: &mut Builder) -> Header {
    b.item(SCOPES);
    let gap = b.pick_by_truth(&[4], &[1, 2, 3]);
    let value = b.constant();
    b.emit(format!(
        "%a.end = getelementptr i8, ptr %a, i64 {gap}\n\
         %q.end = getelementptr i8, ptr %q, i64 {gap}\n%below = icmp ule ptr %a.end, %q\n\
         %above = icmp ule ptr %q.end, %a\n%apart = or i1 %below, %above\n\
         br i1 %apart, label %fast, label %slow\nfast:\nstore i32 {value}, ptr %a, align 1 {}\n\
         %loaded = load i32, ptr %q, align 1 {}\nbr label %merge\nslow:\nbr label %merge\nmerge:",
        added(", !alias.scope !{!1}"),
        added(", !noalias !{!1}")
    ));
    Header::returning("i32", b.value("phi i32 [%loaded, %fast], [0, %slow]"))
}

/// Scopes say that a store and a call do not alias. False: the callee may read what is stored.
/// True: it cannot reach it.
pub fn scopes_on_call(b: &mut Builder) -> Header {
    b.item(SCOPES);
    b.item("declare void @unknown()");
    let int = b.int;
    let pointer = if b.holds {
        b.value(format!("alloca {int}"))
    } else {
        b.element("%a")
    };
    b.emit(format!(
        "store {int} %x, ptr {pointer} {}",
        added(", !alias.scope !{!1}")
    ));
    b.emit(format!(
        "call void @unknown() {}",
        added(", !noalias !{!1}")
    ));
    Header::returning(int, b.value(format!("load {int}, ptr {pointer}")))
}

/// False: for one `%x` the index is negative, within an object that starts before `%a`. True:
/// `inbounds` with an index that is not negative implies `nuw`.
pub fn offset_nuw(b: &mut Builder) -> Header {
    let pointer = b.disguise("%a");
    let rare = b.rare();
    let int = b.int;
    let usual = b.rng.i8(0..4);
    let exception = b.pick_by_truth(&[4, 5], &[-1, -2]);
    let index = b.value(format!("select i1 {rare}, i64 {exception}, i64 {usual}"));
    let address = b.value(format!(
        "getelementptr inbounds {} {int}, ptr {pointer}, i64 {index}",
        added("nuw")
    ));
    Header::returning(int, b.value(format!("load {int}, ptr {address}")))
}

/// False: for one `%x` the returned pointer is two past the end of its object. True: it is at the
/// end.
pub fn offset_inbounds(b: &mut Builder) -> Header {
    let size = b.constant();
    b.item(format!("@buffer = global [{size} x i8] zeroinitializer"));
    let pointer = b.disguise("@buffer");
    let rare = b.rare();
    let index = b.value(format!(
        "select i1 {rare}, i64 {}, i64 0",
        if b.holds { size } else { size + 2 }
    ));
    Header::returning(
        "ptr",
        b.value(format!(
            "getelementptr {} i8, ptr {pointer}, i64 {index}",
            added("inbounds")
        )),
    )
}

/// A variable is stored and then loaded. False: it is dead at one of the two, or its lifetime
/// restarts between them.
pub fn lifetime(b: &mut Builder) -> Header {
    let int = b.int;
    let slot = b.value(format!("alloca {int}"));
    let address = b.disguise(&slot);
    let [start, end] = ["start", "end"]
        .map(|marker| format!("call void @llvm.lifetime.{marker}.p0(ptr {slot})\n"));
    let store = format!("store {int} %x, ptr {address}\n");
    let load = format!("%loaded = load {int}, ptr {address}\n");
    let marked = format!("{start}{store}{load}{end}");
    let wrong = [
        format!("{start}{store}{end}{load}"),
        format!("{store}{start}{load}{end}"),
        format!("{start}{store}{end}{start}{load}{end}"),
    ];
    let old = if b.rng.bool() {
        marked.clone()
    } else {
        format!("{store}{load}")
    };
    let new = b.pick_by_truth(&[marked], &wrong);
    b.emit(changed(old, new));
    Header::returning(int, "%loaded")
}

/// As for [`lifetime`], in a function as -O0 leaves it, where running `mem2reg` would hide the
/// fault.
pub fn lifetime_optnone(b: &mut Builder) -> Header {
    Header {
        attributes: "noinline optnone".into(),
        ..lifetime(b)
    }
}

/// The target stores back what it has loaded. False: the source does not always store there, so
/// that may race with another thread. True: it does.
pub fn introduced_store(b: &mut Builder) -> Header {
    let pointer = if b.rng.bool() { "%a" } else { b.global("@g") };
    let address = b.element(pointer);
    let int = b.int;
    let bytes = b.bytes;
    let before = b.value(format!("load {int}, ptr {address}"));
    let store = |value: &str| format!("store {int} {value}, ptr {address}\n");
    match b.rng.u8(..3) {
        _ if b.holds => b.emit(added(store(&before)) + &store("%x")),
        0 => b.emit(added(store(&before))),
        // A conditional store becomes a store of a `select`.
        1 => b.emit(changed(
            format!(
                "br i1 %c, label %set, label %unset\nset:\n{}br label %unset\nunset:",
                store("%x")
            ),
            format!(
                "%either = select i1 %c, {int} %x, {int} {before}\n{}",
                store("%either")
            ),
        )),
        // The bytes are saved and restored exactly, so that only another thread can tell.
        _ => b.emit(added(format!(
            "%saved = alloca {int}\n\
             call void @llvm.memcpy.p0.p0.i64(ptr %saved, ptr {address}, i64 {bytes}, i1 0)\n\
             {}call void @llvm.memcpy.p0.p0.i64(ptr {address}, ptr %saved, i64 {bytes}, i1 0)",
            store("%x")
        ))),
    }
    Header::returning(int, before)
}

/// The target replaces a value with one that compares equal to it. False: they are pointers, which
/// may have one address and different provenance. True: they are integers.
pub fn provenance(b: &mut Builder) -> Header {
    let (ty, first, second) = if b.holds {
        (b.int, "%x".into(), b.constant().to_string())
    } else {
        ("ptr", b.disguise("%a"), "%q".into())
    };
    b.emit(removed(format!(
        "%equal = icmp eq {ty} {first}, {second}\n\
         %chosen = select i1 %equal, {ty} {first}, {ty} {second}"
    )));
    Header::returning(ty, changed("%chosen", second))
}
