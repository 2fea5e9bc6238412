//! Reads a unified diff, and applies it in memory to the tests of a tree.

use super::Touched;
use super::hunks::{self, Fit, Misfit};
use crate::frontend::input::{self, InputError};
use crate::tools::builds::BuildError;
use diffy::Hunk;
use diffy::patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet};
use indexmap::IndexMap;
use std::path::{Component, Path};

/// What git puts before the paths of a diff, by default and under `diff.mnemonicPrefix`.
const PATH_PREFIXES: [&str; 6] = ["a/", "b/", "c/", "i/", "o/", "w/"];

#[derive(Clone, Debug, thiserror::Error)]
pub enum BadPatch {
    #[error("{0}")]
    Malformed(String),
    #[error("`{0}` leads out of the tree")]
    Outside(String),
    #[error("{0}; --tree names the folder that the patch applies to")]
    Unreadable(InputError),
    #[error("{0}: {1}")]
    Misfit(String, Misfit),
    #[error(
        "{0} of its hunks are under no header that can be read; give each diff as its tool wrote it"
    )]
    LooseHunks(usize),
    #[error("it has {0} only as binary data; make it with `git diff --text`")]
    Binary(String),
    #[error("it adds {0}, and the tree has another file of that name")]
    Exists(String),
    #[error(
        "it fits the tree at an offset both as applied and as not applied; give the --tree \
         that it was made for"
    )]
    AppliedOrNot,
}

/// The changes of one file. A patch series may have several for it.
struct Change<'p> {
    /// `None` where the patch adds or deletes the file.
    old_path: Option<String>,
    new_path: Option<String>,
    /// The old file stays too.
    is_copy: bool,
    is_binary: bool,
    hunks: Vec<Hunk<'p, str>>,
}

/// A test as the tree has it, and as some changes leave it.
#[derive(Default)]
struct Versions {
    path_in_tree: Option<String>,
    in_tree: Option<String>,
    changed: Option<String>,
}

/// What some changes make of a tree.
struct Applied {
    fit: Fit,
    /// By the path that each file ends up with.
    files: IndexMap<String, Versions>,
}

/// Whether a file is a diff. No line of IR looks like the start of a hunk.
pub fn is_patch(content: &[u8]) -> bool {
    let text = input::plain_text(content);
    text.lines()
        .any(|line| line.starts_with("@@ -") || line.starts_with("diff --git "))
}

fn without_prefix(path: &str) -> String {
    PATH_PREFIXES
        .iter()
        .find_map(|prefix| path.strip_prefix(prefix))
        .unwrap_or(path)
        .into()
}

impl<'p> Change<'p> {
    fn of(patch: &'p FilePatch<'p, str>) -> Change<'p> {
        let (old_path, new_path) = match patch.operation() {
            FileOperation::Create(path) => (None, Some(without_prefix(path))),
            FileOperation::Delete(path) => (Some(without_prefix(path)), None),
            FileOperation::Modify { original, modified } => (
                Some(without_prefix(original)),
                Some(without_prefix(modified)),
            ),
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (Some(from.to_string()), Some(to.to_string()))
            }
        };
        Change {
            old_path,
            new_path,
            is_binary: patch.patch().is_binary(),
            is_copy: matches!(patch.operation(), FileOperation::Copy { .. }),
            hunks: patch
                .patch()
                .as_text()
                .map_or(Vec::new(), |text| text.hunks().into()),
        }
    }

    /// To undo a copy is to delete it.
    fn reversed(&self) -> Change<'p> {
        Change {
            old_path: self.new_path.clone(),
            new_path: self.old_path.clone().filter(|_| !self.is_copy),
            is_copy: false,
            is_binary: self.is_binary,
            hunks: self.hunks.iter().map(Hunk::reverse).collect(),
        }
    }

    fn paths(&self) -> impl Iterator<Item = &String> {
        self.new_path.iter().chain(&self.old_path)
    }
}

impl Versions {
    fn read(tree: &Path, path: &str) -> Result<Versions, BadPatch> {
        let text = Some(input::plain_text(
            &input::read_file(&tree.join(path)).map_err(BadPatch::Unreadable)?,
        ));
        Ok(Versions {
            path_in_tree: Some(path.into()),
            in_tree: text.clone(),
            changed: text,
        })
    }
}

fn apply_all(changes: &[Change<'_>], tree: &Path) -> Result<Applied, BadPatch> {
    let mut fit = Fit::default();
    let mut files: IndexMap<String, Versions> = IndexMap::new();
    for change in changes {
        let Some(path) = change.paths().next().cloned() else {
            continue;
        };
        if change.is_binary {
            return Err(BadPatch::Binary(path));
        }
        let is_new = change.old_path.is_none() || change.is_copy;
        if is_new && tree.join(&path).exists() && !files.contains_key(&path) {
            return Err(BadPatch::Exists(path));
        }
        let mut versions = match &change.old_path {
            None => Versions::default(),
            // git takes a copy from the file as it was before the patch.
            Some(old) if change.is_copy => Versions {
                changed: Versions::read(tree, old)?.changed,
                ..Versions::default()
            },
            Some(old) => files
                .shift_remove(old)
                .map_or_else(|| Versions::read(tree, old), Ok)?,
        };
        let text = hunks::apply(
            &change.hunks,
            versions.changed.as_deref().unwrap_or_default(),
            &mut fit,
        )
        .map_err(|misfit| BadPatch::Misfit(path.clone(), misfit))?;
        versions.changed = change.new_path.is_some().then_some(text);
        files.insert(path, versions);
    }
    Ok(Applied { fit, files })
}

/// For a patch that fits both ways. What is left of a hunk that only adds lines fits a tree that
/// has them already, so the fit that matches more lines is the true one.
fn is_applied_already(forward: &Fit, backward: &Fit) -> Result<bool, BadPatch> {
    match (forward.has_offset, backward.has_offset) {
        (true, true) => Err(BadPatch::AppliedOrNot),
        (false, false) => Ok(backward.lines > forward.lines),
        (is_forward_off, _) => Ok(is_forward_off),
    }
}

fn tests_of(changes: &[Change<'_>], tree: &Path) -> Result<Vec<Touched>, BadPatch> {
    let test = |path: Option<String>, before: Option<String>, after: Option<String>| {
        Some(Touched {
            path: path?,
            before: before.map(String::into_bytes),
            after: after?.into_bytes(),
        })
    };
    let forward = apply_all(changes, tree);
    let reversed: Vec<Change<'_>> = changes.iter().rev().map(Change::reversed).collect();
    if let Ok(backward) = apply_all(&reversed, tree)
        && forward.as_ref().map_or(Ok(true), |forward| {
            is_applied_already(&forward.fit, &backward.fit)
        })?
    {
        let files = backward.files.into_values().rev();
        return Ok(files
            .filter_map(|it| test(it.path_in_tree, it.changed, it.in_tree))
            .collect());
    }
    let files = forward?.files.into_iter();
    Ok(files
        .filter_map(|(path, it)| test(Some(path), it.in_tree, it.changed))
        .collect())
}

/// The `.ll` files that a patch adds or changes. The tree may have the patch applied already.
pub fn touched_tests(file: &str, content: &[u8], tree: &Path) -> Result<Vec<Touched>, BuildError> {
    // `-- ` ends a mail, and would be a deleted line without its space.
    let trimmed = |line: &str| {
        format!(
            "{}\n",
            if line.trim_end() == "--" {
                line
            } else {
                line.trim_end()
            }
        )
    };
    let text: String = input::plain_text(content).lines().map(trimmed).collect();
    let bad = |cause: BadPatch| {
        let line = match &cause {
            BadPatch::Outside(path) | BadPatch::Misfit(path, _) | BadPatch::Exists(path) => {
                text.lines().position(|line| {
                    (line.starts_with("+++ ") || line.starts_with("--- ")) && line.contains(path)
                })
            }
            _ => None,
        };
        BuildError::Patch {
            file: file.into(),
            line: line.map(|at| at + 1),
            cause: cause.into(),
        }
    };
    let is_from_git = text.lines().any(|line| line.starts_with("diff --git "));
    let format = if is_from_git {
        ParseOptions::gitdiff()
    } else {
        ParseOptions::unidiff()
    };
    let patches: Vec<FilePatch<'_, str>> = PatchSet::parse(&text, format)
        .collect::<Result<_, _>>()
        .map_err(|error| bad(BadPatch::Malformed(error.to_string())))?;

    let mut changes: Vec<Change<'_>> = patches.iter().map(Change::of).collect();
    // The parser takes a hunk that it cannot place for the text of a mail.
    let written = text.lines().filter(|line| line.starts_with("@@ -")).count();
    if let loose @ 1.. =
        written.saturating_sub(changes.iter().map(|change| change.hunks.len()).sum())
    {
        return Err(bad(BadPatch::LooseHunks(loose)));
    }
    changes.retain(|change| change.paths().any(|path| path.ends_with(".ll")));
    let is_inside = |path: &str| {
        Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    match changes
        .iter()
        .flat_map(Change::paths)
        .find(|path| !is_inside(path))
    {
        Some(path) => Err(bad(BadPatch::Outside(path.clone()))),
        None => tests_of(&changes, tree).map_err(bad),
    }
}
