//! Finds the sources that the paths of a command line stand for.

use super::source::{Project, Source};
use super::{cargo, database};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The sources that paths stand for. Each path is a source file, a `compile_commands.json`, a
/// `Cargo.toml`, or a folder with one of those two. Cargo gets `limit`, and builds in
/// `build_folder`.
pub fn project_at(paths: &[PathBuf], build_folder: &Path, limit: Duration) -> Project {
    let mut whole = Project::default();
    for path in paths {
        let [database, manifest] =
            ["compile_commands.json", "Cargo.toml"].map(|name| path.join(name));
        let file = match path {
            _ if manifest.is_file() && !database.is_file() => manifest,
            _ if path.is_dir() => database,
            _ => path.clone(),
        };
        let project = match file
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            Some("json") => database::read(&file),
            Some("toml") => cargo::read(&file, build_folder, limit),
            _ => {
                let source = Source {
                    path: path.into(),
                    folder: ".".into(),
                    flags: Vec::new(),
                    krate: None,
                };
                whole
                    .sources
                    .push((path.strip_prefix(".").unwrap_or(path).into(), Ok(source)));
                continue;
            }
        };
        match project {
            Ok(project) => {
                whole.sources.extend(project.sources);
                whole.warnings.extend(project.warnings);
            }
            Err(error) => whole.sources.push((file, Err(error))),
        }
    }
    whole
}
