//! Where the versions of each module come from. A reader of machine code would be one more [`Origin`].

use super::compiler::{Compiler, Source};
use super::{Flaw, database};
use crate::frontend::input::{self, InputError, Module};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub enum Origin {
    /// This side has no such module.
    MissingProgram(PathBuf),
    File(PathBuf),
    Compiled {
        compiler: Compiler,
        source: Source,
        runs_passes: bool,
    },
    Refused(Flaw),
}

/// One module in its old and its new version.
pub struct Unit {
    pub name: String,
    pub old: Origin,
    pub new: Origin,
    pub reference: Option<Origin>,
    /// What the new compiler's front end hands to its passes, if that is known and is not the reference.
    pub front_end: Option<Origin>,
}

impl Origin {
    pub fn label(&self) -> String {
        match self {
            Origin::MissingProgram(path) | Origin::File(path) => path.display().to_string(),
            Origin::Compiled {
                compiler, source, ..
            } => format!("{} {}", compiler.text(), source.path.display()),
            Origin::Refused(_) => String::new(),
        }
    }

    pub fn content(&self) -> Result<Vec<u8>, Flaw> {
        match self {
            Origin::MissingProgram(_) => Ok(b"source_filename = \"absent\"".into()),
            Origin::File(path) => Ok(input::read_file(path)?),
            Origin::Compiled {
                compiler,
                source,
                runs_passes,
            } => compiler.compile(source, *runs_passes),
            Origin::Refused(flaw) => Err(flaw.clone()),
        }
    }

    pub fn parse(&self, content: &[u8]) -> Result<Module, Flaw> {
        Ok(Module::parse_comparable(&self.label(), content)?.promoted())
    }

    /// Whether no pass has run on it, as far as is known.
    pub fn is_unoptimised(&self) -> bool {
        matches!(self, Origin::Compiled { compiler, runs_passes, .. } if !runs_passes || !compiler.optimises())
    }
}

/// Each file by its path within the folder, less its extension, so that text may be held against bitcode.
fn modules_under(folder: &Path) -> BTreeMap<String, Origin> {
    let mut found: BTreeMap<String, Origin> = BTreeMap::new();
    for (path, error) in input::files_under(folder) {
        let within = path.strip_prefix(folder).unwrap_or(&path);
        let [short, whole] =
            [&within.with_extension(""), within].map(|own| own.display().to_string());
        let origin = error.map_or(Origin::File(path.clone()), |own: InputError| {
            Origin::Refused(own.into())
        });
        found.insert(
            if found.contains_key(&short) {
                whole
            } else {
                short
            },
            origin,
        );
    }
    found
}

/// Two modules, or two folders of them.
pub fn from_files(old: &Path, new: &Path, reference: Option<&Path>) -> Vec<Unit> {
    if !old.is_dir() {
        let [old, new] = [old, new].map(|own| Origin::File(own.into()));
        let reference = reference.map(|path| Origin::File(path.into()));
        return vec![Unit {
            name: String::new(),
            old,
            new,
            reference,
            front_end: None,
        }];
    }
    let (mut olds, mut news, mut references) = (
        modules_under(old),
        modules_under(new),
        reference.map(modules_under),
    );
    let names: std::collections::BTreeSet<String> =
        olds.keys().chain(news.keys()).cloned().collect();
    let unit = |name: String| Unit {
        old: olds
            .remove(&name)
            .unwrap_or_else(|| Origin::MissingProgram(old.join(&name))),
        new: news
            .remove(&name)
            .unwrap_or_else(|| Origin::MissingProgram(new.join(&name))),
        reference: references.as_mut().zip(reference).map(|(own, folder)| {
            own.remove(&name)
                .unwrap_or_else(|| Origin::MissingProgram(folder.join(&name)))
        }),
        front_end: None,
        name,
    };
    names.into_iter().map(unit).collect()
}

/// Source files, and compilation databases.
pub fn from_sources(
    paths: &[PathBuf],
    [old, new]: [&Compiler; 2],
    reference: Option<&Compiler>,
) -> Vec<Unit> {
    let sources = paths.iter().flat_map(|path| {
        let database = if path.is_dir() {
            path.join("compile_commands.json")
        } else {
            path.clone()
        };
        match database
            .extension()
            .is_some_and(|own| own == "json")
            .then(|| database::read(&database))
        {
            Some(Ok(listed)) => listed,
            Some(Err(flaw)) => vec![(database, Err(flaw))],
            None => vec![(
                path.strip_prefix(".").unwrap_or(path).into(),
                Ok(Source {
                    path: path.clone(),
                    folder: ".".into(),
                    flags: Vec::new(),
                }),
            )],
        }
    });
    // One compiler at two levels of optimisation starts from the same program, of which it states more at the higher.
    let reference = reference
        .or((!old.optimises() && new.optimises() && old.is_but_for_level(new)).then_some(new));
    let front_end = (reference.is_none() && new.optimises()).then_some(new);
    let mut seen: BTreeMap<PathBuf, u32> = BTreeMap::new();
    let unit = |(path, source): (PathBuf, Result<Source, Flaw>)| {
        let origin = |compiler: &Compiler, runs_passes: bool| match source.clone() {
            Ok(source) => Origin::Compiled {
                compiler: compiler.clone(),
                source,
                runs_passes,
            },
            Err(flaw) => Origin::Refused(flaw),
        };
        // A build may compile one file several times, with other flags.
        let name = match *seen
            .entry(path.clone())
            .and_modify(|own| *own += 1)
            .or_insert(1)
        {
            1 => path.display().to_string(),
            count => format!("{} ({count})", path.display()),
        };
        Unit {
            name,
            old: origin(old, true),
            new: origin(new, true),
            reference: reference.map(|own| origin(own, false)),
            front_end: front_end.map(|compiler| origin(compiler, false)),
        }
    };
    sources.map(unit).collect()
}
