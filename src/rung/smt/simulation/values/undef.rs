//! Undef, without a variable for each read.
//!
//! A lane's word gives its value when every undef *leaf*, such as an argument, is read as one and
//! the same value throughout. The source may always read it so. For the target that covers every
//! outcome only if each use of a value reads each leaf at most once. So a lane lists the leaves that
//! it reads, and an operation that would read one twice becomes an uninterpreted function of its
//! operands, and a new leaf. It then refines only the same operation of the source.
//!
//! A value from memory or from a callee is assumed not to be undef. Reading one twice is only noted,
//! so that such a proof can be checked further.

use super::{Lane, Value};
use crate::ir::{Definition, MemoryOp, Side, ValueId, VectorOp};
use crate::rung::smt::simulation::{Obligation, Role, Simulator, Stop};
use crate::solver::terms::with_stack;
use crate::solver::words::{Effort, Kind, Sign, Substitution, Word};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// A lane that would read more leaves than this becomes a leaf itself.
const MAX_LEAVES: usize = 80;
/// A lane remembers only this many of the loaded values that it reads.
const MAX_LOADED: usize = 8;

/// The leaves and the loaded values that one use of a lane reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reads(u32);

impl Reads {
    pub const NONE: Reads = Reads(0);
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct ReadSet {
    leaves: SmallVec<[Word; 2]>,
    loaded: SmallVec<[Word; MAX_LOADED]>,
    rereads_loaded: bool,
}

pub struct Undef {
    sets: IndexSet<ReadSet, FxBuildHasher>,
    /// For each leaf that is no operation, the condition that it is undef at all.
    flags: FxHashMap<Word, Word>,
    /// The leaves that, if they are undef, may be read as any value of their type.
    whole: FxHashSet<Word>,
    /// The results of [`Simulator::varies`].
    variation: FxHashMap<Word, Word>,
    /// The words on which the source branches, or which it otherwise needs to be defined.
    defined: FxHashSet<Word>,
    /// Whether the target reads a loaded value twice where the source does not.
    pub spreads_loaded: bool,
    /// Whether the source has read a leaf twice.
    pub source_rereads: bool,
}

impl Default for Undef {
    fn default() -> Undef {
        Undef {
            sets: IndexSet::from_iter([ReadSet::default()]),
            flags: FxHashMap::default(),
            whole: FxHashSet::default(),
            variation: FxHashMap::default(),
            defined: FxHashSet::default(),
            spreads_loaded: false,
            source_rereads: false,
        }
    }
}

impl Undef {
    fn set(&self, reads: Reads) -> &ReadSet {
        &self.sets[reads.0 as usize]
    }

    fn intern(&mut self, set: ReadSet) -> Reads {
        Reads(self.sets.insert_full(set).0 as u32)
    }

    pub fn leaves(&self, reads: Reads) -> &[Word] {
        &self.set(reads).leaves
    }

    /// The reads of a lane that is this one leaf.
    pub fn only(&mut self, leaf: Word) -> Reads {
        let mut set = ReadSet::default();
        set.leaves.push(leaf);
        self.intern(set)
    }

    /// The reads of a lane that is one of two, but never both.
    pub fn union(&mut self, first: Reads, second: Reads) -> Reads {
        self.combine(first, second, false).0
    }

    /// The union, and whether a leaf is in both. With `are_both_read`, that is noted of loaded values.
    fn combine(&mut self, first: Reads, second: Reads, are_both_read: bool) -> (Reads, bool) {
        if first == Reads::NONE || second == Reads::NONE {
            return (Reads(first.0.max(second.0)), false);
        }
        let (mut set, added) = (self.set(first).clone(), self.set(second));
        let counts = (
            set.leaves.len() + added.leaves.len(),
            set.loaded.len() + added.loaded.len(),
        );
        set.leaves.extend_from_slice(&added.leaves);
        set.leaves.sort_unstable();
        set.leaves.dedup();
        let mut loaded = SmallVec::<[Word; 2 * MAX_LOADED]>::from_slice(&set.loaded);
        loaded.extend_from_slice(&added.loaded);
        loaded.sort_unstable();
        loaded.dedup();
        set.rereads_loaded |= added.rereads_loaded || are_both_read && loaded.len() < counts.1;
        set.loaded = loaded[loaded.len().saturating_sub(MAX_LOADED)..].into();
        let shares_leaf = set.leaves.len() < counts.0;
        (self.intern(set), shares_leaf)
    }
}

impl Simulator<'_> {
    /// Makes `bits` a leaf that is undef where `flag` holds. No word may have mentioned it before.
    pub(in crate::rung::smt::simulation) fn new_leaf(
        &mut self,
        bits: Word,
        flag: Word,
        is_whole: bool,
    ) -> Reads {
        let undef = &mut self.values.undef;
        undef.flags.insert(bits, flag);
        if is_whole {
            undef.whole.insert(bits);
        }
        undef.only(bits)
    }

    /// The reads of a value from memory or from a callee, which is assumed not to be undef.
    pub(in crate::rung::smt::simulation) fn loaded_reads(&mut self, bits: Word) -> Reads {
        let mut set = ReadSet::default();
        set.loaded.push(bits);
        self.values.undef.intern(set)
    }

    /// A register of machine code holds one reading of whatever was undef.
    pub(in crate::rung::smt::simulation) fn hold_in_register(&self, lane: &mut Lane) {
        if self.is_lifted() {
            lane.reads = Reads::NONE;
        }
    }

    /// The leaves that `lane` reads.
    pub fn leaves(&self, lane: Lane) -> &[Word] {
        self.values.undef.leaves(lane.reads)
    }

    pub fn may_be_undef(&self, lane: Lane) -> bool {
        !self.leaves(lane).is_empty()
    }

    /// Whether all uses of `lane` are proved to give the same.
    pub fn is_steady(&mut self, lane: Lane) -> bool {
        let variation = self.variation_with_poison(lane);
        let goal = self.words.not(variation);
        self.proves(goal, Effort::Logic) || self.proves(goal, Effort::Quick)
    }

    /// Whether the proof so far holds only if no value from memory or from a callee is undef.
    pub fn spreads_loaded_undef(&self) -> bool {
        self.values.undef.spreads_loaded && !self.pair.is_machine_code()
    }

    /// What an operation on `operands` reads, or `None` if it must be uninterpreted.
    pub(in crate::rung::smt::simulation) fn reads_of(
        &mut self,
        operands: &[Lane],
    ) -> Option<Reads> {
        let undef = &mut self.values.undef;
        let (mut reads, mut rereads) = (Reads::NONE, false);
        for lane in operands {
            let is_pointer = lane.provenance != self.memory.no_object;
            let is_settled = is_pointer || undef.defined.contains(&lane.bits);
            if !(is_settled && undef.leaves(lane.reads).is_empty()) {
                let (combined, shares_leaf) = undef.combine(reads, lane.reads, true);
                (reads, rereads) = (combined, rereads || shares_leaf);
            }
        }
        let is_source = self.side == Side::Source;
        // An operation that the source has made uninterpreted is matched only by the same in the
        // target.
        if rereads && !is_source && (!undef.source_rereads || self.settings.hints.merges_reads) {
            rereads = !self.are_never_undef(reads);
        }
        let undef = &mut self.values.undef;
        let is_opaque = rereads || undef.leaves(reads).len() > MAX_LEAVES;
        undef.source_rereads |= is_opaque && is_source;
        (!is_opaque || is_source && self.settings.hints.merges_reads).then_some(reads)
    }

    /// Whether the facts show that none of these leaves is undef, as they do for a trip count once
    /// the source has branched on it. All reads of such a leaf agree.
    fn are_never_undef(&mut self, reads: Reads) -> bool {
        let undef = &self.values.undef;
        let flags: Option<Vec<Word>> = undef
            .leaves(reads)
            .iter()
            .map(|leaf| undef.flags.get(leaf).copied())
            .collect();
        flags.is_some_and(|flags| {
            let is_any_undef = self.words.any(&flags);
            let goal = self.words.not(is_any_undef);
            self.proves(goal, Effort::Bits)
        })
    }

    /// Whether one read of an undef operand of the instruction `id` decides several lanes of its
    /// `result`. Lanes are compared one by one, so the source must be able to read each by itself.
    pub(super) fn ties_lanes(&mut self, id: ValueId, operands: &[Value], result: &[Lane]) -> bool {
        if result.iter().filter(|it| self.may_be_undef(**it)).count() < 2 {
            return false;
        }
        let function = self.function();
        let definition = &function.values[id].definition;
        let is_only_taken_apart = || {
            let takes_it_whole = |user: &Definition| {
                user.operands().contains(&id) && !matches!(user, Definition::Extract { .. })
            };
            !function
                .values
                .iter()
                .any(|it| takes_it_whole(&it.definition))
                && function
                    .blocks
                    .iter()
                    .all(|it| it.terminator.operand() != Some(id))
        };
        let mut shared = Vec::from_iter(
            operands
                .iter()
                .filter(|it| it.len() < result.len())
                .flatten()
                .copied(),
        );
        match (definition, definition.memory_op()) {
            (Definition::Call(_), _) => shared = operands.iter().flatten().copied().collect(),
            (Definition::Vector(it), _) if it.op == VectorOp::Reshape => {
                // The bits of a wholly undef value are independent of each other.
                let is_split = |lane: &Lane| {
                    !self
                        .words
                        .width(result[0].bits)
                        .is_multiple_of(self.words.width(lane.bits))
                        && !self.values.undef.whole.contains(&lane.bits)
                };
                shared = operands[0].iter().copied().filter(is_split).collect();
            }
            (Definition::Vector(it), _) if it.op == VectorOp::ActiveLanes => {}
            // The overflow bit of `llvm.sadd.with.overflow` and its like is read apart from the sum.
            (Definition::Compute(_), _)
                if !function.values[id].ty.is_vector() && is_only_taken_apart() =>
            {
                return false;
            }
            (Definition::Compute(_), _) | (_, Some(MemoryOp::Gep { .. } | MemoryOp::Mask)) => {}
            _ => return false,
        }
        shared.into_iter().any(|it| !self.is_steady(it))
    }

    /// The bits of an operation that reads a leaf twice.
    pub(in crate::rung::smt::simulation) fn opaque_result(
        &mut self,
        name: &str,
        width: u32,
        operands: &[Lane],
    ) -> Word {
        let bits = Vec::from_iter(operands.iter().map(|lane| lane.bits));
        self.leaf_word(name, width, &bits)
    }

    /// An uninterpreted function for a leaf. Two leaves are read apart even where their operands are equal,
    /// so each has a function of its own. The search compares leaves on samples, and needs the opposite.
    pub(in crate::rung::smt::simulation) fn leaf_word(
        &mut self,
        name: &str,
        width: u32,
        operands: &[Word],
    ) -> Word {
        match self.role {
            Role::Exploring => self.words.apply(name, width, operands),
            _ => self.words.apply_distinct(name, width, operands),
        }
    }

    pub(in crate::rung::smt::simulation) fn rereads_loaded(&self, lane: Lane) -> bool {
        self.values.undef.set(lane.reads).rereads_loaded
    }

    pub(in crate::rung::smt::simulation) fn restore_spread(&mut self, spread: Option<bool>) {
        self.values.undef.spreads_loaded = spread.unwrap_or(self.values.undef.spreads_loaded);
    }

    pub(super) fn note_spread(&mut self, src: Lane, tgt: Lane) {
        let undef = &mut self.values.undef;
        let is_settled =
            undef.defined.contains(&tgt.bits) || tgt.provenance != self.memory.no_object;
        undef.spreads_loaded |= !is_settled
            && undef.set(tgt.reads).rereads_loaded
            && !undef.set(src.reads).rereads_loaded;
    }

    /// A condition that holds wherever two uses of `lane` may differ.
    pub(super) fn variation(&mut self, lane: Lane) -> Word {
        match self.may_be_undef(lane) {
            true => self.varies(lane.bits),
            false => Word::FALSE,
        }
    }

    /// The same, or that one use may be poison and another not.
    pub(super) fn variation_with_poison(&mut self, lane: Lane) -> Word {
        let of_bits = self.variation(lane);
        let of_poison = self.variation(Lane {
            bits: lane.poison,
            ..lane
        });
        let is_not_poison = self.words.not(lane.poison);
        match of_poison == Word::FALSE || self.proves(is_not_poison, Effort::Quick) {
            true => of_bits,
            false => self.words.or(of_bits, of_poison),
        }
    }

    /// A word varies only if a part does. Whether it then really does is left open, as an atom that
    /// the source's undefined behaviour can rule out.
    fn varies(&mut self, word: Word) -> Word {
        let undef = &self.values.undef;
        if let Some(known) = undef.flags.get(&word).or(undef.variation.get(&word)) {
            return *known;
        }
        let parts = self.words.parts(word);
        let by_part = Vec::from_iter(parts.iter().map(|part| with_stack(|| self.varies(*part))));
        let of_parts = match self.words[word].kind {
            Kind::Not => return by_part[0],
            Kind::Ite => {
                let of_arm = self.words.ite(parts[0], by_part[1], by_part[2]);
                self.words.or(by_part[0], of_arm)
            }
            // `a & b` is steady if either is steadily false.
            Kind::And => {
                let unless = [0, 1].map(|at| self.words.or(by_part[at], parts[at]));
                let either = self.words.any(&by_part);
                self.words.all(&[either, unless[0], unless[1]])
            }
            _ => self.words.any(&by_part),
        };
        let variation = match of_parts {
            Word::FALSE => Word::FALSE,
            _ => {
                let really = self.words.apply_distinct("varies", 1, &[word]);
                self.words.and(really, of_parts)
            }
        };
        self.values.undef.variation.insert(word, variation);
        variation
    }

    /// Undefined behaviour if `lane` is poison or depends on undef. Returns it as it is otherwise.
    pub(in crate::rung::smt::simulation) fn require_defined(
        &mut self,
        lane: Lane,
    ) -> Result<Lane, Stop> {
        let is_not_poison = self.words.not(lane.poison);
        self.undefined_unless(Obligation::Defined, is_not_poison)?;
        let variation = self.variation(lane);
        let is_steady = self.words.not(variation);
        self.undefined_unless(Obligation::NotUndef, is_steady)?;
        if self.side == Side::Source {
            self.values.undef.defined.insert(lane.bits);
            if variation != Word::FALSE {
                self.assume_reads_agree(lane);
            }
        }
        Ok(Lane {
            poison: Word::FALSE,
            ..lane
        })
    }

    /// Since `lane` is defined, it is the same for other reads of a leaf that is wholly undef. For a
    /// comparison with the leaf, the reads that are tried here show that it is not undef.
    fn assume_reads_agree(&mut self, lane: Lane) {
        let undef = &self.values.undef;
        let leaves = self
            .leaves(lane)
            .iter()
            .copied()
            .filter(|it| undef.whole.contains(it));
        for leaf in Vec::from_iter(leaves.take(4)) {
            let flag = self.values.undef.flags[&leaf];
            let width = self.words.width(leaf);
            if self.look_up(flag) == Some(false) || width > 64 {
                continue;
            }
            let mut reads = vec![self.words.offset(leaf, 1)];
            let (atom, _) = self.words.literal(lane.bits);
            if self.words[atom].kind == Kind::IsZero {
                let difference = self.words[atom].operands[0];
                let difference = self.words.extend(Sign::Signed, width, difference);
                reads.extend(
                    [1, -1]
                        .map(|times| self.words.sum(width, 0, &[(leaf, 1), (difference, times)])),
                );
            } else if self.words.width(atom) == 1 {
                let limits = Sign::BOTH
                    .into_iter()
                    .flat_map(|sign| <[i128; 2]>::from(sign.range(width)));
                reads = limits
                    .map(|limit| self.words.constant(width, limit))
                    .collect();
            }
            for read in reads {
                let mut substitution = Substitution::default();
                substitution.insert(leaf, read);
                let other = substitution.apply(&mut self.words, lane.bits);
                let agrees = self.words.equal(other, lane.bits);
                let holds = self.words.implies(flag, agrees);
                self.assume(holds);
            }
        }
    }
}
