//! Changes to what a module exports, which no function's body shows.

use crate::tools::fuzz::claims::builder::{Builder, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// Some `@f` that has nothing to do with the change.
fn unrelated_function(b: &mut Builder) -> Header {
    let constant = b.constant();
    Header::returning(b.int, b.value(format!("xor {} %x, {constant}", b.int)))
}

/// Two constants that differ.
fn two_constants(b: &mut Builder) -> (u64, u64) {
    let first = b.constant();
    (first, first + b.rng.u64(1..20))
}

/// Defines `@symbol`, as a function or as a variable.
fn symbol(b: &mut Builder, prefix: &str) -> String {
    let int = b.int;
    let value = b.constant();
    if b.rng.bool() {
        format!("define {prefix} {int} @symbol() {{\nret {int} {value}\n}}")
    } else {
        format!("@symbol = {prefix} global {int} {value}")
    }
}

/// False: another module, or `@f`, reads a different initial value. True: nothing can read the
/// variable.
pub fn initial_value(b: &mut Builder) -> Header {
    let int = b.int;
    let (old, new) = two_constants(b);
    let value = changed(old.to_string(), new.to_string());
    let (ty, initialiser, path) = b.pick(&[
        (int.to_string(), value.clone(), ""),
        (
            format!("[3 x {int}]"),
            format!("[{int} 1, {int} 2, {int} {value}]"),
            ", i32 2",
        ),
        (
            format!("{{ ptr, {int} }}"),
            format!("{{ ptr null, {int} {value} }}"),
            ", i32 1",
        ),
    ]);
    let linkage = b.pick_by_truth(&["internal"], &["", "", "internal"]);
    let kind = b.pick(&["global", "constant"]);
    b.item(format!("@data = {linkage} {kind} {ty} {initialiser}"));
    if b.holds || linkage.is_empty() && b.rng.bool() {
        return unrelated_function(b);
    }
    if !linkage.is_empty() && b.rng.u8(..3) == 0 {
        // It is local, and read through an exported pointer.
        b.item("@handle = constant ptr @data");
        return unrelated_function(b);
    }
    let address = b.value(format!("getelementptr {ty}, ptr @data, i32 0 {path}"));
    let result = b.value(format!("load {int}, ptr {address}"));
    if kind == "global" {
        b.emit(format!("store {int} %x, ptr {address}"));
    }
    Header::returning(int, result)
}

/// False: another module may count on an exported variable's alignment, size or section, write it,
/// or expect a copy for each thread. True: it is better aligned, or has the same bytes under
/// another type.
pub fn variable_layout(b: &mut Builder) -> Header {
    let length = b.rng.u64(2..9);
    let align = 8 << b.rng.u8(..3);
    let variable =
        |kind: &str, ty: &str, rest: &str| format!("@data = {kind} {ty} zeroinitializer, {rest}");
    let ty = format!("[{length} x i32]");
    let aligned = format!("align {align}");
    let new = b.pick_by_truth(
        &[
            variable("global", &ty, &format!("align {}", 2 * align)),
            variable("global", &format!("[{} x i8]", 4 * length), &aligned),
        ],
        &[
            variable("global", &ty, &format!("align {}", align / 2)),
            variable("global", &format!("[{} x i32]", length - 1), &aligned),
            variable("global", &ty, &format!("section \"table\", {aligned}")),
            variable("constant", &ty, &aligned),
            variable("thread_local global", &ty, &aligned),
        ],
    );
    b.item(changed(variable("global", &ty, &aligned), new));
    unrelated_function(b)
}

/// False: an exported alias names something else, or is gone. True: its private aliasee is renamed.
pub fn alias(b: &mut Builder) -> Header {
    let int = b.int;
    let (first, second) = two_constants(b);
    let is_function = b.rng.bool();
    let define = |linkage: &str, name: &str, value: u64| {
        if is_function {
            format!("define {linkage} {int} {name}() {{\nret {int} {value}\n}}")
        } else {
            format!("{name} = {linkage} global {int} {value}")
        }
    };
    let alias = |aliasee| {
        format!(
            "@entry = alias {int} {}, ptr {aliasee}",
            if is_function { "()" } else { "" }
        )
    };
    let retargeted = changed(alias("@first"), alias("@second"));
    if b.holds {
        b.item(define("private", &changed("@first", "@second"), first));
        b.item(retargeted);
    } else {
        let linkage = b.pick(&["", "internal"]);
        b.item(define(linkage, "@first", first));
        b.item(define(linkage, "@second", second));
        let alias = b.pick(&[retargeted.clone(), retargeted, removed(alias("@first"))]);
        b.item(alias);
    }
    unrelated_function(b)
}

/// False: another module can no longer rely on the symbol, or can no longer replace it. True: it
/// was local anyway.
pub fn linkage(b: &mut Builder) -> Header {
    let (old, new) = b.pick_by_truth(
        &[("internal", "private"), ("private", "internal")],
        &[
            ("", "internal"),
            ("", "private"),
            ("", "linkonce_odr"),
            ("", "available_externally"),
            ("weak", ""),
            ("weak", "internal"),
            ("weak", "weak_odr"),
            ("weak_odr", "linkonce_odr"),
        ],
    );
    let symbol = symbol(b, &changed(old, new));
    b.item(symbol);
    unrelated_function(b)
}

/// False: an exported symbol is gone. True: a local one that nothing uses is.
pub fn lost_symbol(b: &mut Builder) -> Header {
    let linkage = b.pick_by_truth(&["internal", "private"], &["", "weak", "weak_odr"]);
    let symbol = symbol(b, linkage);
    b.item(removed(symbol));
    unrelated_function(b)
}

/// False: another shared object can no longer see the symbol, or preempt it. True: `hidden` implies
/// `dso_local`.
pub fn visibility(b: &mut Builder) -> Header {
    let (old, new) = b.pick_by_truth(
        &[("hidden", "dso_local hidden")],
        &[("", "hidden"), ("", "protected"), ("protected", "hidden")],
    );
    let symbol = symbol(b, &changed(old, new));
    b.item(symbol);
    unrelated_function(b)
}

/// Two functions each log a number. False: one is no longer run, or is newly run, or their order
/// changes. True: they are listed in another order, with the same priorities.
pub fn constructors(b: &mut Builder) -> Header {
    let list = b.pick(&["ctors", "dtors"]);
    let (early, late) = two_constants(b);
    let linkage = b.pick(&["", "internal"]);
    b.item("declare void @log_event(i32)");
    for (name, number) in [("@open", early), ("@close", late)] {
        b.item(format!(
            "define {linkage} void {name}() {{\ncall void @log_event(i32 {number})\nret void\n}}"
        ));
    }
    let table = |entries: &[(u64, &str)]| {
        let entry = |(priority, name): &(u64, &str)| {
            format!(
                "{{ i32, ptr, ptr }} {{ i32 {}, ptr {name}, ptr null }}",
                100 + priority
            )
        };
        let listed = entries.iter().map(entry).collect::<Vec<_>>().join(", ");
        format!(
            "@llvm.global_{list} = appending global [{} x {{ i32, ptr, ptr }}] [{listed}]",
            entries.len()
        )
    };
    let both = table(&[(early, "@open"), (late, "@close")]);
    let one = table(&[(early, "@open")]);
    let item = b.pick_by_truth(
        &[
            changed(&both, table(&[(late, "@close"), (early, "@open")])),
            both.clone(),
        ],
        &[
            changed(&both, &one),
            changed(&one, &both),
            removed(&one),
            changed(&one, table(&[(early, "@close")])),
            changed(&both, table(&[(late, "@open"), (early, "@close")])),
        ],
    );
    b.item(item);
    unrelated_function(b)
}

/// False: a symbol that assembly defines has another value, or is gone. True: the assembly is
/// unchanged.
pub fn module_assembly(b: &mut Builder) -> Header {
    b.target_x86();
    let (old, new) = two_constants(b);
    let assembly =
        |value| format!("module asm \".globl revision\"\nmodule asm \"revision: .long {value}\"");
    let item = b.pick_by_truth(
        &[assembly(old)],
        &[
            changed(assembly(old), assembly(new)),
            removed(assembly(old)),
        ],
    );
    b.item(item);
    unrelated_function(b)
}

/// Two equal constants may be merged once one is `unnamed_addr`. False: their addresses are
/// compared, by `@f` or by another module. True: they are local, and only read.
pub fn unnamed_addr(b: &mut Builder) -> Header {
    let int = b.int;
    let value = b.constant();
    let linkage = b.pick_by_truth(&["internal"], &["", "internal"]);
    for name in ["@left", "@right"] {
        b.item(format!(
            "{name} = {linkage} {} constant {int} {value}",
            added("unnamed_addr")
        ));
    }
    if b.holds {
        let chosen = b.value("select i1 %c, ptr @left, ptr @right");
        return Header::returning(int, b.value(format!("load {int}, ptr {chosen}")));
    }
    if linkage.is_empty() && b.rng.bool() {
        return unrelated_function(b);
    }
    let left = b.disguise("@left");
    Header::returning("i1", b.value(format!("icmp eq ptr {left}, @right")))
}
