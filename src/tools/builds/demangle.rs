//! Makes the symbols of Rust and C++ readable.

/// The readable form of a Rust or C++ symbol.
pub fn demangled(name: &str) -> Option<String> {
    // Rust's legacy mangling is C++'s with a hash at the end, which only Rust's demangler removes.
    let has_hash = name.len() > 20
        && name
            .get(name.len() - 20..)
            .is_some_and(|end| end.starts_with("17h"));
    if (name.starts_with("_R") || has_hash)
        && let Ok(demangled) = rustc_demangle::try_demangle(name)
    {
        return Some(format!("{demangled:#}"));
    }
    if !name.starts_with("_Z") {
        return None;
    }
    cpp_demangle::Symbol::new(name).ok()?.demangle().ok()
}
