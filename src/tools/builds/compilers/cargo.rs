//! Lists the crates of a Cargo project.

use super::program::output_of;
use super::source::{Crate, Project, Source};
use crate::tools::builds::BuildError;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const LIBRARY_KINDS: [&str; 5] = ["lib", "rlib", "dylib", "cdylib", "staticlib"];

/// The part of `cargo metadata` that rungs reads.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
    /// The packages that `cargo build` takes for this manifest.
    workspace_default_members: Vec<String>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

/// The libraries and binaries that `cargo build` would make, each named by its root file.
pub fn read(manifest: &Path, build_folder: &Path, limit: Duration) -> Result<Project, BuildError> {
    let file = manifest.display().to_string();
    let mut command = Command::new("cargo");
    command.args([
        "metadata",
        "--no-deps",
        "--format-version=1",
        "--manifest-path",
    ]);
    let printed = output_of(command.arg(manifest), &[], &file, limit)?.stdout;
    let metadata: Metadata =
        serde_json::from_slice(&printed).map_err(|error| BuildError::CargoMetadata {
            file,
            cause: error.to_string(),
        })?;
    let mut project = Project::default();
    for package in &metadata.packages {
        if !metadata.workspace_default_members.contains(&package.id) {
            continue;
        }
        for target in &package.targets {
            let selector = if target
                .kind
                .iter()
                .any(|kind| LIBRARY_KINDS.contains(&&**kind))
            {
                "--lib".into()
            } else if target.kind == ["bin"] {
                format!("--bin={}", target.name)
            } else {
                continue;
            };
            let root = &target.src_path;
            let name = root.strip_prefix(&metadata.workspace_root).unwrap_or(root);
            let features = target.required_features.iter();
            let source = Source {
                path: package.manifest_path.clone(),
                folder: metadata.workspace_root.clone(),
                flags: features.map(|name| format!("--features={name}")).collect(),
                krate: Some(Crate {
                    selector,
                    build_folder: build_folder.into(),
                }),
            };
            project.sources.push((name.into(), Ok(source)));
        }
    }
    Ok(project)
}
