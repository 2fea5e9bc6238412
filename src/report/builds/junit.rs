//! A report in JUnit XML, with a test case for each function.

use super::{remark, root_cause};
use crate::report::inert;
use crate::tools::builds::{Category, Record};
use quick_xml::events::{BytesDecl, BytesEnd, BytesStart, BytesText, Event};
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq)]
pub enum CaseResult {
    Passed,
    Failure,
    Error,
    /// Undecided, or a difference that is accepted or known.
    Skipped,
}

impl CaseResult {
    /// `status` is the exit status for this record alone.
    pub fn of(record: &Record, status: u8) -> CaseResult {
        let is_caught = record.fault.is_some() && record.category == Category::Different;
        match status {
            1 => CaseResult::Failure,
            2 | 4 => CaseResult::Error,
            _ if record.category.passes() || is_caught => CaseResult::Passed,
            _ => CaseResult::Skipped,
        }
    }
}

pub struct Suite<W: Write>(quick_xml::Writer<W>);

/// Replaces the characters that XML cannot represent: control characters, U+FFFE and U+FFFF.
fn writable(text: &str) -> String {
    inert(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

impl<W: Write> Suite<W> {
    /// Each of `errors` is about the run as a whole, and becomes a case. Each of `compilers` is a
    /// line of the text report, and becomes a property.
    pub fn start(
        out: W,
        results: &[CaseResult],
        errors: &[String],
        compilers: &[&String],
    ) -> io::Result<Suite<W>> {
        let mut writer = quick_xml::Writer::new_with_indent(out, ' ', 1);
        let count = |wanted: CaseResult| results.iter().filter(|result| **result == wanted).count();
        let counts = [
            ("failures", count(CaseResult::Failure)),
            ("errors", count(CaseResult::Error) + errors.len()),
            ("skipped", count(CaseResult::Skipped)),
        ];
        let mut suite = BytesStart::new("testsuite").with_attributes([("name", "rungs")]);
        for (name, count) in [("tests", results.len() + errors.len())]
            .into_iter()
            .chain(counts)
        {
            suite.push_attribute((name, &*count.to_string()));
        }
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        writer.write_event(Event::Start(BytesStart::new("testsuites")))?;
        writer.write_event(Event::Start(suite))?;
        if !compilers.is_empty() {
            writer
                .create_element("properties")
                .write_inner_content(|writer| {
                    for (name, version) in compilers.iter().filter_map(|line| line.split_once(": "))
                    {
                        writer
                            .create_element("property")
                            .with_attributes([("name", name), ("value", &*writable(version))])
                            .write_empty()?;
                    }
                    Ok(())
                })?;
        }
        for error in errors {
            let case = writer
                .create_element("testcase")
                .with_attributes([("classname", "rungs"), ("name", "(the whole run)")]);
            case.write_inner_content(|writer| {
                writer
                    .create_element("error")
                    .with_attribute(("message", &*writable(error)))
                    .write_empty()
                    .map(drop)
            })?;
        }
        Ok(Suite(writer))
    }

    pub fn add(&mut self, record: &Record, result: CaseResult) -> io::Result<()> {
        let module = writable(if record.module.is_empty() {
            &record.report.file
        } else {
            &record.module
        });
        let name = writable(if record.report.name.is_empty() {
            "(the whole module)"
        } else {
            record.display_name()
        });
        let time = format!("{:.3}", record.report.millis as f64 / 1000.0);
        let case = self.0.create_element("testcase").with_attributes([
            ("classname", &*module),
            ("name", &*name),
            ("time", &*time),
        ]);
        let element = match result {
            CaseResult::Passed => return case.write_empty().map(drop),
            CaseResult::Failure => "failure",
            CaseResult::Error => "error",
            CaseResult::Skipped => "skipped",
        };
        let message = writable(&format!(
            "{}: {}",
            record.category,
            record.bucket.clone().unwrap_or_else(|| remark(record))
        ));
        let mut details = remark(record);
        if let Some(cause) = &record.root_cause {
            details += &format!("\n{}", root_cause(cause));
        }
        let details = writable(&details);
        let inner = |writer: &mut quick_xml::Writer<W>| {
            writer
                .create_element(element)
                .with_attribute(("message", &*message))
                .write_text_content(BytesText::new(details.trim()))
                .map(drop)
        };
        case.write_inner_content(inner).map(drop)
    }

    pub fn finish(mut self) -> io::Result<()> {
        for element in ["testsuite", "testsuites"] {
            self.0.write_event(Event::End(BytesEnd::new(element)))?;
        }
        writeln!(self.0.get_mut()).and_then(|()| self.0.get_mut().flush())
    }
}
