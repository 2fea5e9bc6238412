//! Appends the records of a run to a file, from which it can be resumed.

use super::result_reader::{Damage, Shelf, Span, marker, system};
use super::sharded_run::Shard;
use super::{Category, Record, build_digest};
use rustc_hash::FxHashMap;
use std::{fs::File, io::Write, path::Path};

/// The file that a run appends to.
pub struct Journal {
    pub shelf: Shelf,
    end: u64,
    /// What earlier starts have left that need not be done again, by digest.
    pub earlier: FxHashMap<u128, Span>,
    /// Whether the file has results of another build of rungs. None is used, and they go when the run ends.
    pub has_stale_results: bool,
    /// The lines that are this run's, in order.
    kept: Vec<Span>,
    scratch: Option<tempfile::TempPath>,
}

impl Journal {
    /// Without a path, it lasts as long as the run.
    pub fn open(path: Option<&Path>, run: &str, shard: Option<Shard>) -> Result<Journal, Damage> {
        let temporary = || {
            tempfile::NamedTempFile::with_prefix("rungs-")
                .map(tempfile::NamedTempFile::into_temp_path)
        };
        let scratch = path
            .is_none()
            .then(temporary)
            .transpose()
            .map_err(system(&std::env::temp_dir()))?;
        let path = path.or(scratch.as_deref()).unwrap_or(Path::new(""));
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(system(path))?;
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .map_err(system(path))?;
        file.try_lock().map_err(|_| Damage::Busy(path.into()))?;
        let (shelf, mut earlier) = (
            Shelf {
                path: path.into(),
                file,
            },
            FxHashMap::default(),
        );
        let (build, mut has_stale_results) = (build_digest(), false);
        let end = shelf.scan(true, |record, span| {
            if record.build != build {
                has_stale_results = true;
                return Ok(());
            }
            // An error may have come from the full disk that stopped the run.
            earlier.extend((record.category != Category::Error).then_some((record.digest(), span)));
            (record.run == run && record.shard == shard)
                .then_some(())
                .ok_or_else(|| Damage::OtherRun(path.into()))
        })?;
        shelf.file.set_len(end).map_err(system(path))?;
        if scratch.is_none() {
            File::create(marker(path)).map_err(system(&marker(path)))?;
        }
        Ok(Journal {
            shelf,
            end,
            earlier,
            has_stale_results,
            kept: Vec::new(),
            scratch,
        })
    }

    pub fn append(&mut self, record: &Record) -> Result<(), Damage> {
        let mut line =
            serde_json::to_vec(record).map_err(|own| system(&self.shelf.path)(own.into()))?;
        line.push(b'\n');
        self.shelf
            .file
            .write_all(&line)
            .map_err(system(&self.shelf.path))?;
        self.kept.push(Span {
            start: self.end,
            length: line.len(),
        });
        self.end += line.len() as u64;
        Ok(())
    }

    /// A record of an earlier start.
    pub fn recall(&self, digest: u128) -> Result<Record, Damage> {
        self.shelf.record(self.earlier[&digest])
    }

    /// Takes one over as it stands.
    pub fn adopt(&mut self, digest: u128) {
        self.kept.push(self.earlier[&digest]);
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record, Damage>> {
        self.kept.iter().map(|span| self.shelf.record(*span))
    }

    /// Writes the last record again with the number of records, so that a copy that is cut short can be told.
    fn write_run_size(&mut self) -> Result<(), Damage> {
        let run_size = Some(self.kept.len());
        let Some(last) = self.kept.pop() else {
            return Ok(());
        };
        let record = Record {
            run_size,
            ..self.shelf.record(last)?
        };
        if last.start + last.length as u64 == self.end {
            self.shelf
                .file
                .set_len(last.start)
                .map_err(system(&self.shelf.path))?;
            self.end = last.start;
        }
        self.append(&record)
    }

    /// Leaves just this run's records in the file: none for an input that has changed since an earlier start.
    pub fn finish(&mut self) -> Result<(), Damage> {
        self.write_run_size()?;
        let path = &self.shelf.path;
        if self.kept.iter().map(|own| own.length as u64).sum::<u64>() != self.end {
            let mut fresh =
                tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path).join("."))
                    .map_err(system(path))?;
            for record in self.records() {
                let line =
                    serde_json::to_string(&record?).map_err(|own| system(path)(own.into()))?;
                writeln!(fresh, "{line}").map_err(system(path))?;
            }
            let permissions = self.shelf.file.metadata().map(|own| own.permissions());
            permissions
                .and_then(|own| fresh.as_file().set_permissions(own))
                .and_then(|()| fresh.as_file().sync_all())
                .map_err(system(path))?;
            fresh.persist(path).map_err(|own| system(path)(own.error))?;
        }
        if self.kept.is_empty() {
            std::fs::write(path, "\n").map_err(system(path))?;
        }
        if self.scratch.is_none() {
            self.shelf
                .file
                .sync_all()
                .and_then(|()| std::fs::remove_file(marker(path)))
                .map_err(system(path))?;
        }
        Ok(())
    }
}
