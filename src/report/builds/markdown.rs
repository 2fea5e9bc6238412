//! The results for many functions as one comment on a pull request: the totals, each difference in
//! full, and a row for every other function.

use super::{Totals, explanation, qualified_name, remark};
use crate::report::counterexample;
use crate::report::markdown::{block, body, cell, span};
use crate::tools::builds::{Category, Record};

/// The bytes for the differences, and for each of the two tables. GitHub refuses a comment of over
/// 65,536 characters.
const ROOM_FOR_DIFFERENCES: usize = 30_000;
const ROOM_FOR_ROWS: usize = 12_000;

/// Entries up to a size, and a count of all.
#[derive(Default)]
struct Part {
    text: String,
    shown: usize,
    count: usize,
}

#[derive(Default)]
pub struct Comment {
    differences: Part,
    /// The undecided functions, and the differences that have no room above.
    failing: Part,
    passing: Part,
}

impl Part {
    /// Returns whether it had room.
    fn add(&mut self, entry: &str, room: usize) -> bool {
        self.count += 1;
        let fits = self.text.len() + entry.len() <= room;
        if fits {
            self.text += entry;
            self.shown += 1;
        }
        fits
    }

    fn table(&self) -> String {
        let rest = match self.count - self.shown {
            0 => String::new(),
            more => format!("\n{more} more have no room here.\n"),
        };
        format!(
            "\n| Result | Function | |\n|---|---|---|\n{}{rest}",
            self.text
        )
    }
}

fn difference(record: &Record) -> Option<String> {
    let found = record.report.counterexample.as_ref()?;
    let excuse = record
        .is_excused()
        .then(|| "it is accepted or in the baseline".to_string());
    let lines: String = explanation(record)
        .into_iter()
        .chain(excuse)
        .map(|line| format!("  {line}\n"))
        .collect();
    let listings = record.listings.as_ref().map_or(String::new(), |listings| {
        let both = block(
            "llvm",
            &format!(
                "; source\n{}\n; target\n{}",
                listings.source, listings.target
            ),
        );
        format!("\n<details><summary>The two functions</summary>\n{both}\n</details>\n")
    });
    let heading = format!(
        "\n**{}** {}\n",
        record.category,
        span(&qualified_name(record))
    );
    Some(heading + &body(&(lines + &counterexample::text(found))) + &listings)
}

impl Comment {
    pub fn add(&mut self, record: &Record) {
        if difference(record).is_some_and(|text| self.differences.add(&text, ROOM_FOR_DIFFERENCES))
        {
            return;
        }
        let mut remark = remark(record);
        if record.category == Category::Different
            && let Some(found) = &record.report.counterexample
        {
            remark = counterexample::sentence(found);
        }
        let row = format!(
            "| {} | {} | {} |\n",
            record.category,
            cell(&qualified_name(record)),
            cell(&remark)
        );
        let part = if record.category.passes() {
            &mut self.passing
        } else {
            &mut self.failing
        };
        part.add(&row, ROOM_FOR_ROWS);
    }

    /// `prefix` precedes the totals, and `errors` are about the run as a whole.
    pub fn text(&self, prefix: &str, totals: &Totals, errors: &[String]) -> String {
        let mut text = format!("**{prefix}{}**\n", totals.headline());
        for error in errors {
            text += &format!("\n**Error** {}\n", span(error));
        }
        text += &self.differences.text;
        if self.failing.count > 0 {
            text += &self.failing.table();
        }
        if self.passing.count > 0 {
            let summary = format!("<summary>{} passed</summary>", self.passing.count);
            text += &format!(
                "\n<details>{summary}\n{}\n</details>\n",
                self.passing.table()
            );
        }
        text + &block("text", &totals.preamble())
    }
}
