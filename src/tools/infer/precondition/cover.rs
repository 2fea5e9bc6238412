//! Searches for the cheapest condition that separates valid examples from invalid ones. Groups of
//! atoms are found by beam search, and chosen by greedy set cover.

use crate::runtime::budget::{Budget, Exhausted};
use crate::tools::infer::formula::{
    Atom, Condition, Entry, FloatTest, Points, Predicate, Rows, Vocabulary,
};
use rustc_hash::FxHashMap;

/// The most atoms in a group.
const LONGEST_GROUP: usize = 3;
const MOST_GROUPS: usize = 4;
/// The most atoms in a whole condition.
const MOST_ATOMS: usize = 6;
/// How many unfinished groups are kept at each length.
const BEAM: usize = 8;
/// The share of the examples that a group must cover to pay for each unit of its cost.
const PRICE: f64 = 0.006;
/// The most nodes in one expression, and in both operands of an overflow test together.
const LARGEST_EXPRESSION: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// Admit every valid example.
    Weakest,
    /// Admit many valid examples with a short condition.
    Wide,
    /// The same with a conjunction of the facts that LLVM's analyses keep for each value: its sign,
    /// whether it is a power of two, and whether it is some constant.
    Facts,
}

fn is_fact(predicate: Predicate, [_, right]: [&Entry; 2]) -> bool {
    match predicate {
        Predicate::Equal => right.expression.is_constant(),
        Predicate::Negative | Predicate::PowerOf2 | Predicate::PowerOf2OrZero => true,
        _ => false,
    }
}

/// Offers each test of floats whose operands have up to `size` nodes together.
fn offer_floats(
    vocabulary: &Vocabulary,
    points: &Points,
    size: usize,
    offer: &mut impl FnMut(Predicate, [&Entry; 2]),
) {
    let entries = vocabulary.float_expressions(points);
    let nodes = |entry: &Entry| 1 + entry.expression.operands().len();
    for left in &entries {
        let class = left.expression.class;
        let Some(format) = vocabulary.format(class) else {
            continue;
        };
        let is_constant = left.expression.is_constant();
        for predicate in FloatTest::all().map(|test| Predicate::Float(format, test)) {
            if predicate.operands() == 1 {
                if !is_constant && nodes(left) == 1 {
                    offer(predicate, [left; 2]);
                }
                continue;
            }
            for right in entries.iter().filter(|it| it.expression.class == class) {
                let are_constant = is_constant && right.expression.is_constant();
                if !are_constant && nodes(left) + nodes(right) <= size {
                    offer(predicate, [left, right]);
                }
            }
        }
    }
}

/// Atoms of which no two agree on all the examples.
pub struct Atoms {
    all: Vec<Atom>,
    /// The rows where each atom is true or has no value. An atom rules an example out only if it is
    /// plainly false there.
    rows: Vec<Rows>,
    costs: Vec<u32>,
}

#[derive(Clone)]
struct Group {
    /// Indices into [`Atoms::all`].
    atoms: Vec<usize>,
    /// The rows that all its atoms cover.
    rows: Rows,
    cost: u32,
}

/// For each set of rows, or its complement with `flip`, how many `wanted` and how many `unwanted`
/// rows it has.
#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
fn counts(all: &[Rows], flip: bool, wanted: Rows, unwanted: Rows) -> Vec<(u32, u32)> {
    let mut found = Vec::with_capacity(all.len());
    for rows in all {
        let rows = if flip { !*rows } else { *rows };
        found.push(((rows & wanted).count(), (rows & unwanted).count()));
    }
    found
}

impl Atoms {
    /// Enumerates the atoms whose operands have up to `size` nodes together, and a value on each
    /// `valid` example.
    pub fn new(
        vocabulary: &Vocabulary,
        points: &Points,
        valid: Rows,
        size: usize,
        aim: Aim,
        budget: &Budget,
    ) -> Result<Atoms, Exhausted> {
        let sizes = vocabulary.expressions(
            points,
            (LARGEST_EXPRESSION.min(size - 1), valid),
            |_| true,
            budget,
        )?;
        let mut atoms = Atoms {
            all: Vec::new(),
            rows: Vec::new(),
            costs: Vec::new(),
        };
        let mut places = FxHashMap::default();
        let every = Rows::of(points.widths[0].iter().map(|_| true));
        let mut offer = |predicate: Predicate, both: [&Entry; 2]| {
            if aim == Aim::Facts && !is_fact(predicate, both) {
                return;
            }
            let (truth, no_value) = predicate.evaluate(
                both.map(|entry| &entry.column),
                &points.widths[both[0].expression.class],
            );
            for (rows, is_negated) in [(truth | no_value, false), (!truth & every | no_value, true)]
            {
                if no_value & valid == Rows::NONE && rows != every && rows & valid != Rows::NONE {
                    let atom = Atom {
                        predicate,
                        operands: both.map(|entry| entry.expression.clone()),
                        is_negated,
                    };
                    atoms.keep(*places.entry(rows).or_insert(atoms.all.len()), atom, rows);
                }
            }
        };
        offer_floats(vocabulary, points, size, &mut offer);
        let entries = |nodes: usize| sizes.get(nodes - 1).into_iter().flatten();
        for total in 2..=size {
            for operand in entries(total - 1).filter(|entry| !entry.expression.is_constant()) {
                for predicate in Predicate::all().filter(|predicate| predicate.operands() == 1) {
                    offer(predicate, [operand; 2]);
                }
            }
            let is_small = |predicate: &Predicate| {
                total <= LARGEST_EXPRESSION || !matches!(predicate, Predicate::NoOverflow { .. })
            };
            let predicates: Vec<Predicate> = Predicate::all()
                .filter(|predicate| predicate.operands() == 2)
                .filter(is_small)
                .collect();
            for (left, right_size) in (total.div_ceil(2)..total)
                .flat_map(|nodes| entries(nodes).map(move |left| (left, total - nodes)))
            {
                budget.spend(4 * entries(right_size).count() as u64)?;
                if left.expression.is_constant() {
                    continue;
                }
                let class = left.expression.class;
                for right in entries(right_size).filter(|right| right.expression.class == class) {
                    for predicate in &predicates {
                        offer(*predicate, [left, right]);
                        if !predicate.is_symmetric()
                            && (2 * right_size != total || right.expression.is_constant())
                        {
                            offer(*predicate, [right, left]);
                        }
                    }
                }
            }
        }
        Ok(atoms)
    }

    /// Stores the atom at `place`, unless an atom that is no dearer is there already.
    fn keep(&mut self, place: usize, atom: Atom, rows: Rows) {
        let cost = atom.cost();
        if place == self.all.len() {
            self.all.push(atom);
            self.rows.push(rows);
            self.costs.push(cost);
        } else if cost < self.costs[place] {
            (self.all[place], self.costs[place]) = (atom, cost);
        }
    }

    /// Finds atoms that all hold on many `wanted` rows, and on no `unwanted` one. With `flip`,
    /// finds atoms that all fail there.
    fn group(&self, flip: bool, wanted: Rows, unwanted: Rows, budget: &Budget) -> Option<Group> {
        let total: f64 = wanted.count().into();
        // Covering every row earns a bonus, since it saves a further group.
        let worth = |covered: u32, cost: u32| {
            f64::from(covered) / total + f64::from(u8::from(f64::from(covered) == total)) / 4.0
                - PRICE * f64::from(cost)
        };
        let mut beam = vec![Group {
            atoms: Vec::new(),
            rows: !Rows::NONE,
            cost: 0,
        }];
        let mut best = None;
        for _ in 0..LONGEST_GROUP {
            let mut next: Vec<(f64, &Group, usize)> = Vec::new();
            let longer = |group: &Group, at: usize| Group {
                atoms: [&group.atoms[..], &[at]].concat(),
                rows: group.rows & if flip { !self.rows[at] } else { self.rows[at] },
                cost: group.cost + self.costs[at],
            };
            for group in &beam {
                budget.spend(self.rows.len() as u64 / 100).ok()?;
                let before = (group.rows & unwanted).count();
                let counted = counts(&self.rows, flip, group.rows & wanted, group.rows & unwanted);
                for (at, (covered, wrong)) in counted.into_iter().enumerate() {
                    let longer_worth = worth(covered, group.cost + self.costs[at]);
                    if covered == 0
                        || wrong == before
                        || best.as_ref().is_some_and(|(best, _)| *best >= longer_worth)
                    {
                        continue;
                    } else if wrong == 0 {
                        best = Some((longer_worth, longer(group, at)));
                        continue;
                    }
                    let rank = longer_worth
                        * (1.0 - f64::from(wrong) / f64::from(unwanted.count() + 1)).sqrt();
                    if next.len() < BEAM || rank > next[BEAM - 1].0 {
                        next.insert(
                            next.partition_point(|(kept_rank, ..)| *kept_rank >= rank),
                            (rank, group, at),
                        );
                        next.truncate(BEAM);
                    }
                }
            }
            beam = next
                .into_iter()
                .map(|(_, group, at)| longer(group, at))
                .collect();
        }
        best.map(|(_, group)| group)
    }

    /// Finds groups that between them cover the `wanted` rows: all of them, or for [`Aim::Wide`] as
    /// many as are worth the cost.
    fn cover(
        &self,
        flip: bool,
        [wanted, unwanted]: [Rows; 2],
        aim: Aim,
        budget: &Budget,
    ) -> Option<Vec<Group>> {
        let mut groups = Vec::new();
        let mut rest = wanted;
        let most = if aim == Aim::Facts { 1 } else { MOST_GROUPS };
        while rest != Rows::NONE && groups.len() < most {
            let Some(group) = self.group(flip, rest, unwanted, budget) else {
                break;
            };
            let gain = f64::from((rest & group.rows).count()) / f64::from(wanted.count());
            if aim == Aim::Wide && !groups.is_empty() && gain < 2.0 * PRICE * f64::from(group.cost)
            {
                break;
            }
            rest = rest & !group.rows;
            groups.push(group);
        }
        let is_enough = rest == Rows::NONE || aim != Aim::Weakest && !groups.is_empty();
        if !is_enough {
            return None;
        }
        // An early group may have paid to cover rows that a later one covers anyway. Drop it, or
        // find a cheaper one for the rows that it alone covers.
        for at in (0..groups.len().saturating_sub(1)).rev() {
            let remaining = groups.iter().enumerate().filter(|(index, _)| *index != at);
            let unique = remaining.fold(wanted & groups[at].rows, |rows, (_, group)| {
                rows & !group.rows
            });
            let is_better =
                |new: &Group| new.cost < groups[at].cost && unique & !new.rows == Rows::NONE;
            if unique == Rows::NONE {
                groups.remove(at);
            } else if let Some(new) = self.group(flip, unique, unwanted, budget).filter(is_better) {
                groups[at] = new;
            }
        }
        (groups.iter().map(|group| group.atoms.len()).sum::<usize>() <= MOST_ATOMS)
            .then_some(groups)
    }

    /// Finds a condition that rules out every `invalid` example. It is the cheaper of a disjunction
    /// that covers the valid examples and, for [`Aim::Weakest`], a conjunction whose clauses rule
    /// out the invalid ones.
    pub fn separate(
        &self,
        valid: Rows,
        invalid: Rows,
        aim: Aim,
        budget: &Budget,
    ) -> Option<Condition> {
        let condition = |groups: Vec<Group>, is_disjunction: bool| {
            let atoms = |group: &Group| {
                group
                    .atoms
                    .iter()
                    .map(|at| self.all[*at].clone())
                    .collect::<Vec<Atom>>()
            };
            match &groups[..] {
                [only] if is_disjunction => Condition {
                    groups: atoms(only).into_iter().map(|atom| vec![atom]).collect(),
                    is_disjunction: false,
                },
                _ => Condition {
                    groups: groups.iter().map(atoms).collect(),
                    is_disjunction,
                },
            }
        };
        let of_valid = self
            .cover(false, [valid, invalid], aim, budget)
            .map(|groups| condition(groups, true));
        let of_invalid = match aim {
            Aim::Weakest => self.cover(true, [invalid, valid], aim, budget),
            Aim::Wide | Aim::Facts => None,
        };
        of_valid
            .into_iter()
            .chain(of_invalid.map(|groups| condition(groups, false)))
            .min_by_key(Condition::cost)
    }
}
