//! Has clang lower the prototypes of a C header.

use super::invalid;
use crate::frontend::input::{self, InputError, Module};
use crate::frontend::machine::{Code, Signatures};
use crate::ir::machine::Processor;
use crate::rung::{clang, process};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const LONGEST_PARSE: Duration = Duration::from_secs(60);

/// The values of `--header` and of `--header-flag`.
#[derive(Clone, Debug, Default, Hash)]
pub struct Headers {
    pub paths: Vec<PathBuf>,
    pub flags: Vec<String>,
}

impl Headers {
    fn compile(
        &self,
        clang: &Path,
        processor: Processor,
        mode: &[&str],
        program: &str,
    ) -> Result<Vec<u8>, InputError> {
        let file = self.paths[0].display().to_string();
        let mut command = Command::new(clang);
        command
            .arg(format!("--target={}", processor.triple()))
            .args(&self.flags);
        for path in &self.paths {
            input::read_file(path)?;
            command.arg("-include").arg(Path::new(".").join(path));
        }
        let output = process::run(
            command.args(mode).args(["-w", "-x", "c", "-"]),
            program.as_bytes(),
            LONGEST_PARSE,
        )
        .map_err(|it| invalid(&file, it))?;
        let error = output.stderr.lines().find(|it| it.contains("error: "));
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(invalid(&file, error.unwrap_or("clang cannot read it")))
        }
    }

    /// The prototypes of the functions that either file names. `None` if there is no header.
    pub fn signatures(
        &self,
        sides: [&Code; 2],
        clang: Option<&Path>,
    ) -> Result<Option<Signatures>, InputError> {
        let Some(first) = self.paths.first() else {
            return Ok(None);
        };
        let file = first.display().to_string();
        let clang = clang::locate(clang).map_err(|it| {
            invalid(
                &file,
                format!("it takes `{}` to read it; {}", it.wanted, it.remedy),
            )
        })?;
        // Only x86-64's prototypes tell how a narrow integer is extended.
        let processor = sides
            .map(Code::processor)
            .into_iter()
            .min_by_key(|it| *it != Processor::X86_64)
            .unwrap_or(Processor::X86_64);
        let tree = self.compile(
            &clang,
            processor,
            &["-fsyntax-only", "-Xclang", "-ast-dump"],
            "",
        )?;
        let tree = String::from_utf8_lossy(&tree);
        let declarations = tree.lines().filter(|it| {
            it.get(1..)
                .is_some_and(|it| it.starts_with("-FunctionDecl "))
                && !it.contains(" implicit ")
        });
        let declared = BTreeSet::from_iter(
            declarations.filter_map(|it| it.split(" '").next()?.rsplit(' ').next()),
        );
        let mut used = BTreeSet::from_iter(sides.iter().flat_map(|it| it.names()));
        used.retain(|name| {
            declared.contains(name)
                && name
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || it == b'_')
        });
        let uses = String::from_iter(
            used.iter()
                .map(|it| format!("#undef {it}\n  *uses++ = {it};\n")),
        );
        let module = self.compile(
            &clang,
            processor,
            &["-S", "-emit-llvm", "-o", "-"],
            &format!("void rungs_uses(void **uses) {{\n{uses}}}\n"),
        )?;
        Ok(Some(Signatures::of(&Module::parse(&file, module)?)))
    }
}
