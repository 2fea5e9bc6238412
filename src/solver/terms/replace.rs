//! Substitution: rebuilds terms with some of their subterms replaced.

use super::{Node, Operator, Term, Terms};
use rustc_hash::FxHashMap;

/// The result of [`Terms::replace_abstract`].
pub struct Replaced {
    pub root: Term,
    /// What each application of an uninterpreted function in the old root has become.
    pub applications: FxHashMap<Term, Term>,
}

impl Replaced {
    /// Composes this replacement with `next`, which was applied to its result.
    pub fn followed_by(self, next: &Replaced) -> Replaced {
        let applications = self.applications.into_iter();
        Replaced {
            root: next.root,
            applications: applications
                .filter_map(|(old, new)| Some((old, *next.applications.get(&new)?)))
                .collect(),
        }
    }
}

fn image(map: &FxHashMap<Term, Term>, term: Term) -> Term {
    map.get(&term).copied().unwrap_or(term)
}

impl Terms {
    /// Replaces each key of `map` by its value, all at once.
    pub fn replace(&mut self, root: Term, map: FxHashMap<Term, Term>) -> Term {
        self.replace_in(&[root], map)[0]
    }

    /// Like [`Self::replace`], for several roots.
    pub fn replace_in(&mut self, roots: &[Term], mut map: FxHashMap<Term, Term>) -> Vec<Term> {
        let order = self.reachable(roots, |term| !map.contains_key(&term));
        self.rebuild(order, &mut map);
        roots.iter().map(|root| image(&map, *root)).collect()
    }

    /// A quicker [`Self::replace_in`] for when every key is a choice variable. It updates `roots`,
    /// and returns `map` extended with the new form of each subterm that changed.
    pub fn replace_choices(
        &mut self,
        roots: &mut [Term],
        mut map: FxHashMap<Term, Term>,
    ) -> FxHashMap<Term, Term> {
        let mut order = self.reachable(roots, |term| self.mentions_choice(term));
        order.retain(|term| self.mentions_choice(*term));
        self.rebuild(order, &mut map);
        for root in roots {
            *root = image(&map, *root);
        }
        map
    }

    /// Rebuilds `root` from the bottom up, offering `replacement` each node that has a float
    /// operator or an uninterpreted function. The node's operands have already been replaced. If
    /// `replacement` returns `None`, the operator is kept.
    pub fn replace_abstract(
        &mut self,
        root: Term,
        mut replacement: impl FnMut(&mut Terms, &Node) -> Option<Term>,
    ) -> Replaced {
        let mut map = FxHashMap::default();
        for term in self.reachable(&[root], |term| self.needs_abstraction(term)) {
            if !self.needs_abstraction(term) {
                continue;
            }
            let node = self.with_mapped_operands(term, &map);
            let new = if node.operator.is_abstract()
                && let Some(new) = replacement(self, &node)
            {
                new
            } else {
                self.make(node.operator, node.width, &node.operands)
            };
            map.insert(term, new);
        }
        Replaced {
            root: image(&map, root),
            applications: map
                .into_iter()
                .filter(|(old, _)| matches!(self[*old].operator, Operator::Apply(_)))
                .collect(),
        }
    }

    /// Returns what `root` would be if it had been built while simplifying.
    pub fn simplify(&mut self, root: Term) -> Term {
        let was_simplifying = std::mem::replace(&mut self.simplifying, true);
        let mut map = FxHashMap::default();
        for term in self.cone(&[root]) {
            let node = self.with_mapped_operands(term, &map);
            if !node.operands.is_empty() {
                map.insert(term, self.make(node.operator, node.width, &node.operands));
            }
        }
        self.simplifying = was_simplifying;
        image(&map, root)
    }

    /// Adds to `map` the new form of each term of `order` that has a replaced operand. Operands
    /// must come before their users.
    fn rebuild(&mut self, order: Vec<Term>, map: &mut FxHashMap<Term, Term>) {
        for term in order {
            let node = self.with_mapped_operands(term, map);
            if node.operands != self[term].operands && !map.contains_key(&term) {
                map.insert(term, self.make(node.operator, node.width, &node.operands));
            }
        }
    }

    fn with_mapped_operands(&self, term: Term, map: &FxHashMap<Term, Term>) -> Node {
        let mut node = self[term].clone();
        for operand in &mut node.operands {
            *operand = image(map, *operand);
        }
        node
    }
}
