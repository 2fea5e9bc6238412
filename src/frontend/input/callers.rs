//! Finds the callers by which a local function may be judged.

use super::module_pair::ModulePair;
use super::{Callers, Case, Subject};
use crate::ir::{self, Definition, Pair};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

impl ModulePair<'_> {
    /// `None` unless each caller of a local function has a pair, or is itself only a part of its callers.
    pub fn callers(
        &self,
        symbol: &str,
        pair: &Pair,
        functions: &FxHashMap<&str, &Case>,
        changed_locals: &Arc<[String]>,
    ) -> Option<Callers> {
        let mut callers = Callers {
            callee: pair.clone(),
            through: vec![symbol.into()],
            pairs: Vec::new(),
            changed_locals: changed_locals.clone(),
            may_narrow: false,
        };
        let (mut next, mut seen) = (0, FxHashSet::from_iter([symbol]));
        while let Some(callee) = callers.through.get(next).cloned() {
            self.new.knows_callers_of(&callee).then_some(())?;
            for user in self.new.symbols.by_name[&callee]
                .uses
                .users
                .iter()
                .filter(|user| seen.insert(user))
            {
                match &functions.get(&**user)?.subject {
                    Subject::Pair(pair) => callers.pairs.push(pair.clone()),
                    Subject::Discarded(_) => callers.through.push(user.clone()),
                    _ => return None,
                }
            }
            next += 1;
        }
        let sites = self.old.calls_of(symbol).unwrap_or_default();
        // No attribute of a parameter can say that it is always one float or one address.
        let is_fixed = |at: usize| {
            let text = |site: &super::parameters::Site<'_>| {
                let argument = site.call.arguments()[at];
                let is_float = site.caller.values[argument].ty.element().format().is_some();
                let is_constant = is_float
                    && matches!(
                        site.caller.values[argument].definition,
                        Definition::Constant(_)
                    );
                (is_constant || site.caller.preamble.contains(&argument))
                    .then(|| site.caller.operand_text(argument))
            };
            sites
                .first()
                .and_then(text)
                .is_some_and(|first| sites.iter().all(|site| text(site).as_ref() == Some(&first)))
        };
        let is_dropped = |id: ir::ValueId| matches!(&pair.target.values[id].definition, Definition::Constant(lanes) if lanes.iter().all(|lane| lane.int().is_none()));
        callers.may_narrow = (0..pair.source.parameters.len()).any(is_fixed)
            || pair.target.returned_values().any(is_dropped);
        (!callers.pairs.is_empty()).then_some(callers)
    }
}
