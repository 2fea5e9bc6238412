//! Shows two terms equal part by part, and so never looks into what they share.

use super::nearby::{GLANCE, LAST_RESORT};
use super::{Case, Context, Depth, Radius, Verdict, atoms, is_connective};
use crate::runtime::budget::Budget;
use crate::solver::decide::is_plainly_false;
use crate::solver::terms::{FALSE, Node, Operator, TRUE, Term, Terms, deeper};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many operations below what the two terms share are looked into, on each try.
const DEPTHS: [u32; 2] = [0, 3];
/// A condition is looked into only if it lies so close above the terms that are compared.
const DEEPEST_FACT: u32 = 5;
/// Two terms that differ in more than so many of their parts are left to the solver.
const MOST_PARTS: usize = 400;
/// How many pairs of parts are compared for one pair of terms.
const MOST_COMPARISONS: u32 = 48;
const MOST_DECIDED: usize = 96;

const NEAR: [(Radius, Depth); 2] = [
    (Radius::Same, Depth::Arithmetic),
    (Radius::Invariant, Depth::Arithmetic),
];
const FAR: [(Radius, Depth); 2] = [
    (Radius::Linked, Depth::Arithmetic),
    (Radius::Linked, Depth::Choices),
];

impl Context {
    /// Unless it `persists`, the case is not taken apart.
    pub fn rules_out(
        &mut self,
        terms: &mut Terms,
        case: &Case,
        persists: bool,
        budget: &Budget,
    ) -> Verdict {
        let (mut view, allowance) = (
            self.view(terms, case),
            if persists { GLANCE } else { LAST_RESORT },
        );
        let Verdict::Open(mut hard) = self.try_ways(terms, &view, &NEAR, allowance, budget) else {
            return Verdict::RuledOut;
        };
        for own in case.rest.iter().filter(|_| persists) {
            let denied = terms.not(*own);
            if let (Operator::Equal, [first, second]) =
                (terms[denied].operator, &terms[denied].operands.clone()[..])
            {
                let others = Case {
                    path: [&case.path[..], &case.rest].concat(),
                    rest: Vec::new(),
                };
                if self.are_equal(terms, [*first, *second], &others, budget) {
                    return Verdict::RuledOut;
                }
            }
        }
        let decided: FxHashMap<Term, Term> = if hard.is_empty() {
            FxHashMap::default()
        } else {
            self.decided(terms, case, budget)
        };
        if !decided.is_empty() {
            let rest = terms.replace_in(&case.rest, decided);
            let rest: Vec<Term> = rest
                .into_iter()
                .flat_map(|own| terms.conjuncts(own, true))
                .collect();
            (view, hard) = (
                self.view(
                    terms,
                    &Case {
                        path: case.path.clone(),
                        rest,
                    },
                ),
                Vec::new(),
            );
        }
        match self.try_ways(terms, &view, &FAR, allowance, budget) {
            Verdict::Open(more) => Verdict::Open(if more.is_empty() { hard } else { more }),
            settled => settled,
        }
    }

    /// The conditions in a case that its path decides, each on its own.
    fn decided(
        &mut self,
        terms: &mut Terms,
        case: &Case,
        budget: &Budget,
    ) -> FxHashMap<Term, Term> {
        let mut found = atoms(terms, &case.rest);
        found.retain(|own| {
            !terms[*own].operands.is_empty()
                && !terms[terms[*own].operands[0]].operator.is_abstract()
                && !terms[*own].operator.is_abstract()
        });
        if found.len() < 2 || found.len() > MOST_DECIDED {
            return FxHashMap::default();
        }
        let decide = |atom: Term| {
            // What would make a value poison mostly does not happen, and that is an order that holds or sums that differ.
            let (unusual, usual) = if terms[atom].operator == Operator::Equal {
                (terms.not(atom), TRUE)
            } else {
                (atom, FALSE)
            };
            self.denies(terms, &case.path, unusual, budget)
                .then_some((atom, usual))
        };
        found.into_iter().filter_map(decide).collect()
    }

    /// Whether the nearest facts show that the rest cannot hold on a path.
    pub fn denies(
        &mut self,
        terms: &mut Terms,
        path: &[Term],
        condition: Term,
        budget: &Budget,
    ) -> bool {
        let key = (path.to_vec(), condition, self.clauses.len());
        if let Some(known) = self.denied.get(&key) {
            return *known;
        }
        let case = Case {
            path: path.to_vec(),
            rest: terms.conjuncts(condition, true),
        };
        let view = self.view(terms, &case);
        let is_denied = matches!(
            self.try_ways(terms, &view, &NEAR[1..], LAST_RESORT, budget),
            Verdict::RuledOut
        );
        *self.denied.entry(key).or_insert(is_denied)
    }

    pub fn are_equal(
        &mut self,
        terms: &mut Terms,
        pair: [Term; 2],
        on: &Case,
        budget: &Budget,
    ) -> bool {
        self.compare(terms, pair, &on.path, &mut { MOST_COMPARISONS }, budget)
    }

    fn compare(
        &mut self,
        terms: &mut Terms,
        [own, other]: [Term; 2],
        path: &[Term],
        room: &mut u32,
        budget: &Budget,
    ) -> bool {
        if own == other || *room == 0 || terms.width(own) != terms.width(other) {
            return own == other;
        }
        *room -= 1;
        let [first, second] = [own, other].map(|term| terms[term].clone());
        let mut within = |this: &mut Self, terms: &mut Terms, pair: [Term; 2], condition: Term| {
            let path = [path, &terms.conjuncts(condition, true)].concat();
            deeper(|| this.compare(terms, pair, &path, room, budget))
        };
        let is_choice = |node: &Node| node.operator == Operator::Ite && node.width > 1;
        if is_choice(&first) && is_choice(&second) {
            let ([condition, then, otherwise], [test, if_so, if_not]) = (
                first.operands[..].try_into().expect("three"),
                second.operands[..].try_into().expect("three"),
            );
            let fails = terms.not(condition);
            for (same, arms) in [(condition, [if_so, if_not]), (fails, [if_not, if_so])] {
                let differ = terms.distinct(same, test);
                if same == test || fails != test && self.denies(terms, path, differ, budget) {
                    return within(self, terms, [then, arms[0]], condition)
                        && within(self, terms, [otherwise, arms[1]], fails);
                }
            }
        }
        if let Some((choice, rest)) = [(&first, other), (&second, own)]
            .into_iter()
            .filter(|(node, _)| is_choice(node))
            .min_by_key(|(_, rest)| *rest)
        {
            let ways = [
                (choice.operands[0], choice.operands[1]),
                (terms.not(choice.operands[0]), choice.operands[2]),
            ];
            return ways.into_iter().all(|(condition, arm)| {
                arm == rest
                    || self.denies(terms, path, condition, budget)
                    || within(self, terms, [arm, rest], condition)
            });
        }
        let differ = terms.distinct(own, other);
        let assumed = terms.conjunction(path);
        if !first.operator.is_abstract()
            && (are_plainly_equal(terms, [own, other], assumed, budget)
                || self.denies(terms, path, differ, budget))
        {
            return true;
        }
        let is_alike =
            (first.operator, first.operands.len()) == (second.operator, second.operands.len());
        let mut others = second.operands.clone();
        if is_alike
            && first.operator.is_commutative()
            && (first.operands[0] == others[1] || first.operands[1] == others[0])
        {
            others.swap(0, 1);
        }
        is_alike
            && !others.is_empty()
            && first
                .operands
                .iter()
                .zip(others)
                .all(|(own, other)| within(self, terms, [*own, other], TRUE))
    }
}

/// Whether a small diagram shows two terms equal where `assumed` holds, with little of what they share looked into.
pub fn are_plainly_equal(
    terms: &mut Terms,
    pair: [Term; 2],
    assumed: Term,
    budget: &Budget,
) -> bool {
    DEPTHS.into_iter().any(|depth| {
        differ(terms, pair, assumed, depth)
            .is_some_and(|goal| is_plainly_false(terms, goal, budget))
    })
}

/// The terms at which to cut: the highest that both have, or those `depth` below them, and every unknown.
fn leaves(
    terms: &Terms,
    pair: [Term; 2],
    depth: u32,
) -> Option<(FxHashSet<Term>, FxHashSet<Term>)> {
    // From the last term down, so that all that has a term under it is seen before that term is.
    let mut waiting: std::collections::BTreeMap<Term, (u8, u32)> =
        [(pair[0], (1, 0)), (pair[1], (2, 0))].into();
    let (mut leaves, mut inside): (FxHashSet<Term>, FxHashSet<Term>) = Default::default();
    while let Some((term, (sides, below))) = waiting.pop_last() {
        let is_opened = sides != 3 || below < depth || is_connective(terms, term);
        if terms[term].operator.is_unknown()
            || matches!(terms[term].operator, Operator::Apply(_))
            || !is_opened && terms.value(term).is_none()
        {
            leaves.insert(term);
            continue;
        }
        (inside.insert(term) && inside.len() <= MOST_PARTS).then_some(())?;
        for operand in &terms[term].operands {
            let own = waiting.entry(*operand).or_default();
            *own = (
                own.0 | sides,
                own.1
                    .max(below + u32::from(sides == 3 && !is_connective(terms, term))),
            );
        }
    }
    Some((leaves, inside))
}

/// A small goal that can hold if the two can differ where `assumed` holds.
fn differ(terms: &mut Terms, pair: [Term; 2], assumed: Term, depth: u32) -> Option<Term> {
    fn lies_above(terms: &Terms, term: Term, known: [&FxHashSet<Term>; 2], room: u32) -> bool {
        known.iter().any(|own| own.contains(&term))
            || terms.value(term).is_some()
            || room > 0
                && !terms[term].operator.is_abstract()
                && !terms[term].operator.is_unknown()
                && terms[term]
                    .operands
                    .iter()
                    .all(|own| lies_above(terms, *own, known, room - 1))
    }
    let (mut leaves, inside) = leaves(terms, pair, depth)?;
    let mut facts = Vec::new();
    for fact in terms.conjuncts(assumed, true) {
        let parts = terms.reachable(&[fact], |own| is_connective(terms, own));
        let atoms = parts
            .iter()
            .copied()
            .filter(|own| !is_connective(terms, *own));
        let (near, far): (Vec<Term>, Vec<Term>) =
            atoms.partition(|own| lies_above(terms, *own, [&leaves, &inside], DEEPEST_FACT));
        if !near.is_empty() && parts.len() <= MOST_PARTS {
            facts.push(fact);
            leaves.extend(far);
        }
    }
    facts.push(terms.distinct(pair[0], pair[1]));
    let goal = terms.conjunction(&facts);
    let variables = leaves
        .into_iter()
        .collect::<std::collections::BTreeSet<Term>>()
        .into_iter();
    let variables = variables
        .map(|leaf| (leaf, terms.variable("leaf".into(), terms.width(leaf))))
        .collect();
    Some(terms.replace(goal, variables))
}
