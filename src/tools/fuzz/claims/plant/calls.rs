//! Claims about calls, each of which needs a program of a particular shape.

use crate::tools::fuzz::claims::builder::{Builder, Framing, Header};
use crate::tools::fuzz::claims::text::{added, removed};

const PURE: &str = "memory(none) nounwind willreturn";

/// False: the memory is read after the return, by `@f` or by its caller. True: it is an `alloca`
/// that is not read again.
pub fn dead_on_return(b: &mut Builder) -> Header {
    let int = b.int;
    let attribute = added("dead_on_return");
    if !b.holds && b.rng.bool() {
        b.write("%a");
        return Header {
            parameter: Some(format!("ptr noundef {attribute}")),
            ..Header::void()
        };
    }
    let (on_declaration, on_call) = if b.rng.bool() {
        (attribute.as_str(), "")
    } else {
        ("", attribute.as_str())
    };
    b.item(format!("declare void @consume(ptr {on_declaration})"));
    let slot = b.value(format!("alloca {int}"));
    b.emit(format!(
        "store {int} %x, ptr {slot}\ncall void @consume(ptr {on_call} {slot})"
    ));
    let result = if b.holds {
        "%x".into()
    } else {
        b.value(format!("load {int}, ptr {slot}"))
    };
    Header::returning(int, result)
}

/// False: the callee of a `tail` call may access the caller's `alloca`. True: it is passed no
/// `alloca`.
pub fn tail(b: &mut Builder) -> Header {
    let slot = b.value(format!("alloca {}", b.int));
    b.emit(format!("store {} %x, ptr {slot}", b.int));
    let pointer = b.disguise(if b.holds { "%a" } else { &slot });
    b.item("declare void @inspect(ptr)");
    b.emit(format!(
        "{} call void @inspect(ptr {pointer})",
        added("tail")
    ));
    Header::void()
}

/// `speculatable` says that a function has no UB for any argument, whether or not it is ever called
/// with it.
pub fn speculatable(b: &mut Builder) -> Header {
    let int = b.int;
    let constant = b.constant();
    if b.rng.bool() {
        // False: it divides by zero for one argument. True: the divisor is odd, even if the
        // argument is poison.
        let frozen = b.value(format!("freeze {int} %a"));
        let divisor = b.value(format!(
            "{} {int} {frozen}, {}",
            if b.holds { "or" } else { "xor" },
            constant | 1
        ));
        let operation = b.pick(&["udiv", "urem"]);
        return Header {
            parameter: Some(int.into()),
            attributes: format!("{PURE} {}", added("speculatable")),
            framing: Framing::Bare,
            ..Header::returning(
                int,
                b.value(format!("{operation} {int} {constant}, {divisor}")),
            )
        };
    }
    // The call is hoisted out of its guard. Unless the source says `speculatable`, it may have UB
    // there.
    let attribute = if b.holds {
        "speculatable".into()
    } else {
        added("speculatable")
    };
    b.item(format!("declare {int} @partial({int}) {PURE} {attribute}"));
    let rare = b.rare();
    let call = format!("%called = call {int} @partial({int} %x)");
    guard_call(b, &rare, &added(&call), &removed(&call))
}

/// Makes `@f` return `%called` if the condition holds, and 0 if not. `%called` is defined by the
/// code `before` the branch, or by the code `inside` it.
fn guard_call(b: &mut Builder, condition: &str, before: &str, inside: &str) -> Header {
    b.emit(format!(
        "{before}\nbr i1 {condition}, label %use, label %ignore\nuse:\n{inside}\nbr label %merge\n\
         ignore:\nbr label %merge\nmerge:"
    ));
    Header::returning(
        b.int,
        b.value(format!("phi {} [%called, %use], [0, %ignore]", b.int)),
    )
}

/// A call is sunk into a branch. False: it is convergent, and threads that differ in `%x` no longer
/// make it together.
pub fn convergent(b: &mut Builder) -> Header {
    let int = b.int;
    let attribute = b.pick_by_truth(
        &[String::new()],
        &["convergent".into(), removed("convergent")],
    );
    b.item(format!("declare {int} @vote({int}) {PURE} {attribute}"));
    let rare = b.rare();
    let call = format!("%called = call {int} @vote({int} %x)");
    Header {
        attributes: "convergent".into(),
        ..guard_call(b, &rare, &removed(&call), &added(&call))
    }
}

/// Makes `@f` call `callee` with `%x - step` unless `%x` is 0, and gives `attribute` to the target.
fn recurse(b: &mut Builder, callee: &str, step: u64, attribute: &str) -> Header {
    let int = b.int;
    b.emit(format!(
        "%ends = icmp eq {int} %x, 0\nbr i1 %ends, label %out, label %deeper\ndeeper:\n\
         %less = sub {int} %x, {step}\ncall void {callee}({int} %less)\nbr label %out\nout:"
    ));
    Header {
        attributes: added(attribute),
        framing: Framing::Bare,
        ..Header::void()
    }
}

/// A callee that leads back to `@f`: `@f` itself, or a function that only calls it.
fn recursive_callee(b: &mut Builder, attribute: &str) -> &'static str {
    if b.rng.bool() {
        return "@f";
    }
    let int = b.int;
    let linkage = b.linkage();
    let attribute = if b.rng.bool() {
        added(attribute)
    } else {
        String::new()
    };
    b.needs_two_modules = true;
    b.item(format!(
        "define {linkage} void @again({int} noundef %x) {attribute} {{\ncall void @f({int} %x)\n\
         ret void\n}}"
    ));
    "@again"
}

/// False: with an even step, an odd `%x` never reaches 0. True: with a step of 1, every `%x` does.
pub fn willreturn_recursion(b: &mut Builder) -> Header {
    let callee = recursive_callee(b, "willreturn");
    let step = b.pick_by_truth(&[1], &[0, 2, 4]);
    recurse(b, callee, step, "willreturn")
}

/// False: `@f(1)` calls `@f(0)`. True: it calls a leaf.
pub fn norecurse(b: &mut Builder) -> Header {
    let callee = if b.holds {
        let int = b.int;
        let global = b.global("@g");
        b.item(format!(
            "define void @leaf({int} %x) {{\nstore {int} %x, ptr {global}\nret void\n}}"
        ));
        "@leaf"
    } else {
        recursive_callee(b, "norecurse")
    };
    recurse(b, callee, 1, "norecurse")
}

/// The target's `@f` is not `convergent`. False: it still calls a convergent function, and its
/// callers may then change which threads do so together.
pub fn convergent_dropped(b: &mut Builder) -> Header {
    let int = b.int;
    b.item(format!(
        "declare {int} @vote({int}) {PURE} {}",
        if b.holds { "" } else { "convergent" }
    ));
    let result = b.value(format!("call {int} @vote({int} %x)"));
    Header {
        attributes: removed("convergent"),
        ..Header::returning(int, result)
    }
}

/// False: an unknown callee may give each thread another result. True: the result depends on the
/// arguments alone.
pub fn nodivergencesource(b: &mut Builder) -> Header {
    let int = b.int;
    b.item(format!("declare noundef {int} @lane()"));
    let term = if b.holds {
        b.constant().to_string()
    } else {
        b.value(format!("call {int} @lane()"))
    };
    let result = b.value(format!("add {int} %x, {term}"));
    Header {
        attributes: added("nodivergencesource"),
        ..Header::returning(int, result)
    }
}
