//! Takes a digest of the sources, and finds a current Z3 and the editor of the page.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// All that decides what rungs answers, apart from LLVM and Z3.
const SOURCES: [&str; 6] = [
    "src",
    "encodings",
    "instructions",
    "build.rs",
    "Cargo.toml",
    "Cargo.lock",
];

/// Where `scripts/setup` puts the library.
const INSTALLED: &str = "/usr/local/lib/rungs";

/// Where Debian's `libjs-codemirror` is.
const CODEMIRROR: &str = "/usr/share/javascript/codemirror";

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    // A vendored copy of the crate may have no lock file.
    for path in SOURCES
        .map(Path::new)
        .into_iter()
        .filter(|path| path.exists())
    {
        println!("cargo:rerun-if-changed={}", path.display());
        hash_tree(path, &mut hasher)?;
    }
    println!(
        "cargo:rustc-env=RUNGS_SOURCE_DIGEST={:016x}",
        hasher.finish()
    );
    link_z3();
    find_codemirror();
    // LLVM's tables hold some 75,000 addresses. In a position-independent executable, the loader
    // rewrites them at each start, which takes as long as a small check.
    println!("cargo:rustc-link-arg-bins=-no-pie");
    Ok(())
}

/// Paths are relative and sorted, so every checkout of one commit has the same digest.
fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        (path, fs::read(path)?).hash(hasher);
    } else if path.is_dir() {
        let mut children = fs::read_dir(path)?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()?;
        children.sort();
        for child in children {
            hash_tree(&child, hasher)?;
        }
    }
    Ok(())
}

/// Debian's Z3 is too old, and the linker would otherwise take it.
fn link_z3() {
    println!("cargo:rerun-if-env-changed=RUNGS_Z3_DIR");
    if env::var_os("CARGO_FEATURE_VENDORED").is_some() {
        return;
    }
    let folder = env::var_os("RUNGS_Z3_DIR").map_or(INSTALLED.into(), PathBuf::from);
    let shown = folder.display();
    if !folder.join("libz3.so").exists() {
        println!(
            "cargo::error=no libz3.so in {shown}: run scripts/setup, set RUNGS_Z3_DIR to a folder \
             with Z3 4.13.3 or later, or build with --features vendored"
        );
        return;
    }
    println!("cargo:rustc-link-search=native={shown}");
    // A release archive carries Z3 in `lib`, beside `bin`.
    println!("cargo:rustc-link-arg=-Wl,-rpath,$ORIGIN/../lib/rungs:{shown}");
}

/// `rungs serve` has CodeMirror built in, so that its page needs no other host and no other file.
fn find_codemirror() {
    println!("cargo:rerun-if-env-changed=RUNGS_CODEMIRROR_DIR");
    let folder = env::var_os("RUNGS_CODEMIRROR_DIR").map_or(CODEMIRROR.into(), PathBuf::from);
    let shown = folder.display();
    match folder.canonicalize() {
        Ok(found) if found.join("lib/codemirror.js").exists() => {
            println!("cargo:rustc-env=RUNGS_CODEMIRROR={}", found.display())
        }
        _ => println!(
            "cargo::error=no lib/codemirror.js in {shown}: run scripts/setup, or set \
             RUNGS_CODEMIRROR_DIR to a folder with CodeMirror 5"
        ),
    }
}
