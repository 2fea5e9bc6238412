//! JUnit XML: a case for each function.

use super::{remark, root_cause};
use crate::report::inert;
use crate::tools::builds::{Category, Record};
use quick_xml::events::{BytesDecl, BytesEnd, BytesStart, BytesText, Event};
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq)]
pub enum Validity {
    Passed,
    Failure,
    Error,
    /// Undecided, or a difference that is accepted or known.
    Skipped,
}

impl Validity {
    /// `status` is what the record alone would have the command exit with.
    pub fn of(record: &Record, status: u8) -> Validity {
        let is_caught = record.fault.is_some() && record.category == Category::Different;
        match status {
            1 => Validity::Failure,
            2 | 4 => Validity::Error,
            _ if record.category.passes() || is_caught => Validity::Passed,
            _ => Validity::Skipped,
        }
    }
}

pub struct Suite<W: Write>(quick_xml::Writer<W>);

/// XML has no way at all to write a control character, or these two.
fn writable(text: &str) -> String {
    inert(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

impl<W: Write> Suite<W> {
    /// Each of `errors` is about the run as a whole, and becomes a case.
    pub fn start(out: W, standings: &[Validity], errors: &[String]) -> io::Result<Suite<W>> {
        let mut writer = quick_xml::Writer::new_with_indent(out, ' ', 1);
        let count = |wanted: Validity| standings.iter().filter(|own| **own == wanted).count();
        let counts = [
            ("failures", count(Validity::Failure)),
            ("errors", count(Validity::Error) + errors.len()),
            ("skipped", count(Validity::Skipped)),
        ];
        let mut suite = BytesStart::new("testsuite").with_attributes([("name", "rungs")]);
        for (name, count) in [("tests", standings.len() + errors.len())]
            .into_iter()
            .chain(counts)
        {
            suite.push_attribute((name, &*count.to_string()));
        }
        writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        writer.write_event(Event::Start(BytesStart::new("testsuites")))?;
        writer.write_event(Event::Start(suite))?;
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

    pub fn add(&mut self, record: &Record, standing: Validity) -> io::Result<()> {
        let module = writable(if record.module.is_empty() {
            &record.report.file
        } else {
            &record.module
        });
        let (name, time) = (
            writable(if record.report.name.is_empty() {
                "(the whole module)"
            } else {
                record.name_for_people()
            }),
            format!("{:.3}", record.report.millis as f64 / 1000.0),
        );
        let case = self.0.create_element("testcase").with_attributes([
            ("classname", &*module),
            ("name", &*name),
            ("time", &*time),
        ]);
        let element = match standing {
            Validity::Passed => return case.write_empty().map(drop),
            Validity::Failure => "failure",
            Validity::Error => "error",
            Validity::Skipped => "skipped",
        };
        let message = writable(&format!(
            "{}: {}",
            record.category,
            record.bucket.clone().unwrap_or_else(|| remark(record))
        ));
        let details = writable(
            &[remark(record)]
                .into_iter()
                .chain(record.root_cause.as_ref().map(root_cause))
                .collect::<Vec<String>>()
                .join("\n"),
        );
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
        ["testsuite", "testsuites"]
            .into_iter()
            .try_for_each(|own| self.0.write_event(Event::End(BytesEnd::new(own))))?;
        writeln!(self.0.get_mut()).and_then(|()| self.0.get_mut().flush())
    }
}
