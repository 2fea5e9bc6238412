//! `rungs fuzz --from`: mutants of a user's function find a fault that the function itself misses.

use crate::support::{Desk, Ran};

const TEST: &str = "; RUN: opt -S -passes=instsimplify %s | FileCheck %s\n\
    define i8 @f(i8 %x, i8 %y) {\n  %1 = add i8 %x, 0\n  %2 = udiv i8 %1, %y\n  ret i8 %2\n}\n";

const HUNT: &str = "rungs fuzz --from t.ll --count 96 --budget 100000 --allow unknown";

/// `./opt` is LLVM's, except that it prints `udiv` for `sdiv` after a pass.
fn desk() -> Desk {
    let script = "case \"$*\" in *=verify*|*help*) exec opt-22 \"$@\";; esac\n\
        opt-22 \"$@\" 2> err.$$ | sed 's/= sdiv/= udiv/'\n\
        sed '/IR Dump After/,$ s/= sdiv/= udiv/' err.$$ >&2";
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
    assert_eq!(Vec::from_iter(buckets), ["InstSimplifyPass: sdiv"]);
    assert_eq!(wrong.out.matches("Different  ").count(), 1);
}

/// Does what the second line of a finding's program says, but without the words `left_out`.
fn run_program(desk: &Desk, path: &str, left_out: &str) -> Ran {
    let text = std::fs::read_to_string(desk.path(path)).unwrap();
    let (_, command) = text.lines().nth(1).unwrap().split_once(": ").unwrap();
    desk.run(&command.replacen(left_out, "", 1).replace("THIS_FILE", path))
}

/// The text after this label in the report of a finding.
fn reported<'r>(ran: &'r Ran, label: &str) -> &'r str {
    let line = ran
        .out
        .lines()
        .find_map(|line| line.strip_prefix(&format!("  {label}: ")));
    line.unwrap_or_else(|| panic!("no {label} in {}{}", ran.out, ran.err))
}

#[test]
fn a_finding_has_a_command_with_only_its_pass_a_rule_and_a_program() {
    let desk = Desk::new();
    let ran = desk.run(
        "rungs opt fixtures/miscompiled/added-zero-becomes-a-factor.ll --func src --budget 300000 \
         --passes 'function(dce,slp-vectorizer)' -- -mtriple=x86_64 -slp-threshold=-100",
    );
    let command = reported(&ran, "command");
    assert!(
        command
            .starts_with("opt-22 -S -passes=slp-vectorizer -mtriple=x86_64 -slp-threshold=-100 <")
    );
    let pair = reported(&ran, "reduced pair");
    let again = desk.run(&format!(
        "{command} > after.ll; rungs diff {pair} after.ll --func src"
    ));
    assert_eq!(again.status, 1, "{}{}", again.out, again.err);
    assert!(reported(&ran, "LangRef").contains("the instruction `add`"));
    let shown = run_program(&desk, reported(&ran, "program"), "");
    let lines = Vec::from_iter(
        shown
            .out
            .lines()
            .map(|line| line.split_once(": memory ").unwrap().1),
    );
    assert!(lines.len() == 2 && lines[0] != lines[1], "{}", shown.out);
}

#[test]
fn a_program_shows_what_a_back_end_does_beside_what_it_should() {
    let desk = Desk::new();
    let ran =
        desk.run("rungs llc fixtures/miscompiled/carry-inverted.ll -global-isel --budget 300000");
    let program = reported(&ran, "program");
    for (without, differs) in [("", true), ("-global-isel ", false)] {
        let shown = run_program(&desk, program, without);
        let results = Vec::from_iter(
            shown
                .out
                .lines()
                .map(|line| line.split_once(':').unwrap().1.trim()),
        );
        assert_eq!(results[0] != results[1], differs, "{}", shown.out);
    }
}

#[test]
fn mutants_that_crash_or_hang_the_compiler_fail_the_run_and_lose_no_other() {
    for (fault, row) in [
        (
            "echo 'LLVM ERROR: cannot take %x1 at 0x2f' >&2; exit 1",
            "the compiler fails: LLVM ERROR: cannot take\n",
        ),
        ("exec sleep 60", "the compiler hangs\n"),
    ] {
        let script = format!(
            "case \"$*\" in *=verify*) exec opt-22 \"$@\";; esac\ninput=$(cat)\n\
             case \"$input\" in *'= srem'*) {fault};; esac\necho \"$input\" | opt-22 \"$@\""
        );
        let desk = Desk::new().with("t.ll", TEST).with_program("opt", &script);
        let hunt = HUNT.replace("96", "16");
        let ran = desk.run(&format!("{hunt} --opt ./opt --compile-timeout 1"));
        assert!(
            ran.status == 2 && ran.out.ends_with(row),
            "{}{}",
            ran.out,
            ran.err
        );
        let (_, input) = reported(&ran, "command").split_once(" < ").unwrap();
        assert!(
            std::fs::read_to_string(desk.path(input))
                .unwrap()
                .contains("= srem")
        );
        assert!(
            row.contains("hangs") || ran.out.contains(" Equivalent"),
            "{}",
            ran.out
        );
    }
}

#[test]
fn a_test_of_llc_is_run_with_its_own_flags_but_none_that_writes_a_file() {
    let test = |flags: &str| {
        format!(
            "; RUN: llc < %s -mtriple=x86_64 {flags} -verify-machineinstrs -filetype obj | FileCheck %s\n\
             define i128 @f(i128 %x, i128 %y) {{\n  %r = sub i128 %x, %y\n  ret i128 %r\n}}\n"
        )
    };
    let hunt = |flags: &str| {
        let desk = Desk::new().with("t.ll", test(flags));
        let ran = desk
            .run("rungs fuzz --from t.ll --count 4 --budget 100000 --allow unknown,unsupported");
        assert!(!desk.path("hit").exists());
        ran
    };
    assert_eq!(hunt("-O1").status, 0);
    let wrong = hunt("-O1 -global-isel");
    assert!(
        wrong.out.contains("bucket: GlobalISel: "),
        "{}{}",
        wrong.out,
        wrong.err
    );
    let refused = hunt("-pass-remarks-output=hit");
    assert!(
        refused.status == 2 && refused.err.contains("is not passed on"),
        "{}",
        refused.err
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
        "{HUNT} -o r.jsonl > /dev/null && sed -i '21,$d' r.jsonl && {HUNT} -o r.jsonl --format json"
    );
    assert_eq!(results(&resumed), whole);
    let shorter = HUNT.replace("96", "16");
    let mixed = desk.run(&format!(
        "{shorter} --shard 1/2 -o s.jsonl > /dev/null; rungs merge --allow unknown s.jsonl 2.jsonl"
    ));
    assert_eq!(mixed.status, 2, "{}", mixed.err);
    // Its one round leaves two of these three shards empty.
    let shards = |name: &str, seed: u8| {
        let hunt = format!("{shorter} --seed {seed} --shard $k/3 -o {name}$k.jsonl");
        desk.run(&format!("for k in 1 2 3; do {hunt}; done"));
    };
    shards("own", 0);
    shards("other", 1);
    for (empty, status) in [("own", 0), ("other", 2)] {
        let files =
            format!("$(grep -L empty_shard own?.jsonl) $(grep -l empty_shard {empty}?.jsonl)");
        let ran = desk.run(&format!("rungs merge --allow unknown {files}"));
        assert_eq!(ran.status, status, "{}", ran.err);
    }
    // The same command, before and after a file is added to its folder.
    let sharded = |k: u8| format!("rungs opt tests --shard {k}/2 -o {k}.out > /dev/null");
    let (first, second) = (sharded(1), sharded(2));
    desk.run(&format!(
        "mkdir tests; cp t.ll tests; {first}; cp t.ll tests/u.ll; {second}"
    ));
    let stale = desk.run("rungs merge 1.out 2.out");
    assert!(
        stale.status == 2 && stale.err.contains("the same modules"),
        "{}",
        stale.err
    );
    assert_eq!(
        desk.run(&format!("{first}; rungs merge 1.out 2.out"))
            .status,
        0
    );
    assert_ne!(results(&format!("{HUNT} --seed 1 --format json")), whole);
}

#[test]
fn a_back_end_is_checked_and_the_flags_of_a_hunt_need_from() {
    let desk = desk().with("junk.ll", "no IR\n");
    let ran =
        desk.run("rungs fuzz --from t.ll --llc --count 8 --budget 300000 --format json -- -O0");
    assert!(
        ran.lines().len() == 8 && ran.verdicts().contains(&"proved".into()),
        "{}",
        ran.err
    );
    for (flags, message) in [
        ("--shard 1/2", "--from"),
        ("--passes gvn", "--from"),
        ("--format markdown", "--from"),
        ("--from t.ll --claims", "cannot be used with"),
        ("--from t.ll --count 99999999999", "at most"),
        ("--from t.ll --func g", "no function named `g`"),
        ("--from t.ll absent.ll --count 1", "absent.ll"),
        ("--from t.ll junk.ll --count 1 --seed 0", "junk.ll:1"),
        ("--from junk.ll t.ll --count 1 --seed 0", "junk.ll:1"),
    ] {
        let ran = desk.run(&format!("rungs fuzz {flags}"));
        assert!(
            ran.status == 2 && ran.err.contains(message),
            "{flags}: {}",
            ran.err
        );
    }
}

#[test]
fn a_fault_of_the_whole_module_or_of_the_reader_is_no_pass() {
    let test = format!("@g = global i8 1\n{TEST}");
    for (script, commands) in [
        (
            "case \"$*\" in *=verify*) exec opt-22 \"$@\";; esac; opt-22 \"$@\" | sed 's/global i8 1/global i8 2/'",
            &[HUNT][..],
        ),
        (
            "sed 's/= udiv/= urem/' | opt-22 \"$@\"",
            &[HUNT, "rungs opt t.ll"],
        ),
    ] {
        let desk = Desk::new().with("t.ll", &test).with_program("opt", script);
        for command in commands {
            let command = command.replace("96", "4");
            assert_eq!(
                desk.run(&format!("{command} --opt ./opt")).status,
                1,
                "{script}"
            );
            assert_eq!(desk.run(&format!("{command} --opt opt-22")).status, 0);
        }
    }
}

#[test]
fn a_flag_does_not_excuse_an_attribute_that_the_reader_adds() {
    let module =
        "declare void @g()\ndefine void @f() noinline {\n  call void @g()\n  ret void\n}\n";
    let script = "sed 's/noinline/noinline nounwind/' | opt-22 \"$@\"";
    let desk = Desk::new().with("t.ll", module).with_program("opt", script);
    for flags in [
        "-mtriple=x86_64",
        "-mtriple=x86_64 -mcpu=haswell -mattr=+avx2",
    ] {
        for (opt, status) in [("./opt", 1), ("opt-22", 0)] {
            let ran = desk.run(&format!("rungs opt t.ll -p dce --opt {opt} -- {flags}"));
            assert_eq!(ran.status, status, "{opt} {flags}: {}{}", ran.out, ran.err);
        }
    }
}

#[test]
fn what_global_isel_leaves_to_selection_dag_is_no_pass_of_it() {
    // For x86-64, it cannot select most funnel shifts.
    let module = "define i32 @f(i32 %x, i32 %y) {\n  %r = call i32 @llvm.fshl(i32 %x, i32 %y, i32 3)\n  \
        %s = sdiv i32 %r, %y\n  ret i32 %s\n}\n";
    let spy = "tee last.ll | PATH=${PATH#*:} llc-22 \"$@\"";
    let desk = Desk::new().with("t.ll", module).with_program("llc-22", spy);
    for (flags, has_unselected) in [("", true), ("-global-isel", false)] {
        let hunt = "rungs fuzz --from t.ll --llc --jobs 1 --count 16 --budget 1";
        let ran = desk.run(&format!(
            "PATH=$PWD:$PATH; {hunt} -- -mtriple=x86_64 {flags}"
        ));
        assert!(ran.out.contains("16 checked"), "{}{}", ran.out, ran.err);
        let checked = desk.run("llc-22 -mtriple=x86_64 -global-isel -o /dev/null last.ll");
        assert_eq!(checked.status != 0, has_unselected, "{}", checked.err);
    }
}

#[test]
fn a_crash_that_needs_many_mutants_is_reported() {
    let script = "input=$(cat)\n[ $(echo \"$input\" | grep -c ^define) -gt 16 ] && exit 1\necho \"$input\" | opt-22 \"$@\"";
    let desk = Desk::new().with("t.ll", TEST).with_program("opt", script);
    let ran = desk.run(&format!("{} --opt ./opt", HUNT.replace("96", "2")));
    assert!(
        ran.status == 2 && ran.out.contains("the compiler fails"),
        "{}{}",
        ran.out,
        ran.err
    );
}

#[test]
fn a_baseline_excuses_only_its_own_mutants_and_func_chooses_their_parent() {
    let test = format!(
        "$g = comdat any\ndefine i8 @g(i8 %x) comdat($g) {{\n  %r = add i8 %x, 0\n  ret i8 %r\n}}\n{TEST}"
    );
    let desk = Desk::new().with("t.ll", test.replace("$g", "$c"));
    let ran = desk.run("rungs fuzz --from t.ll --func g --count 32 --budget 100000 --format json");
    let lines = ran.lines();
    assert!(
        lines.len() == 32
            && lines
                .iter()
                .all(|it| it["name"].as_str().unwrap().starts_with("g.mutant.")),
        "{}",
        ran.err
    );
    let undecided = "rungs fuzz --from t.ll --func f --count 8 --budget 1";
    assert_eq!(desk.run(&format!("{undecided} -o base.jsonl")).status, 3);
    assert_eq!(
        desk.run(&format!("{undecided} --baseline base.jsonl"))
            .status,
        0
    );
    assert_eq!(
        desk.run(&format!("{undecided} --baseline base.jsonl --seed 9"))
            .status,
        3
    );
}
