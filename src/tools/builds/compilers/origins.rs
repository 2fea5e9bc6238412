//! Says where each version of each module comes from: a file, or a compiler run on a source.

use super::compiler::{Compiler, Source};
use super::database::{self, Listed};
use super::llc::Llc;
use crate::frontend::input::{self, InputError, Module};
use crate::frontend::machine::{FileKind, has_machine_extension, members_of_archive};
use crate::tools::builds::BuildError;
use crate::tools::machine_files;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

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
    /// A member of an archive, or standard input: its name and its bytes.
    Held(PathBuf, Arc<[u8]>),
    Object(Compiler, Source),
    /// The object that `llc` makes of a module.
    Lowered(Llc, Box<Origin>),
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
            Origin::Absent(path) | Origin::File(path) | Origin::Held(path, _) => {
                path.display().to_string()
            }
            Origin::Lowered(llc, module) => format!("{} {}", llc.text(), module.label()),
            Origin::Compiled {
                compiler, source, ..
            }
            | Origin::Object(compiler, source) => {
                format!("{} {}", compiler.text(), source.path.display())
            }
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
            Origin::Held(_, bytes) => Ok(bytes.to_vec()),
            Origin::Object(compiler, source) => compiler.object(source),
            Origin::Lowered(llc, module) => llc.compile(&module.label(), &module.content()?),
            Origin::Unreadable(error) => Err(error.clone()),
        }
    }

    pub fn kind(&self, content: &[u8]) -> FileKind {
        match self {
            Origin::File(path) => FileKind::of(path, content),
            Origin::Held(path, _) => FileKind::of(
                Path::new(path.to_string_lossy().trim_end_matches(')')),
                content,
            ),
            Origin::Object(..) | Origin::Lowered(..) => FileKind::Object,
            _ => FileKind::Ir,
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
fn modules_under(folder: &Path, prefers_code: bool) -> BTreeMap<String, Origin> {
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
    let mut found: BTreeMap<String, Origin> = BTreeMap::new();
    for (path, error) in files {
        let within = path.strip_prefix(folder).unwrap_or(&path);
        let origins = match error {
            Some(error) => vec![(within.into(), Origin::Unreadable(error.into()))],
            None if is_archive(&path) => members(&path, within)
                .unwrap_or_else(|error| vec![(within.into(), Origin::Unreadable(error.into()))]),
            None => vec![(within.into(), Origin::File(path.clone()))],
        };
        for (within, origin) in origins {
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

/// The units for two modules, or for two folders or archives of modules. Where a folder has both IR and
/// machine code, `prefers_code` says which is meant.
pub fn from_files(
    old: &Path,
    new: &Path,
    reference: Option<&Path>,
    prefers_code: bool,
) -> Vec<Unit> {
    if !is_collection(old) {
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
    let mut old_modules = modules_under(old, prefers_code);
    let is_code = |origin: &Origin| origin.kind(&[]) != FileKind::Ir;
    let mut new_modules = modules_under(new, prefers_code || old_modules.values().any(is_code));
    let mut reference_modules = reference
        .map(|it| modules_under(it, false))
        .unwrap_or_default();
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

/// The units for modules, folders of them or standard input, each against what `llc` makes of it.
pub fn through_llc(paths: &[PathBuf], llc: &Llc) -> Vec<Unit> {
    let modules = paths.iter().flat_map(|path| match path {
        _ if path.is_dir() => modules_under(path, false).into_values().collect(),
        _ if path == "-" => vec![
            input::read_limited("<stdin>", std::io::stdin()).map_or_else(
                |it| Origin::Unreadable(it.into()),
                |it| Origin::Held("<stdin>".into(), it.into()),
            ),
        ],
        _ => vec![Origin::File(path.clone())],
    });
    let unit = |old: Origin| Unit {
        name: old.label(),
        new: Origin::Lowered(llc.clone(), old.clone().into()),
        old,
        reference: None,
        front_end: None,
    };
    modules.map(unit).collect()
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
    to_machine_code: bool,
) -> Vec<Unit> {
    let sources = paths.iter().flat_map(|path| sources_at(path));
    // One compiler starts from the same program at both levels of optimisation, but its front end
    // states more about it at the higher one. So that front end's output can serve as the
    // reference.
    let is_one_compiler = !old.optimises() && new.optimises() && old.differs_only_in_level(new);
    // Machine code has forgotten what the source leaves undefined, and only a front end's output tells.
    let any_clang = [new, old]
        .into_iter()
        .find(|it| to_machine_code && it.is_clang());
    let reference = reference
        .or(any_clang)
        .or((is_one_compiler && !to_machine_code).then_some(new));
    let front_end = (reference.is_none() && new.optimises() && !to_machine_code).then_some(new);
    let mut seen: BTreeMap<PathBuf, u32> = BTreeMap::new();
    let unit = |(path, source): Listed| {
        let origin = |compiler: &Compiler, runs_passes: bool| match source.clone() {
            Ok(source) if to_machine_code && runs_passes => {
                Origin::Object(compiler.clone(), source)
            }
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
