//! The symbol table of a module: all that it holds besides the bodies of its functions.

use super::{Cell, Global};
use indexmap::IndexMap;
use indexmap::IndexSet;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// Definitions and declarations, each by its name as it follows `@`.
    pub by_name: IndexMap<String, Symbol>,
    /// The module-level assembly.
    pub assembly: String,
    /// The strings of `!llvm.linker.options` and `!llvm.dependent-libraries`.
    pub linker_options: Vec<String>,
    /// The functions that may be called through a pointer, and for which the module has no exact
    /// body.
    pub indirect_callees: Vec<Arc<Global>>,
    /// `llvm.global_ctors` and `llvm.global_dtors`, in the order of the arrays.
    pub constructors: Vec<Structor>,
    pub destructors: Vec<Structor>,
    pub triple: String,
    pub layout: String,
}

/// An entry of `llvm.global_ctors` or `llvm.global_dtors`.
#[derive(Clone, Debug, PartialEq)]
pub struct Structor {
    pub priority: u64,
    pub function: String,
    /// The associated global. The entry is discarded if that is.
    pub key: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    /// The name in a result: without the `@`, and unquoted.
    pub name: String,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    pub is_defined: bool,
    pub is_constant: bool,
    pub has_unnamed_address: bool,
    /// It is listed in `llvm.used` or `llvm.compiler.used`, or the module's assembly names it.
    pub is_retained: bool,
    pub comdat: Option<String>,
    pub align: u64,
    /// Its visibility, section and the like, as pairs of a name and a value.
    pub properties: Vec<(&'static str, String)>,
    /// A variable's initial value, or what an alias or an ifunc stands for.
    pub contents: Contents,
    /// The contents as written, shortened for messages.
    pub contents_text: String,
    /// The symbols that its body or its contents mention.
    pub mentions: Vec<String>,
    pub uses: Uses,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Variable,
    Alias,
    IFunc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// `internal` or `private`.
    Local,
    External,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Common,
    Appending,
    ExternWeak,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    None,
    /// Runs of equal bytes, each with its length.
    Bytes(Vec<(Cell, u64)>),
    /// A constant that cannot be laid out, as it is written, with the types that it names.
    Text(String),
}

/// How a symbol is used within its module.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    pub count: usize,
    /// The symbols whose bodies or contents have the uses.
    pub users: Vec<String>,
    /// Each use is a direct call with the function's type and calling convention.
    pub are_calls: bool,
    /// Each use calls it, or reads or writes through it, so its address is never observed.
    pub ignore_address: bool,
}

impl Linkage {
    pub fn name(self) -> &'static str {
        match self {
            Linkage::Local => "internal",
            Linkage::External => "external",
            Linkage::AvailableExternally => "available_externally",
            Linkage::LinkOnce => "linkonce",
            Linkage::LinkOnceOdr => "linkonce_odr",
            Linkage::Weak => "weak",
            Linkage::WeakOdr => "weak_odr",
            Linkage::Common => "common",
            Linkage::Appending => "appending",
            Linkage::ExternWeak => "extern_weak",
        }
    }
}

impl Symbol {
    /// Whether only the IR of its module can refer to it by name.
    pub fn is_local(&self) -> bool {
        self.linkage == Linkage::Local && !self.is_retained
    }

    /// Whether the LangRef lets a module drop it once nothing there uses it.
    pub fn is_discardable(&self) -> bool {
        use Linkage::*;
        matches!(
            self.linkage,
            Local | AvailableExternally | LinkOnce | LinkOnceOdr
        ) && !self.is_retained
    }

    /// Whether it is a variable in a named section. The loader may use such a variable, as in
    /// `.init_array`, though no code refers to it.
    pub fn is_data_in_section(&self) -> bool {
        let is_placed = |(name, value): &(&str, String)| *name == "section" && value != "none";
        self.kind == SymbolKind::Variable && self.properties.iter().any(is_placed)
    }

    /// The size of its contents in bytes, if they could be laid out.
    pub fn size(&self) -> Option<u64> {
        let Contents::Bytes(runs) = &self.contents else {
            return None;
        };
        Some(runs.iter().map(|(_, count)| count).sum())
    }

    /// Whether it is a function that is only ever called directly, from this module.
    pub fn has_known_callers(&self) -> bool {
        self.kind == SymbolKind::Function && self.is_local() && self.uses.are_calls
    }
}

impl Symbols {
    pub fn definition(&self, name: &str) -> Option<&Symbol> {
        self.by_name.get(name).filter(|symbol| symbol.is_defined)
    }

    /// The constructors whose functions are not constructors of `new`.
    pub fn constructors_not_in<'s>(
        &'s self,
        new: &'s Symbols,
    ) -> impl Iterator<Item = &'s Structor> {
        self.constructors.iter().filter(|entry| {
            new.constructors
                .iter()
                .all(|kept| kept.function != entry.function)
        })
    }

    /// Whether a constructor that `new` lacks may write `variable`. GlobalOpt runs constructors at
    /// compile time, and keeps only the values that they store.
    pub fn may_be_evaluated(&self, variable: &str, new: &Symbols) -> bool {
        self.constructors_not_in(new)
            .any(|entry| self.reachable_from(&entry.function).contains(variable))
    }

    /// The names that `start` mentions, directly or not.
    pub fn reachable_from<'s>(&'s self, start: &str) -> IndexSet<&'s str> {
        let mentions = |name: &str| {
            let symbol = self.by_name.get(name).into_iter();
            symbol
                .flat_map(|symbol| &symbol.mentions)
                .map(String::as_str)
        };
        transitive_closure(mentions(start), mentions)
    }
}

/// `start` and everything that `successors` reaches from it, in breadth-first order.
pub fn transitive_closure<'s, Successors: IntoIterator<Item = &'s str>>(
    start: impl IntoIterator<Item = &'s str>,
    successors: impl Fn(&'s str) -> Successors,
) -> IndexSet<&'s str> {
    let mut reached = IndexSet::from_iter(start);
    let mut next = 0;
    while let Some(name) = reached.get_index(next).copied() {
        reached.extend(successors(name));
        next += 1;
    }
    reached
}
