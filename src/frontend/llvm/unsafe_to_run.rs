//! Finds reasons why a module must not be compiled and run on the host: it would run more than the
//! functions under test, or need a processor that the host may not have.

use super::ffi;
use crate::ir::Function;
use std::sync::Arc;

const ORDINARY_SECTIONS: [&str; 5] = [".text", ".data", ".rodata", ".bss", "llvm.metadata"];

/// The first reason found. `listing` must have been printed by LLVM, whose format this relies on.
pub fn reason(listing: &str, functions: &[Arc<Function>]) -> Option<String> {
    listing.lines().find_map(reason_in_line).or_else(|| {
        let mut attributes = functions.iter().flat_map(|function| &function.inert);
        attributes.find_map(|attribute| reason_in_attribute(attribute))
    })
}

fn reason_in_line(line: &str) -> Option<String> {
    if line.starts_with("module asm ") || line.starts_with("  ") && line.contains(" asm ") {
        return Some("the file holds assembly".into());
    }
    if !line.starts_with('@') && !line.starts_with("define ") {
        return None;
    }
    let name = line.split_once('@')?.1.split([' ', '(']).next()?;
    let section = line
        .rsplit_once(" section \"")
        .and_then(|(_, rest)| rest.split('"').next());
    if name.starts_with("llvm.global_") || line.contains(" ifunc ") {
        Some("the file has code that runs when a program starts or ends".into())
    } else if let Some(section) = section
        && !ORDINARY_SECTIONS
            .iter()
            .any(|prefix| section.starts_with(prefix))
    {
        Some(format!("the file puts @{name} in the section {section}"))
    } else if is_runtime_helper(name) {
        Some(format!(
            "the file defines @{name}, which compiled code may call"
        ))
    } else {
        None
    }
}

/// Whether the code generator may insert calls of this function, as it calls `__udivti3` for a wide
/// division.
fn is_runtime_helper(name: &str) -> bool {
    let name = name.trim_matches('"').trim_start_matches("\\01");
    let stem = name.trim_end_matches(['2', '3', '4']);
    ["memcpy", "memmove", "memset", "abort"].contains(&name)
        || name.starts_with("__stack_chk")
        || name.starts_with("__") && stem != name && stem.ends_with('i')
}

/// `attribute` is a function attribute, in the form `key=value` if it is a string attribute.
fn reason_in_attribute(attribute: &str) -> Option<String> {
    let is_unsuitable = match attribute.split_once('=')? {
        ("target-cpu", cpu) => !["x86-64", "generic", &ffi::host_cpu()].contains(&cpu),
        ("target-features", wanted) => {
            let host = ffi::host_features();
            let lacking =
                Vec::from_iter(host.split(',').filter_map(|entry| entry.strip_prefix('-')));
            wanted
                .split(',')
                .filter_map(|entry| entry.strip_prefix('+'))
                .any(|feature| lacking.contains(&feature))
        }
        ("probe-stack", probe) => probe != "inline-asm",
        _ => false,
    };
    is_unsuitable.then(|| format!("code for {attribute} may not run on this machine"))
}
