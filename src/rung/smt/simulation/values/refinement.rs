//! Shows that a lane of the target refines one of the source, and lets the target take over a word
//! of the source that it is proved to equal.

use super::Lane;
use crate::ir::Side;
use crate::rung::smt::simulation::{Obligation, Role, Simulator, Stop};
use crate::solver::words::{Effort, Fingerprint, Kind, Path, Word};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many of the source's words are put to the solver for one of the target.
const MAX_ATTEMPTS: usize = 2;
/// How many are looked at.
const MAX_CANDIDATES: usize = 64;

/// How deep an undef may lie in a nest of `ite`.
const MAX_ARMS: usize = 6;

/// The words that the source has computed. They are only candidates, so they need no rolling back.
#[derive(Default)]
pub struct SourceWords {
    all: FxHashSet<Word>,
    /// Those that are not in `by_samples` yet. Two identical functions never need them there.
    unsampled: Vec<(Lane, Path)>,
    by_samples: FxHashMap<u64, Vec<(Lane, Path, Fingerprint)>>,
    /// The target's words for which no candidate was proved equal.
    unmatched: FxHashSet<(Word, Path)>,
    /// For a result of the source that reads one undef twice, as `add %x, %x` does: its word if both reads
    /// agree, and the lane for any two reads.
    pub rereading: FxHashMap<Word, Lane>,
}

impl Simulator<'_> {
    pub(in crate::rung::smt::simulation) fn has_source_word(&self, word: Word) -> bool {
        self.values.shared.all.contains(&self.words.literal(word).0)
    }

    /// Whether the source has `word` too. If the source is running, from now on it does.
    pub(in crate::rung::smt::simulation) fn is_shared(&mut self, word: Word) -> bool {
        match self.role {
            Role::Following => return self.has_source_word(word),
            Role::Exploring => {}
            Role::Leading | Role::LookingAhead => {
                _ = self.values.shared.all.insert(self.words.literal(word).0)
            }
        }
        true
    }

    /// Whether the two words agree on all small samples, so that they may be equal.
    pub fn look_alike(&mut self, pair: [Word; 2]) -> bool {
        let [first, second] = pair.map(|word| self.samples.fingerprint(&self.words, word));
        first.small == second.small
    }

    /// Two conditions that look alike deserve more effort if they agree on all samples, and vary on them.
    pub(in crate::rung::smt::simulation) fn effort_for_equality(
        &mut self,
        pair: [Word; 2],
    ) -> Effort {
        let [first, second, never, always] = [pair[0], pair[1], Word::FALSE, Word::TRUE]
            .map(|it| self.samples.fingerprint(&self.words, it));
        match first == second && first != never && first != always {
            true => Effort::Bits,
            // A back end keeps the conditions that it finds, so a hard proof is a vain one.
            false if self.pair.is_machine_code() && first != second => Effort::Quick,
            false => Effort::Cases,
        }
    }

    /// In the source, offers `lane` to the target. In the target, replaces it by such a lane.
    pub(in crate::rung::smt::simulation) fn share(&mut self, lane: &mut Lane) {
        if self.side == Side::Source {
            self.note_pointer(*lane);
        }
        let is_new = !self.has_source_word(lane.bits);
        if !is_new || self.words[lane.bits].operands.is_empty() || self.role == Role::Exploring {
            return;
        } else if self.is_shared(lane.bits) {
            return self.values.shared.unsampled.push((*lane, self.state.path));
        } else if let Some(wider) = self.values.shared.rereading.get(&lane.bits) {
            lane.reads = self.values.undef.union(lane.reads, wider.reads);
            lane.bits = wider.bits;
            return;
        } else if self
            .values
            .shared
            .unmatched
            .contains(&(lane.bits, self.state.path))
        {
            return;
        }
        let is_not_poison = self.words.not(lane.poison);
        for (candidate, effort) in self.candidates_for(lane.bits) {
            self.bind(candidate.bits, *lane);
            let is_equal = self.words.equal(candidate.bits, lane.bits);
            if self.proves_given(is_not_poison, is_equal, effort) {
                self.note_replacement(*lane, candidate.bits);
                lane.bits = candidate.bits;
                if self.may_be_undef(candidate) {
                    lane.reads = self.values.undef.union(lane.reads, candidate.reads);
                }
                if candidate.provenance != lane.provenance && !self.is_lifted() {
                    let is_same = self.words.equal(candidate.provenance, lane.provenance);
                    if self.proves(is_same, Effort::Cases) {
                        lane.provenance = candidate.provenance;
                    }
                }
                return;
            }
        }
        self.values
            .shared
            .unmatched
            .insert((lane.bits, self.state.path));
    }

    /// The source's lanes that may equal `word`, each with the effort that a proof deserves.
    fn candidates_for(&mut self, word: Word) -> Vec<(Lane, Effort)> {
        let shared = &mut self.values.shared;
        _ = self.budget.spend(2 * shared.unsampled.len() as u64);
        for (lane, path) in shared.unsampled.drain(..) {
            let fingerprint = self.samples.fingerprint(&self.words, lane.bits);
            shared
                .by_samples
                .entry(fingerprint.small)
                .or_default()
                .push((lane, path, fingerprint));
        }
        let fingerprint = self.samples.fingerprint(&self.words, word);
        let alike = shared
            .by_samples
            .get(&fingerprint.small)
            .map_or(&[][..], Vec::as_slice);
        // A condition or a rare value agrees with many others by chance.
        let is_telling = self.words.width(word) > 1 && alike.len() <= MAX_ATTEMPTS;
        let unknowns = self.words.unknowns(word);
        let is_related = |offered: Word| match (&unknowns, self.words.unknowns(offered)) {
            (Some(ours), Some(its)) => {
                its.len() == ours.len() && its.iter().all(|it| ours.contains(it))
            }
            _ => false,
        };
        let paths = &self.facts.paths;
        let mut ranked = Vec::new();
        for &(lane, path, its_fingerprint) in alike.iter().rev().take(MAX_CANDIDATES) {
            if is_telling || is_related(lane.bits) {
                let nearness = paths.depth(paths.common_ancestor(path, self.state.path));
                ranked.push((its_fingerprint == fingerprint, nearness, lane));
            }
        }
        ranked.sort_by_key(|&(is_strong, nearness, _)| std::cmp::Reverse((is_strong, nearness)));
        let is_rare = [Word::FALSE, Word::TRUE]
            .iter()
            .any(|it| self.samples.fingerprint(&self.words, *it).small == fingerprint.small);
        let effort = |is_strong: bool| match is_strong {
            _ if is_rare => Effort::Quick,
            true => Effort::Bits,
            false => Effort::Cases,
        };
        ranked
            .iter()
            .take(MAX_ATTEMPTS)
            .map(|&(is_strong, _, lane)| (lane, effort(is_strong)))
            .collect()
    }

    /// What one use of `word` gives if each arm that is `undef` is read as `wanted`. An arm is left alone
    /// if one of the `conditions` that select it may be about the same read, as in `abs`.
    fn read_undef_as(&mut self, word: Word, wanted: Word, conditions: &[Word]) -> Word {
        if self.is_undef_constant(word)
            && !conditions.iter().any(|it| self.words.mentions(*it, word))
        {
            return wanted;
        } else if self.words[word].kind != Kind::Ite || conditions.len() == MAX_ARMS {
            return word;
        }
        let parts = self.words.parts(word);
        let conditions = [conditions, &parts[..1]].concat();
        let [then, otherwise] =
            [parts[1], parts[2]].map(|arm| self.read_undef_as(arm, wanted, &conditions));
        self.words.ite(parts[0], then, otherwise)
    }

    /// Requires that `tgt` refines `src` on the current path.
    pub(in crate::rung::smt::simulation) fn require_refinement(
        &mut self,
        src: Lane,
        tgt: Lane,
    ) -> Result<(), Stop> {
        match self.pair.is_machine_code() {
            true => self.require_refined_bits(src, tgt),
            false => self.require_refined_lane(src, tgt),
        }
    }

    /// The same where the provenance counts even for machine code, since `tgt` stands in for a lane of the source.
    pub(in crate::rung::smt::simulation) fn require_refined_lane(
        &mut self,
        src: Lane,
        tgt: Lane,
    ) -> Result<(), Stop> {
        self.require_refined_bits(src, tgt)?;
        let is_kept = self.provenance_is_kept(src, tgt);
        self.require(Obligation::Provenance, is_kept)
    }

    fn require_refined_bits(&mut self, src: Lane, tgt: Lane) -> Result<(), Stop> {
        self.note_spread(src, tgt);
        let is_needed = self.words.not(src.poison);
        if tgt.poison != src.poison {
            let is_not_poison = self.words.not(tgt.poison);
            self.require_given(Obligation::NotPoison, is_needed, is_not_poison)?;
        }
        if tgt.bits != src.bits {
            if self.side == Side::Target {
                self.bind(src.bits, tgt);
            }
            let read = match self.may_be_undef(src) {
                true => self.read_undef_as(src.bits, tgt.bits, &[]),
                false => src.bits,
            };
            let is_equal = self.words.equal(read, tgt.bits);
            self.require_given(Obligation::Bits, is_needed, is_equal)?;
        }
        Ok(())
    }

    /// The condition that the provenance of `tgt` may stand for that of `src`. Even in the place of
    /// poison, the target must not hand out a parameter against its `captures`.
    pub(in crate::rung::smt::simulation) fn provenance_is_kept(
        &mut self,
        src: Lane,
        tgt: Lane,
    ) -> Word {
        let is_null_valid = self.pair.source.platform.is_null_valid;
        let mut reasons = vec![self.words.equal(src.provenance, tgt.provenance)];
        if reasons[0] != Word::TRUE && !self.may_be_restricted(tgt.provenance) {
            reasons.push(src.poison);
            reasons.extend(
                (!is_null_valid).then(|| self.words.equal(src.provenance, self.memory.no_object)),
            );
        }
        // Null needs no provenance. A zero byte of a pointer does.
        let is_whole = self.words.width(tgt.bits) == self.memory.objects.pointer_bits;
        if reasons[0] != Word::TRUE
            && !is_null_valid
            && is_whole
            && src.provenance != self.memory.no_object
        {
            reasons.push(self.words.is_zero(tgt.bits));
        }
        self.words.any(&reasons)
    }
}
