//! Appends the records of a run to a file, from which it can be resumed.

use super::reader::{EmptyShard, ResultReader, Span, StoreError, io_error, unfinished_marker};
use crate::tools::builds::shard::Shard;
use crate::tools::builds::{Category, Record, build_digest, digest};
use rustc_hash::FxHashMap;
use std::{fs::File, io::Write, path::Path};

/// The file that a run appends to.
pub struct Journal {
    reader: ResultReader,
    /// The length of the file.
    end: u64,
    /// The records that earlier starts of this run have left, and that can be reused, by digest.
    pub earlier: FxHashMap<u128, Span>,
    /// Whether the file has results from another build of rungs. They are not used, and are removed
    /// when the run finishes.
    pub has_stale_results: bool,
    /// The lines that make up the results of this run, in order.
    kept: Vec<Span>,
    /// The digest of the options.
    run: String,
    shard: Option<Shard>,
    /// Deletes a temporary file when the run ends.
    scratch: Option<tempfile::TempPath>,
}

impl Journal {
    /// `run` is the digest of the options. Without a path, a temporary file is used.
    pub fn open(
        path: Option<&Path>,
        run: &str,
        shard: Option<Shard>,
    ) -> Result<Journal, StoreError> {
        let mut scratch = None;
        if path.is_none() {
            let file = tempfile::NamedTempFile::with_prefix("rungs-")
                .map_err(io_error(&std::env::temp_dir()))?;
            scratch = Some(file.into_temp_path());
        }
        let path = path.or(scratch.as_deref()).unwrap_or(Path::new(""));
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(io_error(path))?;
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .map_err(io_error(path))?;
        file.try_lock().map_err(|_| StoreError::Busy(path.into()))?;
        let reader = ResultReader {
            path: path.into(),
            file,
        };
        let build = build_digest();
        let mut earlier = FxHashMap::default();
        let mut has_stale_results = false;
        let end = reader.scan(true, |record, span| {
            if record.build != build {
                has_stale_results = true;
                return Ok(());
            }
            if record.run != run || record.shard != shard {
                return Err(StoreError::OtherRun(path.into()));
            }
            // An error is not reused, since it may have come from a full disk that stopped the run.
            if record.category != Category::Error {
                earlier.insert(record.digest(), span);
            }
            Ok(())
        })?;
        reader.file.set_len(end).map_err(io_error(path))?;
        if scratch.is_none() {
            File::create(unfinished_marker(path)).map_err(io_error(&unfinished_marker(path)))?;
        }
        Ok(Journal {
            reader,
            end,
            earlier,
            has_stale_results,
            kept: Vec::new(),
            run: run.into(),
            shard,
            scratch,
        })
    }

    pub fn append(&mut self, record: &Record) -> Result<(), StoreError> {
        let mut line = serde_json::to_vec(record)
            .map_err(|error| io_error(&self.reader.path)(error.into()))?;
        line.push(b'\n');
        self.reader
            .file
            .write_all(&line)
            .map_err(io_error(&self.reader.path))?;
        self.kept.push(Span {
            start: self.end,
            length: line.len(),
        });
        self.end += line.len() as u64;
        Ok(())
    }

    /// Reads a record that an earlier start has left.
    pub fn recall(&self, digest: u128) -> Result<Record, StoreError> {
        self.reader.record(self.earlier[&digest])
    }

    /// Keeps a record of an earlier start, unchanged, as this run's next result.
    pub fn adopt(&mut self, digest: u128) {
        self.kept.push(self.earlier[&digest]);
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record, StoreError>> {
        self.kept.iter().map(|span| self.reader.record(*span))
    }

    /// Writes the last record again with the number of records, so that a truncated copy of the
    /// file can be recognised.
    fn write_run_size(&mut self, modules_digest: Option<String>) -> Result<(), StoreError> {
        let run_size = Some(self.kept.len());
        let Some(last) = self.kept.pop() else {
            return Ok(());
        };
        let record = Record {
            run_size,
            modules_digest,
            ..self.reader.record(last)?
        };
        if last.start + last.length as u64 == self.end {
            self.reader
                .file
                .set_len(last.start)
                .map_err(io_error(&self.reader.path))?;
            self.end = last.start;
        }
        self.append(&record)
    }

    /// Replaces the file, in one step, by one that has only the kept records.
    fn rewrite(&self) -> Result<(), StoreError> {
        let path = &self.reader.path;
        let failed = io_error(path);
        let folder = path.parent().unwrap_or(path).join(".");
        let mut fresh = tempfile::NamedTempFile::new_in(folder).map_err(&failed)?;
        for record in self.records() {
            let line = serde_json::to_string(&record?).map_err(|error| failed(error.into()))?;
            writeln!(fresh, "{line}").map_err(&failed)?;
        }
        let permissions = self.reader.file.metadata().map_err(&failed)?.permissions();
        fresh
            .as_file()
            .set_permissions(permissions)
            .map_err(&failed)?;
        fresh.as_file().sync_all().map_err(&failed)?;
        fresh
            .persist(path)
            .map_err(|failure| failed(failure.error))?;
        Ok(())
    }

    /// Leaves only this run's records in the file, which drops those for inputs that have changed
    /// since an earlier start.
    pub fn finish(&mut self, modules: &[String]) -> Result<(), StoreError> {
        let modules_digest = format!("{:032x}", digest(&modules));
        self.write_run_size(self.shard.map(|_| modules_digest.clone()))?;
        let path = &self.reader.path;
        let kept_bytes: u64 = self.kept.iter().map(|span| span.length as u64).sum();
        if kept_bytes != self.end {
            self.rewrite()?;
        }
        if let Some(empty_shard) = self.shard.filter(|_| self.kept.is_empty()) {
            let shard = &EmptyShard {
                empty_shard,
                run_digest: self.run.clone(),
                build_digest: build_digest(),
                modules_digest,
            };
            let line =
                serde_json::to_string(shard).map_err(|error| io_error(path)(error.into()))?;
            std::fs::write(path, line + "\n").map_err(io_error(path))?;
        }
        if self.scratch.is_none() {
            self.reader
                .file
                .sync_all()
                .and_then(|()| std::fs::remove_file(unfinished_marker(path)))
                .map_err(io_error(path))?;
        }
        Ok(())
    }
}
