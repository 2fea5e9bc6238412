//! Says where each version of each module comes from: a file, or a compiler run on a source.

use super::compiler::{Compiler, Source};
use super::database::{self, Listed};
use crate::frontend::input::{self, Module};
use crate::tools::builds::BuildError;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub enum Origin {
    /// This build has no such module. It counts as an empty one.
    Absent(PathBuf),
    File(PathBuf),
    Compiled {
        compiler: Compiler,
        source: Source,
        runs_passes: bool,
    },
    Unreadable(BuildError),
}

/// One module in its old and its new version.
pub struct Unit {
    pub name: String,
    pub old: Origin,
    pub new: Origin,
    pub reference: Option<Origin>,
    /// What the new compiler's front end hands to its passes, if that is known and is not the
    /// reference.
    pub front_end: Option<Origin>,
}

impl Origin {
    pub fn label(&self) -> String {
        match self {
            Origin::Absent(path) | Origin::File(path) => path.display().to_string(),
            Origin::Compiled {
                compiler, source, ..
            } => format!("{} {}", compiler.text(), source.path.display()),
            Origin::Unreadable(_) => String::new(),
        }
    }

    pub fn content(&self) -> Result<Vec<u8>, BuildError> {
        match self {
            Origin::Absent(_) => Ok(b"source_filename = \"absent\"".into()),
            Origin::File(path) => Ok(input::read_file(path)?),
            Origin::Compiled {
                compiler,
                source,
                runs_passes,
            } => compiler.compile(source, *runs_passes),
            Origin::Unreadable(error) => Err(error.clone()),
        }
    }

    pub fn parse(&self, content: &[u8]) -> Result<Module, BuildError> {
        Ok(Module::parse_comparable(&self.label(), content)?.promoted())
    }

    /// Whether no pass has run on it, as far as is known.
    pub fn is_unoptimised(&self) -> bool {
        match self {
            Origin::Compiled {
                compiler,
                runs_passes,
                ..
            } => !runs_passes || !compiler.optimises(),
            _ => false,
        }
    }
}

/// Each file by its path within the folder. The extension is left out where that is unambiguous, so
/// that `a.ll` can be compared with `a.bc`.
fn modules_under(folder: &Path) -> BTreeMap<String, Origin> {
    let mut found: BTreeMap<String, Origin> = BTreeMap::new();
    for (path, error) in input::files_under(folder) {
        let within = path.strip_prefix(folder).unwrap_or(&path);
        let mut name = within.with_extension("").display().to_string();
        if found.contains_key(&name) {
            name = within.display().to_string();
        }
        let origin = match error {
            Some(error) => Origin::Unreadable(error.into()),
            None => Origin::File(path),
        };
        found.insert(name, origin);
    }
    found
}

/// The units for two modules, or for two folders of modules.
pub fn from_files(old: &Path, new: &Path, reference: Option<&Path>) -> Vec<Unit> {
    if !old.is_dir() {
        let [old, new] = [old, new].map(|path| Origin::File(path.into()));
        let reference = reference.map(|path| Origin::File(path.into()));
        return vec![Unit {
            name: String::new(),
            old,
            new,
            reference,
            front_end: None,
        }];
    }
    let mut old_modules = modules_under(old);
    let mut new_modules = modules_under(new);
    let mut reference_modules = reference.map(modules_under).unwrap_or_default();
    let names: BTreeSet<_> = old_modules
        .keys()
        .chain(new_modules.keys())
        .cloned()
        .collect();
    let unit = |name: String| {
        let take = |modules: &mut BTreeMap<String, Origin>, folder: &Path| {
            modules
                .remove(&name)
                .unwrap_or_else(|| Origin::Absent(folder.join(&name)))
        };
        Unit {
            old: take(&mut old_modules, old),
            new: take(&mut new_modules, new),
            reference: reference.map(|folder| take(&mut reference_modules, folder)),
            front_end: None,
            name,
        }
    };
    names.into_iter().map(unit).collect()
}

/// The files of a compilation database, given by its path or its folder; or one source file.
fn sources_at(path: &Path) -> Vec<Listed> {
    let database = if path.is_dir() {
        path.join("compile_commands.json")
    } else {
        path.into()
    };
    if database
        .extension()
        .is_some_and(|extension| extension == "json")
    {
        return database::read(&database).unwrap_or_else(|error| vec![(database, Err(error))]);
    }
    let source = Source {
        path: path.into(),
        folder: ".".into(),
        flags: Vec::new(),
    };
    vec![(path.strip_prefix(".").unwrap_or(path).into(), Ok(source))]
}

/// The units for source files and compilation databases.
pub fn from_sources(
    paths: &[PathBuf],
    [old, new]: [&Compiler; 2],
    reference: Option<&Compiler>,
) -> Vec<Unit> {
    let sources = paths.iter().flat_map(|path| sources_at(path));
    // One compiler starts from the same program at both levels of optimisation, but its front end
    // states more about it at the higher one. So that front end's output can serve as the
    // reference.
    let is_one_compiler = !old.optimises() && new.optimises() && old.differs_only_in_level(new);
    let reference = reference.or(is_one_compiler.then_some(new));
    let front_end = (reference.is_none() && new.optimises()).then_some(new);
    let mut seen: BTreeMap<PathBuf, u32> = BTreeMap::new();
    let unit = |(path, source): Listed| {
        let origin = |compiler: &Compiler, runs_passes: bool| match source.clone() {
            Ok(source) => Origin::Compiled {
                compiler: compiler.clone(),
                source,
                runs_passes,
            },
            Err(error) => Origin::Unreadable(error),
        };
        // A build may compile one file several times, with other flags.
        let count = seen.entry(path.clone()).or_default();
        *count += 1;
        let name = match *count {
            1 => path.display().to_string(),
            count => format!("{} ({count})", path.display()),
        };
        Unit {
            name,
            old: origin(old, true),
            new: origin(new, true),
            reference: reference.map(|compiler| origin(compiler, false)),
            front_end: front_end.map(|compiler| origin(compiler, false)),
        }
    };
    sources.map(unit).collect()
}
