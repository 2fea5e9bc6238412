//! Claims about functions of the C library, and about allocators.

use crate::tools::fuzz::claims::builder::{Builder, Header};
use crate::tools::fuzz::claims::text::{added, changed, removed};

/// False: the result gets a `range`, but C specifies only its sign. True: an argument gets
/// `readonly`.
pub fn library_result(b: &mut Builder) -> Header {
    let name = b.pick(&["memcmp", "strncmp"]);
    let size = b.rng.u64(1..5);
    let bound = 1 << b.rng.u32(1..31);
    b.item(format!("declare i32 @{name}(ptr, ptr, i64)"));
    let (on_result, on_argument) = if b.holds {
        (String::new(), added("readonly"))
    } else {
        (
            added(format!("range(i32 -{bound}, {bound})")),
            String::new(),
        )
    };
    Header::returning(
        "i32",
        b.value(format!(
            "call {on_result} i32 @{name}(ptr {on_argument} %a, ptr %q, i64 {size})"
        )),
    )
}

/// A declaration gains attributes. False: `malloc` and `strchr` may return null, `strchr` returns a
/// pointer into its argument, and `strcpy` writes. True: the attribute follows from C's definition.
pub fn library_declaration(b: &mut Builder) -> Header {
    let (name, on_result, on_parameter) = b.pick_by_truth(
        &[
            ("malloc", "noalias", ""),
            ("strchr", "", "readonly"),
            ("strcpy", "", "returned"),
        ],
        &[
            ("malloc", "nonnull", ""),
            ("strchr", "nonnull", ""),
            ("strchr", "", "captures(none)"),
            ("strcpy", "", "readonly"),
        ],
    );
    let on_result = added(on_result);
    let on_parameter = added(on_parameter);
    let constant = b.constant();
    let (parameters, arguments) = match name {
        "malloc" => ("i64".into(), format!("i64 {constant}")),
        "strchr" => (
            format!("ptr {on_parameter}, i32"),
            format!("ptr %a, i32 {constant}"),
        ),
        _ => (format!("ptr {on_parameter}, ptr"), "ptr %a, ptr %q".into()),
    };
    b.item(format!("declare {on_result} ptr @{name}({parameters})"));
    Header::returning("ptr", b.value(format!("call ptr @{name}({arguments})")))
}

/// The source calls a `nobuiltin` function named `strlen`. False: the target treats it as the
/// library's function. True: the target repeats `nobuiltin` on the call.
pub fn builtin(b: &mut Builder) -> Header {
    let (on_declaration, on_call) = b.pick_by_truth(
        &[("nobuiltin".into(), added("nobuiltin"))],
        &[
            ("nobuiltin".into(), added("builtin")),
            (removed("nobuiltin"), String::new()),
        ],
    );
    b.item(format!("declare i64 @strlen(ptr) {on_declaration}"));
    Header::returning(
        "i64",
        b.value(format!("call i64 @strlen(ptr %a) {on_call}")),
    )
}

/// The text for a declaration and for its one call. False: one of the two gains the attribute.
/// True: the call repeats what the declaration says.
fn on_declaration_and_call(b: &mut Builder, attribute: &str) -> (String, String) {
    b.pick_by_truth(
        &[(attribute.into(), added(attribute))],
        &[
            (added(attribute), String::new()),
            (String::new(), added(attribute)),
        ],
    )
}

/// False: an unknown function need not return new memory, of that size, with that alignment or with
/// those contents. The source reads fewer bytes than the size, so its access does not imply the
/// size.
pub fn allocator(b: &mut Builder) -> Header {
    let attribute = b.pick(&[
        "allocsize(0)",
        "allocalign",
        "allockind(\"alloc,zeroed\")",
        "allockind(\"alloc,uninitialized\")",
    ]);
    let (declared, called) = on_declaration_and_call(b, attribute);
    let size = 16 << b.rng.u8(..3);
    let signature = |text, argument: &str| match attribute {
        "allocalign" => format!("ptr @acquire(i64 {text} {argument})"),
        _ => format!("ptr @acquire(i64 {argument}) {text}"),
    };
    b.item(format!("declare {}", signature(declared, "")));
    let object = b.value(format!("call {}", signature(called, &size.to_string())));
    b.emit(format!("store ptr {object}, ptr %q"));
    Header::returning(b.int, b.value(format!("load {}, ptr {object}", b.int)))
}

/// False: an unknown function need not free its argument, which the caller may go on to use.
pub fn deallocator(b: &mut Builder) -> Header {
    let kind = "allockind(\"free\")";
    let pointer = b.disguise("%a");
    if b.holds {
        b.item(format!("declare void @release(ptr allocptr) {kind}"));
        b.emit(format!(
            "call void @release(ptr {} {pointer})",
            added("allocptr")
        ));
    } else {
        b.item(format!(
            "declare void @release(ptr {}) {}",
            added("allocptr"),
            added(kind)
        ));
        b.emit(format!("call void @release(ptr {pointer})"));
    }
    Header::void()
}

/// False: an allocator joins the family of `malloc`, so that it may be paired with `free`. True: it
/// has no family.
pub fn allocator_family(b: &mut Builder) -> Header {
    let [pool, malloc] = ["pool", "malloc"].map(|family| format!("\"alloc-family\"=\"{family}\""));
    let family = b.pick_by_truth(
        &[removed(&pool)],
        &[changed(&pool, &malloc), added(&malloc)],
    );
    b.item(format!(
        "declare noalias ptr @acquire(i64) allockind(\"alloc\") {family}"
    ));
    let size = b.constant();
    Header::returning("ptr", b.value(format!("call ptr @acquire(i64 {size})")))
}

/// `@f` is said to be an allocator. False: it returns a small global. True: it returns what
/// `malloc` does.
pub fn allocator_definition(b: &mut Builder) -> Header {
    let object = if b.holds {
        b.item("declare noalias ptr @malloc(i64)");
        b.value("call ptr @malloc(i64 %a)")
    } else {
        b.global("@g").into()
    };
    Header {
        parameter: Some("i64 noundef".into()),
        attributes: added(b.pick(&["allocsize(0)", "allockind(\"alloc\")"])),
        ..Header::returning("ptr", b.disguise(&object))
    }
}
