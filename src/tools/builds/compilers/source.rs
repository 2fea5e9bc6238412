//! A source file or a crate, with what its build says about compiling it.

use crate::tools::builds::BuildError;
use regex::Regex;
use std::path::PathBuf;
use std::sync::LazyLock;

/// What clang and gcc say of a flag that only the other has. The groups, in reverse, make the flag.
static UNKNOWN_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "error: (?:(?:unknown argument:?|unsupported option|unrecognized command.line option) \
                   ['‘](-[^'’]*)|unsupported argument '([^']*)' to option '(-[^']*)')";
    Regex::new(pattern).expect("it is valid")
});

#[derive(Clone, Debug)]
pub struct Source {
    /// From `folder`. For a crate it is the package's `Cargo.toml`.
    pub path: PathBuf,
    /// The working directory of the compiler.
    pub folder: PathBuf,
    /// The flags that its build gives the compiler.
    pub flags: Vec<String>,
    pub krate: Option<Crate>,
}

/// A library or a binary of a Cargo package.
#[derive(Clone, Debug)]
pub struct Crate {
    /// `--lib`, or `--bin=NAME`.
    pub selector: String,
    /// Where cargo builds its dependencies.
    pub build_folder: PathBuf,
}

/// A source's name in the results, and how to compile it.
pub type Listed = (PathBuf, Result<Source, BuildError>);

/// The sources of a project, and a warning for each part that cannot be compared.
#[derive(Default)]
pub struct Project {
    pub sources: Vec<Listed>,
    pub warnings: Vec<String>,
}

impl Source {
    /// Those of its flags that a compiler has failed on because it does not know them.
    pub fn unknown_flags(&self, error: &BuildError) -> Vec<String> {
        let BuildError::Program {
            message, details, ..
        } = error
        else {
            return Vec::new();
        };
        let flag_in = |line: &String| {
            let found = UNKNOWN_FLAG.captures(line)?;
            let parts = [3, 2, 1].into_iter().filter_map(|group| found.get(group));
            Some(parts.map(|part| part.as_str()).collect::<String>())
        };
        let named: Vec<String> = [message]
            .into_iter()
            .chain(details)
            .filter_map(flag_in)
            .collect();
        let flags = self.flags.iter().filter(|flag| named.contains(flag));
        flags.cloned().collect()
    }
}
