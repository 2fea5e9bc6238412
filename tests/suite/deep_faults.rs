//! Faults that the model must find behind a guard, or beside something that it cannot compare. Each
//! pair is refuted with its fault, and is not without it.

use crate::support::Desk;

/// `header` has any declarations and then the signature. `fault` replaces `FAULT` in the target.
fn assert_refuted_only_with(fault: &str, header: &str, [source, target]: [&str; 2]) {
    for (replacement, is_wrong) in [(fault, true), ("", false)] {
        let target = target.replace("FAULT", replacement);
        let (declarations, signature) = header.rsplit_once('\n').unwrap_or(("", header));
        let define = |name: &str, body: &str| {
            format!("define {} {{\n{body}\n}}\n", signature.replace('@', name))
        };
        let functions = define("@src", source) + &define("@tgt", &target);
        let report = Desk::new()
            .with("pair.ll", format!("{declarations}\n{functions}"))
            .run("rungs check --budget 2000000 --format json pair.ll")
            .json();
        assert_eq!(report["verdict"] == "refuted", is_wrong, "{report}");
        assert_ne!(report["verdict"], "conflict", "{report}");
        assert!(!is_wrong || report["decided_by"] == "model", "{report}");
    }
}

#[test]
fn a_guard_on_several_fields_of_bits_is_passed() {
    let mut guard = "%all.0 = or i1 false, true\n".to_string();
    for field in 1..=6 {
        guard += &format!(
            "%at.{field} = getelementptr i32, ptr %p, i64 {field}
%word.{field} = load i32, ptr %at.{field}
%shifted.{field} = lshr i32 %word.{field}, 7
%bits.{field} = and i32 %shifted.{field}, 1023
%is.{field} = icmp eq i32 %bits.{field}, {}
%all.{field} = and i1 %all.{}, %is.{field}\n",
            field * 101,
            field - 1
        );
    }
    let body = |fault: &str| {
        format!(
            "{guard}br i1 %all.6, label %in, label %out\nin:\n%zero = add i8 0, 0\n{fault}\nbr label %out\nout:\nret void"
        )
    };
    let fault = "store i8 %zero, ptr %p";
    assert_refuted_only_with(fault, "void @(ptr %p)", [&body(""), &body("FAULT")]);
}

#[test]
fn an_aligned_access_to_the_heap_hides_nothing() {
    let body = |fault: &str| {
        format!("%p = call ptr @malloc(i64 8)\nstore i64 1, ptr %p, align 8\n{fault}\nret ptr %p")
    };
    let header = "declare ptr @malloc(i64)\nptr @()";
    let fault = "store i64 2, ptr %p, align 8";
    assert_refuted_only_with(fault, header, [&body(""), &body("FAULT")]);
}

#[test]
fn a_callee_that_initialises_some_bytes_still_reads_the_others() {
    let header = "declare void @fill(ptr initializes((0, 4))) memory(argmem: readwrite) nounwind
void @(ptr %p)";
    let call = "call void @fill(ptr %p)\nret void";
    let second = "%q = getelementptr i8, ptr %p, i64 4\nstore i32 1, ptr %q";
    // The store to the first four bytes is dead, and the correct target drops it.
    let source = format!("store i32 1, ptr %p\n{second}\n{call}");
    let target = format!("{second}\nFAULT\n{call}");
    let fault = "store i32 1, ptr %p\nstore i32 2, ptr %q";
    assert_refuted_only_with(fault, header, [&source, &target]);
}

#[test]
fn a_volatile_store_hides_no_difference_in_its_object() {
    let body = |before: &str, after: &str| {
        format!(
            "%q = getelementptr i8, ptr %p, i64 4\n{before}\nstore volatile i8 1, ptr %p\n{after}\nret void"
        )
    };
    // Other stores may move across a volatile one.
    let source = body("store i8 2, ptr %q", "");
    let target = body("", "store i8 2, ptr %q\nFAULT");
    assert_refuted_only_with("store i8 3, ptr %q", "void @(ptr %p)", [&source, &target]);
}
