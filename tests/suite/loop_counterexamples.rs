//! The model refutes wrong vectorised loops, on the fewest iterations, and leaves their correct
//! twins alone. An unrolling that never runs the vector body is not `bounded`.

use crate::support::Desk;
use serde_json::Value;

/// `to[i] = from[i] * 3` for `i < n`, and the sum of what is stored. The parts in braces are those
/// of an [`Interface`].
const SCALAR: &str = "
define i32 @src({parameters}) {
entry:
  {setup}
  %none = icmp eq i64 %n, 0
  br i1 %none, label %exit, label %scalar
scalar:
  %i = phi i64 [ 0, %entry ], [ %i.next, %scalar ]
  %sum = phi i32 [ 0, %entry ], [ %sum.next, %scalar ]
  %in = getelementptr inbounds i32, ptr %from, i64 %i
  %x = load i32, ptr %in, align 4
  %y = mul i32 %x, 3
  %out = getelementptr inbounds i32, ptr %to, i64 %i
  store i32 %y, ptr %out, align 4
  %sum.next = add i32 %sum, %y
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %scalar
exit:
  %result = phi i32 [ 0, %entry ], [ %sum.next, %scalar ]
  ret i32 %result
}";

/// The same, 16 elements at a time unless `to` is less than 16 elements past `from`.
const VECTORISED: &str = "
define i32 @tgt({parameters}) {
entry:
  {setup}
  %to.address = ptrtoint ptr %to to i64
  %from.address = ptrtoint ptr %from to i64
  %distance = sub i64 %to.address, %from.address
  %overlaps = icmp ult i64 %distance, 64
  %short = icmp ult i64 %n, 16
  %whole = and i64 %n, -16
  %skip = select i1 %short, i1 true, i1 %overlaps
  br i1 %skip, label %rest, label %wide
wide:
  %w = phi i64 [ 0, %entry ], [ %w.next, %wide ]
  %sums = phi <16 x i32> [ zeroinitializer, %entry ], [ %sums.next, %wide ]
  %ins = getelementptr inbounds i32, ptr %from, i64 %w
  %xs = load <16 x i32>, ptr %ins, align 4
  %ys = mul <16 x i32> %xs, splat (i32 3)
  %outs = getelementptr inbounds i32, ptr %to, i64 %w
  store <16 x i32> %ys, ptr %outs, align 4
  %sums.next = add <16 x i32> %sums, %ys
  %w.next = add nuw i64 %w, 16
  %wide.done = icmp eq i64 %w.next, %whole
  br i1 %wide.done, label %middle, label %wide
middle:
  %total = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %sums.next)
  br label %rest
rest:
  %start = phi i64 [ 0, %entry ], [ %whole, %middle ]
  %so.far = phi i32 [ 0, %entry ], [ %total, %middle ]
  %none = icmp eq i64 %start, %n
  br i1 %none, label %exit, label %scalar
scalar:
  %i = phi i64 [ %start, %rest ], [ %i.next, %scalar ]
  %sum = phi i32 [ %so.far, %rest ], [ %sum.next, %scalar ]
  %in = getelementptr inbounds i32, ptr %from, i64 %i
  %x = load i32, ptr %in, align 4
  %y = mul i32 %x, 3
  %out = getelementptr inbounds i32, ptr %to, i64 %i
  store i32 %y, ptr %out, align 4
  %sum.next = add i32 %sum, %y
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %scalar
exit:
  %result = phi i32 [ %so.far, %rest ], [ %sum.next, %scalar ]
  ret i32 %result
}";

/// The parameters of both functions, and the instructions that define what the loop needs.
type Interface = [&'static str; 2];

const ARGUMENTS: Interface = ["ptr noundef %to, ptr noundef %from, i64 noundef %n", ""];
const IN_MEMORY: Interface = [
    "ptr noundef %job",
    "%to = load ptr, ptr %job, align 8, !noundef !{}
  %from.at = getelementptr i8, ptr %job, i64 8
  %from = load ptr, ptr %from.at, align 8, !noundef !{}
  %n.at = getelementptr i8, ptr %job, i64 16
  %n = load i64, ptr %n.at, align 8, !noundef !{}",
];
const RANGE: Interface = [
    "ptr noundef %to, ptr noundef %from, ptr noundef %end",
    "%first = ptrtoint ptr %from to i64
  %last = ptrtoint ptr %end to i64
  %bytes = sub i64 %last, %first
  %n = lshr exact i64 %bytes, 2",
];

/// Each fault as a replacement in the target, with the least `%n` that shows it.
const FAULTS: [(&str, &str, u64); 7] = [
    // `to` may start 15 elements past `from`, and the last lane then reads a stale element.
    ("%distance, 64", "%distance, 60", 16),
    ("i1 true, i1 %overlaps", "i1 true, i1 false", 16),
    // The remainder is lost.
    ("[ %whole, %middle ]", "[ %n, %middle ]", 17),
    // Only the last partial sums are kept.
    ("add <16 x i32> %sums, %ys", "or <16 x i32> %ys, %ys", 32),
    ("%ys, ptr %outs", "%xs, ptr %outs", 16),
    // The wide loop steps over its end, and so over that of the arrays.
    ("%w, 16", "%w, 32", 16),
    ("ptr %outs, align 4", "ptr %outs, align 64", 16),
];

fn desk([parameters, setup]: Interface, (old, new): (&str, &str)) -> Desk {
    assert!(VECTORISED.contains(old), "{old}");
    let pair = SCALAR.to_string() + &VECTORISED.replace(old, new);
    let pair = pair.replace("{parameters}", parameters);
    Desk::new().with("pair.ll", pair.replace("{setup}", setup))
}

fn report(desk: &Desk, options: &str) -> Value {
    let line = format!("rungs check --budget 1000000 --undef none --format json {options} pair.ll");
    desk.run(&line).json()
}

#[test]
fn a_wrong_vector_loop_is_refuted_on_the_fewest_iterations() {
    for (old, new, least) in FAULTS {
        let report = report(&desk(ARGUMENTS, (old, new)), "");
        assert_eq!(report["decided_by"], "model", "{new}: {report}");
        let count = &report["counterexample"]["inputs"]["%n"];
        assert_eq!(*count, format!("i64 {least}"), "{new}");
    }
}

#[test]
fn the_count_and_the_arrays_may_be_in_memory_or_be_a_range() {
    for interface in [IN_MEMORY, RANGE] {
        for (old, new, _) in FAULTS {
            let report = report(&desk(interface, (old, new)), "");
            assert_eq!(report["decided_by"], "model", "{new}: {report}");
        }
    }
}

#[test]
fn the_correct_vector_loop_is_not_refuted() {
    for interface in [ARGUMENTS, IN_MEMORY, RANGE] {
        let report = report(&desk(interface, ("", "")), "--rungs model");
        assert_eq!(report["verdict"], "unknown", "{report}");
    }
}

#[test]
fn only_the_iterations_that_matter_are_shown() {
    let (old, new, _) = FAULTS[0];
    let text = desk(ARGUMENTS, (old, new)).run("rungs check pair.ll").out;
    // The first iteration stores what the last one loads.
    assert!(text.contains("... 14 more iterations of %scalar"), "{text}");
}

#[test]
fn a_bound_that_leaves_a_loop_out_is_unknown() {
    // Right, since the counter meets any %x. The cycle has two entries, so it has no invariant.
    let pair = |guard: u64| {
        format!(
            "define i64 @src(i64 noundef %x, i1 noundef %c) {{
entry:
  %small = icmp ult i64 %x, {guard}
  br i1 %small, label %exit, label %choose
choose:
  br i1 %c, label %test, label %step
test:
  %i = phi i64 [ 0, %choose ], [ %next, %step ]
  %done = icmp eq i64 %i, %x
  br i1 %done, label %exit, label %step
step:
  %j = phi i64 [ 0, %choose ], [ %i, %test ]
  %next = add i64 %j, 1
  br label %test
exit:
  ret i64 %x
}}
define i64 @tgt(i64 noundef %x, i1 noundef %c) {{
  ret i64 %x
}}"
        )
    };
    let check = |guard: u64| report(&Desk::new().with("pair.ll", pair(guard)), "");
    assert_eq!(check(2)["verdict"], "bounded");
    // Each run that enters the loop makes a billion iterations.
    let uncovered = check(1_000_000_000);
    assert_eq!(uncovered["limit"], "unrolling", "{uncovered}");
    let reason = uncovered["reason"].as_str().unwrap();
    assert!(reason.contains("in the source"), "{reason}");
}
