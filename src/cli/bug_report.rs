//! Writes the files of a bug report, and says how to use them.

use super::Failure;
use super::terminal::{Terminal, file_stem, save};
use crate::report::inert;
use crate::tools::builds::Record;
use crate::tools::builds::compilers::program::shell_text;
use std::path::Path;

/// Saves the reproduction of a record, if it has one. Returns the lines that follow it in text.
pub fn save_in(folder: &Path, record: &Record, terminal: &Terminal) -> Result<String, Failure> {
    let Some(reproduction) = &record.reproduction else {
        return Ok(String::new());
    };
    let name = format!(
        "{}-{:08x}",
        file_stem(&record.report.name),
        record.digest() as u32
    );
    // Only a pair ends in `.ll`, so that `rungs check` can be given the folder.
    let write = |ending: &str, text: Option<&String>| {
        let path = folder.join(format!("{name}.{ending}"));
        let text = text.filter(|text| !text.is_empty());
        text.map(|text| save(&path, text).map(|()| path.display().to_string()))
            .transpose()
    };
    let pair = write("ll", Some(&reproduction.reduced))?;
    write("before.txt", Some(&reproduction.before))?;
    let input = write("input.txt", reproduction.input.as_ref())?;
    if let Some(path) = &pair {
        terminal.note(&format!("note: wrote the reduced pair {path}"));
    }
    let command = input.or(pair.clone()).map(|file| {
        format!(
            "{} < {}",
            shell_text(&reproduction.command),
            shell_text(&[file])
        )
    });
    let lines = [
        (
            "guilty pass",
            reproduction.pass.clone().filter(|_| record.pass.is_none()),
        ),
        ("reduced pair", pair),
        ("command", command),
        (
            "LangRef",
            Some(reproduction.langref.clone()).filter(|it| !it.is_empty()),
        ),
        (
            "program",
            write("program.txt", reproduction.program.as_ref())?,
        ),
    ];
    let line =
        |(label, text): (&str, Option<String>)| Some(format!("  {label}: {}\n", inert(&text?)));
    Ok(lines.into_iter().filter_map(line).collect())
}
