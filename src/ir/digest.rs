//! All that a verdict on a function can depend on, for a hash.

use super::{Function, Module, quoted};
use std::hash::{Hash, Hasher};

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // With no `..`, so that a new field cannot be forgotten.
        let Function {
            name,
            convention,
            parameters,
            is_variadic,
            result,
            result_attributes,
            promises,
            environment,
            values,
            blocks,
            preamble,
            globals,
            names,
            labels,
            inert,
            set_aside,
            assumed,
            context,
            personality,
            originals,
            library_calls,
            is_local,
            trusts_callees,
            lines: _,
            last_lines: _,
        } = self;
        (name, convention, parameters, is_variadic, result, result_attributes, promises, environment).hash(state);
        (values, blocks, preamble, globals, names, labels, inert, set_aside, assumed, context).hash(state);
        (personality, originals, library_calls, is_local, trusts_callees).hash(state);
    }
}

impl Module {
    /// A function, and each body in this module that a check of it might follow into.
    pub fn with_callees<'m>(&'m self, function: &'m Function) -> Vec<&'m Function> {
        let mut unseen: rustc_hash::FxHashMap<String, &Function> =
            self.functions.iter().map(|own| (quoted(&own.name), &**own)).collect();
        let mut found: Vec<&Function> = vec![function];
        for next in 0.. {
            let Some(own) = found.get(next).copied() else { break };
            found.extend(own.globals.iter().filter_map(|global| unseen.remove(&global.name)));
        }
        found
    }
}
