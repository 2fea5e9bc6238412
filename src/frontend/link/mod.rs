//! Resolves the calls of a pair, and settles the attributes that need no solver.
//!
//! [`link`] works in stages:
//!
//! 1. `prepare` drops the target's claims that an analysis proves.
//! 2. `inline` replaces calls by the bodies that the modules define, also those that `indirect` has
//!    made direct.
//! 3. `library`, `intrinsics`, `atomics` and `address_spaces` replace calls by their meanings,
//!    which are made of instructions that the rungs know. `deferral` says which are left for a
//!    second attempt.
//! 4. `byval` copies the arguments that are passed so, and `callees` gives each remaining call a
//!    [`Callee`](crate::ir::Callee), whose behaviour is unknown but shared by both functions.
//! 5. `header`, `violations`, `vtables` and `convergence` turn certain violations of attributes
//!    into instructions, and record an approximation for a claim that no rung can check.
//!
//! The model and the `smt` rung both work on the result. The `clang` rung compiles the user's text
//! instead, and so cross-checks these stages.

mod address_spaces;
mod atomics;
mod attributes;
mod builder;
mod byval;
mod callees;
mod convergence;
mod deferral;
mod header;
mod indirect;
mod inline;
mod intrinsics;
mod library;
mod originals;
mod prepare;
mod violations;
mod vtables;

pub use inline::{Follow, has_more_to_inline, inline_callees, with_bodies_of};
pub use intrinsics::Lift;
pub use library::is_folded;
pub use prepare::prepared;

use crate::ir::{Direction, Function, Global, Pair, Side};
use deferral::Deferral;
use library::Library;
use std::sync::Arc;

/// Runs all the stages. `follow` says which callees to inline, and `lift` what an intrinsic of a
/// processor does.
pub fn link(pair: &Pair, follow: Follow, lift: Lift) -> Pair {
    let pair = prepared(pair);
    let has_nothing_to_link = |function: &Function| {
        function.calls().next().is_none()
            && !violations::has_intrinsic_to_check(function)
            && !address_spaces::has_constant_cast(function)
            && !vtables::has_claims(function)
    };
    if pair.functions().into_iter().all(has_nothing_to_link)
        && pair
            .source
            .fn_attributes
            .contains(pair.target.fn_attributes)
    {
        return pair;
    }
    let mut functions = inline::inline_callees(&pair, follow);
    functions.iter_mut().for_each(indirect::check_callees);
    if !pair.is_machine_code() && indirect::promote(&mut functions) {
        let [source, target] = functions.map(Arc::new);
        functions = inline::inline_callees(
            &Pair {
                source,
                target,
                ..pair.clone()
            },
            follow,
        );
        functions.iter_mut().for_each(indirect::check_callees);
    }
    vtables::mark_unproved(&mut functions);
    let deferral = Deferral::of(&functions, follow);
    let mut library = Library::for_functions(&functions, &deferral);
    for side in Side::BOTH {
        library.resolve(&mut functions[side], side);
        violations::mark_intrinsics(&mut functions[side]);
    }
    intrinsics::resolve(&mut functions, &deferral, lift);
    if !deferral.has_atomics {
        atomics::resolve(&mut functions);
    }
    address_spaces::resolve(&mut functions);
    byval::copy_arguments(&mut functions);
    callees::assign(&mut functions, &pair, follow, &deferral);
    let [source, mut target] = functions;
    header::drop_proved(&source, &mut target);
    header::mark_unproved(&source, &mut target);
    if !source.is_identical_to(&target) {
        violations::check_returned_by_intrinsics(&mut target);
    }
    convergence::mark_unproved(&source, &mut target);
    Pair {
        source: source.into(),
        target: target.into(),
        ..pair
    }
}

/// The verdict that is ruled out if one of this side's attributes is lost.
fn direction_of(side: Side) -> Direction {
    match side {
        Side::Source => Direction::BlocksRefutation,
        Side::Target => Direction::BlocksProof,
    }
}

/// Whether the source refers, directly or not, to a function whose body differs in the target's
/// module.
pub fn has_changed_callee(pair: &Pair) -> bool {
    let is_changed = |global: &Arc<Global>| {
        let bodies = pair
            .source_module
            .body_of(global)
            .zip(pair.target_module.body_of(global));
        bodies.is_some_and(|(src, tgt)| src.name != pair.source.name && !src.is_identical_to(tgt))
    };
    !pair.is_of_one_module()
        && pair
            .source_module
            .with_callees(&pair.source)
            .into_iter()
            .flat_map(|function| &function.globals)
            .any(is_changed)
}
