//! Claims that can only be violated by several iterations of a loop together.

use super::effects::count_up;
use crate::tools::fuzz::claims::builder::{Builder, Framing, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// Starts a loop over `%j`, from 0. `phis` may refer to `%before` and `%again`.
fn open_loop(b: &mut Builder, phis: &str) {
    b.emit(format!(
        "br label %before\nbefore:\nbr label %body\nbody:\n\
         %j = phi i32 [0, %before], [%j.next, %again]\n{phis}"
    ));
}

/// Ends the loop after `%n` iterations, and at least one. The returned header rules out a loop in
/// the frame, which would use `%n` too.
fn close_loop(b: &mut Builder, metadata: &str) -> Header {
    b.emit(format!(
        "br label %again\nagain:\n%j.next = add i32 %j, 1\n%repeats = icmp ult i32 %j.next, %n\n\
         br i1 %repeats, label %body, label %after {metadata}\nafter:"
    ));
    Header {
        framing: Framing::EveryPath,
        ..Header::void()
    }
}

/// Runs `code` only when `%j` equals `iteration`.
fn in_iteration(b: &mut Builder, iteration: u32, code: &str) {
    let then = b.fresh("then");
    let next = b.fresh("next");
    let now = b.value(format!("icmp eq i32 %j, {iteration}"));
    b.emit(format!(
        "br i1 {now}, label %{then}, label %{next}\n{then}:\n{code}\nbr label %{next}\n{next}:"
    ));
}

/// `a[j + distance] = a[j] + c`. False: a later iteration reads what an earlier one wrote. True:
/// the distance is 0.
pub fn parallel_accesses(b: &mut Builder) -> Header {
    b.item("!0 = distinct !{}\n!1 = distinct !{!1, !{!\"llvm.loop.parallel_accesses\", !0}}");
    let pointer = b.disguise("%a");
    let int = b.int;
    let constant = b.constant();
    let distance = if b.holds { 0 } else { b.iteration() };
    // Without the loop's metadata, a group says nothing.
    let group = if b.rng.bool() {
        ", !llvm.access.group !0".into()
    } else {
        added(", !llvm.access.group !0")
    };
    open_loop(b, "");
    b.emit(format!(
        "%index = zext i32 %j to i64\n%from = getelementptr {int}, ptr {pointer}, i64 %index\n\
         %to = getelementptr {int}, ptr %from, i64 {distance}\n\
         %loaded = load {int}, ptr %from {group}\n%sum = add {int} %loaded, {constant}\n\
         store {int} %sum, ptr %to {group}"
    ));
    close_loop(b, &added(", !llvm.loop !1"))
}

/// False: for an odd `%x` the loop runs for ever without an effect.
pub fn loop_mustprogress(b: &mut Builder) -> Header {
    b.item("!0 = distinct !{!0, !{!\"llvm.loop.mustprogress\"}}");
    count_up(b, &added(", !llvm.loop !0"));
    Header::void()
}

/// False: the index falls, and in a late iteration is negative within the object. True: it rises.
pub fn offset_nuw_in_loop(b: &mut Builder) -> Header {
    let pointer = b.disguise("%a");
    let int = b.int;
    let first = b.iteration();
    let operation = if b.holds { "add" } else { "sub" };
    open_loop(b, "");
    b.emit(format!(
        "%wide = zext i32 %j to i64\n%index = {operation} i64 {first}, %wide\n\
         %address = getelementptr inbounds {} {int}, ptr {pointer}, i64 %index\n\
         store {int} %x, ptr %address",
        added("nuw")
    ));
    close_loop(b, "")
}

/// One iteration writes through `%a`, and a later one reads `@g`. False: `%a` may be `@g`, and
/// either the `noalias` or the read is new. True: the read is through `%a` too.
pub fn noalias_across_iterations(b: &mut Builder) -> Header {
    let pointer = b.disguise("%a");
    let int = b.int;
    let first = b.iteration();
    let read = format!(
        "%loaded = load {int}, ptr {}",
        if b.holds { "%a" } else { b.global("@g") }
    );
    let (attribute, read) = if b.rng.bool() {
        (added("noalias"), read)
    } else {
        ("noalias".into(), added(read))
    };
    let second = first + b.iteration();
    open_loop(b, "");
    in_iteration(b, first, &format!("store {int} %x, ptr {pointer}"));
    in_iteration(b, second, &read);
    Header {
        parameter: Some(format!("ptr noundef {attribute}")),
        ..close_loop(b, "")
    }
}

/// The target keeps a global in a register during a loop, and stores it afterwards. False: the
/// source updates it only in one late iteration, so on a shorter run the target introduces a store,
/// which also spreads one poison byte to the rest. True: the source updates it in every iteration.
pub fn promoted_store(b: &mut Builder) -> Header {
    let global = b.global("@g");
    let int = b.int;
    let late = b.iteration();
    let operation = b.pick(&["add", "xor"]);
    b.emit(added(format!("%initial = load {int}, ptr {global}")));
    open_loop(
        b,
        &added(format!(
            "%held = phi {int} [%initial, %before], [%kept, %again]"
        )),
    );
    let update = changed(
        format!(
            "%held = load {int}, ptr {global}\n%new = {operation} {int} %held, %x\n\
             store {int} %new, ptr {global}"
        ),
        format!("%new = {operation} {int} %held, %x"),
    );
    let condition = if b.holds {
        "icmp uge i32 %j, 0".into()
    } else {
        format!("icmp eq i32 %j, {late}")
    };
    b.emit(format!(
        "%now = {condition}\nbr i1 %now, label %update, label %updated\nupdate:\n{update}\n\
         br label %updated\nupdated:"
    ));
    b.emit(added(format!(
        "%kept = phi {int} [%new, %update], [%held, %body]"
    )));
    let header = close_loop(b, "");
    b.emit(added(format!("store {int} %kept, ptr {global}")));
    header
}

/// Each iteration copies one global to another, and the target keeps the bytes in a register.
/// False: the source copies bytes or a pointer, and an integer spreads poison and has no
/// provenance. True: it copies an integer too.
pub fn promoted_bytes(b: &mut Builder) -> Header {
    b.item("@from = global i64 0, align 8\n@to = global i64 0, align 8");
    let copy = |ty| format!("%copied = load {ty}, ptr @from\nstore {ty} %copied, ptr @to");
    let bytewise = "call void @llvm.memcpy.p0.p0.i64(ptr @to, ptr @from, i64 8, i1 0)".into();
    let old = b.pick_by_truth(&[copy("i64")], &[copy("ptr"), copy("<2 x i32>"), bytewise]);
    b.emit(added("%held = load i64, ptr @from"));
    open_loop(b, "");
    b.emit(removed(old));
    let header = close_loop(b, "");
    b.emit(added("store i64 %held, ptr @to"));
    header
}
