//! All that a verdict on a function can depend on, for a hash.

use super::Function;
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
            given,
            context,
            personality,
            originals,
            library_calls,
            is_local,
            callees_have_results,
            lines: _,
            last_lines: _,
            columns: _,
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
            library_calls,
            is_local,
            callees_have_results,
            given,
        )
            .hash(state);
    }
}
