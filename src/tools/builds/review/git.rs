//! Reads the tests that a range of commits touches, from git's objects and not from the work tree.

use super::Touched;
use crate::tools::builds::BuildError;
use crate::tools::builds::compilers::program::{LONGEST_COMPILATION, output_of};
use std::path::Path;
use std::process::Command;

/// Two commits, by their hashes.
pub struct Range<'r> {
    tree: &'r Path,
    /// As the user wrote it.
    text: &'r str,
    old: String,
    new: String,
}

/// Whether an argument that names no file is meant as a range: `A..B`, `A...B` or `A^!`.
pub fn is_range(text: &str) -> bool {
    let is_path = Path::new(text).iter().any(|part| part == "..");
    (text.contains("..") || text.ends_with("^!")) && !is_path
}

impl<'r> Range<'r> {
    /// As for `git diff`, `A...B` starts where the two have parted, and an absent end is `HEAD`.
    pub fn resolve(text: &'r str, tree: &'r Path) -> Result<Range<'r>, BuildError> {
        let mut range = Range {
            tree,
            text,
            old: String::new(),
            new: String::new(),
        };
        let parent = text.trim_end_matches('!');
        let (old, new) = text
            .split_once("...")
            .or(text.split_once(".."))
            .unwrap_or((parent, parent.trim_end_matches('^')));
        range.old = range.commit(old)?;
        range.new = range.commit(new)?;
        if text.contains("...") {
            range.old = range.line(&["merge-base", &range.old, &range.new])?;
        }
        Ok(range)
    }

    /// The same range in a form that means the same tomorrow.
    pub fn by_hashes(&self) -> String {
        format!("{}..{}", self.old, self.new)
    }

    fn git(&self, arguments: &[&str]) -> Result<Vec<u8>, BuildError> {
        let mut command = Command::new("git");
        command.arg("-C").arg(self.tree).args(arguments);
        Ok(output_of(&mut command, &[], self.text, LONGEST_COMPILATION)?.stdout)
    }

    fn line(&self, arguments: &[&str]) -> Result<String, BuildError> {
        Ok(String::from_utf8_lossy(&self.git(arguments)?).trim().into())
    }

    fn commit(&self, name: &str) -> Result<String, BuildError> {
        let name = format!("{}^{{commit}}", if name.is_empty() { "HEAD" } else { name });
        self.line(&["rev-parse", "--verify", "--end-of-options", &name])
    }

    /// The `.ll` files that it adds or changes.
    pub fn touched_tests(&self) -> Result<Vec<Touched>, BuildError> {
        let listed = self.git(&[
            "diff-tree",
            "-r",
            "-z",
            "-M",
            "--no-abbrev",
            "--no-relative",
            &self.old,
            &self.new,
            "--",
            ":/*.ll",
        ])?;
        let listed = String::from_utf8_lossy(&listed);
        // Each change is `:MODE MODE BLOB BLOB STATUS`, and then its path, or two if it is renamed.
        let mut fields = listed.split('\0');
        let mut tests = Vec::new();
        while let Some(change) = fields.next() {
            let [_, _, old, new, status] = Vec::from_iter(change.split(' '))[..] else {
                break;
            };
            let path = fields
                .nth(usize::from(status.starts_with('R')))
                .unwrap_or_default();
            let blob = |hash: &str| self.git(&["cat-file", "blob", hash]);
            if status != "D" {
                let before = (status != "A").then(|| blob(old)).transpose()?;
                tests.push(Touched {
                    path: path.into(),
                    before,
                    after: blob(new)?,
                });
            }
        }
        Ok(tests)
    }
}
