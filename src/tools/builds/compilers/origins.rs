//! Says where each version of each module comes from: a file, or a compiler run on a source.

use super::compiler::{Compiler, Family};
use super::llc::Llc;
use super::source::{Listed, Project, Source};
use super::{cargo, database};
use crate::frontend::input::{self, InputError, Module};
use crate::frontend::machine::{FileKind, has_machine_extension, members_of_archive, producer_of};
use crate::tools::builds::BuildError;
use crate::tools::machine_files;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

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
#[derive(Clone)]
pub struct Unit {
    pub name: String,
    /// What `--exclude` is matched against. Unlike the name, it keeps its extension.
    pub path: PathBuf,
    pub old: Origin,
    pub new: Origin,
    pub reference: Option<Origin>,
    /// What the new compiler's front end hands to its passes, if that is known and is not the
    /// reference.
    pub front_end: Option<Origin>,
}

impl Unit {
    /// The same unit without the flags of its build that `error` says a compiler does not know, and
    /// those flags. Every side loses them, so that all compile the same program.
    pub fn without_unknown_flags(&self, error: &BuildError) -> Option<(Unit, Vec<String>)> {
        let mut unit = self.clone();
        let mut unknown = Vec::new();
        let origins = [&mut unit.old, &mut unit.new].into_iter();
        for origin in origins
            .chain(&mut unit.reference)
            .chain(&mut unit.front_end)
        {
            if let Origin::Compiled { source, .. } | Origin::Object(_, source) = origin {
                unknown = source.unknown_flags(error);
                source.flags.retain(|flag| !unknown.contains(flag));
            }
        }
        (!unknown.is_empty()).then_some((unit, unknown))
    }
}

impl Origin {
    /// The version of the compiler that has made `content`. For a file, that is what an object says
    /// of itself, or else `module`, which is the file if it is IR.
    pub fn producer(&self, content: &[u8], module: Option<&Module>) -> Option<String> {
        match self {
            Origin::Compiled { compiler, .. } | Origin::Object(compiler, _) => {
                Some(compiler.version.clone())
            }
            Origin::Lowered(llc, _) => Some(llc.version()),
            _ => producer_of(content).or_else(|| module?.producer.clone()),
        }
    }

    /// The path of a file, or of a member of an archive if that were a folder.
    fn path_within(&self, name: &str) -> PathBuf {
        let label = self.label();
        let extension = Path::new(label.trim_end_matches(')')).extension();
        Path::new(name).with_added_extension(extension.unwrap_or_default())
    }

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

    /// The content of a module, as cleaned text or as bitcode.
    pub fn clean_content(&self) -> Result<Vec<u8>, BuildError> {
        let bytes = self.content()?;
        Ok(input::text_of(&self.label(), &bytes)?.map_or(bytes, String::into_bytes))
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
fn modules_under(folder: &Path, prefers_code: bool) -> BTreeMap<String, Origin> {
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
            path: PathBuf::new(),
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
        let present = old_modules.get(&name).or(new_modules.get(&name));
        Unit {
            path: present
                .map(|origin| origin.path_within(&name))
                .unwrap_or_default(),
            old: take(&mut old_modules, old),
            new: take(&mut new_modules, new),
            reference: reference.map(|folder| take(&mut reference_modules, folder)),
            front_end: None,
            name,
        }
    };
    names.into_iter().map(unit).collect()
}

/// The modules that paths stand for: files, folders and archives of them, or standard input. Each
/// comes with its name.
pub fn modules_at(paths: &[PathBuf]) -> Vec<(String, Origin)> {
    let mut modules = Vec::new();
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
        modules.extend(origins.into_iter().map(|origin| match origin {
            Origin::Unreadable(_) => (path.display().to_string(), origin),
            _ => (origin.label(), origin),
        }));
    }
    modules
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

/// The units for modules, each against what `llc` makes of it.
pub fn through_llc(modules: Vec<(String, Origin)>, llc: &Llc) -> Vec<Unit> {
    let unit = |(name, old): (String, Origin)| Unit {
        path: name.clone().into(),
        name,
        new: Origin::Lowered(llc.clone(), old.clone().into()),
        old,
        reference: None,
        front_end: None,
    };
    modules.into_iter().map(unit).collect()
}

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
        let project = match file.extension().and_then(|extension| extension.to_str()) {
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

/// The units for sources, each of which both compilers compile.
pub fn from_sources(
    sources: Vec<Listed>,
    [old, new]: [&Compiler; 2],
    reference: Option<&Compiler>,
    to_machine_code: bool,
) -> Vec<Unit> {
    // One compiler starts from the same program at both levels of optimisation, but its front end
    // states more about it at the higher one. So that front end's output can serve as the
    // reference.
    let is_one_compiler = !old.optimises() && new.optimises() && old.differs_only_in_level(new);
    // Machine code has forgotten what the source leaves undefined, and only a front end's output tells.
    let any_clang = [new, old]
        .into_iter()
        .find(|it| to_machine_code && it.family == Family::Clang);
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
            path,
            old: origin(old, true),
            new: origin(new, true),
            reference: reference.map(|compiler| origin(compiler, false)),
            front_end: front_end.map(|compiler| origin(compiler, false)),
        }
    };
    sources.into_iter().map(unit).collect()
}
