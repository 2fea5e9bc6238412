//! What all the calls of a local function pass it, which no other module can add to.

use super::Module;
use crate::ir::analysis::{Interval, NonNull};
use crate::ir::{Call, Function, Type, ValueId, quoted};

/// An argument is followed back through so many callers that only pass it on.
const MOST_CALLERS: u32 = 3;

/// A call, and the function that makes it.
pub struct Site<'m> {
    pub caller: &'m Function,
    pub id: ValueId,
    pub call: &'m Call,
}

impl Module {
    /// Every call of a local function. `None` if there may be others.
    pub(super) fn calls_of(&self, symbol: &str) -> Option<Vec<Site<'_>>> {
        let definition = self
            .symbols
            .definition(symbol)
            .filter(|_| self.knows_callers_of(symbol))?;
        let mut sites = Vec::new();
        for user in &definition.uses.users {
            let caller = self.ir.function(user)?;
            let calls = caller.calls().filter(|(_, call)| {
                caller
                    .called(call)
                    .is_some_and(|(callee, _)| callee.name == symbol)
            });
            sites.extend(calls.map(|(id, call)| Site { caller, id, call }));
        }
        (sites.len() == definition.uses.count).then_some(sites)
    }

    /// Joins what `of_argument` says of each value that a parameter is given, by a caller or by that one's callers.
    fn join_arguments<T>(
        &self,
        (function, at): (&Function, usize),
        depth: u32,
        of_argument: &impl Fn(&Site<'_>, ValueId) -> Option<T>,
        join: fn(T, T) -> T,
    ) -> Option<T> {
        let mut sum = None;
        for site in self.calls_of(&quoted(&function.name))? {
            let argument = site.call.arguments()[at];
            let passed_on = site
                .caller
                .parameters
                .iter()
                .position(|parameter| parameter.value == argument);
            if site.caller.name == function.name && passed_on == Some(at) {
                continue;
            }
            let further = || {
                self.join_arguments(
                    (site.caller, passed_on?),
                    depth.checked_sub(1)?,
                    of_argument,
                    join,
                )
            };
            let found = of_argument(&site, argument).or_else(further)?;
            sum = sum.into_iter().chain([found]).reduce(join);
        }
        sum
    }

    /// Gives the parameters of a local function the `range` and the `nonnull` that all its calls keep.
    pub(super) fn narrow_parameters(&self, function: &mut Function) {
        let interval = |site: &Site<'_>, id: ValueId| {
            Interval::of(site.caller, id).filter(|found| found.range().is_some())
        };
        let non_null =
            |site: &Site<'_>, id: ValueId| NonNull::of(site.caller)?.at(id, site.id).then_some(());
        for at in 0..function.parameters.len() {
            let (parameter, place) = (&function.parameters[at], (&*function, at));
            match function.values[parameter.value].ty {
                Type::Int(_) if parameter.attributes.range.is_none() => {
                    let range = self
                        .join_arguments(place, MOST_CALLERS, &interval, Interval::union)
                        .and_then(Interval::range);
                    function.parameters[at].attributes.range = range;
                }
                Type::Pointer(_) if !parameter.attributes.pointer.nonnull => {
                    let is_non_null = self
                        .join_arguments(place, MOST_CALLERS, &non_null, |(), ()| ())
                        .is_some();
                    function.parameters[at].attributes.pointer.nonnull = is_non_null;
                }
                _ => {}
            }
        }
    }
}
