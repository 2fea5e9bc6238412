//! Finds the modules in folders, archives and streams.

use super::origin::Origin;
use crate::frontend::input::{self, InputError};
use crate::frontend::machine::{has_machine_extension, members_of_archive};
use crate::tools::machine_files;
use indexmap::IndexMap;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The modules of a folder or an archive, each with its path within that. They are its IR files, or
/// else its objects and the members of its archives, which may be bitcode too.
fn files_under(folder: &Path, prefers_code: bool) -> Vec<(PathBuf, Origin)> {
    let has_files =
        |files: &[(PathBuf, Option<InputError>)]| files.iter().any(|(_, error)| error.is_none());
    let (ir, code) = (
        input::files_under(folder),
        input::files_where(folder, has_machine_extension),
    );
    let files = match is_archive(folder) {
        true => vec![(folder.into(), None)],
        false if has_files(&code) && (prefers_code || !has_files(&ir)) => code,
        false => ir,
    };
    let mut found = Vec::new();
    for (path, error) in files {
        let within = path.strip_prefix(folder).unwrap_or(&path);
        let origins = match error {
            Some(error) => vec![(within.into(), Origin::Unreadable(error.into()))],
            None if is_archive(&path) => members(&path, within)
                .unwrap_or_else(|error| vec![(within.into(), Origin::Unreadable(error.into()))]),
            None => vec![(within.into(), Origin::File(path.clone()))],
        };
        found.extend(origins);
    }
    found
}

/// Each module by its path within the folder. The extension is left out where that is unambiguous,
/// so that `a.ll` can be compared with `a.bc`.
pub fn modules_under(folder: &Path, prefers_code: bool) -> BTreeMap<String, Origin> {
    let mut found: BTreeMap<String, Origin> = BTreeMap::new();
    for (within, origin) in files_under(folder, prefers_code) {
        let mut name = within.with_extension("").display().to_string();
        if found.contains_key(&name) {
            name = within.display().to_string();
        }
        // An archive may have two members of one name.
        while found.contains_key(&name) {
            name.push('\'');
        }
        found.insert(name, origin);
    }
    found
}

fn is_archive(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|it| it == "a")
}

/// Whether `path` holds many modules.
pub fn is_collection(path: &Path) -> bool {
    path.is_dir() || is_archive(path)
}

/// The members of an archive, each with its path if the archive were a folder at `within`.
fn members(archive: &Path, within: &Path) -> Result<Vec<(PathBuf, Origin)>, InputError> {
    let (file, bytes) = (archive.display().to_string(), input::read_file(archive)?);
    let members = members_of_archive(&bytes).map_err(|it| machine_files::invalid(&file, it))?;
    let member = |(name, bytes): (String, &[u8])| {
        (
            within.with_extension("").join(&name),
            Origin::Held(format!("{file}({name})").into(), bytes.into()),
        )
    };
    Ok(members.into_iter().map(member).collect())
}

/// The modules that paths stand for: files, folders and archives of them, or standard input. Each
/// comes with its name.
pub fn modules_at(paths: &[PathBuf]) -> Vec<(String, Origin)> {
    let mut modules = IndexMap::new();
    for path in paths {
        let origins = match path {
            _ if is_collection(path) => files_under(path, false)
                .into_iter()
                .map(|(_, origin)| origin)
                .collect(),
            _ if path == "-" => vec![streamed("<stdin>", Ok(std::io::stdin()))],
            _ if path.exists() && !path.is_file() => vec![streamed(
                &path.display().to_string(),
                std::fs::File::open(path),
            )],
            _ => vec![Origin::File(path.clone())],
        };
        for origin in origins {
            let mut name = match origin {
                Origin::Unreadable(_) => path.display().to_string(),
                _ => origin.label(),
            };
            // An archive may have two members of one name.
            while modules.contains_key(&name) {
                name.push('\'');
            }
            modules.insert(name, origin);
        }
    }
    modules.into_iter().collect()
}

/// A stream is read at once, since it cannot be read a second time.
fn streamed(name: &str, stream: std::io::Result<impl std::io::Read>) -> Origin {
    let bytes = stream
        .map_err(|cause| input::unreadable(name, &cause))
        .and_then(|stream| input::read_limited(name, stream));
    match bytes {
        Ok(bytes) => Origin::Held(name.into(), bytes.into()),
        Err(error) => Origin::Unreadable(error.into()),
    }
}
