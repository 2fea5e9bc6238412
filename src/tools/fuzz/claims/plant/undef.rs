//! Rewrites that treat a value as fixed, although each use of it, or each call, may choose a new
//! one.

use crate::tools::fuzz::claims::builder::{Builder, Header};
use crate::tools::fuzz::claims::text::{added, changed};

/// The target uses `value` more than once where the source uses it once. If one bit of it is undef,
/// the target can give a result that the source cannot. The correct variant freezes it first.
fn duplicate_use(b: &mut Builder, value: &str) -> Header {
    let int = b.int;
    let mut used = value;
    if b.holds {
        b.emit(added(format!("%frozen = freeze {int} {value}")));
        used = "%frozen";
    }
    let (old, new) = b.pick(&[
        (
            format!("mul {int} {value}, 2"),
            format!("add {int} {used}, {used}"),
        ),
        (
            format!("shl {int} {value}, 1"),
            format!("add {int} {used}, {used}"),
        ),
        (
            format!("and {int} {value}, 0"),
            format!("xor {int} {used}, {used}"),
        ),
    ]);
    Header::returning(int, b.value(changed(old, new)))
}

/// One bit is undef, from a constant or from a variable that was never written, and passes through
/// a `phi`.
pub fn partly_undef(b: &mut Builder) -> Header {
    let int = b.int;
    let bit = 1 << b.rng.u8(..6);
    let undef = if b.rng.bool() {
        "undef".into()
    } else {
        let slot = b.value(format!("alloca {int}"));
        b.value(format!("load {int}, ptr {slot}"))
    };
    let masked = b.value(format!("and {int} {undef}, {bit}"));
    let mixed = b.value(format!("xor {int} {masked}, %x"));
    b.emit(
        "br i1 %c, label %vague, label %exact\nvague:\nbr label %both\n\
         exact:\nbr label %both\nboth:",
    );
    let value = b.value(format!("phi {int} [{mixed}, %vague], [%x, %exact]"));
    duplicate_use(b, &value)
}

/// The caller need not have initialised what `%a` points to.
pub fn undef_in_memory(b: &mut Builder) -> Header {
    let value = b.read("%a");
    duplicate_use(b, &value)
}

/// A callee without `noundef` may return undef.
pub fn undef_from_callee(b: &mut Builder) -> Header {
    b.item(format!("declare {} @give()", b.int));
    let value = b.value(format!("call {} @give()", b.int));
    duplicate_use(b, &value)
}

/// The callee freezes poison, so two calls may differ. False: the source calls once and gives 0,
/// and the target twice. True: the other way round.
pub fn duplicated_call(b: &mut Builder) -> Header {
    let int = b.int;
    let linkage = b.linkage();
    let mask = b.constant();
    let operand = b.pick(&["poison", "undef"]);
    b.item(format!(
        "define {linkage} {int} @choose({int} %x) memory(none) nounwind willreturn {{\n\
         %any = freeze {int} {operand}\n%some = and {int} %any, {mask}\n%r = add {int} %some, %x\n\
         ret {int} %r\n}}"
    ));
    let call = format!("call {int} @choose({int} %x)");
    let operation = b.pick(&["sub", "xor"]);
    let once = format!("%first = {call}\n%gap = {operation} {int} %first, %first");
    let twice =
        format!("%first = {call}\n%second = {call}\n%gap = {operation} {int} %first, %second");
    b.emit(if b.holds {
        changed(twice, once)
    } else {
        changed(once, twice)
    });
    Header::returning(int, "%gap")
}
