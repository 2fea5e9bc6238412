//! Turns the constants of a proved pair into symbols, as far as it stays right under a short condition.

mod expressions;
mod slots;

use super::answer::{Answer, Obstacle, Proof, Side, Symbol};
use super::formula::{Lowering, Point};
use super::inquiry::Inquiry;
use super::precondition::{self, ProvedCondition};
use super::variables::{MOST_VARIABLES, names_of, widths_of};
use crate::ir::{Attributes, Definition, Function, Parameter, Type, ValueId};
use slots::Slot;

/// In units of an expression's cost: what a symbol is worth, and what it costs not to have the weakest condition.
const WORTH_OF_A_SYMBOL: i64 = 5;
const COST_OF_A_GAP: i64 = 12;

struct General {
    symbols: Vec<Symbol>,
    found: ProvedCondition,
    cost: i64,
}

/// Gives both functions one more argument, which stands for a slot of one of them. Returns its place.
fn add_symbol(functions: &mut [Function; 2], side: usize, slot: &Slot) -> usize {
    let is_new = |name: &String| {
        functions
            .iter()
            .all(|own| !own.names.contains(name) && !own.labels.contains(name))
    };
    let name = (1..)
        .map(|number| format!("C{number}"))
        .find(is_new)
        .unwrap_or_default();
    for (function, own) in functions.iter_mut().zip(0..) {
        let value = function.add_value(name.clone(), Type::Int(slot.width), Definition::Argument);
        function.parameters.push(Parameter {
            value,
            attributes: Attributes {
                noundef: true,
                ..Attributes::default()
            },
        });
        slot.uses
            .iter()
            .filter(|_| own == side)
            .for_each(|id| function.replace_uses(*id, value));
    }
    functions[0].parameters.len() - 1
}

/// `functions` have no two operands that are one constant.
fn with_symbols(
    inquiry: &Inquiry,
    mut functions: [Function; 2],
    slots: &[Slot],
) -> Option<General> {
    let symbols: Vec<usize> = slots
        .iter()
        .map(|own| add_symbol(&mut functions, 0, own))
        .collect();
    let original = Point {
        values: slots.iter().map(|own| own.bits).collect(),
        widths: widths_of(&functions[0], &symbols),
    };
    let unknowns = slots::by_value(slots::of(&functions[1]));
    let mut open = functions.clone();
    let variables: Vec<usize> = symbols
        .iter()
        .copied()
        .chain(unknowns.iter().map(|own| add_symbol(&mut open, 1, own)))
        .collect();
    let found = expressions::find(
        &inquiry.about(&open)?.share(2),
        &variables,
        &original,
        &unknowns,
    )?;

    let names = names_of(&functions[0], &symbols);
    let mut all: Vec<Symbol> = slots
        .iter()
        .zip(&names)
        .map(|(own, name)| own.symbol(Side::Source, name.clone()))
        .collect();
    let computed = unknowns
        .iter()
        .zip(&found)
        .filter(|(_, own)| !own.is_constant());
    all.extend(
        computed
            .clone()
            .map(|(slot, own)| slot.symbol(Side::Target, own.text(&names))),
    );
    let mut lowering = Lowering::new(&mut functions[1], &symbols, "K");
    let values: Vec<(&Slot, ValueId)> = computed
        .map(|(slot, own)| (slot, lowering.expression(own)))
        .collect();
    values.into_iter().for_each(|(slot, new)| {
        slot.uses
            .iter()
            .for_each(|old| functions[1].replace_uses(*old, new))
    });

    let conditional =
        precondition::infer(&inquiry.about(&functions)?, &symbols, Some(&original)).ok()?;
    let has_gap = conditional
        .answer
        .coverage
        .iter()
        .any(|own| own.admitted < own.valid);
    let words = conditional.condition.cost() + found.iter().map(|own| own.cost()).sum::<u32>();
    let cost = i64::from(words) - WORTH_OF_A_SYMBOL * slots.len() as i64
        + COST_OF_A_GAP * i64::from(has_gap);
    // A condition that leaves a case or two has only found coincidences.
    let is_wider = conditional
        .answer
        .coverage
        .iter()
        .any(|own| own.admitted > 2);
    is_wider.then_some(General {
        symbols: all,
        found: conditional,
        cost,
    })
}

pub fn infer(inquiry: &Inquiry) -> Result<(Answer, Proof), Obstacle> {
    let mut functions = inquiry.functions();
    functions.iter_mut().for_each(Function::unshare_constants);
    let each_use = slots::of(&functions[0]);
    let each_value = slots::by_value(each_use.clone());
    let telling: Vec<Slot> = each_value
        .iter()
        .filter(|own| !own.is_idiom())
        .cloned()
        .collect();
    let mut plans = vec![telling, each_value, each_use];
    plans.retain(|own| !own.is_empty());
    plans.dedup_by_key(|own| own.len());
    (!plans.is_empty())
        .then_some(())
        .ok_or(Obstacle::NoConstant)?;
    plans.retain(|own| own.len() <= MOST_VARIABLES);
    (!plans.is_empty())
        .then_some(())
        .ok_or(Obstacle::TooManyConstants(MOST_VARIABLES))?;
    let tries = plans.iter().zip((1..=plans.len() as u64).rev());
    let most = inquiry.most();
    let all = tries.filter_map(|(slots, still_to_try)| {
        with_symbols(&most.share(still_to_try), functions.clone(), slots)
    });
    let best = all
        .min_by_key(|own| own.cost)
        .ok_or(Obstacle::NoGeneralForm)?;
    let (precondition, proof) = best.found.confirm(inquiry);
    Ok((
        Answer::General {
            symbols: best.symbols,
            precondition,
        },
        proof,
    ))
}
