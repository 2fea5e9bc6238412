//! Which functions a patch or a range of git selects, and the comment for its pull request.

use super::{RUN, results, subtracting};
use crate::support::Desk;

#[test]
fn a_patch_is_not_applied_by_a_guess_and_a_copy_hides_no_change() {
    // The hunk only adds a line. At an offset it fits @b as not applied, and @a as applied.
    let lines = |name: &str, extra: &str| {
        format!(
            "define void @{name}() {{\n; CHECK-LABEL: @{name}(\n;\n{extra}; CHECK-NEXT: ret void\n  ret void\n}}\n"
        )
    };
    let extra = "; CHECK-NEXT: store i8 0, ptr null\n";
    let patch =
        format!("--- a/t.ll\n+++ b/t.ll\n@@ -10,2 +10,3 @@\n ;\n+{extra} ; CHECK-NEXT: ret void\n");
    for (start, status) in [("", 1), ("; one line more\n", 2)] {
        let desk = Desk::new()
            .with(
                "t.ll",
                format!("{start}{}{}", lines("a", extra), lines("b", "")),
            )
            .with("p.diff", &patch);
        assert_eq!(desk.run("rungs review p.diff").status, status, "{start}");
    }

    let desk = repository();
    desk.run("cd r && git show main:test/t.ll > test/u.ll && git add . && git diff -C --cached main > ../copy.diff");
    for tree in ["before", "r"] {
        let ran = desk.run(&format!("grep -q '^copy to' copy.diff && rungs review copy.diff --tree {tree} --format json --func broken"));
        let mut results = Vec::from_iter(
            ran.lines()
                .iter()
                .map(|line| format!("{} {}", line["module"], line["category"])),
        );
        results.sort();
        assert_eq!(
            results,
            [r#""test/t.ll" "different""#, r#""test/u.ll" "equivalent""#],
            "{}",
            ran.err
        );
    }
}

#[test]
fn lines_that_another_prefix_had_already_are_new_to_the_one_that_a_patch_changes() {
    let test = |first: u8| {
        format!(
            "; RUN: opt -S -p gvn %s | FileCheck %s --check-prefix=A\n; RUN: opt -S -p sccp %s | FileCheck %s --check-prefix=B\n\
             define i8 @f() {{\n; A-LABEL: @f(\n; A-NEXT: ret i8 {first}\n; B-LABEL: @f(\n; B-NEXT: ret i8 7\n  ret i8 0\n}}\n"
        )
    };
    let desk = Desk::new().with("old.ll", test(0)).with("new.ll", test(7));
    let line = desk
        .run("diff -u old.ll new.ll | rungs review - --format json")
        .json();
    assert_eq!(
        [&line["name"], &line["category"], &line["before_patch"]],
        ["f (A)", "different", "identical"]
    );
}

/// A repository whose second commit breaks one function, mends one, adds one, and changes one that
/// was wrong already. It leaves a right one and a wrong one alone. `fix.patch` is that commit.
fn repository() -> Desk {
    let test = |functions: &[(&str, &str)]| {
        functions
            .iter()
            .fold(RUN.to_string(), |text, (name, operation)| {
                text + &subtracting(name, operation)
            })
    };
    let old = [
        ("kept", "sub"),
        ("broken", "sub"),
        ("mended", "add"),
        ("still", "or"),
        ("left", "xor"),
    ];
    let new = [
        ("added", "sub"),
        ("kept", "sub"),
        ("broken", "sub nsw"),
        ("mended", "sub"),
        ("still", "and"),
        ("left", "xor"),
    ];
    let desk = Desk::new()
        .with("r/test/t.ll", test(&old))
        .with("new.ll", test(&new))
        .with("r/Fold.cpp", "old\n");
    let made = desk.run(
        "cd r && commit() { git add . && git -c user.name=a -c user.email=a@example.com commit -qm $1; } && \
         git init -qb main && commit old && cp -r . ../before && git checkout -qb fix && \
         cp ../new.ll test/t.ll && echo new > Fold.cpp && commit new && git format-patch -1 --stdout > ../fix.patch",
    );
    assert_eq!(made.status, 0, "{}", made.err);
    desk
}

#[test]
fn a_patch_or_a_range_selects_the_functions_and_says_which_were_wrong_before() {
    let desk = repository();
    for command in [
        "rungs review fix.patch --tree before",
        "rungs review fix.patch --tree r",
        "sed 's/$/\\r/' fix.patch | rungs review - --tree before",
        "diff -u before/test/t.ll r/test/t.ll | rungs review -",
        "rungs review main...fix --tree r",
        "cd r/test && rungs review 'HEAD^!'",
        "cd r && git -c diff.mnemonicPrefix=true diff main | sed 's/$/  /' | tr '\\n' '\\r' | rungs review -",
        "cd r && git -c user.name=a -c user.email=a@example.com commit -qm later --allow-empty && rungs review 'HEAD^^!'",
        "cd r && rungs review fix~1",
    ] {
        let ran = desk.run(&format!("{command} --format json"));
        let expected = [
            "added equivalent",
            "broken different",
            "mended equivalent",
            "still different",
        ];
        assert_eq!(
            (results(&ran), ran.status),
            (expected.map(String::from).into(), 1),
            "{command}: {}",
            ran.err
        );
        let before = ran
            .lines()
            .into_iter()
            .map(|line| line["before_patch"].as_str().unwrap_or("new").to_string());
        assert_eq!(
            Vec::from_iter(before),
            ["new", "equivalent", "different", "different"],
            "{command}"
        );
    }
}

#[test]
fn a_patch_that_does_not_fit_is_an_error_that_names_the_cause() {
    let desk = repository();
    let cases = [
        ("cat fix.patch", ".", "--tree names the folder"),
        (
            "sed 's/^ define i8/ define i9/' fix.patch",
            "before",
            "does not apply",
        ),
        (
            "sed 's,/test/t.ll,/../new.ll,' fix.patch",
            "before",
            "leads out of the tree",
        ),
        ("head -n -9 fix.patch", "before", "as a patch"),
        (
            "(cat fix.patch; diff -u before/test/t.ll new.ll)",
            "before",
            "under no header",
        ),
        (
            "(cd r; echo '*.ll -diff' > .gitattributes; git diff main)",
            "before",
            "binary data",
        ),
    ];
    for (patch, tree, cause) in cases {
        let ran = desk.run(&format!(
            "{patch} > p.diff; rungs review p.diff --tree {tree}"
        ));
        assert!(
            ran.status == 2 && ran.err.contains("p.diff") && ran.err.contains(cause),
            "{patch}: {}",
            ran.err
        );
    }
    assert_eq!(desk.run("rungs review main..absent --tree r").status, 2);
}

#[test]
fn markdown_carries_the_version_and_a_command_that_repeats_it() {
    let desk = repository();
    for command in [
        "review main..fix --tree r",
        "check fixtures/battery/sdiv2_to_ashr.ll",
        "infer flags fixtures/battery/double_plus.ll",
        "diff examples/old.ll examples/new.ll",
    ] {
        let first = desk
            .run(&format!(
                "rungs {command} --budget 2000000 --format markdown"
            ))
            .out;
        assert!(
            first.contains(concat!(
                "rungs ",
                env!("CARGO_PKG_VERSION"),
                ", with LLVM 22"
            )),
            "{first}"
        );
        let repeat = first
            .rsplit("```sh\n")
            .next()
            .unwrap()
            .lines()
            .next()
            .unwrap();
        assert!(!repeat.contains("main..fix"));
        assert_eq!(desk.run(repeat).out, first);
    }
    let comment = desk
        .run("rungs review main..fix --tree r --format markdown")
        .out;
    assert!(
        comment
            .starts_with("**4 checked: 2 Equivalent, 2 Different; 1 wrong before the patch too**"),
        "{comment}"
    );
}
