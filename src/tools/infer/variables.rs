//! Chooses the *variables*: the arguments that a condition may mention. Each is given by its index
//! among the parameters.

use super::answer::Obstacle;
use crate::ir::{Function, Pair, Type, quoted};
use std::{collections::BTreeSet, rc::Rc};

pub const MOST_VARIABLES: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error("@{function} has no scalar integer argument %{name} of up to 64 bits, and no such float")]
pub struct NoSuchArgument {
    function: String,
    name: String,
}

/// The parameters that are floats, or scalar integers of up to 64 bits.
pub fn eligible(function: &Function) -> impl Iterator<Item = usize> {
    (0..function.parameters.len()).filter(|at| {
        matches!(
            function.values[function.parameters[*at].value].ty,
            Type::Int(..=64) | Type::Float(_)
        )
    })
}

fn name(function: &Function, at: usize) -> &str {
    &function.names[function.parameters[at].value]
}

/// The parameters with these names, in order and without repeats.
pub fn named(source: &Function, names: &[String]) -> Result<Vec<usize>, NoSuchArgument> {
    let place = |wanted: &String| {
        let wanted = wanted.trim_start_matches('%');
        let absent = || NoSuchArgument {
            function: quoted(&source.name),
            name: wanted.into(),
        };
        eligible(source)
            .find(|at| name(source, *at) == wanted)
            .ok_or_else(absent)
    };
    names
        .iter()
        .map(place)
        .collect::<Result<BTreeSet<usize>, NoSuchArgument>>()
        .map(Vec::from_iter)
}

/// The variables are the `named` parameters, or else `%C`, `%C1` and so on, or else all that are
/// used. If those are too many, they are the floats or else the integers among them.
pub fn chosen(pair: &Pair, named: Vec<usize>) -> Result<Vec<usize>, Obstacle> {
    let source = &pair.source;
    let unused = pair.unused_parameters();
    let is_used = |at: &usize| {
        unused
            .iter()
            .all(|(id, _)| *id != source.parameters[*at].value)
    };
    let is_constant = |at: &usize| {
        name(source, *at)
            .strip_prefix('C')
            .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let mut used = Vec::from_iter(eligible(source).filter(is_used));
    if used.len() > MOST_VARIABLES {
        let is_float = |at: &usize| source.values[source.parameters[*at].value].ty.has_float();
        let (floats, integers): (Vec<_>, Vec<_>) = used.iter().copied().partition(is_float);
        let is_few = |kind: &Vec<usize>| (1..=MOST_VARIABLES).contains(&kind.len());
        used = [floats, integers].into_iter().find(is_few).unwrap_or(used);
    }
    let choices = [named, eligible(source).filter(is_constant).collect(), used];
    let chosen = choices
        .into_iter()
        .find(|places| !places.is_empty())
        .ok_or(Obstacle::NoVariable)?;
    if chosen.len() > MOST_VARIABLES {
        Err(Obstacle::TooManyVariables(MOST_VARIABLES))
    } else {
        Ok(chosen)
    }
}

pub fn names_of(function: &Function, places: &[usize]) -> Vec<String> {
    places
        .iter()
        .map(|at| function.operand_text(function.parameters[*at].value))
        .collect()
}

pub fn widths_of(function: &Function, places: &[usize]) -> Rc<[u32]> {
    places
        .iter()
        .map(|at| function.width(function.parameters[*at].value))
        .collect()
}
