//! Compares two versions of a module. Each function and each exported symbol becomes a [`Case`].
//!
//! Functions cannot simply be checked one by one, because an optimiser reasons across them: it
//! infers `nounwind` for a callee, say, and then relies on that in a caller. The source is given
//! such a fact only if something independent of the target's claim justifies it. Where that is the
//! result of another case, that case is recorded as a *premise*.
//!
//! The steps, in order:
//!
//! 1. `renaming` gives the new module's local variables the names that they have in the old one.
//! 2. `module_pair` adds the justified facts to the old module's functions. They come from:
//!    - `facts`: attributes of callees and other globals;
//!    - `front_end`: flags and metadata in the input of the new module's optimiser;
//!    - `variables`: the values that the old module stores to its local variables;
//!    - `parameters`: the arguments that the old module passes to its local functions.
//! 3. `cases` pairs the functions by name, and has `symbols` compare everything but their bodies.
//! 4. `callers` and `premises` record how the cases depend on each other.
//!
//! Here a *local* function or variable is a global with `internal` or `private` linkage, and a
//! `symbol` that is a string is a global's name as it is printed after `@`.

mod attributes;
mod callers;
mod cases;
mod facts;
mod front_end;
mod module_pair;
mod parameters;
mod premises;
mod renaming;
mod symbols;
mod variables;

pub use attributes::{add_value_attributes, with_attributes_of};
pub use premises::with_premises;

use super::{Case, InputError, Module};
use crate::ir::{Body, Global};
use indexmap::IndexMap;
use module_pair::ModulePair;

/// The cases of two versions of a module.
pub struct Versions {
    /// By name. The functions of the old module come first, then those that only the new one has,
    /// and then the symbols.
    cases: IndexMap<String, Case>,
}

/// Pairs every function and exported symbol of `old` with the one of the same name in `new`, and
/// adds those that only `new` has.
///
/// One that another module may need, and that has no counterpart with the same signature, is a case
/// whose verdict is `missing`. The new module refines the old if every case is proved.
pub fn match_by_name(old: &Module, new: &Module) -> Result<Vec<Case>, InputError> {
    let versions = Versions::pair(old, new, None, false);
    if versions.cases.is_empty() {
        let file = old.file.clone();
        return Err(InputError::NoPair { file });
    }
    Ok(versions.cases.into_values().collect())
}

impl Versions {
    /// Pairs two modules for a run that checks every case, so that a caller's result may depend on
    /// the results of its callees.
    pub fn new(source: &Module, target: &Module) -> Versions {
        Versions::with_front_end(source, target, None)
    }

    /// Like [`Versions::new`]. `front_end` is the module that the target's optimiser was given.
    pub fn with_front_end(
        source: &Module,
        target: &Module,
        front_end: Option<&Module>,
    ) -> Versions {
        Versions::pair(source, target, front_end, true)
    }

    fn pair(
        old: &Module,
        new: &Module,
        front_end: Option<&Module>,
        callees_have_results: bool,
    ) -> Versions {
        let renamed = new.with_variable_names_of(old);
        let new = renamed.as_ref().unwrap_or(new);
        let modules = ModulePair::new(old, new, front_end, callees_have_results);
        let cases = modules.cases();
        let callers = callers::of_each_case(&modules, &cases);
        let premises = premises::of_each_case(&modules, &cases);

        let mut by_name = IndexMap::new();
        for (((_, mut case), callers), premises) in cases.into_iter().zip(callers).zip(premises) {
            case.callers = callers;
            case.rests_on = premises;
            // A function may be named `module asm`, like the case of a symbol. Keep both cases.
            while by_name.contains_key(&case.name) {
                case.name.push('\'');
            }
            by_name.insert(case.name.clone(), case);
        }
        Versions { cases: by_name }
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values()
    }

    pub fn case(&self, name: &str) -> Option<&Case> {
        self.cases.get(name)
    }
}

impl Module {
    /// Whether every call of a function is a direct call in this module, and at least one of them
    /// is not recursive.
    fn knows_callers_of(&self, symbol: &str) -> bool {
        self.symbols.definition(symbol).is_some_and(|function| {
            function.has_known_callers() && function.uses.users.iter().any(|user| user != symbol)
        })
    }
}

/// Whether a global is a function that its module declares but does not define.
fn is_external_function(global: &Global) -> bool {
    let declaration = global.declaration.as_ref();
    declaration.is_some_and(|declaration| declaration.body == Body::Absent)
}
