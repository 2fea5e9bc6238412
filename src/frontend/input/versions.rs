//! Two versions of a module, as cases: one for each function and each symbol, with what its result rests on.

use super::module_pair::ModulePair;
use super::pairing::subject;
use super::symbols::{Comparison, SymbolChange};
use super::{Case, InputError, Module, Subject};
use crate::frontend::llvm;
use crate::ir::{self, Linkage, SymbolKind, quoted};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub struct Versions {
    /// By name: those of the source, and then those that only the target has.
    cases: IndexMap<String, Case>,
}

/// Every function and exported symbol of `old` with its namesake in `new`, then those that only `new` has.
///
/// One that another module may need, and that has no namesake of the same signature, is a case whose verdict is
/// `missing`. The new module refines the old if every case is proved.
pub fn match_by_name(old: &Module, new: &Module) -> Result<Vec<Case>, InputError> {
    let cases: Vec<Case> = Versions::pair(old, new, None, false)
        .cases
        .into_values()
        .collect();
    if cases.is_empty() {
        Err(InputError::NoPair {
            file: old.file.clone(),
        })
    } else {
        Ok(cases)
    }
}

impl Versions {
    /// For a run that gives every case a result.
    pub fn new(source: &Module, target: &Module) -> Versions {
        Versions::with_front_end(source, target, None)
    }

    /// `front_end` is what the target's optimiser was given.
    pub fn with_front_end(
        source: &Module,
        target: &Module,
        front_end: Option<&Module>,
    ) -> Versions {
        Versions::pair(source, target, front_end, true)
    }

    fn pair(
        source: &Module,
        target: &Module,
        front_end: Option<&Module>,
        callees_have_results: bool,
    ) -> Versions {
        let renamed = target.with_names_of(source);
        ModulePair::new(
            source,
            renamed.as_ref().unwrap_or(target),
            front_end,
            callees_have_results,
        )
        .finish()
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values()
    }

    pub fn case(&self, name: &str) -> Option<&Case> {
        self.cases.get(name)
    }
}

impl Module {
    /// Whether it has a function of this name that no other module may rely on it for.
    pub(crate) fn has_discardable(&self, name: &str) -> bool {
        self.symbols
            .definition(&quoted(name))
            .is_some_and(ir::Symbol::is_discardable)
    }

    pub(crate) fn layout(&self) -> &str {
        &self.symbols.layout
    }

    pub(crate) fn has_users_of(&self, name: &str) -> bool {
        self.symbols
            .definition(&quoted(name))
            .is_some_and(|symbol| symbol.uses.count > 0)
    }
}

impl<'m> ModulePair<'m> {
    fn case(&self, name: &str, subject: Subject) -> Case {
        let warned = |module: &'m Module| {
            module
                .warnings
                .iter()
                .map(move |warning| format!("{}, {warning}", module.file))
        };
        Case {
            target_file: Some(self.new.file.clone()),
            warnings: warned(self.old).chain(warned(self.new)).collect(),
            ..Case::unwarned(&self.old.file, name, name, subject)
        }
    }

    /// Of a symbol that only the old module defines.
    fn lost(&self, symbol: &str) -> Subject {
        let is_used = self
            .new
            .symbols
            .by_name
            .get(symbol)
            .is_some_and(|left| left.is_defined || left.uses.count > 0);
        // The linker may take what is left of its comdat in the place of another module's whole one.
        let splits_comdat = |lost: &ir::Symbol| {
            let mut left = self.new.symbols.by_name.values();
            !lost.is_local()
                && lost.comdat.is_some()
                && left.any(|member| member.comdat == lost.comdat)
        };
        match self.old.symbols.definition(symbol) {
            Some(lost) if splits_comdat(lost) => Subject::OnlyIn {
                file: self.old.file.clone(),
            },
            Some(lost)
                if lost.is_discardable()
                    && (!is_used || lost.linkage == Linkage::AvailableExternally) =>
            {
                Subject::Discarded(
                    "the new module does without it, and no other can miss it".into(),
                )
            }
            _ => Subject::OnlyIn {
                file: self.old.file.clone(),
            },
        }
    }

    /// Of a symbol that only the new module defines.
    fn added(&self, symbol: &str) -> Subject {
        let is_new_name = !self.old.symbols.by_name.contains_key(symbol);
        match self.new.symbols.definition(symbol) {
            Some(added)
                if added.linkage == Linkage::AvailableExternally
                    && !is_new_name
                    && added.uses.count > 0 =>
            {
                let doubt = "only the new module has a copy of it, and nothing shows that the copy is a true one";
                Subject::Symbol(SymbolChange::Unclear(doubt.into()))
            }
            Some(added) if added.is_data_in_section() => Subject::OnlyIn {
                file: self.new.file.clone(),
            },
            Some(added)
                if added.is_local() && is_new_name
                    || added.linkage == Linkage::AvailableExternally =>
            {
                Subject::Discarded(
                    "only the new module has it, and it counts as a part of its users".into(),
                )
            }
            _ => Subject::OnlyIn {
                file: self.new.file.clone(),
            },
        }
    }

    fn function(&self, source: &llvm::Definition, target: Option<&llvm::Definition>) -> Case {
        let symbol = &source.symbol;
        let has_known_callers = |module: &Module| {
            module
                .symbols
                .definition(symbol)
                .is_some_and(ir::Symbol::has_known_callers)
        };
        let subject = match target {
            None => self.lost(symbol),
            Some(target) if source.signature == target.signature => {
                subject((&self.source, source), (&self.target, target))
            }
            Some(_) if has_known_callers(self.old) && self.new.knows_callers_of(symbol) => {
                Subject::Discarded(
                    "its signature has changed, and it counts as a part of its callers".into(),
                )
            }
            Some(target) => Subject::SignatureChanged {
                old: source.signature.clone(),
                new: target.signature.clone(),
            },
        };
        let as_read = self
            .old
            .ir
            .function(symbol)
            .zip(self.new.ir.function(symbol));
        Case {
            is_rewritten: !as_read.is_some_and(|(old, new)| old.is_written_like(new)),
            ..self.case(&source.name, subject)
        }
    }

    /// Each case with the symbol that it is about, as that follows `@`.
    fn all_cases(&self) -> Vec<(String, Case)> {
        let (in_source, in_target) = (self.source.by_name(), self.target.by_name());
        let kept = self.source.definitions.iter().map(|source| {
            (
                source.symbol.clone(),
                self.function(source, in_target.get(&*source.name).copied()),
            )
        });
        let added = self
            .target
            .definitions
            .iter()
            .filter(|target| !in_source.contains_key(&*target.name));
        let mut cases: Vec<(String, Case)> = kept
            .chain(added.map(|target| {
                (
                    target.symbol.clone(),
                    self.case(&target.name, self.added(&target.symbol)),
                )
            }))
            .collect();
        let comparison = Comparison {
            old: self.old,
            new: self.new,
            variables: &self.variables,
        };
        let (old, new) = (&self.old.symbols, &self.new.symbols);
        for name in old.by_name.keys().chain(
            new.by_name
                .keys()
                .filter(|name| !old.by_name.contains_key(*name)),
        ) {
            let (before, after) = (old.definition(name), new.definition(name));
            let Some(symbol) = before.or(after) else {
                continue;
            };
            let is_function = before
                .into_iter()
                .chain(after)
                .any(|symbol| symbol.kind == SymbolKind::Function);
            let subject = match (before, after) {
                (Some(before), Some(after)) if is_function && before.kind != after.kind => continue,
                (Some(before), Some(after)) => {
                    Subject::Symbol(comparison.symbol(name, [before, after]))
                }
                _ if is_function => continue,
                (Some(_), None) => self.lost(name),
                _ => self.added(name),
            };
            // A function has a result already, and a local symbol counts through its users.
            let is_news = !matches!(
                subject,
                Subject::Discarded(_) | Subject::Symbol(SymbolChange::Same | SymbolChange::Refined)
            );
            if is_news || !is_function && !symbol.is_discardable() {
                let title = if is_function {
                    format!("{} (symbol)", symbol.name)
                } else {
                    symbol.name.clone()
                };
                cases.push((name.clone(), self.case(&title, subject)));
            }
        }
        cases.extend(self.declarations());
        cases.extend(
            comparison
                .whole_module()
                .into_iter()
                .map(|(name, change)| (name.into(), self.case(name, Subject::Symbol(change)))),
        );
        cases
    }

    /// A case for each symbol of which the new module claims more, though another module may define it.
    fn declarations(&self) -> impl Iterator<Item = (String, Case)> {
        let (old, new) = (&self.old.symbols, &self.new.symbols);
        let properties = new.by_name.iter().filter_map(|(name, after)| {
            let before = old
                .by_name
                .get(name)
                .filter(|before| !before.is_defined && !after.is_defined)?;
            (after.uses.count > 0).then(|| (name, Comparison::declaration([before, after])))
        });
        let doubt = "it has new attributes that nothing shows to be true, and may be called through a pointer";
        let attributes = new
            .indirect_callees
            .iter()
            .filter(|callee| self.facts.is_unanswered(callee));
        let attributes =
            attributes.map(|callee| (&callee.name, SymbolChange::Unclear(doubt.into())));
        let changes = properties
            .chain(attributes)
            .filter(|(_, change)| matches!(change, SymbolChange::Unclear(_)));
        changes.map(|(name, change)| {
            (
                name.clone(),
                self.case(
                    &format!("{} (declaration)", new.by_name[name].name),
                    Subject::Symbol(change),
                ),
            )
        })
    }

    fn finish(self) -> Versions {
        let cases = self.all_cases();
        let is_function = |(_, case): &&(String, Case)| !matches!(case.subject, Subject::Symbol(_));
        let functions: FxHashMap<&str, &Case> = cases
            .iter()
            .filter(is_function)
            .map(|(symbol, case)| (&**symbol, case))
            .collect();
        let is_changed_local = |(symbol, case): &&(String, Case)| {
            case.pair().is_some() && !case.is_identical() && self.new.knows_callers_of(symbol)
        };
        let changed_locals = cases
            .iter()
            .filter(is_changed_local)
            .map(|(symbol, _)| symbol.clone())
            .collect();
        let callers = |(symbol, case): &(String, Case)| {
            self.callers(
                symbol,
                case.pair().filter(|_| !case.is_identical())?,
                &functions,
                &changed_locals,
            )
            .map(Arc::new)
        };
        let (callers, premises): (Vec<_>, _) =
            (cases.iter().map(callers).collect(), self.premises(&cases));
        let complete = |(((_, case), callers), rests_on): (((String, Case), _), _)| {
            (
                case.name.clone(),
                Case {
                    callers,
                    rests_on,
                    ..case
                },
            )
        };
        let mut by_name = IndexMap::new();
        for (mut name, case) in cases.into_iter().zip(callers).zip(premises).map(complete) {
            // A function may have the very name that a symbol's result is given, and neither may be lost.
            while by_name.contains_key(&name) {
                name.push('\'');
            }
            by_name.insert(name.clone(), Case { name, ..case });
        }
        Versions { cases: by_name }
    }
}
