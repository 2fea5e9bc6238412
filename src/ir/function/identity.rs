//! Syntactic equality and hashing of functions.

use super::Function;
use std::hash::{Hash, Hasher};

impl Function {
    /// Whether the two are the same but for the names of the functions, their values and their
    /// blocks.
    pub fn is_identical_to(&self, second: &Function) -> bool {
        self.is_written_like(second) && self.globals == second.globals
    }

    /// Like [`Self::is_identical_to`], but compares globals only by name. Their two modules may
    /// declare them differently.
    pub fn is_written_like(&self, second: &Function) -> bool {
        let global_names = self.globals.iter().map(|global| &global.name);
        self.convention == second.convention
            && self.parameters == second.parameters
            && self.result == second.result
            && self.result_attributes == second.result_attributes
            && self.fn_attributes == second.fn_attributes
            && self.inert == second.inert
            && self.platform == second.platform
            && self.unmodelled_attributes == second.unmodelled_attributes
            && self.values == second.values
            && self.blocks == second.blocks
            && self.allocator == second.allocator
            && self.personality == second.personality
            && global_names.eq(second.globals.iter().map(|global| &global.name))
    }
}

/// Hashes all that a verdict can depend on, which is everything but source locations and
/// the marks that only shorten a printed run.
impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The pattern has no `..`, so that a new field cannot be forgotten.
        let Function {
            name,
            convention,
            parameters,
            is_variadic,
            result,
            result_attributes,
            fn_attributes,
            platform,
            values,
            blocks,
            preamble,
            globals,
            names,
            labels,
            inert,
            unmodelled_attributes,
            allocator,
            approximations,
            fact_origins,
            context,
            personality,
            originals,
            expanded_from,
            is_local,
            callees_have_results,
            inlining_glue: _,
            lines: _,
            terminator_lines: _,
            columns: _,
            machine,
        } = self;
        (
            name,
            convention,
            parameters,
            is_variadic,
            result,
            result_attributes,
            fn_attributes,
            platform,
        )
            .hash(state);
        (
            values,
            blocks,
            preamble,
            globals,
            names,
            labels,
            inert,
            unmodelled_attributes,
            (allocator, approximations),
            context,
        )
            .hash(state);
        (
            personality,
            originals,
            expanded_from,
            is_local,
            callees_have_results,
            fact_origins,
            machine
                .as_ref()
                .map(|code| (code.processor, code.listing())),
        )
            .hash(state);
    }
}
