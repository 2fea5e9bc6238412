//! A self-contained HTML report. It embeds the results as JSON, and its script shows them a page at
//! a time.

use super::{remark, root_cause};
use crate::report::counterexample;
use crate::tools::builds::Record;
use indexmap::IndexSet;
use serde_json::json;
use std::io::{self, Write};

pub struct Page<W: Write> {
    out: W,
    /// The compilers that the current run has named so far.
    compilers: IndexSet<String>,
}

impl<W: Write> Page<W> {
    pub fn start(mut out: W) -> io::Result<Page<W>> {
        write!(
            out,
            "{}<style>\n{}</style>\n",
            include_str!("page.html"),
            include_str!("page.css")
        )?;
        writeln!(out, r#"<script id="results" type="application/jsonl">"#)?;
        Ok(Page {
            out,
            compilers: IndexSet::new(),
        })
    }

    fn line(&mut self, value: serde_json::Value) -> io::Result<()> {
        // With `<` escaped, no text in the results can close the `<script>` element.
        writeln!(self.out, "{}", value.to_string().replace('<', "\\u003c"))
    }

    /// The functions that follow belong to this run. `errors` are about the run as a whole.
    pub fn begin_run(&mut self, name: &str, errors: &[String]) -> io::Result<()> {
        self.compilers.clear();
        self.line(json!({ "run": name, "errors": errors }))
    }

    pub fn add(&mut self, record: &Record, bucket_description: &str) -> io::Result<()> {
        for compiler in super::compiler_lines(record) {
            if self.compilers.insert(compiler.clone()) {
                self.line(json!({ "compiler": compiler }))?;
            }
        }
        let excuse = match (record.accepted, record.in_baseline) {
            (true, _) => "accepted",
            (_, true) => "in the baseline",
            _ => "",
        };
        let cause = record.root_cause.as_ref();
        let listings = record.listings.as_ref();
        let difference = record.report.counterexample.as_ref().map(|found| {
            json!({
                "bucket": record.bucket,
                "description": bucket_description,
                "excuse": excuse,
                "sentence": counterexample::sentence(found),
                "scene": anstream::adapter::strip_str(&counterexample::scene(found)).to_string(),
                "cause": cause.map(root_cause),
                "places": cause.map(|cause| [&cause.source, &cause.target]),
                "listings": listings.map(|listings| [&listings.source, &listings.target]),
                "runs": [&found.source_run, &found.target_run],
            })
        });
        let symbol = if record.demangled.is_some() {
            &record.report.name
        } else {
            ""
        };
        let Record {
            module,
            category,
            report,
            ..
        } = record;
        self.line(json!([
            category.to_string(),
            record.display_name(),
            symbol,
            module,
            remark(record),
            report.assumptions,
            difference
        ]))
    }

    pub fn finish(mut self) -> io::Result<()> {
        write!(
            self.out,
            "</script>\n<script>\n{}</script>\n",
            include_str!("page.js")
        )?;
        self.out.flush()
    }
}
