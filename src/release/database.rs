//! Reads a `compile_commands.json`.

use super::Flaw;
use super::compiler::Source;
use std::path::{Path, PathBuf};

#[derive(serde::Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

impl Entry {
    /// Without the compiler, the file, the level and all that names an output.
    fn flags(&self) -> Option<Vec<String>> {
        let words: Vec<String> = self.arguments.clone().or_else(|| shlex::split(self.command.as_ref()?))?;
        let (mut words, mut kept) = (words.into_iter().skip_while(|own| !own.starts_with(['-', '@'])), Vec::new());
        while let Some(word) = words.next() {
            let is_file: bool = Path::new(&word).file_name() == self.file.file_name() && !word.starts_with('-');
            match &*word {
                "-o" | "-MF" | "-MT" | "-MQ" | "-MJ" => _ = words.next(),
                "-c" | "--" => {}
                _ if is_file || ["-O", "-o", "-M", "-flto"].iter().any(|own| word.starts_with(own)) => {}
                _ => kept.push(word),
            }
        }
        Some(kept)
    }
}

/// A file's path from the database's folder if it lies there, and how to compile it.
pub type Listed = (PathBuf, Result<Source, Flaw>);

pub fn read(path: &Path) -> Result<Vec<Listed>, Flaw> {
    let flaw = |cause: String| Flaw::Database { file: path.display().to_string(), cause };
    let bytes: Vec<u8> = crate::input::read_file(path)?;
    let entries: Vec<Entry> =
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|own| flaw(own.to_string()))?;
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let home: PathBuf = real(path.parent().unwrap_or(path).join("."));
    let listed = |entry: Entry| {
        let folder: PathBuf = home.join(&entry.directory);
        let whole: PathBuf = real(folder.join(&entry.file));
        // A build folder mostly lies beside the sources.
        let name: &Path = home.ancestors().take(2).find_map(|own| whole.strip_prefix(own).ok()).unwrap_or(&whole);
        let source = match entry.flags() {
            _ if !folder.is_dir() => Err(flaw(format!("the directory {} does not exist", entry.directory.display()))),
            None => Err(flaw(format!("{} has no command", entry.file.display()))),
            Some(flags) => Ok(Source { folder, path: entry.file, flags }),
        };
        (name.into(), source)
    };
    if entries.is_empty() {
        Err(flaw("it lists no file".into()))
    } else {
        Ok(entries.into_iter().map(listed).collect())
    }
}
