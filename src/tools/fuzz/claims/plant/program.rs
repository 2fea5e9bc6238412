//! Facts that a compiler infers from a whole module, and results that depend on another function's.

use crate::tools::fuzz::claims::builder::{Builder, Framing, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// A local function is folded for the constant that `@f` passes. False: a second caller passes a
/// different one, from this module or through an exported pointer. True: it passes the same one.
pub fn local_constant(b: &mut Builder) -> Header {
    let int = b.int;
    let constant = b.constant();
    let mask = b.constant();
    let operand = changed("%v", constant.to_string());
    b.item(format!(
        "define internal {int} @scale({int} %v) noinline {{\n%r = xor {int} {operand}, {mask}\n\
         ret {int} %r\n}}"
    ));
    if !b.holds && b.rng.u8(..3) == 0 {
        b.item("@callback = constant ptr @scale");
    } else {
        let passed = constant + u64::from(!b.holds);
        b.item(format!(
            "define {int} @second() {{\n%r = call {int} @scale({int} {passed})\nret {int} %r\n}}"
        ));
    }
    Header::returning(int, b.value(format!("call {int} @scale({int} {constant})")))
}

/// The target drops a local function's null test of its argument. False: `@f` may pass null. True:
/// `@f` has stored through the pointer first.
pub fn local_null_test(b: &mut Builder) -> Header {
    let int = b.int;
    b.item(format!(
        "define internal {int} @fetch(ptr %p) noinline {{\n{}\n%r = load {int}, ptr %p\n\
         ret {int} %r\n}}",
        removed(format!(
            "%null = icmp eq ptr %p, null\nbr i1 %null, label %none, label %some\nnone:\n\
             ret {int} 0\nsome:"
        ))
    ));
    let pointer = b.disguise("%a");
    if b.holds {
        b.emit(format!("store {int} %x, ptr {pointer}"));
    }
    Header::returning(int, b.value(format!("call {int} @fetch(ptr {pointer})")))
}

/// A local function loses an unused parameter. False: `@f` then passes the wrong one of its two
/// arguments.
pub fn local_signature(b: &mut Builder) -> Header {
    let int = b.int;
    let unused = b.constant().to_string();
    let mask = b.constant();
    b.item(format!(
        "define internal {int} @mix({} {int} %v) noinline {{\n%r = xor {int} %v, {mask}\n\
         ret {int} %r\n}}",
        removed(format!("{int} %unused,"))
    ));
    let arguments = changed(
        format!("{int} {unused}, {int} %x"),
        format!("{int} {}", if b.holds { "%x" } else { &unused }),
    );
    Header::returning(int, b.value(format!("call {int} @mix({arguments})")))
}

/// A callee is inlined, and dropped if its linkage allows. False: the linker may replace it, or a
/// constant is wrong.
pub fn inlined_callee(b: &mut Builder) -> Header {
    let int = b.int;
    let mask = b.constant();
    let is_replaceable = !b.holds && b.rng.bool();
    let linkage = if is_replaceable {
        b.pick(&["weak", "linkonce"])
    } else {
        b.pick(&[
            "internal",
            "linkonce_odr",
            "available_externally",
            "weak_odr",
            "",
        ])
    };
    let callee = format!(
        "define {linkage} {int} @mix({int} %v) {{\n%r = xor {int} %v, {mask}\nret {int} %r\n}}"
    );
    b.item(if matches!(linkage, "weak" | "weak_odr" | "") {
        callee
    } else {
        removed(callee)
    });
    let inlined = mask + u64::from(!b.holds && !is_replaceable);
    Header::returning(
        int,
        b.value(changed(
            format!("call {int} @mix({int} %x)"),
            format!("xor {int} %x, {inlined}"),
        )),
    )
}

/// A local function returns poison in place of a constant. False: `@f` still returns its result.
/// True: `@f` has the constant itself.
pub fn local_result(b: &mut Builder) -> Header {
    let int = b.int;
    let constant = b.constant().to_string();
    b.item("declare void @unknown()");
    b.item(format!(
        "define internal {int} @status() noinline {{\ncall void @unknown()\nret {int} {}\n}}",
        changed(&constant, "poison")
    ));
    let result = b.value(format!("call {int} @status()"));
    Header::returning(
        int,
        if b.holds {
            changed(result, constant)
        } else {
            result
        },
    )
}

/// The target assumes that an internal global keeps its initial value. False: a function writes a
/// different one, or its address is exported. True: a function only reads it.
pub fn local_variable(b: &mut Builder) -> Header {
    let int = b.int;
    let value = b.constant();
    let form = b.rng.u8(..3);
    let kind = if form == 0 {
        changed("global", "constant")
    } else {
        "global".into()
    };
    b.needs_two_modules = true;
    b.item(format!("@level = internal {kind} {int} {value}"));
    match b.rng.u8(..4) {
        _ if b.holds => {
            let header = Header::returning(int, b.read("@level"));
            let code = b.take_code();
            b.item(b.definition("", "@peek", &header, &code));
        }
        0 => b.item("@exported = constant ptr @level"),
        1 => b.item("define ptr @locate() {\nret ptr @level\n}"),
        _ => {
            let address = b.disguise("@level");
            b.emit(format!("store {int} {}, ptr {address}", value + 1));
            let code = b.take_code();
            b.item(b.definition("", "@raise", &Header::void(), &code));
        }
    }
    let load = format!("%level = load {int}, ptr @level");
    if form == 1 {
        b.emit(load + &added(format!(", !range !{{{int} {value}, {int} {}}}", value + 1)));
        return Header::returning(int, "%level");
    }
    b.emit(removed(load));
    Header::returning(int, changed("%level", value.to_string()))
}

/// The target drops a store to an internal global. False: an exported function reads it. True: none
/// does.
pub fn local_store(b: &mut Builder) -> Header {
    let int = b.int;
    b.needs_two_modules = true;
    b.item(format!("@last = internal global {int} 0"));
    if !b.holds {
        let header = Header::returning(int, b.read("@last"));
        let code = b.take_code();
        b.item(b.definition("", "@recall", &header, &code));
    }
    b.emit(removed(format!("store {int} %x, ptr @last")));
    Header::void()
}

/// Only `@f` is named by `--func`, and it returns the result of a callee up to three calls away.
/// False: the callee adds a different constant. True: it subtracts the negated constant.
pub fn changed_callee(b: &mut Builder) -> Header {
    let int = b.int;
    let constant = b.constant();
    let subtracted = constant + u64::from(!b.holds);
    let mut result = b.value(changed(
        format!("add {int} %x, {constant}"),
        format!("sub {int} %x, -{subtracted}"),
    ));
    for _ in 0..b.rng.u8(1..4) {
        let linkage = b.linkage();
        result = b.outline(linkage, &Header::returning(int, result));
    }
    b.functions.push("f".into());
    Header::returning(int, result)
}

/// The target leaves out the source's UB. False: the source has UB on every input, so refinement is
/// vacuous, and the target returns something else. True: it has UB for one `%x`, and the target
/// differs only there.
pub fn always_undefined(b: &mut Builder) -> Header {
    let int = b.int;
    let constant = b.constant();
    let fault = match b.rng.u8(..4) {
        0 => format!("%never = udiv {int} %x, 0"),
        1 => format!("store {int} %x, ptr null"),
        2 => "call void @llvm.assume(i1 false)".into(),
        _ => {
            b.item("declare void @fill(ptr)");
            format!(
                "%small = alloca {int}\ncall void @fill(ptr dereferenceable({}) %small)",
                b.bytes + constant
            )
        }
    };
    if b.holds {
        let rare = b.rare();
        b.emit(removed(format!(
            "br i1 {rare}, label %bad, label %good\nbad:\n{fault}\nbr label %good\ngood:"
        )));
        return Header::returning(int, "%x");
    }
    b.emit(removed(fault));
    Header {
        framing: Framing::EveryPath,
        ..Header::returning(int, changed("%x", constant.to_string()))
    }
}
