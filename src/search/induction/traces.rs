//! Runs a few steps of the loops on made-up values, to see which values of the source and the target move alike.

use super::guess::{Shapes, counted, loose};
use super::shapes::Shape;
use crate::ir::{BlockId, Definition, Flag, Function, Side, Type, ValueId};
use crate::rung::smt::encode::plan::{
    Cast, Fact, Order, Plan, Quantity, RelationalInvariant, Rule,
};
use crate::rung::smt::encode::{Gathered, Inputs, Passage, Visit};
use crate::solver::terms::{Assignment, Operator, Program, Term, Terms, fold};
use dashu_int::UBig;
use rustc_hash::{FxHashMap, FxHashSet};

const POINTS: usize = 6;
const STEPS: usize = 3;
const MOST_RIVALS: usize = 3;
const DEEPEST: u32 = 6;
/// Two values that agree so many times in a hundred are most likely the same.
pub const SURE: usize = 90;

/// The lanes of each carried value at each step, by its summary, its side and itself.
pub type Traces = FxHashMap<(usize, Side, ValueId), Vec<Vec<UBig>>>;

/// Some terms, and the unknowns that they are the next values of.
struct Move {
    program: Program,
    settings: Vec<(Term, Term)>,
}

struct Walk {
    /// Into the loop, and once around it.
    moves: [Move; 2],
    watch: Program,
    watched: Vec<((usize, Side, ValueId), Vec<Term>)>,
    children: Vec<usize>,
}

/// The unknown that a part of a value is, with that part of another value.
fn parts(terms: &mut Terms, ty: &Type, head: Term, real: Term) -> Option<(Term, Term)> {
    let [head, real] = [head, real].map(|own| {
        ty.space()
            .map_or(own, |space| terms.field(own, 0, space.bits))
    });
    terms[head].operator.is_unknown().then_some((head, real))
}

impl Move {
    fn make(&mut self, point: &mut Assignment) {
        let run = self.program.load(point).run();
        point.extend(
            self.settings
                .iter()
                .map(|(unknown, term)| (*unknown, run.value(*term).clone())),
        );
    }
}

fn walk(
    terms: &mut Terms,
    functions: [&Function; 2],
    (at, invariant): (usize, &RelationalInvariant),
    sides: [&Gathered; 2],
) -> Walk {
    let (mut settings, mut watched): ([Vec<(Term, Term)>; 2], Vec<_>) = Default::default();
    for side in [Side::Source, Side::Target] {
        let Some(Passage {
            entry, head, again, ..
        }) = sides[side].passages.get(&at)
        else {
            continue;
        };
        for (own, visit) in settings.iter_mut().zip([Some(entry), again.as_ref()]) {
            let Some(Visit { real, count, .. }) = visit else {
                continue;
            };
            own.push((head.count, *count));
            for carried in invariant.carried[side]
                .iter()
                .filter(|own| matches!(own.rule, Rule::Free | Rule::Based))
            {
                let lanes = head.taken[&carried.id]
                    .lanes
                    .iter()
                    .zip(&real[&carried.id].lanes);
                let typed = lanes.zip(functions[side].values[carried.id].ty.scalars());
                own.extend(
                    typed.filter_map(|((head, real), ty)| parts(terms, ty, head.bits, real.bits)),
                );
            }
        }
        for id in invariant.carried[side].iter().map(|own| own.id) {
            let lanes = head.taken[&id]
                .lanes
                .iter()
                .zip(functions[side].values[id].ty.scalars());
            let bits = lanes.map(|(own, ty)| {
                ty.space()
                    .map_or(own.bits, |space| terms.field(own.bits, 0, space.bits))
            });
            watched.push(((at, side, id), bits.collect::<Vec<Term>>()));
        }
    }
    let moves = settings.map(|settings| Move {
        program: Program::new(
            terms,
            &settings
                .iter()
                .map(|(_, term)| *term)
                .collect::<Vec<Term>>(),
        ),
        settings,
    });
    let roots: Vec<Term> = watched
        .iter()
        .flat_map(|(_, lanes)| lanes.clone())
        .collect();
    Walk {
        moves,
        watch: Program::new(terms, &roots),
        watched,
        children: Vec::new(),
    }
}

fn run(walks: &mut [Walk], at: usize, point: &mut Assignment, traces: &mut Traces, steps: usize) {
    walks[at].moves[0].make(point);
    for step in 0..steps {
        if step > 0 {
            walks[at].moves[1].make(point);
        }
        let Walk {
            watch,
            watched,
            children,
            ..
        } = &mut walks[at];
        let values = watch.load(point).run();
        for (key, lanes) in watched.iter() {
            traces
                .entry(*key)
                .or_default()
                .push(lanes.iter().map(|own| values.value(*own).clone()).collect());
        }
        // Deep in a nest, fewer steps keep the work small.
        for child in children.clone() {
            run(
                walks,
                child,
                point,
                traces,
                if step == 0 { steps } else { steps - 1 },
            );
        }
    }
}

pub fn traces(
    terms: &mut Terms,
    functions: [&Function; 2],
    plan: &Plan<'_>,
    inputs: &Inputs,
    sides: [&Gathered; 2],
) -> Traces {
    let values: Vec<Term> = inputs.lanes.iter().map(|own| own.bits).collect();
    let mut walks: Vec<Walk> = plan
        .invariants
        .iter()
        .enumerate()
        .map(|own| walk(terms, functions, own, sides))
        .collect();
    let mut order: Vec<usize> = (0..walks.len()).collect();
    order.sort_by_key(|at| plan.invariants[*at].source);
    order.iter().for_each(|at| {
        plan.invariants[*at]
            .parent
            .into_iter()
            .for_each(|own| walks[own].children.push(*at))
    });
    let roots = walks
        .iter()
        .flat_map(|own| own.moves.iter().flat_map(|own| &own.settings))
        .map(|(_, term)| *term);
    let unknowns = terms.unknowns(&roots.collect::<Vec<Term>>());
    let gates: Vec<Term> = sides
        .iter()
        .flat_map(|own| own.passages.values())
        .map(|own| own.gate)
        .collect();
    let (mut traces, mut rng) = (Traces::default(), fastrand::Rng::with_seed(1));
    for number in 0..POINTS {
        let mut value = |own: &Term| match terms.width(*own) {
            // The rest are flags for poison, undef and the ways in which a call may fail to return.
            1 => UBig::from(gates.contains(own) || values.contains(own) && rng.bool()),
            width => fold::truncated(rng.u64(1..1 << [5, 10, 16][number % 3]).into(), width),
        };
        let mut point: Assignment = unknowns.iter().map(|own| (*own, value(own))).collect();
        for at in order
            .iter()
            .filter(|at| plan.invariants[**at].parent.is_none())
        {
            run(&mut walks, *at, &mut point, &mut traces, STEPS);
        }
    }
    traces
}

/// The greatest that a term can be as an unsigned number, by its last few operations.
fn greatest(terms: &Terms, term: Term, depth: u32) -> Option<u128> {
    let (node, by_bits) = (&terms[term], terms.bounds(term)?.1);
    let operand = |at: usize| greatest(terms, node.operands[at], depth.checked_sub(1)?);
    let by_parts = || match node.operator {
        Operator::Add => operand(0)?.checked_add(operand(1)?),
        Operator::Mul => operand(0)?.checked_mul(operand(1)?),
        Operator::ZeroExtend => operand(0),
        Operator::Ite => Some(operand(1)?.max(operand(2)?)),
        _ => None,
    };
    Some(by_parts().map_or(by_bits, |own| own.min(by_bits)))
}

/// That a value of the target is no greater than its terms show that it gets.
pub fn limits(terms: &Terms, function: &Function, passage: Option<&Passage>) -> Vec<Fact> {
    let Some(Passage {
        entry,
        again: Some(again),
        ..
    }) = passage
    else {
        return Vec::new();
    };
    let facts = |id: &ValueId| {
        let ([own], [next], Type::Int(width)) = (
            &entry.real[id].lanes[..],
            &again.real[id].lanes[..],
            &function.values[*id].ty,
        ) else {
            return None;
        };
        let (most, now) = (
            greatest(terms, own.bits, DEEPEST)?.max(greatest(terms, next.bits, DEEPEST)?),
            Quantity::Now(Side::Target, *id),
        );
        let bits: u32 = (u128::BITS - most.leading_zeros()).max(1);
        let at_most = (!most.wrapping_add(1).is_power_of_two()).then_some(Fact::Ordered(
            now,
            Order::AtMost { is_signed: false },
            Quantity::Number(most as i128),
        ));
        (bits < *width).then(|| [Fact::Fits(now, bits, false)].into_iter().chain(at_most))
    };
    entry.real.keys().filter_map(facts).flatten().collect()
}

/// How like a value of the source is to one of the target, and the rules to try for it, the likeliest first. The last always holds.
pub fn rivals(
    shapes: Shapes<'_>,
    (at, invariant): (usize, &RelationalInvariant),
    (id, is_live): (ValueId, bool),
    traces: &Traces,
) -> (usize, Vec<Rule>) {
    let (source, ty) = (shapes.source, &shapes.source.function.values[id].ty);
    let own = traces.get(&(at, Side::Source, id));
    let mut ranked = Vec::new();
    for other in invariant.carried[Side::Target].iter().map(|own| own.id) {
        let (Some(target), Some(own), Some(theirs)) =
            (shapes.target, own, traces.get(&(at, Side::Target, other)))
        else {
            continue;
        };
        let casts = match (ty, &target.function.values[other].ty) {
            (own, other) if own == other => vec![(Cast::Plain, Operator::ZeroExtend)],
            (Type::Int(own), Type::Int(other)) if own > other => {
                vec![
                    (Cast::Plain, Operator::ZeroExtend),
                    (Cast::SignExtended, Operator::SignExtend),
                ]
            }
            (Type::Int(_), Type::Int(_)) => {
                let has = |flag: Flag| {
                    source
                        .arms(id, true)
                        .iter()
                        .any(|own| source.definition(*own).flags().has(flag))
                };
                let checked = [(Flag::Nsw, true), (Flag::Nuw, false)]
                    .into_iter()
                    .find(|(flag, _)| has(*flag));
                let casts = checked
                    .map(|(_, is_signed)| Cast::Narrowed { is_signed })
                    .into_iter()
                    .chain([Cast::Plain]);
                casts.map(|cast| (cast, Operator::Extract(0))).collect()
            }
            _ => continue,
        };
        for (cast, operator) in casts {
            let agrees = |(own, theirs): &(&Vec<UBig>, &Vec<UBig>)| match ty {
                Type::Int(width) => {
                    own[0]
                        == fold::apply(
                            operator,
                            *width,
                            target.function.width(other),
                            &[&theirs[0]],
                        )
                }
                _ => own == theirs,
            };
            ranked.push((
                100 * own.iter().zip(theirs).filter(agrees).count() / own.len(),
                Rule::Like(other, cast),
            ));
        }
    }
    let is_header_phi = source.phis().any(|own| own == id);
    let is_sure = counted(source, id, invariant.alignment.stride).is_some();
    let least: usize = if is_sure {
        SURE
    } else if is_header_phi {
        1
    } else {
        30
    };
    let score = ranked.iter().map(|(score, _)| *score).max().unwrap_or(0);
    if invariant.rule(Side::Source, id) == Some(&Rule::Recomputed) {
        let best = ranked
            .into_iter()
            .filter(|(score, _)| *score >= SURE)
            .rev()
            .max_by_key(|(score, _)| *score);
        let best = best.map(|(_, rule)| rule).filter(|_| is_live);
        return (score, best.into_iter().chain([Rule::Recomputed]).collect());
    }
    let is_used_later = is_header_phi || is_live;
    ranked.retain(|(score, _)| is_used_later && *score >= least);
    ranked.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    let (likely, unlikely): (Vec<_>, Vec<_>) = ranked
        .into_iter()
        .take(MOST_RIVALS)
        .partition(|(score, _)| *score >= 50);
    let [likely, unlikely] = [likely, unlikely].map(|own| own.into_iter().map(|(_, rule)| rule));
    let all = likely
        .chain(counted(source, id, invariant.alignment.stride))
        .chain(unlikely);
    (score, all.chain([loose(source, id), Rule::Free]).collect())
}

/// The values that are computed before a step starts and that it may use.
pub fn live(source: Shape<'_>, invariant: &RelationalInvariant) -> FxHashSet<ValueId> {
    let (function, before): (&Function, FxHashSet<BlockId>) = (
        source.function,
        source.loops.dominators(invariant.alignment.start).collect(),
    );
    let is_later = |id: &ValueId| {
        source.loops.home[*id].is_some_and(|own| !before.contains(&own))
            || matches!(source.definition(*id), Definition::Phi(..))
    };
    let later = source
        .loops
        .order
        .blocks
        .iter()
        .filter(|own| !before.contains(own));
    let mut waiting: Vec<ValueId> = later
        .filter_map(|own| function.blocks[*own].terminator.operand())
        .collect();
    waiting.extend(
        function
            .instructions()
            .filter(is_later)
            .flat_map(|id| source.definition(id).operands()),
    );
    let mut found = FxHashSet::default();
    while let Some(id) = waiting.pop() {
        if found.insert(id) && invariant.rule(Side::Source, id) == Some(&Rule::Recomputed) {
            waiting.extend(source.definition(id).operands());
        }
    }
    found
}
