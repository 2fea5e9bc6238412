//! Finds the callers through which a changed local function may be validated.

use super::module_pair::ModulePair;
use super::parameters::Site;
use crate::frontend::input::{Callers, Case, Subject};
use crate::ir::{Definition, Function, Pair};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// The value of [`Case::callers`] for each case. A case is given with its symbol.
pub fn of_each_case(
    modules: &ModulePair<'_>,
    cases: &[(String, Case)],
) -> Vec<Option<Arc<Callers>>> {
    let functions: FxHashMap<&str, &Case> = cases
        .iter()
        .filter(|(_, case)| !matches!(case.subject, Subject::Symbol(_)))
        .map(|(symbol, case)| (&**symbol, case))
        .collect();
    let changed_locals: Arc<[String]> = cases
        .iter()
        .filter(|(symbol, case)| {
            changed_pair(case).is_some() && modules.new.knows_callers_of(symbol)
        })
        .map(|(symbol, _)| symbol.clone())
        .collect();
    let callers = |(symbol, case): &(String, Case)| {
        let pair = changed_pair(case)?;
        find(modules, symbol, pair, &functions, &changed_locals).map(Arc::new)
    };
    cases.iter().map(callers).collect()
}

fn changed_pair(case: &Case) -> Option<&Pair> {
    if case.is_identical() {
        None
    } else {
        case.pair()
    }
}

/// Returns `None` unless each caller of `symbol` has a pair, or is a discarded local function whose
/// callers satisfy the same condition.
fn find(
    modules: &ModulePair<'_>,
    symbol: &str,
    callee: &Pair,
    functions: &FxHashMap<&str, &Case>,
    changed_locals: &Arc<[String]>,
) -> Option<Callers> {
    let mut inlined = vec![symbol.to_string()];
    let mut pairs = Vec::new();
    let mut seen = FxHashSet::from_iter([symbol]);
    let mut next = 0;
    while let Some(name) = inlined.get(next) {
        if !modules.new.knows_callers_of(name) {
            return None;
        }
        for user in &modules.new.symbols.by_name[name].uses.users {
            if !seen.insert(user) {
                continue;
            }
            match &functions.get(&**user)?.subject {
                Subject::Pair(pair) => pairs.push(pair.clone()),
                Subject::Discarded(_) => inlined.push(user.clone()),
                _ => return None,
            }
        }
        next += 1;
    }
    let sites = modules.old.calls_of(symbol).unwrap_or_default();
    let may_rely_on_callers = (0..callee.source.parameters.len())
        .any(|parameter| is_always_same_constant(&sites, parameter))
        || returns_poison_or_undef(&callee.target);
    (!pairs.is_empty()).then(|| Callers {
        callee: callee.clone(),
        inlined,
        pairs,
        changed_locals: changed_locals.clone(),
        may_rely_on_callers,
    })
}

/// Whether every call passes the same float or constant expression, such as `@g`, for a parameter.
/// No attribute can express that, as `range` does for an integer.
fn is_always_same_constant(sites: &[Site<'_>], parameter: usize) -> bool {
    let constant_text = |site: &Site<'_>| {
        let argument = site.call.arguments()[parameter];
        let value = &site.caller.values[argument];
        let is_float_constant = value.ty.element().format().is_some()
            && matches!(value.definition, Definition::Constant(_));
        (is_float_constant || site.caller.preamble.contains(&argument))
            .then(|| site.caller.operand_text(argument))
    };
    let first = sites.first().and_then(constant_text);
    first.is_some() && sites.iter().all(|site| constant_text(site) == first)
}

/// A pass may replace a result that no caller uses with `poison`.
fn returns_poison_or_undef(function: &Function) -> bool {
    function
        .returned_values()
        .any(|id| match &function.values[id].definition {
            Definition::Constant(lanes) => lanes.iter().all(|lane| lane.int().is_none()),
            _ => false,
        })
}
