//! Machine code against its IR and against other machine code. The assembly is written by hand, so that
//! each fault is known, and stands beside a correct twin.

use crate::support::{Desk, Ran};

const X86_64: &str = "x86_64-linux-gnu";
const AARCH64: &str = "aarch64-linux-gnu";
const BUDGET: &str = "--budget 20000000";

const ADD: &str = "define i32 @f(i32 %x, i32 %y) {\n%s = add i32 %x, %y\nret i32 %s\n}";
const WIDEN: &str = "define i64 @f(i32 %x) {\n%w = zext i32 %x to i64\nret i64 %w\n}";
const STORE: &str = "define void @f(ptr %p, i16 %x) {\nstore i16 %x, ptr %p\nret void\n}";
const CALL: &str = "declare i32 @g(i32)\ndefine i32 @f(i32 %x) {\n%r = call i32 @g(i32 %x)\n%s = add i32 %r, %x\nret i32 %s\n}";
const ESCAPE: &str = "declare void @g(ptr)\ndefine i32 @f(i32 %x) {\n%a = alloca i32\nstore i32 %x, ptr %a\n\
    call void @g(ptr %a)\n%r = load i32, ptr %a\nret i32 %r\n}";
const DOUBLE: &str =
    "define double @f(double %x, double %y) {\n%d = fsub double %x, %y\nret double %d\n}";
const LANES: &str = "define <4 x i32> @f(<4 x i32> %x, <4 x i32> %y) {\n%s = add <4 x i32> %x, %y\nret <4 x i32> %s\n}";
const CLEAR: &str = "define void @f(ptr %p, i64 %n) {\nentry:\nbr label %loop\nloop:\n\
    %i = phi i64 [0, %entry], [%next, %loop]\n%at = getelementptr i32, ptr %p, i64 %i\nstore i32 0, ptr %at\n\
    %next = add i64 %i, 1\n%more = icmp ult i64 %next, %n\nbr i1 %more, label %loop, label %done\ndone:\nret void\n}";

/// A file with the global function `f`. A `|` separates the lines of `body`.
fn assembly(body: &str) -> String {
    let body = body.replace('|', "\n");
    format!(".text\n.globl f\n.type f, @function\nf:\n{body}\n.size f, .-f\n")
}

fn desk(triple: &str, ir: &str, body: &str) -> Desk {
    Desk::new()
        .with("f.ll", format!("target triple = \"{triple}\"\n{ir}\n"))
        .with("f.s", assembly(body))
}

/// `right` is proved. With `from` replaced by `to`, it is refuted.
fn assert_twins(triple: &str, rows: &[(&str, &str, &str, &str)]) {
    for (ir, right, from, to) in rows {
        assert!(right.contains(from), "{right}");
        for (body, status) in [(right.to_string(), 0), (right.replace(from, to), 1)] {
            let ran = desk(triple, ir, &body).run(&format!("rungs check f.ll f.s {BUDGET}"));
            assert_eq!(ran.status, status, "{body}\n{}{}", ran.out, ran.err);
        }
    }
}

fn category(ran: &Ran, name: &str) -> String {
    ran.named(name)["category"].as_str().unwrap().into()
}

#[test]
fn a_fault_in_x86_64_code_is_refuted_and_its_twin_is_proved() {
    let call = "push %rbx|mov %edi, %ebx|call g|add %ebx, %eax|pop %rbx|ret";
    let escape =
        "push %rax|mov %edi, 4(%rsp)|lea 4(%rsp), %rdi|call g|mov 4(%rsp), %eax|pop %rcx|ret";
    let clear = "xor %eax, %eax|1: movl $0, (%rdi,%rax,4)|inc %rax|cmp %rsi, %rax|jb 1b|ret";
    assert_twins(
        X86_64,
        &[
            (ADD, "lea (%rdi,%rsi), %eax|ret", "(%rdi", "1(%rdi"),
            (WIDEN, "mov %edi, %eax|ret", "%edi, %eax", "%rdi, %rax"),
            (STORE, "mov %si, (%rdi)|ret", "%si", "%esi"),
            (DOUBLE, "subsd %xmm1, %xmm0|ret", "subsd", "addsd"),
            (LANES, "paddd %xmm1, %xmm0|ret", "paddd", "paddq"),
            (CALL, call, "%ebx", "%ecx"),
            (ESCAPE, escape, "mov %edi, 4(%rsp)", "mov %esi, 4(%rsp)"),
            (CLEAR, clear, "jb", "jbe"),
        ],
    );
}

#[test]
fn a_fault_in_aarch64_code_is_refuted_and_its_twin_is_proved() {
    let call =
        "stp x19, x30, [sp, -16]!|mov w19, w0|bl g|add w0, w0, w19|ldp x19, x30, [sp], 16|ret";
    let clear = "mov x8, xzr|1: str wzr, [x0, x8, lsl 2]|add x8, x8, 1|cmp x8, x1|b.lo 1b|ret";
    assert_twins(
        AARCH64,
        &[
            (ADD, "add w0, w0, w1|ret", "add", "orr"),
            (WIDEN, "mov w0, w0|ret", "mov w0, w0", "nop"),
            (STORE, "strh w1, [x0]|ret", "strh", "strb"),
            (DOUBLE, "fsub d0, d0, d1|ret", "d0, d1", "d1, d0"),
            (LANES, "add v0.4s, v0.4s, v1.4s|ret", ".4s", ".8h"),
            (CALL, call, "w19", "w9"),
            (CLEAR, clear, "b.lo", "b.ls"),
        ],
    );
}

#[test]
fn a_breach_of_the_abi_is_refuted_by_name() {
    for (triple, ir, body, rule) in [
        (
            X86_64,
            ADD,
            "lea (%rdi,%rsi), %ebx|mov %ebx, %eax|ret",
            "callee-saved",
        ),
        (
            X86_64,
            CALL,
            "push %rbx|push %rax|mov %edi, %ebx|call g|add %ebx, %eax|pop %rcx|pop %rbx|ret",
            "stack-alignment",
        ),
        (
            X86_64,
            ADD,
            "mov %edi, -200(%rsp)|lea (%rdi,%rsi), %eax|ret",
            "red-zone",
        ),
        (
            X86_64,
            ADD,
            "mov %edi, 8(%rsp)|lea (%rdi,%rsi), %eax|ret",
            "caller-frame",
        ),
        (
            AARCH64,
            DOUBLE,
            "fsub d8, d0, d1|fmov d0, d8|ret",
            "callee-saved",
        ),
        (
            AARCH64,
            ADD,
            "sub sp, sp, 16|add w0, w0, w1|ret",
            "stack-pointer",
        ),
    ] {
        let ran = desk(triple, ir, body).run(&format!("rungs check f.ll f.s {BUDGET}"));
        assert_eq!(ran.status, 1, "{body}\n{}{}", ran.out, ran.err);
        assert!(ran.out.contains(rule), "{rule}: {}", ran.out);
    }
}

#[test]
fn an_instruction_without_an_entry_is_named_and_never_run() {
    let ran = desk(X86_64, ADD, "syscall|lea (%rdi,%rsi), %eax|ret")
        .run("rungs check f.ll f.s --rungs all --format json");
    assert_eq!(ran.verdicts(), ["unsupported"]);
    assert!(ran.json()["reason"].as_str().unwrap().contains("syscall"));
}

#[test]
fn two_files_need_a_signature_which_a_header_or_a_reference_gives() {
    let desk = desk(X86_64, ADD, "lea (%rdi,%rsi), %eax|ret")
        .with("f.h", "int f(int, int);")
        .with("same.s", assembly("mov %edi, %eax|add %esi, %eax|ret"))
        .with("other.s", assembly("mov %edi, %eax|sub %esi, %eax|ret"))
        .with("arm.s", assembly("add w0, w1, w0|ret"));
    assert_eq!(
        desk.run(&format!("clang-22 --target={AARCH64} -c arm.s"))
            .status,
        0
    );
    let diff = |flags: &str| desk.run(&format!("rungs diff f.s {flags} {BUDGET} --format json"));
    let unsigned = diff("same.s");
    assert_eq!(
        (unsigned.status, &unsigned.json()["limit"]),
        (3, &"signature".into())
    );
    for given in ["--header f.h", "--reference f.ll"] {
        for (new, wanted) in [
            ("same.s", "identical"),
            ("arm.o", "equivalent"),
            ("other.s", "different"),
        ] {
            assert_eq!(
                category(&diff(&format!("{new} {given}")), "f"),
                wanted,
                "{new} {given}"
            );
        }
    }
    assert_eq!(diff("other.s --reference f.ll").json()["blame"], "new");
}

const PROGRAM: &str = "int table[4] = {1, 2};\nint f(int x) { return x * 5 + table[x & 1]; }\n";

#[test]
fn archives_and_libraries_are_compared_with_their_data() {
    let desk = Desk::new()
        .with("old/m.c", PROGRAM)
        .with("new/m.c", PROGRAM)
        .with("bad/m.c", PROGRAM.replace("2}", "3}"));
    for (folder, level) in [("old", 0), ("new", 2), ("bad", 2)] {
        let build = format!(
            "cd {folder} && clang-22 -O{level} -g -fPIC -c m.c && ar rc m.a m.o && clang-22 -shared m.o -o m.so"
        );
        assert_eq!(desk.run(&build).status, 0);
    }
    for file in ["m.o", "m.a", "m.so"] {
        for (new, status) in [("new", 0), ("bad", 1)] {
            let ran = desk.run(&format!("rungs diff old/{file} {new}/{file} {BUDGET}"));
            assert_eq!(ran.status, status, "{new}/{file}\n{}{}", ran.out, ran.err);
        }
    }
}

#[test]
fn sources_are_compiled_by_gcc_and_clang() {
    let source = format!("__attribute__((visibility(\"internal\"))) int f(int);\n{PROGRAM}");
    let diff = |new: &str| {
        let line = format!("rungs diff --machine --old 'gcc -O2' --new '{new}' m.c {BUDGET}");
        Desk::new()
            .with("m.c", &source)
            .with("n.h", "#define int unsigned char\n")
            .run(&line)
    };
    let ran = diff("clang-22 -O1");
    assert_eq!(ran.status, 0, "{}{}", ran.out, ran.err);
    assert_eq!(diff("clang-22 -O1 -include n.h").status, 1);
}

#[test]
fn a_local_function_differs_only_if_a_caller_shows_it() {
    let source = "__attribute__((noinline)) static int g(int x) { return x > LIMIT; }\nint f(int x) { return g(x & 15) + 1; }\n";
    let desk = Desk::new().with("m.c", source);
    for limit in [3, 100, 200] {
        assert_eq!(
            desk.run(&format!("clang-22 -g -DLIMIT={limit} -c m.c -o {limit}.o"))
                .status,
            0
        );
    }
    let diff = |new: u32| desk.run(&format!("rungs diff 100.o {new}.o {BUDGET} --format json"));
    assert_eq!(diff(200).named("g")["limit"], "callers");
    assert_eq!(category(&diff(3), "g"), "different");
}

#[test]
fn a_damaged_or_foreign_object_costs_no_other_result() {
    let desk = Desk::new().with("m.c", PROGRAM);
    let ran = desk.run(&format!(
        "mkdir old new && clang-22 -g -c m.c && for f in cut foreign good; do cp m.o old/$f.o; done && cp m.o new/good.o \
         && head -c 200 m.o > new/cut.o && clang-22 --target=riscv64 -c m.c -o new/foreign.o && rungs diff old new {BUDGET}"
    ));
    assert_eq!(ran.status, 2, "{}{}", ran.out, ran.err);
    assert!(
        ran.err.contains("cut.o: a damaged object file") && ran.err.contains("foreign.o"),
        "{}",
        ran.err
    );
    assert!(
        ran.out
            .lines()
            .any(|it| it.starts_with("Identical") && it.contains("good")),
        "{}",
        ran.out
    );
}

#[test]
fn a_library_function_gives_machine_code_no_poison() {
    // For the least `%x` the IR divides poison, and the code whatever `abs` has returned.
    let module = "declare i32 @abs(i32)\ndefine i32 @f(i32 noundef %x) {\n  \
        %a = call i32 @abs(i32 %x)\n  %r = sdiv i32 %a, %x\n  ret i32 %r\n}\n";
    let desk = Desk::new()
        .with("f.ll", module)
        .with_program("wrong-llc", "sed 's/= sdiv/= udiv/' | llc-22 \"$@\"");
    for (llc, status) in [("llc-22", 0), ("./wrong-llc", 1)] {
        let flags = format!("--llc {llc} -mtriple=aarch64-linux-gnu {BUDGET}");
        let ran = desk.run(&format!("rungs llc f.ll {flags}"));
        assert_eq!(ran.status, status, "{}{}", ran.out, ran.err);
    }
}

#[test]
fn llc_is_checked_with_its_flags_and_a_wrong_one_gets_a_report() {
    let desk = Desk::new()
        .with("f.ll", ADD)
        .with_program("wrong-llc", "sed 's/= add/= or/' | llc-22 \"$@\"");
    for flags in [
        "-O0",
        "-mcpu=x86-64-v3",
        "-mtriple=aarch64-linux-gnu -global-isel",
    ] {
        let ran = desk.run(&format!("rungs llc f.ll {flags} {BUDGET}"));
        assert_eq!(ran.status, 0, "{flags}\n{}{}", ran.out, ran.err);
    }
    assert_eq!(
        desk.run(&format!("rungs llc f.ll --llc ./wrong-llc {BUDGET}"))
            .status,
        1
    );
    assert_eq!(
        desk.path("rungs-pairs")
            .read_dir()
            .unwrap()
            .filter(|it| it.as_ref().unwrap().path().extension().unwrap() == "ll")
            .count(),
        1
    );
}

/// FINDINGS.md lists them.
#[test]
fn llc_refutes_the_known_faults_of_the_back_end() {
    for name in [
        "exact-division-by-the-least-i64",
        "minnum-of-zeros",
        "one-lane-sadd-sat",
        "one-lane-udiv",
        "one-lane-rotation",
        "wide-umul-fix-sat",
    ] {
        let ran = Desk::new().run(&format!(
            "rungs llc -O0 fixtures/conflicts/{name}.ll --budget 3000000"
        ));
        assert_eq!(ran.status, 1, "{name}\n{}{}", ran.out, ran.err);
    }
}

#[test]
fn a_planted_fault_is_found() {
    let ran = desk(X86_64, STORE, "mov %si, (%rdi)|ret").run(&format!(
        "rungs diff f.ll f.s --inject 2 {BUDGET} --format json"
    ));
    assert!(ran.out.contains("\"different\""), "{}{}", ran.out, ran.err);
}

/// `right` passes against `ir`, and with `from` replaced by `to` it does not. `rest` follows the function.
#[test]
fn a_symbol_that_is_bound_or_placed_wrongly_does_not_pass() {
    let load = "define i32 @f() {\n%r = load i32, ptr @v\nret i32 %r\n}";
    let tail = "declare i32 @g()\ndefine i32 @f() {\n%r = call i32 @g()\nret i32 %r\n}";
    let nothing = "define void @f() {\nret void\n}";
    let get = "mov v(%rip), %eax|ret";
    let v = ".data|.p2align 2|.globl v|.size v, 4|v: .long 1";
    let g = ".globl g|.type g, @function|g: movaps %xmm0, -24(%rsp)|ret";
    for (ir, body, rest, from, to) in [
        (tail.to_string(), "jmp g", "", "jmp g", "jmp g|.type g, @function|g: ret"),
        (tail.into(), "jmp g", "", "jmp g", "jmp g|.weak g"),
        (format!("@v = weak global i32 1\n{load}"), get, ".data|.p2align 2|.weak v|.size v, 4|.Lv: v: .long 1", "v(%rip)", ".Lv(%rip)"),
        (format!("@v = global i32 1\n@w = global i32 1\n{load}"), get, &*format!("{v}|.globl w|.size w, 4|w: .long 1"), "v: .long 1", "v:"),
        (format!("@v = global i32 1, section \".mine\"\n{load}"), get, &v.replace(".data", ".section .mine, \"aw\""), ".mine", ".other"),
        (nothing.into(), "ret", "", "ret", "mov 100000000(%rsp), %eax|ret"),
        (nothing.into(), "ret", "", ".text", ".data"),
        ("define void @f() noredzone {\nret void\n}".into(), "push %rax|mov %edi, (%rsp)|pop %rax|ret", "", "(%rsp)", "-8(%rsp)"),
        (
            "@s = private constant [3 x i8] c\"abc\"\ndefine ptr @f() {\nret ptr @s\n}\ndefine ptr @g() {\nret ptr @s\n}".into(),
            "lea .Ls(%rip), %rax|ret",
            ".globl g|.type g, @function|g: lea .Lt(%rip), %rax|ret|.section .rodata|.Ls: .Lt: .ascii \"abc\"",
            ".Ls:",
            ".Ls: .ascii \"abc\"|",
        ),
        (nothing.into(), "ret", ".text", "f\n.text", "f\n.section .preinit_array, \"aw\"|.quad f"),
        ("define void @f() align 64 {\nret void\n}".into(), "ret|.p2align 6", "", ".text", ".text|nop"),
        ("@v = global i32 1".into(), "", v, ".long 1", ".long 2"),
        (
            "@s = private unnamed_addr constant [4 x i8] c\"a\\00b\\00\"\ndefine ptr @f() {\nret ptr @s\n}".into(),
            "lea .Ls(%rip), %rax|ret", ".section .rodata|.Ls: .asciz \"a\"|.asciz \"b\"", ".rodata", ".rodata.str1.1, \"aMS\", @progbits, 1",
        ),
        (
            "define void @g() {\nret void\n}\ndefine void @f() {\ncall void @g()\nret void\n}".into(),
            "push %rax|call g|pop %rax|ret", g, "push %rax\ncall g\npop %rax", "call g",
        ),
    ] {
        let function = if body.is_empty() { String::new() } else { assembly(body) };
        let right = format!("{function}{}\n", rest.replace('|', "\n"));
        assert!(right.contains(from), "{from}");
        for (text, passes) in [(right.clone(), true), (right.replace(from, &to.replace('|', "\n")), false)] {
            let ran = desk(X86_64, &ir, "").with("f.s", &text).run(&format!("rungs diff f.ll f.s {BUDGET}"));
            let wanted: &[i32] = if passes { &[0] } else { &[1, 3] };
            assert!(wanted.contains(&ran.status), "{text}\n{}{}", ran.out, ran.err);
        }
    }
}

/// Each source is compiled with `K` as 1 and as 2. The instructions or the lifted functions are the same.
#[test]
fn a_difference_outside_the_instructions_does_not_pass() {
    for (compiler, source) in [
        (
            "gcc -O2 -fno-pie -xc",
            "static const int a[8] = {1, 2, 3}, b[8] = {K, 5, 6}, c[8] = {7, 8, 9};\n\
             int f(long i) { return b[i - 3]; }\nint g(long i) { return a[i] + c[i]; }",
        ),
        (
            "clang-22 -O2 -xc++",
            "void g();\nint f() { try { g(); } catch (char (*)[K]) { return 1; } return 0; }",
        ),
        (
            "clang-22 -O2 -xc",
            "void f(volatile int *p) { if (K == 1) *p = 1; *p = 2; }",
        ),
        (
            "clang-22 -O2 -xc",
            "_Alignas(K == 1 ? 64 : 16) char buffer[64];",
        ),
        (
            "clang-22 -O2 -xc",
            "#if K == 1\nextern int v;\n#else\nstatic int v __attribute__((used));\n#endif\nvoid f(int x) { v = x; }",
        ),
        (
            "clang-22 -xassembler-with-cpp",
            ".globl f\n.type f, @function\nf: nop\nmov %edi, %eax\n.size f, .-f\nadd $(K), %eax\nret",
        ),
    ] {
        let desk = Desk::new()
            .with("m.txt", format!("{source}\n"))
            .with("f.h", "int f(int);");
        for k in [1, 2] {
            assert_eq!(
                desk.run(&format!("{compiler} -g -DK={k} -c m.txt -o {k}.o"))
                    .status,
                0
            );
        }
        let header = if compiler.contains("assembler") {
            "--header f.h"
        } else {
            ""
        };
        let diff = |new: u32| desk.run(&format!("rungs diff 1.o {new}.o {header} {BUDGET}"));
        let (twin, ran) = (diff(1), diff(2));
        assert!(
            [1, 3].contains(&ran.status),
            "{source}\n{}{}",
            ran.out,
            ran.err
        );
        assert!(
            twin.status == 0
                || ["exception handlers", "past its last"]
                    .iter()
                    .any(|it| twin.out.contains(it)),
            "{source}\n{}{}",
            twin.out,
            twin.err
        );
    }
}

#[test]
fn a_caller_may_rely_on_a_register_only_while_its_callee_spares_it() {
    let file = |g: &str| {
        assembly("push %rax|call g|mov %edi, %eax|pop %rcx|ret")
            + &format!(".globl g\n.type g, @function\ng: {g}\nret\n")
    };
    let desk = Desk::new()
        .with("f.h", "int f(int); void g(void);")
        .with("old.s", file("nop"));
    for (g, status) in [("xor %esi, %esi", 0), ("xor %edi, %edi", 1)] {
        std::fs::write(desk.path("new.s"), file(g)).unwrap();
        let ran = desk.run(&format!("rungs diff old.s new.s --header f.h {BUDGET}"));
        assert_eq!(ran.status, status, "{g}\n{}{}", ran.out, ran.err);
    }
}

#[test]
fn both_ways_is_refused() {
    let ran =
        desk(X86_64, ADD, "lea (%rdi,%rsi), %eax|ret").run("rungs check f.ll f.s --both-ways");
    assert_eq!(ran.status, 2, "{}", ran.out);
}

/// The optimiser passes anything for the parameter that `g` ignores, and the lines have a folder.
#[test]
fn a_reference_does_not_blame_what_a_callee_s_body_allows() {
    let source = "__attribute__((noinline)) int g(int *p, int unused) { return ++*p; }\n\
        __attribute__((noinline)) int h(int *p) { return --*p; }\n\
        int ignoring(int *p, int x) { return g(p, x * 3) + 1; }\nint f(int *p) { return h(p) + K; }\n";
    let diff = |k: u32| {
        let line = format!(
            "rungs diff --machine --old 'clang-22 -g -DK=1' --new 'clang-22 -g -O2 -DK={k}' src/m.c {BUDGET} --format json"
        );
        Desk::new().with("src/m.c", source).run(&line)
    };
    let ran = diff(1);
    assert_ne!(category(&ran, "ignoring"), "different");
    assert_eq!(ran.named("f")["verdict"], "proved");
    assert_eq!(category(&diff(2), "f"), "different");
}

/// The table has no guard, since the source says that no other value comes.
#[test]
fn a_jump_outside_its_table_refutes_nothing() {
    let cases =
        String::from_iter((0..6).map(|it| format!("case {it}: p[{it}] = K + {it}; break;\n")));
    let source = format!(
        "void f(int *p, unsigned char x) {{ switch (x) {{\n{cases}default: __builtin_unreachable(); }} }}\n"
    );
    let desk = Desk::new().with("m.c", source);
    let diff = |flags: &str| {
        desk.run(&format!("clang-22 -O1 -g -DK=1 -c m.c -o old.o && clang-22 -O1 -g -fno-jump-tables {flags} -c m.c && rungs diff old.o m.o --budget 1000000"))
    };
    let ran = diff("-DK=1");
    assert!([0, 3].contains(&ran.status), "{}{}", ran.out, ran.err);
    assert_eq!(diff("-DK=2").status, 1);
}

#[test]
fn correct_code_is_not_refuted_by_the_bits_of_a_nan_or_of_poison() {
    let quieted = "define double @f(double noundef %x) {\n%q = call double @llvm.canonicalize.f64(double %x)\n%s = fadd double %q, %q\nret double %s\n}";
    let truncated = "define i1 @f(i2 %x) {\n%t = trunc nuw i2 %x to i1\nret i1 %t\n}";
    for (triple, ir, right, wrong) in [
        (
            X86_64,
            quieted,
            "addsd %xmm0, %xmm0|ret",
            "mulsd %xmm0, %xmm0|ret",
        ),
        (AARCH64, truncated, "and w0, w0, 3|ret", "mov w0, 0|ret"),
    ] {
        let check =
            |body: &str| desk(triple, ir, body).run("rungs check f.ll f.s --budget 1000000");
        let ran = check(right);
        assert!([0, 3].contains(&ran.status), "{}{}", ran.out, ran.err);
        assert_eq!(check(wrong).status, 1, "{wrong}");
    }
}

/// `fcvt` quiets a signalling NaN, which the lifted `fpext` need not. No script repeats a source
/// with `nsz`, so the bytes cannot settle it.
#[test]
fn a_stored_nan_that_the_processor_never_gives_refutes_nothing() {
    let ir = "define void @f(ptr %p) {\n%x = load half, ptr %p\n\
        %r = call nsz half @llvm.maximumnum(half %x, half 0.0)\nstore half %r, ptr %p\nret void\n}";
    let right =
        "ldr h0, [x0]|movi d1, 0|fcvt s0, h0|fmaxnm s0, s0, s1|fcvt h0, s0|str h0, [x0]|ret";
    let is_refuted = |body: &str| {
        desk(AARCH64, ir, body)
            .run("rungs check f.ll f.s --budget 2000000")
            .status
            == 1
    };
    assert!(!is_refuted(right));
    assert!(is_refuted(&right.replace("fmaxnm", "fminnm")));
}
