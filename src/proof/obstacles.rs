//! What in a pair has no exact meaning, or none that rungs models, and what that does to a verdict.

use super::verdict::Limit;
use crate::ir::{
    Approximation, Definition, Direction, Flags, Function, Global, MemoryOp, Op, Pair, ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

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
        self.place.as_ref().map_or_else(
            || self.limit.to_string(),
            |place| format!("{place}: {}", self.limit),
        )
    }
}

impl From<&Approximation> for Obstacle {
    fn from(found: &Approximation) -> Obstacle {
        let (limit, trouble) = match found.direction {
            Direction::BlocksProof => (Limit::Claim, "cannot check"),
            Direction::BlocksRefutation => (Limit::SetAside, "does not model"),
        };
        Obstacle {
            limit,
            place: Some(format!(
                "{}, and rungs {trouble} {}",
                found.place,
                found.kind.subject()
            )),
        }
    }
}

/// Whether two functions may pass a float or a vector in different registers, by what their target features say.
fn may_differ_in_registers(pair: &Pair) -> bool {
    let features = pair.functions().map(|function| {
        function
            .string_attribute("target-features")
            .unwrap_or_default()
    });
    let [old, new] = features.map(|list| list.split(',').collect::<FxHashSet<&str>>());
    let takes_registers =
        |feature: &&str| feature.starts_with('-') || feature.contains("soft-float");
    let [old_cpu, new_cpu] = pair
        .functions()
        .map(|function| function.string_attribute("target-cpu"));
    // A vector of over 128 bits is split or passed in memory where the processor has no register for it.
    let passes = |least_bits: u32| {
        pair.functions()
            .iter()
            .any(|function| function.passes_in_vector_registers(least_bits))
    };
    old.symmetric_difference(&new).any(takes_registers) && passes(0)
        || (old != new || old_cpu != new_cpu) && passes(129)
}

/// The rungs give both functions one world, which is the source's.
fn platform_mismatch(pair: &Pair) -> Option<String> {
    let [source, target] = pair
        .functions()
        .map(|function| function.platform.is_null_valid);
    let nulls = (source != target && pair.has_memory_or_calls())
        .then(|| "only one function has `null_pointer_is_valid`".into());
    let [source, target] = pair
        .functions()
        .map(|function| function.personality.map(|id| function.operand_text(id)));
    let lands = |function: &Function| {
        function
            .calls()
            .any(|(id, _)| function.unwinds_to(id).is_some())
    };
    let personalities = (source != target && pair.functions().into_iter().all(lands))
        .then(|| "the personalities differ".into());
    let old: FxHashMap<&str, &Global> = pair
        .source
        .globals
        .iter()
        .map(|global| (&*global.name, &**global))
        .collect();
    let is_weaker = |global: &&Arc<Global>| {
        let is_kept = |old: &Global| {
            if global.declaration.is_some() {
                old.may_be_null || !global.may_be_null
            } else {
                global.keeps_attributes_of(old)
            }
        };
        old.get(&*global.name).is_some_and(|old| !is_kept(old))
    };
    let weaker = || {
        Some(format!(
            "the target's module promises less of @{}",
            pair.target.globals.iter().find(is_weaker)?.name
        ))
    };
    let registers = || {
        may_differ_in_registers(pair)
            .then(|| "the target features change how a value is passed".into())
    };
    nulls.or(personalities).or_else(weaker).or_else(registers)
}

/// What no proof of the pair covers, whichever rule has found it.
pub fn against_proof(pair: &Pair) -> Option<Obstacle> {
    if let Some(found) = pair.approximation(Direction::BlocksProof) {
        return Some(found.into());
    }
    if let Some(place) = platform_mismatch(pair) {
        return Some(Obstacle {
            limit: Limit::Surroundings,
            place: Some(place),
        });
    }
    // The rungs take an operation that rounds nothing to be exact, whatever it allows to be rewritten around it. So the
    // target must allow no rewrite that the source does not.
    let fast_math_flags =
        |function: &Function, id: ValueId| function.values[id].definition.flags().rewrite_flags();
    let given: FxHashSet<Flags> = pair
        .source
        .instructions()
        .map(|id| fast_math_flags(&pair.source, id))
        .chain([Flags::NONE])
        .collect();
    let id = pair.target.instructions().find(|id| {
        !given
            .iter()
            .any(|flags| flags.includes(fast_math_flags(&pair.target, *id)))
    })?;
    let flags = fast_math_flags(&pair.target, id).text();
    Some(Obstacle {
        limit: Limit::FastMath,
        place: Some(format!(
            "{}, and no instruction of the source has{flags}",
            pair.target.place_of(id)
        )),
    })
}

/// A fact of the source that no rung uses, and that may rule a counterexample out.
pub fn against_refutation(pair: &Pair) -> Option<Obstacle> {
    pair.approximation(Direction::BlocksRefutation)
        .map(Obstacle::from)
}

/// The likeliest cause of an answer that holds only of an approximation.
pub fn approximation(pair: &Pair) -> Obstacle {
    let first = |limit: Limit, is_it: fn(&Function, &Definition) -> bool| {
        let found = |function: &Function| {
            let id = function
                .instructions()
                .find(|id| is_it(function, &function.values[*id].definition))?;
            Some(Obstacle {
                limit,
                place: Some(function.place_of(id)),
            })
        };
        pair.functions().into_iter().find_map(found)
    };
    let is_guessed = |function: &Function, definition: &Definition| match definition {
        Definition::Call(call) => function.misfits_callee(call),
        _ => definition.memory_op() == Some(&MemoryOp::FromInteger),
    };
    first(Limit::FastMath, |_, definition| matches!(definition, Definition::Compute(compute) if compute.allows_rewrites()))
        .or_else(|| {
            first(
                Limit::World,
                |_, definition| matches!(definition, Definition::Call(call) if call.linked().is_known_to_llvm),
            )
        })
        .or_else(|| {
            first(
                Limit::Uninterpreted,
                |_, definition| matches!(definition, Definition::Compute(compute) if compute.op.is_uninterpreted()),
            )
        })
        .or_else(|| {
            first(
                Limit::Approximation,
                |_, definition| matches!(definition, Definition::Compute(compute) if compute.op == Op::FRem),
            )
        })
        .or_else(|| first(Limit::World, is_guessed))
        .unwrap_or(if pair.has_memory_or_calls() { Limit::World } else { Limit::Approximation }.into())
}
