//! Applies a unified diff, in memory, to the tests of a tree.

use super::Touched;
use crate::frontend::input::{self, InputError};
use crate::tools::builds::BuildError;
use diffy::patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet};
use diffy::{Hunk, Line};
use indexmap::IndexMap;
use std::path::{Component, Path};

#[derive(Clone, Debug, thiserror::Error)]
pub enum BadPatch {
    #[error("{0}")]
    Malformed(String),
    #[error("`{0}` leads out of the tree")]
    Outside(String),
    #[error("{0}; --tree names the folder that the patch applies to")]
    Unreadable(InputError),
    #[error(
        "its hunk for line {line} of {path} fits at no one place, with or without the patch applied"
    )]
    Misfit { path: String, line: usize },
    #[error("it adds {0}, and the tree has another file of that name")]
    Exists(String),
}

/// The changes of one file. A patch series may have several for it.
struct Change<'p> {
    /// `None` where the patch adds or deletes the file.
    old_path: Option<String>,
    new_path: Option<String>,
    hunks: Vec<Hunk<'p, str>>,
}

/// Whether a file is a diff. No line of IR looks like the start of a hunk.
pub fn is_patch(content: &[u8]) -> bool {
    let text = input::plain_text(content);
    text.lines()
        .any(|line| line.starts_with("@@ -") || line.starts_with("diff --git "))
}

/// A path of the patch within the tree. git and most others put `a/` or `b/` before it.
fn within_tree(path: &str) -> String {
    let path = path.split('\t').next().unwrap_or(path);
    path.strip_prefix("a/")
        .or(path.strip_prefix("b/"))
        .unwrap_or(path)
        .into()
}

impl<'p> Change<'p> {
    fn of(patch: &'p FilePatch<'p, str>) -> Change<'p> {
        let (old, new) = match patch.operation() {
            FileOperation::Create(path) => (None, Some(path)),
            FileOperation::Delete(path) => (Some(path), None),
            FileOperation::Modify { original, modified } => (Some(original), Some(modified)),
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (Some(from), Some(to))
            }
        };
        Change {
            old_path: old.map(|path| within_tree(path)),
            new_path: new.map(|path| within_tree(path)),
            hunks: patch
                .patch()
                .as_text()
                .map_or(Vec::new(), |text| text.hunks().into()),
        }
    }

    fn reversed(&self) -> Change<'p> {
        Change {
            old_path: self.new_path.clone(),
            new_path: self.old_path.clone(),
            hunks: self.hunks.iter().map(Hunk::reverse).collect(),
        }
    }
}

/// How well a patch fits a tree. A better fit compares greater.
#[derive(Default, PartialEq, PartialOrd)]
struct Fit {
    /// Every hunk is at the line that it names.
    is_exact: bool,
    /// How many lines of the tree it has matched. What is left of a hunk that only adds lines fits
    /// a tree that has them already.
    lines: usize,
}

/// Tests repeat themselves, so a hunk that is not where it says must fit at one place only.
fn apply(change: &Change<'_>, path: &str, text: &str, fit: &mut Fit) -> Result<String, BadPatch> {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    let mut result = Vec::new();
    let mut done = 0;
    for hunk in &change.hunks {
        let side = |is_new: bool| -> Vec<&str> {
            let lines = hunk.lines().iter().filter_map(|line| match line {
                Line::Context(text) => Some(text),
                Line::Delete(text) => (!is_new).then_some(text),
                Line::Insert(text) => is_new.then_some(text),
            });
            lines.map(|text| text.trim_end()).collect()
        };
        let old = side(false);
        let stated = hunk
            .old_range()
            .start()
            .saturating_sub(usize::from(!old.is_empty()));
        let places: Vec<usize> = (done..=lines.len())
            .filter(|at| lines[*at..].starts_with(&old))
            .collect();
        let at = match places[..] {
            _ if places.contains(&stated) => stated,
            [only] => only,
            _ => {
                return Err(BadPatch::Misfit {
                    path: path.into(),
                    line: stated + 1,
                });
            }
        };
        fit.is_exact &= at == stated;
        fit.lines += old.len();
        result.extend(&lines[done..at]);
        result.extend(side(true));
        done = at + old.len();
    }
    result.extend(&lines[done..]);
    Ok(result.iter().map(|line| format!("{line}\n")).collect())
}

/// A test as the tree has it, and as some changes leave it.
struct Versions {
    path_in_tree: Option<String>,
    in_tree: Option<String>,
    changed: Option<String>,
}

/// The result is by the path that each file ends up with.
fn apply_all(
    changes: &[Change<'_>],
    tree: &Path,
) -> Result<(Fit, IndexMap<String, Versions>), BadPatch> {
    let mut fit = Fit {
        is_exact: true,
        lines: 0,
    };
    let mut files: IndexMap<String, Versions> = IndexMap::new();
    for change in changes {
        let Some(path) = change.new_path.clone().or(change.old_path.clone()) else {
            continue;
        };
        let mut versions = match &change.old_path {
            None if tree.join(&path).exists() && !files.contains_key(&path) => {
                return Err(BadPatch::Exists(path));
            }
            None => Versions {
                path_in_tree: None,
                in_tree: None,
                changed: None,
            },
            Some(old) => match files.shift_remove(old) {
                Some(earlier) => earlier,
                None => {
                    let bytes = input::read_file(&tree.join(old)).map_err(BadPatch::Unreadable)?;
                    let text = Some(input::plain_text(&bytes));
                    Versions {
                        path_in_tree: Some(old.clone()),
                        in_tree: text.clone(),
                        changed: text,
                    }
                }
            },
        };
        let text = apply(
            change,
            &path,
            versions.changed.as_deref().unwrap_or_default(),
            &mut fit,
        )?;
        versions.changed = change.new_path.is_some().then_some(text);
        files.insert(path, versions);
    }
    Ok((fit, files))
}

/// The `.ll` files that a patch adds or changes. The tree may have the patch applied already.
pub fn touched_tests(file: &str, content: &[u8], tree: &Path) -> Result<Vec<Touched>, BuildError> {
    let text: String = input::plain_text(content)
        .lines()
        .map(|line| format!("{line}\n"))
        .collect();
    let bad = |line: Option<usize>, cause| BuildError::Patch {
        file: file.into(),
        line,
        cause,
    };
    let is_from_git = text.lines().any(|line| line.starts_with("diff --git "));
    let format = if is_from_git {
        ParseOptions::gitdiff()
    } else {
        ParseOptions::unidiff()
    };
    let patches: Vec<FilePatch<'_, str>> = PatchSet::parse(&text, format)
        .collect::<Result<_, _>>()
        .map_err(|error| bad(None, BadPatch::Malformed(error.to_string())))?;

    let mut changes: Vec<Change<'_>> = patches.iter().map(Change::of).collect();
    changes.retain(|change| {
        change
            .new_path
            .iter()
            .chain(&change.old_path)
            .any(|path| path.ends_with(".ll"))
    });
    let line_of = |path: &str| Some(1 + text.lines().position(|line| line.contains(path))?);
    for path in changes
        .iter()
        .flat_map(|change| change.old_path.iter().chain(&change.new_path))
    {
        if !Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(bad(line_of(path), BadPatch::Outside(path.clone())));
        }
    }
    let reversed: Vec<Change<'_>> = changes.iter().rev().map(Change::reversed).collect();
    let test = |path: Option<String>, before: Option<String>, after: Option<String>| {
        Some(Touched {
            path: path?,
            before: before.map(String::into_bytes),
            after: after?.into_bytes(),
        })
    };
    match (apply_all(&changes, tree), apply_all(&reversed, tree)) {
        (forward, Ok((fit, files))) if !matches!(&forward, Ok((better, _)) if *better >= fit) => {
            Ok(files
                .into_values()
                .rev()
                .filter_map(|it| test(it.path_in_tree, it.changed, it.in_tree))
                .collect())
        }
        (Ok((_, files)), _) => Ok(files
            .into_iter()
            .filter_map(|(path, it)| test(Some(path), it.in_tree, it.changed))
            .collect()),
        (Err(cause), _) => {
            let line = match &cause {
                BadPatch::Misfit { path, .. } | BadPatch::Exists(path) => line_of(path),
                _ => None,
            };
            Err(bad(line, cause))
        }
    }
}
