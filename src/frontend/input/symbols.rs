//! Compares what two modules hold besides the bodies of their functions.

use super::Module;
use super::variables::Variables;
use crate::ir::{
    BlockId, Cell, Contents, Definition, Linkage, MemoryOp, Structor, Symbol, SymbolKind, Symbols,
};
use rustc_hash::FxHashMap;

/// The name of the result that every other rests on, if the platform has changed.
pub const TARGET_TRIPLE: &str = "target triple";

#[derive(Clone, Debug, PartialEq)]
pub enum SymbolChange {
    Same,
    /// It differs, and keeps all that its users may rely on.
    Refined,
    /// Whether a user can tell is not known, for this reason.
    Unclear(String),
    /// With what each module has.
    Broken {
        old: String,
        new: String,
    },
}

use SymbolChange::{Broken, Refined, Same, Unclear};

impl SymbolChange {
    /// The one that stands for both.
    fn and(self, next: SymbolChange) -> SymbolChange {
        let weight = |change: &SymbolChange| match change {
            Same => 0,
            Refined => 1,
            Unclear(_) => 2,
            Broken { .. } => 3,
        };
        // Each break is named, or one that is in a baseline would hide the next.
        match (self, next) {
            (
                Broken { old, new },
                Broken {
                    old: also_old,
                    new: also_new,
                },
            ) if !new.contains(&also_new) => Broken {
                old: format!("{old} and {also_old}"),
                new: format!("{new} and {also_new}"),
            },
            (Broken { old, new }, Unclear(doubt)) | (Unclear(doubt), Broken { old, new })
                if !new.contains(&doubt) =>
            {
                Broken {
                    old,
                    new: format!("{new}; besides, {doubt}"),
                }
            }
            (first, next) => std::cmp::max_by_key(next, first, weight),
        }
    }

    /// A difference is taken for unclear if there is this reason to.
    fn unless(self, doubt: Option<&str>) -> SymbolChange {
        match (self, doubt) {
            (Broken { old, new }, Some(doubt)) => Unclear(format!(
                "the source has {old}, and the target has {new}, but {doubt}"
            )),
            (change, _) => change,
        }
    }
}

fn all(changes: impl IntoIterator<Item = SymbolChange>) -> SymbolChange {
    changes.into_iter().fold(Same, SymbolChange::and)
}

/// `describe` words a value, and `is_refined` says whether the new one may stand for the old.
fn compare<T: PartialEq>(
    [old, new]: [T; 2],
    is_refined: bool,
    describe: impl Fn(T) -> String,
) -> SymbolChange {
    match (old == new, is_refined) {
        (true, _) => Same,
        (false, true) => Refined,
        (false, false) => Broken {
            old: describe(old),
            new: describe(new),
        },
    }
}

/// rustc decides anew at each level of optimisation which of its own symbols a crate exports.
fn is_mangled_by_rustc(name: &str) -> bool {
    rustc_demangle::try_demangle(name).is_ok() && (name.starts_with("_R") || name.contains("17h"))
}

/// Each stretch of bytes in which neither side changes.
fn aligned<'c>(old: &'c [(Cell, u64)], new: &'c [(Cell, u64)]) -> Vec<(&'c Cell, &'c Cell)> {
    let (mut pairs, mut rest, mut left) = (Vec::new(), new.iter(), (&Cell::Undef, 0));
    for (cell, mut count) in old.iter().map(|(cell, count)| (cell, *count)) {
        while count > 0 {
            while left.1 == 0 {
                let Some((next, length)) = rest.next() else {
                    return pairs;
                };
                left = (next, *length);
            }
            let taken = count.min(left.1);
            (count, left.1) = (count - taken, left.1 - taken);
            pairs.push((cell, left.0));
        }
    }
    pairs
}

/// Follows two initial values into the local constants that they point to, whose names mean nothing.
struct ContentsWalk<'m> {
    modules: [&'m Symbols; 2],
    /// For each such constant of the old module that has been reached, the new one's.
    paired: FxHashMap<&'m str, &'m str>,
}

impl<'m> ContentsWalk<'m> {
    fn contents(&mut self, [old, new]: [&'m Symbol; 2]) -> SymbolChange {
        let broken = || Broken {
            old: format!("@{} = {}", old.name, old.contents_text),
            new: format!("@{} = {}", new.name, new.contents_text),
        };
        match (&old.contents, &new.contents) {
            (Contents::None, Contents::None) => Same,
            (Contents::Bytes(_), Contents::Bytes(_)) if old.size() != new.size() => broken(),
            (Contents::Bytes(before), Contents::Bytes(after)) => {
                all(aligned(before, after).into_iter().map(|cells| match cells {
                    (
                        Cell::Address {
                            global,
                            offset,
                            significance,
                        },
                        Cell::Address {
                            global: new_global,
                            offset: new_offset,
                            significance: new_significance,
                        },
                    ) if (offset, significance) == (new_offset, new_significance) => {
                        self.pointees([global, new_global]).unwrap_or_else(broken)
                    }
                    (before, after) if before == after => Same,
                    (Cell::Poison, _) | (Cell::Undef, Cell::Data(_) | Cell::Address { .. }) => {
                        Refined
                    }
                    _ => broken(),
                }))
            }
            (before, after) if before == after => all(old
                .mentions
                .iter()
                .map(|name| self.pointees([name, name]).unwrap_or_else(broken))),
            _ => broken().unless(Some("rungs cannot lay one of them out in bytes")),
        }
    }

    /// `None` if they are plainly different objects.
    fn pointees(&mut self, names: [&'m str; 2]) -> Option<SymbolChange> {
        let [old, new] = [0, 1].map(|side| {
            self.modules[side]
                .definition(names[side])
                .filter(|symbol| symbol.linkage == Linkage::Local)
        });
        let is_value = |symbol: &&Symbol| {
            symbol.is_constant || matches!(symbol.kind, SymbolKind::Alias | SymbolKind::IFunc)
        };
        let unclear = || {
            Unclear(format!(
                "@{} stands where @{} did, and rungs cannot tell whether it does the same",
                names[1], names[0]
            ))
        };
        let Some((old, new)) = old.filter(is_value).zip(new.filter(is_value)) else {
            // Any other symbol has a result of its own.
            let has_result = names[0] == names[1] && old.filter(is_value).is_none();
            return if has_result {
                Some(Same)
            } else {
                old.or(new).map(|_| unclear())
            };
        };
        if let Some(partner) = self.paired.get(names[0]) {
            return Some(if *partner == names[1] {
                Same
            } else {
                unclear()
            });
        }
        self.paired.insert(names[0], names[1]);
        // Two pointers to one constant must not become pointers to two, nor the reverse.
        let is_unshared = old.uses.count == 1 && new.uses.count == 1;
        let identity = if names[0] == names[1] || old.has_unnamed_address || is_unshared {
            Same
        } else {
            unclear()
        };
        let contents = stacker::maybe_grow(1 << 16, 1 << 20, || self.contents([old, new]));
        Some(all([
            contents,
            placement([old, new]),
            alignment([old, new]),
            address([old, new]),
            identity,
        ]))
    }
}

fn describe_constness(is_constant: bool) -> String {
    if is_constant {
        "a constant"
    } else {
        "a variable that may be written"
    }
    .into()
}

/// A triple without its vendor and its versions, which change no calling convention.
fn platform(triple: &str) -> Vec<&str> {
    let parts = triple.split('-').enumerate().filter(|(at, _)| *at != 1);
    let is_version = |letter: char| letter.is_ascii_digit() || letter == '.';
    let parts = parts.map(|(at, part)| {
        if at == 0 {
            part
        } else {
            part.trim_end_matches(is_version)
        }
    });
    parts
        .filter(|part| !["", "unknown"].contains(part))
        .collect()
}

fn alignment([old, new]: [&Symbol; 2]) -> SymbolChange {
    compare([old.align, new.align], new.align > old.align, |align| {
        format!("`align {align}`")
    })
}

/// Its kind, its linkage, and the properties that a linker goes by.
fn placement(symbols @ [old, new]: [&Symbol; 2]) -> SymbolChange {
    let kind = compare([old.kind, new.kind], false, |kind| {
        format!("a symbol of the kind {kind:?}").to_lowercase()
    });
    let is_copy = symbols
        .iter()
        .any(|symbol| symbol.linkage == Linkage::AvailableExternally);
    let linkage = compare([old.linkage, new.linkage], false, |linkage| {
        format!("`{}` linkage", linkage.name())
    });
    let is_retained = compare(
        [old.is_retained, new.is_retained],
        new.is_retained,
        |is_retained| {
            format!(
                "{} entry for it in `llvm.used`",
                if is_retained { "an" } else { "no" }
            )
        },
    );
    let property = |(name, before): &(&str, String)| {
        let after = new
            .properties
            .iter()
            .find(|(found, _)| found == name)
            .map_or(before, |(_, after)| after);
        compare([before, after], is_copy, |value| {
            format!("the {name} `{value}`")
        })
    };
    let doubt = is_mangled_by_rustc(&old.name)
        .then_some("only other crates that are built with it can refer to it");
    let comdat = compare([&old.comdat, &new.comdat], is_copy, |name| {
        name.as_ref()
            .map_or("no comdat".into(), |name| format!("`comdat(${name})`"))
    });
    kind.and(
        all([linkage, is_retained, comdat]
            .into_iter()
            .chain(old.properties.iter().map(property)))
        .unless(doubt),
    )
}

fn address([old, new]: [&Symbol; 2]) -> SymbolChange {
    let is_unseen = old.is_local() && (old.uses.ignore_address || new.uses.ignore_address);
    let describe = |is_unnamed: bool| {
        if is_unnamed {
            "`unnamed_addr`"
        } else {
            "an address of its own"
        }
        .into()
    };
    compare(
        [old.has_unnamed_address, new.has_unnamed_address],
        old.has_unnamed_address || is_unseen,
        describe,
    )
}

pub struct Comparison<'m> {
    pub old: &'m Module,
    pub new: &'m Module,
    pub variables: &'m Variables,
}

impl Comparison<'_> {
    /// Of a symbol that both modules define.
    pub fn symbol(&self, name: &str, symbols @ [old, new]: [&Symbol; 2]) -> SymbolChange {
        let mut walk = ContentsWalk {
            modules: [&self.old.symbols, &self.new.symbols],
            paired: FxHashMap::default(),
        };
        let constness = compare(
            [old.is_constant, new.is_constant],
            old.is_constant,
            describe_constness,
        );
        let is_evaluated = self.old.symbols.may_be_evaluated(name, &self.new.symbols);
        let contents = walk
            .contents(symbols)
            .unless(is_evaluated.then_some("a pass may have run a constructor ahead of time"));
        if !old.is_local() || !new.is_local() {
            return all([
                placement(symbols),
                address(symbols),
                constness,
                alignment(symbols),
                contents,
            ]);
        }
        let rewritten = "a pass may change a local variable together with all its users";
        match old.kind {
            _ if new.is_data_in_section() => {
                all([placement(symbols), alignment(symbols), contents])
            }
            _ if new.uses.count == 0 || self.variables.is_needless(name) => Same,
            // Each user is checked with the constant that it has, and the name may be that of another.
            SymbolKind::Variable if old.is_constant && (contents != Same || !new.is_constant) => {
                Same
            }
            SymbolKind::Variable if old.size() != new.size() => contents.unless(Some(rewritten)),
            _ => {
                // A function that names it is checked with the alignment that it has, but not one that loads its address.
                let is_in_data = new
                    .uses
                    .users
                    .iter()
                    .any(|user| self.new.ir.function(user).is_none());
                let layout = constness.and(if is_in_data { alignment(symbols) } else { Same });
                all([
                    placement(symbols),
                    address(symbols),
                    layout.unless(Some(rewritten)),
                    contents,
                ])
            }
        }
    }

    /// Of a symbol that both modules only declare. What the new one says of it may be true, but nothing shows that.
    pub fn declaration(symbols @ [old, new]: [&Symbol; 2]) -> SymbolChange {
        let constness = compare(
            [old.is_constant, new.is_constant],
            old.is_constant,
            describe_constness,
        );
        let alignment = compare([old.align, new.align], new.align < old.align, |align| {
            format!("`align {align}`")
        });
        all([placement(symbols), address(symbols), constness, alignment])
            .unless(Some("another module defines it"))
    }

    /// Whether a constructor surely does something that no initial value of the new module shows.
    fn is_missed(&self, entry: &Structor) -> bool {
        let (old, new) = (&self.old.symbols, &self.new.symbols);
        let is_unchanged = |name: &&str| {
            old.definition(name).is_none_or(|before| {
                before.kind != SymbolKind::Variable
                    || new
                        .definition(name)
                        .is_some_and(|after| after.contents == before.contents)
            })
        };
        let has_effect = self.old.ir.function(&entry.function).is_none_or(|body| {
            body.blocks[BlockId::ENTRY]
                .body
                .iter()
                .any(|id| match &body.values[*id].definition {
                    Definition::Call(call) => body
                        .called(call)
                        .is_some_and(|(callee, _)| old.definition(&callee.name).is_none()),
                    Definition::Memory(store) if matches!(store.op, MemoryOp::Store(_)) => {
                        body.literal(store.operands[0]) != Some(0)
                            && body.global_at(store.operands[1]).is_some()
                    }
                    _ => false,
                })
        });
        has_effect && old.reachable_from(&entry.function).iter().all(is_unchanged)
    }

    fn structors(&self, list: fn(&Symbols) -> &Vec<Structor>) -> SymbolChange {
        let [old, new] = [self.old, self.new].map(|module| {
            let does_nothing = |entry: &&Structor| {
                let is_exact = module
                    .symbols
                    .definition(&entry.function)
                    .is_some_and(|symbol| symbol.linkage == Linkage::Local);
                let is_empty = |body: &crate::ir::Function| {
                    body.instruction_count() == 1 && body.is_speculatable()
                };
                is_exact && module.ir.function(&entry.function).is_some_and(is_empty)
            };
            let mut entries: Vec<&Structor> = list(&module.symbols)
                .iter()
                .filter(|entry| !does_nothing(entry))
                .collect();
            entries.sort_by_key(|entry| entry.priority);
            entries
        });
        let dropped: Vec<&Structor> = self
            .old
            .symbols
            .constructors_not_in(&self.new.symbols)
            .filter(|entry| old.contains(entry))
            .collect();
        let may_be_evaluated =
            !dropped.is_empty() && !dropped.iter().any(|entry| self.is_missed(entry));
        let describe = |entries: Vec<&Structor>| {
            let texts: Vec<String> = entries
                .iter()
                .map(|entry| format!("@{} at priority {}", entry.function, entry.priority))
                .collect();
            if texts.is_empty() {
                "no entry".into()
            } else {
                texts.join(", ")
            }
        };
        compare([old, new], false, describe)
            .unless(may_be_evaluated.then_some("a pass may have run a constructor ahead of time"))
    }

    /// What belongs to no one symbol, under the name that its result has. Empty on both sides, it has none.
    pub fn whole_module(&self) -> Vec<(&'static str, SymbolChange)> {
        let both = [&*self.old.symbols, &*self.new.symbols];
        let assembly = both.map(|module| {
            module
                .assembly
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .collect::<Vec<_>>()
        });
        let platforms = both.map(|module| platform(&module.triple));
        // A part that either leaves out may be any.
        let is_ported = platforms[0]
            .iter()
            .zip(&platforms[1])
            .any(|(old, new)| old != new);
        let port = compare(platforms, false, |parts| {
            format!("the platform `{}`", parts.join("-"))
        });
        let options = both.map(|module| &module.linker_options);
        let found = [
            (
                both.iter().any(|module| !module.constructors.is_empty()),
                "llvm.global_ctors",
                self.structors(|module| &module.constructors),
            ),
            (
                both.iter().any(|module| !module.destructors.is_empty()),
                "llvm.global_dtors",
                self.structors(|module| &module.destructors),
            ),
            (
                assembly.iter().any(|lines| !lines.is_empty()),
                "module asm",
                compare(assembly, false, |lines| format!("`{}`", lines.join("; "))),
            ),
            (
                options.iter().any(|options| !options.is_empty()),
                "llvm.linker.options",
                compare(options, false, |options| format!("`{}`", options.join(" "))),
            ),
            (
                is_ported,
                TARGET_TRIPLE,
                port.unless(Some("rungs compares their functions as if they ran on one")),
            ),
        ];
        found
            .into_iter()
            .filter(|(is_there, ..)| *is_there)
            .map(|(_, name, change)| (name, change))
            .collect()
    }
}
