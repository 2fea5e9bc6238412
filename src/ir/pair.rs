//! A pair of functions to compare, and the modules that they come from.

use super::{Approximation, Direction, Function, Global, ValueId, quoted};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{ops::Range, sync::Arc};

/// A file of IR as it was read.
#[derive(Debug, Default)]
pub struct Module {
    /// The user's text, or LLVM's listing of their bitcode. Rungs that run other programs pass this
    /// to them.
    pub text: String,
    /// The definitions in it that rungs can read.
    pub functions: Vec<Arc<Function>>,
    /// Why code compiled from it must not be run, if it must not.
    pub unsafe_to_run: Option<String>,
    /// The position of each function in `functions`, by its name as it follows `@`.
    positions: FxHashMap<String, usize>,
}

impl Module {
    pub fn new(
        text: String,
        functions: Vec<Arc<Function>>,
        unsafe_to_run: Option<String>,
    ) -> Module {
        let positions = functions
            .iter()
            .map(|function| quoted(&function.name))
            .zip(0..)
            .collect();
        Module {
            text,
            functions,
            unsafe_to_run,
            positions,
        }
    }

    pub fn body_of(&self, global: &Global) -> Option<&Function> {
        self.function(&global.name)
    }

    /// Finds a function by its name as it follows `@`.
    pub fn function(&self, symbol: &str) -> Option<&Function> {
        self.positions.get(symbol).map(|at| &*self.functions[*at])
    }

    /// `function`, followed by each function of this module that it refers to, directly or not.
    pub fn with_callees<'m>(&'m self, function: &'m Function) -> Vec<&'m Function> {
        let mut found = vec![function];
        let mut seen = FxHashSet::default();
        let mut next = 0;
        while let Some(caller) = found.get(next).copied() {
            for global in &caller.globals {
                if seen.insert(&global.name) {
                    found.extend(self.body_of(global));
                }
            }
            next += 1;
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

    /// Applies `change` to both functions. The modules stay as they were read.
    pub fn changed(&self, change: impl Fn(&Function) -> Function) -> Pair {
        Pair {
            source: change(&self.source).into(),
            target: change(&self.target).into(),
            ..self.clone()
        }
    }

    /// The first approximation of either function that has this direction.
    pub fn approximation(&self, direction: Direction) -> Option<&Approximation> {
        self.functions()
            .into_iter()
            .flat_map(|function| &function.approximations)
            .find(|approximation| approximation.direction == direction)
    }

    /// The source and the target, in that order.
    pub fn functions(&self) -> [&Function; 2] {
        [&self.source, &self.target]
    }

    /// Whether the target was lifted from machine code. The source then may have been too.
    pub fn is_machine_code(&self) -> bool {
        self.target.is_machine_code()
    }

    pub fn is_of_one_module(&self) -> bool {
        Arc::ptr_eq(&self.source_module, &self.target_module)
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
                .map(|function| &function.parameters[at])
                .zip(&uses);
            parameters.all(|(parameter, uses)| {
                uses[parameter.value] == 0 && parameter.attributes.constrains_nothing()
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
}
