//! The results for all but the bodies of functions: data, bindings, and the lists of constructors.

use super::fingerprints::Fingerprint;
use super::initialisers::Initialisers;
use super::signatures::linker_name;
use crate::frontend::input::SymbolChange;
use crate::frontend::machine::object::{
    Binding, Datum, Element, Object, Section, Symbol, SymbolKind,
};
use crate::ir::{self, Linkage, Structor};
use std::collections::BTreeSet;

/// A compiler may align a variable to this much for speed alone.
const MAX_UNASKED_ALIGN: u64 = 32;

/// Sections whose contents the loader or the linker uses by their names, beside the lists of constructors.
fn is_used_by_name(object: &Object, section: &Section) -> bool {
    let is_identifier = section
        .name
        .chars()
        .all(|it| it.is_ascii_alphanumeric() || it == '_');
    let lists = [
        ".init_array",
        ".fini_array",
        ".preinit_array",
        ".ctors",
        ".dtors",
    ];
    // The linker joins these into one function.
    let is_fragment = !object.is_linked && [".init", ".fini"].contains(&&*section.name);
    section.size > 0
        && (is_identifier || is_fragment || lists.iter().any(|it| section.name.starts_with(it)))
}

pub fn sections_used_by_name(object: &Object) -> impl Iterator<Item = &Section> {
    object
        .sections
        .iter()
        .filter(|it| is_used_by_name(object, it))
}

fn broken(old: impl Into<String>, new: impl Into<String>) -> SymbolChange {
    SymbolChange::Broken {
        old: old.into(),
        new: new.into(),
    }
}

/// What other files and the loader can tell of a symbol, apart from its contents.
fn interface(object: &Object, symbol: &Symbol) -> String {
    let binding = match symbol.binding {
        Binding::Local => "local",
        Binding::Weak => "weak",
        Binding::Global => "global",
    };
    let kind = match symbol.kind {
        SymbolKind::Function => "function".into(),
        SymbolKind::Special | SymbolKind::Untyped => "symbol of no known kind".into(),
        SymbolKind::ThreadLocal => format!("thread-local variable of {} bytes", symbol.size),
        SymbolKind::Variable if object.is_constant(&Datum::Named(symbol)) => {
            format!("constant of {} bytes", symbol.size)
        }
        SymbolKind::Variable => format!("variable of {} bytes", symbol.size),
    };
    let visibility = if symbol.is_local() || symbol.visibility == "default" {
        ""
    } else {
        symbol.visibility
    };
    Vec::from_iter(
        ["a", binding, visibility, &kind]
            .into_iter()
            .filter(|it| !it.is_empty()),
    )
    .join(" ")
}

/// The first bytes, for a message.
fn contents_text(object: &Object, range: std::ops::Range<u64>) -> String {
    const SHOWN: usize = 24;
    let words = object
        .contents(range)
        .unwrap_or_default()
        .into_iter()
        .flat_map(|element| match element {
            Element::Bytes(bytes) => {
                Vec::from_iter(bytes.iter().take(SHOWN).map(|it| format!("{it:02x}")))
            }
            Element::Zeros(count) => vec!["00".into(); SHOWN.min(count as usize)],
            Element::Pointer(place) => vec![format!("&{}", object.place_text(place))],
            Element::Relocated(..) => vec!["(relocated)".into()],
        });
    format!(
        "contents that start `{}`",
        Vec::from_iter(words.take(SHOWN)).join(" ")
    )
}

/// Two files, each with a test of whether a symbol has a result of its own.
pub type Sides<'s> = [(&'s Object, &'s dyn Fn(&Symbol) -> bool); 2];

pub fn compare_contents(sides: Sides<'_>, ranges: [std::ops::Range<u64>; 2]) -> SymbolChange {
    let [old, new] = [0, 1].map(|at| Fingerprint::of(sides[at].0, ranges[at].clone(), sides[at].1));
    let has_only_bytes = |at: usize| {
        sides[at]
            .0
            .relocations_in(ranges[at].clone())
            .next()
            .is_none()
    };
    let plain = |at: usize| {
        Vec::from_iter(
            sides[at]
                .0
                .contents(ranges[at].clone())
                .into_iter()
                .flatten()
                .map(|element| match element {
                    Element::Bytes(bytes) if bytes.iter().any(|it| *it != 0) => {
                        (bytes.to_vec(), String::new())
                    }
                    Element::Pointer(place) => match sides[at].0.datum_at(place) {
                        Some((Datum::Named(symbol), offset))
                            if sides[at].1(symbol) || symbol.address.is_none() =>
                        {
                            (Vec::new(), format!("{}{offset}", symbol.name))
                        }
                        Some((Datum::Anonymous(range), 0))
                            if sides[at]
                                .0
                                .section_at(range.start)
                                .is_some_and(|it| it.has_strings) =>
                        {
                            (
                                sides[at].0.bytes_from(range.start)
                                    [..(range.end - range.start) as usize]
                                    .to_vec(),
                                String::new(),
                            )
                        }
                        _ => Default::default(),
                    },
                    _ => Default::default(),
                }),
        )
    };
    let differ_plainly = std::iter::zip(plain(0), plain(1))
        .any(|(old, new)| old != new && [&old, &new].iter().all(|it| **it != Default::default()));
    match old.zip(new) {
        Some((old, new)) if old == new => SymbolChange::Same,
        _ if differ_plainly || has_only_bytes(0) || has_only_bytes(1) => broken(
            contents_text(sides[0].0, ranges[0].clone()),
            contents_text(sides[1].0, ranges[1].clone()),
        ),
        _ => SymbolChange::Unclear(
            "it points to local data or code that the two files do not share".into(),
        ),
    }
}

/// Compares a symbol that both files define.
pub fn compare(sides: Sides<'_>, symbols: [&Symbol; 2]) -> SymbolChange {
    let [old, new] = [0, 1].map(|at| interface(sides[at].0, symbols[at]));
    match (
        symbols[0].kind,
        symbols[0].addresses().zip(symbols[1].addresses()),
    ) {
        // An optimiser may shrink a local variable, together with the code that uses it.
        _ if old != new && symbols.iter().all(|it| it.is_local()) => {
            SymbolChange::Unclear(format!("it is {old} in one file, and {new} in the other"))
        }
        _ if old != new => broken(old, new),
        (SymbolKind::Function, _) => SymbolChange::Same,
        (SymbolKind::Variable | SymbolKind::ThreadLocal, Some((old, new))) => {
            // The file does not say what a variable needs. But its section is as aligned as any variable in it.
            let section_align =
                |at: usize, start: u64| sides[at].0.section_near(start).map_or(1, |it| it.align);
            let needed = match sides[0].0.alignment_at(old.start) {
                align @ ..=MAX_UNASKED_ALIGN => {
                    align.min(1 << (symbols[0].size | 8).trailing_zeros())
                }
                align => align,
            };
            let [old_sharers, new_sharers] = [0, 1].map(|at| {
                let sharers = sides[at]
                    .0
                    .overlapping(symbols[at])
                    .filter(|it| sides[at].1(it));
                BTreeSet::from_iter(sharers.map(|it| {
                    (
                        &it.name,
                        it.address
                            .unwrap_or_default()
                            .wrapping_sub([&old, &new][at].start),
                    )
                }))
            });
            if old_sharers != new_sharers {
                return SymbolChange::Unclear(
                    "it shares its bytes with other symbols than before".into(),
                );
            }
            match compare_contents(sides, [old, new.clone()]) {
                SymbolChange::Same
                    if !symbols[0].is_local() && section_align(1, new.start) < needed =>
                {
                    SymbolChange::Unclear(format!("it is no longer aligned to {needed} bytes"))
                }
                change => change,
            }
        }
        _ => SymbolChange::Unclear(
            "it is an ifunc or an absolute symbol, which rungs does not compare".into(),
        ),
    }
}

/// What is wrong with where `symbol` lies. `section` is `none` if the IR asks for none.
fn misplaced(
    Initialisers { module, object }: Initialisers<'_>,
    stated: &ir::Symbol,
    symbol: &Symbol,
    section: &str,
) -> Option<SymbolChange> {
    let start = symbol.address?;
    let (align, found) = (
        object.alignment_at(start),
        &object.section_near(start)?.name,
    );
    let may_be_merged = |it: &ir::Symbol| it.is_constant && it.has_unnamed_address;
    let is_distinct = |other: &&Symbol| {
        module
            .symbols
            .definition(&ir::quoted(&other.name))
            .is_some_and(|it| {
                it.kind == ir::SymbolKind::Variable
                    && !(it.is_constant
                        && stated.is_constant
                        && [it, stated].into_iter().any(may_be_merged))
            })
    };
    if align < stated.align {
        Some(broken(
            format!("an alignment of {}", stated.align),
            format!("an alignment of {align}"),
        ))
    } else if !["", "none"].contains(&section) && !object.is_linked && ir::quoted(found) != section
    {
        Some(broken(
            format!("the section {section}"),
            format!("the section {found}"),
        ))
    } else if stated.kind == ir::SymbolKind::Variable {
        let other = object.overlapping(symbol).find(is_distinct)?;
        Some(broken(
            "bytes of its own",
            format!("bytes that {} has too", other.name),
        ))
    } else {
        None
    }
}

/// What is wrong with the file's `symbol`, where its counterpart only refers to one of that name.
pub fn compare_reference(object: &Object, symbol: &Symbol, is_weak: bool) -> Option<SymbolChange> {
    let reference = |is_weak: bool| {
        if is_weak {
            "a weak reference"
        } else {
            "a reference"
        }
    };
    match symbol.address {
        _ if object.is_linked => None,
        Some(_) => symbol
            .is_local()
            .then(|| broken("a reference to another file", interface(object, symbol))),
        None => (is_weak != (symbol.binding == Binding::Weak))
            .then(|| broken(reference(is_weak), reference(!is_weak))),
    }
}

/// Compares a symbol that the IR defines as `@name` with the file's.
pub fn compare_with_ir(
    initialisers: Initialisers<'_>,
    name: &str,
    stated: &ir::Symbol,
    symbol: &Symbol,
) -> SymbolChange {
    let Initialisers { module, object } = initialisers;
    let property = |wanted: &str| {
        stated
            .properties
            .iter()
            .find(|(key, _)| *key == wanted)
            .map_or("", |(_, value)| value)
    };
    let binding = match stated.linkage {
        Linkage::Local => Binding::Local,
        Linkage::External => Binding::Global,
        _ => Binding::Weak,
    };
    let is_thread_local = !["", "notthreadlocal"].contains(&property("thread-local mode"));
    let has_kind = match stated.kind {
        ir::SymbolKind::Function => symbol.kind == SymbolKind::Function,
        ir::SymbolKind::Variable => {
            symbol.kind
                == if is_thread_local {
                    SymbolKind::ThreadLocal
                } else {
                    SymbolKind::Variable
                }
        }
        ir::SymbolKind::Alias | ir::SymbolKind::IFunc => true,
    };
    // A linker makes a hidden symbol local.
    let is_hidden = object.is_linked && symbol.is_local() && property("visibility") == "hidden";
    if !has_kind
        || !is_hidden
            && (binding != symbol.binding
                || binding != Binding::Local && property("visibility") != symbol.visibility)
    {
        return broken(
            format!(
                "{} linkage and {} visibility",
                stated.linkage.name(),
                property("visibility")
            ),
            interface(object, symbol),
        );
    }
    if let Some(change) = misplaced(initialisers, stated, symbol, property("section")) {
        return change;
    }
    let (Some(range), ir::SymbolKind::Variable) = (symbol.addresses(), stated.kind) else {
        let aliased = stated
            .mentions
            .first()
            .and_then(|it| object.definition(linker_name(module, it)));
        return match stated.kind {
            ir::SymbolKind::Function => SymbolChange::Same,
            ir::SymbolKind::Alias
                if stated.contents_text.starts_with("ptr @")
                    && aliased.is_some_and(|it| it.address == symbol.address) =>
            {
                SymbolChange::Same
            }
            _ => SymbolChange::Unclear(
                "rungs does not compare such an alias or ifunc with machine code".into(),
            ),
        };
    };

    match initialisers.lies_at(name, range.start) {
        _ if stated.size().is_some_and(|it| it > symbol.size)
            || !stated.is_constant && object.is_constant(&Datum::Named(symbol)) =>
        {
            broken(
                format!(
                    "the {} `{}`",
                    if stated.is_constant {
                        "constant"
                    } else {
                        "variable"
                    },
                    stated.contents_text
                ),
                interface(object, symbol),
            )
        }
        Some(true) => SymbolChange::Same,
        Some(false) => broken(
            format!("`{}`", stated.contents_text),
            contents_text(object, range),
        ),
        None => SymbolChange::Unclear(
            "its initialiser cannot be compared with the bytes of the file".into(),
        ),
    }
}

/// Compares `llvm.global_ctors` or `llvm.global_dtors` with the sections that start with `prefix`.
pub fn compare_structors(
    initialisers: Initialisers<'_>,
    stated: &[Structor],
    prefix: &str,
) -> Option<SymbolChange> {
    const DEFAULT_PRIORITY: u64 = 65535;
    let Initialisers { module, object } = initialisers;
    let mut listed = Vec::new();
    for section in object
        .sections
        .iter()
        .filter(|it| it.name.starts_with(prefix))
    {
        let priority = section.name[prefix.len()..]
            .trim_start_matches('.')
            .parse()
            .unwrap_or(DEFAULT_PRIORITY);
        listed.extend(
            object
                .contents(section.addresses())
                .into_iter()
                .flatten()
                .map(|element| match element {
                    Element::Pointer(place) => (priority, object.place_text(place)),
                    _ => (priority, "a number".into()),
                }),
        );
    }
    let mut wanted = Vec::from_iter(
        stated
            .iter()
            .map(|it| (it.priority, linker_name(module, &it.function).to_string())),
    );
    if object.is_linked {
        // The linker has sorted them, and added those of the start-up files.
        listed.retain(|(_, name)| !["frame_dummy", "__do_global_dtors_aux"].contains(&&**name));
    }
    let [wanted, listed] = [&mut wanted, &mut listed].map(|list| {
        list.sort_by_key(|(priority, _)| *priority);
        Vec::from_iter(list.iter().map(|(priority, name)| {
            if object.is_linked {
                name.clone()
            } else {
                format!("{name} at priority {priority}")
            }
        }))
        .join(", ")
    });
    match wanted == listed {
        true => (!wanted.is_empty()).then_some(SymbolChange::Same),
        false => Some(broken(format!("[{wanted}]"), format!("[{listed}]"))),
    }
}
