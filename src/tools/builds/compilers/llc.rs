//! Runs `llc` on IR.

use super::opt_flags::Help;
use super::program::{BadCommand, LONGEST_COMPILATION, command_text, llvm_version, output_of};
use crate::frontend::input;
use crate::rung::process::Output;
use crate::tools::builds::BuildError;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Leaves a function that GlobalISel cannot select to SelectionDAG, with a warning. Otherwise `llc`
/// would lose the whole module.
pub const GLOBAL_ISEL_FALLBACK: &str = "-global-isel-abort=2";

#[derive(Clone, Debug, Hash)]
pub struct Llc {
    program: PathBuf,
    pub flags: Vec<String>,
    /// For one module.
    pub time_limit: Duration,
    version: String,
    /// The program as the user has named it.
    named: String,
}

impl Llc {
    /// Without a `program`, it is `llc-22` or `llc` on the PATH.
    pub fn new(program: Option<&Path>, flags: Vec<String>) -> Result<Llc, BadCommand> {
        let names = program.map_or(vec![Path::new("llc-22"), Path::new("llc")], |it| vec![it]);
        let program = names
            .iter()
            .find_map(|it| Some((it, which::which(it).ok()?)));
        let (named, program) =
            program.ok_or_else(|| BadCommand::MissingProgram(names[0].display().to_string()))?;
        Ok(Llc {
            version: llvm_version(&program),
            named: named.display().to_string(),
            program,
            flags,
            time_limit: LONGEST_COMPILATION,
        })
    }

    pub fn text(&self) -> String {
        command_text(&self.program, &self.flags)
    }

    pub fn version(&self) -> String {
        self.version.clone()
    }

    /// The words of the command, without its input.
    pub fn words(&self) -> Vec<String> {
        [std::slice::from_ref(&self.named), &self.flags].concat()
    }

    /// The same command with more flags, which override the earlier ones.
    pub fn with_flags(&self, flags: &[impl ToString]) -> Llc {
        let mut llc = self.clone();
        llc.flags.extend(flags.iter().map(ToString::to_string));
        llc
    }

    fn run(&self, file: &str, module: &[u8]) -> Result<Output, BuildError> {
        let text = input::text_of(file, module)?;
        let mut command = Command::new(&self.program);
        command.args(&self.flags).args(["-filetype=obj", "-o", "-"]);
        let input = text.as_ref().map_or(module, String::as_bytes);
        output_of(&mut command, input, file, self.time_limit)
    }

    /// The object file for a module, which is given as it was read from `file`.
    pub fn compile(&self, file: &str, module: &[u8]) -> Result<Vec<u8>, BuildError> {
        Ok(self.run(file, module)?.stdout)
    }

    /// Compiles a module, and names the functions for which [`GLOBAL_ISEL_FALLBACK`] was needed.
    pub fn compile_and_list_fallbacks(
        &self,
        file: &str,
        module: &str,
    ) -> Result<Vec<String>, BuildError> {
        let warnings = self.run(file, module.as_bytes())?.stderr;
        let name = |line: &str| Some(line.split_once("used fallback path for ")?.1.into());
        Ok(warnings.lines().filter_map(name).collect())
    }

    /// An `llc` that prints no help is taken to have no flags.
    pub fn help(&self) -> Help {
        let mut command = Command::new(&self.program);
        let output = output_of(command.arg("-help-hidden"), &[], "", self.time_limit);
        let printed = output.map(|output| output.stdout).unwrap_or_default();
        Help::parse(&String::from_utf8_lossy(&printed))
    }

    /// The passes that `-opt-bisect-limit` can skip on a module, in order.
    pub fn optional_passes(&self, module: &str) -> Vec<String> {
        let output = self
            .with_flags(&["-opt-bisect-limit=-1"])
            .run("", module.as_bytes());
        let printed = output.map(|output| output.stderr).unwrap_or_default();
        let pass = |line: &str| {
            let (_, rest) = line
                .strip_prefix("BISECT: running pass (")?
                .split_once(") ")?;
            Some(
                rest.split_once(" on ")
                    .map_or(rest, |(name, _)| name)
                    .to_string(),
            )
        };
        printed.lines().filter_map(pass).collect()
    }
}
