//! Reads a `compile_commands.json`.

use super::source::{Project, Source};
use crate::tools::builds::BuildError;
use std::path::{Path, PathBuf};

#[derive(serde::Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The flags of clang and GCC that take the next word as an argument, except those starting with
/// `-X`.
const TAKE_AN_ARGUMENT: &str = "\
    -A -B -D -F -G -I -L -T -U -b -e -l -u -x -z -arch -aux-info -cxx-isystem \
    -darwin-target-variant -darwin-target-variant-triple -dependency-dot -dependency-file \
    -dumpbase -dumpbase-ext -dumpdir -fdebug-compilation-dir -fmodule-implementation-of \
    -fmodules-user-build-path -framework -gcc-toolchain -iapinotes-modules -idirafter \
    -iframework -iframeworkwithsysroot -imacros -imultilib -include -include-pch -install_name \
    -iprefix -iquote -isysroot -isystem -isystem-after -ivfsoverlay -iwithprefix \
    -iwithprefixbefore -iwithsysroot -meabi -mllvm -mmlir -module-dependency-dir -mthread-model \
    -resource-dir -rpath -serialize-diagnostics -specs -stdlib++-isystem -target -vfsoverlay \
    -working-directory -wrapper --config --define-macro --for-linker --imacros --include \
    --include-directory --language --library-directory --param --prefix --serialize-diagnostics \
    --specs --std --stdlib --sysroot --system-header-prefix --undefine-macro";

/// The flags whose next word names an output.
const NAME_AN_OUTPUT: [&str; 6] = ["-o", "--output", "-MF", "-MT", "-MQ", "-MJ"];

fn takes_an_argument(flag: &str) -> bool {
    // `-Xlinker`, `-Xclang`, `-Xarch_host` and the rest hand the next word to another tool.
    let forwards = flag
        .strip_prefix("-X")
        .is_some_and(|tool| !tool.is_empty() && !tool.contains('='));
    forwards
        || flag.starts_with("-Xopenmp-target=")
        || TAKE_AN_ARGUMENT.split(' ').any(|known| known == flag)
}

fn is_level(flag: &str) -> bool {
    let Some(level) = flag.strip_prefix("-O") else {
        return false;
    };
    ["s", "z", "g", "fast"].contains(&level) || level.bytes().all(|byte| byte.is_ascii_digit())
}

impl Entry {
    /// The words of the command, without the compiler, the file, the optimisation level and
    /// anything that names an output. A flag and its argument stay or go together. `None` if there
    /// is no command, or if it ends where an argument should follow.
    fn flags(&self) -> Option<Vec<String>> {
        let words = self
            .arguments
            .clone()
            .or_else(|| shlex::split(self.command.as_ref()?))?;
        let mut words = words
            .into_iter()
            .skip_while(|word| !word.starts_with(['-', '@']));
        let mut kept = Vec::new();
        while let Some(word) = words.next() {
            if NAME_AN_OUTPUT.contains(&word.as_str()) {
                words.next()?;
            } else if takes_an_argument(&word) {
                let argument = words.next()?;
                // These reach the compiler proper, where they would override the level of both
                // builds.
                let sets_level =
                    is_level(&argument) && (word == "-Xclang" || word.starts_with("-Xarch_"));
                if !sets_level {
                    kept.extend([word, argument]);
                }
            } else if !self.is_left_out(&word) {
                kept.push(word);
            }
        }
        Some(kept)
    }

    fn is_assembly(&self) -> bool {
        let flags = self
            .flags()
            .unwrap_or_default()
            .join(" ")
            .replace("-x ", "-x");
        match flags
            .split(' ')
            .filter_map(|flag| flag.strip_prefix("-x"))
            .next_back()
        {
            Some(language) => language.starts_with("assembler"),
            None => self.file.extension().is_some_and(|extension| {
                ["s", "sx", "asm", "nasm"]
                    .iter()
                    .any(|known| extension.eq_ignore_ascii_case(known))
            }),
        }
    }

    fn is_left_out(&self, word: &str) -> bool {
        if !word.starts_with('-') {
            return Path::new(word).file_name() == self.file.file_name();
        }
        // The kernel asks for its dependency files with `-Wp,-MMD,FILE`.
        let prefixes = ["-o", "--output=", "-M", "-Wp,-M", "-flto", "-save-temps"];
        word == "-c"
            || word == "--"
            || is_level(word)
            || prefixes.iter().any(|prefix| word.starts_with(prefix))
    }
}

/// Each source is named relative to the database, if it lies near that.
pub fn read(path: &Path) -> Result<Project, BuildError> {
    let invalid = |cause: String| BuildError::Database {
        file: path.display().to_string(),
        cause,
    };
    let bytes = crate::frontend::input::read_file(path)?;
    let entries: Vec<serde_json::Value> =
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| invalid(error.to_string()))?;
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let database_folder = real(path.parent().unwrap_or(path).join("."));
    let listed = |entry: Entry| {
        let folder = database_folder.join(&entry.directory);
        let full_path = real(folder.join(&entry.file));
        // A build folder mostly lies beside the sources.
        let name = database_folder
            .ancestors()
            .take(2)
            .find_map(|ancestor| full_path.strip_prefix(ancestor).ok())
            .unwrap_or(&full_path);
        let source = match entry.flags() {
            _ if !folder.is_dir() => Err(invalid(format!(
                "the directory {} does not exist",
                entry.directory.display()
            ))),
            None => Err(invalid(format!(
                "{} has no complete command",
                entry.file.display()
            ))),
            Some(flags) => Ok(Source {
                folder,
                path: entry.file,
                flags,
                krate: None,
            }),
        };
        (name.into(), source)
    };
    if entries.is_empty() {
        return Err(invalid("it lists no file".into()));
    }
    let mut project = Project::default();
    for (at, entry) in entries.into_iter().enumerate() {
        let entry: Entry = match serde_json::from_value(entry) {
            Ok(entry) => entry,
            Err(error) => {
                project.sources.push((
                    path.into(),
                    Err(invalid(format!("entry {}: {error}", at + 1))),
                ));
                continue;
            }
        };
        if entry.is_assembly() {
            let [database, file] = [path, &entry.file].map(Path::display);
            project
                .warnings
                .push(format!("{database}: {file} is assembly, and is left out"));
        } else {
            project.sources.push(listed(entry));
        }
    }
    Ok(project)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(command: &str) -> Option<String> {
        let entry = Entry {
            directory: ".".into(),
            file: "a.c".into(),
            arguments: None,
            command: Some(command.into()),
        };
        entry.flags().map(|flags| flags.join(" "))
    }

    #[test]
    fn a_flag_keeps_its_argument_whatever_that_looks_like() {
        for flag in [
            "-Xlinker",
            "-Xassembler",
            "-Xpreprocessor",
            "-mllvm",
            "-include",
            "-isystem",
            "-I",
            "-D",
            "-U",
        ] {
            for argument in ["-O1", "-o", "-c", "-MD", "-flto", "lib/a.c"] {
                let flags = format!("{flag} {argument} -DX");
                assert_eq!(kept(&format!("cc -O2 {flags} -c a.c -o a.o")), Some(flags));
            }
        }
    }

    #[test]
    fn levels_and_outputs_go_with_their_arguments() {
        let command =
            "cc -Xclang -O0 -DX -Ofast -ObjC -MD -MF a.d --output a.o -Xclang -fwrapv -c a.c";
        assert_eq!(kept(command).as_deref(), Some("-DX -ObjC -Xclang -fwrapv"));
        assert_eq!(kept("cc -c a.c -I"), None);
    }
}
