//! How `CHECK` lines are read as a function, and when they are not.

use super::{RUN, function, results, review, subtracting};

#[test]
fn each_format_of_the_generator_is_read_and_a_swapped_operand_is_refuted() {
    let headers = [
        ("-LABEL: @NAME(", "[[X:%.*]]", "[[Y_0:%.*]]"),
        (
            "-LABEL: define {{[^@]+}}@NAME | -SAME: (i8 [[X:%.*]], i8 [[Y_0:%.*]]) {",
            "[[X]]",
            "[[Y_0]]",
        ),
        (
            "-LABEL: define i8 @NAME | -SAME: (i8 [[X:%.*]], i8 [[Y_0:%.*]]) {",
            "[[X]]",
            "[[Y_0]]",
        ),
        // With a signature, a variable's place says what it is, and its name does not.
        (
            "-LABEL: define i8 @NAME( | -SAME: i8 [[Y_0:%.*]], i8 [[X:%.*]]) {",
            "[[Y_0]]",
            "[[X]]",
        ),
        ("-LABEL: @NAME(", "%x", "%y.0"),
    ];
    let mut test = RUN.to_string();
    let mut expected = Vec::new();
    for (at, (header, x, y)) in headers.iter().enumerate() {
        for (name, operands, category) in [
            ("right", [x, y], "equivalent"),
            ("wrong", [y, x], "different"),
        ] {
            let [first, second] = operands;
            let lines = format!(
                "{header} | -NEXT: [[TMP1:%.*]] = sub i8 {first}, {second} | -NEXT: ret i8 [[TMP1]]"
            );
            test += &function(&format!("{name}{at}"), &lines);
            expected.push(format!("{name}{at} {category}"));
        }
    }
    let ran = review(&test);
    assert_eq!((results(&ran), ran.status), (expected, 1));
}

#[test]
fn blocks_are_read_by_name_by_number_and_as_variables() {
    let by_name = "-LABEL: @NAME( | -NEXT: [[C:%.*]] = icmp eq i8 [[Y_0:%.*]], 0 \
        | -NEXT: br i1 [[C]], label [[IF_END:%.*]], label [[TMP1:%.*]] | : 1: \
        | -NEXT: [[D:%.*]] = sub i8 [[X:%.*]], [[Y_0]] | -NEXT: br label [[IF_END]] | : if.end: \
        | -NEXT: [[R:%.*]] = phi i8 [ FIRST, [[TMP0:%.*]] ], [ [[D]], [[TMP1]] ] | -NEXT: ret i8 [[R]]";
    let as_variables = "-LABEL: define i8 @NAME( | -SAME: i8 [[X:%.*]], i8 [[Y:%.*]]) { \
        | -NEXT: [[ENTRY:.*]]: | -NEXT: [[C:%.*]] = icmp eq i8 [[Y]], 0 \
        | -NEXT: br i1 [[C]], label %[[END:.*]], label %[[BB1:.*]] | : [[BB1]]: \
        | -NEXT: [[D:%.*]] = sub i8 [[X]], [[Y]] | -NEXT: br label %[[END]] | : [[END]]: \
        | -NEXT: [[R:%.*]] = phi i8 [ FIRST, %[[ENTRY]] ], [ [[D]], %[[BB1]] ] | -NEXT: ret i8 [[R]]";
    for lines in [by_name, as_variables] {
        let test = function("right", &lines.replace("FIRST", "[[X]]"))
            + &function("wrong", &lines.replace("FIRST", "0"));
        assert_eq!(
            results(&review(&test)),
            ["right equivalent", "wrong different"]
        );
    }
}

#[test]
fn lines_that_are_not_a_whole_function_are_undecided_by_name_and_cost_no_other() {
    let cases = [
        (
            ": [[R:%.*]] = sub i8 %x, %y.0 | -NEXT: ret i8 [[R]]",
            "may skip instructions",
        ),
        (
            "-NEXT: [[R:%.*]] = sub {{.*}}i8 %x, %y.0 | -NEXT: ret i8 [[R]]",
            "more than one text",
        ),
        (
            "-NEXT: [[R:%.*]] = sub i8 %x, [[Z:%.*]] | -NEXT: ret i8 [[R]]",
            "the variable Z",
        ),
        ("-NEXT: ret i8 [[R]]", "no earlier line"),
        ("-NOT: add", "no instruction follows"),
        (": exit: | -NEXT: ret i8 0", "may skip instructions"),
        (
            "-SAME: {{.*}}, i8 noundef %x) { | -NEXT: ret i8 0",
            "only a part of a signature",
        ),
        ("-NEXT: [[R:%.*]] = sub i8 %x, %y.0", "LLVM rejects"),
        (
            "-NEXT: [[R:%.*]] = load i8, ptr @new | -NEXT: ret i8 [[R]]",
            "'@new'",
        ),
        (
            "-NEXT: [[R:%.*]] = bitcast i8 %x to b8 | -NEXT: ret i8 0",
            "newer than LLVM 22",
        ),
        (
            "-NEXT: ret i8 0 | -LABEL: @NAME( | -NEXT: ret i8 1",
            "a second set",
        ),
    ];
    let mut test = RUN.to_string() + &subtracting("whole", "sub") + &function("none", "");
    for (at, (lines, _)) in cases.iter().enumerate() {
        test += &function(&format!("f{at}"), &format!("-LABEL: @NAME( | {lines}"));
    }
    let ran = review(&test);
    assert_eq!(results(&ran)[..2], ["whole equivalent", "none missing"]);
    for (at, (_, reason)) in cases.iter().enumerate() {
        let line = ran.named(&format!("f{at}"));
        assert!(
            line["category"] == "unsupported" && line["reason"].as_str().unwrap().contains(reason),
            "{line}"
        );
    }
    assert_eq!(ran.status, 3);
}

#[test]
fn each_prefix_has_a_result_under_its_own_data_layout() {
    let test = |little: &str, big: &str| {
        format!(
            "; RUN: opt -S -p instcombine -data-layout=e < %s | FileCheck %s --check-prefixes=CHECK,LE\n\
             ; RUN: %if x86-registered-target %{{ opt -S -p instcombine -data-layout E %s \\\n\
             ; RUN:   | FileCheck -check-prefix CHECK -check-prefix=BE -DLOW={big} %s %}}\n\
             ; RUN: llc < %s | FileCheck %s --check-prefix=ASM\n\
             define i8 @first() {{\n; LE-LABEL: @first(\n; LE-NEXT: ret i8 {little}\n\
             ; BE-LABEL: @first(\n; BE-NEXT: ret i8 [[LOW]]\n; ASM-LABEL: first:\n; ASM-NEXT: ret\n  \
             %bytes = bitcast i16 258 to <2 x i8>\n  %r = extractelement <2 x i8> %bytes, i32 0\n  ret i8 %r\n}}\n"
        )
    };
    // 258 is 0x0102.
    assert_eq!(
        results(&review(&test("2", "1"))),
        ["first (LE) equivalent", "first (BE) equivalent"]
    );
    assert_eq!(
        results(&review(&test("2", "2"))),
        ["first (LE) equivalent", "first (BE) different"]
    );
}

#[test]
fn an_attribute_is_a_claim_wherever_the_lines_spell_it() {
    let category = |comment: &str, start: &str, group: &str| {
        let test = format!(
            "define i8 @f(ptr %p) {{\n{comment}\n; CHECK-LABEL: define {start} @f(\n\
             ; CHECK-SAME: ptr [[P:%.*]]) #[[ATTR0:[0-9]+]] {{\n\
             ; CHECK-NEXT: [[R:%.*]] = load i8, ptr [[P]], align 1\n; CHECK-NEXT: ret i8 [[R]]\n  \
             %r = load i8, ptr %p\n  ret i8 %r\n}}\n{group}\n"
        );
        review(&test).json()["category"]
            .as_str()
            .unwrap()
            .to_string()
    };
    let comment = |list: &str| format!("; CHECK: Function Attrs: {list}");
    let group = |list: &str| format!("; CHECK: attributes #[[ATTR0]] = {{ {list} }}");
    let (right, wrong) = ("nounwind memory(argmem: read)", "nounwind memory(none)");
    assert_eq!(category(&comment(right), "i8", ""), "equivalent");
    assert_eq!(category("", "i8", &group(right)), "equivalent");
    assert_eq!(category(&comment(wrong), "i8", ""), "different");
    assert_eq!(category("", "i8", &group(wrong)), "different");
    assert_eq!(category(&comment(right), "noundef i8", ""), "different");
    assert_eq!(
        category(&comment(wrong), "i8", &group(right)),
        "unsupported"
    );
    // A group that the lines do not define may claim anything, and hides no claim that they do
    // make.
    assert_eq!(category("", "i8", ""), "unknown");
    assert_eq!(category("", "i8", &group("noreturn {{.*}}")), "unknown");
    assert_eq!(category("", "noundef i8", ""), "different");
}

#[test]
fn metadata_that_the_lines_do_not_define_is_never_taken_to_hold() {
    let category = |attachment: &str, node: &str| {
        let test = format!(
            "define i8 @f(ptr %p) {{\n; CHECK-LABEL: @f(\n\
             ; CHECK-NEXT: [[R:%.*]] = load i8, ptr [[P:%.*]], align 1, {attachment}\n\
             ; CHECK-NEXT: ret i8 [[R]]\n  %r = load i8, ptr %p, !range !0\n  ret i8 %r\n}}\n\
             !0 = !{{i8 0, i8 4}}\n{node}\n"
        );
        review(&test).json()["category"]
            .as_str()
            .unwrap()
            .to_string()
    };
    let range = "!range [[RNG0:![0-9]+]]";
    assert_eq!(
        category(range, "; CHECK: [[RNG0]] = !{i8 0, i8 5}"),
        "equivalent"
    );
    assert_eq!(
        category(range, "; CHECK: [[RNG0]] = !{i8 0, i8 3}"),
        "different"
    );
    assert_eq!(
        category("!range !0", "; CHECK: [[META0:![0-9]+]] = !{i8 0, i8 3}"),
        "different"
    );
    assert_eq!(category(range, ""), "unknown");
    assert_eq!(category("!range !0", ""), "unknown");
    assert_eq!(category("!noundef [[META0:![0-9]+]]", ""), "different");
    assert_eq!(
        category("!prof [[PROF0:![0-9]+]], !dbg {{.*}}", ""),
        "equivalent"
    );
}

#[test]
fn a_function_that_rungs_cannot_lower_passes_only_if_its_lines_repeat_it() {
    let category = |stored: &str| {
        let test = format!(
            "define void @f(ptr swifterror %0, ptr %p) {{\n; CHECK-LABEL: @f(\n\
             ; CHECK-NEXT: store ptr {stored}, ptr [[TMP0:%.*]], align 8\n; CHECK-NEXT: ret void\n  \
             store ptr %p, ptr %0\n  ret void\n}}\n"
        );
        review(&test).json()["category"].clone()
    };
    assert_eq!(
        [category("[[P:%.*]]"), category("null")],
        ["identical", "unsupported"]
    );
}

#[test]
fn a_global_and_a_callee_that_the_pass_adds_are_read() {
    let test = |text: &str, start: u8| {
        format!(
            "@line = constant [4 x i8] c\"hi\\0A\\00\"\n@count = global i8 1\n\
             ; CHECK: @count = global i8 {start}\n\
             ; CHECK: @str = private unnamed_addr constant [3 x i8] c\"{text}\\00\", align 1\n\
             declare i32 @printf(ptr, ...)\ndefine void @f() {{\n; CHECK-LABEL: @f(\n\
             ; CHECK-NEXT: [[PUTS:%.*]] = call i32 @puts(ptr nonnull dereferenceable(1) @str)\n\
             ; CHECK-NEXT: ret void\n  call i32 (ptr, ...) @printf(ptr @line)\n  ret void\n}}\n"
        )
    };
    assert_eq!(review(&test("hi", 1)).status, 0);
    // rungs does not refute wrong output to a stream.
    assert_eq!(review(&test("ho", 1)).named("f")["verdict"], "unknown");
    assert_eq!(
        review(&test("hi", 2)).named("count")["category"],
        "different"
    );
}

#[test]
fn run_lines_share_a_result_only_if_all_that_a_function_names_is_the_same() {
    let status = |second_flags: &str, second_lines: &str| {
        let test = format!(
            "; RUN: opt -S -p gvn %s | FileCheck %s --check-prefixes=CHECK,A -DN=1\n\
             ; RUN: opt -S -p gvn %s -o %t.ll\n; RUN: llc %t.ll -o %t.s\n\
             ; RUN: FileCheck %s --check-prefixes=CHECK,B {second_flags} < %t.ll\n\
             %T = type {{ i8 }}\n@g = internal constant i8 1\ndeclare void @use(ptr, %T)\n{second_lines}\n\
             define i8 @f(i8 %x) {{\n; CHECK-LABEL: @f(\n; CHECK-NEXT: defined:\n\
             ; CHECK-NEXT: call void @use(ptr @g, %T zeroinitializer)\n\
             ; CHECK-NEXT: [[R:%.*]] = shl i8 %x, [[N]]\n; CHECK-NEXT: ret i8 [[R]]\n  \
             call void @use(ptr @g, %T zeroinitializer)\n  %r = mul i8 %x, 2\n  ret i8 %r\n}}\n"
        );
        let ran = review(&test);
        (ran.status, ran.lines().len() > 1)
    };
    assert_eq!(status("-DN=1", "; B: %T = type { i8 }"), (0, false));
    assert_eq!(status("-DN=2", ""), (1, true));
    assert_eq!(
        status("-DN=1", "; B: declare void @use(ptr, %T) noreturn"),
        (1, true)
    );
    for lines in [
        "; B: @g = internal constant i8 2",
        "; B: %T = type { i16 }",
        "; B-LABEL: {{.*}}use(\n; B-NEXT: ret void",
    ] {
        assert!(matches!(status("-DN=1", lines), (1 | 3, true)), "{lines}");
    }
}

#[test]
fn a_loop_whose_metadata_is_not_spelled_out_must_be_right_whatever_that_says() {
    let category = |step: u8| {
        let body = format!(
            "br label %loop\nloop:\n%i = phi i8 [ 0, %entry ], [ %next, %loop ]\n%next = add i8 %i, {step}\n\
             %done = icmp eq i8 %next, 7\nbr i1 %done, label %exit, label %loopMETADATA\nexit:\nret void"
        );
        let lines = body
            .replace("METADATA", ", !llvm.loop [[LOOP0:![0-9]+]]")
            .replace('\n', "\n; CHECK-NEXT: ");
        let test = format!(
            "define void @f() {{\n; CHECK-LABEL: @f(\n; CHECK-NEXT: entry:\n; CHECK-NEXT: {lines}\nentry:\n{}\n}}\n",
            body.replace("METADATA", "")
        );
        review(&test).json()["category"].clone()
    };
    // An even step never reaches 7, so `mustprogress` would be false.
    assert_eq!([category(1), category(2)], ["equivalent", "unknown"]);
}

#[test]
fn no_line_that_says_something_wrong_is_ignored() {
    let test = |call: &str, result: &str, rest: &str| {
        format!(
            "{RUN}declare void @d()\ndefine i8 @f(i8 %x, i8 %y, ptr %p) {{\n; CHECK-LABEL: @f(\n\
             ; CHECK-NEXT: call void @llvm.assume(i1 true) {call} [ \"nonnull\"(ptr %p) ]\n\
             ; CHECK-NEXT: store ptr @d, ptr %p, align 8\n; CHECK-NEXT: ret i8 {result}\n  \
             call void @llvm.assume(i1 true) [ \"nonnull\"(ptr %p) ]\n  store ptr @d, ptr %p\n  ret i8 %x\n}}\n{rest}\n"
        )
    };
    assert_eq!(review(&test("", "[[X:%[a-z]+]]", "")).status, 0);
    let wrong = [
        (
            test(
                "#[[A:[0-9]+]]",
                "%x",
                "; CHECK: attributes #[[A]] = { noreturn }",
            ),
            1,
        ),
        (test("#[[A:[0-9]+]]", "%x", ""), 3),
        (test("", "[[X:%y]]", ""), 3),
        (
            test("", "%x", "; CHECK: attributes #[[A:[0-9]+]] = { noreturn }"),
            3,
        ),
        (
            test("", "%x", "; CHECK: declare void @d() #[[A:[0-9]+]]"),
            3,
        ),
        (test("", "%x", "; CHECK: Function Attrs: noreturn"), 3),
        (test("", "%x", "; RUN: %{check}"), 3),
        (
            test(
                "",
                "%x",
                "; RUN: opt -S -p gvn -disable-builtin=strlen %s | FileCheck %s",
            ),
            3,
        ),
        (
            test(
                "",
                "%x",
                "; RUN: opt -S -p gvn %s | FileCheck-22 %s --check-prefix=B\n; B-LABEL: @f(\n; B-NEXT: ret i8 7",
            ),
            1,
        ),
        (
            test(
                "",
                "%x",
                "define void @again() {\n  call void @again()\n  ret void\n}",
            ),
            3,
        ),
    ];
    for (text, status) in wrong {
        assert_eq!(review(&text).status, status, "{text}");
    }
}
