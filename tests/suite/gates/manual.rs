//! Every command that the documents show is run, and what it prints is what they show.
//!
//! In a `console` block, a line that starts with `$ ` is a command. In its output `...` stands for
//! any text, line breaks included. With `RUNGS_UPDATE_DOCS` set, output that differs is written
//! into the document.

use crate::support::{Desk, ROOT, files_under, in_parallel};

fn matches(pattern: &str, text: &str) -> bool {
    match pattern.split_once("...") {
        None => pattern == text,
        Some((start, rest)) => text.strip_prefix(start).is_some_and(|text| {
            (0..=text.len()).any(|at| text.get(at..).is_some_and(|text| matches(rest, text)))
        }),
    }
}

/// The block as it should read.
fn rerun(desk: &Desk, block: &str) -> String {
    let entries = block.split("\n$ ").skip(1).map(|entry| {
        let (command, shown) = entry.split_once('\n').unwrap_or((entry, ""));
        let printed = desk.run(&format!("exec 2>&1; {command}")).out;
        let output = if matches(shown.trim_end(), printed.trim_end()) {
            shown
        } else {
            &printed
        };
        format!("$ {command}\n{}", output.trim_end())
            .trim_end()
            .to_string()
            + "\n"
    });
    format!("console\n{}", entries.collect::<String>())
}

#[test]
fn gate_7_every_command_in_the_documents_prints_what_they_show() {
    let top = ["README.md", "FINDINGS.md"].map(|name| {
        (
            name.to_string(),
            std::fs::read_to_string(format!("{ROOT}/{name}")).unwrap(),
        )
    });
    let documents: Vec<_> = top.into_iter().chain(files_under("docs", "md")).collect();
    let commands = in_parallel(&documents, |(path, text)| {
        let (desk, mut commands) = (Desk::new(), 0);
        let block = |(at, part): (usize, &str)| {
            if at % 2 == 1 && part.starts_with("console\n") {
                commands += part.matches("\n$ rungs ").count();
                return rerun(&desk, part);
            }
            assert!(
                at % 2 == 0 || !part.lines().any(|line| line.starts_with("rungs ")),
                "{path} shows a command outside a console block"
            );
            part.to_string()
        };
        let current = text
            .split("```")
            .enumerate()
            .map(block)
            .collect::<Vec<_>>()
            .join("```");
        if std::env::var_os("RUNGS_UPDATE_DOCS").is_some() {
            std::fs::write(format!("{ROOT}/{path}"), current).unwrap();
        } else {
            let stale = text
                .lines()
                .zip(current.lines())
                .find(|(shown, printed)| shown != printed);
            assert!(
                *text == current,
                "{path} is stale, and scripts/update-docs rewrites it; first difference: {stale:#?}"
            );
        }
        commands
    });
    assert!(commands.iter().sum::<usize>() >= 10);
}

#[test]
fn gate_7_the_architecture_gives_each_room_its_size() {
    let text = std::fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let row = regex::Regex::new(r"(?m)^\| `([\w/]+)` \|.*\| ([\d,]+) \|$").unwrap();
    let rows = Vec::from_iter(row.captures_iter(&text));
    assert!(rows.len() >= 10);
    for row in rows {
        let stated: usize = row[2].replace(',', "").parse().unwrap();
        let mut lines = 0;
        for (path, source) in files_under(&format!("src/{}", &row[1]), "rs") {
            if !path.ends_with("tests.rs") {
                let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
                lines += code.lines().count();
            }
        }
        let is_close = stated.abs_diff(lines) <= lines / 10;
        assert!(is_close, "{} has {lines} lines, not {stated}", &row[1]);
    }
}
