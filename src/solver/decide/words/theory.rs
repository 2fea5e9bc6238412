//! Looks for a contradiction among the atoms of one case: by rewriting them, by congruence, and by
//! linear arithmetic.

use super::Reasons;
use super::cases::{Conflict, Literal, Search, Support};
use super::integers::Integers;
use crate::solver::terms::Operator;
use crate::solver::words::{Effort, FactId, Fold, Kind, NAME_WIDTH, Node, Word};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many words one round of rewriting, or one search for a choice, may visit.
const MAX_VISITED: usize = 600;
/// How many of the facts about one unknown are looked at, and how many principal ones are taken.
const MAX_SCANNED: usize = 600;
const MAX_PRINCIPAL: usize = 24;
/// How many pairs of like operations are tested for equal operands.
const MAX_CONGRUENCES: usize = 6;

/// Replaces the conditions that the case decides by their truth, and some words by equal ones.
#[derive(Default)]
struct Rewriter {
    images: FxHashMap<Word, (Word, Reasons)>,
}

impl Search<'_> {
    fn literals(&self) -> Vec<Literal> {
        let all = self
            .assigned
            .iter()
            .map(|(&atom, &(holds, support))| Literal {
                atom,
                holds,
                support,
            });
        all.filter(|it| self.words[it.atom].kind != Kind::And)
            .collect()
    }

    fn goal_unknowns(&self) -> FxHashSet<Word> {
        let literals = self
            .literals()
            .into_iter()
            .filter(|it| it.support.distance == 0);
        literals
            .flat_map(|it| self.words.unknowns(it.atom).into_iter().flatten())
            .collect()
    }

    /// Rewrites the goal, and tries arithmetic with the principal facts alone.
    pub fn apply_principal_facts(&mut self) -> Result<(), Conflict> {
        self.rewrite_literals()?;
        self.apply_equalities()?;
        let mut unknowns = self.goal_unknowns();
        let mut chosen = Vec::new();
        for novelty in [1, 2] {
            self.fetch_about(&unknowns, true, novelty, MAX_PRINCIPAL);
            self.propagate()?;
            let literals = self.rewrite_literals()?;
            chosen = self.arithmetic_literals(literals, &mut unknowns, novelty);
        }
        Integers::refute(self.words, &chosen, self.query.effort, self.budget)
    }

    /// Tries arithmetic with ever more facts, and then congruence.
    pub fn apply_theories(&mut self, depth: u32) -> Result<(), Conflict> {
        // A fact joins the problem if it has at most this many unknowns that are not in it yet.
        let rounds: &[(usize, usize)] = match self.query.effort {
            Effort::Logic | Effort::Quick => &[(1, 8)],
            Effort::Cases | Effort::Bits => &[(0, 16), (3, 16)],
            Effort::Full => &[(0, 16), (3, 16), (4, 96)],
        };
        let mut unknowns = self.goal_unknowns();
        let mut earlier = self.fetched.len();
        for &(novelty, most) in rounds {
            self.fetch_about(&unknowns, false, novelty, most);
            self.fetch_about(&unknowns, true, novelty, MAX_PRINCIPAL);
            self.propagate()?;
            let literals = self.rewrite_literals()?;
            let chosen = self.arithmetic_literals(literals, &mut unknowns, novelty.max(1));
            if std::mem::replace(&mut earlier, self.fetched.len()) != self.fetched.len()
                || depth > 0
            {
                Integers::refute(self.words, &chosen, self.query.effort, self.budget)?;
            }
        }
        self.apply_equalities()?;
        if self.query.effort > Effort::Quick && self.apply_congruence(depth) {
            self.propagate()?;
            self.apply_principal_facts()?;
            return self.apply_theories(depth);
        }
        Ok(())
    }

    /// Fetches the facts about each of `unknowns` that have at most `novelty` others. If there are more
    /// than `most`, it takes the latest and a few of the earliest.
    fn fetch_about(
        &mut self,
        unknowns: &FxHashSet<Word>,
        are_principal: bool,
        novelty: usize,
        most: usize,
    ) {
        let mut ids = Vec::new();
        for unknown in unknowns {
            let (mut certain, mut conditional) = (Vec::new(), Vec::new());
            for (id, fact) in self
                .facts
                .on_unknown(*unknown, are_principal)
                .take(MAX_SCANNED)
            {
                if fact
                    .unknowns
                    .iter()
                    .filter(|it| !unknowns.contains(it))
                    .count()
                    <= novelty
                {
                    match self.facts.paths.is_within(self.query.scope.path, fact.path) {
                        true => certain.push(id),
                        // The condition of another path says nothing here.
                        false if matches!(id, FactId::Assumed(_)) => conditional.push(id),
                        false => {}
                    }
                }
            }
            _ = self
                .budget
                .spend((certain.len() + conditional.len()) as u64 / 16);
            ids.extend(
                certain
                    .iter()
                    .take(most)
                    .chain(certain.iter().rev().take(most / 2)),
            );
            let wants_conditional = !are_principal || self.query.effort > Effort::Quick;
            ids.extend(
                conditional
                    .iter()
                    .take(if wants_conditional { most / 4 } else { 0 }),
            );
        }
        _ = self.budget.spend(ids.len() as u64 / 2);
        for id in ids {
            self.fetch(id, if are_principal { 1 } else { 2 });
        }
    }

    /// The condition of an `ite` that is a summand of an equality in the goal.
    pub fn goal_choice(&mut self) -> Option<Word> {
        let mut literals = self.literals();
        literals.retain(|it| {
            it.support.distance == 0 && !it.holds && self.words[it.atom].kind == Kind::IsZero
        });
        literals.into_iter().rev().find_map(|literal| {
            let sum = self.words.summands(self.words[literal.atom].operands[0]);
            let choices = sum
                .summands
                .iter()
                .rev()
                .filter(|(it, _)| self.words[*it].kind == Kind::Ite);
            let conditions = Vec::from_iter(choices.map(|(it, _)| self.words[*it].operands[0]));
            conditions.into_iter().find(|it| self.truth(*it).is_none())
        })
    }

    /// The comparisons among `literals` that are near enough to `unknowns`, which gains theirs.
    fn arithmetic_literals(
        &self,
        mut literals: Vec<Literal>,
        unknowns: &mut FxHashSet<Word>,
        novelty: usize,
    ) -> Vec<Literal> {
        let mut added = Vec::new();
        literals.retain(|literal| {
            if !matches!(
                self.words[literal.atom].kind,
                Kind::IsZero
                    | Kind::AtMostZero
                    | Kind::Opaque(Operator::UMulOverflows | Operator::SMulOverflows)
            ) {
                return false;
            }
            let its_own = self.words.unknowns(literal.atom).unwrap_or_default();
            let new = its_own.iter().filter(|it| !unknowns.contains(it)).count();
            let is_near = literal.support.distance == 0 || new <= novelty && new < its_own.len();
            if is_near {
                added.extend(its_own);
            }
            is_near
        });
        unknowns.extend(added);
        literals.sort_by_key(|literal| literal.support.distance);
        literals
    }

    fn rewrite(&mut self, rewriter: &mut Rewriter, word: Word) -> (Word, Reasons) {
        if let Some(image) = rewriter.images.get(&word) {
            return *image;
        } else if self.words.width(word) == 1
            && let Some((truth, reasons)) = self.truth(word)
        {
            return (Word::of(truth), reasons);
        } else if rewriter.images.len() > MAX_VISITED || self.words[word].operands.is_empty() {
            return (word, 0);
        }
        rewriter.images.insert(word, (word, 0));
        let image = self.rewrite_parts(rewriter, word);
        rewriter.images.insert(word, image);
        image
    }

    fn rewrite_parts(&mut self, rewriter: &mut Rewriter, word: Word) -> (Word, Reasons) {
        if let Some((condition, [then, otherwise])) = self.as_choice(word)
            && let (decided @ (Word::TRUE | Word::FALSE), reasons) =
                self.rewrite(rewriter, condition)
        {
            let arm = if decided == Word::TRUE {
                then
            } else {
                otherwise
            };
            let (image, more) = self.rewrite(rewriter, arm);
            return (image, reasons | more);
        }
        let mut reasons = 0;
        let mut images = self.words.parts(word);
        for part in &mut images {
            let (image, its_reasons) = self.rewrite(rewriter, *part);
            reasons |= its_reasons;
            *part = image;
        }
        let mut images = images.into_iter();
        let image = self
            .words
            .map_operands(word, |_, part| images.next().unwrap_or(part));
        (image, reasons)
    }

    /// The condition and the arms of an `ite`, or of a minimum or maximum of a few words.
    fn as_choice(&mut self, word: Word) -> Option<(Word, [Word; 2])> {
        let operands = self.words[word].operands.clone();
        match self.words[word].kind {
            Kind::Ite => Some((operands[0], [operands[1], operands[2]])),
            Kind::Fold(fold @ (Fold::Max(sign) | Fold::Min(sign))) if operands.len() <= 4 => {
                let is_less = self.words.less(sign, operands[0], operands[1]);
                let without_first = self.words.fold(fold, &operands[1..]);
                let without_second = self
                    .words
                    .fold(fold, &[&operands[..1], &operands[2..]].concat());
                Some(match fold {
                    Fold::Max(_) => (is_less, [without_first, without_second]),
                    _ => (is_less, [without_second, without_first]),
                })
            }
            _ => None,
        }
    }

    /// Queues the image of `literal`, and returns whether that differs from it.
    fn queue_image(&mut self, rewriter: &mut Rewriter, literal: Literal) -> bool {
        let (image, reasons) = self.rewrite_parts(rewriter, literal.atom);
        if image != literal.atom {
            let condition = if literal.holds {
                image
            } else {
                self.words.not(image)
            };
            self.waiting
                .push_back((condition, literal.support.with(reasons)));
        }
        image != literal.atom
    }

    /// Resolves the choices that the case decides, and returns the literals that have none left.
    fn rewrite_literals(&mut self) -> Result<Vec<Literal>, Conflict> {
        let mut settled = Vec::new();
        let mut done = 0;
        for _ in 0..4 {
            let mut rewriter = Rewriter::default();
            let mut literals = self.literals().split_off(done);
            done += literals.len();
            literals.sort_by_key(|literal| literal.support.distance);
            literals.retain(|literal| !self.queue_image(&mut rewriter, *literal));
            settled.extend(literals);
            _ = self.budget.spend(rewriter.images.len() as u64 / 4);
            if self.waiting.is_empty() {
                break;
            }
            self.propagate()?;
        }
        Ok(settled)
    }

    /// Solves each equality for its newest unknown, and puts the solutions into the goal.
    fn apply_equalities(&mut self) -> Result<(), Conflict> {
        let literals = self.literals();
        let mut rewriter = Rewriter::default();
        for literal in literals.iter().filter(|literal| literal.holds) {
            if self.words[literal.atom].kind != Kind::IsZero {
                continue;
            }
            let difference = self.words[literal.atom].operands[0];
            let sum = self.words.summands(difference);
            if let Some(&(newest, times @ (1 | -1))) = sum.summands.last() {
                let width = self.words.width(newest);
                let rest = self
                    .words
                    .sum(width, 0, &[(newest, 1), (difference, -times)]);
                rewriter
                    .images
                    .entry(newest)
                    .or_insert((rest, literal.support.reasons));
            }
        }
        if rewriter.images.is_empty() {
            return Ok(());
        }
        for literal in literals
            .into_iter()
            .filter(|it| it.support.distance == 0)
            .take(16)
        {
            self.queue_image(&mut rewriter, literal);
        }
        self.propagate()
    }

    /// The operations that the goal compares, or that are atoms, and that arithmetic cannot see into.
    fn opaque_operations(&mut self) -> Vec<(Word, u32)> {
        let mut found = Vec::new();
        for literal in self.literals() {
            let is_transparent = |word: Word| {
                use Kind::*;
                matches!(
                    self.words[word].kind,
                    IsZero | AtMostZero | Integer(_) | Sum | Extend(_) | Slice(_)
                )
            };
            let parts = self.words.reachable(&[literal.atom], is_transparent);
            let is_opaque =
                |word: &Word| !is_transparent(*word) && !self.words[*word].operands.is_empty();
            found.extend(
                parts
                    .into_iter()
                    .filter(is_opaque)
                    .map(|word| (word, literal.support.distance)),
            );
        }
        found.sort_by_key(|&(word, distance)| (distance, std::cmp::Reverse(word)));
        let mut seen = FxHashSet::default();
        found.retain(|(word, _)| seen.insert(*word));
        found.truncate(48);
        found
    }

    /// Finds two like operations whose operands are equal in this case, and queues that they are
    /// equal too. Returns whether it found any.
    fn apply_congruence(&mut self, depth: u32) -> bool {
        let operations = self.opaque_operations();
        let mut tried = 0;
        for (at, &(first, _)) in operations
            .iter()
            .enumerate()
            .take_while(|(_, it)| it.1 == 0)
        {
            for &(second, _) in &operations[at + 1..] {
                let Some(premise) = self.equal_operands(first, second) else {
                    continue;
                };
                let are_equal = self.words.equal(first, second);
                let differs = self.words.not(premise);
                if self.truth(are_equal).is_some_and(|(truth, _)| truth)
                    || self.truth(differs).is_some_and(|(truth, _)| truth)
                {
                    continue;
                }
                let bit = 1 << depth;
                if let Some(reasons) = self.refute_with(differs, bit, depth) {
                    let support = Support {
                        reasons: reasons & !bit,
                        distance: 0,
                    };
                    self.waiting.push_back((are_equal, support));
                    return true;
                }
                tried += 1;
                if tried == MAX_CONGRUENCES {
                    return false;
                }
            }
        }
        false
    }

    /// For two applications of one operator, a condition under which they are equal. `None` if it
    /// is too unlikely to be worth a proof.
    fn equal_operands(&mut self, first: Word, second: Word) -> Option<Word> {
        let [left, right] = [first, second].map(|word| self.words[word].clone());
        let shape = |node: &Node| (node.kind, node.width, node.operands.len());
        if shape(&left) != shape(&right) || matches!(left.kind, Kind::And | Kind::Not) {
            return None;
        }
        let [mut left_operands, mut right_operands] = [left.operands, right.operands];
        if matches!(left.kind, Kind::Fold(_) | Kind::Product) {
            for word in left_operands.clone() {
                if let Some(at) = right_operands.iter().position(|it| *it == word) {
                    right_operands.remove(at);
                    let at = left_operands.iter().position(|it| *it == word)?;
                    left_operands.remove(at);
                }
            }
        }
        let mut equalities = Vec::new();
        for (left, right) in left_operands.into_iter().zip(right_operands) {
            let is_name = |word: Word| {
                self.words[word].operands.is_empty() && self.words.width(word) == NAME_WIDTH
            };
            let are_unrelated = left != right && is_name(left) && is_name(right);
            if are_unrelated || self.words.width(left) != self.words.width(right) {
                return None;
            }
            equalities.push(self.words.equal(left, right));
        }
        Some(self.words.all(&equalities)).filter(|premise| *premise != Word::FALSE)
    }

    /// An undecided condition within the atoms, with the distance of the nearest atom that has it.
    pub fn open_choice(&mut self) -> Option<(Word, u32)> {
        let mut literals = self.literals();
        literals.sort_by_key(|literal| literal.support.distance);
        let mut seen = FxHashSet::default();
        for literal in literals
            .into_iter()
            .take_while(|it| it.support.distance <= 2)
        {
            // The newest word is nearest to the top, where one split decides most.
            let mut waiting =
                std::collections::BinaryHeap::from_iter(self.words.parts(literal.atom));
            while let Some(word) = waiting.pop() {
                if !seen.insert(word) || seen.len() > MAX_VISITED {
                    continue;
                }
                let (condition, arms) = match self.as_choice(word) {
                    Some((condition, arms)) => (condition, Some(arms)),
                    None if self.words.width(word) == 1 => (word, None),
                    None => {
                        waiting.extend(self.words.parts(word));
                        continue;
                    }
                };
                match self.truth(condition) {
                    None => return Some((condition, literal.support.distance)),
                    Some((truth, _)) => waiting.extend(arms.map(|arms| arms[usize::from(!truth)])),
                }
            }
        }
        None
    }
}
