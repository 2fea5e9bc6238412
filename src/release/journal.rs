//! Records on disk, one line of JSON each, so that a run can be resumed, merged and compared.

use super::record::Identity;
use super::{Category, Record};
use crate::verdict::SCHEMA;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("{}: {cause}", path.display())]
    System { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: not a result of `rungs diff` or `rungs opt`: {cause}", path.display())]
    NoRecord { path: PathBuf, line: usize, cause: serde_json::Error },
    #[error("{}:{line}: its schema is {schema}, from a later release of rungs", path.display())]
    TooNew { path: PathBuf, line: usize, schema: u32 },
    #[error("{}: it holds the results of a run with other options; remove it, or name another file", .0.display())]
    OtherRun(PathBuf),
    #[error("{}: another run is writing to it", .0.display())]
    Busy(PathBuf),
    #[error("{}: its run has not finished; start that again to resume it", .0.display())]
    Unfinished(PathBuf),
}

/// Where a line lies in its file.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    start: u64,
    length: usize,
}

/// A file of records. Only the places of its lines are kept in memory.
pub struct Shelf {
    path: PathBuf,
    file: File,
}

/// It exists from the start of a run to its end.
fn marker(path: &Path) -> PathBuf {
    path.with_added_extension("unfinished")
}

fn system(path: &Path) -> impl Fn(io::Error) -> Damage {
    |cause| Damage::System { path: path.into(), cause }
}

impl Shelf {
    /// The results of a finished run.
    pub fn open(path: &Path) -> Result<Shelf, Damage> {
        if marker(path).exists() {
            return Err(Damage::Unfinished(path.into()));
        }
        Ok(Shelf { path: path.into(), file: File::open(path).map_err(system(path))? })
    }

    /// Gives each record to `take`, and returns where the last ends. With `forgives`, a torn last line is no error.
    fn scan(&self, forgives: bool, mut take: impl FnMut(Record, Span) -> Result<(), Damage>) -> Result<u64, Damage> {
        let (mut reader, mut start, path) = (BufReader::new(&self.file), 0u64, || self.path.clone());
        reader.rewind().map_err(system(&self.path))?;
        for line in 1.. {
            let mut bytes: Vec<u8> = Vec::new();
            let length: usize = reader.read_until(b'\n', &mut bytes).map_err(system(&self.path))?;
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
                    return Err(Damage::TooNew { path: path(), line, schema: record.report.schema });
                }
                Ok(record) => take(record, Span { start, length })?,
                Err(cause) => return Err(Damage::NoRecord { path: path(), line, cause }),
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
        self.file.read_exact_at(&mut bytes, span.start).and_then(|()| Ok(parse(&bytes)?)).map_err(system(&self.path))
    }
}

fn parse(line: &[u8]) -> serde_json::Result<Record> {
    serde_json::from_str(&encoding_rs::UTF_8.decode(line).0)
}

/// The file that a run appends to.
pub struct Journal {
    pub shelf: Shelf,
    end: u64,
    /// What earlier starts have left that need not be done again, by digest.
    pub earlier: FxHashMap<u128, Span>,
    /// The lines that are this run's, in order.
    kept: Vec<Span>,
    _scratch: Option<tempfile::TempPath>,
}

impl Journal {
    /// Without a path, it lasts as long as the run.
    pub fn open(path: Option<&Path>, run: &str, shard: Option<&str>) -> Result<Journal, Damage> {
        let temporary = || tempfile::NamedTempFile::with_prefix("rungs-").map(tempfile::NamedTempFile::into_temp_path);
        let scratch = path.is_none().then(temporary).transpose().map_err(system(&std::env::temp_dir()))?;
        let path: &Path = path.or(scratch.as_deref()).unwrap_or(Path::new(""));
        let file: File = File::options().read(true).append(true).create(true).open(path).map_err(system(path))?;
        file.try_lock().map_err(|_| Damage::Busy(path.into()))?;
        let (shelf, mut earlier) = (Shelf { path: path.into(), file }, FxHashMap::default());
        let end: u64 = shelf.scan(true, |record, span| {
            // An error may have come from the full disk that stopped the run.
            earlier.extend((record.category != Category::Error).then_some((record.digest(), span)));
            (record.run == run && record.shard.as_deref() == shard)
                .then_some(())
                .ok_or_else(|| Damage::OtherRun(path.into()))
        })?;
        shelf.file.set_len(end).map_err(system(path))?;
        if scratch.is_none() {
            File::create(marker(path)).map_err(system(&marker(path)))?;
        }
        Ok(Journal { shelf, end, earlier, kept: Vec::new(), _scratch: scratch })
    }

    pub fn append(&mut self, record: &Record) -> Result<(), Damage> {
        let mut line: Vec<u8> = serde_json::to_vec(record).map_err(|own| system(&self.shelf.path)(own.into()))?;
        line.push(b'\n');
        self.shelf.file.write_all(&line).map_err(system(&self.shelf.path))?;
        self.kept.push(Span { start: self.end, length: line.len() });
        self.end += line.len() as u64;
        Ok(())
    }

    /// Takes over a record of an earlier start.
    pub fn adopt(&mut self, digest: u128) -> Result<Record, Damage> {
        let span: Span = self.earlier[&digest];
        self.kept.push(span);
        self.shelf.record(span)
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record, Damage>> {
        self.kept.iter().map(|span| self.shelf.record(*span))
    }

    /// Leaves just this run's records in the file: none for an input that has changed since an earlier start.
    pub fn finish(&self) -> Result<(), Damage> {
        let path: &Path = &self.shelf.path;
        if self.kept.iter().map(|own| own.length as u64).sum::<u64>() != self.end {
            let mut fresh =
                tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path).join(".")).map_err(system(path))?;
            for record in self.records() {
                let line: String = serde_json::to_string(&record?).map_err(|own| system(path)(own.into()))?;
                writeln!(fresh, "{line}").map_err(system(path))?;
            }
            let permissions = self.shelf.file.metadata().map(|own| own.permissions());
            permissions
                .and_then(|own| fresh.as_file().set_permissions(own))
                .and_then(|()| fresh.as_file().sync_all())
                .map_err(system(path))?;
            fresh.persist(path).map_err(|own| system(path)(own.error))?;
        }
        if self._scratch.is_none() {
            self.shelf.file.sync_all().and_then(|()| std::fs::remove_file(marker(path))).map_err(system(path))?;
        }
        Ok(())
    }
}

/// What an earlier run has found, as far as that decides whether a result is new.
#[derive(Default)]
pub struct Baseline(rustc_hash::FxHashSet<u128>);

fn finding(record: &Record) -> u128 {
    let cause: Option<String> = (record.category == Category::Different).then(|| super::buckets::signature(record));
    let identity: Identity = record.identity();
    // A function that was undecided is no news if it is undecided in another way.
    super::digest(&(identity, cause, record.category == Category::Error))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline, Damage> {
        let mut baseline = Baseline::default();
        Shelf::open(path)?
            .each(|record, _| baseline.0.extend((!record.category.passes()).then(|| finding(&record))))?;
        Ok(baseline)
    }

    pub fn has(&self, record: &Record) -> bool {
        self.0.contains(&finding(record))
    }
}
