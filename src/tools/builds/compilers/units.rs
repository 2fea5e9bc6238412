//! Pairs the old and the new version of each module of a build, and chooses their reference.

use super::compiler::{Compiler, Family};
use super::llc::Llc;
use super::modules::{is_collection, modules_under};
use super::origin::Origin;
use super::source::Listed;
use crate::frontend::machine::FileKind;
use crate::tools::builds::BuildError;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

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

/// The units for two modules, or for two folders or archives of modules. Where a folder has both IR
/// and machine code, `prefers_code` says which is meant.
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
    // Machine code has forgotten what the source leaves undefined, and only a front end's output
    // tells.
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
