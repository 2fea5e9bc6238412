//! Compares what lies outside the bodies: the attributes of the two definitions, and the platforms.

use crate::ir::analysis::Implies;
use crate::ir::{FnAttributes, Function};
use crate::rung::smt::simulation::{Obligation, Simulator, Stop};

/// Requires that the target states nothing about how it uses memory, or about what it calls, that the
/// source does not. The attributes about values and about termination are proved where they apply.
pub fn check(simulator: &Simulator<'_>) -> Result<(), Stop> {
    let [source, target] = simulator.pair.functions();
    let personality =
        |function: &Function| function.personality.map(|id| function.operand_text(id));
    if target.parallel_accesses().next().is_some() {
        return Err(Stop::Unsupported(
            "`llvm.loop.parallel_accesses` in the target",
        ));
    } else if source.platform != target.platform {
        return Err(Stop::Unsupported(
            "two data layouts, or two modes for null or for denormals",
        ));
    } else if let [Some(src), Some(tgt)] = [source, target].map(personality)
        && src != tgt
    {
        return Err(Stop::Unsupported("two different personalities"));
    }
    let require = |holds: bool| simulator.require_true(Obligation::Signature, holds);

    let mut known = source.fn_attributes | FnAttributes::MUSTPROGRESS | FnAttributes::NORETURN;
    known |= source.fn_attributes.consequences(FnAttributes::empty());
    require(known.implies(&target.fn_attributes))?;
    require(
        source
            .result_attributes
            .implies_usage_of(&target.result_attributes),
    )?;
    for (src, tgt) in source.parameters.iter().zip(&target.parameters) {
        let mut known = src.attributes.clone();
        // It is proved at each `ret`.
        known.returned = true;
        require(known.implies_usage_of(&tgt.attributes))?;
        let [src, tgt] = [&src.attributes.pointer, &tgt.attributes.pointer];
        require(src.dereferenceable >= tgt.dereferenceable)?;
        require(src.dereferenceable_unless_null() >= tgt.dereferenceable_or_null)?;
    }
    Ok(())
}
