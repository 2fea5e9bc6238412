//! Compares what lies outside the bodies: the headers and the platforms.

use crate::ir::analysis::Implies;
use crate::ir::{FnAttributes, Function};
use crate::rung::smt::simulation::{Obligation, Simulator, Stop};

/// Requires that the target states nothing about how it uses memory, or about what it calls, that the
/// source does not. The attributes about values and about termination are proved where they apply.
pub fn check(simulator: &Simulator<'_>) -> Result<(), Stop> {
    let [source, target] = simulator.pair.functions();
    if target.parallel_accesses().next().is_some() {
        return Err(Stop::Unsupported(
            "`llvm.loop.parallel_accesses` in the target",
        ));
    }
    let personality =
        |function: &Function| function.personality.map(|id| function.operand_text(id));
    let personalities = [source, target].map(personality);
    let mut known = source.fn_attributes | FnAttributes::MUSTPROGRESS | FnAttributes::NORETURN;
    known |= source.fn_attributes.consequences(FnAttributes::empty());
    let mut parameters = source
        .parameters
        .iter()
        .zip(&target.parameters)
        .map(|(src, tgt)| {
            let mut known = src.attributes.clone();
            known.returned = true;
            let [src, tgt] = [&src.attributes.pointer, &tgt.attributes.pointer];
            (
                known,
                src.dereferenceable >= tgt.dereferenceable
                    && src.dereferenceable_unless_null() >= tgt.dereferenceable_or_null,
            )
        });
    let mut claimed = target.parameters.iter();
    let claims_nothing = source.platform == target.platform
        && (personalities[0] == personalities[1] || personalities.contains(&None))
        && known.implies(&target.fn_attributes)
        && source
            .result_attributes
            .implies_usage_of(&target.result_attributes)
        && parameters.all(|(known, is_dereferenceable)| {
            is_dereferenceable
                && claimed
                    .next()
                    .is_some_and(|it| known.implies_usage_of(&it.attributes))
        });
    simulator.insist(Obligation::Header, claims_nothing)
}
