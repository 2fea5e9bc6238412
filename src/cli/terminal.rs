//! Standard output, standard error, and the progress bar between them.

use super::Failure;
use crate::proof::verdict::{Report, Verdict};
use crate::report;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{self, Write};
use std::path::Path;

/// Fewer results than this need no progress bar.
const MANY: u64 = 4;

/// The bar is drawn on standard error, and only if that is a terminal.
#[derive(Default)]
pub struct Terminal {
    bar: Option<ProgressBar>,
}

impl Terminal {
    pub fn advance(&mut self, done: u64, expected: u64) {
        if expected >= MANY {
            let style = || {
                ProgressStyle::with_template("{wide_bar} {pos}/{len}  {elapsed}, {eta} left")
                    .unwrap_or_else(|_| ProgressStyle::default_bar())
            };
            let bar = self
                .bar
                .get_or_insert_with(|| ProgressBar::new(expected).with_style(style()));
            bar.set_length(expected);
            bar.set_position(done);
        }
    }

    fn write(&self, mut stream: impl Write, text: &str) -> io::Result<()> {
        let mut write = || {
            stream
                .write_all(text.as_bytes())
                .and_then(|()| stream.flush())
        };
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    pub fn out(&self, text: &str) -> io::Result<()> {
        self.write(anstream::stdout(), text)
    }

    pub fn json(&self, value: &impl serde::Serialize) -> io::Result<()> {
        self.write(io::stdout(), &(serde_json::to_string(value)? + "\n"))
    }

    /// Writes a line to standard error.
    pub fn note(&self, line: &str) {
        _ = self.write(anstream::stderr(), &format!("{line}\n"));
    }

    /// Tells the user of a report whose verdict is `error`.
    pub fn error_of(&self, report: &Report) {
        if report.verdict == Verdict::Error
            && let Some(message) = &report.reason
        {
            self.note(&report::error(message));
        }
    }

    pub fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.clear();
    }
}

/// As much of a function's name as is safe in the name of a file.
pub fn file_stem(function: &str) -> String {
    let is_safe = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_';
    function.chars().filter(is_safe).take(60).collect()
}

/// Writes a file, and makes its folder if need be.
pub fn save(path: &Path, text: &str) -> Result<(), Failure> {
    let written = path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text));
    written.map_err(|cause| Failure::Unwritable {
        path: path.into(),
        cause,
    })
}
