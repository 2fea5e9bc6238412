//! Infers `range` and `nonnull` for the parameters of a local function from all its calls, which
//! no other module can add to.

use crate::frontend::input::Module;
use crate::ir::analysis::{Interval, NonNull};
use crate::ir::{Call, Function, Type, ValueId, quoted};

/// How many callers an argument is followed back through, if they only forward it.
const MAX_FORWARDING_DEPTH: u32 = 3;

/// A call, and the function that makes it.
pub struct Site<'m> {
    pub caller: &'m Function,
    pub id: ValueId,
    pub call: &'m Call,
}

impl Module {
    /// Every call of a local function, or `None` if some may be unknown.
    pub(super) fn calls_of(&self, symbol: &str) -> Option<Vec<Site<'_>>> {
        if !self.knows_callers_of(symbol) {
            return None;
        }
        let uses = &self.symbols.definition(symbol)?.uses;
        let mut sites = Vec::new();
        for user in &uses.users {
            let caller = self.ir.function(user)?;
            for (id, call) in caller.calls() {
                let callee = caller.called(call);
                if callee.is_some_and(|(callee, _)| callee.name == symbol) {
                    sites.push(Site { caller, id, call });
                }
            }
        }
        (sites.len() == uses.count).then_some(sites)
    }

    /// Gives the parameters of a local function the `range` and `nonnull` that hold at every call.
    pub(super) fn infer_parameter_attributes(&self, function: &mut Function) {
        let interval = |site: &Site<'_>, argument: ValueId| {
            Interval::of(site.caller, argument).filter(|interval| interval.range().is_some())
        };
        let non_null = |site: &Site<'_>, argument: ValueId| {
            let is_non_null = NonNull::of(site.caller)?.at(argument, site.id);
            is_non_null.then_some(())
        };
        let depth = MAX_FORWARDING_DEPTH;
        for index in 0..function.parameters.len() {
            let parameter = &function.parameters[index];
            match function.values[parameter.value].ty {
                Type::Int(_) if parameter.attributes.range.is_none() => {
                    let joined =
                        self.join_arguments(function, index, depth, &interval, Interval::union);
                    function.parameters[index].attributes.range = joined.and_then(Interval::range);
                }
                Type::Pointer(_) if !parameter.attributes.pointer.nonnull => {
                    let joined =
                        self.join_arguments(function, index, depth, &non_null, |(), ()| ());
                    function.parameters[index].attributes.pointer.nonnull = joined.is_some();
                }
                _ => {}
            }
        }
    }

    /// Joins the results of `analyse` on every argument for parameter `index` of `function`.
    ///
    /// If `analyse` knows nothing of an argument that is a parameter of the caller, the search goes
    /// on in the calls of that caller, up to `depth` times. Returns `None` if any is left unknown.
    fn join_arguments<T>(
        &self,
        function: &Function,
        index: usize,
        depth: u32,
        analyse: &impl Fn(&Site<'_>, ValueId) -> Option<T>,
        join: fn(T, T) -> T,
    ) -> Option<T> {
        let mut joined = None;
        for site in self.calls_of(&quoted(&function.name))? {
            let argument = site.call.arguments()[index];
            let forwarded = site
                .caller
                .parameters
                .iter()
                .position(|parameter| parameter.value == argument);
            // A recursive call that forwards the same parameter adds no new value.
            if site.caller.name == function.name && forwarded == Some(index) {
                continue;
            }
            let fact = analyse(&site, argument).or_else(|| {
                let depth = depth.checked_sub(1)?;
                self.join_arguments(site.caller, forwarded?, depth, analyse, join)
            })?;
            joined = Some(match joined {
                Some(earlier) => join(earlier, fact),
                None => fact,
            });
        }
        joined
    }
}
