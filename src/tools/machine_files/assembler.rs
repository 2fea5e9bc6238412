//! Has clang assemble a file.

use super::{File, invalid};
use crate::frontend::input::{self, InputError};
use crate::ir::machine::Processor;
use crate::rung::{clang, process};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const LONGEST_ASSEMBLY: Duration = Duration::from_secs(60);

/// With every extension, an instruction that is not lifted costs one function and not the file.
const AARCH64_EXTENSIONS: &str = "-march=armv9.4-a+crypto+fp16+sve2+memtag";

pub fn assemble(
    file: File<'_>,
    needs_preprocessor: bool,
    likely: Option<Processor>,
    clang: Option<&Path>,
) -> Result<Vec<u8>, InputError> {
    let clang = clang::locate(clang).map_err(|it| {
        invalid(
            file.name,
            format!("it takes `{}` to assemble it; {}", it.wanted, it.remedy),
        )
    })?;
    let text = input::text_of(file.name, file.bytes)?.unwrap_or_default();
    let mut processors = [Processor::X86_64, Processor::AArch64];
    processors.sort_by_key(|it| Some(*it) != likely);
    let mut failures = Vec::new();
    for processor in processors {
        let mut command = Command::new(&clang);
        command.arg(format!("--target={}", processor.triple()));
        command.args((processor == Processor::AArch64).then_some(AARCH64_EXTENSIONS));
        command
            .arg("-I")
            .arg(Path::new(".").join(file.name).with_file_name("."));
        command.args([
            "-w",
            "-c",
            "-o",
            "-",
            "-x",
            if needs_preprocessor {
                "assembler-with-cpp"
            } else {
                "assembler"
            },
            "-",
        ]);
        let output = process::run(&mut command, text.as_bytes(), LONGEST_ASSEMBLY)
            .map_err(|it| invalid(file.name, format!("clang did not assemble it: {it}")))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        failures.push(Vec::from_iter(
            output
                .stderr
                .lines()
                .filter(|it| it.contains("error: "))
                .map(String::from),
        ));
    }
    // The processor that it was written for has the fewest complaints.
    let first = failures
        .iter()
        .min_by_key(|it| it.len())
        .and_then(|it| it.first());
    Err(match first.and_then(|it| it.strip_prefix("<stdin>")) {
        Some(diagnostic) => InputError::Invalid {
            file: file.name.into(),
            line: diagnostic.split(':').nth(1).and_then(|it| it.parse().ok()),
            diagnostic: diagnostic.into(),
        },
        None => invalid(file.name, first.map_or("clang cannot assemble it", |it| it)),
    })
}
