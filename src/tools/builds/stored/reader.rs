//! Reads records from disk, one line of JSON each.

use crate::proof::verdict::SCHEMA;
use crate::tools::builds::Record;
use crate::tools::builds::shard::Shard;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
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
    #[error("{}: it holds the results of a run with other options; \
             remove it, or name another file", .0.display())]
    OtherRun(PathBuf),
    #[error("{}: another run is writing to it", .0.display())]
    Busy(PathBuf),
    #[error(
        "{}: results are read more than once, so this must be a regular file",
        .0.display()
    )]
    NotAFile(PathBuf),
    #[error("{}: its run has not finished; start that again to resume it", .0.display())]
    Unfinished(PathBuf),
}

/// The only line of a shard that has no results, by which `merge` tells it from one of another run.
#[derive(Serialize, Deserialize)]
pub struct EmptyShard {
    pub empty_shard: Shard,
    pub run_digest: String,
    pub build_digest: String,
    pub modules_digest: String,
}

/// Where a line lies in its file.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub(super) start: u64,
    pub(super) length: usize,
}

/// A file of records. They are read on demand, so that a caller need keep only their [`Span`]s.
pub struct ResultReader {
    pub(super) path: PathBuf,
    pub(super) file: File,
}

/// The file that exists beside the results from the start of a run until it finishes.
pub(super) fn unfinished_marker(path: &Path) -> PathBuf {
    path.with_added_extension("unfinished")
}

pub(super) fn io_error(path: &Path) -> impl Fn(io::Error) -> StoreError {
    |cause| StoreError::System {
        path: path.into(),
        cause,
    }
}

impl ResultReader {
    /// Opens the results of a finished run.
    pub fn open(path: &Path) -> Result<ResultReader, StoreError> {
        if unfinished_marker(path).exists() {
            return Err(StoreError::Unfinished(path.into()));
        } else if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(StoreError::NotAFile(path.into()));
        }
        Ok(ResultReader {
            path: path.into(),
            file: File::open(path).map_err(io_error(path))?,
        })
    }

    /// Gives each record to `take`, and returns the offset at which the last one ends. With
    /// `may_be_torn`, a partly written last line is ignored.
    pub(super) fn scan(
        &self,
        may_be_torn: bool,
        mut take: impl FnMut(Record, Span) -> Result<(), StoreError>,
    ) -> Result<u64, StoreError> {
        let mut reader = BufReader::new(&self.file);
        let mut start = 0;
        let path = || self.path.clone();
        reader.rewind().map_err(io_error(&self.path))?;
        for line in 1.. {
            let mut bytes = Vec::new();
            let length = reader
                .read_until(b'\n', &mut bytes)
                .map_err(io_error(&self.path))?;
            if length == 0 || may_be_torn && is_torn(&bytes) {
                break;
            }
            match parse::<Record>(&bytes) {
                _ if bytes.trim_ascii().is_empty() => {}
                Ok(record) if record.report.schema > SCHEMA => {
                    return Err(StoreError::TooNew {
                        path: path(),
                        line,
                        schema: record.report.schema,
                    });
                }
                Ok(record) => take(record, Span { start, length })?,
                Err(_) if parse::<EmptyShard>(&bytes).is_ok() => {}
                Err(cause) => {
                    return Err(StoreError::NoRecord {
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

    pub fn for_each(&self, mut take: impl FnMut(Record, Span)) -> Result<(), StoreError> {
        self.scan(false, |record, span| {
            take(record, span);
            Ok(())
        })
        .map(drop)
    }

    pub fn record(&self, span: Span) -> Result<Record, StoreError> {
        let mut bytes: Vec<u8> = vec![0; span.length];
        self.file
            .read_exact_at(&mut bytes, span.start)
            .and_then(|()| Ok(parse(&bytes)?))
            .map_err(io_error(&self.path))
    }
}

/// Whether a line is the start of a record whose writing was interrupted.
fn is_torn(line: &[u8]) -> bool {
    const START: &[u8] = b"{\"sch";
    !line.ends_with(b"\n") && (line.starts_with(START) || START.starts_with(line))
}

pub(super) fn parse<Line: DeserializeOwned>(line: &[u8]) -> serde_json::Result<Line> {
    serde_json::from_str(&encoding_rs::UTF_8.decode(line).0)
}
