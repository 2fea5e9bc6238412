//! Finds what would make a program compiled from a module run more than the functions under test.

use super::{Definition, ffi};

/// `listing` is LLVM's own, so its layout is known.
pub fn find(listing: &str, definitions: &[Definition]) -> Option<String> {
    let supported = definitions
        .iter()
        .filter_map(|each| each.function.as_ref().ok());
    listing.lines().find_map(in_line).or_else(|| {
        supported
            .flat_map(|function| &function.inert)
            .find_map(|attribute| foreign_to_host(attribute))
    })
}

fn in_line(line: &str) -> Option<String> {
    const ORDINARY_SECTIONS: [&str; 5] = [".text", ".data", ".rodata", ".bss", "llvm.metadata"];
    let is_global = line.starts_with('@') || line.starts_with("define ");
    if line.starts_with("module asm ") || line.starts_with("  ") && line.contains(" asm ") {
        return Some("the file holds assembly".into());
    }
    if !is_global {
        return None;
    }
    let name = line.split_once('@')?.1.split([' ', '(']).next()?;
    let section = line
        .rsplit_once(" section \"")
        .and_then(|(_, rest)| rest.split('"').next());
    if name.starts_with("llvm.global_") || line.contains(" ifunc ") {
        Some("the file has code that runs when a program starts or ends".into())
    } else if let Some(section) =
        section.filter(|name| !ORDINARY_SECTIONS.iter().any(|kind| name.starts_with(kind)))
    {
        Some(format!("the file puts @{name} in the section {section}"))
    } else {
        is_runtime_helper(name)
            .then(|| format!("the file defines @{name}, which compiled code may call"))
    }
}

/// Code generation calls these by itself: `__udivti3` for a wide division, for one.
fn is_runtime_helper(name: &str) -> bool {
    let name = name.trim_matches('"').trim_start_matches("\\01");
    let stem = name.trim_end_matches(['2', '3', '4']);
    ["memcpy", "memmove", "memset", "abort"].contains(&name)
        || name.starts_with("__stack_chk")
        || name.starts_with("__") && stem != name && stem.ends_with('i')
}

fn foreign_to_host(attribute: &str) -> Option<String> {
    let foreign = match attribute.split_once('=')? {
        ("target-cpu", cpu) => !["x86-64", "generic", &ffi::host_cpu().0].contains(&cpu),
        ("target-features", wanted) => {
            let (_, host) = ffi::host_cpu();
            let lacks = |feature: &str| {
                host.split(',')
                    .any(|own| own.strip_prefix('-') == Some(feature))
            };
            wanted
                .split(',')
                .filter_map(|feature| feature.strip_prefix('+'))
                .any(lacks)
        }
        ("probe-stack", probe) => probe != "inline-asm",
        _ => false,
    };
    foreign.then(|| format!("code for {attribute} may not run on this machine"))
}
