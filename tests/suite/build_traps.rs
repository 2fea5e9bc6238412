//! Wrong builds that look right once the source is told what the target knows, or step by step.

use crate::support::*;

/// The category of `@f`.
fn category(old: &str, new: &str) -> String {
    let ran = Desk::new()
        .with("a.ll", old)
        .with("b.ll", new)
        .run("rungs diff a.ll b.ll --func f --format json");
    ran.named("f")["category"].as_str().unwrap().into()
}

/// `right` and `wrong` each take the place of `old`.
fn assert_passes_only_if_right(
    module: impl Fn(&str) -> String,
    old: &str,
    [right, wrong]: [&str; 2],
) {
    let found = category(&module(old), &module(right));
    assert!(
        ["equivalent", "identical"].contains(&&*found),
        "{found}: {}",
        module(right)
    );
    let found = category(&module(old), &module(wrong));
    assert!(
        ["different", "timeout", "unknown"].contains(&&*found),
        "{found}: {}",
        module(wrong)
    );
}

#[test]
fn a_local_function_s_attribute_does_not_excuse_a_wrong_call() {
    let module = |attribute: &str, mask: u8| {
        format!(
            "define internal i8 @g(i8 {attribute} %x) noinline {{\n ret i8 %x\n}}
            define i8 @f(i8 %x) {{\n %m = and i8 %x, {mask}\n %r = call i8 @g(i8 %m)\n ret i8 %r\n}}"
        )
    };
    assert_eq!(
        category(&module("", 15), &module("range(i8 0, 8)", 7)),
        "different"
    );
}

#[test]
fn a_lost_store_is_not_hidden_by_moving_variables_to_registers() {
    let module = |store: &str| {
        format!(
            "define i8 @f(i1 noundef %c) noinline optnone {{\n %v = alloca i8\n br i1 %c, label %a, label %b
            a:\n store i8 1, ptr %v\n br label %end\nb:\n {store}\n br label %end
            end:\n %r = load i8, ptr %v\n ret i8 %r\n}}"
        )
    };
    assert_passes_only_if_right(
        module,
        "store i8 1, ptr %v",
        ["store i8 0, ptr %v\n store i8 1, ptr %v", ""],
    );
}

#[test]
fn the_same_steps_prove_nothing_if_a_callee_is_declared_otherwise() {
    let module = |linkage: &str| {
        format!(
            "declare {linkage} void @g()\ndefine i1 @f() {{\n %r = icmp eq ptr @g, null\n ret i1 %r\n}}"
        )
    };
    let folded = "declare void @g()\ndefine i1 @f() {\n ret i1 false\n}";
    assert_eq!(category(&module(""), folded), "equivalent");
    assert!(
        ["different", "timeout", "unknown"]
            .contains(&&*category(&module(""), &module("extern_weak")))
    );
}

#[test]
fn a_marker_that_is_never_reached_makes_its_variable_start_dead() {
    let module = |marker: &str| {
        format!(
            "define i8 @f(i8 %x) {{\n %v = alloca i8\n store i8 %x, ptr %v\n %r = load i8, ptr %v\n ret i8 %r
            never:\n {marker}\n unreachable\n}}"
        )
    };
    assert_passes_only_if_right(
        module,
        "",
        [
            "call void @llvm.trap()",
            "call void @llvm.lifetime.start.p0(ptr %v)",
        ],
    );
}

#[test]
fn a_pass_may_not_delete_a_function_that_other_modules_can_call() {
    let desk = Desk::new().with("m.ll", "define void @f() {\n ret void\n}").with_program(
        "opt",
        r#"case "$*" in *print-after*) printf '; *** IR Dump After Eraser on [module] ***\n; ModuleID = 0\n' >&2; cat >/dev/null; echo '; ModuleID = 0';; *) exec opt-22 "$@";; esac"#,
    );
    let ran = desk.run("rungs opt m.ll --opt ./opt --passes dce --format json");
    assert_eq!(
        (&ran.json()["category"], &ran.json()["pass"]),
        (&"missing".into(), &"Eraser".into())
    );
}

#[test]
fn a_file_of_no_bytes_does_not_stand_for_a_shard() {
    let module: String = (0..40)
        .map(|at| format!("define void @f{at}() {{\n ret void\n}}\n"))
        .collect();
    let desk = Desk::new().with("m.ll", module);
    desk.run("for k in 1 2; do rungs diff m.ll m.ll --shard $k/2 -o $k.jsonl; done; : > 2.jsonl");
    let ran = desk.run("rungs merge 1.jsonl 2.jsonl");
    assert!(ran.status == 2 && ran.err.contains("shard"), "{}", ran.err);
}

#[test]
fn a_pointer_is_known_not_to_be_null_only_after_it_has_been_needed() {
    let module = |before: &str, attribute: &str, after: &str| {
        format!(
            "declare i1 @g(ptr)\ndefine void @f(ptr %p) {{\nentry:\n %q = getelementptr inbounds i8, ptr %p, i64 4\n {before}
             br label %loop\nloop:\n %c = call i1 @g(ptr {attribute} %p)\n {after}\n br i1 %c, label %loop, label %end\nend:\n ret void\n}}"
        )
    };
    let store = "store i8 0, ptr %q";
    assert_eq!(
        category(&module(store, "", ""), &module(store, "nonnull", "")),
        "equivalent"
    );
    assert_eq!(
        category(&module("", "", store), &module("", "nonnull", store)),
        "different"
    );
}

#[test]
fn the_padding_of_a_constant_may_be_filled_and_not_emptied() {
    let module = |padding: &str| {
        format!(
            "@k = constant [2 x i8] [i8 1, i8 {padding}]\ndefine i8 @f(ptr noundef %p) {{\n %a = getelementptr i8, ptr @k, i64 1\n %v = load i8, ptr %a\n ret i8 %v\n}}"
        )
    };
    assert_eq!(category(&module("undef"), &module("0")), "equivalent");
    assert_eq!(category(&module("0"), &module("undef")), "different");
}

#[test]
fn a_constant_expression_is_not_known_by_its_text() {
    let module = |field: &str| {
        format!(
            "%T = type {{ {field}, {field} }}\ndeclare void @use(ptr)\ndefine void @f() {{
             call void @use(ptr inttoptr (i64 ptrtoint (ptr getelementptr (%T, ptr null, i64 1) to i64) to ptr))\n ret void\n}}"
        )
    };
    assert_passes_only_if_right(module, "i32", ["[2 x i16]", "i64"]);
}

#[test]
fn the_search_finds_a_fault_behind_tests_of_memory_that_a_sample_does_not_pass() {
    let gate = |at: u32| {
        format!(
            "b{at}:\n %p{at} = getelementptr inbounds i32, ptr %q0, i64 {at}\n %v{at} = load i32, ptr %p{at}
             %c{at} = icmp eq i32 %v{at}, {}\n br i1 %c{at}, label %b{}, label %out\n",
            1000 + at * 77,
            at + 1
        )
    };
    // The search is given time by the length of a function.
    let (gates, padding): (String, String) = (
        (0..4).map(gate).collect(),
        " store i8 0, ptr %q0\n".repeat(200),
    );
    let define = |name: &str, step: u8| {
        format!(
            "define i32 @{name}(ptr noundef %q0) {{\n{gates}b4:\n %r = add i32 %v0, {step}\n ret i32 %r
             out:\n ret i32 0\nnever:\n{padding} ret i32 0\n}}\n"
        )
    };
    let desk = Desk::new().with("p.ll", define("src", 1) + &define("tgt", 2));
    let report = desk
        .run("rungs check p.ll --budget 20000000 --stats --format json")
        .json();
    assert_eq!(
        (&report["decided_by"], &report["stats"]["steps"][1]["step"]),
        (&"model".into(), &"search".into())
    );
    assert_eq!(report["verdict"], "refuted");
}

#[test]
fn an_old_function_that_is_always_undefined_is_put_to_the_reference() {
    let module = |bytes: u8, value: u8| {
        format!(
            "declare void @g(ptr)
            define i8 @f() {{\n %v = alloca i32\n call void @g(ptr dereferenceable({bytes}) %v)\n ret i8 {value}\n}}"
        )
    };
    let desk = Desk::new()
        .with("old.ll", module(8, 1))
        .with("new.ll", module(4, 2))
        .with("plain.ll", module(4, 1));
    let ran = desk.run("rungs diff old.ll new.ll --reference plain.ll --format json");
    assert_eq!(
        (ran.status, ran.json()["blame"].as_str()),
        (1, Some("both"))
    );
    let alone = desk.run("rungs diff old.ll new.ll --format json");
    assert_eq!(
        (alone.status, alone.json()["limit"].as_str()),
        (3, Some("vacuous"))
    );
}

#[test]
fn the_same_steps_prove_nothing_if_a_pointer_has_another_base() {
    let stored = |base: &str| {
        format!(
            "@g = global [4 x i8] zeroinitializer
            define i8 @f(ptr noalias noundef %p) {{\n %c = icmp eq ptr %p, @g\n br i1 %c, label %a, label %b
            a:\n %q = getelementptr inbounds i8, ptr {base}, i64 1\n store i8 1, ptr %q\n br label %b
            b:\n %r = getelementptr inbounds i8, ptr %p, i64 1\n %v = load i8, ptr %r\n ret i8 %v\n}}"
        )
    };
    let desk = Desk::new()
        .with("a.ll", stored("%p"))
        .with("b.ll", stored("@g"));
    assert_eq!(
        desk.run("rungs diff a.ll b.ll --timeout 60 --format json")
            .named("f")["category"],
        "different"
    );
    let captured = |arm: &str| {
        format!(
            "define void @f(ptr captures(none) %p, ptr %q, i1 %c) {{
            %s = select i1 %c, ptr {arm}, ptr null\n store ptr %s, ptr %q\n ret void\n}}"
        )
    };
    assert_passes_only_if_right(captured, "poison", ["%q", "%p"]);
}

#[test]
fn symbols_that_are_not_utf_8_stay_apart() {
    let define = |name: &str, value: u8| {
        format!("define i8 @\"{name}\"() {{\n %r = add i8 {value}, 0\n ret i8 %r\n}}\n")
    };
    // The last name is U+FFFD, which is valid, and is what a lossy conversion makes of the first
    // two.
    let module = |prefix: &str, value: u8| {
        ["\\FF", "\\FE", "\\EF\\BF\\BD"]
            .map(|suffix| define(&format!("{prefix}{suffix}"), value))
            .concat()
    };
    let desk = Desk::new()
        .with("m.ll", module("f", 1))
        .with("pairs.ll", module("src", 1) + &module("tgt", 1));
    for command in [
        "check pairs.ll",
        "diff m.ll m.ll",
        "opt m.ll --passes instsimplify",
    ] {
        let ran = desk.run(&format!("rungs {command} --format json"));
        let names: std::collections::BTreeSet<_> = ran
            .lines()
            .iter()
            .map(|line| line["name"].to_string())
            .collect();
        assert_eq!(
            ran.verdicts(),
            ["unsupported", "unsupported", "proved"],
            "{command}"
        );
        assert_eq!((ran.status, names.len()), (3, 3), "{command}");
    }
    let desk = desk
        .with("old.ll", define("\\FF", 1))
        .with("new.ll", define("\\FE", 1));
    assert_eq!(
        desk.run("rungs diff old.ll new.ll --format json")
            .verdicts(),
        ["missing", "missing"]
    );
}

#[test]
fn a_callee_whose_name_has_a_raw_byte_is_not_taken_for_another() {
    let module = |byte: u8| -> Vec<u8> {
        let text =
            "declare void @\"g?\"()\ndefine void @f() {\n call void @\"g?\"()\n ret void\n}\n";
        text.bytes()
            .map(|written| if written == b'?' { byte } else { written })
            .collect()
    };
    let desk = Desk::new()
        .with("a.ll", module(0xFF))
        .with("b.ll", module(0xFE));
    assert_eq!(
        ["a", "b"].map(|new| desk.run(&format!("rungs diff a.ll {new}.ll")).status),
        [0, 1]
    );
}

/// For `%n = 0` the unguarded loop fills 2^32 bytes, and the `memset` none.
#[test]
fn a_fill_whose_trip_count_wraps_is_no_memset_of_that_count() {
    let header = "define void @f(ptr noundef %p, i32 noundef %n) mustprogress";
    let fill = |entry: &str| {
        format!(
            "{header} {{
            entry:
              %is_empty = icmp eq i32 %n, 0
              {entry}
            loop:
              %i = phi i32 [ 0, %entry ], [ %next, %loop ]
              %index = zext i32 %i to i64
              %element = getelementptr inbounds i8, ptr %p, i64 %index
              store i8 0, ptr %element
              %next = add i32 %i, 1
              %more = icmp ne i32 %next, %n
              br i1 %more, label %loop, label %exit
            exit:
              ret void
            }}"
        )
    };
    let memset = format!(
        "{header} {{
          %length = zext i32 %n to i64
          call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %length, i1 false)
          ret void
        }}"
    );
    let guarded = fill("br i1 %is_empty, label %exit, label %loop");
    assert_eq!(category(&guarded, &memset), "equivalent");
    let unguarded = category(&fill("br label %loop"), &memset);
    assert!(
        ["different", "bounded", "timeout", "unknown"].contains(&&*unguarded),
        "{unguarded}"
    );
}

/// `2 * undef` is even, and `undef + undef` is not.
#[test]
fn undef_that_a_loop_stores_after_a_call_is_still_there() {
    let verdict = |stored: &str| {
        let define = |name: &str, double: &str| {
            format!(
                "define i8 @{name}(ptr noundef %p, i32 noundef %n) {{
                entry:
                  store i8 0, ptr %p
                  br label %loop
                loop:
                  %i = phi i32 [ 0, %entry ], [ %next, %body ]
                  %done = icmp eq i32 %i, %n
                  br i1 %done, label %exit, label %body
                body:
                  call void @f()
                  %is_late = icmp ugt i32 %i, 1
                  %byte = select i1 %is_late, i8 {stored}, i8 0
                  store i8 %byte, ptr %p
                  %next = add i32 %i, 1
                  br label %loop
                exit:
                  %v = load i8, ptr %p
                  %r = {double}
                  ret i8 %r
                }}\n"
            )
        };
        let functions = define("src", "mul i8 %v, 2") + &define("tgt", "add i8 %v, %v");
        let desk = Desk::new().with("p.ll", functions + "declare void @f()");
        desk.run("rungs check p.ll --undef none --budget 2000000")
            .status
    };
    assert_eq!(verdict("7"), 0);
    assert!(matches!(verdict("undef"), 1 | 3));
}

#[test]
fn a_narrower_inrange_in_an_initialiser_does_not_pass() {
    let module = |end: &str| {
        format!(
            "@vtable = constant [4 x i64] zeroinitializer
            @vtt = constant ptr getelementptr inbounds inrange(0, {end}) (i8, ptr @vtable, i64 8)
            define ptr @f() {{\n %p = load ptr, ptr @vtt\n ret ptr %p\n}}"
        )
    };
    let status = |end: &str| {
        let desk = Desk::new()
            .with("a.ll", module("24"))
            .with("b.ll", module(end));
        desk.run("rungs diff a.ll b.ll").status
    };
    assert_eq!((status("24"), status("8")), (0, 3));
}
