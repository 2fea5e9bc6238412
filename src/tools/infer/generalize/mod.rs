//! `rungs generalize`: replaces the constants of a proved pair with symbols, as far as it stays
//! right under a short condition.

mod expressions;
mod slots;

use super::answer::{Answer, Obstacle, Proof, Sides, Symbol};
use super::formula::{Expression, Lowering, Point};
use super::inquiry::Inquiry;
use super::precondition::{self, ProvedCondition};
use super::sharing::Sharing;
use super::variables::{MOST_VARIABLES, names_of, widths_of};
use crate::ir::{self, Attributes, Definition, Function, Parameter, Type, ValueId};
use crate::runtime::budget::Share;
use slots::Slot;
use std::rc::Rc;

/// For all choices of constants to generalize, which divide it evenly.
const PLANS_SHARE: Share = Share::new(5, 6);
/// For finding expressions for the target's constants.
const EXPRESSIONS_SHARE: Share = Share::new(1, 2);

/// What each symbol subtracts from a result's cost, in the units of an expression's cost.
const WORTH_OF_A_SYMBOL: i64 = 5;
/// What is added to a result's cost if its condition leaves out a valid case.
const COST_OF_A_GAP: i64 = 12;

/// A generalisation that is proved. The one with the lowest cost is shown.
struct General {
    symbols: Vec<Symbol>,
    found: ProvedCondition,
    cost: i64,
}

/// Gives both functions one more argument for the slot. Returns the new parameter's index.
fn add_symbol(functions: &mut [Function; 2], slot: &Slot) -> usize {
    let is_new = |name: &String| {
        functions
            .iter()
            .all(|function| !function.names.contains(name) && !function.labels.contains(name))
    };
    let name = (1..)
        .map(|number| format!("C{number}"))
        .find(is_new)
        .unwrap_or_default();
    for function in functions.iter_mut() {
        let value = function.add_value(name.clone(), Type::Int(slot.width), Definition::Argument);
        function.parameters.push(Parameter {
            value,
            attributes: Attributes {
                noundef: true,
                ..Attributes::default()
            },
        });
    }
    functions[ir::Side::Source].parameters.len() - 1
}

/// An expression, and the constants that it takes the place of.
type Substitution = (Rc<Expression>, Vec<ValueId>);

/// Makes the substitutions, whose variables are the parameters at the indices `variables`.
fn substitute(function: &mut Function, variables: &[usize], substitutions: &[Substitution]) {
    let mut lowering = Lowering::new(function, variables, "K");
    let mut replacements = Vec::new();
    for (expression, constants) in substitutions {
        let scalar = lowering.expression(expression);
        for old in constants {
            replacements.push((*old, lowering.shaped_like(scalar, *old)));
        }
    }
    for (old, new) in replacements {
        function.replace_uses(old, new);
    }
}

/// Generalises with a symbol for each of the source's `slots`. In `functions`, no two operands may
/// share a constant.
fn with_symbols(
    inquiry: &Inquiry,
    mut functions: [Function; 2],
    slots: &[Slot],
) -> Option<General> {
    // An instruction that stays for its other use has the same symbols in both functions.
    let kept = Sharing::of(functions.each_ref()).constants_of_extra_uses();
    let is_kept = |id: &ValueId| kept.values().any(|it| it == id);
    let mut symbols = Vec::new();
    let mut in_source = Vec::new();
    let mut in_target = Vec::new();
    for (at, slot) in slots.iter().enumerate() {
        symbols.push(add_symbol(&mut functions, slot));
        in_source.push((Expression::variable(at), slot.uses.clone()));
        let counterparts = slot.uses.iter().filter_map(|id| kept.get(id).copied());
        in_target.push((Expression::variable(at), counterparts.collect()));
    }
    substitute(&mut functions[ir::Side::Source], &symbols, &in_source);
    let [src, tgt] = &functions;
    let names = names_of(src, &symbols);
    let original = Point {
        values: slots.iter().map(|slot| slot.bits).collect(),
        widths: widths_of(src, &symbols),
    };

    let mut unknowns = slots::of(tgt, |_| true);
    unknowns.retain(|slot| !slot.uses.iter().any(is_kept));
    let unknowns = slots::by_value(unknowns);
    let mut with_unknowns = functions.clone();
    let mut variables = symbols.clone();
    let mut by_unknowns = in_target.clone();
    for slot in &unknowns {
        by_unknowns.push((Expression::variable(variables.len()), slot.uses.clone()));
        variables.push(add_symbol(&mut with_unknowns, slot));
    }
    substitute(
        &mut with_unknowns[ir::Side::Target],
        &variables,
        &by_unknowns,
    );
    let expressions = expressions::find(
        &inquiry.variant(&with_unknowns)?.share(EXPRESSIONS_SHARE),
        &variables,
        &original,
        &unknowns,
    )?;

    let mut described: Vec<Symbol> = slots
        .iter()
        .zip(&names)
        .map(|(slot, name)| slot.symbol(Sides::Source, name.clone()))
        .collect();
    for (slot, expression) in unknowns.iter().zip(&expressions) {
        if !expression.is_constant() {
            described.push(slot.symbol(Sides::Target, expression.text(&names)));
            in_target.push((expression.clone(), slot.uses.clone()));
        }
    }
    substitute(&mut functions[ir::Side::Target], &symbols, &in_target);

    let found =
        precondition::infer(&inquiry.variant(&functions)?, &symbols, Some(&original)).ok()?;
    let coverage = &found.answer.coverage;
    // A condition that admits only a case or two has found nothing but coincidences.
    if coverage.iter().all(|counts| counts.admitted <= 2) {
        return None;
    }
    let has_gap = coverage.iter().any(|counts| counts.admitted < counts.valid);
    let expression_costs = expressions.iter().map(|expression| expression.cost());
    let words = found.condition.cost() + expression_costs.sum::<u32>();
    let cost = i64::from(words) - WORTH_OF_A_SYMBOL * slots.len() as i64
        + COST_OF_A_GAP * i64::from(has_gap);
    Some(General {
        symbols: described,
        found,
        cost,
    })
}

/// Tries up to three plans, and returns the simplest result: a symbol for each value except 0, 1
/// and -1, one for each value, and one for each use.
pub fn infer(inquiry: &Inquiry) -> Result<(Answer, Proof), Obstacle> {
    let mut functions = inquiry.functions();
    for function in &mut functions {
        function.unshare_constants();
    }
    let each_use = slots::of(&functions[ir::Side::Source], |_| false);
    let each_value = slots::by_value(each_use.clone());
    let mut without_idioms = each_value.clone();
    without_idioms.retain(|slot| !slot.is_idiom());
    let mut plans = vec![without_idioms, each_value, each_use];
    plans.retain(|plan| !plan.is_empty());
    plans.dedup_by_key(|plan| plan.len());
    if plans.is_empty() {
        return Err(Obstacle::NoConstant);
    }
    plans.retain(|plan| plan.len() <= MOST_VARIABLES);
    if plans.is_empty() {
        return Err(Obstacle::TooManyConstants(MOST_VARIABLES));
    }
    let tries = plans.iter().zip((1..=plans.len() as u64).rev());
    let most = inquiry.share(PLANS_SHARE);
    let all = tries.filter_map(|(slots, still_to_try)| {
        with_symbols(
            &most.share(Share::new(1, still_to_try)),
            functions.clone(),
            slots,
        )
    });
    let best = all
        .min_by_key(|general| general.cost)
        .ok_or(Obstacle::NoGeneralForm)?;
    let (precondition, proof) = best.found.try_other_widths(inquiry);
    Ok((
        Answer::General {
            symbols: best.symbols,
            precondition,
        },
        proof,
    ))
}
