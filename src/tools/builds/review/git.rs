//! Reads the tests that a range of commits touches, from git's objects and not from the work tree.

use super::Touched;
use crate::tools::builds::BuildError;
use crate::tools::builds::compilers::program::output_of;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// Two commits, by their hashes.
pub struct Range<'r> {
    tree: &'r Path,
    /// As the user wrote it.
    text: &'r str,
    /// For one run of git.
    limit: Duration,
    old: String,
    new: String,
}

impl<'r> Range<'r> {
    /// `A..B` and `A...B` are as for `git diff`, and `A` or `A^!` is that one commit. `None` if the
    /// text is no range and names no commit, as when it is a misspelt path.
    pub fn resolve(
        text: &'r str,
        tree: &'r Path,
        limit: Duration,
    ) -> Result<Option<Range<'r>>, BuildError> {
        let mut range = Range {
            tree,
            text,
            limit,
            old: String::new(),
            new: String::new(),
        };
        if Path::new(text).iter().any(|part| part == "..") {
            return Ok(None);
        }
        if let Some((old, new)) = text.split_once("...").or(text.split_once("..")) {
            range.old = range.commit(old)?;
            range.new = range.commit(new)?;
            if text.contains("...") {
                range.old = range.line(&["merge-base", &range.old, &range.new])?;
            }
        } else if let Ok(commit) = range.commit(text.strip_suffix("^!").unwrap_or(text)) {
            range.old = range.commit(&format!("{commit}^"))?;
            range.new = commit;
        } else {
            return Ok(None);
        }
        Ok(Some(range))
    }

    /// The same range in a form that means the same tomorrow.
    pub fn by_hashes(&self) -> String {
        format!("{}..{}", self.old, self.new)
    }

    fn git(&self, arguments: &[&str]) -> Result<Vec<u8>, BuildError> {
        let mut command = Command::new("git");
        command.arg("-C").arg(self.tree).args(arguments);
        Ok(output_of(&mut command, &[], self.text, self.limit)?.stdout)
    }

    fn line(&self, arguments: &[&str]) -> Result<String, BuildError> {
        Ok(String::from_utf8_lossy(&self.git(arguments)?).trim().into())
    }

    fn commit(&self, name: &str) -> Result<String, BuildError> {
        let name = if name.is_empty() { "HEAD" } else { name };
        self.line(&["rev-parse", "--git-dir"])?;
        self.line(&[
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])
        .map_err(|_| BuildError::NoCommit {
            range: self.text.into(),
            name: name.into(),
        })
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
