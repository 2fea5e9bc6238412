//! What the source's module may be told about the globals that its functions mention.
//!
//! A compiler works out facts about a callee and then relies on them. The source is given such a fact only if something
//! else answers for it: the callee's own result, LLVM's table of library functions, or the front end.

use super::Module;
use crate::frontend::llvm::library_table;
use crate::ir::{Attributes, Body, Declaration, FnAttributes, Function, Given, Global, Usage};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// A function could be shown to keep these by assuming them of its own recursive call, though it never returns.
const NOT_INDUCTIVE: FnAttributes = FnAttributes::WILLRETURN
    .union(FnAttributes::MUSTPROGRESS)
    .union(FnAttributes::NORECURSE)
    .union(FnAttributes::SPECULATABLE);
/// What a parameter's usage asks of the caller.
const OWED_BY_CALLER: Usage = Usage::NOALIAS
    .union(Usage::DEAD_ON_RETURN)
    .union(Usage::DEAD_ON_UNWIND);

pub type Globals<'m> = FxHashMap<&'m str, &'m Arc<Global>>;

/// Adds what holds of the value itself, and so is for a caller to keep.
pub fn add_value_attributes(known: &mut Attributes, added: &Attributes) {
    known.noundef |= added.noundef;
    known.nofpclass |= added.nofpclass;
    known.range = added.range.clone().or(known.range.take());
    let (known, added) = (&mut known.pointer, &added.pointer);
    known.nonnull |= added.nonnull;
    known.dereferenceable = known.dereferenceable.max(added.dereferenceable);
    known.dereferenceable_or_null = known
        .dereferenceable_or_null
        .max(added.dereferenceable_or_null);
    if known.pointee.is_none() {
        known.align = known.align.max(added.align);
    }
}

/// Adds what a callee promises to do with a value.
fn add_usage(known: &mut Attributes, added: &Attributes, withheld: Usage) {
    known.returned |= added.returned;
    known.pointer.usage |= added.pointer.usage - withheld;
    if !added.pointer.initializes.is_empty() {
        known
            .pointer
            .initializes
            .clone_from(&added.pointer.initializes);
    }
}

pub fn add_all(known: &mut Attributes, added: &Attributes) {
    add_value_attributes(known, added);
    add_usage(known, added, Usage::empty());
    known.pointer.writable |= added.pointer.writable;
}

/// `function` with all that `stated` promises its callers too. `None` if that adds nothing.
pub fn with_attributes_of(function: &Function, stated: &Function) -> Option<Function> {
    let mut sum = function.clone();
    sum.fn_attributes |= stated.fn_attributes - FnAttributes::RESTRICTIONS;
    add_all(&mut sum.result_attributes, &stated.result_attributes);
    for (known, added) in sum.parameters.iter_mut().zip(&stated.parameters) {
        add_usage(&mut known.attributes, &added.attributes, OWED_BY_CALLER);
    }
    (sum.declaration() != function.declaration()).then_some(sum)
}

/// Which of a callee's new attributes its own result answers for.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    All,
    /// All but `nonnull`, `range` and the like on the parameters of a local function, whose own result assumes those. If
    /// the source had them too, a call that passes null would be undefined there, and nothing would check them.
    WithoutValueAttributes,
    /// For a caller that the callee may come back to.
    Inductive,
}

fn merged(known: &Declaration, added: &Declaration, extent: Extent) -> Declaration {
    let mut sum = known.clone();
    let withheld = if extent == Extent::Inductive {
        NOT_INDUCTIVE
    } else {
        FnAttributes::empty()
    };
    sum.fn_attributes |= added.fn_attributes - FnAttributes::RESTRICTIONS - withheld;
    add_all(&mut sum.result, &added.result);
    for (known, added) in sum.parameters.iter_mut().zip(&added.parameters) {
        match extent {
            Extent::All => add_all(known, added),
            Extent::WithoutValueAttributes => add_usage(known, added, Usage::empty()),
            Extent::Inductive => add_usage(known, added, OWED_BY_CALLER),
        }
    }
    sum
}

/// The old declaration with what `witness` states, but with no more than the new one where that is all true.
fn witnessed(old: &Declaration, new: &Declaration, witness: &Declaration) -> Declaration {
    let with = |known: &Declaration, added: &Declaration| {
        let mut sum = merged(known, added, Extent::All);
        sum.allocator.extend(added.allocator.iter().cloned());
        for (known, added) in sum.parameters.iter_mut().zip(&added.parameters) {
            known.pointer.allocator.extend(
                added
                    .pointer
                    .allocator
                    .iter()
                    .filter(|_| known.pointer.allocator.is_empty())
                    .collect::<Vec<_>>(),
            );
        }
        sum
    };
    let allowed = with(old, witness);
    if with(&allowed, new) == allowed {
        with(old, new)
    } else {
        allowed
    }
}

/// `old` with another declaration. It is the new global itself if nothing else sets the two apart.
fn redeclared(old: &Global, new: &Global, declaration: Option<Declaration>) -> Global {
    let mut global = Global {
        declaration,
        ..old.clone()
    };
    // The symbol's own result answers for these.
    let is_defined = |global: &Global| {
        global
            .declaration
            .as_ref()
            .map_or(global.is_sized, |found| found.body != Body::MissingProgram)
    };
    if is_defined(old) && is_defined(new) && old.is_like(new) {
        global.may_be_merged |= new.may_be_merged;
        global.align = if new.is_exact {
            old.align.max(new.align)
        } else {
            old.align
        };
    }
    if global != *old {
        global.text.clone_from(&new.text);
    }
    global
}

struct Fact {
    global: Arc<Global>,
    /// What takes its place in the callers that it may come back to, and those callers.
    in_cycle: Option<(Arc<Global>, FxHashSet<String>)>,
    given: Vec<Given>,
}

/// The globals of the old module of which there is something to tell.
#[derive(Default)]
pub struct Facts {
    by_name: FxHashMap<String, Fact>,
    /// The new module's local functions whose promises are shown only for the calls that it makes.
    conditional: FxHashMap<String, Arc<Global>>,
}

impl Module {
    pub(super) fn globals(&self) -> Globals<'_> {
        let named = self
            .ir
            .functions
            .iter()
            .flat_map(|function| &function.globals);
        self.symbols
            .indirect_callees
            .iter()
            .chain(named)
            .map(|global| (&*global.name, global))
            .collect()
    }

    /// Whether all the calls of a function are in this module, and one at least is in another function.
    pub(super) fn knows_callers_of(&self, symbol: &str) -> bool {
        let definition = self.symbols.definition(symbol);
        definition.is_some_and(|found| {
            found.has_known_callers() && found.uses.users.iter().any(|user| user != symbol)
        })
    }
}

impl Facts {
    pub fn new(old: &Module, new: &Module, front_end: Option<&Module>) -> Facts {
        let (news, stated) = (
            new.globals(),
            front_end.map(Module::globals).unwrap_or_default(),
        );
        let both = old
            .globals()
            .into_iter()
            .filter_map(|(name, global)| Some((&**global, &***news.get(name)?)));
        let changed: Vec<(&Global, &Global)> =
            both.filter(|(before, after)| before != after).collect();
        let is_external = |global: &&Global| {
            global
                .declaration
                .as_ref()
                .is_some_and(|found| found.body == Body::MissingProgram)
        };
        let table = library_table::declarations(
            &old.symbols,
            changed
                .iter()
                .map(|(before, _)| *before)
                .filter(is_external),
        );
        let mut facts = Facts::default();
        for (before, after) in changed {
            let fact = match (&before.declaration, &after.declaration) {
                (Some(known), Some(claimed)) if known.signature != claimed.signature => continue,
                (Some(known), Some(claimed))
                    if known.body != Body::MissingProgram && claimed.body == Body::Exact =>
                {
                    facts.of_definition([old, new], [before, after], [known, claimed])
                }
                (Some(known), Some(claimed)) => {
                    let witnesses = [
                        (
                            Given::LibraryTable,
                            table
                                .get(&before.name)
                                .filter(|_| !known.fn_attributes.contains(FnAttributes::NOBUILTIN)),
                        ),
                        (
                            Given::FrontEnd,
                            stated
                                .get(&*before.name)
                                .copied()
                                .filter(|_| known.body == Body::MissingProgram),
                        ),
                    ];
                    let (mut witness, mut given) = (known.clone(), Vec::new());
                    for (origin, global) in witnesses {
                        let Some(added) = global.and_then(|global| global.declaration.as_ref())
                        else {
                            continue;
                        };
                        let more = witnessed(&witness, claimed, added);
                        if added.signature == known.signature && more != witness {
                            given.push(origin);
                            witness = more;
                        }
                    }
                    Fact {
                        global: redeclared(before, after, Some(witness)).into(),
                        in_cycle: None,
                        given,
                    }
                }
                (None, None) => Fact {
                    global: redeclared(before, after, None).into(),
                    in_cycle: None,
                    given: Vec::new(),
                },
                _ => continue,
            };
            facts.by_name.insert(before.name.clone(), fact);
        }
        facts
    }

    fn of_definition(
        &mut self,
        [old, new]: [&Module; 2],
        [before, after]: [&Global; 2],
        [known, claimed]: [&Declaration; 2],
    ) -> Fact {
        let is_local = old.knows_callers_of(&before.name) && new.knows_callers_of(&before.name);
        let extent = if is_local {
            Extent::WithoutValueAttributes
        } else {
            Extent::All
        };
        let told = merged(known, claimed, extent);
        let is_conditional = told != *known && told != merged(known, claimed, Extent::All);
        if is_conditional {
            let declaration = Some(Declaration {
                is_conditional,
                ..claimed.clone()
            });
            self.conditional.insert(
                after.name.clone(),
                Global {
                    declaration,
                    ..after.clone()
                }
                .into(),
            );
        }
        let global = |told: Declaration| {
            let fn_attributes =
                told.fn_attributes - (FnAttributes::CONVERGENT - claimed.fn_attributes);
            Arc::new(redeclared(
                before,
                after,
                Some(Declaration {
                    fn_attributes,
                    is_conditional,
                    ..told
                }),
            ))
        };
        let inductive = merged(known, claimed, Extent::Inductive);
        let reached = || {
            [old, new]
                .into_iter()
                .flat_map(|module| module.symbols.reachable_from(&before.name))
                .map(String::from)
                .collect()
        };
        let in_cycle = (inductive != told).then(|| (global(inductive), reached()));
        Fact {
            global: global(told),
            in_cycle,
            given: Vec::new(),
        }
    }

    /// `symbol` is the function's name as it follows `@`.
    pub fn tell_source(&self, symbol: &str, function: &mut Function) {
        let calls_builtins = !function.fn_attributes.contains(FnAttributes::NOBUILTIN)
            && function
                .calls()
                .all(|(_, call)| !call.fn_attributes.contains(FnAttributes::NOBUILTIN));
        for global in &mut function.globals {
            let Some(fact) = self.by_name.get(&global.name) else {
                continue;
            };
            if calls_builtins || !fact.given.contains(&Given::LibraryTable) {
                let in_cycle = fact
                    .in_cycle
                    .as_ref()
                    .filter(|(_, callers)| callers.contains(symbol));
                *global = in_cycle.map_or(&fact.global, |(weaker, _)| weaker).clone();
                function.given.extend(&fact.given);
            }
        }
    }

    /// Whether the new module claims something of a function that nothing answers for. A call by name owes that
    /// itself, but a call through a pointer does not show its callee.
    pub fn is_unanswered(&self, new: &Global) -> bool {
        let told = self
            .by_name
            .get(&new.name)
            .and_then(|fact| fact.global.declaration.as_ref());
        told.zip(new.declaration.as_ref())
            .is_some_and(|(told, claimed)| merged(told, claimed, Extent::All) != *told)
    }

    pub fn mark_target(&self, function: &mut Function) {
        for global in &mut function.globals {
            if let Some(marked) = self.conditional.get(&global.name) {
                *global = marked.clone();
            }
        }
    }
}
