//! Which promises a proof needs, which the target may add, and which changes repair a refuted pair.

mod promise;

use super::answer::{Action, Change, Choices, Inference, Obstacle, Side};
use super::inquiry::Inquiry;
use super::minimal::{self, Found, Set, Wanted};
use crate::ir::{Definition, Function, ValueId};
use promise::{Attribute, Place, Promise};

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
    let after = |(at, block): (usize, &crate::ir::Block)| {
        let place: usize = block.body.iter().position(|own| *own == id)? + 1;
        Some((at, place + block.body[place..].iter().take_while(|own| is_phi(own)).count()))
    };
    let (block, place): (usize, usize) = function.blocks.iter().enumerate().find_map(after).unwrap_or_default();
    let frozen: ValueId = function.insert(block, place, function.values[id].ty.clone(), Definition::Trap);
    function.replace_uses(id, frozen);
    function.values[frozen].definition = Definition::Freeze(id);
    function.names[frozen] = function.new_name("frozen", 1);
}

impl Edit {
    fn apply(self, functions: &mut [Function; 2]) {
        let (side, promise, is_on): (Side, Promise, bool) = match self {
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
        let (action, side, promise): (Action, Side, Promise) = match self {
            Edit::Drop(side, promise) => (Action::Drop, side, promise),
            Edit::Add(side, promise) => (Action::Add, side, promise),
            Edit::Freeze(id) => {
                let on: String = promise::value_name(&inquiry.pair.target, id);
                return Change { action: Action::Freeze, side: Side::Target, what: None, on };
            }
        };
        let (what, on) = promise.words(inquiry.pair.functions()[usize::from(side == Side::Target)]);
        Change { action, side, what: Some(what.into()), on }
    }
}

/// Edits, of which a search takes some.
struct Menu<'i> {
    inquiry: &'i Inquiry,
    edits: Vec<Edit>,
}

impl Menu<'_> {
    fn others(&self, set: &Set) -> Set {
        (0..self.edits.len()).filter(|own| !set.contains(own)).collect()
    }

    fn variant(&self, set: &Set) -> Option<Inquiry> {
        let mut functions: [Function; 2] = self.inquiry.functions();
        set.iter().for_each(|at| self.edits[*at].apply(&mut functions));
        Some(self.inquiry.about(&functions)?.share(PARTS_FOR_A_CHECK))
    }

    /// The fewest edits that make the pair right.
    fn fewest_to_make(&self) -> Found {
        minimal::find(self.edits.len(), Wanted::Smallest, &self.inquiry.budget, |own| self.variant(own)?.holds())
    }

    /// The least sets of edits without which the pair stays right under all the others.
    fn least_to_leave(&self) -> Found {
        let holds = |own: &Set| {
            if own.len() == self.edits.len() { Some(true) } else { self.variant(&self.others(own))?.holds() }
        };
        // The pair as given is proved, however little time is left.
        let mut found: Found = minimal::find(self.edits.len(), Wanted::Minimal, &self.inquiry.budget, holds);
        found.sets.extend(found.sets.is_empty().then(|| self.others(&Set::new())));
        found
    }

    fn changes(&self, set: &Set) -> Vec<Change> {
        set.iter().map(|at| self.edits[*at].described(self.inquiry)).collect()
    }
}

/// Returns the pair with the first of the strongest targets.
pub fn of_proof(inquiry: &Inquiry, inference: &mut Inference) -> String {
    let [source, target] = inquiry.pair.functions();
    let shared: Vec<Promise> = Promise::made_by(target);
    // What both functions demand of an argument goes from both, or the target would demand more than the source.
    let side = |own: Promise| match own {
        Promise::Attribute(Place::Parameter(_) | Place::Result, _) if shared.contains(&own) => Side::Both,
        _ => Side::Source,
    };
    let edits: Vec<Edit> = Promise::made_by(source).into_iter().map(|own| Edit::Drop(side(own), own)).collect();
    let drops = Menu { inquiry: &inquiry.share(2), edits };
    let needed: Found = drops.least_to_leave();
    let kept = |set: &Set| drops.changes(set).into_iter().map(|own| Change { action: Action::Keep, ..own }).collect();
    inference.needs = Some(Choices { choices: needed.sets.iter().map(kept).collect(), complete: needed.is_complete });
    inference.needless = drops.changes(&drops.others(&needed.sets.into_iter().flatten().collect()));

    let open = Promise::flags_open_to(target).into_iter().chain(Promise::open_to_result(target));
    let additions = Menu { inquiry, edits: open.map(|own| Edit::Add(Side::Target, own)).collect() };
    let left_out: Found = additions.least_to_leave();
    let greatest: Vec<Set> = left_out.sets.iter().map(|own| additions.others(own)).collect();
    let choices: Vec<Vec<Change>> = greatest.iter().map(|own| additions.changes(own)).collect();
    inference.strongest = Some(Choices { choices, complete: left_out.is_complete });
    additions.variant(&greatest[0]).as_ref().unwrap_or(inquiry).listing()
}

/// Returns the pair with the first repair. Those that only drop promises come first, since they cost the rewrite none
/// of its reach.
pub fn repair(inquiry: &Inquiry, inference: &mut Inference) -> Result<String, Obstacle> {
    let [source, target] = inquiry.pair.functions();
    let drops = || Promise::made_by(target).into_iter().map(|own| Edit::Drop(Side::Target, own));
    let open = || source.parameters.iter().zip(0..).filter(|(own, _)| !own.attributes.noundef).map(|(_, at)| at);
    let uses: Vec<usize> = target.use_counts();
    let is_loose = |id: &ValueId| uses[*id] > 0 && !matches!(target.values[*id].definition, Definition::Freeze(_));
    let freezes = open().map(|at: usize| target.parameters[at].value).chain(target.instructions()).filter(is_loose);
    let all = drops()
        .chain(freezes.filter(|id| target.unwinds_to(*id).is_none()).map(Edit::Freeze))
        .chain(open().map(|at| Edit::Add(Side::Both, Promise::Attribute(Place::Parameter(at), Attribute::NoUndef))))
        .chain(Promise::flags_open_to(source).into_iter().map(|own| Edit::Add(Side::Source, own)));
    let Found { mut sets, mut is_complete } =
        Menu { inquiry: &inquiry.share(2), edits: drops().collect() }.fewest_to_make();
    let menu = Menu { inquiry, edits: all.collect() };
    let others: Found = menu.fewest_to_make();
    is_complete &= others.is_complete;
    // A flag that leaves the source always poison repairs nothing.
    let is_news = |own: &Set| !sets.contains(own) && menu.variant(own).is_some_and(|own| !own.check().vacuous);
    sets.extend(others.sets.into_iter().filter(is_news).collect::<Vec<Set>>());
    let first: Option<Inquiry> = sets.first().and_then(|own| menu.variant(own));
    let first: Inquiry = first.ok_or(if is_complete { Obstacle::NoRepair } else { Obstacle::NoRepairInTime })?;
    inference.repairs =
        Some(Choices { choices: sets.iter().map(|own| menu.changes(own)).collect(), complete: is_complete });
    Ok(first.listing())
}
