//! `captures`: LangRef, "Parameter Attributes" and "Pointer Capture"
//! (LangRef.html#pointer-capture).
//!
//! It limits what the function may reveal or keep of a pointer: its address, whether it is null,
//! and its provenance. A violation is not encoded as undefined behaviour. If only the target has
//! the attribute, each use that may violate it blocks a proof. If both have it, the target may let
//! the pointer escape only where the source does.

use super::Checks;
use super::possible_violations::{PossibleViolation, Situation};
use crate::ir::Usage;
use crate::rung::smt::memory::{EscapeRoute, Memory, PointerLane};
use crate::solver::terms::{FALSE, Term};

/// Whether a callee with these attributes on a parameter may keep the provenance of the argument,
/// or return it.
pub(super) fn may_capture_provenance(usage: Usage) -> bool {
    usage.may_be_kept().intersects(Usage::KEEPS_NO_PROVENANCE)
}

/// Records a possible violation for each parameter that the escaping pointer may be based on, and
/// whose `captures` forbids the escape. It is not enough to compare the pointers that the two
/// functions let escape: where the source's is poison, the target's may be any pointer.
pub(super) fn on_escape(
    checks: &mut Checks<'_>,
    memory: &mut Memory<'_, '_>,
    lane: PointerLane,
    condition: Term,
    route: EscapeRoute,
) {
    let situation = match route {
        EscapeRoute::Returned => Situation::Returned,
        EscapeRoute::Stored | EscapeRoute::Passed | EscapeRoute::Untracked => Situation::Captured,
        // The result of a `ptrtoint` may well be discarded, so the cast alone is not counted.
        EscapeRoute::AsInteger => return,
    };
    let tags: Vec<u32> = checks
        .parameters
        .iter()
        .filter(|parameter| parameter.attributes.usage.intersects(route.violates()))
        .map(|parameter| parameter.tag)
        .collect();
    if tags.is_empty() {
        return;
    }
    // An escape in the source permits one in the target. So if undef selects the pointer, the
    // source counts only the outcome for the representative value, and the target counts them all.
    let mut pointers = memory.possible_pointers(lane.pointer);
    if memory.is_source() {
        pointers.drain(..pointers.len() - 1);
    }
    for tag in tags {
        let cases: Vec<Term> = pointers
            .iter()
            .map(|pointer| pointer.has_tag(memory.terms, tag))
            .collect();
        let is_based_on_parameter = memory.terms.any(&cases);
        if is_based_on_parameter == FALSE {
            continue;
        }
        let is_null = memory.is_invalid_null(lane.pointer);
        let is_source = memory.is_source();
        let terms = &mut *memory.terms;
        let choices = &memory.values.choices;
        let captures_nothing = terms.any(&[lane.poison, is_null]);
        let depends_on_undef = if is_source {
            FALSE
        } else {
            choices.depends_on_undef(terms, captures_nothing)
        };
        let captures_nothing = choices.representative_term(terms, captures_nothing);
        let captures_something = terms.not(captures_nothing);
        let may_capture = terms.any(&[captures_something, depends_on_undef]);
        let condition = terms.all(&[
            memory.values.reached,
            condition,
            is_based_on_parameter,
            may_capture,
        ]);
        checks.facts.possible_violations.push(PossibleViolation {
            tag,
            situation,
            condition,
        });
    }
}
