//! Finds and reads files of IR, within the limit on their size.

use super::{InputError, MAX_FILE_BYTES, nesting, paste};
use crate::frontend::llvm;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub fn read_file(path: &Path) -> Result<Vec<u8>, InputError> {
    let file = path.display().to_string();
    let opened = File::open(path).map_err(|cause| unreadable(&file, &cause))?;
    let metadata = opened.metadata();
    if metadata.is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
        return Err(InputError::TooLarge { file });
    }
    read_limited(&file, opened)
}

/// Reads a stream up to one byte past the size limit, so that [`text_of`] refuses a longer one.
pub fn read_limited(file: &str, stream: impl Read) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    stream
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| unreadable(file, &cause))?;
    Ok(bytes)
}

/// The cleaned text of a file, or `None` if it is bitcode.
pub fn text_of(file: &str, bytes: &[u8]) -> Result<Option<String>, InputError> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(InputError::TooLarge { file: file.into() });
    }
    if llvm::is_bitcode(bytes) {
        return Ok(None);
    }
    let text = paste::clean(bytes);
    if text.trim().is_empty() {
        return Err(InputError::Empty { file: file.into() });
    }
    match nesting::too_deep(&text) {
        Some(line) => Err(InputError::TooDeep {
            file: file.into(),
            line,
        }),
        None => Ok(Some(text)),
    }
}

/// The `.ll` and `.bc` files under a folder, sorted by name. A path that cannot be listed comes
/// with an error, and so does the folder itself if nothing is found in it.
pub fn files_under(folder: &Path) -> Vec<(PathBuf, Option<InputError>)> {
    files_where(folder, has_ir_extension)
}

/// The same for the files whose names `is_wanted` accepts. A dangling link counts, so that reading it
/// reports an error.
pub fn files_where(
    folder: &Path,
    is_wanted: fn(&Path) -> bool,
) -> Vec<(PathBuf, Option<InputError>)> {
    let is_listed = |path: &Path| is_wanted(path) && (path.is_file() || !path.exists());
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        match entry {
            Ok(entry) if is_listed(entry.path()) => found.push((entry.into_path(), None)),
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_path_buf();
                if let Some(cause) = error.into_io_error() {
                    let error = unreadable(&path.display().to_string(), &cause);
                    found.push((path, Some(error)));
                }
            }
        }
    }
    if found.is_empty() {
        let file = folder.display().to_string();
        found.push((folder.into(), Some(InputError::EmptyFolder { file })));
    }
    found
}

fn has_ir_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        extension.eq_ignore_ascii_case("ll") || extension.eq_ignore_ascii_case("bc")
    })
}

/// Wraps an error of the operating system, without its `(os error 2)` suffix.
pub fn unreadable(file: &str, cause: &io::Error) -> InputError {
    let cause = cause.to_string();
    InputError::Unreadable {
        file: file.into(),
        cause: cause.split(" (os error").next().unwrap_or_default().into(),
    }
}
