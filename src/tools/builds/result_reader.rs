//! Reads records from disk, one line of JSON each.

use super::Record;
use crate::proof::verdict::SCHEMA;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("{}: {cause}", path.display())]
    System { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: not a result of `rungs diff` or `rungs opt`: {cause}", path.display())]
    NoRecord {
        path: PathBuf,
        line: usize,
        cause: serde_json::Error,
    },
    #[error("{}:{line}: its schema is {schema}, from a later release of rungs", path.display())]
    TooNew {
        path: PathBuf,
        line: usize,
        schema: u32,
    },
    #[error("{}: it holds the results of a run with other options; remove it, or name another file", .0.display())]
    OtherRun(PathBuf),
    #[error("{}: another run is writing to it", .0.display())]
    Busy(PathBuf),
    #[error("{}: results are read more than once, so this must be a regular file", .0.display())]
    NotAFile(PathBuf),
    #[error("{}: its run has not finished; start that again to resume it", .0.display())]
    Unfinished(PathBuf),
}

/// Where a line lies in its file.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub(super) start: u64,
    pub(super) length: usize,
}

/// A file of records. Only the places of its lines are kept in memory.
pub struct Shelf {
    pub(super) path: PathBuf,
    pub(super) file: File,
}

/// It exists from the start of a run to its end.
pub(super) fn marker(path: &Path) -> PathBuf {
    path.with_added_extension("unfinished")
}

pub(super) fn system(path: &Path) -> impl Fn(io::Error) -> Damage {
    |cause| Damage::System {
        path: path.into(),
        cause,
    }
}

impl Shelf {
    /// The results of a finished run.
    pub fn open(path: &Path) -> Result<Shelf, Damage> {
        if marker(path).exists() {
            return Err(Damage::Unfinished(path.into()));
        } else if path.metadata().is_ok_and(|own| !own.is_file()) {
            return Err(Damage::NotAFile(path.into()));
        }
        Ok(Shelf {
            path: path.into(),
            file: File::open(path).map_err(system(path))?,
        })
    }

    /// Gives each record to `take`, and returns where the last ends. With `forgives`, a torn last line is no error.
    pub(super) fn scan(
        &self,
        forgives: bool,
        mut take: impl FnMut(Record, Span) -> Result<(), Damage>,
    ) -> Result<u64, Damage> {
        let (mut reader, mut start, path) =
            (BufReader::new(&self.file), 0u64, || self.path.clone());
        reader.rewind().map_err(system(&self.path))?;
        for line in 1.. {
            let mut bytes = Vec::new();
            let length = reader
                .read_until(b'\n', &mut bytes)
                .map_err(system(&self.path))?;
            if length == 0
                || forgives
                    && !bytes.ends_with(b"\n")
                    && (bytes.starts_with(b"{\"sch") || b"{\"sch".starts_with(&bytes))
            {
                break;
            }
            match parse(&bytes) {
                _ if bytes.trim_ascii().is_empty() => {}
                Ok(record) if record.report.schema > SCHEMA => {
                    return Err(Damage::TooNew {
                        path: path(),
                        line,
                        schema: record.report.schema,
                    });
                }
                Ok(record) => take(record, Span { start, length })?,
                Err(cause) => {
                    return Err(Damage::NoRecord {
                        path: path(),
                        line,
                        cause,
                    });
                }
            }
            start += length as u64;
        }
        Ok(start)
    }

    pub fn each(&self, mut take: impl FnMut(Record, Span)) -> Result<(), Damage> {
        self.scan(false, |record, span| {
            take(record, span);
            Ok(())
        })
        .map(drop)
    }

    pub fn record(&self, span: Span) -> Result<Record, Damage> {
        let mut bytes: Vec<u8> = vec![0; span.length];
        self.file
            .read_exact_at(&mut bytes, span.start)
            .and_then(|()| Ok(parse(&bytes)?))
            .map_err(system(&self.path))
    }
}

fn parse(line: &[u8]) -> serde_json::Result<Record> {
    serde_json::from_str(&encoding_rs::UTF_8.decode(line).0)
}
