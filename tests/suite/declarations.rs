//! Folds that are right in a plain module, and that one word of a declaration makes wrong.
//! wrong.

use crate::support::*;

/// What `rungs check` says of two texts, or of the pair in one.
fn checked(files: &[String]) -> serde_json::Value {
    let names: Vec<String> = (0..files.len()).map(|at| format!("{at}.ll")).collect();
    let desk = names
        .iter()
        .zip(files)
        .fold(Desk::new(), |desk, (name, text)| desk.with(name, text));
    desk.run(&format!(
        "rungs check {} --budget 2000000 --format json",
        names.join(" ")
    ))
    .lines()
    .remove(0)
}

fn assert_proved_only_of(module: impl Fn(&str) -> String, plain: &str, other: &str) {
    assert_eq!(
        checked(&[module(plain)])["verdict"],
        "proved",
        "{}",
        module(plain)
    );
    let verdict = &checked(&[module(other)])["verdict"];
    assert!(
        verdict == "refuted" || verdict == "unknown",
        "{verdict}: {}",
        module(other)
    );
}

#[test]
fn a_source_that_negates_a_comparison_does_not_excuse_a_wrong_sign() {
    let compared = "%r = call i32 @memcmp(ptr %p, ptr %q, i64 1); %s = sub nsw i32 0, %r";
    let module = |sign: &str| {
        let ending = |predicate: &str, of: &str| {
            format!("{compared}; %c = icmp {predicate} i32 {of}, 0; ret i1 %c")
        };
        let functions = pair(
            "i1(ptr noundef %p, ptr noundef %q)",
            &ending("slt", "%s"),
            &ending(sign, "%r"),
        );
        format!("declare i32 @memcmp(ptr, ptr, i64)\n{functions}")
    };
    assert_proved_only_of(module, "sgt", "ne");
}

#[test]
fn an_inlined_callee_keeps_its_view_of_the_library() {
    let module = |attribute: &str| {
        let functions = pair(
            "double()",
            "%r = call double @f(); ret double %r",
            "ret double 1.0",
        );
        format!(
            "declare double @floor(double)
            define double @f() {attribute} {{\n %r = call double @floor(double 1.5)\n ret double %r\n}}\n{functions}"
        )
    };
    assert_proved_only_of(module, "", "\"no-builtins\"");
    assert_proved_only_of(module, "", "strictfp");
}

#[test]
fn a_function_of_another_type_or_convention_is_not_the_library_s() {
    let module = |head: &str| {
        let ty = head.rsplit(' ').next().unwrap();
        let source = format!("%r = call {head} @abs({ty} -3); ret {ty} %r");
        format!(
            "declare {head} @abs({ty})\n{}",
            pair(&format!("{ty}()"), &source, &format!("ret {ty} 3"))
        )
    };
    assert_proved_only_of(module, "i32", "i8");
    assert_proved_only_of(module, "i32", "fastcc i32");
    let printing = |signature: &str| {
        let source = format!("call i32 ({signature}) @printf(ptr @s); ret void");
        let functions = pair("void()", &source, "call i32 @putchar(i32 97); ret void");
        format!(
            "@s = constant [2 x i8] c\"a\\00\"\ndeclare i32 @printf({signature})\ndeclare i32 @putchar(i32)\n{functions}"
        )
    };
    assert_proved_only_of(printing, "ptr, ...", "ptr");
}

#[test]
fn a_definition_that_may_be_interposed_is_not_followed() {
    let module = |binding: &str| {
        let functions = pair("i8()", "%r = call i8 @f(); ret i8 %r", "ret i8 1");
        format!(
            "define {binding} i8 @f() {{\n ret i8 1\n}}\n{functions}
            !llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"SemanticInterposition\", i32 1}}"
        )
    };
    assert_proved_only_of(module, "dso_local", "");
}

#[test]
fn the_layout_says_whether_a_function_s_address_is_aligned() {
    let module = |kind: &str| {
        let functions = pair(
            "i1()",
            "%a = ptrtoint ptr @f to i64; %r = trunc i64 %a to i1; ret i1 %r",
            "ret i1 false",
        );
        format!(
            "target datalayout = \"F{kind}8\"\ndefine void @f() align 4 {{\n ret void\n}}\n{functions}"
        )
    };
    assert_proved_only_of(module, "n", "i");
}

#[test]
fn only_a_definition_that_stays_may_have_its_alignment_raised() {
    for (linkage, verdict) in [("", "proved"), ("linkonce_odr", "refuted")] {
        let module = |align: u8| {
            format!(
                "@g = {linkage} global i8 0, align {align}
                define i8 @f() {{\n %v = load i8, ptr @g, align {align}\n ret i8 %v\n}}"
            )
        };
        assert_eq!(checked(&[module(1), module(16)])["verdict"], verdict);
    }
}

#[test]
fn a_call_may_not_say_that_another_argument_is_returned() {
    let module = |arguments: &str| {
        let call = |arguments: &str| format!("%r = call i8 @f({arguments}); ret i8 %r");
        let functions = pair(
            "i8(i8 noundef %x, i8 noundef %y)",
            &call("i8 %x, i8 %y"),
            &call(arguments),
        );
        format!("declare i8 @f(i8 returned, i8)\n{functions}")
    };
    assert_proved_only_of(module, "i8 returned %x, i8 %y", "i8 %x, i8 returned %y");
}

#[test]
fn a_weak_function_is_there_once_it_has_been_called() {
    let module = |call: &str| {
        let target = format!("{call}%r = icmp ne ptr @f, null; ret i1 %r");
        format!(
            "declare extern_weak void @f()\n{}",
            pair("i1()", &format!("{call}ret i1 true"), &target)
        )
    };
    assert_proved_only_of(module, "call void @f(); ", "");
}

#[test]
fn a_wrong_result_is_refuted_past_what_does_not_bear_on_it() {
    let tags = "!0 = !{!1, !1, i64 0}\n!1 = !{!\"int\", !2, i64 0}\n!2 = !{!\"root\"}";
    let compared = "@s = constant [2 x i8] c\"a\\00\"\ndeclare i32 @strcmp(ptr, ptr)";
    for (attribute, step, rest) in [
        (
            "captures(address_is_null)",
            "%null = icmp eq ptr %p, null",
            "",
        ),
        (
            "",
            "call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false), !tbaa !0",
            tags,
        ),
        (
            "",
            "call i32 (ptr, ...) @printf(ptr %p)",
            "declare i32 @printf(ptr, ...)",
        ),
        (
            "",
            "%r = call i32 @strcmp(ptr %p, ptr @s); %less = icmp slt i32 %r, 0; call void @llvm.assume(i1 %less)",
            compared,
        ),
    ] {
        let [source, target] = [1, 2].map(|result| format!("{step}; ret i8 {result}"));
        let text = pair(&format!("i8(ptr noundef {attribute} %p)"), &source, &target) + rest;
        assert_eq!(checked(&[text])["verdict"], "refuted", "{step}");
    }
}

#[test]
fn a_fold_of_one_call_that_prints_to_another_is_proved() {
    let (source, target) = (
        "call i32 (ptr, ...) @printf(ptr @s, ptr %p); ret void",
        "call i32 @puts(ptr %p); ret void",
    );
    let declared = "@s = constant [4 x i8] c\"%s\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\ndeclare i32 @puts(ptr)";
    assert_eq!(
        checked(&[pair("void(ptr noundef %p)", source, target) + declared])["verdict"],
        "proved"
    );
}

#[test]
fn a_comparison_of_bytes_in_the_place_of_one_of_strings_is_no_false_alarm() {
    let [source, target] = ["strcmp(ptr %p, ptr @s)", "memcmp(ptr %p, ptr @s, i64 2)"]
        .map(|call| format!("%r = call i32 @{call}; %same = icmp eq i32 %r, 0; ret i1 %same"));
    let declared = "@s = constant [2 x i8] c\"a\\00\"\ndeclare i32 @strcmp(ptr, ptr)\ndeclare i32 @memcmp(ptr, ptr, i64)";
    assert_eq!(
        checked(&[pair("i1(ptr dereferenceable(2) %p)", &source, &target) + declared])["verdict"],
        "unknown"
    );
}

#[test]
fn variables_that_live_together_are_not_parted_where_their_addresses_are_seen() {
    let marked = |steps: &str| {
        let marker = |text: String, (short, name): (&str, &str)| {
            text.replace(short, &format!("call void @llvm.lifetime.{name}"))
        };
        [
            ("+a", "start.p0(ptr %a)"),
            ("+b", "start.p0(ptr %b)"),
            ("-a", "end.p0(ptr %a)"),
            ("-b", "end.p0(ptr %b)"),
        ]
        .into_iter()
        .fold(format!("%a = alloca i8; %b = alloca i8; {steps}"), marker)
    };
    let late = "br label %l; l:; %i = phi i32 [ 0, %0 ], [ %j, %next ]; %is = icmp eq i32 %i, 1234567890; \
        br i1 %is, label %then, label %next; then:; LIVES; %s = icmp eq ptr %a, %b; store i1 %s, ptr %p; -a; -b; \
        br label %next; next:; %j = add i32 %i, 1; %more = icmp ult i32 %j, %n; br i1 %more, label %l, label %end; \
        end:; ret void";
    let asked = "LIVES; %s = call i1 @same(ptr %a, ptr %b); store i1 %s, ptr %p; ret void; never:; +b; unreachable";
    for (body, parted) in [(late, "+a; -a; +b"), (asked, "+a; -a; +b"), (asked, "+a")] {
        let verdict = |lives: &str| {
            let [source, target] =
                ["+a; +b", lives].map(|markers| marked(&body.replace("LIVES", markers)));
            let functions = pair("void(ptr noundef %p, i32 noundef %n)", &source, &target);
            checked(&[functions + "declare i1 @same(ptr, ptr) memory(none) nounwind willreturn"])["verdict"].clone()
        };
        assert_eq!(verdict("+b; +a"), "proved", "{body}");
        assert!(
            ["unknown", "bounded"].contains(&verdict(parted).as_str().unwrap()),
            "{parted} in {body}"
        );
    }
}

#[test]
fn no_proof_rests_on_how_large_the_result_of_a_comparison_is() {
    let module = |shift: &str| {
        let [source, target] = ["%r", "%far"].map(|tested| {
            format!("%r = call i32 @memcmp(ptr %p, ptr %q, i64 1); %far = shl i32 %r, {shift}; %s = icmp sgt i32 {tested}, 0; ret i1 %s")
        });
        pair("i1(ptr noundef %p, ptr noundef %q)", &source, &target)
            + "declare i32 @memcmp(ptr, ptr, i64)"
    };
    assert_proved_only_of(module, "0", "7");
}

#[test]
fn a_pointer_that_only_undef_keeps_from_being_poison_may_be_captured() {
    // The difference is 0, and so the result poison, unless the two reads of %x differ.
    let is_zero = "%y = add i8 %x, 0; %d = sub i8 %x, %y; %c = icmp eq i8 %d, 0";
    for choice in [
        "%i = select i1 %c, i8 poison, i8 0; %r = getelementptr i8, ptr %p, i8 %i",
        "%r = select i1 %c, ptr null, ptr %p",
    ] {
        let target = format!("{is_zero}; {choice}; ret ptr %r");
        let module = |x: &str| {
            pair(
                &format!("ptr(ptr noundef captures(none) %p, i8 {x} %x)"),
                "ret ptr poison",
                &target,
            )
        };
        assert_proved_only_of(module, "noundef", "");
    }
}

#[test]
fn a_followed_callee_that_may_free_a_dereferenceable_parameter_is_not_proved() {
    for (attribute, has_attribute) in [
        ("", false),
        ("dereferenceable_or_null(4)", true),
        ("sret(i32)", true),
    ] {
        let source = format!("call void @drop(ptr {attribute} %p); ret void");
        let functions = pair(
            "void(ptr noundef %p)",
            &source,
            &format!("%unused = add i8 0, 0; {source}"),
        );
        let functions = functions.replacen(&format!("@drop(ptr {attribute} "), "@free(ptr ", 1);
        let report = checked(&[format!(
            "declare void @free(ptr)
            define void @drop(ptr {attribute} %p) {{\n call void @free(ptr %p)\n ret void\n}}\n{functions}"
        )]);
        assert_eq!(
            report["verdict"] == "proved",
            !has_attribute,
            "{attribute}: {report}"
        );
    }
}

#[test]
fn an_unknown_names_the_call_or_the_inttoptr_that_rungs_guessed_at() {
    for (name, place) in [
        ("call-drops-byval", "@tgt has `call void @take("),
        ("pointer-through-an-integer", "@src has `%q = inttoptr"),
    ] {
        let report = checked(&[fixture_text(&format!("undecided/{name}.ll"))]);
        assert!(
            report["reason"].as_str().unwrap().starts_with(place),
            "{report}"
        );
    }
}

#[test]
fn a_copy_is_passed_with_the_alignment_that_its_callee_expects() {
    for (declared, other) in [
        ("byval([4 x i64]) align 32", "byval([4 x i64]) align 8"),
        ("byval(<8 x float>)", "byval([32 x i8])"),
    ] {
        let module = |passed: &str| {
            let call = |passed: &str| format!("call void @g(ptr {passed} %p); ret void");
            let functions = pair(
                "void(ptr align 32 %p)",
                &call(declared),
                &format!("%x = add i8 0, 0; {}", call(passed)),
            );
            format!("declare void @g(ptr {declared})\n{functions}")
        };
        assert_proved_only_of(module, declared, other);
        let header = |name: &str, passed: &str| {
            format!("define void @{name}(ptr {passed} %p) {{\n ret void\n}}\n")
        };
        let report = checked(&[header("src", declared) + &header("tgt", other)]);
        assert!(
            report["reason"].as_str().unwrap().contains("signature"),
            "{report}"
        );
    }
}

#[test]
fn a_call_that_misfits_its_callee_is_not_speculated() {
    let module = |passed: &str| {
        let call = format!(
            "%r = call i8 @g(i8 {passed} %x) speculatable memory(none) nounwind willreturn"
        );
        let source =
            format!("br i1 %c, label %yes, label %no\nyes:\n {call}; ret i8 %r\nno:\n ret i8 0");
        let target = format!("{call}; %s = select i1 %c, i8 %r, i8 0; ret i8 %s");
        let functions = pair("i8(i8 noundef %x, i1 noundef %c)", &source, &target);
        format!(
            "declare i8 @g(i8 signext) speculatable memory(none) nounwind willreturn\n{functions}"
        )
    };
    assert_proved_only_of(module, "signext", "");
}

#[test]
fn an_intrinsic_takes_no_copy() {
    let target = "call void @llvm.memset.p0.i64(ptr byval(i8) %p, i8 0, i64 1, i1 false); ret void";
    assert_eq!(
        checked(&[pair("void(ptr %p)", "store i8 0, ptr %p; ret void", target)])["verdict"],
        "unsupported"
    );
}

#[test]
fn no_callee_frees_a_parameter_that_is_dereferenceable_unless_null() {
    let module = |attributes: &str| {
        let target = "call void @g(ptr %p); %v = load i32, ptr %p, align 1; ret void";
        let functions = pair(
            &format!("void(ptr {attributes} %p)"),
            "call void @g(ptr %p); ret void",
            target,
        );
        format!("declare void @g(ptr)\n{functions}")
    };
    assert_proved_only_of(
        module,
        "nonnull dereferenceable_or_null(4)",
        "dereferenceable_or_null(4)",
    );
}

#[test]
fn dead_on_return_also_kills_what_was_written_before_unwinding() {
    let verdict = |source: &str, target: &str| {
        let signature = "void(ptr noundef dead_on_return %p, ptr noundef %q)";
        let [source, target] = [source, target].map(|store| {
            format!(
                "%same = icmp eq ptr %p, %q; call void @llvm.assume(i1 %same); {store}; \
                 call void @throw(); unreachable"
            )
        });
        let functions = pair(signature, &source, &target).replace(
            "dead_on_return",
            "dead_on_return writable dereferenceable(1)",
        );
        let module = format!("declare void @throw() noreturn memory(none)\n{functions}");
        checked(&[module])["verdict"].clone()
    };
    // A byte that is written through %p is poison to the caller, and one through %q is not.
    assert_ne!(
        verdict("store i8 1, ptr %q", "store i8 1, ptr %p"),
        "proved"
    );
    assert_eq!(verdict("store i8 1, ptr %p", "%x = add i8 0, 0"), "proved");
}

#[test]
fn wide_characters_are_four_bytes_apart_whatever_the_alignment_of_i32() {
    let verdict = |length: u32| {
        let functions = pair(
            "i64()",
            "%length = call i64 @wcslen(ptr @text); ret i64 %length",
            &format!("ret i64 {length}"),
        );
        let module = format!(
            r#"target datalayout = "e-i32:64"
            @text = constant [20 x i8] c"a\00\00\00\00\00\00\00b{zeros}", align 8
            declare i64 @wcslen(ptr)
            {functions}
            !llvm.module.flags = !{{!0}}
            !0 = !{{i32 1, !"wchar_size", i32 4}}"#,
            zeros = r"\00".repeat(11)
        );
        checked(&[module])["verdict"].clone()
    };
    assert_eq!(verdict(1), "proved");
    assert_eq!(verdict(2), "refuted");
}

/// The callee may be `xor %v, %v`, which is 0 for a frozen argument and anything for undef.
#[test]
fn a_read_only_call_on_a_frozen_value_is_not_the_call_on_undef() {
    let module = |argument: &str| {
        format!(
            "declare i8 @f(i8) memory(none) nounwind willreturn
            define i8 @src(i1 noundef %c) {{
              br i1 %c, label %then, label %else
            then:
              %x = call i8 @f(i8 undef)
              ret i8 %x
            else:
              %frozen = freeze i8 undef
              %y = call i8 @f(i8 {argument})
              ret i8 %y
            }}
            define i8 @tgt(i1 noundef %c) {{
              %x = call i8 @f(i8 undef)
              ret i8 %x
            }}"
        )
    };
    assert_proved_only_of(module, "undef", "%frozen");
}

#[test]
fn a_function_that_stores_to_errno_may_not_say_that_it_does_not() {
    let module = |pointer: &str| {
        let define = |name: &str, memory: &str| {
            format!(
                "define void @{name}() {memory} {{
                  %errno = call ptr @__errno_location()
                  store i32 1, ptr {pointer}
                  ret void
                }}"
            )
        };
        format!(
            "@count = global i32 0
            declare ptr @__errno_location() memory(none) nounwind willreturn\n{}\n{}",
            define("src", ""),
            define("tgt", "memory(readwrite, errnomem: none)")
        )
    };
    assert_proved_only_of(module, "@count", "%errno");
}

#[test]
fn a_local_of_a_variable_size_is_not_kept_alive_after_its_callee_unwinds() {
    let fixed = fixture_text("objects/local-of-a-callee-that-unwinds.refuted.ll");
    let variable = fixed.replace(
        "%local = alloca i8",
        "%count = add i32 1, 1\n%local = alloca i8, i32 %count",
    );
    assert_ne!(fixed, variable);
    assert_eq!(checked(&[variable])["verdict"], "unknown");
}
