//! Finds a current Z3. Debian's own is too old, and the linker would otherwise take it.

use std::{env, path::PathBuf};

/// Where `scripts/setup` puts the library.
const INSTALLED: &str = "/usr/local/lib/rungs";

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rerun-if-env-changed=RUNGS_Z3_DIR");
    if env::var_os("CARGO_FEATURE_VENDORED").is_some() {
        return;
    }
    let folder: PathBuf = env::var_os("RUNGS_Z3_DIR").map_or(INSTALLED.into(), PathBuf::from);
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
