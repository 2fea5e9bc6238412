//! The terms for the nondeterministic choices of float operations: NaN bits, signs of zero, and
//! inexact results under fast-math flags.
//!
//! An operation makes such a choice once for each value of its operands. If the operands do not
//! depend on undef, the choice is a variable. Otherwise, and always for an inexact result, a proof
//! approximates it: the target's choice is an uninterpreted function of the operands or of the
//! exact result, and the source's is one of a few functions that are likely to match it. The source
//! may really choose any function, so restricting it is sound for proofs, but may give false
//! counterexamples.

mod copying;
mod similarity;

pub use copying::as_nan_choice;
pub use similarity::Float;

use super::choices::{Choice, Choices};
use super::encodings::{ChoiceRequest, Operation};
use super::floats::{DEVIATION, ZERO};
use super::value::{Origin, Reads};
use crate::ir::{Flags, Function, Op};
use crate::rung::smt::inputs::Inputs;
use crate::solver::terms::{FALSE, Operator, TRUE, Term, Terms, Unknown};
use copying::{deviation, negated_if};
use rustc_hash::{FxHashMap, FxHashSet};
use similarity::{Samples, Similarity};

/// The most choices of the target that one choice of the source is given the option to copy.
const MAX_COPIES: usize = 3;

/// Whether the terms are built for a proof or for a counterexample. This sets the direction in
/// which float choices are approximated where they cannot be encoded exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    /// The source's behaviours are under-approximated and the target's over-approximated, so that a
    /// proof of refinement is sound.
    Proof,
    /// As far as possible, the source's behaviours are over-approximated and the target's
    /// under-approximated, so that a counterexample is real.
    Counterexample,
}

/// A nondeterministic choice, together with the float operation that makes it.
#[derive(Clone, Debug)]
pub struct FloatChoice {
    name: Box<str>,
    op: Op,
    rewrite_flags: Flags,
    operands: Vec<Float>,
    result: Option<Float>,
    /// For the target, the term for the choice: a variable, or an application of an uninterpreted
    /// function. For the source, the default choice.
    term: Term,
}

/// A choice of the target, rewritten as a term that an operation of the source can choose.
struct CopiedChoice {
    term: Term,
    tgt_index: usize,
    similarity: Similarity,
}

/// A one-bit choice of the source that says whether one of its operations copies a particular
/// choice of the target.
struct CopySelector {
    variable: Term,
    /// Identifies the source's choice. Selectors with the same number offer it different choices of
    /// the target to copy, and [`FloatChoices::guess_best_copies`] enables at most one of them.
    group: usize,
    tgt_index: usize,
    similarity: Similarity,
}

/// The choices that the float operations of one function make.
pub struct FloatChoices<'a> {
    aim: Aim,
    /// The choices made so far. Only the target records them: it is encoded first, and the source
    /// copies from them.
    pub made: Vec<FloatChoice>,
    /// Set for the source: the target's choices, and sample values by which to find those that
    /// resemble a choice of the source.
    target: Option<(&'a [FloatChoice], Samples)>,
    /// Whether a choice was approximated such that a counterexample may be a false one.
    pub is_approximate: bool,
    selectors: Vec<CopySelector>,
}

/// The operation that is making a choice.
pub struct ChoiceSite<'a> {
    pub operation: &'a Operation,
    pub operands: &'a [Term],
    pub depends_on_undef: bool,
    /// The reads of undef that the operands make. A choice that may differ at each use of the
    /// result adds one.
    pub reads: &'a mut Reads,
}

impl<'a> FloatChoices<'a> {
    pub fn of_target(aim: Aim) -> FloatChoices<'a> {
        FloatChoices {
            aim,
            made: Vec::new(),
            target: None,
            is_approximate: false,
            selectors: Vec::new(),
        }
    }

    pub fn of_source(
        aim: Aim,
        terms: &Terms,
        function: &Function,
        inputs: &Inputs,
        tgt_choices: &'a [FloatChoice],
    ) -> FloatChoices<'a> {
        let samples = Samples::new(terms, function, inputs, tgt_choices);
        FloatChoices {
            target: Some((tgt_choices, samples)),
            ..FloatChoices::of_target(aim)
        }
    }

    /// Returns the term for a choice that the operation at `site` requests.
    pub(super) fn choose(
        &mut self,
        terms: &mut Terms,
        choices: &mut Choices<'_>,
        site: &mut ChoiceSite<'_>,
        request: ChoiceRequest<'_>,
    ) -> Term {
        let width = terms.width(request.natural);
        let is_deviation = request.name == DEVIATION;
        let operation = site.operation;
        let operand = |(index, bits): (usize, &Term)| Float {
            bits: *bits,
            layout: operation.layout_at(index),
        };
        let mut choice = FloatChoice {
            name: request.name.into(),
            op: operation.op,
            rewrite_flags: operation.flags.rewrite_flags(),
            operands: site.operands.iter().enumerate().map(operand).collect(),
            result: request.result.map(|bits| Float {
                bits,
                layout: operation
                    .result_layout
                    .filter(|layout| layout.width == terms.width(bits)),
            }),
            term: request.natural,
        };
        let is_source = self.target.is_some();
        self.is_approximate |= match self.aim {
            Aim::Proof => site.depends_on_undef || is_deviation,
            Aim::Counterexample => is_deviation && is_source,
        };
        match (self.aim, is_source) {
            (Aim::Counterexample, _) if is_deviation => request.natural,
            (Aim::Counterexample, true) if site.depends_on_undef => {
                choices.next_read(terms, Origin::Operation(width), site.reads)
            }
            (_, true) => self.choose_for_source(terms, choices, &choice, site.depends_on_undef),
            (_, false) => {
                let function = Operator::Apply(Unknown::Choice(self.made.len() as u32));
                let term = match choice.result {
                    Some(result) if is_deviation => deviation(terms, function, result),
                    _ if site.depends_on_undef && self.aim == Aim::Proof => {
                        terms.make(function, width, site.operands)
                    }
                    _ => choices.fresh(terms, Origin::Operation(width), true),
                };
                choice.term = term;
                self.made.push(choice);
                term
            }
        }
    }

    /// The term for a choice of the source. If the choice can be a plain variable, its first guess
    /// is to copy the most similar choice of the target. Otherwise it is a selection among a few
    /// alternatives, such as the default, copies of the target's choices, and a constant.
    fn choose_for_source(
        &mut self,
        terms: &mut Terms,
        choices: &mut Choices<'_>,
        src: &FloatChoice,
        depends_on_undef: bool,
    ) -> Term {
        let width = terms.width(src.term);
        let copies = self.copies_of_target(terms, src);
        let is_deviation = &*src.name == DEVIATION;
        if !depends_on_undef && !is_deviation {
            let guess = copies.first().map_or(src.term, |copy| copy.term);
            return choices.fresh_with_guess(terms, Origin::Operation(width), guess);
        }

        let mut chosen = src.term;
        let mut add_alternative = |terms: &mut Terms, alternative: Term| {
            let selector = choices.fresh_with_guess(terms, Origin::Selector, FALSE);
            chosen = terms.ite(selector, alternative, chosen);
            selector
        };
        // If the target has folded the operation away, as in `fadd nsz %x, 0.0` to `%x`, the zero
        // that it returns most likely has the sign of an operand.
        if &*src.name == ZERO
            && let Some(operand) = src
                .operands
                .iter()
                .find(|float| terms.value(float.bits).is_none())
        {
            let sign = terms.extract(terms.width(operand.bits) - 1, 1, operand.bits);
            add_alternative(terms, sign);
        }
        let group = self.selectors.len();
        for copy in copies.into_iter().rev() {
            self.selectors.push(CopySelector {
                variable: add_alternative(terms, copy.term),
                group,
                tgt_index: copy.tgt_index,
                similarity: copy.similarity,
            });
        }
        if is_deviation {
            return chosen;
        }

        let zero = terms.constant(width, 0u8);
        let constant = choices.fresh_with_guess(terms, Origin::Operation(width), zero);
        let is_constant = choices.fresh_with_guess(terms, Origin::Selector, FALSE);
        let chosen = terms.ite(is_constant, constant, chosen);
        let flips_sign = choices.fresh_with_guess(terms, Origin::Selector, FALSE);
        negated_if(terms, chosen, flips_sign)
    }

    /// The target's choices that most resemble the source's choice `src`, best first. Each is
    /// rewritten in terms of the operands or the result of the source's operation.
    fn copies_of_target(&mut self, terms: &mut Terms, src: &FloatChoice) -> Vec<CopiedChoice> {
        let Some((tgt_choices, samples)) = &mut self.target else {
            return Vec::new();
        };
        let mut copies = Vec::new();
        for (tgt_index, similarity) in samples.most_similar(terms, src, tgt_choices) {
            let tgt = &tgt_choices[tgt_index];
            if let Some(term) = copying::copy(terms, samples, src, tgt) {
                copies.push(CopiedChoice {
                    term,
                    tgt_index,
                    similarity,
                });
                if copies.len() == MAX_COPIES {
                    break;
                }
            }
        }
        copies
    }

    /// Sets the first guess of which source operations copy which choice of the target. Each choice
    /// of the target goes only to the operations that resemble it most, because applying it twice
    /// along a chain of operations usually gives a different result from the target's.
    pub fn guess_best_copies(&self, choices: &mut [Choice]) {
        let mut selectors: Vec<&CopySelector> = self.selectors.iter().collect();
        selectors.sort_by_key(|selector| std::cmp::Reverse(selector.similarity));
        let mut best_for_target = FxHashMap::default();
        let mut settled_groups = FxHashSet::default();
        let mut enabled = FxHashSet::default();
        for selector in selectors {
            if settled_groups.contains(&selector.group) {
                continue;
            }
            let best = *best_for_target
                .entry(selector.tgt_index)
                .or_insert(selector.similarity);
            if best == selector.similarity {
                settled_groups.insert(selector.group);
                enabled.insert(selector.variable);
            }
        }
        for choice in choices {
            if enabled.contains(&choice.variable) {
                choice.guess = Some(TRUE);
            }
        }
    }
}
