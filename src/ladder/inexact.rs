//! What in a pair has no exact meaning, or none that rungs models, and what that does to a verdict.

use crate::ir::{
    Call, CallForm, Definition, Flags, Function, Global, MemoryOp, Op, Pair, Scalar, Type, ValueId, quoted,
};
use crate::verdict::Limit;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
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
        self.place.as_ref().map_or_else(|| self.limit.to_string(), |place| format!("{place}: {}", self.limit))
    }
}

fn place(function: &Function, id: ValueId) -> String {
    format!("@{} has `{}`", quoted(&function.name), function.instruction_text(id))
}

/// The rungs give both functions one world, which is the source's.
fn other_surroundings(pair: &Pair) -> Option<String> {
    let [own, other] = pair.functions().map(|function| function.environment.is_null_valid);
    let nulls = (own != other && pair.touches_world()).then(|| "only one function has `null_pointer_is_valid`".into());
    let [own, other] = pair.functions().map(|function| function.personality.map(|id| function.operand_text(id)));
    let lands = |function: &Function| function.calls().any(|(id, _)| function.unwinds_to(id).is_some());
    let personalities =
        (own != other && pair.functions().into_iter().all(lands)).then(|| "the personalities differ".into());
    let old: FxHashMap<&str, &Global> = pair.source.globals.iter().map(|own| (&*own.name, &**own)).collect();
    let is_weaker = |own: &&Arc<Global>| {
        let is_kept = |old: &Global| {
            if own.declaration.is_some() { old.may_be_null || !own.may_be_null } else { own.keeps_promises_of(old) }
        };
        old.get(&*own.name).is_some_and(|old| !is_kept(old))
    };
    let weaker =
        || Some(format!("the target's module promises less of @{}", pair.target.globals.iter().find(is_weaker)?.name));
    nulls.or(personalities).or_else(weaker)
}

/// The rungs take an operation that rounds nothing to be exact, whatever it allows to be rewritten around it. So it
/// is checked here that the target allows no rewrite that the source does not.
pub fn against_proof(pair: &Pair) -> Option<Obstacle> {
    if let Some(place) = other_surroundings(pair) {
        return Some(Obstacle { limit: Limit::Surroundings, place: Some(place) });
    }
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
    let attribute = pair.source.set_aside.first().map(|own| format!("@{} has {own}", quoted(&pair.source.name)));
    let place: String = attribute.or_else(|| Some(format!("it is assumed that {}", pair.source.assumed.first()?)))?;
    Some(Obstacle { limit: Limit::SetAside, place: Some(place) })
}

/// The likeliest cause of an answer that holds only of an approximation.
pub fn approximation(pair: &Pair) -> Obstacle {
    let first = |limit: Limit, is_it: fn(&Function, &Definition) -> bool| {
        let found = |function: &Function| {
            let id: ValueId = function.instructions().find(|id| is_it(function, &function.values[*id].definition))?;
            Some(Obstacle { limit, place: Some(place(function, id)) })
        };
        pair.functions().into_iter().find_map(found)
    };
    let is_guessed = |function: &Function, own: &Definition| match own {
        Definition::Call(call) => function.misfits_callee(call),
        _ => own.memory_op() == Some(&MemoryOp::FromInteger),
    };
    first(Limit::FastMath, |_, own| matches!(own, Definition::Compute(own) if own.is_loose()))
        .or_else(|| first(Limit::World, |_, own| matches!(own, Definition::Call(own) if own.linked().is_known_to_llvm)))
        .or_else(|| {
            first(Limit::Uninterpreted, |_, own| matches!(own, Definition::Compute(own) if own.op.is_uninterpreted()))
        })
        .or_else(|| first(Limit::Approximation, |_, own| matches!(own, Definition::Compute(own) if own.op == Op::FRem)))
        .or_else(|| first(Limit::World, is_guessed))
        .unwrap_or(if pair.touches_world() { Limit::World } else { Limit::Approximation }.into())
}

/// What even a proof that two functions are identical takes for granted. Any callee may call back into its module.
pub fn about_callees(pair: &Pair) -> Option<String> {
    (!pair.is_of_one_module() && pair.functions().iter().any(|own| own.calls().next().is_some()))
        .then(|| "a function that both modules define does the same in both".into())
}

/// What any other proof takes for granted besides.
pub fn assumptions(pair: &Pair) -> Vec<String> {
    let has_extra_nans =
        |function: &Function| function.environment.has_extra_nans && function.operations().any(Op::is_arithmetic);
    let nans = pair
        .functions()
        .into_iter()
        .any(has_extra_nans)
        .then(|| "arithmetic gives a NaN no payload but an operand's, as on x86 and Arm".into());
    let set_aside = pair.source.set_aside.iter().map(|attribute| format!("{attribute} changes nothing"));
    let lists = pair.functions().into_iter().flat_map(|own| [&own.assumed, &own.provisos]);
    let assumed: BTreeSet<String> = lists.flatten().cloned().collect();
    set_aside.chain(nans).chain(assumed).chain(about_world(pair).map(String::from)).collect()
}

fn about_world(pair: &Pair) -> impl Iterator<Item = &'static str> {
    let either = |holds: &dyn Fn(&Function) -> bool| pair.functions().into_iter().any(holds);
    let has =
        |is_it: &dyn Fn(&MemoryOp) -> bool| either(&|own| own.memory_instructions().any(|(_, own)| is_it(&own.op)));
    let calls = |is_it: &dyn Fn(&Function, ValueId, &Call) -> bool| {
        either(&|function| function.calls().any(|(id, own)| is_it(function, id, own)))
    };
    let reads =
        |op: &MemoryOp| matches!(op, MemoryOp::Load(_) | MemoryOp::MaskedLoad | MemoryOp::Copy | MemoryOp::Move);
    let writes = |op: &MemoryOp| {
        matches!(op, MemoryOp::Store(_) | MemoryOp::MaskedStore | MemoryOp::Copy | MemoryOp::Move | MemoryOp::Fill)
    };
    let is_exclusive = |function: &Function| function.parameters.iter().any(|own| own.is_noalias());
    let may_be_undef = |function: &Function| {
        function.constants().iter().any(|(_, own)| *own == Scalar::Undef)
            || function
                .parameters
                .iter()
                .any(|own| !own.attributes.noundef && function.values[own.value].ty.space().is_none())
    };
    let all = [
        (
            has(&reads) || calls(&|function, id, _| function.values[id].ty != Type::Void),
            "no undef is in memory on entry, or comes from a callee or from memory that a callee may write",
        ),
        (
            has(&|op| matches!(op, MemoryOp::Load(own) | MemoryOp::Store(own) if own.tag.is_some()))
                || either(&|own| {
                    own.memory_instructions().any(|(_, own)| own.site.as_ref().is_some_and(|own| own.tag.is_some()))
                }),
            "accesses that `!tbaa` keeps apart, in either function, do not overlap",
        ),
        (
            has(&|op| matches!(op, MemoryOp::Store(_) | MemoryOp::MaskedStore)) && may_be_undef(&pair.source),
            "each byte that is stored makes its own reads of undef",
        ),
        (
            calls(&|_, _, own| own.linked().is_quiet()),
            "a callee that writes nothing gives the same for the same arguments and memory",
        ),
        (
            calls(&|function, _, _| is_exclusive(function)),
            "no callee writes by another pointer what either function reads through a `noalias` parameter",
        ),
        (
            calls(&|function, _, own| is_exclusive(function) && !matches!(own.form, CallForm::Access { .. }))
                && has(&writes),
            "no callee reads by another pointer what either function writes through a `noalias` parameter, or leaves by `longjmp` to code that does",
        ),
        (
            pair.source.has_ptrtoint() && (calls(&|_, _, _| true) || has(&|op| *op == MemoryOp::ToAddress)),
            "no pointer is made from an address that only the source has taken with `ptrtoint`",
        ),
    ];
    all.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text)
}
