//! The shortest condition that tells some examples apart.

use crate::runtime::budget::{Budget, Exhausted};
use crate::tools::infer::formula::{Atom, Condition, Entry, Points, Predicate, Rows, Vocabulary};
use rustc_hash::FxHashMap;

/// The most atoms in a group, groups in a condition, and atoms in all.
const LONGEST_GROUP: usize = 3;
const MOST_GROUPS: usize = 4;
const MOST_ATOMS: usize = 6;
/// So many unfinished groups are kept at each length.
const BEAM: usize = 8;
/// The share of the examples that a group must cover besides, for each unit of its cost.
const PRICE: f64 = 0.006;
/// The most nodes in one expression, and in the two of a test for overflow.
const LARGEST_EXPRESSION: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// To admit every valid example.
    Weakest,
    /// To admit many, in few words.
    Wide,
}

/// Atoms of which no two agree on all the examples.
pub struct Atoms {
    all: Vec<Atom>,
    /// Where each is true or has no value. So it must be false outright to rule an example out.
    rows: Vec<Rows>,
    costs: Vec<u32>,
}

#[derive(Clone)]
struct Group {
    atoms: Vec<usize>,
    rows: Rows,
    cost: u32,
}

#[multiversion::multiversion(targets("x86_64+avx2+popcnt"))]
fn counts(all: &[Rows], flip: bool, wanted: Rows, unwanted: Rows) -> Vec<(u32, u32)> {
    let mut found = Vec::with_capacity(all.len());
    for own in all {
        let own = if flip { !*own } else { *own };
        found.push(((own & wanted).count(), (own & unwanted).count()));
    }
    found
}

impl Atoms {
    /// Those whose operands have up to `size` nodes together, and have a value on each `valid` example.
    pub fn new(
        vocabulary: &Vocabulary,
        points: &Points,
        valid: Rows,
        size: usize,
        budget: &Budget,
    ) -> Result<Atoms, Exhausted> {
        let sizes = vocabulary.expressions(
            points,
            (LARGEST_EXPRESSION.min(size - 1), valid),
            |_| true,
            budget,
        )?;
        let (mut atoms, mut places) = (
            Atoms {
                all: Vec::new(),
                rows: Vec::new(),
                costs: Vec::new(),
            },
            FxHashMap::default(),
        );
        let every = Rows::of(points.widths[0].iter().map(|_| true));
        let mut offer = |predicate: Predicate, both: [&Entry; 2]| {
            let (truth, open) = predicate.evaluate(
                both.map(|own| &own.column),
                &points.widths[both[0].expression.class],
            );
            for (rows, is_negated) in [(truth | open, false), (!truth & every | open, true)] {
                if open & valid == Rows::NONE && rows != every && rows & valid != Rows::NONE {
                    let atom = Atom {
                        predicate,
                        operands: both.map(|own| own.expression.clone()),
                        is_negated,
                    };
                    atoms.keep(*places.entry(rows).or_insert(atoms.all.len()), atom, rows);
                }
            }
        };
        let entries = |nodes: usize| sizes.get(nodes - 1).into_iter().flatten();
        for total in 2..=size {
            for own in entries(total - 1).filter(|own| !own.expression.is_constant()) {
                Predicate::all()
                    .filter(|own| own.operands() == 1)
                    .for_each(|predicate| offer(predicate, [own; 2]));
            }
            let is_small = |own: &Predicate| {
                total <= LARGEST_EXPRESSION || !matches!(own, Predicate::NoOverflow { .. })
            };
            let predicates: Vec<Predicate> = Predicate::all()
                .filter(|own| own.operands() == 2)
                .filter(is_small)
                .collect();
            for (left, others) in (total.div_ceil(2)..total)
                .flat_map(|nodes| entries(nodes).map(move |own| (own, total - nodes)))
            {
                budget.spend(4 * entries(others).count() as u64)?;
                let partners =
                    entries(others).filter(|own| own.expression.class == left.expression.class);
                for right in partners.filter(|_| !left.expression.is_constant()) {
                    for predicate in &predicates {
                        offer(*predicate, [left, right]);
                        if !predicate.is_symmetric()
                            && (2 * others != total || right.expression.is_constant())
                        {
                            offer(*predicate, [right, left]);
                        }
                    }
                }
            }
        }
        Ok(atoms)
    }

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

    /// Atoms that together hold on many `wanted` rows and on no `unwanted` one. With `flip`, that together fail there.
    fn group(&self, flip: bool, wanted: Rows, unwanted: Rows, budget: &Budget) -> Option<Group> {
        let total: f64 = wanted.count().into();
        // To cover all is worth much, since it spares another group.
        let worth = |covered: u32, cost: u32| {
            f64::from(covered) / total + f64::from(u8::from(f64::from(covered) == total)) / 4.0
                - PRICE * f64::from(cost)
        };
        let (mut beam, mut best) = (
            vec![Group {
                atoms: Vec::new(),
                rows: !Rows::NONE,
                cost: 0,
            }],
            None,
        );
        for _ in 0..LONGEST_GROUP {
            let mut next: Vec<(f64, &Group, usize)> = Vec::new();
            let longer = |own: &Group, at: usize| Group {
                atoms: [&own.atoms[..], &[at]].concat(),
                rows: own.rows & if flip { !self.rows[at] } else { self.rows[at] },
                cost: own.cost + self.costs[at],
            };
            for own in &beam {
                budget.spend(self.rows.len() as u64 / 100).ok()?;
                let before = (own.rows & unwanted).count();
                for (at, (covered, wrong)) in
                    counts(&self.rows, flip, own.rows & wanted, own.rows & unwanted)
                        .into_iter()
                        .enumerate()
                {
                    let own_worth = worth(covered, own.cost + self.costs[at]);
                    if covered == 0
                        || wrong == before
                        || best.as_ref().is_some_and(|(best, _)| *best >= own_worth)
                    {
                        continue;
                    } else if wrong == 0 {
                        best = Some((own_worth, longer(own, at)));
                        continue;
                    }
                    let promise = own_worth
                        * (1.0 - f64::from(wrong) / f64::from(unwanted.count() + 1)).sqrt();
                    if next.len() < BEAM || promise > next[BEAM - 1].0 {
                        next.insert(
                            next.partition_point(|other| other.0 >= promise),
                            (promise, own, at),
                        );
                        next.truncate(BEAM);
                    }
                }
            }
            beam = next
                .into_iter()
                .map(|(_, own, at)| longer(own, at))
                .collect();
        }
        best.map(|(_, own)| own)
    }

    /// Groups that between them cover the `wanted` rows: all, or as many as are worth the words.
    fn cover(
        &self,
        flip: bool,
        [wanted, unwanted]: [Rows; 2],
        aim: Aim,
        budget: &Budget,
    ) -> Option<Vec<Group>> {
        let (mut groups, mut rest) = (Vec::new(), wanted);
        while rest != Rows::NONE && groups.len() < MOST_GROUPS {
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
        (aim == Aim::Wide && !groups.is_empty() || rest == Rows::NONE).then_some(())?;
        // An early group may have gone out of its way for rows that a later one covers anyway.
        for at in (0..groups.len().saturating_sub(1)).rev() {
            let others = groups.iter().enumerate().filter(|(own, _)| *own != at);
            let own = others.fold(wanted & groups[at].rows, |own, (_, other)| {
                own & !other.rows
            });
            let is_better =
                |new: &Group| new.cost < groups[at].cost && own & !new.rows == Rows::NONE;
            if own == Rows::NONE {
                groups.remove(at);
            } else if let Some(new) = self.group(flip, own, unwanted, budget).filter(is_better) {
                groups[at] = new;
            }
        }
        (groups.iter().map(|own| own.atoms.len()).sum::<usize>() <= MOST_ATOMS).then_some(groups)
    }

    /// It rules out each invalid example.
    pub fn separate(
        &self,
        valid: Rows,
        invalid: Rows,
        aim: Aim,
        budget: &Budget,
    ) -> Option<Condition> {
        let condition = |groups: Vec<Group>, is_any_group: bool| {
            let atoms = |own: &Group| {
                own.atoms
                    .iter()
                    .map(|at| self.all[*at].clone())
                    .collect::<Vec<Atom>>()
            };
            match &groups[..] {
                [only] if is_any_group => Condition {
                    groups: atoms(only).into_iter().map(|own| vec![own]).collect(),
                    is_any_group: false,
                },
                _ => Condition {
                    groups: groups.iter().map(atoms).collect(),
                    is_any_group,
                },
            }
        };
        let of_valid = self
            .cover(false, [valid, invalid], aim, budget)
            .map(|own| condition(own, true));
        let of_invalid = (aim == Aim::Weakest)
            .then(|| self.cover(true, [invalid, valid], aim, budget))
            .flatten();
        of_valid
            .into_iter()
            .chain(of_invalid.map(|own| condition(own, false)))
            .min_by_key(Condition::cost)
    }
}
