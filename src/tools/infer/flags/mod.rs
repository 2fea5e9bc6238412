//! `rungs infer flags`: finds which flags and attributes a proof needs, which the target may add,
//! and which changes repair a refuted pair.
//!
//! Dropping an annotation from the target, or adding one to the source, never breaks a proof. So
//! each question asks for the minimal sets with a monotone property, which `minimal` finds.
//!
//! An instruction that both functions share is one instruction, and changes in both.

mod annotation;
mod edit;

use super::answer::{Action, Answer, Change, Choices, Obstacle, Proof};
use super::inquiry::Inquiry;
use super::minimal::{self, MinimalSets, Set, Wanted};
use super::sharing::Sharing;
use crate::ir::{Definition, ValueId};
use crate::proof::verdict::Report;
use crate::runtime::budget::Share;
use annotation::{Annotation, Attribute, Place};
use edit::{Edit, Placed};
use indexmap::{IndexMap, IndexSet};
use std::{cell::RefCell, collections::BTreeMap};

/// For the check of one set of edits.
const CHECK_SHARE: Share = Share::new(1, 10);
/// For a search among sets of edits that must leave time for a later one.
const SEARCH_SHARE: Share = Share::new(1, 2);

/// The instructions that both functions share, each in the source and in the target.
struct Shared(Vec<(ValueId, ValueId)>);

impl Shared {
    fn of(inquiry: &Inquiry) -> Shared {
        Shared(Sharing::of(inquiry.pair.functions()).shared().collect())
    }

    /// For an annotation on a shared instruction of the source, the same in the target.
    fn in_target(&self, annotation: Annotation) -> Option<Annotation> {
        let id = annotation.instruction()?;
        let (_, tgt) = self.0.iter().find(|(src, _)| *src == id)?;
        Some(annotation.moved_to(*tgt))
    }

    /// For an annotation on a shared instruction of the target, the same in the source.
    fn in_source(&self, annotation: Annotation) -> Option<Annotation> {
        let id = annotation.instruction()?;
        let (src, _) = self.0.iter().find(|(_, tgt)| *tgt == id)?;
        Some(annotation.moved_to(*src))
    }
}

/// Checks the pair with `edits` applied. Gives whether it is proved, or `None` if that is
/// undecided, and the proof unless it is vacuous.
fn check(
    inquiry: &Inquiry,
    edits: impl IntoIterator<Item = Edit>,
) -> Option<(bool, Option<Proof>)> {
    let mut functions = inquiry.functions();
    for edit in edits {
        edit.apply(&mut functions);
    }
    let variant = inquiry.variant(&functions)?.share(CHECK_SHARE);
    let report = variant.check();
    let holds = report.verdict.holds()?;
    Some((
        holds,
        (holds && !report.vacuous).then(|| variant.proof(&report)),
    ))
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
        let (holds, proof) = check(self.inquiry, set.iter().map(|at| self.edits[*at]))?;
        if let Some(proof) = proof {
            self.proofs.borrow_mut().insert(set.clone(), proof);
        }
        Some(holds)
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
        let is_optional = |at: &usize| matches!(self.edits[*at], Edit::Drop(Placed::Both(it, _)) if it.instruction().is_some());
        let holds = |omitted: &Set| {
            let all = self.complement(omitted);
            // A program may have a flag on a shared instruction though the rewrite does not ask for
            // it, and the target then has it too. So the proof must hold with such flags as well.
            let without_optional: Set = all.iter().copied().filter(|at| !is_optional(at)).collect();
            for applied in IndexSet::from([all, without_optional]) {
                if !applied.is_empty() && !self.holds(&applied)? {
                    return Some(false);
                }
            }
            Some(true)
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
            .map(|at| self.edits[*at].described(&self.inquiry.pair))
            .collect()
    }
}

/// Answers for a proved pair, on which `report` is the report. The returned proof is for the first
/// of the strongest targets.
pub fn of_proof(inquiry: &Inquiry, report: &Report) -> (Answer, Proof) {
    let [source, target] = inquiry.pair.functions();
    let on_target = Annotation::all_on(target);
    let shared = Shared::of(inquiry);
    // What both signatures or a shared instruction have is dropped from both functions. Otherwise
    // the target would have something that the source lacks, and it would seem to be needed.
    let drop = |annotation: Annotation| {
        let in_target = match annotation.instruction() {
            Some(_) => shared.in_target(annotation),
            None => Some(annotation),
        };
        Edit::Drop(match in_target.filter(|it| on_target.contains(it)) {
            Some(in_target) => Placed::Both(annotation, in_target),
            None => Placed::Source(annotation),
        })
    };
    let half = inquiry.share(SEARCH_SHARE);
    let drops = EditSearch::new(&half, Annotation::all_on(source).into_iter().map(drop));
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

    // A flag on a shared instruction would be one on the source. But a function that is paired with
    // itself asks just which flags it could have.
    let is_rewritten = !source.is_written_like(target);
    let addable = Annotation::addable_flags(target)
        .into_iter()
        .filter(|flag| !is_rewritten || shared.in_source(*flag).is_none())
        .chain(Annotation::addable_to_result(target));
    let additions = EditSearch::new(
        inquiry,
        addable.map(|annotation| Edit::Add(Placed::Target(annotation))),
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
            .map(|annotation| Edit::Drop(Placed::Target(annotation)))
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
        Edit::Add(Placed::Both(noundef, noundef))
    });
    let source_flags = Annotation::addable_flags(source)
        .into_iter()
        .map(|flag| Edit::Add(Placed::Source(flag)));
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
    let shared = Shared::of(inquiry);
    let mut choices = Vec::new();
    let mut first = None;
    for (set, proof) in repairs {
        let edits = Vec::from_iter(set.iter().map(|at| searches[1].edits[*at]));
        let (edits, proof) = on_both_sides(inquiry, &shared, edits, proof);
        choices.push(Vec::from_iter(
            edits.iter().map(|edit| edit.described(&inquiry.pair)),
        ));
        first.get_or_insert(proof);
    }
    let first = first.ok_or(if complete {
        Obstacle::NoRepair
    } else {
        Obstacle::NoRepairInTime
    })?;
    Ok((Answer::Repairs(Choices { choices, complete }), first))
}

/// A repair with each change of a shared instruction made in both functions. The search cannot do
/// that itself, since such a change may break a proof.
///
/// If that is not proved, the rewrite must take the flag off the instruction that it reuses. So the
/// repair keeps its `proof`, and says that the target lacks what the source is given.
fn on_both_sides(
    inquiry: &Inquiry,
    shared: &Shared,
    edits: Vec<Edit>,
    proof: Proof,
) -> (Vec<Edit>, Proof) {
    let on_source = Annotation::all_on(&inquiry.pair.source);
    let mut both = edits.clone();
    let mut one_sided = edits;
    let mut is_changed = false;
    for edit in &mut both {
        match *edit {
            Edit::Drop(Placed::Target(tgt))
                if let Some(src) = shared.in_source(tgt).filter(|it| on_source.contains(it)) =>
            {
                *edit = Edit::Drop(Placed::Both(src, tgt));
            }
            Edit::Add(Placed::Source(src)) if let Some(tgt) = shared.in_target(src) => {
                *edit = Edit::Add(Placed::Both(src, tgt));
                one_sided.push(Edit::Drop(Placed::Target(tgt)));
            }
            _ => continue,
        }
        is_changed = true;
    }
    if is_changed && let Some((_, Some(proof))) = check(inquiry, both.iter().copied()) {
        return (both, proof);
    }
    (one_sided, proof)
}
