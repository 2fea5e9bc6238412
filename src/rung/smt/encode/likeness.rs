//! Tells which operations of the target are like one of the source, by what they compute on a few inputs.
//!
//! This only guides guesses: nothing is taken to be true because of it.

use super::Inputs;
use super::liberties::Decision;
use crate::ir::Function;
use crate::solver::terms::exact::Size;
use crate::solver::terms::{Layout, Operator, Term, Terms, Unknown, fold};
use dashu_int::UBig;
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

const POINTS: usize = 6;
/// Of the target's choices that share a value with one of the source, so many are compared with it.
const MOST_COMPARED: usize = 32;

/// An operand or a result. It has no layout if it is an integer.
#[derive(Clone, Copy, Debug)]
pub struct Float {
    pub bits: Term,
    pub layout: Option<Layout>,
}

pub struct Likeness {
    /// On how many inputs the two have the same size.
    pub points: usize,
    /// Whether their signs then mostly differ.
    pub is_opposed: bool,
}

/// How alike two operations are. The first field counts most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fitness {
    results: usize,
    operands: usize,
    is_same_op: bool,
    is_same_layout: bool,
}

pub struct Samples {
    values: FxHashMap<Term, [UBig; POINTS]>,
    /// The target's choices, by an input and the size that an operand or the result has on it.
    by_size: FxHashMap<(usize, Size), Vec<usize>>,
}

impl Samples {
    /// Floats are given ordinary values, on which different computations differ. Every other unknown is zero.
    pub fn new(terms: &Terms, function: &Function, inputs: &Inputs, made: &[Decision]) -> Samples {
        let (mut rng, mut samples) = (
            Rng::with_seed(1),
            Samples {
                values: FxHashMap::default(),
                by_size: FxHashMap::default(),
            },
        );
        let lanes = inputs
            .lanes
            .iter()
            .zip(function.input_scalars())
            .filter(|(lane, _)| !made.is_empty() && terms.value(lane.bits).is_none());
        for (lane, ty) in lanes {
            let value = |point: usize| match ty.format() {
                Some(format) => Layout::from(format).encode(&(
                    rng.bool(),
                    Size::Finite((rng.u32(..128) | 1).into(), rng.i64(-8..0)),
                )),
                None if ty.width() == 1 && point < 2 => point.into(),
                None => fold::truncated(rng.u32(..128).into(), ty.width()),
            };
            samples.values.insert(lane.bits, std::array::from_fn(value));
        }
        for (at, own) in made.iter().enumerate() {
            for key in samples.keys(terms, own) {
                samples.by_size.entry(key).or_default().push(at);
            }
        }
        samples
    }

    fn numbers(&mut self, terms: &Terms, float: Float) -> [(bool, Size); POINTS] {
        let mut new = terms.reachable(&[float.bits], |term| !self.values.contains_key(&term));
        new.retain(|term| !self.values.contains_key(term));
        for term in new {
            let node = &terms[term];
            let value = |point: usize| match (node.operator, node.operands.first()) {
                (Operator::Apply(Unknown::Choice(_)), _) | (_, None) => {
                    terms.value(term).cloned().unwrap_or_default()
                }
                (operator, Some(first)) => {
                    let operands: Vec<&UBig> = node
                        .operands
                        .iter()
                        .map(|own| &self.values[own][point])
                        .collect();
                    fold::apply(operator, node.width, terms.width(*first), &operands)
                }
            };
            self.values.insert(term, std::array::from_fn(value));
        }
        let number = |bits: &UBig| match float.layout {
            Some(layout) => layout.decode(bits),
            // An integer is like no float, and like no integer of another width.
            None => (
                false,
                Size::Finite(bits << 1, terms.width(float.bits).into()),
            ),
        };
        self.values[&float.bits].each_ref().map(number)
    }

    /// A constant says little about an operation, unless it has nothing else.
    fn keys(&mut self, terms: &Terms, made: &Decision) -> Vec<(usize, Size)> {
        let floats = made.result.iter().chain(
            made.operands
                .iter()
                .filter(|own| made.result.is_none() || terms.value(own.bits).is_none()),
        );
        floats
            .flat_map(|float| {
                self.numbers(terms, *float)
                    .into_iter()
                    .map(|(_, size)| size)
                    .enumerate()
            })
            .collect()
    }

    pub fn compare(&mut self, terms: &Terms, own: Float, other: Float) -> Likeness {
        let pairs = self
            .numbers(terms, own)
            .into_iter()
            .zip(self.numbers(terms, other));
        let opposed: Vec<bool> = pairs
            .filter(|(own, other)| own.1 == other.1)
            .map(|(own, other)| own.0 != other.0)
            .collect();
        Likeness {
            points: opposed.len(),
            is_opposed: 2 * opposed.iter().filter(|each| **each).count() > opposed.len(),
        }
    }

    /// The places of the choices of the same name that have anything in common with `own`, the fittest first.
    pub fn likest(
        &mut self,
        terms: &Terms,
        own: &Decision,
        made: &[Decision],
    ) -> Vec<(usize, Fitness)> {
        let keys = if made.is_empty() {
            Vec::new()
        } else {
            self.keys(terms, own)
        };
        let mut sharing: Vec<&Vec<usize>> = keys
            .iter()
            .filter_map(|key| self.by_size.get(key))
            .collect();
        sharing.sort_by_key(|list| list.len());
        let named = sharing
            .into_iter()
            .flatten()
            .copied()
            .filter(|at| made[*at].name == own.name);
        let places: BTreeSet<usize> = named.take(MOST_COMPARED * POINTS).collect();
        let mut found: Vec<(usize, Fitness)> = places
            .into_iter()
            .map(|at| (at, self.fitness(terms, own, &made[at])))
            .collect();
        found.sort_by_key(|(_, fitness)| std::cmp::Reverse(*fitness));
        found
    }

    fn fitness(&mut self, terms: &Terms, own: &Decision, other: &Decision) -> Fitness {
        let results = own
            .result
            .zip(other.result)
            .map_or(0, |(own, other)| self.compare(terms, own, other).points);
        let best = |wanted: &Float| {
            own.operands
                .iter()
                .map(|float| self.compare(terms, *float, *wanted).points)
                .max()
        };
        let operands: usize = other.operands.iter().filter_map(best).sum();
        Fitness {
            results,
            operands: operands * POINTS / other.operands.len(),
            is_same_op: own.op == other.op,
            is_same_layout: own.result.map(|float| float.layout)
                == other.result.map(|float| float.layout),
        }
    }
}
