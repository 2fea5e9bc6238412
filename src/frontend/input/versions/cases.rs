//! Makes a case of each function of two modules, and of each symbol that needs a result.

use super::module_pair::ModulePair;
use super::symbols::{self, Comparison};
use crate::frontend::input::{Case, Module, Subject, SymbolChange};
use crate::frontend::llvm;
use crate::ir::{Linkage, Symbol, SymbolKind};

impl ModulePair<'_> {
    /// All the cases, each with the symbol that it is about. They have no premises or callers yet.
    pub fn cases(&self) -> Vec<(String, Case)> {
        let comparison = Comparison {
            old: self.old,
            new: self.new,
            variables: &self.variables,
        };
        let mut cases = self.function_cases();
        cases.extend(self.definition_cases(&comparison));
        cases.extend(self.declaration_cases());
        for (name, change) in comparison.whole_module() {
            cases.push((name.into(), self.case(name, Subject::Symbol(change))));
        }
        cases
    }

    fn case(&self, name: &str, subject: Subject) -> Case {
        let mut case = Case::new(&self.old.file, name, name, subject);
        case.target_file = Some(self.new.file.clone());
        for module in [self.old, self.new] {
            for warning in &module.warnings {
                case.warnings.push(format!("{}, {warning}", module.file));
            }
        }
        case
    }

    /// A case for the body of each function that either module defines.
    fn function_cases(&self) -> Vec<(String, Case)> {
        let sources = self.source.definitions_by_name();
        let targets = self.target.definitions_by_name();
        let mut cases = Vec::new();
        for source in &self.source.definitions {
            let target = targets.get(&*source.name).copied();
            cases.push((source.symbol.clone(), self.function_case(source, target)));
        }
        for target in &self.target.definitions {
            if !sources.contains_key(&*target.name) {
                let case = self.case(&target.name, self.only_in_new(&target.symbol));
                cases.push((target.symbol.clone(), case));
            }
        }
        cases
    }

    fn function_case(&self, source: &llvm::Definition, target: Option<&llvm::Definition>) -> Case {
        let symbol = &source.symbol;
        let has_only_known_callers = || {
            let before = self.old.symbols.definition(symbol);
            before.is_some_and(Symbol::has_known_callers) && self.new.knows_callers_of(symbol)
        };
        let subject = match target {
            None => self.only_in_old(symbol),
            Some(target) if source.signature == target.signature => {
                Subject::of_definitions((&self.source, source), (&self.target, target))
            }
            Some(_) if has_only_known_callers() => Subject::Discarded(
                "its signature has changed, and it counts as a part of its callers".into(),
            ),
            Some(target) => Subject::SignatureChanged {
                old: source.signature.clone(),
                new: target.signature.clone(),
            },
        };
        let is_rewritten = match (self.old.ir.function(symbol), self.new.ir.function(symbol)) {
            (Some(old), Some(new)) => !old.is_written_like(new),
            _ => true,
        };
        Case {
            is_rewritten,
            ..self.case(&source.name, subject)
        }
    }

    /// The subject for a symbol that only the old module defines.
    fn only_in_old(&self, symbol: &str) -> Subject {
        let new_symbols = &self.new.symbols.by_name;
        let is_still_used = new_symbols
            .get(symbol)
            .is_some_and(|left| left.is_defined || left.uses.count > 0);
        // The linker may pick what is left of the comdat, and drop another module's complete copy.
        let splits_comdat = |removed: &Symbol| {
            !removed.is_local()
                && removed.comdat.is_some()
                && new_symbols
                    .values()
                    .any(|left| left.comdat == removed.comdat)
        };
        let may_be_removed = |removed: &Symbol| {
            !splits_comdat(removed)
                && removed.is_discardable()
                && (!is_still_used || removed.linkage == Linkage::AvailableExternally)
        };
        if self
            .old
            .symbols
            .definition(symbol)
            .is_some_and(may_be_removed)
        {
            Subject::Discarded("the new module does without it, and no other can miss it".into())
        } else {
            only_in(self.old)
        }
    }

    /// The subject for a symbol that only the new module defines.
    fn only_in_new(&self, symbol: &str) -> Subject {
        let Some(added) = self.new.symbols.definition(symbol) else {
            return only_in(self.new);
        };
        let is_new_name = !self.old.symbols.by_name.contains_key(symbol);
        let is_copy = added.linkage == Linkage::AvailableExternally;
        if is_copy && !is_new_name && added.uses.count > 0 {
            let reason = "only the new module has a copy of it, and nothing shows that the copy is \
                          a true one";
            Subject::Symbol(SymbolChange::Unclear(reason.into()))
        } else if !added.is_data_in_section() && (is_copy || added.is_local() && is_new_name) {
            Subject::Discarded(
                "only the new module has it, and it counts as a part of its users".into(),
            )
        } else {
            only_in(self.new)
        }
    }

    /// The cases that compare everything about a definition except a function's body.
    fn definition_cases(&self, comparison: &Comparison<'_>) -> Vec<(String, Case)> {
        let old = &self.old.symbols;
        let new = &self.new.symbols;
        let added = new
            .by_name
            .keys()
            .filter(|name| !old.by_name.contains_key(*name));
        let mut cases = Vec::new();
        for name in old.by_name.keys().chain(added) {
            let before = old.definition(name);
            let after = new.definition(name);
            let Some(symbol) = before.or(after) else {
                continue;
            };
            let is_function = before
                .into_iter()
                .chain(after)
                .any(|symbol| symbol.kind == SymbolKind::Function);
            // `function_cases` has reported a function that only one module defines.
            let subject = match (before, after) {
                (Some(before), Some(after)) if is_function && before.kind != after.kind => continue,
                (Some(before), Some(after)) => {
                    Subject::Symbol(comparison.definition(name, [before, after]))
                }
                _ if is_function => continue,
                (Some(_), None) => self.only_in_old(name),
                _ => self.only_in_new(name),
            };
            let passes = matches!(
                subject,
                Subject::Discarded(_) | Subject::Symbol(SymbolChange::Same | SymbolChange::Refined)
            );
            // A function already has a result, and a discardable symbol counts through its users.
            if passes && (is_function || symbol.is_discardable()) {
                continue;
            }
            let title = if is_function {
                format!("{} (symbol)", symbol.name)
            } else {
                symbol.name.clone()
            };
            cases.push((name.clone(), self.case(&title, subject)));
        }
        cases
    }

    /// A case for each symbol of which the new module claims more than the old one, where the
    /// definition that would justify the claim may be in another module.
    fn declaration_cases(&self) -> Vec<(String, Case)> {
        let new = &self.new.symbols;
        let mut cases = Vec::new();
        let mut add_unclear = |name: &String, reason: String| {
            let title = format!("{} (declaration)", new.by_name[name].name);
            let subject = Subject::Symbol(SymbolChange::Unclear(reason));
            cases.push((name.clone(), self.case(&title, subject)));
        };
        for (name, after) in &new.by_name {
            if let Some(before) = self.old.symbols.by_name.get(name)
                && !before.is_defined
                && !after.is_defined
                && after.uses.count > 0
                && let SymbolChange::Unclear(reason) = symbols::declaration([before, after])
            {
                add_unclear(name, reason);
            }
        }
        for callee in &new.indirect_callees {
            if self.facts.has_unjustified_claim(callee) {
                let reason = "it has new attributes that nothing shows to be true, and may be \
                              called through a pointer";
                add_unclear(&callee.name, reason.into());
            }
        }
        cases
    }
}

fn only_in(module: &Module) -> Subject {
    let file = module.file.clone();
    Subject::OnlyIn { file }
}
