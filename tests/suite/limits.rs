//! A runaway, a crash, Ctrl-C and a closed pipe.

use crate::support::*;

const EASY: &str = "fixtures/instructions/add.proved.ll";

/// Refuting it means factoring the product of the primes 11400714819323198549 and
/// 14029467366897019727.
const FACTORING: &str = "
define i1 @src(i64 noundef %p, i64 noundef %q) {
  ret i1 false
}
define i1 @tgt(i64 noundef %p, i64 noundef %q) {
  %mask.p = xor i64 %p, 6148914691236517205
  %wide.p = zext i64 %mask.p to i160
  %wide.q = zext i64 %q to i160
  %product = mul i160 %wide.p, %wide.q
  %hit = icmp eq i160 %product, 159945956516994066344768201821190776123
  ret i1 %hit
}";

fn desk() -> Desk {
    Desk::new().with("hard.ll", FACTORING)
}

fn limits(ran: &Ran) -> Vec<serde_json::Value> {
    ran.lines()
        .iter()
        .map(|line| line["limit"].clone())
        .collect()
}

/// Starts a check of the hard pair and then an easy one, waits for its worker, and runs `then`.
fn meddling(flags: &str, then: &str) -> Ran {
    desk().run(&format!(
        "set -m; rungs check --format json --jobs 1 {flags} hard.ll {EASY} {EASY} & pid=$!
         until worker=$(cut -d' ' -f1 /proc/$pid/task/$pid/children) && [ -n \"$worker\" ] &&
               [ $(cut -d' ' -f14 /proc/$worker/stat) -gt 5 ]; do sleep 0.01; done
         {then}; wait $pid; status=$?; [ -e /proc/$worker ] && echo orphan; exit $status"
    ))
}

#[test]
fn a_pair_that_runs_out_of_time_steps_or_memory_is_unknown_and_the_next_is_checked() {
    for (flags, limit) in [
        ("--timeout 1", "time"),
        ("--budget 200000", "steps"),
        ("--timeout 100 --memory 1", "memory"),
    ] {
        let ran = desk().run(&format!("rungs check --format json {flags} hard.ll"));
        assert_eq!(
            (ran.status, limits(&ran)),
            (3, vec![limit.into()]),
            "{}",
            ran.out
        );
    }
    assert_eq!(
        desk()
            .run(&format!(
                "rungs check --format json --timeout 1 hard.ll {EASY}"
            ))
            .verdicts(),
        ["unknown", "proved"]
    );
}

#[test]
fn the_timeout_holds_when_the_worker_does_not_stop_by_itself() {
    let ran = meddling("--timeout 3", "kill -STOP $worker");
    assert_eq!(
        (ran.verdicts(), &limits(&ran)[0]),
        (
            vec!["unknown".into(), "proved".into(), "proved".into()],
            &"time".into()
        )
    );
}

#[test]
fn a_crash_loses_one_pair() {
    let ran = meddling("--timeout 100", "kill -KILL $worker");
    assert_eq!(
        (ran.verdicts(), &limits(&ran)[0]),
        (
            vec!["unknown".into(), "proved".into(), "proved".into()],
            &"crash".into()
        )
    );
}

#[test]
fn ctrl_c_stops_every_process() {
    let ran = meddling("--timeout 100", "kill -INT $pid");
    assert_eq!((ran.status, ran.out.as_str()), (130, ""));
    assert!(ran.err.contains("interrupted"), "{}", ran.err);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folders = "fixtures/instructions ".repeat(8);
    let ran = run(&format!(
        "rungs check {folders} | head -c 1 >/dev/null; exit ${{PIPESTATUS[0]}}"
    ));
    assert_eq!((ran.status, ran.err.as_str()), (141, ""));
}
