//! Two versions of a module as they are checked: the old one is told each fact that something else answers for.

use super::Module;
use super::facts::{Facts, add_value_attributes};
use super::front_end::FrontEnd;
use super::variables::Variables;
use crate::frontend::llvm;
use crate::ir::{self, ApproximationKind, Body, Direction, FnAttributes, Function, quoted};
use rustc_hash::FxHashMap;
use std::sync::Arc;

impl Module {
    /// With each readable function changed.
    fn changed(&self, mut change: impl FnMut(&str, &str, &mut Function)) -> Module {
        let mut definitions = self.definitions.clone();
        for llvm::Definition {
            symbol,
            signature,
            function,
            ..
        } in &mut definitions
        {
            function
                .iter_mut()
                .for_each(|function| change(symbol, signature, Arc::make_mut(function)));
        }
        let functions = definitions
            .iter()
            .filter_map(|definition| definition.function.clone().ok())
            .collect();
        let ir = ir::Module::new(self.ir.text.clone(), functions, self.ir.hazard.clone());
        Module {
            ir: ir.into(),
            definitions,
            ..self.clone()
        }
    }

    /// With its variables in registers, where that changes nothing that a run can do. An induction needs them there.
    pub(crate) fn promoted(&self) -> Module {
        Module {
            is_promoted: true,
            ..self.changed(|_, _, function| _ = function.promote_allocas())
        }
    }
}

/// Without optimisation, clang only declares the members of a template that is instantiated elsewhere. With it, it
/// inlines them.
fn approximate_unseen_callees(source: &mut Function, target: &Function) {
    let is_unseen = |global: &&Arc<ir::Global>| {
        global
            .declaration
            .as_ref()
            .is_some_and(|declared| declared.body == Body::MissingProgram)
            && global.name.starts_with("_Z")
            && target.globals.iter().all(|kept| kept.name != global.name)
    };
    if let Some(callee) = source
        .globals
        .iter()
        .find(is_unseen)
        .filter(|_| source.is_unoptimised() && !target.is_unoptimised())
    {
        let place = format!("@{} calls @{}", quoted(&source.name), callee.name);
        source.approximate(
            ApproximationKind::UnseenCallee,
            Direction::BlocksRefutation,
            place,
        );
    }
}

pub struct ModulePair<'m> {
    /// As they were read.
    pub old: &'m Module,
    pub new: &'m Module,
    /// As they are checked.
    pub source: Module,
    pub target: Module,
    pub facts: Facts,
    pub variables: Variables,
    /// For a symbol, the others that its result rests on though it does not mention them.
    pub relies_on: FxHashMap<String, Vec<String>>,
}

impl<'m> ModulePair<'m> {
    pub fn new(
        old: &'m Module,
        new: &'m Module,
        front_end: Option<&Module>,
        callees_have_results: bool,
    ) -> ModulePair<'m> {
        let (facts, variables) = (Facts::new(old, new, front_end), Variables::new(old, new));
        let (front_end, mut relies_on) = (
            front_end.map(FrontEnd::new),
            FxHashMap::<String, Vec<String>>::default(),
        );
        let mut source = old.changed(|symbol, signature, function| {
            let namesake = new.ir.function(symbol);
            let has_needless_variable = function
                .globals
                .iter()
                .any(|global| variables.is_needless(&global.name));
            let is_alike = |namesake: &Function| function.is_written_like(namesake);
            if has_needless_variable || !namesake.is_some_and(is_alike) {
                front_end
                    .iter()
                    .for_each(|front_end| front_end.tell(function, signature));
                let writers = variables
                    .tell(function)
                    .into_iter()
                    .flat_map(|name| old.symbols.by_name[&name].uses.users.clone());
                relies_on.entry(symbol.into()).or_default().extend(writers);
            }
            facts.tell_source(symbol, function);
            variables.approximate_unshared(function, [old, new]);
            function.callees_have_results = callees_have_results;
        });
        let target = new.changed(|_, _, function| {
            facts.mark_target(function);
            variables.approximate_unshared(function, [new, old]);
            function.callees_have_results = callees_have_results;
        });
        // These hold only for a function's own case. Its module keeps the original, for its callers to follow into.
        for definition in &mut source.definitions {
            let symbol = &definition.symbol;
            let (Ok(function), Some(namesake)) =
                (&mut definition.function, new.ir.function(symbol))
            else {
                continue;
            };
            if function.is_written_like(namesake) {
                continue;
            }
            let function = Arc::make_mut(function);
            approximate_unseen_callees(function, namesake);
            variables.approximate_folded_loads(function, namesake);
            if old.knows_callers_of(symbol)
                && new.knows_callers_of(symbol)
                && function.parameters.len() == namesake.parameters.len()
                // A caller may add a call of such a function, with any arguments.
                && !(function.fn_attributes | namesake.fn_attributes).contains(FnAttributes::SPECULATABLE)
            {
                // Each of the target's calls owes it these.
                for (parameter, claimed) in function.parameters.iter_mut().zip(&namesake.parameters)
                {
                    add_value_attributes(&mut parameter.attributes, &claimed.attributes);
                }
                if !function.is_written_like(namesake) {
                    old.narrow_parameters(function);
                }
                if old
                    .ir
                    .function(symbol)
                    .is_some_and(|read| read.parameters != function.parameters)
                {
                    relies_on
                        .entry(symbol.clone())
                        .or_default()
                        .extend(new.symbols.by_name[symbol].uses.users.iter().cloned());
                }
            }
        }
        ModulePair {
            old,
            new,
            source,
            target,
            facts,
            variables,
            relies_on,
        }
    }
}
