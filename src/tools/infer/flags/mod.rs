//! Which promises a proof needs, which the target may add, and which changes repair a refuted pair.

mod promise;

use super::answer::{Action, Answer, Change, Choices, Obstacle, Proof, Side};
use super::inquiry::Inquiry;
use super::minimal::{self, MinimalSets, Set, Wanted};
use crate::ir::{BlockId, Definition, Function, ValueId};
use crate::proof::verdict::Report;
use indexmap::IndexMap;
use promise::{Attribute, Place, Promise};
use std::{cell::RefCell, collections::BTreeMap};

/// One check may take one part in so many of the time that is left.
const PARTS_FOR_A_CHECK: u64 = 10;

#[derive(Clone, Copy)]
enum Edit {
    Drop(Side, Promise),
    Add(Side, Promise),
    /// In the target, for all its uses.
    Freeze(ValueId),
}

fn freeze(function: &mut Function, id: ValueId) {
    let is_phi = |own: &ValueId| matches!(function.values[*own].definition, Definition::Phi(..));
    let after = |(at, block): (BlockId, &crate::ir::Block)| {
        let place = block.body.iter().position(|own| *own == id)? + 1;
        Some((
            at,
            place
                + block.body[place..]
                    .iter()
                    .take_while(|own| is_phi(own))
                    .count(),
        ))
    };
    let (block, place) = function
        .blocks
        .iter_enumerated()
        .find_map(after)
        .unwrap_or_default();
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
        let (side, promise, is_on) = match self {
            Edit::Drop(side, promise) => (side, promise, false),
            Edit::Add(side, promise) => (side, promise, true),
            Edit::Freeze(id) => return freeze(&mut functions[1], id),
        };
        let changed = functions
            .iter_mut()
            .zip([Side::Source, Side::Target])
            .filter(|(_, own)| [*own, Side::Both].contains(&side));
        changed.for_each(|(function, _)| promise.set(function, is_on));
    }

    fn described(self, inquiry: &Inquiry) -> Change {
        let (action, side, promise) = match self {
            Edit::Drop(side, promise) => (Action::Drop, side, promise),
            Edit::Add(side, promise) => (Action::Add, side, promise),
            Edit::Freeze(id) => {
                let on = promise::value_name(&inquiry.pair.target, id);
                return Change {
                    action: Action::Freeze,
                    side: Side::Target,
                    what: None,
                    on,
                };
            }
        };
        let (what, on) = promise.words(inquiry.pair.functions()[usize::from(side == Side::Target)]);
        Change {
            action,
            side,
            what: Some(what.into()),
            on,
        }
    }
}

/// Edits, of which a search takes some.
struct Menu<'i> {
    inquiry: &'i Inquiry,
    edits: Vec<Edit>,
    /// Of each set of edits that is proved, and not vacuously.
    proofs: RefCell<BTreeMap<Set, Proof>>,
}

impl<'i> Menu<'i> {
    fn new(inquiry: &'i Inquiry, edits: impl Iterator<Item = Edit>) -> Menu<'i> {
        Menu {
            inquiry,
            edits: edits.collect(),
            proofs: RefCell::default(),
        }
    }

    fn others(&self, set: &Set) -> Set {
        (0..self.edits.len())
            .filter(|own| !set.contains(own))
            .collect()
    }

    fn holds(&self, set: &Set) -> Option<bool> {
        let mut functions = self.inquiry.functions();
        set.iter()
            .for_each(|at| self.edits[*at].apply(&mut functions));
        let variant = self.inquiry.about(&functions)?.share(PARTS_FOR_A_CHECK);
        let report = variant.check();
        if report.verdict.holds()? && !report.vacuous {
            self.proofs
                .borrow_mut()
                .insert(set.clone(), variant.proof(&report));
        }
        report.verdict.holds()
    }

    /// The fewest edits that make the pair right.
    fn fewest_to_make(&self) -> MinimalSets {
        minimal::find(
            self.edits.len(),
            Wanted::Smallest,
            &self.inquiry.budget,
            |own| self.holds(own),
        )
    }

    /// The least sets of edits without which the pair stays right under all the others.
    fn least_to_leave(&self) -> MinimalSets {
        let holds = |own: &Set| {
            if own.len() == self.edits.len() {
                Some(true)
            } else {
                self.holds(&self.others(own))
            }
        };
        // The pair as given is proved, however little time is left.
        let mut found = minimal::find(
            self.edits.len(),
            Wanted::Minimal,
            &self.inquiry.budget,
            holds,
        );
        found
            .sets
            .extend(found.sets.is_empty().then(|| self.others(&Set::new())));
        found
    }

    fn changes(&self, set: &Set) -> Vec<Change> {
        set.iter()
            .map(|at| self.edits[*at].described(self.inquiry))
            .collect()
    }
}

/// The proof is of the first of the strongest targets. `report` is on the pair as given.
pub fn of_proof(inquiry: &Inquiry, report: &Report) -> (Answer, Proof) {
    let [source, target] = inquiry.pair.functions();
    let shared = Promise::made_by(target);
    // What both functions demand of an argument goes from both, or the target would demand more than the source.
    let side = |own: Promise| match own {
        Promise::Attribute(Place::Parameter(_) | Place::Result, _) if shared.contains(&own) => {
            Side::Both
        }
        _ => Side::Source,
    };
    let half = inquiry.share(2);
    let drops = Menu::new(
        &half,
        Promise::made_by(source)
            .into_iter()
            .map(|promise| Edit::Drop(side(promise), promise)),
    );
    let needed = drops.least_to_leave();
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
    let needless = drops.changes(&drops.others(&needed.sets.into_iter().flatten().collect()));

    let open = Promise::flags_open_to(target)
        .into_iter()
        .chain(Promise::open_to_result(target));
    let additions = Menu::new(
        inquiry,
        open.map(|promise| Edit::Add(Side::Target, promise)),
    );
    let left_out = additions.least_to_leave();
    let greatest: Vec<Set> = left_out
        .sets
        .iter()
        .map(|set| additions.others(set))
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

/// Those that only drop promises come first, since they cost the rewrite none of its reach.
pub fn repair(inquiry: &Inquiry) -> Result<(Answer, Proof), Obstacle> {
    let [source, target] = inquiry.pair.functions();
    let drops = || {
        Promise::made_by(target)
            .into_iter()
            .map(|own| Edit::Drop(Side::Target, own))
    };
    let open = || {
        source
            .parameters
            .iter()
            .zip(0..)
            .filter(|(own, _)| !own.attributes.noundef)
            .map(|(_, at)| at)
    };
    let uses = target.use_counts();
    let allows_rewrites = |id: &ValueId| {
        uses[*id] > 0 && !matches!(target.values[*id].definition, Definition::Freeze(_))
    };
    let freezes = open()
        .map(|at: usize| target.parameters[at].value)
        .chain(target.instructions())
        .filter(allows_rewrites);
    let all = drops()
        .chain(
            freezes
                .filter(|id| target.unwinds_to(*id).is_none())
                .map(Edit::Freeze),
        )
        .chain(open().map(|at| {
            Edit::Add(
                Side::Both,
                Promise::Attribute(Place::Parameter(at), Attribute::NoUndef),
            )
        }))
        .chain(
            Promise::flags_open_to(source)
                .into_iter()
                .map(|own| Edit::Add(Side::Source, own)),
        );
    let half = inquiry.share(2);
    let (mut repairs, mut complete): (IndexMap<Set, Proof>, bool) = (IndexMap::new(), true);
    // The drops have the same numbers in both.
    let menus = [Menu::new(&half, drops()), Menu::new(inquiry, all)];
    for menu in &menus {
        let found = menu.fewest_to_make();
        complete &= found.is_complete;
        // A flag that leaves the source always poison repairs nothing, and has no proof here.
        repairs.extend(
            found
                .sets
                .iter()
                .filter_map(|set| menu.proofs.borrow_mut().remove_entry(set)),
        );
    }
    let choices: Vec<Vec<Change>> = repairs.keys().map(|set| menus[1].changes(set)).collect();
    let first = repairs.into_values().next().ok_or(if complete {
        Obstacle::NoRepair
    } else {
        Obstacle::NoRepairInTime
    })?;
    Ok((Answer::Repairs(Choices { choices, complete }), first))
}
