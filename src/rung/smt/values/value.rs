//! The representation of an LLVM value as terms: a list of lanes, and the reads of undef that they
//! make.

use crate::solver::terms::{FALSE, Term, Terms};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// One scalar of a value: the value itself, an element of a vector, or a scalar within an
/// aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    /// The bits of the scalar. They are meaningless where `poison` holds.
    pub bits: Term,
    pub poison: Term,
}

/// What gives rise to a nondeterministic choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// The lane of the arguments with this index, where that lane is undef.
    Argument(usize),
    /// An `undef` constant, or uninitialised memory, of this width.
    Constant(u32),
    /// The value that `freeze` picks for poison of this width.
    Poison(u32),
    /// A choice of this width that the LangRef leaves to an operation, such as the payload of a
    /// NaN.
    Operation(u32),
    /// One bit that selects among the source's alternatives for a float choice, such as whether to
    /// copy the NaN that the target chose.
    Selector,
    /// The object number or the address, of this width, of the byte at which the two functions'
    /// memories are compared.
    Probe(u32),
}

/// How many reads of undef a value makes from each origin. The reads of one origin are numbered
/// from 0, and each has a variable.
pub type Reads = BTreeMap<Origin, u32>;

/// An LLVM value as terms. Its lanes may mention the variables of the reads of undef in `reads`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Value {
    pub lanes: SmallVec<[Lane; 1]>,
    pub reads: Reads,
}

impl Lane {
    /// A lane that is never poison.
    pub fn defined(bits: Term) -> Lane {
        Lane {
            bits,
            poison: FALSE,
        }
    }

    /// `then` where `condition` holds, and `otherwise` elsewhere.
    pub fn either(terms: &mut Terms, condition: Term, then: Lane, otherwise: Lane) -> Lane {
        Lane {
            bits: terms.ite(condition, then.bits, otherwise.bits),
            poison: terms.ite(condition, then.poison, otherwise.poison),
        }
    }

    /// The condition that `refined` fails to refine this lane: this lane is not poison, and
    /// `refined` is poison or has different bits.
    pub fn is_not_refined_by(self, terms: &mut Terms, refined: Lane) -> Term {
        let is_not_poison = terms.not(self.poison);
        let differs = terms.distinct(self.bits, refined.bits);
        let is_wrong = terms.any(&[refined.poison, differs]);
        terms.all(&[is_not_poison, is_wrong])
    }

    /// The condition that neither lane is poison and their bits differ.
    pub fn differs_without_poison(self, terms: &mut Terms, second: Lane) -> Term {
        let conditions = [
            terms.not(self.poison),
            terms.not(second.poison),
            terms.distinct(self.bits, second.bits),
        ];
        terms.all(&conditions)
    }
}

impl Value {
    /// A scalar that is neither undef nor poison.
    pub fn defined(bits: Term) -> Value {
        Value::without_reads([Lane::defined(bits)])
    }

    /// A value that does not depend on undef.
    pub fn without_reads(lanes: impl IntoIterator<Item = Lane>) -> Value {
        Value {
            lanes: lanes.into_iter().collect(),
            reads: Reads::new(),
        }
    }

    /// The lane at `index`. A scalar operand of a vector instruction has one lane, which serves for
    /// every index.
    pub fn broadcast_lane(&self, index: usize) -> Lane {
        self.lanes[index.min(self.lanes.len() - 1)]
    }

    /// `then` where `condition` holds, and `otherwise` elsewhere. Only one of the two is ever
    /// observed, so they may use the same variables for their reads of undef.
    pub fn either(terms: &mut Terms, condition: Term, then: &Value, otherwise: &Value) -> Value {
        let lane =
            |(then, otherwise): (&Lane, &Lane)| Lane::either(terms, condition, *then, *otherwise);
        Value {
            lanes: then.lanes.iter().zip(&otherwise.lanes).map(lane).collect(),
            reads: union_of_reads(&then.reads, &otherwise.reads),
        }
    }

    /// The bits and the poison condition of each lane, alternately.
    pub(super) fn roots(&self) -> Vec<Term> {
        self.lanes
            .iter()
            .flat_map(|lane| [lane.bits, lane.poison])
            .collect()
    }

    /// The value with its choice variables replaced according to `map`. The result makes the reads
    /// in `reads`.
    pub(super) fn substituted(
        &self,
        terms: &mut Terms,
        map: FxHashMap<Term, Term>,
        reads: Reads,
    ) -> Value {
        let mut roots = self.roots();
        if !map.is_empty() {
            terms.replace_choices(&mut roots, map);
        }
        let lane = |pair: &[Term]| Lane {
            bits: pair[0],
            poison: pair[1],
        };
        Value {
            lanes: roots.chunks_exact(2).map(lane).collect(),
            reads,
        }
    }

    /// The origin and the number of each read of undef that the value makes.
    pub(super) fn each_read(&self) -> impl Iterator<Item = (Origin, u32)> {
        self.reads
            .iter()
            .flat_map(|(origin, count)| (0..*count).map(|number| (*origin, number)))
    }
}

/// For each origin of undef, the larger of the two counts of reads.
pub(super) fn union_of_reads(left: &Reads, right: &Reads) -> Reads {
    let mut reads = left.clone();
    for (origin, count) in right {
        let larger = reads.entry(*origin).or_default();
        *larger = (*larger).max(*count);
    }
    reads
}
