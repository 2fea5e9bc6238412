//! Values that may read undef, and the variables that stand for a function's choices.
//!
//! A value's reads of each origin of undef are numbered from 0. Before two values are combined, the reads of the
//! second are renumbered to follow those of the first. So every use reads anew, and equal expressions stay equal terms.

use super::{Failure, Inputs};
use crate::ir::{Scalar, ValueId};
use crate::solver::terms::{FALSE, TRUE, Term, Terms};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// The most reads of undef in one value, besides one of each origin. They can double with each instruction.
const MOST_READS: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    /// Meaningless where `poison` holds.
    pub bits: Term,
    pub poison: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// A lane of the input, which is undef if its flag says so.
    Argument(usize),
    /// The constant `undef` of this width.
    Constant(u32),
    /// What `freeze` makes of poison of this width.
    Poison(u32),
    /// A choice of this width that an operation makes.
    Liberty(u32),
    /// Whether the source takes one of its ways to make such a choice.
    Selector,
    /// A part of the place at which two memories are compared, of this width.
    Probe(u32),
}

/// How many reads of each origin a value makes.
pub type Reads = BTreeMap<Origin, u32>;

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub lanes: SmallVec<[Lane; 1]>,
    pub reads: Reads,
}

/// A variable that one run of a function sets as it likes.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub variable: Term,
    pub origin: Origin,
    /// Made once, and not at each use.
    pub is_fixed: bool,
    /// The witness to try first, which may mention earlier choices.
    pub guess: Option<Term>,
}

/// The choices of one function.
pub struct Choices<'a> {
    side: &'static str,
    inputs: &'a Inputs,
    pub reads: FxHashMap<(Origin, u32), Term>,
    /// In an induction, the summaries that control is in, and those that it was in at each fixed choice.
    pub within: Vec<usize>,
    pub surrounding: FxHashMap<Term, Vec<usize>>,
    pub made: Vec<Choice>,
    /// What each lane gives, of each instruction that makes a fixed choice.
    pub chosen: Vec<((ValueId, usize), Term)>,
}

impl Lane {
    /// The condition that another lane does not refine this one.
    pub fn is_broken_by(self, terms: &mut Terms, other: Lane) -> Term {
        let (is_demanded, differs) = (
            terms.not(self.poison),
            terms.distinct(self.bits, other.bits),
        );
        let wrong = terms.any(&[other.poison, differs]);
        terms.all(&[is_demanded, wrong])
    }
}

impl Value {
    /// A scalar that is well defined.
    pub fn of(bits: Term) -> Value {
        Value {
            lanes: [Lane {
                bits,
                poison: FALSE,
            }]
            .into(),
            reads: Reads::new(),
        }
    }

    fn replaced(&self, terms: &mut Terms, map: FxHashMap<Term, Term>, reads: Reads) -> Value {
        let mut roots: Vec<Term> = self
            .lanes
            .iter()
            .flat_map(|lane| [lane.bits, lane.poison])
            .collect();
        if !map.is_empty() {
            terms.replace_choices(&mut roots, map);
        }
        Value {
            lanes: roots
                .chunks_exact(2)
                .map(|pair| Lane {
                    bits: pair[0],
                    poison: pair[1],
                })
                .collect(),
            reads,
        }
    }

    fn each_read(&self) -> impl Iterator<Item = (Origin, u32)> {
        self.reads
            .iter()
            .flat_map(|(origin, count)| (0..*count).map(|number| (*origin, number)))
    }

    /// Only one of the two is ever seen, so they may share their reads.
    pub fn either(terms: &mut Terms, condition: Term, then: &Value, otherwise: &Value) -> Value {
        let lane = |(then, otherwise): (&Lane, &Lane)| Lane {
            bits: terms.ite(condition, then.bits, otherwise.bits),
            poison: terms.ite(condition, then.poison, otherwise.poison),
        };
        Value {
            lanes: then.lanes.iter().zip(&otherwise.lanes).map(lane).collect(),
            reads: most(&then.reads, &otherwise.reads),
        }
    }
}

pub fn most(left: &Reads, right: &Reads) -> Reads {
    let mut reads = left.clone();
    for (origin, count) in right {
        let own = reads.entry(*origin).or_default();
        *own = (*own).max(*count);
    }
    reads
}

impl Inputs {
    /// One value that a read of `origin` may give, and the only one if it is an argument that is not undef.
    pub fn representative(&self, terms: &mut Terms, origin: Origin) -> Term {
        match origin {
            Origin::Argument(lane) => self.lanes[lane].bits,
            Origin::Constant(width)
            | Origin::Poison(width)
            | Origin::Liberty(width)
            | Origin::Probe(width) => terms.constant(width, 0u8),
            Origin::Selector => FALSE,
        }
    }
}

impl<'a> Choices<'a> {
    pub fn new(side: &'static str, inputs: &'a Inputs) -> Choices<'a> {
        Choices {
            side,
            inputs,
            reads: FxHashMap::default(),
            made: Vec::new(),
            chosen: Vec::new(),
            within: Vec::new(),
            surrounding: FxHashMap::default(),
        }
    }

    pub fn fresh(&mut self, terms: &mut Terms, origin: Origin, is_fixed: bool) -> Term {
        let representative = self.inputs.representative(terms, origin);
        let name = format!("{}.{}", self.side, if is_fixed { "fixed" } else { "read" });
        let variable = terms.choice(name, terms.width(representative));
        self.surrounding
            .extend(is_fixed.then(|| (variable, self.within.clone())));
        self.made.push(Choice {
            variable,
            origin,
            is_fixed,
            guess: None,
        });
        variable
    }

    pub fn guessed(&mut self, terms: &mut Terms, origin: Origin, guess: Term) -> Term {
        let variable = self.fresh(terms, origin, true);
        self.made
            .last_mut()
            .into_iter()
            .for_each(|choice| choice.guess = Some(guess));
        variable
    }

    /// The read that follows `reads`, which then count it.
    pub fn another_read(&mut self, terms: &mut Terms, origin: Origin, reads: &mut Reads) -> Term {
        let count = reads.entry(origin).or_default();
        *count += 1;
        self.read(terms, origin, *count - 1)
    }

    /// Some lanes as a value of their own, which makes only the reads that they mention.
    pub fn part(&mut self, terms: &mut Terms, value: &Value, lanes: &[Lane]) -> Value {
        let (part, mut reads, mut map) = (
            Value {
                lanes: lanes.into(),
                reads: Reads::new(),
            },
            Reads::new(),
            FxHashMap::default(),
        );
        if !value.reads.is_empty() {
            let roots: Vec<Term> = lanes
                .iter()
                .flat_map(|lane| [lane.bits, lane.poison])
                .collect();
            let mentioned = terms.reachable(&roots, |term| terms.mentions_choice(term));
            for (origin, number) in value.each_read() {
                let old = self.read(terms, origin, number);
                if mentioned.binary_search(&old).is_ok() {
                    map.insert(old, self.another_read(terms, origin, &mut reads));
                }
            }
        }
        map.retain(|old, new| old != new);
        part.replaced(terms, map, reads)
    }

    fn read(&mut self, terms: &mut Terms, origin: Origin, number: u32) -> Term {
        let variable = self
            .reads
            .get(&(origin, number))
            .copied()
            .unwrap_or_else(|| self.fresh(terms, origin, false));
        self.reads.insert((origin, number), variable);
        variable
    }

    /// Each origin's read number 0.
    pub fn first_reads(&self) -> Vec<(Origin, Term)> {
        self.reads
            .iter()
            .filter(|((_, number), _)| *number == 0)
            .map(|((origin, _), variable)| (*origin, *variable))
            .collect()
    }

    pub fn argument(&mut self, terms: &mut Terms, lanes: std::ops::Range<usize>) -> Value {
        let mut value = Value {
            lanes: SmallVec::new(),
            reads: Reads::new(),
        };
        for at in lanes {
            let super::InputLane {
                mut bits,
                poison,
                undef,
            } = self.inputs.lanes[at];
            if undef != FALSE {
                value.reads.insert(Origin::Argument(at), 1);
                let read = self.read(terms, Origin::Argument(at), 0);
                bits = terms.ite(undef, read, bits);
            }
            value.lanes.push(Lane { bits, poison });
        }
        value
    }

    pub fn constant(&mut self, terms: &mut Terms, widths: &[u32], scalars: &[Scalar]) -> Value {
        let mut reads = Reads::new();
        let lane = |(width, scalar): (&u32, &Scalar)| match scalar {
            Scalar::Int(bits) => Lane {
                bits: terms.constant(*width, bits.clone()),
                poison: FALSE,
            },
            Scalar::Poison => Lane {
                bits: terms.constant(*width, 0u8),
                poison: TRUE,
            },
            Scalar::Undef => Lane {
                bits: self.another_read(terms, Origin::Constant(*width), &mut reads),
                poison: FALSE,
            },
        };
        Value {
            lanes: widths.iter().zip(scalars).map(lane).collect(),
            reads,
        }
    }

    /// The value as it is read after `earlier` reads, which its own count then includes.
    pub fn after(
        &mut self,
        terms: &mut Terms,
        value: &Value,
        earlier: &Reads,
    ) -> Result<Value, Failure> {
        let mut reads = earlier.clone();
        value
            .reads
            .iter()
            .for_each(|(origin, count)| *reads.entry(*origin).or_default() += count);
        if reads.values().map(|count| count - 1).sum::<u32>() > MOST_READS {
            return Err(Failure::TooManyReads);
        }
        let mut map: FxHashMap<Term, Term> = FxHashMap::default();
        for (origin, number) in value.each_read() {
            if let Some(offset) = earlier.get(&origin) {
                map.insert(
                    self.read(terms, origin, number),
                    self.read(terms, origin, number + offset),
                );
            }
        }
        Ok(value.replaced(terms, map, reads))
    }

    /// The value with each read giving its pilot. If reads cannot differ, this is the value.
    pub fn piloted(&mut self, terms: &mut Terms, value: &Value) -> Value {
        let map = value
            .each_read()
            .map(|(origin, number)| {
                (
                    self.read(terms, origin, number),
                    self.inputs.representative(terms, origin),
                )
            })
            .collect();
        value.replaced(terms, map, Reads::new())
    }

    /// The reads that a term mentions, each with what it reads.
    fn reads_in(&self, terms: &Terms, term: Term) -> Vec<(Origin, Term)> {
        let mentioned = terms.reachable(&[term], |own| terms.mentions_choice(own));
        let reads = self
            .reads
            .iter()
            .map(|((origin, _), read)| (*origin, *read));
        reads
            .filter(|(_, read)| mentioned.binary_search(read).is_ok())
            .collect()
    }

    /// The condition that something which a term reads is undef.
    pub fn reads_undef(&self, terms: &mut Terms, term: Term) -> Term {
        let cause = |(origin, _): (Origin, Term)| match origin {
            Origin::Argument(lane) => self.inputs.lanes[lane].undef,
            _ => TRUE,
        };
        let causes: Vec<Term> = self.reads_in(terms, term).into_iter().map(cause).collect();
        terms.any(&causes)
    }

    /// The term with each read giving its pilot.
    pub fn piloted_term(&self, terms: &mut Terms, term: Term) -> Term {
        let reads = self.reads_in(terms, term).into_iter();
        let pilots: FxHashMap<Term, Term> = reads
            .map(|(origin, read)| (read, self.inputs.representative(terms, origin)))
            .collect();
        let mut roots = [term];
        if !pilots.is_empty() {
            terms.replace_choices(&mut roots, pilots);
        }
        roots[0]
    }

    /// The condition under which the value may be poison or two reads of it may differ, and the value otherwise.
    ///
    /// The condition leaves read 0 alone, since the target's may be taken to be the pilot itself.
    pub fn ill_defined(
        &mut self,
        terms: &mut Terms,
        value: &Value,
    ) -> Result<(Term, Value), Failure> {
        let piloted = self.piloted(terms, value);
        let other = self.after(
            terms,
            value,
            &value.reads.keys().map(|origin| (*origin, 1)).collect(),
        )?;
        let mut causes = Vec::new();
        for (own, other) in piloted.lanes.iter().zip(&other.lanes) {
            causes.push(other.poison);
            causes.extend((own.bits != other.bits).then(|| terms.distinct(own.bits, other.bits)));
        }
        let lanes = piloted
            .lanes
            .iter()
            .map(|lane| Lane {
                poison: FALSE,
                ..*lane
            })
            .collect();
        Ok((
            terms.any(&causes),
            Value {
                lanes,
                reads: Reads::new(),
            },
        ))
    }

    /// The value with each read made once and for all.
    pub fn fixed(&mut self, terms: &mut Terms, value: &Value) -> Value {
        let map = value
            .each_read()
            .map(|(origin, number)| {
                (
                    self.read(terms, origin, number),
                    self.fresh(terms, origin, true),
                )
            })
            .collect();
        value.replaced(terms, map, Reads::new())
    }

    pub fn freeze(&mut self, terms: &mut Terms, id: ValueId, value: &Value) -> Value {
        let mut frozen = self.fixed(terms, value);
        for (at, lane) in frozen.lanes.iter_mut().enumerate() {
            if lane.poison != FALSE {
                let any = self.fresh(terms, Origin::Poison(terms.width(lane.bits)), true);
                *lane = Lane {
                    bits: terms.ite(lane.poison, any, lane.bits),
                    poison: FALSE,
                };
            }
            self.chosen.push(((id, at), lane.bits));
        }
        frozen
    }
}
