//! Prepares two versions of a module for checking, by adding every justified fact to the old one.

use super::attributes::add_value_attributes;
use super::facts::GlobalFacts;
use super::front_end::FrontEnd;
use super::is_external_function;
use super::variables::LocalVariables;
use crate::frontend::input::Module;
use crate::ir::{ApproximationKind, Direction, FnAttributes, Function, Global, quoted};
use rustc_hash::FxHashMap;
use std::sync::Arc;

pub struct ModulePair<'m> {
    /// The two modules without any added fact.
    pub old: &'m Module,
    pub new: &'m Module,
    /// `old` and `new` as they are checked, with facts and approximations added.
    pub source: Module,
    pub target: Module,
    pub facts: GlobalFacts,
    pub variables: LocalVariables,
    /// For a function, the symbols that its result depends on though it may not mention them: the
    /// users of a variable whose range it assumes, and the callers that satisfy its parameters'
    /// attributes.
    pub indirect_premises: FxHashMap<String, Vec<String>>,
}

impl<'m> ModulePair<'m> {
    pub fn new(
        old: &'m Module,
        new: &'m Module,
        front_end: Option<&Module>,
        callees_have_results: bool,
    ) -> ModulePair<'m> {
        let facts = GlobalFacts::new(old, new, front_end);
        let variables = LocalVariables::new(old, new);
        let front_end = front_end.map(FrontEnd::new);
        let mut indirect_premises = FxHashMap::<String, Vec<String>>::default();

        let source = old.map_functions(|symbol, signature, function| {
            let uses_removable_variable = function
                .globals
                .iter()
                .any(|global| variables.is_removable(&global.name));
            let is_unchanged = |target: &Function| function.is_written_like(target);
            if uses_removable_variable || !new.ir.function(symbol).is_some_and(is_unchanged) {
                if let Some(front_end) = &front_end {
                    front_end.apply_to_source(function, signature);
                }
                let premises = indirect_premises.entry(symbol.into()).or_default();
                for variable in variables.apply_to_source(function) {
                    premises.extend_from_slice(&old.symbols.by_name[&variable].uses.users);
                }
            }
            facts.apply_to_source(symbol, function);
            variables.approximate_unshared(function, old, new);
            function.callees_have_results = callees_have_results;
        });
        let target = new.map_functions(|_, _, function| {
            facts.mark_conditional_callees(function);
            variables.approximate_unshared(function, new, old);
            function.callees_have_results = callees_have_results;
        });

        let mut modules = ModulePair {
            old,
            new,
            source,
            target,
            facts,
            variables,
            indirect_premises,
        };
        modules.specialise_changed_functions();
        modules
    }

    /// Adds what holds only when a changed function is the subject of a case. This changes
    /// `source.definitions` but not `source.ir`, from which callers inline the function.
    fn specialise_changed_functions(&mut self) {
        let ModulePair { old, new, .. } = *self;
        for definition in &mut self.source.definitions {
            let symbol = &definition.symbol;
            let (Ok(source), Some(target)) = (&mut definition.function, new.ir.function(symbol))
            else {
                continue;
            };
            if source.is_written_like(target) {
                continue;
            }
            let source = Arc::make_mut(source);
            approximate_unseen_callees(source, target);
            self.variables.approximate_folded_loads(source, target);

            // A pass may add a call of a `speculatable` function, with any arguments.
            let is_speculatable =
                (source.fn_attributes | target.fn_attributes).contains(FnAttributes::SPECULATABLE);
            let knows_all_arguments = old.knows_callers_of(symbol)
                && new.knows_callers_of(symbol)
                && source.parameters.len() == target.parameters.len()
                && !is_speculatable;
            if !knows_all_arguments {
                continue;
            }
            // Each call in the new module is checked against these, so they may be assumed here.
            for (parameter, claimed) in source.parameters.iter_mut().zip(&target.parameters) {
                add_value_attributes(&mut parameter.attributes, &claimed.attributes);
            }
            if !source.is_written_like(target) {
                old.infer_parameter_attributes(source);
            }
            let original = old.ir.function(symbol);
            if original.is_some_and(|original| original.parameters != source.parameters) {
                let premises = self.indirect_premises.entry(symbol.clone()).or_default();
                premises.extend_from_slice(&new.symbols.by_name[symbol].uses.users);
            }
        }
    }
}

/// Blocks a refutation if the target may have inlined a C++ function whose body the source lacks.
/// At -O0, clang only declares the members of a template that is instantiated elsewhere. When it
/// optimises, it inlines them.
fn approximate_unseen_callees(source: &mut Function, target: &Function) {
    if !source.is_unoptimised() || target.is_unoptimised() {
        return;
    }
    let may_be_inlined = |global: &&Arc<Global>| {
        is_external_function(global)
            && global.name.starts_with("_Z")
            && target.globals.iter().all(|kept| kept.name != global.name)
    };
    if let Some(callee) = source.globals.iter().find(may_be_inlined) {
        let place = format!("@{} calls @{}", quoted(&source.name), callee.name);
        source.approximate(
            ApproximationKind::UnseenCallee,
            Direction::BlocksRefutation,
            place,
        );
    }
}
