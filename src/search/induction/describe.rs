//! Writes loop invariants and failed obligations as text for the report.
//!
//! In that text, `n` is the number of steps so far, and an instruction of the target has a prime,
//! as in `%i = trunc %i'`, since the two functions may use the same names.

use super::loop_view::LoopPair;
use crate::ir::{BlockId, Pair, Side, ValueId};
use crate::proof::verdict::Invariant;
use crate::rung::smt::plan::{
    Carried, Cast, Fact, Order, Plan, Promotion, Quantity, Relation, RelationalInvariant, Sum,
};
use crate::rung::smt::{InvariantPart, Stage, Subject};
use indexmap::IndexSet;
use std::cmp::Ordering;

const SIDE_NAMES: [&str; 2] = ["source", "target"];

/// The invariant at `index` in `plan`, as the report shows it.
pub fn invariant(pair: &Pair, plan: &Plan<'_>, index: usize) -> Invariant {
    let printer = Printer::new(pair, plan, index);
    let alignment = printer.invariant.alignment;
    Invariant {
        source_block: printer.source_block(),
        target_block: printer.target_block(),
        peeled_iterations: alignment.peeled,
        iterations_per_step: alignment.stride,
        relations: printer.relations(),
    }
}

/// What the obligation `subject` states, as a clause that can follow "could not prove that".
pub fn obligation(pair: &Pair, plan: &Plan<'_>, subject: Subject) -> String {
    match subject {
        Subject::Behaviour => "the loop invariants imply that the target's result, memory and \
                               calls refine the source's"
            .into(),
        Subject::Claim(kind, instruction) => {
            let place = match instruction {
                Some(id) => format!(" at `{}`", pair.target.instruction_text(id)),
                None => String::new(),
            };
            format!("the target is right about {}{place}", kind.subject())
        }
        Subject::Ends(side, id) => format!(
            "the {}'s loop at {} terminates, or aligns with a loop of the {}",
            SIDE_NAMES[side],
            label(pair, side, plan.loops[side].all[id].header),
            SIDE_NAMES[side.opposite()]
        ),
        Subject::RelationalInvariant(index, stage, part) => {
            Printer::new(pair, plan, index).part(stage, part)
        }
    }
}

fn label(pair: &Pair, side: Side, block: BlockId) -> String {
    format!("%{}", pair.functions()[side].labels[block])
}

/// Whether `stronger` makes `weaker` not worth showing, as `%i < %n` does for `%i <= %n`.
fn subsumes(stronger: &Fact, weaker: &Fact) -> bool {
    match (stronger, weaker) {
        (_, Fact::Later(after_first_step)) => **after_first_step == *stronger,
        (Fact::Fits(value, fewer_bits, false), Fact::Fits(same_value, bits, _)) => {
            value == same_value && fewer_bits < bits
        }
        (
            Fact::Ordered(low, Order::Below { is_signed }, high),
            Fact::Ordered(left, order, right),
        ) => {
            let is_same_order = (left, right) == (low, high);
            match order {
                Order::AtMost { is_signed: sign } => is_same_order && sign == is_signed,
                Order::Differs => is_same_order || (left, right) == (high, low),
                Order::Below { .. } => false,
            }
        }
        _ => false,
    }
}

/// Prints the parts of one invariant of a plan.
struct Printer<'a> {
    pair: &'a Pair,
    plan: &'a Plan<'a>,
    invariant: &'a RelationalInvariant,
}

impl<'a> Printer<'a> {
    fn new(pair: &'a Pair, plan: &'a Plan<'a>, index: usize) -> Printer<'a> {
        Printer {
            pair,
            plan,
            invariant: &plan.invariants[index],
        }
    }

    fn loop_pair(&self) -> LoopPair<'a> {
        LoopPair::of(self.pair, self.plan.loops, self.invariant)
    }

    fn source_block(&self) -> String {
        label(self.pair, Side::Source, self.invariant.alignment.start)
    }

    fn target_block(&self) -> Option<String> {
        Some(label(
            self.pair,
            Side::Target,
            self.loop_pair().target?.header(),
        ))
    }

    /// The name of a value, such as `%x`. An instruction of the target gets a prime: `%x'`.
    fn name(&self, side: Side, id: ValueId) -> String {
        let function = self.pair.functions()[side];
        let has_prime = side == Side::Target && function.instructions().any(|found| found == id);
        function.operand_text(id) + if has_prime { "'" } else { "" }
    }

    fn tgt_name(&self, id: ValueId) -> String {
        self.name(Side::Target, id)
    }

    /// The text for the loop-carried value `id` at the start of the first step. For a header phi in
    /// the loop's first iteration, that is its one incoming value from outside the loop. Otherwise
    /// it is `first(%x)`.
    fn start(&self, side: Side, id: ValueId) -> String {
        let continues_earlier_loop =
            self.plan.invariants.iter().any(|invariant| {
                invariant.source == self.invariant.source && invariant.has_remainder
            });
        let starts_with_first_iteration =
            side == Side::Target || self.invariant.alignment.peeled == 0 && !continues_earlier_loop;
        if starts_with_first_iteration
            && let Some(view) = self.loop_pair().view(side)
            && view.is_header_phi(id)
            && let [only] = view.start_values(id)[..]
        {
            return self.name(side, only);
        }
        format!("first({})", self.name(side, id))
    }

    fn quantity(&self, quantity: Quantity) -> String {
        match quantity {
            Quantity::Now(side, id) => self.name(side, id),
            Quantity::Start(side, id) => self.start(side, id),
            Quantity::Number(number) => number.to_string(),
            Quantity::Count => "n".into(),
        }
    }

    /// The total that `increment` adds in `count` steps, with a leading sign, such as ` + 4 * n`.
    fn growth(&self, side: Side, increment: &Sum, count: &str) -> String {
        let mut text = String::new();
        for &(coefficient, addend) in increment {
            text += if coefficient < 0 { " - " } else { " + " };
            if coefficient.abs() != 1 {
                text += &format!("{} * ", coefficient.abs());
            }
            text += &match addend {
                None => count.into(),
                Some(id) => match self.invariant.rule(side, id) {
                    Some(Relation::Affine(inner)) => {
                        let quadratic = self.growth(side, inner, "n * (n - 1) / 2");
                        format!("({} * n{quadratic})", self.start(side, id))
                    }
                    _ => format!("{} * {count}", self.name(side, id)),
                },
            };
        }
        text
    }

    /// The relation of a carried value, or `None` if the relation says nothing that is worth
    /// showing.
    fn relation(&self, side: Side, carried: &Carried) -> Option<String> {
        let id = carried.id;
        let name = self.name(side, id);
        Some(match &carried.rule {
            Relation::Free | Relation::Varying(_) | Relation::Recomputed => return None,
            Relation::SameProvenance => format!("{name} is based on {}", self.start(side, id)),
            Relation::Affine(increment) => {
                let sum = self.start(side, id) + &self.growth(side, increment, "n");
                format!("{name} = {}", sum.strip_prefix("0 + ").unwrap_or(&sum))
            }
            Relation::Loaded(place) => format!("{name} = load {}", self.tgt_name(place.pointer)),
            Relation::Pipelined => {
                let tgt_loop = self.loop_pair().target?.info();
                let mut incoming = self.pair.target.phis(tgt_loop.latches[0], tgt_loop.header);
                let (_, next) = incoming.find(|(phi, _)| *phi == id)?;
                format!("{name} is {} of the other values", self.tgt_name(next))
            }
            Relation::EqualsTarget(tgt_value, cast) => {
                let widths = self
                    .pair
                    .source
                    .width(id)
                    .cmp(&self.pair.target.width(*tgt_value));
                let cast = match (widths, cast) {
                    (Ordering::Equal, _) => "",
                    (_, Cast::Narrowed { is_signed: true }) => "trunc nsw ",
                    (_, Cast::Narrowed { is_signed: false }) => "trunc nuw ",
                    (_, Cast::SignExtended) => "sext ",
                    (Ordering::Less, Cast::Plain) => "trunc ",
                    (Ordering::Greater, Cast::Plain) => "zext ",
                };
                format!("{name} = {cast}{}", self.tgt_name(*tgt_value))
            }
        })
    }

    fn fact(&self, fact: &Fact) -> String {
        let text = |quantity: &Quantity| self.quantity(*quantity);
        match fact {
            Fact::Holds(id, truth) => format!("{} is {truth}", self.name(Side::Source, *id)),
            Fact::Ordered(left, order, right) => {
                let operator = match order {
                    Order::Differs => "!=",
                    Order::Below { is_signed: true } => "<s",
                    Order::Below { is_signed: false } => "<u",
                    Order::AtMost { is_signed: true } => "<=s",
                    Order::AtMost { is_signed: false } => "<=u",
                };
                format!("{} {operator} {}", text(left), text(right))
            }
            Fact::Fits(value, bits, is_signed) => {
                let kind = if *is_signed { "i" } else { "u" };
                format!("{} fits {kind}{bits}", text(value))
            }
            Fact::CountWithin(high, low) => format!("n <=u {} - {}", text(high), text(low)),
            Fact::StillHolds(place, id) => {
                format!(
                    "{} = load {}",
                    self.tgt_name(*id),
                    self.tgt_name(place.pointer)
                )
            }
            Fact::Later(inner) => format!("n = 0 or {}", self.fact(inner)),
            Fact::Swept => "the first n elements are in bounds".into(),
            Fact::Decreases(value, Quantity::Number(0), _) => {
                format!("{} falls with each step", text(value))
            }
            Fact::Decreases(Quantity::Number(-1), value, _) => {
                format!("{} rises with each step", text(value))
            }
            Fact::Decreases(high, low, _) => {
                format!("{} - {} falls with each step", text(high), text(low))
            }
        }
    }

    fn promotion(&self, promotion: &Promotion) -> String {
        let pointer = self.tgt_name(promotion.place.pointer);
        if promotion.is_carried {
            format!(
                "the source has {} at {pointer}",
                self.tgt_name(promotion.value)
            )
        } else {
            format!("memory may differ at {pointer}")
        }
    }

    /// The facts that are worth showing. This leaves out `0 <=u %x`, any fact that a stronger one
    /// subsumes, and every ranking function but the first.
    fn shown_facts(&self) -> Vec<&'a Fact> {
        let facts = &self.invariant.facts;
        let is_ranking_function = |fact: &&Fact| matches!(fact, Fact::Decreases(..));
        let is_redundant = |fact: &Fact| match fact {
            Fact::Ordered(low, Order::AtMost { is_signed: false }, _)
                if self.quantity(*low) == "0" =>
            {
                true
            }
            _ => facts.iter().any(|stronger| subsumes(stronger, fact)),
        };
        facts
            .iter()
            .filter(|fact| !is_ranking_function(fact) && !is_redundant(fact))
            .chain(facts.iter().find(is_ranking_function))
            .collect()
    }

    fn relations(&self) -> Vec<String> {
        let mut relations = IndexSet::new();
        for side in [Side::Target, Side::Source] {
            for carried in &self.invariant.carried[side] {
                relations.extend(self.relation(side, carried));
            }
        }
        for promotion in &self.invariant.promoted {
            relations.insert(self.promotion(promotion));
        }
        if let Some(sweep) = &self.invariant.sweep {
            let store = self.pair.source.instruction_text(sweep.store);
            relations.insert(format!("`{store}` has written n elements"));
        }
        relations.extend(self.shown_facts().into_iter().map(|fact| self.fact(fact)));
        relations.into_iter().collect()
    }

    /// One part of the invariant, in its base case or its inductive step, as a clause.
    fn part(&self, stage: Stage, part: InvariantPart) -> String {
        let source = self.source_block();
        let place = match self.target_block() {
            Some(target) => format!("{source} and {target}'"),
            None => source.clone(),
        };
        let relation = match (part, stage) {
            (InvariantPart::Lockstep, Stage::Base) => {
                return format!("the loops at {place} are entered under the same conditions");
            }
            (InvariantPart::Lockstep, Stage::Step) => {
                return format!("the loops at {place} take their back edges together");
            }
            (InvariantPart::Ends, _) => return format!("the loop at {source} terminates"),
            (InvariantPart::Memory, _) => Some("the two memories are equal".into()),
            (InvariantPart::Relation(side, id), _) => {
                let carried = self.invariant.carried[side]
                    .iter()
                    .find(|value| value.id == id);
                carried.and_then(|carried| self.relation(side, carried))
            }
            _ => None,
        };
        let relation = relation.unwrap_or("the invariant holds".into());
        match stage {
            Stage::Base => format!("{relation} on entry to {place}"),
            Stage::Step => format!("{relation} after an inductive step at {place}"),
        }
    }
}
