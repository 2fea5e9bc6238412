//! Compares the properties of two symbols: everything but an initialiser or a body.
//!
//! A stored baseline knows a difference between two symbols by a digest of their descriptions, such
//! as "a constant". To reword a description makes each such finding new to existing baselines.

use super::change::{all, compare};
use crate::frontend::input::SymbolChange;
use crate::ir::{Linkage, Symbol};

/// Dropping `constant` is a refinement, and adding it is not.
pub fn constness([old, new]: [&Symbol; 2]) -> SymbolChange {
    let describe = |is_constant| match is_constant {
        true => "a constant".into(),
        false => "a variable that may be written".into(),
    };
    compare(
        [old.is_constant, new.is_constant],
        old.is_constant,
        describe,
    )
}

/// A definition may become more aligned.
pub fn alignment([old, new]: [&Symbol; 2]) -> SymbolChange {
    compare(
        [old.align, new.align],
        new.align > old.align,
        describe_align,
    )
}

/// A declaration may assume less alignment.
pub fn declared_alignment([old, new]: [&Symbol; 2]) -> SymbolChange {
    compare(
        [old.align, new.align],
        new.align < old.align,
        describe_align,
    )
}

fn describe_align(align: u64) -> String {
    format!("`align {align}`")
}

/// `unnamed_addr` may always be dropped. It may be added to a local symbol if the uses in either
/// module cannot observe its address.
pub fn unnamed_address([old, new]: [&Symbol; 2]) -> SymbolChange {
    let is_unobservable = old.is_local() && (old.uses.ignore_address || new.uses.ignore_address);
    let describe = |is_unnamed| match is_unnamed {
        true => "`unnamed_addr`".into(),
        false => "a significant address".into(),
    };
    compare(
        [old.has_unnamed_address, new.has_unnamed_address],
        old.has_unnamed_address || is_unobservable,
        describe,
    )
}

/// Compares what the linker sees: the kind of symbol, its linkage, `llvm.used`, its comdat, and its
/// visibility, section and the like.
pub fn linking([old, new]: [&Symbol; 2]) -> SymbolChange {
    let kind = compare([old.kind, new.kind], false, |kind| {
        format!("a symbol of the kind {kind:?}").to_lowercase()
    });
    // An `available_externally` definition is never emitted, so its placement does not matter.
    let is_copy = [old.linkage, new.linkage].contains(&Linkage::AvailableExternally);
    let linkage = compare([old.linkage, new.linkage], false, |linkage| {
        format!("`{}` linkage", linkage.name())
    });
    let describe_retention = |is_retained| {
        let article = if is_retained { "an" } else { "no" };
        format!("{article} entry for it in `llvm.used`")
    };
    let retention = compare(
        [old.is_retained, new.is_retained],
        new.is_retained,
        describe_retention,
    );
    let comdat = compare([&old.comdat, &new.comdat], is_copy, |comdat| match comdat {
        Some(name) => format!("`comdat(${name})`"),
        None => "no comdat".into(),
    });
    let mut changes = vec![linkage, retention, comdat];
    for (name, before) in &old.properties {
        if let Some((_, after)) = new.properties.iter().find(|(key, _)| key == name) {
            let describe = |value| format!("the {name} `{value}`");
            changes.push(compare([before, after], is_copy, describe));
        }
    }
    // rustc decides afresh at each optimisation level which mangled symbols a crate exports.
    kind.and(all(changes).downgraded_if(
        is_mangled_by_rustc(&old.name),
        "only other crates that are built with it can refer to it",
    ))
}

fn is_mangled_by_rustc(name: &str) -> bool {
    rustc_demangle::try_demangle(name).is_ok() && (name.starts_with("_R") || name.contains("17h"))
}
