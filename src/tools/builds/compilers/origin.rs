//! Where one version of a module comes from: a file, or a compiler run on a source.

use super::compiler::Compiler;
use super::llc::Llc;
use super::source::Source;
use crate::frontend::input::{self, Module};
use crate::frontend::machine::{FileKind, producer_of};
use crate::tools::builds::BuildError;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum Origin {
    /// This build has no such module. It counts as an empty one.
    Absent(PathBuf),
    File(PathBuf),
    Compiled {
        compiler: Compiler,
        source: Source,
        runs_passes: bool,
    },
    /// A member of an archive, or standard input: its name and its bytes.
    Held(PathBuf, Arc<[u8]>),
    Object(Compiler, Source),
    /// The object that `llc` makes of a module.
    Lowered(Llc, Box<Origin>),
    Unreadable(BuildError),
}

impl Origin {
    /// The version of the compiler that has made `content`. For a file, that is what an object says
    /// of itself, or else `module`, which is the file if it is IR.
    pub fn producer(&self, content: &[u8], module: Option<&Module>) -> Option<String> {
        match self {
            Origin::Compiled { compiler, .. } | Origin::Object(compiler, _) => {
                Some(compiler.version.clone())
            }
            Origin::Lowered(llc, _) => Some(llc.version()),
            _ => producer_of(content).or_else(|| module?.producer.clone()),
        }
    }

    /// The path of a file, or of a member of an archive if that were a folder.
    pub fn path_within(&self, name: &str) -> PathBuf {
        let label = self.label();
        let extension = Path::new(label.trim_end_matches(')')).extension();
        Path::new(name).with_added_extension(extension.unwrap_or_default())
    }

    pub fn label(&self) -> String {
        match self {
            Origin::Absent(path) | Origin::File(path) | Origin::Held(path, _) => {
                path.display().to_string()
            }
            Origin::Lowered(llc, module) => format!("{} {}", llc.text(), module.label()),
            Origin::Compiled {
                compiler, source, ..
            }
            | Origin::Object(compiler, source) => {
                let tool = if source.krate.is_some() {
                    "cargo with "
                } else {
                    ""
                };
                format!("{tool}{} {}", compiler.text(), source.path.display())
            }
            Origin::Unreadable(_) => String::new(),
        }
    }

    pub fn content(&self) -> Result<Vec<u8>, BuildError> {
        match self {
            Origin::Absent(_) => Ok(b"source_filename = \"absent\"".into()),
            Origin::File(path) => Ok(input::read_file(path)?),
            Origin::Compiled {
                compiler,
                source,
                runs_passes,
            } => compiler.compile(source, *runs_passes),
            Origin::Held(_, bytes) => Ok(bytes.to_vec()),
            Origin::Object(compiler, source) => compiler.object(source),
            Origin::Lowered(llc, module) => llc.compile(&module.label(), &module.content()?),
            Origin::Unreadable(error) => Err(error.clone()),
        }
    }

    /// The content of a module, as cleaned text or as bitcode.
    pub fn clean_content(&self) -> Result<Vec<u8>, BuildError> {
        let bytes = self.content()?;
        Ok(input::text_of(&self.label(), &bytes)?.map_or(bytes, String::into_bytes))
    }

    pub fn kind(&self, content: &[u8]) -> FileKind {
        match self {
            Origin::File(path) => FileKind::of(path, content),
            Origin::Held(path, _) => FileKind::of(
                Path::new(path.to_string_lossy().trim_end_matches(')')),
                content,
            ),
            Origin::Object(..) | Origin::Lowered(..) => FileKind::Object,
            _ => FileKind::Ir,
        }
    }

    pub fn parse(&self, content: &[u8]) -> Result<Module, BuildError> {
        Ok(Module::parse_comparable(&self.label(), content)?.promoted())
    }

    /// Whether no pass has run on it, as far as is known.
    pub fn is_unoptimised(&self) -> bool {
        match self {
            Origin::Compiled {
                compiler,
                runs_passes,
                ..
            } => !runs_passes || !compiler.optimises(),
            _ => false,
        }
    }
}
