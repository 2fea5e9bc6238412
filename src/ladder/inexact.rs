//! What in a pair has no exact meaning, or none that rungs models, and what that does to a verdict.

use crate::ir::{Compute, Flags, Function, Op, Pair, ValueId, quoted};
use crate::verdict::Limit;
use rustc_hash::FxHashSet;

/// Why a pair is `unknown`.
pub struct Obstacle {
    pub limit: Limit,
    /// Where in the pair it lies.
    pub place: Option<String>,
}

impl From<Limit> for Obstacle {
    fn from(limit: Limit) -> Obstacle {
        Obstacle { limit, place: None }
    }
}

impl Obstacle {
    pub fn reason(&self) -> String {
        self.place.as_ref().map_or_else(|| self.limit.to_string(), |place| format!("{place}: {}", self.limit))
    }
}

fn place(function: &Function, id: ValueId) -> String {
    format!("@{} has `{}`", quoted(&function.name), function.instruction_text(id))
}

/// The rungs take an operation that rounds nothing to be exact, whatever it allows to be rewritten around it. So it
/// is checked here that the target allows no rewrite that the source does not.
pub fn against_proof(pair: &Pair) -> Option<Obstacle> {
    let licences = |function: &Function, id: ValueId| function.values[id].definition.flags().licences();
    let given: FxHashSet<Flags> =
        pair.source.instructions().map(|id| licences(&pair.source, id)).chain([Flags::NONE]).collect();
    let id: ValueId =
        pair.target.instructions().find(|id| !given.iter().any(|own| own.includes(licences(&pair.target, *id))))?;
    let flags: String = licences(&pair.target, id).text();
    Some(Obstacle {
        limit: Limit::FastMath,
        place: Some(format!("{}, and no instruction of the source has{flags}", place(&pair.target, id))),
    })
}

/// An attribute that was set aside may allow what the counterexample shows.
pub fn against_refutation(pair: &Pair) -> Option<Obstacle> {
    let attribute: &String = pair.source.set_aside.first()?;
    Some(Obstacle { limit: Limit::SetAside, place: Some(format!("@{} has {attribute}", quoted(&pair.source.name))) })
}

/// The likeliest cause of an answer that holds only of an approximation.
pub fn approximation(pair: &Pair) -> Obstacle {
    let first = |limit: Limit, is_it: &dyn Fn(&Compute) -> bool| {
        let found =
            |function: &Function| function.computes().find(|(_, own)| is_it(own)).map(|(id, _)| place(function, id));
        pair.functions().into_iter().find_map(found).map(|place| Obstacle { limit, place: Some(place) })
    };
    first(Limit::FastMath, &Compute::is_loose)
        .or_else(|| first(Limit::Uninterpreted, &|own| own.op.is_uninterpreted()))
        .or_else(|| first(Limit::Approximation, &|own| own.op == Op::FRem))
        .unwrap_or(Limit::Approximation.into())
}

/// What a proof takes for granted about floats.
pub fn assumptions(pair: &Pair) -> Vec<String> {
    let has_extra_nans =
        |function: &Function| function.environment.has_extra_nans && function.operations().any(Op::is_arithmetic);
    let nans = pair
        .functions()
        .into_iter()
        .any(has_extra_nans)
        .then(|| "arithmetic gives a NaN no payload but an operand's, as on x86 and Arm".into());
    pair.source.set_aside.iter().map(|attribute| format!("{attribute} changes nothing")).chain(nans).collect()
}
