//! Runs `llc` on IR.

use super::program::{BadCommand, LONGEST_COMPILATION, command_text, llvm_version, output_of};
use crate::frontend::input;
use crate::tools::builds::BuildError;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

#[derive(Clone, Debug, Hash)]
pub struct Llc {
    program: PathBuf,
    pub flags: Vec<String>,
    /// For one module.
    pub time_limit: Duration,
}

impl Llc {
    /// Without a `program`, it is `llc-22` or `llc` on the PATH.
    pub fn new(program: Option<&Path>, flags: Vec<String>) -> Result<Llc, BadCommand> {
        let names = program.map_or(vec![Path::new("llc-22"), Path::new("llc")], |it| vec![it]);
        let program = names.iter().find_map(|it| which::which(it).ok());
        Ok(Llc {
            program: program
                .ok_or_else(|| BadCommand::MissingProgram(names[0].display().to_string()))?,
            flags,
            time_limit: LONGEST_COMPILATION,
        })
    }

    pub fn text(&self) -> String {
        command_text(&self.program, &self.flags)
    }

    pub fn version(&self) -> String {
        llvm_version(&self.program)
    }

    /// The object file for a module, which is given as it was read from `file`.
    pub fn compile(&self, file: &str, module: &[u8]) -> Result<Vec<u8>, BuildError> {
        let text = input::text_of(file, module)?;
        let mut command = Command::new(&self.program);
        command.args(&self.flags).args(["-filetype=obj", "-o", "-"]);
        Ok(output_of(
            &mut command,
            text.as_ref().map_or(module, String::as_bytes),
            file,
            self.time_limit,
        )?
        .stdout)
    }
}
