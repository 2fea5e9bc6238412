//! `rungs fuzz --from`: mutants of a user's function find a fault that the function itself misses.

use crate::support::Desk;

const TEST: &str = "; RUN: opt -S -passes=instsimplify %s | FileCheck %s\n\
    define i8 @f(i8 %x, i8 %y) {\n  %1 = add i8 %x, 0\n  %2 = udiv i8 %1, %y\n  ret i8 %2\n}\n";

const HUNT: &str = "rungs fuzz --from t.ll --count 96 --budget 100000 --allow unknown";

/// `./opt` is LLVM's, except that its passes take `sdiv` for `udiv`.
fn desk() -> Desk {
    let script = "case \"$*\" in *=verify*) exec opt-22 \"$@\";; esac\nsed 's/= sdiv/= udiv/' | opt-22 \"$@\"";
    Desk::new().with("t.ll", TEST).with_program("opt", script)
}

#[test]
fn a_fault_that_only_a_mutant_reaches_is_found_and_each_bucket_is_shown_once() {
    let desk = desk();
    assert_eq!(desk.run("rungs opt t.ll --opt ./opt").status, 0);
    let right = desk.run(HUNT);
    assert!(
        right.status == 0 && right.out.contains(" Equivalent"),
        "{}{}",
        right.out,
        right.err
    );

    let wrong = desk.run(&format!("{HUNT} --opt ./opt --output all.jsonl"));
    assert!(
        wrong.status == 1 && wrong.out.contains("= sdiv"),
        "{}{}",
        wrong.out,
        wrong.err
    );
    let stored = desk.run("cat all.jsonl").lines();
    let buckets = stored.iter().filter_map(|line| line["bucket"].as_str());
    let buckets = std::collections::BTreeSet::from_iter(buckets);
    assert_eq!(
        wrong
            .out
            .lines()
            .filter(|line| line.starts_with("Different"))
            .count(),
        buckets.len()
    );
}

#[test]
fn shards_and_a_resumed_run_check_the_same_mutants() {
    let desk = desk();
    let results = |command: &str| {
        let ran = desk.run(command);
        assert_eq!(ran.status, 0, "{command}: {}", ran.err);
        let result = |line: serde_json::Value| {
            ["module", "name", "input_digest", "category"].map(|key| line[key].to_string())
        };
        std::collections::BTreeSet::from_iter(ran.lines().into_iter().map(result))
    };
    let whole = results(&format!("{HUNT} --format json"));
    assert_eq!(whole.len(), 96);
    let sharded = format!(
        "for k in 1 2; do {HUNT} --shard $k/2 -o $k.jsonl > /dev/null; done; rungs merge --allow unknown 1.jsonl 2.jsonl"
    );
    assert_eq!(results(&sharded), whole);
    let resumed = format!(
        "{} -o r.jsonl > /dev/null && {HUNT} -o r.jsonl --format json",
        HUNT.replace("96", "32")
    );
    assert_eq!(results(&resumed), whole);
    assert_ne!(results(&format!("{HUNT} --seed 1 --format json")), whole);
}

#[test]
fn a_back_end_is_checked_and_the_flags_of_a_hunt_need_from() {
    let desk = desk();
    let ran =
        desk.run("rungs fuzz --from t.ll --llc --count 8 --budget 300000 --format json -- -O0");
    assert!(
        ran.lines().len() == 8 && ran.verdicts().contains(&"proved".into()),
        "{}",
        ran.err
    );
    for flags in [
        "--shard 1/2",
        "--passes gvn",
        "--format markdown",
        "--from t.ll --claims",
    ] {
        assert_eq!(
            desk.run(&format!("rungs fuzz {flags}")).status,
            2,
            "{flags}"
        );
    }
}
