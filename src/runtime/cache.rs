//! A folder of JSON values, each under a 128-bit key, which many processes may share.

use serde::{Serialize, de::DeserializeOwned};
use std::io;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("{} cannot be written: {cause}", path.display())]
pub struct WriteError {
    path: PathBuf,
    cause: io::Error,
}

impl Cache {
    /// The folder is created when the first value is stored.
    pub fn new(folder: PathBuf) -> Cache {
        Cache { folder }
    }

    /// Entries are spread over subfolders by the first two digits of their keys.
    fn path_of(&self, key: u128) -> PathBuf {
        let name = format!("{key:032x}.json");
        self.folder.join(&name[..2]).join(name)
    }

    /// An entry that cannot be read or parsed counts as absent.
    pub fn load<T: DeserializeOwned>(&self, key: u128) -> Option<T> {
        let bytes = std::fs::read(self.path_of(key)).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Writes a temporary file and renames it, so that no reader sees a part of an entry.
    pub fn store(&self, key: u128, value: &impl Serialize) -> Result<(), WriteError> {
        let path = self.path_of(key);
        let write = || -> io::Result<()> {
            let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
            std::fs::create_dir_all(folder)?;
            let file = tempfile::NamedTempFile::new_in(folder)?;
            std::fs::write(&file, serde_json::to_vec(value)?)?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|cause| WriteError { path, cause })
    }
}
