//! Finds what in a pair has no exact meaning, or none that rungs models, and so blocks a verdict.

use super::verdict::Limit;
use crate::frontend::link::is_folded;
use crate::ir::analysis::Implies;
use crate::ir::{
    Approximation, Body, Builtin, CallForm, Definition, Direction, Flags, Function, Global,
    MemoryOp, Op, Pair, Side, ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Why a pair is `unknown`.
pub struct Obstacle {
    pub limit: Limit,
    /// The instruction or attribute that causes it, as text.
    pub place: Option<String>,
}

impl From<Limit> for Obstacle {
    fn from(limit: Limit) -> Obstacle {
        Obstacle { limit, place: None }
    }
}

impl Obstacle {
    fn at(limit: Limit, place: String) -> Obstacle {
        Obstacle {
            limit,
            place: Some(place),
        }
    }

    pub fn reason(&self) -> String {
        match &self.place {
            Some(place) => format!("{place}: {}", self.limit),
            None => self.limit.to_string(),
        }
    }
}

impl From<&Approximation> for Obstacle {
    fn from(approximation: &Approximation) -> Obstacle {
        let (limit, verb) = match approximation.direction {
            Direction::BlocksProof => (Limit::Claim, "cannot check"),
            Direction::BlocksRefutation => (Limit::SetAside, "does not model"),
        };
        let subject = approximation.kind.subject();
        let place = format!("{}, and rungs {verb} {subject}", approximation.place);
        Obstacle::at(limit, place)
    }
}

/// Whether `target-features` or `target-cpu` may make the two functions pass a float or a vector in
/// different registers.
fn may_differ_in_registers(pair: &Pair) -> bool {
    let [src_features, tgt_features] = pair.functions().map(|function| {
        let list = function.string_attribute("target-features");
        FxHashSet::from_iter(list.unwrap_or_default().split(','))
    });
    let [src_cpu, tgt_cpu] = pair
        .functions()
        .map(|function| function.string_attribute("target-cpu"));
    let removes_registers =
        |feature: &&str| feature.starts_with('-') || feature.contains("soft-float");
    let passes_in_vector_registers = |least_bits: u32| {
        pair.functions()
            .iter()
            .any(|function| function.passes_in_vector_registers(least_bits))
    };
    let mut changed_features = src_features.symmetric_difference(&tgt_features);
    if changed_features.any(removes_registers) && passes_in_vector_registers(0) {
        return true;
    }
    // A vector of over 128 bits is split or passed in memory if no register is wide enough for it.
    (src_features != tgt_features || src_cpu != tgt_cpu) && passes_in_vector_registers(129)
}

/// A global of which the target's module guarantees less than the source's module does.
fn weakened_global(pair: &Pair) -> Option<&Global> {
    let src_globals: FxHashMap<&str, &Global> = pair
        .source
        .globals
        .iter()
        .map(|global| (&*global.name, &**global))
        .collect();
    let is_weakened = |tgt: &&Global| match src_globals.get(&*tgt.name) {
        None => false,
        Some(src) if tgt.declaration.is_some() => tgt.may_be_null && !src.may_be_null,
        Some(src) => !tgt.implies(src),
    };
    let mut tgt_globals = pair.target.globals.iter().map(|global| &**global);
    tgt_globals.find(is_weakened)
}

/// The rungs run both functions in the source's environment. This names a difference that makes
/// that wrong for the target.
fn environment_mismatch(pair: &Pair) -> Option<String> {
    if pair.source.platform.is_null_valid != pair.target.platform.is_null_valid
        && pair.has_memory_or_calls()
    {
        return Some("only one function has `null_pointer_is_valid`".into());
    }
    let [src_personality, tgt_personality] = pair
        .functions()
        .map(|function| function.personality.map(|id| function.operand_text(id)));
    let has_invoke = |function: &Function| {
        function
            .calls()
            .any(|(id, _)| function.unwinds_to(id).is_some())
    };
    if src_personality != tgt_personality && pair.functions().into_iter().all(has_invoke) {
        return Some("the personalities differ".into());
    }
    if let Some(global) = weakened_global(pair) {
        let name = &global.name;
        return Some(format!("the target's module guarantees less about @{name}"));
    }
    if may_differ_in_registers(pair) {
        return Some("the target features change how a value is passed".into());
    }
    None
}

/// The rungs treat an operation that rounds nothing as exact, even if a flag such as `reassoc`
/// lets later passes rewrite around it. So the target must allow no rewrite that the source does
/// not.
fn new_fast_math_flags(pair: &Pair) -> Option<Obstacle> {
    let flags_of =
        |function: &Function, id: ValueId| function.values[id].definition.flags().rewrite_flags();
    let allowed: FxHashSet<Flags> = pair
        .source
        .instructions()
        .map(|id| flags_of(&pair.source, id))
        .chain([Flags::NONE])
        .collect();
    let id = pair.target.instructions().find(|id| {
        let used = flags_of(&pair.target, *id);
        !allowed.iter().any(|flags| flags.includes(used))
    })?;
    let flags = flags_of(&pair.target, id).text();
    let place = pair.target.place_of(id);
    let place = format!("{place}, and no instruction of the source has{flags}");
    Some(Obstacle::at(Limit::FastMath, place))
}

/// Something in the pair that no proof covers, whichever rule found the proof.
pub fn against_proof(pair: &Pair) -> Option<Obstacle> {
    if let Some(approximation) = pair.approximation(Direction::BlocksProof) {
        return Some(approximation.into());
    }
    if let Some(place) = environment_mismatch(pair) {
        return Some(Obstacle::at(Limit::Surroundings, place));
    }
    new_fast_math_flags(pair)
}

/// A fact of the source that no rung uses, and that may rule a counterexample out.
pub fn against_refutation(pair: &Pair) -> Option<Obstacle> {
    pair.approximation(Direction::BlocksRefutation)
        .map(Obstacle::from)
}

/// The approximation that rungs makes of an instruction, if it makes one.
fn approximation_of(function: &Function, id: ValueId) -> Option<Limit> {
    match &function.values[id].definition {
        Definition::Compute(compute) if compute.allows_rewrites() => Some(Limit::FastMath),
        Definition::Compute(compute) if compute.op.is_uninterpreted() => Some(Limit::Uninterpreted),
        Definition::Compute(compute) if compute.op == Op::FRem => Some(Limit::Approximation),
        Definition::Call(call) if call.linked().is_known_to_llvm => {
            Some(match (&call.form, function.called(call)) {
                (CallForm::Access { .. }, _) => Limit::Atomic,
                (CallForm::Builtin(Builtin::AddrSpaceCast), _) => Limit::Intrinsic,
                (CallForm::Builtin(_), _) => Limit::Library,
                (_, Some((callee, _))) if callee.name.starts_with("llvm.") => Limit::Intrinsic,
                (_, Some((callee, declared)))
                    if declared.body == Body::Absent && is_folded(&callee.name) =>
                {
                    Limit::Library
                }
                _ => Limit::Callee,
            })
        }
        definition => {
            (definition.memory_op() == Some(&MemoryOp::FromInteger)).then_some(Limit::Provenance)
        }
    }
}

/// Why the solver could decide only an approximation of the pair. `approximated` is the instruction
/// at which the model could not follow its counterexample. Without one, this names the first that
/// rungs approximates.
pub fn likeliest_approximation(pair: &Pair, approximated: Option<(Side, ValueId)>) -> Obstacle {
    let at =
        |limit: Limit, function: &Function, id: ValueId| Obstacle::at(limit, function.place_of(id));
    if let Some((side, id)) = approximated {
        let function = pair.functions()[side];
        let is_guessed = |id: &ValueId| approximation_of(function, *id) == Some(Limit::Provenance);
        return match (
            approximation_of(function, id),
            &function.values[id].definition,
        ) {
            (Some(limit), _) => at(limit, function, id),
            (None, Definition::Call(_)) => at(Limit::Callee, function, id),
            // An access through the result of an `inttoptr` is where the guess shows.
            _ if let Some(cast) = function.instructions().find(is_guessed) => {
                at(Limit::Provenance, function, cast)
            }
            _ => at(Limit::World, function, id),
        };
    }
    let instructions = || {
        pair.functions()
            .into_iter()
            .flat_map(|function| function.instructions().map(move |id| (function, id)))
    };
    if let Some(obstacle) = instructions()
        .find_map(|(function, id)| Some(at(approximation_of(function, id)?, function, id)))
    {
        return obstacle;
    }
    // The runs differ, but in a way that the model does not hold against the target.
    let last_effect = instructions()
        .filter(|(function, id)| function.values[*id].definition.accesses_memory())
        .last();
    match last_effect {
        Some((function, id)) if matches!(function.values[id].definition, Definition::Call(_)) => {
            at(Limit::Callee, function, id)
        }
        Some((function, id)) => at(Limit::World, function, id),
        None if instructions().any(|(function, id)| {
            function.values[id]
                .definition
                .memory_op()
                .is_some_and(|op| *op != MemoryOp::Identity)
        }) =>
        {
            Limit::World.into()
        }
        None => Limit::Approximation.into(),
    }
}
