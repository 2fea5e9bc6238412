//! The work of `rungs review`: checks each function of a test against its own `CHECK` lines, and so
//! a patch to LLVM without a build of it. `frontend::filecheck` reads the lines.
//!
//! | File | Job |
//! |---|---|
//! | `patch`, `hunks`, `git` | The tests that a diff or a range of commits touches, before and after |
//! | `commands` | The prefixes and the target of each `RUN:` line |
//! | `test_file` | The cases of all the commands of a test, which `trusted::check_lines` makes |

mod commands;
pub mod git;
mod hunks;
pub mod patch;
mod test_file;

use super::compilers::optimiser::OptProgram;
use super::origin::Origin;
use super::record::Compilers;
use super::sharded_run::{Job, OpenedModule, Subject};
use super::triage::masked;
use super::trusted::check_lines::Entry;
use super::{BuildError, Checker, Record, digest};
use crate::frontend::input;
use rustc_hash::FxHashSet;
use std::path::Path;
use test_file::Entries;

/// A test that a patch adds or changes.
pub struct Touched {
    path: String,
    before: Option<Vec<u8>>,
    after: Vec<u8>,
}

struct Test {
    name: String,
    origin: Origin,
    /// Its text before a patch. Only the functions that differ from this are checked.
    before: Option<Vec<u8>>,
}

pub struct Review {
    tests: Vec<Test>,
    /// It only applies a command's target flags to the input.
    program: OptProgram,
}

pub struct Opened {
    entries: Entries,
    before: Entries,
}

/// What an entry answers: its digest, under each of its commands.
fn questions(entry: &Entry) -> impl Iterator<Item = (u128, &String)> {
    entry.commands.iter().map(|command| (entry.digest, command))
}

impl Review {
    pub fn new(program: OptProgram) -> Review {
        Review {
            tests: Vec::new(),
            program,
        }
    }

    /// Adds a test or, if the file is a patch, the tests that it touches in `tree`.
    pub fn add_file(&mut self, name: String, origin: Origin, tree: &Path) {
        match origin.content() {
            Ok(content) if patch::is_patch(&content) => {
                self.add_touched(&name, patch::touched_tests(&name, &content, tree))
            }
            _ => self.tests.push(Test {
                name,
                origin,
                before: None,
            }),
        }
    }

    /// `name` is that of the patch or the range, for its error.
    pub fn add_touched(&mut self, name: &str, touched: Result<Vec<Touched>, BuildError>) {
        let test = |Touched {
                        path,
                        before,
                        after,
                    }| Test {
            origin: Origin::Held(Path::new(&path).into(), after.into()),
            name: path,
            before,
        };
        let no_tests = BuildError::NoTests { file: name.into() };
        match touched.and_then(|tests| {
            if tests.is_empty() {
                Err(no_tests)
            } else {
                Ok(tests)
            }
        }) {
            Ok(touched) => self.tests.extend(touched.into_iter().map(test)),
            Err(error) => self.tests.push(Test {
                name: name.into(),
                origin: Origin::Unreadable(error),
                before: None,
            }),
        }
    }
}

impl Subject for Review {
    type State = Opened;

    fn modules(&self) -> Vec<String> {
        self.tests.iter().map(|test| test.name.clone()).collect()
    }

    fn exclude(&mut self, mut is_excluded: impl FnMut(&Path) -> bool) {
        self.tests.retain(|test| !is_excluded(test.name.as_ref()));
    }

    fn open(&self, module: usize) -> Result<OpenedModule<Opened>, BuildError> {
        let test = &self.tests[module];
        let content = test.origin.content()?;
        let read = |content: &[u8]| test_file::read(&test.name, content, &self.program);
        let entries = read(&content)?;
        // If the earlier text cannot be read, every function counts as touched.
        let before = test
            .before
            .as_deref()
            .and_then(|text| read(text).ok())
            .unwrap_or_default();
        // Lines that one prefix has had all along are still new to another.
        let untouched: FxHashSet<(u128, &String)> = before.values().flat_map(questions).collect();
        let cases = entries.values().map(|entry| &entry.case);
        let wanted = input::with_premises(cases.clone(), |case| {
            questions(&entries[&case.name]).any(|it| !untouched.contains(&it))
        });
        let jobs = cases
            .filter(|case| wanted.contains(&case.name))
            .map(|case| Job {
                case: case.clone(),
                fault: None,
            });
        Ok(OpenedModule {
            digest: digest(&(&content, &test.before, self.program.version())),
            compilers: Compilers::default(),
            jobs: jobs.collect(),
            state: Opened { entries, before },
        })
    }

    fn check(&self, opened: &Opened, job: &Job, checker: &Checker) -> Result<Record, BuildError> {
        let entry = &opened.entries[&job.case.name];
        let mut record = masked::with_masked_findings(entry.check(checker), checker);
        // Best is what one of the same commands had, if the patch has changed that.
        let versions = opened
            .before
            .values()
            .filter(|earlier| earlier.case.target_name == entry.case.target_name);
        let earlier = versions.max_by_key(|earlier| {
            let shares_command = earlier
                .commands
                .iter()
                .any(|it| entry.commands.contains(it));
            (shares_command, earlier.digest != entry.digest)
        });
        record.before_patch = earlier.map(|earlier| earlier.check(checker).category);
        Ok(record)
    }
}
