//! `rungs infer flags`: finds which flags and attributes a proof needs, which the target may add,
//! and which changes repair a refuted pair.
//!
//! Dropping an annotation from the target, or adding one to the source, never breaks a proof. So
//! each question asks for the minimal sets with a monotone property, which `minimal` finds.

mod annotation;

use super::answer::{Action, Answer, Change, Choices, Obstacle, Proof, Sides};
use super::inquiry::Inquiry;
use super::minimal::{self, MinimalSets, Set, Wanted};
use crate::ir::{self, BlockId, Definition, Function, ValueId};
use crate::proof::verdict::Report;
use crate::runtime::budget::Share;
use annotation::{Annotation, Attribute, Place};
use indexmap::IndexMap;
use std::{cell::RefCell, collections::BTreeMap};

/// For the check of one set of edits.
const CHECK_SHARE: Share = Share::new(1, 10);
/// For a search among sets of edits that must leave time for a later one.
const SEARCH_SHARE: Share = Share::new(1, 2);

#[derive(Clone, Copy)]
enum Edit {
    Drop(Sides, Annotation),
    Add(Sides, Annotation),
    /// Freezes a value of the target, for all its uses.
    Freeze(ValueId),
}

/// Inserts a `freeze` of `id` after its definition and any phis that follow, or at the entry for an
/// argument, and makes all its users use that.
fn freeze(function: &mut Function, id: ValueId) {
    let is_phi =
        |value: &ValueId| matches!(function.values[*value].definition, Definition::Phi(..));
    let after = |(block_id, block): (BlockId, &ir::Block)| {
        let next = block.body.iter().position(|value| *value == id)? + 1;
        let phis = block.body[next..]
            .iter()
            .copied()
            .take_while(is_phi)
            .count();
        Some((block_id, next + phis))
    };
    let (block, place) = function
        .blocks
        .iter_enumerated()
        .find_map(after)
        .unwrap_or_default();
    // The definition is a placeholder, so that `replace_uses` leaves the operand of `freeze` alone.
    let frozen = function.insert(
        block,
        place,
        function.values[id].ty.clone(),
        Definition::Trap,
    );
    function.replace_uses(id, frozen);
    function.values[frozen].definition = Definition::Freeze(id);
    function.names[frozen] = function.new_name("frozen", 1);
}

impl Edit {
    fn apply(self, functions: &mut [Function; 2]) {
        let (side, annotation, is_on) = match self {
            Edit::Drop(side, annotation) => (side, annotation, false),
            Edit::Add(side, annotation) => (side, annotation, true),
            Edit::Freeze(id) => return freeze(&mut functions[ir::Side::Target], id),
        };
        let [src, tgt] = functions;
        if side != Sides::Target {
            annotation.set(src, is_on);
        }
        if side != Sides::Source {
            annotation.set(tgt, is_on);
        }
    }

    fn described(self, inquiry: &Inquiry) -> Change {
        let (action, side, annotation) = match self {
            Edit::Drop(side, annotation) => (Action::Drop, side, annotation),
            Edit::Add(side, annotation) => (Action::Add, side, annotation),
            Edit::Freeze(id) => {
                let on = annotation::value_name(&inquiry.pair.target, id);
                return Change {
                    action: Action::Freeze,
                    side: Sides::Target,
                    what: None,
                    on,
                };
            }
        };
        let [src, tgt] = inquiry.pair.functions();
        let (what, on) = annotation.describe(if side == Sides::Target { tgt } else { src });
        Change {
            action,
            side,
            what: Some(what.into()),
            on,
        }
    }
}

/// A search among subsets of some edits. A `Set` holds indices into `edits`.
struct EditSearch<'i> {
    inquiry: &'i Inquiry,
    edits: Vec<Edit>,
    /// The proof for each set of edits under which the pair was proved, and not vacuously.
    proofs: RefCell<BTreeMap<Set, Proof>>,
}

impl<'i> EditSearch<'i> {
    fn new(inquiry: &'i Inquiry, edits: impl Iterator<Item = Edit>) -> EditSearch<'i> {
        EditSearch {
            inquiry,
            edits: edits.collect(),
            proofs: RefCell::default(),
        }
    }

    fn complement(&self, set: &Set) -> Set {
        (0..self.edits.len())
            .filter(|at| !set.contains(at))
            .collect()
    }

    /// Whether the pair is proved with these edits applied. `None` if that is undecided.
    fn holds(&self, set: &Set) -> Option<bool> {
        let mut functions = self.inquiry.functions();
        for at in set {
            self.edits[*at].apply(&mut functions);
        }
        let variant = self.inquiry.variant(&functions)?.share(CHECK_SHARE);
        let report = variant.check();
        if report.verdict.holds()? && !report.vacuous {
            self.proofs
                .borrow_mut()
                .insert(set.clone(), variant.proof(&report));
        }
        report.verdict.holds()
    }

    /// The smallest sets of edits that make the pair proved.
    fn fewest_to_apply(&self) -> MinimalSets {
        minimal::find(
            self.edits.len(),
            Wanted::Smallest,
            &self.inquiry.budget,
            |set| self.holds(set),
        )
    }

    /// The minimal sets of edits that must be omitted for the pair to stay proved when all the rest
    /// are applied.
    fn minimal_to_omit(&self) -> MinimalSets {
        let holds = |omitted: &Set| {
            if omitted.len() == self.edits.len() {
                Some(true)
            } else {
                self.holds(&self.complement(omitted))
            }
        };
        let mut found = minimal::find(
            self.edits.len(),
            Wanted::Minimal,
            &self.inquiry.budget,
            holds,
        );
        // Omitting every edit gives the pair as given, which is proved however little time is left.
        if found.sets.is_empty() {
            found.sets.push(self.complement(&Set::new()));
        }
        found
    }

    fn changes(&self, set: &Set) -> Vec<Change> {
        set.iter()
            .map(|at| self.edits[*at].described(self.inquiry))
            .collect()
    }
}

/// Answers for a proved pair, on which `report` is the report. The returned proof is for the first
/// of the strongest targets.
pub fn of_proof(inquiry: &Inquiry, report: &Report) -> (Answer, Proof) {
    let [source, target] = inquiry.pair.functions();
    let on_target = Annotation::all_on(target);
    // An attribute that both signatures have is dropped from both. Otherwise the target would have
    // an attribute that the source lacks.
    let side = |annotation: Annotation| match annotation {
        Annotation::Attribute(Place::Parameter(_) | Place::Result, _)
            if on_target.contains(&annotation) =>
        {
            Sides::Both
        }
        _ => Sides::Source,
    };
    let half = inquiry.share(SEARCH_SHARE);
    let drops = EditSearch::new(
        &half,
        Annotation::all_on(source)
            .into_iter()
            .map(|annotation| Edit::Drop(side(annotation), annotation)),
    );
    let needed = drops.minimal_to_omit();
    let kept = |set: &Set| {
        drops
            .changes(set)
            .into_iter()
            .map(|change| Change {
                action: Action::Keep,
                ..change
            })
            .collect()
    };
    let needs = Choices {
        choices: needed.sets.iter().map(kept).collect(),
        complete: needed.is_complete,
    };
    let needless = drops.changes(&drops.complement(&needed.sets.into_iter().flatten().collect()));

    let addable = Annotation::addable_flags(target)
        .into_iter()
        .chain(Annotation::addable_to_result(target));
    let additions = EditSearch::new(
        inquiry,
        addable.map(|annotation| Edit::Add(Sides::Target, annotation)),
    );
    let left_out = additions.minimal_to_omit();
    let greatest: Vec<Set> = left_out
        .sets
        .iter()
        .map(|set| additions.complement(set))
        .collect();
    let strongest = Choices {
        choices: greatest.iter().map(|set| additions.changes(set)).collect(),
        complete: left_out.is_complete,
    };
    let proof = additions
        .proofs
        .take()
        .remove(&greatest[0])
        .unwrap_or_else(|| inquiry.proof(report));
    (
        Answer::Flags {
            needs,
            needless,
            strongest,
        },
        proof,
    )
}

/// Finds repairs for a refuted pair. Those that only drop annotations from the target come first,
/// since the rewrite then still applies to every source that it did.
pub fn repair(inquiry: &Inquiry) -> Result<(Answer, Proof), Obstacle> {
    let [source, target] = inquiry.pair.functions();
    let drops = || {
        Annotation::all_on(target)
            .into_iter()
            .map(|annotation| Edit::Drop(Sides::Target, annotation))
    };
    let may_be_undef: Vec<usize> = (0..source.parameters.len())
        .filter(|at| !source.parameters[*at].attributes.noundef)
        .collect();
    let uses = target.use_counts();
    let can_freeze = |id: &ValueId| {
        uses[*id] > 0
            && !matches!(target.values[*id].definition, Definition::Freeze(_))
            && target.unwinds_to(*id).is_none()
    };
    let arguments = may_be_undef.iter().map(|at| target.parameters[*at].value);
    let freezes = arguments
        .chain(target.instructions())
        .filter(can_freeze)
        .map(Edit::Freeze);
    let noundefs = may_be_undef.iter().map(|at| {
        let noundef = Annotation::Attribute(Place::Parameter(*at), Attribute::NoUndef);
        Edit::Add(Sides::Both, noundef)
    });
    let source_flags = Annotation::addable_flags(source)
        .into_iter()
        .map(|flag| Edit::Add(Sides::Source, flag));
    let all = drops().chain(freezes).chain(noundefs).chain(source_flags);
    let half = inquiry.share(SEARCH_SHARE);
    let mut repairs = IndexMap::new();
    let mut complete = true;
    // The drops come first in `all`, so they have the same indices in both searches.
    let searches = [
        EditSearch::new(&half, drops()),
        EditSearch::new(inquiry, all),
    ];
    for search in &searches {
        let found = search.fewest_to_apply();
        complete &= found.is_complete;
        // A flag that makes the source always poison repairs nothing. Such a set is not in
        // `proofs`.
        repairs.extend(
            found
                .sets
                .iter()
                .filter_map(|set| search.proofs.borrow_mut().remove_entry(set)),
        );
    }
    let choices: Vec<Vec<Change>> = repairs.keys().map(|set| searches[1].changes(set)).collect();
    let first = repairs.into_values().next().ok_or(if complete {
        Obstacle::NoRepair
    } else {
        Obstacle::NoRepairInTime
    })?;
    Ok((Answer::Repairs(Choices { choices, complete }), first))
}
