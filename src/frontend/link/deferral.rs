//! Chooses the calls that the first attempt leaves as calls of unknown functions, though linking
//! has a meaning for them. Where two long functions make the same calls, to match those is much
//! quicker than to spell them out.

use super::{Follow, atomics};
use crate::ir::{AccessKind, Call, CallForm, Function, Side};
use rustc_hash::{FxHashMap, FxHashSet};

/// Nothing is deferred in a pair whose functions have fewer instructions than this.
const SHORT: usize = 48;

#[derive(Default)]
pub struct Deferral {
    names: FxHashSet<String>,
    pub has_atomics: bool,
}

impl Deferral {
    pub fn of(functions: &[Function; 2], follow: Follow) -> Deferral {
        let [in_source, in_target] = functions.each_ref().map(|function| {
            let mut counts = FxHashMap::<&str, usize>::default();
            for (callee, _) in function
                .calls()
                .filter_map(|(_, call)| function.called(call))
            {
                *counts.entry(&callee.name).or_default() += 1;
            }
            counts
        });
        // A back end keeps the calls of its source.
        if functions[Side::Target].is_machine_code() {
            let names = in_source
                .keys()
                .chain(in_target.keys())
                .map(|name| name.to_string())
                .collect();
            return Deferral {
                names,
                has_atomics: true,
            };
        } else if follow != Follow::Unshared
            || functions.iter().all(|it| it.instruction_count() < SHORT)
        {
            return Deferral::default();
        }
        let alike = in_source
            .iter()
            .filter(|(name, count)| in_target.get(*name) == Some(count));
        Deferral {
            names: alike.map(|(name, _)| name.to_string()).collect(),
            has_atomics: atomics::have_same_orderings(functions),
        }
    }

    /// Whether a call is deferred, given that linking has a meaning for it.
    pub fn has_call(&self, function: &Function, call: &Call) -> bool {
        match call.form {
            CallForm::Access { kind, .. } => self.has_atomics && kind == AccessKind::Synchronising,
            _ => function
                .called(call)
                .is_some_and(|(callee, _)| self.names.contains(&callee.name)),
        }
    }
}
