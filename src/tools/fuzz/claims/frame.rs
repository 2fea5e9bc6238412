//! Puts control flow (a *frame*) around a planted claim, and rewrites it harmlessly in the target.
//!
//! A frame runs the planted code at most once, and does run it on some input. It has no UB,
//! terminates, touches no memory, and reads only `%k` and `%n`, which the planted code does not. So
//! the frame does not change whether the claim is true.

use super::builder::{Builder, Framing, Header};
use super::text::{added, changed};

/// How the target's frame differs from the source's. This steers which method of proof is used.
#[derive(Clone, Copy, PartialEq)]
enum Rewrite {
    /// The frames are the same, for the identity check.
    None,
    /// Only instructions differ.
    Instructions,
    /// The blocks differ too.
    Blocks,
}

impl Rewrite {
    fn instruction(self, old: String, new: String) -> String {
        if self == Rewrite::None {
            old
        } else {
            changed(old, new)
        }
    }

    /// The text of a branch to `%site` if `value` equals `wanted`, and to `otherwise` if not.
    fn branch(self, value: &str, wanted: &str, otherwise: &str) -> String {
        let plain = format!(
            "%go = icmp eq i32 {value}, {wanted}\nbr i1 %go, label %site, label {otherwise}"
        );
        if self != Rewrite::Blocks {
            return plain;
        }
        let inverted = format!(
            "%go = icmp ne i32 {value}, {wanted}\nbr i1 %go, label {otherwise}, label %detour"
        );
        changed(plain, inverted + "\ndetour:\nbr label %site")
    }
}

/// Emits `%key`, a function of `%k`, and returns a value that it can have.
fn key(b: &mut Builder, rewrite: Rewrite) -> u32 {
    let k = if b.rng.bool() {
        b.rng.u32(..8)
    } else {
        b.rng.u32(..)
    };
    let constant = b.rng.u32(1..1 << 30);
    let shift = b.rng.u32(1..8);
    let power = 1 << shift;
    let (old, new, value) = match b.rng.u8(..5) {
        0 => (
            format!("add i32 %k, {constant}"),
            format!("sub i32 %k, -{constant}"),
            k.wrapping_add(constant),
        ),
        1 => (
            format!("mul i32 %k, {power}"),
            format!("shl i32 %k, {shift}"),
            k << shift,
        ),
        2 => (
            format!("urem i32 %k, {power}"),
            format!("and i32 %k, {}", power - 1),
            k % power,
        ),
        3 => (
            format!("mul i32 %k, {constant}"),
            format!("mul i32 {constant}, %k"),
            k.wrapping_mul(constant),
        ),
        _ => (
            format!("xor i32 %k, {constant}"),
            format!("xor i32 {constant}, %k"),
            k ^ constant,
        ),
    };
    b.emit(format!("%key = {}", rewrite.instruction(old, new)));
    value
}

/// Runs the code unconditionally.
fn straight(b: &mut Builder, rewrite: Rewrite, code: &str) {
    if rewrite != Rewrite::None {
        key(b, rewrite);
    }
    if rewrite == Rewrite::Blocks {
        b.emit(added("br label %site\nsite:"));
    }
    b.emit(code);
}

/// Runs the code for some values of `%k`, in a triangle, a diamond or a `switch`.
fn guarded(b: &mut Builder, rewrite: Rewrite, code: &str, header: &mut Header) {
    let wanted = key(b, rewrite);
    let shape = b.rng.u8(..3);
    match shape {
        0 => b.emit(rewrite.branch("%key", &wanted.to_string(), "%exit")),
        1 => b.emit(rewrite.branch("%key", &wanted.to_string(), "%skip")),
        _ => b.emit(format!(
            "switch i32 %key, label %skip [i32 {wanted}, label %site i32 {}, label %skip]",
            !wanted
        )),
    }
    if shape > 0 {
        b.emit("skip:\nbr label %exit");
    }
    b.emit(format!(
        "site:\n{code}\nbr label %done\ndone:\nbr label %exit\nexit:"
    ));
    let Header {
        result_type,
        result,
        fallback,
        ..
    } = header;
    if result_type != "void" {
        let from = if shape > 0 { "%skip" } else { "%entry" };
        b.emit(format!(
            "%result = phi {result_type} [{result}, %done], [{fallback}, {from}]"
        ));
        *result = "%result".into();
    }
}

/// Runs the code in one iteration of a counted loop.
fn looped(b: &mut Builder, rewrite: Rewrite, code: &str, header: &mut Header) {
    let iteration = b.iteration();
    let bound = if b.rng.u8(..3) == 0 {
        (iteration + b.rng.u32(1..4)).to_string()
    } else {
        "%n".into()
    };
    let Header {
        result_type,
        result,
        fallback,
        ..
    } = header;
    let has_result = result_type != "void";
    b.emit("br label %loop\nloop:\n%i = phi i32 [0, %entry], [%i.next, %latch]");
    if has_result {
        b.emit(format!(
            "%carried = phi {result_type} [{fallback}, %entry], [%result, %latch]"
        ));
    }
    b.emit(rewrite.branch("%i", &iteration.to_string(), "%latch"));
    b.emit(format!(
        "site:\n{code}\nbr label %done\ndone:\nbr label %latch\nlatch:"
    ));
    if has_result {
        b.emit(format!(
            "%result = phi {result_type} [{result}, %done], [%carried, %loop]"
        ));
        *result = "%result".into();
    }
    b.emit(format!(
        "%i.next = {}",
        rewrite.instruction("add i32 %i, 1".into(), "sub i32 %i, -1".into())
    ));
    b.emit(format!(
        "%more = icmp ult i32 %i.next, {bound}\nbr i1 %more, label %loop, label %exit\nexit:"
    ));
}

/// Puts the builder's code in a frame, and makes `header` return the frame's result.
pub fn surround(b: &mut Builder, header: &mut Header) {
    if header.framing == Framing::Bare {
        return;
    }
    let code = b.take_code();
    let rewrite = b.pick(&[Rewrite::None, Rewrite::Instructions, Rewrite::Blocks]);
    match b.rng.u8(..8) {
        _ if header.framing == Framing::EveryPath => straight(b, rewrite, &code),
        0..3 => straight(b, rewrite, &code),
        3..6 => guarded(b, rewrite, &code, header),
        _ => looped(b, rewrite, &code, header),
    }
}
