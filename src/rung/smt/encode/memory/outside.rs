//! The unknowns that stand for the world, which both functions share, and what is known of them.

use super::blocks::{Made, Property};
use super::log::Log;
use super::quiet::Quiet;
use super::seen::Probe;
use crate::ir::{ERRNO_OBJECT, FnAttributes, Function, Global, Space};
use crate::rung::evidence::{Environment, Question, Topic};
use crate::solver::terms::{Assignment, Operator, Program, TRUE, Term, Terms};
use dashu_int::UBig;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::{collections::BTreeMap, sync::Arc};

/// The size of a block in a tidy world has at most so many bits.
const LARGEST_TIDY_BITS: u32 = 20;

/// How closely the world is encoded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AbstractionLevel {
    /// With more worlds than there are, which is enough for most proofs: blocks may overlap, reads of different sizes
    /// are unrelated, and a call is named by the longest path to it.
    Coarse,
    /// With fewer, which is enough for most counterexamples: each block has a stretch of addresses to itself.
    Tidy,
    /// With all but those in which a block from outside lies where a dead one did, which the model does not replay.
    Replayable,
    Exact,
}

/// Where a block lies, and what holds of that.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub block: Term,
    pub space: Space,
    pub start: Term,
    pub end: Term,
    /// The condition that the block exists.
    pub exists: Term,
    pub fact: Term,
    /// For a block from outside that is no global, the condition that it is alive throughout.
    pub stays: Option<Term>,
}

#[derive(Clone)]
pub struct Outside {
    pub abstraction: AbstractionLevel,
    /// Whether the grain has made a difference.
    pub is_coarse: bool,
    pub(super) globals: Arc<[Arc<Global>]>,
    pub(super) is_null_valid: bool,
    pub(super) is_big_endian: bool,
    /// A block from outside may be freed during a run, and another be given its place.
    pub(super) has_turnover: bool,
    /// The widest address in the pair.
    pub(super) address_bits: u32,
    /// The width of the pointer in an exception.
    pub(super) exception_bits: u32,
    pub(super) log: Log,
    pub(super) locals: BTreeMap<u32, Made>,
    pub(super) extents: IndexMap<(Term, Space), Extent, FxBuildHasher>,
    pub(super) properties: FxHashMap<(Property, Term), Term>,
    /// For each constant, the blocks of the globals whose addresses it holds.
    pub(super) mentioned: FxHashMap<(u32, Arc<str>), u32>,
    /// Where the two functions' memories are compared.
    pub(super) probe: Option<Probe>,
    pub(super) quiet: Vec<Quiet>,
    /// What a tidy world also obeys.
    pub(super) wishes: Vec<Term>,
    variables: IndexMap<Question, Term, FxBuildHasher>,
    topics: FxHashMap<Operator, Topic>,
}

fn may_free(function: &Function) -> bool {
    function.memory_instructions().any(|(_, own)| own.frees())
        || function.calls().any(|(_, own)| {
            !own.linked()
                .facts
                .fn_attributes
                .contains(FnAttributes::NOFREE)
        })
}

impl Outside {
    pub fn new(scope: super::Scope<'_>) -> Outside {
        let (objects, functions) = (scope.objects, scope.pair.functions());
        let scalars = functions
            .iter()
            .flat_map(|own| &own.values)
            .flat_map(|own| own.ty.first_class_parts());
        let spaces = scalars.filter_map(crate::ir::Type::space);
        let mut mentioned: FxHashMap<(u32, Arc<str>), u32> = FxHashMap::default();
        for (holder, own) in objects.global_objects().zip(&objects.globals) {
            for cell in own.contents.iter().flatten() {
                if let crate::ir::Cell::Address {
                    global,
                    significance: 0,
                    ..
                } = cell
                {
                    mentioned.extend(
                        objects
                            .object_named(holder, global)
                            .map(|block| ((holder, global.clone()), block)),
                    );
                }
            }
        }
        Outside {
            abstraction: scope.abstraction,
            is_coarse: false,
            globals: objects.globals.clone().into(),
            is_null_valid: functions[0].platform.is_null_valid,
            is_big_endian: functions[0].platform.big_endian,
            has_turnover: functions.into_iter().any(may_free),
            address_bits: spaces
                .clone()
                .map(|own| own.bits)
                .max()
                .unwrap_or(Space::DEFAULT.bits),
            exception_bits: spaces
                .clone()
                .find(|own| own.number == 0)
                .unwrap_or(Space::DEFAULT)
                .bits
                + crate::ir::PROVENANCE_BITS,
            log: Log::default(),
            locals: BTreeMap::new(),
            extents: IndexMap::default(),
            properties: FxHashMap::default(),
            mentioned,
            probe: None,
            quiet: Vec::new(),
            wishes: Vec::new(),
            variables: IndexMap::default(),
            topics: FxHashMap::default(),
        }
    }

    /// With the unknowns of an earlier encoding of the same pair.
    pub fn after(self, earlier: Option<&Outside>) -> Outside {
        Outside {
            variables: earlier.map(|own| own.variables.clone()).unwrap_or_default(),
            ..self
        }
    }

    /// What holds of each block on its own.
    pub fn extent_facts(&self) -> impl Iterator<Item = Term> {
        self.extents.values().map(|own| own.fact)
    }

    /// Whether nothing is asked about any block, as when the functions only pass numbers to their callees.
    pub fn has_no_objects(&self) -> bool {
        self.extents.is_empty()
    }

    pub(super) fn global(&self, block: u32) -> Option<&Arc<Global>> {
        self.globals
            .get(block.checked_sub(ERRNO_OBJECT + 1)? as usize)
    }

    pub(super) fn global_objects(&self) -> std::ops::Range<u32> {
        ERRNO_OBJECT + 1..ERRNO_OBJECT + 1 + self.globals.len() as u32
    }

    pub(super) fn has_valid_null(&self, space: Space) -> bool {
        self.is_null_valid || space.number != 0
    }

    /// The answer to a question about numbers that are known. Its low `zeros` bits are clear.
    pub(super) fn variable(
        &mut self,
        terms: &mut Terms,
        topic: Topic,
        about: &[u32],
        width: u32,
        zeros: u32,
    ) -> Term {
        let new = || {
            let zeros = zeros.min(width - 1);
            let high = terms.variable(format!("{topic:?}{about:?}"), width - zeros);
            let low = (zeros > 0).then(|| terms.constant(zeros, 0u8));
            low.map_or(high, |low| terms.binary(Operator::Concat, high, low))
        };
        *self
            .variables
            .entry((topic, about.iter().map(|own| UBig::from(*own)).collect()))
            .or_insert_with(new)
    }

    /// The answer to a question about terms.
    pub(super) fn function(
        &mut self,
        terms: &mut Terms,
        topic: Topic,
        about: &[Term],
        width: u32,
    ) -> Term {
        let operator = terms.named_function(&format!("{topic:?}"), 0);
        self.topics.insert(operator, topic);
        terms.make(operator, width, about)
    }

    /// An answer that only a coarse world has, and that the model is never told.
    pub(super) fn coarse_function(
        &mut self,
        terms: &mut Terms,
        name: &str,
        about: &[Term],
        width: u32,
    ) -> Term {
        self.is_coarse |= !self.has_no_objects();
        let operator = terms.named_function(name, width.into());
        terms.make(operator, width, about)
    }

    /// What holds of the blocks that a goal mentions.
    pub fn facts(&self, terms: &mut Terms, goal: Term) -> Term {
        let cone = if self.extents.is_empty() {
            Vec::new()
        } else {
            terms.cone(&[goal])
        };
        let is_mentioned = |own: &&Extent| {
            let variable = |term: Term| {
                if terms[term].operator == Operator::Concat {
                    terms[term].operands[0]
                } else {
                    term
                }
            };
            self.abstraction != AbstractionLevel::Coarse
                || [own.start, own.end]
                    .iter()
                    .any(|term| cone.binary_search(&variable(*term)).is_ok())
        };
        let extents: Vec<Extent> = self
            .extents
            .values()
            .filter(is_mentioned)
            .copied()
            .collect();
        let mut facts: Vec<Term> = extents.iter().map(|own| own.fact).collect();
        for (at, own) in extents.iter().enumerate() {
            match self.abstraction {
                AbstractionLevel::Coarse => {}
                AbstractionLevel::Tidy => facts.push(self.is_tidy(terms, own)),
                AbstractionLevel::Replayable | AbstractionLevel::Exact => facts.extend(
                    extents[..at]
                        .iter()
                        .map(|other| self.are_apart(terms, own, other)),
                ),
            }
        }
        facts.extend(self.wishes.iter().filter(|_| {
            matches!(
                self.abstraction,
                AbstractionLevel::Tidy | AbstractionLevel::Replayable
            )
        }));
        terms.conjunction(&facts)
    }

    /// The high half of each address in the block is the block's number, and the block is small and starts there.
    fn is_tidy(&self, terms: &mut Terms, own: &Extent) -> Term {
        let (bits, low) = (own.space.bits, own.space.bits / 2);
        let (number, shift) = (
            super::blocks::resized(terms, own.block, bits),
            terms.constant(bits, low),
        );
        let (start, small) = (
            terms.binary(Operator::Shl, number, shift),
            low.min(LARGEST_TIDY_BITS),
        );
        let [high, end] = [start, own.end].map(|bound| terms.extract(small, bits - small, bound));
        let same = [terms.equal(own.start, start), terms.equal(end, high)];
        let (holds, absent) = (terms.all(&same), terms.not(own.exists));
        terms.any(&[absent, holds])
    }

    /// Only blocks that are alive at once must be apart. A global always is alive, and a stack block is unless its
    /// lifetime is marked. One from outside may be dead, or be freed, and lies apart from the stack all the same.
    fn are_apart(&self, terms: &mut Terms, own: &Extent, other: &Extent) -> Term {
        let number = |extent: &Extent| {
            terms
                .value(extent.block)
                .and_then(|own| u32::try_from(own).ok())
        };
        let numbers = [number(own), number(other)];
        let may_be_merged = |number: &Option<u32>| {
            number
                .and_then(|own| self.global(own))
                .filter(|own| own.is_constant)
                .map(|own| own.may_be_merged)
        };
        let merged = numbers.each_ref().map(may_be_merged);
        let lasts = |number: &Option<u32>| {
            number.is_some_and(|own| {
                self.global(own).is_some() || self.locals.get(&own).is_some_and(|own| own.lasts)
            })
        };
        let is_global = |number: &Option<u32>| number.is_some_and(|own| self.global(own).is_some());
        let is_local =
            |number: &Option<u32>| number.is_some_and(|own| self.locals.contains_key(&own));
        let is_heap = |number: &Option<u32>| {
            number
                .and_then(|own| self.locals.get(&own))
                .is_some_and(|own| own.is_heap)
        };
        let may_share = own.space != other.space
            || merged.iter().all(Option::is_some) && merged.contains(&Some(true))
            || numbers.iter().all(is_local) && !numbers.iter().any(lasts)
            || numbers.iter().any(is_heap)
                && !numbers.iter().any(|own| is_global(own) || lasts(own));
        if may_share {
            return TRUE;
        }
        let mut ways = vec![terms.equal(own.block, other.block)];
        let stay = own
            .stays
            .zip(other.stays)
            .filter(|_| self.abstraction == AbstractionLevel::Exact);
        ways.extend(
            stay.into_iter()
                .flat_map(<[Term; 2]>::from)
                .map(|own| terms.not(own)),
        );
        for (first, second) in [(own, other), (other, own)] {
            let reaches = terms.binary(Operator::ULess, second.start, first.end);
            ways.extend([
                terms.not(reaches),
                terms.not(first.exists),
                terms.equal(first.start, first.end),
            ]);
        }
        terms.any(&ways)
    }

    /// The world of a solution to `goal`.
    pub fn world(&self, terms: &Terms, goal: Term, point: &Assignment) -> Environment {
        let is_question = |term: &Term| self.topics.contains_key(&terms[*term].operator);
        let mut solved: Vec<Term> = point.keys().copied().filter(is_question).collect();
        solved.sort_unstable();
        let cone = terms.cone(&[goal]);
        let mut world = Environment::default();
        for applications in [solved, cone.iter().copied().filter(is_question).collect()] {
            let mut program = Program::new(terms, &applications);
            let run = program.load(point).run();
            for term in applications {
                let about = terms[term]
                    .operands
                    .iter()
                    .map(|own| run.value(*own).clone())
                    .collect();
                world
                    .answers
                    .entry((self.topics[&terms[term].operator], about))
                    .or_insert_with(|| run.value(term).clone());
            }
        }
        let mut program = Program::new(
            terms,
            &self.variables.values().copied().collect::<Vec<Term>>(),
        );
        let run = program.load(point).run();
        world.answers.extend(
            self.variables
                .iter()
                .map(|(question, term)| (question.clone(), run.value(*term).clone())),
        );
        super::quiet::tell_quiet_answers(terms, &self.quiet, point, &mut world);
        world
    }
}
