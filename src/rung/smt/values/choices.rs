//! The variables that stand for a function's nondeterministic choices.
//!
//! A choice is either *fixed*, like the result of `freeze`, or a *read* of undef, which each use of
//! a value makes afresh. A value numbers its reads of each origin of undef from 0. Before two
//! values are combined, the reads of the second are renumbered to follow those of the first. So in
//! `add %x, %x` with an undef `%x` the operands use reads 0 and 1, while equal expressions are
//! still equal terms.

use super::value::{Lane, Origin, Reads, Value};
use crate::ir::{Scalar, Side, ValueId};
use crate::rung::smt::failure::Failure;
use crate::rung::smt::inputs::{InputLane, Inputs};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The most reads of undef that one value may make, not counting the first of each origin. A limit
/// is needed because the number can double with each instruction.
const MAX_READS: u32 = 1024;

/// A variable whose value a run of the function may choose freely.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub variable: Term,
    pub origin: Origin,
    /// Whether the choice is made once, as by `freeze`, and not afresh at each use, as for undef.
    pub is_fixed: bool,
    /// For a choice of the source, the term that a proof should try first as its value. It may
    /// mention earlier choices.
    pub guess: Option<Term>,
}

/// The nondeterministic choices of one function.
pub struct Choices<'a> {
    side: Side,
    inputs: &'a Inputs,
    /// The variable for each read of undef, by its origin and its number.
    pub reads: FxHashMap<(Origin, u32), Term>,
    pub made: Vec<Choice>,
    /// The resulting bits of each `freeze`, and of each float operation that makes a choice, by
    /// instruction and lane. The target's go into a candidate, so that the model can replay the
    /// same choices.
    pub chosen: Vec<((ValueId, usize), Term)>,
}

impl Inputs {
    /// The representative value of undef from `origin`: one particular value that a read may give.
    /// For an argument it is the argument's bits, so it is also the right value when the argument
    /// is not undef.
    pub fn representative(&self, terms: &mut Terms, origin: Origin) -> Term {
        match origin {
            Origin::Argument(lane) => self.lanes[lane].bits,
            Origin::Constant(width)
            | Origin::Poison(width)
            | Origin::Operation(width)
            | Origin::Probe(width) => terms.constant(width, 0u8),
            Origin::Selector => FALSE,
        }
    }
}

impl<'a> Choices<'a> {
    pub(super) fn new(side: Side, inputs: &'a Inputs) -> Choices<'a> {
        Choices {
            side,
            inputs,
            reads: FxHashMap::default(),

            made: Vec::new(),
            chosen: Vec::new(),
        }
    }

    pub fn fresh(&mut self, terms: &mut Terms, origin: Origin, is_fixed: bool) -> Term {
        let representative = self.inputs.representative(terms, origin);
        let side = ["src", "tgt"][self.side];
        let kind = if is_fixed { "fixed" } else { "read" };
        let variable = terms.choice(format!("{side}.{kind}"), terms.width(representative));

        self.made.push(Choice {
            variable,
            origin,
            is_fixed,
            guess: None,
        });
        variable
    }

    /// A new fixed choice, for which a proof should try the value `guess` first.
    pub(super) fn fresh_with_guess(
        &mut self,
        terms: &mut Terms,
        origin: Origin,
        guess: Term,
    ) -> Term {
        let variable = self.fresh(terms, origin, true);
        if let Some(choice) = self.made.last_mut() {
            choice.guess = Some(guess);
        }
        variable
    }

    /// The variable for the first read of undef from `origin` that `reads` does not yet count. Adds
    /// that read to `reads`.
    pub fn next_read(&mut self, terms: &mut Terms, origin: Origin, reads: &mut Reads) -> Term {
        let count = reads.entry(origin).or_default();
        *count += 1;
        self.read(terms, origin, *count - 1)
    }

    fn read(&mut self, terms: &mut Terms, origin: Origin, number: u32) -> Term {
        let variable = match self.reads.get(&(origin, number)) {
            Some(variable) => *variable,
            None => self.fresh(terms, origin, false),
        };
        self.reads.insert((origin, number), variable);
        variable
    }

    /// Makes a separate value of `lanes`, which are taken or computed from `whole`. It keeps only
    /// the reads of undef that those lanes mention, renumbered from 0.
    pub fn subvalue(&mut self, terms: &mut Terms, whole: &Value, lanes: &[Lane]) -> Value {
        let part = Value::without_reads(lanes.iter().copied());
        let mut reads = Reads::new();
        let mut map = FxHashMap::default();
        if !whole.reads.is_empty() {
            let mentioned = terms.reachable(&part.roots(), |term| terms.mentions_choice(term));
            for (origin, number) in whole.each_read() {
                let old = self.read(terms, origin, number);
                if mentioned.binary_search(&old).is_ok() {
                    map.insert(old, self.next_read(terms, origin, &mut reads));
                }
            }
        }
        map.retain(|old, new| old != new);
        part.substituted(terms, map, reads)
    }

    /// The lane of `whole` at `index`, as a separate value.
    pub fn lane_of(&mut self, terms: &mut Terms, whole: &Value, index: usize) -> Value {
        self.subvalue(terms, whole, &whole.lanes[index..=index])
    }

    /// For each origin of undef, the variable of its first read. A proof may replace the target's
    /// first read of an argument by that argument's bits. See `identify_first_reads`.
    pub fn first_reads(&self) -> Vec<(Origin, Term)> {
        self.reads
            .iter()
            .filter(|((_, number), _)| *number == 0)
            .map(|((origin, _), variable)| (*origin, *variable))
            .collect()
    }

    /// The value that consists of these lanes of the inputs. A lane that may be undef makes one
    /// read.
    pub fn argument(&mut self, terms: &mut Terms, lanes: Range<usize>) -> Value {
        let mut value = Value::default();
        for index in lanes {
            let InputLane {
                mut bits,
                poison,
                undef,
            } = self.inputs.lanes[index];
            if undef != FALSE {
                value.reads.insert(Origin::Argument(index), 1);
                let read = self.read(terms, Origin::Argument(index), 0);
                bits = terms.ite(undef, read, bits);
            }
            value.lanes.push(Lane { bits, poison });
        }
        value
    }

    pub(super) fn constant(
        &mut self,
        terms: &mut Terms,
        widths: &[u32],
        scalars: &[Scalar],
    ) -> Value {
        let mut reads = Reads::new();
        let lane = |(width, scalar): (&u32, &Scalar)| match scalar {
            Scalar::Int(bits) => Lane::defined(terms.constant(*width, bits.clone())),
            Scalar::Poison => Lane {
                bits: terms.constant(*width, 0u8),
                poison: TRUE,
            },
            Scalar::Undef => {
                Lane::defined(self.next_read(terms, Origin::Constant(*width), &mut reads))
            }
        };
        Value {
            lanes: widths.iter().zip(scalars).map(lane).collect(),
            reads,
        }
    }

    /// Renumbers the reads of undef in `value` to follow the `earlier` ones, so that they are
    /// independent of those. The result counts both the earlier reads and the new ones.
    pub fn renumbered_after(
        &mut self,
        terms: &mut Terms,
        value: &Value,
        earlier: &Reads,
    ) -> Result<Value, Failure> {
        let mut reads = earlier.clone();
        for (origin, count) in &value.reads {
            *reads.entry(*origin).or_default() += count;
        }
        if reads.values().map(|count| count - 1).sum::<u32>() > MAX_READS {
            return Err(Failure::TooManyReads);
        }
        let mut map = FxHashMap::default();
        for (origin, number) in value.each_read() {
            if let Some(offset) = earlier.get(&origin) {
                map.insert(
                    self.read(terms, origin, number),
                    self.read(terms, origin, number + offset),
                );
            }
        }
        Ok(value.substituted(terms, map, reads))
    }

    /// Appends the lanes of `part` to `whole`, with reads of undef that are independent of those
    /// that `whole` already makes.
    pub fn append(
        &mut self,
        terms: &mut Terms,
        whole: &mut Value,
        part: &Value,
    ) -> Result<(), Failure> {
        let part = self.renumbered_after(terms, part, &whole.reads)?;
        whole.reads = part.reads;
        whole.lanes.extend(part.lanes);
        Ok(())
    }

    /// Replaces each read of undef in `value` by the representative value of its origin. The result
    /// is one of the things that `value` may be, and the only one if undef does not affect it.
    pub fn representative(&mut self, terms: &mut Terms, value: &Value) -> Value {
        let mut map = FxHashMap::default();
        for (origin, number) in value.each_read() {
            let read = self.read(terms, origin, number);
            map.insert(read, self.inputs.representative(terms, origin));
        }
        value.substituted(terms, map, Reads::new())
    }

    /// Replaces each read of undef in `term` by the representative value of its origin.
    pub fn representative_term(&self, terms: &mut Terms, term: Term) -> Term {
        let reads = self.reads_in(terms, term).into_iter();
        let map: FxHashMap<Term, Term> = reads
            .map(|(origin, read)| (read, self.inputs.representative(terms, origin)))
            .collect();
        let mut roots = [term];
        if !map.is_empty() {
            terms.replace_choices(&mut roots, map);
        }
        roots[0]
    }

    /// The origin and the variable of each read of undef that `term` mentions.
    fn reads_in(&self, terms: &Terms, term: Term) -> Vec<(Origin, Term)> {
        let mentioned = terms.reachable(&[term], |part| terms.mentions_choice(part));
        let reads = self
            .reads
            .iter()
            .map(|((origin, _), read)| (*origin, *read));
        reads
            .filter(|(_, read)| mentioned.binary_search(read).is_ok())
            .collect()
    }

    /// The condition that `term` depends on undef. A read of an argument counts only on inputs
    /// where that argument is undef.
    pub fn depends_on_undef(&self, terms: &mut Terms, term: Term) -> Term {
        let is_undef = |(origin, _): (Origin, Term)| match origin {
            Origin::Argument(lane) => self.inputs.lanes[lane].undef,
            _ => TRUE,
        };
        let causes: Vec<Term> = self
            .reads_in(terms, term)
            .into_iter()
            .map(is_undef)
            .collect();
        terms.any(&causes)
    }

    /// Returns the condition that `value` is poison or that two uses of it differ, and the value
    /// that it has otherwise.
    ///
    /// The condition compares the representative value with a second use, whose reads of undef are
    /// numbered from 1. It avoids read 0 because a proof may replace the target's read 0 by the
    /// representative value, and the two uses could then never differ.
    pub(super) fn ill_defined(
        &mut self,
        terms: &mut Terms,
        value: &Value,
    ) -> Result<(Term, Value), Failure> {
        let first_use = self.representative(terms, value);
        let one_of_each = value.reads.keys().map(|origin| (*origin, 1)).collect();
        let second_use = self.renumbered_after(terms, value, &one_of_each)?;
        let mut causes = Vec::new();
        for (first, second) in first_use.lanes.iter().zip(&second_use.lanes) {
            causes.push(second.poison);
            if first.bits != second.bits {
                causes.push(terms.distinct(first.bits, second.bits));
            }
        }
        let lanes = first_use.lanes.iter().map(|lane| Lane::defined(lane.bits));
        Ok((terms.any(&causes), Value::without_reads(lanes)))
    }

    /// Replaces each read of undef in `value` by a new fixed choice, so that all uses of the result
    /// agree. Unlike `freeze`, this leaves poison as it is.
    pub fn fix_reads(&mut self, terms: &mut Terms, value: &Value) -> Value {
        let mut map = FxHashMap::default();
        for (origin, number) in value.each_read() {
            let read = self.read(terms, origin, number);
            map.insert(read, self.fresh(terms, origin, true));
        }
        value.substituted(terms, map, Reads::new())
    }

    /// Encodes the `freeze` instruction `id`, whose operand is `value`.
    pub fn freeze(&mut self, terms: &mut Terms, id: ValueId, value: &Value) -> Value {
        let mut frozen = self.fix_reads(terms, value);
        for (index, lane) in frozen.lanes.iter_mut().enumerate() {
            if lane.poison != FALSE {
                let arbitrary = self.fresh(terms, Origin::Poison(terms.width(lane.bits)), true);
                *lane = Lane::defined(terms.ite(lane.poison, arbitrary, lane.bits));
            }
            self.chosen.push(((id, index), lane.bits));
        }
        frozen
    }
}
