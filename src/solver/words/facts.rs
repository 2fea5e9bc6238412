//! What is known on which path, indexed so that a query finds the few facts that bear on it.

use super::{Kind, Path, Paths, Word, Words};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// A disjunction is found through at most this many of its subformulas.
const MAX_TRIGGERS: usize = 24;
/// A fact about more unknowns than this is not found through them.
const MAX_UNKNOWNS: usize = 12;
/// Only this many of the facts about one condition are looked at, the latest first.
const MAX_SCANNED: usize = 64;

/// Where a query is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub path: Path,
    /// A premise that holds, and with it those that it [implies](Facts::order_premise).
    pub premise: Word,
}

/// Says that `condition` holds wherever `path` and `premise` do.
#[derive(Clone, Debug)]
pub struct Fact {
    pub path: Path,
    pub premise: Word,
    pub condition: Word,
    /// The words in `condition` that linear arithmetic cannot look into.
    pub unknowns: SmallVec<[Word; 4]>,
    pub is_principal: bool,
}

/// The index of a fact that defines a path, or of one that was assumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FactId {
    Lasting(u32),
    Assumed(u32),
}

#[derive(Default)]
pub struct Facts {
    pub paths: Paths,
    /// The premises as a tree, in which each implies its ancestors, and the node of each.
    premises: Paths,
    premise_nodes: FxHashMap<Word, Path>,
    /// The conditions of paths, and axioms. They survive [`Self::roll_back`].
    lasting: Vec<Fact>,
    /// A fact that was rolled back leaves a gap, so that the indexes stay valid.
    assumed: Vec<Option<Fact>>,
    /// The facts that state a condition or its negation outright.
    stating: FxHashMap<Word, SmallVec<[FactId; 2]>>,
    /// The disjunctions in which a condition occurs.
    mentioning: FxHashMap<Word, SmallVec<[FactId; 2]>>,
    about: FxHashMap<Word, SmallVec<[FactId; 2]>>,
    /// Like `about`, for the few facts that are likeliest to matter: paths, axioms and invariants.
    principal: FxHashMap<Word, SmallVec<[FactId; 2]>>,
}

/// How a fact is added.
#[derive(Clone, Copy, PartialEq)]
enum FactKind {
    Lasting,
    Assumed,
    Principal,
    /// It follows from other facts, so it is kept only to be looked up.
    Lemma,
}

impl Words {
    /// The words in `root` that linear arithmetic cannot look into, or `None` if there are many.
    pub fn unknowns(&self, root: Word) -> Option<SmallVec<[Word; 4]>> {
        let mut found = SmallVec::new();
        let mut seen = SmallVec::<[Word; 32]>::new();
        let mut stack = SmallVec::<[Word; 16]>::from_slice(&[root]);
        while let Some(word) = stack.pop() {
            if seen.contains(&word) {
                continue;
            }
            seen.push(word);
            let node = &self[word];
            match node.kind {
                Kind::Product if node.operands.len() == 2 => {
                    found.push(word);
                    stack.extend_from_slice(&node.operands);
                }
                Kind::Variable(_) | Kind::Apply(_) | Kind::Ite | Kind::Product => found.push(word),
                Kind::Fold(_) if node.operands.len() > 3 => found.push(word),
                _ => stack.extend_from_slice(&node.operands),
            }
            if found.len() > MAX_UNKNOWNS || seen.len() > 8 * MAX_UNKNOWNS {
                return None;
            }
        }
        Some(found)
    }

    /// Whether an `ite` is among the unknowns of `root`.
    pub fn has_choice(&self, root: Word) -> bool {
        self.unknowns(root)
            .is_some_and(|all| all.iter().any(|it| self[*it].kind == Kind::Ite))
    }
}

impl Facts {
    pub fn get(&self, id: FactId) -> Option<&Fact> {
        match id {
            FactId::Lasting(index) => Some(&self.lasting[index as usize]),
            FactId::Assumed(index) => self.assumed[index as usize].as_ref(),
        }
    }

    /// The path on which `parent` and `condition` hold.
    pub fn child(&mut self, words: &mut Words, parent: Path, condition: Word) -> Path {
        if condition == Word::TRUE {
            return parent;
        } else if let Some(existing) = self.paths.existing_child(parent, condition) {
            return existing;
        }
        let path = self.paths.add_child(parent, condition);
        self.add(words, path, Word::TRUE, condition, FactKind::Lasting);
        path
    }

    /// Notes that `premise` implies the premise `earlier`.
    pub fn order_premise(&mut self, premise: Word, earlier: Word) {
        let parent = self.premise_node(earlier);
        self.premise_nodes
            .entry(premise)
            .or_insert_with(|| self.premises.add_child(parent, premise));
    }

    fn premise_node(&self, premise: Word) -> Path {
        self.premise_nodes
            .get(&premise)
            .copied()
            .unwrap_or(Path::ROOT)
    }

    /// The strongest premise that each of the two implies.
    pub fn common_premise(&self, first: Word, second: Word) -> Word {
        let [first, second] = [first, second].map(|it| self.premise_node(it));
        self.premises
            .condition(self.premises.common_ancestor(first, second))
    }

    /// Adds a condition that always holds.
    pub fn axiom(&mut self, words: &mut Words, condition: Word) {
        self.add(words, Path::ROOT, Word::TRUE, condition, FactKind::Lasting);
    }

    /// Adds that `condition` holds wherever `path` and `premise` do.
    pub fn assume(&mut self, words: &mut Words, path: Path, premise: Word, condition: Word) {
        self.add(words, path, premise, condition, FactKind::Assumed);
        if condition == Word::FALSE && path != Path::ROOT {
            let avoids_it = words.not(self.paths.condition(path));
            self.assume(words, self.paths.parent(path), premise, avoids_it);
        }
    }

    /// Like [`Self::assume`], for a fact that a query should try before all others.
    pub fn assume_principal(
        &mut self,
        words: &mut Words,
        path: Path,
        premise: Word,
        condition: Word,
    ) {
        self.add(words, path, premise, condition, FactKind::Principal);
    }

    /// Like [`Self::assume`], for a condition that was proved. It is found only by looking it up,
    /// and so does not crowd out the facts from which it follows.
    pub fn remember(&mut self, words: &mut Words, path: Path, premise: Word, condition: Word) {
        self.add(words, path, premise, condition, FactKind::Lemma);
    }

    pub fn checkpoint(&self) -> usize {
        self.assumed.len()
    }

    pub fn assumed_since(&self, checkpoint: usize) -> impl Iterator<Item = &Fact> {
        self.assumed[checkpoint..].iter().flatten()
    }

    /// Forgets what was assumed since the checkpoint.
    pub fn roll_back(&mut self, checkpoint: usize) {
        self.assumed[checkpoint..].fill(None);
    }

    fn add(
        &mut self,
        words: &mut Words,
        path: Path,
        premise: Word,
        condition: Word,
        kind: FactKind,
    ) {
        let mut waiting = vec![condition];
        while let Some(condition) = waiting.pop() {
            let (atom, holds) = words.literal(condition);
            let subsumes = |fact: &Fact| {
                fact.condition == condition
                    && (fact.premise == premise || fact.premise == Word::TRUE)
                    && self.paths.is_within(path, fact.path)
            };
            let mut known = self.listed(&self.stating, atom);
            let is_known = known.any(|(id, fact)| {
                subsumes(fact)
                    && kind != FactKind::Principal
                    && (kind != FactKind::Lasting || matches!(id, FactId::Lasting(_)))
            });
            drop(known);
            if condition == Word::TRUE || is_known {
                continue;
            }
            let conjuncts = words.conjuncts(atom);
            let is_split = holds && conjuncts.is_some();
            let is_indexed = kind != FactKind::Lemma && !is_split;
            let unknowns = is_indexed.then(|| words.unknowns(atom)).flatten();
            let fact = Fact {
                path,
                premise,
                condition,
                unknowns: unknowns.unwrap_or_default(),
                is_principal: kind == FactKind::Principal && !is_split,
            };
            let id = match kind {
                FactKind::Lasting => FactId::Lasting(self.lasting.len() as u32),
                _ => FactId::Assumed(self.assumed.len() as u32),
            };
            self.stating.entry(atom).or_default().push(id);
            for unknown in &fact.unknowns {
                let index = if kind == FactKind::Assumed {
                    &mut self.about
                } else {
                    &mut self.principal
                };
                index.entry(*unknown).or_default().push(id);
            }
            match kind {
                FactKind::Lasting => self.lasting.push(fact),
                _ => self.assumed.push(Some(fact)),
            }
            if is_split {
                waiting.extend(conjuncts.into_iter().flatten());
            } else if conjuncts.is_some() {
                self.index_disjunction(words, atom, id);
            }
        }
    }

    fn index_disjunction(&mut self, words: &Words, negated: Word, id: FactId) {
        let mut parts = vec![negated];
        let mut seen = FxHashSet::default();
        let mut next = 0;
        while next < parts.len().min(MAX_TRIGGERS) {
            for part in words.conjuncts(parts[next]).into_iter().flatten() {
                let (atom, _) = words.literal(part);
                if seen.insert(atom) {
                    parts.push(atom);
                    self.mentioning.entry(atom).or_default().push(id);
                }
            }
            next += 1;
        }
    }

    fn listed<'f>(
        &'f self,
        index: &'f FxHashMap<Word, SmallVec<[FactId; 2]>>,
        word: Word,
    ) -> impl Iterator<Item = (FactId, &'f Fact)> {
        let ids = index.get(&word).into_iter().flatten().rev();
        ids.filter_map(|id| Some((*id, self.get(*id)?)))
    }

    /// The facts that state the condition `atom`, or with `or_mention` mention it, the latest first.
    pub fn on_condition(
        &self,
        atom: Word,
        or_mention: bool,
    ) -> impl Iterator<Item = (FactId, &Fact)> {
        let stating = self.listed(&self.stating, atom).take(MAX_SCANNED);
        stating.chain(self.listed(&self.mentioning, atom).take(if or_mention {
            MAX_SCANNED
        } else {
            0
        }))
    }

    /// The facts that have `unknown` among their [`Fact::unknowns`], the latest first.
    pub fn on_unknown(
        &self,
        unknown: Word,
        are_principal: bool,
    ) -> impl Iterator<Item = (FactId, &Fact)> {
        self.listed(
            if are_principal {
                &self.principal
            } else {
                &self.about
            },
            unknown,
        )
    }

    /// Whether what holds on `path` under `premise` plainly holds in `scope`.
    pub fn applies(&self, scope: Scope, path: Path, premise: Word) -> bool {
        self.paths.is_within(scope.path, path) && self.grants(scope, premise)
    }

    /// Whether `premise`, which is no negation, plainly holds in `scope`.
    pub fn grants(&self, scope: Scope, premise: Word) -> bool {
        let states_it = |(_, fact): (FactId, &Fact)| {
            (fact.condition, fact.premise) == (premise, Word::TRUE)
                && self.paths.is_within(scope.path, fact.path)
        };
        let is_implied = |node: &Path| {
            self.premises
                .is_within(self.premise_node(scope.premise), *node)
        };
        premise == Word::TRUE
            || premise == scope.premise
            || self.premise_nodes.get(&premise).is_some_and(is_implied)
            || self.listed(&self.stating, premise).any(states_it)
    }

    /// The truth of `condition`, if a fact that applies in `scope` states it.
    pub fn look_up(&self, words: &Words, scope: Scope, condition: Word) -> Option<bool> {
        if let Some(bits) = words.value(condition) {
            return Some(bits == 1);
        }
        let (atom, _) = words.literal(condition);
        let mut stating = self.listed(&self.stating, atom).take(4 * MAX_SCANNED);
        let (_, fact) = stating.find(|(_, fact)| self.applies(scope, fact.path, fact.premise))?;
        Some(fact.condition == condition)
    }
}
