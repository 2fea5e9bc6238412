//! The attributes of the new module's globals that the source may assume too.
//!
//! An optimiser infers attributes for a callee and then relies on them in its callers. The source
//! is given such an attribute only if something justifies it: the callee's result in the same run,
//! LLVM's table of library functions, or the front end.

use super::attributes::{Extent, merge_declarations, merge_with_allocator};
use super::is_external_function;
use crate::frontend::input::Module;
use crate::frontend::llvm::library_table;
use crate::ir::{Body, Declaration, FactOrigin, FnAttributes, Function, Global};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// What may be assumed about each global that the two modules declare differently.
#[derive(Default)]
pub struct GlobalFacts {
    by_symbol: FxHashMap<String, Fact>,
    /// Replacements for the new module's local functions whose attributes are proved only for the
    /// arguments that the new module passes. Each has `is_conditional` set.
    conditional: FxHashMap<String, Arc<Global>>,
}

struct Fact {
    /// The old module's global, with the justified attributes added.
    global: Arc<Global>,
    recursive: Option<RecursiveFact>,
    /// The trusted sources that the added attributes come from.
    fact_origins: Vec<FactOrigin>,
}

/// A weaker fact about a function, for the callers that it may itself call.
struct RecursiveFact {
    global: Arc<Global>,
    /// The symbols that the function mentions in either module, directly or not.
    reachable: FxHashSet<String>,
}

impl GlobalFacts {
    pub fn new(old: &Module, new: &Module, front_end: Option<&Module>) -> GlobalFacts {
        let new_globals = globals_of(new);
        let front_end_globals = front_end.map(globals_of).unwrap_or_default();
        let changed: Vec<(&Global, &Global)> = globals_of(old)
            .into_iter()
            .filter_map(|(symbol, before)| Some((before, *new_globals.get(symbol)?)))
            .filter(|(before, after)| before != after)
            .collect();
        let external = changed
            .iter()
            .map(|(before, _)| *before)
            .filter(|before| is_external_function(before));
        let library = library_table::declarations(&old.symbols, external);

        let mut facts = GlobalFacts::default();
        for (before, after) in changed {
            let fact = match (&before.declaration, &after.declaration) {
                (Some(known), Some(claimed)) if known.signature != claimed.signature => continue,
                (Some(known), Some(claimed))
                    if known.body != Body::Absent && claimed.body == Body::Exact =>
                {
                    facts.of_definition([old, new], [before, after], [known, claimed])
                }
                (Some(known), Some(claimed)) => {
                    let mut trusted = Vec::new();
                    if let Some(global) = library.get(&before.name)
                        && !known.fn_attributes.contains(FnAttributes::NOBUILTIN)
                    {
                        trusted.push((FactOrigin::LibraryTable, &**global));
                    }
                    if let Some(global) = front_end_globals.get(&*before.name)
                        && known.body == Body::Absent
                    {
                        trusted.push((FactOrigin::FrontEnd, *global));
                    }
                    Fact::from_trusted([before, after], [known, claimed], &trusted)
                }
                (None, None) => Fact {
                    global: redeclared(before, after, None),
                    recursive: None,
                    fact_origins: Vec::new(),
                },
                _ => continue,
            };
            facts.by_symbol.insert(before.name.clone(), fact);
        }
        facts
    }

    /// The fact about a function that both modules define. The case of the function itself checks
    /// the attributes that the new module claims.
    fn of_definition(
        &mut self,
        [old, new]: [&Module; 2],
        [before, after]: [&Global; 2],
        [known, claimed]: [&Declaration; 2],
    ) -> Fact {
        let extent = if old.knows_callers_of(&before.name) && new.knows_callers_of(&before.name) {
            Extent::WithoutValueAttributes
        } else {
            Extent::All
        };
        let assumed = merge_declarations(known, claimed, extent);
        let is_conditional =
            assumed != *known && assumed != merge_declarations(known, claimed, Extent::All);
        if is_conditional {
            let mut marked = after.clone();
            marked.declaration = Some(Declaration {
                is_conditional,
                ..claimed.clone()
            });
            self.conditional.insert(after.name.clone(), marked.into());
        }
        let global_with = |mut declaration: Declaration| {
            // Dropping `convergent` is a claim too.
            declaration.fn_attributes -= FnAttributes::CONVERGENT - claimed.fn_attributes;
            declaration.is_conditional = is_conditional;
            redeclared(before, after, Some(declaration))
        };
        let inductive = merge_declarations(known, claimed, Extent::Inductive);
        let recursive = (inductive != assumed).then(|| RecursiveFact {
            global: global_with(inductive),
            reachable: [old, new]
                .into_iter()
                .flat_map(|module| module.symbols.reachable_from(&before.name))
                .map(String::from)
                .collect(),
        });
        Fact {
            global: global_with(assumed),
            recursive,
            fact_origins: Vec::new(),
        }
    }

    /// Gives the globals that the old module's function `symbol` mentions their justified
    /// attributes.
    pub fn apply_to_source(&self, symbol: &str, function: &mut Function) {
        let allows_builtins = !function.fn_attributes.contains(FnAttributes::NOBUILTIN)
            && function
                .calls()
                .all(|(_, call)| !call.fn_attributes.contains(FnAttributes::NOBUILTIN));
        for global in &mut function.globals {
            let Some(fact) = self.by_symbol.get(&global.name) else {
                continue;
            };
            if allows_builtins || !fact.fact_origins.contains(&FactOrigin::LibraryTable) {
                *global = match &fact.recursive {
                    Some(weaker) if weaker.reachable.contains(symbol) => weaker.global.clone(),
                    _ => fact.global.clone(),
                };
                function.fact_origins.extend(&fact.fact_origins);
            }
        }
    }

    /// Sets `is_conditional` on the callees of a function of the new module, where it applies.
    pub fn mark_conditional_callees(&self, function: &mut Function) {
        for global in &mut function.globals {
            if let Some(marked) = self.conditional.get(&global.name) {
                *global = marked.clone();
            }
        }
    }

    /// Whether a function of the new module has an attribute that nothing justifies. A direct call
    /// is checked against it, but an indirect call does not show its callee.
    pub fn has_unjustified_claim(&self, callee: &Global) -> bool {
        let Some(fact) = self.by_symbol.get(&callee.name) else {
            return false;
        };
        let (Some(assumed), Some(claimed)) = (&fact.global.declaration, &callee.declaration) else {
            return false;
        };
        merge_declarations(assumed, claimed, Extent::All) != *assumed
    }
}

impl Fact {
    /// The fact about a function whose body cannot justify its attributes. `trusted` holds the
    /// declarations of it that may be assumed.
    fn from_trusted(
        [before, after]: [&Global; 2],
        [known, claimed]: [&Declaration; 2],
        trusted: &[(FactOrigin, &Global)],
    ) -> Fact {
        let mut assumed = known.clone();
        let mut fact_origins = Vec::new();
        for (origin, global) in trusted {
            let Some(declaration) = &global.declaration else {
                continue;
            };
            let stronger = strengthened(&assumed, claimed, declaration);
            if declaration.signature == known.signature && stronger != assumed {
                fact_origins.push(*origin);
                assumed = stronger;
            }
        }
        Fact {
            global: redeclared(before, after, Some(assumed)),
            recursive: None,
            fact_origins,
        }
    }
}

/// `known` with the attributes of `trusted`. If those imply everything in `claimed`, only the
/// attributes of `claimed` are added, so that the source assumes no more than the target does.
fn strengthened(known: &Declaration, claimed: &Declaration, trusted: &Declaration) -> Declaration {
    let justified = merge_with_allocator(known, trusted);
    if merge_with_allocator(&justified, claimed) == justified {
        merge_with_allocator(known, claimed)
    } else {
        justified
    }
}

/// `old` with another declaration. The result equals `new` if the two differ in nothing else.
fn redeclared(old: &Global, new: &Global, declaration: Option<Declaration>) -> Arc<Global> {
    let mut global = Global {
        declaration,
        ..old.clone()
    };
    let is_defined = |global: &Global| match global.declaration {
        Some(_) => !is_external_function(global),
        None => global.is_sized,
    };
    // The case of the symbol checks `unnamed_addr` and the alignment of a definition.
    if is_defined(old) && is_defined(new) && old.is_like(new) {
        global.may_be_merged |= new.may_be_merged;
        if new.is_exact {
            global.align = old.align.max(new.align);
        }
    }
    if global != *old {
        global.text.clone_from(&new.text);
    }
    global.into()
}

/// The globals that a module's functions mention or may call indirectly, by their symbols.
fn globals_of(module: &Module) -> FxHashMap<&str, &Global> {
    let functions = module.ir.functions.iter();
    let mentioned = functions.flat_map(|function| &function.globals);
    let indirect_callees = module.symbols.indirect_callees.iter();
    indirect_callees
        .chain(mentioned)
        .map(|global| (&*global.name, &**global))
        .collect()
}
