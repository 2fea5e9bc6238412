//! A plan in the functions' own names.

use crate::ir::{BlockId, Pair, Side, ValueId};
use crate::proof::verdict::Invariant;
use crate::rung::smt::encode::plan::{
    Carried, Cast, Fact, Order, Plan, Quantity, RelationalInvariant, Rule, Sum,
};
use crate::rung::smt::encode::{Claim, Stage, Subject};

const SIDES: [&str; 2] = ["source", "target"];

/// A value of the target has a prime, since the two may use the same names.
fn name(pair: &Pair, side: Side, id: ValueId) -> String {
    let function = pair.functions()[side];
    let is_own = side == Side::Target && function.instructions().any(|own| own == id);
    function.operand_text(id) + if is_own { "'" } else { "" }
}

fn label(pair: &Pair, side: Side, block: BlockId) -> String {
    format!("%{}", pair.functions()[side].labels[block])
}

fn quantity(
    pair: &Pair,
    plan: &Plan<'_>,
    invariant: &RelationalInvariant,
    own: Quantity,
) -> String {
    match own {
        Quantity::Now(side, id) => name(pair, side, id),
        Quantity::Start(side, id) => start(pair, plan, invariant, side, id),
        Quantity::Number(number) => number.to_string(),
        Quantity::Count => "n".into(),
    }
}

/// What a carried value is in the first step.
fn start(
    pair: &Pair,
    plan: &Plan<'_>,
    invariant: &RelationalInvariant,
    side: Side,
    id: ValueId,
) -> String {
    let shape = invariant.loop_of(side).map(|own| super::Shape {
        function: pair.functions()[side],
        loops: &plan.loops[side],
        id: own,
    });
    let is_first = side == Side::Target
        || invariant.alignment.peeled == 0
            && plan
                .invariants
                .iter()
                .all(|own| own.source != invariant.source || !own.is_followed);
    match shape
        .filter(|own| is_first && own.phis().any(|phi| phi == id))
        .map(|own| own.arms(id, false))
        .as_deref()
    {
        Some([only]) => name(pair, side, *only),
        _ => format!("first({})", name(pair, side, id)),
    }
}

fn sum(
    pair: &Pair,
    plan: &Plan<'_>,
    invariant: &RelationalInvariant,
    side: Side,
    (own, count): (&Sum, &str),
) -> String {
    let part = |(factor, id): &(i128, Option<ValueId>)| {
        let sign = if *factor < 0 { " - " } else { " + " };
        let factor = if factor.abs() == 1 {
            String::new()
        } else {
            format!("{} * ", factor.abs())
        };
        match id.map(|id| (id, invariant.rule(side, id))) {
            None => format!("{sign}{factor}{count}"),
            Some((id, Some(Rule::Counted(inner)))) => {
                let (first, growth) = (
                    start(pair, plan, invariant, side, id),
                    sum(pair, plan, invariant, side, (inner, "n * (n - 1) / 2")),
                );
                format!("{sign}{factor}({first} * n{growth})")
            }
            Some((id, _)) => format!("{sign}{factor}{} * {count}", name(pair, side, id)),
        }
    };
    own.iter().map(part).collect()
}

fn rule(
    pair: &Pair,
    plan: &Plan<'_>,
    invariant: &RelationalInvariant,
    side: Side,
    Carried { id, rule, .. }: &Carried,
) -> Option<String> {
    let own = name(pair, side, *id);
    Some(match rule {
        Rule::Free | Rule::Varying(_) | Rule::Recomputed => return None,
        Rule::Based => format!(
            "{own} is based on {}",
            start(pair, plan, invariant, side, *id)
        ),
        Rule::Counted(step) => {
            let text = start(pair, plan, invariant, side, *id)
                + &sum(pair, plan, invariant, side, (step, "n"));
            format!("{own} = {}", text.strip_prefix("0 + ").unwrap_or(&text))
        }
        Rule::Loaded(place) => format!("{own} = load {}", name(pair, Side::Target, place.pointer)),
        Rule::Foreseen => {
            let header = &plan.loops[Side::Target].all[invariant.target?];
            let (_, arm) = pair
                .target
                .phis(header.latches[0], header.header)
                .find(|(phi, _)| phi == id)?;
            format!(
                "{own} is {} of the other values",
                name(pair, Side::Target, arm)
            )
        }
        Rule::Like(other, cast) => {
            let operation = match (pair.source.width(*id).cmp(&pair.target.width(*other)), cast) {
                (std::cmp::Ordering::Equal, _) => "",
                (_, Cast::Narrowed { is_signed }) => {
                    if *is_signed {
                        "trunc nsw "
                    } else {
                        "trunc nuw "
                    }
                }
                (_, Cast::SignExtended) => "sext ",
                (std::cmp::Ordering::Less, _) => "trunc ",
                _ => "zext ",
            };
            format!("{own} = {operation}{}", name(pair, Side::Target, *other))
        }
    })
}

fn fact(pair: &Pair, plan: &Plan<'_>, invariant: &RelationalInvariant, fact: &Fact) -> String {
    let (of, sign) = (
        |own: &Quantity| quantity(pair, plan, invariant, *own),
        |is_signed: &bool| if *is_signed { "s" } else { "u" },
    );
    match fact {
        Fact::Holds(id, truth) => format!("{} is {truth}", name(pair, Side::Source, *id)),
        Fact::Ordered(own, Order::Differs, other) => format!("{} != {}", of(own), of(other)),
        Fact::Ordered(own, Order::Below { is_signed }, other) => {
            format!("{} <{} {}", of(own), sign(is_signed), of(other))
        }
        Fact::Ordered(own, Order::AtMost { is_signed }, other) => {
            format!("{} <={} {}", of(own), sign(is_signed), of(other))
        }
        Fact::Fits(own, bits, is_signed) => format!(
            "{} fits {}{bits}",
            of(own),
            if *is_signed { "i" } else { "u" }
        ),
        Fact::CountWithin(own, other) => format!("n <=u {} - {}", of(own), of(other)),
        Fact::Kept(place, id) => format!(
            "{} = load {}",
            name(pair, Side::Target, *id),
            name(pair, Side::Target, place.pointer)
        ),
        Fact::Later(own) => format!("n = 0 or {}", self::fact(pair, plan, invariant, own)),
        Fact::Swept => "the first n elements are in bounds".into(),
        Fact::Shrinks(own, Quantity::Number(0), _) => format!("{} falls with each step", of(own)),
        Fact::Shrinks(Quantity::Number(-1), own, _) => format!("{} rises with each step", of(own)),
        Fact::Shrinks(own, other, _) => format!("{} - {} falls with each step", of(own), of(other)),
    }
}

/// Whether a fact says no more than another that is shown.
fn is_weaker(own: &Fact, other: &Fact) -> bool {
    match (own, other) {
        (Fact::Later(own), other) => **own == *other,
        (Fact::Fits(own, bits, _), Fact::Fits(other, fewer, false)) => own == other && fewer < bits,
        (Fact::Ordered(low, order, high), Fact::Ordered(a, Order::Below { is_signed }, b)) => {
            (low, *order, high)
                == (
                    a,
                    Order::AtMost {
                        is_signed: *is_signed,
                    },
                    b,
                )
                || *order == Order::Differs && [(a, b), (b, a)].contains(&(low, high))
        }
        _ => false,
    }
}

pub fn invariant(pair: &Pair, plan: &Plan<'_>, invariant: &RelationalInvariant) -> Invariant {
    let rules = [Side::Target, Side::Source].into_iter().flat_map(|side| {
        invariant.carried[side]
            .iter()
            .filter_map(move |own| rule(pair, plan, invariant, side, own))
    });
    let measure = invariant
        .facts
        .iter()
        .find(|own| matches!(own, Fact::Shrinks(..)));
    let is_trivial = |own: &Fact| {
        let is_zero = |own: &Quantity| quantity(pair, plan, invariant, *own) == "0";
        matches!(own, Fact::Ordered(low, Order::AtMost { is_signed: false }, _) if is_zero(low))
    };
    let is_shown = |own: &&Fact| {
        !matches!(own, Fact::Shrinks(..))
            && !is_trivial(own)
            && !invariant.facts.iter().any(|other| is_weaker(own, other))
    };
    let facts = invariant
        .facts
        .iter()
        .filter(is_shown)
        .chain(measure)
        .map(|own| fact(pair, plan, invariant, own));
    let promoted = invariant.promoted.iter().map(|own| {
        match (name(pair, Side::Target, own.place.pointer), own.is_carried) {
            (pointer, true) => format!(
                "the source has {} at {pointer}",
                name(pair, Side::Target, own.value)
            ),
            (pointer, false) => format!("memory may differ at {pointer}"),
        }
    });
    let swept = invariant.sweep.iter().map(|own| {
        format!(
            "`{}` has written n elements",
            pair.source.instruction_text(own.store)
        )
    });
    let relations: indexmap::IndexSet<String> =
        rules.chain(promoted).chain(swept).chain(facts).collect();
    Invariant {
        source_block: label(pair, Side::Source, invariant.alignment.start),
        target_block: invariant
            .target
            .map(|own| label(pair, Side::Target, plan.loops[Side::Target].all[own].header)),
        peeled_iterations: invariant.alignment.peeled,
        iterations_per_step: invariant.alignment.stride,
        relations: relations.into_iter().collect(),
    }
}

pub fn claim(pair: &Pair, plan: &Plan<'_>, subject: Subject) -> String {
    let (at, stage, claim) = match subject {
        Subject::Behaviour => {
            return "the target does no other than the source, given the invariants".into();
        }
        Subject::Claim(kind, at) => {
            let place = at.map_or(String::new(), |id| {
                format!(" at `{}`", pair.target.instruction_text(id))
            });
            return format!("the target is right about {}{place}", kind.subject());
        }
        Subject::Ends(side, own) => {
            let header = label(pair, side, plan.loops[side].all[own].header);
            return format!(
                "the {}'s loop at {header} ends, or keeps step with one of the {}",
                SIDES[side],
                SIDES[side.opposite()]
            );
        }
        Subject::RelationalInvariant(at, stage, claim) => (at, stage, claim),
    };
    let (
        invariant,
        Invariant {
            source_block: source,
            target_block: target,
            ..
        },
    ) = (
        &plan.invariants[at],
        invariant(pair, plan, &plan.invariants[at]),
    );
    let place = target.map_or(source.clone(), |target| format!("{source} and {target}'"));
    let relation = match claim {
        Claim::Together if stage == Stage::Base => {
            return format!("the loops at {place} are entered together");
        }
        Claim::Together => return format!("the loops at {place} go round together"),
        Claim::Ends => return format!("the loop at {source} ends"),
        Claim::Memory => Some("memory is the same".into()),
        Claim::Rule(side, id) => invariant.carried[side]
            .iter()
            .find(|own| own.id == id)
            .and_then(|own| rule(pair, plan, invariant, side, own)),
        _ => None,
    };
    let when = if stage == Stage::Base {
        "on entry to"
    } else {
        "after a step at"
    };
    format!(
        "{} {when} {place}",
        relation.unwrap_or("the invariant holds".into())
    )
}
