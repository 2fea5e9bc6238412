//! FINDINGS.md lists each bug in `fixtures/miscompiled` once, and LLVM still has it.

use crate::support::*;

/// The file and the guilty pass of each row that names a file of `fixtures/miscompiled`.
fn rows() -> Vec<(String, String)> {
    let page = std::fs::read_to_string(format!("{ROOT}/FINDINGS.md")).unwrap();
    let row = regex::Regex::new(r"(?m)^\| \[[-\w]+\]\((fixtures/miscompiled/.*?)\) \| `(.*?)` \|")
        .unwrap();
    let rows = row.captures_iter(&page);
    rows.map(|row| (row[1].into(), row[2].into())).collect()
}

#[test]
fn each_bug_has_one_row() {
    let mut listed = Vec::from_iter(rows().into_iter().map(|(path, _)| path));
    listed.sort();
    let files = fixtures_under("fixtures/miscompiled");
    assert_eq!(listed, Vec::from_iter(files.into_iter().map(|it| it.path)));
}

#[test]
fn each_bug_is_refuted_in_the_listed_pass_and_its_near_miss_is_not() {
    let rows = rows();
    in_parallel(
        &fixtures_under("fixtures/miscompiled"),
        |Fixture { path, text: test }| {
            let (_, pass) = rows.iter().find(|(listed, _)| listed == path).expect(path);
            let command = match test.split_once("; RUN: llc") {
                Some((_, rest)) => format!("llc {path} -- {}", rest.split_once('<').unwrap().0),
                None => format!("opt {path}"),
            };
            let (subcommand, rest) = command.split_once(' ').unwrap();
            let ran = run(&format!(
                "rungs {subcommand} --budget 300000 --format json {rest}"
            ));
            let wrong = ran.named("src");
            let cause = wrong["reproduction"]["cause"].as_str().unwrap_or_default();
            assert!(
                wrong["category"] == "different" && cause.starts_with(&format!("{pass}: ")),
                "{path}: {cause} {}",
                wrong["reason"]
            );
            assert!(
                wrong["reproduction"]["input"].is_null(),
                "{path} is not reduced"
            );
            let right = ran.named("right");
            assert_eq!(right["verdict"], "proved", "{path}: {}", right["reason"]);
        },
    );
}
