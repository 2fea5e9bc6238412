//! Two versions of a module, as cases: one for each function and each symbol, with what its result rests on.

use super::facts::{Facts, add_demands};
use super::front_end::FrontEnd;
use super::locals::Variables;
use super::pairing::subject;
use super::symbols::{Comparison, SymbolChange, TARGET_TRIPLE};
use super::{Callers, Case, InputError, Module, Subject};
use crate::ir::{self, Body, Definition, Direction, Function, Inexact, Linkage, Pair, Promises, SymbolKind, quoted};
use crate::llvm;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};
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
    let cases: Vec<Case> = Versions::pair(old, new, None, false).cases.into_values().collect();
    if cases.is_empty() { Err(InputError::NoPair { file: old.file.clone() }) } else { Ok(cases) }
}

/// The names of the cases that `is_wanted` picks, and of all that their results rest on.
pub fn with_premises<'c>(cases: impl Iterator<Item = &'c Case>, is_wanted: impl Fn(&Case) -> bool) -> IndexSet<String> {
    let by_name: IndexMap<&str, &Case> = cases.map(|case| (case.name(), case)).collect();
    let wanted = by_name.values().filter(|case| is_wanted(case)).map(|case| case.name());
    let premises =
        |name: &str| by_name.get(name).into_iter().flat_map(|case| &case.rests_on).map(String::as_str).collect();
    closure(wanted, premises).into_iter().map(String::from).collect()
}

impl Versions {
    /// For a run that gives every case a result.
    pub fn new(source: &Module, target: &Module) -> Versions {
        Versions::with_front_end(source, target, None)
    }

    /// `front_end` is what the target's optimiser was given.
    pub fn with_front_end(source: &Module, target: &Module, front_end: Option<&Module>) -> Versions {
        Versions::pair(source, target, front_end, true)
    }

    fn pair(source: &Module, target: &Module, front_end: Option<&Module>, callees_have_results: bool) -> Versions {
        let renamed = target.with_names_of(source);
        Pairing::new(source, renamed.as_ref().unwrap_or(target), front_end, callees_have_results).finish()
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values()
    }

    pub fn case(&self, name: &str) -> Option<&Case> {
        self.cases.get(name)
    }
}

impl Module {
    /// With each readable function changed.
    fn changed(&self, mut change: impl FnMut(&str, &str, &mut Function)) -> Module {
        let mut definitions = self.definitions.clone();
        for llvm::Definition { symbol, signature, function, .. } in &mut definitions {
            function.iter_mut().for_each(|function| change(symbol, signature, Arc::make_mut(function)));
        }
        let functions = definitions.iter().filter_map(|definition| definition.function.clone().ok()).collect();
        let ir = ir::Module::new(self.ir.text.clone(), functions, self.ir.hazard.clone());
        Module { ir: ir.into(), definitions, ..self.clone() }
    }

    /// Whether it has a function of this name that no other module may rely on it for.
    pub(crate) fn has_discardable(&self, name: &str) -> bool {
        self.symbols.definition(&quoted(name)).is_some_and(ir::Symbol::is_discardable)
    }

    pub(crate) fn layout(&self) -> &str {
        &self.symbols.layout
    }

    pub(crate) fn has_users_of(&self, name: &str) -> bool {
        self.symbols.definition(&quoted(name)).is_some_and(|symbol| symbol.uses.count > 0)
    }

    /// With its variables in registers, where that changes nothing that a run can do. An induction needs them there.
    pub(crate) fn promoted(&self) -> Module {
        Module { is_promoted: true, ..self.changed(|_, _, function| _ = function.promote_allocas()) }
    }
}

/// Without optimisation, clang only declares the members of a template that is instantiated elsewhere. With it, it
/// inlines them.
fn doubt_unseen_callees(source: &mut Function, target: &Function) {
    let is_unseen = |global: &&Arc<ir::Global>| {
        global.declaration.as_ref().is_some_and(|declared| declared.body == Body::Absent)
            && global.name.starts_with("_Z")
            && target.globals.iter().all(|kept| kept.name != global.name)
    };
    if let Some(callee) =
        source.globals.iter().find(is_unseen).filter(|_| source.is_unoptimised() && !target.is_unoptimised())
    {
        let place = format!("@{} calls @{}", quoted(&source.name), callee.name);
        source.approximate(Inexact::UnseenCallee, Direction::BlocksRefutation, place);
    }
}

struct Pairing<'m> {
    /// As they were read.
    old: &'m Module,
    new: &'m Module,
    /// As they are checked.
    source: Module,
    target: Module,
    facts: Facts,
    variables: Variables,
    /// For a symbol, the others that its result rests on though it does not mention them.
    relies_on: FxHashMap<String, Vec<String>>,
}

impl<'m> Pairing<'m> {
    fn new(old: &'m Module, new: &'m Module, front_end: Option<&Module>, callees_have_results: bool) -> Pairing<'m> {
        let (facts, variables) = (Facts::new(old, new, front_end), Variables::new(old, new));
        let (front_end, mut relies_on) = (front_end.map(FrontEnd::new), FxHashMap::<String, Vec<String>>::default());
        let mut source = old.changed(|symbol, signature, function| {
            let namesake = new.ir.function(symbol);
            let has_needless_variable = function.globals.iter().any(|global| variables.is_needless(&global.name));
            let is_alike = |namesake: &Function| function.is_written_like(namesake);
            if has_needless_variable || !namesake.is_some_and(is_alike) {
                front_end.iter().for_each(|front_end| front_end.tell(function, signature));
                let writers =
                    variables.tell(function).into_iter().flat_map(|name| old.symbols.by_name[&name].uses.users.clone());
                relies_on.entry(symbol.into()).or_default().extend(writers);
            }
            facts.tell_source(symbol, function);
            variables.doubt_unshared(function, [old, new]);
            function.callees_have_results = callees_have_results;
        });
        let target = new.changed(|_, _, function| {
            facts.mark_target(function);
            variables.doubt_unshared(function, [new, old]);
            function.callees_have_results = callees_have_results;
        });
        // These hold only for a function's own case. Its module keeps the original, for its callers to follow into.
        for definition in &mut source.definitions {
            let symbol = &definition.symbol;
            let (Ok(function), Some(namesake)) = (&mut definition.function, new.ir.function(symbol)) else { continue };
            if function.is_written_like(namesake) {
                continue;
            }
            let function = Arc::make_mut(function);
            doubt_unseen_callees(function, namesake);
            variables.doubt_folded_loads(function, namesake);
            if old.knows_callers_of(symbol)
                && new.knows_callers_of(symbol)
                && function.parameters.len() == namesake.parameters.len()
                // A caller may add a call of such a function, with any arguments.
                && !(function.promises | namesake.promises).contains(Promises::SPECULATABLE)
            {
                // Each of the target's calls owes it these.
                for (parameter, claimed) in function.parameters.iter_mut().zip(&namesake.parameters) {
                    add_demands(&mut parameter.attributes, &claimed.attributes);
                }
                if !function.is_written_like(namesake) {
                    old.narrow_parameters(function);
                }
                if old.ir.function(symbol).is_some_and(|read| read.parameters != function.parameters) {
                    relies_on
                        .entry(symbol.clone())
                        .or_default()
                        .extend(new.symbols.by_name[symbol].uses.users.iter().cloned());
                }
            }
        }
        Pairing { old, new, source, target, facts, variables, relies_on }
    }

    fn case(&self, name: &str, subject: Subject) -> Case {
        let warned =
            |module: &'m Module| module.warnings.iter().map(move |warning| format!("{}, {warning}", module.file));
        Case {
            target_file: Some(self.new.file.clone()),
            warnings: warned(self.old).chain(warned(self.new)).collect(),
            ..Case::unwarned(&self.old.file, name, name, subject)
        }
    }

    /// Of a symbol that only the old module defines.
    fn lost(&self, symbol: &str) -> Subject {
        let is_used = self.new.symbols.by_name.get(symbol).is_some_and(|left| left.is_defined || left.uses.count > 0);
        // The linker may take what is left of its comdat in the place of another module's whole one.
        let splits_comdat = |lost: &ir::Symbol| {
            let mut left = self.new.symbols.by_name.values();
            !lost.is_local() && lost.comdat.is_some() && left.any(|member| member.comdat == lost.comdat)
        };
        match self.old.symbols.definition(symbol) {
            Some(lost) if splits_comdat(lost) => Subject::OnlyIn { file: self.old.file.clone() },
            Some(lost) if lost.is_discardable() && (!is_used || lost.linkage == Linkage::AvailableExternally) => {
                Subject::Discarded("the new module does without it, and no other can miss it".into())
            }
            _ => Subject::OnlyIn { file: self.old.file.clone() },
        }
    }

    /// Of a symbol that only the new module defines.
    fn added(&self, symbol: &str) -> Subject {
        let is_new_name = !self.old.symbols.by_name.contains_key(symbol);
        match self.new.symbols.definition(symbol) {
            Some(added) if added.linkage == Linkage::AvailableExternally && !is_new_name && added.uses.count > 0 => {
                let doubt = "only the new module has a copy of it, and nothing shows that the copy is a true one";
                Subject::Symbol(SymbolChange::Unclear(doubt.into()))
            }
            Some(added) if added.is_data_in_section() => Subject::OnlyIn { file: self.new.file.clone() },
            Some(added) if added.is_local() && is_new_name || added.linkage == Linkage::AvailableExternally => {
                Subject::Discarded("only the new module has it, and it counts as a part of its users".into())
            }
            _ => Subject::OnlyIn { file: self.new.file.clone() },
        }
    }

    fn function(&self, source: &llvm::Definition, target: Option<&llvm::Definition>) -> Case {
        let symbol = &source.symbol;
        let has_known_callers =
            |module: &Module| module.symbols.definition(symbol).is_some_and(ir::Symbol::has_known_callers);
        let subject = match target {
            None => self.lost(symbol),
            Some(target) if source.signature == target.signature => {
                subject((&self.source, source), (&self.target, target))
            }
            Some(_) if has_known_callers(self.old) && self.new.knows_callers_of(symbol) => {
                Subject::Discarded("its signature has changed, and it counts as a part of its callers".into())
            }
            Some(target) => Subject::SignatureChanged { old: source.signature.clone(), new: target.signature.clone() },
        };
        let as_read = self.old.ir.function(symbol).zip(self.new.ir.function(symbol));
        Case {
            is_rewritten: !as_read.is_some_and(|(old, new)| old.is_written_like(new)),
            ..self.case(&source.name, subject)
        }
    }

    /// Each case with the symbol that it is about, as that follows `@`.
    fn all_cases(&self) -> Vec<(String, Case)> {
        let (in_source, in_target) = (self.source.by_name(), self.target.by_name());
        let kept = self
            .source
            .definitions
            .iter()
            .map(|source| (source.symbol.clone(), self.function(source, in_target.get(&*source.name).copied())));
        let added = self.target.definitions.iter().filter(|target| !in_source.contains_key(&*target.name));
        let mut cases: Vec<(String, Case)> = kept
            .chain(added.map(|target| (target.symbol.clone(), self.case(&target.name, self.added(&target.symbol)))))
            .collect();
        let comparison = Comparison { old: self.old, new: self.new, variables: &self.variables };
        let (old, new) = (&self.old.symbols, &self.new.symbols);
        for name in old.by_name.keys().chain(new.by_name.keys().filter(|name| !old.by_name.contains_key(*name))) {
            let (before, after) = (old.definition(name), new.definition(name));
            let Some(symbol) = before.or(after) else { continue };
            let is_function = before.into_iter().chain(after).any(|symbol| symbol.kind == SymbolKind::Function);
            let subject = match (before, after) {
                (Some(before), Some(after)) if is_function && before.kind != after.kind => continue,
                (Some(before), Some(after)) => Subject::Symbol(comparison.symbol(name, [before, after])),
                _ if is_function => continue,
                (Some(_), None) => self.lost(name),
                _ => self.added(name),
            };
            // A function has a result already, and a local symbol counts through its users.
            let is_news =
                !matches!(subject, Subject::Discarded(_) | Subject::Symbol(SymbolChange::Same | SymbolChange::Refined));
            if is_news || !is_function && !symbol.is_discardable() {
                let title = if is_function { format!("{} (symbol)", symbol.name) } else { symbol.name.clone() };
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
            let before = old.by_name.get(name).filter(|before| !before.is_defined && !after.is_defined)?;
            (after.uses.count > 0).then(|| (name, Comparison::declaration([before, after])))
        });
        let doubt = "it has new attributes that nothing shows to be true, and may be called through a pointer";
        let attributes = new.indirect_callees.iter().filter(|callee| self.facts.is_unanswered(callee));
        let attributes = attributes.map(|callee| (&callee.name, SymbolChange::Unclear(doubt.into())));
        let changes = properties.chain(attributes).filter(|(_, change)| matches!(change, SymbolChange::Unclear(_)));
        changes.map(|(name, change)| {
            (name.clone(), self.case(&format!("{} (declaration)", new.by_name[name].name), Subject::Symbol(change)))
        })
    }

    /// The symbols that a result depends on at first hand.
    fn needs<'s>(&'s self, symbol: &str) -> impl Iterator<Item = &'s str> + use<'s, 'm> {
        let [old, new] =
            [self.old, self.new].map(|module| module.symbols.by_name.get(symbol).map(|found| &found.mentions));
        [old, new, self.relies_on.get(symbol)]
            .into_iter()
            .flatten()
            .flatten()
            .map(String::as_str)
            .chain([TARGET_TRIPLE])
    }

    /// For each case, the cases that it needs and that are changed, or need a changed one in their turn.
    fn premises(&self, cases: &[(String, Case)]) -> Vec<Vec<String>> {
        let mut by_symbol: FxHashMap<&str, Vec<&Case>> = FxHashMap::default();
        for (symbol, case) in cases.iter().filter(|(_, case)| !matches!(case.subject, Subject::Discarded(_))) {
            by_symbol.entry(symbol).or_default().push(case);
        }
        let mut dependents: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
        for symbol in self.old.symbols.by_name.keys().chain(self.new.symbols.by_name.keys()) {
            self.needs(symbol).for_each(|needed| dependents.entry(needed).or_default().push(symbol));
        }
        let changed = by_symbol.iter().filter(|(_, cases)| cases.iter().any(|case| !case.is_identical()));
        let affected =
            closure(changed.map(|(symbol, _)| *symbol), |symbol| dependents.get(symbol).cloned().unwrap_or_default());
        let premises = |(symbol, case): &(String, Case)| {
            let needs =
                |symbol: &str| self.needs(symbol).filter(|needed| affected.contains(needed)).collect::<Vec<&str>>();
            // What has no result of its own is looked through.
            let reached =
                closure(
                    needs(symbol),
                    |needed| if by_symbol.contains_key(needed) { Vec::new() } else { needs(needed) },
                );
            let names = reached
                .into_iter()
                .chain([&**symbol])
                .filter_map(|needed| by_symbol.get(needed))
                .flatten()
                .map(|needed| &needed.name);
            names.filter(|name| **name != case.name).collect::<IndexSet<&String>>().into_iter().cloned().collect()
        };
        cases.iter().map(premises).collect()
    }

    /// `None` unless each caller of a local function has a pair, or is itself only a part of its callers.
    fn callers(
        &self,
        symbol: &str,
        pair: &Pair,
        functions: &FxHashMap<&str, &Case>,
        changed_locals: &Arc<[String]>,
    ) -> Option<Callers> {
        let mut callers = Callers {
            callee: pair.clone(),
            through: vec![symbol.into()],
            pairs: Vec::new(),
            changed_locals: changed_locals.clone(),
            may_narrow: false,
        };
        let (mut next, mut seen) = (0, FxHashSet::from_iter([symbol]));
        while let Some(callee) = callers.through.get(next).cloned() {
            self.new.knows_callers_of(&callee).then_some(())?;
            for user in self.new.symbols.by_name[&callee].uses.users.iter().filter(|user| seen.insert(user)) {
                match &functions.get(&**user)?.subject {
                    Subject::Pair(pair) => callers.pairs.push(pair.clone()),
                    Subject::Discarded(_) => callers.through.push(user.clone()),
                    _ => return None,
                }
            }
            next += 1;
        }
        let sites = self.old.calls_of(symbol).unwrap_or_default();
        // No attribute of a parameter can say that it is always one float or one address.
        let is_fixed = |at: usize| {
            let text = |site: &super::locals::Site<'_>| {
                let argument = site.call.arguments()[at];
                let is_float = site.caller.values[argument].ty.element().format().is_some();
                let is_constant =
                    is_float && matches!(site.caller.values[argument].definition, Definition::Constant(_));
                (is_constant || site.caller.preamble.contains(&argument)).then(|| site.caller.operand_text(argument))
            };
            sites
                .first()
                .and_then(text)
                .is_some_and(|first| sites.iter().all(|site| text(site).as_ref() == Some(&first)))
        };
        let is_dropped = |id: ir::ValueId| matches!(&pair.target.values[id].definition, Definition::Constant(lanes) if lanes.iter().all(|lane| lane.int().is_none()));
        callers.may_narrow =
            (0..pair.source.parameters.len()).any(is_fixed) || pair.target.returned_values().any(is_dropped);
        (!callers.pairs.is_empty()).then_some(callers)
    }

    fn finish(self) -> Versions {
        let cases = self.all_cases();
        let is_function = |(_, case): &&(String, Case)| !matches!(case.subject, Subject::Symbol(_));
        let functions: FxHashMap<&str, &Case> =
            cases.iter().filter(is_function).map(|(symbol, case)| (&**symbol, case)).collect();
        let is_changed_local = |(symbol, case): &&(String, Case)| {
            case.pair().is_some() && !case.is_identical() && self.new.knows_callers_of(symbol)
        };
        let changed_locals = cases.iter().filter(is_changed_local).map(|(symbol, _)| symbol.clone()).collect();
        let callers = |(symbol, case): &(String, Case)| {
            self.callers(symbol, case.pair().filter(|_| !case.is_identical())?, &functions, &changed_locals)
                .map(Arc::new)
        };
        let (callers, premises): (Vec<_>, _) = (cases.iter().map(callers).collect(), self.premises(&cases));
        let complete = |(((_, case), callers), rests_on): (((String, Case), _), _)| {
            (case.name.clone(), Case { callers, rests_on, ..case })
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

/// `start` and all that `next` leads to.
fn closure<'s>(start: impl IntoIterator<Item = &'s str>, next: impl Fn(&'s str) -> Vec<&'s str>) -> IndexSet<&'s str> {
    let (mut found, mut at): (IndexSet<&str>, usize) = (start.into_iter().collect(), 0);
    while let Some(name) = found.get_index(at).copied() {
        found.extend(next(name));
        at += 1;
    }
    found
}
