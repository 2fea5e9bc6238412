//! Two functions to compare, and the text that they came from.

use super::{Function, Global, ValueId, quoted};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{ops::Range, sync::Arc};

/// A file as it was read: what the rungs that run other programs hand to them.
#[derive(Debug, Default)]
pub struct Module {
    /// The user's own text, or LLVM's listing of their bitcode.
    pub text: String,
    /// The definitions in it that rungs can read.
    pub functions: Vec<Arc<Function>>,
    /// Why code compiled from it must not be run.
    pub hazard: Option<String>,
    /// Where each function is, by the name that its global has.
    places: FxHashMap<String, usize>,
}

impl Module {
    pub fn new(text: String, functions: Vec<Arc<Function>>, hazard: Option<String>) -> Module {
        let places: FxHashMap<String, usize> = functions
            .iter()
            .map(|own| quoted(&own.name))
            .zip(0..)
            .collect();
        Module {
            text,
            functions,
            hazard,
            places,
        }
    }

    pub fn body_of(&self, global: &Global) -> Option<&Function> {
        self.function(&global.name)
    }

    /// By its name as it follows `@`.
    pub fn function(&self, symbol: &str) -> Option<&Function> {
        self.places.get(symbol).map(|at| &*self.functions[*at])
    }

    /// A function, and each body in this module that a check of it might follow into.
    pub fn with_callees<'m>(&'m self, function: &'m Function) -> Vec<&'m Function> {
        let (mut found, mut seen) = (vec![function], FxHashSet::default());
        for next in 0.. {
            let Some(own) = found.get(next).copied() else {
                break;
            };
            found.extend(
                own.globals
                    .iter()
                    .filter(|own| seen.insert(&own.name))
                    .filter_map(|own| self.body_of(own)),
            );
        }
        found
    }
}

/// A source and a target of the same signature.
#[derive(Clone, Debug)]
pub struct Pair {
    pub source: Arc<Function>,
    pub target: Arc<Function>,
    pub source_module: Arc<Module>,
    pub target_module: Arc<Module>,
}

impl Pair {
    pub fn reversed(&self) -> Pair {
        let Pair {
            source,
            target,
            source_module,
            target_module,
        } = self.clone();
        Pair {
            source: target,
            target: source,
            source_module: target_module,
            target_module: source_module,
        }
    }

    /// Both functions changed alike. The modules stay as they were read.
    pub fn changed(&self, change: impl Fn(&Function) -> Function) -> Pair {
        Pair {
            source: change(&self.source).into(),
            target: change(&self.target).into(),
            ..self.clone()
        }
    }

    /// The first approximation of either function that stands in the way in this direction.
    pub fn approximation(&self, direction: super::Direction) -> Option<&super::Approximation> {
        self.functions()
            .into_iter()
            .flat_map(|function| &function.approximations)
            .find(|found| found.direction == direction)
    }

    pub fn functions(&self) -> [&Function; 2] {
        [&self.source, &self.target]
    }

    pub fn is_of_one_module(&self) -> bool {
        Arc::ptr_eq(&self.source_module, &self.target_module)
    }

    pub fn has_cycle(&self) -> bool {
        self.functions()
            .into_iter()
            .any(|own| super::BlockOrder::of(own).has_cycle())
    }

    pub fn has_memory_or_calls(&self) -> bool {
        self.functions()
            .into_iter()
            .any(Function::has_memory_or_calls)
    }

    /// The parameters that neither function uses or constrains, with their lanes.
    pub fn unused_parameters(&self) -> Vec<(ValueId, Range<usize>)> {
        let uses = self.functions().map(Function::use_counts);
        let is_unused = |at: usize| {
            let mut parameters = self
                .functions()
                .into_iter()
                .map(|each| &each.parameters[at])
                .zip(&uses);
            parameters.all(|(parameter, uses)| {
                uses[parameter.value] == 0 && parameter.attributes.constrain_nothing()
            })
        };
        let unused = self
            .source
            .parameter_lanes()
            .enumerate()
            .filter(|(at, _)| is_unused(*at));
        unused
            .map(|(_, (parameter, lanes))| (parameter.value, lanes))
            .collect()
    }

    pub fn unused_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        self.unused_parameters()
            .into_iter()
            .flat_map(|(_, lanes)| lanes)
    }

    /// A module that holds this pair alone, as `@src` and `@tgt`.
    pub fn listing(&self) -> String {
        Function::module_text(&[("src", &self.source), ("tgt", &self.target)])
    }
}
