//! `rungs opt` on the `RUN:` lines of a test: a line is honoured, or it is no pass.

use crate::builds::fields;
use crate::support::*;

const OPTIMISERS: [&str; 2] = ["", "--opt opt-22"];

/// `instsimplify` removes the `add`, rightly.
const SIMPLE: &str = "define i8 @f(i8 %x) {\n %r = add i8 %x, 0\n ret i8 %r\n}\n";

/// Only the vectoriser changes this, and it needs vector registers or a forced width.
const LOOP: &str = "define void @f(ptr noalias %p) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  store i32 7, ptr %at
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 64
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
";

fn with_lines(lines: &[&str], module: &str) -> Desk {
    Desk::new().with(
        "t.ll",
        lines
            .iter()
            .map(|line| format!("; RUN: {line}\n"))
            .collect::<String>()
            + module,
    )
}

#[test]
fn tuning_flags_and_the_target_reach_the_vectoriser() {
    let lines = [
        "opt -p loop-vectorize %s",
        "opt -p loop-vectorize -force-vector-width=4 %s",
        "opt -p loop-vectorize -force-vector-width 2 %s",
        "opt -p loop-vectorize -mtriple=x86_64-- -force-vector-interleave=1 %s",
        "opt -p loop-vectorize -mtriple=aarch64 -force-vector-interleave=1 %s",
        "opt -p loop-vectorize -mtriple=i686-- -mcpu=i686 -force-vector-interleave=1 %s",
        "opt -p loop-vectorize -mtriple=i686-- -mcpu=i686 -mattr=+sse2 -force-vector-interleave=1 %s",
        "opt -p loop-vectorize -mtriple=i686-- -mcpu=haswell -force-vector-interleave=1 %s",
    ];
    for optimiser in OPTIMISERS {
        let ran = with_lines(&lines, LOOP).run(&format!(
            "rungs opt t.ll --timeout 0.2 --format json {optimiser}"
        ));
        assert_eq!(
            fields(&ran, "/steps/changing"),
            [0, 1, 1, 1, 1, 0, 1, 1],
            "{}{}",
            ran.out,
            ran.err
        );
        assert!(!ran.out.contains("not honoured"), "{}", ran.out);
        let modules: std::collections::BTreeSet<_> = fields(&ran, "/module")
            .iter()
            .map(|name| name.to_string())
            .collect();
        assert_eq!(modules.len(), lines.len());
    }
}

#[test]
fn the_built_in_optimiser_prints_what_opt_prints() {
    let desk = Desk::new().with(
        "t.ll",
        LOOP.to_string()
            + "define i64 @g(ptr %p) \"target-features\"=\"+crc\" {\n %v = load i64, ptr %p\n ret i64 %v\n}",
    );
    for flags in [
        "-data-layout=E-p:32:32-i64:64",
        "-mtriple=aarch64 -mcpu=neoverse-v1 -mattr=sve2",
        "-aa-pipeline=",
    ] {
        let [built_in, real] =
            ["rungs run-passes -- 'default<O2>'", "opt-22 -S -O2"].map(|program| {
                desk.run(&format!(
                    "{program} {flags} < t.ll | grep -v -e ModuleID -e source_filename"
                ))
                .out
            });
        assert!(real.contains("define"));
        assert_eq!(built_in, real, "{flags}");
    }
}

#[test]
fn a_line_that_is_honoured_passes() {
    let lines = [
        "opt -S -passes=instsimplify < %s 2>&1 | FileCheck %s",
        "opt -instsimplify -unroll-count=2 -verify-each %s -o %t",
        "opt -p instsimplify -data-layout=E -aa-pipeline=basic-aa %s",
        "opt -p instsimplify -mtriple x86_64-linux-gnu -mattr=+avx2 %s",
        "llc < %s",
    ];
    for optimiser in OPTIMISERS {
        let ran =
            with_lines(&lines, SIMPLE).run(&format!("rungs opt t.ll --format json {optimiser}"));
        assert_eq!(
            (ran.status, fields(&ran, "/steps/proved")),
            (0, vec![1.into(); 4]),
            "{}{}",
            ran.out,
            ran.err
        );
    }
}

#[test]
fn a_line_that_is_not_honoured_is_undecided_and_says_why() {
    let cases = [
        ("opt -p instsimplify -no-such-flag %s", "-no-such-flag"),
        (
            "opt -p instsimplify -force-vector-width=wide %s",
            "-force-vector-width=wide",
        ),
        (
            "opt -p instsimplify -data-layout=nonsense %s",
            "-data-layout=nonsense",
        ),
        ("opt -p instsimplify -mtriple=nosuch-- %s", "nosuch"),
        (
            "opt -p instsimplify -mtriple=x86_64-- -mcpu=nosuch %s",
            "nosuch",
        ),
        (
            "opt -p instsimplify -load-pass-plugin=absent.so %s",
            "-load-pass-plugin",
        ),
        (
            "opt -p instsimplify -load absent.so %s",
            "may load a plug-in",
        ),
        (
            "opt -p instsimplify -mtriple=x86_64-- -mcpu=help %s",
            "-mcpu=help",
        ),
        ("opt -p instsimplify -thinlto-bc %s", "-thinlto-bc"),
        (
            "opt -p instsimplify -info-output-file 1 -time-passes %s",
            "-info-output-file=1",
        ),
        (
            "opt -p instsimplify -pass-remarks-output=written %s",
            "-pass-remarks-output",
        ),
        (
            "opt -p attributor -attributor-dump-dep-graph %s",
            "-attributor-dump-dep-graph",
        ),
        ("opt -p dot-cfg %s", "dot-cfg"),
        ("opt -p instsimplify @flags %s", "@flags"),
        ("opt -p instsimplify -unroll-count=%{count} %s", "%{count}"),
        ("opt -p instsimplify < %t", "%t"),
        ("%{run} -p instsimplify", "%{run}"),
        ("llvm-as < %s | opt -p dce", "pipe"),
        ("opt -p instsimplify %s|opt -p gvn", "pipe"),
        ("not opt -p instsimplify %s", "`not`"),
        ("opt -p 'instsimplify %s", "split"),
        ("opt -S %s", "no pipeline"),
        ("opt -O1 -p dce %s", "more than one"),
        ("opt -p nosuch %s", "nosuch"),
    ];
    let lines: Vec<_> = ["opt -p instsimplify %s"]
        .into_iter()
        .chain(cases.map(|(line, _)| line))
        .collect();
    for optimiser in OPTIMISERS {
        let desk = with_lines(&lines, SIMPLE);
        let files = desk.run("ls -A").out;
        let ran = desk.run(&format!(
            "rungs opt t.ll --allow timeout,bounded,missing --format json {optimiser}"
        ));
        let results = ran.lines();
        assert_eq!(
            (ran.status, results.len()),
            (3, lines.len()),
            "{}{}",
            ran.out,
            ran.err
        );
        assert_eq!(results[0]["category"], "equivalent");
        for (result, (line, cause)) in results[1..].iter().zip(cases) {
            assert_eq!(result["category"], "unsupported", "{line}");
            assert!(
                result["reason"].as_str().unwrap().contains(cause),
                "{line}: {}",
                result["reason"]
            );
        }
        assert_eq!(desk.run("ls -A").out, files);
    }
}

#[test]
fn a_line_that_is_not_honoured_counts_in_a_module_without_functions() {
    for (flag, status) in [("-no-such-flag", 3), ("-unroll-count=2", 0)] {
        let desk = with_lines(&["opt -p instsimplify %s"], SIMPLE).with(
            "data.ll",
            format!("; RUN: opt -p globalopt {flag} %s\n@g = global i8 0\n"),
        );
        let ran = desk.run("rungs opt t.ll data.ll --output r.jsonl");
        assert_eq!(
            (ran.status, ran.out.contains(flag)),
            (status, status == 3),
            "{}{}",
            ran.out,
            ran.err
        );
        assert_eq!(desk.run("rungs merge r.jsonl").status, status);
    }
}

#[test]
fn a_target_that_the_optimiser_lacks_is_undecided_under_passes_too() {
    let desk = Desk::new().with("t.ll", format!("target triple = \"riscv64\"\n{SIMPLE}"));
    let [built_in, real] = OPTIMISERS
        .map(|optimiser| desk.run(&format!("rungs opt t.ll -p instsimplify {optimiser}")));
    assert!(
        built_in.status == 3 && built_in.out.contains("riscv64"),
        "{}",
        built_in.out
    );
    assert_eq!(real.status, 0, "{}", real.out);
}

#[test]
fn a_refutation_stands_though_a_flag_is_left_out() {
    let desk = with_lines(
        &["opt -p jump-threading -no-such-flag %s"],
        &fixture_text("findings/undef-becomes-poison.ll"),
    );
    let ran = desk.run("rungs opt t.ll --func src");
    assert!(
        ran.status == 1 && ran.out.contains("-no-such-flag"),
        "{}",
        ran.out
    );
}

#[test]
fn flags_from_the_command_line_override_those_of_a_test_and_are_data_too() {
    let test = "; RUN: %if x86-registered-target %{ opt -p instcombine -data-layout=e %s | FileCheck %s %}\n\
                define i64 @f(ptr %p) {\n  %r = ptrtoint ptr %p to i64\n  ret i64 %r\n}\n";
    let desk = Desk::new().with("t.ll", test);
    let category = |flags: &str| {
        desk.run(&format!("rungs opt t.ll --format json -- {flags}"))
            .json()["category"]
            .clone()
    };
    // InstCombine casts a pointer to an integer of the pointer's own width first.
    assert_eq!(category(""), "identical");
    assert_eq!(category("-data-layout p:32:32"), "equivalent");
    for flag in [
        "-load-pass-plugin=./x.so",
        "-info-output-file=out",
        "-no-such-flag=1",
        "-passes=gvn",
        "other.ll",
    ] {
        let ran = desk.run(&format!("rungs opt t.ll -- {flag}"));
        assert!(
            ran.status == 2 && ran.err.contains(flag),
            "{flag}: {}",
            ran.err
        );
    }
}

/// Fills bytes 6 to 8, and then 3 to 5. `inbounds nuw` shows that none of their addresses wraps.
const ROWS: &str = "\
define void @f(ptr noundef %p) {
entry:
  br label %row
row:
  %r = phi i32 [ 0, %entry ], [ %r.next, %latch ]
  br label %cell
cell:
  %c = phi i32 [ 0, %row ], [ %c.next, %cell ]
  %back = sub i32 2, %r
  %start = mul nuw nsw i32 %back, 3
  %index = add nuw nsw i32 %start, %c
  %offset = zext i32 %index to i64
  %at = getelementptr inbounds nuw i8, ptr %p, i64 %offset
  store i8 1, ptr %at
  %c.next = add nuw nsw i32 %c, 1
  %more = icmp ult i32 %c, 2
  br i1 %more, label %cell, label %latch
latch:
  %r.next = add nuw nsw i32 %r, 1
  %again = icmp eq i32 %r, 0
  br i1 %again, label %row, label %exit
exit:
  ret void
}
";

#[test]
fn a_pass_that_uses_a_fact_which_an_earlier_one_has_dropped_is_not_refuted() {
    // The inner loop becomes a `memset` without those flags, and then the outer one uses the `nuw`.
    let script = "opt-22 \"$@\" 2> err.$$ | sed 's/i8 1, i64 6/i8 1, i64 5/'\n\
        sed 's/i8 1, i64 6/i8 1, i64 5/' err.$$ >&2";
    let desk = Desk::new().with("t.ll", ROWS).with_program("opt", script);
    for (opt, status) in [("opt-22", 3), ("./opt", 1)] {
        let ran = desk.run(&format!(
            "rungs opt t.ll -p loop-idiom --opt {opt} --budget 3000000"
        ));
        assert_eq!(ran.status, status, "{}{}", ran.out, ran.err);
    }
}
