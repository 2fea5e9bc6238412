//! Chooses the *variables*: the arguments that a condition may mention. Each is given by its index
//! among the parameters.

use super::answer::Obstacle;
use crate::ir::{Function, Pair, Type, quoted};
use std::{collections::BTreeSet, rc::Rc};

pub const MOST_VARIABLES: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error("@{function} has no scalar integer argument %{name} of up to 64 bits")]
pub struct NoSuchArgument {
    function: String,
    name: String,
}

/// The parameters that are scalar integers of up to 64 bits.
pub fn integers(function: &Function) -> impl Iterator<Item = usize> {
    (0..function.parameters.len()).filter(|at| {
        matches!(
            function.values[function.parameters[*at].value].ty,
            Type::Int(..=64)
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
        integers(source)
            .find(|at| name(source, *at) == wanted)
            .ok_or_else(absent)
    };
    names
        .iter()
        .map(place)
        .collect::<Result<BTreeSet<usize>, NoSuchArgument>>()
        .map(Vec::from_iter)
}

/// The variables are the `named` parameters, or else `%C`, `%C1` and so on, or else all integer
/// parameters that are used.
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
    let choices = [
        named,
        integers(source).filter(is_constant).collect(),
        integers(source).filter(is_used).collect(),
    ];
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
